"""The same study in one process, on joblib's workers, and on a Dask cluster on loopback."""

import json
import os
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import joblib
import pytest

import ucrlopt as uo
from tests.experiments.support import Left, files, process, started, wait_until, write_user_code
from ucrlopt.experiments import scheduling

SMALL = {"horizon": 2000, "runs": 3}


def test_workers_start_only_for_a_study_that_proves_long(monkeypatch):
    moved = []

    def on_workers(jobs, models, agents, n_workers):
        moved.extend(jobs)
        return (job.play(models[job.key.model], agents[job.key.agent].pickled) for job in jobs)

    monkeypatch.setattr(scheduling, "_play_on_workers", on_workers)
    monkeypatch.setattr(scheduling.joblib, "cpu_count", lambda: 2)
    quick = uo.compare("riverswim:4", "ucrl2", **SMALL)
    assert not moved
    monkeypatch.setattr(scheduling, "_MIN_TIMING_SECONDS", 0)
    monkeypatch.setattr(scheduling, "_LONG_STUDY_SECONDS", 0)
    assert uo.compare("riverswim:4", "ucrl2", **SMALL).columns() == quick.columns()
    assert len(moved) == 2
    monkeypatch.setattr(scheduling, "_LONG_STUDY_STEPS", 6000)
    assert uo.compare("riverswim:4", "ucrl2", **SMALL).columns() == quick.columns()
    assert len(moved) == 5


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


@pytest.fixture
def cluster(tmp_path_factory):
    """A client of two workers, which cannot see the user's code."""
    distributed = pytest.importorskip("distributed")
    folder = tmp_path_factory.mktemp("cluster")
    contact, quiet = folder / "scheduler.json", {"stdout": subprocess.DEVNULL, "stderr": None, "cwd": folder}
    common = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
    common += "--scheduler-file", contact
    with ExitStack() as stack:
        stack.enter_context(process("dask", "scheduler", "--port", 0, *common, **quiet))
        for _ in range(2):
            stack.enter_context(process("dask", "worker", "--nthreads", 1, "--no-nanny", *common, **quiet))
        wait_until(lambda: contact.exists() and contact.read_text().endswith("}"))
        address = json.loads(contact.read_text())["address"]
        client = stack.enter_context(distributed.Client(address, set_as_default=False))
        client.wait_for_workers(2, timeout=120)
        yield client


def thread_limits(file, **where):
    with pytest.warns(UserWarning, match="threads="):
        failures = uo.compare("riverswim:4", f"{file}:Threads", runs=2, **where).failures
    return {int(failure.error.partition("threads=")[2].partition(";")[0]) for failure in failures}


@pytest.mark.slow
def test_results_are_identical_everywhere_and_when_a_worker_is_killed(tmp_path, cluster):
    file, address = write_user_code(tmp_path), cluster.scheduler.address

    def stored(name, **where):
        agents = ["ucrl3", "psrl", f"{file}:blend", f"{file}:Watched"]
        models = ["garnet:5,2,3", f"{file}:chain"]
        study = uo.compare(models, agents, horizon=2000, runs=4, out=tmp_path / name, **where)
        assert study.summary()["runs"] == [4] * 8
        return files(tmp_path / name / "runs")

    expected = stored("one", jobs=1)
    assert stored("two", jobs=2) == expected
    assert stored("dask", scheduler=address) == expected
    assert len({pid for _, pid in started(tmp_path)}) >= 3
    assert thread_limits(file, scheduler=address) == {1}
    assert thread_limits(file, jobs=2) == {max(joblib.cpu_count() // 2, 1)}

    held = started(tmp_path)[2][0]
    (tmp_path / "started").unlink()
    (hold := tmp_path / f"hold-{held}").touch()
    with ThreadPoolExecutor(1) as background:
        survivor = background.submit(stored, "killed", scheduler=address)
        wait_until(lambda: not hold.exists())
        os.kill(next(pid for seed, pid in started(tmp_path) if seed == held), signal.SIGKILL)
        assert survivor.result() == expected
    assert len(cluster.nthreads()) == 1

    # An interrupted study gives the cluster back, though its runs would take hours.
    def busy():
        return any(cluster.run(lambda dask_worker: len(dask_worker.active_threads)).values())

    with process(
        "ucrlopt",
        "run",
        "riverswim",
        "--horizon",
        1e12,
        "--simulation=steps",
        "--scheduler",
        address,
        cwd=tmp_path,
    ) as child:
        wait_until(lambda: any("play" in str(keys) for keys in cluster.processing().values()) and busy())
        child.send_signal(signal.SIGINT)
        assert child.communicate(timeout=60)[1].count("Traceback") == 0
        assert child.returncode == 130
    wait_until(lambda: not busy(), 60)


def test_an_absent_scheduler_is_named(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(scheduling, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf, pytest.raises(uo.InputError, match="cannot reach a Dask scheduler"):
        deaf.bind(("127.0.0.1", 0))
        uo.compare("riverswim:4", "ucrl2", scheduler=f"tcp://127.0.0.1:{deaf.getsockname()[1]}")
