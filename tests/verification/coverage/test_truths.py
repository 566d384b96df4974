import numpy as np
import pytest
from scipy import stats

import ucrlopt as uo
import verification as vf


@pytest.mark.parametrize(
    ("law", "cause"),
    [
        (1.5, "mean"),
        ({2: 1}, "a reward"),
        ({0: 0.5}, "sum to 1"),
        (stats.norm(), "0, 1"),
        ([0.5], "law must"),
    ],
)
def test_a_bad_law_names_its_cause(law, cause):
    with pytest.raises(ValueError, match=cause):
        vf.check_reward_coverage("ucrl2", law)


@pytest.mark.parametrize("p", [[1.0], [0, 1, 0], 0.0, np.float32([0.1, 0.2, 0.7])])
def test_degenerate_and_rounded_rows_are_accepted(p):
    assert vf.check_coverage("ucrl3", p, horizon=20, runs=200).verdict == "not refuted"


def test_a_rare_successor_does_not_hide_in_the_tolerance():
    def rule(counts, delta):
        return uo.Box(np.zeros(2), np.sign(counts))  # It rules out whatever it has not seen.

    assert vf.check_coverage(rule, [1 - 1e-10, 1e-10], horizon=5, runs=100).miss == 1
    report = vf.check_coverage(rule, [1, 1e-20], horizon=5, runs=100)
    assert report.verdict == "inconclusive" and "rounding" in repr(report)


def test_nor_does_a_small_mean_reward():
    assert vf.check_reward_coverage(lambda mean, variance, n, delta: (mean, mean), 1e-10, horizon=5).miss == 1


def test_a_law_with_arrays_for_parameters_is_refused():
    with pytest.raises(ValueError, match="a single distribution"):
        vf.check_reward_coverage("ucrl2", stats.beta([2, 3], 5))
