"""Which functions of math, NumPy and SciPy can be redone in high precision, and by what.

This is an allow-list. A function that is not on it is never called with rounded numbers instead.
"""

import functools
import math
import operator
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from . import linear_algebra, special
from . import sample_statistics as samples
from .arrays import apply_ufunc, to_mp_array
from .scalars import ZERO, MPInt, MPReal, UnsupportedStepError, interval_between, maximum, to_real, to_reals
from .ufuncs import UFUNCS

Twin = Callable[..., Any]

_BISECTIONS = 200
_ROOT_ACCURACY = 1e-20

# These only make arrays, move their entries or compare them, so NumPy's own code serves.
_MOVING = """
    array asarray asanyarray ascontiguousarray copy zeros ones full eye identity tri zeros_like ones_like
    full_like concatenate stack hstack vstack dstack column_stack block append insert delete reshape ravel
    squeeze transpose swapaxes moveaxis expand_dims atleast_1d atleast_2d broadcast_to broadcast_arrays flip
    fliplr flipud roll repeat tile split array_split diag diagonal fill_diagonal tril triu tril_indices
    triu_indices diag_indices meshgrid ix_ take take_along_axis where select nonzero flatnonzero argwhere
    count_nonzero sort argsort partition argpartition argmax argmin searchsorted unique unravel_index shape
    size ndim array_equal errstate pad bincount
"""
# These also add and multiply, by the ufuncs or the methods of their first argument.
_COMPUTING = "sum prod cumsum cumprod max min amax amin ptp any all mean var std round around clip trace"
# These multiply and add all their arguments, with loops that work on objects.
_PRODUCTS = "dot vdot inner outer kron tensordot einsum convolve polyval diff"


def _on_plain(function: Twin) -> Twin:
    """NumPy's own code computes with shapes and counts, and needs them as plain ints."""

    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return np.asarray(value)
        return int(value) if isinstance(value, MPInt) else value

    return lambda *args, **options: function(*map(plain, args), **{k: plain(v) for k, v in options.items()})


def _on_tracked(function: Twin) -> Twin:
    return lambda a, *args, **options: function(to_mp_array(a), *args, **options)


def _on_precise(function: Twin) -> Twin:
    def operand(value: Any) -> Any:
        return to_reals(value) if isinstance(value, np.ndarray | list) else value

    return lambda *args, **options: function(*map(operand, args), **options)


def _entry_by_entry(function: Twin) -> Twin:
    return lambda *arrays: np.frompyfunc(function, len(arrays), 1)(*(to_reals(x) for x in arrays))


def _arange(*ends: Any, dtype: Any = None) -> Any:
    if all(isinstance(end, int) for end in ends):
        return np.arange(*map(int, ends), dtype=dtype)
    start, stop, step = (0, *ends, 1) if len(ends) == 1 else (*ends, 1)[:3]
    count = ((stop - start) / to_real(step)).ceil()
    values = start + step * to_mp_array(np.arange(int(count)))
    return values if dtype is None else values.astype(dtype)


def _linspace(start: Any, stop: Any, num: int = 50, endpoint: bool = True) -> Any:
    return to_real(start) + (stop - start) * to_mp_array(np.arange(int(num))) / max(num - endpoint, 1)


def _average(a: Any, axis: Any = None, weights: Any = None) -> Any:
    if weights is None:
        return to_mp_array(a).mean(axis)
    values, weights = to_mp_array(a), to_mp_array(weights)
    if values.shape != weights.shape:
        values, axis = np.moveaxis(values, axis, -1), -1
    return (values * weights).sum(axis) / weights.sum(axis)


def _apply_along_axis(function: Twin, axis: int, array: Any, *args: Any, **options: Any) -> Any:
    def on_row(row: Any) -> Any:
        return np.asarray(function(to_mp_array(row), *args, **options), dtype=object)

    return np.apply_along_axis(on_row, axis, np.asarray(array))


def _quantile(a: Any, q: Any, axis: Any = None, *, method: str = "linear", weights: Any = None) -> Any:
    if axis is not None and np.ndim(q):
        return np.array([_quantile(a, level, axis, method=method, weights=weights) for level in q])
    if axis is not None:
        return _apply_along_axis(_quantile, axis, a, q, method=method, weights=weights)
    values = to_reals(np.asarray(a).ravel())
    order = values.argsort()
    values = values[order]

    def one(level: MPReal) -> MPReal:
        if method == "inverted_cdf":
            masses = to_reals(np.ones(len(values)) if weights is None else np.asarray(weights).ravel())[order]
            totals = masses.cumsum()
            return next(
                x for x, total in zip(values, totals, strict=True) if total and total >= level * totals[-1]
            )
        place = level * (len(values) - 1)
        lower, higher = values[math.floor(place)], values[math.ceil(place)]
        by_method = {
            "linear": lower + (place - place.floor()) * (higher - lower),
            "lower": lower,
            "higher": higher,
            "midpoint": (lower + higher) / 2,
            "nearest": values[round(place)],
        }
        if method not in by_method:
            raise UnsupportedStepError(f"a quantile by the method {method!r}")
        return by_method[method]

    return _entry_by_entry(one)(q)


def _is_close(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8) -> Any:
    def one(x: MPReal, y: MPReal) -> bool:
        return abs(x - y) <= atol + rtol * abs(y) if x.is_finite and y.is_finite else x == y

    return np.asarray(_entry_by_entry(one)(a, b), dtype=bool)[()]


def _nan_to_num(x: Any, *, nan: Any = 0, posinf: Any = None, neginf: Any = None) -> Any:
    def one(entry: MPReal) -> Any:
        if entry.is_finite:
            return entry
        stand_in = nan if entry.is_nan else posinf if entry > 0 else neginf
        if stand_in is None:
            raise UnsupportedStepError("numpy.nan_to_num of an infinity, which gives the largest float64")
        return to_real(stand_in)

    return _entry_by_entry(one)(x)


def _skipping_nan(reduction: Twin, neutral: float) -> Twin:
    replace = _entry_by_entry(lambda x: to_real(neutral) if x.is_nan else x)
    return lambda a, *args, **options: reduction(to_mp_array(replace(a)), *args, **options)


def _log_sum_exp(a: Any, axis: Any = None, b: Any = None, keepdims: bool = False) -> Any:
    terms = np.exp(to_mp_array(a)) * (1 if b is None else to_mp_array(b))
    return np.log(terms.sum(axis=axis, keepdims=keepdims))


def _softmax(x: Any, axis: Any = None) -> Any:
    weights = np.exp(to_mp_array(x))
    return weights / weights.sum(axis=axis, keepdims=True)


def _entropy(pk: Any, qk: Any = None, base: Any = None, axis: int = 0) -> Any:
    p, q = (to_mp_array(weights) for weights in (pk, pk if qk is None else qk))
    p, q = (weights / weights.sum(axis=axis, keepdims=True) for weights in (p, q))
    terms = _entry_by_entry(UFUNCS["entr"])(p) if qk is None else _entry_by_entry(special.rel_entr)(p, q)
    return terms.sum(axis=axis) / (1 if base is None else to_real(base).log())


def _jensen_shannon(p: Any, q: Any, base: Any = None) -> Any:
    middle = to_mp_array(p) / to_mp_array(p).sum() + to_mp_array(q) / to_mp_array(q).sum()
    return maximum((_entropy(p, middle, base) + _entropy(q, middle, base)) / 2, ZERO).sqrt()


def _comb(N: Any, k: Any, *, exact: bool = False) -> Any:
    result = _entry_by_entry(lambda n, k: special.binomial(n, k) if 0 <= k <= n else ZERO)(N, k)
    return _whole_if_exact(result) if exact else result


def _factorial(n: Any, exact: bool = False) -> Any:
    result = _entry_by_entry(lambda n: special.gamma(n + 1) if n >= 0 else ZERO)(n)
    return _whole_if_exact(result) if exact else result


def _whole_if_exact(x: Any) -> Any:
    return MPInt(x) if isinstance(x, MPReal) and x.fraction is not None else x


def _bisect(f: Twin, a: Any, b: Any, args: Any = (), *tolerances: Any, **named_tolerances: Any) -> MPReal:
    """The root that a bracketing method approximates, as an interval at whose ends the signs differ."""
    if named_tolerances.keys() - {"xtol", "rtol", "maxiter"} or len(tolerances) > 3:
        raise UnsupportedStepError("the full output of a root finder")

    def value(x: MPReal) -> MPReal:
        return to_real(f(x, *(args if isinstance(args, tuple) else (args,))))

    low, high = sorted((to_real(a), to_real(b)))
    first, last = value(low).sign(), value(high).sign()
    if not first or not last:
        return high if first else low
    if first == last:
        raise ValueError("f(a) and f(b) must have different signs")
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        excess = value(middle) * last
        if excess.fraction == 0:
            return middle
        is_below = excess.is_below(ZERO, or_equal=True)
        if is_below is None or (high - low).estimate() <= _ROOT_ACCURACY * abs(middle.estimate()):
            break
        low, high = (middle, high) if is_below else (low, middle)
    return interval_between(low, high)


def _in_math(function: Twin) -> Twin:
    """A function of ``math`` raises where NumPy's gives NaN or an infinity, and a claim may catch that."""

    def twin(*args: Any) -> Any:
        numbers = [to_real(np.asarray(x).item()) for x in args]
        result = function(*numbers)
        if isinstance(result, MPReal) and not result.is_finite and all(x.is_finite for x in numbers):
            raise ValueError("math domain error")
        return result

    return twin


def _math_is_close(a: Any, b: Any, *, rel_tol: Any = 1e-9, abs_tol: Any = 0) -> bool:
    x, y = to_real(a), to_real(b)
    if not (x.is_finite and y.is_finite):
        return x == y
    return abs(x - y) <= maximum(rel_tol * maximum(abs(x), abs(y)), to_real(abs_tol))


def _math() -> dict[str, Twin]:
    same = "sqrt cbrt hypot exp expm1 exp2 log1p log2 log10 sin cos tan sinh cosh tanh erf erfc gamma fabs"
    names = {name: name for name in [*same.split(), "copysign", "isnan", "isinf", "isfinite"]}
    names |= {f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")}
    names |= {"pow": "power", "lgamma": "gammaln"}
    return {
        **{name: _in_math(UFUNCS[ufunc]) for name, ufunc in names.items()},
        **{
            name: getattr(math, name)
            for name in ("floor", "ceil", "trunc", "prod", "gcd", "lcm", "isqrt", "perm")
        },
        "log": _in_math(lambda x, base=None: x.log() if base is None else special.log_to_base(x, base)),
        "fsum": lambda terms: sum(terms, ZERO),
        "comb": functools.partial(_comb, exact=True),
        "factorial": functools.partial(_factorial, exact=True),
        "isclose": _math_is_close,
    }


def _numpy() -> dict[str, Twin]:
    return {
        **{name: _on_plain(getattr(np, name)) for name in _MOVING.split()},
        **{name: _on_tracked(getattr(np, name)) for name in _COMPUTING.split()},
        **{name: _on_precise(getattr(np, name)) for name in _PRODUCTS.split()},
        "empty": np.zeros,
        "empty_like": np.zeros_like,
        "apply_along_axis": _apply_along_axis,
        "arange": _arange,
        "linspace": _linspace,
        "average": _average,
        "logspace": lambda start, stop, num=50, base=10: base ** _linspace(start, stop, num),
        "geomspace": lambda start, stop, num=50: start * (to_real(stop) / start) ** _linspace(0, 1, num),
        "cov": samples.covariance,
        "corrcoef": samples.correlation,
        "interp": samples.interpolate,
        "trapezoid": samples.trapezoid,
        "i0": _entry_by_entry(UFUNCS["i0"]),
        "sinc": _entry_by_entry(
            lambda x: special.sin(special.PI * x) / (special.PI * x) if x else to_real(1)
        ),
        "quantile": _quantile,
        "percentile": lambda a, q, *args, **options: _quantile(a, to_mp_array(q) / 100, *args, **options),
        "median": lambda a, axis=None: _quantile(a, 0.5, axis),
        "isclose": _is_close,
        "allclose": lambda *args, **options: bool(np.all(_is_close(*args, **options))),
        "nan_to_num": _nan_to_num,
        "nansum": _skipping_nan(np.sum, 0),
        "nanmax": _skipping_nan(np.max, -math.inf),
        "nanmin": _skipping_nan(np.min, math.inf),
        "real": operator.pos,
        "isscalar": lambda x: isinstance(x, MPReal) or np.isscalar(x),
    }


def _linalg() -> dict[str, Twin]:
    names = "solve", "inv", "det", "slogdet", "eigvalsh", "matrix_power", "norm", "svd", "expm"
    return {name: getattr(linear_algebra, name) for name in names} | {
        "svdvals": linear_algebra.singular_values,
        "multi_dot": lambda arrays: functools.reduce(np.dot, map(to_reals, arrays)),
    }


def _numpy_linalg() -> dict[str, Twin]:
    """SciPy's functions of these names return the upper factor, and complex numbers."""
    return {**_linalg(), "cholesky": linear_algebra.cholesky, "eigvals": linear_algebra.eigvals}


def _special() -> dict[str, Twin]:
    return {
        "logsumexp": _log_sum_exp,
        "softmax": _softmax,
        "log_softmax": lambda x, axis=None: np.log(_softmax(x, axis)),
        "comb": _comb,
        "factorial": _factorial,
        "perm": lambda N, k, exact=False: _comb(N, k, exact=exact) * _factorial(k, exact),
        "polygamma": _entry_by_entry(special.polygamma),
        "zeta": _entry_by_entry(special.zeta),
        "lambertw": lambda z, k=0: _entry_by_entry(special.lambert_w)(z, k),
    }


def _stats() -> dict[str, Twin]:
    return {
        "entropy": _entropy,
        "gmean": lambda a, axis=0, *, weights=None: np.exp(
            to_mp_array(_average(np.log(to_mp_array(a)), axis, weights))
        ),
        "hmean": lambda a, axis=0, *, weights=None: 1 / _average(1 / to_mp_array(a), axis, weights),
        "moment": samples.central_moment,
        "skew": samples.skewness,
        "kurtosis": samples.kurtosis,
        "rankdata": samples.ranks,
        "wasserstein_distance": samples.wasserstein_distance,
    }


def _root_finders() -> dict[str, Twin]:
    return dict.fromkeys(("brentq", "brenth", "bisect", "ridder", "toms748"), _bisect)


def _statistics() -> dict[str, Twin]:
    return {
        "mean": lambda data: to_mp_array(list(data)).mean(),
        "fmean": lambda data: to_mp_array(list(data)).mean(),
        "median": lambda data: _quantile(list(data), 0.5),
        "pvariance": lambda data: to_mp_array(list(data)).var(),
        "variance": lambda data: to_mp_array(list(data)).var(ddof=1),
        "pstdev": lambda data: to_mp_array(list(data)).std(),
        "stdev": lambda data: to_mp_array(list(data)).std(ddof=1),
    }


def _mpmath() -> dict[str, Twin]:
    names = "sqrt", "exp", "expm1", "log", "log1p", "sin", "cos", "erf", "erfc", "gamma"
    return {name: twin for name, twin in _math().items() if name in names} | {"mpf": to_real}


_MODULES: dict[str, Callable[[], dict[str, Twin]]] = {
    "math": _math,
    "mpmath": _mpmath,
    "statistics": _statistics,
    "numpy": _numpy,
    "numpy.linalg": _numpy_linalg,
    "scipy.linalg": _linalg,
    "scipy.special": _special,
    "scipy.stats": _stats,
    "scipy.spatial.distance": lambda: {"jensenshannon": _jensen_shannon},
    "scipy.optimize": _root_finders,
}


@functools.cache
def _twins_in(module: str) -> dict[int, Twin]:
    """By the identity of the function, since names repeat with other meanings."""
    known = vars(sys.modules[module])
    return {id(known[name]): twin for name, twin in _MODULES[module]().items() if name in known}


def twin_of(function: Any) -> Twin | None:
    """What computes a library's function in high precision, or None."""
    if isinstance(function, np.ufunc):
        return functools.partial(apply_ufunc, function, "__call__")
    if isinstance(owner := getattr(function, "__self__", None), np.ufunc):
        return functools.partial(apply_ufunc, owner, function.__name__)
    twins = (_twins_in(module).get(id(function)) for module in _MODULES if module in sys.modules)
    return next(filter(None, twins), None)
