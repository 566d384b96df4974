"""Binomial and hypergeometric draws that stay exact at 1e13 trials.

NumPy's hypergeometric stops at 1e9, and numba's binomial takes time in proportion to its trials.
"""

import math

import numpy as np

from ..._util.arrays import Ints
from ..._util.jit import inline, jit_no_alloc, signed
from ..words import next_word, uniform, upper_word

_STIRLING_ERRORS = np.array(
    [math.lgamma(k + 1) - (k + 0.5) * math.log(k + 1) + k + 1 - math.log(math.tau) / 2 for k in range(32)]
)
_FEW_CARDS = 12


@jit_no_alloc
def binomial(random: Ints, trials: int, weight: float, rest: float) -> int:
    """Successes at odds of ``weight`` to ``rest``, which keep the digits of a chance near 1."""
    chance = min(weight, rest) / (weight + rest)
    rare = (
        _by_inversion(random, trials, chance)
        if trials * chance < 10
        else _by_rejection(random, trials, chance)
    )
    return rare if weight <= rest else trials - rare


@inline
def _by_inversion(random: Ints, trials: int, chance: float) -> int:
    odds = chance / (1 - chance)
    none = math.exp(trials * math.log1p(-chance))
    while True:
        left, mass, count = uniform(random), none, 0
        while left >= mass > 0:
            left -= mass
            mass *= odds * (trials - count) / (count + 1)
            count += 1
        if mass > 0:  # Otherwise rounding has left a sliver beyond the last count.
            return count


@inline
def _by_rejection(random: Ints, trials: int, chance: float) -> int:
    """Transformed rejection with a squeeze: algorithm BTRS of Hörmann (1993), in its symbols."""
    mean = trials * chance
    deviation = math.sqrt(mean * (1 - chance))
    b = 1.15 + 2.53 * deviation
    a = -0.0873 + 0.0248 * b + 0.01 * chance
    mode = signed(mean + chance)
    while True:
        u = uniform(random) - 0.5
        v = uniform(random)
        edge = 0.5 - abs(u)
        shift = np.floor((2 * a / edge + b) * u + (mean - mode + 0.5))
        if not -mode <= shift <= trials - mode:
            continue
        count = mode + signed(shift)
        if edge >= 0.07 and v * b <= 0.92 * b - 4.2:
            return count
        height = v * (2.83 + 5.1 / b) * deviation / (a / (edge * edge) + b)
        if np.log(height) <= log_mass_ratio(trials, chance, count, mode):
            return count


@jit_no_alloc
def log_mass_ratio(trials: int, chance: float, count: int, mode: int) -> float:
    """log P(count) − log P(mode), from terms of size count − mode. Terms of size ``trials`` would cancel."""
    odds = chance * (trials - mode + 1) / ((1 - chance) * (mode + 1))
    return (count - mode) * math.log(odds) - _excess(count, mode) - _excess(trials - count, trials - mode)


@inline
def _excess(k: int, m: int) -> float:
    """log(k!/m!) − (k − m) log(m + 1)."""
    return (k + 0.5) * math.log1p((k - m) / (m + 1)) - (k - m) + _stirling_error(k) - _stirling_error(m)


@inline
def _stirling_error(k: int) -> float:
    if k < len(_STIRLING_ERRORS):
        return _STIRLING_ERRORS[k]
    inverse = 1 / (k + 1)
    square = inverse * inverse
    return (1 / 12 - (1 / 360 - square / 1260) * square) * inverse


@inline
def take_one(random: Ints, cards: Ints, size: int) -> int:
    """Remove a random one of ``size`` cards, which ``cards`` counts by kind, and return its kind."""
    place = signed(upper_word(next_word(random), size))
    kind = 0
    while place >= cards[kind]:
        place -= cards[kind]
        kind += 1
    cards[kind] -= 1
    return kind


@jit_no_alloc
def hypergeometric(random: Ints, cards: Ints, size: int, hand: Ints, wanted: int) -> None:
    """Move ``wanted`` of the ``size`` in ``cards``, chosen uniformly, to the empty ``hand``.

    Each card moves with the chance that gives the right number on average. The surplus or shortfall, about
    the root of that number, is mended in the same way. No card is favoured, so the hand is uniform.
    """
    held = 0
    while held != wanted:
        short = held < wanted
        source, target = (cards, hand) if short else (hand, cards)
        stock = size - held if short else held
        due = abs(wanted - held)
        if due <= _FEW_CARDS:
            for taken in range(due):
                target[take_one(random, source, stock - taken)] += 1
            return
        moved = 0
        for kind in range(len(cards)):
            if source[kind]:
                count = binomial(random, source[kind], float(due), float(stock - due))
                source[kind] -= count
                target[kind] += count
                moved += count
        held += moved if short else -moved
