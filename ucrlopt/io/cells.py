"""The numbers and the labels in the cells of a table, as people and spreadsheets write them.

Text with a single possible meaning is accepted, such as a decimal comma or a percentage. Text with two, such
as ``1,250``, is refused.
"""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from .._util.arrays import Ints, Label
from .._util.errors import InputError
from .files import excerpt


class CellError(InputError):
    """A cell that cannot be read. The caller that knows the cell's line catches this and adds the line."""

    def __init__(self, cell: str, fault: str) -> None:
        super().__init__(f"{excerpt(cell)!r} {fault}")
        self.cell = cell


# Numbers.

_DECIMAL = re.compile(
    r"(?P<mantissa>[-+]?(?:\d+[.,]?\d*|[.,]\d+))(?:[eE](?P<exponent>[-+]?\d{1,4}))?\s*(?P<percent>%?)"
)
"""0.25, 0,25, 2.5e-1 or 25%."""
_FRACTION = re.compile(r"(?P<numerator>[-+]?\d{1,100})\s*/\s*(?P<denominator>0*[1-9]\d{0,100})")
_WITH_THOUSANDS = re.compile(
    r"[-+]?[1-9]\d{0,2}(?P<separator>[.,'’\s])\d{3}(?:(?P=separator)\d{3})*(?:(?!(?P=separator))[.,]\d+)?"
)
"""1,234.5, 1.234,5 or 1 234 567."""
_AMBIGUOUS = re.compile(r"[-+]?[1-9]\d{0,2}(?P<mark>[.,])\d{3}")
"""1,250 or 1.250. The mark is a decimal mark in some countries, and separates thousands in others."""


def parse_number(cell: str, decimal_mark: str | None) -> float:
    """Return the finite number in a cell such as ``0.25``, ``0,25``, ``1/4``, ``25%`` or ``1,234.5``.

    A cell such as ``1,250`` is accepted only if its mark is the file's ``decimal_mark``. That is None if it
    is unknown.
    """
    text = cell.replace("−", "-")
    if ambiguous := _AMBIGUOUS.fullmatch(text):
        if ambiguous["mark"] != decimal_mark:
            thousands, decimal = text.replace(ambiguous["mark"], ""), text + "0"
            raise CellError(
                cell, f"is ambiguous: write {thousands} for thousands, or {decimal} for a decimal"
            )
    elif with_thousands := _WITH_THOUSANDS.fullmatch(text):
        text = text.replace(with_thousands["separator"], "")

    if fraction := _FRACTION.fullmatch(text):
        return int(fraction["numerator"]) / int(fraction["denominator"])
    if parts := _DECIMAL.fullmatch(text):
        exponent = int(parts["exponent"] or 0)
        if parts["percent"]:
            exponent -= 2  # Dividing by 100 would round a second time.
        value = float(f"{parts['mantissa'].replace(',', '.')}e{exponent}")
        if math.isfinite(value):
            return value
    raise CellError(cell, "is not a finite number")


def infer_decimal_mark(cells: Iterable[str], default: str | None) -> str | None:
    """Return the decimal mark of the unambiguous cells: ``default`` if they have none, None if both occur."""
    unambiguous = [cell for cell in cells if _DECIMAL.fullmatch(cell) and not _AMBIGUOUS.fullmatch(cell)]
    marks = set(".,") & set("".join(unambiguous))
    if not marks:
        return default
    return marks.pop() if len(marks) == 1 else None


# Labels.

_WHOLE_NUMBER = re.compile(
    r"(?P<integer>[-+]?(?:\d{1,100}|[1-9]\d{0,2}(?:[,'’\s]\d{3}){1,5}))(?:\.0*|,0{1,2})?"
)
"""3, 3.0, 3,00 or 1,200."""
_SCIENTIFIC = re.compile(r"[-+]?\d\.\d+[eE][-+]\d\d")
"""3.000000000000000000e+00, as ``numpy.savetxt`` writes it."""
_MISSING_VALUE = re.compile(r"n/?a|nan|null|none|<na>|#.*|[-?–—]", re.IGNORECASE)
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f]")


class IndexedLabels(NamedTuple):
    """The distinct labels in some cells, and each cell's index into them."""

    labels: Sequence[Label]
    index_of_cell: Ints


def parse_labels(cells: Sequence[str]) -> IndexedLabels:
    """Return the labels in some cells. They ascend if all are numbers, and else go by first appearance."""
    distinct_cells = dict.fromkeys(cells)
    numbers = {cell: _parse_whole_number(cell) for cell in distinct_cells}
    label_of: dict[str, Label] = {cell: number for cell, number in numbers.items() if number is not None}
    if len(label_of) < len(numbers):
        label_of = _parse_names(numbers)

    labels = list(dict.fromkeys(label_of.values()))
    with suppress(ValueError):  # This is raised by a name that is no number.
        labels = sorted(labels, key=lambda label: label if isinstance(label, int) else float(label))
    index_of_label = {label: index for index, label in enumerate(labels)}
    index_of_text = {cell: index_of_label[label] for cell, label in label_of.items()}
    index_of_cell = np.fromiter(map(index_of_text.__getitem__, cells), np.intp, len(cells))
    return IndexedLabels(labels=labels, index_of_cell=index_of_cell)


def _parse_whole_number(cell: str) -> int | None:
    """Return the whole number that a cell shows, or None."""
    if whole := _WHOLE_NUMBER.fullmatch(cell):
        return int(re.sub(r"[^-\d]", "", whole["integer"]))
    if _SCIENTIFIC.fullmatch(cell) and float(cell).is_integer():
        return int(float(cell))
    return None


def normalise_name(text: str) -> str:
    """Return a name with single plain spaces between its words, and with its accents in one form."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def spelling_key(name: str) -> str:
    """Return the same text for names that differ only in case, in character width or in a final full stop."""
    return unicodedata.normalize("NFKC", name).casefold().removesuffix(".")


def _parse_names(numbers: Mapping[str, int | None]) -> dict[str, Label]:
    """Return the label of each cell, where not all cells are whole numbers.

    A typing error must not create a state. So two cells are refused if they differ only in case, in the width
    of their characters or in a final full stop. So is ``NA`` or the like, if the other cells are numbers.

    Args:
        numbers: For each distinct cell, the whole number that it shows, or None.
    """
    words = [cell for cell, number in numbers.items() if number is None]
    if len(words) < len(numbers) and all(map(_MISSING_VALUE.fullmatch, words)):
        raise CellError(words[0], "is a missing value in a column of numbers. Fill it in, or remove the row")

    label_of: dict[str, Label] = {}
    first_spelling: dict[Label, str] = {}
    for cell, number in numbers.items():
        name = normalise_name(cell)
        if _CONTROL_CHARACTER.search(name):
            raise CellError(cell, "contains a control character")
        key = spelling_key(name) if number is None else number
        first = first_spelling.setdefault(key, name)
        if first != name:
            raise CellError(
                cell,
                f"is spelt almost like {first!r}. If they are the same label, spell them alike. Otherwise "
                "rename one of them",
            )
        # Among names, "1,0" may be a pair of coordinates. Only a plainly written number becomes an int.
        label_of[cell] = number if number is not None and str(number) == name else name
    return label_of
