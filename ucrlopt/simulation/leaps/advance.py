"""The way from one step to a later one: where to leap from, how far, and when to walk.

The decks fix the path. The choices here only change how much work it takes to read it off.
"""

from ..._util.jit import jit_no_alloc, signed
from ...agents.schedule import Schedule
from ..layout import Layout
from ..steps import DONE, STATE, Motion
from .course import Course, aim, fits, land, learn_from_failure
from .decks import Decks, discard, put_back
from .draws import binomial
from .leap import FULL, HOME, Board, leap
from .walk import scout

ARRIVED, LIMITED, PAUSED, CLUTTERED, CRAMPED = range(5)
"""Why `advance` returns: at the stop, at a pair's limit, to hear Ctrl-C, or for a tidier or a larger pool."""

_WORK_BETWEEN_PAUSES = 2**22


@jit_no_alloc
def advance(
    course: Course, board: Board, decks: Decks, layout: Layout, motion: Motion, schedule: Schedule
) -> int:
    """Leap and walk towards the stop, and say why this call has ended."""
    notes = course.notes[0]
    pause = notes.work + _WORK_BETWEEN_PAUSES
    while motion.position[DONE] < notes.stop:
        if notes.work > pause:
            return PAUSED
        notes.work += len(course.sample) + len(course.paid) // 2
        steps_left = notes.stop - motion.position[DONE]
        excursions, patience = aim(course, layout, motion, schedule, steps_left)
        if not excursions:
            if not scout(course, board, decks, layout, motion, schedule):
                return LIMITED
            continue
        if len(decks.pool) - decks.used[0] < notes.room:
            return CLUTTERED
        home, most_steps = motion.position[STATE], 2 * steps_left
        outcome = leap(board, decks, layout, schedule, motion.moves, home, excursions, most_steps, patience)
        notes.work += outcome.work
        notes.debt += notes.thrift * outcome.work
        notes.eager = False
        if outcome.end == HOME and fits(course, board, motion, schedule) and outcome.steps <= steps_left:
            discard(decks)
            land(course, board, motion, excursions, outcome.steps)
            continue
        put_back(decks)
        notes.put_back += 1
        if outcome.end == FULL and notes.may_grow:
            return CRAMPED
        learn_from_failure(course, excursions, outcome)
    return ARRIVED


@jit_no_alloc
def pay_in_bulk(course: Course, board: Board, layout: Layout, motion: Motion) -> None:
    """Draw the Bernoulli rewards of the course. Given the entries, they are independent of the path."""
    for entry in range(len(course.paid)):
        unpaid = signed(motion.totals.tally[entry] - course.paid[entry])
        if unpaid:
            mean = layout.slots[entry].reward
            motion.totals.wins[board.owners[entry]] += binomial(motion.payments, unpaid, mean, 1 - mean)
