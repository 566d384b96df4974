"""Runs on a Dask cluster.

This uses Dask's own client. joblib's Dask backend scatters its arguments, which a dying worker takes with it.
"""

import os
import pickle
import warnings
from collections.abc import Generator, Sequence

from .._util.errors import InputError
from .copies import Parcel
from .jobs import Job, Outcome
from .members import Cast
from .user_code import describe

_CONNECT_SECONDS = 10


class _Abandon(BaseException):
    """Raised by a progress callback, to drop a run without calling it a failure."""


def play_on_cluster(jobs: Sequence[Job], cast: Cast, address: str) -> Generator[Outcome, None, None]:
    """Each job's outcome as it ends. Dask gives a dead worker's runs to the others."""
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
        packed = {name: client.submit(bytes, pickle.dumps(mdp)) for name, mdp in cast.models.items()}
        parcels = cast.for_workers()
        futures = {
            client.submit(
                _play, job, packed[job.key.model], parcels[job.key.agent], pure=False, priority=-place
            ): job
            for place, job in enumerate(jobs)
        }
        for future in distributed.as_completed(futures, loop=client.loop):
            job = futures.pop(future)
            try:
                outcome = future.result()
            except distributed.client.FutureCancelledError as error:
                raise InputError(f"lost the Dask scheduler at {address!r}") from error
            except Exception as error:
                outcome = job.failed(describe(error))
            yield outcome


def _play(job: Job, model: bytes, parcel: Parcel) -> Outcome:
    import distributed

    os.environ.setdefault("OMP_NUM_THREADS", "1")  # As Dask's nanny does, but a worker may have none.
    worker = distributed.get_worker()
    record = worker.state.tasks[worker.get_current_task()]

    def progress(steps: int) -> None:
        # Dask cannot stop a thread, so an interrupted study's runs would hold the cluster to their ends.
        if record.state == "cancelled":
            raise _Abandon

    try:
        return job.play(model, parcel, progress)
    except _Abandon:
        raise distributed.Reschedule from None
