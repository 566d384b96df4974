"""Rewards r(s, a, s′) that depend on the next state, stored sparsely.

The reward of a transition of probability 0 has no effect on the true model. It is kept all the same, because
a confidence set may make that transition possible, and the planner then needs to know what it pays.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from .._util.arrays import Bools, Floats, Ints
from .._util.errors import InputError
from .layouts import MatrixLike, checked_copy


@dataclass(frozen=True, eq=False)
class TransitionRewards:
    """A reward for each of L listed transitions, and a default for the other successors of each pair.

    Attributes:
        index: (L,) The flat indices of the listed transitions, in ascending order.
        listed: (L,) The rewards of the listed transitions.
        default: (S·A,) Each pair's reward for a successor that is not listed, or NaN if none was given.
    """

    n_states: int
    index: Ints
    listed: Floats
    default: Floats

    @classmethod
    def of_pairs(cls, array: Floats) -> Self:
        """Return the rewards of an (S, A) array, in which all the successors of a pair pay the same."""
        return cls(
            n_states=len(array), index=np.empty(0, np.int64), listed=np.empty(0), default=array.ravel()
        )

    @property
    def pair(self) -> Ints:
        """The pair of each listed transition, as s·A + a."""
        return self.index // self.n_states

    @property
    def successor(self) -> Ints:
        """The next state of each listed transition."""
        return self.index % self.n_states

    def at(self, index: Ints) -> Floats:
        """Return the rewards of the transitions with these flat indices."""
        rewards = self.default[index // self.n_states]
        if len(self.index):
            position = np.minimum(self.index.searchsorted(index), len(self.index) - 1)
            is_listed = self.index[position] == index
            rewards[is_listed] = self.listed[position[is_listed]]
        return rewards

    def select(self, keep: Bools) -> Self:
        """Return a copy that lists only the transitions in the (L,) mask ``keep``."""
        return replace(self, index=self.index[keep], listed=self.listed[keep])

    def with_listed(self, index: Ints, rewards: Floats) -> Self:
        """Return a copy that also lists these transitions, none of which may be listed already."""
        all_indices = np.concatenate([self.index, index])
        all_rewards = np.concatenate([self.listed, rewards])
        order = all_indices.argsort(kind="stable")
        return replace(self, index=all_indices[order], listed=all_rewards[order])

    def with_default(self, reward: float) -> Self:
        """Return a copy in which ``reward`` is the default of each pair that has none."""
        return replace(self, default=np.where(np.isnan(self.default), reward, self.default))


def flat_index(pair: Ints, successor: Ints, n_states: int) -> Ints:
    """Return the flat index of each transition, (s·A + a)·S + s′."""
    return pair.astype(np.int64) * n_states + successor


def read_rewards(rewards: MatrixLike | TransitionRewards, shape: tuple[int, int]) -> TransitionRewards:
    """Return a user's rewards in sparse storage. ``shape`` is (S, A). The values are not checked."""
    if isinstance(rewards, TransitionRewards):
        return rewards
    n_states, n_actions = shape
    n_pairs = n_states * n_actions
    array = checked_copy(rewards, "rewards")
    if array.shape == shape:
        return TransitionRewards.of_pairs(array if isinstance(array, np.ndarray) else array.toarray())
    if array.shape not in ((n_pairs, n_states), (n_states, n_actions, n_states)):
        raise InputError(f"rewards must have shape {shape} or that of the transitions, not {array.shape}")
    if isinstance(array, np.ndarray):
        return _read_dense(array.reshape(n_pairs, n_states))
    return _read_sparse(array)


def _read_dense(array: Floats) -> TransitionRewards:
    """Return the rewards of a dense (S·A, S) array.

    A row's default is its median, so that a reward that most successors share is stored only once. But NaN
    and the infinities mean "not given", and a default must not fill their places. So a row has a default only
    if all of it is finite, or all of it is the same.
    """
    n_states = array.shape[1]
    median = np.partition(array, n_states // 2, axis=1)[:, n_states // 2]
    has_default = np.isfinite(array).all(axis=1) | (array == median[:, None]).all(axis=1)
    default = np.where(has_default, median, np.nan)
    index = np.flatnonzero(array != default[:, None])
    return TransitionRewards(n_states=n_states, index=index, listed=array.ravel()[index], default=default)


def _read_sparse(entries: sparse.coo_array) -> TransitionRewards:
    """Return the rewards of a sparse (S·A, S) matrix, with the default 0."""
    n_pairs, n_states = entries.shape
    index = flat_index(entries.row, entries.col, n_states)
    order = index.argsort(kind="stable")
    if (np.diff(index[order]) == 0).any():
        raise InputError("the sparse rewards list a transition twice. Give its mean reward once")
    return TransitionRewards(
        n_states=n_states, index=index[order], listed=entries.data[order], default=np.zeros(n_pairs)
    )


def group_means(values: Floats, weights: Floats, starts: Ints) -> Floats:
    """Return the weighted mean of each group of consecutive values. Group i begins at ``starts[i]``.

    Each mean is clipped to the range of its group, so that rounding cannot move the mean of equal rewards.
    """
    with np.errstate(over="ignore"):
        means = np.add.reduceat(values * weights, starts) / np.add.reduceat(weights, starts)
    return means.clip(np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts))


def shows_pair_rewards(pair: Ints, successor: Ints, reward: Floats) -> bool:
    """Return whether a list of transitions shows that its rewards do not depend on the next state.

    A CSV file does not say whether its rewards belong to pairs or to transitions. They are taken to belong
    to pairs if all of the following hold.

    - Each pair lists a single reward.
    - Some pair lists two successors. With one successor for each pair, either kind of reward would fit.
    - The rewards are all equal, or they are not a function of the next state alone. If entering a goal pays
      1, for example, then the reward may well belong to the transition.
    """
    if not is_function_of(reward, pair) or is_function_of(successor, pair):
        return False
    all_are_equal = bool(reward.min() == reward.max())
    return all_are_equal or not is_function_of(reward, successor)


def is_function_of(values: Ints | Floats, keys: Ints) -> bool:
    """Return whether entries with equal keys always have equal values."""
    _, first_of_key, key_index = np.unique(keys, return_index=True, return_inverse=True)
    return bool((values == values[first_of_key][key_index]).all())
