"""A formula's range over boxes."""

import functools
from collections.abc import Callable, Sequence
from fractions import Fraction

import numpy as np

from . import elementary as fn
from .intervals import Interval, choose, hull, maximum
from .nodes import Node


def _float_product(a: Interval, b: Interval) -> Interval:
    """Undefined where it may be 0 × ∞, which is NaN in float64."""
    a_vanishes, b_vanishes = ((x.low <= 0) & (x.high >= 0) for x in (a, b))
    return (a * b).undefined_where(a_vanishes & np.isinf(b.magnitude) | b_vanishes & np.isinf(a.magnitude))


def _divisor(x: Interval) -> Interval:
    """Undefined where it may reach 0 from below. There 1/x tends to −∞, and float64 makes 1/0 into +∞."""
    return x.undefined_where((x.low < 0) & (x.high >= 0))


_FUNCTIONS: dict[str, Callable[..., Interval]] = {
    "product": Interval.__mul__,
    "float_product": _float_product,
    "float_sum": Interval.__add__,
    "divisor": _divisor,
    "abs": Interval.__abs__,
    "max": maximum,
    "kl_term": fn.kl_term,
    "exp": fn.exp,
    "log": fn.log,
    "tanh": fn.tanh,
    "erf": fn.erf,
    "arctan": fn.arctan,
    "sin": functools.partial(fn.wave, "sin"),
    "cos": functools.partial(fn.wave, "cos"),
}


class Enclosures:
    """Call it with a formula. Parts that formulas share are enclosed once.

    Args:
        boxes: (variables, boxes): each variable's range in each box.
        sign_of: A formula's sign at the points of interest, or 0 if unknown. Only those points are enclosed.
    """

    def __init__(
        self, boxes: Interval, sign_of: Callable[[Node], Fraction | int] = lambda formula: 0
    ) -> None:
        self._boxes = boxes
        self._sign_of = sign_of
        self._found: dict[Node, Interval] = {}

    def __call__(self, formula: Node) -> Interval:
        found, count = self._of(formula), self._boxes.low.shape[1:]
        return Interval(np.broadcast_to(found.low, count), np.broadcast_to(found.high, count))

    def _of(self, x: Node) -> Interval:
        if x not in self._found:
            self._found[x] = self._narrowed(x, self._enclose(x, *map(self._of, x.children)))
        return self._found[x]

    def _narrowed(self, x: Node, found: Interval) -> Interval:
        if not (sign := self._sign_of(x)):
            return found
        cut = np.maximum if sign > 0 else np.minimum
        return Interval(cut(found.low, 0), cut(found.high, 0))

    def _enclose(self, x: Node, *parts: Interval) -> Interval:
        match x.op:
            case "variable":
                return self._boxes[x.data]
            case "special":
                return Interval.point(float(x.data))
            case "sum":
                return _sum(x.data[0], x.data[1], parts)
            case "power":
                return fn.power(parts[0], x.data)
            case "where":
                return _branch(x.data, *parts, smooth=False)
            case "smooth":
                return _branch(x.data[0], *parts, smooth=True)
        return _FUNCTIONS[x.op](*parts)


def _sum(offset: Fraction, weights: Sequence[Fraction], parts: Sequence[Interval]) -> Interval:
    summands = [part.times(weight) for weight, part in zip(weights, parts, strict=True)]
    if offset or not summands:
        summands.append(Interval.of(offset))
    return functools.reduce(Interval.__add__, summands)


def _branch(test: str, margin: Interval, a: Interval, b: Interval, *, smooth: bool) -> Interval:
    always, never = {
        ">": (margin.low > 0, margin.high <= 0),
        ">=": (margin.low >= 0, margin.high < 0),
        "==": ((margin.low == 0) & (margin.high == 0), (margin.low > 0) | (margin.high < 0)),
    }[test]
    both = hull(a, b).undefined_where(np.isnan(margin.low) | smooth)
    return choose(always, a, choose(never, b, both))
