"""Reading Storm's explicit format, DRN."""

import gzip
import lzma
import re
import tarfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np

from .._util.arrays import Ints, Label
from .._util.errors import InputError
from .._util.text import printable
from .._util.validation import as_floats
from ..mdp.checks import labels
from ..mdp.rewards import TransitionRewards
from .drn_lines import Reader
from .listing import Listing
from .table import MAX_BYTES, decode

SUFFIX = r"\.drn(?:\.gz|\.xz)?"
"""A pattern for the end of a DRN file's name."""

_GZIP, _XZ = b"\x1f\x8b", b"\xfd7zXZ\x00"
_TAR = re.compile(rb".{257}ustar *\x00", re.DOTALL)


def read_drn(path: Path, options: str | None) -> Listing:
    """What a DRN file lists. A step pays its state's reward plus its action's."""
    reader = Reader(_text_of(path), options)
    try:
        reader.read()
    except InputError as error:
        raise InputError(f"line {max(reader.line, 1)}: {error}") from None
    n_states = len(reader.state_lines)
    owners, names, lower_rewards, rewards = zip(*reader.choices, strict=True)
    owner = np.array(owners)
    actions, action = _actions(owner, names, reader.notes.get("actions", {}))
    columns = np.array(reader.transitions, np.float64).T
    choice, successor, lines = columns[[0, 1, 4]].clip(max=2**40).astype(np.int64)
    listing = Listing(
        states=labels(reader.notes.get("states"), n_states, "the states in its ucrlopt comment"),
        actions=actions,
        state=owner[choice],
        action=action[choice],
        successor=successor,
        lower=columns[2],
        upper=columns[3],
        lower_reward=np.array(lower_rewards)[choice],
        reward=np.array(rewards)[choice],
        lines=lines,
        settings=_settings(reader, n_states) | {"name": re.sub(f"(?i){SUFFIX}$", "", path.name)},
        caveats=tuple(printable(str(caveat)) for caveat in reader.notes.get("caveats", ())),
        pair_rewards=True,
        noted_rewards=_noted_rewards(reader, n_states, len(actions)),
    )
    listing.refuse(
        successor >= n_states, lambda row: f"the successor is not among the states 0 to {n_states - 1}"
    )
    listing.check_entries()
    listing.check_sums(choice)
    return listing


def _text_of(path: Path) -> str:
    """The text of a file, whose first bytes tell how it is packed. Its name does not.

    Storm compresses a tar archive of one file, gzip and xz compress the text itself, and stormpy writes
    plain text whatever the name.
    """
    with path.open("rb") as file:
        start = file.peek(len(_XZ))
        try:
            if start.startswith(_GZIP):
                return _unpacked(gzip.open(file))
            return _unpacked(lzma.open(file) if start.startswith(_XZ) else file)
        except (EOFError, gzip.BadGzipFile, zlib.error, lzma.LZMAError, tarfile.TarError) as error:
            raise InputError(f"this compressed file is damaged or cut short ({error})") from None


def _unpacked(file: IO[bytes] | gzip.GzipFile) -> str:
    """The text in a stream, or in the one file of the tar archive in it."""
    with file:
        _check_length(file)
        is_archive = _TAR.match(file.read(tarfile.BLOCKSIZE))
        file.seek(0)
        if not is_archive:
            return decode(file.read())
        with tarfile.open(fileobj=file, mode="r:") as archive:
            members = [member for member in archive if member.isfile()]
            if len(members) != 1:
                raise InputError(f"this archive must hold one file, not {len(members)}")
            content = archive.extractfile(members[0])
            assert content is not None
            _check_length(content)
            return decode(content.read())


def _check_length(file: IO[bytes] | gzip.GzipFile) -> None:
    """Seeking through a compressed stream measures it without holding it in memory."""
    file.seek(MAX_BYTES)
    if file.read(1):
        raise InputError(f"a DRN file may have at most {MAX_BYTES:,} bytes of text, compressed or not")
    file.seek(0)


def _actions(owner: Ints, names: Sequence[str], noted: dict[str, Any]) -> tuple[Sequence[Label], Ints]:
    """The actions' labels, and each choice's index. Names serve if they tell each state's choices apart."""
    meaning: dict[str, Any] = dict.fromkeys(names)
    if meaning.keys() <= noted.keys():
        meaning = noted
    elif all(re.fullmatch(r"0|[1-9]\d{0,17}", name) for name in meaning):
        meaning = {name: int(name) for name in sorted(meaning, key=int)}
    else:
        meaning = {name: name for name in meaning}
    index = {name: place for place, name in enumerate(meaning)}
    action = np.array([index[name] for name in names])
    distinct = len(np.unique(owner * len(index) + action)) == len(names)
    compact = meaning is noted or (owner[-1] + 1) * len(index) <= 20 * len(names)
    if distinct and compact and ("__NOLABEL__" not in index or meaning is noted):
        return labels(meaning.values(), len(meaning), "actions"), action
    position = np.arange(len(owner)) - np.searchsorted(owner, owner)
    return range(position.max() + 1), position


def _noted_rewards(reader: Reader, n_states: int, n_actions: int) -> TransitionRewards | None:
    """The rewards by transition that the comment keeps, unless the user chose other rewards."""
    if "transition_rewards" not in reader.notes or reader.paying is not None:
        return None
    arrays = [
        as_floats(values, "a list in its ucrlopt comment") for values in reader.notes["transition_rewards"]
    ]
    n_pairs = n_states * n_actions
    if len(arrays) == 3:
        index, listed, default = arrays
        is_ascending = index.ndim == 1 and (np.diff(np.r_[-1, index, n_pairs * n_states]) > 0).all()
        if is_ascending and listed.shape == index.shape and default.shape == (n_pairs,):
            return TransitionRewards(n_states, index.astype(np.int64), listed, default)
    raise InputError("the rewards in its ucrlopt comment do not fit the model. Delete that comment")


def _settings(reader: Reader, n_states: int) -> dict[str, Any]:
    """The start, which is shared by the initial states, and what the comment says of the rewards."""
    initial = reader.initial or [0]
    weights = reader.notes.get("start", [])
    start = np.zeros(n_states)
    start[initial] = as_floats(weights, "start").ravel() if len(weights) == len(initial) else 1 / len(initial)
    noted = {key: reader.notes[key] for key in ("reward_range", "reward_distribution") if key in reader.notes}
    return (noted if reader.paying is None else {}) | {"start": start}
