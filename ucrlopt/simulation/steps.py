"""The compiled loop that plays a policy one step at a time."""

from typing import Any, NamedTuple

import numpy as np

from .._util.arrays import Floats, Ints
from .._util.jit import inline, jit_no_alloc, unsigned
from ..agents.draw import draw_action
from ..agents.schedule import Schedule
from .layout import Layout, draw_entry
from .totals import Totals, regrets
from .words import uniform

BLOCK = 2**14
"""Steps come in blocks of this many, between which the interpreter hears Ctrl-C."""

DONE, STATE, MARK, ENTRY, WON = range(5)
"""The places in `Motion.position`."""


class Motion(NamedTuple):
    """All that changes in a run."""

    totals: Totals
    position: Ints  # Steps done, the state, the next row of `curves`, the last entry, and whether it won.
    curves: Floats  # Rows of a time, and once that has come, the regret and gap regret at it.
    moves: Ints  # The generator of successors.
    payments: Ints  # The generator of Bernoulli rewards.
    coins: Floats  # A uniform number for each step of this block, which picks a random policy's action.


@inline
def pay(layout: Layout, motion: Motion, pair: int, entry: int) -> bool:
    """Draw and count a Bernoulli reward."""
    won = uniform(motion.payments) < layout.slots[entry].reward
    motion.totals.wins[pair] += won
    return won


@inline
def mark(layout: Layout, motion: Motion) -> None:
    """Note the regrets, if the next time of the curves has come."""
    row = motion.curves[motion.position[MARK]]
    if motion.position[DONE] == row[0]:
        row[1], row[2] = regrets(layout, motion.totals)
        motion.position[MARK] += 1


@inline
def _step_until(layout: Layout, motion: Motion, schedule: Schedule, stop: int, plain: Any) -> None:
    """Step up to ``stop`` or a limit. ``plain`` promises a deterministic policy and fixed rewards."""
    position, totals, cumulative = motion.position, motion.totals, schedule.cumulative
    t = position[DONE]
    state, entry = unsigned(position[STATE]), unsigned(position[ENTRY])
    while t < stop:
        pair = unsigned(schedule.pairs[state])
        if not plain and len(cumulative):
            action = draw_action(cumulative, state, motion.coins[t & (BLOCK - 1)])
            pair = state * unsigned(cumulative.shape[1]) + unsigned(action)
        if totals.visits[pair] >= schedule.limits[pair]:
            break
        entry, state = draw_entry(layout, pair, motion.moves)
        if not plain and layout.prize:
            position[WON] = pay(layout, motion, pair, entry)
        totals.tally[entry] += 1
        totals.visits[pair] += 1
        t += 1
    position[DONE] = t
    position[STATE], position[ENTRY] = state, entry


def pack(layout: Layout, motion: Motion) -> Any:
    """As plain tuples, for the calls of every episode. numba takes twice as long to accept named ones."""
    return layout[:], motion.totals[:], motion[1:]


@jit_no_alloc
def steps(packed: Any, schedule_fields: Any, stop: int) -> int:
    """Play up to step ``stop``, within one block, or until a limit is reached. Returns the steps done."""
    layout = Layout(*packed[0])
    motion = Motion(Totals(*packed[1]), *packed[2])
    schedule = Schedule(*schedule_fields)
    position = motion.position
    while position[DONE] < stop:
        until = min(stop, int(motion.curves[position[MARK], 0]))
        if len(schedule.cumulative) or layout.prize:
            _step_until(layout, motion, schedule, until, np.bool_(False))
        else:
            _step_until(layout, motion, schedule, until, np.bool_(True))
        if position[DONE] < until:
            break
        mark(layout, motion)
    return int(position[DONE])
