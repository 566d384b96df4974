"""Rules for ordered states, from an interval for each cumulative sum. docs/sets.md has the proof."""

import math
from typing import NamedTuple

import numpy as np

from .._util.arrays import Floats, Ints
from .._util.jit import ieee_math, jit, signed
from ..sets.batch import SetBatch, check_dense
from ..sets.shapes.band import Band
from ..sets.shapes.wasserstein import WassersteinBall
from .counts import Counts
from .mixture import _least_mean


class _Steps(NamedTuple):
    """The steps of the pairs' observed cumulative sums: for each pair, one at 0 and one for each entry."""

    lengths: Ints  # How many states lie on the step.
    heights: Floats
    lower: Floats
    upper: Floats


def band(counts: Counts, delta: float) -> SetBatch:
    """Band from a KL interval for each cumulative sum. For states that have an order."""
    shape = len(counts.visits), counts.size
    check_dense(2 * math.prod(shape), "these bands")
    steps = _steps(counts, delta)
    lower = steps.lower.repeat(steps.lengths).reshape(shape)
    upper = steps.upper.repeat(steps.lengths).reshape(shape)
    return Band.batch(lower, upper)


def wasserstein(counts: Counts, delta: float) -> SetBatch:
    """Wasserstein ball with costs |i - j| that holds the band rule's set. For states that have an order."""
    steps = _steps(counts, delta)
    starts = counts._indptr.astype(np.int64) + np.arange(len(counts._indptr))
    steps.lengths[starts[1:] - 1] -= 1  # The last sum is 1 for every distribution.
    reach = np.maximum(steps.upper - steps.heights, steps.heights - steps.lower)
    return counts.balls(WassersteinBall, np.add.reduceat(steps.lengths * reach, starts[:-1]))


def _steps(counts: Counts, delta: float) -> _Steps:
    levels = np.log(np.maximum(counts.n_successors - 1, 1)) - math.log(delta)
    arrays = counts._indptr, counts._states, counts.successes, counts.visits
    return _Steps(*_intervals(*arrays, levels, counts.size))


@jit
def _intervals(
    indptr: Ints, states: Ints, successes: Floats, visits: Floats, levels: Floats, size: int
) -> tuple[Ints, Floats, Floats, Floats]:
    """The fields of `_Steps`: the F with n·kl(F̂, F) ≤ level + log(2√n)."""
    total = len(states) + len(visits)
    lengths = np.empty(total, np.int64)
    heights, lower, upper = np.empty(total), np.empty(total), np.empty(total)
    for row in range(len(visits)):
        n = visits[row]
        radius = (levels[row] + ieee_math.log(2 * ieee_math.sqrt(n))) / n
        end = signed(indptr[row + 1])
        below = 0.0
        first_state = 0
        for entry in range(signed(indptr[row]), end + 1):
            step = entry + row
            next_state = signed(states[entry]) if entry < end else size
            height = min(below / n, 1.0) if entry < end else 1.0
            variance = height * (1 - height)
            lengths[step] = next_state - first_state
            heights[step] = height
            lower[step] = _least_mean(height, variance, radius)
            upper[step] = 1 - _least_mean(1 - height, variance, radius)
            first_state = next_state
            below += successes[entry] if entry < end else 0.0
    return lengths, heights, lower, upper
