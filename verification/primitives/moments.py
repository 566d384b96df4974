"""Elementary functions, the moments of a function under a distribution, and the transportation bound.

P is a distribution along its last axis, and f a function on the same points. φ(λ) = log E_P exp(λ(f − E_P f))
is the cumulant generating function, and φ* its convex conjugate. The code calls λ the *rate*.
"""

from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import ucrlopt as uo
from ucrlopt._util.arrays import Floats

from ..arithmetic.high_precision.arrays import to_mp_array
from ..arithmetic.high_precision.scalars import MPReal, interval_between, minimum, to_floats, to_real
from .operands import Numeric, as_numbers, as_vector_pair, overridable

_LARGEST_EXPONENT = 500  # Below this, exp does not overflow.
_LARGEST_LOG_RATE = 40  # The search for log λ stops here. Any λ gives an upper bound.


@overridable
def sqrt(x: ArrayLike) -> Numeric:
    """Return the square root, entry by entry.

    Args:
        x: A number, or an array of any shape.

    Examples:
        >>> import verification as vf
        >>> vf.sqrt([1, 4])
        array([1., 2.])
    """
    return np.sqrt(as_numbers(x))


@overridable
def log(x: ArrayLike) -> Numeric:
    """Return the natural logarithm, entry by entry.

    Args:
        x: A number, or an array of any shape.

    Examples:
        >>> import verification as vf
        >>> print(vf.log(1))
        0.0
    """
    return np.log(as_numbers(x))


@overridable
def exp(x: ArrayLike) -> Numeric:
    """Return the exponential, entry by entry.

    Args:
        x: A number, or an array of any shape.

    Examples:
        >>> import verification as vf
        >>> print(vf.exp(0))
        1.0
    """
    return np.exp(as_numbers(x))


@overridable
def span(f: ArrayLike, *, axis: int | None = None) -> Numeric:
    """Return max f − min f.

    Args:
        f: An array of any shape.
        axis: The axis to reduce. By default the span is over all entries.

    Examples:
        >>> import verification as vf
        >>> print(vf.span([3, -1, 2]))
        4.0
    """
    if axis is not None:
        return np.ptp(as_numbers(f), axis=axis)
    values = as_numbers(f).ravel()
    if values.dtype == object:
        return np.ptp(to_mp_array(values))
    return values[values.argmax()] - values[values.argmin()]


@overridable
def mean(P: ArrayLike, f: ArrayLike) -> Numeric:
    """Return the expectation of f under P.

    Args:
        P: (..., m) distributions.
        f: (..., m) values. The leading axes of the two are broadcast.

    Examples:
        >>> import verification as vf
        >>> print(vf.mean([0.25, 0.75], [0, 4]))
        3.0
    """
    return _expectation(*as_vector_pair(P, f))


@overridable
def variance(P: ArrayLike, f: ArrayLike) -> Numeric:
    """Return the variance of f under P. It is never negative, and adding a constant to f loses no accuracy.

    Args:
        P: (..., m) distributions.
        f: (..., m) values. The leading axes of the two are broadcast.

    Examples:
        >>> import verification as vf
        >>> print(vf.variance([0.5, 0.5], [1e15, 1e15 + 1]))
        0.25
    """
    weights, values = as_vector_pair(P, f)
    centred = _subtract_mean(weights, values)
    return _expectation(weights, centred * centred)


@overridable
def deviations(P: ArrayLike, f: ArrayLike) -> Floats:
    """Return f − E_P f."""
    return _subtract_mean(*as_vector_pair(P, f))


def _expectation(weights: Floats, values: Floats) -> Numeric:
    return weights.dot(values) if values.ndim <= 1 else (weights * values).sum(axis=-1)


def _subtract_mean(weights: Floats, values: Floats) -> Floats:
    # The value at the likeliest point is subtracted first, which keeps a large offset out of the sum.
    if weights.ndim == values.ndim == 1:
        values = values - values[weights.argmax()]
        return values - weights.dot(values)
    if weights.ndim == 0:
        raise uo.InputError("expected a distribution and a function on it, not two numbers")
    weights, values = np.broadcast_arrays(weights, values)
    values = values - np.take_along_axis(values, weights.argmax(axis=-1, keepdims=True), axis=-1)
    return values - (weights * values).sum(axis=-1, keepdims=True)


@overridable
def transport_bound(P: ArrayLike, f: ArrayLike, divergence: Numeric) -> Numeric:
    """Return the largest value of E_Q f − E_P f over all Q with KL(Q‖P) ≤ ``divergence``.

    This is inf{x ≥ 0: φ*(x) > divergence}, where φ* is the conjugate of φ(λ) = log E_P exp(λ(f − E_P f)). It
    is evaluated as the least (φ(λ) + divergence)/λ over λ > 0, so an inexact λ can only raise it.

    Args:
        P: (..., m) distributions.
        f: (..., m) values.
        divergence: (...) numbers of at least 0. The leading axes of all three are broadcast.

    Examples:
        >>> import verification as vf
        >>> print(round(vf.transport_bound([0.5, 0.5], [0, 1], vf.kl(0.9, 0.5)), 6))
        0.4
    """
    weights, values = as_vector_pair(P, f)
    if weights.ndim > 1 or values.ndim > 1 or np.ndim(divergence):
        row_by_row = np.vectorize(transport_bound, signature="(m),(m),()->()", otypes=[weights.dtype])
        return row_by_row(weights, values, divergence)
    if not divergence >= 0:
        raise uo.InputError(f"divergence must be at least 0, not {divergence}")
    support = weights > 0
    centred = _subtract_mean(weights, values)[support]
    weights = weights[support]
    top = centred.max()
    if top <= 0 or divergence == 0:
        return 0.0
    if divergence >= -log(weights[centred == top].sum()):  # Then Q can put all its mass where f is largest.
        return top
    scaled = centred / top
    if scaled.dtype == object:
        return top * _enclose_transport_bound(weights, scaled, to_real(divergence))
    rate = _best_rate(weights, scaled, float(divergence), log_tolerance=1e-7)
    return top * min(1, float(_cumulant(weights, scaled, rate) + divergence) / rate)


# In the helpers below, g is f − E_P f, scaled so that its largest value is 1.


def _cumulant(P: Floats, g: Floats, rate: Any) -> Numeric:
    """Return φ(rate) = log E_P exp(rate·g). The rate is a float, or an `MPReal`, which NumPy's stubs lack."""
    if rate < _LARGEST_EXPONENT:
        return np.log1p(P.dot(np.expm1(rate * g)))
    return rate + np.log(P @ np.exp(rate * (g - 1)))


def _best_rate(P: Floats, g: Floats, divergence: float, log_tolerance: float) -> float:
    """Return the λ at which the exponential tilt of P has this divergence: λφ′(λ) − φ(λ) = divergence."""
    from scipy.optimize import brentq

    weighted, below_top = P * g, g - 1

    def excess_divergence(log_rate: float) -> Numeric:
        rate = np.exp(log_rate)
        tilt = np.exp(rate * below_top)
        return rate * weighted.dot(tilt) / P.dot(tilt) - _cumulant(P, g, rate) - divergence

    low = high = np.log(8 * divergence) / 2 - np.log(span(g))  # By Hoeffding's lemma, log λ is no smaller.
    while high < _LARGEST_LOG_RATE and excess_divergence(high) < 0:
        low, high = high, high + 2
    if low == high or high >= _LARGEST_LOG_RATE:
        return np.exp(high)
    return np.exp(brentq(excess_divergence, low, high, xtol=log_tolerance))


def _enclose_transport_bound(P: Floats, g: Floats, divergence: MPReal) -> MPReal:
    """Return an interval that holds the bound, from a rate λ that is found in float64.

    Any λ gives an upper end. The tilt of P by λ, mixed with P until it is within the divergence, gives a
    lower end.
    """
    rate: Any = to_real(
        Fraction(_best_rate(to_floats(P), to_floats(g), divergence.estimate(), log_tolerance=1e-14))
    )
    cumulant = _cumulant(P, g, rate)
    tilted_mean = (P * np.exp(rate * g - cumulant)).dot(g)
    tilt_share = minimum(to_real(1), divergence / (rate * tilted_mean - cumulant))
    return interval_between(tilt_share * tilted_mean, (cumulant + divergence) / rate)
