"""Runs the compiled leaps, and gives them the memory that they ask for."""

import math
from collections.abc import Callable

import numpy as np

from ..._util.arrays import Floats
from ...agents.schedule import Schedule
from ..layout import Layout
from ..steps import DONE, Motion, mark
from .advance import ARRIVED, CLUTTERED, CRAMPED, LIMITED, advance, pay_in_bulk
from .course import NOTES, Course
from .decks import new_decks, shuffle, with_room
from .leap import new_board
from .walk import longest_walk

_LEAST_ROOM = 2**16
_MOST_ROOM = 2**24
"""In numbers of 8 bytes. A leap's blocks grow with the mixing time, and with the logarithm of its length."""


class Leaper:
    """The leaps of one run.

    Attributes:
        notes: A record of `NOTES`, whose ``work``, ``leaps`` and ``put_back`` add up over the run.
    """

    def __init__(
        self, layout: Layout, motion: Motion, probabilities: Floats, size: int, *, eager: bool
    ) -> None:
        self._layout = layout
        self._motion = motion
        self._probabilities = probabilities
        self._eager = eager
        self._longest_walk = longest_walk(size)
        self._room = min(max(1024 * len(probabilities) * size // len(layout.pairs), _LEAST_ROOM), _MOST_ROOM)
        self._board = new_board(layout, size)
        self._decks = new_decks(size, len(probabilities), self._room)
        sample, played = np.zeros((2, len(layout.pairs)))
        self._course = Course(np.zeros(1, NOTES), sample, played, np.zeros(len(probabilities)))
        self.notes = self._course.notes[0]
        self.notes["thrift"] = 1

    @property
    def work(self) -> int:
        """What all leaps and walks so far have cost, in plain steps."""
        return int(self.notes["work"])

    def go(self, schedule: Schedule, stop: int, pause: Callable[[], object]) -> int | None:
        """Play up to step ``stop``, which passes no time of the curves.

        Returns the pair whose limit came first, if one did. ``pause`` is called now and then, and at the end.
        """
        self._set_out(schedule, stop)
        while True:
            self.notes["room"] = self._room // 2
            self.notes["may_grow"] = self._room < _MOST_ROOM
            status = advance(self._course, self._board, self._decks, self._layout, self._motion, schedule)
            pause()
            if status in (ARRIVED, LIMITED):
                break
            if status == CRAMPED:
                self._room = min(4 * self._room, _MOST_ROOM)
            if status in (CLUTTERED, CRAMPED):
                self._decks = with_room(self._decks, self._room)
        if self._layout.prize:
            pay_in_bulk(self._course, self._board, self._layout, self._motion)
        mark(self._layout, self._motion)
        return int(self.notes["refused"]) if status == LIMITED else None

    def _set_out(self, schedule: Schedule, stop: int) -> None:
        t = self._motion.position.item(DONE)
        shuffle(self._decks, self._layout, schedule, self._probabilities)
        self._course.paid[:] = self._motion.totals.tally
        self.notes["stop"] = stop
        self.notes["walk"] = min(math.isqrt(min(t, stop - t)), self._longest_walk)
        self.notes["eager"] = self._eager
        self.notes["excursions"] = self.notes["debt"] = 0
