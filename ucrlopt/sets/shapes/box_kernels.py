"""The kernels that maximise q·u over boxes, lowerᵢ ≤ qᵢ ≤ upperᵢ.

Maximiser. Start from the lower ends, and raise the states to their upper ends, best first, until the total
mass is 1. The state at which the mass runs out is the *pivot*.

Dual bound. Since q sums to 1, q·u = θ + Σ qᵢ(uᵢ − θ) for any θ. Each term is greatest at one end of its
interval, so

    q·u ≤ θ + Σ upperᵢ (uᵢ − θ)⁺ − Σ lowerᵢ (θ − uᵢ)⁺.

The best point attains this when θ is the u of the pivot.

Sparse rows. A row has an interval for each state that it lists. All its other states share the interval
[0, *cap*]. If the cap is 0, the row is *closed*: no mass leaves its listed states. There are two kernels.

- If every row is closed, only listed states matter, and each row sorts its own.
- Otherwise the sweep ranks all the states once. A row never visits its unlisted states one by one: the ranks
  tell how many lie above a listed state, and the prefix sums of the ranking give the sum of their u.

Warm start. The pivot seldom changes between sweeps, so both kernels first try the last one, with no sort.
"""

from typing import NamedTuple

import numpy as np

from ..._util.arrays import Floats, Ints
from ..._util.jit import inline_no_nan, select, signed, unsigned
from ..sweep.kernel import GAP_TOLERANCE, Address, InnerSolutions, StateRanking, SweepCode, compile_kernel
from ..sweep.rows import SetRows, row_entries
from ..sweep.sorting import sort_row

LOWER, UPPER = 0, 1
"""The indices of a row's vectors, which hold the ends of the listed states' intervals."""
CAP, FREE_MASS = 0, 1
"""The indices of its scalars: the upper end of each unlisted state, and 1 minus the sum of the lower ends."""

_LEAST_DIVISOR = 1e-300
"""What stands for a cap of 0 in a division."""


def choose_box_kernel(rows: SetRows) -> SweepCode:
    """Return the faster kernel if every row is closed, and otherwise the general one."""
    if np.count_nonzero(rows.scalars[CAP]):
        return compile_kernel(_ranked_kernel, needs_sort=True)
    return compile_kernel(_closed_kernel)


# The kernel for closed rows. A row's ``warm_start`` is 1 + its pivot.


@inline_no_nan
def _closed_kernel(
    rows: SetRows,
    chosen: Ints,
    ranking: StateRanking,
    n_ranked: int,
    solutions: InnerSolutions,
    maximizer: Address,
) -> None:
    """Solve boxes whose caps are all 0. The arguments are those of `KernelFunction`."""
    for row in chosen:
        is_first_sweep = solutions.warm_start[row] == 0
        if is_first_sweep or _evaluate_closed_gap(rows, row, ranking.u, solutions) > GAP_TOLERANCE:
            _fill_closed_row(rows, row, ranking.u, solutions)
            _evaluate_closed_gap(rows, row, ranking.u, solutions)


@inline_no_nan
def _fill_closed_row(rows: SetRows, row: int, u: Floats, solutions: InnerSolutions) -> None:
    """Find a closed row's best point.

    This writes its ``mass`` and ``warm_start``, and its ``sorted_entries`` with the worst first.
    """
    sort_row(rows, row, solutions.sorted_entries, u)
    start, end = row_entries(rows, row)
    remaining = rows.scalars[FREE_MASS, row]
    pivot_entry = solutions.sorted_entries[end - unsigned(1)]
    for step in range(end - start):
        entry = solutions.sorted_entries[end - unsigned(1) - unsigned(step)]
        added = min(rows.vectors[UPPER, entry] - rows.vectors[LOWER, entry], remaining)
        solutions.mass[entry] = rows.vectors[LOWER, entry] + added
        pivot_entry = select(remaining > 0, entry, pivot_entry)
        remaining -= added
    solutions.warm_start[row] = 1 + rows.states[pivot_entry]


@inline_no_nan
def _evaluate_closed_gap(rows: SetRows, row: int, u: Floats, solutions: InnerSolutions) -> float:
    """Write the ``value`` of a row's stored point and the ``bound`` at its pivot, and return their gap."""
    start, end = row_entries(rows, row)
    value = bound = theta = u[unsigned(signed(solutions.warm_start[row]) - 1)]
    for entry in range(start, end):
        above_theta = u[rows.states[entry]] - theta
        value += solutions.mass[entry] * above_theta
        bound += _dual_term(rows, entry, above_theta)
    solutions.value[row] = value
    solutions.bound[row] = bound
    return bound - value


@inline_no_nan
def _dual_term(rows: SetRows, entry: int, above_theta: float) -> float:
    """Return a listed state's term of the dual bound, given its u − θ."""
    return max(above_theta * rows.vectors[UPPER, entry], above_theta * rows.vectors[LOWER, entry])


# The kernel for any rows. A row's ``warm_start`` is 1 + the pivot's rank if the pivot is unlisted, −1 − its
# state if it is listed, and 0 if there is none.


@inline_no_nan
def _ranked_kernel(
    rows: SetRows,
    chosen: Ints,
    ranking: StateRanking,
    n_ranked: int,
    solutions: InnerSolutions,
    maximizer: Address,
) -> None:
    """Solve any boxes, given the ranks of all the states. The arguments are those of `KernelFunction`."""
    for row in chosen:
        if not solve_box_at_last_pivot(rows, row, ranking, solutions):
            start, end = row_entries(rows, row)
            solve_box(rows, row, ranking, n_ranked, solutions, float(n_ranked - signed(end - start)))


@inline_no_nan
def solve_box(
    rows: SetRows,
    row: int,
    ranking: StateRanking,
    n_ranked: int,
    solutions: InnerSolutions,
    max_unlisted: float,
) -> None:
    """Solve one row with no warm start, given a ranking of all its ``n_ranked`` permitted states.

    Every field of ``solutions`` is written for the row, and its ``sorted_entries`` are left best first.

    Only the ``max_unlisted`` best unlisted states may be filled, and any mass that is then left over goes to
    the worst state. A plain box allows them all, and `planning.support_selection` fewer.
    """
    # Fill the row in its last order. If that is out of date, sort it and fill it again. As a loop, this
    # needs only one inlined copy of the filling.
    while True:
        listed = _fill_listed_states(rows, row, ranking, solutions, max_unlisted)
        if listed.was_sorted:
            break
        sort_row(rows, row, solutions.sorted_entries, ranking.rank)

    # If mass remains after the last listed state that it reached, it fills further unlisted states.
    cap = rows.scalars[CAP, row]
    pivot_is_unlisted = listed.remaining > 0
    remaining = max(listed.remaining, 0.0)
    n_full = min(listed.n_unlisted_above, max_unlisted)  # The unlisted states that are at their cap.
    n_further = np.floor(min(remaining / max(cap, _LEAST_DIVISOR), max_unlisted - n_full))
    n_full += n_further
    remaining -= cap * n_further
    has_room = n_full < max_unlisted
    next_rank = unsigned(signed(n_full + listed.n_reached))  # The best state that has not been reached.
    full_u_sum = ranking.prefix_sums[next_rank] - listed.reached_u_sum  # Over those ``n_full`` states.
    remainder_rank = select(has_room, next_rank, unsigned(n_ranked - 1))
    theta = select(pivot_is_unlisted, ranking.u[ranking.order[remainder_rank]], listed.last_u)

    start, end = row_entries(rows, row)
    bound = theta + cap * (full_u_sum - n_full * theta)
    for entry in range(start, end):
        bound += _dual_term(rows, entry, ranking.u[rows.states[entry]] - theta)
    solutions.bound[row] = bound
    solutions.value[row] = listed.value + cap * full_u_sum + remaining * theta
    solutions.extra_mass[row] = cap * n_full + select(has_room, remaining, 0.0)
    solutions.cap[row] = cap
    unlisted_pivot = select(has_room, 1 + signed(next_rank), 0)
    listed_pivot = -1 - signed(ranking.order[max(signed(next_rank) - 1, 0)])
    solutions.warm_start[row] = select(pivot_is_unlisted, unlisted_pivot, listed_pivot)


class _ListedFill(NamedTuple):
    """The state of the filling just after the last listed state that the mass reaches. Counts are floats.

    Attributes:
        was_sorted: Whether the row's entries were in order. If not, the other fields mean nothing.
        value: Σ qᵢuᵢ over all the listed states.
        last_u: The u of that last state, or the greatest u if the mass reaches no listed state.
        remaining: The mass that is left after filling that state. It is negative if that is the pivot.
        n_unlisted_above: How many unlisted states are better than that state.
        n_reached: How many listed states were reached with at most ``max_unlisted`` unlisted above.
        reached_u_sum: The sum of their u.
    """

    was_sorted: bool
    value: float
    last_u: float
    remaining: float
    n_unlisted_above: float
    n_reached: float
    reached_u_sum: float


@inline_no_nan
def _fill_listed_states(
    rows: SetRows, row: int, ranking: StateRanking, solutions: InnerSolutions, max_unlisted: float
) -> _ListedFill:
    """Write the ``mass`` of each listed state, given ``solutions.sorted_entries`` with the best first."""
    start, end = row_entries(rows, row)
    cap = rows.scalars[CAP, row]
    # ``spare`` is the free mass less the widths of the listed states so far, and may fall below 0.
    spare = remaining = rows.scalars[FREE_MASS, row]
    last_u = ranking.u[ranking.order[0]]
    value = n_unlisted_above = n_reached = reached_u_sum = 0.0
    n_visited = n_above = least_change = 0.0
    for position in range(start, end):
        entry = solutions.sorted_entries[position]
        state_u = ranking.u[rows.states[entry]]

        # ``n_above`` counts the unlisted states that are better than this one. It can fall only if the
        # entries are out of order, which ``least_change`` then records by becoming negative.
        n_above_previous = n_above
        n_above = ranking.rank[rows.states[entry]] - n_visited
        least_change = min(least_change, n_above - n_above_previous)
        n_visited += 1

        width = rows.vectors[UPPER, entry] - rows.vectors[LOWER, entry]
        available = spare - cap * min(n_above, max_unlisted)
        mass = rows.vectors[LOWER, entry] + min(max(available, 0.0), width)
        solutions.mass[entry] = mass
        value += mass * state_u
        spare -= width

        is_reached = available >= 0
        remaining = select(is_reached, available - width, remaining)
        last_u = select(is_reached, state_u, last_u)
        n_unlisted_above = select(is_reached, n_above, n_unlisted_above)
        is_counted = is_reached & (n_above <= max_unlisted)
        n_reached = select(is_counted, n_visited, n_reached)
        reached_u_sum = select(is_counted, reached_u_sum + state_u, reached_u_sum)
    return _ListedFill(
        was_sorted=least_change == 0,
        value=value,
        last_u=last_u,
        remaining=remaining,
        n_unlisted_above=n_unlisted_above,
        n_reached=n_reached,
        reached_u_sum=reached_u_sum,
    )


@inline_no_nan
def solve_box_at_last_pivot(
    rows: SetRows, row: int, ranking: StateRanking, solutions: InnerSolutions
) -> bool:
    """Try the pivot that `solve_box` last found for a row, and return whether it is still the pivot.

    Every state above it is put at its upper end, every state below it at its lower end, and it takes the
    rest. That point is the best if the rest fits in its interval. The row's ``mass``, ``extra_mass``,
    ``value`` and ``bound`` are written, and mean nothing if the result is False.
    """
    warm_start = signed(solutions.warm_start[row])
    if warm_start == 0:
        return False
    rank_if_listed = signed(ranking.rank[unsigned(abs(warm_start) - 1)])
    pivot_rank = unsigned(select(warm_start > 0, warm_start - 1, rank_if_listed))
    theta = ranking.u[ranking.order[pivot_rank]]
    start, end = row_entries(rows, row)

    # These two describe the unlisted states above the pivot: their number, and their Σ (uᵢ − θ). Both start
    # from all the states above it, and the loop takes the listed ones out.
    n_full = signed(pivot_rank)
    full_excess = ranking.prefix_sums[pivot_rank] - n_full * theta
    remaining = 1.0
    value = bound = theta
    pivot_entry = end
    for entry in range(start, end):
        above_theta = ranking.u[rows.states[entry]] - theta
        rank = unsigned(ranking.rank[rows.states[entry]])
        mass = rows.vectors[unsigned(rank < pivot_rank), entry]  # UPPER is 1 and LOWER is 0.
        solutions.mass[entry] = mass
        remaining -= mass
        value += mass * above_theta
        bound += _dual_term(rows, entry, above_theta)
        n_full -= signed(rank < pivot_rank)
        full_excess -= max(above_theta, 0.0)
        pivot_entry = select(rank == pivot_rank, entry, pivot_entry)

    cap = rows.scalars[CAP, row]
    remaining -= cap * n_full
    is_listed = pivot_entry < end
    entry = min(pivot_entry, end - unsigned(1))  # Any valid entry will do if the pivot is unlisted.
    pivot_width = select(is_listed, rows.vectors[UPPER, entry] - rows.vectors[LOWER, entry], cap)
    solutions.mass[entry] += select(is_listed, remaining, 0.0)
    solutions.value[row] = value + cap * full_excess
    solutions.bound[row] = bound + cap * full_excess
    solutions.extra_mass[row] = cap * n_full + select(is_listed, 0.0, remaining)
    return (remaining >= 0) & (remaining <= pivot_width)
