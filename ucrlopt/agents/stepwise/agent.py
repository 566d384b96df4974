"""`StepwiseAgent`: a memory, and two functions of it that numba compiles."""

import functools
import inspect
import numbers
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numba
from numba.core.errors import NumbaError, UnsupportedBytecodeError
from numba.extending import is_jitted, register_jitable

from ..._util.errors import InputError
from ..._util.jit import jit_no_alloc
from ..agent import Agent
from ..live import Live
from ..protocol import Task

Function = Callable[..., Any]


class StepwiseAgent(Agent):
    """An agent that decides at every step. A subclass defines `memory`, `choose` and `learn`.

    The last two are static methods, which numba compiles into the loop of `run` with their indices checked.
    It reads a global variable once, so keep every setting in the memory. ``act`` and ``observe`` call the
    same functions, and the attributes are those of `Agent`.
    """

    def memory(self, task: Task) -> Any:
        """All that the agent keeps, made afresh: an array, or a tuple or named tuple of arrays and numbers.

        It may hold a ``numpy.random.default_rng(task.seed)``.
        """
        raise InputError(f"{type(self).__name__} must define memory(task)")

    @staticmethod
    def choose(memory: Any, state: int) -> int:
        """The action to play."""
        raise NotImplementedError

    @staticmethod
    def learn(memory: Any, state: int, action: int, reward: float, next_state: int) -> None:
        """Update the memory's arrays in place. The reward is rescaled to [0, 1]."""
        raise NotImplementedError

    def _go_live(self, task: Task) -> Live:
        return _LiveSteps(self, task)


def compiled_functions(agent: StepwiseAgent) -> tuple[Function, Function]:
    """The agent's ``choose`` and ``learn``. They compile at the first call: make it within `explaining`."""
    for name in ("choose", "learn"):
        function = getattr(agent, name)
        is_static = inspect.isfunction(function) or is_jitted(function)
        if function is getattr(StepwiseAgent, name) or not is_static:
            raise InputError(f"{type(agent).__name__} must define {name} as a @staticmethod")
    return _compiled(agent.choose), _compiled(agent.learn)


@functools.lru_cache(maxsize=128)
def _compiled(function: Any) -> Function:
    if str(function.__module__).startswith(f"{__package__}."):
        return jit_no_alloc(function)
    # No disk cache, since numba would not notice an edit of another file of the user's.
    return numba.njit(getattr(function, "py_func", function), boundscheck=True)


def built_in(function: Function) -> Any:
    """One of our own ``choose`` or ``learn``. It stays a plain function, which the disk cache can name."""
    return register_jitable(error_model="numpy")(function)


@contextmanager
def explaining(agent: StepwiseAgent) -> Iterator[None]:
    """Say whose code numba could not compile."""
    try:
        yield
    except (NumbaError, UnsupportedBytecodeError) as error:
        raise InputError(
            f"numba cannot compile {agent.name}. Its memory must hold arrays and numbers, choose must return "
            f"a whole number, and any function that they call needs @numba.njit.\n{error}"
        ) from None


def bad_action(agent: StepwiseAgent, state: int, action: Any) -> InputError:
    return InputError(f"{agent.name} chose {action!r}, which is no available action in state {state}")


class _LiveSteps:
    def __init__(self, agent: StepwiseAgent, task: Task) -> None:
        self._agent = agent
        self._available = task.available.copy()
        self._choose, self._learn = compiled_functions(agent)
        self._memory = agent.memory(task)

    def act(self, state: int) -> int:
        with explaining(self._agent):
            action = self._choose(self._memory, state)
        actions = self._available[state]
        if not (
            isinstance(action, numbers.Integral) and 0 <= int(action) < len(actions) and actions[int(action)]
        ):
            raise bad_action(self._agent, state, action)
        return int(action)

    def observe(self, state: int, action: int, reward: float, next_state: int) -> None:
        with explaining(self._agent):
            self._learn(self._memory, state, action, reward, next_state)
