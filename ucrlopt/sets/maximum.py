"""The answer to an inner problem, and the scale on which every solver sees its objective."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._util.arrays import Floats
from .._util.errors import InputError
from .._util.jit import jit
from .._util.validation import as_floats


@dataclass(frozen=True, slots=True, eq=False)
class Maximum:
    """The largest q·u over a set of distributions. From a `SetBatch`, each field has one entry a set.

    Attributes:
        value: ``argmax · u``, which bounds the maximum from below.
        argmax: A distribution in the set.
        upper_bound: A dual bound on the maximum, or None. Nothing built on None is reported as certified.
    """

    value: Any
    argmax: Floats
    upper_bound: Any = None


def vector(values: ArrayLike, size: int, name: str) -> Floats:
    """A copy of ``values``, which must have one entry a state."""
    array = as_floats(values, name)
    if array.shape != (size,):
        raise InputError(f"{name} must have length {size}, as the set does, but has shape {array.shape}")
    return array


@jit
def normalise(u: Floats, sign: float, out: Floats) -> tuple[float, float]:
    """Write ``sign · u``, shifted and scaled onto [−1, 0], and return its maximum and half its span.

    Half, because the span of finite numbers can overflow.
    """
    top, bottom, finite = -np.inf, np.inf, True
    for x in u:
        top, bottom = max(top, sign * x), min(bottom, sign * x)
        finite &= np.isfinite(x)
    if not finite:
        raise InputError("u must be finite, but holds NaN or an infinity")
    shrink = 1.0 if top - bottom < np.inf else 0.5
    width = shrink * top - shrink * bottom
    for state in range(len(u)):
        out[state] = (shrink * sign * u[state] - shrink * top) / width if width > 0 else 0.0
    return top, 0.5 / shrink * width


@jit
def restore(value: float, top: float, half_span: float) -> float:
    """Undo `normalise`."""
    drop = value * half_span
    return top + 2 * drop if drop > -1e307 else top + drop + drop
