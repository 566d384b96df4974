"""Pictures of miss probabilities and widths."""

import itertools
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .._figure import BLUE, COLOURS, RED, NotebookFigure
from ._tally import CoverageReport, clopper_pearson

if TYPE_CHECKING:
    from ._exact import IntervalReport
    from ._widths import Widths


def _promise(axes: Axes, delta: float, highest: float) -> None:
    axes.axhline(delta, c=RED, ls="--", label=f"promised, δ = {delta:g}")
    axes.set_ylim(0, 1.1 * max(delta, highest))


def interval_figure(report: "IntervalReport") -> Figure:
    figure = NotebookFigure(figsize=(9, 4), layout="constrained")
    by_mean, by_n = figure.subplots(1, 2, sharey=True)
    by_mean.plot(report.means, report.misses, ".-", c=BLUE, ms=3, lw=1)
    by_mean.plot(report.p, report.miss, "*", ms=12, c=RED, mec="k", label=f"worst found, p = {report.p:.4g}")
    by_mean.set(xlabel="mean, p", ylabel="probability of a miss so far", title=f"by n = {report.horizon:,}")
    by_n.step(np.arange(1, report.horizon + 1), report.curve, where="post", c=BLUE)
    by_n.set(xscale="log", xlabel="trials, n", title=f"at p = {report.p:.4g}")
    for axes in (by_mean, by_n):
        _promise(axes, report.delta, report.miss)
    figure.legend(*by_mean.get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
    figure.suptitle(f"{report.subject}: {report.verdict}", parse_math=False)
    return figure


def coverage_figure(report: CoverageReport) -> Figure:
    figure = NotebookFigure(figsize=(7, 4.5), layout="constrained")
    axes = figure.subplots()
    steps = np.unique(np.r_[1, report.first_misses, report.horizon])
    misses = report.first_misses.searchsorted(steps, side="right")
    label = f"of {report.runs:,} runs" + ("" if report.exhaustive else ", at least")
    axes.step(steps, misses / report.runs, where="post", c=BLUE, label=label)
    low, high = clopper_pearson(misses, report.runs, report.confidence)
    band = f"{100 * report.confidence:g}% interval"
    axes.fill_between(steps, low, high, step="post", color=BLUE, alpha=0.2, lw=0, label=band)
    _promise(axes, report.delta, report.interval[1])
    axes.set(xscale="log", xlabel=report._clock, ylabel="share that have missed")
    axes.set_title(f"{report.subject}: {report.verdict}", parse_math=False)
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    return figure


def widths_figure(comparison: "Widths") -> Figure:
    figure = NotebookFigure(figsize=(9, 4.5), layout="constrained")
    absolute, relative = figure.subplots(1, 2)
    first, reference = next(iter(comparison.widths.items()))
    styles = zip(itertools.cycle(COLOURS), itertools.cycle("osD^v"), itertools.cycle(["-", "--", ":"]))
    for widths, (colour, marker, dashes) in zip(comparison.widths.values(), styles, strict=False):
        ratios = widths / np.where(reference > 0, reference, np.nan)
        for axes, heights in ((absolute, widths), (relative, ratios)):
            axes.plot(comparison.n, heights, c=colour, marker=marker, ls=dashes, ms=4)
    absolute.set(xscale="log", yscale="log", xlabel="visits, n", ylabel="mean width, as a share of sp(u)")
    relative.set(xscale="log", xlabel="visits, n", ylim=(0, None))
    relative.set_ylabel(f"ratio to {first}", parse_math=False)
    legend = figure.legend(
        absolute.get_lines(), list(comparison.widths), loc="outside lower center", ncols=5, frameon=False
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure
