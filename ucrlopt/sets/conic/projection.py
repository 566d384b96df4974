"""Projections that move a solver's x and z onto the equations that they must meet.

A solver meets its equations only to its tolerance, and the checks in `feasibility` ask for them to hold
within rounding. The projections close that gap by weighted least squares. Each entry moves in proportion to
its *weight*, which grows with its size, so that a small entry is not pushed out of its cone.

Their results are checked like any other, so a fault here cannot make a false certificate.
"""

import numpy as np

from ..._util.arrays import Bools, Floats, Ints
from ..._util.jit import jit
from .feasibility import SUM_ERROR, compensated_product, is_primal_feasible
from .program import ConeProgram, ProgramArrays

_DAMPING = 1e-11
"""The regularisation of the least squares problem. Redundant equations disagree by rounding, and this leaves
the disagreement with the one that has the largest terms."""

_MAX_ACTIVE_SET_ROUNDS = 8
"""The most times that x is projected. Each time, the inequalities that it breaks become *active*, which means
that the next projection treats them as equations."""

_MAX_REFINEMENTS = 4
"""The most least squares corrections in one projection. Each cancels the residual that the last has left."""

_CANCELLATION = 1e-7
"""An entry that a projection shrinks to this share of itself, or less, is taken to be 0."""


@jit
def project_primal(arrays: ProgramArrays, x: Floats, least_weight: float) -> bool:
    """Move ``x`` onto the equations and any inequalities that it breaks, and return whether it is feasible.

    Args:
        x: (columns,) the primal point. Written.
        least_weight: What is added to the size of each entry to give its weight. With 0, a zero stays 0.
    """
    program = ConeProgram(*arrays)
    is_active = np.zeros(program.cone_starts[-1], np.bool_)
    is_active[: program.n_equations] = True
    weights = np.zeros(len(x))  # The last stays 0, so the constant 1 never moves.
    for _ in range(_MAX_ACTIVE_SET_ROUNDS):
        for column in range(len(x) - 1):
            if program.is_nonnegative[column] and x[column] <= 0:
                x[column] = weights[column] = 0.0
            else:
                weights[column] = abs(x[column]) + least_weight
        _project(program.rows, program.columns, program.values, program.magnitudes, is_active, weights, x)
        if is_primal_feasible(arrays, x):
            return True

        s, magnitude = compensated_product(
            program.rows, program.columns, program.values, program.magnitudes, x, len(is_active)
        )
        any_is_broken = False
        for row in range(program.n_equations, program.cone_starts[0]):
            if s[row] < -SUM_ERROR * magnitude[row] and not program.needs_margin[row]:
                is_active[row] = True
                any_is_broken = True
        if not any_is_broken:
            break
    return False


@jit
def project_dual(arrays: ProgramArrays, z: Floats, least_weight: float, weight_exponent: int) -> None:
    """Move ``z`` so that Mᵀz vanishes on w.

    The rows of the simplex get the multiplier 0, since the maximum in the bound accounts for them.

    Args:
        z: (rows,) the dual vector. Written.
        least_weight: What is added to the weight of each entry.
        weight_exponent: The weight of an entry is its size to this power. With 2, the move does not depend on
            the units of the rows.
    """
    program = ConeProgram(*arrays)
    is_auxiliary = np.zeros(program.n_columns, np.bool_)
    is_auxiliary[program.n_q_columns : -1] = True
    z[0] = 0.0
    z[program.n_equations : program.n_equations + program.n_q_columns] = 0.0
    weights = np.empty(len(z))
    for row in range(len(z)):
        weights[row] = abs(z[row]) ** weight_exponent + least_weight
    _project(program.columns, program.rows, program.values, program.magnitudes, is_auxiliary, weights, z)


@jit
def _project(
    rows: Ints,
    columns: Ints,
    values: Floats,
    magnitudes: Floats,
    is_active: Bools,
    weights: Floats,
    v: Floats,
) -> None:
    """Move ``v`` in place so that the active rows of M v are 0 within rounding, by iterative refinement.

    The first four arrays list the entries of M, as for `compensated_product`. ``is_active`` has an entry for
    each row, and ``weights`` and ``v`` one for each column.
    """
    for _ in range(_MAX_REFINEMENTS):
        residual, tolerance = compensated_product(rows, columns, values, magnitudes, v, len(is_active))
        all_are_met = True
        for row in range(len(is_active)):
            tolerance[row] = SUM_ERROR * tolerance[row] if is_active[row] else np.inf
            all_are_met &= abs(residual[row]) <= tolerance[row]
        if all_are_met:
            return
        change = _least_norm_correction(rows, columns, values, weights, residual, tolerance)
        for column in range(len(v)):
            moved = v[column] + change[column]
            v[column] = moved if abs(moved) > _CANCELLATION * abs(v[column]) else 0.0


@jit
def _least_norm_correction(
    rows: Ints, columns: Ints, values: Floats, weights: Floats, residual: Floats, tolerance: Floats
) -> Floats:
    """Return the change d with M d = −residual that has the least Σ d²/weights.

    With W = diag(weights), it is d = −W Mᵀy where M W Mᵀy = residual. That system is solved by conjugate
    gradients, preconditioned by its diagonal.

    Args:
        rows: (entries,) the row of each entry of M.
        columns: (entries,) its column.
        values: (entries,) its value.
        weights: (columns,) how freely each variable moves.
        residual: (rows,) what is to be cancelled. Written: it ends as what is left.
        tolerance: (rows,) how much may be left. A row whose tolerance is infinite is ignored.
    """
    n_rows = len(residual)
    preconditioner = np.zeros(n_rows)  # 1 over the diagonal of M W Mᵀ, or 0 for a row that is ignored.
    for entry in range(len(values)):
        preconditioner[rows[entry]] += values[entry] ** 2 * weights[columns[entry]]
    for row in range(n_rows):
        is_used = tolerance[row] < np.inf and preconditioner[row] > 1e-300
        preconditioner[row] = 1 / preconditioner[row] if is_used else 0.0

    direction = np.zeros(n_rows)  # The search direction for y.
    move = np.zeros(len(weights))  # W Mᵀ direction.
    image = np.zeros(n_rows)  # M move, with the damping.
    change = np.zeros(len(weights))
    previous_norm = np.inf
    for _ in range(min(20 + 4 * n_rows, 500)):  # Exact arithmetic would need at most n_rows iterations.
        norm, is_done = 0.0, True
        for row in range(n_rows):
            norm += preconditioner[row] * residual[row] ** 2
            is_done &= preconditioner[row] == 0 or abs(residual[row]) <= tolerance[row] / 2
        if is_done:
            break
        for row in range(n_rows):
            direction[row] = preconditioner[row] * residual[row] + norm / previous_norm * direction[row]
            image[row] = _DAMPING * direction[row] / preconditioner[row] if preconditioner[row] else 0.0
        move[:] = 0.0
        for entry in range(len(values)):
            move[columns[entry]] += values[entry] * direction[rows[entry]] * weights[columns[entry]]
        for entry in range(len(values)):
            image[rows[entry]] += values[entry] * move[columns[entry]]
        curvature = 0.0
        for row in range(n_rows):
            curvature += direction[row] * image[row]
        if not curvature > 0:
            break
        step = norm / curvature
        for row in range(n_rows):
            residual[row] -= step * image[row]
        for column in range(len(change)):
            change[column] -= step * move[column]
        previous_norm = norm
    return change
