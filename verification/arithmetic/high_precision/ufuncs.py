"""The allow-list of NumPy's and SciPy's ufuncs that can be evaluated in high precision.

Each entry is keyed by the ufunc's ``__name__``. It takes one `MPReal` for each of the ufunc's inputs, and
follows the library's conventions at the edges of the domain. `arrays.apply_ufunc` does the broadcasting.
"""

import operator
from collections.abc import Callable

from . import special
from .distributions import MPDistribution
from .precision import UnsupportedStepError, context
from .scalars import INFINITY, NAN, ONE, ZERO, MPReal, maximum, minimum, to_real
from .special import RealFunction


def _ignoring_nan(extreme: RealFunction) -> RealFunction:
    """Return ``fmax`` or ``fmin``, which give NaN only if both arguments are NaN."""

    def overload(x: MPReal, y: MPReal) -> MPReal:
        if x.is_nan:
            return y
        return x if y.is_nan else extreme(x, y)

    return overload


def _student_quantile(df: MPReal, q: MPReal) -> MPReal:
    if q == 0 or q == 1:  # Releases of SciPy disagree on what stdtrit gives there.
        raise UnsupportedStepError("stdtrit at a probability of 0 or 1")
    return MPDistribution("t", df).ppf(q)


def _normal_quantile(q: MPReal) -> MPReal:
    return MPDistribution("norm").ppf(q)


_bessel_i = special.at_exact_arguments("iv", context.besseli)
_bessel_j = special.at_exact_arguments("jv", context.besselj)
_bessel_k = special.at_exact_arguments("kv", context.besselk)

_OPERATORS: dict[str, RealFunction] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "floor_divide": operator.floordiv,
    "remainder": operator.mod,
    "power": operator.pow,
    "float_power": operator.pow,
    "negative": operator.neg,
    "positive": operator.pos,
    "conjugate": operator.pos,
    "real": operator.pos,
    "absolute": abs,
    "fabs": abs,
    "square": lambda x: x * x,
    "reciprocal": lambda x: 1 / x,
    "maximum": maximum,
    "minimum": minimum,
    "fmax": _ignoring_nan(maximum),
    "fmin": _ignoring_nan(minimum),
    "clip": lambda x, low, high: minimum(maximum(x, low), high),
    "sign": MPReal.sign,
    "copysign": lambda x, y: -abs(x) if y < 0 else abs(x),
    "heaviside": lambda x, at_zero: to_real(x > 0) if x else at_zero,
    "floor": MPReal.floor,
    "ceil": MPReal.ceil,
    "rint": MPReal.rint,
    "trunc": lambda x: x.sign() * abs(x).floor(),
}

PREDICATES: dict[str, Callable[..., bool]] = {
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "equal": operator.eq,
    "not_equal": operator.ne,
    "isnan": lambda x: x.is_nan,
    "isinf": lambda x: not x.is_finite and not x.is_nan,
    "isfinite": lambda x: x.is_finite,
}
"""The ufuncs whose result is a boolean."""

_ELEMENTARY: dict[str, RealFunction] = {
    "sqrt": MPReal.sqrt,
    "cbrt": lambda x: x.sign() * abs(x) ** (ONE / 3),
    "hypot": lambda *sides: sum((side * side for side in sides), ZERO).sqrt(),
    "exp": MPReal.exp,
    "expm1": MPReal.expm1,
    "exp2": lambda x: 2**x,
    "exp10": lambda x: 10**x,
    "log": MPReal.log,
    "log1p": MPReal.log1p,
    "log2": lambda x: special.log_to_base(x, to_real(2)),
    "log10": lambda x: special.log_to_base(x, to_real(10)),
    "logaddexp": lambda x, y: (x.exp() + y.exp()).log(),
    "logaddexp2": lambda x, y: special.log_to_base(2**x + 2**y, to_real(2)),
    "sin": special.sin,
    "cos": special.cos,
    "tan": lambda x: special.sin(x) / special.cos(x),
    "arcsin": special.asin,
    "arccos": special.acos,
    "arctan": special.atan,
    "sinh": lambda x: (x.expm1() - (-x).expm1()) / 2,
    "cosh": lambda x: (x.exp() + (-x).exp()) / 2,
    "tanh": special.tanh,
    "arcsinh": special.asinh,
    "arccosh": special.acosh,
    "arctanh": lambda x: (x.log1p() - (-x).log1p()) / 2,
}

_SPECIAL: dict[str, RealFunction] = {
    "expit": lambda x: 1 / (1 + (-x).exp()),
    "log_expit": lambda x: -(-x).exp().log1p(),
    "logit": lambda x: (x / (1 - x)).log(),
    "exprel": lambda x: x.expm1() / x if x else ONE,
    "xlogy": special.xlogy,
    "xlog1py": special.xlog1py,
    "entr": special.entr,
    "rel_entr": special.rel_entr,
    "kl_div": lambda x, y: special.rel_entr(x, y) - x + y,
    "gamma": special.gamma,
    "gammaln": special.log_gamma,
    "loggamma": special.log_gamma,
    "psi": special.digamma,
    "beta": special.beta,
    "betaln": special.log_beta,
    "binom": special.binomial,
    "rgamma": lambda x: 1 / special.gamma(x),
    "poch": lambda z, m: special.gamma(z + m) / special.gamma(z),
    "huber": lambda delta, r: INFINITY if delta < 0 else (r * r - maximum(abs(r) - delta, ZERO) ** 2) / 2,
    "exp1": lambda x: special.exponential_integral(ONE, x),
    "expn": lambda n, x: special.exponential_integral(n.floor(), x),
    "expi": special.at_exact_arguments("expi", context.ei),
    "i0": lambda x: _bessel_i(ZERO, x),
    "i1": lambda x: _bessel_i(ONE, x),
    "iv": _bessel_i,
    "i0e": lambda x: _bessel_i(ZERO, x) * (-abs(x)).exp(),
    "i1e": lambda x: _bessel_i(ONE, x) * (-abs(x)).exp(),
    "ive": lambda v, x: _bessel_i(v, x) * (-abs(x)).exp(),
    "j0": lambda x: _bessel_j(ZERO, x),
    "j1": lambda x: _bessel_j(ONE, x),
    "jv": _bessel_j,
    "k0": lambda x: _bessel_k(ZERO, x),
    "k1": lambda x: _bessel_k(ONE, x),
    "kv": _bessel_k,
    "hyp1f1": special.at_exact_arguments("hyp1f1", context.hyp1f1),
    "erf": special.erf,
    "erfc": special.erfc,
    "erfcx": lambda x: (x * x).exp() * special.erfc(x),
    "erfinv": lambda y: _normal_quantile((1 + y) / 2) / to_real(2).sqrt(),
    "erfcinv": lambda y: -_normal_quantile(y / 2) / to_real(2).sqrt(),
    "ndtr": special.normal_cdf,
    "log_ndtr": lambda x: special.normal_cdf(x).log(),
    "ndtri": _normal_quantile,
    "gammainc": special.lower_gamma,
    "gammaincc": special.upper_gamma,
    "gammaincinv": lambda a, y: MPDistribution("gamma", a).ppf(y),
    "gammainccinv": lambda a, y: MPDistribution("gamma", a).isf(y),
    "betainc": special.incomplete_beta,
    "betaincc": lambda a, b, x: special.incomplete_beta(b, a, 1 - x),
    "betaincinv": lambda a, b, y: MPDistribution("beta", a, b).ppf(y),
    "betainccinv": lambda a, b, y: MPDistribution("beta", a, b).isf(y),
    "bdtr": lambda k, n, p: MPDistribution("binom", n, p).cdf(k) if 0 <= k.floor() <= n else NAN,
    "bdtrc": lambda k, n, p: MPDistribution("binom", n, p).sf(k) if k.floor() <= n else NAN,
    "pdtr": lambda k, mu: MPDistribution("poisson", mu).cdf(k) if k >= 0 else NAN,
    "pdtrc": lambda k, mu: MPDistribution("poisson", mu).sf(k) if k >= 0 else NAN,
    "chdtr": lambda df, x: special.lower_gamma(df / 2, x / 2),
    "chdtrc": lambda df, x: special.upper_gamma(df / 2, x / 2),
    "chdtri": lambda df, y: MPDistribution("chi2", df).isf(y),
    "stdtr": lambda df, x: MPDistribution("t", df).cdf(x),
    "stdtrit": _student_quantile,
}

UFUNCS: dict[str, Callable[..., MPReal | bool]] = {**_OPERATORS, **PREDICATES, **_ELEMENTARY, **_SPECIAL}
"""Every ufunc that has an overload, by its name."""
