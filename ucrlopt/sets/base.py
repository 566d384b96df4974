"""`ConvexSet`, and the sets that any two operations on it give: intersections and restrictions."""

from abc import abstractmethod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._util.arrays import Bools, Floats
from .._util.errors import InputError
from .._util.validation import SUM_TOLERANCE
from .abilities import SetType, default
from .conic.entry import stated_contains, stated_maximum
from .maximum import Maximum, vector


class ConvexSet(metaclass=SetType):
    """A closed convex set of distributions on ``size`` states.

    A subclass sets ``size`` and states `constraints`. That is enough for everything, certified.
    It may override `maximize` and `contains` with something faster.
    """

    size: int

    @abstractmethod
    def constraints(self, q: Any) -> list[Any]:
        """The cvxpy constraints on ``q``, a variable that is already held to the simplex."""

    @default
    def maximize(self, u: ArrayLike) -> Maximum:
        """The largest q·u over the set."""
        return stated_maximum(self, u)

    @default
    def contains(self, q: ArrayLike, tol: float = 1e-9) -> bool:
        """Whether ``q`` is a distribution that violates no constraint by more than ``tol``."""
        point = distribution_within(q, self.size, tol)
        return point is not None and stated_contains(self, point, tol)

    def restrict(self, support: ArrayLike) -> "ConvexSet":
        """The members with no mass outside ``support``, a list of states or a boolean mask."""
        return Restricted(self, support_mask(support, self.size))

    def __and__(self, other: "ConvexSet") -> "ConvexSet":
        return Intersection(self, other) if isinstance(other, ConvexSet) else NotImplemented


def unrounded(points: Floats, given: Any) -> Floats:
    """``points``, normalised if they were ``given`` in single precision, where few sums are exactly 1."""
    if getattr(given, "dtype", None) != np.float32:
        return points
    totals = points.sum(axis=-1, keepdims=True)
    return points / np.where(abs(totals - 1) <= SUM_TOLERANCE, totals, 1.0)


def distribution_within(q: ArrayLike, size: int, tol: float) -> Any:
    """``q`` without its negative dust, or None if it is further than ``tol`` from the simplex."""
    point = unrounded(vector(q, size, "q"), q)
    least = point.min()
    if np.isnan(least):
        raise InputError("q holds NaN")
    # The allowance is for the rounding of this very sum.
    on_simplex = least >= -tol and abs(point.sum() - 1) <= tol + 1e-15
    return np.maximum(point, 0) if on_simplex else None


def support_mask(support: Any, size: int) -> Bools:
    """A list of states, or a mask, as a mask."""
    given = np.array(sorted(support) if isinstance(support, set | frozenset) else support)
    if given.dtype == bool and given.shape == (size,):
        mask = given
    elif given.size == 0 or (given.dtype.kind in "iu" and given.min() >= 0 and given.max() < size):
        mask = np.isin(np.arange(size), given)
    else:
        raise InputError(f"a support is a boolean mask of length {size}, or states from 0 to {size - 1}")
    if not mask.any():
        raise InputError("the support is empty, so it holds no distribution")
    return mask


class Intersection(ConvexSet):
    """The distributions in both of two sets."""

    def __init__(self, first: ConvexSet, second: ConvexSet) -> None:
        if first.size != second.size:
            raise InputError(f"cannot intersect sets of unequal lengths, {first.size} and {second.size}")
        self.size, self._parts = first.size, (first, second)

    def constraints(self, q: Any) -> list[Any]:
        first, second = (part.constraints(q) for part in self._parts)
        if shared := _own_variables(first, q).keys() & _own_variables(second, q).keys():
            variable = _own_variables(first, q)[shared.pop()]
            raise InputError(
                f"both sets of an intersection use the cvxpy variable {variable}, which would tie them "
                "together. Create it inside `constraints`"
            )
        return [*first, *second]

    def contains(self, q: ArrayLike, tol: float = 1e-9) -> bool:
        return all(part.contains(q, tol) for part in self._parts)

    def __repr__(self) -> str:
        return f"({self._parts[0]!r} & {self._parts[1]!r})"


def _own_variables(constraints: list[Any], q: Any) -> dict[int, Any]:
    """The cvxpy variables of some constraints, by their ``id``, but for those of ``q``."""
    found = {id(variable): variable for constraint in constraints for variable in constraint.variables()}
    for variable in q.variables():
        found.pop(id(variable), None)
    return found


class Restricted(ConvexSet):
    """The members of a set that have no mass outside a support."""

    def __init__(self, whole: ConvexSet, support: Bools) -> None:
        self.size, self._whole, self._support = whole.size, whole, support

    def constraints(self, q: Any) -> list[Any]:
        outside = np.flatnonzero(~self._support)
        return [*self._whole.constraints(q), *([q[outside] == 0] if outside.size else [])]

    def contains(self, q: ArrayLike, tol: float = 1e-9) -> bool:
        return self._whole.contains(q, tol) and bool(np.asarray(q)[~self._support].sum() <= tol)

    def restrict(self, support: ArrayLike) -> ConvexSet:
        return self._whole.restrict(self._support & support_mask(support, self.size))

    def __repr__(self) -> str:
        return f"{self._whole!r}.restrict({np.flatnonzero(self._support).tolist()})"
