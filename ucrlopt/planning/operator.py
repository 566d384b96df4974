"""`Operator`: the Bellman operator of a plausible model, for planners to be written on."""

import math
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._util.arrays import Bools, Floats
from .._util.errors import InputError
from .._util.validation import as_floats, check_flag, check_positive
from ..sets.batch import is_code_current, sweep_inputs
from .backup import Backup
from .bellman import LARGEST_REWARD, TOO_LARGE, Goal
from .policy import checked_policy, under
from .selection import selecting
from .sweeper import Sweeper
from .transition_rewards import split_rewards
from .work import Problem

_NO_SHARES = np.empty(0)
_OFFSET_MATTERS = 1e12
"""Rewards this many times the tolerance lose digits that matter."""

_UNCERTIFIED = "some set's maximiser gave no dual bound, so the bounds are estimates"
_TRUNCATED = "some pairs are confined to part of the states, so the bounds are for the truncated sets"
_SPAN_LIMITED = "the bounds are for models whose bias spans at most `span`, with rewards that may be lowered"
_SELECTED = "support selection leaves successors out: the gain over the whole sets is at most high + slack"


class Operator:
    """L u(s) = max over a of the best, or worst, q·(reward + u) over the pair's set.

    Get one from `PlausibleMDP.operator`. Calling it on a vector u runs one compiled sweep and gives a
    `Backup`. Each sweep starts from the last one's answers, so keep the operator, and use it on one thread.
    `evi` takes one in place of a model. Its steps each return a new operator.

    Attributes:
        given: The model that it was made from.
        pessimistic: Whether each set plays its worst row, and each pair pays its lower reward.
        policy: The policy that replaces the maximum over actions, or None.
        span: The limit that `limit_span` set, or None.
        selects_support: Whether `select_support` was applied.
    """

    given: Any
    pessimistic = False
    policy: Any = None
    span: float | None = None
    selects_support = False
    _truncations: tuple[tuple[Bools, Bools], ...] = ()
    _truncated: Any = None
    _sweeper: Sweeper | None = None

    def __init__(self, model: Any, *, pessimistic: bool = False, policy: ArrayLike | None = None) -> None:
        self.given = model
        if pessimistic is not False:
            self.pessimistic = check_flag(pessimistic, "pessimistic")
        if policy is not None:
            self.policy = checked_policy(policy, model)

    @property
    def model(self) -> Any:
        """The `PlausibleMDP` that is swept: the given one, after any truncation."""
        if not self._truncations:
            return self.given
        if self._truncated is None:
            model = self.given
            for pairs, support in self._truncations:
                model = model._restricted(pairs, support, lenient=True)
            self._truncated = model
        return self._truncated

    def truncate(self, pairs: ArrayLike, support: ArrayLike) -> Self:
        """Confine the pairs of an (S, A) mask to ``support``, a list or mask of states, as TUCRL does."""
        return self._but(_truncations=(*self._truncations, self.given._masks(pairs, support)))

    def limit_span(self, span: float) -> Self:
        """Replace Lu by min(Lu, min Lu + ``span``), as SCAL and REGAL.C do."""
        limit = check_positive(span, "span", or_zero=True)
        return self._but(span=limit if limit < math.inf else None)

    def select_support(self) -> Self:
        """Let each box leave out the unseen successors that could add little, as UCRL3 does.

        What was left out is a backup's ``slack``. From call to call, a pair's support only grows.
        """
        if self.pessimistic:
            raise InputError("support selection is for optimistic plans")
        if self.given._by_transition is not None:
            raise InputError("support selection needs rewards that do not depend on the successor")
        return self._but(selects_support=True)

    def __call__(self, u: ArrayLike) -> Backup:
        values = checked_values(u, self.given.n_states, "u", finite=False)  # The sweep tests that.
        # A user's sets may have changed since the last call. Support selection has a kernel of its own.
        if self._sweeper is None or not (
            self.selects_support or is_code_current(self.model._sets, self._sweeper.problem_code)
        ):
            self._sweeper = Sweeper(self._problem(math.inf), len(values), every_pair=True)
        return Backup(self, self._sweeper, values)

    def _but(self, **changes: Any) -> Self:
        other = object.__new__(type(self))  # `copy.copy` would cost a small model a sweep or two.
        other.__dict__ = self.__getstate__() | changes
        return other

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_sweeper": None, "_truncated": None}

    def _problem(self, tol: float, discount: float = 1.0) -> Problem:
        """The operator for the loops, which are to resolve differences of ``tol``."""
        model = self.model
        code, rows, restriction = (
            selecting(model._sets, model._visits) if self.selects_support else sweep_inputs(model._sets)
        )
        rewards = model._lower_rewards if self.pessimistic else model._rewards
        sign = -1.0 if self.pessimistic else 1.0
        differences = None
        if model._by_transition is not None:
            own = model._by_transition.lower if self.pessimistic else model._by_transition.upper
            rewards, differences = split_rewards(own, model._sets, rewards > -np.inf, sign)
        shares = _NO_SHARES
        if self.policy is not None:
            rewards, shares = under(self.policy, rewards)
        offset = rewards.item(rewards.argmax())
        if abs(offset) > LARGEST_REWARD:
            raise InputError(TOO_LARGE)
        if abs(offset) > _OFFSET_MATTERS * tol:
            rewards = rewards - offset
        else:
            offset = 0.0
        span = math.inf if self.span is None else self.span
        goal = Goal(rewards, model._visits, shares, sign, discount, span)
        return Problem(code, rows, restriction, goal, offset, differences)

    def _assumptions(self, *, certified: bool) -> tuple[str, ...]:
        """The caveats of a result on this operator."""
        caveats: tuple[str, ...] = self.model.caveats
        if self._truncations:
            caveats += (_TRUNCATED,)
        if self.span is not None:
            caveats += (_SPAN_LIMITED,)
        if self.selects_support:
            caveats += (_SELECTED,)
        return caveats if certified else (*caveats, _UNCERTIFIED)

    def _rows_at(self, u: Floats, *, with_rewards: bool = True) -> Any:
        """The extreme rows of the whole sets, for u plus any rewards on transitions, or for u alone."""
        problem = self._but(selects_support=False)._problem(math.inf)
        if not with_rewards:
            problem = problem.with_pair_rewards(problem.goal)
        sweeper = Sweeper(problem, len(u), every_pair=True)
        sweeper(u)
        return sweeper.rows(self.given.available.ravel())

    def _extreme_rewards(self) -> Floats:
        """(S, A): the most that a row of each set is paid, or if pessimistic the least."""
        size = self.given.n_states
        sweeper = Sweeper(self._problem(math.inf), size, every_pair=True)
        scale = sweeper.solve(np.zeros(size))
        rewards = sweeper.goal.rewards + (scale.shift + scale.factor * sweeper.work.answers.value)
        return rewards.reshape(size, -1)

    def __repr__(self) -> str:
        steps = [
            "pessimistic" if self.pessimistic else "optimistic",
            "for one policy" * (self.policy is not None),
            "truncated" * bool(self._truncations),
            f"span at most {self.span:g}" if self.span is not None else "",
            "with support selection" * self.selects_support,
        ]
        return f"<Operator, {', '.join(filter(None, steps))}>"


def checked_values(values: ArrayLike, size: int, name: str, *, finite: bool = True) -> Floats:
    """A copy of a vector that has one number a state."""
    vector = as_floats(values, name)
    if vector.shape != (size,) or (finite and not np.isfinite(vector).all()):
        raise InputError(f"{name} must hold {size} finite numbers, one for each state")
    return vector
