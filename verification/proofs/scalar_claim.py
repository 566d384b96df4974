"""A claim in a few real variables on its domain, evaluated at single points in float64 and in high precision.

A prover reasons about expressions, but a refutation is always about the user's own function. This module is
where that function is called. A point is an array of shape (n_variables,).
"""

import dataclasses
import functools
import itertools
import math
import numbers
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

import ucrlopt as uo
from ucrlopt._util.arrays import Floats

from ..arithmetic.high_precision.arrays import to_mp_array
from ..arithmetic.high_precision.evaluator import HighPrecisionEvaluator
from ..arithmetic.high_precision.precision import HighPrecisionError
from ..arithmetic.high_precision.scalars import (
    ROUNDING_TOLERANCE,
    MPReal,
    intended_fraction,
    to_exact,
    to_real,
)
from ..arithmetic.intervals import IntervalArray
from ..arithmetic.symbolic import expressions as ex
from ..arithmetic.symbolic.constants import meaning_of_float
from ..arithmetic.symbolic.enclosures import enclose_constant
from ..arithmetic.symbolic.expressions import Expression
from ..arithmetic.symbolic.tracing import ClaimTrace, SymbolicTracer
from ..claims.inequality import InequalityClaim
from ..core.arguments import Arguments
from ..core.calling import make_caller
from ..core.resolver import claim_variables
from ..core.sides import Sides, chain_links
from ..core.variables import Integer, Real
from .checker.statement import ExactRange
from .intervals import bounds
from .report import ProofReport, Ranges

_MOST_VARIABLES = 8
_MOST_CASES = 1000
_CLEAR_FAILURE = 1e-6  # Rounding seldom explains an excess above this, both absolute and relative.
_MOST_WITNESS_DECIMALS = 15

# The ends of a range are computed before `prove` sees them. These are recognised by their floats.
_NAMED_ENDS = {
    math.e: ex.exp(ex.ONE),
    1 / math.e: ex.exp(ex.constant(-1)),
    math.e**2: ex.exp(ex.constant(2)),
    math.exp(2): ex.exp(ex.constant(2)),  # It differs from the one above in its last bit.
    math.pi: meaning_of_float(math.pi),
    math.pi / 2: ex.scale(meaning_of_float(math.pi), Fraction(1, 2)),
    math.sqrt(2): ex.power(ex.constant(2), Fraction(1, 2)),
    math.log(2): ex.log(ex.constant(2)),
}

_TINY_VIOLATION = "this violation is not visible in float64, but it was confirmed in high precision"


class Case(NamedTuple):
    """A box whose ends are exact, and the smallest box of floats that contains it."""

    ranges: Sequence[ExactRange]
    box: IntervalArray  # (n_variables,).

    @classmethod
    def of(cls, ranges: Sequence[ExactRange]) -> "Case":
        lows = [-np.inf if r.low is None else enclose_constant(r.low)[0] for r in ranges]
        highs = [np.inf if r.high is None else enclose_constant(r.high)[1] for r in ranges]
        return cls(ranges, IntervalArray(np.array(lows, float), np.array(highs, float)))

    @property
    def constraints(self) -> list[Expression]:
        """Expressions that are at least 0 in the case, but may be negative at an edge of ``box``."""
        distances = []
        for i, (low, high, *_) in enumerate(self.ranges):
            for end, side in ((low, 1), (high, -1)):
                if end is not None and len(set(enclose_constant(end))) > 1:
                    distances.append(ex.scale(ex.subtract(ex.variable(i), end), side))
        return distances


class ScalarClaim:
    """The claim that lhs ≤ rhs + slack at every point of a domain where the side conditions hold.

    The arguments are those of `prove`, with a list of all the side conditions.

    Attributes:
        variables: What each variable ranges over exactly, in the order of the coordinates.
        ranges: The same in floats, as a report gives it.
        inexact_ends: The ends of ranges that seem to have been computed, and whose exact values are unknown.
        cases: The boxes that make up the domain. A long range of integers is left whole, as one of reals.
        suits_intervals: Whether the variables are few enough for the interval prover, and their ranges
            finite.
        unconfirmed_failure: A description of the last point at which the claim clearly failed in float64 but
            high precision did not confirm it, or None.
    """

    def __init__(
        self,
        *,
        function: Callable[..., Any],
        over: Mapping[str, object],
        conditions: Sequence[Callable[..., object]],
        slack: float,
    ) -> None:
        self.slack = slack
        self.exact_slack = intended_fraction(slack) or Fraction(repr(slack))
        self.unconfirmed_failure: str | None = None
        self._function = function
        self._conditions = conditions
        self._evaluator = HighPrecisionEvaluator()

        self.ranges, integers = _read_ranges(function, over)
        self.variables = {name: _as_exact(given, name in integers) for name, given in self.ranges.items()}
        ends = [end for given in self.ranges.values() if isinstance(given, tuple) for end in given]
        self.inexact_ends = [end for end in ends if _meaning_of_end(end).op == "approximate"]
        self.cases = _split_into_cases(list(self.variables.values()))
        self._names = list(self.variables)
        self._hull = Case.of(list(self.variables.values())).box
        self._float64_claim = InequalityClaim(function, self.ranges_of(self._hull), conditions)
        is_finite = np.isfinite(self._hull.high - self._hull.low).all()
        self.suits_intervals = bool(is_finite) and len(self._names) <= bounds.MOST_VARIABLES

    def ranges_of(self, box: IntervalArray) -> dict[str, tuple[float, float]]:
        """Return each variable's range in a box, by name."""
        ends = zip(box.low.tolist(), box.high.tolist(), strict=True)
        return dict(zip(self._names, ends, strict=True))

    def rounded(self, point: Floats) -> Floats:
        """Return the nearest point whose coordinates are values that the variables may take."""
        coordinates = []
        for x, (name, given) in zip(point, self.ranges.items(), strict=True):
            if isinstance(given, list):
                coordinates.append(given[np.argmin(abs(np.array(given) - x))])
            else:
                coordinates.append(np.clip(np.round(x) if self.variables[name].is_integer else x, *given))
        return np.array(coordinates, float)

    def arguments_at(self, point: Floats) -> Arguments:
        """Return a point as the arguments of the user's function."""
        pairs = zip(self.variables.items(), point.tolist(), strict=True)
        return Arguments._from_mapping(
            {name: int(x) if given.is_integer else x for (name, given), x in pairs}
        )

    def describe(self, point: Floats) -> str:
        """Return a point as one line of text."""
        return repr(self.arguments_at(point)).replace("\n", ", ")

    def _prepare_call(
        self, function: Callable[..., object], rebind: Callable[..., Any], values: Sequence[object]
    ) -> Callable[[], object]:
        """Return the call of a function's rebound copy on these values of the variables."""
        call = make_caller(function, self._names, "claim")
        return functools.partial(call, rebind(function), dict(zip(self._names, values, strict=True)))

    def trace(self, deadline: float = math.inf) -> ClaimTrace:
        """Return the claim and its side conditions as expressions, or raise a `TracingError`."""
        tracer = SymbolicTracer(self._hull, deadline)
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
        """Return whether the function fails at the `rounded` point, both in float64 and in high precision."""
        point = self.rounded(point)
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
        """Return lhs − rhs if high precision shows that the claim fails at the `rounded` point, or else None.

        The result is rounded to a float, so it is 0 if it underflows.
        """
        point = self.rounded(point)
        try:
            return self._evaluator.run(lambda: self._excess_in_high_precision(point))
        except HighPrecisionError:
            return None

    def refutation(self, point: Floats, blank: ProofReport) -> ProofReport:
        """Report the witness with the fewest decimals among the roundings of a confirmed one."""
        roundings = (self.rounded(point.round(digits)) for digits in range(_MOST_WITNESS_DECIMALS + 1))
        witness = next(filter(self.is_witness, roundings), self.rounded(point))
        return dataclasses.replace(
            blank,
            verdict="refuted",
            witness=self.arguments_at(witness),
            excess=self.confirmed_excess(witness),
            caveats=blank.caveats + (() if self.is_witness(witness) else (_TINY_VIOLATION,)),
            left=None,
            share_left=0.0,
        )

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


def _read_ranges(function: Callable[..., object], over: Mapping[str, object]) -> tuple[Ranges, set[str]]:
    """Return the range of each variable, in the order of the parameters, and the names of the integers."""
    lists = {name: _read_values(name, given) for name, given in over.items() if _gives_values(given)}
    if math.prod(map(len, lists.values())) > _MOST_CASES:
        raise uo.InputError(
            f"the lists in over= give more than {_MOST_CASES:,} combinations. Shorten them, or replace "
            "a list with a range (low, high)"
        )
    hulls = {name: (values[0], values[-1]) for name, values in lists.items()}
    variables = claim_variables(function, {**over, **hulls}, constant=None)
    if len(variables) > _MOST_VARIABLES:
        raise uo.InputError(f"prove takes at most {_MOST_VARIABLES} variables, not {len(variables)}")
    ranges: dict[str, tuple[float, float] | list[float]] = {}
    for name, variable in variables.items():
        if type(variable) not in (Real, Integer):
            raise uo.InputError(
                f"prove needs {name} to be one number. Give a range, as in over={{{name!r}: (0, 1)}}, "
                "an Integer, or a list of numbers. check_claim searches vectors and distributions"
            )
        ranges[name] = lists.get(name) or (_as_float(name, variable.low), _as_float(name, variable.high))
    return ranges, {name for name, variable in variables.items() if isinstance(variable, Integer)}


def _as_exact(given: tuple[float, float] | list[float], is_integer: bool) -> ExactRange:
    low, high = (_as_written(end) if math.isfinite(end) else None for end in (given[0], given[-1]))
    return ExactRange(
        low, high, is_integer, tuple(map(_as_written, given)) if isinstance(given, list) else None
    )


def _as_written(x: float) -> Expression:
    """Return the number that a person would type to get a float, or else the decimal that it prints as."""
    meaning = _meaning_of_end(x)
    return ex.constant(Fraction(repr(x))) if meaning.op == "approximate" else meaning


def _meaning_of_end(x: float) -> Expression:
    if abs(x) in _NAMED_ENDS:
        return ex.scale(_NAMED_ENDS[abs(x)], 1 if x > 0 else -1)
    return meaning_of_float(x)


def _as_float(name: str, number: float) -> float:
    if isinstance(number, numbers.Integral) and abs(int(number)) > 2**53:
        is_typed_as_float = abs(number) < 1e308 and intended_fraction(float(number)) == number
        if not is_typed_as_float:
            raise uo.InputError(
                f"over[{name!r}] contains {number}, but float64 represents integers exactly only up to 2**53"
            )
    return float(number)


def _gives_values(given: object) -> bool:
    """Return whether an entry of ``over`` is one number or a list of numbers, as opposed to a range."""
    if (isinstance(given, tuple) and len(given) == 2) or (isinstance(given, range) and given.step == 1):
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
    values = [_as_float(name, item) for item in items]
    for value in values:
        if not math.isfinite(value):
            raise uo.InputError(
                f"over[{name!r}] contains {'NaN' if math.isnan(value) else 'an infinite value'}"
            )
    return sorted(set(values))


def _split_into_cases(ranges: Sequence[ExactRange]) -> list[Case]:
    """Return a case for each combination of the listed values, and of the integers too if those are few."""
    room = _MOST_CASES // math.prod(len(given.values) for given in ranges if given.values)
    choices = []
    for given in ranges:
        values: Sequence[Expression] | None = given.values
        if given.is_integer and given.low and given.high and given.high.offset - given.low.offset < room:
            values = [ex.constant(n) for n in range(int(given.low.offset), int(given.high.offset) + 1)]
            room //= len(values)
        choices.append([given] if values is None else [ExactRange(value, value) for value in values])
    return [Case.of(combination) for combination in itertools.product(*choices)]
