"""One objective against many sets: the code behind both ``maximize`` and a sweep of EVI.

`sweep` runs compiled, with a kernel's address, or in the interpreter, with any callable as its kernel.
"""

import functools
from typing import Any, NamedTuple

import numpy as np

from ..._util.arrays import Bools, Floats, Ints
from ..._util.jit import compiled_as, inline, jit, jit_no_alloc, jitable, signed
from ..maximum import normalise, restore
from .rows import (
    INDEX,
    Answers,
    Ranking,
    Rows,
    best_state,
    entries_of,
    has_state,
    kernel_at,
    new_answers,
    new_ranking,
)
from .sorting import ascending_states

Code = tuple[Any, int, bool]
"""A kernel or its address, the address of the maximiser that it calls, and whether it needs u sorted."""

Restriction = tuple[Bools, Ints]
"""(supports, support_of): row r may have mass only on the mask ``supports[support_of[r]]``.

A row with a support of its own, in `Rows`, ignores its mask.
"""


@functools.lru_cache(maxsize=8)
def unrestricted(count: int, size: int) -> Restriction:
    return np.ones((1, size), bool), np.zeros(count, np.int64)


class Groups(NamedTuple):
    """The rows, by the support that they are restricted to.

    Support g has ``members[cuts[2g]:cuts[2g + 1]]``, and after them its rows that list no state.
    """

    supports: Bools
    members: Ints
    cuts: Ints


@jit
def group_rows(indptr: Ints, supports: Bools, support_of: Ints) -> Groups:
    count = len(support_of)
    cuts = np.empty(2 * len(supports) + 2, np.int64)
    for part in range(len(cuts)):
        cuts[part] = 0
    for row in range(count):
        cuts[2 * support_of[row] + (indptr[row] == indptr[row + 1]) + 2] += 1
    for part in range(1, len(cuts)):
        cuts[part] += cuts[part - 1]
    members = np.empty(count, INDEX)
    for row in range(count):
        part = 2 * support_of[row] + (indptr[row] == indptr[row + 1]) + 1
        members[cuts[part]] = row
        cuts[part] += 1
    return Groups(supports, members, cuts)


@jit_no_alloc
def rank_support(ranking: Ranking, ascending: Ints, support: Bools) -> int:
    """Rank the states of ``support`` and count them, or with nothing in ``ascending`` only find the best."""
    u, order, rank, prefix = ranking
    if len(ascending) == 0:
        best = -np.inf
        for state in range(len(u)):
            if support[state] and u[state] > best:
                order[0] = state
                best = u[state]
        return 1
    count = 0
    for place in range(len(ascending) - 1, -1, -1):
        state = ascending[place]
        if support[state]:
            order[count] = state
            rank[state] = count
            prefix[count + 1] = prefix[count] + u[state]
            count += 1
    return count


@jit_no_alloc
def whole_simplex(rows: Rows, chosen: Ints, ranking: Ranking, answers: Answers) -> None:
    """Answer rows that list no state: all their mass goes to the best one."""
    for row in chosen:
        answers.value[row] = answers.bound[row] = ranking.u[best_state(rows, row, ranking)]
        answers.spill[row] = 1.0


@inline
def _invoke_at(
    kernel: int, rows: Rows, chosen: Ints, ranking: Ranking, count: int, answers: Answers, inner: int
) -> None:
    kernel_at(kernel)(rows, chosen, ranking, count, answers, inner)


@compiled_as(_invoke_at)
def _invoke(kernel: Any, *arguments: Any) -> None:
    kernel(*arguments)


@jitable
def sweep(code: Any, rows: Rows, groups: Groups, ranking: Ranking, answers: Answers) -> None:
    """Answer every row for ``ranking.u``. ``code`` is (kernel, maximiser, whether to sort the states)."""
    kernel, maximizer, sorts = code
    ascending = ascending_states(ranking.u, sorts)
    for group in range(len(groups.supports)):
        first, middle, last = groups.cuts[2 * group], groups.cuts[2 * group + 1], groups.cuts[2 * group + 2]
        count = rank_support(ranking, ascending, groups.supports[group])
        if middle > first:
            _invoke(kernel, rows, groups.members[first:middle], ranking, count, answers, maximizer)
        if last > middle:
            whole_simplex(rows, groups.members[middle:last], ranking, answers)


@inline
def _put(states: Ints, masses: Floats, place: int, state: Any, mass: float) -> int:
    states[place] = state
    masses[place] = mass
    return place + 1


@jit_no_alloc
def write_point(
    rows: Rows, row: int, ranking: Ranking, count: int, answers: Answers, states: Ints, masses: Floats
) -> int:
    """Write a row's feasible point as (state, mass) pairs, in which a state may repeat, and count them.

    Where ``states`` is too short for all that the row spills on, the best and the worst of them stand for
    all, in the proportion that keeps the value.
    """
    u, order = ranking.u, ranking.order
    spill, cap = answers.spill[row], answers.cap[row]
    start, end = entries_of(rows, row)
    written = signed(0)
    missing = 1.0 - spill
    spilled_value = answers.value[row]
    for entry in range(start, end):
        written = _put(states, masses, written, rows.states[entry], answers.mass[entry])
        missing -= answers.mass[entry]
        spilled_value -= answers.mass[entry] * u[rows.states[entry]]
    if cap == np.inf:
        return _put(states, masses, written, best_state(rows, row, ranking), spill) if spill > 0 else written
    if missing > 1e-12:
        written = _put(states, masses, written, order[count - 1], missing)
        spilled_value -= missing * u[order[count - 1]]
    if spill > cap * (len(states) - written):
        best = order[0]
        worst = order[min(int(spill / cap) + written, count - 1)]
        share = (spilled_value - spill * u[worst]) / (u[best] - u[worst]) if u[best] > u[worst] else spill
        share = min(max(share, 0.0), spill)
        written = _put(states, masses, written, best, share)
        return _put(states, masses, written, worst, spill - share)
    for place in range(count):
        if spill <= 1e-15 * cap or written == len(states):
            break
        if not has_state(rows.states, start, end, order[place]):
            written = _put(states, masses, written, order[place], min(spill, cap))
            spill -= min(spill, cap)
    return written


@inline
def point_length(rows: Rows, row: int, room: int) -> int:
    """The most (state, mass) pairs that `write_point` needs, with ``room`` of them for the spill."""
    return signed(rows.indptr[row + 1]) - signed(rows.indptr[row]) + room + 3


@jit
def new_points(rows: Rows, wanted: Bools, room: int) -> tuple[Ints, Ints, Floats]:
    """Arrays that are long enough for what `points` gives."""
    total = 0
    for row in range(len(wanted)):
        if wanted[row]:
            total += point_length(rows, row, room)
    return np.empty(total, np.int64), np.empty(total, np.int64), np.empty(total)


@jit
def points(
    sorts: bool, rows: Rows, groups: Groups, ranking: Ranking, answers: Answers, wanted: Bools, room: int
) -> tuple[Ints, Ints, Floats]:
    """The last sweep's points of the ``wanted`` rows as (row, state, mass), each with ``room`` for spill."""
    owners, states, masses = new_points(rows, wanted, room)
    ascending = ascending_states(ranking.u, sorts)
    filled = 0
    for group in range(len(groups.supports)):
        count = rank_support(ranking, ascending, groups.supports[group])
        for place in range(groups.cuts[2 * group], groups.cuts[2 * group + 2]):
            row = signed(groups.members[place])
            if not wanted[row]:
                continue
            end = filled + point_length(rows, row, room)
            for _ in range(
                write_point(rows, row, ranking, count, answers, states[filled:end], masses[filled:end])
            ):
                owners[filled] = row
                filled += 1
    return owners[:filled], states[:filled], masses[:filled]


@jit
def maximize_rows(
    code: Any, arrays: Any, supports: Bools, support_of: Ints, objectives: Floats, argmax: Floats
) -> Floats:
    """Each row against its own objective. Adds the points to ``argmax``; returns (value, bound) by row."""
    kernel, maximizer, sorts = code
    rows = Rows(*arrays)
    count, size = argmax.shape
    ranking = new_ranking(size)
    answers = new_answers(count, len(rows.states))
    states = np.empty(2 * size + 3, np.int64)
    masses = np.empty(2 * size + 3)
    chosen = np.empty(1, INDEX)
    results = np.empty((count, 2))
    for row in range(count):
        top, half_span = normalise(objectives[row % len(objectives)], 1.0, ranking.u)
        allowed = rank_support(ranking, ascending_states(ranking.u, sorts), supports[support_of[row]])
        chosen[0] = row
        if rows.indptr[row] == rows.indptr[row + 1]:
            whole_simplex(rows, chosen, ranking, answers)
        else:
            _invoke(kernel, rows, chosen, ranking, allowed, answers, maximizer)
        for pair in range(write_point(rows, row, ranking, allowed, answers, states, masses)):
            argmax[row, states[pair]] += masses[pair]
        results[row, 0] = restore(answers.value[row], top, half_span)
        results[row, 1] = restore(answers.bound[row], top, half_span)
    return results
