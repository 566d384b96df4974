"""The rule ``ucrl3`` (Bourel, Maillard and Talebi, 2020): Bernstein and sub-Gaussian intervals, intersected.

The interval for a successor of frequency p̂ holds the probabilities q that satisfy all of

    |p̂ − q| ≤ √(2q(1−q)ℓ/n) + ℓ/(3n)      (Bernstein)
      p̂ − q ≤ β√g₋(q)                      (sub-Gaussian, for the lower end)
      q − p̂ ≤ β√g(q)                       (sub-Gaussian, for the upper end)

Here d = δ/(SA(3 + 3K)), ℓ is `bernstein.peeling_log_term`, and β = √(2(1 + 1/n) log(2√(n+1)/d)/n). The
function g(q) = (½ − q)/log(1/q − 1) is the sub-Gaussian variance proxy of a Bernoulli variable of mean q. The
function g₋ is g below ½, and q(1−q) from there on. An earlier talk on UCRL3 (Talebi, 2019) states a smaller
β and exchanges g and g₋. docs/explanation/departures.md shows that the interval then fails to contain the
true probability too often.

Each inequality holds on an interval around p̂. The ends of the first solve a quadratic, and those of the
others are found by Newton's method. A ``side`` is −1 for the lower end and +1 for the upper end.

The package's docstring defines the rest of the notation.
"""

import math

import numpy as np

from .._util.arrays import Floats, Ints
from .._util.jit import inline, jit
from ..sets.batch import SetBatch
from .bernstein import peeling_log_term, reward_interval_ends, ucrl_b_coefficients, ucrl_b_log_inverse_d
from .counts import Counts, IntervalEnds
from .hoeffding import laplace_radius

_RELATIVE_ACCURACY = 1e-12
"""An end is found to this accuracy, and then moved outwards by as much, so that no interval is too short."""

_LAST_NEWTON_STEP = 1e-8
"""Newton's method converges quadratically, so after a relative step this small only rounding is left."""


def ucrl3_sets(counts: Counts, delta: float) -> SetBatch:
    """Return the boxes of UCRL3, whose intervals the module's docstring defines."""
    lower, upper, unseen_upper = _successor_interval_ends(
        counts._indptr, counts._frequencies, counts.visits, counts.n_successors, delta
    )
    return counts._boxes_from_ends(lower, upper, unseen_upper)


@jit
def _successor_interval_ends(
    indptr: Ints, frequencies: Floats, visits: Floats, n_successors: Floats, delta: float
) -> tuple[Floats, Floats, Floats]:
    """Return each entry's lower and upper end, and each pair's upper end for an unseen successor.

    Args:
        indptr: (pairs + 1,) where each pair's entries start.
        frequencies: (entries,) p̂.
        visits: (pairs,) n.
        n_successors: (pairs,) K.
        delta: The failure probability of one pair.
    """
    lower, upper = np.empty(len(frequencies)), np.empty(len(frequencies))
    unseen_upper = np.empty(len(visits))
    for row in range(len(visits)):
        log_inverse_d = ucrl_b_log_inverse_d(delta, n_successors[row])
        ell_over_n = peeling_log_term(visits[row], log_inverse_d) / visits[row]
        beta = 2 * laplace_radius(visits[row], math.log(2) + log_inverse_d)
        unseen_upper[row] = _interval_end(0.0, ell_over_n, beta, 1.0)
        for entry in range(indptr[row], indptr[row + 1]):
            lower[entry] = _interval_end(frequencies[entry], ell_over_n, beta, -1.0)
            upper[entry] = _interval_end(frequencies[entry], ell_over_n, beta, 1.0)
    return lower, upper, unseen_upper


@inline
def _interval_end(p: float, ell_over_n: float, beta: float, side: float) -> float:
    """Return one end of the interval around the frequency ``p``, rounded outwards.

    The end lies between ``inside`` and ``outside``, which start as p and Bernstein's end. If Bernstein's end
    meets the sub-Gaussian inequality, the first iteration closes the bracket there. Otherwise Newton's method
    finds the sub-Gaussian end, with bisection whenever a step would leave the bracket.
    """
    inside = p
    outside = q = _bernstein_end(p, ell_over_n, side)
    while abs(outside - inside) > _RELATIVE_ACCURACY * (outside + _RELATIVE_ACCURACY):
        violation, slope = _sub_gaussian_violation(q, p, beta, side)
        if violation > 0:
            outside = q
        else:
            inside = q
        step = violation / slope
        newton = q - step
        if inside != outside and abs(step) < _LAST_NEWTON_STEP * min(q, 1 - q, abs(q - p)):
            outside = newton
            break
        is_in_bracket = (newton - inside) * (newton - outside) < 0
        q = newton if is_in_bracket else 0.5 * (inside + outside)
    return min(outside * (1 + side * _RELATIVE_ACCURACY), 1.0)


@inline
def _bernstein_end(p: float, ell_over_n: float, side: float) -> float:
    """Return the q on one side of p with |p − q| = √(2q(1−q)ℓ/n) + ℓ/(3n), or 0 or 1 if there is none."""
    shifted = p + side * ell_over_n / 3
    if not 0 < shifted < 1:
        return 0.5 + 0.5 * side
    # The equation is (q − shifted)² = 2q(1−q)ℓ/n. Its smaller root is taken from the product of the roots,
    # since the usual formula would cancel.
    numerator = shifted + ell_over_n + math.sqrt(ell_over_n * (ell_over_n + 2 * shifted * (1 - shifted)))
    return numerator / (1 + 2 * ell_over_n) if side > 0 else shifted * shifted / numerator


@inline
def _sub_gaussian_violation(q: float, p: float, beta: float, side: float) -> tuple[float, float]:
    """Return by how much q violates the sub-Gaussian inequality of its side, and the derivative in q."""
    if q <= 0 or q >= 1:
        return side * (q - p), np.nan  # g is 0 here, and has no derivative. The caller then bisects.
    if abs(q - 0.5) < 1e-7:  # The formula for g is 0/0 at ½, where g has its maximum of ¼.
        g, g_slope = 0.25, 0.0
    elif side < 0 and q > 0.5:
        g, g_slope = q * (1 - q), 1 - 2 * q
    else:
        # Both forms are log(1/q − 1). The first is accurate near ½, and the second near 1.
        log_odds_against = math.log1p((1 - 2 * q) / q) if q < 0.75 else math.log((1 - q) / q)
        g = (0.5 - q) / log_odds_against
        g_slope = (g / (q * (1 - q)) - 1) / log_odds_against
    root = math.sqrt(g)
    return side * (q - p) - beta * root, side - 0.5 * beta * g_slope / root


def ucrl3_reward_bounds(
    mean: Floats, variance: Floats, n: Floats, delta: float, n_successors: Floats
) -> IntervalEnds:
    """Return the reward intervals of UCRL3, whose radius is the lesser of Hoeffding's and Bernstein's.

    Those are √((1 + 1/n) log(√(n+1)/d) / (2n)) and √(2v̂ℓ/n) + 7ℓ/(3n).
    """
    return _reward_interval_ends(mean, variance, n, n_successors, delta)


@jit
def _reward_interval_ends(
    mean: Floats, variance: Floats, n: Floats, n_successors: Floats, delta: float
) -> IntervalEnds:
    """Return the intervals of `ucrl3_reward_bounds`, from its four (pairs,) arrays."""
    lower, upper = reward_interval_ends(mean, variance, ucrl_b_coefficients(n, n_successors, delta))
    for row in range(len(n)):
        radius = laplace_radius(n[row], ucrl_b_log_inverse_d(delta, n_successors[row]))
        lower[row] = max(lower[row], mean[row] - radius)
        upper[row] = min(upper[row], mean[row] + radius)
    return lower, upper
