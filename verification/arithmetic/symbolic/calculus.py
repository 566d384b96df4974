"""Expressions derived from others: partial derivatives, and the form of an expression near a corner."""

import functools
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import NamedTuple

from . import expressions as ex
from .expressions import ONE, ZERO, Expression, Operation

_QUARTER_PI = ex.call("arctan", ONE)  # The derivative of erf needs π exactly, which no float gives.

_DERIVATIVES: dict[Operation, Callable[[Expression], Expression]] = {
    "exp": ex.exp,
    "log": lambda x: ex.power(x, -1),
    "abs": lambda x: ex.raw_where(">=", x, ONE, ex.constant(-1)),
    "tanh": lambda x: ex.subtract(ONE, ex.power(ex.call("tanh", x), 2)),
    "arctan": lambda x: ex.power(ex.add(ONE, ex.power(x, 2)), -1),
    "erf": lambda x: ex.divide(ex.exp(ex.negate(ex.power(x, 2))), ex.power(_QUARTER_PI, 0.5)),
    "sin": lambda x: ex.call("cos", x),
    "cos": lambda x: ex.negate(ex.call("sin", x)),
}
"""For each function f of one argument, f′(x) as a function of x."""


def differentiate(expression: Expression, index: int) -> Expression:
    """Return the partial derivative by variable ``index``, valid where the expression is defined.

    The result is meant to be enclosed on boxes. On a box with a kink, from "abs" or "max", its enclosure
    contains the slopes on both sides, so the mean value theorem still holds. On a box with a possible jump,
    from "where" or "floor", it is undefined. The derivative at a kink is a "where", so the second
    derivative is undefined there.
    """

    @functools.cache
    def derivative_of(x: Expression) -> Expression:
        if x.op == "variable":
            return ONE if x.index == index else ZERO
        inner = [derivative_of(child) for child in x.children]
        if all(derivative is ZERO for derivative in inner):
            return ZERO
        if x.op in ("where", "where_derivative"):
            return ex.where_derivative(x, inner[1], inner[2])
        if x.op == "floor":
            return ex.floor_derivative(x)
        if x.op == "max":
            return ex.raw_where(">=", ex.subtract(*x.children), inner[0], inner[1])
        chain_rule = zip(_outer_derivatives(x), inner, strict=True)
        terms = [ex.multiply(outer, derivative) for outer, derivative in chain_rule if derivative is not ZERO]
        return ex.drop_cancelled_terms(ex.add(*terms))

    return derivative_of(ex.drop_cancelled_terms(expression))


def _outer_derivatives(x: Expression) -> Sequence[Expression]:
    """Return the derivative of the operation of x by each of its children."""
    match x.op:
        case "sum":
            return [ex.constant(weight) for weight in x.weights]
        case "product":
            return x.children[::-1]
        case "power":
            return [ex.scale(ex.power(x.children[0], x.exponent - 1), x.exponent)]
        case "kl_term":
            p, q = x.children
            return [ex.subtract(ex.call("log", p), ex.call("log", q)), ex.divide(ex.subtract(q, p), q)]
    return [_DERIVATIVES[x.op](x.children[0])]


class _PowerOfT(NamedTuple):
    """The expression t ** order × cofactor."""

    order: Fraction
    cofactor: Expression


def rescale_near_corner(expression: Expression, corner: Sequence[float]) -> Expression:
    """Return the expression at the point corner + t·y, with common powers of t cancelled. It needs t > 0.

    The variables of the result are the coordinates of y, and then t. Every other point of a box at the corner
    is corner + t·y for a t in (0, 1] and a y on one of the box's far faces. On those faces, a quotient such
    as (p − q)²/max(p, q), which is 0/0 at the corner, becomes t·(y₁ − y₂)²/max(y₁, y₂) and can be enclosed.
    """
    t = ex.variable(len(corner))

    @functools.cache
    def factor_out_t(x: Expression) -> _PowerOfT:
        if x.op in ("variable", "sum"):
            return factor_sum(x)
        parts = [factor_out_t(child) for child in x.children]
        if x.op == "product":
            a, b = parts
            return _PowerOfT(a.order + b.order, ex.multiply(a.cofactor, b.cofactor))
        if x.op == "power":
            (base,) = parts
            return _PowerOfT(base.order * x.exponent, ex.power(base.cofactor, x.exponent))
        if x.op in ("abs", "max", "kl_term"):  # These satisfy f(t·a, t·b) = t·f(a, b).
            order, cofactors = common_order(parts)
            return _PowerOfT(order, ex.with_children(x, cofactors))
        if x.op == "where":  # A power of t does not change the sign of the margin.
            margin, *cases = parts
            order, cofactors = common_order(cases)
            return _PowerOfT(order, ex.with_children(x, [margin.cofactor, *cofactors]))
        return _PowerOfT(Fraction(0), ex.with_children(x, map(multiply_out, parts)))

    def factor_sum(x: Expression) -> _PowerOfT:
        """Split the linear part into its value at the corner and t times the same combination of y."""
        offset, weights = ex.linear_terms(x)
        linear = [(weight, child) for child, weight in weights.items() if child.op == "variable"]
        others = [
            (weight, factor_out_t(child)) for child, weight in weights.items() if child.op != "variable"
        ]
        at_corner = offset + sum(weight * Fraction(corner[child.index]) for weight, child in linear)
        terms = [
            _PowerOfT(Fraction(0), ex.constant(at_corner)),
            _PowerOfT(Fraction(1), ex.linear_combination(linear)),
            *(_PowerOfT(part.order, ex.scale(part.cofactor, weight)) for weight, part in others),
        ]
        order, cofactors = common_order(terms)
        return _PowerOfT(order, ex.add(*cofactors))

    def common_order(parts: Sequence[_PowerOfT]) -> tuple[Fraction, list[Expression]]:
        """Return the least order among the nonzero parts, and each part divided by t to that order."""
        least = min((order for order, cofactor in parts if cofactor is not ZERO), default=Fraction(0))
        return least, [
            ZERO if cofactor is ZERO else multiply_out(_PowerOfT(order - least, cofactor))
            for order, cofactor in parts
        ]

    def multiply_out(part: _PowerOfT) -> Expression:
        return ex.multiply(ex.power(t, part.order), part.cofactor)

    return multiply_out(factor_out_t(expression))
