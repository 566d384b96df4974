"""Transportation inequalities: how far an expectation moves with the distribution.

P and Q are distributions on m points, Δ = E_Q f − E_P f, V_P is the variance of f under P, and
sp(f) = max f − min f. W(P,Q) sums P(x)(f(x) − E_P f)² over the x with P(x) ≥ Q(x). φ* is the convex
conjugate of λ ↦ log E_P exp(λ(f − E_P f)).

The entries ``transport-1`` bound Δ through KL(Q‖P), and ``transport-2`` through KL(P‖Q). ``semivariance-1``
bounds W through V_P, and ``semivariance-2`` through V_Q.
"""

from ucrlopt._util.arrays import Floats

from ..primitives.divergences import chi_square, kl
from ..primitives.moments import deviations, mean, span, sqrt, transport_bound, variance
from ..primitives.operands import Numeric
from .entry import Chain, entry, kl_pq_is_finite, kl_qp_is_finite

_FEWER_EVALUATIONS = 6000  # For the claims that solve an equation at each evaluation.
_TALEBI = "Talebi and Maillard, 2018"


def _shift(P: Floats, Q: Floats, f: Floats) -> Numeric:
    """Return Δ."""
    return mean(Q, deviations(P, f))


def _semivariance(P: Floats, Q: Floats, f: Floats) -> Numeric:
    """Return W(P,Q)."""
    return mean(P, (P >= Q) * deviations(P, f) ** 2)


def _bernstein(P: Floats, Q: Floats, f: Floats, a: float, b: float) -> Numeric:
    """Return √(a V_P KL(Q‖P)) + b sp(f) KL(Q‖P)."""
    divergence = kl(Q, P)
    return sqrt(a * variance(P, f) * divergence) + b * span(f) * divergence


@entry("Δ ≤ ½ ‖P − Q‖₁ sp(f)", false_constant=0.49)
def l1_transport(P: Floats, Q: Floats, f: Floats, *, c: float = 0.5) -> Chain:
    return _shift(P, Q, f), c * abs(P - Q).sum() * span(f)


@entry("Δ ≤ √(V_P χ²(Q‖P))", false_constant=0.98, assume=kl_qp_is_finite)
def chi_square_transport(P: Floats, Q: Floats, f: Floats, *, c: float = 1) -> Chain:
    return _shift(P, Q, f), sqrt(c * variance(P, f) * chi_square(Q, P))


@entry(
    "Δ ≤ inf{x ≥ 0: φ*(x) > KL(Q‖P)}",
    false_constant=0.98,
    assume=kl_qp_is_finite,
    evaluations=_FEWER_EVALUATIONS,
)
def transport_lemma(P: Floats, Q: Floats, f: Floats, *, c: float = 1) -> Chain:
    return _shift(P, Q, f), transport_bound(P, f, c * kl(Q, P))


@entry(
    "sup{x ≤ 0: φ*(x) > KL(Q‖P)} ≤ Δ",
    false_constant=0.98,
    assume=kl_qp_is_finite,
    evaluations=_FEWER_EVALUATIONS,
)
def transport_lemma_reverse(P: Floats, Q: Floats, f: Floats, *, c: float = 1) -> Chain:
    return -transport_bound(P, -f, c * kl(Q, P)), _shift(P, Q, f)


@entry("Δ ≤ √(2 V_P KL(Q‖P)) + ⅔ sp(f) KL(Q‖P)", false_constant=1.96, assume=kl_qp_is_finite, source=_TALEBI)
def transport_1(P: Floats, Q: Floats, f: Floats, *, c: float = 2) -> Chain:
    return _shift(P, Q, f), _bernstein(P, Q, f, c, 2 / 3)


@entry("Δ ≤ √(2 V_P KL(Q‖P)) + ⅓ sp(f) KL(Q‖P)", false_constant=0.98 / 3, assume=kl_qp_is_finite)
def transport_1_sharp(P: Floats, Q: Floats, f: Floats, *, c: float = 1 / 3) -> Chain:
    return _shift(P, Q, f), _bernstein(P, Q, f, 2, c)


@entry("−Δ ≤ √(2 V_P KL(Q‖P)) + ⅔ sp(f) KL(Q‖P)", false_constant=1.96, assume=kl_qp_is_finite)
def transport_1_reverse(P: Floats, Q: Floats, f: Floats, *, c: float = 2) -> Chain:
    return -_shift(P, Q, f), _bernstein(P, Q, f, c, 2 / 3)


@entry("−Δ ≤ √(2 V_P KL(Q‖P))", assume=kl_qp_is_finite, known_false=True)
def transport_1_reverse_printed(P: Floats, Q: Floats, f: Floats) -> Chain:
    return -_shift(P, Q, f), sqrt(2 * variance(P, f) * kl(Q, P))


@entry(
    "Δ ≤ (√W(P,Q) + √W(Q,P)) √(2 KL(P‖Q)) + sp(f) KL(P‖Q)",
    false_constant=1.96,
    assume=kl_pq_is_finite,
    source=_TALEBI,
)
def transport_2(P: Floats, Q: Floats, f: Floats, *, c: float = 2) -> Chain:
    divergence = kl(P, Q)
    spread = sqrt(_semivariance(P, Q, f)) + sqrt(_semivariance(Q, P, f))
    return _shift(P, Q, f), spread * sqrt(c * divergence) + span(f) * divergence


@entry("W(P,Q) ≤ V_P", false_constant=0.98, source=_TALEBI)
def semivariance_1(P: Floats, Q: Floats, f: Floats, *, c: float = 1) -> Chain:
    return _semivariance(P, Q, f), c * variance(P, f)


@entry("√W(P,Q) ≤ √(2 V_Q) + 3 sp(f) √(m KL(Q‖P))", assume=kl_qp_is_finite, source=_TALEBI)
def semivariance_2(P: Floats, Q: Floats, f: Floats) -> Chain:
    return sqrt(_semivariance(P, Q, f)), sqrt(2 * variance(Q, f)) + 3 * span(f) * sqrt(len(P) * kl(Q, P))


@entry("√W(P,Q) ≤ √(2 V_Q + 3 sp(f) √(m KL(Q‖P)))", assume=kl_qp_is_finite, known_false=True)
def semivariance_2_printed(P: Floats, Q: Floats, f: Floats) -> Chain:
    return sqrt(_semivariance(P, Q, f)), sqrt(2 * variance(Q, f) + 3 * span(f) * sqrt(len(P) * kl(Q, P)))
