"""What is known of the way ahead, and how far to leap on the strength of it."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..._util.arrays import Floats
from ..._util.jit import inline, record_dtype, signed
from ...agents.schedule import Schedule
from ..layout import Layout
from ..steps import DONE, Motion
from .decks import SINGLES
from .leap import CARD_COST, HOME, OVERRUN, STUCK, Board, Outcome

_MOST_WAITING = 2**16
"""The work that a long leap may spend on chips that may never come back."""

NOTES = record_dtype(
    stop=np.int64,  # The step to get to.
    walk=np.int64,  # The length of the next walk.
    excursions=float,  # How many the sample holds. 0 while there is none.
    ahead=bool,  # Whether the sample is of the excursions to come, rather than of past ones.
    margin=float,  # How many standard deviations a leap aims short of a limit.
    most=float,  # The most excursions that are likely all to come back.
    escape=float,  # Within this many excursions is one that did not come back.
    debt=float,  # The work of leaps that steps have not yet repaid.
    thrift=float,  # 1 to weigh work against steps, and 0 to leap however little it gains.
    eager=bool,  # Whether to make the next leap however short it is.
    room=np.int64,  # The free pool that a leap needs.
    may_grow=bool,  # Whether there is a larger pool to be had.
    work=np.int64,
    leaps=np.int64,
    put_back=np.int64,
    refused=np.int64,  # The pair that was about to pass its limit.
)


class Course(NamedTuple):
    """What is known of the way ahead."""

    notes: Any  # One record of `NOTES`.
    sample: Floats  # Each pair's plays in some excursions from the current state.
    played: Floats  # Each pair's plays in the last leap.
    paid: Floats  # The tally at the start. Bernoulli rewards beyond it have yet to be drawn.


@inline
def aim(
    course: Course, layout: Layout, motion: Motion, schedule: Schedule, steps_left: int
) -> tuple[int, int]:
    """How many excursions to leap, or 0 to walk, and how much work to allow before any comes back."""
    notes = course.notes[0]
    if not notes.excursions:
        return 0, 0
    share, steps, entries = np.inf, 0.0, 0
    for pair in range(len(course.sample)):
        if course.sample[pair]:
            allowed = np.ceil(schedule.limits[pair] - motion.totals.visits[pair])
            share = min(share, _safe_share(notes, course.sample[pair], min(max(allowed, 0), steps_left), 1.0))
            steps += course.sample[pair]
            entries += signed(layout.pairs[pair].length)
    length = steps / notes.excursions
    share = min(share, _safe_share(notes, steps, float(steps_left), length))
    excursions = np.floor(min(share * notes.excursions, notes.most, notes.escape / 2))
    round_cost = CARD_COST * SINGLES * entries
    worthwhile = excursions >= notes.thrift * round_cost and excursions * length > notes.debt
    if not (worthwhile or notes.eager):
        return 0, 0
    patience = (2 * length + 16) * round_cost + min(excursions * length / 16, _MOST_WAITING)
    return signed(excursions), signed(patience)


@inline
def _safe_share(notes: Any, count: float, allowed: float, clumping: float) -> float:
    """The multiple of the sample, which has ``count`` of something, that should have at most ``allowed``."""
    if notes.ahead and count <= allowed:
        return 1.0
    variance = clumping * allowed * (1 - allowed / count if notes.ahead else 1 + allowed / count)
    return max(allowed - notes.margin * math.sqrt(variance), (allowed + 1) / 2) / count


@inline
def fits(course: Course, board: Board, motion: Motion, schedule: Schedule) -> bool:
    """Whether stepping would have allowed every play of the leap, which this counts in ``course.played``."""
    played = course.played
    for pair in range(len(played)):
        played[pair] = 0
    for entry in range(len(board.drawn)):
        played[board.owners[entry]] += board.drawn[entry]
    allowed = True
    for pair in range(len(played)):
        allowed &= not played[pair] or motion.totals.visits[pair] + played[pair] - 1 < schedule.limits[pair]
    return allowed


@inline
def land(course: Course, board: Board, motion: Motion, excursions: int, steps: int) -> None:
    notes = course.notes[0]
    sign = -1 if notes.ahead else 1
    for entry in range(len(board.drawn)):
        motion.totals.tally[entry] += board.drawn[entry]
    for pair in range(len(course.played)):
        motion.totals.visits[pair] += course.played[pair]
        course.sample[pair] += sign * course.played[pair]
    motion.position[DONE] += steps
    notes.excursions += sign * excursions
    notes.escape -= excursions
    notes.most *= 1.1
    notes.debt = max(notes.debt - steps, 0.0)
    notes.leaps += 1


@inline
def learn_from_failure(course: Course, excursions: int, outcome: Outcome) -> None:
    notes = course.notes[0]
    if outcome.end == HOME:
        for pair in range(len(course.played)):
            course.sample[pair] = course.played[pair]
        notes.excursions = excursions
        notes.ahead = True
        notes.margin *= 1.5
        return
    notes.most = excursions / (4 if outcome.end == OVERRUN else 2 * outcome.away)
    if outcome.end == STUCK:
        notes.escape = excursions
