import dataclasses
import enum
import os
import threading
from typing import Generic, NamedTuple, TypeVar

import numpy as np
import pandas as pd
import pytest
from numba.core import event
from scipy import stats

import ucrlopt as uo
from tests.experiments.support import write_user_code
from ucrlopt.experiments import local

SMALL = {"horizon": 2000, "runs": 3}


def regrets(study, agent, model=None):
    return [run.regret for run in study.runs(agent, model=model)]


class Left:
    def reset(self):
        pass

    def act(self, state):
        return 0

    def observe(self, state, action, reward, next_state):
        pass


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


def test_unnamed_agents_and_models_do_not_collide():
    def agent(radius):
        return uo.OptimisticAgent(lambda counts, delta: uo.L1Ball(counts / counts.sum(), radius))

    models = [uo.MDP(np.ones((1, 1, 1)), [[reward]]) for reward in (0, 1)]
    assert uo.compare(models, "ucrl2", horizon=10, runs=1).models == ("mdp", "mdp (2)")
    both = uo.compare("riverswim:4", [agent(0.1), agent(2.0), "ucrl2", "ucrl2"], **SMALL)
    assert both.agents == ("<lambda>", "<lambda> (2)", "ucrl2")
    alone = uo.compare("riverswim:4", {"wide": agent(2.0)}, **SMALL)
    assert regrets(both, "<lambda> (2)") == regrets(alone, "wide") != regrets(both, "<lambda>")


def test_no_state_leaks_between_runs_or_back_to_the_caller():
    closure = []

    class Leaky(Left):
        shared = []  # noqa: RUF012

        def __init__(self):
            self.own = []

        def reset(self):
            for memory in (self.own, self.shared, closure):
                assert not memory
                memory.append(1)

    agent, method = Leaky(), Leaky.reset
    assert len(uo.compare("riverswim:4", agent, horizon=10, runs=3).runs("Leaky")) == 3
    assert agent.own == Leaky.shared == closure == []
    assert Leaky.reset is method


def test_a_failed_run_is_reported_with_its_seed_and_the_others_go_on():
    class Fussy(Left):
        def reset(self, seed):
            if seed % 2:
                raise KeyError("odd")

    with pytest.warns(UserWarning, match=r"Fussy on riverswim:4, with seed \d+, failed: KeyError: 'odd'"):
        study = uo.compare("riverswim:4", [Fussy(), "ucrl2"], horizon=10, runs=4)
    odd = [run.seed for run in study.runs("ucrl2") if run.seed % 2]
    assert [failure.seed for failure in study.failures] == odd
    assert study.summary()["runs"] == [2, 4]
    assert "test_compare.py, line" in study.failures[0].error


@pytest.mark.slow
def test_a_run_that_kills_its_worker_fails_alone():
    seeds = uo.compare("riverswim:4", Left(), horizon=10, runs=4).columns()["seed"]

    class Fatal:
        act, observe = (lambda self, state: 0), (lambda self, *step: None)

        def reset(self, seed):
            if seed == seeds[1]:
                os._exit(1)

    with pytest.warns(UserWarning, match="process died"):
        study = uo.compare("riverswim:4", Fatal(), horizon=10, runs=4, jobs=2)
    assert [failure.run for failure in study.failures] == [1]
    assert study.columns()["status"] == ["finished", "failed", "finished", "finished"]


def test_workers_start_only_for_a_study_that_proves_long(monkeypatch):
    moved = []

    def on_workers(jobs, cast, workers):
        moved.extend(jobs)
        return (job.play(cast.models[job.key.model], cast.parcels[job.key.agent], False) for job in jobs)

    monkeypatch.setattr(local, "_on_workers", on_workers)
    monkeypatch.setattr(local.joblib, "cpu_count", lambda: 2)
    quick = uo.compare("riverswim:4", "ucrl2", **SMALL)
    assert not moved
    monkeypatch.setattr(local, "_TRIAL_SECONDS", 0)
    monkeypatch.setattr(local, "_WORTH_WORKERS_SECONDS", 0)
    assert uo.compare("riverswim:4", "ucrl2", **SMALL).columns() == quick.columns()
    assert len(moved) == 2
    monkeypatch.setattr(local, "_WORTH_WORKERS_STEPS", 6000)
    assert uo.compare("riverswim:4", "ucrl2", **SMALL).columns() == quick.columns()
    assert len(moved) == 5


def test_users_files_give_models_rules_and_agents(tmp_path):
    file = write_user_code(tmp_path)
    study = uo.compare(f"{file}:chain", {"rule": f"{file}:rule", "random": f"{file}:Random"}, **SMALL)
    assert study.summary()["covered"] == [3, None]
    assert np.mean(regrets(study, "rule")) < np.mean(regrets(study, "random"))


def test_a_users_maximiser_is_compiled_once_for_all_runs(tmp_path):
    with event.install_recorder("numba:compile") as recorder:
        study = uo.compare("riverswim:4", f"{write_user_code(tmp_path)}:blend", **SMALL, jobs=1)
    compiled = [record.data["dispatcher"].__name__ for _, record in recorder.buffer if record.is_start]
    assert compiled.count("maximizer") == 1
    assert study.summary()["max_duality_gap"][0] < 1e-12


@pytest.mark.filterwarnings("ignore:run 0")
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"runs": 0}, "runs must be"),
        ({"runs": 1e12}, "runs must be"),
        ({"runs": 1e6, "agents": ["ucrl2", "psrl"]}, "at most 1,000,000 runs"),
        ({"jobs": 0}, "jobs must be"),
        ({"jobs": 2, "scheduler": "unused"}, "not both"),
        ({"agents": []}, "at least one agent"),
        ({"agents": ["ucrl4"]}, "Did you mean"),
        ({"agents": [lambda counts, delta: 0]}, "OptimisticAgent"),
        ({"agents": uo.OptimisticAgent(lambda counts, delta: 0)}, "must return a ConvexSet"),
        ({"agents": type("Locked", (Left,), {"lock": threading.Lock()})()}, "Locked cannot be copied"),
        ({"agents": "absent.py:rule"}, "absent.py: No such file"),
        ({"agents": "absent.py"}, "FILE.py:NAME"),
    ],
)
def test_bad_input_names_its_cause(options, message):
    with pytest.raises(uo.InputError, match=message):
        uo.compare("riverswim:4", **{"agents": "ucrl2", "horizon": 100} | options)


def test_faults_in_a_users_file_are_located(tmp_path):
    with pytest.raises(uo.InputError, match="Did you mean 'rule'"):
        uo.compare("riverswim:4", f"{write_user_code(tmp_path)}:rul")
    for source, message in [
        ("x = 1\ny = z", r"NameError.*bad.py, line 2"),
        ("\ndef f(:", "SyntaxError.*line 2"),
    ]:
        (tmp_path / "bad.py").write_text(source)
        with pytest.raises(uo.InputError, match=message):
            uo.compare("riverswim:4", f"{tmp_path}/bad.py:x")


def test_summary_and_columns_agree_with_pandas_and_scipy():
    study = uo.compare(["riverswim:4", "riverswim:5"], ["ucrl2", "psrl"], horizon=2000, runs=5)
    runs, curves = pd.DataFrame(study.columns()), pd.DataFrame(study.columns(curves=True))
    assert curves[curves.time == 2000].gap_regret.tolist() == runs.gap_regret.tolist()
    groups = runs.groupby(["model", "agent"], sort=False).regret
    for row, (pair, sample) in zip(pd.DataFrame(study.summary()).itertuples(), groups, strict=True):
        assert (row.model, row.agent) == pair
        ends = row.regret - row.regret_margin, row.regret + row.regret_margin
        assert ends == pytest.approx(tuple(stats.ttest_1samp(sample, 0).confidence_interval()))
    with pytest.raises(uo.InputError, match="which model"):
        study.runs("psrl")


def test_names_stay_text_in_tables():
    study = uo.compare({"=1+1": "riverswim:4"}, {r"[a]_$&\x": "tucrl:shrink=0.5"}, horizon=100, runs=1)
    assert study.to_csv().splitlines()[1].startswith("'=1+1,")
    assert r"& {[}a{]}\_\$\&\textbackslash{}x & 1 &" in study.to_latex()
    assert all("shrink=0.5 narrows" in text for text in (study.to_csv(), study.to_latex(), repr(study)))


def test_a_grid_has_each_models_least_mean_in_bold_and_maths_on_request():
    study = uo.compare(
        ["riverswim:4", "riverswim:5"], {r"$\pi_0$": Left(), "u_3": "ucrl3"}, horizon=2e4, runs=2
    )
    left, learner = study.to_latex(layout="grid", gap=True, math=True).splitlines()[5:7]
    assert left.startswith(r"$\pi_0$ &") and learner.startswith(r"u\_3 &")
    assert (left.count("textbf"), learner.count("textbf")) == (0, 2)
    assert r"\$\textbackslash{}pi\_0\$" in study.to_latex(layout="grid")
    with pytest.raises(uo.InputError, match="unknown layout"):
        study.to_latex(layout="gird")


def test_copied_classes_keep_their_kind():
    class Mood(enum.Enum):
        CALM = 0

    @dataclasses.dataclass(slots=True)
    class Slotted(Generic[TypeVar("T")]):
        action: int = 0

    class Pair(NamedTuple):
        mood: Mood
        held: Slotted

    class Mixed(Left):
        def __init__(self):
            self.pair = Pair(Mood.CALM, Slotted())

        def act(self, state):
            assert self.pair.mood is Mood.CALM and isinstance(self.pair.held, Slotted)
            return super().act(state) + self.pair.held.action

    assert not uo.compare("riverswim:4", Mixed(), horizon=10, runs=2).failures
