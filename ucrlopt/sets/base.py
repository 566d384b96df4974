"""`ConvexSet`, the base class of all sets, with intersections, restrictions and the checks of their input.

A set is defined by its *statement*, a list of cvxpy constraints on a distribution q. Both questions that are
asked of a set, its maximum of q·u and whether it contains a point, can be answered from the statement alone,
by the package `conic`. A subclass may answer them faster.
"""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Set
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .._util.arrays import Bools, Floats
from .._util.errors import InputError
from .._util.validation import SUM_TOLERANCE, as_floats, check_positive
from .conic.interface import maximize_statement, statement_contains
from .dispatch import SetType, default_method
from .maximum import Maximum, check_vector

if TYPE_CHECKING:  # cvxpy is slow to import, so it is loaded only when a statement is needed.
    from cvxpy import Constraint, Expression, Variable

SupportLike: TypeAlias = ArrayLike | Set[int]
"""The indices of some states, or an (S,) boolean mask."""

SUM_ROUNDING = 1e-15
"""The allowance for rounding in the sum of a point, when it is tested for being a distribution."""


class ConvexSet(metaclass=SetType):
    """A closed convex set of distributions on ``size`` states.

    A subclass sets ``size`` and defines `constraints`. That is enough for every planner, with certified
    results. It may also override `maximize` and `contains` with something faster. A further subclass that
    defines `constraints` again does not inherit those overrides, since they describe a different set.

    ``first & second`` is the intersection of two sets.

    Attributes:
        size: The number of states, S.

    Examples:
        >>> import ucrlopt as uo
        >>> class Decreasing(uo.ConvexSet):
        ...     size = 3
        ...
        ...     def constraints(self, q):
        ...         return [q[0] >= q[1], q[1] >= q[2]]
        >>> Decreasing().maximize([0, 1, 0]).argmax.round(4).tolist()
        [0.5, 0.5, 0.0]
        >>> Decreasing().contains([0.2, 0.3, 0.5])
        False
    """

    size: int

    @abstractmethod
    def constraints(self, q: Expression) -> list[Constraint]:
        """Return the cvxpy constraints that define the set.

        Args:
            q: (S,) A cvxpy variable, which the caller already constrains to be a distribution.
        """

    @default_method
    def maximize(self, u: ArrayLike) -> Maximum:
        """Return the largest q·u over the set, with a q that attains it and a dual bound.

        Args:
            u: (S,) A finite value for each state.
        """
        return maximize_statement(self, u)

    @default_method
    def contains(self, q: ArrayLike, tol: float = 1e-9) -> bool:
        """Return whether ``q`` is a distribution in the set.

        Args:
            q: (S,) The point to test.
            tol: By how much it may violate each constraint, including those of being a distribution.
        """
        point = distribution_within(q, self.size, tol)
        return point is not None and statement_contains(self, point, tol)

    def restrict(self, support: SupportLike) -> ConvexSet:
        """Return the set of those members that have no mass outside ``support``.

        Args:
            support: The indices of the states that may have mass, or an (S,) boolean mask of them.
        """
        return RestrictedSet(self, support_mask(support, self.size))

    def __and__(self, other: ConvexSet) -> ConvexSet:
        return Intersection(self, other) if isinstance(other, ConvexSet) else NotImplemented


class Intersection(ConvexSet):
    """The distributions that lie in both of two sets. It is maximised from the two statements together."""

    def __init__(self, first: ConvexSet, second: ConvexSet) -> None:
        if first.size != second.size:
            raise InputError(f"cannot intersect sets of unequal lengths, {first.size} and {second.size}")
        self.size = first.size
        self._parts = first, second

    def constraints(self, q: Expression) -> list[Constraint]:
        first, second = (part.constraints(q) for part in self._parts)
        first_variables = _auxiliary_variables(first, q)
        in_both = first_variables.keys() & _auxiliary_variables(second, q).keys()
        if in_both:
            variable = first_variables[in_both.pop()]
            raise InputError(
                f"both sets of an intersection use the cvxpy variable {variable}, which would tie them "
                "together. Create the variable inside `constraints`"
            )
        return [*first, *second]

    def contains(self, q: ArrayLike, tol: float = 1e-9) -> bool:
        return all(part.contains(q, tol) for part in self._parts)

    def __repr__(self) -> str:
        return f"({self._parts[0]!r} & {self._parts[1]!r})"


def _auxiliary_variables(constraints: list[Constraint], q: Expression) -> dict[int, Variable]:
    """Return the cvxpy variables of the constraints, other than those of ``q``, by their ``id``."""
    variables = {id(variable): variable for constraint in constraints for variable in constraint.variables()}
    for variable in q.variables():
        variables.pop(id(variable), None)
    return variables


class RestrictedSet(ConvexSet):
    """The members of the set ``whole`` that have no mass outside the (S,) mask ``support``."""

    def __init__(self, whole: ConvexSet, support: Bools) -> None:
        self.size = whole.size
        self._whole = whole
        self._support = support

    def constraints(self, q: Expression) -> list[Constraint]:
        return [*self._whole.constraints(q), *support_constraints(q, self._support)]

    def contains(self, q: ArrayLike, tol: float = 1e-9) -> bool:
        check_positive(tol, "tol", or_zero=True)
        mass_outside = check_vector(q, self.size, "q")[~self._support].sum()
        return self._whole.contains(q, tol) and bool(mass_outside <= tol)

    def restrict(self, support: SupportLike) -> ConvexSet:
        return self._whole.restrict(self._support & support_mask(support, self.size))

    def __repr__(self) -> str:
        return f"{self._whole!r}.restrict({np.flatnonzero(self._support).tolist()})"


def support_constraints(q: Expression, support: Bools) -> list[Constraint]:
    """Return the cvxpy constraints that make ``q`` zero outside the (S,) mask ``support``."""
    outside = np.flatnonzero(~support)
    return [q[outside] == 0] if outside.size else []


def support_mask(support: SupportLike, size: int) -> Bools:
    """Return a support as an (S,) mask. It must hold at least one state."""
    given = np.array(sorted(support) if isinstance(support, Set) else support)
    if given.dtype == bool and given.shape == (size,):
        mask = given
    elif given.size == 0 or (given.dtype.kind in "iu" and given.min() >= 0 and given.max() < size):
        mask = np.isin(np.arange(size), given)
    else:
        raise InputError(
            f"a support must be a boolean mask of length {size}, or a list of states from 0 to {size - 1}"
        )
    if not mask.any():
        raise InputError("the support is empty, so the set contains no distribution")
    return mask


def check_distribution(values: ArrayLike, name: str) -> Floats:
    """Return a normalised copy of a distribution, whose sum must be within `SUM_TOLERANCE` of 1."""
    point = as_floats(values, name)
    if point.ndim != 1 or point.size == 0:
        raise InputError(
            f"{name} must be a vector with one entry for each state, but has shape {point.shape}"
        )
    total, least = point.sum(), point.min()
    if math.isnan(least):
        raise InputError(f"{name} contains NaN")
    if least < 0:
        raise InputError(f"{name} has a negative entry, {least}")
    if not abs(total - 1) <= SUM_TOLERANCE:
        raise InputError(f"{name} must sum to 1, but sums to {total}")
    point /= total
    return point


def distribution_within(q: ArrayLike, size: int, tol: float) -> Floats | None:
    """Return ``q`` with negative masses set to 0, or None if it is not a distribution to within ``tol``."""
    check_positive(tol, "tol", or_zero=True)
    point = normalise_if_float32(check_vector(q, size, "q"), q)
    least = point.min()
    if math.isnan(least):
        raise InputError("q contains NaN")
    is_distribution = least >= -tol and abs(point.sum() - 1) <= tol + SUM_ROUNDING
    return np.maximum(point, 0) if is_distribution else None


def normalise_if_float32(points: Floats, given: object) -> Floats:
    """Return the points, normalised if the user gave them in single precision, where sums are seldom 1.

    Args:
        points: (..., S) The points as float64. A sum further than `SUM_TOLERANCE` from 1 is left as it is.
        given: What the user passed: a list, or an array of any library.
    """
    if getattr(given, "dtype", None) != np.float32:
        return points
    totals = points.sum(axis=-1, keepdims=True)
    return points / np.where(abs(totals - 1) <= SUM_TOLERANCE, totals, 1.0)
