"""Playing an agent one step at a time, for a user's own loop over ``act`` and ``observe``.

In `ucrlopt.run`, the simulator keeps the counts and notices when an episode ends. `EpisodicPlayer` does both
here, in Python. Given the same transitions and the same seed, it plays the same actions.
"""

from collections import Counter
from typing import Protocol

import numpy as np

from ..confidence.counts import History
from ..sets.sweep.rows import INDEX
from .protocol import Learner, Task
from .random_streams import RandomStream, make_generator
from .schedule import Schedule, Scheduler, draw_action


class OnlinePlayer(Protocol):
    """The object that does the work of `Agent.act` and `Agent.observe`.

    The arguments that it receives have been checked, and the reward has been rescaled to [0, 1].
    """

    task: Task

    def act(self, state: int) -> int: ...

    def observe(self, state: int, action: int, reward: float, next_state: int) -> None: ...


class EpisodicPlayer:
    """Plays a learner's episodes one step at a time, and keeps the history that the simulator would keep."""

    def __init__(self, task: Task, learner: Learner) -> None:
        self.task = task
        self._n_states, self._n_actions = task.available.shape
        self._scheduler = Scheduler(task, learner)
        self._schedule: Schedule | None = None
        self._t = 1
        self._episode_end = 1  # The first step that the episode's length does not allow.

        self._transition_counts: Counter[int] = Counter()  # Its keys are pair·S + successor.
        self._visits = np.zeros(task.available.size)
        self._reward_means = np.zeros(task.available.size)
        self._squared_deviations = np.zeros(task.available.size)  # Of the rewards from their mean, summed.

        # A random policy picks its action with one uniform number. Every step draws one, even if its policy
        # is deterministic, so that step t has the same number here as in the simulator.
        self._action_rng = make_generator(task.seed, RandomStream.ACTIONS)
        self._action_uniform = self._action_rng.random()

    def act(self, state: int) -> int:
        if self._schedule is not None and self._t < self._episode_end:
            action = self._choose_action(self._schedule, state)
            pair = state * self._n_actions + action
            if self._visits[pair] < self._schedule.visit_limits[pair]:
                return action
        _, self._schedule = self._scheduler.next_episode(self._history(), state, self._t)
        self._episode_end = self._t + self._schedule.length
        return self._choose_action(self._schedule, state)

    def observe(self, state: int, action: int, reward: float, next_state: int) -> None:
        pair = state * self._n_actions + action
        self._transition_counts[pair * self._n_states + next_state] += 1
        self._visits[pair] += 1
        # With Welford's update, a constant reward keeps its exact mean and a variance of exactly 0.
        deviation = reward - self._reward_means[pair]
        self._reward_means[pair] += deviation / self._visits[pair]
        self._squared_deviations[pair] += deviation * (reward - self._reward_means[pair])
        self._t += 1
        self._action_uniform = self._action_rng.random()

    def _choose_action(self, schedule: Schedule, state: int) -> int:
        if schedule.is_random:
            return draw_action(schedule.action_cdf, state, self._action_uniform)
        return int(schedule.pairs[state]) % self._n_actions

    def _history(self) -> History:
        keys, counts = np.array(sorted(self._transition_counts.items()), np.int64).reshape(-1, 2).T
        first_key_of_pair = self._n_states * np.arange(len(self._visits) + 1)
        return History(
            indptr=keys.searchsorted(first_key_of_pair).astype(INDEX),
            states=(keys % self._n_states).astype(INDEX),
            counts=counts.astype(float),
            visits=self._visits,
            reward_means=self._reward_means,
            reward_variances=self._squared_deviations / np.maximum(self._visits, 1),
        )
