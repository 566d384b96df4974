"""The set of one input, with its maximiser's answer and those of the general maximiser and the oracle.

Each answer is computed when a property first asks for it, and then kept.
"""

from __future__ import annotations

import copy
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property

import numpy as np

import ucrlopt as uo
from ucrlopt._util.arrays import Floats

from ..core.resolver import parameter_names
from .errors import PropertyViolation, calling_user_code, error_for_refused_statement
from .inputs import BallInput, ExampleInput, SetInput
from .membership import MembershipTest, checked_constraints

VALUE_TOLERANCE = 1e-8
"""By how much a value may be wrong, for each unit of sp(u) + max(1, max |u|)."""

DISTANCE_TOLERANCE = 3e-7
"""How far outside its set a point may lie, in total variation. The oracle's points may lie half as far."""

_CERTIFIED_DISTANCE = VALUE_TOLERANCE / 10  # A point this near the set gains far less than the tolerance.
_RADIUS_INCREMENT = 1e-6  # It is added when a radius is doubled, so that a radius of 0 grows too.


class SetUnderTest:
    """The set that the user's code makes from one input.

    Args:
        make_set: Makes a set from the fields of an input other than ``u``.
        set_input: The input. The user's code is only ever given copies of its arrays.

    Attributes:
        u: (S,) The input's objective.
        arguments: The copies that ``make_set`` was given, which show whether the set has changed them.
        tolerance: By how much a value may fall short of that of a point which is surely in the set.
        loose_tolerance: The same, for a point that is only within `DISTANCE_TOLERANCE` of the set.
    """

    def __init__(self, make_set: Callable[..., uo.ConvexSet], set_input: SetInput) -> None:
        self._make_set = make_set
        self.input = set_input
        self.u = set_input.u
        *arguments, _ = set_input
        self.arguments = [copy.copy(x) if isinstance(x, np.ndarray) else x for x in arguments]
        self.tolerance = value_tolerance(self.u)
        self.loose_tolerance = _loose_tolerance(self.u)
        with calling_user_code("constructing the set"):
            self.set = make_set(*self.arguments)
        if not isinstance(self.set, uo.ConvexSet) or getattr(self.set, "size", None) != len(self.u):
            raise PropertyViolation(
                "answer", f"expected a ConvexSet with self.size = {len(self.u)}, but got {self.set!r}"
            )

    def with_input(self, set_input: SetInput) -> SetUnderTest:
        """Return a new set that the same code makes from ``set_input``."""
        return SetUnderTest(self._make_set, set_input)

    @property
    def has_own_maximizer(self) -> bool:
        """Whether the set has a maximiser other than the general one."""
        return getattr(self.set.maximize, "__func__", None) is not uo.ConvexSet.maximize

    @property
    def has_own_contains(self) -> bool:
        """Whether the set has a test of membership other than the general one."""
        return getattr(self.set.contains, "__func__", None) is not uo.ConvexSet.contains

    # The set's answers.

    @cached_property
    def answer(self) -> uo.Maximum:
        """The set's answer for the input's u."""
        return self.maximize(self.u)

    @cached_property
    def point(self) -> Floats:
        """(S,) The point of `answer`, made an exact distribution."""
        return normalise(self.answer.argmax)

    @cached_property
    def wider(self) -> SetUnderTest | None:
        """The set at about twice the radius, or None if there is no radius or that set has no answer."""
        if isinstance(self.input, BallInput):
            # A failure at the larger radius must not make this input the witness.
            with suppress(Exception):
                wider = self.with_input(self.input._replace(radius=2 * self.input.radius + _RADIUS_INCREMENT))
                _ = wider.answer  # It is computed here, where an exception is suppressed.
                return wider
        return None

    def maximize(self, u: Floats, prefix: str = "") -> uo.Maximum:
        """Return the set's answer for any objective, after checking that it is consistent.

        Args:
            u: (S,) The objective.
            prefix: Begins the description of a violation, as in "for −u, ".
        """
        given = u.copy()
        if self.has_own_maximizer:
            action = f"{prefix}maximize"
            with calling_user_code(action, run_interpreted=lambda: _run_interpreted(self.set, given)):
                result = self.set.maximize(given)
        else:
            # An exception from the constraints is the user's, but one from the solver is not. So the
            # constraints are first called alone.
            checked_constraints(self.set)
            result = _run_general_maximizer(self.set, given)
        if not np.array_equal(given, u):
            raise PropertyViolation("inputs", f"{prefix}maximize changed u to {format_vector(given)}")
        return _consistent_answer(result, u, prefix)

    # What they are compared with.

    @cached_property
    def _untouched_set(self) -> uo.ConvexSet:
        """A second copy of the set. Its own maximiser is never called, and so cannot have changed it."""
        return self.with_input(self.input).set

    @cached_property
    def membership(self) -> MembershipTest:
        """The test of whether a point meets the statement."""
        membership = MembershipTest(self._untouched_set)
        if isinstance(self.input, ExampleInput):
            # An example's centre is unknown, but the midpoint of two opposite extreme points is well inside.
            highest = self._general_answer_with_bound(self.u)
            lowest = self._general_answer_with_bound(-self.u)
            if highest is not None and lowest is not None:
                membership.propose_center((highest.argmax + lowest.argmax) / 2)
        else:
            masses = self.input.center if isinstance(self.input, BallInput) else self.input.counts
            membership.propose_center(masses / masses.sum())
        return membership

    @cached_property
    def certified_answer(self) -> uo.Maximum | None:
        """The general maximiser's answer, or None if it has no bound or its point is outside the set."""
        return self._discard_if_outside(self._general_answer_with_bound(self.u), _CERTIFIED_DISTANCE)

    @cached_property
    def oracle_answer(self) -> uo.Maximum | None:
        """The oracle's answer, or None if it has none or its point is outside the set."""
        try:
            answer = uo.oracle.maximize(self._untouched_set, self.u)
            return self._discard_if_outside(answer, DISTANCE_TOLERANCE / 2)
        except uo.OracleError:
            return None

    def _general_answer_with_bound(self, u: Floats) -> uo.Maximum | None:
        """Return the general maximiser's answer, or None if it has no answer or no bound."""
        try:
            answer = _run_general_maximizer(self._untouched_set, u)
        except uo.OracleError:
            return None
        return None if answer.upper_bound is None else answer

    def _discard_if_outside(self, answer: uo.Maximum | None, distance: float) -> uo.Maximum | None:
        """Return a solver's answer, unless the constraints put its point over ``distance`` from the set."""
        if answer is None or not self.membership.is_explicit:
            return answer
        return answer if self.membership.is_near(answer.argmax, distance) else None


def _consistent_answer(result: object, u: Floats, prefix: str) -> uo.Maximum:
    """Return what a maximiser gave for ``u``, as floats. Raise a violation if it contradicts itself."""

    def violation(name: str, description: str) -> PropertyViolation:
        return PropertyViolation(name, prefix + description)

    if not isinstance(result, uo.Maximum):
        raise violation("answer", f"maximize must return a Maximum, not {type(result).__name__}")
    try:
        q, value = np.asarray(result.argmax, float), float(result.value)
        bound = None if result.upper_bound is None else float(result.upper_bound)
    except (TypeError, ValueError):
        raise violation(
            "answer",
            f"value and upper_bound must be numbers and argmax a vector, but maximize returned {result!r}",
        ) from None
    if q.shape != u.shape:
        raise violation("answer", f"argmax has shape {q.shape}, but it must have shape {u.shape}")
    if not np.isfinite([*q, value]).all() or (bound is not None and np.isnan(bound)):
        raise violation(
            "answer",
            f"the answer is not finite: value = {value}, argmax = {format_vector(q)}, upper_bound = {bound}",
        )
    if max(abs(q.sum() - 1), -q.min()) > DISTANCE_TOLERANCE:
        cause = "it has a negative entry" if -q.min() > DISTANCE_TOLERANCE else f"its sum is {q.sum():.10g}"
        raise violation("feasibility", f"argmax {format_vector(q)} is not a distribution, because {cause}")
    tolerance = _loose_tolerance(u)
    if abs(value - q @ u) > tolerance:
        raise violation("answer", f"value is {value:.12g}, but argmax · u is {q @ u:.12g}")
    if bound is not None and bound < value - tolerance:
        raise violation("bound", f"upper_bound {bound:.12g} is below the value {value:.12g}")
    return uo.Maximum(value, q, bound)


def _run_general_maximizer(convex_set: uo.ConvexSet, u: Floats) -> uo.Maximum:
    """Return the general maximiser's answer, whether or not the set has a maximiser of its own."""
    try:
        return uo.ConvexSet.maximize(convex_set, u)
    except uo.OracleError:  # For an empty set this is an InputError too, but no refusal of the statement.
        raise
    except uo.InputError as refusal:
        raise error_for_refused_statement(refusal) from None


def _run_interpreted(convex_set: uo.ConvexSet, u: Floats) -> None:
    """Run a compiled set's ``maximizer`` without numba, on the arguments that the planner would give it."""
    if not isinstance(convex_set, uo.CompiledSet):
        return
    maximizer: Callable[..., float] = getattr(convex_set.maximizer, "py_func", convex_set.maximizer)
    scaled_u = (u - u.max()) / (np.ptp(u) or 1)
    q = np.zeros(len(u))
    states = np.arange(len(u))
    shared = np.empty((0, 0)) if convex_set.shared is None else convex_set.shared
    arguments = convex_set.vectors.copy(), np.array(convex_set.scalars), scaled_u, q, states, shared
    # The planner passes them by position, under any names, and a maximiser may leave out the last two.
    maximizer(*arguments[: len(parameter_names(maximizer))])


def value_tolerance(u: Floats) -> float:
    """Return by how much a value for the objective ``u`` may be wrong."""
    return float(VALUE_TOLERANCE * (np.ptp(u) + max(1, abs(u).max())))


def _loose_tolerance(u: Floats) -> float:
    """Return `value_tolerance`, plus what a point can gain by lying `DISTANCE_TOLERANCE` outside the set."""
    return float(value_tolerance(u) + DISTANCE_TOLERANCE * np.ptp(u))


def normalise(q: Floats) -> Floats:
    """Return ``q`` with no negative mass and a sum of 1."""
    point = np.maximum(q, 0)
    return point / point.sum()


def format_vector(vector: Floats) -> str:
    """Return the vector as a list with ten significant digits."""
    entries = ", ".join(f"{entry:.10g}" for entry in vector)
    return f"[{entries}]"
