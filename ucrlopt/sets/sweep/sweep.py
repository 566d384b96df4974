"""The sweep, which maximises q·u over every set of a batch, and the functions that read out its points.

The planners call `group_rows` once for a batch, and then `sweep` for each new u. When they need the
points themselves, and not only the values, they call `collect_points`. The ``maximize`` methods of sets
and batches call `maximize_rows`, which runs the same kernels on one row at a time.
"""

from typing import NamedTuple, TypeAlias

import numpy as np

from ..._util.arrays import Bools, Floats, Ints
from ..._util.jit import compiled_as, inline, jit, jit_no_alloc, jitable, signed
from ..maximum import normalise_objective, restore_scale
from .kernel import (
    Address,
    InnerSolutions,
    Kernel,
    StateRanking,
    SweepCode,
    best_state,
    kernel_at,
    new_ranking,
    new_solutions,
)
from .rows import INDEX, SetRows, SetRowsTuple, has_state, row_entries
from .sorting import ascending_states

PointTriplets: TypeAlias = tuple[Ints, Ints, Floats]
"""(rows, states, masses): points in coordinate form. Where a row repeats a state, the masses add."""

_SPARE_TERMS = 3
"""`write_point` may need a term for the worst state, and two for extra mass that it cannot write in full."""
_NEGLIGIBLE_SHORTFALL = 1e-12
"""A point whose masses fall short of 1 by less than this is complete."""
_EXTRA_MASS_ROUNDING = 1e-15
"""The share of the cap below which what is left of the extra mass is rounding error."""


class RowGroups(NamedTuple):
    """The rows of a batch, grouped by their mask, so that the states are ranked once for each group.

    Attributes:
        masks: (groups, S) The states that each group permits.
        members: (rows,) The rows, one group after another.
        starts: (2 groups + 2,) Positions in ``members``. From ``starts[2g]``, group g has the rows that list
            some state, and so need the kernel. From ``starts[2g + 1]`` up to ``starts[2g + 2]`` it has those
            that list none. The last element is only scratch space for `group_rows`.
    """

    masks: Bools
    members: Ints
    starts: Ints


@jit
def group_rows(indptr: Ints, masks: Bools, mask_of: Ints) -> RowGroups:
    """Group the rows by a counting sort. ``indptr`` is that of `SetRows`, and the rest is a `RowMasks`."""
    # Row r goes to the bucket b = 2 mask_of[r], or the next if it lists no state. The size of bucket b is
    # counted in starts[b + 2]. The running sum makes starts[b + 1] its start. Filling the bucket moves that
    # to its end, which is the start of the next.
    n_rows = len(mask_of)
    starts = np.empty(2 * len(masks) + 2, np.int64)
    for index in range(len(starts)):
        starts[index] = 0
    for row in range(n_rows):
        bucket = 2 * mask_of[row] + (indptr[row] == indptr[row + 1])
        starts[bucket + 2] += 1
    for index in range(1, len(starts)):
        starts[index] += starts[index - 1]
    members = np.empty(n_rows, INDEX)
    for row in range(n_rows):
        bucket = 2 * mask_of[row] + (indptr[row] == indptr[row + 1])
        members[starts[bucket + 1]] = row
        starts[bucket + 1] += 1
    return RowGroups(masks=masks, members=members, starts=starts)


@jitable
def sweep(
    code: SweepCode, rows: SetRows, groups: RowGroups, ranking: StateRanking, solutions: InnerSolutions
) -> None:
    """Solve the inner problem of every row.

    Args:
        code: The kernel to run. Compiled callers give it as an address, and callers in Python as a function.
        ranking: Holds the objective, in ``ranking.u``. Its other arrays are written.
        solutions: Written. It also carries the kernel's warm starts from the last sweep.
    """
    kernel, maximizer, needs_sort = code
    ascending = ascending_states(ranking.u, needs_sort)
    for group in range(len(groups.masks)):
        first = groups.starts[2 * group]
        first_simplex = groups.starts[2 * group + 1]
        end = groups.starts[2 * group + 2]
        n_ranked = rank_states(ranking, ascending, groups.masks[group])
        if first_simplex > first:
            chosen = groups.members[first:first_simplex]
            _call_kernel(kernel, rows, chosen, ranking, n_ranked, solutions, maximizer)
        if end > first_simplex:
            solve_simplex_rows(rows, groups.members[first_simplex:end], ranking, solutions)


@jit_no_alloc
def rank_states(ranking: StateRanking, ascending: Ints, mask: Bools) -> int:
    """Rank the states of a mask, and return how many were ranked.

    Args:
        ranking: Its ``u`` is read, and its other arrays are written.
        ascending: (S,) All the states in ascending order of u. If it is empty, only the best state is ranked.
        mask: (S,) The states to rank.
    """
    u, order, rank, prefix_sums = ranking
    if len(ascending) == 0:
        best_u = -np.inf
        for state in range(len(u)):
            if mask[state] and u[state] > best_u:
                order[0] = state
                best_u = u[state]
        return 1
    n_ranked = 0
    for position in range(len(ascending) - 1, -1, -1):
        state = ascending[position]
        if mask[state]:
            order[n_ranked] = state
            rank[state] = n_ranked
            prefix_sums[n_ranked + 1] = prefix_sums[n_ranked] + u[state]
            n_ranked += 1
    return n_ranked


@jit_no_alloc
def solve_simplex_rows(rows: SetRows, chosen: Ints, ranking: StateRanking, solutions: InnerSolutions) -> None:
    """Solve rows that list no state. Each is a whole simplex, so all its mass goes to the best state."""
    for row in chosen:
        solutions.value[row] = solutions.bound[row] = ranking.u[best_state(rows, row, ranking)]
        solutions.extra_mass[row] = 1.0


@inline
def _call_kernel_at(
    kernel: Address,
    rows: SetRows,
    chosen: Ints,
    ranking: StateRanking,
    n_ranked: int,
    solutions: InnerSolutions,
    maximizer: Address,
) -> None:
    kernel_at(kernel)(rows, chosen, ranking, n_ranked, solutions, maximizer)


@compiled_as(_call_kernel_at)
def _call_kernel(
    kernel: Kernel,
    rows: SetRows,
    chosen: Ints,
    ranking: StateRanking,
    n_ranked: int,
    solutions: InnerSolutions,
    maximizer: Address,
) -> None:
    """Call a kernel: through its address in compiled code, and as a function in Python."""
    assert callable(kernel), "Python cannot call an address"
    kernel(rows, chosen, ranking, n_ranked, solutions, maximizer)


@jit
def maximize_rows(
    code: SweepCode, fields: SetRowsTuple, masks: Bools, mask_of: Ints, objectives: Floats, argmax: Floats
) -> Floats:
    """Solve each row for its own objective, with no warm start.

    Args:
        code: The kernel to run, as an address.
        fields: The sets, as ``rows[:]``.
        masks: With ``mask_of``, the two fields of their `RowMasks`.
        objectives: (rows, S), or (1, S) for one objective that all the rows share. It may have any scale.
        argmax: (rows, S) Zeros, in which the points are written.

    Returns:
        (rows, 2) Each row's value and dual bound, on the scale of its objective.
    """
    kernel, maximizer, needs_sort = code
    rows = SetRows(*fields)
    n_rows, size = argmax.shape
    ranking = new_ranking(size)
    solutions = new_solutions(n_rows, len(rows.states))
    states = np.empty(2 * size + _SPARE_TERMS, np.int64)
    masses = np.empty(2 * size + _SPARE_TERMS)
    chosen = np.empty(1, INDEX)
    results = np.empty((n_rows, 2))
    for row in range(n_rows):
        top, half_span = normalise_objective(objectives[row % len(objectives)], 1.0, ranking.u)
        n_ranked = rank_states(ranking, ascending_states(ranking.u, needs_sort), masks[mask_of[row]])
        chosen[0] = row
        if rows.indptr[row] == rows.indptr[row + 1]:
            solve_simplex_rows(rows, chosen, ranking, solutions)
        else:
            _call_kernel(kernel, rows, chosen, ranking, n_ranked, solutions, maximizer)
        written = write_point(rows, row, ranking, n_ranked, solutions, states, masses)
        for index in range(written):
            argmax[row, states[index]] += masses[index]
        results[row, 0] = restore_scale(solutions.value[row], top, half_span)
        results[row, 1] = restore_scale(solutions.bound[row], top, half_span)
    return results


@jit
def collect_points(
    needs_sort: bool,
    rows: SetRows,
    groups: RowGroups,
    ranking: StateRanking,
    solutions: InnerSolutions,
    wanted: Bools,
    room: int,
) -> PointTriplets:
    """Return the points that the last sweep found.

    Args:
        needs_sort: As in that sweep's `SweepCode`.
        ranking: Holds that sweep's objective. Its other arrays are written.
        wanted: (rows,) Whose points to return.
        room: The most unlisted states to write for a row. See `write_point` for a row that has more.
    """
    point_rows, states, masses = new_triplets(rows, wanted, room)
    ascending = ascending_states(ranking.u, needs_sort)
    filled = 0
    for group in range(len(groups.masks)):
        n_ranked = rank_states(ranking, ascending, groups.masks[group])
        for position in range(groups.starts[2 * group], groups.starts[2 * group + 2]):
            row = signed(groups.members[position])
            if not wanted[row]:
                continue
            end = filled + max_point_length(rows, row, room)
            written = write_point(
                rows, row, ranking, n_ranked, solutions, states[filled:end], masses[filled:end]
            )
            for _ in range(written):
                point_rows[filled] = row
                filled += 1
    return point_rows[:filled], states[:filled], masses[:filled]


@jit
def new_triplets(rows: SetRows, wanted: Bools, room: int) -> PointTriplets:
    """Allocate arrays that are long enough for the result of `collect_points`."""
    total = 0
    for row in range(len(wanted)):
        if wanted[row]:
            total += max_point_length(rows, row, room)
    return np.empty(total, np.int64), np.empty(total, np.int64), np.empty(total)


@inline
def max_point_length(rows: SetRows, row: int, room: int) -> int:
    """Return how many (state, mass) terms to give `write_point`, with ``room`` of them for the extra mass."""
    return signed(rows.indptr[row + 1]) - signed(rows.indptr[row]) + room + _SPARE_TERMS


@jit_no_alloc
def write_point(
    rows: SetRows,
    row: int,
    ranking: StateRanking,
    n_ranked: int,
    solutions: InnerSolutions,
    states: Ints,
    masses: Floats,
) -> int:
    """Expand a row's point from the short form of `InnerSolutions` into terms, each a state and a mass.

    The extra mass may cover more states than the output has room for. It is then split between just two
    states, one at each end of that range of u, so that q·u is unchanged. That point need not lie in the set.

    Args:
        ranking: The ranking, of ``n_ranked`` states, with which the row was solved.
        states: Written, from its start. A state may appear more than once.
        masses: Written, beside ``states``.

    Returns:
        The number of terms written.
    """
    u, order = ranking.u, ranking.order
    extra_mass, cap = solutions.extra_mass[row], solutions.cap[row]
    start, end = row_entries(rows, row)
    written = signed(0)
    shortfall = 1.0 - extra_mass
    extra_value = solutions.value[row]  # This becomes the extra mass's part of q·u, as the rest is taken off.
    for entry in range(start, end):
        written = _append_term(states, masses, written, rows.states[entry], solutions.mass[entry])
        shortfall -= solutions.mass[entry]
        extra_value -= solutions.mass[entry] * u[rows.states[entry]]

    if cap == np.inf:
        if extra_mass > 0:
            written = _append_term(states, masses, written, best_state(rows, row, ranking), extra_mass)
        return written

    if shortfall > _NEGLIGIBLE_SHORTFALL:  # The kernel has left this mass to the worst state.
        written = _append_term(states, masses, written, order[n_ranked - 1], shortfall)
        extra_value -= shortfall * u[order[n_ranked - 1]]

    if extra_mass > cap * (len(states) - written):  # It covers too many states, so two stand for them all.
        best = order[0]
        # The extra mass reaches no state below this one.
        last = order[min(int(extra_mass / cap) + written, n_ranked - 1)]
        on_best = extra_mass
        if u[best] > u[last]:
            on_best = (extra_value - extra_mass * u[last]) / (u[best] - u[last])
        on_best = min(max(on_best, 0.0), extra_mass)
        written = _append_term(states, masses, written, best, on_best)
        return _append_term(states, masses, written, last, extra_mass - on_best)

    for rank in range(n_ranked):
        if extra_mass <= _EXTRA_MASS_ROUNDING * cap or written == len(states):
            break
        if not has_state(rows.states, start, end, order[rank]):
            written = _append_term(states, masses, written, order[rank], min(extra_mass, cap))
            extra_mass -= min(extra_mass, cap)
    return written


@inline
def _append_term(states: Ints, masses: Floats, length: int, state: int, mass: float) -> int:
    """Write one term after the first ``length``, and return the new length."""
    states[length] = state
    masses[length] = mass
    return length + 1
