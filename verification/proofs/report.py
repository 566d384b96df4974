"""`ProofReport`, the result of `prove`, as text and as LaTeX."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Self, TypeAlias

import ucrlopt as uo

from ..core.latex import labelled_table
from ..core.report import Report
from .writing.notation import LHS, RHS, Text

Ranges: TypeAlias = Mapping[str, tuple[float, float] | list[float]]
"""For each variable, the ends of its range as a tuple, or its values as a list."""

CONVENTIONS = "0/0 and 0 log 0 are taken to be 0, and any other division by 0 to be its infinite limit"
NOWHERE = "the side condition holds nowhere in the range"


@dataclasses.dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class ProofReport(Report):
    """The result of `prove`. Its verdict is ``"proved"``, ``"refuted"`` or ``"inconclusive"``.

    Attributes:
        statement: The claim as a sentence, with the formula that was derived from the function.
        steps: The proof, as sentences. Step number n is ``steps[n - 1]``. If the result is inconclusive,
            these prove some cases of the claim, and say which are left.
        over: Each variable's range as a tuple, or its values as a list.
        conditional: Whether the claim has a side condition.
        slack: What is added to rhs. It is 0 unless one was given.
        boxes: How many boxes the interval prover examined.
        excess: If the claim is refuted, lhs − rhs at the counterexample, which is 0 if it underflows.
            Otherwise the largest positive lhs − rhs that was seen within the slack, or None if there was
            none.
        left: If the result is inconclusive, ranges that contain every point at which the claim is undecided.
        share_left: The fraction of the volume of the whole range that is undecided.

    Examples:
        >>> import verification as vf
        >>> report = vf.prove(lambda p: (p * (1 - p), 1 / 4), over={"p": (0, 1)})
        >>> report.statement
        'For all 0 ≤ p ≤ 1, we have p(1 − p) ≤ 1/4.'
        >>> report.steps
        ('We have rhs − lhs = (2p − 1)²/4 ≥ 0.',)
    """

    statement: str
    steps: tuple[str, ...] = ()
    over: Ranges
    conditional: bool
    slack: float
    boxes: int = 0
    excess: float | None = None
    left: Ranges | None = None
    share_left: float = 0.0
    _latex_statement: str
    _latex_steps: tuple[str, ...] = ()

    def _with_steps(self, steps: Sequence[Text]) -> Self:
        plain, latex = tuple(step.plain for step in steps), tuple(step.latex for step in steps)
        return dataclasses.replace(self, steps=plain, _latex_steps=latex)

    def _rows(self) -> Iterator[tuple[str, str]]:
        yield "claim", self.statement
        if self.witness is not None:
            yield "counterexample", repr(self.witness)
        for number, step in enumerate(self.steps, start=1):
            yield f"step {number}", step
        yield from self._detail_rows()

    def _latex(self) -> str:
        is_proved = self.verdict == "proved"
        lines = [
            r"{\sloppy\lineskip=3pt\lineskiplimit=3pt",
            rf"\textbf{{{'Lemma' if is_proved else 'Claim'}.}} {self._latex_statement}",
        ]
        if r"\mathrm{kl}" in self._latex_statement:
            lines.append(
                r"Here $\mathrm{kl}$ is the Kullback--Leibler divergence between Bernoulli distributions."
            )
        if self.witness is not None:
            lines.append(f"It fails at {self.witness._latex()}.")
        if self._latex_steps:
            lines.append(rf"\par\smallskip\noindent\emph{{{'Proof' if is_proved else 'Partial proof'}.}}")
            if any(LHS.latex in step for step in self._latex_steps):
                lines.append(rf"Write ${LHS.latex}$ and ${RHS.latex}$ for the left and the right side.")
            if len(self._latex_steps) == 1:
                lines += self._latex_steps
            else:
                lines += [
                    r"\begin{enumerate}",
                    *(rf"\item {step}" for step in self._latex_steps),
                    r"\end{enumerate}",
                ]
        if is_proved:
            notes = [
                f"Note that {text}." if label == "caveat" else f"{label} is {text}."
                for label, text in self._detail_rows()
            ]
            lines += [rf"\par\smallskip\noindent {uo.latex_text(note)}" for note in notes]
        else:
            lines += [r"\par\smallskip\noindent", labelled_table(self._detail_rows())]
        return "\n".join([*lines, r"\par}"])

    def _detail_rows(self) -> Iterator[tuple[str, str]]:
        """Yield the (label, text) rows that the text and the LaTeX share."""
        if self.excess is not None:
            size = f"about {self.excess:.3g}" if self.excess else "positive, but too small for float64"
            yield "lhs - rhs", size if self.refuted else f"{size} at some point, so the slack is needed"
        if self.reason:
            yield "reason", self.reason
        if self.left and self.share_left < 1:
            pieces = f"pieces that total {100 * self.share_left:.3g}% of the range"
            is_located = self.left != self.over
            yield (
                "undecided",
                f"{pieces}. All of them have {_ranges_as_text(self.left)}" if is_located else pieces,
            )
        for caveat in self.caveats:
            yield "caveat", caveat


def _ranges_as_text(ranges: Ranges) -> str:
    ends = {name: ", ".join(repr(end).removesuffix(".0") for end in given) for name, given in ranges.items()}
    return ", ".join(f"{name} in [{text}]" for name, text in ends.items())
