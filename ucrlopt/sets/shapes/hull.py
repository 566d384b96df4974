"""The convex hull of a few distributions, its *vertices*. The posterior sampling agents plan over these.

Maximiser. Take the vertex v with the greatest v·u.

Dual bound. Every q in the hull is a mixture of the vertices, so q·u is at most that same greatest v·u.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from ..._util.arrays import Floats, Ints
from ..._util.errors import InputError
from ..._util.jit import jit_no_alloc
from ..._util.validation import as_floats
from ..base import check_distribution
from ..batch import CompiledBatch, SetBatch
from ..compiled import CompiledSet, format_array
from ..sweep.rows import SetRows

if TYPE_CHECKING:
    from cvxpy import Constraint, Expression


class Hull(CompiledSet):
    """The convex hull of some distributions, which is the set of their mixtures.

    Args:
        vertices: (k, S) A distribution in each row. A sum within 1e-5 of 1 is normalised.

    Examples:
        >>> import ucrlopt as uo
        >>> hull = uo.Hull([[0.5, 0.5, 0], [0.5, 0.25, 0.25]])
        >>> hull.maximize([0, 1, 2]).argmax.tolist()
        [0.5, 0.25, 0.25]
    """

    def __init__(self, vertices: ArrayLike) -> None:
        matrix = as_floats(vertices, "vertices")
        if matrix.ndim != 2 or matrix.size == 0:
            raise InputError(f"vertices must have one distribution in each row, but has shape {matrix.shape}")
        super().__init__([check_distribution(vertex, f"vertex {row}") for row, vertex in enumerate(matrix)])

    def constraints(self, q: Expression) -> list[Constraint]:
        import cvxpy as cp

        weights = cp.Variable(len(self.vectors))  # They sum to 1 because q and every vertex do.
        return [weights >= 0, q == weights @ self.vectors]

    @staticmethod
    @jit_no_alloc
    def maximizer(vectors: Floats, scalars: Floats, u: Floats, q: Floats) -> float:
        """Write the best of the vertices, which are the rows of ``vectors``, into q and return its value."""
        best_vertex, best_value = 0, -np.inf
        for vertex in range(len(vectors)):
            value = 0.0
            for state in range(len(u)):
                value += vectors[vertex, state] * u[state]
            if value > best_value:
                best_vertex, best_value = vertex, value
        for state in range(len(u)):
            q[state] = vectors[best_vertex, state]
        return best_value

    def __repr__(self) -> str:
        return f"{type(self).__name__}([{', '.join(map(format_array, self.vectors))}])"


def sparse_hulls(size: int, indptr: Ints, states: Ints, vertices: Floats) -> SetBatch:
    """Return a batch of n hulls with k vertices each, which must be distributions and are not checked.

    Args:
        indptr: (n + 1,) Where each hull's entries start and end.
        states: (entries,) The states at which its vertices may have mass, ascending within each hull.
        vertices: (k, entries) The mass of each vertex there.
    """
    no_scalars = np.empty((0, len(indptr) - 1))
    rows = SetRows(indptr=indptr, states=states, vectors=np.ascontiguousarray(vertices), scalars=no_scalars)
    return CompiledBatch(Hull, size, rows)
