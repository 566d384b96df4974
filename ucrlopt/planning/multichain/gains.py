"""Gain bounds for each state: what the end components earn, and which of them a play ends in."""

from typing import NamedTuple

import numpy as np

from ..._util.arrays import Floats, Ints
from ..model import PlausibleMDP
from ..operator import Operator
from ..plan import ByState, as_mdp
from ..sweeper import Sweeper
from ..work import Problem
from .journey import STAY, Journeys, Side
from .layout import Layout, layout_of
from .staying import Staying, staying

_SHRINK = 1e-3
"""From one toll to the next. Bounds are apart by the toll times the expected length of the journey."""


class Overall(NamedTuple):
    """Bounds that hold for every state, and a policy that earns the lower one."""

    low: float
    high: float
    policy: Ints
    values: Floats  # EVI's u so far.


def gains_by_state(operator: Operator, known: Overall, tol: float, budget: int) -> tuple[ByState | None, int]:
    """Bounds without the problem's offset, or None if the model is all one piece. Then the sweeps spent."""
    problem = operator._problem(tol)
    layout = layout_of(operator.model, problem)
    if layout is None:
        return None, 0
    stay = staying(problem, layout.parts, layout.internal_pairs, tol / 4, max(budget // 2, 1))
    known = _with_rewards_alone(known, problem, layout.size)
    always_settles = layout.always_settles(problem, budget)
    below, above = _sides(layout, stay, known, always_settles)
    journeys = Journeys(problem, layout.size, budget - stay.sweeps)
    low, high, choice = _close_in(journeys, layout, below, above, tol)

    stays = (choice == STAY) & (stay.low[layout.parts.node] >= below.stay)
    unmoved = np.where(stays, stay.policy, known.policy)
    policy = np.where(choice == STAY, unmoved, choice % layout.allowed.shape[1])
    # The worst case must hold every policy down, and the best need only carry this one.
    travelling = (
        ~layout.internal_pairs if operator.pessimistic else np.repeat(~stays, operator.given.n_actions)
    )
    gap = np.maximum(stay.duality_gap, journeys.sweeper.choose(0.0)[2] if journeys.sweeper.sweeps else 0.0)
    gains = high if operator.pessimistic else low
    found = ByState(np.column_stack([low, high]), tol, policy, stay.values, travelling, gains, float(gap))
    sweeps = stay.sweeps + journeys.sweeper.sweeps
    if found.met or always_settles:
        return found, sweeps
    if problem.has_statements:  # In a model with fixed rows, a mass of 1e-16 would decide where a play ends.
        return found, sweeps

    if operator.pessimistic:  # Where the sets cut an end component apart, the lower bounds differ within it.
        cut = (layout.parts.greatest(low) - layout.parts.least(low) > tol)[layout.parts.node]
        rows = found._replace(gains=low, travelling=travelling | np.repeat(cut, operator.given.n_actions))
    else:
        rows = found._replace(values=known.values, travelling=np.zeros(len(travelling), bool))
    other, more = _with_fixed_rows(operator, rows, known, budget - sweeps)
    return other if other is not None and other.widest < found.widest else found, sweeps + more


def _with_rewards_alone(known: Overall, problem: Problem, size: int) -> Overall:
    """The better of ``known`` and of the bounds at u = 0, since EVI may have paused in mid-jump."""
    sweeper = Sweeper(problem, size)
    bounds = sweeper(np.zeros(size))
    policy = known.policy if known.low >= bounds.low else sweeper.choose(0.0)[0]
    return Overall(max(known.low, bounds.low), min(known.high, bounds.high), policy, known.values)


def _sides(layout: Layout, stay: Staying, known: Overall, always_settles: bool) -> tuple[Side, Side]:
    """The stopping problems from below, by state, and from above, by node."""
    parts, size = layout.parts, layout.size
    floor, ceiling = np.full(size, known.low), np.full(size, known.high)
    if always_settles:  # Then a state earns what some end component ahead of it does.
        inside = parts.lasting[parts.node]
        floor = layout.least_ahead(np.where(inside, stay.low[parts.node], np.inf))
        ceiling = -layout.least_ahead(np.where(inside, -stay.high[parts.node], np.inf))
    floor = np.maximum(floor, stay.low[parts.node])
    exits = layout.allowed & ~parts.internal.reshape(size, -1)
    return (
        Side(
            upper=False,
            node=np.arange(size),
            allowed=layout.allowed,
            stay=floor,
            ceiling=np.full(size, np.inf),
        ),
        Side(upper=True, node=parts.node, allowed=exits, stay=stay.high, ceiling=parts.greatest(ceiling)),
    )


def _close_in(
    journeys: Journeys, layout: Layout, below: Side, above: Side, tol: float
) -> tuple[Floats, Floats, Ints]:
    """Lower the toll until the bounds meet. Returns them by state, and choices that earn the lower ones."""
    low, high = below.stay, above.ceiling[above.node]
    choice = np.full(len(low), STAY)
    upper = np.minimum(np.maximum(above.stay, above.stay[layout.parts.lasting].min()), above.ceiling)
    lower = None
    toll = _SHRINK * min(tol, float((high - low).max()))
    fatal_noise = 0.0  # The greatest noise of a sweep whose proof failed.
    while (high - low).max() > tol / 2 and not journeys.exhausted:
        journeys.worths(above, upper)
        least_toll = 4 * max(journeys.noise, fatal_noise)
        toll = max(toll, least_toll)
        upper = journeys.solve(above, upper, toll)
        if journeys.prove(above, upper) is not None:
            high = np.minimum(high, upper[above.node])
        else:
            fatal_noise = max(fatal_noise, journeys.noise)
        if lower is None:  # Where the upper bounds are level, start by heading for the best place to stay.
            lower = high - toll * layout.steps_to(below.stay == below.stay.max())
        lower = journeys.solve(below, lower, toll)
        if (proved := journeys.prove(below, lower)) is not None:
            low, choice = lower, proved
        else:
            fatal_noise = max(fatal_noise, journeys.noise)
        if toll < 2 * fatal_noise:  # A solver's gap varies from sweep to sweep. Try again with a larger toll.
            continue
        if toll <= 2 * least_toll:
            break
        toll *= _SHRINK
    return low, high, choice


def _with_fixed_rows(
    operator: Operator, found: ByState, known: Overall, budget: int
) -> tuple[ByState | None, int]:
    """Take the ends that rest on feasible points from the one model that has ``found``'s extreme rows.

    Sets that can drop a successor may hold a play in a circle of their own. That model shows it as an end
    component.
    """
    fixed = PlausibleMDP._exactly(as_mdp(operator, found.rows(operator))).operator(policy=operator.policy)
    exact, sweeps = gains_by_state(fixed, known._replace(low=-np.inf, high=np.inf), found.tol, budget)
    if exact is None:
        return None, sweeps
    exact = exact.raised(fixed._problem(found.tol).offset - operator._problem(found.tol).offset)
    low, high = found.bounds.T
    if operator.pessimistic:
        return found._replace(bounds=np.column_stack([low, np.minimum(high, exact.bounds[:, 1])])), sweeps
    return found._replace(bounds=np.column_stack([exact.bounds[:, 0], high]), policy=exact.policy), sweeps
