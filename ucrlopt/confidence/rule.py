"""Confidence rules, built in or a user's own, behind one way of calling them."""

import dataclasses
from collections.abc import Callable
from inspect import signature
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from .._util.arrays import Floats
from .._util.errors import InputError
from .._util.user_function import UserFunction
from .._util.validation import as_floats, check_delta, check_integer, check_positive
from ..sets.base import ConvexSet
from ..sets.batch import SetBatch, stack_sets
from ..sets.batch_edits import restrict_to_supports
from .context import OFFERED, Context
from .counts import Counts
from .history import History
from .support import Support, mask_rows


class _Sizer:
    """What rules for transitions and for rewards share."""

    _built_in = False
    """If so, its sets depend on its arguments alone, and only grow with t while the counts stay the same."""

    def __init__(self, part: UserFunction[Any], name: str | None, caveat: str | None) -> None:
        self._part = part
        self.name = name or part.name
        self.caveat = caveat

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name}>"


class Rule(_Sizer):
    """A confidence rule for transitions, from `rule` or `batch_rule`.

    ``rule(counts, delta)`` gives a `ConvexSet` for one pair's successor counts, or a `SetBatch` for a dense
    or sparse matrix with one pair a row. ``t`` defaults to the greatest number of visits, and ``n_reached``,
    the number of states visited or current, to all of them. ``support``, a mask shaped like ``counts``,
    confines each set to the successors that are possible.

    Attributes:
        name: What reports call it.
        caveat: Why it does not keep its promise of coverage, if it is known not to.
        batched: Whether it sizes many pairs in one call.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        *,
        batched: bool = False,
        name: str | None = None,
        caveat: str | None = None,
    ) -> None:
        is_shape = isinstance(function, type) and issubclass(function, ConvexSet)
        if isinstance(function, ConvexSet) or (is_shape and "counts" not in signature(function).parameters):
            raise InputError(
                f"{getattr(function, '__name__', function)} is a set. A rule is a function "
                "rule(counts, delta) that returns one, sized from the counts"
            )
        super().__init__(
            UserFunction(function, "confidence rule", ["counts", "delta"], OFFERED), name, caveat
        )
        self.batched = batched

    def __call__(
        self,
        counts: Any,
        delta: float,
        *,
        t: float | None = None,
        pair: tuple[int, int] = (0, 0),
        n_actions: int = 1,
        n_pairs: int = 1,
        n_reached: int | None = None,
        support: Any = None,
    ) -> Any:
        table = counts if sparse.issparse(counts) else as_floats(counts, "counts")
        if table.ndim not in (1, 2) or 0 in table.shape:
            raise InputError(f"counts must be a vector, or have one pair a row, but has shape {table.shape}")
        history = History.of(table.reshape(1, -1) if table.ndim == 1 else table)
        if not history.visits.all():
            raise InputError("a rule needs counts with at least one visit")
        size = table.shape[-1]
        context = _context(history.visits, t, pair, size, n_actions, n_pairs)
        if n_reached is not None:
            context.n_reached = check_integer(n_reached, "n_reached", most=size)
        if known := None if support is None else _support_like(table, support, history):
            context.n_successors = known.sizes
        sample = history.since(np.zeros(len(history.visits)), size, context.n_successors)
        sets = self._apply(sample.counts, check_delta(delta), context)
        if known:
            sets = restrict_to_supports(sets, known)
        return sets[0] if table.ndim == 1 else sets

    def _apply(self, counts: Counts, delta: float, context: Context) -> SetBatch:
        if self.batched:
            sets = self._part(context, counts, delta)
            if self._built_in:
                return sets
            if not isinstance(sets, SetBatch) or (len(sets), sets.size) != (len(counts.visits), counts.size):
                raise InputError(
                    f"the rule {self.name} must return a SetBatch with one set a pair, not {sets!r}"
                )
            return sets
        members = []
        own = dataclasses.replace(context)
        for row in range(len(counts.visits)):
            if "pair" in self._part.declared:
                own.pair = tuple(int(index[row]) for index in context.pair)
            own.n_successors = int(counts.n_successors[row])
            member = self._part(own, counts._dense(row), delta)
            if not isinstance(member, ConvexSet) or getattr(member, "size", None) != counts.size:
                raise InputError(
                    f"the rule {self.name} must return a ConvexSet of size {counts.size}, not {member!r}"
                )
            members.append(member)
        return stack_sets(members, counts.size)


class RewardRule(_Sizer):
    """A confidence rule for mean rewards in [0, 1], from `reward_rule`.

    ``rule(mean, variance, n, delta)`` gives arrays (lower, upper). The variance is divided by n.

    Attributes:
        name: What reports call it.
        caveat: Why it does not keep its promise of coverage, if it is known not to.
    """

    def __init__(
        self, function: Callable[..., Any], *, name: str | None = None, caveat: str | None = None
    ) -> None:
        super().__init__(
            UserFunction(function, "reward rule", ["mean", "variance", "n", "delta"], OFFERED), name, caveat
        )

    def __call__(
        self,
        mean: ArrayLike,
        variance: ArrayLike,
        n: ArrayLike,
        delta: float,
        *,
        t: float | None = None,
        pair: tuple[int, int] = (0, 0),
        n_states: int = 1,
        n_actions: int = 1,
        n_pairs: int = 1,
        n_successors: int | None = None,
    ) -> tuple[Floats, Floats]:
        given = np.broadcast_arrays(
            as_floats(mean, "mean"), as_floats(variance, "variance"), as_floats(n, "n")
        )
        means, variances, visits = (array.flatten() for array in given)
        if not ((means >= 0) & (means <= 1) & (variances >= 0) & (visits >= 1)).all():
            raise InputError(
                "a reward rule needs a mean in [0, 1], a variance of at least 0, and n of at least 1"
            )
        context = _context(visits, t, pair, n_states, n_actions, n_pairs)
        if n_successors is not None:
            context.n_successors[:] = check_integer(n_successors, "n_successors")
        lower, upper = self._apply(means, variances, visits, check_delta(delta), context)
        if np.isnan(lower + upper).any():
            raise self._gave_nan()
        return np.clip(lower, 0, 1).reshape(given[0].shape), np.clip(upper, 0, 1).reshape(given[0].shape)

    def _apply(
        self, means: Floats, variances: Floats, visits: Floats, delta: float, context: Context
    ) -> tuple[Floats, Floats]:
        ends = self._part(context, means, variances, visits, delta)
        if self._built_in:
            return ends
        if isinstance(ends, tuple | list) and len(ends) == 2:
            lower, upper = (as_floats(end, f"the bounds of {self.name}") for end in ends)
            if lower.shape == upper.shape == means.shape:
                return lower, upper
        raise InputError(f"the reward rule {self.name} must return (lower, upper), each shaped like `mean`")

    def _gave_nan(self) -> InputError:
        return InputError(f"the reward rule {self.name} returned NaN")


def batch_rule(function: Callable[..., SetBatch]) -> Rule:
    """Mark ``function(counts, delta) -> SetBatch`` as a rule that sizes many pairs at once, from `Counts`.

    It may declare the same keywords as a rule for one pair. Its ``pair`` is two arrays, states and actions,
    and its ``n_successors`` is one.
    """
    return Rule(function, batched=True)


def _context(
    visits: Floats, t: float | None, pair: tuple[int, int], n_states: int, n_actions: int, n_pairs: int
) -> Context:
    if np.shape(pair) != (2,):
        raise InputError(f"pair must be (state, action), not {pair!r}")
    size = check_integer(n_states, "n_states")
    return Context(
        t=visits.max() if t is None else check_positive(t, "t"),
        n_states=size,
        n_actions=check_integer(n_actions, "n_actions"),
        n_pairs=check_integer(n_pairs, "n_pairs"),
        n_reached=size,
        pair=tuple(np.full(len(visits), index) for index in pair),
        n_successors=np.full(len(visits), float(size)),
    )


def _support_like(counts: Any, mask: Any, history: History) -> Support:
    """The support of a mask shaped like ``counts``, which must hold every successor that was seen."""
    table = mask if sparse.issparse(mask) else as_floats(mask, "support")
    if table.shape != counts.shape:
        raise InputError(f"support must be a mask shaped like counts, {counts.shape}, not {table.shape}")
    matrix = mask_rows(table.reshape(len(history.visits), -1))
    if not np.diff(matrix.indptr).all():
        raise InputError("support must leave every pair a successor")
    support = Support.of(matrix)
    support.tally(history, None)
    return support
