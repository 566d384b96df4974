"""What the reports' pictures share."""

import io

from matplotlib.figure import Figure

BLUE, RED, GREEN, ORANGE = "#0072b2", "#d55e00", "#009e73", "#e69f00"
COLOURS = BLUE, RED, GREEN, ORANGE, "#cc79a7", "#56b4e9", "#000000"


class NotebookFigure(Figure):
    """A figure that a notebook shows even though pyplot knows nothing of it."""

    def _repr_png_(self) -> bytes:
        self.savefig(image := io.BytesIO(), format="png")
        return image.getvalue()
