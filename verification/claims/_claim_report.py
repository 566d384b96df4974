"""What a search has to say about a claim."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from .._report import Report
from ._problem import Arguments
from ._refute import OUTCOMES
from ._rounding import Precision

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class ClaimReport(Report):
    """The outcome of `check_claim`.

    The ``witness`` and ``tightest`` are the claim's arguments: a tuple in its order, which can also be read
    by name, as in ``witness.P``, ``witness["P"]`` or ``claim(**witness)``.

    Attributes:
        statement: The formula, for a claim of the catalogue.
        tightest: The witness, or else the point at which lhs came closest to rhs, relative to their size.
            None if no point gave two finite sides, not both 0, that were clear of rounding noise.
        lhs: The left side there, or NaN.
        rhs: The right side there, or NaN.
        ratio: lhs/rhs there, or rhs/lhs if lhs is negative: above 1 where the claim fails.
        precision: ``"mpmath"`` if the witness was confirmed at 100 digits or more, ``"float64"`` if the
            claim could not run so, and None without a witness.
        counts: How many points ``held``, ``violated`` the claim, did so only within ``rounding``, were
            ``excluded`` by the side condition, gave an ``infinite`` side, gave ``nan``, or ``raised``. Once
            there is a witness, further violations are counted without being confirmed.
        error: The commonest exception, or None.
    """

    statement: str | None
    tightest: Arguments | None
    lhs: float
    rhs: float
    ratio: float
    precision: Precision | None
    counts: Mapping[str, int]
    error: str | None
    _reading: str
    _doubt: str | None
    _samples: NDArray[Any]

    def plot(self) -> "Figure":
        """The claim's relative slack at each point tried, against the size of its sides."""
        from ._plot import slack_figure

        return slack_figure(self)

    def _rows(self) -> Iterator[tuple[str, str]]:
        if self.statement:
            yield "claim", self.statement
        if self._reading:
            yield "over", self._reading
        if self._doubt:
            yield "why", self._doubt
        if self.tightest is not None:
            digits = next((d for d in range(6, 17) if f"{self.lhs:.{d}g}" != f"{self.rhs:.{d}g}"), 6)
            sign = ">" if self.refuted else "<=" if self.lhs <= self.rhs else "~"
            sides = f"{self.lhs:.{digits}g} {sign} {self.rhs:.{digits}g}"
            sides += f" (ratio {self.ratio:.{digits}g})" if math.isfinite(self.ratio) else ""
            if self.refuted:
                yield "witness", repr(self.witness)
                yield "sides", sides
                exact = self.precision == "mpmath"
                yield "confirmed", "in mpmath, and in float64" if exact else "in float64 only"
            else:
                yield "tightest", sides
                yield "at", self.tightest._brief()
        tally = ", ".join(f"{n:,} {OUTCOMES[outcome]}" for outcome, n in self.counts.items() if n)
        yield "tried", f"{sum(self.counts.values()):,} points: {tally}"
        if self.error:
            yield "raised", self.error


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class ConstantReport(ClaimReport):
    """The outcome of `best_constant`. ``float(report)`` is its ``value``.

    The inherited fields describe a fresh search of the claim with a constant 0.1% safer than ``value``. It
    is refuted if no constant in the range will do.

    Attributes:
        value: The best constant found. The true one is within 0.01% of it, or further to the safe side. It is
            infinite if no constant in the range will do, and NaN if the claim could not be evaluated.
        direction: ``"least"`` if the claim holds from ``value`` up, ``"greatest"`` if from there down.
        forced_by: The arguments, without the constant, at which the claim fails with a constant 0.01% less
            safe than ``value``. None if the claim never failed in the range.
    """

    value: float
    direction: str
    forced_by: Arguments | None

    def __float__(self) -> float:
        return self.value

    def _rows(self) -> Iterator[tuple[str, str]]:
        label = f"{self.direction} constant"
        if not math.isfinite(self.value):
            yield label, "unknown" if math.isnan(self.value) else "none in the range"
        elif self.forced_by is None:
            yield label, f"{self.value:.6g}, the end of the range: the claim never failed"
        else:
            yield label, f"{self.value:.6g}"
            yield "forced by", self.forced_by._brief()
        yield from (row for row in super()._rows() if row[0] not in ("tightest", "at"))
