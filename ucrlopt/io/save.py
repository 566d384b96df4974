"""Writing a model to a file."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from .._util.arrays import Ints
from .._util.errors import InputError
from .._util.progress import Progress
from ..mdp.checks import check_size, range_of
from ..mdp.model import (
    MDP,
    episodic_form,
    other_rewards,
    possible_transitions,
    rewards_by_transition,
    shows_pair_rewards,
)
from ..mdp.rewards import TransitionRewards, flat_index
from .drn_writer import write_drn
from .files import blaming, write_archive
from .listing import Listing
from .model_table import read_table, write_table

LOSES_EPISODES = (
    "this format has no place for the ends of episodes, so sums of rewards would run on after them. "
    "Save the MDP as .npz, or pass table_only=True"
)


def save(mdp: MDP, path: str | os.PathLike[str], *, table_only: bool = False) -> None:
    """Write an MDP in the format that the path's suffix names."""
    with drafted(path) as draft:
        if draft.suffix == ".npz":
            write_archive(mdp, draft)
        elif episodic_form(mdp) and not table_only:
            raise InputError(LOSES_EPISODES)
        elif draft.suffix == ".drn":
            write_drn(_listing_for_drn(mdp), draft, intervals=False)
        else:
            save_table(_listing_for_table(mdp, table_only), draft, intervals=False, table_only=table_only)


@contextmanager
def drafted(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A file with the same suffix, in lower case, that replaces ``path`` once it is whole."""
    path = Path(path).expanduser()
    with blaming(path), Progress(f"Writing {path.name}"):
        if path.suffix.lower() not in (".csv", ".npz", ".drn"):
            raise InputError("a model is saved as .csv or .npz, or as Storm's .drn")
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as folder:
            draft = Path(folder, "model" + path.suffix.lower())
            yield draft
            draft.replace(path)


def _listing(mdp: MDP, rewards: TransitionRewards, index: Ints) -> Listing:
    """The transitions with these flat indices, whose probabilities may be 0."""
    pair, successor = np.divmod(index, mdp.n_states)
    state, action = np.divmod(pair, mdp.n_actions)
    probability = mdp.transitions[pair, successor]
    reward = rewards.at(index)
    return Listing(
        states=mdp.states,
        actions=mdp.actions,
        state=state,
        action=action,
        successor=successor,
        lower=probability,
        upper=probability,
        lower_reward=reward,
        reward=reward,
        lines=np.arange(len(pair)),
        settings={key: getattr(mdp, key) for key in ("start", "reward_range", "reward_distribution")},
        pair_rewards=other_rewards(mdp) is None,
    )


def _listing_for_drn(mdp: MDP) -> Listing:
    means = _listing(mdp, TransitionRewards.of_pairs(mdp.rewards), possible_transitions(mdp))
    return replace(means, noted_rewards=rewards_by_transition(mdp))


def _listing_for_table(mdp: MDP, only_possible: bool) -> Listing:
    """The possible transitions and, unless ``only_possible``, the others whose rewards are known."""
    index = possible_transitions(mdp)
    rewards = rewards_by_transition(mdp)
    if rewards is None:
        if not only_possible:
            index = _showing_pair_rewards(mdp, index)
        return _listing(mdp, TransitionRewards.of_pairs(mdp.rewards), index)
    if not only_possible:
        with_default = np.flatnonzero(~np.isnan(rewards.default))
        check_size(mdp.n_states, mdp.n_actions, len(with_default) * mdp.n_states)
        whole_rows = flat_index(with_default[:, None], np.arange(mdp.n_states), mdp.n_states)
        index = np.union1d(rewards.index, whole_rows)
    return _listing(mdp, rewards, index)


def _showing_pair_rewards(mdp: MDP, possible: Ints) -> Ints:
    """The possible transitions and, if they do not show that rewards belong to pairs, some that do."""
    pair, successor = np.divmod(possible, mdp.n_states)
    reward = mdp.transition_rewards
    if shows_pair_rewards(pair, successor, reward):
        return possible
    # The pair that pays least gains a second successor, and a successor of the pair that pays most.
    least, most = reward.argmin(), reward.argmax()
    added = np.array([(successor[least] + 1) % mdp.n_states, successor[most]])
    return np.union1d(possible, flat_index(pair[least], added, mdp.n_states))


def save_table(listing: Listing, path: Path, *, intervals: bool, table_only: bool) -> None:
    """Write a table, and unless ``table_only``, refuse it if it reads back as another model."""
    write_table(listing, path, intervals=intervals)
    if table_only:
        return
    advice = "Pass table_only=True to accept that" if intervals else "Use .npz, or pass table_only=True"
    try:
        back = read_table(path, intervals=intervals)
    except InputError as error:
        raise InputError(f"the table would not read back ({error}). {advice}") from None
    lost = [
        f"the labels or order of its {key}"
        for key in ("states", "actions")
        if list(getattr(listing, key)) != list(getattr(back, key))
    ]
    defaults: dict[str, Any] = {
        "start": np.arange(len(back.states)) == 0,
        "reward_range": range_of(back.reward[back.upper > 0]),
        "reward_distribution": "fixed",
    }
    lost += [
        f"its {key}"
        for key, value in defaults.items()
        if not np.array_equal(listing.settings.get(key, value), value)
    ]
    if not intervals and len(back.states) > 1 and back.has_pair_rewards and not listing.pair_rewards:
        lost.append("that its rewards belong to transitions, as each pair lists only one")
    if lost:
        raise InputError(f"a table would lose {' and '.join(lost)}. {advice}")
