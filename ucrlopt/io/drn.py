"""Models in DRN, the explicit text format of the model checker Storm.

`drn_parser` shows the format and parses it. This module unpacks a compressed file, turns the parsed text into
a `TransitionListing`, and writes a listing as DRN.

DRN has no place for the names of states, the probabilities of the initial states, the reward settings,
caveats, rewards that depend on the next state, some state labels, or the fact that its rewards are costs. A
saved file keeps those as *metadata*: JSON in a comment on its first line, which Storm ignores. Error messages
call it the file's "ucrlopt comment".
"""

import gzip
import json
import lzma
import re
import tarfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, TypeAlias

import numpy as np

from .._util.arrays import Ints, Label
from .._util.errors import InputError
from .._util.text import printable
from .._util.validation import as_floats
from ..mdp.checks import check_labels
from ..mdp.model import ModelSettings
from ..mdp.rewards import TransitionRewards
from ..mdp.state_labels import StateLabels, labels_from_indices
from .drn_parser import METADATA_PREFIX, DrnContents, DrnMetadata, parse_drn
from .files import MAX_BYTES, decode_text
from .listing import TransitionListing, negated_ends

DRN_SUFFIX = r"\.drn(?:\.gz|\.xz)?"
"""A regular expression for the end of a DRN file's name."""

_INITIAL_LABEL = "init"
_COST_MODEL = "cost"
"""The name of the reward model in which a saved file lists a model's costs."""
_UNNAMED_CHOICE = "__NOLABEL__"
"""What Storm writes for a choice that has no name."""
_MAX_PAIRS_PER_CHOICE = 20
"""If each state has its own names for its choices, then making the names the actions leaves most pairs
unavailable. Above this ratio of pairs to choices, the choices are numbered instead."""
_INDEX_CAP = 2**40
"""A larger successor is lowered to this, so that it fits an int64. It is then refused as out of range."""


def read_drn(path: Path, options: str | None, *, needs_rewards: bool = True) -> TransitionListing:
    """Return the transitions that a DRN file lists, checked. `parse_drn` describes the other arguments."""
    contents = parse_drn(_read_unpacked_text(path), options, needs_rewards=needs_rewards)
    metadata, n_states = contents.metadata, contents.n_states
    choice_states, choice_names, lower_rewards, upper_rewards = zip(*contents.choices, strict=True)
    state_of_choice = np.array(choice_states)
    actions, action_of_choice = _assign_actions(state_of_choice, choice_names, metadata.get("actions", {}))

    # One array of floats is the fastest way to turn many tuples into columns. It holds the indices exactly.
    choice, successor, lines, lower, upper = np.array(contents.transitions, np.float64).T
    choice, lines = choice.astype(np.int64), lines.astype(np.int64)
    successor = successor.clip(max=_INDEX_CAP).astype(np.int64)
    lower_reward, upper_reward = np.array(lower_rewards)[choice], np.array(upper_rewards)[choice]
    if _lists_costs(contents):
        lower_reward, upper_reward = negated_ends(lower_reward, upper_reward)
    listing = TransitionListing(
        states=check_labels(metadata.get("states"), n_states, "the states in its ucrlopt comment"),
        actions=actions,
        state=state_of_choice[choice],
        action=action_of_choice[choice],
        successor=successor,
        lower=lower,
        upper=upper,
        lower_reward=lower_reward,
        upper_reward=upper_reward,
        lines=lines,
        state_labels=_read_state_labels(contents),
        has_costs=_lists_costs(contents),
        settings=_read_settings(contents, name=re.sub(f"(?i){DRN_SUFFIX}$", "", path.name)),
        caveats=tuple(printable(caveat) for caveat in metadata.get("caveats", ())),
        declares_pair_rewards=True,
        metadata_rewards=_read_metadata_rewards(contents, len(actions)),
    )
    listing.refuse(
        successor >= n_states, lambda row: f"the next state is not among the states 0 to {n_states - 1}"
    )
    listing.check_rows()
    listing.check_sums(choice)
    return listing


def _assign_actions(
    state: Ints, names: Sequence[str], saved_labels: Mapping[str, Label]
) -> tuple[Sequence[Label], Ints]:
    """Return the labels of the actions, and the index of each choice's action.

    In DRN each state has its own choices, whereas the states of an `MDP` share A actions. The choices' names
    become the actions if they tell the choices of each state apart, and `_MAX_PAIRS_PER_CHOICE` allows it.
    Otherwise the choices of each state become the actions 0, 1, 2 and so on.

    Args:
        state: The state of each choice, in ascending order.
        names: The name of each choice.
        saved_labels: The label that the metadata gives for each name. It may be empty.
    """
    distinct_names = list(dict.fromkeys(names))
    has_saved_labels = all(name in saved_labels for name in distinct_names)
    label_of: Mapping[str, Label]
    if has_saved_labels:
        label_of = saved_labels
    elif all(re.fullmatch(r"0|[1-9]\d{0,17}", name) for name in distinct_names):
        label_of = {name: int(name) for name in sorted(distinct_names, key=int)}
    else:
        label_of = {name: name for name in distinct_names}
    n_actions = len(label_of)
    index_of = {name: index for index, name in enumerate(label_of)}
    action = np.array([index_of[name] for name in names])

    names_tell_choices_apart = len(np.unique(state * n_actions + action)) == len(names)
    n_pairs = (state[-1] + 1) * n_actions
    names_are_shared = n_pairs <= _MAX_PAIRS_PER_CHOICE * len(names) and _UNNAMED_CHOICE not in index_of
    if names_tell_choices_apart and (has_saved_labels or names_are_shared):
        return check_labels(label_of.values(), n_actions, "actions"), action
    position_in_state = np.arange(len(state)) - np.searchsorted(state, state)
    return range(position_in_state.max() + 1), position_in_state


def _lists_costs(contents: DrnContents) -> bool:
    """Return whether the rewards that were read from the text are the costs of a saved model."""
    return contents.metadata.get("has_costs", False) and contents.chosen_reward in (None, _COST_MODEL)


def _read_state_labels(contents: DrnContents) -> StateLabels:
    """Return the state labels of the text and of the metadata."""
    try:
        in_metadata = labels_from_indices(contents.metadata.get("labels", {}), contents.n_states).indices()
    except InputError:
        raise InputError(
            "the state labels in its ucrlopt comment do not fit the model. Delete that comment"
        ) from None
    # If a label was saved with no state, and the text has since been given that label, the text counts.
    indices: dict[str, Ints | list[int]] = {**in_metadata, **contents.state_labels}
    if _INITIAL_LABEL in in_metadata:  # In the text, this label gives the start instead.
        indices[_INITIAL_LABEL] = in_metadata[_INITIAL_LABEL]
    return StateLabels(contents.n_states, indices)


def _read_settings(contents: DrnContents, name: str) -> ModelSettings:
    """Return the start, and the reward settings of the metadata unless the user chose other rewards."""
    metadata = contents.metadata
    initial_states = contents.state_labels.get(_INITIAL_LABEL, [0])
    probabilities = metadata.get("start", [])
    start = np.zeros(contents.n_states)
    if len(probabilities) == len(initial_states):
        start[initial_states] = as_floats(probabilities, "start").ravel()
    else:
        start[initial_states] = 1 / len(initial_states)

    settings: ModelSettings = {"start": start, "name": name}
    if contents.chosen_reward is None:
        if "reward_range" in metadata:
            settings["reward_range"] = metadata["reward_range"]
        if "reward_distribution" in metadata:
            settings["reward_distribution"] = metadata["reward_distribution"]
    return settings


def _read_metadata_rewards(contents: DrnContents, n_actions: int) -> TransitionRewards | None:
    """Return the transition rewards of the metadata, if it has any and the user did not choose others."""
    if "transition_rewards" not in contents.metadata or contents.chosen_reward is not None:
        return None
    lists = contents.metadata["transition_rewards"]
    arrays = [as_floats(values, "a list in its ucrlopt comment") for values in lists]
    n_states = contents.n_states
    n_pairs = n_states * n_actions
    if len(arrays) == 3:
        index, listed, default = arrays
        # With one bound added at each end, a single test shows that the indices ascend and are in range.
        ascends_in_range = (
            index.ndim == 1 and (np.diff(index, prepend=-1, append=n_pairs * n_states) > 0).all()
        )
        if ascends_in_range and listed.shape == index.shape and default.shape == (n_pairs,):
            return TransitionRewards(
                n_states=n_states, index=index.astype(np.int64), listed=listed, default=default
            )
    raise InputError("the rewards in its ucrlopt comment do not fit the model. Delete that comment")


# Compressed files.

_ByteStream: TypeAlias = IO[bytes] | gzip.GzipFile

_GZIP_MAGIC = b"\x1f\x8b"
_XZ_MAGIC = b"\xfd7zXZ\x00"
_TAR_HEADER = re.compile(rb".{257}ustar *\x00", re.DOTALL)


def _read_unpacked_text(path: Path) -> str:
    """Return the text of a file that may be compressed.

    The first bytes show how it is packed, and the name does not. Storm compresses a tar archive of one file,
    gzip and xz compress the text itself, and stormpy writes plain text whatever the name.
    """
    with path.open("rb") as file:
        first_bytes = file.peek(len(_XZ_MAGIC))
        try:
            if first_bytes.startswith(_GZIP_MAGIC):
                return _read_text_or_tar(gzip.open(file))
            if first_bytes.startswith(_XZ_MAGIC):
                return _read_text_or_tar(lzma.open(file))
            return _read_text_or_tar(file)
        except (EOFError, gzip.BadGzipFile, zlib.error, lzma.LZMAError, tarfile.TarError) as error:
            raise InputError(f"this compressed file is damaged or cut short ({error})") from None


def _read_text_or_tar(stream: _ByteStream) -> str:
    """Return the text in a stream or, if the stream is a tar archive, the text of its only file."""
    with stream:
        _check_length(stream)
        is_archive = _TAR_HEADER.match(stream.read(tarfile.BLOCKSIZE))
        stream.seek(0)
        if not is_archive:
            return decode_text(stream.read())
        with tarfile.open(fileobj=stream, mode="r:") as archive:
            members = [member for member in archive if member.isfile()]
            if len(members) != 1:
                raise InputError(f"this archive must contain exactly one file, not {len(members)}")
            content = archive.extractfile(members[0])
            assert content is not None
            _check_length(content)
            return decode_text(content.read())


def _check_length(stream: _ByteStream) -> None:
    """Refuse a stream that is too long. Seeking measures a compressed one without holding it in memory."""
    stream.seek(MAX_BYTES)
    if stream.read(1):
        raise InputError(f"a DRN file may have at most {MAX_BYTES:,} bytes of text, compressed or not")
    stream.seek(0)


# Writing.


def write_drn(listing: TransitionListing, path: Path, *, intervals: bool) -> None:
    """Write a listing as a DRN file. With ``intervals``, each probability is written as an interval.

    The rows must be in order of pair, and those of a pair must all have the same reward. The settings must
    give the start as (S,) probabilities.
    """
    with path.open("w", encoding="utf-8", newline="") as file:
        file.writelines(f"{line}\n" for line in _format_lines(listing, intervals=intervals))


def _format_lines(listing: TransitionListing, *, intervals: bool) -> Iterator[str]:
    names = _choice_names(listing.actions)
    begins_choice = np.diff(listing.pair, prepend=-1) > 0
    labels_in_text, labels_in_metadata = _divide_state_labels(listing)
    yield METADATA_PREFIX + json.dumps(_collect_metadata(listing, names, labels_in_metadata))
    yield "@type: MDP"
    yield "@value_type: double-interval" if intervals else "@value_type: double"
    yield "@parameters\n"
    yield "@reward_models"
    yield _COST_MODEL if listing.has_costs else "reward"
    yield f"@nr_states\n{len(listing.states)}"
    yield f"@nr_choices\n{begins_choice.sum()}"
    yield "@model"

    labels_of_state = labels_in_text.names_by_state()
    lowest, highest = listing.stated_rewards
    state = -1
    rows = zip(listing.successor.tolist(), listing.lower.tolist(), listing.upper.tolist(), strict=True)
    for row, (successor, lower, upper) in enumerate(rows):
        if begins_choice[row]:
            if listing.state[row] != state:
                state = int(listing.state[row])
                yield " ".join([f"state {state} [0]", *map(_quote_label, labels_of_state[state])])
            lower_reward, upper_reward = float(lowest[row]), float(highest[row])
            reward = upper_reward if lower_reward == upper_reward else [lower_reward, upper_reward]
            yield f"\taction {names[listing.action[row]]} [{reward}]"
        probability = [lower, upper] if intervals else upper
        yield f"\t\t{successor} : {probability}"


def _choice_names(actions: Sequence[Label]) -> list[str]:
    """Return a name for each action that Storm can read: its label if all are plain words, else its index."""
    names = [str(label) for label in actions]
    if len(set(names)) == len(names) and all(re.fullmatch(r"\w+", name, re.ASCII) for name in names):
        return names
    return [str(index) for index in range(len(names))]


def _divide_state_labels(listing: TransitionListing) -> tuple[StateLabels, dict[str, list[int]]]:
    """Return the state labels to write on the lines of the states, and those to keep in the metadata.

    The lines cannot give a label that has no state, or whose name has a quotation mark or a control
    character. They must give the label ``init`` to the states of the start, whichever states have it.
    """
    initial_states = np.flatnonzero(listing.settings["start"])
    in_text: dict[str, Ints] = {_INITIAL_LABEL: initial_states}
    in_metadata = {}
    for name, states in listing.state_labels.indices().items():
        if name == _INITIAL_LABEL:
            fits_text = np.array_equal(states, initial_states)
        else:
            fits_text = len(states) > 0 and name.isprintable() and '"' not in name
        if fits_text:
            in_text[name] = states
        else:
            in_metadata[name] = states.tolist()
    return StateLabels(len(listing.states), in_text), in_metadata


def _quote_label(name: str) -> str:
    return name if re.fullmatch(r"\w+", name, re.ASCII) else f'"{name}"'


def _collect_metadata(
    listing: TransitionListing, choice_names: Sequence[str], state_labels: dict[str, list[int]]
) -> DrnMetadata:
    settings = listing.settings
    start = np.asarray(settings["start"])
    metadata: DrnMetadata = {"start": start[start > 0].tolist()}
    if reward_range := settings.get("reward_range"):
        metadata["reward_range"] = reward_range
    if "reward_distribution" in settings:
        metadata["reward_distribution"] = settings["reward_distribution"]
    metadata["actions"] = dict(zip(choice_names, listing.actions, strict=True))
    if listing.states != range(len(listing.states)):
        metadata["states"] = list(listing.states)
    if state_labels:
        metadata["labels"] = state_labels
    if listing.has_costs:
        metadata["has_costs"] = True
    if listing.caveats:
        metadata["caveats"] = list(listing.caveats)
    rewards = listing.metadata_rewards
    if rewards is not None:
        metadata["transition_rewards"] = [
            rewards.index.tolist(),
            rewards.listed.tolist(),
            rewards.default.tolist(),
        ]
    return metadata
