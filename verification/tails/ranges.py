"""What P, n and δ range over: the user's ``over`` and ``sizes``, checked."""

import math
import numbers
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

import ucrlopt as uo

from ..claims.arrays import Distribution
from ..claims.variables import Real
from ..core.inputs import Array, count

SIZES = (2, 3, 4, 5, 6, 8, 12, 16, 32, 64, 128, 256)
_MOST_POINTS = 4096
_MOST_N = 10**15
"""Not far beyond this, a frequency in float64 cannot tell one count from the next."""
USUAL_N = 10**6
_LEAST_DELTA = 1e-30
_MOST_DELTA = 0.99


class Range(NamedTuple):
    """The numbers from ``low`` to ``high``, or only the ``choices`` if there are any."""

    low: float
    high: float
    choices: tuple[float, ...] = ()

    def nearest(self, value: float) -> float:
        if self.choices:
            return min(self.choices, key=lambda choice: abs(choice - value) / (choice + value or 1))
        return min(max(value, self.low), self.high)

    def spread(self, low: float, high: float, rng: np.random.Generator) -> float:
        """Uniform on a logarithmic scale, between ``low`` and ``high`` where the range reaches there."""
        if self.choices:
            return self.choices[rng.integers(len(self.choices))]
        low, high = max(low, self.low), min(high, self.high)
        if low >= high:
            low, high = self.low, self.high
        return self.nearest(low * (high / low) ** rng.random())


def _range(given: Any, name: str) -> Range:
    if isinstance(given, Real) and not hasattr(given, "_values"):
        return Range(given.low, given.high)
    if isinstance(given, range) and given.step == 1 and given:
        return Range(given[0], given[-1])
    values = list(given) if isinstance(given, Iterable) else [given]
    if not values or not all(isinstance(value, numbers.Real) and not math.isnan(value) for value in values):
        raise uo.InputError(f"{name} must be a number, (low, high), a range or a list, not {given!r}")
    if not (isinstance(given, tuple) and len(given) == 2):
        return Range(min(values), max(values), tuple(map(float, values)))
    if given[0] > given[1]:
        raise uo.InputError(f"{name} needs low <= high, not {given}")
    return Range(*given)


def sample_sizes(given: Any) -> tuple[Range, bool]:
    """The range of n, and whether it was given without an end."""
    found = Range(1, USUAL_N) if given is None else _range(given, "over['n']")
    low = found.low if found.choices else max(found.low, 1)
    high = _MOST_N if found.high == math.inf else found.high
    for end in (low, high, *found.choices):
        count(end, "n", 1, _MOST_N)
    return Range(low, high, found.choices), found.high == math.inf


def deltas(given: Any) -> Range:
    found = Range(0, 1) if given is None else _range(given, "over['delta']")
    if not (0 <= found.low < 1 and 0 < found.high <= 1) or {0, 1} & set(found.choices):
        raise uo.InputError(f"delta must lie strictly between 0 and 1, not {given!r}")
    high = max(_MOST_DELTA, found.low) if found.high == 1 else found.high
    return Range(found.low or min(_LEAST_DELTA, high), high, found.choices)


def means(given: Any, name: str) -> Range | None:
    """The range of a Bernoulli mean, or None if the items of ``given`` are distributions."""
    if isinstance(given, list | tuple | set | np.ndarray | range):
        if not all(isinstance(value, numbers.Real) for value in given):
            return None
    elif not isinstance(given, numbers.Real | Real):
        return None
    found = _range(given, f"over[{name!r}]")
    if not 0 <= found.low <= found.high <= 1:
        raise uo.InputError(f"a Bernoulli mean lies from 0 to 1, not in {given!r}")
    return found


def listed_rows(given: Any) -> list[Array]:
    """The distributions that ``given`` lists: one, several, or none if it leaves them to the search."""
    if given is None or given is Distribution or isinstance(given, Distribution):
        return []
    if not isinstance(given, list | tuple | np.ndarray) or not len(given):
        raise uo.InputError(
            f"over['P'] must be a distribution, a list of them or a Distribution, not {given!r}"
        )
    if isinstance(given, tuple) and all(isinstance(end, numbers.Real) for end in given) and given == (0, 1):
        raise uo.InputError(
            "over['P'] takes distributions. For a Bernoulli mean, name the parameters p_hat and p. "
            "For the distribution (0, 1), write [0, 1]"
        )
    return [row(values, "P") for values in ([given] if isinstance(given[0], numbers.Real) else given)]


def row(values: Any, name: str) -> Array:
    """A normalised copy of a distribution."""
    try:
        return uo.L1Ball(values, 0).center.copy()
    except uo.InputError as error:
        raise uo.InputError(str(error).replace("the center", name)) from None


def alphabets(sizes: Any, usual: Iterable[int]) -> list[int]:
    listed = usual if sizes is None else sizes if isinstance(sizes, Iterable) else [sizes]
    if not (found := sorted({count(size, "a size", 1, _MOST_POINTS) for size in listed})):
        raise uo.InputError("sizes holds no alphabet size")
    return found
