"""Pictures of miss probabilities and widths."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..core.figure import BLUE, COLOURS, RED, figure_and_axes
from ..core.probability import clopper_pearson_lower, clopper_pearson_upper


def _promise(axes: Axes, delta: float, highest: float) -> None:
    axes.axhline(delta, c=RED, ls="--", label=f"promised, δ = {delta:g}")
    axes.set_ylim(0, 1.1 * max(delta, highest))


def _legend(figure: Figure, axes: Axes, own: bool, entries: Any = None) -> None:
    """Below a figure of our own, and inside a user's axes."""
    entries = entries or axes.get_legend_handles_labels()
    if own:
        legend = figure.legend(*entries, loc="outside lower center", ncols=4, frameon=False)
    else:
        legend = axes.legend(*entries, fontsize="small")
    for text in legend.get_texts():
        text.set_parse_math(False)


def interval_figure(report: Any, ax: Any) -> Figure:
    """Of an `IntervalReport`."""
    figure, (by_mean, *rest) = figure_and_axes(ax, 2, (9, 4))
    by_mean.plot(report.means, report.misses, ".-", c=BLUE, ms=3, lw=1)
    by_mean.plot(report.p, report.miss, "*", ms=12, c=RED, mec="k", label=f"worst found, p = {report.p:.4g}")
    by_mean.set(xlabel="mean, p", ylabel="probability of a miss so far", title=f"by n = {report.horizon:,}")
    for by_n in rest:
        by_n.step(np.arange(1, report.horizon + 1), report.curve, where="post", c=BLUE)
        by_n.set(xscale="log", xlabel="trials, n", title=f"at p = {report.p:.4g}")
    for axes in (by_mean, *rest):
        _promise(axes, report.delta, report.miss)
    _legend(figure, by_mean, ax is None)
    if ax is None:
        figure.suptitle(f"{report.subject}: {report.verdict}", parse_math=False)
    return figure


def coverage_figure(report: Any, clock: str, ax: Any) -> Figure:
    """Of a `CoverageReport`."""
    figure, (axes,) = figure_and_axes(ax, 1, (7, 4.5))
    if report.n:
        axes.plot(
            report.n, report.miss, "o", c=BLUE, label=f"of {report.runs:,} runs" if report.runs else "exact"
        )
        axes.vlines(report.n, *report.interval, color=BLUE)
        axes.set(xticks=[report.n], xlabel=clock, ylabel="probability of a miss at this n alone")
    else:
        _misses_so_far(axes, report)
        axes.set(xscale="log", xlabel=clock, ylabel="share that have missed")
    _promise(axes, report.delta, report.interval[1])
    axes.set_title(f"{report.subject}: {report.verdict}", parse_math=False)
    _legend(figure, axes, ax is None)
    return figure


def _misses_so_far(axes: Axes, report: Any) -> None:
    steps = np.unique(np.r_[1, report.first_misses, report.horizon])
    misses = report.first_misses.searchsorted(steps, side="right")
    label = f"of {report.runs:,} runs" + ("" if report.exhaustive else ", at least")
    axes.step(steps, misses / report.runs, where="post", c=BLUE, label=label)
    risk = (1 - report.confidence) / 2
    low = np.minimum(clopper_pearson_lower(misses, report.runs, risk), report.interval[0])
    high = clopper_pearson_upper(misses, report.runs, risk)
    high = high + report.interval[1] - high[-1]  # Misses that were not found may lie at any step.
    band = f"{100 * report.confidence:g}% interval"
    axes.fill_between(steps, low, high, step="post", color=BLUE, alpha=0.2, lw=0, label=band)


def widths_figure(n: np.ndarray, widths: Mapping[str, np.ndarray], unit: str, ax: Any) -> Figure:
    figure, (absolute, *rest) = figure_and_axes(ax, 2, (9, 4.5))
    first, reference = next(iter(widths.items()))
    styles = zip(itertools.cycle(COLOURS), itertools.cycle("osD^v"), itertools.cycle(["-", "--", ":"]))
    lines = []
    for heights, (colour, marker, dashes) in zip(widths.values(), styles, strict=False):
        style: dict[str, Any] = {"c": colour, "marker": marker, "ls": dashes, "ms": 4}
        lines += absolute.plot(n, heights, **style)
        for relative in rest:
            relative.plot(n, heights / np.where(reference > 0, reference, np.nan), **style)
    absolute.set(xscale="log", yscale="log", xlabel="visits, n", ylabel=f"mean width, {unit}")
    for relative in rest:
        relative.set(xscale="log", xlabel="visits, n", ylim=(0, None))
        relative.set_ylabel(f"ratio to {first}", parse_math=False)
    _legend(figure, absolute, ax is None, (lines, list(widths)))
    return figure
