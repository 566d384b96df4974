"""The arguments that every check takes: counts and a seed."""

import numbers
from typing import Any, TypeAlias

from numpy.typing import NDArray

import ucrlopt as uo

Array: TypeAlias = NDArray[Any]


def count(value: Any, name: str, least: float, most: float) -> int:
    """``value`` as an int, so that ``1e5`` serves as a count."""
    number: Any = value
    if not (isinstance(value, numbers.Real) and least <= number <= most and number == int(number)):
        raise uo.InputError(f"{name} must be a whole number from {least:,} to {most:,}, not {value!r}")
    return int(number)
