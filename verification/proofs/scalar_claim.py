"""A claim in a few real variables on its domain, evaluated at single points in float64 and in high precision.

A prover reasons about expressions, but a refutation is always about the user's own function. This module is
where that function is called. A point is an array of shape (n_variables,).
"""

import functools
import itertools
import math
import numbers
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

import ucrlopt as uo
from ucrlopt._util.arrays import Floats

from ..arithmetic.high_precision.arrays import to_mp_array
from ..arithmetic.high_precision.evaluator import HighPrecisionEvaluator
from ..arithmetic.high_precision.precision import HighPrecisionError
from ..arithmetic.high_precision.scalars import ROUNDING_TOLERANCE, MPReal, to_exact, to_real
from ..arithmetic.intervals import IntervalArray
from ..arithmetic.symbolic.tracing import ClaimTrace, SymbolicTracer
from ..claims.inequality import InequalityClaim
from ..core.arguments import Arguments
from ..core.calling import make_caller
from ..core.sides import Sides, chain_links
from ..core.variables import Real
from .report import Ranges

_MOST_VARIABLES = 3
_MOST_CASES = 1000
_CLEAR_FAILURE = 1e-6  # Rounding seldom explains an excess above this, both absolute and relative.


class ScalarClaim:
    """The claim that lhs ≤ rhs + slack at every point of a domain where the side conditions hold.

    The arguments are those of `prove`, with a list of all the side conditions.

    Attributes:
        ranges: Each variable's range as a tuple, or its values as a list, in the order of the coordinates.
        hull: (n_variables,) the smallest box that contains the domain.
        cases: The boxes that make up the domain, each (n_variables,).
        unconfirmed_failure: A description of the last point at which the claim clearly failed in float64 but
            high precision did not confirm it, or None.
    """

    def __init__(
        self,
        *,
        name: str,
        function: Callable[..., Any],
        over: Mapping[str, object],
        conditions: Sequence[Callable[..., object]],
        slack: float,
    ) -> None:
        self.name = name
        self.slack = slack
        self.has_conditions = bool(conditions)
        self.unconfirmed_failure: str | None = None
        self._function = function
        self._conditions = conditions
        self._evaluator = HighPrecisionEvaluator()

        lists = {name: _read_values(name, given) for name, given in over.items() if _gives_values(given)}
        outer_ranges = {name: (values[0], values[-1]) for name, values in lists.items()}
        self._float64_claim = InequalityClaim(function, {**over, **outer_ranges}, conditions)
        self._names = self._float64_claim.names
        self.hull = _read_box(self._names, self._float64_claim.given_variables)
        self.ranges: Ranges = {**self.ranges_of(self.hull), **lists}
        if math.prod(map(len, lists.values())) > _MOST_CASES:
            raise uo.InputError(
                f"the lists in over= give more than {_MOST_CASES:,} combinations. Shorten them, or replace "
                "a list with a range (low, high)"
            )
        self.cases = _split_into_cases(self.ranges)

    def ranges_of(self, box: IntervalArray) -> dict[str, tuple[float, float]]:
        """Return each variable's range in a box, by name."""
        ends = zip(box.low.tolist(), box.high.tolist(), strict=True)
        return dict(zip(self._names, ends, strict=True))

    def arguments_at(self, point: Floats) -> Arguments:
        """Return a point as the arguments of the user's function."""
        return self._float64_claim.arguments(_to_search_point(point))

    def describe(self, point: Floats) -> str:
        """Return a point as one line of text."""
        return repr(self.arguments_at(point)).replace("\n", ", ")

    def _prepare_call(
        self, function: Callable[..., object], rebind: Callable[..., Any], values: Sequence[object]
    ) -> Callable[[], object]:
        """Return the call of a function's rebound copy on these values of the variables."""
        call = make_caller(function, self._names, "claim")
        return functools.partial(call, rebind(function), dict(zip(self._names, values, strict=True)))

    def trace(self) -> ClaimTrace:
        """Return the claim and its side conditions as expressions, or raise a `TracingError`."""
        tracer = SymbolicTracer(self.hull)
        functions = [self._function, *self._conditions]
        claim, *conditions = (self._prepare_call(f, tracer.substitute, tracer.variables) for f in functions)
        return tracer.trace(claim, conditions)

    # In float64.

    def meets_conditions(self, point: Floats) -> bool:
        """Return whether the side conditions hold in float64. They do not where one raises."""
        return self._float64_claim.admits(_to_search_point(point))

    def sides_at(self, point: Floats) -> Sides | None:
        """Return the sides of the claim's worst inequality in float64, or None if a side condition fails."""
        return self._float64_claim.sides_if_admitted(_to_search_point(point))

    def is_clear_failure(self, sides: Sides) -> bool:
        """Return whether the claim fails in float64 by far more than rounding usually explains."""
        return sides.gap > self.slack + _CLEAR_FAILURE and sides.relative_gap > _CLEAR_FAILURE

    # In high precision.

    def is_witness(self, point: Floats) -> bool:
        """Return whether the function fails at a point, both in float64 and in high precision."""
        sides = self.sides_at(point)
        if sides is None or not sides.gap > 0:
            return False
        try:
            if self._evaluator.run(lambda: self._excess_in_high_precision(point)) is not None:
                return True
            cause = "not in high precision"
        except HighPrecisionError as error:
            cause = f"this step could not be re-evaluated in high precision: {error}"
        if self.is_clear_failure(sides):
            self.unconfirmed_failure = f"at {self.describe(point)} the claim fails in float64, but {cause}"
        return False

    def confirmed_excess(self, point: Floats) -> float | None:
        """Return lhs − rhs if high precision shows that the claim fails at a point, and otherwise None.

        The result is rounded to a float, so it is 0 if it underflows.
        """
        try:
            return self._evaluator.run(lambda: self._excess_in_high_precision(point))
        except HighPrecisionError:
            return None

    def _excess_in_high_precision(self, point: Floats) -> float | None:
        values = [
            self._convert_coordinate(name, x) for name, x in zip(self._names, point.tolist(), strict=True)
        ]

        def evaluate(function: Callable[..., object]) -> object:
            return self._prepare_call(function, self._evaluator.substitute, values)()

        if not all(np.asarray(evaluate(condition)).all() for condition in self._conditions):
            return None
        excesses: list[MPReal] = []
        for lhs, rhs in chain_links(evaluate(self._function)):
            excesses += map(to_real, np.asarray(to_mp_array(lhs) - to_mp_array(rhs)).flat)
        excesses = [excess for excess in excesses if not excess.is_nan]

        slack = to_exact(self.slack)
        # One certain failure is enough, whatever the other inequalities do.
        failures = [excess for excess in excesses if slack.is_below(excess, or_equal=False)]
        if not failures:
            # Unlike `is_below`, the operator raises if it cannot decide. The evaluator then uses more digits.
            failures = [excess for excess in excesses if excess > slack]
        return max((excess.estimate() for excess in failures), default=None)

    def _convert_coordinate(self, name: str, x: float) -> MPReal:
        """Convert a coordinate exactly, unless it is at an end or a listed value that the user gave.

        Such a value may have been rounded, as √2 is, so it stands for every number near it.
        """
        is_near_given = any(math.isclose(x, given, rel_tol=ROUNDING_TOLERANCE) for given in self.ranges[name])
        return to_real(x) if is_near_given else to_exact(x)


def _to_search_point(point: Floats) -> tuple[Floats, ...]:
    """Return a point in the form that the package `claims` uses, which has an array for each variable."""
    return tuple(np.array([coordinate]) for coordinate in point)


# Reading the argument `over`.


def _gives_values(given: object) -> bool:
    """Return whether an entry of ``over`` is one number or a list of numbers, as opposed to a range."""
    if isinstance(given, tuple) and len(given) == 2:
        return False
    items = _as_items(given)
    return len(items) > 0 and all(isinstance(item, numbers.Real) for item in items[: _MOST_CASES + 1])


def _as_items(given: object) -> Sequence[Any]:
    """Return the items of a list, a range or an array, or else a list of the one value."""
    if isinstance(given, np.ndarray):
        return list(np.atleast_1d(given))
    return given if isinstance(given, list | tuple | range) else [given]


def _read_values(name: str, given: object) -> list[float]:
    """Return the distinct values of such an entry, in ascending order."""
    items = _as_items(given)
    if len(items) > _MOST_CASES:
        raise uo.InputError(
            f"over[{name!r}] has more than {_MOST_CASES:,} values. Give a range of reals, as in (1, 1e6)"
        )
    for item in items:
        if isinstance(item, numbers.Integral) and abs(int(item)) > 2**53:
            raise uo.InputError(
                f"over[{name!r}] contains {item}, but float64 represents integers exactly only up to 2**53"
            )
        if math.isnan(item):  # It would upset the sorting, and so the hull of the domain.
            raise uo.InputError(f"over[{name!r}] contains NaN")
    return sorted(set(map(float, items)))


def _read_box(names: Sequence[str], variables: Sequence[object]) -> IntervalArray:
    """Return the box of the variables' ranges, which must be few, real and finite."""
    if len(names) > _MOST_VARIABLES:
        raise uo.InputError(f"prove takes at most {_MOST_VARIABLES} variables, not {len(names)}")
    lows, highs = [], []
    for name, variable in zip(names, variables, strict=True):
        if type(variable) is not Real or not math.isfinite(variable.high - variable.low):
            raise uo.InputError(
                f"prove needs a finite real range for {name}, as in over={{{name!r}: (0, 1)}}, "
                "or a list of numbers. check_claim searches infinite ranges, vectors and distributions"
            )
        lows.append(variable.low)
        highs.append(variable.high)
    return IntervalArray(np.array(lows, float), np.array(highs, float))


def _split_into_cases(ranges: Ranges) -> list[IntervalArray]:
    """Return a box for each combination of the listed values. A listed variable has zero width in it."""
    choices = []
    for given in ranges.values():
        choices.append([(value, value) for value in given] if isinstance(given, list) else [given])
    return [IntervalArray(*np.array(ends).T) for ends in itertools.product(*choices)]
