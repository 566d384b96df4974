"""The states to which each pair's set can give mass, and those to which it must.

For the shapes of `sets.supports`, both follow from how the sets are stored. Other sets are *probed*: a sweep
with the indicator of a state as u finds the most mass that each set can put there. A state is ruled out only
with a proof, so such a pair may list a state too many.

Sets on outcomes are examined in the same way, once for each group. A pair's successors are then the states to
which the possible outcomes of its group lead.
"""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._util.arrays import Bools, Floats, Ints
from ..mdp.layouts import join_ranges
from ..mdp.outcomes import groups_of_pairs
from ..mdp.rewards import flat_index
from ..sets.batch import SetBatch, listed_states, sweep_inputs
from ..sets.list_kernel import NO_MASS_BOUND, ListKernel
from ..sets.shapes.box import box_rows
from ..sets.shapes.box_kernels import CAP, FREE_MASS, LOWER, UPPER
from ..sets.supports import ROUNDING_PER_TERM, BallBudgets, ball_budgets, box_budgets
from ..sets.sweep.rewards import RowRewards
from ..sets.sweep.rows import INDEX, StateLists
from .model import PlausibleMDP
from .sweep import Sweeper, SweepProblem

_NO_MASS_BOUND = -1 + NO_MASS_BOUND
"""A sweep rescales an indicator to [−1, 0]. A dual bound below this shows that the state gets no mass."""
_SURE_MASS = 1e-11
"""A dual bound on the least mass that is above this is no rounding error."""
_MAX_PROBED_ENTRIES = 32
"""A set with more entries than this is not probed for a fixed support, which takes a sweep for each."""
_MAX_PROBING_WORK = 1e9
"""Each probe costs a sweep. No probes are made if they would take more than this many transitions in all."""
_PYTHON_SET_WORK = 20_000
"""What one set in Python costs, in transitions of a compiled sweep."""
_MAX_MASK_ENTRIES = 10**7
"""A pair that is confined to a mask lists every state of it, unless that takes more entries than this."""
_MAX_DENSE_ENTRIES = 10**5
"""A pair that may go anywhere lists every state, unless that takes more entries than this."""


@dataclass(frozen=True)
class PossibleSuccessors:
    """The possible transitions of the playable pairs, as the *entries* of sparse rows.

    A pair must give some mass to a group of its entries if their weights sum to more than its budget, or if
    it has no other successor. If the pair is *exact*, it must in no other case, and each of its entries can
    have mass.

    Attributes:
        n_states: S.
        indptr: (S·A + 1,) offsets of each pair's entries.
        coordinates: The coordinate of each entry in its pair's set. They ascend within a pair.
        states: The next state of each entry.
        weights: The weight of each entry. It is infinite if the entry has mass in every row of the set.
        budgets: (S·A,) The budget of each pair.
        may_go_anywhere: (S·A,) mask of the pairs that may also lead to states that they do not list.
        is_exact: (S·A,) mask of the exact pairs.
        box_ends: If every set is a box on its entries, their (2, entries) lower and upper ends. Else None.
    """

    n_states: int
    indptr: Ints
    coordinates: Ints
    states: Ints
    weights: Floats
    budgets: Floats
    may_go_anywhere: Bools
    is_exact: Bools
    box_ends: Floats | None

    @property
    def n_actions(self) -> int:
        """A."""
        return len(self.budgets) // self.n_states

    @functools.cached_property
    def pairs(self) -> Ints:
        """The pair of each entry."""
        return np.arange(len(self.budgets), dtype=np.int32).repeat(np.diff(self.indptr))

    @functools.cached_property
    def origins(self) -> Ints:
        """The state that each entry leaves."""
        return self.pairs // self.n_actions

    @functools.cached_property
    def entries_by_state(self) -> tuple[Ints, Ints]:
        """The entries in order of their next state, after the (S + 1,) offsets of each state's entries."""
        entries = np.arange(len(self.states) + 1, dtype=np.int32)
        shape = len(self.states), self.n_states
        by_state = sparse.csr_array((np.ones(len(self.states), bool), self.states, entries), shape).tocsc()
        return by_state.indptr.astype(np.int64), by_state.indices.astype(np.int32)

    @functools.cached_property
    def is_sure(self) -> Bools:
        """The mask of the entries that are known to have mass in every row of their set."""
        is_only_entry = (np.diff(self.indptr) == 1) & ~self.may_go_anywhere
        return (self.weights == np.inf) | is_only_entry[self.pairs]

    def pairs_with(self, entries: Bools) -> Bools:
        """Return the (S·A,) mask of the pairs that have an entry in a mask."""
        return np.bincount(self.pairs[entries], minlength=len(self.budgets)) > 0

    def states_with(self, pairs: Bools) -> Bools:
        """Return the (S,) mask of the states that have a pair in an (S·A,) mask."""
        return np.asarray(pairs.reshape(self.n_states, -1).any(axis=1))

    @functools.cached_property
    def may_move(self) -> Bools:
        """The (S·A,) mask of the pairs that may lead to another state."""
        return self.may_go_anywhere | self.pairs_with(self.states != self.origins)

    def must_use(self, entries: Bools) -> Bools:
        """Return the (S·A,) mask of the pairs that are known to give mass to some entry of a mask."""
        weights = np.bincount(self.pairs[entries], self.weights[entries], len(self.budgets))
        has_other_successor = self.may_go_anywhere | self.pairs_with(~entries)
        return (weights > self.budgets) | (self.pairs_with(entries) & ~has_other_successor)

    def state_graph(self, entries: Bools) -> sparse.csr_array:
        """Return the (S, S) graph that has an edge for each entry of a mask."""
        counts = np.bincount(self.origins[entries], minlength=self.n_states)
        indptr = np.concatenate([[0], counts.cumsum()]).astype(np.int32)
        graph = sparse.csr_array((np.ones(indptr[-1]), self.states[entries], indptr), (self.n_states,) * 2)
        graph.sum_duplicates()
        return graph


def possible_successors(model: PlausibleMDP, problem: SweepProblem) -> PossibleSuccessors:
    """Return the possible successors of a model, which ``problem`` holds too, laid out for sweeps."""
    outcomes = model.outcomes
    if outcomes is None:
        listing = _list_coordinates(model._sets, model._support, problem, _MAX_DENSE_ENTRIES)
        return _with_successors(listing, np.arange(len(model._sets)), problem.playable, model.n_states, None)

    is_played = groups_of_pairs(outcomes, problem.playable)
    code, rows, masks = sweep_inputs(model._group_sets)
    terms = problem.terms._replace(rewards=np.where(is_played, 0.0, -np.inf))
    of_groups = SweepProblem(code, rows, masks, terms, offset=0.0, reward_differences=None)
    listing = _list_coordinates(model._group_sets, None, of_groups, np.inf)
    next_states = outcomes.next_state.reshape(-1, outcomes.n_outcomes)
    return _with_successors(listing, outcomes.groups.ravel(), problem.playable, model.n_states, next_states)


class _Listing(NamedTuple):
    """The possible coordinates of n sets. The fields that it shares mean the same as in `PossibleSuccessors`.

    Attributes:
        rows: The set of each entry, in ascending order.
    """

    rows: Ints
    coordinates: Ints
    weights: Floats
    budgets: Floats
    may_go_anywhere: Bools
    is_exact: Bools
    box_ends: Floats | None = None


def _with_successors(
    listing: _Listing, set_of_pair: Ints, playable: Bools, n_states: int, next_states: Ints | None
) -> PossibleSuccessors:
    """Give each playable pair the entries of its set. ``next_states`` is (S·A, E), or None."""
    set_lengths = np.bincount(listing.rows, minlength=len(listing.budgets))
    set_starts = set_lengths.cumsum() - set_lengths
    lengths = np.where(playable, set_lengths[set_of_pair], 0)
    indptr, entries = join_ranges(set_starts[set_of_pair], lengths)

    coordinates = states = listing.coordinates[entries].astype(np.int32)
    if next_states is not None:
        states = next_states[np.arange(len(lengths)).repeat(lengths), coordinates].astype(np.int32)
    budgets = listing.budgets[set_of_pair]
    weights = listing.weights[entries]
    weights[weights > budgets.repeat(lengths)] = np.inf
    may_go_anywhere = playable & listing.may_go_anywhere[set_of_pair]
    is_box = listing.box_ends is not None and not may_go_anywhere.any()
    return PossibleSuccessors(
        n_states=n_states,
        indptr=indptr,
        coordinates=coordinates,
        states=states,
        weights=weights,
        budgets=budgets,
        may_go_anywhere=may_go_anywhere,
        is_exact=~may_go_anywhere & (listing.is_exact[set_of_pair] | (lengths <= 1)),
        box_ends=listing.box_ends.take(entries, axis=1) if is_box and listing.box_ends is not None else None,
    )


def _list_coordinates(
    sets: SetBatch, support: StateLists | None, problem: SweepProblem, max_dense_entries: float
) -> _Listing:
    """Return where ``sets`` can have mass.

    Args:
        sets: The sets.
        support: The successors to which the sets were confined, if they were.
        problem: The same sets, laid out for sweeps.
        max_dense_entries: The most entries to spend on sets that can give mass to every coordinate.
    """
    if box_rows(sets) is not None:
        return _list_boxes(sets, problem, max_dense_entries)
    budgets = ball_budgets(sets) if len(problem.rows.states) else None
    if budgets is not None:
        return _list_balls(sets, budgets, problem, max_dense_entries)
    return _list_by_probing(sets, support, problem, max_dense_entries)


def _list_boxes(sets: SetBatch, problem: SweepProblem, max_dense_entries: float) -> _Listing:
    stored, n_sets = problem.rows, len(sets)
    lengths = np.diff(stored.indptr)
    stored_ends, caps, has_free_mass = np.empty((2, 0)), np.ones(n_sets), np.ones(n_sets, bool)
    if len(stored.states):  # A row that lists nothing is the whole simplex.
        stored_ends = stored.vectors
        caps = np.where(lengths > 0, stored.scalars[CAP], 1.0)
        has_free_mass = (lengths == 0) | (stored.scalars[FREE_MASS] > ROUNDING_PER_TERM * lengths)
    entries = _add_permitted_states(
        (stored.indptr, stored.states), (caps > 0) & has_free_mass, problem, sets.size, max_dense_entries
    )
    ends = stored_ends
    if entries.stored_positions is not None:
        ends = np.array([np.zeros(len(entries.rows)), caps[entries.rows]])
        ends[:, entries.stored_positions] = stored_ends

    is_possible = (ends[LOWER] > 0) | ((ends[UPPER] > 0) & has_free_mass[entries.rows])
    rows, ends = entries.rows[is_possible], ends.compress(is_possible, axis=1)
    weights, budgets = box_budgets(rows, ends[LOWER], ends[UPPER], n_sets)
    return _Listing(
        rows=rows,
        coordinates=entries.coordinates[is_possible],
        weights=weights,
        budgets=np.where(entries.may_go_anywhere, float(sets.size), budgets),
        may_go_anywhere=entries.may_go_anywhere,
        is_exact=np.ones(n_sets, bool),
        box_ends=ends,
    )


def _list_balls(
    sets: SetBatch, balls: BallBudgets, problem: SweepProblem, max_dense_entries: float
) -> _Listing:
    stored = problem.rows
    entries = _add_permitted_states(
        (stored.indptr, stored.states), balls.adds_states, problem, sets.size, max_dense_entries
    )
    centers = stored.vectors[0]
    if entries.stored_positions is not None:
        centers = np.zeros(len(entries.rows))
        centers[entries.stored_positions] = stored.vectors[0]
    is_possible = (centers > 0) | balls.adds_states[entries.rows]
    return _Listing(
        rows=entries.rows[is_possible],
        coordinates=entries.coordinates[is_possible],
        weights=centers[is_possible],
        budgets=balls.budgets,
        may_go_anywhere=entries.may_go_anywhere,
        is_exact=np.ones(len(sets), bool),
    )


def _list_by_probing(
    sets: SetBatch, support: StateLists | None, problem: SweepProblem, max_dense_entries: float
) -> _Listing:
    masks, mask_of_pair = problem.masks
    maximising = problem._replace(terms=problem.terms._replace(sign=1.0), reward_differences=None)
    sweeper = Sweeper(maximising, sets.size, solve_every_pair=True)
    # These are the sets' own supports if any set has one, and otherwise the very array of listed states.
    indptr, successors, is_closed = listed_states(sets)
    has_own_supports = successors is not problem.rows.states
    if support is not None:  # `PlausibleMDP.around` has confined every set to its centre's support.
        indptr, successors = support
        is_closed = np.ones(len(sets), bool)
    elif not has_own_supports:  # Nothing that is stored tells, so probe.
        is_unmasked = np.asarray(masks.all(axis=1))[mask_of_pair]
        is_closed = is_closed | _find_closed_pairs(sweeper, problem.playable & is_unmasked & ~is_closed)
        is_possible = _find_possible_entries(sweeper)
        successors = successors[is_possible]
        indptr = np.concatenate([[0], is_possible.cumsum()])[indptr]

    entries = _add_permitted_states((indptr, successors), ~is_closed, problem, sets.size, max_dense_entries)
    has_fixed_support = _find_fixed_supports(sweeper, entries, problem.playable & ~entries.may_go_anywhere)
    return _Listing(
        rows=entries.rows,
        coordinates=entries.coordinates,
        weights=np.where(has_fixed_support[entries.rows], np.inf, 0.0),
        budgets=np.ones(len(sets)),
        may_go_anywhere=entries.may_go_anywhere,
        is_exact=has_fixed_support,
    )


class _Entries(NamedTuple):
    """The result of `_add_permitted_states`.

    Attributes:
        rows: The set of each entry.
        coordinates: Its coordinate.
        stored_positions: Where the given entries are among these, or None if none was added.
        may_go_anywhere: The mask of the sets that have too many permitted states to list.
    """

    rows: Ints
    coordinates: Ints
    stored_positions: Ints | None
    may_go_anywhere: Bools


def _add_permitted_states(
    listed: StateLists, adds_states: Bools, problem: SweepProblem, size: int, max_dense_entries: float
) -> _Entries:
    """Return some sets' entries, where those that ``adds_states`` marks also list their support or mask."""
    indptr, coordinates = listed
    all_rows = np.arange(len(adds_states))
    rows = all_rows.repeat(np.diff(indptr))
    is_open = adds_states & problem.playable
    if not is_open.any():
        return _Entries(rows, coordinates, None, is_open)

    stored_keys = flat_index(rows, coordinates, size)
    keys = [stored_keys]
    if len(problem.rows.support_indptr):
        support_lengths = np.diff(problem.rows.support_indptr)
        support_rows = all_rows.repeat(support_lengths)
        keys.append(flat_index(support_rows, problem.rows.support_states, size)[is_open[support_rows]])
        is_open &= support_lengths == 0

    masks, mask_of = problem.masks
    mask_sizes = masks.sum(axis=1)[mask_of]
    is_masked = mask_sizes < size
    for kind, limit in (
        (is_masked, max(_MAX_MASK_ENTRIES, max_dense_entries)),
        (~is_masked, max_dense_entries),
    ):
        chosen = np.flatnonzero(is_open & kind)
        if len(chosen) and mask_sizes[chosen].sum() <= limit:
            places, permitted = sparse.csr_array(masks)[mask_of[chosen]].nonzero()
            keys.append(flat_index(chosen[places], permitted, size))
            is_open[chosen] = False

    differences = problem.reward_differences
    if differences is not None and is_open.any():  # A transition with a reward of its own needs an entry.
        rewarded_rows = all_rows.repeat(np.diff(differences.indptr))
        keys.append(flat_index(rewarded_rows, differences.coordinates, size)[is_open[rewarded_rows]])
    if len(keys) == 1:
        return _Entries(rows, coordinates, None, is_open)
    all_keys = np.sort(np.concatenate(keys), kind="stable")
    all_keys = all_keys[np.diff(all_keys, prepend=-1) > 0]
    return _Entries(all_keys // size, all_keys % size, all_keys.searchsorted(stored_keys), is_open)


def _find_closed_pairs(sweeper: Sweeper, candidates: Bools) -> Bools:
    """Return which ``candidates`` put no mass on states that they do not list, such as a ball of radius 0.

    A set treats all its unlisted states alike, so a probe of one of them decides.
    """
    rows, solutions = sweeper.workspace.rows, sweeper.workspace.solutions
    entry_pairs = np.repeat(np.arange(len(candidates)), np.diff(rows.indptr))
    is_undecided = candidates.copy()
    is_closed = np.zeros(len(candidates), bool)
    while is_undecided.any():
        # Probe the state that the fewest undecided pairs list. Each omits some state, so this decides one.
        times_listed = np.bincount(rows.states[is_undecided[entry_pairs]], minlength=sweeper.n_states)
        state = int(times_listed.argmin())
        _probe(sweeper, state)
        is_decided = is_undecided.copy()
        is_decided[entry_pairs[rows.states == state]] = False
        is_closed |= is_decided & (solutions.extra_mass == 0) & (solutions.bound < _NO_MASS_BOUND)
        is_undecided &= ~is_decided
    return is_closed


def _find_possible_entries(sweeper: Sweeper) -> Bools:
    """Return which listed entries can have mass. A dense row lists even the states that its set excludes."""
    rows, solutions = sweeper.workspace.rows, sweeper.workspace.solutions
    n_pairs = len(solutions.value)
    kernel = sweeper.problem.code.kernel
    if isinstance(kernel, ListKernel):
        can_probe = len(rows.states) * _PYTHON_SET_WORK <= _MAX_PROBING_WORK
        masks = kernel.possible_successors(sweeper.n_states, probe=can_probe)
        return np.concatenate([np.empty(0, bool), *(masks[row] for row in sorted(masks))])

    # An entry for which the set stores a number other than 0, such as its centre's mass, counts as possible.
    is_possible = np.asarray(rows.vectors.any(axis=0))
    is_undecided = ~is_possible
    states_to_probe = np.unique(rows.states[is_undecided])
    if len(states_to_probe) * len(rows.states) > _MAX_PROBING_WORK:
        return np.ones(len(is_possible), bool)
    entry_pairs = np.repeat(np.arange(n_pairs), np.diff(rows.indptr))
    for state in states_to_probe.tolist():
        _probe(sweeper, state)
        probed = np.flatnonzero(is_undecided & (rows.states == state))
        is_bounded_by_zero = solutions.bound[entry_pairs[probed]] < _NO_MASS_BOUND
        is_possible[probed] |= (solutions.mass[probed] > 0) | ~is_bounded_by_zero
    return is_possible


def _find_fixed_supports(sweeper: Sweeper, entries: _Entries, candidates: Bools) -> Bools:
    """Return which ``candidates`` are proved to give mass to each of their entries in every row.

    One sweep finds the least mass of the first entry of every set, the next sweep that of the second, and so
    on.
    """
    lengths = np.bincount(entries.rows, minlength=len(candidates))
    indptr = np.concatenate([[0], lengths.cumsum()])
    place_in_row = np.arange(len(entries.rows)) - indptr[entries.rows]
    objective = RowRewards(
        u=np.zeros(sweeper.n_states),
        indptr=indptr.astype(INDEX),
        states=entries.coordinates.astype(INDEX),
        added=np.zeros(len(place_in_row)),
        sorted_entries=np.arange(len(place_in_row), dtype=INDEX),
    )
    is_fixed = candidates & (lengths <= _MAX_PROBED_ENTRIES)
    for place in range(_MAX_PROBED_ENTRIES):
        is_probed = is_fixed & (lengths > max(place, 1))
        if not is_probed.any():
            break
        objective.added[:] = np.where(place_in_row == place, -1.0, 0.0)
        sweeper.maximise(objective)
        is_fixed &= ~is_probed | (sweeper.workspace.solutions.bound < -_SURE_MASS)
    return is_fixed


def _probe(sweeper: Sweeper, state: int) -> None:
    """Maximise the probability of one state over every set."""
    indicator = np.zeros(sweeper.n_states)
    indicator[state] = 1
    sweeper.solve(indicator)
