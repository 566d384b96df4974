"""Proofs, and their replay.

A *step* is one of the rules, with its parameters. It reduces a goal to other goals, its *premises*. It
verifies all that it needs besides those, and raises a `StepError` if it cannot. A *proof* is a step, with a
proof of each premise.
"""

from collections.abc import Iterator
from typing import NamedTuple, get_args

from .formulas import StepError
from .goals import Goal
from .rules import Step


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
    if type(proof.step) not in get_args(Step):
        raise StepError("a step is not one of the rules")
    premises = proof.step.premises(goal)
    if len(premises) != len(proof.subproofs):
        raise StepError(f"a step has {len(premises)} premises, but {len(proof.subproofs)} proofs follow it")
    return CheckedProof(goal, proof.step, tuple(map(check, premises, proof.subproofs)))
