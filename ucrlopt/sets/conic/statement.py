"""A set's constraints as its class states them, and whether they hold at a point."""

import functools
import itertools
import numbers
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.constraints import Equality, Inequality

from ..._util.arrays import Bools, Floats
from ..._util.errors import InputError
from .atoms import (
    CONSTANTS,
    CURVED,
    Node,
    check_allowed,
    check_complex_arguments,
    check_variable,
    is_constant,
    operands,
)
from .values import Evaluation, UnknownVariable, constant_value, leaf_value

_ROUNDING = 2e-15
_RELATIVE_STEP = 1e-13
_AGREEMENT = 1e-9
"""By how much a member of the conic form may violate a constraint, relative to the constraint's sides."""
_ROUNDING_ATOMS = {cp.PowerApprox: "power", cp.PnormApprox: "pnorm", cp.GeoMeanApprox: "geo_mean"}


@functools.lru_cache(maxsize=64)
def _variable(size: int) -> cp.Variable:
    """It is never given a value, so all sets and threads can share it."""
    return cp.Variable(size, name="q")


def _constraints_of(convex_set: Any, q: cp.Variable) -> list[Node]:
    """The set's constraints on ``q``, less those on no entries, such as ``q[center == 0] == 0`` can be."""
    name = type(convex_set).__name__
    try:
        stated = convex_set.constraints(q)
    except (ArithmeticError, AssertionError, ValueError) as error:
        if atom := _failed_to_round(error):
            raise InputError(
                f"in {name}, cvxpy failed to round the exponents of {atom} to fractions. Pass approx=False"
            ) from error
        raise
    if not isinstance(stated, list | tuple) or not all(isinstance(c, cp.Constraint) for c in stated):
        raise InputError(f"{name}.constraints must return a list of cvxpy constraints")
    return [constraint for constraint in stated if 0 not in constraint.args[0].shape]


def _failed_to_round(error: Exception) -> str | None:
    """The atom, if any, in whose rounding of exponents an error arose."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    if not any(frame.f_globals.get("__name__") == "cvxpy.utilities.power_tools" for frame in frames):
        return None
    owners = (type(frame.f_locals.get("self")) for frame in frames)
    return next((_ROUNDING_ATOMS[owner] for owner in owners if owner in _ROUNDING_ATOMS), None)


class Statement:
    """The constraints of one set on the variable ``q``, as they are at this moment.

    Attributes:
        variables: The statement's own variables, in order of appearance. ``q`` is not one of them.

    Raises:
        InputError: It uses an atom or a constraint class that is not allowed.
    """

    def __init__(self, convex_set: Any) -> None:
        self.name = type(convex_set).__name__
        if not isinstance(getattr(convex_set, "size", None), numbers.Integral):
            raise InputError(f"{self.name} must be a ConvexSet whose `size` is its number of states")
        self.size = int(convex_set.size)
        self.q = _variable(self.size)
        self.constraints = _constraints_of(convex_set, self.q)
        self.variables: list[cp.Variable] = []
        self._constants: dict[int, Floats] = {}
        with self.named_in_errors():
            self._read_nodes()

    @contextmanager
    def named_in_errors(self) -> Iterator[None]:
        """Put the set's name before any refusal of one of its parts."""
        try:
            yield
        except InputError as refusal:
            raise type(refusal)(f"this {self.name} is refused: {refusal}") from None

    def _read_nodes(self) -> None:
        """Check every node, list the variables, and take the present value of each constant."""
        nodes, seen, operations = list(self.constraints), {id(self.q)}, []
        for node in nodes:
            if id(node) in seen:
                continue
            seen.add(id(node))
            if type(node) in CONSTANTS:
                self._constants[id(node)] = leaf_value(node)
            elif type(node) is cp.Variable:
                check_variable(node)
                self.variables.append(node)
            else:
                check_allowed(node, self.q)
                operations.append(node)
                nodes.extend(operands(node))
        for node in operations:
            if type(node) in CURVED and is_constant(node):
                self._constants[id(node)] = constant_value(node)
        has_complex_constant = any(value.dtype.kind == "c" for value in self._constants.values())
        if has_complex_constant or any(variable.is_complex() for variable in self.variables):
            for node in operations:
                check_complex_arguments(node)

    def excess(self, point: Floats, own: Mapping[int, Floats] | None = None) -> Floats:
        """By how much each constraint fails at its worst, or leaves the domain of one of its functions.

        Args:
            own: Values of the statement's own variables, by their place in ``variables``. A constraint with a
                variable that has none is not tested, and its excess is −∞.
        """
        known = self._known(point, own or {})
        excess = np.empty(len(self.constraints))
        with np.errstate(all="ignore"):
            for place, constraint in enumerate(self.constraints):
                try:
                    excess[place] = Evaluation(known).excess(constraint)
                except UnknownVariable:
                    excess[place] = -np.inf
                except np.linalg.LinAlgError:  # A matrix holds NaN, as it may after a failed solve.
                    excess[place] = np.nan
        return excess

    def _known(self, point: Floats, own: Mapping[int, Floats]) -> dict[int, Floats]:
        known = self._constants | {id(self.variables[place]): value for place, value in own.items()}
        known[id(self.q)] = point
        return known

    def violated(self, point: Floats, own: Mapping[int, Floats]) -> Node | None:
        """A constraint that fails by more than rounding can explain, or None if there is none."""
        excess = self.excess(point, own)
        if (excess <= _AGREEMENT).all():
            return None
        # A steep constraint, such as |q/p − 1| ≤ r with p = 1e-16, magnifies the rounding of the point.
        generator = np.random.default_rng(0)
        least, allowed = excess, _AGREEMENT * self._magnitudes(point, own)
        for _ in range(4):
            nearby = self.excess(
                _perturbed(point, generator),
                {place: _perturbed(value, generator) for place, value in own.items()},
            )
            least = np.fmin(least, nearby)
            with np.errstate(invalid="ignore"):
                allowed += np.nan_to_num(abs(nearby - excess), posinf=0.0)
        failed = np.flatnonzero(~(least <= allowed))
        return self.constraints[failed[0]] if len(failed) else None

    def _magnitudes(self, point: Floats, own: Mapping[int, Floats]) -> Floats:
        """The largest finite entry in the arguments of each constraint, or 1 if that is more."""
        evaluation = Evaluation(self._known(point, own))
        magnitudes = np.ones(len(self.constraints))
        for place, constraint in enumerate(self.constraints):
            try:
                with np.errstate(all="ignore"):
                    sides = np.concatenate([evaluation.value(side).ravel() for side in constraint.args])
            except UnknownVariable:
                continue
            magnitudes[place] = abs(sides[np.isfinite(sides)]).max(initial=1.0)
        return magnitudes

    def surely_holds(self, point: Floats) -> bool:
        """Whether every curved constraint holds by more than rounding, and every flat one within it.

        The difference matters: rounding is nothing to an L1 ball, and is worth 1e-8 to a KL ball of radius 0.
        """
        allowed = np.where(self._flat, _ROUNDING, -_ROUNDING)
        return not self.variables and self.holds_within(point, allowed, _RELATIVE_STEP * point)

    def nearly_holds(self, point: Floats) -> bool:
        """Whether every constraint holds within rounding."""
        return not self.variables and self.holds_within(point, _ROUNDING, _RELATIVE_STEP * point)

    def holds_within(self, point: Floats, allowed: Floats | float, steps: Floats | float) -> bool:
        """Whether no constraint fails by more than ``allowed``, or by more than a small move changes it.

        The first test alone would pass every point if both sides of a constraint were tiny.

        Args:
            steps: The size of the move in each entry of the point.
        """
        excess = self.excess(point)
        if not (excess <= allowed).all():
            return False
        for constraint in itertools.compress(self.constraints, excess > 0):
            moves = steps * np.random.default_rng(0).uniform(0, 4, (4, self.size))
            with np.errstate(all="ignore"):
                here, *nearby = (
                    Evaluation(self._known(moved, {})).value(constraint) for moved in [point, *point + moves]
                )
                if (here > abs(np.array(nearby) - here).sum(axis=0)).any():
                    return False
        return True

    @functools.cached_property
    def _flat(self) -> Bools:
        flat = (isinstance(c, Inequality | Equality) and c.expr.is_pwl() for c in self.constraints)
        return np.fromiter(flat, bool)


def _perturbed(values: Floats, generator: np.random.Generator) -> Floats:
    """Each entry raised by a few roundings of itself, or of 1."""
    return values + _ROUNDING * generator.uniform(0, 4, values.shape) * np.maximum(abs(values), 1.0)
