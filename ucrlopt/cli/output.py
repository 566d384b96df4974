"""What commands print. Results go to standard output, and all else to standard error.

Users' text is never read as markup. Rich loads only once there is something to print.
"""

import json
import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import redirect_stdout
from typing import TYPE_CHECKING, Any

from .._util.text import printable

if TYPE_CHECKING:
    from rich.console import Console


def console(*, stderr: bool = False) -> "Console":
    """Into a pipe or a file, nothing is wrapped."""
    from rich.console import Console

    width = None if (sys.stderr if stderr else sys.stdout).isatty() else 10_000
    return Console(stderr=stderr, width=width, markup=False, emoji=False, highlight=False)


def some(items: Sequence[object], most: int = 12) -> str:
    """A list, cut short if it is long."""
    return ", ".join(map(str, items[:most])) + f", ... ({len(items):,} in all)" * (len(items) > most)


def say(text: object = "", *, style: str | None = None) -> None:
    """A line of the result."""
    console().print(printable(text), style=style, soft_wrap=True)


def note(text: object) -> None:
    """A line about the work, on standard error."""
    print(printable(text), file=sys.stderr)


def print_table(rows: Iterable[Sequence[object]], headings: Sequence[str] = (), *, left: int = 99) -> None:
    """The first ``left`` columns are aligned to the left, and the rest to the right."""
    from rich.table import Table

    table = Table(box=None, show_header=bool(headings), pad_edge=False)
    lines = [[printable(cell) for cell in row] for row in rows]
    for place, heading in enumerate(headings or [""] * len(lines[0])):
        table.add_column(heading, justify="left" if place < left else "right", overflow="fold")
    for line in lines:
        table.add_row(*line)
    screen = console()
    with screen.capture() as drawn:
        screen.print(table)
    print("\n".join(line.rstrip() for line in drawn.get().splitlines()))


def _strict(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def print_json(result: Mapping[str, Any]) -> None:
    """One strict JSON object: NumPy's values become plain ones, and what is not finite becomes null."""
    print(json.dumps(_strict(result), allow_nan=False))


def aside() -> redirect_stdout[Any]:
    """A context in which what users' code prints goes to standard error."""
    return redirect_stdout(sys.stderr)
