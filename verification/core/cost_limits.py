"""An end for each infinite range with which the claim's running time or memory grows.

A claim that sums over ``range(n)`` or builds ``np.arange(n)`` cannot be called at n = 1e12. So it is first
called at larger and larger values while its cost is measured, and the range ends where the cost is too high.
Cost is counted in steps and bytes, never in seconds, so the same seed gives the same report. A *step* is one
item of a ``range``, or a few lines of the user's code.

Each such range gets two ends. Most of the search stays below the *cheap* end, and a few calls go up to the
*widest* end.
"""

import contextlib
import dataclasses
import functools
import math
import sys
import tracemalloc
import types
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..arithmetic.quantile_guard import QuantileGuard
from ..arithmetic.rebinding import AttributeProxy, library_of_module
from .domain import Domain, Point
from .variables import LARGEST_EXACT_INT, LARGEST_FLOAT, MODERATE, Integer, Real, Variable

_CHEAP_STEPS = 1_000
_CHEAP_BYTES = 160 * _CHEAP_STEPS  # NumPy is faster than a loop, so longer arrays are still cheap.
_MOST_STEPS = 80_000  # High precision can redo a loop or an array of about this length.
_MOST_BYTES = 16 * _MOST_STEPS  # An array of so many floats, and one temporary.
_LINES_PER_STEP = 3
_STEPS_PER_FACTOR = 10  # In a factorial, each factor is a multiplication of long integers.
_COMBINATORIAL_FUNCTIONS = math.factorial, math.comb, math.perm
_POINTS_MEASURED = 2  # More than one, since different points may take different branches of the claim.
_FIRST_VALUE = 4.0  # The least value of a variable at which the cost is measured.
_PROBE_VALUE = 16.0  # Where the costs of different points are compared.

_Run: TypeAlias = Callable[[Point], object]


class _Cost(NamedTuple):
    steps: float
    peak_bytes: float


class _Ends(NamedTuple):
    cheap: float = math.inf
    widest: float = math.inf


def limit_costly_ranges(domain: Domain, meter: "CostMeter", run: _Run, points: Sequence[Point]) -> None:
    """Give the domain an upper end for each infinite range with which the cost grows.

    Args:
        domain: The domain, which is changed in place.
        meter: The meter that made the copies which ``run`` calls.
        run: Evaluates the side conditions and the claim at a point.
        points: Random points. While a variable rises, the others are held as in the costliest of these.
    """
    first_values = {
        i: max(_FIRST_VALUE, np.ceil(variable.low))
        for i, variable in enumerate(domain.variables)
        if type(variable) in (Real, Integer) and variable.high == math.inf
    }
    if not first_values:
        return
    ends = [_Ends()] * len(domain.variables)

    def measure_ends(point: Point, group: list[int]) -> None:
        found = _affordable_ends(meter, run, point, {i: first_values[i] for i in group})
        for i in group:
            ends[i] = _Ends(
                cheap=min(ends[i].cheap, max(found.cheap, first_values[i])),
                widest=min(ends[i].widest, max(found.widest, first_values[i])),
            )

    with _tracing_memory():
        for point in _costliest_points(meter, run, points, first_values):
            for i in first_values:
                measure_ends(point, [i])
            # The cost may grow with a product, or only where k <= n. So the variables also rise together.
            group = [i for i in first_values if math.isfinite(ends[i].widest)] or list(first_values)
            if len(group) > 1:
                measure_ends(point, group)

    pairs = list(zip(domain.variables, ends, strict=True))
    domain.limit_costs(
        widest=[_with_upper_end(variable, end.widest) for variable, end in pairs],
        cheap=[_with_upper_end(variable, end.cheap) for variable, end in pairs],
    )


def _costliest_points(
    meter: "CostMeter", run: _Run, points: Sequence[Point], first_values: dict[int, float]
) -> list[Point]:
    """Return one point for each of the highest costs. Points of equal cost likely take the same branches."""
    by_steps = {}
    for point in points:
        probe = _with_value(point, first_values, _PROBE_VALUE)
        steps = meter.measure(functools.partial(run, probe), _MOST_STEPS).steps
        by_steps[steps if math.isfinite(steps) else 0] = _with_value(point, first_values, _FIRST_VALUE)
    return [by_steps[steps] for steps in sorted(by_steps, reverse=True)[:_POINTS_MEASURED]]


def _affordable_ends(meter: "CostMeter", run: _Run, point: Point, first_values: dict[int, float]) -> _Ends:
    """Return how far some variables can rise together. ``first_values`` is keyed by their indices."""

    def cost_at(value: float, step_limit: float) -> _Cost:
        return meter.measure(functools.partial(run, _with_value(point, first_values, value)), step_limit)

    first = min(first_values.values())
    cost_at(first, 10 * _MOST_STEPS)  # The first call may import a library, or fill a cache.
    base = cost_at(first, 10 * _MOST_STEPS)
    if math.isinf(base.steps):  # The cost is not due to these variables.
        return _Ends()

    def extra_cost_at(value: float) -> _Cost:
        """Return the cost beyond twice that at the first value, so that a mere change of branch is free."""
        cost = cost_at(value, 2 * base.steps + _MOST_STEPS)
        return _Cost(steps=cost.steps - 2 * base.steps, peak_bytes=cost.peak_bytes - 2 * base.peak_bytes)

    cheap = widest = first
    for value in _rising_values(first):
        cost = extra_cost_at(value)
        if _MOST_BYTES < cost.peak_bytes < math.inf:  # A new branch may have imported a library, so repeat.
            cost = extra_cost_at(value)
        if cost.steps > _MOST_STEPS or cost.peak_bytes > _MOST_BYTES:
            return _Ends(cheap=cheap, widest=widest)
        if cost.steps <= _CHEAP_STEPS and cost.peak_bytes <= _CHEAP_BYTES:
            cheap = value
        widest = value
    return _Ends()


def _rising_values(first: float) -> Iterator[float]:
    """Yield whole numbers up to the largest float. They rise slowly at first, since the cost may be 2ⁿ."""
    value = float(first)
    while value < LARGEST_FLOAT:
        yield float(math.ceil(value))
        if value < 32:
            value *= 1.25
        elif value < 1e6:
            value *= 2
        elif value < MODERATE:
            value *= 10
        else:
            value *= value**0.1
    yield LARGEST_FLOAT


def _with_value(point: Point, first_values: dict[int, float], value: float) -> Point:
    """Return the point with some variables at ``value``, or at their first values if those are greater."""
    return tuple(
        np.array([max(value, first_values[i])]) if i in first_values else state
        for i, state in enumerate(point)
    )


def _with_upper_end(variable: Variable, end: float) -> Variable:
    if math.isinf(end) or not isinstance(variable, Real):
        return variable
    high = min(int(end), LARGEST_EXACT_INT) if isinstance(variable, Integer) else float(end)
    return dataclasses.replace(variable, high=high)


class _StepLimitReached(BaseException):
    """Ends a call. It is no `Exception`, so that the claim does not catch it."""


class CostMeter(QuantileGuard):
    """Makes copies of functions that count the lengths of their ranges, and measures the cost of a call.

    It is a `QuantileGuard`, because its copies are called with huge values, at which SciPy's quantiles hang.
    """

    def __init__(self) -> None:
        super().__init__()
        self._lines = 0
        self._range_steps = 0
        self._step_limit = math.inf

    def measure(self, call: Callable[[], object], step_limit: float) -> _Cost:
        """Return the cost of a call. It is infinite if the call had to be stopped at ``step_limit``."""
        self._lines = self._range_steps = 0
        self._step_limit = step_limit

        def traced_call() -> None:
            tracer = sys.gettrace()
            sys.settrace(self._count_line)
            try:
                call()
            except MemoryError:
                raise
            except Exception:  # Its lines are not counted, so that points which run to the end rank higher.
                self._lines = 0
            finally:
                sys.settrace(tracer)

        try:
            peak_bytes = peak_memory(traced_call)
        except (_StepLimitReached, MemoryError):
            return _Cost(steps=math.inf, peak_bytes=math.inf)
        return _Cost(steps=max(self._range_steps, self._lines / _LINES_PER_STEP), peak_bytes=peak_bytes)

    def builtins(self) -> dict[str, Any]:
        """Return the built-in names that a copy sees, with a ``range`` that counts."""
        return super().builtins() | {"range": self._counted_range}

    def substitute(self, value: Any) -> Any:
        """Return what a copy sees in place of ``value``. Factorials and their like count their factors."""

        def counted(n: int, *k: int) -> int:
            self._add_steps(_STEPS_PER_FACTOR * max(0, min((n, *k))))
            return value(n, *k)

        if value is math:
            return AttributeProxy(value, self)
        if any(value is function for function in _COMBINATORIAL_FUNCTIONS):
            return counted
        return super().substitute(value)

    def _counted_range(self, *ends: int) -> range:
        items = range(*ends)
        self._add_steps(max(0, (items.stop - items.start) // items.step))
        return items

    def _add_steps(self, steps: int) -> None:
        self._range_steps += steps
        if self._range_steps > self._step_limit:
            raise _StepLimitReached

    def _count_line(self, frame: types.FrameType, event: str, argument: object) -> Any:
        """Count the lines that run in the user's own code, so that a ``while`` loop is seen too."""
        if event == "line":
            self._lines += 1
            if self._lines > _LINES_PER_STEP * self._step_limit:
                raise _StepLimitReached
        elif event == "call" and library_of_module(frame.f_globals.get("__name__") or ""):
            return None
        return self._count_line


def peak_memory(call: Callable[[], object]) -> int:
    """Return the most bytes that a call holds at once."""
    with _tracing_memory():
        tracemalloc.reset_peak()
        before, _ = tracemalloc.get_traced_memory()
        call()
        _, peak = tracemalloc.get_traced_memory()
    return peak - before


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
