"""`CompiledSet`: a set whose maximiser is compiled, and so can run inside EVI's compiled sweep."""

import hashlib
from typing import Any, ClassVar, Self
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import ArrayLike

from .._util.arrays import Bools, Floats
from .._util.errors import InputError
from .._util.validation import as_floats
from .abilities import IfCompiled, Kernel, Route, abilities, default
from .base import ConvexSet, Restricted, distribution_within, support_mask
from .code import maximized, no_distribution, unviolated
from .maximum import Maximum, vector
from .sweep.rows import INDEX, Rows
from .sweep.sweep import unrestricted

_matrices: WeakValueDictionary[Any, Floats] = WeakValueDictionary()
_FIRST = np.zeros(1, np.int64)


class CompiledSet(ConvexSet):
    """A set given by a few arrays, whose maximiser numba compiles into the sweep of EVI.

    A subclass passes its arrays to ``super().__init__``, states `constraints`, and defines `maximizer`.
    With `violation` too, its coverage is checked without cvxpy.

    Args:
        vectors: The arrays that have one number a state, such as a centre or weights.
        scalars: The other numbers, such as a radius.
        shared: A matrix that many sets have in common, such as the costs of moving between states.

    Attributes:
        sparse: Set this to True if, of the states at which every vector is 0, only the best can be worth
            any mass. The maximiser then sees that one alone, and a row costs its observed successors.
        shared: That matrix, read-only, or None.
    """

    sparse: ClassVar[bool] = False
    shared: Any = None

    def __init__(
        self, vectors: ArrayLike, scalars: ArrayLike = (), *, shared: ArrayLike | None = None
    ) -> None:
        table = as_floats(vectors, "the vectors, of equal lengths,")
        numbers = as_floats(scalars, "the scalars")
        if table.ndim != 2 or table.size == 0 or numbers.ndim != 1:
            raise InputError(
                "a set needs a list of non-empty vectors of equal lengths, and a list of scalars"
            )
        if np.isnan(table).any() or np.isnan(numbers).any():
            raise InputError(f"the arrays of this {type(self).__name__} hold NaN")
        self._store(table, numbers, shared)

    def __setattr__(self, name: str, value: object) -> None:
        if name == "constraints" and abilities(type(self)).coded:
            raise InputError(
                f"one {type(self).__name__} cannot be given other constraints, since the compiled code of "
                "its class would ignore them. State them in a subclass"
            )
        super().__setattr__(name, value)

    def _store(self, table: Floats, numbers: Floats, shared: ArrayLike | None = None) -> None:
        size = table.shape[1]
        listed = np.flatnonzero(table.any(axis=0)) if self.sparse else np.arange(size)
        indptr = np.array([0, len(listed)], INDEX)
        rows = Rows(indptr, listed.astype(INDEX), table.take(listed, axis=1), numbers.reshape(-1, 1))
        self._hold(size, sharing(rows, shared))

    def _hold(self, size: int, rows: Rows) -> None:
        self.size = size
        self._rows = rows
        if rows.shared.size:
            self.shared = rows.shared.view()
            self.shared.flags.writeable = False

    @classmethod
    def _of_row(cls, size: int, rows: Rows, row: int) -> Self:
        start, end = rows.indptr[row : row + 2]
        states = rows.states[start:end]
        table = rows.vectors[:, start:end].copy()
        if not cls.sparse and len(states) < size:  # A batch may have left out the states outside a support.
            table = np.zeros((len(rows.vectors), size))
            table[:, states] = rows.vectors[:, start:end]
            states = np.arange(size, dtype=INDEX)
        indptr = np.array([0, len(states)], INDEX)
        scalars = rows.scalars[:, row : row + 1].copy()
        own = cls.__new__(cls)
        own._hold(size, Rows(indptr, states, table, scalars, shared=rows.shared))
        return own

    @property
    def vectors(self) -> Floats:
        """The set's vectors, as the rows of a read-only array."""
        table = np.zeros((len(self._rows.vectors), self.size))
        table[:, self._rows.states] = self._rows.vectors
        table.flags.writeable = False
        return table

    @property
    def scalars(self) -> tuple[float, ...]:
        """The set's other numbers."""
        return tuple(self._rows.scalars[:, 0].tolist())

    @staticmethod
    @default
    def maximizer(vectors: Floats, scalars: Floats, u: Floats, q: Floats) -> float:
        """Write a maximiser of q·u into ``q``, which starts at 0, and return a dual bound, or NaN for none.

        ``u`` lies in [−1, 0]. The function is plain Python that numba can compile, or is jitted already.
        It may take two more arguments: ``states``, the ascending indices of the states that the other arrays
        describe, and ``shared``. States that it is not shown take no mass, and their vectors are 0.
        """
        raise NotImplementedError

    @staticmethod
    @default
    def violation(vectors: Floats, scalars: Floats, q: Floats) -> float:
        """By how much the distribution ``q`` breaks the constraints: at most 0 inside.

        It is compiled too, and may also take ``states`` and ``shared``. Raising, or giving NaN, is an error.
        """
        raise NotImplementedError

    @IfCompiled
    def maximize(self, u: ArrayLike) -> Maximum:
        return self._maximize_on(u, unrestricted(1, self.size)[0])

    def _maximize_on(self, u: ArrayLike, supports: Bools) -> Maximum:
        objective = vector(u, self.size, "u")[None]
        argmax = np.zeros((1, self.size))
        results = maximized(type(self), self._rows, (supports, _FIRST), objective, argmax)
        value, bound = results.item(0), results.item(1)
        if value != value:
            raise no_distribution(type(self))
        return Maximum(value, argmax[0], bound if bound == bound else None)

    @IfCompiled
    def contains(self, q: ArrayLike, tol: float = 1e-9) -> bool:
        point = distribution_within(q, self.size, tol)
        if point is None:
            return False
        states = point.nonzero()[0].astype(INDEX)
        indptr = np.array([0, len(states)], INDEX)
        return bool(unviolated(type(self), self._rows, (indptr, states, point[states]), _FIRST, tol)[0])

    def restrict(self, support: ArrayLike) -> ConvexSet:
        mask = support_mask(support, self.size)
        if is_compiled(self) and mask[self._rows.states].all():
            return RestrictedCompiled(self, mask)
        return Restricted(self, mask)


class Simplex(CompiledSet):
    """Every distribution: the set of a pair that has not been visited. Its row lists no state."""

    sparse = True
    _kernel = Kernel(lambda rows: (None, False))

    def __init__(self, size: int) -> None:
        super().__init__(np.zeros((1, size)))

    def constraints(self, q: Any) -> list[Any]:
        return []

    def contains(self, q: ArrayLike, tol: float = 1e-9) -> bool:
        return distribution_within(q, self.size, tol) is not None

    def __repr__(self) -> str:
        return f"<the whole simplex on {self.size} states>"


class RestrictedCompiled(Restricted):
    """A compiled set on a support that holds all its listed states, where its maximiser still serves."""

    _whole: CompiledSet

    def maximize(self, u: ArrayLike) -> Maximum:
        return self._whole._maximize_on(u, self._support[None])


def is_compiled(convex_set: object) -> bool:
    """Whether the set's ``maximize`` is its compiled maximiser, and not the general one or a user's own."""
    return isinstance(convex_set, CompiledSet) and abilities(type(convex_set)).maximize is Route.COMPILED


def sharing(rows: Rows, shared: ArrayLike | None) -> Rows:
    """``rows`` with a shared matrix. Equal matrices are kept once, however many sets are given them."""
    if shared is None:
        return rows
    matrix = as_floats(shared, "shared")
    if matrix.ndim != 2 or np.isnan(matrix).any():
        raise InputError(f"shared must be a matrix with no NaN, and has shape {matrix.shape}")
    key = matrix.shape, hashlib.sha256(matrix.data).digest()
    return rows._replace(shared=_matrices.setdefault(key, matrix))
