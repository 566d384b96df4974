"""A sweep over sets that have only a statement, which solves no set that cannot change the plan.

A set's last certificate bounds its maximum for any other objective: its point from below, and its ceiling
from above. Where those bounds already put a pair behind another of its state, they are the answer.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..._util.arrays import Bools, Floats, Ints
from ..._util.jit import inline, jit

_TIE = 1e-12


class Stakes(NamedTuple):
    """A pair scores its reward plus ``scale`` times its maximum, and only each state's best counts."""

    rewards: Floats  # (S, A), −∞ where unavailable.
    scale: float


class Contest:
    """The stated sets of a batch, by row.

    Attributes:
        rows: Their rows.
        points: A member of each, from the last call of `answer`.
    """

    def __init__(self, members: Mapping[int, Any], size: int) -> None:
        from .certified import solvers_of_pairs  # It loads cvxpy.

        self.rows = np.array(list(members))
        self.points = np.full((len(members), size), 1 / size)
        self._solvers = solvers_of_pairs(list(members.values()))
        self._ceilings = np.full((len(members), size), np.nan)
        self._objectives = [b""] * len(members)
        for place, solver in enumerate(self._solvers):
            if solver.latest is not None:
                self._keep(place, *solver.latest)

    @property
    def barred(self) -> Bools:
        """(rows, S): the states at which each set is proved to have no mass."""
        return np.array([solver.barred for solver in self._solvers])

    def answer(self, objectives: Floats, values: Floats, bounds: Floats, stakes: Stakes | None) -> None:
        """Fill in these rows' ``values`` and ``bounds``. The batch's other rows must be filled in already.

        Args:
            objectives: One for each of ``rows``, on [−1, 0].
        """
        keys = [objective.tobytes() for objective in objectives]
        stale = np.zeros(len(values), bool)
        stale[self.rows] = [earlier != key for earlier, key in zip(self._objectives, keys, strict=True)]
        rewards, scale = stakes or (np.empty((0, 0)), 0.0)
        certificates = self.rows, self.points, self._ceilings
        while len(due := _due(*certificates, objectives, values, bounds, stale, rewards, scale)):
            for place in due.tolist():
                solver = self._solvers[place]
                solver.latest = latest = keys[place], solver.maximize(objectives[place])
                self._keep(place, *latest)

    def _keep(self, place: int, objective: bytes, certificate: Any) -> None:
        self._objectives[place] = objective
        self.points[place] = certificate.point
        self._ceilings[place] = np.nan if certificate.ceiling is None else certificate.ceiling


@jit
def _due(
    rows: Ints,
    points: Floats,
    ceilings: Floats,
    objectives: Floats,
    values: Floats,
    bounds: Floats,
    stale: Bools,
    rewards: Floats,
    scale: float,
) -> Ints:
    """Write what the certificates say of the objectives. Return the sets to solve next, and unmark them.

    Those are all the stale ones if ``rewards`` is empty. Otherwise they are those with no bound yet, or else
    each state's challenger.
    """
    due, count = np.empty(len(rows), np.int64), 0
    places = np.empty(len(values), np.int64)
    for place, row in enumerate(rows):
        places[row] = place
        values[row], bounds[row] = _ends(points[place], ceilings[place], objectives[place])
        if stale[row] and (len(rewards) == 0 or np.isnan(bounds[row])):
            due[count] = place
            count += 1
    n_actions = rewards.shape[1]
    for state in range(len(rewards) if count == 0 else 0):
        start, end = state * n_actions, (state + 1) * n_actions
        action = _challenger(rewards[state], scale, values[start:end], bounds[start:end], stale[start:end])
        if action >= 0:
            due[count] = places[start + action]
            count += 1
    for place in due[:count]:
        stale[rows[place]] = False
    return due[:count]


@inline
def _ends(point: Floats, ceiling: Floats, u: Floats) -> tuple[float, float]:
    """A certificate's bounds on the maximum of an objective whose entries are at most 0."""
    value, bound = 0.0, -np.inf
    for state in range(len(u)):
        value += point[state] * u[state]
        bound = max(bound, u[state] + ceiling[state])
    return value, np.nan if np.isnan(ceiling[0]) else min(bound, 0.0)


@inline
def _challenger(rewards: Floats, scale: float, values: Floats, bounds: Floats, stale: Bools) -> int:
    """One state's most promising stale action, or −1 if none has a chance of being its best."""
    chosen, hope, to_beat = -1, -np.inf, -np.inf
    for action in range(len(rewards)):
        bound = bounds[action] if bounds[action] > values[action] else values[action]
        by_point, by_bound = rewards[action] + scale * values[action], rewards[action] + scale * bound
        to_beat = max(to_beat, min(by_point, by_bound))
        if stale[action] and max(by_point, by_bound) > hope:
            chosen, hope = action, max(by_point, by_bound)
    return chosen if hope >= to_beat - _TIE * (abs(scale) + abs(to_beat)) else -1
