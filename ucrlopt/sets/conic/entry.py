"""What a set with only a statement answers. cvxpy is loaded at the first call, and not on import."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from ..._util.arrays import Floats
from ..maximum import Maximum, check_vector, normalise_objective, restore_scale


class Stated(Protocol):
    """A `ConvexSet`, as far as its statement goes."""

    size: int

    def constraints(self, q: Any) -> list[Any]: ...


def stated_maximum(convex_set: Stated, u: ArrayLike) -> Maximum:
    """The largest q·u, with a checked member and a checked dual bound."""
    from .certified import solver_of

    solver = solver_of(convex_set)
    scaled = np.empty(convex_set.size)
    top, half_span = normalise_objective(check_vector(u, convex_set.size, "u"), 1.0, scaled)
    point, ceiling = solver.maximize(scaled)
    value = float(point @ scaled)
    bound = None if ceiling is None else restore_scale(max((scaled + ceiling).max(), value), top, half_span)
    return Maximum(restore_scale(value, top, half_span), point, bound)


def stated_contains(convex_set: Stated, point: Floats, tol: float) -> bool:
    """Whether a distribution violates no constraint by more than ``tol``."""
    from .certified import solver_of
    from .statement import Statement

    statement = Statement(convex_set)
    if statement.variables:
        return solver_of(convex_set, statement).contains(point, tol)
    return bool((statement.excess(point) <= tol).all())


def stated_members(convex_sets: Sequence[Stated], points: Floats, tol: float) -> list[bool]:
    """Whether each set holds its row of ``points``, which are distributions.

    Most of the time goes to the sets' own ``constraints``. They must all be called, since they may branch.
    """
    pairs = zip(convex_sets, points, strict=True)
    return [stated_contains(convex_set, point, tol) for convex_set, point in pairs]
