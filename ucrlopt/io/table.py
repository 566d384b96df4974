"""Delimited text as people and spreadsheets write it: named columns of labels and numbers."""

import csv
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice, product
from operator import itemgetter
from pathlib import Path
from typing import TypeAlias

import numpy as np

from .._util.arrays import Floats, Ints, Label
from .._util.errors import InputError
from . import cells as _cells

MAX_BYTES = 2**30

_SPELLINGS = {
    "state": ["state", "idstatefrom", "statefrom", "fromstate"],
    "action": ["action", "idaction"],
    "next_state": ["nextstate", "idstateto", "stateto", "tostate"],
    "probability": ["probability", "prob"],
}
_COLUMNS = {spelling: column for column, spellings in _SPELLINGS.items() for spelling in spellings}
_TITLE_LINES = 100

Aliases: TypeAlias = Mapping[str, Sequence[str]]
"""Further headings for some columns, which count only where the usual ones are missing."""


def _column(heading: str) -> str:
    bare = re.sub(r"[\W_]", "", heading.lower())
    return _COLUMNS.get(bare, bare)


def _places(columns: Sequence[str], name: str, aliases: Aliases | None) -> list[int]:
    """Where a column is, among headings that `_column` has read."""
    for spellings in ([name], (aliases or {}).get(name, ())):
        meant = set(map(_column, spellings))
        if places := [place for place, column in enumerate(columns) if column in meant]:
            return places
    return []


def find_column(headings: Sequence[str], name: str, aliases: Aliases | None = None) -> int | None:
    """The place of a column among some headings, whatever their case and spacing."""
    places = _places([_column(str(heading)) for heading in headings], name, aliases)
    if len(places) > 1:
        raise InputError(f"the column {name} appears twice")
    return places[0] if places else None


def read_text(path: Path) -> str:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"a text file may have at most {MAX_BYTES:,} bytes; store a larger model as .npz")
    return decode(path.read_bytes())


def decode(content: bytes) -> str:
    """UTF-8 text, with each kind of line ending as a newline."""
    try:
        return io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").read()
    except UnicodeDecodeError:
        raise InputError("this is not UTF-8 text. Save it in UTF-8, as CSV if it is a table") from None


class Table:
    """Some columns of a file. Whatever is wrong with a cell is reported with its line.

    Args:
        path: The file.
        wanted: The columns that must be there, with no empty cell.
        optional: Columns to read if they are there.
        aliases: Further headings for either kind.
        usual: The columns that a message about the header asks for, if they are not just those wanted.
        everything: Read every other column that has a heading too, for `others`.

    Attributes:
        columns: Every column's name: the usual one, or else its heading in bare lower-case letters.
        lines: The line of each row.
    """

    def __init__(
        self,
        path: Path,
        wanted: Sequence[str],
        *,
        optional: Sequence[str] = (),
        aliases: Aliases | None = None,
        usual: Sequence[str] = (),
        everything: bool = False,
    ) -> None:
        self._advice = (
            f"The header needs {', '.join(usual or wanted)}, separated by commas, semicolons or tabs"
        )
        text = read_text(path)
        self._header_line = self._find_header(list(islice(io.StringIO(text), _TITLE_LINES)), wanted, aliases)
        self._place: dict[str, int] = {}
        for name in (*wanted, *optional):
            self._locate(name, wanted, aliases)
        unread = [place for place, column in enumerate(self.columns) if column and everything]
        self._others = [str(place) for place in unread if place not in self._place.values()]
        self._place |= {name: int(name) for name in self._others}
        self.lines: list[int] = []
        rows = self._rows("".join(text.split("\n", self._header_line)[self._header_line :]))
        if not rows:
            raise InputError("there are no rows below the header")
        self._cells = {name: [row[index].strip() for row in rows] for index, name in enumerate(self._place)}
        self.require(*wanted)

    def require(self, *names: str) -> None:
        """Refuse a table that lacks one of these columns, or has an empty cell in one."""
        for name in names:
            if name not in self._cells:
                raise InputError(f"line {self._header_line}: the column {name} is missing. {self._advice}")
            if "" in self._cells[name]:
                raise self.error(self._cells[name].index(""), f"{name} is empty")

    def cells(self, name: str) -> list[str] | None:
        """The text of a column's cells, or None for an optional column that is not there."""
        return self._cells.get(name)

    def others(self) -> list[tuple[str, list[str]]]:
        """The heading and the cells of each column that was not asked for by name."""
        return [(self.heading(name), self._cells[name]) for name in self._others]

    def heading(self, name: str) -> str:
        """A column's heading as it was typed."""
        return self._headings[self._place[name]].strip()

    def error(self, row: int | np.integer, message: str) -> InputError:
        """An error about a row, counted from 0 among those with data."""
        return InputError(f"line {self.lines[row]}: {message}")

    def _find_header(self, lines: list[str], wanted: Sequence[str], aliases: Aliases | None) -> int:
        """Find the delimiter and the row that show the most wanted columns. Return that row's last line."""
        most = header_line = 0
        for first, delimiter in product(range(len(lines)), ",;\t|"):
            reader = csv.reader(lines[first:], delimiter=delimiter, skipinitialspace=True)
            with suppress(csv.Error):  # A title need not be well formed.
                headings = next(reader)
                columns = [_column(heading) for heading in headings]
                if (found := sum(bool(_places(columns, name, aliases)) for name in wanted)) > most:
                    most = found
                    header_line = first + reader.line_num
                    self._delimiter = delimiter
                    self._headings = headings
                    self.columns = columns
            if most == len(wanted):
                break
        if not most:
            raise InputError(f"there is no header in the first {_TITLE_LINES} lines. {self._advice}")
        return header_line

    def _locate(self, name: str, wanted: Sequence[str], aliases: Aliases | None) -> None:
        places = _places(self.columns, name, aliases)
        if len(places) == 1:
            self._place[name] = places[0]
        elif places or name in wanted:
            fault = "appears twice" if places else "is missing"
            raise InputError(f"line {self._header_line}: the column {name} {fault}. {self._advice}")

    def _records(self, body: str) -> Iterator[tuple[int, list[str]]]:
        """The first line and the cells of each row that is not empty."""
        # Lenient parsing lets a stray quotation mark swallow later rows, and strict parsing refuses padding
        # after a closing one. So the padding goes first.
        body = re.sub(rf'" +(?=[{self._delimiter}\n]|\Z)', '"', body)
        reader = csv.reader(io.StringIO(body), delimiter=self._delimiter, skipinitialspace=True, strict=True)
        line = self._header_line + 1
        try:
            for cells in reader:
                if "".join(cells).strip():
                    yield line, cells
                line = self._header_line + reader.line_num + 1
        except csv.Error as error:
            raise InputError(f"line {line}: {error}; is a quotation mark unmatched?") from None

    def _rows(self, body: str) -> list[tuple[str, ...]]:
        """The wanted cells of each row of data."""
        pick = itemgetter(*self._place.values())
        header = pick(self.columns)
        width = len(self.columns)
        first_width = 0
        rows = []
        for line, cells in self._records(body):
            first_width = first_width or len(cells)
            if len(cells) > width and (len(cells) != first_width or "".join(cells[width:]).strip()):
                hint = ". With decimal commas, separate cells by semicolons" * (self._delimiter == ",")
                raise InputError(f"line {line}: there are {len(cells)} cells under {width} headings{hint}")
            if len(cells) < width:
                cells += [""] * width
            row = pick(cells)
            if row[-1][:1].isalpha() and _column(row[-1]) == header[-1] and _column(row[0]) == header[0]:
                continue  # Joined files repeat their header.
            rows.append(row)
            self.lines.append(line)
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
