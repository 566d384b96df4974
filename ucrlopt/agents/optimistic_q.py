"""Optimistic Q-learning (Wei, Jafarnia-Jahromi, Luo, Sharma and Jain, 2020).

The agent keeps no model. It approximates the average-reward problem by one with discount γ, and runs
Q-learning on that with an exploration bonus. Let H = γ/(1 − γ), and let c scale the bonus. Each Q-value
starts at H. After the n-th visit of (s, a), which gave the reward r and the successor s',

    Q(s, a) ← (1 − α) Q(s, a) + α (r + γ max Q̂(s', ·) + c √(H/n)),    where α = (H + 1)/(H + n).

Q̂(s, a) is the least value that Q(s, a) has had so far, and the agent plays greedily with respect to Q̂.
"""

import math
from typing import NamedTuple

import numpy as np

from .._util.arrays import Floats
from .._util.jit import inline
from .protocol import Task
from .stepwise import StepwiseAgent, built_in_step_function


class QLearningMemory(NamedTuple):
    """The memory of `OptimisticQAgent`. `_learn` writes the three arrays.

    Attributes:
        q_values: (S, A) Q, which is −∞ for an unavailable pair.
        least_q_values: (S, A) Q̂.
        visits: (S, A) how often each pair has been played.
        discount: γ.
        effective_horizon: H.
        bonus: c.
    """

    q_values: Floats
    least_q_values: Floats
    visits: Floats
    discount: float
    effective_horizon: float
    bonus: float


@built_in_step_function
def _choose(memory: QLearningMemory, state: int) -> int:
    return _argmax(memory.least_q_values[state])


@built_in_step_function
def _learn(memory: QLearningMemory, state: int, action: int, reward: float, next_state: int) -> None:
    memory.visits[state, action] += 1
    n, horizon = memory.visits[state, action], memory.effective_horizon
    next_value = memory.least_q_values[next_state, _argmax(memory.least_q_values[next_state])]
    target = reward + memory.discount * next_value + memory.bonus * math.sqrt(horizon / n)
    learning_rate = (horizon + 1) / (horizon + n)
    q_value = (1 - learning_rate) * memory.q_values[state, action] + learning_rate * target
    memory.q_values[state, action] = q_value
    memory.least_q_values[state, action] = min(memory.least_q_values[state, action], q_value)


@inline
def _argmax(values: Floats) -> int:
    """Return the index of the first of the greatest ``values``."""
    best = 0
    for index in range(1, len(values)):
        best = index if values[index] > values[best] else best
    return best


class OptimisticQAgent(StepwiseAgent):
    """Optimistic Q-learning with a fixed discount γ and a fixed scale c of the bonus."""

    assumes = "weakly communicating"
    caveats = (
        "the agent's discount and bonus are fixed, but the regret theorem needs values that grow with the "
        "horizon and the bias span",
    )
    choose = staticmethod(_choose)
    learn = staticmethod(_learn)

    def __init__(self, discount: float, bonus: float) -> None:
        self._discount = discount
        self._bonus = bonus

    def memory(self, task: Task) -> QLearningMemory:
        """Return the tables before the first step."""
        effective_horizon = self._discount / (1 - self._discount)
        q_values = np.where(task.available, effective_horizon, -np.inf)
        return QLearningMemory(
            q_values=q_values,
            least_q_values=q_values.copy(),
            visits=np.zeros(q_values.shape),
            discount=self._discount,
            effective_horizon=effective_horizon,
            bonus=self._bonus,
        )
