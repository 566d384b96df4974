"""Conversion between the two forms of an interval MDP.

Users hold two matrices, with a lower and an upper end for the probability of each transition. Planners work
on *boxes*. A box is the set of one pair: it lists an interval for some successors, and has one interval
[0, cap] for all other states. `TransitionIntervals` is the form in between, in which the numbers are checked.
Nothing is made dense, unless a box with a positive cap has to be written out.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._util.arrays import Bools, Floats, Ints
from .._util.errors import InputError
from .._util.validation import row_divisors
from ..mdp.checks import check_size
from ..mdp.layouts import as_pair_matrix, entry_rows
from ..mdp.rewards import TransitionRewards, flat_index, read_rewards
from ..sets.batch import SetBatch, listed_states, row_masks
from ..sets.shapes.box import box_rows, sparse_boxes
from ..sets.shapes.box_kernels import CAP, LOWER, UPPER
from ..sets.sweep.rows import INDEX
from .model_arguments import ArrayOrSparse
from .transition_rewards import TransitionRewardBounds


class TransitionIntervals(NamedTuple):
    """An interval for each of some transitions, in order of pair and then of successor.

    Attributes:
        shape: (S·A, S).
        pair: The pair of each transition, as s·A + a.
        successor: Its next state.
        lower: The lower end of its probability.
        upper: The upper end.
    """

    shape: tuple[int, int]
    pair: Ints
    successor: Ints
    lower: Floats
    upper: Floats

    def select(self, index: Bools | Ints) -> "TransitionIntervals":
        """Return the transitions that a mask, or an array of positions, picks."""
        return TransitionIntervals(
            shape=self.shape,
            pair=self.pair[index],
            successor=self.successor[index],
            lower=self.lower[index],
            upper=self.upper[index],
        )

    def sum_by_pair(self, terms: Floats) -> Floats:
        """Return the (S·A,) sums of a number that is given for every transition."""
        return np.bincount(self.pair, terms, self.shape[0]).astype(float, copy=False)

    def row_lengths(self) -> Ints:
        """Return the (S·A,) numbers of transitions of each pair."""
        return np.bincount(self.pair, minlength=self.shape[0])

    def indptr(self) -> Ints:
        """Return the (S·A + 1,) offsets at which each pair's transitions start, as in a CSR array."""
        return np.concatenate([[0], self.row_lengths().cumsum()])


def point_intervals(transitions: sparse.csr_array) -> TransitionIntervals:
    """Return intervals of width 0 at the probabilities of a known model."""
    return TransitionIntervals(
        shape=transitions.shape,
        pair=entry_rows(transitions),
        successor=transitions.indices,
        lower=transitions.data,
        upper=transitions.data,
    )


def read_intervals(lower: ArrayOrSparse, upper: ArrayOrSparse) -> TransitionIntervals:
    """Return the transitions at which either matrix is not 0. Their numbers are not checked yet."""
    lower_ends, upper_ends = as_pair_matrix(lower, "lower").tocsr(), as_pair_matrix(upper, "upper").tocsr()
    if lower_ends.shape != upper_ends.shape:
        raise InputError(
            f"lower and upper differ in shape. As (S·A, S) matrices, their shapes are {lower_ends.shape} "
            f"and {upper_ends.shape}"
        )
    pattern = (lower_ends != 0) + (upper_ends != 0)
    pattern.sort_indices()
    pair, successor = pattern.nonzero()

    def entries_of(matrix: sparse.csr_array) -> Floats:
        return np.asarray(matrix[pair, successor]).ravel() if len(pair) else np.empty(0)

    return TransitionIntervals(
        shape=pattern.shape,
        pair=pair,
        successor=successor,
        lower=entries_of(lower_ends),
        upper=entries_of(upper_ends),
    )


def check_intervals(
    unchecked: TransitionIntervals, available: Bools, describe_pair: Callable[[int], str]
) -> TransitionIntervals:
    """Return the intervals of the available pairs, cut to [0, 1].

    A pair is refused if no distribution lies within its intervals. But if its ends miss a sum of 1 by no more
    than 1e-5, as rounded input does, they are rescaled.

    Args:
        unchecked: The result of `read_intervals`.
        available: (S·A,) mask of the pairs that can be played.
        describe_pair: Names a pair in a message.
    """
    intervals = unchecked.select(available[unchecked.pair])
    is_valid = (intervals.lower <= intervals.upper) & (intervals.upper >= 0)
    if not is_valid.all():
        entry = is_valid.argmin()
        raise InputError(
            f"{describe_pair(intervals.pair[entry])} has the interval [{intervals.lower[entry]:g}, "
            f"{intervals.upper[entry]:g}], which contains no probability"
        )
    intervals = intervals._replace(lower=intervals.lower.clip(min=0), upper=intervals.upper.clip(max=1))
    intervals = intervals.select(intervals.upper > 0)

    lower_sums, upper_sums = intervals.sum_by_pair(intervals.lower), intervals.sum_by_pair(intervals.upper)
    # Of the total masses that each pair's intervals allow, take the one that is nearest to 1.
    sums_nearest_one = np.clip(1, lower_sums, np.maximum(lower_sums, upper_sums))
    divisors = row_divisors(sums_nearest_one, intervals.row_lengths())
    is_empty = available & np.isnan(divisors)
    if is_empty.any():
        pair = int(is_empty.argmax())
        if lower_sums[pair] > 1:
            raise InputError(
                f"the lower ends of {describe_pair(pair)} sum to {lower_sums[pair]:.10g}, which is above 1"
            )
        hint = (
            ". If this action is unavailable in this state, mark it as False in `available`"
            if upper_sums[pair] == 0
            else ""
        )
        raise InputError(
            f"the upper ends of {describe_pair(pair)} sum to {upper_sums[pair]:.10g}, which is below 1{hint}"
        )
    lower = intervals.lower / divisors[intervals.pair]
    upper = np.maximum(intervals.upper / divisors[intervals.pair], lower)
    return intervals._replace(lower=lower, upper=upper)


def read_reward_bounds(
    lower_rewards: ArrayOrSparse | None,
    upper_rewards: ArrayOrSparse,
    intervals: TransitionIntervals,
    describe_pair: Callable[[int], str],
) -> TransitionRewardBounds:
    """Return the rewards of the intervals' transitions, from a user's rewards by pair or by transition."""
    n_pairs, n_states = intervals.shape
    transitions = flat_index(intervals.pair, intervals.successor, n_states)

    def by_transition(rewards: ArrayOrSparse) -> Floats:
        values = read_rewards(rewards, (n_states, n_pairs // n_states)).at(transitions)
        is_finite = np.isfinite(values)
        if not is_finite.all():
            entry = is_finite.argmin()
            raise InputError(
                f"{describe_pair(intervals.pair[entry])} has the reward {values[entry]}, but rewards must "
                "be finite"
            )
        return values

    def compress(values: Floats) -> TransitionRewards:
        """Make one of each pair's rewards its default, and list only those that differ from it."""
        default = np.zeros(n_pairs)
        default[intervals.pair] = values
        rewards = TransitionRewards(n_states, transitions, values, default)
        return rewards.select(values != default[intervals.pair])

    upper = by_transition(upper_rewards)
    lower = upper if lower_rewards is None else by_transition(lower_rewards)
    is_reversed = lower > upper
    if is_reversed.any():
        entry = is_reversed.argmax()
        raise InputError(
            f"the reward of {describe_pair(intervals.pair[entry])} runs from {lower[entry]:g} to "
            f"{upper[entry]:g}, but its lower end must not be above its upper end"
        )
    return TransitionRewardBounds(lower=compress(lower), upper=compress(upper))


def intervals_to_boxes(intervals: TransitionIntervals, available: Bools) -> SetBatch:
    """Return a box for each pair. An unavailable pair lists nothing, and gets the whole simplex."""
    indptr, successors = intervals.indptr().astype(INDEX), intervals.successor.astype(INDEX)
    caps = np.where(available, 0.0, 1.0)
    return sparse_boxes(intervals.shape[1], indptr, successors, intervals.lower, intervals.upper, caps)


def boxes_to_intervals(sets: SetBatch, available: Bools) -> tuple[sparse.csr_array, sparse.csr_array]:
    """Return the lower and the upper ends of the available boxes, as CSR arrays with the same entries."""
    rows = box_rows(sets)
    if rows is None:
        raise InputError("intervals() needs a model whose sets are all boxes")
    shape = len(sets), sets.size
    lengths = np.diff(rows.indptr)
    # A row that lists nothing is the whole simplex, whose cap is 1.
    if len(rows.states):
        ends, caps = rows.vectors, np.where(lengths > 0, rows.scalars[CAP], 1.0)
    else:
        ends, caps = np.empty((2, 0)), np.ones(len(sets))
    intervals = TransitionIntervals(
        shape=shape,
        pair=np.repeat(np.arange(len(sets)), lengths),
        successor=rows.states,
        lower=ends[LOWER],
        upper=ends[UPPER],
    )
    caps = np.where(available, caps, 0.0)
    if caps.any():
        intervals = _add_unlisted_states(intervals, sets, caps)
    intervals = intervals.select(available[intervals.pair] & (intervals.upper > 0))
    indices, indptr = intervals.successor.astype(np.int32), intervals.indptr().astype(np.int32)
    lower = sparse.csr_array((intervals.lower, indices, indptr), shape)
    upper = sparse.csr_array((intervals.upper, indices, indptr), shape)
    return lower, upper


def _add_unlisted_states(listed: TransitionIntervals, sets: SetBatch, caps: Floats) -> TransitionIntervals:
    """Write out the interval [0, cap] for each state that a box allows but does not list."""
    pairs = np.flatnonzero(caps)
    check_size(sets.size, 1, len(pairs) * sets.size)

    # Find the states that each of these pairs may reach: those of its mask, or of its own support.
    masks, mask_of_pair = row_masks(sets)
    is_allowed = masks[mask_of_pair[pairs]]
    indptr, successors, is_closed = listed_states(sets)
    for place in np.flatnonzero(is_closed[pairs]):
        pair = pairs[place]
        is_allowed[place] = False
        is_allowed[place, successors[indptr[pair] : indptr[pair + 1]]] = True

    # Those that are listed have their intervals already.
    of_these_pairs = listed.select(caps[listed.pair] > 0)
    is_allowed[pairs.searchsorted(of_these_pairs.pair), of_these_pairs.successor] = False

    places, added_successors = is_allowed.nonzero()
    added_pairs = pairs[places]
    joined = TransitionIntervals(
        shape=listed.shape,
        pair=np.concatenate([listed.pair, added_pairs]),
        successor=np.concatenate([listed.successor, added_successors]),
        lower=np.concatenate([listed.lower, np.zeros(len(added_pairs))]),
        upper=np.concatenate([listed.upper, caps[added_pairs]]),
    )
    return joined.select(np.lexsort((joined.successor, joined.pair)))
