"""The state of one run of a function on symbols: the decisions on its path, and its proof obligations.

A comparison of symbols must return an ordinary bool. If the domain and the earlier decisions leave only one
outcome possible, it returns that. Otherwise it takes the next outcome from the path's plan. When the plan is
used up, it raises a `Fork`, and the tracer starts two new runs with longer plans.
"""

import functools
import time
from collections.abc import Hashable
from contextvars import ContextVar
from fractions import Fraction
from typing import NamedTuple

from . import expressions as ex
from .enclosures import IntervalEvaluator
from .expressions import ONE, ZERO, Expression, SignTest

_ALL_SIGNS = frozenset({-1, 0, 1})
_PASSING_SIGNS = {">": frozenset({1}), ">=": frozenset({0, 1}), "==": frozenset({0})}


class TracingError(BaseException):
    """A step is not known to mean the same on symbols as on numbers. The message names the step.

    It is not an `Exception`, so that it is not taken for an error that the function would raise on numbers.
    """


class Fork(BaseException):
    """Ends a run at a comparison that can go either way, and for which no outcome is planned."""

    def __init__(self, test: SignTest, margin: Expression) -> None:
        self.test = test
        self.margin = margin


class BranchDecision(NamedTuple):
    """The outcome of one comparison."""

    test: SignTest
    margin: Expression  # What is compared with 0.
    passed: bool


class ProofObligation(NamedTuple):
    """A fact that a trace relies on: ``expression`` is defined and at least 0 wherever `condition` is 1."""

    decisions: tuple[BranchDecision, ...]
    expression: Expression
    reason: str  # What a report says if it cannot be proved.
    side_condition: Expression = ONE  # The indicator of the points at which the function is called at all.

    @property
    def condition(self) -> Expression:
        """The indicator that is 1 where the decisions and the side condition hold."""
        indicator = self.side_condition
        for test, margin, passed in reversed(self.decisions):
            if passed:
                indicator = ex.raw_where(test, margin, indicator, ZERO)
            else:
                indicator = ex.raw_where(test, margin, ZERO, indicator)
        return indicator


class ExecutionPath:
    """One run of a function on symbols.

    Args:
        plan: The outcomes of the comparisons that can go either way, in the order in which they are met.
        on_domain: Encloses expressions on the variables' whole domain.
        library_results: The expressions for the results of calls on constants, which all the runs share.
        deadline: The value of ``time.monotonic()`` after which the run is stopped.

    Attributes:
        obligations: The proof obligations that the run has incurred so far.
    """

    def __init__(
        self,
        plan: tuple[BranchDecision, ...],
        on_domain: IntervalEvaluator,
        library_results: dict[Hashable, list[Expression]],
        deadline: float,
    ) -> None:
        self.library_results = library_results
        self._deadline = deadline
        self._plan = plan
        self._on_domain = on_domain
        self._decisions: tuple[BranchDecision, ...] = ()
        self.obligations: list[ProofObligation] = []

    def check_time(self) -> None:
        if time.monotonic() > self._deadline:
            raise TracingError("the time limit was reached. Try more seconds, or a simpler function")

    def decide(self, test: SignTest, margin: Expression) -> bool:
        """Return whether the margin passes the test on this path."""
        possible = self._possible_signs(margin)
        if possible <= _PASSING_SIGNS[test]:
            return True
        if possible.isdisjoint(_PASSING_SIGNS[test]):
            return False
        if len(self._decisions) == len(self._plan):
            raise Fork(test, margin)
        # The function is deterministic, so it meets the same comparisons as the run that made the plan.
        decision = self._plan[len(self._decisions)]
        self._decisions += (decision,)
        return decision.passed

    def require_nonnegative(self, expression: Expression, reason: str) -> None:
        """Record the obligation that an expression is defined and at least 0, unless that is evident."""
        is_evident = self._on_domain(expression).low >= 0  # It is False for NaN.
        if not is_evident:
            self.obligations.append(ProofObligation(self._decisions, expression, reason))

    def _possible_signs(self, margin: Expression) -> set[int]:
        """Return the signs that the margin may have, given the domain and the earlier decisions.

        An earlier decision is used only if it compared the same quantity with some threshold.
        """
        enclosure = self._on_domain(margin)
        is_ruled_out = {
            -1: enclosure.low >= 0,
            0: enclosure.low > 0 or enclosure.high < 0,
            1: enclosure.high <= 0,
        }
        possible = {sign for sign in _ALL_SIGNS if not is_ruled_out[sign]}
        current = _threshold_form(margin)
        for decision in self._decisions:
            earlier = _threshold_form(decision.margin)
            if earlier.quantity is not current.quantity:
                continue
            passing = _PASSING_SIGNS[decision.test]
            earlier_signs = passing if decision.passed else _ALL_SIGNS - passing
            # The signs that quantity − earlier.threshold may have.
            known = {earlier.direction * sign for sign in earlier_signs}
            if earlier.threshold == current.threshold:
                possible &= {current.direction * sign for sign in known}
            elif earlier.threshold > current.threshold and -1 not in known:
                possible &= {current.direction}  # quantity ≥ earlier.threshold > current.threshold
            elif earlier.threshold < current.threshold and 1 not in known:
                possible &= {-current.direction}  # quantity ≤ earlier.threshold < current.threshold
        return possible


current_path: ContextVar[ExecutionPath] = ContextVar("current_path")
"""The run in progress. The tracer sets it, and the operations on symbols consult it."""


class _ThresholdForm(NamedTuple):
    """A margin that has the sign of direction × (quantity − threshold)."""

    direction: int
    quantity: Expression
    threshold: Fraction


@functools.lru_cache(256)
def _threshold_form(margin: Expression) -> _ThresholdForm:
    offset, _ = ex.linear_terms(margin)
    factor, quantity = ex.split_factor(ex.subtract(margin, ex.constant(offset)))
    return _ThresholdForm(direction=1 if factor > 0 else -1, quantity=quantity, threshold=-offset / factor)
