"""Small MDPs as variables."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

import ucrlopt as uo

from ..core.inputs import count
from .matrices import LAW, perturbed_rows
from .variables import Earlier, State, Variable, decades


@dataclass(frozen=True, kw_only=True)
class SmallMDP(Variable):
    """A `ucrlopt.MDP` with up to ``states`` states and ``actions`` actions, and rewards in [0, 1].

    It may be deterministic, periodic, slow to mix, or not communicating. A transition has probability 0 or
    at least about 1e-4. All the models of one claim have one shape, and are often close to each other.
    """

    # The state has shape (S, A, S + 1): each pair's row, then its reward.
    states: int = 5
    actions: int = 3
    low = 0.0
    high = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "states", count(self.states, "states", 2, 50))
        object.__setattr__(self, "actions", count(self.actions, "actions", 1, 50))

    def _draw(self, rng: Generator, size: int, earlier: Earlier) -> State:
        peer = next((state for kind, state in earlier if isinstance(kind, SmallMDP)), None)
        if peer is None:
            states = 2 + (size - 2) % (self.states - 1)
            return self._fresh(rng, states, int(rng.integers(1, self.actions + 1)))
        if rng.random() < 0.35:
            return self._fresh(rng, *peer.shape[:2])
        rows, rewards, style = peer[..., :-1], peer[..., -1], rng.random()
        if style < 0.85:
            rows = perturbed_rows(rng, rows)
        if style > 0.6:
            rewards = rewards + decades(rng, -4, 0) * rng.standard_normal(rewards.shape)
        return self._project(np.dstack([rows, rewards]))

    def _extremes(self) -> list[float]:
        return []

    def _fresh(self, rng: Generator, states: int, actions: int) -> State:
        shape = states, actions, states
        rows = np.exp(rng.standard_normal(shape) * decades(rng, -0.5, 0.6))
        rows *= rng.random(shape) < 1.3 * rng.random()
        if rng.random() < 0.8:  # A cycle through all states, so that most models communicate.
            rows[:, 0] += np.roll(np.eye(states), 1, axis=1) * decades(rng, -2, 1)
        rows += np.eye(states)[:, None] * (rows.sum(axis=-1, keepdims=True) == 0)
        rewards = rng.random((*shape[:2], 1))
        return self._project(np.dstack([rows, rewards.round() if rng.random() < 0.5 else rewards]))

    def _project(self, state: State) -> State:
        rows = LAW._project(state[..., :-1])
        return np.dstack([LAW._project(rows * (rows >= 1e-4)), state[..., -1].clip(0, 1)])

    def _tidy(self, state: State) -> State:
        rows = np.apply_along_axis(LAW._tidy, -1, state[..., :-1])
        return np.dstack([rows, state[..., -1].clip(0, 1)])

    def _move(self, state: State, step: State, style: float) -> State:
        return self._project(state * np.exp(step) if style < 0.7 else state + step / len(state))

    def _slide(self, state: State, step: State) -> State:
        return self._project(state * np.exp(step))

    def _smaller(self, state: State) -> Iterator[State]:
        states, actions, _ = state.shape
        for s in range(states if states > 2 else 0):
            yield self._project(np.delete(np.delete(state, s, axis=0), s, axis=2))
        for a in range(actions if actions > 1 else 0):
            yield np.delete(state, a, axis=1)

    def _value(self, state: State) -> Any:
        return uo.MDP(state[..., :-1], state[..., -1])

    def _precise(self, state: State) -> Any:
        return self._value(state)  # The `Lifter` makes its rows exact.
