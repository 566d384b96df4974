"""The allow-list of library functions that can be evaluated in high precision, with an overload for each.

It covers ``math``, ``statistics``, mpmath, NumPy and SciPy, except for the ufuncs, which are in `ufuncs`, and
the distributions, which are in `distributions`. A function that is not listed is refused.

An overload has the parameter names and the conventions of the function that it replaces, but may accept fewer
options. A call with another option raises a `TypeError`, which the evaluator reports as an unsupported step.
"""

import functools
import math
import operator
import sys
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from . import linear_algebra, sample_statistics, special
from .arrays import MPArray, apply_ufunc, to_mp_array
from .precision import UnsupportedStepError
from .scalars import ONE, ZERO, MPInt, MPReal, interval_between, map_reals, maximum, to_real, to_reals
from .ufuncs import UFUNCS

Overload: TypeAlias = Callable[..., Any]
"""The high-precision version of a library function."""

_MOST_BISECTIONS = 200
_ROOT_RELATIVE_WIDTH = 1e-20


def find_overload(function: object) -> Overload | None:
    """Return the overload of a library's function, or None if it has none."""
    if isinstance(function, np.ufunc):
        return functools.partial(apply_ufunc, function, "__call__")
    owner = getattr(function, "__self__", None)
    if isinstance(owner, np.ufunc) and hasattr(function, "__name__"):  # A method, as in np.add.reduce.
        return functools.partial(apply_ufunc, owner, function.__name__)
    for module in _TABLES:
        # A module that has not been imported cannot be in use, and importing it would be slow.
        if module in sys.modules and id(function) in _overloads_by_id(module):
            return _overloads_by_id(module)[id(function)]
    return None


@functools.cache
def _overloads_by_id(module: str) -> dict[int, Overload]:
    """Key a module's overloads by the identity of the original, since modules reuse names."""
    originals = vars(sys.modules[module])
    return {
        id(originals[name]): overload for name, overload in _TABLES[module]().items() if name in originals
    }


# math, mpmath and statistics.

_MATH_NAMED_AS_UFUNCS = """
    sqrt cbrt hypot exp expm1 exp2 log1p log2 log10 sin cos tan sinh cosh tanh erf erfc gamma fabs copysign
    isnan isinf isfinite
"""
# These call their arguments' own methods, or take only integers, so they need no overloads.
_MATH_AS_IS = "floor ceil trunc prod gcd lcm isqrt perm"


def _math_table() -> dict[str, Overload]:
    ufunc_names = {name: name for name in _MATH_NAMED_AS_UFUNCS.split()}
    ufunc_names |= {f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")}
    ufunc_names |= {"pow": "power", "lgamma": "gammaln"}
    return {
        **{name: _with_domain_errors(UFUNCS[ufunc]) for name, ufunc in ufunc_names.items()},
        **{name: getattr(math, name) for name in _MATH_AS_IS.split()},
        "log": _with_domain_errors(_math_log),
        "fsum": lambda terms: sum(terms, ZERO),
        "comb": functools.partial(_comb, exact=True),
        "factorial": functools.partial(_factorial, exact=True),
        "isclose": _math_isclose,
    }


def _with_domain_errors(function: Overload) -> Overload:
    """Raise where NumPy gives NaN or an infinity, as the functions of ``math`` do. A claim may catch that."""

    def overload(*args: object) -> object:
        reals = [to_real(np.asarray(x).item()) for x in args]
        result = function(*reals)
        if isinstance(result, MPReal) and not result.is_finite and all(x.is_finite for x in reals):
            raise ValueError("math domain error")
        return result

    return overload


def _math_log(x: MPReal, base: MPReal | None = None) -> MPReal:
    return x.log() if base is None else special.log_to_base(x, base)


def _math_isclose(a: object, b: object, *, rel_tol: float = 1e-9, abs_tol: float = 0) -> bool:
    x, y = to_real(a), to_real(b)
    if not (x.is_finite and y.is_finite):
        return x == y
    return abs(x - y) <= maximum(rel_tol * maximum(abs(x), abs(y)), to_real(abs_tol))


def _mpmath_table() -> dict[str, Overload]:
    from_math = _math_table()
    names = "sqrt", "exp", "expm1", "log", "log1p", "sin", "cos", "erf", "erfc", "gamma"
    return {name: from_math[name] for name in names} | {"mpf": to_real}


def _statistics_table() -> dict[str, Overload]:
    return {
        "mean": lambda data: to_mp_array(list(data)).mean(),
        "fmean": lambda data: to_mp_array(list(data)).mean(),
        "median": lambda data: sample_statistics.median(list(data)),
        "pvariance": lambda data: to_mp_array(list(data)).var(),
        "variance": lambda data: to_mp_array(list(data)).var(ddof=1),
        "pstdev": lambda data: to_mp_array(list(data)).std(),
        "stdev": lambda data: to_mp_array(list(data)).std(ddof=1),
    }


# NumPy. For the three lists below, NumPy's own code serves once its arguments are converted.

# These only create arrays, move their entries or compare them.
_WITHOUT_ARITHMETIC = """
    array asarray asanyarray ascontiguousarray copy zeros ones full eye identity tri zeros_like ones_like
    full_like concatenate stack hstack vstack dstack column_stack block append insert delete reshape ravel
    squeeze transpose swapaxes moveaxis expand_dims atleast_1d atleast_2d broadcast_to broadcast_arrays flip
    fliplr flipud roll repeat tile split array_split diag diagonal fill_diagonal tril triu tril_indices
    triu_indices diag_indices meshgrid ix_ take take_along_axis where select nonzero flatnonzero argwhere
    count_nonzero sort argsort partition argpartition argmax argmin searchsorted unique unravel_index shape
    size ndim array_equal errstate pad bincount
"""
# These compute through the ufuncs or the methods of their first argument, which `MPArray` intercepts.
_REDUCTIONS = "sum prod cumsum cumprod max min amax amin ptp any all mean var std round around clip trace"
# These multiply and add the entries of all their arguments, in loops that work on objects.
_PRODUCTS = "dot vdot inner outer kron tensordot einsum convolve diff"


def _numpy_table() -> dict[str, Overload]:
    return {
        **{name: _with_plain_arguments(getattr(np, name)) for name in _WITHOUT_ARITHMETIC.split()},
        **{name: _with_mp_array(getattr(np, name)) for name in _REDUCTIONS.split()},
        **{name: _with_real_arrays(getattr(np, name)) for name in _PRODUCTS.split()},
        "empty": np.zeros,
        "empty_like": np.zeros_like,
        "apply_along_axis": _apply_along_axis,
        "arange": _arange,
        "linspace": _linspace,
        "logspace": lambda start, stop, num=50, base=10: base ** _linspace(start, stop, num),
        "geomspace": lambda start, stop, num=50: start * (to_real(stop) / start) ** _linspace(0, 1, num),
        "average": sample_statistics.average,
        "cov": sample_statistics.covariance,
        "corrcoef": sample_statistics.correlation,
        "quantile": sample_statistics.quantile,
        "percentile": sample_statistics.percentile,
        "median": sample_statistics.median,
        "polyval": lambda p, x: np.polyval(to_reals(p), to_reals(x)),
        "interp": _interp,
        "trapezoid": _trapezoid,
        "i0": functools.partial(map_reals, UFUNCS["i0"]),
        "sinc": functools.partial(map_reals, special.sinc),
        "isclose": _isclose,
        "allclose": lambda *args, **options: bool(np.all(_isclose(*args, **options))),
        "nan_to_num": _nan_to_num,
        "nansum": _nansum,
        "nanmax": lambda a, axis=None, **options: np.fmax.reduce(to_mp_array(a), axis, **options),
        "nanmin": lambda a, axis=None, **options: np.fmin.reduce(to_mp_array(a), axis, **options),
        "real": operator.pos,
        "isscalar": lambda x: isinstance(x, MPReal) or np.isscalar(x),
    }


def _with_plain_arguments(function: Overload) -> Overload:
    """Pass plain arrays and plain ints, since NumPy's own code computes with shapes and counts."""

    def to_plain(value: object) -> object:
        if isinstance(value, np.ndarray):
            return np.asarray(value)
        return int(value) if isinstance(value, MPInt) else value

    def overload(*args: object, **options: object) -> object:
        return function(*map(to_plain, args), **{name: to_plain(value) for name, value in options.items()})

    return overload


def _with_mp_array(function: Overload) -> Overload:
    """Pass the first argument as an `MPArray`."""
    return lambda a, *args, **options: function(to_mp_array(a), *args, **options)


def _with_real_arrays(function: Overload) -> Overload:
    """Pass each positional array or list as an array of `MPReal` numbers."""

    def overload(*args: object, **options: object) -> object:
        dtypes = {np.asarray(x).dtype for x in args if isinstance(x, np.ndarray | list)}
        if dtypes == {np.dtype(bool)}:  # NumPy's arithmetic is then logical: True + True is True.
            return _with_plain_arguments(function)(*args, **options)
        return function(*(to_reals(x) if isinstance(x, np.ndarray | list) else x for x in args), **options)

    return overload


def _apply_along_axis(
    function: Overload, axis: int, array: object, *args: object, **options: object
) -> object:
    def on_row(row: object) -> Any:
        return np.asarray(function(to_mp_array(row), *args, **options), dtype=object)

    return np.apply_along_axis(on_row, axis, np.asarray(array))


def _arange(*arguments: Any, dtype: type | None = None) -> object:
    if all(isinstance(argument, int) for argument in arguments):
        return np.arange(*map(int, arguments), dtype=dtype)
    start, stop = (0, arguments[0]) if len(arguments) == 1 else arguments[:2]
    step = arguments[2] if len(arguments) > 2 else 1
    count = ((stop - start) / to_real(step)).ceil()
    values = start + step * to_mp_array(np.arange(int(count)))
    return values if dtype is None else values.astype(dtype)


def _linspace(start: MPReal | int, stop: MPReal | int, num: int = 50, endpoint: bool = True) -> Any:
    n_steps = num - 1 if endpoint else num
    return to_real(start) + (stop - start) * to_mp_array(np.arange(int(num))) / max(n_steps, 1)


def _interp(x: object, xp: object, fp: object) -> object:
    knots, values = to_reals(xp), to_reals(fp)
    if not (knots[1:] - knots[:-1] > ZERO).all():
        raise UnsupportedStepError("numpy.interp on points that do not increase")

    def interpolate(point: MPReal) -> MPReal:
        right = knots.searchsorted(point)
        if right == 0:
            return values[0]
        if right == len(knots):
            return values[-1]
        weight = (point - knots[right - 1]) / (knots[right] - knots[right - 1])
        return values[right - 1] + weight * (values[right] - values[right - 1])

    return map_reals(interpolate, x)


def _trapezoid(y: object, x: object = None, dx: object = 1) -> object:
    values = to_reals(y)
    widths = to_real(dx) if x is None else np.diff(to_reals(x))
    return ((values[..., 1:] + values[..., :-1]) * widths).sum(axis=-1) / 2


def _isclose(a: object, b: object, rtol: float = 1e-5, atol: float = 1e-8) -> Any:
    def is_close(x: MPReal, y: MPReal) -> bool:
        if x.is_finite and y.is_finite:
            return abs(x - y) <= atol + rtol * abs(y)
        return x == y

    return np.asarray(map_reals(is_close, a, b), dtype=bool)[()]


def _nan_to_num(x: object, *, nan: object = 0, posinf: object = None, neginf: object = None) -> object:
    def replace(entry: MPReal) -> MPReal:
        if entry.is_finite:
            return entry
        replacement = nan
        if not entry.is_nan:
            replacement = posinf if entry > 0 else neginf
        if replacement is None:
            raise UnsupportedStepError("numpy.nan_to_num of an infinity, which gives the largest float64")
        return to_real(replacement)

    return map_reals(replace, x)


def _nansum(a: object, *args: Any, **options: Any) -> object:
    return np.sum(to_mp_array(map_reals(lambda x: ZERO if x.is_nan else x, a)), *args, **options)


# Linear algebra.


def _common_linalg_table() -> dict[str, Overload]:
    """Return the overloads that serve for NumPy and SciPy alike, if the library has the name."""
    return {
        "solve": linear_algebra.solve,
        "inv": linear_algebra.inv,
        "det": linear_algebra.det,
        "slogdet": linear_algebra.slogdet,
        "eigvalsh": linear_algebra.eigvalsh,
        "matrix_power": linear_algebra.matrix_power,
        "norm": linear_algebra.norm,
        "svd": linear_algebra.svd,
        "svdvals": linear_algebra.singular_values,
        "expm": linear_algebra.expm,
        "multi_dot": lambda arrays: functools.reduce(np.dot, map(to_reals, arrays)),
    }


def _numpy_linalg_table() -> dict[str, Overload]:
    # SciPy's functions of these two names differ: they return the upper factor, and complex numbers.
    return _common_linalg_table() | {"cholesky": linear_algebra.cholesky, "eigvals": linear_algebra.eigvals}


# The rest of SciPy.


def _scipy_special_table() -> dict[str, Overload]:
    return {
        "logsumexp": _logsumexp,
        "softmax": _softmax,
        "log_softmax": lambda x, axis=None: np.log(_softmax(x, axis)),
        "comb": _comb,
        "factorial": _factorial,
        "perm": lambda N, k, exact=False: _comb(N, k, exact=exact) * _factorial(k, exact),
        "polygamma": functools.partial(map_reals, special.polygamma),
        "zeta": functools.partial(map_reals, special.zeta),
        "lambertw": lambda z, k=0: map_reals(special.lambert_w, z, k),
    }


def _logsumexp(a: object, axis: int | None = None, b: object = None, keepdims: bool = False) -> object:
    terms = np.exp(to_mp_array(a)) * (1 if b is None else to_mp_array(b))
    return np.log(terms.sum(axis=axis, keepdims=keepdims))


def _softmax(x: object, axis: int | None = None) -> MPArray:
    weights = np.exp(to_mp_array(x))
    return weights / weights.sum(axis=axis, keepdims=True)


def _comb(N: object, k: object, *, exact: bool = False) -> Any:
    result = map_reals(lambda n, k: special.binomial(n, k) if 0 <= k <= n else ZERO, N, k)
    return _to_integer_if_exact(result) if exact else result


def _factorial(n: object, exact: bool = False) -> object:
    result = map_reals(lambda n: special.gamma(n + ONE) if n >= 0 else ZERO, n)
    return _to_integer_if_exact(result) if exact else result


def _to_integer_if_exact(x: object) -> object:
    return MPInt(x) if isinstance(x, MPReal) and x.fraction is not None else x


def _scipy_stats_table() -> dict[str, Overload]:
    return {
        "entropy": sample_statistics.entropy,
        "gmean": sample_statistics.geometric_mean,
        "hmean": sample_statistics.harmonic_mean,
        "moment": sample_statistics.central_moment,
        "skew": sample_statistics.skewness,
        "kurtosis": sample_statistics.kurtosis,
        "rankdata": sample_statistics.ranks,
        "wasserstein_distance": sample_statistics.wasserstein_distance,
    }


def _scipy_optimize_table() -> dict[str, Overload]:
    return dict.fromkeys(("brentq", "brenth", "bisect", "ridder", "toms748"), _bracket_root)


def _bracket_root(
    f: Callable[..., object], a: object, b: object, args: object = (), *tolerances: object, **options: object
) -> MPReal:
    """Enclose the root that a bracketing method approximates, by bisection. The tolerances are ignored."""
    if options.keys() - {"xtol", "rtol", "maxiter"} or len(tolerances) > 3:
        raise UnsupportedStepError("the full output of a root finder")
    extra_arguments = args if isinstance(args, tuple) else (args,)

    def value_at(x: MPReal) -> MPReal:
        return to_real(f(x, *extra_arguments))

    low, high = sorted((to_real(a), to_real(b)))
    low_sign, high_sign = value_at(low).sign(), value_at(high).sign()
    if low_sign == 0:
        return low
    if high_sign == 0:
        return high
    if low_sign == high_sign:
        raise ValueError("f(a) and f(b) must have different signs")
    for _ in range(_MOST_BISECTIONS):
        middle = (low + high) / 2
        value = value_at(middle) * high_sign  # This is negative at `low` and positive at `high`.
        if value.fraction == 0:
            return middle
        is_negative = value.is_below(ZERO, or_equal=True)
        is_narrow = (high - low).estimate() <= _ROOT_RELATIVE_WIDTH * abs(middle.estimate())
        if is_negative is None or is_narrow:
            break
        low, high = (middle, high) if is_negative else (low, middle)
    return interval_between(low, high)


_TABLES: dict[str, Callable[[], dict[str, Overload]]] = {
    "math": _math_table,
    "mpmath": _mpmath_table,
    "statistics": _statistics_table,
    "numpy": _numpy_table,
    "numpy.linalg": _numpy_linalg_table,
    "scipy.linalg": _common_linalg_table,
    "scipy.special": _scipy_special_table,
    "scipy.stats": _scipy_stats_table,
    "scipy.spatial.distance": lambda: {"jensenshannon": sample_statistics.jensen_shannon_distance},
    "scipy.optimize": _scipy_optimize_table,
}
"""For each module, a function that builds its table from names to overloads."""
