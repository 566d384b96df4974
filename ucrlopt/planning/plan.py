"""`Plan`, the result of an average-reward planner."""

import dataclasses
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._util.arrays import Floats
from .._util.errors import InputError
from ..mdp.model import MDP
from .bellman import shift_bounds
from .model import PlausibleMDP
from .multichain.gains import StateGains
from .operator import Operator


@dataclass(frozen=True, slots=True, eq=False)
class Plan:
    """The result of `evi`, or of your own planner. Its bounds are proved if ``certified``, or else estimates.

    Attributes:
        gain_bounds: (low, high), between which the gain from every state lies.
        policy: (S,) actions that earn the lower bound: in some plausible model, or in all of them if the plan
            is pessimistic. A policy that was given, or an agent's, may be (S, A) probabilities.
        values: (S,) relative values: the last u, with its minimum at 0. They approach the bias.
        sweeps: How many times every inner problem was solved.
        converged: Whether the plan reached its tolerance. Either ``gain_bounds`` are that close, or the gain
            differs between states and each state's `state_bounds` are. A caveat tells of the second case.
        certified: Whether every inner problem of the last sweep had a dual bound.
        duality_gap: The worst duality gap of the last sweep, over the pairs that could be their state's best,
            divided by the span of u. It is None if the plan is not certified.
        slack: What support selection may have left out. The gain over the whole sets is at most high + slack.
        span: The limit on the span of the bias, if there was one.
        operator: The problem that was solved, with any truncation, span limit or support selection.
        caveats: What the bounds assume, or fall short of.

    Examples:
        Both states of this model are absorbing, so each has its own gain.

        >>> import ucrlopt as uo
        >>> plan = uo.evi(uo.MDP([[[1, 0]], [[0, 1]]], [[0.25], [1]]))
        >>> plan.converged, [round(bound, 6) for bound in plan.gain_bounds]
        (True, [0.25, 1.0])
        >>> plan.state_bounds.round(6).tolist()
        [[0.25, 0.25], [1.0, 1.0]]
    """

    gain_bounds: tuple[float, float]
    policy: NDArray[Any] = field(repr=False)  # With the type `Policy`, users could not index by it.
    values: Floats = field(repr=False)
    sweeps: int
    converged: bool
    certified: bool
    duality_gap: float | None = None
    slack: float = 0.0
    span: float | None = None
    operator: Operator | None = field(default=None, repr=False)
    caveats: tuple[str, ...] = ()
    _state_gains: StateGains | None = field(default=None, repr=False)

    @property
    def state_bounds(self) -> Floats:
        """(S, 2) bounds on the gain from each state, over the whole sets. They can meet if gains differ."""
        if self._state_gains is not None:
            return self._state_gains.bounds.copy()
        low, high = self.gain_bounds
        return np.tile([low, high + self.slack], (len(self.values), 1))

    def extreme_model(self) -> MDP:
        """Return the plausible model that is worst, for a pessimistic plan, or otherwise best."""
        if self.operator is None:
            raise InputError("this plan does not say what it solved: give Plan its `operator`")
        if self._state_gains is None:
            rows = self.operator._extreme_rows(self.values)
        else:
            rows = self._state_gains.extreme_rows(self.operator)
        return self.operator._mdp_with_rows(rows)


def rebind_plan(plan: Plan, model: PlausibleMDP | None, offset: float = 0.0) -> Plan:
    """Return the same plan with another model in its operator.

    Args:
        plan: A plan.
        model: A model with the same sets, whose rewards are all higher by ``offset``. With None the plan
            holds no model, so that it can be stored cheaply and be given its model again later.
        offset: The constant by which the bounds are shifted.
    """
    low, high = shift_bounds(*plan.gain_bounds, offset)
    return dataclasses.replace(
        plan,
        gain_bounds=(float(low), float(high)),
        operator=None if plan.operator is None else plan.operator._replace(given=model),
        _state_gains=None if plan._state_gains is None else plan._state_gains.with_offset(offset),
    )
