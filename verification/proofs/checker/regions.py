"""`Region`: the points that satisfy some hypotheses, and the signs that formulas evidently have there.

A sign is *evident* if `Region.signs` finds it. That method factors the formula, and applies a fixed list of
tests to each factor, each of which a reader can repeat. It never searches. Any other sign needs a proof.
"""

import contextlib
import functools
import math
from collections.abc import Iterable, Iterator, Mapping
from fractions import Fraction
from typing import NamedTuple

from . import functions
from .formulas import ZERO, Formula, Generator, StepError, number, product, variable
from .signs import (
    ANY,
    IS_ZERO,
    NEGATIVE,
    NONNEGATIVE,
    NONPOSITIVE,
    NONZERO,
    POSITIVE,
    Box,
    Range,
    Signs,
    constant_signs,
    direction,
    estimate,
    negated,
    plus,
    sign_of,
    signs_by_coefficients,
    signs_by_roots,
    times,
)

_BOUND_DENOMINATOR = 1000  # An irrational bound also gives a rational one, with this denominator.
_MOST_HYPOTHESES_COMBINED = 2


class Hypothesis(NamedTuple):
    """The statement that a formula is defined, and has one of the given signs."""

    formula: Formula
    signs: Signs

    def oriented(self) -> "Hypothesis":
        """Return the same statement, with h ≥ 0 or h > 0 in place of −h ≤ 0 or −h < 0."""
        return Hypothesis(-self.formula, negated(self.signs)) if direction(self.signs) < 0 else self


class Region:
    """The domain of a goal: a set of points, each of which gives a value to every variable. It never changes.

    Attributes:
        hypotheses: What holds at each point.
        integers: The variables whose values are integers.
        values: The variables that an equation has eliminated, each in terms of the others.
        is_empty: Whether the hypotheses evidently contradict each other.
        deciding_tests: For each factor that was asked about, the test that showed it not to change sign.
    """

    def __init__(
        self,
        integers: frozenset[str] = frozenset(),
        known: Mapping[Formula, Signs] | None = None,
        values: Mapping[str, Formula] | None = None,
        is_empty: bool = False,
    ) -> None:
        self.integers = integers
        self.values = values or {}
        self.is_empty = is_empty
        self._known = known or {}  # Each key is a product of factors, as `Formula.factorisation` gives them.
        self.hypotheses = tuple(Hypothesis(*item) for item in self._known.items())
        self.deciding_tests: dict[Formula, str] = {}
        self._signs: dict[Formula, Signs] = {}
        self._factor_signs: dict[Formula, Signs] = {}
        self._ranges: dict[Generator, Range] = {}
        self._simplified: dict[Formula, Formula] = {}
        self._subdomains: dict[Hypothesis, Region] = {}

    @functools.cached_property
    def variables(self) -> frozenset[str]:
        """The variables that the domain says anything about."""
        formulas = [*self._known, *self.values.values()]
        return self.integers.union(self.values, *(formula.variables for formula in formulas))

    def hypotheses_about(self, names: frozenset[str]) -> list[Hypothesis]:
        """Return the hypotheses that mention one of these variables, or a variable of such a hypothesis."""
        related = [hypothesis for hypothesis in self.hypotheses if hypothesis.formula.variables & names]
        linked = names.union(*(hypothesis.formula.variables for hypothesis in related))
        return related if linked == names else self.hypotheses_about(linked)

    # Making other domains. Each method returns a domain that contains the set that it describes.

    def assuming(self, formula: Formula, signs: Signs) -> "Region":
        """Return the part of the domain where a formula is defined and has one of these signs."""
        hypothesis = Hypothesis(formula, signs)
        if hypothesis not in self._subdomains:
            self._subdomains[hypothesis] = self if self.is_empty else self._add(formula, signs)
        return self._subdomains[hypothesis]

    def assuming_all(self, hypotheses: Iterable[Hypothesis]) -> "Region":
        return functools.reduce(lambda domain, hypothesis: domain.assuming(*hypothesis), hypotheses, self)

    def with_integer(self, name: str) -> "Region":
        """Return the part of the domain where a variable is an integer."""
        return Region(self.integers | {name}, self._known, self.values, self.is_empty)

    def without_variable(self, name: str) -> "Region":
        """Return the domain with no hypothesis that mentions a variable, which may then be any real."""
        known = {formula: signs for formula, signs in self._known.items() if name not in formula.variables}
        return Region(self.integers - {name}, known)

    def without_hypothesis(self, formula: Formula) -> "Region":
        return Region(self.integers, {key: signs for key, signs in self._known.items() if key != formula})

    def _add(self, formula: Formula, signs: Signs, may_round: bool = True) -> "Region":
        """Divide out the factors that are evidently positive or negative, and record what is left."""
        if formula.variables & self.values.keys():
            formula = functions.substitute(formula, self.values, self.signs, check=False)
        signs &= self.signs(formula)
        if not signs:
            return Region(is_empty=True)
        constant, factors = formula.factorisation
        domain = self
        for factor, _ in factors:
            if 0 not in signs and 0 in domain.signs(factor):  # If a product is not 0, then no factor is.
                domain = domain._record(factor, domain.signs(factor) & NONZERO, may_round)
                has_eliminated_a_variable = domain.values.keys() != self.values.keys()
                if domain.is_empty or has_eliminated_a_variable:
                    return domain.assuming(formula, signs)
        known_signs, others = domain._divide_by_signed_factors(constant, factors)
        if others:
            return domain._record(product(others), times(signs, known_signs), may_round)
        if len(factors) == 1:  # It is evident, but is kept in case the hypotheses that imply it are dropped.
            return domain._record(factors[0][0], domain.signs(factors[0][0]), may_round)
        return domain

    def _record(self, formula: Formula, signs: Signs, may_round: bool) -> "Region":
        """Add a hypothesis about a product of factors, in its most useful form.

        An equation eliminates a variable if it can. A bound on an integer is rounded, once. A bound on one
        variable replaces weaker ones. A simpler formula of the same sign is recorded too, or instead.
        """
        signs &= self._known.get(formula, ANY)
        if self.is_empty or not signs:
            return Region(is_empty=True)
        if signs == self._known.get(formula, ANY) or not formula.variables:
            return self
        eliminated = self._eliminate_a_variable(formula) if signs == IS_ZERO else None
        if eliminated is not None:
            return eliminated
        rounded = self._round_to_integers(Hypothesis(formula, signs).oriented()) if may_round else None
        if rounded is not None:
            return self._add(rounded, NONNEGATIVE, may_round=False)

        # Nothing is lost by leaving out a hypothesis about one variable that the others about it imply.
        is_univariate = len(formula.variables) == 1
        if is_univariate and self._signs_on_box(formula) <= signs:
            return self
        known = {**self._known, formula: signs}
        if _is_bound(formula) and direction(signs):
            alone = Region(known={formula: signs})
            weaker = [h for h, s in self.hypotheses if h != formula and _is_bound(h) and alone.signs(h) <= s]
            known = {h: s for h, s in known.items() if h not in weaker}
        domain = Region(self.integers, known, self.values)
        with contextlib.suppress(StepError):
            equivalent = self.with_same_sign(formula)
            if equivalent is not None and equivalent.depth <= formula.depth:
                return (self if is_univariate else domain).assuming(equivalent, signs)
        return domain

    def _eliminate_a_variable(self, formula: Formula) -> "Region | None":
        """Return the part where a formula is 0, if that equation can be solved for a variable."""
        for name in sorted(formula.variables, key=lambda name: (name in self.integers, name)):
            value = functions.solve(formula, name, self.signs)
            if value is not None and name in self.integers and _is_between_integers(value):
                return Region(is_empty=True)
            if value is not None:
                solution = {name: value}
                values = {
                    other: functions.substitute(old, solution, self.signs, check=False)
                    for other, old in self.values.items()
                }
                return Region(self.integers - {name}, values=values | solution).assuming_all(self.hypotheses)
        return None

    def _round_to_integers(self, hypothesis: Hypothesis) -> Formula | None:
        """Return P − ⌈c⌉ for a hypothesis P ≥ c, if P takes only integer values and that is stronger."""
        formula, signs = hypothesis
        if signs not in (POSITIVE, NONNEGATIVE) or not formula.variables <= self.integers:
            return None
        varying = sum((term for term in formula.summands if term.variables), start=ZERO)
        bound = varying - formula
        if bound.variables or not self.is_integer(varying):
            return None
        content = math.gcd(*map(int, varying.terms.values()))
        varying, bound = varying / content, bound / content
        below = bound.rational if bound.rational is not None else _rational_bound(bound, -1)
        if below is None or (signs == NONNEGATIVE and below == bound.rational and below.denominator == 1):
            return None
        return varying - (math.floor(below) + 1)

    def is_integer(self, formula: Formula) -> bool:
        """Return whether a formula is a polynomial with integer coefficients in integer variables."""
        return (
            formula.is_polynomial
            and all(atom.kind == "variable" and order == 1 for atom, order in formula.generators)
            and formula.variables <= self.integers
            and all(coefficient.denominator == 1 for coefficient in formula.terms.values())
        )

    # Formulas on the domain.

    def simplify(self, formula: Formula, values: Mapping[str, Formula] | None = None) -> Formula:
        """Return a formula with some variables replaced, after verifying that it is defined on the domain."""
        if values:
            replaced = {name: self.simplify(value) for name, value in values.items()}
            return functions.substitute(formula, {**self.values, **replaced}, self.signs)
        if formula not in self._simplified:
            self._simplified[formula] = functions.substitute(formula, self.values, self.signs)
        return self._simplified[formula]

    def require(self, formula: Formula, signs: Signs) -> None:
        """Raise an `UnknownSignError` unless a formula evidently has one of these signs."""
        functions.require(formula, signs, self.signs)

    def signs(self, formula: Formula) -> Signs:
        """Return the signs that a formula may have at the points of the domain where it is defined."""
        if formula.rational is not None:
            return constant_signs(formula)
        if formula not in self._signs:
            signs, others = self._divide_by_signed_factors(*formula.factorisation)
            by_factors = POSITIVE
            for factor, exponent in others:
                by_factors = times(by_factors, _power_signs(self._signs_of_factor(factor), exponent))
            if len(others) > 1:  # A hypothesis may give the sign of a product, and not of its factors.
                by_factors &= self._known.get(product(others), ANY)
            self._signs[formula] = times(signs, by_factors)
        return self._signs[formula]

    def _divide_by_signed_factors(
        self, constant: Fraction, factors: Iterable[tuple[Formula, int]]
    ) -> tuple[Signs, list[tuple[Formula, int]]]:
        """Return the sign of the factors that are evidently positive or negative, and the other factors.

        Each of the others gets the exponent 1 or 2, which does not change its sign where it is defined.
        """
        signs = frozenset({sign_of(constant)})
        others = []
        for factor, exponent in factors:
            factor_signs = _power_signs(self._signs_of_factor(factor), exponent)
            if factor_signs in (POSITIVE, NEGATIVE):
                signs = times(signs, factor_signs)
            else:
                others.append((factor, 1 if exponent % 2 else 2))
        return signs, others

    # The tests for one irreducible polynomial.

    def _signs_of_factor(self, factor: Formula) -> Signs:
        if not factor.variables:
            return constant_signs(factor)
        if factor not in self._factor_signs:
            # A test may ask about this factor again. It then gets what has been found so far.
            self._factor_signs[factor] = self._known.get(factor, ANY)
            tests = {
                "coefficients": self._signs_on_box,
                "roots": self._signs_by_roots,
                "monotonicity": self._signs_by_monotonicity,
                "hypotheses": self._signs_by_hypotheses,
            }
            for name, test in tests.items():
                with contextlib.suppress(StepError):  # A formula may grow too large.
                    known = self._factor_signs[factor]
                    self._factor_signs[factor] &= test(factor) if len(known) > 1 else ANY
                    if not direction(known) and direction(self._factor_signs[factor]):
                        self.deciding_tests[factor] = name
        return self._factor_signs[factor]

    def _signs_on_box(self, polynomial: Formula) -> Signs:
        """Return the signs that follow from the range of each generator."""
        if not polynomial.variables:
            return constant_signs(polynomial)
        return signs_by_coefficients(polynomial, self.box_of(polynomial)) if polynomial.is_polynomial else ANY

    def _signs_by_roots(self, polynomial: Formula) -> Signs:
        generator, *others = polynomial.generators
        return (
            ANY
            if others or len(polynomial.terms) == 1
            else signs_by_roots(polynomial, self.range_of(generator))
        )

    def _signs_by_monotonicity(self, polynomial: Formula) -> Signs:
        equivalent = self.with_same_sign(polynomial)
        return ANY if equivalent is None else self.signs(equivalent)

    def with_same_sign(self, polynomial: Formula) -> Formula | None:
        """Return a formula that has the sign of A − B, by applying an increasing function to A and to B.

        That is the exponential for a sum of logarithms. For two positive terms it is the logarithm if they
        have an exponential, and a power if they have a root.
        """
        generators = polynomial.generators
        if not polynomial.is_polynomial:
            return None
        if all(g.atom.kind == "log" and g.order == 1 for g in generators):
            is_linear = max(map(sum, polynomial.terms)) == 1
            return functions.exp(polynomial, self.signs) - 1 if is_linear else None
        if len(generators) == 1 and polynomial == generators[0].formula and generators[0].order > 1:
            return Generator(generators[0].atom).formula
        if len(polynomial.terms) != 2:
            return None
        first, second = polynomial.summands
        sign = direction(self.signs(first))
        if not sign or not self.signs(-sign * second) <= NONNEGATIVE:
            return None
        a, b = sign * first, -sign * second
        if any(g.atom.kind == "exp" and g.atom.variables for g in generators):
            return sign * (functions.log(a, self.signs) - functions.log(b, self.signs))
        order = math.lcm(*(g.order for g in generators))
        return sign * (a**order - b**order) if order > 1 else None

    def _signs_by_hypotheses(self, polynomial: Formula, depth: int = _MOST_HYPOTHESES_COMBINED) -> Signs:
        """Write the polynomial as a multiple of a hypothesis, plus a rest whose sign is known."""
        signs = ANY
        for hypothesis, multiple in self._multiples_of_hypotheses(polynomial):
            rest = polynomial - multiple * hypothesis.formula
            rest_signs = self._signs_on_box(rest)
            if rest_signs == ANY and depth > 1:
                rest_signs = self._signs_by_hypotheses(rest, depth - 1)
            signs &= plus(times(hypothesis.signs, frozenset({sign_of(multiple)})), rest_signs)
        return signs

    def _multiples_of_hypotheses(self, polynomial: Formula) -> Iterator[tuple[Hypothesis, Fraction]]:
        """Yield each multiple of a hypothesis that cancels a term. Those that give ranges are left out."""
        terms = _terms_by_monomial(polynomial)
        for hypothesis in self.hypotheses:
            formula, signs = hypothesis
            if direction(signs) and len(formula.generators) > 1:
                own_terms = _terms_by_monomial(formula)
                multiples = {terms[key] / own_terms[key] for key in terms if key in own_terms and key}
                yield from ((hypothesis, multiple) for multiple in sorted(multiples))

    # Ranges.

    def range_of(self, generator: Generator) -> Range:
        """Return a range that contains the generator wherever it is defined on the domain."""
        if generator not in self._ranges:
            self._ranges[generator] = Range()  # Finding the range may ask for it again.
            self._ranges[generator] = self._find_range(generator)
        return self._ranges[generator]

    def _find_range(self, generator: Generator) -> Range:
        atom, order = generator
        zero, one = Fraction(0), Fraction(1)
        box = Range()
        if order > 1:
            box = _root_of_range(self.range_of(Generator(atom)), order)
        elif atom.kind == "radicand":
            box = Range.relative_to(zero, self.signs(atom.argument))
            return box.intersect(Range.relative_to(one, self.signs(atom.argument - 1)))
        elif atom.kind == "log":
            box = Range.relative_to(zero, self.signs(atom.argument - 1))
        elif atom.kind == "exp":
            box = Range.relative_to(zero, POSITIVE).intersect(
                Range.relative_to(one, self.signs(atom.argument))
            )
        elif atom.kind in ("sin", "cos"):
            box = Range(-one, one)
        elif atom.kind in ("erf", "arctan"):
            box = Range.relative_to(zero, self.signs(atom.argument))
            box = box.intersect(Range(-one, one, True, True)) if atom.kind == "erf" else box
        for formula, signs in self.hypotheses:
            if [g for g in formula.generators if g.atom.variables] == [generator]:
                box = box.intersect(_range_from_hypothesis(generator, formula, signs))
        return box

    def box_of(self, polynomial: Formula) -> Box:
        return tuple((g, self.range_of(g)) for g in polynomial.generators if g.atom.variables)

    def range_of_variable(self, name: str) -> Range:
        return self.range_of(*variable(name).generators)


def _is_between_integers(formula: Formula) -> bool:
    """Return whether a formula is a constant that is shown not to be an integer."""
    if formula.variables or not math.isfinite(estimate(formula)):
        return False
    below = math.floor(estimate(formula))
    return constant_signs(formula - below) == constant_signs(below + 1 - formula) == POSITIVE


def _is_bound(formula: Formula) -> bool:
    """Return whether a formula is a·x + b for a variable x and constants a and b."""
    return len(formula.variables) == 1 and not formula.derivative(*formula.variables).variables


def _power_signs(signs: Signs, exponent: int) -> Signs:
    """Return the signs of a power, where it is defined."""
    powers = signs if exponent % 2 else frozenset(map(abs, signs))
    return powers if exponent > 0 else powers & NONZERO


@functools.lru_cache(4096)
def _terms_by_monomial(polynomial: Formula) -> dict[tuple[object, ...], Fraction]:
    """Return the coefficients under keys that do not depend on the polynomial's list of generators."""
    terms: dict[tuple[object, ...], Fraction] = {}
    for exponents, coefficient in polynomial.terms.items():
        pairs = zip(polynomial.generators, exponents, strict=False)
        terms[tuple((atom, Fraction(e, order)) for (atom, order), e in pairs if e)] = coefficient
    return terms


@functools.lru_cache(4096)
def _range_from_hypothesis(generator: Generator, formula: Formula, signs: Signs) -> Range:
    """Return the range that follows from the signs of a·generator + b, for constants a and b."""
    coefficients = formula.coefficients(generator)
    if not formula.is_polynomial or max(coefficients) > 1 or len(constant_signs(coefficients[1])) > 1:
        return Range()
    bound = generator.formula - formula / coefficients[1]
    signs = times(signs, constant_signs(coefficients[1]))
    if bound.rational is not None:
        return Range.relative_to(bound.rational, signs)
    low = _rational_bound(bound, -1) if signs <= NONNEGATIVE else None
    high = _rational_bound(bound, 1) if signs <= NONPOSITIVE else None
    return Range(low, high, low_is_open=True, high_is_open=True)


def _rational_bound(constant: Formula, side: int) -> Fraction | None:
    """Return a fraction that is strictly below a constant if ``side`` is −1, or strictly above it if 1."""
    scaled = estimate(constant) * _BOUND_DENOMINATOR
    if not math.isfinite(scaled):
        return None
    bound = Fraction(math.ceil(scaled) if side > 0 else math.floor(scaled), _BOUND_DENOMINATOR)
    return bound if constant_signs(bound - constant) == {side} else None


@functools.lru_cache(1024)
def _root_of_range(box: Range, order: int) -> Range:
    """Return a range that contains the roots of those members of a range that are at least 0."""
    roots = Range.relative_to(Fraction(0), NONNEGATIVE)
    for end, is_open, side in ((box.low, box.low_is_open, -1), (box.high, box.high_is_open, 1)):
        if end is not None and end >= 0:
            root = functions.power(number(end), Fraction(1, order), constant_signs)
            bound = root.rational if root.rational is not None else _rational_bound(root, side)
            if bound is not None:
                signs = frozenset({-side}) if is_open or root.rational is None else frozenset({-side, 0})
                roots = roots.intersect(Range.relative_to(bound, signs))
    return roots
