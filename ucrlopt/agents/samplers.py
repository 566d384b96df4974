"""Agents that plan over sampled rows in place of confidence sets."""

import functools
from collections.abc import Callable
from typing import Any

from .._util.arrays import Floats
from .._util.validation import check_flag
from ..confidence.history import History
from ..planning.model import PlausibleMDP
from ..sets.batches.batch import SetBatch
from .agent import Agent
from .learner import PartOrName, Planning, Rebuilding, episodes_part, planner_part
from .posteriors import Law
from .protocol import Episode, Experience, Learner, Task
from .streams import SAMPLES, stream


class Sampler(Agent):
    """An agent that draws each episode's model from the `Law` that ``law(task)`` makes."""

    def __init__(
        self, law: Callable[[Task], Law], episodes: PartOrName, known_rewards: bool, known_support: bool
    ) -> None:
        self.known_rewards = check_flag(known_rewards, "known_rewards")
        self.known_support = check_flag(known_support, "known_support")
        self._law = law
        self._planner = planner_part("evi")
        self._episodes = episodes_part(episodes)

    def learner(self, task: Task) -> Learner:
        return _Sampling(self._law(task), Planning(task, self._planner, self._episodes), task.seed)


class _Sampling(Rebuilding):
    def __init__(self, law: Law, planning: Planning, seed: int) -> None:
        self._law = law
        self._planning = planning
        self._rng = stream(seed, SAMPLES)

    def __call__(self, seen: Experience) -> Episode:
        self._drawn_from = self._rng.bit_generator.state
        return self._planning.episode(seen, *self._law.draw(self._rng, seen._history))

    def recipe(self) -> Callable[[History], PlausibleMDP]:
        memento = functools.partial(_redrawn, self._law, self._drawn_from)
        return functools.partial(self._planning.units.rebuilt, memento)


def _redrawn(law: Law, state: Any, history: History) -> tuple[SetBatch, Floats | None]:
    rng = stream(0, SAMPLES)
    rng.bit_generator.state = state
    return law.draw(rng, history)
