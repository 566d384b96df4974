"""The L1 ball."""

from typing import Any

from ..._util.arrays import Floats, Ints
from ..._util.jit import inline_no_nan, jit_no_alloc, select, unsigned
from ..abilities import Kernel
from ..sweep.rows import Answers, Ranking, Rows, best_state, entries_of, sort_row
from .ball import Ball

_STILL_OPTIMAL = 2e-15


@inline_no_nan
def _solve(rows: Rows, row: int, u: Floats, answers: Answers) -> None:
    """Move up to ε/2 from the worst states to the best, and remember the last state that gives."""
    sort_row(rows, row, answers.by_value, u)
    start, end = entries_of(rows, row)
    left = min(0.5 * rows.scalars[0, row], 1.0)
    moved = 0.0
    last = answers.by_value[start]
    for place in range(start, end):
        entry = answers.by_value[place]
        taken = min(rows.vectors[0, entry], left)
        last = select(left > 0, entry, last)
        answers.mass[entry] = rows.vectors[0, entry] - taken
        left -= taken
        moved += taken
    answers.spill[row] = moved
    answers.memory[row] = 1 + rows.states[last]


@inline_no_nan
def _certify(rows: Rows, row: int, u: Floats, top: float, answers: Answers) -> float:
    """Evaluate the row's point and its dual bound, and return their gap.

    For any θ ≤ max u, the maximum is at most Σ pᵢ max(uᵢ, θ) + (ε/2)(max u − θ). That is tight at the u of
    the last state that gives.
    """
    start, end = entries_of(rows, row)
    theta = u[unsigned(answers.memory[row] - 1)]
    value = answers.spill[row] * top
    bound = min(0.5 * rows.scalars[0, row], 1.0) * (top - theta)
    for entry in range(start, end):
        value += answers.mass[entry] * u[rows.states[entry]]
        bound += rows.vectors[0, entry] * max(u[rows.states[entry]], theta)
    answers.value[row], answers.bound[row] = value, bound
    return bound - value


@inline_no_nan
def _kernel(rows: Rows, chosen: Ints, ranking: Ranking, count: int, answers: Answers, _: int) -> None:
    """The last sweep's point is usually still the maximiser, and the certificate tells when."""
    u = ranking.u
    for row in chosen:
        top = u[best_state(rows, row, ranking)]
        if answers.memory[row] == 0 or _certify(rows, row, u, top, answers) > _STILL_OPTIMAL:
            _solve(rows, row, u, answers)
            _certify(rows, row, u, top, answers)


class L1Ball(Ball):
    """The distributions q with ‖q − center‖₁ ≤ radius."""

    sparse = True
    _kernel = Kernel(lambda rows: (_kernel, False))

    def constraints(self, q: Any) -> list[Any]:
        import cvxpy as cp

        return [cp.norm1(q - self.center) <= min(self.radius, 2)]

    @staticmethod
    @jit_no_alloc
    def violation(vectors: Floats, scalars: Floats, q: Floats) -> float:
        distance = 0.0
        for state in range(len(q)):
            distance += abs(q[state] - vectors[0, state])
        return distance - scalars[0]
