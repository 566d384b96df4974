"""The sentences for each rule about a formula. Each function here is given the formula's name, g."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

from ..checker import functions, rules
from ..checker.formulas import ONE, Formula, variable
from ..checker.goals import FormulaGoal
from ..checker.limits import Infinity
from ..checker.regions import Hypothesis, Region
from ..checker.replay import CheckedProof
from ..checker.signs import NONNEGATIVE, direction
from . import notation as nt
from .formula_printer import FormulaPrinter
from .notation import ZERO, Maths, Text, say


class Citing(Protocol):
    """What an argument needs from the `Narrative` that it is a part of."""

    spare_names: list[Maths]

    def premise(self, subject: Maths | None, proof: CheckedProof, known: Region) -> Text: ...

    def grounds(self, goal: FormulaGoal, known: Region) -> Text: ...


def write_argument(narrative: Citing, g: Maths, proof: CheckedProof) -> Text:
    """Return the sentences that show g ≥ 0, or g > 0, from the premises of the proof's first step."""
    assert isinstance(proof.goal, FormulaGoal)
    argument = _Argument(narrative, g, proof.goal, proof.subproofs, FormulaPrinter(proof.goal.domain))
    match proof.step:
        case rules.Monotonicity():
            return argument.minimum(proof.step)
        case rules.Concavity():
            return argument.endpoints(proof.step)
        case rules.Intervals():
            return say("Interval arithmetic shows that {} is positive on this bounded range.", g)
        case rules.Cases():
            return nt.joined(argument.cases(proof, []))
        case rules.Lemma():
            rest = narrative.premise(g, proof.subproofs[1], proof.subproofs[1].goal.domain)
            return say("First, {}. Given that, {}.", argument.premise(None, 0), rest)
        case rules.Contradiction():
            return argument.contradiction(proof.step)
        case rules.Substitution():
            return argument.substitution(proof.step)
        case rules.Tangent():
            return argument.log_bound(proof.step)
        case rules.Sum():
            return argument.sum(proof.step)
        case rules.IncreasingFunction():
            return argument.comparison(proof.step)
    return say("Indeed, {}.", narrative.premise(g, proof, proof.goal.domain))


def contradiction(
    narrative: Citing, step: rules.Contradiction, proof: CheckedProof, write: FormulaPrinter
) -> Text:
    """Return the clause that ends a proof by contradiction, from the proof of its premise."""
    if proof.goal.domain.is_empty:
        return say("the hypotheses contradict each other")
    clause = narrative.premise(None, proof, proof.goal.domain)
    return say("{}, which contradicts {}", clause, write.comparison(step.hypothesis))


class _Argument(NamedTuple):
    narrative: Citing
    g: Maths
    goal: FormulaGoal
    subproofs: Sequence[CheckedProof]
    write: FormulaPrinter

    def premise(self, subject: Maths | None, index: int) -> Text:
        return self.narrative.premise(subject, self.subproofs[index], self.goal.domain)

    @property
    def conclusion(self) -> Maths:
        return nt.relation(self.g, ">" if self.goal.strict else "≥", ZERO)

    def derivative(self, of: Maths, name: str, order: int) -> Maths:
        return nt.derivative(of, name, order, is_partial=len(self.goal.formula.variables) > 1)

    # Logic.

    def cases(self, proof: CheckedProof, case: list[Hypothesis]) -> Iterator[Text]:
        if proof.goal.domain.is_empty:
            yield say("The case {} cannot occur.", nt.listed(self.write.comparisons(case)))
        elif isinstance(proof.step, rules.Cases):
            for signs, subproof in zip(proof.step.cases, proof.subproofs, strict=True):
                yield from self.cases(subproof, [*case, Hypothesis(proof.step.formula, signs)])
        else:
            clause = self.narrative.premise(self.g, proof, proof.goal.domain)
            yield say("If {}, then {}.", nt.listed(self.write.comparisons(case)), clause)

    def contradiction(self, step: rules.Contradiction) -> Text:
        clause = contradiction(self.narrative, step, self.subproofs[0], self.write)
        if not step.denies_goal:
            return say("There is no such point, since {}.", clause)
        denial = nt.relation(self.g, "≤" if self.goal.strict else "<", ZERO)
        if not self.goal.strict and self.goal.domain.is_integer(self.goal.formula):
            at_most = nt.relation(self.g, "≤", nt.number(-1))
            return say("Suppose that {}, so that {}, as it is an integer. Then {}.", denial, at_most, clause)
        return say("Suppose that {}. Then {}.", denial, clause)

    # Algebra.

    def substitution(self, step: rules.Substitution) -> Text:
        definitions = [nt.relation(nt.symbol(name), "=", self.write(u)) for name, u in step.definitions]
        return say("With {}, we have {}.", nt.listed(definitions), self.premise(self.g, 0))

    def log_bound(self, step: rules.Tangent) -> Text:
        bounds = []
        for _, u in step.terms:
            logarithm = functions.log(u, self.goal.domain.signs)
            if any(generator.atom.kind == "log" for generator in logarithm.generators):
                bounds.append(nt.relation(nt.function("log", self.write(u)), "≤", self.write(u - 1)))
            else:
                bounds.append(nt.relation(self.write(u), "≥", self.write(1 + logarithm)))
        lower = self.narrative.spare_names[0]
        return say(
            "Since {}, we have {}, where {}.",
            nt.listed(bounds),
            nt.relation(self.g, "≥", lower),
            self.premise(lower, 0),
        )

    def sum(self, step: rules.Sum) -> Text:
        names = self.narrative.spare_names[: len(step.terms)]
        terms = [
            (1, self.write.factored(m, times=name)) for (m, _), name in zip(step.terms, names, strict=True)
        ]
        parts = [self.premise(name, index) for index, name in enumerate(names)]
        return say(
            "We have {}, where {}.", nt.relation(self.g, "=", nt.total(terms)), nt.joined(parts, ", and ")
        )

    def comparison(self, step: rules.IncreasingFunction) -> Text:
        a, b = self.narrative.spare_names[:2]
        larger = self.goal.domain.simplify(step.larger)
        smaller = larger - self.goal.formula
        split = nt.relation(self.g, "=", _difference(a, b))
        of_b = nt.relation(b, "=", self.write(smaller))
        if step.function == "exp":
            images = _difference(nt.exponential(a), nt.exponential(b))
            sentences = [
                say("Write {}, where {} and {}.", split, nt.relation(a, "=", self.write(larger)), of_b)
            ]
        else:
            if step.function == "log":
                images = _difference(nt.function("log", a), nt.function("log", b))
            else:
                images = _difference(nt.power(a, step.function), nt.power(b, step.function))
            sentences = [say("Write {}, where {} and {}.", split, of_b, self.premise(a, 0))]
            if not self.goal.domain.signs(smaller) <= NONNEGATIVE:
                sentences.append(
                    say(
                        "We may assume that {}.", nt.relation(b, ">" if step.function == "log" else "≥", ZERO)
                    )
                )
        last = self.subproofs[-1]
        clause = self.narrative.premise(images, last, last.goal.domain)
        return nt.joined([*sentences, say("Then {}, so {}.", clause, self.conclusion)])

    # Calculus.

    def minimum(self, step: rules.Monotonicity) -> Text:
        if not self.subproofs:
            return say("There is no such point.")
        x, point = nt.symbol(step.name), self.write(step.point)
        *vanishing, last = (self.derivative(self.g, step.name, order) for order in range(1, step.order + 1))
        where, subject = self._at(step.name, step.point, self.subproofs[0].goal.domain)
        values: list[Text | Maths] = [
            self.premise(subject, 0),
            *(nt.relation(derivative, "=", ZERO) for derivative in vanishing),
        ]
        opening = say("{}, we have {}.", where, nt.listed(values))

        if isinstance(step.point, Infinity):
            side, distance = -step.point.value, ONE
        else:
            distance = variable(step.name) - step.point
            side = direction(self.goal.domain.signs(distance))
        position = nt.relation(x, "≥" if side > 0 else "≤", point)
        if step.order % 2 and not side:
            growth = self._has_sign_of(last, distance, _difference(x, point) if point.plain != "0" else x)
        else:
            growth = self.premise(nt.total([(side if step.order % 2 else 1, last)]), 1)

        if vanishing and step.order % 2 and side:
            conclusion = say("Since {}, Taylor's theorem gives {}.", position, self.conclusion)
        elif vanishing:
            conclusion = say("By Taylor's theorem, {}.", self.conclusion)
        elif not side:
            conclusion = say(
                "So {} is least at {}, and {}.", self.g, nt.relation(x, "=", point), self.conclusion
            )
        else:
            is_strict = isinstance(self.subproofs[1].goal, FormulaGoal) and self.subproofs[1].goal.strict
            trend = [["nonincreasing", "nondecreasing"], ["decreasing", "increasing"]][is_strict][side > 0]
            monotone = say(f"Thus {{}} is {trend} in {{}}", self.g, x)
            if isinstance(step.point, Infinity):
                conclusion = say("{}, so {}.", monotone, self.conclusion)
            else:
                conclusion = say("{}. Since {}, it follows that {}.", monotone, position, self.conclusion)
        return say("{} Moreover, {}. {}", opening, growth, conclusion)

    def _has_sign_of(self, derivative: Maths, distance: Formula, written: Maths) -> Text:
        """Return the clause that a derivative has the sign of x − a."""
        proof = self.subproofs[1]
        assert isinstance(proof.goal, FormulaGoal)
        if not isinstance(proof.step, rules.Evident) or proof.goal.domain.is_empty:
            return self.premise(nt.product([written, derivative]), 1)
        value = FormulaPrinter(proof.goal.domain).factored(proof.goal.formula / distance)
        grounds = self.narrative.grounds(proof.goal, self.goal.domain)
        return say("{}, which has the sign of {}{}", nt.relation(derivative, "=", value), written, grounds)

    def endpoints(self, step: rules.Concavity) -> Text:
        first, second = (self.derivative(self.g, step.name, order) for order in (1, 2))
        if step.weight == ONE:
            shape = say("We have {}.", self.premise(nt.total([(-1, second)]), -1))
            consequence = say("So {} is concave in {}", self.g, nt.symbol(step.name))
        else:
            u = self.narrative.spare_names[0]
            shape = say(
                "We have {}, where {}. Here {}.",
                nt.relation(first, "=", self.write.factored(step.weight, times=u)),
                nt.relation(u, "=", self.write(self.goal.formula.derivative(step.name) / step.weight)),
                self.premise(nt.total([(-1, self.derivative(u, step.name, 1))]), -1),
            )
            consequence = say("So {} can change sign only from positive to negative", first)
        sentences = [shape, say("{}, and it is enough to consider the ends.", consequence)]

        others = self.goal.domain.without_variable(step.name)
        indices = iter(range(2))
        for end, value in zip((step.low, step.high), step.end_values(self.goal), strict=True):
            where, subject = self._at(step.name, end, others)
            if isinstance(value, Infinity):
                sentences.append(say("{}, we have {}.", where, nt.relation(self.g, "→", nt.INFINITY)))
            else:
                index = next(indices)
                where, subject = self._at(step.name, end, self.subproofs[index].goal.domain)
                sentences.append(say("{}, we have {}.", where, self.premise(subject, index)))
        return nt.joined(sentences)

    def _at(self, name: str, point: Formula | Infinity, others: Region) -> tuple[Text, Maths]:
        """Return the words "At x = a" or "As x → a", and what to call the value or the limit of g there."""
        x, written = nt.symbol(name), self.write(point)
        if rules.value_at(self.goal.formula, name, point, others) is not None:
            return say("At {}", nt.relation(x, "=", written)), self.g
        return say("As {}", nt.relation(x, "→", written)), Maths(
            f"lim {self.g.plain}", rf"\lim {self.g.latex}"
        )


def _difference(a: Maths, b: Maths) -> Maths:
    return nt.total([(1, a), (-1, b)])
