"""One episode of a recorded run: its plan, the sets that the plan was made on, and the terms of its regret.

For a pair, p is the true row of transition probabilities, p̂ the observed frequencies, and p̃ the optimistic
row. h is the true optimal bias, and h̃ the plan's values. The regret analysis splits (p̃ − p)·h̃ into

    (p̃ − p̂)·h  +  (p̂ − p)·h  +  (p̃ − p)·(h̃ − h).

If the sets are on outcomes, each of these rows is the distribution of the next state that a distribution of
the outcome gives, and p̂ comes from the counts of the pair's whole group.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

import ucrlopt as uo
from ucrlopt._util.arrays import Bools, Floats, Ints

# The error in the value of an inner problem, as a share of the span of its objective.
_EXACT_ACCURACY = 1e-9
_SOLVER_ACCURACY = 1e-6
_EXACT_DUALITY_GAP = 1e-12  # A plan with a smaller gap was made with exact maximisers.


class RegretTerms(NamedTuple):
    """The three terms of the module's docstring, each summed over the steps of an episode."""

    t1: float
    t2: float
    correction: float


class InnerProblem(NamedTuple):
    """The inner problem of a pair. A row q of its set has the Q-value ``constant + q @ objective``."""

    constant: float
    objective: Floats


class PlannedEpisode:
    """An episode's plan, with the model that the planner was given and the one that it planned on.

    Attributes:
        given_model: The sets and rewards that the planner was given.
        has_known_operator: Whether ``plan.operator`` shows what the planner solved. It does not if it is
            missing, pessimistic, for a fixed policy, or for other rewards or outcomes.
        planned_model: The sets as the planner changed them, if the operator is known. Otherwise it is
            ``given_model``.
        reached: (S,) The mask of the states that were visited before the episode, and of its first state.
    """

    def __init__(self, record: uo.EpisodeRecord) -> None:
        model, plan = record.model, record.plan
        if model is None or plan is None:
            raise uo.InputError(
                "this agent's episodes have no plans to audit. Give each Episode its `plan` and `model`"
            )
        self.record = record
        self.plan = plan
        self.given_model = model
        self.reached: Bools = model.visits.any(axis=1) | (np.arange(model.n_states) == record.state)
        operator_model = _model_of_operator(plan, model)
        self.has_known_operator = operator_model is not None
        self.planned_model = model if operator_model is None else operator_model

    @property
    def has_changed_sets(self) -> bool:
        """Whether the plan says that the planner changed the given sets, as by a truncation."""
        return self.planned_model is not self.given_model

    @property
    def inner_accuracy(self) -> float:
        """The error in the value of an inner problem, as a share of the span of its objective."""
        is_exact = self.plan.duality_gap is not None and self.plan.duality_gap < _EXACT_DUALITY_GAP
        return _EXACT_ACCURACY if is_exact else _SOLVER_ACCURACY

    @property
    def gain_tolerance(self) -> float:
        """By how much rounding, and the error in the inner problems, can change a gain bound."""
        rewards, values = self.given_model.rewards[self.given_model.available], self.plan.values
        # The second term is the rounding of float64, which matters if the numbers have a large offset.
        rounding = _EXACT_ACCURACY * np.ptp(rewards) + 1e-14 * (np.abs(rewards).max() + np.abs(values).max())
        return float(rounding + self.inner_accuracy * np.ptp(values))

    def action_probabilities(self) -> Floats:
        """Return the plan's policy as (S, A) probabilities."""
        policy = np.asarray(self.plan.policy)
        if policy.ndim == 2:
            return policy
        return (policy[:, None] == np.arange(self.planned_model.n_actions)).astype(float)

    def inner_problem(self, state: int, action: int) -> InnerProblem:
        """Return a pair's inner problem at the plan's values. Its rewards may depend on the next state."""
        rewards = self.given_model.successor_rewards(state, action)
        values = self.plan.values[self._successors(state, action)]
        # With the largest reward split off, a large reward cannot round away the differences in the values.
        return InnerProblem(constant=float(rewards.max()), objective=values + (rewards - rewards.max()))

    def testable_pairs(self) -> Bools:
        """Return the (S, A) mask of the visited pairs whose `oracle_objective` is not constant."""
        is_visited, outcomes = self.given_model.visits > 0, self.given_model.outcomes
        if outcomes is None:
            return is_visited & (np.ptp(self.plan.values) > 0)
        reward_differences = outcomes.reward - outcomes.reward.max(axis=2, keepdims=True)
        return is_visited & (np.ptp(self.plan.values[outcomes.next_state] + reward_differences, axis=2) > 0)

    def oracle_objective(self, state: int, action: int) -> Floats:
        """Return the objective for which a pair's maximiser is compared with the oracle."""
        if self.given_model.outcomes is None:
            return self.plan.values
        return self.inner_problem(state, action).objective

    def regret_terms(self, mdp: uo.MDP, bias: Floats) -> RegretTerms:
        """Return the terms of the episode's regret in the true ``mdp``, whose optimal bias is ``bias``.

        An unvisited pair has no p̂, so p takes its place. The terms that need p̃ are NaN if a solver fails.
        """
        plays = self.record.played.ravel()
        pairs = np.flatnonzero(plays)

        # For each pair that was played: the means of h and of h̃ under p and under p̃, and of h under p̂.
        bias_and_values = np.column_stack([bias, self.plan.values])
        true_bias, true_values = (mdp.transitions @ bias_and_values)[pairs].T
        try:
            means = [self._optimistic_mean(pair, bias_and_values) for pair in pairs.tolist()]
            optimistic_bias, optimistic_values = np.reshape(means, (-1, 2)).T
        except uo.OracleError:
            optimistic_bias = optimistic_values = np.full(len(pairs), np.nan)
        observed_sums, visits = self._observed_sums(pairs, bias)
        observed_bias = np.divide(observed_sums, visits, out=true_bias.copy(), where=visits > 0)

        t1 = optimistic_bias - observed_bias
        t2 = observed_bias - true_bias
        correction = (optimistic_values - true_values) - (optimistic_bias - true_bias)
        return RegretTerms(*(np.array([t1, t2, correction]) @ plays[pairs]))

    def _successors(self, state: int, action: int) -> Ints | slice:
        """Return the index that takes, from an array by state, an entry for each coordinate of a set."""
        outcomes = self.given_model.outcomes
        return slice(None) if outcomes is None else outcomes.next_state[state, action]

    def _optimistic_mean(self, pair: int, by_state: Floats) -> Floats:
        """Return p̃ @ ``by_state`` for the pair s·A + a. Here p̃ is the maximiser over its planned set."""
        state, action = divmod(pair, self.planned_model.n_actions)
        objective = self.inner_problem(state, action).objective
        maximum = self.planned_model.set(state, action).maximize(objective)
        return maximum.argmax @ by_state[self._successors(state, action)]

    def _observed_sums(self, pairs: Ints, bias: Floats) -> tuple[Floats, Floats]:
        """Return n p̂·h and n for some pairs, where n counts the observations from which p̂ comes."""
        outcomes, outcome_counts = self.given_model.outcomes, self.record.outcome_counts
        if outcomes is None or outcome_counts is None:
            counts = self.record.counts
            return (counts @ bias)[pairs], counts.sum(axis=1)[pairs]
        pooled_counts = outcome_counts[outcomes.groups.ravel()[pairs]]
        successors = outcomes.next_state.reshape(-1, outcomes.n_outcomes)[pairs]
        return (pooled_counts * bias[successors]).sum(axis=1), pooled_counts.sum(axis=1)


def _model_of_operator(plan: uo.Plan, given_model: uo.PlausibleMDP) -> uo.PlausibleMDP | None:
    """Return the model of the plan's operator, or None unless that is optimistic for the given rewards."""
    operator = plan.operator
    if operator is None or operator.minimize or operator.pessimistic or operator.policy is not None:
        return None
    if operator.given is given_model or _have_same_rewards(operator.given, given_model):
        return operator.model
    return None


def _have_same_rewards(first: uo.PlausibleMDP, second: uo.PlausibleMDP) -> bool:
    """Return whether two models have the same rewards, and the same outcomes if either has any."""
    if first.outcomes is None or second.outcomes is None:
        return first.outcomes is second.outcomes and np.array_equal(first.rewards, second.rewards)
    # The attribute `rewards` depends on the sets here, and a planner may have narrowed those.
    return all(
        np.array_equal(getattr(first.outcomes, name), getattr(second.outcomes, name))
        for name in ("next_state", "reward", "available")
    )
