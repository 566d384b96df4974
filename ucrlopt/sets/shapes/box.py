"""The box: an interval for each state's probability. In a row, the unlisted states share one, [0, cap]."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from ..._util.arrays import Floats, Ints
from ..._util.errors import InputError
from ..._util.jit import jit_no_alloc, signed
from ..._util.validation import SUM_TOLERANCE, as_floats
from ..abilities import Kernel
from ..base import ConvexSet, support_mask
from ..batches.batch import SetBatch, sparse_rows
from ..batches.edits import relisted, zero_off_supports
from ..batches.stack import CompiledBatch, stack
from ..compiled import CompiledSet, Simplex
from ..sweep.rows import INDEX, Rows
from .ball import numbers_text
from .box_kernel import CAP, LOWER, SPARE, UPPER, closed_kernel, spreading_kernel

_ROUNDING = 1e-12
_FAULTS = (
    "an end of the box is NaN",
    "the box holds no distribution: an upper end is below its lower end, or 0",
    "the box holds no distribution: its lower ends sum to more than 1",
    "the box holds no distribution: its upper ends sum to less than 1",
)


@jit_no_alloc
def _settle(size: int, indptr: Ints, ends: Floats, scalars: Floats, slack: float) -> tuple[int, int]:
    """Cut ``ends`` and the caps to [0, 1], and write each SPARE. Returns a row and its fault, or −1 twice.

    Ends whose sum misses 1 by at most ``slack``, as those in float32 do, are scaled to reach it.
    """
    for row in range(len(indptr) - 1):
        start, end = signed(indptr[row]), signed(indptr[row + 1])
        if start == end:  # The whole simplex.
            scalars[CAP, row] = 0.0
            continue
        cap = scalars[CAP, row]
        least = 0.0
        most = (1.0 if cap > 1 else cap) * (size - (end - start))
        for entry in range(start, end):
            lower, upper = ends[LOWER, entry], ends[UPPER, entry]
            if lower != lower or upper != upper or cap != cap:
                return row, 0
            if lower > upper or upper < 0 or cap < 0:
                return row, 1
            ends[LOWER, entry] = lower if lower > 0 else 0.0
            ends[UPPER, entry] = upper if upper < 1 else 1.0
            least += ends[LOWER, entry]
            most += ends[UPPER, entry]
        if least > 1 + slack:
            return row, 2
        if most < 1 - slack:
            return row, 3
        if least > 1 or most < 1:
            for entry in range(start, end):
                ends[LOWER, entry] /= least if least > 1 else 1.0
                ends[UPPER, entry] /= most if most < 1 else 1.0
            cap /= most if most < 1 else 1.0
        scalars[CAP, row] = 1.0 if cap > 1 else cap
        scalars[SPARE, row] = 1 - least if least < 1 else 0.0
    return -1, -1


def _settled(size: int, rows: Rows, slack: float) -> Rows:
    """``rows``, checked and completed in place."""
    row, fault = _settle(size, rows.indptr, rows.vectors, rows.scalars, slack)
    if row >= 0:
        raise InputError(_FAULTS[fault] + (f" (row {row})" if len(rows.indptr) > 2 else ""))
    return rows


def _choose(rows: Rows) -> tuple[Any, bool]:
    return (spreading_kernel, True) if np.count_nonzero(rows.scalars[CAP]) else (closed_kernel, False)


def _confine(size: int, rows: Rows) -> Rows:
    """Boxes that list their supports, and give other states nothing."""
    if not zero_off_supports(rows[:], 1):
        raise InputError("the box holds no distribution: a lower end outside its support is above 0")
    rows = relisted(rows._replace(scalars=rows.scalars.copy()))
    caps = np.repeat(rows.scalars[CAP], np.diff(rows.indptr))
    np.copyto(rows.vectors[UPPER], caps, where=rows.vectors[UPPER] == 0)
    rows.scalars[CAP, np.diff(rows.support_indptr) > 0] = 0
    return _settled(size, rows, _ROUNDING)


def _tables(lower: Any, upper: Any, dimensions: int) -> tuple[Any, Any]:
    low = lower if sparse.issparse(lower) and dimensions == 2 else as_floats(lower, "lower")
    high = upper if sparse.issparse(upper) and dimensions == 2 else as_floats(upper, "upper")
    if low.shape != high.shape:
        raise InputError(f"lower and upper have unequal lengths: shapes {low.shape} and {high.shape}")
    if low.ndim != dimensions or 0 in low.shape:
        expected = "one entry a state" if dimensions == 1 else "one row a box"
        raise InputError(f"lower and upper must have {expected}, but have shape {low.shape}")
    return low, high


class Box(CompiledSet):
    """The distributions q with lower ≤ q ≤ upper.

    The ends may lie outside [0, 1]. Ends whose sum misses 1 by at most 1e-5 are scaled to reach it.
    """

    sparse = True
    _kernel = Kernel(_choose, closed=lambda rows: rows.scalars[CAP] == 0, confine=_confine)

    def __init__(self, lower: ArrayLike, upper: ArrayLike) -> None:
        self._assign(np.array(_tables(lower, upper, 1)), SUM_TOLERANCE)

    def _assign(self, ends: Floats, slack: float) -> "Box":
        size = ends.shape[1]
        rows = Rows(np.array([0, size], INDEX), np.arange(size, dtype=INDEX), ends, np.zeros((2, 1)))
        self._store(ends, _settled(size, rows, slack).scalars[:, 0])
        return self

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
    def batch(cls, lower: Any, upper: Any) -> SetBatch:
        """A box for each row of ``lower`` and ``upper``, which are dense or SciPy sparse matrices."""
        low, high = _tables(lower, upper, 2)
        count, size = low.shape
        caps = np.zeros((2, count))
        indptr, states, most = sparse_rows(high, "upper")
        low_indptr, low_states, least = sparse_rows(low, "lower")
        # Each row lists the states whose upper end is not 0. The others must allow 0.
        keys = np.repeat(np.arange(count) * size, np.diff(indptr)) + states
        low_keys = np.repeat(np.arange(count) * size, np.diff(low_indptr)) + low_states
        places = keys.searchsorted(low_keys)
        listed = np.append(keys, -1)[places] == low_keys
        for entry in np.flatnonzero(~listed & ~(least <= 0))[:1]:
            raise InputError(f"{_FAULTS[int(least[entry] > 0)]} (row {low_keys[entry] // size})")
        for row in np.flatnonzero(np.diff(indptr) == 0)[:1]:
            raise InputError(f"{_FAULTS[3]} (row {row})")
        ends = np.array([np.zeros(len(most)), most])
        ends[LOWER, places[listed]] = least[listed]
        plain = CompiledBatch(Box, size, _settled(size, Rows(indptr, states, ends, caps), SUM_TOLERANCE))
        if cls.constraints is Box.constraints:
            return plain
        members: list[Any] = list(plain)
        return stack([cls(box.lower, box.upper) for box in members], size)

    def constraints(self, q: Any) -> list[Any]:
        return [q >= self.lower, q <= self.upper]

    @staticmethod
    @jit_no_alloc
    def violation(vectors: Floats, scalars: Floats, q: Floats) -> float:
        worst = -np.inf
        for state in range(len(q)):
            upper = vectors[UPPER, state] if vectors[UPPER, state] > 0 else scalars[CAP]
            worst = max(worst, vectors[LOWER, state] - q[state], q[state] - upper)
        return worst

    def restrict(self, support: ArrayLike) -> ConvexSet:
        if type(self) is not Box:
            return ConvexSet.restrict(self, support)
        return _exactly(self.lower, self.upper * support_mask(support, self.size))

    def __and__(self, other: ConvexSet) -> ConvexSet:
        if type(self) is Box and type(other) is Box and self.size == other.size:
            return _exactly(np.maximum(self.lower, other.lower), np.minimum(self.upper, other.upper))
        return super().__and__(other)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({numbers_text(self.lower)}, {numbers_text(self.upper)})"


def _exactly(lower: Floats, upper: Floats) -> Box:
    """A box that was worked out and not typed, so that a narrow miss means that it is empty."""
    return Box.__new__(Box)._assign(np.array([lower, upper]), _ROUNDING)


def boxes(
    size: int,
    indptr: Ints,
    states: Ints,
    lower: Floats,
    upper: Floats,
    caps: Floats,
) -> SetBatch:
    """Sparse boxes, from the ends of the listed entries and each row's upper end for all other states."""
    rows = Rows(indptr, states, np.array((lower, upper), float), np.array((caps, caps), float))
    return CompiledBatch(Box, size, _settled(size, rows, _ROUNDING))


def box_rows(batch: SetBatch) -> Rows | None:
    """The rows of a batch that holds only boxes and whole simplices, or else None."""
    return batch._rows if isinstance(batch, CompiledBatch) and batch._shape in (Box, Simplex) else None
