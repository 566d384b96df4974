"""Figures that need no pyplot, and their files."""

import io
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from .._util.errors import InputError
from ..io.files import blaming

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
"""Okabe and Ito's colours for the colour-blind, less the yellow. Dashes and markers serve in grey."""
CREATOR = "ucrlopt, with Matplotlib"
_METADATA: dict[str, dict[str, str | None]] = {
    ".png": {"Software": CREATOR},
    ".svg": {"Creator": CREATOR, "Date": None},
    ".pdf": {"Creator": CREATOR, "CreationDate": None},
}


class NotebookFigure(Figure):
    """A figure that a notebook shows even though pyplot knows nothing of it."""

    def _repr_png_(self) -> bytes:
        return image(self, ".png", dpi=100)


def image_format(path: Path) -> str:
    if path.suffix.lower() not in _METADATA:
        raise InputError(f"{path}: a plot is saved as .png, .svg or .pdf")
    return path.suffix.lower()


def image(figure: Figure, suffix: str, dpi: int = 200) -> bytes:
    """The same figure gives the same bytes. A PDF embeds TrueType fonts, as publishers refuse Type 3."""
    with matplotlib.rc_context({"pdf.fonttype": 42, "svg.hashsalt": "ucrlopt"}):
        figure.savefig(content := io.BytesIO(), format=suffix[1:], dpi=dpi, metadata=_METADATA[suffix])
    return content.getvalue()


def save_figure(figure: Figure, path: Path) -> None:
    content = image(figure, image_format(path))
    with blaming(path):
        path.expanduser().write_bytes(content)
