"""Observed transitions, reduced to what confidence sets need."""

import numbers
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from .._arrays import Floats, Ints, floats, whole
from .._errors import InputError
from . import _cells, _checks
from ._checks import Label
from ._files import blaming
from ._model import Frozen
from ._table import Table

_Column: TypeAlias = tuple[Sequence[Label], Ints]
"""Distinct labels, and each row's index into them."""


class TransitionLog(Frozen):
    """Counts and reward sums of observed transitions. It is immutable.

    Args:
        state: The label, a whole number or a name, of each transition's state.
        action: Each transition's action.
        reward: Each transition's reward.
        next_state: Each transition's successor.
        states: Every state's label, or their number if they are 0, 1, 2, ... By default only those seen, in
            ascending order or for names by first appearance. A guarantee covers only states that are listed.
        actions: The same for actions.

    Attributes:
        counts: A CSR array of shape (S·A, S): how often the pair (s, a), in row s·A + a, led to each state.
        visits: The (S, A) number of transitions from each pair.
        reward_sums: The (S, A) sum of each pair's rewards.
        reward_squares: The (S, A) sum of their squares.
        reward_range: The least and greatest reward seen. They may be equal.
        start: The index of the first transition's state.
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

    def __init__(
        self,
        state: ArrayLike,
        action: ArrayLike,
        reward: ArrayLike,
        next_state: ArrayLike,
        *,
        states: int | Iterable[Label] | None = None,
        actions: int | Iterable[Label] | None = None,
    ) -> None:
        paid = floats(reward, "reward")
        columns = [np.asarray(column) for column in (state, next_state, action)]
        if paid.ndim != 1 or not paid.size or any(column.shape != paid.shape for column in columns):
            raise InputError("state, action, reward and next_state must be non-empty sequences of one length")
        if not np.isfinite(paid).all():
            raise InputError(f"transition {np.isfinite(paid).argmin()} has a reward that is not finite")
        self._tally(_index(np.concatenate(columns[:2])), _index(columns[2]), paid, states, actions)

    def __repr__(self) -> str:
        sizes = f"{self.n_transitions:,} transitions, {self.n_states:,} states, {self.n_actions:,} actions"
        return f"<TransitionLog: {sizes}>"

    def _tally(
        self, ends: _Column, choices: _Column, reward: Floats, all_states: Any, all_actions: Any
    ) -> None:
        """``ends`` indexes the states and then the successors; ``choices`` indexes the actions."""
        states, index = _among(ends, all_states, "states")
        actions, action = _among(choices, all_actions, "actions")
        shape = len(states), len(actions)
        _checks.check_size(*shape)
        state, successor = np.split(index.astype(np.int32), 2)
        pair, n_rows = (state * shape[1] + action).astype(np.int32), shape[0] * shape[1]
        fields = {
            "n_states": shape[0],
            "n_actions": shape[1],
            "n_transitions": len(pair),
            "states": states,
            "actions": actions,
            "counts": sparse.csr_array((np.ones(len(pair), np.int64), (pair, successor)), (n_rows, shape[0])),
            "visits": np.bincount(pair, None, n_rows).reshape(shape),
            "reward_sums": np.bincount(pair, reward, n_rows).reshape(shape),
            "reward_squares": np.bincount(pair, reward**2, n_rows).reshape(shape),
            "reward_range": (float(reward.min()), float(reward.max())),
            "start": int(state[0]),
        }
        self.__setstate__(fields)


def _index(column: Any) -> _Column:
    """A column's distinct labels, as a file would give them, and its indices into them."""
    if column.dtype.kind in "iu":
        labels, index = np.unique(column, return_inverse=True)
        return labels.tolist(), index
    return _cells.labels([str(label) for label in column.tolist()])


def _among(column: _Column, declared: Any, name: str) -> _Column:
    """The labels to use, declared or else seen, and the indices renumbered to match."""
    seen, index = column
    if declared is None:
        return _checks.labels(seen, len(seen), name), index
    if isinstance(declared, numbers.Real):
        declared = range(whole(declared, name, most=_checks.MAX_STATES))
    labels = _checks.labels(listed := list(declared), len(listed), name)
    place = {str(label): position for position, label in enumerate(labels)}
    for label in seen:
        if str(label) not in place:
            raise InputError(f"the log has {label!r}, which is not among the {name} given")
    return labels, np.array([place[str(label)] for label in seen])[index]


def load_log(
    path: str | os.PathLike[str],
    *,
    states: int | Iterable[Label] | None = None,
    actions: int | Iterable[Label] | None = None,
) -> TransitionLog:
    """Read a table with one observed transition a row: state, action, reward, next_state.

    The file may be written in any of the ways that a model's table may. The options are `TransitionLog`'s.
    """
    path = Path(path).expanduser()
    with blaming(path):
        table = Table(path, ("state", "action", "next_state", "reward"))
        for weight in sorted({"probability", "count", "weight"} & set(table.columns)):
            raise InputError(
                f"a log has a row for each observation, but this has a {weight} column, as a model or a "
                "summary does. If each row is one observation, rename that column"
            )
        (reward,) = table.numbers("reward")
        log = object.__new__(TransitionLog)
        log._tally(table.labels("state", "next_state"), table.labels("action"), reward, states, actions)
        return log
