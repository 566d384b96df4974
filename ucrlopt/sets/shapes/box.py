"""The box: the distributions q with lowerᵢ ≤ qᵢ ≤ upperᵢ at every state.

Maximiser. Start from the lower ends, and raise the states to their upper ends, best first, until the total
mass is 1. The state at which the mass runs out is the *pivot*.

Dual bound. Since q sums to 1, q·u = θ + Σ qᵢ(uᵢ − θ) for any θ. Each term is greatest at one end of its
interval, so

    q·u ≤ θ + Σ upperᵢ (uᵢ − θ)⁺ − Σ lowerᵢ (θ − uᵢ)⁺.

The maximiser attains this when θ is the u of the pivot.

Sparse rows. A row has an interval for each state that it lists, and all the unlisted states share the
interval [0, cap]. A row is *closed* if its cap is 0. Only a closed row may list an upper end of 0. There are
two kernels.

- If every row is closed, only listed states matter, and each row sorts its own.
- Otherwise the sweep ranks all the states once. A row never visits its unlisted states one by one: the ranks
  tell how many lie above a listed state, and the prefix sums of the ranking give the sum of their u.

Warm start. The pivot seldom changes between sweeps, so both kernels first try the last one, with no sort.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..._util.arrays import Bools, Floats, Ints
from ..._util.errors import InputError
from ..._util.jit import inline_no_nan, jit_no_alloc, select, signed, unsigned
from ..._util.validation import SUM_TOLERANCE, as_floats
from ..base import ConvexSet, SupportLike, support_mask
from ..batch import (
    CompiledBatch,
    DenseOrSparse,
    SetBatch,
    as_dense_or_sparse,
    full_rows,
    sparse_rows,
    stack_sets,
)
from ..compiled import CompiledSet, Simplex, format_array
from ..dispatch import KernelSpec
from ..sweep.kernel import GAP_TOLERANCE, Address, InnerSolutions, StateRanking, SweepCode, compile_kernel
from ..sweep.row_edits import is_zero_outside_supports, list_supports
from ..sweep.rows import INDEX, SetRows, SparsePoints, row_entries
from ..sweep.sorting import sort_row

if TYPE_CHECKING:
    from cvxpy import Constraint, Expression

LOWER, UPPER = 0, 1
"""The indices of a row's vectors, which hold the ends of the listed states' intervals."""
CAP, SPARE = 0, 1
"""The indices of its scalars: the upper end for each unlisted state, and 1 less the sum of the lower ends."""

_SUM_ROUNDING = 1e-12
"""By how much the sum of computed ends may miss 1. Ends that a user gives are allowed `SUM_TOLERANCE`."""
_LEAST_DIVISOR = 1e-300
"""What stands for a cap of 0 in a division."""


def _choose_kernel(rows: SetRows) -> SweepCode:
    if np.count_nonzero(rows.scalars[CAP]):
        return compile_kernel(_ranked_kernel, needs_sort=True)
    return compile_kernel(_closed_kernel)


def _closed_rows(rows: SetRows) -> Bools:
    return rows.scalars[CAP] == 0


def _apply_supports(size: int, rows: SetRows) -> SetRows:
    """Return the boxes, with each that has a support made into a closed row that lists those states."""
    if not is_zero_outside_supports(rows[:], 1):  # The first vector holds the lower ends.
        raise InputError("the box holds no distribution: a lower end outside its support is above 0")
    rows = list_supports(rows._replace(scalars=rows.scalars.copy()))
    # The states that have just been listed have an upper end of 0, which must become the cap.
    caps = np.repeat(rows.scalars[CAP], np.diff(rows.indptr))
    np.copyto(rows.vectors[UPPER], caps, where=rows.vectors[UPPER] == 0)
    rows.scalars[CAP, np.diff(rows.support_indptr) > 0] = 0
    _check_and_complete(size, rows, _SUM_ROUNDING)
    return rows


class Box(CompiledSet):
    """The distributions q with lower ≤ q ≤ upper.

    The ends may lie outside [0, 1]. If the lower ends sum to more than 1, or the upper ends to less, by at
    most 1e-5, they are scaled to sum to 1. A box that still holds no distribution is an error.

    Args:
        lower: (S,) The least probability of each state.
        upper: (S,) The greatest probability of each state.

    Examples:
        >>> import ucrlopt as uo
        >>> box = uo.Box([0.2, 0.1, 0], [1, 0.6, 0.3])
        >>> box.maximize([0, 1, 2]).argmax.round(6).tolist()
        [0.2, 0.5, 0.3]
    """

    sparse = True
    _kernel_spec = KernelSpec(code=_choose_kernel, closed_rows=_closed_rows, apply_supports=_apply_supports)

    def __init__(self, lower: ArrayLike, upper: ArrayLike) -> None:
        lower, upper = as_floats(lower, "lower"), as_floats(upper, "upper")
        check_end_shapes(lower.shape, upper.shape, ndim=1)
        self._set_ends(lower, upper, SUM_TOLERANCE)

    @property
    def lower(self) -> Floats:
        """(S,) The lower ends, raised to at least 0."""
        return self.vectors[LOWER]

    @property
    def upper(self) -> Floats:
        """(S,) The upper ends, lowered to at most 1."""
        upper = np.full(self.size, self.scalars[CAP])
        upper[self._rows.states] = self._rows.vectors[UPPER]
        return upper

    @classmethod
    def batch(cls, lower: DenseOrSparse, upper: DenseOrSparse) -> SetBatch:
        """Return a batch of n boxes.

        Args:
            lower: (n, S) A dense or SciPy sparse matrix with the lower ends of one box in each row.
            upper: (n, S) The same for the upper ends.
        """
        lower_matrix, upper_matrix = as_dense_or_sparse(lower, "lower"), as_dense_or_sparse(upper, "upper")
        check_end_shapes(lower_matrix.shape, upper_matrix.shape, ndim=2)
        n_rows, size = lower_matrix.shape
        rows = _align_ends(size, sparse_rows(lower_matrix, "lower"), sparse_rows(upper_matrix, "upper"))
        _check_and_complete(size, rows, SUM_TOLERANCE)
        if cls is Box:
            return CompiledBatch(Box, size, rows)
        boxes = (Box._from_row(size, rows, row) for row in range(n_rows))
        return stack_sets([cls(box.lower, box.upper) for box in boxes], size)

    def constraints(self, q: Expression) -> list[Constraint]:
        return [q >= self.lower, q <= self.upper]

    @staticmethod
    @jit_no_alloc
    def violation(vectors: Floats, scalars: Floats, q: Floats) -> float:
        """Return the most by which a mass lies outside its interval."""
        worst = -np.inf
        for state in range(len(q)):
            # An unlisted state is shown with vectors of 0, and its upper end is the cap.
            upper = vectors[UPPER, state] if vectors[UPPER, state] > 0 else scalars[CAP]
            worst = max(worst, vectors[LOWER, state] - q[state], q[state] - upper)
        return worst

    def restrict(self, support: SupportLike) -> ConvexSet:
        if type(self) is not Box:  # A subclass may have further constraints, which a new box would lose.
            return ConvexSet.restrict(self, support)
        return _computed_box(self.lower, self.upper * support_mask(support, self.size))

    def __and__(self, other: ConvexSet) -> ConvexSet:
        if type(self) is Box and type(other) is Box and self.size == other.size:
            return _computed_box(np.maximum(self.lower, other.lower), np.minimum(self.upper, other.upper))
        return super().__and__(other)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({format_array(self.lower)}, {format_array(self.upper)})"

    def _set_ends(self, lower: Floats, upper: Floats, sum_tolerance: float) -> None:
        size = len(lower)
        row = SetRows(
            indptr=np.array([0, size], INDEX),
            states=np.arange(size, dtype=INDEX),
            vectors=np.array([lower, upper]),
            scalars=np.zeros((2, 1)),
        )
        _check_and_complete(size, row, sum_tolerance)
        self._set_arrays(row.vectors, row.scalars[:, 0])


def _computed_box(lower: Floats, upper: Floats) -> Box:
    """Return a box from ends that were computed in double precision, so that even a narrow miss is empty."""
    box = Box.__new__(Box)
    box._set_ends(lower, upper, _SUM_ROUNDING)
    return box


# The kernel for closed rows. A row's ``warm_start`` is 1 + its pivot.


@inline_no_nan
def _closed_kernel(
    rows: SetRows,
    chosen: Ints,
    ranking: StateRanking,
    count: int,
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
    """Find a closed row's maximiser.

    This writes its ``mass`` and ``warm_start``, and its ``sorted_entries`` with the worst first.
    """
    sort_row(rows, row, solutions.sorted_entries, u)
    start, end = row_entries(rows, row)
    remaining = rows.scalars[SPARE, row]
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
    count: int,
    solutions: InnerSolutions,
    maximizer: Address,
) -> None:
    """Solve any boxes, given the ranks of all the states. The arguments are those of `KernelFunction`."""
    for row in chosen:
        if not solve_box_at_last_pivot(rows, row, ranking, solutions):
            start, end = row_entries(rows, row)
            solve_box(rows, row, ranking, count, solutions, float(count - signed(end - start)))


@inline_no_nan
def solve_box(
    rows: SetRows, row: int, ranking: StateRanking, count: int, solutions: InnerSolutions, n_allowed: float
) -> None:
    """Solve one row with no warm start.

    Args:
        rows: Boxes.
        row: The one to solve.
        ranking: The objective, with all the permitted states ranked.
        count: How many they are.
        solutions: Every field is written for this row. Its part of ``sorted_entries`` is left best first.
        n_allowed: Only this many unlisted states, the best, may be filled. Any mass that then finds no room
            goes to the worst state. The box's own kernel allows them all, and support selection fewer.
    """
    while True:  # The second attempt always succeeds. A loop keeps the inlined code to one copy.
        listed = _fill_listed_states(rows, row, ranking, solutions, n_allowed)
        if listed.was_sorted:
            break
        sort_row(rows, row, solutions.sorted_entries, ranking.rank)

    # If mass remains after the last listed state that it reached, it fills further unlisted states.
    cap = rows.scalars[CAP, row]
    passes_listed = listed.remaining > 0
    remaining = max(listed.remaining, 0.0)
    n_full = min(listed.n_unlisted_above, n_allowed)  # The unlisted states that are at their cap.
    n_further = np.floor(min(remaining / max(cap, _LEAST_DIVISOR), n_allowed - n_full))
    n_full += n_further
    remaining -= cap * n_further
    has_room = n_full < n_allowed
    next_rank = unsigned(signed(n_full + listed.n_reached))  # The best state that has not been reached.
    full_u = ranking.prefix[next_rank] - listed.reached_u  # The sum of u over the full unlisted states.
    remainder_rank = select(has_room, next_rank, unsigned(count - 1))
    theta = select(passes_listed, ranking.u[ranking.order[remainder_rank]], listed.last_u)

    start, end = row_entries(rows, row)
    bound = theta + cap * (full_u - n_full * theta)
    for entry in range(start, end):
        bound += _dual_term(rows, entry, ranking.u[rows.states[entry]] - theta)
    solutions.bound[row] = bound
    solutions.value[row] = listed.value + cap * full_u + remaining * theta
    solutions.extra_mass[row] = cap * n_full + select(has_room, remaining, 0.0)
    solutions.cap[row] = cap
    unlisted_pivot = select(has_room, 1 + signed(next_rank), 0)
    listed_pivot = -1 - signed(ranking.order[max(signed(next_rank) - 1, 0)])
    solutions.warm_start[row] = select(passes_listed, unlisted_pivot, listed_pivot)


class _ListedFill(NamedTuple):
    """The state of the filling just after the last listed state that the mass reaches. Counts are floats.

    Attributes:
        was_sorted: Whether the row's entries were in order. If not, the other fields mean nothing.
        value: Σ qᵢuᵢ over all the listed states.
        last_u: The u of that last state, or the greatest u if the mass reaches no listed state.
        remaining: The mass that is left after filling it. This is negative if it is the pivot.
        n_unlisted_above: How many unlisted states are better than it.
        n_reached: How many listed states were reached with no disallowed unlisted state above them.
        reached_u: The sum of their u.
    """

    was_sorted: bool
    value: float
    last_u: float
    remaining: float
    n_unlisted_above: float
    n_reached: float
    reached_u: float


@inline_no_nan
def _fill_listed_states(
    rows: SetRows, row: int, ranking: StateRanking, solutions: InnerSolutions, n_allowed: float
) -> _ListedFill:
    """Write the ``mass`` of each listed state, given ``solutions.sorted_entries`` with the best first."""
    start, end = row_entries(rows, row)
    cap = rows.scalars[CAP, row]
    spare = remaining = rows.scalars[SPARE, row]  # Only the listed states' widths are taken off ``spare``.
    last_u = ranking.u[ranking.order[0]]
    value = n_unlisted_above = n_reached = reached_u = 0.0
    n_visited = n_above = least_change = 0.0
    for position in range(start, end):
        entry = solutions.sorted_entries[position]
        state_u = ranking.u[rows.states[entry]]

        # The number of unlisted states above this one can fall only if the entries are out of order.
        n_above_previous = n_above
        n_above = ranking.rank[rows.states[entry]] - n_visited
        least_change = min(least_change, n_above - n_above_previous)
        n_visited += 1

        width = rows.vectors[UPPER, entry] - rows.vectors[LOWER, entry]
        available = spare - cap * min(n_above, n_allowed)
        mass = rows.vectors[LOWER, entry] + min(max(available, 0.0), width)
        solutions.mass[entry] = mass
        value += mass * state_u
        spare -= width

        is_reached = available >= 0
        remaining = select(is_reached, available - width, remaining)
        last_u = select(is_reached, state_u, last_u)
        n_unlisted_above = select(is_reached, n_above, n_unlisted_above)
        is_counted = is_reached & (n_above <= n_allowed)
        n_reached = select(is_counted, n_visited, n_reached)
        reached_u = select(is_counted, reached_u + state_u, reached_u)
    return _ListedFill(
        was_sorted=least_change == 0,
        value=value,
        last_u=last_u,
        remaining=remaining,
        n_unlisted_above=n_unlisted_above,
        n_reached=n_reached,
        reached_u=reached_u,
    )


@inline_no_nan
def solve_box_at_last_pivot(
    rows: SetRows, row: int, ranking: StateRanking, solutions: InnerSolutions
) -> bool:
    """Try the pivot that `solve_box` last found for a row, and return whether it is still the pivot.

    Every state above it is put at its upper end, every state below it at its lower end, and it takes the
    rest. That point is the maximiser if the rest fits in its interval. The row's ``mass``, ``extra_mass``,
    ``value`` and ``bound`` are written, and mean nothing if the result is False.
    """
    stored = signed(solutions.warm_start[row])
    if stored == 0:
        return False
    pivot_rank = unsigned(select(stored > 0, stored - 1, signed(ranking.rank[unsigned(abs(stored) - 1)])))
    theta = ranking.u[ranking.order[pivot_rank]]
    start, end = row_entries(rows, row)

    # These two describe the unlisted states above the pivot: their number, and their Σ (uᵢ − θ). Both start
    # from all the states above it, and the loop takes the listed ones out.
    n_full = signed(pivot_rank)
    full_excess = ranking.prefix[pivot_rank] - n_full * theta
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


# Building and checking the rows.

_NAN_END, _EMPTY_INTERVAL, _LOWER_SUM, _UPPER_SUM = range(4)
_FAULT_MESSAGES = {
    _NAN_END: "an end of the box is NaN",
    _EMPTY_INTERVAL: "the box holds no distribution: an upper end is below its lower end, or 0",
    _LOWER_SUM: "the box holds no distribution: its lower ends sum to more than 1",
    _UPPER_SUM: "the box holds no distribution: its upper ends sum to less than 1",
}


def sparse_boxes(
    size: int, indptr: Ints, states: Ints, lower: Floats, upper: Floats, caps: Floats
) -> SetBatch:
    """Return a batch of n boxes from sparse rows.

    Args:
        size: The number of states.
        indptr: (n + 1,) Where each row's entries start and end.
        states: (entries,) The listed states, ascending within each row.
        lower: (entries,) Their lower ends.
        upper: (entries,) Their upper ends.
        caps: (n,) Each row's upper end for every state that it does not list.
    """
    scalars = np.zeros((2, len(caps)))
    scalars[CAP] = caps
    rows = SetRows(indptr=indptr, states=states, vectors=np.array((lower, upper), float), scalars=scalars)
    _check_and_complete(size, rows, _SUM_ROUNDING)
    if np.count_nonzero(upper) < len(upper) and rows.scalars[CAP].any():
        # Beside a positive cap, a listed state whose upper end is 0 could not be told from an unlisted one.
        rows = _as_closed_rows(size, rows)
    return CompiledBatch(Box, size, rows)


def _as_closed_rows(size: int, rows: SetRows) -> SetRows:
    """Return the same boxes as closed rows that list every state. Whole simplices stay as they are."""
    n_listed = np.diff(rows.indptr)
    is_box = n_listed > 0
    indptr, states = full_rows(is_box, size)
    ends = np.zeros((2, len(states)))
    ends[UPPER] = rows.scalars[CAP, is_box].repeat(size)
    ends[:, indptr[:-1].repeat(n_listed) + rows.states] = rows.vectors
    scalars = rows.scalars.copy()
    scalars[CAP] = 0.0
    return SetRows(indptr=indptr, states=states, vectors=ends, scalars=scalars)


def box_rows(batch: SetBatch) -> SetRows | None:
    """Return the rows of a batch that holds only boxes and whole simplices, and None for any other batch."""
    return batch._rows if isinstance(batch, CompiledBatch) and batch._shape in (Box, Simplex) else None


def check_end_shapes(lower_shape: tuple[int, ...], upper_shape: tuple[int, ...], *, ndim: int) -> None:
    """Check that lower and upper ends have the same shape: (S,) for one set, or (n, S) for a batch."""
    if lower_shape != upper_shape:
        raise InputError(f"lower and upper have unequal lengths: shapes {lower_shape} and {upper_shape}")
    if len(lower_shape) != ndim or 0 in lower_shape:
        expected = "one entry for each state" if ndim == 1 else "one row for each set"
        raise InputError(f"lower and upper must have {expected}, but have shape {lower_shape}")


def _align_ends(size: int, lower: SparsePoints, upper: SparsePoints) -> SetRows:
    """Return closed rows that list the states whose upper end is not 0, from two results of `sparse_rows`."""
    indptr, states, upper_ends = upper
    lower_indptr, lower_states, lower_ends = lower
    n_rows = len(indptr) - 1

    # Match the two matrices' entries by their flat indices, which ascend.
    upper_keys = np.repeat(np.arange(n_rows) * size, np.diff(indptr)) + states
    lower_keys = np.repeat(np.arange(n_rows) * size, np.diff(lower_indptr)) + lower_states
    entry_of = upper_keys.searchsorted(lower_keys)
    is_listed = np.append(upper_keys, -1)[entry_of] == lower_keys

    is_invalid = ~is_listed & ~(lower_ends <= 0)  # An unlisted state must allow a mass of 0.
    if is_invalid.any():
        first = is_invalid.argmax()
        fault = _NAN_END if np.isnan(lower_ends[first]) else _EMPTY_INTERVAL
        raise InputError(f"{_FAULT_MESSAGES[fault]} (row {lower_keys[first] // size})")
    lists_nothing = np.diff(indptr) == 0  # Such a row would be taken for the whole simplex.
    if lists_nothing.any():
        raise InputError(f"{_FAULT_MESSAGES[_UPPER_SUM]} (row {lists_nothing.argmax()})")

    ends = np.array([np.zeros(len(upper_ends)), upper_ends])
    ends[LOWER, entry_of[is_listed]] = lower_ends[is_listed]
    return SetRows(indptr=indptr, states=states, vectors=ends, scalars=np.zeros((2, n_rows)))


def _check_and_complete(size: int, rows: SetRows, sum_tolerance: float) -> None:
    """Complete the rows in place by `_complete_rows`, and raise an `InputError` if a box is invalid."""
    row, fault = _complete_rows(size, rows.indptr, rows.vectors, rows.scalars, sum_tolerance)
    if row >= 0:
        is_batch = len(rows.indptr) > 2
        raise InputError(f"{_FAULT_MESSAGES[fault]} (row {row})" if is_batch else _FAULT_MESSAGES[fault])


@jit_no_alloc
def _complete_rows(
    size: int, indptr: Ints, ends: Floats, scalars: Floats, sum_tolerance: float
) -> tuple[int, int]:
    """Clip the ends and the caps to [0, 1], check that each box holds a distribution, and compute SPARE.

    Args:
        size: The number of states.
        indptr: (rows + 1,) Where each row's entries start and end.
        ends: (2, entries) The rows' vectors. Written.
        scalars: (2, rows) The rows' scalars. CAP is read, and both are written.
        sum_tolerance: Ends whose sum misses 1 by at most this much are scaled to reach it.

    Returns:
        The first invalid row and its key in `_FAULT_MESSAGES`, or (−1, −1) if there is none.
    """
    for row in range(len(indptr) - 1):
        start, end = signed(indptr[row]), signed(indptr[row + 1])
        if start == end:  # The whole simplex, which must not make the batch need the slower kernel.
            scalars[CAP, row] = 0.0
            continue
        cap = scalars[CAP, row]
        lower_sum = 0.0
        upper_sum = (1.0 if cap > 1 else cap) * (size - (end - start))
        for entry in range(start, end):
            lower, upper = ends[LOWER, entry], ends[UPPER, entry]
            if np.isnan(lower) or np.isnan(upper) or np.isnan(cap):
                return row, _NAN_END
            if lower > upper or upper < 0 or cap < 0:
                return row, _EMPTY_INTERVAL
            ends[LOWER, entry] = lower if lower > 0 else 0.0
            ends[UPPER, entry] = upper if upper < 1 else 1.0
            lower_sum += ends[LOWER, entry]
            upper_sum += ends[UPPER, entry]
        if lower_sum > 1 + sum_tolerance:
            return row, _LOWER_SUM
        if upper_sum < 1 - sum_tolerance:
            return row, _UPPER_SUM
        if lower_sum > 1 or upper_sum < 1:
            for entry in range(start, end):
                ends[LOWER, entry] /= lower_sum if lower_sum > 1 else 1.0
                ends[UPPER, entry] /= upper_sum if upper_sum < 1 else 1.0
            cap /= upper_sum if upper_sum < 1 else 1.0
        scalars[CAP, row] = 1.0 if cap > 1 else cap
        scalars[SPARE, row] = 1 - lower_sum if lower_sum < 1 else 0.0
    return -1, -1
