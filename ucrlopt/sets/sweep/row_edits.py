"""Functions that build new `SetRows` from old ones. None of them changes its arguments.

An agent replaces a few rows in every episode, so the loops here are compiled.
"""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from ..._util.arrays import Bools, Floats, Ints
from ..._util.jit import inline, jit, jit_no_alloc, signed, unsigned
from ...mdp.layouts import join_ranges
from .rows import INDEX, SetRows, SetRowsTuple, StateLists, has_state, support_entries

_RowArrays: TypeAlias = tuple[Ints, Ints, Floats, Floats]
"""(indptr, states, vectors, scalars): the first four fields of `SetRows`."""


def can_concatenate(first: SetRows, second: SetRows) -> bool:
    """Return whether rows of one shape have as many vectors and scalars, and the same shared matrix."""
    if len(first.vectors) != len(second.vectors) or len(first.scalars) != len(second.scalars):
        return False
    return first.shared is second.shared or np.array_equal(first.shared, second.shared)


def concatenate_rows(singles: Sequence[SetRows]) -> SetRows:
    """Return single rows, which pass `can_concatenate` and have no supports, one after another."""
    return SetRows(
        indptr=np.cumsum([0, *(len(row.states) for row in singles)], dtype=INDEX),
        states=np.concatenate([row.states for row in singles]),
        vectors=np.ascontiguousarray(np.concatenate([row.vectors for row in singles], axis=1)),
        scalars=np.ascontiguousarray(np.concatenate([row.scalars for row in singles], axis=1)),
        shared=singles[0].shared,
    )


def scatter_rows(rows: SetRows, positions: Ints, n_rows: int) -> SetRows:
    """Return ``n_rows`` rows without supports: ``rows`` at the ascending ``positions``, and others empty."""
    indptr = np.zeros(n_rows + 1, INDEX)
    scalars = np.zeros((len(rows.scalars), n_rows))
    _scatter(rows.indptr, rows.scalars, positions, indptr, scalars)
    return SetRows(
        indptr=indptr, states=rows.states, vectors=rows.vectors, scalars=scalars, shared=rows.shared
    )


@jit_no_alloc
def _scatter(old_indptr: Ints, old_scalars: Floats, positions: Ints, indptr: Ints, scalars: Floats) -> None:
    """Write the ``indptr`` and ``scalars`` of `scatter_rows`, which start as zeros."""
    for old_row in range(len(positions)):
        indptr[positions[old_row] + 1] = old_indptr[old_row + 1]
        for k in range(len(old_scalars)):
            scalars[k, positions[old_row]] = old_scalars[k, old_row]
    for row in range(len(indptr) - 1):  # An empty row ends where it starts.
        if indptr[row + 1] < indptr[row]:
            indptr[row + 1] = indptr[row]


def take_rows(rows: SetRows, chosen: Ints) -> SetRows:
    """Return the ``chosen`` rows, with their supports. A row may be chosen many times."""
    indptr, entries = _entries_of_rows(rows.indptr, chosen)
    taken = SetRows(
        indptr=indptr,
        states=rows.states[entries],
        vectors=rows.vectors.take(entries, axis=1),
        scalars=rows.scalars.take(chosen, axis=1),
        shared=rows.shared,
    )
    if not len(rows.support_indptr):
        return taken
    support_indptr, entries = _entries_of_rows(rows.support_indptr, chosen)
    return with_supports(taken, (support_indptr, rows.support_states[entries]))


def _entries_of_rows(indptr: Ints, chosen: Ints) -> tuple[Ints, Ints]:
    """Return the ``indptr`` of the chosen rows, and the index that each of their entries had before."""
    old_starts = indptr[chosen].astype(np.int64)
    new_indptr, entries = join_ranges(old_starts, indptr[chosen + 1] - old_starts)
    return new_indptr.astype(INDEX), entries


def replace_rows(old: SetRows, positions: Ints, new: SetRows) -> SetRows:
    """Return the old rows, with the new ones and their supports in place of those at ascending positions."""
    if not len(old.states):
        rows = scatter_rows(new, positions, len(old.indptr) - 1)
    else:
        rows = SetRows(*_replace(old[:4], positions, new[:4]), shared=new.shared)
    if not len(old.support_indptr) and not len(new.support_indptr):
        return rows
    indptr, states, _, _ = _replace(_supports_as_rows(old), positions, _supports_as_rows(new))
    return with_supports(rows, (indptr, states))


def _supports_as_rows(rows: SetRows) -> _RowArrays:
    """Return the supports as rows that list those states and hold no numbers."""
    indptr = rows.support_indptr if len(rows.support_indptr) else np.zeros_like(rows.indptr)
    return indptr, rows.support_states, np.empty((0, 0)), np.empty((0, 0))


@jit
def _replace(old: _RowArrays, positions: Ints, new: _RowArrays) -> _RowArrays:
    """Return the arrays of `replace_rows`, by copying runs of old rows and single new rows in turn."""
    old_indptr, old_states, _, _ = old
    _, new_states, new_vectors, new_scalars = new
    n_rows = len(old_indptr) - 1
    n_entries = len(old_states) + len(new_states)
    for row in positions:
        n_entries -= signed(old_indptr[row + 1]) - signed(old_indptr[row])
    indptr = np.empty(n_rows + 1, INDEX)
    indptr[0] = 0
    out = (
        indptr,
        np.empty(n_entries, INDEX),
        np.empty((len(new_vectors), n_entries)),
        np.empty((len(new_scalars), n_rows)),
    )
    next_row = signed(0)
    for new_row in range(len(positions)):
        _append_rows(old, next_row, positions[new_row], out, next_row)
        _append_rows(new, new_row, new_row + 1, out, positions[new_row])
        next_row = positions[new_row] + 1
    _append_rows(old, next_row, n_rows, out, next_row)
    return out


@inline
def _append_rows(source: _RowArrays, first: int, end: int, out: _RowArrays, n_filled: int) -> None:
    """Copy the rows from ``first`` up to ``end`` into ``out``, after the ``n_filled`` rows that it has."""
    indptr, states, vectors, scalars = source
    out_indptr, out_states, out_vectors, out_scalars = out
    start = unsigned(indptr[first])
    n_entries = unsigned(indptr[end]) - start
    out_start = unsigned(out_indptr[n_filled])
    for row in range(end - first):
        out_indptr[n_filled + row + 1] = indptr[first + row + 1] - start + out_start
    for k in range(len(scalars)):
        for row in range(unsigned(end - first)):
            out_scalars[k, unsigned(n_filled) + row] = scalars[k, unsigned(first) + row]
    for entry in range(n_entries):
        out_states[out_start + entry] = states[start + entry]
    for k in range(len(vectors)):
        for entry in range(n_entries):
            out_vectors[k, out_start + entry] = vectors[k, start + entry]


def with_supports(rows: SetRows, supports: StateLists) -> SetRows:
    """Return the rows with these supports in place of any that they have."""
    return SetRows(*rows[:4], support_indptr=supports[0], support_states=supports[1], shared=rows.shared)


def relist_on_supports(rows: SetRows) -> SetRows:
    """Return rows that list exactly the states of their supports, with vectors of 0 at any that this adds.

    A row that has no support, or lists no state, stays as it is.
    """
    indptr, states, vectors = _relist_on_supports(rows[:])
    return rows._replace(indptr=indptr, states=states, vectors=vectors)


@jit
def _relist_on_supports(fields: SetRowsTuple) -> tuple[Ints, Ints, Floats]:
    """Return the ``indptr``, ``states`` and ``vectors`` of `relist_on_supports`."""
    rows = SetRows(*fields)
    n_rows = len(rows.indptr) - 1
    indptr = np.empty(n_rows + 1, INDEX)
    indptr[0] = 0
    for row in range(n_rows):
        start, end = support_entries(rows, row)
        n_listed = rows.indptr[row + 1] - rows.indptr[row]
        indptr[row + 1] = indptr[row] + (end - start if n_listed and start < end else n_listed)
    states = np.empty(signed(indptr[n_rows]), INDEX)
    vectors = np.empty((len(rows.vectors), len(states)))
    for row in range(n_rows):
        start, end = support_entries(rows, row)
        old_entry, old_end = signed(rows.indptr[row]), signed(rows.indptr[row + 1])
        wanted = rows.support_states[start:end] if start < end else rows.states[old_entry:old_end]
        for entry in range(signed(indptr[row]), signed(indptr[row + 1])):
            states[entry] = wanted[entry - signed(indptr[row])]
            while old_entry < old_end and rows.states[old_entry] < states[entry]:
                old_entry += 1
            was_listed = old_entry < old_end and rows.states[old_entry] == states[entry]
            for k in range(len(vectors)):
                vectors[k, entry] = rows.vectors[k, old_entry] if was_listed else 0.0
    return indptr, states, vectors


@jit_no_alloc
def is_zero_outside_supports(fields: SetRowsTuple, n_vectors: int) -> bool:
    """Return whether the first ``n_vectors`` vectors are 0 outside the support, in each row that has one."""
    rows = SetRows(*fields)
    for row in range(len(rows.indptr) - 1):
        start, end = support_entries(rows, row)
        for entry in range(rows.indptr[row], rows.indptr[row + 1]):
            if start < end and not has_state(rows.support_states, start, end, rows.states[entry]):
                for k in range(n_vectors):
                    if rows.vectors[k, entry] != 0:
                        return False
    return True


@jit_no_alloc
def lists_lie_in_mask(indptr: Ints, states: Ints, is_chosen: Bools, mask: Bools) -> bool:
    """Return whether the lists that the (rows,) ``is_chosen`` marks hold only states of the (S,) ``mask``."""
    for row in range(len(is_chosen)):
        if is_chosen[row]:
            for entry in range(indptr[row], indptr[row + 1]):
                if not mask[states[entry]]:
                    return False
    return True


@jit
def intersect_with_mask(lists: StateLists, is_chosen: Bools, mask: Bools) -> StateLists:
    """Return the lists. Those that the (rows,) ``is_chosen`` marks keep only states of the (S,) mask."""
    old_indptr, old_states = lists
    indptr = np.empty(len(old_indptr), INDEX)
    states = np.empty(len(old_states), INDEX)
    indptr[0] = filled = 0
    for row in range(len(is_chosen)):
        for entry in range(old_indptr[row], old_indptr[row + 1]):
            if mask[old_states[entry]] or not is_chosen[row]:
                states[filled] = old_states[entry]
                filled += 1
        indptr[row + 1] = filled
    return indptr, states[:filled]
