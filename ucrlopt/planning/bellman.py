"""Compiled loops that turn the inner problems' solutions into Lu, bounds on the gain, and a greedy policy.

A sweep leaves two numbers for each pair. ``solutions.value`` is q·u at a feasible point, and
``solutions.bound`` is a dual bound on the maximum. Between them lies the inner problem's true value, so each
Q-value has a lower and an upper end, and so has Lu. For any u, the gain from every state satisfies

    min(Lu − u) ≤ gain ≤ max(Lu − u).

An *end* makes no allowance for rounding. It becomes a *bound* once it is moved outwards by a *margin*. The
gain's lower bound comes from the lower end of Lu in this way, and its upper bound from the upper end.

Indices are cast to unsigned, which is faster in numba.
"""

import math
from typing import NamedTuple, TypeVar

import numpy as np

from .._util.arrays import Floats, Ints
from .._util.jit import inline, jit_no_alloc, select, unsigned
from ..sets.sweep.kernel import InnerSolutions

EPSILON = float(np.finfo(float).eps)
LARGEST_REWARD = 1e270
"""Larger rewards are refused, because a bias can be 1e20 times a reward and must not overflow."""
LARGEST_VALUE = 1e20 * LARGEST_REWARD
"""A sweep fails if Lu reaches this size."""
REWARD_TOO_LARGE = (
    f"a reward above {LARGEST_REWARD:g} in absolute value is too large to plan with. Rescale the rewards"
)

DUAL_BOUND_TOLERANCE = 1e-9
"""A dual bound that is further than this below the value of its own feasible point certifies nothing."""
_ROUNDING_TIE_TOLERANCE = 1e-13
"""Actions whose Q-values differ by less than this share of their size may count as tied."""
_GAP_TIE_TOLERANCE = 1e-7
"""An action may also count as tied if its Q-value's two ends enclose the best Q-value, and its lower end is
within this share of the span of u from the best."""

_End = TypeVar("_End", float, Floats)


class OperatorTerms(NamedTuple):
    """All that defines L apart from the sets: Lu(s) = max over a of [reward + discount · extreme q·u].

    Attributes:
        rewards: (S·A,) rewards, which are −∞ for a pair that may not be played.
        visits: (S·A,) visit counts, which break ties between actions.
        action_probabilities: (S·A,) probabilities of a randomised policy, whose mean then replaces the
            maximum over actions. Without such a policy the array is empty.
        sign: 1 to take the best row of each set, and −1 to take the worst.
        discount: The discount factor, which is 1 for the average reward.
        span_limit: H, with which Lu is cut to min(Lu, min Lu + H). It is infinite if there is no limit.
    """

    rewards: Floats
    visits: Floats
    action_probabilities: Floats
    sign: float
    discount: float
    span_limit: float


class SolutionScale(NamedTuple):
    """How to read a sweep's solutions. Kernels only maximise, and only objectives that lie in [−1, 0].

    So u is rescaled before a sweep, and negated for the worst case. A solution's value x then stands for a
    discounted q·u of ``shift + factor · x``.

    Attributes:
        shift: The constant term.
        factor: The discounted span of u. It is negative for the worst case.
        magnitude: The size of the entries of u. Rounding errors are in proportion to it.
    """

    shift: float
    factor: float
    magnitude: float


class SweepBounds(NamedTuple):
    """The bounds on the gain that one sweep proves.

    Attributes:
        low: At most min(Lu − u). It is NaN if a maximiser failed, or if Lu is about to overflow.
        high: At least max(Lu − u).
        width_floor: The part of high − low that more sweeps do not remove: rounding and duality gaps.
        margin: The allowance for rounding, which ``low`` and ``high`` each include.
    """

    low: float
    high: float
    width_floor: float
    margin: float


class GreedyBackUpResult(NamedTuple):
    """What `back_up_greedily` finds besides Lu and the policy.

    Attributes:
        magnitude: The size of the numbers that went into Lu. It is NaN if a maximiser failed.
        widest_gap: The most by which the upper end of Lu exceeds its lower end in any state.
        certified: Whether every inner problem had a valid dual bound.
    """

    magnitude: float
    widest_gap: float
    certified: bool


@inline
def _q_value_ends(
    terms: OperatorTerms, solutions: InnerSolutions, factor: float, pair: int
) -> tuple[float, float]:
    """Return the lower and the upper end of a pair's Q-value, without the scale's shift."""
    value = solutions.value[pair]
    bound = solutions.bound[pair]
    # The objective is at most 0, so its maximum is too. A missing bound is NaN, and the value replaces it.
    bound = min(bound, 0.0) if bound > value else value
    if factor < 0:
        return terms.rewards[pair] + factor * bound, terms.rewards[pair] + factor * value
    return terms.rewards[pair] + factor * value, terms.rewards[pair] + factor * bound


@jit_no_alloc
def back_up(
    terms: OperatorTerms,
    solutions: InnerSolutions,
    scale: SolutionScale,
    relative_error: float,
    u: Floats,
    lu_lower: Floats,
    lu_upper: Floats,
) -> SweepBounds:
    """Write the two ends of Lu, and return the bounds on the gain.

    Args:
        terms: The operator.
        solutions: What a sweep at ``u`` found.
        scale: How to read those solutions.
        relative_error: The margin for rounding, as a share of the size of the numbers involved.
        u: (S,) relative values.
        lu_lower: (S,), written: the lower end of Lu, without the margin and before any span limit.
        lu_upper: (S,), written: the upper end, likewise.
    """
    n_actions = len(terms.rewards) // len(u)
    magnitude = 0.0
    sum_of_values = 0.0  # A failed maximiser gives NaN, which a sum keeps and `max` would drop.
    least_lower = least_upper = np.inf
    for state in range(len(u)):
        pairs = range(unsigned(state * n_actions), unsigned((state + 1) * n_actions))
        if len(terms.action_probabilities):
            state_lower = state_upper = 0.0
            for pair in pairs:
                probability = terms.action_probabilities[pair]
                if probability > 0:
                    lower, upper = _q_value_ends(terms, solutions, scale.factor, pair)
                    state_lower += probability * lower
                    state_upper += probability * upper
                    # The mean has at most A terms, so A times the largest bounds the sum of their sizes.
                    magnitude = max(magnitude, n_actions * probability * abs(lower))
                    sum_of_values += solutions.value[pair]
        else:
            state_lower = state_upper = -np.inf
            for pair in pairs:
                lower, upper = _q_value_ends(terms, solutions, scale.factor, pair)
                state_lower = max(state_lower, lower)
                state_upper = max(state_upper, upper)
                sum_of_values += solutions.value[pair]
            magnitude = max(magnitude, abs(state_lower))
        lu_lower[state] = state_lower + scale.shift
        lu_upper[state] = state_upper + scale.shift
        least_lower = min(least_lower, lu_lower[state])
        least_upper = min(least_upper, lu_upper[state])

    low = np.inf
    high = high_without_gaps = -np.inf
    for state in range(len(u)):
        residual = min(lu_lower[state], least_lower + terms.span_limit) - u[state]
        low = min(low, residual)
        high_without_gaps = max(high_without_gaps, residual)
        high = max(high, min(lu_upper[state], least_upper + terms.span_limit) - u[state])
    margin = relative_error * (magnitude + scale.magnitude)
    if math.isnan(sum_of_values) or magnitude >= LARGEST_VALUE:
        margin = np.nan
    width_floor = high - high_without_gaps + 2 * margin
    return SweepBounds(low=low - margin, high=high + margin, width_floor=width_floor, margin=margin)


@jit_no_alloc
def write_residual(span_limit: float, u: Floats, lu: Floats, residual: Floats) -> None:
    """Write min(Lu, min Lu + H) − u, less its value at state 0, into ``residual``. All arrays are (S,).

    Only differences between states matter, and removing the constant keeps u from drifting.
    """
    least = np.inf
    for state in range(len(u)):
        least = min(least, lu[state])
    cutoff = least + span_limit
    constant = min(lu[0], cutoff) - u[0]
    for state in range(len(u)):
        residual[state] = min(lu[state], cutoff) - u[state] - constant


@jit_no_alloc
def add_step(span_limit: float, u: Floats, step: Floats, weight: float) -> None:
    """Add ``weight · step`` to the (S,) vector u, shift its least entry to 0, and cut it at the limit."""
    least = np.inf
    for state in range(len(u)):
        u[state] += weight * step[state]
        least = min(least, u[state])
    for state in range(len(u)):
        u[state] = min(u[state] - least, span_limit)


@jit_no_alloc
def write_greedy_policy(
    terms: OperatorTerms, solutions: InnerSolutions, factor: float, tie_allowance: float, policy: Ints
) -> tuple[float, float]:
    """Write the action of each state whose Q-value has the greatest lower end.

    Actions are tied if rounding or a solver's duality gap could explain the difference between them. An
    optimistic plan then takes the least visited action, and a pessimistic plan the most visited.

    Args:
        terms: The operator.
        solutions: The solutions of a sweep.
        factor: The factor of their `SolutionScale`.
        tie_allowance: Actions that differ by more than this are never tied.
        policy: (S,), written.

    Returns:
        The most Q-value that breaking a tie lost in any state, and the worst duality gap of the pairs that
        could be their state's best. The gap is a share of the span of u. It is NaN if any dual bound is
        missing or invalid.
    """
    n_actions = len(terms.rewards) // len(policy)
    tie_loss = worst_gap = 0.0
    certified = True
    for state in range(len(policy)):
        first_pair = unsigned(state * n_actions)
        pairs = range(first_pair, first_pair + unsigned(n_actions))
        best = -np.inf
        for pair in pairs:
            best = max(best, _q_value_ends(terms, solutions, factor, pair)[0])

        # An action is tied with the best if both ends of its Q-value reach these thresholds.
        upper_threshold = best - min(_ROUNDING_TIE_TOLERANCE * (abs(factor) + abs(best)), tie_allowance)
        lower_threshold = min(upper_threshold, best - min(_GAP_TIE_TOLERANCE * abs(factor), tie_allowance))
        least_signed_visits = np.inf
        chosen_q_value = best
        for pair in pairs:
            lower, upper = _q_value_ends(terms, solutions, factor, pair)
            gap = solutions.bound[pair] - solutions.value[pair]
            certified &= gap >= -DUAL_BOUND_TOLERANCE or terms.rewards[pair] == -np.inf
            could_be_best = upper >= upper_threshold
            if could_be_best or (len(terms.action_probabilities) and terms.action_probabilities[pair] > 0):
                worst_gap = max(worst_gap, abs(gap))
            is_tied = could_be_best and lower >= lower_threshold
            if is_tied and terms.sign * terms.visits[pair] < least_signed_visits:
                policy[state] = pair - first_pair
                least_signed_visits = terms.sign * terms.visits[pair]
                chosen_q_value = lower
        tie_loss = max(tie_loss, best - chosen_q_value)
    return tie_loss, worst_gap if certified else np.nan


@jit_no_alloc
def write_q_values(
    terms: OperatorTerms, solutions: InnerSolutions, scale: SolutionScale, relative_error: float, out: Floats
) -> None:
    """Write the lower and the upper bound on every Q-value into ``out``, with margins as in `back_up`.

    ``out`` has shape (2, A, S), because NumPy reduces over actions fastest when they come before the states.
    """
    _, n_actions, n_states = out.shape
    for state in range(n_states):
        for action in range(n_actions):
            lower, upper = _q_value_ends(terms, solutions, scale.factor, unsigned(state * n_actions + action))
            margin = relative_error * (abs(lower) + scale.magnitude) if lower > -np.inf else 0.0
            out[0, action, state] = lower + scale.shift - margin
            out[1, action, state] = upper + scale.shift + margin


@jit_no_alloc
def back_up_greedily(
    terms: OperatorTerms, solutions: InnerSolutions, factor: float, lu: Floats, policy: Ints
) -> GreedyBackUpResult:
    """Write Lu and a greedy policy in one pass, for backward induction, which needs no gain and no ties.

    Args:
        terms: An operator without a randomised policy.
        solutions: The solutions of a sweep.
        factor: The factor of their `SolutionScale`.
        lu: (S,), written: the lower end of Lu, without the scale's shift.
        policy: (S,), written: the first best action of each state.
    """
    n_actions = unsigned(len(terms.rewards) // len(lu))
    magnitude = widest_gap = sum_of_values = 0.0
    certified = True
    pair = unsigned(0)
    for state in range(len(lu)):
        state_lower = state_upper = -np.inf
        best_action = unsigned(0)
        for action in range(n_actions):
            lower, upper = _q_value_ends(terms, solutions, factor, pair)
            best_action = select(lower > state_lower, action, best_action)
            state_lower = max(state_lower, lower)
            state_upper = max(state_upper, upper)
            sum_of_values += solutions.value[pair]
            certified &= solutions.bound[pair] - solutions.value[pair] >= -DUAL_BOUND_TOLERANCE
            pair += unsigned(1)
        lu[state] = state_lower
        policy[state] = best_action
        magnitude = max(magnitude, abs(state_lower))
        widest_gap = max(widest_gap, state_upper - state_lower)
    if math.isnan(sum_of_values):
        magnitude = np.nan
    return GreedyBackUpResult(magnitude=magnitude, widest_gap=widest_gap, certified=certified)


def terms_under_policy(terms: OperatorTerms, policy: Ints | Floats) -> OperatorTerms:
    """Return the terms of the operator that follows a checked policy, and plays no other pair."""
    if policy.ndim == 2:
        probabilities = policy.astype(np.float64, order="C").ravel()
        is_played = probabilities > 0
    else:
        probabilities = np.empty(0)
        n_actions = len(terms.rewards) // len(policy)
        is_played = (policy[:, None] == np.arange(n_actions)).ravel()
    rewards = np.where(is_played, terms.rewards, -np.inf)
    return terms._replace(rewards=rewards, action_probabilities=probabilities)


def shift_bounds(low: _End, high: _End, constant: float) -> tuple[_End, _End]:
    """Return a lower and an upper bound plus a constant, rounded outwards."""
    if not constant:
        return low, high
    return np.nextafter(low + constant, -np.inf), np.nextafter(high + constant, np.inf)
