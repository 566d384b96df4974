"""Loading and saving interval models, and telling them from plain ones.

The `io` package reads and writes the formats, as a list of transitions. This module converts between that
list and a `PlausibleMDP`. It imports that class only when it meets one, so that loading or saving a plain
model does not load numba.
"""

import copy
import os
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from .._util.arrays import Floats, Ints
from .._util.errors import InputError
from ..io.drn import write_drn
from ..io.files import draft_model_file, name_file_in_errors
from ..io.listing import TransitionListing
from ..io.load import ModelLike, as_text_file, load, read_listing
from ..io.save import EPISODES_LOST_MESSAGE, save_mdp
from ..io.tables import write_table
from ..mdp.checks import resolve_start_label, start_distribution
from ..mdp.layouts import entry_rows
from ..mdp.model import MDP
from ..mdp.rewards import flat_index

if TYPE_CHECKING:
    from typing_extensions import TypeIs

    from .model import PlausibleMDP


def load_plausible(model: "ModelLike | PlausibleMDP", *, start: ArrayLike | None = None) -> "PlausibleMDP":
    """Load an interval model from a ``.drn`` file, or from a table with ``lower`` and ``upper`` columns.

    A table with several models under ``idoutcome`` gives the smallest intervals that contain them all. Any
    other model that `load` takes gives intervals that are single points.

    Args:
        model: A path, or anything else that `load` takes, or a `PlausibleMDP`. ``FILE.drn:NAME`` chooses a
            reward model, or a state label, in which case each step from a state with that label gives the
            reward 1.
        start: The label of the first state, or an (S,) distribution of it. By default the model's own start
            is kept.

    Returns:
        A `PlausibleMDP` of boxes, or the `PlausibleMDP` that was given.

    Examples:
        >>> import ucrlopt as uo
        >>> lower, upper = uo.load_plausible("riverswim:3").intervals()
        >>> lower.toarray()[1].round(6).tolist(), upper.toarray()[1].round(6).tolist()
        ([0.6, 0.4, 0.0], [0.6, 0.4, 0.0])
    """
    from .model import PlausibleMDP

    if isinstance(model, PlausibleMDP):
        if start is None:
            return model
        other = copy.copy(model)
        other._start = start_distribution(resolve_start_label(start, model.states), model.states)
        return other
    file = as_text_file(model)
    if file is None:
        return PlausibleMDP._from_mdp(load(model, start=start))
    with name_file_in_errors(file.path):
        return _listing_to_model(read_listing(file, intervals=True), start)


def load_any(
    model: ModelLike,
    start: ArrayLike | None = None,
    *,
    refuse_ambiguous: bool = False,
    needs_rewards: bool = True,
) -> "MDP | PlausibleMDP":
    """Return what `load` does, or what `load_plausible` does for a file of intervals or of several models.

    Args:
        model: Anything that `load` takes.
        start: As for `load`.
        refuse_ambiguous: Refuse a table that has both probabilities and intervals. Otherwise its
            probabilities are read, and a plan on those could be mistaken for a bound over the intervals.
        needs_rewards: Whether the caller uses the rewards. If not, a DRN file with several reward models is
            accepted even if none is chosen, and its rewards are then 0.
    """
    file = as_text_file(model)
    if file is None:
        return load(model, start=start)
    with name_file_in_errors(file.path):
        listing = read_listing(file, intervals=False, needs_rewards=needs_rewards)
        if refuse_ambiguous and listing.has_unread_intervals:
            raise InputError(
                "this table has both probabilities and intervals. Read the intervals with load_plausible or "
                "the probabilities with load, or remove the columns that you do not mean"
            )
        if listing.is_one_model:
            return load(listing.as_mdp(), start=start)
        return _listing_to_model(listing, start)


def save(mdp: "ModelLike | PlausibleMDP", path: str | os.PathLike[str], *, table_only: bool = False) -> None:
    """Write a model to a file. If writing fails, an existing file is left unchanged.

    ``.npz`` can store any MDP, and `load` gives it back exactly. ``.drn`` is Storm's format, and Storm sees
    each pair's mean reward. ``.csv`` is a plain table of transitions that other tools read. It cannot store a
    start, a reward range or a reward distribution, so an `InputError` is raised if reading the table back
    would change any of those, or a label. Only ``.npz`` stores the ends of a Gymnasium model's episodes.

    A model's outcomes are kept by ``.npz``, and by ``.csv``, which then has one row for each outcome of each
    pair. A ``.drn`` file has the model's transitions and rewards without its outcomes.

    Every format keeps the model's ``labels``, except that a table cannot store a label that has no state. If
    the model ``has_costs``, a ``.csv`` or ``.drn`` file lists the costs.

    Args:
        mdp: An `MDP` or a `PlausibleMDP` of boxes, or the name or path of one.
        path: The file, whose suffix chooses the format. An interval model cannot be ``.npz``.
        table_only: Write a ``.csv`` or ``.drn`` file even if that loses the information listed above. A
            ``.csv`` file then lists each possible transition once, and has no outcomes and no ``labels``.

    Examples:
        >>> import tempfile
        >>> import ucrlopt as uo
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     uo.save("riverswim:6", f"{folder}/river.npz")
        ...     uo.load(f"{folder}/river.npz").n_states
        6
    """
    model = mdp if _is_plausible(mdp) else load_any(mdp)
    if isinstance(model, MDP):
        save_mdp(model, path, table_only=table_only)
        return
    with draft_model_file(path) as draft:
        if draft.suffix == ".npz":
            raise InputError("an interval model cannot be saved as .npz. Use .csv or .drn")
        if model._without_restarts is not None and not table_only:
            raise InputError(EPISODES_LOST_MESSAGE)
        listing = _model_to_listing(model)
        if draft.suffix == ".csv":
            write_table(listing, draft, intervals=True, table_only=table_only)
        elif listing.rewards_vary:
            raise InputError(
                "these rewards depend on the next state, which a .drn file cannot store. Use .csv"
            )
        else:
            write_drn(listing, draft, intervals=True)


def _is_plausible(model: object) -> "TypeIs[PlausibleMDP]":
    """Return whether this is a `PlausibleMDP`, without importing that class for a plain model or a name."""
    if isinstance(model, MDP | str | os.PathLike):
        return False
    from .model import PlausibleMDP

    return isinstance(model, PlausibleMDP)


def _model_to_listing(model: "PlausibleMDP") -> TransitionListing:
    """Return the list of transitions of a model of boxes."""
    lower, upper = model.intervals()
    pair = entry_rows(upper)
    state, action = np.divmod(pair, model.n_actions)
    if model._transition_rewards is None:
        lower_reward = model.lower_rewards.ravel()[pair]
        reward = model.rewards.ravel()[pair]
    else:
        transitions = flat_index(pair, upper.indices, model.n_states)
        lower_reward = model._transition_rewards.lower.at(transitions)
        reward = model._transition_rewards.upper.at(transitions)
    return TransitionListing(
        states=model.states,
        actions=model.actions,
        state=state,
        action=action,
        successor=upper.indices,
        lower=lower.data,
        upper=upper.data,
        lower_reward=lower_reward,
        upper_reward=reward,
        lines=np.arange(len(pair)),
        state_labels=model.labels,
        has_costs=model.has_costs,
        settings={"start": model.start, "name": model.name},
        caveats=model.caveats,
    )


def _listing_to_model(listing: TransitionListing, start: ArrayLike | None) -> "PlausibleMDP":
    """Return the interval model of a list of transitions. The ends of a repeated transition add up."""
    from .model import PlausibleMDP

    n_states, n_actions = listing.shape
    pair = listing.pair
    transitions = flat_index(pair, listing.successor, n_states)
    _, first_lines, transition_of_line = np.unique(transitions, return_index=True, return_inverse=True)

    def as_matrix(column: Floats, lines: Ints | slice = slice(None)) -> sparse.coo_array:
        places = pair[lines], listing.successor[lines]
        return sparse.coo_array((column[lines], places), shape=(n_states * n_actions, n_states))

    def as_rewards(column: Floats) -> sparse.coo_array:
        """Return one reward for each transition, even if the transition is listed twice."""
        differs_from_first = column != column[first_lines][transition_of_line]
        quantity = "cost" if listing.has_costs else "reward"
        listing.refuse(
            differs_from_first, lambda line: f"this transition is listed above with another {quantity}"
        )
        return as_matrix(column, first_lines)

    available = np.zeros(listing.shape, bool)
    available[listing.state, listing.action] = True
    has_reward_intervals = (listing.lower_reward < listing.upper_reward).any()
    # A plain model may list a transition twice with different rewards, which `as_mdp` averages.
    rewards = listing.as_mdp().rewards if listing.is_one_model else as_rewards(listing.upper_reward)
    start = listing.settings.get("start", 0) if start is None else resolve_start_label(start, listing.states)
    model = PlausibleMDP.from_intervals(
        as_matrix(listing.lower),
        as_matrix(listing.upper),
        rewards,
        lower_rewards=as_rewards(listing.lower_reward) if has_reward_intervals else None,
        available=available,
        start=start,
        states=listing.states,
        actions=listing.actions,
        labels=listing.state_labels,
        has_costs=listing.has_costs,
        name=listing.settings["name"],
    )
    model.caveats += listing.caveats
    return model
