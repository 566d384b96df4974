"""The picture of an audit. ``steps`` has each episode's first step, and then the one after the last."""

import numpy as np
from matplotlib.axes import Axes

from ..core.figure import COLOURS


def draw_terms(axes: Axes, steps: np.ndarray, t1: np.ndarray, t2: np.ndarray, correction: np.ndarray) -> None:
    terms = {
        r"$T_1 = (\tilde p - \hat p) \cdot h$": t1,
        r"$T_2 = (\hat p - p) \cdot h$": t2,
        r"correction, $(\tilde p - p) \cdot (\tilde h - h)$": correction,
    }
    for (label, term), colour, dashes in zip(terms.items(), COLOURS, ("-", "--", "-."), strict=False):
        axes.plot(steps, np.r_[0, term.cumsum()], c=colour, ls=dashes, label=label)
    axes.set(xlabel="steps, t", ylabel="total so far", title="terms of the regret")
    axes.locator_params(axis="x", nbins=5)
    axes.legend(frameon=False, loc="upper center", bbox_to_anchor=(0.5, -0.17), ncols=2)


def draw_optimism(
    axes: Axes, steps: np.ndarray, margins: np.ndarray, slacks: np.ndarray, left_at: int | None
) -> None:
    axes.stairs(margins, steps, baseline=None, color=COLOURS[0], lw=1.5, label="upper bound − g*")
    floor = "optimism needs at least −slack" if slacks.any() else "optimism needs at least 0"
    axes.stairs(-slacks, steps, baseline=None, color=COLOURS[1], lw=1.5, ls="--", label=floor)
    if left_at is not None:
        axes.axvspan(left_at, steps[-1], color="k", alpha=0.1, lw=0, label="truth has left the sets")
    axes.set(xscale="log", xlabel="steps, t", ylabel="reward a step", title="optimism")
    axes.legend(frameon=False, loc="upper center", bbox_to_anchor=(0.5, -0.17), ncols=2)
