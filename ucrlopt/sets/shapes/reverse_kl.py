"""The reverse KL ball, KL(q‖p) ≤ ε: the set of the transportation lemma.

The maximiser is qᵢ = pᵢ exp(λuᵢ)/Z, with the λ at which its divergence, λ q·u − log Z, is ε. For any λ > 0
the maximum is at most (ε + log Z)/λ, which exceeds q·u by (ε − KL)/λ.
"""

from typing import Any

import numpy as np

from ..._util.arrays import Floats
from ..._util.jit import ieee_math, inline, jit_no_alloc
from .ball import Ball
from .support import best_anywhere, best_seen, on_support

_GAP = 4e-15
"""The duality gap at which to stop, a little above the rounding of KL/λ."""
_OVERSHOOT = 1e-13
"""The most by which the divergence may exceed the radius."""
_GREATEST = 750.0
"""No divergence between floats on one support is larger."""
_NEWTON_STEPS = 12


@inline
def _tilt(
    p: Floats, u: Floats, best: float, lift: float, rate: float, q: Floats
) -> tuple[float, float, float]:
    """Write q for λ = ``rate`` and the objective u − best. Returns log Z, KL, and KL's slope in log λ.

    The weights are multiplied by ``lift``, in two halves, so that those that matter never underflow.
    """
    total = shortfall = mean = slope = 0.0
    for state in range(len(u)):
        exponent = rate * min(u[state] - best, 0.0)
        half = ieee_math.exp(exponent / 2)
        q[state] = p[state] * lift * half * half
        total += q[state]
        shortfall += p[state] * ieee_math.expm1(exponent)
    log_z = ieee_math.log1p(shortfall) if shortfall > -0.5 else ieee_math.log(total) - ieee_math.log(lift)
    for state in range(len(u)):
        q[state] /= total
        mean += q[state] * (rate * (u[state] - best))
    for state in range(len(u)):
        slope += q[state] * (rate * (u[state] - best) - mean) ** 2
    return log_z, mean - log_z, slope


class ReverseKLBall(Ball):
    """The distributions q with KL(q‖center) ≤ radius.

    A state that the centre lacks takes no mass, unless the radius is infinite.
    """

    sparse = True

    def constraints(self, q: Any) -> list[Any]:
        import cvxpy as cp

        if self.radius in (0, np.inf):  # The cone has no interior at 0, which solvers need.
            return [] if self.radius else [q == self.center]
        seen = np.flatnonzero(self.center)
        return [cp.sum(cp.rel_entr(q[seen], self.center[seen])) <= self.radius, *on_support(self.center, q)]

    @staticmethod
    @jit_no_alloc
    def maximizer(vectors: Floats, scalars: Floats, u: Floats, q: Floats) -> float:
        p, radius = vectors[0], min(scalars[0], _GREATEST)
        if scalars[0] == np.inf:
            return best_anywhere(u, q)
        if radius == 0:
            mean = 0.0
            for state in range(len(u)):
                q[state] = p[state]
                mean += p[state] * u[state]
            return mean
        best, mass = best_seen(p, u)
        # KL ≤ λ²/8, since u spans at most 1. And from λ = ε/_GAP on, any feasible q is good enough.
        low = ieee_math.sqrt(8 * radius)
        high = max(low, 2 * radius / _GAP)
        rate, steps = high if radius >= -ieee_math.log(mass) else low, 0
        while True:
            log_z, divergence, slope = _tilt(p, u, best, 1 / ieee_math.sqrt(mass), rate, q)
            miss, steps = divergence - radius, steps + 1
            closed = high - low <= 1e-15 * high
            if -_GAP * rate <= miss <= min(_GAP * rate, _OVERSHOOT) or (closed and rate == low):
                return best + min((radius + log_z) / rate, 0.0)
            low, high = (low, rate) if miss > 0 else (rate, high)
            # Newton's method on log KL against log λ, which is nearly linear while λ is small.
            rate *= ieee_math.exp(ieee_math.log(radius / divergence) * divergence / slope)
            if closed or steps > _NEWTON_STEPS or not low < rate < high:
                rate = low if closed else ieee_math.sqrt(low) * ieee_math.sqrt(high)

    @staticmethod
    @jit_no_alloc
    def violation(vectors: Floats, scalars: Floats, q: Floats) -> float:
        divergence = outside = 0.0
        for state in range(len(q)):
            if vectors[0, state] == 0:
                outside += q[state]
            elif q[state] > 0:
                divergence += q[state] * (ieee_math.log(q[state]) - ieee_math.log(vectors[0, state]))
        return max(divergence - scalars[0], outside) if scalars[0] < np.inf else 0.0
