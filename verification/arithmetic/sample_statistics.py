"""Statistics of samples and interpolation, as NumPy and SciPy define them, on `Precise` numbers."""

from typing import Any

import numpy as np

from .precise import ZERO, Precise, Unsupported, number, precise
from .tracked import tracked


def covariance(m: Any, y: Any = None, *, ddof: Any = 1) -> Any:
    rows = tracked(np.vstack([precise(m)] if y is None else [precise(m), precise(y)]))
    centred = rows - rows.mean(axis=1, keepdims=True)
    return (centred @ centred.T / (rows.shape[1] - ddof)).squeeze()


def correlation(x: Any, y: Any = None) -> Any:
    matrix = covariance(x, y)
    variances = tracked(np.asarray(matrix).diagonal())
    return matrix / np.sqrt(variances[:, None] * variances)


def central_moment(a: Any, order: Any = 1, axis: Any = 0) -> Any:
    values = tracked(a)
    return ((values - values.mean(axis, keepdims=True)) ** order).mean(axis)


def skewness(a: Any, axis: Any = 0) -> Any:
    return central_moment(a, 3, axis) / central_moment(a, 2, axis) ** 1.5


def kurtosis(a: Any, axis: Any = 0, fisher: bool = True) -> Any:
    return central_moment(a, 4, axis) / central_moment(a, 2, axis) ** 2 - (3 if fisher else 0)


def ranks(a: Any, method: str = "average") -> Any:
    values = precise(np.ravel(a))
    least = tracked(np.sort(values).searchsorted(values, "left") + 1)
    greatest = tracked(np.sort(values).searchsorted(values, "right"))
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
        given = precise(np.ones(len(values)) if weights is None else weights)
        return given / given.sum()

    points = np.concatenate([precise(u_values), precise(v_values)])
    order = points.argsort()
    differences = np.concatenate([masses(u_values, u_weights), -masses(v_values, v_weights)])[order].cumsum()
    return (abs(differences[:-1]) * np.diff(points[order])).sum()


def interpolate(x: Any, xp: Any, fp: Any) -> Any:
    places, values = precise(xp), precise(fp)
    if not (np.diff(places) > ZERO).all():
        raise Unsupported("numpy.interp on points that do not increase")

    def one(point: Precise) -> Any:
        right = places.searchsorted(point)
        if right in (0, len(places)):
            return values[0 if right == 0 else -1]
        share = (point - places[right - 1]) / (places[right] - places[right - 1])
        return values[right - 1] + share * (values[right] - values[right - 1])

    return np.frompyfunc(one, 1, 1)(precise(x))


def trapezoid(y: Any, x: Any = None, dx: Any = 1) -> Any:
    values = precise(y)
    widths = number(dx) if x is None else np.diff(precise(x))
    return ((values[..., 1:] + values[..., :-1]) * widths).sum(axis=-1) / 2
