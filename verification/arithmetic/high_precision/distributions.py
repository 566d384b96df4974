"""The usual distributions of ``scipy.stats``, in high precision.

`call_distribution_method` is the overload of a call such as ``binom.cdf(k, n, p)``. It broadcasts the
arguments, and evaluates each entry with a `MPDistribution`. The formulas of each family are in the table
`_FAMILIES`, under SciPy's names for the families and their parameters. A quantile starts from SciPy's own
answer, which is then verified with the high-precision distribution function.

Invalid parameters never give a number. `MPDistribution` refuses them. A method of ``scipy.stats`` gives NaN,
as it does in SciPy, since a claim may discard that entry, and any comparison with it is refused.
"""

import functools
import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Protocol, TypeAlias

import numpy as np

from .precision import UndecidedError, UnsupportedStepError, context
from .scalars import INFINITY, NAN, ONE, ZERO, MPReal, interval_between, map_reals, to_real, to_reals
from .special import (
    HALF,
    PI,
    RealFunction,
    atan,
    beta,
    binomial,
    erf,
    gamma,
    incomplete_beta,
    lower_gamma,
    normal_cdf,
    upper_gamma,
    xlogy,
)

_MOST_SUMMED_POINTS = 5000  # A sum over more points of a support would take too long.


class SciPyFamily(Protocol):
    """What is read from a family such as ``scipy.stats.binom``."""

    name: str
    shapes: str | None  # The names of the shape parameters, as in "n, p".


def call_distribution_method(family: SciPyFamily, method: str, /, *args: object, **named: object) -> object:
    """Compute ``getattr(family, method)(*args, **named)`` in high precision."""
    import scipy.stats

    name = family.name
    # A user's own subclass may have the name of one of SciPy's families, so compare the types too.
    is_known_family = name in _FAMILIES and type(family) is type(getattr(scipy.stats, name))
    is_known_method = method in (*_POINT_METHODS, *_SUMMARY_METHODS, "interval") and hasattr(family, method)
    if not (is_known_family and is_known_method):
        raise UnsupportedStepError(f"scipy.stats.{name}.{method}")

    if method in _SUMMARY_METHODS:
        return _broadcast_method(name, method, *_bind_parameters(family, args, named))

    if keyword := next((key for key in ("x", "k", "q", "confidence") if key in named), None):
        point = named.pop(keyword)
    else:
        point, args = args[0], args[1:]
    parameters = _bind_parameters(family, args, named)
    if method != "interval":
        return _broadcast_method(name, method, point, *parameters)
    if np.any(map_reals(lambda confidence: not 0 <= confidence <= 1, point)):
        raise ValueError("the confidence must be between 0 and 1")
    tail = (1 - to_reals(point)) / 2
    return tuple(_broadcast_method(name, end, tail, *parameters) for end in ("ppf", "isf"))


class MPFrozenDistribution:
    """The substitute of a distribution whose parameters are given, such as ``scipy.stats.norm(0, 2)``."""

    def __init__(self, family: SciPyFamily, args: Sequence[object], named: Mapping[str, object]) -> None:
        self._family = family
        self._args = args
        self._named = named

    def __getattr__(self, method: str) -> Callable[..., object]:
        call = functools.partial(call_distribution_method, self._family, method)
        return lambda *point, **named: call(*point, *self._args, **self._named, **named)


def _bind_parameters(
    family: SciPyFamily, args: Sequence[object], named: Mapping[str, object]
) -> list[object]:
    """Return the shape parameters, the location and the scale, from the arguments of one of SciPy's calls."""
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    shape_names = (family.shapes or "").replace(",", " ").split()
    parameters = [inspect.Parameter(name, kind) for name in shape_names]
    parameters.append(inspect.Parameter("loc", kind, default=0))
    if not _FAMILIES[family.name].is_discrete:
        parameters.append(inspect.Parameter("scale", kind, default=1))
    given = inspect.Signature(parameters).bind(*args, **named).arguments
    return [*(given[name] for name in shape_names), given.get("loc", 0), given.get("scale", 1)]


def _broadcast_method(name: str, method: str, *arrays: object) -> object:
    """Apply `_evaluate_method` entry by entry."""

    def evaluate(*entries: MPReal) -> MPReal:
        fractions = tuple(entry.fraction for entry in entries)
        if None in fractions:
            return _evaluate_method(name, method, *entries)
        return _evaluate_method_cached(name, method, fractions, context.prec)

    return map_reals(evaluate, *arrays)


def _evaluate_method(name: str, method: str, *entries: MPReal) -> MPReal:
    """Evaluate a method from its point if it takes one, then the shapes, the location and the scale."""
    if any(entry.is_nan for entry in entries):
        return NAN
    *shapes, loc, scale = entries if method in _SUMMARY_METHODS else entries[1:]
    if not _are_valid(name, shapes, scale):
        return NAN
    distribution = MPDistribution(name, *shapes, loc=loc, scale=scale)
    if method in _SUMMARY_METHODS:
        return _SUMMARY_METHODS[method](distribution)
    return _POINT_METHODS[method](distribution, entries[0])


@functools.lru_cache(1024)
def _evaluate_method_cached(name: str, method: str, fractions: tuple[Fraction, ...], bits: int) -> MPReal:
    """Cache by the arguments and the precision, since a claim may ask for one slow quantile many times."""
    return _evaluate_method(name, method, *map(to_real, fractions))


def _are_valid(name: str, shapes: Sequence[MPReal], scale: MPReal) -> bool:
    """Return whether the parameters are in a family's range. The formulas do not cover an infinite shape."""
    if not all(shape.is_finite for shape in shapes):
        raise UnsupportedStepError(f"scipy.stats.{name} with a parameter that is not finite")
    return scale > 0 and _FAMILIES[name].is_valid(*shapes)


class MPDistribution:
    """One distribution, with the methods of a frozen one of SciPy's. Every argument is a single number."""

    def __init__(self, name: str, *shapes: MPReal, loc: MPReal = ZERO, scale: MPReal = ONE) -> None:
        if not _are_valid(name, shapes, scale):
            raise UnsupportedStepError(f"scipy.stats.{name} with parameters that are out of range")
        self._name = name
        self._family = _FAMILIES[name]
        self._shapes = shapes
        self._loc = loc
        self._scale = scale
        self._low, self._high = self._family.support(*shapes)

    def pdf(self, x: MPReal) -> MPReal:
        """Return the density at x, or for a discrete distribution the mass."""
        z = self._standardise(x)
        in_support = self._low <= z <= self._high and z.is_finite
        if not in_support or (self._family.is_discrete and not z.is_integer()):
            return ZERO
        return self._family.density(z, *self._shapes) / self._scale

    def cdf(self, x: MPReal) -> MPReal:
        """Return P(X ≤ x)."""
        return self._tail(self._standardise(x), upper=False)

    def sf(self, x: MPReal) -> MPReal:
        """Return P(X > x)."""
        return self._tail(self._standardise(x), upper=True)

    def ppf(self, q: MPReal) -> MPReal:
        """Return the least x with P(X ≤ x) ≥ q."""
        return self._quantile(q, 1 - q)

    def isf(self, q: MPReal) -> MPReal:
        """Return the least x with P(X > x) ≤ q."""
        return self._quantile(1 - q, q)

    def mean(self) -> MPReal:
        mean, _ = self._family.moments(*self._shapes)
        return self._loc + self._scale * mean

    def var(self) -> MPReal:
        _, variance = self._family.moments(*self._shapes)
        return self._scale**2 * variance

    def entropy(self) -> MPReal:
        """Return the entropy of a normal distribution, or of a discrete one on few points."""
        if self._name == "norm":
            return (1 + (2 * PI * self._scale**2).log()) / 2
        if not self._family.is_discrete or self._high - self._low > _MOST_SUMMED_POINTS:
            raise UnsupportedStepError(f"scipy.stats.{self._name}.entropy")
        masses = (self.pdf(self._loc + k) for k in range(self._low, self._high + 1))
        return -sum((xlogy(mass, mass) for mass in masses), ZERO)

    def _standardise(self, x: MPReal) -> MPReal:
        return (x - self._loc) / self._scale

    def _tail(self, z: MPReal, *, upper: bool) -> MPReal:
        """Return P(Z > z) if ``upper`` and otherwise P(Z ≤ z), where Z has location 0 and scale 1."""
        is_discrete = self._family.is_discrete
        has_no_mass_below = z < self._low if is_discrete else z <= self._low
        if has_no_mass_below:
            return ONE if upper else ZERO
        if z >= self._high:
            return ZERO if upper else ONE
        function = self._family.sf if upper else self._family.cdf
        return function(z.floor() if is_discrete else z, *self._shapes)

    def _quantile(self, mass_below: MPReal, mass_above: MPReal) -> MPReal:
        """Return the least x with P(X ≤ x) ≥ ``mass_below``. The two masses sum to 1."""
        import scipy.stats

        if mass_below < 0 or mass_above < 0:
            return NAN
        if mass_below == 0:  # For a discrete distribution, SciPy gives the point before the support.
            return self._loc + self._scale * (self._low - 1 if self._family.is_discrete else self._low)
        if mass_above == 0:
            return self._loc + self._scale * self._high
        use_upper_tail = mass_above.estimate() < mass_below.estimate()  # The smaller tail keeps its digits.

        def cdf_minus_level(z: MPReal) -> MPReal:
            """Return P(Z ≤ z) − ``mass_below``, which increases with z."""
            if use_upper_tail:
                return mass_above - self._tail(z, upper=True)
            return self._tail(z, upper=False) - mass_below

        family = getattr(scipy.stats, self._name)
        inverse, level = (family.isf, mass_above) if use_upper_tail else (family.ppf, mass_below)
        guess = float(inverse(level.estimate(), *(shape.estimate() for shape in self._shapes)))
        if self._family.is_discrete:
            start = int(guess) if math.isfinite(guess) else int(self._low)
            return self._loc + _least_integer(lambda k: cdf_minus_level(to_real(k)) >= 0, start)
        return self._loc + self._scale * _enclose_root(cdf_minus_level, guess)


_POINT_METHODS: dict[str, Callable[[MPDistribution, MPReal], MPReal]] = {
    "pdf": MPDistribution.pdf,
    "pmf": MPDistribution.pdf,
    "cdf": MPDistribution.cdf,
    "sf": MPDistribution.sf,
    "ppf": MPDistribution.ppf,
    "isf": MPDistribution.isf,
    "logpdf": lambda distribution, x: distribution.pdf(x).log(),
    "logpmf": lambda distribution, x: distribution.pdf(x).log(),
    "logcdf": lambda distribution, x: distribution.cdf(x).log(),
    "logsf": lambda distribution, x: distribution.sf(x).log(),
}
_SUMMARY_METHODS: dict[str, Callable[[MPDistribution], MPReal]] = {
    "mean": MPDistribution.mean,
    "var": MPDistribution.var,
    "entropy": MPDistribution.entropy,
    "std": lambda distribution: distribution.var().sqrt(),
    "median": lambda distribution: distribution.ppf(HALF),
}


def _least_integer(holds: Callable[[int], bool], guess: int) -> int:
    """Return the least integer at which a monotone condition holds, by doubling steps and then bisection."""
    low, high, stride = guess - 1, guess, 1
    while not holds(high):
        low, high, stride = high, high + stride, 2 * stride
        if stride > 2**64:
            raise UndecidedError("a quantile that could not be bracketed")
    while holds(low):
        low, high, stride = low - stride, low, 2 * stride
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if holds(middle) else (middle, high)
    return high


def _enclose_root(increasing: RealFunction, guess: float) -> MPReal:
    """Enclose the root of an increasing function, by finding a change of sign around a guess."""
    if math.isfinite(guess):
        short_decimal = to_real(float(f"{guess:.12g}"))  # The root may be exactly such a number, as 0 is.
        if increasing(short_decimal).fraction == 0:
            return short_decimal
        centre = to_real(Fraction(guess))
        # Try ever wider intervals. The last radius is absolute, for a root at or near 0.
        for radius in (abs(centre) * 1e-14, abs(centre) * 1e-11, abs(centre) * 1e-7, to_real(1e-15)):
            low, high = centre - radius, centre + radius
            is_negative_at_low = increasing(low).is_below(ZERO, or_equal=False)
            if is_negative_at_low and ZERO.is_below(increasing(high), or_equal=False):
                return interval_between(low, high)
    raise UndecidedError("a quantile or root that could not be bracketed")


# The families.

_Moments: TypeAlias = tuple[MPReal | int, MPReal | int]  # The mean and the variance.


@dataclass(frozen=True, kw_only=True)
class _Family:
    """The formulas of a family with location 0 and scale 1. Each takes the shape parameters last.

    Attributes:
        density: The density or the mass at a point. Like the next two, it is called only within the support.
        cdf: P(X ≤ x).
        sf: P(X > x). It has a formula of its own, since 1 − cdf would lose the digits of a small tail.
        moments: The mean and the variance.
        support: The least and the greatest possible value.
        is_valid: Whether the shape parameters are in range.
        is_discrete: Whether the support consists of integers.
    """

    density: RealFunction
    cdf: RealFunction
    sf: RealFunction
    moments: Callable[..., _Moments]
    support: Callable[..., tuple[MPReal, MPReal]] = lambda *shapes: (-INFINITY, INFINITY)
    is_valid: Callable[..., bool] = lambda *shapes: all(shape > 0 for shape in shapes)
    is_discrete: bool = False


def _symmetric_family(density: RealFunction, sf: RealFunction, moments: Callable[..., _Moments]) -> _Family:
    """Return a family that is symmetric about 0, so that its cdf at x is its sf at −x."""
    return _Family(density=density, cdf=lambda x, *shapes: sf(-x, *shapes), sf=sf, moments=moments)


def _nonnegative_support(*shapes: MPReal) -> tuple[MPReal, MPReal]:
    return ZERO, INFINITY


def _from_raw_moments(mean: MPReal, second_moment: MPReal) -> _Moments:
    return mean, second_moment - mean * mean


def _gamma_density(x: MPReal, a: MPReal) -> MPReal:
    return x ** (a - 1) * (-x).exp() / gamma(a)


def _student_sf(x: MPReal, df: MPReal) -> MPReal:
    tail = incomplete_beta(df / 2, HALF, df / (df + x * x)) / 2
    return tail if x >= 0 else 1 - tail


def _student_moments(df: MPReal) -> _Moments:
    if df <= 1:
        return INFINITY, NAN  # This is SciPy's convention. Neither moment exists.
    return 0, df / (df - 2) if df > 2 else INFINITY


def _laplace_sf(x: MPReal) -> MPReal:
    return (-x).exp() / 2 if x >= 0 else 1 - x.exp() / 2


def _hypergeometric_mass(k: MPReal, M: MPReal, n: MPReal, N: MPReal) -> MPReal:
    """Return the probability of k marked items among N that are drawn from M, of which n are marked."""
    return binomial(n, k) * binomial(M - n, N - k) / binomial(M, N)


def _hypergeometric_sum(first: MPReal, last: MPReal, *shapes: MPReal) -> MPReal:
    """Return the total mass from ``first`` to ``last``, both included."""
    if last - first > _MOST_SUMMED_POINTS:
        raise UnsupportedStepError(f"a hypergeometric distribution on over {_MOST_SUMMED_POINTS:,} points")
    return sum((_hypergeometric_mass(to_real(k), *shapes) for k in range(first, last + 1)), ZERO)


_FAMILIES = {
    "norm": _symmetric_family(
        density=lambda x: (-x * x / 2).exp() / (2 * PI).sqrt(),
        sf=lambda x: normal_cdf(-x),
        moments=lambda: (0, 1),
    ),
    "t": _symmetric_family(
        density=lambda x, df: (1 + x * x / df) ** (-(df + 1) / 2) / (df.sqrt() * beta(df / 2, HALF)),
        sf=_student_sf,
        moments=_student_moments,
    ),
    "laplace": _symmetric_family(
        density=lambda x: (-abs(x)).exp() / 2,
        sf=_laplace_sf,
        moments=lambda: (0, 2),
    ),
    "logistic": _symmetric_family(
        density=lambda x: x.exp() / (1 + x.exp()) ** 2,
        sf=lambda x: 1 / (1 + x.exp()),
        moments=lambda: (0, PI * PI / 3),
    ),
    "cauchy": _symmetric_family(
        density=lambda x: 1 / (PI * (1 + x * x)),
        sf=lambda x: HALF - atan(x) / PI,
        moments=lambda: (NAN, NAN),
    ),
    "uniform": _Family(
        density=lambda x: ONE,
        cdf=lambda x: x,
        sf=lambda x: 1 - x,
        moments=lambda: (HALF, ONE / 12),
        support=lambda: (ZERO, ONE),
    ),
    "expon": _Family(
        density=lambda x: (-x).exp(),
        cdf=lambda x: -(-x).expm1(),
        sf=lambda x: (-x).exp(),
        moments=lambda: (1, 1),
        support=_nonnegative_support,
    ),
    "gamma": _Family(
        density=_gamma_density,
        cdf=lambda x, a: lower_gamma(a, x),
        sf=lambda x, a: upper_gamma(a, x),
        moments=lambda a: (a, a),
        support=_nonnegative_support,
    ),
    "chi2": _Family(
        density=lambda x, df: _gamma_density(x / 2, df / 2) / 2,
        cdf=lambda x, df: lower_gamma(df / 2, x / 2),
        sf=lambda x, df: upper_gamma(df / 2, x / 2),
        moments=lambda df: (df, 2 * df),
        support=_nonnegative_support,
    ),
    "beta": _Family(
        density=lambda x, a, b: x ** (a - 1) * (1 - x) ** (b - 1) / beta(a, b),
        cdf=lambda x, a, b: incomplete_beta(a, b, x),
        sf=lambda x, a, b: incomplete_beta(b, a, 1 - x),
        moments=lambda a, b: (a / (a + b), a * b / ((a + b) ** 2 * (a + b + 1))),
        support=lambda a, b: (ZERO, ONE),
    ),
    "f": _Family(
        density=lambda x, m, n: (
            (m / n) ** (m / 2) * x ** (m / 2 - 1) / (1 + m * x / n) ** ((m + n) / 2) / beta(m / 2, n / 2)
        ),
        cdf=lambda x, m, n: incomplete_beta(m / 2, n / 2, m * x / (m * x + n)),
        sf=lambda x, m, n: incomplete_beta(n / 2, m / 2, n / (m * x + n)),
        moments=lambda m, n: (
            n / (n - 2) if n > 2 else INFINITY,
            2 * n * n * (m + n - 2) / (m * (n - 2) ** 2 * (n - 4)) if n > 4 else INFINITY,
        ),
        support=_nonnegative_support,
    ),
    "lognorm": _Family(
        density=lambda x, s: (-((x.log() / s) ** 2) / 2).exp() / (x * s * (2 * PI).sqrt()) if x else ZERO,
        cdf=lambda x, s: normal_cdf(x.log() / s),
        sf=lambda x, s: normal_cdf(-x.log() / s),
        moments=lambda s: ((s * s / 2).exp(), (s * s).exp() * (s * s).expm1()),
        support=_nonnegative_support,
    ),
    "halfnorm": _Family(
        density=lambda x: (-x * x / 2).exp() * (2 / PI).sqrt(),
        cdf=lambda x: erf(x / to_real(2).sqrt()),
        sf=lambda x: 2 * normal_cdf(-x),
        moments=lambda: ((2 / PI).sqrt(), 1 - 2 / PI),
        support=_nonnegative_support,
    ),
    "rayleigh": _Family(
        density=lambda x: x * (-x * x / 2).exp(),
        cdf=lambda x: -(-x * x / 2).expm1(),
        sf=lambda x: (-x * x / 2).exp(),
        moments=lambda: ((PI / 2).sqrt(), 2 - PI / 2),
        support=_nonnegative_support,
    ),
    "chi": _Family(
        density=lambda x, df: x ** (df - 1) * (-x * x / 2).exp() / (2 ** (df / 2 - 1) * gamma(df / 2)),
        cdf=lambda x, df: lower_gamma(df / 2, x * x / 2),
        sf=lambda x, df: upper_gamma(df / 2, x * x / 2),
        moments=lambda df: _from_raw_moments(to_real(2).sqrt() * gamma((df + 1) / 2) / gamma(df / 2), df),
        support=_nonnegative_support,
    ),
    "invgamma": _Family(
        density=lambda x, a: _gamma_density(1 / x, a) / (x * x) if x else ZERO,
        cdf=lambda x, a: upper_gamma(a, 1 / x),
        sf=lambda x, a: lower_gamma(a, 1 / x),
        moments=lambda a: (
            1 / (a - 1) if a > 1 else INFINITY,
            1 / ((a - 1) ** 2 * (a - 2)) if a > 2 else INFINITY,
        ),
        support=_nonnegative_support,
    ),
    "weibull_min": _Family(
        density=lambda x, c: c * x ** (c - 1) * (-(x**c)).exp(),
        cdf=lambda x, c: -(-(x**c)).expm1(),
        sf=lambda x, c: (-(x**c)).exp(),
        moments=lambda c: _from_raw_moments(gamma(1 + 1 / c), gamma(1 + 2 / c)),
        support=_nonnegative_support,
    ),
    "pareto": _Family(
        density=lambda x, b: b * x ** (-b - 1),
        cdf=lambda x, b: 1 - x**-b,
        sf=lambda x, b: x**-b,
        moments=lambda b: (
            b / (b - 1) if b > 1 else INFINITY,
            b / ((b - 1) ** 2 * (b - 2)) if b > 2 else INFINITY,
        ),
        support=lambda b: (ONE, INFINITY),
    ),
    "gumbel_r": _Family(
        density=lambda x: (-x - (-x).exp()).exp(),
        cdf=lambda x: (-(-x).exp()).exp(),
        sf=lambda x: -(-(-x).exp()).expm1(),
        moments=lambda: (to_real(np.euler_gamma), PI * PI / 6),
    ),
    "randint": _Family(
        density=lambda k, low, high: 1 / (high - low),
        cdf=lambda k, low, high: (k + 1 - low) / (high - low),
        sf=lambda k, low, high: (high - 1 - k) / (high - low),
        moments=lambda low, high: ((low + high - 1) / 2, ((high - low) ** 2 - 1) / 12),
        support=lambda low, high: (low, high - 1),
        is_valid=lambda low, high: low.is_integer() and high.is_integer() and low < high,
        is_discrete=True,
    ),
    "bernoulli": _Family(
        density=lambda k, p: p if k else 1 - p,
        cdf=lambda k, p: 1 - p,
        sf=lambda k, p: p,
        moments=lambda p: (p, p * (1 - p)),
        support=lambda p: (ZERO, ONE),
        is_valid=lambda p: 0 <= p <= 1,
        is_discrete=True,
    ),
    "binom": _Family(
        density=lambda k, n, p: binomial(n, k) * p**k * (1 - p) ** (n - k),
        cdf=lambda k, n, p: incomplete_beta(n - k, k + 1, 1 - p),
        sf=lambda k, n, p: incomplete_beta(k + 1, n - k, p),
        moments=lambda n, p: (n * p, n * p * (1 - p)),
        support=lambda n, p: (ZERO, n),
        is_valid=lambda n, p: n >= 0 and n.is_integer() and 0 <= p <= 1,
        is_discrete=True,
    ),
    "poisson": _Family(
        density=lambda k, mu: mu**k * (-mu).exp() / gamma(k + 1),
        cdf=lambda k, mu: upper_gamma(k + 1, mu),
        sf=lambda k, mu: lower_gamma(k + 1, mu),
        moments=lambda mu: (mu, mu),
        support=_nonnegative_support,
        is_valid=lambda mu: mu >= 0,
        is_discrete=True,
    ),
    "geom": _Family(
        density=lambda k, p: p * (1 - p) ** (k - 1),
        cdf=lambda k, p: 1 - (1 - p) ** k,
        sf=lambda k, p: (1 - p) ** k,
        moments=lambda p: (1 / p, (1 - p) / (p * p)),
        support=lambda p: (ONE, INFINITY),
        is_valid=lambda p: 0 < p <= 1,
        is_discrete=True,
    ),
    "nbinom": _Family(
        density=lambda k, n, p: binomial(k + n - 1, k) * p**n * (1 - p) ** k,
        cdf=lambda k, n, p: incomplete_beta(n, k + 1, p),
        sf=lambda k, n, p: incomplete_beta(k + 1, n, 1 - p),
        moments=lambda n, p: (n * (1 - p) / p, n * (1 - p) / (p * p)),
        support=_nonnegative_support,
        is_valid=lambda n, p: n > 0 and 0 < p <= 1,
        is_discrete=True,
    ),
    "hypergeom": _Family(
        density=_hypergeometric_mass,
        cdf=lambda k, M, n, N: _hypergeometric_sum(max(ZERO, N - M + n), k, M, n, N),
        sf=lambda k, M, n, N: _hypergeometric_sum(k + 1, min(n, N), M, n, N),
        moments=lambda M, n, N: (N * n / M, N * n * (M - n) * (M - N) / (M * M * (M - 1))),
        support=lambda M, n, N: (max(ZERO, N - M + n), min(n, N)),
        is_valid=lambda M, n, N: M > 0 and all(x.is_integer() and 0 <= x <= M for x in (M, n, N)),
        is_discrete=True,
    ),
}
