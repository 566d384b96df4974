"""How far an infinite range can be searched, if the claim's work grows with the variable.

A claim that sums over ``range(n)`` or builds ``np.arange(n)`` cannot be called at n = 1e12. So it is first
called at larger and larger values while its work is counted, and the range is cut where that is too much.
Work is counted in steps and bytes, never in seconds, so the same seed gives the same report.
"""

import contextlib
import dataclasses
import functools
import math
import sys
import tracemalloc
import types
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from ..arithmetic.quantile_guard import QuantileGuard
from ..arithmetic.rebinding import AttributeProxy, library_of_module
from .variables import LARGEST, MODERATE, Integer, Real, State, Variable

USUAL_STEPS = 1_000
"""The work of one call in most of the search."""
MOST_STEPS = 80_000
"""The work of a few calls at its end. High precision can redo a loop or an array of about this length."""

_LINES_PER_STEP = 3
_BYTES_PER_STEP = 16  # An array of n floats, and one temporary.
_USUAL_BYTES_PER_STEP = 160  # NumPy is faster than a loop, so the usual search affords longer arrays.
_COMBINATORIAL = math.factorial, math.comb, math.perm
_MOST_BRANCHES = 2
_FIRST, _SECOND = 4.0, 16.0

Point = tuple[State, ...]


class _Exhausted(BaseException):
    """Ends a call. It is no `Exception`, so that the claim does not catch it."""


class Meter(QuantileGuard):
    """Makes copies that count the lengths of their ranges, and measures the work of a call."""

    def __init__(self) -> None:
        super().__init__()
        self._lines = self._lengths = 0
        self._limit = math.inf

    def _spend(self, length: int) -> None:
        self._lengths += length
        if self._lengths > self._limit:
            raise _Exhausted

    def _range(self, *ends: int) -> range:
        steps = range(*ends)
        self._spend(max(0, (steps.stop - steps.start) // steps.step))
        return steps

    def builtins(self) -> dict[str, Any]:
        return super().builtins() | {"range": self._range}

    def lift(self, value: Any) -> Any:
        def counted(n: int, *k: int) -> int:
            self._spend(10 * max(0, min((n, *k))))  # Each step multiplies a long integer.
            return value(n, *k)

        if value is math:
            return AttributeProxy(value, self)
        return counted if any(value is function for function in _COMBINATORIAL) else super().lift(value)

    def _trace(self, frame: types.FrameType, event: str, argument: Any) -> Any:
        """Count the lines that run in the user's own code, so that a ``while`` loop is seen too."""
        if event == "line":
            self._lines += 1
            if self._lines > _LINES_PER_STEP * self._limit:
                raise _Exhausted
        elif event == "call" and library_of_module(frame.f_globals.get("__name__") or ""):
            return None
        return self._trace

    def work(self, call: Callable[[], object], limit: float) -> np.ndarray[Any, Any]:
        """The steps of a call, and the most bytes that it holds. It is stopped after ``limit`` steps."""
        self._lines = self._lengths = 0
        self._limit = limit
        tracemalloc.reset_peak()
        before, _ = tracemalloc.get_traced_memory()
        tracer = sys.gettrace()
        sys.settrace(self._trace)
        try:
            call()
        except (_Exhausted, MemoryError):
            return np.array([math.inf, math.inf])
        except Exception:  # The search will count it. A point that does not raise tells more.
            self._lines = 0
        finally:
            sys.settrace(tracer)
        _, peak = tracemalloc.get_traced_memory()
        return np.array([max(self._lengths, self._lines / _LINES_PER_STEP), peak - before])


@contextlib.contextmanager
def _tracing_memory() -> Iterator[None]:
    if tracemalloc.is_tracing():
        yield
        return
    tracemalloc.start()
    try:
        yield
    finally:
        tracemalloc.stop()


def _rising(first: float) -> Iterator[float]:
    """Whole numbers up to the largest float. They rise slowly at first, since the work may be 2ⁿ."""
    value = first
    while value < LARGEST:
        yield float(math.ceil(value))
        value *= 1.25 if value < 32 else 2 if value < 1e6 else 10 if value < MODERATE else value**0.1
    yield LARGEST


def _raised(point: Point, firsts: dict[int, float], value: float) -> Point:
    """The point with some variables at a value, or at their ``firsts`` if those are greater."""
    return tuple(np.array([max(value, firsts[i])]) if i in firsts else s for i, s in enumerate(point))


def _affordable_ends(
    meter: Meter, call: Callable[[Point], object], point: Point, firsts: dict[int, float]
) -> tuple[float, float]:
    """How far some variables can rise together from their ``firsts``: in the usual search, and at most."""

    def call_at(value: float) -> Callable[[], object]:
        return functools.partial(call, _raised(point, firsts, value))

    first = min(firsts.values())
    meter.work(call_at(first), 10 * MOST_STEPS)  # The first call may import a library, or fill a cache.
    base = 2 * meter.work(call_at(first), 10 * MOST_STEPS)
    if math.isinf(base[0]):  # The cost is not due to these variables.
        return math.inf, math.inf
    usual_end = last = first
    for value in _rising(first):
        steps, memory = meter.work(call_at(value), base[0] + MOST_STEPS) - base
        if MOST_STEPS * _BYTES_PER_STEP < memory < math.inf:  # Another branch may have imported a library.
            steps, memory = meter.work(call_at(value), base[0] + MOST_STEPS) - base
        if steps > MOST_STEPS or memory > MOST_STEPS * _BYTES_PER_STEP:
            return usual_end, last
        if steps <= USUAL_STEPS and memory <= USUAL_STEPS * _USUAL_BYTES_PER_STEP:
            usual_end = value
        last = value
    return math.inf, math.inf


def _one_for_each_cost(points: Sequence[Point], cost: Callable[[Point], float]) -> list[Point]:
    """The few costliest. Points of one cost most likely take the same branches."""
    by_cost = {cost(point): point for point in points}
    return [by_cost[steps] for steps in sorted(by_cost, reverse=True)[:_MOST_BRANCHES]]


def affordable_kinds(
    kinds: Sequence[Variable], meter: Meter, call: Callable[[Point], object], points: Sequence[Point]
) -> tuple[list[Variable], list[Variable]]:
    """The kinds for the usual search, and the widest ones. Each is as given, or has a finite upper end.

    Args:
        kinds: The variables' kinds.
        meter: It made the copies that ``call`` runs.
        call: Evaluates the side condition and the claim at a point.
        points: The other variables are held as in those of these at which the claim is costliest.
    """
    firsts = {
        i: max(_FIRST, math.ceil(kind.low) if math.isfinite(kind.low) else 0)
        for i, kind in enumerate(kinds)
        if type(kind) in (Real, Integer) and kind.high == math.inf
    }
    ends = {i: np.array([math.inf, math.inf]) for i in firsts}

    def cut(point: Point, group: list[int]) -> None:
        found = _affordable_ends(meter, call, point, {i: firsts[i] for i in group})
        for i in group:
            ends[i] = np.minimum(ends[i], np.maximum(found, firsts[i]))

    def cost(point: Point) -> float:
        """It tells the points that meet the side condition, and take a costly branch."""
        steps, _ = meter.work(functools.partial(call, _raised(point, firsts, _SECOND)), MOST_STEPS)
        return float(steps) if math.isfinite(steps) else 0.0

    if not firsts:
        return list(kinds), list(kinds)
    with _tracing_memory():
        for point in _one_for_each_cost([_raised(point, firsts, _FIRST) for point in points], cost):
            for i in firsts:
                cut(point, [i])
            # The work may grow with a product, or only where k <= n. So they also rise together.
            costly = [i for i in firsts if math.isfinite(ends[i][1])]
            if len(group := costly or list(firsts)) > 1:
                cut(point, group)

    def ending_at(which: int) -> list[Variable]:
        return [_cut(kind, ends[i][which]) if i in ends else kind for i, kind in enumerate(kinds)]

    return ending_at(0), ending_at(1)


def _cut(kind: Any, end: float) -> Variable:
    if math.isinf(end):
        return kind
    return dataclasses.replace(kind, high=min(int(end), 2**53) if type(kind) is Integer else float(end))
