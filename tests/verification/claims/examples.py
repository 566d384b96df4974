"""Claims as outside users write them: plain NumPy, math or SciPy, with no care for rounding."""

import math

import numpy as np
from scipy import special

import verification as vf


def numpy_kl(P, Q):
    return np.sum(P[P > 0] * np.log(P[P > 0] / Q[P > 0]))


def scipy_kl(P, Q):
    return float(special.rel_entr(P, Q).sum())


def naive_variance(P, f):
    return float(P @ f**2 - (P @ f) ** 2)


def entropy(P):
    return special.entr(P).sum()


def l1(P, Q):
    return np.abs(P - Q).sum()


def transport(P, Q, f, c):
    divergence = vf.kl(Q, P)
    bound = vf.sqrt(2 * vf.variance(P, f) * divergence) + c * vf.span(f) * divergence
    return vf.mean(Q, f) - vf.mean(P, f), bound


def naive_transport(P, Q, f, c):
    divergence = max(scipy_kl(Q, P), 0)
    return Q @ f - P @ f, math.sqrt(2 * max(naive_variance(P, f), 0) * divergence) + c * np.ptp(
        f
    ) * divergence


def transport_2_without_last_term(P, Q, f):
    def root(P, Q):
        return vf.sqrt(vf.mean(P, (P >= Q) * (f - vf.mean(P, f)) ** 2))

    return vf.mean(Q, f) - vf.mean(P, f), (root(P, Q) + root(Q, P)) * vf.sqrt(2 * vf.kl(P, Q))


def stirling(n):
    return math.lgamma(n + 1) - (n + 0.5) * math.log(n) + n - math.log(2 * math.pi) / 2, 1 / (12 * n)


def bump(x, centre, width):
    return np.exp(-(((x - centre) / width) ** 2))


def sum_lemma(z, c=2.3):
    Z = np.maximum(1, np.concatenate([[0], np.cumsum(z)]))
    return np.sum(z / np.sqrt(Z[:-1])), c * np.sqrt(Z[-1])


def at_most_doubles(z):
    return np.all(z <= np.maximum(1, np.concatenate([[0], np.cumsum(z)[:-1]])))


def refined_pinsker(P, Q):
    V = abs(P - Q).sum()
    return V**2 / 2 + V**4 / 36 + V**6 / 250, vf.kl(P, Q)


def variance_shift(P, Q, f):
    return vf.variance(Q, f), vf.variance(P, f) + 400 * vf.span(f) ** 2 * vf.kl(P, Q)


def is_round(values, digits):
    return all(float(f"{x:.{digits}g}") == x for x in values)


UNIT = {"x": (0, 1)}

# True, and tight somewhere: each is violated in float64 at some of the points that the search tries.
TRUE = {
    "pinsker, numpy": (lambda P, Q, f: (l1(P, Q), np.sqrt(2 * numpy_kl(P, Q))), None),
    "pinsker, clipped": (lambda P, Q, f: (l1(P, Q), math.sqrt(2 * max(0, scipy_kl(P, Q)))), None),
    "pinsker, as a quotient": (lambda P, Q: (0.5, scipy_kl(P, Q) / l1(P, Q) ** 2), None),
    "gibbs": (lambda P, Q: (0, scipy_kl(P, Q)), None),
    "l1 transport": (lambda P, Q, f: (float(Q @ f - P @ f), l1(P, Q) * np.ptp(f) / 2), None),
    "transport at 1/3": (lambda P, Q, f: transport(P, Q, f, 1 / 3), None),
    "naive transport at 1/3": (lambda P, Q, f: naive_transport(P, Q, f, 1 / 3), None),
    "popoviciu": (lambda P, f: (naive_variance(P, f), np.ptp(f) ** 2 / 4), None),
    "deviation": (lambda P, f: (P @ abs(f - P @ f), math.sqrt(abs(naive_variance(P, f)))), None),
    "hoeffding's lemma": (lambda P, f: (math.log(P @ np.exp(f - P @ f)), np.ptp(f) ** 2 / 8), None),
    "donsker-varadhan": (lambda P, Q, f: (Q @ f, scipy_kl(Q, P) + np.log(P @ np.exp(f))), None),
    "softmax": (lambda P, f: (np.log(P @ np.exp(f)), f.max()), None),
    "entropy": (lambda P: (entropy(P), math.log(len(P))), None),
    "an identity": (lambda P, f: (naive_variance(P, f) - P @ (f - P @ f) ** 2, 0), None),
    "rounded constants": (lambda x: (0.1 * x + 0.2 * x - 0.3 * x, 0), UNIT),
    "log(1 + x)": (lambda x: (x / (1 + x), math.log(1 + x)), UNIT),
    "log cosh": (lambda x: (x**2 / 2 - x**4 / 12, math.log(math.cosh(x))), UNIT),
    "cosine": (lambda x: (0.5 - x**2 / 24, (1 - math.cos(x)) / x**2), UNIT),
    "bernstein's function": (lambda x: (0.5, (math.exp(x) - 1 - x) / x**2), {"x": (0, 10)}),
    "bennett's function": (lambda x: (1 / (2 + 2 * x / 3), ((1 + x) * math.log(1 + x) - x) / x**2), UNIT),
    "bernoulli pinsker": (
        lambda p, q: (2 * (p - q) ** 2, p * math.log(p / q) + (1 - p) * math.log((1 - p) / (1 - q))),
        {"p": (0, 1), "q": (0, 1)},
    ),
    "cauchy-schwarz": (lambda f, g: (f @ g - math.sqrt(f @ f) * math.sqrt(g @ g), 0), {"g": vf.Vector()}),
    "hellinger": (lambda P, Q: (l1(P, Q) / 2, math.sqrt(abs(1 - np.sqrt(P * Q).sum() ** 2))), None),
    "compound interest": (lambda n: ((1 + 1 / float(n)) ** n, math.e), {"n": range(1, 10**9)}),
    "stirling": (stirling, {"n": range(1, 10**7)}),
}

FALSE = {
    "transport at 0.3": (lambda P, Q, f: transport(P, Q, f, 0.3), None),
    "naive transport at 0.3": (lambda P, Q, f: naive_transport(P, Q, f, 0.3), None),
    "transport-2, short": (transport_2_without_last_term, None),
    "pinsker, slightly": (lambda P, Q, f: (l1(P, Q), math.sqrt(1.999 * scipy_kl(P, Q))), None),
    "popoviciu, by 1e-6": (lambda P, f: (naive_variance(P, f), np.ptp(f) ** 2 / 4.000004), None),
    "at large f": (lambda P, f: (naive_variance(P, f), 1e6 * np.ptp(f)), None),
    "at small f": (lambda P, f: (math.sqrt(vf.variance(P, f)), 1e6 * np.ptp(f) ** 2), None),
    "at a large offset": (lambda P, f: (float(P @ f), 1e5 * (1 + np.ptp(f))), None),
    "on a face": (lambda P, Q: (l1(P, Q), 2 if P.all() else 1.5), None),
    "by an infinite side": (lambda P, Q: (scipy_kl(P, Q), 1000), None),
    "near a face": (lambda P, Q: (min(scipy_kl(P, Q), 30), 20 if Q.all() else 40), None),
    "on 21 points or more": (lambda P: (entropy(P), math.log(20.5)), None),
    "on 10 points or more": (lambda P, Q: (l1(P, Q), 3.1 * np.linalg.norm(P - Q)), None),
    "in a narrow region": (lambda P, Q: (bump(P[0], 0.37, 0.003) * bump(Q[0], 0.81, 0.003), 0.9), None),
    "with a zero side": (lambda x, y: (1e-8 - (x - 0.3137) ** 2 - (y - 7.21) ** 2, 0), UNIT | {"y": (0, 10)}),
    "for one integer": (lambda n: (n == 137, 0.5), {"n": range(1000)}),
    "for large n": (lambda n, x: (x * math.log(n), 20), UNIT | {"n": vf.Integer(1, 10**9)}),
    "for one entry": (lambda P, Q: (P * Q, P / 2 + 0.49), None),
}
