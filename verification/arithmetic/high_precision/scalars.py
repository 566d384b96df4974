"""Numbers that know their own error, and pass through NumPy code.

A `MPReal` is an exact fraction for as long as the arithmetic allows. After a step such as √2 it is an
interval of mpmath numbers that holds the true value. So a comparison is either right or refused: two
fractions are compared exactly, ties included, and two intervals only if they do not overlap.
"""

import functools
import math
import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from typing import Any, Self, TypeAlias

import mpmath
import numpy as np
from mpmath import libmp

from ...core.latex import fraction

DIGITS = 100
ROUNDING_TOLERANCE = 1e-12
"""How far a constant that was computed in float64, such as √2, is trusted, relative to its size."""

_EXACT_BITS = 4  # A fraction may have this many times the bits of the precision. Then it becomes an interval.
_ROUND_DIGITS = 12
_LARGEST_EXPONENT = 1100  # A little beyond float64. The exponential of a larger number would fill the memory.

context = mpmath.MPContext()
"""Holds the precision. It is separate from the user's mpmath."""
context.dps = DIGITS

Ends: TypeAlias = tuple[Any, Any]
"""The ends of an interval, as the raw numbers of ``mpmath.libmp``."""


class HighPrecisionError(Exception):
    """A step that high precision could not redo. The message names the step.

    Each one is noted when it is made, so that an ``except`` in the user's code cannot hide it.
    """

    def __init__(self, step: str) -> None:
        super().__init__(step)
        if _noted and _noted[-1] is None:
            _noted[-1] = self


class UndecidedError(HighPrecisionError):
    """A comparison, floor or the like whose outcome lies within the rounding error."""


class NaNComparisonError(HighPrecisionError):
    """A comparison with NaN. Its outcome is a convention, and says nothing about the claim."""


class UnsupportedStepError(HighPrecisionError, TypeError):
    """A step that works in float64 only."""


_noted: list[HighPrecisionError | None] = []  # The first of each evaluation that is under way.


@contextmanager
def evaluation(digits: int) -> Iterator[None]:
    """Work with so many digits. On leaving, raise the first `Unconfirmed`, even if it was caught inside."""
    _noted.append(None)
    _remembered.cache_clear()
    try:
        with context.workdps(digits):
            yield
    finally:
        if (first := _noted.pop()) is not None:
            raise first


class _Interval:
    """An inexact value. One such object stands for one number, so it is exactly equal to itself."""

    __slots__ = ("ends",)

    def __init__(self, ends: Ends) -> None:
        self.ends = ends


_Value: TypeAlias = Fraction | _Interval | float  # The float is infinite or NaN.


def _ends(value: _Value) -> Ends:
    if isinstance(value, _Interval):
        return value.ends
    if isinstance(value, float):
        return libmp.from_float(value), libmp.from_float(value)
    top, bottom, bits = value.numerator, value.denominator, context.prec
    return libmp.from_rational(top, bottom, bits, "f"), libmp.from_rational(top, bottom, bits, "c")


def _bits(value: Fraction) -> int:
    return value.numerator.bit_length() + value.denominator.bit_length()


def _rational(value: Fraction) -> "MPReal":
    return MPReal(value if _bits(value) <= _EXACT_BITS * context.prec else _Interval(_ends(value)))


@functools.lru_cache(2**14)
def _remembered(function: Callable[..., Ends], bits: int, *values: _Value) -> "MPReal":
    ends = function(*map(_ends, values), bits)
    if any(end in (libmp.finf, libmp.fninf, libmp.fnan) for end in ends):
        raise UndecidedError("a division by a number within rounding of 0")
    return MPReal(_Interval(ends))


def enclosed(function: Callable[..., Ends], *numbers: "MPReal") -> "MPReal":
    """``function(*intervals, bits)``. The same step on the same numbers gives the same object."""
    return _remembered(function, context.prec, *(to_real.value for to_real in numbers))


def interval_between(low: "MPReal", high: "MPReal") -> "MPReal":
    """A number of which only these finite bounds are known."""
    return MPReal(_Interval((low.ends[0], high.ends[1])))


def _operator(method: Callable[["MPReal", "MPReal"], Any]) -> Callable[["MPReal", Any], Any]:
    """A binary method that takes any real number, and leaves arrays to NumPy."""

    def converting(self: "MPReal", other: Any) -> Any:
        if not isinstance(other, _REALS):
            return NotImplemented
        return method(self, to_real(other))

    return converting


def _reflected(operation: Callable[[Any, Any], Any]) -> Callable[["MPReal", Any], Any]:
    return _operator(lambda right, left: operation(left, right))


class MPReal:
    """A real number: an exact fraction, an interval that holds it, an infinity, or NaN.

    Division by an exact 0, and arguments outside a function's domain, give infinities and NaN as in NumPy.
    """

    __slots__ = ("value",)

    def __init__(self, value: _Value) -> None:
        self.value = value

    @property
    def fraction(self) -> Fraction | None:
        """The value, if it is known exactly."""
        return self.value if isinstance(self.value, Fraction) else None

    @property
    def ends(self) -> Ends:
        return _ends(self.value)

    @property
    def is_finite(self) -> bool:
        return not isinstance(self.value, float)

    @property
    def is_nan(self) -> bool:
        return isinstance(self.value, float) and math.isnan(self.value)

    def bounds(self) -> tuple[float, float]:
        """The ends of the interval, to the nearest float."""
        low, high = self.ends
        return libmp.to_float(low, rnd="n"), libmp.to_float(high, rnd="n")

    def estimate(self) -> float:
        """A float near the value. It may guide a choice on which no result depends."""
        low, high = self.bounds()
        return low if low == high else low / 2 + high / 2

    def __repr__(self) -> str:
        return f"Precise({self.estimate()!r})"

    def __format__(self, specification: str) -> str:
        return format(self.estimate(), specification)

    def __float__(self) -> float:
        raise UnsupportedStepError("a conversion to float64")

    def __hash__(self) -> int:
        if isinstance(self.value, _Interval):
            raise UndecidedError("a look-up by an inexact number")
        return hash(self.value)

    # Comparisons.

    def is_below(self, other: "MPReal", *, or_equal: bool) -> bool | None:
        """Whether self < other, or with ``or_equal`` self ≤ other. None if the intervals do not tell."""
        x, y = self.value, other.value
        if self.is_nan or other.is_nan:
            raise NaNComparisonError("a comparison with NaN")
        if x is y:
            return or_equal
        if not isinstance(x, _Interval) and not isinstance(y, _Interval):
            return x <= y if or_equal else x < y
        (low, high), (other_low, other_high) = self.ends, other.ends
        precedes = libmp.mpf_le if or_equal else libmp.mpf_lt
        if precedes(high, other_low):
            return True
        return None if precedes(low, other_high) else False

    def _less(self, other: "MPReal", or_equal: bool) -> bool:
        if (answer := self.is_below(other, or_equal=or_equal)) is None:
            raise UndecidedError("a comparison of two numbers that are equal within rounding")
        return answer

    def _equal(self, other: "MPReal") -> bool:
        if self.is_nan != other.is_nan:  # x != x remains a test for NaN.
            raise NaNComparisonError("a comparison with NaN")
        if not isinstance(self.value, _Interval) and not isinstance(other.value, _Interval):
            return self.value == other.value
        return self.is_finite and other.is_finite and self._less(other, True) and other._less(self, True)

    __lt__ = _operator(lambda a, b: a._less(b, False))
    __le__ = _operator(lambda a, b: a._less(b, True))
    __gt__ = _operator(lambda a, b: b._less(a, False))
    __ge__ = _operator(lambda a, b: b._less(a, True))
    __eq__ = _operator(_equal)

    def __bool__(self) -> bool:
        return not self._equal(ZERO)

    def sign(self) -> "MPReal":
        return self if self.is_nan else to_real((self > ZERO) - (self < ZERO))

    # Arithmetic.

    def _beside_infinity(self) -> float:
        """A float that acts as this number does in a product with an infinity."""
        return self.value if isinstance(self.value, float) else self.sign().estimate()

    def _add(self, other: "MPReal") -> "MPReal":
        x, y = self.value, other.value
        if isinstance(x, float) or isinstance(y, float):
            return MPReal(sum(value for value in (x, y) if isinstance(value, float)))
        if isinstance(x, Fraction) and isinstance(y, Fraction):
            return _rational(x + y)
        if x == 0 or y == 0:
            return other if x == 0 else self
        return enclosed(libmp.mpi_add, self, other)

    def _subtract(self, other: "MPReal") -> "MPReal":
        return ZERO if self.value is other.value and self.is_finite else self._add(-other)

    def _multiply(self, other: "MPReal") -> "MPReal":
        x, y = self.value, other.value
        if isinstance(x, float) or isinstance(y, float):
            return MPReal(self._beside_infinity() * other._beside_infinity())
        if isinstance(x, Fraction) and isinstance(y, Fraction):
            return _rational(x * y)
        if x == 0 or y == 0:
            return ZERO
        if x == 1 or y == 1:
            return other if x == 1 else self
        return enclosed(_square, self) if x is y else enclosed(libmp.mpi_mul, self, other)

    def _divide(self, other: "MPReal") -> "MPReal":
        x, y = self.value, other.value
        if isinstance(y, float):
            return ZERO if self.is_finite and not other.is_nan else NAN
        if not other:
            return self * INFINITY
        if isinstance(x, float):
            return self * other
        if isinstance(x, Fraction) and isinstance(y, Fraction):
            return _rational(x / y)
        if x == 0 or y == 1:
            return self
        return ONE if x is y else enclosed(libmp.mpi_div, self, other)

    def _whole_power(self, exponent: int) -> "MPReal":
        if exponent < 0:
            return ONE / self._whole_power(-exponent)
        x = self.value
        if isinstance(x, Fraction) and (x in (0, 1, -1) or _bits(x) * exponent <= _EXACT_BITS * context.prec):
            return MPReal(x**exponent if abs(x) != 1 else x ** (exponent % 2))
        return self if exponent == 1 else enclosed(_raised_to(exponent), self)

    def _power(self, exponent: "MPReal") -> "MPReal":
        x, y = self.value, exponent.value
        if y == 0 or x == 1:
            return ONE
        if isinstance(x, float) or isinstance(y, float):
            return (exponent * self.log()).exp()
        if isinstance(y, Fraction):
            if y.denominator == 1:
                return self._whole_power(y.numerator)
            if y.denominator == 2:
                return self.sqrt() ** y.numerator
            if isinstance(x, Fraction) and (root := _exact_root(x, y.denominator)) is not None:
                return MPReal(root) ** y.numerator
        return (exponent * self.log()).exp()

    def __neg__(self) -> "MPReal":
        return enclosed(libmp.mpi_neg, self) if isinstance(self.value, _Interval) else MPReal(-self.value)

    def __abs__(self) -> "MPReal":
        if not isinstance(self.value, _Interval):
            return -self if self.value < 0 else self
        return self if ZERO.is_below(self, or_equal=True) else enclosed(libmp.mpi_abs, self)

    __add__ = __radd__ = _operator(_add)
    __sub__ = _operator(_subtract)
    __mul__ = __rmul__ = _operator(_multiply)
    __truediv__ = _operator(_divide)
    __pow__ = _operator(_power)
    __floordiv__ = _operator(lambda a, b: (a / b).floor())
    __mod__ = _operator(lambda a, b: a - b * (a // b))
    __divmod__ = _operator(lambda a, b: (a // b, a % b))
    __rsub__ = _reflected(operator.sub)
    __rtruediv__ = _reflected(operator.truediv)
    __rpow__ = _reflected(operator.pow)
    __rfloordiv__ = _reflected(operator.floordiv)
    __rmod__ = _reflected(operator.mod)

    # Whole numbers.

    def _to_whole(self, rounding: Callable[[Any], int]) -> "MPInt":
        if not isinstance(self.value, _Interval):
            return MPInt(rounding(self.value))
        if all(map(math.isfinite, self.bounds())):
            tiny = libmp.from_float(0.25)  # A nearer end rounds alike, and may have a huge exponent.
            ends = [
                libmp.mpf_mul_int(tiny, libmp.mpf_sign(end), 53)
                if libmp.mpf_lt(libmp.mpf_abs(end), tiny)
                else end
                for end in self.ends
            ]
            low, high = (rounding(Fraction(*map(int, libmp.to_rational(end)))) for end in ends)
            if low == high:
                return MPInt(low)
        raise UndecidedError("a floor, ceiling or rounding of a number that is within rounding of a jump")

    def __floor__(self) -> "MPInt":
        return self._to_whole(math.floor)

    def __ceil__(self) -> "MPInt":
        return self._to_whole(math.ceil)

    def __trunc__(self) -> "MPInt":
        return self._to_whole(math.trunc)

    def __int__(self) -> int:
        return int(self.__trunc__())

    def __round__(self, digits: int | None = None) -> "MPInt | MPReal":
        if digits is None:
            return self._to_whole(round)
        scale = to_real(10) ** digits
        return (self * scale).rint() / scale

    def __index__(self) -> int:
        if not self.is_integer():
            raise TypeError("not a whole number")
        return int(self)

    def is_integer(self) -> bool:
        return self.is_finite and self == self.floor()

    # On an array of objects, np.log calls each element's method `log`, and so on.

    def floor(self) -> "MPReal":
        return to_real(math.floor(self)) if self.is_finite else self

    def ceil(self) -> "MPReal":
        return to_real(math.ceil(self)) if self.is_finite else self

    def rint(self) -> "MPReal":
        return to_real(round(self)) if self.is_finite else self

    def sqrt(self) -> "MPReal":
        if self.is_nan or self < ZERO:
            return NAN
        if isinstance(self.value, Fraction) and (root := _exact_root(self.value, 2)) is not None:
            return MPReal(root)
        return enclosed(libmp.mpi_sqrt, self) if self.is_finite else self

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
        return _log1p(self) if max(map(abs, self.bounds())) < 0.5 else (ONE + self).log()

    def exp(self) -> "MPReal":
        if not self.is_finite:
            return ZERO if self.value == -math.inf else self
        if self.value == 0:
            return ONE
        limit = to_real(2**_LARGEST_EXPONENT)
        if self < -limit:
            return interval_between(ZERO, (-limit).exp())
        if self > limit:
            raise UndecidedError("the exponential of a number beyond float64")
        return _exp(self)

    def expm1(self) -> "MPReal":
        if self.value == 0:
            return self
        return _expm1(self) if max(map(abs, self.bounds())) < 0.5 else self.exp() - ONE

    # What a claim may ask of one of NumPy's numbers.

    def _itself(self) -> Self:
        return self

    __pos__ = conjugate = copy = item = sum = mean = max = min = _itself
    real = property(_itself)

    def clip(self, min: Any = None, max: Any = None) -> "MPReal":
        raised = self if min is None else maximum(self, to_real(min))
        return raised if max is None else minimum(raised, to_real(max))


ZERO, ONE = MPReal(Fraction(0)), MPReal(Fraction(1))
INFINITY, NAN = MPReal(math.inf), MPReal(math.nan)
_REALS = (MPReal, int, float, Fraction, np.integer, np.floating, np.bool_, mpmath.mpf)


def _square(ends: Ends, bits: int) -> Ends:
    return libmp.mpi_pow_int(ends, 2, bits)


@functools.lru_cache(256)
def _raised_to(exponent: int) -> Callable[[Ends, int], Ends]:
    if exponent.bit_length() > 4 * _LARGEST_EXPONENT:
        raise UndecidedError("a power with an exponent far beyond float64")
    return lambda ends, bits: libmp.mpi_pow_int(ends, exponent, bits)


def _exact_root(x: Fraction, degree: int) -> Fraction | None:
    """The fraction whose power of this degree is x, if x ≥ 0 and there is one."""
    if x in (0, 1):
        return x
    if x < 0 or degree > _bits(x):
        return None
    if degree == 2:
        root = Fraction(math.isqrt(x.numerator), math.isqrt(x.denominator))
    else:
        with context.workprec(_bits(x) + 20):
            root = Fraction(*(int(context.nint(context.root(part, degree))) for part in x.as_integer_ratio()))
    return root if root**degree == x else None


def monotone(function: Callable[..., Any]) -> Callable[..., MPReal]:
    """A function of mpmath numbers that is monotone in each, as a function of finite `MPReal` numbers.

    It is evaluated at the corners of the arguments' intervals, with ten digits to spare.
    """

    def on_intervals(*arguments: Any) -> Ends:
        *intervals, bits = arguments
        corners: list[tuple[Any, ...]] = [()]
        for ends in intervals:
            corners = [(*corner, context.make_mpf(end)) for corner in corners for end in dict.fromkeys(ends)]
        with context.workprec(bits + 34):
            values = [context.mpf(function(*corner)) for corner in corners]
            low, high = min(values), max(values)
            low, high = low - context.ldexp(abs(low), -bits), high + context.ldexp(abs(high), -bits)
        return low._mpf_, high._mpf_

    return functools.partial(enclosed, on_intervals)


_log, _log1p, _exp, _expm1 = map(monotone, (context.log, context.log1p, context.exp, context.expm1))


def maximum(a: MPReal, b: MPReal) -> MPReal:
    """The larger, or NaN if either is. It is continuous, so it needs no decision between close numbers."""
    if a.is_nan or b.is_nan:
        return NAN
    if b.is_below(a, or_equal=True):
        return a
    return b if a.is_below(b, or_equal=True) else enclosed(_larger_ends, a, b)


def minimum(a: MPReal, b: MPReal) -> MPReal:
    """The smaller, as for `maximum`."""
    larger = maximum(a, b)
    if larger is a or larger is b:
        return b if larger is a else a
    return -maximum(-a, -b)


def _larger_ends(first: Ends, second: Ends, bits: int) -> Ends:
    low, high = (y if libmp.mpf_lt(x, y) else x for x, y in zip(first, second, strict=True))
    return low, high


class MPInt(int):
    """An int whose quotients and powers are `MPReal`, so that 1 / n is never rounded to a float."""

    def __truediv__(self, other: Any) -> Any:
        return to_real(self).__truediv__(other)

    def __rtruediv__(self, other: Any) -> Any:
        return to_real(self).__rtruediv__(other)

    def __pow__(self, exponent: Any, modulus: Any = None) -> Any:
        if modulus is not None:
            return MPInt(pow(int(self), int(exponent), int(modulus)))
        power = to_real(self).__pow__(exponent)
        is_whole = isinstance(exponent, int) and exponent >= 0 and power.fraction is not None
        return MPInt(power) if is_whole else power

    def __rpow__(self, base: Any, modulus: Any = None) -> Any:
        return MPInt(base) ** self if isinstance(base, int) else to_real(self).__rpow__(base)


def _staying_whole(name: str) -> Callable[..., Any]:
    def method(self: MPInt, *others: Any) -> Any:
        if others and isinstance(others[0], float):
            return getattr(to_real(self), name)(*others)
        result = getattr(int, name)(
            self, *(int(x) if isinstance(x, np.integer | np.bool_) else x for x in others)
        )
        return result if result is NotImplemented else MPInt(result)

    return method


for _name in ("add", "sub", "mul", "floordiv", "mod"):
    for _side in ("", "r"):
        setattr(MPInt, f"__{_side}{_name}__", _staying_whole(f"__{_side}{_name}__"))
for _name in ("neg", "pos", "abs", "lshift", "rshift"):
    setattr(MPInt, f"__{_name}__", _staying_whole(f"__{_name}__"))


@functools.lru_cache(4096)
def intended_fraction(x: float) -> Fraction | None:
    """The round number that a finite float stands for, such as 1/10, 1/3 or 10²³, or None."""
    if x.is_integer() and abs(x) <= 2**53:
        return Fraction(x)
    short = f"{x:.{_ROUND_DIGITS}g}"
    return fraction(x) or (Fraction(short) if float(short) == x else None)


with context.workdps(1000):
    _CONSTANTS = {
        float(value): _Interval(
            ((value - value * context.eps * 4)._mpf_, (value + value * context.eps * 4)._mpf_)
        )
        for value in (+context.pi, 2 * context.pi, +context.e, +context.euler)
    }


def cancellation_error(x: float) -> float:
    """The error that x has if it is a difference of two rounded numbers near 1, as 1 − 0.999999 is.

    Such a difference is a multiple of 2⁻⁵⁶. Other small floats seldom are, and get 0.
    """
    return 2.0**-52 if abs(x) < 1 and (x * 2.0**56).is_integer() else 0.0


def _constant(x: float) -> MPReal:
    if not math.isfinite(x):
        return MPReal(x)
    if (ratio := intended_fraction(x)) is not None:
        return MPReal(ratio)
    if x in _CONSTANTS:
        return MPReal(_CONSTANTS[x])
    error = Fraction(ROUNDING_TOLERANCE) * abs(Fraction(x)) + Fraction(math.ulp(x))
    if abs(math.frexp(x)[0]) != 0.5:  # A power of 2 is meant as it is.
        error += Fraction(cancellation_error(x))
    return interval_between(MPReal(Fraction(x) - error), MPReal(Fraction(x) + error))


def to_real(x: Any) -> MPReal:
    """One number in high precision. A float that is not round has been rounded, so it is an interval."""
    if isinstance(x, MPReal):
        return x
    if isinstance(x, int | np.integer | np.bool_):
        return _rational(Fraction(int(x)))
    if isinstance(x, float | np.floating):
        return _constant(float(x))
    if isinstance(x, Fraction):
        return _rational(x)
    if isinstance(x, mpmath.mpf):
        return MPReal(_Interval((x._mpf_, x._mpf_))) if mpmath.isfinite(x) and x else to_real(float(x))
    raise UnsupportedStepError(f"arithmetic on a {type(x).__name__}")


def _chosen(x: Any) -> MPReal:
    if not isinstance(x, float) or not math.isfinite(x):
        return to_real(x)
    return MPReal(intended_fraction(float(x)) or Fraction(x))


def to_reals(values: Any) -> Any:
    """`number`, entry by entry. It is for what the user's code holds."""
    return np.frompyfunc(to_real, 1, 1)(np.asarray(values))


def to_exact(values: Any) -> Any:
    """Floats that a search chose, as fractions: a round one as it is written, and any other as it is held."""
    return np.frompyfunc(_chosen, 1, 1)(np.asarray(values))


def to_floats(values: Any) -> Any:
    """A number or an array of any precision, as a float64 array."""
    array = np.asarray(values)
    return np.reshape([x.estimate() if isinstance(x, MPReal) else float(x) for x in array.flat], array.shape)


def exact_distribution(weights: Any) -> Any:
    """Rows of floats as fractions that sum to exactly 1 along the last axis."""
    entries = to_exact(np.asarray(weights, dtype=float))
    return entries / entries.sum(axis=-1, keepdims=True)
