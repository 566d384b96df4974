"""The states at which a statement's linear constraints allow no mass, proved in rational arithmetic.

The presolve finds those that signs show, as in ``q[2] == 0``. Others follow from a sum: ``q[0] >= 1`` and
``norm1(q - p) <= 0`` leave no mass for the other states. No tolerance may decide this, since a probability
of 1e-20 of leaving a state changes the gain as much as one of 1/2.

Let M hold the linear rows, so that M x ≥ 0 with equality in the equations. Take multipliers z, at least 0 on
the inequalities, with Mᵀz = (−t, 0, 0) and t ≥ 0. Every member x = (q, w, 1) has 0 ≤ z·Mx = −t·q, so q is 0
wherever t is positive. The simplex method proposes z, and the proof is accepted only if it holds exactly.
"""

from fractions import Fraction

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, sparse

from ..._util.arrays import Bools, Floats
from .presolve import PresolvedProgram
from .program import ConeProgram, constraint_matrix


def find_zero_states(presolved: PresolvedProgram, size: int) -> Bools:
    """Return the (S,) mask of the states at which no member has any mass. It may miss some."""
    column_is_zero = _find_zero_columns(presolved.program)
    is_zero = np.ones(size, bool)  # The presolve has already proved it of the states without a column.
    is_zero[presolved.states] = column_is_zero[: len(presolved.states)]
    is_zero[presolved.pooled_states] = column_is_zero[-1]
    return is_zero


def _find_zero_columns(program: ConeProgram) -> Bools:
    """Return the same mask for the columns of q."""
    nothing_proved = np.zeros(program.n_q_columns, bool)
    linear_rows = sparse.csr_array(constraint_matrix(program))[: program.cone_starts[0]]
    z = _propose_multipliers(linear_rows, program)
    if z is None:
        return nothing_proved
    minus_t, other_columns = np.split(_exact_product(linear_rows.T, z), [program.n_q_columns])
    is_zero: Bools = minus_t < 0
    if not is_zero.any() or (minus_t > 0).any() or (other_columns != 0).any():
        return nothing_proved
    # Rows that contradict each other by rounding, such as those of q ≥ (1, 1e-20), would prove anything.
    return is_zero if _is_exactly_feasible(linear_rows, program.n_equations) else nothing_proved


def _propose_multipliers(matrix: sparse.csr_array, program: ConeProgram) -> Floats | None:
    """Return a z that makes as many entries of t positive as possible, or None if the solver fails.

    The linear program maximises Σt over (z, t) with 0 ≤ t ≤ 1.
    """
    n_rows, n_q_columns, n_equations = matrix.shape[0], program.n_q_columns, program.n_equations
    result = optimize.linprog(
        np.concatenate([np.zeros(n_rows), -np.ones(n_q_columns)]),
        A_eq=sparse.hstack([matrix.T, sparse.eye_array(program.n_columns, n_q_columns)]),
        b_eq=np.zeros(program.n_columns),
        bounds=[(None, None)] * n_equations + [(0, None)] * (n_rows - n_equations) + [(0, 1)] * n_q_columns,
        method="highs-ds",
    )
    if not result.success:
        return None
    z: Floats = result.x[:n_rows]
    z[n_equations:] = z[n_equations:].clip(min=0)
    return z


def _is_exactly_feasible(matrix: sparse.csr_array, n_equations: int) -> bool:
    """Return whether the simplex method finds a point that meets every row exactly."""
    n_rows, n_columns = matrix.shape
    result = optimize.linprog(
        np.zeros(n_columns),
        A_ub=-matrix[n_equations:],
        b_ub=np.zeros(n_rows - n_equations),
        A_eq=matrix[:n_equations],
        b_eq=np.zeros(n_equations),
        bounds=[(None, None)] * (n_columns - 1) + [(1, 1)],
        method="highs-ds",
    )
    if not result.success:
        return False
    row_values = _exact_product(matrix, np.append(result.x[:-1], 1.0))
    return bool((row_values[:n_equations] == 0).all() and (row_values >= 0).all())


def _exact_product(matrix: sparse.sparray, vector: Floats) -> NDArray[np.object_]:
    """Return ``matrix @ vector`` without rounding, as an array of fractions."""
    entries = sparse.coo_array(matrix)
    product = np.full(entries.shape[0], Fraction(0))
    for row, value, factor in zip(entries.row, entries.data, vector[entries.col], strict=True):
        if factor != 0:
            product[row] += Fraction(value) * Fraction(factor)
    return product
