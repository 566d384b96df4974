"""IMED-RL's estimated model, and its optimal bias.

Each row is estimated as (c + 1/S)/(n + 1), and each reward law has one extra observation of ½.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..._util.arrays import Bools, Floats, Ints
from ..._util.jit import inline, jit_no_alloc, record_dtype
from .agent import built_in

_MOST_REWARDS = 32
"""Different rewards that a pair keeps apart. Any further one is averaged into the nearest."""

_PAIR = record_dtype(
    available=bool,
    kept=bool,  # Whether it is in the skeleton: played often enough to plan with.
    visits=float,
    log_visits=float,
    reward=float,  # The estimated mean.
    onward=float,  # Σ c·b over its successor counts c.
    n_successors=np.int64,
    n_rewards=np.int64,
    # The last divergence that was worked out. It is convex in the level, so its tangent is a floor.
    divergence=float,
    slope=float,
    level=float,
)
_SUMMARY = record_dtype(t=float, mean_bias=float, top=float, least_gain=float, most_gain=float)
"""``top`` is 1 + max b. The gains are bounds on Tb − b, whose gap says how near b is to the optimal bias."""


class Evidence(NamedTuple):
    pairs: Any  # A `_PAIR` for each (state, action).
    successors: Ints  # (S, A, S): each pair's successors, in the order of their first visits.
    counts: Floats  # How often each of those came.
    rewards: Floats  # (S, A, `_MOST_REWARDS`): each pair's different rewards.
    reward_counts: Floats
    bias: Floats  # b, whose least entry is 0.
    summary: Any  # One `_SUMMARY`.
    scratch: Floats  # Two rows, for the atoms of a law and their masses.
    printed: bool


def no_evidence(available: Bools, printed: bool) -> Evidence:
    size, n_actions = available.shape
    rewards, reward_counts = np.zeros((2, size, n_actions, _MOST_REWARDS))
    rewards[:, :, 0] = 0.5
    reward_counts[:, :, 0] = 1
    return Evidence(
        pairs=_unplayed(available),
        successors=np.zeros((size, n_actions, size), np.int32),
        counts=np.zeros((size, n_actions, size)),
        rewards=rewards,
        reward_counts=reward_counts,
        bias=np.zeros(size),
        summary=np.array([(0, 0, 1, 0.5, 0.5)], _SUMMARY),
        scratch=np.zeros((2, size * _MOST_REWARDS)),
        printed=printed,
    )


def _unplayed(available: Bools) -> Any:
    pairs = np.zeros(available.shape, _PAIR)
    pairs["available"] = pairs["kept"] = available
    pairs["reward"] = 0.5
    pairs["n_rewards"] = 1
    return pairs


@inline
def worth(pair: Any, mean_bias: float) -> float:
    """r̂ + p̂·b."""
    return pair.reward + (pair.onward + mean_bias) / (pair.visits + 1)


@inline
def _gain(seen: Evidence, state: int) -> float:
    """(Tb − b)(state) in the skeleton."""
    best = -np.inf
    for action in range(seen.pairs.shape[1]):
        if seen.pairs[state, action].kept:
            best = max(best, worth(seen.pairs[state, action], seen.summary[0].mean_bias))
    return best - seen.bias[state]


@jit_no_alloc
def sweep(seen: Evidence) -> None:
    """One step of value iteration, damped so that it settles on a periodic model too."""
    bias, summary, moved = seen.bias, seen.summary[0], seen.scratch[0]
    size, n_actions = seen.pairs.shape
    least = np.inf
    for state in range(size):
        moved[state] = bias[state] + 0.9 * _gain(seen, state)
        least = min(least, moved[state])
    summary.mean_bias = summary.top = 0.0
    for state in range(size):
        bias[state] = moved[state] - least
        summary.mean_bias += bias[state] / size
        summary.top = max(summary.top, 1 + bias[state])
    summary.least_gain, summary.most_gain = np.inf, -np.inf
    for state in range(size):
        for action in range(n_actions):
            pair, onward = seen.pairs[state, action], 0.0
            for place in range(pair.n_successors):
                onward += seen.counts[state, action, place] * bias[seen.successors[state, action, place]]
            pair.onward = onward
            pair.divergence = pair.slope = 0.0
        _widen_gains(seen, state)


@inline
def _widen_gains(seen: Evidence, state: int) -> None:
    summary, gain = seen.summary[0], _gain(seen, state)
    summary.least_gain = min(summary.least_gain, gain)
    summary.most_gain = max(summary.most_gain, gain)


@built_in
def learn(seen: Evidence, state: int, action: int, reward: float, next_state: int) -> None:
    pair = seen.pairs[state, action]
    place = 0
    while place < pair.n_successors and seen.successors[state, action, place] != next_state:
        place += 1
    pair.n_successors = max(pair.n_successors, place + 1)
    seen.successors[state, action, place] = next_state
    seen.counts[state, action, place] += 1
    _note_reward(pair, seen.rewards[state, action], seen.reward_counts[state, action], reward)
    pair.visits += 1
    pair.log_visits = math.log(pair.visits)
    pair.reward += (reward - pair.reward) / (pair.visits + 1)
    pair.onward += seen.bias[next_state]
    pair.divergence = pair.slope = 0.0
    seen.summary[0].t += 1

    pairs, most = seen.pairs[state], 0.0
    for other in range(len(pairs)):
        most = max(most, pairs[other].log_visits)
    for other in range(len(pairs)):
        pairs[other].kept = pairs[other].available and pairs[other].visits >= most * most
    _widen_gains(seen, state)


@inline
def _note_reward(pair: Any, rewards: Floats, counts: Floats, reward: float) -> None:
    nearest = 0
    for kind in range(1, pair.n_rewards):
        nearest = kind if abs(rewards[kind] - reward) < abs(rewards[nearest] - reward) else nearest
    if rewards[nearest] != reward and pair.n_rewards < len(rewards):
        nearest = pair.n_rewards
        pair.n_rewards += 1
    counts[nearest] += 1
    rewards[nearest] += (reward - rewards[nearest]) / counts[nearest]
