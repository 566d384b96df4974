"""Sets as users write them."""

import cvxpy as cp
import numpy as np

import ucrlopt as uo


class Hellinger(uo.ConvexSet):
    """Only a statement."""

    def __init__(self, center, radius):
        self.size, self.center, self.radius = len(center), center, radius

    def constraints(self, q):
        return [np.sqrt(self.center) @ cp.sqrt(q) >= 1 - self.radius]


def hellinger_coin(radius):
    """The maximum of q₁ over a Hellinger ball around (½, ½): √q turns on the unit circle."""
    return np.sin(np.pi / 4 + np.arccos(1 - radius)) ** 2


class Transport(uo.ConvexSet):
    """A statement with variables of its own. Every move costs 2, which makes it an L1 ball."""

    def __init__(self, center, radius):
        self.size, self.center, self.radius = len(center), center, radius

    def constraints(self, q):
        plan = cp.Variable((self.size, self.size), nonneg=True)
        moved = cp.sum(plan) - cp.trace(plan)
        return [cp.sum(plan, axis=1) == self.center, cp.sum(plan, axis=0) == q, 2 * moved <= self.radius]


class Contaminated(uo.Ball):
    """(1 − ε) center + ε anything, with a maximiser that numba compiles from plain Python."""

    sparse = True

    def constraints(self, q):
        return [q >= (1 - min(self.radius, 1)) * self.center]

    @staticmethod
    def maximizer(vectors, scalars, u, q):
        share = min(scalars[0], 1.0)
        bound = share * u[u.argmax()]
        for state in range(len(u)):
            q[state] = (1 - share) * vectors[0, state]
            bound += q[state] * u[state]
        q[u.argmax()] += share
        return bound

    @staticmethod
    def violation(vectors, scalars, q):
        worst = -1.0
        for state in range(len(q)):
            worst = max(worst, (1 - min(scalars[0], 1.0)) * vectors[0, state] - q[state])
        return worst
