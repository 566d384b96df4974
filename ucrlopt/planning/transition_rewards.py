"""Planning with rewards that depend on the next state, or on an outcome.

The row that a pair plays then decides its mean reward, so its inner problem is the maximum, or the minimum,
of q·(r + u) over its set. To keep that sparse, r is split in two. Each pair gets a *base reward*, which is
added outside the inner problem, as the reward of an ordinary pair is. Only the *differences* from the base
enter the objective, and most of those are 0.

With outcomes, a pair's set holds distributions θ of the outcome, and its inner problem is the extreme of
θ·(reward + u[next_state]). That too is an objective of the pair's own, so the same sweep solves it. Every
outcome then has a difference, to which the value of its next state is added.
"""

from typing import NamedTuple

import numpy as np

from .._util.arrays import Bools, Floats, Ints
from .._util.errors import InputError
from ..mdp.outcomes import Outcomes
from ..mdp.rewards import TransitionRewards, flat_index
from ..sets.batch import SetBatch, listed_states
from ..sets.sweep.rewards import RowRewards
from ..sets.sweep.rows import INDEX
from .bellman import LARGEST_REWARD, REWARD_TOO_LARGE, SolutionScale


class TransitionRewardBounds(NamedTuple):
    """The lower and the upper reward of each transition. They are equal where the reward is known."""

    lower: TransitionRewards
    upper: TransitionRewards

    def for_plan(self, takes_lower: bool) -> TransitionRewards:
        """Return the lower rewards, as a pessimistic plan that maximises does, or else the upper ones."""
        return self.lower if takes_lower else self.upper


class RewardDifferences(NamedTuple):
    """The rewards of some transitions less their pairs' base rewards, negated for a pessimistic plan.

    Attributes:
        indptr: (S·A + 1,) offsets: pair p has the entries from ``indptr[p]`` to ``indptr[p + 1]``.
        coordinates: The coordinate of each entry in its pair's set, which is a next state or an outcome.
        values: The difference of each entry. That of any other transition is 0.
        greatest: The greatest of the values and 0.
        spread: ``greatest``, less the least of the values and 0.
        next_states: With outcomes, the (S·A, E) state to which each entry leads. Otherwise None.
    """

    indptr: Ints
    coordinates: Ints
    values: Floats
    greatest: float
    spread: float
    next_states: Ints | None = None

    def new_row_rewards(self, n_states: int) -> RowRewards:
        """Return the arrays that `write_objectives` writes."""
        n_entries = len(self.values)
        return RowRewards(
            u=np.zeros(n_states if self.next_states is None else self.next_states.shape[1]),
            indptr=self.indptr,
            states=self.coordinates,
            added=np.empty(n_entries),
            sorted_entries=np.arange(n_entries, dtype=INDEX),
        )

    def zeroed(self) -> "RewardDifferences | None":
        """Return the differences of rewards that are all equal. Only outcomes then need any entries."""
        if self.next_states is None:
            return None
        return self._replace(values=np.zeros(len(self.values)), greatest=0.0, spread=0.0)

    def write_objectives(
        self, u: Floats, row_rewards: RowRewards, scale: SolutionScale, sign: float
    ) -> SolutionScale:
        """Rescale u and the differences together, so that their sums lie in [−1, 0], as kernels need.

        Args:
            u: (S,) values, already on [−1, 0].
            row_rewards: Written: the objective of each pair.
            scale: The scale of ``u`` as it is given.
            sign: 1 for the best rows, and −1 for the worst.

        Returns:
            The scale of the sweep's solutions.
        """
        value_span = abs(scale.factor)
        total_span = value_span + self.spread
        divisor = total_span or 1.0  # If the span is 0, so is every objective.
        rescaled_u = (value_span * u - self.greatest) / divisor
        np.divide(self.values, divisor, out=row_rewards.added)
        if self.next_states is None:
            row_rewards.u[:] = rescaled_u
        else:
            row_rewards.added[:] += rescaled_u[self.next_states.ravel()]
        return SolutionScale(
            shift=scale.shift + sign * self.greatest,
            factor=sign * total_span,
            magnitude=scale.magnitude + 2 * self.spread,
        )


def split_rewards(
    rewards: TransitionRewards, sets: SetBatch, available: Bools, sign: float
) -> tuple[Floats, RewardDifferences | None]:
    """Split rewards on transitions into base rewards and differences.

    The base of a closed pair is the best reward of its successors, or for the worst case the worst, and its
    other rewards are ignored. The base of any other pair is its default reward.

    Args:
        rewards: The reward of every transition.
        sets: The set of each pair.
        available: (S·A,) mask of the pairs that can be played.
        sign: 1 for the best rows, and −1 for the worst.

    Returns:
        The (S·A,) base rewards, which are −∞ where a pair is unavailable, and the differences. Those are None
        if every transition that can happen pays its pair's base.
    """
    indptr, successors, is_closed = listed_states(sets)
    is_closed = is_closed & available
    lengths = np.diff(indptr).astype(np.int64)
    entry_pairs = np.arange(len(lengths)).repeat(lengths)
    closed_transitions = flat_index(entry_pairs, successors, sets.size)[is_closed[entry_pairs]]
    closed_rewards = rewards.at(closed_transitions)

    base = np.where(available, rewards.default, -np.inf)
    closed_starts = lengths[is_closed].cumsum() - lengths[is_closed]
    base[is_closed] = sign * np.maximum.reduceat(sign * closed_rewards, closed_starts)

    of_open_pairs = rewards.select((available & ~is_closed)[rewards.pair])
    possible = of_open_pairs.with_listed(closed_transitions, closed_rewards)
    _check_possible_rewards(possible, base, available)
    differing = possible.select(possible.listed != base[possible.pair])
    if not len(differing.index):
        return base, None

    values = sign * (differing.listed - base[differing.pair])
    greatest = max(float(values.max()), 0.0)
    least = min(float(values.min()), 0.0)
    return base, RewardDifferences(
        indptr=differing.pair.searchsorted(np.arange(len(base) + 1)).astype(INDEX),
        coordinates=differing.successor.astype(INDEX),
        values=values,
        greatest=greatest,
        spread=greatest - least,
    )


def split_outcome_rewards(outcomes: Outcomes, sign: float) -> tuple[Floats, RewardDifferences]:
    """Return what `split_rewards` does, for outcomes. A pair's base is its best reward, or its worst."""
    n_pairs, n_outcomes = outcomes.available.size, outcomes.n_outcomes
    signed_rewards = sign * outcomes.reward.reshape(n_pairs, n_outcomes)
    if np.abs(signed_rewards).max() > LARGEST_REWARD:
        raise InputError(REWARD_TOO_LARGE)
    signed_base = signed_rewards.max(axis=1)
    values = (signed_rewards - signed_base[:, None]).ravel()
    return np.where(outcomes.available.ravel(), sign * signed_base, -np.inf), RewardDifferences(
        indptr=np.arange(0, len(values) + 1, n_outcomes, dtype=INDEX),
        coordinates=np.tile(np.arange(n_outcomes, dtype=INDEX), n_pairs),
        values=values,
        greatest=0.0,
        spread=float(-values.min()),
        next_states=outcomes.next_state.reshape(n_pairs, n_outcomes),
    )


def _check_possible_rewards(possible: TransitionRewards, base: Floats, available: Bools) -> None:
    """Refuse a reward that is not finite, or is too large, on a transition that can happen."""
    is_faulty = available & ~np.isfinite(base)
    is_faulty[possible.pair[~np.isfinite(possible.listed)]] = True
    if is_faulty.any():
        state, action = divmod(int(is_faulty.argmax()), len(base) // possible.n_states)
        raise InputError(
            f"the reward of state {state}, action {action} is NaN or infinite for some next state. Give a "
            "finite reward for every next state. For a state that the pair cannot reach, any finite number "
            "will do"
        )
    if np.abs(possible.listed).max(initial=0) > LARGEST_REWARD:
        raise InputError(REWARD_TOO_LARGE)
