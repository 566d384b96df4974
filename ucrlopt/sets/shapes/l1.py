"""The L1 ball: the distributions q with Σ |qᵢ − pᵢ| ≤ ε.

Maximiser. Take a mass of min(ε/2, 1) from the states of p, starting with the worst, and put it all on the
best state. This is the inner step of UCRL2 (Jaksch, Ortner and Auer, 2010). The last state to give up mass is
the *pivot*.

Dual bound. Take any θ ≤ max u, and let yᵢ = max(uᵢ, θ). A q in the ball differs from p by moving a mass of at
most min(ε/2, 1), and moving a unit raises q·y by at most max u − θ. Since u ≤ y,

    q·u ≤ Σ pᵢ max(uᵢ, θ) + min(ε/2, 1) (max u − θ).

The best point attains this when θ is the u of the pivot.

Warm start. The point depends only on the order of the states, which seldom changes between sweeps. So the
kernel first evaluates the last point and the bound at the last pivot, and sorts the row only if they differ.
A row's ``warm_start`` is 1 + its pivot.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..._util.arrays import Floats, Ints
from ..._util.jit import inline_no_nan, jit_no_alloc, select, unsigned
from ..dispatch import KernelSpec
from ..sweep.kernel import GAP_TOLERANCE, Address, InnerSolutions, StateRanking, best_state, compile_kernel
from ..sweep.rows import SetRows, row_entries
from ..sweep.sorting import sort_row
from .ball import Ball

if TYPE_CHECKING:
    from cvxpy import Constraint, Expression


class L1Ball(Ball):
    """The distributions q with ‖q − center‖₁ ≤ radius.

    Args:
        center: (S,) A distribution. A sum within 1e-5 of 1 is normalised.
        radius: A number from 0 to infinity. From 2 on, the ball is the whole simplex.
        shared: Not used by this shape.

    Examples:
        >>> import ucrlopt as uo
        >>> ball = uo.L1Ball([0.5, 0.5, 0], 0.2)
        >>> ball.maximize([0, 1, 2]).argmax.round(6).tolist()
        [0.4, 0.5, 0.1]
    """

    sparse = True
    _kernel_spec = KernelSpec(code=lambda rows: compile_kernel(_l1_kernel))

    def constraints(self, q: Expression) -> list[Constraint]:
        import cvxpy as cp

        return [cp.norm1(q - self.center) <= min(self.radius, 2)]

    @staticmethod
    @jit_no_alloc
    def violation(vectors: Floats, scalars: Floats, q: Floats) -> float:
        """Return the L1 distance of q from the centre ``vectors[0]``, minus the radius ``scalars[0]``."""
        distance = 0.0
        for state in range(len(q)):
            distance += abs(q[state] - vectors[0, state])
        return distance - scalars[0]


@inline_no_nan
def _l1_kernel(
    rows: SetRows,
    chosen: Ints,
    ranking: StateRanking,
    n_ranked: int,
    solutions: InnerSolutions,
    maximizer: Address,
) -> None:
    """Solve the chosen balls. The arguments are those of `KernelFunction`.

    ``rows.vectors[0]`` holds the centres and ``rows.scalars[0]`` the radii. In ``solutions``, ``mass`` is
    what each state keeps of the centre, and ``extra_mass`` is the mass that has moved to the best state.
    """
    u = ranking.u
    for row in chosen:
        max_u = u[best_state(rows, row, ranking)]
        is_first_sweep = solutions.warm_start[row] == 0
        if is_first_sweep or _evaluate_gap(rows, row, u, max_u, solutions) > GAP_TOLERANCE:
            _move_mass(rows, row, u, solutions)
            _evaluate_gap(rows, row, u, max_u, solutions)


@inline_no_nan
def _move_mass(rows: SetRows, row: int, u: Floats, solutions: InnerSolutions) -> None:
    """Find a row's best point.

    This writes its ``mass``, ``extra_mass`` and ``warm_start``, and its ``sorted_entries``, worst first.
    """
    sort_row(rows, row, solutions.sorted_entries, u)
    start, end = row_entries(rows, row)
    to_move = min(0.5 * rows.scalars[0, row], 1.0)
    moved = 0.0
    pivot_entry = solutions.sorted_entries[start]
    for position in range(start, end):
        entry = solutions.sorted_entries[position]
        taken = min(rows.vectors[0, entry], to_move)
        pivot_entry = select(to_move > 0, entry, pivot_entry)
        solutions.mass[entry] = rows.vectors[0, entry] - taken
        to_move -= taken
        moved += taken
    solutions.extra_mass[row] = moved
    solutions.warm_start[row] = 1 + rows.states[pivot_entry]


@inline_no_nan
def _evaluate_gap(rows: SetRows, row: int, u: Floats, max_u: float, solutions: InnerSolutions) -> float:
    """Write the ``value`` of a row's stored point and the ``bound`` at its pivot, and return their gap."""
    start, end = row_entries(rows, row)
    theta = u[unsigned(solutions.warm_start[row] - 1)]
    value = solutions.extra_mass[row] * max_u
    bound = min(0.5 * rows.scalars[0, row], 1.0) * (max_u - theta)
    for entry in range(start, end):
        value += solutions.mass[entry] * u[rows.states[entry]]
        bound += rows.vectors[0, entry] * max(u[rows.states[entry]], theta)
    solutions.value[row] = value
    solutions.bound[row] = bound
    return bound - value
