"""The rows of a log in the order in which each environment wrote them.

An *end* is a row that is terminated or truncated. A row is *linked* if the next row begins where it led. A
row that is neither is a *gap*, such as a time limit that is not marked, or the place where two runs were
joined.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._util.arrays import Bools, Floats, Ints
from .._util.errors import InputError
from .log_columns import MISSING, Rows
from .log_options import Needs

ENOUGH_ROWS = 10
"""A pattern counts as evidence once this many rows show it."""
JOINED_RUNS = "If the log joins several runs, number them in a column env_id"
_MOST_ENVIRONMENTS = 4096
_MOST_COMPARED_ORDERS = 64


@dataclass(frozen=True, eq=False)
class Trajectory:
    """A log's rows, one environment after another. Each array has an entry for each row.

    Attributes:
        rows: The log as it was given.
        row: Each row's place in it.
        first, last: Whether a row is its environment's first, or its last.
        following: The state of the next row, or MISSING for a last row.
        next_state: The successor that was logged, or ``following`` if the log has no such column.
        final_state: The observation before a same-step reset, or MISSING.
        terminated, truncated: The ends of each kind. An end of unknown kind counts as terminated.
        kind_is_unknown: Whether a terminated row at the time limit may be truncated instead.
        limits_are_marked: Whether every time limit is among the ends.
        is_late: Whether ends were stored one row late, so that it is unknown whether a last row is one.
    """

    rows: Rows
    row: Ints
    first: Bools
    last: Bools
    state: Ints
    action: Ints
    reward: Floats
    following: Ints
    next_state: Ints
    final_state: Ints
    terminated: Bools
    truncated: Bools
    kind_is_unknown: bool = False
    limits_are_marked: bool = False
    is_late: bool = False

    @cached_property
    def ends(self) -> Bools:
        return self.terminated | self.truncated

    @cached_property
    def linked(self) -> Bools:
        return (self.next_state == self.following) & ~self.last

    @cached_property
    def gaps(self) -> Bools:
        return ~(self.linked | self.ends | self.last)

    @cached_property
    def pair(self) -> Ints:
        """Each row's state and action, as one number."""
        return self.state * len(self.rows.action_labels) + self.action

    def after(self, marked: Bools) -> Bools:
        """The rows that follow these in the same environment."""
        return np.roll(marked, 1) & ~self.first

    def before(self, marked: Bools) -> Bools:
        """The rows that precede these in the same environment."""
        return np.roll(marked, -1) & ~self.last

    def count_since(self, marked: Bools, counted: Bools | None = None) -> Ints:
        """Each row's number, from 1, since the last marked row or the start of its environment.

        Only the ``counted`` rows raise the number. By default these are all.
        """
        weights = np.ones(len(marked), bool) if counted is None else counted
        total = weights.cumsum()
        begins = self.after(marked) | self.first
        return total - np.maximum.accumulate(np.where(begins, total - weights, 0))

    def earliest(self, marked: Bools) -> int:
        """The index of the marked row that comes first in the log as it was given."""
        indices = np.flatnonzero(marked)
        return int(indices[self.row[indices].argmin()])

    def error(self, marked: Bools, message: str) -> InputError:
        """An error about the earliest of these rows."""
        return self.rows.error(int(self.row[self.earliest(marked)]), message)

    @cached_property
    def is_in_order(self) -> bool:
        """Whether the gaps, if any, are those of time limits or of runs that were joined.

        Otherwise the rows were shuffled or sampled, or several environments take turns in them.
        """
        count = int(self.gaps.sum())
        if count == 0:
            return True
        most = min(_MOST_COMPARED_ORDERS, len(self.row) // ENOUGH_ROWS)
        others = (_count_gaps(self.state, self.next_state, self.ends, envs) for envs in range(2, most + 1))
        fewest_if_interleaved = min(others, default=math.inf)

        lengths = self.count_since(self.ends | self.gaps)[self.gaps]
        limit = np.bincount(lengths).argmax()
        are_time_limits = limit > 1 and count > 1 and (lengths % limit == 0).mean() > 0.9
        if are_time_limits:
            return count < 2 * fewest_if_interleaved
        # Rows that are lost at this rate change a frequency by far less than its confidence radius.
        are_few = count <= max(1, math.sqrt((~self.ends).sum()) / 2)
        lead_to_start = (self.following[self.gaps] == self.state[0]).all()
        return bool(are_few or lead_to_start) and count < 0.8 * fewest_if_interleaved

    def need_order(self, needs: Needs, purpose: str) -> None:
        """If the rows are out of order, add to ``needs`` how to put them in order."""
        if self.is_in_order:
            return
        example = self.error(self.after(self.gaps), "this row does not begin where the one before it led")
        needs.setdefault(
            "num_envs",
            f"{purpose} needs the rows in order, but {self.gaps.sum():,} are not ({example}). Sort the rows "
            f"by time, and say how many environments take turns in them. {JOINED_RUNS}.",
        )


def by_environment(rows: Rows, num_envs: int | None, needs: Needs) -> Trajectory:
    """The rows of each environment in turn. No end is marked yet."""
    environment = _environments(rows, num_envs, needs)
    row = np.argsort(environment, kind="stable")
    first = np.diff(environment[row], prepend=-1) != 0
    last = np.roll(first, -1)
    state = rows.state[row]
    following = np.where(last, MISSING, np.roll(state, -1))
    return Trajectory(
        rows=rows,
        row=row,
        first=first,
        last=last,
        state=state,
        action=rows.action[row],
        reward=rows.reward[row],
        following=following,
        next_state=following if rows.next_state is None else rows.next_state[row],
        final_state=np.full(len(row), MISSING) if rows.final_state is None else rows.final_state[row],
        terminated=np.zeros(len(row), bool),
        truncated=np.zeros(len(row), bool),
    )


def _environments(rows: Rows, num_envs: int | None, needs: Needs) -> Ints:
    """The number of the environment that wrote each row."""
    if num_envs is not None and rows.width not in (1, num_envs):
        raise InputError(f"num_envs is {num_envs}, but the columns are {rows.width} wide")
    count = num_envs or _shown_num_envs(rows)
    if count is None and rows.width > 1:
        needs["num_envs"] = f"{rows.width}, if the columns have a row for each time step."
    elif count is None and rows.next_state is None:
        needs["num_envs"] = (
            "the column next_state is missing. If each row leads to the next row of its environment, say "
            "how many environments take turns in the rows: 1 for a single one."
        )
    if rows.environment is not None and rows.environment.any():
        return rows.environment
    return np.arange(len(rows.state)) % (count or rows.width)


def _shown_num_envs(rows: Rows) -> int | None:
    """The least number of environments that leaves no gap, if a single one leaves many."""
    if rows.next_state is None:
        return None
    size = len(rows.state)
    may_end = np.zeros(size, bool)
    for flags in rows.terminated, rows.truncated, *rows.done:
        if flags is not None:
            may_end |= flags.marked
    if _count_gaps(rows.state, rows.next_state, may_end, 1) < ENOUGH_ROWS:
        return None

    counts = np.arange(2, min(_MOST_ENVIRONMENTS, size // ENOUGH_ROWS) + 1)
    if rows.width > 1:
        counts = counts[counts == rows.width]
    # A few rows from all over the log rule out most counts, which saves a pass for each.
    going_on = np.flatnonzero(~may_end[: size - size // ENOUGH_ROWS])
    for row in going_on[:: len(going_on) // 100 + 1]:
        counts = counts[rows.state[row + counts] == rows.next_state[row]]
    for count in counts[:_MOST_COMPARED_ORDERS].tolist():
        if _count_gaps(rows.state, rows.next_state, may_end, count) == 0:
            return int(count)
    return None


def _count_gaps(state: Ints, next_state: Ints, ends: Bools, num_envs: int) -> int:
    """The number of gaps if so many environments take turns in the rows."""
    return int((~ends[:-num_envs] & (next_state[:-num_envs] != state[num_envs:])).sum())
