"""A set's cvxpy statement as the judge of which points are in the set.

A constraint's violation says little by itself: 1e-12 is nothing to an L1 ball, and doubles a KL ball of that
radius. So a point counts as outside only if it stays outside when moved a little towards the centre, and as
inside only if every curved constraint holds by more than its rounding.
"""

from __future__ import annotations

from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.transforms import indicator

import ucrlopt as uo

from .blame import Fault, blamed, users_code

_ROUNDING = 1e-14
_RELATIVE_STEP = 4e-13
_UNROUNDED = {cp.GeoMeanApprox: cp.GeoMean, cp.PnormApprox: cp.Pnorm}


def _check_supported(convex_set: uo.ConvexSet) -> None:
    """A statement that the toolkit refuses, as one with loggamma, cannot be the judge of anything."""
    try:
        uo.ConvexSet.contains(convex_set, np.full(convex_set.size, 1 / convex_set.size))
    except uo.OracleError:
        return
    except uo.InputError as refusal:
        raise blamed(refusal) from None


def _has_indicator(node: Any) -> bool:
    """cvxpy's value of an indicator allows a violation of 1e-3."""
    return isinstance(node, indicator) or any(map(_has_indicator, node.args))


def _unrounded(node: Any) -> Any:
    """An expression or a constraint whose value uses the exponents that the user wrote."""
    arguments = [_unrounded(argument) for argument in node.args]
    if type(node) in _UNROUNDED:
        return _UNROUNDED[type(node)](*arguments, *node.get_data())
    changed = any(new is not old for new, old in zip(arguments, node.args, strict=True))
    return node.copy(arguments) if changed else node


class Statement:
    """The constraints of one set, and ``anchor``: a suggested centre that meets them, or else None."""

    def __init__(self, convex_set: uo.ConvexSet) -> None:
        self._set = convex_set
        self._q = cp.Variable(convex_set.size)
        with users_code("constraints"):
            stated = convex_set.constraints(self._q)
        if not isinstance(stated, list | tuple) or not all(isinstance(c, cp.Constraint) for c in stated):
            raise Fault("exception", f"constraints must return a list of cvxpy constraints, not {stated!r}")
        _check_supported(convex_set)
        self._constraints = [constraint for constraint in stated if 0 not in constraint.args[0].shape]
        # With variables of the user's own, or a raw cone, membership is for a solver to judge.
        self.explicit = all(
            isinstance(c, cp.constraints.Inequality | cp.constraints.Equality)
            and all(variable is self._q for variable in c.variables())
            and not _has_indicator(c)
            for c in self._constraints
        )
        if self.explicit:
            self._constraints = [_unrounded(constraint) for constraint in self._constraints]
        self._flat = np.array([self.explicit and c.expr.is_pwl() for c in self._constraints], bool)
        self.anchor: Any = None

    def suggest_anchor(self, center: Any) -> None:
        if self.explicit and self.violation(center) <= _ROUNDING and not self._clearly_fails(center):
            self.anchor = center

    def _excess(self, q: Any) -> Any:
        """Each constraint's lhs − rhs at its worst, relative to the sides where they exceed 1."""
        excess = np.zeros(len(self._constraints))
        for point in (q, np.maximum(q, 1e-300)):  # The second gives 0/0 its limit.
            self._q.save_value(point)
            for index, constraint in enumerate(self._constraints):
                lhs, rhs = (np.asarray(side.value) for side in constraint.args)
                gap = abs(lhs - rhs) if isinstance(constraint, cp.constraints.Equality) else lhs - rhs
                excess[index] = np.max(gap / np.minimum(abs(lhs), abs(rhs)).clip(1, 1e300), initial=-1)
            if not np.isnan(excess).any():
                break
        return np.where(np.isnan(excess), np.inf, excess)

    def violation(self, q: Any) -> float:
        """By how much the worst constraint of an explicit statement fails."""
        return float(self._excess(q).max(initial=0))

    def surely_holds(self, q: Any) -> bool:
        """Whether ``q`` is in the set beyond doubt."""
        if not self.explicit or q.min() < 0:
            return False
        if not (self._excess(q) <= np.where(self._flat, _ROUNDING, -_ROUNDING)).all():
            return False
        # `contains` also knows the domains of cvxpy's functions.
        return not self._clearly_fails(q) and uo.ConvexSet.contains(self._set, q)

    def _clearly_fails(self, q: Any) -> bool:
        """Whether a constraint fails by more than a change in the last digits of ``q`` would make up.

        A fixed tolerance alone would pass every point if both sides of a constraint were tiny.
        """
        gaps = self._gaps(q)
        if not (gaps > 0).any():
            return False
        factors = 1 + np.random.default_rng(0).uniform(0, _RELATIVE_STEP, (4, len(q)))
        return bool((gaps > sum(abs(self._gaps(q * factor) - gaps) for factor in factors)).any())

    def _gaps(self, q: Any) -> Any:
        """By how much each entry of each constraint fails."""
        self._q.save_value(q)
        residuals = [np.ravel(constraint.residual) for constraint in self._constraints]
        return abs(np.concatenate([[], *residuals]))

    def nearly_holds(self, q: Any, distance: float) -> bool:
        """Whether the set may come within about ``distance`` of ``q``."""
        if not self.explicit:
            try:
                return uo.ConvexSet.contains(self._set, q, distance)
            except uo.OracleError:
                return True
        excess = self._excess(q)
        met = excess <= np.where(self._flat, 2 * distance, _ROUNDING)
        if met.all():
            return True
        if self.anchor is not None:
            way = self.anchor - q
            straight = q + way * (distance / max(distance, abs(way).sum() / 2))
            for moved in (straight, q + way.clip(-distance, distance)):
                if (met | (self._excess(moved / moved.sum()) <= _ROUNDING)).all():
                    return True
            if self.surely_holds(self.anchor):
                return False
        return bool((excess <= 2 * distance).all())
