"""The class `MDP`, and the functions through which other packages build, copy and inspect one.

A model stores its transitions as a pair matrix in CSR form, and one reward for each stored entry. Its private
attributes are reached through `impossible_transition_rewards`, `cached_result` and `episodic_task`.
"""

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, Self, TypedDict, TypeVar, Unpack, cast

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from .._util.arrays import Bools, Floats, Ints, Label
from .._util.costs import negated, negated_interval
from .._util.errors import InputError
from .._util.immutable import Immutable, freeze_fields
from .._util.text import counted
from .._util.validation import check_flag, row_divisors
from .checks import (
    check_available,
    check_every_state_has_action,
    check_labels,
    check_reward_distribution,
    check_size,
    choose_reward_range,
    pair_name,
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
from .outcomes import Outcomes, check_outcome_probabilities, with_outcome_fields
from .rewards import TransitionRewards, flat_index, group_means, read_rewards
from .state_labels import NO_LABELS, StateLabels, StatesLike, check_state_labels

_Result = TypeVar("_Result")

_UNAVAILABLE_HINT = ". If this action is unavailable in this state, mark it as False in `available`"

END_STATE_LABEL = "terminated"
"""The state label of the end states of an episodic task."""


class ModelSettings(TypedDict, total=False):
    """The keyword arguments of `MDP` that `with_settings` can replace in a copy."""

    start: ArrayLike
    reward_range: tuple[float, float] | None
    reward_distribution: str
    labels: Mapping[str, StatesLike] | None
    has_costs: bool
    name: str


class ModelOptions(ModelSettings, total=False):
    """All the keyword arguments of `MDP`."""

    available: ArrayLike | None
    states: Iterable[Label] | None
    actions: Iterable[Label] | None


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
        labels: Named sets of states, such as ``{"goal": [3]}``. Each is an (S,) mask of True and False, or a
            list of states. A state is given by its entry in ``states``, or by its index if none of those is a
            whole number.
        has_costs: Whether ``rewards`` are costs with their signs changed. If so, a planner with
            ``minimize=True`` minimises and reports the costs, and a saved file lists the costs.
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
        labels: A read-only mapping from the name of each set of states to its (S,) mask.
        has_costs: Whether the rewards are costs with their signs changed, as for a table with a cost column.
        name: The name of the model in reports.
        outcomes: The `Outcomes` of a model that is given by outcomes, as by `from_outcomes`. Otherwise None.
        outcome_probabilities: The (G, E) distribution of the outcome in each group, or None.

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
    labels: StateLabels = NO_LABELS
    has_costs: bool = False
    name: str
    outcomes: Outcomes | None = None
    outcome_probabilities: Floats | None = None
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
        labels: Mapping[str, StatesLike] | None = None,
        has_costs: bool = False,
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
            labels=check_state_labels(labels, self.states),
            has_costs=check_flag(has_costs, "has_costs"),
        )

    @classmethod
    def from_outcomes(
        cls,
        next_state: ArrayLike,
        reward: ArrayLike,
        probabilities: ArrayLike,
        groups: ArrayLike | None = None,
        available: ArrayLike | None = None,
        *,
        possible: ArrayLike | None = None,
        states: Iterable[Label] | None = None,
        actions: Iterable[Label] | None = None,
        outcome_labels: Iterable[Label] | None = None,
        **settings: Unpack[ModelSettings],
    ) -> "MDP":
        """Return a model in which each step draws an outcome, which determines its next state and reward.

        The pairs of a group draw their outcomes from one distribution. An agent with ``known_outcomes`` is
        told everything but those distributions, and so has only G · (E − 1) numbers to learn.

        Args:
            next_state: (S, A, E) The index of the state to which each of E outcomes leads from each pair.
            reward: (S, A, E) The reward of each outcome of each pair.
            probabilities: The distribution of the outcome, of shape (E,), or (G, E) for G groups.
            groups: (S, A) The group of each pair, from 0 to G − 1. By default all pairs are in group 0.
            available: The (S, A) mask of the available state-action pairs. The other pairs are ignored.
            possible: The (G, E) mask of the outcomes that are known to be possible in each group. By default
                all are, even if their probability is 0.
            states: A distinct label for each state.
            actions: A distinct label for each action.
            outcome_labels: A distinct label for each outcome.
            settings: ``start``, ``reward_range``, ``reward_distribution``, ``labels``, ``has_costs`` and
                ``name``, as for `MDP`.

        Examples:
            A shop with room for one item either waits or restocks. A customer comes with probability 0.3.

            >>> import ucrlopt as uo
            >>> shop = uo.MDP.from_outcomes(
            ...     next_state=[[[0, 0], [1, 0]], [[1, 0], [1, 0]]],
            ...     reward=[[[0, 0], [-1, 4]], [[0, 5], [-1, 4]]],
            ...     probabilities=[0.7, 0.3],
            ...     outcome_labels=["nobody", "customer"],
            ... )
            >>> shop.outcomes
            <Outcomes: 2 outcomes, 1 group, 2 states, 2 actions>
            >>> round(uo.solve(shop).gain, 6)
            1.2
        """
        outcomes = Outcomes(
            next_state,
            reward,
            groups,
            available,
            possible=possible,
            states=states,
            actions=actions,
            outcome_labels=outcome_labels,
        )
        return build_outcome_model(outcomes, probabilities, **settings)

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

    def _pair_name(self, pair: int | np.integer) -> str:
        return pair_name(pair, self.states, self.actions)

    def _set_transitions(self, given: sparse.coo_array) -> None:
        """Check the rows of the available pairs, normalise them, and store them."""
        check_every_state_has_action(self.available, self.states)
        available = self.available.ravel()
        keep = available[given.row] & (given.data != 0)
        pair, successor, probability = given.row[keep], given.col[keep], given.data[keep]
        invalid = ~(probability > 0)  # This is true of NaN too.
        if invalid.any():
            first = invalid.argmax()
            raise InputError(
                f"{self._pair_name(pair[first])} has the probability {probability[first]}, but a "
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
                f"the probabilities of {self._pair_name(first)} sum to {sums[first]:.10g}, not 1{hint}"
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
                f"{self._pair_name(pair[first])} has the reward {reward}, but rewards must be finite{hint}"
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


def cached_result(mdp: MDP, compute: Callable[[MDP], _Result]) -> _Result:
    """Return ``compute(mdp)``, which is evaluated only once for each model.

    The function is the key of the cache, so pass a module's own function and not a fresh lambda.
    """
    if compute not in mdp._cache:
        mdp._cache[compute] = compute(mdp)
    return cast(_Result, mdp._cache[compute])


def with_settings(mdp: MDP, **settings: Unpack[ModelSettings]) -> MDP:
    """Return a copy with other settings, which are checked as by `MDP`. It shares the model's arrays."""
    unknown = settings.keys() - ModelSettings.__optional_keys__
    if unknown:
        raise TypeError(f"got an unexpected keyword argument {min(unknown)!r}")
    changed = copy.copy(mdp)
    if "start" in settings:
        freeze_fields(changed, start=start_distribution(settings["start"], mdp.states))
    if "reward_range" in settings:
        reward_range = choose_reward_range(possible_rewards(mdp), settings["reward_range"])
        freeze_fields(changed, reward_range=reward_range)
    if "reward_distribution" in settings:
        freeze_fields(changed, reward_distribution=check_reward_distribution(settings["reward_distribution"]))
        if mdp.outcomes is not None:
            are_random = changed.reward_distribution != "fixed"
            freeze_fields(changed, outcomes=with_outcome_fields(mdp.outcomes, random_rewards=are_random))
    if "labels" in settings:
        freeze_fields(changed, labels=check_state_labels(settings["labels"], mdp.states))
    if "has_costs" in settings:
        freeze_fields(changed, has_costs=check_flag(settings["has_costs"], "has_costs"))
    if "name" in settings:
        freeze_fields(changed, name=str(settings["name"]))
    return changed


# Transition rewards.


def possible_transitions(mdp: MDP) -> Ints:
    """Return the flat index of each entry of ``mdp.transitions.data``."""
    return flat_index(entry_rows(mdp.transitions), mdp.transitions.indices, mdp.n_states)


def possible_rewards(mdp: MDP) -> Floats:
    """Return the mean reward of each possible transition, or of each possible outcome if there are outcomes.

    The two differ where several outcomes lead to one successor, since that transition has their mean reward.
    """
    if mdp.outcomes is None:
        return mdp.transition_rewards
    return mdp.outcomes.reward[probabilities_by_pair(mdp) > 0]


def impossible_transition_rewards(mdp: MDP) -> TransitionRewards | None:
    """Return the rewards that were given for transitions of probability 0, or None for pair rewards."""
    return mdp._impossible_rewards


def rewards_by_transition(mdp: MDP) -> TransitionRewards | None:
    """Return the rewards of the possible and the impossible transitions alike, or None for pair rewards."""
    if mdp._impossible_rewards is None:
        return None
    return mdp._impossible_rewards.with_listed(possible_transitions(mdp), mdp.transition_rewards)


def with_rewards_as_costs(mdp: MDP) -> MDP:
    """Return the model whose costs are this model's rewards. It has no outcomes and no episodes."""
    given = rewards_by_transition(mdp) or TransitionRewards.of_pairs(mdp.rewards)
    return MDP(
        mdp.transitions,
        replace(given, listed=negated(given.listed), default=negated(given.default)),
        start=mdp.start,
        available=mdp.available,
        reward_range=negated_interval(*mdp.reward_range),
        reward_distribution=mdp.reward_distribution,
        states=mdp.states,
        actions=mdp.actions,
        labels=mdp.labels,
        has_costs=True,
        name=mdp.name,
    )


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

    def original_states(self, n_states: int) -> Ints:
        """Return, for each state of the task, the state of the restarting model that it is or copies.

        The restarting model has ``n_states`` states. An added end state that copies none of them gets −1.
        """
        states = self.mdp.states
        index_of_copy = {added_end_state(states[index]): index for index in range(n_states)}
        copied = [index_of_copy.get(str(state), -1) for state in states[n_states:]]
        return np.array([*range(n_states), *copied])


def added_end_state(copied_state: Label) -> str:
    """Return the label of the end state that an episodic task adds as a copy of a state."""
    return f"ended in {copied_state}"


def episodic_task(mdp: MDP) -> EpisodicTask | None:
    """Return the episodic task that the model restarts, or None if the model has no episodes."""
    return mdp._episodic


def with_episodic_task(mdp: MDP, task: EpisodicTask) -> MDP:
    """Return a copy which records that the model restarts ``task``. It shares the model's arrays.

    The model and the task both get the state label ``terminated``, on the end states that they have.
    """

    def with_end_state_label(model: MDP) -> MDP:
        return with_settings(model, labels={**model.labels, END_STATE_LABEL: task.ended[: model.n_states]})

    changed = with_end_state_label(mdp)
    freeze_fields(changed, _episodic=task._replace(mdp=with_end_state_label(task.mdp)))
    return changed


# Building a model from a list of transitions, or from outcomes.


class TransitionArrays(NamedTuple):
    """Some transitions, as five arrays that broadcast to one shape. States and actions are indices."""

    state: ArrayLike
    action: ArrayLike
    successor: ArrayLike
    probability: ArrayLike
    reward: ArrayLike


def build_model(
    shape: tuple[int, int],
    listed: Iterable[TransitionArrays],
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
    broadcast = [np.broadcast_arrays(*arrays) for arrays in listed]
    columns = [np.concatenate(parts, axis=None) for parts in zip(*broadcast, strict=True)]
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


def build_outcome_model(
    outcomes: Outcomes, probabilities: ArrayLike, **settings: Unpack[ModelSettings]
) -> MDP:
    """Return the model in which these outcomes have these (E,) or (G, E) probabilities, which are checked."""
    distributions = check_outcome_probabilities(probabilities, outcomes)
    state, action = np.nonzero(outcomes.available)
    reward = outcomes.reward[state, action]
    transitions = TransitionArrays(
        state=state[:, None],
        action=action[:, None],
        successor=outcomes.next_state[state, action],
        probability=distributions[outcomes.groups[state, action]],
        reward=reward,
    )
    mdp = build_model(
        outcomes.available.shape,
        [transitions],
        pair_rewards=bool((reward == reward[:, :1]).all()),
        states=outcomes.states,
        actions=outcomes.actions,
    )
    freeze_fields(mdp, outcomes=outcomes, outcome_probabilities=distributions)
    # The default range is chosen again, so that it contains the reward of each outcome.
    settings.setdefault("reward_range", None)
    settings.setdefault("reward_distribution", "fixed")  # This decides the outcomes' `random_rewards`.
    return with_settings(mdp, **settings)


def probabilities_by_pair(mdp: MDP) -> Floats:
    """Return the (S, A, E) probability of each outcome of each pair, or 0 if the pair is unavailable."""
    outcomes, distributions = mdp.outcomes, mdp.outcome_probabilities
    assert outcomes is not None and distributions is not None
    return distributions[outcomes.groups] * outcomes.available[:, :, None]
