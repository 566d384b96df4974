"""Statistics of samples and of discrete distributions, in high precision.

Each function is the overload of the one of NumPy or SciPy that its docstring names, and has that function's
parameter names. It returns an `MPReal`, or an array of them.
"""

import math
from typing import Any

import numpy as np

from . import special
from .arrays import MPArray, to_mp_array
from .precision import UnsupportedStepError
from .scalars import ZERO, MPReal, Reals, map_reals, maximum, to_real, to_reals

# Means and moments.


def average(a: object, axis: int | None = None, weights: object = None) -> Any:
    """Return the weighted mean, as ``np.average`` does."""
    values = to_mp_array(a)
    if weights is None:
        return values.mean(axis)
    masses = to_mp_array(weights)
    if values.shape != masses.shape:  # The weights are a vector along the axis.
        values, axis = np.moveaxis(values, axis, -1), -1  # type: ignore[arg-type]
    return (values * masses).sum(axis) / masses.sum(axis)


def geometric_mean(a: object, axis: int = 0, *, weights: object = None) -> object:
    """Return ``scipy.stats.gmean``."""
    return np.exp(to_mp_array(average(np.log(to_mp_array(a)), axis, weights)))


def harmonic_mean(a: object, axis: int = 0, *, weights: object = None) -> object:
    """Return ``scipy.stats.hmean``."""
    values = to_mp_array(a)
    if (values < 0).any():
        raise UnsupportedStepError("the harmonic mean of a negative number")
    return 1 / average(1 / values, axis, weights)


def central_moment(a: object, order: int = 1, axis: int = 0) -> MPReal | MPArray:
    """Return ``scipy.stats.moment``."""
    values = to_mp_array(a)
    return ((values - values.mean(axis, keepdims=True)) ** order).mean(axis)


def skewness(a: object, axis: int = 0) -> object:
    """Return ``scipy.stats.skew``."""
    return central_moment(a, 3, axis) / central_moment(a, 2, axis) ** 1.5


def kurtosis(a: object, axis: int = 0, fisher: bool = True) -> object:
    """Return ``scipy.stats.kurtosis``. Fisher's definition subtracts the normal distribution's 3."""
    return central_moment(a, 4, axis) / central_moment(a, 2, axis) ** 2 - (3 if fisher else 0)


def covariance(m: object, y: object = None, *, ddof: int = 1) -> MPArray:
    """Return ``np.cov``, in which each row is one variable."""
    samples = [m] if y is None else [m, y]
    rows = to_mp_array(np.vstack([to_reals(sample) for sample in samples]))
    centred = rows - rows.mean(axis=1, keepdims=True)
    return (centred @ centred.T / (rows.shape[1] - ddof)).squeeze()


def correlation(x: object, y: object = None) -> object:
    """Return ``np.corrcoef``."""
    matrix = covariance(x, y)
    variances = to_mp_array(np.asarray(matrix).diagonal())
    return matrix / np.sqrt(variances[:, None] * variances)


# Order statistics.


def quantile(
    a: object, q: Any, axis: int | None = None, *, method: str = "linear", weights: object = None
) -> object:
    """Return ``np.quantile``. As there, only the method "inverted_cdf" accepts weights."""
    if axis is not None and np.ndim(q):
        return np.array([quantile(a, level, axis, method=method, weights=weights) for level in q])
    if axis is not None:

        def of_row(row: object) -> Reals:
            return np.asarray(quantile(row, q, method=method, weights=weights), dtype=object)

        return np.apply_along_axis(of_row, axis, np.asarray(a))

    if np.any(map_reals(lambda level: not 0 <= level <= 1, q)):
        raise ValueError("quantiles must be in the range [0, 1]")
    if weights is not None and method != "inverted_cdf":
        raise ValueError("only the method 'inverted_cdf' accepts weights")
    values = to_reals(np.asarray(a).ravel())
    order = values.argsort()
    if method == "inverted_cdf":
        masses = _read_masses(weights, len(values))
        return map_reals(lambda level: _invert_cdf(values[order], masses[order].cumsum(), level), q)
    return map_reals(lambda level: _interpolate_quantile(values[order], level, method), q)


def _read_masses(weights: object, n_points: int) -> Reals:
    """Return a sample's weights as a vector. By default they are equal."""
    masses = to_reals(np.ones(n_points) if weights is None else np.asarray(weights).ravel())
    if any(mass < 0 for mass in masses):
        raise ValueError("weights must not be negative")
    return masses


def _invert_cdf(ascending: Reals, cumulative_masses: Reals, level: MPReal) -> MPReal:
    """Return the first value whose cumulative mass is positive, and at least ``level`` of the total."""
    threshold = level * cumulative_masses[-1]
    pairs = zip(ascending, cumulative_masses, strict=True)
    return next(value for value, mass in pairs if mass and mass >= threshold)


def _interpolate_quantile(ascending: Reals, level: MPReal, method: str) -> MPReal:
    position = level * (len(ascending) - 1)
    lower, higher = ascending[math.floor(position)], ascending[math.ceil(position)]
    match method:
        case "linear":
            return lower + (position - position.floor()) * (higher - lower)
        case "lower":
            return lower
        case "higher":
            return higher
        case "midpoint":
            return (lower + higher) / 2
        case "nearest":
            return ascending[round(position)]
    raise UnsupportedStepError(f"a quantile by the method {method!r}")


def percentile(
    a: object, q: object, axis: int | None = None, *, method: str = "linear", weights: object = None
) -> object:
    """Return ``np.percentile``."""
    return quantile(a, to_mp_array(q) / 100, axis, method=method, weights=weights)


def median(a: object, axis: int | None = None) -> object:
    """Return ``np.median``."""
    return quantile(a, 0.5, axis)


def ranks(a: object, method: str = "average") -> object:
    """Return ``scipy.stats.rankdata``. The method says which rank tied values get."""
    values = to_reals(np.ravel(np.asarray(a)))
    ascending = np.sort(values)
    least = to_mp_array(ascending.searchsorted(values, "left") + 1)
    greatest = to_mp_array(ascending.searchsorted(values, "right"))
    by_method = {
        "average": (least + greatest) / 2,
        "min": least,
        "max": greatest,
        "dense": np.unique(values).searchsorted(values) + 1,
        "ordinal": values.argsort(kind="stable").argsort() + 1,
    }
    return by_method[method]


# Entropies and distances.


def entropy(pk: object, qk: object = None, base: object = None, axis: int = 0) -> Any:
    """Return ``scipy.stats.entropy``: the entropy of ``pk``, or its divergence from ``qk``."""

    def normalise(weights: object) -> MPArray:
        array = to_mp_array(weights)
        return array / array.sum(axis=axis, keepdims=True)

    if qk is None:
        terms = map_reals(special.entr, normalise(pk))
    else:
        terms = map_reals(special.rel_entr, normalise(pk), normalise(qk))
    return terms.sum(axis=axis) / (1 if base is None else to_real(base).log())


def jensen_shannon_distance(p: object, q: object, base: object = None) -> MPReal:
    """Return ``scipy.spatial.distance.jensenshannon``."""
    first, second = to_mp_array(p), to_mp_array(q)
    mixture = first / first.sum() + second / second.sum()  # `entropy` normalises it.
    divergence = (entropy(p, mixture, base) + entropy(q, mixture, base)) / 2
    return maximum(divergence, ZERO).sqrt()  # An enclosure of 0 may reach below it.


def wasserstein_distance(
    u_values: object, v_values: object, u_weights: object = None, v_weights: object = None
) -> MPReal:
    """Return ``scipy.stats.wasserstein_distance``, the area between two distribution functions."""
    u, v = to_reals(u_values), to_reals(v_values)
    points = np.concatenate([u, v])
    u_masses, v_masses = _read_masses(u_weights, len(u)), _read_masses(v_weights, len(v))
    signed_masses = np.concatenate([u_masses / u_masses.sum(), -v_masses / v_masses.sum()])
    order = points.argsort()
    cdf_differences = signed_masses[order].cumsum()
    return (abs(cdf_differences[:-1]) * np.diff(points[order])).sum()
