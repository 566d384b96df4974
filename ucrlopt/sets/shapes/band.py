"""The band: an interval for each cumulative sum Fₖ = q₀ + … + qₖ.

Think of q by its quantiles. The mass at a level t must lie in a *window* of states: from the first whose
upper end is above t, to the first whose lower end is. Each level goes to the best state of its window.

For any y ≥ u the maximum is at most y_last + Σ max(loₖ dₖ, hiₖ dₖ), where dₖ = yₖ − yₖ₊₁. That is tight if yᵢ
is the least, over the windows that hold i, of the window's best u.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..._util.arrays import Floats, Ints
from ..._util.errors import InputError
from ..._util.jit import jit, jit_no_alloc
from ..._util.validation import SUM_TOLERANCE, as_floats
from ..batches.batch import SetBatch, full_rows
from ..batches.stack import CompiledBatch, stack
from ..compiled import CompiledSet
from ..sweep.rows import Rows
from .ball import numbers_text

_ROUNDING = 1e-12


@jit
def _windows(lower: Floats, upper: Floats) -> tuple[Ints, Ints, Floats]:
    """Each window's first and last state, and its mass. Both ends ascend."""
    firsts = np.empty(2 * len(lower), np.int64)
    lasts = np.empty(2 * len(lower), np.int64)
    masses = np.empty(2 * len(lower))
    first = last = count = 0
    level = 0.0
    while level < 1:
        while upper[first] <= level:
            first += 1
        while lower[last] <= level:
            last += 1
        following = min(upper[first], lower[last])
        firsts[count] = first
        lasts[count] = last
        masses[count] = following - level
        level = following
        count += 1
    return firsts[:count], lasts[:count], masses[:count]


@jit
def _best_in_each(values: Floats, firsts: Ints, lasts: Ints) -> Ints:
    """Where each stretch of ``values`` is greatest, or −1 if it is empty. Both ends must ascend."""
    best = np.empty(len(firsts), np.int64)
    queue = np.empty(len(values), np.int64)  # From head to tail, the places that nothing later beats.
    head = tail = entering = 0
    for stretch in range(len(firsts)):
        while entering <= lasts[stretch]:
            while tail > head and values[queue[tail - 1]] < values[entering]:
                tail -= 1
            queue[tail] = entering
            tail += 1
            entering += 1
        while head < tail and queue[head] < firsts[stretch]:
            head += 1
        best[stretch] = queue[head] if head < tail else -1
    return best


@jit
def _holding(firsts: Ints, lasts: Ints, size: int) -> tuple[Ints, Ints]:
    """For each state, the first and the last window that holds it."""
    earliest = np.empty(size, np.int64)
    latest = np.empty(size, np.int64)
    passed = begun = 0
    for state in range(size):
        while passed < len(lasts) and lasts[passed] < state:
            passed += 1
        while begun < len(firsts) and firsts[begun] <= state:
            begun += 1
        earliest[state] = passed
        latest[state] = begun - 1
    return earliest, latest


def _envelopes(lower: ArrayLike, upper: ArrayLike, dimensions: int) -> Floats:
    """The tightest ends of the same bands, stacked. Each ascends, and ends at 1."""
    low, high = as_floats(lower, "lower"), as_floats(upper, "upper")
    if low.shape != high.shape:
        raise InputError(f"lower and upper have unequal lengths: shapes {low.shape} and {high.shape}")
    if low.ndim != dimensions or low.size == 0:
        expected = "one entry a state" if dimensions == 1 else "one row a band"
        raise InputError(f"lower and upper must have {expected}, but have shape {low.shape}")
    if np.isnan(low).any() or np.isnan(high).any():
        raise InputError("an end of the band is NaN")
    low = np.maximum.accumulate(np.maximum(low, 0), axis=-1)
    high = np.minimum.accumulate(np.minimum(high, 1)[..., ::-1], axis=-1)[..., ::-1]
    if (low[..., -1] > 1 + SUM_TOLERANCE).any() or (high[..., -1] < 1 - SUM_TOLERANCE).any():
        raise InputError(
            "the band holds no distribution: cumulative sums end at 1, so no lower end may be above 1, "
            "nor the last upper end below it"
        )
    low = low / np.maximum(low[..., -1:], 1)
    high = high / high[..., -1:]
    if (low > high + _ROUNDING).any():
        raise InputError("the band holds no distribution: an upper end is below 0, or an earlier lower end")
    low[..., -1] = 1
    high = np.maximum(high, 0)
    return np.array([np.minimum(low, high), high])


class Band(CompiledSet):
    """The distributions q with lower ≤ cumsum(q) ≤ upper, for states that have an order.

    The ends have one entry a state, so the last pair must allow 1. They may lie outside [0, 1].
    """

    def __init__(self, lower: ArrayLike, upper: ArrayLike) -> None:
        super().__init__(_envelopes(lower, upper, 1))

    @property
    def lower(self) -> Floats:
        """The least value that each cumulative sum takes in the band."""
        return self.vectors[0]

    @property
    def upper(self) -> Floats:
        """The greatest value that each cumulative sum takes in the band."""
        return self.vectors[1]

    @classmethod
    def batch(cls, lower: ArrayLike, upper: ArrayLike) -> SetBatch:
        """A band for each row of ``lower`` and ``upper``."""
        ends = _envelopes(lower, upper, 2)
        _, count, size = ends.shape
        if cls is not Band:
            return stack(
                [cls(*pair) for pair in zip(np.asarray(lower), np.asarray(upper), strict=True)], size
            )
        pattern = full_rows(np.ones(count, bool), size)
        vectors = np.ascontiguousarray(ends.reshape(2, -1))
        return CompiledBatch(Band, size, Rows(*pattern, vectors, np.empty((0, count))))

    def constraints(self, q: Any) -> list[Any]:
        import cvxpy as cp

        if self.size == 1:
            return []
        sums = cp.cumsum(q)[:-1]
        return [sums >= self.lower[:-1], sums <= self.upper[:-1]]

    @staticmethod
    @jit
    def maximizer(vectors: Floats, scalars: Floats, u: Floats, q: Floats) -> float:
        lower, upper = vectors[0], vectors[1]
        firsts, lasts, masses = _windows(lower, upper)
        targets = _best_in_each(u, firsts, lasts)
        losses = np.empty(len(targets))
        for window in range(len(targets)):
            q[targets[window]] += masses[window]
            losses[window] = -u[targets[window]]

        earliest, latest = _holding(firsts, lasts, len(u))
        worst = _best_in_each(losses, earliest, latest)
        bound = previous = 0.0
        for state in range(len(u)):
            y = max(u[state], -losses[worst[state]]) if worst[state] >= 0 else u[state]
            if state > 0:
                bound += max(lower[state - 1] * (previous - y), upper[state - 1] * (previous - y))
            previous = y
        return bound + previous

    @staticmethod
    @jit_no_alloc
    def violation(vectors: Floats, scalars: Floats, q: Floats) -> float:
        worst = -np.inf
        total = 0.0
        for state in range(len(q) - 1):
            total += q[state]
            worst = max(worst, vectors[0, state] - total, total - vectors[1, state])
        return worst

    def __repr__(self) -> str:
        return f"{type(self).__name__}({numbers_text(self.lower)}, {numbers_text(self.upper)})"
