import numpy as np
import pytest

import ucrlopt as uo
from ucrlopt.experiments import jobs

SMALL = {"horizon": 2000, "runs": 3}


def regrets(study, agent, model=None):
    return [run.regret for run in study.runs(agent, model=model)]


def test_each_run_is_the_run_of_its_seed():
    runs = uo.compare("riverswim:6", ["ucrl3"], **SMALL, seed=5, delta=0.1).runs("ucrl3")
    assert len({run.seed for run in runs}) == 3
    for run in runs:
        again = uo.run("riverswim:6", "ucrl3", horizon=2000, seed=run.seed, delta=0.1)
        assert np.array_equal(run.regret_curve, again.regret_curve)


def test_a_run_depends_on_the_seed_and_not_on_the_rest_of_the_study():
    alone = uo.compare("riverswim:4", "psrl", **SMALL)
    among = uo.compare(["four-room", "riverswim:4"], ["ucrl2", "psrl"], horizon=2000, runs=5)
    assert regrets(among, "psrl", "riverswim:4")[:3] == regrets(alone, "psrl")
    other = uo.compare("riverswim:4", "psrl", **SMALL, seed=1)
    assert not set(other.columns()["seed"]) & set(among.columns()["seed"])


@pytest.mark.filterwarnings("ignore:run .* failed")
def test_a_worker_with_another_ucrlopt_plays_no_run(monkeypatch):
    monkeypatch.setattr(jobs, "source_digest", lambda: "edited")
    study = uo.compare("riverswim:4", "ucrl2", horizon=10, runs=1)
    assert "another version of ucrlopt" in study.failures[0].error
