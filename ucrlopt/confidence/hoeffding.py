"""The rules ``ucrl2`` and ``ucrl-l``: L1 balls and reward intervals from Hoeffding's inequality.

The L1 distance between two distributions is twice their greatest difference on a subset of states. So
Hoeffding's inequality for each of the 2^K − 2 proper subsets bounds it (Weissman et al., 2003). UCRL2 makes
that hold at all times by a union bound over t. ``ucrl-l`` uses Laplace's method, a Gaussian mixture of
exponential supermartingales, which holds at all n by itself.

The package's docstring defines the notation.
"""

import math

import numpy as np

from .._util.arrays import Floats
from .._util.jit import inline, jit
from ..sets.batch import SetBatch
from ..sets.shapes.l1 import L1Ball
from .counts import Counts, IntervalEnds


def ucrl2_sets(counts: Counts, delta: float, *, t: float, n_actions: int, n_pairs: int) -> SetBatch:
    """Return the L1 balls of UCRL2 (Jaksch, Ortner and Auer, 2010), which REGAL.C uses too.

        radius = √(14 S log(2At/δ) / n)

    With a known support it is √((14 K log(2At/δ) + 2 log(S/K))/n). The published proof also needs its
    factor S for a union bound over the S states. When K replaces it, the second term makes up the difference.

    The radius is raised to that of `ucrl_l_sets` where that is greater.
    """
    # With δ = 2 · n_pairs · delta, this is log(2At/δ).
    log_term = max(math.log(n_actions * t / n_pairs) - math.log(delta), 0.0)
    radii = _ucrl2_radii(counts.visits, counts.n_successors, counts.size, log_term, -math.log(delta))
    return counts._unchecked_balls(L1Ball, radii)


@jit
def _ucrl2_radii(
    visits: Floats, n_successors: Floats, n_states: int, log_term: float, log_inverse_delta: float
) -> Floats:
    """Return the radius of each pair, from its n in ``visits`` and its K in ``n_successors``."""
    radii = np.empty(len(visits))
    for row in range(len(visits)):
        n, k = visits[row], n_successors[row]
        union_term = 2 * math.log(n_states / k) if k < n_states else 0.0
        published = math.sqrt((14 * k * log_term + union_term) / n)
        radii[row] = max(published, _weissman_radius(n, k, log_inverse_delta))
    return radii


def ucrl2_reward_bounds(mean: Floats, variance: Floats, n: Floats, delta: float, *, t: float) -> IntervalEnds:
    """Return the reward intervals of UCRL2 (Jaksch, Ortner and Auer, 2010).

        radius = √(7 log(2SAt/δ) / (2n))

    The radius is raised to that of `ucrl_l_reward_bounds` where that is greater.
    """
    log_term = max(math.log(t) - math.log(delta), 0.0)  # log(2SAt/δ)
    return _reward_interval_ends(mean, n, math.log(2) - math.log(delta), 7 / 2 * log_term)


def ucrl_l_sets(counts: Counts, delta: float) -> SetBatch:
    """Return the L1 balls of ``ucrl-l``: Weissman's bound, made to hold at all n by Laplace's method.

    The radius is √(2 (1 + 1/n) log(√(n+1) (2^K − 2) / delta) / n).
    """
    radii = _weissman_radii(counts.visits, counts.n_successors, -math.log(delta))
    return counts._unchecked_balls(L1Ball, radii)


@jit
def _weissman_radii(visits: Floats, n_successors: Floats, log_inverse_delta: float) -> Floats:
    """Return the radius of each pair, from its n in ``visits`` and its K in ``n_successors``."""
    radii = np.empty(len(visits))
    for row in range(len(visits)):
        radii[row] = _weissman_radius(visits[row], n_successors[row], log_inverse_delta)
    return radii


def ucrl_l_reward_bounds(mean: Floats, variance: Floats, n: Floats, delta: float) -> IntervalEnds:
    """Return the reward intervals of ``ucrl-l``: Hoeffding's, made to hold at all n by Laplace's method.

    The radius is √((1 + 1/n) log(2√(n+1) / delta) / (2n)).
    """
    return _reward_interval_ends(mean, n, math.log(2) - math.log(delta), 0.0)


@jit
def _reward_interval_ends(mean: Floats, n: Floats, log_inverse_d: float, numerator: float) -> IntervalEnds:
    """Return the (pairs,) means ± the greater of `laplace_radius` and √(numerator/n)."""
    lower, upper = np.empty(len(n)), np.empty(len(n))
    for row in range(len(n)):
        radius = max(laplace_radius(n[row], log_inverse_d), math.sqrt(numerator / n[row]))
        lower[row], upper[row] = mean[row] - radius, mean[row] + radius
    return lower, upper


@inline
def _weissman_radius(n: float, k: float, log_inverse_delta: float) -> float:
    """Return twice the `laplace_radius` that holds for all the 2^k − 2 proper subsets of k successors."""
    # This is log(2^k − 2), in a form that cannot overflow and that is finite at k = 1.
    log_subsets = k * math.log(2) + math.log1p(-(2.0 ** (1 - max(k, 2))))
    return 2 * laplace_radius(n, log_subsets + log_inverse_delta)


@inline
def laplace_radius(n: float, log_inverse_d: float) -> float:
    """Return √((1 + 1/n) log(√(n+1)/d) / (2n)), given log(1/d).

    The mean of n draws on [0, 1] is within this distance of its expectation at all n at once, except with
    probability d. That one d covers both sides.
    """
    return math.sqrt((1 + 1 / n) * (0.5 * math.log(n + 1) + log_inverse_d) / (2 * n))
