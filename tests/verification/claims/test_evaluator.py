"""Arithmetic refutes no theorem, and hides no plain failure."""

import math

import numpy as np
import pytest
import scipy.optimize
import scipy.special
import scipy.stats

import ucrlopt as uo
import verification as vf
from tests.verification.claims import naive_theorems


class Helpers:
    def softplus(self, x):
        return math.log(1 + math.exp(-x))

    @staticmethod
    def powers(m):
        return (3 ** np.arange(m)).sum()


HELPERS = Helpers()
TABLE = {"squashed": lambda P, Q: math.sqrt(1 - math.exp(-vf.kl(P, Q)))}

THEOREMS_WITH_HELPERS = {
    "an instance": (lambda x: (0.5, HELPERS.softplus(x) * math.exp(x)), {"x": (0, 100)}),
    "a static method": (lambda P: (len(P), Helpers.powers(len(P))), None),
    "a dict of functions": (lambda P, Q: (vf.total_variation(P, Q), TABLE["squashed"](P, Q)), None),
    "the count of a mask": (lambda P: (1, 2 ** (P > 0).sum()), None),
    "a cast to int": (lambda f: (0, (f.astype(int) ** 3).sum()), {"f": vf.Vector(0)}),
    "a cube root": (lambda n: (n, int((n**3) ** (1 / 3))), {"n": range(1, 100)}),
    "a count of digits": (lambda k: (k, math.floor(math.log(10**k) / math.log(10))), {"k": range(1, 20)}),
    "a rank": (lambda A: (2, np.linalg.matrix_rank(A + np.eye(2))), {"A": vf.Matrix(2, 2, psd=True)}),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", [*naive_theorems.THEOREMS, *THEOREMS_WITH_HELPERS])
def test_a_naive_theorem_is_not_refuted(name):
    """The benchmark gives these the full search, on many seeds."""
    claim, over = (naive_theorems.THEOREMS | THEOREMS_WITH_HELPERS)[name]
    assert not vf.check_claim(claim, over=over, evaluations=400).refuted


@pytest.mark.parametrize(
    ("claim", "over"),
    [
        (
            lambda P, Q: (naive_theorems.tv(P, Q), 0.98 * math.sqrt(1 - math.exp(-naive_theorems.kl(P, Q)))),
            None,
        ),
        (lambda P, Q: (2.02 * naive_theorems.tv(P, Q) ** 2, naive_theorems.masked_kl(P, Q)), None),
        (lambda n: (np.prod(np.arange(1, n + 1)), 4**n), {"n": range(1, 30)}),
        (lambda n: (naive_theorems.harmonic(n), math.log(n) + 0.99), {"n": range(1, 99)}),
        (lambda f: (scipy.special.logsumexp(f), f.max() + 0.6), None),
        (lambda n: (n * isinstance(n, int), 5), {"n": range(9)}),
        (lambda P: (P[np.argsort(P)][-1], 0.9), None),
        (lambda x: (0.7, HELPERS.softplus(x) * math.exp(x)), {"x": (0, 100)}),
        (lambda X: (np.linalg.det(X), X[0, 0] * X[1, 1]), {"X": vf.Matrix(2, 2)}),
        (lambda x: (scipy.stats.norm.sf(x), 0.49 * math.exp(-x * x / 2)), {"x": (0, 9)}),
        (lambda X: (np.linalg.norm(X, 2), abs(X).max()), {"X": vf.Matrix(2, 2)}),
        (lambda a: (scipy.optimize.brentq(lambda x: x * x - a, 0, 9), a), {"a": (0.01, 9)}),
    ],
)
def test_a_naive_falsehood_is_refuted(claim, over):
    report = vf.check_claim(claim, over=over, evaluations=2000)
    assert (report.verdict, report.precision, report.caveats) == ("refuted", "mpmath", ())
    with np.errstate(divide="ignore"):
        lhs, rhs = claim(*report.witness)
    assert lhs > rhs


def test_a_faint_failure_of_a_distribution_function_is_refuted():
    report = vf.check_claim(
        lambda x: (scipy.stats.norm.cdf(x), 0.5 - 1e-9), over={"x": (-1, 0)}, evaluations=300
    )
    assert (report.verdict, report.precision) == ("refuted", "mpmath")


def test_a_solver_that_warns_refutes_nothing():
    def claim(mdp):
        return uo.discounted(mdp, 0.999, tol=1e-9, max_sweeps=1).bounds[0, 1], -1

    def is_slow(mdp):
        return np.ptp(mdp.rewards.max(axis=1)) > 0.1

    report = vf.check_claim(claim, over={"mdp": vf.SmallMDP()}, assume=is_slow, evaluations=100)
    assert report.verdict == "inconclusive"


def test_the_users_function_and_libraries_are_left_as_they_are():
    before = dict(vars(naive_theorems)), math.sqrt, np.log
    assert (
        vf.check_claim(lambda P, Q: (naive_theorems.tv(P, Q), naive_theorems.kl(P, Q))).precision == "mpmath"
    )
    assert before == (vars(naive_theorems), math.sqrt, np.log)


@pytest.mark.slow
def test_rounding_inside_math_does_not_refute_bretagnolle_huber():
    def claim(P, Q):
        return abs(P - Q).sum() / 2, math.sqrt(1 - math.exp(-vf.kl(P, Q)))

    assert [vf.check_claim(claim, seed=seed, evaluations=4000).verdict for seed in range(3)] == [
        "not refuted"
    ] * 3


def test_integer_overflow_refutes_nothing():
    def claim(n):
        return 2 ** (n - 1), np.prod(np.arange(1, n + 1))

    assert not vf.check_claim(claim, over={"n": range(1, 30)}, evaluations=500).refuted
