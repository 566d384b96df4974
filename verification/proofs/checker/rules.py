"""The inference rules. The docstring of each states it, and its method `premises` verifies its conditions.

In a rule about a `FormulaGoal`, g is the goal's formula. A premise "h ≥ 0" is "h > 0" if the goal is strict,
unless the rule says otherwise.
"""

import dataclasses
import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from ...arithmetic.intervals import IntervalArray
from ...arithmetic.symbolic import expressions as ex
from ...arithmetic.symbolic.expressions import Expression
from ..intervals.bounds import IntervalInequality
from ..intervals.branch_and_bound import branch_and_bound
from . import functions
from .formulas import ONE, Formula, Generator, StepError, variable
from .goals import ExpressionGoal, FormulaGoal, Goal
from .limits import Infinity, limit
from .regions import Hypothesis, Region
from .signs import (
    ANY,
    IS_ZERO,
    NEGATIVE,
    NONNEGATIVE,
    NONZERO,
    POSITIVE,
    Signs,
    direction,
    negated,
    plus,
    times,
)
from .translation import PASSING_SIGNS, UndefinedError, Value, to_expression

_MOST_BOXES = 3000
_HIGHEST_ORDER = 12


def _verify(condition: bool, failure: str) -> None:
    if not condition:
        raise StepError(failure)


def _about_formula(goal: Goal) -> FormulaGoal:
    if not isinstance(goal, FormulaGoal):
        raise StepError("the rule applies only to a formula")
    return goal


def _about_expressions(goal: Goal) -> ExpressionGoal:
    if not isinstance(goal, ExpressionGoal):
        raise StepError("the rule applies only to expressions")
    return goal


def _restricted(goal: Goal, formula: Formula, signs: Signs) -> Goal:
    """Return the same goal on the part of its domain where a formula has one of these signs."""
    domain = goal.domain.assuming(formula, signs)
    if isinstance(goal, FormulaGoal):
        return FormulaGoal.on(domain, goal.formula, goal.strict)
    return dataclasses.replace(goal, domain=domain)


# Logic.


@dataclass(frozen=True)
class Evident:
    """The domain is evidently empty, or the sign of g is evident."""

    def premises(self, goal: Goal) -> list[Goal]:
        _verify(goal.domain.is_empty or _about_formula(goal).is_evident, "a sign is not evident")
        return []


@dataclass(frozen=True)
class Cases:
    """The goal holds if it holds in each case of the sign of a formula."""

    formula: Formula
    cases: tuple[Signs, ...]

    def premises(self, goal: Goal) -> list[Goal]:
        formula = goal.domain.simplify(self.formula)
        cases = tuple(self.cases)
        goal.domain.require(formula, frozenset().union(*cases))
        return [_restricted(goal, formula, signs) for signs in cases]


@dataclass(frozen=True)
class Lemma:
    """If h ≥ 0, or h > 0 if ``strict``, then that may be assumed in the rest of the proof."""

    formula: Formula
    strict: bool

    def premises(self, goal: Goal) -> list[Goal]:
        lemma = FormulaGoal.on(goal.domain, self.formula, self.strict)
        return [lemma, _restricted(goal, lemma.formula, lemma.wanted)]


@dataclass(frozen=True)
class Contradiction:
    """The goal holds if the other hypotheses contradict one of them, given also g < 0 if ``denies_goal``."""

    hypothesis: Hypothesis
    denies_goal: bool

    def premises(self, goal: Goal) -> list[Goal]:
        _verify(self.hypothesis in goal.domain.hypotheses, "there is no such hypothesis")
        formula, signs = self.hypothesis.oriented()
        _verify(signs in (POSITIVE, NONNEGATIVE), "the hypothesis is not an inequality")
        domain = goal.domain.without_hypothesis(self.hypothesis.formula)
        if self.denies_goal:
            denied = _about_formula(goal)
            domain = domain.assuming(denied.formula, ANY - denied.wanted)
        return [FormulaGoal.on(domain, -formula, strict=signs == NONNEGATIVE)]


# From expressions to formulas.


@dataclass(frozen=True)
class Assume:
    """The first comparison of the side condition becomes a hypothesis, for each outcome that may meet it."""

    def premises(self, goal: Goal) -> list[Goal]:
        goal = _about_expressions(goal)
        _verify(goal.condition.op == "where", "the side condition has no comparison")
        test, if_passed, if_failed = goal.condition.children
        margin = goal.translator().value(test)
        if isinstance(margin, Infinity):
            margin = margin.value * ONE
        passing = PASSING_SIGNS[goal.condition.test]
        premises: list[Goal] = []
        for rest, signs in ((if_passed, passing), (if_failed, ANY - passing)):
            if rest is not ex.ZERO:
                domain = goal.domain.assuming(margin, signs)
                whole = domain if goal.whole is goal.domain else goal.whole
                premises.append(dataclasses.replace(goal, domain=domain, condition=rest, whole=whole))
        return premises


@dataclass(frozen=True)
class NameFloor:
    """⌊u⌋ is an integer k with k ≤ u < k + 1. If ``as_ceiling``, the new variable is −k, which is ⌈−u⌉."""

    floor: Expression
    name: str
    as_ceiling: bool

    def premises(self, goal: Goal) -> list[Goal]:
        goal = _about_expressions(goal)
        taken = goal.domain.variables.union(*(formula.variables for formula in goal.names.values()))
        _verify(self.floor.op == "floor" and self.name not in taken, "the name of a floor is not new")
        u = goal.translator().finite(*self.floor.children)
        k = -variable(self.name) if self.as_ceiling else variable(self.name)
        domain = goal.domain.with_integer(self.name)
        for n in (-1, 0, 1):
            if goal.domain.signs(u - n) <= NONNEGATIVE:
                domain = domain.assuming(k - n, NONNEGATIVE)
            if goal.domain.signs(n + 1 - u) <= POSITIVE:
                domain = domain.assuming(n - k, NONNEGATIVE)
        domain = domain.assuming(u - k, NONNEGATIVE).assuming(k + 1 - u, POSITIVE)
        return [dataclasses.replace(goal, domain=domain, names={**goal.names, self.floor: k})]


@dataclass(frozen=True)
class Subtract:
    """lhs ≤ rhs if lhs is −∞, if rhs is +∞, or if both are formulas and rhs − lhs ≥ 0."""

    def premises(self, goal: Goal) -> list[Goal]:
        surplus = _surplus(_about_expressions(goal))
        if surplus is Infinity.MINUS:
            raise UndefinedError("the left side is +∞ or the right side is −∞")
        return [FormulaGoal.on(goal.domain, surplus)] if isinstance(surplus, Formula) else []


def _surplus(goal: ExpressionGoal) -> Value:
    """Return rhs − lhs. If a side is infinite, this is +∞ where the inequality holds, and −∞ otherwise."""
    translator = goal.translator()
    lhs, rhs = translator.value(goal.lhs), translator.value(goal.rhs)
    if isinstance(lhs, Formula) and isinstance(rhs, Formula):
        return rhs - lhs
    return Infinity.PLUS if lhs is Infinity.MINUS or rhs is Infinity.PLUS else Infinity.MINUS


@dataclass(frozen=True)
class Continuity:
    """If rhs − lhs is continuous at some ends of a variable's range, then those ends may be left out."""

    name: str
    ends: tuple[Fraction, ...]

    def premises(self, goal: Goal) -> list[Goal]:
        goal = _about_expressions(goal)
        x, domain, ends = variable(self.name), goal.domain, tuple(self.ends)
        is_free = not any(self.name in value.variables for value in domain.values.values())
        _verify(is_free and self.name not in {*domain.integers, *domain.values}, "the variable cannot vary")
        inside = domain.assuming_all(Hypothesis(x - end, NONZERO) for end in ends)
        _verify(not inside.is_empty and inside.values == domain.values, "the range has no interior")
        surplus = _surplus(dataclasses.replace(goal, domain=inside))
        if not isinstance(surplus, Formula):
            raise StepError("a side is infinite")
        _require_smooth(surplus, self.name, inside)

        for end in ends:
            side = direction(domain.signs(x - end))
            at_end = domain.assuming(x - end, IS_ZERO)
            _verify(side != 0 and not at_end.is_empty, "a point is not an end of the range")
            for hypothesis in domain.hypotheses:
                if self.name in hypothesis.formula.variables:
                    self._verify_holds_nearby(hypothesis.oriented(), at_end, side)
            value = _surplus(dataclasses.replace(goal, domain=at_end))
            approached = limit(surplus, self.name, end * ONE, side, at_end)
            _verify(
                isinstance(value, Formula) and value == approached, "the claim is not continuous at an end"
            )
        return [FormulaGoal.on(inside, surplus)]

    def _verify_holds_nearby(self, hypothesis: Hypothesis, at_end: Region, side: int) -> None:
        """Verify that a hypothesis still holds when the variable moves a little from the end."""
        slope = slope_of(hypothesis, self.name)
        if slope is None:
            raise StepError("a hypothesis is not linear in the variable")
        holds_strictly = at_end.signs(at_end.simplify(hypothesis.formula)) <= POSITIVE
        _verify(
            holds_strictly or at_end.signs(at_end.simplify(side * slope)) <= NONNEGATIVE, "an end is isolated"
        )


# Algebra.


@dataclass(frozen=True)
class Sum:
    """g ≥ 0 if g = Σ m·h over some ``terms`` (m, h), where each m is evidently at least 0, and each h ≥ 0.

    For a strict goal, only the last term must be positive.
    """

    terms: tuple[tuple[Formula, Formula], ...]

    def premises(self, goal: Goal) -> list[Goal]:
        goal = _about_formula(goal)
        _verify(len(self.terms) > 0, "the sum is empty")
        remainder = goal.formula
        premises: list[Goal] = []
        for position, (multiplier, formula) in enumerate(self.terms, start=1):
            premise = FormulaGoal.on(goal.domain, formula, goal.strict and position == len(self.terms))
            multiplier = goal.domain.simplify(multiplier)
            goal.domain.require(multiplier, premise.wanted)
            remainder -= multiplier * premise.formula
            premises.append(premise)
        _verify(remainder.is_zero, "an identity is false")
        return premises


@dataclass(frozen=True)
class Tangent:
    """Since log u ≤ u − 1, g ≥ 0 if g − Σ m·(u − 1 − log u) ≥ 0, for ``terms`` (m, u) with m ≥ 0."""

    terms: tuple[tuple[Formula, Formula], ...]

    def premises(self, goal: Goal) -> list[Goal]:
        goal = _about_formula(goal)
        remainder = goal.formula
        for term in self.terms:
            multiplier, u = map(goal.domain.simplify, term)
            goal.domain.require(multiplier, NONNEGATIVE)
            remainder -= multiplier * (u - 1 - functions.log(u, goal.domain.signs))
        return [FormulaGoal.on(goal.domain, remainder, goal.strict)]


@dataclass(frozen=True)
class IncreasingFunction:
    """Let g = A − B, where A is ``larger``. Then g ≥ 0 if f(A) − f(B) ≥ 0, for an increasing ``function`` f.

    That is the exponential, the logarithm, or the power with a given exponent. For the last two, a first
    premise is that A is in the domain of f. If B is not, then B ≤ 0 ≤ A, and the goal holds.
    """

    larger: Formula
    function: Literal["exp", "log"] | int

    def premises(self, goal: Goal) -> list[Goal]:
        goal = _about_formula(goal)
        a = goal.domain.simplify(self.larger)
        b = a - goal.formula
        if self.function == "exp":
            difference = functions.exp(a, goal.domain.signs) - functions.exp(b, goal.domain.signs)
            return [FormulaGoal.on(goal.domain, difference, goal.strict)]

        first = FormulaGoal.on(goal.domain, a, strict=self.function == "log")
        domain = goal.domain.assuming(a, first.wanted).assuming(b, first.wanted)
        if domain.is_empty:
            difference = ONE
        elif self.function == "log":
            difference = functions.log(a, domain.signs) - functions.log(b, domain.signs)
        else:
            _verify(isinstance(self.function, int) and self.function > 0, "the function is not increasing")
            difference = a**self.function - b**self.function
        return [first, FormulaGoal.on(domain, difference, goal.strict)]


@dataclass(frozen=True)
class Substitution:
    """g ≥ 0 if it is an instance of h ≥ 0, where h is ``formula`` and holds under the given ``hypotheses``.

    With the ``definitions`` in place of their variables, h must become g, and each hypothesis must be
    evident.
    """

    definitions: tuple[tuple[str, Formula], ...]
    formula: Formula
    hypotheses: tuple[Hypothesis, ...]

    def premises(self, goal: Goal) -> list[Goal]:
        goal = _about_formula(goal)
        values = dict(self.definitions)
        for formula, signs in self.hypotheses:
            goal.domain.require(goal.domain.simplify(formula, values), signs)
        _verify(goal.domain.simplify(self.formula, values) == goal.formula, "the instance is not the goal")
        domain = Region(goal.domain.integers.difference(values)).assuming_all(self.hypotheses)
        return [FormulaGoal.on(domain, self.formula, goal.strict)]


# Calculus.


@dataclass(frozen=True)
class Monotonicity:
    """g ≥ 0 if that holds at x = a, and g increases as x moves away from a. The ``point`` a may be infinite.

    With ``order`` n, the derivatives below the n-th must be 0 at a. By Taylor's theorem it is then enough
    that (x − a)ⁿ times the n-th derivative is at least 0. That premise is about the whole real segment
    between a and x, so it keeps only the hypotheses that hold all along it.

    If g is not defined at a, its limit is used. A strict goal needs a positive value at a, or else a positive
    derivative and x ≠ a.
    """

    name: str
    point: Formula | Infinity
    order: int = 1

    def premises(self, goal: Goal) -> list[Goal]:
        goal = _about_formula(goal)
        _verify(1 <= self.order <= _HIGHEST_ORDER, "the order is out of range")
        g, name = goal.formula, self.name
        point, sides = _position(goal, name, self.point)
        others, segment = self._domains(goal.domain, point, sides)
        if others.is_empty:
            return []
        _require_smooth(g, name, segment)
        value = _value_or_limit(g, name, point, sides, others)
        if not isinstance(value, Formula):
            raise StepError("a limit is infinite")

        derivative = g.derivative(name)
        for _ in range(1, self.order):
            if not isinstance(point, Formula):
                raise StepError("Taylor's theorem needs a finite point")
            _require_smooth(g, name, others, {name: point})
            _verify(others.simplify(derivative, {name: point}).is_zero, "a derivative is not 0 at the point")
            derivative = derivative.derivative(name)
        if self.order % 2 and isinstance(point, Formula) and not direction(sides):
            derivative *= variable(name) - point
        elif self.order % 2:
            derivative *= direction(sides)

        grows_strictly = goal.strict and value.is_zero
        _verify(not (grows_strictly and 0 in sides), "the goal is strict, but the formula may be 0")
        return [
            FormulaGoal.on(others, value, goal.strict and not grows_strictly),
            FormulaGoal.on(segment, derivative, grows_strictly),
        ]

    def _domains(self, domain: Region, point: Formula | Infinity, sides: Signs) -> tuple[Region, Region]:
        """Return what is known about the other variables, and about the points strictly between a and x."""
        x = variable(self.name)
        others = domain.without_variable(self.name)
        along_segment = []
        if isinstance(point, Formula) and (direction(sides) or self.order % 2):
            along_segment.append(Hypothesis(x - point, (sides if direction(sides) else ANY) & NONZERO))
        for hypothesis in map(Hypothesis.oriented, domain.hypotheses):
            slope = slope_of(hypothesis, self.name)
            if slope is None:
                continue
            # A linear inequality h ≥ 0 holds along the segment if it holds at both ends. It holds at x, and
            # h(a) = h(x) + slope·(a − x). For an infinite a, this says whether h falls towards it.
            signs_at_point = plus(hypothesis.signs, times(domain.signs(slope), negated(sides)))
            if isinstance(point, Formula):
                at_point = hypothesis.formula + slope * (point - x)
                signs_at_point &= domain.signs(at_point)
                if signs_at_point <= NONNEGATIVE:
                    others = others.assuming(at_point, signs_at_point)
            if signs_at_point <= NONNEGATIVE:
                # It can be 0 strictly between the ends only if it is 0 at both, and so has the slope 0.
                may_vanish = 0 in hypothesis.signs and 0 in signs_at_point and 0 in domain.signs(slope)
                along_segment.append(Hypothesis(hypothesis.formula, NONNEGATIVE if may_vanish else POSITIVE))
        return others, others.assuming_all(along_segment)


@dataclass(frozen=True)
class Concavity:
    """g ≥ 0 for x between ``low`` and ``high`` if that holds at both, and g′/w is nonincreasing between them.

    Here w is a positive ``weight``, and for w = 1 the function is concave. In general g′ changes sign at most
    once, from positive to negative. The last premise is about g′/w. An end where g → +∞ needs no premise.
    """

    name: str
    low: Formula | Infinity
    high: Formula | Infinity
    weight: Formula = ONE

    def premises(self, goal: Goal) -> list[Goal]:
        goal = _about_formula(goal)
        others, segment, _ = self._domains(goal)
        _require_smooth(goal.formula, self.name, segment)
        _require_smooth(self.weight, self.name, segment)
        segment.require(segment.simplify(self.weight), POSITIVE)
        values = self.end_values(goal)
        _verify(Infinity.MINUS not in values, "a limit is −∞")
        slope = goal.formula.derivative(self.name) / self.weight
        return [
            *(FormulaGoal.on(others, value, goal.strict) for value in values if isinstance(value, Formula)),
            FormulaGoal.on(segment, -slope.derivative(self.name)),
        ]

    def end_values(self, goal: FormulaGoal) -> list[Value]:
        """Return the value or the limit of g at each end."""
        others, _, ends = self._domains(goal)
        return [_value_or_limit(goal.formula, self.name, *end, others) for end in ends]

    def _domains(self, goal: FormulaGoal) -> tuple[Region, Region, list["_Position"]]:
        """Return what is known about the other variables and about the points strictly between the ends."""
        ends = [_position(goal, self.name, end) for end in (self.low, self.high)]
        (low, above), (high, below) = ends
        _verify(
            above <= NONNEGATIVE and negated(below) <= NONNEGATIVE, "the variable is not between the ends"
        )
        others = goal.domain.without_variable(self.name)
        if isinstance(low, Formula) and isinstance(high, Formula):
            others = others.assuming(high - low, plus(above, negated(below)) & goal.domain.signs(high - low))
        x = variable(self.name)
        distances = [side * (x - end) for side, end in ((1, low), (-1, high)) if isinstance(end, Formula)]
        segment = others.assuming_all(Hypothesis(distance, POSITIVE) for distance in distances)
        _verify(not segment.is_empty, "the range has no interior")
        return others, segment, ends


class _Position(NamedTuple):
    point: Formula | Infinity
    sides: Signs  # The signs of x − point.


def _position(goal: FormulaGoal, name: str, point: Formula | Infinity) -> _Position:
    _verify(name in goal.formula.variables, "the goal has no such variable")
    if isinstance(point, Infinity):
        return _Position(point, frozenset({-point.value}))
    point = goal.domain.simplify(point)
    _verify(name not in point.variables, "the point depends on the variable")
    return _Position(point, goal.domain.signs(variable(name) - point))


def slope_of(hypothesis: Hypothesis, name: str) -> Formula | None:
    """Return a if the hypothesis is a·x + b ≥ 0 or a·x + b > 0, where a and b do not depend on x."""
    formula, signs = hypothesis
    (x,) = variable(name).generators
    if not signs <= NONNEGATIVE or signs == IS_ZERO or not formula.is_polynomial:
        return None
    if [generator for generator in formula.generators if name in generator.atom.variables] != [x]:
        return None
    coefficients = formula.coefficients(x)
    return coefficients[1] if max(coefficients) == 1 else None


def _require_smooth(g: Formula, name: str, domain: Region, values: dict[str, Formula] | None = None) -> None:
    """Verify that g is defined and has every derivative by a variable, on a domain or at some values."""
    if domain.is_empty:
        return
    domain.simplify(g, values)
    for atom, order in g.all_generators():
        if order > 1 and name in atom.variables:  # Every other function is smooth wherever it is defined.
            domain.require(domain.simplify(Generator(atom).formula, values), POSITIVE)


def value_at(g: Formula, name: str, point: Formula | Infinity, others: Region) -> Formula | None:
    """Return the value of g at a point if it is evidently defined there, and so is continuous there."""
    try:
        return None if isinstance(point, Infinity) else others.simplify(g, {name: point})
    except StepError:
        return None


def _value_or_limit(g: Formula, name: str, point: Formula | Infinity, sides: Signs, others: Region) -> Value:
    """Return the value of g at a point, or else its limit if the variable is always on one side of it."""
    if isinstance(point, Formula):
        point = others.simplify(point)
        if sides not in (POSITIVE, NEGATIVE):
            return others.simplify(g, {name: point})
    value = value_at(g, name, point, others)
    return limit(g, name, point, direction(sides), others) if value is None else value


# Interval arithmetic.


@dataclass(frozen=True)
class Intervals:
    """g > 0 if its variables have finite ranges, and interval branch and bound shows it on their box."""

    def premises(self, goal: Goal) -> list[Goal]:
        goal = _about_formula(goal)
        names = sorted(goal.formula.variables)
        lows, highs = [], []
        for low, high, *_ in map(goal.domain.range_of_variable, names):
            if low is None or high is None or max(-low, high) > 1e300:
                raise StepError("a range is not finite")
            lows.append(IntervalArray.from_fraction(low).low)
            highs.append(IntervalArray.from_fraction(high).high)
        box = IntervalArray(np.array(lows), np.array(highs))
        _verify(bool(names) and bool((box.low <= box.high).all()), "the box is empty")

        condition = ex.ONE
        for formula, signs in map(Hypothesis.oriented, goal.domain.hypotheses):
            if signs <= NONNEGATIVE and len(formula.generators) > 1 and formula.variables <= set(names):
                condition = ex.raw_where(">=", to_expression(formula, names), condition, ex.ZERO)
        slack = -math.ulp(0)  # A negative slack makes the inequality strict.
        inequality = IntervalInequality(ex.ZERO, to_expression(goal.formula, names), condition, slack, box)
        result = branch_and_bound(inequality, _MOST_BOXES, confirm=lambda point: True)
        _verify(result.witness is None and not result.open_boxes.low.size, "some boxes are undecided")
        return []


Step: TypeAlias = (
    Evident
    | Cases
    | Lemma
    | Contradiction
    | Assume
    | NameFloor
    | Subtract
    | Continuity
    | Sum
    | Tangent
    | IncreasingFunction
    | Substitution
    | Monotonicity
    | Concavity
    | Intervals
)
"""Any of the rules."""
