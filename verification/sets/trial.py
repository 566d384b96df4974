"""One input: the set's answer on it, and the answers that it is held to."""

from __future__ import annotations

from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

import ucrlopt as uo

from ..core.resolver import parameter_names
from .blame import Fault, blamed, users_code
from .inputs import BallInput, ExampleInput, Family
from .statement import Statement

ACCURACY = 1e-8
"""What a value may be off by, for each unit of span(u) + max(1, |u|)."""
REACH = 3e-7
"""How far outside its set a point may lie, in total variation. The oracle's own points need about half."""


def text(q: np.ndarray) -> str:
    return f"[{', '.join(f'{mass:.10g}' for mass in q)}]"


def tolerance_for(u: np.ndarray) -> float:
    return float(ACCURACY * (np.ptp(u) + max(1, abs(u).max())))


def normalised(q: np.ndarray) -> np.ndarray:
    point = np.maximum(q, 0)
    return point / point.sum()


class Trial:
    """The set of one input.

    Attributes:
        arguments: The copies of the input's arguments that the set was given.
        tolerance: How far a value may fall short of a point that is surely in the set.
        slack: The same for a point that is only within `REACH` of it.
    """

    def __init__(self, family: Family, case: Any) -> None:
        self.family = family
        self.case = case
        self.u = case.u
        self.arguments = [item.copy() if isinstance(item, np.ndarray) else item for item in case[:-1]]
        self.tolerance = tolerance_for(case.u)
        self.slack = self.tolerance + REACH * np.ptp(case.u)

    @cached_property
    def set(self) -> uo.ConvexSet:
        with users_code("making the set"):
            built = self.family.build(*self.arguments)
        if not isinstance(built, uo.ConvexSet) or getattr(built, "size", None) != len(self.u):
            raise Fault("answer", f"expected a ConvexSet with self.size = {len(self.u)}, but got {built!r}")
        return built

    @cached_property
    def _pristine(self) -> uo.ConvexSet:
        """A second copy, whose maximiser is never called and so cannot spoil it."""
        return Trial(self.family, self.case).set

    @cached_property
    def statement(self) -> Statement:
        statement = Statement(self._pristine)
        if not isinstance(self.case, ExampleInput):
            statement.suggest_anchor(self.case[0] / self.case[0].sum())
        elif None not in (corners := [self._solved(sign * self.u) for sign in (1, -1)]):
            # An example's centre is unknown, but the mean of some of its extreme points lies well inside.
            statement.suggest_anchor(np.mean([corner.argmax for corner in corners if corner], axis=0))
        return statement

    @property
    def fast(self) -> bool:
        """Whether the set has a maximiser other than the general one."""
        return getattr(self.set.maximize, "__func__", None) is not uo.ConvexSet.maximize

    @cached_property
    def best(self) -> uo.Maximum:
        """The set's answer."""
        return self.ask(self.u)

    @cached_property
    def point(self) -> np.ndarray:
        return normalised(self.best.argmax)

    def ask(self, u: np.ndarray, when: str = "") -> uo.Maximum:
        """The maximiser's answer, which must at least be consistent with itself."""
        best = self._call(given := u.copy(), when)
        if not np.array_equal(given, u):
            raise Fault("inputs", f"{when}maximize changed u to {text(given)}")
        if not isinstance(best, uo.Maximum):
            raise Fault("answer", f"{when}maximize must return a Maximum, not {type(best).__name__}")
        try:
            q, value = np.asarray(best.argmax, float), float(best.value)
            bound = None if best.upper_bound is None else float(best.upper_bound)
        except (TypeError, ValueError):
            raise Fault(
                "answer", f"{when}the fields of {best!r} are not a number, a vector and a number"
            ) from None
        if q.shape != u.shape:
            raise Fault("answer", f"{when}argmax has shape {q.shape}, and not {u.shape}")
        if not np.isfinite([*q, value]).all() or (bound is not None and np.isnan(bound)):
            raise Fault("answer", f"{when}not finite: value {value}, argmax {text(q)}, bound {bound}")
        if max(abs(q.sum() - 1), -q.min()) > REACH:
            raise Fault("feasibility", f"{when}argmax {text(q)}, of sum {q.sum():.10g}, is no distribution")
        slack = tolerance_for(u) + REACH * np.ptp(u)
        if abs(value - q @ u) > slack:
            raise Fault("answer", f"{when}value is {value:.12g}, but argmax · u is {q @ u:.12g}")
        if bound is not None and bound < value - slack:
            raise Fault("bound", f"{when}upper_bound {bound:.12g} is below the value {value:.12g}")
        return uo.Maximum(value, q, bound)

    def _call(self, u: np.ndarray, when: str) -> Any:
        if not self.fast:
            Statement(
                self.set
            )  # Whatever the constraints raise is the user's. What the solver raises is not.
            return _general(self.set, u)
        with users_code(f"{when}maximize", again=lambda: _interpret(self.set, u)):
            return self.set.maximize(u)

    def _solved(self, u: np.ndarray) -> uo.Maximum | None:
        try:
            answer = _general(self._pristine, u)
        except uo.OracleError:
            return None
        return None if answer.upper_bound is None else answer

    @cached_property
    def certified(self) -> uo.Maximum | None:
        """The general maximiser's answer, unless it has no bound or the statement casts doubt on it."""
        return self._undoubted(self._solved(self.u), ACCURACY / 10)

    @cached_property
    def oracle(self) -> uo.Maximum | None:
        """The oracle's answer, on the same terms."""
        try:
            return self._undoubted(uo.oracle.maximize(self._pristine, self.u), REACH / 2)
        except uo.OracleError:
            return None

    def _undoubted(self, answer: uo.Maximum | None, distance: float) -> uo.Maximum | None:
        if answer and self.statement.explicit and not self.statement.nearly_holds(answer.argmax, distance):
            return None
        return answer

    @cached_property
    def wider(self) -> Trial | None:
        """The same input at a larger radius, if that has an answer. If not, this input is not to blame."""
        if isinstance(self.case, BallInput):
            wider = Trial(self.family, self.case._replace(radius=2 * self.case.radius + 1e-6))
            with suppress(Exception):
                return wider if wider.best else None
        return None


def _general(convex_set: uo.ConvexSet, u: np.ndarray) -> uo.Maximum:
    """The answer from the statement alone. A statement that is not convex is the user's fault."""
    try:
        return uo.ConvexSet.maximize(convex_set, u)
    except uo.OracleError:
        raise
    except uo.InputError as refusal:
        raise blamed(refusal) from None


def _interpret(convex_set: uo.ConvexSet, u: np.ndarray) -> None:
    """Run a compiled set's ``maximizer`` in the interpreter, where an exception shows whose it is."""
    if isinstance(convex_set, uo.CompiledSet):
        maximizer = getattr(convex_set.maximizer, "py_func", convex_set.maximizer)
        scaled = (u - u.max()) / (np.ptp(u) or 1)
        arrays = convex_set.vectors.copy(), np.array(convex_set.scalars), scaled, np.zeros(len(u))
        optional = np.arange(len(u)), np.empty((0, 0)) if convex_set.shared is None else convex_set.shared
        maximizer(*arrays, *optional[: len(parameter_names(maximizer)) - len(arrays)])
