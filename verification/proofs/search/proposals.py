"""What the functions that propose steps are given and return, and the views of a formula that they share."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ..checker.formulas import ONE, ZERO, Formula, Generator, product
from ..checker.goals import FormulaGoal
from ..checker.regions import Region
from ..checker.rules import Step
from ..checker.signs import Signs, direction, sign_of
from .sampling import Points


class Proposal(NamedTuple):
    """A step that may help.

    Attributes:
        step: The step.
        cost: About how much longer and harder it makes a proof. Differentiating once costs 1.
        formula: The positive multiple of the goal's formula to which the step applies, or None for any.
    """

    step: Step
    cost: float
    formula: Formula | None = None


@dataclasses.dataclass(frozen=True)
class Subject:
    """A goal for which steps are wanted.

    Attributes:
        goal: The goal, as it was first met.
        formula: Its `undecided_part`.
        points: Some points of its domain.
        taken_names: The names that a new variable must not have.
        unknown_signs: The signs that steps have needed, and that were not evident.
    """

    goal: FormulaGoal
    formula: Formula
    points: Points
    taken_names: frozenset[str]
    unknown_signs: dict[Formula, Signs] = dataclasses.field(default_factory=dict)

    @property
    def domain(self) -> Region:
        return self.goal.domain

    @property
    def names(self) -> list[str]:
        return sorted(self.formula.variables)

    def new_names(self) -> Iterator[str]:
        return new_names("tuvwsyz", self.taken_names | self.domain.variables | self.goal.formula.variables)

    def positive_multiple(self, formula: Formula) -> Formula | None:
        """Return the formula or its negative, whichever is evidently positive, or else None."""
        signs = self.domain.signs(formula)
        return direction(signs) * formula if len(signs) == 1 and 0 not in signs else None


def new_names(letters: str, taken: frozenset[str]) -> Iterator[str]:
    """Yield names for new variables: these letters, and then the first one with a number."""
    numbered = (f"{letters[0]}{number}" for number in itertools.count(1))
    return (name for name in itertools.chain(letters, numbered) if name not in taken)


def undecided_part(goal: FormulaGoal) -> Formula:
    """Return the polynomial that remains when the factors of evident sign are divided out of a goal."""
    constant, factors = goal.formula.factorisation
    sign = sign_of(constant)
    undecided = []
    for factor, exponent in factors:
        signs = goal.domain.signs(factor)
        may_be_dropped = not goal.strict or exponent < 0 or 0 not in signs
        if may_be_dropped and (exponent % 2 == 0 or direction(signs)):
            sign *= direction(signs) if exponent % 2 else 1
        else:
            undecided.append((factor, 1 if exponent % 2 else 2))
    return sign * product(undecided)


@functools.lru_cache(4096)
def size(formula: Formula) -> float:
    """Return a guess at the cost of proving that a formula is at least 0."""
    generators = {generator for generator in formula.all_generators() if generator.atom.variables}
    functions = [atom for atom, _ in generators if atom.kind != "variable"]
    roots = sum(order > 1 for _, order in generators)
    terms = (
        len(formula.terms) + len(formula.denominator.terms) + sum(len(f.argument.terms) for f in functions)
    )
    return 0.8 * len(formula.variables) + 0.5 * len(functions) + 0.2 * roots + 0.4 * math.sqrt(terms)


def transcendental_generators(formula: Formula, name: str | None = None) -> list[Generator]:
    """Return the generators that are not powers of variables, and that depend on a variable, or on any."""
    return [
        generator
        for generator in formula.generators
        if generator.atom.kind != "variable"
        and (name in generator.atom.variables if name else generator.atom.variables)
    ]


def part_without(polynomial: Formula, generators: list[Generator]) -> Formula:
    """Return the sum of the terms that have none of these generators."""
    atoms = {generator.atom for generator in generators}
    terms = [term for term in polynomial.summands if atoms.isdisjoint(g.atom for g in term.generators)]
    return sum(terms, start=ZERO)


@functools.lru_cache(1024)
def all_log_terms(polynomial: Formula) -> Mapping[Formula, Formula]:
    """Return the logarithms of a polynomial as terms B log U, where no two B are proportional."""
    groups: dict[Formula, list[tuple[Formula, Formula]]] = {}
    for generator in polynomial.generators:
        coefficients = polynomial.coefficients(generator)
        if generator.atom.kind == "log" and generator.order == 1 and max(coefficients) == 1:
            constant = coefficients[1].factorisation.constant
            groups.setdefault(coefficients[1] / constant, []).append(
                (generator.atom.argument, constant * ONE)
            )
    terms = {}
    for coefficient, members in groups.items():
        weights = [weight.rational or 0 for _, weight in members]
        unit = math.gcd(*(w.numerator for w in weights)) * ONE / math.lcm(*(w.denominator for w in weights))
        exponents = [int((weight / unit).rational or 0) for _, weight in members]
        if max(map(abs, exponents)) <= 4:
            terms[unit * coefficient] = product(
                [(u, k) for (u, _), k in zip(members, exponents, strict=True)]
            )
    return terms


def log_terms(polynomial: Formula) -> Mapping[Formula, Formula]:
    """Return those of `all_log_terms` whose U is not a constant."""
    return {coefficient: u for coefficient, u in all_log_terms(polynomial).items() if u.variables}
