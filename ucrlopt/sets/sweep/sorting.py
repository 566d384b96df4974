"""Sorts: of all the states, and of a row's entries, which the last sweep has left nearly in order."""

from typing import Any

import numpy as np

from ..._util.arrays import Floats, Ints
from ..._util.jit import compiled_as, inline, inline_no_nan, jit, select, unsigned


@inline_no_nan
def exchange_sort(entries: Ints, start: Any, end: Any, states: Ints, key: Any) -> None:
    """Order a few ``entries[start:end]`` by ``key[states[entry]]``, in passes that do not branch."""
    one = unsigned(1)
    moved = True
    while moved:
        moved = False
        held = entries[start]  # The greatest so far, which is carried along.
        level = key[states[held]]
        for place in range(start + one, end):
            entry = entries[place]
            other = key[states[entry]]
            entries[place - one] = select(other < level, entry, held)
            held = select(other < level, held, entry)
            moved |= other < level
            level = max(level, other)
        end -= one
        entries[end] = held


@inline_no_nan
def shell_sort(entries: Ints, start: Any, end: Any, states: Ints, key: Any) -> None:
    """`exchange_sort` for many entries."""
    gap = unsigned(1)
    while gap * unsigned(9) < end - start:
        gap = gap * unsigned(3) + unsigned(1)
    while gap:
        for place in range(start + gap, end):
            entry = entries[place]
            while place >= start + gap and key[states[entries[place - gap]]] > key[states[entry]]:
                entries[place] = entries[place - gap]
                place -= gap
            entries[place] = entry
        gap //= unsigned(3)


@jit
def _merge_sorted(u: Floats, sorts: bool) -> Ints:
    """`ascending_states` by merge sort, which compiles in a tenth of the time of numba's ``argsort``."""
    size = len(u) if sorts else 0
    order = np.empty(size, np.int64)
    merged = np.empty(size, np.int64)
    for state in range(size):
        order[state] = state
    width = 1
    while width < size:
        start = 0
        while start < size:
            _merge(u, order, merged, start, min(start + width, size), min(start + 2 * width, size))
            start += 2 * width
        order, merged = merged, order
        width *= 2
    return order


@inline
def _merge(u: Floats, order: Ints, merged: Ints, start: int, middle: int, end: int) -> None:
    """Merge two neighbouring ascending runs of ``order``."""
    left = start
    right = middle
    for place in range(start, end):
        first = order[unsigned(min(left, middle - 1))]
        second = order[unsigned(min(right, end - 1))]
        from_left = (right == end) | ((left < middle) & (u[unsigned(first)] <= u[unsigned(second)]))
        merged[unsigned(place)] = select(from_left, first, second)
        left += from_left
        right += 1 - from_left


@compiled_as(_merge_sorted)
def ascending_states(u: Floats, sorts: bool) -> Ints:
    """The states in order of u, or none for a kernel that needs no sort."""
    return np.argsort(u) if sorts else np.empty(0, np.intp)
