"""A study in which runs failed, or were never played, says so in every form."""

import contextlib
import io
import json
import os
import shutil
import warnings
from pathlib import Path

import pandas as pd
import pytest
from matplotlib.figure import Figure
from typer.testing import CliRunner

import ucrlopt as uo
from ucrlopt.cli.app import app

DATA = Path(__file__).parents[1] / "data"


pytestmark = pytest.mark.filterwarnings("ignore:run .* failed", "ignore:the study in")


class Fussy:
    """Always goes right, and raises for four of any ten consecutive seeds."""

    def reset(self, seed):
        if seed % 10 in (0, 3, 4, 7):
            raise KeyError("=fussy")

    def act(self, state):
        return 1

    def observe(self, state, action, reward, next_state):
        pass


class Broken(Fussy):
    def reset(self):
        raise KeyError("always")


def report(folder, *options):
    return CliRunner().invoke(app, ["report", str(folder), "--no-plot", *map(str, options)])


def texts(figure):
    return [[text.get_text() for text in axes.texts] for axes in figure.axes]


@pytest.fixture(scope="module")
def failed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("failed")
    with warnings.catch_warnings(action="ignore"):
        agents = [Fussy(), "ucrl2", Broken()]
        return folder, uo.compare("riverswim:4", agents, horizon=2000, runs=10, jobs=1, out=folder)


def test_a_stored_study_keeps_its_failures(failed):
    folder, played = failed
    assert len(played.failures) == 14
    assert uo.load_study(folder).failures == played.failures
    with pytest.warns(UserWarning, match="14 of its runs failed, and 0 are missing"):
        assert uo.load_study(folder).columns(curves=True) == played.columns(curves=True)


@pytest.mark.parametrize("stored", [False, True])
def test_every_table_and_plot_shows_the_failures(failed, stored):
    study = uo.load_study(failed[0]) if stored else failed[1]
    for text in (repr(study), study.to_latex(), study.to_latex(layout="grid")):
        assert "6 of 10 runs finished, 4 failed" in text and "0 of 10 runs finished, 10 failed" in text
    table = pd.read_csv(io.StringIO(study.to_csv()))
    assert table[["runs", "failed", "missing"]].to_numpy().tolist() == [[6, 4, 0], [10, 0, 0], [0, 10, 0]]
    assert table.regret.isna().tolist() == [False, False, True]
    for curves in (False, True):
        frame = pd.DataFrame(study.columns(curves=curves)).query("agent == 'Fussy' and status == 'failed'")
        assert sorted(frame.seed % 10) == [0, 3, 4, 7]
        assert frame.regret.isna().all() and frame.error.str.contains("fussy").all()
    lines = ["Fussy: 6 of 10 runs finished, 4 failed", "Broken: 0 of 10 runs finished, 10 failed"]
    assert texts(study.plot()) == [["\n".join(lines)]]


def test_a_mean_that_lacks_runs_is_not_set_in_bold(failed):
    study = failed[1]
    assert study.summary()["regret"][0] < study.summary()["regret"][1]
    bold = [line.split()[0] for line in study.to_latex(layout="grid").splitlines() if "textbf" in line]
    assert bold == ["ucrl2"]


def test_report_shows_the_failures_writes_its_files_and_exits_with_1(failed, tmp_path):
    result = report(failed[0], "--table", tmp_path / "t.csv", "--tidy", tmp_path / "runs.csv")
    assert result.exit_code == 1
    assert "6 of 10" in result.stdout and "Fussy failed on riverswim:4 in 4 of its runs" in result.stderr
    assert pd.read_csv(tmp_path / "t.csv").failed.tolist() == [4, 0, 10]
    assert pd.read_csv(tmp_path / "runs.csv").status.value_counts().to_dict() == {
        "finished": 16,
        "failed": 14,
    }
    found = json.loads(report(failed[0], "--json").stdout)
    assert len(found["failures"]) == 14
    assert [agent["regret"].count(None) for agent in found["agents"].values()] == [4, 0, 10]


def test_an_interrupted_study_shows_what_is_missing_until_it_is_resumed(tmp_path):
    def interrupt(done, total):
        if done >= 4:
            raise KeyboardInterrupt

    def study(runs, progress=None):
        models, agents = ["riverswim:4", "riverswim:5"], ["ucrl2", "tucrl"]
        uo.compare(models, agents, horizon=100, runs=runs, jobs=1, out=tmp_path, progress=progress)

    with contextlib.suppress(KeyboardInterrupt):
        study(3, interrupt)
    result = report(tmp_path, "--json")
    assert result.exit_code == 1
    stored = uo.load_study(tmp_path)
    assert (stored.summary()["runs"], stored.summary()["missing"]) == ([2, 2, 0, 0], [1, 1, 3, 3])
    assert json.loads(result.stdout)["missing"][0] == {"model": "riverswim:4", "agent": "ucrl2", "run": 2}
    assert stored.columns()["status"].count("missing") == 8
    assert "tucrl: 0 of 3 runs finished, 3 missing" in texts(stored.plot())[1][0]
    study(2)
    assert report(tmp_path).exit_code == 0
    assert uo.load_study(tmp_path).summary()["runs"] == [2, 2, 2, 2]


def test_a_failure_ends_when_its_run_finishes(tmp_path, monkeypatch):
    class Unlucky(Fussy):
        def reset(self, seed):
            if seed % 2 and (cause := os.environ["UNLUCKY"]):
                raise OSError(cause)

    errors = []
    for cause in ("one", "two", ""):
        monkeypatch.setenv("UNLUCKY", cause)
        uo.compare("riverswim:4", Unlucky(), horizon=10, runs=2, out=tmp_path)
        errors.append([failure.error.split()[1] for failure in uo.load_study(tmp_path).failures])
    assert errors == [["one"], ["two"], []]
    assert report(tmp_path).exit_code == 0


def test_only_an_agent_with_no_finished_run_may_be_corrected_under_its_name(tmp_path):
    def study(agent):
        return uo.compare("riverswim:4", {"a": agent}, horizon=10, runs=5, out=tmp_path)

    study(Broken())
    assert report(tmp_path).exit_code == 1
    failures = study(Fussy()).failures
    assert uo.load_study(tmp_path).failures == failures and 0 < len(failures) < 5
    with pytest.raises(uo.InputError, match="agent 'a' had other code"):
        study("ucrl2")


def test_deleting_an_agents_files_removes_it(failed, tmp_path):
    folder = shutil.copytree(failed[0], tmp_path / "copy")
    for path in [*folder.glob("agents/fussy*"), *folder.glob("agents/broken*")]:
        path.unlink()
    shutil.rmtree(next(folder.glob("runs/*/fussy*")))
    assert (uo.load_study(folder).agents, report(folder).exit_code) == (("ucrl2",), 0)


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(("lost", "missing"), [("000000.json", [0, 1]), ("*", [0, 2])])
def test_an_earlier_format_shows_its_gaps(tmp_path, version, lost, missing):
    folder = shutil.copytree(DATA / f"study-v{version}", tmp_path / "copy")
    assert report(folder).exit_code == 0
    for path in folder.glob(f"runs/*/psrl*/{lost}"):
        path.unlink()
    assert report(folder).exit_code == 1
    assert uo.load_study(folder).summary()["missing"] == missing


def test_format_3_opens_with_its_failed_and_missing_runs():
    study = uo.load_study(DATA / "study-v3")
    assert (study.agents, study.release, study.horizon) == (("ucrl2", "Odd"), "0.3.0", 20)
    assert [study.summary()[name] for name in ("runs", "failed", "missing")] == [[2, 1], [0, 1], [1, 1]]
    (failure,) = study.failures
    assert (failure.agent, failure.seed % 2) == ("Odd", 1) and "KeyError: 'odd'" in failure.traceback
    assert study.runs("ucrl2")[0].regret == uo.load_study(DATA / "study-v2").runs("ucrl2")[0].regret


def test_a_table_of_an_earlier_release_may_be_replaced(tmp_path):
    header = "model,agent,runs,regret,regret_margin,gap_regret,gap_regret_margin,episodes,covered"
    (tmp_path / "t.csv").write_text(f"{header},max_duality_gap,caveats\n")
    assert report(DATA / "study-v2", "--table", tmp_path / "t.csv").exit_code == 0


def test_runs_that_were_never_asked_for_are_not_missing(tmp_path):
    uo.compare("riverswim:4", "ucrl2", horizon=10, runs=3, out=tmp_path)
    (lost,) = tmp_path.glob("runs/*/*/000001.json")
    lost.unlink()
    uo.compare("riverswim:5", "ucrl3", horizon=10, runs=3, out=tmp_path)
    assert uo.load_study(tmp_path).missing == (("riverswim:4", "ucrl2", 1),)


def test_the_notes_of_a_plot_cover_no_curve_and_stay_under_their_panels():
    agents = {f"my_rules.py:hellinger_with_growing_episodes_{number}": Fussy() for number in range(5)}
    figure = uo.compare(["riverswim:4", "riverswim:5"], agents, horizon=10, runs=10, jobs=1).plot()
    figure.draw_without_rendering()
    legend = figure.legends[0].get_window_extent()
    for axes in figure.axes:
        (note,) = (text.get_window_extent() for text in axes.texts)
        assert legend.y1 <= note.y0 and note.y1 <= axes.bbox.y0 and note.x1 <= axes.bbox.x1
        assert axes.bbox.width > figure.bbox.width / 3 and axes.bbox.height > 2 * figure.dpi


def test_a_plot_on_the_users_axes_shows_the_failures_inside_them(failed):
    axes = Figure().add_subplot()
    failed[1].plot(ax=axes).draw_without_rendering()
    (note,) = axes.texts
    assert "6 of 10 runs finished" in note.get_text()
    assert all(axes.bbox.contains(*corner) for corner in note.get_window_extent().corners())
