"""File handling that all formats share: naming a file in errors, reading text, and replacing a file whole."""

import io
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .._util.errors import InputError
from .._util.progress import Progress

MAX_BYTES = 2**30
"""The limit on the size of a text file. Text is read into memory whole."""
_MAX_EXCERPT_LENGTH = 60


@contextmanager
def name_file_in_errors(path: Path, except_for: tuple[type[InputError], ...] = ()) -> Iterator[None]:
    """Raise any `OSError` or `InputError` of the block as an `InputError` that begins with the path.

    An error of a class in ``except_for`` passes through unchanged.
    """
    try:
        yield
    except except_for:
        raise
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def excerpt(text: str) -> str:
    """Return as much of a file's text as an error message quotes."""
    return text[:_MAX_EXCERPT_LENGTH]


def read_text(path: Path) -> str:
    """Return the text of a UTF-8 file."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"a text file may have at most {MAX_BYTES:,} bytes. Store a larger model as .npz")
    return decode_text(path.read_bytes())


def decode_text(content: bytes) -> str:
    """Return UTF-8 text without its byte-order mark, and with every kind of line ending as a newline."""
    try:
        return io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").read()
    except UnicodeDecodeError:
        raise InputError(
            "this is not UTF-8 text. Save it with the UTF-8 encoding. If it is a spreadsheet, export it as "
            "CSV"
        ) from None


@contextmanager
def draft_model_file(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path to write a model to. It replaces ``path`` if the block ends without an error.

    The temporary path has the suffix of ``path`` in lower case. It is in the same file system, so the
    replacement is atomic.
    """
    path = Path(path).expanduser()
    suffix = path.suffix.lower()
    with name_file_in_errors(path), Progress(f"Writing {path.name}"):
        if suffix not in (".csv", ".npz", ".drn"):
            raise InputError("the file name must end in .csv, .npz or .drn (Storm's format)")
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as folder:
            draft = Path(folder, "model" + suffix)
            yield draft
            draft.replace(path)
