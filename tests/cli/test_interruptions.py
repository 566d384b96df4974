"""Real processes, real signals."""

import os
import signal
import sys

import pytest

import ucrlopt as uo
from tests.experiments.support import files, process, started, wait_until, write_user_code

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals and limits"),
]


def stored_runs(folder):
    return {name: content for name, content in files(folder / "runs").items() if name.endswith(".json")}


def test_a_killed_study_resumes_to_the_same_results_and_repeats_no_finished_run(tmp_path, monkeypatch):
    monkeypatch.chdir(write_user_code(tmp_path).parent)
    agents = ["ucrl2", "mine.py:rule", "mine.py:Watched"]
    seeds = uo.compare("riverswim:4", agents, horizon=1000, runs=5, out="whole").columns()["seed"]
    (tmp_path / "started").unlink()
    (tmp_path / f"hold-{seeds[2]}").touch()
    command = ["run", "riverswim:4", "--horizon=1000", "--runs=5", "--out=cut", "--no-plot", "--json"]
    command += [f"--agent={agent}" for agent in agents]
    with process("ucrlopt", *command, "--jobs=2") as child:
        wait_until(lambda: len(list(tmp_path.glob("cut/runs/*/*/*.json"))) == 14)
        child.kill()
        # The pipes close only once the workers, one of them in a run, have gone too.
        assert child.communicate(timeout=60)[0] == ""
    (tmp_path / "started").unlink()
    with process("ucrlopt", *command) as child:
        assert "already contains 14 of 15 runs" in child.communicate()[1]
    assert [seed for seed, _ in started(tmp_path)] == [seeds[0], seeds[2]]  # The first is a replay.
    assert stored_runs(tmp_path / "cut") == stored_runs(tmp_path / "whole")


LONG = """
import os, pathlib, ucrlopt as uo

def episodes(visits, t):
    if t > 1e6:
        pathlib.Path(f"deep-{os.getpid()}").touch()
        return visits + 1e15
    return visits + 1

agent = uo.OptimisticAgent("ucrl2", episodes=episodes)
"""


@pytest.mark.parametrize("jobs", [1, 2])
def test_ctrl_c_stops_a_run_of_hours_and_says_how_to_resume(tmp_path, jobs):
    (tmp_path / "long.py").write_text(LONG)
    command = "run", "riverswim", "--agent=long.py:agent", "--horizon=1e12", "--out=out", f"--jobs={jobs}"
    with process("ucrlopt", *command, "--simulation=steps", cwd=tmp_path) as child:
        wait_until(lambda: len(list(tmp_path.glob("deep-*"))) == jobs)
        os.killpg(child.pid, signal.SIGINT)
        errors = child.communicate(timeout=60)[1]
    assert child.returncode == 130
    assert errors.endswith("Interrupted. Finished runs are stored in out. To resume, repeat the command.\n")
    assert "Traceback" not in errors


def test_a_write_that_fails_midway_leaves_the_stored_runs_whole(tmp_path):
    """A limit on file size cuts a write short, as a full disk does."""
    import resource

    def study(runs, name):
        return uo.compare("riverswim:4", "ucrl2", horizon=1000, runs=runs, out=tmp_path / name)

    study(2, "out")
    before, (soft, hard) = files(tmp_path / "out"), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, hard))
    try:
        with pytest.raises(uo.InputError, match=r"000002.json: File too large"):
            study(4, "out")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, (soft, hard))
    after = files(tmp_path / "out")
    assert before.items() <= after.items()
    assert all(name.startswith("requests") for name in after.keys() - before.keys())
    assert study(4, "out").columns(curves=True) == study(4, "whole").columns(curves=True)
