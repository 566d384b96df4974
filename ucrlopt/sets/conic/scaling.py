"""Other coordinates for the same conic problem, in which a solver does better.

A solver's errors are absolute. They swamp a cone whose sides are 1e-6 and 1e6, as 1/q can give. A map of the
cone onto itself brings such sides together. The checks never see these coordinates.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr

from ..._util.arrays import Floats
from .checks import EXPONENTIAL, POWER, SECOND_ORDER, SEMIDEFINITE, Conic


class Scaling(NamedTuple):
    """The solver is given ``rows @ M @ diag(columns)``."""

    rows: Any
    columns: Floats


def matrix_of(conic: Conic) -> Any:
    """M, as a sparse array."""
    return sparse.csc_array((conic.values, (conic.rows, conic.columns)), (conic.starts[-1], conic.n_columns))


def plain_scaling(conic: Conic) -> Scaling:
    """Only what Clarabel needs: its second-order cones are not rotated."""
    return Scaling(_maps(conic, np.ones(conic.starts[-1])), np.ones(conic.n_columns))


def scaling_at(conic: Conic, x: Floats) -> Scaling:
    """Coordinates in which each cone is balanced at ``x``, and no entry of x is large."""
    x = np.nan_to_num(x, posinf=1.0, neginf=1.0)
    matrix = matrix_of(conic)
    # Below its noise, a row's value says only that it is small.
    noise = 1e-12 * (abs(matrix[:, :-1]) @ np.ones(conic.n_columns - 1))
    s = np.maximum(abs(matrix @ x), noise).clip(1e-300, 1e300)
    columns = np.maximum(abs(x), 1.0)
    largest = abs(matrix * columns).max(axis=1).toarray().ravel()
    units = np.where((np.arange(len(s)) < conic.starts[0]) & (largest > 0), largest, 1.0)
    return Scaling(sparse.diags_array(1 / units) @ _maps(conic, s), columns)


def equilibration(conic: Conic) -> Scaling:
    """Coordinates in which the logarithms of M's entries have the least sum of squares.

    This is the scaling of Curtis and Reid (1972). It undoes the units in which a user wrote a constraint.
    The columns of q and of the constant are not scaled.
    """
    present = conic.values != 0
    by_row = _row_scalings(conic)
    by_column = sparse.eye_array(conic.n_columns, format="csr")[:, conic.n_states : -1]
    design = sparse.hstack([by_row[conic.rows[present]], by_column[conic.columns[present]]])
    logarithms = lsqr(design, -np.log(abs(conic.values[present])), iter_lim=1000)[0]
    of_rows, of_columns = np.split(logarithms, [by_row.shape[1]])
    rows = sparse.diags_array(np.exp(by_row @ of_rows))
    return Scaling(plain_scaling(conic).rows @ rows, np.exp(by_column @ of_columns))


def _row_scalings(conic: Conic) -> Any:
    """A matrix whose columns span the logarithms of the row factors that map K onto itself."""
    blocks = [sparse.eye_array(conic.starts[0])]
    for kind, start, end in zip(conic.kinds, conic.starts[:-1], conic.starts[1:], strict=True):
        if kind == SEMIDEFINITE:  # X becomes D X D, for a diagonal D.
            identity = np.eye(math.isqrt(2 * (end - start)))
            block = sum(identity[indices] for indices in np.tril_indices(len(identity)))
        elif kind == EXPONENTIAL:
            block = np.ones((3, 1))
        else:  # Each of the first two rows has a factor, and the rest take their geometric mean.
            weights = conic.exponents[start : start + 2] if kind == POWER else [0.5, 0.5]
            block = np.vstack([np.eye(2), np.tile(weights, (end - start - 2, 1))])
        blocks.append(sparse.coo_array(block))
    return sparse.block_diag(blocks, format="csr")


def _maps(conic: Conic, s: Floats) -> Any:
    """For each cone, the map onto Clarabel's cone that makes the two sides of ``s`` equal."""
    a = conic.starts[:-1][conic.kinds == SECOND_ORDER]
    boost = np.sqrt(s[a + 1]) / np.sqrt(s[a])
    x = conic.starts[:-1][conic.kinds == EXPONENTIAL]
    growth = np.maximum(s[x + 1] / s[x + 2], 1.0)  # y exp(x/y) ≤ z is y exp((x + y log g)/y) ≤ g z.
    diagonal = np.ones(len(s))
    diagonal[a] = boost / 2
    diagonal[a + 1] = -0.5 / boost
    diagonal[x + 2] = growth
    every = np.arange(len(s))
    rows = np.concatenate([every, a, a + 1, x])
    columns = np.concatenate([every, a + 1, a, x + 1])
    entries = np.concatenate([diagonal, 0.5 / boost, boost / 2, np.log(growth)])
    return sparse.csr_array((entries, (rows, columns)))
