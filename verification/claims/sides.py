"""What a claim returns, read as the two sides of an inequality."""

import itertools
import math
import reprlib
from typing import Any, NamedTuple

import numpy as np

import ucrlopt as uo


class Sides(NamedTuple):
    """One evaluation of lhs ≤ rhs."""

    lhs: float
    rhs: float
    error: str | None = None

    @property
    def gap(self) -> float:
        """Positive where the claim fails."""
        return self.lhs - self.rhs

    @property
    def size(self) -> float:
        return abs(self.lhs) + abs(self.rhs)

    @property
    def relative_gap(self) -> float:
        """The gap on a scale from −1 to 1."""
        gap = self.lhs - self.rhs
        if math.isinf(gap):
            return math.copysign(1, gap)
        size = abs(self.lhs) + abs(self.rhs)
        return gap / (size or 1) if size < math.inf else gap / 2 / (abs(self.lhs) / 2 + abs(self.rhs) / 2)


def _refusal(result: Any) -> uo.InputError:
    return uo.InputError(
        "a claim must return two numbers (lhs, rhs), to mean lhs <= rhs, or a longer tuple for a chain, "
        f"not {reprlib.repr(result)}"
    )


def links(result: Any) -> list[tuple[Any, Any]]:
    """The pairs of neighbours in a chain a ≤ b ≤ c. A plain claim has one."""
    if isinstance(result, tuple | list) and len(result) >= 2:
        return list(itertools.pairwise(result))
    try:
        lhs, rhs = result
    except (TypeError, ValueError):
        raise _refusal(result) from None
    if isinstance(lhs, bool | np.bool_):  # An array of comparisons, on two points.
        raise _refusal(result)
    return [(lhs, rhs)]


def worst(candidates: list[Sides]) -> Sides:
    """One that fails outranks a NaN, and a NaN outranks one that holds."""
    if len(candidates) == 1:
        return candidates[0]
    return max(candidates, key=lambda sides: (sides.gap > 0, math.isnan(sides.gap), sides.relative_gap))


def read(lhs: Any, rhs: Any) -> Sides:
    """The two sides as floats. Of arrays, which are compared entry by entry, the worst entry."""
    try:
        if isinstance(lhs, float | int) and isinstance(rhs, float | int):
            return Sides(float(lhs), float(rhs))
        if lhs is None or rhs is None:
            raise TypeError
        both = np.array(np.broadcast_arrays(lhs, rhs)).reshape(2, -1)
        both = np.where(both.imag == 0, both.real, np.nan) if np.iscomplexobj(both) else both.astype(float)
    except OverflowError:
        return Sides(math.nan, math.nan, "OverflowError: a side is too large for a float")
    except (TypeError, ValueError):
        raise _refusal((lhs, rhs)) from None
    return worst([Sides(*pair) for pair in both.T.tolist()] or [Sides(math.nan, math.nan)])
