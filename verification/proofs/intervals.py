"""Arrays of intervals, rounded outwards.

IEEE 754 rounds +, ×, ÷ and √ correctly, so one step outwards encloses them. Ends are kept, and not centres
and radii, so that [0, 1] has a square root.

An end may be infinite, and 0 × ∞ is 0. NaN at both ends means "perhaps undefined", and spreads.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from ..core.inputs import Array


def down(x: Array) -> Array:
    return np.nextafter(x, -np.inf)


def up(x: Array) -> Array:
    return np.nextafter(x, np.inf)


def _sum_down(a: Array, b: Array) -> Array:
    """Knuth's two-sum gives the rounding error, so an exact sum stays exact."""
    total = a + b
    part = total - a
    error = (a - (total - part)) + (b - part)
    return np.where(error >= 0, total, down(total))


@dataclass(frozen=True, slots=True)
class Interval:
    low: Array
    high: Array

    @classmethod
    def point(cls, x: Any) -> "Interval":
        at = np.asarray(x, float)
        return cls(at, at)

    @classmethod
    def of(cls, exact: Fraction) -> "Interval":
        nearest = np.asarray(float(exact))
        error = Fraction(float(nearest)) - exact
        return cls(down(nearest) if error > 0 else nearest, up(nearest) if error < 0 else nearest)

    def undefined_where(self, doubtful: Array) -> "Interval":
        if not np.any(doubtful):
            return self
        return Interval(np.where(doubtful, np.nan, self.low), np.where(doubtful, np.nan, self.high))

    @property
    def middle(self) -> Array:
        return 0.5 * self.low + 0.5 * self.high

    @property
    def magnitude(self) -> Array:
        return np.maximum(-self.low, self.high)

    def __getitem__(self, index: Any) -> "Interval":
        return Interval(self.low[index], self.high[index])

    def __neg__(self) -> "Interval":
        return Interval(-self.high, -self.low)

    def __abs__(self) -> "Interval":
        return Interval(np.maximum(np.maximum(self.low, -self.high), 0), self.magnitude)

    def __add__(self, other: "Interval") -> "Interval":
        total = Interval(_sum_down(self.low, other.low), -_sum_down(-self.high, -other.high))
        return total.undefined_where(np.isnan(self.low + other.high) | np.isnan(self.high + other.low))

    def __sub__(self, other: "Interval") -> "Interval":
        return self + -other

    def __mul__(self, other: "Interval") -> "Interval":
        a, b, c, d = (
            self.low * other.low,
            self.low * other.high,
            self.high * other.low,
            self.high * other.high,
        )
        # fmin and fmax pass over the NaN of 0 × ∞. Its 0 is then an end, or lies between the others.
        low, high = np.fmin(np.fmin(a, b), np.fmin(c, d)), np.fmax(np.fmax(a, b), np.fmax(c, d))
        if np.isnan(doubt := a + b + c + d).any():
            zero = np.isnan(doubt) & (np.isnan(a) | np.isnan(b) | np.isnan(c) | np.isnan(d))
            low, high = np.where(zero, np.fmin(low, 0), low), np.where(zero, np.fmax(high, 0), high)
        # Rounding must not cost a known sign, or carry a product of probabilities past 1.
        rises, falls = (self.low >= 0, other.low >= 0), (self.high <= 0, other.high <= 0)
        vanishes = (rises[0] & falls[0]) | (rises[1] & falls[1])
        positive = (rises[0] & rises[1]) | (falls[0] & falls[1]) | vanishes
        negative = (rises[0] & falls[1]) | (falls[0] & rises[1]) | vanishes
        largest = np.maximum(self.magnitude, other.magnitude)
        limit = np.where(largest <= 1, 1.0, np.inf)
        low = np.maximum(down(low), np.where(positive, 0.0, -limit))
        high = np.minimum(up(high), np.where(negative, 0.0, limit))
        return Interval(low, high).undefined_where(np.isnan(largest))

    def times(self, factor: Fraction) -> "Interval":
        """The product, which is exact for a power of two."""
        if factor < 0:
            return -self.times(-factor)
        if factor == 1:
            return self
        rounded = self * Interval.of(factor)
        if factor != (scale := float(factor)) or math.frexp(scale)[0] != 0.5:
            return rounded
        low, high = self.low * scale, self.high * scale
        return Interval(
            np.where(low / scale == self.low, low, rounded.low),
            np.where(high / scale == self.high, high, rounded.high),
        )


def hull(a: Interval, b: Interval) -> Interval:
    return Interval(np.minimum(a.low, b.low), np.maximum(a.high, b.high))


def maximum(a: Interval, b: Interval) -> Interval:
    return Interval(np.maximum(a.low, b.low), np.maximum(a.high, b.high))


def choose(first: Array, a: Interval, b: Interval) -> Interval:
    return Interval(np.where(first, a.low, b.low), np.where(first, a.high, b.high))
