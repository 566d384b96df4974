"""Planners: the variations of EVI that agents use.

A planner is ``planner(model) -> Plan``. It may declare ``tol``, ``initial`` (the last plan's values),
``state``, ``t`` and ``reward_range``. So `evi` itself is one.
"""

import dataclasses
import math
from collections.abc import Callable

import numpy as np

from .._arrays import Bools, Floats, flag, positive
from .._jit import jit
from ..planning._evi import Plan, expectations, make_plan
from ..planning._model import PlausibleMDP

Planner = Callable[..., Plan]


def plain() -> Planner:
    """Extended value iteration."""

    def plan(model: PlausibleMDP, *, tol: float, initial: Floats) -> Plan:
        return make_plan(model, initial, tol)

    return plan


def support_selection() -> Planner:
    """EVI in which each pair leaves out the unseen successors that could add little. For boxes (UCRL3)."""

    def plan(model: PlausibleMDP, *, tol: float, initial: Floats) -> Plan:
        return make_plan(model._but(_selects_support=True), initial, tol)

    return plan


def span_constrained(span: float, *, randomize: bool = False) -> Planner:
    """EVI over the models whose bias span is bounded: greedy (REGAL.C), or with SCAL's random policy."""
    limit, mixes = positive(span, "span", or_zero=True), flag(randomize, "randomize")

    def plan(model: PlausibleMDP, *, tol: float, initial: Floats, reward_range: tuple[float, float]) -> Plan:
        found = make_plan(model, initial, tol, limit)
        return (
            dataclasses.replace(found, policy=_mixture(model, found, limit, reward_range[0]))
            if mixes
            else found
        )

    return plan


def _mixture(model: PlausibleMDP, plan: Plan, span: float, least_reward: float) -> Floats:
    """Where Lu is cut, mix the greedy action with the worst one so as to earn exactly min Lu + H."""
    states, probabilities = np.arange(model.n_states), np.zeros((model.n_states, model.n_actions))
    lu = (model.rewards + expectations(model, plan.values, 1.0)).max(axis=1)
    least = np.where(model.available, least_reward + expectations(model, plan.values, -1.0), np.inf)
    excess = lu - lu.min() - span
    room = np.maximum(lu - least.min(axis=1), excess)
    chance = np.divide(excess, room, out=np.zeros(len(lu)), where=excess > 0)
    probabilities[states, plan.policy] = 1 - chance
    probabilities[states, least.argmin(axis=1)] += chance
    return probabilities


def truncated() -> Planner:
    """EVI in which only the pairs with few visits may lead to a state that has never been reached (TUCRL)."""

    def plan(model: PlausibleMDP, *, tol: float, initial: Floats, state: int, t: int) -> Plan:
        support = reached(model._visits.reshape(model.n_states, -1), state)
        if np.count_nonzero(support) < len(support):
            model = model._but(
                _sets=model._sets._restrict(_confined(model._visits, model._rewards, support, t), support)
            )
        return make_plan(model, initial, tol)

    return plan


@jit
def reached(visits: Floats, current: int) -> Bools:
    """The states that have been visited, and the current one."""
    found = np.zeros(len(visits), np.bool_)
    for state in range(len(visits)):
        for action in range(visits.shape[1]):
            found[state] |= visits[state, action] > 0
    found[current] = True
    return found


@jit
def _confined(visits: Floats, rewards: Floats, support: Bools, t: int) -> Bools:
    """The pairs of reached states that are no longer young: max(1, n − 1) > √(t/SA).

    With no young pair the plan concerns the reached states alone, so the others' pairs lead there too.
    """
    n_actions, n_pairs, young = len(visits) // len(support), 0, False
    for reward in rewards:
        n_pairs += reward > -np.inf
    confined, age = np.zeros(len(visits), np.bool_), math.sqrt(t / n_pairs)
    for state in range(len(support)):
        for pair in range(state * n_actions, (state + 1) * n_actions if support[state] else 0):
            confined[pair] = max(1, visits[pair] - 1) > age
            young |= not confined[pair] and rewards[pair] > -np.inf
    return confined if young else np.ones(len(visits), np.bool_)


PLANNERS: dict[str, Callable[..., Planner]] = {
    "evi": plain,
    "support-selection": support_selection,
    "span": span_constrained,
    "truncated": truncated,
}
