"""Rewards that depend on the next state, stored sparsely, and read from the forms that users give.

A transition (s, a, s′) is identified by its *flat index*, (s·A + a)·S + s′.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from .._util.arrays import Bools, Floats, Ints
from .._util.errors import InputError
from .._util.validation import as_floats
from .checks import sparse_entries


@dataclass(frozen=True, eq=False)
class TransitionRewards:
    """A reward r(s, a, s′) for some listed transitions, and one for all the other successors of each pair.

    Attributes:
        n_states: S.
        index: The flat indices of the listed transitions, ascending.
        listed: Their rewards.
        default: For each pair, the reward of a successor that is not listed, or NaN if none was given.
    """

    n_states: int
    index: Ints
    listed: Floats
    default: Floats

    @classmethod
    def of_pairs(cls, table: Floats) -> Self:
        """The rewards of an (S, A) table, which every successor of a pair shares."""
        return cls(len(table), np.empty(0, np.int64), np.empty(0), table.ravel())

    @property
    def pair(self) -> Ints:
        """The pair of each listed transition, as s·A + a."""
        return self.index // self.n_states

    @property
    def successor(self) -> Ints:
        """The next state of each listed transition."""
        return self.index % self.n_states

    def at(self, index: Ints) -> Floats:
        """The rewards of the transitions with these flat indices."""
        rewards = self.default[index // self.n_states]
        if len(self.index):
            place = np.minimum(self.index.searchsorted(index), len(self.index) - 1)
            is_listed = self.index[place] == index
            rewards[is_listed] = self.listed[place[is_listed]]
        return rewards

    def where(self, keep: Bools) -> Self:
        """The same defaults, with only the listed transitions of a mask."""
        return replace(self, index=self.index[keep], listed=self.listed[keep])

    def with_listed(self, index: Ints, rewards: Floats) -> Self:
        """These rewards and those of some further transitions, which are not listed yet."""
        joined = np.concatenate([self.index, index])
        order = joined.argsort(kind="stable")
        return replace(self, index=joined[order], listed=np.concatenate([self.listed, rewards])[order])

    def completed(self, reward: float) -> Self:
        """The same, with ``reward`` as the default of each pair that has none."""
        return replace(self, default=np.where(np.isnan(self.default), reward, self.default))


def flat_index(pair: Ints, successor: Ints, n_states: int) -> Ints:
    """The flat index of each transition."""
    return pair.astype(np.int64) * n_states + successor


def read_rewards(
    rewards: ArrayLike | sparse.sparray | TransitionRewards, shape: tuple[int, int]
) -> TransitionRewards:
    """Rewards of shape (S, A), (S, A, S) or (S·A, S), dense or sparse. Their values are not checked."""
    if isinstance(rewards, TransitionRewards):
        return rewards
    n_states, n_actions = shape
    n_pairs = n_states * n_actions
    is_sparse = sparse.issparse(rewards)
    table: Any = sparse_entries(rewards, "rewards") if is_sparse else as_floats(rewards, "rewards")
    if table.shape == shape:
        return TransitionRewards.of_pairs(table.toarray() if is_sparse else table)
    if table.shape not in ((n_pairs, n_states), (*shape, n_states)):
        raise InputError(f"rewards must have shape {shape} or that of the transitions, not {table.shape}")
    return _from_sparse(table) if is_sparse else _from_dense(table.reshape(n_pairs, n_states))


def _from_sparse(entries: sparse.coo_array) -> TransitionRewards:
    n_pairs, n_states = entries.shape
    index = flat_index(entries.row, entries.col, n_states)
    order = index.argsort(kind="stable")
    if (np.diff(index[order]) == 0).any():
        raise InputError("sparse rewards list a transition twice: give its mean reward once")
    return TransitionRewards(n_states, index[order], entries.data[order], np.zeros(n_pairs))


def _from_dense(table: Floats) -> TransitionRewards:
    """A row's default is its middle value, so a reward that most successors share is stored once.

    A row that holds NaN or an infinity beside other values has no default.
    """
    n_states = table.shape[1]
    middle = np.partition(table, n_states // 2, axis=1)[:, n_states // 2]
    has_default = np.isfinite(table).all(axis=1) | (table == middle[:, None]).all(axis=1)
    default = np.where(has_default, middle, np.nan)
    index = np.flatnonzero(table != default[:, None])
    return TransitionRewards(n_states, index, table.ravel()[index], default)
