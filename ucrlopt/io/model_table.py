"""Tables with one transition a row: of one model, of intervals, or of several models."""

import csv
from dataclasses import replace
from pathlib import Path

import numpy as np

from .._util.arrays import Ints
from .._util.errors import InputError
from .._util.validation import row_divisors
from ..mdp.graph import totals
from ..mdp.model import group_means
from .listing import Listing
from .table import Table

_KEYS = ("state", "action", "next_state")
_ALIASES = {
    "lower": ["lower_bound", "lower_probability", "probability_lower"],
    "upper": ["upper_bound", "upper_probability", "probability_upper"],
}
_HULL = (
    "the models under idoutcome were replaced by intervals that hold them all, pair by pair: "
    "the worst case may be worse than that of any of them, and the best case better"
)


def read_table(path: Path, *, intervals: bool) -> Listing:
    """What a table lists. If it has both probabilities and their bounds, ``intervals`` chooses."""
    optional = "probability", "lower", "upper", "lower_reward", "idoutcome"
    usual = *_KEYS, "lower and upper" if intervals else "probability", "reward"
    table = Table(path, (*_KEYS, "reward"), optional=optional, aliases=_ALIASES, usual=usual)
    bounded = table.cells("lower") or table.cells("upper")
    if bounded and (intervals or not table.cells("probability")):
        names = ["lower", "upper", "lower_reward" if table.cells("lower_reward") else "reward", "reward"]
    else:
        names = ["probability", "probability", "reward", "reward"]
    distinct = list(dict.fromkeys(names))
    table.require(*distinct)
    numbers = dict(zip(distinct, table.numbers(*distinct), strict=True))
    states, ends = table.labels("state", "next_state")
    state, successor = np.split(ends, 2)
    actions, action = table.labels("action")
    lower, upper, lower_reward, reward = map(numbers.__getitem__, names)
    lines = np.array(table.lines)
    settings = {"name": path.stem}
    listing = Listing(
        states, actions, state, action, successor, lower, upper, lower_reward, reward, lines, settings
    )
    listing.check_entries()
    if table.cells("idoutcome") and _adds_up_too_far(listing):
        table.require("idoutcome")
        return _hull(listing, table.labels("idoutcome")[1])
    listing.check_sums(listing.pair)
    return listing


def _adds_up_too_far(listing: Listing) -> bool:
    """Whether some pair has more than one model's probability. If not, a column of outcomes is a remark."""
    sums = totals(listing.pair, listing.lower, 0)
    return bool(np.isnan(row_divisors(sums[sums > 1], 1)).any())


def _hull(listing: Listing, outcome: Ints) -> Listing:
    """The least intervals that hold each outcome's row. A transition that an outcome omits may be 0."""
    model = np.unique(listing.pair * (outcome.max() + 1) + outcome, return_inverse=True)[1]
    listing.check_sums(model, " under this idoutcome")
    n_models = np.bincount(listing.pair[np.unique(model, return_index=True)[1]])
    transition = listing.pair * len(listing.states) + listing.successor
    order = np.lexsort((model, transition))
    order = order[listing.upper[order] > 0]
    # A transition that one outcome lists twice is added up first.
    starts = np.flatnonzero(np.diff(transition[order], prepend=-1) | np.diff(model[order], prepend=-1))
    lower = np.add.reduceat(listing.lower[order], starts)
    upper = np.add.reduceat(listing.upper[order], starts)
    lower_reward = group_means(listing.lower_reward[order], listing.upper[order], starts)
    reward = group_means(listing.reward[order], listing.upper[order], starts)
    _, starts_across, counts = np.unique(transition[order[starts]], return_index=True, return_counts=True)
    rows = order[starts[starts_across]]
    return replace(
        listing,
        state=listing.state[rows],
        action=listing.action[rows],
        successor=listing.successor[rows],
        lines=listing.lines[rows],
        lower=np.minimum.reduceat(lower, starts_across) * (counts == n_models[listing.pair[rows]]),
        upper=np.maximum.reduceat(upper, starts_across),
        lower_reward=np.minimum.reduceat(lower_reward, starts_across),
        reward=np.maximum.reduceat(reward, starts_across),
        caveats=(_HULL,),
        plural="the column idoutcome tells several models apart",
    )


def write_table(listing: Listing, path: Path, *, intervals: bool) -> None:
    for label in (*listing.states, *listing.actions):
        if isinstance(label, str) and label.lstrip().startswith(("=", "+", "-", "@")):
            raise InputError(
                f"a spreadsheet would run the label {label!r} as a formula. Rename it, or use .npz or .drn"
            )
    states = np.array(listing.states, object)
    actions = np.array(listing.actions, object)
    columns = dict(
        zip(_KEYS, (states[listing.state], actions[listing.action], states[listing.successor]), strict=True)
    )
    columns |= (
        {"lower": listing.lower, "upper": listing.upper} if intervals else {"probability": listing.upper}
    )
    if (listing.lower_reward < listing.reward).any():
        columns["lower_reward"] = listing.lower_reward
    columns["reward"] = listing.reward
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(columns)
        writer.writerows(zip(*(column.tolist() for column in columns.values()), strict=True))
