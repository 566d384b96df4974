"""The episode protocol: an agent is told a `Task`, and then answers each `Experience` with an `Episode`."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from .._util.arrays import Bools, Floats
from .._util.errors import InputError
from .._util.validation import as_floats
from ..confidence.estimator import Estimates
from ..confidence.history import History
from ..confidence.support import Support
from ..planning.model import PlausibleMDP, assemble
from ..planning.plan import Plan
from ..sets.batches.changes import confined, replaced
from ..sets.batches.stack import simplices
from ..sets.shapes.l1 import L1Ball


@dataclass(frozen=True, eq=False)
class Task:
    """All that an agent is told before its first step.

    Attributes:
        available: The (S, A) mask of the pairs that can be played.
        reward_range: The least and greatest possible reward.
        delta: The probability with which the truth may leave the agent's confidence sets.
        horizon: The number of steps, or None if `Agent.reset` was not told.
        seed: For any randomness of the agent's own. With it alone, a run can be repeated.
        rewards: The (S, A) mean rewards, for an agent with ``known_rewards``. Else None.
        support: The possible successors, for an agent with ``known_support``: a SciPy sparse mask with the
            pair (s, a) in row s·A + a. Else None.
    """

    available: Bools
    reward_range: tuple[float, float]
    delta: float
    horizon: int | None
    seed: int
    rewards: Floats | None = None
    support: Any = None

    @property
    def n_states(self) -> int:
        """S."""
        return self.available.shape[0]

    @property
    def n_actions(self) -> int:
        """A."""
        return self.available.shape[1]


class Experience:
    """What an agent has seen when an episode starts. Read it during that call: later it may have moved on.

    Each array is the caller's own copy.

    Attributes:
        t: The step at which the episode starts, from 1.
        state: Where it starts.
    """

    __slots__ = ("_history", "_task", "state", "t")

    def __init__(self, task: Task, history: History, state: int, t: int) -> None:
        self._task = task
        self._history = history
        self.state = state
        self.t = t

    @property
    def visits(self) -> Floats:
        """The (S, A) plays so far."""
        return self._history.visits.reshape(self._task.available.shape).copy()

    @property
    def counts(self) -> Any:
        """The successor counts, SciPy sparse with the pair (s, a) in row s·A + a."""
        return count_matrix(self._history, self._task.n_states)

    @property
    def reward_means(self) -> Floats:
        """The (S, A) average rewards, in the task's units. An unvisited pair has the least reward."""
        low, high = self._task.reward_range
        return low + (high - low) * self._history.reward_means.reshape(self._task.available.shape)

    @property
    def reward_variances(self) -> Floats:
        """The (S, A) variances of the rewards, divided by the visits."""
        low, high = self._task.reward_range
        return (high - low) ** 2 * self._history.reward_variances.reshape(self._task.available.shape)

    def empirical_model(self, rewards: ArrayLike) -> PlausibleMDP:
        """The model that pays these (S, A) rewards, and in which each pair moves as often as it was seen to.

        An unvisited pair may lead to any successor that is possible.
        """
        task, history = self._task, self._history
        table = as_floats(rewards, "rewards")
        if table.shape != task.available.shape or not np.isfinite(table[task.available]).all():
            raise InputError(f"rewards must be finite numbers of shape {task.available.shape}")
        table[~task.available] = -np.inf
        nothing = np.zeros(table.size)
        sample = history.since(nothing, task.n_states, nothing)
        sets = simplices(table.size, task.n_states)
        if len(sample.pairs):
            sets = replaced(sets, sample.pairs, sample.counts.balls(L1Ball, 0.0))
        if task.support is not None:
            sets = confined(sets, Support.of(task.support))
        return assemble(sets, table.ravel(), history.visits.copy())


def count_matrix(history: History, size: int) -> Any:
    """The observed entries alone, as a CSR array of whole numbers."""
    arrays = history.tally.astype(np.int64), history.states.astype(np.int32), history.indptr.astype(np.int32)
    counts = sparse.csr_array(arrays, (len(history.visits), size))
    counts.eliminate_zeros()
    return counts


@dataclass(slots=True, eq=False)
class Episode:
    """A policy, and when to stop playing it. It ends when the pair about to be played has no plays left.

    Args:
        policy: An action for each state, or (S, A) probabilities.
        plays: How many more times each pair may be played: (S, A), or one number for all. The pairs of the
            first state always get one play.
        length: The greatest number of steps.
        plan: The `Plan` behind the policy, if any. A run reports the worst of their certificates.
        model: The `PlausibleMDP` that was planned in. With ``plan``, it lets a run be recorded and audited.
        estimates: `Estimates`, if the run should report whether the truth stayed in the agent's sets.
    """

    policy: ArrayLike
    plays: ArrayLike = np.inf
    _: KW_ONLY
    length: int | None = None
    plan: Plan | None = None
    model: PlausibleMDP | None = None
    estimates: Estimates | None = None


Learner = Callable[[Experience], Episode]
"""An agent at work on one task."""
