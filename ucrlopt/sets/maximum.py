"""`Maximum`, the result of an inner problem, and the scale on which every solver sees its objective.

Since q sums to 1, shifting u or multiplying it by a positive number does not change which q is the best. So
each objective is first mapped onto [−1, 0], where the solvers' fixed tolerances have the same meaning for
every problem and nothing overflows. The value and the bound are mapped back afterwards.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._util.arrays import Floats
from .._util.errors import InputError
from .._util.jit import jit
from .._util.validation import as_floats

_SAFE_TO_DOUBLE = 1e307
"""A number of smaller magnitude can be doubled without overflow."""


@dataclass(frozen=True, slots=True, eq=False)
class Maximum:
    """The largest q·u over a set of distributions, with a certificate.

    The true maximum lies between ``value`` and ``upper_bound``. From a `SetBatch` of n sets, each field has a
    further first axis of length n.

    Attributes:
        value: The float ``argmax · u``, which bounds the maximum from below.
        argmax: (S,) A distribution in the set.
        upper_bound: A float that bounds the maximum from above, by duality, or None if no bound is known. If
            it is None, no result that depends on this maximum is reported as certified.

    Examples:
        >>> import ucrlopt as uo
        >>> best = uo.L1Ball([0.5, 0.5], 0.5).maximize([0, 1])
        >>> best.value, best.argmax.tolist(), best.upper_bound
        (0.75, [0.25, 0.75], 0.75)
    """

    # These two are floats for one set and arrays for a batch. A union would make every caller narrow them.
    value: Any
    argmax: Floats
    upper_bound: Any = None


def check_vector(values: ArrayLike, size: int, name: str) -> Floats:
    """Return a float copy of ``values``, which must have one entry for each of ``size`` states."""
    array = as_floats(values, name)
    if array.shape != (size,):
        raise InputError(f"{name} must have length {size}, as the set does, but has shape {array.shape}")
    return array


def check_and_normalise(u: ArrayLike, size: int) -> tuple[Floats, float, float]:
    """Return a user's objective on [−1, 0], followed by the two numbers that `restore_scale` needs."""
    scaled_u = np.empty(size)
    top, half_span = normalise_objective(check_vector(u, size, "u"), 1.0, scaled_u)
    return scaled_u, top, half_span


@jit
def normalise_objective(u: Floats, sign: float, out: Floats) -> tuple[float, float]:
    """Shift and scale ``sign · u`` onto [−1, 0].

    Args:
        u: (S,) The objective, which must be finite.
        sign: 1 to maximise it, or −1 to minimise it.
        out: (S,) Written with the result, which is 0 everywhere if u is constant.

    Returns:
        ``top``, the maximum of ``sign · u``, and half its span. The whole span could overflow.
    """
    top, bottom = -np.inf, np.inf
    is_finite = True
    for entry in u:
        top = max(top, sign * entry)
        bottom = min(bottom, sign * entry)
        is_finite &= np.isfinite(entry)
    if not is_finite:
        raise InputError("u must be finite, but contains NaN or an infinity")
    # Everything is halved only if the span overflows, since halving would round the smallest floats.
    factor = 1.0 if top - bottom < np.inf else 0.5
    span = factor * top - factor * bottom
    for state in range(len(u)):
        out[state] = (factor * sign * u[state] - factor * top) / span if span > 0 else 0.0
    return top, 0.5 / factor * span


@jit
def restore_scale(value: float, top: float, half_span: float) -> float:
    """Map a value back from [−1, 0], given the two numbers that `normalise_objective` returned."""
    half_offset = value * half_span
    if half_offset > -_SAFE_TO_DOUBLE:
        return top + 2 * half_offset
    return top + half_offset + half_offset
