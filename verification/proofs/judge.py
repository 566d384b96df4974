"""Which boxes an inequality is proved on, and how the others are best cut."""

import functools
import itertools
from typing import NamedTuple

import numpy as np

from ..core.inputs import Array
from . import nodes as n
from .calculus import near_corner
from .enclosures import Enclosures
from .intervals import Interval
from .nodes import Node
from .taylor import Derivatives, Expansion, lower_bound


class Ruling(NamedTuple):
    """The boxes that are still open."""

    boxes: Interval  # (variables, boxes).
    promise: Array  # (variables, boxes): where it is largest, a cut helps most.
    undefined: Array  # Whether a side is perhaps undefined somewhere in the box.


def required(condition: Node) -> list[Node]:
    """Formulas that are not negative wherever a truth value, of 0 or 1, is 1."""
    if condition.op != "where":
        return []
    margin, passed, failed = condition.children
    if failed is n.ZERO:
        return [margin, *([n.scaled(margin, -1)] * (condition.data == "==")), *required(passed)]
    if passed is n.ZERO:
        return [*([n.scaled(margin, -1)] * (condition.data != "==")), *required(failed)]
    return []


class Judge:
    """Of lhs ≤ rhs + slack on a range, wherever the truth value ``condition`` is 1."""

    def __init__(self, lhs: Node, rhs: Node, condition: Node, slack: float, whole: Interval) -> None:
        self.lhs, self.rhs, self.condition, self.slack = lhs, rhs, condition, slack
        self.is_vacuous = True  # Until a box is proved in which the condition may hold.
        margins = required(condition)
        self._sign_of = functools.cache(lambda x: next(filter(None, (n.ratio(x, m) for m in margins)), 0))
        self._room = n.subtract(rhs, lhs)
        size = len(whole.low)
        self._derivatives = [Derivatives(formula, size) for formula in (self._room, *margins)]
        self._corners = {
            corner: (near_corner(lhs, corner), near_corner(rhs, corner))
            for corner in itertools.product(*zip(whole.low.tolist(), whole.high.tolist(), strict=True))
        }

    def rule(self, boxes: Interval) -> Ruling:
        boxes = boxes[:, Enclosures(boxes)(self.condition).high != 0]
        plain = self._plain_bound(boxes)
        is_open = ~(plain >= -self.slack)
        boxes, plain = boxes[:, is_open], plain[is_open]
        self.is_vacuous &= bool(is_open.all())
        bound, promise = self._taylor_bound(boxes)
        is_open = ~(bound >= -self.slack) & ~self._holds_at_corners(boxes, plain)
        boxes, promise = boxes[:, is_open], promise[:, is_open]
        self.is_vacuous &= bool(is_open.all())
        rough = ~(promise.max(axis=0) > 0)
        promise[:, rough] = self._gains_from_cuts(boxes[:, rough])
        return Ruling(boxes, promise, np.isnan(plain[is_open]))

    def excess(self, points: Array) -> Array:
        """At least by how much lhs exceeds rhs at each point. NaN unless the condition surely holds there."""
        at = Enclosures(Interval.point(points))
        return np.where(at(self.condition).low == 1, -_room(at(self.lhs), at(self.rhs), upper=True), np.nan)

    def most_excess(self, points: Array) -> Array:
        """At most by how much lhs exceeds rhs at each point."""
        return -self._plain_bound(Interval.point(points))

    def is_undefined(self, points: Array) -> Array:
        """Whether the condition holds at each point, and a side has no value there."""
        at = Enclosures(Interval.point(points))
        return (at(self.condition).low == 1) & (np.isnan(at(self.lhs).low) | np.isnan(at(self.rhs).low))

    def _plain_bound(self, boxes: Interval) -> Array:
        """Of rhs − lhs, from each side alone and from their difference, in which terms may cancel."""
        over = Enclosures(boxes, self._sign_of)
        apart = _room(over(self.lhs), over(self.rhs))
        return np.where(np.isnan(apart), np.nan, np.fmax(apart, over(self._room).low))

    def _taylor_bound(self, boxes: Interval) -> tuple[Array, Array]:
        centres = Interval.point(boxes.middle)
        places = Enclosures(centres), Enclosures(boxes), (boxes - centres).magnitude
        room, *margins = (derivatives.expansion(*places) for derivatives in self._derivatives)
        bound, blame = lower_bound(room)
        for margin in margins:
            # Where a margin is not negative, the room is at least room − λ·margin, for any λ ≥ 0.
            bound = np.fmax(bound, lower_bound(room.less(margin, _multiplier(room, margin)))[0])
        return bound, blame

    def _holds_at_corners(self, boxes: Interval, plain: Array) -> Array:
        """For the boxes at the range's corners that plain intervals cannot bound."""
        holds = np.zeros(len(plain), bool)
        for corner, (lhs, rhs) in self._corners.items():
            point = np.array(corner)[:, None]
            touches = ((boxes.low == point) | (boxes.high == point)).all(axis=0)
            for place in np.flatnonzero(touches & ~np.isfinite(plain) & (boxes.low < boxes.high).any(axis=0)):
                reach = boxes[:, [place]] - Interval.point(point)
                over = Enclosures(_far_faces(reach))
                around = _room(over(lhs), over(rhs)).min()
                holds[place] |= (
                    around >= -self.slack and self._plain_bound(Interval.point(point))[0] >= -self.slack
                )
        return holds

    def _gains_from_cuts(self, boxes: Interval) -> Array:
        """Where Taylor's theorem says nothing: the plain bound with each variable held at its middle."""
        size, count = boxes.low.shape
        held = np.eye(size, dtype=bool)[..., None]
        low, high = (np.where(held, boxes.middle[:, None], end[:, None]) for end in (boxes.low, boxes.high))
        bounds = self._plain_bound(Interval(low.reshape(size, -1), high.reshape(size, -1)))
        return np.fmax(bounds.reshape(size, count), -np.inf)


def _room(lhs: Interval, rhs: Interval, *, upper: bool = False) -> Array:
    """An end of rhs − lhs. It is NaN only if a side is."""
    near, far = (rhs.high, lhs.low) if upper else (rhs.low, lhs.high)
    gap = Interval.point(near) - Interval.point(far)
    return np.where(
        np.isinf(near) & (near == far), np.inf if upper else -np.inf, gap.high if upper else gap.low
    )


def _multiplier(room: Expansion, margin: Expansion) -> Array:
    """The λ ≥ 0 that leaves room − λ·margin the least gradient."""
    ours, theirs = room.gradient.middle, margin.gradient.middle
    return np.nan_to_num(np.maximum((ours * theirs).sum(axis=0) / (theirs * theirs).sum(axis=0), 0), posinf=0)


def _far_faces(reach: Interval) -> Interval:
    """For `near_corner`: y on each far face of a box that starts at 0, and t from 0 to 1."""
    size = len(reach.low)
    far, held = reach.low + reach.high, np.eye(size, dtype=bool)
    low, high = np.where(held, far, reach.low), np.where(held, far, reach.high)
    has_width = far[:, 0] != 0
    return Interval(np.vstack([low, np.zeros(size)]), np.vstack([high, np.ones(size)]))[:, has_width]
