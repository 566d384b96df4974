"""One run of a function on symbols: the comparisons that it has made, and what its steps require."""

import functools
from contextvars import ContextVar
from fractions import Fraction
from typing import NamedTuple

from . import nodes as n
from .enclosures import Enclosures
from .nodes import ZERO, Node

_PASSING_SIGNS = {">": {1}, ">=": {0, 1}, "==": {0}}
_ALL_SIGNS = frozenset({-1, 0, 1})


class CannotFollowError(BaseException):
    """A step that is not known to mean the same on symbols as on numbers."""


class ForkError(BaseException):
    """A comparison that can go either way. Its arguments are the test and the margin."""


class Decision(NamedTuple):
    """Whether a margin passes a test against 0."""

    test: str  # ">", ">=" or "==".
    margin: Node
    passed: bool


class Requirement(NamedTuple):
    """The trace is right only if ``formula`` is defined and at least 0 wherever the decisions hold."""

    decisions: tuple[Decision, ...]
    formula: Node
    reason: str  # What goes wrong otherwise.

    def condition(self, assumed: Node) -> Node:
        """1 where the decisions hold and ``assumed`` is 1, and else 0."""
        found = assumed
        for test, margin, passed in reversed(self.decisions):
            branches = (found, ZERO) if passed else (ZERO, found)
            found = n.node("where", margin, *branches, data=test)
        return found


class Branch:
    """A run in which the comparisons that can go either way go as ``planned``.

    Args:
        over: Encloses formulas on the variables' whole range.
    """

    def __init__(self, planned: tuple[Decision, ...], over: Enclosures) -> None:
        self._planned = planned
        self._over = over
        self._taken: tuple[Decision, ...] = ()
        self.requirements: list[Requirement] = []

    def passes(self, test: str, margin: Node) -> bool:
        possible = self._possible_signs(margin)
        if possible <= _PASSING_SIGNS[test]:
            return True
        if possible.isdisjoint(_PASSING_SIGNS[test]):
            return False
        if len(self._taken) == len(self._planned):
            raise ForkError(test, margin)
        decision = self._planned[len(self._taken)]
        self._taken += (decision,)
        return decision.passed

    def require(self, formula: Node, reason: str) -> None:
        if not self._over(formula).low >= 0:
            self.requirements.append(Requirement(self._taken, formula, reason))

    def _possible_signs(self, margin: Node) -> set[int]:
        """Given the range, and the earlier comparisons of the same formula with other thresholds."""
        ends = self._over(margin)
        ruled_out = {-1: ends.low >= 0, 0: ends.low > 0 or ends.high < 0, 1: ends.high <= 0}
        possible = {sign for sign in _ALL_SIGNS if not ruled_out[sign]}
        direction, unit, threshold = _as_threshold(margin)
        for test, earlier, passed in self._taken:
            earlier_direction, earlier_unit, earlier_threshold = _as_threshold(earlier)
            if earlier_unit is not unit:
                continue
            signs = _PASSING_SIGNS[test] if passed else _ALL_SIGNS - _PASSING_SIGNS[test]
            sides = {earlier_direction * sign for sign in signs}  # Of the earlier threshold.
            if earlier_threshold == threshold:
                possible &= {direction * side for side in sides}
            elif earlier_threshold > threshold and -1 not in sides:
                possible &= {direction}
            elif earlier_threshold < threshold and 1 not in sides:
                possible &= {-direction}
        return possible


@functools.lru_cache(256)
def _as_threshold(margin: Node) -> tuple[int, Node, Fraction]:
    """(s, u, t) such that the margin has the sign of s·(u − t)."""
    offset, _ = n.terms(margin)
    scale, unit = n.factored(n.subtract(margin, n.constant(offset)))
    return 1 if scale > 0 else -1, unit, -offset / scale


current_branch: ContextVar[Branch] = ContextVar("current_branch")
