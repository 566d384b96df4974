"""How compiled code stores many sets of one shape: as the rows of arrays in compressed sparse row form.

Each set is one *row*. A row *lists* some states, usually the successors that have been observed. Each pair of
a row and a listed state is an *entry*, and holds the set's numbers for that state, such as the centre's mass.
At every *unlisted* state those numbers are 0. Such a state can still take mass, if the shape allows it.

There are two ways to keep a row's mass off some states. A row may have a *support* of its own, which is a
list of states in `SetRows`. Or many rows may share a *mask* over all the states, in `RowMasks`. A state that
the row's support or mask allows is *permitted*.
"""

import functools
from typing import NamedTuple, TypeAlias

import numpy as np

from ..._util.arrays import Bools, Floats, Ints
from ..._util.jit import inline, signed, unsigned

INDEX = np.uint32
"""The type of stored indices. It is unsigned, so that numba does not test each one for wrap-around."""

StateLists: TypeAlias = tuple[Ints, Ints]
"""(indptr, states): row r has the states ``states[indptr[r]:indptr[r + 1]]``, which ascend."""

SparsePoints: TypeAlias = tuple[Ints, Ints, Floats]
"""(indptr, states, masses): distributions as `StateLists`, with the mass at each of those states."""


class SetRows(NamedTuple):
    """Sets of one shape. A row that lists no state holds every distribution on its permitted states.

    Attributes:
        indptr: (rows + 1,) Row r has the entries from ``indptr[r]`` up to ``indptr[r + 1]``.
        states: (entries,) The listed states, ascending within each row.
        vectors: (k, entries) The k numbers that a set has for each listed state, such as its centre.
        scalars: (m, rows) The m numbers that a set has once, such as its radius.
        support_indptr: (rows + 1,) Like ``indptr``, for the supports. It is empty if no row has a support.
        support_states: The states of the supports, ascending within each row. A row that has none here has
            no support of its own.
        shared: A matrix that all the sets have in common, such as transport costs, or an empty one.
    """

    indptr: Ints
    states: Ints
    vectors: Floats
    scalars: Floats
    support_indptr: Ints = np.empty(0, INDEX)
    support_states: Ints = np.empty(0, INDEX)
    shared: Floats = np.empty((0, 0))


SetRowsTuple: TypeAlias = tuple[Ints, Ints, Floats, Floats, Ints, Ints, Floats]
"""``rows[:]``, the fields of `SetRows` as a plain tuple. A call from Python passes that to numba faster."""


class RowMasks(NamedTuple):
    """The states on which each row may have mass. A row with a support of its own ignores its mask.

    Attributes:
        masks: (masks, S) The distinct masks. The first permits every state.
        mask_of: (rows,) The index of each row's mask.
    """

    masks: Bools
    mask_of: Ints


@functools.lru_cache(maxsize=8)
def full_masks(n_rows: int, size: int) -> RowMasks:
    """Return masks that permit all ``size`` states. The arrays are shared, and must not be changed."""
    return RowMasks(masks=np.ones((1, size), bool), mask_of=np.zeros(n_rows, np.int64))


@inline
def row_entries(rows: SetRows, row: int) -> tuple[int, int]:
    """Return the start and the end of a row's entries, as unsigned integers."""
    return unsigned(rows.indptr[row]), unsigned(rows.indptr[row + 1])


@inline
def support_entries(rows: SetRows, row: int) -> tuple[int, int]:
    """Return the unsigned start and end of a row's part of ``support_states``. They are equal for none."""
    if len(rows.support_indptr) == 0:
        return unsigned(0), unsigned(0)
    return unsigned(rows.support_indptr[row]), unsigned(rows.support_indptr[row + 1])


@inline
def longest_row(indptr: Ints) -> int:
    """Return the greatest number of entries in any row."""
    longest = 0
    for row in range(len(indptr) - 1):
        longest = max(longest, signed(indptr[row + 1]) - signed(indptr[row]))
    return longest


@inline
def has_state(states: Ints, start: int, end: int, state: int) -> bool:
    """Return whether the ascending ``states[start:end]`` holds ``state``, by binary search."""
    low = signed(start)
    high = signed(end)
    while high - low > 1:
        middle = (low + high) // 2
        if states[middle] <= state:
            low = middle
        else:
            high = middle
    return high > low and states[low] == state
