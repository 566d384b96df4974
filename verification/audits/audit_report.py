"""What an audit has to say about a run."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..core.report import Report

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

OUTCOMES = {
    "inner problems": {
        "agreed": "agreed with the oracle",
        "own": "have no maximiser but their cvxpy statement, which cannot check itself",
        "unanswered": "had no answer from the oracle",
        "wrong": "were wrong",
    },
    "gain bounds": {
        "derived": "derived again",
        "truncated": "derived again on the sets as the planner changed them",
        "unconfirmed": "neither derived nor contradicted",
        "skipped": "not sampled",
        "wrong": "were false",
    },
    "optimism": {
        "held": "held",
        "slack": "held only with support selection's slack",
        "span": "excused by a span bound below the true bias span",
        "truncated": "excused by a truncation that forbids real transitions",
        "uncovered": "not expected, since the truth had left the sets",
        "sampled": "not expected of an agent without confidence sets",
        "wrong": "failed",
    },
}


class Fault(NamedTuple):
    """A failed check, in ``run.records[episode]``. ``pair`` is (state, action) for an inner problem."""

    check: str
    episode: int
    t: int
    pair: tuple[int, int] | None
    reason: str

    def __str__(self) -> str:
        pair = "" if self.pair is None else ", state {}, action {}".format(*self.pair)
        return f"episode {self.episode} (t = {self.t:,}){pair}: {self.reason}"


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class AuditReport(Report):
    """The outcome of `audit`. Its arrays have one entry an episode, in the model's reward units.

    With p̃ the optimistic row, h̃ the plan's values, p̂ the frequencies and h the optimal bias, the three terms
    add up to (p̃ − p)·h̃, summed over the episode's steps.

    Attributes:
        counts: For ``"inner problems"``, ``"gain bounds"`` and ``"optimism"``, how many had each outcome.
        faults: The first failure of each check, with the fields ``check``, ``episode``, ``t``, ``pair`` and
            ``reason``. The ``witness`` is the first of them.
        oracle_error: The largest difference from the oracle, as a share of sp(u). NaN if it never answered.
        left_at: The step by which the true model had left the sets, or None.
        horizon: The run's length.
        times: The step at which each episode starts.
        margins: The plan's upper bound less g*. Optimism asks that this be at least −slack.
        slacks: Support selection's slack.
        t1: (p̃ − p̂)·h.
        t2: (p̂ − p)·h.
        correction: (p̃ − p)·(h̃ − h).
    """

    counts: Mapping[str, Mapping[str, int]]
    faults: tuple[Fault, ...]
    oracle_error: float
    left_at: int | None
    horizon: int
    times: np.ndarray
    margins: np.ndarray
    slacks: np.ndarray
    t1: np.ndarray
    t2: np.ndarray
    correction: np.ndarray
    _doubts: tuple[str, ...]

    def plot(self, *, ax: "Axes | Sequence[Axes] | None" = None) -> "Figure":
        """The running totals of the three terms, and each plan's margin of optimism.

        Args:
            ax: Two axes to draw on, or one for the terms alone.
        """
        from ..core.figure import figure_and_axes
        from .plot import draw_optimism, draw_terms

        figure, axes = figure_and_axes(ax, 2, (10, 4.8))
        if ax is None:
            figure.suptitle(f"{self.subject}: {self.verdict}", parse_math=False)
        steps = np.r_[self.times, self.horizon + 1]
        draw_terms(axes[0], steps, self.t1, self.t2, self.correction)
        if len(axes) == 2:
            draw_optimism(axes[1], steps, self.margins, self.slacks, self.left_at)
        return figure

    def _rows(self) -> Iterator[tuple[str, str]]:
        yield from (("witness", f"{fault.check}, {fault}") for fault in self.faults)
        yield from (("why", doubt) for doubt in self._doubts if not self.faults)
        for check, outcomes in self.counts.items():
            words = [f"{n:,} {OUTCOMES[check][outcome]}" for outcome, n in outcomes.items() if n]
            yield check, ", ".join(words) or "none, since every plan's values were constant"
        if np.isfinite(self.oracle_error):
            yield "oracle error", f"at most {self.oracle_error:.1e} of sp(u)"
        if self.slacks.any():
            yield "slack", f"at most {self.slacks.max():.3g}, and {self.slacks[-1]:.3g} in the last episode"
        totals = self.t1.sum(), self.t2.sum(), self.correction.sum()
        yield "regret terms", "T1 {:,.6g}, T2 {:,.6g}, correction {:,.6g}".format(*totals)
