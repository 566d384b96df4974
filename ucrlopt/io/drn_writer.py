"""Writing Storm's explicit format, DRN."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from .drn_lines import NOTE
from .listing import Listing


def write_drn(listing: Listing, path: Path, *, intervals: bool) -> None:
    """Write transitions that are in order of pair, and that pay their pair's reward."""
    with path.open("w", encoding="utf-8", newline="") as file:
        file.writelines(f"{line}\n" for line in _lines(listing, intervals=intervals))


def _lines(listing: Listing, *, intervals: bool) -> Iterator[str]:
    names = _action_names(listing)
    first_of_pair = np.diff(listing.pair, prepend=-1) > 0
    yield NOTE + json.dumps(_notes(listing, names))
    yield "@type: MDP"
    yield f"@value_type: double{'-interval' if intervals else ''}"
    yield "@parameters\n\n@reward_models\nreward"
    yield f"@nr_states\n{len(listing.states)}\n@nr_choices\n{first_of_pair.sum()}\n@model"
    start = listing.settings["start"]
    state = -1
    transitions = zip(listing.successor.tolist(), listing.lower.tolist(), listing.upper.tolist(), strict=True)
    for row, (successor, lower, upper) in enumerate(transitions):
        if first_of_pair[row]:
            if listing.state[row] != state:
                state = int(listing.state[row])
                yield f"state {state} [0]{' init' if start[state] else ''}"
            least, most = float(listing.lower_reward[row]), float(listing.reward[row])
            yield f"\taction {names[listing.action[row]]} [{most if least == most else [least, most]}]"
        yield f"\t\t{successor} : {[lower, upper] if intervals else upper}"


def _action_names(listing: Listing) -> list[str]:
    """The labels if they are all plain words, and else the indices."""
    names = [str(label) for label in listing.actions]
    if len(set(names)) == len(names) and all(re.fullmatch(r"\w+", name, re.ASCII) for name in names):
        return names
    return [str(index) for index in range(len(names))]


def _notes(listing: Listing, names: list[str]) -> dict[str, Any]:
    notes: dict[str, Any] = listing.settings | {"actions": dict(zip(names, listing.actions, strict=True))}
    notes.pop("name", None)
    notes["start"] = notes["start"][notes["start"] > 0].tolist()
    if listing.states != range(len(listing.states)):
        notes["states"] = list(listing.states)
    if listing.caveats:
        notes["caveats"] = listing.caveats
    if rewards := listing.noted_rewards:
        notes["transition_rewards"] = [
            array.tolist() for array in (rewards.index, rewards.listed, rewards.default)
        ]
    return notes
