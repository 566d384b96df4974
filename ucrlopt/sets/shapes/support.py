"""What the balls share whose divergence is infinite off the centre's support."""

from typing import Any

import numpy as np

from ..._util.arrays import Floats
from ..._util.jit import inline


def on_support(center: Floats, q: Any) -> list[Any]:
    """The cvxpy constraints that keep ``q`` off the states that ``center`` lacks."""
    unseen = np.flatnonzero(center == 0)
    return [q[unseen] == 0] if unseen.size else []


@inline
def best_seen(p: Floats, u: Floats) -> tuple[float, float]:
    """The largest u on p's support, and p's mass there."""
    best, mass = -np.inf, 0.0
    for state in range(len(u)):
        if p[state] > 0 and u[state] >= best:
            best, mass = u[state], p[state] + (mass if u[state] == best else 0.0)
    return best, mass


@inline
def best_anywhere(u: Floats, q: Floats) -> float:
    """The maximiser at an infinite radius, which rules nothing out."""
    best = 0
    for state in range(len(u)):
        best = state if u[state] > u[best] else best
    q[best] = 1.0
    return u[best]
