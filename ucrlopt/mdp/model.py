"""The class `MDP`, and the functions through which other packages build, copy and inspect one.

A model stores its transitions as a pair matrix in CSR form, and one reward for each stored entry. Its private
attributes are reached through `impossible_transition_rewards`, `cached_result` and `episodic_task`.
"""

import copy
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple, NoReturn, Self, TypedDict, TypeVar, Unpack, cast

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from .._util.arrays import Bools, Floats, Ints, Label
from .._util.errors import InputError
from .._util.text import counted
from .._util.validation import row_divisors
from .checks import (
    check_available,
    check_labels,
    check_reward_distribution,
    check_size,
    choose_reward_range,
    start_distribution,
)
from .layouts import (
    MatrixLike,
    as_pair_matrix,
    convert_quantecon,
    entry_rows,
    mdptoolbox_rewards,
    mdptoolbox_transitions,
)
from .rewards import TransitionRewards, flat_index, group_means, read_rewards

_Result = TypeVar("_Result")

_UNAVAILABLE_HINT = ". If this action is unavailable in this state, mark it as False in `available`"


class ModelSettings(TypedDict, total=False):
    """The keyword arguments of `MDP` that `with_settings` can replace in a copy."""

    start: ArrayLike
    reward_range: tuple[float, float] | None
    reward_distribution: str
    name: str


class ModelOptions(ModelSettings, total=False):
    """All the keyword arguments of `MDP`."""

    available: ArrayLike | None
    states: Iterable[Label] | None
    actions: Iterable[Label] | None


class Immutable:
    """An object whose attributes and arrays are read-only. Its constructor sets them with `freeze_fields`."""

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"{type(self).__name__} is immutable: cannot change {name}")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"{type(self).__name__} is immutable: cannot change {name}")

    def __setstate__(self, fields: dict[str, object]) -> None:
        # Arrays come out of a pickle writeable.
        freeze_fields(self, **fields)


def freeze_fields(instance: Immutable, **fields: object) -> None:
    """Set attributes of an object that is still being built, and make their arrays read-only."""
    for value in fields.values():
        if isinstance(value, np.ndarray):
            value.flags.writeable = False
        elif isinstance(value, sparse.csr_array):
            for array in value.data, value.indices, value.indptr:
                array.flags.writeable = False
    vars(instance).update(fields)


class MDP(Immutable):
    """A finite Markov decision process with S states and A actions. It is immutable, and copies its inputs.

    Args:
        transitions: The probabilities p(s′ | s, a). Either an array of shape (S, A, S), or a SciPy sparse
            matrix of shape (S·A, S) with the pair (s, a) in row s·A + a. Repeated sparse entries are added.
            The probabilities of a pair are normalised if their sum is within 1e-5 of 1. Any other sum is
            rejected.
        rewards: The mean rewards. Either r(s, a), of shape (S, A), or r(s, a, s′), shaped like
            ``transitions``. The reward of a transition of probability 0 is kept, since a confidence set may
            make that transition possible. Such a reward counts as not given if it is NaN or infinite, or if
            a sparse matrix does not store it.
        start: The first state, as an index or a name, or (S,) probabilities.
        available: The (S, A) mask of the available state-action pairs. By default all pairs are available.
            The transitions and rewards of the other pairs are ignored. Every state needs an available action.
        reward_range: The interval (low, high) that contains all rewards, and that agents know in advance. The
            default is (0, 1) if that contains every reward. Otherwise it runs from the least reward to the
            greatest. If all rewards are equal, it runs between that reward and 0.
        reward_distribution: With ``"fixed"`` the reward of a step equals its mean. With ``"bernoulli"`` the
            reward is one of the two ends of the reward range, drawn at random so that it has that mean.
        states: A distinct label for each state: a whole number or a name. The default is 0, 1, 2 and so on.
        actions: A distinct label for each action, given in the same way as ``states``.
        name: The name of the model in reports.

    Attributes:
        n_states: The number of states, S.
        n_actions: The number of actions, A.
        n_pairs: The number of available pairs.
        transitions: A CSR array of shape (S·A, S), with sorted indices and no stored zeros. The row of an
            unavailable pair is empty.
        rewards: The (S, A) mean reward of each pair. It is 0 for an unavailable pair.
        transition_rewards: The mean reward of each entry of ``transitions.data``.
        available: The (S, A) mask of the available state-action pairs.
        start: The (S,) distribution of the first state.
        reward_range: The interval (low, high) that contains all rewards, and that agents know in advance.
        reward_distribution: ``"fixed"`` or ``"bernoulli"``.
        states: The label of each state.
        actions: The label of each action.
        name: The name of the model in reports.

    Examples:
        A new machine earns 10 a step and wears out with probability 1/4. A worn one earns 2, or is replaced
        for 15.

        >>> import ucrlopt as uo
        >>> machine = uo.MDP(
        ...     transitions=[[[0.75, 0.25], [0, 0]], [[0, 1], [1, 0]]],
        ...     rewards=[[10, 0], [2, -15]],
        ...     available=[[True, False], [True, True]],
        ...     states=["new", "worn"],
        ...     actions=["run", "replace"],
        ...     name="machine",
        ... )
        >>> machine
        <MDP 'machine': 2 states, 2 actions, 3 pairs>
        >>> machine.reward_range
        (-15.0, 10.0)
        >>> round(uo.solve(machine).gain, 6)
        5.0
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
    _impossible_rewards: TransitionRewards | None
    _episodic: "EpisodicTask | None" = None
    _cache: dict[Callable[["MDP"], object], object]

    def __init__(
        self,
        transitions: MatrixLike,
        rewards: MatrixLike | TransitionRewards,  # Only this package and `io` pass the second kind.
        *,
        start: ArrayLike = 0,
        available: ArrayLike | None = None,
        reward_range: tuple[float, float] | None = None,
        reward_distribution: str = "fixed",
        states: Iterable[Label] | None = None,
        actions: Iterable[Label] | None = None,
        name: str = "mdp",
    ) -> None:
        pair_matrix = as_pair_matrix(transitions, "transitions")
        n_states = pair_matrix.shape[1]
        n_actions = pair_matrix.shape[0] // n_states
        mask = check_available(available, (n_states, n_actions))
        # The labels are set first, because the checks of transitions and rewards use them in their messages.
        freeze_fields(
            self,
            n_states=n_states,
            n_actions=n_actions,
            n_pairs=int(mask.sum()),
            available=mask,
            states=check_labels(states, n_states, "states"),
            actions=check_labels(actions, n_actions, "actions"),
            reward_distribution=check_reward_distribution(reward_distribution),
            name=str(name),
            _cache={},
        )
        self._set_transitions(pair_matrix)
        self._set_rewards(rewards)
        freeze_fields(
            self,
            reward_range=choose_reward_range(self.transition_rewards, reward_range),
            start=start_distribution(start, self.states),
        )

    @classmethod
    def from_mdptoolbox(
        cls, transitions: MatrixLike, rewards: MatrixLike, **options: Unpack[ModelOptions]
    ) -> Self:
        """Return a model from pymdptoolbox's ``P`` and ``R``.

        Args:
            transitions: One S × S matrix for each action: an (A, S, S) array, or a list of dense or sparse
                matrices.
            rewards: The mean rewards, of shape (S,) or (S, A), or laid out like ``transitions``.
            options: The keyword arguments of `MDP`.

        Examples:
            >>> import ucrlopt as uo
            >>> stay, swap = [[1, 0], [0, 1]], [[0, 1], [1, 0]]
            >>> uo.MDP.from_mdptoolbox([stay, swap], [0, 1]).rewards.tolist()
            [[0.0, 0.0], [1.0, 1.0]]
        """
        matrix = mdptoolbox_transitions(transitions)
        n_pairs, n_states = matrix.shape
        return cls(matrix, mdptoolbox_rewards(rewards, n_actions=n_pairs // n_states), **options)

    @classmethod
    def from_quantecon(
        cls,
        rewards: ArrayLike,
        transitions: MatrixLike,
        *,
        s_indices: ArrayLike | None = None,
        a_indices: ArrayLike | None = None,
        **options: Unpack[ModelOptions],
    ) -> Self:
        """Return a model from the ``R`` and ``Q`` of QuantEcon's ``DiscreteDP``. The rewards come first.

        Args:
            rewards: The mean rewards, of shape (S, A), or (L,) for a list of L pairs. A pair is unavailable
                if its reward is −∞, or if it is not listed.
            transitions: The probabilities, of shape (S, A, S), or (L, S) for a list of pairs. The second
                form may be sparse.
            s_indices: (L,) The state of each listed pair.
            a_indices: (L,) The action of each listed pair.
            options: The keyword arguments of `MDP`.

        Examples:
            >>> import ucrlopt as uo
            >>> rows = [[0.5, 0.5], [0, 1], [0, 1]]
            >>> mdp = uo.MDP.from_quantecon([5, 10, -1], rows, s_indices=[0, 0, 1], a_indices=[0, 1, 0])
            >>> mdp.available.tolist()
            [[True, True], [True, False]]
        """
        means, probabilities = convert_quantecon(rewards, transitions, s_indices, a_indices)
        options.setdefault("available", means != -np.inf)
        return cls(probabilities, means, **options)

    def __repr__(self) -> str:
        sizes = (
            f"{counted(self.n_states, 'state')}, {counted(self.n_actions, 'action')}, "
            f"{counted(self.n_pairs, 'pair')}"
        )
        return f"<MDP {self.name!r}: {sizes}>"

    def __getstate__(self) -> dict[str, object]:
        """Give a copy or a pickle an empty cache, since results may be large or depend on the settings."""
        return vars(self) | {"_cache": {}}

    def _set_transitions(self, given: sparse.coo_array) -> None:
        """Check the rows of the available pairs, normalise them, and store them."""
        has_no_action = ~self.available.any(axis=1)
        if has_no_action.any():
            raise InputError(
                f"state {self.states[int(has_no_action.argmax())]!r} has no action. Every state needs at "
                "least one available action"
            )

        available = self.available.ravel()
        keep = available[given.row] & (given.data != 0)
        pair, successor, probability = given.row[keep], given.col[keep], given.data[keep]
        invalid = ~(probability > 0)  # This is true of NaN too.
        if invalid.any():
            first = invalid.argmax()
            raise InputError(
                f"{_pair_name(self, pair[first])} has the probability {probability[first]}, but a "
                "probability cannot be negative or NaN"
            )

        coordinates = pair.astype(np.int32), successor.astype(np.int32)
        matrix = sparse.csr_array((probability, coordinates), shape=given.shape)
        lengths = np.diff(matrix.indptr)
        sums = np.bincount(pair, probability, len(available)).astype(np.float64, copy=False)
        divisors = row_divisors(sums, lengths)
        invalid = available & np.isnan(divisors)
        if invalid.any():
            first = invalid.argmax()
            hint = _UNAVAILABLE_HINT if sums[first] == 0 else ""
            raise InputError(
                f"the probabilities of {_pair_name(self, first)} sum to {sums[first]:.10g}, not 1{hint}"
            )
        matrix.data /= np.repeat(divisors, lengths)
        freeze_fields(self, transitions=matrix)

    def _set_rewards(self, rewards: MatrixLike | TransitionRewards) -> None:
        """Check and store the rewards of the transitions, and the mean reward of each pair."""
        shape = self.n_states, self.n_actions
        matrix, available = self.transitions, self.available.ravel()
        given = read_rewards(rewards, shape)
        pair = entry_rows(matrix)
        possible = flat_index(pair, matrix.indices, self.n_states)
        transition_rewards = given.at(possible)
        invalid = ~np.isfinite(transition_rewards)
        if invalid.any():
            first = invalid.argmax()
            reward = transition_rewards[first]
            hint = _UNAVAILABLE_HINT if reward == -np.inf else ""
            raise InputError(
                f"{_pair_name(self, pair[first])} has the reward {reward}, but rewards must be finite{hint}"
            )

        # A possible transition that a sparse matrix omits was read as 0. An impossible one is not given.
        if isinstance(rewards, sparse.sparray | sparse.spmatrix) and rewards.shape != shape:
            given = replace(given, default=np.full(len(available), np.nan))
        is_impossible = ~np.isin(given.index, possible, assume_unique=True)
        impossible = given.select(is_impossible & available[given.pair] & np.isfinite(given.listed))
        impossible = replace(impossible, default=np.where(available, given.default, np.nan))
        # If every transition pays its pair's default, the rewards do not depend on the successor.
        has_pair_rewards = not len(impossible.index) and (transition_rewards == given.default[pair]).all()

        means = np.zeros(shape)
        means[self.available] = group_means(transition_rewards, matrix.data, matrix.indptr[:-1][available])
        freeze_fields(
            self,
            transition_rewards=transition_rewards,
            rewards=means,
            _impossible_rewards=None if has_pair_rewards else impossible,
        )


def _pair_name(mdp: MDP, pair: int | np.integer) -> str:
    """Return the words with which a message names the pair s·A + a."""
    state, action = divmod(int(pair), mdp.n_actions)
    return f"state {mdp.states[state]!r}, action {mdp.actions[action]!r}"


def cached_result(mdp: MDP, compute: Callable[[MDP], _Result]) -> _Result:
    """Return ``compute(mdp)``, which is evaluated only once for each model.

    The function is the key of the cache, so pass a module's own function and not a fresh lambda.
    """
    if compute not in mdp._cache:
        mdp._cache[compute] = compute(mdp)
    return cast(_Result, mdp._cache[compute])


def with_settings(mdp: MDP, **settings: Unpack[ModelSettings]) -> MDP:
    """Return a copy with other settings, which are checked as by `MDP`. It shares the model's arrays."""
    changed = copy.copy(mdp)
    if "start" in settings:
        freeze_fields(changed, start=start_distribution(settings["start"], mdp.states))
    if "reward_range" in settings:
        reward_range = choose_reward_range(mdp.transition_rewards, settings["reward_range"])
        freeze_fields(changed, reward_range=reward_range)
    if "reward_distribution" in settings:
        freeze_fields(changed, reward_distribution=check_reward_distribution(settings["reward_distribution"]))
    if "name" in settings:
        freeze_fields(changed, name=settings["name"])
    return changed


# Transition rewards.


def possible_transitions(mdp: MDP) -> Ints:
    """Return the flat index of each entry of ``mdp.transitions.data``."""
    return flat_index(entry_rows(mdp.transitions), mdp.transitions.indices, mdp.n_states)


def impossible_transition_rewards(mdp: MDP) -> TransitionRewards | None:
    """Return the rewards that were given for transitions of probability 0, or None for pair rewards."""
    return mdp._impossible_rewards


def rewards_by_transition(mdp: MDP) -> TransitionRewards | None:
    """Return the rewards of the possible and the impossible transitions alike, or None for pair rewards."""
    if mdp._impossible_rewards is None:
        return None
    return mdp._impossible_rewards.with_listed(possible_transitions(mdp), mdp.transition_rewards)


# Episodic tasks.


class EpisodicTask(NamedTuple):
    """The version of a model in which play stops at the end of the first episode.

    The model of a Gymnasium environment starts again whenever an episode ends, so that it has a gain. A
    discounted or finite-horizon sum of rewards must stop there instead, so it is planned on this task.

    Attributes:
        mdp: The task. It has the states of the restarting model, followed by any added end states.
        ended: Whether each state of ``mdp`` is an end state. In an end state, every action is available,
            stays put and pays 0.
    """

    mdp: MDP
    ended: Bools


def episodic_task(mdp: MDP) -> EpisodicTask | None:
    """Return the episodic task that the model restarts, or None if the model has no episodes."""
    return mdp._episodic


def with_episodic_task(mdp: MDP, task: EpisodicTask) -> MDP:
    """Return a copy which records that the model restarts ``task``. It shares the model's arrays."""
    changed = copy.copy(mdp)
    freeze_fields(changed, _episodic=task)
    return changed


# Building a model from a list of transitions.


class TransitionGroup(NamedTuple):
    """Some transitions, as five arrays that broadcast to one shape. States and actions are indices."""

    state: ArrayLike
    action: ArrayLike
    successor: ArrayLike
    probability: ArrayLike
    reward: ArrayLike


def build_model(
    shape: tuple[int, int],
    groups: Iterable[TransitionGroup],
    *,
    pair_rewards: bool,
    states: Iterable[Label] | None = None,
    actions: Iterable[Label] | None = None,
    **settings: Unpack[ModelSettings],
) -> MDP:
    """Return the model with the listed transitions. A pair is available if it is listed.

    A transition that is listed several times gets the sum of its probabilities and the mean of its rewards.

    ``shape`` is (S, A). With ``pair_rewards``, the transitions of a pair must all list the same reward, and
    its impossible transitions pay that too. The other keywords are those of `MDP`.
    """
    n_states, n_actions = shape
    check_size(n_states, n_actions)
    broadcast_groups = [np.broadcast_arrays(*group) for group in groups]
    columns = [np.concatenate(parts, axis=None) for parts in zip(*broadcast_groups, strict=True)]
    state, action, successor, probability, reward = columns
    available = np.zeros(shape, bool)
    available[state, action] = True

    # Sorting by flat index puts the repeats of a transition next to each other.
    index = flat_index(state.astype(np.int64) * n_actions + action, successor, n_states)
    order = np.argsort(index, kind="stable")
    starts = np.flatnonzero(np.diff(index[order], prepend=-1))
    distinct_index = index[order[starts]]
    total_probability = np.add.reduceat(probability[order], starts)
    coordinates = np.divmod(distinct_index, n_states)
    transitions = sparse.coo_array((total_probability, coordinates), shape=(available.size, n_states))

    rewards: Floats | TransitionRewards
    if pair_rewards:
        rewards = np.zeros(shape)
        rewards[state, action] = reward
    else:
        # Repeats are weighted by their probabilities, or equally if those are all 0.
        is_impossible = np.repeat(total_probability == 0, np.diff(starts, append=len(order)))
        weights = np.where(is_impossible, 1.0, probability[order])
        rewards = TransitionRewards(
            n_states=n_states,
            index=distinct_index,
            listed=group_means(reward[order], weights, starts),
            default=np.full(available.size, np.nan),
        )
    return MDP(transitions, rewards, available=available, states=states, actions=actions, **settings)
