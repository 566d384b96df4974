"""What a written proof says about an inequality: which hypotheses it needs, and why a sign is evident."""

from collections.abc import Callable, Sequence

from ..checker.domains import Domain, Hypothesis
from ..checker.formulas import Formula, StepError
from ..checker.goals import FormulaGoal
from ..checker.signs import NONNEGATIVE, NONZERO, direction
from . import notation as nt
from .formula_printer import FormulaPrinter
from .notation import NOTHING, Maths, Text, say

_FEW_TERMS = 2


def without_redundant(hypotheses: Sequence[Hypothesis], integers: frozenset[str]) -> list[Hypothesis]:
    """Return the hypotheses, less those that evidently follow from the others. Ranges are kept."""

    def follows(hypothesis: Hypothesis, others: Domain) -> bool:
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
    hypotheses: Sequence[Hypothesis], integers: frozenset[str], is_spare: Callable[[Hypothesis, Domain], bool]
) -> list[Hypothesis]:
    """Drop each hypothesis in turn, the longest first, if a test on the domain of the others allows that."""
    kept = list(hypotheses)
    for hypothesis in sorted(hypotheses, key=lambda h: -len(h.formula.key)):
        others = [other for other in kept if other != hypothesis]
        try:
            kept = others if is_spare(hypothesis, Domain(integers).assuming_all(others)) else kept
        except StepError:
            continue
    return kept


def conditions(domain: Domain, hypotheses: Sequence[Hypothesis], formula: Formula | None = None) -> Text:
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


def explain_sign(domain: Domain, formula: Formula) -> Text:
    """Return a remark in brackets on each factor whose sign a reader could not see at a glance."""
    factors = [factor for factor, exponent in formula.factorisation.factors if exponent % 2]
    remarks = [_explain_factor(domain, factor, is_alone=len(factors) == 1) for factor in factors]
    explained = nt.joined(remarks, "; ")
    return say(" ({})", explained) if explained.plain else NOTHING


def _explain_factor(domain: Domain, factor: Formula, is_alone: bool) -> Text:
    write, test = FormulaPrinter(domain), domain.deciding_tests.get(factor)
    positive = direction(domain.signs(factor)) * factor
    is_termwise = all(domain.signs(term) <= NONNEGATIVE for term in positive.summands)
    if test is None or (is_termwise and len(factor.terms) > 1):
        return NOTHING
    if test == "monotonicity":
        equivalent = domain.with_same_sign(positive)
        if equivalent is None or len(equivalent.terms) <= _FEW_TERMS >= len(factor.terms):
            return NOTHING
        return say("{} has the sign of {}", write(positive), write.factored(equivalent))
    if len(factor.terms) <= _FEW_TERMS or (
        not factor.derivative(min(factor.variables)).variables and len(factor.variables) == 1
    ):
        return NOTHING
    if test == "roots":
        return say(
            "as a polynomial in {}, {} has no root in this range, and so has one sign",
            write(factor.generators[0].formula),
            write(positive),
        )
    subject = say("it") if is_alone and len(write(positive).plain) > 30 else say("{}", write(positive))
    if test == "hypotheses":
        return say("{} is a sum of positive multiples of hypotheses and of nonnegative terms", subject)
    functions = [g for g in factor.generators if g.atom.kind != "variable" and g.atom.variables]
    bounds = [
        nt.relation(write(generator.formula), relation, nt.number(end))
        for generator in functions
        for end, relation in zip(domain.range_of(generator)[:2], "≥≤", strict=True)
        if end is not None and (end or generator.atom.kind == "log")
    ]
    given = say(", given {}", nt.listed(bounds)) if bounds else NOTHING
    return say(
        "{} has no negative coefficient when it is expanded about the ends of the ranges{}", subject, given
    )


def without_inequation(hypotheses: Sequence[Hypothesis]) -> list[Hypothesis]:
    return [hypothesis for hypothesis in hypotheses if hypothesis.signs != NONZERO]
