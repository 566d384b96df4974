"""Certificates: a member of a set and a dual bound, made from a solver's answers that have passed the checks.

`check_answer` serves the common case, in which the first answer passes and its gap is small. Otherwise
`BestBounds` keeps the best member and the best bound of several solves. The checks are in `feasibility`.

The solver works on the columns of q that the presolve has left. A certificate is given for all S states.
"""

from typing import NamedTuple

import numpy as np

from ..._util.arrays import Floats, Ints
from ..._util.jit import jit
from .feasibility import compute_dual_offsets
from .presolve import PresolvedProgram
from .program import ProgramArrays
from .projection import project_dual, project_primal

_TARGET_GAP = 2e-8
"""The duality gap, as a share of the span of u, at which no further solve is tried."""

_MAX_CROSSING = 1e-9
"""A bound that lies below a member's value by more than this cannot be put down to rounding."""


class ConicCertificate(NamedTuple):
    """What one solve has proved about a set. It bounds the maximum of every other objective too.

    Attributes:
        point: (S,) a member of the set.
        dual_offsets: (S,) a + β, so that every member has q·u ≤ max (u + dual_offsets) for any u. It is −∞ at
            a state that can have no mass. It is None if nothing was certified.
    """

    point: Floats
    dual_offsets: Floats | None


@jit
def check_answer(
    arrays: ProgramArrays, column_states: Ints, pooled_states: Ints, u: Floats, x: Floats, z: Floats
) -> tuple[bool, Floats, Floats]:
    """Project and check a solver's answer in one compiled call, which is all that most objectives need.

    Args:
        column_states: What `choose_column_states` returns.
        pooled_states: The states that share the last column of q.
        u: (S,) the objective.
        x: (columns,) the solver's primal point. Written: it is projected.
        z: (rows,) its dual vector. Written likewise.

    Returns:
        Whether both are feasible and their gap is small, and if so the two fields of a `ConicCertificate`.
    """
    offsets = np.empty(len(column_states))
    project_dual(arrays, z, least_weight=0.0, weight_exponent=1)
    primal_is_feasible = project_primal(arrays, x, least_weight=0.0)
    dual_is_feasible = compute_dual_offsets(arrays, z, offsets)
    point = distribution_in(x, column_states, len(u))
    value, bound = 0.0, -np.inf
    for column, state in enumerate(column_states):
        value += point[state] * u[state]
        bound = max(bound, u[state] + offsets[column])
    passed = primal_is_feasible and dual_is_feasible and 0 <= bound - value <= _TARGET_GAP
    return passed, point, _offsets_by_state(offsets, column_states, pooled_states, len(u))


class BestBounds:
    """The best member and the best dual bound that several solves have given, for one set and objective.

    Attributes:
        objective: u, on the columns of q.
        point: The best member, or None if there is none yet.
        x: The primal point that it comes from, or None if it comes from elsewhere.
        value: Its q·u, which is a lower bound on the maximum.
        bound: The least upper bound so far.
        proves_empty: Whether a bound has been below every entry of u, so that the set has no member.
    """

    def __init__(self, presolved: PresolvedProgram, u: Floats) -> None:
        self._presolved = presolved
        self._u = u
        self._column_states = choose_column_states(presolved.states, presolved.pooled_states, u)
        self.objective = u[self._column_states]
        self.point: Floats | None = None
        self.x: Floats | None = None
        self.value = -np.inf
        self.proves_empty = False
        # Start from z = 0, whose bound max u holds for the whole simplex.
        self.bound = self.objective.max()
        self._offsets = np.zeros(len(self._column_states))
        self._has_nonzero_dual = False

    @property
    def is_tight(self) -> bool:
        """Whether the gap is small enough to stop."""
        return bool(self.bound - self.value <= _TARGET_GAP)

    def distribution(self, x: Floats) -> Floats:
        """Return the (S,) distribution in the first entries of ``x``."""
        return distribution_in(x, self._column_states, len(self._u))

    def add_member(self, member: Floats, x: Floats | None = None) -> None:
        """Keep a distribution if it is the best so far. The caller has checked that it is a member."""
        value = float(member @ self._u)
        if value > self.value:
            self.point = member
            self.x = x
            self.value = value

    def try_dual(self, z: Floats) -> bool:
        """Return whether ``z`` is dual feasible, and keep its bound if that is the best so far."""
        offsets = np.empty(len(self._column_states))
        if not compute_dual_offsets(self._presolved.arrays, z, offsets):
            return False
        self._has_nonzero_dual |= bool(z.any())
        bound = (self.objective + offsets).max()
        if bound < self.bound:
            self._offsets = offsets
            self.bound = bound
        self.proves_empty |= bound < self.objective.min()
        return True

    def certificate(self) -> ConicCertificate:
        """Return the best member and bound. There must be a member.

        There is no bound in two cases. If no solve gave a dual vector that passed, the bound is still max u,
        which says nothing about the set, and is reported only if the member attains it. And if the bound lies
        below the member's value, one of the two is wrong.
        """
        assert self.point is not None
        has_bound = self._has_nonzero_dual or self.is_tight
        if not has_bound or self.bound < self.value - _MAX_CROSSING:
            return ConicCertificate(point=self.point, dual_offsets=None)
        pooled_states = self._presolved.pooled_states
        offsets = _offsets_by_state(self._offsets, self._column_states, pooled_states, len(self._u))
        return ConicCertificate(point=self.point, dual_offsets=offsets)


@jit
def choose_column_states(states: Ints, pooled_states: Ints, u: Floats) -> Ints:
    """Return the state of each column of q. The pooled state with the greatest u stands for them all."""
    column_states = np.empty(len(states) + (len(pooled_states) > 0), np.int64)
    for column, state in enumerate(states):
        column_states[column] = state
    for index, state in enumerate(pooled_states):
        if index == 0 or u[state] > u[column_states[-1]]:
            column_states[-1] = state
    return column_states


@jit
def distribution_in(x: Floats, column_states: Ints, size: int) -> Floats:
    """Return the q in ``x`` as an (S,) vector, without negative entries and normalised."""
    total = 0.0
    for column in range(len(column_states)):
        total += max(x[column], 0.0)
    point = np.zeros(size)
    for column, state in enumerate(column_states):
        point[state] = max(x[column], 0.0) / total
    return point


@jit
def _offsets_by_state(by_column: Floats, column_states: Ints, pooled_states: Ints, size: int) -> Floats:
    """Return (S,) dual offsets from those of the columns of q. A state that has no column gets −∞."""
    offsets = np.full(size, -np.inf)
    for state in pooled_states:
        offsets[state] = by_column[-1]
    for column, state in enumerate(column_states):
        offsets[state] = by_column[column]
    return offsets
