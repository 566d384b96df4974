"""Compiled loops that call a shape's ``maximizer`` or ``violation`` on one row after another.

Those two functions are written for a single set, given as small dense arrays. So each row is first copied
into a `RowBuffer`, on only the states that matter. For ``maximizer`` these are the listed states and the best
permitted state. For ``violation`` they are the listed states and the states where the point has mass.

The loops always pass ``states`` and ``shared`` last, and a function that has no use for them may leave them
out. That is safe because the C calling convention, which numba follows, lets a function ignore extra ones.
"""

from typing import NamedTuple

import numpy as np
from numba import types

from ..._util.arrays import Bools, Floats, Ints
from ..._util.jit import function_at_address, inline, jit, signed
from .kernel import INDICES_TYPE, MATRIX_TYPE, VECTOR_TYPE, Address, InnerSolutions, StateRanking, best_state
from .rows import (
    INDEX,
    RowMasks,
    SetRows,
    SetRowsTuple,
    SparsePoints,
    has_state,
    longest_row,
    support_entries,
)

MAXIMIZER_SIGNATURE = types.float64(
    MATRIX_TYPE, VECTOR_TYPE, VECTOR_TYPE, VECTOR_TYPE, INDICES_TYPE, MATRIX_TYPE
)
"""``maximizer(vectors, scalars, u, q, states, shared)`` in numba's types."""
VIOLATION_SIGNATURE = types.float64(MATRIX_TYPE, VECTOR_TYPE, VECTOR_TYPE, INDICES_TYPE, MATRIX_TYPE)
"""``violation(vectors, scalars, q, states, shared)`` in numba's types."""

_maximizer_at = function_at_address(MAXIMIZER_SIGNATURE)
_violation_at = function_at_address(VIOLATION_SIGNATURE)

DISTRIBUTION_TOLERANCE = 1e-6
"""A maximiser's point is refused if its sum misses 1, or a mass is negative, by more than this."""

_SCALE_DIVISOR = 16.0
"""What `penalty_kernel` divides its scale by after each failure. A power of 2 adds no rounding error."""
_LEAST_SCALE = 1e-8
"""The scale below which `penalty_kernel` gives up."""
_NEGLIGIBLE_MASS = 1e-14
"""The mass outside a support that `penalty_kernel` puts down to rounding."""


class RowBuffer(NamedTuple):
    """One row as dense arrays over a few states. ``width`` says how many, and the rest is unused.

    Attributes:
        states: The state at each position, ascending.
        entries: The row's entry for that state, or −1 if the row does not list it.
        vectors: The row's (k, width) vectors, flattened so that they are contiguous for any width.
        scalars: (m,) The row's scalars.
        u: The objective at each position.
        q: The point's mass at each position.
    """

    states: Ints
    entries: Ints
    vectors: Floats
    scalars: Floats
    u: Floats
    q: Floats


@jit
def maximizer_kernel(
    rows: SetRows,
    chosen: Ints,
    ranking: StateRanking,
    n_ranked: int,
    solutions: InnerSolutions,
    maximizer: Address,
) -> None:
    """Solve each chosen row by calling ``maximizer``. The arguments are those of `KernelFunction`."""
    buffer = _new_buffer(rows, _longest_chosen_row(rows, chosen) + 1)
    for row in chosen:
        width = _load_objective(rows, row, ranking, buffer)
        solutions.bound[row] = _call_maximizer(maximizer, rows, row, buffer, width)
        _store_point(buffer, width, row, ranking, solutions)


@jit
def penalty_kernel(
    rows: SetRows,
    chosen: Ints,
    ranking: StateRanking,
    n_ranked: int,
    solutions: InnerSolutions,
    maximizer: Address,
) -> None:
    """Solve like `maximizer_kernel`, where a row may list states that lie outside its support.

    The maximiser must be shown those states, and yet give them no mass. So they are penalised: their
    objective is −1, and that of the other states is u times a scale. The scale shrinks until the maximiser
    avoids them. If it never does, the row's value is NaN.

    For a point on the support, the penalised objective is the scale times q·u. So the maximiser's bound,
    divided by the scale, is valid at every scale.
    """
    buffer = _new_buffer(rows, _longest_chosen_row(rows, chosen) + 1)
    for row in chosen:
        width = _load_objective(rows, row, ranking, buffer)
        scale = 1.0
        while True:
            for position in range(width):
                state = buffer.states[position]
                is_outside = _is_outside_support(rows, row, state)
                buffer.u[position] = -1.0 if is_outside else scale * ranking.u[state]
            solutions.bound[row] = _call_maximizer(maximizer, rows, row, buffer, width) / scale
            mass_outside = 0.0
            for position in range(width):
                if buffer.q[position] != 0 and _is_outside_support(rows, row, buffer.states[position]):
                    mass_outside += abs(buffer.q[position])
                    buffer.q[position] = 0.0
            if mass_outside <= _NEGLIGIBLE_MASS or scale < _LEAST_SCALE:
                break
            scale /= _SCALE_DIVISOR
        _store_point(buffer, width, row, ranking, solutions)
        if not mass_outside <= _NEGLIGIBLE_MASS:  # Written so that NaN fails too.
            solutions.value[row] = np.nan


@inline
def _longest_chosen_row(rows: SetRows, chosen: Ints) -> int:
    longest = 0
    for row in chosen:
        longest = max(longest, signed(rows.indptr[row + 1]) - signed(rows.indptr[row]))
    return longest


@inline
def _is_outside_support(rows: SetRows, row: int, state: int) -> bool:
    start, end = support_entries(rows, row)
    return start < end and not has_state(rows.support_states, start, end, state)


@inline
def _load_objective(rows: SetRows, row: int, ranking: StateRanking, buffer: RowBuffer) -> int:
    """Load u at the listed states, and at the best permitted state if it beats them all. Return the width.

    This writes the buffer's ``states``, ``entries`` and ``u``.
    """
    width = 0
    best_listed_u = -np.inf
    for entry in range(signed(rows.indptr[row]), signed(rows.indptr[row + 1])):
        state = rows.states[entry]
        buffer.states[width] = state
        buffer.entries[width] = entry
        buffer.u[width] = ranking.u[state]
        best_listed_u = max(best_listed_u, ranking.u[state])
        width += 1
    best = best_state(rows, row, ranking)
    if ranking.u[best] <= best_listed_u:
        return width

    # Insert the best state where it keeps the states ascending.
    position = width
    while position > 0 and buffer.states[position - 1] > best:
        buffer.states[position] = buffer.states[position - 1]
        buffer.entries[position] = buffer.entries[position - 1]
        buffer.u[position] = buffer.u[position - 1]
        position -= 1
    buffer.states[position] = best
    buffer.entries[position] = -1
    buffer.u[position] = ranking.u[best]
    return width + 1


@inline
def _call_maximizer(maximizer: Address, rows: SetRows, row: int, buffer: RowBuffer, width: int) -> float:
    """Have the maximiser write ``buffer.q``, and return its dual bound."""
    for position in range(width):
        buffer.q[position] = 0.0
    _load_vectors_and_scalars(rows, row, buffer, width)
    vectors = buffer.vectors[: len(rows.vectors) * width].reshape(len(rows.vectors), width)
    return _maximizer_at(maximizer)(
        vectors, buffer.scalars, buffer.u[:width], buffer.q[:width], buffer.states[:width], rows.shared
    )


@inline
def _store_point(
    buffer: RowBuffer, width: int, row: int, ranking: StateRanking, solutions: InnerSolutions
) -> None:
    """Write ``buffer.q`` and its value into ``solutions``. The value is NaN if q is not a distribution."""
    value = total = least = extra_mass = 0.0
    for position in range(width):
        mass = buffer.q[position]
        if buffer.entries[position] >= 0:
            solutions.mass[buffer.entries[position]] = mass
        else:
            extra_mass = mass
        value += mass * ranking.u[buffer.states[position]]
        total += mass
        least = min(least, mass)
    solutions.extra_mass[row] = extra_mass
    is_distribution = abs(total - 1) <= DISTRIBUTION_TOLERANCE and least >= -DISTRIBUTION_TOLERANCE
    solutions.value[row] = value if is_distribution else np.nan


@jit
def check_violations(
    violation: Address, fields: SetRowsTuple, points: SparsePoints, point_of: Ints, tol: float
) -> Bools:
    """Return, for each row, whether its point violates the set's constraints by at most ``tol``.

    Args:
        fields: The sets. Their supports are ignored here, and tested by `check_supports`.
        point_of: (rows,) The index of the point to test in each row. With −1, the row is not tested.

    Raises:
        FloatingPointError: If ``violation`` returns NaN.
    """
    rows = SetRows(*fields)
    buffer = _new_buffer(rows, longest_row(rows.indptr) + longest_row(points[0]))
    inside = np.empty(len(point_of), np.bool_)
    for row in range(len(point_of)):
        inside[row] = True
        if point_of[row] < 0 or rows.indptr[row] == rows.indptr[row + 1]:
            continue
        width = _load_point(rows, row, points, point_of[row], buffer)
        _load_vectors_and_scalars(rows, row, buffer, width)
        vectors = buffer.vectors[: len(rows.vectors) * width].reshape(len(rows.vectors), width)
        excess = _violation_at(violation)(
            vectors, buffer.scalars, buffer.q[:width], buffer.states[:width], rows.shared
        )
        if np.isnan(excess):
            raise FloatingPointError("it returned NaN")
        inside[row] = excess <= tol
    return inside


@jit
def check_supports(
    fields: SetRowsTuple, row_masks: RowMasks, points: SparsePoints, point_of: Ints, tol: float
) -> Bools:
    """Return, for each row, whether its point has at most ``tol`` on states that are not permitted.

    The points are given as for `check_violations`.
    """
    rows = SetRows(*fields)
    masks, mask_of = row_masks
    indptr, states, masses = points
    inside = np.empty(len(point_of), np.bool_)
    for row in range(len(point_of)):
        mass_outside = 0.0
        if point_of[row] >= 0:
            start, end = support_entries(rows, row)
            for entry in range(indptr[point_of[row]], indptr[point_of[row] + 1]):
                if start < end:
                    permitted = has_state(rows.support_states, start, end, states[entry])
                else:
                    permitted = masks[mask_of[row], states[entry]]
                mass_outside += 0.0 if permitted else masses[entry]
        inside[row] = mass_outside <= tol
    return inside


@inline
def _load_point(rows: SetRows, row: int, points: SparsePoints, point: int, buffer: RowBuffer) -> int:
    """Load the states that the row or the point lists, by merging the two lists. Return the width.

    This writes the buffer's ``states``, ``entries`` and ``q``.
    """
    indptr, states, masses = points
    entry, end = signed(rows.indptr[row]), signed(rows.indptr[row + 1])
    point_entry, point_end = signed(indptr[point]), signed(indptr[point + 1])
    width = 0
    while entry < end or point_entry < point_end:
        in_row = entry < end and (point_entry == point_end or rows.states[entry] <= states[point_entry])
        in_point = point_entry < point_end and (entry == end or states[point_entry] <= rows.states[entry])
        buffer.states[width] = rows.states[entry] if in_row else states[point_entry]
        buffer.entries[width] = entry if in_row else -1
        buffer.q[width] = masses[point_entry] if in_point else 0.0
        entry += in_row
        point_entry += in_point
        width += 1
    return width


@jit
def _new_buffer(rows: SetRows, max_width: int) -> RowBuffer:
    return RowBuffer(
        states=np.empty(max_width, INDEX),
        entries=np.empty(max_width, np.int64),
        vectors=np.empty(len(rows.vectors) * max_width),
        scalars=np.empty(len(rows.scalars)),
        u=np.empty(max_width),
        q=np.empty(max_width),
    )


@inline
def _load_vectors_and_scalars(rows: SetRows, row: int, buffer: RowBuffer, width: int) -> None:
    """Write the buffer's ``scalars`` and ``vectors``, for the states that it holds already."""
    n_vectors = len(rows.vectors)
    for k in range(len(buffer.scalars)):
        buffer.scalars[k] = rows.scalars[k, row]
    for k in range(n_vectors):
        for position in range(width):
            entry = buffer.entries[position]
            buffer.vectors[k * width + position] = rows.vectors[k, entry] if entry >= 0 else 0.0
