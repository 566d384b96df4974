"""What every check returns."""

import dataclasses
import html
import math
import sys
from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypeAlias

import numpy as np

import ucrlopt as uo

from .latex import labelled

Verdict: TypeAlias = Literal["refuted", "not refuted", "inconclusive", "proved"]

_COLOURS = {"refuted": "#d55e00", "not refuted": "#009e73", "inconclusive": "#b07d00", "proved": "#0072b2"}


def printable(text: str) -> str:
    """``text`` with whatever standard output cannot encode spelled out."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def plain(value: Any) -> Any:
    """``value`` in the types of strict JSON: a figure that is not finite becomes None."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if hasattr(value, "_asdict"):
        return plain(value._asdict())
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if dataclasses.is_dataclass(value):
        names = (field.name for field in dataclasses.fields(value))
        return {name: plain(getattr(value, name)) for name in names if not name.startswith("_")}
    return repr(value)


@dataclasses.dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Report:
    """The outcome of a check. It prints as a short table, in a terminal or a notebook.

    Attributes:
        subject: The name of what was checked.
        verdict: ``"refuted"``, ``"not refuted"`` or ``"inconclusive"``. "Not refuted" is evidence,
            never a proof; "inconclusive" means that the check could not tell. Only `prove` says ``"proved"``.
        witness: An input on which the subject fails, or None unless it is refuted.
    """

    # A subclass repeats the decorator above, so that it keeps this repr, and overrides `_rows`.
    subject: str
    verdict: Verdict
    witness: Any = None

    @property
    def refuted(self) -> bool:
        """Whether the check found a failure."""
        return self.verdict == "refuted"

    def to_dict(self) -> dict[str, Any]:
        """The report's fields and ``refuted``, ready for strict JSON: None stands for NaN and infinity."""
        return {"refuted": self.refuted, **plain(self)}

    def to_latex(self) -> str:
        """The report as LaTeX for a paper. It needs no package, and all text in it is escaped."""
        heading = rf"\noindent\textbf{{{uo.latex_text(self.subject)}}}: {self.verdict}."
        return f"{heading}\\par\\nopagebreak\\smallskip\\noindent\n{self._latex()}\n"

    def _latex(self) -> str:
        """What follows the heading: by default the `_rows`, as a table."""
        return labelled(self._rows())

    def _rows(self) -> Iterable[tuple[str, str]]:
        """The (label, text) lines under the heading. Both are plain text, and text may have several lines."""
        return [] if self.witness is None else [("witness", str(self.witness))]

    def __repr__(self) -> str:
        rows = list(self._rows())
        width = max((len(label) for label, _ in rows), default=0)
        margin = "\n" + " " * (width + 4)
        lines = [f"  {label:<{width}}  {margin.join(text.splitlines())}" for label, text in rows]
        return printable("\n".join([f"{self.subject}: {self.verdict}", *lines]))

    def _repr_html_(self) -> str:
        cell = 'style="text-align:left;vertical-align:top;white-space:pre-wrap"'
        rows = "".join(
            f"<tr><th {cell}>{html.escape(label)}</th><td {cell}><code>{html.escape(text)}</code></td></tr>"
            for label, text in self._rows()
        )
        verdict = f'<b style="color:{_COLOURS[self.verdict]}">{self.verdict}</b>'
        # MathJax skips <code>, so a dollar sign in a user's text stays one.
        return f"<div><p><code>{html.escape(self.subject)}</code>: {verdict}</p><table>{rows}</table></div>"
