"""The inner problem of a box: start at the lower ends, and fill from the best state down.

The mass runs out at one state, the *pivot*, whose u is θ. For any θ the maximum is at most
θ + Σ hiᵢ(uᵢ − θ)⁺ − Σ loᵢ(θ − uᵢ)⁺, and at the pivot's the two meet.

A row lists a few states, and all the others share the interval [0, cap]. Those are never visited one by one:
the ranking's prefix sums give what any number of them are worth. With a cap of 0 no ranking is needed.
Between sweeps the pivot seldom moves, so each row remembers it and tries it first.
"""

from typing import NamedTuple

import numpy as np

from ..._util.arrays import Floats, Ints
from ..._util.jit import inline_no_nan, select, signed, unsigned
from ..sweep.rows import Answers, Ranking, Rows, entries_of, sort_row

LOWER, UPPER = 0, 1
"""A row's vectors."""
CAP, SPARE = 0, 1
"""A row's scalars: the upper end for an unlisted state, and 1 less the sum of the lower ends."""

_STILL_OPTIMAL = 2e-15


@inline_no_nan
def _dual_term(rows: Rows, entry: int, rise: float) -> float:
    """A listed state's term of the dual bound, where ``rise`` is its u less θ."""
    return max(rise * rows.vectors[UPPER, entry], rise * rows.vectors[LOWER, entry])


class _Poured(NamedTuple):
    """Where filling stands after the last listed state that the mass reaches. Counts are floats."""

    in_order: bool  # False if the row needs sorting, and the rest means nothing.
    value: float  # What the listed states collect.
    theta: float  # That last state's u.
    left: float  # The mass left after it. Negative if it is the pivot.
    unlisted: float  # How many unlisted states are better than it.
    passed: float  # How many listed states lie among the unlisted ones that may take part.
    passed_u: float  # The sum of their u.


@inline_no_nan
def _pour(rows: Rows, row: int, ranking: Ranking, answers: Answers, allowed: float) -> _Poured:
    """Give each listed state its mass, in the order ``answers.by_value``, which should be best first."""
    start, end = entries_of(rows, row)
    cap = rows.scalars[CAP, row]
    free = left = rows.scalars[SPARE, row]  # `free` ignores what the unlisted states take.
    theta = ranking.u[ranking.order[0]]
    value = unlisted = passed = passed_u = 0.0
    seen = ahead = disorder = 0.0
    for place in range(start, end):
        entry = answers.by_value[place]
        level = ranking.u[rows.states[entry]]
        ahead_before = ahead
        ahead = ranking.rank[rows.states[entry]] - seen  # The unlisted states that are better.
        disorder = min(disorder, ahead - ahead_before)
        seen += 1

        room = rows.vectors[UPPER, entry] - rows.vectors[LOWER, entry]
        offered = free - cap * min(ahead, allowed)
        mass = rows.vectors[LOWER, entry] + min(max(offered, 0.0), room)
        answers.mass[entry] = mass
        value += mass * level
        free -= room

        reached = offered >= 0
        left = select(reached, offered - room, left)
        theta = select(reached, level, theta)
        unlisted = select(reached, ahead, unlisted)
        among = reached & (ahead <= allowed)
        passed = select(among, seen, passed)
        passed_u = select(among, passed_u + level, passed_u)
    return _Poured(disorder == 0, value, theta, left, unlisted, passed, passed_u)


@inline_no_nan
def fill(rows: Rows, row: int, ranking: Ranking, count: int, answers: Answers, allowed: float) -> None:
    """Solve one row afresh.

    Args:
        rows: Boxes.
        row: The one to solve.
        ranking: The objective, with its states sorted.
        count: How many states ``ranking`` covers.
        answers: Gets the row's certificate. Its ``by_value`` is left best first, and its ``memory`` tells
            `refill` the pivot: 1 + its rank if it is unlisted, −1 − its state if listed, or 0 for none.
        allowed: Only so many unlisted states take part, the best. What finds no place falls on the worst.
    """
    while True:
        poured = _pour(rows, row, ranking, answers, allowed)
        if poured.in_order:
            break
        sort_row(rows, row, answers.by_value, ranking.rank)

    # What is left runs on into further unlisted states.
    cap = rows.scalars[CAP, row]
    runs_on = poured.left > 0
    left = max(poured.left, 0.0)
    full = min(poured.unlisted, allowed)  # The unlisted states that are at their cap.
    more = np.floor(min(left / max(cap, 1e-300), allowed - full))
    full += more
    left -= cap * more
    has_place = full < allowed
    following = unsigned(signed(full + poured.passed))  # The rank of the first state not yet reached.
    full_u = ranking.prefix[following] - poured.passed_u
    last_rank = select(has_place, following, unsigned(count - 1))
    theta = select(runs_on, ranking.u[ranking.order[last_rank]], poured.theta)

    start, end = entries_of(rows, row)
    bound = theta + cap * (full_u - full * theta)
    for entry in range(start, end):
        bound += _dual_term(rows, entry, ranking.u[rows.states[entry]] - theta)
    answers.bound[row] = bound
    answers.value[row] = poured.value + cap * full_u + left * theta
    answers.spill[row] = cap * full + select(has_place, left, 0.0)
    answers.cap[row] = cap
    unlisted_pivot = select(has_place, 1 + signed(following), 0)
    listed_pivot = -1 - signed(ranking.order[max(signed(following) - 1, 0)])
    answers.memory[row] = select(runs_on, unlisted_pivot, listed_pivot)


@inline_no_nan
def refill(rows: Rows, row: int, ranking: Ranking, answers: Answers) -> bool:
    """`fill` with no sort, up to the pivot that the row remembers. True if the mass still runs out there."""
    known = signed(answers.memory[row])
    if known == 0:
        return False
    pivot_rank = unsigned(select(known > 0, known - 1, signed(ranking.rank[unsigned(abs(known) - 1)])))
    theta = ranking.u[ranking.order[pivot_rank]]
    start, end = entries_of(rows, row)

    # These two start from all the states above the pivot, and the listed ones are taken out.
    full = signed(pivot_rank)
    excess = ranking.prefix[pivot_rank] - full * theta  # Σ (uᵢ − θ)⁺.
    left = 1.0
    value = bound = theta
    pivot_entry = end
    for entry in range(start, end):
        rise = ranking.u[rows.states[entry]] - theta
        rank = unsigned(ranking.rank[rows.states[entry]])
        mass = rows.vectors[unsigned(rank < pivot_rank), entry]  # UPPER above the pivot, and else LOWER.
        answers.mass[entry] = mass
        left -= mass
        value += mass * rise
        bound += _dual_term(rows, entry, rise)
        full -= signed(rank < pivot_rank)
        excess -= max(rise, 0.0)
        pivot_entry = select(rank == pivot_rank, entry, pivot_entry)

    cap = rows.scalars[CAP, row]
    left -= cap * full
    is_listed = pivot_entry < end
    entry = min(pivot_entry, end - unsigned(1))
    room = select(is_listed, rows.vectors[UPPER, entry] - rows.vectors[LOWER, entry], cap)
    answers.mass[entry] += select(is_listed, left, 0.0)
    answers.value[row] = value + cap * excess
    answers.bound[row] = bound + cap * excess
    answers.spill[row] = cap * full + select(is_listed, 0.0, left)
    return (left >= 0) & (left <= room)


@inline_no_nan
def spreading_kernel(
    rows: Rows, chosen: Ints, ranking: Ranking, count: int, answers: Answers, _: int
) -> None:
    """The kernel for any boxes. It needs the states sorted."""
    for row in chosen:
        if not refill(rows, row, ranking, answers):
            start, end = entries_of(rows, row)
            fill(rows, row, ranking, count, answers, float(count - signed(end - start)))


@inline_no_nan
def _fill_closed(rows: Rows, row: int, u: Floats, answers: Answers) -> None:
    """Write the best point of a row whose cap is 0, and remember 1 + its pivot."""
    sort_row(rows, row, answers.by_value, u)
    start, end = entries_of(rows, row)
    left = rows.scalars[SPARE, row]
    pivot = answers.by_value[end - unsigned(1)]
    for step in range(end - start):
        entry = answers.by_value[end - unsigned(1) - unsigned(step)]
        taken = min(rows.vectors[UPPER, entry] - rows.vectors[LOWER, entry], left)
        answers.mass[entry] = rows.vectors[LOWER, entry] + taken
        pivot = select(left > 0, entry, pivot)
        left -= taken
    answers.memory[row] = 1 + rows.states[pivot]


@inline_no_nan
def _certify_closed(rows: Rows, row: int, u: Floats, answers: Answers) -> float:
    """Evaluate the row's point, and the dual bound at its pivot. Returns their gap."""
    start, end = entries_of(rows, row)
    value = bound = theta = u[unsigned(signed(answers.memory[row]) - 1)]
    for entry in range(start, end):
        rise = u[rows.states[entry]] - theta
        value += answers.mass[entry] * rise
        bound += _dual_term(rows, entry, rise)
    answers.value[row] = value
    answers.bound[row] = bound
    return bound - value


@inline_no_nan
def closed_kernel(rows: Rows, chosen: Ints, ranking: Ranking, count: int, answers: Answers, _: int) -> None:
    """The kernel for boxes whose caps are all 0. The certificate tells if the last point still serves."""
    for row in chosen:
        if answers.memory[row] == 0 or _certify_closed(rows, row, ranking.u, answers) > _STILL_OPTIMAL:
            _fill_closed(rows, row, ranking.u, answers)
            _certify_closed(rows, row, ranking.u, answers)
