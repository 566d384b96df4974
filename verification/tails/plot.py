"""A picture of how close a tail bound came to failing."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..core.figure import BLUE, ORANGE, RED, canvas
from ..core.inputs import Array

_LOWEST = 1e-4


def ratio_figure(title: str, points: Array, ax: Axes | None) -> Figure:
    """``points`` has a row (n, probability over δ, draws) for each setting, with the worst last."""
    figure, (axes,) = canvas(ax, 1, (7, 4.5))
    n, ratio, draws = points.T
    ratio = ratio.clip(_LOWEST)
    for chosen, colour, label in ((draws == 0, BLUE, "enumerated"), (draws > 0, ORANGE, "simulated")):
        if chosen.any():
            axes.plot(n[chosen], ratio[chosen], ".", c=colour, ms=4, alpha=0.5, label=label)
    axes.plot(n[-1:], ratio[-1:], "*", c=RED, mec="k", ms=13, label="worst found")
    axes.axhline(1, c=RED, ls="--", label="promised")
    axes.set(xscale="log", yscale="log", xlabel="draws, n")
    axes.set_ylabel("probability of failure / δ\n(the lowest row is 1e-4 or less)")
    axes.set_ylim(_LOWEST / 2, 8 * ratio.max(initial=1))
    axes.set_title(title, parse_math=False)
    axes.legend(loc="upper center", ncols=4, frameon=False, fontsize="small", columnspacing=1)
    return figure
