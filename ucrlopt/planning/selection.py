"""UCRL3's support selection, as a kernel over boxes.

With f = u − min u, let F(X) be the most that q within the intervals, and of total mass at most 1, collects
from f on X. A pair plans on X: its observed successors and its k best unseen states, for the least k at which
X holds a best state and F(the rest) < min(κ, F(X)). κ = 10 sp(u) (observed successors)/(most visits)^(2/3).
Its value min u + F(X) is below the whole box's by at most F(the rest), which is the plan's slack.

Within one plan k only grows. Chosen afresh, it can cycle for ever.
"""

import functools
from typing import Any

import numpy as np

from .._util.arrays import Floats, Ints
from .._util.errors import InputError
from .._util.jit import function_address, inline_no_nan, jit_no_alloc, select, signed, unsigned
from ..sets.batch import SetBatch, row_masks
from ..sets.shapes.box import CAP, box_rows, solve_box, solve_box_at_last_pivot
from ..sets.sweep.kernel import KERNEL_SIGNATURE, InnerSolutions, StateRanking, SweepCode
from ..sets.sweep.rows import RowMasks, SetRows, row_entries
from ..sets.sweep.sorting import sort_row

_KAPPA, _KEPT, _SLACK = 2, 3, 4
"""A row's scalars after the box's own: κ for each observed successor, k, and F(the rest)."""


@inline_no_nan
def _rest(
    rows: SetRows, start: Any, end: Any, ranking: StateRanking, count: int, by_value: Ints, cap: float, k: int
) -> float:
    """F of a sorted row's unseen states after the k best: as far as one unit of mass reaches."""
    u, order, rank, prefix = ranking
    floor, remaining = u[order[unsigned(count - 1)]], count - signed(end - start) - k
    filled = signed(min(1 / max(cap, 1e-300), remaining))
    first, last, listed = k, k + filled, 0.0
    for place in range(start, end):  # Move both ends past the listed states that lie before them.
        state = rows.states[by_value[place]]
        before_first, before_last = signed(rank[state]) <= first, signed(rank[state]) <= last
        listed += select(before_first != before_last, u[state], 0.0)
        first, last = first + before_first, last + before_last
    total = prefix[unsigned(last)] - prefix[unsigned(first)] - listed - filled * floor
    partial = (1 - cap * filled) * (u[order[unsigned(last)]] - floor) if filled < remaining else 0.0
    return max(cap * total + partial, 0.0)


@inline_no_nan
def _least_k(
    rows: SetRows,
    start: Any,
    end: Any,
    ranking: StateRanking,
    count: int,
    by_value: Ints,
    cap: float,
    kappa: float,
    low: int,
    high: int,
) -> int:
    """The least k from ``low`` to ``high`` with F(the rest) < κ, or else ``high``."""
    while low < high:
        middle = (low + high) >> 1
        passes = _rest(rows, start, end, ranking, count, by_value, cap, middle) < kappa
        low, high = select(passes, low, middle + 1), select(passes, middle, high)
    return high


@jit_no_alloc
def _grow(
    rows: SetRows, row: int, ranking: StateRanking, count: int, answers: InnerSolutions, kappa: float, k: int
) -> tuple[int, float]:
    """Raise k until X is enough, and fill the row there. Returns k and F(the rest)."""
    (start, end), cap, by_value = row_entries(rows, row), rows.scalars[CAP, row], answers.by_value
    listed, floor = signed(end - start), ranking.u[ranking.order[count - 1]]
    # Ignoring the listed states overstates k by at most their number, and costs no pass over them.
    rough = _least_k(rows, start, start, ranking, count, by_value, cap, kappa, k, count - listed)
    k = _least_k(rows, start, end, ranking, count, by_value, cap, kappa, max(k, rough - listed), rough)
    # F(X) grows with k and F(the rest) falls, so bisect again if F(X) is the lesser. That is rare.
    low, high = k, count - listed
    while True:
        solve_box(rows, row, ranking, count, answers, float(k))
        rest = _rest(rows, start, end, ranking, count, by_value, cap, k)
        low, high = (low, k) if k == high or rest < answers.value[row] - floor else (k + 1, high)
        if low == high == k:
            return k, rest
        k = (low + high) // 2


@inline_no_nan
def _kernel(
    rows: SetRows, chosen: Ints, ranking: StateRanking, count: int, answers: InnerSolutions, _: int
) -> None:
    u, by_value, scalars = ranking.u, answers.by_value, rows.scalars
    top, floor = u[ranking.order[0]], u[ranking.order[count - 1]]
    for row in chosen:
        start, end = row_entries(rows, row)
        allowed = scalars[_KEPT, row] if top > floor else float(count - signed(end - start))
        if (
            solve_box_at_last_pivot(rows, row, ranking, answers)
            and answers.spill[row] <= allowed * scalars[CAP, row]
        ):
            sort_row(rows, row, by_value, ranking.rank)
        else:
            solve_box(rows, row, ranking, count, answers, allowed)
    for row in chosen[: len(chosen) if top > floor else 0]:
        (start, end), k = row_entries(rows, row), signed(scalars[_KEPT, row])
        kappa = scalars[_KAPPA, row] * (end - start) * (top - floor)
        rest = _rest(rows, start, end, ranking, count, by_value, scalars[CAP, row], k)
        lacks_best = k == 0 and u[rows.states[by_value[start]]] < top
        if lacks_best or (rest >= min(kappa, answers.value[row] - floor) and k < count - signed(end - start)):
            scalars[_KEPT, row], rest = _grow(rows, row, ranking, count, answers, kappa, k + 1)
        scalars[_SLACK, row] = rest


@functools.cache
def _code() -> tuple[int, int, bool]:
    return function_address(_kernel, KERNEL_SIGNATURE), 0, True


def selecting(sets: SetBatch, visits: Floats) -> tuple[SweepCode, SetRows, RowMasks]:
    """What `sweepable` gives, for a sweep of boxes with support selection."""
    rows = box_rows(sets)
    if rows is None:
        raise InputError("support selection needs a rule that gives boxes")
    scalars = np.zeros((5, len(visits)))
    scalars[: len(rows.scalars)] = rows.scalars
    scalars[_KAPPA] = 10 / max(visits.item(visits.argmax()), 1) ** (2 / 3)
    return _code(), SetRows(*rows[:3], scalars, *rows[4:]), row_masks(sets)


def slack_of(rows: SetRows) -> float:
    """The most that the last sweep of rows from `selecting` left out, as a share of u's span."""
    return float(rows.scalars.item(_SLACK, rows.scalars[_SLACK].argmax()))
