"""The weighted L1 ball, Σ wᵢ|qᵢ − pᵢ| ≤ ε.

Put a price λ on the budget, and let θ = max (uⱼ − λwⱼ). The best plan at that price moves to the state j that
attains θ all the mass of each state with uᵢ < θ − λwᵢ. So for any λ ≥ 0 the maximum is at most
λε + Σ pᵢ max(uᵢ, θ − λwᵢ). This is convex and piecewise linear in λ, with one piece a plan. Cutting planes
find its least value with no sorting, and the maximiser mixes the two plans that meet there.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..._util.arrays import Floats
from ..._util.errors import InputError
from ..._util.jit import inline, jit_no_alloc
from ..compiled import CompiledSet
from ..maximum import vector
from .ball import checked_radii, distribution, numbers_text


@inline
def _plan(vectors: Floats, u: Floats, price: float, share: float, q: Floats) -> tuple[float, float, float]:
    """Add ``share`` of the best plan at ``price`` to q. Returns its gain, its cost, and the bound less λε."""
    p, w, target = vectors[0], vectors[1], 0
    for state in range(len(u)):
        if u[state] - price * w[state] > u[target] - price * w[target]:
            target = state
    theta = u[target] - price * w[target]
    gain = cost = bound = moved = 0.0
    for state in range(len(u)):
        offer = theta - price * w[state]
        bound += p[state] * max(u[state], offer)
        if u[state] < offer:
            gain += p[state] * (u[target] - u[state])
            cost += p[state] * (w[target] + w[state])
            moved += p[state]
            q[state] = max(q[state] - share * p[state], 0.0)
    q[target] += share * moved
    return gain, cost, bound


class WeightedL1Ball(CompiledSet):
    """The distributions q with Σ weightsᵢ |qᵢ − centerᵢ| ≤ radius.

    Args:
        center: A distribution. A sum within 1e-5 of 1 is normalised.
        radius: From 0 to infinity.
        weights: One for each state, finite and not negative.
    """

    def __init__(self, center: ArrayLike, radius: float, weights: ArrayLike) -> None:
        point = distribution(center)
        prices = vector(weights, len(point), "weights")
        if (bad := prices[~(np.isfinite(prices) & (prices >= 0))]).size:
            raise InputError(f"weights must be finite and not negative, with no NaN, but one is {bad[0]}")
        super().__init__([point, prices], checked_radii(radius, 1))

    @property
    def center(self) -> Floats:
        """The distribution at the centre."""
        return self.vectors[0]

    @property
    def radius(self) -> float:
        """How far the ball reaches."""
        return self.scalars[0]

    @property
    def weights(self) -> Floats:
        """What a unit of change costs at each state."""
        return self.vectors[1]

    def constraints(self, q: Any) -> list[Any]:
        import cvxpy as cp

        return [self.weights @ cp.abs(q - self.center) <= min(self.radius, 2 * self.weights.max())]

    @staticmethod
    @jit_no_alloc
    def maximizer(vectors: Floats, scalars: Floats, u: Floats, q: Floats) -> float:
        radius = scalars[0]
        # The plan at the price `low` costs too much, and that at `high` does not. At first it moves nothing.
        low, high, high_gain, high_cost = 0.0, np.inf, 0.0, 0.0
        low_gain, low_cost, bound = _plan(vectors, u, low, 0.0, q)
        share = 1.0
        while low_cost > radius:
            price = (low_gain - high_gain) / (low_cost - high_cost)
            if not low < price < high:
                share = (radius - high_cost) / (low_cost - high_cost)
                break
            gain, cost, rest = _plan(vectors, u, price, 0.0, q)
            bound = min(bound, price * radius + rest)
            if cost > radius:
                low, low_gain, low_cost = price, gain, cost
            else:
                high, high_gain, high_cost = price, gain, cost
        for state in range(len(u)):
            q[state] = vectors[0, state]
        _plan(vectors, u, low, share, q)
        if high < np.inf:
            _plan(vectors, u, high, 1 - share, q)
        return bound

    @staticmethod
    @jit_no_alloc
    def violation(vectors: Floats, scalars: Floats, q: Floats) -> float:
        distance = 0.0
        for state in range(len(q)):
            distance += vectors[1, state] * abs(q[state] - vectors[0, state])
        return distance - scalars[0]

    def __repr__(self) -> str:
        arguments = numbers_text(self.center), repr(self.radius), numbers_text(self.weights)
        return f"{type(self).__name__}({', '.join(arguments)})"
