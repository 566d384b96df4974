"""The best or the worst case of the discounted sum of rewards, by value iteration.

Let γ be the discount, L the discounted Bellman operator, and c = γ/(1 − γ). For any u, the value of each
state lies between

    Lu + c·min(Lu − u)   and   Lu + c·max(Lu − u).

The width of these bounds depends only on the span of Lu − u, which is what the loop of `evi` reduces. So
that loop runs here too, with its acceleration, and one more sweep turns its last u into the bounds.
"""

import functools
import math
import numbers
import warnings

import numpy as np

from .._util.arrays import Floats
from .._util.costs import negated_bounds
from .._util.errors import ConvergenceWarning, InputError
from .._util.progress import Progress
from .._util.text import counted
from .._util.validation import PolicyLike, check_integer, check_positive
from .bellman import EPSILON, shift_bounds
from .evi import IterationResult, ValueIteration, describe_nonconvergence
from .operator import PlanningModel, as_operator
from .sweep import GreedyChoice, Sweeper, SweepProblem, sweep_failure
from .values import Values, reward_sum_problem, stationary_extreme_model

_SHARE_OF_TOLERANCE = 0.99
"""The iteration may use this share of the tolerance. The rest is for the rounding of the final bounds."""


def discounted(
    model: PlanningModel,
    discount: float,
    *,
    minimize: bool = False,
    pessimistic: bool = False,
    policy: PolicyLike | None = None,
    tol: float = 1e-6,
    max_sweeps: int = 100_000,
) -> Values:
    """Bound the best or the worst case of the expected sum of discounted rewards from each state.

    It runs the loop of `evi`. For any u, with c = discount/(1 − discount), each state's value lies between
    Lu + c·min(Lu − u) and Lu + c·max(Lu − u). On a Gymnasium model, the sum ends with the episode.

    Args:
        model: A `PlausibleMDP` or a plain `MDP`, the name or path of one, or an `Operator`.
        discount: The factor by which each step counts less than the one before. It is at least 0 and below 1.
        minimize: Treat the rewards as costs, and minimise them. The bounds are then costs, and the policy's
            costs are at most the upper bounds. If the model ``has_costs``, those are the costs that it was
            given.
        pessimistic: Take the worst distribution in each set. The action is still the best one.
        policy: Bound the value of this policy. It is (S,) indices of actions, (S, A) probabilities, or a
            mapping from the labels of states to the labels of actions.
        tol: Stop when every state's bounds are this close.
        max_sweeps: After this many sweeps, warn and return the bounds so far.

    Returns:
        `Values` with (S, 2) bounds, and a policy whose values are at least the lower bounds.

    Examples:
        >>> import ucrlopt as uo
        >>> model = uo.PlausibleMDP.around("riverswim:6", uo.L1Ball, 0.04, keep_support=True)
        >>> uo.discounted(model, 0.95, pessimistic=True).bounds[0].round(3).tolist()
        [8.07, 8.07]
    """
    if isinstance(discount, bool) or not isinstance(discount, numbers.Real) or not 0 <= float(discount) < 1:
        raise InputError(
            f"discount must be at least 0 and below 1, not {discount!r}. For the average reward without "
            "discounting, use evi"
        )
    gamma = float(discount)
    users_operator = as_operator(model, pessimistic, policy, minimize)
    operator, n_given_states, _ = reward_sum_problem(users_operator)
    residual_tol = check_positive(tol, "tol", or_zero=True) * (1 - gamma) * _SHARE_OF_TOLERANCE
    problem = operator._sweep_problem(residual_tol, gamma)

    u = np.zeros(operator.given.n_states)
    result = _iterate_to_end(problem, u, residual_tol, check_integer(max_sweeps, "max_sweeps"))
    all_bounds, greedy = _value_bounds(problem, u)
    bounds = all_bounds[:n_given_states]
    quantity = "cost" if operator.minimize else "value"

    certified = not math.isnan(greedy.duality_gap)
    caveats = operator._caveats(certified=certified)
    converged = result.width <= residual_tol
    if not converged:
        max_width = np.ptp(bounds, axis=1).max()
        message = describe_nonconvergence("value iteration", result)
        caveats += (f"{message}: the bounds on the {quantity} of some state are {max_width:.3g} apart",)
        warnings.warn(caveats[-1], ConvergenceWarning, stacklevel=2)
    return Values(
        bounds=negated_bounds(bounds) if operator.minimize else bounds,
        policy=greedy.policy[:n_given_states] if users_operator.policy is None else users_operator.policy,
        certified=certified,
        converged=converged,
        sweeps=result.sweeps + 1,
        operator=operator,
        caveats=caveats,
        _objective=f"discounted {quantity}s",
        _quantity=quantity,
        _extreme_model=functools.partial(stationary_extreme_model, operator, gamma * u),
    )


def _iterate_to_end(
    problem: SweepProblem, u: Floats, residual_tol: float, max_sweeps: int
) -> IterationResult:
    """Move u in place until the span of Lu − u is within ``residual_tol``, or the loop gives up."""
    iteration = ValueIteration(problem, u, residual_tol, max_sweeps, accelerate=True)
    with Progress("Planning") as progress:
        result = iteration.try_first_block()
        while result is None or not result.stopped:
            result = iteration.run_block()
            value_width = result.width / (1 - problem.terms.discount)
            progress.show(note=f"{counted(result.sweeps, 'sweep')}, bounds {value_width:.1e} apart")
    if math.isnan(result.low):
        raise sweep_failure(problem.terms, u)
    return result


def _value_bounds(problem: SweepProblem, u: Floats) -> tuple[Floats, GreedyChoice]:
    """Return the (S, 2) bounds that one sweep at u proves, and the greedy policy that earns the lower one."""
    gamma = problem.terms.discount
    sweeper = Sweeper(problem, len(u))
    low, high, _, margin = sweeper.apply(u)
    greedy = sweeper.greedy_choice(margin)

    later_steps = gamma / (1 - gamma)  # This is c, the total weight of all steps after the first.
    offset_value = problem.offset / (1 - gamma)
    # Breaking a tie may lose `tie_loss` at the first step and at every later one.
    lower = sweeper.workspace.lu_lower + (later_steps * (low - greedy.tie_loss) - greedy.tie_loss - margin)
    upper = sweeper.workspace.lu_upper + (later_steps * high + margin)
    rounding = 4 * EPSILON * (later_steps * max(abs(low), abs(high)) + abs(offset_value))
    return np.column_stack(shift_bounds(lower - rounding, upper + rounding, offset_value)), greedy
