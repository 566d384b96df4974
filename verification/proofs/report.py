"""`ProofReport`, the result of `prove`, as text and as LaTeX."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import TypeAlias

from ucrlopt._util.text import counted

from ..core.latex import labelled_table, latex_decimal, latex_symbol, latex_value
from ..core.report import Report

Ranges: TypeAlias = Mapping[str, tuple[float, float] | list[float]]
"""For each variable, the ends of its range as a tuple, or its values as a list."""


@dataclasses.dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class ProofReport(Report):
    """The result of `prove`. Its verdict is ``"proved"``, ``"refuted"`` or ``"inconclusive"``.

    Attributes:
        over: Each variable's range as a tuple, or its values as a list.
        conditional: Whether the claim has a side condition.
        slack: What is added to rhs. It is 0 unless one was given.
        boxes: How many boxes were examined for the claim's inequalities.
        excess: If the claim is refuted, lhs − rhs at the counterexample, which is 0 if it underflows.
            Otherwise the largest positive lhs − rhs that was seen within the slack, or None if there was
            none.
        left: If the result is inconclusive, ranges that contain every point at which the claim is undecided.
        share_left: The fraction of the volume of the whole range that is undecided.

    Examples:
        >>> import verification as vf
        >>> report = vf.prove(lambda p: (p * (1 - p), 0.24), over={"p": (0, 1)}, slack=0.02)
        >>> report.verdict, round(report.excess, 6)  # The claim needs its slack.
        ('proved', 0.01)
    """

    over: Ranges
    conditional: bool
    slack: float
    boxes: int = 0
    excess: float | None = None
    left: Ranges | None = None
    share_left: float = 0.0

    def _rows(self) -> Iterator[tuple[str, str]]:
        slack = f" + {self.slack:g}" if self.slack else ""
        domain = _ranges_as_text(self.over) + self._condition_clause()
        yield "claim", f"lhs <= rhs{slack} for all {domain}"
        if self.witness is not None:
            yield "counterexample", repr(self.witness)
        yield from self._detail_rows()

    def _latex(self) -> str:
        slack = f" + {latex_decimal(self.slack)}" if self.slack else ""
        domain = ", ".join(_range_as_latex(name, given) for name, given in self.over.items())
        opening = "It is proved that" if self.verdict == "proved" else "The claim is that"
        inequality = rf"$\mathrm{{lhs}} \le \mathrm{{rhs}}{slack}$"
        lines = [f"{opening} {inequality} for all {domain}{self._condition_clause()}."]
        if self.witness is not None:
            lines.append(f"It fails at {self.witness._latex()}.")
        return "\n".join([*lines, r"\par\smallskip\noindent", labelled_table(self._detail_rows())])

    def _condition_clause(self) -> str:
        return ", wherever the side condition holds" if self.conditional else ""

    def _detail_rows(self) -> Iterator[tuple[str, str]]:
        """Yield the (label, text) rows that the text and the LaTeX share."""
        if self.excess is not None:
            size = f"about {self.excess:.3g}" if self.excess else "positive, but too small for float64"
            yield "lhs - rhs", size if self.refuted else f"{size} at some point, so the slack is needed"
        if self.reason:
            yield "reason", self.reason
        if self.left:
            yield (
                "undecided",
                f"pieces that total {100 * self.share_left:.3g}% of the range. "
                f"All of them have {_ranges_as_text(self.left)}",
            )
        if self.boxes:
            yield (
                "method",
                f"interval arithmetic with outward rounding, on {counted(self.boxes, 'box', 'boxes')}",
            )
        for caveat in self.caveats:
            yield "caveat", caveat


def _ranges_as_text(ranges: Ranges) -> str:
    parts = []
    for name, given in ranges.items():
        numbers = ", ".join(repr(number).removesuffix(".0") for number in given)
        parts.append(f"{name} in {{{numbers}}}" if isinstance(given, list) else f"{name} in [{numbers}]")
    return ", ".join(parts)


def _range_as_latex(name: str, given: tuple[float, float] | list[float]) -> str:
    numbers = ", ".join(map(latex_value, given))
    members = rf"\{{{numbers}\}}" if isinstance(given, list) else f"[{numbers}]"
    return rf"${latex_symbol(name)} \in {members}$"
