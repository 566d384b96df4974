"""`PlausibleMDP`: a set of transition rows and a reward for each pair."""

import functools
import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from .._util.arrays import Bools, Floats, Label
from .._util.errors import InputError
from .._util.validation import as_floats, check_flag, check_integer
from ..confidence.counts import History
from ..confidence.estimator import estimate
from ..io.load import load
from ..mdp.checks import check_labels, start_distribution
from ..mdp.layouts import as_pair_matrix, entry_rows
from ..mdp.model import MDP, EpisodicTask, episodic_task, rewards_by_transition
from ..mdp.rewards import TransitionRewards, read_rewards
from ..sets.base import ConvexSet, support_mask
from ..sets.batch import SetBatch
from ..sets.batch_edits import restrict_to_mask, restrict_to_supports
from ..sets.sweep.rows import INDEX, StateLists
from . import boxes
from .arguments import balls_around, checked_rewards, checked_visits, padded, pair_mask
from .operator import Operator
from .transition_rewards import RewardEnds, split_rewards


class PlausibleMDP:
    """A set of possible rows for each pair: the models that the data, or a modeller, cannot rule out.

    Args:
        sets: ``sets[s][a]`` is a `ConvexSet`, or None for an unavailable action. States may differ in their
            number of actions. A `SetBatch` with the pair (s, a) in row s·A + a serves too.
        rewards: ``rewards[s][a]`` is the pair's upper reward, or a vector with one for each next state. The
            row that a plan takes then decides what the pair is paid. A SciPy sparse matrix of shape (S·A, S)
            serves too. −∞ marks an unavailable action.
        visits: The (S, A) visits behind the sets. Plans break ties by them.

    Attributes:
        n_states: S.
        n_actions: A.
        name: What reports call the model.
        caveats: What its sets or rewards assume. Every result on the model repeats them.
    """

    n_states: int
    n_actions: int
    name = "plausible model"
    caveats: tuple[str, ...] = ()
    _support: StateLists | None = None  # What the sets were confined to.
    # If rewards depend on the next state, they are here, and `_rewards` tells only which pairs are available.
    _by_transition: RewardEnds | None = None
    # If the model restarts an episodic task: gives the model without restarts, and its end states.
    _episodic: Callable[[], tuple["PlausibleMDP", Bools]] | None = None
    _labels: tuple[Sequence[Label], Sequence[Label]] | None = None
    _start: Floats | None = None

    def __init__(
        self,
        sets: Sequence[Sequence[ConvexSet | None]] | SetBatch,
        rewards: Any,
        *,
        visits: ArrayLike | None = None,
    ) -> None:
        if not isinstance(sets, SetBatch):
            sets, has_set, rewards = padded(sets, rewards)
        elif len(sets) % sets.size == 0:
            has_set = np.ones((sets.size, len(sets) // sets.size), bool)
        else:
            raise InputError(f"{sets!r} does not fit a model, which has equally many sets for each state")
        given, available = _known_rewards(rewards, has_set)
        self._assign_rewards(sets, given, available, checked_visits(visits, available.shape))

    def _assign_rewards(
        self, sets: SetBatch, rewards: TransitionRewards, available: Bools, visits: Floats
    ) -> Self:
        """`_assign`, for rewards that may depend on the next state."""
        if not available.ravel()[rewards.pair].any():
            return self._assign(sets, np.where(available.ravel(), rewards.default, -np.inf), visits)
        self._by_transition = RewardEnds(rewards, rewards)
        base, _ = split_rewards(rewards, sets, available.ravel(), 1.0)
        return self._assign(sets, base, visits)

    def _assign(self, sets: SetBatch, rewards: Floats, visits: Floats) -> Self:
        self._sets = sets
        self._rewards = self._lower_rewards = rewards
        self._visits = visits
        self.n_states = sets.size
        self.n_actions = len(rewards) // sets.size
        return self

    @classmethod
    def around(
        cls,
        mdp: MDP | str | os.PathLike[str],
        shape: Callable[..., ConvexSet],
        radius: ArrayLike,
        *,
        keep_support: bool = False,
    ) -> Self:
        """A ball around each row of a known model. Its rewards, labels and start carry over.

        If its rewards depend on the next state, the row that a plan takes decides what a pair is paid. A
        successor that a ball adds, and whose reward was never given, may pay anything in ``reward_range``.

        Args:
            mdp: A model, or its name or path.
            shape: A `Ball` class, or any function ``shape(center, radius)`` that gives a set.
            radius: One number, or an (S, A) array.
            keep_support: Allow no transition that the model lacks.
        """
        known = load(mdp)
        keep_support = check_flag(keep_support, "keep_support")
        model = cls._around(known, shape, radius, keep_support, known.reward_range)
        if episodic := episodic_task(known):
            radii = np.broadcast_to(as_floats(radius, "radius"), known.available.shape)
            settings = shape, radii, keep_support, known.reward_range
            model._episodic = functools.partial(_around_episodic, episodic, *settings)
        return model

    @classmethod
    def _around(
        cls,
        mdp: MDP,
        shape: Callable[..., ConvexSet],
        radius: ArrayLike,
        keep_support: bool,
        reward_range: tuple[float, float],
    ) -> Self:
        model = cls._with_rewards_of(mdp, balls_around(mdp, shape, radius, keep_support))
        if keep_support:
            model._support = mdp.transitions.indptr.astype(INDEX), mdp.transitions.indices.astype(INDEX)
        if given := rewards_by_transition(mdp):
            low, high = reward_range
            model._by_transition = RewardEnds(given.completed(low), given.completed(high))
        return model

    @classmethod
    def _exactly(cls, mdp: MDP) -> Self:
        """The model in which each set is one row."""
        rows = mdp.transitions
        points = boxes.Intervals(rows.shape, entry_rows(rows), rows.indices, rows.data, rows.data)
        model = cls._with_rewards_of(mdp, boxes.as_boxes(points, mdp.available.ravel()))
        if episodic := episodic_task(mdp):
            model._episodic = functools.partial(_exactly_episodic, episodic)
        return model

    @classmethod
    def _with_rewards_of(cls, mdp: MDP, sets: SetBatch) -> Self:
        model = cls(sets, np.where(mdp.available, mdp.rewards, -np.inf))
        model._labels = mdp.states, mdp.actions
        model._start = mdp.start
        model.name = mdp.name
        return model

    @classmethod
    def from_counts(
        cls,
        counts: Any,
        rewards: ArrayLike,
        rule: str | Callable[..., Any],
        *,
        delta: float = 0.05,
        available: ArrayLike | None = None,
        support: Any = None,
    ) -> Self:
        """The model that a rule gives for known rewards. An unvisited pair gets the whole simplex.

        Args:
            counts: Shape (S, A, S), or SciPy sparse with the pair (s, a) in row s·A + a.
            rewards: Shape (S, A), or shaped like ``counts``, in which case the row that a plan takes decides
                what its pair is paid. An entry that a sparse matrix does not store is 0.
            rule: A confidence rule, which is given δ/SA and the total count as t.
            delta: δ, the probability that any row is outside its set, unless ``caveats`` says otherwise.
            available: An (S, A) mask of the pairs that can be played.
            support: A mask, shaped like ``counts``, of the transitions that are known to be the only ones.
        """
        matrix = as_pair_matrix(counts, "counts").tocsr()
        shape = matrix.shape[1], matrix.shape[0] // matrix.shape[1]
        history = History.of(matrix)
        given, playable = _known_rewards(rewards, pair_mask(available, shape))
        found = estimate(history, playable, rule, None, delta, support=support)
        model = object.__new__(cls)._assign_rewards(found.sets, given, playable, history.visits)
        model.caveats = found.caveats
        return model

    @classmethod
    def from_intervals(
        cls,
        lower: Any,
        upper: Any,
        rewards: Any,
        *,
        lower_rewards: Any = None,
        available: ArrayLike | None = None,
        start: ArrayLike = 0,
        states: Iterable[Label] | None = None,
        actions: Iterable[Label] | None = None,
        name: str = "intervals",
    ) -> Self:
        """An interval MDP: each transition's probability lies between two ends. Nothing is made dense.

        Args:
            lower: Shape (S, A, S), or SciPy sparse with the pair (s, a) in row s·A + a.
            upper: The same. A transition at which it is 0 cannot happen. Ends are cut to [0, 1].
            rewards: Shape (S, A), where −∞ marks an unavailable pair. Or shaped like ``upper``: the row that
                a plan takes then also decides what its pair is paid.
            lower_rewards: Where rewards are intervals too, their lower ends, which pessimistic plans use.
            available: As for `MDP`, and so are ``start``, ``states``, ``actions`` and ``name``.
        """
        given = boxes.read_intervals(lower, upper)
        shape = given.shape[1], given.shape[0] // given.shape[1]
        state_labels, action_labels = (
            check_labels(states, shape[0], "states"),
            check_labels(actions, shape[1], "actions"),
        )

        def pair_name(pair: int) -> str:
            return f"state {state_labels[pair // shape[1]]!r}, action {action_labels[pair % shape[1]]!r}"

        playable = pair_mask(available, shape).ravel()
        if not sparse.issparse(rewards) and (table := as_floats(rewards, "rewards")).shape == shape:
            playable &= table.ravel() != -np.inf
        intervals = boxes.checked(given, playable, pair_name)
        most = boxes.by_transition(rewards, intervals, pair_name)
        least = most if lower_rewards is None else boxes.by_transition(lower_rewards, intervals, pair_name)
        for entry in np.flatnonzero(least > most)[:1]:
            where = pair_name(intervals.pair[entry])
            raise InputError(f"the reward of {where} runs from {least[entry]:g} to {most[entry]:g}")
        ends = RewardEnds(boxes.as_rewards(least, intervals), boxes.as_rewards(most, intervals))
        table = np.where(playable, ends.upper.default, -np.inf)
        model = cls(boxes.as_boxes(intervals, playable), table.reshape(shape))
        model._lower_rewards = np.where(playable, ends.lower.default, -np.inf)
        if len(ends.lower.index) or len(ends.upper.index):
            model._by_transition = ends
        model._labels = state_labels, action_labels
        model._start = start_distribution(start, state_labels)
        model.name = str(name)
        return model

    def operator(self, *, pessimistic: bool = False, policy: ArrayLike | None = None) -> Operator:
        """The Bellman operator over the whole sets.

        Args:
            pessimistic: Take the least q·u over each set, and the lower rewards.
            policy: Follow this policy: an action's index for each state, or (S, A) probabilities.
        """
        return Operator(self, pessimistic=pessimistic, policy=policy)

    def intervals(self) -> tuple[Any, Any]:
        """For a model of boxes, (lower, upper): CSR arrays of shape (S·A, S) that store the same entries."""
        return boxes.intervals_of(self._sets, self._rewards > -np.inf)

    @property
    def states(self) -> Sequence[Label]:
        """A label for each state. By default its index."""
        return self._labels[0] if self._labels else range(self.n_states)

    @property
    def actions(self) -> Sequence[Label]:
        """A label for each action."""
        return self._labels[1] if self._labels else range(self.n_actions)

    @property
    def start(self) -> Floats:
        """The distribution of the first state. By default it is state 0."""
        return start_distribution(0, self.states) if self._start is None else self._start.copy()

    @property
    def lower_rewards(self) -> Floats:
        """The (S, A) rewards of pessimistic plans. They differ from ``rewards`` where those are uncertain.

        If rewards depend on the next state, these are the least that a row of each set is paid.
        """
        if self._by_transition is not None:
            return self.operator(pessimistic=True)._extreme_rewards()
        return self._lower_rewards.reshape(self.n_states, -1).copy()

    def set(self, state: int, action: int) -> ConvexSet:
        """The plausible rows of one pair."""
        return self._sets[self._pair(state, action)]

    def _pair(self, state: int, action: int) -> int:
        """The row of an available pair."""
        pair = self.n_actions * check_integer(state, "state", least=0, most=self.n_states - 1)
        pair += check_integer(action, "action", least=0, most=self.n_actions - 1)
        if self._rewards[pair] == -np.inf:
            raise InputError(f"action {action} is unavailable in state {state}")
        return pair

    @property
    def rewards(self) -> Floats:
        """The (S, A) upper rewards, −∞ where unavailable.

        If rewards depend on the next state, these are the most that a row of each set is paid.
        """
        if self._by_transition is not None:
            return self.operator()._extreme_rewards()
        return self._rewards.reshape(self.n_states, -1).copy()

    def successor_rewards(self, state: int, action: int, *, pessimistic: bool = False) -> Floats:
        """(S,): the r for which a row q of one pair is paid q·r. It is constant if rewards belong to pairs.

        Args:
            pessimistic: Give the lower rewards. A next state that the pair's set cannot reach, and whose
                reward was not given, has the least of the others either way.
        """
        pair = self._pair(state, action)
        is_lower = check_flag(pessimistic, "pessimistic")
        if self._by_transition is None:
            return np.full(self.n_states, (self._lower_rewards if is_lower else self._rewards)[pair])
        given = self._by_transition.lower if is_lower else self._by_transition.upper
        rewards = given.at(pair * self.n_states + np.arange(self.n_states))
        is_given = np.isfinite(rewards)
        return np.where(is_given, rewards, rewards[is_given].min())

    @property
    def available(self) -> Bools:
        """The (S, A) mask of the pairs that can be played."""
        return self._rewards.reshape(self.n_states, -1) > -np.inf

    @property
    def visits(self) -> Floats:
        """The (S, A) visits behind the sets, or zeros for a model that was built from sets."""
        return self._visits.reshape(self.n_states, -1).copy()

    def restrict(self, pairs: ArrayLike, support: ArrayLike) -> "PlausibleMDP":
        """This model, with the pairs of an (S, A) mask confined to ``support``, a list or mask of states."""
        return self._restricted(*self._masks(pairs, support), lenient=False)

    def _masks(self, pairs: ArrayLike, support: ArrayLike) -> tuple[Bools, Bools]:
        chosen = np.array(pairs, bool)
        if chosen.shape != (self.n_states, self.n_actions):
            raise InputError(f"pairs must be a mask with shape {self.n_states, self.n_actions}")
        return chosen.ravel(), support_mask(support, self.n_states)

    def _restricted(self, pairs: Bools, support: Bools, *, lenient: bool) -> "PlausibleMDP":
        other = object.__new__(type(self))  # `copy.copy` would cost a small model a sweep or two.
        sets = restrict_to_mask(self._sets, pairs, support, lenient=lenient)
        other.__dict__ = self.__dict__ | {"_sets": sets, "_support": None}
        if self._episodic is not None:
            other._episodic = _refuse_episodic
        return other

    def __repr__(self) -> str:
        return f"<PlausibleMDP with {self.n_states} states and {self.n_actions} actions>"


def _exactly_episodic(episodic: EpisodicTask) -> tuple[PlausibleMDP, Bools]:
    return PlausibleMDP._exactly(episodic.mdp), episodic.ended


def _around_episodic(
    episodic: EpisodicTask,
    shape: Callable[..., ConvexSet],
    radii: Floats,
    keep_support: bool,
    reward_range: tuple[float, float],
) -> tuple[PlausibleMDP, Bools]:
    """The balls around the task without restarts. Nothing follows the end of an episode."""
    mdp, ended = episodic
    padded_radii = np.zeros(mdp.available.shape)
    padded_radii[: len(radii)] = radii
    padded_radii[ended] = 0
    try:
        model = PlausibleMDP._around(mdp, shape, padded_radii, keep_support, reward_range)
    except ValueError as error:  # Such as `InputError`, or NumPy's for arrays of unequal lengths.
        if mdp.n_states == len(radii):
            raise
        raise InputError(
            f"a sum ends with the episode, so end states follow the {len(radii):,} states of {mdp.name}, and "
            f"shape must take a centre of length {mdp.n_states:,}: {error}"
        ) from error
    if not keep_support:  # A shape may hold more than its centre even at radius 0.
        is_ended_pair = ended.repeat(mdp.n_actions)
        indptr = np.concatenate([[0], is_ended_pair.cumsum()]).astype(INDEX)
        own_state = np.flatnonzero(ended).repeat(mdp.n_actions).astype(INDEX)
        model._sets = restrict_to_supports(model._sets, (indptr, own_state))
    return model, ended


def _refuse_episodic() -> NoReturn:
    raise InputError(
        "this model restarts an episodic task, and was restricted or truncated, so where its episodes end "
        "is not known. Use evi, or sum the rewards of the whole model"
    )


def _known_rewards(rewards: Any, candidates: Bools) -> tuple[TransitionRewards, Bools]:
    """The rewards that a user gave, and the (S, A) mask of the ``candidates`` that −∞ does not bar."""
    n_states, n_actions = candidates.shape
    given = read_rewards(rewards, (n_states, n_actions))
    # The rewards of a pair that lists some are checked once its set is known.
    lists_some = np.bincount(given.pair, minlength=candidates.size) > 0
    table = np.where(lists_some, 0.0, given.default).reshape(candidates.shape)
    available = checked_rewards(np.where(candidates, table, -np.inf)) > -np.inf
    return given, available.reshape(candidates.shape)


def assemble(
    sets: SetBatch,
    rewards: Floats,
    visits: Floats,
    lower_rewards: Floats | None = None,
    caveats: tuple[str, ...] = (),
) -> PlausibleMDP:
    """A model from arrays that are known to be sound, and that nobody will change. It copies nothing.

    Each array is flat, with the pair (s, a) at s·A + a. Both rewards are −∞ where a pair is unavailable.
    """
    model = object.__new__(PlausibleMDP)._assign(sets, rewards, visits)
    if lower_rewards is not None:
        model._lower_rewards = lower_rewards
    model.caveats = caveats
    return model
