"""The picture of an audit."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from .._figure import COLOURS, NotebookFigure

if TYPE_CHECKING:
    from ._audit_report import AuditReport


def audit_figure(report: "AuditReport") -> Figure:
    figure = NotebookFigure(figsize=(10, 4.8), layout="constrained")
    totals, optimism = figure.subplots(1, 2)
    steps = np.r_[report.times, report.horizon + 1]
    terms = {
        r"$T_1 = (\tilde p - \hat p) \cdot h$": report.t1,
        r"$T_2 = (\hat p - p) \cdot h$": report.t2,
        r"correction, $(\tilde p - p) \cdot (\tilde h - h)$": report.correction,
    }
    for (label, term), colour, dashes in zip(terms.items(), COLOURS, ("-", "--", "-."), strict=False):
        totals.plot(steps, np.r_[0, term.cumsum()], c=colour, ls=dashes, label=label)
    totals.set(xlabel="steps, t", ylabel="total so far", title="terms of the regret")
    totals.locator_params(axis="x", nbins=5)
    optimism.stairs(report.margins, steps, baseline=None, color=COLOURS[0], lw=1.5, label="upper bound − g*")
    floor = "−slack, the least that is owed" if report.slacks.any() else "the least that is owed"
    optimism.stairs(-report.slacks, steps, baseline=None, color=COLOURS[1], lw=1.5, ls="--", label=floor)
    if report.left_at is not None:
        optimism.axvspan(
            report.left_at, steps[-1], color="k", alpha=0.1, lw=0, label="truth has left the sets"
        )
    optimism.set(xscale="log", xlabel="steps, t", ylabel="reward a step", title="optimism")
    for axes in (totals, optimism):
        axes.legend(frameon=False, loc="upper center", bbox_to_anchor=(0.5, -0.17), ncols=2)
    figure.suptitle(f"{report.subject}: {report.verdict}", parse_math=False)
    return figure
