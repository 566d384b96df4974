"""Interval models from files and to files. A plain model costs no import of the planner."""

import copy
import os
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from .._util.errors import InputError
from ..io.drn import write_drn
from ..io.files import draft_model_file, name_file_in_errors
from ..io.listing import TransitionListing
from ..io.load import ModelLike, as_text_file, load, read_listing
from ..io.save import EPISODES_LOST_MESSAGE, save_mdp
from ..io.tables import save_table
from ..mdp.checks import resolve_start_label, start_distribution
from ..mdp.layouts import entry_rows
from ..mdp.model import MDP
from ..mdp.rewards import flat_index

if TYPE_CHECKING:
    from .model import PlausibleMDP


def load_plausible(model: ModelLike, *, start: ArrayLike | None = None) -> "PlausibleMDP":
    """An interval model, from a table with ``lower`` and ``upper`` for ``probability``, or a ``.drn`` file.

    A table with several models under ``idoutcome`` gives the least intervals that hold them all. Any other
    model that `load` takes gives intervals that are single points.

    Args:
        model: A path. ``FILE.drn:NAME`` chooses a reward model, or a label that pays 1 a step.
        start: A state's label, or a distribution over states.
    """
    from .model import PlausibleMDP

    if isinstance(model, PlausibleMDP):
        if start is None:
            return model
        other = copy.copy(model)
        other._start = start_distribution(resolve_start_label(start, model.states), model.states)
        return other
    if (file := as_text_file(model)) is None:
        return PlausibleMDP._exactly(load(model, start=start))
    with name_file_in_errors(file.path):
        return _plausible(read_listing(file, intervals=True), start)


def load_any(model: ModelLike, start: ArrayLike | None = None) -> "MDP | PlausibleMDP":
    """What `load` gives, or for a file that lists more than one model, what `load_plausible` does."""
    if (file := as_text_file(model)) is None:
        return load(model, start=start)
    with name_file_in_errors(file.path):
        listing = read_listing(file, intervals=False)
        return load(listing.as_mdp(), start=start) if listing.is_one_model else _plausible(listing, start)


def save(mdp: "ModelLike | PlausibleMDP", path: str | os.PathLike[str], *, table_only: bool = False) -> None:
    """Write a model, or a `PlausibleMDP` of boxes. An existing file is replaced whole or not at all.

    ``.npz`` holds any MDP, and `load` gives it back exactly. ``.drn`` is Storm's format, and Storm sees each
    pair's mean reward. ``.csv`` is a plain table of transitions that other tools read, with no place for a
    start, a reward range or a reward distribution. It is refused if reading it back would change any of
    those, or a label, unless ``table_only`` accepts that. Only ``.npz`` holds the ends of episodes, so the
    other formats need ``table_only`` for a Gymnasium model too.
    """
    model: Any = mdp if hasattr(mdp, "intervals") else load_any(mdp)
    if isinstance(model, MDP):
        save_mdp(model, path, table_only=table_only)
        return
    with draft_model_file(path) as draft:
        if draft.suffix == ".npz":
            raise InputError("an interval model is saved as .csv or .drn")
        if model._episodic is not None and not table_only:
            raise InputError(EPISODES_LOST_MESSAGE)
        listing = _listing_of(model)
        if draft.suffix == ".csv":
            save_table(listing, draft, intervals=True, table_only=table_only)
        elif listing.rewards_vary:
            raise InputError("these rewards depend on the successor, which .drn cannot hold: use .csv")
        else:
            write_drn(listing, draft, intervals=True)


def _listing_of(model: "PlausibleMDP") -> TransitionListing:
    lower, upper = model.intervals()
    pair = entry_rows(upper)
    state, action = np.divmod(pair, model.n_actions)
    if model._by_transition is None:
        lower_reward = model.lower_rewards.ravel()[pair]
        reward = model.rewards.ravel()[pair]
    else:
        index = flat_index(pair, upper.indices, model.n_states)
        lower_reward = model._by_transition.lower.at(index)
        reward = model._by_transition.upper.at(index)
    return TransitionListing(
        states=model.states,
        actions=model.actions,
        state=state,
        action=action,
        successor=upper.indices,
        lower=lower.data,
        upper=upper.data,
        lower_reward=lower_reward,
        reward=reward,
        lines=np.arange(len(pair)),
        settings={"start": model.start, "name": model.name},
        caveats=model.caveats,
    )


def _plausible(listing: TransitionListing, start: Any) -> "PlausibleMDP":
    from .model import PlausibleMDP

    n_states, n_actions = listing.shape
    pair = listing.pair
    _, first, same = np.unique(pair * n_states + listing.successor, return_index=True, return_inverse=True)

    def matrix(values: Any, rows: Any = slice(None)) -> Any:
        places = pair[rows], listing.successor[rows]
        return sparse.coo_array((values[rows], places), shape=(n_states * n_actions, n_states))

    def rewards(values: Any) -> Any:
        """One for each transition, though it be listed twice."""
        if listing.is_one_model:
            return listing.as_mdp().rewards
        listing.refuse(
            values != values[first][same], lambda row: "this transition is listed above with another reward"
        )
        return matrix(values, first)

    available = np.zeros(listing.shape, bool)
    available[listing.state, listing.action] = True
    model = PlausibleMDP.from_intervals(
        matrix(listing.lower),
        matrix(listing.upper),
        rewards(listing.reward),
        lower_rewards=rewards(listing.lower_reward)
        if (listing.lower_reward < listing.reward).any()
        else None,
        available=available,
        start=listing.settings.get("start", 0)
        if start is None
        else resolve_start_label(start, listing.states),
        states=listing.states,
        actions=listing.actions,
        name=listing.settings["name"],
    )
    model.caveats += listing.caveats
    return model
