"""Array types, and the checks that every layer makes on numbers from a caller."""

import numbers
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._errors import InputError

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]

SUM_TOLERANCE = 1e-5
"""A distribution whose sum is this close to 1, such as one in float32, is accepted and normalised."""


def floats(values: ArrayLike, name: str) -> Floats:
    """A private, contiguous float64 copy of ``values``."""
    try:
        return np.array(values, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}") from None


def whole(value: Any, name: str, *, least: int = 1, most: int = 2**62) -> int:
    """``value`` as an int, so that ``1e5`` serves as a count."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not least <= float(value) <= most:
        limits = f"of at least {least:,}" if most == 2**62 else f"from {least:,} to {most:,}"
        raise InputError(f"{name} must be a whole number {limits}, not {value!r}")
    number: Any = value
    if number != int(number):
        raise InputError(f"{name} must be a whole number, not {value!r}")
    return int(number)


def failure_probability(delta: Any, name: str = "delta") -> float:
    """``delta`` as a float strictly between 0 and 1."""
    if not isinstance(delta, numbers.Real) or not 0 < float(delta) < 1:
        raise InputError(f"{name} must lie strictly between 0 and 1, not {delta!r}")
    return float(delta)


def positive(value: Any, name: str, *, or_zero: bool = False) -> float:
    """``value`` as a float above 0, which may be infinite."""
    number = float(value) if isinstance(value, numbers.Real) and not isinstance(value, bool) else np.nan
    if not (number > 0 or (or_zero and number == 0)):
        raise InputError(f"{name} must be a number {'of at least' if or_zero else 'above'} 0, not {value!r}")
    return number


def flag(value: Any, name: str) -> bool:
    """``value`` as a bool, refusing words such as "no" that Python counts as true."""
    if value not in (True, False):
        raise InputError(f"{name} must be true or false, not {value!r}")
    return bool(value)
