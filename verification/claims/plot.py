"""The picture of a claim's slack."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..core.figure import BLUE, GREEN, ORANGE, RED, canvas
from ..core.inputs import Array
from .sides import Sides

_GROUPS = (
    (0, 0, "points tried", BLUE),
    (1, 2, "alphabet of 2", BLUE),
    (3, 8, "3 to 8", ORANGE),
    (9, np.inf, "9 or more", GREEN),
)
_DECADES = 24  # Of the sides' size: a few extreme points would squeeze all the rest.


def slack_figure(samples: Array, best: Sides, title: str, *, refuted: bool, ax: Axes | None) -> Figure:
    """``samples`` has a row for each point: the size of its sides, their relative gap, and its alphabet."""
    figure, (axes,) = canvas(ax, 1, (7, 4.5))
    size, gap, alphabet = samples.T
    size = size.clip(10.0**-_DECADES, 10.0**_DECADES)
    for least, most, label, colour in _GROUPS:
        if (shown := (alphabet >= least) & (alphabet <= most)).any():
            axes.plot(
                size[shown],
                -gap[shown],
                ".",
                ms=2 if len(size) > 300 else 5,
                alpha=0.5,
                c=colour,
                label=label,
                rasterized=True,
            )
    if np.isfinite(best.size):
        where = np.clip(best.size, 10.0**-_DECADES, 10.0**_DECADES), -best.relative_gap
        axes.plot(*where, "*", ms=14, c=RED, mec="k", label="witness" if refuted else "tightest")
    linear = 10 ** np.floor(np.log10(np.clip(abs(gap).min(initial=1), 1e-8, 1e-2)))
    axes.set_xscale("log")
    axes.set_yscale("symlog", linthresh=linear)
    axes.set_ylim(-1.5 if refuted else -linear, 1.5)
    axes.axhspan(-1.5, 0, color=RED, alpha=0.1, lw=0, label="claim fails")
    axes.set(xlabel="|lhs| + |rhs|", ylabel="slack, (rhs − lhs) / (|lhs| + |rhs|)")
    axes.set_title(title, parse_math=False)
    if ax is None:
        legend = figure.legend(loc="outside lower center", ncols=5, frameon=False, columnspacing=1)
    else:
        legend = axes.legend(loc="lower right", fontsize="small")
    for handle in legend.get_lines():
        handle.set(markersize=10, alpha=1)
    return figure
