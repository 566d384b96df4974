"""Bounds on the gain from each state, from the gains of the end components and the choice between them.

If the policy and the sets are on the same side, `_by_end_components` takes three steps:

1. Find the maximal end components.
2. Bound the gain of staying in each.
3. Solve the stopping game in which a play moves for free, until it stops and collects the gain of staying.

The same steps serve against sets that minimise, if those can neither leave an end component nor split one.
Otherwise the model is a stochastic game, whose end components depend on the strategies. Then one player's
strategy is fixed, and the steps are taken for the other alone. Any policy gives lower bounds in this way, and
any plausible model gives upper bounds. They meet for strategies that are optimal at a discount near enough to
1 (Liggett and Lippman, 1969).

All bounds here leave out the offset of the problem's rewards.
"""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from ..._util.arrays import Floats, Ints
from ..._util.costs import negated_bounds
from ..bellman import shift_bounds
from ..operator import Operator
from ..stopping.bounds import bound_values
from ..stopping.game import STOPS, Game, Players, StoppingGame, Strategies
from ..stopping.row_solver import RowSolver
from ..successors import possible_successors
from .component_gains import bound_component_gains
from .end_components import EndComponents, find_end_components, min_reachable

DiscountedValues: TypeAlias = Callable[[float, Floats, int], tuple[Floats, int]]
"""It takes a discount, (S,) first values and a limit on sweeps. It gives relative values and its sweeps."""

_HORIZONS = (1e2, 1e4, 1e6, 1e8, 1e10)
"""The values of 1/(1 − discount) at which strategies are tried."""
_SHARE_OF_TOLERANCE = 0.9
"""The stopping game may use this share of the tolerance. The rest is for the rounding of the shift."""


class UniformBounds(NamedTuple):
    """Bounds on the gain that are the same for all states, as EVI gives them.

    Attributes:
        low: A lower bound on the gain from every state.
        high: An upper bound on the gain from every state.
        policy: (S,) actions that earn ``low``.
        values: (S,) relative values.
    """

    low: float
    high: float
    policy: Ints
    values: Floats


class StateGains(NamedTuple):
    """Bounds on the gain from each state, with what is needed to build the extreme model.

    Attributes:
        bounds: (S, 2) lower and upper bounds.
        tol: How close each state's bounds were asked to be.
        policy: (S,) actions that earn the lower bounds.
        values: (S,) relative values within each end component.
        rows: The rows of the best, or worst, plausible model, as `Operator._extreme_rows` gives them. The row
            of a pair that is not playable is empty.
        duality_gap: The worst of the last sweep, or NaN if a sweep was not certified.
    """

    bounds: Floats
    tol: float
    policy: Ints
    values: Floats
    rows: sparse.csr_array
    duality_gap: float

    @property
    def max_width(self) -> float:
        """The greatest distance between the two bounds of any state."""
        return float(np.ptp(self.bounds, axis=1).max())

    @property
    def converged(self) -> bool:
        """Whether every state's bounds are within the tolerance."""
        return self.max_width <= self.tol

    @property
    def gains_differ(self) -> bool:
        """Whether the gains of two states are proved to be further apart than the tolerance."""
        return bool(self.bounds[:, 0].max() - self.bounds[:, 1].min() > self.tol)

    def with_offset(self, offset: float) -> "StateGains":
        """Return the bounds for rewards that are all higher by ``offset``."""
        bounds = np.column_stack(shift_bounds(self.bounds[:, 0], self.bounds[:, 1], offset))
        tol = self.tol
        if offset and self.converged:  # The rounding of the sum must not undo convergence.
            tol += 4 * float(np.spacing(np.abs(bounds).max()))
        return self._replace(bounds=bounds, tol=tol)


class _Solution(NamedTuple):
    """The fields that `StateGains` shares, with the strategies in place of its policy and its rows."""

    bounds: Floats
    strategies: Strategies
    values: Floats


def bound_state_gains(
    operator: Operator, uniform: UniformBounds, tol: float, max_sweeps: int, discounted: DiscountedValues
) -> tuple[StateGains | None, int]:
    """Bound the gain from each state.

    Args:
        operator: An operator without a span limit or support selection.
        uniform: Bounds that hold for all states.
        tol: How close each state's bounds should be.
        max_sweeps: About the most sweeps to spend.
        discounted: Solves the operator's discounted problems.

    Returns:
        The bounds, and the number of sweeps that were spent. The bounds are None if the gain is known to be
        the same from all states.
    """
    problem = operator._sweep_problem(tol)
    successors = possible_successors(operator.model, problem)
    sets = RowSolver(
        successors,
        problem,
        lambda pairs, coordinates: operator._rewards_of(pairs, coordinates) - problem.offset,
    )
    sets_maximise = not operator.pessimistic or sets.has_one_row
    players = Players(True, sets_maximise, problem.terms.action_probabilities)
    game = Game(sets=sets, playable=problem.playable, players=players)
    components = find_end_components(game)
    policy_has_options = bool((game.choices.sum(axis=1) > 1).any())
    are_opposed = not sets_maximise and policy_has_options
    is_connected = not are_opposed or components.are_surely_connected(successors)
    if len(components.is_end_component) == 1 and is_connected:
        return None, sets.record.sweeps

    other_sweeps = 0
    if sets_maximise:
        solution = _by_end_components(game, components, tol, max_sweeps)
    elif not policy_has_options:
        solution = _against_best_reply(game, game.choices.argmax(axis=1), tol, max_sweeps)
    elif components.are_closed(successors) and (is_connected or sets.has_statements):
        solution = _by_end_components(game, components, tol, max_sweeps)
    else:
        solution, other_sweeps = _by_fixed_strategies(game, uniform, tol, max_sweeps, discounted)

    # Taking the offset off has rounded each reward, and the gain of equal rewards has no margin of its own.
    reward_error = np.spacing(np.abs(sets.possible_rewards()).max()) if problem.offset else 0.0
    low, high = solution.bounds[:, 0] - reward_error, solution.bounds[:, 1] + reward_error
    policy = solution.strategies.choices
    if (low <= uniform.low).all():
        low, policy = np.full(len(low), uniform.low), uniform.policy
    gains = StateGains(
        bounds=np.column_stack([low, np.minimum(high, uniform.high)]),
        tol=tol,
        policy=policy,
        values=solution.values,
        rows=solution.strategies.rows.by_coordinate(operator.model._sets.size),
        duality_gap=sets.record.duality_gap,
    )
    return gains, sets.record.sweeps + other_sweeps


def _by_end_components(game: Game, components: EndComponents, tol: float, max_sweeps: int) -> _Solution:
    """Bound the gains of staying in the end components, and solve the game of where to stop and stay.

    If the sets minimise, the components must be closed.
    """
    # The end components get a quarter of the tolerance. Stopping needs the rest.
    staying = bound_component_gains(game, components, tol / 4, max(max_sweeps // 2, 1))
    least_reward = game.sets.possible_rewards().min()
    inside = components.in_end_component
    own_low, own_high = np.maximum(staying.low[components.node], least_reward), staying.high[components.node]

    # Every play ends up in an end component. So a state's gain lies between those that it can reach.
    reachable_low = min_reachable(game, np.where(inside, own_low, np.inf))
    reachable_high = -min_reachable(game, np.where(inside, -own_high, np.inf))
    known = np.column_stack([np.where(inside, own_low, reachable_low), reachable_high])
    is_settled = reachable_high - known[:, 0] <= tol / 2
    stop_high = np.where(is_settled, reachable_high, np.maximum(own_high, known[:, 0]))

    # The game's tolerance is relative, so the gains are shifted to lie from one span to two.
    span = max(float(np.ptp(known)), tol)
    shift = span - float(known.min())
    stopping = StoppingGame(
        sets=game.sets.with_rewards_times(0),
        playable=game.pairs_in(~is_settled),
        players=game.players,
        stop_values=np.column_stack(shift_bounds(known[:, 0], stop_high, shift)),
        known_bounds=np.column_stack(shift_bounds(known[:, 0], known[:, 1], shift)),
        least_scale=span,
    )
    shifted, moving = bound_values(stopping, _SHARE_OF_TOLERANCE * tol / (2 * span))
    low, high = shift_bounds(shifted[:, 0], shifted[:, 1], -shift)
    bounds = np.column_stack([np.maximum(low, known[:, 0]), np.minimum(high, known[:, 1])])

    # A state that stops stays in its end component. Outside those, it may play anything.
    stops = moving.choices == STOPS
    stays = stops & inside
    choices = np.select(
        [stays, stops], [staying.strategies.choices, game.choices.argmax(axis=1)], moving.choices
    )
    # The worst model must keep the gain of every policy low. The best model need only serve this policy.
    staying_pairs = components.internal_pairs & (game.pairs_in(stays) | (not game.players.sets_maximise))
    rows = game.extreme_rows(bounds[:, 1]).rows.replace_where(stopping.playable, moving.rows)
    rows = rows.replace_where(staying_pairs, staying.strategies.rows)
    return _Solution(bounds, Strategies(choices, rows), staying.values)


def _against_best_reply(game: Game, choices: Ints, tol: float, max_sweeps: int) -> _Solution:
    """Bound the gains of the (S,) choices against sets that minimise. Negated, the sets maximise alone."""
    negated_game = Game(
        sets=game.sets.with_rewards_times(-1),
        playable=game.pairs_of(np.arange(game.choices.shape[1]) == choices[:, None]),
        players=game.players._replace(sets_maximise=True),
    )
    bounds, strategies, values = _by_end_components(
        negated_game, find_end_components(negated_game), tol, max_sweeps
    )
    return _Solution(negated_bounds(bounds), strategies, values.max() - values)


def _by_fixed_strategies(
    game: Game, uniform: UniformBounds, tol: float, max_sweeps: int, discounted: DiscountedValues
) -> tuple[_Solution, int]:
    """Bound the gains from below by one policy, and from above by one plausible model.

    Returns:
        The best of those that were tried, and the sweeps that the discounted problems took.
    """
    n_states = game.n_states
    low, high = np.full(n_states, -np.inf), np.full(n_states, np.inf)
    model_high = high
    u = relative_values = uniform.values
    choices, rows = uniform.policy, game.extreme_rows(u).rows
    other_sweeps = 0
    for horizon in _HORIZONS:
        sweeps_for_each = max((max_sweeps - other_sweeps - game.sets.record.sweeps) // 4, 1)
        discount = 1 - 1 / horizon
        u, sweeps = discounted(discount, u, sweeps_for_each)
        other_sweeps += sweeps
        new_rows, advantages, _ = game.extreme_rows(discount * u)
        new_choices = np.where(game.choices, game.mean_by_choice(advantages.value), -np.inf).argmax(axis=1)

        of_policy = _against_best_reply(game, new_choices, tol / 2, sweeps_for_each)
        if of_policy.bounds[:, 0].sum() > low.sum():
            low, choices, relative_values = of_policy.bounds[:, 0], new_choices, of_policy.values
        # The rows of a cvxpy solver cannot be fixed, because they may lack a mass that their set requires.
        if game.sets.has_statements:
            rows = new_rows
            break
        plain = dataclasses.replace(
            game,
            sets=game.sets.with_rows(new_rows, game.playable),
            players=game.players._replace(sets_maximise=True),
        )
        of_model = _by_end_components(plain, find_end_components(plain), tol / 2, sweeps_for_each)
        new_high = of_model.bounds[:, 1]
        if new_high.sum() < model_high.sum():
            model_high, rows = new_high, new_rows
        high = np.minimum(high, new_high)
        if (model_high - low).max() <= tol or other_sweeps + game.sets.record.sweeps >= max_sweeps:
            break
    return _Solution(np.column_stack([low, high]), Strategies(choices, rows), relative_values), other_sweeps
