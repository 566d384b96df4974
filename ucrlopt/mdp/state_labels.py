"""Sets of states: the named ones that a model carries, and those that a user gives as an argument.

A *state label* names a set of states, such as ``goal``, as in Storm and PRISM. A state may have any number of
them. It is not the state's own label, which is the one number or name that identifies the state.
"""

import difflib
import numbers
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .._util.arrays import Bools, Ints, Label
from .._util.errors import InputError
from .._util.text import counted

StatesLike: TypeAlias = ArrayLike | Iterable[Label]
"""Whatever `state_mask` takes."""

_NAMES_SHOWN = 10
"""How many labels or states an error message lists."""
_WHOLE_NUMBER = re.compile(r"[-+]?\d{1,100}", re.ASCII)


class StateLabels(Mapping[str, Bools]):
    """A read-only mapping from the name of each state label to its (S,) mask of states.

    It stores the indices of the states, because a file may give each of many states a label of its own.

    Args:
        n_states: The number of states, S.
        indices: The indices of the states that have each label. They are not checked.
    """

    def __init__(self, n_states: int, indices: Mapping[str, ArrayLike]) -> None:
        self.n_states = n_states
        self._indices = {name: np.unique(np.asarray(states, np.int64)) for name, states in indices.items()}

    def indices(self) -> dict[str, Ints]:
        """Return the indices of the states that have each label, in ascending order."""
        return {name: states.copy() for name, states in self._indices.items()}

    def names_by_state(self) -> defaultdict[int, list[str]]:
        """Return the names of the labels of each state, by the state's index."""
        names = defaultdict(list)
        for name, states in self._indices.items():
            for state in states.tolist():
                names[state].append(name)
        return names

    def __getitem__(self, name: str) -> Bools:
        mask = np.zeros(self.n_states, bool)
        mask[self._indices[name]] = True
        mask.flags.writeable = False
        return mask

    def __contains__(self, name: object) -> bool:
        return name in self._indices

    def __iter__(self) -> Iterator[str]:
        return iter(self._indices)

    def __len__(self) -> int:
        return len(self._indices)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Mapping):
            return NotImplemented
        return set(self) == set(other) and all(np.array_equal(self[name], other[name]) for name in self)

    def __repr__(self) -> str:
        sizes = [f"{name!r} on {counted(len(states), 'state')}" for name, states in self._indices.items()]
        return f"<labels: {_abbreviate(sizes) or 'none'}>"


NO_LABELS = StateLabels(0, {})


def check_state_labels(given: Mapping[str, StatesLike] | None, model_states: Sequence[Label]) -> StateLabels:
    """Return the state labels of a model, from a mask or a list of states for each name."""
    if given is None:
        return NO_LABELS
    if isinstance(given, StateLabels) and given.n_states == len(model_states):
        return given
    if not isinstance(given, Mapping):
        raise InputError(
            "labels must map each name to a mask or a list of states, as in {'goal': [3]}, and cannot be of "
            f"type {type(given).__name__}. To name the states themselves, use states"
        )
    finder = _StateFinder(model_states, NO_LABELS)
    indices = {}
    for name, states in given.items():
        if not isinstance(name, str) or not name:
            raise InputError(f"the name of a label must be text that is not empty, not {name!r}")
        indices[str(name)] = np.flatnonzero(finder.mask(states, f"labels[{name!r}]"))
    return StateLabels(len(model_states), indices)


def labels_from_indices(indices: object, n_states: int) -> StateLabels:
    """Return the state labels that a saved model gives in JSON, as a list of indices for each name."""

    def is_list_of_states(states: object) -> bool:
        return isinstance(states, list) and all(type(s) is int and 0 <= s < n_states for s in states)

    if not isinstance(indices, dict) or not all(map(is_list_of_states, indices.values())):
        raise InputError(f"each saved state label must list states from 0 to {n_states - 1}")
    return StateLabels(n_states, indices)


def state_mask(
    states: StatesLike, model_states: Sequence[Label], labels: Mapping[str, Bools], name: str
) -> Bools:
    """Return a new (S,) mask of the states that a user's argument stands for.

    Args:
        states: One of the following.

            - The name of a state label.
            - An (S,) mask of True and False.
            - One state. It is given by its own label, or by its index if no state's label is a whole number.
            - A list, set or array of states and of names of state labels. It may be empty.

            If a state and a state label have the same name, that name means the state label when it stands
            alone, and the state when it is in a list.
        model_states: The model's ``states``.
        labels: The model's ``labels``.
        name: What an error calls the argument.
    """
    return _StateFinder(model_states, labels).mask(states, name)


class _StateFinder:
    """Finds sets of states in one model, as `state_mask` describes."""

    def __init__(self, model_states: Sequence[Label], labels: Mapping[str, Bools]) -> None:
        self._states = model_states
        self._labels = labels
        self._is_numbered = isinstance(model_states, range)
        self._index_of = {} if self._is_numbered else {state: i for i, state in enumerate(model_states)}
        self._takes_indices = not any(_WHOLE_NUMBER.fullmatch(str(state)) for state in self._index_of)

    def mask(self, given: object, name: str) -> Bools:
        if isinstance(given, str) and given in self._labels:
            return self._labels[given].copy()
        if isinstance(given, np.ndarray) and given.dtype == bool and given.size:
            return self._check_mask(given, name)
        items = self._list_items(given, name)
        is_flag = [isinstance(item, bool | np.bool_) for item in items]
        if items and all(is_flag):
            return self._check_mask(np.array(items), name)
        if any(is_flag):
            raise InputError(f"{name} mixes True or False with states. Give a mask or a list of states")
        if np.iterable(given) and not isinstance(given, Set | range) and self._may_be_mask(items):
            raise InputError(
                f"{name} has a 0 or a 1 for each state, so it could be a mask or a list of states. Give a "
                "mask as True and False, or give the states as a set"
            )

        mask = np.zeros(len(self._states), bool)
        for item in items:
            index = self._index(item)
            if index is not None:
                mask[index] = True
            elif isinstance(item, str) and item in self._labels:
                mask |= self._labels[item]
            else:
                raise self._unknown_item_error(item, name)
        return mask

    def _list_items(self, given: object, name: str) -> list[object]:
        if isinstance(given, np.ndarray) and given.ndim <= 1:
            return list(np.atleast_1d(given).tolist())
        # A model that was given tuples as its states has their text as its labels.
        is_one_tuple = isinstance(given, tuple) and str(given) in self._index_of
        if is_one_tuple or (isinstance(given, str | numbers.Real) and not isinstance(given, bool)):
            return [given]
        if isinstance(given, Iterable) and not isinstance(given, Mapping | bytes | np.ndarray):
            return list(given)
        found = f"an array of shape {given.shape}" if isinstance(given, np.ndarray) else repr(given)
        raise InputError(f"{name} must be a label, a mask of the states or a list of states, not {found}")

    def _check_mask(self, mask: Bools, name: str) -> Bools:
        if mask.shape != (len(self._states),):
            raise InputError(
                f"{name} is a mask of shape {mask.shape}, but the model has "
                f"{counted(len(self._states), 'state')}"
            )
        return mask.copy()

    def _may_be_mask(self, items: Sequence[object]) -> bool:
        has_one_for_each_state = len(items) == len(self._states)
        return has_one_for_each_state and all(isinstance(x, numbers.Real) and x in (0, 1) for x in items)

    def _index(self, item: object) -> int | None:
        """Return the index of the state that an item names, or None."""
        if isinstance(item, str | tuple) and str(item) in self._index_of:
            return self._index_of[str(item)]
        number = _whole_number(item)
        if number is None:
            return None
        if self._is_numbered:
            return self._states.index(number) if number in self._states else None
        if self._takes_indices:
            return number if 0 <= number < len(self._states) else None
        # A command line gives the label 3 as "3", and a file may store it either way.
        return self._index_of.get(number, self._index_of.get(str(number)))

    def _unknown_item_error(self, item: object, name: str) -> InputError:
        states = _abbreviate([repr(state) for state in self._states[: _NAMES_SHOWN + 1]])
        if not isinstance(item, str) or _whole_number(item) is not None:
            shown = item.item() if isinstance(item, np.generic) else item
            return InputError(f"{name}: {shown!r} is not a state of the model, whose states are {states}")
        names = [*self._labels, *(state for state in self._index_of if isinstance(state, str))]
        name_of = {known.casefold(): known for known in names}
        nearest = difflib.get_close_matches(item.casefold(), name_of, n=1)
        hint = f" Did you mean {name_of[nearest[0]]!r}?" if nearest else ""
        labels = _abbreviate([repr(label) for label in self._labels])
        known_labels = f"Its labels are {labels}" if labels else "It has no labels"
        return InputError(
            f"{name}: {str(item)!r} is not a label or a state of the model.{hint} {known_labels}, and its "
            f"states are {states}"
        )


def _whole_number(item: object) -> int | None:
    """Return the whole number that an item is or spells, or None."""
    if isinstance(item, int | np.integer):
        return int(item)
    if isinstance(item, float | np.floating) and float(item).is_integer():
        return int(item)
    if isinstance(item, str) and _WHOLE_NUMBER.fullmatch(item.strip()):
        return int(item)
    return None


def _abbreviate(items: Sequence[str]) -> str:
    shown = ", ".join(items[:_NAMES_SHOWN])
    return shown if len(items) <= _NAMES_SHOWN else f"{shown}, ..."
