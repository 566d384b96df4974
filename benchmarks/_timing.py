"""What the benchmarks share: a timer, and a line that sets a measured ratio against its target."""

import os
import statistics
import time
from collections.abc import Callable


def one_thread() -> None:
    """Call this before NumPy is imported."""
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"


def once(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def seconds(work: Callable[[], object], *, repeats: int = 5) -> float:
    """The least wall-clock time of a call, after a first call that warms every cache."""
    work()
    return min(once(work) for _ in range(repeats))


def repeated(work: Callable[[], object], calls: int) -> Callable[[], None]:
    def many() -> None:
        for _ in range(calls):
            work()

    return many


def ratio(work: Callable[[], object], yardstick: Callable[[], object], repeats: int = 9) -> float:
    """The median ratio of their times. They take turns, since a shared machine's speed drifts."""
    work(), yardstick()
    return statistics.median(once(work) / once(yardstick) for _ in range(repeats))


def show(what: str, ratio: float, *, least: float = 0, most: float = float("inf"), detail: str = "") -> None:
    target = f"at least {least:g}" if least else f"at most {most:g}" if most < float("inf") else ""
    verdict = "" if not target else "met" if least <= ratio <= most else "MISSED"
    print(f"{what:<58}{ratio:>8.1f}x  {target:<14}{verdict:<8}{detail}", flush=True)
