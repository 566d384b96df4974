"""Proposals that split a goal into cases, or into a lemma and the rest, and proofs by contradiction."""

import contextlib
import itertools
import math
from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from ...arithmetic.symbolic import expressions as ex
from ..checker.formulas import Formula, StepError, variable
from ..checker.functions import UnknownSignError
from ..checker.goals import ExpressionGoal
from ..checker.regions import Hypothesis, Region
from ..checker.rules import Assume, Cases, Continuity, Contradiction, Lemma, NameFloor, Step, Subtract
from ..checker.signs import ANY, IS_ZERO, NEGATIVE, NONNEGATIVE, NONZERO, POSITIVE, Signs, direction
from ..checker.translation import UnnamedFloorError
from . import calculus
from .algebra import related_hypotheses
from .proposals import Proposal, Subject, log_terms, new_names, transcendental_generators
from .sampling import Points, sample

_FEW_POINTS = 3


# For a claim that is not yet one formula.


def for_expressions(goal: ExpressionGoal, taken_names: frozenset[str]) -> list[Proposal]:
    """Propose the next step towards a formula. The last proposal is the one that assumes least."""
    step: Step = Assume() if goal.condition.op == "where" else Subtract()
    try:
        step.premises(goal)
        return [Proposal(step, 0.1)]
    except UnnamedFloorError as error:
        u = goal.translator().finite(*error.floor.children)
        sign = direction(goal.domain.signs(u)) or u.factorisation.constant
        name = next(new_names("kjm", taken_names | goal.domain.variables))
        return [Proposal(NameFloor(error.floor, name, as_ceiling=sign < 0), 0.1)]
    except UnknownSignError as error:
        points = sample(goal.domain, error.formula.variables)
        by_continuity = _by_continuity(goal, error.formula) if goal.condition is ex.ONE else ()
        return [*by_continuity, *_to_decide_sign(goal.domain, error.formula, error.wanted, points)]
    except StepError:  # The claim is undefined or false here, unless the domain is empty.
        points = sample(goal.domain, frozenset())
        return [] if points.size else list(_contradictions(goal.domain))


def _by_continuity(goal: ExpressionGoal, undecided: Formula) -> Iterator[Proposal]:
    """Propose to leave out the ends of a variable's range, or else to decide a sign which that step needs."""
    domain = goal.domain
    for name in sorted(undecided.variables):
        low, high, *_ = domain.range_of_variable(name)
        ends = [end for end in (low, high) if end is not None and 0 in domain.signs(variable(name) - end)]
        for count in range(1, len(ends) + 1):
            for chosen in itertools.combinations(ends, count):
                step = Continuity(name, chosen)
                try:
                    step.premises(goal)
                    yield Proposal(step, 0.1)
                    return
                except UnknownSignError as error:
                    if count == len(ends) and name not in error.formula.variables:
                        points = sample(domain, error.formula.variables)
                        for proposal in _to_decide_sign(domain, error.formula, error.wanted, points):
                            yield proposal._replace(cost=proposal.cost / 2)
                except StepError:
                    continue


def _to_decide_sign(domain: Region, formula: Formula, wanted: Signs, points: Points) -> Iterator[Proposal]:
    """Propose a lemma or cases about one factor of a formula whose sign is not evident."""
    factors = [factor for factor, _ in formula.factorisation.factors if len(domain.signs(factor)) > 1]
    if not factors:
        return
    odd = [factor for factor, exponent in formula.factorisation.factors if exponent % 2]
    factor = next((f for f in factors if f in odd and not direction(domain.signs(f))), factors[0])
    possible, seen = domain.signs(factor), points.signs(factor)
    if len(seen) == 1:
        (sign,) = seen
        if points.may_be_positive(sign * factor) and (not direction(possible) or wanted != NONNEGATIVE):
            yield Proposal(Lemma(sign * factor, strict=True), 0.5)
        if not direction(possible):
            yield Proposal(Lemma(sign * factor, strict=False), 0.6)

    if direction(possible) or wanted in (NONZERO, IS_ZERO):
        parts = [POSITIVE, NEGATIVE, IS_ZERO]
    else:
        sign = direction(domain.signs(formula / factor)) or 1
        passing = frozenset(sign * s for s in wanted)
        parts = [passing, ANY - passing]
    yield Proposal(Cases(factor, tuple(part & possible for part in parts if part & possible)), 2)


def _contradictions(domain: Region) -> Iterator[Proposal]:
    for hypothesis in domain.hypotheses:
        if direction(hypothesis.signs):
            yield Proposal(Contradiction(hypothesis, denies_goal=False), 2 if _is_range(hypothesis) else 1)


def _is_range(hypothesis: Hypothesis) -> bool:
    return [
        generator.atom.kind for generator in hypothesis.formula.generators if generator.atom.variables
    ] == ["variable"]


# For a formula.


def by_factors(subject: Subject) -> Iterator[Proposal]:
    """If the formula is a product, propose to find the sign of its simplest factor."""
    factors = [factor for factor, _ in subject.formula.factorisation.factors]
    if len(factors) > 1 or any(exponent > 1 for _, exponent in subject.formula.factorisation.factors):
        simplest = min(factors, key=lambda factor: (factor.depth, len(factor.terms)))
        wanted = NONZERO if subject.goal.strict else NONNEGATIVE
        yield from _to_decide_sign(subject.domain, simplest, wanted, subject.points)


def if_empty(subject: Subject) -> Iterator[Proposal]:
    """If no point of the domain was found, propose to show that it has none."""
    if not subject.points.size:
        yield from _contradictions(subject.domain)


def for_unknown_signs(subject: Subject) -> Iterator[Proposal]:
    """Propose to decide the signs for want of which other steps were refused."""
    for formula, wanted in list(subject.unknown_signs.items()):
        with contextlib.suppress(StepError):
            if formula.variables <= subject.points.coordinates.keys():
                for proposal in _to_decide_sign(subject.domain, formula, wanted, subject.points):
                    yield proposal._replace(cost=min(proposal.cost, 1.5))


def by_contradiction(subject: Subject) -> Iterator[Proposal]:
    """Propose to deny the goal, and to contradict a hypothesis that relates variables or has a function."""
    for hypothesis in related_hypotheses(subject):
        if direction(hypothesis.signs) and not _is_range(hypothesis):
            yield Proposal(Contradiction(hypothesis, denies_goal=True), 1.5, subject.formula)


def by_splitting(subject: Subject) -> Iterator[Proposal]:
    """Propose cases by the sign of a coefficient, of a derivative or of a difference of bounds."""
    polynomial, domain, points = subject.formula, subject.domain, subject.points
    formulas = list(log_terms(polynomial))
    for generator in transcendental_generators(polynomial):
        coefficients = polynomial.coefficients(generator)
        formulas.append(coefficients[max(coefficients)])
    divisors = [factor for formula in formulas for factor, _ in formula.factorisation.factors]
    round_points = []
    for name in subject.names:
        x = variable(name)
        for side in (1, -1):
            finite = [bound for bound in calculus.bounds(domain, name, side) if isinstance(bound, Formula)]
            formulas += [a - b for a, b in itertools.combinations(finite, 2)]
            if name in domain.integers:
                formulas += [x - bound for bound in finite if not bound.variables]
        formulas += [x - point for point in calculus.special_points(subject, name)]
        for multiple in calculus.multiples(subject, name):
            derivative = multiple.derivative(name)
            formulas += [factor for factor, _ in derivative.factorisation.factors if len(factor.terms) <= 3]
            round_points += [x - point for point in _ends_of_constant_sign(points, derivative, name)]
            if len(subject.names) == 1 and multiple == subject.goal.formula:
                round_points += [
                    x - point for point in _ends_of_constant_sign(points, derivative.derivative(name), name)
                ]

    factors = [factor for formula in formulas for factor, _ in formula.factorisation.factors]
    for factor in dict.fromkeys(factors):
        possible = domain.signs(factor)
        if len(possible) > 1 and factor.variables <= points.coordinates.keys():
            if points.signs(factor) == NONZERO:
                yield Proposal(Cases(factor, (NONNEGATIVE, NEGATIVE)), 1.5)
                if factor in divisors:
                    yield Proposal(Cases(factor, (POSITIVE, NEGATIVE, IS_ZERO)), 1.5)
            elif factor in divisors or factor.variables <= domain.integers:
                yield from _to_decide_sign(domain, factor, POSITIVE, points)
    for formula in dict.fromkeys(round_points):
        if formula.factorisation.factors[0][0] not in factors:
            yield Proposal(Cases(formula, (NONNEGATIVE, NEGATIVE)), 2.5)


def _ends_of_constant_sign(points: Points, derivative: Formula, name: str) -> Iterator[Fraction]:
    """Yield a round number from each end of a variable's range, up to which a derivative has one sign."""
    signs = points.clear_signs(derivative)
    values, signs = points.coordinates[name][signs != 0], signs[signs != 0]
    order = np.argsort(values)
    for indices in (order, order[::-1]):
        changes = np.flatnonzero(signs[indices] != signs[indices][:1])
        if len(changes) and changes[0] >= _FEW_POINTS:
            near = values[indices[changes[0] - 1]]
            far = values[indices[changes[0] // 2]]
            reach = min(abs(far - near), abs(near) + 1)
            inner = near + math.copysign(reach, far - near)
            yield _simplest_between(*sorted(map(Fraction, (near + 0.05 * (inner - near), inner))))


def _simplest_between(low: Fraction, high: Fraction) -> Fraction:
    """Return a fraction of small denominator in an interval."""
    middle = (low + high) / 2
    candidates = (middle.limit_denominator(10**digits // 3 + 1) for digits in range(20))
    return next((candidate for candidate in candidates if low <= candidate <= high), middle)
