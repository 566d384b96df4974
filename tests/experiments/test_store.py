import json
import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import ucrlopt as uo
from tests.experiments.support import files

FIXTURE = Path(__file__).parents[1] / "data" / "study-v1"


SMALL = {"horizon": 500, "runs": 2}


def test_a_stored_study_reads_back_exactly(tmp_path):
    agents = {"../up": "ucrl2", "../UP": "psrl", "é\0": "tucrl:shrink=0.001"}
    study = uo.compare(["riverswim:4", "four-room"], agents, **SMALL, out=tmp_path / "out")
    stored = uo.load_study(tmp_path / "out")
    assert stored.columns(curves=True) == study.columns(curves=True)
    assert stored.summary() == study.summary()
    assert set(stored.columns()["covered"]) == {True, False, None}
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


@pytest.mark.parametrize("version", [1, 2])
def test_every_format_still_opens(version):
    study = uo.load_study(folder := FIXTURE.with_name(f"study-v{version}"))
    assert (study.models, study.agents) == (("garnet:3,2,3,1",), ("ucrl2", "psrl"))
    assert (study.horizon, study.seed, study.delta, study.summary()["runs"]) == (20, 7, 0.05, [2, 2])
    for path in folder.glob("runs/*/*/*.json"):
        stored = json.loads(path.read_text())
        run = study.runs(stored["agent"])[stored["run"]]
        assert (run.seed, run.covered, run.regret) == (stored["seed"], stored["covered"], stored["regret"])
        assert run.simulation == "steps"
        assert np.array_equal(run.gap_regret_curve, stored["gap_regret_curve"])
    assert len(study.plot(lower_bound=True).axes[0].lines) == 3


@pytest.mark.parametrize(
    ("pattern", "old", "new", "message"),
    [
        ("study.json", '"version":1', '"version":4', "later version"),
        ("study.json", "ucrlopt-study", "other", "not a ucrlopt study"),
        ("runs/*/*/000001.json", "]}", "", r"000001.json: this file is damaged"),
        ("runs/*/*/000001.json", '"times"', '"t"', r"000001.json: this file is damaged"),
    ],
)
def test_a_damaged_or_later_study_is_named(tmp_path, pattern, old, new, message):
    path = next(shutil.copytree(FIXTURE, tmp_path / "copy").glob(pattern))
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(uo.InputError, match=message):
        uo.load_study(tmp_path / "copy")


def test_a_folder_with_other_contents_is_left_alone(tmp_path):
    (tmp_path / "runs").mkdir()
    (tmp_path / "file").write_text("mine")
    for out, message in [(tmp_path, "no study.json"), (tmp_path / "file", "file")]:
        with pytest.raises(uo.InputError, match=message):
            uo.compare("riverswim:4", "ucrl2", **SMALL, out=out)
    assert files(tmp_path) == {"file": b"mine"}


@pytest.mark.parametrize("change", [{"horizon": 600}, {"seed": 1}, {"delta": 0.1}, {"agents": {"a": "psrl"}}])
def test_loading_checks_every_run(tmp_path, change):
    settings = {"agents": {"a": "ucrl2"}, "horizon": 500, "runs": 2}
    uo.compare("riverswim:4", **settings, out=tmp_path / "one")
    uo.compare("riverswim:4", **settings | change, out=tmp_path / "two")
    shutil.copy(*(next(tmp_path.glob(f"{name}/runs/*/*/000001.json")) for name in ("two", "one")))
    with pytest.raises(uo.InputError, match=r"000001\.json: this run"):
        uo.load_study(tmp_path / "one")


@pytest.mark.parametrize("second", [{"horizon": 600}, {"agents": {"a": "psrl"}}], ids=["horizon", "agent"])
def test_of_two_that_start_one_folder_at_once_one_is_refused(tmp_path, monkeypatch, second):
    """Each waits before it publishes a file until the other is about to as well."""
    meeting, sync = threading.Barrier(2), os.fsync

    def sync_and_meet(descriptor):
        sync(descriptor)
        try:
            meeting.wait(1)
        except threading.BrokenBarrierError:
            return

    def start(change):
        try:
            return uo.compare(
                "riverswim:4", **{"agents": {"a": "ucrl2"}, "horizon": 500} | change, runs=2, out=tmp_path
            )
        except uo.InputError:
            return None

    monkeypatch.setattr(os, "fsync", sync_and_meet)
    with ThreadPoolExecutor(2) as pool:
        (winner,) = filter(None, pool.map(start, [{}, second]))
    assert uo.load_study(tmp_path).columns() == winner.columns()
