import pytest
from scipy import stats

import verification as vf
from tests.verification.coverage.example_rules import ROW


def missing_a_uniform_mean(chance):
    """After one uniform reward, its bounds miss ½ with exactly this probability."""
    return lambda mean, variance, n, delta: (mean - (1 - chance) / 2, mean + (1 - chance) / 2)


def test_bad_luck_does_not_refute_a_rule_that_misses_with_probability_delta():
    rule, law = missing_a_uniform_mean(0.05), stats.uniform()
    assert not any(vf.check_reward_coverage(rule, law, n=1, seed=seed).refuted for seed in range(200))


def test_a_small_excess_is_refuted_on_more_runs():
    rule, law = missing_a_uniform_mean(0.07), stats.uniform()
    reports = [vf.check_reward_coverage(rule, law, n=1, seed=seed) for seed in range(20)]
    assert all(report.refuted for report in reports if report.interval[0] > 0.05)
    assert any(report.runs > 2000 for report in reports)


def test_few_runs_are_inconclusive():
    report = vf.check_coverage("ucrl2", ROW, horizon=20, runs=30)
    assert (report.verdict, report.miss) == ("inconclusive", 0)
    assert report.interval == pytest.approx((0, 1 - 0.025 ** (1 / 30)))
    assert "too few" in repr(report)
