"""`Value`: one real number of a traced function, with the formula of each operation on it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction

from . import nodes as n
from .branches import CannotFollowError, current_branch
from .nodes import ONE, Node


@dataclass(frozen=True, eq=False)
class Value:
    """Its operators serve NumPy's loops over arrays of objects. A user's function never sees it.

    Attributes:
        nan_sources: The steps that led to it, as formulas that are undefined where the step may give NaN.
        may_be_infinite: Whether it may be, in float64. Plain Python raises instead at 1/0 and log 0.
        divisors: What NumPy divided by on the way to it, as formulas that are undefined where that may
            reach 0 from below.
    """

    formula: Node
    nan_sources: frozenset[Node] = frozenset()
    may_be_infinite: bool = False
    divisors: frozenset[Node] = frozenset()

    @classmethod
    def of(cls, number: object) -> "Value":
        if isinstance(number, Value):
            return number
        if not isinstance(number, float | int | Fraction):
            raise CannotFollowError(f"it computes with a {type(number).__name__}")
        if isinstance(number, float) and not math.isfinite(number):
            return cls(n.constant(number), frozenset({n.constant(number)}), may_be_infinite=True)
        return cls(n.constant(number))

    def as_result(self) -> Node:
        """The formula, for a value that is returned or compared. One that a mask discards needs no check."""
        _require_defined(self.divisors, _POLE_FROM_BELOW)
        return self.formula

    def __add__(self, other: object) -> "Value":
        return step("add", self, other)

    def __sub__(self, other: object) -> "Value":
        return step("subtract", self, other)

    def __rsub__(self, other: object) -> "Value":
        return step("subtract", other, self)

    def __mul__(self, other: object) -> "Value":
        return step("multiply", self, other)

    def __truediv__(self, other: object) -> "Value":
        return step("divide", self, other)

    def __lt__(self, other: object) -> bool:
        return compare("less", self, other)

    def __gt__(self, other: object) -> bool:
        return compare("greater", self, other)

    __radd__ = __add__
    __rmul__ = __mul__


def _power(base: Node, exponent: Node) -> Node:
    value = n.exact_value(exponent)
    return n.node("exp", n.product(exponent, n.logarithm(base))) if value is None else n.power(base, value)


def _exp(x: Node, sign: int = 1) -> Node:
    return n.node("exp", n.scaled(x, sign))


def _relative_entropy(p: Node, q: Node) -> Node:
    return n.add(n.node("kl_term", p, q), n.subtract(p, q))


OPERATIONS: dict[str, Callable[..., Node]] = {
    "add": n.add,
    "subtract": n.subtract,
    "multiply": n.product,
    "divide": n.quotient,
    "power": _power,
    "float_power": _power,
    "negative": lambda x: n.scaled(x, -1),
    "positive": lambda x: x,
    "conjugate": lambda x: x,
    "absolute": n.absolute,
    "fabs": n.absolute,
    "square": lambda x: n.power(x, 2),
    "sqrt": lambda x: n.power(x, 0.5),
    "reciprocal": lambda x: n.power(x, -1),
    "hypot": lambda x, y: n.power(n.add(n.power(x, 2), n.power(y, 2)), 0.5),
    "maximum": n.greater,
    "minimum": n.lesser,
    "fmax": n.greater,
    "fmin": n.lesser,
    "exp": _exp,
    "expm1": lambda x: n.subtract(_exp(x), ONE),
    "exp2": lambda x: _power(n.constant(2), x),
    "log": n.logarithm,
    "log1p": lambda x: n.logarithm(n.add(ONE, x)),
    "log2": lambda x: n.quotient(n.logarithm(x), n.logarithm(n.constant(2))),
    "log10": lambda x: n.quotient(n.logarithm(x), n.logarithm(n.constant(10))),
    "logaddexp": lambda x, y: n.logarithm(n.add(_exp(x), _exp(y))),
    "sinh": lambda x: n.scaled(n.subtract(_exp(x), _exp(x, -1)), Fraction(1, 2)),
    "cosh": lambda x: n.scaled(n.add(_exp(x), _exp(x, -1)), Fraction(1, 2)),
    "tanh": lambda x: n.node("tanh", x),
    "sin": lambda x: n.node("sin", x),
    "cos": lambda x: n.node("cos", x),
    "arctan": lambda x: n.node("arctan", x),
    "erf": lambda x: n.node("erf", x),
    "erfc": lambda x: n.subtract(ONE, n.node("erf", x)),
    "expit": lambda x: n.power(n.add(ONE, _exp(x, -1)), -1),
    "xlogy": lambda x, y: n.product(x, n.logarithm(y)),
    "entr": lambda x: n.scaled(_relative_entropy(x, ONE), -1),
    "rel_entr": _relative_entropy,
    "kl_div": lambda p, q: n.node("kl_term", p, q),
}
"""By the name of the ufunc of NumPy or SciPy."""

COMPARISONS = {
    "greater": (">", True),
    "greater_equal": (">=", True),
    "equal": ("==", True),
    "less_equal": (">", False),
    "less": (">=", False),
    "not_equal": ("==", False),
}
"""The test of a − b against 0, and the outcome of that test for which the comparison is true."""

_IGNORE_NAN = ("fmax", "fmin")
_NAN_IN_COMPARISON = "it compares a value that may be NaN or undefined there, such as 0/0 or 0 log 0"
_POLE_FROM_BELOW = "it divides by a value that may reach 0 from below there, so 1/0 is not the limit"


def step(name: str, *numbers: object, in_numpy: bool = True) -> Value:
    """One of the `OPERATIONS`. Outside NumPy, it raises where it is undefined."""
    operands = [Value.of(number) for number in numbers]
    formula = OPERATIONS[name](*(operand.formula for operand in operands))
    inherited = frozenset[Node]().union(*(operand.nan_sources for operand in operands))
    may_be_infinite = in_numpy or any(operand.may_be_infinite for operand in operands)
    if name in _IGNORE_NAN:
        _require_defined(inherited, _NAN_IN_COMPARISON)
    if name in _INDETERMINATE:
        own = {_INDETERMINATE[name](*(operand.formula for operand in operands))} if may_be_infinite else set()
    else:
        own = {formula}
        if not in_numpy:
            _require_defined(frozenset(own), "a step may be undefined there, as the root of −1 is")
    divisors = frozenset[Node]().union(*(operand.divisors for operand in operands))
    if may_be_infinite and (divisor := _divisor(name, operands)) is not None:
        divisors |= {n.node("divisor", divisor)}
    return Value(formula, inherited | own, may_be_infinite, divisors)


def _divisor(name: str, operands: list[Value]) -> Node | None:
    """The operand whose sign decides that of an infinite result, if there is one."""
    if name in ("divide", "reciprocal"):
        return operands[-1].formula
    if name in ("power", "float_power"):
        exponent = n.exact_value(operands[1].formula)
        if exponent is not None and exponent < 0 and exponent % 2 == 1:
            return operands[0].formula
    return None


_INDETERMINATE: dict[str, Callable[[Node, Node], Node]] = {
    "add": lambda a, b: n.node("float_sum", a, b),
    "subtract": lambda a, b: n.node("float_sum", a, n.scaled(b, -1)),
    "multiply": lambda a, b: n.node("float_product", a, b),
    "divide": lambda a, b: n.node("float_product", a, n.node("power", b, data=Fraction(-1))),
}
"""For each arithmetic operation, a formula that is undefined where it is ∞ − ∞, 0 × ∞, 0/0 or ∞/∞."""


def compare(name: str, first: object, second: object) -> bool:
    """One of the `COMPARISONS`, as the current branch decides it.

    A formula reads 0/0 as 0, whereas NaN fails every test. So the operands must be proved not to be NaN.
    """
    a, b = Value.of(first), Value.of(second)
    sources = a.nan_sources | b.nan_sources
    shared = n.terms(a.formula)[1].keys() & n.terms(b.formula)[1].keys()
    if shared and a.may_be_infinite:  # Terms cancel in a − b, which is wrong where they are infinite.
        sources |= {_INDETERMINATE["subtract"](a.formula, b.formula)}
    _require_defined(sources, _NAN_IN_COMPARISON)
    test, expected = COMPARISONS[name]
    return current_branch.get().passes(test, n.subtract(a.as_result(), b.as_result())) == expected


def _require_defined(formulas: frozenset[Node], reason: str) -> None:
    current_branch.get().require(n.combination((0, formula) for formula in formulas), reason)
