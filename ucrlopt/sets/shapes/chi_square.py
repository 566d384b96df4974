"""Pearson's chi-square ball: the distributions q with Σ (qᵢ − pᵢ)²/pᵢ ≤ ε.

Maximiser. The best point has the form qᵢ ∝ pᵢ(uᵢ − θ)⁺, for a threshold θ. Call the states above θ *active*.
Suppose that they have the mass P under p, and that u has mean m and variance V under p conditioned on them.
Then

    qᵢ = (pᵢ/P)(1 + s(uᵢ − m)),  where  s²V = εP − (1 − P),  and  θ = m − 1/s.

The active states are found by starting with all of them, and dropping those that this formula gives a
negative mass, until there are none. Too many active states give too low a θ, so a dropped state never has to
return.

Dual bound. Take any θ, and let yᵢ = max(uᵢ, θ). Then q·u ≤ q·y = p·y + Σ (qᵢ − pᵢ)(yᵢ − p·y). By the
Cauchy-Schwarz inequality, in the ball

    q·u ≤ p·y + √(ε Var_p(y)).
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..._util.arrays import Floats
from ..._util.jit import ieee_math, inline, jit_no_alloc
from ..base import support_constraints
from .ball import Ball, best_u_and_its_mass, maximize_over_simplex

if TYPE_CHECKING:
    from cvxpy import Constraint, Expression

_LEAST_VARIANCE = 1e-300
"""A smaller variance has lost its digits to underflow, and is treated as 0."""


class ChiSquareBall(Ball):
    """The distributions q with Σ (qᵢ − centerᵢ)²/centerᵢ ≤ radius.

    A state where the centre is 0 takes no mass, unless the radius is infinite.

    Args:
        center: (S,) A distribution. A sum within 1e-5 of 1 is normalised.
        radius: A number from 0 to infinity.
        shared: Not used by this shape.

    Examples:
        >>> import ucrlopt as uo
        >>> ball = uo.ChiSquareBall([0.5, 0.5, 0], 0.04)
        >>> ball.maximize([0, 1, 2]).argmax.round(6).tolist()
        [0.4, 0.6, 0.0]
    """

    sparse = True

    def constraints(self, q: Expression) -> list[Constraint]:
        import cvxpy as cp

        if self.radius == np.inf:
            return []
        if self.radius == 0:
            return [q == self.center]
        support = np.flatnonzero(self.center)
        residuals = (q[support] - self.center[support]) / np.sqrt(self.center[support])
        return [cp.norm2(residuals) <= np.sqrt(self.radius), *support_constraints(q, self.center > 0)]

    @staticmethod
    @jit_no_alloc
    def maximizer(vectors: Floats, scalars: Floats, u: Floats, q: Floats) -> float:
        """Write the best point in q, and return the dual bound. The arrays are those of a `Ball`."""
        p, radius = vectors[0], scalars[0]
        if radius == np.inf:
            return maximize_over_simplex(u, q)
        cutoff = -np.inf  # The greatest u of any dropped state.
        has_dropped = True
        while has_dropped:
            active = _active_moments(p, u, cutoff)
            slope = 0.0  # This is the s of the formula for q.
            theta = active.origin + active.mean
            if active.variance >= _LEAST_VARIANCE:
                budget = max(radius * active.mass - active.dropped_mass, 0.0)
                slope = ieee_math.sqrt(budget) / ieee_math.sqrt(active.variance)
                # Rounding must not put θ below the cutoff.
                slope = max(slope, 1 / (active.origin - cutoff + active.mean))
                theta -= 1 / slope
            has_dropped = False
            old_cutoff = cutoff
            for state in range(len(u)):
                q[state] = 0.0
                if p[state] > 0 and u[state] > old_cutoff:
                    relative_change = slope * (u[state] - active.origin - active.mean)
                    q[state] = p[state] / active.mass * (1 + relative_change)
                    if relative_change < -1:
                        cutoff = max(cutoff, u[state])
                        has_dropped = True
        best_u, _ = best_u_and_its_mass(p, u)  # This is a bound too.
        return min(_dual_bound(p, u, radius, theta, active.origin), best_u)

    @staticmethod
    @jit_no_alloc
    def violation(vectors: Floats, scalars: Floats, q: Floats) -> float:
        """Return the larger of the divergence minus the radius, and the mass outside the centre's support."""
        divergence = mass_outside = 0.0
        for state in range(len(q)):
            p = vectors[0, state]
            if p > 0:
                divergence += ((q[state] - p) / ieee_math.sqrt(p)) ** 2
            else:
                mass_outside += q[state]
        return max(divergence - scalars[0], mass_outside) if scalars[0] < np.inf else 0.0


class _ActiveMoments(NamedTuple):
    """The moments of u over the active states.

    Attributes:
        mass: P.
        dropped_mass: 1 − P, summed separately so that it keeps its digits when it is tiny.
        origin: The u of the active state that has the most mass.
        mean: m − ``origin``. Measured from there, it keeps its digits even if all other states are very rare.
        variance: V.
    """

    mass: float
    dropped_mass: float
    origin: float
    mean: float
    variance: float


@inline
def _active_moments(p: Floats, u: Floats, cutoff: float) -> _ActiveMoments:
    """Return the moments of the (n,) objective u under the centre p, over the states above ``cutoff``."""
    mass = dropped_mass = greatest_p = origin = mean = variance = 0.0
    for state in range(len(u)):
        if u[state] <= cutoff:
            dropped_mass += p[state]
            continue
        mass += p[state]
        if p[state] > greatest_p:
            greatest_p = p[state]
            origin = u[state]
    for state in range(len(u)):
        if u[state] > cutoff:
            mean += p[state] / mass * (u[state] - origin)
    for state in range(len(u)):
        if u[state] > cutoff:
            variance += p[state] / mass * (u[state] - origin - mean) ** 2
    return _ActiveMoments(mass=mass, dropped_mass=dropped_mass, origin=origin, mean=mean, variance=variance)


@inline
def _dual_bound(p: Floats, u: Floats, radius: float, theta: float, origin: float) -> float:
    """Return the dual bound at θ. Taking the moments of y about ``origin`` only reduces rounding error."""
    mean = variance = 0.0
    for state in range(len(u)):
        mean += p[state] * (max(u[state], theta) - origin)
    for state in range(len(u)):
        variance += p[state] * (max(u[state], theta) - origin - mean) ** 2
    return origin + mean + ieee_math.sqrt(radius * variance)
