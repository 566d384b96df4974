"""The diameter: the greatest, over pairs of states, of the least expected travel time from one to the other.

The least travel times to one *goal* state solve a stochastic shortest-path problem, which policy iteration
solves here. The bounds do not rest on its linear solves. Let T be any guess at the times, and call the
expected decrease of T in one step an action's *descent*. If the best descent of every state lies in [a, b],
with a > 0, then the least times lie between T/b and T/a.

Only the longest time matters. So a goal is abandoned as soon as its upper bound falls to the greatest lower
bound of any goal so far. A goal whose bounds stay apart in float64 is solved again in decimals.
"""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from .._util.arrays import Floats, Ints
from .._util.errors import InputError, PrecisionError
from .._util.progress import Progress
from ..io.load import ModelLike, load
from ..mdp.graph import Moves, Numbers, moves_of, policy_towards, strong_components_of
from ..mdp.model import MDP, cached_result
from .arithmetic import (
    MAX_ERROR,
    QUICK_BUDGET,
    SLOW_BUDGET,
    TARGET_ERROR,
    Arithmetic,
    BudgetExceeded,
    DecimalArithmetic,
    FloatArithmetic,
    chain_width,
    initial_digits,
)

MAX_DIAMETER_STATES = 100_000

_MOVES_PER_BATCH = 100_000
"""A small model is solved for many goals at once, up to this many moves in all, to share each call's cost."""
_NEGLIGIBLE_EXCESS = TARGET_ERROR / 1000
"""A goal is abandoned if its upper bound exceeds the best lower bound by at most this share."""
_LARGEST_FLOAT = float(np.finfo(np.float64).max)


class DiameterBounds(NamedTuple):
    """A lower and an upper bound on a diameter, each rounded to the nearest float."""

    low: float
    high: float


def diameter(mdp: ModelLike) -> float:
    """Return the diameter, the maximum over states s and s′ of the least expected time from s to s′.

    It solves a shortest-path problem for each state, and raises an `InputError` above 100,000 states. The
    result is cached with the model.

    Args:
        mdp: A model, or anything that `load` takes.

    Returns:
        The diameter, which is infinite if the model does not communicate. `structure` then gives the diameter
        of the communicating part.

    Raises:
        PrecisionError: The diameter cannot be confirmed to six digits. It lies between the error's
            ``bounds``.

    Examples:
        >>> import ucrlopt as uo
        >>> round(uo.diameter("riverswim:6"), 4), uo.diameter("three-state:0")
        (13.8776, inf)
    """
    mdp = load(mdp)
    component, _ = strong_components_of(mdp)
    if component.any():  # There is more than one strongly connected component.
        return np.inf
    return confirm_diameter(cached_result(mdp, _bound_model_diameter))


def _bound_model_diameter(mdp: MDP) -> DiameterBounds:
    return bound_diameter(moves_of(mdp))


def confirm_diameter(bounds: DiameterBounds) -> float:
    """Return the midpoint of the bounds if they agree to six digits, or else raise a `PrecisionError`."""
    low, high = bounds
    if high - low <= MAX_ERROR * low:
        return low + (high - low) / 2
    margin = 4 * FloatArithmetic.rounding
    low, high = low * (1 - margin), high * (1 + margin)
    known = f"at least {low}" if high == np.inf else f"between {low} and {high}"
    raise PrecisionError(
        f"the model mixes too slowly for its diameter to be confirmed to six digits: it is {known}",
        (low, high),
    )


def bound_diameter(moves: Moves) -> DiameterBounds:
    """Return bounds on the diameter of a model in which all states communicate."""
    n_states = moves.n_states
    if n_states > MAX_DIAMETER_STATES:
        raise InputError(
            f"the diameter can be computed for at most {MAX_DIAMETER_STATES:,} states, not {n_states:,}"
        )
    if n_states == 1:
        return DiameterBounds(low=0.0, high=0.0)
    # The states that are seldom entered go first. Once a long time is known, most other goals are abandoned
    # after one round.
    goals = np.argsort(np.bincount(moves.target, moves.probability, n_states), kind="stable")
    batch_size = max(1, _MOVES_PER_BATCH // len(moves.pair))
    solver = _TravelTimeSolver(moves)
    high = 0.0
    with np.errstate(all="ignore"), Progress("Diameter", n_states) as progress:
        for first in range(0, n_states, batch_size):
            batch = goals[first : first + batch_size]
            for goal, upper in zip(batch, solver.upper_bounds(moves, batch, FloatArithmetic()), strict=True):
                high = max(high, solver.refine_in_decimals(goal, float(upper)))
                if high - solver.low > solver.low:  # Not even one digit is known, so give up.
                    return DiameterBounds(low=solver.low, high=np.inf)
                progress.advance()
    return DiameterBounds(low=solver.low, high=high)


class _TravelTimeSolver:
    """Bounds the longest of the least travel times to each goal, by policy iteration.

    Attributes:
        low: The greatest lower bound so far on any least travel time, and so on the diameter.
    """

    def __init__(self, moves: Moves) -> None:
        self.low = 0.0
        self._float_moves = moves
        self._width = chain_width(moves)
        self._remaining_budget = {"quick": QUICK_BUDGET, "slow": SLOW_BUDGET}  # All goals share them.

    def upper_bounds(self, moves: Moves, goals: Ints, arithmetic: Arithmetic) -> Floats:
        """Return an upper bound on the longest time to each goal, and raise `low`.

        The goals are solved together, as one model that holds a separate copy of the states for each goal.
        The probabilities of ``moves`` must be in ``arithmetic``.
        """
        n_states = moves.n_states
        upper_bounds = np.full(len(goals), np.inf)
        unfinished = np.arange(len(goals))
        policy = policy_towards(
            _disjoint_copies(self._float_moves, len(goals)),
            goals + n_states * unfinished,  # Copy i holds the goal i.
            np.zeros(n_states * len(goals), int),
        )
        evaluated: set[int] = set()  # Rounding can make tied policies take turns, so keep their hashes.
        while len(unfinished):
            evaluated.add(hash(policy.tobytes()))
            copies = _disjoint_copies(moves, len(unfinished))
            goals_in_copies = goals[unfinished] + n_states * np.arange(len(unfinished))
            times = self._travel_times(copies, policy, goals_in_copies, arithmetic)
            changes = copies.drift_terms(times)
            descent = -copies.sum_by_pair(changes)
            best_descent_lower, best_descent_upper = _bound_best_descent(copies, descent, changes, arithmetic)
            # At the exact solution every other state has a descent of 1, so with 1 a goal affects no bound.
            best_descent_lower[goals_in_copies] = best_descent_upper[goals_in_copies] = 1

            by_goal = len(unfinished), n_states
            longest = times.reshape(by_goal).max(axis=1)
            lower = _divide_times(longest, best_descent_upper.reshape(by_goal).max(axis=1), otherwise=0)
            upper = _divide_times(longest, best_descent_lower.reshape(by_goal).min(axis=1), otherwise=np.inf)
            self.low = min(float(lower.max(initial=self.low)), _LARGEST_FLOAT)
            upper_bounds[unfinished] = np.minimum(upper_bounds[unfinished], upper)

            improved = _improve_policy(copies, policy, descent, times, arithmetic)
            improved[goals_in_copies] = policy[goals_in_copies]
            if hash(improved.tobytes()) in evaluated:
                break
            can_improve = (improved != policy).reshape(by_goal).any(axis=1)
            may_be_longest = upper > self.low * (1 + _NEGLIGIBLE_EXCESS)
            continues = can_improve & may_be_longest
            unfinished = unfinished[continues]
            policy = improved.reshape(by_goal)[continues].ravel()
        return upper_bounds

    def refine_in_decimals(self, goal: int, upper: float) -> float:
        """Return a goal's upper bound if it is near `low`, or else the best that decimals can afford."""
        if upper - self.low <= TARGET_ERROR * self.low:
            return upper
        moves = self._float_moves
        budget = "quick" if upper - self.low <= MAX_ERROR * self.low else "slow"
        decimals = DecimalArithmetic(initial_digits(moves), self._remaining_budget[budget])
        with suppress(BudgetExceeded):
            while upper - self.low > TARGET_ERROR * self.low and self.low < _LARGEST_FLOAT:
                with decimals.context():
                    decimal_moves = moves._replace(probability=decimals.convert(moves.probability))
                    upper = min(upper, float(self.upper_bounds(decimal_moves, np.array([goal]), decimals)[0]))
                decimals.double_digits()
        self._remaining_budget[budget] = decimals.budget
        return upper

    def _travel_times(self, copies: Moves, policy: Ints, goals: Ints, arithmetic: Arithmetic) -> Numbers:
        """Return a policy's expected time from each state of each copy to that copy's goal."""
        played_pairs = np.arange(copies.n_states) * copies.n_actions + policy
        stops = np.zeros(copies.n_states, bool)
        stops[goals] = True
        # The work is cubic in the width, so one block of this width costs as much as one block in each copy.
        width = round(self._width * len(goals) ** (1 / 3))
        chain = arithmetic.stopped_chain(
            copies.select(copies.pair == played_pairs[copies.source]), stops, width
        )
        return chain.expected_cost(arithmetic.convert(np.ones(copies.n_states)))


def _bound_best_descent(
    moves: Moves, descent: Numbers, changes: Numbers, arithmetic: Arithmetic
) -> tuple[Numbers, Numbers]:
    """Return (S,) lower and upper bounds on each state's best descent, which allow for rounding.

    ``descent`` has shape (S, A), and ``changes`` holds its terms, one for each move.
    """
    n_terms: Numbers = np.bincount(moves.pair, minlength=descent.size).reshape(descent.shape)
    margin = (n_terms + 1) * arithmetic.rounding * moves.sum_by_pair(np.abs(changes))
    return (descent - margin).max(axis=1), (descent + margin).max(axis=1)


def _improve_policy(
    moves: Moves, policy: Ints, descent: Numbers, times: Numbers, arithmetic: Arithmetic
) -> Ints:
    """Switch each state to the action of greatest descent, unless that is tied with the policy's own."""
    states = np.arange(moves.n_states)
    best = descent.argmax(axis=1)
    move_probability = moves.sum_by_pair(moves.probability)
    both_move_probabilities = move_probability[states, best] + move_probability[states, policy]
    tolerance = arithmetic.tie_tolerance * np.abs(times) * both_move_probabilities
    return np.where(descent[states, best] - descent[states, policy] > tolerance, best, policy)


def _divide_times(times: Numbers, descents: Numbers, otherwise: float) -> Floats:
    """Return ``times / descents`` as floats, or ``otherwise`` unless both are positive and finite."""
    is_valid = (descents > 0) & (times > 0) & (times < np.inf) & (descents < np.inf)
    return np.where(is_valid, (times / np.where(is_valid, descents, 1)).astype(np.float64), otherwise)


def _disjoint_copies(moves: Moves, n_copies: int) -> Moves:
    """Return the moves of a model that consists of separate copies of another, numbered one after another."""
    first_states = np.arange(n_copies)[:, None] * moves.n_states
    return Moves(
        n_states=moves.n_states * n_copies,
        n_actions=moves.n_actions,
        pair=(moves.pair + first_states * moves.n_actions).ravel(),
        source=(moves.source + first_states).ravel(),
        target=(moves.target + first_states).ravel(),
        probability=np.tile(moves.probability, n_copies),
    )
