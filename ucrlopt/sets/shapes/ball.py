"""`Ball`: what every set with a centre and a radius shares."""

from itertools import pairwise
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from ..._util.arrays import Floats, Ints
from ..._util.errors import InputError
from ..._util.validation import SUM_TOLERANCE, as_floats
from ..abilities import Route, abilities
from ..batches.batch import SetBatch, check_dense, full_rows, sparse_rows
from ..batches.changes import confined
from ..batches.edits import relisted, with_supports, zero_off_supports
from ..batches.stack import CompiledBatch, stack
from ..code import sees_states
from ..compiled import CompiledSet, sharing
from ..sweep.rows import Lists, Rows


class Ball(CompiledSet):
    """The distributions within ``radius`` of ``center``, by a measure that a subclass states.

    It checks its arguments, and its `CompiledSet.maximizer` finds them as ``vectors[0]`` and ``scalars[0]``.
    A subclass with only ``constraints`` is solved from them, and certified.

    Args:
        center: A distribution. A sum within 1e-5 of 1 is normalised.
        radius: From 0 to infinity.
        shared: A matrix that many balls have in common.
    """

    def __init__(self, center: ArrayLike, radius: float, shared: ArrayLike | None = None) -> None:
        self._store(distribution(center)[None], checked_radii(radius, 1), shared)

    _plain_init: ClassVar[Any] = __init__
    """The constructor that does no more than store its arguments, so that a batch need not call it."""

    @property
    def center(self) -> Floats:
        """The distribution at the centre."""
        return self.vectors[0]

    @property
    def radius(self) -> float:
        """How far the ball reaches."""
        return self.scalars[0]

    @classmethod
    def batch(cls, centers: Any, radii: ArrayLike, *, shared: ArrayLike | None = None) -> SetBatch:
        """A ball for each row of ``centers``, a dense or SciPy sparse matrix, with one radius or one each."""
        table = centers if sparse.issparse(centers) else as_floats(centers, "centers")
        if table.ndim != 2 or 0 in table.shape:
            raise InputError(f"centers must have one distribution a row, but has shape {table.shape}")
        indptr, states, masses = sparse_rows(table, "centers")
        owners = np.repeat(np.arange(table.shape[0]), np.diff(indptr))
        totals = np.bincount(owners, masses, table.shape[0])
        for row in np.r_[np.flatnonzero(~(np.abs(totals - 1) <= SUM_TOLERANCE)), owners[masses < 0]][:1]:
            distribution(np.r_[masses[owners == row], 0.0], f"row {row} of centers")
        return balls(cls, table.shape[1], indptr, states, masses / totals[owners], radii, shared=shared)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({numbers_text(self.center)}, {self.radius!r})"


def balls(
    shape: type[Ball],
    size: int,
    indptr: Ints,
    states: Ints,
    masses: Floats,
    radii: ArrayLike,
    *,
    supports: Lists | None = None,
    shared: ArrayLike | None = None,
) -> SetBatch:
    """`Ball.batch` for sparse centres that are known to be distributions, on ``supports`` if given."""
    centers = Rows(indptr, states, masses[None], checked_radii(radii, len(indptr) - 1)[None])
    if abilities(shape).maximize is not Route.COMPILED or shape.__init__ is not shape._plain_init:
        batch = stack(_constructed(shape, size, centers, shared), size)
    elif shape.sparse or (supports and sees_states(shape) and _fit(centers, supports)):
        batch = CompiledBatch(shape, size, sharing(centers, shared))
    else:
        dense = relisted(with_supports(centers, full_rows(np.ones(len(indptr) - 1, bool), size)))
        batch = CompiledBatch(shape, size, sharing(Rows(*dense[:4]), shared))
    return confined(batch, supports) if supports else batch


def _fit(centers: Rows, supports: Lists) -> bool:
    """Whether every row has a support, which holds its centre."""
    return bool(np.diff(supports[0]).all()) and zero_off_supports(with_supports(centers, supports)[:], 1)


def _constructed(shape: type[Ball], size: int, centers: Rows, shared: ArrayLike | None) -> list[Ball]:
    """Each row's ball, from the class's own constructor."""
    if not shape.sparse:
        check_dense(centers.scalars.size * size, "sets that are not sparse")
    extra = () if shared is None else (shared,)
    members = []
    for (start, end), radius in zip(pairwise(centers.indptr), centers.scalars[0], strict=True):
        center = np.zeros(size)
        center[centers.states[start:end]] = centers.vectors[0, start:end]
        members.append(shape(center, radius, *extra))
    return members


def distribution(values: ArrayLike, name: str = "the center") -> Floats:
    """A normalised copy of a distribution."""
    point = as_floats(values, name)
    if point.ndim != 1 or point.size == 0:
        raise InputError(f"{name} must be a vector with one entry a state, but has shape {point.shape}")
    total, least = point.sum(), point.min()
    if least != least:
        raise InputError(f"{name} holds NaN")
    if least < 0:
        raise InputError(f"{name} has a negative entry, {least}")
    if not abs(total - 1) <= SUM_TOLERANCE:
        raise InputError(f"{name} must sum to 1, but sums to {total}")
    point /= total
    return point


def checked_radii(values: ArrayLike, count: int) -> Floats:
    """One radius a set, from one or from ``count``."""
    radii = as_floats(values, "the radius")
    if radii.shape != (count,):
        if radii.ndim > 0:
            raise InputError(f"expected one radius for each center, but got shape {radii.shape}")
        radii = radii.repeat(count)
    if not (least := radii.item(radii.argmin())) >= 0:
        raise InputError("the radius is NaN" if least != least else f"the radius is negative: {least}")
    return radii


def numbers_text(values: Floats) -> str:
    """An array as text that gives the same floats back, unless it is long."""
    return str(values.tolist()) if values.size <= 50 else f"<{values.size} numbers>"
