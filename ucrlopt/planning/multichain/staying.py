"""What a play earns by staying in each end component. One iteration serves them all."""

from typing import NamedTuple

import numpy as np

from ..._util.arrays import Bools, Floats, Ints
from ..bellman import Bounds
from ..jump import SparseJump
from ..linear import SparseSolver
from ..pace import DAMPING, JUMP, RETREAT, STOP, new_pace, next_move
from ..sweeper import Sweeper
from ..work import Problem
from .components import Components

_PRICE = 20
"""What a jump costs, in these sweeps."""


class Staying(NamedTuple):
    """Bounds on the gain under internal choices alone."""

    low: Floats  # By node. −∞ where it is no end component, and so is ``high``.
    high: Floats
    policy: Ints  # (S,): it earns ``low``.
    values: Floats  # (S,): the last u, which is 0 outside end components.
    duality_gap: float
    sweeps: int


def staying(problem: Problem, parts: Components, internal: Bools, tol: float, budget: int) -> Staying:
    """EVI with its bounds taken node by node, and u shifted node by node, so that none drifts from the rest.

    Args:
        internal: By pair: whether it surely stays in its end component.
    """
    size = len(parts.node)
    inside = parts.lasting[parts.node]
    rewards = np.where(internal, problem.goal.rewards, -np.inf).reshape(size, -1)
    level = np.where(parts.lasting, parts.greatest(rewards.max(axis=1)), 0.0)
    # States outside keep their actions, for nothing, so that L is defined there.
    free = np.where(problem.goal.rewards > -np.inf, 0.0, -np.inf).reshape(size, -1)
    goal = problem.goal._replace(
        rewards=np.where(inside[:, None], rewards - level[parts.node, None], free).ravel()
    )
    sweeper = Sweeper(problem._replace(goal=goal), size)
    jump = SparseJump(SparseSolver(problem.rows, size), steer=False)
    u, best, pace = np.zeros(size), np.empty(size), new_pace(problem.stall_limit(size))
    while True:
        margin = sweeper(u).margin
        rise = np.where(inside, sweeper.work.below - u, 0.0)
        gaps = np.where(inside, sweeper.work.above - sweeper.work.below, 0.0)
        low, high = parts.least(rise) - margin, parts.greatest(rise + gaps) + margin
        widest = Bounds(0.0, float((high - low).max()), float(gaps.max()) + 2 * margin, margin)
        move = next_move(pace, widest, tol, budget, _PRICE, u, best)
        if move == STOP:
            break
        if move == RETREAT:
            continue
        step = rise - parts.least(rise)[parts.node]
        if move == JUMP:
            jump(sweeper.code[2], sweeper.work, goal, sweeper.scale.factor, step, pace[0]["length"])
        u += step if move == JUMP else DAMPING * step
        u -= parts.least(u)[parts.node]
    policy, _, gap = sweeper.choose(0.0)
    rounding = 2 * np.spacing(np.abs(level) + np.abs(low) + np.abs(high)) * (low < high)
    low, high = low + level - rounding, high + level + rounding
    low = np.where(parts.lasting, low, -np.inf)
    high = np.where(parts.lasting, high, -np.inf)
    return Staying(low, high, policy, u, gap, sweeper.sweeps)
