"""`Plan`, the result of an average-reward planner."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._util.arrays import Floats
from .._util.costs import negated, negated_bounds
from .._util.display import (
    Display,
    Displayable,
    caveat_rows,
    certification,
    format_bounds,
    format_interval,
    format_upper,
    state_table,
)
from .._util.errors import InputError
from ..mdp.model import MDP
from .bellman import shift_bounds
from .model import PlausibleMDP
from .multichain.gains import StateGains
from .operator import Operator


@dataclass(frozen=True, slots=True, eq=False)
class Plan(Displayable):
    """The result of `evi`, or of your own planner. It prints as a short table.

    Its bounds are proved if ``certified`` is true, and are otherwise estimates. If the plan minimises, its
    gain is the long-run average cost, and its values are costs too.

    Attributes:
        gain_bounds: (low, high), between which the gain from every state lies.
        policy: (S,) indices of actions. The policy's gain is at least the lower bound in some plausible MDP,
            or in every plausible MDP if the plan is pessimistic. If the plan minimises, the policy's average
            cost is at most the upper bound. A policy that you or an agent supplied may instead be (S, A)
            probabilities.
        values: (S,) relative values. They are the last iterate u, shifted so that its minimum is 0, and they
            approximate the bias.
        sweeps: How many times the Bellman operator was applied to all states.
        converged: Whether the plan reached its tolerance. Usually this means that ``gain_bounds`` are within
            the tolerance of each other. If the gain differs between states, it means that each state's
            `state_bounds` are within the tolerance, and a caveat says so.
        certified: Whether every inner problem of the last sweep had a dual bound.
        duality_gap: The largest duality gap of the last sweep, divided by the span of u. Only actions that
            could be optimal in their state are counted. It is None if the plan is not certified.
        slack: A bound on the gain that support selection may have left out. The gain over the whole sets is
            at most high + slack. If the plan minimises, it is at least low − slack.
        span: The limit on the span of the bias, if there was one.
        operator: The problem that was solved, with any truncation, span limit or support selection.
        caveats: The assumptions and the limitations of the bounds.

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
    _state_gains: StateGains | None = field(default=None, repr=False)  # In maximising form.

    @property
    def _minimises(self) -> bool:
        return self.operator is not None and self.operator.minimize

    @property
    def state_bounds(self) -> Floats:
        """(S, 2) lower and upper bounds on the gain from each state, over the whole sets.

        If the gain differs between states, these can be much narrower than ``gain_bounds``.
        """
        if self._state_gains is not None:
            bounds = self._state_gains.bounds
            return negated_bounds(bounds) if self._minimises else bounds.copy()
        low, high = self.gain_bounds
        with_slack = [low - self.slack, high] if self._minimises else [low, high + self.slack]
        return np.tile(with_slack, (len(self.values), 1))

    def extreme_model(self) -> MDP:
        """Return the worst plausible MDP if the plan is pessimistic, and otherwise the best one.

        It has the model's own rewards, even if the plan minimises, so pass it the same ``minimize``.
        If the sets are on outcomes, so is this MDP, and each of its available pairs is a group of its own.
        """
        if self.operator is None:
            raise InputError("this plan has no operator, so its model is unknown. Pass `operator` to Plan")
        if self._state_gains is None:
            rows = self.operator._extreme_rows(negated(self.values) if self._minimises else self.values)
        else:
            rows = self.operator._complete_rows(self._state_gains.rows)
        return self.operator._mdp_with_rows(rows)

    def _display(self) -> Display:
        title, labels = "Plan", None
        # A user's planner need not give an operator, and the operator of a stored plan has no model.
        if self.operator is not None and self.operator.given is not None:
            model = self.operator.given
            title = f"{'Pessimistic' if self.operator.pessimistic else 'Optimistic'} plan for {model.name}"
            labels = model.states, model.actions

        rows = [(gain_name(self._minimises), format_interval(*self.gain_bounds))]
        if self.slack:
            rows.append(("slack", format_upper(self.slack)))
        if self.span is not None:
            rows.append(("span limit", f"{self.span:g}"))
        if self.duality_gap is not None:
            rows.append(("duality gap", format_upper(self.duality_gap, 2)))
        rows += [("sweeps", f"{self.sweeps:,}"), *caveat_rows(self.caveats)]

        gains = self._state_gains
        if gains is None:
            headings = ["relative cost" if self._minimises else "relative value"]
        else:
            quantity = "cost" if self._minimises else "gain"
            headings = [f"{quantity} at least", f"{quantity} at most"]

        def numbers(state: int) -> Sequence[str]:
            if gains is None:
                return [f"{self.values[state]:.6g}"]
            low, high = negated_bounds(gains.bounds[state]) if self._minimises else gains.bounds[state]
            return format_bounds(low, high, 8)

        table = state_table(len(self.values), labels, {"action": np.asarray(self.policy)}, headings, numbers)
        return Display(title, certification(self.certified, self.converged), rows, table)


def gain_name(minimize: bool) -> str:
    """Return what messages and displays call the gain."""
    return "average cost" if minimize else "gain"


def rebind_plan(plan: Plan, model: PlausibleMDP | None, offset: float = 0.0) -> Plan:
    """Return the same plan with another model in its operator.

    Args:
        plan: A plan.
        model: A model with the same sets, whose rewards are all higher by ``offset``. With None the plan
            holds no model, so that it can be stored cheaply and be given its model again later.
        offset: The constant by which the bounds are shifted.
    """
    low, high = shift_bounds(*plan.gain_bounds, offset)
    maximised_offset = -offset if plan._minimises else offset
    return dataclasses.replace(
        plan,
        gain_bounds=(float(low), float(high)),
        operator=None if plan.operator is None else plan.operator._replace(given=model),
        _state_gains=None if plan._state_gains is None else plan._state_gains.with_offset(maximised_offset),
    )
