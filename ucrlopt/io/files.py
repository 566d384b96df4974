"""Models in NumPy archives, and errors that name their file."""

import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from .._util.errors import InputError
from ..mdp.model import (
    MDP,
    Episodic,
    entry_rows,
    episodic_form,
    other_rewards,
    shows_pair_rewards,
    with_fields,
)
from ..mdp.rewards import TransitionRewards, flat_index

FORMAT_VERSION = 2
_EPISODIC = "episodic_"
"""What the names of the arrays of a model's episodic form begin with."""


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Report what goes wrong with a file under its name."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def write_archive(mdp: MDP, path: Path) -> None:
    """Write all that a model holds to an ``.npz`` file."""
    arrays = _arrays_of(mdp)
    if episodic := episodic_form(mdp):
        own = _arrays_of(episodic.mdp) | {"ended": episodic.ended}
        arrays |= {_EPISODIC + key: array for key, array in own.items()}
    with path.open("wb") as file:
        np.savez_compressed(file, ucrlopt_model=FORMAT_VERSION, **arrays)


def _arrays_of(mdp: MDP) -> dict[str, Any]:
    labels = {"states": mdp.states, "actions": mdp.actions}
    named = {key: value for key, value in labels.items() if not isinstance(value, range)}
    arrays = {
        "indptr": mdp.transitions.indptr,
        "indices": mdp.transitions.indices,
        "probabilities": mdp.transitions.data,
        "transition_rewards": mdp.transition_rewards,
        "available": mdp.available,
        "start": mdp.start,
        "reward_range": mdp.reward_range,
        "reward_distribution": mdp.reward_distribution,
        "labels": json.dumps(named | {"name": mdp.name}),
    }
    if others := other_rewards(mdp):
        arrays["other_transitions"] = others.index
        arrays["other_rewards"] = others.listed
        arrays["default_rewards"] = others.default
    return arrays


def read_archive(path: Path) -> MDP:
    """The model in an ``.npz`` file: one that `save` wrote, or a user's own arrays."""
    with path.open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                arrays = {key: np.asarray(archive[key]) for key in archive.files}
            arrays = {key: array if array.ndim else array.item() for key, array in arrays.items()}
            if "ucrlopt_model" in arrays:
                return _stored(arrays)
            return _from_arrays({"name": path.stem} | arrays)
        except InputError:
            raise
        except (
            ValueError,
            TypeError,
            LookupError,
            EOFError,
            MemoryError,
            zipfile.BadZipFile,
            zlib.error,
        ) as error:
            raise InputError(
                f"this is no intact .npz of plain arrays ({type(error).__name__}: {error})"
            ) from None


def _options(arrays: dict[str, Any]) -> dict[str, Any]:
    names = ["start", "available", "reward_range", "reward_distribution", "states", "actions", "name"]
    return {name: arrays[name] for name in names if name in arrays}


def _stored(arrays: dict[str, Any]) -> MDP:
    version = arrays["ucrlopt_model"]
    if version not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"its format is version {version}, and this release reads up to {FORMAT_VERSION}: upgrade"
        )
    mdp = _model_of(arrays, version)
    own = {key.removeprefix(_EPISODIC): array for key, array in arrays.items() if key.startswith(_EPISODIC)}
    if not own:
        return mdp
    episodic = _model_of(own, version)
    return with_fields(
        mdp, _episodic=Episodic(episodic, own["ended"].astype(bool).reshape(episodic.n_states))
    )


def _model_of(arrays: dict[str, Any], version: int) -> MDP:
    """The inverse of `_arrays_of`.

    Version 1 does not say whether rewards belong to pairs, so that is inferred as for a table.
    """
    shape = n_states, n_actions = arrays["available"].shape
    rows = arrays["probabilities"], arrays["indices"], arrays["indptr"]
    transitions = sparse.csr_array(rows, shape=(n_states * n_actions, n_states))
    pair = entry_rows(transitions)
    paid = arrays["transition_rewards"].reshape(pair.shape)
    options = _options(arrays | json.loads(arrays["labels"]))

    if version == 1:
        by_pair = shows_pair_rewards(pair, transitions.indices, paid)
    else:
        by_pair = "default_rewards" not in arrays
    if by_pair:
        table = np.zeros(shape)
        table.ravel()[pair] = paid
        return MDP(transitions, table, **options)
    others = TransitionRewards(
        n_states,
        arrays.get("other_transitions", np.empty(0, np.int64)),
        arrays.get("other_rewards", np.empty(0)),
        arrays.get("default_rewards", np.full(shape, np.nan)).reshape(n_states * n_actions),
    )
    rewards = others.with_listed(flat_index(pair, transitions.indices, n_states), paid)
    return MDP(transitions, rewards, **options)


def _from_arrays(arrays: dict[str, Any]) -> MDP:
    options = _options(arrays)
    if {"transitions", "rewards"} <= arrays.keys():
        return MDP(arrays["transitions"], arrays["rewards"], **options)
    if {"R", "Q"} <= arrays.keys():
        indices = {key: arrays.get(key) for key in ("s_indices", "a_indices")}
        return MDP.from_quantecon(arrays["R"], arrays["Q"], **indices, **options)
    if {"P", "R"} <= arrays.keys():
        shape = np.shape(arrays["P"])
        if len(shape) == 3 and shape[0] == shape[1] == shape[2] > 1:
            raise InputError(
                f"P has shape {shape}, which may be (A, S, S) or (S, A, S). Store it as (S, A, S), named "
                "transitions, with rewards, or use MDP.from_mdptoolbox"
            )
        make = MDP if shape[:1] == shape[2:] else MDP.from_mdptoolbox
        return make(arrays["P"], arrays["R"], **options)
    found = ", ".join(key for key in arrays if key != "name") or "nothing"
    raise InputError(
        f"it needs the arrays transitions and rewards, or P and R, or R and Q, but holds {found}"
    )
