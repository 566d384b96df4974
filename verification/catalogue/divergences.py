"""Inequalities between divergences. TV is ½ ‖P − Q‖₁, V is ‖P − Q‖₁, and H² is ½ Σ (√P − √Q)²."""

import numpy as np

from ucrlopt._util.arrays import Floats

from ..primitives.divergences import chi_square, entropy, hellinger, kl, total_variation
from ..primitives.moments import log, sqrt
from .entry import Chain, entry, kl_pq_is_finite


@entry("‖P − Q‖₁ ≤ √(2 KL(P‖Q))", false_constant=1.96, assume=kl_pq_is_finite)
def pinsker(P: Floats, Q: Floats, *, c: float = 2) -> Chain:
    return abs(P - Q).sum(), sqrt(c * kl(P, Q))


@entry("½ Σ (P − Q)²/max(P, Q) ≤ KL(P‖Q)", false_constant=0.51, assume=kl_pq_is_finite)
def local_pinsker(P: Floats, Q: Floats, *, c: float = 0.5) -> Chain:
    differ = P != Q
    return c * ((P - Q)[differ] ** 2 / np.maximum(P, Q)[differ]).sum(), kl(P, Q)


@entry("V²/2 + V⁴/36 ≤ KL(P‖Q)", false_constant=36 / 1.02, assume=kl_pq_is_finite)
def pinsker_fourth_order(P: Floats, Q: Floats, *, c: float = 36) -> Chain:
    distance = abs(P - Q).sum()
    return distance**2 / 2 + distance**4 / c, kl(P, Q)


@entry("V²/2 + V⁴/36 + V⁶/270 ≤ KL(P‖Q)", false_constant=270 / 1.02, assume=kl_pq_is_finite)
def pinsker_sixth_order(P: Floats, Q: Floats, *, c: float = 270) -> Chain:
    distance = abs(P - Q).sum()
    return distance**2 / 2 + distance**4 / 36 + distance**6 / c, kl(P, Q)


@entry("KL(P‖Q) ≤ log(1 + 2 TV²/min Q)", false_constant=1.96, assume=lambda Q: Q.min() > 0)
def reverse_pinsker(P: Floats, Q: Floats, *, c: float = 2) -> Chain:
    return kl(P, Q), np.log1p(c * total_variation(P, Q) ** 2 / Q.min())


@entry("TV ≤ √(1 − exp(−KL(P‖Q)))", false_constant=0.98)
def bretagnolle_huber(P: Floats, Q: Floats, *, c: float = 1) -> Chain:
    return total_variation(P, Q), c * sqrt(-np.expm1(-kl(P, Q)))


@entry("H² ≤ TV ≤ H √(2 − H²)", false_constant=1.96)
def le_cam(P: Floats, Q: Floats, *, c: float = 2) -> Chain:
    distance = hellinger(P, Q)
    return distance**2, total_variation(P, Q), distance * sqrt(c - distance**2)


@entry("2 H² ≤ KL(P‖Q)", false_constant=2.04, assume=kl_pq_is_finite)
def hellinger_kl(P: Floats, Q: Floats, *, c: float = 2) -> Chain:
    return c * hellinger(P, Q) ** 2, kl(P, Q)


@entry("KL(P‖Q) ≤ log(1 + χ²(P‖Q))", false_constant=0.98, assume=kl_pq_is_finite)
def kl_chi_square(P: Floats, Q: Floats, *, c: float = 1) -> Chain:
    return kl(P, Q), np.log1p(c * chi_square(P, Q))


@entry("TV ≤ ½ √χ²(P‖Q)", false_constant=0.49, assume=kl_pq_is_finite)
def tv_chi_square(P: Floats, Q: Floats, *, c: float = 0.5) -> Chain:
    return total_variation(P, Q), c * sqrt(chi_square(P, Q))


@entry(
    "KL(P‖R) ≤ KL(P‖Q) + log max(Q/R)",
    false_constant=0.98,
    assume=lambda P, Q, R: R.min() > 0 and kl_pq_is_finite(P, Q),
)
def change_of_reference(P: Floats, Q: Floats, R: Floats, *, c: float = 1) -> Chain:
    return kl(P, R), kl(P, Q) + c * log((Q / R).max())


@entry("KL(PK‖QK) ≤ KL(P‖Q), for a stochastic matrix K", false_constant=0.98, assume=kl_pq_is_finite)
def data_processing(P: Floats, Q: Floats, K: Floats, *, c: float = 1) -> Chain:
    return kl(P.dot(K), Q.dot(K)), c * kl(P, Q)


@entry("|ent(P) − ent(Q)| ≤ TV log(m − 1) + ent(TV), for the entropy ent on m points", false_constant=0.98)
def entropy_continuity(P: Floats, Q: Floats, *, c: float = 1) -> Chain:
    distance = min(total_variation(P, Q), 1)
    return np.abs(entropy(P) - entropy(Q)), c * distance * log(len(P) - 1) + entropy(distance)
