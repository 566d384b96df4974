"""A sweep in which each row has its own objective: u, plus a reward that depends on the next state.

A row lists the few states whose reward differs from the rest. The sweep adds those rewards to u, ranks the
states again, and calls the shape's ordinary kernel on that one row. So every shape is served, and a row costs
only its listed states and rewards. The exception is a kernel that needs all states in order, for which a row
costs one pass over the states.
"""

from typing import NamedTuple

import numpy as np

from ..._util.arrays import Bools, Floats, Ints
from ..._util.jit import inline, jit, jit_no_alloc, select, signed, unsigned
from .rows import Answers, Ranking, Rows, has_state, kernel_at, new_ranking
from .sorting import ascending_states, shell_sort
from .sweep import Groups, new_points, point_length, rank_support, whole_simplex, write_point


class RowRewards(NamedTuple):
    """What each row adds to u. The sum lies on [−1, 0]."""

    indptr: Ints  # Row r has the entries from indptr[r] to indptr[r + 1].
    states: Ints  # By entry, ascending within a row.
    added: Floats  # By entry.
    by_value: Ints  # Each row's entries in the order of its last objective, which the next nearly shares.


class _Rankings(NamedTuple):
    """The states of one support in order of u, and in order of the objective of the current row."""

    shared: Ranking
    own: Ranking


@jit
def _new_rankings(u: Floats) -> _Rankings:
    rankings = _Rankings(new_ranking(len(u)), new_ranking(len(u)))
    for state in range(len(u)):
        rankings.shared.u[state] = u[state]
        rankings.own.u[state] = u[state]
    return rankings


@inline
def _add_rewards(
    rewards: RowRewards, row: int, support: Bools, count: int, sorts: bool, rankings: _Rankings
) -> int:
    """Make ``rankings.own`` that of one row, and return how many states it ranks.

    Args:
        support: The mask of the states to rank.
        count: How many there are.
        sorts: Whether to rank them all, or only to find the best.
    """
    shared, own = rankings
    start, end = unsigned(rewards.indptr[row]), unsigned(rewards.indptr[row + 1])
    for entry in range(start, end):
        state = rewards.states[entry]
        own.u[state] = min(max(shared.u[state] + rewards.added[entry], -1.0), 0.0)
    if sorts:
        _merge(rewards, start, end, support, count, rankings)
        return count
    own.order[0] = _best(rewards, start, end, support, count, rankings)
    return 1


@inline
def _best(rewards: RowRewards, start: int, end: int, support: Bools, count: int, rankings: _Rankings) -> int:
    """The best state of the support for the row whose entries run from ``start`` to ``end``."""
    shared, own = rankings
    place = 0  # Of the best state whose objective the row's rewards did not lower, or of the last.
    while place < count - 1 and own.u[shared.order[place]] < shared.u[shared.order[place]]:
        place += 1
    best = shared.order[place]
    for entry in range(start, end):
        state = rewards.states[entry]
        best = select(support[state] & (own.u[state] > own.u[best]), state, best)
    return best


@jit_no_alloc
def _merge(
    rewards: RowRewards, start: int, end: int, support: Bools, count: int, rankings: _Rankings
) -> None:
    """Rank the whole support, by merging the row's listed states with the others, which are in order."""
    shared, own = rankings
    shell_sort(rewards.by_value, start, end, rewards.states, own.u)
    listed = signed(end) - 1  # The place in ``by_value`` of the best listed state that is not yet ranked.
    other = 0  # The place in ``shared.order`` of the best such state that is not listed.
    for place in range(count):
        while listed >= signed(start) and not support[rewards.states[rewards.by_value[listed]]]:
            listed -= 1
        while other < count and has_state(rewards.states, start, end, shared.order[other]):
            other += 1
        takes_listed = listed >= signed(start)
        if takes_listed and other < count:
            takes_listed = own.u[rewards.states[rewards.by_value[listed]]] >= own.u[shared.order[other]]
        if takes_listed:
            state = rewards.states[rewards.by_value[listed]]
            listed -= 1
        else:
            state = shared.order[other]
            other += 1
        own.order[place] = state
        own.rank[state] = place
        own.prefix[place + 1] = own.prefix[place] + own.u[state]


@inline
def _remove_rewards(rewards: RowRewards, row: int, rankings: _Rankings) -> None:
    for entry in range(rewards.indptr[row], rewards.indptr[row + 1]):
        state = rewards.states[entry]
        rankings.own.u[state] = rankings.shared.u[state]


@jit_no_alloc
def _answer_rows(
    code: tuple[int, int, bool],
    rows: Rows,
    members: Ints,
    rewards: RowRewards,
    support: Bools,
    count: int,
    rankings: _Rankings,
    answers: Answers,
) -> None:
    """Answer some rows that share a support, which ``rankings.shared`` ranks."""
    kernel, maximizer, sorts = code
    for place in range(len(members)):
        row = signed(members[place])
        chosen = members[place : place + 1]
        ranked = _add_rewards(rewards, row, support, count, sorts, rankings)
        if rows.indptr[row] == rows.indptr[row + 1]:
            whole_simplex(rows, chosen, rankings.own, answers)
        else:
            kernel_at(kernel)(rows, chosen, rankings.own, ranked, answers, maximizer)
        _remove_rewards(rewards, row, rankings)


@jit
def sweep_with_rewards(
    code: tuple[int, int, bool],
    rows: Rows,
    groups: Groups,
    u: Floats,
    rewards: RowRewards,
    answers: Answers,
    ascending: Ints,
    part: int,
    n_parts: int,
) -> None:
    """Answer the rows, each for its own objective.

    Args:
        code: As for `sweep`, with a kernel's address.
        ascending: The states in order of u.
        part: Each group is cut into ``n_parts`` for as many threads, and this call answers one of them.
    """
    rankings = _new_rankings(u)
    for group in range(len(groups.supports)):
        support = groups.supports[group]
        count = rank_support(rankings.shared, ascending, support)
        first = groups.cuts[2 * group]
        length = groups.cuts[2 * group + 2] - first
        share = groups.members[first + length * part // n_parts : first + length * (part + 1) // n_parts]
        _answer_rows(code, rows, share, rewards, support, count, rankings, answers)


def dense_objectives(u: Floats, rewards: RowRewards) -> Floats:
    """(rows, S): the objective of each row, for a kernel in Python."""
    lengths = np.diff(rewards.indptr)
    objectives = np.tile(u, (len(lengths), 1))
    objectives[np.arange(len(lengths)).repeat(lengths), rewards.states] += rewards.added
    return objectives.clip(-1, 0, out=objectives)


@jit
def points_with_rewards(
    sorts: bool,
    rows: Rows,
    groups: Groups,
    u: Floats,
    rewards: RowRewards,
    answers: Answers,
    wanted: Bools,
    room: int,
) -> tuple[Ints, Ints, Floats]:
    """`points`, after a sweep with rewards. Where a row's spill goes depends on its own objective."""
    owners, states, masses = new_points(rows, wanted, room)
    rankings = _new_rankings(u)
    ascending = ascending_states(u, len(u) > 0)
    filled = 0
    for group in range(len(groups.supports)):
        support = groups.supports[group]
        count = rank_support(rankings.shared, ascending, support)
        for place in range(groups.cuts[2 * group], groups.cuts[2 * group + 2]):
            row = signed(groups.members[place])
            if not wanted[row]:
                continue
            ranked = _add_rewards(rewards, row, support, count, sorts, rankings)
            free = slice(filled, filled + point_length(rows, row, room))
            written = write_point(rows, row, rankings.own, ranked, answers, states[free], masses[free])
            _remove_rewards(rewards, row, rankings)
            for _ in range(written):
                owners[filled] = row
                filled += 1
    return owners[:filled], states[:filled], masses[:filled]
