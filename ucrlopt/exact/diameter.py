"""The diameter: the longest expected trip between two states, each trip made as fast as possible."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from .._util.arrays import Floats, Ints
from .._util.errors import InputError, PrecisionError
from .._util.progress import Progress
from ..io.load import ModelLike, load
from ..mdp.graph import Moves, Numbers, moves_of, policy_towards, strong_components_of
from ..mdp.model import MDP, cached_result
from .arithmetic import NEEDED, QUICK, SLOW, WANTED, Arithmetic, Decimals, Float64, TooCostly, first_digits
from .linear import cut_width

MAX_DIAMETER_STATES = 100_000

_BATCH_MOVES = 100_000
"""Small models take many goals at once, up to this many moves in all, to share the cost of each call."""
_LARGEST = float(np.finfo(np.float64).max)


class Bounds(NamedTuple):
    low: float
    high: float


def diameter(mdp: ModelLike) -> float:
    """The largest, over pairs of states, of the least expected time from one to the other.

    It is infinite when the model does not communicate; `structure` gives that of the communicating part. It
    costs a shortest-path problem for each state, is refused above 100,000 states, and is remembered with the
    model.

    Raises:
        PrecisionError: Six digits cannot be confirmed. Its ``bounds`` hold the diameter.
    """
    mdp = load(mdp)
    return np.inf if strong_components_of(mdp)[0].any() else reported(cached_result(mdp, _bounds))


def _bounds(mdp: MDP) -> Bounds:
    return longest_trip(moves_of(mdp))


def reported(bounds: Bounds) -> float:
    """One figure for a diameter, or an error if its bounds are apart."""
    low, high = bounds
    if not high - low <= NEEDED * low:
        # The bounds are quotients that were rounded to the nearest float.
        low, high = low * (1 - 4 * Float64.rounding), high * (1 + 4 * Float64.rounding)
        known = f"at least {low}" if high == np.inf else f"between {low} and {high}"
        raise PrecisionError(
            f"the model mixes too slowly for its diameter to be confirmed to six digits: it is {known}",
            (low, high),
        )
    return low + (high - low) / 2


def longest_trip(moves: Moves) -> Bounds:
    """Bounds on the diameter of states that communicate."""
    size = moves.n_states
    if size > MAX_DIAMETER_STATES:
        raise InputError(f"the diameter is computed up to {MAX_DIAMETER_STATES:,} states, not {size:,}")
    if size == 1:
        return Bounds(0.0, 0.0)
    # The seldom entered states go first: a long trip found early lets most other goals stop at once.
    goals = np.argsort(np.bincount(moves.target, moves.probability, size), kind="stable")
    search = _Search(moves)
    high = 0.0
    with np.errstate(all="ignore"), Progress("Diameter", size) as progress:
        for first in range(0, size, search.batch):
            batch = goals[first : first + search.batch]
            for goal, upper in zip(batch, search.trips(moves, batch, Float64()), strict=True):
                high = max(high, search.sharpened(goal, float(upper)))
                if not high - search.low <= search.low:
                    return Bounds(search.low, np.inf)
                progress.advance()
    return Bounds(search.low, high)


class _Search:
    """Policy iteration for the fastest way to each goal.

    Let T be any guess at the times, and let the best action of each state lower it by between a and b a step
    on average. Then the least times lie between T/b and T/a. So the bounds do not rest on the linear solves.

    Attributes:
        low: The greatest lower bound so far on any trip.
        batch: How many goals to take at once.
    """

    def __init__(self, moves: Moves) -> None:
        self._moves = moves
        self._width = cut_width(moves)
        self._allowances = {QUICK: QUICK, SLOW: SLOW}
        self.low = 0.0
        self.batch = max(1, _BATCH_MOVES // len(moves.pair))

    def sharpened(self, goal: int, upper: float) -> float:
        """An upper bound on the trips to a goal: ``upper`` if that is tight, or else one from decimals."""
        if upper - self.low <= WANTED * self.low:
            return upper
        moves = self._moves
        purse = QUICK if upper - self.low <= NEEDED * self.low else SLOW
        decimals = Decimals(first_digits(moves), self._allowances[purse])
        with suppress(TooCostly):
            while upper - self.low > WANTED * self.low and self.low < _LARGEST:
                with decimals.context():
                    precise = moves._replace(probability=decimals.array(moves.probability))
                    upper = min(upper, float(self.trips(precise, np.array([goal]), decimals)[0]))
                decimals.sharpen()
        self._allowances[purse] = decimals.allowance
        return upper

    def trips(self, moves: Moves, goals: Ints, arithmetic: Arithmetic) -> Floats:
        """Upper bounds on the longest trip to each goal, from a copy of the model for each. Raises `low`."""
        size = moves.n_states
        uppers = np.full(len(goals), np.inf)
        pending = np.arange(len(goals))
        policy = policy_towards(
            _copies(self._moves, len(goals)), goals + size * pending, np.zeros(size * len(goals), int)
        )
        seen: set[int] = set()
        while len(pending):
            seen.add(hash(policy.tobytes()))
            copies = _copies(moves, len(pending))
            ends = goals[pending] + size * np.arange(len(pending))
            times = self._times(copies, policy, ends, arithmetic)
            policy, better, slowest, fastest = _improve(copies, policy, times, ends, arithmetic)
            longest = times.reshape(-1, size).max(axis=1)
            lower = _quotient(longest, fastest.reshape(-1, size).max(axis=1), 0)
            upper = _quotient(longest, slowest.reshape(-1, size).min(axis=1), np.inf)
            self.low = min(float(lower.max(initial=self.low)), _LARGEST)
            uppers[pending] = np.minimum(uppers[pending], upper)
            going = better.reshape(-1, size).any(axis=1) & (upper > self.low * (1 + WANTED / 1000))
            going &= hash(policy.tobytes()) not in seen
            pending = pending[going]
            policy = policy.reshape(-1, size)[going].ravel()
        return uppers

    def _times(self, moves: Moves, policy: Ints, goals: Ints, arithmetic: Arithmetic) -> Numbers:
        """A policy's expected time from each state to a goal."""
        played = np.arange(moves.n_states) * moves.n_actions + policy
        stops = np.zeros(moves.n_states, bool)
        stops[goals] = True
        width = round(self._width * len(goals) ** (1 / 3))  # One block that costs as much as all the copies'.
        system = arithmetic.system(moves.where(moves.pair == played[moves.source]), stops, width)
        return system.cost(arithmetic.array(np.ones(moves.n_states)))


class _Step(NamedTuple):
    """A better policy, where it differs, and bounds on how much each state's best action lowers the time."""

    policy: Ints
    changed: Numbers
    slowest: Numbers
    fastest: Numbers


def _improve(moves: Moves, policy: Ints, times: Numbers, goals: Ints, arithmetic: Arithmetic) -> _Step:
    changes = moves.changes(times)
    fall = -moves.by_pair(changes)
    n_terms = np.bincount(moves.pair, minlength=fall.size).reshape(fall.shape)
    rounding = (n_terms + 1) * arithmetic.rounding * moves.by_pair(np.abs(changes))
    state = np.arange(moves.n_states)
    best = fall.argmax(axis=1)
    rates = moves.by_pair(moves.probability)
    noise = arithmetic.noise * np.abs(times) * (rates[state, best] + rates[state, policy])
    changed = fall[state, best] - fall[state, policy] > noise
    slowest = (fall - rounding).max(axis=1)
    fastest = (fall + rounding).max(axis=1)
    changed[goals] = False
    slowest[goals] = fastest[goals] = 1
    return _Step(np.where(changed, best, policy), changed, slowest, fastest)


def _quotient(times: Numbers, falls: Numbers, otherwise: float) -> Floats:
    """``times / falls`` as floats, where that means something."""
    valid = (falls > 0) & (times > 0) & (times < np.inf) & (falls < np.inf)
    return np.where(valid, (times / np.where(valid, falls, 1)).astype(np.float64), otherwise)


def _copies(moves: Moves, count: int) -> Moves:
    """Separate copies of a graph, side by side."""
    shift = np.arange(count)[:, None] * moves.n_states
    return Moves(
        moves.n_states * count,
        moves.n_actions,
        (moves.pair + shift * moves.n_actions).ravel(),
        (moves.source + shift).ravel(),
        (moves.target + shift).ravel(),
        np.tile(moves.probability, count),
    )
