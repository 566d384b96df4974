"""The natural interval extension of an expression: each operation is replaced by its version on intervals."""

import functools
from collections.abc import Callable, Sequence
from fractions import Fraction

import numpy as np

from .. import intervals
from ..intervals import IntervalArray
from .expressions import Expression, Operation, SignTest


class IntervalEvaluator:
    """Encloses expressions on a batch of boxes. A subexpression that several of them share is enclosed once.

    Args:
        boxes: (n_variables, n_boxes) the range of each variable in each box, or (n_variables,) for one box.
            An end may be infinite.
        known_sign: Gives a positive number for an expression that is known to be at least 0 at the points of
            interest, a negative number for one that is at most 0, and otherwise 0. The enclosures are then
            valid at those points only.
    """

    def __init__(
        self, boxes: IntervalArray, known_sign: Callable[[Expression], Fraction | int] = lambda x: 0
    ) -> None:
        self._boxes = boxes
        self._known_sign = known_sign
        self._enclosures: dict[Expression, IntervalArray] = {}

    def __call__(self, expression: Expression) -> IntervalArray:
        """Return (n_boxes,) enclosures of the expression, which are undefined where it may be."""
        with np.errstate(all="ignore"):  # Overflow, division by 0 and NaN all have a meaning here.
            enclosure = self._enclose(expression)
        shape = self._boxes.low.shape[1:]
        return IntervalArray(np.broadcast_to(enclosure.low, shape), np.broadcast_to(enclosure.high, shape))

    def _enclose(self, x: Expression) -> IntervalArray:
        if x not in self._enclosures:
            enclosure = self._apply_operation(x, *map(self._enclose, x.children))
            if sign := self._known_sign(x):
                clip = np.maximum if sign > 0 else np.minimum
                enclosure = IntervalArray(clip(enclosure.low, 0), clip(enclosure.high, 0))
            self._enclosures[x] = enclosure
        return self._enclosures[x]

    def _apply_operation(self, x: Expression, *operands: IntervalArray) -> IntervalArray:
        match x.op:
            case "variable":
                return self._boxes[x.index]
            case "approximate":
                low, high = (IntervalArray.from_fraction(x.offset + sign * x.radius) for sign in (-1, 1))
                return intervals.hull(low, high)
            case "sum":
                return _enclose_sum(x.offset, x.weights, operands)
            case "power":
                return intervals.power(operands[0], x.exponent)
            case "where" | "where_derivative":
                return _enclose_choice(x.test, *operands, is_derivative=x.op == "where_derivative")
        return _INTERVAL_FUNCTIONS[x.op](*operands)


def enclose_constant(x: Expression) -> tuple[float, float]:
    """Return the two ends of the enclosure of an expression that has no variables."""
    enclosure = IntervalEvaluator(IntervalArray.point([]))(x)
    return float(enclosure.low), float(enclosure.high)


def _enclose_sum(
    offset: Fraction, weights: Sequence[Fraction], terms: Sequence[IntervalArray]
) -> IntervalArray:
    summands = [term.times(weight) for weight, term in zip(weights, terms, strict=True)]
    if offset or not summands:
        summands.append(IntervalArray.from_fraction(offset))
    return functools.reduce(IntervalArray.__add__, summands)


def _enclose_choice(
    test: SignTest, margin: IntervalArray, a: IntervalArray, b: IntervalArray, *, is_derivative: bool
) -> IntervalArray:
    """Return a on the boxes where the test always passes, b where it never does, and else their hull."""
    if test == ">":
        always, never = margin.low > 0, margin.high <= 0
    elif test == ">=":
        always, never = margin.low >= 0, margin.high < 0
    else:
        always, never = (margin.low == 0) & (margin.high == 0), (margin.low > 0) | (margin.high < 0)
    either = intervals.hull(a, b).undefined_where(np.isnan(margin.low) | is_derivative)
    return intervals.select(always, a, intervals.select(never, b, either))


def _enclose_float_product(a: IntervalArray, b: IntervalArray) -> IntervalArray:
    """Return the product, undefined where it may be 0 × ∞, which is NaN in float64."""
    a_may_vanish = (a.low <= 0) & (a.high >= 0)
    b_may_vanish = (b.low <= 0) & (b.high >= 0)
    may_be_nan = (a_may_vanish & np.isinf(b.magnitude)) | (b_may_vanish & np.isinf(a.magnitude))
    return (a * b).undefined_where(may_be_nan)


def _enclose_divisor(x: IntervalArray) -> IntervalArray:
    """Return x, undefined where it may reach 0 from below. There 1/x tends to −∞, but float64 gives +∞."""
    return x.undefined_where((x.low < 0) & (x.high >= 0))


_INTERVAL_FUNCTIONS: dict[Operation, Callable[..., IntervalArray]] = {
    "infinity": lambda: IntervalArray.point(np.inf),
    "nan": lambda: IntervalArray.point(np.nan),
    "product": IntervalArray.__mul__,
    "kl_term": intervals.kl_term,
    "max": intervals.maximum,
    "abs": IntervalArray.__abs__,
    "floor": intervals.floor,
    "exp": intervals.exp,
    "log": intervals.log,
    "sin": intervals.sin,
    "cos": intervals.cos,
    "tanh": intervals.tanh,
    "arctan": intervals.arctan,
    "erf": intervals.erf,
    "float_sum": IntervalArray.__add__,
    "float_product": _enclose_float_product,
    "divisor": _enclose_divisor,
}
