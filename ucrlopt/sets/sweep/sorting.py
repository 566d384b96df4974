"""Sorting routines for the sweep: of all the states by u, and of the entries of one row.

A row's entries are sorted through an array of their indices, which is kept between sweeps. Since u changes
little, that array is usually almost in order, and both routines for rows then take about one pass.
"""

import numpy as np

from ..._util.arrays import Floats, Ints
from ..._util.jit import compiled_as, inline, inline_no_nan, jit, select, unsigned
from .rows import SetRows, row_entries

_SHORT_ROW = 8
"""The most entries for which bubble sort is used in place of Shell sort."""


@inline_no_nan
def sort_row(rows: SetRows, row: int, entries: Ints, key: Floats | Ints) -> None:
    """Sort a row's part of ``entries`` in place, so that the keys of their states ascend.

    Args:
        entries: (entries,) Indices of entries, such as `InnerSolutions.sorted_entries`. Written.
        key: (S,) A number for each state, such as its u or its rank.
    """
    start, end = row_entries(rows, row)
    if end - start <= _SHORT_ROW:
        _bubble_sort(entries, start, end, rows.states, key)
    else:
        shell_sort(entries, start, end, rows.states, key)


@inline_no_nan
def _bubble_sort(entries: Ints, start: int, end: int, states: Ints, key: Floats | Ints) -> None:
    """Sort like `shell_sort`, by passes that have no branch for the processor to mispredict."""
    one = unsigned(1)
    swapped = True
    while swapped:
        swapped = False
        greatest = entries[start]
        greatest_key = key[states[greatest]]
        for position in range(start + one, end):
            entry = entries[position]
            entry_key = key[states[entry]]
            entries[position - one] = select(entry_key < greatest_key, entry, greatest)
            greatest = select(entry_key < greatest_key, greatest, entry)
            swapped |= entry_key < greatest_key
            greatest_key = max(greatest_key, entry_key)
        end -= one
        entries[end] = greatest


@inline_no_nan
def shell_sort(entries: Ints, start: int, end: int, states: Ints, key: Floats | Ints) -> None:
    """Sort ``entries[start:end]`` in place by ascending ``key[states[entry]]``. The ends must be unsigned."""
    # The gaps are 1, 4, 13, 40 and so on, up to the first that is at least a ninth of the length.
    gap = unsigned(1)
    while gap * unsigned(9) < end - start:
        gap = gap * unsigned(3) + unsigned(1)
    while gap:
        for position in range(start + gap, end):
            entry = entries[position]
            while position >= start + gap and key[states[entries[position - gap]]] > key[states[entry]]:
                entries[position] = entries[position - gap]
                position -= gap
            entries[position] = entry
        gap //= unsigned(3)


@jit
def _merge_sort(u: Floats, needs_sort: bool) -> Ints:
    """Return `ascending_states` by merge sort. It compiles in a tenth of the time of numba's ``argsort``."""
    size = len(u) if needs_sort else 0
    order = np.empty(size, np.int64)
    merged = np.empty(size, np.int64)
    for state in range(size):
        order[state] = state
    width = 1
    while width < size:
        start = 0
        while start < size:
            _merge_runs(u, order, merged, start, min(start + width, size), min(start + 2 * width, size))
            start += 2 * width
        order, merged = merged, order
        width *= 2
    return order


@inline
def _merge_runs(u: Floats, order: Ints, merged: Ints, start: int, middle: int, end: int) -> None:
    """Merge ``order[start:middle]`` and ``order[middle:end]``, which ascend in u, into ``merged``."""
    left = start
    right = middle
    for position in range(start, end):
        # Both runs are read even when one is used up, so that the loop needs no branch.
        first = order[unsigned(min(left, middle - 1))]
        second = order[unsigned(min(right, end - 1))]
        from_left = (right == end) | ((left < middle) & (u[unsigned(first)] <= u[unsigned(second)]))
        merged[unsigned(position)] = select(from_left, first, second)
        left += from_left
        right += 1 - from_left


@compiled_as(_merge_sort)
def ascending_states(u: Floats, needs_sort: bool) -> Ints:
    """Return the states in ascending order of u, or an empty array if the kernel needs no sort."""
    return np.argsort(u) if needs_sort else np.empty(0, np.intp)
