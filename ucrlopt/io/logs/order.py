"""The third stage of reading a log: putting the rows of each environment in order of time.

A vector environment writes a row for each of its copies in turn, so those rows are *interleaved*.
`order_rows` separates them, by a column such as ``env_id``, or by the number of environments. The result is
an `OrderedLog`, which the later stages query through masks over its rows.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..._util.arrays import Bools, Floats, Ints
from ..._util.errors import InputError
from ..._util.text import counted
from .columns import NO_STATE, ParsedLog
from .options import MissingOptions

ENOUGH_ROWS = 10
"""A pattern counts as evidence only if at least this many rows show it."""
JOINED_RUNS_ADVICE = "If the log joins several runs, number them in a column named env_id"

_MAX_ENVIRONMENTS = 4096
_MAX_CANDIDATES = 64
"""At most this many candidates for ``num_envs`` are tried on the whole log. Each costs one pass over it."""
_ROWS_SAMPLED = 100
_SHARE_AT_TIME_LIMIT = 0.9
"""Gaps are put down to a time limit if more than this share of them falls on multiples of one length."""


@dataclass(frozen=True, eq=False)
class OrderedLog:
    """The N rows of a log, one environment after another. Every array has shape (N,).

    Attributes:
        columns: The log in its original order.
        original_row: Each row's index in ``columns``.
        is_first, is_last: Whether a row is the first, or the last, of its environment.
        state, action, reward: Those of each row. States and actions are indices.
        next_row_state: The state of the next row, or `NO_STATE` for a last row.
        next_state: The next state that the row itself gives, or `NO_STATE`. If the log has no such column,
            this is ``next_row_state``.
        final_obs: The final observation that the row gives, or `NO_STATE`.
        terminated: The terminated rows. An end of unknown kind counts as terminated.
        end_kind_is_unknown: Whether a row that counts as terminated may have been truncated instead.
        time_limits_are_marked: Whether every row at a time limit is among the ends.
        ends_were_late: Whether the log marked each end on the row after it. If so, it does not show whether
            a last row is an end.
    """

    columns: ParsedLog
    original_row: Ints
    is_first: Bools
    is_last: Bools
    state: Ints
    action: Ints
    reward: Floats
    next_row_state: Ints
    next_state: Ints
    final_obs: Ints
    terminated: Bools
    truncated: Bools
    end_kind_is_unknown: bool = False
    time_limits_are_marked: bool = False
    ends_were_late: bool = False

    @property
    def n_rows(self) -> int:
        """The number of rows, N."""
        return len(self.state)

    @cached_property
    def ends(self) -> Bools:
        """The rows that are terminated or truncated."""
        return self.terminated | self.truncated

    @cached_property
    def linked(self) -> Bools:
        """The rows that lead to the state in which the next row begins."""
        return (self.next_state == self.next_row_state) & ~self.is_last

    @cached_property
    def gaps(self) -> Bools:
        """The rows that are not linked, although they are neither ends nor last rows."""
        return ~(self.linked | self.ends | self.is_last)

    @cached_property
    def pair(self) -> Ints:
        """Each row's state and action, as one number."""
        return self.state * len(self.columns.action_labels) + self.action

    @cached_property
    def time(self) -> Ints:
        """Each row's number within its environment, counted from 1."""
        return self.count_since(self.is_last)

    def rows_after(self, marked: Bools) -> Bools:
        """Return the mask of the rows that come just after a marked row of the same environment."""
        return np.roll(marked, 1) & ~self.is_first

    def rows_before(self, marked: Bools) -> Bools:
        """Return the mask of the rows that come just before a marked row of the same environment."""
        return np.roll(marked, -1) & ~self.is_last

    def count_since(self, marked: Bools, counted: Bools | None = None) -> Ints:
        """Return a count of rows that starts again after each marked row, and in each environment.

        The count includes the row itself. So with the ends as ``marked``, it is the number of each step
        within its episode, from 1. If ``counted`` is given, only those rows add to the count.
        """
        increments = np.ones(self.n_rows, bool) if counted is None else counted
        total = increments.cumsum()
        starts_again = self.rows_after(marked) | self.is_first
        total_before_start = np.maximum.accumulate(np.where(starts_again, total - increments, 0))
        return total - total_before_start

    def earliest(self, marked: Bools) -> int:
        """Return the index of the marked row that comes first in the original order."""
        indices = np.flatnonzero(marked)
        return int(indices[self.original_row[indices].argmin()])

    def error(self, marked: Bools, message: str) -> InputError:
        """Return an error about the earliest of the marked rows."""
        return self.columns.error(int(self.original_row[self.earliest(marked)]), message)

    @cached_property
    def is_in_order(self) -> bool:
        """Whether time limits or joined runs explain the gaps, if there are any.

        If they do not, the rows were shuffled or sampled, or are still interleaved. The next row then says
        nothing about a row.
        """
        n_gaps = int(self.gaps.sum())
        if n_gaps == 0:
            return True
        # Each explanation below must also compete with reading the rows as interleaved.
        candidates = range(2, min(_MAX_CANDIDATES, self.n_rows // ENOUGH_ROWS) + 1)
        gaps_if_interleaved = min(
            (_count_gaps(self.state, self.next_state, self.ends, num_envs) for num_envs in candidates),
            default=math.inf,
        )
        if n_gaps > 1 and self._gaps_fit_a_time_limit():
            # This explanation is strong, so it stands unless interleaving would halve the gaps.
            return n_gaps < 2 * gaps_if_interleaved
        # A gap may stand for a step that the log omits. Omitting √n / 2 of n steps changes an overall
        # frequency by about 1 / (2√n), which is less than its confidence radius.
        are_few = n_gaps <= max(1, math.sqrt((~self.ends).sum()) / 2)
        all_lead_to_start = (self.next_row_state[self.gaps] == self.state[0]).all()
        # These explanations are weaker, so they stand only if interleaving would add a quarter to the gaps.
        return bool(are_few or all_lead_to_start) and n_gaps < 0.8 * gaps_if_interleaved

    def _gaps_fit_a_time_limit(self) -> bool:
        """Return whether nearly all gaps come at a fixed number of rows after the last end or gap.

        Multiples of that number count too, since a reset leaves no gap if it happens to keep the state.
        """
        lengths = self.count_since(self.ends | self.gaps)[self.gaps]
        limit = np.bincount(lengths).argmax()
        return bool(limit > 1 and (lengths % limit == 0).mean() > _SHARE_AT_TIME_LIMIT)

    def require_order(self, missing: MissingOptions, subject: str) -> None:
        """Ask for ``num_envs`` if the rows are out of order. The message begins with ``subject``."""
        if self.is_in_order:
            return
        example = self.error(
            self.rows_after(self.gaps), "this row does not begin in the state to which the previous row led"
        )
        missing.setdefault(
            "num_envs",
            f"{subject} needs the rows in order, but the order breaks at "
            f"{counted(int(self.gaps.sum()), 'row')} ({example}). Sort the rows by time, and say how many "
            f"environments are interleaved in them. {JOINED_RUNS_ADVICE}.",
        )


def order_rows(columns: ParsedLog, num_envs: int | None, missing: MissingOptions) -> OrderedLog:
    """Return the rows of each environment in turn, with no end marked. ``num_envs`` is the user's option."""
    environment = _environment_of_rows(columns, num_envs, missing)
    order = np.argsort(environment, kind="stable")
    is_first = np.diff(environment[order], prepend=-1) != 0
    is_last = np.roll(is_first, -1)
    state = columns.state[order]
    next_row_state = np.where(is_last, NO_STATE, np.roll(state, -1))
    final_obs = np.full(len(order), NO_STATE) if columns.final_obs is None else columns.final_obs[order]
    return OrderedLog(
        columns=columns,
        original_row=order,
        is_first=is_first,
        is_last=is_last,
        state=state,
        action=columns.action[order],
        reward=columns.reward[order],
        next_row_state=next_row_state,
        next_state=next_row_state if columns.next_state is None else columns.next_state[order],
        final_obs=final_obs,
        terminated=np.zeros(len(order), bool),
        truncated=np.zeros(len(order), bool),
    )


def _environment_of_rows(columns: ParsedLog, num_envs: int | None, missing: MissingOptions) -> Ints:
    """Return the number of the environment that wrote each row."""
    if num_envs is not None and columns.second_axis_length not in (1, num_envs):
        raise InputError(
            f"num_envs is {num_envs}, but the second axis of the columns has length "
            f"{columns.second_axis_length}"
        )
    if num_envs is None:
        num_envs = _infer_num_envs(columns)
    if num_envs is None and columns.second_axis_length > 1:
        # The shape alone does not say which of its two axes is time.
        missing["num_envs"] = f"give {columns.second_axis_length} if the first axis of each column is time."
    elif num_envs is None and columns.next_state is None:
        missing["num_envs"] = (
            "the column next_state is missing. If each row leads to the next row of its environment, say "
            "how many environments are interleaved in the rows. For a single environment, give 1."
        )
    if columns.environment is not None and columns.environment.max() > 0:  # It names several.
        return columns.environment
    return np.arange(len(columns.state)) % (num_envs or columns.second_axis_length)


def _infer_num_envs(columns: ParsedLog) -> int | None:
    """Return the least number of environments that leaves no gap, if a single one leaves many. Else None."""
    if columns.next_state is None:
        return None
    state, next_state = columns.state, columns.next_state
    n_rows = len(state)
    may_be_end = np.zeros(n_rows, bool)
    for flags in columns.terminated, columns.truncated, *columns.done_columns:
        if flags is not None:
            may_be_end |= flags.marked
    if _count_gaps(state, next_state, may_be_end, num_envs=1) < ENOUGH_ROWS:
        return None

    most_envs = n_rows // ENOUGH_ROWS
    candidates = np.arange(2, min(_MAX_ENVIRONMENTS, most_envs) + 1)
    if columns.second_axis_length > 1:
        candidates = candidates[candidates == columns.second_axis_length]
    # A sample of rows from all over the log rules out most candidates, and so saves a pass for each of them.
    must_be_linked = np.flatnonzero(~may_be_end[: n_rows - most_envs])
    for row in must_be_linked[:: len(must_be_linked) // _ROWS_SAMPLED + 1]:
        candidates = candidates[state[row + candidates] == next_state[row]]
    for num_envs in candidates[:_MAX_CANDIDATES].tolist():
        if _count_gaps(state, next_state, may_be_end, num_envs) == 0:
            return int(num_envs)
    return None


def _count_gaps(state: Ints, next_state: Ints, ends: Bools, num_envs: int) -> int:
    """Return the number of gaps if ``num_envs`` environments take turns in these rows."""
    is_unlinked = next_state[:-num_envs] != state[num_envs:]
    return int((is_unlinked & ~ends[:-num_envs]).sum())
