"""Extended value iteration: the average reward."""

import math
import os
import warnings

import numpy as np
from numpy.typing import ArrayLike

from .._util.arrays import Floats
from .._util.errors import ConvergenceWarning, InputError
from .._util.progress import Progress
from .._util.validation import check_flag, check_integer, check_positive
from ..mdp.model import MDP
from .loop import Findings, Iteration
from .model import PlausibleMDP
from .multichain.gains import Overall, gains_by_state
from .operator import Operator, checked_values
from .plan import ByState, Plan, shifted
from .question import EXACT_GAP, loaded, operator_for, shortfall
from .selection import slack_of
from .sweeper import failure

_PATIENCE = 20
"""Once the gain is known by state, sweeps go on for this many times as long as they have."""
_HIDDEN_ZEROS = (
    "If a set that has only a cvxpy statement cannot reach some state j, say so with q[j] == 0, restrict or "
    "keep_support=True: no solver can tell a tiny probability from 0"
)


def evi(
    model: PlausibleMDP | Operator | str | os.PathLike[str],
    *,
    pessimistic: bool = False,
    policy: ArrayLike | None = None,
    tol: float = 1e-6,
    max_sweeps: int = 100_000,
    span: float | None = None,
    initial: ArrayLike | None = None,
    accelerate: bool = True,
) -> Plan:
    """The best or the worst case of the gain, between bounds, and a policy that attains the lower one.

    With L u(s) = max over a of [reward + max over the pair's set of q·u], it repeats u ← u + 0.9 (Lu − u).
    At every sweep min(Lu − u) ≤ gain ≤ max(Lu − u): one end comes from feasible points, and the other from
    dual bounds. Where the gain differs between states, see `Plan.state_bounds`.

    Args:
        model: A plausible model, the path of one, or an `Operator`.
        pessimistic: Take the least q·u over each set, and still the best action. The policy is then robust.
        policy: Bound this policy's gain: an action's index for each state, or (S, A) probabilities.
        tol: Stop when the bounds are this close, in the rewards' units.
        max_sweeps: Then warn, and return the bounds so far. With sets that have only a cvxpy statement, it
            does so sooner if the bounds stop narrowing.
        span: H. Replace Lu by min(Lu, min Lu + H), which finds the best gain among models whose bias spans at
            most H, once rewards may be lowered.
        initial: The first u, such as an earlier plan's values.
        accelerate: Replace long runs of sweeps by linear solves. The bounds come from sweeps either way.
    """
    found = loaded(model)
    if isinstance(found, MDP):
        raise InputError("evi takes a PlausibleMDP, not MDP. For an MDP, use solve, or PlausibleMDP.around")
    operator = operator_for(found, pessimistic, policy)
    if span is not None:
        operator = operator.limit_span(span)
    size = operator.given.n_states
    u = np.zeros(size) if initial is None else checked_values(initial, size, "initial")
    return make_plan(
        operator,
        np.minimum(u - u.min(), math.inf if operator.span is None else operator.span),
        check_positive(tol, "tol", or_zero=True),
        check_integer(max_sweeps, "max_sweeps"),
        check_flag(accelerate, "accelerate"),
    )


def make_plan(
    operator: Operator, u: Floats, tol: float, max_sweeps: int = 100_000, accelerate: bool = True
) -> Plan:
    """`evi` on checked arguments. It takes over ``u``, whose least entry is 0."""
    problem = operator._problem(tol)
    iteration = Iteration(problem, u, tol, max_sweeps, accelerate)
    found, by_state = iteration.attempt(), None
    if found is None or not (found.stopped and found.high - found.low <= tol):
        found, by_state = _persevere(operator, iteration, found, tol, max_sweeps)
        if found.low != found.low:
            raise failure(problem.goal, len(u))
    _, sweeps, low, high, _, gap, span, policy = found
    converged, certified = high - low <= tol, gap == gap
    if problem.offset:
        low, high = map(float, shifted(low, high, problem.offset))
        by_state = by_state and by_state.raised(problem.offset)

    caveats = operator._assumptions(certified=certified)
    if not converged:
        caveats += (_why_apart(found, by_state, low, high, problem.has_statements),)
    return Plan(
        (low, high),
        policy if operator.policy is None else operator.policy,
        u if by_state is None else by_state.values,
        sweeps,
        converged,
        certified,
        gap if certified else None,
        slack_of(problem.rows) * span if operator.selects_support and by_state is None else 0.0,
        operator.span,
        operator,
        caveats,
        by_state,
    )


def _persevere(
    operator: Operator, iteration: Iteration, found: Findings | None, tol: float, max_sweeps: int
) -> tuple[Findings, ByState | None]:
    """Finish a plan that its first attempt did not. The model's structure may tell what sweeps cannot."""
    by_state, patience = None, max_sweeps
    with Progress("Planning") as bar:
        found = found or iteration.resume()
        is_hopeless = found.stopped and (found.sweeps == max_sweeps or found.duality_gap > EXACT_GAP)
        if found.high - found.low > tol > 0 and operator.span is None and not is_hopeless:
            high = math.inf if operator.selects_support else found.high
            known = Overall(found.low, high, found.policy, iteration.u.copy())
            whole_sets = operator._but(selects_support=False)
            by_state, sweeps = gains_by_state(whole_sets, known, tol, (max_sweeps - found.sweeps) // 2)
            iteration.spent += sweeps
            found = found._replace(sweeps=found.sweeps + sweeps)
        if by_state is not None and by_state.differ:
            patience = 0
        elif by_state is not None and by_state.met:  # Only the bias is left to gain.
            patience = _PATIENCE * found.sweeps
        while not found.stopped and found.sweeps < patience:
            found = iteration.resume()
            bar.show(note=f"{found.sweeps:,} sweeps, bounds {found.high - found.low:.1e} apart")
    if by_state is None or (found.stopped and found.high - found.low <= max(tol, by_state.widest)):
        return found, None
    low, high = float(by_state.bounds[:, 0].min()), float(by_state.bounds[:, 1].max())
    overall = found._replace(low=low, high=high, blur=0.0, duality_gap=by_state.duality_gap)
    return overall._replace(policy=by_state.policy), by_state


def _why_apart(found: Findings, by_state: ByState | None, low: float, high: float, is_stated: bool) -> str:
    """The caveat of a plan whose gain bounds did not meet. It is a warning too, unless each state's did."""
    if by_state is not None and by_state.met:
        return "the gain differs between states, so gain_bounds cannot meet: see state_bounds"
    reason = f"{shortfall('EVI', found)}: the gain is between {low:.12g} and {high:.12g}"
    if by_state is not None:
        reason += f", and some state's bounds are {by_state.widest:.3g} apart"
    if is_stated:
        reason += f". {_HIDDEN_ZEROS}"
    warnings.warn(reason, ConvergenceWarning, stacklevel=4)
    return reason
