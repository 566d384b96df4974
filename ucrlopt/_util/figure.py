"""What all plots share: their colours, their figures and their legends.

This module imports matplotlib, which is slow to load. So it is imported only when something is to be drawn.
"""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, FigureBase
from matplotlib.lines import Line2D
from matplotlib.mathtext import MathTextParser

from .errors import InputError

BLUE, RED, GREEN, ORANGE = "#0072b2", "#d55e00", "#009e73", "#e69f00"
COLOURS = (BLUE, RED, GREEN, "#cc79a7", ORANGE, "#56b4e9", "#000000")
"""Okabe and Ito's palette for colour-blind readers, without its yellow."""


class NotebookFigure(Figure):
    """A figure that a notebook shows even though pyplot knows nothing of it."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=100)
        return image.getvalue()


def figure_and_axes(
    ax: Axes | Sequence[Axes] | None, panels: int, size: tuple[float, float]
) -> tuple[Figure, list[Axes]]:
    """Return a figure and its panels.

    Args:
        ax: The user's axes, or None for a new figure. With fewer axes, only the first panels are drawn.
        panels: The number of panels of the full plot.
        size: The width and height of a new figure, in inches.
    """
    if ax is None:
        figure = NotebookFigure(figsize=size, layout="constrained")
        return figure, list(figure.subplots(1, panels, squeeze=False)[0])
    given = list(np.array(ax, dtype=object).ravel())
    if not 0 < len(given) <= panels or not all(isinstance(axes, Axes) for axes in given):
        expected = "one or two matplotlib Axes" if panels > 1 else "a matplotlib Axes"
        raise InputError(f"ax must be {expected}, not {ax!r}")
    return given[0].figure.figure, given  # The axes may lie in a subfigure.


def add_legend(
    parent: Axes | FigureBase,
    handles: Sequence[Line2D],
    labels: Sequence[str],
    *,
    parse_math: bool,
    **style: Any,
) -> None:
    """Draw a legend on axes or on a figure. ``style`` holds arguments of matplotlib's ``legend``."""
    # Some releases of matplotlib drop an entry whose label begins with an underscore. So the legend is made
    # with dummy labels, and then given the user's.
    legend = parent.legend(handles, ["-"] * len(labels), frameon=False, **style)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, parse_math=parse_math)


def check_math(text: str) -> None:
    """Refuse text whose mathematics is invalid. matplotlib itself would fail only when it drew the figure."""
    if text.count("$") % 2 == 1:
        return  # matplotlib takes this to be plain text.
    try:
        MathTextParser("path").parse(text)
    except ValueError as error:
        raise InputError(f"matplotlib cannot typeset {text!r} as mathematics: {error}") from None
