"""Where each pair may lead. To include a state too many loosens bounds, but never makes them false."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ..._util.arrays import Bools
from ...sets.batch import ListKernel, SetBatch, listed_states
from ...sets.shapes.box import LOWER, UPPER, box_rows
from ...sets.sweep.rows import StateLists
from ..sweeper import Sweeper
from ..work import Problem

_NOTHING = -1 + 1e-14
"""The sweep sees an indicator on [−1, 0]. A state is barred if a maximiser gives it no mass, and a dual
bound below this."""
_MOST_PROBED = 1e9
"""Probing every state costs a sweep each. This bounds the compiled work, in transitions."""
_MOST_SPELLED_OUT = 10**7
"""Rows that are restricted to a mask list all of it, up to this many states in all."""
_PYTHON_ROW = 20_000
"""What one set in Python costs, in compiled transitions."""


class Successors(NamedTuple):
    """The possible successors of each row."""

    lists: Any  # A CSR array with a positive entry for each.
    anywhere: Bools  # The rows that may also lead to states that they do not list.
    kept: bool  # Whether every row is known to give each successor some probability.


def successors(sets: SetBatch, support: StateLists | None, problem: Problem) -> Successors:
    """From what the rows tell, and where they are silent, from sweeps for the indicators of states.

    Args:
        support: What the sets were confined to, if that is known.
    """
    rows = problem.rows
    playable = problem.goal.rewards > -np.inf
    masks, mask_of = problem.restriction  # The first mask bars nothing.
    unmasked = np.asarray(masks.all(axis=1))[mask_of]
    indptr, states, closed = listed_states(sets)
    possible = np.ones(len(states), bool)
    kept = False
    if box_rows(sets) is not None and states is rows.states and len(states):
        possible = rows.vectors[UPPER] > 0
        kept = bool(closed[playable].all() and (rows.vectors[LOWER] > 0)[possible].all())
    elif support is not None:
        indptr, states = support
        possible, closed = np.ones(len(states), bool), np.ones(len(sets), bool)
    elif states is rows.states:
        goal = problem.goal._replace(sign=1.0)
        probe = Sweeper(problem.with_pair_rewards(goal), sets.size, every_pair=True)
        closed = closed | _never_spill(probe, playable & unmasked & ~closed)
        possible = _reached_entries(probe, problem.code[0])
    pattern = states.astype(np.int32), indptr.astype(np.int32)
    lists = sparse.csr_array((1.0 * possible, *pattern), (len(sets), sets.size))
    anywhere = playable & ~closed
    masked = anywhere & ~unmasked
    if masked.any() and masks.sum(axis=1)[mask_of[masked]].sum() <= _MOST_SPELLED_OUT:
        lists = lists + sparse.csr_array(masks * ~masks.all(axis=1, keepdims=True))[mask_of * masked]
        anywhere &= unmasked
    return Successors(lists, anywhere, kept)


def _indicator(probe: Sweeper, state: int) -> None:
    u = np.zeros(len(probe.work.below))
    u[state] = 1
    probe(u)


def _never_spill(probe: Sweeper, doubtful: Bools) -> Bools:
    """Which of these sparse rows keep to their listed states, as a ball of radius 0 does.

    A row treats all its unlisted states alike, so one of them decides.
    """
    rows, answers = probe.work.rows, probe.work.answers
    owners = np.repeat(np.arange(len(doubtful)), np.diff(rows.indptr))
    left, closed = doubtful.copy(), np.zeros(len(doubtful), bool)
    while left.any():
        # The state that the fewest of them list. Each lacks some state, so this settles at least one.
        state = int(np.bincount(rows.states[left[owners]], minlength=len(probe.work.below)).argmin())
        _indicator(probe, state)
        asked = left.copy()
        asked[owners[rows.states == state]] = False
        closed |= asked & (answers.spill == 0) & (answers.bound < _NOTHING)
        left &= ~asked
    return closed


def _reached_entries(probe: Sweeper, kernel: object) -> Bools:
    """Which listed entries can have mass. A dense row lists every state, even those that its set bars."""
    rows, answers = probe.work.rows, probe.work.answers
    possible = np.asarray(rows.vectors.any(axis=0))
    undecided = ~possible
    if isinstance(kernel, ListKernel):
        for row, mask in zip(*kernel.stated_successors(), strict=True):
            own = slice(rows.indptr[row], rows.indptr[row + 1])
            possible[own] = mask
            undecided[own] = False
    doubtful = np.unique(rows.states[undecided])
    cost = len(rows.states) if len(rows.vectors) else _PYTHON_ROW * len(answers.value)
    if len(doubtful) * cost > _MOST_PROBED:
        return np.ones(len(possible), bool)
    owners = np.repeat(np.arange(len(answers.value)), np.diff(rows.indptr))
    for state in doubtful.tolist():
        _indicator(probe, state)
        entries = np.flatnonzero(undecided & (rows.states == state))
        possible[entries] |= (answers.mass[entries] > 0) | ~(answers.bound[owners[entries]] < _NOTHING)
    return possible
