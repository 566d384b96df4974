"""The exact prover: it searches for a proof of each goal, and has the checker replay what it finds."""

import dataclasses
import time
from collections.abc import Iterator, Sequence

import numpy as np

from ucrlopt._util.arrays import Floats

from ..arithmetic.symbolic.tracing import ClaimTrace
from .checker import rules
from .checker.formulas import StepError, TooLargeError, variable
from .checker.goals import ExpressionGoal, FormulaGoal
from .checker.replay import CheckedProof, check
from .checker.signs import NEGATIVE
from .checker.statement import ClaimGoal, FormalClaim
from .checker.translation import UndefinedError
from .report import CONVENTIONS, NOWHERE, ProofReport
from .scalar_claim import ScalarClaim
from .search.best_first import Search
from .search.sampling import Points, sample
from .writing import notation as nt
from .writing.formula_printer import FormulaPrinter
from .writing.lemma import write_proof

_STEPS_FOR_EACH_CASE = 200  # Of a claim that is not proved, so that the report can say which cases are.
_MOST_STEPS_OF_A_PARTIAL_PROOF = 12
_MOST_SUSPECTED = 5  # So many points of so many cases are evaluated in high precision.

_ADVICE = (
    "a smaller range, a change of variable that makes the claim simpler, or a chain with a "
    "bound in between. On finite ranges of up to three variables, a slack such as slack=1e-9 often helps"
)
_MAY_BE_EMPTY = "no point that meets the side condition was found, so the claim may be true only vacuously"


class ExactProver:
    """One attempt on one claim. The search can be stopped and resumed."""

    def __init__(self, claim: ScalarClaim, trace: ClaimTrace) -> None:
        self._claim = claim
        self._trace = trace
        self._statement = self._new_statement()
        self._goals = list(self._statement.goals())
        self._search = Search(frozenset(self._statement.variables))

    def _new_statement(self) -> FormalClaim:
        return FormalClaim(self._trace, self._claim.variables, self._claim.exact_slack)

    def search(self, deadline: float, most_steps: float) -> bool:
        """Search for a proof of each goal in turn, and return whether they all have one."""
        return all(self._search.run(goal.goal, deadline, most_steps) for goal in self._goals)

    def search_other_cases(self, deadline: float) -> None:
        """Search briefly for proofs of the goals and the cases that follow one which is not proved."""
        for goal in self._goals:
            if time.monotonic() < deadline:
                self._search.try_other_cases(goal.goal, deadline, _STEPS_FOR_EACH_CASE)

    def report(self, blank: ProofReport) -> ProofReport:
        """Have the checker replay what the search has found, and fill in a report."""
        statement = self._new_statement()  # The checker shares no domain with the search.
        try:
            pairs = zip(statement.goals(), self._goals, strict=True)
            proofs = [(goal, check(goal.goal, self._search.proof(own.goal))) for goal, own in pairs]
        except StepError as error:
            return dataclasses.replace(blank, reason=f"the checker refused the proof that was found: {error}")

        unproved = [(goal, proof) for goal, proof in proofs if not proof.is_complete]
        cases = [part for goal, proof in proofs if goal.link is not None for part in _last_cases(proof)]
        if unproved:
            for point in self._suspected_witnesses(cases):
                if self._claim.confirmed_excess(point) is not None:
                    return self._claim.refutation(point, blank)
            is_out_of_time = not any(self._search.is_hopeless(goal.goal) for goal in self._goals)
            report = dataclasses.replace(blank, reason=_explain(*unproved[0], is_out_of_time))
            steps = write_proof(statement, proofs) if any(case.is_complete for case in cases) else []
            return report._with_steps(steps if len(steps) <= _MOST_STEPS_OF_A_PARTIAL_PROOF else [])
        if not cases:
            return dataclasses.replace(blank, reason=NOWHERE)

        caveats = list(blank.caveats)
        if any(isinstance(case.step, rules.Continuity) or _uses_convention(case) for case in cases):
            caveats.append(CONVENTIONS)
        if not any(sample(case.goal.domain, frozenset()).size for case in cases):
            caveats.append(_MAY_BE_EMPTY)
        report = dataclasses.replace(
            blank, verdict="proved", caveats=tuple(caveats), left=None, share_left=0.0
        )
        return report._with_steps(write_proof(statement, proofs))

    def _suspected_witnesses(self, cases: Sequence[CheckedProof]) -> Iterator[Floats]:
        """Yield points at which the formula of a case is negative. Such a case may be a single point."""
        names = frozenset(self._claim.variables)
        open_cases = [case for case in cases if not case.is_complete]
        for case in open_cases[:_MOST_SUSPECTED]:
            points = _points_of_failure(case, names)
            coordinates = [
                points.values(case.goal.domain.values.get(name, variable(name)))
                for name in self._claim.variables
            ]
            yield from np.transpose(coordinates)[:_MOST_SUSPECTED]


def _last_cases(proof: CheckedProof) -> Iterator[CheckedProof]:
    """Yield the cases that are not divided any further, except for those that are shown to be empty."""
    for part in proof.parts():
        is_last = part.step is None or isinstance(part.step, rules.Subtract | rules.Continuity)
        if isinstance(part.goal, ExpressionGoal) and is_last and not part.goal.domain.is_empty:
            yield part


def _uses_convention(case: CheckedProof) -> bool:
    assert isinstance(case.goal, ExpressionGoal)
    return case.goal.translated().used_convention


def _explain(goal: ClaimGoal, proof: CheckedProof, is_out_of_time: bool) -> str:
    """Return why a goal is not proved, and what to try."""
    open_cases = [case for case in _last_cases(proof) if not case.is_complete]
    # A case in which no point was found may be empty, and so is less likely to be the cause.
    inhabited = [case for case in open_cases if sample(case.goal.domain, frozenset()).size]
    if goal.link is None:
        where = _describe((inhabited or open_cases or [proof])[0])
        return f"{goal.failure}. That could not be ruled out{where}. Exclude such points with assume="
    for case in inhabited:
        try:
            cause = _fault_at_a_boundary(case)
        except TooLargeError as error:
            return f"{error}. Try a variable in place of a root, of a long exponent or of a repeated part"
        if cause:
            return f"{cause}{_describe(case)}. If the claim is not meant to hold there, say so with assume="
    more_time = "more seconds, " if is_out_of_time else ""
    return f"neither a proof nor a counterexample was found. Try {more_time}{_ADVICE}"


def _fault_at_a_boundary(case: CheckedProof) -> str | None:
    """Return what is wrong with a case, if the claim is undefined there or fails by a convention."""
    try:
        uses_convention = _uses_convention(case)
        rules.Subtract().premises(case.goal)
    except TooLargeError:
        raise
    except StepError as error:
        return str(error) if isinstance(error, UndefinedError) else None
    if uses_convention and _points_of_failure(case, frozenset()).size:
        return "with 0/0 and 0 log 0 taken to be 0, the claim seems to fail"
    return None


def _points_of_failure(case: CheckedProof, names: frozenset[str]) -> Points:
    """Return the samples of a case at which rhs − lhs is negative, with values for these variables too."""
    for goal, *_ in case.subproofs:
        assert isinstance(goal, FormulaGoal)
        points = sample(goal.domain, names | goal.formula.variables)
        is_always_negative = goal.domain.signs(goal.formula) == NEGATIVE  # It may underflow at the samples.
        return points[(points.clear_signs(goal.formula) < 0) | is_always_negative]
    return Points({name: np.empty(0) for name in names | case.goal.domain.variables}, 0)


def _describe(case: CheckedProof) -> str:
    """Return a clause that says how a case differs from the whole range, or nothing if it does not."""
    goal = case.goal
    assert isinstance(goal, ExpressionGoal)
    write = FormulaPrinter(goal.domain)
    parts = [nt.relation(nt.symbol(name), "=", write(value)) for name, value in goal.domain.values.items()]
    own = [hypothesis for hypothesis in goal.domain.hypotheses if hypothesis not in goal.whole.hypotheses]
    parts += write.comparisons(own)
    names = {name for formula in goal.names.values() for name in formula.variables}
    return f" where {nt.listed(parts).for_variables(names).plain}" if parts else ""
