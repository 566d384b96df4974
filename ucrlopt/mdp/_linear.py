"""Linear systems of Markov chains, each by the method that suits its size and shape."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.sparse import linalg

from .._arrays import Bools, Floats, Ints
from ._graph import Moves

Solver: TypeAlias = Callable[[Floats], Floats]

_DENSE = 100
"""Up to this many unknowns, sparse formats cost more than they save."""
DIRECT = 600
"""Up to this many unknowns, or this bandwidth, even complete fill-in is affordable."""


def laplacian(moves: Moves, inside: Bools) -> tuple[Ints, Ints, Floats]:
    """Rows, columns and values of I − P on the states ``inside``, renumbered from 0. Repeats add."""
    index = np.cumsum(inside) - 1
    leaving = np.bincount(moves.source, moves.probability, moves.n_states)[inside]
    within = inside[moves.source] & inside[moves.target]
    diagonal = np.arange(len(leaving))
    return (
        np.concatenate([diagonal, index[moves.source[within]]]),
        np.concatenate([diagonal, index[moves.target[within]]]),
        np.concatenate([leaving, -moves.probability[within]]),
    )


def factor(size: int, row: Ints, column: Ints, value: Floats) -> Solver:
    """A function that solves systems with this matrix. If it is singular, the answers are not finite."""
    if size <= _DENSE:
        lu, pivots, _ = lapack.dgetrf(
            np.bincount(row * size + column, value, size * size).reshape(size, size)
        )
        return lambda right: lapack.dgetrs(lu, pivots, right)[0]
    matrix = sparse.csc_array((value, (row, column)), shape=(size, size))
    # Negative entries are the moves. The others are the diagonal and a few full columns, which fill nothing.
    banded = size <= DIRECT or np.abs(row - column)[value < 0].max(initial=0) <= DIRECT
    direct = _sparse_lu(matrix) if banded else None

    def solve(right: Floats) -> Floats:
        nonlocal direct
        if direct is None:
            if (answer := _krylov(matrix, right)) is not None:
                return answer
            direct = _sparse_lu(matrix)
        return direct(right)

    return solve


def _sparse_lu(matrix: Any) -> Solver:
    try:
        return linalg.splu(matrix).solve
    except RuntimeError:
        return lambda right: np.full_like(right, np.nan)


def _krylov(matrix: Any, right: Floats) -> Floats | None:
    """The solution by restarted GMRES, to rounding level, or None once it stalls.

    The two methods fail on opposite chains. LU fills in on a graph with no small cuts; such a chain mixes
    fast, and there GMRES needs few steps.
    """
    answer, residual = np.zeros_like(right), right
    while (size := np.linalg.norm(residual)) > 1e-15 * (np.linalg.norm(right) + np.linalg.norm(answer)):
        answer += linalg.gmres(matrix, residual, rtol=1e-8, restart=40, maxiter=1)[0]
        residual = right - matrix @ answer
        if not np.linalg.norm(residual) < size / 2:
            return answer if size < 1e-13 * np.linalg.norm(answer) else None
    return answer
