"""The gain of staying for ever in each end component.

Under its internal choices alone, an end component is a model of its own, whose gain EVI can bound. One
iteration serves all of them at once. It differs from that of `evi` in two ways. The bounds are the least and
the greatest entry of Lu − u within each component. And u is shifted within each component, so that none
drifts away from the others and costs them digits.
"""

from typing import NamedTuple

import numpy as np

from ..._util.arrays import Floats, Ints
from ..acceleration import (
    BACKTRACK,
    DAMPING,
    IMPLICIT_STEP,
    STOP,
    Acceleration,
    SparseImplicitStep,
    choose_move,
    new_control_state,
    solve_implicit_step,
)
from ..bellman import SweepBounds
from ..sweep import Sweeper, SweepProblem
from .end_components import ModelGraph

_STEP_COST = 20
"""What an implicit step costs, in sweeps of this iteration."""


class EndComponentGains(NamedTuple):
    """Bounds on the gain of each end component under its internal choices.

    Attributes:
        low: The lower bound of each node. It is −∞ for a node that is no end component.
        high: The upper bound of each node, with −∞ in the same places.
        policy: (S,) actions that earn ``low`` within the end components.
        values: (S,) relative values within each end component, and 0 outside them.
        duality_gap: The worst of the last sweep, or NaN if that was not certified.
        sweeps: How many sweeps were made.
    """

    low: Floats
    high: Floats
    policy: Ints
    values: Floats
    duality_gap: float
    sweeps: int


def bound_component_gains(
    problem: SweepProblem, graph: ModelGraph, tol: float, max_sweeps: int
) -> EndComponentGains:
    """Iterate until the bounds of every end component are within ``tol``, or for ``max_sweeps`` sweeps."""
    components, n_states = graph.components, graph.n_states
    inside = components.in_end_component
    internal_problem, best_rewards = _keep_internal_pairs(problem, graph)
    sweeper = Sweeper(internal_problem, n_states)
    workspace = sweeper.workspace
    needs_sort = problem.code.needs_sort
    acceleration = Acceleration(
        control=new_control_state(problem.stall_limit(n_states)),
        best_u=np.empty(n_states),
        step_cost=_STEP_COST,
        sparse_step=SparseImplicitStep(problem.linear_solver(n_states), start_by_shortest_paths=False),
    )
    u = np.zeros(n_states)
    while True:
        margin = sweeper.apply(u).margin
        residual = np.where(inside, workspace.lu_lower - u, 0.0)
        gaps = np.where(inside, workspace.lu_upper - workspace.lu_lower, 0.0)
        low = components.min_by_node(residual) - margin
        high = components.max_by_node(residual + gaps) + margin

        # The step-size control reads only the width of the bounds, so it is given the greatest of any node.
        widest = SweepBounds(
            low=0.0,
            high=float((high - low).max()),
            width_floor=float(gaps.max()) + 2 * margin,
            margin=margin,
        )
        move = choose_move(acceleration.control, acceleration.best_u, _STEP_COST, widest, tol, max_sweeps, u)
        if move == STOP:
            break
        if move == BACKTRACK:
            continue
        step = residual - components.min_by_node(residual)[components.node]
        if move == IMPLICIT_STEP:
            solve_implicit_step(
                acceleration, needs_sort, workspace, sweeper.terms, sweeper.scale.factor, step
            )
            u += step
        else:
            u += DAMPING * step
        u -= components.min_by_node(u)[components.node]

    greedy = sweeper.greedy_choice()
    # Adding the best rewards back rounds. Bounds that are equal have no margin, so all their terms were 0.
    rounding = np.where(low < high, 2 * np.spacing(np.abs(best_rewards) + np.abs(low) + np.abs(high)), 0.0)
    return EndComponentGains(
        low=np.where(components.is_end_component, low + best_rewards - rounding, -np.inf),
        high=np.where(components.is_end_component, high + best_rewards + rounding, -np.inf),
        policy=greedy.policy,
        values=u,
        duality_gap=greedy.duality_gap,
        sweeps=sweeper.sweeps,
    )


def _keep_internal_pairs(problem: SweepProblem, graph: ModelGraph) -> tuple[SweepProblem, Floats]:
    """Return the problem in which end components cannot be left, and each node's best reward.

    The best reward of an end component is taken off all its rewards, which saves digits. The states
    outside the end components keep their actions, with reward 0, so that L is still defined there.
    """
    components, n_states = graph.components, graph.n_states
    internal_rewards = np.where(graph.internal_pairs, problem.terms.rewards, -np.inf).reshape(n_states, -1)
    best_rewards = components.max_by_node(internal_rewards.max(axis=1))
    best_rewards[~components.is_end_component] = 0.0
    rewards_inside = internal_rewards - best_rewards[components.node, None]
    rewards_outside = np.where(problem.playable, 0.0, -np.inf).reshape(n_states, -1)
    rewards = np.where(components.in_end_component[:, None], rewards_inside, rewards_outside)
    return problem._replace(terms=problem.terms._replace(rewards=rewards.ravel())), best_rewards
