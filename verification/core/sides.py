"""What a claim returns, read as the two sides of an inequality lhs ≤ rhs.

A claim may return a *chain* (a, b, c), which means a ≤ b ≤ c. Each neighbouring pair is a *link*. Sides that
are arrays are compared entry by entry. The *gap* is lhs − rhs, so it is positive where the claim fails.
"""

import itertools
import math
import reprlib
from collections.abc import Iterable, Mapping, Sequence, Set
from typing import NamedTuple, TypeAlias

import numpy as np

import ucrlopt as uo
from ucrlopt._util.arrays import Floats

from ..arithmetic.high_precision.arrays import to_mp_array
from ..arithmetic.high_precision.precision import UndecidedError
from ..arithmetic.high_precision.scalars import ROUNDING_TOLERANCE, to_real

Link: TypeAlias = tuple[object, object]
"""Two neighbouring terms of a chain, as the claim returned them."""

_CLOSENESS_WITHOUT_RATIO = -2000  # Below half the logarithm of any ratio of two floats.


class Sides(NamedTuple):
    """One evaluation of lhs ≤ rhs in float64.

    Attributes:
        lhs: The left side, or NaN if the claim raised.
        rhs: The right side, or NaN if the claim raised.
        error: The exception that it raised, or None.
        link: The link of the chain that was asked for, or None if the worst was taken.
    """

    lhs: float
    rhs: float
    error: str | None = None
    link: int | None = None

    @property
    def gap(self) -> float:
        """lhs − rhs."""
        return self.lhs - self.rhs

    @property
    def size(self) -> float:
        """|lhs| + |rhs|, the scale against which the gap is measured."""
        return abs(self.lhs) + abs(self.rhs)

    @property
    def relative_gap(self) -> float:
        """The gap over the size, which lies from −1 to 1."""
        gap = self.lhs - self.rhs
        if math.isinf(gap):
            return math.copysign(1, gap)
        size = abs(self.lhs) + abs(self.rhs)
        if size < math.inf:
            return gap / (size or 1)
        return gap / 2 / (abs(self.lhs) / 2 + abs(self.rhs) / 2)

    @property
    def ratio(self) -> float:
        """lhs/rhs, or rhs/lhs if lhs is negative. It is above 1 where the claim fails."""
        if self.lhs < 0:
            return self.rhs / self.lhs + 0.0  # Adding 0 turns −0 into 0.
        return math.inf if self.rhs <= 0 else self.lhs / self.rhs

    @property
    def closeness(self) -> float:
        """Half the logarithm of the ratio. Unlike the relative gap, it has a slope far from a tie too."""
        relative_gap = self.relative_gap
        if relative_gap > -0.5:  # Near a tie, this form keeps its digits.
            return math.atanh(min(relative_gap, 0.99))
        if self.lhs <= 0 <= self.rhs:  # There is no ratio, so the gap must guide the search.
            return _CLOSENESS_WITHOUT_RATIO - math.log(-self.gap)
        if math.isnan(relative_gap):
            return math.nan
        return -abs(math.log(abs(self.lhs)) - math.log(abs(self.rhs))) / 2

    @property
    def outcome(self) -> str:
        """``"violated"``, ``"held"``, or why it is neither: ``"raised"``, ``"nan"`` or ``"infinite"``."""
        if self.relative_gap > ROUNDING_TOLERANCE:
            return "violated"
        if math.isfinite(self.lhs - self.rhs):
            return "held"
        if self.error is not None:
            return "raised"
        return "nan" if math.isnan(self.lhs) or math.isnan(self.rhs) else "infinite"


def chain_links(result: object) -> list[Link]:
    """Return the links of what a claim returned. A plain pair (lhs, rhs) has one."""
    if isinstance(result, tuple | list) and len(result) >= 2:
        return list(itertools.pairwise(result))
    if isinstance(result, Set | Mapping):  # It does not say which side is which.
        raise wrong_result_error(result)
    try:
        terms = list(itertools.islice(result, 3)) if isinstance(result, Iterable) else []
    except TypeError:  # An array with no axis.
        terms = []
    # Two truth values are an array of comparisons on two points, and not a pair of sides.
    if len(terms) != 2 or isinstance(terms[0], bool | np.bool_):
        raise wrong_result_error(result)
    return [(terms[0], terms[1])]


def worst_sides(links: Sequence[Link]) -> Sides:
    """Return the worst entry of the worst link. A failure is worse than a NaN, which is worse than a pass."""
    candidates = [sides for lhs, rhs in links for sides in _entries(lhs, rhs)]
    if len(candidates) == 1:
        return candidates[0]
    return max(candidates, key=lambda sides: (sides.gap > 0, math.isnan(sides.gap), sides.relative_gap))


def _entries(lhs: object, rhs: object) -> list[Sides]:
    """Return the sides of one link as floats, entry by entry."""
    try:
        if isinstance(lhs, float | int) and isinstance(rhs, float | int):
            return [Sides(float(lhs), float(rhs))]
        pairs = stack_terms([lhs, rhs]).reshape(2, -1).T.tolist()
    except OverflowError:
        return [Sides(math.nan, math.nan, "OverflowError: lhs or rhs is too large for a float")]
    return [Sides(left, right) for left, right in pairs] or [Sides(math.nan, math.nan)]


def stack_terms(terms: Sequence[object]) -> Floats:
    """Return the terms of a chain, broadcast and stacked on a new first axis. A complex entry becomes NaN.

    Raises:
        OverflowError: If a term is too large for a float.
    """
    if any(term is None for term in terms):
        raise wrong_result_error(tuple(terms))
    try:
        stacked = np.array(np.broadcast_arrays(*map(np.asarray, terms)))
        if np.iscomplexobj(stacked):
            return np.where(stacked.imag == 0, stacked.real, np.nan)
        return stacked.astype(float)
    except (TypeError, ValueError):
        raise wrong_result_error(tuple(terms)) from None


def wrong_result_error(result: object) -> uo.InputError:
    """Return the error for a claim whose result is no pair of sides."""
    return uo.InputError(
        "a claim must return two numbers (lhs, rhs), to mean lhs <= rhs, or a longer tuple for a chain, "
        f"not {reprlib.repr(result)}"
    )


class TooFewDigits(UndecidedError):
    """The interval of lhs − rhs is too wide to confirm the violation, or to rule it out."""


def confirms_gap(precise_links: Sequence[Link], float_gap: float) -> bool:
    """Return whether some high-precision gap is surely positive, and within a factor of 2 of ``float_gap``.

    If the two gaps are further apart, then the two evaluations did not compute the same thing.

    Raises:
        TooFewDigits: If the intervals are too wide to tell.
    """
    gaps = [np.asarray(to_mp_array(lhs) - to_mp_array(rhs)) for lhs, rhs in precise_links]
    intervals = [to_real(gap).nearest_ends() for gap in np.concatenate(gaps, axis=None)]
    least, most = float_gap / 2, 2 * float_gap
    if any(low > 0 and least <= low and high <= most for low, high in intervals):
        return True
    if any(high >= least and low <= most for low, high in intervals):
        raise TooFewDigits("a subtraction in which too many digits cancel")
    return False
