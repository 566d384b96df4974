"""Which rows of a log end an episode, from the columns that mark ends or may do so."""

import re
from dataclasses import replace

import numpy as np

from .._util.arrays import Bools
from .._util.errors import InputError
from .log_columns import Column, Flags, Rows, bare, distinct, marks_starts
from .log_options import Needs
from .trajectory import ENOUGH_ROWS, Trajectory

_EPISODE_WORD = re.compile(r"episodes?|eps?|traj|trajectory|trajectories")
_END_WORD = re.compile(
    r"(?:not|non)?(?:dones?|terms?|termin\w*)|trunc\w*|time(?:out|limit)s?|limit|end(?:s|ed)?|over|finish\w*|"
    r"final|last|first|resets?|masks?|discounts?|cont|continues?|alive|dead|steptype|eoe"
)
_MOST_FLAG_VALUES = 5


def with_ends(log: Trajectory, done: str | None, needs: Needs) -> Trajectory:
    """The log with its ends marked. ``done`` is what the user says that a column such as ``dones`` marks."""
    rows = log.rows
    log = replace(
        log,
        terminated=_marked(log, rows.terminated),
        truncated=_marked(log, rows.truncated),
        limits_are_marked=rows.truncated is not None,
    )
    columns = [flags for flags in rows.done if _marked(log, flags).any()]
    if not columns and rows.terminated is not None and may_be_rlds(rows):
        columns = [rows.terminated]
    if not columns:
        if done is not None and not rows.done:
            raise InputError("done says what a column such as done or dones marks, and the log has none")
        if rows.terminated is None:
            _refuse_unknown_marks(log)
        return log

    log = _read_done(log, columns[0], done, needs)
    for flags in columns[1:]:
        if "done" not in needs and not _repeats_ends(log, _marked(log, flags)):
            raise InputError(
                f"the columns {columns[0].heading} and {flags.heading} mark different ends of episodes. "
                "Replace them by the columns terminated and truncated"
            )
    return log


def refuse_late_ends(log: Trajectory) -> None:
    """Refuse ends that are marked one row after the rows jump to a new start."""
    if _looks_late(log, log.ends):
        raise log.error(
            log.after(log.gaps) & log.ends,
            "this row is marked as an end, but begins a new episode, as do the others. If ends are stored "
            "one row late, call the column done, and give done a value that ends in '-late'",
        )


def may_be_rlds(rows: Rows) -> bool:
    """RLDS sets ``is_terminal`` on the row after the last step, which holds the final observation."""
    if rows.terminated is None or bare(rows.terminated.heading) != "isterminal":
        return False
    has_rlds_columns = any(bare(flags.heading) in ("islast", "isfirst") for flags in rows.done)
    return bool(rows.terminated.marked.any()) and (has_rlds_columns or rows.next_state is None)


def _marked(log: Trajectory, flags: Flags | None) -> Bools:
    if flags is None:
        return np.zeros(len(log.row), bool)
    marked = flags.marked[log.row]
    return marked & ~log.first if marks_starts(flags.heading) else marked


def _read_done(log: Trajectory, flags: Flags, meaning: str | None, needs: Needs) -> Trajectory:
    """Add the ends in a column whose heading does not say of which kind they are."""
    marked = _marked(log, flags)
    has_terminated = log.rows.terminated is not None
    if meaning is None and has_terminated and not may_be_rlds(log.rows):
        if _repeats_ends(log, marked):
            return log
        fits_on_time = marked[log.terminated].all()
        fits_late = marked[log.after(log.terminated)].all()
        if fits_on_time and not fits_late and not log.limits_are_marked:
            meaning = "either"
    if meaning is None:
        needs["done"] = (
            f"what the column {flags.heading} marks: 'terminated', 'truncated', or 'either', which "
            "needs max_episode_steps unless a column says which. Add '-late', as in 'either-late', if it "
            "is true on the row after the last step, as in CleanRL's PPO and RLDS."
        )
        # Go on with the likeliest meaning, to find what else is missing.
        meaning = "terminated-late" if _looks_late(log, marked) else "terminated"

    if meaning.endswith("-late"):
        marked = log.before(marked)
        terminated = log.before(log.terminated) if may_be_rlds(log.rows) else log.terminated
        log = replace(log, terminated=terminated, is_late=True)
    kind = meaning.removesuffix("-late")
    if kind == "terminated":
        return replace(log, terminated=log.terminated | marked)
    if kind == "truncated" or has_terminated:
        return replace(log, truncated=log.truncated | (marked & ~log.terminated), limits_are_marked=True)
    may_have_limit = bool(log.truncated.any()) or not log.limits_are_marked
    return replace(log, terminated=marked, kind_is_unknown=may_have_limit, limits_are_marked=True)


def _repeats_ends(log: Trajectory, marked: Bools) -> bool:
    """Whether a column marks only known ends: on their own rows, or one or two rows later."""
    if not log.ends.any():
        return False
    one_later = log.after(log.ends) | log.first
    two_later = log.after(one_later) | log.first
    return any(known[marked].all() for known in (log.ends, one_later, two_later))


def _looks_late(log: Trajectory, marked: Bools) -> bool:
    """Whether the rows jump to a new state just before the marked ones, and not at them."""
    jumps = ~(log.linked | log.last)
    return bool((jumps & log.before(marked) & ~marked).sum() > max(0.9 * jumps.sum(), 1))


def _refuse_unknown_marks(log: Trajectory) -> None:
    for column in log.rows.others:
        if _may_mark_ends(log, column):
            raise InputError(
                f"the column {column.heading} may mark the ends of episodes. If it does, add the columns "
                "terminated and truncated, true on the steps that end one. If not, remove it"
            )


def _may_mark_ends(log: Trajectory, column: Column) -> bool:
    """Whether the heading or the cells of an unknown column suggest that it marks ends."""
    words = [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", column.heading)]
    words.append(bare(column.heading))
    names_ends = any(map(_END_WORD.fullmatch, words))
    is_final_state = names_ends and log.rows.final_state is not None
    may_hold_any_value = is_final_state or any(map(_EPISODE_WORD.fullmatch, words))
    if not may_hold_any_value and len(distinct(column.cells[:100])[0]) > _MOST_FLAG_VALUES:
        return False

    values, index = distinct(column.cells)
    index = index[log.row]
    changes = (index != np.roll(index, -1)) & ~log.last
    near_time_limits = log.truncated | log.before(log.truncated) | log.after(log.truncated)
    if near_time_limits[changes].all():
        return False
    if may_hold_any_value:
        return True
    if len(values) > _MOST_FLAG_VALUES:
        return False
    on_time = [index == place for place in range(len(values))]
    late = [log.before(marked) for marked in on_time]
    return names_ends or any(_resets_follow(log, marked) for marked in on_time + late)


def _resets_follow(log: Trajectory, marked: Bools) -> bool:
    """Whether what follows these rows is what follows ends, in one of the three autoreset modes."""
    marked = marked & ~(log.last | log.truncated)
    count = int(marked.sum())
    if count < 3 or marked[~log.last].all():
        return False
    loop_resets = log.gaps[marked].mean() > max(0.25, 10 * log.gaps[~marked].mean())
    if loop_resets or count < ENOUGH_ROWS:
        return bool(loop_resets)

    def holds_against_the_odds(holds: Bools, where: Bools) -> bool:
        return bool(holds[where].all() and holds.mean() ** count < 1e-3)

    after = log.after(marked)
    if not marked[after].any() and holds_against_the_odds(log.reward == 0, after):
        return True  # These are the rows of next-step resets.
    lengths = log.count_since(marked)[marked]
    has_time_limit = (lengths == lengths.max()).sum() >= ENOUGH_ROWS
    leads_to_start = log.next_state == log.next_state[marked][0]
    return bool(has_time_limit) and holds_against_the_odds(leads_to_start, marked)
