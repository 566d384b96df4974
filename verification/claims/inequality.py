"""An inequality bound to its variables. This is where the user's claim and side condition are called."""

import math
from collections.abc import Sequence

import numpy as np

from ..arithmetic.high_precision.evaluator import HighPrecisionEvaluator
from ..arithmetic.high_precision.scalars import to_exact
from ..core.arguments import Arguments
from ..core.calling import NamedCall, NamedValues, describe_error, is_met, large_ints_as_floats
from ..core.claim import ClaimFunction, Over, Sizes
from ..core.cost_limits import CostMeter, limit_costly_ranges
from ..core.domain import Domain, Point
from ..core.evaluator import Precision
from ..core.resolver import VARIABLES_BY_NAME, claim_variables
from ..core.sides import Link, Sides, chain_links, confirms_gap, worst_sides
from ..core.variables import MODERATE


class InequalityClaim:
    """A claim, its variables and its side conditions.

    The arguments are as in `Specification`. Several methods take ``constant``, the value of the parameter
    whose best value is sought, and ``link``, the index of a link of a chain, or None for the worst link.

    Attributes:
        domain: The points at which it can be evaluated.
        names: The variables' names.
        given_variables: The variables as the user gave them, before any range was cut short for its cost.
        link_count: How many links the claim has, as far as its calls have shown.
    """

    def __init__(
        self,
        claim: ClaimFunction,
        over: Over,
        conditions: Sequence[ClaimFunction],
        constant_name: str | None = None,
        sizes: Sizes = None,
    ) -> None:
        self.domain = Domain(claim_variables(claim, over, constant_name), sizes)
        self.names = self.domain.names
        self.given_variables = self.domain.variables
        self.link_count = 1
        self._constant_name = constant_name
        self._claim = NamedCall(claim, [*self.names, constant_name] if constant_name else self.names, "claim")
        self._conditions = [NamedCall(condition, self.names, "assume") for condition in conditions]
        self._high_precision = HighPrecisionEvaluator()

    def apply_cost_limits(self, points: Sequence[Point], constant: float) -> None:
        """Give an end to each infinite range with which the cost grows, as measured from these points."""
        meter = CostMeter()
        claim_copy = meter.substitute(self._claim.function)
        condition_copies = [
            (condition, meter.substitute(condition.function)) for condition in self._conditions
        ]

        def run(point: Point) -> None:
            values = self.domain.arguments(point)
            if all(is_met(condition.call_copy(copy, values)) for condition, copy in condition_copies):
                self._claim.call_copy(claim_copy, self._with_constant(values, constant))

        limit_costly_ranges(self.domain, meter, run, points)

    # Evaluation in float64.

    def admits(self, point: Point) -> bool:
        """Return whether the side conditions hold. One that raises does not."""
        try:
            return self._meets_conditions(point)
        except Exception:
            return False

    def sides_if_admitted(
        self, point: Point, constant: float = math.nan, link: int | None = None
    ) -> Sides | None:
        """Return the sides, or None if a side condition is false. If one raises, the sides are NaN."""
        try:
            if not self._meets_conditions(point):
                return None
        except Exception as error:
            return Sides(math.nan, math.nan, f"{type(error).__name__} in assume: {error}")
        return self.sides(point, constant, link)

    def sides(self, point: Point, constant: float = math.nan, link: int | None = None) -> Sides:
        """Return the sides, whether or not the side conditions hold."""
        values = self.domain.arguments(point)
        if any(state.ndim == 2 and abs(state).max() > MODERATE for state in point):
            with np.errstate(over="raise"):  # LAPACK would print an error for each infinite matrix.
                return self.sides_at(values, constant, link)
        return self.sides_at(values, constant, link)

    def sides_at(self, values: NamedValues, constant: float, link: int | None) -> Sides:
        """Return the sides for given values of the variables."""
        try:
            result = self._claim(self._with_constant(values, constant))
        except Exception as error:
            return Sides(math.nan, math.nan, describe_error(error))
        lhs, rhs, error_text, _ = worst_sides(self._chosen_links(result, link))
        return Sides(lhs, rhs, error_text, link)

    def _meets_conditions(self, point: Point) -> bool:
        if not self.domain.is_on_one_alphabet(point):
            return False
        # Each function gets its own copy of the values, since it may overwrite them.
        return all(is_met(condition(self.domain.arguments(point))) for condition in self._conditions)

    def _chosen_links(self, result: object, link: int | None) -> list[Link]:
        links = chain_links(result)
        self.link_count = max(self.link_count, len(links))
        return links if link is None or link >= len(links) else [links[link]]

    def _with_constant(self, values: NamedValues, constant: object) -> NamedValues:
        return {**values, self._constant_name: constant} if self._constant_name else values

    # Evaluation in high precision.

    def confirm_violation(self, point: Point, sides: Sides, constant: float) -> Precision | None:
        """Return the precision that confirms a violation which float64 shows as ``sides``, or None.

        The side conditions must hold at the exact point, and the gap must agree with that in float64.

        Raises:
            HighPrecisionError: If a step of the claim or of a side condition could not be redone.
        """
        substitute = self._high_precision.substitute

        def exact_values() -> NamedValues:
            return {name: substitute(value) for name, value in self.domain.exact_values(point).items()}

        def fails() -> bool:
            for condition in self._conditions:
                if not is_met(condition.caller(substitute(condition.function), exact_values())):
                    return False
            values = self._with_constant(exact_values(), to_exact(constant) if self._constant_name else None)
            result = self._claim.caller(substitute(self._claim.function), values)
            return confirms_gap(self._chosen_links(result, sides.link), sides.gap)

        if not self._high_precision.run(fails):
            return None
        return "float64" if self._high_precision.used_solver else "mpmath"

    # What a report shows.

    def arguments(self, point: Point, constant: float = math.nan) -> Arguments:
        """Return the point as arguments with which the user can call the claim."""
        values = self.domain.values(point)
        floats = large_ints_as_floats(values)
        with_ints = self._with_constant(self.domain.arguments(point), constant)
        if floats and not self._claim.runs_without_error(with_ints):
            values.update(floats)
        return Arguments._from_mapping(values)

    def describe_ranges(self) -> str:
        """Return a line for each variable whose range does not follow from its name."""
        pairs = zip(self.names, self.given_variables, strict=True)
        return "\n".join(
            f"{name}: {given!r}" for name, given in pairs if VARIABLES_BY_NAME.get(name) != given
        )
