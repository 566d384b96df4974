"""From the rows of a log to the steps of a task that restarts whenever an episode terminates.

`_trajectory` puts the rows in order, `_log_ends` finds the ends of episodes, and `_log_autoreset` tells who
reset the environment. This module asks for what they leave open, and then picks the rows to count.

Steps are never dropped because of their outcome, since that would bias the counts. They are dropped by their
place in an episode, which is known before they are taken, or from the end of the log, since confidence sets
hold at all sample sizes at once.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._util.arrays import Bools, Floats, Ints, Label
from .._util.errors import InputError
from . import log_autoreset as autoreset
from .log_columns import MISSING, Rows
from .log_ends import may_be_rlds, refuse_late_ends, with_ends
from .log_options import Conventions, Needs, Unstated
from .trajectory import JOINED_RUNS, Trajectory, by_environment


class Steps(NamedTuple):
    """The transitions to count. States and actions are indices into the labels that were seen."""

    state_labels: Sequence[Label]
    action_labels: Sequence[Label]
    state: Ints
    action: Ints
    reward: Floats
    successor: Ints


def steps(rows: Rows, stated: Conventions, states: Sequence[Label] | None) -> Steps:
    """The steps in a log. If the log and the user leave them in doubt, `Unstated` lists what is missing.

    ``states`` are the labels that the user listed, or None.
    """
    needs: Needs = {}
    log = with_ends(by_environment(rows, stated.num_envs, needs), stated.done, needs)
    restart = _restart(log, stated.restart, needs)
    mode = _mode(log, stated, restart, states, needs)
    limit = None if mode is None else _time_limit(log, mode, stated, restart, needs)
    if mode is None or needs:
        raise Unstated(needs)
    refuse_late_ends(log)
    has_no_reset_at_limit = stated.autoreset_mode == "disabled" or stated.max_episode_steps == math.inf
    if _marks_no_reset(log) and not has_no_reset_at_limit:
        autoreset.refuse_periodic_resets(log)

    log, is_counted = _apply_time_limit(log, mode, limit)
    is_reset = _checked_reset_rows(log) if mode == "next-step" else np.zeros(len(log.row), bool)
    is_counted &= ~is_reset
    successor = np.where(log.terminated, _next_starts(log, is_reset, restart), _successors(log, mode))

    # Where one environment's rows end too soon to show a step, all are cut off at that time.
    is_unknown = is_counted & ((successor == MISSING) | (log.last & log.is_late))
    if is_unknown.any():
        time = log.count_since(log.last)
        is_counted &= time < time[is_unknown].min()
    if not is_counted.any():
        raise InputError("no step is left to count: the log ends before it shows where one leads")

    state_labels, state_place = _seen(rows.state_labels, log.state[~is_reset], successor[is_counted])
    action_labels, action_place = _seen(rows.action_labels, log.action[~is_reset])
    return Steps(
        state_labels=state_labels,
        action_labels=action_labels,
        state=state_place[log.state[is_counted]],
        action=action_place[log.action[is_counted]],
        reward=log.reward[is_counted],
        successor=state_place[successor[is_counted]],
    )


# What the user must state. Each function adds what is missing to ``needs``.


def _restart(log: Trajectory, given: Label | None, needs: Needs) -> int | None:
    """The index of the state that the user named, or None."""
    rows = log.rows
    if given is None:
        if log.terminated.any():
            heading = (rows.terminated or rows.done[0]).heading
            needs["restart"] = (
                f"the column {heading} ends episodes. Say where a terminated step leads: a state, or "
                "'next-row' for the start of the next episode in the log."
            )
        return None
    if rows.terminated is None and rows.truncated is None and not rows.done:
        raise InputError("restart needs a column that marks the ends of episodes: terminated, or done")
    if given == "next-row":
        if log.terminated.any():
            log.need_order(needs, "restart 'next-row', unlike a named state,")
        return None
    for place, label in enumerate(rows.state_labels):
        if label == given or str(label) == str(given):
            return place
    raise InputError(f"restart must be 'next-row' or a state of the log, not {given!r}")


def _mode(
    log: Trajectory, stated: Conventions, restart: int | None, states: Sequence[Label] | None, needs: Needs
) -> str | None:
    """The autoreset mode in which to read the log, or None if it is unknown."""
    if log.is_late:
        log.need_order(needs, "a column that is one row late")
    mode = stated.autoreset_mode
    if mode in (None, "next-step") and stated.num_envs is None and autoreset.may_interleave_reset_rows(log):
        needs.setdefault("num_envs", "how many environments take turns in the rows, which all look alike.")
    if mode is None:
        mode = autoreset.shown_mode(log, stated, restart, states)
        if needs.keys() & {"done", "num_envs"} and mode != "disabled":
            mode = None  # Only jumps to a new start show the mode while the ends are in doubt.
    if mode is None:
        needs["autoreset_mode"] = (
            "the log does not show who reset the environment. Say 'disabled' if the loop did, 'next-step' if "
            "one more row follows each end, as by default in Gymnasium's vector environments, or 'same-step' "
            "if the row of an end already leads to the new start."
        )
        if stated.max_episode_steps is None and not log.limits_are_marked:
            needs["autoreset_mode"] += " The last two may need max_episode_steps as well."
        elif stated.max_episode_steps is None and autoreset.lacking_final_state(log).any():
            needs["autoreset_mode"] += " The last needs max_episode_steps or a column final_obs."
    if mode == "next-step":
        log.need_order(needs, "autoreset_mode 'next-step'")
    if mode == "disabled" and log.rows.next_state is None:
        return "same-step"  # The next row has the new start, so the final observation is lost.
    return mode


def _time_limit(
    log: Trajectory, mode: str, stated: Conventions, restart: int | None, needs: Needs
) -> int | None:
    """The time limit, if the steps at it have to be found by counting. Otherwise None."""
    given = stated.max_episode_steps
    if given is None:
        if reason := _why_limit_is_needed(log, mode, stated, restart):
            needs["max_episode_steps"] = f"{reason}. Give the time limit, or inf if there is none."
        return None
    has_unmarked_resets = mode != "disabled" and not log.limits_are_marked
    if given == math.inf or not (has_unmarked_resets or _drops_steps_at_limit(log, mode)):
        return None
    log.need_order(needs, "max_episode_steps")
    return int(given)


def _why_limit_is_needed(log: Trajectory, mode: str, stated: Conventions, restart: int | None) -> str | None:
    if log.kind_is_unknown:
        return "an episode can terminate at its time limit, and the log does not say which did"
    if mode == "same-step" and autoreset.lacking_final_state(log).any():
        return (
            "no column final_obs says where the truncated steps led, so every step at the time limit must be "
            "dropped, terminated or not"
        )
    is_autoreset = stated.autoreset_mode in ("next-step", "same-step")
    if (is_autoreset and _marks_no_reset(log)) or autoreset.may_hide_time_limit(log, mode, restart):
        return "no column truncated marks time limits, so a reset at one would be counted as a step"
    return None


def _marks_no_reset(log: Trajectory) -> bool:
    """Whether no column marks time limits, and no row follows an end."""
    return not (log.limits_are_marked or log.ends[~log.last].any())


# Which rows are counted, and where they lead.


def _drops_steps_at_limit(log: Trajectory, mode: str) -> bool:
    """Whether the log does not show what the steps at the time limit did."""
    has_final_states = log.rows.final_state is not None and not autoreset.lacking_final_state(log).any()
    return log.kind_is_unknown or (mode == "same-step" and not has_final_states)


def _apply_time_limit(log: Trajectory, mode: str, limit: int | None) -> tuple[Trajectory, Bools]:
    """The log with the steps at the time limit marked as truncated, and the rows that may be counted."""
    if limit is None:
        is_hidden = autoreset.lacking_final_state(log) & (mode == "same-step")
        in_doubt = is_hidden | (log.truncated & log.kind_is_unknown)
        if in_doubt.any():
            raise log.error(in_doubt, "this step is truncated, but max_episode_steps is inf")
        return log, np.ones(len(log.row), bool)

    # The log may begin within an episode, so steps can be numbered only after an end.
    is_numbered = log.count_since(log.ends) < log.count_since(log.last)
    if not is_numbered.any():
        raise InputError(
            "max_episode_steps is counted from the end of an episode, and the log marks none. Add the column "
            "truncated"
        )
    has_reset_rows = mode == "next-step"
    number = log.count_since(log.ends, ~(autoreset.reset_rows(log) & has_reset_rows))
    if not log.limits_are_marked:
        rows_per_episode = limit + has_reset_rows
        number = np.where(number > 0, (number - 1) % rows_per_episode + 1, 0)
    at_limit = is_numbered & (number == limit)

    stops_elsewhere = (log.truncated | log.gaps) & ~at_limit
    goes_past_limit = at_limit & ~log.ends & log.limits_are_marked
    misfits = (stops_elsewhere | goes_past_limit) & is_numbered & ~log.last
    if misfits.any():
        raise log.error(
            misfits,
            f"this is step {number[log.earliest(misfits)]} of its episode, which does not fit "
            f"max_episode_steps of {limit}. An episode must be cut short at that step, and at no other. "
            f"{JOINED_RUNS}",
        )

    terminated, truncated = log.terminated, log.truncated | at_limit
    if log.kind_is_unknown:
        terminated = terminated & is_numbered & ~at_limit
        truncated |= log.ends & ~is_numbered
    log = replace(log, terminated=terminated, truncated=truncated)
    return log, is_numbered & ~at_limit if _drops_steps_at_limit(log, mode) else is_numbered


def _checked_reset_rows(log: Trajectory) -> Bools:
    """The reset rows of a log in next-step mode. It is refused if it contradicts that mode."""
    if autoreset.same_step_resets(log).any():
        raise log.error(
            autoreset.same_step_resets(log),
            "in autoreset_mode 'next-step' an end leads to its final observation, and this one does not",
        )
    if autoreset.lacks_reset_rows(log):
        raise log.error(
            log.after(log.ends & ~log.linked),
            "in autoreset_mode 'next-step' the row after an end begins at the final observation, and this "
            "one does not",
        )
    is_reset = autoreset.reset_rows(log)
    # RLDS leaves the rewards of these rows undefined.
    fits = ~log.ends if may_be_rlds(log.rows) else autoreset.fitting_reset_rows(log)
    if not fits[is_reset].all():
        raise log.error(
            is_reset & ~fits,
            "in autoreset_mode 'next-step' the row after an end pays 0 and is no end, unlike this one. "
            f"{JOINED_RUNS}",
        )
    # A log that begins within a run may begin with a reset row.
    return is_reset | (log.first & np.isin(log.state, log.state[is_reset]))


def _successors(log: Trajectory, mode: str) -> Ints:
    """Where each step that is not terminated leads, or MISSING where the log does not show it."""
    if log.rows.next_cells is not None:
        may_be_terminated = log.terminated | (log.truncated & log.kind_is_unknown)
        lacking = (log.next_state == MISSING) & ~may_be_terminated
        if lacking.any():
            cell = str(log.rows.next_cells[log.row[log.earliest(lacking)]])
            raise log.error(lacking, f"next_state {cell!r} is a missing value, or not finite")
    if mode == "next-step":
        return log.next_state
    uses_final_state = log.truncated & ((log.final_state != MISSING) | (mode == "same-step"))
    return np.where(uses_final_state, log.final_state, log.next_state)


def _next_starts(log: Trajectory, is_reset: Bools, restart: int | None) -> Ints | int:
    """Where each terminated step leads, or MISSING where the log does not show it."""
    starts = np.where(log.before(is_reset), np.roll(log.next_state, -1), log.following)
    if restart is None:
        return starts
    elsewhere = log.terminated & (starts != MISSING) & (starts != restart)
    if elsewhere.sum() > log.gaps.sum() and log.is_in_order:
        labels = log.rows.state_labels
        raise log.error(
            elsewhere,
            f"restart is {labels[restart]!r}, but the episode after this one starts in "
            f"{labels[starts[log.earliest(elsewhere)]]!r}. If the start is random, give 'next-row'. "
            f"{JOINED_RUNS}",
        )
    return restart


def _seen(labels: Sequence[Label], *columns: Ints) -> tuple[list[Label], Ints]:
    """The labels that these columns use, and each old index's new one."""
    is_used = np.zeros(len(labels), bool)
    for column in columns:
        is_used[column] = True
    return [labels[index] for index in np.flatnonzero(is_used).tolist()], is_used.cumsum() - 1
