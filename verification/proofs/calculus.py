"""Formulas from formulas: derivatives, and the form that a formula takes near a corner of its range."""

import functools
from collections.abc import Callable, Sequence
from fractions import Fraction

from . import nodes as n
from .nodes import ONE, ZERO, Node

_QUARTER_TURN = n.node("arctan", ONE)  # π/4
_SLOPES: dict[str, Callable[[Node, Node], Node]] = {
    "exp": lambda x, value: value,
    "log": lambda x, value: n.power(x, -1),
    "abs": lambda x, value: n.node("where", x, ONE, n.constant(-1), data=">="),
    "tanh": lambda x, value: n.subtract(ONE, n.power(value, 2)),
    "arctan": lambda x, value: n.power(n.add(ONE, n.power(x, 2)), -1),
    "erf": lambda x, value: n.quotient(
        n.node("exp", n.scaled(n.power(x, 2), -1)), n.power(_QUARTER_TURN, 0.5)
    ),
    "sin": lambda x, value: n.node("cos", x),
    "cos": lambda x, value: n.scaled(n.node("sin", x), -1),
}
"""Of f(x), from x and f(x)."""


def derivative(formula: Node, index: int) -> Node:
    """By one variable. On a box with a kink it encloses every slope, and with a jump it is undefined."""

    @functools.cache
    def of(x: Node) -> Node:
        if x.op == "variable":
            return ONE if x.data == index else ZERO
        inner = [of(child) for child in x.children]
        if set(inner) <= {ZERO}:
            return ZERO
        if x.op in ("where", "smooth"):
            # The serial keeps two jumps at one place from cancelling, since their heights may differ.
            test = x.data if x.op == "where" else x.data[0]
            return n.node("smooth", x.children[0], *inner[1:], data=(test, x.serial))
        if x.op == "max":
            return n.node("where", n.subtract(*x.children), *inner, data=">=")
        chain = zip(_partials(x), inner, strict=True)
        return n.where_defined(n.add(*(n.product(outer, part) for outer, part in chain if part is not ZERO)))

    return of(n.where_defined(formula))


def _partials(x: Node) -> Sequence[Node]:
    """By each child."""
    match x.op:
        case "sum":
            return [n.constant(weight) for weight in x.data[1]]
        case "product":
            return x.children[::-1]
        case "power":
            return [n.scaled(n.power(x.children[0], x.data - 1), x.data)]
        case "kl_term":
            p, q = x.children
            return [n.subtract(n.node("log", p), n.node("log", q)), n.quotient(n.subtract(q, p), q)]
    return [_SLOPES[x.op](x.children[0], x)]


def near_corner(formula: Node, corner: Sequence[float]) -> Node:
    """The formula at corner + t·y, for t in (0, 1]. Its variables are those of y, and then t.

    Powers of t are cancelled. So a quotient such as (p − q)²/max(p, q), which is 0/0 at the corner, can be
    enclosed with y on the far faces of a box.
    """
    t = n.node("variable", data=len(corner))

    def aligned(parts: Sequence[tuple[Fraction, Node]]) -> tuple[Fraction, list[Node]]:
        least = min((order for order, rest in parts if rest is not ZERO), default=Fraction(0))
        return least, [
            rest if rest is ZERO else n.product(n.power(t, order - least), rest) for order, rest in parts
        ]

    @functools.cache
    def of(x: Node) -> tuple[Fraction, Node]:
        """(k, r) such that x = tᵏ·r."""
        if x.op in ("variable", "sum"):
            offset, weights = n.terms(x)
            linear = [(weight, child) for child, weight in weights.items() if child.op == "variable"]
            level = offset + sum(weight * Fraction(corner[child.data]) for weight, child in linear)
            others = [(weight, *of(child)) for child, weight in weights.items() if child.op != "variable"]
            parts = [(Fraction(0), n.constant(level)), (Fraction(1), n.combination(linear))]
            order, rests = aligned(parts + [(k, n.scaled(rest, weight)) for weight, k, rest in others])
            return order, n.add(*rests)
        parts = [of(child) for child in x.children]
        if x.op == "product":
            return parts[0][0] + parts[1][0], n.product(parts[0][1], parts[1][1])
        if x.op == "power":
            return parts[0][0] * x.data, n.power(parts[0][1], x.data)
        if x.op in ("abs", "max", "kl_term"):  # Positively homogeneous.
            order, rests = aligned(parts)
            return order, n.node(x.op, *rests)
        if x.op == "where":
            order, rests = aligned(parts[1:])
            return order, n.node("where", parts[0][1], *rests, data=x.data)
        return Fraction(0), n.node(x.op, *map(whole, x.children), data=x.data)

    def whole(x: Node) -> Node:
        order, rest = of(x)
        return n.product(n.power(t, order), rest)

    return whole(formula)
