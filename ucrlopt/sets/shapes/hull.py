"""The convex hull of a few distributions, over which the posterior samplers plan."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..._util.arrays import Floats, Ints
from ..._util.errors import InputError
from ..._util.jit import jit_no_alloc
from ..._util.validation import as_floats
from ..batches.batch import SetBatch
from ..batches.stack import CompiledBatch
from ..compiled import CompiledSet
from ..sweep.rows import Rows
from .ball import distribution, numbers_text


class Hull(CompiledSet):
    """The mixtures of ``vertices``, which has one distribution a row.

    The maximum is at the best vertex. Its dual is the least θ that is at least u·v for every vertex v.
    """

    def __init__(self, vertices: ArrayLike) -> None:
        table = as_floats(vertices, "vertices")
        if table.ndim != 2 or table.size == 0:
            raise InputError(f"vertices must have one distribution a row, but has shape {table.shape}")
        super().__init__([distribution(vertex, f"vertex {row}") for row, vertex in enumerate(table)])

    def constraints(self, q: Any) -> list[Any]:
        import cvxpy as cp

        weights = cp.Variable(len(self.vectors))
        return [weights >= 0, q == weights @ self.vectors]

    @staticmethod
    @jit_no_alloc
    def maximizer(vectors: Floats, scalars: Floats, u: Floats, q: Floats) -> float:
        best, theta = 0, -np.inf
        for vertex in range(len(vectors)):
            level = 0.0
            for state in range(len(u)):
                level += vectors[vertex, state] * u[state]
            if level > theta:
                best, theta = vertex, level
        for state in range(len(u)):
            q[state] = vectors[best, state]
        return theta

    def __repr__(self) -> str:
        return f"{type(self).__name__}([{', '.join(map(numbers_text, self.vectors))}])"


def sparse_hulls(size: int, indptr: Ints, states: Ints, vertices: Floats) -> SetBatch:
    """A hull for each row, from distributions on its listed states, of shape (vertices, entries)."""
    scalars = np.empty((0, len(indptr) - 1))
    return CompiledBatch(Hull, size, Rows(indptr, states, np.ascontiguousarray(vertices), scalars))
