"""`SetBatch`: many sets on the same states, which one call maximises over or tests."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from ..._util.arrays import Bools, Floats, Ints
from ..._util.errors import InputError
from ..._util.validation import as_floats
from ...mdp.checks import checked_csr
from ..base import ConvexSet, unrounded
from ..compiled import Simplex
from ..maximum import Maximum
from ..sweep.membership import Points
from ..sweep.rows import INDEX, Rows
from ..sweep.sweep import Code, Restriction, unrestricted

MAX_DENSE = 200_000_000
"""The most numbers that anything lays out densely, one for each set and state: 1.6 GB."""


class SetBatch(ABC):
    """Many sets on the same ``size`` states. Indexing gives one of them.

    Get one from `Ball.batch`, `Box.batch`, `Counts` or a `Rule`. Over sets of one compiled shape, its
    methods run with no Python loop.
    """

    size: int
    _rows: Rows

    def maximize(self, u: ArrayLike) -> Maximum:
        """Each set's maximum, for one objective or for one row of ``u`` a set."""
        check_dense(len(self) * self.size, "the maximisers of this batch")
        return self._maximize(self._by_row(u, "u"))

    def contains(self, q: ArrayLike, tol: float = 1e-9) -> Bools:
        """Whether each set holds ``q``, which is one distribution or one row a set."""
        given = unrounded(self._by_row(q, "q"), q)
        if np.isnan(given).any():
            raise InputError("q holds NaN")
        on_simplex = (given.min(axis=1) >= -tol) & (np.abs(given.sum(axis=1) - 1) <= tol + 1e-15)
        points = sparse_rows(np.maximum(given, 0))
        return on_simplex & self._contain(points, np.arange(len(self)) % len(given), tol)

    def _by_row(self, values: ArrayLike, name: str) -> Floats:
        table, full = np.atleast_2d(as_floats(values, name)), (len(self), self.size)
        if table.shape not in ((1, self.size), full):
            raise InputError(f"{name} must have shape ({self.size},) or {full}, not {np.shape(values)}")
        return table

    def __len__(self) -> int:
        return len(self._rows.indptr) - 1

    def __getitem__(self, index: int) -> ConvexSet:
        member = self._member(range(len(self))[operator.index(index)])
        return Simplex(self.size) if member is None else member

    def __iter__(self) -> Iterator[ConvexSet]:
        return (self[row] for row in range(len(self)))

    def __repr__(self) -> str:
        return f"<SetBatch of {len(self)} sets on {self.size} states>"

    def _masks(self) -> Restriction:
        return unrestricted(len(self), self.size)

    @abstractmethod
    def _member(self, row: int) -> ConvexSet | None:
        """The set of one row, or None for the whole simplex."""

    @abstractmethod
    def _maximize(self, objectives: Floats) -> Maximum: ...

    @abstractmethod
    def _contain(self, points: Points, chosen: Ints, tol: float) -> Bools:
        """Whether each set holds its row ``chosen[set]`` of the `sparse_rows` of some distributions.

        A set whose row is −1 is not tested.
        """

    @abstractmethod
    def _sweepable(self) -> tuple[Code, Rows, Restriction]:
        """What `sweep` needs."""

    @abstractmethod
    def _is_current(self, code: Code) -> bool:
        """The answer of `is_current`."""


def sweepable(batch: SetBatch) -> tuple[Code, Rows, Restriction]:
    """What `sweep` needs of a batch."""
    return batch._sweepable()


def is_current(batch: SetBatch, code: Code) -> bool:
    """Whether the code that `sweepable` gave earlier is sure to describe the sets as they are now."""
    return batch._is_current(code)


def masks_of(batch: SetBatch) -> Restriction:
    """The last part of `sweepable`, for a caller with a kernel of its own. It compiles nothing."""
    return batch._masks()


def holds(batch: SetBatch, points: Points, chosen: Ints, tol: float) -> Bools:
    """Whether each set holds its row ``chosen[set]`` of some `sparse_rows`. True where that is −1."""
    return batch._contain(points, chosen, tol)


def sparse_rows(table: Any, name: str = "the matrix") -> tuple[Ints, Ints, Floats]:
    """The non-zero entries of a dense or SciPy sparse matrix as new arrays: (indptr, states, values)."""
    if sparse.issparse(table):
        matrix = checked_csr(table, name)
        return matrix.indptr.astype(INDEX), matrix.indices.astype(INDEX), matrix.data
    rows, states = table.nonzero()
    return (
        rows.searchsorted(np.arange(len(table) + 1)).astype(INDEX),
        states.astype(INDEX),
        table[rows, states],
    )


def full_rows(listed: Bools, size: int) -> tuple[Ints, Ints]:
    """(indptr, states) of rows that list every state, or none where ``listed`` is False."""
    count = int(listed.sum())
    check_dense(count * size, "sets that are not sparse")
    indptr = np.concatenate([[0], listed.cumsum() * size]).astype(INDEX)
    return indptr, np.tile(np.arange(size, dtype=INDEX), count)


def check_dense(numbers: int, what: str) -> None:
    if numbers > MAX_DENSE:
        raise InputError(f"{what} would take {numbers:,} numbers, and the limit is {MAX_DENSE:,}")
