"""Intervals on transitions, as users hold them, to sparse boxes and back."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._util.arrays import Bools, Floats, Ints
from .._util.errors import InputError
from .._util.validation import row_divisors
from ..mdp.checks import check_size
from ..mdp.layouts import as_pair_matrix
from ..mdp.rewards import TransitionRewards, flat_index, read_rewards
from ..sets.batch import SetBatch, listed_states, row_masks
from ..sets.shapes.box import CAP, LOWER, UPPER, box_rows, sparse_boxes
from ..sets.sweep.rows import INDEX


class Intervals(NamedTuple):
    """An interval for each of some transitions, in order of pair and then of successor."""

    shape: tuple[int, int]  # (S·A, S).
    pair: Ints
    successor: Ints
    lower: Floats
    upper: Floats

    def where(self, keep: Bools) -> "Intervals":
        return Intervals(
            self.shape, self.pair[keep], self.successor[keep], self.lower[keep], self.upper[keep]
        )

    def by_pair(self, terms: Any) -> Floats:
        """Each pair's sum of a number that is given for every transition."""
        return np.bincount(self.pair, terms, self.shape[0]).astype(float, copy=False)

    def flat_indices(self) -> Ints:
        """Each transition's flat index, as `TransitionRewards` takes it."""
        return flat_index(self.pair, self.successor, self.shape[1])

    def starts(self) -> Ints:
        """Where each pair's transitions start, and the last one's end."""
        return np.r_[0, np.bincount(self.pair, minlength=self.shape[0]).cumsum()]


def read_intervals(lower: Any, upper: Any) -> Intervals:
    """The transitions at which either matrix is not 0. Nothing is known about the numbers yet."""
    low, high = as_pair_matrix(lower, "lower").tocsr(), as_pair_matrix(upper, "upper").tocsr()
    if low.shape != high.shape:
        raise InputError(f"lower and upper differ in shape: as (S·A, S), {low.shape} and {high.shape}")
    either = (low != 0) + (high != 0)
    either.sort_indices()
    pair, successor = either.nonzero()
    return Intervals(low.shape, pair, successor, *(_at(ends, pair, successor) for ends in (low, high)))


def _at(matrix: Any, rows: Ints, columns: Ints) -> Floats:
    return np.asarray(matrix[rows, columns]).ravel() if len(rows) else np.empty(0)


def checked(given: Intervals, available: Bools, name: Callable[[int], str]) -> Intervals:
    """The available pairs' intervals, cut to [0, 1]. A pair that misses a sum of 1 by 1e-5 is rescaled.

    Args:
        name: How a message names a pair.
    """
    own = given.where(available[given.pair])
    for entry in np.flatnonzero(~((own.lower <= own.upper) & (own.upper >= 0)))[:1]:
        ends = f"[{own.lower[entry]:g}, {own.upper[entry]:g}]"
        raise InputError(f"{name(own.pair[entry])} has the interval {ends}, which holds no probability")
    own = own._replace(lower=own.lower.clip(min=0), upper=own.upper.clip(max=1)).where(own.upper > 0)
    least, most = own.by_pair(own.lower), own.by_pair(own.upper)
    divisors = row_divisors(np.clip(1, least, np.maximum(least, most)), own.by_pair(None))
    for pair in np.flatnonzero(available & np.isnan(divisors))[:1].tolist():
        if least[pair] > 1:
            raise InputError(f"the lower ends of {name(pair)} sum to {least[pair]:.10g}, which is above 1")
        hint = ". If it cannot be played, mark it in `available`" if most[pair] == 0 else ""
        raise InputError(f"the upper ends of {name(pair)} sum to {most[pair]:.10g}, which is below 1{hint}")
    lower = own.lower / divisors[own.pair]
    return own._replace(lower=lower, upper=np.maximum(own.upper / divisors[own.pair], lower))


def as_boxes(intervals: Intervals, available: Bools) -> SetBatch:
    """A box for each pair. An unavailable one lists nothing."""
    indptr, states = intervals.starts().astype(INDEX), intervals.successor.astype(INDEX)
    return sparse_boxes(
        intervals.shape[1], indptr, states, intervals.lower, intervals.upper, np.where(available, 0.0, 1.0)
    )


def by_transition(rewards: Any, intervals: Intervals, name: Callable[[int], str]) -> Floats:
    """Each transition's reward, from rewards by pair or by transition."""
    n_pairs, size = intervals.shape
    paid = read_rewards(rewards, (size, n_pairs // size)).at(intervals.flat_indices())
    if (bad := ~np.isfinite(paid)).any():
        raise InputError(f"{name(intervals.pair[bad][0])} has the reward {paid[bad][0]}")
    return paid


def as_rewards(paid: Floats, intervals: Intervals) -> TransitionRewards:
    """The rewards of the intervals' transitions. A pair's default is one of its own."""
    n_pairs, size = intervals.shape
    default = np.zeros(n_pairs)
    default[intervals.pair] = paid
    every = TransitionRewards(size, intervals.flat_indices(), paid, default)
    return every.where(paid != default[intervals.pair])


def intervals_of(sets: SetBatch, available: Bools) -> tuple[Any, Any]:
    """The ends of a batch of boxes, as two CSR arrays that store the same entries."""
    rows = box_rows(sets)
    if rows is None:
        raise InputError("only a model of boxes has intervals")
    shape, lengths = (len(sets), sets.size), np.diff(rows.indptr)
    ends = rows.vectors if len(rows.states) else np.empty((2, 0))
    listed = Intervals(shape, np.repeat(np.arange(len(sets)), lengths), rows.states, ends[LOWER], ends[UPPER])
    caps = np.where(lengths > 0, rows.scalars[CAP], 1.0) if len(rows.states) else np.ones(len(sets))
    own = _with_unlisted(listed, sets, caps * available) if (caps * available).any() else listed
    own = own.where(available[own.pair] & (own.upper > 0))
    pattern = own.successor.astype(np.int32), own.starts().astype(np.int32)
    return sparse.csr_array((own.lower, *pattern), shape), sparse.csr_array((own.upper, *pattern), shape)


def _with_unlisted(listed: Intervals, sets: SetBatch, caps: Floats) -> Intervals:
    """Spell out the interval [0, cap] that a row keeps once for all the states that it does not list."""
    pairs = np.flatnonzero(caps)
    check_size(sets.size, 1, len(pairs) * sets.size)
    masks, mask_of = row_masks(sets)
    allowed = masks[mask_of[pairs]]
    indptr, states, closed = listed_states(sets)
    for row in np.flatnonzero(closed[pairs]):
        allowed[row] = False
        allowed[row, states[indptr[pairs[row]] : indptr[pairs[row] + 1]]] = True
    spreading = listed.where(caps[listed.pair] > 0)
    allowed[pairs.searchsorted(spreading.pair), spreading.successor] = False
    places, successor = allowed.nonzero()
    unlisted = pairs[places], successor, np.zeros(len(places)), caps[pairs[places]]
    columns: list[Any] = [np.concatenate(both) for both in zip(listed[1:], unlisted, strict=True)]
    order = np.lexsort((columns[1], columns[0]))
    return Intervals(listed.shape, *(column[order] for column in columns))
