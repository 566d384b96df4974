import math

import numpy as np
import pytest
from scipy import stats

import verification as vf

ONE = {"p": 0.5, "n": 100, "delta": 0.05}
QUANTILE = stats.binom.ppf(0.95, 100, 0.5) / 100 - 0.5


def test_at_one_setting_it_is_just_short_of_the_binomial_quantile():
    report = vf.best_constant(lambda p_hat, p, n, c: (p_hat - p, c), over=ONE, evaluations=20)
    assert (report.verdict, report.direction) == ("not refuted", "least")
    assert QUANTILE * (1 - 1e-3) < float(report) < QUANTILE
    assert report.probability > 0.05
    assert "greater than 0.07999" in repr(report)


def test_a_constant_that_is_safer_when_smaller():
    report = vf.best_constant(lambda p_hat, p, n, c: (c * (p_hat - p), 1), over=ONE, evaluations=20)
    assert report.direction == "greatest"
    assert 1 / QUANTILE < report.value < 1.001 / QUANTILE


@pytest.mark.slow
def test_a_simulated_constant_is_short_of_the_beta_quantile():
    report = vf.best_constant(lambda p_hat, c: (p_hat, c), law="dirichlet", over=ONE, evaluations=20)
    assert 0.98 < report.value / stats.beta.ppf(0.95, 50, 50) < 1


@pytest.mark.slow
def test_hoeffdings_constant_is_approached_from_below():
    report = vf.best_constant(lambda p_hat, p, n, delta, c: (p_hat - p, np.sqrt(c * np.log(1 / delta) / n)))
    assert 0.46 < report.value < 0.5
    assert report.forced_by.p == pytest.approx(0.5, abs=0.2)


def test_a_bound_that_no_constant_saves():
    report = vf.best_constant(
        lambda p_hat, p, n, delta, c: (p_hat - p, c / n), between=(0, 5), evaluations=100
    )
    assert (report.verdict, report.value) == ("refuted", math.inf)
    assert isinstance(report, vf.TailReport)
    assert report.probability > report.witness.delta


def test_a_bound_that_never_fails():
    report = vf.best_constant(lambda p_hat, p, n, delta, c: (p_hat, c), between=(1, 5), evaluations=40)
    assert (report.verdict, report.value, report.forced_by) == ("not refuted", 1, None)
