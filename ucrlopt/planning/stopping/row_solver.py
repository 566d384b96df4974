"""`RowSolver`, through which games reach a model's sets and rewards."""

import copy
import functools
import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ..._util.arrays import Bools, Floats, Ints
from ...sets.shapes.box_kernels import LOWER, UPPER
from ...sets.sweep.rows import INDEX
from ..successors import PossibleSuccessors
from ..sweep import SweepProblem
from .interval_rows import fill_boxes
from .kernel_rows import EntryRewards, KernelRows
from .rows import Advantages, RewardFunction, RowQuery, Rows


class ExtremeRows(NamedTuple):
    """The solutions of the inner problems.

    Attributes:
        rows: A member of each set that is extreme, up to its duality gap.
        advantages: The advantages of those rows.
        bound: (S·A,) No member of the set has a greater advantage than this, or a smaller one if the solve
            minimised. It is −∞ if the solve was confined, and no member stays within its region.
    """

    rows: Rows
    advantages: Advantages
    bound: Floats


@dataclass
class SweepRecord:
    """What the sweeps of a solver, and of those that were derived from it, have done so far.

    Attributes:
        sweeps: The sweeps that solved inner problems.
        gauss_seidel_sweeps: The far cheaper sweeps of strategy iteration.
        duality_gap: The greatest relative duality gap of the last sweep, or NaN if any lacked a dual bound.
    """

    sweeps: int = 0
    gauss_seidel_sweeps: int = 0
    duality_gap: float = 0.0


class RowSolver:
    """Solves the inner problems of the playable pairs of one model.

    Args:
        successors: The possible successors of the pairs.
        problem: The sets, laid out for sweeps.
        rewards: The rewards, or None if they are all 0. At the states that a pair does not list, they must be
            those of ``problem``.

    Attributes:
        successors: As given.
        rewards: The rewards of its entries, and of the other transitions.
        has_statements: Whether some set is solved from its cvxpy statement.
        record: What the sweeps have done so far.
    """

    def __init__(
        self, successors: PossibleSuccessors, problem: SweepProblem, rewards: RewardFunction | None
    ) -> None:
        self.successors = successors
        self.has_statements = successors.box_ends is None and problem.has_statements
        self.record = SweepRecord()
        self._problem = problem
        self._reward_function = rewards
        self._reward_factor = 1.0
        self.rewards = EntryRewards(
            listed=self._rewards_at(successors.pairs, successors.coordinates),
            unlisted=np.where(successors.may_go_anywhere & (rewards is not None), problem.terms.rewards, 0.0),
        )
        self._kernel_rows = KernelRows(successors, problem) if successors.box_ends is None else None
        self._sorted_entries = np.arange(len(successors.states), dtype=INDEX)

    @functools.cached_property
    def has_one_row(self) -> bool:
        """Whether every set is known to hold a single distribution."""
        ends = self.successors.box_ends
        return ends is not None and np.array_equal(ends[LOWER], ends[UPPER])

    def possible_rewards(self) -> Floats:
        """Return the rewards of all possible transitions, in no order."""
        return np.concatenate([self.rewards.listed, self.rewards.unlisted[self.successors.may_go_anywhere]])

    def with_rewards_times(self, factor: float) -> Self:
        """Return the solver for the same sets, whose rewards are multiplied by 0 or by −1."""
        if self._reward_function is None:
            return self
        other = copy.copy(self)
        other._reward_factor *= factor
        other.rewards = EntryRewards(factor * self.rewards.listed, factor * self.rewards.unlisted)
        return other

    def with_rows(self, rows: Rows, pairs: Bools) -> "RowSolver":
        """Return the solver of the plain model that has these rows, at the pairs of an (S·A,) mask."""
        successors = rows.as_successors(self.successors.n_states, pairs)
        other = RowSolver(successors, self._problem, self._reward_function)
        other.record = self.record
        return other.with_rewards_times(self._reward_factor)

    def with_own_rewards(self, rows: Rows) -> Rows:
        """Return rows of the same sets, with the rewards of this solver."""
        if rows.states is self.successors.states:
            return rows._replace(rewards=self.rewards.listed)
        return rows._replace(rewards=self._rewards_at(rows.pairs(), rows.coordinates))

    def solve(
        self,
        values: Floats,
        pairs: Bools,
        *,
        maximise: bool,
        node: Ints | None = None,
        region: Ints | None = None,
        baseline: Floats | None = None,
    ) -> ExtremeRows:
        """Return the extreme rows of some pairs. What it returns for the other pairs means nothing.

        Args:
            values: (S,) finite values.
            pairs: (S·A,) mask of the pairs to solve.
            maximise: Whether to find the greatest advantages, or else the least.
            node: (S,) node of each state, for `Advantages.leaving`. By default each state is a node.
            region: (S,) region of each state, to confine the rows. Only a solve that maximises is confined.
            baseline: (S,) numbers to subtract in place of v(s).
        """
        successors = self.successors
        node = np.arange(successors.n_states) if node is None else node
        query = RowQuery(
            values=np.ascontiguousarray(values),
            baseline=np.ascontiguousarray(values if baseline is None else baseline),
            sign=1.0 if maximise else -1.0,
            pairs=pairs,
            region=region if maximise and region is not None else np.zeros(successors.n_states, np.int64),
        )
        self.record.sweeps += 1
        if self._kernel_rows is not None:
            rows, bound, duality_gap = self._kernel_rows.solve(query, self.rewards)
            if not math.isnan(self.record.duality_gap):
                self.record.duality_gap = duality_gap
            return ExtremeRows(rows, rows.advantages(values, node, baseline), query.sign * bound)

        assert successors.box_ends is not None
        indptr, states, rewards = successors.indptr, successors.states, self.rewards.listed
        masses, mass_errors, gaps = fill_boxes(
            indptr, states, rewards, successors.box_ends, query, self._sorted_entries
        )
        rows = Rows(indptr, successors.coordinates, states, rewards, masses, mass_errors)
        advantages = rows.advantages(values, node, baseline)
        return ExtremeRows(rows, advantages, advantages.high + gaps if maximise else advantages.low - gaps)

    def _rewards_at(self, pairs: Ints, coordinates: Ints) -> Floats:
        if self._reward_function is None:
            return np.zeros(len(pairs))
        return self._reward_factor * self._reward_function(pairs, coordinates)
