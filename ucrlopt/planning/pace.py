"""When an iteration sweeps, when it jumps, and when it stops.

Sweeps come first. When their own progress promises worse, jumps of growing length take over. If those stop
narrowing the bounds, sweeps resume from the best u, for twice as long as before.
"""

from typing import Any

import numpy as np

from .._util.arrays import Floats
from .._util.jit import jit_no_alloc
from .bellman import Bounds

STOP, SWEEP, JUMP, RETREAT = range(4)
"""The moves. After a retreat, u is the best that the jumps found."""
DAMPING = 0.9
"""The share of Lu − u that a sweep adds. It makes periodic models converge, and leaves the bias unscaled."""
FIRST_LOOK = 6
"""Sweeps before their rate of progress is believed."""
_FIRST_JUMP = 1e3
_GROWTH = 30.0
_LONGEST_JUMP = 1e12
_STRIKES = 7
_PATIENCE = 5
_PROGRESS = 0.99
"""The bounds have made progress when their width falls below this share of that at their last progress."""

_FIELDS = np.dtype(
    [
        ("sweeps", np.int64),
        ("length", float),  # τ of the coming jump, or 0 while sweeping.
        ("previous", float),  # The width of the bounds a sweep ago.
        ("narrowest", float),  # Their least width in this run of jumps.
        ("record", float),  # Their least width ever.
        ("strikes", np.int64),  # Jumps in a row that did not narrow them.
        ("blurred", np.int64),  # Sweeps at which they were as narrow as their blur allows.
        ("resume", np.int64),  # The sweep from which jumps may start.
        ("wait", np.int64),  # How long to sweep after the next retreat.
        ("stall_limit", np.int64),  # See `new_pace`.
        ("progress_width", float),  # The width of the bounds at their last progress.
        ("progress_sweep", np.int64),  # The sweep at which that was.
    ]
)
_RECORD = np.dtype((np.record, _FIELDS))


def new_pace(stall_limit: int = 0) -> Any:
    """The state of one iteration, as an array of one record, which compiled code can change.

    Args:
        stall_limit: Unless it is 0, the iteration ends when its bounds have made no progress for this many
            sweeps more than it took to reach them.
    """
    state = np.zeros(1, _RECORD)
    if stall_limit:
        state["stall_limit"] = stall_limit
    return state


@jit_no_alloc
def next_move(
    state: Any, bounds: Bounds, tol: float, budget: int, price: int, u: Floats, best: Floats
) -> int:
    """Count a sweep that gave ``bounds`` at u, and decide what follows.

    Args:
        state: From `new_pace`.
        budget: The most sweeps in all.
        price: What a jump costs, in sweeps. 0 forbids jumps, and 1 starts with them.
        best: (S,): where the best u of a run of jumps is kept.
    """
    pace = state[0]
    width = bounds.high - bounds.low
    if pace.sweeps == 0:
        pace.previous = width if price == 1 else np.inf
        pace.record = width
        pace.resume = min(price, FIRST_LOOK)
        pace.wait = _STRIKES * price
        pace.progress_width = np.inf
    pace.sweeps += 1
    if width < _PROGRESS * pace.progress_width:
        pace.progress_width = width
        pace.progress_sweep = pace.sweeps
    if pace.stall_limit > 0:
        budget = min(budget, 2 * pace.progress_sweep + pace.stall_limit)
    pace.record = min(pace.record, width)
    pace.blurred += 0 < tol < bounds.blur and width <= 2 * min(bounds.blur, pace.record)
    if not width > tol or pace.sweeps >= budget or pace.blurred == _PATIENCE:
        return STOP

    rate = min(width / pace.previous, 1.0)
    pace.previous = width
    if pace.length > 0:
        pace.length = min(pace.length * _GROWTH, _LONGEST_JUMP)
    else:
        may_jump = price > 0 and pace.resume <= pace.sweeps < budget - _STRIKES
        if not (may_jump and width * rate ** (3.0 * price) > max(tol, 40 * bounds.margin)):
            return SWEEP
        pace.length = _FIRST_JUMP
        pace.narrowest = np.inf

    pace.strikes = 0 if width < 0.8 * pace.narrowest else pace.strikes + 1
    if width < pace.narrowest:
        pace.narrowest = width
        for index in range(len(u)):  # numba takes seconds to compile a slice assignment.
            best[index] = u[index]
    if pace.strikes <= _STRIKES and pace.sweeps < budget - 1:
        return JUMP

    for index in range(len(u)):
        u[index] = best[index]
    pace.length = 0.0
    pace.previous = np.inf
    pace.resume = pace.sweeps + pace.wait
    pace.wait *= 2
    return RETREAT
