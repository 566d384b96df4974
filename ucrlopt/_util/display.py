"""Showing a result as a small table: as text for a terminal, and as HTML for a notebook.

A result describes itself once, as a `Display` of plain text, and both forms are made from that. All escaping
happens here, so a result may put a user's labels into its `Display` as they are.

A displayed lower bound is rounded down and an upper bound is rounded up, so that what is shown still holds.

``ucrlopt --help`` imports this module, so it must not import NumPy.
"""

import decimal
import html
import math
import textwrap
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias

from .text import counted, encodable, printable

if TYPE_CHECKING:
    from .arrays import Label, Policy

Colour: TypeAlias = Literal["green", "amber", "red", "blue"]
Labels: TypeAlias = "tuple[Sequence[Label], Sequence[Label]]"
"""The labels of a model's states and of its actions."""

MAX_STATES_SHOWN = 10
_MAX_ACTIONS_SHOWN = 3
_COLUMNS = 100  # The rows of a display are wrapped to this width.

_MIN_DIGITS = 6
_USUAL_MAX_DIGITS = 12
ALL_DIGITS = 17
"""This many significant digits tell any two floats apart."""

_COLOUR_CODES = {"green": "#009e73", "amber": "#e69f00", "red": "#d55e00", "blue": "#0072b2"}
_CELL_STYLE = "padding:0.15em 0.75em;vertical-align:top"
_TEXT_STYLE = "white-space:inherit;color:inherit;background:none;border:0;padding:0"
"""Text takes the page's own colours, so that it is legible in a light theme and in a dark one."""


class Table(NamedTuple):
    """A table with headings. Its first ``n_left_aligned`` columns contain names, and the others numbers."""

    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    n_left_aligned: int
    caption: str = ""


class Status(NamedTuple):
    """A word or two after a title, such as a verdict. In HTML it is underlined in this colour."""

    text: str
    colour: Colour


class Display(NamedTuple):
    """What is shown of a result, from top to bottom. All of it is plain text.

    Attributes:
        title: What the result is.
        status: How far it can be trusted.
        rows: Its main facts, as (label, text). The text may have several lines.
        table: Its details, such as a row for each state.
        notes: Lines that go under the table.
    """

    title: str
    status: Status | None = None
    rows: Sequence[tuple[str, str]] = ()
    table: Table | None = None
    notes: Sequence[str] = ()

    def to_text(self) -> str:
        """Return the display as aligned text that standard output can encode."""
        lines = [_one_line(self.title) + (f": {self.status.text}" if self.status else "")]
        labels = [_one_line(label) for label, _ in self.rows]
        width = max(map(len, labels), default=0)
        margin = width + 4
        new_line = "\n" + " " * margin
        for label, (_, text) in zip(labels, self.rows, strict=True):
            wrapped = _wrap(printable(text), _COLUMNS - margin)
            lines.append(f"  {label:<{width}}  {new_line.join(wrapped)}")
        if self.table is not None:
            if self.rows:
                lines.append("")
            lines += _table_as_lines(self.table)
        return encodable("\n".join([*lines, *map(printable, self.notes)]))

    def to_html(self) -> str:
        """Return the display as HTML, in which no text is read as markup or as mathematics."""
        heading = f"<b>{_html_text(_one_line(self.title))}</b>"
        if self.status:
            underline = f"border-bottom:3px solid {_COLOUR_CODES[self.status.colour]}"
            heading += f': <b style="{underline}">{_html_text(self.status.text)}</b>'
        parts = [f"<p>{heading}</p>"]
        if self.rows:
            rows = [_html_cell("th", _one_line(label)) + _html_cell("td", text) for label, text in self.rows]
            parts.append(_html_table("", rows))
        if self.table is not None:
            parts.append(_table_as_html(self.table))
        parts += map(_html_note, self.notes)
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


class Displayable:
    """A result that ``print`` and a notebook show as its `_display`."""

    __slots__ = ()

    def _display(self) -> Display:
        raise NotImplementedError

    def __str__(self) -> str:
        return self._display().to_text()

    __repr__ = __str__  # A dataclass replaces this by its own, unless it has ``repr=False``.

    def _repr_html_(self) -> str:
        return self._display().to_html()


def _one_line(text: str) -> str:
    return printable(text).replace("\n", r"\n")


def _wrap(text: str, columns: int) -> list[str]:
    """Return the lines of a text. A long line is broken only at spaces, so that no number is split."""
    wrapper = textwrap.TextWrapper(columns, break_long_words=False, break_on_hyphens=False)
    return [piece for line in text.splitlines() for piece in wrapper.wrap(line) or [""]]


def _table_as_lines(table: Table) -> list[str]:
    grid = [[_one_line(cell) for cell in row] for row in (table.headings, *table.rows)]
    widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
    lines = []
    for row in grid:
        cells = [
            cell.ljust(width) if column < table.n_left_aligned else cell.rjust(width)
            for column, (cell, width) in enumerate(zip(row, widths, strict=True))
        ]
        lines.append("  ".join(cells).rstrip())
    return [*lines, printable(table.caption)] if table.caption else lines


def _table_as_html(table: Table) -> str:
    def cells(tag: str, row: Sequence[str]) -> str:
        return "".join(
            _html_cell(tag, _one_line(cell), "left" if column < table.n_left_aligned else "right")
            for column, cell in enumerate(row)
        )

    head = f"<thead><tr>{cells('th', table.headings)}</tr></thead>"
    caption = _html_note(table.caption) if table.caption else ""
    return _html_table(head, [cells("td", row) for row in table.rows]) + caption


def _html_table(head: str, rows: Sequence[str]) -> str:
    body = "".join(f"<tr>{row}</tr>" for row in rows)
    return f'<table style="width:auto;margin:0.5em 0;color:inherit">{head}<tbody>{body}</tbody></table>'


def _html_cell(tag: str, text: str, alignment: str = "left") -> str:
    spacing = "pre" if tag == "th" or alignment == "right" else "pre-wrap"  # Headings and numbers never wrap.
    style = f"text-align:{alignment};white-space:{spacing};{_CELL_STYLE}"
    return f'<{tag} style="{style}">{_html_text(text)}</{tag}>'


def _html_note(text: str) -> str:
    return f'<p style="margin:0.25em 0;white-space:pre-wrap">{_html_text(text)}</p>'


def _html_text(text: str) -> str:
    # MathJax skips <code> however it is configured, so a dollar sign in a user's text stays one.
    return f'<code style="{_TEXT_STYLE}">{html.escape(printable(text))}</code>'


# Parts that several results have


def certification(certified: bool, converged: bool = True) -> Status:
    """Return the status of a result whose bounds come from a planner."""
    text = "certified" if certified else "not certified"
    if not converged:
        text += ", not converged"
    return Status(text, "green" if certified and converged else "amber")


def caveat_rows(caveats: Sequence[str]) -> list[tuple[str, str]]:
    """Return a row of a `Display` for each caveat."""
    return [("caveat", caveat) for caveat in caveats]


def state_table(
    n_states: int,
    labels: "Labels | None",
    policies: "dict[str, Policy]",
    headings: Sequence[str] = (),
    numbers: Callable[[int], Sequence[str]] = lambda state: (),
) -> Table:
    """Return a table of the first few states. Its cost does not depend on the size of the model.

    Args:
        n_states: The number of states.
        labels: The labels of the states and of the actions, or None to show their indices.
        policies: The policies whose actions are shown, by their headings.
        headings: The headings of any further columns.
        numbers: Returns the cells of those columns, given a state's index.
    """
    rows = []
    for state in range(min(n_states, MAX_STATES_SHOWN)):
        actions = [_describe_action(policy, state, labels) for policy in policies.values()]
        rows.append([str(labels[0][state] if labels else state), *actions, *numbers(state)])
    caption = f"These are the first {len(rows)} of {n_states:,} states." if len(rows) < n_states else ""
    return Table(["state", *policies, *headings], rows, 1 + len(policies), caption)


def _describe_action(policy: "Policy", state: int, labels: "Labels | None") -> str:
    """Return the label of a state's action, or the labels and probabilities of its likeliest actions."""

    def label(action: int) -> str:
        return str(labels[1][action] if labels else action)

    if policy.ndim == 1:
        return label(int(policy[state]))
    probabilities = policy[state]
    actions = sorted(probabilities.nonzero()[0].tolist(), key=lambda action: -probabilities[action])
    if len(actions) == 1:
        return label(actions[0])
    parts = [f"{label(action)} ({probabilities[action]:.3g})" for action in actions[:_MAX_ACTIONS_SHOWN]]
    if len(actions) > _MAX_ACTIONS_SHOWN:
        parts.append(counted(len(actions) - _MAX_ACTIONS_SHOWN, "other"))
    return ", ".join(parts)


# Bounds


def format_lower(bound: float, digits: int = _MIN_DIGITS) -> str:
    """Return a lower bound, rounded down to this many significant digits."""
    return _format_rounded(bound, digits, decimal.ROUND_FLOOR)


def format_upper(bound: float, digits: int = _MIN_DIGITS) -> str:
    """Return an upper bound, rounded up to this many significant digits."""
    return _format_rounded(bound, digits, decimal.ROUND_CEILING)


def _format_rounded(number: float, digits: int, rounding: str) -> str:
    """Return a number in the style of the format ``g``, but with the given direction of rounding."""
    if not math.isfinite(number):
        return str(float(number))
    context = decimal.Context(digits, rounding, traps=[])
    rounded = context.create_decimal(float(number) + 0.0).normalize(context)  # Adding 0 turns −0 into 0.
    if -4 <= rounded.adjusted() < max(digits, _MIN_DIGITS):
        return f"{rounded:f}"
    mantissa, _, exponent = f"{rounded:e}".partition("e")
    return f"{mantissa}e{int(exponent):+03d}"


def format_bounds(low: float, high: float, digits: int) -> tuple[str, str]:
    """Return two bounds, rounded outwards to this many significant digits."""
    return format_lower(low, digits), format_upper(high, digits)


def format_interval(low: float, high: float, max_digits: int = _USUAL_MAX_DIGITS) -> str:
    """Return "between LOW and HIGH", rounded outwards, with enough digits to show the interval's width."""
    low, high = float(low), float(high)
    # If the ends are about 10ᵏ times the width, they share about k leading digits. Print two digits more.
    size_over_width = max(abs(low), abs(high)) / (high - low) if low < high else 1
    n_shared_digits = len(f"{size_over_width:.0f}")
    digits = min(max(_MIN_DIGITS, n_shared_digits + 2), max_digits)
    return "between {} and {}".format(*format_bounds(low, high, digits))
