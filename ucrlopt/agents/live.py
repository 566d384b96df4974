"""An episodic learner, played one observation at a time."""

from collections import Counter
from typing import Protocol

import numpy as np

from ..confidence.history import History
from ..sets.sweep.rows import INDEX
from .draw import draw_action
from .protocol import Learner, Task
from .schedule import Schedule, Scheduler
from .streams import COINS, stream


class Live(Protocol):
    """What stands behind an agent's ``act`` and ``observe``. Arguments are checked, and rewards on [0, 1]."""

    def act(self, state: int) -> int: ...

    def observe(self, state: int, action: int, reward: float, next_state: int) -> None: ...


class LiveEpisodes:
    """Keeps the history that a simulation would keep, and asks for an episode when the last has ended."""

    def __init__(self, task: Task, learner: Learner) -> None:
        self._size, self._n_actions = task.available.shape
        self._scheduler = Scheduler(task, learner)
        self._schedule: Schedule | None = None
        self._tally: Counter[int] = Counter()  # By pair·S + successor.
        self._visits = np.zeros(task.available.size)
        self._means = np.zeros(task.available.size)
        self._deviations = np.zeros(task.available.size)  # Squared distances from the mean, summed.
        self._t = self._end = 1
        self._coins = stream(task.seed, COINS)
        self._coin = self._coins.random()

    def act(self, state: int) -> int:
        if self._schedule is not None and self._t < self._end:
            action = self._choose(self._schedule, state)
            pair = state * self._n_actions + action
            if self._visits[pair] < self._schedule.limits[pair]:
                return action
        _, self._schedule = self._scheduler.next(self._history(), state, self._t)
        self._end = self._t + self._schedule.length
        return self._choose(self._schedule, state)

    def _choose(self, schedule: Schedule, state: int) -> int:
        if schedule.cumulative.size:
            return draw_action(schedule.cumulative, state, self._coin)
        return int(schedule.pairs[state]) % self._n_actions

    def _history(self) -> History:
        keys, tally = np.array(sorted(self._tally.items()), np.int64).reshape(-1, 2).T
        indptr = keys.searchsorted(self._size * np.arange(len(self._visits) + 1)).astype(INDEX)
        states = (keys % self._size).astype(INDEX)
        variances = self._deviations / np.maximum(self._visits, 1)
        return History(indptr, states, tally.astype(float), self._visits, self._means, variances)

    def observe(self, state: int, action: int, reward: float, next_state: int) -> None:
        pair = state * self._n_actions + action
        self._tally[pair * self._size + next_state] += 1
        self._visits[pair] += 1
        # Welford's update, in which a constant reward moves nothing after its first visit.
        surprise = reward - self._means[pair]
        self._means[pair] += surprise / self._visits[pair]
        self._deviations[pair] += surprise * (reward - self._means[pair])
        self._t += 1
        self._coin = self._coins.random()
