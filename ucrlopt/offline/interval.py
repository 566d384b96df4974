"""What a log of transitions proves about a gain."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._util.arrays import Floats, Ints
from .._util.errors import ConvergenceWarning, InputError
from .bottlenecks import Bottleneck, bottlenecks
from .evidence import Evidence, plan_quietly


@dataclass(frozen=True, eq=False)
class GainInterval:
    """With probability at least 1 − δ, the gain from every state lies between ``low`` and ``high``.

    That is the optimal gain, or else that of the policy that was given, which both policies below then are.

    Attributes:
        low: What the pessimistic policy earns in every plausible model.
        high: What no policy exceeds in any plausible model.
        optimistic_policy: An action's index for each state: the best in the best plausible model.
        pessimistic_policy: The robust policy.
        certified: Whether both ends rest on dual bounds.
        reward_range: The range within which all rewards were taken to lie.
        caveats: What the interval assumes beyond the log.
        state_bounds: (S, 2): the interval for each state, narrower where a support keeps states apart.
    """

    low: float
    high: float
    optimistic_policy: Ints = field(repr=False)
    pessimistic_policy: Ints = field(repr=False)
    certified: bool
    delta: float
    reward_range: tuple[float, float]
    caveats: tuple[str, ...]
    state_bounds: Floats | None = field(default=None, repr=False)
    _question: tuple[Evidence, Any] | None = field(default=None, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        """A user's rule may not pickle."""
        return vars(self) | {"_question": None}

    def bottlenecks(self) -> tuple[Bottleneck, ...]:
        """The pairs that make the interval wide, worst first, and about how many more visits would halve it.

        This is a forecast and no bound: it takes new visits to go as the old ones did, and an untried pair to
        behave as its state's other actions.
        """
        if self._question is None:
            raise InputError("this interval no longer has its log: call gain_interval again")
        return bottlenecks(*self._question)


def gain_interval(
    log: Any,
    rule: str | Callable[..., Any] = "mix-ucrl",
    *,
    rewards: str | Callable[..., Any] | None = None,
    delta: float = 0.05,
    reward_range: tuple[float, float] | None = None,
    available: ArrayLike | None = None,
    tol: float = 1e-6,
    policy: Any = None,
    support: Any = None,
    known_rewards: ArrayLike | None = None,
) -> GainInterval:
    """Bound the optimal gain of the model behind a log, or a policy's, however the log's actions were chosen.

    Args:
        log: A `TransitionLog`, or what `load_log` takes. Its states must have been stated, and for
            the optimal gain its actions. ``support`` states both, and ``available`` the actions.
        rule: A confidence rule for transitions. Its whole sets count: there is no support selection.
        rewards: A rule for rewards. By default the one of the same name, or else ``"mix-ucrl"``.
        reward_range: The least and greatest possible reward. It is needed unless the rewards are known.
        available: An (S, A) mask of the pairs that can be played. By default all that have a support can,
            and a pair that the log lacks may pay anything and lead anywhere.
        tol: How nearly each end is computed, as a share of the reward range.
        policy: An action's index for each state, (S, A) probabilities, or a dict between the log's labels.
            It may have been chosen from this very log.
        support: A mask of each pair's possible successors, shaped as a model's ``transitions``.
        known_rewards: The (S, A) mean rewards. The log's are then ignored.
    """
    evidence = Evidence(
        log, rule, rewards, delta, reward_range, available, support, known_rewards, of_optimum=policy is None
    )
    return interval(evidence, evidence.indexed(policy), tol)


def interval(evidence: Evidence, policy: Any, tol: float) -> GainInterval:
    worst = plan_quietly(evidence.model, pessimistic=True, policy=policy, tol=tol)
    best = plan_quietly(evidence.model, pessimistic=False, policy=policy, tol=tol)
    bounds = evidence.in_own_units(worst.state_bounds[:, 0], best.state_bounds[:, 1])
    certified = worst.certified and best.certified
    caveats = evidence.caveats()
    if not certified:
        caveats.append("some set gave no dual bound, so the ends are estimates")
    low, high = float(bounds[:, 0].min()), float(bounds[:, 1].max())

    # Each plan bounds its own end from both sides. The inner bounds are the most that planning could gain.
    inner = evidence.in_own_units(worst.state_bounds[:, 1], best.state_bounds[:, 0])
    excess = float(np.abs(inner - bounds).max())
    least, most = evidence.reward_range
    rounding = 4 * np.spacing(max(abs(least), abs(most))) + 1e-14 * (most - least)
    if excess > tol * (most - least) + rounding:
        caveats.append(
            f"planning did not converge: the gain is between {low!r} and {high!r}, but an end may be up to "
            f"{excess:.3g} further out than the log requires"
        )
        warnings.warn(caveats[-1], ConvergenceWarning, stacklevel=3)
    return GainInterval(
        low=low,
        high=high,
        optimistic_policy=best.policy,
        pessimistic_policy=worst.policy,
        certified=certified,
        delta=evidence.delta,
        reward_range=evidence.reward_range,
        caveats=tuple(caveats),
        state_bounds=bounds,
        _question=(evidence, policy),
    )
