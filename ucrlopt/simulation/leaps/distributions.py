"""Binomial and multivariate hypergeometric draws that stay exact, and fast, at 1e13 trials.

NumPy's hypergeometric draw is limited to 1e9 items, and numba's binomial draw takes time in proportion to
its trials. Each function that takes ``rng`` advances that generator.
"""

import math

import numpy as np

from ..._util.arrays import Ints
from ..._util.jit import inline, jit_no_alloc, signed
from ..random_bits import GeneratorState, multiply_high, next_uniform, next_word

_MIN_MEAN_FOR_REJECTION = 10
"""The rejection method holds for a mean of at least this. Below it, inversion takes few iterations."""

_MAX_SINGLE_MOVES = 12
"""A hypergeometric draw moves up to this many items one at a time, which is cheaper than binomial draws."""

_STIRLING_ERRORS = np.array(
    [math.lgamma(k + 1) - (k + 0.5) * math.log(k + 1) + k + 1 - math.log(math.tau) / 2 for k in range(32)]
)
"""`_stirling_error` for the small k at which its series is not accurate enough."""


@jit_no_alloc
def draw_binomial(rng: GeneratorState, trials: int, success_weight: float, failure_weight: float) -> int:
    """Return the number of successes in independent trials.

    The probability of success is given as two weights, because 1 − p would lose its digits for p near 1.
    Whichever outcome is the rarer is the one that is counted.
    """
    probability = min(success_weight, failure_weight) / (success_weight + failure_weight)
    if trials * probability < _MIN_MEAN_FOR_REJECTION:
        rarer_count = _binomial_by_inversion(rng, trials, probability)
    else:
        rarer_count = _binomial_by_rejection(rng, trials, probability)
    return rarer_count if success_weight <= failure_weight else trials - rarer_count


@inline
def _binomial_by_inversion(rng: GeneratorState, trials: int, probability: float) -> int:
    """Subtract the probabilities of 0, 1, 2, ... successes from a uniform number until it is used up."""
    odds = probability / (1 - probability)
    mass_at_zero = math.exp(trials * math.log1p(-probability))
    while True:
        remainder, mass, count = next_uniform(rng), mass_at_zero, 0
        while remainder >= mass > 0:
            remainder -= mass
            mass *= odds * (trials - count) / (count + 1)
            count += 1
        if mass > 0:  # Otherwise the rounded masses summed to less than the uniform number, so draw again.
            return count


@inline
def _binomial_by_rejection(rng: GeneratorState, trials: int, probability: float) -> int:
    """Draw by transformed rejection with a squeeze, for a probability of at most ½.

    This is algorithm BTRS of Hörmann (1993), from which the constants and the names a, b, u and v come.
    """
    mean = trials * probability
    deviation = math.sqrt(mean * (1 - probability))
    b = 1.15 + 2.53 * deviation
    a = -0.0873 + 0.0248 * b + 0.01 * probability
    mode = signed(mean + probability)
    while True:
        u = next_uniform(rng) - 0.5
        v = next_uniform(rng)
        distance_to_end = 0.5 - abs(u)
        # The proposal is computed relative to the mode, so that its fractional part is not rounded away.
        offset = np.floor((2 * a / distance_to_end + b) * u + (mean - mode + 0.5))
        if not -mode <= offset <= trials - mode:
            continue
        count = mode + signed(offset)
        if distance_to_end >= 0.07 and v * b <= 0.92 * b - 4.2:  # The squeeze, which needs no logarithm.
            return count
        height = v * (2.83 + 5.1 / b) * deviation / (a / (distance_to_end * distance_to_end) + b)
        if np.log(height) <= log_mass_ratio(trials, probability, count, mode):
            return count


@jit_no_alloc
def log_mass_ratio(trials: int, probability: float, count: int, mode: int) -> float:
    """Return log P(count) − log P(mode) for a binomial distribution.

    It is a sum of terms of the size of count − mode. Logarithms of factorials would be of the size of
    ``trials``, and their difference would lose most of its digits.
    """
    odds = probability * (trials - mode + 1) / ((1 - probability) * (mode + 1))
    successes_term = _log_factorial_remainder(count, mode)
    failures_term = _log_factorial_remainder(trials - count, trials - mode)
    return (count - mode) * math.log(odds) - successes_term - failures_term


@inline
def _log_factorial_remainder(k: int, m: int) -> float:
    """Return log(k!/m!) − (k − m) log(m + 1)."""
    return (k + 0.5) * math.log1p((k - m) / (m + 1)) - (k - m) + _stirling_error(k) - _stirling_error(m)


@inline
def _stirling_error(k: int) -> float:
    """Return log k! minus Stirling's approximation, (k + ½) log(k + 1) − (k + 1) + ½ log 2π."""
    if k < len(_STIRLING_ERRORS):
        return _STIRLING_ERRORS[k]
    inverse = 1 / (k + 1)
    square = inverse * inverse
    return (1 / 12 - (1 / 360 - square / 1260) * square) * inverse


@jit_no_alloc
def draw_hypergeometric(
    rng: GeneratorState, urn: Ints, urn_size: int, sample: Ints, sample_size: int
) -> None:
    """Move a uniformly random subset of the items in an urn to a sample.

    Each item moves independently, with the probability that gives the right number on average. That leaves
    a surplus or a shortfall of about the square root of that number, which is corrected in the same way. No
    item is ever treated differently from another, so the final subset is uniform.

    Args:
        rng: The generator.
        urn: (categories,) the number of items in each category. The sample is subtracted from it.
        urn_size: The sum of ``urn``.
        sample: (categories,) zeros, which are overwritten with the sample's counts.
        sample_size: The number of items to move.
    """
    in_sample = 0
    while in_sample != sample_size:
        is_short = in_sample < sample_size
        source, target = (urn, sample) if is_short else (sample, urn)
        in_source = urn_size - in_sample if is_short else in_sample
        to_move = abs(sample_size - in_sample)
        if to_move <= _MAX_SINGLE_MOVES:
            for moved in range(to_move):
                target[remove_random_item(rng, source, in_source - moved)] += 1
            return
        moved = 0
        for category in range(len(urn)):
            if source[category]:
                count = draw_binomial(rng, source[category], float(to_move), float(in_source - to_move))
                source[category] -= count
                target[category] += count
                moved += count
        in_sample += moved if is_short else -moved


@inline
def remove_random_item(rng: GeneratorState, urn: Ints, urn_size: int) -> int:
    """Remove a random item from the (categories,) counts ``urn``, and return the item's category."""
    rank = signed(multiply_high(next_word(rng), urn_size))
    category = 0
    while rank >= urn[category]:
        rank -= urn[category]
        category += 1
    urn[category] -= 1
    return category
