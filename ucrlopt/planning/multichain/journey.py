"""Where a play ends up: bounds on the gain from each state, given what each end component earns.

Let Tv(s) be the best action's extreme q·v, with no reward. The gain g satisfies Tg = g. So if v is at most g
on some states, and Tv > v on all others, then v ≤ g everywhere: where v − g is greatest and positive, it
would be greater still. The same holds from above, once each end component counts as one state that has only
its ways out. The inequalities are strict, so one sweep, rounded outwards, proves them.

Such a v solves a stopping problem with a tiny toll on each step, or from above a tiny bonus. It is found by
strategy iteration, which only proposes: the proof is the last sweep.
"""

from typing import Any, NamedTuple

import numpy as np

from ..._util.arrays import Bools, Floats, Ints
from ..linear import SparseSolver
from ..sweeper import Sweeper
from ..work import Problem

STAY = -1
"""The choice of a node that takes what it has."""
_MOST_SOLVES = 16
"""For one policy. The sets' replies converge as Newton's method does."""
_MOST_SWEEPS_BETWEEN = 64


class Side(NamedTuple):
    """One stopping problem: v = min(ceiling, max(stay, Tv + bonus)), with an entry for each node."""

    upper: bool  # Whether the bonus is positive, and v an upper bound.
    node: Ints  # (S,): each state's node.
    allowed: Bools  # (S, choices): what T may play.
    stay: Floats
    ceiling: Floats


class Journeys:
    """Solves and proves the stopping problems of one model, within a budget of sweeps."""

    def __init__(self, problem: Problem, size: int, budget: int) -> None:
        free = np.where(problem.goal.rewards > -np.inf, 0.0, -np.inf)
        goal = problem.goal._replace(rewards=free)
        self.sweeper = Sweeper(problem.with_pair_rewards(goal), size, every_pair=True)
        self._shares = problem.goal.shares.reshape(size, -1) if len(problem.goal.shares) else None
        self._solver = SparseSolver(problem.rows, size)
        self._budget = budget
        self._held: dict[bool, Ints] = {}  # Each side's last choices, from which its next toll starts.
        self.noise = 0.0  # The widest gap between a choice's two ends, at the last sweep.

    @property
    def exhausted(self) -> bool:
        """Whether the budget is spent."""
        return self.sweeper.sweeps >= self._budget

    def worths(self, side: Side, v: Floats) -> Floats:
        """(S, choices): each choice's extreme q·v, rounded to the safe side. −∞ where not allowed."""
        margin = self.sweeper(v[side.node]).margin
        work = self.sweeper.work
        self.noise = float((work.above - work.below).max()) + 2 * margin
        if self._shares is None:
            found = self.sweeper.worths()[int(side.upper)]
        else:
            found = (work.above + margin if side.upper else work.below - margin)[:, None]
        return np.where(side.allowed, found, -np.inf)

    def prove(self, side: Side, v: Floats) -> Ints | None:
        """If v bounds the gain, each node's best choice, or `STAY` where v needs none. Otherwise None."""
        best, choice = _best(side, self.worths(side, v))
        if side.upper:
            holds = (v >= side.ceiling) | ((v >= side.stay) & (best < v))
        else:
            holds = (v <= side.stay) | (best > v)
        return np.where(v <= side.stay, STAY, choice) if holds.all() else None

    def solve(self, side: Side, v: Floats, toll: float) -> Floats:
        """Improve a policy, and let the sets reply to it, until v is a fixed point within half the toll."""
        bonus = toll if side.upper else -toll
        held = self._held.get(side.upper)
        if held is None:
            held = np.full(len(v), STAY)
        else:
            v = self._evaluate(side, v, bonus, held)
        between = 0
        while True:
            for _ in range(between + 1):
                worths = self.worths(side, v) + bonus
                best, choice = _best(side, worths)
                target = np.minimum(np.maximum(best, side.stay), side.ceiling)
                if np.abs(target - v).max() <= max(toll / 2, self.noise) or self.exhausted:
                    return target
                v = target
            own = np.where(held == STAY, side.stay, worths.ravel()[held])
            improves = np.maximum(best, side.stay) > own + toll / 8
            held = np.where(improves, np.where(best > side.stay, choice, STAY), held)
            self._held[side.upper] = held
            v = self._evaluate(side, v, bonus, held)
            # Sweeps carry news to the states that still stay, which a solve cannot.
            between = min(2 * between + 1, _MOST_SWEEPS_BETWEEN)

    def _evaluate(self, side: Side, v: Floats, bonus: float, held: Ints) -> Floats:
        """The value of the choices ``held``, against the sets' best replies."""
        v, is_fixed = self._reply(side, v, bonus, held)
        if side.upper and not is_fixed:
            # States leave the ceiling one layer a solve. Without it they may all come down at once.
            unbounded = side._replace(ceiling=np.full(len(v), np.inf))
            free, is_fixed = self._reply(unbounded, v, bonus, held)
            v = np.minimum(v, free) if is_fixed else v
        return np.maximum(v, side.stay)

    def _reply(self, side: Side, v: Floats, bonus: float, held: Ints) -> tuple[Floats, bool]:
        """Newton's method for that value, and whether it got there."""
        bottom = side.stay[side.stay > -np.inf].min() - np.ptp(v)
        for _ in range(_MOST_SOLVES):
            own = np.where(held == STAY, side.stay, self.worths(side, v).ravel()[held] + bonus)
            residual = np.minimum(own, side.ceiling) - v
            if np.abs(residual).max() <= abs(bonus) / 4 or self.exhausted:
                return v, True
            moving = (held != STAY) & (own < side.ceiling)
            step = self._solver.solve(self._moves(side, held[moving]), 1 + 1e-14, residual)
            v = np.minimum(v + step, side.ceiling)
            if v.min() < bottom and not side.upper:  # The choices circle, and only pay the toll.
                break
        return v, False

    def _moves(self, side: Side, choices: Ints) -> Any:
        """The last sweep's rows of some choices, from node to node."""
        played = np.zeros(side.allowed.shape)
        played.ravel()[choices] = 1
        shares = (played if self._shares is None else played * self._shares).ravel()
        pairs, successors, masses = self.sweeper.points(shares > 0)
        origins = pairs // (len(shares) // len(side.node))
        return side.node[origins], side.node[successors], masses * shares[pairs]


def _best(side: Side, worths: Floats) -> tuple[Floats, Ints]:
    """Each node's greatest worth, and a choice that has it."""
    states = np.arange(len(worths))
    actions = worths.argmax(axis=1)
    by_state = worths[states, actions]
    best = np.full(len(side.stay), -np.inf)
    np.maximum.at(best, side.node, by_state)
    winners = states[by_state == best[side.node]]
    choice = np.empty(len(best), np.int64)
    choice[side.node[winners]] = winners * worths.shape[1] + actions[winners]
    return best, choice
