"""What `discounted` and `finite_horizon` share: their result, and their treatment of episodic tasks.

A model of an episodic task, such as a Gymnasium environment, restarts whenever an episode ends, so that it
has an average reward. A sum of rewards should instead stop with the episode. So these planners work on the
task without restarts, in which *end states* are absorbing and pay nothing.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from .._util.arrays import Bools, Floats, Policy
from .._util.errors import InputError
from ..mdp.model import MDP
from .operator import Operator


@dataclass(frozen=True, eq=False)
class Values:
    """The result of `discounted` or `finite_horizon`.

    Attributes:
        bounds: (S, 2) lower and upper bounds on the value from each state. They are proved if ``certified``,
            and are otherwise estimates.
        policy: A policy that earns the lower bounds: in some plausible model, or in all of them if the plan
            is pessimistic. It is (S,) actions, or over a finite horizon (steps, S) actions with the first
            step first. Beyond a million entries, the array has the smallest integer type that serves. If a
            policy was given, this is that policy.
        certified: Whether every inner problem that the bounds rest on had a dual bound.
        converged: Whether the bounds are within the tolerance. Over a finite horizon it is always True.
        sweeps: How many times every inner problem was solved.
        operator: The problem that was solved.
        caveats: What the bounds assume, or fall short of.

    Examples:
        >>> import ucrlopt as uo
        >>> values = uo.discounted("riverswim:6", 0.95)
        >>> values.bounds[0].round(4).tolist(), values.certified
        ([9.0919, 9.0919], True)
    """

    bounds: Floats
    policy: Policy = field(repr=False)
    certified: bool
    converged: bool
    sweeps: int
    operator: Operator = field(repr=False)
    caveats: tuple[str, ...]
    # The objective of the inner problems, which is the discounted value of the next state. Over a finite
    # horizon it is a function of the step.
    _next_values: Floats | Callable[[int], Floats] = field(repr=False)

    def extreme_model(self, step: int = 0) -> MDP:
        """Return the plausible model that is worst, for a pessimistic plan, or otherwise best.

        Args:
            step: Over a finite horizon the model may change with the step, which counts from 0.
        """
        u = self._next_values if isinstance(self._next_values, np.ndarray) else self._next_values(step)
        return self.operator._mdp_with_rows(self.operator._extreme_rows(u))


class RewardSumProblem(NamedTuple):
    """The problem over which rewards are summed.

    Attributes:
        operator: Its operator, which does not restart at the end of an episode.
        n_given_states: How many states the user's model has. Any end states that were added follow them.
        is_end_state: The mask of the end states, with an entry for every state of ``operator``.
    """

    operator: Operator
    n_given_states: int
    is_end_state: Bools

    def extend_policy(self, policy: Policy, state_axis: int = 0) -> Policy:
        """Return a policy of the user's model, extended to the added end states.

        It does not matter what those play, so they copy state 0.
        """
        states = np.arange(len(self.is_end_state))
        return policy.take(np.where(states < self.n_given_states, states, 0), state_axis)


def reward_sum_problem(operator: Operator) -> RewardSumProblem:
    """Return the problem in which the sum of an operator's rewards ends with the episode."""
    if operator.span is not None or operator.selects_support:
        raise InputError("a span limit and support selection are for the average reward: use evi")
    n_states = operator.given.n_states
    without_restarts = operator.model._without_restarts
    if without_restarts is None:
        return RewardSumProblem(operator, n_states, is_end_state=np.zeros(n_states, bool))

    model, is_end_state = without_restarts()
    problem = RewardSumProblem(Operator(model, pessimistic=operator.pessimistic), n_states, is_end_state)
    if operator.policy is None:
        return problem
    following_policy = problem.operator._replace(policy=problem.extend_policy(operator.policy))
    return problem._replace(operator=following_policy)
