"""The check that a vector bounds the values of a stopping game. It trusts nothing that the iteration found.

**Upper bound.** Fix the minimiser's strategy. Suppose that no row and no choice of the maximiser has a
positive advantage at w, and that no stop value exceeds w. Then the rewards so far plus w are a
supermartingale, so no play that stops can expect more than w. One that does not stop is worse still.

**Lower bound.** Fix the maximiser's strategy. Suppose that no row and no choice of the minimiser has a
negative advantage at w. Then the maximiser expects at least w, provided that every play stops. The mean
advantage in a recurrent class is its gain, which is at most 0. So a recurrent class holds no state whose
advantage is strictly positive. Every play therefore stops if it can always reach such a state or a stop.

A state at which w is no better than a known bound needs no check. It counts as a stop.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csgraph

from ..._util.arrays import Bools, Floats, Ints
from ..bellman import LARGEST_VALUE
from .game import StoppingGame, Strategies
from .row_solver import ExtremeRows

LOWER, UPPER = 0, 1
"""The two sides, as indices into a state's bounds."""


class Check(NamedTuple):
    """The outcome of one sweep at a candidate bound.

    Attributes:
        candidate: (S,) The vector that was checked, which is nowhere worse than the known bounds.
        holds: (S,) Whether each state passed.
        violations: (S, C) mask of the choices that failed.
        errors: (S, C) By how much rounding and duality gaps widened the advantage of each choice.
        extreme: The sets' extreme rows, or None if the rows were fixed.
    """

    candidate: Floats
    holds: Bools
    violations: Bools
    errors: Floats
    extreme: ExtremeRows | None


class Certificate:
    """Checks candidates for one side, with the strategy of the opposing player fixed.

    Attributes:
        side: `LOWER` or `UPPER`.
        sign: 1 for the upper bound, and −1 for the lower.
        choices: (S, C) mask of the choices that must pass.
        pairs: (S·A,) mask of their pairs.
        rows_are_free: Whether every row of their sets must pass. Otherwise only the fixed row must.
    """

    def __init__(self, game: StoppingGame, strategies: Strategies, side: int) -> None:
        is_upper = side == UPPER
        self.sign = 1.0 if is_upper else -1.0
        policy_is_free = game.players.policy_maximises == is_upper
        self.choices = game.choices if policy_is_free else game.choices & game.chosen(strategies)
        self.pairs = game.pairs_of(self.choices)
        self.rows_are_free = game.players.sets_maximise == is_upper and not game.sets.has_one_row
        self._game = game
        self._strategies = strategies
        self.side = side
        self._known = game.known_bounds[:, side]

    def check(self, values: Floats, node: Ints) -> Check:
        """Check (S,) values. The (S,) nodes serve only for the extreme rows that are returned."""
        game, sign = self._game, self.sign
        values = np.nan_to_num(values).clip(-LARGEST_VALUE, LARGEST_VALUE)
        is_known = sign * values >= sign * self._known
        candidate = np.where(is_known, self._known, values)
        extreme = None
        if self.rows_are_free:
            extreme = game.sets.solve(candidate, self.pairs, maximise=sign > 0, node=node, region=game.region)
            advantages, bound = extreme.advantages, extreme.bound
        else:
            advantages = self._strategies.rows.advantages(candidate, node)
            bound = advantages.high if sign > 0 else advantages.low
            if sign < 0 and game.region is not None:
                bound = np.where(self._strategies.rows.may_leave(game.region), -np.inf, bound)

        excess = game.mean_by_choice(sign * bound, rounding=1)
        violations = self.choices & ~(excess <= 0) & ~is_known[:, None]
        holds = is_known | (self.choices.any(axis=1) & ~violations.any(axis=1))
        if sign > 0:
            holds &= is_known | (candidate >= game.stop_values[:, UPPER])
        else:
            is_strict = ((excess < 0) | ~self.choices).all(axis=1)
            if not (is_known | is_strict | ~holds).all():
                attractor = game.attractor_against_minimiser(self._strategies)
                holds &= attractor.add(is_known | is_strict | ~holds).states
        errors = excess - game.mean_by_choice(sign * advantages.value)
        return Check(candidate, holds, violations, np.where(np.isfinite(errors), errors, 0.0), extreme)

    def proved_bound(self, check: Check) -> Floats:
        """Return the (S,) bound that a check proves. That is the known one where a failure can be reached."""
        if check.holds.all():
            return check.candidate
        successors = self._game.sets.successors
        pairs = self.pairs & (check.candidate != self._known).repeat(successors.n_actions)
        may_go_anywhere = successors.states_with(pairs & successors.may_go_anywhere)
        failures = np.flatnonzero(~check.holds | may_go_anywhere)
        edges = successors.state_graph(pairs[successors.pairs])
        distances = csgraph.dijkstra(edges.T, indices=failures, unweighted=True, min_only=True)
        return np.where(distances < np.inf, self._known, check.candidate)
