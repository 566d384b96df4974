"""Checks on what a caller gives to the coverage checks."""

import numbers
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

import ucrlopt as uo

from .._inputs import Array

Clock: TypeAlias = float | Callable[[int], float] | None

MOST_STEPS = MOST_RUNS = 10**7
MOST_COUNTS = 10**8
"""The most runs times states: each has a count in memory."""


def probability(value: Any, name: str, *, closed: bool = False) -> float:
    """``value`` as a float between 0 and 1, the ends included if ``closed``."""
    number = float(value) if isinstance(value, numbers.Real) else np.nan
    if not (0 <= number <= 1 if closed else 0 < number < 1):
        where = "from 0 to 1" if closed else "strictly between 0 and 1"
        raise uo.InputError(f"{name} must be a number {where}, not {value!r}")
    return number


def distribution(values: ArrayLike, name: str) -> Array:
    """A normalised copy of a distribution. One number p stands for (1 − p, p)."""
    if isinstance(values, numbers.Real):
        chance = probability(values, name, closed=True)
        return np.array([1 - chance, chance])
    try:
        return uo.L1Ball(values, 0).center
    except uo.InputError as error:
        raise uo.InputError(str(error).replace("the center", name)) from None


def time_at(t: Clock, n: int) -> float:
    """The t that a rule is given after n visits."""
    return n if t is None else t(n) if callable(t) else t


def check_room(runs: int, size: int) -> None:
    if runs * size > MOST_COUNTS:
        raise uo.InputError(f"runs times states is {runs * size:,}, and the limit is {MOST_COUNTS:,}")
