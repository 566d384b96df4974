"""The true model."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, NoReturn, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from .._util.arrays import Bools, Floats, Ints, Label
from .._util.errors import InputError
from .._util.validation import as_floats, row_divisors
from . import checks, layouts
from .rewards import TransitionRewards, flat_index, read_rewards

_Result = TypeVar("_Result")


class Frozen:
    """An object whose attributes and arrays are read-only, also after pickling."""

    def __setstate__(self, fields: dict[str, Any]) -> None:
        for value in fields.values():
            for array in (value.data, value.indices, value.indptr) if sparse.issparse(value) else (value,):
                if isinstance(array, np.ndarray):
                    array.flags.writeable = False
        self.__dict__.update(fields)

    def __setattr__(self, name: str, value: Any = None) -> NoReturn:
        raise AttributeError(f"{type(self).__name__} is immutable: cannot change {name}")

    __delattr__ = __setattr__


class MDP(Frozen):
    """A finite Markov decision process with S states and A actions. It is immutable, and copies its inputs.

    Args:
        transitions: Shape (S, A, S), or SciPy sparse with the pair (s, a) in row s·A + a. Repeated entries
            add. Rows that sum to within 1e-5 of 1 are normalised.
        rewards: Mean rewards, of shape (S, A) or shaped like ``transitions``. The reward of a transition
            whose probability is 0 is kept, for sets that make it possible. It counts as not given if it is
            NaN or infinite, or if a sparse matrix does not store it.
        start: A state's index or name, or a distribution over states.
        available: An (S, A) mask of the pairs that can be played. Other pairs' entries are ignored.
        reward_range: What agents are told. By default (0, 1) if every reward lies there, and else the least
            and greatest reward, stretched to 0 if they are equal.
        reward_distribution: ``"fixed"`` pays the mean. ``"bernoulli"`` pays one end of the range or the
            other, with that mean.
        states: A label for each state, a whole number or a name. By default its index.
        actions: A label for each action.
        name: What reports call the model.

    Attributes:
        transitions: A CSR array of shape (S·A, S), with sorted indices, no stored zeros, and empty rows for
            unavailable pairs.
        rewards: The (S, A) mean rewards, 0 where unavailable.
        transition_rewards: The mean reward of each entry of ``transitions.data``.
        start: The distribution of the first state.
        n_pairs: How many pairs are available.
    """

    n_states: int
    n_actions: int
    n_pairs: int
    transitions: sparse.csr_array
    rewards: Floats
    transition_rewards: Floats
    available: Bools
    start: Floats
    reward_range: tuple[float, float]
    reward_distribution: str
    states: Sequence[Label]
    actions: Sequence[Label]
    name: str
    _other_rewards: TransitionRewards | None = None  # See `other_rewards`.
    _episodic: "Episodic | None" = None  # See `episodic_form`.
    _cache: dict[Callable[..., Any], Any]

    def __init__(
        self,
        transitions: Any,
        rewards: Any,
        *,
        start: ArrayLike = 0,
        available: ArrayLike | None = None,
        reward_range: tuple[float, float] | None = None,
        reward_distribution: str = "fixed",
        states: Iterable[Label] | None = None,
        actions: Iterable[Label] | None = None,
        name: str = "mdp",
    ) -> None:
        entries = checks.pair_rows(transitions, "transitions")
        shape = n_states, n_actions = entries.shape[1], entries.shape[0] // entries.shape[1]
        mask = np.ones(shape) if available is None else as_floats(available, "available")
        if mask.shape != shape or ((mask != 0) & (mask != 1)).any():
            raise InputError(f"available must be a mask of True and False with shape {shape}")
        self.__dict__.update(
            n_states=n_states,
            n_actions=n_actions,
            n_pairs=int(mask.sum()),
            available=mask.astype(bool),
            states=checks.labels(states, n_states, "states"),
            actions=checks.labels(actions, n_actions, "actions"),
            reward_distribution=checks.distribution_name(reward_distribution),
            name=str(name),
            _cache={},
        )
        matrix = self._stochastic(entries)
        paid, others = self._split(rewards, matrix)
        means = np.zeros(shape)
        means[self.available] = group_means(paid, matrix.data, matrix.indptr[:-1][self.available.ravel()])
        checked = {
            "transitions": matrix,
            "transition_rewards": paid,
            "_other_rewards": others,
            "rewards": means,
            "reward_range": checks.range_of(paid, reward_range),
            "start": checks.start_distribution(start, self.states),
        }
        self.__setstate__(self.__dict__ | checked)

    @classmethod
    def from_mdptoolbox(cls, transitions: Any, rewards: Any, **options: Any) -> Self:
        """A model from pymdptoolbox's layout: one S × S matrix for each action, dense or sparse.

        ``rewards`` has shape (S,) or (S, A), or is laid out like ``transitions``. The options are `MDP`'s.
        """
        return cls(*layouts.mdptoolbox(transitions, rewards), **options)

    @classmethod
    def from_quantecon(
        cls,
        rewards: ArrayLike,
        transitions: Any,
        *,
        s_indices: ArrayLike | None = None,
        a_indices: ArrayLike | None = None,
        **options: Any,
    ) -> Self:
        """A model from the ``R`` and ``Q`` of QuantEcon's ``DiscreteDP``, in that order.

        Either they have shapes (S, A) and (S, A, S), or they have a row for each pair that ``s_indices`` and
        ``a_indices`` list. A reward of −∞ marks an unavailable pair. The options are `MDP`'s.
        """
        rows, means = layouts.quantecon(rewards, transitions, s_indices, a_indices)
        return cls(rows, means, **{"available": means != -np.inf, **options})

    def __repr__(self) -> str:
        sizes = f"{self.n_states:,} states, {self.n_actions:,} actions, {self.n_pairs:,} pairs"
        return f"<MDP {self.name!r}: {sizes}>"

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_cache": {}}

    def _stochastic(self, entries: Any) -> Any:
        """The available rows of a COO array, checked and normalised, as a canonical CSR array."""
        if (stuck := ~self.available.any(axis=1)).any():
            raise InputError(f"state {self.states[int(stuck.argmax())]!r} has no action")
        playable = self.available.ravel()
        keep = playable[entries.row] & (entries.data != 0)
        row, column, data = entries.row[keep], entries.col[keep], entries.data[keep]
        if (bad := ~(data > 0)).any():
            raise InputError(f"{pair_name(self, row[bad][0])} has the probability {data[bad][0]}")
        matrix = sparse.csr_array(
            (data, (row.astype(np.int32), column.astype(np.int32))), shape=entries.shape
        )
        lengths = np.diff(matrix.indptr)
        sums: Any = np.bincount(row, data, len(playable))
        divisors = row_divisors(sums, lengths)
        if (bad := playable & np.isnan(divisors)).any():
            total = sums[bad][0]
            hint = ". If it cannot be played, mark it in `available`" if total == 0 else ""
            raise InputError(
                f"the probabilities of {pair_name(self, bad.argmax())} sum to {total:.10g}, not 1{hint}"
            )
        matrix.data /= np.repeat(divisors, lengths)
        return matrix

    def _split(self, rewards: Any, matrix: Any) -> tuple[Floats, TransitionRewards | None]:
        """The reward of each entry of ``matrix``, and then the `other_rewards`."""
        shape = self.n_states, self.n_actions
        given = read_rewards(rewards, shape)
        rows = entry_rows(matrix)
        possible = flat_index(rows, matrix.indices, self.n_states)
        paid = given.at(possible)
        if (bad := ~np.isfinite(paid)).any():
            hint = ". If it cannot be played, mark it in `available`" if paid[bad][0] == -np.inf else ""
            raise InputError(f"{pair_name(self, rows[bad][0])} has the reward {paid[bad][0]}{hint}")

        playable = self.available.ravel()
        is_impossible = ~np.isin(given.index, possible, assume_unique=True)
        others = given.where(is_impossible & playable[given.pair] & np.isfinite(given.listed))
        # A sparse matrix says nothing about a transition of probability 0 that it does not store.
        has_defaults = not sparse.issparse(rewards) or rewards.shape == shape
        default = np.where(playable & has_defaults, given.default, np.nan)
        if not len(others.index) and (paid == default[rows]).all():
            return paid, None
        return paid, replace(others, default=default)


class Episodic(NamedTuple):
    """An episodic task in which play does not restart.

    Attributes:
        mdp: The task's states in their order, and after them any end states that had to be added.
        ended: The mask of the end states. Every action is available there, stays put and pays 0.
    """

    mdp: MDP
    ended: Bools


def episodic_form(mdp: MDP) -> Episodic | None:
    """If the model restarts an episodic task whenever it ends, that task without the restarts."""
    return mdp._episodic


def other_rewards(mdp: MDP) -> TransitionRewards | None:
    """The rewards that were given for transitions of probability 0, or None if rewards belong to pairs."""
    return mdp._other_rewards


def rewards_by_transition(mdp: MDP) -> TransitionRewards | None:
    """Every reward that the model was given, or None if its rewards belong to pairs."""
    if mdp._other_rewards is None:
        return None
    return mdp._other_rewards.with_listed(possible_transitions(mdp), mdp.transition_rewards)


def possible_transitions(mdp: MDP) -> Ints:
    """The flat index of each entry of ``transitions``."""
    return flat_index(entry_rows(mdp.transitions), mdp.transitions.indices, mdp.n_states)


def remembered(mdp: MDP, compute: Callable[[MDP], _Result]) -> _Result:
    """``compute(mdp)``, computed once for each model."""
    if compute not in mdp._cache:
        mdp._cache[compute] = compute(mdp)
    return mdp._cache[compute]


def pair_name(mdp: MDP, row: Any) -> str:
    """How a message names a row of ``transitions``."""
    state, action = divmod(int(row), mdp.n_actions)
    return f"state {mdp.states[state]!r}, action {mdp.actions[action]!r}"


def entry_rows(matrix: Any) -> Ints:
    """The row of each stored entry of a CSR array."""
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def group_means(values: Floats, weights: Floats, starts: Ints) -> Floats:
    """Weighted means of consecutive groups. Rounding never takes one outside its group's values."""
    with np.errstate(over="ignore"):
        means = np.add.reduceat(values * weights, starts) / np.add.reduceat(weights, starts)
    return means.clip(np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts))


def shows_pair_rewards(pair: Ints, successor: Ints, reward: Floats) -> bool:
    """Whether a list of transitions shows that rewards do not depend on the next state.

    It does if each pair lists one reward, and some pair lists it for two successors. A list with one
    successor for each pair shows nothing either way. Nor does one whose rewards differ and are explained by
    the next state alone, as when entering a goal pays 1.
    """
    if not determines(pair, reward) or determines(pair, successor):
        return False
    return bool(reward.min() == reward.max()) or not determines(successor, reward)


def determines(keys: Ints, values: Ints | Floats) -> bool:
    """Whether entries with equal keys have equal values."""
    _, first, same_key = np.unique(keys, return_index=True, return_inverse=True)
    return bool((values == values[first][same_key]).all())


def from_moves(
    shape: tuple[int, int], moves: Iterable[Sequence[Any]], *, pair_rewards: bool, **options: Any
) -> MDP:
    """A model from groups of (state, action, next state, probability, reward), each broadcast together.

    The pairs that are listed are the available ones. Moves that land on the same state become one
    transition, with their total probability and mean reward.

    Args:
        pair_rewards: Whether all the moves of a pair pay one reward, which any other successor would too.
        options: As for `MDP`.
    """
    n_states, n_actions = shape
    checks.check_size(n_states, n_actions)
    groups = [[column.ravel() for column in np.broadcast_arrays(*group)] for group in moves]
    state, action, successor, probability, reward = map(np.concatenate, zip(*groups, strict=True))
    available = np.zeros(shape, bool)
    available[state, action] = True

    index = flat_index(state.astype(np.int64) * n_actions + action, successor, n_states)
    order = np.argsort(index, kind="stable")
    starts = np.flatnonzero(np.diff(index[order], prepend=-1))
    distinct = index[order[starts]]
    totals = np.add.reduceat(probability[order], starts)
    transitions = sparse.coo_array((totals, np.divmod(distinct, n_states)), (available.size, n_states))

    if pair_rewards:
        table = np.zeros(shape)
        table[state, action] = reward
        return MDP(transitions, table, available=available, **options)
    # Moves are weighted by their probabilities, or equally where all those of a transition are 0.
    is_impossible = np.repeat(totals == 0, np.diff(starts, append=len(order)))
    means = group_means(reward[order], np.where(is_impossible, 1.0, probability[order]), starts)
    rewards = TransitionRewards(n_states, distinct, means, np.full(available.size, np.nan))
    return MDP(transitions, rewards, available=available, **options)


def with_fields(mdp: MDP, **fields: object) -> MDP:
    """Return a copy that shares the model's arrays, with some fields replaced by checked values."""
    copy = object.__new__(type(mdp))
    copy.__setstate__(mdp.__getstate__() | fields)
    return copy
