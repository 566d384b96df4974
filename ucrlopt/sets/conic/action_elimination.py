"""Action elimination: a sweep that solves a set only if its action can be the best of its state.

A conic solve is slow, and value iteration needs only the greatest Q-value of each state. A set's last
certificate bounds its maximum for any new objective: its point from below, and its dual offsets from above.
If those bounds already put an action behind another action of its state, they are returned as they are. They
are wider than a new solve would give, but as valid.

A set is *stale* if its certificate was computed for another objective than the present one.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..._util.arrays import Bools, Floats, Ints
from ..._util.jit import inline, jit
from .program import HasStatement

if TYPE_CHECKING:
    from .certify import ConicCertificate

_TIE_TOLERANCE = 1e-12
"""An action that is this close to the best, relative to the size of the Q-values, is not eliminated."""

_NO_REWARDS = np.empty((0, 0))


class QValueTerms(NamedTuple):
    """What makes a pair's maximum into its Q-value, which is ``reward + scale * maximum``.

    Attributes:
        rewards: (S, A) the reward of each pair, or −∞ if it is unavailable.
        scale: The factor that undoes the scaling of the objective. It is negative in a pessimistic sweep.
    """

    rewards: Floats
    scale: float


class ActionEliminator:
    """Sweeps those sets of a batch that have only a statement.

    Args:
        sets_by_row: The m sets, by their row in the batch. The pair (s, a) has the row s·A + a.

    Attributes:
        rows: (m,) their rows.
        points: (m, S) a member of each set, from the last call of `bound_maxima`.
    """

    def __init__(self, sets_by_row: Mapping[int, HasStatement], n_states: int) -> None:
        from .maximize import maximizers_for_pairs  # Importing it loads cvxpy.

        n_sets = len(sets_by_row)
        self.rows = np.array(list(sets_by_row))
        self.points = np.full((n_sets, n_states), 1 / n_states)  # A placeholder until the first solve.
        self._maximizers = maximizers_for_pairs(list(sets_by_row.values()))
        self._dual_offsets = np.full((n_sets, n_states), np.nan)  # NaN means that there is no bound.
        self._solved_keys = [b""] * n_sets  # The bytes of the objective for which each set was last solved.
        for index, maximizer in enumerate(self._maximizers):
            if maximizer.last_result is not None:
                self._store(index, *maximizer.last_result)

    @property
    def zero_states(self) -> Bools:
        """(m, S) mask of the states at which each set is proved to have no mass."""
        return np.array([maximizer.zero_states for maximizer in self._maximizers])

    def bound_maxima(
        self, objectives: Floats, values: Floats, bounds: Floats, terms: QValueTerms | None
    ) -> None:
        """Write a lower and an upper bound on the maximum of each set.

        Args:
            objectives: (m, S) the objective of each set, on [−1, 0].
            values: A lower bound for each row of the batch. These sets' rows are written, and the others must
                be filled in already.
            bounds: Likewise the upper bounds, with NaN for none.
            terms: How the actions of a state compare. With None, no action is eliminated.
        """
        keys = [objective.tobytes() for objective in objectives]
        is_stale = np.zeros(len(values), bool)
        is_stale[self.rows] = [old != new for old, new in zip(self._solved_keys, keys, strict=True)]
        rewards, scale = (_NO_REWARDS, 0.0) if terms is None else terms
        while True:
            to_solve = _update_bounds_and_choose_sets(
                self.rows,
                self.points,
                self._dual_offsets,
                objectives,
                values,
                bounds,
                is_stale,
                rewards,
                scale,
            )
            if len(to_solve) == 0:
                return
            for index in to_solve.tolist():
                maximizer = self._maximizers[index]
                certificate = maximizer.maximize(objectives[index])
                maximizer.last_result = keys[index], certificate
                self._store(index, keys[index], certificate)

    def _store(self, index: int, key: bytes, certificate: "ConicCertificate") -> None:
        self._solved_keys[index] = key
        self.points[index] = certificate.point
        self._dual_offsets[index] = np.nan if certificate.dual_offsets is None else certificate.dual_offsets


@jit
def _update_bounds_and_choose_sets(
    rows: Ints,
    points: Floats,
    dual_offsets: Floats,
    objectives: Floats,
    values: Floats,
    bounds: Floats,
    is_stale: Bools,
    rewards: Floats,
    scale: float,
) -> Ints:
    """Write the bounds that the certificates give, and return the indices of the sets to solve next.

    Without rewards, those are all the stale sets. With rewards, they are the stale sets that have no upper
    bound, or if there are none, the most promising stale action of each state.

    Args:
        rows: (m,) the row of each set in the batch.
        points: (m, S) the point of each certificate.
        dual_offsets: (m, S) its dual offsets, or NaN.
        objectives: (m, S) the present objectives.
        values: (batch,) lower bounds. Written at ``rows``.
        bounds: (batch,) upper bounds. Written at ``rows``.
        is_stale: (batch,) Written: the sets that are returned are marked as not stale.
        rewards: (S, A) as in `QValueTerms`, or an empty array.
        scale: As in `QValueTerms`.
    """
    chosen = np.empty(len(rows), np.int64)
    n_chosen = 0
    index_of_row = np.empty(len(values), np.int64)
    for index, row in enumerate(rows):
        index_of_row[row] = index
        values[row], bounds[row] = _certificate_bounds(points[index], dual_offsets[index], objectives[index])
        if is_stale[row] and (len(rewards) == 0 or np.isnan(bounds[row])):
            chosen[n_chosen] = index
            n_chosen += 1

    if n_chosen == 0:
        n_actions = rewards.shape[1]
        for state in range(len(rewards)):
            start, end = state * n_actions, (state + 1) * n_actions
            action = _most_promising_stale_action(
                rewards[state], scale, values[start:end], bounds[start:end], is_stale[start:end]
            )
            if action >= 0:
                chosen[n_chosen] = index_of_row[start + action]
                n_chosen += 1

    for index in chosen[:n_chosen]:
        is_stale[rows[index]] = False
    return chosen[:n_chosen]


@inline
def _certificate_bounds(point: Floats, dual_offsets: Floats, u: Floats) -> tuple[float, float]:
    """Return a certificate's lower and upper bound on the maximum of an objective that is at most 0."""
    value, bound = 0.0, -np.inf
    for state in range(len(u)):
        value += point[state] * u[state]
        bound = max(bound, u[state] + dual_offsets[state])
    if np.isnan(dual_offsets[0]):
        return value, np.nan
    return value, min(bound, 0.0)


@inline
def _most_promising_stale_action(
    rewards: Floats, scale: float, values: Floats, bounds: Floats, is_stale: Bools
) -> int:
    """Return the stale action with the greatest upper bound on its Q-value, or −1 if it cannot be the best.

    Each array has an entry for each action of one state.
    """
    candidate, candidate_upper, best_lower = -1, -np.inf, -np.inf
    for action in range(len(rewards)):
        bound = bounds[action] if bounds[action] > values[action] else values[action]  # A bound may be NaN.
        # Either of these may be the greater, since the scale may be negative.
        from_value = rewards[action] + scale * values[action]
        from_bound = rewards[action] + scale * bound
        best_lower = max(best_lower, min(from_value, from_bound))
        upper = max(from_value, from_bound)
        if is_stale[action] and upper > candidate_upper:
            candidate, candidate_upper = action, upper
    can_be_best = candidate_upper >= best_lower - _TIE_TOLERANCE * (abs(scale) + abs(best_lower))
    return candidate if can_be_best else -1
