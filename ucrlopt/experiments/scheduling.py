"""Playing a study's jobs: in this process, on joblib's worker processes, or on a Dask cluster.

`StudyExecutor.play` yields one `RunRecord` for each job, in the order in which the jobs end. A job's result
does not depend on where it is played. Closing the generator cancels the jobs that have not ended.
"""

import os
import pickle
import signal
import sys
import threading
import time
import uuid
import warnings
from collections import deque
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import TypeAlias

import joblib
from joblib.externals.loky.process_executor import TerminatedWorkerError
from numba.core import event

from .._util.errors import InputError
from .._util.jit import COMPILE_EVENT, CompileNotice
from ..mdp.model import MDP
from .agent_copies import PickledAgent, StudyAgent
from .fingerprints import source_digest
from .jobs import RunJob, RunKey, RunRecord, StudySettings
from .user_code import describe_error

RecordStream: TypeAlias = Generator[RunRecord, None, None]

# Workers take a few seconds to start, so by default they are used only for a study that is long enough.
_LONG_STUDY_STEPS = 2e8
"""A study with this many steps in all goes to workers at once."""
_LONG_STUDY_SECONDS = 8.0
"""A shorter study starts in this process, and moves to workers if this much time seems to be left."""
_MIN_TIMING_SECONDS = 1.0
"""The time that is left is estimated only after runs have taken this long."""

_PARENT_POLL_SECONDS = 0.2
_CONNECT_SECONDS = 10
"""How long to wait for a Dask scheduler to answer."""


@dataclass(frozen=True)
class StudyExecutor:
    """Plays the runs of one study in this process, on workers or on a cluster, as the user chose.

    Attributes:
        processes: How many processes to use on this machine. None means all cores, if the study is long.
        dask_address: The address of a Dask scheduler to use instead of this machine, or None.
        track_files: Whether each run records the files that it opens.
    """

    settings: StudySettings
    agents: Mapping[str, StudyAgent]
    processes: int | None
    dask_address: str | None
    track_files: bool

    def job(self, key: RunKey) -> RunJob:
        """Return the job that plays the run with this key."""
        return RunJob(
            key=key, settings=self.settings, source_digest=source_digest(), track_files=self.track_files
        )

    def play(
        self,
        keys: Sequence[RunKey],
        models: Mapping[str, MDP],
        progress: Callable[[float], object] = lambda fraction: None,
    ) -> RecordStream:
        """Start the runs in the order of ``keys``, and yield each one's record as it ends.

        During a run in this process, ``progress`` is called now and then with the fraction that is done.
        """
        if not keys:
            return
        jobs = deque(map(self.job, keys))
        if self.dask_address is not None:
            yield from _play_on_cluster(jobs, models, self.agents, self.dask_address)
            return

        n_workers = min(self.processes or joblib.cpu_count(), len(jobs))
        has_many_steps = self.settings.horizon * len(jobs) >= _LONG_STUDY_STEPS
        if n_workers == 1 or (self.processes is None and not has_many_steps):
            yield from _play_in_process(jobs, models, self.agents, progress, stop_if_long=n_workers > 1)
        if jobs:  # `_play_in_process` has removed from the queue any that it played.
            yield from _play_on_workers(jobs, models, self.agents, n_workers)


# In this process


def _play_in_process(
    jobs: deque[RunJob],
    models: Mapping[str, MDP],
    agents: Mapping[str, StudyAgent],
    progress: Callable[[float], object],
    *,
    stop_if_long: bool,
) -> RecordStream:
    """Remove jobs from the queue and play them one by one.

    With ``stop_if_long``, stop as soon as workers would be quicker for the jobs that are still in the queue.
    """
    n_played = 0
    start_time = time.perf_counter()
    compile_timer = event.TimingListener()
    horizon = jobs[0].settings.horizon

    def report_steps(steps: int) -> None:
        progress(steps / horizon)

    while jobs:
        job = jobs.popleft()
        with event.install_listener("numba:compiler_lock", compile_timer):
            record = job.play(models[job.key.model], agents[job.key.agent].pickled, report_steps)
        yield record
        n_played += 1

        # Compiling happens only once, so it says nothing about the runs that are left.
        compile_seconds = compile_timer.duration if compile_timer.done else 0  # 0 if it never compiled.
        seconds_spent = time.perf_counter() - start_time - compile_seconds
        seconds_left = seconds_spent / n_played * len(jobs)
        is_long = seconds_spent > _MIN_TIMING_SECONDS and seconds_left > _LONG_STUDY_SECONDS
        if stop_if_long and is_long and len(jobs) > 1:
            return


# On joblib's workers


def _play_on_workers(
    jobs: Sequence[RunJob], models: Mapping[str, MDP], agents: Mapping[str, StudyAgent], n_workers: int
) -> RecordStream:
    """Play the jobs on worker processes. A job that kills its worker fails, and the others go on."""
    pickled_models = {name: pickle.dumps(mdp) for name, mdp in models.items()}
    pickled_agents = {name: agent.pickle_for_workers() for name, agent in agents.items()}
    unfinished = {job.key: job for job in jobs}
    backend = joblib.parallel.LokyBackend(inner_max_num_threads=max(joblib.cpu_count() // n_workers, 1))
    # joblib reuses workers that were started with the same arguments, and those may have imported an earlier
    # version of the user's code. A new id among the arguments forces new workers.
    has_user_code = any(agent.fingerprint.user_modules for agent in agents.values())
    pool_id = uuid.uuid4() if has_user_code else None

    def play_on_pool(batch: list[RunJob]) -> RecordStream:
        """Play the jobs of ``batch``, and remove each from ``unfinished`` as it ends."""
        pool = joblib.Parallel(
            n_workers,
            backend,
            return_as="generator_unordered",
            batch_size=1,  # Larger batches would hold finished runs back from the disk.
            initializer=_initialize_worker,
            initargs=(os.getpid(), pool_id),
        )
        records = pool(
            joblib.delayed(job.play)(pickled_models[job.key.model], pickled_agents[job.key.agent])
            for job in batch
        )
        try:
            for record in records:
                del unfinished[record.key]
                yield record
        finally:
            with warnings.catch_warnings(action="ignore"):  # joblib would warn that jobs were cancelled.
                records.close()

    while unfinished:
        try:
            yield from play_on_pool(list(unfinished.values()))
        except TerminatedWorkerError:
            # One worker's death ends the whole pool, and joblib does not say which job caused it. So play
            # each job that may have been under way on its own.
            for job in list(unfinished.values())[:n_workers]:
                try:
                    with closing(play_on_pool([job])) as records:
                        yield from records
                except TerminatedWorkerError:
                    del unfinished[job.key]
                    yield job.failure_record("its process died, from a crash or for lack of memory")


def _initialize_worker(parent_pid: int, pool_id: uuid.UUID | None) -> None:
    """Leave Ctrl-C and standard output to the parent process, and exit if the parent does.

    ``pool_id`` is unused here. It serves only to make joblib start new workers.
    """
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.stdout = sys.stderr
    event.register(COMPILE_EVENT, CompileNotice())
    if os.name == "posix":  # On other systems, a process keeps its parent's id after the parent has died.
        threading.Thread(target=_exit_with_parent, args=[parent_pid], daemon=True).start()


def _exit_with_parent(parent_pid: int) -> None:
    while os.getppid() == parent_pid:
        time.sleep(_PARENT_POLL_SECONDS)
    os._exit(1)


# On a Dask cluster


def _play_on_cluster(
    jobs: Sequence[RunJob], models: Mapping[str, MDP], agents: Mapping[str, StudyAgent], address: str
) -> RecordStream:
    """Play the jobs on a Dask cluster, which gives the jobs of a dead worker to the others.

    This uses Dask's own client. joblib's Dask backend would scatter the arguments to the workers, and they
    would be lost when a worker died.
    """
    try:
        import distributed
    except ImportError:
        raise InputError("a scheduler needs Dask. Install it with: pip install 'dask[distributed]'") from None
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address!r}: {error}") from None

    with client:
        if not client.nthreads():
            warnings.warn(
                f"the study is waiting for a worker. Start one with `dask worker {address}`", stacklevel=1
            )
        # Each model is the result of a task that only returns its pickle. So it is sent once, and Dask
        # restores it if its worker dies.
        pickled_models = {name: client.submit(bytes, pickle.dumps(mdp)) for name, mdp in models.items()}
        pickled_agents = {name: agent.pickle_for_workers() for name, agent in agents.items()}
        job_of_future = {}
        for position, job in enumerate(jobs):
            model, agent = pickled_models[job.key.model], pickled_agents[job.key.agent]
            future = client.submit(_play_dask_task, job, model, agent, pure=False, priority=-position)
            job_of_future[future] = job

        for future in distributed.as_completed(job_of_future, loop=client.loop):
            job = job_of_future.pop(future)
            try:
                record = future.result()
            except distributed.client.FutureCancelledError as error:
                raise InputError(f"lost the connection to the Dask scheduler at {address!r}") from error
            except Exception as error:
                record = job.failure_record(describe_error(error))
            yield record


class _TaskCancelled(BaseException):
    """Stops a run whose task was cancelled. It is not an `Exception`, so the job records no failure."""


def _play_dask_task(job: RunJob, model: bytes, agent: PickledAgent) -> RunRecord:
    """Play a job on a Dask worker, and stop early if the study is interrupted."""
    import distributed

    os.environ.setdefault("OMP_NUM_THREADS", "1")  # Dask's nanny process sets this, but it is optional.
    worker = distributed.get_worker()
    task = worker.state.tasks[worker.get_current_task()]

    def stop_if_cancelled(steps: int) -> None:
        # Dask cannot stop a thread, so without this a cancelled run would occupy the worker until its end.
        if task.state == "cancelled":
            raise _TaskCancelled

    try:
        return job.play(model, agent, stop_if_cancelled)
    except _TaskCancelled:
        # This gives the task back to Dask with neither a result nor an error.
        raise distributed.Reschedule from None
