"""Graph search in a model whose sets also choose which transitions have a positive probability.

The *attractor* of some target states holds the states from which one player can make sure that a target is
reached with positive probability. It grows backwards from the targets. A pair *hits* it if the pair leads
there: with some row of its set if the sets are that player's, and otherwise with every row. A state joins if
one of its pairs hits, or if all do when the actions are the opponent's.

For exact pairs the weights of `PossibleSuccessors` decide this, and the search takes linear time. Any other
pair is probed by a sweep whenever the search can go no further.
"""

from typing import NamedTuple

import numpy as np

from ..._util.arrays import Bools, Floats, Ints
from ..._util.jit import jit_no_alloc
from .row_solver import ExtremeRows, RowSolver

NEVER = np.iinfo(np.int64).max
"""The level of a state that is outside the attractor, and of a pair that does not hit it."""

_NEGLIGIBLE_MASS = 1e-13
"""If a maximiser's point has no mass on some states, and its dual bound is below this, they can get none."""


class Control(NamedTuple):
    """What a player controls.

    Attributes:
        actions: Whether one pair of a state is enough for it. That is so if it chooses the action, and also
            if a given policy plays all the pairs at random.
        rows: Whether it chooses the row from each set.
    """

    actions: bool
    rows: bool


class Attractor:
    """The attractor of the targets that have been added so far.

    Args:
        sets: The model.
        pairs: (S·A,) mask of the pairs that may be played.
        control: What the player who heads for the targets controls.
        region: (S,) regions, if that player must keep each row within the region of its state.

    Attributes:
        level: (S,) The round in which each state joined, or `NEVER`.
        pair_level: (S·A,) The round in which each pair first hit, or `NEVER`. It leads to an earlier level.
            It is known for all pairs of the states outside the attractor, and for those that let a state in.
        is_doubtful: Whether some pair was taken not to hit, though a probe could not tell its mass from 0.
    """

    def __init__(self, sets: RowSolver, pairs: Bools, control: Control, region: Ints | None = None) -> None:
        successors = sets.successors
        self.level = np.full(successors.n_states, NEVER)
        self.pair_level = np.full(len(pairs), NEVER)
        self.is_doubtful = False
        self._is_probe_doubtful = False  # A later probe settles the doubts of earlier ones in its search.
        self._sets = sets
        self._pairs = pairs
        self._control = control
        self._region = region
        self._next_level = 0
        self._queue = np.empty(successors.n_states, np.int64)
        self._budgets = np.where(successors.is_exact & control.rows, -1.0, successors.budgets)
        self._other_entries = np.diff(successors.indptr) + successors.may_go_anywhere
        pairs_by_state = pairs.reshape(successors.n_states, -1).sum(axis=1)
        self._pairs_needed = np.ones_like(pairs_by_state) if control.actions else pairs_by_state

    @property
    def states(self) -> Bools:
        """The (S,) mask of the states in the attractor."""
        return self.level != NEVER

    @property
    def hitting_pairs(self) -> Bools:
        """The (S·A,) mask of the pairs that are known to hit it."""
        return self.pair_level != NEVER

    @property
    def advancing_pairs(self) -> Bools:
        """The (S·A,) mask of the pairs that lead to an earlier level than that of their own state."""
        return self.hitting_pairs & (self.pair_level <= self.level.repeat(self._sets.successors.n_actions))

    def add(self, targets: Bools, hitting_pairs: Bools | None = None) -> "Attractor":
        """Search from an (S,) mask of new targets, and from an (S·A,) mask of pairs that count as hitting."""
        successors = self._sets.successors
        new_states = np.flatnonzero(targets & ~self.states)
        new_pairs: Ints = np.empty(0, np.int64)
        if hitting_pairs is not None:
            new_pairs = np.flatnonzero(hitting_pairs & self._pairs)
        while len(new_states) or len(new_pairs):
            self._next_level = _search(
                *successors.entries_by_state,
                successors.pairs,
                successors.weights,
                self._pairs,
                new_states,
                new_pairs,
                self._next_level,
                _SearchState(
                    self.level,
                    self.pair_level,
                    self._budgets,
                    self._other_entries,
                    self._pairs_needed,
                    self._queue,
                ),
            )
            new_states, new_pairs = np.empty(0, np.int64), self._probe()
        self.is_doubtful |= self._is_probe_doubtful
        return self

    def advancing_rows(self, pairs: Bools, *, maximise: bool = True) -> ExtremeRows:
        """Return the rows of least expected level, or of the greatest, for an (S·A,) mask of pairs.

        They have no rewards. If the sets are this player's, each pair that hits gets a row that does so.
        """
        sets = self._sets.with_rewards_times(0)
        level = np.minimum(self.level, self._next_level).astype(float)
        extreme = sets.solve(-level, pairs, maximise=maximise, region=self._region)
        if not self._control.rows or sets.successors.box_ends is not None:
            return extreme

        # A box gives mass to its lowest level if it can, but another set may find better use for that mass.
        rows = extreme.rows
        entry_pairs = rows.pairs()
        is_earlier = (rows.masses > 0) & (self.level[rows.states] < self.pair_level[entry_pairs])
        fails = pairs & self.hitting_pairs & (np.bincount(entry_pairs, is_earlier, len(pairs)) == 0)
        for pair_level in np.unique(self.pair_level[fails]):
            chosen = fails & (self.pair_level == pair_level)
            indicator = (self.level < pair_level).astype(float)
            rows = rows.replace_where(
                chosen, sets.solve(indicator, chosen, maximise=True, region=self._region).rows
            )
        return extreme._replace(rows=rows)

    def _probe(self) -> Ints:
        """Return the pairs that hit, among those for which the weights cannot tell."""
        successors, inside = self._sets.successors, self.states
        self._is_probe_doubtful = False
        undecided = self._pairs & ~successors.is_exact & ~self.hitting_pairs
        undecided &= ~inside.repeat(successors.n_actions)
        if not (undecided.any() and inside.any()):
            return np.empty(0, np.int64)
        lists_inside = successors.pairs_with(inside[successors.states])
        undecided &= successors.may_go_anywhere | lists_inside
        if not undecided.any():
            return np.empty(0, np.int64)

        # With an indicator as the values and no rewards, an advantage is the mass on the attractor.
        _, mass, bound = self._sets.with_rewards_times(0).solve(
            inside.astype(float), undecided, maximise=self._control.rows, region=self._region
        )
        if self._control.rows:
            hits = mass.low > 0
            # A listed successor may have a mass that is too small for a maximiser to find.
            misses = ~lists_inside & (mass.high <= 0) & (bound <= _NEGLIGIBLE_MASS)
        else:
            hits, misses = bound > 0, mass.high <= 0
        self._is_probe_doubtful = bool((undecided & ~hits & ~misses).any())
        return np.flatnonzero(undecided & hits)


class _SearchState(NamedTuple):
    """The arrays that `_search` changes.

    Attributes:
        level: As for `Attractor`.
        pair_level: As for `Attractor`.
        budgets: (S·A,) Each pair's budget, less the weights of its entries in the attractor.
        other_entries: (S·A,) How many of its successors are outside the attractor.
        pairs_needed: (S,) How many more pairs must hit for each state to join.
        queue: (S,) Space for the states whose predecessors are still to be visited.
    """

    level: Ints
    pair_level: Ints
    budgets: Floats
    other_entries: Ints
    pairs_needed: Ints
    queue: Ints


@jit_no_alloc
def _search(
    state_indptr: Ints,
    entering_entries: Ints,
    entry_pairs: Ints,
    weights: Floats,
    pairs: Bools,
    new_states: Ints,
    new_pairs: Ints,
    first_level: int,
    search: _SearchState,
) -> int:
    """Search breadth first from new states and hitting pairs, and return the first level that is not used."""
    level, pair_level, budgets, other_entries, _, queue = search
    length = 0
    for state in new_states:
        level[state] = first_level
        queue[length] = state
        length += 1
    for pair in new_pairs:
        if pair_level[pair] == NEVER:
            length = _record_hit(search, pair, first_level, length)

    last_level = first_level
    position = 0
    while position < length:
        state = queue[position]
        position += 1
        last_level = level[state]
        for place in range(state_indptr[state], state_indptr[state + 1]):
            entry = entering_entries[place]
            pair = entry_pairs[entry]
            if pairs[pair] and pair_level[pair] == NEVER:
                budgets[pair] -= weights[entry]
                other_entries[pair] -= 1
                if budgets[pair] < 0 or other_entries[pair] == 0:
                    length = _record_hit(search, pair, last_level + 1, length)
    return last_level + 1


@jit_no_alloc
def _record_hit(search: _SearchState, pair: int, level: int, length: int) -> int:
    """Record that a pair hits, queue its state if that joins, and return the new length of the queue."""
    state = pair // (len(search.pair_level) // len(search.level))
    search.pair_level[pair] = level
    search.pairs_needed[state] -= 1
    if search.pairs_needed[state] > 0 or search.level[state] != NEVER:
        return length
    search.level[state] = level
    search.queue[length] = state
    return length + 1
