"""The linear systems of jumps: (c·I − Q) d = r, where Q's rows sum to at most 1 and c is above that."""

import functools
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph, linalg

from .._util.arrays import Floats, Ints
from .._util.jit import jit_no_alloc, unsigned
from ..sets.sweep.rows import SetRows

_WIDEST_DIRECT = 400
"""The widest breadth-first level, and so roughly the widest dense block, that a sparse LU must fill."""

Moves = tuple[Ints, Ints, Floats]
"""Q as (state, successor, probability). Repeats add."""


@jit_no_alloc
def eliminate(system: Floats, right: Floats) -> None:
    """Solve a small system in place. It needs no pivoting, and at this size beats a call to LAPACK."""
    size = len(right)
    for pivot in range(size):
        for row in range(pivot + 1, size):
            if system[row, pivot] != 0:
                factor = system[row, pivot] / system[pivot, pivot]
                for column in range(unsigned(pivot + 1), unsigned(size)):
                    system[row, column] -= factor * system[pivot, column]
                right[row] -= factor * right[pivot]
    for row in range(size - 1, -1, -1):
        total = right[row]
        for column in range(unsigned(row + 1), unsigned(size)):
            total -= system[row, column] * right[column]
        right[row] = total / system[row, row]


class SparseSolver:
    """Solves the large systems of one model, by the method that suits the graph of its listed states."""

    def __init__(self, rows: SetRows, size: int) -> None:
        self._rows = rows
        self._size = size

    @functools.cached_property
    def graph(self) -> Any:
        """An edge from each state to those that its pairs list."""
        n_actions = (len(self._rows.indptr) - 1) // self._size
        indptr = self._rows.indptr[::n_actions].astype(np.int32)
        states = self._rows.states.astype(np.int32)
        return sparse.csr_array((np.ones(len(states)), states, indptr), shape=(self._size, self._size))

    @functools.cached_property
    def _direct(self) -> bool:
        """Narrow graphs factorise cheaply. Wide ones do not, but mix fast, which suits GMRES."""
        if self._size <= _WIDEST_DIRECT:
            return True
        levels = csgraph.dijkstra(self.graph, directed=False, indices=np.diff(self.graph.indptr).argmax())
        return bool(np.bincount(levels[np.isfinite(levels)].astype(int)).max() <= _WIDEST_DIRECT)

    def solve(self, moves: Moves, diagonal: float, right: Floats, *, up_to_constant: bool = False) -> Floats:
        """d, perhaps inexactly. Where the solve fails, ``right`` stands in, which makes the jump a sweep.

        Args:
            up_to_constant: Whether Q's rows have equal sums, and a constant may be added to d.
        """
        origins, successors, masses = moves
        states = np.arange(len(right))
        entries = np.concatenate([-masses, np.full(len(right), diagonal)])
        places = np.concatenate([origins, states]), np.concatenate([successors, states])
        system = sparse.csc_array((entries, places), (len(right), len(right)))
        if self._direct:
            try:
                found = linalg.splu(system, diag_pivot_thresh=0, relax=1, panel_size=1).solve(right)
            except RuntimeError:  # Singular, by rounding.
                return right
        else:
            # Adding the mean moves the tiny eigenvalue of constant vectors, which would stall GMRES.
            deflated = linalg.LinearOperator(system.shape, lambda d: system @ d + d.mean(), dtype=float)
            matrix = deflated if up_to_constant else system
            found = linalg.gmres(matrix, right, rtol=1e-6, restart=60, maxiter=2)[0]
        return found if np.isfinite(found).all() else right
