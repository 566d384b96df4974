"""What all plots share: their colours, their class of figure, their legends, and saving them to files."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure, FigureBase
from matplotlib.lines import Line2D
from matplotlib.mathtext import MathTextParser

from .._util.errors import InputError
from ..io.files import name_file_in_errors

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
"""Okabe and Ito's palette for colour-blind readers, without its yellow."""

CREATOR = "ucrlopt, with Matplotlib"
"""This is written into every saved plot. The command line replaces only a file that contains it."""

_METADATA: dict[str, dict[str, str | None]] = {
    ".png": {"Software": CREATOR},
    ".svg": {"Creator": CREATOR, "Date": None},
    ".pdf": {"Creator": CREATOR, "CreationDate": None},
}


class NotebookFigure(Figure):
    """A figure that a notebook displays, although pyplot does not know of it."""

    def _repr_png_(self) -> bytes:
        return render_figure(self, ".png", dpi=100)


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
        raise InputError(f"matplotlib cannot set {text!r} as mathematics: {error}") from None


def save_figure(figure: Figure, path: Path) -> None:
    """Save a figure in the format that the path's suffix names."""
    content = render_figure(figure, check_image_suffix(path))
    with name_file_in_errors(path):
        path.expanduser().write_bytes(content)


def check_image_suffix(path: Path) -> str:
    """Return the path's suffix in lower case, which has to be ``.png``, ``.svg`` or ``.pdf``."""
    suffix = path.suffix.lower()
    if suffix not in _METADATA:
        raise InputError(f"{path}: a plot is saved as .png, .svg or .pdf")
    return suffix


def render_figure(figure: Figure, suffix: str, dpi: int = 200) -> bytes:
    """Return the content of an image file. It holds no date, so the same figure gives the same bytes."""
    content = io.BytesIO()
    # Font type 42 is TrueType, since publishers refuse Type 3. SVG ids are random unless hashsalt is set.
    with matplotlib.rc_context({"pdf.fonttype": 42, "svg.hashsalt": "ucrlopt"}):
        figure.savefig(content, format=suffix.removeprefix("."), dpi=dpi, metadata=_METADATA[suffix])
    return content.getvalue()
