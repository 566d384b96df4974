"""`CompiledSet`, a set whose maximiser runs inside the compiled sweep, and the functions that run its code.

A compiled set is nothing more than its arrays, which it keeps as a `SetRows` of one row. So a single set and
a batch run the same machine code. That code comes from the class, in one of two forms.

- A ``maximizer``, which solves one set. The kernels of `sweep.row_by_row` call it on each row. To save
  time they may pass it the arrays at only some of the states, which are said to be *shown* to it.
- A kernel of the shape's own, declared in a `KernelSpec`. The L1 ball, the box and the KL ball have one, so
  that each sweep can start from the solutions of the last.
"""

from __future__ import annotations

import hashlib
import math
from collections.abc import Hashable
from typing import TYPE_CHECKING, ClassVar, NoReturn, Self
from weakref import WeakValueDictionary

import numpy as np
from numba.core.errors import NumbaError
from numpy.typing import ArrayLike

from .._util.arrays import Bools, Floats, Ints
from .._util.errors import InputError
from .._util.text import counted
from .._util.validation import as_floats
from .base import ConvexSet, RestrictedSet, SupportLike, distribution_within, support_mask
from .dispatch import CompiledMethod, Implementation, abilities_of, default_method
from .maximum import Maximum, check_vector
from .static_methods import method_address
from .sweep.kernel import SweepCode, compile_kernel
from .sweep.row_by_row import check_violations, maximizer_kernel, penalty_kernel
from .sweep.rows import INDEX, RowMasks, SetRows, SparsePoints, full_masks
from .sweep.sweep import maximize_rows

if TYPE_CHECKING:
    from cvxpy import Constraint, Expression

_INDEX_ZERO = np.zeros(1, np.int64)
"""The ``mask_of`` or ``point_of`` of a single row, which has only one mask or point to choose from."""
_LONGEST_REPR = 50
"""The most numbers of an array that a set's ``repr`` writes out."""


class CompiledSet(ConvexSet):
    """A set that is given by a few arrays, and whose maximiser numba compiles into the planners' sweep.

    A subclass passes its arrays to ``super().__init__``, and defines `constraints` and `maximizer`. If it
    also defines `violation`, membership is tested without cvxpy.

    Args:
        vectors: (k, S) The arrays that have one number for each state, such as a centre or weights.
        scalars: (m,) The other numbers, such as a radius.
        shared: A matrix that many sets have in common, such as the costs of moving between states. Equal
            matrices are stored once.

    Attributes:
        sparse: A subclass may set this to True if, among the states at which every vector is 0, only the
            state with the greatest u ever needs mass. `maximizer` is then not given the rest of those states,
            so its running time does not grow with S.
        shared: The shared matrix, read-only, or None.

    Examples:
        >>> import ucrlopt as uo
        >>> class Singleton(uo.CompiledSet):
        ...     def constraints(self, q):
        ...         return [q == self.vectors[0]]
        ...
        ...     @staticmethod
        ...     def maximizer(vectors, scalars, u, q):
        ...         bound = 0.0
        ...         for state in range(len(u)):
        ...             q[state] = vectors[0, state]
        ...             bound += q[state] * u[state]
        ...         return bound
        >>> Singleton([[0.25, 0.75]]).maximize([0, 4]).upper_bound
        3.0
    """

    sparse: ClassVar[bool] = False
    shared: Floats | None = None

    def __init__(
        self, vectors: ArrayLike, scalars: ArrayLike = (), *, shared: ArrayLike | None = None
    ) -> None:
        vectors = as_floats(vectors, "the list of vectors of equal lengths")
        scalars = as_floats(scalars, "the scalars")
        if vectors.ndim != 2 or vectors.size == 0 or scalars.ndim != 1:
            raise InputError(
                "a set needs a list of non-empty vectors of equal lengths, and a list of scalars"
            )
        if np.isnan(vectors).any() or np.isnan(scalars).any():
            raise InputError(f"the arrays of this {type(self).__name__} contain NaN")
        self._set_arrays(vectors, scalars, shared)

    @property
    def vectors(self) -> Floats:
        """(k, S) The set's vectors, read-only."""
        vectors = np.zeros((len(self._rows.vectors), self.size))
        vectors[:, self._rows.states] = self._rows.vectors
        vectors.flags.writeable = False
        return vectors

    @property
    def scalars(self) -> tuple[float, ...]:
        """The set's other numbers."""
        return tuple(self._rows.scalars[:, 0].tolist())

    @staticmethod
    @default_method
    def maximizer(vectors: Floats, scalars: Floats, u: Floats, q: Floats) -> float:
        """Write into ``q`` a member with the greatest q·u, and return a dual bound, or NaN for none.

        Write it in Python that numba can compile, or decorate it with ``numba.njit``. The arrays that it
        receives may include only n of the S states. The other states get no mass, and every vector is 0 at
        them.

        It may take two further arguments: ``states``, the (n,) ascending indices of the states that it
        receives, and then ``shared``, the shared matrix, which is empty if there is none.

        Args:
            vectors: (k, n) The set's vectors.
            scalars: (m,) Its other numbers.
            u: (n,) The objective, shifted and scaled into [−1, 0].
            q: (n,) An array of zeros, into which the result is written.
        """
        raise NotImplementedError

    @staticmethod
    @default_method
    def violation(vectors: Floats, scalars: Floats, q: Floats) -> float:
        """Return by how much ``q`` violates the constraints, which is at most 0 inside the set.

        It is compiled like `maximizer`, and may take the same two further arguments. If it raises an
        exception or returns NaN, the caller gets an `InputError`.

        Args:
            vectors: (k, n) The set's vectors, at the n states that it receives.
            scalars: (m,) Its other numbers.
            q: (n,) A distribution.
        """
        raise NotImplementedError

    @CompiledMethod
    def maximize(self, u: ArrayLike) -> Maximum:
        """Return the largest q·u over the set, for the (S,) values ``u``, from the compiled maximiser."""
        return self._maximize_on(u, full_masks(1, self.size))

    @CompiledMethod
    def contains(self, q: ArrayLike, tol: float = 1e-9) -> bool:
        """Return whether the (S,) point ``q`` is a distribution whose `violation` is at most ``tol``."""
        point = distribution_within(q, self.size, tol)
        if point is None:
            return False
        states = point.nonzero()[0].astype(INDEX)
        points = np.array([0, len(states)], INDEX), states, point[states]
        return bool(run_violation(type(self), self._rows, points, _INDEX_ZERO, tol)[0])

    def restrict(self, support: SupportLike) -> ConvexSet:
        mask = support_mask(support, self.size)
        if has_compiled_maximum(self) and mask[self._rows.states].all():
            return RestrictedCompiledSet(self, mask)
        return RestrictedSet(self, mask)

    def __setattr__(self, name: str, value: object) -> None:
        if name == "constraints" and abilities_of(type(self)).compiled_methods:
            raise InputError(
                f"the constraints of a single {type(self).__name__} cannot be replaced, because the "
                "compiled code of its class would ignore the new ones. Define them in a subclass"
            )
        super().__setattr__(name, value)

    def _maximize_on(self, u: ArrayLike, masks: RowMasks) -> Maximum:
        """Return the maximum over the members that have no mass outside the mask of the set's one row."""
        objectives = check_vector(u, self.size, "u")[None]
        argmax = np.zeros((1, self.size))
        value, bound = run_maximizer(type(self), self._rows, masks, objectives, argmax)[0].tolist()
        if math.isnan(value):
            raise maximizer_failure(type(self))
        return Maximum(value=value, argmax=argmax[0], upper_bound=None if math.isnan(bound) else bound)

    def _set_arrays(self, vectors: Floats, scalars: Floats, shared: ArrayLike | None = None) -> None:
        """Store (k, S) vectors and (m,) scalars, which the caller has checked, as one row."""
        size = vectors.shape[1]
        listed = np.flatnonzero(vectors.any(axis=0)) if self.sparse else np.arange(size)
        rows = SetRows(
            indptr=np.array([0, len(listed)], INDEX),
            states=listed.astype(INDEX),
            vectors=vectors.take(listed, axis=1),
            scalars=scalars.reshape(-1, 1),
        )
        self._set_row(size, with_shared(rows, shared))

    def _set_row(self, size: int, rows: SetRows) -> None:
        self.size = size
        self._rows = rows
        if rows.shared.size:
            self.shared = rows.shared.view()
            self.shared.flags.writeable = False

    @classmethod
    def _from_row(cls, size: int, rows: SetRows, row: int) -> Self:
        """Return one row of a batch as a set, without its support and without calling the constructor."""
        start, end = rows.indptr[row : row + 2]
        states = rows.states[start:end]
        vectors = rows.vectors[:, start:end].copy()
        if not cls.sparse and len(states) < size:  # A batch may have left out the states outside a support.
            vectors = np.zeros((len(rows.vectors), size))
            vectors[:, states] = rows.vectors[:, start:end]
            states = np.arange(size, dtype=INDEX)
        one_row = SetRows(
            indptr=np.array([0, len(states)], INDEX),
            states=states,
            vectors=vectors,
            scalars=rows.scalars[:, row : row + 1].copy(),
            shared=rows.shared,
        )
        convex_set = cls.__new__(cls)
        convex_set._set_row(size, one_row)
        return convex_set


class Simplex(CompiledSet):
    """All the distributions on ``size`` states: the set of a pair that has not been visited.

    Its row lists no state, and the sweep solves such rows itself. So it can join a batch of any shape.
    """

    sparse = True

    def __init__(self, size: int) -> None:
        super().__init__(np.zeros((1, size)))

    def constraints(self, q: Expression) -> list[Constraint]:
        return []

    @staticmethod
    def maximizer(vectors: Floats, scalars: Floats, u: Floats, q: Floats) -> float:
        """Put all the mass on the best state. No sweep calls this, but it marks the class as compiled."""
        q[u.argmax()] = 1.0
        return u.max()

    def contains(self, q: ArrayLike, tol: float = 1e-9) -> bool:
        return distribution_within(q, self.size, tol) is not None

    def __repr__(self) -> str:
        return f"<the whole simplex on {counted(self.size, 'state')}>"


class RestrictedCompiledSet(RestrictedSet):
    """A compiled set on a support that holds all its listed states, so that its maximiser still applies."""

    _whole: CompiledSet

    def maximize(self, u: ArrayLike) -> Maximum:
        return self._whole._maximize_on(u, RowMasks(masks=self._support[None], mask_of=_INDEX_ZERO))


def has_compiled_maximum(convex_set: ConvexSet) -> bool:
    """Return whether the set's ``maximize`` runs compiled code, and not a solver or a Python method."""
    return abilities_of(type(convex_set)).maximize is Implementation.COMPILED


_shared_matrices: WeakValueDictionary[Hashable, Floats] = WeakValueDictionary()


def with_shared(rows: SetRows, shared: ArrayLike | None) -> SetRows:
    """Return the rows with a shared matrix. Equal matrices are stored once, however many sets have them."""
    if shared is None:
        return rows
    matrix = as_floats(shared, "shared")
    if matrix.ndim != 2 or np.isnan(matrix).any():
        raise InputError(f"shared must be a matrix with no NaN. The array given has shape {matrix.shape}")
    key = matrix.shape, hashlib.sha256(matrix.data).digest()
    return rows._replace(shared=_shared_matrices.setdefault(key, matrix))


def format_array(values: Floats) -> str:
    """Return an array as text that evaluates to the same floats, or only its size if it is long."""
    return str(values.tolist()) if values.size <= _LONGEST_REPR else f"<{values.size} numbers>"


# Running a shape's code on rows.


def sweep_code(shape: type[CompiledSet], rows: SetRows) -> SweepCode:
    """Return the code that sweeps these rows, and compile it if that has not been done."""
    if not len(rows.states):  # Every row is a whole simplex, which the sweep solves without a kernel.
        return SweepCode(kernel=0, maximizer=0, needs_sort=False)
    abilities = abilities_of(shape)
    if "maximize" not in abilities.compiled_methods:
        raise InputError(
            f"{shape.__name__} has no maximiser for its present constraints, which were assigned after this "
            "set, batch or model was made. Create the set, batch or model again"
        )
    if abilities.kernel_spec is not None:
        return abilities.kernel_spec.code(rows)
    may_list_outside_supports = len(rows.support_indptr) > 0 and not shape.sparse
    kernel = compile_kernel(penalty_kernel if may_list_outside_supports else maximizer_kernel).kernel
    return SweepCode(kernel=kernel, maximizer=method_address(shape, "maximizer"), needs_sort=False)


def run_maximizer(
    shape: type[CompiledSet], rows: SetRows, masks: RowMasks, objectives: Floats, argmax: Floats
) -> Floats:
    """Call `maximize_rows` with the shape's code, and return its (rows, 2) values and dual bounds."""
    code = sweep_code(shape, rows)
    try:
        return maximize_rows(code, rows[:], masks.masks, masks.mask_of, objectives, argmax)
    except Exception as error:
        _raise_from_method(shape, "maximizer", error)


def run_violation(
    shape: type[CompiledSet], rows: SetRows, points: SparsePoints, point_of: Ints, tol: float
) -> Bools:
    """Call `check_violations` with the shape's ``violation``, and return whether each row holds its point."""
    violation = method_address(shape, "violation") if len(rows.states) else 0
    try:
        return check_violations(violation, rows[:], points, point_of, float(tol))
    except Exception as error:
        _raise_from_method(shape, "violation", error)


def _raise_from_method(shape: type[CompiledSet], name: str, error: Exception) -> NoReturn:
    """Raise an error that came out of compiled code again, with the name of the method that caused it."""
    # These are not the method's fault. Ctrl-C during compiled code arrives as a SystemError.
    if isinstance(error, SystemError | NumbaError | InputError):
        raise error
    raise InputError(f"{shape.__name__}.{name} failed with {type(error).__name__}: {error}") from error


def maximizer_failure(shape: type[ConvexSet]) -> InputError:
    """Return the error to raise when a shape's maximiser has not given a distribution."""
    return InputError(
        f"the maximiser of {shape.__name__} failed, or gave a point that is not a distribution on its support"
    )
