"""A confidence interval for the optimal gain, or for the gain of a policy, from a log of transitions.

Extended value iteration is run twice on the log's confidence region. The pessimistic plan bounds the gain
from below in every plausible model, and the optimistic plan bounds it from above. So the interval holds
whenever the true model is plausible. A plan that has not converged has bounds that are wider, but still true.
"""

import warnings
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from .._util.arrays import Floats, Policy
from .._util.errors import ConvergenceWarning, InputError
from .._util.validation import PolicyLike
from ..confidence.registry import RuleLike
from .bottlenecks import Bottleneck, find_bottlenecks
from .confidence_region import ConfidenceRegion, ExtremePlans, LogLike, plan_both_ends


@dataclass(frozen=True, eq=False)
class GainInterval:
    """With probability at least 1 − δ, the gain from every state lies between ``low`` and ``high``.

    The gain is the optimal one, unless a policy was given. Then it is that policy's gain, and both of the
    policies below are that policy.

    Attributes:
        low: A gain that the pessimistic policy earns, or exceeds, in every plausible model.
        high: An upper bound on the gain in every plausible model.
        optimistic_policy: (S,) indices of actions: the best policy in the best plausible model.
        pessimistic_policy: (S,) indices of actions: the robust policy, whose worst plausible gain is highest.
        certified: Whether every optimisation over a confidence set came with a dual bound. If not, the ends
            are estimates.
        delta: The probability with which the interval may be wrong.
        reward_range: The range within which all rewards were taken to lie.
        caveats: What the interval assumes beyond the log.
        state_bounds: (S, 2) lower and upper bounds on the gain from each state. They can be narrower than
            ``low`` and ``high`` if a declared support keeps some states from reaching others.

    Examples:
        >>> import ucrlopt as uo
        >>> steps = [0, 1] * 500, [0, 0] * 500, [0.0, 1.0] * 500, [1, 0] * 500
        >>> interval = uo.gain_interval(uo.TransitionLog(*steps, states=2, actions=1), reward_range=(0, 1))
        >>> interval.low < 0.5 < interval.high, interval.certified
        (True, True)
    """

    low: float
    high: float
    optimistic_policy: Policy = field(repr=False)
    pessimistic_policy: Policy = field(repr=False)
    certified: bool
    delta: float
    reward_range: tuple[float, float]
    caveats: tuple[str, ...]
    state_bounds: Floats = field(repr=False)
    _region: ConfidenceRegion | None = field(default=None, repr=False)
    _given_policy: Policy | None = field(default=None, repr=False)

    def __getstate__(self) -> dict[str, object]:
        """Leave the region out of a pickle, because it may hold a user's rule that cannot be pickled."""
        return vars(self) | {"_region": None}

    def bottlenecks(self) -> tuple[Bottleneck, ...]:
        """Return the pairs that make the interval wide, worst first, and the visits that would halve it.

        This is a forecast, with no guarantee. It assumes that new visits go as the logged ones did, and that
        an untried pair behaves like the other actions of its state.
        """
        if self._region is None:
            raise InputError("this interval no longer has its log: call gain_interval again")
        return find_bottlenecks(self._region, self._given_policy)


def gain_interval(
    log: LogLike,
    rule: RuleLike = "mix-ucrl",
    *,
    rewards: RuleLike | None = None,
    delta: float = 0.05,
    reward_range: tuple[float, float] | None = None,
    available: ArrayLike | None = None,
    tol: float = 1e-6,
    policy: PolicyLike | None = None,
    support: ArrayLike | sparse.sparray | None = None,
    known_rewards: ArrayLike | None = None,
) -> GainInterval:
    """Bound the optimal gain of the model behind a log, or the gain of a given policy.

    With probability at least 1 − δ, the gain from every state lies in the interval. That holds however the
    log's actions were chosen, and even if ``policy`` was chosen from this same log. It assumes that the log
    comes from one MDP, that what the arguments declare about that MDP is true, and that the confidence rules
    are valid.

    Args:
        log: A `TransitionLog`, or anything that `load_log` takes. Its states must have been declared, and for
            the optimal gain its actions too. ``support`` declares both, and ``available`` the actions.
        rule: A confidence rule for transitions, as a name or a function. Its sets are used whole, even
            those of UCRL3, whose agent plans over only some of each pair's successors.
        rewards: A confidence rule for rewards. The default has the same name as ``rule`` if there is such a
            rule, and is otherwise ``"mix-ucrl"``.
        delta: The probability with which the interval may be wrong.
        reward_range: The least and the greatest possible reward. It is needed unless the rewards are known.
        available: (S, A) mask of the pairs that can be played. By default it has every pair, or with
            ``support`` every pair that has a successor. An available pair that the log lacks may pay anything
            and lead anywhere.
        tol: The accuracy with which each end is computed, as a share of the reward range.
        policy: (S,) indices of actions, (S, A) probabilities, or a dict from the log's labels of states to
            its labels of actions. By default the optimal gain is bounded.
        support: (S, A, S) or (S·A, S) mask of each pair's possible successors, dense or sparse.
        known_rewards: (S, A) mean rewards. The log's rewards are then ignored.

    Returns:
        A `GainInterval`. If planning did not converge it is still true, and there is a `ConvergenceWarning`.

    Examples:
        >>> import ucrlopt as uo
        >>> states, actions, next_states = [0, 1] * 500, [0, 0] * 500, [1, 0] * 500
        >>> log = uo.TransitionLog(states, actions, [0.0, 1.0] * 500, next_states, states=2, actions=1)
        >>> interval = uo.gain_interval(log, reward_range=(0, 1))
        >>> round(interval.low, 2), round(interval.high, 2)
        (0.49, 0.51)
    """
    region = ConfidenceRegion(
        log,
        rule=rule,
        rewards=rewards,
        delta=delta,
        reward_range=reward_range,
        available=available,
        support=support,
        known_rewards=known_rewards,
        needs_all_actions=policy is None,
    )
    return bound_gain(region, None if policy is None else region.check_policy(policy), tol)


def bound_gain(region: ConfidenceRegion, policy: Policy | None, tol: float) -> GainInterval:
    """Return an interval that holds the gain of ``policy``, or the optimal gain, in every plausible model."""
    plans = plan_both_ends(region.model, policy, tol)
    state_bounds = region.to_reward_units(
        lower=plans.pessimistic.state_bounds[:, 0], upper=plans.optimistic.state_bounds[:, 1]
    )
    low = float(state_bounds[:, 0].min())
    high = float(state_bounds[:, 1].max())

    caveats = region.caveats()
    certified = plans.pessimistic.certified and plans.optimistic.certified
    if not certified:
        caveats.append("some set gave no dual bound, so the ends are estimates")
    planning_error = _planning_error(region, plans, state_bounds)
    if planning_error > _allowed_error(region.reward_range, tol):
        message = (
            f"planning did not converge: the gain is between {low!r} and {high!r}, but an end may be up to "
            f"{planning_error:.3g} further out than the log requires"
        )
        caveats.append(message)
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
    return GainInterval(
        low=low,
        high=high,
        optimistic_policy=plans.optimistic.policy,
        pessimistic_policy=plans.pessimistic.policy,
        certified=certified,
        delta=region.delta,
        reward_range=region.reward_range,
        caveats=tuple(caveats),
        state_bounds=state_bounds,
        _region=region,
        _given_policy=policy,
    )


def _planning_error(region: ConfidenceRegion, plans: ExtremePlans, state_bounds: Floats) -> float:
    """Return the most by which further planning could move any of ``state_bounds`` inwards, in reward units.

    The exact lower end is the gain of the worst plausible model, and the pessimistic plan bounds it from both
    sides. The interval uses that plan's lower bound, so more planning could raise it at most to the plan's
    upper bound. The same holds, mirrored, for the upper end and the optimistic plan.
    """
    inner_bounds = region.to_reward_units(
        lower=plans.pessimistic.state_bounds[:, 1], upper=plans.optimistic.state_bounds[:, 0]
    )
    return float(np.abs(inner_bounds - state_bounds).max())


def _allowed_error(reward_range: tuple[float, float], tol: float) -> float:
    """Return ``tol`` in reward units, plus an allowance for the rounding of the bounds and of the planner."""
    low, high = reward_range
    bound_rounding = 4 * np.spacing(max(abs(low), abs(high)))  # Each of two bounds was rounded outwards.
    planner_rounding = 1e-14 * (high - low)  # About 45 machine epsilons on [0, 1].
    return tol * (high - low) + (bound_rounding + planner_rounding)
