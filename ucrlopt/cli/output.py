"""Printing lines, tables and JSON. Results go to standard output, and everything else to standard error.

A user's text is never read as Rich's markup, and its control characters are escaped. Rich is imported only
when there is something to print, which keeps ``--help`` fast.
"""

import json
import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, redirect_stdout
from typing import TYPE_CHECKING

from .._util.text import printable

if TYPE_CHECKING:
    from rich.console import Console

_UNWRAPPED_WIDTH = 10_000
"""The width of output into a pipe or a file. It is so large that no line is wrapped."""


def print_line(text: object = "", *, style: str | None = None) -> None:
    """Print a line of the result, in a Rich ``style`` such as "bold" if one is given."""
    _console().print(printable(text), style=style, soft_wrap=True)


def print_to_stderr(text: object) -> None:
    """Print a line that is not part of the result, such as a warning or an error."""
    print(printable(text), file=sys.stderr)


def print_table(
    rows: Iterable[Sequence[object]], headings: Sequence[str] = (), *, n_left_aligned: int | None = None
) -> None:
    """Print a table with no borders.

    Args:
        rows: The cells of each row. There has to be at least one row if there are no headings.
        headings: The heading of each column, if the table has headings.
        n_left_aligned: How many columns, from the first, are aligned to the left. By default all are. The
            others are aligned to the right.
    """
    from rich.table import Table

    lines = [[printable(cell) for cell in row] for row in rows]
    table = Table(box=None, show_header=bool(headings), pad_edge=False)
    for index, heading in enumerate(headings or [""] * len(lines[0])):
        is_left = n_left_aligned is None or index < n_left_aligned
        table.add_column(heading, justify="left" if is_left else "right", overflow="fold")
    for line in lines:
        table.add_row(*line)

    # Rich pads every line to the width of the table, so capture its output and strip that padding.
    console = _console()
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


def print_json(result: Mapping[str, object]) -> None:
    """Print one object of strict JSON. NumPy's values become plain ones, and NaN and infinity become null."""
    print(json.dumps(_to_json_value(result), allow_nan=False))


def stdout_to_stderr() -> AbstractContextManager[object]:
    """Return a context that sends standard output to standard error.

    A user's code is run inside it, so that what that code prints does not mix with the result.
    """
    return redirect_stdout(sys.stderr)


def abbreviate(items: Sequence[object], limit: int = 12) -> str:
    """Return the items separated by commas. Of a long list, give only the first ``limit`` and the count."""
    shown = ", ".join(map(str, items[:limit]))
    return shown if len(items) <= limit else f"{shown}, ... ({len(items):,} in all)"


def _console() -> "Console":
    from rich.console import Console

    width = None if sys.stdout.isatty() else _UNWRAPPED_WIDTH
    return Console(width=width, markup=False, emoji=False, highlight=False)


def _to_json_value(value: object) -> object:
    import numpy as np

    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _to_json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_to_json_value(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value
