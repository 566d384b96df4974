"""The best or the worst case of the probability of reaching a goal.

Graph search settles the states whose probability is 0 or 1. The rest is a stopping game without rewards, in
which those states stop. With a limit on the steps, `step_limit` takes the place of both.
"""

from collections.abc import Sequence
from typing import cast

import numpy as np

from ..._util.arrays import Bools
from ..._util.errors import InputError
from ..._util.text import counted
from ..._util.validation import PolicyLike, check_integer, check_positive
from ...mdp.state_labels import StatesLike
from ..files import load_any
from ..finite_horizon import MAX_HORIZON, check_step_policies
from ..model import PlausibleMDP
from ..operator import Operator, PlanningModel, as_operator
from ..stopping.attractors import Attractor, Control
from ..stopping.bounds import SMALLEST_SCALE, bound_values, bound_values_by_negation, relative_widths
from ..stopping.game import STOPS, Game, StoppingGame, Strategies
from ..values import Values, reward_sum_problem
from .almost_sure import almost_surely
from .problem import Solution, game_until, policy_of, stationary_model, task_mask, to_values
from .step_limit import StepLimitedReach

_MAX_ALMOST_SURE_ROUNDS = 100
"""The search for probabilities of 1 may need a round for each state. After this many it gives up."""


def reach(
    model: PlanningModel,
    goal: StatesLike,
    *,
    avoid: StatesLike | None = None,
    steps: int | None = None,
    minimize: bool = False,
    pessimistic: bool = False,
    policy: PolicyLike | Sequence[PolicyLike] | None = None,
    tol: float = 1e-6,
) -> Values:
    """Bound the best or the worst case of the probability of reaching a goal from each state.

    The rewards play no part. A goal state has the probability 1, and a state to avoid has 0. On a Gymnasium
    model, the goal must be reached within the episode.

    Args:
        model: A `PlausibleMDP` or a plain `MDP`, the name or path of one, or an `Operator`.
        goal: The name of one of the model's ``labels``, an (S,) mask, or a list of states.
        avoid: The states that must not be entered before the goal, in the same forms.
        steps: The most steps in which to reach the goal. By default there is no limit.
        minimize: Find the policy with the least probability, as when the goal is a failure.
        pessimistic: Take the worst distribution in each set for the policy. That gives the least probability,
            or with ``minimize`` the greatest.
        policy: Bound the probability under this policy. It is (S,) indices of actions, (S, A) probabilities,
            or a mapping from the labels of states to the labels of actions. With ``steps`` it may also be a
            sequence with one such policy for each step.
        tol: How close each state's bounds should be, as a share of its probability.

    Returns:
        `Values` with (S, 2) bounds. Their policy attains the lower bounds, or with ``minimize`` the upper
        ones. It is (S,) actions, or (steps, S) actions if the steps are limited.

    Examples:
        State 0 moves to the goal with a probability from 0.2 to 0.4, and to a trap with 0.1. Otherwise it
        stays.

        >>> import ucrlopt as uo
        >>> lower = [[[0.5, 0.2, 0.1]], [[0, 1, 0]], [[0, 0, 1]]]
        >>> upper = [[[0.7, 0.4, 0.1]], [[0, 1, 0]], [[0, 0, 1]]]
        >>> model = uo.PlausibleMDP.from_intervals(lower, upper, [[0], [0], [0]], labels={"goal": [1]})
        >>> uo.reach(model, "goal", pessimistic=True).bounds[0].round(6).tolist()
        [0.666667, 0.666667]
        >>> uo.reach(model, "goal", steps=2).bounds[0].round(6).tolist()
        [0.6, 0.6]
    """
    check_positive(tol, "tol", or_zero=True)
    if not isinstance(model, Operator | PlausibleMDP):
        model = load_any(model, refuse_ambiguous=True, needs_rewards=False)
    if steps is None:
        given, step_policies = (
            as_operator(model, pessimistic, cast(PolicyLike | None, policy), minimize),
            None,
        )
    else:
        steps = check_integer(steps, "steps", least=0, most=MAX_HORIZON)
        given, step_policies = check_step_policies(
            as_operator(model, pessimistic, None, minimize), policy, steps
        )
    task = reward_sum_problem(given)
    is_goal = task_mask(goal, given, task, "goal")
    is_avoided = np.zeros_like(is_goal) if avoid is None else task_mask(avoid, given, task, "avoid")
    if (is_goal & is_avoided).any():
        state = task.operator.given.states[int((is_goal & is_avoided).argmax())]
        raise InputError(f"state {state!r} is both in the goal and among the states to avoid")

    operator = task.operator
    game = game_until(operator, is_goal | is_avoided, with_rewards=False, maximises=not operator.minimize)
    objective = "probabilities of reaching the goal"
    if steps is None:
        solution = _reach_eventually(operator, game, is_goal, tol)
    else:
        if step_policies is not None:
            step_policies = task.extend_policy(step_policies, state_axis=1)
        solution = StepLimitedReach(operator, is_goal, is_avoided, steps, step_policies).solve(game)
        objective += f" within {counted(steps, 'step')}"
    return to_values(
        solution,
        task,
        game.sets,
        tol,
        objective=objective,
        quantity="probability",
        is_policy_by_step=steps is not None and operator.policy is None,
    )


def _reach_eventually(operator: Operator, game: Game, is_goal: Bools, tol: float) -> Solution:
    positive = Attractor(game.sets, game.playable, game.players.maximiser).add(is_goal)
    is_zero = ~positive.states
    sure = almost_surely(game, is_goal, known_losing=is_zero, max_rounds=_MAX_ALMOST_SURE_ROUNDS)
    if sure is not None and sure.is_doubtful:
        sure = None
    is_one = is_goal if sure is None else sure.winning.states

    stop_value = np.select([is_one, is_zero], [1.0, 0.0], -np.inf)
    undecided = StoppingGame(
        sets=game.sets,
        playable=game.pairs_in(~is_zero & ~is_one),
        players=game.players,
        stop_values=np.column_stack([stop_value, stop_value]),
        known_bounds=np.column_stack([is_one, ~is_zero]).astype(float),
        least_scale=SMALLEST_SCALE,
    )
    if operator.minimize and _always_stops(undecided):
        bounds, strategies = bound_values_by_negation(undecided, tol)
    else:
        bounds, strategies = bound_values(undecided, tol)

    # At probability 0 the minimiser keeps away from the other states. At 1 the maximiser heads for the goal.
    keeps_away = game.any_by_choice(~positive.hitting_pairs)
    avoiding_rows = game.sets.solve(
        positive.states.astype(float), game.pairs_in(is_zero), maximise=False
    ).rows
    avoiding_choices = np.where(keeps_away.any(axis=1), keeps_away.argmax(axis=1), STOPS)
    strategies = game.replace_strategies(strategies, is_zero, Strategies(avoiding_choices, avoiding_rows))
    if sure is not None and (is_one & ~is_goal).any():
        strategies = sure.game.replace_strategies(strategies, is_one, sure.winning_strategies())
    return Solution(
        bounds=bounds,
        policy=policy_of(operator, strategies.choices),
        widths=relative_widths(bounds),
        extreme_model=stationary_model(operator, strategies.rows),
        is_doubtful=positive.is_doubtful,
    )


def _always_stops(game: StoppingGame) -> bool:
    """Return whether every play stops, whatever both players do."""
    no_control = Control(actions=game.players.is_randomised, rows=False)
    can_stop = game.stop_values[:, 0] > -np.inf
    return bool(Attractor(game.sets, game.playable, no_control).add(can_stop).states.all())
