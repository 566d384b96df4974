"""Theorems written with no care for rounding. In float64 or int64, most are violated somewhere."""

import functools
import math
from math import exp, log, sqrt

import numpy as np
import scipy.optimize
import scipy.spatial.distance
import scipy.stats
from scipy.special import comb, gammaln, logsumexp, rel_entr

import verification as vf


def kl(P, Q):
    return sum(p * math.log(p / q) for p, q in zip(P, Q, strict=True) if p > 0)


def masked_kl(P, Q):
    return np.where(P > 0, P * np.log(P / Q), 0).sum()


def bernoulli_kl(p, q):
    return p * log(p / q) + (1 - p) * log((1 - p) / (1 - q))


def tv(P, Q):
    return float(np.abs(np.asarray(P, dtype=float) - Q).sum() / 2)


def var(P, f):
    return np.dot(P, f**2) - np.dot(P, f) ** 2


@functools.cache
def harmonic(n):
    return sum(1 / k for k in range(1, n + 1))


def imports_inside(P, Q):
    import math

    return tv(P, Q), math.sqrt(1 - math.exp(-masked_kl(P, Q)))


class Divergence:
    def squashed(self, P, Q):
        return math.sqrt(1 - math.exp(-vf.kl(P, Q)))


def running_sum(z):
    total, terms = 0.0, np.zeros(len(z))
    for k in range(len(z)):
        total += z[k]
        terms[k] = z[k] / (1 + total)
    return terms.sum(), math.log(1 + total)


def kl_upper_end(p, radius):
    return scipy.optimize.brentq(lambda q: vf.kl(p, q) - radius, p, 1 - 1e-15), p + math.sqrt(radius / 2)


def gram(X):
    return np.linalg.det(X.T @ X), np.prod((X**2).sum(axis=0))


X = {"x": (0, 1)}
PQ = {"p": (0, 1), "q": (0, 1)}
POSITIVE = {"x": (0, math.inf)}
TWO = {"x": (0, 1e6), "y": (0, 1e6)}
SMALL_N = {"n": range(1, 30)}

THEOREMS = {
    "bretagnolle-huber": (lambda P, Q: (abs(P - Q).sum() / 2, math.sqrt(1 - math.exp(-vf.kl(P, Q)))), None),
    "the same, by a loop": (lambda P, Q: (tv(P, Q), sqrt(1 - exp(-kl(P, Q)))), None),
    "the same, imported inside": (imports_inside, None),
    "the same, in a method": (lambda P, Q: (tv(P, Q), Divergence().squashed(P, Q)), None),
    "the same, by scipy": (lambda P, Q: (tv(P, Q), np.sqrt(1 - np.exp(-scipy.stats.entropy(P, Q)))), None),
    "the same, by a law": (lambda P, Q: (tv(P, Q), np.sqrt(1 - scipy.stats.expon.sf(vf.kl(P, Q)))), None),
    "pinsker": (lambda P, Q: (2 * tv(P, Q) ** 2, masked_kl(P, Q)), None),
    "pinsker, by norm": (lambda P, Q: (np.linalg.norm(P - Q, 1), sqrt(2 * rel_entr(P, Q).sum())), None),
    "jensen-shannon": (lambda P, Q: (tv(P, Q) / sqrt(2), scipy.spatial.distance.jensenshannon(P, Q)), None),
    "le cam": (lambda P, Q: (tv(P, Q), sqrt(2 - 2 * sum(sqrt(x) for x in P * Q))), None),
    "kl and chi-square": (lambda P, Q: (kl(P, Q), log(sum(P**2 / Q))), None),
    "bhattacharyya": (lambda P, Q: (-2 * log(np.sqrt(P * Q).sum()), kl(P, Q)), None),
    "collision entropy": (lambda P: (-log(P @ P), scipy.stats.entropy(P)), None),
    "entropy in bits": (lambda P: (-sum(p * math.log2(p) for p in P if p), math.log2(len(P))), None),
    "mean deviation": (lambda P, f: (P @ abs(f - P @ f), sqrt(var(P, f))), None),
    "jensen": (lambda P, f: (exp(P @ f), P @ np.exp(f)), None),
    "hoeffding's lemma": (lambda P, f: (log(P @ np.exp(f)) - P @ f, (max(f) - min(f)) ** 2 / 8), None),
    "log-sum-exp": (lambda f: (logsumexp(f) - f.max(), log(len(f))), None),
    "standard deviation": (lambda f: (np.std(f), np.ptp(f) / 2), None),
    "chi-square transport": (lambda P, Q, f: (Q @ f - P @ f, sqrt(var(P, f) * (sum(Q**2 / P) - 1))), None),
    "am-gm": (lambda f: (np.prod(f) ** (1 / len(f)), np.mean(f)), {"f": vf.Vector(0)}),
    "an angle": (lambda x: (math.sin(x), math.acos(math.cos(x))), X),
    "a chord": (lambda x: (2 * x / math.pi, sqrt(2 - 2 * math.cos(x))), X),
    "exp": (lambda x: (x, math.exp(x) - 1), {"x": (-math.inf, math.inf)}),
    "one less exp": (lambda x: (sqrt(x / 2), sqrt(1 - exp(-x))), X),
    "a quotient of logs": (lambda x: (x / log(1 + x), 1 + x / 2), POSITIVE),
    "a difference of roots": (lambda x: (1 / (2 * sqrt(x + 1)), sqrt(x + 1) - sqrt(x)), POSITIVE),
    "tanh": (lambda x: (x - x**3 / 3, (exp(2 * x) - 1) / (exp(2 * x) + 1)), POSITIVE),
    "softplus": (lambda x: (exp(-x) / 2, log(1 + exp(-x))), POSITIVE),
    "mills' ratio": (
        lambda x: (x / (1 + x * x) * exp(-x * x / 2) / sqrt(2 * math.pi), 1 - scipy.stats.norm.cdf(x)),
        {"x": (0, 30)},
    ),
    "erf": (lambda x: (sqrt(1 - exp(-x * x)), math.erf(x)), {"x": (0, 10)}),
    "logarithmic mean": (lambda x, y: (sqrt(x * y), (x - y) / (log(x) - log(y))), TWO),
    "roots": (lambda x, y: (sqrt(x + y) - sqrt(x), sqrt(y)), TWO),
    "bernoulli pinsker": (lambda p, q: (abs(p - q), sqrt(bernoulli_kl(p, q) / 2)), PQ),
    "bernoulli chi-square": (lambda p, q: (bernoulli_kl(p, q), (p - q) ** 2 / (q * (1 - q))), PQ),
    "union bound": (lambda x, n: (1 - (1 - x) ** n, n * x), X | {"n": range(1, 10**6)}),
    "at least one": (lambda x, n: (1 - exp(-n * x), 1 - math.pow(1 - x, n)), X | {"n": range(1, 10**6)}),
    "factorial": (lambda n: (2 ** (n - 1), np.prod(np.arange(1, n + 1))), SMALL_N),
    "factorial, by a method": (lambda n: (2 ** (n - 1), np.arange(1, n + 1).cumprod()[-1]), SMALL_N),
    "factorial, of a list": (lambda n: (2.0 ** (n - 1), np.prod(list(range(1, n + 1)))), SMALL_N),
    "powers of two": (lambda n: (n, (2 ** np.arange(n)).sum()), {"n": range(1, 100)}),
    "a power": (lambda n: (n**2, np.power(n, 5)), {"n": range(1, 10**6)}),
    "subsets": (lambda P: (len(P), np.power(2, len(P)) - 1), None),
    "cubes": (lambda n: (n**4 / 4, n * (np.array([n]) ** 3).sum()), {"n": np.arange(1, 10**7, 99991)}),
    "harmonic numbers": (
        lambda n: (harmonic(n) - log(n) - np.euler_gamma, 1 / (2 * n)),
        {"n": range(1, 3000)},
    ),
    "central binomial": (lambda n: (comb(2 * n, n), 4.0**n / sqrt(math.pi * n)), {"n": range(1, 2000)}),
    "stirling": (
        lambda n: (n * log(n) - n + log(2 * math.pi * n) / 2, gammaln(n + 1)),
        {"n": range(1, 10**12)},
    ),
    "a running sum": (running_sum, {"z": vf.Vector(0)}),
    "a root finder": (kl_upper_end, {"p": (0, 0.9), "radius": (0, 1)}),
    "hadamard": (gram, {"X": vf.Matrix(3, 3)}),
    "eigenvalues": (lambda A: (-np.linalg.eigvalsh(A)[0], 0), {"A": vf.Matrix(3, 3, psd=True)}),
    "spectral norm": (lambda A: (np.linalg.norm(A, 2), np.trace(A)), {"A": vf.Matrix(2, 2, psd=True)}),
    "spectral radius": (lambda K: (abs(np.linalg.eigvals(K)).max() - 1, 0), {"K": vf.Kernel(size=3)}),
    "single precision": (lambda P, Q: (tv(P, Q), np.sqrt(np.float32(vf.kl(P, Q)) / 2)), None),
}
