"""Hypothesis strategies for the inputs on which maximisers go wrong, for your own property tests.

They reach further than `check_set` does: to probabilities of 1e-300, and to objectives of any scale.
"""

from typing import TypeVar

import numpy as np
from hypothesis import strategies as st

from ucrlopt._util.arrays import Floats

__all__ = ["distributions", "inner_problems", "objectives", "radii"]

_Element = TypeVar("_Element")


@st.composite
def distributions(draw: st.DrawFn, size: int, *, least: float = 1e-300) -> Floats:
    """Return a strategy for (size,) distributions with zeros, equal masses and tiny masses.

    Args:
        size: The number of states.
        least: About the smallest positive mass.

    Examples:
        >>> from hypothesis import given, settings
        >>> from verification.strategies import distributions
        >>> @settings(max_examples=10, database=None)
        ... @given(distributions(3))
        ... def sums_to_one(p):
        ...     assert abs(p.sum() - 1) < 1e-15
        >>> sums_to_one()
    """
    ordinary = st.integers(0, 5).map(float) | st.floats(0.01, 1)
    # Masses near the rounding error of 1 cause the most trouble, so they have a range of their own.
    rare = _powers_of_ten(np.log10(max(least, 1e-18)), 0) | _powers_of_ten(np.log10(least), 0)
    entries = draw(st.sampled_from([ordinary, ordinary | rare]))
    masses = np.array(draw(_lists(entries, size)))
    if masses.max() < 0.01:  # The sum would be 0, or dividing by it would make the rare masses ordinary.
        masses[draw(st.integers(0, size - 1))] = 1
    return masses / masses.sum()


def radii(*, least: float = 1e-300, most: float = 100) -> st.SearchStrategy[float]:
    """Return a strategy for radii of every magnitude, and for 0. Ordinary radii are the most frequent.

    Args:
        least: About the smallest positive radius.
        most: The largest radius.

    Examples:
        >>> from hypothesis import given, settings
        >>> from verification.strategies import radii
        >>> @settings(max_examples=10, database=None)
        ... @given(radii(most=2))
        ... def is_in_range(radius):
        ...     assert 0 <= radius <= 2
        >>> is_in_range()
    """
    # Every range ends at `most`, so larger radii lie in more of them, and are drawn more often.
    lower_ends = [float(np.clip(end, least, most)) for end in (1e-2, 1e-6, 1e-16, least)]
    ranges = [_powers_of_ten(np.log10(end), np.log10(most)) for end in lower_ends]
    return st.one_of(*ranges, st.sampled_from([0.0, most])).map(lambda radius: min(radius, most))


@st.composite
def objectives(draw: st.DrawFn, size: int) -> Floats:
    """Return a strategy for (size,) objectives u with ties and near ties.

    Their spans run from 1e-200 to 1e200, and some have a common offset that is far larger than the span.

    Args:
        size: The number of states.

    Examples:
        >>> from hypothesis import given, settings
        >>> from verification.strategies import objectives
        >>> @settings(max_examples=10, database=None)
        ... @given(objectives(3))
        ... def is_finite(u):
        ...     assert abs(u).max() < float("inf")
        >>> is_finite()
    """
    tied_values = np.array(draw(_lists(st.integers(-2, 2).map(float) | st.floats(-1, 1), size)))
    tie_breaks = np.array(draw(_lists(st.sampled_from([0, 0, 1, -1, 3]), size)))
    tie_break_size = draw(_powers_of_ten(-17, -3))
    scale = draw(st.just(1.0) | _powers_of_ten(-9, 9) | _powers_of_ten(-200, 200))
    offset = draw(st.sampled_from([0, 0, 0, 1e3, -1e6, 1e12]))
    return (tied_values + tie_breaks * tie_break_size + offset) * scale


@st.composite
def inner_problems(
    draw: st.DrawFn, *, max_size: int = 8, least_mass: float = 1e-300, least_radius: float = 1e-300
) -> tuple[Floats, float, Floats]:
    """Return a strategy for tuples ``(center, radius, u)``, where ``center`` and ``u`` have equal length.

    The state with the largest u is often the one with the least mass, which may be 0.

    Args:
        max_size: The greatest number of states.
        least_mass: About the smallest positive mass of the centre.
        least_radius: About the smallest positive radius.

    Examples:
        >>> import ucrlopt as uo
        >>> from hypothesis import given, settings
        >>> from verification.strategies import inner_problems
        >>> @settings(max_examples=10, database=None, deadline=None)
        ... @given(inner_problems())
        ... def argmax_is_feasible(problem):
        ...     center, radius, u = problem
        ...     ball = uo.L1Ball(center, radius)
        ...     assert ball.contains(ball.maximize(u).argmax)
        >>> argmax_is_feasible()
    """
    size = draw(st.integers(1, max_size))
    center = draw(distributions(size, least=least_mass))
    u = draw(objectives(size))
    if draw(st.booleans()):
        rarest, best = center.argmin(), u.argmax()
        u[rarest], u[best] = u[best], u[rarest]
    return center, draw(radii(least=least_radius)), u


def _powers_of_ten(least_exponent: float, greatest_exponent: float) -> st.SearchStrategy[float]:
    """Return a strategy for 10ˣ, with x between the two exponents."""
    return st.floats(least_exponent, greatest_exponent).map(lambda exponent: 10.0**exponent)


def _lists(elements: st.SearchStrategy[_Element], size: int) -> st.SearchStrategy[list[_Element]]:
    return st.lists(elements, min_size=size, max_size=size)
