"""The vocabulary of claims: elementary functions, moments, and the transportation bound.

Each takes float64 or high-precision numbers, and answers in kind. A search calls them on a few numbers at a
time, where NumPy's overhead is the whole cost. So they prefer ``dot`` and ``argmin`` to ``@`` and ``min``.
"""

from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

import ucrlopt as uo

from ..arithmetic.high_precision.arrays import to_mp_array
from ..arithmetic.high_precision.scalars import interval_between, minimum, to_floats, to_real
from .words import numbers, pair, word


@word
def sqrt(x: ArrayLike) -> Any:
    """The square root, entry by entry."""
    return np.sqrt(numbers(x))


@word
def log(x: ArrayLike) -> Any:
    """The natural logarithm, entry by entry."""
    return np.log(numbers(x))


@word
def exp(x: ArrayLike) -> Any:
    """The exponential, entry by entry."""
    return np.exp(numbers(x))


@word
def span(f: ArrayLike, *, axis: int | None = None) -> Any:
    """max f − min f, over all entries or along an ``axis``."""
    if axis is not None:
        return np.ptp(numbers(f), axis=axis)
    values = numbers(f).ravel()
    if values.dtype == object:
        return np.ptp(to_mp_array(values))
    return values[values.argmax()] - values[values.argmin()]


def _expectation(weights: NDArray[Any], values: NDArray[Any]) -> Any:
    return weights.dot(values) if values.ndim <= 1 else (weights * values).sum(axis=-1)


@word
def mean(P: ArrayLike, f: ArrayLike) -> Any:
    """The expectation of f under the distribution P. Either may have batch axes before the last."""
    return _expectation(*pair(P, f))


def _centred(weights: NDArray[Any], values: NDArray[Any]) -> NDArray[Any]:
    """Measuring f from its likeliest value first keeps a large offset out of the sum."""
    if weights.ndim == values.ndim == 1:
        values = values - values[weights.argmax()]
        return values - weights.dot(values)
    if weights.ndim == 0:
        raise uo.InputError("expected a distribution and a function on it, not two numbers")
    weights, values = np.broadcast_arrays(weights, values)
    values = values - np.take_along_axis(values, weights.argmax(axis=-1, keepdims=True), axis=-1)
    return values - (weights * values).sum(axis=-1, keepdims=True)


@word
def centred(P: ArrayLike, f: ArrayLike) -> NDArray[Any]:
    """f − E_P f."""
    return _centred(*pair(P, f))


@word
def variance(P: ArrayLike, f: ArrayLike) -> Any:
    """The variance of f under P, with batch axes as for `mean`. It is never negative, whatever f's offset."""
    weights, values = pair(P, f)
    deviations = _centred(weights, values)
    return _expectation(weights, deviations * deviations)


def _log_mgf(P: NDArray[Any], g: NDArray[Any], rate: Any) -> Any:
    """log E_P exp(rate·g), for a centred g whose largest value is 1."""
    if rate < 500:
        return np.log1p(P.dot(np.expm1(rate * g)))
    return rate + np.log(P @ np.exp(rate * (g - 1)))


def _best_rate(P: NDArray[Any], g: NDArray[Any], divergence: float, accuracy: float) -> float:
    """The λ at which φ*(φ′(λ)) = λφ′(λ) − φ(λ) reaches ``divergence``."""
    from scipy.optimize import brentq

    weighted, below = P * g, g - 1

    def excess(log_rate: float) -> float:
        rate = np.exp(log_rate)
        tilt = np.exp(rate * below)
        return rate * weighted.dot(tilt) / P.dot(tilt) - _log_mgf(P, g, rate) - divergence

    low = high = np.log(8 * divergence) / 2 - np.log(span(g))  # By Hoeffding's lemma, λ is no smaller.
    while high < 40 and excess(high) < 0:
        low, high = high, high + 2
    return np.exp(high if low == high or high >= 40 else brentq(excess, low, high, xtol=accuracy))


def _enclosed_bound(P: NDArray[Any], g: NDArray[Any], divergence: Any) -> Any:
    """An interval that holds `transport_bound`, from a rate λ that is found in float64.

    Any λ gives an upper end. The tilt of P by λ, mixed with P until it is within the divergence, gives a
    lower end.
    """
    rate = to_real(Fraction(_best_rate(to_floats(P), to_floats(g), divergence.estimate(), 1e-14)))
    log_mgf = _log_mgf(P, g, rate)
    tilted_mean = (P * np.exp(rate * g - log_mgf)).dot(g)
    share = minimum(to_real(1), divergence / (rate * tilted_mean - log_mgf))
    return interval_between(share * tilted_mean, (log_mgf + divergence) / rate)


@word
def transport_bound(P: ArrayLike, f: ArrayLike, divergence: Any) -> Any:
    """inf{x ≥ 0: φ*(x) > divergence}, where φ* is the conjugate of φ(λ) = log E_P exp(λ(f − E_P f)).

    This is the most that E_Q f can exceed E_P f when KL(Q‖P) ≤ divergence. It is evaluated as the least
    (φ(λ) + divergence)/λ over λ > 0, so an inexact λ can only raise it.
    """
    weights, values = pair(P, f)
    if weights.ndim > 1 or values.ndim > 1 or np.ndim(divergence):
        each = np.vectorize(transport_bound, signature="(m),(m),()->()", otypes=[weights.dtype])
        return each(weights, values, divergence)
    if not divergence >= 0:
        raise uo.InputError(f"divergence must be at least 0, not {divergence}")
    weights, g = weights[weights > 0], _centred(weights, values)[weights > 0]
    top = g.max()
    if top <= 0 or divergence == 0:
        return 0.0
    if divergence >= -log(weights[g == top].sum()):  # φ* stays below this up to the top, then is infinite.
        return top
    g = g / top
    if g.dtype == object:
        return top * _enclosed_bound(weights, g, to_real(divergence))
    rate = _best_rate(weights, g, divergence, 1e-7)
    return top * min(1, (_log_mgf(weights, g, rate) + divergence) / rate)
