"""`CompiledBatch`, the sparse rows of one compiled shape, and `stack`, which makes a batch of any sets."""

from typing import Any

import numpy as np

from ..._util.arrays import Bools, Floats, Ints
from ..abilities import Route, abilities
from ..base import ConvexSet
from ..code import code_for, maximized, no_distribution, unviolated
from ..compiled import CompiledSet, RestrictedCompiled, Simplex, is_compiled
from ..maximum import Maximum
from ..sweep.membership import Points, supported
from ..sweep.rows import INDEX, Rows
from ..sweep.sweep import Code, Restriction, unrestricted
from .batch import SetBatch
from .edits import spread
from .listed import ListBatch, Members


class CompiledBatch(SetBatch):
    """Sets of one compiled shape.

    Args:
        originals: The sets that the rows came from, if any. A user's class may keep attributes beside its
            arrays, so its objects cannot be rebuilt from rows.
    """

    def __init__(
        self,
        shape: type[CompiledSet],
        size: int,
        rows: Rows,
        restriction: Restriction | None = None,
        originals: Any = None,
    ) -> None:
        self.size, self._shape, self._rows = size, shape, rows
        self._restriction, self._originals = restriction, originals

    def _masks(self) -> Restriction:
        return self._restriction or unrestricted(len(self), self.size)

    def _support(self, row: int) -> Any:
        """Where a row may have mass, as states or a mask, or None for anywhere."""
        ends = self._rows.support_indptr[row : row + 2]
        if len(ends) and ends[0] < ends[1]:
            return self._rows.support_states[ends[0] : ends[1]]
        masks, mask_of = self._masks()
        return masks[mask_of[row]] if mask_of[row] and not masks[mask_of[row]].all() else None

    def _member(self, row: int) -> ConvexSet | None:
        whole: ConvexSet | None = None
        if self._originals is not None:
            whole = self._originals[row]
        elif self._rows.indptr[row] < self._rows.indptr[row + 1]:
            whole = self._shape._of_row(self.size, self._rows, row)
        if (support := self._support(row)) is None:
            return whole
        return (Simplex(self.size) if whole is None else whole).restrict(support)

    def _sweepable(self) -> tuple[Code, Rows, Restriction]:
        return code_for(self._shape, self._rows), self._rows, self._masks()

    def _is_current(self, code: Code) -> bool:
        is_built_in = self._shape.__module__.startswith("ucrlopt.")
        return is_built_in or code == code_for(self._shape, self._rows)

    def _maximize(self, objectives: Floats) -> Maximum:
        argmax = np.zeros((len(self), self.size))
        values, bounds = maximized(self._shape, self._rows, self._masks(), objectives, argmax).T
        if np.isnan(values).any():
            raise no_distribution(self._shape)
        return Maximum(values, argmax, None if np.isnan(bounds).any() else bounds)

    def _contain(self, points: Points, chosen: Ints, tol: float) -> Bools:
        if len(self._rows.states) and abilities(self._shape).contains is not Route.COMPILED:
            return ListBatch(members_of(self), self.size)._contain(points, chosen, tol)
        inside = unviolated(self._shape, self._rows, points, chosen, tol)
        if self._restriction or len(self._rows.support_indptr):
            inside &= supported(self._rows[:], self._masks(), points, chosen, float(tol))
        return inside


def members_of(batch: SetBatch) -> list[ConvexSet | None]:
    """Each row's set, or None for the whole simplex."""
    return [batch._member(row) for row in range(len(batch))]


def alike(first: Rows, second: Rows) -> bool:
    """Whether rows of one shape can lie in the same arrays."""
    if len(first.vectors) != len(second.vectors) or len(first.scalars) != len(second.scalars):
        return False
    return first.shared is second.shared or np.array_equal(first.shared, second.shared)


def simplices(count: int, size: int) -> SetBatch:
    """A batch that rules nothing out."""
    rows = Rows(np.zeros(count + 1, INDEX), np.empty(0, INDEX), np.empty((0, 0)), np.empty((0, count)))
    return CompiledBatch(Simplex, size, rows)


def stack(members: Members, size: int) -> SetBatch:
    """Sets as a batch, compiled if they share one compiled shape. None stands for the whole simplex."""
    wholes: list[Any] = [m._whole if isinstance(m, RestrictedCompiled) else m for m in members]
    chosen = [row for row, whole in enumerate(wholes) if whole is not None and type(whole) is not Simplex]
    own = [wholes[row] for row in chosen]
    if not all(type(s) is type(own[0]) and is_compiled(s) and alike(s._rows, own[0]._rows) for s in own):
        return ListBatch(members, size)
    if own:
        rows = spread(_joined([s._rows for s in own]), np.array(chosen), len(members))
    else:
        rows = simplices(len(members), size)._rows
    shape = type(own[0]) if own else Simplex
    return CompiledBatch(shape, size, rows, _restriction(members, size), np.fromiter(wholes, object))


def _joined(singles: list[Rows]) -> Rows:
    """One row after another."""
    indptr = np.cumsum([0, *(len(row.states) for row in singles)], dtype=INDEX)
    states = np.concatenate([row.states for row in singles])
    vectors = np.ascontiguousarray(np.concatenate([row.vectors for row in singles], axis=1))
    scalars = np.ascontiguousarray(np.concatenate([row.scalars for row in singles], axis=1))
    return Rows(indptr, states, vectors, scalars, shared=singles[0].shared)


def _restriction(members: Members, size: int) -> Restriction | None:
    """The different masks of the restricted members, after one that bars nothing."""
    cut = {row: m._support for row, m in enumerate(members) if isinstance(m, RestrictedCompiled)}
    if not cut:
        return None
    masks, which = np.unique(list(cut.values()), axis=0, return_inverse=True)
    mask_of = np.zeros(len(members), np.int64)
    mask_of[list(cut)] = which + 1
    return np.concatenate([unrestricted(1, size)[0], masks]), mask_of
