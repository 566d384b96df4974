"""One application of L: a sweep of the inner problems, and the arrays that it keeps for the next."""

import functools
import math
import types
from typing import Any, NamedTuple

import numpy as np

from .._util.arrays import Bools, Floats
from .._util.jit import compiled_as, inline, jit, jitable
from ..sets.batch import ListKernel
from ..sets.maximum import normalise_objective
from ..sets.sweep.kernel import InnerSolutions, StateRanking, SweepCode, new_ranking, new_solutions
from ..sets.sweep.rewards import RowRewards, collect_points_with_rewards, dense_objectives, sweep_with_rewards
from ..sets.sweep.rows import RowMasks, SetRows, longest_row
from ..sets.sweep.sweep import RowGroups, collect_points, group_rows, sweep
from .bellman import Goal, Scale
from .linear import Moves
from .threads import run_together, thread_count, threaded
from .transition_rewards import Differences

EPSILON = float(np.finfo(float).eps)
_STATED_ROUNDING = 1e-12
"""The allowance for a point that meets a statement's constraints only up to rounding."""


class Problem(NamedTuple):
    """An operator as the loops take it. L is the goal's, plus ``offset``."""

    code: tuple[Any, int, bool]  # The kernel, as an address or a Python function, and what it is handed.
    rows: SetRows
    restriction: RowMasks
    goal: Goal
    offset: float  # Taken off the rewards, so that a large constant does not swallow their digits.
    differences: Differences | None  # The part of the rewards that depends on the next state.

    @property
    def has_compiled_kernel(self) -> bool:
        """Whether the kernel is an address. With the compiler off, a plain function stands for one."""
        return _is_address(self.code[0])

    @property
    def has_statements(self) -> bool:
        """Whether some set has only a statement. Its points are members only up to rounding."""
        kernel = self.code[0]
        return isinstance(kernel, ListKernel) and kernel.has_statements

    def stall_limit(self, size: int) -> int:
        """For how many sweeps the gain bounds may stand still, or 0 for no limit.

        Statements may hide that a state absorbs. Then the bounds never meet, and each sweep calls solvers.
        The limit grows with the number of states, since a sweep carries a value only one step.
        """
        return 200 + 10 * size if self.has_statements and self.goal.discount == 1 else 0

    def with_pair_rewards(self, goal: Goal) -> "Problem":
        """The same sets under another goal, without any rewards that depend on the next state."""
        return self._replace(goal=goal, differences=None)


def _is_address(kernel: object) -> bool:
    return isinstance(kernel, int | types.FunctionType)


class Work(NamedTuple):
    """The sets, and what the last sweep of them left."""

    rows: SetRows
    groups: RowGroups
    ranking: StateRanking
    answers: InnerSolutions
    below: Floats  # (S,): the lower end of Lu.
    above: Floats  # (S,): its upper end.
    rounding: float  # The relative error of a sum over the longest row.
    differences: Differences | None  # As for `Problem`. Only the interpreter sweeps with them.
    row_rewards: RowRewards | None  # The same, on the scale of the last sweep.


@jitable
def new_work(rows: SetRows, restriction: RowMasks, size: int) -> Work:
    return Work(
        rows,
        group_rows(rows.indptr, restriction[0], restriction[1]),
        new_ranking(size),
        new_solutions(len(rows.indptr) - 1, len(rows.states)),
        np.empty(size),
        np.empty(size),
        _rounding(rows.indptr),
        None,
        None,
    )


@jit
def _rounding(indptr: Any) -> float:
    return EPSILON * (4 + math.sqrt(longest_row(indptr)))


def for_interpreter(problem: Problem, size: int) -> tuple[SweepCode, Work]:
    """The first two arguments of `solve_inner`, for a caller in Python."""
    code = problem.code
    work = new_work(problem.rows, problem.restriction, size)
    if problem.has_statements:
        work = work._replace(rounding=max(work.rounding, _STATED_ROUNDING))
    if problem.differences is not None:
        row_rewards = problem.differences.new_row_rewards()
        return code, work._replace(differences=problem.differences, row_rewards=row_rewards)
    if problem.has_compiled_kernel:
        code = threaded(code[0], len(problem.rows.states)), code[1], code[2]
    return code, work


@inline
def _sweep_compiled(code: SweepCode, work: Work, goal: Goal, scale: Scale) -> Scale:
    sweep(code, work.rows, work.groups, work.ranking, work.answers)
    return scale


@compiled_as(_sweep_compiled)
def _sweep(code: SweepCode, work: Work, goal: Goal, scale: Scale) -> Scale:
    """Answer every row for ``work.ranking.u``, which has this scale, and return the scale of the answers.

    A kernel in Python that knows how pairs score can spare those that cannot be their state's best.
    """
    kernel = code[0]
    u = work.ranking.u
    if work.differences is not None and work.row_rewards is not None:
        scale = work.differences.add_to_objective(u, work.row_rewards, scale, goal.sign)
    if hasattr(kernel, "aim") and not len(goal.shares):
        kernel.aim(goal.rewards.reshape(len(u), -1), scale.factor)
    if work.row_rewards is None:
        sweep(code, work.rows, work.groups, work.ranking, work.answers)
    elif _is_address(kernel):
        _sweep_rows_on_threads(code, work, work.row_rewards)
    else:
        _sweep_rows_in_python(code, work, work.row_rewards)
    return scale


def _sweep_rows_on_threads(code: SweepCode, work: Work, rewards: RowRewards) -> None:
    threads = thread_count(len(work.rows.states))
    u = work.ranking.u
    arguments = code, work.rows, work.groups, u, rewards, work.answers, u.argsort()
    calls = [functools.partial(sweep_with_rewards, *arguments, part, threads) for part in range(threads)]
    run_together(calls)


def _sweep_rows_in_python(code: SweepCode, work: Work, rewards: RowRewards) -> None:
    """A kernel in Python takes a table of objectives, with one for each row, in place of u."""
    kernel, maximizer, _ = code
    rows, answers = work.rows, work.answers
    objectives = dense_objectives(work.ranking.u, rewards)
    is_simplex = np.diff(rows.indptr) == 0
    answers.value[is_simplex] = answers.bound[is_simplex] = objectives[is_simplex].max(axis=1)
    answers.spill[is_simplex] = 1.0
    kernel(rows, np.flatnonzero(~is_simplex), work.ranking._replace(u=objectives), 1, answers, maximizer)


@jitable
def solve_inner(code: Any, work: Work, goal: Goal, u: Floats) -> Scale:
    """Solve every inner problem at u, into ``work.answers``."""
    top, half_span = normalise_objective(u, goal.sign, work.ranking.u)
    stretch = goal.sign * goal.discount
    scale = Scale(stretch * top, stretch * 2 * half_span, max(abs(top), 2 * half_span))
    return _sweep(code, work, goal, scale)


@jit
def extreme_points(sorts: bool, work: Work, rewards: RowRewards | None, wanted: Bools, room: int) -> Moves:
    """The last sweep's rows of the ``wanted`` pairs, as (pair, successor, probability).

    Args:
        rewards: ``work.row_rewards``. As an argument, its type lets numba compile only the branch in use.
        room: On how many unlisted states a row may lie. Beyond that, two states stand for them all.
    """
    rows, groups, ranking, answers = work.rows, work.groups, work.ranking, work.answers
    if rewards is None:
        return collect_points(sorts, rows, groups, ranking, answers, wanted, room)
    return collect_points_with_rewards(sorts, rows, groups, ranking.u, rewards, answers, wanted, room)
