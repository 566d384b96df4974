"""What a written proof says about an inequality: which hypotheses it needs, and why a sign is evident."""

from collections.abc import Callable, Sequence
from fractions import Fraction

from ..checker.formulas import Formula, StepError
from ..checker.goals import FormulaGoal
from ..checker.regions import Hypothesis, Region
from ..checker.signs import NONNEGATIVE, NONZERO, direction, expand_about_ends
from . import notation as nt
from .formula_printer import FormulaPrinter
from .notation import NOTHING, Maths, Text, say

_FEW_TERMS = 2
_LONGEST_EXPANSION = 8  # In terms.


def without_redundant(hypotheses: Sequence[Hypothesis], integers: frozenset[str]) -> list[Hypothesis]:
    """Return the hypotheses, less those that evidently follow from the others. Ranges are kept."""

    def follows(hypothesis: Hypothesis, others: Region) -> bool:
        is_range = len(hypothesis.formula.variables) == 1 and not hypothesis.formula.depth
        return not is_range and others.signs(others.simplify(hypothesis.formula)) <= hypothesis.signs

    return _drop_each(hypotheses, integers, follows)


def needed_for(goal: FormulaGoal) -> list[Hypothesis]:
    """Return some hypotheses of an evident goal that are enough to make it evident."""
    hypotheses = goal.domain.hypotheses_about(goal.formula.variables)
    return _drop_each(
        hypotheses,
        goal.domain.integers,
        lambda _, others: others.signs(others.simplify(goal.formula)) <= goal.wanted,
    )


def _drop_each(
    hypotheses: Sequence[Hypothesis], integers: frozenset[str], is_spare: Callable[[Hypothesis, Region], bool]
) -> list[Hypothesis]:
    """Drop each hypothesis in turn, the longest first, if a test on the domain of the others allows that."""
    kept = list(hypotheses)
    for hypothesis in sorted(hypotheses, key=lambda h: -len(h.formula.key)):
        others = [other for other in kept if other != hypothesis]
        try:
            kept = others if is_spare(hypothesis, Region(integers).assuming_all(others)) else kept
        except StepError:
            continue
    return kept


def conditions(domain: Region, hypotheses: Sequence[Hypothesis], formula: Formula | None = None) -> Text:
    """Return words such as " for 0 < x < 1". With a formula, they cover all its variables."""
    mentioned = frozenset().union(*(hypothesis.formula.variables for hypothesis in hypotheses))
    parts: list[Maths | Text] = [*FormulaPrinter(domain).comparisons(hypotheses)]
    if formula is None:
        return say(" for {}", nt.listed(parts)) if parts else NOTHING
    for kind, names in (
        ("real", formula.variables - domain.integers),
        ("integer", formula.variables & domain.integers),
    ):
        if names - mentioned:
            parts.append(
                say(f"all {kind} {{}}", nt.listed([nt.symbol(name) for name in sorted(names - mentioned)]))
            )
    words = say(" for {}", nt.listed(parts)) if parts else NOTHING
    integers = [nt.symbol(name) for name in sorted(mentioned & domain.integers)]
    if not integers:
        return words
    return say(
        "{}, where {} " + ("is an integer" if len(integers) == 1 else "are integers"),
        words,
        nt.listed(integers),
    )


def explain_sign(domain: Region, formula: Formula) -> Text:
    """Return a remark in brackets on each factor whose sign a reader could not see at a glance."""
    factors = [factor for factor, exponent in formula.factorisation.factors if exponent % 2]
    remarks = [_explain_factor(domain, factor) for factor in factors]
    explained = nt.joined(remarks, "; ")
    return say(" ({})", explained) if explained.plain else NOTHING


def _explain_factor(domain: Region, factor: Formula) -> Text:
    write, test = FormulaPrinter(domain), domain.deciding_tests.get(factor)
    positive = direction(domain.signs(factor)) * factor
    is_termwise = all(domain.signs(term) <= NONNEGATIVE for term in positive.summands)
    if test is None or (is_termwise and len(factor.terms) > 1):
        return NOTHING
    if test == "monotonicity":
        equivalent = domain.with_same_sign(positive)
        if equivalent is None or max(len(equivalent.terms), len(factor.terms)) <= _FEW_TERMS:
            return NOTHING
        has_only_logarithms = all(generator.atom.kind == "log" for generator in factor.generators)
        how = "exponentiating" if has_only_logarithms else "taking logarithms or powers"
        return say(f"{how} shows that {{}} has the sign of {{}}", write(positive), write.factored(equivalent))
    is_bound = len(factor.variables) == 1 and not factor.derivative(*factor.variables).variables
    if len(factor.terms) <= _FEW_TERMS or is_bound:
        return NOTHING
    if test == "roots":
        template = "as a polynomial in {}, {} has no root in this range, and so has one sign"
        return say(template, write(factor.generators[0].formula), write(positive))
    if test == "hypotheses":
        return say(
            "{} is a sum of positive multiples of hypotheses and of nonnegative terms", write(positive)
        )
    expansion = write_expansion(domain, positive)
    if expansion is None:
        return say(
            "{} has no negative coefficient when it is expanded about the ends of the ranges", write(positive)
        )
    return say("since {}", nt.relation(write(positive), "=", expansion))


def write_expansion(domain: Region, polynomial: Formula) -> Maths | None:
    """Return a polynomial as a sum of products of distances from the ends of ranges, if that is short."""
    write, box = FormulaPrinter(domain), domain.box_of(polynomial)
    coefficients = expand_about_ends(polynomial, box)
    if len(coefficients) > _LONGEST_EXPANSION:
        return None
    terms = []
    for key, coefficient in coefficients.items():
        powers = []
        for k, (generator, (a, b, *_)) in zip(key, box, strict=True):
            g, degree = generator.formula, max(polynomial.coefficients(generator))
            if a is not None and b is not None and a < b:
                coefficient /= (b - a) ** degree
                powers += [(_distance(write(g), a, 1), k), (_distance(write(g), b, -1), degree - k)]
            else:
                powers.append(
                    (
                        _distance(write(g), a, 1)
                        if a is not None or b is None
                        else _distance(write(g), b, -1),
                        k,
                    )
                )
        factors = [nt.power(distance, exponent) for distance, exponent in powers if exponent]
        terms.append((1, write.factored(coefficient, times=nt.product(factors) if factors else None)))
    return nt.total(terms)


def _distance(g: Maths, end: Fraction | None, side: int) -> Maths:
    """Return g − end if ``side`` is 1, and end − g if it is −1."""
    offset = [(-side if end > 0 else side, nt.number(abs(end)))] if end else []
    return nt.total([(side, g), *offset])


def without_nonzero_conditions(hypotheses: Sequence[Hypothesis]) -> list[Hypothesis]:
    return [hypothesis for hypothesis in hypotheses if hypothesis.signs != NONZERO]
