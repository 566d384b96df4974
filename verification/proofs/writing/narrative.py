"""Writing a checked proof as numbered steps.

The first step reduces the claim to inequalities between formulas. Each later step states one such inequality,
with the hypotheses under which it is claimed, and gives one argument. A premise whose sign is evident is
written in place as a product, and any other has a later step of its own. The text is written from the goals
that the checker computed, so it says what was checked.
"""

from collections.abc import Collection, Iterator, Sequence

from ..checker import rules
from ..checker.formulas import ONE, Formula
from ..checker.goals import ExpressionGoal, FormulaGoal
from ..checker.limits import Infinity
from ..checker.regions import Hypothesis, Region
from ..checker.replay import CheckedProof
from ..checker.signs import ANY, IS_ZERO, NONNEGATIVE, direction, estimate
from ..checker.translation import PASSING_SIGNS
from . import notation as nt
from . import remarks
from .arguments import contradiction, write_argument
from .formula_printer import FormulaPrinter
from .notation import NOTHING, ZERO, Maths, Text, say

_SURPLUS = nt.total([(1, nt.RHS), (-1, nt.LHS)])
_LONGEST_CONSTANT = 24  # In characters. Only the value of a longer one is shown.


class Narrative:
    """The steps of the proof of one claim.

    Args:
        taken_names: The names of the claim's variables, which nothing else may have.

    Attributes:
        steps: The steps that have been written. Step number n is ``steps[n - 1]``.
    """

    def __init__(self, taken_names: frozenset[str]) -> None:
        self.steps: list[Text] = []
        letters = {name.rstrip("_0123456789") for name in taken_names}  # g1 and g_1 are set as g₁ is.
        self._letter = next(letter for letter in "ghFGHJKLM" if letter not in letters)
        self.spare_names = [nt.symbol(letter) for letter in "ABCDEUVWXYZ" if letter not in taken_names]
        self._names: dict[Formula, Maths] = {}
        self._finished: dict[object, int] = {}

    def add(self, opening: Text, proof: CheckedProof) -> None:
        """Write the proof of an inequality between expressions, after some opening words."""
        number = self._reserve_step()
        listed = proof.goal.domain.values.keys()
        while isinstance(proof.step, rules.Assume) and len(proof.subproofs) == 1:
            (proof,) = proof.subproofs
        solved = _equations(proof.goal.domain, without=listed)
        substitution = say("The side condition gives {}.", nt.listed(solved)) if solved else NOTHING
        self.steps[number - 1] = nt.joined([opening, substitution, *self._about_expressions(proof)])

    def _reserve_step(self) -> int:
        self.steps.append(NOTHING)
        return len(self.steps)

    # From the claim to formulas.

    def _about_expressions(self, proof: CheckedProof) -> list[Text]:
        if isinstance(proof.step, rules.Subtract) and proof.subproofs and _needs_a_step(*proof.subproofs):
            notes = [say("We have {}.", note) for note in _notes_on_branches(proof)]
            return [*notes, self._only_case(*proof.subproofs)]

        immediate: dict[str, list[Text]] = {}
        sentences = list(self._cases(proof, [], immediate))
        for outcome, cases in immediate.items():
            opening = say("If {}, then", nt.joined(cases, ", or if ")) if cases[0].plain else say("Here")
            sentences.append(say(f"{{}} {outcome}.", opening))
        return sentences

    def _only_case(self, proof: CheckedProof) -> Text:
        """Return the argument for rhs − lhs ≥ 0, if there are no cases and so it needs no step of its own."""
        factor, proof = _without_factor(proof)
        assert isinstance(proof.goal, FormulaGoal)
        write, name = FormulaPrinter(proof.goal.domain), self._name_for(proof.goal.formula)
        formula = write(proof.goal.formula)
        if factor == ONE:
            definition = say("Let {}", nt.ending(nt.relation(name, "=", _SURPLUS, "=", formula)))
        else:
            multiple = nt.relation(_SURPLUS, "=", write.factored(factor, times=name))
            definition = say("We have {}, where {}", multiple, nt.ending(nt.relation(name, "=", formula)))
        return nt.joined([definition, write_argument(self, name, proof)])

    def _cases(
        self, proof: CheckedProof, case: list[Hypothesis], immediate: dict[str, list[Text]]
    ) -> Iterator[Text]:
        """Yield a sentence for each case, but put the cases that need no argument into ``immediate``."""
        goal, step, subproofs = proof
        assert isinstance(goal, ExpressionGoal)
        write = FormulaPrinter(goal.domain)

        def condition(case: list[Hypothesis] = case) -> Text:
            return nt.listed(write.comparisons(remarks.without_redundant(case, frozenset())))

        def in_this_case(clause: Text, opening: str = "We have") -> Text:
            return say("If {}, then {}.", condition(), clause) if case else say(f"{opening} {{}}.", clause)

        def following(subproof: CheckedProof, hypotheses: Sequence[Hypothesis] = ()) -> Iterator[Text]:
            """Yield the sentences for a premise, after any equation that its hypotheses force."""
            domain, stated = subproof.goal.domain, [*case, *hypotheses]
            if domain.is_empty:
                return
            in_equations = [
                name for formula, signs in stated if signs == IS_ZERO for name in formula.variables
            ]
            if forced := _equations(domain, without=[*goal.domain.values, *in_equations]):
                where = say("If {}, then the", condition(stated)) if stated else say("The")
                yield say("{} hypotheses force {}.", where, nt.listed(forced))
            yield from self._cases(subproof, stated, immediate)

        if goal.domain.is_empty:
            return
        if outcome := _immediate_outcome(proof):
            immediate.setdefault(outcome, []).append(condition())
        elif not (proof.is_complete or isinstance(step, rules.Cases | rules.Assume | rules.NameFloor)):
            yield in_this_case(say("the claim is not proved"), "Here")
        elif isinstance(step, rules.Cases | rules.Assume):
            for subproof, hypotheses in zip(subproofs, _case_hypotheses(goal, step), strict=True):
                if subproof.goal.domain.is_empty and isinstance(step, rules.Cases):
                    yield say("The case {} cannot occur.", nt.listed(write.comparisons(case + hypotheses)))
                yield from following(subproof, hypotheses)
        elif isinstance(step, rules.Lemma):
            yield in_this_case(self.premise(None, subproofs[0], goal.domain))
            yield from following(subproofs[1])
        elif isinstance(step, rules.NameFloor):
            u = goal.translator().finite(*step.floor.children)
            rounded = nt.bracketed(write(-u), "⌈⌉") if step.as_ceiling else nt.bracketed(write(u), "⌊⌋")
            definition = nt.relation(nt.symbol(step.name), "=", rounded)
            yield say("If {}, write {}.", condition(), definition) if case else say("Write {}.", definition)
            yield from following(subproofs[0])
        elif isinstance(step, rules.Contradiction):
            yield in_this_case(contradiction(self, step, subproofs[0], write))
        elif isinstance(step, rules.Continuity):
            inside = subproofs[0].goal.domain
            away = [
                hypothesis for hypothesis in inside.hypotheses if hypothesis not in goal.domain.hypotheses
            ]
            yield say("If {}, then {}.", condition(case + away), self.premise(_SURPLUS, subproofs[0], inside))
            ends = [nt.relation(nt.symbol(step.name), "=", nt.number(end)) for end in step.ends]
            yield say("This extends to {}, where {} equals its limit.", nt.listed(ends), _SURPLUS)
        else:
            yield from map(in_this_case, _notes_on_branches(proof))
            yield in_this_case(self.premise(_SURPLUS, subproofs[0], subproofs[0].goal.domain))

    # Premises.

    def premise(self, subject: Maths | None, proof: CheckedProof, known: Region) -> Text:
        """Return a clause such as "g′ = x g₂ ≥ 0 for x > 0, by step 2", and write that step.

        Args:
            subject: What the premise's formula is in terms of the step that needs it, if it has a name there.
            proof: The proof of the premise.
            known: The domain that the reader has in mind. Hypotheses are stated only if some are new to it.
        """
        goal = proof.goal
        assert isinstance(goal, FormulaGoal)
        if goal.domain.is_empty:
            return say("there is no other point to consider")
        write, sign = FormulaPrinter(goal.domain), ">" if goal.strict else "≥"
        left: list[Maths | str] = [subject, "="] if subject else []
        if goal.formula.is_zero:
            return say("{}", nt.relation(*left, ZERO))
        if isinstance(proof.step, rules.Evident) and not goal.formula.variables:
            return say("{}", nt.relation(*_constant(left, goal.formula), ">", ZERO))
        if isinstance(proof.step, rules.Evident):
            stated = nt.relation(*left, write.factored(goal.formula), sign, ZERO)
            return say("{}{}", stated, self.grounds(goal, known))

        where = _where_new(goal.domain, _relevant_hypotheses(proof), known)
        factor, proof = _without_factor(proof)
        assert isinstance(proof.goal, FormulaGoal)
        number = self._step_for(proof)
        multiple = write.factored(factor, times=self._names[proof.goal.formula])
        if subject is None:
            left = [write(goal.formula), "="]
        stated = nt.relation(*([] if multiple == subject else left), multiple, sign, ZERO)
        return say(f"{{}}{{}}, as step {number} shows", stated, where)

    def grounds(self, goal: FormulaGoal, known: Region) -> Text:
        """Return the words after an evident inequality: where it holds, and why if that is not plain."""
        needed = remarks.without_nonzero_conditions(remarks.needed_for(goal))
        return say(
            "{}{}", _where_new(goal.domain, needed, known), remarks.explain_sign(goal.domain, goal.formula)
        )

    def _step_for(self, proof: CheckedProof) -> int:
        """Write the step that proves a goal, unless an earlier one does, and return its number."""
        goal = proof.goal
        assert isinstance(goal, FormulaGoal)
        hypotheses = _relevant_hypotheses(proof)
        key = goal.formula, goal.strict, *hypotheses
        if key not in self._finished:
            number = self._reserve_step()
            is_new = goal.formula not in self._names
            name = self._name_for(goal.formula)
            definition = nt.relation(name, "=", FormulaPrinter(goal.domain)(goal.formula))
            claim = nt.relation(name, ">" if goal.strict else "≥", ZERO)
            sentences = [
                say("Let {}", nt.ending(definition)) if is_new else NOTHING,
                say("We show that {}{}.", claim, remarks.conditions(goal.domain, hypotheses, goal.formula)),
                write_argument(self, name, proof),
            ]
            self.steps[number - 1] = nt.joined(sentences)
            self._finished[key] = number
        return self._finished[key]

    def _name_for(self, formula: Formula) -> Maths:
        """Return the name of a formula. A new one is numbered by the step that is being written."""
        return self._names.setdefault(formula, nt.subscripted(self._letter, len(self.steps)))


def _equations(domain: Region, without: Collection[str]) -> list[Maths]:
    """Return the value of each variable that an equation has eliminated, but for some."""
    write = FormulaPrinter(domain)
    return [
        nt.relation(nt.symbol(name), "=", write(value))
        for name, value in domain.values.items()
        if name not in without
    ]


def _needs_a_step(proof: CheckedProof) -> bool:
    return proof.is_complete and not isinstance(proof.step, rules.Evident)


def _without_factor(proof: CheckedProof) -> tuple[Formula, CheckedProof]:
    """Return m and the proof of h ≥ 0, if a proof begins by writing its formula as m·h. Otherwise m is 1."""
    if isinstance(proof.step, rules.Sum) and len(proof.step.terms) == 1 and _needs_a_step(proof.subproofs[0]):
        return proof.goal.domain.simplify(proof.step.terms[0][0]), proof.subproofs[0]
    return ONE, proof


def _constant(left: Sequence[Maths | str], value: Formula) -> list[Maths | str]:
    """Return the parts of an equation for a constant, with its approximate value unless it is rational."""
    exact = FormulaPrinter(Region())(value)
    if value.rational is not None or len(value.terms) == 1:
        return [*left, exact]
    rounded = nt.approximately(estimate(value))
    return (
        [left[0], "≈", rounded]
        if left and len(exact.plain) > _LONGEST_CONSTANT
        else [*left, exact, "≈", rounded]
    )


def _where_new(domain: Region, hypotheses: Sequence[Hypothesis], known: Region) -> Text:
    return NOTHING if set(hypotheses) <= set(known.hypotheses) else remarks.conditions(domain, hypotheses)


def _relevant_hypotheses(proof: CheckedProof) -> list[Hypothesis]:
    goal = proof.goal
    assert isinstance(goal, FormulaGoal)
    hypotheses = goal.domain.hypotheses_about(goal.formula.variables)
    if any(isinstance(part.step, rules.Contradiction) for part in proof.parts()):
        hypotheses = list(goal.domain.hypotheses)
    return remarks.without_redundant(hypotheses, goal.domain.integers)


def _notes_on_branches(proof: CheckedProof) -> list[Text]:
    """Return a clause for each comparison in the claim whose outcome is evident, but not at a glance."""
    goal = proof.goal
    assert isinstance(goal, ExpressionGoal)
    notes = []
    for margin in dict.fromkeys(goal.translated().margins):
        signs = goal.domain.signs(margin)
        remark = remarks.explain_sign(goal.domain, margin)
        if remark.plain and direction(signs):
            written = FormulaPrinter(goal.domain).factored(margin)
            comparison = nt.relation(written, "≥" if signs <= NONNEGATIVE else "≤", ZERO)
            notes.append(say("{}{}, which decides a branch of the claim", comparison, remark))
    return notes


def _immediate_outcome(proof: CheckedProof) -> str | None:
    """Return why the claim holds, if in every case a side is infinite or the sides are equal."""
    outcomes = set()
    for goal, step, subproofs in proof.parts():
        if goal.domain.is_empty or isinstance(step, rules.Cases | rules.Assume):
            continue
        if isinstance(step, rules.Subtract) and isinstance(goal, ExpressionGoal):
            if not subproofs:
                is_above = goal.translator().value(goal.rhs) is Infinity.PLUS
                outcomes.add("the right side is infinite" if is_above else "the left side is minus infinity")
        elif isinstance(goal, FormulaGoal) and goal.formula.is_zero:
            outcomes.add("the two sides are equal")
        else:
            return None
    return " or ".join(sorted(outcomes)) or None


def _case_hypotheses(goal: ExpressionGoal, step: rules.Cases | rules.Assume) -> list[list[Hypothesis]]:
    """Return what distinguishes each premise of a step from the others."""
    if isinstance(step, rules.Cases):
        return [[Hypothesis(step.formula, signs)] for signs in step.cases]
    premises = step.premises(goal)
    margin = goal.translator().value(goal.condition.children[0])
    if len(premises) == 1 or isinstance(margin, Infinity):
        return [[] for _ in premises]
    passing = PASSING_SIGNS[goal.condition.test]
    return [[Hypothesis(margin, passing)], [Hypothesis(margin, ANY - passing)]]
