"""What a search has to say about a claim."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

import ucrlopt as uo

from ..core.latex import decimal
from ..core.report import Report
from .arguments import Arguments
from .problem import Precision
from .refute import OUTCOMES
from .sides import Sides

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class ClaimReport(Report):
    """The outcome of `check_claim`.

    The ``witness`` and ``tightest`` are the claim's arguments: a tuple in its order, which can also be read
    by name, as in ``witness.P``, ``witness["P"]`` or ``claim(**witness)``.

    Attributes:
        statement: The formula, for a claim of the catalogue.
        reason: Why the verdict is inconclusive, or None.
        tightest: The witness; or a point that seems to fail, but could not be confirmed; or else the point
            at which lhs came closest to rhs, relative to their size, among those whose distributions differ
            by 0.01 or more. None if no point gave two finite sides, not both 0, clear of rounding noise.
        link: For a chain, which of its inequalities that point is about, from 0. Otherwise None.
        lhs: The left side there, or NaN.
        rhs: The right side there, or NaN.
        ratio: lhs/rhs there, or rhs/lhs if lhs is negative: above 1 where the claim fails.
        greatest_ratio: The same at the closest point of all, which may be very near P = Q.
        precision: ``"mpmath"`` if every step was redone exactly or at 100 digits or more, ``"float64"`` if
            the witness also rests on the error bounds of ucrlopt's solvers, and None without a witness.
        counts: How many points ``held``, ``violated`` the claim, did so only within ``rounding``, were
            ``excluded`` by the side condition, gave an ``infinite`` side, gave ``nan``, ``raised``, or were
            too ``extreme`` for float64.
        sizes: The alphabet sizes at which it held, with finite sides.
        error: The commonest exception, or None.
        caveats: What the verdict assumes.
    """

    statement: str | None
    reason: str | None
    tightest: Arguments | None
    link: int | None
    lhs: float
    rhs: float
    ratio: float
    greatest_ratio: float
    precision: Precision | None
    counts: Mapping[str, int]
    sizes: tuple[int, ...]
    error: str | None
    caveats: tuple[str, ...]
    _is_unconfirmed: bool
    _reading: str
    _samples: NDArray[Any]

    def plot(self, *, ax: "Axes | None" = None) -> "Figure":
        """Each point's relative slack against the size of its sides, on ``ax`` if that is given."""
        from .plot import slack_figure

        title = f"{self.subject}: {self.verdict}"
        return slack_figure(self._samples, Sides(self.lhs, self.rhs), title, refuted=self.refuted, ax=ax)

    @property
    def _digits(self) -> int:
        """Six, or as many as tell the sides apart."""
        return next((d for d in range(6, 13) if f"{self.lhs:.{d}g}" != f"{self.rhs:.{d}g}"), 6)

    def _point_rows(self, point: Arguments) -> Iterator[tuple[str, str]]:
        sign = ">" if self.refuted or self.ratio > 1 + 1e-12 else "<=" if self.lhs <= self.rhs else "~"
        sides = f"{self.lhs:.{self._digits}g} {sign} {self.rhs:.{self._digits}g}"
        sides += f" (ratio {self.ratio:.{self._digits}g})" if math.isfinite(self.ratio) else ""
        sides += (
            "" if self.link is None else f", between terms {self.link + 1} and {self.link + 2} of the chain"
        )
        if self.refuted:
            yield "witness", repr(point)
            yield "sides", sides
            allowance = "in float64" if self.precision == "mpmath" else "beyond the solvers' error bounds"
            yield "confirmed", f"in mpmath, and {allowance}"
        elif self._is_unconfirmed:
            yield "seems to fail at", repr(point)
            yield "in float64", sides
        else:
            yield "tightest", sides
            yield "at", point._brief()
            if self.greatest_ratio > 1.001 * self.ratio:
                yield "limit", f"the ratio rises to {self.greatest_ratio:.4g} as the distributions meet"

    def _rows(self) -> Iterator[tuple[str, str]]:
        if self.statement:
            yield "claim", self.statement
        if self._reading:
            yield "over", self._reading
        if self.reason:
            yield "why", self.reason
        if self.tightest is not None:
            yield from self._point_rows(self.tightest)
        tally = ", ".join(f"{n:,} {OUTCOMES[outcome]}" for outcome, n in self.counts.items() if n)
        yield "tried", f"{sum(self.counts.values()):,} points: {tally}"
        if self.sizes and not self.refuted:
            yield "sizes", ", ".join(map(str, self.sizes))
        if self.error and not self.refuted:
            yield "raised", self.error
        for caveat in self.caveats:
            yield "caveat", caveat

    def _latex(self) -> str:
        return "\n".join(self._sentences())

    def _sentences(self) -> Iterator[str]:
        if self.statement:
            yield f"The claim is: {uo.latex_text(self.statement.rstrip('.'))}."
        if self.reason:
            yield f"The search could not tell: {uo.latex_text(self.reason)}."
        elif not self.refuted:
            sizes = f", on alphabets of {', '.join(map(str, self.sizes))} points" if self.sizes else ""
            yield f"It held at {self.counts['held']:,} points{sizes}. This is evidence, and no proof."
        if self.tightest is not None and (self._is_unconfirmed or not self.reason):
            yield from self._point_sentences(self.tightest)
        for caveat in self.caveats:
            yield f"Caveat: {uo.latex_text(caveat)}."

    def _point_sentences(self, point: Arguments) -> Iterator[str]:
        if self._is_unconfirmed:
            yield "In float64 it seems to fail at"
        else:
            yield "A counterexample is" if self.refuted else "It came closest at"
        yield f"\\begin{{center}}{point._latex(None if self.refuted else 6)}\\end{{center}}"
        lhs, rhs = decimal(self.lhs, self._digits), decimal(self.rhs, self._digits)
        if self.link is None:
            yield f"where the left side is ${lhs}$ and the right side is ${rhs}$."
        else:
            yield f"where term {self.link + 1} of the chain is ${lhs}$ and the next is ${rhs}$."


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class ConstantReport(ClaimReport):
    """The outcome of `best_constant`. ``float(report)`` is its ``value``.

    The inherited fields describe a fresh search of the claim with the constant ``holds_at``. It is refuted if
    no constant in the range will do. It is inconclusive if the constant still changes where the search ends:
    at the limits of float64, at the end of a range that was cut, or on the largest alphabet.

    Attributes:
        value: The safest constant at which the claim was seen to fail, so the truth lies on its safe side. It
            is the end of the range if the claim never failed, infinite if no constant in the range will do,
            and NaN if the claim could not be evaluated.
        direction: ``"least"`` if greater constants are safer, ``"greatest"`` if smaller ones are.
        side: Whether ``value`` is ``"below"`` or ``"above"`` the true best constant. None without a failure.
        fails_at: ``value`` in the four digits that are printed, rounded so that the claim still fails.
        holds_at: A constant 0.1% to 1% safer, at which a fresh search found no failure, or NaN.
        forced_by: The arguments, without the constant, at which the claim fails with a constant 0.01% less
            safe than ``value``. None if the claim never failed in the range.
    """

    value: float
    direction: str
    side: str | None
    fails_at: float
    holds_at: float
    forced_by: Arguments | None

    def __float__(self) -> float:
        return self.value

    def _finding(self) -> str:
        if not math.isfinite(self.value):
            return "unknown" if math.isnan(self.value) else "none in the range"
        if self.forced_by is None:
            return f"{self.value:g}, the end of the range, or beyond it: the claim never failed"
        text = f"{'above' if self.side == 'below' else 'below'} {self.fails_at:.12g}, where the claim fails"
        return text + f"; not refuted at {self.holds_at:.12g}" * math.isfinite(self.holds_at)

    def _rows(self) -> Iterator[tuple[str, str]]:
        yield f"{self.direction} constant", self._finding()
        if self.forced_by is not None:
            yield "forced by", self.forced_by._brief()
        yield from (row for row in super()._rows() if row[0] not in ("tightest", "at", "limit"))

    def _sentences(self) -> Iterator[str]:
        yield f"The {self.direction} constant is {uo.latex_text(self._finding())}."
        if self.forced_by is None:
            yield from super()._sentences()
            return
        yield f"It is forced by\n\\begin{{center}}{self.forced_by._latex()}\\end{{center}}"
        for remark in filter(None, [self.reason, *self.caveats]):
            yield f"Caveat: {uo.latex_text(remark)}."
