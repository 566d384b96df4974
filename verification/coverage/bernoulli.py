"""The exact probability that a confidence interval ever misses a Bernoulli mean p.

Let mₙ(k) be the probability of k successes in n trials, with no miss so far. Then

    mₙ(k) = (1 − p)·mₙ₋₁(k) + p·mₙ₋₁(k − 1)

if the interval for (k, n) holds p. If it does not, that amount is added to the miss probability, and mₙ(k) is
0. So the mass that remains lies in a band of k about as wide as the interval, and only that band is stored.
"""

import functools
import inspect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

import ucrlopt as uo
from ucrlopt._util.arrays import Bools, Floats, Ints
from ucrlopt._util.names import look_up
from ucrlopt._util.text import counted
from ucrlopt._util.validation import check_delta, check_integer

from ..core.claim import function_name
from ..core.report import Report
from .intervals import INTERVALS, BernoulliInterval, interval_contains
from .truths import check_probability

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

IntervalFunction: TypeAlias = Callable[..., tuple[ArrayLike, ArrayLike]]
"""``interval(successes, n)``, which returns the lower and the upper ends for an array of successes."""

_DEFAULT_DELTA = 0.05
_LONGEST_HORIZON = 10**6
_NEGLIGIBLE_MASS = 1e-300  # A smaller mass is dropped, which keeps the band narrow.
_MISS_TOLERANCE = 1e-9  # The allowance for rounding in a miss probability, as a share of δ.
_END_TOLERANCE = 1e-15  # The allowance for rounding in an end of a user's interval.
_REFINEMENTS = 2
_MEANS_PER_REFINEMENT = 16
_NO_DELTA_CAVEAT = "the interval has no parameter named delta, so δ was not passed to it"


def miss_probability(interval: IntervalFunction | str, p: float, horizon: int) -> float:
    """Return the exact probability that an interval fails to contain the mean ``p`` at some n ≤ ``horizon``.

    Args:
        interval: A function ``interval(successes, n) -> (lower, upper)``, where ``successes`` is an array of
            numbers of successes in n trials. The interval includes its ends. A name in `INTERVALS` is also
            accepted, and that interval is used with δ = 0.05.
        p: The Bernoulli mean.
        horizon: The largest n, up to a million.

    Examples:
        >>> import verification as vf
        >>> round(vf.miss_probability("fixed-n-hoeffding", 0.5, horizon=1000), 4)
        0.1032
    """
    means = np.array([check_probability(p, "p")])
    horizon = check_integer(horizon, "horizon", most=_LONGEST_HORIZON)
    resolved = _resolve_interval(interval, delta=None)
    with uo.Progress(f"miss probability of {resolved.name}", horizon) as progress:
        return float(_miss_curves(resolved, means, horizon, progress)[0, -1])


def check_interval(
    interval: IntervalFunction | str,
    p: ArrayLike | None = None,
    *,
    delta: float = _DEFAULT_DELTA,
    horizon: int = 1000,
) -> "IntervalReport":
    """Search for the Bernoulli mean whose exact `miss_probability` is greatest, and compare that with δ.

    Args:
        interval: As for `miss_probability`. If it has a parameter named ``delta``, it is given δ.
        p: A mean, or a list of the means to try. By default they form a grid, which is refined around its
            worst point. The grid comes within 1e-4 of 0 and of 1, or within 0.1/horizon if that is less.
        delta: δ, the allowed probability of miscoverage.
        horizon: The largest n, up to a million.

    Returns:
        An `IntervalReport`. Its counterexample, if it has one, is a `WorstMean`.

    Examples:
        >>> import verification as vf
        >>> vf.check_interval("laplace", horizon=100).verdict
        'not refuted'
        >>> vf.check_interval("ucrl3-beta-printed", horizon=100).verdict
        'refuted'
    """
    delta = check_delta(delta)
    horizon = check_integer(horizon, "horizon", most=_LONGEST_HORIZON)
    resolved = _resolve_interval(interval, delta)
    if p is None:
        search = _search_means(resolved, _grid_of_means(horizon), horizon, _REFINEMENTS)
    else:
        search = _search_means(resolved, _check_means(p), horizon, refinements=0)

    exceeds_delta = search.worst_curve > delta * (1 + _MISS_TOLERANCE)
    caveats = [resolved.caveat] if resolved.caveat else []
    witness = None
    if exceeds_delta.any():
        witness = WorstMean(p=search.worst_mean, n=int(exceeds_delta.argmax()) + 1)
    else:
        scope = f"the means that were checked and to n <= {horizon:,}"
        caveats.append(f"the result applies only to {scope}. Miscoverage can grow with the horizon")
    means = sorted(search.miss_by_mean)
    return IntervalReport(
        subject=resolved.name,
        verdict="not refuted" if witness is None else "refuted",
        witness=witness,
        caveats=tuple(caveats),
        delta=delta,
        horizon=horizon,
        p=search.worst_mean,
        miss=float(search.worst_curve[-1]),
        curve=search.worst_curve,
        means=np.array(means),
        misses=np.array([search.miss_by_mean[mean] for mean in means]),
    )


class WorstMean(NamedTuple):
    """A counterexample from `check_interval`: a mean that the interval too often fails to contain.

    Attributes:
        p: The mean.
        n: The first sample size by which the probability of miscoverage exceeds δ.

    Examples:
        >>> import verification as vf
        >>> p, n = vf.check_interval("ucrl3-beta-printed", 0.5, horizon=20).witness
        >>> vf.miss_probability("ucrl3-beta-printed", p, n) > 0.05
        True
    """

    p: float
    n: int


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class IntervalReport(Report):
    """The result of `check_interval`.

    Attributes:
        witness: A `WorstMean` if the interval is refuted, and else None.
        delta: δ, the allowed probability of miscoverage.
        horizon: The largest n.
        p: The worst mean that was found. Another may be worse.
        miss: The exact probability that the interval fails to contain ``p`` at some n.
        curve: (horizon,) The probability of miscoverage at ``p`` up to each n, from n = 1.
        means: (means,) Every mean that was tried, in ascending order.
        misses: (means,) The probability of miscoverage at each of those means.

    Examples:
        >>> import verification as vf
        >>> report = vf.check_interval("fixed-n-hoeffding", [0.3, 0.5])
        >>> report.p, report.misses.round(3).tolist()
        (0.5, [0.062, 0.103])
    """

    delta: float
    horizon: int
    p: float
    miss: float
    curve: Floats
    means: Floats
    misses: Floats

    def plot(self, *, ax: "Axes | Sequence[Axes] | None" = None) -> "Figure":
        """Plot the probability of miscoverage against p, and against n at the worst p.

        Args:
            ax: The axes for the first panel, or for both. By default a new figure is made.
        """
        from .plots import interval_figure

        title = f"{self.subject}: {self.verdict}"
        return interval_figure(
            title, means=self.means, misses=self.misses, p=self.p, curve=self.curve, delta=self.delta, ax=ax
        )

    def _rows(self) -> Iterator[tuple[str, str]]:
        yield "miscoverage", f"{self.miss:.6g} (exact) at p = {self.p:.6g}, compared with δ = {self.delta:g}"
        if self.witness:
            yield (
                "counterexample",
                f"at p = {self.p:.6g}, the miscoverage exceeds δ by sample size n = {self.witness.n:,}",
            )
        worst = " (the worst is shown)" if len(self.means) > 1 else ""
        yield "checked", f"{counted(len(self.means), 'value')} of p{worst}, at every n up to {self.horizon:,}"
        for caveat in self.caveats:
            yield "caveat", caveat


# Testing whether an interval holds a mean.


class _ResolvedInterval(NamedTuple):
    """An interval, in the form that the recursion needs.

    Attributes:
        name: What the report calls it.
        contains: ``contains(successes, n, p)`` says which intervals hold their mean. ``successes`` and the
            result have the shape (means, band), with each row ascending, and ``p`` has the shape (means, 1).
        caveat: What the report should point out, or None.
    """

    name: str
    contains: Callable[[Ints, int, Floats], Bools]
    caveat: str | None = None


def _resolve_interval(interval: IntervalFunction | str, delta: float | None) -> _ResolvedInterval:
    """Return the user's interval, or the one with that name, in the form that the recursion needs.

    If ``delta`` is None, a user's function is given no δ, and an entry of `INTERVALS` is given 0.05.
    """
    if isinstance(interval, str):
        interval = look_up(interval, INTERVALS, "interval")
    if isinstance(interval, BernoulliInterval):
        contains = functools.partial(interval_contains, interval, delta=delta or _DEFAULT_DELTA)
        return _ResolvedInterval(name=interval.name, contains=contains)
    if not callable(interval) or isinstance(interval, uo.Rule | uo.RewardRule):
        raise uo.InputError(f"an interval must be a name or a function of (successes, n), not {interval!r}")

    name = function_name(interval, "interval")
    try:
        signature = inspect.signature(interval)
        keywords = {"delta": delta} if delta is not None and "delta" in signature.parameters else {}
        signature.bind("successes", "n", **keywords)
    except (TypeError, ValueError) as error:
        subject = "the interval" if name == "interval" else f"the interval {name}"
        raise uo.InputError(f"{subject} cannot be called with (successes, n): {error}") from None
    contains = functools.partial(_ends_contain, functools.partial(interval, **keywords), name)
    return _ResolvedInterval(name=name, contains=contains, caveat=None if keywords else _NO_DELTA_CAVEAT)


def _ends_contain(interval: IntervalFunction, name: str, successes: Ints, n: int, p: Floats) -> Bools:
    """Return which of a user's intervals hold their mean, from one call that serves all the means."""
    fewest = successes[:, 0].min()
    asked = np.arange(fewest, successes[:, -1].max() + 1)
    result = interval(asked.copy(), n)
    ends = np.empty((2, len(asked)))
    try:
        ends[0], ends[1] = result
    except (TypeError, ValueError):
        raise uo.InputError(f"{name} must return (lower, upper), each shaped like `successes`") from None
    undefined = np.isnan(ends).any(axis=0)
    if undefined.any():
        observed = counted(int(asked[undefined][0]), "success", "successes")
        raise uo.InputError(f"{name} returned NaN for {observed} in {counted(n, 'trial')}")

    # An end that should equal p may be rounded past it. The tolerance for that stays below a quarter of the
    # distance from p to 0 or 1, so that the interval [0, 0] still misses a tiny mean.
    variance = p * (1 - p)
    tolerance = np.where(variance > 0, np.minimum(variance / 4, _END_TOLERANCE), _END_TOLERANCE)
    index = successes - fewest
    return (ends[0][index] <= p + tolerance) & (p - tolerance <= ends[1][index])


# The search over means, and the recursion.


class _MeanSearch(NamedTuple):
    """The miss probability at each mean that was tried, and the worst mean with its (horizon,) curve."""

    miss_by_mean: dict[float, float]
    worst_mean: float
    worst_curve: Floats


def _search_means(resolved: _ResolvedInterval, means: Floats, horizon: int, refinements: int) -> _MeanSearch:
    """Try the means, and then in each refinement a finer grid between the two neighbours of the worst."""
    miss_by_mean: dict[float, float] = {}
    worst_mean, worst_curve = np.nan, np.array([-np.inf])
    with uo.Progress(f"checking {resolved.name}", (1 + refinements) * horizon) as progress:
        for _ in range(1 + refinements):
            curves = _miss_curves(resolved, means, horizon, progress)
            misses = curves[:, -1]
            miss_by_mean.update(zip(means.tolist(), misses.tolist(), strict=True))
            worst = misses.argmax()
            if misses[worst] > worst_curve[-1]:
                worst_mean, worst_curve = float(means[worst]), curves[worst].copy()

            # The means of the next pass, if there is one.
            tried = np.array(sorted(miss_by_mean))
            left_neighbour = tried[tried < worst_mean].max(initial=0)
            right_neighbour = tried[tried > worst_mean].min(initial=1)
            means = np.linspace(left_neighbour, right_neighbour, _MEANS_PER_REFINEMENT + 2)[1:-1]
    return _MeanSearch(miss_by_mean=miss_by_mean, worst_mean=worst_mean, worst_curve=worst_curve)


def _grid_of_means(horizon: int) -> Floats:
    """Return the multiples of 0.02, and on each side of them 14 means that approach 0 or 1 geometrically."""
    near_zero = np.geomspace(min(1e-4, 0.1 / horizon), 0.015, 14)
    return np.r_[near_zero, np.arange(1, 50) / 50, 1 - near_zero[::-1]]


def _check_means(p: ArrayLike) -> Floats:
    try:
        given = np.ravel(p).tolist()
    except ValueError:
        raise uo.InputError(f"p must be a mean or a list of means, not {p!r}") from None
    means = np.array([check_probability(mean, "p") for mean in given])
    if not means.size:
        raise uo.InputError("p is empty. Give at least one mean")
    return means


def _miss_curves(resolved: _ResolvedInterval, means: Floats, horizon: int, progress: uo.Progress) -> Floats:
    """Return the (means, horizon) probabilities of a miss by each n, by the recursion on (n, successes)."""
    p = means[:, None]
    first_miss_probability = np.zeros((len(means), horizon))
    # For the i-th mean, mass[i, j] is the probability of band_start[i] + j successes and no miss so far.
    mass: Floats = np.ones(p.shape)
    band_start = np.zeros(p.shape, np.int64)
    for n in range(1, horizon + 1):
        progress.advance()
        previous = mass
        mass = np.zeros((len(p), previous.shape[1] + 1))
        np.multiply(previous, 1 - p, out=mass[:, :-1])
        mass[:, 1:] += previous * p

        # All bands have one width, so some reach beyond n successes. There is no mass there.
        successes = np.minimum(band_start + np.arange(mass.shape[1]), n)
        holds = resolved.contains(successes, n, p)
        first_miss_probability[:, n - 1] = mass.sum(axis=1, where=~holds)
        mass *= holds & (mass > _NEGLIGIBLE_MASS)

        # Shift each band whose first entry is empty, and drop the last columns that are empty in all bands.
        starts_empty = mass[:, 0] == 0
        if starts_empty.any():
            mass[starts_empty] = np.roll(mass[starts_empty], -1, axis=1)
            band_start[starts_empty] += 1
        occupied = np.flatnonzero(mass.any(axis=0))
        if not len(occupied):
            break
        mass = mass[:, : occupied[-1] + 1]
    return np.minimum(first_miss_probability.cumsum(axis=1), 1)
