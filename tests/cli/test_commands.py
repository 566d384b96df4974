import json
import shlex
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

import ucrlopt as uo
from tests.experiments.support import write_user_code
from ucrlopt.cli.app import app

QUICK = "run riverswim:4 --horizon 1e3 --runs 2"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def ucrlopt(command, status=0):
    result = CliRunner().invoke(app, shlex.split(command), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def as_json(command, status=0):
    return json.loads(ucrlopt(f"{command} --json", status).stdout, parse_constant=pytest.fail)


def test_solve_gives_the_published_figures():
    facts = as_json("solve ergodic-riverswim:6")
    expected = {"states": 6, "gain": 0.428622433799, "bias_span": 6.3103243, "diameter": 14.722338}
    assert {key: facts[key] for key in expected} == pytest.approx(expected, rel=1e-7)
    assert (facts["max_variance"], facts["root_total_variance"]) == pytest.approx((0.6322, 1.8253), abs=5e-5)
    assert facts["burnetas_katehakis"] is None
    shown = ucrlopt("solve ergodic-riverswim:6 --policy").stdout
    assert all(text in shown for text in ("0.428622433799", "14.722338", "34 D S", "right"))


def test_solve_describes_structure():
    facts = as_json("solve three-state:0")
    assert (facts["structure"], facts["diameter"]) == ("weakly communicating", None)
    assert (facts["communicating_states"], facts["transient_states"]) == ([0, 2], [1])
    assert set(facts["regret_bounds"]) == {"tucrl", "scal", "regal-c"}
    assert "infinite; 1 on the communicating part" in ucrlopt("solve three-state:0").stdout
    constant = uo.burnetas_katehakis(uo.load("garnet:3,2,3,0"))
    assert constant > 0 and f"{constant:.6g}" in ucrlopt("solve garnet:3,2,3,0").stdout


def test_a_diameter_that_cannot_be_confirmed_is_given_as_bounds(monkeypatch):
    monkeypatch.setattr("ucrlopt.exact.diameter.SLOW", 0)
    facts = as_json("solve riverswim:40,right=0.05,left=0.4")
    assert facts["gain"] == pytest.approx(0.005) and not {"diameter", "regret_bounds"} & facts.keys()
    low, high = facts["diameter_bounds"]
    assert low <= 20 * sum((8**k - 1) / 7 for k in range(1, 40)) <= (high or float("inf"))


def test_a_large_models_diameter_waits_to_be_asked_for(monkeypatch):
    assert "diameter" not in as_json("solve riverswim:2000")
    monkeypatch.setattr("ucrlopt.cli.solve._QUICK_STATES", 5)
    assert "--diameter" in ucrlopt("solve riverswim:6").stdout
    assert as_json("solve riverswim:6 --diameter")["diameter"] == pytest.approx(13.877563)


def test_labels_stay_text_on_the_terminal():
    Path("m.csv").write_text("state,action,next_state,probability,reward\n[/b]:smile:,a,[/b]:smile:,1,1\n")
    shown = ucrlopt("solve m.csv --policy").stdout + ucrlopt("solve '\x1b[2J.csv'", 2).stderr
    assert "[/b]:smile:" in shown and "\x1b" not in shown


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
    assert "Plot: regret-2.png" in shown and as_json(QUICK)["plots"] == ["regret-2.png"]
    assert Path("regret-2.png").read_bytes().startswith(b"\x89PNG")
    assert "not an earlier result" in ucrlopt(f"{QUICK} --plot regret.png", 2).stderr
    assert Path("regret.png").read_text() == "mine"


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


def test_interval_shows_policies_in_the_logs_own_labels(tmp_path):
    write_user_code(tmp_path)
    rows = ["ill,treat,0,well", "well,rest,1,well", "well,party,0.5,ill", "ill,wait,0,ill"] * 3000
    Path("log.csv").write_text("\n".join(["state,action,reward,next_state", *rows]))
    command = "interval log.csv --reward-range 0 1"
    found = as_json(f"{command} --states seen --logged-pairs-only --rule mine.py:rule")
    assert found["pessimistic_policy"] == {"ill": "treat", "well": "rest"}
    assert 0.8 < found["low"] < found["high"] == 1 and found["certified"]
    assert (
        "never tried, which may pay anything and lead anywhere: 4"
        in ucrlopt(f"{command} --states seen --actions seen").stdout
    )
    assert as_json(f"{command} --states ill,well,gone --actions seen")["low"] == 0


def test_save_writes_a_model_back_and_replaces_only_when_forced():
    ucrlopt("save riverswim:6 m.csv")
    assert "--force" in ucrlopt("save riverswim:4 m.csv", 2).stderr
    assert as_json("solve m.csv")["gain"] == pytest.approx(0.875003337873)
    assert "--table-only" in ucrlopt("save three-state m.csv --force", 2).stderr
    ucrlopt("save three-state m.npz")
    assert uo.load("m.npz").reward_distribution == "bernoulli"


def test_list_shows_names_with_their_options():
    assert all(text in ucrlopt("list").stdout for text in ("scal:span=SPAN", "jonsson", "garnet:STATES"))
    assert list(as_json("list agents")["agents"]) == list(uo.names("agents"))


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("solve riverswm", "Did you mean 'riverswim'"),
        ("solve riverswim:1e12", "number of states"),
        ("solve absent.csv", "absent.csv: No such file"),
        ("run riverswim --agent ucrl33", "Did you mean 'ucrl3'"),
        ("run riverswim --horizon lots", "horizon must be a number"),
        ("run riverswim --horizon 0.5", "horizon must be a whole number"),
        ("run riverswim --runs nan", "runs must be"),
        ("run riverswim --seed -1", "seed must be"),
        ("run riverswim --delta 5", "delta must"),
        ("run riverswim --horizon 1e12 --plot a.jpg", ".png, .svg or .pdf"),
        ("run riverswim --horizon 1e12 --plot absent/a.png", "no folder absent"),
        ("run riverswim --horizon 1e12 --scale lg", "Did you mean 'log'"),
        ("run riverswim --horizon 1e12 --lower-bound", "ergodic"),
        ("report .", "no study"),
        ("interval absent.csv", "absent.csv: No such file"),
        ("list agent", "Did you mean 'agents'"),
    ],
)
def test_bad_input_gives_status_2_and_its_cause(command, message):
    result = ucrlopt(f"{command} --json", 2)
    assert message in result.stderr and result.stdout == ""
    assert not list(Path().iterdir())
