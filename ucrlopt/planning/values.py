"""What the planners of a sum of rewards share: their result, and their treatment of episodic tasks.

A model of an episodic task, such as a Gymnasium environment, restarts whenever an episode ends, so that it
has an average reward. A sum of rewards should instead stop with the episode. So these planners work on the
task without restarts, in which *end states* are absorbing and pay nothing.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._util.arrays import Bools, Floats, Policy
from .._util.costs import negated
from .._util.display import (
    Display,
    Displayable,
    caveat_rows,
    certification,
    format_bounds,
    format_interval,
    state_table,
)
from .._util.errors import InputError
from ..mdp.model import MDP
from .operator import Operator

_ROUNDING_ERROR = 2.3e-16
"""A little more than the machine epsilon, 2⁻⁵², which bounds the relative error of one operation."""
_UNDERFLOW_ERROR = math.ulp(0.0)
"""The least positive float, which bounds the absolute error of a product that underflows."""


@dataclass(frozen=True, eq=False, repr=False)
class Values(Displayable):
    """Bounds on a value from each state, as from `discounted` or `finite_horizon`. It prints as a table.

    Attributes:
        bounds: (S, 2) lower and upper bounds on the value from each state. They are proved if ``certified``
            is true, and are otherwise estimates. If planning minimised, they are bounds on the cost.
        policy: A policy whose values are at least the lower bounds in some plausible MDP, or in every
            plausible MDP if planning was pessimistic. If planning minimised, they are at most the upper
            bounds. It is (S,) indices of actions. Over a finite horizon it is (steps, S) indices, starting
            with the first step, and beyond a million entries it has the smallest sufficient integer type. If
            you supplied a policy, this is that policy.
        certified: Whether every inner problem on which the bounds depend had a dual bound.
        converged: Whether the bounds are within the tolerance. Over a finite horizon it is always True.
        sweeps: How many times the Bellman operator was applied to all states.
        operator: The problem that was solved.
        caveats: The assumptions and the limitations of the bounds.

    Examples:
        >>> import ucrlopt as uo
        >>> values = uo.discounted("riverswim:6", 0.95)
        >>> values.bounds[0].round(4).tolist(), values.certified
        ([9.0919, 9.0919], True)
    """

    bounds: Floats
    policy: Policy
    certified: bool
    converged: bool
    sweeps: int
    operator: Operator
    caveats: tuple[str, ...]
    _objective: str  # For the title, such as "discounted values".
    _quantity: str  # What the bounds are on: "value", "cost" or "probability".
    _extreme_model: Callable[[int], MDP]  # Of a step. It must be picklable.
    _is_policy_by_step: bool = False  # Whether the first axis of `policy` is the step.

    def extreme_model(self, step: int = 0) -> MDP:
        """Return the worst plausible MDP if planning was pessimistic, and otherwise the best one.

        It has the model's own rewards, even if planning minimised, so pass it the same ``minimize``.

        Args:
            step: The step, counted from 0. It matters only over a finite horizon, where the MDP may change
                from step to step.
        """
        return self._extreme_model(step)

    def _display(self) -> Display:
        model, n_states = self.operator.given, len(self.bounds)  # The model may have added end states.
        case = "Pessimistic" if self.operator.pessimistic else "Optimistic"
        low, high = bounds_from_start(self.bounds, model.start[:n_states])
        is_infinite = low == high and math.isinf(low)
        rows = [
            (f"{self._quantity} from the start", str(low) if is_infinite else format_interval(low, high)),
            ("sweeps", f"{self.sweeps:,}"),
            *caveat_rows(self.caveats),
        ]
        if self._is_policy_by_step:  # With the horizon 0 it has no first step.
            policies = {"first action": self.policy[0]} if len(self.policy) else {}
        else:
            policies = {"action": self.policy}
        table = state_table(
            n_states,
            (model.states, model.actions),
            policies,
            [f"{self._quantity} at least", f"{self._quantity} at most"],
            lambda state: format_bounds(self.bounds[state, 0], self.bounds[state, 1], 8),
        )
        status = certification(self.certified, self.converged)
        return Display(f"{case} {self._objective} for {model.name}", status, rows, table)


def bounds_from_start(state_bounds: Floats, start: Floats) -> tuple[float, float]:
    """Return the mean of (S, 2) bounds under the start's distribution, rounded outwards."""
    is_possible = start > 0
    lower, upper = state_bounds[is_possible].T
    probabilities = start[is_possible]
    return _mean_rounded_down(lower, probabilities), negated(_mean_rounded_down(-upper, probabilities))


def _mean_rounded_down(values: Floats, probabilities: Floats) -> float:
    """Return a lower bound on a mean under positive probabilities. With both infinities it is −∞."""
    least = float(values.min())
    if least == -math.inf:
        return least
    if values.max() == math.inf:
        return math.inf
    # Each state after the first adds a product and a sum, and each of those is rounded.
    n_operations = 2 * (len(values) - 1)
    margin = n_operations * (_ROUNDING_ERROR * (probabilities @ abs(values)) + _UNDERFLOW_ERROR)
    # No mean is below its least term, so the mean of equal values is exact.
    return max(float(probabilities @ values - margin), least)


def stationary_extreme_model(operator: Operator, u: Floats, step: int) -> MDP:
    """Return the MDP of the extreme rows for the (S,) vector u, in maximising form, whatever the step."""
    return operator._mdp_with_rows(operator._extreme_rows(u))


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
        raise InputError("a span limit and support selection apply only to the average reward, so use evi")
    n_states = operator.given.n_states
    without_restarts = operator.model._without_restarts
    if without_restarts is None:
        return RewardSumProblem(operator, n_states, is_end_state=np.zeros(n_states, bool))

    model, is_end_state = without_restarts()
    # The task has the environment's own start, which the user may have replaced.
    model._start = np.pad(operator.given.start, (0, model.n_states - n_states))
    model.has_costs = operator.given.has_costs
    without_policy = Operator(model, minimize=operator.minimize, pessimistic=operator.pessimistic)
    problem = RewardSumProblem(without_policy, n_states, is_end_state)
    if operator.policy is None:
        return problem
    following_policy = problem.operator._replace(policy=problem.extend_policy(operator.policy))
    return problem._replace(operator=following_policy)
