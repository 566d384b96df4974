"""What a log shows about who reset the environment, and when.

What a loop writes at an end depends on who resets the environment, which Gymnasium calls the autoreset mode:

- ``disabled``: the loop resets it. The row has the final observation, and the next row is a first step.
- ``next-step``: the row has the final observation. The next row is a *reset row*, from that observation to
  the new start. It ignores its action and pays 0, so it is not a step.
- ``same-step``: the row has the new start in place of the final observation.

A log may be part of a longer one, so it is not taken to begin with the first step of an episode.
Throughout, ``restart`` is the index of the state that the user named, or None.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import gammaln

from .._util.arrays import Bools, Floats, Ints, Label
from .._util.errors import InputError
from .log_columns import MISSING
from .log_options import Conventions
from .trajectory import ENOUGH_ROWS, Trajectory

_DECISIVE = math.log(1e6)
"""Evidence is the logarithm of the odds against chance. This much decides the mode."""
_DOUBTFUL = math.log(100)
_LONGEST_PERIOD = 2000
_ROWS_SEARCHED_FOR_PERIOD = 50_000


def shown_mode(
    log: Trajectory, stated: Conventions, restart: int | None, states: Sequence[Label] | None
) -> str | None:
    """A mode that reads the log rightly in every mode that may have written it, or None.

    ``states`` are the labels that the user listed, or None.
    """
    if not log.ends.any():
        return None if _may_have_unmarked_episodes(log, stated) else "disabled"
    if _may_be_next_step(log, restart):
        return "next-step" if _is_next_step(log, restart, states) else None
    if log.rows.next_state is None:
        return "same-step"
    if not _may_be_same_step(log, restart):
        return "disabled"
    if stated.max_episode_steps is not None:
        return "same-step"
    needs_limit = lacking_final_state(log).any() or may_hide_time_limit(log, "same-step", restart)
    return None if needs_limit else "same-step"


def _may_have_unmarked_episodes(log: Trajectory, stated: Conventions) -> bool:
    """Whether a log that marks no end is said to have episodes, and may hide resets at their time limit."""
    limit = stated.max_episode_steps
    if log.limits_are_marked or limit == math.inf or (limit is None and stated.restart is None):
        return False
    loop_resets = log.gaps.any() and log.is_in_order
    return not loop_resets


# Reset rows.


def reset_rows(log: Trajectory) -> Bools:
    """The rows that are resets if the mode is next-step. An end that is not linked is the last of its run."""
    return log.after(log.ends & log.linked)


def same_step_resets(log: Trajectory) -> Bools:
    """The ends whose final observation shows that their row leads to the new start."""
    return log.ends & (log.final_state != MISSING) & (log.final_state != log.next_state)


def lacks_reset_rows(log: Trajectory) -> bool:
    """Whether too many ends are not linked for the mode to be next-step."""
    return _are_often_unlinked(log, _telling_ends(log), 2 / 3)


def fitting_reset_rows(log: Trajectory) -> Bools:
    """The reset rows that are no end and pay the usual reward. That is 0, unless rewards were shifted."""
    resets = reset_rows(log)
    if not resets.any():
        return resets
    rewards = np.sort(log.reward[resets])
    return resets & ~log.ends & (log.reward == rewards[len(rewards) // 2])


def _may_be_next_step(log: Trajectory, restart: int | None) -> bool:
    ends = _telling_ends(log)
    if not ends.any() or same_step_resets(log).any():
        return False
    may_reset = ~log.ends
    if restart is not None:
        may_reset &= log.next_state == restart
    if not log.is_in_order:
        # As many rows would leave each final observation as arrive in it.
        size = len(log.rows.state_labels) + 1
        arrivals = np.bincount(log.next_state[ends] - MISSING, minlength=size)
        departures = np.bincount(log.state[may_reset] - MISSING, minlength=size)
        return bool(np.minimum(arrivals, departures).sum() > ends.sum() / 4)

    resets, fitting = reset_rows(log), fitting_reset_rows(log)
    if lacks_reset_rows(log) or (fitting & may_reset)[resets].mean() <= 0.9:
        return False
    if _evidence_of_steps(log) > _DECISIVE:
        return False
    if (log.reward[fitting] == 0).all():
        return True
    # Rows that pay are resets only if rewards were shifted. Then the log does not also begin like them.
    begins_like_them = np.isin(log.state[log.first], log.state[log.after(log.ends)]).all()
    return not begins_like_them or _evidence_of_resets(log) > _DOUBTFUL


def may_interleave_reset_rows(log: Trajectory) -> bool:
    """Whether a row that may be a reset follows each end at one distance, in a log that hides its order.

    If nearly all rows have one observation, they are linked even where several environments take turns.
    """
    size = len(log.row)
    if log.first.sum() > 1 or (log.state != log.state[-1]).sum() >= ENOUGH_ROWS:
        return False
    may_reset = ~log.ends & (log.reward == 0)
    distances = np.arange(1, size // ENOUGH_ROWS + 1)
    ends = np.flatnonzero(log.ends[: size - size // ENOUGH_ROWS])
    for end in ends[:1000]:
        distances = distances[may_reset[end + distances]]
    return len(ends) >= ENOUGH_ROWS and len(distances) > 0 and bool(distances[0] > 1)


def _is_next_step(log: Trajectory, restart: int | None, states: Sequence[Label] | None) -> bool:
    """Whether the rows after the ends, which may be reset rows, cannot be first steps."""
    if not log.is_in_order:
        return False
    starts = log.following[log.terminated & ~log.last]
    if restart is not None and len(starts) and (starts != restart).mean() > 0.5:
        return True
    resets = reset_rows(log)
    if log.reward[resets].any() or _evidence_of_steps(log) > _DOUBTFUL:
        return False
    finals = {str(log.rows.state_labels[state]) for state in np.unique(log.state[resets])}
    begin_in_no_state = states is not None and not finals <= set(map(str, states))
    return begin_in_no_state or _evidence_of_resets(log) > _DECISIVE


def _evidence_of_steps(log: Trajectory) -> float:
    """Where a reset row leads does not depend on its state or its action."""
    resets = fitting_reset_rows(log)
    return _evidence_of_dependence(log.pair[resets], log.next_state[resets])


def _evidence_of_resets(log: Trajectory) -> float:
    """A start does not depend on the last episode, and a first step is like any other from its pair."""
    ends = log.ends & ~log.last
    starts_depend = _evidence_of_dependence(log.state[ends], log.following[ends])

    resets = fitting_reset_rows(log)
    is_unlike = log.reward != log.reward[resets][0]
    if not log.kind_is_unknown:
        is_unlike |= log.terminated
    if is_unlike[reset_rows(log)].any():
        return starts_depend
    # The chance that as many rows, drawn from those of the same pairs, would include no unlike one.
    log_chance = np.log1p(-_mean_by(log.pair, is_unlike)[resets]).sum()
    return max(starts_depend, -float(log_chance))


def _evidence_of_dependence(given: Ints, outcome: Ints) -> float:
    """The logarithm of an e-value against the hypothesis that all outcomes have one distribution.

    It divides the likelihood with one distribution for each given value, averaged over a Dirichlet prior,
    by the greatest likelihood with a single distribution.
    """
    _, given, given_counts = np.unique(given, return_inverse=True, return_counts=True)
    _, outcome, outcome_counts = np.unique(outcome, return_inverse=True, return_counts=True)
    joint_counts = np.unique(given * len(outcome_counts) + outcome, return_counts=True)[1]
    prior = 1 / len(outcome_counts)
    dependent = (gammaln(joint_counts + prior) - gammaln(prior)).sum() - gammaln(given_counts + 1).sum()
    independent = outcome_counts @ np.log(outcome_counts / len(outcome))
    return float(dependent - independent)


def _mean_by(group: Ints, values: Bools | Floats) -> Floats:
    """For each row, the mean of the values in its group."""
    index = np.unique(group, return_inverse=True)[1]
    return (np.bincount(index, values) / np.bincount(index))[index]


# Same-step resets.


def lacking_final_state(log: Trajectory) -> Bools:
    """The steps whose successor a same-step reset would have hidden."""
    return log.truncated & ~log.terminated & ~log.last & (log.final_state == MISSING)


def _may_be_same_step(log: Trajectory, restart: int | None) -> bool:
    if not log.is_in_order or log.ends.all():  # Nothing shows which row follows which.
        ends = log.terminated if restart is None else _telling_ends(log)
        starts = log.state if restart is None else restart
        return bool(np.isin(log.next_state[ends], starts).sum() >= 2 / 3 * ends.sum())
    terminated = log.terminated & ~log.last
    truncated = log.truncated & ~log.terminated & ~log.last
    if truncated.sum() >= ENOUGH_ROWS and log.linked[truncated].all():
        return True
    return not (_are_often_unlinked(log, truncated, 1 / 3) or _are_often_unlinked(log, terminated, 1 / 3))


def _telling_ends(log: Trajectory) -> Bools:
    """The ends by which to judge the mode. A truncated row may also be where two runs were joined."""
    terminated = log.terminated & ~log.last
    return terminated if terminated.any() else log.ends & ~log.last


def _are_often_unlinked(log: Trajectory, ends: Bools, share: float) -> bool:
    """Whether joined runs cannot explain the unlinked ends among these.

    That is so if they are more than ``share`` of all, or if a common final observation is never linked.
    """
    if not ends.any():
        return False
    final, linked = log.next_state[ends] - MISSING, log.linked[ends]
    never_linked = np.bincount(final, linked) == 0
    return bool((~linked).mean() > share or (np.bincount(final)[never_linked] >= ENOUGH_ROWS).any())


# Time limits that no column marks.


def may_hide_time_limit(log: Trajectory, mode: str, restart: int | None) -> bool:
    """Whether, for some period, most episodes that last so long go back to a start without being marked."""
    if log.limits_are_marked or mode == "disabled":
        return False
    ends = log.ends & ~log.last
    if not ends.any():
        return False  # No start is known to compare with. `refuse_periodic_resets` examines such a log.
    if not log.is_in_order:
        return True
    is_reset = log.after(ends) & (mode == "next-step")
    starts = log.next_state[is_reset] if mode == "next-step" else log.following[ends]
    labels, counts = np.unique(starts, return_counts=True)
    has_unseen_starts = restart is None and counts.min() == 1
    may_be_start = np.isin(log.next_state, labels) | has_unseen_starts

    goes_on = ~(log.ends | is_reset)
    number = log.count_since(log.ends, ~is_reset)[goes_on]
    rows, returns = np.bincount(number), np.bincount(number, may_be_start[goes_on])
    periods = range(len(rows) - 1, 0, -1)
    return any(returns[period::period].sum() > rows[period::period].sum() / 2 for period in periods)


def refuse_periodic_resets(log: Trajectory) -> None:
    """Refuse a log whose rows at fixed times lead elsewhere than other rows of the same pairs."""
    if log.gaps.mean() > 0.01:  # An autoreset leaves no gap.
        return
    time = log.count_since(log.last)
    is_searched = time <= _ROWS_SEARCHED_FOR_PERIOD / log.first.sum()
    time, state, successor = time[is_searched], log.state[is_searched], log.next_state[is_searched]
    periods = np.arange(2, min(time.max(initial=0) // ENOUGH_ROWS, _LONGEST_PERIOD) + 1)
    if not len(periods) or _repeats_itself(state):
        return

    # A reset often leads to the log's first state, or else to a successor that is rare for the pair.
    pair = np.unique(log.pair[is_searched], return_inverse=True)[1]
    transition = pair * (len(log.rows.state_labels) + 1) + successor
    rarity = 1 - _count_by(transition) / _count_by(pair)
    for values in successor == state[0], rarity:
        residuals = values - _mean_by(pair, values)
        excess = _sum_at_multiples(residuals, time, periods).clip(min=0)
        variance = _sum_at_multiples(_mean_by(pair, residuals**2), time, periods) + 1e-9
        evidence = (variance + excess) * np.log1p(excess / variance) - excess  # Bennett's inequality.
        if evidence.max() > _DECISIVE + math.log(_LONGEST_PERIOD):
            raise InputError(
                f"after every {periods[evidence.argmax()]} rows the log moves as it would if it were reset "
                "at a time limit. Add the column truncated, true on the last step of each episode"
            )


def _repeats_itself(state: Ints) -> bool:
    """Whether the first half of the states occurs again. Such a table was not sampled, so it has no odds."""
    return state[: len(state) // 2].tobytes() in state[1:].tobytes()


def _sum_at_multiples(values: Floats, time: Ints, periods: Ints) -> Floats:
    """For each period, the sum of the values whose time is a multiple of it."""
    by_time = np.bincount(time, values)
    return np.array([by_time[period::period].sum() for period in periods])


def _count_by(group: Ints) -> Ints:
    """For each row, the size of its group."""
    _, index, counts = np.unique(group, return_inverse=True, return_counts=True)
    return counts[index]
