"""Sums of rewards: the result for any, and robust and optimistic planning for discounted ones."""

import numbers
import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._util.arrays import Floats
from .._util.errors import ConvergenceWarning, InputError
from .._util.progress import Progress
from .._util.validation import check_integer, check_positive
from ..mdp.model import MDP
from .loop import Iteration
from .operator import Operator
from .plan import as_mdp, shifted
from .question import Model, operator_for, shortfall, until_episode_ends
from .sweeper import Sweeper, failure
from .work import EPSILON


@dataclass(frozen=True, eq=False)
class Values:
    """The result of `discounted` or `finite_horizon`.

    Attributes:
        bounds: (S, 2): the value from each state lies between these. They are proved when ``certified``, and
            estimates otherwise.
        policy: What earns the lower ends: in some plausible model, or if the plan is pessimistic in all. It
            has an action for each state, or over a finite horizon a row of those for each step, first step
            first, which beyond a million entries are small integers. A policy that was given comes back.
        certified: Whether every inner problem that the bounds rest on had a dual bound.
        converged: Whether the bounds are within the tolerance. Always so over a finite horizon.
        sweeps: How many times every inner problem was solved.
        operator: The problem that was solved.
        caveats: What the bounds assume, or fall short of.
    """

    bounds: Floats
    policy: Any = field(repr=False)
    certified: bool
    converged: bool
    sweeps: int
    operator: Operator = field(repr=False)
    caveats: tuple[str, ...]
    _ahead: Any = field(repr=False)  # The discounted u after a step, or a function from the step to that.

    def extreme_model(self, step: int = 0) -> MDP:
        """The plausible model that is worst, for a pessimistic plan, or else best.

        Args:
            step: Over a finite horizon the model may change with the step, which counts from 0.
        """
        u = self._ahead(step) if callable(self._ahead) else self._ahead
        return as_mdp(self.operator, self.operator._rows_at(u))


def discounted(
    model: Model,
    discount: float,
    *,
    pessimistic: bool = False,
    policy: ArrayLike | None = None,
    tol: float = 1e-6,
    max_sweeps: int = 100_000,
) -> Values:
    """The best or the worst case of the expected sum of rewards, each step's worth ``discount`` of the last.

    It runs the loop of `evi`. For any u, with c = discount/(1 − discount), each state's value lies between
    Lu + c·min(Lu − u) and Lu + c·max(Lu − u). On a Gymnasium model, the sum ends with the episode.

    Args:
        model: A `PlausibleMDP` or a plain `MDP`, or the name or path of one.
        discount: From 0 up to, but not including, 1.
        pessimistic: Take the worst row of each set, and still the best action.
        policy: Bound this policy's value: an action's index for each state, or (S, A) probabilities.
        tol: Stop when every state's bounds are this close.
        max_sweeps: Then warn, and return the bounds so far.
    """
    if isinstance(discount, bool) or not isinstance(discount, numbers.Real) or not 0 <= float(discount) < 1:
        raise InputError(f"discount must be at least 0 and below 1, not {discount!r}. For 1, use evi")
    gamma = float(discount)
    given = operator_for(model, pessimistic, policy)
    operator, n_given, _ = until_episode_ends(given)
    step_tol = (
        check_positive(tol, "tol", or_zero=True) * (1 - gamma) * 0.99
    )  # The rest is for the last rounding.
    problem = operator._problem(step_tol, gamma)
    u = np.zeros(operator.given.n_states)
    iteration = Iteration(problem, u, step_tol, check_integer(max_sweeps, "max_sweeps"), accelerate=True)
    with Progress("Planning") as bar:
        found = iteration.attempt()
        while found is None or not found.stopped:
            found = iteration.resume()
            bar.show(
                note=f"{found.sweeps:,} sweeps, bounds {(found.high - found.low) / (1 - gamma):.1e} apart"
            )
    if found.low != found.low:
        raise failure(problem.goal, len(u))

    sweeper = Sweeper(problem, len(u))
    low, high, _, margin = sweeper(u)
    greedy, loss, gap = sweeper.choose(margin)
    ahead = gamma / (1 - gamma)
    level = problem.offset / (1 - gamma)
    lower = sweeper.work.below + (ahead * (low - loss) - loss - margin)
    upper = sweeper.work.above + (ahead * high + margin)
    rounding = 4 * EPSILON * (ahead * max(abs(low), abs(high)) + abs(level))
    bounds = np.column_stack(shifted(lower - rounding, upper + rounding, level))[:n_given]

    caveats = operator._assumptions(certified=gap == gap)
    converged = found.high - found.low <= step_tol
    if not converged:
        widest = np.ptp(bounds, axis=1).max()
        caveats += (f"{shortfall('value iteration', found)}: some are {widest:.3g} apart",)
        warnings.warn(caveats[-1], ConvergenceWarning, stacklevel=2)
    played = greedy[:n_given] if given.policy is None else given.policy
    return Values(bounds, played, gap == gap, converged, found.sweeps + 1, operator, caveats, gamma * u)
