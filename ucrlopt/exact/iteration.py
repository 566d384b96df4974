"""Multichain policy iteration."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from .._util.arrays import Bools, Floats, Ints
from .._util.progress import Progress
from ..mdp.graph import Numbers, argmax_by_group, policy_towards, strong_components
from .values import Comparison, Problem, Values

_SWEEPS = 60
"""Sweeps of value iteration between rounds. They cost less than a round of a large model."""


def iterate(problem: Problem, policy: Ints | None, progress: Progress) -> Values:
    """The values of a policy that no action improves, starting from ``policy`` or from a guess."""
    guide = _Guide(problem)
    policy = guide.first_guess() if policy is None else policy
    seen: set[int] = set()
    while True:
        seen.add(hash(policy.tobytes()))
        values = Values(problem, policy)
        progress.advance()
        improved = guide.shortcut(values)
        if hash(improved.tobytes()) in seen:
            improved = improve(values)
            if (improved != policy).any() and (further := guide.look_ahead(values)) is not None:
                improved = improved if hash(further.tobytes()) in seen else further
        if hash(improved.tobytes()) in seen:  # No change, or rounding makes tied policies take turns.
            return values
        policy = improved


def improve(values: Values) -> Ints:
    """A policy that is better by the first comparison by which one is, or else the same policy."""
    policy = values.policy
    tied = values.problem.available
    for comparison, negligible in _comparisons(values):
        advantage = comparison.advantage
        better = tied & (advantage > values.problem.arithmetic.noise * comparison.size)
        if (better & (advantage > negligible)).any():
            return _switched(policy, better, advantage)
        tied = tied & values.no_worse(comparison)
        if tied.sum() == len(policy):
            break
    return policy


def _switched(policy: Any, better: Bools, advantage: Numbers) -> Ints:
    """The policy, with the best of its better actions wherever there is one."""
    return np.where(better.any(axis=1), np.where(better, advantage, 0).argmax(axis=1), policy)


def _comparisons(values: Values) -> Iterator[tuple[Comparison, Any]]:
    """The first three terms of the discounted value about discount 1, each with a negligible advantage.

    Large models have advantages of every size down to rounding, and chasing the last of them never ends.
    """
    noise = values.problem.arithmetic.noise
    yield values.by_gain, 0
    yield values.by_bias, 100 * noise * values.scale[:, None]
    yield values.by_delay, 10_000 * noise * values.by_delay.size


class _Guide:
    """Guesses that save rounds, inside each closed region of states that communicate.

    Plain improvement spreads news of a better recurrent class by one state a round, and on the way it meets
    policies whose transients last exponentially long. So when a region's best gain has risen and the rest of
    it lags or dawdles, all of it heads straight for that class. Gains only rise, so this cannot cycle.
    """

    def __init__(self, problem: Problem) -> None:
        self._moves = problem.outline
        self._region, self._closed = strong_components(self._moves)
        self._rewards = np.where(problem.available, problem.rewards.astype(np.float64), -np.inf)
        self._worth = self._rewards.max(axis=1)
        self._record = np.full(len(self._worth), -np.inf)

    def first_guess(self) -> Ints:
        """Head for the best reward of any closed region, or where that is out of reach, a region's best."""
        worth = self._worth
        goals = np.flatnonzero(self._closed & (worth == self._best(worth)))
        policy = self._head_for(goals, self._rewards.argmax(axis=1))
        richest = goals[worth[goals] == worth[goals].max()]
        return self._head_for(richest, policy) if len(richest) < len(goals) else policy

    def shortcut(self, values: Values) -> Ints:
        """The policy, with each region that lags behind a new record sent to where that was set."""
        policy = values.policy
        recurrent = values.chain.recurrent
        gains = values.gains.astype(np.float64)
        best = self._best(np.where(recurrent, gains, -np.inf))
        noise = 1e-13 * self._best(values.scale.astype(np.float64))
        dawdling = ~(np.abs(values.heights) <= 10**8 * np.abs(values.played(values.rewards)).max())
        record = best + float(values.offset)
        astray = self._closed & (record > self._record + noise) & (dawdling | (best - gains > noise))
        self._record = np.fmax(self._record, record)
        if not astray.any():
            return policy
        goals = np.flatnonzero(recurrent & (gains == best) & self._closed)
        return np.where(np.isin(self._region, self._region[astray]), self._head_for(goals, policy), policy)

    def look_ahead(self, values: Values) -> Ints | None:
        """The greedy policy after some sweeps from the bias, which carry news of a better action further.

        Where the gain is constant, sweeps only raise the values, so that policy is no worse.
        """
        gains = values.gains
        if len(gains) <= 500 or gains.dtype == object or (gains != gains[0]).any():
            return None
        rewards = np.where(values.problem.available, values.rewards - gains[0], -np.inf).T
        heights = values.heights
        for _ in range(_SWEEPS):
            scores = rewards + (self._drifts @ heights).reshape(rewards.shape)
            heights = heights + scores.max(axis=0)
        advantage = scores.T - values.played(scores.T)[:, None]
        better = advantage > values.problem.arithmetic.noise * values.by_bias.size
        return _switched(values.policy, better, advantage)

    @cached_property
    def _drifts(self) -> Any:
        """The matrix that takes v to p(s, a)·v − v(s), in row a·S + s."""
        moves = self._moves
        rows = np.tile(moves.pair % moves.n_actions * moves.n_states + moves.source, 2).astype(np.int32)
        columns = np.concatenate([moves.target, moves.source]).astype(np.int32)
        entries = np.concatenate([moves.probability, -moves.probability])
        return sparse.csr_array((entries, (rows, columns)), shape=(self._rewards.size, moves.n_states))

    def _best(self, values: Floats) -> Floats:
        """For each state, the largest value in its region."""
        return values[argmax_by_group(values, self._region)][self._region]

    def _head_for(self, goals: Ints, policy: Ints) -> Ints:
        """`head_for`, by a way with no heavy penalty if there is one."""
        policy = policy_towards(self._moves, goals, policy)
        losses = self._worth[:, None] - self._rewards
        barred: Bools = (losses > 1000 * (self._worth.max() - np.median(self._worth))).ravel()[
            self._moves.pair
        ]
        return policy_towards(self._moves.where(~barred), goals, policy) if barred.any() else policy
