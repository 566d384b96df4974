"""A reference maximiser: a set's cvxpy statement, solved by cvxpy and then checked.

It uses neither a set's own ``maximize`` nor the certified solver of statements. The work is done in
`ucrlopt.sets.conic.cvxpy_oracle`, which is imported on first use because it loads cvxpy.
"""

from numpy.typing import ArrayLike

from ._util.errors import InputError, OracleError
from .sets.batch import SetBatch
from .sets.conic.program import HasStatement
from .sets.maximum import Maximum, check_and_normalise, restore_scale

__all__ = ["OracleError", "maximize", "solvers"]


def maximize(convex_set: HasStatement, u: ArrayLike, *, solver: str | None = None) -> Maximum:
    """Return the largest q·u over a set, using only the set's cvxpy constraints.

    An answer is accepted only if its status is optimal, its point meets the constraints, and its duality gap,
    recomputed from the conic data, is under 1e-7 of the span of u.

    Args:
        convex_set: A `ConvexSet` on S states.
        u: (S,) the objective.
        solver: One of `solvers`, in upper or lower case. By default they are tried in turn.

    Returns:
        The value and a point that attains it. Those tests are not a proof, so ``upper_bound`` is None.

    Raises:
        OracleError: No solver gave such an answer, as is common for KL radii under 1e-4.

    Examples:
        >>> import ucrlopt as uo
        >>> best = uo.oracle.maximize(uo.L1Ball([0.5, 0.5], 0.2), [0, 1])
        >>> round(best.value, 6), best.argmax.round(6).tolist()
        (0.6, [0.4, 0.6])
    """
    from .sets.conic.cvxpy_oracle import oracle_for

    if isinstance(convex_set, SetBatch):
        raise InputError("oracle.maximize takes one set, not a SetBatch. Call it on each set of the batch")
    solver_name = None if solver is None else str(solver).upper()
    if solver_name is not None and solver_name not in solvers():
        raise InputError(
            f"solver {solver!r} is unknown or not installed. Choose from: {', '.join(solvers())}"
        )
    oracle = oracle_for(convex_set)
    scaled_u, top, half_span = check_and_normalise(u, convex_set.size)
    point = oracle.argmax(scaled_u + 1, solver_name)  # Adding 1 moves the objective from [−1, 0] to [0, 1].
    return Maximum(
        value=restore_scale(float(point @ scaled_u), top, half_span), argmax=point, upper_bound=None
    )


def solvers() -> list[str]:
    """Return the names of the solvers that `maximize` can use here, in the order in which it tries them.

    ECOS has no wheel for some platforms, so it may be absent.

    Examples:
        >>> import ucrlopt as uo
        >>> uo.oracle.solvers()[:2]
        ['HIGHS', 'CLARABEL']
    """
    from .sets.conic.cvxpy_oracle import installed_solvers

    return list(installed_solvers())
