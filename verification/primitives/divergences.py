"""Divergences between distributions, and entropy, in forms that keep their digits when Q is close to P.

Each reduces the last axis, so a distribution may have batch axes before it. One number p stands for the
Bernoulli distribution (p, 1 − p).
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from ucrlopt._util.arrays import Floats

from ..arithmetic.high_precision.scalars import to_reals
from .operands import (
    Numeric,
    as_numbers,
    as_vector_pair,
    check_distributions,
    in_common_precision,
    overridable,
)

_MOST_ENTRIES_FOR_LOOP = 48  # Up to this many, a loop in Python is faster than NumPy.


@overridable
def kl(P: ArrayLike, Q: ArrayLike) -> Numeric:
    """Return KL(P‖Q) = Σ P log(P/Q), in nats. It is infinite if Q is 0 where P is positive.

    The sum is taken as Σ [Q − P − P log(Q/P)], whose terms are not negative. So it keeps its sign, and most
    of its digits, when Q is close to P.

    Args:
        P: (..., m) distributions. Anything else raises an `InputError`.
        Q: (..., m) distributions. If either P or Q is one number, both are read as Bernoulli means.

    Returns:
        A number, or an array with the broadcast shape of the leading axes.

    Examples:
        >>> import verification as vf
        >>> print(round(vf.kl([1, 0], [0.5, 0.5]), 4), round(vf.kl(0.1, 0.5), 4))
        0.6931 0.3681
    """
    if isinstance(P, float) and isinstance(Q, float) and 0 <= P <= 1 and 0 <= Q <= 1:
        return np.float64(_kl_term(P, Q, Q - P) + _kl_term(1 - P, 1 - Q, P - Q))
    p, q, difference = _distributions_and_difference(P, Q, "kl")
    if p.dtype == object:
        return np.asarray(_high_precision_kl_terms(p, q, difference)).sum(axis=-1)
    if difference.ndim == 1 and len(p) <= _MOST_ENTRIES_FOR_LOOP:
        return np.float64(sum(map(_kl_term, p.tolist(), q.tolist(), difference.tolist())))
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        is_near = abs(difference + difference) < p
        log_ratio = np.where(is_near, np.log1p(difference / p), np.log(q) - np.log(p))
        return np.where(p == 0, q, abs(difference - p * log_ratio)).sum(axis=-1)


def _kl_term(
    p: float,
    q: float,
    difference: float,
    log: Callable[[float], float] = math.log,
    log1p: Callable[[float], float] = math.log1p,
) -> float:
    """Return q − p − p log(q/p), where ``difference`` is q − p."""
    if p == 0:
        return q
    if q == 0:
        return math.inf
    is_near = abs(difference + difference) < p
    return abs(difference - p * (log1p(difference / p) if is_near else log(q) - log(p)))


_high_precision_kl_terms = np.frompyfunc(lambda p, q, d: to_reals(_kl_term(p, q, d, np.log, np.log1p)), 3, 1)


@overridable
def total_variation(P: ArrayLike, Q: ArrayLike) -> Numeric:
    """Return ½ ‖P − Q‖₁, which lies from 0 to 1.

    Args:
        P: (..., m) distributions, or Bernoulli means, as for `kl`.
        Q: Distributions or Bernoulli means, in the same form as P.

    Examples:
        >>> import verification as vf
        >>> print(vf.total_variation([1, 0], [0.25, 0.75]))
        0.75
    """
    _, _, difference = _distributions_and_difference(P, Q, "total_variation")
    return np.add.reduce(abs(difference), axis=-1) / 2


@overridable
def hellinger(P: ArrayLike, Q: ArrayLike) -> Numeric:
    """Return the Hellinger distance √(½ Σ (√P − √Q)²), which lies from 0 to 1.

    Args:
        P: (..., m) distributions, or Bernoulli means, as for `kl`.
        Q: Distributions or Bernoulli means, in the same form as P.

    Examples:
        >>> import verification as vf
        >>> print(vf.hellinger([1, 0], [0, 1]))
        1.0
    """
    p, q, difference = _distributions_and_difference(P, Q, "hellinger")
    root_sums = np.sqrt(p) + np.sqrt(q)
    root_differences = difference / (root_sums + (root_sums == 0))  # √Q − √P, without cancellation.
    return np.sqrt(np.add.reduce(root_differences * root_differences, axis=-1) / 2)


@overridable
def chi_square(P: ArrayLike, Q: ArrayLike) -> Numeric:
    """Return χ²(P‖Q) = Σ (P − Q)²/Q. It is infinite if Q is 0 where P is positive.

    Args:
        P: (..., m) distributions, or Bernoulli means, as for `kl`.
        Q: Distributions or Bernoulli means, in the same form as P.

    Examples:
        >>> import verification as vf
        >>> print(vf.chi_square([1, 0], [0.5, 0.5]), vf.chi_square([0.5, 0.5], [1, 0]))
        1.0 inf
    """
    _, q, difference = _distributions_and_difference(P, Q, "chi_square")
    if np.count_nonzero(q) == q.size:
        return np.add.reduce(difference * (difference / q), axis=-1)
    terms = difference * (difference / (q + (q == 0)))
    return np.add.reduce(np.where((q == 0) & (difference != 0), np.inf, terms), axis=-1)


@overridable
def entropy(P: ArrayLike) -> Numeric:
    """Return −Σ P log P, in nats.

    Args:
        P: (..., m) distributions, or one Bernoulli mean.

    Examples:
        >>> import verification as vf
        >>> print(round(vf.entropy([0.5, 0.5, 0]), 4))
        0.6931
    """
    p = as_numbers(P)
    if p.ndim == 0:
        p = _bernoulli_distributions(p)
    check_distributions(p, "entropy")
    # A mass near 1 has lost the digits that matter, so its logarithm is taken from the sum of the others.
    is_near_one = p > 0.75
    rest = np.add.reduce(p * ~is_near_one, axis=-1, keepdims=True)
    logs = np.log(p + (p == 0)) * ~is_near_one + np.log1p(-rest * is_near_one)
    return abs(np.add.reduce(p * logs, axis=-1))


def _distributions_and_difference(
    P: ArrayLike, Q: ArrayLike, primitive: str
) -> tuple[Floats, Floats, Floats]:
    """Return P, Q and Q − P. For Bernoulli means, the difference is taken before 1 − p is rounded."""
    p, q = as_numbers(P), as_numbers(Q)
    if p.ndim and q.ndim:
        p, q = as_vector_pair(p, q)
        difference = q - p
    else:
        p, q = in_common_precision(p, q)
        difference = np.multiply.outer(q - p, (1, -1))
        p, q = _bernoulli_distributions(p), _bernoulli_distributions(q)
    check_distributions(p, primitive)
    check_distributions(q, primitive)
    return p, q, difference


def _bernoulli_distributions(means: Floats) -> Floats:
    if means.ndim == 0:
        return np.array([means[()], 1 - means[()]])
    return np.stack([means, 1 - means], axis=-1)
