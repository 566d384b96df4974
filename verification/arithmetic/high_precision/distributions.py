"""The usual distributions of ``scipy.stats``, on `MPReal` numbers."""

import functools
import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .scalars import (
    INFINITY,
    NAN,
    ONE,
    ZERO,
    MPReal,
    UndecidedError,
    UnsupportedStepError,
    context,
    to_real,
    to_reals,
)
from .special import (
    HALF,
    PI,
    Function,
    atan,
    beta,
    binomial,
    erf,
    gamma,
    incomplete_beta,
    lower_gamma,
    normal_cdf,
    root_near,
    upper_gamma,
    xlogy,
)

_MOST_TERMS = 5000


@dataclass(frozen=True, kw_only=True)
class _Family:
    """A family with location 0 and scale 1. Each function takes the shape parameters last.

    ``density``, ``cdf`` and ``sf`` are called only within the support, which may be of whole numbers.
    """

    density: Function
    cdf: Function
    sf: Function
    moments: Callable[..., tuple[Any, Any]]  # The mean and the variance.
    support: Callable[..., tuple[Any, Any]] = lambda *shapes: (-INFINITY, INFINITY)
    is_valid: Callable[..., bool] = lambda *shapes: all(shape > 0 for shape in shapes)
    is_discrete: bool = False


def _from_zero(*shapes: MPReal) -> tuple[MPReal, MPReal]:
    return ZERO, INFINITY


def _gamma_density(x: MPReal, a: MPReal) -> MPReal:
    return x ** (a - 1) * (-x).exp() / gamma(a)


def _student_sf(x: MPReal, df: MPReal) -> MPReal:
    tail = incomplete_beta(df / 2, HALF, df / (df + x * x)) / 2
    return tail if x >= 0 else 1 - tail


def _laplace_sf(x: MPReal) -> MPReal:
    return (-x).exp() / 2 if x >= 0 else 1 - x.exp() / 2


def _hypergeometric(k: MPReal, M: MPReal, n: MPReal, N: MPReal) -> MPReal:
    return binomial(n, k) * binomial(M - n, N - k) / binomial(M, N)


def _hypergeometric_sum(first: MPReal, last: MPReal, *shapes: MPReal) -> MPReal:
    if last - first > _MOST_TERMS:
        raise UnsupportedStepError("a hypergeometric distribution on so many points")
    return sum((_hypergeometric(to_real(k), *shapes) for k in range(first, last + 1)), ZERO)


def _from_raw(mean: MPReal, second_moment: MPReal) -> tuple[MPReal, MPReal]:
    return mean, second_moment - mean * mean


def _symmetric(density: Function, sf: Function, moments: Callable[..., tuple[Any, Any]]) -> _Family:
    return _Family(density=density, cdf=lambda x, *shapes: sf(-x, *shapes), sf=sf, moments=moments)


_FAMILIES = {
    "norm": _symmetric(
        lambda x: (-x * x / 2).exp() / (2 * PI).sqrt(), lambda x: normal_cdf(-x), lambda: (0, 1)
    ),
    "t": _symmetric(
        lambda x, df: (1 + x * x / df) ** (-(df + 1) / 2) / (df.sqrt() * beta(df / 2, HALF)),
        _student_sf,
        lambda df: (0 if df > 1 else NAN, df / (df - 2) if df > 2 else NAN),
    ),
    "laplace": _symmetric(lambda x: (-abs(x)).exp() / 2, _laplace_sf, lambda: (0, 2)),
    "logistic": _symmetric(
        lambda x: x.exp() / (1 + x.exp()) ** 2, lambda x: 1 / (1 + x.exp()), lambda: (0, PI * PI / 3)
    ),
    "cauchy": _symmetric(lambda x: 1 / (PI * (1 + x * x)), lambda x: HALF - atan(x) / PI, lambda: (NAN, NAN)),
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
        support=_from_zero,
    ),
    "gamma": _Family(
        density=_gamma_density,
        cdf=lambda x, a: lower_gamma(a, x),
        sf=lambda x, a: upper_gamma(a, x),
        moments=lambda a: (a, a),
        support=_from_zero,
    ),
    "chi2": _Family(
        density=lambda x, df: _gamma_density(x / 2, df / 2) / 2,
        cdf=lambda x, df: lower_gamma(df / 2, x / 2),
        sf=lambda x, df: upper_gamma(df / 2, x / 2),
        moments=lambda df: (df, 2 * df),
        support=_from_zero,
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
        support=_from_zero,
    ),
    "lognorm": _Family(
        density=lambda x, s: (-((x.log() / s) ** 2) / 2).exp() / (x * s * (2 * PI).sqrt()) if x else ZERO,
        cdf=lambda x, s: normal_cdf(x.log() / s),
        sf=lambda x, s: normal_cdf(-x.log() / s),
        moments=lambda s: ((s * s / 2).exp(), (s * s).exp() * (s * s).expm1()),
        support=_from_zero,
    ),
    "halfnorm": _Family(
        density=lambda x: (-x * x / 2).exp() * (2 / PI).sqrt(),
        cdf=lambda x: erf(x / to_real(2).sqrt()),
        sf=lambda x: 2 * normal_cdf(-x),
        moments=lambda: ((2 / PI).sqrt(), 1 - 2 / PI),
        support=_from_zero,
    ),
    "rayleigh": _Family(
        density=lambda x: x * (-x * x / 2).exp(),
        cdf=lambda x: -(-x * x / 2).expm1(),
        sf=lambda x: (-x * x / 2).exp(),
        moments=lambda: ((PI / 2).sqrt(), 2 - PI / 2),
        support=_from_zero,
    ),
    "chi": _Family(
        density=lambda x, df: x ** (df - 1) * (-x * x / 2).exp() / (2 ** (df / 2 - 1) * gamma(df / 2)),
        cdf=lambda x, df: lower_gamma(df / 2, x * x / 2),
        sf=lambda x, df: upper_gamma(df / 2, x * x / 2),
        moments=lambda df: _from_raw(to_real(2).sqrt() * gamma((df + 1) / 2) / gamma(df / 2), df),
        support=_from_zero,
    ),
    "invgamma": _Family(
        density=lambda x, a: _gamma_density(1 / x, a) / (x * x) if x else ZERO,
        cdf=lambda x, a: upper_gamma(a, 1 / x),
        sf=lambda x, a: lower_gamma(a, 1 / x),
        moments=lambda a: (
            1 / (a - 1) if a > 1 else INFINITY,
            1 / ((a - 1) ** 2 * (a - 2)) if a > 2 else INFINITY,
        ),
        support=_from_zero,
    ),
    "weibull_min": _Family(
        density=lambda x, c: c * x ** (c - 1) * (-(x**c)).exp(),
        cdf=lambda x, c: -(-(x**c)).expm1(),
        sf=lambda x, c: (-(x**c)).exp(),
        moments=lambda c: _from_raw(gamma(1 + 1 / c), gamma(1 + 2 / c)),
        support=_from_zero,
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
        support=_from_zero,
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
        support=_from_zero,
        is_valid=lambda n, p: n > 0 and 0 < p <= 1,
        is_discrete=True,
    ),
    "hypergeom": _Family(
        density=_hypergeometric,
        cdf=lambda k, M, n, N: _hypergeometric_sum(max(ZERO, N - M + n), k, M, n, N),
        sf=lambda k, M, n, N: _hypergeometric_sum(k + 1, min(n, N), M, n, N),
        moments=lambda M, n, N: (N * n / M, N * n * (M - n) * (M - N) / (M * M * (M - 1))),
        support=lambda M, n, N: (max(ZERO, N - M + n), min(n, N)),
        is_valid=lambda M, n, N: M > 0 and all(x.is_integer() and 0 <= x <= M for x in (M, n, N)),
        is_discrete=True,
    ),
}


class Law:
    """One distribution, with the methods of a frozen one of SciPy's. Every parameter is one number."""

    def __init__(self, name: str, *shapes: MPReal, loc: MPReal = ZERO, scale: MPReal = ONE) -> None:
        self._name = name
        self._family = _FAMILIES[name]
        self._shapes = shapes
        self._loc = loc
        self._scale = scale
        self.is_valid = scale > 0 and self._family.is_valid(*shapes)
        self._low, self._high = self._family.support(*shapes)

    def _standard(self, x: MPReal) -> MPReal:
        return (x - self._loc) / self._scale

    def _tail(self, z: MPReal, *, upper: bool) -> MPReal:
        """P(Z > z) or P(Z ≤ z), for location 0 and scale 1."""
        is_discrete = self._family.is_discrete
        if z < self._low if is_discrete else z <= self._low:
            return to_real(upper)
        if z >= self._high:
            return to_real(not upper)
        function = self._family.sf if upper else self._family.cdf
        return function(z.floor() if is_discrete else z, *self._shapes)

    def _quantile(self, below: MPReal, above: MPReal) -> MPReal:
        """The least x with P(X ≤ x) ≥ ``below``, where ``above`` is 1 − ``below``."""
        if below < 0 or above < 0:
            return NAN
        if below == 0:  # SciPy's convention for a discrete law is the point before the support.
            return self._loc + self._scale * (self._low - self._family.is_discrete)
        if above == 0:
            return self._loc + self._scale * self._high
        upper = above.estimate() < below.estimate()  # The smaller tail keeps its digits.

        def excess(z: MPReal) -> MPReal:
            return above - self._tail(z, upper=True) if upper else self._tail(z, upper=False) - below

        import scipy.stats

        family = getattr(scipy.stats, self._name)
        inverse, level = (family.isf, above) if upper else (family.ppf, below)
        guess = float(inverse(level.estimate(), *(shape.estimate() for shape in self._shapes)))
        if self._family.is_discrete:
            start = int(guess) if math.isfinite(guess) else int(self._low)
            return self._loc + _least_whole(lambda k: excess(to_real(k)) >= 0, start)
        return self._loc + self._scale * root_near(excess, guess)

    def pdf(self, x: MPReal) -> MPReal:
        z = self._standard(x)
        is_possible = z.is_finite and self._low <= z <= self._high
        if not is_possible or (self._family.is_discrete and not z.is_integer()):
            return ZERO
        return self._family.density(z, *self._shapes) / self._scale

    def cdf(self, x: MPReal) -> MPReal:
        return self._tail(self._standard(x), upper=False)

    def sf(self, x: MPReal) -> MPReal:
        return self._tail(self._standard(x), upper=True)

    def ppf(self, q: MPReal) -> MPReal:
        return self._quantile(q, 1 - q)

    def isf(self, q: MPReal) -> MPReal:
        return self._quantile(1 - q, q)

    def mean(self) -> MPReal:
        return self._loc + self._scale * self._family.moments(*self._shapes)[0]

    def entropy(self) -> MPReal:
        """Of a normal law, or of a discrete one on few points."""
        if self._name == "norm":
            return (1 + (2 * PI * self._scale**2).log()) / 2
        if not self._family.is_discrete or self._high - self._low > _MOST_TERMS:
            raise UnsupportedStepError(f"scipy.stats.{self._name}.entropy")
        masses = (self.pdf(self._loc + k) for k in range(self._low, self._high + 1))
        return -sum((xlogy(mass, mass) for mass in masses), ZERO)

    def var(self) -> MPReal:
        return self._scale**2 * self._family.moments(*self._shapes)[1]


def _least_whole(holds: Callable[[int], bool], guess: int) -> int:
    """The least whole number at which a condition holds, given that it holds at every larger one."""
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


_OF_A_POINT: dict[str, Callable[[Law, MPReal], MPReal]] = {
    "pdf": Law.pdf,
    "pmf": Law.pdf,
    "cdf": Law.cdf,
    "sf": Law.sf,
    "ppf": Law.ppf,
    "isf": Law.isf,
    "logpdf": lambda law, x: law.pdf(x).log(),
    "logpmf": lambda law, x: law.pdf(x).log(),
    "logcdf": lambda law, x: law.cdf(x).log(),
    "logsf": lambda law, x: law.sf(x).log(),
}
_OF_THE_LAW: dict[str, Callable[[Law], MPReal]] = {
    "mean": Law.mean,
    "var": Law.var,
    "entropy": Law.entropy,
    "std": lambda law: law.var().sqrt(),
    "median": lambda law: law.ppf(HALF),
}


def _parameters(distribution: Any, args: tuple[Any, ...], named: dict[str, Any]) -> list[Any]:
    """The shapes, the location and the scale, from the arguments of one of SciPy's calls."""
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    shapes = [inspect.Parameter(name, kind) for name in (distribution.shapes or "").replace(",", " ").split()]
    rest = [inspect.Parameter("loc", kind, default=0), inspect.Parameter("scale", kind, default=1)]
    bound = inspect.Signature([*shapes, *rest]).bind(*args, **named)
    bound.apply_defaults()
    return list(bound.args)


def _evaluate(name: str, method: str, *entries: MPReal) -> MPReal:
    """A method, from its point if it takes one, then the shapes, the location and the scale."""
    if any(entry.is_nan for entry in entries):
        return NAN
    *shapes, loc, scale = entries if method in _OF_THE_LAW else entries[1:]
    law = Law(name, *shapes, loc=loc, scale=scale)
    if not law.is_valid:
        return NAN
    return _OF_THE_LAW[method](law) if method in _OF_THE_LAW else _OF_A_POINT[method](law, entries[0])


@functools.lru_cache(1024)
def _evaluate_at_fractions(name: str, method: str, fractions: tuple[Any, ...], bits: int) -> MPReal:
    """A quantile can take a second, and a tail bound asks for the same one at every outcome."""
    return _evaluate(name, method, *map(to_real, fractions))


def call_method(distribution: Any, method: str, /, *args: Any, **named: Any) -> Any:
    """``getattr(distribution, method)(*args, **named)``, for a distribution such as ``scipy.stats.norm``."""
    import scipy.stats

    name = distribution.name
    is_usual = name in _FAMILIES and type(distribution) is type(getattr(scipy.stats, name))
    if not is_usual or method not in (*_OF_A_POINT, *_OF_THE_LAW, "interval"):
        raise UnsupportedStepError(f"scipy.stats.{name}.{method}")
    points: list[Any] = []
    if method not in _OF_THE_LAW:
        keyword = next((key for key in ("x", "k", "q", "confidence") if key in named), None)
        points, args = ([named.pop(keyword)], args) if keyword else ([args[0]], args[1:])
    if method == "interval":
        tail = (1 - to_reals(points[0])) / 2
        return tuple(call_method(distribution, end, tail, *args, **named) for end in ("ppf", "isf"))

    def one(*entries: MPReal) -> MPReal:
        fractions = tuple(entry.fraction for entry in entries)
        if None in fractions:
            return _evaluate(name, method, *entries)
        return _evaluate_at_fractions(name, method, fractions, context.prec)

    arguments = [*points, *_parameters(distribution, args, named)]
    return np.frompyfunc(one, len(arguments), 1)(*map(to_reals, arguments))


class Frozen:
    """Stands for a distribution whose parameters are given, such as ``scipy.stats.norm(0, 2)``."""

    def __init__(self, distribution: Any, args: tuple[Any, ...], named: dict[str, Any]) -> None:
        self._distribution = distribution
        self._parameters = _parameters(distribution, args, named)

    def __getattr__(self, method: str) -> Callable[..., Any]:
        call = functools.partial(call_method, self._distribution, method)
        return lambda *point, **named: call(*point, *self._parameters, **named)
