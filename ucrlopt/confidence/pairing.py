"""`Rules`: the two rules that share one failure probability."""

from collections.abc import Callable
from typing import Any

from .._util.validation import check_delta
from . import table
from .rule import RewardRule, Rule


class Rules:
    """A rule for transitions, one for rewards unless they are known, and how the two split δ.

    Attributes:
        caveats: Why the truth may leave their sets with a probability above δ.
    """

    def __init__(
        self, rule: str | Callable[..., Any], rewards: str | Callable[..., Any] | None, reward_share: float
    ) -> None:
        self.rule: Rule = table.rule(rule)
        self.rewards: RewardRule | None = None if rewards is None else table.reward_rule(rewards)
        self.reward_share = check_delta(reward_share, "reward_share") if self.rewards else 0.0
        found = self.rule.caveat, self.rewards.caveat if self.rewards else None
        self.caveats: tuple[str, ...] = tuple(dict.fromkeys(filter(None, found)))
