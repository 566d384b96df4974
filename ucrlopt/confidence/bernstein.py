"""Rules from empirical Bernstein inequalities.

Each radius has the form √(a·v) + b, where a pair's *terms* a and b depend on its visits. It serves rewards
of variance v, and each successor's frequency p with v = p(1 − p).
"""

import math

import numpy as np

from .._util.arrays import Floats, Ints
from .._util.jit import inline, jit
from ..sets.batch import SetBatch
from ..sets.shapes.l1 import L1Ball
from .counts import Counts
from .hoeffding import Interval

_ETA = 1.12


@inline
def peeling(n: float, log_inverse: float) -> float:
    """ℓ(n, d) = η log(log(ηn) log(η²n)/((log η)² d)): the price of holding at all n, in epochs of ratio η."""
    epochs = math.log(n) / math.log(_ETA)
    return _ETA * (math.log((epochs + 1) * (epochs + 2)) + log_inverse)


@inline
def pooled_level(delta: float, n_successors: float) -> float:
    """log(1/d) for the published d = δ/(SA(3 + 3K)), which is ``delta``/(1.5 + 1.5K).

    The interval of one successor, or of the reward, misses with probability at most 1.5d. So each rule that
    uses this level keeps to its own ``delta``. docs/departures.md has the proof.
    """
    return math.log(1.5 + 1.5 * n_successors) - math.log(delta)


@jit
def reward_ends(mean: Floats, variance: Floats, terms: Floats) -> Interval:
    """``terms`` has a row (a, b) for each pair."""
    lower, upper = np.empty(len(mean)), np.empty(len(mean))
    for row in range(len(mean)):
        radius = math.sqrt(terms[row, 0] * variance[row]) + terms[row, 1]
        lower[row], upper[row] = mean[row] - radius, mean[row] + radius
    return lower, upper


@jit
def _entry_ends(indptr: Ints, frequencies: Floats, terms: Floats) -> Interval:
    lower, upper = np.empty(len(frequencies)), np.empty(len(frequencies))
    for row in range(len(terms)):
        for entry in range(indptr[row], indptr[row + 1]):
            p = frequencies[entry]
            radius = math.sqrt(terms[row, 0] * (p * (1 - p))) + terms[row, 1]
            lower[entry], upper[entry] = p - radius, p + radius
    return lower, upper


def _boxes(counts: Counts, terms: Floats) -> SetBatch:
    return counts._boxes(*_entry_ends(counts._indptr, counts._frequencies, terms), terms[:, 1])


@jit
def peeled_terms(n: Floats, n_successors: Floats, delta: float) -> Floats:
    terms = np.empty((len(n), 2))
    for row in range(len(n)):
        level = peeling(n[row], pooled_level(delta, n_successors[row])) / n[row]
        terms[row, 0], terms[row, 1] = 2 * level, 7 / 3 * level
    return terms


def peeled_rewards(mean: Floats, variance: Floats, n: Floats, delta: float, n_successors: Floats) -> Interval:
    """Radius √(2vℓ/n) + 7ℓ/(3n)."""
    return reward_ends(mean, variance, peeled_terms(n, n_successors, delta))


def peeled(counts: Counts, delta: float) -> SetBatch:
    """Box of radii √(2p(1−p)ℓ/n) + 7ℓ/(3n)."""
    return _boxes(counts, peeled_terms(counts.visits, counts.n_successors, delta))


@inline
def _union_level(n: float, n_intervals: float, log_inverse: float) -> float:
    """L = log(5mn²/d), for which m radii √(2vL/n) + 3L/n hold at all n, except with probability d.

    Each fails at one n with probability at most 3 exp(−L). Audibert, Munos and Szepesvári (2009).
    """
    return math.log(5 * n_intervals * n * n) + log_inverse


@jit
def _ucrl2b_terms(n: Floats, n_intervals: Floats, delta: float) -> Floats:
    log_inverse = -math.log(delta)
    terms = np.empty((len(n), 2))
    for row in range(len(n)):
        published = math.log(3 * n[row]) + log_inverse
        proved = _union_level(n[row], n_intervals[row], log_inverse) / 2
        level = max(published, proved) / n[row]
        terms[row, 0], terms[row, 1] = 4 * level, 6 * level
    return terms


def ucrl2b_rewards(mean: Floats, variance: Floats, n: Floats, delta: float) -> Interval:
    """Radius 2√(vb/n) + 6b/n, with b = log(6SAn/δ)."""
    return reward_ends(mean, variance, _ucrl2b_terms(n, np.ones(len(n)), delta))


def ucrl2b(counts: Counts, delta: float) -> SetBatch:
    """Box of radii 2√(p(1−p)b/n) + 6b/n, with b = log(6SAn/δ)."""
    return _boxes(counts, _ucrl2b_terms(counts.visits, counts.n_successors, delta))


@jit
def _tucrl_terms(n: Floats, n_intervals: Floats, delta: float, t: float, shrink: float) -> Floats:
    log_inverse = -math.log(delta)
    published = math.log(t) + log_inverse
    terms = np.empty((len(n), 2))
    for row in range(len(n)):
        proved = _union_level(n[row], n_intervals[row], log_inverse) / 5
        level = shrink * max(published, proved)
        terms[row, 0], terms[row, 1] = 14 * level / n[row], 49 / 3 * level / max(n[row] - 1, 1.0)
    return terms


def tucrl_rewards(
    mean: Floats, variance: Floats, n: Floats, delta: float, *, t: float, shrink: float = 1.0
) -> Interval:
    """Radius √(14vb/n) + 49b/(3 max(1, n−1)), with b = shrink · log(2SAt/δ)."""
    return reward_ends(mean, variance, _tucrl_terms(n, np.ones(len(n)), delta, float(t), float(shrink)))


def scal(counts: Counts, delta: float, *, t: float, shrink: float = 1.0) -> SetBatch:
    """Box of radii β = √(14p(1−p)b/n) + 49b/(3 max(1, n−1)), with b = shrink · log(2SAt/δ)."""
    return _boxes(counts, _tucrl_terms(counts.visits, counts.n_successors, delta, float(t), float(shrink)))


def tucrl(counts: Counts, delta: float, *, t: float, n_reached: int, shrink: float = 1.0) -> SetBatch:
    """SCAL's box, or while some state is unreached, the L1 ball of radius Σβ over all possible successors."""
    terms = _tucrl_terms(counts.visits, counts.n_successors, delta, float(t), float(shrink))
    if n_reached == counts.size:
        return _boxes(counts, terms)
    radii = _summed_radii(counts._indptr, counts._frequencies, counts.n_successors, terms)
    return counts._sparse_balls(L1Ball, radii)


@jit
def _summed_radii(indptr: Ints, frequencies: Floats, n_successors: Floats, terms: Floats) -> Floats:
    radii = np.empty(len(terms))
    for row in range(len(terms)):
        deviations = 0.0
        for entry in range(indptr[row], indptr[row + 1]):
            deviations += math.sqrt(frequencies[entry] * (1 - frequencies[entry]))
        radii[row] = math.sqrt(terms[row, 0]) * deviations + n_successors[row] * terms[row, 1]
    return radii
