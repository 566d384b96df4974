"""Writing the expressions of a trace, for the statement of a claim.

Tracing rearranges sums and moves constant factors. So the statement equals the user's, but its terms may be
in another order.
"""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction

from ...arithmetic.symbolic import expressions as ex
from ...arithmetic.symbolic.expressions import Expression
from ..checker.formulas import Formula, StepError
from ..checker.regions import Hypothesis, Region
from ..checker.signs import NONZERO, direction
from ..checker.translation import Translator
from . import notation as nt
from .notation import Maths, Text

_Term = tuple[int, Maths]  # A sign and an absolute value.
_NEGATIONS = {">": "≤", ">=": "<", "==": "≠"}
_RELATIONS = {">": ">", ">=": "≥", "==": "="}
_MIRRORED = {">": "<", "≥": "≤", "<": ">", "≤": "≥", "=": "=", "≠": "≠"}


class ExpressionPrinter:
    """Writes expressions. The arguments are as for a `Translator`."""

    def __init__(self, ranges: Region, names: Mapping[Expression, Formula]) -> None:
        self._names = names
        self._interior = Region().assuming_all(
            Hypothesis(h, signs & NONZERO) for h, signs in ranges.hypotheses
        )
        self._translator = Translator(self._interior, ranges, names)

    def __call__(self, x: Expression) -> Maths:
        return nt.total(self._terms(x))

    def condition(self, indicator: Expression) -> Text:
        """Return the condition under which an indicator is 1, as alternatives that are each a conjunction."""
        return nt.joined([nt.listed(parts) for parts in self.alternatives(indicator)], ", or ")

    def alternatives(self, indicator: Expression) -> list[list[Maths]]:
        """Return the comparisons on each path that leads to the value 1."""
        if indicator.op != "where":
            return [] if indicator is ex.ZERO else [[]]
        margin, if_passed, if_failed = indicator.children
        paths = []
        for rest, relations in ((if_passed, _RELATIONS), (if_failed, _NEGATIONS)):
            comparison = self._comparison(margin, relations[indicator.test])
            paths += [[comparison, *others] for others in self.alternatives(rest)]
        return paths

    def _comparison(self, margin: Expression, relation: str) -> Maths:
        offset, weights = ex.linear_terms(_without_kl_terms(margin))
        terms = [(offset, ex.ONE), *((weight, child) for child, weight in weights.items())]
        left = ex.linear_combination((w, child) for w, child in terms if w > 0)
        right = ex.linear_combination((-w, child) for w, child in terms if w < 0)
        if ex.constant_value(left) is not None:
            return nt.relation(self(right), _MIRRORED[relation], self(left))
        return nt.relation(self(left), relation, self(right))

    def _terms(self, x: Expression) -> list[_Term]:
        offset, weights = ex.linear_terms(_without_kl_terms(ex.drop_cancelled_terms(x)))
        terms = []
        for child in [child for child in weights if child.op == "kl_term"]:
            if child in weights:
                del weights[_complement(child)]
                terms.append(
                    nt.multiple(weights.pop(child), [nt.function("kl", *map(self, child.children))], [])
                )
        terms += [self._product(weight, child) for child, weight in weights.items() if weight]
        constant = [nt.multiple(offset, [], [])] if offset else []
        return constant + terms if offset > 0 else terms + constant

    def _product(self, coefficient: Fraction, x: Expression) -> _Term:
        above: list[Maths] = []
        below: list[Maths] = []
        # The signs that are known come first, so that a factor of unknown sign can take a minus that is left.
        factors = sorted(_factors(x, Fraction(1)), key=lambda item: (_place(item[0]), item[1] < 0))
        for base, exponent in factors:
            if base is ex.ONE:
                continue
            if exponent.denominator == 1:
                scale, base = self._natural_multiple(
                    base, prefers_negative=coefficient < 0 and exponent % 2 == 1
                )
                coefficient *= scale**exponent.numerator
            if base is ex.call("arctan", ex.ONE) and exponent.denominator == 1:
                coefficient /= Fraction(4) ** exponent.numerator
                written = nt.PI
            elif exponent.denominator == 1 and (negated := self._negative_of(base)):
                coefficient *= -1 if exponent % 2 else 1
                written = negated
            else:
                written = self(base) if exponent.denominator > 1 else self._factor(base)
            (above if exponent > 0 else below).append(nt.power(written, abs(exponent)))
        return nt.multiple(coefficient, above, below)

    def _natural_multiple(self, x: Expression, prefers_negative: bool) -> tuple[Fraction, Expression]:
        """Return c and u with x = c·u, where a sum u has integer weights and is not negative."""
        if x.op != "sum":
            return Fraction(1), x
        multiplier = math.lcm(*(weight.denominator for weight in (x.offset, *x.weights)))
        multiplier = multiplier if multiplier <= 12 else 1
        multiplier *= self._sign(x) or (-1 if prefers_negative and min(x.offset, *x.weights) < 0 else 1)
        return Fraction(1, multiplier), ex.scale(x, multiplier)

    def _sign(self, x: Expression) -> int:
        """Return 1 or −1 if an expression evidently has that sign inside the ranges, and otherwise 0."""
        try:
            return direction(self._interior.signs(self._translator.finite(x)))
        except StepError:
            return 0

    def _negative_of(self, x: Expression) -> Maths | None:
        """Return −x if that is a minimum or a ceiling, which are traced as −max(−a, −b) and −⌊−a⌋."""
        if x.op not in ("max", "floor"):
            return None
        operands = [child for child in x.children if child is not ex.ZERO]
        if not all((self._sign(child) or _leading_weight(child)) < 0 for child in operands):
            return None
        negated = [self(ex.negate(child)) for child in _in_order(x.children)]
        return nt.function("min", *negated) if x.op == "max" else nt.bracketed(negated[0], "⌈⌉")

    def _factor(self, x: Expression) -> Maths:
        match x.op:
            case "variable" | "approximate":
                return nt.symbol(*self._names[x].variables)
            case "sum" | "kl_term" | "power" | "product":
                return self(x)
            case "infinity":
                return nt.INFINITY
            case "abs" | "floor":
                return nt.bracketed(self(x.children[0]), "||" if x.op == "abs" else "⌊⌋")
            case "exp":
                return self._exponential(x.children[0])
            case "where":
                margin, a, b = x.children
                test, a_written, b_written = self._comparison(margin, _RELATIONS[x.test]), self(a), self(b)
                rows = rf"{a_written.latex} & \mbox{{if }} {test.latex} \\ "
                rows += rf"{b_written.latex} & \mbox{{otherwise}}"
                latex = rf"\left\{{\begin{{array}}{{ll}} {rows} \end{{array}}\right\}}"
                return Maths(f"({a_written.plain} if {test.plain}, else {b_written.plain})", latex)
        return nt.function(x.op, *map(self, _in_order(x.children)))

    def _exponential(self, exponent: Expression) -> Maths:
        """Write exp(v log u) as a power of u."""
        coefficient, unit = ex.split_factor(exponent)
        factors = _factors(unit, Fraction(1))
        logarithms = [base for base, power in factors if base.op == "log" and power == 1]
        if len(logarithms) != 1 or len(factors) < 2:
            return nt.exponential(self(exponent))
        rest = ex.constant(coefficient)
        for base, power in factors:
            if base is not logarithms[0] or power != 1:
                rest = ex.multiply(rest, ex.power(base, power))
        return nt.power(self(logarithms[0].children[0]), self(rest))


def _factors(x: Expression, exponent: Fraction) -> list[tuple[Expression, Fraction]]:
    """Return the bases and exponents whose product is a power of x. Nothing is taken out of a root."""
    if x.op == "product" and exponent.denominator == 1:
        merged: dict[tuple[Expression, bool], Fraction] = {}  # A base may be both above and below the bar.
        for base, power in (item for child in x.children for item in _factors(child, exponent)):
            merged[base, power > 0] = merged.get((base, power > 0), 0) + power
        return [(base, power) for (base, _), power in merged.items()]
    if x.op == "power" and abs(exponent) == 1:
        return _factors(x.children[0], exponent * x.exponent)
    return [(x, exponent)]


def _in_order(operands: Sequence[Expression]) -> list[Expression]:
    """Return the operands of a maximum with a constant first, and then by the first variable of each."""

    def first_variable(x: Expression) -> float:
        return x.index if x.op == "variable" else min(map(first_variable, x.children), default=math.inf)

    return sorted(operands, key=lambda x: (not x.is_constant, first_variable(x)))


def _place(x: Expression) -> int:
    return {"variable": 0, "sum": 1}.get(x.op, 2)


def _leading_weight(x: Expression) -> Fraction:
    offset, weights = ex.linear_terms(x)
    return next(iter(weights.values()), offset)


def _without_kl_terms(x: Expression) -> Expression:
    """Write each "kl_term" of a sum as p log(p/q) − p + q, unless it is half of a Bernoulli divergence."""
    offset, weights = ex.linear_terms(x)
    terms = [(offset, ex.ONE)]
    for child, weight in weights.items():
        if child.op == "kl_term" and (
            weights.get(_complement(child)) != weight or _complement(child) is child
        ):
            p, q = child.children
            factor, unit = ex.split_factor(p)
            logarithm = ex.call("log", ex.divide(p, q))
            terms += [(weight * factor, ex.call("product", unit, logarithm)), (weight, ex.subtract(q, p))]
        else:
            terms.append((weight, child))
    return ex.linear_combination(terms)


def _complement(kl_term: Expression) -> Expression:
    return ex.call("kl_term", *(ex.subtract(ex.ONE, child) for child in kl_term.children))
