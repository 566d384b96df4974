"""The rules ``ucrl-b``, ``ucrl2b``, ``scal`` and ``tucrl``, from empirical Bernstein inequalities.

Every radius here has the form

    √(c₀ v) + c₁

where the *coefficients* c₀ and c₁ depend on the pair's visits. For a reward, v is the variance v̂. For the
probability of one successor, v is p̂(1 − p̂), and those intervals together make a box. The rules differ only in
their coefficients, which are kept in a (pairs, 2) array.

The package's docstring defines the notation.
"""

import math

import numpy as np

from .._util.arrays import Floats, Ints
from .._util.jit import inline, jit
from ..sets.batch import SetBatch
from ..sets.shapes.l1 import L1Ball
from .counts import Counts, IntervalEnds

_PEELING_RATIO = 1.12
"""η, the ratio between the sample sizes at which two successive epochs of the peeling argument start."""


def ucrl_b_sets(counts: Counts, delta: float) -> SetBatch:
    """Return the boxes of ``ucrl-b``, whose Bernstein intervals hold at all n by peeling.

        radius = √(2 p̂(1−p̂) ℓ / n) + 7ℓ/(3n)

    ℓ is `peeling_log_term` at d = δ/(SA(3 + 3K)). docs/explanation/coverage-proofs.md proves the coverage.
    """
    return _boxes(counts, ucrl_b_coefficients(counts.visits, counts.n_successors, delta))


def ucrl_b_reward_bounds(
    mean: Floats, variance: Floats, n: Floats, delta: float, n_successors: Floats
) -> IntervalEnds:
    """Return the reward intervals of ``ucrl-b``, of radius √(2v̂ℓ/n) + 7ℓ/(3n), with ℓ as for its boxes."""
    return reward_interval_ends(mean, variance, ucrl_b_coefficients(n, n_successors, delta))


@jit
def ucrl_b_coefficients(n: Floats, n_successors: Floats, delta: float) -> Floats:
    """Return each pair's (2ℓ/n, 7ℓ/(3n)), given the (pairs,) arrays of n and K."""
    coefficients = np.empty((len(n), 2))
    for row in range(len(n)):
        ell_over_n = peeling_log_term(n[row], ucrl_b_log_inverse_d(delta, n_successors[row])) / n[row]
        coefficients[row, 0] = 2 * ell_over_n
        coefficients[row, 1] = 7 / 3 * ell_over_n
    return coefficients


@inline
def peeling_log_term(n: float, log_inverse_d: float) -> float:
    """Return ℓ = η log(log(ηn) log(η²n) / ((log η)² d)), given log(1/d).

    ℓ takes the place of log(1/d) in a bound that must hold at all n. Peeling splits the sample sizes into the
    epochs η^k ≤ n < η^(k+1), and gives epoch k the failure probability d/((k + 1)(k + 2)).
    """
    epoch = math.log(n) / math.log(_PEELING_RATIO)
    return _PEELING_RATIO * (math.log((epoch + 1) * (epoch + 2)) + log_inverse_d)


@inline
def ucrl_b_log_inverse_d(delta: float, n_successors: float) -> float:
    """Return log(1/d) for the d of ``ucrl-b`` and ``ucrl3``: δ/(SA(3 + 3K)), or delta/(1.5 + 1.5K).

    The interval of one successor, or of the reward, fails with probability at most 1.5d, as
    docs/explanation/coverage-proofs.md proves. So the probability that any of a pair's K intervals
    fails is below ``delta``.
    """
    return math.log(1.5 + 1.5 * n_successors) - math.log(delta)


def ucrl2b_sets(counts: Counts, delta: float) -> SetBatch:
    """Return the boxes of UCRL2B (Fruit, Pirotta and Lazaric, 2020).

        radius = 2√(p̂(1−p̂) b / n) + 6b/n,    b = log(6SAn/δ)

    Where b is below L/2, for the L of `_union_log_term`, it is raised to that. The radius is then at least
    √(2vL/n) + 3L/n, which is proved for one pair alone.
    """
    return _boxes(counts, _ucrl2b_coefficients(counts.visits, counts.n_successors, delta))


def ucrl2b_reward_bounds(mean: Floats, variance: Floats, n: Floats, delta: float) -> IntervalEnds:
    """Return the reward intervals of UCRL2B, of radius 2√(v̂b/n) + 6b/n, with b as for its boxes."""
    return reward_interval_ends(mean, variance, _ucrl2b_coefficients(n, np.ones(len(n)), delta))


@jit
def _ucrl2b_coefficients(n: Floats, n_intervals: Floats, delta: float) -> Floats:
    """Return each pair's (4b/n, 6b/n). ``n_intervals`` is how many of the pair's intervals share delta."""
    log_inverse_delta = -math.log(delta)
    coefficients = np.empty((len(n), 2))
    for row in range(len(n)):
        published = math.log(3 * n[row]) + log_inverse_delta
        proved = _union_log_term(n[row], n_intervals[row], log_inverse_delta) / 2
        b_over_n = max(published, proved) / n[row]
        coefficients[row, 0] = 4 * b_over_n
        coefficients[row, 1] = 6 * b_over_n
    return coefficients


def scal_sets(counts: Counts, delta: float, *, t: float, shrink: float = 1.0) -> SetBatch:
    """Return the boxes of SCAL (Fruit, Pirotta, Lazaric and Ortner, 2018).

        β = √(14 p̂(1−p̂) b / n) + 49b/(3 max(1, n − 1)),    b = shrink · log(2SAt/δ)

    Where the logarithm is below L/5, for the L of `_union_log_term`, it is raised to that. Unless ``shrink``
    is below 1, β is then at least √(2vL/n) + 3L/n, which is proved for one pair alone.
    """
    coefficients = _scal_coefficients(counts.visits, counts.n_successors, delta, float(t), float(shrink))
    return _boxes(counts, coefficients)


def tucrl_sets(counts: Counts, delta: float, *, t: float, n_reached: int, shrink: float = 1.0) -> SetBatch:
    """Return the sets of TUCRL (Fruit, Pirotta and Lazaric, 2018).

    They are the boxes of `scal_sets` once every state has been reached. Until then each is the L1 ball whose
    radius is the sum of β over all the pair's possible successors.
    """
    coefficients = _scal_coefficients(counts.visits, counts.n_successors, delta, float(t), float(shrink))
    if n_reached == counts.size:
        return _boxes(counts, coefficients)
    radii = _summed_radii(counts._indptr, counts._frequencies, counts.n_successors, coefficients)
    return counts._unchecked_balls(L1Ball, radii)


def scal_reward_bounds(
    mean: Floats, variance: Floats, n: Floats, delta: float, *, t: float, shrink: float = 1.0
) -> IntervalEnds:
    """Return the reward intervals of SCAL and TUCRL, of radius √(14v̂b/n) + 49b/(3 max(1, n − 1))."""
    coefficients = _scal_coefficients(n, np.ones(len(n)), delta, float(t), float(shrink))
    return reward_interval_ends(mean, variance, coefficients)


@jit
def _scal_coefficients(n: Floats, n_intervals: Floats, delta: float, t: float, shrink: float) -> Floats:
    """Return each pair's (14b/n, 49b/(3 max(1, n − 1))), if ``n_intervals`` intervals share its delta."""
    log_inverse_delta = -math.log(delta)
    published = math.log(t) + log_inverse_delta
    coefficients = np.empty((len(n), 2))
    for row in range(len(n)):
        proved = _union_log_term(n[row], n_intervals[row], log_inverse_delta) / 5
        b = shrink * max(published, proved)
        coefficients[row, 0] = 14 * b / n[row]
        coefficients[row, 1] = 49 / 3 * b / max(n[row] - 1, 1.0)
    return coefficients


@inline
def _union_log_term(n: float, n_intervals: float, log_inverse_delta: float) -> float:
    """Return L = log(5mn²/delta), for m = ``n_intervals``.

    An interval of radius √(2vL/n) + 3L/n fails at one n with probability at most 3 exp(−L) (Audibert, Munos
    and Szepesvári, 2009). The sum over m intervals and all n is π² delta/10, which is less than delta.
    """
    return math.log(5 * n_intervals * n * n) + log_inverse_delta


def _boxes(counts: Counts, coefficients: Floats) -> SetBatch:
    """Return the boxes with these coefficients. An unseen successor has p̂ = 0, so its upper end is c₁."""
    lower, upper = _successor_interval_ends(counts._indptr, counts._frequencies, coefficients)
    return counts._boxes_from_ends(lower, upper, unseen_upper=coefficients[:, 1])


@jit
def _successor_interval_ends(indptr: Ints, frequencies: Floats, coefficients: Floats) -> IntervalEnds:
    """Return the interval of each entry of the sparse rows of ``frequencies``, which start at ``indptr``."""
    lower, upper = np.empty(len(frequencies)), np.empty(len(frequencies))
    for row in range(len(coefficients)):
        for entry in range(indptr[row], indptr[row + 1]):
            p = frequencies[entry]
            radius = math.sqrt(coefficients[row, 0] * (p * (1 - p))) + coefficients[row, 1]
            lower[entry], upper[entry] = p - radius, p + radius
    return lower, upper


@jit
def _summed_radii(indptr: Ints, frequencies: Floats, n_successors: Floats, coefficients: Floats) -> Floats:
    """Return each pair's sum of the radii of its K successors, of which the sparse rows list those seen."""
    radii = np.empty(len(coefficients))
    for row in range(len(coefficients)):
        sum_of_root_variances = 0.0
        for entry in range(indptr[row], indptr[row + 1]):
            sum_of_root_variances += math.sqrt(frequencies[entry] * (1 - frequencies[entry]))
        variance_terms = math.sqrt(coefficients[row, 0]) * sum_of_root_variances
        radii[row] = variance_terms + n_successors[row] * coefficients[row, 1]
    return radii


@jit
def reward_interval_ends(mean: Floats, variance: Floats, coefficients: Floats) -> IntervalEnds:
    """Return mean ± (√(c₀ · variance) + c₁) for each pair."""
    lower, upper = np.empty(len(mean)), np.empty(len(mean))
    for row in range(len(mean)):
        radius = math.sqrt(coefficients[row, 0] * variance[row]) + coefficients[row, 1]
        lower[row], upper[row] = mean[row] - radius, mean[row] + radius
    return lower, upper
