"""The exact probability that an interval ever misses a Bernoulli mean."""

import difflib
import functools
import inspect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

import ucrlopt as uo
from ucrlopt._util.validation import check_integer

from ..core.report import Report
from .inputs import probability
from .intervals import INTERVALS, BernoulliInterval

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_STEPS = 10**6
_NEGLIGIBLE = 1e-300
_ROUNDING = 1e-9
_LAST_BITS = 1e-15
_ZOOMS = 2
_ZOOM_POINTS = 16

_Holds = Callable[[np.ndarray, int, np.ndarray], np.ndarray]


class _Membership(NamedTuple):
    name: str
    holds: _Holds  # Of a matrix of successes, n, and a column of means.
    caveat: str | None = None


class WorstMean(NamedTuple):
    """A mean, and the first n by which an interval has missed it with probability above δ."""

    p: float
    n: int


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class IntervalReport(Report):
    """The outcome of `check_interval`. Its ``witness`` has the fields ``p`` and ``n``.

    Attributes:
        delta: The promised bound on the miss probability.
        horizon: The largest n.
        p: The worst mean found. Another may be worse.
        miss: The exact probability of missing ``p`` at some n.
        curve: The probability of having missed ``p`` by each n, from 1.
        means: Every mean tried, ascending.
        misses: The miss probability at each.
        caveats: What the check leaves open.
    """

    delta: float
    horizon: int
    p: float
    miss: float
    curve: np.ndarray
    means: np.ndarray
    misses: np.ndarray
    caveats: tuple[str, ...] = ()

    def plot(self, *, ax: "Axes | Sequence[Axes] | None" = None) -> "Figure":
        """The miss probability against p, and against n at the worst p. ``ax`` is one panel, or both."""
        from .plot import interval_figure

        return interval_figure(self, ax)

    def _rows(self) -> Iterator[tuple[str, str]]:
        yield "miss", f"{self.miss:.6g} at p = {self.p:.6g}, exactly, against δ = {self.delta:g}"
        if self.witness:
            yield "witness", f"at this p it has passed δ by n = {self.witness.n:,}"
        means = f"the worst of {len(self.means)} means" if len(self.means) > 1 else "one mean"
        yield "checked", f"{means}, at every n up to {self.horizon:,}"
        if self.caveats:
            yield "caveats", "\n".join(self.caveats)


def miss_probability(interval: Callable[..., Any] | str, p: float, horizon: int) -> float:
    """The exact probability that ``interval`` fails to hold the Bernoulli mean ``p`` at some n ≤ ``horizon``.

    Args:
        interval: ``interval(successes, n) -> (lower, upper)``, for an array of successes in n trials. The
            ends belong to the interval. Or a name in `INTERVALS`, which is given δ = 0.05.
        p: The mean.
        horizon: The largest n, up to a million.
    """
    means = np.array([probability(p, "p", closed=True)])
    steps = check_integer(horizon, "horizon", most=_MOST_STEPS)
    membership = _membership(interval, None)
    with uo.Progress(f"miss probability of {membership.name}", steps) as bar:
        return float(_missed_by(membership.holds, means, steps, bar)[0, -1])


def check_interval(
    interval: Callable[..., Any] | str,
    p: ArrayLike | None = None,
    *,
    delta: float = 0.05,
    horizon: int = 1000,
) -> IntervalReport:
    """Search for the Bernoulli mean whose exact `miss_probability` is greatest, and compare that with δ.

    Args:
        interval: As for `miss_probability`. If it has a parameter named ``delta``, it is given δ.
        p: The means to try. By default a grid that reaches within 1e-4 of 0 and 1, or 0.1/horizon if that
            is less, refined around its worst.
        delta: δ, the promised bound.
        horizon: The largest n.
    """
    delta = probability(delta, "delta")
    steps = check_integer(horizon, "horizon", most=_MOST_STEPS)
    membership = _membership(interval, delta)
    fresh = (
        _grid(steps)
        if p is None
        else np.array([probability(x, "p", closed=True) for x in np.ravel(p).tolist()])
    )
    if not fresh.size:
        raise uo.InputError("p holds no mean")
    misses: dict[float, float] = {}
    worst = np.nan
    curve = np.array([-1.0])
    rounds = 1 + _ZOOMS * (p is None)
    with uo.Progress(f"checking {membership.name}", rounds * steps) as bar:
        for _ in range(rounds):
            curves = _missed_by(membership.holds, fresh, steps, bar)
            misses |= zip(fresh.tolist(), curves[:, -1].tolist(), strict=True)
            if curves[best := curves[:, -1].argmax(), -1] > curve[-1]:
                worst = float(fresh[best])
                curve = curves[best].copy()
            means = np.array(sorted(misses))
            before, after = np.r_[0, means, 1][means.searchsorted(worst) + np.array([0, 2])]
            fresh = np.linspace(before, after, _ZOOM_POINTS + 2)[1:-1]
    over = curve > delta * (1 + _ROUNDING)
    limit = (
        f"this speaks for the means tried and n <= {steps:,} only: a miss probability grows with the horizon"
    )
    return IntervalReport(
        subject=membership.name,
        verdict="refuted" if over.any() else "not refuted",
        witness=WorstMean(worst, int(over.argmax()) + 1) if over.any() else None,
        delta=delta,
        horizon=steps,
        p=worst,
        miss=float(curve[-1]),
        curve=curve,
        means=means,
        misses=np.array([misses[mean] for mean in means]),
        caveats=tuple(filter(None, [membership.caveat, None if over.any() else limit])),
    )


def _grid(horizon: int) -> np.ndarray:
    rare = np.geomspace(min(1e-4, 0.1 / horizon), 0.015, 14)
    return np.r_[rare, np.arange(1, 50) / 50, 1 - rare[::-1]]


def _missed_by(holds: _Holds, means: np.ndarray, horizon: int, bar: uo.Progress) -> np.ndarray:
    """For each mean and each n, the probability of a miss so far.

    ``mass[i, j]`` is the probability of ``first[i] + j`` successes with no miss yet. The paths that miss are
    dropped, so the mass lies in a band as wide as the interval, and only that band is kept.
    """
    p = means[:, None]
    lost = np.zeros((len(means), horizon))
    mass: Any = np.ones(p.shape)
    first = np.zeros(p.shape, np.int64)
    for n in range(1, horizon + 1):
        bar.advance()
        before = mass
        mass = np.zeros((len(p), before.shape[1] + 1))
        np.multiply(before, 1 - p, out=mass[:, :-1])
        mass[:, 1:] += before * p
        inside = holds(np.minimum(first + np.arange(mass.shape[1]), n), n, p)
        lost[:, n - 1] = mass.sum(axis=1, where=~inside)
        mass *= inside & (mass > _NEGLIGIBLE)
        if (moves := mass[:, 0] == 0).any():
            mass[moves] = np.roll(mass[moves], -1, axis=1)
            first[moves] += 1
        if not (used := mass.any(axis=0)).any():
            break
        mass = mass[:, : len(used) - used[::-1].argmax()]
    return np.minimum(lost.cumsum(axis=1), 1)


def _membership(interval: Any, delta: float | None) -> _Membership:
    if isinstance(interval, str):
        if interval not in INTERVALS:
            nearest = difflib.get_close_matches(interval.lower(), INTERVALS, n=1, cutoff=0)[0]
            raise uo.InputError(f"unknown interval {interval!r}. The nearest in INTERVALS is {nearest!r}")
        interval = INTERVALS[interval]
    if isinstance(interval, BernoulliInterval):
        return _Membership(interval.name, functools.partial(interval._holds, delta=delta or 0.05))
    if not callable(interval) or isinstance(interval, uo.Rule | uo.RewardRule):
        raise uo.InputError(f"an interval is a name or a function of (successes, n), not {interval!r}")
    signature = inspect.signature(interval)
    name = getattr(interval, "__name__", "interval").replace("<lambda>", "interval")
    options = {"delta": delta} if delta and "delta" in signature.parameters else {}
    try:
        signature.bind(0, 0, **options)
    except TypeError as error:
        raise uo.InputError(f"the interval {name} cannot be called with (successes, n): {error}") from None

    def holds(successes: np.ndarray, n: int, p: np.ndarray) -> np.ndarray:
        least = successes[:, 0].min()
        asked = np.arange(least, successes[:, -1].max() + 1)
        answer = interval(asked.copy(), n, **options)
        ends = np.empty((2, len(asked)))
        try:
            ends[0], ends[1] = answer
        except (TypeError, ValueError):
            raise uo.InputError(f"{name} must return (lower, upper), each shaped like `successes`") from None
        if (undefined := np.isnan(ends).any(axis=0)).any():
            raise uo.InputError(f"{name} returned NaN for {asked[undefined][0]} successes in {n} trials")
        places = successes - least
        # An end that should be p may be rounded past it. A mean near 0 or 1 must not hide in that allowance.
        slack = np.where(p * (1 - p) > 0, np.minimum(p * (1 - p) / 4, _LAST_BITS), _LAST_BITS)
        return (ends[0][places] <= p + slack) & (p - slack <= ends[1][places])

    untold = None if options else "the interval has no parameter named delta, so it was not told the promise"
    return _Membership(name, holds, untold)
