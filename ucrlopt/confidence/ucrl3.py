"""UCRL3's rules. The interval for one successor holds the q that satisfy all of

    |p − q| ≤ √(2q(1−q)ℓ/n) + ℓ/(3n),    p − q ≤ β√g₋(q),    q − p ≤ β√g(q),

where p is its frequency, β = √(2(1 + 1/n) log(2√(n+1)/d)/n), g(q) = (½ − q)/log(1/q − 1), and g₋ is g below ½
and q(1−q) from there on. Each inequality holds on an interval around p.
"""

import math

import numpy as np

from .._util.arrays import Floats, Ints
from .._util.jit import inline, jit
from ..sets.batch import SetBatch
from .bernstein import peeled_terms, peeling, pooled_level, reward_ends
from .counts import Counts
from .hoeffding import Interval, laplace_radius

_OUTWARD = 1e-12


@inline
def _bernstein_end(p: float, level: float, side: float) -> float:
    """The root on one side of p of |p − q| = √(2q(1−q)·level) + level/3, or 0 or 1 if there is none."""
    shifted = p + side * level / 3
    if not 0 < shifted < 1:
        return 0.5 + 0.5 * side
    larger = shifted + level + math.sqrt(level * (level + 2 * shifted * (1 - shifted)))
    return larger / (1 + 2 * level) if side > 0 else shifted * shifted / larger


@inline
def _excess(q: float, p: float, beta: float, side: float) -> tuple[float, float]:
    """How far q is outside the β inequality for its side, and the derivative in q."""
    if q <= 0 or q >= 1:
        return side * (q - p), np.nan
    if abs(q - 0.5) < 1e-7:
        proxy, slope = 0.25, 0.0
    elif side < 0 and q > 0.5:
        proxy, slope = q * (1 - q), 1 - 2 * q
    else:
        odds = math.log1p((1 - 2 * q) / q) if q < 0.75 else math.log((1 - q) / q)
        proxy = (0.5 - q) / odds
        slope = (proxy / (q * (1 - q)) - 1) / odds
    root = math.sqrt(proxy)
    return side * (q - p) - beta * root, side - 0.5 * beta * slope / root


@inline
def _end(p: float, level: float, beta: float, side: float) -> float:
    """One end of the interval, rounded outwards: Newton's method inside a bracket, from Bernstein's end."""
    inside, outside = p, _bernstein_end(p, level, side)
    q = outside
    while abs(outside - inside) > _OUTWARD * (outside + _OUTWARD):
        excess, slope = _excess(q, p, beta, side)
        inside, outside = (inside, q) if excess > 0 else (q, outside)
        step = excess / slope
        if inside != outside and abs(step) < 1e-8 * min(q, 1 - q, abs(q - p)):
            outside = q - step
            break
        q = q - step if (q - step - inside) * (q - step - outside) < 0 else 0.5 * (inside + outside)
    return min(outside * (1 + side * _OUTWARD), 1.0)


@jit
def _intervals(
    indptr: Ints, frequencies: Floats, visits: Floats, n_successors: Floats, delta: float
) -> tuple[Floats, Floats, Floats]:
    """Each entry's ends, and each pair's upper end for its unseen successors."""
    lower, upper, caps = np.empty(len(frequencies)), np.empty(len(frequencies)), np.empty(len(visits))
    for row in range(len(visits)):
        log_inverse = pooled_level(delta, n_successors[row])
        level = peeling(visits[row], log_inverse) / visits[row]
        beta = 2 * laplace_radius(visits[row], math.log(2) + log_inverse)
        caps[row] = _end(0.0, level, beta, 1.0)
        for entry in range(indptr[row], indptr[row + 1]):
            lower[entry] = _end(frequencies[entry], level, beta, -1.0)
            upper[entry] = _end(frequencies[entry], level, beta, 1.0)
    return lower, upper, caps


def ucrl3(counts: Counts, delta: float) -> SetBatch:
    """Box of Bernstein and sub-Gaussian intervals that hold at all n. Bourel, Maillard and Talebi (2020)."""
    ends = _intervals(counts._indptr, counts._frequencies, counts.visits, counts.n_successors, delta)
    return counts._boxes(*ends)


def ucrl3_rewards(mean: Floats, variance: Floats, n: Floats, delta: float, n_successors: Floats) -> Interval:
    """The lesser of the radii √((1 + 1/n) log(√(n+1)/d)/(2n)) and √(2vℓ/n) + 7ℓ/(3n)."""
    return _reward_ends(mean, variance, n, n_successors, delta)


@jit
def _reward_ends(mean: Floats, variance: Floats, n: Floats, n_successors: Floats, delta: float) -> Interval:
    lower, upper = reward_ends(mean, variance, peeled_terms(n, n_successors, delta))
    for row in range(len(n)):
        radius = laplace_radius(n[row], pooled_level(delta, n_successors[row]))
        lower[row] = max(lower[row], mean[row] - radius)
        upper[row] = min(upper[row], mean[row] + radius)
    return lower, upper
