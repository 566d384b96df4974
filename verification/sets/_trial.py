"""One input, and the properties that a set must have on it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

import ucrlopt as uo

from ._inputs import BallInput, ExampleInput, Family, reordered
from ._statement import Statement

ACCURACY = 1e-8
"""What a value may be off by, for each unit of span(u) + max(1, |u|)."""
REACH = 3e-7
"""How far outside its set a point may lie, in total variation. The oracle's own points need about half."""


class Fault(Exception):
    """A property that fails, and how."""

    def __init__(self, check: str, detail: str) -> None:
        self.check, self.detail = check, detail


def _text(q: Any) -> str:
    return f"[{', '.join(f'{mass:.10g}' for mass in q)}]"


def _tolerance(u: Any) -> float:
    return ACCURACY * (np.ptp(u) + max(1, abs(u).max()))


class Trial:
    """The set of one input. Each method in `CHECKS` raises a `Fault`, or returns whether it could judge."""

    def __init__(self, family: Family, case: Any) -> None:
        self._family, self.case, self._u = family, case, case.u
        self._tolerance = _tolerance(case.u)
        self._slack = self._tolerance + REACH * np.ptp(case.u)
        self._given = [item.copy() if isinstance(item, np.ndarray) else item for item in case[:-1]]

    def _build(self, arguments: Any) -> uo.ConvexSet:
        built = self._family.build(*arguments)
        if not isinstance(built, uo.ConvexSet) or getattr(built, "size", None) != len(self._u):
            raise Fault("answer", f"expected a ConvexSet with self.size = {len(self._u)}, but got {built!r}")
        return built

    @cached_property
    def _set(self) -> uo.ConvexSet:
        return self._build(self._given)

    @cached_property
    def _pristine(self) -> uo.ConvexSet:
        """A second copy, whose maximiser is never called and so cannot spoil it."""
        return Trial(self._family, self.case)._set

    @cached_property
    def _statement(self) -> Statement:
        given = self.case[0]
        if not isinstance(self.case, ExampleInput):
            return Statement(self._pristine, given / given.sum())
        # An example's centre is unknown, but the mean of some of its extreme points lies well inside.
        try:
            corners = [uo.oracle.maximize(given, sign * self._u).argmax for sign in (1, -1)]
        except uo.OracleError:
            return Statement(self._pristine, None)
        return Statement(self._pristine, np.mean(corners, axis=0))

    @property
    def fast(self) -> bool:
        """Whether the set has a maximiser other than the oracle."""
        return getattr(self._set.maximize, "__func__", None) is not uo.ConvexSet.maximize

    def _ask(self, u: Any, when: str = "") -> uo.Maximum:
        """The maximiser's answer, which must at least be consistent with itself."""
        convex_set, given = self._set, u.copy()
        try:
            best = convex_set.maximize(given)
        except uo.OracleError:
            raise
        except Exception as error:
            raise Fault("exception", f"{when}maximize raised {type(error).__name__}: {error}") from None
        if not np.array_equal(given, u):
            raise Fault("inputs", f"{when}maximize changed u to {_text(given)}")
        if not isinstance(best, uo.Maximum):
            raise Fault("answer", f"{when}maximize must return a Maximum, not {type(best).__name__}")
        q, value, bound = np.asarray(best.argmax, float), float(best.value), best.upper_bound
        if q.shape != u.shape:
            raise Fault("answer", f"{when}argmax has shape {q.shape}, and not {u.shape}")
        if not np.isfinite([*q, value]).all() or (bound is not None and np.isnan(bound)):
            raise Fault("answer", f"{when}not finite: value {value}, argmax {_text(q)}, bound {bound}")
        if max(abs(q.sum() - 1), -q.min()) > REACH:
            raise Fault("feasibility", f"{when}argmax {_text(q)}, of sum {q.sum():.10g}, is no distribution")
        slack = _tolerance(u) + REACH * np.ptp(u)
        if abs(value - q @ u) > slack:
            raise Fault("answer", f"{when}value is {value:.12g}, but argmax · u is {q @ u:.12g}")
        if bound is not None and bound < value - slack:
            raise Fault("bound", f"{when}upper_bound {bound:.12g} is below the value {value:.12g}")
        return uo.Maximum(value, q, bound)

    @cached_property
    def best(self) -> uo.Maximum:
        return self._ask(self._u)

    @cached_property
    def _point(self) -> Any:
        point = np.maximum(self.best.argmax, 0)
        return point / point.sum()

    @cached_property
    def _oracle(self) -> uo.Maximum | None:
        """The oracle's answer, unless it has none or the statement casts doubt on it."""
        try:
            answer = uo.oracle.maximize(self._pristine, self._u)
        except uo.OracleError:
            return None
        doubtful = self._statement.explicit and not self._statement.nearly_holds(answer.argmax, REACH / 2)
        return None if doubtful else answer

    @cached_property
    def _wider(self) -> Trial | None:
        """The same input at a larger radius, if that has an answer. If not, this input is not to blame."""
        if isinstance(self.case, BallInput):
            wider = Trial(self._family, self.case._replace(radius=2 * self.case.radius + 1e-6))
            with suppress(Exception):
                wider.answer()
                return wider
        return None

    def answer(self) -> bool:
        """The answer is finite and consistent."""
        return self.best is not None

    def inputs(self) -> bool:
        """A call changes neither its arguments, nor the set, nor an earlier answer."""
        first, kept = self.best, self.best.argmax.copy()
        if abs((again := self._ask(self._u).value) - first.value) > self._slack:
            raise Fault("inputs", f"the same call gave {first.value:.12g}, and then {again:.12g}")
        self._ask(-self._u, "for −u, ")
        if not np.array_equal(first.argmax, kept):
            raise Fault("inputs", "a second call of maximize overwrote the first one's argmax")
        if not isinstance(self.case, ExampleInput) and not np.array_equal(self._given[0], self.case[0]):
            raise Fault("inputs", f"the caller's {self.case._fields[0]} became {_text(self._given[0])}")
        return True

    def feasibility(self) -> bool:
        """The point meets the cvxpy statement."""
        if self._statement.nearly_holds(self._point, REACH):
            return True
        if not self._statement.explicit and self._oracle is None:
            return False
        by = f" by {self._statement.violation(self._point):.3g}" if self._statement.explicit else ""
        raise Fault("feasibility", f"argmax {_text(self.best.argmax)} violates the constraints{by}")

    def optimality(self) -> bool:
        """No point of the set is better: neither the oracle's, nor any on some lines from the centre."""
        if not self.fast:
            return False
        if self._oracle is not None and self._oracle.value > self.best.value + self._slack:
            raise self._beaten("the oracle", self._oracle.argmax)
        if (center := self._statement.anchor) is not None and np.ptp(self._u) > 0:
            shortfall = self.best.value - center @ self._u
            if shortfall < -self._slack:
                raise self._beaten("the centre", center)
            for direction in self._directions(center):
                if (slope := direction @ self._u) > ACCURACY * self._tolerance:
                    # The set is convex, so on each line the nearest point that is better enough decides.
                    rival, gain = None, self._tolerance
                    while self._statement.surely_holds(
                        point := center + (max(shortfall, 0) + gain) / slope * direction
                    ):
                        rival, gain = point, 1.5 * gain
                    if rival is not None:
                        raise self._beaten("a line search", rival)
        return self._oracle is not None and self._oracle.value >= self.best.value - self._slack

    def _directions(self, center: Any) -> Iterator[Any]:
        u, states = self._u, np.eye(len(self._u))
        ends = [self._point, states[u.argmax()]]
        ends += [self._oracle.argmax] if self._oracle else []
        ends += [self._wider._point] if self._wider else []
        directions = [end - center for end in ends]
        directions.append(center * (u - center @ u))  # Best for every smooth divergence as the radius falls.
        directions.append(states[u.argmax()] - states[np.where(center > 0, u, np.inf).argmin()])
        # A long step along a short direction would magnify the rounding in its sum.
        return (direction - direction.sum() * center for direction in directions)

    def _beaten(self, finder: str, rival: Any) -> Fault:
        value, better = self.best.value, rival @ self._u
        return Fault(
            "optimality",
            f"value {value:.12g} is short by at least {better - value:.3g}: {finder} gives {better:.12g} "
            f"at q = {_text(rival)}",
        )

    def invariance(self) -> bool:
        """The value follows a shift or a scaling of u."""
        if not self.fast:
            return False
        for scale, shift in ((1, 1000), (1, -1000), (1e4, 0), (1e-4, 0)):
            when = f"for u {shift:+}, " if shift else f"for {scale:g} u, "
            moved, expected = scale * self._u + shift, scale * self.best.value + shift
            if (
                abs((value := self._ask(moved, when).value) - expected)
                > _tolerance(moved) + scale * self._slack
            ):
                raise Fault("invariance", f"{when}the value is {value:.12g}, and not {expected:.12g}")
        return True

    def permutation(self) -> bool:
        """The value ignores the order of the states, unless the statement itself does not."""
        if not self.fast or isinstance(self.case, ExampleInput):
            return False
        order = np.roll(np.arange(len(self._u)), 1)
        other = Trial(self._family, reordered(self.case, order))
        try:
            if abs(other.best.value - self.best.value) <= 2 * self._slack:
                return True
            other.feasibility()
            other.optimality()
        except Fault as fault:
            raise Fault("permutation", f"with the last state moved first, {fault.detail}") from None
        return False

    def growth(self) -> bool:
        """The value does not fall as the radius grows."""
        if self._wider is None:
            return False
        if (value := self._wider.best.value) < self.best.value - 2 * self._slack:
            raise Fault(
                "growth",
                f"the value falls from {self.best.value:.12g} to {value:.12g} "
                f"at the larger radius {self._wider.case.radius:.12g}",
            )
        return True

    def membership(self) -> bool:
        """A set's own ``contains`` agrees with the statement, away from the boundary."""
        if getattr(self._set.contains, "__func__", None) is uo.ConvexSet.contains:
            return False
        statement, size = self._statement, len(self._u)
        center = self._point if statement.anchor is None else statement.anchor
        ends = self._point, np.full(size, 1 / size), *np.eye(size)[[self._u.argmax(), self._u.argmin()]]
        points = [center + t * (self._point - center) for t in (0.999, 1.01)]
        for q in [*points, *((center + end) / 2 for end in ends)]:
            if q.min() < 0:
                continue
            if statement.explicit:
                wrongly_out = statement.surely_holds(q) and not self._set.contains(q.copy())
                wrongly_in = self._set.contains(q.copy(), 1e-12) and statement.violation(q) > 1e-4
            else:
                wrongly_in = self._set.contains(q.copy(), 1e-12) and not statement.nearly_holds(q, 1e-4)
                wrongly_out = (
                    self._oracle is not None
                    and not self._set.contains(q.copy(), 1e-3)
                    and statement.nearly_holds(q, 0)
                )
            if wrongly_in or wrongly_out:
                said, truth = ("accepts", "violates") if wrongly_in else ("rejects", "meets")
                raise Fault("membership", f"contains {said} q = {_text(q)}, which {truth} the constraints")
        return True


CHECKS: tuple[Callable[[Trial], bool], ...] = (
    Trial.answer,
    Trial.inputs,
    Trial.feasibility,
    Trial.optimality,
    Trial.invariance,
    Trial.permutation,
    Trial.growth,
    Trial.membership,
)
