"""The definition of a stopping game, its strategies, and a first strategy that is sure to stop."""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._util.arrays import Bools, Floats, Ints
from ..bellman import EPSILON
from .attractors import Attractor, Control
from .row_solver import ExtremeRows, RowSolver
from .rows import Advantages, Rows

STOPS = -1
"""The choice of a state that stops."""


class Players(NamedTuple):
    """Which of the two players each part of a model belongs to.

    Attributes:
        policy_maximises: Whether the maximiser chooses the actions. Otherwise the minimiser does.
        sets_maximise: Whether the maximiser chooses the rows.
        action_probabilities: (S·A,) probabilities of a given randomised policy, or an empty array.
    """

    policy_maximises: bool
    sets_maximise: bool
    action_probabilities: Floats

    @property
    def is_randomised(self) -> bool:
        """Whether a randomised policy plays, so that each state has a single choice."""
        return len(self.action_probabilities) > 0

    @property
    def maximiser(self) -> Control:
        """What the maximiser controls."""
        return Control(actions=self.policy_maximises or self.is_randomised, rows=self.sets_maximise)

    @property
    def minimiser(self) -> Control:
        """What the minimiser controls."""
        return Control(actions=not self.policy_maximises or self.is_randomised, rows=not self.sets_maximise)

    def swapped(self) -> "Players":
        """Return the players of the negated game."""
        return Players(not self.policy_maximises, not self.sets_maximise, self.action_probabilities)


class Strategies(NamedTuple):
    """A stationary strategy for each player.

    Attributes:
        choices: (S,) The index of each state's choice among its own, or `STOPS`.
        rows: The row of each playable pair.
    """

    choices: Ints
    rows: Rows


@dataclass(frozen=True, kw_only=True)
class Game:
    """A plausible model, in which a maximiser and a minimiser share the control of actions and rows.

    Attributes:
        sets: The sets and the rewards.
        playable: (S·A,) mask of the pairs that may be played.
        players: Who controls what.
        region: (S,) regions, if sets that maximise must keep each row within the region of its state.
    """

    sets: RowSolver
    playable: Bools
    players: Players
    region: Ints | None = None

    @property
    def n_states(self) -> int:
        """S."""
        return self.sets.successors.n_states

    @property
    def pairs_per_choice(self) -> int:
        """A under a randomised policy, and otherwise 1."""
        return self.sets.successors.n_actions if self.players.is_randomised else 1

    @functools.cached_property
    def choices(self) -> Bools:
        """The (S, C) mask of the choices that may be played."""
        return self.any_by_choice(self.playable)

    def pairs_in(self, states: Bools) -> Bools:
        """Return the (S·A,) mask of the playable pairs of an (S,) mask of states."""
        return self.playable & states.repeat(self.sets.successors.n_actions)

    def extreme_rows(self, values: Floats) -> ExtremeRows:
        """Return the rows that the player of the sets finds best at (S,) values."""
        return self.sets.solve(values, self.playable, maximise=self.players.sets_maximise, region=self.region)

    def any_by_choice(self, pairs: Bools) -> Bools:
        """Return the (S, C) mask of the choices that play a pair of an (S·A,) mask."""
        by_pair = (pairs & self.playable).reshape(self.n_states, -1)
        return np.asarray(by_pair.any(axis=1, keepdims=True)) if self.players.is_randomised else by_pair

    def pairs_of(self, choices: Bools) -> Bools:
        """Return the (S·A,) mask of the pairs that an (S, C) mask of choices plays."""
        return self.playable & choices.ravel().repeat(self.pairs_per_choice)

    def chosen(self, strategies: Strategies) -> Bools:
        """Return the (S, C) mask of the choices that a strategy makes."""
        n_choices = self.sets.successors.n_actions // self.pairs_per_choice
        return np.asarray(strategies.choices[:, None] == np.arange(n_choices))

    def mean_by_choice(self, numbers: Floats, rounding: float = 0.0) -> Floats:
        """Return (S, C) means of (S·A,) numbers, rounded up if ``rounding`` is 1 and down if it is −1."""
        if not self.players.is_randomised:
            return numbers.reshape(self.n_states, -1)
        terms = (self.players.action_probabilities * np.where(self.playable, numbers, 0.0)).reshape(
            self.n_states, -1
        )
        margin = EPSILON * terms.shape[1] * np.abs(terms).sum(axis=1, keepdims=True, where=np.isfinite(terms))
        return terms.sum(axis=1, keepdims=True) + rounding * margin

    def by_choice(self, advantages: Advantages) -> Advantages:
        """Return the (S, C) advantages of the choices, from those of the pairs."""
        return Advantages(
            value=self.mean_by_choice(advantages.value),
            low=self.mean_by_choice(advantages.low, rounding=-1),
            high=self.mean_by_choice(advantages.high, rounding=1),
            leaving=self.mean_by_choice(advantages.leaving),
        )

    def replace_strategies(self, old: Strategies, states: Bools, new: Strategies) -> Strategies:
        """Return the old strategies, with the new ones at an (S,) mask of states and their playable pairs."""
        rows = old.rows.replace_where(self.pairs_in(states), new.rows)
        return Strategies(np.where(states, new.choices, old.choices), rows)

    def attractor_against_minimiser(self, strategies: Strategies) -> Attractor:
        """Return an empty attractor for the maximiser, who keeps to its strategy against every reply."""
        pairs = self.playable
        if self.players.policy_maximises:
            pairs = self.pairs_of(self.chosen(strategies))
        sets = self.sets
        if self.players.sets_maximise and not sets.has_one_row:
            sets = sets.with_rows(strategies.rows, pairs)
        return Attractor(sets, pairs, Control(actions=self.players.maximiser.actions, rows=False))


@dataclass(frozen=True, kw_only=True)
class StoppingGame(Game):
    """A game whose value is the expected sum of the rewards until a play stops, plus the stop value there.

    Never to stop is worst for the maximiser, so no end component may have a positive gain. The maximiser
    must be able to make every play stop. A state that has no playable pair must stop. If there are
    regions, only the states of region 0 play.

    Attributes:
        stop_values: (S, 2) lower and upper bounds on what stopping gives, or −∞ where a state cannot stop.
            Only a policy that maximises may have the choice between stopping and playing on.
        known_bounds: (S, 2) bounds on the values that are known already. They may be infinite.
        least_scale: Values of a smaller size than this are computed only to a share of it.
    """

    stop_values: Floats
    known_bounds: Floats
    least_scale: float

    def scale_of(self, values: Floats) -> Floats:
        """Return the sizes to which the errors of some values are compared."""
        return np.maximum(np.abs(values), self.least_scale)

    @property
    def policy_has_options(self) -> bool:
        """Whether some state has several choices, or may either stop or play on."""
        return bool((self.choices.sum(axis=1) + (self.stop_values[:, 0] > -np.inf) > 1).any())

    def has_options(self, *, maximiser: bool) -> bool:
        """Return whether the maximiser, or else the minimiser, has anything to decide."""
        if self.players.sets_maximise == maximiser and not self.sets.has_one_row:
            return True
        return self.players.policy_maximises == maximiser and self.policy_has_options

    def levels_of_chain(self, strategies: Strategies) -> Ints:
        """Return (S,) levels such that the strategies lead from each state that plays on to a lower one."""
        pairs = self.pairs_of(self.chosen(strategies))
        chain = Attractor(
            self.sets.with_rows(strategies.rows, pairs), pairs, Control(actions=True, rows=True)
        )
        return self._add_stops(chain, strategies.choices == STOPS).level

    def _add_stops(self, attractor: Attractor, stops: Bools) -> Attractor:
        """Add the best stops first. Values spread from those, so the levels are a good order for sweeps."""
        stop_values = np.where(stops, self.stop_values[:, 0], -np.inf)
        return attractor.add(stops & (stop_values == stop_values.max())).add(stops)

    def first_strategies(self) -> tuple[Strategies, Ints]:
        """Return strategies that stop wherever they can, and otherwise head for a stop, and (S,) levels."""
        can_stop = self.stop_values[:, 0] > -np.inf
        attractor = Attractor(self.sets, self.playable, self.players.maximiser, self.region)
        may_be_entered = can_stop if self.region is None else can_stop & (self.region == 0)
        level = self._add_stops(attractor, may_be_entered).level
        choices, rows = strategies_towards(self, attractor, can_stop)
        return Strategies(choices, self.sets.with_own_rewards(rows)), level


def strategies_towards(game: Game, attractor: Attractor, targets: Bools) -> Strategies:
    """Return strategies with which the maximiser surely reaches the targets from their attractor.

    Any pair that advances would do. But one that advances rarely, and otherwise falls back, may take longer
    than floats can count. So each state takes the advancing pair with the least expected level.
    """
    rows, advantages, _ = attractor.advancing_rows(game.playable, maximise=game.players.sets_maximise)
    advances = game.any_by_choice(attractor.advancing_pairs)
    candidates = np.where(advances.any(axis=1, keepdims=True), advances, game.choices)
    choices = np.where(candidates, game.mean_by_choice(advantages.value), -np.inf).argmax(axis=1)
    return Strategies(np.where(targets, STOPS, choices), rows)
