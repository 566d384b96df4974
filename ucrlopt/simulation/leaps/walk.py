"""Single steps from the decks, which find a state to leap from, and end a stretch."""

from typing import Any

import numpy as np

from ..._util.jit import jit_no_alloc, signed
from ...agents.schedule import Schedule
from ..layout import Layout
from ..steps import DONE, STATE, Motion
from .course import Course
from .decks import Decks, top_card
from .leap import CARD_COST, Board


@jit_no_alloc
def scout(
    course: Course, board: Board, decks: Decks, layout: Layout, motion: Motion, schedule: Schedule
) -> bool:
    """Walk, and then walk on to the state that was seen most, for a new sample. False at a limit."""
    notes, sample, visits = course.notes[0], course.sample, motion.totals.visits
    size = len(decks.first)
    n_actions = len(sample) // size
    for pair in range(len(sample)):
        sample[pair] = visits[pair]
    if not _walk(notes, board, decks, layout, motion, schedule, signed(-1)):
        return False
    home, most_seen = 0, 0.0
    for state in range(size):
        seen = 0.0
        for pair in range(state * n_actions, (state + 1) * n_actions):
            sample[pair] = visits[pair] - sample[pair]
            seen += sample[pair]
        if seen > most_seen:
            home, most_seen = state, seen
    if not _walk(notes, board, decks, layout, motion, schedule, home):
        return False
    notes.excursions = most_seen if motion.position[STATE] == home and not notes.debt else 0.0
    notes.ahead = False
    notes.margin = 4.0
    notes.most = notes.escape = np.inf
    notes.walk = min(2 * notes.walk, longest_walk(size))
    return True


@jit_no_alloc
def longest_walk(size: int) -> int:
    return 512 + 64 * size


@jit_no_alloc
def _walk(
    notes: Any, board: Board, decks: Decks, layout: Layout, motion: Motion, schedule: Schedule, goal: int
) -> bool:
    """Play a walk's length of single cards, or up to the stop or the state ``goal``. False at a limit."""
    totals = motion.totals
    t = start = motion.position[DONE]
    state = motion.position[STATE]
    stop = min(notes.stop, start + notes.walk)
    while t < stop and state != goal:
        entry = top_card(decks, layout, schedule, state, motion.moves)
        pair = board.owners[entry]
        if totals.visits[pair] >= schedule.limits[pair]:
            notes.refused = pair
            break
        totals.tally[entry] += 1
        totals.visits[pair] += 1
        state = signed(layout.slots[entry].state)
        t += 1
    motion.position[DONE] = t
    motion.position[STATE] = state
    notes.work += CARD_COST * (t - start)
    notes.debt = max(notes.debt - (t - start), 0.0)
    return t == stop or state == goal
