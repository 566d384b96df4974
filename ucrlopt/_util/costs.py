"""Minimising costs with solvers that only maximise.

With ``minimize=True`` a solver works on the *maximising form* of the problem, whose rewards are the negated
costs. It converts the user's values on the way in, and its own results on the way out, with these functions.
Negation is exact in floating point, so a bound stays a bound, and each function is its own inverse.

A model with ``has_costs`` stores the negated costs as its rewards, so it is in maximising form already.
"""

from typing import TypeVar

import numpy as np

from .arrays import Floats

NEGATED_COSTS_CAVEAT = (
    "the model has costs, so its rewards are the negated costs. Minimise to get the results as costs"
)

_Numbers = TypeVar("_Numbers", float, Floats)


def negated(values: _Numbers) -> _Numbers:
    """Return −values, in which 0 stays 0 and does not become −0."""
    return 0.0 - values


def negated_interval(low: float, high: float) -> tuple[float, float]:
    """Return the lower and the upper bound on −x, given those on x."""
    return negated(high), negated(low)


def negated_bounds(bounds: Floats) -> Floats:
    """Return the lower and the upper bounds on −x, given those on x along the last axis."""
    return negated(np.flip(bounds, axis=-1))
