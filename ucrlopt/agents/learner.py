"""What every built-in learner does with its model of the data: plan, and say when the episode ends."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._util.arrays import Floats
from .._util.errors import InputError
from .._util.names import build_from_spec
from .._util.user_function import UserFunction
from ..confidence.estimator import Estimates
from ..confidence.history import History
from ..planning.model import PlausibleMDP, assemble
from ..planning.plan import Plan, rebound
from ..sets.batches.batch import SetBatch
from .episodes import EPISODE_RULES
from .planners import PLANNERS
from .protocol import Episode, Experience, Task

PartOrName = str | Callable[..., Any]
_FAR = 1e6
"""Rewards are planned relative to their range once it is this many widths from 0."""


@dataclass(slots=True)
class _Moment:
    """The keywords that planners and episode rules may declare."""

    t: int
    state: int
    previous: int  # The length of the last episode.
    tol: float
    initial: Floats  # The last plan's values.
    reward_range: tuple[float, float]


def planner_part(planner: PartOrName) -> UserFunction[Any]:
    function = build_from_spec(planner, PLANNERS, "planner") if isinstance(planner, str) else planner
    return UserFunction(function, "planner", ["model"], ("tol", "initial", "state", "t", "reward_range"))


def episodes_part(episodes: PartOrName) -> UserFunction[Any]:
    function = (
        build_from_spec(episodes, EPISODE_RULES, "episode rule") if isinstance(episodes, str) else episodes
    )
    return UserFunction(function, "episode rule", ["visits"], ("t", "state", "previous"))


class Planning:
    """Turns each episode's sets and rewards into an `Episode`, by a planner and an episode rule."""

    def __init__(self, task: Task, planner: UserFunction[Any], episodes: UserFunction[Any]) -> None:
        self._planner = planner
        self._episodes = episodes
        low, high = task.reward_range
        # Far from 0, floats are too coarse for bonuses and for a plan's tolerance.
        self._offset = low if abs(low) > _FAR * (high - low) else 0.0
        self._reward_range = low - self._offset, high - self._offset
        self.units = Units(task, 0.0)
        self._own_units = Units(task, self._offset)
        self._values = np.zeros(task.n_states)
        self._last_start = 1

    def episode(
        self, seen: Experience, sets: SetBatch, rewards: Floats | None, estimates: Estimates | None = None
    ) -> Episode:
        """``rewards`` has each pair's on [0, 1], and is ignored if they are known."""
        t, history = seen.t, seen._history
        tol = self.units.width / math.sqrt(t)
        moment = _Moment(t, seen.state, t - self._last_start, tol, self._values.copy(), self._reward_range)
        model = self._own_units.model(history, sets, rewards)
        plan = self._planner(moment, model)
        if not isinstance(plan, Plan):
            name = self._planner.name
            raise InputError(f"the planner {name} must return a Plan, not {type(plan).__name__}")
        if self._offset:
            model = self.units.model(history, sets, rewards)
            plan = rebound(plan, model, self._offset)
        self._values = plan.values
        self._last_start = t
        answer = self._episodes(moment, seen.visits)
        plays, length = answer if isinstance(answer, tuple) else (answer, None)
        return Episode(plan.policy, plays, length=length, plan=plan, model=model, estimates=estimates)


class Units:
    """Turns rewards on [0, 1] into the task's own, less an offset."""

    def __init__(self, task: Task, offset: float) -> None:
        low, high = task.reward_range
        self.width = high - low
        self._known = task.rewards is not None
        base = low if task.rewards is None else task.rewards
        self._base = np.where(task.available, base - offset, -np.inf).ravel()

    def model(self, history: History, sets: SetBatch, rewards: Floats | None) -> PlausibleMDP:
        if self._known or rewards is None:
            paid = self._base
        else:
            paid = self._base + (rewards if self.width == 1 else self.width * rewards)
        return assemble(sets, paid, history.visits.copy())

    def rebuilt(self, memento: Callable[[History], tuple[SetBatch, Any]], history: History) -> PlausibleMDP:
        return self.model(history, *memento(history))


class Rebuilding(ABC):
    """A learner whose models a record need not keep, since it can make them again."""

    @abstractmethod
    def __call__(self, seen: Experience) -> Episode: ...

    @abstractmethod
    def recipe(self) -> Callable[[History], PlausibleMDP]:
        """A small function from the last episode's history to its model. Ask after every episode, or none."""
