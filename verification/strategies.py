"""Hypothesis strategies for the inputs on which maximisers go wrong, for your own property tests.

They reach further than `check_set` does: to probabilities of 1e-300, and to u at any scale.
"""

from typing import Any, TypeAlias

import numpy as np
from hypothesis import strategies as st
from numpy.typing import NDArray

__all__ = ["distributions", "inner_problems", "objectives", "radii"]

_Vector: TypeAlias = NDArray[np.float64]


def _powers_of_ten(least: float, most: float) -> st.SearchStrategy[float]:
    return st.floats(least, most).map(lambda exponent: 10.0**exponent)


@st.composite
def distributions(draw: st.DrawFn, size: int, *, least: float = 1e-300) -> _Vector:
    """Distributions on ``size`` states, with zeros, equal masses, and masses down to about ``least``."""
    ordinary = st.integers(0, 5).map(float) | st.floats(0.01, 1)
    rare = _powers_of_ten(np.log10(max(least, 1e-18)), 0) | _powers_of_ten(np.log10(least), 0)
    masses = np.array(draw(_lists(draw(st.sampled_from([ordinary, ordinary | rare])), size)))
    if masses.max() < 0.01:
        masses[draw(st.integers(0, size - 1))] = 1
    return masses / masses.sum()


def radii(*, least: float = 1e-300, most: float = 100) -> st.SearchStrategy[float]:
    """0, and radii from ``least`` to ``most`` at every scale, with the ordinary ones the most often."""
    starts = (float(np.clip(start, least, most)) for start in (1e-2, 1e-6, 1e-16, least))
    spread = (_powers_of_ten(np.log10(start), np.log10(most)) for start in starts)
    return st.one_of(*spread, st.sampled_from([0.0, most])).map(lambda radius: min(radius, most))


@st.composite
def objectives(draw: st.DrawFn, size: int) -> _Vector:
    """Vectors u with ties and near ties, spans from 1e-200 to 1e200, and offsets that dwarf the span."""
    levels = np.array(draw(_lists(st.integers(-2, 2).map(float) | st.floats(-1, 1), size)))
    nudges = np.array(draw(_lists(st.sampled_from([0, 0, 1, -1, 3]), size))) * draw(_powers_of_ten(-17, -3))
    scale = draw(st.just(1.0) | _powers_of_ten(-9, 9) | _powers_of_ten(-200, 200))
    return (levels + nudges + draw(st.sampled_from([0, 0, 0, 1e3, -1e6, 1e12]))) * scale


@st.composite
def inner_problems(
    draw: st.DrawFn, *, max_size: int = 8, least_mass: float = 1e-300, least_radius: float = 1e-300
) -> tuple[_Vector, float, _Vector]:
    """Triples (center, radius, u). The best state is often the centre's rarest, or one that it lacks."""
    size = draw(st.integers(1, max_size))
    center, u = draw(distributions(size, least=least_mass)), draw(objectives(size))
    if draw(st.booleans()):
        swapped = [center.argmin(), u.argmax()]
        u[swapped] = u[swapped[::-1]]
    return center, draw(radii(least=least_radius)), u


def _lists(elements: st.SearchStrategy[Any], size: int) -> st.SearchStrategy[list[Any]]:
    return st.lists(elements, min_size=size, max_size=size)
