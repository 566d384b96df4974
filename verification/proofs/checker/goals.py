"""Goals, which are the statements that a proof is made of, and the replay of a proof.

A *step* reduces a goal to other goals, its *premises*. It verifies all that it needs besides those premises,
and raises a `StepError` if it cannot. A *proof* is a step, with a proof of each premise.
"""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol, TypeAlias

from ...arithmetic.symbolic.expressions import Expression
from .domains import Domain
from .formulas import ONE, Formula, StepError
from .signs import NONNEGATIVE, POSITIVE, Signs
from .translation import Translator


@dataclasses.dataclass(frozen=True)
class ExpressionGoal:
    """lhs ≤ rhs, and both are defined, at each point of ``domain`` where the indicator ``condition`` is 1.

    The fields ``ranges`` and ``names`` are as for a `Translator`.
    """

    domain: Domain
    condition: Expression
    lhs: Expression
    rhs: Expression
    ranges: Domain
    names: Mapping[Expression, Formula]

    def translator(self) -> Translator:
        return Translator(self.domain, self.ranges, self.names)

    def translated(self) -> Translator:
        """Return a translator that has found the values of both sides."""
        translator = self.translator()
        translator.value(self.lhs)
        translator.value(self.rhs)
        return translator


@dataclasses.dataclass(frozen=True)
class FormulaGoal:
    """``formula`` ≥ 0, or > 0 if ``strict``, at each point of ``domain``. Build one with `on`.

    Invariant: the formula is defined on the whole domain.
    """

    domain: Domain
    formula: Formula
    strict: bool

    @classmethod
    def on(cls, domain: Domain, formula: Formula, strict: bool = False) -> "FormulaGoal":
        """Return the goal, after verifying that the formula is defined."""
        return cls(domain, ONE if domain.is_empty else domain.simplify(formula), strict)

    @property
    def wanted(self) -> Signs:
        return POSITIVE if self.strict else NONNEGATIVE

    @property
    def is_evident(self) -> bool:
        return self.domain.signs(self.formula) <= self.wanted


Goal: TypeAlias = ExpressionGoal | FormulaGoal


class Step(Protocol):
    """An inference rule, with its parameters."""

    def premises(self, goal: Goal) -> Sequence[Goal]:
        """Return goals that together imply ``goal``, or raise a `StepError`."""


class Proof(NamedTuple):
    """A step, and a proof of each of its premises. In a partial proof, some of those are None."""

    step: Step
    subproofs: tuple["Proof | None", ...] = ()


class CheckedProof(NamedTuple):
    """A proof that has been replayed, with the goal of each step. An *open* goal has no step."""

    goal: Goal
    step: Step | None
    subproofs: tuple["CheckedProof", ...]

    def parts(self) -> Iterator["CheckedProof"]:
        """Yield this proof, and every proof inside it."""
        yield self
        for subproof in self.subproofs:
            yield from subproof.parts()

    @property
    def is_complete(self) -> bool:
        """Whether no goal is open, so that the goal is proved."""
        return all(part.step is not None for part in self.parts())


def check(goal: Goal, proof: Proof | None) -> CheckedProof:
    """Replay a proof of a goal, and raise a `StepError` at the first step that cannot be verified.

    Every goal is computed here from the one before it. The proof supplies only the steps.
    """
    if proof is None:
        return CheckedProof(goal, None, ())
    premises = proof.step.premises(goal)
    if len(premises) != len(proof.subproofs):
        raise StepError(f"a step has {len(premises)} premises, but {len(proof.subproofs)} proofs follow it")
    return CheckedProof(goal, proof.step, tuple(map(check, premises, proof.subproofs)))
