"""Runs on this machine: in this process, or on joblib's workers."""

import os
import pickle
import signal
import sys
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing

import joblib
from joblib.externals.loky.process_executor import TerminatedWorkerError
from numba.core import event

from ..mdp._model import MDP
from ._compiling import CompileNotice
from ._tasks import Abandon, Outcome, Task

_TRIAL_SECONDS = 1.0
_WORTH_WORKERS_SECONDS = 8.0
"""Workers take a few seconds to start, which less work than this would not repay."""


def play_locally(
    tasks: Sequence[Task],
    models: Mapping[str, MDP],
    jobs: int | None,
    partway: Callable[[float], object] | None,
) -> Generator[Outcome, None, None]:
    """Each task's outcome as it ends. With no ``jobs``, start here, and move to all cores if that pays."""
    waiting, workers = deque(tasks), min(jobs or joblib.cpu_count(), len(tasks))
    if jobs is None or workers == 1:
        yield from _here(waiting, models, workers > 1, partway)
    if waiting:
        yield from _on_workers(waiting, models, workers, partway is not None)


def _here(
    waiting: deque[Task], models: Mapping[str, MDP], may_move: bool, partway: Callable[[float], object] | None
) -> Generator[Outcome, None, None]:
    total, began, compiling = len(waiting), time.perf_counter(), event.TimingListener()

    def progress(steps: int) -> None:
        share = steps / waiting[0].horizon
        if partway:
            partway(share)
        spent = time.perf_counter() - began - (compiling.duration if compiling.done else 0)
        left = len(waiting) - share
        slow = spent > _TRIAL_SECONDS and spent * left > _WORTH_WORKERS_SECONDS * (total - left)
        if may_move and slow and len(waiting) > 1:
            raise Abandon

    while waiting:
        try:
            with event.install_listener("numba:compiler_lock", compiling):
                outcome = waiting[0].play(models[waiting[0].key.model], progress)
        except Abandon:
            return
        waiting.popleft()
        yield outcome


def _on_workers(
    tasks: Sequence[Task], models: Mapping[str, MDP], workers: int, verbose: bool
) -> Generator[Outcome, None, None]:
    packed, waiting = {name: pickle.dumps(mdp) for name, mdp in models.items()}, {t.key: t for t in tasks}
    backend = joblib.parallel.LokyBackend(inner_max_num_threads=max(joblib.cpu_count() // workers, 1))
    # A batch would hold finished runs back from the disk.
    parallel = {"return_as": "generator_unordered", "batch_size": 1, "initializer": _start_worker}

    def play(chosen: list[Task]) -> Generator[Outcome, None, None]:
        pool = joblib.Parallel(workers, backend, initargs=(os.getpid(), verbose), **parallel)
        outcomes = pool(joblib.delayed(task.play)(packed[task.key.model]) for task in chosen)
        try:
            for key, result in outcomes:
                del waiting[key]
                yield key, result
        finally:
            with warnings.catch_warnings(action="ignore"):  # That runs were cancelled is no news.
                outcomes.close()

    while waiting:
        try:
            yield from play(list(waiting.values()))
        except TerminatedWorkerError:
            # One worker's death ends them all. Playing alone the runs that were under way finds the cause.
            for task in list(waiting.values())[:workers]:
                try:
                    with closing(play([task])) as alone:
                        yield from alone
                except TerminatedWorkerError:
                    yield waiting.pop(task.key).failed("its process died, from a crash or for lack of memory")


def _start_worker(parent: int, verbose: bool) -> None:
    """The parent alone hears Ctrl-C and owns standard output. Workers do not outlive it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.stdout = sys.stderr
    if verbose:
        event.register("numba:compile", CompileNotice())

    def follow_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    if os.name == "posix":  # Elsewhere an orphan's parent id does not change.
        threading.Thread(target=follow_parent, daemon=True).start()
