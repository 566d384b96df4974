"""``ucrlopt run`` and ``ucrlopt report``."""

from pathlib import Path

import pandas as pd
import pytest

import ucrlopt as uo
from tests.cli.support import as_json, ucrlopt
from tests.experiments.support import write_user_code

QUICK = "run riverswim:4 --horizon 1e3 --runs 2"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_run_compares_the_main_agents_and_draws_without_replacing_a_file():
    Path("regret.png").write_text("mine")
    shown = ucrlopt(QUICK).stdout
    assert [line.split()[0] for line in shown.splitlines() if "2/2" in line] == [
        "ucrl2",
        "kl-ucrl",
        "ucrl3",
        "mix-ucrl",
    ]
    assert "caveat" not in shown.lower()
    assert "Plot: regret-2.png" in shown and "Plot: regret-2.png" in ucrlopt(QUICK).stdout
    assert Path("regret-2.png").read_bytes().startswith(b"\x89PNG")
    assert "not an earlier result" in ucrlopt(f"{QUICK} --plot regret.png", 2).stderr
    assert Path("regret.png").read_text() == "mine"


def test_json_writes_only_a_plot_that_was_named():
    assert as_json(f"{QUICK} --agent ucrl2 --out out")["plots"] == as_json("report out")["plots"] == []
    assert not list(Path().rglob("*.png"))
    assert as_json(f"{QUICK} --agent ucrl2 --plot a.png")["plots"] == ["a.png"]
    assert as_json("report out --plot b.png")["plots"] == ["b.png"]
    assert sorted(path.name for path in Path().rglob("*.png")) == ["a.png", "b.png"]


def test_options_that_only_affect_a_plot_warn_if_there_is_none():
    warning = ucrlopt(f"{QUICK} --agent ucrl2 --out out --json --gap --scale log").stderr
    assert "--gap, --scale have no effect" in warning
    assert "--gap has no effect" in ucrlopt("report out --no-plot --gap --math --table t.tex").stderr
    assert "Warning" not in ucrlopt("report out --json --gap --math --table t.tex --layout grid").stderr


def test_run_json_is_the_study_and_nothing_else(tmp_path):
    write_user_code(tmp_path)
    names = ["scal:span=2", "mine.py:Watched"]
    found = as_json(f"{QUICK} --seed 3 --no-plot --agent {names[0]} --agent {names[1]}")["agents"]
    study = uo.compare("riverswim:4", names, horizon=1000, runs=2, seed=3)
    assert list(found) == names
    for name in names:
        assert found[name]["regret"] == [run.regret for run in study.runs(name)]
        assert found[name]["gap_regret"] == [run.gap_regret for run in study.runs(name)]
    assert "Caveat for scal:span=2" in ucrlopt(f"{QUICK} --no-plot --agent scal:span=2").stdout


def test_failed_runs_give_status_1_and_their_seeds(tmp_path):
    write_user_code(tmp_path)
    command = f"{QUICK} --no-plot --agent mine.py:broken --agent ucrl2"
    found = as_json(command, 1)
    seeds = found["agents"]["ucrl2"]["seed"]
    assert found["agents"]["mine.py:broken"]["regret"] == [None, None]
    assert [failure["seed"] for failure in found["failures"]] == seeds
    errors = ucrlopt(command, 1).stderr
    assert f"seeds {seeds[0]}, {seeds[1]}" in errors and "ZeroDivisionError" in errors


STUDY = """
models = ["mine.py:chain", { model = "riverswim:4", start = 3, name = "downstream" }]
agents = ["psrl", { rule = "mine.py:rule", episodes = "growth", name = "mine" }]
horizon = 1e3
runs = 2
out = "results"
"""


def test_a_study_file_works_from_another_folder_and_flags_override_it(tmp_path):
    (folder := tmp_path / "paper").mkdir()
    write_user_code(folder)
    (folder / "study.toml").write_text(STUDY, "utf-8-sig")
    found = as_json("run paper/study.toml --runs 3 --no-plot")["models"]
    assert list(found) == ["mine.py:chain", "downstream"]
    expected = uo.compare(uo.load("riverswim:4", start=3), "psrl", horizon=1000, runs=3)
    assert found["downstream"]["agents"]["psrl"]["regret"] == expected.columns()["regret"]
    assert as_json("report paper/results --no-plot")["models"] == found


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('models = ["riverswim"]\nhorizn = 5', "Did you mean 'horizon'"),
        ("models = [riverswim]", "line 1"),
        ("runs = 2", "at least one model"),
        ("models = [3]", "must be text"),
        ('models = "riverswim"\nruns = "many"', "runs must be"),
        ('models = "riverswim"\nagents = [{agent = "ucrl2", rule = "ucrl3"}]', "an agent or its parts"),
        ('models = "riverswim"\n[[agents]]\nagent = "ucrl2"\nruns = 2', "unknown key"),
    ],
)
def test_a_bad_study_file_names_its_cause(text, message):
    Path("s.toml").write_text(text)
    assert message in ucrlopt("run s.toml", 2).stderr


@pytest.mark.slow
def test_report_writes_figures_and_tables():
    found = as_json(f"{QUICK} --agent ucrl2 --out out --no-plot")["agents"]["ucrl2"]
    command = "report out --scale log --gap --plot a.pdf --plot a.svg --table t.csv --table t.tex"
    for _ in range(2):
        ucrlopt(f"{command} --tidy runs.csv --curves curves.csv")
    assert Path("a.pdf").read_bytes().startswith(b"%PDF") and "<svg" in Path("a.svg").read_text()
    assert r"\toprule" in Path("t.tex").read_text()
    assert pd.read_csv("t.csv").regret.item() == pytest.approx(sum(found["regret"]) / 2)
    assert pd.read_csv("runs.csv").regret.tolist() == pytest.approx(found["regret"])
    assert pd.read_csv("curves.csv").query("time == 1000").regret.tolist() == pytest.approx(found["regret"])
    assert "not an earlier result" in ucrlopt("report out --table runs.csv", 2).stderr
