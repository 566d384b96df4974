"""Writing a model to a file."""

import csv
import json
import os
import tempfile
from pathlib import Path

import numpy as np

from .._errors import InputError
from ._files import COLUMNS, FORMAT_VERSION, blaming, read_table
from ._model import MDP, entry_rows


def save(mdp: MDP, path: str | os.PathLike[str], *, table_only: bool = False) -> None:
    """Write a model so that `load` gives it back exactly. An existing file is replaced whole or not at all.

    ``.npz`` holds any model. ``.csv`` is a plain table of transitions that other tools read, with no place
    for a start, a reward range or a reward distribution. It is refused if reading it back would change any of
    those, or a label, unless ``table_only`` accepts that.
    """
    path = Path(path).expanduser()
    with blaming(path):
        if path.suffix.lower() not in (".csv", ".npz"):
            raise InputError("a model is saved as .csv or .npz")
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as folder:
            draft = Path(folder, "model")
            if path.suffix.lower() == ".npz":
                _write_archive(mdp, draft)
            else:
                _write_table(mdp, draft)
                if not table_only:
                    _check_nothing_lost(mdp, draft)
            draft.replace(path)


def _write_archive(mdp: MDP, path: Path) -> None:
    labels = {
        key: value for key in ("states", "actions") if not isinstance(value := getattr(mdp, key), range)
    }
    with path.open("wb") as file:
        np.savez_compressed(
            file,
            ucrlopt_model=FORMAT_VERSION,
            indptr=mdp.transitions.indptr,
            indices=mdp.transitions.indices,
            probabilities=mdp.transitions.data,
            transition_rewards=mdp.transition_rewards,
            available=mdp.available,
            start=mdp.start,
            reward_range=mdp.reward_range,
            reward_distribution=mdp.reward_distribution,
            labels=json.dumps(labels | {"name": mdp.name}),
        )


def _write_table(mdp: MDP, path: Path) -> None:
    for label in (*mdp.states, *mdp.actions):
        if isinstance(label, str) and label.lstrip().startswith(("=", "+", "-", "@")):
            raise InputError(
                f"a spreadsheet would run the label {label!r} as a formula. Rename it, or use .npz"
            )
    state, action = np.divmod(entry_rows(mdp.transitions), mdp.n_actions)
    states, actions = np.array(mdp.states, object), np.array(mdp.actions, object)
    columns = states[state], actions[action], states[mdp.transitions.indices]
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(COLUMNS)
        writer.writerows(
            zip(*columns, mdp.transitions.data.tolist(), mdp.transition_rewards.tolist(), strict=True)
        )


def _check_nothing_lost(mdp: MDP, path: Path) -> None:
    advice = "Use .npz, or pass table_only=True"
    try:
        back = read_table(path)
    except InputError as error:
        raise InputError(f"the table would not read back ({error}). {advice}") from None
    lost = [
        f"the labels or order of its {key}"
        for key in ("states", "actions")
        if getattr(mdp, key) != getattr(back, key)
    ]
    settings = "start", "reward_range", "reward_distribution"
    lost += [f"its {key}" for key in settings if not np.array_equal(getattr(mdp, key), getattr(back, key))]
    if lost:
        raise InputError(f"a table would lose {' and '.join(lost)}. {advice}")
