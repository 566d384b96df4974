"""The arrays that compiled maximisers work on, and how compiled code calls one that it is handed.

A *kernel* solves the inner problems of many sets of one shape in one call::

    kernel(rows, chosen, ranking, count, answers, maximizer)

For each row in ``chosen`` it maximises q·u over the row's set, and fills in ``answers``. Mass goes only on
the row's own support if it has one, and otherwise on the ``count`` states that ``ranking`` covers.
``maximizer`` is the address of the shape's maximiser of one set, for the kernels that loop over one.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import types

from ..._util.arrays import Floats, Ints
from ..._util.jit import function_at_address, inline, inline_no_nan, jit, select, signed, unsigned
from .sorting import exchange_sort, shell_sort

INDEX = np.uint32
"""Unsigned, so that numba does not test every index for a negative one."""


Lists = tuple[Ints, Ints]
"""(indptr, states): row r has the ascending ``states[indptr[r]:indptr[r + 1]]``."""


class Rows(NamedTuple):
    """Sets of one shape as sparse rows. A row that lists no state is the whole simplex on its support."""

    indptr: Ints
    states: Ints  # The listed states, ascending within a row.
    vectors: Floats  # (k, entries): the numbers that a set has for each listed state, such as its centre.
    scalars: Floats  # (m, rows): the numbers that it has once, such as its radius.
    support_indptr: Ints = np.empty(0, INDEX)  # Empty if no row has a support of its own.
    support_states: Ints = np.empty(0, INDEX)  # Where a row may have mass. If it has none here, anywhere.
    shared: Floats = np.empty((0, 0))  # A matrix that all the sets have in common, such as costs.


class Ranking(NamedTuple):
    """The objective, on [−1, 0], and the states of one support from best to worst."""

    u: Floats
    order: Ints  # For a shape that needs no sorting, the best state alone.
    rank: Ints  # The inverse of ``order``.
    prefix: Floats  # prefix[k] is the sum of u over the k best states.


class Answers(NamedTuple):
    """Each row's certificate, and what a kernel keeps from one sweep for the next.

    The feasible point has ``mass`` on the listed states, and ``spill`` on the others: best first, at most
    ``cap`` each. An infinite ``cap`` puts the spill on the `best_state`, listed or not. With a
    finite one, whatever is still missing from 1 lies on the worst state.
    """

    value: Floats  # By row: the point's q·u, or NaN if a maximiser gave no distribution.
    bound: Floats  # By row: the dual bound, or NaN for none.
    mass: Floats  # By entry.
    spill: Floats  # By row.
    cap: Floats  # By row.
    memory: Floats  # One number a row, 0 before the first sweep.
    by_value: Ints  # Each row's entries in the order of the last sweep, which this one nearly shares.


@jit
def new_ranking(size: int) -> Ranking:
    """Room to rank ``size`` states."""
    prefix = np.empty(size + 1)
    prefix[0] = 0.0
    return Ranking(np.empty(size), np.empty(size, INDEX), np.empty(size, INDEX), prefix)


@jit
def _filled(length: int, value: float) -> Floats:
    """``np.full``, which is slower to compile."""
    array = np.empty(length)
    for place in range(length):
        array[place] = value
    return array


@jit
def new_answers(rows: int, entries: int) -> Answers:
    """The answers before the first sweep."""
    by_value = np.empty(entries, INDEX)
    for entry in range(entries):
        by_value[entry] = entry
    return Answers(
        value=_filled(rows, 0.0),
        bound=_filled(rows, 0.0),
        mass=_filled(entries, 0.0),
        spill=_filled(rows, 0.0),
        cap=_filled(rows, np.inf),
        memory=_filled(rows, 0.0),
        by_value=by_value,
    )


@inline
def entries_of(rows: Rows, row: int) -> tuple[Any, Any]:
    """Where a row's entries start and end."""
    return unsigned(rows.indptr[row]), unsigned(rows.indptr[row + 1])


@inline
def support_entries(rows: Rows, row: int) -> tuple[Any, Any]:
    """Where a row's own support starts and ends, which is at the same place if it has none."""
    if len(rows.support_indptr) == 0:
        return unsigned(0), unsigned(0)
    return unsigned(rows.support_indptr[row]), unsigned(rows.support_indptr[row + 1])


@inline
def best_state(rows: Rows, row: int, ranking: Ranking) -> Any:
    """The best of the states on which a row may have mass."""
    start, end = support_entries(rows, row)
    best = rows.support_states[start] if start < end else ranking.order[0]
    for entry in range(start + unsigned(1), end):
        state = rows.support_states[entry]
        best = select(ranking.u[state] > ranking.u[best], state, best)
    return best


@inline
def has_state(states: Ints, start: Any, end: Any, state: Any) -> bool:
    """Whether the ascending ``states[start:end]`` holds ``state``."""
    low = signed(start)
    high = signed(end)
    while high - low > 1:
        middle = (low + high) // 2
        if states[middle] <= state:
            low = middle
        else:
            high = middle
    return high > low and states[low] == state


@inline_no_nan
def sort_row(rows: Rows, row: int, by_value: Ints, key: Any) -> None:
    """Order a row's entries by ascending ``key[state]``."""
    start, end = entries_of(rows, row)
    if end - start <= 8:
        exchange_sort(by_value, start, end, rows.states, key)
    else:
        shell_sort(by_value, start, end, rows.states, key)


_reals, _indices = types.float64[::1], types.uint32[::1]
_table = types.float64[:, ::1]
KERNEL = types.void(
    types.NamedTuple([_indices, _indices, _table, _table, _indices, _indices, _table], Rows),
    _indices,
    types.NamedTuple([_reals, _indices, _indices, _reals], Ranking),
    types.intp,
    types.NamedTuple([*[_reals] * 6, _indices], Answers),
    types.intp,
)
MAXIMIZER = types.float64(_table, _reals, _reals, _reals, _indices, _table)
VIOLATION = types.float64(_table, _reals, _reals, _indices, _table)

kernel_at = function_at_address(KERNEL)
maximizer_at = function_at_address(MAXIMIZER)
violation_at = function_at_address(VIOLATION)
