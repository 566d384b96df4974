"""Statistics of samples and interpolation, as NumPy and SciPy define them, on `MPReal` numbers."""

from typing import Any

import numpy as np

from .arrays import to_mp_array
from .scalars import ZERO, MPReal, UnsupportedStepError, to_real, to_reals


def covariance(m: Any, y: Any = None, *, ddof: Any = 1) -> Any:
    rows = to_mp_array(np.vstack([to_reals(m)] if y is None else [to_reals(m), to_reals(y)]))
    centred = rows - rows.mean(axis=1, keepdims=True)
    return (centred @ centred.T / (rows.shape[1] - ddof)).squeeze()


def correlation(x: Any, y: Any = None) -> Any:
    matrix = covariance(x, y)
    variances = to_mp_array(np.asarray(matrix).diagonal())
    return matrix / np.sqrt(variances[:, None] * variances)


def central_moment(a: Any, order: Any = 1, axis: Any = 0) -> Any:
    values = to_mp_array(a)
    return ((values - values.mean(axis, keepdims=True)) ** order).mean(axis)


def skewness(a: Any, axis: Any = 0) -> Any:
    return central_moment(a, 3, axis) / central_moment(a, 2, axis) ** 1.5


def kurtosis(a: Any, axis: Any = 0, fisher: bool = True) -> Any:
    return central_moment(a, 4, axis) / central_moment(a, 2, axis) ** 2 - (3 if fisher else 0)


def ranks(a: Any, method: str = "average") -> Any:
    values = to_reals(np.ravel(a))
    least = to_mp_array(np.sort(values).searchsorted(values, "left") + 1)
    greatest = to_mp_array(np.sort(values).searchsorted(values, "right"))
    by_method = {
        "average": (least + greatest) / 2,
        "min": least,
        "max": greatest,
        "dense": np.unique(values).searchsorted(values) + 1,
        "ordinal": values.argsort(kind="stable").argsort() + 1,
    }
    return by_method[method]


def wasserstein_distance(u_values: Any, v_values: Any, u_weights: Any = None, v_weights: Any = None) -> Any:
    """The area between the two distribution functions."""

    def masses(values: Any, weights: Any) -> Any:
        given = to_reals(np.ones(len(values)) if weights is None else weights)
        return given / given.sum()

    points = np.concatenate([to_reals(u_values), to_reals(v_values)])
    order = points.argsort()
    differences = np.concatenate([masses(u_values, u_weights), -masses(v_values, v_weights)])[order].cumsum()
    return (abs(differences[:-1]) * np.diff(points[order])).sum()


def interpolate(x: Any, xp: Any, fp: Any) -> Any:
    places, values = to_reals(xp), to_reals(fp)
    if not (np.diff(places) > ZERO).all():
        raise UnsupportedStepError("numpy.interp on points that do not increase")

    def one(point: MPReal) -> Any:
        right = places.searchsorted(point)
        if right in (0, len(places)):
            return values[0 if right == 0 else -1]
        share = (point - places[right - 1]) / (places[right] - places[right - 1])
        return values[right - 1] + share * (values[right] - values[right - 1])

    return np.frompyfunc(one, 1, 1)(to_reals(x))


def trapezoid(y: Any, x: Any = None, dx: Any = 1) -> Any:
    values = to_reals(y)
    widths = to_real(dx) if x is None else np.diff(to_reals(x))
    return ((values[..., 1:] + values[..., :-1]) * widths).sum(axis=-1) / 2
