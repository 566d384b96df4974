"""Planning with rewards that depend on the next state, so that a row decides what its pair is paid.

The inner problem of a pair is then the maximum, or the minimum, of q·(r + u) over its set. Each pair gets a
*base reward*, which is added outside the inner problem as any pair's reward is. Only the differences from it
enter the objective, and most of those are 0.
"""

from typing import NamedTuple

import numpy as np

from .._util.arrays import Bools, Floats, Ints
from .._util.errors import InputError
from ..mdp.rewards import TransitionRewards, flat_index
from ..sets.batch import SetBatch, listed_states
from ..sets.sweep.rewards import RowRewards
from ..sets.sweep.rows import INDEX
from .bellman import LARGEST_REWARD, TOO_LARGE, Scale


class RewardEnds(NamedTuple):
    """The rewards of pessimistic plans, and those of optimistic ones."""

    lower: TransitionRewards
    upper: TransitionRewards


class Differences(NamedTuple):
    """The listed transitions' rewards less their pairs' base rewards, negated for a pessimistic plan."""

    indptr: Ints
    states: Ints
    values: Floats
    most: float  # The greatest of the values and 0.
    spread: float  # That, less the least of the values and 0.

    def new_row_rewards(self) -> RowRewards:
        """Room for `add_to_objective` to write in."""
        count = len(self.values)
        return RowRewards(self.indptr, self.states, np.empty(count), np.arange(count, dtype=INDEX))

    def add_to_objective(self, u: Floats, rewards: RowRewards, scale: Scale, sign: float) -> Scale:
        """Rescale a sweep's u in place, and write its ``rewards``, so that their sums lie on [−1, 0].

        Args:
            scale: That of ``u`` as it is given.
            sign: 1 for the best rows, and −1 for the worst.

        Returns:
            The scale of the sweep's answers.
        """
        span = abs(scale.factor)
        width = span + self.spread
        u[:] = (span * u - self.most) / width
        np.divide(self.values, width, out=rewards.added)
        return Scale(scale.shift + sign * self.most, sign * width, scale.magnitude + 2 * self.spread)


def split_rewards(
    rewards: TransitionRewards, sets: SetBatch, available: Bools, sign: float
) -> tuple[Floats, Differences | None]:
    """Each pair's base reward, and the differences from it, or None if no row can meet any.

    A pair whose set is known to keep to some successors has the best of their rewards as its base, or the
    worst if ``sign`` is −1, and its other rewards are left out. Any other pair has its default reward.
    """
    indptr, states, closed = listed_states(sets)
    closed = closed & available
    lengths = np.diff(indptr).astype(np.int64)
    owners = np.arange(len(lengths)).repeat(lengths)
    reached = flat_index(owners, states, sets.size)[closed[owners]]
    reached_rewards = rewards.at(reached)

    base = np.where(available, rewards.default, -np.inf)
    starts = lengths[closed].cumsum() - lengths[closed]
    base[closed] = sign * np.maximum.reduceat(sign * reached_rewards, starts)
    relevant = rewards.where((available & ~closed)[rewards.pair]).with_listed(reached, reached_rewards)
    _check_finite(relevant, base, available)
    differing = relevant.where(relevant.listed != base[relevant.pair])
    if not len(differing.index):
        return base, None

    values = sign * (differing.listed - base[differing.pair])
    most = max(float(values.max()), 0.0)
    least = min(float(values.min()), 0.0)
    row_starts = differing.pair.searchsorted(np.arange(len(base) + 1)).astype(INDEX)
    return base, Differences(row_starts, differing.successor.astype(INDEX), values, most, most - least)


def _check_finite(rewards: TransitionRewards, base: Floats, available: Bools) -> None:
    faulty = available & ~np.isfinite(base)
    faulty[rewards.pair[~np.isfinite(rewards.listed)]] = True
    if faulty.any():
        state, action = divmod(int(faulty.argmax()), len(base) // rewards.n_states)
        raise InputError(
            f"the reward of state {state}, action {action} is NaN or infinite for some next state: "
            "give a finite one. For a state that its set cannot reach, any number serves"
        )
    if np.abs(rewards.listed).max(initial=0) > LARGEST_REWARD:
        raise InputError(TOO_LARGE)
