"""The column state_labels of a model's table, which gives the model its named sets of states.

A cell lists labels of the row's state, separated by commas or semicolons, as in ``goal; charging point``. A
state has every label that any of its rows lists. A name in quotation marks is taken exactly as it stands. No
text is an error, because a table may use this heading for remarks.
"""

import re
from collections import Counter
from typing import NamedTuple

from .._util.arrays import Ints
from ..mdp.state_labels import NO_LABELS, StateLabels
from .cells import normalise_name, spelling_key
from .delimited_text import DelimitedTable

LABEL_COLUMN = "state_labels"
LABEL_ALIASES = {LABEL_COLUMN: ["state_label"]}

_NAME = re.compile(r'\s*"(?P<quoted>[^"]*)"\s*(?=[,;]|\Z)|(?P<plain>[^,;]+)')
_PLAIN_NAME = re.compile(r"\w[^,;]*")
"""Any other name is quoted. A spreadsheet then shows a name such as ``=A1``, and does not run it."""


class LabelColumn(NamedTuple):
    """The state labels of a table, and a warning if two of them are spelt almost alike."""

    labels: StateLabels
    warning: str | None = None


def read_label_column(table: DelimitedTable, state: Ints, n_states: int) -> LabelColumn:
    """Return the state labels in a table, given the (L,) index of each row's state."""
    if not table.has(LABEL_COLUMN):
        return LabelColumn(NO_LABELS)
    cells = table.cells(LABEL_COLUMN)
    indices: dict[str, list[int]] = {}
    first_spelling: dict[str, str] = {}
    warning = None
    for index, cell in dict.fromkeys(zip(state.tolist(), cells, strict=True)):
        for quoted, plain in _NAME.findall(cell):
            name = quoted or normalise_name(plain)
            if not name:
                continue
            indices.setdefault(name, []).append(index)
            first = name if quoted else first_spelling.setdefault(spelling_key(name), name)
            if first != name and warning is None:
                warning = (
                    f"line {table.lines[cells.index(cell)]}: the state label {name!r} is spelt almost like "
                    f"{first!r}, but is read as another label. If they are the same label, spell them alike"
                )
    return LabelColumn(StateLabels(n_states, indices), warning)


def format_label_column(labels: StateLabels) -> list[str]:
    """Return the text of the cell for each state."""
    n_spellings = Counter(map(spelling_key, labels))
    text_of = {}
    for name in labels:
        is_plain = _PLAIN_NAME.fullmatch(name) and name == normalise_name(name)
        text_of[name] = name if is_plain and n_spellings[spelling_key(name)] == 1 else f'"{name}"'
    names_by_state = labels.names_by_state()
    return ["; ".join(text_of[name] for name in names_by_state[state]) for state in range(labels.n_states)]
