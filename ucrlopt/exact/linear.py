"""The linear system of a Markov chain in float64, by the method that suits its size and shape."""

from typing import Any, Protocol

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.sparse import csgraph, linalg

from .._util.arrays import Bools, Floats, Ints
from ..mdp.graph import Moves, Numbers, group_sums
from .krylov import Krylov

_DENSE = 100
"""Up to this many unknowns, sparse formats cost more than they save."""
_DAMPING = 1e-14
"""The chance to vanish at each move that is given to a chain whose system rounds to a singular one."""


class System(Protocol):
    """I − P for a chain that is stopped at some states, which every state can reach."""

    def cost(self, each_step: Numbers) -> Numbers:
        """From each state, the expected total of a cost for each step before stopping."""

    def visits(self, start: Numbers) -> Numbers:
        """The expected number of steps in each state before stopping, from the masses ``start``."""


class FloatSystem:
    """A `System` in float64.

    Each row is divided by its chance to move, which leaves I − Q for the chain Q of jumps. LU keeps to the
    diagonal, so that a small or zero answer is not polluted by large ones elsewhere.

    Args:
        moves: The chain.
        stops: A mask of the states at which it stops.
        width: The `cut_width` of the chain, or of a graph that holds it.
    """

    def __init__(self, moves: Moves, stops: Bools, width: int) -> None:
        self._going = ~stops
        self._rates = np.where(stops, 1, moves.by_state(moves.probability))
        inner = moves.where(self._going[moves.source] & self._going[moves.target])
        jumps = inner.probability / self._rates[inner.source]
        size = moves.n_states
        self._solver: Any
        if size <= _DENSE:
            self._solver = _DenseLU(group_sums(inner.source * size + inner.target, jumps, size**2), size)
            return
        self._jumps = inner.graph(jumps)
        # In steps of the iteration: what LU costs for each of a few right sides, and a guess at its own need.
        affordable = 0.4 * width**3 / (len(jumps) + 5 * size)
        if affordable > 50 + 2 * size / max(width, 1):
            self._solver = Krylov(self._jumps, moves.source[stops[moves.target]], affordable)
        else:
            self._solver = _sparse_lu(self._jumps)

    def cost(self, each_step: Floats) -> Floats:
        return self._solve(np.where(self._going, each_step / self._rates, 0), "N")

    def visits(self, start: Floats) -> Floats:
        return self._solve(np.where(self._going, start, 0), "T") / self._rates

    def _solve(self, right: Floats, transposed: str) -> Floats:
        if not right.any():
            return right
        if (answer := self._solver.solve(right, transposed)) is None:
            self._solver = _sparse_lu(self._jumps)
            answer = self._solver.solve(right, transposed)
        return answer


class _DenseLU:
    """LU of I − Q. Its transpose is factored, whose columns are largest on the diagonal."""

    def __init__(self, jumps: Floats, size: int) -> None:
        matrix = np.eye(size) - jumps.reshape(size, size)
        self._lu, self._pivots, singular = lapack.dgetrf(matrix.T)
        if singular:
            self._lu, self._pivots, _ = lapack.dgetrf(matrix.T + _DAMPING * np.eye(size))

    def solve(self, right: Floats, transposed: str) -> Floats:
        return lapack.dgetrs(self._lu, self._pivots, right, trans=int(transposed == "N"))[0]


def _sparse_lu(jumps: Any) -> Any:
    matrix = sparse.eye_array(jumps.shape[0], format="csr") - jumps
    columns = matrix.tocsc()
    # Minimum degree fills in far less than COLAMD, but takes quadratic time over a hub.
    ordering = "COLAMD" if _hubs(np.diff(matrix.indptr) + np.diff(columns.indptr)).any() else "MMD_AT_PLUS_A"
    settings = {"diag_pivot_thresh": 0, "relax": 1, "panel_size": 4, "options": {"SymmetricMode": True}}
    try:
        return linalg.splu(columns, ordering, **settings)
    except RuntimeError:
        damping = _DAMPING * sparse.eye_array(matrix.shape[0], format="csc")
        return linalg.splu(columns + damping, ordering, **settings)


def _hubs(degrees: Ints) -> Bools:
    return degrees > 100 + 10 * degrees.mean()


def cut_width(moves: Moves) -> int:
    """Roughly the size of the largest dense block that elimination must fill.

    That is the widest level of a breadth-first search. Hubs, such as a state to restart from, would make one
    level of everything, so they are counted apart. States with one way on fill nothing.
    """
    size = moves.n_states
    if size <= _DENSE:
        return size
    hubs = _hubs(np.bincount(moves.source, minlength=size) + np.bincount(moves.target, minlength=size))
    rest = moves.where(~hubs[moves.source] & ~hubs[moves.target])
    graph = rest.graph(np.ones(len(rest.pair)))
    piece = csgraph.connected_components(graph, directed=False)[1]
    root = (piece == np.bincount(piece).argmax()).argmax()
    level = csgraph.dijkstra(graph, directed=False, indices=root, unweighted=True)
    widest = np.bincount(level[np.isfinite(level)].astype(np.intp)).max()
    return int(hubs.sum() + min(widest, (np.diff(graph.indptr) > 1).sum()))
