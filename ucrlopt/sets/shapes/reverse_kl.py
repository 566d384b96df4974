"""The reverse KL ball: the distributions q with KL(q‖p) = Σ qᵢ log(qᵢ/pᵢ) ≤ ε.

Maximiser. For a *rate* λ > 0, tilt p exponentially: qᵢ = pᵢ exp(λuᵢ)/Z, where Z = Σ pᵢ exp(λuᵢ). Its
divergence is λ q·u − log Z, which increases with λ. The best point is the tilted distribution whose
divergence is ε, or the limit for large λ if there is none. Newton's method, guarded by bisection, finds λ.

Dual bound. For any λ > 0 and any q, Jensen's inequality gives λ q·u − KL(q‖p) ≤ log Z. So in the ball

    q·u ≤ (ε + log Z)/λ.

At the tilted distribution the duality gap is (ε − KL)/λ, which tells the search when to stop.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..._util.arrays import Floats
from ..._util.jit import ieee_math, inline, jit_no_alloc
from ..base import support_constraints
from .ball import Ball, best_u_and_its_mass, maximize_over_simplex

if TYPE_CHECKING:
    from cvxpy import Constraint, Expression

_TARGET_GAP = 4e-15
"""The duality gap at which to stop, which is a little above the rounding error of KL/λ."""
_MAX_EXCESS = 1e-13
"""The most by which the point's divergence may exceed the radius."""
_MAX_DIVERGENCE = 750.0
"""No finite divergence is larger, since the least positive float is above exp(−750)."""
_BRACKET_ROUNDING = 1e-15
"""The relative width at which the bracket on λ is closed."""
_MAX_NEWTON_STEPS = 12
"""After this many steps the search only bisects."""


class ReverseKLBall(Ball):
    """The distributions q with KL(q‖center) ≤ radius.

    A state where the centre is 0 takes no mass, unless the radius is infinite.

    Args:
        center: (S,) A distribution. A sum within 1e-5 of 1 is normalised.
        radius: A number from 0 to infinity, in nats.
        shared: Not used by this shape.

    Examples:
        >>> import ucrlopt as uo
        >>> ball = uo.ReverseKLBall([0.5, 0.5, 0], 0.1)
        >>> ball.maximize([0, 1, 2]).argmax.round(4).tolist()
        [0.2802, 0.7198, 0.0]
    """

    sparse = True

    def constraints(self, q: Expression) -> list[Constraint]:
        import cvxpy as cp

        if self.radius == np.inf:
            return []
        if self.radius == 0:  # The conic form would have no interior, which solvers need.
            return [q == self.center]
        support = np.flatnonzero(self.center)
        divergence = cp.sum(cp.rel_entr(q[support], self.center[support]))
        return [divergence <= self.radius, *support_constraints(q, self.center > 0)]

    @staticmethod
    @jit_no_alloc
    def maximizer(vectors: Floats, scalars: Floats, u: Floats, q: Floats) -> float:
        """Write the best point in q, and return the dual bound. The arrays are those of a `Ball`."""
        if scalars[0] == np.inf:
            return maximize_over_simplex(u, q)
        p = vectors[0]
        radius = min(scalars[0], _MAX_DIVERGENCE)
        if radius == 0:
            mean = 0.0
            for state in range(len(u)):
                q[state] = p[state]
                mean += p[state] * u[state]
            return mean

        best_u, best_mass = best_u_and_its_mass(p, u)
        # The rate ``low`` is always feasible. At first that is because KL ≤ λ²/8, as u spans at most 1.
        low = ieee_math.sqrt(8 * radius)
        # No rate above ``high`` is needed: if it is feasible, its gap is at most ε/λ, which meets the target.
        high = max(low, 2 * radius / _TARGET_GAP)
        every_rate_is_feasible = radius >= -ieee_math.log(best_mass)
        rate = high if every_rate_is_feasible else low
        n_steps = 0
        while True:
            log_z, divergence, slope = _tilt(p, u, best_u, 1 / ieee_math.sqrt(best_mass), rate, q)
            n_steps += 1
            excess = divergence - radius
            has_converged = -_TARGET_GAP * rate <= excess <= min(_TARGET_GAP * rate, _MAX_EXCESS)
            is_bracket_closed = high - low <= _BRACKET_ROUNDING * high
            if has_converged or (is_bracket_closed and rate == low):
                return best_u + min((radius + log_z) / rate, 0.0)  # ``best_u`` is a bound too.
            if excess > 0:
                high = rate
            else:
                low = rate
            # Newton's method on log KL against log λ, which is nearly linear while λ is small.
            rate *= ieee_math.exp(ieee_math.log(radius / divergence) * divergence / slope)
            if is_bracket_closed:
                rate = low
            elif n_steps > _MAX_NEWTON_STEPS or not low < rate < high:
                rate = ieee_math.sqrt(low) * ieee_math.sqrt(high)

    @staticmethod
    @jit_no_alloc
    def violation(vectors: Floats, scalars: Floats, q: Floats) -> float:
        """Return the larger of KL(q‖center) − radius on the centre's support, and the mass outside it."""
        divergence = mass_outside = 0.0
        for state in range(len(q)):
            if vectors[0, state] == 0:
                mass_outside += q[state]
            elif q[state] > 0:
                divergence += q[state] * (ieee_math.log(q[state]) - ieee_math.log(vectors[0, state]))
        return max(divergence - scalars[0], mass_outside) if scalars[0] < np.inf else 0.0


@inline
def _tilt(
    p: Floats, u: Floats, best_u: float, weight_scale: float, rate: float, q: Floats
) -> tuple[float, float, float]:
    """Tilt p by the objective u − ``best_u``, whose exponentials cannot overflow.

    Args:
        p: (n,) The centre.
        u: (n,) The objective.
        best_u: The greatest u where p has mass.
        weight_scale: A factor for the weights pᵢ exp(λ(uᵢ − best_u)), so that those that matter do not
            underflow even if the best state is very rare.
        rate: λ.
        q: (n,) Written with the tilted distribution.

    Returns:
        log Z for that shifted objective, KL(q‖p), and the derivative of KL in log λ, the variance of λu.
    """
    total = z_minus_one = mean = variance = 0.0
    for state in range(len(u)):
        exponent = rate * min(u[state] - best_u, 0.0)
        half_weight = ieee_math.exp(exponent / 2)  # The whole exponential might underflow.
        q[state] = p[state] * weight_scale * half_weight * half_weight
        total += q[state]
        z_minus_one += p[state] * ieee_math.expm1(exponent)
    if z_minus_one > -0.5:  # Near Z = 1, only this form keeps the digits of log Z.
        log_z = ieee_math.log1p(z_minus_one)
    else:
        log_z = ieee_math.log(total) - ieee_math.log(weight_scale)
    for state in range(len(u)):
        q[state] /= total
        mean += q[state] * (rate * (u[state] - best_u))
    for state in range(len(u)):
        variance += q[state] * (rate * (u[state] - best_u) - mean) ** 2
    return log_z, mean - log_z, variance
