"""The gain of staying for ever in each end component.

Under its internal choices, and the rows that stay within it, an end component is a model of its own, whose
gain EVI can bound. One iteration serves all of them at once. It differs from that of `evi` in two ways. The
bounds are the least and the greatest entry of Lu − u within each component. And u is shifted within each
component, so that none drifts away from the others and costs them digits.
"""

import dataclasses
from typing import NamedTuple

import numpy as np

from ..._util.arrays import Floats, Ints
from ..._util.linalg import ApproximateSolver, MatrixEntries
from ..acceleration import BACKTRACK, DAMPING, IMPLICIT_STEP, STOP, choose_move, new_control_state
from ..bellman import EPSILON, SweepBounds
from ..stopping.game import STOPS, Game, Strategies
from .end_components import EndComponents

_STEP_COST = 3
"""What an implicit step costs, in sweeps of this iteration."""
_STALLED_SWEEPS_PER_STATE = 10
_MIN_STALLED_SWEEPS = 200
"""The iteration stops if its bounds make no progress for this long, plus the sweeps for each state."""


class EndComponentGains(NamedTuple):
    """Bounds on the gain of each end component under its internal choices.

    Attributes:
        low: The lower bound of each node. It is −∞ for a node that is no end component, and also if no row
            could be proved to stay within the node.
        high: The upper bound of each node. It is −∞ for a node that is no end component.
        strategies: The choices that earn ``low``, and the extreme rows of the internal pairs.
        values: (S,) relative values within each end component, and 0 outside them.
    """

    low: Floats
    high: Floats
    strategies: Strategies
    values: Floats


def bound_component_gains(
    game: Game, components: EndComponents, tol: float, max_sweeps: int, *, needs_only_sign: bool = False
) -> EndComponentGains:
    """Iterate until the bounds of every end component are within ``tol``, or for ``max_sweeps`` sweeps.

    The policy must maximise. If the sets minimise, the components must be closed. With ``needs_only_sign``,
    the iteration also ends once all gains are known to be negative, or one is known not to be.
    """
    node, inside = components.node, components.in_end_component
    game = dataclasses.replace(game, playable=components.internal_pairs, region=node)
    successors, states = game.sets.successors, np.arange(game.n_states)
    solver = ApproximateSolver(successors.indptr[:: successors.n_actions], successors.states)
    has_slow_sweeps = not successors.is_exact[game.playable].all()
    stall_limit = _MIN_STALLED_SWEEPS + _STALLED_SWEEPS_PER_STATE * int(np.bincount(node).max())
    control = new_control_state(stall_limit if has_slow_sweeps else 0)
    u, best_u = np.zeros(game.n_states), np.empty(game.n_states)

    def best_by_state(advantages: Floats, rounding: float) -> Floats:
        by_choice = np.where(game.choices, game.mean_by_choice(advantages, rounding), -np.inf)
        return np.where(inside, by_choice.max(axis=1), 0.0)

    while True:
        rows, advantages, bound = game.extreme_rows(u)
        lower, upper = (advantages.low, bound) if game.players.sets_maximise else (bound, advantages.high)
        choices = np.where(game.choices, game.mean_by_choice(lower, -1), -np.inf).argmax(axis=1)
        strategies = Strategies(np.where(inside, choices, STOPS), rows)
        residual_low, residual_high = best_by_state(lower, -1), best_by_state(upper, 1)
        low, high = components.min_by_node(residual_low), components.max_by_node(residual_high)
        is_component = components.is_end_component
        if needs_only_sign and (high[is_component].max() < 0 or low[is_component].max() >= 0):
            break

        # The step-size control reads only the width of the bounds, so it is given the greatest of any node.
        margin = EPSILON * float(np.abs(u).max())
        width_floor = float((residual_high - residual_low).max()) + 2 * margin
        widest = SweepBounds(low=0.0, high=float((high - low).max()), width_floor=width_floor, margin=margin)
        move = choose_move(control, best_u, _STEP_COST, widest, tol, max_sweeps, u)
        if move == STOP:
            break
        if move == BACKTRACK:
            continue
        step = residual_low - low[node]
        if move == IMPLICIT_STEP:
            diagonal = 1 + 1 / control[0]["step_size"]
            u += solver.solve(_transitions(game, strategies), diagonal, step, up_to_constant=True)
        else:
            u += DAMPING * step
        u -= components.min_by_node(u)[node]

    # No gain lies outside the range of its rewards. This makes the gain of equal rewards exact.
    least_reward, greatest_reward = _reward_ranges(game, components)
    low, high = np.maximum(low, least_reward), np.minimum(high, greatest_reward)
    may_leave = game.any_by_choice(rows.may_leave(node))[states, choices]
    is_proved = is_component & (components.max_by_node(may_leave.astype(float)) == 0)
    return EndComponentGains(
        low=np.where(is_proved, low, -np.inf),
        high=np.where(is_component, high, -np.inf),
        strategies=strategies,
        values=u,
    )


def _reward_ranges(game: Game, components: EndComponents) -> tuple[Floats, Floats]:
    """Return the least and the greatest reward of the playable pairs of each node."""
    successors, rewards = game.sets.successors, game.sets.rewards
    is_played = game.playable[successors.pairs]
    open_pairs = np.flatnonzero(game.playable & successors.may_go_anywhere)
    nodes = components.node[np.append(successors.origins[is_played], open_pairs // successors.n_actions)]
    amounts = np.append(rewards.listed[is_played], rewards.unlisted[open_pairs])
    least, greatest = np.outer([np.inf, -np.inf], np.ones(len(components.is_end_component)))
    np.minimum.at(least, nodes, amounts)
    np.maximum.at(greatest, nodes, amounts)
    return least, greatest


def _transitions(game: Game, strategies: Strategies) -> MatrixEntries:
    """Return the chain of some strategies, as arrays of states, successors and probabilities."""
    rows = strategies.rows
    weights: Floats = game.pairs_of(game.chosen(strategies)).astype(float)
    if game.players.is_randomised:
        weights *= game.players.action_probabilities
    pairs: Ints = rows.pairs()
    masses = weights[pairs] * rows.masses
    is_used = masses > 0
    return pairs[is_used] // game.sets.successors.n_actions, rows.states[is_used], masses[is_used]
