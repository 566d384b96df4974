"""Theorems with indicators, ties, quantiles and degenerate points, and false neighbours that need a tie."""

import math

import numpy as np
from scipy import stats

import verification as vf


def deviation(P, f):
    return np.sqrt(P @ (f - P @ f) ** 2)


def quantile(P, f, level):
    """The least x with P(f ≤ x) ≥ level."""
    order = np.argsort(f)
    return f[order][np.searchsorted(np.cumsum(P[order]), level)]


def chebyshev(P, f, k):
    return P[abs(f - vf.mean(P, f)) > k * vf.sqrt(vf.variance(P, f))].sum(), 1 / k**2


def standardised_chebyshev(P, f, k):
    z = (f - P @ f) / deviation(P, f)
    return 1 - 1 / k**2, P[abs(z) <= k].sum()


def paley_zygmund(P, f, theta):
    return (1 - theta) ** 2 * (P @ f) ** 2 / (P @ f**2), P[f > theta * (P @ f)].sum()


def scheffe(P, Q):
    return abs(P - Q).sum() / 2, P[P > Q].sum() - Q[P > Q].sum()


def p_value(P, f, alpha):
    tails = np.array([P[f >= x].sum() for x in f])
    return P[tails <= alpha].sum(), alpha


def tail_sum(P, f):
    return P @ np.floor(f), sum(P[f >= k].sum() for k in range(1, 6))


def conditional_value_at_risk(P, f, level):
    q = quantile(P, f, level)
    return q, P[f >= q] @ f[f >= q] / P[f >= q].sum()


def equal_shares(P):
    m = len(P)
    return 1, sum(1 for p in P if p >= 1 / m)


def guarded_quotient(x, y):
    try:
        ratio = x / (x + y)
    except ZeroDivisionError:
        ratio = 0.5
    return math.ceil(ratio), 1


K = {"k": (1, 10)}
LEVEL = {"level": (0.01, 0.99)}
POSITIVE_F = {"f": vf.Vector(0)}
BINOMIAL = {"n": range(1, 60), "p": (0, 1)}
ROOT_TWO = np.sqrt(2)

THEOREMS = {
    "chebyshev": (chebyshev, K),
    "chebyshev, by numpy": (lambda P, f, k: (P @ (abs(f - P @ f) > k * deviation(P, f)), 1 / k**2), K),
    "chebyshev, standardised": (standardised_chebyshev, K),
    "chebyshev, on a sample": (lambda f, k: (np.mean(abs(f - f.mean()) > k * f.std()), 1 / k**2), K),
    "cantelli": (lambda P, f, k: (P[f - P @ f > k * deviation(P, f)].sum(), 1 / (1 + k * k)), K),
    "markov": (lambda P, f, k: (P[f > k * (P @ f)].sum(), 1 / k), K | POSITIVE_F),
    "paley-zygmund": (paley_zygmund, POSITIVE_F | {"theta": (0, 1)}),
    "second moment": (lambda P, f: ((P @ f) ** 2, P[f > 0].sum() * (P @ f**2)), POSITIVE_F),
    "a value reaches the mean": (lambda P, f: (1, np.count_nonzero(f >= P @ f)), None),
    "not all exceed the mean": (lambda f: ((f > np.mean(f)).sum(), len(f) - 1), None),
    "samuelson": (lambda f: (float((abs(f - f.mean()) > f.std() * math.sqrt(len(f) - 1)).any()), 0), None),
    "a mass reaches 1/m": (equal_shares, None),
    "masses above a level": (lambda P, k: ((1 / k < P).sum(), k - 1), {"k": range(1, 12)}),
    "some mass grows": (lambda P, Q: (1, (Q >= P).sum()), None),
    "scheffe": (scheffe, None),
    "the masses sum to 1": (lambda P: (math.ceil(P.sum()), 1, math.floor(np.cumsum(P)[-1])), None),
    "a p-value": (p_value, {"f": vf.Vector(size=3), "P": vf.Distribution(size=3), "alpha": (0, 1)}),
    "a tail sum": (tail_sum, {"f": vf.Vector(0, 5)}),
    "entropy and support": (lambda P: (math.ceil(math.exp(vf.entropy(P))), np.count_nonzero(P)), None),
    "kraft": (lambda P: ((2.0 ** -np.ceil(-np.log2(P[P > 0]))).sum(), 1), None),
    "the sign of a divergence": (lambda P, Q: (0, np.sign(stats.entropy(P, Q))), None),
    "the sign of a variance": (lambda P, f: (0, np.sign(P @ f**2 - (P @ f) ** 2)), None),
    "argmax under a shift": (lambda f, x: (np.argmax(f), np.argmax(f + x), np.argmax(f)), {"x": (-9, 9)}),
    "argmax under exp": (lambda f: (f.max(), f[np.argmax(np.exp(f))]), None),
    "rearrangement": (lambda P, f: (P @ f, np.sort(P) @ np.sort(f)), None),
    "distinct values": (lambda f: (len(np.unique(f)), len(np.unique(f / 3 + 0.1))), None),
    "mean and median": (lambda P, f: (abs(P @ f - quantile(P, f, 0.5)), deviation(P, f)), None),
    "half reach the median": (lambda f: (0.5, np.mean(f >= np.median(f))), None),
    "mass below a quantile": (
        lambda P, f, level: (P[f < quantile(P, f, level)].sum(), level, P[f <= quantile(P, f, level)].sum()),
        LEVEL,
    ),
    "a sample quantile": (
        lambda f, level: (level, np.mean(f <= np.quantile(f, level, method="inverted_cdf"))),
        LEVEL,
    ),
    "value at risk": (conditional_value_at_risk, LEVEL),
    "a binomial quantile": (
        lambda n, p, delta: (stats.binom.sf(stats.binom.ppf(1 - delta, n, p), n, p), delta),
        BINOMIAL | {"delta": (0, 0.5)},
    ),
    "a binomial median": (lambda n, p: (math.floor(n * p), stats.binom.ppf(0.5, n, p)), BINOMIAL),
    "a normal quantile": (
        lambda delta: (stats.norm.ppf(1 - delta), math.sqrt(2 * math.log(1 / delta))),
        {"delta": (0, 0.5)},
    ),
    "a floor of logarithms": (lambda k: (k, math.floor(math.log(3**k) / math.log(3))), {"k": range(1, 40)}),
    "a floor of tenths": (lambda n: (n, math.floor(n * 0.1 / 0.1), int(n / 49 * 49)), {"n": range(500)}),
    "hermite": (lambda x: (math.floor(3 * x), sum(math.floor(x + k / 3) for k in range(3))), {"x": (0, 4)}),
    "a rounded constant": (lambda n: (math.ceil(n * ROOT_TWO * ROOT_TWO), 2 * n), {"n": range(1, 50)}),
    "a rounded end": (lambda x: (float(x * x > 2), 0), {"x": (0, math.sqrt(2))}),
    "a square root": (lambda x: (1, float(math.sqrt(x) ** 2 == x)), {"x": (0, math.inf)}),
    "a guarded quotient": (guarded_quotient, {"x": (0, math.inf), "y": (0, math.inf)}),
    "rows of a kernel": (lambda K: (np.ceil((K @ K).sum(axis=1)).max(), 1), {"K": vf.Kernel(size=3)}),
    "rows of a model": (
        lambda mdp: (np.ceil(mdp.transitions.toarray().sum(axis=1)).max(), 1),
        {"mdp": vf.SmallMDP()},
    ),
}

FALSE_AT_A_TIE = {
    "chebyshev with ≥": (
        lambda P, f, k: (P[abs(f - vf.mean(P, f)) >= k * vf.sqrt(vf.variance(P, f))].sum(), 1 / k**2),
        K,
    ),
    "markov with ≥": (lambda P, f, k: (P[f >= k * (P @ f)].sum(), 1 / k), K | POSITIVE_F),
    "a mass exceeds 1/m": (lambda P: (1, (1 / len(P) < P).sum()), None),
    "a value exceeds the mean": (lambda f: (1, (f > f.mean()).sum()), None),
    "one largest logarithm": (
        lambda f: ((np.log(f) == np.log(f).max()).sum(), 1),
        {"f": vf.Vector(2, 3)},
    ),
    "a floor and a ceiling": (lambda x: (math.floor(x) + 1, math.ceil(x)), {"x": (0.5, 2.5)}),
    "one number": (lambda x: (float(x == 0.25), 0.5), {"x": (0, 1)}),
    "a perfect square": (
        lambda n: (math.floor(math.sqrt(n)) + 1, math.ceil(math.sqrt(n))),
        {"n": range(2, 50)},
    ),
    "a binomial tie": (
        lambda n: (1, float(stats.binom.cdf(stats.binom.ppf(0.5, n, 0.5), n, 0.5) > 0.5)),
        {"n": range(1, 9)},
    ),
}
