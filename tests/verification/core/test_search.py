"""The search reaches narrow corners, and goes as far as float64 does."""

import math

import numpy as np
import pytest
import scipy.stats

import verification as vf
from tests.verification.claims.examples import at_most_doubles, refined_pinsker, sum_lemma

FROM_ONE = (1, math.inf)


def before(z):
    return np.maximum(1, np.concatenate([[0], np.cumsum(z)[:-1]]))


def sum_of_shares(z, c=4):
    return np.sum(z / before(z)), c + 1.4 * np.log(max(1, z.sum()))


@pytest.mark.parametrize(
    ("claim", "over"),
    [
        (lambda x: (math.log(x), 30), {"x": FROM_ONE}),
        (lambda x: (math.log(x), 709.5), {"x": FROM_ONE}),
        (lambda x: (np.log1p(-x), 600), {"x": (-math.inf, 0)}),
        (lambda x: (-math.log(x), 700), {"x": (0, 1)}),
        (lambda x: (1, (math.log10(x) - 100) ** 2), {"x": FROM_ONE}),
        (lambda n: (np.log(n), 500), {"n": vf.Integer(1)}),
        (lambda n: (vf.log(vf.log(-n)), 6), {"n": vf.Integer(high=-2)}),
        (lambda f: (np.log1p(np.ptp(f)), 100), None),
        (lambda P: (-np.log(P[P > 0]).min(), 200), None),
        (lambda A: (np.log1p(np.trace(A)), 200), {"A": vf.Matrix(2, 2, psd=True)}),
        (lambda z: (z.sum(), 1500), {"z": vf.Sequence(0, 1)}),
    ],
)
def test_a_failure_at_an_extreme_is_found(claim, over):
    report = vf.check_claim(claim, over=over)
    assert (report.verdict, report.precision) == ("refuted", "mpmath")
    lhs, rhs = claim(*report.witness)
    assert lhs > rhs


@pytest.mark.slow
@pytest.mark.parametrize("kind", [vf.Sequence(0), vf.Sequence(1, whole=True), vf.Vector(0)])
def test_a_sum_lemma_that_fails_only_after_a_hundred_doublings(kind):
    witness = vf.check_claim(sum_of_shares, over={"z": kind}, assume=at_most_doubles).witness
    lhs, rhs = sum_of_shares(witness.z)
    assert lhs > rhs and at_most_doubles(witness.z)
    assert 100 < len(witness.z) < 150


@pytest.mark.parametrize(
    ("claim", "over"),
    [
        (lambda x: (np.sqrt(x * x), x), {"x": FROM_ONE}),
        (lambda x: (x, np.sqrt(x * x)), {"x": (0, 1)}),
        (lambda x: (np.log(1 + np.exp(x)), x + 1), {"x": FROM_ONE}),
        (lambda x: (1, np.float64(x) + 1 - x), {"x": FROM_ONE}),
        (lambda x: (1, np.exp(-x) > 0), {"x": (0, math.inf)}),
        (lambda x, y: (x * y / y, x), {"x": (0, math.inf), "y": (0, math.inf)}),
        (lambda f: (abs(f).max(), np.linalg.norm(f), abs(f).sum()), None),
        (lambda n: (n, np.int64(n) ** 2), {"n": vf.Integer(1)}),
        (lambda n: (n, 2 ** (n - 1)), {"n": vf.Integer(1)}),
        (lambda n, p: (scipy.stats.binom.ppf(0.5, n, p), n * p + 1), {"n": vf.Integer(1), "p": (0, 1)}),
    ],
)
def test_overflow_and_underflow_refute_nothing(claim, over):
    report = vf.check_claim(claim, over=over, evaluations=1500)
    assert not report.refuted
    assert report.counts["held"] > 100


@pytest.mark.slow
def test_the_sum_lemma_is_refuted_with_too_small_a_constant():
    report = vf.check_claim(sum_lemma, over={"z": vf.Vector(0)}, assume=at_most_doubles)
    assert report.refuted
    lhs, rhs = sum_lemma(*report.witness)
    assert lhs > rhs and at_most_doubles(*report.witness)


@pytest.mark.slow
def test_the_search_does_not_settle_at_p_equal_to_q():
    assert all(vf.check_claim(refined_pinsker, seed=seed).refuted for seed in range(10))
