"""Sharing a large sweep among threads.

Compiled kernels release the GIL, so ordinary Python threads run them in parallel. Each row is solved on its
own, so the number of threads changes no result.
"""

import functools
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np

from .._util.arrays import Ints
from .._util.jit import jit
from ..sets.sweep.kernel import InnerSolutions, Kernel, KernelFunction, StateRanking, kernel_at
from ..sets.sweep.rows import SetRows

_MIN_TRANSITIONS_PER_THREAD = 40_000
"""Less work than this does not pay for waking a thread."""


def threaded_kernel(address: Kernel, n_transitions: int) -> KernelFunction:
    """Return the compiled kernel at an address as a Python function, which shares its rows among threads."""
    call_kernel = functools.partial(_call_kernel_at, address)
    n_threads = thread_count(n_transitions)
    if n_threads == 1:
        return call_kernel

    def call_on_threads(rows: SetRows, chosen: Ints, *other_arguments: object) -> None:
        parts = np.array_split(chosen, n_threads)
        run_on_threads([functools.partial(call_kernel, rows, part, *other_arguments) for part in parts])

    return call_on_threads


def thread_count(n_transitions: int) -> int:
    """Return how many threads share a sweep of this many transitions."""
    worthwhile = n_transitions // _MIN_TRANSITIONS_PER_THREAD
    return min(worthwhile, thread_limit()) if worthwhile >= 2 else 1


def thread_limit() -> int:
    """Return the number of cores, or fewer if the environment asks for that.

    joblib and Dask set these variables in their workers, whose runs are parallel already.
    """
    limit = numba.config.NUMBA_NUM_THREADS
    for variable in ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS"):
        setting = os.environ.get(variable, "")
        if setting.isdigit():
            limit = min(limit, int(setting))
    return max(limit, 1)


def run_on_threads(calls: Sequence[Callable[[], None]]) -> None:
    """Make the first call on this thread and each other call on its own thread, and wait for all."""
    futures = [_thread_pool(os.getpid()).submit(call) for call in calls[1:]]
    calls[0]()
    for future in futures:
        future.result()


@functools.cache
def _thread_pool(process_id: int) -> ThreadPoolExecutor:
    """Return this process's pool. Each process has its own, because threads do not survive a fork."""
    return ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS, "ucrlopt-sweep")


@jit
def _call_kernel_at(
    address: Kernel,
    rows: SetRows,
    chosen: Ints,
    ranking: StateRanking,
    n_ranked: int,
    solutions: InnerSolutions,
    maximizer: int,
) -> None:
    """Call the kernel at an address, which only compiled code can do. It writes ``solutions``."""
    kernel_at(address)(rows, chosen, ranking, n_ranked, solutions, maximizer)
