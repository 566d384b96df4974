"""The best or the worst case of the expected sum of rewards until a goal is reached.

To miss the goal makes the sum infinite, and the signs of the rewards say of which sign. The player for whom
that is bad must reach the goal with probability 1. The rewards are negated if need be, so that this player is
the maximiser. Graph search finds the states from which it cannot, and those whose total is 0. The rest is a
stopping game.
"""

import dataclasses
from typing import NamedTuple

import numpy as np

from ..._util.arrays import Bools, Floats
from ..._util.costs import negated_bounds
from ..._util.errors import InputError
from ..._util.validation import PolicyLike, check_positive
from ...mdp.state_labels import StatesLike
from ..bellman import LARGEST_REWARD, REWARD_TOO_LARGE
from ..multichain.component_gains import bound_component_gains
from ..multichain.end_components import find_end_components
from ..operator import Operator, PlanningModel, as_operator
from ..stopping.bounds import SMALLEST_SCALE, bound_values, relative_widths
from ..stopping.game import Game, Players, StoppingGame
from ..values import Values, reward_sum_problem
from .almost_sure import almost_surely
from .problem import Solution, game_until, policy_of, stationary_model, task_mask, to_values

_GAIN_TOLERANCE = 1e-12
"""A gain that is nearer to 0 than this share of the greatest reward may be taken for 0."""
_MAX_GAIN_SWEEPS = 10_000
_MAX_ZERO_TOTAL_ROUNDS = 100
"""The search for totals of 0 may need a round for each state. After this many it gives up."""


def total(
    model: PlanningModel,
    goal: StatesLike,
    *,
    minimize: bool = False,
    pessimistic: bool = False,
    policy: PolicyLike | None = None,
    tol: float = 1e-6,
) -> Values:
    """Bound the best or the worst case of the expected sum of rewards until a goal is reached.

    The sum includes the step that enters the goal, and a goal state has the total 0. If all rewards have one
    sign, a policy that may miss the goal has an infinite total of that sign. Rewards that are all 0 count as
    positive. With both signs, every way to miss the goal must be infinitely bad, or an `InputError` is
    raised.

    Args:
        model: A `PlausibleMDP` or a plain `MDP`, the name or path of one, or an `Operator`.
        goal: The name of one of the model's ``labels``, an (S,) mask, or a list of states.
        minimize: Treat the rewards as costs, and find the least total. If the model ``has_costs``, those are
            the costs that it was given.
        pessimistic: Take the worst distribution in each set for the policy.
        policy: Bound the total of this policy. It is (S,) indices of actions, (S, A) probabilities, or a
            mapping from the labels of states to the labels of actions.
        tol: How close each state's bounds should be, as a share of its total. With rewards of both signs, a
            total may cancel, and so counts as at least the size of the smallest reward other than 0.

    Returns:
        `Values` with (S, 2) bounds, which may be infinite. Their (S,) policy attains the lower bounds, or
        with ``minimize`` the upper ones.

    Examples:
        Each try costs 1, and succeeds with a probability from 0.2 to 0.5.

        >>> import ucrlopt as uo
        >>> lower, upper = [[[0.5, 0.2]], [[0, 1]]], [[[0.8, 0.5]], [[0, 1]]]
        >>> model = uo.PlausibleMDP.from_intervals(lower, upper, [[1], [0]])
        >>> uo.total(model, [1], minimize=True, pessimistic=True).bounds[0].round(6).tolist()
        [5.0, 5.0]
    """
    check_positive(tol, "tol", or_zero=True)
    given = as_operator(model, pessimistic, policy, minimize)
    task = reward_sum_problem(given)
    operator = task.operator
    is_goal = task_mask(goal, given, task, "goal")

    game = game_until(operator, is_goal, with_rewards=True, maximises=True)
    signs = _reward_signs(operator, game, is_goal)
    if signs.has_both:
        _check_end_components(operator, game, signs.greatest_size)
    if signs.missing_is_good:
        game = dataclasses.replace(
            game, sets=game.sets.with_rewards_times(-1), players=game.players.swapped()
        )

    solution = _bound_totals(operator, game, is_goal, signs, tol)
    if signs.missing_is_good != operator.minimize:
        solution = solution._replace(bounds=negated_bounds(solution.bounds))
    quantity = "cost" if operator.minimize else "total"
    objective = "total costs" if operator.minimize else "total rewards"
    return to_values(
        solution, task, game.sets, tol, objective=f"{objective} until the goal", quantity=quantity
    )


class _RewardSigns(NamedTuple):
    """The rewards that some policy can collect outside the goal.

    Attributes:
        has_both: Whether some are positive and some negative.
        missing_is_good: Whether to miss the goal is infinitely good for the policy, and not infinitely bad.
        least_size: The least absolute value other than 0, or ∞.
        greatest_size: The greatest absolute value.
    """

    has_both: bool
    missing_is_good: bool
    least_size: float
    greatest_size: float


def _reward_signs(operator: Operator, game: Game, is_goal: Bools) -> _RewardSigns:
    """Examine the rewards of all actions, so that giving the best policy does not change its total."""
    if operator.policy is not None:
        game = game_until(operator._replace(policy=None), is_goal, with_rewards=True, maximises=True)
    rewards = np.append(game.sets.possible_rewards(), 0.0)
    sizes = np.abs(rewards)
    if sizes.max() > LARGEST_REWARD:
        raise InputError(REWARD_TOO_LARGE)
    has_positive, has_negative = bool(rewards.max() > 0), bool(rewards.min() < 0)
    return _RewardSigns(
        has_both=has_positive and has_negative,
        missing_is_good=not has_negative and (has_positive or not operator.minimize),
        least_size=float(sizes.min(initial=np.inf, where=sizes > 0)),
        greatest_size=float(sizes.max()),
    )


def _check_end_components(operator: Operator, game: Game, reward_size: float) -> None:
    """Refuse a model in which a play can miss the goal without a negative gain, in maximising form."""
    together = dataclasses.replace(game, players=Players(True, True, game.players.action_probabilities))
    components = find_end_components(together)
    sets = game.sets
    may_not_lose = sets.successors.pairs_with(sets.rewards.listed >= 0)
    may_not_lose |= sets.successors.may_go_anywhere & (sets.rewards.unlisted >= 0)
    if not (may_not_lose & components.internal_pairs).any():
        return
    gains = bound_component_gains(
        together, components, _GAIN_TOLERANCE * reward_size, _MAX_GAIN_SWEEPS, needs_only_sign=True
    )
    if gains.high.max() < 0:
        return
    state = operator.given.states[int(gains.high[components.node].argmax())]
    kind, outcome = ("cost", "positive") if operator.minimize else ("reward", "negative")
    raise InputError(
        f"the total is undefined. The {kind}s have both signs, so every way to miss the goal must have a "
        f"{outcome} average {kind}. But from state {state!r} a policy can stay away from the goal for ever "
        "without that. Add such states to the goal, change their rewards, or use discounted"
    )


def _bound_totals(
    operator: Operator, game: Game, is_goal: Bools, signs: _RewardSigns, tol: float
) -> Solution:
    """Return the totals of a game in which missing the goal gives the maximiser −∞."""
    finite = almost_surely(game, is_goal)
    assert finite is not None
    is_infinite = finite.losing.states

    costless = None
    if not signs.has_both:
        sets = game.sets
        has_cost = sets.successors.pairs_with(sets.rewards.listed != 0) | (sets.rewards.unlisted != 0)
        if (finite.game.playable & ~has_cost).any():
            costless = almost_surely(
                game,
                is_goal,
                known_losing=is_infinite,
                forbidden_pairs=has_cost,
                max_rounds=_MAX_ZERO_TOTAL_ROUNDS,
            )
    if costless is not None and costless.is_doubtful:
        costless = None
    is_zero = is_goal if costless is None else costless.winning.states

    # The infinite states stop with any finite value, since no row that is played may lead to them.
    stops = is_zero | is_infinite
    stop_value = np.where(stops, 0.0, -np.inf)
    known_high = np.where(stops, 0.0, np.inf if signs.has_both else 0.0)
    undecided = StoppingGame(
        sets=game.sets,
        playable=finite.game.pairs_in(~stops),
        players=game.players,
        region=finite.game.region,
        stop_values=np.column_stack([stop_value, stop_value]),
        known_bounds=np.column_stack([stop_value, known_high]),
        least_scale=signs.greatest_size if signs.has_both else SMALLEST_SCALE,
    )
    stopping_bounds, strategies = bound_values(undecided, tol)
    bounds: Floats = np.where(is_infinite[:, None], -np.inf, stopping_bounds)

    if is_infinite.any():
        strategies = game.replace_strategies(strategies, is_infinite, finite.losing_strategies(game))
    if costless is not None and (is_zero & ~is_goal).any():
        strategies = costless.game.replace_strategies(strategies, is_zero, costless.winning_strategies())
    return Solution(
        bounds=bounds,
        policy=policy_of(operator, strategies.choices),
        widths=relative_widths(bounds, signs.least_size if signs.has_both else SMALLEST_SCALE),
        extreme_model=stationary_model(operator, strategies.rows),
        is_doubtful=finite.is_doubtful,
    )
