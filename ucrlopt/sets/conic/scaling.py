"""Changes of coordinates that make a cone program easier for the solver.

A solver's errors are absolute. So they swamp a cone such as s₀ s₁ ≥ 1 at s₀ = 1e-6 and s₁ = 1e6, which 1/q
can give. A linear map of the cone onto itself can make the two equal, which is to *balance* the cone. Every
scaling also turns the rotated second-order cones of `program` back into the form that Clarabel takes.

The solver's answer is mapped back, so the checks never see these coordinates.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr

from ..._util.arrays import Floats
from .program import (
    EXPONENTIAL,
    POWER,
    SECOND_ORDER,
    SEMIDEFINITE,
    ConeProgram,
    constraint_matrix,
    matrix_order,
)


class Scaling(NamedTuple):
    """A change of coordinates, in which the solver is given ``rows @ M @ diag(columns)``."""

    rows: sparse.sparray
    columns: Floats


def unrotating_scaling(program: ConeProgram) -> Scaling:
    """Return the least change that Clarabel needs, which only unrotates the second-order cones."""
    rows = _cone_automorphism(program, np.ones(program.cone_starts[-1]))
    return Scaling(rows=rows, columns=np.ones(program.n_columns))


def balancing_scaling(program: ConeProgram, x: Floats) -> Scaling:
    """Return coordinates in which each cone is balanced at ``x``, and no entry of x is large."""
    x = np.nan_to_num(x, posinf=1.0, neginf=1.0)
    matrix = constraint_matrix(program)
    # Below the solver's noise, the value of a row says only that it is small.
    noise = 1e-12 * (abs(matrix[:, :-1]) @ np.ones(program.n_columns - 1))
    row_values = np.maximum(abs(matrix @ x), noise).clip(1e-300, 1e300)
    columns = np.maximum(abs(x), 1.0)
    largest_in_row = abs(matrix * columns).max(axis=1).toarray().ravel()
    is_linear = np.arange(len(row_values)) < program.cone_starts[0]
    divisors = np.where(is_linear & (largest_in_row > 0), largest_in_row, 1.0)
    rows = sparse.diags_array(1 / divisors) @ _cone_automorphism(program, row_values)
    return Scaling(rows=rows, columns=columns)


def _cone_automorphism(program: ConeProgram, s: Floats) -> sparse.csr_array:
    """Return a map of K onto Clarabel's K that balances each cone at the positive row values ``s``.

    For any g > 0, the rotated cone s₀ s₁ ≥ ‖rest‖² is (g s₀ + s₁/g)/2 ≥ ‖((g s₀ − s₁/g)/2, rest)‖. And the
    exponential cone s₁ exp(s₀/s₁) ≤ s₂ is s₁ exp((s₀ + s₁ log g)/s₁) ≤ g s₂. Other rows are left alone.
    """
    # The first row of each second-order cone, and of each exponential cone.
    soc_rows = program.cone_starts[:-1][program.cone_kinds == SECOND_ORDER]
    exp_rows = program.cone_starts[:-1][program.cone_kinds == EXPONENTIAL]
    soc_factor = np.sqrt(s[soc_rows + 1]) / np.sqrt(s[soc_rows])
    exp_factor = np.maximum(s[exp_rows + 1] / s[exp_rows + 2], 1.0)
    diagonal = np.ones(len(s))
    diagonal[soc_rows] = soc_factor / 2
    diagonal[soc_rows + 1] = -0.5 / soc_factor
    diagonal[exp_rows + 2] = exp_factor
    all_rows = np.arange(len(s))
    rows = np.concatenate([all_rows, soc_rows, soc_rows + 1, exp_rows])
    columns = np.concatenate([all_rows, soc_rows + 1, soc_rows, exp_rows + 1])
    values = np.concatenate([diagonal, 0.5 / soc_factor, soc_factor / 2, np.log(exp_factor)])
    return sparse.csr_array((values, (rows, columns)))


def curtis_reid_scaling(program: ConeProgram) -> Scaling:
    """Return coordinates in which the logarithms of the entries of M have the least sum of squares.

    This is the scaling of Curtis and Reid (1972). It undoes the units in which a user wrote a constraint. The
    columns of q and of the constant are not scaled.
    """
    is_nonzero = program.values != 0
    row_basis = _row_scaling_basis(program)
    column_basis = sparse.eye_array(program.n_columns, format="csr")[:, program.n_q_columns : -1]
    design = sparse.hstack([row_basis[program.rows[is_nonzero]], column_basis[program.columns[is_nonzero]]])
    coefficients = lsqr(design, -np.log(abs(program.values[is_nonzero])), iter_lim=1000)[0]
    row_coefficients, column_coefficients = np.split(coefficients, [row_basis.shape[1]])
    row_factors = sparse.diags_array(np.exp(row_basis @ row_coefficients))
    return Scaling(
        rows=unrotating_scaling(program).rows @ row_factors,
        columns=np.exp(column_basis @ column_coefficients),
    )


def _row_scaling_basis(program: ConeProgram) -> sparse.csr_array:
    """Return a matrix whose columns span the logarithms of the row factors that map K onto itself."""
    starts = program.cone_starts
    blocks = [sparse.eye_array(starts[0])]  # Each linear row may have any factor.
    for kind, start, end in zip(program.cone_kinds, starts[:-1], starts[1:], strict=True):
        if kind == SEMIDEFINITE:  # X becomes D X D for a diagonal D, so Xᵢⱼ has the factor dᵢ dⱼ.
            identity = np.eye(matrix_order(end - start))
            i, j = np.tril_indices(len(identity))
            block = identity[i] + identity[j]
        elif kind == EXPONENTIAL:  # All three rows have the same factor.
            block = np.ones((3, 1))
        else:  # The first two rows have any factors, and the others take their weighted geometric mean.
            weights = program.exponents[start : start + 2] if kind == POWER else [0.5, 0.5]
            block = np.vstack([np.eye(2), np.tile(weights, (end - start - 2, 1))])
        blocks.append(sparse.coo_array(block))
    return sparse.block_diag(blocks, format="csr")
