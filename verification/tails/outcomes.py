"""What n draws from P can give: every outcome with its probability, or a sample of outcomes."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import betaincinv, gammaln, xlogy

from ..core.inputs import Array

LAWS = ("multinomial", "dirichlet")
LEAST_FREQUENCY = 1e-300
"""A Dirichlet draw is never 0 where P is not, so a smaller entry is raised to this."""
_MOST_FOR_GAMMA = 10**9
"""For more trials than this, differences of log Γ lose too many digits."""


class Outcomes(NamedTuple):
    """Distinct values of P̂."""

    frequencies: Array  # (outcomes, points)
    weights: Array  # Each one's probability, or its share of the draws.
    draws: int  # 0 if the weights are probabilities.
    logarithms: Array | None = None  # Of Dirichlet draws, whose entries can underflow.


def enumerated(P: Array, n: int, floor: float, limit: int) -> Outcomes | None:
    """The multinomial outcomes of probability above ``floor``, or None if there are more than ``limit``.

    The counts are chosen one point at a time, each a binomial of what is left.
    """
    support = np.flatnonzero(P)
    support = support[P[support].argsort()]  # Rare points branch least, so they go first.
    later = P[support][::-1].cumsum()[::-1]
    level = -math.log(max(floor, 1e-320))
    counts = np.zeros((1, len(P)), np.int64)
    left = np.array([n])
    log_mass = np.zeros(1)
    for place, point in enumerate(support[:-1]):
        hit = P[point] / later[place]
        # By Bernstein's inequality, a count beyond this reach takes the outcome below the floor.
        room = level + log_mass
        reach = np.sqrt(2 * left * hit * (1 - hit) * room) + 2 * room / 3
        least = np.maximum(np.ceil(left * hit - reach), 0).astype(np.int64)
        branches = np.maximum(np.minimum(left * hit + reach, left).astype(np.int64) - least + 1, 0)
        if branches.sum() > 4 * limit:
            return None
        parent = np.repeat(np.arange(len(left)), branches)
        hits = np.arange(len(parent)) + (least + branches - branches.cumsum())[parent]
        log_mass = log_mass[parent] + _log_binomial(hits, left[parent], hit)
        kept = np.flatnonzero(log_mass > -level)
        if len(kept) > limit:
            return None
        counts = counts[parent[kept]]
        counts[:, point] = hits[kept]
        left = left[parent[kept]] - hits[kept]
        log_mass = log_mass[kept]
    counts[:, support[-1]] = left
    return Outcomes(counts / n, np.exp(log_mass), 0)


def _log_binomial(hits: Array, trials: Array, chance: float) -> Array:
    if trials.max(initial=0) > _MOST_FOR_GAMMA:
        from scipy.stats import binom

        with np.errstate(divide="ignore"):
            return np.log(binom.pmf(hits, trials, chance))
    ways = gammaln(trials + 1) - gammaln(hits + 1) - gammaln(trials - hits + 1)
    return np.minimum(ways + xlogy(hits, chance) + (trials - hits) * math.log1p(-chance), 0)


def mass_error(n: int) -> float:
    """A bound on the relative error of an enumerated probability, whose logarithm sums terms of n log n."""
    n = min(n, _MOST_FOR_GAMMA)
    return 1e-9 + 1e-14 * n * math.log(n)


def sampled(law: str, P: Array, n: int, draws: int, rng: np.random.Generator) -> Outcomes:
    """Independent draws of P̂: multinomial frequencies, or points of Dirichlet(nP)."""
    support = np.flatnonzero(P)
    if law == "dirichlet":
        # Gamma(a) is Gamma(a + 1) × Uniform^(1/a). In logarithms, small entries keep their digits.
        shapes = n * P[support]
        size = draws, len(support)
        logs = np.log(rng.standard_gamma(shapes + 1, size)) - rng.standard_exponential(size) / shapes
        logs -= logs.max(axis=1, keepdims=True)
        logs -= np.log(np.exp(logs).sum(axis=1, keepdims=True))
        frequencies, logarithms = np.zeros((2, draws, len(P)))
        frequencies[:, support] = np.maximum(np.exp(logs), LEAST_FREQUENCY)
        logarithms[:, support] = logs
        return Outcomes(frequencies, np.full(draws, 1 / draws), draws, logarithms)
    seen = rng.multinomial(n, P[support], draws)
    hashes = seen @ rng.integers(2**63, size=len(support))
    _, first, repeats = np.unique(hashes, return_index=True, return_counts=True)
    frequencies = np.zeros((len(first), len(P)))
    frequencies[:, support] = seen[first] / n
    return Outcomes(frequencies, repeats / draws, draws)


def least_chance(hits: Any, trials: Any, risk: Any) -> Array:
    """Clopper and Pearson's lower bound on a binomial probability. It is wrong with probability ``risk``."""
    return np.where(hits == 0, 0.0, betaincinv(hits, trials - hits + 1, risk))


def most_chance(hits: Any, trials: Any, risk: Any) -> Array:
    """The upper bound likewise."""
    return 1 - least_chance(trials - hits, trials, risk)
