"""From the inner problems' answers to the operator L, its gain bounds and its greedy policy.

Every array by pair is flat, with the pair (s, a) at s·A + a.
"""

from typing import NamedTuple

import numpy as np

from .._util.arrays import Floats, Ints
from .._util.jit import inline, jit_no_alloc, select, unsigned
from ..sets.sweep.kernel import InnerSolutions

LARGEST_REWARD = 1e270
"""A bias can be 1e20 times a reward, and must not overflow."""
OVERFLOWING = 1e20 * LARGEST_REWARD
TOO_LARGE = f"a reward beyond {LARGEST_REWARD:g} in size is too large to plan with: rescale the rewards"
_BELOW_POINT = 1e-9
"""A dual bound that is further than this below its own point is no bound."""
_LOOSE_TIE = 1e-7
"""Up to this share of u's span, a pair whose two ends enclose the best worth may count as tied with it."""
_TIE = 1e-13
"""Actions whose worths differ by less than this share of their size may count as equal."""


class Goal(NamedTuple):
    """All that defines L, but for the sets: Lu = max over a of [reward + discount · the extreme q·u]."""

    rewards: Floats  # By pair. −∞ where a pair is not to be played.
    visits: Floats  # By pair. They break ties.
    shares: Floats  # By pair, for a random policy, whose mean then replaces the maximum. Otherwise empty.
    sign: float  # 1 for the best row of each set, and −1 for the worst.
    discount: float
    span: float  # H, which cuts Lu to min(Lu, min Lu + H), or infinity.


class Scale(NamedTuple):
    """The sweep sees u on [−1, 0]. Its answer x stands for a discounted q·u of ``shift + factor · x``."""

    shift: float
    factor: float  # Negative for the worst rows.
    magnitude: float  # Of the entries of u, for the rounding of what is computed from them.


class Bounds(NamedTuple):
    """What one sweep proves."""

    low: float  # At most min(Lu − u). NaN if a maximiser failed, or Lu is about to overflow.
    high: float  # At least max(Lu − u).
    blur: float  # How much of high − low is rounding and duality gaps, which more sweeps do not remove.
    margin: float  # The allowance for rounding at each end.


class Step(NamedTuple):
    """What one step of backward induction found, beside Lu."""

    largest: float  # The size of the numbers that went into Lu. NaN if a maximiser failed.
    widest: float  # By how much any state's upper end exceeds its lower.
    certified: bool


@inline
def _worths(goal: Goal, answers: InnerSolutions, factor: float, pair: int) -> tuple[float, float]:
    """The two ends of a pair's worth, less the shift: from its feasible point and from its dual bound.

    The point stands in for a bound that is missing, and no bound need exceed the best state's 0.
    """
    value = answers.value[pair]
    bound = answers.bound[pair]
    bound = min(bound, 0.0) if bound > value else value
    if factor < 0:
        return goal.rewards[pair] + factor * bound, goal.rewards[pair] + factor * value
    return goal.rewards[pair] + factor * value, goal.rewards[pair] + factor * bound


@jit_no_alloc
def back_up(
    goal: Goal,
    answers: InnerSolutions,
    scale: Scale,
    rounding: float,
    u: Floats,
    below: Floats,
    above: Floats,
) -> Bounds:
    """Write the ends of Lu, before any cut at the span limit, and bound the gain.

    Args:
        rounding: The share of the numbers involved by which the bounds move outwards.
        below: (S,), written: Lu is at least this, but for rounding.
        above: (S,), written: Lu is at most this.
    """
    n_actions = len(goal.rewards) // len(u)
    largest = 0.0
    total = 0.0  # Carries a failed maximiser's NaN, which max would drop.
    least_below = least_above = np.inf
    for state in range(len(u)):
        pairs = range(unsigned(state * n_actions), unsigned((state + 1) * n_actions))
        if len(goal.shares):
            state_low = state_high = 0.0
            for pair in pairs:
                if goal.shares[pair] > 0:
                    lower, upper = _worths(goal, answers, scale.factor, pair)
                    state_low += goal.shares[pair] * lower
                    state_high += goal.shares[pair] * upper
                    largest = max(largest, n_actions * goal.shares[pair] * abs(lower))
                    total += answers.value[pair]
        else:
            state_low = state_high = -np.inf
            for pair in pairs:
                lower, upper = _worths(goal, answers, scale.factor, pair)
                state_low = max(state_low, lower)
                state_high = max(state_high, upper)
                total += answers.value[pair]
            largest = max(largest, abs(state_low))
        below[state] = state_low + scale.shift
        above[state] = state_high + scale.shift
        least_below = min(least_below, below[state])
        least_above = min(least_above, above[state])

    low = np.inf
    high = highest_below = -np.inf
    for state in range(len(u)):
        rise = min(below[state], least_below + goal.span) - u[state]
        low = min(low, rise)
        highest_below = max(highest_below, rise)
        high = max(high, min(above[state], least_above + goal.span) - u[state])
    margin = rounding * (largest + scale.magnitude)
    if total != total or largest >= OVERFLOWING:
        margin = np.nan
    return Bounds(low - margin, high + margin, high - highest_below + 2 * margin, margin)


@jit_no_alloc
def write_residual(span: float, u: Floats, lu: Floats, step: Floats) -> None:
    """Write min(Lu, min Lu + H) − u into ``step``, less a constant that keeps u from drifting."""
    least = np.inf
    for state in range(len(u)):
        least = min(least, lu[state])
    ceiling = least + span
    constant = min(lu[0], ceiling) - u[0]
    for state in range(len(u)):
        step[state] = min(lu[state], ceiling) - u[state] - constant


@jit_no_alloc
def advance(span: float, u: Floats, step: Floats, share: float) -> None:
    """Add a share of the step to u, shift its least entry to 0, and cut it at H."""
    least = np.inf
    for state in range(len(u)):
        u[state] += share * step[state]
        least = min(least, u[state])
    for state in range(len(u)):
        u[state] = min(u[state] - least, span)


@jit_no_alloc
def choose(
    goal: Goal, answers: InnerSolutions, factor: float, allowance: float, policy: Ints
) -> tuple[float, float]:
    """Write each state's best action, by the lower ends of their worths, into ``policy``.

    Ties go to the least visited action, or for the worst case to the most visited. A tie is a difference
    that rounding or a solver's gap could explain, and that is at most ``allowance``.

    Returns:
        The most that a tie cost in any state. Then the worst duality gap, as a share of u's span, of the
        pairs that could be their state's best: NaN if any bound is missing or below its own point.
    """
    n_actions = len(goal.rewards) // len(policy)
    loss = worst_gap = 0.0
    certified = True
    for state in range(len(policy)):
        first = unsigned(state * n_actions)
        pairs = range(first, first + unsigned(n_actions))
        best = -np.inf
        for pair in pairs:
            best = max(best, _worths(goal, answers, factor, pair)[0])
        enough = best - min(_TIE * (abs(factor) + abs(best)), allowance)
        tolerable = min(enough, best - min(_LOOSE_TIE * abs(factor), allowance))
        fewest = np.inf
        chosen = best
        for pair in pairs:
            lower, upper = _worths(goal, answers, factor, pair)
            gap = answers.bound[pair] - answers.value[pair]
            certified &= gap >= -_BELOW_POINT or goal.rewards[pair] == -np.inf
            if upper >= enough or (len(goal.shares) and goal.shares[pair] > 0):
                worst_gap = max(worst_gap, abs(gap))
            if upper >= enough and lower >= tolerable and goal.sign * goal.visits[pair] < fewest:
                policy[state] = pair - first
                fewest = goal.sign * goal.visits[pair]
                chosen = lower
        loss = max(loss, best - chosen)
    return loss, worst_gap if certified else np.nan


@jit_no_alloc
def write_worths(goal: Goal, answers: InnerSolutions, scale: Scale, rounding: float, ends: Floats) -> None:
    """Write bounds on every pair's worth, rounded outwards.

    Args:
        ends: (2, A, S), for the lower and the upper ends. In this order NumPy reduces over actions fast.
    """
    _, n_actions, size = ends.shape
    for state in range(size):
        for action in range(n_actions):
            lower, upper = _worths(goal, answers, scale.factor, unsigned(state * n_actions + action))
            margin = rounding * (abs(lower) + scale.magnitude) if lower > -np.inf else 0.0
            ends[0, action, state] = lower + scale.shift - margin
            ends[1, action, state] = upper + scale.shift + margin


@jit_no_alloc
def step_back(goal: Goal, answers: InnerSolutions, factor: float, lu: Floats, policy: Ints) -> Step:
    """`back_up` and `choose` in one pass, for a finite horizon, which needs no gain bounds and no ties.

    Args:
        lu: (S,), written: the lower end of Lu, less the scale's shift.
        policy: (S,), written: the first best action of each state.
    """
    n_actions = unsigned(len(goal.rewards) // len(lu))
    largest = widest = total = 0.0
    certified = True
    pair = unsigned(0)
    for state in range(len(lu)):
        low = high = -np.inf
        best = unsigned(0)
        for action in range(n_actions):
            lower, upper = _worths(goal, answers, factor, pair)
            best = select(lower > low, action, best)
            low = max(low, lower)
            high = max(high, upper)
            total += answers.value[pair]
            certified &= answers.bound[pair] - answers.value[pair] >= -_BELOW_POINT
            pair += unsigned(1)
        lu[state] = low
        policy[state] = best
        largest = max(largest, abs(low))
        widest = max(widest, high - low)
    return Step(largest if total == total else np.nan, widest, certified)
