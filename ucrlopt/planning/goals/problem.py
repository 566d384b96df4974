"""What `reach` and `total` share: their arguments, and the step from a solved game to `Values`."""

import functools
import math
import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._util.arrays import Bools, Floats, Ints, Policy
from ..._util.costs import NEGATED_COSTS_CAVEAT
from ..._util.errors import ConvergenceWarning
from ...mdp.model import MDP
from ...mdp.state_labels import StatesLike, state_mask
from ..operator import Operator
from ..stopping.game import STOPS, Game, Players
from ..stopping.row_solver import RowSolver
from ..stopping.rows import Rows
from ..successors import possible_successors
from ..values import RewardSumProblem, Values

_DOUBTFUL_ZEROS = (
    "a solver could not tell some probability from 0, and it was taken to be 0, so the bounds are estimates. "
    "Declare the next states that a set excludes with q[j] == 0, restrict or keep_support=True"
)


class Solution(NamedTuple):
    """What a planner found, for all the states of the task without restarts.

    Attributes:
        bounds: (S, 2) bounds, in the user's terms.
        policy: The best actions, (S,) or (steps, S), or the policy that was given.
        widths: (S,) relative widths of the bounds.
        extreme_model: As for `Values`.
        is_doubtful: Whether the graph search took a probability for 0 without a proof.
    """

    bounds: Floats
    policy: Policy
    widths: Floats
    extreme_model: Callable[[int], MDP]
    is_doubtful: bool = False


def task_mask(states: StatesLike, given: Operator, task: RewardSumProblem, name: str) -> Bools:
    """Return the mask of a user's states in the task without restarts.

    An end state that the task adds as a copy of a state is in the mask if that state is. A state label
    may also hold added states of its own.
    """
    model, task_model = given.given, task.operator.given
    mask = state_mask(states, model.states, model.labels, name)
    if task_model._original_states is None:
        return mask
    mask = np.append(mask, False)[task_model._original_states]  # A state that copies none has the index −1.
    for label in states if isinstance(states, list | tuple | set) else [states]:
        if isinstance(label, str) and label in task_model.labels:
            mask |= task_model.labels[label]
    return mask


def game_until(operator: Operator, ends: Bools, *, with_rewards: bool, maximises: bool) -> Game:
    """Return an operator's game, in which the states of the (S,) mask ``ends`` play no action.

    Args:
        operator: The operator.
        ends: The states at which a play ends.
        with_rewards: Whether the game has the operator's rewards, in maximising form, or none.
        maximises: Whether the policy is the maximiser.
    """
    problem = operator._sweep_problem()
    rewards = np.where(ends.repeat(operator.given.n_actions), -np.inf, problem.terms.rewards)
    problem = problem._replace(terms=problem.terms._replace(rewards=rewards))
    successors = possible_successors(operator.model, problem)
    return Game(
        sets=RowSolver(successors, problem, operator._rewards_of if with_rewards else None),
        playable=problem.playable,
        players=Players(
            policy_maximises=maximises,
            sets_maximise=maximises != operator.pessimistic,
            action_probabilities=problem.terms.action_probabilities,
        ),
    )


def policy_of(operator: Operator, choices: Ints) -> Policy:
    """Return the policy that makes (S,) choices. A state that stops plays its first available action."""
    if operator.policy is not None:
        return operator.policy
    return np.where(choices == STOPS, operator.given.available.argmax(axis=1), choices)


def stationary_model(operator: Operator, rows: Rows) -> Callable[[int], MDP]:
    """Return the function behind `Values.extreme_model` for rows that are the same at every step."""
    return functools.partial(_model_with_rows, operator, rows)


def _model_with_rows(operator: Operator, rows: Rows, step: int) -> MDP:
    return operator._mdp_with_rows(operator._complete_rows(rows.by_coordinate(operator.model._sets.size)))


def to_values(
    solution: Solution,
    task: RewardSumProblem,
    sets: RowSolver,
    tol: float,
    *,
    objective: str,
    quantity: str,
    is_policy_by_step: bool = False,
) -> Values:
    """Return the result for the user's own states, and warn if its bounds are further apart than ``tol``."""
    operator, n_states, _ = task
    has_dual_bounds = not math.isnan(sets.record.duality_gap)
    caveats = operator._caveats(certified=has_dual_bounds)
    if quantity == "probability":  # The rewards then play no part.
        caveats = tuple(caveat for caveat in caveats if caveat != NEGATED_COSTS_CAVEAT)
    if solution.is_doubtful:
        caveats += (_DOUBTFUL_ZEROS,)
    widths = solution.widths[:n_states]
    converged = bool(widths.max() <= tol)
    if not converged:
        caveats += (
            _nonconvergence_warning(operator, sets, solution.bounds, widths > tol, int(widths.argmax())),
        )
        warnings.warn(caveats[-1], ConvergenceWarning, stacklevel=3)
    return Values(
        bounds=solution.bounds[:n_states] + 0.0,  # The sum turns −0 into 0.
        policy=solution.policy[:, :n_states] if is_policy_by_step else solution.policy[:n_states],
        certified=has_dual_bounds and not solution.is_doubtful,
        converged=converged,
        sweeps=sets.record.sweeps + sets.record.gauss_seidel_sweeps,
        operator=operator,
        caveats=caveats,
        _objective=objective,
        _quantity=quantity,
        _extreme_model=solution.extreme_model,
        _is_policy_by_step=is_policy_by_step,
    )


def _nonconvergence_warning(
    operator: Operator, sets: RowSolver, bounds: Floats, is_wide: Bools, widest: int
) -> str:
    low, high = bounds[widest] + 0.0
    if sets.has_statements:
        cause = "the duality gaps of a cvxpy solver add up over the steps, and hide very small values"
    elif sets.successors.may_go_anywhere.any():
        cause = "sets that allow every next state lose very small values in rounding"
    elif not sets.successors.is_exact.all():
        cause = "plays are very long, or that rounding hides whether a set gains by keeping a play in a cycle"
    else:
        cause = "the best policy takes so many steps that rounding errors add up"
    return (
        f"the bounds of {is_wide.sum():,} of {len(is_wide):,} states are further apart than tol. The widest "
        f"are [{low:.9g}, {high:.9g}], for state {operator.given.states[widest]!r}. The usual cause is that "
        f"{cause}"
    )
