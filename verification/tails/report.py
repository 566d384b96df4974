"""What a search has to say about a tail bound."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ..claims.arguments import Arguments, symbol
from ..core.inputs import Array
from ..core.latex import decimal, labelled
from ..core.report import Report
from .judge import RISK, Measure

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_STANDINGS = {
    "held": "held",
    "violated": "violated it",
    "rounding": "violated it only within rounding",
    "unconfirmed": "violated it in a way that high precision could not redo",
    "unresolved": "were beyond what simulation can tell",
    "undefined": "raised or gave NaN",
}


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class TailReport(Report):
    """The outcome of `check_tail`.

    The ``witness`` and ``worst`` are the bound's arguments without the draw, as in ``witness.P``,
    ``witness.n`` and ``witness.delta``.

    Attributes:
        statement: The formula, if one was given.
        law: ``"multinomial"`` or ``"dirichlet"``.
        worst: The witness, or else the setting whose probability of failure came closest to its δ.
        probability: That the bound fails there, or NaN. Sides that agree to nine digits count as equal.
        interval: Holds that probability. If it was simulated, each end is wrong with probability below 1e-9.
            At a witness, its lower end rests only on failures that were redone in high precision.
        draws: The fresh draws on which it was estimated, or 0 if it is exact.
        sizes: The alphabet sizes at which some setting was judged.
        counts: How many settings ``held``, ``violated`` the bound, did so only within ``rounding``, were
            ``unconfirmed`` in high precision, were ``unresolved`` by simulation, left it ``undefined``, or
            were ``excluded`` by a side condition.
        error: The commonest exception, or None.
        caveats: How far the evidence for a bound goes.
    """

    statement: str | None
    law: str
    worst: Arguments | None
    probability: float
    interval: tuple[float, float]
    draws: int
    sizes: tuple[int, ...]
    counts: Mapping[str, int]
    error: str | None
    caveats: tuple[str, ...]
    _delta: float
    _reading: str
    _doubt: str | None
    _points: Array  # For each setting that was judged: n, its probability over δ, and its draws.

    def plot(self, *, ax: "Axes | None" = None) -> "Figure":
        """Each setting's probability of failure, over its δ, against n. It draws on ``ax`` if given."""
        from .plot import ratio_figure

        return ratio_figure(f"{self.subject}: {self.verdict}", self._points, ax)

    def _rows(self) -> Iterator[tuple[str, str]]:
        if self.statement:
            yield "claim", self.statement
        yield "law", self._reading
        if self._doubt:
            yield "why", self._doubt
        if self.worst is not None:
            yield self._worst_label(), _lines(self.worst)
            yield "fails", self._failure()
        tally = ", ".join(
            f"{self.counts[key]:,} {text}" for key, text in _STANDINGS.items() if self.counts[key]
        )
        total = sum(self.counts[key] for key in _STANDINGS)
        yield "tried", f"{total:,} setting{'s' * (total != 1)}" + f": {tally}" * bool(total)
        if self.sizes:
            yield "sizes", ", ".join(map(str, self.sizes))
        if self.error and self.counts["undefined"]:
            yield "raised", self.error
        if self.caveats:
            yield "caveats", "\n".join(self.caveats)

    def _worst_label(self) -> str:
        return "witness" if self.refuted else "worst"

    def _failure(self) -> str:
        against = f"against δ = {self._delta:.8g}"
        if not self.draws:
            if self.counts["unconfirmed"] and not self.refuted:
                return f"with probability {self.probability:.8g} in float64, {against}"
            if not self.refuted or math.isclose(self.interval[0], self.probability, rel_tol=1e-8):
                return f"with probability {self.probability:.8g}, exactly, {against}"
            return (
                f"with probability {self.probability:.8g}, {against}\n"
                f"outcomes of probability {self.interval[0]:.8g} were redone in high precision, and fail"
            )
        low, high = self.interval
        basis = "\nthe lower end counts only the failures that were redone in high precision"
        return (
            f"in {round(self.probability * self.draws):,} of {self.draws:,} fresh draws, {against}\n"
            f"the probability is from {low:.4g} to {high:.4g}, with error {RISK:g}"
            f"{basis if self.refuted else ''}"
        )

    def _latex(self) -> str:
        if self.witness is None:
            return super()._latex()
        if self.draws:
            least = decimal(_floored(self.interval[0]))
            chance = f"at least ${least}$ (by simulation, with error ${decimal(RISK)}$)"
        else:
            chance = f"${decimal(self.probability, 8)}$"
        context = labelled(row for row in self._rows() if row[0].endswith(("claim", "law", "constant")))
        sentence = f"At {_equations(self.witness)}, the bound fails with probability {chance}."
        return f"{context}\n\n\\smallskip\\noindent {sentence}"


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class TailConstantReport(TailReport):
    """The outcome of `best_constant` on a tail bound. ``float(report)`` is its ``value``.

    Attributes:
        value: A constant at which the bound is confirmed to fail, so the true best is on its safe side. It is
            infinite if no constant in the range will do, and NaN if the bound could not be evaluated.
        direction: ``"least"`` if larger constants are safer, else ``"greatest"``.
        forced_by: The setting at which ``value`` fails, with ``probability``. None if no constant in the
            range ever failed.
        checked: A constant 5% safer. The verdict is that of a fresh search with it.
    """

    value: float
    direction: str
    forced_by: Arguments | None
    checked: float

    def __float__(self) -> float:
        return self.value

    def _worst_label(self) -> str:
        return super()._worst_label() if self.forced_by is None else "forced by"

    def _rows(self) -> Iterator[tuple[str, str]]:
        label = f"{self.direction} constant"
        if not math.isfinite(self.value):
            yield label, "unknown" if math.isnan(self.value) else "none in the range"
        elif self.forced_by is None:
            yield label, f"{self.value:.6g}, the end of the range: the bound never failed"
        else:
            side = "above" if self.direction == "least" else "below"
            survived = f"; {self.checked:.4g} was not refuted" if self.verdict == "not refuted" else ""
            yield label, f"{side} {self.value:.4g}, which fails{survived}"
        yield from super()._rows()


def shown_measure(measure: Measure | None) -> dict[str, Any]:
    """The fields of a report that describe one setting's probability."""
    if measure is None:
        return {"probability": math.nan, "interval": (0.0, 1.0), "draws": 0, "_delta": math.nan}
    return {
        "probability": measure.probability,
        "interval": measure.interval(),
        "draws": measure.draws,
        "_delta": measure.setting.delta,
    }


def _is_flat(value: Any) -> bool:
    return np.ndim(value) == 1 and len(value) > 4 and bool((value == 1 / len(value)).all())


def _lines(arguments: Arguments) -> str:
    def text(value: Any) -> str:
        if _is_flat(value):
            return f"uniform on {len(value)} points"
        if isinstance(value, np.ndarray) and value.size > 16:
            return (
                f"{np.array2string(value, precision=6, threshold=8, separator=', ')} ({value.size} numbers)"
            )
        return repr(value.tolist() if isinstance(value, np.ndarray) else value)

    return "\n".join(f"{name} = {text(value)}" for name, value in vars(arguments).items())


def _equations(arguments: Arguments) -> str:
    """As LaTeX, with a long uniform distribution cut short."""
    named = vars(arguments)
    flat = [
        rf"${symbol(name)}$ uniform on {len(value)} points"
        for name, value in named.items()
        if _is_flat(value)
    ]
    rest = Arguments()
    vars(rest).update({name: value for name, value in named.items() if not _is_flat(value)})
    return ",\\quad\n".join([*flat, rest._latex()])


def _floored(value: float) -> float:
    """To three digits, and never upwards."""
    places = 2 - math.floor(math.log10(value))
    return math.floor(value * 10**places) / 10**places
