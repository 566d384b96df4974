"""`PlausibleMDP`, the model that planners work on: a convex set of rows and a reward for each pair.

The sets are kept in one `SetBatch`, and all else in flat arrays by pair. A reward of −∞ marks a pair that is
unavailable. There is one constructor for each way in which users come by their sets: nested lists, balls
around a known model, counts with a confidence rule, intervals, and sets on outcomes.
"""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

import ucrlopt as uo

from .._util.arrays import Bools, Floats, Ints, Label
from .._util.errors import InputError
from .._util.text import counted
from .._util.validation import PolicyLike, as_floats, check_flag, check_integer
from ..confidence.counts import History
from ..confidence.estimator import estimate
from ..io.load import ModelLike, load, load_outcomes
from ..mdp.checks import check_labels, start_distribution
from ..mdp.layouts import as_pair_matrix
from ..mdp.model import MDP, EpisodicTask, episodic_task, rewards_by_transition
from ..mdp.outcomes import Outcomes
from ..mdp.rewards import TransitionRewards
from ..mdp.state_labels import NO_LABELS, StateLabels, StatesLike, check_state_labels
from ..sets.base import ConvexSet
from ..sets.batch import SetBatch
from ..sets.batch_edits import restrict_to_mask, restrict_to_supports, take_sets
from ..sets.sweep.rows import INDEX, StateLists
from .intervals import (
    boxes_to_intervals,
    check_intervals,
    intervals_to_boxes,
    point_intervals,
    read_intervals,
    read_reward_bounds,
)
from .model_arguments import (
    ArrayOrSparse,
    BallFactory,
    NestedSets,
    balls_around,
    check_available,
    check_rewards,
    check_visits,
    read_group_sets,
    read_nested_sets,
)
from .transition_rewards import TransitionRewardBounds, split_rewards


class PlausibleMDP:
    """A set of plausible MDPs, given by a set of transition distributions for each state-action pair.

    The transition distribution of each pair is chosen independently of those of the other pairs. See also the
    constructors `around`, `from_counts`, `from_intervals` and `from_outcomes`, and `load_plausible`.

    Args:
        sets: ``sets[s][a]`` is a `ConvexSet` on S states, or None for an unavailable action. States may
            differ in their number of actions. A `SetBatch` with the pair (s, a) in row s·A + a is also
            accepted.
        rewards: ``rewards[s][a]`` is the upper bound on the pair's mean reward, or an (S,) vector with a
            reward for each next state. In the second case, the pair's mean reward depends on the distribution
            that a plan chooses. A SciPy sparse matrix of shape (S·A, S) is also accepted. −∞ marks an
            unavailable action.
        visits: (S, A) numbers of visits from which the sets were built. Plans use them to break ties.

    Attributes:
        n_states: The number of states, S.
        n_actions: The number of actions, A.
        name: The name of the model in reports.
        caveats: What its sets or rewards assume. Every result on the model repeats them.
        has_costs: Whether the rewards are costs with their signs changed, as for `MDP`.
        outcomes: The `Outcomes` of a model whose sets are on outcomes, as by `from_outcomes`. Otherwise None.

    Examples:
        State 1 pays 1, and each state leads there with a probability from 0.4 to 0.6.

        >>> import ucrlopt as uo
        >>> ball = uo.L1Ball([0.5, 0.5], 0.2)
        >>> model = uo.PlausibleMDP([[ball], [ball]], [[0], [1]])
        >>> round(uo.evi(model, pessimistic=True).gain_bounds[0], 6), round(uo.evi(model).gain_bounds[1], 6)
        (0.4, 0.6)
    """

    n_states: int
    n_actions: int
    name = "plausible model"
    caveats: tuple[str, ...] = ()
    has_costs: bool = False
    outcomes: Outcomes | None = None

    _sets: SetBatch  # By pair.
    _group_sets: SetBatch  # With outcomes only: by group. `_sets` repeats them for the pairs of each group.
    _rewards: Floats  # By pair: the rewards of optimistic plans.
    _lower_rewards: Floats  # By pair: those of pessimistic plans.
    _visits: Floats  # By pair.
    # Rewards that depend on the next state. With them, or with outcomes, `_rewards` and `_lower_rewards` tell
    # only which pairs are available.
    _transition_rewards: TransitionRewardBounds | None = None
    # The successors to which `around` confined each set, if it did.
    _support: StateLists | None = None
    # If the model restarts an episodic task: builds the model without restarts, and its mask of end states.
    _without_restarts: Callable[[], tuple["PlausibleMDP", Bools]] | None = None
    # If `_without_restarts` built this model: the result of `EpisodicTask.original_states`.
    _original_states: Ints | None = None
    _states_and_actions: tuple[Sequence[Label], Sequence[Label]] | None = None
    _state_labels: StateLabels = NO_LABELS
    _start: Floats | None = None

    def __init__(
        self, sets: NestedSets | SetBatch, rewards: ArrayOrSparse, *, visits: ArrayLike | None = None
    ) -> None:
        if not isinstance(sets, SetBatch):
            sets, has_set, rewards = read_nested_sets(sets, rewards)
        elif len(sets) % sets.size == 0:
            has_set = np.ones((sets.size, len(sets) // sets.size), bool)
        else:
            raise InputError(
                f"{sets!r} does not fit a model, because the number of sets must be a multiple of the "
                "number of states"
            )
        checked_rewards, available = check_rewards(rewards, has_set)
        checked_visits = check_visits(visits, available.shape)
        self._initialise(sets, checked_rewards, available, checked_visits)

    @classmethod
    def around(
        cls, mdp: ModelLike, shape: BallFactory, radius: ArrayLike, *, keep_support: bool = False
    ) -> Self:
        """Put a ball around each transition distribution of a model, and keep its rewards, labels and start.

        If its rewards depend on the next state, a pair's mean reward depends on the distribution that a plan
        chooses. If a ball adds a next state whose reward was never given, that reward may be anything in
        ``reward_range``.

        Args:
            mdp: A model, or its name or path.
            shape: A `Ball` class, or any function ``shape(center, radius)`` that returns a set.
            radius: One number, or an (S, A) array.
            keep_support: Allow no transition that the model lacks.
        """
        known = load(mdp)
        keep_support = check_flag(keep_support, "keep_support")
        model = cls._from_balls(known, shape, radius, keep_support, known.reward_range)
        episodic = episodic_task(known)
        if episodic is not None:
            radii = np.broadcast_to(as_floats(radius, "radius"), known.available.shape)
            model._without_restarts = functools.partial(
                _balls_without_restarts, episodic, shape, radii, keep_support, known.reward_range
            )
        return model

    @classmethod
    def from_counts(
        cls,
        counts: ArrayOrSparse,
        rewards: ArrayOrSparse,
        rule: str | Callable[..., object],
        *,
        delta: float = 0.05,
        available: ArrayLike | None = None,
        support: ArrayOrSparse | None = None,
    ) -> Self:
        """Build the confidence sets that a rule gives for counts. An unvisited pair gets the whole simplex.

        Args:
            counts: Shape (S, A, S), or SciPy sparse with the pair (s, a) in row s·A + a.
            rewards: The known rewards, of shape (S, A) or shaped like ``counts``. In the second case, a
                pair's mean reward depends on the distribution that a plan chooses. An entry that a sparse
                matrix omits is 0.
            rule: A confidence rule or its name. Each pair gets the failure probability δ/(S·A). A rule that
                asks for the time t is given the total count.
            delta: δ, a bound on the probability that some set fails to contain the true transition
                distribution, unless ``caveats`` says otherwise.
            available: (S, A) mask of the available state-action pairs.
            support: A mask, shaped like ``counts``, of the only transitions that are possible.
        """
        matrix = as_pair_matrix(counts, "counts").tocsr()
        n_pairs, n_states = matrix.shape
        history = History.from_counts(matrix)
        candidates = check_available(available, (n_states, n_pairs // n_states))
        checked_rewards, is_available = check_rewards(rewards, candidates)
        estimates = estimate(history, is_available, rule, None, delta, support=support)
        model = object.__new__(cls)
        model._initialise(estimates.sets, checked_rewards, is_available, history.visits)
        model.caveats = estimates.caveats
        return model

    @classmethod
    def from_intervals(
        cls,
        lower: ArrayOrSparse,
        upper: ArrayOrSparse,
        rewards: ArrayOrSparse,
        *,
        lower_rewards: ArrayOrSparse | None = None,
        available: ArrayLike | None = None,
        start: ArrayLike = 0,
        states: Iterable[Label] | None = None,
        actions: Iterable[Label] | None = None,
        labels: Mapping[str, StatesLike] | None = None,
        has_costs: bool = False,
        name: str = "intervals",
    ) -> Self:
        """Build an interval MDP, in which each probability lies between two ends. Nothing is made dense.

        Args:
            lower: The lower ends, of shape (S, A, S), or SciPy sparse with the pair (s, a) in row s·A + a.
            upper: The upper ends, in the same form. A transition whose upper end is 0 cannot happen. Both
                ends are clipped to [0, 1].
            rewards: Shape (S, A), where −∞ marks an unavailable pair, or shaped like ``upper``. In the second
                case, a pair's mean reward depends on the distribution that a plan chooses.
            lower_rewards: The lower ends of the rewards, if the rewards are intervals too. Pessimistic plans
                use them.
            available: (S, A) mask of the available state-action pairs.
            start: The first state, or an (S,) distribution of it.
            states: A label for each state.
            actions: A label for each action.
            labels: Named sets of states, each a mask or a list of states, as for `MDP`.
            has_costs: Whether the rewards are costs with their signs changed, as for `MDP`.
            name: The name of the model in reports.
        """
        unchecked = read_intervals(lower, upper)
        n_pairs, n_states = unchecked.shape
        n_actions = n_pairs // n_states
        state_names = check_labels(states, n_states, "states")
        action_names = check_labels(actions, n_actions, "actions")

        def describe_pair(pair: int) -> str:
            return f"state {state_names[pair // n_actions]!r}, action {action_names[pair % n_actions]!r}"

        is_available = check_available(available, (n_states, n_actions)).ravel()
        if not sparse.issparse(rewards):
            table = as_floats(rewards, "rewards")
            if table.shape == (n_states, n_actions):
                is_available &= table.ravel() != -np.inf
        intervals = check_intervals(unchecked, is_available, describe_pair)
        reward_bounds = read_reward_bounds(lower_rewards, rewards, intervals, describe_pair)

        upper_rewards = np.where(is_available, reward_bounds.upper.default, -np.inf)
        model = cls(intervals_to_boxes(intervals, is_available), upper_rewards.reshape(n_states, n_actions))
        model._lower_rewards = np.where(is_available, reward_bounds.lower.default, -np.inf)
        depends_on_next_state = len(reward_bounds.lower.index) or len(reward_bounds.upper.index)
        if depends_on_next_state:
            model._transition_rewards = reward_bounds
        model._states_and_actions = state_names, action_names
        model._state_labels = check_state_labels(labels, state_names)
        model._start = start_distribution(start, state_names)
        model.has_costs = check_flag(has_costs, "has_costs")
        model.name = str(name)
        return model

    @classmethod
    def from_outcomes(
        cls,
        outcomes: Outcomes | ModelLike,
        sets: Sequence[ConvexSet] | SetBatch,
        *,
        start: ArrayLike | None = None,
        name: str | None = None,
    ) -> Self:
        """Build a model from one set of distributions on the outcomes for each group of pairs.

        Each pair chooses its own distribution from the set of its group. So the bounds of a plan hold for
        every MDP in which each group has one distribution from its set, but none of those need attain them.

        Args:
            outcomes: The `Outcomes`, or a model that has them, or its name or path.
            sets: A `ConvexSet` of size E for each of the G groups, as a list or a `SetBatch`. Each is
                restricted to the outcomes that are possible in its group.
            start: The first state, or an (S,) distribution of it. By default it is the start of the model
                that was given, or else state 0.
            name: The name of the model in reports.

        Examples:
            The probabilities of an arrival and of each of two services are known to within 0.02.

            >>> import numpy as np
            >>> import ucrlopt as uo
            >>> p = np.array([0.5, 0.25, 0.25])
            >>> model = uo.PlausibleMDP.from_outcomes("queue:10,2", [uo.Box(p - 0.02, p + 0.02)])
            >>> worst, best = uo.evi(model, pessimistic=True), uo.evi(model)
            >>> round(worst.gain_bounds[0], 4), round(best.gain_bounds[1], 4)
            (0.3382, 0.3636)
        """
        source = outcomes if isinstance(outcomes, Outcomes | None) else load(outcomes)
        known = load_outcomes(source)
        model = object.__new__(cls)
        model._initialise_by_group(known, read_group_sets(sets, known), np.zeros(known.n_groups))
        if isinstance(source, MDP):
            model._copy_description(source)
        if start is not None:
            model._start = start_distribution(start, known.states)
        if name is not None:
            model.name = str(name)
        return model

    def operator(
        self, *, minimize: bool = False, pessimistic: bool = False, policy: PolicyLike | None = None
    ) -> "uo.Operator":
        """Return the Bellman operator of this model, with no truncation or support selection.

        Args:
            minimize: Treat the rewards as costs, and take the minimum over actions.
            pessimistic: Take the worst case for the policy: the least q·u over each set and the lower
                rewards, or with ``minimize`` the greatest q·u and the upper costs.
            policy: Follow this policy. It is (S,) indices of actions, (S, A) probabilities, or a mapping from
                the labels of states to the labels of actions.
        """
        # The operator's module imports this one, so the class is taken from the package, which loads lazily.
        return uo.Operator(self, minimize=minimize, pessimistic=pessimistic, policy=policy)

    @property
    def states(self) -> Sequence[Label]:
        """A label for each state. By default it is the state's index."""
        return self._states_and_actions[0] if self._states_and_actions else range(self.n_states)

    @property
    def actions(self) -> Sequence[Label]:
        """A label for each action. By default it is the action's index."""
        return self._states_and_actions[1] if self._states_and_actions else range(self.n_actions)

    @property
    def labels(self) -> StateLabels:
        """A read-only mapping from the name of each set of states, such as ``goal``, to its (S,) mask."""
        return self._state_labels

    @property
    def start(self) -> Floats:
        """(S,) distribution of the first state. By default that is state 0."""
        return start_distribution(0, self.states) if self._start is None else self._start.copy()

    @property
    def available(self) -> Bools:
        """(S, A) mask of the available state-action pairs."""
        return self._rewards.reshape(self.n_states, -1) > -np.inf

    @property
    def visits(self) -> Floats:
        """(S, A) numbers of visits from which the sets were built, or zeros if none were given.

        If the sets are on outcomes, each pair has the visits of its whole group.
        """
        return self._visits.reshape(self.n_states, -1).copy()

    @property
    def rewards(self) -> Floats:
        """(S, A) upper rewards, which are −∞ where a pair is unavailable.

        If rewards depend on the next state or on the outcome, each is the greatest mean reward of any
        distribution in the pair's set.
        """
        if self._transition_rewards is not None or self.outcomes is not None:
            return self.operator()._extreme_rewards()
        return self._rewards.reshape(self.n_states, -1).copy()

    @property
    def lower_rewards(self) -> Floats:
        """(S, A) rewards of pessimistic plans. They differ from `rewards` where those are uncertain.

        If rewards depend on the next state or on the outcome, each is the least mean reward of any
        distribution in the pair's set.
        """
        if self._transition_rewards is not None or self.outcomes is not None:
            return self.operator(pessimistic=True)._extreme_rewards()
        return self._lower_rewards.reshape(self.n_states, -1).copy()

    def set(self, state: int, action: int) -> ConvexSet:
        """Return the set of plausible transition distributions of one available pair.

        If the model has ``outcomes``, it is the set of the pair's group, on the outcomes.

        Args:
            state: The state's index.
            action: The action's index.
        """
        return self._sets[self._check_pair(state, action)]

    def successor_rewards(self, state: int, action: int, *, pessimistic: bool = False) -> Floats:
        """Return the (S,) vector r such that one pair's mean reward is q·r under the distribution q.

        It is constant if rewards do not depend on the next state. A next state that the pair's set cannot
        reach, and whose reward was not given, gets the least of the other rewards. If the model has
        ``outcomes``, r is the (E,) reward of each outcome, since q is a distribution of the outcome.

        Args:
            state: The state's index.
            action: The action's index.
            pessimistic: Return the lower rewards.
        """
        pair = self._check_pair(state, action)
        pessimistic = check_flag(pessimistic, "pessimistic")
        if self.outcomes is not None:
            return self.outcomes.reward.reshape(-1, self.outcomes.n_outcomes)[pair].copy()
        if self._transition_rewards is None:
            return np.full(self.n_states, (self._lower_rewards if pessimistic else self._rewards)[pair])
        transitions = pair * self.n_states + np.arange(self.n_states)
        rewards = self._transition_rewards.for_plan(pessimistic).at(transitions)
        is_given = np.isfinite(rewards)
        return np.where(is_given, rewards, rewards[is_given].min())

    def intervals(self) -> tuple[sparse.csr_array, sparse.csr_array]:
        """Return the lower and the upper ends of a model of boxes.

        They are CSR arrays of shape (S·A, S), which store the same entries.
        """
        self._refuse_outcomes("an interval MDP")
        return boxes_to_intervals(self._sets, self._rewards > -np.inf)

    def __repr__(self) -> str:
        return (
            f"<PlausibleMDP with {counted(self.n_states, 'state')} and {counted(self.n_actions, 'action')}>"
        )

    def _initialise(
        self, sets: SetBatch, rewards: TransitionRewards, available: Bools, visits: Floats
    ) -> None:
        """Set the attributes from rewards that may depend on the next state, and an (S, A) mask."""
        is_available = available.ravel()
        if is_available[rewards.pair].any():
            self._transition_rewards = TransitionRewardBounds(lower=rewards, upper=rewards)
            pair_rewards, _ = split_rewards(rewards, sets, is_available, sign=1.0)
        else:
            pair_rewards = np.where(is_available, rewards.default, -np.inf)
        self._initialise_by_pair(sets, pair_rewards, visits)

    def _initialise_by_pair(self, sets: SetBatch, rewards: Floats, visits: Floats) -> None:
        self._sets = sets
        self._rewards = self._lower_rewards = rewards
        self._visits = visits
        self.n_states = sets.size
        self.n_actions = len(rewards) // sets.size

    def _initialise_by_group(self, outcomes: Outcomes, sets: SetBatch, visits: Floats) -> None:
        """Set the attributes from a set on the outcomes, and a number of visits, for each group."""
        groups = outcomes.groups.ravel()
        self.outcomes = outcomes
        self.n_states, self.n_actions = outcomes.n_states, outcomes.n_actions
        self._group_sets = sets
        self._sets = take_sets(sets, groups)
        self._rewards = self._lower_rewards = np.where(outcomes.available.ravel(), 0.0, -np.inf)
        self._visits = visits[groups] * outcomes.available.ravel()
        self._states_and_actions = outcomes.states, outcomes.actions

    def _copy_description(self, mdp: MDP) -> None:
        """Take from a known model all that does not depend on its transitions or on its rewards' values."""
        self._states_and_actions = mdp.states, mdp.actions
        self._state_labels = mdp.labels
        self._start = mdp.start
        self.has_costs = mdp.has_costs
        self.name = mdp.name

    def _refuse_outcomes(self, feature: str) -> None:
        if self.outcomes is not None:
            raise InputError(f"{feature} needs sets on the next states, but this model's are on outcomes")

    @classmethod
    def _from_mdp(cls, mdp: MDP) -> Self:
        """Return the plausible model in which each set holds only the known model's row."""
        points = intervals_to_boxes(point_intervals(mdp.transitions), mdp.available.ravel())
        model = cls._from_mdp_and_sets(mdp, points)
        episodic = episodic_task(mdp)
        if episodic is not None:
            model._without_restarts = functools.partial(_points_without_restarts, episodic, mdp.n_states)
        return model

    @classmethod
    def _from_balls(
        cls,
        mdp: MDP,
        shape: BallFactory,
        radius: ArrayLike,
        keep_support: bool,
        reward_range: tuple[float, float],
    ) -> Self:
        """Do the work of `around`, apart from the ends of episodes."""
        model = cls._from_mdp_and_sets(mdp, balls_around(mdp, shape, radius, keep_support))
        if keep_support:
            model._support = mdp.transitions.indptr.astype(INDEX), mdp.transitions.indices.astype(INDEX)
        rewards = rewards_by_transition(mdp)
        if rewards is not None:
            low, high = reward_range
            model._transition_rewards = TransitionRewardBounds(
                lower=rewards.with_default(low), upper=rewards.with_default(high)
            )
        return model

    @classmethod
    def _from_mdp_and_sets(cls, mdp: MDP, sets: SetBatch) -> Self:
        """Return the model with these sets, and with a known model's mean rewards, labels and start."""
        model = cls(sets, np.where(mdp.available, mdp.rewards, -np.inf))
        model._copy_description(mdp)
        return model

    def _truncate(self, pairs: Bools, support: Bools, *, strict: bool) -> "PlausibleMDP":
        """Return the model that `Operator.truncate` describes, for (S·A,) and (S,) masks."""
        sets = restrict_to_mask(self._sets, pairs, support, lenient=not strict)
        other = object.__new__(type(self))  # `copy.copy` would take as long as a sweep of a small model.
        other.__dict__ = self.__dict__ | {"_sets": sets, "_support": None}
        if self._without_restarts is not None:
            other._without_restarts = _refuse_truncated_episodes
        return other

    def _check_pair(self, state: int, action: int) -> int:
        """Return the index s·A + a of an available pair."""
        pair = self.n_actions * check_integer(state, "state", least=0, most=self.n_states - 1)
        pair += check_integer(action, "action", least=0, most=self.n_actions - 1)
        if self._rewards[pair] == -np.inf:
            raise InputError(f"action {action} is unavailable in state {state}")
        return pair


def model_from_arrays(
    sets: SetBatch,
    rewards: Floats,
    visits: Floats,
    lower_rewards: Floats | None = None,
    caveats: tuple[str, ...] = (),
) -> PlausibleMDP:
    """Return a model without checking or copying anything, as agents need in every episode.

    The caller vouches for the arrays, and must not change them afterwards. Each has shape (S·A,). Both arrays
    of rewards are −∞ where a pair is unavailable, and the lower ones are ``rewards`` by default.
    """
    model = object.__new__(PlausibleMDP)
    model._initialise_by_pair(sets, rewards, visits)
    if lower_rewards is not None:
        model._lower_rewards = lower_rewards
    model.caveats = caveats
    return model


def model_from_outcomes(
    outcomes: Outcomes, group_sets: SetBatch, group_visits: Floats, caveats: tuple[str, ...] = ()
) -> PlausibleMDP:
    """Return a model from a set on the outcomes for each group, and their (G,) visits, with no check."""
    model = object.__new__(PlausibleMDP)
    model._initialise_by_group(outcomes, group_sets, group_visits)
    model.caveats = caveats
    return model


# The values of `PlausibleMDP._without_restarts`. They are top-level functions so that models can be pickled.


def _points_without_restarts(episodic: EpisodicTask, n_given_states: int) -> tuple[PlausibleMDP, Bools]:
    model = PlausibleMDP._from_mdp(episodic.mdp)
    model._original_states = episodic.original_states(n_given_states)
    return model, episodic.ended


def _balls_without_restarts(
    episodic: EpisodicTask,
    shape: BallFactory,
    radii: Floats,
    keep_support: bool,
    reward_range: tuple[float, float],
) -> tuple[PlausibleMDP, Bools]:
    """Put balls around the rows of the task without restarts, but keep its end states absorbing."""
    mdp, is_end_state = episodic
    n_given_states = len(radii)
    all_radii = np.zeros(mdp.available.shape)
    all_radii[:n_given_states] = radii
    all_radii[is_end_state] = 0
    try:
        model = PlausibleMDP._from_balls(mdp, shape, all_radii, keep_support, reward_range)
    except ValueError as error:  # This is an `InputError`, or NumPy's error for arrays of unequal lengths.
        if mdp.n_states == n_given_states:
            raise
        raise InputError(
            "so that the sum of rewards stops when the episode ends, end states are added to the "
            f"{counted(n_given_states, 'state')} of {mdp.name}. The function shape must therefore accept a "
            f"centre of length {mdp.n_states:,}, but it failed: {error}"
        ) from error
    if not keep_support:  # A shape may hold more than its centre even at radius 0.
        is_end_pair = is_end_state.repeat(mdp.n_actions)
        indptr = np.concatenate([[0], is_end_pair.cumsum()]).astype(INDEX)
        own_states = np.flatnonzero(is_end_state).repeat(mdp.n_actions).astype(INDEX)
        model._sets = restrict_to_supports(model._sets, (indptr, own_states))
    model._original_states = episodic.original_states(n_given_states)
    return model, is_end_state


def _refuse_truncated_episodes() -> NoReturn:
    raise InputError(
        "this model restarts an episodic task. Because its operator was truncated, it is no longer known "
        "where its episodes end. Use evi, or use the model without truncation"
    )
