"""Comparing a maximiser's answer to one inner problem with the oracle's.

The value must agree with the oracle's, the point must be in the set and worth that value, and the dual bound
must not lie below it.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

import ucrlopt as uo
from ucrlopt._util.arrays import Floats

_ORACLE_TOLERANCE = 1e-6
"""As a share of the span of u. It is ten times the tolerance to which the oracle checks its own answers."""


class OracleComparison(NamedTuple):
    """A set's answer to one inner problem, compared with the oracle's.

    Attributes:
        error: The difference between the two values, as a share of the span of u.
        fault: What is wrong with the set's answer, or None.
    """

    error: float
    fault: str | None


def compare_with_oracle(convex_set: uo.ConvexSet, u: Floats) -> OracleComparison:
    """Maximise q·u with the set's own maximiser and with the oracle, for an (S,) ``u`` that is not constant.

    Raises:
        OracleError: The oracle has no answer, which says nothing about the maximiser.
    """
    u = u - u.min()  # Rounding at a large common offset could exceed the tolerance, which follows the span.
    span = float(np.ptp(u))
    tolerance = _ORACLE_TOLERANCE * span
    expected = uo.oracle.maximize(convex_set, u).value
    answer = convex_set.maximize(u)

    # The comparisons are negated so that a NaN fails them.
    fault = None
    if not abs(answer.value - expected) <= tolerance:
        fault = f"the maximiser's value is {answer.value:.9g}, but the oracle finds {expected:.9g}"
    elif not abs(answer.argmax @ u - answer.value) <= tolerance:
        fault = f"the maximiser's value is {answer.value:.9g}, but its argmax · u is {answer.argmax @ u:.9g}"
    elif answer.upper_bound is not None and not answer.upper_bound >= expected - tolerance:
        fault = f"the maximiser's dual bound is {answer.upper_bound:.9g}, but the oracle finds {expected:.9g}"
    # The base class tests the constraints. The set's own `contains` could share the maximiser's fault.
    elif not uo.ConvexSet.contains(convex_set, answer.argmax, _ORACLE_TOLERANCE):
        fault = "the maximiser's argmax violates the set's constraints"
    return OracleComparison(error=abs(answer.value - expected) / span, fault=fault)
