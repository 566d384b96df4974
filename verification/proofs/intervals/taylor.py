"""Lower bounds on an expression over boxes, from Taylor's theorem.

Write a point of a box as centre + radii·d, with d in [−1, 1]ⁿ, and take all derivatives with respect to d.
Then for some gradient s and some Hessian H at points of the box, and the gradient g at the centre,

    f = f(centre) + s·d                 (the mean value theorem), and
    f = f(centre) + g·d + ½ dᵀHd        (Taylor's theorem to second order).

Each gives a lower bound when s and H are replaced by their enclosures. The first also holds across a kink.
The error of the second is proportional to the cube of the box's width, which is what settles the boxes where
the two sides of a claim nearly touch.

The last axis of every array here runs over the boxes, and n is the number of variables.
"""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from ucrlopt._util.arrays import Floats

from ...arithmetic import intervals
from ...arithmetic.intervals import IntervalArray
from ...arithmetic.symbolic.calculus import differentiate
from ...arithmetic.symbolic.enclosures import IntervalEvaluator
from ...arithmetic.symbolic.expressions import Expression

_DESCENT_PASSES = 8
_LEAST_CURVATURE = 1e-300  # It keeps a step of coordinate descent from dividing by 0.


class TaylorExpansion(NamedTuple):
    """Enclosures of an expression and of its derivatives with respect to d."""

    value: IntervalArray  # (n_boxes,) at the centre. It is undefined unless f is finite on the whole box.
    gradient: IntervalArray  # (n, n_boxes) at the centre.
    box_gradient: IntervalArray  # (n, n_boxes) on the whole box.
    hessian: IntervalArray  # (n, n, n_boxes) on the whole box.

    def subtract_multiple(self, other: "TaylorExpansion", multiplier: Floats) -> "TaylorExpansion":
        """Return the expansion of self − multiplier × other, with one multiplier for each box."""
        factor = IntervalArray.point(multiplier)
        return TaylorExpansion(*(a - b * factor for a, b in zip(self, other, strict=True)))


class TaylorBound(NamedTuple):
    """A lower bound on each box. NaN stands for unknown."""

    bound: Floats  # (n_boxes,).
    losses: Floats  # (n, n_boxes) how much each variable's width weakens the bound.


class TaylorExpander:
    """Differentiates an expression once, and then expands it on any batch of boxes."""

    def __init__(self, expression: Expression, n_variables: int) -> None:
        self._expression = expression
        self._gradient = [differentiate(expression, i) for i in range(n_variables)]
        self._hessian = []
        for i in range(n_variables):
            # Differentiating in one order makes the entries (i, j) and (j, i) one expression.
            row = [differentiate(self._gradient[min(i, j)], max(i, j)) for j in range(n_variables)]
            self._hessian.append(row)

    def expand(
        self, at_centres: IntervalEvaluator, on_boxes: IntervalEvaluator, radii: Floats
    ) -> TaylorExpansion:
        """Return the expansion on boxes that lie within the (n, n_boxes) ``radii`` of their centres."""
        scale = IntervalArray.point(radii)
        is_finite = np.isfinite(on_boxes(self._expression).magnitude)
        hessian_rows = [intervals.stack(list(map(on_boxes, row))) for row in self._hessian]
        return TaylorExpansion(
            value=at_centres(self._expression).undefined_where(~is_finite),
            gradient=intervals.stack(list(map(at_centres, self._gradient))) * scale,
            box_gradient=intervals.stack(list(map(on_boxes, self._gradient))) * scale,
            hessian=intervals.stack(hessian_rows) * scale[:, None] * scale[None],
        )


def taylor_lower_bound(expansion: TaylorExpansion) -> TaylorBound:
    """Return the better of the first-order and second-order bounds, with the losses of the second."""
    first_order = (expansion.value - IntervalArray.point(expansion.box_gradient.magnitude).sum()).low
    second_order = _second_order_bound(expansion)
    return TaylorBound(bound=np.fmax(first_order, second_order.bound), losses=second_order.losses)


def _second_order_bound(expansion: TaylorExpansion) -> TaylorBound:
    """Bound the quadratic from below by a dual certificate.

    For any matrix L and vector y, and with E = H − LLᵀ, the inequality |Lᵀd − y|² ≥ 0 gives

        g·d + ½ dᵀHd  ≥  (g + Ly)·d − ½|y|² + ½ dᵀEd.

    On [−1, 1]ⁿ the first term is at least −|g + Ly|₁. The last is at least −½ times the sum of the *losses*,
    which are |Eᵢⱼ| off the diagonal and the negative part of Eᵢᵢ on it. The bound holds whatever L and y are,
    so they are chosen in plain floats, and only this formula is evaluated in interval arithmetic.
    """
    gradient, hessian = expansion.gradient, expansion.hessian
    is_usable = np.isfinite(hessian.magnitude).all(axis=(0, 1)) & np.isfinite(gradient.magnitude).all(axis=0)
    L = _factor_convex_part(np.where(is_usable, hessian.middle, 0))
    y = IntervalArray.point(_dual_point(L, np.where(is_usable, gradient.middle, 0)))

    columns = IntervalArray.point(L.swapaxes(0, 1))  # columns[k] is column k of L.
    E = hessian - (columns[:, :, None] * columns[:, None, :]).sum()
    is_diagonal = np.eye(len(L), dtype=bool)[..., None]
    losses = IntervalArray.point(np.where(is_diagonal, np.maximum(-E.low, 0), E.magnitude)).sum()
    residual = gradient + (columns * y[:, None]).sum()  # g + Ly
    residual_norm = IntervalArray.point(residual.magnitude).sum()
    bound = expansion.value - residual_norm - ((y * y).sum() + losses.sum()).times(Fraction(1, 2))
    return TaylorBound(
        bound=np.where(is_usable, bound.low, np.nan), losses=np.where(is_usable, losses.high, np.nan)
    )


def _factor_convex_part(matrices: Floats) -> Floats:
    """Return L, of shape (n, n, n_boxes), such that LLᵀ is each matrix without its negative eigenvalues."""
    values, vectors = np.linalg.eigh(matrices.transpose(2, 0, 1))
    factors = vectors * np.sqrt(np.maximum(values, 0))[:, None, :]
    return np.ascontiguousarray(factors.transpose(1, 2, 0))


def _dual_point(L: Floats, gradient: Floats) -> Floats:
    """Return y = Lᵀd for the d in [−1, 1]ⁿ that nearly minimises g·d + ½|Lᵀd|², by coordinate descent."""
    d, y = np.zeros_like(gradient), np.zeros_like(gradient)
    curvatures = np.maximum((L * L).sum(axis=1), _LEAST_CURVATURE)
    for _ in range(_DESCENT_PASSES):
        for i, row in enumerate(L):
            slope = gradient[i] + (row * y).sum(axis=0)
            moved = np.clip(d[i] - slope / curvatures[i], -1, 1)
            y += row * (moved - d[i])
            d[i] = moved
    return y
