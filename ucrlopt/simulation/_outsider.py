"""Anyone's object with ``reset``, ``act`` and ``observe``, as a learner whose episodes last one step."""

import numbers
from typing import Any

import numpy as np

from .._errors import InputError
from .._parts import Part
from ..agents._agent import Agent
from ..agents._protocol import DETERMINISTIC, Episode, Task
from ..confidence._counts import History
from ._world import World

_METHODS = ("reset", "act", "observe")


def is_built_in(agent: Any) -> bool:
    """Whether compiled steps may stand in for the agent's methods, which a subclass can have changed."""
    return isinstance(agent, Agent) and all(
        getattr(getattr(agent, name), "__func__", None) is getattr(Agent, name) for name in _METHODS
    )


def check_form(agent: Any) -> None:
    if isinstance(agent, type) or not all(callable(getattr(agent, name, None)) for name in _METHODS):
        hint = (
            " To run a confidence rule, pass OptimisticAgent(rule)."
            if callable(agent) and not isinstance(agent, type)
            else ""
        )
        raise InputError(
            f"an agent is a name, or an object with reset, act and observe, not {agent!r}.{hint}"
        )


class Outsider:
    def __init__(self, agent: Any, task: Task, world: World) -> None:
        self._agent, self._available, self._world = agent, task.available, world
        size, n_actions = task.available.shape
        told = vars(task) | {"n_states": size, "n_actions": n_actions, "available": task.available.copy()}
        told["state"] = world.state
        if task.rewards is None:
            del told["rewards"]
        Part(agent.reset, "method", "", told)(told)
        self._step = Episode(np.zeros(size, np.int64), DETERMINISTIC, np.full(task.available.size, np.inf), 1)
        self._played: tuple[int, int] | None = None

    def episode(self, history: History, state: int, t: int) -> Episode:
        self.show_last_step()
        action = self._agent.act(state)
        if not isinstance(action, numbers.Integral) or not 0 <= int(action) < self._available.shape[1]:
            raise InputError(
                f"act must return an action from 0 to {self._available.shape[1] - 1}, not {action!r}"
            )
        if not self._available[state, int(action)]:
            raise InputError(f"act chose action {action}, which is unavailable in state {state}")
        self._played = state, int(action)
        self._step.pairs[state] = state * self._available.shape[1] + int(action)
        return self._step

    def show_last_step(self) -> None:
        if self._played:
            self._agent.observe(*self._played, self._world.last_reward, self._world.state)
