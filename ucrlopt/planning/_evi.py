"""Extended value iteration. There is one loop: small models run it compiled, and others interpreted."""

import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import Floats, Ints, flag, floats, positive, whole
from .._errors import ConvergenceWarning, InputError
from .._jit import hot, jit
from ..sets._maximum import normalise
from ..sets._rows import Rows, new_answers, new_ranking
from ..sets._sweep import Groups, sweep
from ._bellman import Goal, advance, backup, duality_gap, greedy, residual
from ._jump import SparseJumps, jump
from ._model import PlausibleMDP
from ._selection import SLACK, selecting
from ._threads import threaded

_DAMPING = 0.9
"""Makes periodic models converge, and leaves the bias unscaled."""
_MOST_COMPILED = 128
"""With more states, NumPy's sort, sparse solves and threads outweigh the interpreter's overhead."""
_FIRST_LOOK = 8
"""Sweeps before their rate of progress is believed."""
_FIRST_JUMP, _GROWTH, _LONGEST_JUMP, _STRIKES = 1e3, 30.0, 1e12, 7


@dataclass(frozen=True, slots=True, eq=False)
class Plan:
    """The result of `evi`.

    Attributes:
        gain_bounds: (low, high) on the optimistic gain: proved when ``certified``, and estimates otherwise.
        policy: An action for each state. An agent's planner may give (S, A) probabilities instead.
        values: The last u, with its minimum at 0. It approaches the optimistic bias.
        sweeps: How many times every inner problem was solved.
        converged: Whether the bounds are within the tolerance.
        certified: Whether every inner problem of the last sweep had a dual bound.
        duality_gap: The worst of the last sweep, divided by the span of u. None if not certified.
        slack: What support selection may have left out. The gain over the whole sets is at most high + slack.
        span: The bound on the bias span, if there was one.
    """

    gain_bounds: tuple[float, float]
    policy: Any = field(repr=False)
    values: Floats = field(repr=False)
    sweeps: int
    converged: bool
    certified: bool
    duality_gap: float | None = None
    slack: float = 0.0
    span: float | None = None


@hot
def _copy(source: Floats, target: Floats) -> None:
    for state in range(len(source)):  # numba takes seconds to compile a slice assignment.
        target[state] = source[state]


@jit
def _iterate(
    code: Any, arrays: Any, grouping: Any, asked: Any, u: Floats, budget: int, price: int, solver: Any
) -> tuple[int, float, float, float, float, Ints, Floats]:
    """Sweep until the gain bounds meet, updating ``u``. Returns the last sweep's findings.

    A jump costs about ``price`` sweeps, and 0 forbids it. When the sweeps' own progress promises worse, jumps of growing length
    take over. If they stop narrowing the bounds, sweeps resume from the best u, for twice as long as before.
    """
    rows, groups, goal = Rows(*arrays), Groups(*grouping), Goal(*asked)
    ranking, answers = new_ranking(len(u)), new_answers(len(goal.rewards), len(rows.states))
    lu, step, best = np.empty(len(u)), np.empty(len(u)), u.copy()
    length, strikes, narrowest, previous = 0.0, 0, np.inf, np.inf
    resume, wait = min(price, _FIRST_LOOK), _STRIKES * price
    sweeps = 0
    while True:
        top, half_span = normalise(u, goal.sign, ranking.u)
        sweep(code, rows, groups, ranking, answers)
        low, high = backup(goal, answers, top, 2 * half_span, u, lu)
        sweeps, width = sweeps + 1, high - low
        if not width > goal.tol or sweeps == budget:
            policy = greedy(goal, answers, 2 * half_span, len(u))
            return sweeps, low, high, duality_gap(answers), 2 * half_span, policy, answers.value
        if price and length == 0 and resume <= sweeps < budget - _STRIKES:
            reachable = max(goal.tol, 1e-13 * (half_span + abs(high)))
            if width * min(width / previous, 1.0) ** (3 * price) > reachable:
                length, narrowest = _FIRST_JUMP, np.inf
        previous = width
        if length > 0:
            strikes = 0 if width < 0.8 * narrowest else strikes + 1
            if width < narrowest:
                narrowest = width
                _copy(u, best)
            if strikes > _STRIKES or sweeps == budget - 1:
                _copy(best, u)
                length, resume, wait, previous = 0.0, sweeps + wait, 2 * wait, np.inf
                continue
        residual(goal, u, lu, step)
        if length > 0:
            jump(solver, (code[2], rows, groups, ranking, answers), goal, 2 * half_span, lu, step, length)
        advance(goal, u, step, 1.0 if length > 0 else _DAMPING)
        length = min(length * _GROWTH, _LONGEST_JUMP)


def evi(
    model: PlausibleMDP,
    *,
    tol: float = 1e-6,
    max_sweeps: int = 100_000,
    span: float | None = None,
    initial: ArrayLike | None = None,
    accelerate: bool = True,
) -> Plan:
    """The best gain of any plausible model, between bounds, and a policy that attains the lower one.

    With L u(s) = max over a of [reward + max over the pair's set of q·u], it repeats u ← u + 0.9 (Lu − u).
    At every sweep min(Lu − u) ≤ gain ≤ max(Lu − u): the lower end comes from feasible points, and the upper
    from dual bounds.

    Args:
        tol: Stop when the bounds are this close, in the rewards' units.
        max_sweeps: Then warn, and return the bounds so far. Where the best gain differs between states, they
            never meet.
        span: H. Replace Lu by min(Lu, min Lu + H), which finds the best gain among models whose bias spans at
            most H, once rewards may be lowered.
        initial: The first u, such as an earlier plan's values.
        accelerate: Replace long runs of sweeps by linear solves. The bounds come from sweeps either way.
    """
    if not isinstance(model, PlausibleMDP):
        raise InputError(f"evi takes a PlausibleMDP, not {type(model).__name__}. For an MDP, use solve")
    u = np.zeros(model.n_states) if initial is None else floats(initial, "initial")
    if u.shape != (model.n_states,) or not np.isfinite(u).all():
        raise InputError(f"initial must hold {model.n_states} finite numbers, one for each state")
    limit = np.inf if span is None else positive(span, "span", or_zero=True)
    tol, max_sweeps = positive(tol, "tol", or_zero=True), whole(max_sweeps, "max_sweeps")
    return make_plan(
        model, np.minimum(u - u.min(), limit), tol, limit, 1.0, max_sweeps, flag(accelerate, "accelerate")
    )


def make_plan(
    model: PlausibleMDP,
    u: Floats,
    tol: float,
    span: float = np.inf,
    sign: float = 1.0,
    max_sweeps: int = 100_000,
    accelerate: bool = True,
) -> Plan:
    """`evi` on checked arguments, taking over ``u``. With ``sign`` −1, each set plays its worst row."""
    (sweeps, low, high, gap, scale, policy, _), slack = _run(
        model, u, tol, span, sign, max_sweeps, accelerate
    )
    if low != low:
        raise InputError("a set's maximiser failed, or gave a point that is not a distribution")
    if not (converged := high - low <= tol):
        message = f"EVI did not converge in {sweeps:,} sweeps: the gain is between {low:.6g} and {high:.6g}"
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
    certified, bound = gap == gap, span if span < np.inf else None
    return Plan(
        (low, high), policy, u, sweeps, converged, certified, gap if certified else None, slack * scale, bound
    )


def expectations(model: PlausibleMDP, u: Floats, sign: float) -> Floats:
    """The greatest q·u over each pair's set, or with ``sign`` −1 the least, as (S, A)."""
    (_, _, _, _, scale, _, values), _ = _run(model, u, np.inf, np.inf, sign, 1, False)
    return sign * ((sign * u).max() + scale * values).reshape(model.n_states, -1)


def _run(
    model: PlausibleMDP, u: Floats, tol: float, span: float, sign: float, max_sweeps: int, accelerate: bool
) -> tuple[Any, float]:
    """Choose how `_iterate` runs. Returns its findings, and support selection's slack in units of u's span."""
    code, rows, groups = model._sets._sweepable()
    selects = model._selects_support and sign > 0
    if selects:
        code, rows = selecting(model._sets, model._visits)
    size, entries, asked = model.n_states, len(rows.states), (model._rewards, model._visits, tol, span, sign)
    work = 10 * (entries + len(model._rewards))
    if callable(code[0]) or size > _MOST_COMPILED:
        price = 3 if callable(code[0]) else 60
        solver = SparseJumps(rows, size, steer=sign > 0 and span == np.inf and not u.any())
        code = code if callable(code[0]) else (threaded(code[0], entries), code[1], code[2])
        loop = _iterate.py_func  # type: ignore[attr-defined]
        found = loop(code, rows, groups, asked, u, max_sweeps, price * accelerate, solver)
    else:
        price, done = (3 + size**3 // (20 * work)) * accelerate, 0
        while True:  # In spells of under a second, so that Ctrl-C is heard.
            budget = min(max_sweeps - done, 100 + 200_000_000 // work)
            found = _iterate(code, rows[:], groups[:], asked, u, budget, price, None)
            done += found[0]
            if done == max_sweeps or not found[2] - found[1] > tol:
                break
        found = done, *found[1:]
    return found, float(rows.scalars[SLACK].max()) if selects else 0.0
