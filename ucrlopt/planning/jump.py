"""Jumps: one linear solve in place of many sweeps.

While the extreme rows Q stay the same, value iteration follows u′ = Lu − u, which is linear. A jump is an
implicit step of length τ along it: (I/τ + I − Q) d = Lu − u. As τ grows this becomes policy iteration, but
the matrix is diagonally dominant for any Q, periodic or multichain. A jump only proposes the next u: every
bound comes from the sweep that follows, so a poor or inexact solve costs time and nothing else.
"""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from .._util.arrays import Floats, Ints
from .._util.jit import compiled_as, jit
from .bellman import Goal, choose
from .linear import Moves, SparseSolver, eliminate
from .work import Work, extreme_points


@jit
def chain(sorts: bool, work: Work, goal: Goal, policy: Ints, room: int) -> Moves:
    """The discounted rows of the last sweep that ``policy`` plays, or the goal's random policy if it has one.

    Args:
        room: As for `extreme_points`.
    """
    n_actions = len(goal.rewards) // len(policy)
    random = len(goal.shares) > 0
    played = np.empty(len(goal.rewards), np.bool_)
    for state in range(len(policy)):
        for action in range(n_actions):
            pair = state * n_actions + action
            played[pair] = goal.shares[pair] > 0 if random else policy[state] == action
    owners, successors, masses = extreme_points(sorts, work, work.row_rewards, played, room)
    for entry in range(len(owners)):
        masses[entry] *= goal.discount * (goal.shares[owners[entry]] if random else 1.0)
        owners[entry] //= n_actions
    return owners, successors, masses


@jit
def dense_jump(
    sorts: bool, work: Work, goal: Goal, factor: float, step: Floats, length: float, _: None
) -> None:
    """Turn the residual in ``step`` into a jump, on a small model."""
    size = len(step)
    policy = np.empty(size, np.int64)
    choose(goal, work.answers, factor, np.inf, policy)
    origins, successors, masses = chain(sorts, work, goal, policy, size)
    system = np.zeros((size, size))
    for entry in range(len(origins)):
        system[origins[entry], successors[entry]] -= masses[entry]

    # Where Lu is cut to min Lu + H, it follows the row of the minimum.
    least = 0
    for state in range(size):
        least = state if work.below[state] < work.below[least] else least
    for state in range(size):
        if work.below[state] > work.below[least] + goal.span:
            for column in range(size):
                system[state, column] = system[least, column]

    for state in range(size):
        system[state, state] += 1 + 1 / length
    eliminate(system, step)


class SparseJump:
    """`dense_jump` for a large model.

    Args:
        steer: Make the first jump with a policy that heads for the most promising state. From a poor policy,
            policy iteration may carry the news of a distant reward only one state a round.
    """

    def __init__(self, solver: SparseSolver, *, steer: bool) -> None:
        self._solver = solver
        self._steer = steer

    def __call__(
        self, sorts: bool, work: Work, goal: Goal, factor: float, step: Floats, length: float
    ) -> None:
        states = np.arange(len(step))
        policy: Ints = np.zeros(len(step), np.int64)
        choose(goal, work.answers, factor, np.inf, policy)
        if self._steer:
            self._steer = False
            policy = self._steered(policy, work, goal, int(step.argmax()))
            worths = (goal.rewards + factor * work.answers.value).reshape(len(step), -1)
            step += worths[states, policy] - worths.max(axis=1)
        moves = chain(sorts, work, goal, policy, 0)
        if goal.span < np.inf:
            least = work.below.argmin()
            followed = np.where(work.below > work.below[least] + goal.span, least, states)
            cut = sparse.csr_array((moves[2], moves[:2]), (len(step), len(step)))[followed].tocoo()
            moves = cut.row, cut.col, cut.data
        step[:] = self._solver.solve(moves, 1 + 1 / length, step, up_to_constant=True)

    def _steered(self, policy: Ints, work: Work, goal: Goal, target: int) -> Ints:
        """In each state, the action that most shortens the way to ``target``."""
        size, count = len(policy), len(goal.rewards)
        steps = csgraph.dijkstra(self._solver.graph.T, indices=target)
        owners = np.repeat(np.arange(count), np.diff(work.rows.indptr))
        mass = np.bincount(owners, work.answers.mass, count)
        total = np.bincount(owners, work.answers.mass * np.minimum(steps, size)[work.rows.states], count)
        # An action that pays far less than all that the plan earns is barred by a penalty.
        rewards = goal.rewards.reshape(size, -1)
        best = rewards.max(axis=1, keepdims=True)
        playable = (mass > 0) & (rewards >= best - size * np.ptp(best)).ravel()
        expected = np.divide(total, mass, out=np.full(count, np.inf), where=playable).reshape(size, -1)
        return np.where((steps > 0) & (expected.min(axis=1) < steps), expected.argmin(axis=1), policy)


@compiled_as(dense_jump)
def jump(sorts: bool, work: Work, goal: Goal, factor: float, step: Floats, length: float, how: Any) -> None:
    """Jump by ``how``, a `SparseJump`, or if that is None densely, as compiled code always does."""
    if how is None:
        dense_jump(sorts, work, goal, factor, step, length, None)
    else:
        how(sorts, work, goal, factor, step, length)
