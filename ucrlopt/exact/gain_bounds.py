"""Bounds on a gain that hold however wrong the computed solution is.

Let L be the Bellman operator, of the model or of one policy. For any vector h, the gain within a closed set
of states lies between the least and the greatest entry of Lh − h on that set. Two vectors are tried for h:
the computed bias, and the result of value iteration. The other states then take their bounds from the states
that they lead to, because the gains satisfy g = max Pg.
"""

from typing import Literal

import numpy as np

from .._util.arrays import Floats, Ints, Policy
from ..mdp.graph import argmax_by_group, group_sums, moves_of, strong_components, strong_components_of
from ..mdp.layouts import entry_rows
from ..mdp.model import MDP

_MAX_SWEEPS = 2000
_MAX_MULTIPLICATIONS = 5e7
"""Each run of sweeps stops at one of these two limits, and so takes about a second at most."""

_LOWER: Literal[-1] = -1
_UPPER: Literal[1] = 1


def gain_bounds(mdp: MDP, policy: Policy, bias: Floats, *, optimal: bool) -> tuple[float, float]:
    """Return a lower and an upper bound on the gain from the start, with rounding allowed for.

    Args:
        mdp: The model.
        policy: (S,) actions or (S, A) probabilities.
        bias: Any (S,) vector. The nearer it is to the true bias, the closer are the bounds.
        optimal: Bound the optimal gain, and not the policy's. Any policy will then do, but a better one gives
            a better lower bound.
    """
    operator = _KnownModelOperator(mdp, None if optimal else policy)
    least_reward, greatest_reward = mdp.transition_rewards.min(), mdp.transition_rewards.max()
    with np.errstate(all="ignore"):
        iterate = operator.value_iteration()
        greedy = operator.greedy_policy(iterate) if optimal else policy
        # The gain of any policy is a lower bound on the optimal gain.
        lower = np.maximum(
            _KnownModelOperator(mdp, policy).state_bounds(bias, _LOWER),
            _KnownModelOperator(mdp, greedy).state_bounds(iterate, _LOWER),
        )
        upper = np.minimum(operator.state_bounds(bias, _UPPER), operator.state_bounds(iterate, _UPPER))
        lower, upper = lower.clip(least_reward, greatest_reward), upper.clip(least_reward, greatest_reward)

        # The margin covers each sweep below, and the final mean over the start.
        margin = (operator.n_sweeps + mdp.n_states) * operator.relative_error * np.abs([lower, upper]).max()
        for _ in range(operator.n_sweeps):
            lower = np.maximum(lower, operator.expectation(lower))
            upper = np.minimum(upper, operator.expectation(upper))
        low, high = mdp.start @ lower - margin, mdp.start @ upper + margin
    return float(np.fmax(low, least_reward)), float(np.fmin(high, greatest_reward))


class _KnownModelOperator:
    """The Bellman operator of a known model under a policy, or under the best actions if that is None.

    Attributes:
        n_sweeps: How many sweeps can be afforded.
        relative_error: A bound on the relative error of a sum over a state's pairs and their successors. It
            includes the amount by which the rows miss a sum of 1.
    """

    def __init__(self, mdp: MDP, policy: Policy | None) -> None:
        self._mdp = mdp
        self._action_probabilities: Floats | None = None
        if policy is not None:
            table = policy if policy.ndim == 2 else policy[:, None] == np.arange(mdp.n_actions)
            self._action_probabilities = table.astype(np.float64)
        rows = mdp.transitions
        self.n_sweeps = int(min(_MAX_SWEEPS, _MAX_MULTIPLICATIONS / (rows.nnz + mdp.available.size)))
        n_terms = np.diff(rows.indptr).max() + mdp.n_actions
        row_sum_error = np.abs(rows.sum(axis=1)[mdp.available.ravel()] - 1).max()
        self.relative_error = 4 * (n_terms + 2) * np.finfo(float).eps + 2 * row_sum_error

    def expectation(self, values: Floats) -> Floats:
        """Return the (S,) expectation of some (S,) values at the next state."""
        return self._over_actions(self._mdp.transitions @ values)

    def value_iteration(self) -> Floats:
        """Return the last iterate from 0. It takes half steps, so that a periodic model converges too."""
        mdp = self._mdp
        values = np.zeros(mdp.n_states)
        for _ in range(self.n_sweeps):
            values = (values + self._over_actions(mdp.rewards.ravel() + mdp.transitions @ values)) / 2
        return values

    def greedy_policy(self, values: Floats) -> Ints:
        """Return the (S,) available actions that have the greatest Q-values."""
        mdp = self._mdp
        q_values = mdp.rewards + (mdp.transitions @ values).reshape(mdp.available.shape)
        return np.where(mdp.available, np.nan_to_num(q_values), -np.inf).argmax(axis=1)

    def state_bounds(self, values: Floats, side: Literal[-1, 1]) -> Floats:
        """Return a bound on each state's gain, from any (S,) values. A lower bound needs a policy."""
        if self._action_probabilities is None:
            component, is_closed = strong_components_of(self._mdp)
        else:
            moves = moves_of(self._mdp)
            is_played = (self._action_probabilities > 0).ravel()
            component, is_closed = strong_components(moves.select(is_played[moves.pair]))
        # A lower bound is computed as the upper bound of the negated residuals.
        residuals = side * self._residuals(values, side)
        residuals[~np.isfinite(residuals)] = np.inf
        bounds = residuals[argmax_by_group(residuals, component)][component]
        # A given policy ends up in a closed component, but the best policy may stay in any.
        bounds[~is_closed] = bounds.max() if self._action_probabilities is None else bounds[is_closed].max()
        return side * bounds

    def _residuals(self, values: Floats, side: Literal[-1, 1]) -> Floats:
        """Return Lh − h, rounded down for a lower bound and up for an upper one."""
        mdp = self._mdp
        pairs = entry_rows(mdp.transitions)
        changes = values[mdp.transitions.indices] - values[pairs // mdp.n_actions]
        errors = self.relative_error * (np.abs(mdp.transition_rewards) + np.abs(changes))
        terms = mdp.transitions.data * (mdp.transition_rewards + changes + side * errors)
        return self._over_actions(group_sums(pairs, terms, mdp.available.size))

    def _over_actions(self, by_pair: Floats) -> Floats:
        """Return the policy's mean of an (S·A,) array in each state, or its maximum if there is no policy."""
        table = by_pair.reshape(self._mdp.available.shape)
        probabilities = self._action_probabilities
        if probabilities is None:
            return np.where(self._mdp.available, table, -np.inf).max(axis=1)
        return np.where(probabilities > 0, probabilities * table, 0).sum(axis=1)
