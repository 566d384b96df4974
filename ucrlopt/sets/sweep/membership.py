"""Compiled tests of whether sets hold sparse points.

The points are (indptr, states, masses), and row r is tested on the point ``chosen[r]``, unless that is −1.
"""

from typing import Any

import numpy as np

from ..._util.arrays import Bools, Floats, Ints
from ..._util.jit import inline, jit, signed
from .each_row import View, gather, longest, new_view
from .rows import Rows, has_state, support_entries, violation_at

Points = tuple[Ints, Ints, Floats]


@inline
def _merge(rows: Rows, row: int, points: Points, point: int, view: View) -> int:
    """Put in view the states that the row or the point lists, with the point as q. Returns how many."""
    indptr, states, masses = points
    entry, end = signed(rows.indptr[row]), signed(rows.indptr[row + 1])
    other, other_end = signed(indptr[point]), signed(indptr[point + 1])
    width = 0
    while entry < end or other < other_end:
        in_set = entry < end and (other == other_end or rows.states[entry] <= states[other])
        in_point = other < other_end and (entry == end or states[other] <= rows.states[entry])
        view.states[width] = rows.states[entry] if in_set else states[other]
        view.entries[width] = entry if in_set else -1
        view.q[width] = masses[other] if in_point else 0.0
        entry += in_set
        other += in_point
        width += 1
    return width


@jit
def satisfied(violation: int, arrays: Any, points: Points, chosen: Ints, tol: float) -> Bools:
    """Whether each row's point has a violation of at most ``tol``. ``violation`` is a function's address."""
    rows = Rows(*arrays)
    view = new_view(rows, longest(rows.indptr) + longest(points[0]))
    inside = np.empty(len(chosen), np.bool_)
    for row in range(len(chosen)):
        inside[row] = True
        if chosen[row] < 0 or rows.indptr[row] == rows.indptr[row + 1]:
            continue
        width = _merge(rows, row, points, chosen[row], view)
        gather(rows, row, view, width)
        vectors = view.table[: len(rows.vectors) * width].reshape(len(rows.vectors), width)
        excess = violation_at(violation)(
            vectors, view.scalars, view.q[:width], view.states[:width], rows.shared
        )
        if excess != excess:
            raise FloatingPointError("it returned NaN")
        inside[row] = excess <= tol
    return inside


@jit
def supported(arrays: Any, restriction: Any, points: Points, chosen: Ints, tol: float) -> Bools:
    """Whether each row's point has at most ``tol`` outside the row's own support, or else its mask."""
    rows = Rows(*arrays)
    masks, mask_of = restriction
    indptr, states, masses = points
    inside = np.empty(len(chosen), np.bool_)
    for row in range(len(chosen)):
        stray = 0.0
        if chosen[row] >= 0:
            start, end = support_entries(rows, row)
            for entry in range(indptr[chosen[row]], indptr[chosen[row] + 1]):
                if start < end:
                    permitted = has_state(rows.support_states, start, end, states[entry])
                else:
                    permitted = masks[mask_of[row], states[entry]]
                stray += 0.0 if permitted else masses[entry]
        inside[row] = stray <= tol
    return inside
