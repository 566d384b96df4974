"""Handing a model to other programs: as a file, or as a Gymnasium environment.

An ``.npz`` archive holds all of a model. For the text formats, this module chooses which transitions to list,
so that the file reads back as the same model, and refuses a format that would lose something. The exception
is that a DRN file leaves out a model's outcomes. The public ``ucrlopt.save`` is in the planning package,
because it also takes interval models. It calls `save_mdp`.
"""

import os
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from .._util.arrays import Ints
from .._util.errors import InputError
from ..mdp.checks import check_size
from ..mdp.model import (
    MDP,
    ModelSettings,
    episodic_task,
    impossible_transition_rewards,
    possible_transitions,
    rewards_by_transition,
)
from ..mdp.rewards import TransitionRewards, flat_index, shows_pair_rewards
from .drn import write_drn
from .files import draft_model_file
from .listing import ListedOutcomes, TransitionListing
from .load import ModelLike, load
from .npz import write_archive
from .tables import write_table

if TYPE_CHECKING:
    import gymnasium

EPISODES_LOST_MESSAGE = (
    "this format cannot store the ends of episodes, so sums of rewards would continue past them. Save the "
    "MDP as .npz, or pass table_only=True"
)


def to_gymnasium(mdp: ModelLike) -> "gymnasium.Env[int, int]":
    """Return a Gymnasium environment that samples the model's transitions and rewards.

    Gymnasium has no unavailable actions. So an unavailable action leaves the state unchanged and gives the
    low end of the reward range, which cannot raise the optimal gain.

    Args:
        mdp: A model, or whatever `load` takes.

    Returns:
        An environment that never terminates. Its observations are the indices of the states, and its actions
        are the indices of the actions. ``info["action_mask"]`` is the (A,) mask of the available actions, in
        the form that ``action_space.sample`` takes. If the model has outcomes, ``info["outcome"]`` is the
        index of a step's outcome, or None after an unavailable action.

    Raises:
        InputError: If Gymnasium is not installed.

    Examples:
        >>> import ucrlopt as uo
        >>> env = uo.to_gymnasium("riverswim:6")
        >>> state, info = env.reset(seed=0)
        >>> state, info["action_mask"].tolist()
        (0, [1, 1])
        >>> state, reward, terminated, truncated, info = env.step(0)
        >>> state, reward, terminated
        (0, 0.005, False)
    """
    from .gymnasium import MDPEnvironment

    return MDPEnvironment(load(mdp))


def save_mdp(mdp: MDP, path: str | os.PathLike[str], *, table_only: bool = False) -> None:
    """Write a model in the format that the path's suffix names.

    Args:
        mdp: The model.
        path: A path that ends in ``.npz``, ``.drn`` or ``.csv``. It is replaced whole or not at all.
        table_only: Whether to accept the loss of whatever a table, or a DRN file, has no place for. A
            table then lists each possible transition once, and has no outcomes and no state labels.
    """
    with draft_model_file(path) as draft:
        if draft.suffix == ".npz":
            write_archive(mdp, draft)
        elif episodic_task(mdp) is not None and not table_only:
            raise InputError(EPISODES_LOST_MESSAGE)
        elif draft.suffix == ".drn":
            write_drn(_listing_for_drn(mdp), draft, intervals=False)
        elif mdp.outcomes is not None and not table_only:
            write_table(_list_outcomes(mdp), draft, intervals=False, table_only=False)
        else:
            listing = _listing_for_table(mdp, only_possible=table_only)
            write_table(listing, draft, intervals=False, table_only=table_only)


def _listing_for_drn(mdp: MDP) -> TransitionListing:
    """List the possible transitions with the mean rewards of their pairs, which is all that DRN can state."""
    listing = _list_transitions(mdp, TransitionRewards.of_pairs(mdp.rewards), possible_transitions(mdp))
    return replace(listing, metadata_rewards=rewards_by_transition(mdp))


def _listing_for_table(mdp: MDP, *, only_possible: bool) -> TransitionListing:
    """List the possible transitions and, unless ``only_possible``, enough others to keep all the rewards."""
    index = possible_transitions(mdp)
    rewards = rewards_by_transition(mdp)
    if rewards is None:
        if not only_possible:
            index = _transitions_showing_pair_rewards(mdp, index)
        return _list_transitions(mdp, TransitionRewards.of_pairs(mdp.rewards), index)

    if not only_possible:
        # A table has no defaults, so a pair with a default reward lists every successor.
        pairs_with_default = np.flatnonzero(~np.isnan(rewards.default))
        check_size(mdp.n_states, mdp.n_actions, len(pairs_with_default) * mdp.n_states)
        every_successor = flat_index(pairs_with_default[:, None], np.arange(mdp.n_states), mdp.n_states)
        index = np.union1d(rewards.index, every_successor)
    return _list_transitions(mdp, rewards, index)


def _transitions_showing_pair_rewards(mdp: MDP, possible: Ints) -> Ints:
    """Return the flat indices of a list of transitions from which `shows_pair_rewards` infers pair rewards.

    These are the possible transitions, and up to two of probability 0 if those do not suffice.
    """
    pair, successor = np.divmod(possible, mdp.n_states)
    reward = mdp.transition_rewards
    if shows_pair_rewards(pair, successor, reward):
        return possible
    # The pair that pays least gets a second successor, so that it lists one reward twice. It also gets a
    # successor of the pair that pays most, so that the next state alone does not explain the rewards.
    least, most = reward.argmin(), reward.argmax()
    added_successors = np.array([(successor[least] + 1) % mdp.n_states, successor[most]])
    return np.union1d(possible, flat_index(pair[least], added_successors, mdp.n_states))


def _list_transitions(mdp: MDP, rewards: TransitionRewards, index: Ints) -> TransitionListing:
    """List the transitions with these flat indices. Their probabilities may be 0."""
    pair, successor = np.divmod(index, mdp.n_states)
    state, action = np.divmod(pair, mdp.n_actions)
    probability = mdp.transitions[pair, successor]
    reward = rewards.at(index)
    return TransitionListing(
        states=mdp.states,
        actions=mdp.actions,
        state=state,
        action=action,
        successor=successor,
        lower=probability,
        upper=probability,
        lower_reward=reward,
        upper_reward=reward,
        lines=np.arange(len(pair)),
        state_labels=mdp.labels,
        has_costs=mdp.has_costs,
        settings=_settings(mdp),
        declares_pair_rewards=impossible_transition_rewards(mdp) is None,
    )


def _list_outcomes(mdp: MDP) -> TransitionListing:
    """List every possible outcome of every available pair, even if its probability is 0."""
    outcomes, probabilities = mdp.outcomes, mdp.outcome_probabilities
    assert outcomes is not None and probabilities is not None
    state, action, outcome = np.nonzero(mdp.available[:, :, None] & outcomes.possible[outcomes.groups])
    probability = probabilities[outcomes.groups[state, action], outcome]
    reward = outcomes.reward[state, action, outcome]
    return TransitionListing(
        states=mdp.states,
        actions=mdp.actions,
        state=state,
        action=action,
        successor=outcomes.next_state[state, action, outcome],
        lower=probability,
        upper=probability,
        lower_reward=reward,
        upper_reward=reward,
        lines=np.arange(len(state)),
        state_labels=mdp.labels,
        has_costs=mdp.has_costs,
        settings=_settings(mdp),
        outcomes=ListedOutcomes(structure=outcomes, probabilities=probabilities, index_of_row=outcome),
    )


def _settings(mdp: MDP) -> ModelSettings:
    """Return the settings that a text file must keep. A model that is read from one is named after it."""
    return {
        "start": mdp.start,
        "reward_range": mdp.reward_range,
        "reward_distribution": mdp.reward_distribution,
    }
