"""Trying inputs one after another, and shrinking the first on which a set fails."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

import ucrlopt as uo

from ..core.report import Verdict
from .blame import Fault, Uncheckable
from .inputs import Family, simpler
from .properties import CHECKS, SOLVERS_OWN, optimality
from .report import SetReport
from .trial import Trial

_MAX_SHRINKS = 300

Check = Callable[[Trial], bool]


class Search:
    """What the inputs so far have shown.

    Attributes:
        fault: The first fault of the set, shrunk, or None.
    """

    def __init__(self, family: Family, least_size: int) -> None:
        self._family = family
        self._least_size = least_size
        self.fault: Fault | None = None
        self._witness: Any = None
        self._our_failure: str | None = None
        self._passed = dict.fromkeys((check.__name__ for check in CHECKS), 0)
        self._gaps: list[float] = []
        self._tried = self._empty = self._unbounded = 0

    def try_on(self, case: Any) -> None:
        self._tried += 1
        trial = Trial(self._family, case)
        for check in CHECKS:
            outcome = _outcome(check, trial)
            if isinstance(outcome, Fault):
                self._shrink(check, case, outcome)
            elif isinstance(outcome, uo.OracleError):
                self._empty += isinstance(outcome, uo.InputError) and check is CHECKS[0]
            elif isinstance(outcome, Exception):
                self._our_failure = self._our_failure or f"{type(outcome).__name__}: {outcome}"
            else:
                self._passed[check.__name__] += outcome
                continue
            return
        if trial.best.upper_bound is None:
            self._unbounded += 1
        elif (span := np.ptp(case.u)) > 0:
            self._gaps.append(max(float((trial.best.upper_bound - trial.best.value) / span), 0.0))

    def _shrink(self, check: Check, case: Any, fault: Fault) -> None:
        """Simplify an input for as long as the same check fails in the same way."""
        candidates = simpler(case, self._least_size)
        for _ in range(_MAX_SHRINKS):
            if (other := next(candidates, None)) is None:
                break
            outcome = _outcome(check, Trial(self._family, other))
            if isinstance(outcome, Fault) and outcome.check == fault.check:
                case, fault = other, outcome
                candidates = simpler(other, self._least_size)
        self._witness = case
        self.fault = fault

    def _verdict(self) -> tuple[Verdict, str | None]:
        if self.fault:
            return "refuted", self.fault.detail
        if self._our_failure:
            return (
                "inconclusive",
                f"the toolkit itself failed, which is no fault of the set. {self._our_failure}",
            )
        if 4 * self._passed[optimality.__name__] >= self._tried:
            return "not refuted", None
        if 2 * self._empty > self._tried:
            return "inconclusive", "the set is empty on most inputs"
        return "inconclusive", "the solvers confirmed too few of the answers"

    def report(self) -> SetReport:
        verdict, detail = self._verdict()
        return SetReport(
            subject=self._family.name,
            verdict=verdict,
            reason=detail if verdict == "inconclusive" else None,
            witness=self._witness,
            failed=self.fault.check if self.fault else None,
            detail=detail,
            trials=self._tried,
            passed=self._passed,
            unanswered=max(self._tried - bool(self.fault) - self._passed[optimality.__name__], 0),
            empty=self._empty,
            unbounded=self._unbounded,
            max_gap=max(self._gaps, default=None),
        )


def _outcome(check: Check, trial: Trial) -> Exception | bool:
    """Whether the check could judge, or else the set's `Fault`, or any other exception, which is ours."""
    try:
        return check(trial)
    except Uncheckable as error:
        raise uo.InputError(f"{trial.family.name} cannot be checked. {error}") from error.__cause__
    except Fault as fault:
        if fault.check in SOLVERS_OWN and "set" in vars(trial) and not trial.fast:
            return RuntimeError(f"the general maximiser is at odds with a check: {fault.detail}")
        return fault
    except Exception as error:
        return error
