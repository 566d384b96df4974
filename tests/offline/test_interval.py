"""From a known model to a simulated log to an interval, which must hold the true gain."""

import pytest
from scipy import stats

import ucrlopt as uo
from tests.io.logs.simulated_logs import simulate
from tests.offline.support import gain_interval

MODELS = ["riverswim:3", "garnet:4,2,3,1", "three-state:0.2"]


def misses_too_often(mdp, rule, delta=0.1, **options):
    gain, misses = uo.solve(mdp).gain, 0
    for log in simulate(mdp, 1000, 100, seed=0):
        found = gain_interval(log, rule, delta=delta, available=mdp.available, **options)
        robust = uo.evaluate(mdp, found.pessimistic_policy).gain
        misses += not (found.low - 1e-12 <= robust and gain <= found.high + 1e-12)
    return stats.binomtest(misses, 100, delta, alternative="greater").pvalue < 0.01


@pytest.mark.slow
@pytest.mark.parametrize("rule", ["mix-ucrl", "ucrl3", "ucrl-l"])
@pytest.mark.parametrize("model", MODELS)
def test_the_interval_holds_the_gain_as_often_as_promised(model, rule):
    assert not misses_too_often(uo.load(model), rule)


def test_the_check_catches_intervals_that_are_too_narrow():
    assert misses_too_often(uo.load(MODELS[1]), "scal:shrink=1e-5")


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.slow
def test_the_interval_narrows_as_the_log_grows(model):
    mdp = uo.load(model)
    logs = [simulate(mdp, steps, 1, seed=0)[0] for steps in (200, 2000, 20_000)]
    widths = [(found := gain_interval(log, available=mdp.available)).high - found.low for log in logs]
    assert widths[2] < widths[1] < widths[0] and widths[2] < widths[0] / 4
