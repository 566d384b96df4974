"""A large sweep on several threads. Each row is solved alone, so their number changes no result."""

import functools
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numba
import numpy as np

from .._util.arrays import Ints
from .._util.jit import jit
from ..sets.sweep.kernel import InnerSolutions, StateRanking, kernel_at
from ..sets.sweep.rows import SetRows

_ENTRIES_A_THREAD = 40_000
"""Less work than this does not pay for waking a thread."""


def thread_limit() -> int:
    """The machine's cores, or fewer if asked, as by joblib and Dask, whose runs are parallel already."""
    asked = (os.environ.get(name, "") for name in ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS"))
    return max(min([numba.config.NUMBA_NUM_THREADS, *(int(text) for text in asked if text.isdigit())]), 1)


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool a process: threads do not survive a fork."""
    return ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS, "ucrlopt-sweep")


@jit
def _call(
    kernel: int,
    rows: SetRows,
    chosen: Ints,
    ranking: StateRanking,
    count: int,
    answers: InnerSolutions,
    inner: int,
) -> None:
    kernel_at(kernel)(rows, chosen, ranking, count, answers, inner)


def thread_count(entries: int) -> int:
    """How many threads share a sweep of this many transitions."""
    return min(entries // _ENTRIES_A_THREAD, thread_limit()) if entries >= 2 * _ENTRIES_A_THREAD else 1


def run_together(calls: Sequence[Callable[[], None]]) -> None:
    """Make the first call on this thread and each other on its own, and wait for all."""
    waiting = [_pool(os.getpid()).submit(call) for call in calls[1:]]
    calls[0]()
    for future in waiting:
        future.result()


def threaded(kernel: int, entries: int) -> Any:
    """The compiled kernel at an address as a Python function, which shares the rows among threads."""
    threads = thread_count(entries)
    if threads == 1:
        return functools.partial(_call, kernel)

    def call(rows: SetRows, chosen: Ints, *rest: Any) -> None:
        shares = np.array_split(chosen, threads)
        run_together([functools.partial(_call, kernel, rows, share, *rest) for share in shares])

    return call
