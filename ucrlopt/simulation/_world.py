"""The true model in motion: its state, running totals and regret curves."""

import functools
from collections.abc import Callable

import numpy as np

from .._arrays import Floats, Ints
from ..agents._protocol import COINS, MOVES, PAYMENTS, Episode, stream
from ..confidence._counts import History
from ..mdp._model import MDP
from ..mdp._solve import solve
from ._steps import BLOCK, lay_out, steps


@functools.lru_cache(maxsize=8)
def curve_times(horizon: int) -> Ints:
    """At most 300 steps up to the horizon, dense enough for a linear axis and for a logarithmic one."""
    grid = np.r_[np.linspace(0, horizon, 201)[1:], np.geomspace(1, horizon, 100)]
    return np.unique(np.clip(np.round(grid), 1, horizon).astype(np.int64))


def _state(generator: np.random.Generator) -> Ints:
    return generator.bit_generator.state["state"]["state"]


class World:
    """One run of a model. ``t`` steps are done, and the next starts in ``state``."""

    def __init__(self, mdp: MDP, horizon: int, seed: int, progress: Callable[[int], object] | None) -> None:
        self._mdp, self._horizon, self._seed, self._progress = mdp, horizon, seed, progress
        (self._tables, self.rows), self.times = mdp._once(lay_out), curve_times(horizon).copy()
        self.history = History(*self.rows[:2], np.zeros(len(self.rows[1])), *np.zeros((3, mdp.rewards.size)))
        self._totals, self._curves = self.history[2:], np.zeros((len(self.times) + 1, 3))
        self._curves[:-1, 0] = self.times
        moves, starts = stream(seed, MOVES), mdp.start.cumsum()
        self.state = int(starts.searchsorted(moves.random() * starts[-1], side="right"))
        self._position, self.t, self._block_end = np.array([0, self.state, 0, 0]), 0, 0
        self._bernoulli = mdp.reward_distribution == "bernoulli"
        payments = _state(stream(seed, PAYMENTS)) if self._bernoulli else np.empty(0, np.uint64)
        self._noise = _state(moves), payments, np.empty(BLOCK)
        self._coins: np.random.Generator | None = None

    def play(self, episode: Episode) -> None:
        """Step until the episode or the run ends."""
        stop, ended = min(self.t + episode.length, self._horizon), False
        if episode.cumulative.size and self._coins is None:
            self._start_coins()
        arguments = self._tables, self._totals, episode[:3], self._noise, self._curves, self._position
        while self.t < stop and not ended:
            if self.t == self._block_end:
                self._start_block()
            self.t, ended = steps(*arguments, min(stop, self._block_end))
        self.state = self._position.item(1)

    def _start_block(self) -> None:
        self._block_end += BLOCK
        if self._coins:
            self._coins.random(out=self._noise[2])
        if self._progress:
            self._progress(self.t)

    def _start_coins(self) -> None:
        """Step t has the t-th coin, as in `Agent.act`, however late the first random policy comes."""
        self._coins = stream(self._seed, COINS)
        for _ in range(self._block_end // BLOCK):
            self._coins.random(out=self._noise[2])

    @property
    def last_reward(self) -> float:
        """In the model's own units."""
        if self._bernoulli:
            return self._mdp.reward_range[int(self._curves[-1, 0])]
        return float(self._mdp.transition_rewards[self._position[3]])

    def regret_curves(self) -> tuple[Floats, Floats]:
        """Regret and gap regret at ``times``."""
        (low, high), gain = self._mdp.reward_range, solve(self._mdp).gain
        return self.times * (gain - low) - (high - low) * self._curves[:-1, 1], self._curves[:-1, 2].copy()
