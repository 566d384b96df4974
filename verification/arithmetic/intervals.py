"""Vectorised interval arithmetic in float64, rounded outwards.

IEEE 754 rounds +, ×, ÷ and √ correctly, so moving a result by one float outwards encloses the true value.
NumPy promises no accuracy for its other functions, so those come from the ball arithmetic of Arb. The
logarithm, which proofs use most, is computed from a table of Arb's values and a series with a bounded error.

An interval is held by its two ends, and not by a centre and a radius, so that [0, 1] has a square root.
Overflow and division by 0 are expected here: call these functions with NumPy's warnings turned off.
"""

import functools
import math
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ucrlopt._util.arrays import Bools, Floats

_ARB_BITS = 80
_ARB_ACCURATE_BITS = 60  # A ball with so many correct bits lies within one float of its rounded centre.
_LOG_TABLE_STEPS = 256  # The table holds log(k/256).
_NEAR_OVERFLOW = 1e308  # Above this, `log` gives ∞ as its upper end.
_FEW_FLOATS = 1e-15  # A relative distance of at least four floats.


@dataclass(frozen=True, slots=True)
class IntervalArray:
    """An array of closed intervals.

    Invariant: if each operand of an operation contains a number, the result contains the exact result for
    those numbers, or else is *undefined*. An undefined interval has NaN at both ends. It means that the
    operation may have no value somewhere on its operands, and it spreads to every result computed from it.
    An end may be infinite, and 0 × ∞ counts as 0.

    Attributes:
        low: The lower ends.
        high: The upper ends, of the same shape.
    """

    low: Floats
    high: Floats

    @classmethod
    def point(cls, values: ArrayLike) -> "IntervalArray":
        """Return intervals of zero width."""
        array = np.asarray(values, float)
        return cls(array, array)

    @classmethod
    def from_fraction(cls, exact: Fraction) -> "IntervalArray":
        """Return the narrowest interval that contains a fraction."""
        nearest = np.asarray(_nearest_finite_float(exact))
        error = Fraction(float(nearest)) - exact
        return cls(_down(nearest) if error > 0 else nearest, _up(nearest) if error < 0 else nearest)

    @property
    def middle(self) -> Floats:
        """A float in each interval, near its centre. Taylor's theorem relies on its being inside."""
        centre = 0.5 * self.low + 0.5 * self.high
        return np.minimum(np.maximum(centre, self.low), self.high)  # Halving a subnormal float may round.

    @property
    def magnitude(self) -> Floats:
        """The largest absolute value in each interval."""
        return np.maximum(-self.low, self.high)

    def undefined_where(self, mask: Bools) -> "IntervalArray":
        """Return the same intervals, but undefined where the mask is True."""
        if not np.any(mask):
            return self
        return IntervalArray(np.where(mask, np.nan, self.low), np.where(mask, np.nan, self.high))

    def __getitem__(self, index: Any) -> "IntervalArray":
        return IntervalArray(self.low[index], self.high[index])

    def __neg__(self) -> "IntervalArray":
        return IntervalArray(-self.high, -self.low)

    def __abs__(self) -> "IntervalArray":
        return IntervalArray(np.maximum(np.maximum(self.low, -self.high), 0), self.magnitude)

    def __add__(self, other: "IntervalArray") -> "IntervalArray":
        total = IntervalArray(_sum_down(self.low, other.low), -_sum_down(-self.high, -other.high))
        # A sum of opposite ends is NaN if an operand is undefined, or if ∞ − ∞ is possible.
        return total.undefined_where(np.isnan(self.low + other.high) | np.isnan(self.high + other.low))

    def __sub__(self, other: "IntervalArray") -> "IntervalArray":
        return self + -other

    def __mul__(self, other: "IntervalArray") -> "IntervalArray":
        a, b = self.low * other.low, self.low * other.high
        c, d = self.high * other.low, self.high * other.high
        low = np.fmin(np.fmin(a, b), np.fmin(c, d))
        high = np.fmax(np.fmax(a, b), np.fmax(c, d))
        # fmin and fmax skip the NaN of 0 × ∞, which stands for 0. The sum is a quick test for such a NaN.
        if np.isnan(a + b + c + d).any():
            has_zero = np.isnan(a) | np.isnan(b) | np.isnan(c) | np.isnan(d)
            low = np.where(has_zero, np.fmin(low, 0), low)
            high = np.where(has_zero, np.fmax(high, 0), high)

        # Rounding outwards must not lose a known sign, or carry a product of probabilities past 1.
        self_nonneg, other_nonneg = self.low >= 0, other.low >= 0
        self_nonpos, other_nonpos = self.high <= 0, other.high <= 0
        is_zero = (self_nonneg & self_nonpos) | (other_nonneg & other_nonpos)
        is_nonneg = (self_nonneg & other_nonneg) | (self_nonpos & other_nonpos) | is_zero
        is_nonpos = (self_nonneg & other_nonpos) | (self_nonpos & other_nonneg) | is_zero
        largest = np.maximum(self.magnitude, other.magnitude)
        limit = np.where(largest <= 1, 1.0, np.inf)
        low = np.maximum(_down(low), np.where(is_nonneg, 0.0, -limit))
        high = np.minimum(_up(high), np.where(is_nonpos, 0.0, limit))
        return IntervalArray(low, high).undefined_where(np.isnan(largest))

    def times(self, factor: Fraction) -> "IntervalArray":
        """Multiply by a fraction. This is exact for a power of two, barring overflow and underflow."""
        if factor < 0:
            return -self.times(-factor)
        if factor == 1:
            return self
        rounded = self * IntervalArray.from_fraction(factor)
        scale = _nearest_finite_float(factor)
        is_power_of_two = factor == scale and math.frexp(scale)[0] == 0.5
        if not is_power_of_two:
            return rounded
        low, high = self.low * scale, self.high * scale
        return IntervalArray(
            np.where(low / scale == self.low, low, rounded.low),
            np.where(high / scale == self.high, high, rounded.high),
        )

    def sum(self) -> "IntervalArray":
        """Return the sum along the first axis."""
        return functools.reduce(IntervalArray.__add__, (self[row] for row in range(len(self.low))))


def _nearest_finite_float(x: Fraction) -> float:
    try:
        return float(x)
    except OverflowError:
        return sys.float_info.max if x > 0 else -sys.float_info.max


def _down(x: ArrayLike) -> Floats:
    return np.nextafter(x, -np.inf)


def _up(x: ArrayLike) -> Floats:
    return np.nextafter(x, np.inf)


def _sum_down(a: Floats, b: Floats) -> Floats:
    """Return a + b rounded down. Knuth's two-sum gives the rounding error, so an exact sum stays exact."""
    total = a + b
    part = total - a
    error = (a - (total - part)) + (b - part)
    return np.where(error >= 0, total, _down(total))


# Selecting, rounding and joining.


def hull(a: IntervalArray, b: IntervalArray) -> IntervalArray:
    """Return the smallest intervals that contain both."""
    return IntervalArray(np.minimum(a.low, b.low), np.maximum(a.high, b.high))


def maximum(a: IntervalArray, b: IntervalArray) -> IntervalArray:
    """Enclose max(x, y) for x in a and y in b."""
    return IntervalArray(np.maximum(a.low, b.low), np.maximum(a.high, b.high))


def floor(x: IntervalArray) -> IntervalArray:
    """Enclose the floor. It is increasing, and the floor of a float is exact."""
    return IntervalArray(np.floor(x.low), np.floor(x.high))


def select(mask: Bools, a: IntervalArray, b: IntervalArray) -> IntervalArray:
    """Return a where the mask is True, and b elsewhere."""
    return IntervalArray(np.where(mask, a.low, b.low), np.where(mask, a.high, b.high))


def stack(rows: Sequence[IntervalArray]) -> IntervalArray:
    """Join arrays along a new first axis, as ``np.stack`` does."""
    return IntervalArray(np.stack([row.low for row in rows]), np.stack([row.high for row in rows]))


def hstack(parts: Sequence[IntervalArray]) -> IntervalArray:
    """Join the columns of matrices, as ``np.hstack`` does."""
    return IntervalArray(np.hstack([part.low for part in parts]), np.hstack([part.high for part in parts]))


# Powers.


def power(x: IntervalArray, exponent: Fraction) -> IntervalArray:
    """Enclose x to a power other than 0. A fractional power of a negative number is undefined."""
    if exponent < 0:
        return _reciprocal(power(x, -exponent))
    if exponent.denominator > 2:
        return exp(log(x).times(exponent))
    if exponent.denominator == 2:
        return power(_sqrt(x), 2 * exponent)
    if exponent == 1:
        return x
    half = power(abs(x), Fraction(exponent // 2))  # The absolute value keeps a square from being negative.
    return half * half * x if exponent % 2 else half * half


def _reciprocal(x: IntervalArray) -> IntervalArray:
    """Enclose 1/x. At an end of 0 it is infinite, with the sign that the rest of the interval has."""
    low = np.where(x.high == 0, -np.inf, np.where(abs(x.high) == 1, x.high, _down(1 / x.high)))
    high = np.where(x.low == 0, np.inf, np.where(abs(x.low) == 1, x.low, _up(1 / x.low)))
    low = np.where(x.low >= 0, np.maximum(low, 0), low)  # Rounding outwards must not lose the sign.
    high = np.where(x.high <= 0, np.minimum(high, 0), high)
    has_one_sign = (x.low >= 0) != (x.high <= 0)
    result = IntervalArray(np.where(has_one_sign, low, -np.inf), np.where(has_one_sign, high, np.inf))
    return result.undefined_where(np.isnan(x.low))


def _sqrt(x: IntervalArray) -> IntervalArray:
    low = np.where((x.low == 0) | (x.low == 1), x.low, _down(np.sqrt(x.low)))
    high = np.where((x.high == 0) | (x.high == 1), x.high, _up(np.sqrt(x.high)))
    return IntervalArray(low, high).undefined_where(x.low < 0)


# Functions from Arb.


def _enclose_with_arb(name: str, x: Floats, limits: tuple[float, float] = (np.nan, np.nan)) -> IntervalArray:
    """Enclose Arb's function of this name at each point. At −∞ and ∞ it is given the values ``limits``."""
    from flint import arb, ctx

    distinct, inverse = np.unique(x, return_inverse=True)  # Neighbouring boxes share their ends.
    with ctx.workprec(_ARB_BITS):
        balls = list(map(getattr(arb, name), map(arb, distinct.tolist())))
        nearest = np.array(list(map(float, balls)))
        low, high = _down(nearest), _up(nearest)
        for i, ball in enumerate(balls):
            if ball.is_exact() and ball == nearest[i]:
                low[i] = high[i] = nearest[i]
            elif ball.rel_accuracy_bits() < _ARB_ACCURATE_BITS:
                low[i], high[i] = _down(float(ball.lower())), _up(float(ball.upper()))
    for infinity, limit in zip((-np.inf, np.inf), limits, strict=True):
        low[distinct == infinity] = high[distinct == infinity] = limit
    return IntervalArray(low[inverse].reshape(np.shape(x)), high[inverse].reshape(np.shape(x)))


def _extend_increasing(name: str, least: float, most: float) -> Callable[[IntervalArray], IntervalArray]:
    """Return the interval extension of an increasing function of Arb's, given bounds on all its values."""

    def enclose(x: IntervalArray) -> IntervalArray:
        at_ends = _enclose_with_arb(name, np.stack(np.broadcast_arrays(x.low, x.high)), (least, most))
        # The given bounds may lie a few floats beyond the true limits. So at [∞, ∞] and [−∞, −∞], the inner
        # end is moved inwards by more than that.
        low = np.where(x.low == np.inf, _down(most) * (1 - _FEW_FLOATS), at_ends.low[0])
        high = np.where(x.high == -np.inf, least + _FEW_FLOATS * abs(least), at_ends.high[1])
        return IntervalArray(np.fmax(low, least), np.fmin(high, most)).undefined_where(np.isnan(x.low))

    return enclose


_ABOVE_HALF_PI = math.nextafter(math.pi / 2, math.inf)

exp = _extend_increasing("exp", 0.0, math.inf)
tanh = _extend_increasing("tanh", -1.0, 1.0)
erf = _extend_increasing("erf", -1.0, 1.0)
arctan = _extend_increasing("atan", -_ABOVE_HALF_PI, _ABOVE_HALF_PI)


def sin(x: IntervalArray) -> IntervalArray:
    """Enclose the sine."""
    return _enclose_sinusoid("sin", x)


def cos(x: IntervalArray) -> IntervalArray:
    """Enclose the cosine."""
    return _enclose_sinusoid("cos", x)


def _enclose_sinusoid(name: str, x: IntervalArray) -> IntervalArray:
    """Widen the value at the centre by the interval's radius, since the slope is at most 1."""
    radius = (x - IntervalArray.point(x.middle)).magnitude
    result = _enclose_with_arb(name, x.middle) + IntervalArray(-radius, radius)
    return IntervalArray(np.maximum(result.low, -1), np.minimum(result.high, 1))


# The logarithm, and the terms of a Kullback–Leibler divergence.


def log(x: IntervalArray) -> IntervalArray:
    """Enclose the logarithm. It is −∞ at 0, and undefined if the interval reaches below 0."""
    at_low = _log_at(np.where(x.low > 0, np.minimum(x.low, _NEAR_OVERFLOW), 1.0))
    if x.high is x.low:
        at_high = at_low
    else:
        at_high = _log_at(np.where(x.high > 0, np.minimum(x.high, _NEAR_OVERFLOW), 1.0))
    low = np.where(x.low > 0, at_low.low, -np.inf)
    high = np.where(x.high > _NEAR_OVERFLOW, np.inf, np.where(x.high > 0, at_high.high, -np.inf))
    return IntervalArray(low, high).undefined_where(~(x.low >= 0))


def _log_at(x: Floats) -> IntervalArray:
    """Enclose the logarithm at positive, finite points. Calling Arb for each would take half a proof's time.

    Write x = m·2ᵉ with m in [3/4, 3/2), let c be the nearest multiple of 1/256 to m, and z = (m − c)/c. Then

        log x = e log 2 + log c + log(1 + z).

    Let u = 2⁻⁵³ be the unit roundoff. m − c is exact, and |z| < 2⁻⁸, so the series of log(1 + z) up to z⁷ is
    within u|z| of its limit. Each of the three terms then has a relative error of at most 5u, and two
    additions follow. So 16u = 2⁻⁴⁹ times the sum of their sizes covers the whole error.
    """
    mantissa, exponent = np.frexp(x)
    is_small = mantissa < 0.75
    mantissa, exponent = np.where(is_small, 2 * mantissa, mantissa), exponent - is_small
    steps = np.rint(mantissa * _LOG_TABLE_STEPS)
    c = steps / _LOG_TABLE_STEPS
    z = (mantissa - c) / c
    series = z - z * z * (1 / 2 - z * (1 / 3 - z * (1 / 4 - z * (1 / 5 - z * (1 / 6 - z / 7)))))
    table = _log_table()
    e_log_2, log_c = exponent * table[2 * _LOG_TABLE_STEPS], table[steps.astype(int)]
    value = e_log_2 + (log_c + series)
    error = 2.0**-49 * (abs(e_log_2) + abs(log_c) + abs(series))
    return IntervalArray(value - error, value + error)


@functools.cache
def _log_table() -> Floats:
    """Return log(k/256) for k up to 512, to a relative error of 3 × 2⁻⁵³. Entry 0 is never read."""
    numerators = np.maximum(np.arange(2 * _LOG_TABLE_STEPS + 1), 1)
    return _enclose_with_arb("log", numerators / _LOG_TABLE_STEPS).middle


def kl_term(p: IntervalArray, q: IntervalArray) -> IntervalArray:
    """Enclose p log(p/q) − p + q, for finite p, q ≥ 0.

    It is 0 where p = q, and grows as either moves away from the other. So its maximum is at one of the two
    corners furthest from that diagonal. Its minimum is 0, or else is at the corner nearest to the diagonal.
    """
    at_high_p_low_q, at_low_p_high_q = _kl_term_at(p.high, q.low), _kl_term_at(p.low, q.high)
    low = np.where(p.low > q.high, at_low_p_high_q.low, np.where(p.high < q.low, at_high_p_low_q.low, 0.0))
    result = IntervalArray(np.maximum(low, 0), np.maximum(at_high_p_low_q.high, at_low_p_high_q.high))
    return result.undefined_where(~((p.low >= 0) & (q.low >= 0) & (p.high + q.high < np.inf)))


def _kl_term_at(p: Floats, q: Floats) -> IntervalArray:
    """Enclose the term at points. It is q at p = 0, and otherwise infinite at q = 0."""
    a, b = IntervalArray.point(p), IntervalArray.point(q)
    regular = a * (log(a) - log(b)) + (b - a)
    infinite = IntervalArray(_down(np.inf), np.array(np.inf))  # A finite lower end avoids ∞ − ∞ later.
    return select(p == 0, b, select(q == 0, infinite, regular))
