"""The L1 ball."""

from typing import Any

import numpy as np

from .._arrays import Floats, Ints
from .._jit import hot
from ._ball import Ball
from ._rows import Answers, Ranking, Rows, sort_row


@hot
def _kernel(rows: Rows, chosen: Ints, ranking: Ranking, count: int, answers: Answers, _: int) -> None:
    """Move up to ε/2 from the worst states to the best.

    For any θ ≤ max u, the maximum is at most Σ pᵢ max(uᵢ, θ) + (ε/2)(max u − θ). The bound is tight at the
    u of the last state that gives up mass.
    """
    indptr, states, vectors, scalars = rows
    u, by_value, mass = ranking.u, answers.by_value, answers.mass
    top = u[ranking.order[0]]
    for row in chosen:
        start, end = np.int64(indptr[row]), np.int64(indptr[row + 1])
        sort_row(by_value, start, end, states, u)
        budget = left = min(0.5 * scalars[0, row], 1.0)
        value, moved, level, theta, entry = 0.0, 0.0, top, -1.0, by_value[start]
        for place in range(start, end):
            entry = by_value[place]
            level, taken = u[states[entry]], min(vectors[0, entry], left)
            theta = level if left > 0 else theta
            mass[entry] = vectors[0, entry] - taken
            value += mass[entry] * level
            left -= taken
            moved += taken
        theta = top if left > 0 else theta
        bound = budget * (top - theta)
        for other in range(start, end):
            bound += vectors[0, other] * max(u[states[other]], theta)
        answers.value[row], answers.bound[row] = value + moved * top, bound
        if level >= top:
            mass[entry] += moved
            moved = 0.0
        answers.spill[row] = moved


class L1Ball(Ball):
    """The distributions q with ‖q − center‖₁ ≤ radius."""

    sparse, _kernel = True, _kernel

    def constraints(self, q: Any) -> list[Any]:
        import cvxpy as cp

        return [cp.norm1(q - self.center) <= min(self.radius, 2)]

    @staticmethod
    @hot
    def violation(vectors: Floats, scalars: Floats, q: Floats) -> float:
        distance = 0.0
        for state in range(len(q)):
            distance += abs(q[state] - vectors[0, state])
        return distance - scalars[0]
