"""Planners: the variations of EVI that agents use. Each is a step on the model's operator.

A planner is ``planner(model) -> Plan``. It may declare ``tol``, ``initial`` (the last plan's values),
``state``, ``t`` and ``reward_range``. So `evi` itself is one.
"""

import dataclasses
import functools
import math
from collections.abc import Callable

import numpy as np

from .._util.arrays import Bools, Floats
from .._util.jit import jit
from .._util.validation import check_flag, check_positive
from ..planning.evi import make_plan
from ..planning.model import PlausibleMDP
from ..planning.plan import Plan

Planner = Callable[..., Plan]


def plain() -> Planner:
    """Extended value iteration."""
    return _plain


def support_selection() -> Planner:
    """EVI in which each pair leaves out the unseen successors that could add little. For boxes (UCRL3)."""
    return _selecting


def span_constrained(span: float, *, randomize: bool = False) -> Planner:
    """EVI over the models whose bias span is bounded: greedy (REGAL.C), or with SCAL's random policy."""
    planner = _mixing if check_flag(randomize, "randomize") else _span_limited
    return functools.partial(planner, check_positive(span, "span", or_zero=True))


def truncated() -> Planner:
    """EVI in which only the pairs with few visits may lead to a state that has never been reached (TUCRL)."""
    return _truncating


def _plain(model: PlausibleMDP, *, tol: float, initial: Floats) -> Plan:
    return make_plan(model.operator(), initial, tol)


def _selecting(model: PlausibleMDP, *, tol: float, initial: Floats) -> Plan:
    return make_plan(model.operator().select_support(), initial, tol)


def _span_limited(span: float, model: PlausibleMDP, *, tol: float, initial: Floats) -> Plan:
    return make_plan(model.operator().limit_span(span), initial, tol)


def _mixing(
    span: float, model: PlausibleMDP, *, tol: float, initial: Floats, reward_range: tuple[float, float]
) -> Plan:
    """Where Lu is cut, mix the greedy action with the worst one so as to earn exactly min Lu + H."""
    plan = _span_limited(span, model, tol=tol, initial=initial)
    states = np.arange(model.n_states)
    probabilities = np.zeros((model.n_states, model.n_actions))
    probabilities[states, plan.policy] = 1
    lu = model.operator()(plan.values).values
    excess = lu - lu.min() - span
    if excess.max() > 0:
        worst = model.operator(pessimistic=True)(plan.values).upper
        least = np.subtract(
            worst, model.lower_rewards, out=np.full(worst.shape, np.inf), where=model.available
        )
        room = np.maximum(lu - reward_range[0] - least.min(axis=1), excess)
        chance = np.divide(excess, room, out=np.zeros(len(lu)), where=excess > 0)
        probabilities[states, plan.policy] = 1 - chance
        probabilities[states, least.argmin(axis=1)] += chance
    return dataclasses.replace(plan, policy=probabilities)


def _truncating(model: PlausibleMDP, *, tol: float, initial: Floats, state: int, t: int) -> Plan:
    operator, visits = model.operator(), model.visits
    support = reached(visits, state)
    if np.count_nonzero(support) < len(support):
        operator = operator.truncate(_confined(visits, model.rewards, support, t), support)
    return make_plan(operator, initial, tol)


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
    size, n_actions = visits.shape
    n_pairs = 0
    for state in range(size):
        for action in range(n_actions):
            n_pairs += rewards[state, action] > -np.inf
    age = math.sqrt(t / n_pairs)
    confined = np.zeros((size, n_actions), np.bool_)
    any_young = False
    for state in range(size):
        for action in range(n_actions if support[state] else 0):
            confined[state, action] = max(1, visits[state, action] - 1) > age
            any_young |= not confined[state, action] and rewards[state, action] > -np.inf
    for state in range(0 if any_young else size):
        for action in range(n_actions):
            confined[state, action] = True
    return confined


PLANNERS: dict[str, Callable[..., Planner]] = {
    "evi": plain,
    "support-selection": support_selection,
    "span": span_constrained,
    "truncated": truncated,
}
