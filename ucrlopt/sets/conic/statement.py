"""Reading a set's statement, and testing whether its constraints hold at a point.

A `Statement` calls the set's ``constraints``, checks every node against the allow-list in `atoms`, and
records the present value of every constant. Its tests evaluate the constraints as the user wrote them, with
`evaluate`, and never use the conic form.

A constraint's *violation* is the amount by which it fails at its worst entry, and is at most 0 if it holds.
"""

import functools
import itertools
import numbers
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TypeAlias

import cvxpy as cp
import numpy as np
from cvxpy.constraints import Equality, Inequality

from ..._util.arrays import Bools, Floats
from ..._util.errors import InputError
from .atoms import (
    CONSTANTS,
    NONLINEAR,
    check_allowed,
    check_complex_arguments,
    check_variable,
    is_constant,
    operands,
)
from .evaluate import MissingValueError, PointEvaluator, constant_value, leaf_value
from .program import HasStatement

AuxiliaryValues: TypeAlias = Mapping[int, Floats]
"""Values for some of a statement's auxiliary variables, by their index in ``auxiliary_variables``."""

_ROUNDING = 2e-15
"""The error that rounding may leave in a constraint whose sides are about 1."""

_RELATIVE_STEP = 1e-13
"""The relative change in a point that counts as rounding."""

_CONIC_FORM_TOLERANCE = 1e-9
"""By how much a member of the conic form may violate a constraint, relative to the constraint's sides."""

_N_PERTURBATIONS = 4
"""How many nearby points are used to measure how much rounding can change a constraint."""

_MAX_STEP_FACTOR = 4
"""Each entry of such a point is raised by a step times a random factor from 0 to this."""

_ATOMS_THAT_ROUND_EXPONENTS = {cp.PowerApprox: "power", cp.PnormApprox: "pnorm", cp.GeoMeanApprox: "geo_mean"}


class Statement:
    """The constraints of one set on the variable ``q``, as they are at this moment.

    Attributes:
        name: The name of the set's class, for messages.
        size: The number of states.
        q: The cvxpy variable for the distribution.
        constraints: The user's constraints.
        auxiliary_variables: The other variables that occur in them, in order of appearance.

    Raises:
        InputError: The statement uses an atom or a constraint class that is not allowed.
    """

    def __init__(self, convex_set: HasStatement) -> None:
        self.name = type(convex_set).__name__
        # A user's subclass may have forgotten to set its size.
        if not isinstance(getattr(convex_set, "size", None), numbers.Integral):
            raise InputError(f"{self.name} must be a ConvexSet whose `size` is its number of states")
        self.size = int(convex_set.size)
        self.q = _shared_variable(self.size)
        self.constraints = _read_constraints(convex_set, self.q)
        self.auxiliary_variables: list[cp.Variable] = []
        self._constant_values: dict[int, Floats] = {}  # By the id of the node.
        with self.name_in_errors():
            self._read_nodes()

    @contextmanager
    def name_in_errors(self) -> Iterator[None]:
        """Put the set's name before the message of any `InputError` that is raised inside the block."""
        try:
            yield
        except InputError as error:
            raise type(error)(f"this {self.name} is refused: {error}") from None

    def _read_nodes(self) -> None:
        """Check every node, list the variables, and take the present value of each constant."""
        queue = list(self.constraints)
        seen = {id(self.q)}
        operations = []
        for node in queue:  # The queue grows during the loop, which makes this a breadth-first search.
            if id(node) in seen:
                continue
            seen.add(id(node))
            if type(node) in CONSTANTS:
                self._constant_values[id(node)] = leaf_value(node)
            elif type(node) is cp.Variable:
                check_variable(node)
                self.auxiliary_variables.append(node)
            else:
                check_allowed(node, self.q)
                operations.append(node)
                queue.extend(operands(node))

        # A constant such as (−2)³ may lie outside its atom's domain, which must not count as a violation.
        for node in operations:
            if type(node) in NONLINEAR and is_constant(node):
                self._constant_values[id(node)] = constant_value(node)

        has_complex_constant = any(value.dtype.kind == "c" for value in self._constant_values.values())
        if has_complex_constant or any(variable.is_complex() for variable in self.auxiliary_variables):
            for node in operations:
                check_complex_arguments(node)

    def violations(self, point: Floats, auxiliary: AuxiliaryValues | None = None) -> Floats:
        """Return the violation of each constraint. Leaving the domain of a function counts as a violation.

        Args:
            point: (S,) the value of q.
            auxiliary: Values of the auxiliary variables. A constraint that needs a missing value is not
                tested, and its violation is −∞.
        """
        known = self._known_values(point, auxiliary or {})
        violations = np.empty(len(self.constraints))
        with np.errstate(all="ignore"):
            for index, constraint in enumerate(self.constraints):
                try:
                    violations[index] = PointEvaluator(known).violation(constraint)
                except MissingValueError:
                    violations[index] = -np.inf
                except np.linalg.LinAlgError:  # A matrix holds NaN, as it may after a failed solve.
                    violations[index] = np.nan
        return violations

    def find_violated_constraint(self, point: Floats, auxiliary: AuxiliaryValues) -> cp.Constraint | None:
        """Return a constraint that fails by more than rounding can explain, or None if there is none."""
        violations = self.violations(point, auxiliary)
        if (violations <= _CONIC_FORM_TOLERANCE).all():
            return None
        # A steep constraint, such as |q/p − 1| ≤ r with p = 1e-16, magnifies the rounding of the point. So
        # perturb the point, and allow each constraint as much as that changes it.
        rng = np.random.default_rng(0)
        least = violations
        allowed = _CONIC_FORM_TOLERANCE * self._magnitudes(point, auxiliary)
        for _ in range(_N_PERTURBATIONS):
            nearby_point = _perturb(point, rng)
            nearby_auxiliary = {index: _perturb(value, rng) for index, value in auxiliary.items()}
            nearby = self.violations(nearby_point, nearby_auxiliary)
            least = np.fmin(least, nearby)
            with np.errstate(invalid="ignore"):
                allowed += np.nan_to_num(abs(nearby - violations), posinf=0.0)
        holds = least <= allowed
        return None if holds.all() else self.constraints[int(holds.argmin())]

    def holds_with_margin(self, point: Floats) -> bool:
        """Return whether piecewise linear constraints hold within rounding, and the others with room for it.

        The two kinds differ in what a violation can cost. One of 1e-16 adds about 1e-16 to the maximum over
        an L1 ball, but 1e-8 to that over a KL ball of radius 0. With auxiliary variables the answer is False.
        """
        allowed = np.where(self._is_piecewise_linear, _ROUNDING, -_ROUNDING)
        return not self.auxiliary_variables and self.holds_within(point, allowed, _RELATIVE_STEP * point)

    def holds_up_to_rounding(self, point: Floats) -> bool:
        """Return whether every constraint holds within rounding. With auxiliary variables it is False."""
        return not self.auxiliary_variables and self.holds_within(point, _ROUNDING, _RELATIVE_STEP * point)

    def holds_within(self, point: Floats, allowed: Floats | float, steps: Floats | float) -> bool:
        """Return whether every violation is at most ``allowed``, and could be caused by a small move.

        The first test alone would pass every point if both sides of a constraint were tiny. For the second,
        the point is moved a few times at random, and the changes in the violation are added up.

        Args:
            point: (S,) the value of q.
            allowed: The greatest violation, for each constraint or for all.
            steps: The size of the move, for each state or for all.
        """
        violations = self.violations(point)
        if not (violations <= allowed).all():
            return False
        for constraint in itertools.compress(self.constraints, violations > 0):
            rng = np.random.default_rng(0)
            moves = steps * rng.uniform(0, _MAX_STEP_FACTOR, (_N_PERTURBATIONS, self.size))
            with np.errstate(all="ignore"):
                here = self._violation_by_entry(constraint, point)
                nearby = np.array([self._violation_by_entry(constraint, point + move) for move in moves])
                if (here > abs(nearby - here).sum(axis=0)).any():
                    return False
        return True

    def _violation_by_entry(self, constraint: cp.Constraint, point: Floats) -> Floats:
        return PointEvaluator(self._known_values(point, {})).value(constraint)

    def _known_values(self, point: Floats, auxiliary: AuxiliaryValues) -> dict[int, Floats]:
        """Return the values of the constants and of the given variables, by the id of each node."""
        known = self._constant_values.copy()
        for index, value in auxiliary.items():
            known[id(self.auxiliary_variables[index])] = value
        known[id(self.q)] = point
        return known

    def _magnitudes(self, point: Floats, auxiliary: AuxiliaryValues) -> Floats:
        """Return the largest finite entry in the sides of each constraint, or 1 if that is more."""
        evaluator = PointEvaluator(self._known_values(point, auxiliary))
        magnitudes = np.ones(len(self.constraints))
        for index, constraint in enumerate(self.constraints):
            try:
                with np.errstate(all="ignore"):
                    sides = np.concatenate([evaluator.value(side).ravel() for side in constraint.args])
            except MissingValueError:
                continue
            magnitudes[index] = abs(sides[np.isfinite(sides)]).max(initial=1.0)
        return magnitudes

    @functools.cached_property
    def _is_piecewise_linear(self) -> Bools:
        flags = [
            isinstance(constraint, Inequality | Equality) and constraint.expr.is_pwl()
            for constraint in self.constraints
        ]
        return np.array(flags, bool)


@functools.lru_cache(maxsize=64)
def _shared_variable(size: int) -> cp.Variable:
    """Return the variable q. It is never given a value, so all sets and threads can share it."""
    return cp.Variable(size, name="q")


def _read_constraints(convex_set: HasStatement, q: cp.Variable) -> list[cp.Constraint]:
    """Return the set's constraints, without any that have no entries, as ``q[center == 0] == 0`` may."""
    name = type(convex_set).__name__
    try:
        constraints = convex_set.constraints(q)
    except (ArithmeticError, AssertionError, ValueError) as error:
        atom = _atom_that_failed_to_round(error)
        if atom is None:
            raise
        raise InputError(
            f"in {name}, cvxpy failed to round the exponents of {atom} to fractions. Pass approx=False"
        ) from error
    is_list = isinstance(constraints, list | tuple)
    if not (is_list and all(isinstance(constraint, cp.Constraint) for constraint in constraints)):
        raise InputError(f"{name}.constraints must return a list of cvxpy constraints")
    return [constraint for constraint in constraints if 0 not in constraint.args[0].shape]


def _atom_that_failed_to_round(error: Exception) -> str | None:
    """Return the name of the atom, if the error arose while cvxpy rounded its exponents to fractions.

    cvxpy's own message names neither the atom nor the cause, so they are read from the traceback.
    """
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    if not any(frame.f_globals.get("__name__") == "cvxpy.utilities.power_tools" for frame in frames):
        return None
    for frame in frames:
        atom_class = type(frame.f_locals.get("self"))
        if atom_class in _ATOMS_THAT_ROUND_EXPONENTS:
            return _ATOMS_THAT_ROUND_EXPONENTS[atom_class]
    return None


def _perturb(values: Floats, rng: np.random.Generator) -> Floats:
    """Return each entry raised by a few rounding errors of itself, or of 1 if that is more."""
    return values + _ROUNDING * rng.uniform(0, _MAX_STEP_FACTOR, values.shape) * np.maximum(abs(values), 1.0)
