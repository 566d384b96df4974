"""Variables with many entries: vectors, distributions and small MDPs."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

import ucrlopt as uo

from .._inputs import count
from ._functions import span
from ._precise import precise
from ._variables import State, Variable, decades, sign

MOST_POINTS = 100_000


def _pattern(rng: Generator, size: int) -> State:
    """A direction with entries of order 1: generic, two-valued, a spike, or with ties."""
    style = rng.random()
    if style < 0.45:
        return rng.standard_normal(size)
    if style < 0.7:
        return np.where(rng.permutation(size) < size // 2, 1.0, 0.0) - 0.5 * (style < 0.6)
    if style < 0.9:
        return sign(rng) * (np.arange(size) == rng.integers(size)).astype(float)
    return np.round(rng.standard_normal(size))


class _Array(Variable):
    size: int | None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.size is not None:
            object.__setattr__(self, "size", count(self.size, "size", 1, MOST_POINTS))

    @property
    def _on_alphabet(self) -> bool:
        return self.size is None


@dataclass(frozen=True)
class Vector(_Array):
    """An array with entries from ``low`` to ``high``: one for each point of the alphabet, or ``size``."""

    low: float = -math.inf
    high: float = math.inf
    _: KW_ONLY
    size: int | None = None

    def _draw(self, rng: Generator, size: int, earlier: Sequence[tuple[Variable, State]]) -> State:
        size = self.size or size
        laws = [state for kind, state in earlier if isinstance(kind, Distribution) and len(state) == size]
        peers = [state for kind, state in earlier if isinstance(kind, Vector) and len(state) == size]
        style = rng.random()
        if peers and style < 0.25:
            noise = _pattern(rng, size) * decades(rng, -9, 0)
            return self._project(peers[-1] * (1 + noise) * (1 if style < 0.12 else rng.standard_normal()))
        if len(laws) > 1 and style > 0.7:  # The functions that best tell two distributions apart.
            log_ratio = np.log((laws[-1] + 1e-30) / (laws[-2] + 1e-30))
            shape = sign(rng) * (log_ratio if style > 0.8 else np.sign(log_ratio))
        elif 0.25 < style < 0.35:
            shape = np.exp(_pattern(rng, size) * decades(rng, 0, 1))
        else:
            shape = _pattern(rng, size)
        shape = (shape - shape[shape.argmin()]) / (span(shape) or 1)
        start, end, style = self._number(rng), self._number(rng), rng.random()
        if style < 0.25 and self.high - self.low < math.inf:
            start, end = self.low, self.high
        elif style < 0.6:
            start = min(max(0, self.low), self.high)
        elif style < 0.7:
            start = -end
        return self._project(start + (end - start) * shape)


@dataclass(frozen=True, kw_only=True)
class Distribution(_Array):
    """A probability vector on the alphabet, or on ``size`` points. Entries may be exactly 0."""

    size: int | None = None
    low = 0.0
    high = 1.0

    def _draw(self, rng: Generator, size: int, earlier: Sequence[tuple[Variable, State]]) -> State:
        size = self.size or size
        peers = [state for kind, state in earlier if isinstance(kind, Distribution) and len(state) == size]
        style = rng.random()
        if peers and rng.random() < 0.5:
            if style < 0.75:
                tilt = _pattern(rng, size) * decades(rng, -9 if style < 0.2 else -2.5, 0.7)
                weights = peers[-1] * np.exp(tilt)
            elif style < 0.9:
                weights = peers[-1] + decades(rng, -9, 0) * self._draw(rng, size, ())
            else:
                weights = rng.permutation(peers[-1]) if style < 0.97 else peers[-1]
        elif style < 0.4:
            weights = rng.standard_exponential(size)
        elif style < 0.5:
            weights = np.ones(size)
        else:
            weights = np.exp(_pattern(rng, size) * decades(rng, -1 if style < 0.7 else 0.3, 1.4))
        if rng.random() < 0.12:
            weights = weights * (rng.permutation(size) >= rng.integers(1, max(2, size)))
        return self._project(weights)

    def _project(self, state: State) -> State:
        if state.ndim == 1 and state[state.argmin()] > 1e-40 * state[state.argmax()] > 0:
            return state / np.add.reduce(state)
        # Much smaller masses only make products underflow.
        state = np.where(state > 1e-40 * state.max(axis=-1, keepdims=True), state, 0)
        total = state.sum(axis=-1, keepdims=True)
        return state / total if total.all() else self._project(state + (total == 0))

    def _tidy(self, state: State) -> State:
        state, largest = state.clip(0), state.argmax()
        state[largest] = 0
        state[largest] = round(1 - state.sum(), 15)
        return state if state[largest] >= 0 and abs(state.sum() - 1) < 3e-16 else self._project(state)

    def _move(self, state: State, step: State, style: float) -> State:
        return self._project(state * np.exp(step) if style < 0.85 else state + step / state.shape[-1])

    def _precise(self, state: State) -> Any:
        weights = precise(state)
        return weights / weights.sum()


@dataclass(frozen=True, kw_only=True)
class SmallMDP(Variable):
    """A `ucrlopt.MDP` with up to ``states`` states and ``actions`` actions, and rewards in [0, 1].

    It may be deterministic, periodic, slow to mix, or not communicating. A transition has probability 0 or
    at least about 1e-4.
    """

    # The state has shape (S, A, S + 1): each pair's row, then its reward.
    states: int = 5
    actions: int = 3
    low = 0.0
    high = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "states", count(self.states, "states", 2, 50))
        object.__setattr__(self, "actions", count(self.actions, "actions", 1, 50))

    def _draw(self, rng: Generator, size: int, earlier: Sequence[tuple[Variable, State]]) -> State:
        states = 2 + (size - 2) % (self.states - 1)
        shape = states, int(rng.integers(1, self.actions + 1)), states
        rows = np.exp(rng.standard_normal(shape) * decades(rng, -0.5, 0.6))
        rows *= rng.random(shape) < 1.3 * rng.random()
        if rng.random() < 0.8:  # A cycle through all states, so that most models communicate.
            rows[:, 0] += np.roll(np.eye(states), 1, axis=1) * decades(rng, -2, 1)
        rows += np.eye(states)[:, None] * (rows.sum(axis=-1, keepdims=True) == 0)
        rewards = rng.random((*shape[:2], 1))
        return self._project(np.dstack([rows, rewards.round() if rng.random() < 0.5 else rewards]))

    def _project(self, state: State) -> State:
        rows = Distribution()._project(state[..., :-1])
        return np.dstack([Distribution()._project(rows * (rows >= 1e-4)), state[..., -1].clip(0, 1)])

    def _tidy(self, state: State) -> State:
        rows = np.apply_along_axis(Distribution()._tidy, -1, state[..., :-1])
        return np.dstack([rows, state[..., -1].clip(0, 1)])

    def _move(self, state: State, step: State, style: float) -> State:
        return self._project(state * np.exp(step) if style < 0.7 else state + step / len(state))

    def _smaller(self, state: State) -> Iterator[State]:
        states, actions, _ = state.shape
        for s in range(states if states > 2 else 0):
            yield self._project(np.delete(np.delete(state, s, axis=0), s, axis=2))
        for a in range(actions if actions > 1 else 0):
            yield np.delete(state, a, axis=1)

    def _value(self, state: State) -> Any:
        return uo.MDP(state[..., :-1], state[..., -1])
