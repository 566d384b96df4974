"""The box: an interval for each state's probability. In a row, the unlisted states share one, [0, cap]."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import Floats, Ints, floats
from .._errors import InputError
from .._jit import hot, inline, jit
from ._ball import numbers_text
from ._base import ConvexSet, support_mask
from ._batch import SetBatch, full_rows
from ._compiled import CompiledSet
from ._rows import Answers, Ranking, Rows, sort_row
from ._stack import CompiledBatch

LOWER, UPPER = 0, 1
"""A row's vectors."""
CAP, SPARE = 0, 1
"""A row's scalars: the upper end for an unlisted state, and 1 less the sum of the lower ends."""
_ROUNDING = 1e-12


@inline
def best_unlisted(
    rows: Rows, start: int, end: int, ranking: Ranking, by_value: Ints, k: int
) -> tuple[float, int]:
    """The sum of u over a sorted row's k best unlisted states, and the rank of the next one."""
    listed, passed = 0.0, 0
    for place in range(start, end):
        state = rows.states[by_value[place]]
        ahead = np.int64(ranking.rank[state]) - (place - start) <= k
        listed += ranking.u[state] if ahead else 0.0
        passed += ahead
    return ranking.prefix[k + passed] - listed, k + passed


@inline
def fill(rows: Rows, row: int, ranking: Ranking, count: int, answers: Answers, allowed: int) -> None:
    """Start a sorted row at its lower ends and fill it from the best state down.

    Only the ``allowed`` best unlisted states take part, and what finds no place falls on the worst state.
    For any θ the maximum is at most θ + Σ hiᵢ(uᵢ − θ)⁺ − Σ loᵢ(θ − uᵢ)⁺, which is tight at the u of the
    state where the mass runs out.
    """
    indptr, states, vectors, scalars = rows
    u, by_value = ranking.u, answers.by_value
    start, end = np.int64(indptr[row]), np.int64(indptr[row + 1])
    cap, spare = scalars[CAP, row], scalars[SPARE, row]
    value, theta, filled = 0.0, u[ranking.order[0]], 0
    free = left = spare
    for place in range(start, end):
        entry = by_value[place]
        level, room = u[states[entry]], vectors[UPPER, entry] - vectors[LOWER, entry]
        ahead = min(np.int64(ranking.rank[states[entry]]) - (place - start), allowed)
        offered = free - cap * ahead
        answers.mass[entry] = vectors[LOWER, entry] + min(max(offered, 0.0), room)
        value += answers.mass[entry] * level
        free -= room
        if offered >= 0:
            theta, filled, left = level, ahead, offered - room
    runs_on = left > 0
    more = min(left / cap, allowed - filled) if runs_on else 0.0
    filled += int(more)
    left = left - cap * int(more) if runs_on else 0.0
    total, following = best_unlisted(rows, start, end, ranking, by_value, filled)
    if runs_on:
        theta = u[ranking.order[following if filled < allowed else count - 1]]
    bound = theta + cap * (total - filled * theta)
    for entry in range(start, end):
        rise = u[states[entry]] - theta
        bound += vectors[UPPER, entry] * max(rise, 0.0) + vectors[LOWER, entry] * min(rise, 0.0)
    answers.value[row], answers.bound[row] = value + cap * total + left * theta, bound
    answers.spill[row], answers.cap[row] = cap * filled + (left if filled < allowed else 0.0), cap


@hot
def _kernel(rows: Rows, chosen: Ints, ranking: Ranking, count: int, answers: Answers, _: int) -> None:
    for row in chosen:
        start, end = np.int64(rows.indptr[row]), np.int64(rows.indptr[row + 1])
        sort_row(answers.by_value, start, end, rows.states, ranking.rank)
        fill(rows, row, ranking, count, answers, count - (end - start))


@jit
def _tabulate(size: int, indptr: Ints, lower: Floats, upper: Floats, caps: Floats) -> tuple[Floats, Floats]:
    """Check boxes, and return their rows' vectors and scalars."""
    vectors, scalars = np.empty((2, len(lower))), np.empty((2, len(caps)))
    for row in range(len(caps)):
        least, most = 0.0, min(caps[row], 1.0) * (size - (np.int64(indptr[row + 1]) - np.int64(indptr[row])))
        for entry in range(indptr[row], indptr[row + 1]):
            if np.isnan(lower[entry]) or np.isnan(upper[entry]) or np.isnan(caps[row]):
                raise InputError("an end of the box is NaN")
            vectors[LOWER, entry], vectors[UPPER, entry] = max(lower[entry], 0.0), min(upper[entry], 1.0)
            if vectors[LOWER, entry] > upper[entry] or caps[row] < 0:
                raise InputError("the box holds no distribution: an upper end is below its lower end, or 0")
            least += vectors[LOWER, entry]
            most += vectors[UPPER, entry]
        if least > 1 + _ROUNDING:
            raise InputError("the box holds no distribution: its lower ends sum to more than 1")
        if most < 1 - _ROUNDING:
            raise InputError("the box holds no distribution: its upper ends sum to less than 1")
        scalars[CAP, row], scalars[SPARE, row] = min(caps[row], 1.0), max(1 - least, 0.0)
    return vectors, scalars


def _ends(lower: ArrayLike, upper: ArrayLike, dimensions: int) -> tuple[Floats, Floats]:
    low, high = floats(lower, "lower"), floats(upper, "upper")
    if low.shape != high.shape:
        raise InputError(f"lower and upper have unequal lengths: shapes {low.shape} and {high.shape}")
    if low.ndim != dimensions or low.size == 0:
        expected = "one entry a state" if dimensions == 1 else "one row a box"
        raise InputError(f"lower and upper must have {expected}, but have shape {low.shape}")
    return low, high


class Box(CompiledSet):
    """The distributions q with lower ≤ q ≤ upper. The ends may lie outside [0, 1]."""

    sparse, _kernel, _sorts = True, _kernel, True

    def __init__(self, lower: ArrayLike, upper: ArrayLike) -> None:
        low, high = _ends(lower, upper, 1)
        vectors, scalars = _tabulate(len(low), np.array([0, len(low)], np.uint32), low, high, np.zeros(1))
        self._store(vectors, scalars[:, 0])

    @property
    def lower(self) -> Floats:
        """Each state's least probability, from 0."""
        return self.vectors[LOWER]

    @property
    def upper(self) -> Floats:
        """Each state's greatest probability, up to 1."""
        ends = np.full(self.size, self.scalars[CAP])
        ends[self._rows.states] = self._rows.vectors[UPPER]
        return ends

    @classmethod
    def batch(cls, lower: ArrayLike, upper: ArrayLike) -> SetBatch:
        """A box for each row of ``lower`` and ``upper``. For sparse boxes, see `Counts.boxes`."""
        low, high = _ends(lower, upper, 2)
        count, size = low.shape
        return boxes(size, *full_rows(np.ones(count, bool), size), low.ravel(), high.ravel(), np.zeros(count))

    def constraints(self, q: Any) -> list[Any]:
        return [q >= self.lower, q <= self.upper]

    @staticmethod
    @hot
    def violation(vectors: Floats, scalars: Floats, q: Floats) -> float:
        worst = -np.inf
        for state in range(len(q)):
            upper = vectors[UPPER, state] if vectors[UPPER, state] > 0 else scalars[CAP]
            worst = max(worst, vectors[LOWER, state] - q[state], q[state] - upper)
        return worst

    def restrict(self, support: ArrayLike) -> ConvexSet:
        if type(self) is not Box:
            return ConvexSet.restrict(self, support)
        return Box(self.lower, self.upper * support_mask(support, self.size))

    def __and__(self, other: ConvexSet) -> ConvexSet:
        if type(self) is Box and type(other) is Box and self.size == other.size:
            return Box(np.maximum(self.lower, other.lower), np.minimum(self.upper, other.upper))
        return super().__and__(other)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({numbers_text(self.lower)}, {numbers_text(self.upper)})"


def boxes(size: int, indptr: Ints, states: Ints, lower: Floats, upper: Floats, caps: Floats) -> SetBatch:
    """Sparse boxes, from the ends of the listed entries and each row's upper end for all other states."""
    return CompiledBatch(Box, size, Rows(indptr, states, *_tabulate(size, indptr, lower, upper, caps)))
