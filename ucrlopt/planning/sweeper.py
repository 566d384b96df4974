"""L applied one vector at a time, for whatever is not EVI's own loop."""

import functools
from typing import Any

import numpy as np
from scipy import sparse

from .._util.arrays import Bools, Floats, Ints
from .._util.errors import InputError
from .._util.jit import jit
from ..sets.batch import check_dense
from .bellman import LARGEST_REWARD, TOO_LARGE, Bounds, Goal, Scale, back_up, choose, write_worths
from .linear import Moves
from .work import Problem, Work, extreme_points, for_interpreter, solve_inner

_FUSED_STATES = 300
"""Up to this many states, one compiled call beats NumPy's sort."""


@jit
def _solve_compiled(code: Any, work: Work, goal: Goal, u: Floats) -> Scale:
    return solve_inner(code, work, goal, u)


class Sweeper:
    """Applies a problem's L, less its offset. Each sweep starts from the answers of the last.

    Args:
        every_pair: Whether each pair's own answer matters, and not only each state's best.
    """

    def __init__(self, problem: Problem, size: int, *, every_pair: bool = False) -> None:
        self.goal = problem.goal
        self.problem_code = problem.code
        self.sweeps = 0
        self._solve = solve_inner
        code, self.work = for_interpreter(problem, size)
        if isinstance(problem.code[0], int) and problem.differences is None and size <= _FUSED_STATES:
            code = problem.code
            self._solve = _solve_compiled
        elif every_pair and hasattr(code[0], "aim"):
            code = functools.partial(code[0]), code[1], code[2]  # This has no `aim`, so every pair is solved.
        self.code = code

    def solve(self, u: Floats) -> Scale:
        """Sweep, and leave the inner problems' answers in ``work``."""
        self.sweeps += 1
        self.scale = self._solve(self.code, self.work, self.goal, u)
        return self.scale

    def __call__(self, u: Floats) -> Bounds:
        """Sweep, and leave the ends of Lu in ``work`` too."""
        work = self.work
        bounds = back_up(self.goal, work.answers, self.solve(u), work.rounding, u, work.below, work.above)
        if bounds.low != bounds.low:
            raise failure(self.goal, len(u))
        return bounds

    def choose(self, allowance: float) -> tuple[Ints, float, float]:
        """The last sweep's greedy policy, what its ties cost, and its duality gap or NaN."""
        policy = np.empty(len(self.work.below), np.int64)
        return policy, *choose(self.goal, self.work.answers, self.scale.factor, allowance, policy)

    def worths(self) -> Floats:
        """(2, S, A): a lower and an upper bound on each pair's worth at the last sweep."""
        size = len(self.work.below)
        ends = np.empty((2, len(self.goal.rewards) // size, size))
        write_worths(self.goal, self.work.answers, self.scale, self.work.rounding, ends)
        return ends.transpose(0, 2, 1)

    def points(self, pairs: Bools, room: int = 0) -> Moves:
        """The last sweep's rows of some pairs, as from `extreme_points`."""
        return extreme_points(self.code[2], self.work, self.work.row_rewards, pairs, room)

    def rows(self, pairs: Bools) -> Any:
        """The last sweep's rows of some pairs in full, as a CSR array of shape (S·A, S)."""
        size, answers = len(self.work.below), self.work.answers
        spills = pairs & (answers.spill > 0)
        room = int(min((answers.spill[spills] / answers.cap[spills]).max(initial=0) + 1, size))
        check_dense(room * int(pairs.sum()), "the extreme rows of these sets")
        owners, successors, masses = self.points(pairs, room)
        rows = sparse.csr_array((masses.clip(min=0), (owners, successors)), shape=(len(pairs), size))
        rows.eliminate_zeros()
        return rows


def failure(goal: Goal, size: int) -> InputError:
    """Why a sweep gave NaN."""
    unavoidable = (
        goal.rewards[goal.shares > 0] if len(goal.shares) else goal.rewards.reshape(size, -1).max(axis=1)
    )
    if unavoidable.min() < -LARGEST_REWARD:
        return InputError(TOO_LARGE)
    return InputError("a set's maximiser failed, or gave a point that is not a distribution")
