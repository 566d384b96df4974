"""Rules for ending an episode.

A rule is ``episodes(visits)``, for the (S, A) visits at the episode's start. It returns how many more times
each pair may be played, or that array and a greatest number of steps. The pairs of the current state always
get one play. It may declare ``t``, ``state`` and ``previous``, the length of the last episode.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .._arrays import Floats, flag, positive
from ._planners import reached

EpisodeRule = Callable[..., Any]


def doubling(*, new_state: bool = False) -> EpisodeRule:
    """End when a pair's visits have doubled, and with ``new_state`` also on reaching a new state."""
    return growth(1, new_state=new_state)


def growth(rate: float = 0.1, *, new_state: bool = False) -> EpisodeRule:
    """End when a pair's visits have grown by the share ``rate``, rounded down and at least 1."""
    # Just above the rate, so that a tenth of 30 is not rounded down to 2.
    share = positive(rate, "rate") * (1 + 1e-15)

    def plays(visits: Floats) -> Floats:
        return np.maximum(visits if rate == 1 else np.floor(share * visits), 1)

    def plays_where_reached(visits: Floats, *, state: int) -> Floats:
        allowed = plays(visits)
        allowed[~reached(visits, state)] = 0
        return allowed

    return plays_where_reached if flag(new_state, "new_state") else plays


def vanishing() -> EpisodeRule:
    """Growth by the share √(log t / t). Boone and Gaujal (2025)."""

    def plays(visits: Floats, *, t: int) -> Floats:
        return np.maximum(np.floor(math.sqrt(math.log(t) / t) * visits), 1)

    return plays


def ouyang() -> EpisodeRule:
    """Doubling, and at most one step longer than the last episode. Ouyang et al. (2017)."""

    def plays(visits: Floats, *, previous: int) -> tuple[Floats, int]:
        return np.maximum(visits, 1), previous + 1

    return plays


EPISODE_RULES: dict[str, Callable[..., EpisodeRule]] = {
    "doubling": doubling,
    "growth": growth,
    "vanishing": vanishing,
    "ouyang": ouyang,
}
