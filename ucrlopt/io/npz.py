"""Models in NumPy's ``.npz`` archives.

`write_archive` stores all of a model, and `read_archive` gives it back bit for bit. Such an archive is
recognised by its array ``ucrlopt_model``, which holds the version of the format. The manual's page on files
lists the other arrays. Any other archive is taken to hold a user's own arrays, in the layout of `MDP`, of
pymdptoolbox or of QuantEcon. Pickled objects are never loaded, since loading one can run any code.
"""

import json
import zipfile
import zlib
from pathlib import Path
from typing import Any, TypeAlias, cast

import numpy as np
from scipy import sparse

from .._util.errors import InputError
from ..mdp.layouts import entry_rows
from ..mdp.model import (
    MDP,
    EpisodicTask,
    ModelOptions,
    build_outcome_model,
    episodic_task,
    impossible_transition_rewards,
    possible_rewards,
    possible_transitions,
    with_episodic_task,
)
from ..mdp.outcomes import Outcomes
from ..mdp.rewards import TransitionRewards, flat_index, shows_pair_rewards
from ..mdp.state_labels import labels_from_indices

FORMAT_VERSION = 3

_ArchiveEntries: TypeAlias = dict[str, Any]
"""The entries of an archive by name. Each is an array, a number or a string, and none has been checked."""

_VERSION_KEY = "ucrlopt_model"
_EPISODIC_PREFIX = "episodic_"
"""The entries of a model's `EpisodicTask` have the same names as the model's own, after this prefix."""
_OUTCOME_PREFIX = "outcome_"
_OUTCOME_TOLERANCE = 1e-12
"""By what share the stored transitions may differ from those that the stored outcomes give. They are equal,
unless another processor or another version of NumPy rounds a sum differently."""
_BAD_ARCHIVE_ERRORS = (
    ValueError,
    TypeError,
    LookupError,
    EOFError,
    MemoryError,
    zipfile.BadZipFile,
    zlib.error,
)
"""What is raised by a broken archive, or by one whose entries are missing or have the wrong shape."""


def write_archive(mdp: MDP, path: Path) -> None:
    """Write all that a model holds to an ``.npz`` file."""
    entries = _model_to_entries(mdp)
    task = episodic_task(mdp)
    if task is not None:
        task_entries = _model_to_entries(task.mdp) | {"ended": task.ended}
        entries |= {_EPISODIC_PREFIX + key: entry for key, entry in task_entries.items()}
    entries = {_VERSION_KEY: FORMAT_VERSION} | entries
    with path.open("wb") as file:
        np.savez_compressed(file, **entries)


def _model_to_entries(mdp: MDP) -> _ArchiveEntries:
    labels = {"states": mdp.states, "actions": mdp.actions}
    if mdp.outcomes is not None:
        labels["outcomes"] = mdp.outcomes.labels
    custom_labels = {key: value for key, value in labels.items() if not isinstance(value, range)}
    entries = {
        "indptr": mdp.transitions.indptr,
        "indices": mdp.transitions.indices,
        "probabilities": mdp.transitions.data,
        "transition_rewards": mdp.transition_rewards,
        "available": mdp.available,
        "start": mdp.start,
        "reward_range": mdp.reward_range,
        "reward_distribution": mdp.reward_distribution,
        "labels": json.dumps(custom_labels | {"name": mdp.name}),
    }
    if mdp.labels:
        indices = {name: states.tolist() for name, states in mdp.labels.indices().items()}
        entries["state_labels"] = json.dumps(indices)
    if mdp.has_costs:
        entries["has_costs"] = True
    impossible_rewards = impossible_transition_rewards(mdp)
    if impossible_rewards is not None:  # The format calls the impossible transitions the "other" ones.
        entries["other_transitions"] = impossible_rewards.index
        entries["other_rewards"] = impossible_rewards.listed
        entries["default_rewards"] = impossible_rewards.default
    if mdp.outcomes is not None:
        entries["outcome_next_state"] = mdp.outcomes.next_state
        entries["outcome_reward"] = mdp.outcomes.reward
        entries["outcome_groups"] = mdp.outcomes.groups
        entries["outcome_possible"] = mdp.outcomes.possible
        entries["outcome_probabilities"] = mdp.outcome_probabilities
    return entries


def read_archive(path: Path) -> MDP:
    """Return the model in an ``.npz`` file: one that `write_archive` wrote, or a user's own arrays."""
    with path.open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                arrays = {key: np.asarray(archive[key]) for key in archive.files}
            # A number or a string is stored as an array with no axes.
            entries = {key: array if array.ndim else array.item() for key, array in arrays.items()}
            if _VERSION_KEY in entries:
                return _read_saved_model(entries)
            return _read_users_arrays({"name": path.stem} | entries)
        except InputError:  # This is a ValueError too, but its message already names the cause.
            raise
        except _BAD_ARCHIVE_ERRORS as error:
            cause = f"{type(error).__name__}: {error}"
            raise InputError(
                f"this file is damaged, or is not an .npz archive of plain arrays ({cause})"
            ) from None


def _read_saved_model(entries: _ArchiveEntries) -> MDP:
    version = entries[_VERSION_KEY]
    if version not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"the file has format version {version}, but this version of ucrlopt reads only format versions "
            f"up to {FORMAT_VERSION}. Upgrade ucrlopt"
        )
    mdp = _entries_to_model(entries, version)
    task_keys = [key for key in entries if key.startswith(_EPISODIC_PREFIX)]
    if not task_keys:
        return mdp
    task_entries = {key.removeprefix(_EPISODIC_PREFIX): entries[key] for key in task_keys}
    task_mdp = _entries_to_model(task_entries, version)
    ended = task_entries["ended"].astype(bool).reshape(task_mdp.n_states)
    return with_episodic_task(mdp, EpisodicTask(mdp=task_mdp, ended=ended))


def _entries_to_model(entries: _ArchiveEntries, version: int) -> MDP:
    """Invert `_model_to_entries`. The constructors check the result as they would a user's arrays."""
    mdp = _model_from_transitions(entries, version)
    if not any(key.startswith(_OUTCOME_PREFIX) for key in entries):
        return mdp
    try:
        with_outcomes = _model_from_outcomes(entries, mdp)
    except InputError as error:
        raise InputError(f"the outcomes in this file are damaged: {error}") from None
    if not _have_same_transitions(with_outcomes, mdp):
        raise InputError(
            "the outcomes in this file do not give the transitions and rewards that it stores. To change a "
            "model, build it with MDP.from_outcomes and save it again"
        )
    return with_outcomes


def _model_from_outcomes(entries: _ArchiveEntries, plain: MDP) -> MDP:
    """Return the model that the stored outcomes give, with the pairs, labels and settings of ``plain``."""
    outcomes = Outcomes(
        entries["outcome_next_state"],
        entries["outcome_reward"],
        entries["outcome_groups"],
        plain.available,
        possible=entries["outcome_possible"],
        states=plain.states,
        actions=plain.actions,
        outcome_labels=json.loads(entries["labels"]).get("outcomes"),
    )
    return build_outcome_model(
        outcomes,
        entries["outcome_probabilities"],
        start=plain.start,
        reward_range=plain.reward_range,
        reward_distribution=plain.reward_distribution,
        labels=plain.labels,
        has_costs=plain.has_costs,
        name=plain.name,
    )


def _have_same_transitions(first: MDP, second: MDP) -> bool:
    """Return whether two models have the same transitions with the same rewards, apart from rounding."""
    # A mean reward may be far smaller than the rewards that it averages, so its error is relative to those.
    reward_tolerance = _OUTCOME_TOLERANCE * np.abs(possible_rewards(first)).max()
    return (
        np.array_equal(possible_transitions(first), possible_transitions(second))
        and np.allclose(first.transitions.data, second.transitions.data, rtol=_OUTCOME_TOLERANCE, atol=0)
        and np.allclose(first.transition_rewards, second.transition_rewards, rtol=0, atol=reward_tolerance)
    )


def _model_from_transitions(entries: _ArchiveEntries, version: int) -> MDP:
    """Return the model that the stored transitions give, which has no outcomes."""
    n_states, n_actions = entries["available"].shape
    n_pairs = n_states * n_actions
    csr_arrays = entries["probabilities"], entries["indices"], entries["indptr"]
    transitions = sparse.csr_array(csr_arrays, shape=(n_pairs, n_states))
    pair = entry_rows(transitions)
    transition_rewards = entries["transition_rewards"].reshape(pair.shape)
    options = _model_options(entries | json.loads(entries["labels"]))
    if "state_labels" in entries:
        options["labels"] = labels_from_indices(json.loads(entries["state_labels"]), n_states)

    if version == 1:
        # This version does not say whether rewards belong to pairs, so that is inferred as for a table.
        has_pair_rewards = shows_pair_rewards(pair, transitions.indices, transition_rewards)
    else:
        has_pair_rewards = "default_rewards" not in entries
    if has_pair_rewards:
        pair_rewards = np.zeros(n_pairs)
        pair_rewards[pair] = transition_rewards
        return MDP(transitions, pair_rewards.reshape(n_states, n_actions), **options)

    impossible_rewards = TransitionRewards(
        n_states=n_states,
        index=entries.get("other_transitions", np.empty(0, np.int64)),
        listed=entries.get("other_rewards", np.empty(0)),
        default=entries.get("default_rewards", np.full(n_pairs, np.nan)).reshape(n_pairs),
    )
    possible = flat_index(pair, transitions.indices, n_states)
    return MDP(transitions, impossible_rewards.with_listed(possible, transition_rewards), **options)


def _read_users_arrays(entries: _ArchiveEntries) -> MDP:
    """Return the model in arrays whose names show their layout."""
    options = _model_options(entries)
    if "transitions" in entries and "rewards" in entries:
        return MDP(entries["transitions"], entries["rewards"], **options)
    if "R" in entries and "Q" in entries:
        s_indices, a_indices = entries.get("s_indices"), entries.get("a_indices")
        return MDP.from_quantecon(
            entries["R"], entries["Q"], s_indices=s_indices, a_indices=a_indices, **options
        )
    if "P" in entries and "R" in entries:
        shape = np.shape(entries["P"])
        if len(shape) == 3 and shape[0] == shape[1] == shape[2] > 1:
            raise InputError(
                f"P has shape {shape}, which may be (A, S, S) or (S, A, S). Store arrays named transitions "
                "and rewards, with transitions of shape (S, A, S), or use MDP.from_mdptoolbox"
            )
        if len(shape) == 3 and shape[0] == shape[2]:  # The shape is (S, A, S), and not (A, S, S).
            return MDP(entries["P"], entries["R"], **options)
        return MDP.from_mdptoolbox(entries["P"], entries["R"], **options)
    found = ", ".join(key for key in entries if key != "name") or "nothing"
    raise InputError(
        "the archive needs the arrays transitions and rewards, or P and R, or R and Q, but it contains "
        f"{found}"
    )


def _model_options(entries: _ArchiveEntries) -> ModelOptions:
    """Return the entries that are keyword arguments of `MDP`, which checks them."""
    keys = ModelOptions.__annotations__.keys() - {"labels"}  # An array cannot hold that mapping.
    return cast(ModelOptions, {key: entries[key] for key in keys if key in entries})
