"""Pearson's chi-square ball, Σ (qᵢ − pᵢ)²/pᵢ ≤ ε.

The maximiser is qᵢ ∝ pᵢ(uᵢ − θ)⁺. If the states above θ have mass P, and u has mean m and variance V among
them, then qᵢ = (pᵢ/P)(1 + s(uᵢ − m)) with s²V = εP − (1 − P), and θ = m − 1/s. Solving this on too many
states gives too low a θ, so whichever get a negative mass can be dropped for good.

For any θ, with y = max(u, θ), the maximum is at most p·y + √(ε Var_p y), by Cauchy-Schwarz.
"""

from typing import Any

import numpy as np

from ..._util.arrays import Floats
from ..._util.jit import ieee_math, inline, jit_no_alloc
from .ball import Ball
from .support import best_anywhere, best_seen, on_support

_LEAST_VARIANCE = 1e-300
"""A smaller one has lost its digits to underflow."""


@inline
def _moments(p: Floats, u: Floats, cut: float) -> tuple[float, float, float, float, float]:
    """For the states above ``cut``: P, 1 − P, the heaviest one's u, m less that, and V.

    Measured from the heaviest state, m keeps its digits even if all the others are very rare.
    """
    mass = rest = heaviest = origin = mean = variance = 0.0
    for state in range(len(u)):
        if u[state] <= cut:
            rest += p[state]
            continue
        mass += p[state]
        if p[state] > heaviest:
            heaviest, origin = p[state], u[state]
    for state in range(len(u)):
        if u[state] > cut:
            mean += p[state] / mass * (u[state] - origin)
    for state in range(len(u)):
        if u[state] > cut:
            variance += p[state] / mass * (u[state] - origin - mean) ** 2
    return mass, rest, origin, mean, variance


@inline
def _bound(p: Floats, u: Floats, radius: float, theta: float, origin: float) -> float:
    mean = variance = 0.0
    for state in range(len(u)):
        mean += p[state] * (max(u[state], theta) - origin)
    for state in range(len(u)):
        variance += p[state] * (max(u[state], theta) - origin - mean) ** 2
    return origin + mean + ieee_math.sqrt(radius * variance)


class ChiSquareBall(Ball):
    """The distributions q with Σ (qᵢ − centerᵢ)²/centerᵢ ≤ radius.

    A state that the centre lacks takes no mass, unless the radius is infinite.
    """

    sparse = True

    def constraints(self, q: Any) -> list[Any]:
        import cvxpy as cp

        if self.radius in (0, np.inf):
            return [] if self.radius else [q == self.center]
        seen = np.flatnonzero(self.center)
        scores = (q[seen] - self.center[seen]) / np.sqrt(self.center[seen])
        return [cp.norm2(scores) <= np.sqrt(self.radius), *on_support(self.center, q)]

    @staticmethod
    @jit_no_alloc
    def maximizer(vectors: Floats, scalars: Floats, u: Floats, q: Floats) -> float:
        p, radius = vectors[0], scalars[0]
        if radius == np.inf:
            return best_anywhere(u, q)
        cut, dropping = -np.inf, True
        while dropping:
            mass, rest, origin, mean, variance = _moments(p, u, cut)
            slope, theta = 0.0, origin + mean
            if variance >= _LEAST_VARIANCE:
                slope = ieee_math.sqrt(max(radius * mass - rest, 0.0)) / ieee_math.sqrt(variance)
                slope = max(slope, 1 / (origin - cut + mean))  # Rounding must not put θ below the cut.
                theta -= 1 / slope
            dropping, floor = False, cut
            for state in range(len(u)):
                q[state] = 0.0
                if p[state] > 0 and u[state] > floor:
                    q[state] = p[state] / mass * (1 + slope * (u[state] - origin - mean))
                    if slope * (u[state] - origin - mean) < -1:
                        cut, dropping = max(cut, u[state]), True
        return min(_bound(p, u, radius, theta, origin), best_seen(p, u)[0])

    @staticmethod
    @jit_no_alloc
    def violation(vectors: Floats, scalars: Floats, q: Floats) -> float:
        divergence = outside = 0.0
        for state in range(len(q)):
            p = vectors[0, state]
            if p > 0:
                divergence += ((q[state] - p) / ieee_math.sqrt(p)) ** 2
            else:
                outside += q[state]
        return max(divergence - scalars[0], outside) if scalars[0] < np.inf else 0.0
