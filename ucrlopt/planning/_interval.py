"""What a log of transitions proves about the optimal gain."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import Ints, failure_probability, floats, positive
from .._errors import InputError
from ..confidence import _table
from ..confidence._counts import History
from ..mdp._logs import TransitionLog
from ._evi import make_plan
from ._model import PlausibleMDP, _checked_rewards, every_set, snapshot


@dataclass(frozen=True, eq=False)
class GainInterval:
    """With probability at least 1 − δ, the optimal gain from every state lies between ``low`` and ``high``.

    Attributes:
        low: What the pessimistic policy earns in every plausible model.
        high: What no policy exceeds in any plausible model.
        optimistic_policy: An action's index for each state: the best in the best plausible model.
        pessimistic_policy: The robust policy.
        certified: Whether both ends rest on dual bounds.
        reward_range: The range within which all rewards were taken to lie.
        caveats: What the interval assumes beyond the log.
    """

    low: float
    high: float
    optimistic_policy: Ints = field(repr=False)
    pessimistic_policy: Ints = field(repr=False)
    certified: bool
    delta: float
    reward_range: tuple[float, float]
    caveats: tuple[str, ...]


def gain_interval(
    log: TransitionLog,
    rule: str | Callable[..., Any] = "mix-ucrl",
    *,
    rewards: str | Callable[..., Any] | None = None,
    delta: float = 0.05,
    reward_range: tuple[float, float] | None = None,
    available: ArrayLike | None = None,
    tol: float = 1e-6,
) -> GainInterval:
    """Bound the optimal gain of the model behind a log, however the log's actions were chosen.

    Args:
        rule: A confidence rule for transitions. Its whole sets count: there is no support selection.
        rewards: A rule for rewards. By default the one of the same name, or else ``"mix-ucrl"``.
        reward_range: The least and greatest possible reward. By default (0, 1) if the log's rewards lie
            there, and else their own range, which is then a caveat.
        available: An (S, A) mask of the pairs that can be played. By default all can, and a pair that the log
            lacks may pay anything and lead anywhere.
        tol: How nearly each end is computed, as a share of the reward range.
    """
    if not isinstance(log, TransitionLog):
        raise InputError(f"expected a TransitionLog, as from load_log, not {type(log).__name__}")
    sizer, delta = _table.rule(rule), failure_probability(delta)
    namesake = isinstance(rule, str) and rule.partition(":")[0].strip() in _table.REWARD_RULES
    bounder = _table.reward_rule(rewards or (rule if namesake else "mix-ucrl"))
    (least, most), assumed = _reward_range(log, reward_range)
    mask = np.ones(log.visits.shape, bool) if available is None else np.array(available, bool)
    if mask.shape != log.visits.shape or log.visits[~mask].any():
        raise InputError(
            f"available must be a mask of shape {log.visits.shape} that holds every pair of the log"
        )

    width, visits, sums = most - least, log.visits.ravel(), log.reward_sums.ravel()
    squares = (log.reward_squares.ravel() - least * (2 * sums - least * visits)) / width**2
    history = History.of(log.counts)._replace(
        reward_sums=(sums - least * visits) / width, reward_squares=squares
    )
    visited, means, variances, context = snapshot(history, mask.ravel(), log.n_states)
    share = delta / (2 * context["n_pairs"])
    sets, plans = every_set(sizer, visited, share, context), []
    for sign, ends in zip(
        (-1.0, 1.0), bounder._apply(means, variances, visited.visits, share, context), strict=True
    ):
        paid = np.where(mask.ravel(), least if sign < 0 else most, -np.inf)
        paid[visited._pairs] = least + width * np.clip(ends, 0, 1)
        # Ties go to the least visited action, and for the robust policy to the most.
        model = PlausibleMDP.__new__(PlausibleMDP)
        model._assign(sets, _checked_rewards(paid.reshape(mask.shape)), sign * history.visits)
        plans.append(make_plan(model, np.zeros(log.n_states), positive(tol, "tol") * width, sign=sign))
    worst, best = plans
    return GainInterval(
        low=max(worst.gain_bounds[0], least),
        high=min(best.gain_bounds[1], most),
        optimistic_policy=best.policy,
        pessimistic_policy=worst.policy,
        certified=worst.certified and best.certified,
        delta=delta,
        reward_range=(least, most),
        caveats=tuple(dict.fromkeys(filter(None, (sizer.caveat, bounder.caveat, assumed)))),
    )


def _reward_range(log: TransitionLog, given: Any) -> tuple[tuple[float, float], str | None]:
    least, most = log.reward_range
    if given is None:
        if least >= 0 and most <= 1:
            return (0.0, 1.0), None
        ends = (least, most) if least < most else (min(least, 0.0), max(most, 0.0))
        return ends, f"rewards are taken to lie between {ends[0]:g} and {ends[1]:g}, as the log's do"
    bounds = floats(given, "reward_range")
    if (
        bounds.shape != (2,)
        or not -np.inf < bounds[0] <= least <= most <= bounds[1] < np.inf
        or not np.ptp(bounds)
    ):
        raise InputError(
            f"reward_range must be finite (low, high) around the log's rewards, {least:g} to {most:g}"
        )
    return (float(bounds[0]), float(bounds[1])), None
