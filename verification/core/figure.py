"""What the reports' pictures share."""

import io
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import ucrlopt as uo

BLUE, RED, GREEN, ORANGE = "#0072b2", "#d55e00", "#009e73", "#e69f00"
COLOURS = BLUE, RED, GREEN, ORANGE, "#cc79a7", "#56b4e9", "#000000"


class NotebookFigure(Figure):
    """A figure that a notebook shows even though pyplot knows nothing of it."""

    def _repr_png_(self) -> bytes:
        self.savefig(image := io.BytesIO(), format="png")
        return image.getvalue()


def canvas(ax: Any, panels: int, size: tuple[float, float]) -> tuple[Figure, list[Axes]]:
    """A figure and its panels. A user who gives fewer axes gets the first panels only."""
    if ax is None:
        figure = NotebookFigure(figsize=size, layout="constrained")
        return figure, list(figure.subplots(1, panels, squeeze=False)[0])
    given = list(np.ravel(ax))
    if not 0 < len(given) <= panels or not all(isinstance(axes, Axes) for axes in given):
        raise uo.InputError(f"ax must be a matplotlib Axes{', or two' * (panels > 1)}, not {ax!r}")
    return given[0].figure.figure, given
