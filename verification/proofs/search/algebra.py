"""Proposals that rewrite a goal: changes of variable, squaring, using a hypothesis, and log u ≤ u − 1."""

import contextlib
import itertools
import math
from collections.abc import Iterator, Mapping
from fractions import Fraction

import flint

from ..checker import functions
from ..checker.formulas import ONE, ZERO, Formula, Generator, StepError, variable
from ..checker.functions import UnknownSignError
from ..checker.goals import FormulaGoal
from ..checker.regions import Hypothesis, Region
from ..checker.rules import IncreasingFunction, Substitution, Sum, Tangent
from ..checker.signs import NONNEGATIVE, POSITIVE, direction
from .proposals import (
    Proposal,
    Subject,
    log_terms,
    part_without,
    size,
    transcendental_generators,
    undecided_part,
)

_MOST_SQUARED_TERMS = 14


# Changes of variable.


def with_fewer_variables(subject: Subject) -> Iterator[Proposal]:
    """Propose the changes of variable after which the formula has fewer variables."""
    if len(subject.names) < 2:
        return
    name = next(subject.new_names())
    inner = [atom.argument for atom, _ in subject.formula.all_generators() if len(atom.variables) > 1]
    inner += [u for u in log_terms(subject.formula).values() if len(u.variables) > 1]
    changes = [_solved_for_a_variable(subject, name, u) for u in dict.fromkeys(inner)]
    for change in itertools.chain(_scalings(subject), filter(None, changes)):
        proposal = _change_variables(subject, *change, cost=0.6)
        if proposal and len(_new_formula(proposal).variables) < len(subject.names):
            yield proposal


def with_new_variables(subject: Subject) -> Iterator[Proposal]:
    """Propose to make a variable of a root, a logarithm or an exponential, or of its argument."""
    name = next(subject.new_names())
    formulas = [subject.formula, *(hypothesis.formula for hypothesis in related_hypotheses(subject))]
    generators = dict.fromkeys(
        g for formula in formulas for g in formula.all_generators() if g.atom.variables
    )
    own_generators = set(subject.formula.all_generators())
    candidates = [g.formula for g in generators if g.atom.kind != "variable" or g.order > 1]
    for u in log_terms(subject.formula).values():
        candidates += [u, functions.log(u, subject.domain.signs, check=False)]
    candidates += [g.atom.argument for g in generators if len(g.atom.argument.variables) > 1]
    for u in dict.fromkeys(candidates):
        for old in sorted(u.variables):
            change = _solved_for_a_variable(subject, name, u, [old]) if u != variable(old) else None
            proposal = _change_variables(subject, *change, cost=1.2) if change else None
            # The change must simplify the formula or a hypothesis.
            is_for_hypothesis = any(g.formula == u for g in generators if g not in own_generators)
            if proposal and (is_for_hypothesis or size(_new_formula(proposal)) < size(subject.formula) - 0.1):
                yield proposal
    for generator in transcendental_generators(subject.formula):
        if proposal := _generalise(subject, name, generator):
            yield proposal


def _new_formula(proposal: Proposal) -> Formula:
    assert isinstance(proposal.step, Substitution)
    return proposal.step.formula


_Change = tuple[Mapping[str, Formula], Mapping[str, Formula]]
"""The new variables in terms of the old ones, and the old ones that they replace in terms of the new."""


def _solved_for_a_variable(
    subject: Subject, name: str, u: Formula, candidates: list[str] | None = None
) -> _Change | None:
    """Return the change to the variable ``name`` = u, if that can be solved for an old variable."""
    domain = subject.domain.assuming_all(_facts_about(subject.domain, name, u))
    for old in candidates or sorted(u.variables):
        solution = functions.solve(u - variable(name), old, domain.signs)
        if solution is not None:
            return {name: u}, {old: solution}
    return None


def _facts_about(domain: Region, name: str, u: Formula) -> list[Hypothesis]:
    """Return how a new variable that equals u evidently compares with 0 and 1."""
    facts = [Hypothesis(variable(name) - n, domain.signs(u - n)) for n in (0, 1)]
    return [fact for fact in facts if direction(fact.signs)]


def _scalings(subject: Subject) -> Iterator[_Change]:
    """Yield the changes that remove a variable by homogeneity. Each variable may have its own degree."""
    formulas = [subject.formula, *(hypothesis.formula for hypothesis in related_hypotheses(subject))]
    names = sorted(frozenset().union(*(formula.variables for formula in formulas)))
    for degrees in _degrees_of_homogeneity(formulas, names):
        pivots = sorted(
            (name for name in subject.names if degrees[name]), key=lambda name: abs(degrees[name])
        )
        for pivot in pivots[:2]:
            scaled = [name for name in names if degrees[name] and name != pivot]
            try:
                subject.domain.require(variable(pivot), POSITIVE)
            except UnknownSignError as error:
                subject.unknown_signs[error.formula] = error.wanted
                continue
            definitions, solutions = {}, {}
            for old, new in zip(scaled, subject.new_names(), strict=False):
                unit = functions.power(variable(pivot), degrees[old] / degrees[pivot], subject.domain.signs)
                definitions[new], solutions[old] = variable(old) / unit, variable(new) * unit
            yield definitions, solutions


def _degrees_of_homogeneity(formulas: list[Formula], names: list[str]) -> list[dict[str, Fraction]]:
    """Return a basis of the degrees of the variables for which each formula is homogeneous."""
    equations: list[list[Fraction]] = []

    def degree_of(formula: Formula) -> list[Fraction]:
        """Return the degree as a linear form in those of the variables, and record what it requires."""
        if not formula.is_polynomial:
            return _difference(degree_of(formula.numerator), degree_of(formula.denominator))
        forms = [degree_of_generator(generator) for generator in formula.generators]
        degrees = [
            [
                sum((e * form[i] for e, form in zip(exponents, forms, strict=False)), Fraction(0))
                for i in indices
            ]
            for exponents in formula.terms
        ]
        equations.extend(_difference(degree, degrees[0]) for degree in degrees[1:])
        equations.extend(degree_of(u) for u in log_terms(formula).values())
        return degrees[0]

    def degree_of_generator(generator: Generator) -> list[Fraction]:
        atom, order = generator
        if atom.kind == "variable":
            return [Fraction(name == atom.name, order) for name in names]
        inner = degree_of(atom.argument)
        if atom.kind == "radicand":
            return [entry / order for entry in inner]
        if atom.kind != "log":
            equations.append(inner)
        return [Fraction(0)] * len(names)

    indices = range(len(names))
    for formula in formulas:
        degree_of(formula)
    scale = math.lcm(*(entry.denominator for equation in equations for entry in equation))
    rows = [[int(scale * entry) for entry in equation] for equation in equations] or [[0] * len(names)]
    basis, dimension = flint.fmpz_mat(rows).nullspace()
    return [{names[i]: Fraction(int(basis[i, j])) for i in indices} for j in range(dimension)]


def _difference(a: list[Fraction], b: list[Fraction]) -> list[Fraction]:
    return [x - y for x, y in zip(a, b, strict=True)]


def related_hypotheses(subject: Subject) -> list[Hypothesis]:
    """Return the hypotheses that share a variable with the formula, directly or through other hypotheses."""
    return subject.domain.hypotheses_about(subject.formula.variables)


def _change_variables(
    subject: Subject, definitions: Mapping[str, Formula], solutions: Mapping[str, Formula], cost: float
) -> Proposal | None:
    """Return the proposal that rewrites the goal and its hypotheses in new variables."""
    old = subject.domain
    hypotheses = related_hypotheses(subject)
    domain = Region(old.integers.difference(solutions))
    domain = domain.assuming_all(h for h in hypotheses if h.formula.variables.isdisjoint(solutions))
    for name, u in definitions.items():
        domain = domain.assuming_all(_facts_about(old, name, u))
    try:
        for formula, signs in hypotheses:
            if not formula.variables.isdisjoint(solutions):
                domain = domain.assuming(functions.substitute(formula, solutions, domain.signs, False), signs)
        rewritten = functions.substitute(subject.formula, solutions, domain.signs, check=False)
        return _substitution(
            subject, definitions, FormulaGoal.on(domain, rewritten, subject.goal.strict), cost
        )
    except StepError:
        return None


def _generalise(subject: Subject, name: str, generator: Generator) -> Proposal | None:
    """Return the proposal that replaces a generator by a variable, about which less is known."""

    def replaced(polynomial: Formula) -> Formula:
        images = [variable(name) if g == generator else g.formula for g in polynomial.generators]
        return polynomial.evaluate_numerator(images)

    hypotheses = related_hypotheses(subject)
    domain = Region(subject.domain.integers).assuming_all(
        _facts_about(subject.domain, name, generator.formula)
    )
    domain = domain.assuming_all(Hypothesis(replaced(h), signs) for h, signs in hypotheses if h.is_polynomial)
    try:
        goal = FormulaGoal.on(domain, replaced(subject.formula), subject.goal.strict)
        return _substitution(subject, {name: generator.formula}, goal, cost=1.5)
    except StepError:
        return None


def _substitution(
    subject: Subject, definitions: Mapping[str, Formula], goal: FormulaGoal, cost: float
) -> Proposal | None:
    """Return the proposal that reduces the subject to a goal in new variables, less needless factors."""
    formula, factors = goal.formula, goal.formula.factorisation.factors
    with_new = [factor.variables for factor, _ in factors if not factor.variables.isdisjoint(definitions)]
    needed = undecided_part(goal).variables.union(*with_new)
    for factor, exponent in factors:
        if not factor.variables <= needed:  # Its sign is evident, and without it a variable disappears.
            formula /= ((direction(goal.domain.signs(factor)) or 1) * factor) ** exponent

    hypotheses = []
    for hypothesis in goal.domain.hypotheses_about(formula.variables):
        with contextlib.suppress(StepError):
            subject.domain.require(subject.domain.simplify(hypothesis.formula, definitions), hypothesis.signs)
            hypotheses.append(hypothesis)
    if goal.domain.is_empty or goal.domain.values:
        return None
    step = Substitution(tuple(definitions.items()), formula, tuple(hypotheses))
    return Proposal(step, cost, subject.domain.simplify(formula, definitions))


# Inequalities that are applied to the goal.


def by_powers(subject: Subject) -> Iterator[Proposal]:
    """Propose to put a root on one side, and to raise both sides to a power."""
    roots = [
        g for g in subject.formula.generators if g.order > 1 and g.atom.variables and g.atom.kind != "exp"
    ]
    steps = [
        IncreasingFunction(larger, root.order) for root in roots for larger in _larger_sides(subject, root)
    ]
    return (Proposal(step, 1.2, subject.formula) for step in dict.fromkeys(steps))


def _larger_sides(subject: Subject, generator: Generator) -> list[Formula]:
    """Return each A for which the formula is A − B with A, B ≥ 0, by isolating a generator or by signs."""
    polynomial, points = subject.formula, subject.points
    if len(polynomial.terms) > _MOST_SQUARED_TERMS:
        return []
    without = part_without(polynomial, [generator])
    positive_terms = sum(
        (term for term in polynomial.summands if points.may_be_nonnegative(term)), start=ZERO
    )
    candidates = without, polynomial - without, positive_terms
    return [a for a in candidates if points.may_be_nonnegative(a) and 1 in points.signs(a - polynomial)]


def by_increasing_functions(subject: Subject) -> Iterator[Proposal]:
    """Propose to put an exponential or a logarithm on one side, and to apply its inverse to both sides."""
    polynomial = subject.formula
    exponentials = [g for g in transcendental_generators(polynomial) if g.atom.kind == "exp"]
    for larger in dict.fromkeys(a for generator in exponentials for a in _larger_sides(subject, generator)):
        yield Proposal(IncreasingFunction(larger, "log"), 1.2, polynomial)

    for coefficient, u in log_terms(polynomial).items():
        divisor = subject.positive_multiple(coefficient)
        if divisor is not None:
            formula = polynomial / divisor
            logarithm = coefficient / divisor * functions.log(u, subject.domain.signs, check=False)
            larger = logarithm if coefficient == divisor else formula - logarithm
            if not any(g.atom.kind == "log" for g in transcendental_generators(formula - logarithm)):
                yield Proposal(IncreasingFunction(larger, "exp"), 1.8, formula)


def by_hypotheses(subject: Subject) -> Iterator[Proposal]:
    """Propose to subtract a multiple of a hypothesis that cancels a generator, or half of one."""
    polynomial = subject.formula
    for formula, signs in map(Hypothesis.oriented, related_hypotheses(subject)):
        if not signs <= NONNEGATIVE or len(formula.generators) < 2 or not formula.is_polynomial:
            continue
        multipliers = []
        for generator in polynomial.generators:
            if generator in formula.generators and generator.atom.variables:
                own, theirs = polynomial.coefficients(generator), formula.coefficients(generator)
                if max(own) >= max(theirs):
                    ratio = (
                        own[max(own)] / theirs[max(theirs)] * generator.formula ** (max(own) - max(theirs))
                    )
                    multipliers += [ratio, ratio / 2]
        for multiplier in dict.fromkeys(multipliers):
            rest = polynomial - multiplier * formula
            if subject.domain.signs(multiplier) <= NONNEGATIVE and subject.points.may_be_nonnegative(rest):
                yield Proposal(Sum(((multiplier, formula), (ONE, rest))), 1.2, polynomial)


def by_log_bounds(subject: Subject) -> Iterator[Proposal]:
    """Propose to replace logarithms or exponentials by their tangents, one at a time or all at once."""
    polynomial, domain = subject.formula, subject.domain
    terms = []
    for coefficient, u in log_terms(polynomial).items():
        if sign := direction(domain.signs(coefficient)):
            terms.append((sign * coefficient, u**-sign))
    all_at_once = [tuple(terms)] if len(terms) > 1 else []
    for generator in transcendental_generators(polynomial):
        coefficients = polynomial.coefficients(generator)
        if generator.atom.kind == "exp" and domain.signs(coefficients[max(coefficients)]) <= NONNEGATIVE:
            terms.append((coefficients[max(coefficients)], generator.formula ** max(coefficients)))
    for chosen in [*all_at_once, *((term,) for term in terms)]:
        yield Proposal(Tangent(chosen), 1.0, polynomial)
