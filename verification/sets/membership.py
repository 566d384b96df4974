"""Whether a point meets a set's cvxpy statement, allowing for rounding.

The amount by which a constraint fails says little by itself. An excess of 1e-12 is nothing to an L1 ball, but
it doubles a KL ball of that radius. So there are two one-sided tests. A point is *surely inside* only if
every constraint holds, and each that is not piecewise linear holds by more than its rounding. It is *near*
the set if it meets the constraints, or does so after a small move towards the centre. A refutation rests on a
point that is surely inside, or not even near.
"""

import cvxpy as cp
import numpy as np
from cvxpy.transforms import indicator

import ucrlopt as uo
from ucrlopt._util.arrays import Floats

from .errors import PropertyViolation, calling_user_code, error_for_refused_statement

_ROUNDING = 1e-14  # The rounding error of a constraint whose sides are at most 1.
_RELATIVE_PERTURBATION = 4e-13  # A change in the last few digits of a mass.
_PERTURBATIONS = 4

# The atoms whose exponents cvxpy rounds to fractions, each with the atom that does not.
_EXACT_ATOMS = {cp.GeoMeanApprox: cp.GeoMean, cp.PnormApprox: cp.Pnorm}


class MembershipTest:
    """The constraints of one set, ready to be evaluated at points. The set's own ``contains`` is not used.

    Attributes:
        is_explicit: Whether each constraint is an equation or an inequality in q alone, which can simply be
            evaluated. With auxiliary variables or cone constraints, only a solver can decide membership.
        center: (S,) A point that meets the constraints, or None if none is known.
    """

    def __init__(self, convex_set: uo.ConvexSet) -> None:
        self._set = convex_set
        self._q, constraints = checked_constraints(convex_set)
        # A constraint on no entries, such as q[mask] == 0 with an empty mask, always holds.
        constraints = [constraint for constraint in constraints if 0 not in constraint.args[0].shape]
        self.is_explicit = all(_is_explicit(constraint, self._q) for constraint in constraints)
        if self.is_explicit:
            constraints = [_with_exact_exponents(constraint) for constraint in constraints]
        self._constraints = constraints
        self._is_piecewise_linear = np.array(
            [self.is_explicit and c.expr.is_pwl() for c in constraints], bool
        )
        self.center: Floats | None = None

    def propose_center(self, center: Floats) -> None:
        """Take the point as `center`, if it meets the constraints."""
        if (
            self.is_explicit
            and self.largest_excess(center) <= _ROUNDING
            and not self._fails_beyond_rounding(center)
        ):
            self.center = center

    def largest_excess(self, q: Floats) -> float:
        """Return by how much the worst constraint fails at ``q``. The statement must be explicit."""
        return float(self._excesses(q).max(initial=0))

    def is_surely_inside(self, q: Floats) -> bool:
        """Return whether ``q`` is in the set beyond doubt. Only an explicit statement can show that."""
        if not self.is_explicit or q.min() < 0:
            return False
        if not (self._excesses(q) <= np.where(self._is_piecewise_linear, _ROUNDING, -_ROUNDING)).all():
            return False
        # The general `contains` also tests that q is in the domains of cvxpy's functions.
        return not self._fails_beyond_rounding(q) and uo.ConvexSet.contains(self._set, q)

    def is_near(self, q: Floats, distance: float) -> bool:
        """Return whether the set may come within about ``distance`` of ``q``, in total variation."""
        if not self.is_explicit:
            try:
                return uo.ConvexSet.contains(self._set, q, distance)
            except uo.OracleError:
                return True
        excesses = self._excesses(q)
        # A distance in total variation is half that in L1, by which a linear constraint is measured.
        is_met = excesses <= np.where(self._is_piecewise_linear, 2 * distance, _ROUNDING)
        if is_met.all():
            return True

        if self.center is not None:
            # Move towards the centre in two ways: along the line, and in each entry separately.
            to_center = self.center - q
            along_line = q + to_center * (distance / max(distance, abs(to_center).sum() / 2))
            by_entry = q + to_center.clip(-distance, distance)
            for moved in (along_line, by_entry):
                if (is_met | (self._excesses(moved / moved.sum()) <= _ROUNDING)).all():
                    return True
            if self.is_surely_inside(self.center):
                return False
        # With no point well inside the set to move towards, only the size of the excess is left to go by.
        return bool((excesses <= 2 * distance).all())

    def _excesses(self, q: Floats) -> Floats:
        """Return each constraint's largest lhs − rhs. It is relative to the sides if both exceed 1."""
        excesses = np.zeros(len(self._constraints))
        for point in (q, np.maximum(q, 1e-300)):  # If q gives 0/0, the second point gives its limit.
            self._q.save_value(point)
            for index, constraint in enumerate(self._constraints):
                lhs, rhs = (np.asarray(side.value) for side in constraint.args)
                gap = abs(lhs - rhs) if isinstance(constraint, cp.constraints.Equality) else lhs - rhs
                scale = np.minimum(abs(lhs), abs(rhs)).clip(1, 1e300)
                excesses[index] = np.max(gap / scale, initial=-1)
            if not np.isnan(excesses).any():
                break
        return np.where(np.isnan(excesses), np.inf, excesses)

    def _fails_beyond_rounding(self, q: Floats) -> bool:
        """Return whether a constraint fails by more than a change in the last digits of ``q`` can explain.

        A fixed tolerance alone would pass every point if both sides of a constraint were tiny.
        """
        residuals = self._residuals(q)
        if not (residuals > 0).any():
            return False
        factors = 1 + np.random.default_rng(0).uniform(0, _RELATIVE_PERTURBATION, (_PERTURBATIONS, len(q)))
        noise = sum(abs(self._residuals(q * factor) - residuals) for factor in factors)
        return bool((residuals > noise).any())

    def _residuals(self, q: Floats) -> Floats:
        """Return by how much each entry of each constraint fails, or 0 where it holds."""
        self._q.save_value(q)
        residuals = [np.ravel(constraint.residual) for constraint in self._constraints]
        return abs(np.concatenate([[], *residuals]))


def checked_constraints(convex_set: uo.ConvexSet) -> tuple[cp.Variable, list[cp.Constraint]]:
    """Return a new variable q, and the set's constraints on it.

    Raises:
        PropertyViolation: ``constraints`` raises, returns something else, or is not convex.
        UncheckableSet: It has an atom that the toolkit does not support, such as ``loggamma``.
    """
    q = cp.Variable(convex_set.size)
    with calling_user_code("constraints"):
        stated = convex_set.constraints(q)
    if not isinstance(stated, list | tuple) or not all(isinstance(c, cp.Constraint) for c in stated):
        raise PropertyViolation(
            "exception", f"constraints must return a list of cvxpy constraints, not {stated!r}"
        )
    try:
        # The result does not matter. The call makes the toolkit examine the statement.
        uo.ConvexSet.contains(convex_set, np.full(convex_set.size, 1 / convex_set.size))
    except uo.OracleError:
        pass
    except uo.InputError as refusal:
        raise error_for_refused_statement(refusal) from None
    return q, list(stated)


def _is_explicit(constraint: cp.Constraint, q: cp.Variable) -> bool:
    """Return whether the constraint can be decided by evaluating its two sides at a value of ``q``."""
    return (
        isinstance(constraint, cp.constraints.Inequality | cp.constraints.Equality)
        and all(variable is q for variable in constraint.variables())
        and not _has_indicator(constraint)
    )


def _has_indicator(node: cp.Expression | cp.Constraint) -> bool:
    """Return whether the node has an ``indicator``, whose value in cvxpy ignores a violation of 1e-3."""
    return isinstance(node, indicator) or any(_has_indicator(argument) for argument in node.args)


def _with_exact_exponents(node: cp.Expression | cp.Constraint) -> cp.Expression | cp.Constraint:
    """Return the node in a form whose value uses the exponents that the user wrote."""
    arguments = [_with_exact_exponents(argument) for argument in node.args]
    if type(node) in _EXACT_ATOMS:
        return _EXACT_ATOMS[type(node)](*arguments, *node.get_data())
    has_changed = any(new is not old for new, old in zip(arguments, node.args, strict=True))
    return node.copy(arguments) if has_changed else node
