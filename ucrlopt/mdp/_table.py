"""Delimited text as people and spreadsheets write it: named columns of labels and numbers."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice, product
from operator import itemgetter
from pathlib import Path

import numpy as np

from .._arrays import Floats, Ints
from .._errors import InputError
from . import _cells
from ._checks import Label

MAX_BYTES = 2**30

_SPELLINGS = {
    "state": ["state", "idstatefrom", "statefrom", "fromstate"],
    "action": ["action", "idaction"],
    "next_state": ["nextstate", "idstateto", "stateto", "tostate"],
    "probability": ["probability", "prob"],
    "reward": ["reward"],
}
_COLUMNS = {spelling: column for column, spellings in _SPELLINGS.items() for spelling in spellings}
_TITLE_LINES = 100


def _column(heading: str) -> str:
    bare = re.sub(r"[\W_]", "", heading.lower())
    return _COLUMNS.get(bare, bare)


def _text(path: Path) -> str:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"a table may have at most {MAX_BYTES:,} bytes; store a larger model as .npz")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError("this is not UTF-8 text. Save it as CSV in UTF-8") from None


class Table:
    """The ``wanted`` columns of a file. Whatever is wrong with a cell is reported with its line."""

    def __init__(self, path: Path, wanted: Sequence[str]) -> None:
        text = _text(path)
        header_line = self._find_header(list(islice(io.StringIO(text), _TITLE_LINES)), wanted)
        self._lines: list[int] = []
        rows = self._rows("".join(text.split("\n", header_line)[header_line:]), header_line, wanted)
        if not rows:
            raise InputError("there are no rows below the header")
        self._cells = {name: [row[index].strip() for row in rows] for index, name in enumerate(wanted)}
        for name, cells in self._cells.items():
            if "" in cells:
                raise self.error(cells.index(""), f"{name} is empty")

    def error(self, row: int | np.integer, message: str) -> InputError:
        """An error about a row, counted from 0 among those with data."""
        return InputError(f"line {self._lines[row]}: {message}")

    def _find_header(self, lines: list[str], wanted: Sequence[str]) -> int:
        """Find the delimiter and the row that show the most wanted columns. Return that row's last line."""
        most, header_line = 0, 0
        for first, delimiter in product(range(len(lines)), ",;\t|"):
            reader = csv.reader(lines[first:], delimiter=delimiter, skipinitialspace=True)
            with suppress(csv.Error):  # A title need not be well formed.
                headings = [_column(cell) for cell in next(reader)]
                if (found := len(set(wanted) & set(headings))) > most:
                    most, header_line = found, first + reader.line_num
                    self._delimiter, self.columns = delimiter, headings
            if most == len(wanted):
                break
        expected = f"The header needs {', '.join(wanted)}, separated by commas, semicolons or tabs"
        if not most:
            raise InputError(f"there is no header in the first {_TITLE_LINES} lines. {expected}")
        for name in wanted:
            if self.columns.count(name) != 1:
                fault = "appears twice" if name in self.columns else "is missing"
                raise InputError(f"line {header_line}: the column {name} {fault}. {expected}")
        return header_line

    def _records(self, body: str, header_line: int) -> Iterator[tuple[int, list[str]]]:
        """The first line and the cells of each row that is not empty."""
        # Lenient parsing lets a stray quotation mark swallow later rows, and strict parsing refuses padding
        # after a closing one. So the padding goes first.
        body = re.sub(rf'" +(?=[{self._delimiter}\n]|\Z)', '"', body)
        reader = csv.reader(io.StringIO(body), delimiter=self._delimiter, skipinitialspace=True, strict=True)
        line = header_line + 1
        try:
            for cells in reader:
                if "".join(cells).strip():
                    yield line, cells
                line = header_line + reader.line_num + 1
        except csv.Error as error:
            raise InputError(f"line {line}: {error}; is a quotation mark unmatched?") from None

    def _rows(self, body: str, header_line: int, wanted: Sequence[str]) -> list[tuple[str, ...]]:
        """The wanted cells of each row of data."""
        pick, width = itemgetter(*map(self.columns.index, wanted)), len(self.columns)
        first_width, rows = 0, []
        for line, cells in self._records(body, header_line):
            first_width = first_width or len(cells)
            if len(cells) > width and (len(cells) != first_width or "".join(cells[width:]).strip()):
                hint = ". With decimal commas, separate cells by semicolons" * (self._delimiter == ",")
                raise InputError(f"line {line}: there are {len(cells)} cells under {width} headings{hint}")
            if len(cells) < width:
                cells += [""] * width
            row = pick(cells)
            if row[-1][:1].isalpha() and _column(row[-1]) == wanted[-1] and _column(row[0]) == wanted[0]:
                continue  # Joined files repeat their header.
            rows.append(row)
            self._lines.append(line)
        return rows

    def labels(self, *names: str) -> tuple[Sequence[Label], Ints]:
        """The labels that these columns share, and the columns, end to end, as indices into them."""
        cells = [cell for name in names for cell in self._cells[name]]
        try:
            return _cells.labels(cells)
        except _cells.BadCell as bad:
            column, row = divmod(cells.index(bad.cell), len(cells) // len(names))
            raise self.error(row, f"{names[column]} {bad}") from None

    def numbers(self, *names: str) -> list[Floats]:
        """These columns as finite numbers. Together they show which decimal mark the file uses."""
        columns = [self._cells[name] for name in names]
        if self._delimiter != ";" and not any("_" in "".join(cells) for cells in columns):
            with suppress(ValueError):  # Most files are plain, and then NumPy reads them many times faster.
                plain = [np.array(cells, dtype=np.float64) for cells in columns]
                if np.isfinite(plain).all():
                    return plain
        distinct = dict.fromkeys(cell for cells in columns for cell in cells)
        mark = _cells.decimal_mark(distinct, default=None if self._delimiter == ";" else ".")
        try:
            values = {cell: _cells.number(cell, mark) for cell in distinct}
        except _cells.BadCell as bad:
            name = next(name for name in names if bad.cell in self._cells[name])
            raise self.error(self._cells[name].index(bad.cell), f"{name} {bad}") from None
        return [np.array([values[cell] for cell in cells]) for cells in columns]
