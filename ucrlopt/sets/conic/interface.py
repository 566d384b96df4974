"""Maximisation and membership for a set that has only a statement. These are a `ConvexSet`'s defaults.

The pipeline is imported inside each function, so that cvxpy is loaded only when a statement is first used.
"""

from numpy.typing import ArrayLike

from ..._util.arrays import Floats
from ..maximum import Maximum, check_and_normalise, restore_scale
from .program import HasStatement


def maximize_statement(convex_set: HasStatement, u: ArrayLike) -> Maximum:
    """Return the largest q·u over the set, with a checked member and, if one was found, a checked bound."""
    from .maximize import maximizer_for

    maximizer = maximizer_for(convex_set)
    scaled_u, top, half_span = check_and_normalise(u, convex_set.size)
    point, dual_offsets = maximizer.maximize(scaled_u)
    value = float(point @ scaled_u)
    bound = None
    if dual_offsets is not None:
        scaled_bound = max((scaled_u + dual_offsets).max(), value)
        bound = restore_scale(scaled_bound, top, half_span)
    return Maximum(value=restore_scale(value, top, half_span), argmax=point, upper_bound=bound)


def statement_contains(convex_set: HasStatement, point: Floats, tol: float) -> bool:
    """Return whether the distribution ``point`` violates no constraint by more than ``tol``."""
    from .maximize import maximizer_for
    from .statement import Statement

    statement = Statement(convex_set)
    if statement.auxiliary_variables:  # Values must be found for them, which takes a solve.
        return maximizer_for(convex_set, statement).contains(point, tol)
    return bool((statement.violations(point) <= tol).all())
