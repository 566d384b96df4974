import numpy as np
import pytest

import ucrlopt as uo
import verification as vf


def narrow(counts, delta):
    return uo.L1Ball(counts / counts.sum(), 1 / np.sqrt(counts.sum()))


@pytest.mark.slow
def test_a_shipped_agent_covers():
    assert vf.check_agent_coverage("riverswim:4", "ucrl3", horizon=1000, runs=150).verdict == "not refuted"


@pytest.mark.slow
def test_an_agent_with_narrow_sets_is_refuted_by_a_run_that_can_be_repeated():
    agent = uo.OptimisticAgent(narrow)
    report = vf.check_agent_coverage("riverswim:4", agent, horizon=500, runs=20)
    assert report.refuted
    seed, t = report.witness
    assert not uo.run("riverswim:4", agent, horizon=t, seed=seed).covered
    assert uo.run("riverswim:4", agent, horizon=t - 1, seed=seed).covered


@pytest.mark.slow
def test_an_agent_with_narrow_reward_bounds_is_refuted():
    agent = uo.OptimisticAgent("ucrl2", rewards=lambda mean, variance, n, delta: (mean - 1 / n, mean + 1 / n))
    assert vf.check_agent_coverage("garnet:3,2,2,0", agent, horizon=500, runs=20).refuted


def test_a_sampler_has_nothing_to_cover():
    with pytest.raises(ValueError, match="no confidence sets"):
        vf.check_agent_coverage("riverswim:4", "psrl", horizon=10)


def test_an_agent_whose_miss_does_not_repeat_is_refused():
    first_radius = [0.0]

    def narrow_once(counts, delta):
        return uo.L1Ball([0, 0, 0, 1], first_radius.pop() if first_radius else 2)

    with pytest.raises(uo.InputError, match="in one run but not in a repetition"):
        vf.check_agent_coverage("riverswim:4", uo.OptimisticAgent(narrow_once), horizon=20, runs=2)
