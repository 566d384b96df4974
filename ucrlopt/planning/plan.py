"""`Plan`: what an average-reward planner returns."""

import dataclasses
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._util.arrays import Bools, Floats
from .._util.errors import InputError
from ..mdp.model import MDP
from ..mdp.rewards import flat_index
from .operator import Operator


class ByState(NamedTuple):
    """What is known of a model whose gain may differ between states."""

    bounds: Floats  # (S, 2).
    tol: float
    policy: Any  # It earns the lower ends.
    values: Floats  # (S,): the bias within each end component.
    travelling: Bools  # By pair: whether its extreme row is that for ``gains``, and not for ``values``.
    gains: Floats  # (S,): the gains, nudged so that a row that ends the journey is preferred.
    duality_gap: float

    def raised(self, constant: float) -> "ByState":
        """The same for rewards that are higher by a constant."""
        bounds = np.column_stack(shifted(self.bounds[:, 0], self.bounds[:, 1], constant))
        rounding = 4 * float(np.spacing(np.abs(bounds).max())) if constant else 0.0
        return self._replace(bounds=bounds, tol=self.tol + rounding * self.met)

    @property
    def widest(self) -> float:
        """The greatest distance between a state's bounds."""
        return float(np.ptp(self.bounds, axis=1).max())

    @property
    def met(self) -> bool:
        """Whether every state's bounds are within the tolerance."""
        return self.widest <= self.tol

    @property
    def differ(self) -> bool:
        """Whether two states' gains are proved to be further apart than the tolerance."""
        return bool(self.bounds[:, 0].max() - self.bounds[:, 1].min() > self.tol)

    def rows(self, operator: Operator) -> Any:
        """The extreme rows."""
        for_gains = operator._rows_at(self.gains, with_rewards=False)
        on_the_way = sparse.diags_array(1.0 * self.travelling) @ for_gains
        return on_the_way + sparse.diags_array(1.0 - self.travelling) @ operator._rows_at(self.values)


@dataclass(frozen=True, slots=True, eq=False)
class Plan:
    """The result of `evi`. Its bounds are proved when ``certified``, and estimates otherwise.

    Attributes:
        gain_bounds: (low, high), between which the gain from every state lies.
        policy: An action for each state, which earns the lower end: in some plausible model, or if the plan
            is pessimistic in all. A policy that was given, or an agent's, may be (S, A) probabilities.
        values: The last u, with its minimum at 0. It approaches the bias.
        sweeps: How many times every inner problem was solved.
        converged: Whether ``gain_bounds`` are within the tolerance. See also `settled`.
        certified: Whether every inner problem of the last sweep had a dual bound.
        duality_gap: The worst of the last sweep, over the pairs that could be their state's best, divided by
            the span of u. None if not certified.
        slack: What support selection may have left out. The gain over the whole sets is at most high + slack.
        span: The bound on the bias span, if there was one.
        operator: The problem that was solved, with any truncation, span limit or support selection.
        caveats: What the bounds assume, or fall short of.
    """

    gain_bounds: tuple[float, float]
    policy: Any = field(repr=False)
    values: Floats = field(repr=False)
    sweeps: int
    converged: bool
    certified: bool
    duality_gap: float | None = None
    slack: float = 0.0
    span: float | None = None
    operator: Operator | None = field(default=None, repr=False)
    caveats: tuple[str, ...] = ()
    _by_state: ByState | None = field(default=None, repr=False)

    @property
    def state_bounds(self) -> Floats:
        """(S, 2): bounds on the gain from each state, over the whole sets. They meet where gains differ."""
        if self._by_state is not None:
            return self._by_state.bounds.copy()
        low, high = self.gain_bounds
        return np.tile([low, high + self.slack], (len(self.values), 1))

    @property
    def settled(self) -> bool:
        """Whether the plan reached its tolerance: for one gain, or for each state's own."""
        return self.converged or (self._by_state is not None and self._by_state.met)

    def extreme_model(self) -> MDP:
        """The plausible model that is worst, for a pessimistic plan, or else best."""
        if self.operator is None:
            raise InputError("this plan does not say what it solved: give Plan its `operator`")
        if self._by_state is not None:
            return as_mdp(self.operator, self._by_state.rows(self.operator))
        return as_mdp(self.operator, self.operator._rows_at(self.values))


def as_mdp(operator: Operator, rows: Any) -> MDP:
    """The model with these rows, and with the rewards and labels of an operator's."""
    model = operator.model
    if model._by_transition is None:
        rewards = model.lower_rewards if operator.pessimistic else model.rewards
    else:
        own = model._by_transition.lower if operator.pessimistic else model._by_transition.upper
        rewards = sparse.coo_array(rows, copy=True)
        rewards.data = own.at(flat_index(rewards.row, rewards.col, model.n_states))
    return MDP(
        rows,
        rewards,
        start=model.start,
        available=model.available,
        states=model.states,
        actions=model.actions,
        name=f"{'worst' if operator.pessimistic else 'best'} case of {model.name}",
    )


def shifted(low: Any, high: Any, constant: float) -> tuple[Any, Any]:
    """Bounds plus a constant, rounded outwards."""
    if not constant:
        return low, high
    return np.nextafter(low + constant, -np.inf), np.nextafter(high + constant, np.inf)


def rebound(plan: Plan, model: Any, offset: float = 0.0) -> Plan:
    """The plan for another model, whose rewards are higher by ``offset``. With None, it holds no sets."""
    low, high = shifted(*plan.gain_bounds, offset)
    return dataclasses.replace(
        plan,
        gain_bounds=(float(low), float(high)),
        operator=plan.operator and plan.operator._but(given=model),
        _by_state=plan._by_state and plan._by_state.raised(offset),
    )
