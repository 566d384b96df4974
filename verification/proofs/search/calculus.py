"""Proposals that differentiate: monotonicity, Taylor's theorem and concavity. Interval arithmetic is last."""

import contextlib
import itertools
from collections.abc import Iterator

from ..checker import functions
from ..checker.formulas import ONE, ZERO, Formula, StepError, variable
from ..checker.goals import FormulaGoal
from ..checker.limits import Infinity
from ..checker.regions import Hypothesis, Region
from ..checker.rules import Concavity, Intervals, Monotonicity, slope_of
from ..checker.signs import NONZERO, POSITIVE
from ..intervals.bounds import MOST_VARIABLES
from .proposals import Proposal, Subject, log_terms, part_without, transcendental_generators, undecided_part

_HIGHEST_ORDER_TRIED = 6


def by_derivatives(subject: Subject) -> Iterator[Proposal]:
    """Propose to differentiate the formula, or a multiple of it in which a function stands alone."""
    for name in subject.names:
        for position, formula in enumerate(multiples(subject, name)):
            yield from _differentiating(subject, formula, name, extra_cost=0.3 if position else 0)


def by_derivatives_of_quotients(subject: Subject) -> Iterator[Proposal]:
    """Propose to divide by the highest power of a variable, which may leave a monotone function of it."""
    for generator in subject.formula.generators:
        if (
            generator.atom.kind == "variable"
            and subject.positive_multiple(generator.formula) == generator.formula
        ):
            divisor = generator.formula ** max(subject.formula.coefficients(generator))
            yield from _differentiating(
                subject, subject.formula / divisor, generator.atom.name, extra_cost=0.5
            )


def _differentiating(subject: Subject, formula: Formula, name: str, extra_cost: float) -> Iterator[Proposal]:
    """Propose each point at which the samples show a multiple of the formula to be least, and both ends."""
    lows, highs = (bounds(subject.domain, name, side) for side in (1, -1))
    with contextlib.suppress(StepError):
        stationary = _zeros(subject.domain, formula.derivative(name), name)
        for point in dict.fromkeys([*lows, *highs, *special_points(subject, name), *stationary]):
            for order in _orders(subject, formula, name, point):
                cost = 0.9 + 0.1 * order + extra_cost + (0.3 if isinstance(point, Infinity) else 0)
                yield Proposal(Monotonicity(name, point, order), cost, formula)
        weight = _weight(subject, formula, name)
        if weight is not None:
            cost = 1.2 + extra_cost + (0 if weight == ONE else 0.5)
            for low, high in itertools.product(lows, highs):
                yield Proposal(Concavity(name, low, high, weight), cost, formula)


def multiples(subject: Subject, name: str) -> list[Formula]:
    """Return the positive multiples of the formula that are worth differentiating by a variable.

    Dividing by the coefficient of a logarithm lets one derivative remove that logarithm. Dividing by an
    exponential, or by the terms that have no function, may do the same for an exponential.
    """
    polynomial = subject.formula
    generators = transcendental_generators(polynomial, name)
    divisors = [ONE]
    for generator in generators:
        coefficients = polynomial.coefficients(generator)
        divisors.append(coefficients[max(coefficients)])
        if generator.atom.kind == "exp":
            divisors.append(generator.formula ** max(coefficients))
    if generators:
        divisors.append(part_without(polynomial, generators))

    formulas = {_varying_part(subject.goal.formula / polynomial, name): subject.goal.formula}
    for divisor in divisors:
        if positive := subject.positive_multiple(divisor):
            formulas.setdefault(_varying_part(1 / positive, name), polynomial / positive)
    return list(formulas.values())


def _varying_part(formula: Formula, name: str) -> frozenset[tuple[Formula, int]]:
    return frozenset(item for item in formula.factorisation.factors if name in item[0].variables)


def bounds(domain: Region, name: str, side: int) -> list[Formula | Infinity]:
    """Return the lower bounds of a variable if ``side`` is 1, and its upper bounds if it is −1."""
    found = []
    for hypothesis in map(Hypothesis.oriented, domain.hypotheses):
        slope = slope_of(hypothesis, name)
        if slope is not None and domain.signs(side * slope) == POSITIVE:
            found.append(variable(name) - hypothesis.formula / slope)
    constants = [bound for bound in found if not bound.variables]
    weaker = [a for a, b in itertools.permutations(constants, 2) if domain.signs(side * (b - a)) == POSITIVE]
    return [bound for bound in found if bound not in weaker] or [Infinity(-side)]


def special_points(subject: Subject, name: str) -> list[Formula]:
    """Return the values of a variable at which the sides of an inequality often touch."""
    equations = [u - 1 for u in log_terms(subject.formula).values()]
    for atom, _ in subject.formula.all_generators():
        if atom.kind in ("log", "exp"):
            equations.append(atom.argument - 1 if atom.kind == "log" else atom.argument)
    for formula, _ in subject.domain.hypotheses:
        equations.append(formula)
    solutions = [point for equation in equations for point in _zeros(subject.domain, equation, name)]
    others = [variable(other) for other in subject.names if other != name]
    return list(dict.fromkeys([ZERO, ONE, *solutions, *others]))


def _zeros(domain: Region, formula: Formula, name: str) -> list[Formula]:
    """Return the values of a variable at which a factor is 0, for the factors that can be solved."""
    factors = [factor for factor, exponent in formula.factorisation.factors if exponent > 0]
    equations = [factor for factor in factors if name in factor.variables]
    for factor in list(equations):
        for coefficient, u in log_terms(factor).items():
            constant = functions.log(u, domain.signs, check=False) - factor / coefficient
            if name not in constant.variables and len(u.factorisation.factors) > 1:
                equations.append(u - functions.exp(constant, domain.signs))
    solutions = [functions.solve(equation, name, domain.signs) for equation in equations]
    return [solution for solution in solutions if solution is not None]


def _orders(subject: Subject, formula: Formula, name: str, point: Formula | Infinity) -> Iterator[int]:
    """Yield each order for which `Monotonicity` at the point has a premise that holds at the samples."""
    points, derivative = subject.points, formula.derivative(name)
    if isinstance(point, Infinity):
        if points.may_be_nonnegative(-point.value * derivative):
            yield 1
        return
    sides = points.clear_signs(variable(name) - point)
    if points.size and not sides.any():  # The point is undefined.
        return
    for order in range(1, _HIGHEST_ORDER_TRIED + 1):
        if (points.clear_signs(derivative) * sides**order < 0).any():
            return
        yield order
        if not _vanishes(derivative, name, point, subject.domain):
            return
        derivative = derivative.derivative(name)


def _vanishes(formula: Formula, name: str, point: Formula, domain: Region) -> bool:
    try:
        return not formula.is_zero and domain.simplify(formula, {name: point}).is_zero
    except StepError:
        return False


def _weight(subject: Subject, formula: Formula, name: str) -> Formula | None:
    """Return a positive w for which the samples show the derivative over w to fall from above 0 to below."""
    derivative = formula.derivative(name)
    if subject.points.signs(derivative) != NONZERO:
        return None
    undecided = undecided_part(FormulaGoal(subject.domain, derivative, strict=False))
    for weight in (ONE, derivative / undecided):
        if subject.points.may_be_nonnegative(-(derivative / weight).derivative(name)):
            return weight
    return None


def by_intervals(subject: Subject) -> Iterator[Proposal]:
    """Propose interval arithmetic if the ranges are finite, and no sample is near 0."""
    ranges = [subject.domain.range_of_variable(name) for name in subject.names]
    if len(ranges) > MOST_VARIABLES or any(None in (box.low, box.high) for box in ranges):
        return
    formula = subject.goal.formula
    for candidate in dict.fromkeys([formula, subject.formula]):
        values = subject.points.values(candidate)
        if subject.points.size and values.min() > 1e-4 * sorted(values)[subject.points.size // 2]:
            yield Proposal(Intervals(), 3, candidate)
            return
