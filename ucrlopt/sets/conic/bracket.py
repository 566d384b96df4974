"""The best member and the best bound that the checks have passed, for one set and one objective."""

from typing import Any, NamedTuple

import numpy as np

from ..._util.arrays import Floats, Ints
from ..._util.jit import jit
from .checks import ceiling_of, settle_dual, settle_point
from .program import Program

ENOUGH = 2e-8
"""The gap, as a share of u's span, at which no further solve is tried."""


class Certificate(NamedTuple):
    """What one objective showed of a set. It bounds the maximum of every other objective too."""

    point: Floats  # A member.
    ceiling: Floats | None  # Every member has u·q ≤ max (u + ceiling), for any u. None if not certified.


@jit
def column_states(states: Ints, pooled: Ints, u: Floats) -> Ints:
    """The state of each column of q. The best of the pooled states stands for them all."""
    chosen = np.empty(len(states) + (len(pooled) > 0), np.int64)
    for column, state in enumerate(states):
        chosen[column] = state
    for place, state in enumerate(pooled):
        if place == 0 or u[state] > u[chosen[-1]]:
            chosen[-1] = state
    return chosen


@jit
def _distribution(x: Floats, chosen: Ints, size: int) -> Floats:
    point, total = np.zeros(size), 0.0
    for column in range(len(chosen)):
        total += max(x[column], 0.0)
    for column, state in enumerate(chosen):
        point[state] = max(x[column], 0.0) / total
    return point


@jit
def _by_state(by_column: Floats, chosen: Ints, pooled: Ints, size: int) -> Floats:
    ceiling = np.full(size, -np.inf)
    for state in pooled:
        ceiling[state] = by_column[-1]
    for column, state in enumerate(chosen):
        ceiling[state] = by_column[column]
    return ceiling


@jit
def at_first_sight(
    arrays: Any, chosen: Ints, pooled: Ints, u: Floats, x: Floats, z: Floats
) -> tuple[bool, Floats, Floats]:
    """Whether a solver's answer passes every check with a small gap, and if so its certificate."""
    by_column = np.empty(len(chosen))
    settle_dual(arrays, z, 0.0, 1)
    passed = settle_point(arrays, x, 0.0) & ceiling_of(arrays, z, by_column)
    point = _distribution(x, chosen, len(u))
    value, bound = 0.0, -np.inf
    for column, state in enumerate(chosen):
        value += point[state] * u[state]
        bound = max(bound, u[state] + by_column[column])
    return passed and 0 <= bound - value <= ENOUGH, point, _by_state(by_column, chosen, pooled, len(u))


class Bracket:
    """Keeps the best of the members and dual vectors that it is offered.

    Attributes:
        objective: u, on the columns of q.
        point: The best member, if there is one yet.
        x: The solution of the conic problem that it comes from, if it does.
        proves_empty: Whether some dual vector shows that there is none.
    """

    def __init__(self, program: Program, u: Floats) -> None:
        self._program = program
        self._u = u
        self._chosen = column_states(program.states, program.pooled, u)
        self.objective = u[self._chosen]
        self.point: Floats | None = None
        self.x: Floats | None = None
        self.proves_empty = False
        self._value = -np.inf
        self._ceiling = np.zeros(len(self._chosen))  # The simplex's own bound.
        self._bound = self.objective.max()
        self._has_dual = False

    @property
    def tight(self) -> bool:
        return bool(self._bound - self._value <= ENOUGH)

    def distribution(self, x: Floats) -> Floats:
        """The q in the first entries of ``x``."""
        return _distribution(x, self._chosen, len(self._u))

    def offer_point(self, member: Floats, x: Floats | None = None) -> None:
        if (value := float(member @ self._u)) > self._value:
            self.point = member
            self.x = x
            self._value = value

    def offer_dual(self, z: Floats) -> bool:
        """Whether ``z`` gives a bound at all."""
        ceiling = np.empty(len(self._chosen))
        if not ceiling_of(self._program.arrays, z, ceiling):
            return False
        self._has_dual |= bool(z.any())
        if (bound := (self.objective + ceiling).max()) < self._bound:
            self._ceiling = ceiling
            self._bound = bound
        self.proves_empty |= bound < self.objective.min()
        return True

    def certificate(self) -> Certificate:
        assert self.point is not None
        if not (self._has_dual or self.tight) or self._bound < self._value - 1e-9:
            return Certificate(self.point, None)
        return Certificate(
            self.point, _by_state(self._ceiling, self._chosen, self._program.pooled, len(self._u))
        )
