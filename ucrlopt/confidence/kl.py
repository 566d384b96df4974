"""The rules ``kl-ucrl`` and ``jonsson``: published radii for the ball {q : KL(p̂‖q) ≤ radius}.

The package's docstring defines the notation.
"""

import math

import numpy as np

from .._util.arrays import Floats
from .._util.jit import jit
from ..sets.batch import SetBatch
from ..sets.shapes.kl import KLBall
from .bernstein import peeling_log_term
from .counts import Counts, IntervalEnds
from .hoeffding import ucrl_l_reward_bounds


def kl_ucrl_sets(counts: Counts, delta: float, *, t: float, printed: bool = False) -> SetBatch:
    """Return the KL balls of KL-UCRL (Filippi, Cappé and Garivier, 2010).

        radius = S (B + (1 + 1/G) log G) / n,    B = log(2eS·SAλ/δ),    G = B + 1/λ,    λ = log max(2, t)

    With a known support, K replaces S everywhere except in SA. The paper proves this radius only for a
    fixed horizon. So unless ``printed`` asks for it as published, it is raised to ℓ/(0.9n) where that is
    greater. Here ℓ is `peeling_log_term` at d = delta/10^(K−1). docs/explanation/coverage-proofs.md proves
    that this radius holds at all n, from the bound E exp(0.9 n KL) ≤ 10^(K−1) of Agrawal (2020).
    """
    log_t = math.log(max(2, t))
    radii = _kl_ucrl_radii(counts.visits, counts.n_successors, log_t, -math.log(delta), printed)
    return counts._unchecked_balls(KLBall, radii)


@jit
def _kl_ucrl_radii(
    visits: Floats, n_successors: Floats, log_t: float, log_inverse_delta: float, printed: bool
) -> Floats:
    """Return the radii of `kl_ucrl_sets`, from the (pairs,) arrays of n and K, and λ = ``log_t``."""
    radii = np.empty(len(visits))
    for row in range(len(visits)):
        n, k = visits[row], n_successors[row]
        b = 1 + math.log(k * log_t) + log_inverse_delta
        g = b + 1 / log_t
        published = k * (b + (1 + 1 / g) * math.log(g))
        proved = peeling_log_term(n, (k - 1) * math.log(10) + log_inverse_delta) / 0.9
        radii[row] = (published if printed else max(published, proved)) / n
    return radii


def kl_ucrl_reward_bounds(
    mean: Floats, variance: Floats, n: Floats, delta: float, *, t: float, printed: bool = False
) -> IntervalEnds:
    """Return the reward intervals of ``ucrl-l``, or if ``printed``, those that KL-UCRL's paper gives.

        printed radius = √(log(4SAλ/δ) / (1.99 n)),    λ = log max(2, t)

    That radius holds at each n, but not at all n at once. docs/explanation/departures.md has a
    counterexample.
    """
    if not printed:
        return ucrl_l_reward_bounds(mean, variance, n, delta)
    log_term = math.log(2 * math.log(max(2, t))) - math.log(delta)
    radius = np.sqrt(log_term / 1.99 / n)
    return mean - radius, mean + radius


def jonsson_sets(counts: Counts, delta: float) -> SetBatch:
    """Return the KL balls of Jonsson et al. (2020), which hold at all n.

    The radius is (log(1/delta) + (K − 1) log(e (1 + n/(K − 1)))) / n.
    """
    dimension = np.maximum(counts.n_successors - 1, 1)
    radii = (dimension * (1 + np.log1p(counts.visits / dimension)) - math.log(delta)) / counts.visits
    return counts._unchecked_balls(KLBall, radii)
