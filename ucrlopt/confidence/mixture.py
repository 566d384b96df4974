"""The rule ``mix-ucrl``: confidence sets by the method of mixtures.

docs/explanation/mix-ucrl.md has the proofs.

Each of its two rules takes a weighted average of non-negative supermartingales that start at 1. By Ville's
inequality the average stays below 1/delta at all n at once, except with probability delta. A term of weight w
then stays below 1/(w · delta). That holds for all the terms together, so the data may choose which to use.

The package's docstring defines the notation.
"""

import math

import numpy as np

from .._util.arrays import Floats, Ints
from .._util.jit import inline, jit, signed
from ..sets.batch import SetBatch
from ..sets.shapes.kl import KLBall
from .counts import Counts, IntervalEnds

_LOG_GAMMA_HALF = math.lgamma(0.5)

_STIRLING_FROM = 1000
"""From this argument on, `_log_gamma_remainder` uses Stirling's series."""

_NEWTON_TOLERANCE = 1e-9
"""The relative step at which `betting_lower_bound` stops, and by which it then rounds outwards."""


def mix_ucrl_sets(counts: Counts, delta: float) -> SetBatch:
    """Return KL balls whose radius grows with the number k of successors seen, and hardly or not with K.

    Both supermartingales are ratios of the likelihood under a Dirichlet(½) prior on k successors to the
    likelihood under the true p. The *named* one must also predict the names of the successors, that is, which
    k of the K occur. The *anonymous* one ignores the first appearance of each successor, so it does not
    depend on K. Let c be the counts, B the multivariate beta function, U = B(c + ½)/B(½, …, ½), and
    p̃ = (c − 1)/(n − k). Then

              n KL(p̂‖p) ≤ log(1/(w · delta · U)) + log C(K, k) + Σ c log p̂            (named, k ≥ 2)
        (n − k) KL(p̃‖p) ≤ log(1/(w · delta · U)) − log k!      + Σ (c − 1) log p̃      (anonymous, n > k)

    The weight w is ¾ for k = 1, and otherwise 1/(4k(k + 1)). The ball of the smaller radius is returned.
    """
    center_weights, radii = _centers_and_radii(
        counts._indptr, counts.successes, counts.visits, counts.n_successors, -math.log(delta)
    )
    return counts.balls(KLBall, radii, weights=center_weights)


@jit
def _centers_and_radii(
    indptr: Ints, successes: Floats, visits: Floats, n_successors: Floats, log_inverse_delta: float
) -> tuple[Floats, Floats]:
    """Return the (entries,) weights of the balls' centres, which are c or c − 1, and their (pairs,) radii.

    Args:
        indptr: (pairs + 1,) where each pair's entries start.
        successes: (entries,) the counts c.
        visits: (pairs,) n.
        n_successors: (pairs,) K.
        log_inverse_delta: log(1/delta).
    """
    center_weights = successes.copy()
    radii = np.empty(len(visits))
    for row in range(len(visits)):
        k = signed(indptr[row + 1]) - signed(indptr[row])
        n, n_possible = visits[row], n_successors[row]
        # k = 1 gets most of the weight because its radius is the smallest, so log(1/w) matters most there.
        weight = 0.75 if k == 1 else 0.25 / (k * (k + 1))

        # `named` and `anonymous` are the right-hand sides in `mix_ucrl_sets`. Their terms log Γ(x + shift)
        # and x log x nearly cancel, so each such difference is computed by `_log_gamma_remainder`.
        shared_terms = (
            log_inverse_delta
            - math.log(weight)
            - math.lgamma(k / 2)
            + k * _LOG_GAMMA_HALF
            - math.lgamma(k + 1)
        )
        named = shared_terms + math.lgamma(n_possible + 1) - math.lgamma(n_possible - k + 1)
        named += _log_gamma_remainder(n, k / 2)
        anonymous = shared_terms + _log_gamma_remainder(n - k, 1.5 * k)
        for entry in range(indptr[row], indptr[row + 1]):
            named -= _log_gamma_remainder(successes[entry], 0.5)
            anonymous -= _log_gamma_remainder(successes[entry] - 1, 1.5)
            if successes[entry] < 1:  # A caller may pass fractional counts. Below 1, p̃ would be negative.
                anonymous = np.inf

        named_radius = named / n if k > 1 else np.inf
        anonymous_radius = anonymous / (n - k) if n > k else np.inf
        radii[row] = min(named_radius, anonymous_radius)
        if anonymous_radius < named_radius:
            for entry in range(indptr[row], indptr[row + 1]):
                center_weights[entry] -= 1
    return center_weights, radii


def mix_ucrl_reward_bounds(mean: Floats, variance: Floats, n: Floats, delta: float) -> IntervalEnds:
    """Return betting intervals, which adapt to the variance, and shrink as 1/n for a constant reward.

    Let the rewards X have the true mean μ. For each *bet* b in [0, 1], the *wealth*
    W(b) = Π [bX/μ + (1 − b)(1 − X)/(1 − μ)] is a martingale. Half of the mixture's weight goes to the average
    of W(b) over b ~ Beta(½, ½), which is the universal portfolio. It shows that no b has log W(b)/n above

        ρ = (log(2/delta) + log(√π n! / Γ(n + ½))) / n

    `betting_lower_bound` turns that into the lower end, and for 1 − X into an upper end. The other half goes
    to W(0). If y = 1 − mean − √((n − 1)v̂) is positive, it gives a second upper end:

        1 − μ ≥ (1 − mean) exp(−log(2/delta)/n − v̂/(2y²))
    """
    return _reward_interval_ends(mean, variance, n, math.log(2) - math.log(delta))


@jit
def _reward_interval_ends(
    mean: Floats, variance: Floats, n: Floats, log_two_over_delta: float
) -> IntervalEnds:
    """Return the intervals of `mix_ucrl_reward_bounds`, from its three (pairs,) arrays."""
    lower, upper = np.empty(len(n)), np.empty(len(n))
    for row in range(len(n)):
        portfolio_regret = (
            _LOG_GAMMA_HALF + _log_gamma_remainder(n[row], 1.0) - _log_gamma_remainder(n[row], 0.5)
        )
        rho = (log_two_over_delta + portfolio_regret) / n[row]
        lower[row] = betting_lower_bound(mean[row], variance[row], rho)

        # The upper end is 1 less a lower bound on the mean of the losses 1 − X.
        mean_loss = 1 - mean[row]
        loss_bound = betting_lower_bound(mean_loss, variance[row], rho)
        # By Samuelson's inequality no loss was below y, which bounds their geometric mean from below.
        y = mean_loss - math.sqrt((n[row] - 1) * variance[row])
        if y > 0:
            exponent = -log_two_over_delta / n[row] - variance[row] / (2 * y**2)
            loss_bound = max(loss_bound, mean_loss * math.exp(exponent))
        upper[row] = 1 - loss_bound
    return lower, upper


@inline
def betting_lower_bound(mean: float, variance: float, rho: float) -> float:
    """Return the least true mean at which no constant bet on the data has a log-growth above ``rho``.

    Among non-negative data with this mean and variance, a bet earns least on those with the two values 0 and
    m = mean + variance/mean, where m has the frequency π = mean/m. On those the best bet earns kl(π, θ) if
    the true mean is m·θ. So the result is m·θ for the θ ≤ π with kl(π, θ) = rho. For data that are 0 or 1,
    this is the lower end of the usual KL interval.

    kl is a convex, increasing function of log(π/θ). Newton's method starts above the root, and so stays above
    it. Every iterate therefore gives a valid bound.
    """
    if mean < 1e-100:  # 0 is always valid, and the products below would underflow.
        return 0.0
    m = mean + variance / mean
    pi = mean / m
    one_minus_pi = variance / (mean * m)

    # Start from the better of kl ≥ π log(π/θ) + (1 − π) log(1 − π), and kl ≥ (π − θ)²/(2π).
    entropy_term = one_minus_pi * math.log(one_minus_pi) if one_minus_pi > 0 else 0.0
    log_ratio = (rho - entropy_term) / pi
    if 2 * rho < pi:
        log_ratio = min(log_ratio, -math.log1p(-math.sqrt(2 * rho / pi)))

    step = log_ratio
    while step > _NEWTON_TOLERANCE * log_ratio:
        gap = -pi * math.expm1(-log_ratio)  # π − θ
        failure_term = one_minus_pi * math.log1p(gap / one_minus_pi) if one_minus_pi > 1e-300 else 0.0
        kl = pi * log_ratio - failure_term
        step = (kl - rho) * (one_minus_pi + gap) / gap  # The derivative of kl is (π − θ)/(1 − θ).
        log_ratio -= step
    return mean * math.exp(-log_ratio * (1 + _NEWTON_TOLERANCE))


@inline
def _log_gamma_remainder(x: float, shift: float) -> float:
    """Return log Γ(x + shift) − x log x + x.

    The result is of order log x, but its terms are of order x log x, and at 1e13 visits they would be rounded
    by about 0.1. So for large x this uses Stirling's series, in which they cancel algebraically.
    """
    z = x + shift
    if x < _STIRLING_FROM:
        return math.lgamma(z) + x - (x * math.log(x) if x > 0 else 0.0)
    series = 0.5 * math.log(2 * math.pi) + (1 / 12 - 1 / (360 * z * z)) / z
    return x * math.log1p(shift / x) - shift + (shift - 0.5) * math.log(z) + series
