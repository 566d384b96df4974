"""Runs on a Dask cluster.

This uses Dask's own client. joblib's Dask backend scatters its arguments, which a dying worker takes with it.
"""

import os
import pickle
import warnings
from collections.abc import Generator, Mapping, Sequence

from .._errors import InputError
from ..mdp._model import MDP
from ._tasks import Abandon, Outcome, Task
from ._user_code import describe

_CONNECT_SECONDS = 10


def play_on_cluster(
    tasks: Sequence[Task], models: Mapping[str, MDP], address: str
) -> Generator[Outcome, None, None]:
    """Each task's outcome as it ends. Dask gives a dead worker's runs to the others."""
    try:
        import distributed
    except ImportError:
        raise InputError("a scheduler needs Dask: pip install 'dask[distributed]'") from None
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address!r}: {error}") from None
    with client:
        if not client.nthreads():
            warnings.warn(f"waiting for a worker: start one with `dask worker {address}`", stacklevel=1)
        # As a task's result, a model is sent once, and is rebuilt if its holder dies.
        packed = {name: client.submit(bytes, pickle.dumps(mdp)) for name, mdp in models.items()}
        futures = {
            client.submit(_play, task, packed[task.key.model], pure=False, priority=-position): task
            for position, task in enumerate(tasks)
        }
        for future in distributed.as_completed(futures, loop=client.loop):
            task = futures.pop(future)
            try:
                outcome = future.result()
            except distributed.client.FutureCancelledError as error:
                raise InputError(f"lost the Dask scheduler at {address!r}") from error
            except Exception as error:
                outcome = task.failed(describe(error))
            yield outcome


def _play(task: Task, model: bytes) -> Outcome:
    import distributed

    os.environ.setdefault("OMP_NUM_THREADS", "1")  # As Dask's nanny does, but a worker may have none.
    worker = distributed.get_worker()
    record = worker.state.tasks[worker.get_current_task()]

    def progress(steps: int) -> None:
        # Dask cannot stop a thread, so an interrupted study's runs would hold the cluster to their ends.
        if record.state == "cancelled":
            raise Abandon

    try:
        return task.play(model, progress)
    except Abandon:
        raise distributed.Reschedule from None
