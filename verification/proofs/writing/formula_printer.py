"""Writing formulas and hypotheses as a person would: factored or collected, whichever is shorter."""

import contextlib
import itertools
from collections.abc import Iterable, Sequence
from fractions import Fraction

from ..checker.formulas import ONE, ZERO, Atom, Formula, Generator, StepError, call
from ..checker.limits import Infinity
from ..checker.regions import Hypothesis, Region
from ..checker.signs import (
    ANY,
    IS_ZERO,
    NEGATIVE,
    NONNEGATIVE,
    NONPOSITIVE,
    NONZERO,
    POSITIVE,
    Signs,
    direction,
)
from ..search.proposals import all_log_terms
from . import notation as nt
from .notation import Maths

RELATIONS = {POSITIVE: ">", NONNEGATIVE: "≥", IS_ZERO: "=", NONPOSITIVE: "≤", NEGATIVE: "<", NONZERO: "≠"}

_Term = tuple[int, Maths]  # A sign and an absolute value.
_LONGEST_REARRANGED = 60  # In terms.


class FormulaPrinter:
    """Writes formulas. A factor is written as 1 − p, and not as p − 1, if that is positive on ``domain``."""

    def __init__(self, domain: Region) -> None:
        self._domain = domain

    def __call__(self, formula: Formula | Infinity) -> Maths:
        """Return the shortest of the usual forms of a formula."""
        if isinstance(formula, Infinity):
            return nt.total([(formula.value, nt.INFINITY)])
        return nt.total(self._terms(formula))

    def factored(self, formula: Formula, times: Maths | None = None) -> Maths:
        """Return a formula as a product, in which the sign of each factor can be read off."""
        return nt.total([self._product(formula, times)]) if not formula.is_zero else nt.number(0)

    def _terms(self, formula: Formula) -> list[_Term]:
        if formula.is_zero:
            return []
        forms = self._sums(formula)
        if formula.factorisation.factors != ((formula / formula.factorisation.constant, 1),):
            forms.insert(0, [self._product(formula)])
        return _shortest(forms)

    def _sums(self, formula: Formula) -> list[list[_Term]]:
        """Return some ways to write a formula as a sum."""
        summands = formula.summands
        forms = [[self._product(term) for term in summands]]
        if 1 < len(summands) <= _LONGEST_REARRANGED:
            for is_kept in (_is_function, _has_variables):
                groups: dict[Formula, Formula] = {}
                for term in summands:
                    key = ONE
                    for factor, exponent in term.factorisation.factors:
                        key *= factor**exponent if any(map(is_kept, factor.generators)) else 1
                    groups[key] = groups.get(key, ZERO) + term
                if 1 < len(groups) < len(summands):
                    forms.append([term for group in groups.values() for term in self._terms(group)])
            with contextlib.suppress(StepError):
                forms += self._with_logarithms_combined(formula)
        return forms

    def _with_logarithms_combined(self, formula: Formula) -> list[list[_Term]]:
        if any(map(_is_function, formula.denominator.generators)):
            return []
        terms, rest = [], formula
        for coefficient, u in all_log_terms(formula.numerator).items():
            coefficient /= formula.denominator
            is_reciprocal = u.variables and all(exponent < 0 for _, exponent in u.factorisation.factors)
            if is_reciprocal or (not u.numerator.rational and self._domain.signs(coefficient) == NEGATIVE):
                coefficient, u = -coefficient, 1 / u
            expanded = self._domain.simplify(call("log", u))
            if any(generator in coefficient.generators for generator in expanded.generators):
                return []
            terms.append(self._product(coefficient, nt.function("log", self(u))))
            rest -= coefficient * expanded
        if not terms or len(rest.terms) >= len(formula.terms):
            return []
        return [terms + self._terms(rest)]

    def _product(self, formula: Formula, times: Maths | None = None) -> _Term:
        constant, factors = formula.factorisation
        above: list[tuple[tuple[int, str], Maths]] = []  # Each with a key that gives its place.
        below: list[tuple[tuple[int, str], Maths]] = []
        exponent_of_e, radicand = ZERO, Fraction(1)
        # The factors of known sign come first, so that one of unknown sign can take a minus that is left.
        combined = _with_conjugates_combined(factors)
        for factor, exponent in sorted(combined, key=lambda item: not direction(self._domain.signs(item[0]))):
            if len(factor.terms) == 1:
                atom, order = factor.generators[0]
                if atom.kind == "exp" and atom.variables and not _as_power(atom):
                    exponent_of_e += atom.argument * Fraction(exponent, order)
                    continue
                if atom.kind == "radicand" and order == 2 and (prime := atom.argument.rational):
                    constant, radicand = constant / (prime if exponent < 0 else 1), radicand * prime
                    continue
                if factor == call("arctan", ONE):
                    constant /= Fraction(4) ** exponent
                    (above if exponent > 0 else below).append(((0, ""), nt.power(nt.PI, abs(exponent))))
                    continue
                sign = self._sign_of_exponent(atom)
                written = self._power_of_atom(atom, Fraction(sign * abs(exponent), order))
                exponent *= sign
                place = (0 if not atom.variables else 1 if atom.kind == "variable" else 3), atom.key
            else:
                sign = direction(self._domain.signs(factor)) or (-1 if constant < 0 and exponent % 2 else 1)
                constant *= sign if exponent % 2 else 1
                written = nt.power(nt.total(_shortest(self._sums(sign * factor))), abs(exponent))
                place = 2 if factor.variables else 0, written.plain
            (above if exponent > 0 else below).append((place, written))
        if radicand != 1:
            above.append(((0, ""), nt.power(nt.number(radicand), Fraction(1, 2))))
        if not exponent_of_e.is_zero:
            above.append(((4, ""), nt.exponential(self(exponent_of_e))))
        if times:
            above.append(((5, ""), times))
        return nt.multiple(constant, [m for _, m in sorted(above)], [m for _, m in sorted(below)])

    def _sign_of_exponent(self, atom: Atom) -> int:
        """Return −1 if an atom is a power with a negative exponent, and so is written as a divisor."""
        base = _as_power(atom)
        return -1 if base and self._domain.signs(atom.argument / call("log", base)) <= NONPOSITIVE else 1

    def _power_of_atom(self, atom: Atom, exponent: Fraction) -> Maths:
        if atom.kind == "variable":
            return nt.power(nt.symbol(atom.name), exponent)
        if atom.kind == "radicand":
            return nt.power(self(atom.argument), exponent)
        if base := _as_power(atom):
            return nt.power(self(base), self(exponent * atom.argument / call("log", base)))
        if atom.kind == "exp":
            return nt.exponential(self(exponent * atom.argument))
        if atom.kind == "arctan" and atom.argument == ONE:
            return nt.power(nt.quotient([nt.PI], [nt.number(4)]), exponent)
        return nt.power(nt.function(atom.kind, self(atom.argument)), exponent)

    # Hypotheses.

    def comparison(self, hypothesis: Hypothesis) -> Maths:
        """Return a hypothesis as a bound on a variable, or else with no negative terms."""
        if bound := _as_bound(hypothesis):
            name, value, signs = bound
            return nt.relation(nt.symbol(name), RELATIONS[signs], self(value))
        formula, signs = hypothesis.oriented()
        terms = (
            _shortest(self._sums(formula))
            if len(formula.factorisation.factors) == 1
            else self._terms(formula)
        )
        left, right = ([(1, term) for sign, term in terms if sign == side] for side in (1, -1))
        return nt.relation(nt.total(left), RELATIONS[signs], nt.total(right))

    def comparisons(self, hypotheses: Iterable[Hypothesis]) -> list[Maths]:
        """Return some hypotheses, with the constant bounds on each variable as one range."""
        bounds: dict[str, list[tuple[Formula, Signs]]] = {}
        others = []
        for hypothesis in hypotheses:
            bound = _as_bound(hypothesis)
            if bound and direction(bound[2]):
                bounds.setdefault(bound[0], []).append(bound[1:])
            elif hypothesis.signs != ANY:
                others.append(self.comparison(hypothesis))
        return [self._range(name, known) for name, known in bounds.items()] + others

    def _range(self, name: str, bounds: Sequence[tuple[Formula, Signs]]) -> Maths:
        tightest: dict[int, tuple[Formula, Signs]] = {}
        for value, signs in sorted(bounds, key=lambda bound: 0 not in bound[1]):
            if signs == IS_ZERO:
                return nt.relation(nt.symbol(name), "=", self(value))
            side = direction(signs)
            if side not in tightest or self._domain.signs(side * (value - tightest[side][0])) <= NONNEGATIVE:
                tightest[side] = value, signs
        if len(tightest) == 1:
            ((value, signs),) = tightest.values()
            return nt.relation(nt.symbol(name), RELATIONS[signs], self(value))
        (low, above), (high, below) = tightest[1], tightest[-1]
        return nt.relation(
            self(low), "≤" if 0 in above else "<", nt.symbol(name), RELATIONS[below], self(high)
        )


def _shortest(forms: Sequence[list[_Term]]) -> list[_Term]:
    return min(forms, key=lambda terms: len(nt.total(terms).plain) + 2 * len(terms))


def _is_function(generator: Generator) -> bool:
    return generator.atom.kind != "variable" and _has_variables(generator)


def _has_variables(generator: Generator) -> bool:
    return bool(generator.atom.variables)


def _as_power(atom: Atom) -> Formula | None:
    """Return u if an atom is exp(v log u), which is better written as a power of u."""
    logarithms = [g for g in atom.argument.generators if g.atom.kind == "log"]
    if atom.kind != "exp" or len(logarithms) != 1 or logarithms[0].order > 1:
        return None
    exponent = atom.argument / logarithms[0].formula
    return None if logarithms[0] in exponent.generators else logarithms[0].atom.argument


def _with_conjugates_combined(factors: Sequence[tuple[Formula, int]]) -> list[tuple[Formula, int]]:
    """Return the factors, with 1 − x in place of a pair such as 1 − √x and 1 + √x."""
    remaining = list(factors)
    with_roots = [(f, k) for f, k in factors if len(f.terms) == 2 and any(g.order > 1 for g in f.generators)]
    for first, second in itertools.combinations(with_roots, 2):
        (a, exponent), (b, other_exponent) = first, second
        if (
            exponent == other_exponent
            and first in remaining
            and second in remaining
            and len((a * b).terms) == 2
        ):
            remaining = [item for item in remaining if item not in (first, second)] + [(a * b, exponent)]
    return remaining


def _as_bound(hypothesis: Hypothesis) -> tuple[str, Formula, Signs] | None:
    """Return x, c and the signs of x − c, if a hypothesis compares a variable x with a constant c."""
    formula, signs = hypothesis
    if len(formula.variables) != 1:
        return None
    (name,) = formula.variables
    slope = formula.derivative(name)
    if slope.variables or slope.is_zero or len(sign := Region().signs(slope)) > 1:
        return None
    value = Generator(Atom("variable", ZERO, name)).formula - formula / slope
    return None if value.variables else (name, value, frozenset(s * t for s in signs for t in sign))
