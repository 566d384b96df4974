"""An `Episode`, checked and laid out for whatever plays it."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from .._util.arrays import Bools, Floats, Ints
from .._util.errors import InputError
from .._util.jit import jit
from .._util.validation import as_floats, check_integer
from ..confidence.estimator import Estimates
from ..confidence.history import History
from ..planning.model import PlausibleMDP
from ..planning.plan import Plan
from ..sets.batches.batch import SetBatch
from .learner import Rebuilding
from .protocol import Episode, Experience, Learner, Task

DETERMINISTIC = np.empty((0, 0))
_FOR_EVER = 2**62


class Schedule(NamedTuple):
    """A policy, to be played until the next pair has reached its limit of visits, or for ``length`` steps."""

    pairs: Ints  # The pair s·A + a to play in each state.
    cumulative: Floats  # For a random policy, its (S, A) probabilities summed along actions.
    limits: Floats  # By pair.
    length: int


class Scheduler:
    """Asks a learner for its episodes, and checks them, since compiled code trusts what it is given."""

    def __init__(self, task: Task, learner: Learner) -> None:
        if not callable(learner):
            raise InputError(f"learner must return a function from an Experience to an Episode: {learner!r}")
        self._task = task
        self._learner = learner
        self._available = task.available.copy()
        self._is_built_in = isinstance(learner, Rebuilding)

    def next(self, history: History, state: int, t: int) -> tuple[Episode, Schedule]:
        """The episode that starts in ``state`` at step ``t``, counted from 1."""
        episode = self._learner(Experience(self._task, history, state, t))
        if not self._is_built_in:
            episode = self._with_checked_evidence(episode)
        actions, cumulative = self._policy(episode.policy)
        pairs, limits = _lay_out(self._available, history.visits, actions, self._plays(episode.plays), state)
        length = _FOR_EVER if episode.length is None else check_integer(episode.length, "an episode's length")
        return episode, Schedule(pairs, cumulative, limits, length)

    def _with_checked_evidence(self, episode: Episode) -> Episode:
        if not isinstance(episode, Episode):
            raise InputError(f"a learner must return an Episode, not {type(episode).__name__}")
        for name, kind in ("plan", Plan), ("model", PlausibleMDP), ("estimates", Estimates):
            if not isinstance(given := getattr(episode, name), kind | None):
                raise InputError(f"an episode's {name} must be {kind.__name__}, not {type(given).__name__}")
        if episode.estimates is None:
            return episode
        return dataclasses.replace(episode, estimates=self._estimates(*episode.estimates))

    def _estimates(self, listed: Any, sets: Any, bounds: Any) -> Estimates:
        pairs, size = _array(listed), len(self._available)
        if not isinstance(sets, SetBatch) or sets.size != size:
            raise InputError(f"the sets of Estimates must be a SetBatch on {size} states")
        if pairs.shape != (len(sets),) or pairs.dtype.kind not in "iu":
            raise InputError("Estimates must give a pair s*A + a for each set")
        playable = np.append(self._available, True)  # The last stands for −1.
        if ((pairs < -1) | (pairs >= self._available.size)).any() or not playable[pairs].all():
            raise InputError("Estimates name a pair that is not available")
        if bounds is not None:
            ends = as_floats(bounds, "reward_bounds")
            if ends.shape != (2, len(pairs)):
                raise InputError("reward_bounds must be (lower, upper), each with a number for every set")
            bounds = ends[0], ends[1]
        return Estimates(pairs.astype(np.int64), sets, bounds)

    def _policy(self, given: Any) -> tuple[Ints, Floats]:
        """Each state's likeliest action, and `Schedule.cumulative`."""
        policy = given if isinstance(given, np.ndarray) else _array(given)
        if policy.ndim == 2:
            chances = as_floats(policy, "the policy")
            cumulative = self._cumulative(chances)
            return chances.argmax(axis=1), cumulative
        if policy.shape != self._available.shape[:1] or policy.dtype.kind not in "iu":
            raise InputError("a policy must give an action for every state, as a whole number")
        return np.ascontiguousarray(policy, np.int64), DETERMINISTIC

    def _cumulative(self, chances: Floats) -> Floats:
        if chances.shape == self._available.shape and chances.min() >= 0:
            sums = chances.cumsum(axis=1)
            totals = sums[:, -1:]
            if np.abs(totals - 1).max() <= 1e-5 and not chances[~self._available].any():
                return sums / totals
        raise InputError("a random policy must give (S, A) distributions over available actions")

    def _plays(self, given: Any) -> Floats:
        plays = given if _is_float_table(given) else as_floats(given, "an episode's plays")
        if plays.ndim == 0:
            return np.full(self._available.shape, plays)
        if plays.shape != self._available.shape:
            raise InputError(f"an episode's plays must have shape {self._available.shape}, not {plays.shape}")
        return plays


def _is_float_table(values: Any) -> bool:
    return type(values) is np.ndarray and values.dtype.char == "d" and values.flags.carray


def _array(values: Any) -> Any:
    try:
        return np.array(values)
    except ValueError as error:
        raise InputError(f"expected an array of numbers: {error}") from None


@jit
def _lay_out(
    available: Bools, visits: Floats, actions: Ints, plays: Floats, current: int
) -> tuple[Ints, Floats]:
    """A schedule's pairs and limits."""
    size, n_actions = available.shape
    pairs, limits = np.empty(size, np.int64), np.empty(len(visits))
    for state in range(size):
        if not (0 <= actions[state] < n_actions and available[state, actions[state]]):
            raise InputError("the policy chose an action that is unavailable")
        pairs[state] = state * n_actions + actions[state]
        for action in range(n_actions):
            if not plays[state, action] >= 0:
                raise InputError("an episode's plays hold NaN or a negative number")
            pair = state * n_actions + action
            limits[pair] = visits[pair] + max(plays[state, action], 1.0 if state == current else 0.0)
    return pairs, limits
