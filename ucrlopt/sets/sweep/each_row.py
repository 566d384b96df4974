"""Kernels that hand each row, as small dense arrays, to a maximiser written for one set."""

from typing import NamedTuple

import numpy as np

from ..._util.arrays import Floats, Ints
from ..._util.jit import inline, jit, signed
from .rows import INDEX, Answers, Ranking, Rows, best_state, has_state, maximizer_at, support_entries

_SQUEEZE = 16.0
_LEAST_SCALE = 1e-8
_DUST = 1e-14


class View(NamedTuple):
    """Room for one row as a function for one set sees it: on a few states, each of which has a *place*."""

    states: Ints  # By place, ascending.
    entries: Ints  # By place: the row's entry for that state, or −1 if it does not list it.
    table: Floats  # Flat room for the vectors.
    scalars: Floats
    u: Floats
    q: Floats


@inline
def longest(indptr: Ints) -> int:
    """The most entries of any row."""
    most = 0
    for row in range(len(indptr) - 1):
        most = max(most, signed(indptr[row + 1]) - signed(indptr[row]))
    return most


@inline
def _longest_chosen(rows: Rows, chosen: Ints) -> int:
    most = 0
    for row in chosen:
        most = max(most, signed(rows.indptr[row + 1]) - signed(rows.indptr[row]))
    return most


@jit
def new_view(rows: Rows, room: int) -> View:
    """Room for a row on this many states."""
    table = np.empty(len(rows.vectors) * room)
    scalars = np.empty(len(rows.scalars))
    return View(
        np.empty(room, INDEX), np.empty(room, np.int64), table, scalars, np.empty(room), np.empty(room)
    )


@inline
def gather(rows: Rows, row: int, view: View, width: int) -> None:
    """Copy into the view a row's scalars, and its vectors at the first ``width`` places."""
    depth = len(rows.vectors)
    for k in range(len(view.scalars)):
        view.scalars[k] = rows.scalars[k, row]
    for k in range(depth):
        for place in range(width):
            entry = view.entries[place]
            view.table[k * width + place] = rows.vectors[k, entry] if entry >= 0 else 0.0


@inline
def _show(rows: Rows, row: int, ranking: Ranking, view: View) -> int:
    """Put in view the listed states, and the best permitted one if it beats them. Returns how many."""
    width = 0
    best_listed = -np.inf
    for entry in range(signed(rows.indptr[row]), signed(rows.indptr[row + 1])):
        state = rows.states[entry]
        view.states[width] = state
        view.entries[width] = entry
        view.u[width] = ranking.u[state]
        best_listed = max(best_listed, ranking.u[state])
        width += 1
    best = best_state(rows, row, ranking)
    if ranking.u[best] <= best_listed:
        return width
    place = width
    while place > 0 and view.states[place - 1] > best:
        view.states[place] = view.states[place - 1]
        view.entries[place] = view.entries[place - 1]
        view.u[place] = view.u[place - 1]
        place -= 1
    view.states[place] = best
    view.entries[place] = -1
    view.u[place] = ranking.u[best]
    return width + 1


@inline
def _ask(maximizer: int, rows: Rows, row: int, view: View, width: int) -> float:
    """Have the maximiser write ``view.q``, and return its bound."""
    for place in range(width):
        view.q[place] = 0.0
    gather(rows, row, view, width)
    vectors = view.table[: len(rows.vectors) * width].reshape(len(rows.vectors), width)
    return maximizer_at(maximizer)(
        vectors, view.scalars, view.u[:width], view.q[:width], view.states[:width], rows.shared
    )


@inline
def _keep(view: View, width: int, row: int, ranking: Ranking, answers: Answers) -> None:
    """Record ``view.q`` as the row's point. Its value is NaN if it is no distribution."""
    value = total = least = spill = 0.0
    for place in range(width):
        mass = view.q[place]
        if view.entries[place] >= 0:
            answers.mass[view.entries[place]] = mass
        else:
            spill = mass
        value += mass * ranking.u[view.states[place]]
        total += mass
        least = min(least, mass)
    answers.spill[row] = spill
    answers.value[row] = value if abs(total - 1) <= 1e-6 and least >= -1e-6 else np.nan


@jit
def each_row(
    rows: Rows, chosen: Ints, ranking: Ranking, count: int, answers: Answers, maximizer: int
) -> None:
    """The kernel of a shape with only a ``maximizer``, which sees the listed states and the best other."""
    view = new_view(rows, _longest_chosen(rows, chosen) + 1)
    for row in chosen:
        width = _show(rows, row, ranking, view)
        answers.bound[row] = _ask(maximizer, rows, row, view, width)
        _keep(view, width, row, ranking, answers)


@inline
def _barred(rows: Rows, row: int, state: int) -> bool:
    start, end = support_entries(rows, row)
    return start < end and not has_state(rows.support_states, start, end, state)


@jit
def each_penalised_row(
    rows: Rows, chosen: Ints, ranking: Ranking, count: int, answers: Answers, maximizer: int
) -> None:
    """`each_row` where a maximiser must see states outside the row's support, and yet leave them empty.

    Those states get u = −1, and the others u times a scale, which shrinks until the maximiser keeps away.
    On the support the two objectives agree, so its bound holds at any scale.
    """
    view = new_view(rows, _longest_chosen(rows, chosen) + 1)
    for row in chosen:
        width = _show(rows, row, ranking, view)
        scale = 1.0
        while True:
            for place in range(width):
                state = view.states[place]
                view.u[place] = -1.0 if _barred(rows, row, state) else scale * ranking.u[state]
            answers.bound[row] = _ask(maximizer, rows, row, view, width) / scale
            stray = 0.0
            for place in range(width):
                if view.q[place] != 0 and _barred(rows, row, view.states[place]):
                    stray += abs(view.q[place])
                    view.q[place] = 0.0
            if stray <= _DUST or scale < _LEAST_SCALE:
                break
            scale /= _SQUEEZE
        _keep(view, width, row, ranking, answers)
        if not stray <= _DUST:
            answers.value[row] = np.nan
