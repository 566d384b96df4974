"""Bounds on a gain that hold however wrong the computed solution is.

For any vector h, the gain of a closed set of states lies between the least and the greatest entry of Lh − h
on that set. L is the Bellman operator, of the model or of one policy. The other states take
their bounds from the states that they lead to, because the gains satisfy g = max Pg.
"""

import numpy as np

from .._util.arrays import Floats, Ints
from ..mdp.graph import argmax_by_group, group_sums, moves_of, strong_components, strong_components_of
from ..mdp.layouts import entry_rows
from ..mdp.model import MDP

_MOST_SWEEPS = 2000
_MOST_MULTIPLICATIONS = 5e7


def gain_bounds(mdp: MDP, policy: Ints | Floats, bias: Floats, *, optimal: bool) -> tuple[float, float]:
    """Bounds on the gain from the start, with rounding allowed for: the optimal gain, or the policy's.

    Args:
        policy: An action for each state, or (S, A) probabilities. If ``optimal``, any policy will do, and a
            better one gives a better lower bound.
        bias: Any vector over states. The nearer it is to the bias, the closer are the bounds.
    """
    bellman = _Bellman(mdp, None if optimal else policy)
    with np.errstate(all="ignore"):
        iterated = bellman.iterated()
        greedy = bellman.greedy(iterated) if optimal else policy
        lower = np.maximum(_Bellman(mdp, policy).bound(bias, -1), _Bellman(mdp, greedy).bound(iterated, -1))
        upper = np.minimum(bellman.bound(bias, 1), bellman.bound(iterated, 1))
        least, most = mdp.transition_rewards.min(), mdp.transition_rewards.max()
        lower, upper = lower.clip(least, most), upper.clip(least, most)
        rounding = (bellman.sweeps + mdp.n_states) * bellman.rounding * np.abs([lower, upper]).max()
        for _ in range(bellman.sweeps):
            lower = np.maximum(lower, bellman.expected(lower))
            upper = np.minimum(upper, bellman.expected(upper))
        low, high = mdp.start @ lower - rounding, mdp.start @ upper + rounding
    return float(np.fmax(low, least)), float(np.fmin(high, most))


class _Bellman:
    """The Bellman operator of a policy, or with None the optimal one.

    Attributes:
        sweeps: How many sweeps take about a second at most.
        rounding: A bound on the relative error of a sum over a state's pairs and their successors.
    """

    def __init__(self, mdp: MDP, policy: Ints | Floats | None) -> None:
        self._mdp = mdp
        self._weights: Floats | None = None
        if policy is not None:
            weights = policy if policy.ndim == 2 else policy[:, None] == np.arange(mdp.n_actions)
            self._weights = weights.astype(np.float64)
        rows = mdp.transitions
        self.sweeps = int(min(_MOST_SWEEPS, _MOST_MULTIPLICATIONS / (rows.nnz + mdp.available.size)))
        terms = np.diff(rows.indptr).max() + mdp.n_actions
        excess = np.abs(rows.sum(axis=1)[mdp.available.ravel()] - 1).max()
        self.rounding = 4 * (terms + 2) * np.finfo(float).eps + 2 * excess

    def _over_actions(self, by_pair: Floats) -> Floats:
        by_pair = by_pair.reshape(self._mdp.available.shape)
        if self._weights is None:
            return np.where(self._mdp.available, by_pair, -np.inf).max(axis=1)
        return np.where(self._weights > 0, self._weights * by_pair, 0).sum(axis=1)

    def expected(self, values: Floats) -> Floats:
        """The expected value at the next state."""
        return self._over_actions(self._mdp.transitions @ values)

    def iterated(self) -> Floats:
        """The result of value iteration from 0, in half steps so that a periodic model converges too."""
        mdp = self._mdp
        values = np.zeros(mdp.n_states)
        for _ in range(self.sweeps):
            values = (values + self._over_actions(mdp.rewards.ravel() + mdp.transitions @ values)) / 2
        return values

    def greedy(self, values: Floats) -> Ints:
        mdp = self._mdp
        q_values = mdp.rewards + (mdp.transitions @ values).reshape(mdp.available.shape)
        return np.where(mdp.available, np.nan_to_num(q_values), -np.inf).argmax(axis=1)

    def bound(self, values: Floats, side: int) -> Floats:
        """A bound on each state's gain: from above if ``side`` is 1, and from below, for a policy, if −1."""
        if self._weights is None:
            component, closed = strong_components_of(self._mdp)
        else:
            moves = moves_of(self._mdp)
            component, closed = strong_components(moves.where((self._weights > 0).ravel()[moves.pair]))
        signed = side * self._residual(values, side)
        signed[~np.isfinite(signed)] = np.inf
        largest = signed[argmax_by_group(signed, component)][component]
        # A given policy ends in a closed component, but the best one may stay in any.
        largest[~closed] = largest.max() if self._weights is None else largest[closed].max()
        return side * largest

    def _residual(self, values: Floats, side: int) -> Floats:
        """Lh − h, rounded down if ``side`` is −1 and up if it is 1."""
        mdp = self._mdp
        pair = entry_rows(mdp.transitions)
        changes = values[mdp.transitions.indices] - values[pair // mdp.n_actions]
        errors = self.rounding * (np.abs(mdp.transition_rewards) + np.abs(changes))
        terms = mdp.transitions.data * (mdp.transition_rewards + changes + side * errors)
        return self._over_actions(group_sums(pair, terms, mdp.available.size))
