"""What `prove` returns."""

import dataclasses
from collections.abc import Iterator, Mapping

from ..claims.arguments import symbol
from ..core.latex import decimal, exact, labelled
from ..core.report import Report

Ranges = Mapping[str, tuple[float, float] | list[float]]


@dataclasses.dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class ProofReport(Report):
    """The outcome of `prove`: ``"proved"``, ``"refuted"`` or ``"inconclusive"``.

    Attributes:
        over: Each variable's range as a tuple, or its values as a list.
        conditional: Whether there is a side condition.
        slack: What is added to rhs. It is 0 unless one was given.
        boxes: How many boxes were examined.
        excess: Where lhs was seen to exceed rhs, by how much. At the witness it is above the slack, or is
            0 because it underflows.
        reason: Why it is inconclusive.
        left: If it is inconclusive, ranges that hold every point that is not settled.
        share_left: The share of the whole range's volume that is not settled.
        caveats: How the claim was read.
    """

    over: Ranges
    conditional: bool
    slack: float
    boxes: int = 0
    excess: float | None = None
    reason: str | None = None
    left: Ranges | None = None
    share_left: float = 0.0
    caveats: tuple[str, ...] = ()

    def _rows(self) -> Iterator[tuple[str, str]]:
        where = _text(self.over) + ", wherever the side condition holds" * self.conditional
        slack = f" + {self.slack:g}" if self.slack else ""
        claim = f"lhs <= rhs{slack} for all {where}, edges included"
        yield "holds" if self.verdict == "proved" else "claim", claim
        if self.witness is not None:
            yield "fails at", repr(self.witness)
        yield from self._details()

    def _details(self) -> Iterator[tuple[str, str]]:
        if self.excess is not None:
            without = "" if self.refuted else " somewhere, so the claim needs its slack"
            size = f"about {self.excess:.3g}" if self.excess else "positive, and too small for float64"
            yield "lhs - rhs", size + without
        if self.reason:
            yield "reason", self.reason
        if self.left:
            yield "left", f"{self.share_left:.2g} of the range, within {_text(self.left)}"
        if self.boxes:
            yield "method", f"{self.boxes:,} boxes, in outward-rounded interval arithmetic"
        for caveat in self.caveats:
            yield "caveat", caveat

    def _latex(self) -> str:
        ranges = ", ".join(_latex_range(name, ends) for name, ends in self.over.items())
        slack = f" + {decimal(self.slack)}" if self.slack else ""
        claim = rf"$\mathrm{{lhs}} \le \mathrm{{rhs}}{slack}$"
        where = ", wherever the side condition holds" * self.conditional
        lead = "It is proved that" if self.verdict == "proved" else "The claim is that"
        lines = [f"{lead} {claim} for all {ranges}{where}."]
        if self.witness is not None:
            lines.append(f"It fails at {self.witness._latex()}.")
        return "\n".join([*lines, r"\par\smallskip\noindent", labelled(self._details())])


def _text(ranges: Ranges) -> str:
    parts = []
    for name, given in ranges.items():
        numbers = ", ".join(repr(number).removesuffix(".0") for number in given)
        parts.append(f"{name} in {{{numbers}}}" if isinstance(given, list) else f"{name} in [{numbers}]")
    return ", ".join(parts)


def _latex_range(name: str, given: tuple[float, float] | list[float]) -> str:
    numbers = ", ".join(map(exact, given))
    members = rf"\{{{numbers}\}}" if isinstance(given, list) else f"[{numbers}]"
    return rf"${symbol(name)} \in {members}$"
