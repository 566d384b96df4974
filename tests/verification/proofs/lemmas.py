"""True scalar lemmas: nine standard ones, and seventy from the proofs of papers on bandits and regret.

A model collected the seventy by a keyword search of the papers, before the exact prover was tuned and without
seeing it. Each has the paper's own form and constants. A strict conclusion is weakened to ≤. Where a paper
leaves a range implicit, or states one on which a side is undefined, the range comes from its context. The
search was tuned on `SEEN`, and `HELD_OUT` was first tried afterwards.
"""

import math

import numpy as np
from numpy import exp, inf, log, sqrt

import verification as vf

_SQUARE = {"p": (0, 1), "q": (0, 1)}

# Each of these is true for c = 1, and false for every c > 1.
STANDARD = [
    vf.Claim(name="pinsker", function=lambda p, q, c=1: (2 * c * (p - q) ** 2, vf.kl(p, q)), over=_SQUARE),
    vf.Claim(
        name="bennett",
        function=lambda x, c=1: (c * x**2 / (2 + 2 * x / 3), (1 + x) * log(1 + x) - x),
        over={"x": (0, inf)},
    ),
    vf.Claim(
        name="hoeffding",
        function=lambda p, s, c=1: (log(1 - p + p * exp(s)) - p * s, s**2 / (8 * c)),
        over={"p": (0, 1), "s": (-inf, inf)},
    ),
    vf.Claim(
        name="harmonic",
        function=lambda n, c=1: (c / n, log(n) - log(n - 1)),
        over={"n": (1, inf)},
        assume=lambda n: n > 1,
    ),
    vf.Claim(
        name="log1p",
        function=lambda x, c=1: (c * log(1 + x), x),
        over={"x": (-1, inf)},
        assume=lambda x: x > -1,
    ),
    vf.Claim(
        name="inverse-roots",
        function=lambda n, c=1: (c / sqrt(n), 2 * (sqrt(n) - sqrt(n - 1))),
        over={"n": vf.Integer(1, inf)},
    ),
    vf.Claim(
        name="self-bounding",
        function=lambda x, a, b, c=1: (x, a**2 + 2 * b / c),
        over=dict.fromkeys("xab", (0, inf)),
        assume=lambda x, a, b: x <= a * sqrt(x) + b,
    ),
    vf.Claim(
        name="local-pinsker",
        function=lambda p, q, c=1: (c * (p - q) ** 2 / (2 * max(p, q)), vf.kl(p, q)),
        over=_SQUARE,
    ),
    vf.Claim(
        name="chi-square",
        function=lambda p, q, c=1: (c * vf.kl(p, q), (p - q) ** 2 / (q * (1 - q))),
        over=_SQUARE,
    ),
]

NOT_PROVED = {
    "logarithmic-trick",
    "lil-inversion",
    "lil-inversion-two-times",
    "reward-free-log-inversion",
    "reward-free-crude-inversion",
    "empirical-bernstein-inversion",
    "iterated-log-inversion",
}
"""The lemmas below that `prove` leaves inconclusive."""


def _maximin_inversion(alpha, c1, c2):
    a = (1 + alpha) * c2 ** (1 / (1 + alpha)) / c1
    x = (1 + alpha) / c1 * (log(a) + 2 * log(log(a)))
    return log(c2 * x ** (1 + alpha)), c1 * x


SEEN = [
    vf.Claim(
        name="square-root-trick",
        source="Abbasi-Yadkori et al. (2012), PMLR 22, Proposition 9, supplement p. 2",
        function=lambda z, a, b: (z, b + sqrt(a)),
        over={"z": (-inf, inf), "a": (0, inf), "b": (0, inf)},
        assume=lambda z, a, b: z**2 <= a + b * z,
    ),
    vf.Claim(
        name="logarithmic-trick",
        source="Abbasi-Yadkori et al. (2012), PMLR 22, Proposition 10, supplement p. 3",
        function=lambda z, c, g, delta: (z, c + g * sqrt(2 * log((c + g) / delta))),
        over={"z": (1, inf), "c": (1, inf), "g": (0, inf), "delta": (0, 1 / 4)},
        assume=lambda z, c, g, delta: g > 0 and delta > 0 and z <= c + g * sqrt(log(z / delta)),
    ),
    vf.Claim(
        name="log-trick-bound-exceeds-max",
        source="Abbasi-Yadkori et al. (2012), PMLR 22, proof of Proposition 10, supplement p. 3",
        function=lambda c, g, delta: (max(1, g / 2), c + g * sqrt(2 * log((c + g) / delta))),
        over={"c": (1, inf), "g": (0, inf), "delta": (0, 1 / 4)},
        assume=lambda c, g, delta: g > 0 and delta > 0,
    ),
    vf.Claim(
        name="x-below-two-log1p",
        source="Abbasi-Yadkori et al. (2012), PMLR 22, proof of Lemma 11, supplement p. 4",
        function=lambda x: (x, 2 * log(1 + x)),
        over={"x": (0, 1)},
    ),
    vf.Claim(
        name="ucrl2-kl-bound",
        source="Jaksch et al. (2010), JMLR 11, Lemma 20, p. 1598",
        function=lambda delta, eps: (
            delta * np.log2(delta / (delta + eps)) + (1 - delta) * np.log2((1 - delta) / (1 - delta - eps)),
            eps**2 / (delta * log(2)),
        ),
        over={"delta": (0, 1 / 2), "eps": (0, 1)},
        assume=lambda delta, eps: delta > 0 and eps <= 1 - 2 * delta,
    ),
    vf.Claim(
        name="shifted-ratio",
        source="Jamieson et al. (2014), PMLR 35, text before (1), p. 6",
        function=lambda x, a, b: ((x + a) / (x + b), a / b),
        over={"x": (0, inf), "a": (0, inf), "b": (0, inf)},
        assume=lambda x, a, b: b > 0 and a >= b,
    ),
    vf.Claim(
        name="lil-inversion",
        source="Jamieson et al. (2014), PMLR 35, inequality (1), p. 6",
        function=lambda t, eps, c, omega: (t, 1 / c * log(2 * log((1 + eps) / (c * omega)) / omega)),
        over={"t": (1, inf), "eps": (0, 1), "c": (0, inf), "omega": (0, 1)},
        assume=lambda t, eps, c, omega: (
            0 < eps < 1 and c > 0 and omega > 0 and 1 / t * log(log((1 + eps) * t) / omega) >= c
        ),
    ),
    vf.Claim(
        name="reward-free-log-inversion",
        source="Kaufmann et al. (2021), PMLR 132, Lemma 15, p. 26",
        function=lambda n, a, b, c, d, Delta: (
            n,
            1 / Delta**2 * (a + b * log(c + d / Delta**4 * (a + b * (sqrt(c) + sqrt(d))) ** 2)),
        ),
        over={"n": (1, inf), "a": (0, inf), "b": (0, inf), "c": (0, inf), "d": (0, inf), "Delta": (0, inf)},
        assume=lambda n, a, b, c, d, Delta: (
            a > 0 and b > 0 and c > 0 and d > 0 and Delta > 0 and n * Delta**2 <= a + b * log(c + d * n)
        ),
    ),
    vf.Claim(
        name="log-below-sqrt",
        source="Kaufmann et al. (2021), PMLR 132, proof of Lemma 15, p. 26",
        function=lambda x: (log(x), sqrt(x)),
        over={"x": (0, inf)},
        assume=lambda x: x > 0,
    ),
    vf.Claim(
        name="track-and-stop-inversion",
        source="Garivier and Kaufmann (2016), PMLR 49, Lemma 18, p. 27",
        function=lambda alpha, c1, c2: (
            log(c2 * (alpha / c1 * (log(c2 * math.e / c1**alpha) + log(log(c2 / c1**alpha)))) ** alpha),
            c1 * (alpha / c1 * (log(c2 * math.e / c1**alpha) + log(log(c2 / c1**alpha)))),
        ),
        over={"alpha": (1, 2), "c1": (0, inf), "c2": (0, inf)},
        assume=lambda alpha, c1, c2: (
            alpha <= math.e / 2
            and c1 > 0
            and c2 > 0
            and c2 / c1**alpha > 1
            and (alpha / c1 * (log(c2 * math.e / c1**alpha) + log(log(c2 / c1**alpha)))) > 0
        ),
    ),
    vf.Claim(
        name="maximin-inversion",
        source="Garivier et al. (2016), PMLR 49, Lemma 12, p. 17",
        function=_maximin_inversion,
        over={"alpha": (0, inf), "c1": (0, inf), "c2": (0, inf)},
        assume=lambda alpha, c1, c2: (
            alpha > 0 and c1 > 0 and c2 > 0 and (1 + alpha) * c2 ** (1 / (1 + alpha)) / c1 > 4.85
        ),
    ),
    vf.Claim(
        name="log-squared-vs-loglog",
        source="Garivier et al. (2016), PMLR 49, proof of Lemma 12, p. 17",
        function=lambda a: (log(a) + 2 * log(log(a)), log(a) ** 2),
        over={"a": (4.85, inf)},
    ),
    vf.Claim(
        name="empirical-bernstein-inversion",
        source="Simchowitz et al. (2016), PMLR 49, Lemma D.4 with (105), p. 34",
        function=lambda t, n, v, delta, Delta: (
            sqrt(2 * v * log(8 * n * t**2 / delta) / 2**t)
            + 14 * log(8 * n * t**2 / delta) / (3 * (2**t - 1)),
            Delta,
        ),
        over={
            "t": vf.Integer(2, inf),
            "n": vf.Integer(1, inf),
            "v": (0, inf),
            "delta": (0, 1),
            "Delta": (0, inf),
        },
        assume=lambda t, n, v, delta, Delta: (
            0 < delta < 1
            and Delta > 0
            and 12 * n / delta * (16 * v / Delta**2 + 14 / Delta) > 1
            and 2**t
            >= (16 * v / Delta**2 + 14 / Delta)
            * log(24 * n / delta * log(12 * n / delta * (16 * v / Delta**2 + 14 / Delta)))
        ),
    ),
    vf.Claim(
        name="iterated-log-inversion",
        source="Simchowitz et al. (2016), PMLR 49, (110), proof of Lemma D.4, p. 35",
        function=lambda T, alpha, beta: (alpha * log(beta * log(T)) / T, 1),
        over={"T": (math.e, inf), "alpha": (0, inf), "beta": (8, inf)},
        assume=lambda T, alpha, beta: alpha * beta > 1 and alpha * log(2 * beta * log(alpha * beta)) <= T,
    ),
    vf.Claim(
        name="power-minus-linear-max",
        source="Rouyer and Seldin (2020), PMLR 125, Lemma 8, p. 9",
        function=lambda x, alpha, c, d: (
            c * x**alpha - d * x,
            c ** (1 / (1 - alpha))
            * d ** (alpha / (alpha - 1))
            * (alpha ** (alpha / (1 - alpha)) - alpha ** (1 / (1 - alpha))),
        ),
        over={"x": (0, inf), "alpha": (0, 1), "c": (0, inf), "d": (0, 1)},
        assume=lambda x, alpha, c, d: 0 < alpha < 1 and c > 0 and d > 0,
    ),
    vf.Claim(
        name="clipping-claim",
        source="Xu et al. (2021), PMLR 134, Claim A.8, p. 22",
        function=lambda a, b, c, x: (a + b, (a if a >= x * c / 2 else 0) + (1 + x) * b),
        over={"a": (0, inf), "b": (0, inf), "c": (0, inf), "x": (0, 1)},
        assume=lambda a, b, c, x: a > 0 and b > 0 and c > 0 and 0 < x < 1 and a + b >= c,
    ),
    vf.Claim(
        name="ratio-below-two",
        source="Efroni et al. (2022), PMLR 178, proof ending before Section A.2, p. 21",
        function=lambda x, eps: (x / (x - eps), 2),
        over={"x": (0, inf), "eps": (0, inf)},
        assume=lambda x, eps: eps > 0 and x >= 2 * eps,
    ),
    vf.Claim(
        name="one-minus-alpha-power",
        source="Liu et al. (2022), PMLR 178, Lemma 33, p. 43",
        function=lambda alpha: (1 / 5, (1 - alpha) ** (1 / alpha)),
        over={"alpha": (0, 1 / 2)},
        assume=lambda alpha: alpha > 0,
    ),
    vf.Claim(
        name="kl-multiplicative-lower",
        source="Aziz et al. (2018), PMLR 83, Lemma 10, p. 18",
        function=lambda alpha, beta: (
            ((1 + beta) * log(1 + beta) - beta) * alpha,
            vf.kl((1 + beta) * alpha, alpha),
        ),
        over={"alpha": (0, 1), "beta": (-1, inf)},
        assume=lambda alpha, beta: beta > -1 and 0 < alpha < 1 and alpha <= 1 / (1 + beta),
    ),
    vf.Claim(
        name="log1p-above-ratio",
        source="Aziz et al. (2018), PMLR 83, proof of Lemma 10, p. 18",
        function=lambda x: (x / (1 + x), log(1 + x)),
        over={"x": (-1, inf)},
        assume=lambda x: x > -1,
    ),
    vf.Claim(
        name="log-barrier-stability",
        source="Ito (2021), PMLR 134, proof of Lemma 25, p. 28",
        function=lambda x: (-log(x + 1) + x, x**2 * (1 / 2 + abs(x)), x**2),
        over={"x": (-1 / 2, 1 / 2)},
    ),
    vf.Claim(
        name="quadratic-max",
        source="Ito (2021), PMLR 134, self-bounding argument, p. 12",
        function=lambda x, a, b: (2 * b * x - a * x**2, b**2 / a),
        over={"x": (-inf, inf), "a": (0, inf), "b": (-inf, inf)},
        assume=lambda x, a, b: a > 0,
    ),
    vf.Claim(
        name="weighted-am-gm-thirds",
        source="Ito (2021), PMLR 134, appendix proof, p. 25",
        function=lambda a, b: (a ** (1 / 3) * b ** (2 / 3), 1 / 3 * a + 2 / 3 * b),
        over={"a": (0, inf), "b": (0, inf)},
    ),
    vf.Claim(
        name="sqrt-increment-lower",
        source="Suk and Kpotufe (2022), PMLR 178, proof of Lemma 4, p. 20",
        function=lambda a, b: (sqrt(b) / 4, sqrt(a + b) - sqrt(a)),
        over={"a": (0, inf), "b": (0, inf)},
        assume=lambda a, b: b >= a,
    ),
    vf.Claim(
        name="sqrt-tangent",
        source="Merlis and Mannor (2019), PMLR 99, first case after (23), p. 17",
        function=lambda a: (sqrt(1 + a), 1 + a / 2),
        over={"a": (0, inf)},
    ),
    vf.Claim(
        name="gini-crossing-case",
        source="Merlis and Mannor (2019), PMLR 99, third case after (23), step (2), p. 17",
        function=lambda x, delta: (
            2 * (x + delta - 1 / 2) / sqrt(1 - 1 / 2) + (1 / 2 - x) / sqrt(x),
            2 * delta / sqrt(x) + delta / sqrt(x),
        ),
        over={"x": (0, 1 / 2), "delta": (0, 1)},
        assume=lambda x, delta: x > 0 and 1 / 2 <= x + delta <= 1,
    ),
    vf.Claim(
        name="bernoulli-sd-same-side",
        source="Merlis and Mannor (2020), PMLR 125, proof of Proposition 3, p. 23",
        function=lambda x, y: (
            (sqrt(y * (1 - y)) - sqrt(x * (1 - x))) ** 2,
            (sqrt(y * (1 - y)) - sqrt(x * (1 - y))) ** 2,
            (sqrt(y) - sqrt(x)) ** 2,
        ),
        over={"x": (0, 1 / 2), "y": (0, 1 / 2)},
        assume=lambda x, y: x <= y,
    ),
    vf.Claim(
        name="beta-39-threshold",
        source="Boursier and Perchet (2020), PMLR 125, text after Lemma 5, p. 19",
        function=lambda x: (
            2 / x * sqrt(6 / (1 - 2 * sqrt(3 / (2 * x**2) * (1 + 3 / (2 * x**2))))) + 2 / x,
            1 / (2 * math.e),
        ),
        over={"x": (39, inf)},
    ),
    vf.Claim(
        name="log-ratio-below-half",
        source="Boursier and Perchet (2020), PMLR 125, text after Lemma 5, p. 19",
        function=lambda x: (max(log(1 - x / 2) / log(1 - x), -log(1 + x / 2) / log(1 - x)), 1 / 2),
        over={"x": (0, 1)},
        assume=lambda x: 0 < x < 1,
    ),
    vf.Claim(
        name="neg-log-one-minus",
        source="Domingues et al. (2021), PMLR 132, proof of Lemma 14, p. 21",
        function=lambda x: (-log(1 - x), 1 / (1 - x) - 1),
        over={"x": (0, 1)},
        assume=lambda x: 0 < x < 1,
    ),
    vf.Claim(
        name="kl-fano-lower",
        source="Domingues et al. (2021), PMLR 132, Lemma 15, p. 21",
        function=lambda p, q: ((1 - p) * log(1 / (1 - q)) - log(2), vf.kl(p, q)),
        over={"p": (0, 1), "q": (0, 1)},
        assume=lambda p, q: 0 < q < 1,
    ),
    vf.Claim(
        name="two-a-log-a",
        source="Dagan and Crammer (2018), PMLR 83, Proposition 17, p. 25",
        function=lambda y, a: (a * log(y), y),
        over={"y": (0, inf), "a": (1, inf)},
        assume=lambda y, a: a > 1 and y >= 2 * a * log(a),
    ),
    vf.Claim(
        name="log1p-below-x",
        source="Dagan and Crammer (2018), PMLR 83, proof of Proposition 17, p. 25",
        function=lambda x: (log(x + 1), x),
        over={"x": (-1, inf)},
        assume=lambda x: x > -1,
    ),
    vf.Claim(
        name="exp-below-one-plus-2y",
        source="Dagan and Crammer (2018), PMLR 83, proof of Lemma 19, (33), p. 26",
        function=lambda y: (exp(y), 1 + 2 * y),
        over={"y": (0, 1)},
    ),
    vf.Claim(
        name="exp-neg-below-half-slope",
        source="Dagan and Crammer (2018), PMLR 83, proof of Lemma 19, (36), p. 27",
        function=lambda x: (exp(-x), 1 - x / 2),
        over={"x": (0, 1)},
    ),
    vf.Claim(
        name="log1p-concavity",
        source="Dagan and Crammer (2018), PMLR 83, (37), p. 27",
        function=lambda x, alpha: (alpha * log(1 + x), log(1 + alpha * x)),
        over={"x": (0, inf), "alpha": (0, 1)},
    ),
    vf.Claim(
        name="freedman-exp-bound",
        source="Beygelzimer et al. (2011), PMLR 15, justification of Eq. (1), PDF p. 4",
        function=lambda z: (exp(z), 1 + z + (math.e - 2) * z**2),
        over={"z": (-inf, 1)},
    ),
    vf.Claim(
        name="kl-below-chi-square",
        source="Talebi and Maillard (2018), PMLR 83, lower-bound proof, p. 19",
        function=lambda a, b: (vf.kl(a, b), (a - b) ** 2 / (b * (1 - b))),
        over={"a": (0, 1), "b": (0, 1)},
        assume=lambda a, b: 0 < a < 1 and 0 < b < 1,
    ),
    vf.Claim(
        name="exp-neg-quadratic",
        source="Lee et al. (2020), PMLR 125, appendix proof, p. 21",
        function=lambda x: (exp(-x), 1 - x + x**2),
        over={"x": (0, inf)},
    ),
    vf.Claim(
        name="sqrt-minus-linear-max",
        source="Lee et al. (2020), PMLR 125, appendix proof, p. 25",
        function=lambda x, a, b: (-a * x + sqrt(b * x), b / (4 * a)),
        over={"x": (0, inf), "a": (0, inf), "b": (0, inf)},
        assume=lambda x, a, b: a > 0 and b > 0,
    ),
    vf.Claim(
        name="exp-below-two-square",
        source="Zhang et al. (2022), PMLR 178, supermartingale argument, p. 18",
        function=lambda x: (exp(x), 1 + x + 2 * x**2),
        over={"x": (0, 1)},
    ),
    vf.Claim(
        name="exp-neg-quadratic-from-minus-one",
        source="Neu and Olkhovskaya (2020), PMLR 125, appendix proof, step (a), p. 17",
        function=lambda z: (exp(-z), 1 - z + z**2),
        over={"z": (-1, inf)},
    ),
    vf.Claim(
        name="fractional-power-above-x",
        source="Agarwal and Zhang (2022), PMLR 178, appendix proof, p. 23",
        function=lambda x, q: (x, x**q),
        over={"x": (0, 1), "q": (0, 1)},
        assume=lambda x, q: x < 1 and 0 < q < 1,
    ),
    vf.Claim(
        name="exp-neg-secant",
        source="Agarwal and Zhang (2022), PMLR 178, proof ending before Lemma 19, p. 28",
        function=lambda z, z1: (exp(-z) - 1, -exp(-z1) * z),
        over={"z": (0, inf), "z1": (0, inf)},
        assume=lambda z, z1: z <= z1,
    ),
    vf.Claim(
        name="x-minus-sqrt",
        source="Lumbreras and Tomamichel (2024), PMLR 247, appendix proof, p. 17",
        function=lambda x: (0, x - sqrt(x)),
        over={"x": (1, inf)},
    ),
    vf.Claim(
        name="log-inverse-below-2z",
        source="Cesa-Bianchi and Shamir (2018), PMLR 83, lower-bound proof, p. 16",
        function=lambda z: (log(1 / (1 - z)), 2 * z),
        over={"z": (0, 1 / 2)},
    ),
    vf.Claim(
        name="exp-neg-second-order",
        source="Cesa-Bianchi and Shamir (2018), PMLR 83, appendix proof, p. 19",
        function=lambda x: (exp(-x), 1 - x + x**2 / 2),
        over={"x": (0, inf)},
    ),
    vf.Claim(
        name="one-minus-exp-chord",
        source="Della Vecchia and Cesari (2021), PMLR 132, appendix proof, p. 24",
        function=lambda x: ((1 - math.e**-1) * x, 1 - exp(-x)),
        over={"x": (0, 1)},
    ),
]

HELD_OUT = [
    vf.Claim(
        name="sqrt-subadditive",
        source="Abbasi-Yadkori et al. (2012), PMLR 22, proof of Proposition 9, supplement p. 3",
        function=lambda u, v: (sqrt(u + v), sqrt(u) + sqrt(v)),
        over={"u": (0, inf), "v": (0, inf)},
    ),
    vf.Claim(
        name="square-vs-sqrt-log",
        source="Abbasi-Yadkori et al. (2012), PMLR 22, proof of Proposition 10, supplement p. 3",
        function=lambda A: (A * sqrt(2 * log(A)), A**2),
        over={"A": (1, inf)},
    ),
    vf.Claim(
        name="ucrl2-eps-below-eps0",
        source="Jaksch et al. (2010), JMLR 11, proof of Lemma 20, p. 1598",
        function=lambda delta, eps: (eps, 1 / 2 - delta + 1 / 2 * sqrt(1 - 2 * delta)),
        over={"delta": (0, 1 / 2), "eps": (-inf, inf)},
        assume=lambda delta, eps: eps <= 1 - 2 * delta,
    ),
    vf.Claim(
        name="lil-inversion-two-times",
        source="Jamieson et al. (2014), PMLR 35, inequality (2), p. 6",
        function=lambda t, s, eps, c, omega, delta: (
            t,
            s / c * log(2 * log(1 / (c * omega)) / omega) / log(1 / delta),
        ),
        over={"t": (1, inf), "s": (3, inf), "eps": (0, 1), "c": (0, 1), "omega": (0, 1), "delta": (0, 1)},
        assume=lambda t, s, eps, c, omega, delta: (
            0 < eps < 1
            and c > 0
            and 0 < omega <= delta
            and 1 / t * log(log((1 + eps) * t) / omega) >= c / s * log(log((1 + eps) * s) / delta)
            and delta <= math.e**-math.e
        ),
    ),
    vf.Claim(
        name="reward-free-crude-inversion",
        source="Kaufmann et al. (2021), PMLR 132, proof of Lemma 15, p. 26",
        function=lambda n, a, b, c, d, Delta: (n, 1 / Delta**4 * (a + b * (sqrt(c) + sqrt(d))) ** 2),
        over={"n": (1, inf), "a": (0, inf), "b": (0, inf), "c": (0, inf), "d": (0, inf), "Delta": (0, inf)},
        assume=lambda n, a, b, c, d, Delta: (
            a > 0 and b > 0 and c > 0 and d > 0 and Delta > 0 and n * Delta**2 <= a + b * log(c + d * n)
        ),
    ),
    vf.Claim(
        name="eighth-root-times-log",
        source="Lattimore (2016), PMLR 49, step (b) of the proof ending on p. 30",
        function=lambda beta: (beta ** (1 / 8) * log(beta), 4 * beta ** (1 / 4)),
        over={"beta": (3, inf)},
    ),
    vf.Claim(
        name="antos-linear-beats-log",
        source="Cao and Krishnamurthy (2019), PMLR 99, Fact 14, p. 26",
        function=lambda t, a, b: (log(t), a * t + b),
        over={"t": (0, inf), "a": (0, inf), "b": (-inf, inf)},
        assume=lambda t, a, b: a > 0 and t > 0 and t >= 2 / a * max(log(1 / a) - b, 0),
    ),
    vf.Claim(
        name="geometric-tolerance-gap",
        source="Efroni et al. (2022), PMLR 178, Lemma A.8, p. 26",
        function=lambda k, k1, k2, eps: (
            (1 + 1 / k) ** (k - k1) * eps + eps / (3 * k),
            (1 + 1 / k) ** (k - k2) * eps,
        ),
        over={"k": vf.Integer(1, inf), "k1": vf.Integer(2, inf), "k2": vf.Integer(1, inf), "eps": (0, inf)},
        assume=lambda k, k1, k2, eps: eps > 0 and k2 <= k1 - 1 <= k,
    ),
    vf.Claim(
        name="kl-triple",
        source="Aziz et al. (2018), PMLR 83, proof of Lemma 11, p. 18",
        function=lambda alpha: (alpha, (3 * log(3) - 2) * alpha, vf.kl(3 * alpha, alpha)),
        over={"alpha": (0, 1 / 3)},
        assume=lambda alpha: alpha > 0,
    ),
    vf.Claim(
        name="inverse-square-vs-abs",
        source="Ito (2021), PMLR 134, proof of Lemma 25, p. 28",
        function=lambda x: (1 / (1 + x) ** 2, 1 + 6 * abs(x)),
        over={"x": (-1 / 2, inf)},
    ),
    vf.Claim(
        name="sqrt-plus-one",
        source="Ito (2021), PMLR 134, appendix proof, p. 29",
        function=lambda x: (sqrt(x + 1), sqrt(x) + 1),
        over={"x": (0, inf)},
    ),
    vf.Claim(
        name="one-minus-sqrt",
        source="Merlis and Mannor (2019), PMLR 99, second case after (23), p. 17",
        function=lambda a: (1 - sqrt(1 - a), a),
        over={"a": (0, 1)},
    ),
    vf.Claim(
        name="bernoulli-sd-opposite-sides",
        source="Merlis and Mannor (2020), PMLR 125, proof of Proposition 3, p. 23",
        function=lambda x, y: ((sqrt(y * (1 - y)) - sqrt(x * (1 - x))) ** 2, y - x),
        over={"x": (0, 1 / 2), "y": (1 / 2, 1)},
    ),
    vf.Claim(
        name="kl-near-half",
        source="Domingues et al. (2021), PMLR 132, Lemma 14, p. 21",
        function=lambda eps: (vf.kl(1 / 2, 1 / 2 + eps), 4 * eps**2),
        over={"eps": (0, 1 / 4)},
    ),
    vf.Claim(
        name="binary-entropy-max",
        source="Domingues et al. (2021), PMLR 132, proof of Lemma 15, p. 21",
        function=lambda p: (p * log(1 / p) + (1 - p) * log(1 / (1 - p)), log(2)),
        over={"p": (0, 1)},
        assume=lambda p: 0 < p < 1,
    ),
    vf.Claim(
        name="exp-above-tangent",
        source="Dagan and Crammer (2018), PMLR 83, proof of Lemma 19, p. 26",
        function=lambda y: (1 + y, exp(y)),
        over={"y": (-inf, inf)},
    ),
    vf.Claim(
        name="exp-sandwich",
        source="Dagan and Crammer (2018), PMLR 83, proof of Lemma 21, p. 30",
        function=lambda x: (1 + x, exp(x), 1 + x + x**2),
        over={"x": (0, 1)},
    ),
    vf.Claim(
        name="log-above-one-minus-inverse",
        source="Talebi and Maillard (2018), PMLR 83, proof of Lemma 24, p. 33",
        function=lambda x: (1 - 1 / x, log(x)),
        over={"x": (1, inf)},
    ),
    vf.Claim(
        name="log1p-above-x-minus-square",
        source="Lee et al. (2020), PMLR 125, appendix proof, p. 36",
        function=lambda x: (x - x**2, log(1 + x)),
        over={"x": (0, inf)},
    ),
    vf.Claim(
        name="streaming-constant-check",
        source="Agarwal et al. (2022), PMLR 178, appendix proof, p. 27",
        function=lambda gamma, b: (
            sqrt(5 * gamma * log(4) / 16),
            sqrt(10 * b**-1 * log(4)) / 32,
            1 / 4 - 1 / 6 - 1 / (200 * b**3),
        ),
        over={"gamma": (0, inf), "b": vf.Integer(2, inf)},
        assume=lambda gamma, b: gamma <= 1 / (32 * b),
    ),
    vf.Claim(
        name="two-x-minus-two-sqrt",
        source="Lumbreras and Tomamichel (2024), PMLR 247, appendix proof, before Case 2.2, p. 19",
        function=lambda x: (0, 2 * x - 2 * sqrt(x) - 1),
        over={"x": (2, inf)},
    ),
    vf.Claim(
        name="exp-neg-below-inverse",
        source="Della Vecchia and Cesari (2021), PMLR 132, proof, p. 12",
        function=lambda y: (exp(-y), 1 / y),
        over={"y": (0, inf)},
        assume=lambda y: y > 0,
    ),
]
