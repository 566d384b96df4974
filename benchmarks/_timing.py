"""What the benchmarks share: a timer, and a line that sets a measured ratio against its target."""

import os
import time
from collections.abc import Callable


def one_thread() -> None:
    """Call this before NumPy is imported."""
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"


def seconds(work: Callable[[], object], *, repeats: int = 5, calls: int = 1) -> float:
    """The least wall-clock time of one call, after a first call that warms every cache."""
    work()
    best = float("inf")
    for _ in range(repeats):
        start = time.perf_counter()
        for _ in range(calls):
            work()
        best = min(best, (time.perf_counter() - start) / calls)
    return best


def show(what: str, ratio: float, *, least: float = 0, most: float = float("inf"), detail: str = "") -> None:
    target = f"at least {least:g}" if least else f"at most {most:g}" if most < float("inf") else ""
    verdict = "" if not target else "met" if least <= ratio <= most else "MISSED"
    print(f"{what:<58}{ratio:>8.1f}x  {target:<14}{verdict:<8}{detail}", flush=True)
