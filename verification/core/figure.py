"""The colours and the figure that the reports' plots share.

It imports matplotlib, which is slow to load. So a report imports this module only when it is asked to plot.
"""

import io
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import ucrlopt as uo

BLUE, RED, GREEN, ORANGE = "#0072b2", "#d55e00", "#009e73", "#e69f00"
COLOURS = BLUE, RED, GREEN, ORANGE, "#cc79a7", "#56b4e9", "#000000"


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
        expected = "a matplotlib Axes, or two" if panels > 1 else "a matplotlib Axes"
        raise uo.InputError(f"ax must be {expected}, not {ax!r}")
    return given[0].figure.figure, given  # The axes may lie in a subfigure.


class NotebookFigure(Figure):
    """A figure that a notebook shows even though pyplot knows nothing of it."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()
