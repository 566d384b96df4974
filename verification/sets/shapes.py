"""Every shipped shape, in the form that `check_set` takes."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any

import numpy as np

import ucrlopt as uo


def _box(center: Any, radius: float) -> uo.ConvexSet:
    width = np.sqrt(radius * center * (1 - center)) + radius  # Of Bernstein's form.
    return uo.Box(center - width, center + width)


def _hull(center: Any, radius: float) -> uo.ConvexSet:
    reach = radius / (1 + radius)
    return uo.Hull((1 - reach) * center + reach * np.eye(len(center)))


def _restricted(ball: uo.Ball) -> uo.ConvexSet:
    return ball.restrict((ball.center > 0) | (np.arange(ball.size) % 2 == 0))


SHAPES: Mapping[str, Callable[[Any, float], uo.ConvexSet]] = MappingProxyType(
    {
        "l1": lambda center, radius: uo.L1Ball(center, radius),
        "box": _box,
        "kl": lambda center, radius: uo.KLBall(center, radius),
        "weighted-l1": lambda center, radius: uo.WeightedL1Ball(center, radius, 1 / np.sqrt(center + 0.01)),
        "chi-square": lambda center, radius: uo.ChiSquareBall(center, radius),
        "reverse-kl": lambda center, radius: uo.ReverseKLBall(center, radius),
        "restricted-l1": lambda center, radius: _restricted(uo.L1Ball(center, radius)),
        "restricted-kl": lambda center, radius: _restricted(uo.KLBall(center, radius)),
        "hull": _hull,
        "wasserstein": lambda center, radius: uo.WassersteinBall(center, radius),
        "band": lambda center, radius: uo.Band(center.cumsum() - radius, center.cumsum() + radius),
    }
)
"""Each shipped shape by name, as a function ``make(center, radius)``."""
