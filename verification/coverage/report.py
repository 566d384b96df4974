"""What a coverage check has to say, on a screen and in a paper."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

import ucrlopt as uo

from ..core.latex import latex_decimal, latex_table
from ..core.report import Report

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class CoverageReport(Report):
    """The outcome of `check_coverage`, `check_reward_coverage` or `check_agent_coverage`.

    It is refuted if the misses are so many that a valid rule would show them with probability below 1e-6.
    It is not refuted if ``interval`` lies at or below δ, and else inconclusive.
    The ``witness`` is a named tuple for the earliest miss.

    Attributes:
        delta: δ, the promised bound on the miss probability.
        horizon: The largest n, or t, for which the report speaks.
        n: The one n for which it speaks, or None if it speaks for all up to ``horizon`` at once.
        p: The row that was checked, given or found. None for rewards and agents.
        law: The law of rewards that was checked, given or found. None for transitions and agents.
        runs: How many were simulated. 0 if the outcomes were enumerated, so that ``miss`` is exact.
        miss: The share of them in which the truth was found outside.
        interval: Holds the true miss probability, whether or not the check was exhaustive.
        confidence: Its level.
        first_misses: When each run that missed was first found to, ascending.
        exhaustive: Whether every run was judged at every step. If not, ``miss`` is a lower bound.
        audited: How many runs were judged at every step. They bound the misses that the rest may hide.
        caveats: What is known against the rule, and what the check leaves open.
    """

    delta: float
    horizon: int
    n: int | None = None
    p: np.ndarray | None = None
    law: Any = None
    runs: int
    miss: float
    interval: tuple[float, float]
    confidence: float
    first_misses: np.ndarray
    exhaustive: bool
    audited: int
    _truth: str
    _method: str
    _notes: tuple[tuple[str, str], ...]
    _clock: str

    def plot(self, *, ax: "Axes | None" = None) -> "Figure":
        """The share of runs that have missed by each step, with its interval. It draws on ``ax`` if given."""
        from .plot import coverage_figure

        return coverage_figure(self, self._clock, ax)

    def _rows(self) -> Iterator[tuple[str, str]]:
        if self.runs:
            share = f"{'' if self.exhaustive else 'at least '}{self.miss:.4g}"
            tally = f"{len(self.first_misses):,} of {self.runs:,} runs"
            yield "miss", f"{share} ({tally}), against δ = {self.delta:g}"
            low, high = self.interval
            yield "interval", f"{low:.4g} to {high:.4g} ({100 * self.confidence:g}%, {self._method})"
        else:
            yield "miss", f"{self.miss:.6g}, exactly, against δ = {self.delta:g}"
        yield "truth", self._truth
        if self.witness:
            yield "witness", str(self.witness)
        yield from self._notes
        if self.caveats:
            yield "caveats", "\n".join(self.caveats)


def coverage_table(reports: Iterable[CoverageReport] | Mapping[str, CoverageReport]) -> str:
    """A LaTeX table with one line for each `CoverageReport`, from a list or a dict from labels to reports."""
    given = reports.values() if isinstance(reports, Mapping) else reports
    listed = list(given) if isinstance(given, Iterable) else [given]
    if not listed or not all(isinstance(report, CoverageReport) for report in listed):
        raise uo.InputError("coverage_table takes the reports of check_coverage and its like, one or more")
    labels = list(reports) if isinstance(reports, Mapping) else [report.subject for report in listed]
    lines = [[uo.latex_text(label), *_cells(report)] for label, report in zip(labels, listed, strict=True)]
    return (
        latex_table(lines, "lllrrll", ["rule", "truth", "$n$", r"$\delta$", "miss", "interval", "verdict"])
        + "\n"
    )


def _cells(report: CoverageReport) -> list[str]:
    low, high = (latex_decimal(end, 3) for end in report.interval)
    truth = report._truth if len(report._truth) <= 36 else report._truth[:32].rpartition(" ")[0] + " …"
    at_least = "" if report.exhaustive else r"\geq "
    return [
        uo.latex_text(truth),
        f"${report.n}$" if report.n else rf"$\leq {report.horizon}$",
        f"${latex_decimal(report.delta, 3)}$",
        f"${at_least}{latex_decimal(report.miss, 3)}$",
        f"$[{low}, {high}]$" if report.runs else "exact",
        rf"\textbf{{{report.verdict}}}" if report.refuted else report.verdict,
    ]
