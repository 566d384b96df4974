"""`AuditReport`, the result of `audit`, with its plot."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ucrlopt._util.arrays import Floats, Ints

from ..core.report import Report

if TYPE_CHECKING:  # matplotlib is slow to load, so it and `core.figure` are imported only to plot.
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
"""For each check, the keys of `AuditReport.counts`, and the words with which the report prints them."""


class AuditFault(NamedTuple):
    """A failed check, and the witness of `audit`.

    Attributes:
        check: ``"inner problems"``, ``"gain bounds"`` or ``"optimism"``.
        episode: The episode's index in ``run.records``.
        t: The step at which that episode starts.
        pair: The state and the action of an inner problem, or None for the other checks.
        reason: What is wrong.

    Examples:
        >>> import dataclasses
        >>> import ucrlopt as uo
        >>> import verification as vf
        >>> def overstates_gain(model):
        ...     return dataclasses.replace(uo.evi(model), gain_bounds=(5.0, 5.0))
        >>> agent = uo.OptimisticAgent("ucrl-l", planner=overstates_gain)
        >>> fault = vf.audit(uo.run("riverswim:3", agent, horizon=20, record=True), samples=1).witness
        >>> fault.check, fault.episode, fault.t
        ('gain bounds', 0, 1)
    """

    check: str
    episode: int
    t: int
    pair: tuple[int, int] | None
    reason: str

    def __str__(self) -> str:
        place = f"episode {self.episode} (t = {self.t:,})"
        if self.pair is not None:
            state, action = self.pair
            place += f", state {state}, action {action}"
        return f"{place}: {self.reason}"


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class AuditReport(Report):
    """The outcome of `audit`. Its arrays have an entry for each of K episodes, in the model's reward units.

    For a pair, p is the true row, p̂ the observed frequencies and p̃ the optimistic row. h is the optimal bias,
    and h̃ the plan's values. ``t1``, ``t2`` and ``correction`` are each summed over the episode's steps, and
    they add up to the sum of (p̃ − p)·h̃.

    Attributes:
        witness: The first of the ``faults``, or None.
        caveats: What the audit could not decide. Any of these makes it inconclusive, unless it is refuted.
        counts: For ``"inner problems"``, ``"gain bounds"`` and ``"optimism"``, how many had each outcome.
        faults: The first `AuditFault` of each check that failed.
        oracle_error: The largest difference from the oracle, as a share of sp(u). NaN if it never answered.
        left_at: The step by which the true model had left the sets, or None.
        horizon: The run's length.
        times: (K,) The step at which each episode starts.
        margins: (K,) The plan's upper bound minus g*. Optimism asks that this be at least −slack.
        slacks: (K,) The slack of support selection.
        t1: (K,) The term (p̃ − p̂)·h.
        t2: (K,) The term (p̂ − p)·h.
        correction: (K,) The term (p̃ − p)·(h̃ − h).

    Examples:
        >>> import ucrlopt as uo
        >>> import verification as vf
        >>> run = uo.run("riverswim:3", "ucrl2", horizon=200, record=True)
        >>> report = vf.audit(run, samples=3)
        >>> report.faults, report.counts["optimism"]["held"] == run.episodes
        ((), True)
    """

    witness: AuditFault | None = None
    counts: Mapping[str, Mapping[str, int]]
    faults: tuple[AuditFault, ...]
    oracle_error: float
    left_at: int | None
    horizon: int
    times: Ints
    margins: Floats
    slacks: Floats
    t1: Floats
    t2: Floats
    correction: Floats

    def plot(self, *, ax: Axes | Sequence[Axes] | None = None) -> Figure:
        """Return a figure of the running totals of the three terms, and of each plan's margin of optimism.

        Args:
            ax: Two axes to draw on, or one for the terms alone. By default a new figure is made.
        """
        from ucrlopt._util.figure import figure_and_axes

        figure, panels = figure_and_axes(ax, 2, (10, 4.8))
        if ax is None:
            figure.suptitle(f"{self.subject}: {self.verdict}", parse_math=False)
        episode_edges = np.append(self.times, self.horizon + 1)
        self._plot_regret_terms(panels[0], episode_edges)
        if len(panels) == 2:
            self._plot_optimism(panels[1], episode_edges)
        for axes in panels:
            axes.legend(frameon=False, loc="upper center", bbox_to_anchor=(0.5, -0.17), ncols=2)
        return figure

    def _plot_regret_terms(self, axes: Axes, episode_edges: Ints) -> None:
        from ucrlopt._util.figure import BLUE, GREEN, RED

        lines = (
            (self.t1, r"$T_1 = (\tilde p - \hat p) \cdot h$", BLUE, "-"),
            (self.t2, r"$T_2 = (\hat p - p) \cdot h$", RED, "--"),
            (self.correction, r"correction, $(\tilde p - p) \cdot (\tilde h - h)$", GREEN, "-."),
        )
        for term, label, colour, style in lines:
            axes.plot(episode_edges, np.append(0, term.cumsum()), color=colour, ls=style, label=label)
        axes.set(xlabel="steps, t", ylabel="total so far", title="terms of the regret")
        axes.locator_params(axis="x", nbins=5)

    def _plot_optimism(self, axes: Axes, episode_edges: Ints) -> None:
        from ucrlopt._util.figure import BLUE, RED

        axes.stairs(self.margins, episode_edges, baseline=None, color=BLUE, lw=1.5, label="upper bound − g*")
        label = "optimism needs at least −slack" if self.slacks.any() else "optimism needs at least 0"
        axes.stairs(-self.slacks, episode_edges, baseline=None, color=RED, lw=1.5, ls="--", label=label)
        if self.left_at is not None:
            end = episode_edges[-1]
            axes.axvspan(self.left_at, end, color="k", alpha=0.1, lw=0, label="truth has left the sets")
        axes.set(xscale="log", xlabel="steps, t", ylabel="reward a step", title="optimism")

    def _rows(self) -> Iterator[tuple[str, str]]:
        for fault in self.faults:
            yield "witness", f"{fault.check}, {fault}"
        if not self.faults:
            for caveat in self.caveats:
                yield "why", caveat
        for check, counts in self.counts.items():
            phrases = [f"{count:,} {OUTCOMES[check][outcome]}" for outcome, count in counts.items() if count]
            yield check, ", ".join(phrases) or "none, since every plan's values were constant"
        if np.isfinite(self.oracle_error):
            yield "oracle error", f"at most {self.oracle_error:.1e} of sp(u)"
        if self.slacks.any():
            yield "slack", f"at most {self.slacks.max():.3g}, and {self.slacks[-1]:.3g} in the last episode"
        t1, t2, correction = self.t1.sum(), self.t2.sum(), self.correction.sum()
        yield "regret terms", f"T1 {t1:,.6g}, T2 {t2:,.6g}, correction {correction:,.6g}"
