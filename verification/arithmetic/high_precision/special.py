"""Elementary and special functions of `MPReal` numbers, each as NumPy or SciPy defines it."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import Any

from mpmath import libmp

from .scalars import (
    INFINITY,
    NAN,
    ONE,
    ZERO,
    MPReal,
    UndecidedError,
    UnsupportedStepError,
    context,
    enclosed,
    interval_between,
    monotone,
    to_real,
)

Function = Callable[..., MPReal]

PI = to_real(math.pi)
HALF = to_real(0.5)
_MOST_EXACT_TERMS = 300
_MOST_ITERATIONS = 20_000
_LARGEST_ARGUMENT = 1000  # Beyond this, mpmath may take long over a hypergeometric series.
_LEAST_FOR_FRACTION = 50  # Below this x, the continued fraction for Γ(a, x) converges slowly.


def _finite(function: Function, known: dict[float, float]) -> Function:
    """A function of one number, with some exactly ``known`` values. Other infinities give NaN."""

    def extended(x: MPReal) -> MPReal:
        if isinstance(x.value, Fraction | float) and x.value in known:
            return to_real(known[x.value])  # type: ignore[index]
        if not x.is_finite:
            return NAN
        if not math.isfinite(x.estimate()):
            raise UndecidedError("a special function of a number beyond float64")
        return function(x)

    return extended


def _within(low: float, high: float, function: Function) -> Function:
    """NaN outside a domain."""
    return lambda x: function(x) if not x.is_nan and low <= x <= high else NAN


sin = _finite(functools.partial(enclosed, libmp.mpi_sin), {0: 0})
cos = _finite(functools.partial(enclosed, libmp.mpi_cos), {0: 1})
asin = _within(-1, 1, _finite(monotone(context.asin), {0: 0}))
acos = _within(-1, 1, _finite(monotone(context.acos), {1: 0}))
asinh = _finite(monotone(context.asinh), {0: 0})
acosh = _within(1, math.inf, _finite(monotone(context.acosh), {1: 0}))
tanh = _finite(monotone(context.tanh), {0: 0, math.inf: 1, -math.inf: -1})
erf = _finite(monotone(context.erf), {0: 0, math.inf: 1, -math.inf: -1})
erfc = _finite(monotone(context.erfc), {0: 1, math.inf: 0, -math.inf: 2})
_atan = _finite(monotone(context.atan), {0: 0})
_digamma = _finite(monotone(context.digamma), {})
_log_gamma = _finite(functools.partial(enclosed, libmp.mpi_loggamma), {1: 0, 2: 0, math.inf: math.inf})


def atan(x: MPReal) -> MPReal:
    return _atan(x) if x.is_finite else x.sign() * PI / 2


def log_to_base(x: MPReal, base: MPReal) -> MPReal:
    """It is exact at the whole powers of the base."""
    quotient = x.log() / base.log()
    if x.fraction is not None and base.fraction is not None and abs(quotient.estimate()) < 1e4:
        nearest = to_real(round(quotient.estimate()))
        if (base**nearest).fraction == x.fraction:
            return nearest
    return quotient


def xlogy(x: MPReal, y: MPReal) -> MPReal:
    return x if x.fraction == 0 and not y.is_nan else x * y.log()


def xlog1py(x: MPReal, y: MPReal) -> MPReal:
    return x if x.fraction == 0 and not y.is_nan else x * y.log1p()


def rel_entr(x: MPReal, y: MPReal) -> MPReal:
    if x < 0 or y < 0:
        return INFINITY
    return ZERO if x == 0 else x * (x / y).log()


def _count(x: MPReal) -> int | None:
    """x, if it is exactly a whole number that is not negative."""
    ratio = x.fraction
    return ratio.numerator if ratio is not None and ratio.denominator == 1 and ratio >= 0 else None


def _require_positive(name: str, *arguments: MPReal) -> None:
    if not all(x > 0 for x in arguments):
        raise UnsupportedStepError(f"{name} of a number that is not positive")


def log_gamma(x: MPReal) -> MPReal:
    if x == 0:
        return INFINITY
    _require_positive("the gamma function", x)
    return _log_gamma(x)


def gamma(x: MPReal) -> MPReal:
    n = _count(x)
    return to_real(math.factorial(n - 1)) if n and n <= _MOST_EXACT_TERMS else log_gamma(x).exp()


def digamma(x: MPReal) -> MPReal:
    _require_positive("the digamma function", x)
    return _digamma(x)


def log_beta(a: MPReal, b: MPReal) -> MPReal:
    return log_gamma(a) + log_gamma(b) - log_gamma(a + b)


def beta(a: MPReal, b: MPReal) -> MPReal:
    return gamma(a) * gamma(b) / gamma(a + b)


def binomial(n: MPReal, k: MPReal) -> MPReal:
    """n choose k."""
    top, bottom = _count(n), _count(k)
    if top is not None and bottom is not None and min(bottom, top - bottom) <= _MOST_EXACT_TERMS:
        return to_real(math.comb(top, bottom))
    return (log_gamma(n + 1) - log_gamma(k + 1) - log_gamma(n - k + 1)).exp()


_zeta = monotone(context.zeta)
_lambert_w = {branch: monotone(functools.partial(context.lambertw, k=branch)) for branch in (0, -1)}


def zeta(s: MPReal, offset: MPReal = ONE) -> MPReal:
    _require_positive("the zeta function, less 1,", s - 1, offset)
    return _zeta(s, offset)


def polygamma(n: MPReal, x: MPReal) -> MPReal:
    return digamma(x) if n == 0 else (-ONE) ** (n + 1) * gamma(n + 1) * zeta(n + 1, x)


def at_fractions(name: str, function: Callable[..., Any]) -> Function:
    """One of mpmath's functions that may not be monotone. So it takes only exact and moderate arguments."""
    enclosure = monotone(function)

    def checked(*arguments: MPReal) -> MPReal:
        if not all(x.fraction is not None and abs(x.fraction) <= _LARGEST_ARGUMENT for x in arguments):
            raise UnsupportedStepError(f"the function {name}, at a number that is large or not exact")
        return enclosure(*arguments)

    return checked


_exponential_integral = monotone(context.expint)


def exponential_integral(n: MPReal, x: MPReal) -> MPReal:
    """Eₙ(x), which falls with both n and x."""
    _require_positive("the exponential integral", x)
    return _exponential_integral(n, x)


def lambert_w(x: MPReal, branch: MPReal = ZERO) -> MPReal:
    """The two real branches, 0 and −1."""
    if branch == 0 and x == 0:
        return ZERO
    if int(branch) not in _lambert_w or not x > -(-ONE).exp() or (branch != 0 and x >= 0):
        raise UnsupportedStepError("a complex value of Lambert's W")
    return _lambert_w[int(branch)](x)


def normal_cdf(x: MPReal) -> MPReal:
    return erfc(-x / to_real(2).sqrt()) / 2


def _continued_fraction(terms: Iterator[tuple[Any, Any]]) -> Any:
    """1/(b₁ + a₂/(b₂ + a₃/(b₃ + …))) from the pairs (aₖ, bₖ), by Lentz's method. a₁ is not used."""
    tolerance = context.ldexp(1, 14 - context.prec)
    with context.extraprec(60):
        # c and d are the ratios of successive numerators and of successive denominators.
        c, d = context.inf, 1 / context.mpf(next(terms)[1])
        value, settled = d, 0
        for k, (a, b) in enumerate(itertools.islice(terms, _MOST_ITERATIONS), start=2):
            c, d = b + a / c, 1 / (b + a * d)
            value *= c * d
            settled = settled + 1 if abs(c * d - 1) * k <= tolerance else 0
            if settled == 2:
                return value
    raise UnsupportedStepError("a distribution function with such large parameters")


@monotone
def _lower_gamma_series(a: Any, x: Any) -> Any:
    """Σₖ xᵏ/((a + 1) ⋯ (a + k)). mpmath's own incomplete gamma function may not return at large a."""
    term = total = context.one
    for k in range(1, _MOST_ITERATIONS):
        term *= x / (a + k)
        total += term
        if term * (a + k + 1) <= context.eps * total * (a + k + 1 - x):  # The rest is below a geometric sum.
            return total
    raise UnsupportedStepError("a distribution function with such large parameters")


@monotone
def _upper_gamma_fraction(a: Any, x: Any) -> Any:
    """eˣ x⁻ᵃ Γ(a, x), by Legendre's continued fraction."""
    return _continued_fraction((k * (a - k), x - a + 2 * k + 1) for k in itertools.count())


def _incomplete_gammas(a: MPReal, x: MPReal) -> tuple[MPReal, MPReal]:
    """The regularised incomplete gamma functions P(a, x) and Q(a, x), which sum to 1."""
    _require_positive("the incomplete gamma function", a)
    if x <= 0 or x == INFINITY:
        return (NAN, NAN) if x < 0 else (x.sign(), 1 - x.sign())
    factor = (a * x.log() - x - log_gamma(a)).exp()
    if x.estimate() < max(a.estimate(), _LEAST_FOR_FRACTION):
        lower = factor / a * _lower_gamma_series(a, x)
        return lower, 1 - lower
    upper = factor * _upper_gamma_fraction(a, x)
    return 1 - upper, upper


def lower_gamma(a: MPReal, x: MPReal) -> MPReal:
    return _incomplete_gammas(a, x)[0]


def upper_gamma(a: MPReal, x: MPReal) -> MPReal:
    return _incomplete_gammas(a, x)[1]


@monotone
def _beta_fraction(a: Any, b: Any, x: Any) -> Any:
    """₂F₁(a + b, 1; a + 1; x), by its continued fraction. mpmath's series fails at large a."""

    def terms() -> Iterator[tuple[Any, int]]:
        for m in itertools.count():
            yield m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m)) if m else 1, 1
            yield -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1)), 1

    with context.extraprec(max(0, context.mag(a + b))):
        return _continued_fraction(terms())


def incomplete_beta(a: MPReal, b: MPReal, x: MPReal) -> MPReal:
    """The regularised incomplete beta function. For small whole a and b it is a binomial sum, so exact."""
    _require_positive("the incomplete beta function", a, b)
    if x <= 0 or x >= 1:
        return x if x == 0 or x == 1 else NAN
    if x.fraction == 0.5 and a.value == b.value:
        return HALF
    successes, failures = _count(a), _count(b)
    if successes and failures and (n := successes + failures - 1) <= _MOST_EXACT_TERMS:
        return sum((math.comb(n, k) * x**k * (1 - x) ** (n - k) for k in range(successes, n + 1)), ZERO)

    def below_the_mean(a: MPReal, b: MPReal, x: MPReal) -> MPReal:
        return (a * x.log() + b * (-x).log1p() - log_beta(a, b)).exp() / a * _beta_fraction(a, b, x)

    if (x * (a + b + 2) / (a + 1) - 1).estimate() <= 0:
        return below_the_mean(a, b, x)
    return 1 - below_the_mean(b, a, 1 - x)


def root_near(increasing: Function, guess: float) -> MPReal:
    """The root of an increasing function, as an interval near a guess, at whose ends the signs differ."""
    if math.isfinite(guess):
        centre = to_real(float(f"{guess:.12g}"))
        if increasing(centre).fraction == 0:
            return centre
        centre = to_real(Fraction(guess))
        for radius in (abs(centre) * 1e-14, abs(centre) * 1e-11, abs(centre) * 1e-7, to_real(1e-15)):
            low, high = centre - radius, centre + radius
            if increasing(low).is_below(ZERO, or_equal=False) and ZERO.is_below(
                increasing(high), or_equal=False
            ):
                return interval_between(low, high)
    raise UndecidedError("a quantile or root that could not be bracketed")
