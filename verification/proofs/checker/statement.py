"""The goals that make up a traced claim. The claim is proved once `replay.check` accepts a proof of each."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

from ...arithmetic.symbolic import expressions as ex
from ...arithmetic.symbolic.expressions import Expression
from ...arithmetic.symbolic.tracing import ClaimTrace
from .formulas import Formula, variable
from .goals import ExpressionGoal
from .regions import Hypothesis, Region
from .signs import IS_ZERO, NONNEGATIVE
from .translation import Translator


class ExactRange(NamedTuple):
    """The ends of a variable's range, of which None is infinite, and its ``values`` if they are listed."""

    low: Expression | None
    high: Expression | None
    is_integer: bool = False
    values: tuple[Expression, ...] | None = None


class ClaimGoal(NamedTuple):
    """One goal of a claim.

    Attributes:
        goal: The goal.
        case: The value of each variable that ranges over a list.
        link: The number of the inequality, counted from 0, or None if the goal is a proof obligation.
        failure: For a proof obligation, what may be wrong if it is not proved.
    """

    goal: ExpressionGoal
    case: Sequence[Hypothesis]
    link: int | None = None
    failure: str = ""


class FormalClaim:
    """The claim that lhs ≤ rhs + slack, for each inequality of a trace, on some ranges.

    A constant that is known only approximately becomes one more variable, which ranges over its enclosure.

    Attributes:
        inequalities: The sides (lhs, rhs + slack) of each inequality.
        condition: The indicator of the side condition.
        variables: The range of each variable by name. Those of the trace come first, in their order.
        names: The variable that stands for each variable, and each approximate constant, of the trace.
        ranges: The domain that has only the ranges of the variables.
    """

    def __init__(self, trace: ClaimTrace, variables: Mapping[str, ExactRange], slack: Fraction) -> None:
        self.inequalities = [(lhs, ex.add(rhs, ex.constant(slack))) for lhs, rhs in trace.inequalities]
        self.condition = trace.condition
        self.variables = dict(variables)
        self.names: dict[Expression, Formula] = {ex.variable(i): variable(n) for i, n in enumerate(variables)}
        self._obligations = trace.obligations

        expressions = [*itertools.chain(*self.inequalities), self.condition]
        expressions += [
            x for obligation in trace.obligations for x in (obligation.expression, obligation.condition)
        ]
        unused_names = (name for i in itertools.count(1) if (name := f"c{i}") not in variables)
        for constant in _approximate_constants(expressions):
            name = next(unused_names)
            self.names[constant] = variable(name)
            self.variables[name] = _enclosure_in_decimals(constant)

        self.ranges = Region(frozenset(name for name, given in variables.items() if given.is_integer))
        for name, (low, high, *_) in self.variables.items():
            if low is not None:
                self.ranges = self.ranges.assuming(variable(name) - _value(low), NONNEGATIVE)
            if high is not None:
                self.ranges = self.ranges.assuming(_value(high) - variable(name), NONNEGATIVE)

    def goals(self) -> Iterator[ClaimGoal]:
        """Yield each inequality and then each proof obligation, for each combination of the listed values."""
        choices = [
            [Hypothesis(variable(name) - _value(value), IS_ZERO) for value in given.values]
            for name, given in self.variables.items()
            if given.values is not None
        ]
        for case in itertools.product(*choices):
            domain = self.ranges.assuming_all(case)
            for link, (lhs, rhs) in enumerate(self.inequalities):
                yield ClaimGoal(
                    ExpressionGoal(domain, self.condition, lhs, rhs, domain, self.names), case, link
                )
            for obligation in self._obligations:
                # The side condition comes first, since the path's comparisons may be undefined without it.
                on_path = obligation._replace(side_condition=ex.ONE).condition
                condition = _conjunction(obligation.side_condition, on_path)
                goal = ExpressionGoal(domain, condition, ex.ZERO, obligation.expression, domain, self.names)
                yield ClaimGoal(goal, case, failure=obligation.reason)


def _enclosure_in_decimals(constant: Expression) -> ExactRange:
    """Return a range that contains an approximate constant, with ends that are short enough to print."""
    digits = len(str(math.ceil(1 / constant.radius))) if constant.radius else 0
    low = math.floor((constant.offset - constant.radius) * 10**digits)
    high = math.ceil((constant.offset + constant.radius) * 10**digits)
    return ExactRange(ex.constant(Fraction(low, 10**digits)), ex.constant(Fraction(high, 10**digits)))


def _value(constant: Expression) -> Formula:
    return Translator(Region(), Region(), {}).finite(constant)


def _conjunction(first: Expression, second: Expression) -> Expression:
    """Return the indicator that is 1 where two others are, and that tests the first one first."""
    if first.op != "where":
        return ex.ZERO if first is ex.ZERO else second
    margin, if_passed, if_failed = first.children
    return ex.raw_where(first.test, margin, _conjunction(if_passed, second), _conjunction(if_failed, second))


def _approximate_constants(expressions: Sequence[Expression]) -> list[Expression]:
    seen = set(expressions)
    pending = list(expressions)
    while pending:
        children = set(pending.pop().children) - seen
        seen |= children
        pending += children
    return sorted((x for x in seen if x.op == "approximate"), key=lambda x: x.serial)
