"""The Wasserstein ball: the distributions onto which p can be moved at a cost of at most ε.

Moving a unit of mass from state i to state j costs dᵢⱼ. The costs are the shared matrix of the set. If that
is empty, the states lie on a line and dᵢⱼ = |i − j|. A *plan* here is a transport plan, which says where the
mass of each state goes.

Dual bound. Charge a *price* λ ≥ 0 for each unit of cost. After that charge, a unit of mass at i is worth at
most maxⱼ (uⱼ − λdᵢⱼ), wherever it goes. In the ball the total charge is at most λε, so

    q·u ≤ λε + Σ pᵢ maxⱼ (uⱼ − λdᵢⱼ).

Maximiser. The best transport plan at a price sends all the mass of each state to a j that attains its
maximum. The bound is convex and piecewise linear in λ, with one piece for each such plan, and the
cutting-plane method minimises it. It keeps one plan that is over the budget and one that is within it, and
next tries the price at which their lines cross. When that finds nothing new, the best point is the mixture of
the two that costs exactly ε.

The compiled functions may be shown only n of the states. They index p, u and q by position among those, and
``states[i]`` gives the state at position i, which indexes the costs.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..._util.arrays import Floats, Ints
from ..._util.errors import InputError
from ..._util.jit import inline, jit, signed
from ..._util.validation import as_floats
from ...mdp.layouts import checked_csr
from ..base import check_distribution
from ..batch import DenseOrSparse, SetBatch
from ..compiled import format_array
from .ball import Ball, check_radii, maximize_over_simplex
from .transport import least_transport_cost

if TYPE_CHECKING:
    from cvxpy import Constraint, Expression

_COST_ROUNDING = 1e-12
"""The share of the radius by which the cheapest plan may exceed it before the ball counts as empty."""


class WassersteinBall(Ball):
    """The distributions onto which ``center`` can be moved at a cost of at most ``radius``.

    Args:
        center: (S,) A distribution. A sum within 1e-5 of 1 is normalised.
        radius: A number from 0 to infinity.
        costs: (S, S) ``costs[i, j]`` is the cost of moving a unit of mass from state i to state j, by default
            ``abs(i - j)``. Costs must not be negative, but need not be a metric. Infinity forbids a move.

    Examples:
        >>> import ucrlopt as uo
        >>> ball = uo.WassersteinBall([1, 0, 0], 0.5)
        >>> ball.maximize([0, 1, 3]).argmax.tolist()
        [0.75, 0.0, 0.25]
    """

    def __init__(self, center: ArrayLike, radius: float, costs: ArrayLike | None = None) -> None:
        center = check_distribution(center, "the center")
        super().__init__(center, radius, None if costs is None else _check_costs(costs, len(center)))
        if self.shared is not None:
            _check_not_empty(center[None], self.radius, self.shared)

    _skippable_init = __init__  # `batch` makes the same checks.

    @property
    def costs(self) -> Floats:
        """(S, S) The cost of moving a unit of mass from each state to each other."""
        if self.shared is not None:
            return self.shared
        line = np.arange(self.size, dtype=float)
        return abs(line[:, None] - line)

    @classmethod
    def batch(  # type: ignore[override]
        cls, centers: DenseOrSparse, radii: ArrayLike, costs: ArrayLike | None = None
    ) -> SetBatch:
        """Return a batch of n balls that have the same costs.

        Args:
            centers: (n, S) A dense or SciPy sparse matrix with a distribution in each row.
            radii: One radius for all the balls, or an (n,) array with one for each ball.
            costs: (S, S) The costs of moving mass, as in the constructor.
        """
        if costs is None:
            return super().batch(centers, radii)
        costs = _check_costs(costs, checked_csr(centers, "centers").shape[1])
        batch = super().batch(centers, radii, shared=costs)
        _check_not_empty(centers, radii, costs)
        return batch

    def constraints(self, q: Expression) -> list[Constraint]:
        import cvxpy as cp

        if self.radius == np.inf or self.size == 1:
            return []
        if self.shared is None:  # On a line, the cost is the L1 distance between the cumulative sums.
            return [cp.norm1(cp.cumsum(q - self.center)[:-1]) <= min(self.radius, self.size)]
        sources = np.flatnonzero(self.center)
        is_forbidden = self.shared[sources] == np.inf
        finite_costs = np.where(is_forbidden, 0.0, self.shared[sources])
        plan = cp.Variable(finite_costs.shape, nonneg=True)
        constraints = [
            cp.sum(plan, axis=1) == self.center[sources],
            cp.sum(plan, axis=0) == q,
            cp.sum(cp.multiply(finite_costs, plan)) <= min(self.radius, finite_costs.max()),
        ]
        if is_forbidden.any():
            constraints.append(plan[is_forbidden] == 0)
        return constraints

    @staticmethod
    @jit
    def maximizer(  # type: ignore[override]
        vectors: Floats, scalars: Floats, u: Floats, q: Floats, states: Ints, shared: Floats
    ) -> float:
        """Write the best point in q, and return the dual bound. The arrays are those of a `Ball`."""
        p, radius = vectors[0], scalars[0]
        if radius == np.inf:
            return maximize_over_simplex(u, q)
        # One plan is over the budget, unless the budget does not bind. The other is within it.
        over = _best_plan(p, u, states, shared, 0.0)
        within = _best_plan(p, u, states, shared, np.inf)
        if within.cost > radius * (1 + _COST_ROUNDING):
            # A support has left the ball empty. Since q is still 0, the caller raises an error.
            return np.nan
        radius = max(radius, within.cost)

        bound = over.gain  # Until the last loop, this is the dual bound less p·u.
        over_share = 1.0
        while over.cost > radius:
            price = (over.gain - within.gain) / (over.cost - within.cost)
            if not over.price < price < within.price:
                over_share = (radius - within.cost) / (over.cost - within.cost)
                break
            plan = _best_plan(p, u, states, shared, price)
            bound = min(bound, plan.gain + price * (radius - plan.cost))
            if plan.cost > radius:
                over = plan
            else:
                within = plan

        over_targets = _best_targets(p, u, states, shared, over.price)
        within_targets = _best_targets(p, u, states, shared, within.price)
        for source in range(len(u)):
            # Mass on which the plans agree is not split, since on a long line the rounding would add up.
            plans_differ = over_targets[source] != within_targets[source]
            over_mass = over_share * p[source] if plans_differ else 0.0
            q[over_targets[source]] += over_mass
            q[within_targets[source]] += p[source] - over_mass
            bound += p[source] * u[source]
        return bound

    @staticmethod
    @jit
    def violation(  # type: ignore[override]
        vectors: Floats, scalars: Floats, q: Floats, states: Ints, shared: Floats
    ) -> float:
        """Return the larger of the transport cost minus the radius, and any mass that cannot be moved."""
        if scalars[0] == np.inf:
            return 0.0
        if len(shared):
            cost, unmoved_mass = least_transport_cost(vectors[0], q, states, shared)
            return max(cost - scalars[0], unmoved_mass)
        # On a line, the mass that must cross between two neighbours is the difference of the cumulative sums.
        cost = crossing_mass = 0.0
        for position in range(len(q) - 1):
            crossing_mass += q[position] - vectors[0, position]
            cost += abs(crossing_mass) * _move_cost(shared, states[position], states[position + 1])
        return cost - scalars[0]

    def __repr__(self) -> str:
        costs = "" if self.shared is None else f", {format_array(self.shared)}"
        return f"{type(self).__name__}({format_array(self.center)}, {self.radius!r}{costs})"


class _TransportPlan(NamedTuple):
    """The totals of the best transport plan at one price.

    Attributes:
        price: λ.
        gain: By how much the plan raises q·u above p·u.
        cost: Its total cost.
    """

    price: float
    gain: float
    cost: float


@jit
def _best_plan(p: Floats, u: Floats, states: Ints, costs: Floats, price: float) -> _TransportPlan:
    """Return the totals of the plan that `_best_targets` gives."""
    targets = _best_targets(p, u, states, costs, price)
    gain = cost = 0.0
    for source in range(len(u)):
        if p[source] > 0:
            target = targets[source]
            gain += p[source] * (u[target] - u[source])
            cost += p[source] * _move_cost(costs, states[source], states[target])
    return _TransportPlan(price=price, gain=gain, cost=cost)


@jit
def _best_targets(p: Floats, u: Floats, states: Ints, costs: Floats, price: float) -> Ints:
    """Return the (n,) positions to which the best plan at a price sends each state's mass.

    Args:
        p: (n,) The centre.
        u: (n,) The objective.
        states: (n,) The state at each position, ascending.
        costs: (S, S) The costs, or an empty matrix for a line.
        price: λ, which may be infinite. Of the plans that are best there, the cheapest is taken.
    """
    n = len(u)
    targets = np.empty(n, np.int64)
    if len(costs):
        for source in range(n):
            targets[source] = source
            if p[source] > 0:
                for target in range(n):
                    targets[source] = _better_target(u, states, costs, price, source, targets[source], target)
        return targets

    # On a line, a state's best target on one side is itself or its neighbour's best target on that side.
    # So one pass in each direction is enough.
    right = n - 1
    for source in range(n - 1, -1, -1):
        right = _better_target(u, states, costs, price, source, source, right)
        targets[source] = right
    left = signed(0)
    for source in range(n):
        left = _better_target(u, states, costs, price, source, source, left)
        targets[source] = _better_target(u, states, costs, price, source, left, targets[source])
    return targets


@inline
def _better_target(
    u: Floats, states: Ints, costs: Floats, price: float, source: int, first: int, second: int
) -> int:
    """Return whichever of two targets has the greater u − λd from the source, or the cheaper in a tie."""
    first_cost = _move_cost(costs, states[source], states[first])
    second_cost = _move_cost(costs, states[source], states[second])
    if first_cost == second_cost:
        return second if u[second] > u[first] else first
    near, far = (first, second) if first_cost < second_cost else (second, first)
    is_allowed = max(first_cost, second_cost) < np.inf
    return far if is_allowed and u[far] - u[near] > price * abs(first_cost - second_cost) else near


@inline
def _move_cost(costs: Floats, source_state: int, target_state: int) -> float:
    """Return dᵢⱼ, from the matrix, or along the line if the matrix is empty."""
    if len(costs):
        return costs[source_state, target_state]
    return abs(np.float64(source_state) - np.float64(target_state))


def _check_costs(costs: ArrayLike, size: int) -> Floats:
    """Return the costs as an (S, S) array with no negative number or NaN."""
    costs = as_floats(costs, "costs")
    if costs.shape != (size, size):
        raise InputError(
            f"costs must have shape {(size, size)}, with a row and a column for each state, not {costs.shape}"
        )
    is_invalid = ~(costs >= 0)
    if is_invalid.any():
        source, target = np.argwhere(is_invalid)[0]
        raise InputError(
            f"costs must not be negative or NaN, but costs[{source}, {target}] is {costs[source, target]}"
        )
    return costs


def _check_not_empty(centers: DenseOrSparse, radii: ArrayLike, costs: Floats) -> None:
    """Refuse a ball whose cheapest plan exceeds its radius, as can happen if staying in place has a cost."""
    if not costs.diagonal().any():
        return
    matrix = checked_csr(centers, "centers")
    least_costs = matrix @ costs.min(axis=1) / matrix.sum(axis=1)
    is_empty = least_costs > check_radii(radii, len(least_costs)) * (1 + _COST_ROUNDING)
    if is_empty.any():
        cost = least_costs[is_empty.argmax()]
        raise InputError(
            f"the ball contains no distribution: the cheapest transport plan costs {cost}, which is above "
            "the radius"
        )
