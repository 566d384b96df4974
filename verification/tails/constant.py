"""The best constant in a tail bound.

Each setting has a threshold: the constant from which the bound fails no more often than δ there. The search
maximises that, and the value reported is a constant at which the bound is confirmed to fail.
"""

import decimal
import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

import ucrlopt as uo

from ..claims.problem import quietly
from .check import Attempt
from .judge import Measure
from .outcomes import Outcomes, sampled
from .problem import TailProblem
from .report import TailConstantReport, shown_measure
from .search import Search
from .space import Setting

_RESOLUTION = 1e-5
_DIGITS = 4
_RETREATS = (0, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3)
_FINALISTS = 3
_MARGIN = 0.05


class _Failure(NamedTuple):
    """A level at which the bound is confirmed to fail, and where."""

    level: float
    measure: Measure


class _Thresholds:
    """Thresholds as a score. A *level* is the constant, negated if need be so that higher is safer."""

    def __init__(self, problem: TailProblem, name: str, low: float, high: float) -> None:
        self._problem = problem
        self._judge = problem.judge
        self._name = name
        self.step: str | None = None  # One that kept high precision from confirming a failure.
        self._known: dict[tuple[Any, ...], float] = {}
        self.sign = self._safer(low + 1e-6 * (high - low), high)
        self.boldest, self.safest = sorted((self.sign * low, self.sign * high))

    def fix(self, level: float) -> None:
        self._problem.bound.fixed = {self._name: self.sign * level}

    def _safer(self, low: float, high: float) -> int:
        """1 if the bound is safer at ``high``, else −1. Draws at which it fails have most of the say."""
        problem = self._problem
        votes = 0.0
        for setting in problem.trial_settings():
            draws = sampled(problem.law, setting.P, setting.n, 8, problem.rng).frequencies
            gaps = []
            for value in (low, high):
                problem.bound.fixed = {self._name: value}
                sides = problem.bound.sides(problem.space.values(setting), draws)
                gaps.append(sides.lhs - sides.rhs)
            weights = np.where(np.fmax(*gaps) > 0, 1, 1e-3)
            votes += np.nansum(weights * np.sign(gaps[0] - gaps[1]))
        return 1 if votes >= 0 else -1

    def _fails(self, setting: Setting, outcomes: Outcomes, level: float) -> bool:
        self.fix(level)
        return self._judge.measure(setting, outcomes).standing() == "violated"

    def threshold(self, setting: Setting, outcomes: Outcomes, bar: float, share: float) -> float:
        """The safest level that fails, to a ``share`` of its lead over ``bar``. −∞ if it has no lead."""
        start = failing = max(bar, self.boldest) + 1e-12
        if start > self.safest or not self._fails(setting, outcomes, start):
            return -math.inf
        stride = abs(start) / 16 if abs(start) > 1e-9 else 0.25
        while self._fails(setting, outcomes, holding := min(failing + stride, self.safest)):
            if holding == self.safest:
                return holding
            failing = holding
            stride *= 4
        while holding - failing > max(share * (failing - start), _RESOLUTION * abs(failing), 1e-12):
            middle = (failing + holding) / 2
            if self._fails(setting, outcomes, middle):
                failing = middle
            else:
                holding = middle
        return failing

    def __call__(self, setting: Setting, bar: float) -> float:
        if (key := setting.key()) not in self._known:
            self._known[key] = self.threshold(setting, self._judge.outcomes(setting), bar, 0.2)
        return self._known[key]

    def greatest(self, bar: uo.Progress) -> _Failure | None:
        problem = self._problem
        search = Search(problem.space, self, problem.rng)
        for _ in search.steps(problem.evaluations, problem.law == "multinomial"):
            bar.advance()
        finalists = (self.confirmed(lane.setting) for lane in search.best(_FINALISTS))
        return max(filter(None, finalists), key=lambda failure: failure.level, default=None)

    def confirmed(self, setting: Setting) -> _Failure | None:
        """A level of few digits, near the setting's threshold, at which the bound is confirmed to fail."""
        estimate = self.threshold(setting, self._judge.outcomes(setting, 16), self.boldest, 0)
        for retreat in _RETREATS if estimate > -math.inf else ():
            level = estimate - retreat * abs(estimate)
            if level < self.safest:
                level = max(_rounded_down(level), self.boldest)
            self.fix(level)
            measure, standing = self._judge.settle(setting)
            if standing == "violated":
                return _Failure(level, measure)
            self.step = self.step or measure.step
        return None


def _rounded_down(level: float) -> float:
    return float(decimal.Context(_DIGITS, decimal.ROUND_FLOOR).create_decimal(level))


def tail_constant(
    claim: Callable[..., Any],
    *,
    law: str | None,
    constant: str,
    between: tuple[float, float],
    over: Mapping[str, Any] | None,
    assume: Callable[..., Any] | None,
    sizes: int | Iterable[int] | None,
    evaluations: int | None,
    seed: int,
) -> TailConstantReport:
    """`best_constant` for a tail bound, whose other options are those of `check_tail`."""
    low, high = _ends(between)
    options: dict[str, Any] = {"over": over, "assume": assume, "sizes": sizes, "evaluations": evaluations}
    trial = {constant: min(max(1, low), high)}
    with quietly():
        problem = TailProblem(claim, law=law, seed=seed, constant=trial, **options)
        with uo.Progress(f"best constant of {problem.subject}", problem.evaluations) as bar:
            problem.evaluations //= 2  # Half go to the search, and half to the check of its result.
            thresholds = _Thresholds(problem, constant, low, high)
            found = thresholds.greatest(bar)
            level = found.level if found else thresholds.boldest
            thresholds.fix(checked := min(level + _MARGIN * abs(level), thresholds.safest))
            attempt = Attempt(problem)
            attempt.witness = found.measure if found and level == thresholds.safest else None
            attempt.run(bar)
            fields = attempt.fields()
            if not found and thresholds.step and not attempt.witness:
                doubt = f"a step could not be redone in high precision: {thresholds.step}"
                fields |= {"verdict": "inconclusive", "_doubt": doubt}
            if attempt.witness and checked < thresholds.safest:
                found = thresholds.confirmed(attempt.witness.setting) or _Failure(checked, attempt.witness)
                doubt = "a second search demanded a safer constant, so the best may be far off, or infinite"
                fields |= {"verdict": "inconclusive", "witness": None, "_doubt": doubt}

    forced_by = None
    if fields["verdict"] == "refuted":
        level = math.inf
    elif found:
        level = found.level
        forced_by = problem.arguments(found.measure.setting)
        fields |= {"worst": forced_by, **shown_measure(found.measure)}
    elif fields["_doubt"]:
        level = math.nan
    return TailConstantReport(
        **fields,
        value=thresholds.sign * level + 0.0,
        direction="least" if thresholds.sign > 0 else "greatest",
        forced_by=forced_by,
        checked=thresholds.sign * checked + 0.0,
    )


def _ends(between: Any) -> tuple[float, float]:
    try:
        low, high = map(float, between)
    except (TypeError, ValueError):
        low = high = math.nan
    if not 0 < high - low < math.inf:
        raise uo.InputError(f"between must be a finite range (low, high), not {between!r}")
    return low, high
