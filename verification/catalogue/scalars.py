"""Inequalities in a few numbers. kl is the divergence between two Bernoulli means."""

import math

from ..primitives.divergences import kl
from .entry import Chain, entry

_NONNEGATIVE = 0, math.inf


@entry("(p − q)²/(2 max(p, q)) ≤ kl(p, q)", false_constant=1.96, assume=lambda q: 0 < q < 1)
def bernoulli_local_pinsker(p: float, q: float, *, c: float = 2) -> Chain:
    return (p - q) ** 2 / (c * max(p, q)), kl(p, q)


@entry("kl(p, q) ≤ (p − q)²/(q(1 − q))", false_constant=0.98, assume=lambda q: 0 < q < 1)
def bernoulli_chi_square(p: float, q: float, *, c: float = 1) -> Chain:
    return kl(p, q), c * (p - q) ** 2 / (q * (1 - q))


@entry("q − p ≤ √(2 p kl(p, q)) + 2 kl(p, q)", false_constant=1.96, assume=lambda q: 0 < q < 1)
def kl_inversion(p: float, q: float, *, c: float = 2) -> Chain:
    divergence = kl(p, q)
    return q - p, math.sqrt(c * p * divergence) + 2 * divergence


@entry("p log(1/q) ≤ kl(p, q) + log 2", false_constant=0.98, assume=lambda q: 0 < q < 1)
def fano(p: float, q: float, *, c: float = 1) -> Chain:
    return -p * math.log(q), kl(p, q) + c * math.log(2)


@entry("log(1/(2.4 δ)) ≤ kl(δ, 1 − δ)", false_constant=2.352, over={"delta": (1e-12, 0.5)})
def kl_of_errors(delta: float, *, c: float = 2.4) -> Chain:
    return -math.log(c * delta), kl(delta, 1 - delta)


@entry(
    "log(1 − p + p exp(x)) − px ≤ x² (1 − 2p)/(4 log(1/p − 1))",
    false_constant=4.08,
    over={"x": (-100, 100)},
    assume=lambda p: 0 < p < 1 and p != 0.5,
)
def kearns_saul(p: float, x: float, *, c: float = 4) -> Chain:
    return math.log1p(p * math.expm1(x)) - p * x, x * x * (1 - 2 * p) / (c * math.log((1 - p) / p))


@entry("x²/(2 + 2x/3) ≤ (1 + x) log(1 + x) − x, for x ≥ 0", false_constant=3.06, over={"x": _NONNEGATIVE})
def bennett_to_bernstein(x: float, *, c: float = 3) -> Chain:
    return x * x / (2 + 2 * x / c), (1 + x) * math.log1p(x) - x


@entry("exp(x) − 1 − x ≤ x²/(2 − 2x/3), for 0 ≤ x < 3", false_constant=3.06, over={"x": (0, 2.999)})
def bernstein_moment(x: float, *, c: float = 3) -> Chain:
    return math.expm1(x) - x, x * x / (2 - 2 * x / c)


@entry(
    "λx + (λ + log(1 − λ)) x² ≤ log(1 + λx), for x ≥ −1 and 0 ≤ λ < 1",
    false_constant=0.98,
    over={"x": (-1, math.inf), "lam": (0, 0.999)},
)
def empirical_bernstein_moment(x: float, lam: float, *, c: float = 1) -> Chain:
    return lam * x + c * (lam + math.log1p(-lam)) * x * x, math.log1p(lam * x)


@entry(
    "x ≤ a² + 2b, if x ≤ a√x + b",
    false_constant=1.96,
    over=dict.fromkeys("xab", _NONNEGATIVE),
    assume=lambda x, a, b: x <= a * math.sqrt(x) + b,
)
def self_bounding(x: float, a: float, b: float, *, c: float = 2) -> Chain:
    return x, a * a + c * b


@entry("log n! − (n + ½) log n + n − ½ log 2π ≤ 1/(12n)", false_constant=12.24, over={"n": range(1, 10**6)})
def stirling(n: int, *, c: float = 12) -> Chain:
    return math.lgamma(n + 1) - (n + 0.5) * math.log(n) + n - math.log(2 * math.pi) / 2, 1 / (c * n)
