"""The distributions at which bounds tend to fail: flat ones, rare points, and large alphabets."""

import numpy as np
from numpy.random import Generator

from ..core.inputs import Array

_LEAST_MASS = 1e-8
"""A smaller mass is as good as unseen at any n that is tried, and only invites rounding."""


def normalised(weights: Array) -> Array:
    kept = np.where(weights > _LEAST_MASS * weights.sum(), weights, 0)
    return kept / kept.sum()


def draw_row(size: int, n: int, rng: Generator) -> Array:
    style = rng.random()
    weights = np.ones(size)
    some = rng.permutation(size) < rng.choice([1, max(size - 1, 1), int(rng.integers(1, max(size, 2)))])
    if style < 0.25 or size == 1:
        return weights / size
    if style < 0.45:
        weights = rng.standard_exponential(size)
    elif style < 0.55:
        weights = rng.permutation(rng.random() ** np.arange(size))
    elif style < 0.8:  # Points that n draws see a few times, or not at all.
        weights[some] = (~some).sum() * min(10 ** rng.uniform(-1.5, 1.5) / n, 1)
    elif style < 0.95 or size == 2:
        weights[some] = 10 ** rng.uniform(-4, 0)
    else:
        weights[some] = 0
    return normalised(weights)


def move_row(P: Array, stride: float, rng: Generator) -> Array:
    style = rng.random()
    if style < 0.2:  # Flatter, or steeper.
        return normalised((P / P.max()) ** np.exp(stride * rng.standard_normal()))
    if style < 0.7:  # Equal masses move together, so that a flat part stays flat.
        chosen = P[rng.integers(len(P))] == P if style < 0.45 else np.arange(len(P)) == rng.integers(len(P))
        return normalised(P * np.exp(stride * rng.standard_normal() * chosen))
    return normalised(P * np.exp(stride * rng.standard_normal(len(P))))


def resized_row(P: Array, size: int) -> Array:
    """A row of like shape on another alphabet."""
    weights = np.interp(np.linspace(0, 1, size), np.linspace(0, 1, len(P)), P)
    return normalised(weights if weights.any() else np.ones(size))


def rounded_row(P: Array, digits: int) -> Array:
    """P to a few significant digits, with its largest mass taking up the rest."""
    row = np.array([float(f"{mass:.{digits}g}") for mass in P])
    row[P.argmax()] = 0
    row[P.argmax()] = round(1 - row.sum(), 15)
    return row if row.min() >= 0 else P
