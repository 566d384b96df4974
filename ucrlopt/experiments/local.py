"""Runs on this machine: in this process, or on joblib's workers."""

import os
import pickle
import signal
import sys
import threading
import time
import uuid
import warnings
from collections import deque
from collections.abc import Callable, Generator, Sequence
from contextlib import closing

import joblib
from joblib.externals.loky.process_executor import TerminatedWorkerError
from numba.core import event

from .compiling import CompileNotice
from .jobs import Job, Outcome
from .members import Cast

_TRIAL_SECONDS = 1.0
_WORTH_WORKERS_STEPS = 2e8
_WORTH_WORKERS_SECONDS = 8.0
"""Workers take a few seconds to start, which less work than this would not repay."""


def play_locally(
    jobs: Sequence[Job], cast: Cast, processes: int | None, partway: Callable[[float], object]
) -> Generator[Outcome, None, None]:
    """Each job's outcome as it ends. With no ``processes``, use all cores once the work left repays that."""
    waiting, workers = deque(jobs), min(processes or joblib.cpu_count(), len(jobs))
    is_long = sum(job.settings.horizon for job in jobs) >= _WORTH_WORKERS_STEPS
    if workers == 1 or (processes is None and not is_long):
        yield from _here(waiting, cast, workers > 1, partway)
    if waiting:
        yield from _on_workers(waiting, cast, workers)


def _here(
    waiting: deque[Job], cast: Cast, may_move: bool, partway: Callable[[float], object]
) -> Generator[Outcome, None, None]:
    total, began, compiling = len(waiting), time.perf_counter(), event.TimingListener()

    def progress(steps: int) -> None:
        partway(steps / job.settings.horizon)

    while waiting:
        job = waiting.popleft()
        with event.install_listener("numba:compiler_lock", compiling):
            outcome = job.play(cast.models[job.key.model], cast.parcels[job.key.agent], progress)
        yield outcome
        spent = time.perf_counter() - began - (compiling.duration if compiling.done else 0)
        to_go = spent / (total - len(waiting)) * len(waiting)
        if may_move and len(waiting) > 1 and spent > _TRIAL_SECONDS and to_go > _WORTH_WORKERS_SECONDS:
            return


def _on_workers(jobs: Sequence[Job], cast: Cast, workers: int) -> Generator[Outcome, None, None]:
    packed = {name: pickle.dumps(mdp) for name, mdp in cast.models.items()}
    parcels = cast.for_workers()
    waiting = {job.key: job for job in jobs}
    backend = joblib.parallel.LokyBackend(inner_max_num_threads=max(joblib.cpu_count() // workers, 1))
    # joblib reuses workers that were started alike, and those may have imported a user's earlier code.
    generation = uuid.uuid4() if any(identity.modules for identity in cast.identities.values()) else None
    # A batch would hold finished runs back from the disk.
    parallel = {"return_as": "generator_unordered", "batch_size": 1, "initializer": _start_worker}

    def play(chosen: list[Job]) -> Generator[Outcome, None, None]:
        pool = joblib.Parallel(workers, backend, initargs=(os.getpid(), generation), **parallel)
        outcomes = pool(
            joblib.delayed(job.play)(packed[job.key.model], parcels[job.key.agent], False) for job in chosen
        )
        try:
            for outcome in outcomes:
                del waiting[outcome.key]
                yield outcome
        finally:
            with warnings.catch_warnings(action="ignore"):  # That runs were cancelled is no news.
                outcomes.close()

    while waiting:
        try:
            yield from play(list(waiting.values()))
        except TerminatedWorkerError:
            # One worker's death ends them all. Playing alone the runs that were under way finds the cause.
            for job in list(waiting.values())[:workers]:
                try:
                    with closing(play([job])) as alone:
                        yield from alone
                except TerminatedWorkerError:
                    yield waiting.pop(job.key).failed("its process died, from a crash or for lack of memory")


def _start_worker(parent: int, generation: object) -> None:
    """The parent alone hears Ctrl-C and owns standard output. Workers do not outlive it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.stdout = sys.stderr
    event.register("numba:compile", CompileNotice())

    def follow_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    if os.name == "posix":  # Elsewhere an orphan's parent id does not change.
        threading.Thread(target=follow_parent, daemon=True).start()
