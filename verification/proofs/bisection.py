"""Branch and bound: cut the range until every box is settled, a counterexample shows, or the budget ends."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import ucrlopt as uo

from ..core.inputs import Array
from .intervals import Interval
from .judge import Judge

_BATCH = 8192
_DIVERS = 256
"""So many of each batch are the smallest boxes, which find a narrow violation early."""
_THINNEST = 2.0**-10
"""Against its longest, no side of a box gets much shorter than this."""
_SMALLEST = 2.0**-80
_TOUCHING = 1e-9
"""The sides touch if their gap at some point is below this share of the largest gap seen."""
_UNDERFLOW = 1e-320
"""They also touch where both are too small for float64."""
SHORT_BUDGET = 100_000
"""The budget once a proof is unlikely: the sides touch and there is no slack, or a side is undefined."""


class Outcome(NamedTuple):
    """Points and boxes have a row for each variable."""

    examined: int
    left: Interval  # The boxes that are not settled.
    undefined: bool  # Whether a side is perhaps undefined in the last boxes that were left open.
    worst: Array | None  # The point of the greatest proved excess of lhs over rhs.
    excess: float
    refuted: bool
    touches: bool = False  # Whether there is no slack, and the sides were seen to touch.


def bisect(
    judge: Judge, whole: Interval, budget: int, confirms: Callable[[Array], bool], bar: uo.Progress
) -> Outcome:
    """``confirms`` has the last word on a point that intervals show to be a counterexample."""
    lengths = (whole.high - whole.low)[:, None]
    waiting = whole[:, None]
    stuck, examined, undefined = waiting[:, :0], 0, False
    worst, excess = None, -np.inf
    least_gap, largest_gap, touches = np.inf, 0.0, False
    while waiting.low.size and examined < budget and stuck.low.size < _BATCH:
        batch, waiting = _next_batch(waiting, lengths)
        ruling = judge.rule(batch)
        points = _samples(ruling.boxes if examined else batch)
        examined += batch.low.shape[1]
        excesses = judge.excess(points)
        for place in np.argsort(-excesses)[:5]:
            if excesses[place] > judge.slack and confirms(points[:, place]):
                return Outcome(examined, waiting, False, points[:, place], excesses[place], True)
            if excess < excesses[place] <= judge.slack:
                worst, excess = points[:, place], excesses[place]
        gaps = abs(excesses[np.isfinite(excesses)])
        least_gap, largest_gap = gaps.min(initial=least_gap), gaps.max(initial=largest_gap)
        touches = not judge.slack and bool(
            excess > 0 or least_gap <= max(_TOUCHING * largest_gap, _UNDERFLOW)
        )
        if touches or judge.is_undefined(points[:, :_DIVERS]).any():
            budget = min(budget, SHORT_BUDGET)
        halves, whole_still = _cut(ruling.boxes, ruling.promise, lengths)
        if len(ruling.undefined):
            undefined = bool(ruling.undefined.mean() > 0.5)
        waiting, stuck = joined(waiting, halves), joined(stuck, ruling.boxes[:, whole_still])
        bar.show(note=f"{examined:,} boxes, {share(waiting, whole):.1e} of the range left")
    return Outcome(examined, joined(waiting, stuck), undefined, worst, excess, False, touches)


def share(boxes: Interval, whole: Interval) -> float:
    """Of the range's volume."""
    lengths = (whole.high - whole.low)[:, None]
    return float(np.where(lengths > 0, _widths(boxes, lengths), 1).prod(axis=0).sum())


def _widths(boxes: Interval, lengths: Array) -> Array:
    return (boxes.high - boxes.low) / np.where(lengths > 0, lengths, 1)


def joined(*parts: Interval) -> Interval:
    return Interval(np.hstack([part.low for part in parts]), np.hstack([part.high for part in parts]))


def _next_batch(boxes: Interval, lengths: Array) -> tuple[Interval, Interval]:
    """The largest boxes and the divers, and then the rest."""
    count = boxes.low.shape[1]
    if count <= _BATCH:
        return boxes, boxes[:, :0]
    order = np.argpartition(_widths(boxes, lengths).max(axis=0), (_DIVERS, count - _BATCH + _DIVERS))
    chosen = np.ones(count, bool)
    chosen[order[_DIVERS : count - _BATCH + _DIVERS]] = False
    return boxes[:, chosen], boxes[:, ~chosen]


def _samples(boxes: Interval) -> Array:
    """Every centre, and while the boxes are few their corners too, since claims often fail at an edge."""
    size, count = boxes.low.shape
    picks = np.indices((2,) * size).reshape(size, -1).T if count < _DIVERS else ()
    return np.hstack([boxes.middle, *(np.where(pick[:, None], boxes.high, boxes.low) for pick in picks)])


def _cut(boxes: Interval, promise: Array, lengths: Array) -> tuple[Interval, Array]:
    """The halves of each box, and the mask of those that are too small to cut."""
    middle, widths = boxes.middle, _widths(boxes, lengths)
    widths = np.where((boxes.low < middle) & (middle < boxes.high) & (widths > _SMALLEST), widths, 0)
    allowed = (widths > 0) & (widths >= _THINNEST * widths.max(axis=0))
    best = allowed & (promise == np.where(allowed, promise, -np.inf).max(axis=0))
    across = np.arange(len(widths))[:, None] == (widths * best).argmax(axis=0)
    can_cut = allowed.any(axis=0)
    lower = Interval(boxes.low, np.where(across, middle, boxes.high))
    upper = Interval(np.where(across, middle, boxes.low), boxes.high)
    return joined(lower[:, can_cut], upper[:, can_cut]), ~can_cut
