"""The plain, independent maximiser: a set's statement, solved by cvxpy and then checked."""

import numpy as np
from numpy.typing import ArrayLike

from ._util.errors import InputError, OracleError
from .sets.conic.entry import Stated
from .sets.maximum import Maximum, check_vector, normalise_objective, restore_scale

__all__ = ["OracleError", "maximize", "solvers"]


def solvers() -> list[str]:
    """The names that `maximize` accepts here. ECOS has no wheel for some platforms, so it may be absent."""
    from .sets.conic.plain import installed

    return list(installed())


def maximize(convex_set: Stated, u: ArrayLike, *, solver: str | None = None) -> Maximum:
    """The largest q·u over ``convex_set``, from its cvxpy statement alone.

    The solvers are tried in turn, unless ``solver`` names one. An answer counts only if its status is
    optimal, its point meets the constraints, and its duality gap, recomputed from the conic data, is under
    1e-7 of u's span. That is a check and not a proof, so ``upper_bound`` is None.

    Raises:
        OracleError: No solver gave such an answer, as is common for KL radii under 1e-4.
    """
    from .sets.conic.plain import plain_problem

    if solver is not None and str(solver).upper() not in solvers():
        raise InputError(
            f"solver {solver!r} is unknown or not installed. Choose from: {', '.join(solvers())}"
        )
    problem = plain_problem(convex_set)
    scaled = np.empty(convex_set.size)
    top, half_span = normalise_objective(check_vector(u, convex_set.size, "u"), 1.0, scaled)
    point = problem.argmax(scaled + 1, solver and solver.upper())
    return Maximum(restore_scale(float(point @ scaled), top, half_span), point, None)
