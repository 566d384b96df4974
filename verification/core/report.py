"""`Report`, the base class of what every check returns, with its forms as text, HTML, LaTeX and JSON."""

import dataclasses
import math
from collections.abc import Iterable, Mapping
from typing import Any, Literal, Protocol, TypeAlias, runtime_checkable

import numpy as np

import ucrlopt as uo
from ucrlopt._util.display import Colour, Display, Displayable, Status
from ucrlopt._util.text import counted

from .latex import labelled_table

Verdict: TypeAlias = Literal["refuted", "not refuted", "inconclusive", "proved"]
"""The conclusion of a check."""

_VERDICT_COLOURS: dict[Verdict, Colour] = {
    "refuted": "red",
    "not refuted": "green",
    "inconclusive": "amber",
    "proved": "blue",
}


@dataclasses.dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Report(Displayable):
    """The outcome of a check. It prints as a short table, in a terminal or a notebook.

    Attributes:
        subject: The name of what was checked.
        verdict: ``"refuted"``, ``"not refuted"``, ``"inconclusive"`` or ``"proved"``. "Not refuted" is
            evidence, but it is not a proof. "Inconclusive" means that the check could not decide. Only
            `prove` returns ``"proved"``.
        witness: A counterexample, which is an input on which the subject fails. It is None unless the subject
            is refuted. Its type depends on the check.
        reason: Why the verdict is inconclusive, or None.
        caveats: What the verdict assumes, and what the check leaves open.

    Examples:
        >>> import verification as vf
        >>> report = vf.check_claim(lambda x: (x, 1), over={"x": (0, 1)}, assume=lambda x: x > 2)
        >>> report.verdict, report.reason, report.caveats
        ('inconclusive', 'the side condition was met too seldom', ())
    """

    # A subclass repeats the decorator above, so that it keeps this repr, and overrides `_rows`.
    subject: str
    verdict: Verdict
    witness: Any = None
    reason: str | None = None
    caveats: tuple[str, ...] = ()

    @property
    def refuted(self) -> bool:
        """Whether the check found a failure."""
        return self.verdict == "refuted"

    def to_dict(self) -> dict[str, object]:
        """Return the report's fields and ``refuted`` as a dict for JSON. NaN and infinity become None."""
        return {"refuted": self.refuted, **_public_fields_as_json(self)}

    def to_latex(self) -> str:
        """Return the report as LaTeX for a paper. It needs no package, and all text in it is escaped."""
        heading = rf"\noindent\textbf{{{uo.latex_text(self.subject)}}}: {self.verdict}."
        return f"{heading}\\par\\nopagebreak\\smallskip\\noindent\n{self._latex()}\n"

    def _latex(self) -> str:
        """Return what follows the heading: by default the `_rows`, as a table."""
        return labelled_table(self._rows())

    def _rows(self) -> Iterable[tuple[str, str]]:
        """Yield the (label, text) rows under the heading. Both are plain, and text may have several lines."""
        if self.reason:
            yield "reason", self.reason
        if self.witness is not None:
            yield "counterexample", str(self.witness)
        for caveat in self.caveats:
            yield "caveat", caveat

    def _display(self) -> Display:
        return Display(self.subject, Status(self.verdict, _VERDICT_COLOURS[self.verdict]), list(self._rows()))


@runtime_checkable
class _HasNamedFields(Protocol):
    """A named tuple, or `Arguments`."""

    def _asdict(self) -> Mapping[str, object]: ...


def as_json(value: object) -> object:
    """Return a value in the types of strict JSON. A number that is not finite becomes None."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, _HasNamedFields):
        value = value._asdict()
    if isinstance(value, Mapping):
        return {str(key): as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(item) for item in value]
    if dataclasses.is_dataclass(value):
        return _public_fields_as_json(value)
    return repr(value)


def _public_fields_as_json(record: Any) -> dict[str, object]:
    names = [field.name for field in dataclasses.fields(record) if not field.name.startswith("_")]
    return {name: as_json(getattr(record, name)) for name in names}


def describe_counts(counts: Mapping[str, int], phrases: Mapping[str, str], noun: str) -> str:
    """Return a line such as "32 points: 31 held, 1 violated it", for the outcomes that have ``phrases``."""
    total = sum(counts[outcome] for outcome in phrases)
    heading = counted(total, noun)
    parts = [f"{counts[outcome]:,} {phrase}" for outcome, phrase in phrases.items() if counts[outcome]]
    return f"{heading}: {', '.join(parts)}" if parts else heading
