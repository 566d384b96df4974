"""Transportation inequalities: how far an expectation moves with the distribution.

P and Q are distributions on m points, Δ = E_Q f − E_P f, V_P is the variance of f under P, and
sp(f) = max f − min f. W(P,Q) sums P(x)(f(x) − E_P f)² over the x with P(x) ≥ Q(x). φ* is the convex
conjugate of λ ↦ log E_P exp(λ(f − E_P f)).
"""

from typing import Any

from ..claims.divergences import chi_square, kl
from ..claims.functions import centred, mean, span, sqrt, transport_bound, variance
from ..core.inputs import Array
from .entry import Chain, entry, pq_is_finite, qp_is_finite

_ROOT_FINDING = 6000  # Fewer evaluations for the claims that solve an equation at each.
_TALEBI = "Talebi and Maillard, 2018"


def _shift(P: Array, Q: Array, f: Array) -> Any:
    """Δ."""
    return mean(Q, centred(P, f))


def _semivariance(P: Array, Q: Array, f: Array) -> Any:
    """W(P,Q)."""
    return mean(P, (P >= Q) * centred(P, f) ** 2)


def _bernstein(P: Array, Q: Array, f: Array, root: float, linear: float) -> Any:
    divergence = kl(Q, P)
    return sqrt(root * variance(P, f) * divergence) + linear * span(f) * divergence


@entry("Δ ≤ ½ ‖P − Q‖₁ sp(f)", bold=0.49)
def l1_transport(P: Array, Q: Array, f: Array, *, c: float = 0.5) -> Chain:
    return _shift(P, Q, f), c * abs(P - Q).sum() * span(f)


@entry("Δ ≤ √(V_P χ²(Q‖P))", bold=0.98, assume=qp_is_finite)
def chi_square_transport(P: Array, Q: Array, f: Array, *, c: float = 1) -> Chain:
    return _shift(P, Q, f), sqrt(c * variance(P, f) * chi_square(Q, P))


@entry("Δ ≤ inf{x ≥ 0: φ*(x) > KL(Q‖P)}", bold=0.98, assume=qp_is_finite, evaluations=_ROOT_FINDING)
def transport_lemma(P: Array, Q: Array, f: Array, *, c: float = 1) -> Chain:
    return _shift(P, Q, f), transport_bound(P, f, c * kl(Q, P))


@entry("sup{x ≤ 0: φ*(x) > KL(Q‖P)} ≤ Δ", bold=0.98, assume=qp_is_finite, evaluations=_ROOT_FINDING)
def transport_lemma_reverse(P: Array, Q: Array, f: Array, *, c: float = 1) -> Chain:
    return -transport_bound(P, -f, c * kl(Q, P)), _shift(P, Q, f)


@entry("Δ ≤ √(2 V_P KL(Q‖P)) + ⅔ sp(f) KL(Q‖P)", bold=1.96, assume=qp_is_finite, source=_TALEBI)
def transport_1(P: Array, Q: Array, f: Array, *, c: float = 2) -> Chain:
    return _shift(P, Q, f), _bernstein(P, Q, f, c, 2 / 3)


@entry("Δ ≤ √(2 V_P KL(Q‖P)) + ⅓ sp(f) KL(Q‖P)", bold=0.98 / 3, assume=qp_is_finite)
def transport_1_sharp(P: Array, Q: Array, f: Array, *, c: float = 1 / 3) -> Chain:
    return _shift(P, Q, f), _bernstein(P, Q, f, 2, c)


@entry("−Δ ≤ √(2 V_P KL(Q‖P)) + ⅔ sp(f) KL(Q‖P)", bold=1.96, assume=qp_is_finite)
def transport_1_reverse(P: Array, Q: Array, f: Array, *, c: float = 2) -> Chain:
    return -_shift(P, Q, f), _bernstein(P, Q, f, c, 2 / 3)


@entry("−Δ ≤ √(2 V_P KL(Q‖P))", assume=qp_is_finite, known_false=True)
def transport_1_reverse_printed(P: Array, Q: Array, f: Array) -> Chain:
    return -_shift(P, Q, f), sqrt(2 * variance(P, f) * kl(Q, P))


@entry("Δ ≤ (√W(P,Q) + √W(Q,P)) √(2 KL(P‖Q)) + sp(f) KL(P‖Q)", bold=1.96, assume=pq_is_finite, source=_TALEBI)
def transport_2(P: Array, Q: Array, f: Array, *, c: float = 2) -> Chain:
    divergence = kl(P, Q)
    spread = sqrt(_semivariance(P, Q, f)) + sqrt(_semivariance(Q, P, f))
    return _shift(P, Q, f), spread * sqrt(c * divergence) + span(f) * divergence


@entry("W(P,Q) ≤ V_P", bold=0.98, source=_TALEBI)
def semivariance_1(P: Array, Q: Array, f: Array, *, c: float = 1) -> Chain:
    return _semivariance(P, Q, f), c * variance(P, f)


@entry("√W(P,Q) ≤ √(2 V_Q) + 3 sp(f) √(m KL(Q‖P))", assume=qp_is_finite, source=_TALEBI)
def semivariance_2(P: Array, Q: Array, f: Array) -> Chain:
    return sqrt(_semivariance(P, Q, f)), sqrt(2 * variance(Q, f)) + 3 * span(f) * sqrt(len(P) * kl(Q, P))


@entry("√W(P,Q) ≤ √(2 V_Q + 3 sp(f) √(m KL(Q‖P)))", assume=qp_is_finite, known_false=True)
def semivariance_2_printed(P: Array, Q: Array, f: Array) -> Chain:
    return sqrt(_semivariance(P, Q, f)), sqrt(2 * variance(Q, f) + 3 * span(f) * sqrt(len(P) * kl(Q, P)))
