"""Only failures that remain in high precision refute a tail bound."""

import math
import re

import mpmath
import numpy as np
import pytest
from scipy import integrate, stats

import ucrlopt as uo
import verification as vf
from tests.verification.tails.true_bounds import TRUE_BOUNDS, binomial_quantile, cantelli

ONE = {"p": 0.5, "n": 10, "delta": 0.05}


@pytest.mark.slow
@pytest.mark.parametrize("name", TRUE_BOUNDS)
def test_a_true_bound_is_never_refuted(name):
    bound, options = TRUE_BOUNDS[name]
    assert not vf.check_tail(bound, **options, evaluations=60).refuted


@pytest.mark.parametrize("delta", [7e-17, 2e-16, 1e-15])
def test_a_quantile_stands_where_one_minus_delta_rounds(delta):
    over = {"p": (0, 1), "n": (20, 2000), "delta": delta}
    assert not vf.check_tail(binomial_quantile, over=over, evaluations=300).refuted


def test_a_quantile_that_is_one_too_low_is_refuted():
    report = vf.check_tail(
        lambda counts, p, n, delta: (counts, stats.binom.ppf(1 - delta, n, p) - 1), over=ONE
    )
    assert report.refuted and report.probability == pytest.approx(56 / 1024)


def test_a_step_that_cannot_be_redone_is_named_with_its_setting():
    def bound(p_hat, p, n, delta):
        return 0.99, integrate.quad(lambda x: math.exp(-((x - 400) ** 2) / 2) / 2.5, -np.inf, np.inf)[
            0
        ] + p_hat / 9

    report = vf.check_tail(bound, over=ONE, evaluations=10)
    assert (report.verdict, report.worst.n) == ("inconclusive", 10)
    assert "scipy.integrate.quad" in repr(report)
    constant = vf.best_constant(lambda p_hat, p, n, delta, c: (bound(p_hat, p, n, delta)[1], c), over=ONE)
    assert constant.verdict == "inconclusive" and math.isnan(constant.value)


def test_each_failure_that_is_counted_is_confirmed():
    def bound(p_hat, p, n, delta):
        """It fails at p̂ = 0.9 and 1. In float64 it also fails at p̂ = 0.3, where 0.1 × 3 is not 0.3."""
        return (p_hat > 0.85) + 1.0 * (p_hat < 0.1 * 3 * (p + p)) * (p_hat > 0.25), 0.5

    assert not vf.check_tail(bound, over=ONE, evaluations=10).refuted
    report = vf.check_tail(bound, over=ONE | {"delta": 0.01}, evaluations=10)
    assert report.refuted and report.probability == pytest.approx(11 / 1024)


def test_delta_is_redone_in_high_precision_too():
    over = {"p": 0.5, "n": 2, "delta": lambda p: (p * p + 0.1 + 2.0**50) - 2.0**50 - 0.1}
    assert not vf.check_tail(lambda p_hat, p: (p_hat, 0.75), over=over, evaluations=10).refuted


@pytest.mark.parametrize(
    "bound",
    [
        lambda p_hat, p, n, delta: (1e-20 * (p_hat - p), 1e-21),
        lambda p_hat, p, n, delta: (1.0 * (p_hat == p), 0.5),
    ],
    ids=["tiny", "at a jump"],
)
def test_a_failure_that_looks_like_rounding_is_found(bound):
    assert vf.check_tail(bound, over=ONE, evaluations=10).refuted


def test_a_list_of_means_is_no_distribution():
    report = vf.check_tail(cantelli, over={"p": [0.3, 0.7]}, evaluations=200)
    assert report.verdict == "not refuted" and report.worst.p in (0.3, 0.7)


def test_a_mean_is_known_by_the_name_of_its_estimate():
    def bound(mu_hat, mu, n, delta):
        return cantelli(mu_hat, mu, n, delta)

    assert vf.check_tail(bound, over={"mu": (0, 1)}, evaluations=100).verdict == "not refuted"


@pytest.mark.parametrize(
    ("bound", "over", "question"),
    [
        (lambda x, mu, n, delta: cantelli(x, mu, n, delta), {"mu": (0, 1)}, "whether 'x' is drawn from 'mu'"),
        (lambda p_hat, p, n, delta: (n * vf.kl(p_hat, p), np.log(2 / delta)), {}, "Bernoulli mean or"),
        (lambda P_hat, P, n, delta: (P_hat - P, 0), {"P": (0, 1)}, "takes distributions"),
    ],
)
def test_a_guess_that_could_decide_the_verdict_is_not_made(bound, over, question):
    with pytest.raises(uo.InputError, match=question):
        vf.check_tail(bound, over=over, evaluations=100)


def test_a_bound_that_fails_on_every_draw_says_so():
    report = vf.check_tail(lambda p_hat, p: (p_hat, -1), law="dirichlet", over=ONE, evaluations=10)
    assert (
        re.search(r"in (\S+) of (\S+) simulated samples", repr(report)).groups() == (f"{report.draws:,}",) * 2
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("bound", "over"),
    [
        (
            lambda p_hat, p, n, delta: (p_hat - p, np.sqrt(np.maximum(30 - np.log(n), 0) / (n * delta))),
            {"n": (1, np.inf)},
        ),
        (lambda p_hat, p, n, delta, t: (p_hat * np.log(t), 700), {"t": (1, np.inf)}),
    ],
    ids=["n", "another variable"],
)
def test_an_infinite_range_is_searched_far(bound, over):
    assert vf.check_tail(bound, over={"p": (0, 1)} | over).refuted


def test_a_probability_at_a_huge_n_is_the_binomial_one():
    n, p = 10**14, 3e-14
    report = vf.check_tail(
        lambda counts, p: (counts, 4), over={"p": p, "n": n, "delta": 0.05}, evaluations=10
    )
    with mpmath.workdps(50):
        rest = 1 - mpmath.mpf(p)
        expected = 1 - sum(math.comb(n, k) * mpmath.mpf(p) ** k * rest ** (n - k) for k in range(5))
    assert report.refuted and report.probability == pytest.approx(float(expected), rel=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize(
    "one", [lambda n: np.ones(int(n)).mean(), lambda n: min(1, 2**n)], ids=["array", "power"]
)
def test_an_infinite_range_of_n_does_not_fill_the_memory(one):
    over = {"p": 0.5, "n": (1, np.inf), "delta": 0.5}
    report = vf.check_tail(lambda p_hat, p, n: (p_hat, one(n)), over=over, evaluations=40)
    assert report.verdict == "not refuted"


@pytest.mark.parametrize("delta", [1e-15, 1e-25])
def test_a_rate_below_twice_a_tiny_delta_refutes(delta):
    def markov_with_two_thirds(counts, p, n, delta):
        return counts, 2 * n * p / (3 * delta)

    report = vf.check_tail(markov_with_two_thirds, over={"p": 1.4 * delta, "n": 1, "delta": delta})
    assert report.refuted and report.probability == pytest.approx(1.4 * delta, rel=1e-6, abs=0)


def test_the_rounding_of_one_minus_delta_casts_no_doubt_where_it_cannot_be_redone():
    def bound(counts, p, n, delta):
        return counts, stats.binom.ppf(1 - delta, n, p) + integrate.quad(lambda x: 0, 0, 1)[0]

    report = vf.check_tail(bound, over={"p": 1e-16, "n": 1, "delta": 7e-17})
    assert report.verdict == "not refuted" and report.counts["rounding"] == 1


def test_a_probability_that_could_not_be_redone_is_not_called_exact():
    def bound(p_hat, p, n, delta):
        return p_hat - p, integrate.quad(lambda x: 1, 0, 0.01)[0]

    report = vf.check_tail(bound, over=ONE)
    assert report.verdict == "inconclusive" and "(exact)" not in repr(report)


def test_the_sizes_hold_that_of_the_witness():
    report = vf.check_tail(lambda counts, P, n, delta: (abs(counts / n - P).sum(), 0.01))
    assert len(report.witness.P) in report.sizes


def test_a_set_of_means_means_its_items():
    assert vf.check_tail(cantelli, over={"p": {0.3, 0.7}}, evaluations=40).worst.p in (0.3, 0.7)
