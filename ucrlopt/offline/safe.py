"""A policy that a log shows to be no worse than a baseline."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import ArrayLike

from .._util.errors import InputError
from .evidence import Evidence, plan_quietly
from .interval import GainInterval, interval


@dataclass(frozen=True, eq=False)
class SafePolicy:
    """With probability at least 1 − δ, ``policy`` earns no less than the baseline, from every state.

    Attributes:
        policy: An action's index for each state, or else the baseline.
        improved: Whether it is a new policy.
        improvement: At least how much more it earns a step. 0 for the baseline.
        baseline: The interval for the baseline's gain.
        candidate: That for the robust policy, which is chosen if it lies above the baseline's.
        caveats: What this assumes beyond the log.
    """

    policy: Any = field(repr=False)
    improved: bool
    improvement: float
    baseline: GainInterval = field(repr=False)
    candidate: GainInterval = field(repr=False)
    caveats: tuple[str, ...]


def safe_policy(
    log: Any,
    baseline: Any,
    rule: str | Callable[..., Any] = "mix-ucrl",
    *,
    rewards: str | Callable[..., Any] | None = None,
    delta: float = 0.05,
    reward_range: tuple[float, float] | None = None,
    available: ArrayLike | None = None,
    tol: float = 1e-6,
    support: Any = None,
    known_rewards: ArrayLike | None = None,
) -> SafePolicy:
    """The robust policy, if its worst case beats the baseline's best case, and else the baseline.

    ``baseline`` is a policy as `gain_interval` takes one, and so are the options. One set of plausible models
    serves both policies, so δ is spent once.
    """
    if baseline is None:
        raise InputError("baseline must be a policy, such as an action's index for each state")
    evidence = Evidence(
        log, rule, rewards, delta, reward_range, available, support, known_rewards, of_optimum=False
    )
    old = interval(evidence, evidence.indexed(baseline), tol)
    robust = plan_quietly(evidence.model, pessimistic=True, policy=None, tol=tol).policy
    new = interval(evidence, robust, tol)
    assert old.state_bounds is not None and new.state_bounds is not None
    margin = float((new.state_bounds[:, 0] - old.state_bounds[:, 1]).min())
    improved = margin > 0 and old.certified and new.certified
    return SafePolicy(
        policy=(new if improved else old).pessimistic_policy,
        improved=improved,
        improvement=margin if improved else 0.0,
        baseline=old,
        candidate=new,
        caveats=tuple(dict.fromkeys(old.caveats + new.caveats)),
    )
