"""The extreme rows of any sets, from the sets' own kernel.

An ordinary sweep rescales v once for all pairs, so its error is a share of the span of v. A probability of
1e-20 would be lost in that. Here each pair's objective is rescaled on its own, and the kernel is called as
for rewards that depend on the next state. Only the pairs that may go anywhere must share one scale.

To keep a row within its region, the states outside are given a lower objective than all others, and the
others are scaled down until the row avoids them. For a row that stays, this only rescales its value. So the
dual bound holds for those rows at every scale.
"""

from typing import NamedTuple

import numpy as np

from ..._util.arrays import Bools, Floats, Ints
from ..._util.errors import InputError
from ...mdp.rewards import flat_index
from ...sets.sweep.rewards import RowRewards
from ...sets.sweep.rows import INDEX
from ..bellman import DUAL_BOUND_TOLERANCE, EPSILON
from ..successors import PossibleSuccessors
from ..sweep import MAXIMISER_FAILED, Sweeper, SweepProblem
from .rows import RowQuery, Rows

_CONFINEMENT_SCALES = (2.0**-1, 2.0**-6, 2.0**-12, 2.0**-18)
"""The spans, tried in turn, of the objective within a region. Outside it the objective is 1 below the top."""
_SOLVER_NOISE = 1e-9
"""A conic solver may leave this much mass on a state that the best point avoids."""
_KERNEL_NOISE = 1e-15
"""So may a maximiser, by rounding."""
_LEAST_MASS = 1e-300
"""What stands for a mass that is known to be positive, but was too small to compute."""


class EntryRewards(NamedTuple):
    """The rewards of a model's transitions.

    Attributes:
        listed: The reward of each entry of the `PossibleSuccessors`.
        unlisted: (S·A,) For a pair that may go anywhere, its reward at a state that it does not list. Else 0.
    """

    listed: Floats
    unlisted: Floats


class KernelSolution(NamedTuple):
    """The result of `KernelRows.solve`.

    Attributes:
        rows: The extreme rows.
        bound: (S·A,) upper bounds on the maxima, or −∞ if no row stays within its region.
        duality_gap: The greatest gap as a share of its objective's span, or NaN if a dual bound was missing.
    """

    rows: Rows
    bound: Floats
    duality_gap: float


class _Objectives(NamedTuple):
    """Each pair's objective as ``top + span · x``, with x in [−1, 0] within the region and −∞ outside it.

    Attributes:
        entries: The x of each entry.
        common: (S,) The x of the states that a pair does not list.
        top: (S·A,) The constant term.
        span: (S·A,) The factor.
        magnitude: (S·A,) The size of the numbers that went into the objective.
        is_never_positive: (S·A,) Whether the objective is at most 0 at every state, despite rounding.
    """

    entries: Floats
    common: Floats
    top: Floats
    span: Floats
    magnitude: Floats
    is_never_positive: Bools


class KernelRows:
    """Solves inner problems by sweeps of a problem's kernel, each of which starts from the last."""

    def __init__(self, successors: PossibleSuccessors, problem: SweepProblem) -> None:
        self._successors = successors
        self._problem = problem
        self._sweeper = Sweeper(
            problem.without_reward_differences(), successors.n_states, solve_every_pair=True
        )
        self._error = self._sweeper.workspace.relative_error
        next_states = self._sweeper.workspace.next_states
        self._n_coordinates = successors.n_states if next_states is None else next_states.shape[1]
        self._keys = flat_index(successors.pairs, successors.coordinates, self._n_coordinates)
        self._row_rewards = RowRewards(
            u=np.zeros(self._n_coordinates),
            indptr=successors.indptr.astype(INDEX),
            states=successors.coordinates.astype(INDEX),
            added=np.zeros(len(self._keys)),
            sorted_entries=np.arange(len(self._keys), dtype=INDEX),
        )

    def solve(self, query: RowQuery, rewards: EntryRewards) -> KernelSolution:
        """Solve the inner problems of a query."""
        objectives = self._objectives(query, rewards)
        is_confined = bool((query.region != query.region[0]).any())
        error = 2 * self._error
        for scale in _CONFINEMENT_SCALES if is_confined else (1.0,):
            bound, gap = self._call_kernel(objectives, scale, query.pairs)
            rows = self._collect_rows(query.pairs, rewards)
            # A row that stays has an objective of at least −scale, or of 0 if the objective is constant.
            cannot_stay = is_confined & (bound + error < np.where(objectives.span > 0, -scale, 0.0))
            if not is_confined or not rows.advantages(query.values, query.region).leaving[~cannot_stay].any():
                break
        below_top = np.minimum(bound + error, 0.0) / scale * objectives.span
        upper = objectives.top + below_top + error * objectives.magnitude
        upper = np.where(objectives.is_never_positive, np.minimum(upper, 0.0), upper)
        return KernelSolution(rows, np.where(cannot_stay, -np.inf, upper), gap / scale)

    def _objectives(self, query: RowQuery, rewards: EntryRewards) -> _Objectives:
        successors = self._successors
        change = query.values[successors.states] - query.baseline[successors.origins]
        terms = query.sign * (rewards.listed + change)
        sizes = np.abs(rewards.listed) + np.abs(change)
        is_inside = query.region[successors.states] == query.region[successors.origins]

        def greatest_by_pair(numbers: Floats) -> Floats:
            greatest = np.full(len(query.pairs), -np.inf)
            np.maximum.at(greatest, successors.pairs, np.where(is_inside, numbers, -np.inf))
            return np.where(greatest > -np.inf, greatest, 0.0)

        top = greatest_by_pair(terms)
        objectives = _Objectives(
            entries=terms,
            common=np.zeros(self._n_coordinates),
            top=top,
            span=top + greatest_by_pair(-terms),
            magnitude=greatest_by_pair(sizes),
            is_never_positive=greatest_by_pair(terms + 2 * EPSILON * sizes) <= 0,
        )
        if (successors.may_go_anywhere & query.pairs).any():
            objectives = self._with_common_scale(objectives, query, rewards)
        divisor = np.where(objectives.span > 0, objectives.span, 1.0)
        rescaled = (terms - objectives.top[successors.pairs]) / divisor[successors.pairs]
        return objectives._replace(entries=np.where(is_inside, rescaled.clip(-1, 0), -np.inf))

    def _with_common_scale(self, own: _Objectives, query: RowQuery, rewards: EntryRewards) -> _Objectives:
        """Return the objectives in which the pairs that may go anywhere share the x of their unlisted states.

        Those pairs can all reach each other, so they also share a region.
        """
        successors = self._successors
        is_open = successors.may_go_anywhere & query.pairs
        is_inside = query.region == query.region[is_open.argmax() // successors.n_actions]
        values = query.sign * query.values
        extra_rewards = (
            query.sign * (rewards.listed - rewards.unlisted[successors.pairs])[is_open[successors.pairs]]
        )
        best_value, best_extra = values[is_inside].max(), extra_rewards.max(initial=0.0)
        span = np.ptp(values[is_inside]) + best_extra - extra_rewards.min(initial=0.0)
        best_change = (best_value - query.sign * query.baseline).repeat(successors.n_actions)
        best_unlisted = query.sign * rewards.unlisted + best_change
        rounding = 2 * EPSILON * (np.abs(rewards.unlisted) + np.abs(best_change))
        magnitude = np.abs(rewards.unlisted) + np.abs(best_change) + span
        return own._replace(
            common=np.where(is_inside, (values - best_value - best_extra) / (span or 1.0), -np.inf),
            top=np.where(is_open, best_unlisted + best_extra, own.top),
            span=np.where(is_open, span, own.span),
            magnitude=np.where(is_open, magnitude, own.magnitude),
            is_never_positive=own.is_never_positive & (~is_open | (best_unlisted + rounding <= 0)),
        )

    def _call_kernel(self, objectives: _Objectives, scale: float, pairs: Bools) -> tuple[Floats, float]:
        """Maximise ``scale`` times x, and return the (S·A,) dual bounds and the greatest duality gap."""
        successors, row_rewards = self._successors, self._row_rewards
        common = np.maximum(scale * objectives.common, -1.0)
        if self._problem.reward_differences is None and successors.may_go_anywhere[pairs].all():
            self._sweeper.maximise(common)
        else:
            row_rewards.u[:] = common
            row_rewards.added[:] = (
                np.maximum(scale * objectives.entries, -1.0) - common[successors.coordinates]
            )
            self._sweeper.maximise(row_rewards)

        solutions = self._sweeper.workspace.solutions
        if np.isnan(solutions.value[pairs]).any():
            raise InputError(MAXIMISER_FAILED)
        gaps = (solutions.bound - solutions.value)[pairs]
        is_certified = (gaps >= -DUAL_BOUND_TOLERANCE).all()  # This is false for a NaN.
        gap = float(np.abs(gaps).max(initial=0.0)) if is_certified else np.nan
        return np.fmax(solutions.bound, solutions.value), gap

    def _collect_rows(self, pairs: Bools, rewards: EntryRewards) -> Rows:
        """Return the kernel's points, without the masses that are only its noise."""
        successors, size = self._successors, self._n_coordinates
        points = self._sweeper.extreme_rows(pairs).tocoo()
        point_keys = flat_index(points.row, points.col, size)
        keys, entry_pairs, weights = self._keys, successors.pairs, successors.weights
        indptr, coordinates, states = successors.indptr, successors.coordinates, successors.states
        entry_rewards = rewards.listed
        if successors.may_go_anywhere.any():  # A point may then have mass on states that are not entries.
            keys = np.sort(
                np.concatenate([keys, point_keys[successors.may_go_anywhere[points.row]]]), kind="stable"
            )
            keys = keys[np.diff(keys, prepend=-1) > 0]
            entry_pairs = keys // size
            indptr = entry_pairs.searchsorted(np.arange(len(pairs) + 1))
            coordinates = states = (keys % size).astype(np.int32)
            listed = keys.searchsorted(self._keys)
            weights, entry_rewards = np.zeros(len(keys)), rewards.unlisted[entry_pairs]
            weights[listed], entry_rewards[listed] = successors.weights, rewards.listed

        positions = keys.searchsorted(point_keys).clip(max=len(keys) - 1)
        is_possible = keys[positions] == point_keys
        masses = np.zeros(len(keys))
        masses[positions[is_possible]] = points.data[is_possible]
        masses, mass_errors = self._without_noise(masses, weights, entry_pairs, pairs)
        return Rows(indptr, coordinates, states, entry_rewards, masses, mass_errors)

    def _without_noise(
        self, masses: Floats, weights: Floats, entry_pairs: Ints, pairs: Bools
    ) -> tuple[Floats, Floats]:
        """Return the masses of some entries without noise, and their errors."""
        if self._problem.has_statements:  # Then no mass is known to be 0.
            is_noise = (masses <= _SOLVER_NOISE) & (weights < np.inf)
            dropped = np.bincount(entry_pairs, masses * is_noise, len(pairs))
            return np.where(is_noise, 0.0, masses), self._error + dropped[entry_pairs].astype(float)
        is_noise = (masses <= _KERNEL_NOISE) & (masses < weights / 2)  # The set can remove such a mass.
        is_sure = (weights == np.inf) & pairs[entry_pairs]
        masses = np.select([is_sure, is_noise], [np.maximum(masses, _LEAST_MASS), 0.0], masses)
        return masses, np.where(masses > 0, self._error, 0.0)
