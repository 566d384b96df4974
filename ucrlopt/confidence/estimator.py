"""`Estimator`: every pair's set and reward bounds, kept up to date episode by episode."""

import functools
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._util.arrays import Bools, Floats, Ints
from .._util.errors import InputError
from .._util.jit import jit
from ..sets.batch import SetBatch, simplex_batch
from ..sets.batch_edits import replace_sets, restrict_to_supports
from .context import Context
from .history import History
from .hoeffding import Interval
from .pairing import Rules
from .support import Support

_LONGEST_CHAIN = 40
_NO_PAIRS = np.empty(0, np.int64)
_NO_BOUNDS = np.empty(0), np.empty(0)


class Estimates(NamedTuple):
    """An episode's new confidence sets, which `run` tests against the truth.

    Attributes:
        pairs: The pair s·A + a of each set, or −1 for a set that needs no test because it has only grown.
        sets: A `SetBatch`.
        reward_bounds: Arrays (lower, upper) for mean rewards rescaled to [0, 1], or None.
    """

    pairs: Ints
    sets: SetBatch
    reward_bounds: tuple[Floats, Floats] | None = None


def pair_share(delta: float, n_pairs: int) -> float:
    """One pair's even share of a failure probability."""
    if delta / n_pairs < sys.float_info.min:
        raise InputError(
            f"delta is too small: each pair's share of it must be above {sys.float_info.min:.1e}"
        )
    return delta / n_pairs


class Estimator:
    """Keeps every pair's set and reward bounds up to date with a growing history.

    Args:
        available: The (S, A) mask of the pairs that can be played.
        delta: The probability that anything is ever outside its set.
        support: What `checked_support` returns, or None.

    Attributes:
        sets: One for each pair s·A + a. An unvisited pair may lead to any of its possible successors.
        lower: Each pair's least plausible mean reward, on [0, 1]. An update changes it in place.
        upper: Its greatest.
    """

    def __init__(self, rules: Rules, available: Bools, delta: float, support: Any = None) -> None:
        size, n_actions = available.shape
        n_pairs = int(available.sum())
        self._rules = rules
        self._arguments = rules, available, delta, support
        self._context = Context(0, size, n_actions, n_pairs, size)
        self._share = pair_share(delta * (1 - rules.reward_share), n_pairs)
        self._reward_share = pair_share(delta * rules.reward_share, n_pairs) if rules.rewards else 0.0
        self._support = None if support is None else Support.of(support)
        self._n_successors = self._support.sizes if self._support else np.full(available.size, float(size))
        sizers = [sizer for sizer in (rules.rule, rules.rewards) if sizer]
        self._needs = {key for sizer in sizers for key in sizer._part.declared}
        # Such a rule's sets change between episodes even where the counts do not.
        self._timed = bool(self._needs & {"t", "n_reached"})
        self._built_in = all(sizer._built_in for sizer in sizers)
        self._never = np.where(available.ravel(), 0.0, np.inf)
        self._sized_at = self._never.copy()  # Each pair's visits at the last update.
        blank = simplex_batch(available.size, size)
        self.sets = self._blank = restrict_to_supports(blank, self._support) if self._support else blank
        self.lower, self.upper = np.zeros(available.size), np.ones(available.size)

    @property
    def needs_reached(self) -> bool:
        """Whether `update` must be told ``n_reached``."""
        return "n_reached" in self._needs

    def update(self, history: History, t: float, n_reached: int = 0) -> Estimates:
        """Size anew the pairs that were played, or all visited pairs if a rule depends on the time."""
        context, earlier = self._context, self._sized_at
        sample = history.since(self._never if self._timed else earlier, context.n_states, self._n_successors)
        pairs = sample.pairs
        if not len(pairs):
            return Estimates(pairs, simplex_batch(0, context.n_states))
        only_wider = self._timed and self._built_in and n_reached == context.n_reached
        context.t, context.n_reached = t, n_reached
        context.n_successors = sample.counts.n_successors
        if "pair" in self._needs:
            context.pair = np.divmod(pairs, context.n_actions)

        fresh = self._rules.rule._apply(sample.counts, self._share, context)
        if self._support:
            fresh = restrict_to_supports(fresh, self._support.take(pairs))
        kept = self._blank if self._timed else self.sets
        self.sets = fresh if len(pairs) == len(earlier) else replace_sets(kept, pairs, fresh)

        bounds = None
        if bounder := self._rules.rewards:
            statistics = sample.means, sample.variances, sample.counts.visits
            bounds = bounder._apply(*statistics, self._reward_share, context)
        tables = self.lower, self.upper, self._sized_at
        if not _note(tables, pairs, history.visits, bounds or _NO_BOUNDS, only_wider) and bounder:
            raise bounder._gave_nan()
        return Estimates(pairs, fresh, bounds)

    def memento(self, latest: Estimates, earlier: "Memento | None") -> "Memento":
        """A small function that gives back ``sets`` and ``upper`` from the history of the last update.

        Args:
            latest: What that update returned.
            earlier: The memento of the update before it.
        """
        if self._built_in:
            return functools.partial(_resized, self._arguments, self._context.t, self._context.n_reached)
        # A user's rule may be random, or be edited later, so what it returned is kept.
        if self._timed or not isinstance(earlier, _Kept) or earlier.depth == _LONGEST_CHAIN:
            return _Kept(None, 0, _NO_PAIRS, self.sets, self.upper.copy())
        return _Kept(earlier, earlier.depth + 1, latest.pairs, latest.sets, self.upper[latest.pairs])


Memento = Callable[[History], tuple[SetBatch, Floats]]


def _resized(
    arguments: tuple[Any, ...], t: float, n_reached: int, history: History
) -> tuple[SetBatch, Floats]:
    estimator = Estimator(*arguments)
    estimator.update(history, t, n_reached)
    return estimator.sets, estimator.upper


@dataclass(frozen=True, slots=True)
class _Kept:
    """The sets and upper rewards of the pairs that changed since ``earlier``, or without it of all pairs."""

    earlier: "_Kept | None"
    depth: int  # How many came before it in its chain.
    pairs: Ints
    sets: SetBatch
    upper: Floats

    def __call__(self, history: History) -> tuple[SetBatch, Floats]:
        if self.earlier is None:
            return self.sets, self.upper.copy()
        sets, upper = self.earlier(history)
        upper[self.pairs] = self.upper
        return replace_sets(sets, self.pairs, self.sets) if len(self.pairs) else sets, upper


@jit
def _note(tables: Any, pairs: Ints, visits: Floats, bounds: Interval, only_wider: bool) -> bool:
    """Write some pairs' visits, and any reward bounds cut to [0, 1]. False if one of those is NaN.

    With ``only_wider``, a pair that has had no new visit is replaced by −1.
    """
    all_lower, all_upper, sized_at = tables
    lower, upper = bounds
    valid = True
    for row in range(len(lower)):
        all_lower[pairs[row]] = min(max(lower[row], 0.0), 1.0)
        all_upper[pairs[row]] = min(max(upper[row], 0.0), 1.0)
        valid &= lower[row] == lower[row] and upper[row] == upper[row]
    for row in range(len(pairs)):
        if only_wider and visits[pairs[row]] == sized_at[pairs[row]]:
            pairs[row] = -1
        else:
            sized_at[pairs[row]] = visits[pairs[row]]
    return valid
