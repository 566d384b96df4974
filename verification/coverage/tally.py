"""From the misses that were found to a verdict."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

import ucrlopt as uo
from ucrlopt._util.validation import check_integer

from ..core.probability import clopper_pearson_lower, clopper_pearson_upper
from ..core.report import Verdict
from .inputs import MOST_RUNS, probability
from .report import CoverageReport

USUAL_HORIZON = 1000
_USUAL_RUNS = 2000
_FALSE_REFUTATION = 1e-6
"""The probability that a simulation refutes a rule that keeps its promise."""
_SAMPLES = 3
_GROWTH = 4
STRICT_RISK = _FALSE_REFUTATION / _SAMPLES


class Evidence(NamedTuple):
    """What is known of a miss probability."""

    miss: float
    interval: tuple[float, float]
    least: float  # A lower bound that is wrong with probability `STRICT_RISK`. It alone can refute.
    first_misses: np.ndarray
    runs: int  # 0 if `miss` is exact.
    audited: int  # How many of the runs were judged at every step.
    method: str


def counted(
    first_misses: Any, runs: int, risk: float, method: str = "Clopper-Pearson", share: float = 1
) -> Evidence:
    """From runs that were all judged in full. Each end of the interval is wrong with probability ``risk``.

    Args:
        share: The part of each risk that this look at the runs may use, if there are several looks.
    """
    misses = len(first_misses)
    interval = (
        float(clopper_pearson_lower(misses, runs, share * risk)),
        float(clopper_pearson_upper(misses, runs, share * risk)),
    )
    least = float(clopper_pearson_lower(misses, runs, share * STRICT_RISK))
    ascending = np.sort(np.array(first_misses, np.int64))
    return Evidence(misses / runs, interval, least, ascending, runs, runs, method)


class Promise:
    """The checked settings of a coverage check: what is promised, for which n, and how hard to look."""

    def __init__(
        self,
        delta: float,
        horizon: int,
        runs: int | None,
        confidence: float,
        longest: int,
        n: int | None = None,
        usual_runs: int = _USUAL_RUNS,
    ) -> None:
        if n is not None and horizon not in (USUAL_HORIZON, n):
            raise uo.InputError(
                "give n, to check one sample size, or horizon, to check all up to it: not both"
            )
        self.delta = probability(delta, "delta")
        self.confidence = probability(confidence, "confidence")
        self.risk = (1 - self.confidence) / 2
        self.n = None if n is None else check_integer(n, "n", most=10**9)
        self.horizon = self.n or check_integer(horizon, "horizon", most=longest)
        self.runs = usual_runs if runs is None else check_integer(runs, "runs", most=MOST_RUNS)
        self._may_add_runs = runs is None

    def expect(self, miss: float) -> None:
        """Plan more runs if an estimate from below foretells a close call, unless a number was given."""
        if self._may_add_runs and self.delta / 4 < miss < self.delta:
            self.runs *= 4

    def gather(self, simulate: Callable[[], Evidence]) -> Evidence:
        """Simulate afresh with more runs while a violation is likely but unconfirmed, if that is allowed."""
        evidence = simulate()
        for _ in range(_SAMPLES - 1):
            if not (
                self._may_add_runs and evidence.runs and evidence.least <= self.delta < evidence.interval[0]
            ):
                break
            self.runs *= _GROWTH
            evidence = simulate()
        return evidence

    def steps(self) -> np.ndarray:
        """The sample sizes for which the promise is made."""
        return np.arange(self.n or 1, self.horizon + 1)

    def some_steps(self) -> np.ndarray:
        """Few of them, evenly on a logarithmic scale, for a rough estimate."""
        return (
            self.steps() if self.n else np.unique(np.geomspace(1, self.horizon, 50).round().astype(np.int64))
        )

    def scope(self) -> str:
        return f"n = {self.n:,} alone" if self.n else f"every n up to {self.horizon:,}"

    def verdict(self, least: float, most: float) -> Verdict:
        """From bounds on the miss probability."""
        return "refuted" if least > self.delta else "not refuted" if most <= self.delta else "inconclusive"

    def report(
        self,
        evidence: Evidence,
        *,
        subject: str,
        truth: str,
        witness: Any,
        checked: str,
        caveats: Iterable[str | None],
        searched: str | None = None,
        doubt: str | None = None,
        clock: str = "visits, n",
        **fields: Any,
    ) -> CoverageReport:
        """``doubt`` says why misses may have gone unseen, so that the rule cannot pass."""
        verdict = self.verdict(evidence.least, evidence.interval[1] if evidence.runs else evidence.least)
        exhaustive = evidence.audited == evidence.runs
        why = "the interval holds δ, so the runs are too few to tell"
        if evidence.interval[0] > self.delta:
            why = "it seems to miss too often, but the runs are too few to rule out bad luck"
        elif not exhaustive:
            why = f"the interval holds δ. Pass checks={self.runs} to judge every run in full, or more runs"
        if doubt and verdict == "not refuted":
            verdict, why = "inconclusive", doubt
        reason = why if verdict == "inconclusive" else None
        notes = {"why": reason, "searched": searched, "checked": checked}
        limits = [] if verdict == "refuted" else [self._limit(clock)]
        return CoverageReport(
            subject=subject.replace("<lambda>", "rule"),
            verdict=verdict,
            reason=reason,
            witness=witness if verdict == "refuted" else None,
            delta=self.delta,
            horizon=self.horizon,
            n=self.n,
            runs=evidence.runs,
            miss=evidence.miss,
            interval=evidence.interval,
            confidence=self.confidence,
            first_misses=evidence.first_misses,
            exhaustive=exhaustive,
            audited=evidence.audited,
            caveats=tuple(filter(None, [*caveats, *limits])),
            _truth=truth,
            _method=evidence.method,
            _notes=tuple((label, text) for label, text in notes.items() if text),
            _clock=clock,
            **fields,
        )

    def _limit(self, clock: str) -> str:
        if self.n:
            return f"this speaks for n = {self.n:,} alone, and an agent needs all n at once"
        return (
            f"this speaks for {clock[-1]} <= {self.horizon:,} only: a miss probability grows with the horizon"
        )
