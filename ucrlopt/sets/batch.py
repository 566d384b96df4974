"""`SetBatch`: many sets on the same states, which one call maximises over or tests.

There are two implementations. A `CompiledBatch` holds sets of one compiled shape as sparse rows, and runs no
Python loop. A `ListBatch` holds any sets as objects, and asks each in turn. `stack_sets` picks between them.

Users see only the methods of `SetBatch`. What the rest of the package needs is kept off that public class, in
the functions that follow it. The main one is `sweep_inputs`, which lets a planner sweep either kind.
"""

import operator
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from .._util.arrays import Bools, Floats, Ints
from .._util.errors import InputError
from .._util.text import counted
from .._util.validation import as_floats, check_positive
from ..mdp.layouts import checked_csr
from .base import SUM_ROUNDING, ConvexSet, normalise_if_float32
from .compiled import (
    CompiledSet,
    RestrictedCompiledSet,
    Simplex,
    has_compiled_maximum,
    maximizer_failure,
    run_maximizer,
    run_violation,
    sweep_code,
)
from .conic.interface import statement_contains
from .dispatch import Implementation, abilities_of
from .list_kernel import ListKernel, checked_maximum
from .maximum import Maximum
from .sweep.kernel import SweepCode
from .sweep.row_by_row import check_supports
from .sweep.row_edits import can_concatenate, concatenate_rows, scatter_rows
from .sweep.rows import INDEX, RowMasks, SetRows, SparsePoints, StateLists, full_masks

MAX_DENSE = 200_000_000
"""The most numbers in any dense array that has one for each set and state. They take 1.6 GB."""

DenseOrSparse: TypeAlias = ArrayLike | sparse.sparray | sparse.spmatrix
"""A matrix as a user may give it."""

OptionalSets: TypeAlias = Sequence[ConvexSet | None]
"""A set for each row, where None stands for the whole simplex."""


class SetBatch(ABC):
    """Many sets on the same states. It has a length, and indexing or iterating gives the sets.

    Get one from `Ball.batch`, `Box.batch`, `Band.batch`, `Counts` or a `Rule`. If all the sets have one
    compiled shape, the methods run with no Python loop.

    Attributes:
        size: The number of states, S.

    Examples:
        >>> import ucrlopt as uo
        >>> balls = uo.L1Ball.batch([[1, 0], [0.5, 0.5]], 0.5)
        >>> balls.maximize([0, 1]).value.tolist()
        [0.25, 0.75]
        >>> balls.contains([0.9, 0.1]).tolist()
        [True, False]
        >>> balls[1]
        L1Ball([0.5, 0.5], 0.5)
    """

    size: int
    _rows: SetRows

    def maximize(self, u: ArrayLike) -> Maximum:
        """Return the maximum of q·u over each of the n sets.

        Args:
            u: (S,) One objective for all the sets, or an (n, S) array with one for each set.

        Returns:
            A `Maximum` of (n,) values, (n, S) points and (n,) dual bounds. The bounds are None if any set has
            none.
        """
        check_dense(len(self) * self.size, "the maximisers of this batch")
        return self._maximize(self._check_vectors(u, "u"))

    def contains(self, q: ArrayLike, tol: float = 1e-9) -> Bools:
        """Return, as an (n,) array, whether each set contains ``q``.

        Args:
            q: (S,) One point for all the sets, or an (n, S) array with one for each set.
            tol: By how much a point may violate each constraint, including those of being a distribution.
        """
        check_positive(tol, "tol", or_zero=True)
        points = normalise_if_float32(self._check_vectors(q, "q"), q)
        if np.isnan(points).any():
            raise InputError("q contains NaN")
        sums_to_one = np.abs(points.sum(axis=1) - 1) <= tol + SUM_ROUNDING
        is_distribution = sums_to_one & (points.min(axis=1) >= -tol)
        point_of = np.arange(len(self)) % len(points)
        return is_distribution & self._contains(sparse_rows(np.maximum(points, 0)), point_of, tol)

    def __len__(self) -> int:
        return len(self._rows.indptr) - 1

    def __getitem__(self, index: int) -> ConvexSet:
        row = range(len(self))[operator.index(index)]  # As for a list: negative, or an IndexError.
        convex_set = self._set_at(row)
        return Simplex(self.size) if convex_set is None else convex_set

    def __iter__(self) -> Iterator[ConvexSet]:
        return (self[row] for row in range(len(self)))

    def __repr__(self) -> str:
        return f"<SetBatch of {counted(len(self), 'set')} on {counted(self.size, 'state')}>"

    def _check_vectors(self, values: ArrayLike, name: str) -> Floats:
        """Return one vector for all the sets, or one for each, as a (1, S) or an (n, S) array."""
        vectors = np.atleast_2d(as_floats(values, name))
        full_shape = len(self), self.size
        if vectors.shape not in ((1, self.size), full_shape):
            raise InputError(f"{name} must have shape ({self.size},) or {full_shape}, not {np.shape(values)}")
        return vectors

    def _masks(self) -> RowMasks:
        return full_masks(len(self), self.size)

    def _sets(self) -> list[ConvexSet | None]:
        return [self._set_at(row) for row in range(len(self))]

    @abstractmethod
    def _set_at(self, row: int) -> ConvexSet | None:
        """Return the set of one row, or None for the whole simplex."""

    @abstractmethod
    def _maximize(self, objectives: Floats) -> Maximum:
        """Return the maxima, for (1, S) or (n, S) objectives whose shape has been checked."""

    @abstractmethod
    def _contains(self, points: SparsePoints, point_of: Ints, tol: float) -> Bools:
        """Return whether each set holds its point. The arguments are those of `contains_points`."""

    @abstractmethod
    def _sweep_code(self) -> SweepCode:
        """Return the code that sweeps ``self._rows``."""

    @abstractmethod
    def _is_code_current(self, code: SweepCode) -> bool:
        """Return whether an earlier result of `_sweep_code` is sure to describe the sets still."""


def sweep_inputs(batch: SetBatch) -> tuple[SweepCode, SetRows, RowMasks]:
    """Return what a planner needs to sweep a batch: the code, the rows and their masks."""
    return batch._sweep_code(), batch._rows, batch._masks()


def row_masks(batch: SetBatch) -> RowMasks:
    """Return the masks alone, for a caller that has its own kernel. This compiles nothing."""
    return batch._masks()


def is_code_current(batch: SetBatch, code: SweepCode) -> bool:
    """Return whether code from an earlier call of `sweep_inputs` is sure to describe the sets as they are.

    It may not, because a user's ``constraints`` or ``maximizer`` can read values that have since changed.
    """
    return batch._is_code_current(code)


def contains_points(batch: SetBatch, points: SparsePoints, point_of: Ints, tol: float) -> Bools:
    """Return, for each set, whether it contains its point.

    Args:
        batch: The n sets.
        points: Distributions, as from `sparse_rows`. They are not checked.
        point_of: (n,) The index of the point to test in each set. With −1, the result is True with no test.
    """
    return batch._contains(points, point_of, tol)


class ListedStates(NamedTuple):
    """A list of states for each set: its support if the batch has supports, or else what its row lists.

    Attributes:
        indptr: (n + 1,) Set r has the states from ``indptr[r]`` up to ``indptr[r + 1]``.
        states: Those states, ascending within each set.
        closed: (n,) Whether the set is known to give no mass to any other state.
    """

    indptr: Ints
    states: Ints
    closed: Bools


def listed_states(batch: SetBatch) -> ListedStates:
    """Return where each set may have mass, as far as the rows show without solving anything."""
    rows = batch._rows
    if len(rows.support_indptr):
        has_support = np.diff(rows.support_indptr) > 0
        return ListedStates(indptr=rows.support_indptr, states=rows.support_states, closed=has_support)
    lengths = np.diff(rows.indptr)
    closed = lengths == batch.size
    if isinstance(batch, CompiledBatch) and len(rows.states):
        spec = abilities_of(batch._shape).kernel_spec
        if spec is not None and spec.closed_rows is not None:
            closed |= (lengths > 0) & spec.closed_rows(rows)
    return ListedStates(indptr=rows.indptr, states=rows.states, closed=closed)


class CompiledBatch(SetBatch):
    """Sets of one compiled shape, and whole simplices, stored as sparse rows.

    Args:
        masks: The states that each row permits, or None for all.
        originals: (n,) The set objects that the rows came from, without their supports or masks, or None if
            there were no objects. They are kept because a user's class may have attributes beside its arrays.
    """

    def __init__(
        self,
        shape: type[CompiledSet],
        size: int,
        rows: SetRows,
        *,
        masks: RowMasks | None = None,
        originals: NDArray[np.object_] | None = None,
    ) -> None:
        self.size = size
        self._shape = shape
        self._rows = rows
        self._row_masks = masks
        self._originals = originals

    def _masks(self) -> RowMasks:
        return super()._masks() if self._row_masks is None else self._row_masks

    def _set_at(self, row: int) -> ConvexSet | None:
        whole: ConvexSet | None = None
        if self._originals is not None:
            whole = self._originals[row]
        elif self._rows.indptr[row] < self._rows.indptr[row + 1]:
            whole = self._shape._from_row(self.size, self._rows, row)
        support = self._support_at(row)
        if support is None:
            return whole
        return (Simplex(self.size) if whole is None else whole).restrict(support)

    def _support_at(self, row: int) -> Ints | Bools | None:
        """Return where a row may have mass, as a list of states or a mask, or None for anywhere."""
        if len(self._rows.support_indptr):
            start, end = self._rows.support_indptr[row : row + 2]
            if start < end:
                return self._rows.support_states[start:end]
        masks, mask_of = self._masks()
        if mask_of[row] == 0 or masks[mask_of[row]].all():
            return None
        return masks[mask_of[row]]

    def _maximize(self, objectives: Floats) -> Maximum:
        argmax = np.zeros((len(self), self.size))
        values, bounds = run_maximizer(self._shape, self._rows, self._masks(), objectives, argmax).T
        if np.isnan(values).any():
            raise maximizer_failure(self._shape)
        return Maximum(value=values, argmax=argmax, upper_bound=None if np.isnan(bounds).any() else bounds)

    def _contains(self, points: SparsePoints, point_of: Ints, tol: float) -> Bools:
        if len(self._rows.states) and abilities_of(self._shape).contains is not Implementation.COMPILED:
            return ListBatch(self._sets(), self.size)._contains(points, point_of, tol)
        inside = run_violation(self._shape, self._rows, points, point_of, tol)
        if self._row_masks is not None or len(self._rows.support_indptr):
            inside &= check_supports(self._rows[:], self._masks(), points, point_of, float(tol))
        return inside

    def _sweep_code(self) -> SweepCode:
        return sweep_code(self._shape, self._rows)

    def _is_code_current(self, code: SweepCode) -> bool:
        is_built_in = self._shape.__module__.startswith("ucrlopt.")  # Its code reads only its rows.
        return is_built_in or code == self._sweep_code()


class ListBatch(SetBatch):
    """Any sets, kept as objects and asked one by one.

    Its rows hold no numbers. Each lists every state, which gives a sweep room to store a dense point.
    """

    def __init__(self, sets: OptionalSets, size: int) -> None:
        self.size = size
        self._members = sets
        indptr, states = full_rows(np.array([member is not None for member in sets]), size)
        self._rows = SetRows(
            indptr=indptr, states=states, vectors=np.empty((0, len(states))), scalars=np.empty((0, len(sets)))
        )

    def _set_at(self, row: int) -> ConvexSet | None:
        return self._members[row]

    def _maximize(self, objectives: Floats) -> Maximum:
        maxima = [checked_maximum(self[row], objectives[row % len(objectives)]) for row in range(len(self))]
        bounds = [maximum.upper_bound for maximum in maxima]
        return Maximum(
            value=np.array([maximum.value for maximum in maxima]),
            argmax=np.array([maximum.argmax for maximum in maxima]),
            upper_bound=None if None in bounds else np.array(bounds),
        )

    def _contains(self, points: SparsePoints, point_of: Ints, tol: float) -> Bools:
        tested = [row for row in np.flatnonzero(point_of >= 0).tolist() if self._members[row] is not None]
        dense_points = _dense_points(points, point_of[tested], self.size)
        inside = np.ones(len(self), bool)
        for row, point in zip(tested, dense_points, strict=True):
            member = self[row]
            if abilities_of(type(member)).contains is Implementation.STATEMENT:
                inside[row] = statement_contains(member, point, tol)  # The point needs no second check.
            else:
                inside[row] = member.contains(point, tol)
        return inside

    def _sweep_code(self) -> SweepCode:
        return SweepCode(kernel=ListKernel(self._members, self.size), maximizer=0, needs_sort=False)

    def _is_code_current(self, code: SweepCode) -> bool:
        return False  # A `ListKernel` reads each statement only when it is made.


def _dense_points(points: SparsePoints, wanted: Ints, size: int) -> Floats:
    """Return the points whose indices are ``wanted``, as the rows of a dense array."""
    indptr, states, masses = points
    dense = np.zeros((len(wanted), size))
    for row, point in enumerate(wanted.tolist()):
        entries = slice(indptr[point], indptr[point + 1])
        dense[row, states[entries]] = masses[entries]
    return dense


# Making batches.


def simplex_batch(n_sets: int, size: int) -> SetBatch:
    """Return a batch in which every set is the whole simplex."""
    rows = SetRows(
        indptr=np.zeros(n_sets + 1, INDEX),
        states=np.empty(0, INDEX),
        vectors=np.empty((0, 0)),
        scalars=np.empty((0, n_sets)),
    )
    return CompiledBatch(Simplex, size, rows)


def stack_sets(sets: OptionalSets, size: int) -> SetBatch:
    """Return sets as a `CompiledBatch` if all but the simplices have one compiled shape, or a `ListBatch`."""
    unrestricted = [member._whole if isinstance(member, RestrictedCompiledSet) else member for member in sets]
    positions: list[int] = []
    compiled: list[CompiledSet] = []
    for row, whole in enumerate(unrestricted):
        if whole is None or type(whole) is Simplex:
            continue
        if not (isinstance(whole, CompiledSet) and has_compiled_maximum(whole)):
            return ListBatch(sets, size)
        first = compiled[0] if compiled else whole
        if type(whole) is not type(first) or not can_concatenate(whole._rows, first._rows):
            return ListBatch(sets, size)
        positions.append(row)
        compiled.append(whole)

    if compiled:
        shape = type(compiled[0])
        listed_rows = concatenate_rows([member._rows for member in compiled])
        rows = scatter_rows(listed_rows, np.array(positions), len(sets))
    else:
        shape = Simplex
        rows = simplex_batch(len(sets), size)._rows
    originals = np.fromiter(unrestricted, object)
    return CompiledBatch(shape, size, rows, masks=_collect_masks(sets, size), originals=originals)


def _collect_masks(sets: OptionalSets, size: int) -> RowMasks | None:
    """Return the masks of the restricted sets, or None if no set is restricted."""
    supports = {
        row: member._support for row, member in enumerate(sets) if isinstance(member, RestrictedCompiledSet)
    }
    if not supports:
        return None
    distinct, index_of = np.unique(list(supports.values()), axis=0, return_inverse=True)
    mask_of = np.zeros(len(sets), np.int64)
    mask_of[list(supports)] = index_of + 1  # Mask 0 permits every state.
    return RowMasks(masks=np.concatenate([np.ones((1, size), bool), distinct]), mask_of=mask_of)


def sparse_rows(matrix: Floats | sparse.sparray, name: str = "the matrix") -> SparsePoints:
    """Return the non-zero entries of a dense or SciPy sparse matrix, as new (indptr, states, values)."""
    if not isinstance(matrix, np.ndarray):
        csr = checked_csr(matrix, name)
        return csr.indptr.astype(INDEX), csr.indices.astype(INDEX), csr.data
    rows, states = matrix.nonzero()
    indptr = rows.searchsorted(np.arange(len(matrix) + 1))
    return indptr.astype(INDEX), states.astype(INDEX), matrix[rows, states]


def full_rows(is_full: Bools, size: int) -> StateLists:
    """Return lists that hold all ``size`` states in the rows that ``is_full`` marks, and none elsewhere."""
    n_full = int(is_full.sum())
    check_dense(n_full * size, "sets that are not sparse")
    indptr = np.concatenate([[0], is_full.cumsum() * size]).astype(INDEX)
    return indptr, np.tile(np.arange(size, dtype=INDEX), n_full)


def check_dense(n_numbers: int, what: str) -> None:
    """Refuse to build an array of more than `MAX_DENSE` numbers. ``what`` names it in the error."""
    if n_numbers > MAX_DENSE:
        raise InputError(f"{what} would take {n_numbers:,} numbers to store, but the limit is {MAX_DENSE:,}")


def as_dense_or_sparse(matrix: DenseOrSparse, name: str) -> Floats | sparse.sparray:
    """Return a SciPy sparse matrix as it is, and anything else as a new array of floats."""
    return matrix if sparse.issparse(matrix) else as_floats(matrix, name)
