"""Confidence sets by the method of mixtures."""

import math

import numpy as np
from scipy.special import betaln, gammaln, xlogy

from .._arrays import Floats
from ..sets._batch import SetBatch
from ..sets._kl import KLBall
from ._counts import Counts
from ._hoeffding import Interval


def mixture(counts: Counts, delta: float) -> SetBatch:
    """KL ball from a mixture over supports, with a Dirichlet(½) prior within each."""
    k, n, c, size = counts.observed, counts.visits, counts.successes, counts.size
    support = np.log(k * (k + 1)) + gammaln(size + 1) - gammaln(k + 1) - gammaln(size - k + 1)
    fit = counts.total(c * np.log(c / counts.trials) - gammaln(c + 0.5) + gammaln(0.5))
    return counts.balls(KLBall, (support + fit + gammaln(n + k / 2) - gammaln(k / 2) - math.log(delta)) / n)


def mixture_rewards(mean: Floats, variance: Floats, n: Floats, delta: float) -> Interval:
    """The Bernoulli KL interval from a Beta(½, ½) mixture."""
    wins, losses = n * mean, n * (1 - mean)
    fit = xlogy(wins, mean) + xlogy(losses, 1 - mean) - betaln(wins + 0.5, losses + 0.5) + betaln(0.5, 0.5)
    balls = KLBall.batch(np.c_[1 - mean, mean], (fit - math.log(delta)) / n)
    return -balls.maximize([0, -1]).upper_bound, balls.maximize([0, 1]).upper_bound
