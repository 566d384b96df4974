"""Logs from tables and DataFrames, under this field's column names or Gymnasium's."""

import os
from collections.abc import Iterable
from enum import Enum
from pathlib import Path
from typing import Any

import numpy as np

from .._util.arrays import Label
from .._util.errors import InputError
from .files import blaming
from .log_columns import Cells, Column, RowError, as_cells, transition_error
from .log_options import Unstated, conventions
from .logs import Declared, TransitionLog, from_columns
from .table import Table, find_column

_REQUIRED = ("state", "action", "reward")
_COLUMNS = (*_REQUIRED, "next_state")
_ALIASES = {
    "state": ["obs", "observation", "observations", "states", "s"],
    "action": ["act", "actions", "a"],
    "next_state": [
        "nextobs",
        "obsnext",
        "newobs",
        "nextobservation",
        "nextobservations",
        "nextstates",
        "snext",
    ],
    "reward": ["rew", "rewards", "r"],
}
_WEIGHTS = ("probability", "count", "weight")


def load_log(
    path: str | os.PathLike[str] | Any,
    *,
    states: Declared = None,
    actions: Declared = None,
    restart: Label | None = None,
    autoreset_mode: str | Enum | None = None,
    max_episode_steps: float | None = None,
    num_envs: int | None = None,
    done: str | None = None,
) -> TransitionLog:
    """Read observed transitions, one a row, from a file, a DataFrame, an Arrow table or a dict of columns.

    The columns are state, action, reward and next_state, and in an episodic log terminated and truncated.
    The names that Gymnasium, CleanRL and D4RL use serve too. A file may be written in any of the ways that a
    model's table may. Where the steps depend on something that the log does not show, one error lists the
    options that must say it.

    Args:
        done: What a column such as ``done``, ``dones`` or ``is_last`` marks: ``"terminated"``,
            ``"truncated"`` or ``"either"``. Add ``"-late"`` if it is true on the row after an episode's last
            step, as in ``"either-late"``. The other options are `TransitionLog`'s.
    """
    stated = conventions(restart, autoreset_mode, max_episode_steps, num_envs, done)
    if not isinstance(path, str | os.PathLike):
        return from_columns(*_read_frame(path), transition_error, states, actions, stated)
    with blaming(file := Path(path).expanduser()):
        try:
            return from_columns(*_read_file(file), states, actions, stated)
        except Unstated as error:  # It is about the options, and its callers add to its list.
            unstated = error
    raise unstated


def read_policy(path: Path) -> dict[Label, Label]:
    """A table with the columns state and action, as a mapping between labels."""
    with blaming(path := path.expanduser()):
        table = Table(path, ("state", "action"), aliases=_ALIASES)
        (states, state), (actions, action) = table.labels("state"), table.labels("action")
        policy: dict[Label, Label] = {}
        for row, (here, played) in enumerate(zip(state, action, strict=True)):
            if policy.setdefault(states[here], actions[played]) != actions[played]:
                raise table.error(row, f"state {states[here]!r} is given a second action")
        return policy


def _read_file(path: Path) -> tuple[dict[str, Cells], list[Column], RowError]:
    table = Table(path, _REQUIRED, optional=["next_state"], aliases=_ALIASES, usual=_COLUMNS, everything=True)
    _refuse_weights(table.columns)
    main = {"reward": table.numbers("reward")[0]}
    for name in ("state", "action", "next_state"):
        if (cells := table.cells(name)) is not None:
            main[name] = np.array(cells, dtype=object)
    return (
        main,
        [Column(heading, np.array(cells, dtype=object)) for heading, cells in table.others()],
        table.error,
    )


def _read_frame(frame: Any) -> tuple[dict[str, Cells], list[Column]]:
    if hasattr(frame, "column_names"):  # The columns of an Arrow table are its data.
        keys = list(frame.column_names)
    elif hasattr(frame, "columns") or hasattr(frame, "keys"):
        keys = list(frame.columns if hasattr(frame, "columns") else frame.keys())
    else:
        raise InputError(
            f"a log is a TransitionLog, a path, a DataFrame or a dict of columns, not {type(frame).__name__}"
        )
    headings = [str(key) for key in keys]
    places = {name: find_column(headings, name, _ALIASES) for name in _COLUMNS}
    for name in _REQUIRED:
        if places[name] is None:
            raise InputError(f"the column {name} is missing. The log has {', '.join(headings) or 'none'}")
    _refuse_weights(name for name in _WEIGHTS if find_column(headings, name, _ALIASES) is not None)
    main = {name: as_cells(frame[keys[place]]) for name, place in places.items() if place is not None}
    others = [key for place, key in enumerate(keys) if place not in places.values()]
    return main, [Column(str(key), as_cells(frame[key])) for key in others]


def _refuse_weights(columns: Iterable[str]) -> None:
    if weights := sorted(set(_WEIGHTS).intersection(columns)):
        raise InputError(
            f"a log has a row for each observation, but this has a {weights[0]} column, as a model or a "
            "summary does. If each row is one observation, rename that column"
        )
