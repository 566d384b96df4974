"""One distribution for each pair, and the advantages that those distributions give.

The advantage of a row q at the values v is Σ q(s′)·[reward + v(s′) − v(s)]. It is computed from those
differences, and never as a Q-value less v(s). So its rounding error is in proportion to how much v varies
over the row, however small v is. Where v is constant and there is no reward, it is exactly 0.
"""

import math
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from ..._util.arrays import Bools, Floats, Ints
from ..._util.jit import jit_no_alloc, unsigned
from ...mdp.layouts import join_ranges
from ..bellman import EPSILON
from ..successors import PossibleSuccessors

_UNDERFLOW_ERROR = 1e-305
"""More than a row's sum can lose by underflow."""

RewardFunction: TypeAlias = Callable[[Ints, Ints], Floats]
"""The rewards of some transitions, from their pairs and their coordinates."""


class RowQuery(NamedTuple):
    """The inner problems to solve: maximise sign · q·[reward + values − baseline(s)] over each pair's set.

    Attributes:
        values: (S,) finite values.
        baseline: (S,) What is subtracted in each state, which is usually its value.
        sign: 1 or −1.
        pairs: (S·A,) mask of the pairs to solve.
        region: (S,) region of each state. A row must stay within the region of its own state.
    """

    values: Floats
    baseline: Floats
    sign: float
    pairs: Bools
    region: Ints


class Advantages(NamedTuple):
    """The advantage of each pair, or of each choice.

    Attributes:
        value: The advantage, as computed.
        low: A lower bound on it, which allows for rounding.
        high: An upper bound on it.
        leaving: The probability that the row leaves the node of its state.
    """

    value: Floats
    low: Floats
    high: Floats
    leaving: Floats


class Rows(NamedTuple):
    """A row for each pair, stored like the entries of `PossibleSuccessors`. A pair may have an empty row.

    An entry with no mass and no error does not belong to its row. It lets rows share their index arrays.

    Attributes:
        indptr: (S·A + 1,) offsets of each pair's entries.
        coordinates: The coordinate of each entry in its pair's set.
        states: The next state of each entry.
        rewards: The reward of each entry.
        masses: Its probability.
        mass_errors: By how much that may differ from the mass in a true member of the set, apart from its
            own relative rounding.
    """

    indptr: Ints
    coordinates: Ints
    states: Ints
    rewards: Floats
    masses: Floats
    mass_errors: Floats

    def advantages(self, values: Floats, node: Ints, baseline: Floats | None = None) -> Advantages:
        """Return the (S·A,) advantages. The arguments are those of `RowSolver.solve`."""
        values = np.ascontiguousarray(values)  # Any other layout would be compiled anew.
        baseline = values if baseline is None else np.ascontiguousarray(baseline)
        result = np.empty((4, len(self.indptr) - 1))
        _write_advantages(
            self.indptr,
            self.states,
            self.rewards,
            self.masses,
            self.mass_errors,
            values,
            baseline,
            node,
            result,
        )
        return Advantages(*result)

    def replace_where(self, pairs: Bools, new: "Rows") -> "Rows":
        """Return these rows, with those of ``new`` at the pairs of an (S·A,) mask."""
        if not pairs.any():
            return self
        lengths = np.diff(self.indptr)
        if new.states is self.states and new.rewards is self.rewards:
            is_new = pairs.repeat(lengths)
            return self._replace(
                masses=np.where(is_new, new.masses, self.masses),
                mass_errors=np.where(is_new, new.mass_errors, self.mass_errors),
            )
        lengths = np.where(pairs, np.diff(new.indptr), lengths)
        starts = np.where(pairs, new.indptr[:-1] + self.indptr[-1], self.indptr[:-1])
        indptr, entries = join_ranges(starts, lengths)
        fields = (np.concatenate(old_and_new)[entries] for old_and_new in zip(self[1:], new[1:], strict=True))
        return Rows._make([indptr, *fields])

    def pairs(self) -> Ints:
        """Return the pair of each entry."""
        return np.arange(len(self.indptr) - 1).repeat(np.diff(self.indptr))

    def may_leave(self, region: Ints) -> Bools:
        """Return the (S·A,) mask of the rows that may lead out of their state's (S,) ``region``."""
        with_errors = self._replace(masses=self.masses + self.mass_errors)
        return with_errors.advantages(np.zeros(len(region)), region).leaving > 0

    def by_coordinate(self, size: int) -> sparse.csr_array:
        """Return the (S·A, size) matrix of the masses."""
        shape = len(self.indptr) - 1, size
        matrix = sparse.csr_array((self.masses, self.coordinates, self.indptr), shape, copy=True)
        matrix.eliminate_zeros()
        return matrix

    def as_successors(self, n_states: int, pairs: Bools) -> PossibleSuccessors:
        """Return the model in which the set of each pair of an (S·A,) mask holds only its row."""
        lengths = np.diff(self.indptr)
        is_used = pairs.repeat(lengths) & (self.masses > 0)
        entries = np.flatnonzero(is_used)
        masses = self.masses[entries]
        return PossibleSuccessors(
            n_states=n_states,
            indptr=np.concatenate([[0], is_used.cumsum()])[self.indptr],
            coordinates=self.coordinates[entries],
            states=self.states[entries],
            weights=np.full(len(entries), np.inf),
            budgets=np.zeros(len(lengths)),
            may_go_anywhere=np.zeros(len(lengths), bool),
            is_exact=np.ones(len(lengths), bool),
            box_ends=np.array([masses, masses]),
        )


@jit_no_alloc
def _write_advantages(
    indptr: Ints,
    states: Ints,
    rewards: Floats,
    masses: Floats,
    mass_errors: Floats,
    values: Floats,
    baseline: Floats,
    node: Ints,
    result: Floats,
) -> None:
    """Write the four fields of `Advantages` into the rows of ``result``. An empty row has no bounds."""
    n_actions = (len(indptr) - 1) // len(values)
    for state in range(len(values)):
        for pair in range(state * n_actions, (state + 1) * n_actions):
            start, end = unsigned(indptr[pair]), unsigned(indptr[pair + 1])
            total = magnitude = mass_error = leaving = 0.0
            least, greatest = np.inf, -np.inf
            for entry in range(start, end):
                mass = masses[entry]
                if mass == 0 and mass_errors[entry] == 0:
                    continue
                successor = unsigned(states[entry])
                change = values[successor] - baseline[state]
                term = rewards[entry] + change
                size = abs(rewards[entry]) + abs(change)
                total += mass * term
                magnitude += mass * size
                mass_error = max(mass_error, mass_errors[entry] * size)
                leaving += mass * (node[successor] != node[state])
                least = min(least, term - 2 * EPSILON * size)
                greatest = max(greatest, term + 2 * EPSILON * size)
            margin = EPSILON * (4 + math.sqrt(end - start)) * magnitude + 2 * mass_error + _UNDERFLOW_ERROR
            # A mean lies between its least and its greatest term. So terms of one sign prove that sign.
            result[0, pair] = total
            is_empty = least > greatest
            result[1, pair] = -np.inf if is_empty else max(total - margin, least)
            result[2, pair] = np.inf if is_empty else min(total + margin, greatest)
            result[3, pair] = leaving
