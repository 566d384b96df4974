"""The states from which the maximiser can reach some targets with probability 1.

This is the usual nested search. The states that cannot reach a target at all form a *trap*, in which the
minimiser can keep a play for ever. The maximiser also loses wherever the minimiser can enter a trap with
positive probability. It must avoid the pairs that lead there, which may leave further states unable to reach
a target. The search repeats until it finds no new trap.
"""

import dataclasses
import itertools
from typing import NamedTuple

import numpy as np

from ..._util.arrays import Bools
from ..stopping.attractors import Attractor
from ..stopping.game import STOPS, Game, Strategies, strategies_towards


class AlmostSure(NamedTuple):
    """The result of `almost_surely`.

    Attributes:
        game: The game in which only the winning states play, and only in ways that stay among them.
        targets: (S,) mask of the targets.
        winning: The maximiser's attractor of the targets in that game, which holds all the winning states.
        losing: The minimiser's attractor of the traps. The states of one trap have the same level.
        trapping_pairs: (S·A,) mask of the pairs with which the minimiser can stay in a trap.
    """

    game: Game
    targets: Bools
    winning: Attractor
    losing: Attractor
    trapping_pairs: Bools

    @property
    def is_doubtful(self) -> bool:
        """Whether the search took a probability for 0 without a proof."""
        return self.winning.is_doubtful or self.losing.is_doubtful

    def winning_strategies(self) -> Strategies:
        """Return strategies for the winning states, with which the maximiser surely reaches a target."""
        return strategies_towards(self.game, self.winning, self.targets)

    def losing_strategies(self, game: Game) -> Strategies:
        """Return strategies for the losing states of the whole game, with which the minimiser wins."""
        losing = self.losing
        rows = losing.advancing_rows(game.pairs_in(losing.states)).rows
        if not game.players.sets_maximise:
            staying = game.sets.with_rewards_times(0).solve(
                np.zeros(game.n_states), self.trapping_pairs, maximise=True, region=losing.level
            )
            rows = rows.replace_where(self.trapping_pairs, staying.rows)
        wins = game.any_by_choice(self.trapping_pairs | losing.advancing_pairs)
        return Strategies(np.where(wins.any(axis=1), wins.argmax(axis=1), STOPS), rows)


def almost_surely(
    game: Game,
    targets: Bools,
    *,
    known_losing: Bools | None = None,
    forbidden_pairs: Bools | None = None,
    max_rounds: int | None = None,
) -> AlmostSure | None:
    """Find the states from which the maximiser surely reaches the (S,) mask of targets.

    Args:
        game: A game in which the targets play no action.
        targets: The targets.
        known_losing: (S,) mask of some states at which the maximiser is known to lose.
        forbidden_pairs: (S·A,) mask of the pairs with which the maximiser loses at once.
        max_rounds: After this many traps, give up and return None.
    """
    forbidden = np.zeros(len(game.playable), bool) if forbidden_pairs is None else forbidden_pairs
    if not game.players.is_randomised and game.players.policy_maximises:
        # To stay put is no way out. Were it counted as one, a long chain would lose one state in each round.
        forbidden = forbidden | ~game.sets.successors.may_move
    losing = Attractor(game.sets, game.playable, game.players.minimiser)
    losing.add(np.zeros(game.n_states, bool) if known_losing is None else known_losing, forbidden)
    trapping_pairs = np.zeros(len(game.playable), bool)
    for _ in itertools.islice(itertools.count(), max_rounds):
        safe_game = dataclasses.replace(
            game,
            playable=game.pairs_in(~losing.states) & ~losing.hitting_pairs,
            region=losing.states.astype(np.int64) if losing.states.any() else None,
        )
        winning = Attractor(game.sets, safe_game.playable, game.players.maximiser, safe_game.region)
        winning.add(targets)
        trap = ~winning.states & ~losing.states
        if not trap.any():
            return AlmostSure(safe_game, targets, winning, losing, trapping_pairs)
        losing.is_doubtful |= winning.is_doubtful
        trapping_pairs |= safe_game.pairs_in(trap) & ~winning.hitting_pairs
        losing.add(trap)
    return None
