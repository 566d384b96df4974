"""How unlikely it is that a law's mean is as high as some level."""

import math

from ..._util.arrays import Floats
from ..._util.jit import jit_no_alloc

_MOST_ITERATIONS = 60


@jit_no_alloc
def least_divergence(values: Floats, masses: Floats, level: float, top: float) -> tuple[float, float]:
    """The least KL from a law to one on (−∞, ``top``] with a mean of ``level``, and its slope in the level.

    It is max E log(1 − λ(X − level)) over 0 ≤ λ ≤ 1/(top − level) (Honda and Takemura, 2015). Put
    u = λ(top − level). The derivative times 1 − u is convex and has no pole, so Newton's method rises from 0
    to its first root without passing it.
    """
    scale = 1 / (top - level)
    u = 0.0
    for _ in range(_MOST_ITERATIONS):
        slope = curvature = 0.0
        for atom in range(len(values)):
            excess = min((values[atom] - level) * scale, 1.0)
            ratio = excess / (1 - u * excess)
            slope -= masses[atom] * ratio
            curvature += masses[atom] * ratio * ratio
        if slope <= 0:
            break
        step = (1 - u) * slope / (slope + (1 - u) * curvature)
        u = min(u + step, 1 - 1e-15)
        if step <= 1e-9 * u:
            break
    divergence = 0.0
    for atom in range(len(values)):
        divergence += masses[atom] * math.log1p(-u * min((values[atom] - level) * scale, 1.0))
    return divergence, u * scale
