import math

import cvxpy as cp
import numpy as np
import pytest
from scipy import stats

import ucrlopt as uo
import verification as vf
from tests.verification.coverage.example_rules import ROW, valid_l1_rule


class Stated(uo.ConvexSet):
    def __init__(self, ball):
        self.size, self.center, self.radius = ball.size, ball.center, ball.radius

    def constraints(self, q):
        return [cp.norm1(q - self.center) <= self.radius]


@pytest.mark.slow
def test_a_set_with_only_a_statement_is_judged_in_full_where_the_counts_are_few():
    report = vf.check_coverage(lambda counts, delta: Stated(valid_l1_rule(counts, delta)), ROW, horizon=20)
    assert (report.verdict, report.exhaustive) == ("not refuted", True)


def test_one_n_is_exact_where_the_outcomes_are_few():
    def rule(counts, delta):
        return uo.L1Ball(counts / 10, math.sqrt(2 * math.log(1 / delta) / 10))

    report = vf.check_coverage(rule, [0.2] * 5, n=10)
    assert (report.refuted, report.runs, report.witness.n) == (True, 0, 10)
    assert report.miss == pytest.approx(0.12822784, abs=1e-8)


def test_one_n_is_simulated_where_they_are_many():
    rule = uo.batch_rule(
        lambda counts, delta: counts.balls(uo.KLBall, stats.chi2.ppf(0.7, 9) / 2 / counts.visits)
    )
    report = vf.check_coverage(rule, np.full(10, 0.1), n=10**6, confidence=0.999)
    assert report.interval[0] < 0.3 < report.interval[1] < 0.37


def test_an_exact_miss_probability_equal_to_delta_keeps_the_promise():
    rule = uo.batch_rule(lambda counts, delta: counts.balls(uo.L1Ball, 0.9))
    assert vf.check_coverage(rule, 0.5, n=5, delta=1 / 16).verdict == "not refuted"
    assert vf.check_coverage(rule, 0.5, n=5, delta=0.0624).refuted


def test_a_random_rule_is_refused_since_runs_share_its_calls():
    rng = np.random.default_rng(0)

    def unlucky(counts, delta):  # It misses at n = 1 with probability 0.4, and so keeps δ = 0.5.
        return uo.L1Ball(counts / counts.sum(), 0 if rng.random() < 0.4 else 2)

    with pytest.raises(uo.InputError, match="must not be random"):
        vf.check_coverage(unlucky, np.full(30, 1 / 30), delta=0.5, horizon=1, runs=100)


def test_a_rule_that_keeps_a_running_intersection_is_refused():
    lower, upper = np.zeros(2), np.ones(2)

    def intersected(counts, delta):
        n = counts.sum()
        radius = np.sqrt(np.log(4 * n * n / delta) / (2 * n))
        np.maximum(lower, counts / n - radius, out=lower)
        np.minimum(upper, counts / n + radius, out=upper)
        return uo.L1Ball(counts / n, 2 * (lower[0] <= 0.5 <= upper[0]))

    with pytest.raises(uo.InputError, match="keep state"):
        vf.check_coverage(intersected, [0.5, 0.5], delta=0.5, horizon=40)
