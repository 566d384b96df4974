"""The best or the worst case of the sum of a fixed number of rewards, by backward induction.

Starting from the terminal values, each step back replaces u by the lower end of Lu. The upper end needs no
vector of its own. L never moves two vectors further apart, so the errors of the steps only add up. Each step
therefore records its widest duality gap and its margin for rounding, and their sums give the bounds.
With a discount, each step's record is discounted as its reward is.
"""

import math
import numbers
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._util.arrays import Floats, Ints, Policy
from .._util.costs import negated, negated_bounds
from .._util.errors import InputError
from .._util.progress import Progress
from .._util.text import counted
from .._util.validation import PolicyLike, check_integer, check_policy, policy_as_floats
from ..mdp.model import MDP
from .bellman import EPSILON, LARGEST_VALUE, back_up_greedily, terms_under_policy
from .model import PlausibleMDP
from .operator import Operator, PlanningModel, as_operator, check_state_vector
from .sweep import Sweeper, sweep_failure
from .values import Values, reward_sum_problem

MAX_HORIZON = 10**7
_MAX_POLICY_ENTRIES = 2 * 10**9
"""The most entries of a policy that has one for each step and state."""
_MAX_INT64_POLICY_ENTRIES = 10**6
"""Up to this many entries a policy is int64. Beyond it, it has the smallest type that holds the actions."""
_POWER_ERROR = 8 * EPSILON
"""A bound on the relative error of a power of the discount, and of one product with it."""
_SMALLEST_NORMAL = float(np.finfo(float).smallest_normal)
"""Below this size, the error of a float no longer shrinks with it."""


def finite_horizon(
    model: PlanningModel,
    horizon: int,
    *,
    discount: float = 1.0,
    minimize: bool = False,
    pessimistic: bool = False,
    policy: PolicyLike | Sequence[PolicyLike] | None = None,
    terminal: ArrayLike | None = None,
) -> Values:
    """Bound the best or the worst case of the expected sum of ``horizon`` rewards from each state.

    The distribution that is chosen from a set may change from step to step. On a Gymnasium model the sum ends
    with the episode, and an episode that has ended gets no terminal value.

    Args:
        model: A `PlausibleMDP` or a plain `MDP`, the name or path of one, or an `Operator`.
        horizon: The number of steps.
        discount: The factor by which each step counts less than the one before, from 0 to 1. The terminal
            values are multiplied by its power ``horizon``.
        minimize: Treat the rewards as costs, and minimise them. The bounds are then costs, and the policy's
            costs are at most the upper bounds. If the model ``has_costs``, those are the costs that it was
            given.
        pessimistic: Take the worst distribution in each set. The action is still the best one.
        policy: Bound the value of this policy. It is (S,) indices of actions, (S, A) probabilities, or a
            mapping from the labels of states to the labels of actions. It may also be a sequence with one
            such policy for each step, such as the ``policy`` of an earlier result. It replaces an operator's
            own policy.
        terminal: (S,) values of the states after the last step, or with ``minimize`` their costs. By default
            they are 0.

    Returns:
        `Values` with (S, 2) bounds, and (horizon, S) actions whose values are at least the lower bounds.

    Examples:
        >>> import ucrlopt as uo
        >>> values = uo.finite_horizon("riverswim:6", 10)
        >>> values.bounds[0].round(4).tolist()
        [0.5107, 0.5107]
        >>> values.policy[[0, -1], 0].tolist()  # State 0 swims right at first, and left at the end.
        [1, 0]
    """
    steps = check_integer(horizon, "horizon", least=0, most=MAX_HORIZON)
    if isinstance(discount, bool) or not isinstance(discount, numbers.Real) or not 0 <= float(discount) <= 1:
        raise InputError(f"discount must be a number from 0 to 1, not {discount!r}")
    gamma = float(discount)
    users_operator, step_policies = check_step_policies(
        as_operator(model, pessimistic, None, minimize), policy, steps
    )
    given_policy = users_operator.policy if step_policies is None else step_policies

    problem = reward_sum_problem(users_operator)
    operator, n_given_states, is_end_state = problem
    terminal_values = np.zeros(len(is_end_state))
    if terminal is not None:
        terminal_values[:n_given_states] = check_state_vector(terminal, n_given_states, "terminal")
        terminal_values[is_end_state] = 0
    induction = _BackwardInduction(
        operator=operator,
        steps=steps,
        discount=gamma,
        terminal_values=negated(terminal_values) if operator.minimize else terminal_values,
        step_policies=None if step_policies is None else problem.extend_policy(step_policies, state_axis=1),
    )
    if given_policy is None:
        best_actions = allocate_policy(steps, operator.given)
        result = induction.run(first_step=0, best_actions=best_actions)
        policy_of_result: Policy = best_actions[:, :n_given_states]
    else:
        result = induction.run(first_step=0)
        policy_of_result = given_policy

    bounds = result.bounds[:n_given_states]
    quantity = "cost" if operator.minimize else "value"
    objective = f"{quantity}s over {counted(steps, 'step')}"
    return Values(
        bounds=negated_bounds(bounds) if operator.minimize else bounds,
        policy=policy_of_result,
        certified=result.certified,
        converged=True,
        sweeps=steps,
        operator=operator,
        caveats=operator._caveats(certified=result.certified),
        _objective=objective if gamma == 1 else f"discounted {objective}",
        _quantity=quantity,
        _extreme_model=induction.extreme_model,
        _is_policy_by_step=operator.policy is None,
    )


class _InductionResult(NamedTuple):
    """The values at one step.

    Attributes:
        u: (S,) lower ends of the values, less a constant that is kept apart so that it costs u no digits.
        bounds: (S, 2) lower and upper bounds on the values themselves.
        certified: Whether every inner problem had a dual bound.
    """

    u: Floats
    bounds: Floats
    certified: bool


class _StepRecord(NamedTuple):
    """One step back, to a new vector v. Up to ``margin``, v + shift ≤ Lu ≤ v + shift + gap."""

    shift: float
    gap: float
    margin: float
    certified: bool


class _BackwardInduction(NamedTuple):
    """A finite-horizon problem, in maximising form.

    Attributes:
        operator: The operator of every step.
        steps: The horizon.
        discount: The discount factor.
        terminal_values: (S,) values after the last step.
        step_policies: (steps, S) actions or (steps, S, A) probabilities to follow, or None.
    """

    operator: Operator
    steps: int
    discount: float
    terminal_values: Floats
    step_policies: Policy | None

    def run(self, first_step: int, best_actions: Ints | None = None) -> _InductionResult:
        """Go back from the terminal values, and return the values at ``first_step``.

        Args:
            first_step: The step at which to stop, counting from 0.
            best_actions: (steps, S), written if it is given.
        """
        # With the tolerance 0, an offset is always taken off the rewards.
        problem = self.operator._sweep_problem(tol=0.0, discount=self.discount)
        u = self.terminal_values.copy()
        sweeper = Sweeper(problem, len(u))
        n_steps = self.steps - first_step
        records = np.zeros((n_steps, len(_StepRecord._fields)))
        discarded_actions = np.empty(len(u), np.int64)
        with Progress("Planning", n_steps) as progress:
            for step in reversed(range(first_step, self.steps)):
                if self.step_policies is not None:
                    sweeper.terms = terms_under_policy(problem.terms, self.step_policies[step])
                actions = discarded_actions if best_actions is None else best_actions[step]
                records[step - first_step] = _step_back(sweeper, u, actions)
                progress.advance()

        shifts, gaps, margins, certified = records.T
        weights, weight_errors = _step_weights(self.discount, n_steps)
        total_shift = math.fsum(weights * shifts)
        total_offset = math.fsum(weights) * problem.offset
        total_gap = (weights + weight_errors) @ gaps
        rounding = np.zeros(len(u))
        if n_steps > 0:
            from_sweeps = (weights + weight_errors) @ margins
            from_weights = weight_errors @ (np.abs(shifts) + abs(problem.offset))
            from_adding_to_u = 2 * EPSILON * (abs(total_shift) + abs(total_offset) + np.abs(u))
            from_underflow = 0.0 if self.discount == 1 else n_steps * _POWER_ERROR * _SMALLEST_NORMAL
            rounding = from_sweeps + from_weights + from_adding_to_u + from_underflow
        bounds = np.column_stack([u - rounding, u + (rounding + total_gap)]) + (total_shift + total_offset)
        return _InductionResult(u=u, bounds=bounds, certified=bool(certified.all()))

    def extreme_model(self, step: int) -> MDP:
        """Return the extreme MDP of a step. The values after it are not stored, but computed again."""
        next_step = check_integer(step, "step", least=0, most=max(self.steps - 1, 0)) + 1
        u = self.run(first_step=min(next_step, self.steps)).u
        return self.operator._mdp_with_rows(self.operator._extreme_rows(self.discount * u))


def _step_weights(discount: float, n_steps: int) -> tuple[Floats, Floats]:
    """Return the (n_steps,) powers of the discount, starting with 1, and a bound on the error of each."""
    if discount == 1:
        return np.ones(n_steps), np.zeros(n_steps)
    with np.errstate(under="ignore"):
        weights = discount ** np.arange(n_steps, dtype=np.float64)
        return weights, _POWER_ERROR * np.maximum(weights, _SMALLEST_NORMAL)


def _step_back(sweeper: Sweeper, u: Floats, best_actions: Ints) -> _StepRecord:
    """Replace u by the lower end of Lu, less a constant.

    The (S,) best actions are written too, unless the operator has a randomised policy.
    """
    workspace = sweeper.workspace
    if len(sweeper.terms.action_probabilities):
        margin = sweeper.apply(u).margin
        shift = workspace.lu_lower.min()
        u[:] = workspace.lu_lower - shift
        return _StepRecord(
            shift=shift,
            gap=(workspace.lu_upper - workspace.lu_lower).max(),
            margin=margin,
            certified=not math.isnan(sweeper.greedy_choice().duality_gap),
        )

    scale = sweeper.solve(u)
    summary = back_up_greedily(sweeper.terms, workspace.solutions, scale.factor, u, best_actions)
    if math.isnan(summary.magnitude) or summary.magnitude >= LARGEST_VALUE:
        raise sweep_failure(sweeper.terms, u)
    margin = workspace.relative_error * (summary.magnitude + scale.magnitude)
    return _StepRecord(shift=scale.shift, gap=summary.widest_gap, margin=margin, certified=summary.certified)


def check_step_policies(
    operator: Operator, policy: PolicyLike | Sequence[PolicyLike] | None, steps: int
) -> tuple[Operator, Policy | None]:
    """Return the operator with a stationary policy, or without one and with a policy for each step."""
    if policy is None:
        return operator, None
    checked, is_by_step = _check_policies(policy, operator.given, steps)
    return operator._replace(policy=None if is_by_step else checked), checked if is_by_step else None


def _check_policies(
    policy: PolicyLike | Sequence[PolicyLike], model: PlausibleMDP, steps: int
) -> tuple[Policy, bool]:
    """Return the checked policy, and whether it has a first axis with one policy for each step."""
    available = model.available

    def check(stationary: PolicyLike) -> Policy:
        return check_policy(stationary, available, model.states, model.actions)

    def check_each(by_step: Iterable[PolicyLike]) -> Policy:
        checked: list[ArrayLike] = [check(stationary) for stationary in by_step]
        return np.array(checked)

    if isinstance(policy, Mapping):
        return check(policy), False
    if isinstance(policy, Sequence) and policy and all(isinstance(item, Mapping) for item in policy):
        if len(policy) != steps:
            raise InputError(
                f"policy has {counted(len(policy), 'mapping')}, but the horizon is "
                f"{counted(steps, 'step')}. Give one mapping for each step"
            )
        return check_each(policy), True

    table = policy_as_floats(policy)
    if table.shape not in ((steps, model.n_states), (steps, *available.shape)):
        return check(table), False
    if table.shape == available.shape:  # (steps, S) and (S, A) are then the same shape.
        if np.asarray(policy).dtype.kind == "f":
            return check(table), False
        if (table.sum(axis=1) == 1).all():
            raise InputError(
                "policy is ambiguous: it could be (S, A) probabilities, or the actions for each step. If it "
                "is probabilities, give them as floats. Otherwise give an array of (S, A) probabilities for "
                "each step"
            )
    if steps == 0:
        return table, True
    return check_each(table), True


def allocate_policy(steps: int, model: PlausibleMDP) -> Ints:
    """Return an empty (steps, S) array for the best actions."""
    n_entries = steps * model.n_states
    if n_entries > _MAX_POLICY_ENTRIES:
        raise InputError(
            f"a policy for {counted(steps, 'step')} and {counted(model.n_states, 'state')} would have more "
            f"than {_MAX_POLICY_ENTRIES:,} entries, which is the limit. Use a shorter horizon"
        )
    # A negative argument makes NumPy choose a signed type.
    dtype = np.int64 if n_entries <= _MAX_INT64_POLICY_ENTRIES else np.min_scalar_type(-model.n_actions)
    return np.empty((steps, model.n_states), dtype)
