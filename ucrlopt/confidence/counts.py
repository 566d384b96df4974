"""`Counts`: what a rule is shown of the pairs that it must size."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._util.arrays import Floats, Ints
from .._util.errors import InputError
from .._util.jit import jit, signed
from .._util.validation import as_floats
from ..sets.batch import CompiledBatch, SetBatch
from ..sets.shapes.ball import Ball
from ..sets.shapes.ball import sparse_balls as balls
from ..sets.shapes.box import sparse_boxes as boxes
from ..sets.sweep.rows import SetRows


class Counts:
    """The successor counts of many pairs, each visited at least once, as a `batch_rule` receives them.

    An *entry* is one observed successor of one pair. Entries are listed pair by pair.

    Attributes:
        size: The number of states.
        visits: Each pair's visits, as floats.
        successes: Each entry's count.
        trials: The visits of each entry's pair.
        n_successors: How many successors each pair may have, as floats: ``size``, or the size of its known
            support. The rule's sets are confined to that support afterwards, so a radius need count no more.
    """

    __slots__ = (
        "_frequencies",
        "_indptr",
        "_states",
        "n_successors",
        "size",
        "successes",
        "trials",
        "visits",
    )

    def __init__(
        self, size: int, indptr: Ints, states: Ints, by_entry: Floats, visits: Floats, n_successors: Floats
    ) -> None:
        self.size = size
        self.visits = visits
        self.n_successors = n_successors
        self.successes = by_entry[0]
        self.trials = by_entry[1]
        self._frequencies = by_entry[2]
        self._indptr = indptr
        self._states = states

    @property
    def observed(self) -> Ints:
        """How many different successors each pair has had."""
        return np.diff(self._indptr).astype(np.int64)

    def total(self, by_entry: ArrayLike) -> Floats:
        """Each pair's sum of a number that is given for every entry."""
        return np.add.reduceat(np.asarray(by_entry, float), self._indptr[:-1])

    def balls(self, shape: type[Ball], radii: ArrayLike, *, weights: ArrayLike | None = None) -> SetBatch:
        """A ball of the class ``shape`` around each pair's frequencies, or its ``weights`` by entry."""
        if weights is None:
            return balls(shape, self.size, self._indptr, self._states, self.successes / self.trials, radii)
        given = as_floats(weights, "weights")
        if given.shape != self.successes.shape:
            raise InputError(f"weights must have one number an entry, {len(self.successes)} in all")
        return balls(shape, self.size, *_centers(self._indptr, self._states, given), radii)

    def _sparse_balls(self, shape: type[Ball], radii: Floats) -> SetBatch:
        """`balls` without its checks, for a built-in sparse shape."""
        rows = SetRows(self._indptr, self._states, self._frequencies[None], radii[None])
        return CompiledBatch(shape, self.size, rows)

    def _boxes(self, lower: Floats, upper: Floats, caps: Floats) -> SetBatch:
        """From each entry's ends, and each pair's upper end for its unseen successors."""
        return boxes(self.size, self._indptr, self._states, lower, upper, caps)

    def boxes(self, interval: Callable[..., tuple[ArrayLike, ArrayLike]], *by_pair: ArrayLike) -> SetBatch:
        """A box for each pair, from ``interval(successes, n) -> (lower, upper)`` on arrays.

        All unseen successors share the interval for 0 successes, whose lower end is taken as 0. Arrays with a
        number for each pair, such as ``n_successors``, are passed on after ``n`` and shaped like it.
        """
        entries, trials = len(self.successes), np.concatenate((self.trials, self.visits))
        successes = np.zeros(len(trials))
        successes[:entries] = self.successes
        ends = interval(successes, trials, *map(self._like_trials, by_pair))
        lower, upper = (as_floats(end, "an interval's end") for end in ends)
        if not lower.shape == upper.shape == trials.shape:
            raise InputError("an interval must return two arrays shaped like `successes`")
        return self._boxes(lower[:entries], upper[:entries], upper[entries:])

    def _like_trials(self, by_pair: ArrayLike) -> Floats:
        numbers = as_floats(by_pair, "what an interval is passed")
        if numbers.shape != self.visits.shape:
            raise InputError(
                f"an interval is passed arrays with one number a pair, {len(self.visits)} in all"
            )
        return _by_entry_then_pair(self._indptr, numbers)

    def _dense(self, row: int) -> Any:
        counts, entries = np.zeros(self.size), slice(self._indptr[row], self._indptr[row + 1])
        counts[self._states[entries]] = self.successes[entries]
        whole = counts.astype(np.int64)
        return whole if (whole == counts).all() else counts


@jit
def _by_entry_then_pair(indptr: Ints, by_pair: Floats) -> Floats:
    entries = signed(indptr[-1])
    spread = np.empty(entries + len(by_pair))
    for row in range(len(by_pair)):
        for entry in range(indptr[row], indptr[row + 1]):
            spread[entry] = by_pair[row]
        spread[entries + row] = by_pair[row]
    return spread


@jit
def _centers(starts: Ints, listed: Ints, weights: Floats) -> tuple[Ints, Ints, Floats]:
    """Sparse distributions from weights, without the entries of weight 0."""
    indptr, states, masses = np.zeros_like(starts), np.empty_like(listed), np.empty_like(weights)
    filled = 0
    for row in range(len(starts) - 1):
        total = least = 0.0
        for entry in range(starts[row], starts[row + 1]):
            total, least = total + weights[entry], min(least, weights[entry])
        if not (0 < total < np.inf and least == 0):
            raise InputError("a pair's weights must be finite and not negative, and not all 0")
        for entry in range(starts[row], starts[row + 1]):
            states[filled], masses[filled] = listed[entry], weights[entry] / total
            filled += weights[entry] > 0
        indptr[row + 1] = filled
    return indptr, states[:filled], masses[:filled]
