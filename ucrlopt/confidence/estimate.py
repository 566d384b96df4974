"""What one history leaves plausible, as for a log."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._util.arrays import Bools, Floats
from .._util.validation import check_delta
from ..sets.batch import SetBatch
from .estimator import Estimator
from .history import History
from .pairing import Rules
from .support import Support, checked_support


class Estimate(NamedTuple):
    """What one history leaves plausible. All arrays are flat, with the pair (s, a) at s·A + a."""

    sets: SetBatch
    lower: Floats  # Mean rewards on [0, 1]: 0 and 1 where a pair is unvisited or rewards are known.
    upper: Floats
    caveats: tuple[str, ...]


def estimate(
    history: History,
    available: Bools,
    rule: str | Callable[..., Any],
    rewards: str | Callable[..., Any] | None,
    delta: float,
    reward_share: float = 0.5,
    support: Any = None,
) -> Estimate:
    """Every pair's set and reward bounds, which all hold with probability 1 − ``delta``.

    Args:
        available: An (S, A) mask. The history of other pairs is ignored.
        rewards: A rule for rewards, or None if they are known. Transitions then get all of δ.
        support: A user's mask, shaped as a model's transitions.
    """
    rules, n_actions = Rules(rule, rewards, reward_share), available.shape[1]
    playable = np.repeat(available.ravel(), np.diff(history.indptr).astype(np.int64))
    history = history._replace(tally=history.tally * playable, visits=history.visits * available.ravel())
    if support is not None:
        support = checked_support(support, available)
        Support.of(support).tally(history, n_actions)
    reached = np.union1d(np.flatnonzero(history.visits) // n_actions, history.states[history.tally > 0])
    estimator = Estimator(rules, available, check_delta(delta), support)
    estimator.update(history, history.visits.sum(), len(reached))
    return Estimate(estimator.sets, estimator.lower, estimator.upper, rules.caveats)
