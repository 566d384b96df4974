"""A claim whose work grows with a variable is searched as far as that work allows, and says so."""

import math
import sys

import numpy as np
import pytest
from scipy import stats

import verification as vf

COUNT = vf.Integer(1)


def sum_of_inverse_squares(n):
    total, k = 0, 1
    while k <= n:
        total += 1 / k**2
        k += 1
    return total, 2


@pytest.mark.parametrize(
    ("claim", "over", "assume"),
    [
        (lambda n: (sum(1 / k for k in range(1, n + 1)), 1 + math.log(n)), {}, None),
        (lambda n: (np.sum(np.arange(1, n + 1) ** -0.5), 2 * math.sqrt(n)), {}, None),
        (lambda n: (sum(range(int(n))), n * n), {"n": (1, math.inf)}, None),
        (lambda n: (math.log(math.factorial(n)), n * math.log(n)), {}, None),
        (lambda n, m: (np.ones(n * m).sum(), n * m), {"m": COUNT}, None),
        (lambda n, k: (math.log(math.comb(n, k)), n), {"k": COUNT}, lambda n, k: k <= n),
        (lambda n, p: (sum(range(n)) if p > 0.95 else 0, n * n), {"p": (0, 1)}, None),
        (sum_of_inverse_squares, {}, None),
    ],
)
def test_a_costly_range_is_cut(claim, over, assume):
    tracer = sys.gettrace()
    report = vf.check_claim(claim, over={"n": COUNT} | over, assume=assume, evaluations=500)
    assert report.verdict == "not refuted"
    assert report.caveats[0].startswith("n was searched only up to")
    assert sys.gettrace() is tracer


def test_a_failure_after_a_long_sum_is_found():
    """The harmonic numbers first exceed 9 at n = 4550."""
    report = vf.check_claim(lambda n: (np.sum(1 / np.arange(1, n + 1)), 9), over={"n": COUNT})
    assert report.refuted and report.witness.n >= 4550 and not report.caveats


def test_a_short_loop_leaves_the_range_whole():
    report = vf.check_claim(lambda n: (sum(1 for _ in range(int(math.log(n)))), 100), over={"n": COUNT})
    assert report.witness.n > math.exp(101)


@pytest.mark.slow
def test_a_constant_that_grows_up_to_the_cut_is_inconclusive():
    def roots(n, c):
        return np.sum(np.arange(1, n + 1) ** -0.5), c * math.sqrt(n)

    report = vf.best_constant(roots, over={"n": COUNT}, evaluations=500)
    assert report.verdict == "inconclusive" and "takes too long to evaluate" in report.reason
    assert 1.99 < report.value < 2


binomial_quantile = stats.binom.ppf


@pytest.mark.parametrize(
    "claim",
    [
        lambda n, p: (stats.nbinom.median(n, p), n / p + 1),
        lambda n, p: (stats.hypergeom.median(2 * n, n, n), n),
        lambda n, p: (binomial_quantile(0.3, n, p), n),
    ],
)
def test_a_discrete_quantile_is_not_asked_for_where_scipy_would_not_return(claim):
    assert vf.check_claim(claim, over={"n": COUNT, "p": (0, 1)}, evaluations=500).verdict == "not refuted"


def test_nor_is_it_in_a_tail_bound():
    def bound(p_hat, p, n, delta, k):
        return p_hat, 1 + stats.binom.ppf(0.3, k, p)

    assert vf.check_tail(bound, over={"k": COUNT, "p": (0, 1)}).verdict == "not refuted"
