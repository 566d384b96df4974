"""`Backup`: what one call of an operator found. What a planner does not read is never computed."""

import copy
import functools
from typing import Any

import numpy as np

from .._util.arrays import Floats, Ints
from .selection import slack_of
from .sweeper import Sweeper


class Backup:
    """An `Operator` at one vector u. Its bounds are proved when `certified`, and estimates otherwise.

    Attributes:
        values: (S,): Lu from the lower ends, cut at any span limit.
        gain_bounds: Bounds on min(Lu − u) and max(Lu − u), between which the gain from every state lies.
        slack: By how much support selection may have lowered a pair's worth.
    """

    def __init__(self, operator: Any, sweeper: Sweeper, u: Floats) -> None:
        bounds = sweeper(u)
        work = sweeper.work
        lu = work.below
        self.values: Floats = lu.copy() if operator.span is None else np.minimum(lu, lu.min() + operator.span)
        self.gain_bounds = (bounds.low - bounds.margin, bounds.high)  # A tie may cost one more margin.
        self.slack = slack_of(work.rows) * sweeper.scale.factor if operator.selects_support else 0.0
        self._operator = operator
        self._u = u
        self._margin = bounds.margin
        self._sweeper = sweeper
        # The operator's next call overwrites these.
        self._sweeps = sweeper.sweeps
        self._scale = sweeper.scale
        self._value = work.answers.value.copy()
        self._bound = work.answers.bound.copy()

    def _as_it_was(self) -> Sweeper:
        if self._sweeper.sweeps == self._sweeps:
            return self._sweeper
        earlier, work = copy.copy(self._sweeper), self._sweeper.work
        earlier.scale = self._scale
        earlier.work = work._replace(answers=work.answers._replace(value=self._value, bound=self._bound))
        return earlier

    @functools.cached_property
    def _worths(self) -> Floats:
        return self._as_it_was().worths()

    @functools.cached_property
    def _choice(self) -> tuple[Ints, float, float]:
        return self._as_it_was().choose(self._margin)

    @property
    def lower(self) -> Floats:
        """(S, A): a lower bound on reward + the best, or worst, q·u. A span limit does not cut it.

        It is −∞ where a pair is unavailable, or is not played by the operator's policy.
        """
        return self._worths[0]

    @property
    def upper(self) -> Floats:
        """(S, A): an upper bound on the same."""
        return self._worths[1]

    @property
    def policy(self) -> Any:
        """The greedy action of each state, or the operator's own policy."""
        return self._choice[0] if self._operator.policy is None else self._operator.policy

    @property
    def duality_gap(self) -> float | None:
        """As for `Plan`."""
        gap = self._choice[2]
        return gap if gap == gap else None

    @property
    def certified(self) -> bool:
        """Whether every inner problem had a dual bound."""
        return self.duality_gap is not None

    @functools.cached_property
    def rows(self) -> Any:
        """The q that attain the best, or worst, q·u: a CSR array with the pair (s, a) in row s·A + a.

        They lie in the whole sets, whatever support selection left out.
        """
        if self._sweeper.sweeps != self._sweeps or self._operator.selects_support:
            return self._operator._rows_at(self._u)
        return self._sweeper.rows(self._operator.given.available.ravel())

    def __repr__(self) -> str:
        return f"Backup(gain_bounds={self.gain_bounds}, certified={self.certified})"
