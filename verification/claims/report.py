"""The reports of `check_claim`, and of `best_constant` on an inequality, with their text, LaTeX and plot."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

import ucrlopt as uo
from ucrlopt._util.arrays import Floats

from ..core.arguments import Arguments
from ..core.evaluator import Precision
from ..core.latex import latex_decimal
from ..core.report import Report, describe_counts
from ..core.sides import Sides

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

OUTCOME_PHRASES = {
    "held": "held",
    "violated": "violated it",
    "rounding": "violated it within rounding",
    "excluded": "were outside the side condition",
    "infinite": "gave an infinite side",
    "nan": "gave NaN",
    "raised": "raised",
    "extreme": "were too large or too small for float64",
}
"""The keys of `ClaimReport.counts`, and how the report words each."""

_PLOTTED_RANGE = 1e-24, 1e24  # Without these limits, a few extreme points would squeeze all the rest.


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class ClaimReport(Report):
    """The outcome of `check_claim`. Its ``witness`` is the claim's `Arguments` at a counterexample.

    Attributes:
        statement: The formula, if the claim has one.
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

    Examples:
        >>> import verification as vf
        >>> report = vf.check_claim(lambda x: (x * (1 - x), 0.5), over={"x": (0, 1)}, evaluations=500)
        >>> report.verdict, report.tightest, report.ratio
        ('not refuted', x = 0.5, 0.5)
    """

    statement: str | None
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
    _is_unconfirmed: bool  # Whether `tightest` seems to fail.
    _ranges: str  # What the variables range over.
    # A row for each point that held: |lhs| + |rhs|, the relative gap, and the alphabet's size.
    _samples: Floats

    def plot(self, *, ax: "Axes | None" = None) -> "Figure":
        """Plot each point's relative slack against the size of its sides.

        Args:
            ax: The axes to draw on. By default a new figure is made.
        """
        from ucrlopt._util.figure import BLUE, GREEN, ORANGE, RED, figure_and_axes

        figure, (axes,) = figure_and_axes(ax, 1, (7, 4.5))
        magnitudes, gaps, alphabet_sizes = self._samples.T
        marker_size = 2 if len(magnitudes) > 300 else 5
        for least, most, label, colour in (
            (0, 0, "points tried", BLUE),  # No variable lives on the alphabet.
            (1, 2, "alphabet of 2", BLUE),
            (3, 8, "3 to 8", ORANGE),
            (9, math.inf, "9 or more", GREEN),
        ):
            shown = (alphabet_sizes >= least) & (alphabet_sizes <= most)
            if shown.any():
                x, y = magnitudes[shown].clip(*_PLOTTED_RANGE), -gaps[shown]
                axes.plot(x, y, ".", ms=marker_size, alpha=0.5, c=colour, label=label, rasterized=True)
        best = Sides(self.lhs, self.rhs)
        if math.isfinite(best.size):
            label = "witness" if self.refuted else "tightest"
            magnitude = np.clip(best.size, *_PLOTTED_RANGE)
            axes.plot(magnitude, -best.relative_gap, "*", ms=14, c=RED, mec="k", label=label)

        linear_range = 10 ** np.floor(np.log10(np.clip(abs(gaps).min(initial=1), 1e-8, 1e-2)))
        axes.set_xscale("log")
        axes.set_yscale("symlog", linthresh=linear_range)
        axes.set_ylim(-1.5 if self.refuted else -linear_range, 1.5)
        axes.axhspan(-1.5, 0, color=RED, alpha=0.1, lw=0, label="claim fails")
        axes.set(xlabel="|lhs| + |rhs|", ylabel="slack, (rhs − lhs) / (|lhs| + |rhs|)")
        axes.set_title(f"{self.subject}: {self.verdict}", parse_math=False)
        if ax is None:
            legend = figure.legend(loc="outside lower center", ncols=5, frameon=False, columnspacing=1)
        else:
            legend = axes.legend(loc="lower right", fontsize="small")
        for handle in legend.get_lines():
            handle.set(markersize=10, alpha=1)
        return figure

    @property
    def _digits(self) -> int:
        """Six, or as many significant digits as tell the sides apart."""
        return next((d for d in range(6, 13) if f"{self.lhs:.{d}g}" != f"{self.rhs:.{d}g}"), 6)

    def _rows(self) -> Iterator[tuple[str, str]]:
        if self.statement:
            yield "claim", self.statement
        if self._ranges:
            yield "over", self._ranges
        if self.reason:
            yield "why", self.reason
        if self.tightest is not None:
            yield from self._point_rows(self.tightest)
        yield "tried", describe_counts(self.counts, OUTCOME_PHRASES, "point")
        if self.sizes and not self.refuted:
            yield "sizes", ", ".join(map(str, self.sizes))
        if self.error and not self.refuted:
            yield "raised", self.error
        for caveat in self.caveats:
            yield "caveat", caveat

    def _point_rows(self, point: Arguments) -> Iterator[tuple[str, str]]:
        if self.refuted:
            yield "witness", repr(point)
            yield "sides", self._describe_sides()
            also = "in float64" if self.precision == "mpmath" else "beyond the solvers' error bounds"
            yield "confirmed", f"in mpmath, and {also}"
        elif self._is_unconfirmed:
            yield "seems to fail at", repr(point)
            yield "in float64", self._describe_sides()
        else:
            yield "tightest", self._describe_sides()
            yield "at", point._brief()
            if self.greatest_ratio > 1.001 * self.ratio:
                yield "limit", f"the ratio rises to {self.greatest_ratio:.4g} as the distributions meet"

    def _describe_sides(self) -> str:
        if self.refuted or self.ratio > 1 + 1e-12:
            relation = ">"
        elif self.lhs <= self.rhs:
            relation = "<="
        else:
            relation = "~"
        digits = self._digits
        text = f"{self.lhs:.{digits}g} {relation} {self.rhs:.{digits}g}"
        if math.isfinite(self.ratio):
            text += f" (ratio {self.ratio:.{digits}g})"
        if self.link is not None:
            text += f", between terms {self.link + 1} and {self.link + 2} of the chain"
        return text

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
        lhs, rhs = latex_decimal(self.lhs, self._digits), latex_decimal(self.rhs, self._digits)
        if self.link is None:
            yield f"where the left side is ${lhs}$ and the right side is ${rhs}$."
        else:
            yield f"where term {self.link + 1} of the chain is ${lhs}$ and the next is ${rhs}$."


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class ConstantReport(ClaimReport):
    """The outcome of `best_constant` on an inequality. ``float(report)`` is its ``value``.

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
        forced_by: The `Arguments`, without the constant, at which the claim fails with a constant 0.01% less
            safe than ``value``. None if the claim never failed in the range.

    Examples:
        >>> import verification as vf
        >>> best = vf.best_constant(lambda x, c: (x * (1 - x), c), over={"x": (0, 1)}, evaluations=500)
        >>> best.direction, best.fails_at, best.holds_at, best.forced_by
        ('least', 0.2499, 0.2503, x = 0.5)
    """

    value: float
    direction: str
    side: str | None
    fails_at: float
    holds_at: float
    forced_by: Arguments | None
    _summary: str  # What is known of the constant, in words.

    def __float__(self) -> float:
        return self.value

    def _rows(self) -> Iterator[tuple[str, str]]:
        yield f"{self.direction} constant", self._summary
        if self.forced_by is not None:
            yield "forced by", self.forced_by._brief()
        # The forcing point takes the place of the tightest one.
        yield from (row for row in super()._rows() if row[0] not in ("tightest", "at", "limit"))

    def _sentences(self) -> Iterator[str]:
        yield f"The {self.direction} constant is {uo.latex_text(self._summary)}."
        if self.forced_by is None:
            yield from super()._sentences()
            return
        yield f"It is forced by\n\\begin{{center}}{self.forced_by._latex()}\\end{{center}}"
        for remark in filter(None, [self.reason, *self.caveats]):
            yield f"Caveat: {uo.latex_text(remark)}."
