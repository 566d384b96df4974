"""High-precision real numbers and integers, and their conversion from and to float64.

An `MPReal` is an exact fraction for as long as the arithmetic allows. After a step such as √2 it is an
interval of mpmath numbers, rounded outwards. So a comparison is either right or refused: two fractions are
compared exactly, ties included, and two intervals only if they do not overlap.

A float64 is converted in one of two ways, according to where it came from.

- `to_real` is for a float that the user's code holds. It may be the rounded result of a computation, such as
  ``np.sqrt(2)``, so it becomes an interval that allows for that rounding.
- `to_exact` is for a coordinate that a search chose. Any nearby point would serve, so it becomes a fraction.

In both, a float such as 0.1 or 1/3 means the simple fraction that was intended: see `intended_fraction`.
"""

import functools
import itertools
import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any, Self, TypeAlias, TypeVar

import mpmath
import numpy as np
from mpmath import libmp
from numpy.typing import NDArray

from ucrlopt._util.arrays import Floats

from .precision import NaNComparisonError, UndecidedError, UnsupportedStepError, context

ROUNDING_TOLERANCE = 1e-12
"""The relative error that is allowed for in a constant that was computed in float64, such as √2."""

GUARD_BITS = 34
"""About ten digits beyond the working precision, to absorb the error of mpmath's functions."""

# Without these limits, the result of exp(x) or x ** n could fill the memory. Both lie beyond float64.
_MOST_BITS_OF_EXP_ARGUMENT = 1100
_MOST_BITS_OF_INTEGER_EXPONENT = 4400

RawFloat: TypeAlias = tuple[int, int, int, int]
"""A binary float as ``mpmath.libmp`` holds it: the sign, the mantissa, the exponent and the bit count."""

Ends: TypeAlias = tuple[RawFloat, RawFloat]
"""The lower and the upper end of an interval."""

Reals: TypeAlias = NDArray[np.object_]
"""A plain NumPy array of `MPReal` numbers."""

_Result = TypeVar("_Result")


class _Enclosure:
    """One real number, of which only finite lower and upper bounds are known.

    Two references to the same object denote the same number, so x − x is exactly 0 and x ≤ x is decided.
    Two objects with equal ends may denote different numbers.
    """

    __slots__ = ("ends",)

    def __init__(self, ends: Ends) -> None:
        self.ends = ends


_Representation: TypeAlias = Fraction | _Enclosure | float


def _binary_operator(
    method: Callable[["MPReal", "MPReal"], _Result],
) -> Callable[["MPReal", object], _Result]:
    """Let an operator of `MPReal` take any real number as its other operand, and leave arrays to NumPy."""

    def converting(self: "MPReal", other: object) -> _Result:
        if not isinstance(other, _REAL_TYPES):
            return NotImplemented
        return method(self, to_real(other))

    return converting


class MPReal:
    """A real number in high precision.

    Invariant: ``value`` is the true result of the steps that led to it, or an interval that contains it.
    No operation rounds silently. One whose outcome the interval does not determine raises an
    `UndecidedError`, and ``float(x)`` raises an `UnsupportedStepError`.

    The invariant trusts two things: mpmath's accuracy, as `extend_monotone` describes, and that a float in
    the user's code is within `ROUNDING_TOLERANCE` of what was meant.

    As in NumPy, division by an exact 0 and arguments outside a function's domain give infinities and NaN.

    Attributes:
        value: A `Fraction` if the number is known exactly, and an `_Enclosure` if it is not. It is a float
            only if it is infinite or NaN.
    """

    __slots__ = ("value",)

    def __init__(self, value: _Representation) -> None:
        self.value = value

    @property
    def fraction(self) -> Fraction | None:
        """The value if it is known exactly, and otherwise None."""
        return self.value if isinstance(self.value, Fraction) else None

    @property
    def ends(self) -> Ends:
        """A lower and an upper bound, at the working precision."""
        return _ends_of(self.value)

    @property
    def is_finite(self) -> bool:
        return not isinstance(self.value, float)

    @property
    def is_nan(self) -> bool:
        return isinstance(self.value, float) and math.isnan(self.value)

    def nearest_ends(self) -> tuple[float, float]:
        """Return the floats nearest to the two `ends`. Unlike the ends, they may not enclose the number."""
        low, high = self.ends
        return libmp.to_float(low, rnd="n"), libmp.to_float(high, rnd="n")

    def estimate(self) -> float:
        """Return a float near the value, for display or for a choice that no result depends on."""
        low, high = self.nearest_ends()
        return low if low == high else low / 2 + high / 2

    def __repr__(self) -> str:
        return f"MPReal({self.estimate()!r})"

    def __format__(self, specification: str) -> str:
        return format(self.estimate(), specification)

    def __float__(self) -> float:
        raise UnsupportedStepError("a conversion to float64")

    def __hash__(self) -> int:
        if isinstance(self.value, _Enclosure):
            raise UndecidedError("the use of an inexact number as a key of a dict or a set")
        return hash(self.value)

    # Comparisons.

    def is_below(self, other: "MPReal", *, or_equal: bool) -> bool | None:
        """Return whether self < other, or with ``or_equal`` self ≤ other. None if the intervals overlap."""
        x, y = self.value, other.value
        if self.is_nan or other.is_nan:
            raise NaNComparisonError("a comparison with NaN")
        if x is y:
            return or_equal
        if not isinstance(x, _Enclosure) and not isinstance(y, _Enclosure):
            return x <= y if or_equal else x < y
        low, high = self.ends
        other_low, other_high = other.ends
        precedes = libmp.mpf_le if or_equal else libmp.mpf_lt
        if precedes(high, other_low):
            return True
        return None if precedes(low, other_high) else False

    def _decide_below(self, other: "MPReal", *, or_equal: bool) -> bool:
        answer = self.is_below(other, or_equal=or_equal)
        if answer is None:
            raise UndecidedError("a comparison of two numbers that are equal within rounding error")
        return answer

    def _decide_equal(self, other: "MPReal") -> bool:
        if self.is_nan != other.is_nan:  # Two NaNs may be compared, so that x != x remains a test for NaN.
            raise NaNComparisonError("a comparison with NaN")
        if not isinstance(self.value, _Enclosure) and not isinstance(other.value, _Enclosure):
            return self.value == other.value
        if not (self.is_finite and other.is_finite):
            return False
        return self._decide_below(other, or_equal=True) and other._decide_below(self, or_equal=True)

    __lt__ = _binary_operator(lambda self, other: self._decide_below(other, or_equal=False))
    __le__ = _binary_operator(lambda self, other: self._decide_below(other, or_equal=True))
    __gt__ = _binary_operator(lambda self, other: other._decide_below(self, or_equal=False))
    __ge__ = _binary_operator(lambda self, other: other._decide_below(self, or_equal=True))
    __eq__ = _binary_operator(_decide_equal)

    def __bool__(self) -> bool:
        return not self._decide_equal(ZERO)

    def sign(self) -> "MPReal":
        return self if self.is_nan else to_real((self > ZERO) - (self < ZERO))

    # Arithmetic. Each operation handles infinities and NaN, then two fractions, then identities such as
    # x + 0 = x that lose nothing, and only then falls back on intervals.

    def _add(self, other: "MPReal") -> "MPReal":
        x, y = self.value, other.value
        if isinstance(x, float) or isinstance(y, float):
            return MPReal(sum(value for value in (x, y) if isinstance(value, float)))
        if isinstance(x, Fraction) and isinstance(y, Fraction):
            return _from_fraction(x + y)
        if x == 0 or y == 0:
            return other if x == 0 else self
        return apply_to_intervals(libmp.mpi_add, self, other)

    def _subtract(self, other: "MPReal") -> "MPReal":
        if self.value is other.value and self.is_finite:
            return ZERO
        return self._add(-other)

    def _multiply(self, other: "MPReal") -> "MPReal":
        x, y = self.value, other.value
        if isinstance(x, float) or isinstance(y, float):
            return MPReal(self._sign_or_infinity() * other._sign_or_infinity())
        if isinstance(x, Fraction) and isinstance(y, Fraction):
            return _from_fraction(x * y)
        if x == 0 or y == 0:
            return ZERO
        if x == 1 or y == 1:
            return other if x == 1 else self
        if x is y:  # A square is never negative, even if the interval contains 0.
            return apply_to_intervals(_power_function(2), self)
        return apply_to_intervals(libmp.mpi_mul, self, other)

    def _sign_or_infinity(self) -> float:
        """Return a float that acts as this number does in a product with an infinity."""
        return self.value if isinstance(self.value, float) else self.sign().estimate()

    def _divide(self, other: "MPReal") -> "MPReal":
        x, y = self.value, other.value
        if isinstance(y, float):
            return ZERO if self.is_finite and not other.is_nan else NAN
        if not other:
            return self * INFINITY
        if isinstance(x, float):  # Only the sign of the divisor matters.
            return self * other
        if isinstance(x, Fraction) and isinstance(y, Fraction):
            return _from_fraction(x / y)
        if x == 0 or y == 1:
            return self
        return ONE if x is y else apply_to_intervals(libmp.mpi_div, self, other)

    def _power(self, exponent: "MPReal") -> "MPReal":
        x, y = self.value, exponent.value
        if y == 0 or x == 1:
            return ONE
        if self.is_finite and isinstance(y, Fraction):
            if y.denominator == 1:
                return self._integer_power(y.numerator)
            if y.denominator == 2:
                return self.sqrt() ** y.numerator
            root = exact_root(x, y.denominator) if isinstance(x, Fraction) else None
            if root is not None:
                return MPReal(root) ** y.numerator
        return (exponent * self.log()).exp()

    def _integer_power(self, exponent: int) -> "MPReal":
        if exponent < 0:
            return ONE / self._integer_power(-exponent)
        x = self.value
        if isinstance(x, Fraction):
            if abs(x) == 1:
                return MPReal(x ** (exponent % 2))
            if x == 0 or bit_size(x) * exponent <= _most_fraction_bits():
                return MPReal(x**exponent)
        return self if exponent == 1 else apply_to_intervals(_power_function(exponent), self)

    def __neg__(self) -> "MPReal":
        if isinstance(self.value, _Enclosure):
            return apply_to_intervals(libmp.mpi_neg, self)
        return MPReal(-self.value)

    def __abs__(self) -> "MPReal":
        if not isinstance(self.value, _Enclosure):
            return -self if self.value < 0 else self
        return self if ZERO.is_below(self, or_equal=True) else apply_to_intervals(libmp.mpi_abs, self)

    def _floor_divide(self, other: "MPReal") -> "MPReal":
        if other.value in (math.inf, -math.inf):  # Python's −1 // ∞ is −1, and not the floor of 0.
            raise UnsupportedStepError("// or % by an infinity")
        return self._divide(other).floor()

    def _remainder(self, other: "MPReal") -> "MPReal":
        return self._subtract(other._multiply(self._floor_divide(other)))

    __add__ = __radd__ = _binary_operator(_add)
    __sub__ = _binary_operator(_subtract)
    __mul__ = __rmul__ = _binary_operator(_multiply)
    __truediv__ = _binary_operator(_divide)
    __pow__ = _binary_operator(_power)
    __floordiv__ = _binary_operator(_floor_divide)
    __mod__ = _binary_operator(_remainder)
    __divmod__ = _binary_operator(lambda self, other: (self._floor_divide(other), self._remainder(other)))
    __rsub__ = _binary_operator(lambda self, other: other._subtract(self))
    __rtruediv__ = _binary_operator(lambda self, other: other._divide(self))
    __rpow__ = _binary_operator(lambda self, other: other._power(self))
    __rfloordiv__ = _binary_operator(lambda self, other: other._floor_divide(self))
    __rmod__ = _binary_operator(lambda self, other: other._remainder(self))

    # Rounding to integers.

    def _to_integer(self, rounding: Callable[[Fraction | float], int]) -> "MPInt":
        """Apply a monotone rounding, such as the floor. An interval's two ends must give the same integer."""
        if not isinstance(self.value, _Enclosure):
            return MPInt(rounding(self.value))
        if all(map(math.isfinite, self.nearest_ends())):
            low, high = (rounding(_fraction_that_rounds_alike(end)) for end in self.ends)
            if low == high:
                return MPInt(low)
        raise UndecidedError(
            "a floor, ceiling or rounding of a number that is within rounding error of a discontinuity"
        )

    def __floor__(self) -> "MPInt":
        return self._to_integer(math.floor)

    def __ceil__(self) -> "MPInt":
        return self._to_integer(math.ceil)

    def __trunc__(self) -> "MPInt":
        return self._to_integer(math.trunc)

    def __int__(self) -> int:
        return int(self.__trunc__())

    def __round__(self, digits: int | None = None) -> "MPInt | MPReal":
        if digits is None:
            return self._to_integer(round)
        scale = to_real(10) ** digits
        return (self * scale).rint() / scale

    def __index__(self) -> int:
        if not self.is_integer():
            raise TypeError("not a whole number")
        return int(self)

    def is_integer(self) -> bool:
        return self.is_finite and self == self.floor()

    # Elementary functions. On an array of objects, np.log calls each entry's method `log`, and so on.

    def floor(self) -> "MPReal":
        return to_real(math.floor(self)) if self.is_finite else self

    def ceil(self) -> "MPReal":
        return to_real(math.ceil(self)) if self.is_finite else self

    def rint(self) -> "MPReal":
        return to_real(round(self)) if self.is_finite else self

    def sqrt(self) -> "MPReal":
        if self.is_nan or self < ZERO:
            return NAN
        root = exact_root(self.value, 2) if isinstance(self.value, Fraction) else None
        if root is not None:
            return MPReal(root)
        return apply_to_intervals(libmp.mpi_sqrt, self) if self.is_finite else self

    def log(self) -> "MPReal":
        if self.is_nan or self < ZERO:
            return NAN
        if self.value == 1:
            return ZERO
        if not self:
            return -INFINITY
        return _log(self) if self.is_finite else self

    def log1p(self) -> "MPReal":
        if self.value == 0:
            return self
        return _log1p(self) if self._is_near_zero() else (ONE + self).log()

    def exp(self) -> "MPReal":
        if not self.is_finite:
            return ZERO if self.value == -math.inf else self
        if self.value == 0:
            return ONE
        limit = to_real(2**_MOST_BITS_OF_EXP_ARGUMENT)
        if self < -limit:
            return interval_between(ZERO, (-limit).exp())
        if self > limit:
            raise UndecidedError("the exponential of a number that is too large for float64")
        return _exp(self)

    def expm1(self) -> "MPReal":
        if self.value == 0:
            return self
        return _expm1(self) if self._is_near_zero() else self.exp() - ONE

    def _is_near_zero(self) -> bool:
        """Return whether log(1 + x) and exp(x) − 1 would lose digits. This affects only a result's width."""
        return max(map(abs, self.nearest_ends())) < 0.5

    # The methods that NumPy's scalars have, and that a claim may therefore call.

    def _identity(self) -> Self:
        return self

    __pos__ = conjugate = copy = item = sum = mean = max = min = _identity
    real = property(_identity)

    def clip(self, min: object = None, max: object = None) -> "MPReal":
        raised = self if min is None else maximum(self, to_real(min))
        return raised if max is None else minimum(raised, to_real(max))


ZERO, ONE = MPReal(Fraction(0)), MPReal(Fraction(1))
INFINITY, NAN = MPReal(math.inf), MPReal(math.nan)
_REAL_TYPES = (MPReal, int, float, Fraction, np.integer, np.floating, np.bool_, mpmath.mpf)


def maximum(a: MPReal, b: MPReal) -> MPReal:
    """Return the larger number, or NaN if either is. It is continuous, so overlapping intervals are fine."""
    if a.is_nan or b.is_nan:
        return NAN
    if b.is_below(a, or_equal=True):
        return a
    if a.is_below(b, or_equal=True):
        return b
    return apply_to_intervals(_larger_ends, a, b)


def minimum(a: MPReal, b: MPReal) -> MPReal:
    """Return the smaller number, or NaN if either is."""
    if a.is_nan or b.is_nan:
        return NAN
    larger = maximum(a, b)
    if larger is a:
        return b
    if larger is b:
        return a
    return -maximum(-a, -b)


def interval_between(low: MPReal, high: MPReal) -> MPReal:
    """Return a new number, of which only these two finite bounds are known."""
    return MPReal(_Enclosure((low.ends[0], high.ends[1])))


def interval_around(x: float, error: Fraction) -> MPReal:
    """Return a new number, which is only known to be within this error of a finite float."""
    return interval_between(MPReal(Fraction(x) - error), MPReal(Fraction(x) + error))


# Steps on intervals.


def apply_to_intervals(function: Callable[..., Ends], *operands: MPReal) -> MPReal:
    """Return the number enclosed by ``function(*ends of each operand, bits of precision)``.

    The same step on the same operands returns the same object. So two occurrences of log(n) in a claim are
    known to be equal, although neither is known exactly.
    """
    return _cached_step(function, context.prec, *(operand.value for operand in operands))


@functools.lru_cache(2**14)
def _cached_step(function: Callable[..., Ends], bits: int, *values: _Representation) -> MPReal:
    ends = function(*map(_ends_of, values), bits)
    if any(end in (libmp.finf, libmp.fninf, libmp.fnan) for end in ends):
        raise UndecidedError("a division by a number within rounding error of 0")
    return MPReal(_Enclosure(ends))


def clear_step_cache() -> None:
    """Forget the results of `apply_to_intervals`, so that an evaluation does not depend on earlier ones."""
    _cached_step.cache_clear()


def extend_monotone(function: Callable[..., mpmath.mpf]) -> Callable[..., MPReal]:
    """Return the interval extension of an mpmath function that is monotone in each of its arguments.

    Such a function takes its extremes at the corners of the arguments' intervals. It is evaluated there with
    guard bits, and the range is widened by one unit of the working precision. This trusts mpmath to lose
    fewer bits than the guard. The arguments must be finite.
    """

    def on_intervals(*arguments: Any) -> Ends:
        *intervals, bits = arguments
        distinct_ends = [map(context.make_mpf, dict.fromkeys(ends)) for ends in intervals]
        corners = list(itertools.product(*distinct_ends))
        with context.workprec(bits + GUARD_BITS):
            values = [context.mpf(function(*corner)) for corner in corners]
            low, high = min(values), max(values)
            low -= context.ldexp(abs(low), -bits)
            high += context.ldexp(abs(high), -bits)
        return low._mpf_, high._mpf_

    return functools.partial(apply_to_intervals, on_intervals)


_log, _log1p, _exp, _expm1 = map(extend_monotone, (context.log, context.log1p, context.exp, context.expm1))


@functools.lru_cache(256)
def _power_function(exponent: int) -> Callable[[Ends, int], Ends]:
    """Return x ↦ x ** exponent on intervals. It is cached because the function is a key of `_cached_step`."""
    if exponent.bit_length() > _MOST_BITS_OF_INTEGER_EXPONENT:
        raise UndecidedError("a power with an exponent that is far too large for float64")
    return lambda ends, bits: libmp.mpi_pow_int(ends, exponent, bits)


def _larger_ends(first: Ends, second: Ends, bits: int) -> Ends:
    low, high = (y if libmp.mpf_lt(x, y) else x for x, y in zip(first, second, strict=True))
    return low, high


def _ends_of(value: _Representation) -> Ends:
    if isinstance(value, _Enclosure):
        return value.ends
    if isinstance(value, float):
        return libmp.from_float(value), libmp.from_float(value)
    low = libmp.from_rational(value.numerator, value.denominator, context.prec, libmp.round_floor)
    high = libmp.from_rational(value.numerator, value.denominator, context.prec, libmp.round_ceiling)
    return low, high


def _fraction_that_rounds_alike(end: RawFloat) -> Fraction:
    """Return an end as a fraction, or ±1/4 in place of a smaller one, whose denominator could be huge."""
    if libmp.mpf_lt(libmp.mpf_abs(end), libmp.from_float(0.25)):
        return Fraction(libmp.mpf_sign(end), 4)
    numerator, denominator = libmp.to_rational(end)
    return Fraction(int(numerator), int(denominator))


# Steps on fractions.


def _from_fraction(value: Fraction) -> MPReal:
    """Return the fraction as a number, or an interval around it if it has grown too long to work with."""
    if bit_size(value) <= _most_fraction_bits():
        return MPReal(value)
    return MPReal(_Enclosure(_ends_of(value)))


def _most_fraction_bits() -> int:
    return 4 * context.prec


def bit_size(value: Fraction) -> int:
    """Return how many bits the numerator and the denominator take together."""
    return value.numerator.bit_length() + value.denominator.bit_length()


def exact_root(x: Fraction, degree: int) -> Fraction | None:
    """Return the fraction r ≥ 0 with r ** degree == x, or None if there is none."""
    if x in (0, 1):
        return x
    if x < 0 or degree > bit_size(x):
        return None
    if degree == 2:
        candidate = Fraction(math.isqrt(x.numerator), math.isqrt(x.denominator))
    else:
        with context.workprec(bit_size(x) + 20):  # Enough to tell the nearest integer to each root.
            top, bottom = (int(context.nint(context.root(part, degree))) for part in x.as_integer_ratio())
        candidate = Fraction(top, bottom)
    return candidate if candidate**degree == x else None


# Integers.


def _integer_operator(name: str) -> Callable[..., Any]:
    """Return the method of ``int`` of this name, changed to return an `MPInt`, or an `MPReal` for a float."""

    def method(self: "MPInt", *others: object) -> object:
        if others and isinstance(others[0], float):
            return getattr(to_real(self), name)(*others)
        operands = (int(x) if isinstance(x, np.integer | np.bool_) else x for x in others)
        result = getattr(int, name)(self, *operands)
        return result if result is NotImplemented else MPInt(result)

    return method


class MPInt(int):
    """An integer in high precision. It is an ``int``, so it serves as an index or a length.

    Invariant: its own operators give an `MPInt` or an `MPReal`. So 1 / n is never rounded to a float, and a
    product with one of NumPy's integers does not overflow. A plain bool or float on the left of an operator
    would bypass them, which the module `recompilation` prevents.
    """

    __add__, __radd__ = _integer_operator("__add__"), _integer_operator("__radd__")
    __sub__, __rsub__ = _integer_operator("__sub__"), _integer_operator("__rsub__")
    __mul__, __rmul__ = _integer_operator("__mul__"), _integer_operator("__rmul__")
    __floordiv__, __rfloordiv__ = _integer_operator("__floordiv__"), _integer_operator("__rfloordiv__")
    __mod__, __rmod__ = _integer_operator("__mod__"), _integer_operator("__rmod__")
    __lshift__, __rshift__ = _integer_operator("__lshift__"), _integer_operator("__rshift__")
    __neg__, __pos__ = _integer_operator("__neg__"), _integer_operator("__pos__")
    __abs__ = _integer_operator("__abs__")

    def __truediv__(self, other: object) -> Any:
        return to_real(self).__truediv__(other)

    def __rtruediv__(self, other: object) -> Any:
        return to_real(self).__rtruediv__(other)

    def __pow__(self, exponent: Any, modulus: int | None = None) -> Any:
        if modulus is not None:
            return MPInt(pow(int(self), int(exponent), int(modulus)))
        power = to_real(self).__pow__(exponent)
        is_integer = isinstance(exponent, int) and exponent >= 0 and power.fraction is not None
        return MPInt(power) if is_integer else power

    def __rpow__(self, base: object, modulus: int | None = None) -> Any:
        return MPInt(base) ** self if isinstance(base, int) else to_real(self).__rpow__(base)


# Conversion from and to float64.


def to_real(x: object) -> MPReal:
    """Convert one number of the user's code. A float that may have been rounded becomes an interval."""
    if isinstance(x, MPReal):
        return x
    if isinstance(x, int | np.integer | np.bool_):
        return _from_fraction(Fraction(int(x)))
    if isinstance(x, float | np.floating):
        return _from_computed_float(float(x))
    if isinstance(x, Fraction):
        return _from_fraction(x)
    if isinstance(x, mpmath.mpf):
        if mpmath.isfinite(x) and x:
            return MPReal(_Enclosure((x._mpf_, x._mpf_)))
        return to_real(float(x))
    raise UnsupportedStepError(f"arithmetic on a value of type {type(x).__name__}")


def to_reals(values: object) -> Any:
    """Apply `to_real` to each entry. One number gives an `MPReal`, and an array gives `Reals`."""
    return np.frompyfunc(to_real, 1, 1)(np.asarray(values))


def map_reals(function: Callable[..., object], *arrays: object) -> Any:
    """Convert the arrays by `to_reals`, and apply a function to their entries, with broadcasting."""
    return np.frompyfunc(function, len(arrays), 1)(*map(to_reals, arrays))


def to_exact(values: object) -> Any:
    """Convert floats that a search chose to exact fractions: an `MPReal` for one, and `Reals` for an array.

    Each is its `intended_fraction` if it has one, and otherwise its exact binary value.
    """
    return np.frompyfunc(_from_chosen_float, 1, 1)(np.asarray(values))


def exact_distribution(weights: object) -> Reals:
    """Convert floats to exact fractions, and normalise them to sum to exactly 1 along the last axis."""
    entries = to_exact(np.asarray(weights, dtype=float))
    return entries / entries.sum(axis=-1, keepdims=True)


def to_floats(values: object) -> Floats:
    """Round a number or an array of any precision to a float64 array of the same shape."""
    array = np.asarray(values)
    entries = [x.estimate() if isinstance(x, MPReal) else float(x) for x in array.flat]
    return np.reshape(entries, array.shape)


@functools.lru_cache(4096)
def intended_fraction(x: float) -> Fraction | None:
    """Return the number that a person would have typed to get the finite float x, or None if there is none.

    That is an integer, a `simple_fraction` such as 1/3, or a decimal of at most 12 digits such as 10²³.
    """
    if x.is_integer() and abs(x) <= 2**53:
        return Fraction(x)
    if (simple := simple_fraction(x)) is not None:
        return simple
    decimal = f"{x:.12g}"
    return Fraction(decimal) if float(decimal) == x else None


def simple_fraction(x: float) -> Fraction | None:
    """Return a short fraction whose nearest float is x, such as 1/3 or 1001/10000, or None.

    It tries the nearest fraction with a denominator of at most 1000, and then the decimal that x prints as.
    A fraction is short if its numerator is below 10⁷ and its denominator is at most 10⁵.
    """
    if not abs(x) < 1e15:
        return None
    for candidate in (Fraction(x).limit_denominator(1000), Fraction(repr(float(x)))):
        if float(candidate) == x and candidate.denominator <= 10**5 and abs(candidate.numerator) < 10**7:
            return candidate
    return None


def cancellation_error(x: float) -> float:
    """Return the error that x has if it is the difference of two rounded numbers near 1, as 1 − 0.999999 is.

    Such a difference is a multiple of 2⁻⁵⁶. Other small floats seldom are, and for them this is 0.
    """
    return 2.0**-52 if abs(x) < 1 and (x * 2.0**56).is_integer() else 0.0


def _from_chosen_float(x: object) -> MPReal:
    if not isinstance(x, float) or not math.isfinite(x):
        return to_real(x)
    return MPReal(intended_fraction(float(x)) or Fraction(x))


def _from_computed_float(x: float) -> MPReal:
    if not math.isfinite(x):
        return MPReal(x)
    if (fraction := intended_fraction(x)) is not None:
        return MPReal(fraction)
    if x in _NAMED_CONSTANTS:
        return MPReal(_NAMED_CONSTANTS[x])
    return interval_around(x, rounding_error(x))


def rounding_error(x: float) -> Fraction:
    """Return the error that is allowed for in a finite float that was computed in float64."""
    error = Fraction(ROUNDING_TOLERANCE) * abs(Fraction(x)) + Fraction(math.ulp(x))
    is_power_of_two = abs(math.frexp(x)[0]) == 0.5
    if not is_power_of_two:  # A power of 2 is a multiple of 2⁻⁵⁶ by design, and not by cancellation.
        error += Fraction(cancellation_error(x))
    return error


def _enclose_named_constants() -> dict[float, _Enclosure]:
    """Map the floats of π, 2π, e and Euler's γ to enclosures with more digits than any evaluation uses."""
    enclosures = {}
    with context.workdps(1000):
        for value in (+context.pi, 2 * context.pi, +context.e, +context.euler):
            error = value * context.eps * 4
            enclosures[float(value)] = _Enclosure(((value - error)._mpf_, (value + error)._mpf_))
    return enclosures


_NAMED_CONSTANTS = _enclose_named_constants()
