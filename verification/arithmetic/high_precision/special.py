"""Elementary and special functions of `MPReal` numbers, each as NumPy or SciPy defines it.

A function is enclosed in one of three ways: by mpmath's interval arithmetic, by `extend_monotone`, or by a
formula in functions that are enclosed already. Values that are simple fractions, such as sin 0 and 5!, are
returned exactly, so that a tie in a claim is seen as a tie.
"""

import functools
import itertools
import math
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import TypeAlias

from mpmath import libmp, mpf

from .precision import UndecidedError, UnsupportedStepError, context
from .scalars import (
    GUARD_BITS,
    INFINITY,
    NAN,
    ONE,
    ZERO,
    MPReal,
    apply_to_intervals,
    extend_monotone,
    to_real,
)

RealFunction: TypeAlias = Callable[..., MPReal]
"""A function from one or more `MPReal` numbers to one."""

PI = to_real(math.pi)
HALF = to_real(0.5)

_MOST_EXACT_TERMS = 300  # A longer factorial or binomial sum is enclosed, and not computed exactly.
_MOST_ITERATIONS = 20_000  # The limit on the terms of a series or a continued fraction.
_LARGEST_SERIES_ARGUMENT = 1000  # Beyond this, mpmath may take long over a hypergeometric series.
_LEAST_X_FOR_CONTINUED_FRACTION = 50  # Below this x, the continued fraction for Γ(a, x) converges slowly.


def _with_exact_values(function: RealFunction, exact: dict[float | Fraction, float]) -> RealFunction:
    """Extend a function of one finite number by a table of exact values. Other infinities give NaN."""

    def extended(x: MPReal) -> MPReal:
        if isinstance(x.value, Fraction | float) and x.value in exact:
            return to_real(exact[x.value])
        if not x.is_finite:
            return NAN
        if not math.isfinite(x.estimate()):
            raise UndecidedError("a special function of a number that is too large for float64")
        return function(x)

    return extended


def _on_domain(low: float, high: float, function: RealFunction) -> RealFunction:
    """Extend a function on [low, high] by NaN."""
    return lambda x: function(x) if not x.is_nan and low <= x <= high else NAN


def at_exact_arguments(name: str, function: Callable[..., mpf]) -> RealFunction:
    """Enclose an mpmath function that need not be monotone, at exact arguments of moderate size only."""
    enclose = extend_monotone(function)

    def checked(*arguments: MPReal) -> MPReal:
        if not all(x.fraction is not None and abs(x.fraction) <= _LARGEST_SERIES_ARGUMENT for x in arguments):
            raise UnsupportedStepError(f"the function {name}, at a number that is large or not exact")
        return enclose(*arguments)

    return checked


def _require_positive(name: str, *arguments: MPReal) -> None:
    if not all(x > 0 for x in arguments):
        raise UnsupportedStepError(f"{name} of a number that is not positive")


def _require_shapes(name: str, *shapes: MPReal) -> None:
    """Refuse the parameters of a gamma or beta distribution unless they are positive and finite."""
    _require_positive(name, *shapes)
    if not all(shape.is_finite for shape in shapes):
        raise UnsupportedStepError(f"{name} with an infinite parameter")


def _natural_number(x: MPReal) -> int | None:
    """Return x if it is exactly one of 0, 1, 2, …, and otherwise None."""
    fraction = x.fraction
    if fraction is not None and fraction.denominator == 1 and fraction >= 0:
        return fraction.numerator
    return None


# Trigonometric and hyperbolic functions, and the error function.

sin = _with_exact_values(functools.partial(apply_to_intervals, libmp.mpi_sin), {0: 0})
cos = _with_exact_values(functools.partial(apply_to_intervals, libmp.mpi_cos), {0: 1})
asin = _on_domain(-1, 1, _with_exact_values(extend_monotone(context.asin), {0: 0}))
acos = _on_domain(-1, 1, _with_exact_values(extend_monotone(context.acos), {1: 0}))
asinh = _with_exact_values(extend_monotone(context.asinh), {0: 0})
acosh = _on_domain(1, math.inf, _with_exact_values(extend_monotone(context.acosh), {1: 0}))
tanh = _with_exact_values(extend_monotone(context.tanh), {0: 0, math.inf: 1, -math.inf: -1})
erf = _with_exact_values(extend_monotone(context.erf), {0: 0, math.inf: 1, -math.inf: -1})
erfc = _with_exact_values(extend_monotone(context.erfc), {0: 1, math.inf: 0, -math.inf: 2})
_atan = _with_exact_values(extend_monotone(context.atan), {0: 0})


def atan(x: MPReal) -> MPReal:
    """Return the arctangent, which is ±π/2 at ±∞."""
    return _atan(x) if x.is_finite else x.sign() * PI / 2


def sinc(x: MPReal) -> MPReal:
    """Return sin(πx)/(πx), which is 1 at 0."""
    return sin(PI * x) / (PI * x) if x else ONE


def normal_cdf(x: MPReal) -> MPReal:
    """Return the standard normal distribution function."""
    return erfc(-x / to_real(2).sqrt()) / 2


# Logarithms and entropies.


def log_to_base(x: MPReal, base: MPReal) -> MPReal:
    """Return the logarithm to a base. It is exact at the base's integer powers, up to the 10,000th."""
    quotient = x.log() / base.log()
    if x.fraction is not None and base.fraction is not None and abs(quotient.estimate()) < 1e4:
        nearest = to_real(round(quotient.estimate()))
        if (base**nearest).fraction == x.fraction:
            return nearest
    return quotient


def xlogy(x: MPReal, y: MPReal) -> MPReal:
    """Return x log y, which is 0 if x is."""
    return x if x.fraction == 0 and not y.is_nan else x * y.log()


def xlog1py(x: MPReal, y: MPReal) -> MPReal:
    """Return x log(1 + y), which is 0 if x is."""
    return x if x.fraction == 0 and not y.is_nan else x * y.log1p()


def entr(x: MPReal) -> MPReal:
    """Return −x log x, which is 0 at 0 and −∞ below it."""
    return -INFINITY if x < 0 else -xlogy(x, x)


def rel_entr(x: MPReal, y: MPReal) -> MPReal:
    """Return x log(x/y), which is 0 at x = 0 and ∞ if an argument is negative."""
    if x < 0 or y < 0:
        return INFINITY
    return ZERO if x == 0 else x * (x / y).log()


# The gamma function and its relatives, for positive arguments.

_digamma = _with_exact_values(extend_monotone(context.digamma), {})
_log_gamma = _with_exact_values(
    functools.partial(apply_to_intervals, libmp.mpi_loggamma), {1: 0, 2: 0, math.inf: math.inf}
)
_zeta = extend_monotone(context.zeta)
_exponential_integral = extend_monotone(context.expint)
_LAMBERT_W_BRANCHES = {k: extend_monotone(functools.partial(context.lambertw, k=k)) for k in (0, -1)}


def log_gamma(x: MPReal) -> MPReal:
    """Return log Γ(x)."""
    if x == 0:
        return INFINITY
    _require_positive("the gamma function", x)
    return _log_gamma(x)


def gamma(x: MPReal) -> MPReal:
    """Return Γ(x), exactly at a small integer."""
    n = _natural_number(x)
    if n and n <= _MOST_EXACT_TERMS:
        return to_real(math.factorial(n - 1))
    return log_gamma(x).exp()


def digamma(x: MPReal) -> MPReal:
    """Return the derivative of log Γ."""
    _require_positive("the digamma function", x)
    return _digamma(x)


def polygamma(n: MPReal, x: MPReal) -> MPReal:
    """Return the nth derivative of the digamma function."""
    return digamma(x) if n == 0 else (-ONE) ** (n + 1) * gamma(n + 1) * zeta(n + 1, x)


def log_beta(a: MPReal, b: MPReal) -> MPReal:
    """Return log B(a, b)."""
    return log_gamma(a) + log_gamma(b) - log_gamma(a + b)


def beta(a: MPReal, b: MPReal) -> MPReal:
    """Return B(a, b), exactly at small integers."""
    return gamma(a) * gamma(b) / gamma(a + b)


def binomial(n: MPReal, k: MPReal) -> MPReal:
    """Return n choose k, exactly if both are integers and k or n − k is small."""
    top, bottom = _natural_number(n), _natural_number(k)
    if top is not None and bottom is not None and min(bottom, top - bottom) <= _MOST_EXACT_TERMS:
        return to_real(math.comb(top, bottom))
    return (log_gamma(n + 1) - log_gamma(k + 1) - log_gamma(n - k + 1)).exp()


def zeta(s: MPReal, offset: MPReal = ONE) -> MPReal:
    """Return Hurwitz's zeta function Σₖ (k + offset)⁻ˢ, for s > 1."""
    if not (s > 1 and offset > 0):
        raise UnsupportedStepError("the zeta function outside s > 1 and offset > 0")
    if ONE.is_below(offset, or_equal=True):
        return _zeta(s, offset)
    # `_zeta` must be monotone in s. With an offset below 1, the first term rises with s and the others fall.
    return offset**-s + _zeta(s, offset + 1)


def exponential_integral(n: MPReal, x: MPReal) -> MPReal:
    """Return Eₙ(x), which decreases in both n and x."""
    _require_positive("the exponential integral", x)
    return _exponential_integral(n, x)


def lambert_w(x: MPReal, branch: MPReal = ZERO) -> MPReal:
    """Return Lambert's W on a real branch: branch 0 for x > −1/e, or branch −1 for −1/e < x < 0."""
    if branch == 0 and x == 0:
        return ZERO
    is_real = int(branch) in _LAMBERT_W_BRANCHES and x > -(-ONE).exp() and (branch == 0 or x < 0)
    if not is_real:
        raise UnsupportedStepError("a complex value of Lambert's W")
    return _LAMBERT_W_BRANCHES[int(branch)](x)


# The incomplete gamma and beta functions. mpmath's own may fail, or not return, at large parameters.


def lower_gamma(a: MPReal, x: MPReal) -> MPReal:
    """Return the regularised lower incomplete gamma function P(a, x)."""
    return _incomplete_gammas(a, x)[0]


def upper_gamma(a: MPReal, x: MPReal) -> MPReal:
    """Return the regularised upper incomplete gamma function Q(a, x) = 1 − P(a, x)."""
    return _incomplete_gammas(a, x)[1]


def _incomplete_gammas(a: MPReal, x: MPReal) -> tuple[MPReal, MPReal]:
    """Return P(a, x) and Q(a, x), by whichever expansion converges faster at x."""
    _require_shapes("the incomplete gamma function", a)
    if x < 0:
        return NAN, NAN
    if x == 0:
        return ZERO, ONE
    if x == INFINITY:
        return ONE, ZERO
    factor = (a * x.log() - x - log_gamma(a)).exp()  # xᵃ e⁻ˣ / Γ(a)
    if x.estimate() < max(a.estimate(), _LEAST_X_FOR_CONTINUED_FRACTION):
        lower = factor / a * _lower_gamma_series(a, x)
        return lower, 1 - lower
    upper = factor * _upper_gamma_continued_fraction(a, x)
    return 1 - upper, upper


@extend_monotone
def _lower_gamma_series(a: mpf, x: mpf) -> mpf:
    """Return Σₖ xᵏ/((a + 1) ⋯ (a + k))."""
    term = total = context.one
    for k in range(1, _MOST_ITERATIONS):
        term *= x / (a + k)
        total += term
        # The remaining terms are below a geometric series of ratio x/(a + k + 1).
        if term * (a + k + 1) <= context.eps * total * (a + k + 1 - x):
            return total
    raise UnsupportedStepError("a distribution function whose parameters are too large")


@extend_monotone
def _upper_gamma_continued_fraction(a: mpf, x: mpf) -> mpf:
    """Return eˣ x⁻ᵃ Γ(a, x), by Legendre's continued fraction."""
    return _continued_fraction((k * (a - k), x - a + 2 * k + 1) for k in itertools.count())


def incomplete_beta(a: MPReal, b: MPReal, x: MPReal) -> MPReal:
    """Return the regularised incomplete beta function Iₓ(a, b). For small integers a and b it is exact."""
    _require_shapes("the incomplete beta function", a, b)
    if x <= 0 or x >= 1:
        return x if x == 0 or x == 1 else NAN
    if x.fraction == 0.5 and a.value == b.value:
        return HALF
    whole_a, whole_b = _natural_number(a), _natural_number(b)
    if whole_a and whole_b and whole_a + whole_b - 1 <= _MOST_EXACT_TERMS:
        n = whole_a + whole_b - 1  # Iₓ(a, b) is the probability of at least a successes in n trials.
        return sum((math.comb(n, k) * x**k * (1 - x) ** (n - k) for k in range(whole_a, n + 1)), ZERO)
    # The continued fraction converges fast for x ≤ (a + 1)/(a + b + 2). Above that, use the symmetry.
    if (x * (a + b + 2) / (a + 1) - 1).estimate() <= 0:
        return _incomplete_beta_by_continued_fraction(a, b, x)
    return 1 - _incomplete_beta_by_continued_fraction(b, a, 1 - x)


def _incomplete_beta_by_continued_fraction(a: MPReal, b: MPReal, x: MPReal) -> MPReal:
    factor = (a * x.log() + b * (-x).log1p() - log_beta(a, b)).exp()  # xᵃ (1 − x)ᵇ / B(a, b)
    return factor / a * _beta_continued_fraction(a, b, x)


@extend_monotone
def _beta_continued_fraction(a: mpf, b: mpf, x: mpf) -> mpf:
    """Return ₂F₁(a + b, 1; a + 1; x), by its continued fraction."""

    def terms() -> Iterator[tuple[mpf, int]]:
        for m in itertools.count():
            even = m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m)) if m else 1
            odd = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
            yield even, 1
            yield odd, 1

    with context.extraprec(max(0, context.mag(a + b))):  # About log₂(a + b) bits cancel.
        return _continued_fraction(terms())


def _continued_fraction(terms: Iterator[tuple[mpf, mpf]]) -> mpf:
    """Return 1/(b₁ + a₂/(b₂ + a₃/(b₃ + …))) from the pairs (aₖ, bₖ), by Lentz's method. a₁ is not used.

    It stops when two steps in a row change the value by a factor within tolerance/k of 1. That is a test of
    convergence and not a proved bound. The tolerance is 2²⁰ times below what `extend_monotone` allows for.
    """
    tolerance = context.ldexp(1, GUARD_BITS - 20 - context.prec)  # The precision includes the guard bits.
    with context.extraprec(60):  # These bits absorb the rounding errors of up to `_MOST_ITERATIONS` steps.
        _, first_denominator = next(terms)
        # c is the ratio of successive numerators of the convergents, and 1/d that of their denominators.
        c, d = context.inf, 1 / context.mpf(first_denominator)
        value = d
        small_steps = 0
        for k, (a, b) in enumerate(itertools.islice(terms, _MOST_ITERATIONS), start=2):
            c, d = b + a / c, 1 / (b + a * d)
            value *= c * d
            small_steps = small_steps + 1 if abs(c * d - 1) * k <= tolerance else 0
            if small_steps == 2:
                return value
    raise UnsupportedStepError("a distribution function whose parameters are too large")
