"""The loop of extended value iteration. It is written once, and runs compiled or in the interpreter."""

from typing import Any, NamedTuple

import numpy as np

from .._util.arrays import Floats, Ints
from .._util.jit import jit, jitable
from ..sets.sweep.rows import SetRows
from .bellman import Goal, advance, back_up, choose, write_residual
from .jump import SparseJump, jump
from .linear import SparseSolver
from .pace import DAMPING, FIRST_LOOK, JUMP, RETREAT, STOP, new_pace, next_move
from .work import Problem, Work, for_interpreter, new_work, solve_inner

_SMALL = 128
"""Up to this many states the whole loop is compiled, and jumps are dense."""
_MEDIUM = 2000
"""Up to this many, the first few sweeps are. Beyond, NumPy's sort and threads outweigh the interpreter."""
_SPARSE_PRICE = 60
"""What a sparse jump costs, in compiled sweeps."""
_FIRST_SPELL = 200
_INTERPRETED_SPELL = 50


class Limits(NamedTuple):
    """How far the loop goes."""

    tol: float  # It stops when the gain bounds are this close,
    budget: int  # or after this many sweeps in all.
    spell: int  # It pauses after this many sweeps, and can go on as if it had not.
    price: int  # What a jump costs, in sweeps. 0 forbids jumps.


class Findings(NamedTuple):
    """What the last sweep found, without the problem's offset."""

    stopped: bool  # Otherwise the loop only paused, and u has moved on since this sweep.
    sweeps: int
    low: float  # ``policy`` earns at least this.
    high: float
    blur: float  # The part of high − low that more sweeps do not remove.
    duality_gap: float  # NaN if not certified.
    span: float  # Of the discounted u.
    policy: Ints


@jitable
def _iterate(
    code: Any, work: Work, goal: Goal, limits: Limits, u: Floats, best: Floats, pace: Any, how: Any
) -> Findings:
    """Move u towards a fixed point of L, up to a constant.

    Args:
        u: (S,), changed in place.
        best: (S,), and ``pace``: what `next_move` keeps.
        how: How to `jump`.
    """
    step = np.empty(len(u))
    swept = 0
    while True:
        scale = solve_inner(code, work, goal, u)
        bounds = back_up(goal, work.answers, scale, work.rounding, u, work.below, work.above)
        move = next_move(pace, bounds, limits.tol, limits.budget, limits.price, u, best)
        if move != STOP and move != RETREAT:
            write_residual(goal.span, u, work.below, step)
            if move == JUMP:
                jump(code[2], work, goal, scale.factor, step, pace[0]["length"], how)
            advance(goal.span, u, step, 1.0 if move == JUMP else DAMPING)
        swept += 1
        if move == STOP or swept == limits.spell:
            break

    # A tie may cost what is left of the tolerance, and the lower end pays for it.
    unused = limits.tol - (bounds.high - bounds.low)
    policy = np.empty(len(u), np.int64)
    loss, gap = choose(goal, work.answers, scale.factor, 0.5 * unused if unused >= 0 else 0.0, policy)
    low = bounds.low - loss
    return Findings(
        move == STOP, pace[0]["sweeps"], low, bounds.high, bounds.blur, gap, abs(scale.factor), policy
    )


@jit
def _iterate_compiled(
    code: Any, rows: Any, restriction: Any, goal: Any, limits: Any, u: Floats, best: Floats, pace: Any
) -> Any:
    """`_iterate` behind plain tuples, which cross from Python several times faster than named ones."""
    work = new_work(SetRows(*rows), restriction, len(u))
    return _iterate(code, work, Goal(*goal), Limits(*limits), u, best, pace, None)[:]


class _Interpreter(NamedTuple):
    """What the loop needs when Python runs it."""

    code: Any
    work: Work
    price: int
    how: Any


class Iteration:
    """One run of the loop on ``u``, in the way that suits the model's size and sets.

    It goes in short spells, between which Ctrl-C is heard and progress can be shown.

    Attributes:
        u: The iterate.
        spent: The sweeps that count against the budget but were not made at the present pace.
    """

    def __init__(self, problem: Problem, u: Floats, tol: float, budget: int, accelerate: bool) -> None:
        self.spent = 0
        self._problem = problem
        self.u = u
        self._tol = tol
        self._budget = budget
        self._accelerate = accelerate
        self._best = np.empty(len(u))
        self._pace = new_pace(problem.stall_limit(len(u)) if accelerate else 0)
        self._nanoseconds = 10 * (len(problem.rows.states) + len(problem.goal.rewards))  # A sweep's, roughly.
        self._is_compiled = problem.has_compiled_kernel and problem.differences is None
        self._is_fused = self._is_compiled and len(u) <= _SMALL
        self._steer = len(u) > _SMALL and not np.count_nonzero(u)
        self._interpreter: _Interpreter | None = None

    def attempt(self) -> Findings | None:
        """The first spell, if it is sure to be quick and has something to show."""
        if self._is_fused:
            return self._fused(self._budget, _FIRST_SPELL)
        if not self._is_compiled or len(self.u) > _MEDIUM or self._nanoseconds >= 500_000:
            return None
        # An agent's plan starts warm, and often ends before the interpreter's set-up would have.
        found = self._fused(min(self._budget, FIRST_LOOK), FIRST_LOOK, jumps=False)
        if found.sweeps == self._budget or not found.high - found.low > self._tol:
            return found
        self.spent += found.sweeps
        self._pace = new_pace()
        return None

    def resume(self) -> Findings:
        """Run the next spell."""
        budget = self._budget - self.spent
        if self._is_fused:
            found = self._fused(budget, 100 + 100_000_000 // self._nanoseconds)
        else:
            self._interpreter = self._interpreter or self._set_up()
            code, work, price, how = self._interpreter
            limits = Limits(self._tol, budget, _INTERPRETED_SPELL, price * self._accelerate)
            found = _iterate(code, work, self._problem.goal, limits, self.u, self._best, self._pace, how)
        return found._replace(sweeps=self.spent + int(found.sweeps))

    def _fused(self, budget: int, spell: int, *, jumps: bool = True) -> Findings:
        code, rows, restriction, goal, _, _ = self._problem
        price = 3 + len(self.u) ** 3 // (20 * self._nanoseconds) if jumps and self._accelerate else 0
        limits = self._tol, budget, spell, price
        found = _iterate_compiled(code, rows[:], restriction, goal[:], limits, self.u, self._best, self._pace)
        return Findings._make(found)

    def _set_up(self) -> _Interpreter:
        problem = self._problem
        size = len(self.u)
        code, work = for_interpreter(problem, size)
        steer = self._steer and problem.goal.span == np.inf and not len(problem.goal.shares)
        how = None if size <= _SMALL else SparseJump(SparseSolver(problem.rows, size), steer=steer)
        return _Interpreter(code, work, _SPARSE_PRICE if problem.has_compiled_kernel else 1, how)
