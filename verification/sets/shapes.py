"""The built-in shapes, each as a function ``make(center, radius)`` for `check_set`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from types import MappingProxyType

import numpy as np

import ucrlopt as uo
from ucrlopt._util.arrays import Floats


def _box(center: Floats, radius: float) -> uo.ConvexSet:
    """Return a box whose half-widths have the form of Bernstein's inequality."""
    width = np.sqrt(radius * center * (1 - center)) + radius
    return uo.Box(center - width, center + width)


def _hull(center: Floats, radius: float) -> uo.ConvexSet:
    """Return the simplex, scaled down about the centre."""
    scale = radius / (1 + radius)
    return uo.Hull((1 - scale) * center + scale * np.eye(len(center)))


def _restrict_support(ball: uo.Ball) -> uo.ConvexSet:
    """Return the ball without the odd-numbered states on which its centre has no mass.

    So of the states without mass some are forbidden and some allowed, and both kinds are tested.
    """
    return ball.restrict((ball.center > 0) | (np.arange(ball.size) % 2 == 0))


# The lambdas put off the import of each shape, and so of numba, until it is used.
SHAPES: Mapping[str, Callable[[Floats, float], uo.ConvexSet]] = MappingProxyType(
    {
        "l1": lambda center, radius: uo.L1Ball(center, radius),
        "box": _box,
        "kl": lambda center, radius: uo.KLBall(center, radius),
        "weighted-l1": lambda center, radius: uo.WeightedL1Ball(center, radius, 1 / np.sqrt(center + 0.01)),
        "chi-square": lambda center, radius: uo.ChiSquareBall(center, radius),
        "reverse-kl": lambda center, radius: uo.ReverseKLBall(center, radius),
        "restricted-l1": lambda center, radius: _restrict_support(uo.L1Ball(center, radius)),
        "restricted-kl": lambda center, radius: _restrict_support(uo.KLBall(center, radius)),
        "hull": _hull,
        "wasserstein": lambda center, radius: uo.WassersteinBall(center, radius),
        "band": lambda center, radius: uo.Band(center.cumsum() - radius, center.cumsum() + radius),
    }
)
"""Each built-in family of sets by name, as a function ``make(center, radius)``."""
