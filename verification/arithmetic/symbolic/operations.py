"""Operations on one traced real number: the expression of each, and the proof obligations that it incurs.

An expression and float64 disagree in four places, and each gives rise to an obligation.

1. In an expression, 0 × ∞ and 0/0 are 0. In float64 they are NaN, which fails every comparison. So a number
   that is compared must be proved not to be NaN.
2. Outside NumPy, a function such as ``math.sqrt`` raises where it is undefined, even if its result is never
   used. So each such step must be proved to be defined.
3. As x rises to 0, 1/x tends to −∞, but NumPy makes 1/0 into +∞. So a divisor must be proved not to reach 0
   from below.
4. ``math.floor`` raises on ∞, and ``//`` and ``%`` have conventions for ∞ and for a divisor of 0. So their
   operands must be proved to be finite, and such a divisor not to be 0.

The first and the third matter only for a number that is used: ``np.where`` may discard a NaN. So a
`TracedNumber` carries them along, and they become obligations only when it is compared or returned.
"""

import functools
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from numpy.typing import ArrayLike

from ..high_precision.scalars import bit_size
from . import expressions as ex
from .constants import meaning_of_result
from .enclosures import enclose_constant
from .expressions import ONE, ZERO, Expression, SignTest
from .paths import TracingError, current_path

TOO_LARGE = "one of its constants is too large, or has too many digits, for exact arithmetic"

_MOST_ENTRIES = 100_000

_MAY_ROUND_INFINITY = "the claim may round an infinite or undefined value, or use // or % with a divisor of 0"
_MAY_COMPARE_NAN = "the claim compares a value that may be NaN or undefined, such as 0/0 or 0 log 0"
_MAY_BE_UNDEFINED = "a step of the claim may be undefined, such as the square root of a negative number"
_POLE_FROM_BELOW = (
    "the claim divides by a value that may approach 0 from below, where 1/0 cannot be taken as +∞"
)

_NAN = ex.constant(math.nan)


@dataclass(frozen=True, eq=False)
class TracedNumber:
    """One real number that a traced function has computed. The function sees it only inside a `Symbol`.

    Invariant: at each point of the current path where all the ``nan_checks`` and ``divisor_checks`` are
    defined, ``expression`` is what the function would compute if float64 did not round.

    Its operators serve NumPy's loops over arrays of objects, as in a sum or a sort.

    Attributes:
        expression: Its value, in terms of the variables.
        nan_checks: For the steps that led to it, expressions that are undefined where the step may give NaN.
        divisor_checks: For the divisions that led to it, "divisor" expressions.
        may_be_infinite: Whether float64 may have made it infinite. NumPy does so at 1/0 and log 0, where
            plain Python raises.
    """

    expression: Expression
    nan_checks: frozenset[Expression] = frozenset()
    divisor_checks: frozenset[Expression] = frozenset()
    may_be_infinite: bool = False

    @classmethod
    def convert(cls, number: object) -> "TracedNumber":
        """Return a plain number as a constant, and a traced number as it is."""
        if isinstance(number, TracedNumber):
            return number
        if not isinstance(number, float | int | Fraction):
            raise TracingError(f"it computes with a value of type {type(number).__name__}")
        return cls.from_constant(
            meaning_of_result(number) if isinstance(number, float) else ex.constant(number)
        )

    @classmethod
    def from_constant(cls, constant: Expression) -> "TracedNumber":
        """Return a constant that no traced step has computed. It may be infinite or NaN."""
        if constant.is_always_finite:
            return cls(constant)
        return cls(constant, nan_checks=frozenset({constant}), may_be_infinite=True)

    @classmethod
    def from_operands(cls, expression: Expression, operands: Iterable["TracedNumber"]) -> "TracedNumber":
        """Return the result of one step of NumPy's that adds no checks to those of its operands."""
        nan_checks: frozenset[Expression] = frozenset()
        divisor_checks: frozenset[Expression] = frozenset()
        for operand in operands:
            nan_checks |= operand.nan_checks
            divisor_checks |= operand.divisor_checks
        return cls(expression, nan_checks=nan_checks, divisor_checks=divisor_checks, may_be_infinite=True)

    def checked_expression(self) -> Expression:
        """Return the expression of a number that is returned or compared, and require its divisor checks."""
        _require_defined(self.divisor_checks, _POLE_FROM_BELOW)
        return self.expression

    @property
    def fraction(self) -> Fraction | None:
        """Its value if it is a rational constant that has no checks, and otherwise None."""
        return None if self.nan_checks or self.divisor_checks else ex.constant_value(self.expression)

    def enclosure(self) -> tuple[float, float]:
        """Return floats below and above a constant, and require that it is not NaN."""
        _require_defined(self.nan_checks, _MAY_BE_UNDEFINED)
        return enclose_constant(self.checked_expression())

    def bounds(self) -> tuple[Fraction, Fraction] | tuple[float, float]:
        """Return bounds on a constant, which are equal if it is rational. Only ±∞ is given as a float."""
        low, high = self.enclosure()
        if (value := ex.constant_value(self.expression)) is not None:
            return value, value
        if math.isfinite(low) and math.isfinite(high):
            return Fraction(low), Fraction(high)
        if low != high:
            raise TracingError("it needs the value of a constant that is undefined, or too large for float64")
        return low, high

    def estimate(self) -> float:
        """Return a float near a constant."""
        if (value := ex.constant_value(self.expression)) is not None:
            return float(value)
        low, high = enclose_constant(self.expression)
        return low / 2 + high / 2

    def __add__(self, other: object) -> "TracedNumber":
        return trace_operation("add", self, other)

    def __sub__(self, other: object) -> "TracedNumber":
        return trace_operation("subtract", self, other)

    def __rsub__(self, other: object) -> "TracedNumber":
        return trace_operation("subtract", other, self)

    def __mul__(self, other: object) -> "TracedNumber":
        return trace_operation("multiply", self, other)

    def __truediv__(self, other: object) -> "TracedNumber":
        return trace_operation("divide", self, other)

    def __lt__(self, other: object) -> bool:
        return trace_comparison("less", self, other)

    def __gt__(self, other: object) -> bool:
        return trace_comparison("greater", self, other)

    __radd__ = __add__
    __rmul__ = __mul__


def trace_operation(name: str, *numbers: object, in_numpy: bool = True) -> TracedNumber:
    """Apply one of the `OPERATIONS`, as NumPy does it, or else as plain Python and ``math`` do."""
    current_path.get().check_time()
    operands = [TracedNumber.convert(number) for number in numbers]
    arguments = [operand.expression for operand in operands]
    expression = OPERATIONS[name](*arguments)
    if any(bit_size(number) > ex.MOST_BITS for number in (expression.offset, *expression.weights)):
        raise TracingError(TOO_LARGE)
    if all(operand.fraction is not None for operand in operands):
        if name in ("divide", "floor_divide", "remainder") and arguments[1] is ZERO:
            return _divide_constant_by_zero(name, arguments[0], in_numpy=in_numpy)
        if ex.constant_value(expression) is not None:
            return TracedNumber(expression)  # Nothing is left to check.
    inherited = TracedNumber.from_operands(expression, operands)
    nan_checks, divisor_checks = inherited.nan_checks, inherited.divisor_checks
    may_be_infinite = in_numpy or any(operand.may_be_infinite for operand in operands)

    if name in ("fmax", "fmin"):  # These skip a NaN, and their expression does not.
        _require_defined(nan_checks, _MAY_COMPARE_NAN)
    if name in ("floor_divide", "remainder"):
        _require_finite([*arguments, ex.raw_power(arguments[1], Fraction(-1))], inherited)
    elif name in ("floor", "ceil", "trunc") and not in_numpy:
        _require_finite(arguments, inherited)
    if name not in _INDETERMINATE_FORMS:  # A function gives NaN, or raises, where it is undefined.
        nan_checks |= {expression}
        if not in_numpy:
            _require_defined([expression], _MAY_BE_UNDEFINED)
    elif may_be_infinite:
        nan_checks |= {_INDETERMINATE_FORMS[name](*arguments)}
    if may_be_infinite and (divisor := _divisor_of(name, arguments)) is not None:
        divisor_checks |= {ex.call("divisor", divisor)}
    return TracedNumber(
        expression, nan_checks=nan_checks, divisor_checks=divisor_checks, may_be_infinite=may_be_infinite
    )


def _divide_constant_by_zero(name: str, dividend: Expression, *, in_numpy: bool) -> TracedNumber:
    if not in_numpy:
        raise ZeroDivisionError("division by zero")
    if name == "remainder" or dividend is ZERO:
        # A quotient of 0/0 is 0 in an expression, but fails the check of a number that is compared.
        return TracedNumber(ZERO if name == "divide" else _NAN, frozenset({_NAN}), may_be_infinite=True)
    return TracedNumber.convert(math.inf if dividend.offset > 0 else -math.inf)


def trace_comparison(name: str, first: object, second: object) -> bool:
    """Return the outcome of one of the `COMPARISONS` on the current path."""
    a, b = TracedNumber.convert(first), TracedNumber.convert(second)
    test, is_negated = COMPARISONS[name]
    if a.fraction is not None and b.fraction is not None:
        return ex.passes(test, a.fraction - b.fraction) != is_negated
    nan_checks = a.nan_checks | b.nan_checks
    (_, a_terms), (_, b_terms) = ex.linear_terms(a.expression), ex.linear_terms(b.expression)
    if a.may_be_infinite and a_terms.keys() & b_terms.keys():
        # Shared terms cancel in the margin a − b, which is wrong where they are infinite.
        nan_checks |= {_INDETERMINATE_FORMS["subtract"](a.expression, b.expression)}
    _require_defined(nan_checks, _MAY_COMPARE_NAN)
    passed = current_path.get().decide(test, ex.subtract(a.checked_expression(), b.checked_expression()))
    return passed != is_negated


def check_size_of_power(base: Fraction, exponent: Fraction) -> None:
    """Raise a `TracingError` if a power is too large, without computing it."""
    if base:
        log_base = math.log2(abs(base.numerator)) - math.log2(base.denominator)
        if Fraction(log_base) * exponent > ex.MOST_BITS:
            raise TracingError(TOO_LARGE)


def check_size_of_array(array: ArrayLike) -> None:
    """Raise a `TracingError` if an array is so large that tracing each of its entries would take too long."""
    if np.size(array) > _MOST_ENTRIES:
        raise TracingError(f"it computes with an array of over {_MOST_ENTRIES:,} entries")


def _require_defined(expressions: Iterable[Expression], reason: str) -> None:
    # A sum with zero weights is 0 where all its terms are defined, and is undefined elsewhere.
    zero_if_defined = ex.linear_combination((0, expression) for expression in expressions)
    current_path.get().require_nonnegative(zero_if_defined, reason)


def _require_finite(values: Iterable[Expression], checks: TracedNumber) -> None:
    """Require that some values are finite, and that all the checks of a number are met."""
    # 0 × ∞ is undefined as a "float_product".
    products = [ex.call("float_product", ZERO, value) for value in values if not value.is_always_finite]
    _require_defined([*products, *checks.nan_checks, *checks.divisor_checks], _MAY_ROUND_INFINITY)


def _divisor_of(name: str, arguments: list[Expression]) -> Expression | None:
    """Return the argument at whose zero the result jumps from −∞ to +∞, or None if there is none."""
    if name in ("divide", "reciprocal"):
        return arguments[-1]
    if name in ("power", "float_power"):
        exponent = ex.constant_value(arguments[1])
        if exponent is not None and exponent < 0 and exponent % 2 == 1:
            return arguments[0]
    return None


def _power(base: Expression, exponent: Expression) -> Expression:
    value = ex.constant_value(exponent)
    if value is None:
        return ex.exp(ex.multiply(exponent, ex.log(base)))
    check_size_of_power(ex.constant_value(base) or Fraction(0), value)
    return ex.power(base, value)


def _logarithm(x: Expression, base: Expression) -> Expression:
    """Return a logarithm to a base. That of a whole power, such as log₂ 8, is the exact integer."""
    quotient = ex.divide(ex.log(x), ex.log(base))
    if ex.constant_value(x) is not None and ex.constant_value(base) is not None:
        _, high = enclose_constant(quotient)
        if math.isfinite(high) and ex.power(base, math.floor(high)) is x:
            return ex.constant(math.floor(high))
    return quotient


def _floor(x: Expression) -> Expression:
    """Return the floor. That of a constant is evaluated, if the constant's enclosure determines it."""
    result = ex.floor(x)
    if result.is_constant:
        low, high = enclose_constant(result)
        if low == high and math.isfinite(low):
            return ex.constant(low)
    return result


def _ceil(x: Expression) -> Expression:
    return ex.negate(_floor(ex.negate(x)))


def _truncate(x: Expression) -> Expression:
    """Return x rounded towards 0, as the sum of the roundings of its positive and its negative part."""
    return ex.add(_floor(ex.maximum(x, ZERO)), _ceil(ex.minimum(x, ZERO)))


def _relative_entropy(p: Expression, q: Expression) -> Expression:
    """Return p log(p/q)."""
    return ex.add(ex.call("kl_term", p, q), ex.subtract(p, q))


OPERATIONS: dict[str, Callable[..., Expression]] = {
    "add": ex.add,
    "subtract": ex.subtract,
    "multiply": ex.multiply,
    "divide": ex.divide,
    "power": _power,
    "float_power": _power,
    "negative": ex.negate,
    "positive": lambda x: x,
    "conjugate": lambda x: x,
    "absolute": ex.absolute,
    "fabs": ex.absolute,
    "square": lambda x: ex.power(x, 2),
    "sqrt": lambda x: ex.power(x, 0.5),
    "reciprocal": lambda x: ex.power(x, -1),
    "hypot": lambda x, y: ex.power(ex.add(ex.power(x, 2), ex.power(y, 2)), 0.5),
    "maximum": ex.maximum,
    "minimum": ex.minimum,
    "fmax": ex.maximum,
    "fmin": ex.minimum,
    "floor": _floor,
    "ceil": _ceil,
    "trunc": _truncate,
    "floor_divide": lambda x, y: _floor(ex.divide(x, y)),
    "remainder": lambda x, y: ex.subtract(x, ex.multiply(y, _floor(ex.divide(x, y)))),
    "exp": ex.exp,
    "expm1": lambda x: ex.subtract(ex.exp(x), ONE),
    "exp2": lambda x: _power(ex.constant(2), x),
    "log": ex.log,
    "log1p": lambda x: ex.log(ex.add(ONE, x)),
    "log2": lambda x: _logarithm(x, ex.constant(2)),
    "log10": lambda x: _logarithm(x, ex.constant(10)),
    "log_to_base": _logarithm,  # No ufunc has this name. It is `math.log` with two arguments.
    "logaddexp": lambda x, y: ex.log(ex.add(ex.exp(x), ex.exp(y))),
    "sinh": lambda x: ex.scale(ex.subtract(ex.exp(x), ex.exp(ex.negate(x))), Fraction(1, 2)),
    "cosh": lambda x: ex.scale(ex.add(ex.exp(x), ex.exp(ex.negate(x))), Fraction(1, 2)),
    "tanh": functools.partial(ex.call, "tanh"),
    "sin": functools.partial(ex.call, "sin"),
    "cos": functools.partial(ex.call, "cos"),
    "arctan": functools.partial(ex.call, "arctan"),
    "erf": functools.partial(ex.call, "erf"),
    "erfc": lambda x: ex.subtract(ONE, ex.call("erf", x)),
    "expit": lambda x: ex.power(ex.add(ONE, ex.exp(ex.negate(x))), -1),
    "xlogy": lambda x, y: ex.multiply(x, ex.log(y)),
    "entr": lambda x: ex.negate(_relative_entropy(x, ONE)),
    "rel_entr": _relative_entropy,
    "kl_div": functools.partial(ex.call, "kl_term"),
}
"""The expression of each ufunc of NumPy or SciPy that can be traced, by the ufunc's name."""

INTEGER_OPERATIONS = {
    *("add", "subtract", "multiply", "power", "floor_divide", "remainder", "square", "reciprocal"),
    *("negative", "positive", "conjugate", "absolute", "floor", "ceil", "trunc"),
    *("maximum", "minimum", "fmax", "fmin"),
}
"""The `OPERATIONS` that may give an integer if their operands are integers. The others give a float."""

COMPARISONS: dict[str, tuple[SignTest, bool]] = {
    "greater": (">", False),
    "greater_equal": (">=", False),
    "equal": ("==", False),
    "less_equal": (">", True),
    "less": (">=", True),
    "not_equal": ("==", True),
}
"""For each comparison of a with b: the sign test of a − b, and whether the comparison is its negation."""

_INDETERMINATE_FORMS: dict[str, Callable[[Expression, Expression], Expression]] = {
    "add": lambda a, b: ex.call("float_sum", a, b),
    "subtract": lambda a, b: ex.call("float_sum", a, ex.negate(b)),
    "multiply": lambda a, b: ex.call("float_product", a, b),
    "divide": lambda a, b: ex.call("float_product", a, ex.raw_power(b, Fraction(-1))),
}
"""For each arithmetic operation, an expression that is undefined where it is ∞ − ∞, 0 × ∞, 0/0 or ∞/∞."""
