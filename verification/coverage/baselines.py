"""Rules to measure others against: bounds for one sample size, and bounds that read the whole stream."""

import math
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any

import numpy as np

import ucrlopt as uo

from ..catalogue.tails import agrawal_level, maurer_pontil_radius, weissman_radius
from .streams import StreamRule

_ONE_N = "a baseline that is proved at each n alone, and not at all n at once"
_MOST_STAKE = 0.5
_GRID = 64


def _by_successors(level: Callable[[int], float], counts: uo.Counts) -> np.ndarray:
    sizes, place = np.unique(counts.n_successors, return_inverse=True)
    return np.array([level(int(size)) for size in sizes])[place]


def _weissman(counts: uo.Counts, delta: float) -> uo.SetBatch:
    radii = _by_successors(lambda size: weissman_radius(size, 1, delta), counts) / np.sqrt(counts.visits)
    return counts.balls(uo.L1Ball, radii)


def _agrawal(counts: uo.Counts, delta: float) -> uo.SetBatch:
    return counts.balls(
        uo.KLBall, _by_successors(lambda size: agrawal_level(size, delta), counts) / counts.visits
    )


def _hoeffding(
    mean: np.ndarray, variance: np.ndarray, n: np.ndarray, delta: float
) -> tuple[np.ndarray, np.ndarray]:
    radius = np.sqrt(math.log(2 / delta) / (2 * n))
    return mean - radius, mean + radius


def _maurer_pontil(
    mean: np.ndarray, variance: np.ndarray, n: np.ndarray, delta: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each side gets half of δ. One reward gets the radius of two, which is above 1."""
    radius = maurer_pontil_radius(variance, np.maximum(n, 2), delta / 2)
    return mean - radius, mean + radius


def _forecasts(rewards: np.ndarray, delta: float) -> tuple[np.ndarray, np.ndarray]:
    """For each reward, a guess at it and a stake on it, both from the rewards before it."""
    n = np.arange(1, len(rewards) + 1)
    means = np.r_[0.5, (0.5 + rewards.cumsum()) / (n + 1)]
    variances = np.r_[0.25, (0.25 + ((rewards - means[1:]) ** 2).cumsum()) / (n + 1)]
    return means[:-1], np.sqrt(2 * math.log(2 / delta) / (variances[:-1] * n * np.log1p(n)))


def _predictable_mixture(rewards: np.ndarray, delta: float) -> tuple[np.ndarray, np.ndarray]:
    """The predictable plug-in empirical Bernstein bound of Waudby-Smith and Ramdas (2024)."""
    guesses, stakes = _forecasts(rewards, delta)
    stakes = np.minimum(stakes, _MOST_STAKE)
    penalties = (rewards - guesses) ** 2 * (-np.log1p(-stakes) - stakes)
    center = (stakes * rewards).cumsum() / stakes.cumsum()
    radius = (math.log(2 / delta) + penalties.cumsum()) / stakes.cumsum()
    return np.maximum.accumulate(center - radius), np.minimum.accumulate(center + radius)


def _betting(rewards: np.ndarray, delta: float) -> tuple[np.ndarray, np.ndarray]:
    """Their hedged capital: a mean is ruled out once a bet against it has multiplied its stake by 2/δ."""
    stakes = _forecasts(rewards, delta)[1]
    level = math.log(2 / delta)
    return _least_mean(rewards, stakes, level), 1 - _least_mean(1 - rewards, stakes, level)


def _least_mean(rewards: np.ndarray, stakes: np.ndarray, level: float) -> np.ndarray:
    """Capital falls as the mean rises, so any grid is valid. This one closes in as the stream doubles."""
    lower = np.zeros(len(rewards))
    start = 0
    grid = np.linspace(0, 1, _GRID + 1)
    while start < len(rewards):
        seen = rewards[: max(2 * start, 16)]
        bets = np.minimum(stakes[: len(seen)], _MOST_STAKE / grid[1:, None])
        capital = np.log1p(bets * (seen - grid[1:, None])).cumsum(axis=1)
        ruled_out = np.maximum.accumulate((capital >= level).sum(axis=0))
        lower[start : len(seen)] = grid[ruled_out[start:]]
        start = len(seen)
        floor = lower[start - 1]
        grid = np.linspace(floor, min(floor + abs(seen.mean() - floor) + 1 / start, 1), _GRID + 1)
    return lower


_ENTRIES: tuple[Any, ...] = (
    uo.Rule(_weissman, batched=True, name="fixed-n-weissman", caveat=_ONE_N),
    uo.Rule(_agrawal, batched=True, name="fixed-n-agrawal", caveat=_ONE_N),
    uo.RewardRule(_hoeffding, name="fixed-n-hoeffding", caveat=_ONE_N),
    uo.RewardRule(_maurer_pontil, name="fixed-n-maurer-pontil", caveat=_ONE_N),
    StreamRule(_predictable_mixture, "predictable-mixture"),
    StreamRule(_betting, "betting"),
)

BASELINES: Mapping[str, Callable[..., Any]] = MappingProxyType({entry.name: entry for entry in _ENTRIES})
"""Rules to compare with, which the coverage checks and comparisons of width also take by name."""
