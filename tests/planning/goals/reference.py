"""Probabilities of a goal, totals until a goal, and gains, by brute force in exact fractions.

A deterministic policy and one vertex of each interval set give a Markov chain, which is solved exactly. The
answer is the best, over all such policies, of the best or the worst value over all choices of vertices.
Neither the policy nor the choice of rows can do better with memory or with randomisation. Over a limited
number of steps both may change with the step, so the answer then comes from backward induction.

Every number is an int or a `Fraction`, except that an infinite total is a float.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from tests.exact.rational_reference import fractions, limit, paths, solved


class UndefinedTotal(Exception):
    """The rewards have both signs, and some way to miss the goal is not infinitely bad."""


class Problem(NamedTuple):
    """An interval model and a direction.

    Attributes:
        lower: (S, A, S) lower ends of the probabilities.
        upper: (S, A, S) upper ends.
        rewards: (S, A, S) rewards, or costs. Of an interval of rewards, this is the end that the direction
            takes.
        available: (S, A) mask of the pairs that can be played.
        minimize: Whether the policy minimises.
        pessimistic: Whether the rows are the worst for the policy.
    """

    lower: np.ndarray
    upper: np.ndarray
    rewards: np.ndarray
    available: np.ndarray
    minimize: bool = False
    pessimistic: bool = False

    def best_for_policy(self, values):
        return (np.min if self.minimize else np.max)(values, axis=0)

    def extreme_for_rows(self, values):
        return (np.min if self.minimize != self.pessimistic else np.max)(values, axis=0)

    def corners(self, state, action):
        """Each vertex of a pair's set, with its mean reward as one more entry."""
        rows = vertices(self.lower[state, action], self.upper[state, action])
        return np.column_stack([rows, rows @ self.rewards[state, action]])


def vertices(lower, upper):
    """Every vertex of a box within the simplex. Each order of the successors fills it once."""
    found = set()
    for order in itertools.permutations(np.flatnonzero(lower < upper)):
        row = list(lower)
        for state in order:
            row[state] += min(upper[state] - row[state], 1 - sum(row))
        assert sum(row) == 1, "the set is empty"
        found.add(tuple(row))
    return np.array(sorted(found), object)


def action_probabilities(policy, n_actions):
    """The (S, A) probabilities of a stationary policy."""
    policy = np.asarray(policy)
    return fractions(policy) if policy.ndim == 2 else np.eye(n_actions, dtype=int)[policy].astype(object)


def policies(problem, policy, stops):
    """The given policy, or else every deterministic one. It does not matter what is played after a stop."""
    if policy is not None:
        return [policy]
    choices = [np.flatnonzero(available) for available in problem.available]
    return itertools.product(*(own[:1] if stop else own for own, stop in zip(choices, stops, strict=True)))


def mixed_corners(problem, state, probabilities):
    """A state's row and mean reward under (A,) probabilities, for each choice of a vertex for each action."""
    played = np.flatnonzero(probabilities)
    assert problem.available[state, played].all(), "the policy plays an unavailable action"
    weighted = [probabilities[action] * problem.corners(state, action) for action in played]
    return np.array([sum(choice) for choice in itertools.product(*weighted)])


def chains(problem, policy, stops):
    """The rows and the rewards of a policy for each choice of vertices. They are 0 where it stops."""
    n_states, n_actions = problem.available.shape
    probabilities = action_probabilities(policy, n_actions)
    nothing = np.zeros((1, n_states + 1), object)
    by_state = [
        nothing if stops[state] else mixed_corners(problem, state, probabilities[state])
        for state in range(n_states)
    ]
    for choice in itertools.product(*by_state):
        table = np.array(choice)
        yield table[:, :-1], table[:, -1]


def optimum(problem, policy, stops, value):
    """The best policy's extreme ``value(rows, rewards)`` from each state, or the given policy's."""
    by_policy = [
        problem.extreme_for_rows([value(*chain) for chain in chains(problem, own, stops)])
        for own in policies(problem, policy, stops)
    ]
    best = problem.best_for_policy(by_policy)
    assert any((values == best).all() for values in by_policy), "no policy is the best from every state"
    return best


def expected_sum(rows, rewards, goes_on):
    """The expected sum of rewards, up to and including that of the first state outside ``goes_on``."""
    return solved(np.eye(len(rows), dtype=int) - rows * goes_on[:, None], rewards)[:, 0]


def reach(problem, goal, avoid, policy=None):
    """The probability of reaching the (S,) mask ``goal`` before the (S,) mask ``avoid``."""

    def probability(rows, _):
        can_reach = paths(rows)[:, goal].any(axis=1)
        return expected_sum(rows, goal.astype(int), can_reach)

    return optimum(problem, policy, goal | avoid, probability)


def reach_within(problems, goal, avoid, step_policies=None):
    """The same within some steps, each of which has its own problem, and its own policy if any is given."""
    values = goal.astype(int).astype(object)
    for step, problem in reversed(list(enumerate(problems))):
        n_actions = problem.available.shape[1]
        later, values = values, values.copy()
        for state in np.flatnonzero(~goal & ~avoid):
            if step_policies is None:
                choices = np.eye(n_actions, dtype=int).astype(object)[problem.available[state]]
            else:
                choices = [action_probabilities(step_policies[step], n_actions)[state]]
            rows_by_choice = [mixed_corners(problem, state, choice)[:, :-1] for choice in choices]
            by_choice = [problem.extreme_for_rows(rows @ later) for rows in rows_by_choice]
            values[state] = problem.best_for_policy(np.array(by_choice, object))
    return values


def reward_signs(problem, goal):
    """The signs, −1 and 1, of the mean rewards at the vertices of the available pairs outside the goal."""
    pairs = np.argwhere(problem.available & ~goal[:, None])
    means = [mean for pair in pairs for mean in problem.corners(*pair)[:, -1]]
    return {1 if mean > 0 else -1 for mean in means if mean != 0}


def total_of_a_miss(problem, goal, policy=None):
    """The infinite total of a chain that may miss the goal. It raises `UndefinedTotal` if there is none."""
    signs = reward_signs(problem, goal)
    if len(signs) < 2:
        return -math.inf if signs == {-1} else math.inf

    bad_sign = 1 if problem.minimize else -1
    for own in policies(problem, policy, goal):
        for rows, rewards in chains(problem, own, goal):
            reachable = paths(rows)
            is_recurrent = (reachable <= reachable.T).all(axis=1) & ~goal
            if is_recurrent.any():
                gains = limit(rows + np.diag(goal.astype(int))) @ rewards
                if (bad_sign * gains[is_recurrent] <= 0).any():
                    raise UndefinedTotal
    return bad_sign * math.inf


def total(problem, goal, policy=None, *, miss=None):
    """The expected sum of rewards until the goal. By default ``miss`` is the problem's `total_of_a_miss`."""
    if miss is None:
        miss = total_of_a_miss(problem, goal, policy)

    def chain_total(rows, rewards):
        reachable = paths(rows)
        can_reach = reachable[:, goal].any(axis=1)
        may_miss = reachable[:, ~can_reach].any(axis=1)
        return np.where(may_miss, miss, expected_sum(rows, rewards, ~may_miss))

    return optimum(problem, policy, goal, chain_total)


def gains(problem, policy=None):
    """The long-run mean reward from each state."""
    never = np.zeros(len(problem.available), bool)
    return optimum(problem, policy, never, lambda rows, rewards: limit(rows) @ rewards)
