"""The probability of reaching a goal within a number of steps, by backward induction.

`finite_horizon` carries one vector, and an error that is the same for all states. A tiny probability would be
lost in that error. So here the lower and the upper bounds are two vectors, each rounded outwards at every
step.
"""

import dataclasses
from typing import NamedTuple

import numpy as np

from ..._util.arrays import Bools, Floats, Ints, Policy
from ..._util.progress import Progress
from ..._util.validation import check_integer
from ...mdp.model import MDP
from ..bellman import terms_under_policy
from ..finite_horizon import allocate_policy
from ..operator import Operator
from ..stopping.bounds import relative_widths
from ..stopping.game import STOPS, Game
from .problem import Solution, game_until, policy_of, stationary_model


class StepLimitedReach(NamedTuple):
    """The problem of reaching a goal within a number of steps.

    Attributes:
        operator: The operator of every step.
        is_goal: (S,) mask of the goal.
        is_avoided: (S,) mask of the states to avoid.
        steps: The most steps.
        step_policies: (steps, S) actions or (steps, S, A) probabilities to follow, or None.
    """

    operator: Operator
    is_goal: Bools
    is_avoided: Bools
    steps: int
    step_policies: Policy | None

    def solve(self, game: Game) -> Solution:
        """Return the bounds and the policy, given the operator's game."""
        policy = self.step_policies if self.operator.policy is None else self.operator.policy
        best_actions = None
        if policy is None:
            policy = best_actions = allocate_policy(self.steps, self.operator.given)
        bounds = np.column_stack(self._go_back(game, first_step=0, best_actions=best_actions))
        return Solution(bounds, policy, relative_widths(bounds), self.extreme_model)

    def extreme_model(self, step: int) -> MDP:
        """Return the extreme MDP of a step. The values after it are not stored, but computed again."""
        next_step = check_integer(step, "step", least=0, most=max(self.steps - 1, 0)) + 1
        ends = self.is_goal | self.is_avoided
        game = game_until(self.operator, ends, with_rewards=False, maximises=not self.operator.minimize)
        low, high = self._go_back(game, first_step=next_step)
        rows = game.extreme_rows(low if game.players.sets_maximise else high).rows
        return stationary_model(self.operator, rows)(step)

    def _go_back(
        self, game: Game, first_step: int, best_actions: Ints | None = None
    ) -> tuple[Floats, Floats]:
        """Return the (S,) lower and upper bounds at a step, and write any (steps, S) ``best_actions``."""
        low = high = self.is_goal.astype(float)
        steps = range(first_step, self.steps)
        terms = self.operator._sweep_problem().terms
        step_game = game
        with Progress("Planning", len(steps)) as progress:
            for step in reversed(steps):
                if self.step_policies is not None:
                    step_terms = terms_under_policy(terms, self.step_policies[step])
                    step_game = dataclasses.replace(
                        game,
                        playable=game.playable & (step_terms.rewards > -np.inf),
                        players=game.players._replace(action_probabilities=step_terms.action_probabilities),
                    )
                low, choices_for_low = _step_back(step_game, low, rounding=-1)
                high, choices_for_high = _step_back(step_game, high, rounding=1)
                if best_actions is not None:
                    choices = choices_for_low if game.players.policy_maximises else choices_for_high
                    best_actions[step] = policy_of(self.operator, choices)
                progress.advance()
        return low, high


def _step_back(game: Game, values: Floats, rounding: int) -> tuple[Floats, Ints]:
    """Return the (S,) values one step earlier, rounded up for 1 and down for −1, and the best choices."""
    players = game.players
    # With the baseline 0, an advantage is a Q-value.
    _, of_rows, dual_bound = game.sets.solve(
        values, game.playable, maximise=players.sets_maximise, baseline=np.zeros(len(values))
    )
    of_feasible_rows = of_rows.high if rounding > 0 else of_rows.low
    q_values = dual_bound if players.sets_maximise == (rounding > 0) else of_feasible_rows
    sign = 1.0 if players.policy_maximises else -1.0
    signed = np.where(game.choices, sign * game.mean_by_choice(q_values, rounding), -np.inf)
    choices = signed.argmax(axis=1)
    best = signed[np.arange(len(values)), choices]
    plays = best > -np.inf
    return np.where(plays, sign * best, values).clip(0, 1), np.where(plays, choices, STOPS)
