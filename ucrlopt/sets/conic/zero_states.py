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
from scipy import optimize, sparse

from ..._util.arrays import Bools, Floats
from .checks import Conic
from .program import Program
from .scaling import matrix_of


def zero_states(program: Program, size: int) -> Bools:
    """The mask of the states at which no member has any mass. It may miss some."""
    is_zero = _zero_columns(program.conic)
    mask = np.ones(size, bool)  # The presolve has removed the states that have no column.
    mask[program.states] = is_zero[: len(program.states)]
    mask[program.pooled] = is_zero[-1]
    return mask


def _zero_columns(conic: Conic) -> Bools:
    """The same mask, for the columns of q."""
    matrix = sparse.csr_array(matrix_of(conic))[: conic.starts[0]]
    z = _multipliers(matrix, conic)
    none = np.zeros(conic.n_states, bool)
    if z is None:
        return none
    of_states, of_others = np.split(_exact_product(matrix.T, z), [conic.n_states])
    is_zero: Bools = of_states < 0
    if not is_zero.any() or (of_states > 0).any() or (of_others != 0).any():
        return none
    # Rows that contradict each other by rounding prove anything. Such are those of q ≥ (1, 1e-20).
    return is_zero if _is_exactly_feasible(matrix, conic.n_equations) else none


def _multipliers(matrix: sparse.csr_array, conic: Conic) -> Floats | None:
    """A z for which as many entries of t as possible are 1, or None if the solver fails."""
    n_rows, n_states = matrix.shape[0], conic.n_states
    n_inequalities = n_rows - conic.n_equations
    found = optimize.linprog(
        np.concatenate([np.zeros(n_rows), -np.ones(n_states)]),
        A_eq=sparse.hstack([matrix.T, sparse.eye_array(conic.n_columns, n_states)]),
        b_eq=np.zeros(conic.n_columns),
        bounds=[(None, None)] * conic.n_equations + [(0, None)] * n_inequalities + [(0, 1)] * n_states,
        method="highs-ds",
    )
    if not found.success:
        return None
    z: Floats = found.x[:n_rows]
    z[conic.n_equations :] = z[conic.n_equations :].clip(min=0)
    return z


def _is_exactly_feasible(matrix: sparse.csr_array, n_equations: int) -> bool:
    """Whether the simplex method finds a point that meets every row exactly."""
    n_rows, n_columns = matrix.shape
    found = optimize.linprog(
        np.zeros(n_columns),
        A_ub=-matrix[n_equations:],
        b_ub=np.zeros(n_rows - n_equations),
        A_eq=matrix[:n_equations],
        b_eq=np.zeros(n_equations),
        bounds=[(None, None)] * (n_columns - 1) + [(1, 1)],
        method="highs-ds",
    )
    if not found.success:
        return False
    rows = _exact_product(matrix, np.append(found.x[:-1], 1.0))
    return bool((rows[:n_equations] == 0).all() and (rows >= 0).all())


def _exact_product(matrix: sparse.sparray, vector: Floats) -> np.ndarray:
    """``matrix @ vector`` without rounding, as an array of fractions."""
    entries = sparse.coo_array(matrix)
    product = np.full(entries.shape[0], Fraction(0))
    for row, value, factor in zip(entries.row, entries.data, vector[entries.col], strict=True):
        if factor:
            product[row] += Fraction(value) * Fraction(factor)
    return product
