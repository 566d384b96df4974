"""The box: the distributions q with lowerᵢ ≤ qᵢ ≤ upperᵢ at every state.

This module has the class, and builds and checks its rows. `box_kernels` has the maximiser and the dual bound,
and defines a row's *cap* and a *closed* row. Only a closed row may list an upper end of 0, because vectors of
0 are how an unlisted state looks.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from ..._util.arrays import Floats, Ints
from ..._util.errors import InputError
from ..._util.jit import jit_no_alloc, signed
from ..._util.validation import SUM_TOLERANCE, as_floats
from ..base import ConvexSet, SupportLike, support_mask
from ..batch import (
    CompiledBatch,
    DenseOrSparse,
    SetBatch,
    as_dense_or_sparse,
    full_rows,
    sparse_rows,
    stack_sets,
)
from ..compiled import CompiledSet, Simplex, format_array
from ..dispatch import KernelSpec
from ..sweep.row_edits import is_zero_outside_supports, relist_on_supports
from ..sweep.rows import INDEX, SetRows, SparsePoints
from .box_kernels import CAP, FREE_MASS, LOWER, UPPER, choose_box_kernel

if TYPE_CHECKING:
    from cvxpy import Constraint, Expression

_COMPUTED_SUM_TOLERANCE = 1e-12
"""By how much the sum of computed ends may miss 1. Ends that a user gives are allowed `SUM_TOLERANCE`."""


def _apply_supports(size: int, rows: SetRows) -> SetRows:
    """Return the boxes, with each that has a support made into a closed row that lists those states."""
    if not is_zero_outside_supports(rows[:], n_vectors=1):  # The first vector holds the lower ends.
        raise InputError("the box contains no distribution: a lower end outside its support is above 0")
    rows = relist_on_supports(rows._replace(scalars=rows.scalars.copy()))
    # The states that have just been listed have an upper end of 0, which must become the cap.
    caps = np.repeat(rows.scalars[CAP], np.diff(rows.indptr))
    np.copyto(rows.vectors[UPPER], caps, where=rows.vectors[UPPER] == 0)
    rows.scalars[CAP, np.diff(rows.support_indptr) > 0] = 0
    _normalise_or_refuse(size, rows, _COMPUTED_SUM_TOLERANCE)
    return rows


class Box(CompiledSet):
    """The distributions q with lower ≤ q ≤ upper.

    The ends may lie outside [0, 1]. If the lower ends sum to more than 1, or the upper ends to less, by at
    most 1e-5, they are scaled to sum to 1. A box that still contains no distribution raises an `InputError`.

    Args:
        lower: (S,) The least probability of each state.
        upper: (S,) The greatest probability of each state.

    Examples:
        >>> import ucrlopt as uo
        >>> box = uo.Box([0.2, 0.1, 0], [1, 0.6, 0.3])
        >>> box.maximize([0, 1, 2]).argmax.round(6).tolist()
        [0.2, 0.5, 0.3]
    """

    sparse = True
    _kernel_spec = KernelSpec(
        code=choose_box_kernel,
        closed_rows=lambda rows: rows.scalars[CAP] == 0,
        apply_supports=_apply_supports,
    )

    def __init__(self, lower: ArrayLike, upper: ArrayLike) -> None:
        lower, upper = as_floats(lower, "lower"), as_floats(upper, "upper")
        check_end_shapes(lower.shape, upper.shape, ndim=1)
        self._set_ends(lower, upper, SUM_TOLERANCE)

    @property
    def lower(self) -> Floats:
        """(S,) The lower ends, raised to at least 0."""
        return self.vectors[LOWER]

    @property
    def upper(self) -> Floats:
        """(S,) The upper ends, lowered to at most 1."""
        upper = np.full(self.size, self.scalars[CAP])
        upper[self._rows.states] = self._rows.vectors[UPPER]
        return upper

    @classmethod
    def batch(cls, lower: DenseOrSparse, upper: DenseOrSparse) -> SetBatch:
        """Return a batch of n boxes.

        Args:
            lower: (n, S) A dense or SciPy sparse matrix with the lower ends of one box in each row.
            upper: (n, S) The upper ends, in the same form.
        """
        lower_matrix, upper_matrix = as_dense_or_sparse(lower, "lower"), as_dense_or_sparse(upper, "upper")
        check_end_shapes(lower_matrix.shape, upper_matrix.shape, ndim=2)
        n_rows, size = lower_matrix.shape
        rows = _align_ends(size, sparse_rows(lower_matrix, "lower"), sparse_rows(upper_matrix, "upper"))
        _normalise_or_refuse(size, rows, SUM_TOLERANCE)
        if cls is Box:
            return CompiledBatch(Box, size, rows)
        boxes = (Box._from_row(size, rows, row) for row in range(n_rows))
        return stack_sets([cls(box.lower, box.upper) for box in boxes], size)

    def constraints(self, q: Expression) -> list[Constraint]:
        return [q >= self.lower, q <= self.upper]

    @staticmethod
    @jit_no_alloc
    def violation(vectors: Floats, scalars: Floats, q: Floats) -> float:
        """Return the greatest amount by which a probability lies outside its interval."""
        worst = -np.inf
        for state in range(len(q)):
            # An unlisted state is shown with vectors of 0, and its upper end is the cap.
            upper = vectors[UPPER, state] if vectors[UPPER, state] > 0 else scalars[CAP]
            worst = max(worst, vectors[LOWER, state] - q[state], q[state] - upper)
        return worst

    def restrict(self, support: SupportLike) -> ConvexSet:
        if type(self) is not Box:  # A subclass may have further constraints, which a new box would lose.
            return ConvexSet.restrict(self, support)
        return _computed_box(self.lower, self.upper * support_mask(support, self.size))

    def __and__(self, other: ConvexSet) -> ConvexSet:
        if type(self) is Box and type(other) is Box and self.size == other.size:
            return _computed_box(np.maximum(self.lower, other.lower), np.minimum(self.upper, other.upper))
        return super().__and__(other)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({format_array(self.lower)}, {format_array(self.upper)})"

    def _set_ends(self, lower: Floats, upper: Floats, sum_tolerance: float) -> None:
        size = len(lower)
        row = SetRows(
            indptr=np.array([0, size], INDEX),
            states=np.arange(size, dtype=INDEX),
            vectors=np.array([lower, upper]),
            scalars=np.zeros((2, 1)),
        )
        _normalise_or_refuse(size, row, sum_tolerance)
        self._set_arrays(row.vectors, row.scalars[:, 0])


def _computed_box(lower: Floats, upper: Floats) -> Box:
    """Return a box from ends that were computed in double precision, so that even a narrow miss is empty."""
    box = Box.__new__(Box)
    box._set_ends(lower, upper, _COMPUTED_SUM_TOLERANCE)
    return box


# Building and checking the rows.

_NAN_END, _EMPTY_INTERVAL, _LOWER_SUM, _UPPER_SUM = range(4)
_FAULT_MESSAGES = {
    _NAN_END: "an end of the box is NaN",
    _EMPTY_INTERVAL: "the box contains no distribution: an upper end is below its lower end, or below 0",
    _LOWER_SUM: "the box contains no distribution: its lower ends sum to more than 1",
    _UPPER_SUM: "the box contains no distribution: its upper ends sum to less than 1",
}


def sparse_boxes(
    size: int, indptr: Ints, states: Ints, lower: Floats, upper: Floats, caps: Floats
) -> SetBatch:
    """Return a batch of n boxes on ``size`` states, from sparse rows.

    Args:
        indptr: (n + 1,) Where each row's entries start and end.
        states: (entries,) The listed states, ascending within each row.
        lower: (entries,) Their lower ends.
        upper: (entries,) Their upper ends.
        caps: (n,) Each row's upper end for every state that it does not list.
    """
    scalars = np.zeros((2, len(caps)))
    scalars[CAP] = caps
    rows = SetRows(indptr=indptr, states=states, vectors=np.array((lower, upper), float), scalars=scalars)
    _normalise_or_refuse(size, rows, _COMPUTED_SUM_TOLERANCE)
    if np.count_nonzero(upper) < len(upper) and rows.scalars[CAP].any():
        # Beside a positive cap, a listed state whose upper end is 0 could not be told from an unlisted one.
        rows = _as_closed_rows(size, rows)
    return CompiledBatch(Box, size, rows)


def _as_closed_rows(size: int, rows: SetRows) -> SetRows:
    """Return the same boxes as closed rows that list every state. Whole simplices stay as they are."""
    n_listed = np.diff(rows.indptr)
    is_box = n_listed > 0
    indptr, states = full_rows(is_box, size)
    ends = np.zeros((2, len(states)))
    ends[UPPER] = rows.scalars[CAP, is_box].repeat(size)
    ends[:, indptr[:-1].repeat(n_listed) + rows.states] = rows.vectors
    scalars = rows.scalars.copy()
    scalars[CAP] = 0.0
    return SetRows(indptr=indptr, states=states, vectors=ends, scalars=scalars)


def box_rows(batch: SetBatch) -> SetRows | None:
    """Return the rows of a batch that holds only boxes and whole simplices, and None for any other batch."""
    return batch._rows if isinstance(batch, CompiledBatch) and batch._shape in (Box, Simplex) else None


def check_end_shapes(lower_shape: tuple[int, ...], upper_shape: tuple[int, ...], *, ndim: int) -> None:
    """Check that lower and upper ends have the same shape: (S,) for one set, or (n, S) for a batch."""
    if lower_shape != upper_shape:
        raise InputError(f"lower and upper have unequal lengths: shapes {lower_shape} and {upper_shape}")
    if len(lower_shape) != ndim or 0 in lower_shape:
        expected = "one entry for each state" if ndim == 1 else "one row for each set"
        raise InputError(f"lower and upper must have {expected}, but have shape {lower_shape}")


def _align_ends(size: int, lower: SparsePoints, upper: SparsePoints) -> SetRows:
    """Return closed rows that list the states whose upper end is not 0, from two results of `sparse_rows`."""
    indptr, states, upper_ends = upper
    lower_indptr, lower_states, lower_ends = lower
    n_rows = len(indptr) - 1

    # Match the two matrices' entries by their flat indices, which ascend.
    upper_keys = np.repeat(np.arange(n_rows) * size, np.diff(indptr)) + states
    lower_keys = np.repeat(np.arange(n_rows) * size, np.diff(lower_indptr)) + lower_states
    entry_of = upper_keys.searchsorted(lower_keys)
    is_listed = np.append(upper_keys, -1)[entry_of] == lower_keys

    is_invalid = ~is_listed & ~(lower_ends <= 0)  # An unlisted state must allow a mass of 0.
    if is_invalid.any():
        first = is_invalid.argmax()
        fault = _NAN_END if np.isnan(lower_ends[first]) else _EMPTY_INTERVAL
        raise InputError(f"{_FAULT_MESSAGES[fault]} (row {lower_keys[first] // size})")
    lists_nothing = np.diff(indptr) == 0  # Such a row would be taken for the whole simplex.
    if lists_nothing.any():
        raise InputError(f"{_FAULT_MESSAGES[_UPPER_SUM]} (row {lists_nothing.argmax()})")

    ends = np.array([np.zeros(len(upper_ends)), upper_ends])
    ends[LOWER, entry_of[is_listed]] = lower_ends[is_listed]
    return SetRows(indptr=indptr, states=states, vectors=ends, scalars=np.zeros((2, n_rows)))


def _normalise_or_refuse(size: int, rows: SetRows, sum_tolerance: float) -> None:
    """Apply `_normalise_rows` to the rows, in place, and raise an `InputError` if a box is invalid."""
    row, fault = _normalise_rows(size, rows.indptr, rows.vectors, rows.scalars, sum_tolerance)
    if row >= 0:
        is_batch = len(rows.indptr) > 2
        raise InputError(f"{_FAULT_MESSAGES[fault]} (row {row})" if is_batch else _FAULT_MESSAGES[fault])


@jit_no_alloc
def _normalise_rows(
    size: int, indptr: Ints, ends: Floats, scalars: Floats, sum_tolerance: float
) -> tuple[int, int]:
    """Clip the ends and the caps to [0, 1], check that each box holds a distribution, and compute FREE_MASS.

    Args:
        indptr: (rows + 1,) Where each row's entries start and end.
        ends: (2, entries) The rows' vectors. Written.
        scalars: (2, rows) The rows' scalars. CAP is read, and both are written.
        sum_tolerance: Ends whose sum misses 1 by at most this much are scaled to reach it.

    Returns:
        The first invalid row and its key in `_FAULT_MESSAGES`, or (−1, −1) if there is none.
    """
    for row in range(len(indptr) - 1):
        start, end = signed(indptr[row]), signed(indptr[row + 1])
        if start == end:  # The whole simplex, which must not make the batch need the slower kernel.
            scalars[CAP, row] = 0.0
            continue
        cap = scalars[CAP, row]
        lower_sum = 0.0
        upper_sum = (1.0 if cap > 1 else cap) * (size - (end - start))
        for entry in range(start, end):
            lower, upper = ends[LOWER, entry], ends[UPPER, entry]
            if np.isnan(lower) or np.isnan(upper) or np.isnan(cap):
                return row, _NAN_END
            if lower > upper or upper < 0 or cap < 0:
                return row, _EMPTY_INTERVAL
            ends[LOWER, entry] = lower if lower > 0 else 0.0
            ends[UPPER, entry] = upper if upper < 1 else 1.0
            lower_sum += ends[LOWER, entry]
            upper_sum += ends[UPPER, entry]
        if lower_sum > 1 + sum_tolerance:
            return row, _LOWER_SUM
        if upper_sum < 1 - sum_tolerance:
            return row, _UPPER_SUM
        if lower_sum > 1 or upper_sum < 1:
            for entry in range(start, end):
                ends[LOWER, entry] /= lower_sum if lower_sum > 1 else 1.0
                ends[UPPER, entry] /= upper_sum if upper_sum < 1 else 1.0
            cap /= upper_sum if upper_sum < 1 else 1.0
        scalars[CAP, row] = 1.0 if cap > 1 else cap
        scalars[FREE_MASS, row] = 1 - lower_sum if lower_sum < 1 else 0.0
    return -1, -1
