"""Checks on what a caller gives to the coverage checks."""

import itertools
import numbers
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

import ucrlopt as uo

from ..core.vector_variables import as_distribution

Clock: TypeAlias = float | Callable[[int], float] | None

MOST_STEPS = MOST_RUNS = 10**7
MOST_COUNTS = 10**8
"""The most runs times states: each has a count in memory."""
_LEAST_TOLERANCE = 1e-13


def probability(value: Any, name: str, *, closed: bool = False) -> float:
    """``value`` as a float between 0 and 1, the ends included if ``closed``."""
    number = float(value) if isinstance(value, numbers.Real) else np.nan
    if not (0 <= number <= 1 if closed else 0 < number < 1):
        where = "from 0 to 1" if closed else "strictly between 0 and 1"
        raise uo.InputError(f"{name} must be a number {where}, not {value!r}")
    return number


def distribution(values: ArrayLike, name: str) -> np.ndarray:
    """A normalised copy of a distribution. One number p stands for (1 − p, p)."""
    if isinstance(values, numbers.Real):
        chance = probability(values, name, closed=True)
        return np.array([1 - chance, chance])
    return as_distribution(values, name)


def row_text(p: np.ndarray) -> str:
    if len(p) > 2 and np.ptp(p) == 0:
        return f"uniform on {len(p)} states"
    runs = [(f"{mass:.6g}", len(list(equal))) for mass, equal in itertools.groupby(p)]
    parts = [f"{times} of {mass}" if times > 3 else ", ".join([mass] * times) for mass, times in runs]
    return f"({', '.join(parts)})" if len(parts) <= 12 else f"({', '.join(parts[:8])}, … on {len(p)} states)"


def tolerance(masses: np.ndarray) -> float:
    """By how much a set may miss through rounding: little enough that no mass of the truth hides in it."""
    return float(np.clip(1e-3 * masses[masses > 0].min(), _LEAST_TOLERANCE, 1e-9))


def too_small_to_see(masses: np.ndarray) -> str | None:
    """Why no rule can pass, if a set could leave out a mass of the truth and be within `tolerance`."""
    if masses[masses > 0].min() > 10 * _LEAST_TOLERANCE:
        return None
    return f"a miss by less than {_LEAST_TOLERANCE:g} counts as rounding, and the truth has a mass as small"


def time_at(t: Clock, n: int) -> float:
    """The t that a rule is given after n visits."""
    return n if t is None else t(n) if callable(t) else t


def check_room(runs: int, size: int) -> None:
    if runs * size > MOST_COUNTS:
        raise uo.InputError(f"runs times states is {runs * size:,}, and the limit is {MOST_COUNTS:,}")
