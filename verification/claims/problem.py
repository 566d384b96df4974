"""A claim bound to its variables: the one place that calls the user's code."""

import math
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Literal, TypeAlias

import numpy as np

from ..arithmetic.high_precision.arrays import to_mp_array
from ..arithmetic.high_precision.evaluator import HighPrecisionEvaluator
from ..arithmetic.high_precision.precision import UndecidedError
from ..arithmetic.high_precision.scalars import to_exact, to_real
from ..arithmetic.quantile_guard import guard_quantiles
from ..core.inputs import Array
from .arguments import Arguments
from .parameters import USUAL, Call, caller, variables
from .sides import Sides, links, read, worst
from .variables import MODERATE, State
from .workload import Meter, affordable_kinds

Point: TypeAlias = tuple[State, ...]
Inequality: TypeAlias = Callable[..., tuple[Any, ...]]
Precision: TypeAlias = Literal["mpmath", "float64"]


class Imprecise(UndecidedError):
    """The interval of lhs − rhs is too wide to confirm the violation, or to rule it out."""


@contextmanager
def quietly() -> Iterator[None]:
    """The search provokes overflows and divisions by zero on purpose, and counts them instead."""
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


def _large_ints_as_floats(values: dict[str, Any]) -> dict[str, float]:
    return {name: float(x) for name, x in values.items() if isinstance(x, int) and abs(x) > 2**16}


def _called(call: Call, function: Callable[..., Any], values: dict[str, Any]) -> Any:
    """NumPy and SciPy refuse an int beyond 64 bits. So if large ints fail, they are given as floats."""
    try:
        return call(function, values)
    except (TypeError, AttributeError):
        if not (floats := _large_ints_as_floats(values)):
            raise
        return call(function, values | floats)


class Problem:
    """A claim, its variables and its side condition.

    Attributes:
        kinds: What the variables range over.
        cut: The largest value that is searched, for each variable that the claim's work grows with.
        guessed: The variables whose kinds come neither from ``over`` nor from the names P, Q and f.
        fixed: The value of a constant under study.
        links: How many inequalities the claim chains, as far as its calls have shown.
        link: The one of them that is being looked at, or None for the worst.
    """

    def __init__(
        self,
        claim: Inequality,
        over: Mapping[str, Any],
        conditions: Sequence[Callable[..., Any]],
        constant: str | None = None,
    ) -> None:
        kinds = variables(claim, over, constant)
        self.names, self.kinds = list(kinds), list(kinds.values())
        self._given_kinds = self._usual_kinds = self.kinds
        self.cut: dict[str, float] = {}
        self.guessed = [name for name, kind in kinds.items() if name not in over and USUAL.get(name) != kind]
        self.fixed: dict[str, float] = {}
        self.links = 1
        self.link: int | None = None
        self._claim = claim
        self._call = caller(claim, [*self.names, *filter(None, [constant])], "claim")
        self._conditions = [(condition, caller(condition, self.names, "assume")) for condition in conditions]
        self._lifter = HighPrecisionEvaluator()
        self._in_float64 = guard_quantiles(claim)
        self._conditions_in_float64 = [
            (guard_quantiles(condition), call) for condition, call in self._conditions
        ]

    def cut_costly_ranges(self, points: Sequence[Point]) -> None:
        """Give an end to each infinite range with which the work grows, as measured from these points."""
        meter = Meter()
        conditions = [(meter.lift(condition), call) for condition, call in self._conditions]
        claim = meter.lift(self._claim)

        def evaluate(point: Point) -> None:
            values = self.values(point)
            if all(np.all(_called(call, condition, values)) for condition, call in conditions):
                _called(self._call, claim, values | self.fixed)

        self._usual_kinds, self.kinds = affordable_kinds(self._given_kinds, meter, evaluate, points)
        triples = zip(self.names, self.kinds, self._given_kinds, strict=True)
        self.cut = {name: kind.high for name, kind, given in triples if kind is not given}

    @contextmanager
    def cheaply(self) -> Iterator[None]:
        """Keep the ranges that were cut shorter still, so that thousands of points can be tried."""
        widest, self.kinds = self.kinds, self._usual_kinds
        try:
            yield
        finally:
            self.kinds = widest

    def reading(self) -> str:
        """What each variable ranges over, unless it is as its name says."""
        named = zip(self.names, self._given_kinds, strict=True)
        return "\n".join(f"{name}: {kind!r}" for name, kind in named if USUAL.get(name) != kind)

    def values(self, point: Point) -> dict[str, Any]:
        return {
            n: kind._argument(state) for n, kind, state in zip(self.names, self.kinds, point, strict=True)
        }

    def arguments(self, point: Point) -> Arguments:
        values = {n: kind._value(state) for n, kind, state in zip(self.names, self.kinds, point, strict=True)}
        if floats := _large_ints_as_floats(values):
            try:
                self._call(self._in_float64, self.values(point) | self.fixed)
            except Exception:  # The user must be able to call the claim with what is reported.
                values |= floats
        arguments = Arguments(values.values())
        vars(arguments).update(values)
        return arguments

    def alphabet(self, point: Point) -> int:
        """The alphabet's size, or 0 if no variable lives on it."""
        for kind, state in zip(self.kinds, point, strict=True):
            if kind._on_alphabet:
                return kind._points(state)
        return 0

    def call(self, values: dict[str, Any]) -> Any:
        """Whatever the claim returns, or raises."""
        return _called(self._call, self._in_float64, values | self.fixed)

    def _in_view(self, result: Any) -> list[tuple[Any, Any]]:
        pairs = links(result)
        self.links = max(self.links, len(pairs))
        return pairs if self.link is None or self.link >= len(pairs) else [pairs[self.link]]

    def sides_at(self, values: dict[str, Any]) -> Sides:
        try:
            result = self.call(values)
        except Exception as error:
            return Sides(math.nan, math.nan, f"{type(error).__name__}: {error}")
        return worst([read(lhs, rhs) for lhs, rhs in self._in_view(result)])

    def sides(self, point: Point) -> Sides:
        """The claim in float64, whether or not the side condition holds."""
        values = self.values(point)
        if not any(state.ndim == 2 and abs(state).max() > MODERATE for state in point):
            return self.sides_at(values)
        with np.errstate(over="raise"):  # LAPACK would print an error for each infinite matrix.
            return self.sides_at(values)

    def _meets(self, point: Point) -> bool:
        for condition, call in self._conditions_in_float64:
            met = _called(call, condition, self.values(point))
            if not (met if isinstance(met, bool | np.bool_) else np.all(met)):
                return False
        return True

    def admits(self, point: Point) -> bool:
        """The side condition in float64. It is not met where it raises."""
        try:
            return self._meets(point)
        except Exception:
            return False

    def admitted(self, point: Point) -> Sides | None:
        """The claim in float64, or None outside the side condition."""
        try:
            if not self._meets(point):
                return None
        except Exception as error:
            return Sides(math.nan, math.nan, f"{type(error).__name__} in assume: {error}")
        return self.sides(point)

    def _precise_values(self, point: Point) -> dict[str, Any]:
        triples = zip(self.names, self.kinds, point, strict=True)
        return {name: self._lifter.lift(kind._precise(state)) for name, kind, state in triples}

    def precisely_fails(self, point: Point, sides: Sides) -> Precision | None:
        """The arithmetic that confirms a violation which float64 shows as ``sides``, or None.

        The side condition must hold at the exact point, and lhs − rhs must be within a factor of 2 of its
        value in float64. Otherwise the two evaluations did not compute the same thing.

        Raises:
            Unconfirmed: If a step of the claim or of the side condition could not be redone.
        """
        lift = self._lifter.lift

        def is_admitted() -> bool:
            values = (
                call(lift(condition), self._precise_values(point)) for condition, call in self._conditions
            )
            return all(np.all(value) for value in values)

        def fails() -> bool:
            constants = {name: to_exact(value) for name, value in self.fixed.items()}
            result = self._call(lift(self._claim), self._precise_values(point) | constants)
            gaps = [np.asarray(to_mp_array(lhs) - to_mp_array(rhs)) for lhs, rhs in self._in_view(result)]
            return agrees(np.concatenate(gaps, axis=None), sides.gap)

        if not self._lifter.run(lambda: is_admitted() and fails()):
            return None
        return "float64" if self._lifter.used_solver else "mpmath"


def agrees(gaps: Array, expected: float) -> bool:
    """Whether one of the high-precision gaps is surely positive, and within a factor of 2 of ``expected``."""
    bounds = [to_real(gap).bounds() for gap in gaps]
    if any(low > 0 and expected / 2 <= low and high <= 2 * expected for low, high in bounds):
        return True
    if any(high >= expected / 2 and low <= 2 * expected for low, high in bounds):
        raise Imprecise("a subtraction that leaves too few digits")
    return False
