"""Published radii for KL balls."""

import math

import numpy as np

from .._util.arrays import Floats
from .._util.jit import jit
from ..sets.batch import SetBatch
from ..sets.shapes.kl import KLBall
from .bernstein import peeling
from .counts import Counts
from .hoeffding import Interval, laplace_rewards


def kl_ucrl(counts: Counts, delta: float, *, t: float, printed: bool = False) -> SetBatch:
    """KL ball of radius S(B + (1 + 1/G) log G)/n. Filippi, Cappé and Garivier (2010).

    B = log(2eS²Aλ/δ), G = B + 1/λ and λ = log max(2, t). The paper proves it for one horizon. So unless
    ``printed``, it is at least the radius that docs/departures.md proves at all n.
    """
    scale = math.log(max(2, t))
    radii = _filippi_radii(counts.visits, counts.n_successors, scale, -math.log(delta), printed)
    return counts._sparse_balls(KLBall, radii)


@jit
def _filippi_radii(visits: Floats, n_successors: Floats, scale: float, level: float, printed: bool) -> Floats:
    radii = np.empty(len(visits))
    for row in range(len(visits)):
        n, k = visits[row], n_successors[row]
        b = 1 + math.log(k * scale) + level
        g = b + 1 / scale
        published = k * (b + (1 + 1 / g) * math.log(g))
        proved = peeling(n, (k - 1) * math.log(10) + level) / 0.9
        radii[row] = (published if printed else max(published, proved)) / n
    return radii


def kl_ucrl_rewards(
    mean: Floats, variance: Floats, n: Floats, delta: float, *, t: float, printed: bool = False
) -> Interval:
    """The radius of ucrl-l. With printed=true it is √(log(4SAλ/δ)/(1.99 n)), which holds only at each n."""
    if not printed:
        return laplace_rewards(mean, variance, n, delta)
    level = math.log(2 * math.log(max(2, t))) - math.log(delta)
    radius = np.sqrt(level / 1.99 / n)
    return mean - radius, mean + radius


def jonsson(counts: Counts, delta: float) -> SetBatch:
    """KL ball with n·KL ≤ log(1/d) + (S−1) log(e(1 + n/(S−1))). Jonsson et al. (2020)."""
    free = np.maximum(counts.n_successors - 1, 1)
    return counts._sparse_balls(
        KLBall, (free * (1 + np.log1p(counts.visits / free)) - math.log(delta)) / counts.visits
    )
