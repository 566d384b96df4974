"""What ``record=True`` keeps of each episode: what changed, from which the rest is made on demand."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from .._util.arrays import Floats, Ints
from ..agents.learner import Rebuilding
from ..agents.protocol import Episode, Learner, count_matrix
from ..confidence.history import History
from ..planning.model import PlausibleMDP
from ..planning.plan import Plan, rebound


@dataclass(frozen=True, eq=False)
class EpisodeRecord:
    """One episode of a run with ``record=True``. Its arrays are made when they are read, fastest in order.

    Attributes:
        t: The step at which it starts, from 1.
        state: Where it starts.
        counts: The successor counts before it, SciPy sparse with the pair (s, a) in row s·A + a.
        played: The (S, A) plays within it.
        model: The sets and upper rewards that the planner was given, before any restriction of its own.
        plan: What the planner returned. This and ``model`` are None if the agent's `Episode` had none.
        covered: Whether the true model has been inside every set so far. None for a sampler.
    """

    t: int
    state: int
    counts: Any = field(repr=False)
    played: Floats = field(repr=False)
    model: PlausibleMDP = field(repr=False)
    plan: Plan = field(repr=False)
    covered: bool | None

    def __getattr__(self, name: str) -> Any:
        """A field that a run left out."""
        if name in ("counts", "played", "model", "plan") and "_place" in vars(self):
            tape, index = vars(self)["_place"]
            return getattr(tape, name)(index)
        raise AttributeError(f"'EpisodeRecord' object has no attribute {name!r}")


class _Change(NamedTuple):
    """The entries and pairs that one episode played, and their totals after it."""

    entries: Ints
    tally: Floats
    pairs: Ints
    totals: Floats  # (3, pairs): visits, reward means and reward variances.

    def apply(self, history: History) -> None:
        history.tally[self.entries] = self.tally
        for array, values in zip(history[3:], self.totals, strict=True):
            array[self.pairs] = values


class _Frame(NamedTuple):
    """An episode's model and plan. A plan that is unbound has lost its model, and has a small policy."""

    model: PlausibleMDP | None
    recipe: Callable[[History], PlausibleMDP] | None
    plan: Plan | None
    is_unbound: bool


class _Tape:
    """A run's changes and frames, which its records share."""

    def __init__(self, start: History, shape: tuple[int, int]) -> None:
        self.changes: list[_Change] = []
        self.frames: list[_Frame] = []
        self._shape = shape
        self._start = 0, _copy(start)
        self._cursor = self._start  # The last history that was asked for, and its episode.
        self._last_model: tuple[int, PlausibleMDP] | None = None

    def _history(self, index: int) -> History:
        position, known = cursor if (cursor := self._cursor)[0] <= index else self._start
        history = _copy(known)
        for change in self.changes[position:index]:
            change.apply(history)
        self._cursor = index, history
        return history

    def counts(self, index: int) -> Any:
        return count_matrix(self._history(index), self._shape[0])

    def played(self, index: int) -> Floats:
        before, change = self._history(index).visits, self.changes[index]
        played = np.zeros(len(before))
        played[change.pairs] = change.totals[0] - before[change.pairs]
        return played.reshape(self._shape)

    def model(self, index: int) -> PlausibleMDP | None:
        frame, last = self.frames[index], self._last_model
        if frame.recipe is None:
            return frame.model
        if last is None or last[0] != index:
            last = self._last_model = index, frame.recipe(self._history(index))
        return last[1]

    def plan(self, index: int) -> Plan | None:
        frame = self.frames[index]
        if frame.plan is None or not frame.is_unbound:
            return frame.plan
        plan = rebound(frame.plan, self.model(index))
        return dataclasses.replace(plan, policy=plan.policy.astype(int)) if plan.policy.ndim == 1 else plan


class Recorder:
    """Writes a run's tape."""

    def __init__(self, learner: Learner, start: History, shape: tuple[int, int]) -> None:
        self._learner = learner
        self._seen = _copy(start)
        self._tape = _Tape(start, shape)
        self._action_type = np.min_scalar_type(shape[1])
        self.records: list[EpisodeRecord] = []

    def begin(self, episode: Episode, state: int, t: int, covered: bool | None) -> None:
        """Note an episode that is about to be played."""
        record = object.__new__(EpisodeRecord)
        vars(record).update(t=t, state=state, covered=covered, _place=(self._tape, len(self.records)))
        self.records.append(record)
        self._tape.frames.append(self._frame(episode))

    def _frame(self, episode: Episode) -> _Frame:
        plan = episode.plan
        if not isinstance(self._learner, Rebuilding):
            return _Frame(episode.model, None, plan, False)
        recipe = self._learner.recipe()
        if plan is None or plan.operator is None or plan.operator.given is not episode.model:
            return _Frame(None, recipe, plan, False)
        policy = np.asarray(plan.policy)
        small = policy.astype(self._action_type) if policy.ndim == 1 else policy
        return _Frame(None, recipe, dataclasses.replace(rebound(plan, None), policy=small), True)

    def end(self, history: History) -> None:
        """Note what the episode changed."""
        entries = np.flatnonzero(history.tally != self._seen.tally).astype(np.uint32)
        pairs = np.flatnonzero(history.visits != self._seen.visits).astype(np.uint32)
        totals = np.array([array[pairs] for array in history[3:]])
        change = _Change(entries, history.tally[entries], pairs, totals)
        change.apply(self._seen)
        self._tape.changes.append(change)


def _copy(history: History) -> History:
    return History(history.indptr, history.states, *map(np.copy, history[2:]))
