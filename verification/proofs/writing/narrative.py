"""Writing a checked proof as numbered steps.

The first steps reduce the claim to inequalities between formulas. Each later step states one such inequality,
with the hypotheses under which it is claimed, and gives one argument. A premise whose sign is evident is
written in place as a product, and any other has a later step of its own. The text is written from the goals
that the checker computed, so it says what was checked.
"""

from collections.abc import Callable, Iterator, Sequence

from ..checker import functions, rules
from ..checker.domains import Domain, Hypothesis
from ..checker.formulas import ONE, Formula, variable
from ..checker.goals import CheckedProof, ExpressionGoal, FormulaGoal
from ..checker.limits import Infinity
from ..checker.signs import ANY, NONNEGATIVE, direction
from ..checker.translation import PASSING_SIGNS
from . import notation as nt
from .formula_printer import FormulaPrinter
from .notation import Maths, Text, say

_ZERO = nt.number(0)
_SURPLUS = nt.total([(1, nt.RHS), (-1, nt.LHS)])
_NOTHING = Text("", "")

_REASONS = {
    "coefficients": "when {} is expanded about the ends of the ranges, no coefficient is negative",
    "roots": "the polynomial {} has no zero in this range",
}


class Narrative:
    """The steps of the proof of one claim.

    Args:
        taken_names: The names of the claim's variables, which a function must not have.

    Attributes:
        steps: The steps that have been written. Step number n is ``steps[n - 1]``.
    """

    def __init__(self, taken_names: frozenset[str]) -> None:
        self.steps: list[Text] = []
        self._letter = next((letter for letter in "ghFGH" if letter not in taken_names), "Φ")
        self._finished: dict[object, int] = {}

    def add(self, opening: Text, proof: CheckedProof) -> None:
        """Write the proof of an inequality between expressions, after some opening words."""
        number = self._reserve_step()
        self.steps[number - 1] = nt.joined([opening, *self._about_expressions(proof)])

    def _reserve_step(self) -> int:
        self.steps.append(_NOTHING)
        return len(self.steps)

    # From the claim to formulas.

    def _about_expressions(self, proof: CheckedProof) -> list[Text]:
        immediate: dict[str, list[Text]] = {}
        sentences = list(self._cases(proof, [], immediate))
        for outcome, cases in immediate.items():
            if cases[0].plain:
                sentences.insert(0, say(f"If {{}}, then {outcome}.", nt.joined(cases, ", or if ")))
            else:
                sentences.insert(0, say(f"Here {outcome}."))
        return sentences

    def _cases(
        self, proof: CheckedProof, case: list[Hypothesis], immediate: dict[str, list[Text]]
    ) -> Iterator[Text]:
        """Yield a sentence for each case, but put the cases that need no argument into ``immediate``."""
        goal, step, subproofs = proof
        assert isinstance(goal, ExpressionGoal)
        if goal.domain.is_empty:
            return
        write = FormulaPrinter(goal.domain)
        condition = nt.listed(write.comparisons(case))

        def in_this_case(template: str, *parts: Maths | Text) -> Text:
            if case:
                return say(f"If {{}}, then {template}", condition, *parts)
            return say(template[0].upper() + template[1:], *parts)

        if outcome := _immediate_outcome(proof):
            immediate.setdefault(outcome, []).append(condition)
        elif step is None:
            yield in_this_case("the claim is not proved.")
        elif isinstance(step, rules.Cases | rules.Assume):
            for subproof, hypotheses in zip(subproofs, _case_hypotheses(goal, step), strict=True):
                yield from self._cases(subproof, case + hypotheses, immediate)
        elif isinstance(step, rules.Lemma):
            yield in_this_case("we have {}.", self._premise(None, subproofs[0], goal.domain))
            yield from self._cases(subproofs[1], case, immediate)
        elif isinstance(step, rules.NameFloor):
            u, k = goal.translator().finite(*step.floor.children), nt.symbol(step.name)
            inner = write(-u if step.as_ceiling else u)
            rounded = nt.bracketed(inner, "⌈⌉" if step.as_ceiling else "⌊⌋")
            yield in_this_case("write {}.", nt.relation(k, "=", rounded))
            yield from self._cases(subproofs[0], case, immediate)
        elif isinstance(step, rules.Contradiction):
            yield in_this_case("the hypotheses contradict each other: {}", self._contradiction(proof))
        elif isinstance(step, rules.Continuity):
            ends = [nt.relation(nt.symbol(step.name), "=", nt.number(end)) for end in step.ends]
            yield in_this_case("we have {}.", self._premise(_SURPLUS, subproofs[0], goal.domain))
            yield say("By continuity, this extends to {}.", nt.listed(ends))
        else:
            yield in_this_case("we have {}.", self._premise(_SURPLUS, subproofs[0], subproofs[0].goal.domain))

    # Premises.

    def _premise(self, subject: Maths | None, proof: CheckedProof, known: Domain) -> Text:
        """Return a clause such as "g′ = x g₂ ≥ 0 for x > 0, by step 2", and write that step.

        Args:
            subject: What the premise's formula is in terms of the step that needs it, if it has a name there.
            proof: The proof of the premise.
            known: A domain that the reader knows. The premise's own is stated only if it differs.
        """
        goal = proof.goal
        assert isinstance(goal, FormulaGoal)
        if goal.domain.is_empty:
            return say("there is no other point to consider")
        write = FormulaPrinter(goal.domain)
        left: list[Maths | str] = [subject, "="] if subject else []
        sign = ">" if goal.strict else "≥"
        relevant = goal.domain.hypotheses_about(goal.formula.variables)
        is_known = set(relevant) >= set(known.hypotheses_about(goal.formula.variables))
        where = _NOTHING if is_known and set(relevant) <= set(known.hypotheses) else _where(goal)

        if goal.formula.is_zero:
            return say("{}", nt.relation(*left, _ZERO))
        if isinstance(proof.step, rules.Evident):
            written = write.factored(goal.formula)
            return say("{}{}{}", nt.relation(*left, written, sign, _ZERO), where, _explain_signs(goal))
        if proof.step is None:
            return say("to show that {}{}, which is not proved", nt.relation(*left, write(goal.formula), sign, _ZERO), where)
        factor = ONE
        if isinstance(proof.step, rules.Sum) and len(proof.step.terms) == 1:
            factor, proof = goal.domain.simplify(proof.step.terms[0][0]), proof.subproofs[0]
        number = self._step_for(proof)
        name = nt.subscripted(self._letter, number)
        if subject is None:
            left = [write(goal.formula), "="]
        stated = nt.relation(*left, write.factored(factor, times=name), sign, _ZERO)
        return say(f"{{}}{{}}, by step {number}", stated, where)

    def _step_for(self, proof: CheckedProof) -> int:
        """Write the step that proves a goal, unless an earlier one does, and return its number."""
        goal = proof.goal
        assert isinstance(goal, FormulaGoal)
        key = goal.formula, goal.strict, *_relevant_hypotheses(proof)
        if key not in self._finished:
            number = self._reserve_step()
            name = nt.subscripted(self._letter, number)
            definition = nt.ending(nt.relation(name, "=", FormulaPrinter(goal.domain)(goal.formula)))
            claim = nt.relation(name, ">" if goal.strict else "≥", _ZERO)
            statement = say("Let {} We show that {}{}.", definition, claim, _where(goal, _relevant_hypotheses(proof)))
            self.steps[number - 1] = nt.joined([statement, self._argument(name, proof)])
            self._finished[key] = number
        return self._finished[key]

    # The argument of each rule.

    def _argument(self, g: Maths, proof: CheckedProof) -> Text:
        goal, step, subproofs = proof
        assert isinstance(goal, FormulaGoal)
        write = FormulaPrinter(goal.domain)

        def premise(subject: Maths | None, index: int) -> Text:
            return self._premise(subject, subproofs[index], goal.domain)

        match step:
            case rules.Minimum():
                return self._minimum(g, goal, step, subproofs)
            case rules.Endpoints():
                return self._endpoints(g, goal, step, premise)
            case rules.Intervals():
                return say("The ranges are bounded, and interval arithmetic shows that it is positive there.")
            case rules.Cases():
                sentences = []
                for signs, subproof in zip(step.cases, subproofs, strict=True):
                    if not subproof.goal.domain.is_empty:
                        case = write.comparison(Hypothesis(step.formula, signs))
                        sentences.append(say("If {}, then {}.", case, self._premise(g, subproof, subproof.goal.domain)))
                return nt.joined(sentences)
            case rules.Lemma():
                rest = subproofs[1]
                return say("First, {}. Given that, {}.", premise(None, 0), self._premise(g, rest, rest.goal.domain))
            case rules.Contradiction():
                return say("Suppose otherwise. Then {}" if step.denies_goal else "There is no such point: {}", self._contradiction(proof))
            case rules.Substitution():
                definitions = [nt.relation(nt.symbol(name), "=", write(u)) for name, u in step.definitions]
                return say("With {}, we have {}.", nt.listed(definitions), self._premise(g, subproofs[0], Domain()))
            case rules.LogBound():
                bounds = [_tangent(write, goal.domain.simplify(u)) for _, u in step.terms]
                lower = self._premise(None, subproofs[0], goal.domain)
                return say("We use {}. This leaves the lower bound {}.", nt.listed(bounds), lower)
            case rules.Sum():
                return self._sum(g, write, step, premise)
            case rules.Compare():
                return self._comparison(g, goal, step, subproofs)
        return say("Indeed, {}.", self._premise(g, proof, goal.domain))

    def _minimum(self, g: Maths, goal: FormulaGoal, step: rules.Minimum, subproofs: Sequence[CheckedProof]) -> Text:
        if not subproofs:
            return say("There is no such point.")
        x, point = nt.symbol(step.name), FormulaPrinter(goal.domain)(step.point)
        is_partial = len(goal.formula.variables) > 1
        derivatives = [nt.derivative(g, step.name, order, is_partial) for order in range(1, step.order + 1)]
        last = derivatives.pop()
        if isinstance(step.point, Infinity):
            side = -step.point.value
        else:
            side = direction(goal.domain.signs(variable(step.name) - step.point))
        if step.order % 2 and side < 0:
            last = nt.total([(-1, last)])
        elif step.order % 2 and not side:
            assert isinstance(step.point, Formula)
            last = nt.product([FormulaPrinter(goal.domain)(variable(step.name) - step.point), last])

        at_point = _at(g, goal, step.name, step.point, subproofs[0].goal.domain)
        value = self._premise(at_point[1], subproofs[0], goal.domain)
        if derivatives:
            value = nt.listed([value, *(nt.relation(derivative, "=", _ZERO) for derivative in derivatives)])
        growth = self._premise(last, subproofs[1], goal.domain)
        if derivatives:
            conclusion = say("The claim follows by Taylor's theorem.")
        elif side:
            trend = "nondecreasing" if side > 0 else "nonincreasing"
            conclusion = say(f"So {{}} is {trend} in {{}}, and the claim follows.", g, x)
        else:
            conclusion = say("So {} is least at {}, and the claim follows.", g, nt.relation(x, "=", point))
        return say("{}, we have {}. Moreover, {}. {}", at_point[0], value, growth, conclusion)

    def _endpoints(
        self, g: Maths, goal: FormulaGoal, step: rules.Endpoints, premise: Callable[[Maths | None, int], Text]
    ) -> Text:
        x, is_partial = nt.symbol(step.name), len(goal.formula.variables) > 1
        first, second = (nt.derivative(g, step.name, order, is_partial) for order in (1, 2))
        if step.weight == ONE:
            shape = say("We have {}.", premise(nt.total([(-1, second)]), -1))
            consequence = say("So {} is concave in {}, and it is enough to consider the ends.", g, x)
        else:
            write, u = FormulaPrinter(goal.domain), nt.Maths("φ", r"\varphi")
            slope = write(goal.formula.derivative(step.name) / step.weight)
            shape = say(
                "We have {}, where {}. Here {}.",
                nt.relation(first, "=", write.factored(step.weight, times=u)),
                nt.relation(u, "=", slope),
                premise(nt.total([(-1, nt.derivative(u, step.name, 1, is_partial))]), -1),
            )
            consequence = say(
                "So {} can change sign only from positive to negative, and it is enough to consider the ends.", first
            )
        sentences, index = [shape, consequence], 0
        others = goal.domain.without_variable(step.name)
        for end, value in zip((step.low, step.high), step.end_values(goal), strict=True):
            where, subject = _at(g, goal, step.name, end, others)
            if isinstance(value, Infinity):
                sentences.append(say("{}, we have {}.", where, nt.relation(g, "→", nt.INFINITY)))
            else:
                sentences.append(say("{}, we have {}.", where, premise(subject, index)))
                index += 1
        return nt.joined(sentences)

    def _sum(
        self, g: Maths, write: FormulaPrinter, step: rules.Sum, premise: Callable[[Maths | None, int], Text]
    ) -> Text:
        names = [nt.symbol(letter) for letter in "ABCDE"[: len(step.terms)]]
        terms = [(1, write.factored(m, times=name)) for (m, _), name in zip(step.terms, names, strict=True)]
        parts = [premise(name, index) for index, name in enumerate(names)]
        return say("We have {}, where {}.", nt.relation(g, "=", nt.total(terms)), nt.joined(parts, ", and "))

    def _comparison(self, g: Maths, goal: FormulaGoal, step: rules.Compare, subproofs: Sequence[CheckedProof]) -> Text:
        write = FormulaPrinter(goal.domain)
        a, b = nt.symbol("A"), nt.symbol("B")
        larger = goal.domain.simplify(step.larger)
        smaller = larger - goal.formula
        split = nt.relation(g, "=", nt.total([(1, a), (-1, b)]))
        if step.function == "exp":
            images = nt.exponential(a), nt.exponential(b)
            sentences = [say("Write {}, where {}.", split, nt.relation(a, "=", write(larger)))]
        else:
            if step.function == "log":
                images = nt.function("log", a), nt.function("log", b)
            else:
                images = nt.power(a, step.function), nt.power(b, step.function)
            sentences = [say("Write {}, where {}.", split, self._premise(a, subproofs[0], goal.domain))]
            if not goal.domain.signs(smaller) <= NONNEGATIVE:
                bound = nt.relation(b, "=", write(smaller), ">" if step.function == "log" else "≥", _ZERO)
                sentences.append(say("We may assume that {}.", bound))
        last = subproofs[-1]
        difference = self._premise(nt.total([(1, images[0]), (-1, images[1])]), last, last.goal.domain)
        return nt.joined([*sentences, say("Then {}.", difference)])

    def _contradiction(self, proof: CheckedProof) -> Text:
        assert isinstance(proof.step, rules.Contradiction)
        (subproof,) = proof.subproofs
        hypothesis = FormulaPrinter(proof.goal.domain).comparison(proof.step.hypothesis)
        return say("{}. This contradicts {}.", self._premise(None, subproof, proof.goal.domain), hypothesis)


def _immediate_outcome(proof: CheckedProof) -> str | None:
    """Return why the claim holds, if in every case a side is infinite or the sides are equal."""
    outcomes = set()
    for goal, step, subproofs in proof.parts():
        if goal.domain.is_empty or isinstance(step, rules.Cases | rules.Assume):
            continue
        if isinstance(step, rules.Subtract):
            if not subproofs:
                assert isinstance(goal, ExpressionGoal)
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


def _relevant_hypotheses(proof: CheckedProof) -> list[Hypothesis]:
    goal = proof.goal
    assert isinstance(goal, FormulaGoal)
    if any(isinstance(part.step, rules.Contradiction) for part in proof.parts()):
        return list(goal.domain.hypotheses)
    return goal.domain.hypotheses_about(goal.formula.variables)


def _where(goal: FormulaGoal, hypotheses: Sequence[Hypothesis] | None = None) -> Text:
    """Return the words that give a goal's domain, after a space."""
    if hypotheses is None:
        hypotheses = goal.domain.hypotheses_about(goal.formula.variables)
    mentioned = frozenset().union(*(hypothesis.formula.variables for hypothesis in hypotheses))
    parts: list[Maths | Text] = [*FormulaPrinter(goal.domain).comparisons(hypotheses)]
    if free := sorted(goal.formula.variables - mentioned - goal.domain.integers):
        parts.append(say("all real {}", nt.listed([nt.symbol(name) for name in free])))
    if integers := sorted((mentioned | goal.formula.variables) & goal.domain.integers):
        parts.append(say("integer {}", nt.listed([nt.symbol(name) for name in integers])))
    return say(" for {}", nt.listed(parts)) if parts else _NOTHING


def _at(g: Maths, goal: FormulaGoal, name: str, point: Formula | Infinity, others: Domain) -> tuple[Text, Maths]:
    """Return the words "At x = a" or "As x → a", and what to call the value or the limit of g there."""
    x, written = nt.symbol(name), FormulaPrinter(goal.domain)(point)
    if rules.value_at(goal.formula, name, point, others) is not None:
        return say("At {}", nt.relation(x, "=", written)), g
    return say("As {}", nt.relation(x, "→", written)), Maths(f"lim {g.plain}", rf"\lim {g.latex}")


def _tangent(write: FormulaPrinter, u: Formula) -> Maths:
    """Return the inequality log u ≤ u − 1 in its most natural form."""
    if len(u.generators) == 1 and u.generators[0].atom.kind == "exp" and len(u.terms) == 1:
        return nt.relation(write(u), "≥", write(1 + functions.log(u, Domain().signs)))
    return nt.relation(nt.function("log", write(u)), "≤", write(u - 1))


def _explain_signs(goal: FormulaGoal) -> Text:
    """Return a remark on each factor whose sign a reader could not see at a glance."""
    write, remarks = FormulaPrinter(goal.domain), []
    for factor, exponent in goal.formula.factorisation.factors:
        sign = direction(goal.domain.signs(factor))
        terms = (sign * factor).summands
        is_plain = len(terms) < 3 or all(goal.domain.signs(term) <= NONNEGATIVE for term in terms)
        test = goal.domain.deciding_tests.get(factor)
        if exponent % 2 and not is_plain and test in _REASONS:
            remarks.append(say(_REASONS[test], write(sign * factor)))
    return say(" ({})", nt.joined(remarks, "; ")) if remarks else _NOTHING
