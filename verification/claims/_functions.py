"""The vocabulary of claims. Each function takes float64 or mpmath numbers, and answers in kind.

A search calls these on a few numbers at a time, where NumPy's overhead is the whole cost. So they prefer
``dot``, ``argmin`` and ``count_nonzero`` to ``@``, ``min`` and ``all``, which take several times as long.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

import ucrlopt as uo

from ._precise import precise, rounded

_FLOAT = np.dtype(float)


def _array(values: ArrayLike) -> NDArray[Any]:
    if (array := np.asarray(values)).dtype is _FLOAT:
        return array
    return np.asarray(precise(array)) if array.dtype == object else array.astype(float)


def _pair(first: ArrayLike, second: ArrayLike) -> tuple[NDArray[Any], NDArray[Any]]:
    a, b = _array(first), _array(second)
    if a.shape != b.shape or a.ndim > 1:
        raise uo.InputError(f"expected two vectors of one length, not the shapes {a.shape} and {b.shape}")
    return (a, b) if a.dtype == b.dtype else (np.asarray(precise(a)), np.asarray(precise(b)))


def sqrt(x: ArrayLike) -> Any:
    """The square root, entry by entry."""
    return np.sqrt(_array(x))


def log(x: ArrayLike) -> Any:
    """The natural logarithm, entry by entry."""
    return np.log(_array(x))


def exp(x: ArrayLike) -> Any:
    """The exponential, entry by entry."""
    return np.exp(_array(x))


def span(f: ArrayLike) -> Any:
    """max f − min f."""
    values = _array(f).ravel()
    return values[values.argmax()] - values[values.argmin()]


def mean(P: ArrayLike, f: ArrayLike) -> Any:
    """The expectation of f under the distribution P."""
    weights, values = _pair(P, f)
    return weights.dot(values)


def centred(P: ArrayLike, f: ArrayLike) -> NDArray[Any]:
    """f − E_P f. Measuring f from its likeliest value first keeps a large offset out of the sum."""
    weights, values = _pair(P, f)
    values = values - values[weights.argmax()]
    return values - weights.dot(values)


def variance(P: ArrayLike, f: ArrayLike) -> Any:
    """The variance of f under the distribution P. It is never negative, whatever the offset of f."""
    return mean(P, centred(P, f) ** 2)


def kl(P: ArrayLike, Q: ArrayLike) -> Any:
    """KL(P‖Q) = Σ P log(P/Q) in nats, for two distributions, or for two Bernoulli means.

    It is infinite if Q misses a point of P. It is summed as Σ [Q − P − P log(Q/P)], whose terms are not
    negative, so it keeps its sign and most of its digits when Q is close to P.
    """
    p, q = _pair(P, Q)
    excess = q - p
    if p.ndim == 0:
        p, q, excess = np.array([p[()], 1 - p]), np.array([q[()], 1 - q]), np.array([excess, -excess])
    least, unseen_mass = min(p[p.argmin()], q[q.argmin()]), 0.0
    if least < 0:
        raise uo.InputError("kl takes probabilities, which cannot be negative")
    if least == 0:
        unseen_mass, seen = q.dot(p == 0), p != 0
        p, q, excess = p[seen], q[seen], excess[seen]
        if np.count_nonzero(q) < len(q):
            return np.inf
    near = abs(excess + excess) < p
    log_ratio = np.log(q) - np.log(p)
    log_ratio[near] = np.log1p(excess[near] / p[near])
    return np.add.reduce(abs(excess - p * log_ratio)) + unseen_mass


def _log_mgf(P: NDArray[Any], g: NDArray[Any], rate: float) -> Any:
    """log E_P exp(rate·g), for a centred g whose largest value is 1."""
    if rate < 500:
        return np.log1p(P.dot(np.expm1(rate * g)))
    return rate + np.log(P @ np.exp(rate * (g - 1)))


def _best_rate(P: NDArray[Any], g: NDArray[Any], divergence: float) -> float:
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
    return np.exp(high if low == high or high >= 40 else brentq(excess, low, high, xtol=1e-7))


def transport_bound(P: ArrayLike, f: ArrayLike, divergence: Any) -> Any:
    """inf{x ≥ 0: φ*(x) > divergence}, where φ* is the conjugate of φ(λ) = log E_P exp(λ(f − E_P f)).

    This is the most that E_Q f can exceed E_P f when KL(Q‖P) ≤ divergence. It is evaluated as the least
    (φ(λ) + divergence)/λ over λ > 0, so an inexact λ can only raise it.
    """
    weights, values = _pair(P, f)
    if not divergence >= 0:
        raise uo.InputError(f"divergence must be at least 0, not {divergence}")
    weights, g = weights[weights > 0], centred(weights, values)[weights > 0]
    top = g.max()
    if top <= 0 or divergence == 0:
        return 0.0
    if divergence >= -log(weights[g == top].sum()):  # φ* stays below this up to the top, then is infinite.
        return top
    g = g / top
    if g.dtype == object:
        rate = _best_rate(rounded(weights), rounded(g), float(rounded(divergence)))
    else:
        rate = _best_rate(weights, g, divergence)
    return top * min(1, (_log_mgf(weights, g, rate) + divergence) / rate)
