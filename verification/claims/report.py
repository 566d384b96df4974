"""The reports of `check_claim`, and of `best_constant` on an inequality, with their text, LaTeX and plot."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

import ucrlopt as uo
from ucrlopt._util.arrays import Floats
from ucrlopt._util.text import counted

from ..core.arguments import Arguments
from ..core.evaluator import Precision
from ..core.latex import latex_decimal
from ..core.report import Report, describe_counts
from ..core.sides import Sides

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

OUTCOME_PHRASES = {
    "held": "satisfied the claim",
    "violated": "violated the claim",
    "rounding": "tied up to rounding error",
    "excluded": "did not meet the side condition",
    "infinite": "made lhs or rhs infinite",
    "nan": "gave NaN",
    "raised": "raised an exception",
    "extreme": "had numbers too large or too small for float64",
}
"""The keys of `ClaimReport.counts`, and how the report words each."""

_PLOTTED_RANGE = 1e-24, 1e24  # Without these limits, a few extreme points would squeeze all the rest.


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class ClaimReport(Report):
    """The result of `check_claim`. Its ``witness`` contains the claim's `Arguments` at a counterexample.

    Attributes:
        statement: The formula, if the claim has one.
        tightest: The counterexample, or a point at which a failure could not be confirmed, if there is
            either. Otherwise it is the point at which lhs came closest to rhs, relative to their size, among
            the points whose distributions differ by 0.01 or more. It is None if no point gave two finite
            sides that were not both 0 and could be distinguished from rounding error.
        link: For a chain, the index of the inequality that ``tightest`` refers to, counted from 0. Otherwise
            None.
        lhs: The left side at ``tightest``, or NaN.
        rhs: The right side at ``tightest``, or NaN.
        ratio: lhs/rhs at ``tightest``, or rhs/lhs if lhs is negative. It is above 1 if the claim fails.
        greatest_ratio: The greatest ratio over all points, including those at which P is very close to Q.
        precision: ``"mpmath"`` if every step was re-evaluated exactly or with at least 100 digits,
            ``"float64"`` if the counterexample also relies on the error bounds of ucrlopt's solvers, and None
            if there is no counterexample.
        counts: How many points ``held``, ``violated`` the claim, did so only within ``rounding``, were
            ``excluded`` by the side condition, gave an ``infinite`` side, gave ``nan``, ``raised`` an
            exception, or were too ``extreme`` for float64.
        sizes: The alphabet sizes at which the claim held with finite sides.
        error: The most frequent exception that the claim raised, or None.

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
        """Plot the relative slack of the inequality at each point against the magnitude of its two sides.

        Args:
            ax: The axes to draw on. By default a new figure is made.
        """
        from ucrlopt._util.figure import BLUE, GREEN, ORANGE, RED, figure_and_axes

        figure, (axes,) = figure_and_axes(ax, 1, (7, 4.5))
        magnitudes, gaps, alphabet_sizes = self._samples.T
        marker_size = 2 if len(magnitudes) > 300 else 5
        for least, most, label, colour in (
            (0, 0, "evaluated points", BLUE),  # No variable lives on the alphabet.
            (1, 2, "alphabet size 2", BLUE),
            (3, 8, "sizes 3 to 8", ORANGE),
            (9, math.inf, "sizes 9 and above", GREEN),
        ):
            shown = (alphabet_sizes >= least) & (alphabet_sizes <= most)
            if shown.any():
                x, y = magnitudes[shown].clip(*_PLOTTED_RANGE), -gaps[shown]
                axes.plot(x, y, ".", ms=marker_size, alpha=0.5, c=colour, label=label, rasterized=True)
        best = Sides(self.lhs, self.rhs)
        if math.isfinite(best.size):
            label = "counterexample" if self.refuted else "tightest point"
            magnitude = np.clip(best.size, *_PLOTTED_RANGE)
            axes.plot(magnitude, -best.relative_gap, "*", ms=14, c=RED, mec="k", label=label)

        linear_range = 10 ** np.floor(np.log10(np.clip(abs(gaps).min(initial=1), 1e-8, 1e-2)))
        axes.set_xscale("log")
        axes.set_yscale("symlog", linthresh=linear_range)
        axes.set_ylim(-1.5 if self.refuted else -linear_range, 1.5)
        axes.axhspan(-1.5, 0, color=RED, alpha=0.1, lw=0, label="claim is violated")
        axes.set(xlabel="magnitude, |lhs| + |rhs|", ylabel="relative slack, (rhs − lhs) / (|lhs| + |rhs|)")
        axes.set_title(f"{self.subject}: {self.verdict}", parse_math=False)
        if ax is None:
            legend = figure.legend(loc="outside lower center", ncols=3, frameon=False)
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
            yield "ranges", self._ranges
        if self.reason:
            yield "reason", self.reason
        if self.tightest is not None:
            yield from self._point_rows(self.tightest)
        phrases = OUTCOME_PHRASES
        if self._is_unconfirmed:  # Such failures are counted under "rounding", but they may be real.
            phrases = phrases | {"rounding": "failed in float64 without confirmation"}
        yield "evaluated", describe_counts(self.counts, phrases, "point")
        if self.sizes and not self.refuted:
            yield "sizes tried", ", ".join(map(str, self.sizes))
        if self.error and not self.refuted:
            yield "exception", self.error
        for caveat in self.caveats:
            yield "caveat", caveat

    def _point_rows(self, point: Arguments) -> Iterator[tuple[str, str]]:
        if self.refuted:
            yield "counterexample", repr(point)
            yield "values", self._describe_sides()
            if self.precision == "mpmath":
                yield "confirmed", "in float64 and in high precision (mpmath)"
            else:
                yield "confirmed", "in high precision (mpmath), allowing for the solvers' error bounds"
        elif self._is_unconfirmed:
            yield "seems to fail at", repr(point)
            yield "float64 values", self._describe_sides()
        else:
            yield from self._tightest_rows(point)

    def _tightest_rows(self, point: Arguments) -> Iterator[tuple[str, str]]:
        yield "tightest point", point._brief()
        yield "values", self._describe_sides()
        if self.greatest_ratio > self.ratio + 0.001 * abs(self.ratio):
            place = "at a point where the distributions nearly coincide. The point above keeps them apart"
            yield "greatest ratio", f"{self.greatest_ratio:.4g}, {place}"

    def _describe_sides(self) -> str:
        if self.refuted or self.ratio > 1 + 1e-12:
            relation = ">"
        elif self.lhs <= self.rhs:
            relation = "<="
        else:
            relation = "~"
        digits = self._digits
        left, right = (
            ("lhs", "rhs") if self.link is None else (f"term {self.link + 1}", f"term {self.link + 2}")
        )
        text = f"{left} = {self.lhs:.{digits}g} {relation} {right} = {self.rhs:.{digits}g}"
        if math.isfinite(self.ratio):
            text += f" (ratio {self.ratio:.{digits}g})"
        return text

    def _latex(self) -> str:
        return "\n".join(self._sentences())

    def _sentences(self) -> Iterator[str]:
        if self.statement:
            yield f"The claim is: {uo.latex_text(self.statement.rstrip('.'))}."
        if self.reason:
            yield f"The search was inconclusive: {uo.latex_text(self.reason)}."
        elif not self.refuted:
            sizes = f", with the sizes {', '.join(map(str, self.sizes))}" if self.sizes else ""
            yield f"The claim held at {counted(self.counts['held'], 'point')}{sizes}."
            yield "This is numerical evidence, not a proof."
        if self.tightest is not None and (self._is_unconfirmed or not self.reason):
            yield from self._point_sentences(self.tightest)
        for caveat in self.caveats:
            yield f"Caveat: {uo.latex_text(caveat)}."

    def _point_sentences(self, point: Arguments) -> Iterator[str]:
        if self._is_unconfirmed:
            yield "In float64, the claim seems to fail at"
        else:
            yield "A counterexample is" if self.refuted else "The inequality was tightest at"
        yield f"\\begin{{center}}{point._latex(None if self.refuted else 6)}\\end{{center}}"
        lhs, rhs = latex_decimal(self.lhs, self._digits), latex_decimal(self.rhs, self._digits)
        if self.link is None:
            # The statement may be written with ≥, so "left" and "right" could mislead.
            yield f"where the side that is claimed to be smaller is ${lhs}$, and the other is ${rhs}$."
        else:
            yield f"where term {self.link + 1} of the chain is ${lhs}$ and the next term is ${rhs}$."


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class ConstantReport(ClaimReport):
    """The result of `best_constant` on an inequality. ``float(report)`` is its ``value``.

    A constant is called safer than another if it makes the claim weaker. The inherited fields describe a new
    search for a counterexample, with the constant ``holds_at``. The verdict is "refuted" if the claim fails
    for every constant in the range. It is "inconclusive" if the required constant is still changing where the
    search has to stop: at the limits of float64, at the end of a range that was shortened to save time, or on
    the largest alphabet.

    Attributes:
        value: The bound on the best constant that a counterexample establishes. It is a lower bound if the
            direction is ``"least"``, and otherwise an upper bound. It is the end of the range if the claim
            never failed, infinite if the claim fails for every constant in the range, and NaN if the claim
            could not be evaluated.
        direction: ``"least"`` if greater constants are safer, ``"greatest"`` if smaller ones are.
        side: Whether ``value`` is ``"below"`` or ``"above"`` the true best constant. It is None if no failure
            was found.
        fails_at: ``value`` in the four digits that are printed, rounded so that the claim still fails.
        holds_at: A constant 0.1% to 1% safer, at which a new search found no failure, or NaN.
        forced_by: The worst case, as the claim's other `Arguments`. It is a counterexample for a constant
            about 0.01% below ``value``, or above it if the direction is ``"greatest"``. It need not be one
            for ``value`` itself. It is None if the claim never failed in the range.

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
            yield "worst case", f"{self.forced_by._brief()}\n{self._describe_worst_case()}"
        yield from super()._rows()

    def _describe_worst_case(self) -> str:
        return f"which is a counterexample for a constant about 0.01% {self.side} {self.value:.8g}"

    def _tightest_rows(self, point: Arguments) -> Iterator[tuple[str, str]]:
        return iter(())  # The forcing point takes the place of the tightest one.

    def _sentences(self) -> Iterator[str]:
        yield f"The {self.direction} constant is {uo.latex_text(self._summary)}."
        if self.forced_by is None:
            yield from super()._sentences()
            return
        yield f"The worst case found is\n\\begin{{center}}{self.forced_by._latex()}\\end{{center}}"
        yield f"{uo.latex_text(self._describe_worst_case())}."
        for remark in filter(None, [self.reason, *self.caveats]):
            yield f"Caveat: {uo.latex_text(remark)}."
