"""From each run's first miss to a verdict."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import betaincinv

from .._inputs import Array, count
from .._report import Report, Verdict
from ._inputs import MOST_RUNS, probability

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class CoverageReport(Report):
    """The outcome of `check_coverage`, `check_reward_coverage` or `check_agent_coverage`.

    It is refuted if ``interval`` lies above δ, not refuted if it lies at or below δ, and else inconclusive.
    The ``witness`` is a named tuple for the earliest miss.

    Attributes:
        delta: δ, the promised bound on the miss probability.
        horizon: The length of each run.
        runs: How many were simulated.
        miss: The share of them in which the truth was ever found outside.
        interval: The Clopper-Pearson interval for the miss probability.
        confidence: Its level.
        first_misses: When each run that missed first did so, ascending.
        exhaustive: Whether every run was judged at every step. If not, ``miss`` is a lower bound.
    """

    delta: float
    horizon: int
    runs: int
    miss: float
    interval: tuple[float, float]
    confidence: float
    first_misses: Array
    exhaustive: bool
    _notes: tuple[tuple[str, str], ...]
    _clock: str

    def plot(self) -> "Figure":
        """The share of runs that have missed by each step, with its Clopper-Pearson band."""
        from ._plot import coverage_figure

        return coverage_figure(self)

    def _rows(self) -> Iterator[tuple[str, str]]:
        share = f"{'' if self.exhaustive else 'at least '}{self.miss:.4g}"
        yield (
            "miss",
            f"{share} ({len(self.first_misses):,} of {self.runs:,} runs), against δ = {self.delta:g}",
        )
        low, high = self.interval
        yield "interval", f"{low:.4g} to {high:.4g} (Clopper-Pearson, {100 * self.confidence:g}%)"
        if self.witness:
            yield "witness", str(self.witness)
        yield from self._notes


def clopper_pearson(misses: Any, runs: int, confidence: float) -> tuple[Array, Array]:
    """The exact binomial interval, for one number of misses or an array."""
    tail = (1 - confidence) / 2
    low, high = betaincinv(misses, runs - misses + 1, tail), betaincinv(misses + 1, runs - misses, 1 - tail)
    return np.where(misses == 0, 0.0, low), np.where(misses == runs, 1.0, high)


class Tally:
    """The checked settings of a simulation, and the misses so far."""

    def __init__(self, delta: float, horizon: int, runs: int, confidence: float, longest: int) -> None:
        self.delta, self.confidence = probability(delta, "delta"), probability(confidence, "confidence")
        self.horizon, self.runs = count(horizon, "horizon", 1, longest), count(runs, "runs", 1, MOST_RUNS)
        self.first_misses: list[int] = []
        self.witness: Any = None

    def report(
        self,
        subject: str,
        checked: str,
        caveat: str | None,
        *,
        clock: str = "visits, n",
        exhaustive: bool = True,
        doubt: str | None = None,
    ) -> CoverageReport:
        """``doubt`` is a reason not to trust a low count of misses."""
        misses = len(self.first_misses)
        low, high = map(float, clopper_pearson(misses, self.runs, self.confidence))
        if high > self.delta and not doubt:
            doubt = "the interval holds δ, so the runs are too few to tell"
        why = None if low > self.delta else doubt
        verdict: Verdict = "refuted" if low > self.delta else "inconclusive" if why else "not refuted"
        notes = {"why": why, "checked": checked, "caveat": caveat}
        return CoverageReport(
            subject=subject.replace("<lambda>", "rule"),
            verdict=verdict,
            witness=self.witness if verdict == "refuted" else None,
            delta=self.delta,
            horizon=self.horizon,
            runs=self.runs,
            miss=misses / self.runs,
            interval=(low, high),
            confidence=self.confidence,
            first_misses=np.sort(np.array(self.first_misses, np.int64)),
            exhaustive=exhaustive,
            _notes=tuple((label, text) for label, text in notes.items() if text),
            _clock=clock,
        )
