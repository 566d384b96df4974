"""Published tail bounds at one sample size, and false variants of them.

P̂ holds the frequencies of n samples from a distribution P on m points, and p̂ is the mean of n Bernoulli
samples with mean p. Each bound is claimed with probability at least 1 − δ.
"""

import math
from functools import partial

import numpy as np
from scipy.special import lambertw, rel_entr

from ucrlopt._util.arrays import Floats

from ..core.claim import Claim
from ..primitives.operands import Numeric
from .entry import Chain


def weissman_radius(size: int, n: int, delta: float) -> float:
    """Return Weissman's L1 radius √(2 log((2^m − 2)/δ)/n). It works in logarithms, so any m will do."""
    log_subsets = size * math.log(2) + math.log1p(-(2.0 ** (1 - max(size, 2))))
    return np.sqrt(2 * (log_subsets - math.log(delta)) / n)


def agrawal_level(size: int, delta: float) -> float:
    """Return Agrawal's bound on n KL: the t > m − 1 at which e^(−t) (et/(m−1))^(m−1) = δ."""
    degrees = max(size - 1, 1)
    return -degrees * lambertw(-math.exp(math.log(delta) / degrees - 1), -1).real


def maurer_pontil_radius(variance: Numeric, n: Numeric, delta: float, c: float = 7 / 3) -> Numeric:
    """Return √(2v log(2/δ)/n) + c log(2/δ)/(n − 1), for the unbiased variance v = n·variance/(n − 1)."""
    level = math.log(2 / delta)
    return np.sqrt(2 * variance * level / (n - 1)) + c * level / (n - 1)


def _weissman(P_hat: Floats, P: Floats, n: int, delta: float) -> Chain:
    return abs(P_hat - P).sum(axis=-1), weissman_radius(len(P), n, delta)


def _free_of_m(P_hat: Floats, P: Floats, n: int, delta: float) -> Chain:
    return abs(P_hat - P).sum(axis=-1), math.sqrt(2 * math.log(1 / delta) / n)


def _agrawal(P_hat: Floats, P: Floats, n: int, delta: float) -> Chain:
    return n * rel_entr(P_hat, P).sum(axis=-1), agrawal_level(len(P), delta)


def _maurer_pontil(p_hat: Floats, p: float, n: int, delta: float, c: float = 7 / 3) -> Chain:
    return p - p_hat, maurer_pontil_radius(p_hat * (1 - p_hat), n, delta, c)


_BERNOULLI = {"p": (0, 1), "n": (2, math.inf)}
TAIL_BOUNDS = (
    Claim(
        name="weissman", function=_weissman, law="multinomial", statement="‖P̂ − P‖₁ ≤ √(2 log((2^m − 2)/δ)/n)"
    ),
    Claim(
        name="l1-free-of-m",
        function=_free_of_m,
        law="multinomial",
        statement="‖P̂ − P‖₁ ≤ √(2 log(1/δ)/n)",
        known_false=True,
    ),
    Claim(
        name="l1-free-of-m-dirichlet",
        function=_free_of_m,
        statement="‖P̂ − P‖₁ ≤ √(2 log(1/δ)/n)",
        law="dirichlet",
        known_false=True,
    ),
    Claim(
        name="agrawal",
        function=_agrawal,
        law="multinomial",
        statement="n KL(P̂‖P) ≤ t, for the t > m − 1 with exp(−t) (et/(m−1))^(m−1) = δ",
    ),
    Claim(
        name="maurer-pontil",
        function=_maurer_pontil,
        law="multinomial",
        statement="p − p̂ ≤ √(2v log(2/δ)/n) + 7 log(2/δ)/(3(n−1)), with v the unbiased variance",
        over=_BERNOULLI,
    ),
    Claim(
        name="maurer-pontil-third",
        function=partial(_maurer_pontil, c=1 / 3),
        law="multinomial",
        statement="p − p̂ ≤ √(2v log(2/δ)/n) + log(2/δ)/(3(n−1)), with v the unbiased variance",
        over=_BERNOULLI,
        known_false=True,
    ),
)
