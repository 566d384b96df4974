"""A rule for transitions, with all that it is told beside the counts."""

from collections.abc import Callable
from typing import Any

import numpy as np

import ucrlopt as uo

from ..core.resolver import kind_of
from .baselines import BASELINES
from .inputs import Clock, time_at
from .tally import Promise
from .trial import BY_OBJECT, BY_STATEMENT, IN_BULK, Effort


def transition_rule(rule: Callable[..., Any] | str) -> uo.Rule:
    """`ucrlopt.rule`, which also knows the baselines by name."""
    named = BASELINES.get(rule, rule) if isinstance(rule, str) else rule
    if kind_of(named) == "reward-rule":
        raise uo.InputError("this is a rule for rewards: use check_reward_coverage or compare_reward_widths")
    return uo.rule(named)


class Sizer:
    """Call it with one count vector a row, all of one n.

    Args:
        support: None, a mask of the possible successors, or True for those of the true row.
    """

    def __init__(self, rule: Callable[..., Any] | str, t: Clock, support: Any, **told: Any) -> None:
        self.rule = transition_rule(rule)
        self.mask = None if support is None or isinstance(support, bool) else _mask(support)
        self._own_support = support is True
        self._t = t
        self._told = told

    def __call__(self, counts: np.ndarray, delta: float, truth: np.ndarray) -> uo.SetBatch:
        mask = self._support(truth)
        support = None if mask is None else np.broadcast_to(mask, counts.shape)
        return self.rule(
            counts, delta, t=time_at(self._t, int(counts[0].sum())), support=support, **self._told
        )

    def _support(self, truth: np.ndarray) -> np.ndarray | None:
        if self.mask is None:
            return truth > 0 if self._own_support else None
        if self.mask.shape != truth.shape:
            raise uo.InputError(f"support has {len(self.mask)} entries, and p has {len(truth)}")
        if len(outside := np.flatnonzero((truth > 0) & ~self.mask)):
            raise uo.InputError(f"p has mass on state {outside[0]}, which is outside the declared support")
        return self.mask

    def on_support(self, masses: np.ndarray) -> np.ndarray:
        """A row from one mass for each possible successor."""
        if self.mask is None:
            return masses
        row = np.zeros(len(self.mask))
        row[self.mask] = masses
        return row

    def told(self, truth: np.ndarray) -> str:
        """A line on the support, if one is declared."""
        mask = self._support(truth)
        return "" if mask is None else f"\nwith {mask.sum()} of {len(mask)} states declared possible"

    def effort(self, truth: np.ndarray, promise: Promise) -> Effort:
        """How many sets it can be asked for, going by one of them."""
        counts = np.diff(np.rint(truth.cumsum() * promise.horizon), prepend=0)
        if type(self(counts[None], promise.delta, truth)[0]).contains is uo.ConvexSet.contains:
            return BY_STATEMENT
        return IN_BULK if self.rule.batched else BY_OBJECT


def _mask(support: Any) -> np.ndarray:
    mask = np.array(support, object)
    if mask.ndim != 1 or not set(mask) <= {0, 1} or not mask.any():
        raise uo.InputError(f"support must be True, or a mask with a possible successor, not {support!r}")
    return mask.astype(bool)
