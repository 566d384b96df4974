"""Reading the options of ``ucrlopt solve`` that are lists: a policy, values of states, or a set of states.

A list is typed with commas between its items, or is given as the path of a file that holds it.
"""

import os
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from .._util.errors import InputError
from .._util.text import counted
from .output import abbreviate
from .solve_report import AnyModel

if TYPE_CHECKING:
    from .._util.validation import PolicyLike

_POLICY_HEADINGS = ["state", "action"]


def parse_states(text: str, model: AnyModel, option: str) -> str | list[str]:
    """Read a set of states: the name of a label or of a state, or a list of those. A planner checks them."""
    if text in model.labels or text in map(str, model.states):  # Such a name may have commas in it.
        return text
    items = read_list(text, option)
    if not items:
        raise InputError(f"{option} needs a label, or a list of states")
    item, count = Counter(items).most_common(1)[0]
    if count > 1:  # The list may be a mask of zeros and ones.
        raise InputError(f"{option} names {item!r} twice. It needs a label, or a list of distinct states")
    return items[0] if len(items) == 1 else items


def parse_policy(text: str, model: AnyModel) -> "PolicyLike":
    """Read ``--follow``: a table, STATE=ACTION pairs, each state's action, or each pair's probability."""
    from .._util.validation import as_floats
    from ..io.tables import read_policy

    items = read_list(text, "--follow")
    if _is_file(text) and items[:2] == _POLICY_HEADINGS:
        return _check_no_extra_state(read_policy(Path(text)), model.n_states)
    index_of_label = {str(label): index for index, label in enumerate(model.actions)}
    if items and all("=" in item and item not in index_of_label for item in items):
        return _check_no_extra_state(_parse_state_action_pairs(items), model.n_states)

    n_pairs = model.n_states * model.n_actions
    if len(items) == model.n_states:
        return [_parse_action(item, index_of_label) for item in items]
    if len(items) == n_pairs:
        return as_floats(items, "--follow").reshape(model.n_states, -1)
    raise InputError(
        f"--follow needs {counted(model.n_states, 'action')} or "
        f"{counted(n_pairs, 'probability', 'probabilities')}, or the path of a file that lists them, "
        f"but it was given {counted(len(items), 'item')}"
    )


def _parse_state_action_pairs(items: list[str]) -> dict[int | str, int | str]:
    """Return the mapping of labels that some STATE=ACTION items give."""
    action_of_state: dict[int | str, int | str] = {}
    for item in items:
        state, _, action = (part.strip() for part in item.rpartition("="))
        if state in action_of_state:
            raise InputError(f"--follow names the state {state} twice")
        action_of_state[state] = action
    return action_of_state


def _check_no_extra_state(action_of_state: dict[int | str, int | str], n_states: int) -> "PolicyLike":
    # A planner refuses a mapping that lacks a state, but it ignores a state that the model lacks.
    if len(action_of_state) > n_states:
        raise InputError(f"--follow names {len(action_of_state):,} states, but the model has {n_states:,}")
    return action_of_state


def _parse_action(item: str, index_of_label: dict[str, int]) -> int:
    """Return the index of an action that is given by its label, or by its index if no label is a number."""
    if item in index_of_label:
        return index_of_label[item]
    labels_are_words = not any(label.lstrip("+-").isdecimal() for label in index_of_label)
    if labels_are_words and item.isdecimal() and int(item) < len(index_of_label):
        return int(item)
    raise InputError(
        f"--follow: {item!r} is not one of the actions, which are {abbreviate(list(index_of_label))}"
    )


def read_list(text: str, option: str) -> list[str]:
    """Return the items of a list that was typed, or that a file holds, with commas or lines between them."""
    if _is_file(text):
        try:
            text = Path(text).read_text(encoding="utf-8-sig")
        except (OSError, UnicodeError) as error:
            raise InputError(f"{option}: cannot read {text} as UTF-8 text: {error}") from None
    items = []
    for line in text.splitlines():
        if line.strip():
            items += [item.strip() for item in line.split(",")]
    return items


def _is_file(text: str) -> bool:
    return os.path.isfile(text)  # noqa: PTH113 (A long list is no valid path, for which pathlib raises.)
