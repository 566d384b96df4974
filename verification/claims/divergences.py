"""Divergences and entropy. Each reduces the last axis, so a distribution may have batch axes before it."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..arithmetic.high_precision.scalars import to_reals
from .words import bernoulli, check_laws, numbers, two_laws, word

_SHORT = 48  # Up to this many entries, a loop in Python is faster than NumPy.


def _kl_term(p: Any, q: Any, excess: Any, log: Any = math.log, log1p: Any = math.log1p) -> Any:
    if p == 0:
        return q
    if q == 0:
        return math.inf
    return abs(excess - p * (log1p(excess / p) if abs(excess + excess) < p else log(q) - log(p)))


_precise_kl_terms: Any = np.frompyfunc(lambda p, q, e: to_reals(_kl_term(p, q, e, np.log, np.log1p)), 3, 1)


@word
def kl(P: ArrayLike, Q: ArrayLike) -> Any:
    """KL(P‖Q) = Σ P log(P/Q) in nats. It is infinite if Q misses a point of P.

    P and Q are distributions along their last axis, and anything else is refused. If either is one number,
    both are Bernoulli means. The sum is taken as Σ [Q − P − P log(Q/P)], whose terms are not negative, so it
    keeps its sign and most of its digits when Q is close to P.
    """
    if isinstance(P, float) and isinstance(Q, float) and 0 <= P <= 1 and 0 <= Q <= 1:
        return np.float64(_kl_term(P, Q, Q - P) + _kl_term(1 - P, 1 - Q, P - Q))
    p, q, excess = two_laws(P, Q, "kl")
    if p.dtype == object:
        return _precise_kl_terms(p, q, excess).sum(axis=-1)
    if excess.ndim == 1 and len(p) <= _SHORT:
        return np.float64(sum(map(_kl_term, p.tolist(), q.tolist(), excess.tolist())))
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        log_ratio = np.where(abs(excess + excess) < p, np.log1p(excess / p), np.log(q) - np.log(p))
        return np.where(p == 0, q, abs(excess - p * log_ratio)).sum(axis=-1)


@word
def total_variation(P: ArrayLike, Q: ArrayLike) -> Any:
    """½ ‖P − Q‖₁, from 0 to 1. P and Q are as for `kl`."""
    _, _, excess = two_laws(P, Q, "total_variation")
    return np.add.reduce(abs(excess), axis=-1) / 2


@word
def hellinger(P: ArrayLike, Q: ArrayLike) -> Any:
    """The Hellinger distance √(½ Σ (√P − √Q)²), from 0 to 1. P and Q are as for `kl`."""
    p, q, excess = two_laws(P, Q, "hellinger")
    roots = np.sqrt(p) + np.sqrt(q)
    differences = excess / (roots + (roots == 0))
    return np.sqrt(np.add.reduce(differences * differences, axis=-1) / 2)


@word
def chi_square(P: ArrayLike, Q: ArrayLike) -> Any:
    """χ²(P‖Q) = Σ (P − Q)²/Q. It is infinite if Q misses a point of P. P and Q are as for `kl`."""
    _, q, excess = two_laws(P, Q, "chi_square")
    if np.count_nonzero(q) == q.size:
        return np.add.reduce(excess * (excess / q), axis=-1)
    terms = excess * (excess / (q + (q == 0)))
    return np.add.reduce(np.where((q == 0) & (excess != 0), np.inf, terms), axis=-1)


@word
def entropy(P: ArrayLike) -> Any:
    """−Σ P log P in nats, for a distribution along the last axis, or for one Bernoulli mean."""
    p = numbers(P)
    p = p if p.ndim else bernoulli(p)
    check_laws(p, "entropy")
    # An entry near 1 has lost the digits that matter, and the other entries still have them.
    major = p > 0.75
    rest = np.add.reduce(p * ~major, axis=-1, keepdims=True)
    logs = np.log(p + (p == 0)) * ~major + np.log1p(-rest * major)
    return abs(np.add.reduce(p * logs, axis=-1))
