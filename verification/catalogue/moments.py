"""Variances and moment generating functions. E and V are the mean and the variance under P."""

import numpy as np

from ..claims.arrays import Vector
from ..claims.divergences import kl, total_variation
from ..claims.functions import centred, exp, log, mean, span, sqrt, variance
from ..core.inputs import Array
from .entry import Chain, entry, qp_is_finite

_MODERATE = {"f": Vector(-50, 50)}  # So that exp(f) does not overflow.


@entry("E_Q f ≤ KL(Q‖P) + log E_P exp(f)", bold=0.98, over=_MODERATE, assume=qp_is_finite)
def donsker_varadhan(P: Array, Q: Array, f: Array, *, c: float = 1) -> Chain:
    return mean(Q, f), c * kl(Q, P) + log(mean(P, exp(f)))


@entry("log E exp(f − E f) ≤ sp(f)²/8", bold=8.16, over=_MODERATE)
def hoeffding_lemma(P: Array, f: Array, *, c: float = 8) -> Chain:
    return np.log1p(mean(P, np.expm1(centred(P, f)))), span(f) ** 2 / c


@entry(
    "log E exp(f − E f) ≤ V(f) (exp(b) − 1 − b)/b², for b = sp(f) > 0",
    bold=0.98,
    over=_MODERATE,
    assume=lambda f: span(f) > 0,
)
def bennett_lemma(P: Array, f: Array, *, c: float = 1) -> Chain:
    reach = span(f)
    growth = (np.expm1(reach) - reach) / reach**2
    return np.log1p(mean(P, np.expm1(centred(P, f)))), c * variance(P, f) * growth


@entry("V(f) ≤ (max f − E f)(E f − min f) ≤ sp(f)²/4", bold=4.08)
def bhatia_davis(P: Array, f: Array, *, c: float = 4) -> Chain:
    return variance(P, f), mean(P, f.max() - f) * mean(P, f - f.min()), span(f) ** 2 / c


@entry("√V(f) ≤ √V(g) + √V(f − g)", bold=0.98)
def deviation_triangle(P: Array, f: Array, g: Array, *, c: float = 1) -> Chain:
    return sqrt(variance(P, f)), sqrt(variance(P, g)) + c * sqrt(variance(P, f - g))


@entry("V(f²) ≤ 4 V(f) max f²", bold=3.92)
def variance_of_square(P: Array, f: Array, *, c: float = 4) -> Chain:
    squares = f * f
    return variance(P, squares), c * variance(P, f) * squares.max()


@entry("V(fg) ≤ 2 V(f) max g² + 2 (E f)² V(g)", bold=1.96)
def variance_of_product(P: Array, f: Array, g: Array, *, c: float = 2) -> Chain:
    return variance(P, f * g), c * (variance(P, f) * (g * g).max() + mean(P, f) ** 2 * variance(P, g))


@entry("V_Q(f) ≤ V_P(f) + TV sp(f)²", bold=0.98)
def variance_shift(P: Array, Q: Array, f: Array, *, c: float = 1) -> Chain:
    return variance(Q, f), variance(P, f) + c * total_variation(P, Q) * span(f) ** 2


@entry("P(f − E f ≥ t) ≤ V(f)/(V(f) + t²), for t > 0", bold=1.02, over={"t": (1e-6, 1e6)})
def cantelli(P: Array, f: Array, t: float, *, c: float = 1) -> Chain:
    spread = variance(P, f)
    return P.dot(centred(P, f) >= t), spread / (spread + c * t * t)
