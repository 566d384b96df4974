"""One attempt to refute a claim: search, confirm each suspected violation, and shrink the first witness.

A tight claim fails by rounding at endless points, and confirmation is slow. So suspected violations are
sorted into classes, by their stability and their magnitude. The more of a class have turned out to be
rounding, the less likely the next is to be examined. A real violation nearly always has a class of its own.
"""

import contextlib
import math
from collections import Counter
from typing import Generic, NamedTuple

import ucrlopt as uo

from ..arithmetic.high_precision.scalars import intended_fraction
from .domain import Point, entry_count, point_key
from .evaluator import E, Evaluator, PointRecord, SearchLog, Stage
from .report import Verdict
from .search import maximise
from .shrinking import simplify_witness

_STABILITY_TRIALS = 3
_TOLERATED_WASTE = 200  # All of a class are examined until this much `confirmation_cost` is spent in vain.
_MOST_ENTRIES_OF_ROUND_POINT = 12
_EXCEPTIONS_OF_BROKEN_CLAIM = 300  # If the first so many calls all raise, the search is cut short.
_OUTCOMES_KEPT_AT_EXTREMES = ("held", "violated", "rounding", "unconfirmed")


class Refutation(NamedTuple, Generic[E]):
    """The result of an attempt at refutation.

    Attributes:
        verdict: ``"refuted"``, ``"not refuted"`` or ``"inconclusive"``.
        reason: Why it is inconclusive, or None.
        witness: A confirmed violation, shrunk, or None.
        unconfirmed: A violation that could be neither confirmed nor explained, or None.
        log: What the search saw.
    """

    verdict: Verdict
    reason: str | None
    witness: PointRecord[E] | None
    unconfirmed: PointRecord[E] | None
    log: SearchLog[E]


def refute(
    evaluator: Evaluator[E], evaluations: int, progress: uo.Progress, first_point: Point | None = None
) -> Refutation[E]:
    """Search for a witness against a claim.

    Args:
        evaluator: The claim.
        evaluations: About how many points to try. Confirming and shrinking call the claim further.
        progress: It is advanced once for each point.
        first_point: A point to try before the search starts.
    """
    attempt = _RefutationAttempt(evaluator, progress)
    with contextlib.suppress(_WitnessFound):
        attempt.run(evaluations, first_point)

    witness, unconfirmed, log = attempt.witness, attempt.unconfirmed, attempt.log
    if witness:
        witness = simplify_witness(attempt.current_evaluator, witness, evaluations)
        return Refutation(verdict="refuted", reason=None, witness=witness, unconfirmed=None, log=log)
    reason = unconfirmed_reason(unconfirmed.failed_step) if unconfirmed else evaluator.why_inconclusive(log)
    verdict: Verdict = "inconclusive" if reason else "not refuted"
    return Refutation(verdict=verdict, reason=reason, witness=None, unconfirmed=unconfirmed, log=log)


def unconfirmed_reason(step: str | None) -> str:
    """Return the reason for an inconclusive verdict, when a step could not be redone."""
    return f"the claim fails in float64, but this step could not be re-evaluated in high precision: {step}"


class _WitnessFound(Exception):
    """Ends the search at the first confirmed violation."""


class _ViolationClass(NamedTuple):
    """Suspected violations that are alike, so that if many are due to rounding, the next probably is."""

    evaluator: object  # Each link of a chain has its own.
    is_round: bool  # An exact tie lies at a round point, and can be a real violation though it is unstable.
    # Those of the relative gap, the gap and the number of entries. None if the gap is unstable.
    magnitudes: tuple[int, int, int] | None


class _RefutationAttempt(Generic[E]):
    """The state of the search, which evaluates, examines and logs each point.

    Attributes:
        current_evaluator: That of the stage that is running, or in which the witness was found.
    """

    def __init__(self, evaluator: Evaluator[E], progress: uo.Progress) -> None:
        self.log: SearchLog[E] = SearchLog()
        self.witness: PointRecord[E] | None = None
        self.unconfirmed: PointRecord[E] | None = None
        self.current_evaluator = evaluator
        self._evaluator = evaluator
        self._progress = progress
        self._is_at_extremes = False
        self._examined: set[tuple[Evaluator[E], int]] = set()
        self._wasted_cost: Counter[_ViolationClass] = Counter()

    def run(self, evaluations: int, first_point: Point | None) -> None:
        """Run all stages, and then recheck the best points. The first witness raises `_WitnessFound`."""
        if first_point is not None:
            self._visit(first_point)
        for stage in self._evaluator.stages(evaluations, self.log):
            self._run_stage(stage)
        self.current_evaluator = self._evaluator
        self._is_at_extremes = False
        for record in self._evaluator.points_to_recheck(self.log):
            if not record.is_final:
                self.log.counts[record.outcome] -= 1
                self._log(self._confirm(record, is_stable=record.outcome != "rounding"))

    def _run_stage(self, stage: Stage[E]) -> None:
        self.current_evaluator = stage.evaluator
        self._is_at_extremes = stage.is_extreme
        plan = stage.plan
        raised = self.log.counts["raised"]
        if raised > _EXCEPTIONS_OF_BROKEN_CLAIM and raised == self.log.counts.total():
            # The claim seems to be broken, and raising can be slow, as it is in numba.
            plan = plan._replace(evaluations=math.ceil(plan.evaluations / 20))
        maximise(plan, stage.objectives, self._visit, stage.evaluator.admits, stage.evaluator.rng)

    def _visit(self, point: Point) -> PointRecord[E] | None:
        """Evaluate, examine and log a point. Return its record, or None if the side condition excludes it."""
        evaluator = self.current_evaluator
        self._progress.advance()
        if evaluator.is_costly and point_key(point) in self.log.records:
            return self.log.records[point_key(point)]
        evaluation = evaluator.evaluate_if_admitted(point)
        if evaluation is None:
            self.log.counts["excluded"] += 1
            return None
        record = PointRecord(point, evaluation, evaluation.outcome)
        if record.outcome == "violated":
            record = self._examine(record)
        if self._is_at_extremes and record.outcome not in _OUTCOMES_KEPT_AT_EXTREMES:
            record = record._replace(outcome="extreme")
        self._log(record)
        return record

    def _log(self, record: PointRecord[E]) -> None:
        log, evaluator = self.log, self.current_evaluator
        log.counts[record.outcome] += 1
        if evaluator.is_costly:
            log.records[point_key(record.point)] = record
        if record.evaluation.error is not None and not self._is_at_extremes:
            log.errors[record.evaluation.error] += 1
        if record.outcome == "held":
            log.held.append((evaluator.domain.alphabet_size(record.point), record.evaluation))
        elif record.outcome == "violated":
            self.witness = record
            raise _WitnessFound

    def _examine(self, suspect: PointRecord[E]) -> PointRecord[E]:
        """Confirm a suspected violation, unless it was seen before or too many like it came to nothing."""
        evaluator = self.current_evaluator
        key = evaluator, hash(point_key(suspect.point))
        if key in self._examined:
            return _dismiss(suspect)
        self._examined.add(key)

        is_stable = evaluator.is_stable(suspect.point, suspect.evaluation, _STABILITY_TRIALS)
        violation_class = _classify(evaluator, suspect, is_stable)
        # It is examined with probability min(1, tolerated waste / wasted cost).
        if evaluator.rng.random() * self._wasted_cost[violation_class] > _TOLERATED_WASTE:
            return _dismiss(suspect)
        record = self._confirm(suspect, is_stable=is_stable)
        if record.outcome in ("rounding", "unconfirmed", "infinite"):
            self._wasted_cost[violation_class] += evaluator.confirmation_cost(suspect.point)
        return record

    def _confirm(self, suspect: PointRecord[E], *, is_stable: bool) -> PointRecord[E]:
        """Return the final record of a point. What cannot be redone casts doubt only if it may be real."""
        evaluator = self.current_evaluator
        record = evaluator.confirm_record(suspect.point, suspect.evaluation)
        if record.outcome == "unconfirmed":
            if is_stable and (self.unconfirmed or evaluator.may_be_real(record.point, record.evaluation)):
                self.unconfirmed = self.unconfirmed or record
                return record
            self.log.has_unconfirmed_rounding = True
            return _dismiss(record)
        return _dismiss(record) if record.outcome == "rounding" else record


def _dismiss(record: PointRecord[E]) -> PointRecord[E]:
    """Return the record of a suspected violation that is put down to rounding, or to overflow."""
    return record._replace(outcome="rounding" if math.isfinite(record.evaluation.gap) else "infinite")


def _classify(evaluator: Evaluator[E], suspect: PointRecord[E], is_stable: bool) -> _ViolationClass:
    entries = entry_count(suspect.point)
    is_round = entries <= _MOST_ENTRIES_OF_ROUND_POINT and all(
        intended_fraction(x) is not None for state in suspect.point for x in state.ravel().tolist()
    )
    evaluation = suspect.evaluation
    magnitudes = _magnitude(evaluation.relative_gap), _magnitude(evaluation.gap), _magnitude(entries)
    return _ViolationClass(evaluator, is_round, magnitudes if is_stable else None)


def _magnitude(x: float) -> int:
    """Return a coarse order of magnitude: 0, 1, 2 and 3 near 1, 10, 10³ and 10⁷, and near their inverses."""
    return round(math.log2(1 + abs(math.log10(x)))) if x < math.inf else -1
