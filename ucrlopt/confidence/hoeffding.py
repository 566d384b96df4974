"""Rules from the inequalities of Hoeffding and Weissman: L1 balls, and rewards within a radius.

Here and in the other families, ``delta`` is one pair's share δ/(2SA) of a run's failure probability δ.
Logarithms are taken of it alone, since its quotients can overflow. K is the number of possible successors: S,
or the size of the pair's known support.

Every rule holds at all n at once, except with probability ``delta``, whatever else it is told. Some published
proofs also need δ < 1, or n ≤ t. Such a radius is never let fall below one that needs neither.
docs/departures.md has the proofs.
"""

import math

import numpy as np

from .._util.arrays import Floats
from .._util.jit import inline, jit
from ..sets.batch import SetBatch
from ..sets.shapes.l1 import L1Ball
from .counts import Counts

Interval = tuple[Floats, Floats]


@inline
def laplace_radius(n: float, log_inverse: float) -> float:
    """√((1 + 1/n) log(√(n+1)/d)/(2n)), from log(1/d): Hoeffding's bound at all n, by Laplace's method."""
    return math.sqrt((1 + 1 / n) * (0.5 * math.log(n + 1) + log_inverse) / (2 * n))


@inline
def _weissman_radius(n: float, n_outcomes: float, log_inverse: float) -> float:
    """Twice `laplace_radius`, for the mass of each of the 2^K − 2 proper subsets of K outcomes."""
    log_subsets = n_outcomes * math.log(2) + math.log1p(-(2.0 ** (1 - max(n_outcomes, 2))))
    return 2 * laplace_radius(n, log_subsets + log_inverse)


def ucrl2(counts: Counts, delta: float, *, t: float, n_actions: int, n_pairs: int) -> SetBatch:
    """L1 ball of radius √(14 S log(2At/δ)/n). Jaksch, Ortner and Auer (2010).

    With a known support it is √((14 K log(2At/δ) + 2 log(S/K))/n). The second term pays for the union over
    states, which the first does not cover when K < S. It is at least the radius of `laplace`.
    """
    level = max(math.log(n_actions * t / n_pairs) - math.log(delta), 0.0)
    radii = _ucrl2_radii(counts.visits, counts.n_successors, counts.size, level, -math.log(delta))
    return counts._sparse_balls(L1Ball, radii)


@jit
def _ucrl2_radii(visits: Floats, n_successors: Floats, size: int, level: float, log_inverse: float) -> Floats:
    radii = np.empty(len(visits))
    for row in range(len(visits)):
        n, k = visits[row], n_successors[row]
        union = 2 * math.log(size / k) if k < size else 0.0
        published = math.sqrt((14 * k * level + union) / n)
        radii[row] = max(published, _weissman_radius(n, k, log_inverse))
    return radii


def ucrl2_rewards(mean: Floats, variance: Floats, n: Floats, delta: float, *, t: float) -> Interval:
    """Radius √(7 log(2SAt/δ)/(2n)), and at least that of ucrl-l."""
    level = max(math.log(t) - math.log(delta), 0.0)
    return _ucrl2_ends(mean, n, level, math.log(2) - math.log(delta))


@jit
def _ucrl2_ends(mean: Floats, n: Floats, level: float, log_inverse: float) -> Interval:
    lower, upper = np.empty(len(n)), np.empty(len(n))
    for row in range(len(n)):
        published = math.sqrt(3.5 * level / n[row])
        radius = max(published, laplace_radius(n[row], log_inverse))
        lower[row], upper[row] = mean[row] - radius, mean[row] + radius
    return lower, upper


@jit
def _weissman_radii(visits: Floats, n_outcomes: Floats, level: float) -> Floats:
    radii = np.empty(len(visits))
    for row in range(len(visits)):
        radii[row] = _weissman_radius(visits[row], n_outcomes[row], level)
    return radii


def laplace(counts: Counts, delta: float) -> SetBatch:
    """L1 ball from Hoeffding's bound at all n, on each of the 2^S − 2 proper subsets of states."""
    return counts._sparse_balls(L1Ball, _weissman_radii(counts.visits, counts.n_successors, -math.log(delta)))


def laplace_rewards(mean: Floats, variance: Floats, n: Floats, delta: float) -> Interval:
    """Radius √((1 + 1/n) log(2√(n+1)/d)/(2n))."""
    return _laplace_ends(mean, n, math.log(2) - math.log(delta))


@jit
def _laplace_ends(mean: Floats, n: Floats, level: float) -> Interval:
    lower, upper = np.empty(len(n)), np.empty(len(n))
    for row in range(len(n)):
        radius = laplace_radius(n[row], level)
        lower[row], upper[row] = mean[row] - radius, mean[row] + radius
    return lower, upper
