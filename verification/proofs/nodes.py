"""Formulas as graphs, in which equal parts are one node.

Sums are kept as exact linear combinations, so that (1 − p) − (1 − q) is q − p. That, and knowing
p log(p/q) for what it is, takes away much of the slack of interval arithmetic.
"""

import itertools
import math
import weakref
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

_serials = itertools.count()


@dataclass(frozen=True, eq=False)
class Node:
    """An operation on its children.

    ===========  ====================================  ===================================================
    op           data                                  value
    ===========  ====================================  ===================================================
    variable     its index
    special      "inf" or "nan"
    sum          (constant, a coefficient a child)
    power        the exponent
    where        ">", ">=" or "=="                     child 1 where child 0 so compares to 0, else child 2
    smooth       (the same, a serial)                  the same, but undefined on a box that has both
    any other    None                                  product, abs, max, kl_term, exp, log, ...
    ===========  ====================================  ===================================================
    """

    op: str
    children: tuple["Node", ...]
    data: Any
    serial: int


_known: weakref.WeakValueDictionary[Any, Node] = weakref.WeakValueDictionary()


def node(op: str, *children: Node, data: Any = None) -> Node:
    return _known.setdefault((op, children, data), Node(op, children, data, next(_serials)))


def constant(value: Any) -> Node:
    if isinstance(value, float) and not math.isfinite(value):
        return scaled(node("special", data=str(abs(value))), -1 if value < 0 else 1)
    return node("sum", data=(Fraction(value), ()))


ZERO, ONE = constant(0), constant(1)


def terms(x: Node) -> tuple[Fraction, dict[Node, Fraction]]:
    """``x`` as a constant, and a coefficient for each node that is no sum."""
    if x.op == "sum":
        return x.data[0], dict(zip(x.children, x.data[1], strict=True))
    return Fraction(0), {x: Fraction(1)}


def combination(parts: Iterable[tuple[Any, Node]]) -> Node:
    """Σ coefficient × node. A term that cancels stays, as 0 times it, if it could be undefined."""
    offset, weights = Fraction(0), defaultdict[Node, Fraction](Fraction)
    for factor, part in parts:
        shift, inner = terms(part)
        offset += factor * shift
        for child, weight in inner.items():
            weights[child] += factor * weight
    kept = sorted((c for c in weights if weights[c] or c.op != "variable"), key=lambda child: child.serial)
    if not offset and len(kept) == 1 and weights[kept[0]] == 1:
        return kept[0]
    return node("sum", *kept, data=(offset, tuple(weights[child] for child in kept)))


def add(*parts: Node) -> Node:
    return combination((1, part) for part in parts)


def subtract(a: Node, b: Node) -> Node:
    return combination([(1, a), (-1, b)])


def scaled(x: Node, factor: Any) -> Node:
    return combination([(factor, x)])


def where_defined(x: Node) -> Node:
    """``x`` without the terms that cancelled."""
    offset, weights = terms(x)
    return combination([(offset, ONE), *((weight, child) for child, weight in weights.items() if weight)])


def exact_value(x: Node) -> Fraction | None:
    return x.data[0] if x.op == "sum" and not x.children else None


def factored(x: Node) -> tuple[Fraction, Node]:
    """(c, y) with x = c·y, where y is the same for all multiples of x."""
    offset, weights = terms(x)
    leading = next(filter(None, [*weights.values(), offset]), Fraction(1))
    return leading, scaled(x, 1 / leading)


def ratio(a: Node, b: Node) -> Fraction:
    """The c with a = c·b, or 0 if there is none."""
    (first, unit), (second, other) = factored(where_defined(a)), factored(where_defined(b))
    return first / second if unit is other and unit is not ZERO else Fraction(0)


def product(a: Node, b: Node) -> Node:
    for number, other in (a, b), (b, a):
        if (value := exact_value(number)) is not None:
            return scaled(other, value)
    (first, a), (second, b) = factored(a), factored(b)
    whole = _entropy_term(a, b) or _entropy_term(b, a) or (power(a, 2) if a is b else None)
    return scaled(whole or node("product", *sorted((a, b), key=lambda child: child.serial)), first * second)


def _entropy_term(weight: Node, logarithm: Node) -> Node | None:
    """x log x or x log(x/y), if that is the product, in a form that is bounded near x = 0."""
    if logarithm.op != "log":
        return None
    scale, argument = factored(logarithm.children[0])
    quotients = [(logarithm.children[0], ONE)]
    if argument.op == "product":
        for top, inverse in itertools.permutations(argument.children):
            if inverse.op == "power" and inverse.data == -1:
                # Each factor has lost its sign to ``scale``. Of x and y, a positive constant term tells it.
                top = scaled(top, -1 if terms(top)[0] < 0 else 1)
                quotients.append(
                    (top, scaled(inverse.children[0], 1 / (scale * ratio(factored(top)[1], top))))
                )
    for x, y in quotients:
        if share := ratio(weight, x):
            return scaled(add(node("kl_term", x, y), subtract(x, y)), share)
    return None


def power(x: Node, exponent: Any) -> Node:
    exponent = Fraction(exponent)
    if exponent in (0, 1):
        return x if exponent else ONE
    if exponent.denominator > 1 or abs(exponent) > 1000:
        return node("power", x, data=exponent)
    scale, unit = factored(x)
    if unit.op == "abs" and exponent % 2 == 0:
        unit = unit.children[0]
    return scaled(ONE if unit is ONE else node("power", unit, data=exponent), scale**exponent)


def quotient(a: Node, b: Node) -> Node:
    return product(a, power(b, -1))


def absolute(x: Node) -> Node:
    scale, unit = factored(x)
    return scaled(unit if unit in (ZERO, ONE) else node("abs", unit), abs(scale))


def logarithm(x: Node) -> Node:
    scale, unit = factored(x)
    if unit.op == "power" and unit.data == -1:
        return scaled(node("log", scaled(unit.children[0], 1 / scale)), -1)
    return node("log", x)


def greater(a: Node, b: Node) -> Node:
    return a if a is b else node("max", a, b)


def lesser(a: Node, b: Node) -> Node:
    return scaled(greater(scaled(a, -1), scaled(b, -1)), -1)


def where(test: str, margin: Node, a: Node, b: Node) -> Node:
    """a where ``margin`` passes the test against 0, and else b.

    The choice is pushed down to where the two differ, and there it often turns out to be a max or a min.
    """
    if (a.op, a.data) == ("where", test) and a.children[0] is margin:
        a = a.children[1]
    if (b.op, b.data) == ("where", test) and b.children[0] is margin:
        b = b.children[2]
    if a is b:
        return a
    if (value := exact_value(margin)) is not None:
        return a if (value > 0 and test != "==") or (value == 0 and test != ">") else b
    if test != "==" and (slope := ratio(subtract(a, b), margin)):
        return greater(a, b) if slope > 0 else lesser(a, b)
    if (a.op, a.data, len(a.children)) != (b.op, b.data, len(b.children)) or a.op in ("where", "variable"):
        return _where_in_sum(test, margin, a, b)
    if a.op == "sum" and not set(a.children).isdisjoint(b.children):
        return _where_in_sum(test, margin, a, b)
    crossed = a.op == "product" and (a.children[0] is b.children[1] or a.children[1] is b.children[0])
    others = b.children[::-1] if crossed else b.children
    children = [where(test, margin, *pair) for pair in zip(a.children, others, strict=True)]
    if a.op == "sum":
        return combination([(a.data[0], ONE), *zip(a.data[1], children, strict=True)])
    return node(a.op, *children, data=a.data)


def _where_in_sum(test: str, margin: Node, a: Node, b: Node) -> Node:
    first, second = terms(a)[1], terms(b)[1]
    shared = [(weight, child) for child, weight in first.items() if second.get(child) == weight]
    if not shared:
        return node("where", margin, a, b, data=test)
    a, b = (
        combination([(terms(x)[0], ONE), *(t[::-1] for t in terms(x)[1].items() if t[::-1] not in shared)])
        for x in (a, b)
    )
    return combination([*shared, (1, where(test, margin, a, b))])
