"""Variances and moment generating functions. E and V are the mean and the variance under P."""

import numpy as np

from ucrlopt._util.arrays import Floats

from ..core.vector_variables import Vector
from ..primitives.divergences import kl, total_variation
from ..primitives.moments import deviations, exp, log, mean, span, sqrt, variance
from .entry import Chain, entry, kl_qp_is_finite

_BOUNDED_F = {"f": Vector(-50, 50)}  # So that exp(f) does not overflow.


@entry("E_Q f ≤ KL(Q‖P) + log E_P exp(f)", false_constant=0.98, over=_BOUNDED_F, assume=kl_qp_is_finite)
def donsker_varadhan(P: Floats, Q: Floats, f: Floats, *, c: float = 1) -> Chain:
    return mean(Q, f), c * kl(Q, P) + log(mean(P, exp(f)))


@entry("log E exp(f − E f) ≤ sp(f)²/8", false_constant=8.16, over=_BOUNDED_F)
def hoeffding_lemma(P: Floats, f: Floats, *, c: float = 8) -> Chain:
    return np.log1p(mean(P, np.expm1(deviations(P, f)))), span(f) ** 2 / c


@entry(
    "log E exp(f − E f) ≤ V(f) (exp(b) − 1 − b)/b², for b = sp(f) > 0",
    false_constant=0.98,
    over=_BOUNDED_F,
    assume=lambda f: span(f) > 0,
)
def bennett_lemma(P: Floats, f: Floats, *, c: float = 1) -> Chain:
    b = span(f)
    growth = (np.expm1(b) - b) / b**2
    return np.log1p(mean(P, np.expm1(deviations(P, f)))), c * variance(P, f) * growth


@entry("V(f) ≤ (max f − E f)(E f − min f) ≤ sp(f)²/4", false_constant=4.08)
def bhatia_davis(P: Floats, f: Floats, *, c: float = 4) -> Chain:
    return variance(P, f), mean(P, f.max() - f) * mean(P, f - f.min()), span(f) ** 2 / c


@entry("√V(f) ≤ √V(g) + √V(f − g)", false_constant=0.98)
def deviation_triangle(P: Floats, f: Floats, g: Floats, *, c: float = 1) -> Chain:
    return sqrt(variance(P, f)), sqrt(variance(P, g)) + c * sqrt(variance(P, f - g))


@entry("V(f²) ≤ 4 V(f) max f²", false_constant=3.92)
def variance_of_square(P: Floats, f: Floats, *, c: float = 4) -> Chain:
    squares = f * f
    return variance(P, squares), c * variance(P, f) * squares.max()


@entry("V(fg) ≤ 2 V(f) max g² + 2 (E f)² V(g)", false_constant=1.96)
def variance_of_product(P: Floats, f: Floats, g: Floats, *, c: float = 2) -> Chain:
    return variance(P, f * g), c * (variance(P, f) * (g * g).max() + mean(P, f) ** 2 * variance(P, g))


@entry("V_Q(f) ≤ V_P(f) + TV sp(f)²", false_constant=0.98)
def variance_shift(P: Floats, Q: Floats, f: Floats, *, c: float = 1) -> Chain:
    return variance(Q, f), variance(P, f) + c * total_variation(P, Q) * span(f) ** 2


@entry("P(f − E f ≥ t) ≤ V(f)/(V(f) + t²), for t > 0", false_constant=1.02, over={"t": (1e-6, 1e6)})
def cantelli(P: Floats, f: Floats, t: float, *, c: float = 1) -> Chain:
    spread = variance(P, f)
    return P.dot(deviations(P, f) >= t), spread / (spread + c * t * t)
