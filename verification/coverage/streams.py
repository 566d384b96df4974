"""Reward rules that read the whole stream, as betting and predictable mixtures do."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import ucrlopt as uo


class StreamRule:
    """``rule(rewards, delta) -> (lower, upper)``: the bounds after each reward, or after the last."""

    _checked_as = "reward-rule"
    caveat = None

    def __init__(self, function: Callable[..., Any], name: str | None = None) -> None:
        self._function = function
        self.name = name or getattr(getattr(function, "func", function), "__name__", "rule")

    def __repr__(self) -> str:
        return f"<a reward rule that reads the stream: {self.name}>"

    def __call__(self, rewards: ArrayLike, delta: float) -> tuple[np.ndarray, np.ndarray]:
        stream = np.array(rewards, float)
        answer = self._function(stream.copy(), delta)
        try:
            lower, upper = np.broadcast_arrays(*(np.asarray(end, float) for end in answer))
        except (TypeError, ValueError):
            lower = upper = np.empty((0, 0))
        if lower.shape not in ((), stream.shape):
            shapes = "two numbers, or two arrays with one entry a reward"
            raise uo.InputError(f"the reward rule {self.name} must return (lower, upper): {shapes}")
        return lower.clip(0, 1), upper.clip(0, 1)

    def bounds(self, rewards: np.ndarray, steps: np.ndarray, delta: float) -> np.ndarray:
        """The bounds after each of ``steps`` rewards, as (2, steps). The last step is the whole stream."""
        last = np.array(self(rewards, delta))
        if last.ndim == 2:
            found = last[:, steps - 1]
        else:
            found = np.transpose([*(self(rewards[:n], delta) for n in steps[:-1]), last])
        if (undefined := np.isnan(found).any(axis=0)).any():
            raise uo.InputError(f"the reward rule {self.name} returned NaN at n = {steps[undefined][0]:,}")
        return found

    def check_causal(self, length: int, delta: float, rng: np.random.Generator) -> None:
        """Refuse a rule whose early bounds use later rewards, which no agent has."""
        rewards = rng.beta(2, 3, min(length, 400))
        half = len(rewards) // 2
        first = np.array(self(rewards, delta))

        def agrees(stream: np.ndarray) -> bool:
            return np.allclose(
                first[:, :half], np.array(self(stream, delta))[:, :half], 0, 1e-6, equal_nan=True
            )

        # A randomised rule does not agree even with itself, so this test says nothing of it.
        if first.ndim == 2 and agrees(rewards) and not agrees(np.r_[rewards[:half], rewards[half:] ** 4]):
            raise uo.InputError(
                f"the bounds of {self.name} after {half} rewards change with later rewards. "
                "Entry i must depend on the rewards up to i alone"
            )
