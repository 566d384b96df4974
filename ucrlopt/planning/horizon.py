"""Robust and optimistic planning over a finite horizon, by backward induction."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._util.arrays import Floats, Ints
from .._util.errors import InputError
from .._util.progress import Progress
from .._util.validation import check_integer
from .bellman import OVERFLOWING, step_back
from .operator import Operator, checked_values
from .policy import by_step, under
from .question import Model, operator_for, until_episode_ends
from .sweeper import Sweeper, failure
from .values import Values
from .work import EPSILON

_LONGEST = 10**7
_MOST_ACTIONS = 2 * 10**9
"""The most entries of a policy that has one for each step and state."""
_WIDE_ACTIONS = 10**6
"""Up to this many entries they are int64, and beyond it of the smallest type that serves."""


def finite_horizon(
    model: Model,
    horizon: int,
    *,
    pessimistic: bool = False,
    policy: ArrayLike | None = None,
    terminal: ArrayLike | None = None,
) -> Values:
    """The best or the worst case of the expected sum of ``horizon`` rewards. Rows may change with the step.

    On a Gymnasium model, the sum ends with the episode, and an episode that has ended gets no terminal value.

    Args:
        model: A `PlausibleMDP` or a plain `MDP`, or the name or path of one.
        pessimistic: Take the worst row of each set, and still the best action.
        policy: Bound this policy's value: an action's index for each state, or (S, A) probabilities, or one
            of those for each step, such as an earlier result's ``policy``.
        terminal: What each state is worth after the last step. By default 0.
    """
    steps = check_integer(horizon, "horizon", least=0, most=_LONGEST)
    given = operator_for(model, pessimistic, None)
    size = given.given.n_states
    changing = None if policy is None else by_step(policy, given.given, steps)
    if policy is not None and changing is None:
        given = given._but(policy=given.given.operator(policy=policy).policy)
    played = given.policy if changing is None else changing

    problem = until_episode_ends(given)
    operator = problem.operator
    last = np.zeros(len(problem.ended))
    if terminal is not None:
        last[:size] = checked_values(terminal, size, "terminal")
        last[problem.ended] = 0
    induction = _Induction(operator, steps, last, None if changing is None else problem.extend(changing, 1))
    actions = _room_for_policy(steps if played is None else 0, len(last), operator.given.n_actions)
    u, stages, offset = induction.back_to(0, actions)

    # L moves no two vectors further apart, so the errors of the steps only add up.
    level, constant = math.fsum(stages.level), steps * offset
    rounding = stages.margin.sum() + 2 * EPSILON * (abs(level) + abs(constant) + np.abs(u)) * (steps > 0)
    bounds = np.column_stack([u - rounding, u + (rounding + stages.excess.sum())]) + (level + constant)
    certified = bool(stages.certified.all())
    return Values(
        bounds=bounds[:size],
        policy=actions[:, :size] if played is None else played,
        certified=certified,
        converged=True,
        sweeps=steps,
        operator=operator,
        caveats=operator._assumptions(certified=certified),
        _ahead=induction,
    )


class _Stage(NamedTuple):
    """One step back, or as arrays all. Lu lies between the new u + level, and that + excess."""

    level: Any  # Kept out of u, so that its digits go to the differences between states.
    excess: Any
    margin: Any  # For rounding, at both ends.
    certified: Any


class _Induction(NamedTuple):
    """A finite-horizon problem. Called on a step, it gives the u that this step looks ahead to."""

    operator: Operator
    steps: int
    terminal: Floats
    changing: Any  # A policy for each step, or None.

    def __call__(self, step: int) -> Floats:
        first = check_integer(step, "step", least=0, most=max(self.steps - 1, 0)) + 1
        return self.back_to(min(first, self.steps), np.empty(0, np.int64))[0]

    def back_to(self, first: int, actions: Ints) -> tuple[Floats, _Stage, float]:
        """The u of step ``first``, the stages on the way, and the offset that each leaves out.

        Args:
            actions: (steps, S), written, or empty if the best actions are not wanted.
        """
        problem, u = self.operator._problem(0.0), self.terminal.copy()
        sweeper = Sweeper(problem, len(u))
        stages = np.zeros((self.steps - first, len(_Stage._fields)))
        unwanted = np.empty(len(u), actions.dtype)
        with Progress("Planning", len(stages)) as bar:
            for step in reversed(range(first, self.steps)):
                if self.changing is not None:
                    rewards, shares = under(self.changing[step], problem.goal.rewards)
                    sweeper.goal = problem.goal._replace(rewards=rewards, shares=shares)
                stages[step - first] = _step_back(sweeper, u, actions[step] if len(actions) else unwanted)
                bar.advance()
        return u, _Stage(*stages.T), problem.offset


def _step_back(sweeper: Sweeper, u: Floats, policy: Ints) -> _Stage:
    """Replace u by the lower end of Lu. The upper end follows it at the widest gap of any state."""
    work = sweeper.work
    if len(sweeper.goal.shares):
        margin = sweeper(u).margin
        level = work.below.min()
        u[:] = work.below - level
        return _Stage(level, (work.above - work.below).max(), margin, sweeper.choose(0.0)[2] >= 0)
    scale = sweeper.solve(u)
    step = step_back(sweeper.goal, work.answers, scale.factor, u, policy)
    if not step.largest < OVERFLOWING:
        raise failure(sweeper.goal, len(u))
    return _Stage(scale.shift, step.widest, work.rounding * (step.largest + scale.magnitude), step.certified)


def _room_for_policy(steps: int, size: int, n_actions: int) -> Ints:
    if steps * size > _MOST_ACTIONS:
        raise InputError(
            f"a policy for {steps:,} steps and {size:,} states has over {_MOST_ACTIONS:,} entries"
        )
    kind = np.int64 if steps * size <= _WIDE_ACTIONS else np.min_scalar_type(-n_actions)
    return np.empty((steps, size), kind)
