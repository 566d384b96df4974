"""Optimistic Q-learning. Wei, Jafarnia-Jahromi, Luo, Sharma and Jain (2020)."""

import math
from typing import NamedTuple

import numpy as np

from ..._util.arrays import Floats
from ..._util.errors import InputError
from ..._util.jit import inline
from ..._util.validation import check_delta, check_positive
from ..agent import Agent
from ..protocol import Task
from .agent import StepwiseAgent, built_in


class Tables(NamedTuple):
    values: Floats  # Q, of shape (S, A).
    lowest: Floats  # The least that each Q has been, or −∞ for an unavailable pair.
    visits: Floats
    discount: float
    reach: float  # H = γ/(1 − γ).
    bonus: float


@inline
def _best(row: Floats) -> int:
    best = 0
    for action in range(1, len(row)):
        best = action if row[action] > row[best] else best
    return best


@built_in
def _choose(tables: Tables, state: int) -> int:
    return _best(tables.lowest[state])


@built_in
def _learn(tables: Tables, state: int, action: int, reward: float, next_state: int) -> None:
    tables.visits[state, action] += 1
    n, reach = tables.visits[state, action], tables.reach
    onward = tables.lowest[next_state, _best(tables.lowest[next_state])]
    target = reward + tables.discount * onward + tables.bonus * math.sqrt(reach / n)
    rate = (reach + 1) / (reach + n)
    value = (1 - rate) * tables.values[state, action] + rate * target
    tables.values[state, action] = value
    tables.lowest[state, action] = min(tables.lowest[state, action], value)


class OptimisticQ(StepwiseAgent):
    """Greedy for the least value that each pair has had, in discounted Q-learning with a bonus c√(H/n)."""

    assumes = "weakly communicating"
    caveats = (
        "its discount and bonus are fixed, while the theorem's grow with the horizon and the bias span",
    )
    choose = staticmethod(_choose)
    learn = staticmethod(_learn)

    def __init__(self, discount: float, bonus: float) -> None:
        self._discount = discount
        self._bonus = bonus

    def memory(self, task: Task) -> Tables:
        reach = self._discount / (1 - self._discount)
        values = np.where(task.available, reach, -np.inf)
        return Tables(values, values.copy(), np.zeros(values.shape), self._discount, reach, self._bonus)


def optimistic_q(*, discount: float = 0.99, bonus: float = 1) -> Agent:
    """Discounted Q-learning with a bonus, which keeps no model. The defaults are as in its paper."""
    if check_positive(bonus, "bonus", or_zero=True) == np.inf:
        raise InputError("bonus must be finite")
    return OptimisticQ(check_delta(discount, "discount"), float(bonus))
