"""The compiled loop for an agent that decides at every step."""

import functools
import time
from typing import Any

import numba

from .._util.arrays import Bools
from .._util.jit import jit_no_alloc, signed
from ..agents.protocol import Task
from ..agents.stepwise.agent import Function, StepwiseAgent, bad_action, compiled_functions, explaining
from ..agents.stepwise.imed import Imed
from ..agents.stepwise.optimistic_q import OptimisticQ
from .layout import Layout, draw_entry
from .steps import BLOCK, DONE, STATE, Motion, mark, pay
from .world import World

_SECONDS_A_CALL = 0.05
"""A call is made longer until it takes about this long. Where calls end has no effect on the run."""


def play_stepwise(agent: StepwiseAgent, task: Task, world: World) -> None:
    """Play up to the horizon."""
    loop = _loop_of(agent)
    memory = agent.memory(task)
    available = task.available.copy()
    length = 16
    with explaining(agent):
        while world.t < world.horizon:
            began = time.perf_counter()
            stop = min(world.t + length, world.horizon)
            action = loop(memory, available, world.layout, world.motion, stop)
            world.catch_up()
            if world.t < stop:
                raise bad_action(agent, world.state, action)
            quick = time.perf_counter() - began < _SECONDS_A_CALL
            length = min(2 * length, 16 * BLOCK) if quick else (length + 1) // 2


def _loop_of(agent: StepwiseAgent) -> Function:
    # The disk cache watches what this module imports, so it can keep the loops of these agents alone.
    if type(agent) in (Imed, OptimisticQ):
        return _compiled_loop(agent.choose, agent.learn, jit_no_alloc)
    return _compiled_loop(*compiled_functions(agent), numba.njit)


@functools.lru_cache(maxsize=64)
def _compiled_loop(choose: Function, learn: Function, compiler: Function) -> Function:
    def stepwise(memory: Any, available: Bools, layout: Layout, motion: Motion, stop: int) -> int:
        """Play up to step ``stop``, or until an action is not available. Returns the last one chosen."""
        position, totals = motion.position, motion.totals
        n_actions = available.shape[1]
        action = 0
        while position[DONE] < stop:
            state = position[STATE]
            action = signed(choose(memory, state) | 0)  # The `|` refuses a float.
            if not (0 <= action < n_actions and available[state, action]):
                break
            pair = state * n_actions + action
            entry, successor = draw_entry(layout, pair, motion.moves)
            reward = 1.0 * pay(layout, motion, pair, entry) if layout.prize else layout.slots[entry].reward
            totals.tally[entry] += 1
            totals.visits[pair] += 1
            position[DONE] += 1
            position[STATE] = successor
            mark(layout, motion)
            learn(memory, state, action, reward, signed(successor))
        return action

    return compiler(stepwise)
