"""What the text of a cell means: a number, or a label."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from .._util.arrays import Ints, Label
from .._util.errors import InputError

_DECIMAL = re.compile(r"([-+]?(?:\d+[.,]?\d*|[.,]\d+))(?:[eE]([-+]?\d{1,4}))?\s*(%?)")
_FRACTION = re.compile(r"([-+]?\d{1,100})\s*/\s*(0*[1-9]\d{0,100})")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,'’\s])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_EITHER = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")
"""1,250 is a thousand times more in one country than in another."""
_WHOLE = re.compile(r"([-+]?(?:\d{1,100}|[1-9]\d{0,2}(?:[,'’\s]\d{3}){1,5}))(?:\.0*|,0{1,2})?")
_SCIENTIFIC = re.compile(r"[-+]?\d\.\d+[eE][-+]\d\d")
_MISSING = re.compile(r"n/?a|nan|null|none|<na>|#.*|[-?–—]", re.IGNORECASE)


class BadCell(InputError):
    """A cell that cannot be read. Whoever knows its line reports it."""

    def __init__(self, cell: str, fault: str) -> None:
        super().__init__(f"{cell[:60]!r} {fault}")
        self.cell = cell


def decimal_mark(cells: Iterable[str], default: str | None) -> str | None:
    """The decimal mark that the unambiguous cells use: ``default`` if there are none, None if they differ."""
    telling = [cell for cell in cells if _DECIMAL.fullmatch(cell) and not _EITHER.fullmatch(cell)]
    marks = set(".,") & set("".join(telling))
    return default if not marks else marks.pop() if len(marks) == 1 else None


def number(cell: str, mark: str | None) -> float:
    """A number from ``0.25``, ``0,25``, ``1/4``, ``25%`` or ``1,234.5``. ``mark`` settles ``1,250``."""
    text = cell.replace("−", "-")
    if either := _EITHER.fullmatch(text):
        if either[1] != mark:
            thousands, decimal = text.replace(either[1], ""), text + "0"
            raise BadCell(cell, f"is ambiguous: write {thousands} for thousands, or {decimal} for a decimal")
    elif grouped := _GROUPED.fullmatch(text):
        text = text.replace(grouped[1], "")
    if fraction := _FRACTION.fullmatch(text):
        return int(fraction[1]) / int(fraction[2])
    if parts := _DECIMAL.fullmatch(text):
        value = float(f"{parts[1].replace(',', '.')}e{int(parts[2] or 0) - 2 * len(parts[3])}")
        if math.isfinite(value):
            return value
    raise BadCell(cell, "is not a finite number")


def _whole(cell: str) -> int | None:
    """The whole number that a cell shows, in whatever way a spreadsheet or ``numpy.savetxt`` formats it."""
    if whole := _WHOLE.fullmatch(cell):
        return int(re.sub(r"[^-\d]", "", whole[1]))
    return int(float(cell)) if _SCIENTIFIC.fullmatch(cell) and float(cell).is_integer() else None


def _names(wholes: dict[str, int | None]) -> dict[str, Label]:
    """The labels of cells that are not all whole numbers. A slip of the pen must not become a new state."""
    words = [cell for cell, whole in wholes.items() if whole is None]
    if len(words) < len(wholes) and all(map(_MISSING.fullmatch, words)):
        raise BadCell(words[0], "is a missing value among numbers")
    meaning: dict[str, Label] = {}
    spelling: dict[Label, str] = {}
    for cell, whole in wholes.items():
        name = " ".join(unicodedata.normalize("NFC", cell).split())
        if re.search(r"[\x00-\x1f\x7f-\x9f]", name):
            raise BadCell(cell, "holds a control character")
        gist = unicodedata.normalize("NFKC", name).casefold().removesuffix(".") if whole is None else whole
        if (first := spelling.setdefault(gist, name)) != name:
            raise BadCell(cell, f"may or may not be {first!r}: spell them alike, or rename one")
        meaning[cell] = whole if whole is not None and str(whole) == name else name
    return meaning


def labels(cells: Sequence[str]) -> tuple[Sequence[Label], Ints]:
    """The distinct labels, and each cell's index: numbers ascend, and names go by first appearance."""
    wholes: dict[str, Any] = {cell: _whole(cell) for cell in dict.fromkeys(cells)}
    meaning = _names(wholes) if None in wholes.values() else wholes
    ordered = list(dict.fromkeys(meaning.values()))
    with suppress(ValueError):
        ordered = sorted(ordered, key=lambda label: label if isinstance(label, int) else float(label))
    place = {label: index for index, label in enumerate(ordered)}
    index = {cell: place[label] for cell, label in meaning.items()}
    return ordered, np.fromiter(map(index.__getitem__, cells), np.intp, len(cells))
