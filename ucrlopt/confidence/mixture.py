"""Confidence sets by the method of mixtures: the rules of ``mix-ucrl``. The proofs are in docs/mix-ucrl.md.

Each rule averages a few non-negative supermartingales that start at 1. By Ville's inequality the average
stays below 1/d at all n at once, except with probability d, and then so does each term times its weight.
"""

import math

import numpy as np

from .._util.arrays import Floats, Ints
from .._util.jit import inline, jit, signed
from ..sets.batch import SetBatch
from ..sets.shapes.kl import KLBall
from .counts import Counts
from .hoeffding import Interval

_LOG_GAMMA_HALF = math.lgamma(0.5)


def mixture(counts: Counts, delta: float) -> SetBatch:
    """KL ball from a mixture of likelihoods, whose radius grows with the successors seen and not with S."""
    level = -math.log(delta)
    weights, radii = _balls(counts._indptr, counts.successes, counts.visits, counts.n_successors, level)
    return counts.balls(KLBall, radii, weights=weights)


@inline
def _gamma_excess(x: float, shift: float) -> float:
    """log Γ(x + shift) − x log x + x.

    The radii are sums of these, which are of order log x. Their own terms are of order x log x, and at 1e13
    visits would round by a tenth of a nat. So from 1,000 on they are cancelled inside Stirling's series.
    """
    z = x + shift
    if x < 1000:
        return math.lgamma(z) + x - (x * math.log(x) if x > 0 else 0.0)
    series = 0.5 * math.log(2 * math.pi) + (1 / 12 - 1 / (360 * z * z)) / z
    return x * math.log1p(shift / x) - shift + (shift - 0.5) * math.log(z) + series


@jit
def _balls(
    indptr: Ints, successes: Floats, visits: Floats, n_successors: Floats, level: float
) -> tuple[Floats, Floats]:
    """The smaller of two valid balls for each pair: its centre's weights by entry, and its radius.

    Both forecast the draws by a Dirichlet(½) urn on k successors. The *named* forecast must also guess which
    k of the possible ones they are. The *anonymous* one does not bet on a successor's first appearance, so it
    pays nothing for their number, and its ball is centred on the repeats c − 1.
    """
    weights, radii = successes.copy(), np.empty(len(visits))
    for row in range(len(visits)):
        k = signed(indptr[row + 1]) - signed(indptr[row])
        n, size = visits[row], n_successors[row]
        # A single successor gets most of the weight: its radius is the smallest, so a nat matters most there.
        weight = 0.75 if k == 1 else 0.25 / (k * (k + 1))
        cost = level - math.log(weight) - math.lgamma(k / 2) + k * _LOG_GAMMA_HALF - math.lgamma(k + 1)
        named = cost + math.lgamma(size + 1) - math.lgamma(size - k + 1) + _gamma_excess(n, k / 2)
        anonymous = cost + _gamma_excess(n - k, 1.5 * k)
        for entry in range(indptr[row], indptr[row + 1]):
            named -= _gamma_excess(successes[entry], 0.5)
            anonymous -= _gamma_excess(successes[entry] - 1, 1.5)
            if successes[entry] < 1:  # Expected counts can be, and the repeats c − 1 are then no centre.
                anonymous = np.inf
        named = named / n if k > 1 else np.inf
        anonymous = anonymous / (n - k) if n > k else np.inf
        radii[row] = min(named, anonymous)
        for entry in range(indptr[row], indptr[row + 1]):
            weights[entry] -= anonymous < named
    return weights, radii


def mixture_rewards(mean: Floats, variance: Floats, n: Floats, delta: float) -> Interval:
    """Betting bounds that adapt to the variance, and shrink as 1/n for a constant reward."""
    return _bets(mean, variance, n, math.log(2) - math.log(delta))


@jit
def _bets(mean: Floats, variance: Floats, n: Floats, level: float) -> Interval:
    """Half the stake goes to the universal portfolio, and half to one all-in bet against high means."""
    lower, upper = np.empty(len(n)), np.empty(len(n))
    for row in range(len(n)):
        regret = _LOG_GAMMA_HALF + _gamma_excess(n[row], 1.0) - _gamma_excess(n[row], 0.5)
        loss, radius = 1 - mean[row], (level + regret) / n[row]
        least_loss = _least_mean(loss, variance[row], radius)
        # No loss can have been below this, so their geometric mean is nearly their mean.
        floor = loss - math.sqrt((n[row] - 1) * variance[row])
        if floor > 0:
            least_loss = max(least_loss, loss * math.exp(-level / n[row] - variance[row] / (2 * floor**2)))
        lower[row], upper[row] = _least_mean(mean[row], variance[row], radius), 1 - least_loss
    return lower, upper


@inline
def _least_mean(mean: float, variance: float, radius: float) -> float:
    """The least true mean at which no constant bet on non-negative data earns more than ``radius`` a round.

    Among data with these two moments, a bet earns least on those that take two values, 0 and b. There it is
    b·θ for the θ ≤ π with kl(π, θ) = radius, where π is b's frequency. Newton's method in log θ climbs to
    that root from below, so every iterate is valid.
    """
    if mean < 1e-100:
        return 0.0
    value = mean + variance / mean
    share, rest = mean / value, variance / (mean * value)
    entropy = rest * math.log(rest) if rest > 0 else 0.0
    drop = (radius - entropy) / share  # log(π/θ), from above.
    if 2 * radius < share:
        drop = min(drop, -math.log1p(-math.sqrt(2 * radius / share)))
    step = drop
    while step > 1e-9 * drop:
        gap = -share * math.expm1(-drop)  # π − θ
        refund = rest * math.log1p(gap / rest) if rest > 1e-300 else 0.0
        step = (share * drop - refund - radius) * (rest + gap) / gap
        drop -= step
    return mean * math.exp(-drop * (1 + 1e-9))
