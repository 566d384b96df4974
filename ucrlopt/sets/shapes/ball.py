"""`Ball`, the base of the shapes that have a centre and a radius, and the helpers that those shapes share.

In a ball's row, ``vectors[0]`` is the centre and ``scalars[0]`` is the radius.
"""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from ..._util.arrays import Floats, Ints
from ..._util.errors import InputError
from ..._util.jit import inline
from ..._util.validation import SUM_TOLERANCE, as_floats
from ..base import check_distribution
from ..batch import (
    CompiledBatch,
    DenseOrSparse,
    SetBatch,
    as_dense_or_sparse,
    check_dense,
    full_rows,
    sparse_rows,
    stack_sets,
)
from ..batch_edits import restrict_to_supports
from ..compiled import CompiledSet, format_array, with_shared
from ..dispatch import Implementation, abilities_of
from ..static_methods import maximizer_takes_states
from ..sweep.row_edits import is_zero_outside_supports, relist_on_supports, with_supports
from ..sweep.rows import SetRows, StateLists


class Ball(CompiledSet):
    """The distributions within ``radius`` of ``center``, by a measure of distance that a subclass defines.

    A subclass that defines only ``constraints`` is solved from them, with certified results. If it also
    defines `CompiledSet.maximizer`, that method receives the centre in ``vectors[0]`` and the radius in
    ``scalars[0]``.

    Args:
        center: (S,) A distribution. A sum within 1e-5 of 1 is normalised.
        radius: A number from 0 to infinity.
        shared: A matrix that many balls have in common, as for `CompiledSet`.

    Examples:
        >>> import ucrlopt as uo
        >>> class Contaminated(uo.Ball):
        ...     def constraints(self, q):
        ...         return [q >= (1 - self.radius) * self.center]
        >>> round(Contaminated([0.5, 0.5], 0.2).maximize([0, 1]).value, 6)
        0.6
    """

    def __init__(self, center: ArrayLike, radius: float, shared: ArrayLike | None = None) -> None:
        self._set_arrays(check_distribution(center, "the center")[None], check_radii(radius, 1), shared)

    _skippable_init: ClassVar[Callable[..., None]] = __init__
    """A constructor that only checks and stores its arguments, so that a batch can build its rows directly.

    If a subclass has any other constructor, the batch calls it once for each ball.
    """

    @property
    def center(self) -> Floats:
        """(S,) The distribution at the centre."""
        return self.vectors[0]

    @property
    def radius(self) -> float:
        """The greatest distance from the centre."""
        return self.scalars[0]

    @classmethod
    def batch(cls, centers: DenseOrSparse, radii: ArrayLike, *, shared: ArrayLike | None = None) -> SetBatch:
        """Return a batch of n balls.

        Args:
            centers: (n, S) A dense or SciPy sparse matrix with a distribution in each row.
            radii: One radius for all the balls, or an (n,) array with one for each ball.
            shared: A matrix that all the balls have in common.
        """
        matrix = as_dense_or_sparse(centers, "centers")
        if matrix.ndim != 2 or 0 in matrix.shape:
            raise InputError(f"centers must have one distribution in each row, but has shape {matrix.shape}")
        n_rows, size = matrix.shape
        indptr, states, masses = sparse_rows(matrix, "centers")
        row_of = np.repeat(np.arange(n_rows), np.diff(indptr))
        totals = np.bincount(row_of, masses, n_rows)
        is_invalid = ~(np.abs(totals - 1) <= SUM_TOLERANCE)
        is_invalid[row_of[masses < 0]] = True
        if is_invalid.any():
            row = is_invalid.argmax()
            # This raises an error that names the fault. The added 0 lets it check a row with no entries.
            check_distribution(np.append(masses[row_of == row], 0.0), f"row {row} of centers")
        return sparse_balls(cls, size, indptr, states, masses / totals[row_of], radii, shared=shared)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({format_array(self.center)}, {self.radius!r})"


def sparse_balls(
    shape: type[Ball],
    size: int,
    indptr: Ints,
    states: Ints,
    masses: Floats,
    radii: ArrayLike,
    *,
    supports: StateLists | None = None,
    shared: ArrayLike | None = None,
) -> SetBatch:
    """Return a batch of n balls around sparse centres, which must be distributions and are not checked.

    Args:
        indptr: (n + 1,) Where each centre's entries start and end.
        states: (entries,) The states at which the centres have mass, ascending within each.
        masses: (entries,) The mass there.
        radii: One radius for all the balls, or (n,) one for each.
        supports: The states to which each ball is restricted, if any.
    """
    n_rows = len(indptr) - 1
    rows = SetRows(
        indptr=indptr, states=states, vectors=masses[None], scalars=check_radii(radii, n_rows)[None]
    )
    is_compiled = abilities_of(shape).maximize is Implementation.COMPILED
    if not is_compiled or shape.__init__ is not shape._skippable_init:
        batch = stack_sets(_construct_balls(shape, size, rows, shared), size)
    else:
        if not shape.sparse and not _can_list_only_supports(shape, rows, supports):
            rows = _list_every_state(rows, size)
        batch = CompiledBatch(shape, size, with_shared(rows, shared))
    return batch if supports is None else restrict_to_supports(batch, supports)


def _can_list_only_supports(shape: type[Ball], rows: SetRows, supports: StateLists | None) -> bool:
    """Return whether every ball has a support that holds its centre, and can be solved on that alone."""
    if supports is None or not maximizer_takes_states(shape.maximizer):
        return False
    all_have_supports = bool(np.diff(supports[0]).all())
    return all_have_supports and is_zero_outside_supports(with_supports(rows, supports)[:], n_vectors=1)


def _list_every_state(rows: SetRows, size: int) -> SetRows:
    every_state = full_rows(np.ones(len(rows.indptr) - 1, bool), size)
    dense = relist_on_supports(with_supports(rows, every_state))
    return SetRows(indptr=dense.indptr, states=dense.states, vectors=dense.vectors, scalars=dense.scalars)


def _construct_balls(shape: type[Ball], size: int, rows: SetRows, shared: ArrayLike | None) -> list[Ball]:
    """Return the ball of each row, from the class's own constructor."""
    radii = rows.scalars[0]
    if not shape.sparse:
        check_dense(len(radii) * size, "sets that are not sparse")
    balls = []
    for (start, end), radius in zip(pairwise(rows.indptr), radii, strict=True):
        center = np.zeros(size)
        center[rows.states[start:end]] = rows.vectors[0, start:end]
        balls.append(shape(center, radius) if shared is None else shape(center, radius, shared))
    return balls


def check_radii(values: ArrayLike, n_balls: int) -> Floats:
    """Return (n_balls,) radii from 0 to infinity, given one for each ball or one for all."""
    radii = as_floats(values, "the radius")
    if radii.ndim == 0:
        radii = radii.repeat(n_balls)
    elif radii.shape != (n_balls,):
        raise InputError(f"expected one radius for each centre, but got shape {radii.shape}")
    least = radii.item(radii.argmin())  # NaN if any is. On a short array this is quicker than ``min``.
    if math.isnan(least):
        raise InputError("the radius is NaN")
    if least < 0:
        raise InputError(f"the radius is negative: {least}")
    return radii


@inline
def maximize_over_simplex(u: Floats, q: Floats) -> float:
    """Solve a ball of infinite radius: write 1 at the best state of the zeros ``q``, and return its u."""
    best = 0
    for state in range(len(u)):
        best = state if u[state] > u[best] else best
    q[best] = 1.0
    return u[best]


@inline
def best_u_and_its_mass(p: Floats, u: Floats) -> tuple[float, float]:
    """Return the greatest u among the states where p has mass, and the mass of p on those that attain it."""
    best_u, mass = -np.inf, 0.0
    for state in range(len(u)):
        if p[state] > 0 and u[state] >= best_u:
            mass = p[state] + (mass if u[state] == best_u else 0.0)
            best_u = u[state]
    return best_u, mass
