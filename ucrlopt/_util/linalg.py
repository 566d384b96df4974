"""Solvers for the linear systems of Markov chains, (c·I − Q) x = b.

Q is sparse and *substochastic*: its entries are at least 0 and each row sums to at most 1. With c ≥ 1 the
matrix is diagonally dominant, so LU needs no pivoting. Keeping the pivots on the diagonal also keeps a small
or zero entry of x from being polluted by large ones elsewhere.

LU and Krylov methods fail on opposite chains. LU fills in on a graph that has no small cuts, but such a chain
mixes fast, so an iteration needs few steps. The choice is made from the graph's *width*, the size of the
widest level of a breadth-first search. That is roughly the largest dense block that LU must fill.

There are two entry points:

- `AccurateSolver` solves to rounding level, for the exact solution of a model. It uses dense LU, sparse LU or
  BiCGSTAB.
- `ApproximateSolver` spends a bounded effort, for planners that check each solution with a sweep. It uses
  sparse LU or GMRES.
"""

import functools
from collections.abc import Callable
from typing import Literal, Protocol, TypeAlias

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.sparse import csgraph, linalg

from .arrays import Bools, Floats, Ints

MatrixEntries: TypeAlias = tuple[Ints, Ints, Floats]
"""A sparse matrix as arrays of rows, columns and values. The values of a repeated place add up."""

_Transpose: TypeAlias = Literal["N", "T"]
"""SuperLU's names for solving with the matrix, and with its transpose."""

_MAX_DENSE_SIZE = 100
"""Up to this many unknowns, sparse formats cost more than they save."""
_MAX_APPROXIMATE_LU_WIDTH = 400
"""Up to this width, an approximate solve uses LU."""
_REGULARISATION = 1e-14
"""This is added to the diagonal if rounding has made the matrix singular."""
_MAX_BICGSTAB_STEPS = 3000
_MAX_BICGSTAB_RESTARTS = 6
_ACCEPTED_RESIDUAL = 1e-14
"""A solution is at rounding level if its true residual is below this share of it."""
_NEGLIGIBLE_RESIDUAL = 2e-16
"""BiCGSTAB pauses to test the true residual when its own running one is below this share of the solution."""


class _Factorisation(Protocol):
    """The interface of SciPy's ``SuperLU``."""

    def solve(self, right: Floats, transpose: _Transpose, /) -> Floats: ...


class AccurateSolver:
    """Solves with I − Q, or with its transpose, to rounding level and for any number of right-hand sides.

    Args:
        entries: Q, with its entries in order of row.
        size: The number of unknowns.
        stopping_rows: The rows that sum to less than 1, because the chain can stop from there.
        width: The `elimination_width` of Q, or of a graph that contains it.
    """

    def __init__(self, entries: MatrixEntries, size: int, stopping_rows: Ints, width: int) -> None:
        self._method: _Factorisation
        if size <= _MAX_DENSE_SIZE:
            self._method = _DenseLU(entries, size)
            return
        self._q = _to_csr(entries, size)
        # Both costs are rough, in steps of the iteration. LU takes about width³ operations, spread over a few
        # right-hand sides, and a step takes one pass over the matrix and a few over the vectors. The
        # steps that the iteration needs are guessed from the graph's depth, about its size over its width.
        lu_cost = 0.4 * width**3 / (self._q.nnz + 5 * size)
        iteration_cost = 50 + 2 * size / max(width, 1)
        if lu_cost > iteration_cost:
            max_steps = int(min(lu_cost, _MAX_BICGSTAB_STEPS))
            self._method = PreconditionedBiCGSTAB(self._q, stopping_rows, max_steps)
        else:
            self._method = _factorise_accurately(self._q)

    def solve(self, right: Floats, *, transposed: bool = False) -> Floats:
        """Return the x for which (I − Q) x = ``right``, or if ``transposed``, (I − Q)ᵀ x = ``right``."""
        if not right.any():
            return right
        transpose: _Transpose = "T" if transposed else "N"
        try:
            return self._method.solve(right, transpose)
        except IterationStalled:
            self._method = _factorise_accurately(self._q)
            return self._method.solve(right, transpose)


class ApproximateSolver:
    """Solves with c·I − Q for many Q on one graph, with a bounded effort for each.

    Args:
        indptr: (size + 1,) offsets of each node's entries in ``successors``.
        successors: The nodes that each node has an edge to. Q may have a few entries besides these.
    """

    def __init__(self, indptr: Ints, successors: Ints) -> None:
        self._indptr = indptr
        self._successors = successors
        self._size = len(indptr) - 1

    @functools.cached_property
    def graph(self) -> sparse.csr_array:
        """The graph, with an entry of 1 for each edge."""
        entries = (
            np.ones(len(self._successors)),
            self._successors.astype(np.int32),
            self._indptr.astype(np.int32),
        )
        return sparse.csr_array(entries, shape=(self._size, self._size))

    @functools.cached_property
    def _uses_lu(self) -> bool:
        if self._size <= _MAX_APPROXIMATE_LU_WIDTH:
            return True
        most_connected = int(np.diff(self.graph.indptr).argmax())
        return _widest_level(self.graph, most_connected) <= _MAX_APPROXIMATE_LU_WIDTH

    def solve(
        self, entries: MatrixEntries, diagonal: float, right: Floats, *, up_to_constant: bool = False
    ) -> Floats:
        """Return an approximate solution, or ``right`` itself if the solve fails.

        Args:
            entries: Q.
            diagonal: c, which is above 1.
            right: The right-hand side. It may be shorter than the graph, if nodes were merged.
            up_to_constant: Whether the rows of Q have equal sums, and a constant may be added to the
                solution.
        """
        rows, columns, values = entries
        size = len(right)
        nodes = np.arange(size)
        all_values = np.concatenate([-values, np.full(size, diagonal)])
        places = np.concatenate([rows, nodes]), np.concatenate([columns, nodes])
        matrix = sparse.csc_array((all_values, places), (size, size))
        if self._uses_lu:
            try:
                solution = _sparse_lu(matrix, "COLAMD", panel_size=1).solve(right, "N")
            except RuntimeError:  # Rounding has made the matrix singular.
                return right
        else:
            # Constant vectors have a tiny eigenvalue, which would stall GMRES. Adding the mean moves it.
            deflated = linalg.LinearOperator(matrix.shape, lambda x: matrix @ x + x.mean(), dtype=float)
            system = deflated if up_to_constant else matrix
            solution, _ = linalg.gmres(system, right, rtol=1e-6, restart=60, maxiter=2)
        return solution if np.isfinite(solution).all() else right


def elimination_width(sources: Ints, targets: Ints, size: int) -> int:
    """Estimate the size of the largest dense block that elimination fills on a graph.

    A *hub*, such as a state from which a model restarts, would put all nodes in one level of the search. So
    hubs are left out of the search, and are added to its width.

    Args:
        sources: The start of each edge, in ascending order.
        targets: The end of each edge.
        size: The number of nodes.
    """
    if size <= _MAX_DENSE_SIZE:
        return size
    is_hub = _find_hubs(np.bincount(sources, minlength=size) + np.bincount(targets, minlength=size))
    avoids_hubs = ~is_hub[sources] & ~is_hub[targets]
    graph = _to_csr((sources[avoids_hubs], targets[avoids_hubs], np.ones(avoids_hubs.sum())), size)
    _, component = csgraph.connected_components(graph, directed=False)
    in_largest_component = component == np.bincount(component).argmax()
    widest = _widest_level(graph, int(in_largest_component.argmax()))
    n_branching = (np.diff(graph.indptr) > 1).sum()  # Eliminating a node with one successor fills nothing.
    return int(is_hub.sum() + min(widest, n_branching))


def _widest_level(graph: sparse.csr_array, root: int) -> int:
    """Return the size of the widest level of a breadth-first search that ignores the edges' directions."""
    level = csgraph.dijkstra(graph, directed=False, indices=root, unweighted=True)
    return int(np.bincount(level[np.isfinite(level)].astype(np.intp)).max())


def _find_hubs(degrees: Ints) -> Bools:
    """Return the mask of the nodes that have far more edges than most."""
    return degrees > 100 + 10 * degrees.mean()


def _to_csr(entries: MatrixEntries, size: int) -> sparse.csr_array:
    """Return a square CSR array from entries that are in order of row. Repeated places are kept apart."""
    rows, columns, values = entries
    indptr = np.searchsorted(rows, np.arange(size + 1)).astype(np.int32)
    return sparse.csr_array((values, columns.astype(np.int32), indptr), shape=(size, size))


def _sparse_lu(
    matrix: sparse.csc_array, ordering: str, *, panel_size: int, symmetric_pattern: bool = False
) -> _Factorisation:
    """Factorise with the pivots on the diagonal. Small panels and supernodes suit such sparse factors."""
    options = {"SymmetricMode": True} if symmetric_pattern else {}
    return linalg.splu(matrix, ordering, diag_pivot_thresh=0, relax=1, panel_size=panel_size, options=options)


def _factorise_accurately(substochastic: sparse.csr_array) -> _Factorisation:
    """Return the sparse LU of I − Q."""
    size = substochastic.shape[0]
    by_rows = sparse.eye_array(size, format="csr") - substochastic
    matrix = by_rows.tocsc()
    # Minimum degree fills in far less than COLAMD, but takes quadratic time over a hub.
    has_hubs = _find_hubs(np.diff(by_rows.indptr) + np.diff(matrix.indptr)).any()
    ordering = "COLAMD" if has_hubs else "MMD_AT_PLUS_A"
    try:
        return _sparse_lu(matrix, ordering, panel_size=4, symmetric_pattern=True)
    except RuntimeError:
        regularised = matrix + _REGULARISATION * sparse.eye_array(size, format="csc")
        return _sparse_lu(regularised, ordering, panel_size=4, symmetric_pattern=True)


class _DenseLU:
    """The dense LU of I − Q.

    It factorises the transpose. The columns of that are greatest on the diagonal, so LAPACK pivots there.
    """

    def __init__(self, entries: MatrixEntries, size: int) -> None:
        rows, columns, values = entries
        substochastic = np.bincount(rows * size + columns, values, size**2).reshape(size, size)
        transpose = (np.eye(size) - substochastic).T
        self._lu, self._pivots, is_singular = lapack.dgetrf(transpose)
        if is_singular:
            self._lu, self._pivots, _ = lapack.dgetrf(transpose + _REGULARISATION * np.eye(size))

    def solve(self, right: Floats, transpose: _Transpose) -> Floats:
        solution, _ = lapack.dgetrs(self._lu, self._pivots, right, trans=int(transpose == "N"))
        return solution


class IterationStalled(Exception):
    """BiCGSTAB did not reach rounding level in the steps that it was allowed."""


class PreconditionedBiCGSTAB:
    """Solves with I − Q by BiCGSTAB (van der Vorst, 1992), restarted from the true residual.

    The preconditioner is one Gauss-Seidel sweep, with the states in order of their distance from a stop.
    Without it, a chain that drifts makes the residual grow by many orders of magnitude before it falls.

    Args:
        substochastic: Q.
        stopping_rows: The rows that sum to less than 1.
        max_steps: The most steps between restarts.
    """

    def __init__(self, substochastic: sparse.csr_array, stopping_rows: Ints, max_steps: int) -> None:
        reversed_edges = substochastic.T.tocsr()
        reversed_edges.data = 1 / np.maximum(reversed_edges.data, 1e-9)  # An unlikely move is a long edge.
        distance_from_stop = csgraph.dijkstra(reversed_edges, indices=stopping_rows, min_only=True)
        self._order = np.argsort(distance_from_stop, kind="stable")
        self._q = substochastic[self._order][:, self._order]
        self._upper_triangle = sparse.triu(self._q, format="csr")
        identity = sparse.eye_array(len(self._order), format="csc")
        self._lower_lu = _sparse_lu(identity - sparse.tril(self._q, format="csc"), "NATURAL", panel_size=1)
        self._max_steps = max_steps

    def solve(self, right: Floats, transpose: _Transpose) -> Floats:
        """Return the solution to rounding level, or raise `IterationStalled`."""
        matrix = self._q.T if transpose == "T" else self._q
        upper = self._upper_triangle.T if transpose == "T" else self._upper_triangle

        def apply_preconditioned(vector: Floats) -> Floats:
            # With Q = L + U, this is (I − L)⁻¹ (I − Q) = I − (I − L)⁻¹ U.
            return vector - self._lower_lu.solve(upper @ vector, transpose)

        scale = np.abs(right).max()
        if not np.isfinite(scale):
            return np.full_like(right, np.nan)
        right = residual = right[self._order] / scale
        solution = np.zeros_like(right)
        for restart in range(_MAX_BICGSTAB_RESTARTS):
            preconditioned = self._lower_lu.solve(residual, transpose)
            solution_norm = float(np.linalg.norm(solution))
            solution += _bicgstab(
                apply_preconditioned, preconditioned, solution_norm, self._max_steps, restart
            )
            residual = right - solution + matrix @ solution
            if np.abs(residual).max() <= _ACCEPTED_RESIDUAL * np.abs(solution).max():
                solution[self._order] = solution * scale
                return solution
        raise IterationStalled


def _bicgstab(
    apply: Callable[[Floats], Floats], right: Floats, solution_norm: float, max_steps: int, seed: int
) -> Floats:
    """Solve ``apply(x) = right`` for a correction, up to the rounding of the solution that it corrects.

    The shadow residual is random. SciPy's version takes ``right`` for it, and so breaks down when ``right``
    is the mass of a single state. The names rho, alpha and omega are the usual ones.
    """
    shadow = np.random.default_rng(seed).random(len(right))
    correction = np.zeros_like(right)
    residual = right.copy()
    direction = right.copy()
    rho = shadow @ residual
    for _ in range(max_steps):
        applied_direction = apply(direction)
        alpha = rho / (shadow @ applied_direction)
        if not np.isfinite(alpha):  # The method has broken down. The caller restarts it.
            return correction
        correction += alpha * direction
        residual -= alpha * applied_direction
        if np.linalg.norm(residual) <= _NEGLIGIBLE_RESIDUAL * (solution_norm + np.linalg.norm(correction)):
            return correction
        applied_residual = apply(residual)
        omega = (applied_residual @ residual) / (applied_residual @ applied_residual)
        correction += omega * residual
        residual -= omega * applied_residual
        previous_rho, rho = rho, shadow @ residual
        direction -= omega * applied_direction
        direction *= rho / previous_rho * alpha / omega
        direction += residual
    raise IterationStalled
