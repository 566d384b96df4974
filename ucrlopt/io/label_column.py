"""The column state_labels of a model's table, which gives the model its named sets of states.

A cell lists labels of the row's state, separated by commas or semicolons, as in ``goal; charging point``. A
state has every label that any of its rows lists. A name may stand in quotation marks. No text is an error,
because a table may use this heading for remarks.
"""

import re

from .._util.arrays import Ints
from ..mdp.state_labels import NO_LABELS, StateLabels
from .delimited_text import DelimitedTable

LABEL_COLUMN = "state_labels"
LABEL_ALIASES = {LABEL_COLUMN: ["state_label"]}

_NAME = re.compile(r'\s*"(?P<quoted>[^"]*)"\s*(?=[,;]|\Z)|(?P<plain>[^,;]+)')
_NEEDS_NO_QUOTES = re.compile(r"\w([^,;]*[^,;\s])?")
"""Any other name is quoted. A spreadsheet then shows a name such as ``=A1``, and does not run it."""


def read_state_labels(table: DelimitedTable, state: Ints, n_states: int) -> StateLabels:
    """Return the state labels in a table, given the (L,) index of each row's state."""
    if not table.has(LABEL_COLUMN):
        return NO_LABELS
    indices: dict[str, list[int]] = {}
    for index, cell in dict.fromkeys(zip(state.tolist(), table.cells(LABEL_COLUMN), strict=True)):
        for name in _split_names(cell):
            indices.setdefault(name, []).append(index)
    return StateLabels(n_states, indices)


def _split_names(cell: str) -> list[str]:
    names = [quoted or plain.strip() for quoted, plain in _NAME.findall(cell)]
    return [name for name in names if name]


def format_state_labels(labels: StateLabels) -> list[str]:
    """Return the text of the cell for each state."""
    names_by_state = labels.names_by_state()
    return ["; ".join(map(_quote_name, names_by_state[state])) for state in range(labels.n_states)]


def _quote_name(name: str) -> str:
    return name if _NEEDS_NO_QUOTES.fullmatch(name) else f'"{name}"'
