"""The columns of a log: what each heading means, and the labels and flags in its cells."""

import math
import re
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._util.arrays import Bools, Floats, Ints, Label
from .._util.errors import InputError
from .._util.validation import as_floats
from . import cells as _cells

Cells: TypeAlias = NDArray[Any]
RowError: TypeAlias = Callable[[int, str], InputError]
"""Makes the error about a row, which is counted from 0."""

MISSING = -1
"""The index of a state that a cell does not give."""

_PREFIX = r"(?:is|has|was|next|episode|ep|game|env|infos?)*"
_SUFFIX = r"s?(?:flags?)?"
_TERMINATED = re.compile(rf"{_PREFIX}(?:terminated?|termination|terminal){_SUFFIX}")
_TRUNCATED = re.compile(rf"{_PREFIX}(?:timelimit)?(?:truncated?|truncation|timeout|timedout){_SUFFIX}")
_DONE = re.compile(rf"{_PREFIX}done{_SUFFIX}")
_SHORT_TERMINATED = re.compile(rf"{_PREFIX}term{_SUFFIX}")
_SHORT_TRUNCATED = re.compile(rf"{_PREFIX}(?:trunc|timelimit){_SUFFIX}")
_LAST = re.compile(rf"{_PREFIX}(?:last|end|ended|endofepisode|over|finished|final|absorbing|reset){_SUFFIX}")
_FIRST = re.compile(rf"{_PREFIX}(?:first|start|newepisode){_SUFFIX}")
_FINAL_STATE = re.compile(r"(?:infos?)?(?:final|terminal|realnext)(?:obs|observations?|states?)")
_ENVIRONMENT = re.compile(r"(?:sub)?env(?:ironment)?(?:id|idx|index|num)?s?")

_YES = {"true", "t", "yes", "y", "1", "1.0", "1,0"}
_NO = {"false", "f", "no", "n", "0", "0.0", "0,0", ""}
_NO_NUMBER = re.compile(r"|[-+]?(?:nan|inf|infinity)|<na>|#n/a|#\w+[!?]|#div/0!", re.IGNORECASE)
_NO_STATE = re.compile(r"None|NaT|NA|N/A|n/a|NULL|null")
"""What programs write for a missing value, though an action may well be called so."""
_ROUNDED = re.compile(r"[-+]?\d(?:[.,]\d+)?[eE]\+(?:1[6-9]|[2-9]\d)")
"""A whole number with more digits than a float holds."""


class Column(NamedTuple):
    heading: str
    cells: Cells


class Flags(NamedTuple):
    heading: str
    marked: Bools


class Rows(NamedTuple):
    """A log as it was written. States and actions are indices into their labels."""

    state_labels: Sequence[Label]
    action_labels: Sequence[Label]
    state: Ints
    action: Ints
    reward: Floats
    next_state: Ints | None
    next_cells: Cells | None  # As they were written, for messages.
    final_state: Ints | None  # Gymnasium's info["final_obs"].
    terminated: Flags | None
    truncated: Flags | None
    done: list[Flags]  # These mark ends or starts of episodes, and their headings do not say of which kind.
    environment: Ints | None
    others: list[Column]
    width: int  # The number of environments, if the columns were (T, N) arrays. Otherwise 1.
    error: RowError


def transition_error(row: int, message: str) -> InputError:
    return InputError(f"transition {row}: {message}")


def bare(heading: str) -> str:
    """A heading in lower case, without spaces or punctuation."""
    return re.sub(r"[\W_]", "", heading.lower())


def as_cells(column: Any) -> Cells:
    """A column as an array. A list's items stay as they are, since a common type may merge or rename them."""
    if np.ma.isMaskedArray(column):
        return np.where(np.ma.getmaskarray(column), np.array(None), column.data.astype(object))
    if hasattr(column, "to_pylist") and column.null_count:  # Arrow's own conversion can fill in a category.
        column = column.to_pylist()
    if hasattr(column, "__array__"):
        return np.asarray(column)
    try:
        return np.array(column, dtype=object)
    except ValueError:  # Its items are arrays of several shapes.
        return np.fromiter(column, object)


def read_rows(
    main: dict[str, Cells], others: Sequence[Column], declared: Collection[str], error: RowError
) -> Rows:
    """Check a log's columns, and find those that describe its episodes.

    Args:
        main: The columns state, action and reward, and next_state if there is one.
        others: All other columns.
        declared: The names that the user listed as states or actions. None of them is a missing value.
        error: Makes the error about a row.
    """
    reward = as_floats(main["reward"], "reward")
    shape = _shape(reward)
    fits = len(shape) in (1, 2) and all(_shape(cells) == shape for cells in main.values())
    if not fits or not reward.size:
        shapes = ", ".join(f"{name} has shape {cells.shape}" for name, cells in main.items())
        raise InputError(
            "state, action, reward and next_state must be non-empty sequences of one length, with one label "
            f"or number for each transition, but {shapes}"
        )
    if not np.isfinite(reward).all():
        raise InputError(f"transition {np.isfinite(reward).argmin()} has a reward that is not finite")

    roles = _by_role(others, shape)
    observations: dict[str, Cells] = {
        name: main[name].ravel() for name in ("state", "next_state") if name in main
    }
    for heading, cells in roles["final_state"][:1]:
        observations["final_state"] = cells
        if "realnext" in bare(heading):
            observations.setdefault("next_state", cells)
    state_labels, states = _labels(observations, declared, error)
    action_labels, actions = _labels({"action": main["action"].ravel()}, declared, error)
    terminated = _only_flags(roles["terminated"], error)
    done = [_flags(column, error) for column in roles["done"] + roles["last"] + roles["first"]]
    return Rows(
        state_labels=state_labels,
        action_labels=action_labels,
        state=states["state"],
        action=actions["action"],
        reward=reward.ravel(),
        next_state=states.get("next_state"),
        next_cells=observations.get("next_state"),
        final_state=states.get("final_state"),
        terminated=terminated,
        truncated=_only_flags(roles["truncated"], error),
        done=done,
        environment=distinct(roles["environment"][0].cells)[1] if roles["environment"] else None,
        others=roles["other"]
        + [column for column in roles["final_state"] if "realnext" not in bare(column[0])],
        width=shape[1] if len(shape) == 2 else 1,
        error=error,
    )


def marks_starts(heading: str) -> bool:
    """Whether a column is one like ``is_first``, which is true where a log begins."""
    return bool(_FIRST.fullmatch(bare(heading)))


def _shape(cells: Cells) -> tuple[int, ...]:
    """A column's shape, without the last axes of length 1 that replay buffers have."""
    shape = cells.shape
    while len(shape) > 1 and shape[-1] == 1:
        shape = shape[:-1]
    return shape


def _by_role(columns: Sequence[Column], shape: tuple[int, ...]) -> dict[str, list[Column]]:
    names = ("terminated", "truncated", "done", "last", "first", "final_state", "environment", "other")
    roles: dict[str, list[Column]] = {name: [] for name in names}
    for heading, cells in columns:
        role = _role(heading, cells.ravel())
        if _shape(cells) == shape:
            roles[role].append(Column(heading, cells.ravel()))
        elif role not in ("other", "environment"):
            raise InputError(f"the columns must be of one length, but {heading} has shape {cells.shape}")
    return roles


def _role(heading: str, cells: Cells) -> str:
    name = bare(heading)
    for role, pattern in [("terminated", _TERMINATED), ("truncated", _TRUNCATED), ("done", _DONE)]:
        if pattern.fullmatch(name):
            return role
    # These words have other uses too, so the cells decide.
    short = {"terminated": _SHORT_TERMINATED, "truncated": _SHORT_TRUNCATED, "last": _LAST, "first": _FIRST}
    for role, pattern in short.items():
        if pattern.fullmatch(name) and _holds_flags(cells):
            return role
    # Gymnasium's _final_obs is the mask of final_obs, and terminal_state may be a flag.
    if _FINAL_STATE.fullmatch(name) and not re.search(r"(?:^|[\W_])_final", heading):
        is_flag = name.endswith("state") and _holds_flags(cells)
        return "last" if is_flag else "final_state"
    return "environment" if _ENVIRONMENT.fullmatch(name) else "other"


def distinct(cells: Cells) -> tuple[list[Any], Ints]:
    """A column's distinct values, and each row's index into them. Names go by first appearance."""
    if cells.dtype.kind in "iu" and cells.size and 0 <= cells.min() <= cells.max() <= cells.size:
        is_used = np.bincount(cells.astype(np.intp)) > 0  # Most labels are small, and need no sort.
        return np.flatnonzero(is_used).tolist(), (is_used.cumsum() - 1)[cells]
    if cells.dtype.kind in "biuf":
        values, index = np.unique(cells, return_inverse=True)
        return list(values), index
    items = cells.tolist()
    try:
        places = dict.fromkeys(items, 0)
    except TypeError:
        items = [_hashable(item) for item in items]
        places = dict.fromkeys(items, 0)
    places = {item: place for place, item in enumerate(places)}
    return list(places), np.fromiter(map(places.__getitem__, items), np.intp, len(items))


def _hashable(item: object) -> object:
    if isinstance(item, np.ndarray):
        return item.item() if item.size == 1 else _hashable(item.tolist())
    if isinstance(item, list | tuple):
        return tuple(map(_hashable, item))
    return str(item) if isinstance(item, dict | set) else item


def _words(cells: Cells) -> tuple[list[str], Ints]:
    values, index = distinct(cells)
    return [str(value).strip().lower() for value in values], index


def _holds_flags(cells: Cells) -> bool:
    return set(_words(cells)[0]) <= _YES | _NO


def _flags(column: Column, error: RowError) -> Flags:
    words, index = _words(column.cells)
    for place, word in enumerate(words):
        if word not in _YES | _NO:
            fault = f"{column.heading} marks an episode's end, so it is true or false, not {word[:60]!r}"
            raise error(int((index == place).argmax()), fault)
    return Flags(column.heading, np.array([word in _YES for word in words])[index])


def _only_flags(columns: Sequence[Column], error: RowError) -> Flags | None:
    """The flags of columns whose headings mean the same."""
    if not columns:
        return None
    first, *more = (_flags(column, error) for column in columns)
    for other in more:
        if (differs := other.marked != first.marked).any():
            fault = f"the columns {first.heading} and {other.heading} differ. Remove the one that is wrong"
            raise error(int(differs.argmax()), fault)
    return first


def _labels(
    columns: dict[str, Cells], declared: Collection[str], error: RowError
) -> tuple[Sequence[Label], dict[str, Ints]]:
    """The labels that some columns share, and each column as indices into them.

    Each column is reduced to text on its own, so that no conversion to a common type merges two labels.
    """
    texts: dict[str, list[str | None]] = {}
    indices: dict[str, Ints] = {}
    for name, cells in columns.items():
        values, indices[name] = distinct(cells)
        texts[name] = [_text(value, declared, is_state=name != "action") for value in values]
        for place, (value, text) in enumerate(zip(values, texts[name], strict=True)):
            if text is None and name in ("state", "action"):
                fault = "is a missing value, or not finite"
            elif text is not None and _is_rounded(value):
                fault = "is too large for a float to keep labels apart. Store the column as integers"
            else:
                continue
            raise error(int((indices[name] == place).argmax()), f"{name} {str(value)!r} {fault}")

    given = [text for column in texts.values() for text in column if text is not None]
    try:
        labels, places = _cells.labels(given)
    except _cells.BadCell as bad:
        name = next(name for name in texts if bad.cell in texts[name])
        row = (indices[name] == texts[name].index(bad.cell)).argmax()
        raise error(int(row), f"{name} {bad}") from None
    place_of = {None: MISSING} | dict(zip(given, places.tolist(), strict=True))
    return labels, {name: np.array([place_of[text] for text in texts[name]])[indices[name]] for name in texts}


def _text(value: object, declared: Collection[str], *, is_state: bool) -> str | None:
    """A label as a file would give it, or None for a missing value."""
    if isinstance(value, int | np.integer):
        return str(value)
    if value is None:
        return None
    if isinstance(value, float | np.floating):
        if not math.isfinite(value):
            return None
        return str(int(value)) if value == int(value) else str(value)
    text = str(value).strip()
    is_missing = _NO_NUMBER.fullmatch(text) or (is_state and _NO_STATE.fullmatch(text))
    return None if is_missing and text not in declared else text


def _is_rounded(value: object) -> bool:
    """Whether neighbouring whole numbers are one float at this size."""
    if isinstance(value, float | np.floating):
        return bool(np.spacing(np.abs(value)) > 1)
    return isinstance(value, str) and bool(_ROUNDED.fullmatch(value))
