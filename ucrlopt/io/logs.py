"""Observed transitions, reduced to what confidence sets need."""

import numbers
from collections.abc import Iterable, Sequence
from enum import Enum
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from .._util.arrays import Floats, Ints, Label
from .._util.errors import InputError
from .._util.validation import check_integer
from ..mdp import checks
from ..mdp.model import Frozen
from .log_columns import Cells, Column, RowError, as_cells, read_rows, transition_error
from .log_options import NEEDS, Conventions, Unstated, conventions
from .log_steps import steps

Declared: TypeAlias = int | Iterable[Label] | None
"""All the states or actions: their labels, their number, or ``"seen"``."""

_WIDEST_RANGE = 1e150


class _Moments(NamedTuple):
    """Each pair's rewards, measured from one of them, so that no offset costs a digit."""

    pivots: Floats
    shifts: Floats  # The mean, less the pivot.
    deviations: Floats  # The root of the variance, divided by n.


class TransitionLog(Frozen):
    """Counts and reward sums of observed transitions. It is immutable.

    Args:
        state: The label, a whole number or a name, of each transition's state.
        action: Each transition's action.
        reward: Each transition's reward.
        next_state: Each transition's successor.
        states: Every state's label, or their number if they are 0, 1, 2, ..., or ``"seen"`` if the log shows
            them all. Those seen are in ascending order, or for names by first appearance. An interval needs
            this.
        actions: The same for actions. An interval for the optimal gain needs it.
        terminated: Whether each transition ended the task's episode.
        truncated: Whether a time limit cut the episode short there.
        restart: Where a terminated step leads: a state, or ``"next-row"`` for the start of the next episode
            in the log. The gain is then that of the task played again and again.
        autoreset_mode: Who reset the environment, if the log does not show it: ``"disabled"`` if the loop
            did, ``"next-step"`` or ``"same-step"``, or Gymnasium's ``AutoresetMode``.
        max_episode_steps: The time limit, or ``math.inf``. It is needed where the log does not show what the
            steps at the limit did, and these are then dropped.
        num_envs: How many environments take turns in the rows. Columns may then have shape (T, num_envs).

    Attributes:
        counts: A CSR array of shape (S·A, S): how often the pair (s, a), in row s·A + a, led to each state.
        visits: The (S, A) number of transitions from each pair.
        reward_sums: The (S, A) sum of each pair's rewards.
        reward_squares: The (S, A) sum of their squares.
        reward_range: The least and greatest reward seen. They may be equal.
        start: The index of the first transition's state.
        caveats: Always empty, since a log that would need an assumption is refused.
        undeclared: Which of ``"states"`` and ``"actions"`` were not given.
    """

    n_states: int
    n_actions: int
    n_transitions: int
    states: Sequence[Label]
    actions: Sequence[Label]
    counts: sparse.csr_array
    visits: Ints
    reward_sums: Floats
    reward_squares: Floats
    reward_range: tuple[float, float]
    start: int
    caveats: tuple[str, ...]
    undeclared: tuple[str, ...]
    _moments: _Moments

    def __init__(
        self,
        state: ArrayLike,
        action: ArrayLike,
        reward: ArrayLike,
        next_state: ArrayLike,
        *,
        states: Declared = None,
        actions: Declared = None,
        terminated: ArrayLike | None = None,
        truncated: ArrayLike | None = None,
        restart: Label | None = None,
        autoreset_mode: str | Enum | None = None,
        max_episode_steps: float | None = None,
        num_envs: int | None = None,
    ) -> None:
        main = {"state": state, "action": action, "reward": reward, "next_state": next_state}
        ends = {"terminated": terminated, "truncated": truncated}
        columns = {name: as_cells(column) for name, column in main.items()}
        others = [Column(name, as_cells(column)) for name, column in ends.items() if column is not None]
        stated = conventions(restart, autoreset_mode, max_episode_steps, num_envs)
        self.__setstate__(_tally(columns, others, transition_error, states, actions, stated))

    def __repr__(self) -> str:
        sizes = f"{self.n_transitions:,} transitions, {self.n_states:,} states, {self.n_actions:,} actions"
        return f"<TransitionLog: {sizes}>"


def from_columns(
    main: dict[str, Cells],
    others: Sequence[Column],
    error: RowError,
    states: Declared,
    actions: Declared,
    stated: Conventions,
) -> TransitionLog:
    """The log in some columns, which are as `read_rows` takes them."""
    log = object.__new__(TransitionLog)
    log.__setstate__(_tally(main, others, error, states, actions, stated))
    return log


def _tally(
    main: dict[str, Cells],
    others: Sequence[Column],
    error: RowError,
    all_states: Declared,
    all_actions: Declared,
    stated: Conventions,
) -> dict[str, object]:
    """The attributes of a log."""
    undeclared = tuple(
        name for name, given in [("states", all_states), ("actions", all_actions)] if given is None
    )
    listed_states, listed_actions = _listed(all_states, "states"), _listed(all_actions, "actions")
    lists = [labels for labels in (listed_states, listed_actions) if isinstance(labels, tuple)]
    names = {label for labels in lists for label in labels if isinstance(label, str)}
    try:
        log = steps(read_rows(main, others, names, error), stated, listed_states)
    except Unstated as unstated:
        later = {name: NEEDS[name] for name in undeclared}
        later["reward_range"] = f"for gain_interval, unless the rewards are known: {NEEDS['reward_range']}"
        raise Unstated(unstated.needs | later) from None

    reward = log.reward
    if float(reward.max()) - float(reward.min()) > _WIDEST_RANGE:
        raise InputError(f"rewards may span at most {_WIDEST_RANGE:g}: rescale them")
    states, state_place = _among(log.state_labels, listed_states, "states")
    actions, action_place = _among(log.action_labels, listed_actions, "actions")
    shape = len(states), len(actions)
    checks.check_size(*shape)
    state, successor = state_place[log.state], state_place[log.successor]
    pair, n_rows = state * shape[1] + action_place[log.action], shape[0] * shape[1]
    with np.errstate(over="ignore"):
        squares = reward**2
    return {
        "n_states": shape[0],
        "n_actions": shape[1],
        "n_transitions": len(pair),
        "states": states,
        "actions": actions,
        "counts": sparse.csr_array((np.ones(len(pair), np.int64), (pair, successor)), (n_rows, shape[0])),
        "visits": np.bincount(pair, None, n_rows).reshape(shape),
        "reward_sums": np.bincount(pair, reward, n_rows).reshape(shape),
        "reward_squares": np.bincount(pair, squares, n_rows).reshape(shape),
        "reward_range": (float(reward.min()) + 0.0, float(reward.max()) + 0.0),  # Adding 0 turns −0 into 0.
        "start": int(state[0]),
        "caveats": (),
        "undeclared": undeclared,
        "_moments": _moments(pair, reward, n_rows),
    }


def _moments(pair: Ints, reward: Floats, n_rows: int) -> _Moments:
    visits, pivots = np.maximum(np.bincount(pair, None, n_rows), 1), np.zeros(n_rows)
    pivots[pair] = reward
    unit = float(np.ptp(reward)) or 1.0
    scaled = (reward - pivots[pair]) / unit
    shifts = np.bincount(pair, scaled, n_rows) / visits
    variances = np.bincount(pair, (scaled - shifts[pair]) ** 2, n_rows) / visits
    return _Moments(pivots, unit * shifts, unit * np.sqrt(variances))


def unit_rewards(log: TransitionLog, low: float, high: float) -> tuple[Floats, Floats]:
    """Each pair's mean reward and variance, once [low, high] is mapped onto [0, 1]. 0 where unvisited."""
    moments, visited = log._moments, log.visits.ravel() > 0
    means = np.where(visited, moments.pivots - low + moments.shifts, 0) / (high - low)
    return np.clip(means, 0, 1), (moments.deviations / (high - low)) ** 2


def _listed(declared: Declared, name: str) -> Sequence[Label] | None:
    """The labels that the user gave, or None for those that the log shows."""
    if declared is None or (isinstance(declared, str) and declared == "seen"):
        return None
    if isinstance(declared, numbers.Real):
        return range(check_integer(declared, name, most=checks.MAX_STATES))
    if not isinstance(declared, Iterable):
        raise InputError(f"{name} must be labels, their number or 'seen', not {declared!r}")
    labels = list(declared)
    return checks.labels(labels, len(labels), name)


def _among(seen: Sequence[Label], listed: Sequence[Label] | None, name: str) -> tuple[Sequence[Label], Ints]:
    """The labels to use, listed or else seen, and the place among them of each that was seen."""
    if listed is None:
        return checks.labels(seen, len(seen), name), np.arange(len(seen), dtype=np.int32)
    place = {str(label): position for position, label in enumerate(listed)}
    for label in seen:
        if str(label) not in place:
            raise InputError(f"the log has {label!r}, which is not among the {name} given")
    return listed, np.array([place[str(label)] for label in seen], np.int32)
