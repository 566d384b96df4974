"""Interval branch and bound for one inequality.

It keeps a list of open boxes, which starts as the whole case. Each round takes a batch of them, drops those
that `bounds.IntervalInequality` settles, samples the rest for a witness, and cuts each in two. It stops when
no box is open, a witness is confirmed, the budget is spent, or many open boxes are too small to cut.

Only one fact here matters to a proof: the two halves of a box cover it, so a point leaves the list only in a
settled box. The order of the boxes, the choice of the cut and the sampling affect the cost alone.

Boxes and points are arrays of shape (n_variables, n_boxes). Widths are relative to those of the case.
"""

import math
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import ucrlopt as uo
from ucrlopt._util.arrays import Bools, Floats
from ucrlopt._util.text import counted

from ...arithmetic import intervals
from ...arithmetic.intervals import IntervalArray
from .bounds import IntervalInequality

SHORT_BUDGET = 100_000
"""The budget once a proof is unlikely: the sides touch and there is no slack, or a side is undefined."""

_BATCH_SIZE = 8192
_SMALLEST_PER_BATCH = 256  # Besides the largest boxes, a batch has the smallest, to find a narrow violation.
_FEW_BOXES = 256  # With fewer open boxes than this, their corners are sampled too.
_POINTS_TESTED_FOR_DEFINEDNESS = 256
_CANDIDATES_PER_BATCH = 5  # Only the points of largest excess are offered for confirmation.
_LEAST_ASPECT_RATIO = 2.0**-10  # A side is not cut if it is shorter than this share of the box's longest.
_LEAST_WIDTH = 2.0**-80
_MOST_UNCUT_COORDINATES = 8192  # Give up once the boxes that are too small to cut have so many coordinates.

# The sides count as touching if |lhs − rhs| at some point is below this share of its largest, or underflows.
_TOUCHING_SHARE = 1e-9
_UNDERFLOW = 1e-320


class BranchAndBoundResult(NamedTuple):
    """The outcome for one inequality. It is proved if there is no witness and no open box."""

    examined: int  # The number of boxes.
    open_boxes: IntervalArray
    witness: Floats | None = None  # (n_variables,) a confirmed counterexample. The rest is then irrelevant.
    excess: float = -np.inf  # The largest lhs − rhs that was shown at a point, among those within the slack.
    may_be_undefined: bool = False  # Whether a side may be undefined in most of the last open boxes.
    sides_touch: bool = False  # Whether there is no slack, and the sides were seen to touch.


def branch_and_bound(
    inequality: IntervalInequality,
    budget: int,
    confirm: Callable[[Floats], bool],
    progress: uo.Progress | None = None,
    deadline: float = math.inf,
) -> BranchAndBoundResult:
    """Try to settle an inequality on its whole case.

    Args:
        inequality: The inequality and its case.
        budget: No new batch is started after so many boxes.
        confirm: Decides whether a point at which the expressions violate the inequality is a witness.
        progress: Shows the number of boxes.
        deadline: No batch but the first is started after this value of ``time.monotonic()``.
    """
    case, slack = inequality.case, inequality.slack
    queue = case[:, None]
    too_small = queue[:, :0]  # Open boxes that cannot be cut any further.
    examined = 0
    largest_excess = -np.inf
    least_distance, largest_distance = np.inf, 0.0  # The extremes of |lhs − rhs| at the sampled points.
    may_be_undefined = sides_touch = False
    while queue.low.size and examined < budget and too_small.low.size < _MOST_UNCUT_COORDINATES:
        batch, queue = _take_batch(queue, case)
        still_open = inequality.find_open_boxes(batch)
        # The first box is sampled even if it is settled, to learn whether the claim needs its slack.
        points = _sample_points(still_open.boxes if examined else batch)
        examined += batch.low.shape[1]

        excesses = inequality.excess_lower_bound(points)
        for i in np.argsort(-excesses)[:_CANDIDATES_PER_BATCH]:
            if excesses[i] > slack and confirm(points[:, i]):
                return BranchAndBoundResult(examined=examined, open_boxes=queue, witness=points[:, i])
            if largest_excess < excesses[i] <= slack:
                largest_excess = excesses[i]

        distances = abs(excesses[np.isfinite(excesses)])
        least_distance = distances.min(initial=least_distance)
        largest_distance = distances.max(initial=largest_distance)
        touching_distance = max(_TOUCHING_SHARE * largest_distance, _UNDERFLOW)
        sides_touch = not slack and bool(least_distance <= touching_distance)
        if sides_touch or inequality.is_undefined(points[:, :_POINTS_TESTED_FOR_DEFINEDNESS]).any():
            budget = min(budget, SHORT_BUDGET)
        if len(still_open.may_be_undefined):
            may_be_undefined = bool(still_open.may_be_undefined.mean() > 0.5)

        halves, is_too_small = _bisect(still_open.boxes, still_open.cut_scores, case)
        queue = intervals.hstack([queue, halves])
        too_small = intervals.hstack([too_small, still_open.boxes[:, is_too_small]])
        if progress is not None:
            share = volume_share(queue, case)
            progress.show(note=f"{counted(examined, 'box', 'boxes')}, {share:.1e} of the range undecided")
        if time.monotonic() > deadline:
            break
    return BranchAndBoundResult(
        examined=examined,
        open_boxes=intervals.hstack([queue, too_small]),
        excess=largest_excess,
        may_be_undefined=may_be_undefined,
        sides_touch=sides_touch,
    )


def volume_share(boxes: IntervalArray, case: IntervalArray) -> float:
    """Return the boxes' total volume as a share of the case's, ignoring variables of zero width."""
    varies = (case.high > case.low)[:, None]
    return float(np.where(varies, _relative_widths(boxes, case), 1).prod(axis=0).sum())


def _relative_widths(boxes: IntervalArray, case: IntervalArray) -> Floats:
    lengths = (case.high - case.low)[:, None]
    return (boxes.high - boxes.low) / np.where(lengths > 0, lengths, 1)


def _take_batch(boxes: IntervalArray, case: IntervalArray) -> tuple[IntervalArray, IntervalArray]:
    """Split the boxes into the next batch and the rest, which are those of middling size."""
    n_boxes = boxes.low.shape[1]
    if n_boxes <= _BATCH_SIZE:
        return boxes, boxes[:, :0]
    rest_start = _SMALLEST_PER_BATCH
    rest_stop = rest_start + n_boxes - _BATCH_SIZE
    by_size = np.argpartition(_relative_widths(boxes, case).max(axis=0), (rest_start, rest_stop))
    in_batch = np.ones(n_boxes, bool)
    in_batch[by_size[rest_start:rest_stop]] = False
    return boxes[:, in_batch], boxes[:, ~in_batch]


def _sample_points(boxes: IntervalArray) -> Floats:
    """Return every centre, and the corners too if the boxes are few, since claims often fail at an edge."""
    n_variables, n_boxes = boxes.low.shape
    points = [boxes.middle]
    if n_boxes < _FEW_BOXES:
        for is_high in np.ndindex((2,) * n_variables):
            points.append(np.where(np.array(is_high)[:, None], boxes.high, boxes.low))
    return np.hstack(points)


def _bisect(boxes: IntervalArray, scores: Floats, case: IntervalArray) -> tuple[IntervalArray, Bools]:
    """Return the halves of the boxes that can be cut, and the (n_boxes,) mask of those that cannot.

    Each is cut across the variable of the highest score, and across the widest of them if scores tie.
    """
    middle, widths = boxes.middle, _relative_widths(boxes, case)
    is_divisible = (boxes.low < middle) & (middle < boxes.high) & (widths > _LEAST_WIDTH)
    widths = np.where(is_divisible, widths, 0)
    is_allowed = is_divisible & (widths >= _LEAST_ASPECT_RATIO * widths.max(axis=0))
    is_best = is_allowed & (scores == np.where(is_allowed, scores, -np.inf).max(axis=0))
    chosen_variable = (widths * is_best).argmax(axis=0)
    is_cut = np.arange(len(widths))[:, None] == chosen_variable
    lower = IntervalArray(boxes.low, np.where(is_cut, middle, boxes.high))
    upper = IntervalArray(np.where(is_cut, middle, boxes.low), boxes.high)
    can_cut = is_allowed.any(axis=0)
    return intervals.hstack([lower[:, can_cut], upper[:, can_cut]]), ~can_cut
