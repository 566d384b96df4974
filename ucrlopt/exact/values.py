"""A policy's gain and bias, and how each action compares with it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._util.arrays import Bools, Floats, Ints
from ..mdp.graph import Moves, Numbers, group_sums, moves_of
from ..mdp.layouts import entry_rows
from ..mdp.model import MDP
from .arithmetic import Arithmetic, Float64, worst_ratio
from .chain import Chain

_REFINEMENTS = 8


@dataclass(frozen=True)
class Problem:
    """A model in one kind of number.

    Attributes:
        outline: The same moves in float64, for guesses that need no accuracy.
        rewards: The (S, A) mean rewards, as they were rounded to float64.
        remainders: What that rounding lost, which matters when rewards have a large offset.
        grain: The least difference between two rewards. Errors far below it are of no interest.
    """

    arithmetic: Arithmetic
    moves: Moves
    outline: Moves
    available: Bools
    rewards: Numbers
    remainders: Numbers
    grain: Any

    def weights(self, policy: Ints | Floats) -> Numbers:
        """The (S, A) probabilities of a policy that is given as actions or as probabilities."""
        if policy.ndim == 1:
            return policy[:, None] == np.arange(self.moves.n_actions)
        weights = self.arithmetic.array(policy.astype(np.float64))
        return weights / weights.sum(axis=1, keepdims=True)


class Comparison(NamedTuple):
    """Two (S, A) arrays: what each action gains over the policy, and the size of the terms behind that."""

    advantage: Numbers
    size: Numbers


class Values:
    """The solution of g + (I − P)h = r for a policy.

    Rewards and gains are measured from an offset near the gain, so that a large one costs no digits.

    Attributes:
        offset: Of the numbers between the classes' gains, the one nearest to 0.
        rewards: The (S, A) rewards, less the offset.
        gains: Each state's gain, less the offset.
        scale: The long-run mean size of those rewards from each state. Errors in a gain are relative to it,
            so a penalty that is never paid loosens no tolerance.
        heights: The bias, up to a constant.
        misses: By how much each state's equation is missed.
        sizes: The size of the terms of each state's equation.
    """

    def __init__(self, problem: Problem, policy: Any) -> None:
        self.problem = problem
        self.policy = policy
        self.weights = problem.weights(policy)
        moves = problem.moves.where((self.weights > 0).ravel()[problem.moves.pair])
        moves = moves._replace(probability=moves.probability * self.weights.ravel()[moves.pair])
        self.chain = chain = Chain(moves, problem.arithmetic)
        rough = chain.class_means(self.played(problem.rewards))
        self.offset = min(max(0 * rough[0], rough.min()), rough.max())
        self.rewards = (problem.rewards - self.offset + problem.remainders) * problem.available
        self.scale = np.abs(chain.means(self.played(np.abs(self.rewards))))
        self.heights = chain.centred(self._solve(self.played(self.rewards)))

    def played(self, by_pair: Numbers) -> Numbers:
        """The policy's mean of an (S, A) array in each state."""
        if self.policy.ndim == 1:
            return by_pair[np.arange(len(by_pair)), self.policy]
        return np.where(self.weights > 0, self.weights * by_pair, 0).sum(axis=1)

    def _solve(self, rewards: Numbers) -> Numbers:
        """Find the gains, and return the bias that is 0 at the anchors. Refine until each equation holds."""
        chain, rounding = self.chain, self.problem.arithmetic.rounding
        class_gains = chain.class_means(rewards)
        self.gains = chain.extend(class_gains)
        heights = chain.system.cost(rewards - self.gains)
        self._measure(rewards, heights)
        if np.ptp(heights) > 1000 * np.ptp(rewards):  # Along a long way, even misses of rounding size add up.
            heights = heights + chain.system.cost(self.misses)
            self._measure(rewards, heights)
        for _ in range(_REFINEMENTS):
            if worst_ratio(self.misses, self.sizes + self.problem.grain) <= 16 * rounding:
                break
            class_gains = class_gains + chain.class_means(self.misses)
            self.gains = chain.extend(class_gains)
            misses = rewards - self.gains + chain.drift(heights)
            # What is only the rounding of a large term would drown the misses of the small ones.
            heights = heights + chain.system.cost(misses * (np.abs(misses) > rounding * self.sizes))
            self._measure(rewards, heights)
            if worst_ratio(self.misses * ~chain.anchors, self.sizes + self.problem.grain) <= 16 * rounding:
                break
        return heights

    def _measure(self, rewards: Numbers, heights: Numbers) -> None:
        moves = self.chain.moves
        self.misses = rewards - self.gains + self.chain.drift(heights)
        self.sizes = np.abs(rewards) + self.scale + moves.by_state(moves.sizes(np.abs(heights)))

    def _compare(self, scores: Numbers, sizes: Numbers) -> Comparison:
        return Comparison(scores - self.played(scores)[:, None], sizes + self.played(sizes)[:, None])

    @cached_property
    def by_gain(self) -> Comparison:
        """By p(s, a)·g. Moves between equal gains add no rounding, so the least leak from them shows."""
        moves = self.problem.moves
        if (self.gains == self.gains[0]).all():
            return Comparison(np.zeros_like(self.rewards), np.zeros_like(self.rewards))
        changes = moves.changes(self.gains)
        return self._compare(moves.by_pair(changes), moves.by_pair(moves.sizes(self.scale) * (changes != 0)))

    @cached_property
    def by_bias(self) -> Comparison:
        """By r(s, a) + p(s, a)·h."""
        moves = self.problem.moves
        sizes = np.abs(self.rewards) + self.scale[:, None] + moves.by_pair(moves.sizes(np.abs(self.heights)))
        return self._compare(self.rewards + moves.by_pair(moves.changes(self.heights)), sizes)

    @cached_property
    def bias(self) -> Numbers:
        """The bias, with long-run mean 0."""
        return self.heights - self.chain.means(self.heights) if self.chain.n_classes == 1 else self.heights

    @cached_property
    def by_delay(self) -> Comparison:
        """By p(s, a)·w, where (I − P)w = −h. Among ties, this finds the policy with the largest bias."""
        moves = self.problem.moves
        delays = self.chain.centred(self.chain.system.cost(-self.bias))
        sizes = moves.sizes(np.abs(delays) + np.abs(self.heights) + self.scale)
        return self._compare(moves.by_pair(moves.changes(delays)), moves.by_pair(sizes))

    def no_worse(self, comparison: Comparison) -> Bools:
        """The available pairs that are better than the policy, or tied with it."""
        noise = self.problem.arithmetic.noise * comparison.size
        return self.problem.available & (comparison.advantage >= -noise)


def problem_of(mdp: MDP, arithmetic: Arithmetic, unit: float) -> Problem:
    """A model in some arithmetic, with its rewards in multiples of ``unit``."""
    moves = arithmetic.moves(mdp)
    rewards = mdp.rewards / unit
    rows = entry_rows(mdp.transitions)
    deviations = mdp.transition_rewards / unit - rewards.ravel()[rows]
    remainders = group_sums(rows, mdp.transitions.data * deviations, rewards.size).reshape(rewards.shape)
    spread = group_sums(rows, mdp.transitions.data * np.abs(deviations), rewards.size).reshape(rewards.shape)
    remainders = np.where(np.abs(remainders) > Float64.noise * spread, remainders, 0)
    steps = np.diff(np.unique(rewards[mdp.available]))
    grain = arithmetic.array(steps.min(keepdims=True) if steps.size else np.zeros(1))[0]
    numbers = arithmetic.array(rewards), arithmetic.array(remainders)
    return Problem(arithmetic, moves, moves_of(mdp), mdp.available, *numbers, grain)
