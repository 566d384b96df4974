"""The Wasserstein ball: what the centre can be moved to at a cost of at most ε.

Put a price λ on the cost. Each state i then sends all its mass to the j with the greatest uⱼ − λdᵢⱼ, so for
any λ ≥ 0 the maximum is at most λε + Σ pᵢ maxⱼ (uⱼ − λdᵢⱼ). This is convex and piecewise linear in λ, with
one piece a plan. Cutting planes find its least value, and the maximiser mixes the two plans that meet there.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..._util.arrays import Floats, Ints
from ..._util.errors import InputError
from ..._util.jit import inline, jit, signed
from ..._util.validation import as_floats
from ...mdp.checks import checked_csr
from ..batches.batch import SetBatch
from .ball import Ball, checked_radii, distribution, numbers_text
from .support import best_anywhere
from .transport import cheapest_transport

_ROUNDING = 1e-12


class _Plan(NamedTuple):
    price: float
    gain: float  # Over p·u.
    cost: float


@inline
def _cost(costs: Floats, source: int, target: int) -> float:
    """dᵢⱼ. With no matrix, the states lie on a line."""
    return costs[source, target] if len(costs) else abs(np.float64(source) - np.float64(target))


@inline
def _better(u: Floats, states: Ints, costs: Floats, price: float, source: int, one: int, other: int) -> int:
    """Of two targets, the one that earns the source more at ``price``, or else the cheaper."""
    first = _cost(costs, states[source], states[one])
    second = _cost(costs, states[source], states[other])
    if first == second:
        return other if u[other] > u[one] else one
    near, far = (one, other) if first < second else (other, one)
    pays = max(first, second) < np.inf and u[far] - u[near] > price * abs(first - second)
    return far if pays else near


@jit
def _targets(p: Floats, u: Floats, states: Ints, costs: Floats, price: float) -> Ints:
    """Where each state sends its mass."""
    size = len(u)
    best = np.empty(size, np.int64)
    if len(costs):
        for source in range(size):
            best[source] = source
            for target in range(size if p[source] > 0 else 0):
                best[source] = _better(u, states, costs, price, source, best[source], target)
        return best
    # On a line, the best target on one side is the state itself or else its neighbour's.
    right = size - 1
    for source in range(size - 1, -1, -1):
        right = best[source] = _better(u, states, costs, price, source, source, right)
    left = signed(0)
    for source in range(size):
        left = _better(u, states, costs, price, source, source, left)
        best[source] = _better(u, states, costs, price, source, left, best[source])
    return best


@jit
def _plan(p: Floats, u: Floats, states: Ints, costs: Floats, price: float) -> _Plan:
    """The best plan at ``price``, and the cheapest of those."""
    targets = _targets(p, u, states, costs, price)
    gain = spent = 0.0
    for source in range(len(u)):
        if p[source] > 0:
            best = targets[source]
            gain += p[source] * (u[best] - u[source])
            spent += p[source] * _cost(costs, states[source], states[best])
    return _Plan(price, gain, spent)


class WassersteinBall(Ball):
    """The distributions to which ``center`` can be moved at a cost of at most ``radius``.

    Args:
        center: A distribution. A sum within 1e-5 of 1 is normalised.
        radius: From 0 to infinity.
        costs: ``costs[i, j]`` is the cost of moving a unit of mass from state i to state j, by default
            |i − j|. It need not be a metric, but is not negative. Infinity forbids a move.
    """

    def __init__(self, center: ArrayLike, radius: float, costs: ArrayLike | None = None) -> None:
        point = distribution(center)
        super().__init__(point, radius, _checked_costs(costs, len(point)))
        if costs is not None:
            _check_reachable(point[None], self.radius, self.shared)

    _plain_init = __init__

    @property
    def costs(self) -> Floats:
        """The (S, S) costs of moving a unit of mass from one state to another."""
        line = np.arange(self.size, dtype=float)
        return abs(line[:, None] - line) if self.shared is None else self.shared

    @classmethod
    def batch(cls, centers: Any, radii: ArrayLike, costs: ArrayLike | None = None) -> SetBatch:  # type: ignore[override]
        """A ball for each row of ``centers``, with one radius or one each. All have the same costs."""
        if costs is None:
            return super().batch(centers, radii)
        table = _checked_costs(costs, checked_csr(centers, "centers").shape[1])
        batch = super().batch(centers, radii, shared=table)
        _check_reachable(centers, radii, table)
        return batch

    def constraints(self, q: Any) -> list[Any]:
        import cvxpy as cp

        if self.radius == np.inf or self.size == 1:
            return []
        if self.shared is None:
            return [cp.norm1(cp.cumsum(q - self.center)[:-1]) <= min(self.radius, self.size)]
        seen = np.flatnonzero(self.center)
        forbidden = self.shared[seen] == np.inf
        prices = np.where(forbidden, 0.0, self.shared[seen])
        plan = cp.Variable(prices.shape, nonneg=True)
        return [
            cp.sum(plan, axis=1) == self.center[seen],
            cp.sum(plan, axis=0) == q,
            cp.sum(cp.multiply(prices, plan)) <= min(self.radius, prices.max()),
            *([plan[forbidden] == 0] if forbidden.any() else []),
        ]

    @staticmethod
    @jit
    def maximizer(  # type: ignore[override]
        vectors: Floats, scalars: Floats, u: Floats, q: Floats, states: Ints, shared: Floats
    ) -> float:
        p = vectors[0]
        radius = scalars[0]
        if radius == np.inf:
            return best_anywhere(u, q)
        dear = _plan(p, u, states, shared, 0.0)
        cheap = _plan(p, u, states, shared, np.inf)
        if cheap.cost > radius * (1 + _ROUNDING):  # A support has left the ball empty.
            return np.nan
        radius = max(radius, cheap.cost)
        bound = dear.gain
        share = 1.0  # Of the dear plan.
        while dear.cost > radius:
            price = (dear.gain - cheap.gain) / (dear.cost - cheap.cost)
            if not dear.price < price < cheap.price:
                share = (radius - cheap.cost) / (dear.cost - cheap.cost)
                break
            plan = _plan(p, u, states, shared, price)
            bound = min(bound, plan.gain + price * (radius - plan.cost))
            if plan.cost > radius:
                dear = plan
            else:
                cheap = plan
        far = _targets(p, u, states, shared, dear.price)
        near = _targets(p, u, states, shared, cheap.price)
        for state in range(len(u)):
            # Mass on which the plans agree is not split, since on a long line the rounding would add up.
            moved = share * p[state] if far[state] != near[state] else 0.0
            q[far[state]] += moved
            q[near[state]] += p[state] - moved
            bound += p[state] * u[state]
        return bound

    @staticmethod
    @jit
    def violation(vectors: Floats, scalars: Floats, q: Floats, states: Ints, shared: Floats) -> float:  # type: ignore[override]
        if scalars[0] == np.inf:
            return 0.0
        if len(shared):
            cost, stranded = cheapest_transport(vectors[0], q, states, shared)
            return max(cost - scalars[0], stranded)
        cost = crossing = 0.0
        for place in range(len(q) - 1):
            crossing += q[place] - vectors[0, place]
            cost += abs(crossing) * _cost(shared, states[place], states[place + 1])
        return cost - scalars[0]

    def __repr__(self) -> str:
        costs = "" if self.shared is None else f", {numbers_text(self.shared)}"
        return f"{type(self).__name__}({numbers_text(self.center)}, {self.radius!r}{costs})"


def _checked_costs(costs: ArrayLike | None, size: int) -> Any:
    if costs is None:
        return None
    table = as_floats(costs, "costs")
    if table.shape != (size, size):
        raise InputError(f"costs must have shape {size, size}, one row and column a state, not {table.shape}")
    for source, target in np.argwhere(~(table >= 0))[:1]:
        raise InputError(
            f"costs must not be negative or NaN, but costs[{source}, {target}] is {table[source, target]}"
        )
    return table


def _check_reachable(centers: Any, radii: ArrayLike, costs: Floats) -> None:
    """Where staying put has a cost, a small ball is empty."""
    if not costs.diagonal().any():
        return
    rows = checked_csr(centers, "centers")
    least = rows @ costs.min(axis=1) / rows.sum(axis=1)
    for row in np.flatnonzero(least > checked_radii(radii, len(least)) * (1 + _ROUNDING))[:1]:
        raise InputError(
            f"the ball holds no distribution: the cheapest plan costs {least[row]}, above the radius"
        )
