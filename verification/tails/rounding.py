"""A quick test in float64 that keeps the search away from rounding noise. It decides no verdict."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.random import Generator

from ..core.inputs import Array
from .bound import Bound
from .signature import Names

_LAST_BITS = 1e-14
_WIDE = 1e-7
_CLEAR = 1e-6
"""A gap above this share of the inputs' scale is more than the square root of a rounding error."""


def fails_steadily(
    bound: Bound, names: Names, values: Mapping[str, Any], draws: Array, rng: Generator
) -> Array:
    """Whether the bound fails at each draw by more than rounding or overflow can explain.

    It must fail when called on that draw alone, and again when the inputs' last bits change either way. A
    small gap must also keep its size under a wider change, which shows digits lost in 1 + x or the like.
    """
    with np.errstate(over="raise"):
        sides = bound.one_by_one(values, draws)
    fails = sides.margins() > 0
    gaps = sides.lhs - sides.rhs
    scale = max([1, *(abs(np.asarray(values[name])).max() for name in _real(values, names.others))])
    steady = np.ones(len(draws), bool)
    for step in (_LAST_BITS, _LAST_BITS, _WIDE):
        seed = rng.integers(2**63)
        for signed in (step, -step):
            moved = bound.sides(*_nudged(names, values, draws, signed, np.random.default_rng(seed)))
            steady &= abs(moved.lhs - moved.rhs - gaps) < gaps / 3
            if step == _LAST_BITS:
                fails &= moved.margins() > 0
    return fails & (steady | (gaps > _CLEAR * scale))


def _real(values: Mapping[str, Any], names: tuple[str, ...]) -> list[str]:
    return [name for name in names if np.asarray(values[name]).dtype == float]


def _nudged(
    names: Names, values: Mapping[str, Any], draws: Array, step: float, rng: Generator
) -> tuple[dict[str, Any], Array]:
    def scaled(numbers: Any) -> Any:
        signs = rng.choice([-1, 1], np.shape(numbers))
        return numbers * (1 + step * signs * rng.uniform(0.5, 1, np.shape(numbers)))

    def on_simplex(rows: Array) -> Array:
        moved = scaled(rows)
        return moved / moved.sum(axis=-1, keepdims=True)

    P = values[names.P]
    moved = {name: scaled(values[name]) for name in _real(values, names.others)}
    moved[names.P] = on_simplex(P) if np.ndim(P) else on_simplex(np.array([1 - P, P]))[1]
    return {**values, **moved}, on_simplex(draws)
