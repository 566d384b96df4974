"""Lower bounds from Taylor's theorem, whose error shrinks as the cube of a box's width."""

import functools
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from ..core.inputs import Array
from .calculus import derivative
from .enclosures import Enclosures
from .intervals import Interval
from .nodes import Node

_PASSES = 8


class Expansion(NamedTuple):
    """A formula about each box's centre, in coordinates d that run from −1 to 1. The last axis is the box."""

    value: Interval  # At the centre.
    gradient: Interval  # (n, boxes), at the centre.
    slopes: Interval  # (n, boxes), over the box.
    hessian: Interval  # (n, n, boxes), over the box.

    def less(self, other: "Expansion", multiplier: Array) -> "Expansion":
        return Expansion(*(a - b * Interval.point(multiplier) for a, b in zip(self, other, strict=True)))


class Derivatives:
    """A formula with its gradient and Hessian, as formulas."""

    def __init__(self, formula: Node, size: int) -> None:
        self._formula = formula
        self._gradient = [derivative(formula, i) for i in range(size)]
        self._hessian = [
            [derivative(self._gradient[min(i, j)], max(i, j)) for j in range(size)] for i in range(size)
        ]

    def expansion(self, at_centre: Enclosures, over_box: Enclosures, radii: Array) -> Expansion:
        scale = Interval.point(radii)
        hessian = _stack([_stack([over_box(entry) for entry in row]) for row in self._hessian])
        return Expansion(
            value=at_centre(self._formula).undefined_where(~np.isfinite(over_box(self._formula).magnitude)),
            gradient=_stack([at_centre(entry) for entry in self._gradient]) * scale,
            slopes=_stack([over_box(entry) for entry in self._gradient]) * scale,
            hessian=hessian * scale[:, None] * scale[None],
        )


def _stack(rows: Sequence[Interval]) -> Interval:
    return Interval(np.stack([row.low for row in rows]), np.stack([row.high for row in rows]))


def _total(x: Interval) -> Interval:
    """Along the first axis."""
    return functools.reduce(Interval.__add__, (x[row] for row in range(len(x.low))))


def lower_bound(expansion: Expansion) -> tuple[Array, Array]:
    """The better of the first- and second-order bounds, or NaN. Also how much each variable's width costs."""
    first = (expansion.value - _total(Interval.point(expansion.slopes.magnitude))).low
    second, blame = _second_order(expansion)
    return np.fmax(first, second), blame


def _second_order(expansion: Expansion) -> tuple[Array, Array]:
    """For any matrix L and vector y, with E = H − LLᵀ and g the gradient,

        g·d + ½ dᵀHd  ≥  (g + Ly)·d − ½|y|² + ½ dᵀEd,

    because |Lᵀd − y|² ≥ 0. So L and y are found in plain floats, and only this line needs intervals.
    """
    gradient, hessian, size = expansion.gradient, expansion.hessian, len(expansion.gradient.low)
    usable = np.isfinite(hessian.magnitude).all(axis=(0, 1)) & np.isfinite(gradient.magnitude).all(axis=0)
    root = _convex_root(np.where(usable, hessian.middle, 0))
    y = Interval.point(_minimiser_image(root, np.where(usable, gradient.middle, 0)))
    columns = Interval.point(root.swapaxes(0, 1))  # columns[k] is L's k-th.
    rest = hessian - _total(columns[:, :, None] * columns[:, None, :])
    losses = np.where(np.eye(size, dtype=bool)[..., None], np.maximum(-rest.low, 0), rest.magnitude)
    by_variable = _total(Interval.point(losses))
    linear = _total(Interval.point((gradient + _total(columns * y[:, None])).magnitude))
    bound = expansion.value - linear - (_total(y * y) + _total(by_variable)).times(Fraction(1, 2))
    return np.where(usable, bound.low, np.nan), np.where(usable, by_variable.high, np.nan)


def _convex_root(matrix: Array) -> Array:
    """L, shaped (n, n, boxes), such that LLᵀ is the matrix without its negative eigenvalues."""
    values, vectors = np.linalg.eigh(matrix.transpose(2, 0, 1))
    return np.ascontiguousarray((vectors * np.sqrt(np.maximum(values, 0))[:, None, :]).transpose(1, 2, 0))


def _minimiser_image(root: Array, gradient: Array) -> Array:
    """Lᵀd for the d in [−1, 1]ⁿ that nearly minimises g·d + ½|Lᵀd|², by coordinate descent."""
    point, image = np.zeros_like(gradient), np.zeros_like(gradient)
    curvatures = np.maximum((root * root).sum(axis=1), 1e-300)
    for _ in range(_PASSES):
        for i, row in enumerate(root):
            moved = np.clip(point[i] - (gradient[i] + (row * image).sum(axis=0)) / curvatures[i], -1, 1)
            image += row * (moved - point[i])
            point[i] = moved
    return image
