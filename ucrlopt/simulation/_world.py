"""The true model in motion: compiled steps, running totals and the regret curves."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._arrays import Floats, Ints
from .._jit import hot, jit, pick, signed, unsigned
from ..agents._protocol import COINS, MOVES, PAYMENTS, Episode, draw_action, stream
from ..confidence._counts import History
from ..mdp._model import MDP
from ..mdp._solve import solve
from ..sets._batch import sparse_rows
from ..sets._rows import INDEX

_BLOCK = 2**14
"""Random numbers come in blocks of this many steps, between which the interpreter hears Ctrl-C."""
_BITS = 40
"""Of each random word. Times a row's length, this must fit in 64 bits."""
_NONE = np.empty(0)


class Tables(NamedTuple):
    """A model laid out for Walker's alias method, which draws a successor with no search and no branch."""

    indptr: Ints
    lengths: Ints
    thresholds: (
        Ints  # A draw that lands on an entry stays there if it is below this, or else takes the alias.
    )
    aliases: Ints
    successors: Ints
    alias_successors: Ints
    means: Floats  # Each entry's mean reward, rescaled to [0, 1].
    gaps: Floats  # By pair.


@jit
def _alias(indptr: Ints, probabilities: Floats) -> tuple[Ints, Ints]:
    """Vose's construction: every entry below the row's mean is topped up from one above it."""
    total = len(probabilities)
    shares, aliases, pending = np.empty(total), np.empty(total, INDEX), np.empty(total, np.int64)
    thresholds = np.empty(total, np.uint64)
    for pair in range(len(indptr) - 1):
        start, end = signed(indptr[pair]), signed(indptr[pair + 1])
        small, large = start, end  # Two stacks in `pending`, which grow towards each other.
        for entry in range(start, end):
            shares[entry] = probabilities[entry] * (end - start)
            aliases[entry], thresholds[entry] = entry, 2**_BITS
            if shares[entry] < 1:
                pending[small], small = entry, small + 1
            else:
                pending[large - 1], large = entry, large - 1
        while small > start and large < end:
            poor, rich = pending[small - 1], pending[large]
            thresholds[poor], aliases[poor] = round(shares[poor] * 2.0**_BITS), rich
            shares[rich] -= 1 - shares[poor]
            if shares[rich] < 1:
                pending[small - 1], large = rich, large + 1
            else:
                small -= 1
    return thresholds, aliases


def _lay_out(mdp: MDP) -> tuple[Tables, tuple[Ints, Ints, Floats]]:
    solution, (low, high) = solve(mdp), mdp.reward_range
    indptr, states, probabilities = rows = sparse_rows(mdp.transitions)
    thresholds, aliases = _alias(indptr, probabilities)
    # Where an agent has fallen into a class of lower gain, each step there loses the difference too.
    gaps = solution.gaps + (solution.gain - solution.gains)[:, None]
    means = (mdp.transition_rewards - low) / (high - low)
    return Tables(
        indptr, np.diff(indptr), thresholds, aliases, states, states[aliases], means, gaps.ravel()
    ), rows


@hot
def _steps(
    tables: Any, totals: Any, episode: Any, noise: Any, curves: Floats, position: Ints, stop: int
) -> tuple[int, bool]:
    """Play up to step ``stop`` within one block. Returns the steps done, and whether a limit was reached.

    ``position`` holds the steps done, the state, the next column of ``curves`` and the last entry drawn. The
    rows of ``curves`` are times, total rewards and gap regrets, with the running totals in the last column.
    """
    indptr, lengths, thresholds, aliases, successors, alias_successors, means, gaps = tables
    tally, visits, sums, squares = totals
    pairs, cumulative, limits = episode
    words, payments, coins = noise
    t, state, column, entry = position[0], unsigned(position[1]), position[2], unsigned(position[3])
    earned, lost, reward = curves[1, -1], curves[2, -1], curves[0, -1]
    n_actions, mark, ended = unsigned(len(visits) // len(pairs)), signed(curves[0, column]), False
    while t < stop:
        tick = unsigned(t & (_BLOCK - 1))
        pair = unsigned(pairs[state])
        if len(cumulative):
            pair = state * n_actions + unsigned(draw_action(cumulative, state, coins[tick]))
        if visits[pair] >= limits[pair]:
            ended = True
            break
        point = (words[tick] >> unsigned(64 - _BITS)) * lengths[pair]
        slot = indptr[pair] + (point >> unsigned(_BITS))
        stays = point & unsigned(2**_BITS - 1) < thresholds[slot]
        entry = pick(stays, slot, unsigned(aliases[slot]))
        state = unsigned(pick(stays, successors[slot], alias_successors[slot]))
        reward = np.float64(payments[tick] < means[entry]) if len(payments) else means[entry]
        tally[entry] += 1
        visits[pair] += 1
        sums[pair] += reward
        squares[pair] += reward * reward
        t, earned, lost = t + 1, earned + reward, lost + gaps[pair]
        if t == mark:
            curves[1, column], curves[2, column] = earned, lost
            column += 1
            mark = signed(curves[0, column])
    position[0], position[1], position[2], position[3] = t, state, column, entry
    curves[0, -1], curves[1, -1], curves[2, -1] = reward, earned, lost
    return t, ended


@functools.lru_cache(maxsize=8)
def curve_times(horizon: int) -> Ints:
    """At most 300 steps up to the horizon, dense enough for a linear axis and for a logarithmic one."""
    grid = np.r_[np.linspace(0, horizon, 201)[1:], np.geomspace(1, horizon, 100)]
    return np.unique(np.clip(np.round(grid), 1, horizon).astype(np.int64))


class World:
    """One run of a model. ``t`` steps are done, and the next starts in ``state``."""

    def __init__(self, mdp: MDP, horizon: int, seed: int, progress: Callable[[int], object] | None) -> None:
        self._mdp, self._horizon, self._seed, self._progress = mdp, horizon, seed, progress
        tables, self.rows = mdp._once(_lay_out)
        self._tables, self.times = tables[:], curve_times(horizon).copy()
        self.history = History(*self.rows[:2], np.zeros(len(tables.means)), *np.zeros((3, len(tables.gaps))))
        self._totals, self._curves = self.history[2:], np.zeros((3, len(self.times) + 1))
        self._curves[0, :-1] = self.times
        self._moves = stream(seed, MOVES)
        self._payments = stream(seed, PAYMENTS) if mdp.reward_distribution == "bernoulli" else None
        self._coins: np.random.Generator | None = None
        self._noise, self._drawn, self.t = (np.empty(0, np.uint64), _NONE, _NONE), 0, 0
        starts = mdp.start.cumsum()
        self.state = int(starts.searchsorted(self._moves.random() * starts[-1], side="right"))
        self._position = np.array([0, self.state, 0, 0])

    def play(self, episode: Episode) -> None:
        """Step until the episode or the run ends."""
        stop, ended = min(self.t + episode.length, self._horizon), False
        if episode.cumulative.size and self._coins is None:
            self._start_coins()
        while self.t < stop and not ended:
            if self.t == self._drawn:
                self._draw()
            arguments = self._tables, self._totals, episode[:3], self._noise, self._curves, self._position
            self.t, ended = _steps(*arguments, min(stop, self._drawn))
        self.state = self._position.item(1)

    def _draw(self) -> None:
        payments = self._payments.random(_BLOCK) if self._payments else _NONE
        coins = self._coins.random(_BLOCK) if self._coins else _NONE
        self._noise, self._drawn = (
            (self._moves.bit_generator.random_raw(_BLOCK), payments, coins),
            self._drawn + _BLOCK,
        )
        if self._progress:
            self._progress(self.t)

    def _start_coins(self) -> None:
        """Step t has the t-th coin, as in `Agent.act`, however late the first random policy comes."""
        self._coins = stream(self._seed, COINS)
        for _ in range(self._drawn // _BLOCK):
            self._noise = (*self._noise[:2], self._coins.random(_BLOCK))

    @property
    def last_reward(self) -> float:
        """In the model's own units."""
        if self._payments:
            return self._mdp.reward_range[int(self._curves[0, -1])]
        return float(self._mdp.transition_rewards[self._position[3]])

    def regret_curves(self) -> tuple[Floats, Floats]:
        """Regret and gap regret at ``times``."""
        (low, high), gain = self._mdp.reward_range, solve(self._mdp).gain
        return self.times * (gain - low) - (high - low) * self._curves[1, :-1], self._curves[2, :-1].copy()
