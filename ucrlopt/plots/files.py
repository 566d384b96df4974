"""Saving a figure as an image file whose bytes depend only on the figure."""

import io
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from .._util.errors import InputError
from ..io.files import name_file_in_errors

CREATOR = "ucrlopt, with Matplotlib"
"""This is written into every saved plot. The command line replaces only a file that contains it."""

_METADATA: dict[str, dict[str, str | None]] = {
    ".png": {"Software": CREATOR},
    ".svg": {"Creator": CREATOR, "Date": None},
    ".pdf": {"Creator": CREATOR, "CreationDate": None},
}


def save_figure(figure: Figure, path: Path) -> None:
    """Save a figure in the format that the path's suffix names."""
    content = render_figure(figure, check_image_suffix(path))
    with name_file_in_errors(path):
        path.expanduser().write_bytes(content)


def check_image_suffix(path: Path) -> str:
    """Return the path's suffix in lower case, which has to be ``.png``, ``.svg`` or ``.pdf``."""
    suffix = path.suffix.lower()
    if suffix not in _METADATA:
        raise InputError(f"{path}: the name of a plot's file must end in .png, .svg or .pdf")
    return suffix


def render_figure(figure: Figure, suffix: str, dpi: int = 200) -> bytes:
    """Return the content of an image file. It holds no date, so the same figure gives the same bytes."""
    content = io.BytesIO()
    # Font type 42 is TrueType, since publishers refuse Type 3. SVG ids are random unless hashsalt is set.
    with matplotlib.rc_context({"pdf.fonttype": 42, "svg.hashsalt": "ucrlopt"}):
        figure.savefig(content, format=suffix.removeprefix("."), dpi=dpi, metadata=_METADATA[suffix])
    return content.getvalue()
