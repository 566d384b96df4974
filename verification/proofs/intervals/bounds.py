"""The tests that settle a box: lower bounds on the surplus rhs − lhs, where a side condition holds.

A box is dropped if the side condition holds nowhere in it. Otherwise it is settled if one of four lower
bounds on the surplus is at least −slack.

1. The *natural bound*, from the natural interval extension. Its error is proportional to the box's width.
2. The *Taylor bound*, from the module `taylor`. Its error is proportional to the cube of the width.
3. The Taylor bound of the Lagrangian, surplus − λ·g, where the side condition implies g ≥ 0 and λ ≥ 0.
   This settles boxes on the condition's boundary, outside which the claim may fail.
4. The *corner bound*, for a corner of the case where the surplus is 0/0. It is the interval extension after
   the distance from the corner has been cancelled.

A bound is NaN if a side may be undefined on the box. Every comparison here is written so that NaN leaves the
box open. Boxes and points are arrays of shape (n_variables, n_boxes).
"""

import functools
import itertools
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from ucrlopt._util.arrays import Bools, Floats

from ...arithmetic.intervals import IntervalArray
from ...arithmetic.symbolic import expressions as ex
from ...arithmetic.symbolic.calculus import rescale_near_corner
from ...arithmetic.symbolic.enclosures import IntervalEvaluator
from ...arithmetic.symbolic.expressions import Expression
from .taylor import TaylorBound, TaylorExpander, TaylorExpansion, taylor_lower_bound

MOST_VARIABLES = 3
"""With more variables than this, the boxes are too many."""


class OpenBoxes(NamedTuple):
    """The boxes of a batch that no test settled."""

    boxes: IntervalArray  # (n_variables, n_boxes).
    cut_scores: Floats  # (n_variables, n_boxes). A cut helps most across the variable of the highest score.
    may_be_undefined: Bools  # (n_boxes,) whether a side may be undefined somewhere in the box.


class IntervalInequality:
    """The inequality lhs ≤ rhs + slack at the points of a case where the indicator ``condition`` is 1.

    The points at which one of the ``limits`` is negative may be left out. Those are the ends of ranges that
    no float represents.

    Attributes:
        case: (n_variables,) the box on which it is to be proved.
        has_proved_a_box: Whether a bound has settled some box in which the condition may hold.
    """

    def __init__(
        self,
        lhs: Expression,
        rhs: Expression,
        condition: Expression,
        slack: float,
        case: IntervalArray,
        limits: Sequence[Expression] = (),
    ) -> None:
        self.slack = slack
        self.case = case
        self.has_proved_a_box = False
        self._lhs, self._rhs, self._condition = lhs, rhs, condition
        self._limits = limits
        constraints = _implied_constraints(condition)
        self._known_sign = functools.cache(functools.partial(_sign_from_constraints, [*constraints, *limits]))
        self._surplus = ex.subtract(rhs, lhs)
        n_variables = len(case.low)
        self._surplus_expander = TaylorExpander(self._surplus, n_variables)
        self._constraint_expanders = [TaylorExpander(constraint, n_variables) for constraint in constraints]
        corners = itertools.product(*zip(case.low.tolist(), case.high.tolist(), strict=True))
        self._sides_near_corners = {
            corner: (rescale_near_corner(lhs, corner), rescale_near_corner(rhs, corner)) for corner in corners
        }

    def with_slack(self, slack: float) -> "IntervalInequality":
        """Return the same inequality with another slack."""
        return IntervalInequality(self._lhs, self._rhs, self._condition, slack, self.case, self._limits)

    def find_open_boxes(self, boxes: IntervalArray) -> OpenBoxes:
        """Apply the tests to a batch of boxes, the cheapest first, and return the boxes that remain."""
        boxes = boxes[:, IntervalEvaluator(boxes)(self._condition).high != 0]  # An undefined one stays.

        natural = self._natural_bound(boxes)
        is_settled = natural >= -self.slack
        self.has_proved_a_box |= bool(is_settled.any())
        boxes, natural = boxes[:, ~is_settled], natural[~is_settled]

        taylor = self._taylor_bound(boxes)
        is_settled = (taylor.bound >= -self.slack) | self._holds_near_corners(boxes, natural)
        self.has_proved_a_box |= bool(is_settled.any())
        boxes, natural, scores = boxes[:, ~is_settled], natural[~is_settled], taylor.losses[:, ~is_settled]

        has_no_score = ~(scores.max(axis=0) > 0)  # The Hessian is undefined there, as at a kink.
        scores[:, has_no_score] = self._natural_cut_scores(boxes[:, has_no_score])
        return OpenBoxes(boxes=boxes, cut_scores=scores, may_be_undefined=np.isnan(natural))

    # At single points.

    def excess_lower_bound(self, points: Floats) -> Floats:
        """Return a lower bound on lhs − rhs at each point, or NaN unless the condition surely holds there."""
        enclose = IntervalEvaluator(IntervalArray.point(points))
        bound = _difference_lower_bound(enclose(self._lhs), enclose(self._rhs))
        return np.where(enclose(self._condition).low == 1, bound, np.nan)

    def excess_upper_bound(self, points: Floats) -> Floats:
        """Return an upper bound on lhs − rhs at each point, which is valid if the condition holds there."""
        return -self._natural_bound(IntervalArray.point(points))

    def is_undefined(self, points: Floats) -> Bools:
        """Return whether the condition holds at each point, and yet a side may have no value there."""
        enclose = IntervalEvaluator(IntervalArray.point(points))
        has_no_value = np.isnan(enclose(self._lhs).low) | np.isnan(enclose(self._rhs).low)
        return (enclose(self._condition).low == 1) & has_no_value

    # The bounds.

    def _natural_bound(self, boxes: IntervalArray) -> Floats:
        """Return the natural bound. It encloses each side, and also the surplus, where terms may cancel."""
        enclose = IntervalEvaluator(boxes, self._known_sign)
        by_sides = _difference_lower_bound(enclose(self._rhs), enclose(self._lhs))
        return np.where(np.isnan(by_sides), np.nan, np.fmax(by_sides, enclose(self._surplus).low))

    def _taylor_bound(self, boxes: IntervalArray) -> TaylorBound:
        """Return the best Taylor bound of the surplus and the Lagrangians, with the surplus's losses."""
        centres = IntervalArray.point(boxes.middle)
        radii = (boxes - centres).magnitude
        # The known signs are not used here, since Taylor's theorem needs enclosures on the whole box.
        at_centres, on_boxes = IntervalEvaluator(centres), IntervalEvaluator(boxes)
        surplus = self._surplus_expander.expand(at_centres, on_boxes, radii)
        bound, losses = taylor_lower_bound(surplus)
        for expander in self._constraint_expanders:
            constraint = expander.expand(at_centres, on_boxes, radii)
            lagrangian = surplus.subtract_multiple(constraint, _lagrange_multiplier(surplus, constraint))
            bound = np.fmax(bound, taylor_lower_bound(lagrangian).bound)
        return TaylorBound(bound=bound, losses=losses)

    def _holds_near_corners(self, boxes: IntervalArray, natural: Floats) -> Bools:
        """Return whether the corner bound settles each box whose natural bound is not finite."""
        holds = np.zeros(len(natural), bool)
        is_candidate = ~np.isfinite(natural) & (boxes.low < boxes.high).any(axis=0)
        for coordinates, (lhs, rhs) in self._sides_near_corners.items():
            corner = IntervalArray.point(np.array(coordinates)[:, None])
            is_at_corner = ((boxes.low == corner.low) | (boxes.high == corner.low)).all(axis=0)
            for i in np.flatnonzero(is_at_corner & is_candidate):
                enclose = IntervalEvaluator(_far_faces(boxes[:, [i]] - corner))
                bound_off_corner = _difference_lower_bound(enclose(rhs), enclose(lhs)).min()
                # The rescaled sides are valid only for t > 0, so the corner itself is tested separately.
                holds[i] |= bound_off_corner >= -self.slack and self._natural_bound(corner)[0] >= -self.slack
        return holds

    def _natural_cut_scores(self, boxes: IntervalArray) -> Floats:
        """Score each variable of each box by the natural bound with that variable fixed at its middle."""
        n_variables, n_boxes = boxes.low.shape
        is_fixed = np.eye(n_variables, dtype=bool)[..., None]  # (coordinate, fixed variable, 1).
        low = np.where(is_fixed, boxes.middle[:, None], boxes.low[:, None])
        high = np.where(is_fixed, boxes.middle[:, None], boxes.high[:, None])
        bounds = self._natural_bound(
            IntervalArray(low.reshape(n_variables, -1), high.reshape(n_variables, -1))
        )
        return np.fmax(bounds.reshape(n_variables, n_boxes), -np.inf)  # NaN becomes −∞.


def _implied_constraints(condition: Expression) -> list[Expression]:
    """Return some expressions g such that g ≥ 0 wherever an indicator is 1."""
    if condition.op != "where":
        return []
    margin, if_passed, if_failed = condition.children
    if if_failed is ex.ZERO:  # The test must pass.
        implied = [margin, ex.negate(margin)] if condition.test == "==" else [margin]
        return implied + _implied_constraints(if_passed)
    if if_passed is ex.ZERO:  # The test must fail.
        implied = [] if condition.test == "==" else [ex.negate(margin)]
        return implied + _implied_constraints(if_failed)
    return []


def _sign_from_constraints(constraints: list[Expression], x: Expression) -> Fraction | int:
    """Return c if x is c times one of the constraints, so that x has the sign of c or is 0. Otherwise 0."""
    ratios = [ex.constant_ratio(x, constraint) for constraint in constraints]
    return max(filter(None, ratios), default=0)  # If both signs occur, x is 0, and a root needs the plus.


def _difference_lower_bound(a: IntervalArray, b: IntervalArray) -> Floats:
    """Return a lower bound on a − b that is NaN only if an operand is undefined. For ∞ − ∞ it is −∞."""
    difference = IntervalArray.point(a.low) - IntervalArray.point(b.high)
    return np.where(np.isinf(a.low) & (a.low == b.high), -np.inf, difference.low)


def _lagrange_multiplier(surplus: TaylorExpansion, constraint: TaylorExpansion) -> Floats:
    """Return the λ ≥ 0 for each box that gives surplus − λ·constraint the shortest gradient at the centre."""
    f, g = surplus.gradient.middle, constraint.gradient.middle
    least_squares = (f * g).sum(axis=0) / (g * g).sum(axis=0)
    return np.nan_to_num(np.maximum(least_squares, 0), posinf=0)


def _far_faces(box: IntervalArray) -> IntervalArray:
    """Return the domain of `rescale_near_corner` for one (n_variables, 1) box with a corner at the origin.

    The result has a column for each face that does not contain the origin, and a last row for t in [0, 1].
    """
    n_variables = len(box.low)
    far_corner = box.low + box.high  # One of the two ends is 0.
    is_fixed = np.eye(n_variables, dtype=bool)
    low = np.vstack([np.where(is_fixed, far_corner, box.low), np.zeros(n_variables)])
    high = np.vstack([np.where(is_fixed, far_corner, box.high), np.ones(n_variables)])
    return IntervalArray(low, high)[:, far_corner[:, 0] != 0]
