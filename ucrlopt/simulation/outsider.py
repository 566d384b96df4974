"""Anyone's object with ``reset``, ``act`` and ``observe``, played one step at a time."""

import numbers
from types import SimpleNamespace
from typing import Any

import numpy as np

from .._util.errors import InputError
from .._util.user_function import UserFunction
from ..agents.agent import STEP_METHODS
from ..agents.protocol import Task
from ..agents.schedule import DETERMINISTIC, Schedule
from .world import World


def check_form(agent: Any) -> None:
    if isinstance(agent, type) or not all(callable(getattr(agent, name, None)) for name in STEP_METHODS):
        is_function = callable(agent) and not isinstance(agent, type)
        hint = " To run a confidence rule, pass OptimisticAgent(rule)." if is_function else ""
        raise InputError(
            f"an agent is a name, or an object with reset, act and observe, not {agent!r}.{hint}"
        )


def play_outsider(agent: Any, task: Task, world: World) -> None:
    """Reset the agent, and let it act and observe up to the horizon."""
    _reset(agent, task, world.state)
    no_limits = np.full(task.available.size, np.inf)
    step = Schedule(np.zeros(task.n_states, np.int64), DETERMINISTIC, no_limits, 1)
    while world.t < world.horizon:
        state = world.state
        action = _checked_action(agent.act(state), state, task)
        step.pairs[state] = state * task.n_actions + action
        world.play(step)
        agent.observe(state, action, world.last_reward, world.state)


def _reset(agent: Any, task: Task, state: int) -> None:
    """Call ``reset`` with whatever it declares of the task."""
    told = {key: value for key, value in vars(task).items() if value is not None}
    told |= {"n_states": task.n_states, "n_actions": task.n_actions, "state": state}
    told["available"] = task.available.copy()
    UserFunction(agent.reset, "method", [], told)(SimpleNamespace(**told))


def _checked_action(action: Any, state: int, task: Task) -> int:
    if not isinstance(action, numbers.Integral) or not 0 <= int(action) < task.n_actions:
        raise InputError(f"act must return an action from 0 to {task.n_actions - 1}, not {action!r}")
    if not task.available[state, int(action)]:
        raise InputError(f"act chose action {action}, which is unavailable in state {state}")
    return int(action)
