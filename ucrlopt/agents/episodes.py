"""Rules for ending an episode.

A rule is ``episodes(visits)``, for the (S, A) visits at the episode's start. It returns how many more times
each pair may be played, or that array and a greatest number of steps. The pairs of the current state always
get one play. It may declare ``t``, ``state`` and ``previous``, the length of the last episode.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .._util.arrays import Floats
from .._util.validation import check_flag, check_positive
from .planners import reached

EpisodeRule = Callable[..., Any]


def doubling(*, new_state: bool = False) -> EpisodeRule:
    """End when a pair's visits have doubled, and with ``new_state`` also on reaching a new state."""
    return growth(1, new_state=new_state)


def growth(rate: float = 0.1, *, new_state: bool = False) -> EpisodeRule:
    """End when a pair's visits have grown by the share ``rate``, rounded down and at least 1."""
    plays = _grown_where_reached if check_flag(new_state, "new_state") else _grown
    return functools.partial(plays, check_positive(rate, "rate"))


def _grown(rate: float, visits: Floats) -> Floats:
    # Just above the rate, so that a tenth of 30 is not rounded down to 2.
    return np.maximum(visits if rate == 1 else np.floor(rate * (1 + 1e-15) * visits), 1.0)


def _grown_where_reached(rate: float, visits: Floats, *, state: int) -> Floats:
    plays = _grown(rate, visits)
    plays[~reached(visits, state)] = 0
    return plays


def vanishing() -> EpisodeRule:
    """Growth by the share √(log t / t). Boone and Gaujal (2025)."""
    return _grown_ever_less


def _grown_ever_less(visits: Floats, *, t: int) -> Floats:
    return np.maximum(np.floor(math.sqrt(math.log(t) / t) * visits), 1.0)


def ouyang() -> EpisodeRule:
    """Doubling, and at most one step longer than the last episode. Ouyang et al. (2017)."""
    return _doubled_or_one_longer


def _doubled_or_one_longer(visits: Floats, *, previous: int) -> tuple[Floats, int]:
    return np.maximum(visits, 1.0), previous + 1


EPISODE_RULES: dict[str, Callable[..., EpisodeRule]] = {
    "doubling": doubling,
    "growth": growth,
    "vanishing": vanishing,
    "ouyang": ouyang,
}
