"""The support selection of UCRL3 (Bourel, Maillard and Talebi, 2020), as a kernel over boxes.

A box lists an interval for each observed successor, and has one interval [0, cap] for every unseen state.
Support selection lets a pair ignore the unseen states that could add little to its Q-value.

Let f = u − min u. For a set of states X, let F(X) be the greatest q·f over the q on X that lie within the
intervals and have a total mass of at most 1. A pair plans on the X that holds its observed successors and its
k best unseen states. The *remainder* is F of all other states. k is the least number for which X holds a best
state and

    remainder < min(κ, F(X)),     where κ = 10 · span(u) · (observed successors) / N^(2/3),

and N is the most visits of any pair.

The pair's inner value is min u + F(X). That is below the value of the whole box by at most the remainder, and
the greatest remainder is the plan's *slack*.

Within one plan k only grows. If it were chosen afresh in each sweep, the iteration could cycle for ever.
"""

import numpy as np

from .._util.arrays import Floats, Ints
from .._util.errors import InputError
from .._util.jit import inline_no_nan, jit_no_alloc, select, signed, unsigned
from ..sets.batch import SetBatch, row_masks
from ..sets.shapes.box import box_rows
from ..sets.shapes.box_kernels import CAP, solve_box, solve_box_at_last_pivot
from ..sets.sweep.kernel import InnerSolutions, StateRanking, SweepCode, compile_kernel
from ..sets.sweep.rows import RowMasks, SetRows, row_entries
from ..sets.sweep.sorting import sort_row

# The kernel keeps three numbers for each pair in `SetRows.scalars`, after the two of the box itself.
_KAPPA_FACTOR = 2  # κ for each observed successor, if u has span 1.
_UNSEEN_KEPT = 3  # k.
_REMAINDER = 4  # The remainder at the last sweep.
_N_SCALARS = 5


def sweep_inputs_with_selection(sets: SetBatch, visits: Floats) -> tuple[SweepCode, SetRows, RowMasks]:
    """Return the kernel, rows and masks with which to sweep boxes under support selection."""
    rows = box_rows(sets)
    if rows is None:
        raise InputError("support selection needs a confidence rule that gives boxes")
    most_visits = visits.item(visits.argmax())  # On a small array this is faster than `max`.
    scalars = np.zeros((_N_SCALARS, len(visits)))
    scalars[: len(rows.scalars)] = rows.scalars
    scalars[_KAPPA_FACTOR] = 10 / max(most_visits, 1) ** (2 / 3)
    return compile_kernel(_selection_kernel, needs_sort=True), rows._replace(scalars=scalars), row_masks(sets)


def relative_slack(rows: SetRows) -> float:
    """Return the greatest remainder of the last sweep of these rows, as a share of the span of u."""
    return float(rows.scalars.item(_REMAINDER, rows.scalars[_REMAINDER].argmax()))


@inline_no_nan
def _selection_kernel(
    rows: SetRows,
    chosen: Ints,
    ranking: StateRanking,
    n_ranked: int,
    solutions: InnerSolutions,
    _maximizer: int,
) -> None:
    """Solve the inner problems of some boxes, each on its selected support.

    Args:
        rows: The boxes. Each row's k and remainder are written in its scalars.
        chosen: The rows to solve.
        ranking: u on [−1, 0], and the states from best to worst.
        n_ranked: How many states the ranking covers.
        solutions: Written for the chosen rows.
    """
    u, sorted_entries, scalars = ranking.u, solutions.sorted_entries, rows.scalars
    max_u, min_u = u[ranking.order[0]], u[ranking.order[n_ranked - 1]]
    is_constant = max_u <= min_u  # Then every row is as good as any other, and there is nothing to select.

    # Solve each row with its k so far. The pivot is the state at which a row's mass runs out. If it is that
    # of the last sweep, `solve_box_at_last_pivot` finds the solution without a sort.
    for row in chosen:
        start, end = row_entries(rows, row)
        n_kept = float(n_ranked - signed(end - start)) if is_constant else scalars[_UNSEEN_KEPT, row]
        if (
            solve_box_at_last_pivot(rows, row, ranking, solutions)
            and solutions.extra_mass[row] <= n_kept * scalars[CAP, row]
        ):
            sort_row(rows, row, sorted_entries, ranking.rank)
        else:
            solve_box(rows, row, ranking, n_ranked, solutions, n_kept)
    if is_constant:
        return

    # Raise k in the rows where it is too small.
    for row in chosen:
        start, end = row_entries(rows, row)
        k = signed(scalars[_UNSEEN_KEPT, row])
        kappa = scalars[_KAPPA_FACTOR, row] * (end - start) * (max_u - min_u)
        remainder = _remainder(rows, start, end, ranking, n_ranked, sorted_entries, scalars[CAP, row], k)
        lacks_best_state = k == 0 and u[rows.states[sorted_entries[start]]] < max_u
        is_too_large = remainder >= min(kappa, solutions.value[row] - min_u)
        if lacks_best_state or (is_too_large and k < n_ranked - signed(end - start)):
            k, remainder = _grow_support(rows, row, ranking, n_ranked, solutions, kappa, k + 1)
            scalars[_UNSEEN_KEPT, row] = k
        scalars[_REMAINDER, row] = remainder


@jit_no_alloc
def _grow_support(
    rows: SetRows,
    row: int,
    ranking: StateRanking,
    n_ranked: int,
    solutions: InnerSolutions,
    kappa: float,
    k: int,
) -> tuple[int, float]:
    """Raise k until the remainder is below min(κ, F(X)), and write the row's solution.

    Returns:
        The new k and its remainder.
    """
    start, end = row_entries(rows, row)
    cap, sorted_entries = rows.scalars[CAP, row], solutions.sorted_entries
    n_observed = signed(end - start)
    n_unseen = n_ranked - n_observed
    min_u = ranking.u[ranking.order[n_ranked - 1]]

    # Bisect first as if no state were observed. That needs no pass over the row, and overstates k by at most
    # the number of observed successors. Then bisect within that range.
    at_most = _least_k(rows, start, start, ranking, n_ranked, sorted_entries, cap, kappa, k, n_unseen)
    at_least = max(k, at_most - n_observed)
    k = _least_k(rows, start, end, ranking, n_ranked, sorted_entries, cap, kappa, at_least, at_most)

    # The remainder is now below κ, and nearly always below F(X) too. If it is not, bisect once more: F(X)
    # grows with k and the remainder falls.
    low, high = k, n_unseen
    while True:
        solve_box(rows, row, ranking, n_ranked, solutions, float(k))
        remainder = _remainder(rows, start, end, ranking, n_ranked, sorted_entries, cap, k)
        if k == high or remainder < solutions.value[row] - min_u:
            high = k
        else:
            low = k + 1
        if low == high == k:
            return k, remainder
        k = (low + high) // 2


@inline_no_nan
def _least_k(
    rows: SetRows,
    start: int,
    end: int,
    ranking: StateRanking,
    n_ranked: int,
    sorted_entries: Ints,
    cap: float,
    kappa: float,
    low: int,
    high: int,
) -> int:
    """Return the least k from ``low`` to ``high`` whose `_remainder` is below κ, or else ``high``."""
    while low < high:
        middle = (low + high) >> 1
        is_enough = _remainder(rows, start, end, ranking, n_ranked, sorted_entries, cap, middle) < kappa
        low, high = select(is_enough, low, middle + 1), select(is_enough, middle, high)
    return high


@inline_no_nan
def _remainder(
    rows: SetRows,
    start: int,
    end: int,
    ranking: StateRanking,
    n_ranked: int,
    sorted_entries: Ints,
    cap: float,
    k: int,
) -> float:
    """Return F of the unseen states after the k best, by filling each to ``cap`` until the mass is 1.

    Args:
        rows: The boxes.
        start: The row's first entry, unsigned.
        end: The end of its entries, unsigned.
        ranking: u, the states from best to worst, and the cumulative sums of u in that order.
        n_ranked: How many states the ranking covers.
        sorted_entries: The entries of each row, from best to worst.
        cap: The most mass that an unseen state may have.
        k: How many unseen states are kept.
    """
    u, order, rank, prefix = ranking
    min_u = u[order[unsigned(n_ranked - 1)]]
    n_left_out = n_ranked - signed(end - start) - k
    n_filled = signed(min(1 / max(cap, 1e-300), n_left_out))  # The tiny number stands in for a cap of 0.

    # The filled states have the ranks from `first` to `last` among the unseen ones. Turn those into ranks
    # among all states, by moving each past the observed states before it, and sum the observed ones between.
    first, last = k, k + n_filled
    observed_between = 0.0
    for place in range(start, end):
        state = rows.states[sorted_entries[place]]
        before_first, before_last = signed(rank[state]) <= first, signed(rank[state]) <= last
        observed_between += select(before_first != before_last, u[state], 0.0)
        first, last = first + before_first, last + before_last
    filled_total = prefix[unsigned(last)] - prefix[unsigned(first)] - observed_between - n_filled * min_u
    # The next state takes the mass that is left.
    partly_filled = (
        (1 - cap * n_filled) * (u[order[unsigned(last)]] - min_u) if n_filled < n_left_out else 0.0
    )
    return max(cap * filled_total + partly_filled, 0.0)
