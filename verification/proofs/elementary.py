"""Functions of intervals. NumPy promises no accuracy for its own, so all but powers rest on Arb."""

import functools
import math
from collections.abc import Callable
from fractions import Fraction

import numpy as np

from ..core.inputs import Array
from .intervals import Interval, choose, down, up

_BITS = 80
_LOG_STEPS = 256


def reciprocal(x: Interval) -> Interval:
    """At an end of 0 it is infinite, with the sign that the rest of the interval has."""
    one_sign = (x.low >= 0) != (x.high <= 0)
    low = np.where(x.high == 0, -np.inf, np.where(abs(x.high) == 1, x.high, down(1 / x.high)))
    high = np.where(x.low == 0, np.inf, np.where(abs(x.low) == 1, x.low, up(1 / x.low)))
    low = np.where(x.low >= 0, np.maximum(low, 0), low)
    high = np.where(x.high <= 0, np.minimum(high, 0), high)
    found = Interval(np.where(one_sign, low, -np.inf), np.where(one_sign, high, np.inf))
    return found.undefined_where(np.isnan(x.low))


def _sqrt(x: Interval) -> Interval:
    low = np.where((x.low == 0) | (x.low == 1), x.low, down(np.sqrt(x.low)))
    high = np.where((x.high == 0) | (x.high == 1), x.high, up(np.sqrt(x.high)))
    return Interval(low, high).undefined_where(x.low < 0)


def power(x: Interval, exponent: Fraction) -> Interval:
    if exponent < 0:
        return reciprocal(power(x, -exponent))
    if exponent.denominator > 2:
        return exp(log(x).times(exponent))
    if exponent.denominator == 2:
        return power(_sqrt(x), 2 * exponent)
    if exponent == 1:
        return x
    half = power(abs(x), Fraction(exponent // 2))
    return half * half * x if exponent % 2 else half * half


def by_arb(name: str, x: Array, limits: tuple[float, float] = (math.nan, math.nan)) -> Interval:
    """Arb's function of that name at each point. ``limits`` are its values at −∞ and ∞."""
    from flint import arb, ctx

    distinct, places = np.unique(x, return_inverse=True)  # Neighbouring boxes share their ends.
    with ctx.workprec(_BITS):
        balls = list(map(getattr(arb, name), map(arb, distinct.tolist())))
        nearest = np.array(list(map(float, balls)))
        low, high = down(nearest), up(nearest)
        for place, ball in enumerate(balls):
            if ball.is_exact() and ball == nearest[place]:
                low[place] = high[place] = nearest[place]
            elif ball.rel_accuracy_bits() < 60:
                low[place], high[place] = (
                    down(np.array(float(ball.lower()))),
                    up(np.array(float(ball.upper()))),
                )
    for end, limit in zip((-np.inf, np.inf), limits, strict=True):
        low[distinct == end] = high[distinct == end] = limit
    return Interval(low[places].reshape(np.shape(x)), high[places].reshape(np.shape(x)))


def _increasing(name: str, limits: tuple[float, float]) -> Callable[[Interval], Interval]:
    """``limits`` lie at or beyond the function's own, at −∞ and ∞."""

    def enclose(x: Interval) -> Interval:
        ends = by_arb(name, np.stack(np.broadcast_arrays(x.low, x.high)), limits)
        low = np.where(x.low == np.inf, down(np.array(limits[1])) * (1 - 1e-15), ends.low[0])
        high = np.where(x.high == -np.inf, limits[0] + 1e-15 * abs(limits[0]), ends.high[1])
        return Interval(np.fmax(low, limits[0]), np.fmin(high, limits[1])).undefined_where(np.isnan(x.low))

    return enclose


exp = _increasing("exp", (0.0, math.inf))
tanh = _increasing("tanh", (-1.0, 1.0))
erf = _increasing("erf", (-1.0, 1.0))
arctan = _increasing("atan", (-1.5707963267948968, 1.5707963267948968))


@functools.cache
def _log_table() -> Array:
    """log(k/256), within 3 roundings."""
    table = by_arb("log", np.maximum(np.arange(2 * _LOG_STEPS + 1), 1) / _LOG_STEPS)
    return table.middle


def _log_at(x: Array) -> Interval:
    """At positive, finite points. A call of Arb for each would take half of a proof's time.

    With x = m·2ᵉ, c the nearest of Arb's table to m, and z = (m − c)/c, log x = e log 2 + log c + log(1 + z).
    m − c is exact, and |z| < 2⁻⁸, so the series below is cut off within one rounding of z. Each of the three
    terms is then within 5 roundings of itself, and two additions follow: 16 of their sizes cover all.
    """
    mantissa, exponent = np.frexp(x)
    small = mantissa < 0.75
    mantissa, exponent = mantissa * (1 + small), exponent - small
    steps = np.rint(mantissa * _LOG_STEPS)
    z = (mantissa - steps / _LOG_STEPS) / (steps / _LOG_STEPS)
    series = z - z * z * (1 / 2 - z * (1 / 3 - z * (1 / 4 - z * (1 / 5 - z * (1 / 6 - z / 7)))))
    octaves, near = exponent * _log_table()[-1], _log_table()[steps.astype(int)]
    value = octaves + (near + series)
    error = 2.0**-49 * (abs(octaves) + abs(near) + abs(series))
    return Interval(value - error, value + error)


def log(x: Interval) -> Interval:
    least = _log_at(np.where(x.low > 0, np.minimum(x.low, 1e308), 1.0))
    most = least if x.high is x.low else _log_at(np.where(x.high > 0, np.minimum(x.high, 1e308), 1.0))
    low = np.where(x.low > 0, least.low, -np.inf)
    high = np.where(x.high > 1e308, np.inf, np.where(x.high > 0, most.high, -np.inf))
    return Interval(low, high).undefined_where(~(x.low >= 0))


def wave(name: str, x: Interval) -> Interval:
    """The sine or cosine, whose slopes are at most 1."""
    reach = (x - Interval.point(x.middle)).magnitude
    found = by_arb(name, x.middle) + Interval(-reach, reach)
    return Interval(np.maximum(found.low, -1), np.minimum(found.high, 1))


def _kl_term_at(p: Array, q: Array) -> Interval:
    a, b = Interval.point(p), Interval.point(q)
    regular = a * (log(a) - log(b)) + (b - a)
    return choose(p == 0, b, choose(q == 0, Interval(down(np.array(np.inf)), np.array(np.inf)), regular))


def kl_term(p: Interval, q: Interval) -> Interval:
    """p log(p/q) − p + q. It is 0 where p = q, and grows as either moves away from the other."""
    p_above, q_above = _kl_term_at(p.high, q.low), _kl_term_at(p.low, q.high)
    low = np.where(p.low > q.high, q_above.low, np.where(p.high < q.low, p_above.low, 0.0))
    found = Interval(np.maximum(low, 0), np.maximum(p_above.high, q_above.high))
    return found.undefined_where(~((p.low >= 0) & (q.low >= 0) & (p.high + q.high < np.inf)))
