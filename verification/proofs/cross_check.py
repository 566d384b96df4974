"""Comparing a claim's trace with the user's own function, in float64.

This is no part of a proof, but it may catch a fault in tracing. The *special points* of a case are those
whose every coordinate is an end of its range, the middle, 0 or 1.
"""

import itertools
import math

import numpy as np

from ucrlopt._util.arrays import Floats

from ..arithmetic.intervals import IntervalArray
from ..arithmetic.symbolic.enclosures import IntervalEvaluator
from ..arithmetic.symbolic.paths import TracingError
from ..arithmetic.symbolic.tracing import ClaimTrace
from .scalar_claim import ScalarClaim

_RANDOM_POINTS = 200
_MOST_SPECIAL_POINTS = 200  # For each case.
_WIDTH_OF_AN_INFINITE_RANGE = 10


def cross_check(claim: ScalarClaim, trace: ClaimTrace) -> None:
    """Raise a `TracingError` if the function disagrees with a trace that has been proved."""
    _check_trace_at_random_points(claim, trace)
    _check_special_points(claim)


def special_points(case: IntervalArray) -> Floats:
    """Return the special points of a case, as (n_variables, n_points)."""
    case = _finite_part(case)
    candidates = np.clip(np.broadcast_arrays(case.low, case.middle, case.high, 0, 1), case.low, case.high)
    coordinates = [np.unique(column) for column in candidates.T]
    return np.array(list(itertools.islice(itertools.product(*coordinates), _MOST_SPECIAL_POINTS))).T


def _finite_part(case: IntervalArray) -> IntervalArray:
    anchor = np.clip(0, case.low, case.high)
    width = _WIDTH_OF_AN_INFINITE_RANGE + abs(anchor) / 2
    low = np.where(np.isinf(case.low), np.floor(anchor - width), case.low)
    return IntervalArray(low, np.where(np.isinf(case.high), np.ceil(anchor + width), case.high))


def _check_trace_at_random_points(claim: ScalarClaim, trace: ClaimTrace) -> None:
    """Raise a `TracingError` unless the trace and the function agree at some fixed random points."""
    rng = np.random.default_rng(0)
    cases = itertools.islice(itertools.cycle(_finite_part(case.box) for case in claim.cases), _RANDOM_POINTS)
    points = np.array([claim.rounded(_random_point(case, rng)) for case in cases]).T
    enclose = IntervalEvaluator(IntervalArray.point(points))
    condition = enclose(trace.condition)
    inequalities = [(enclose(lhs), enclose(rhs)) for lhs, rhs in trace.inequalities]

    def agrees_at(i: int) -> bool:
        indicator = int(claim.meets_conditions(points[:, i]))
        if condition.low[i] > indicator or condition.high[i] < indicator:
            return False
        sides = claim.sides_at(points[:, i]) if indicator else None
        if sides is not None and (math.isinf(sides.size) or "Overflow" in (sides.error or "")):
            return True
        # The function gives the sides of its worst inequality only, so one of the traced ones must match.
        return sides is None or any(
            _is_near(sides.lhs, lhs[i], sides.size) and _is_near(sides.rhs, rhs[i], sides.size)
            for lhs, rhs in inequalities
        )

    for i in range(_RANDOM_POINTS):
        if not agrees_at(i):
            point = claim.describe(points[:, i])
            raise TracingError(f"at {point} its numerical result differs from its symbolic result")


def _random_point(box: IntervalArray, rng: np.random.Generator) -> Floats:
    shares = rng.random(len(box.low))
    return (1 - shares) * box.low + shares * box.high  # The width of the box may overflow.


def _is_near(value: float, enclosure: IntervalArray, size: float) -> bool:
    """Return whether a float64 result is as close to an enclosure as its own rounding errors allow.

    The allowance is generous: a millionth of the size of the sides, plus a thousand widths of the enclosure.
    An undefined enclosure contradicts nothing.
    """
    allowance = 1e-6 * np.nan_to_num(size, posinf=0) + 1e3 * np.fmax(enclosure.high - enclosure.low, 1e-16)
    return bool(np.isnan(enclosure.low) or enclosure.low - allowance <= value <= enclosure.high + allowance)


def _check_special_points(claim: ScalarClaim) -> None:
    """Raise a `TracingError` if the function clearly fails at a special point, where poles tend to lie.

    An expression has one zero, whereas float64 also has −0, and makes 1/−0 into −∞.
    """
    for case in claim.cases:
        for point in map(claim.rounded, special_points(case.box).T):
            sides = claim.sides_at(point)
            if sides is not None and claim.is_clear_failure(sides):
                raise TracingError(f"at {claim.describe(point)} it fails numerically but not symbolically")
