"""One inner problem of a run, solved again from the set's cvxpy statement."""

import numpy as np

import ucrlopt as uo

_TOLERANCE = 1e-6
"""As a share of u's span: ten times what the oracle checks its own answers to."""


def disagreement(convex_set: uo.ConvexSet, u: np.ndarray) -> tuple[float, str | None]:
    """How far the set's own maximum is from the oracle's, as a share of sp(u), and any fault.

    Raises:
        OracleError: The oracle has no answer, which says nothing about the maximiser.
    """
    u = u - u.min()  # Rounding at a large common offset could exceed the tolerance, which follows the span.
    truth, own, span = uo.oracle.maximize(convex_set, u).value, convex_set.maximize(u), float(np.ptp(u))
    allowed, reference = _TOLERANCE * span, f"the oracle finds {truth:.9g}"
    fault = None
    if not abs(own.value - truth) <= allowed:
        fault = f"the maximiser's value is {own.value:.9g}, and {reference}"
    elif not abs(own.argmax @ u - own.value) <= allowed:
        fault = f"the maximiser's value is {own.value:.9g}, and its point is worth {own.argmax @ u:.9g}"
    elif own.upper_bound is not None and not own.upper_bound >= truth - allowed:
        fault = f"the maximiser's dual bound is {own.upper_bound:.9g}, and {reference}"
    elif not uo.ConvexSet.contains(convex_set, own.argmax, _TOLERANCE):  # By the statement, not an override.
        fault = "the maximiser's point is outside the set's constraints"
    return abs(own.value - truth) / span, fault
