"""One leap: many excursions from a state, all walked at once.

N excursions use the same cards whether they are walked in turn or together, in any order (Diaconis and
Fulton, 1991). So N chips start on the state, and each state's chips move by one draw until all are back.
"""

from typing import NamedTuple

import numpy as np

from ..._util.arrays import Floats, Ints
from ..._util.jit import jit_no_alloc, signed
from ...agents.schedule import Schedule
from ..layout import Layout
from .decks import COUNTS, SINGLES, SIZE, Decks, deal

HOME, STUCK, OVERRUN, FULL = range(4)
"""How a leap ends: all chips are back, some are slow to come, they go far too far, or the pool is full."""

CARD_COST = 2
BLOCK_COST = 8
"""Work is counted in plain steps. It is never timed, so that a seed fixes the run."""


class Board(NamedTuple):
    """What a leap works on."""

    chips: Ints  # How many are on each state.
    queue: Ints  # A ring of the states that have chips, in the order in which they got them.
    drawn: Floats  # How often the leap drew each entry.
    owners: Ints  # Each entry's pair.


class Outcome(NamedTuple):
    end: int
    steps: int
    away: int  # The chips that are not back.
    work: int


def new_board(layout: Layout, size: int) -> Board:
    owners = np.repeat(np.arange(len(layout.pairs)), layout.pairs["length"])
    return Board(np.zeros(size, np.int64), np.zeros(size, np.int64), np.zeros(len(owners)), owners)


@jit_no_alloc
def leap(
    board: Board,
    decks: Decks,
    layout: Layout,
    schedule: Schedule,
    random: Ints,
    home: int,
    excursions: int,
    most_steps: int,
    patience: int,
) -> Outcome:
    """Deal the cards of excursions from ``home``, and count them in ``board.drawn``.

    It gives up beyond ``most_steps``, or when the work has doubled since a chip came back, plus ``patience``.
    """
    chips, queue = board.chips, board.queue
    for state in range(len(chips)):
        chips[state] = 0
    for entry in range(len(board.drawn)):
        board.drawn[entry] = 0
    chips[home] = away = excursions
    queue[0], front, waiting = home, 0, 1
    steps = work = work_at_return = 0
    while waiting:
        state = queue[front]
        front = front + 1 if front + 1 < len(queue) else 0
        waiting -= 1
        moving, chips[state] = chips[state], 0
        steps += moving
        if steps > most_steps:
            return Outcome(OVERRUN, steps, away, work)
        if work > 2 * work_at_return + patience:
            return Outcome(STUCK, steps, away, work)
        while moving:
            block = deal(decks, layout, schedule, state, moving, random)
            if not block:
                return Outcome(FULL, steps, away, work)
            hand = decks.pool[block + COUNTS :][: decks.kinds[state]]
            size = decks.pool[block + SIZE]
            moving -= size
            work += BLOCK_COST + len(hand) + CARD_COST * min(size, SINGLES * (len(hand) - 1))
            for kind in range(len(hand)):
                if not hand[kind]:
                    continue
                entry = decks.first[state] + kind
                board.drawn[entry] += hand[kind]
                successor = signed(layout.slots[entry].state)
                if successor == home:
                    away -= hand[kind]
                    work_at_return = work
                    continue
                if not chips[successor]:
                    back = front + waiting
                    queue[back if back < len(queue) else back - len(queue)] = successor
                    waiting += 1
                chips[successor] += hand[kind]
    return Outcome(HOME, steps, away, work)
