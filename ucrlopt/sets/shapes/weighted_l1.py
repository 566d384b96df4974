"""The weighted L1 ball: the distributions q with Σ wᵢ |qᵢ − pᵢ| ≤ ε.

Any q arises from p by moving mass from the states that lose some to the states that gain some. Moving a unit
from i to j *gains* uⱼ − uᵢ and *costs* wᵢ + wⱼ of the budget ε.

Dual bound. Charge a *price* λ ≥ 0 for each unit of cost, and let θ = maxⱼ (uⱼ − λwⱼ). After that charge, a
unit of mass at i is worth uᵢ if it stays, and at most θ − λwᵢ if it moves. In the ball the total charge is at
most λε, so

    q·u ≤ λε + Σ pᵢ max(uᵢ, θ − λwᵢ).

Maximiser. The best transfer at a price moves all the mass of each state with uᵢ < θ − λwᵢ to the state that
attains θ. The bound is convex and piecewise linear in λ, with one piece for each such transfer, and the
cutting-plane method minimises it with no sorting. It keeps one transfer that is over the budget and one that
is within it, and next tries the price at which their lines cross. When that finds nothing new, the best point
is the mixture of the two that costs exactly ε.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from ..._util.arrays import Floats
from ..._util.errors import InputError
from ..._util.jit import inline, jit_no_alloc
from ..base import check_distribution
from ..compiled import CompiledSet, format_array
from ..maximum import check_vector
from .ball import check_radii

if TYPE_CHECKING:
    from cvxpy import Constraint, Expression


class WeightedL1Ball(CompiledSet):
    """The distributions q with Σ weightsᵢ abs(qᵢ − centerᵢ) ≤ radius.

    Args:
        center: (S,) A distribution. A sum within 1e-5 of 1 is normalised.
        radius: A number from 0 to infinity.
        weights: (S,) Finite numbers that are not negative.

    Examples:
        The best state is so costly that the mass goes to the second best.

        >>> import ucrlopt as uo
        >>> ball = uo.WeightedL1Ball([0.5, 0.5, 0], 0.2, [1, 1, 9])
        >>> ball.maximize([0, 1, 2]).argmax.round(6).tolist()
        [0.4, 0.6, 0.0]
    """

    def __init__(self, center: ArrayLike, radius: float, weights: ArrayLike) -> None:
        center = check_distribution(center, "the center")
        weights = check_vector(weights, len(center), "weights")
        invalid = weights[~(np.isfinite(weights) & (weights >= 0))]
        if invalid.size:
            raise InputError(f"weights must be finite and not negative, with no NaN, but one is {invalid[0]}")
        super().__init__([center, weights], check_radii(radius, 1))

    @property
    def center(self) -> Floats:
        """(S,) The distribution at the centre."""
        return self.vectors[0]

    @property
    def radius(self) -> float:
        """The greatest weighted distance from the centre."""
        return self.scalars[0]

    @property
    def weights(self) -> Floats:
        """(S,) The cost of a unit of change at each state."""
        return self.vectors[1]

    def constraints(self, q: Expression) -> list[Constraint]:
        import cvxpy as cp

        greatest_distance = 2 * self.weights.max()
        return [self.weights @ cp.abs(q - self.center) <= min(self.radius, greatest_distance)]

    @staticmethod
    @jit_no_alloc
    def maximizer(vectors: Floats, scalars: Floats, u: Floats, q: Floats) -> float:
        """Write the best point in q, and return the dual bound. The vectors are the centre and weights."""
        radius = scalars[0]
        # One transfer is over the budget, unless the budget does not bind. The other is within it, and at
        # first moves nothing.
        over_price = 0.0
        over_gain, over_cost, bound = _best_transfer(vectors, u, over_price, 0.0, q)
        within_price, within_gain, within_cost = np.inf, 0.0, 0.0
        over_share = 1.0
        while over_cost > radius:
            price = (over_gain - within_gain) / (over_cost - within_cost)
            if not over_price < price < within_price:
                over_share = (radius - within_cost) / (over_cost - within_cost)
                break
            gain, cost, net_value = _best_transfer(vectors, u, price, 0.0, q)
            bound = min(bound, price * radius + net_value)
            if cost > radius:
                over_price, over_gain, over_cost = price, gain, cost
            else:
                within_price, within_gain, within_cost = price, gain, cost

        for state in range(len(u)):
            q[state] = vectors[0, state]
        _best_transfer(vectors, u, over_price, over_share, q)
        if within_price < np.inf:
            _best_transfer(vectors, u, within_price, 1 - over_share, q)
        return bound

    @staticmethod
    @jit_no_alloc
    def violation(vectors: Floats, scalars: Floats, q: Floats) -> float:
        """Return the weighted distance of q from the centre, minus the radius."""
        distance = 0.0
        for state in range(len(q)):
            distance += vectors[1, state] * abs(q[state] - vectors[0, state])
        return distance - scalars[0]

    def __repr__(self) -> str:
        arguments = format_array(self.center), repr(self.radius), format_array(self.weights)
        return f"{type(self).__name__}({', '.join(arguments)})"


@inline
def _best_transfer(
    vectors: Floats, u: Floats, price: float, share: float, q: Floats
) -> tuple[float, float, float]:
    """Evaluate the best transfer at a price, and apply a share of it to q.

    Args:
        vectors: (2, n) The centre and the weights.
        u: (n,) The objective.
        price: λ.
        share: How much of the transfer to apply. With 0, it is only evaluated.
        q: (n,) Changed in place.

    Returns:
        The whole transfer's gain, its cost, and Σ pᵢ max(uᵢ, θ − λwᵢ), which is the dual bound less λε.
    """
    p, weights = vectors[0], vectors[1]
    target = 0
    for state in range(len(u)):
        if u[state] - price * weights[state] > u[target] - price * weights[target]:
            target = state
    theta = u[target] - price * weights[target]
    gain = cost = net_value = moved = 0.0
    for state in range(len(u)):
        value_if_moved = theta - price * weights[state]
        net_value += p[state] * max(u[state], value_if_moved)
        if u[state] < value_if_moved:
            gain += p[state] * (u[target] - u[state])
            cost += p[state] * (weights[target] + weights[state])
            moved += p[state]
            q[state] = max(q[state] - share * p[state], 0.0)
    q[target] += share * moved
    return gain, cost, net_value
