"""The band: the distributions q whose cumulative sums Fₖ = q₀ + … + qₖ satisfy lowerₖ ≤ Fₖ ≤ upperₖ.

Maximiser. Describe q by its quantiles. For a level t in [0, 1), the t-quantile is the first state with Fₖ >
t. The band confines it to a *window* of states: from the first whose upper end is above t, to the first whose
lower end is. The maximiser sends the mass of each level to the best state of its window. The window changes
only where t passes an end, so there are at most 2S windows, and the whole method takes linear time.

Dual bound. Take any y ≥ u, and let dₖ = yₖ − yₖ₊₁. Summation by parts gives q·y = y_last + Σ Fₖdₖ. Each term
is greatest at one end of the interval for Fₖ, so

    q·u ≤ y_last + Σ max(lowerₖ dₖ, upperₖ dₖ).

The best point attains this when yᵢ is the least, over the windows that hold state i, of the window's best u.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from ..._util.arrays import Floats, Ints
from ..._util.errors import InputError
from ..._util.jit import jit, jit_no_alloc
from ..._util.validation import SUM_TOLERANCE, as_floats
from ..batch import CompiledBatch, SetBatch, full_rows, stack_sets
from ..compiled import CompiledSet, format_array
from ..sweep.rows import SetRows
from .box import check_end_shapes

if TYPE_CHECKING:
    from cvxpy import Constraint, Expression

_END_ROUNDING = 1e-12
"""By how much a lower end may exceed its upper end."""


class Band(CompiledSet):
    """The distributions q with lower ≤ cumsum(q) ≤ upper, for states that have an order.

    The ends may lie outside [0, 1]. The last cumulative sum is 1, so the last interval must contain 1.

    Args:
        lower: (S,) The least value of each cumulative sum.
        upper: (S,) The greatest value of each cumulative sum.

    Examples:
        >>> import ucrlopt as uo
        >>> band = uo.Band([0.25, 0.5, 1], [0.5, 0.75, 1])
        >>> band.maximize([0, 1, 2]).argmax.tolist()
        [0.25, 0.25, 0.5]
    """

    def __init__(self, lower: ArrayLike, upper: ArrayLike) -> None:
        super().__init__(_tightest_ends(lower, upper, ndim=1))

    @property
    def lower(self) -> Floats:
        """(S,) The least value that each cumulative sum takes in the band."""
        return self.vectors[0]

    @property
    def upper(self) -> Floats:
        """(S,) The greatest value that each cumulative sum takes in the band."""
        return self.vectors[1]

    @classmethod
    def batch(cls, lower: ArrayLike, upper: ArrayLike) -> SetBatch:
        """Return a batch of n bands.

        Args:
            lower: (n, S) The lower ends of one band in each row.
            upper: (n, S) The upper ends, in the same form.
        """
        ends = _tightest_ends(lower, upper, ndim=2)
        _, n_rows, size = ends.shape
        if cls is not Band:
            pairs = zip(np.asarray(lower), np.asarray(upper), strict=True)
            return stack_sets([cls(*pair) for pair in pairs], size)
        indptr, states = full_rows(np.ones(n_rows, bool), size)
        vectors = np.ascontiguousarray(ends.reshape(2, -1))
        rows = SetRows(indptr=indptr, states=states, vectors=vectors, scalars=np.empty((0, n_rows)))
        return CompiledBatch(Band, size, rows)

    def constraints(self, q: Expression) -> list[Constraint]:
        import cvxpy as cp

        if self.size == 1:
            return []
        sums = cp.cumsum(q)[:-1]
        return [sums >= self.lower[:-1], sums <= self.upper[:-1]]

    @staticmethod
    @jit
    def maximizer(vectors: Floats, scalars: Floats, u: Floats, q: Floats) -> float:
        """Write the best point in q, and return the dual bound. The vectors are the lower and upper ends."""
        lower, upper = vectors[0], vectors[1]
        first_states, last_states, masses = _quantile_windows(lower, upper)
        best_states = _sliding_argmax(u, first_states, last_states)
        negated_best_u = np.empty(len(best_states))  # Negated, so that an argmax finds the least.
        for window in range(len(best_states)):
            q[best_states[window]] += masses[window]
            negated_best_u[window] = -u[best_states[window]]

        first_windows, last_windows = _windows_of_states(first_states, last_states, len(u))
        worst_windows = _sliding_argmax(negated_best_u, first_windows, last_windows)
        bound = previous_y = 0.0
        for state in range(len(u)):
            y = u[state]
            if worst_windows[state] >= 0:
                y = max(y, -negated_best_u[worst_windows[state]])
            if state > 0:
                difference = previous_y - y
                bound += max(lower[state - 1] * difference, upper[state - 1] * difference)
            previous_y = y
        return bound + previous_y

    @staticmethod
    @jit_no_alloc
    def violation(vectors: Floats, scalars: Floats, q: Floats) -> float:
        """Return the greatest amount by which a cumulative sum of q lies outside its interval."""
        worst = -np.inf
        total = 0.0
        for state in range(len(q) - 1):
            total += q[state]
            worst = max(worst, vectors[0, state] - total, total - vectors[1, state])
        return worst

    def __repr__(self) -> str:
        return f"{type(self).__name__}({format_array(self.lower)}, {format_array(self.upper)})"


@jit
def _quantile_windows(lower: Floats, upper: Floats) -> tuple[Ints, Ints, Floats]:
    """Return each window's first state, its last state, and the total mass of the levels that have it.

    The (S,) ends must ascend to exactly 1. The windows' first and last states then ascend too.
    """
    first_states = np.empty(2 * len(lower), np.int64)
    last_states = np.empty(2 * len(lower), np.int64)
    masses = np.empty(2 * len(lower))
    first = last = n_windows = 0
    level = 0.0
    while level < 1:
        while upper[first] <= level:
            first += 1
        while lower[last] <= level:
            last += 1
        next_level = min(upper[first], lower[last])
        first_states[n_windows] = first
        last_states[n_windows] = last
        masses[n_windows] = next_level - level
        level = next_level
        n_windows += 1
    return first_states[:n_windows], last_states[:n_windows], masses[:n_windows]


@jit
def _windows_of_states(first_states: Ints, last_states: Ints, size: int) -> tuple[Ints, Ints]:
    """Return the first and the last window that holds each state. If none does, the last is the smaller."""
    first_windows = np.empty(size, np.int64)
    last_windows = np.empty(size, np.int64)
    n_ended = n_begun = 0
    for state in range(size):
        while n_ended < len(last_states) and last_states[n_ended] < state:
            n_ended += 1
        while n_begun < len(first_states) and first_states[n_begun] <= state:
            n_begun += 1
        first_windows[state] = n_ended
        last_windows[state] = n_begun - 1
    return first_windows, last_windows


@jit
def _sliding_argmax(values: Floats, firsts: Ints, lasts: Ints) -> Ints:
    """Return, for each j, the first index of the greatest value from ``firsts[j]`` to ``lasts[j]`` inclusive.

    The result is −1 for an empty range. Both arrays of ends must ascend, so that one pass is enough.
    """
    argmax = np.empty(len(firsts), np.int64)
    # ``queue[head:tail]`` holds the indices in the range whose values no later index in it exceeds.
    queue = np.empty(len(values), np.int64)
    head = tail = next_index = 0
    for j in range(len(firsts)):
        while next_index <= lasts[j]:
            while tail > head and values[queue[tail - 1]] < values[next_index]:
                tail -= 1
            queue[tail] = next_index
            tail += 1
            next_index += 1
        while head < tail and queue[head] < firsts[j]:
            head += 1
        argmax[j] = queue[head] if head < tail else -1
    return argmax


def _tightest_ends(lower: ArrayLike, upper: ArrayLike, *, ndim: int) -> Floats:
    """Check the ends of bands, and return the tightest ends of the same bands, with shape (2, ..., S).

    Cumulative sums never decrease. So a lower end also bounds all later sums, and an upper end all earlier
    ones. The resulting ends ascend, and finish at exactly 1.
    """
    low, high = as_floats(lower, "lower"), as_floats(upper, "upper")
    check_end_shapes(low.shape, high.shape, ndim=ndim)
    if np.isnan(low).any() or np.isnan(high).any():
        raise InputError("an end of the band is NaN")
    low = np.maximum.accumulate(np.maximum(low, 0), axis=-1)
    high = np.minimum.accumulate(np.minimum(high, 1)[..., ::-1], axis=-1)[..., ::-1]
    if (low[..., -1] > 1 + SUM_TOLERANCE).any() or (high[..., -1] < 1 - SUM_TOLERANCE).any():
        raise InputError(
            "the band contains no distribution: the last cumulative sum is 1, so every lower end must be at "
            "most 1, and the last upper end must be at least 1"
        )
    # Ends that narrowly miss 1, as in single precision, are scaled to reach it.
    low = low / np.maximum(low[..., -1:], 1)
    high = high / high[..., -1:]
    if (low > high + _END_ROUNDING).any():
        raise InputError(
            "the band contains no distribution: an upper end is below 0, or below an earlier lower end"
        )
    low[..., -1] = 1
    high = np.maximum(high, 0)
    return np.array([np.minimum(low, high), high])
