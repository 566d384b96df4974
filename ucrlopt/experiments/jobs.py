"""One run of a study, in a form that any process can play."""

import dataclasses
import functools
import pickle
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ..mdp.model import MDP
from ..simulation.run import Run, run
from .copies import Parcel
from .files_read import OpenedFiles, unwatched
from .identity import source_digest
from .user_code import describe, trace


class Key(NamedTuple):
    """A run's identity."""

    model: str
    agent: str
    run: int


@dataclass(frozen=True)
class Failure:
    """A run that raised an error. Passing its ``seed`` to `run` repeats it.

    Attributes:
        run: Its number among the agent's runs on the model, from 0.
        error: The error, on one line.
    """

    model: str
    agent: str
    run: int
    seed: int
    error: str
    traceback: str = field(repr=False)

    def __str__(self) -> str:
        return f"run {self.run} of {self.agent} on {self.model}, with seed {self.seed}, failed: {self.error}"


class Settings(NamedTuple):
    """What all runs of a study share."""

    horizon: int
    seed: int
    delta: float
    simulation: str

    def of_run(self, number: int) -> dict[str, Any]:
        """The arguments of `run`. Seeds are distinct, and of 32 bits so that any library takes them."""
        first = int(np.random.SeedSequence(self.seed).generate_state(1)[0])
        return self._asdict() | {"seed": (first + number) % 2**32}


@functools.lru_cache(maxsize=2)
def _unpack_model(packed: bytes) -> MDP:
    """A worker keeps the model, and so solves it once."""
    return pickle.loads(packed)


class Outcome(NamedTuple):
    """A run or its failure, and what it was made with.

    Attributes:
        source: The `source_digest` of the ucrlopt that played it.
        files: The path and digest of each file that it read and did not write.
        written: The paths of the files that it wrote.
    """

    key: Key
    result: Run | Failure
    source: str
    files: Sequence[tuple[str, str]] = ()
    written: frozenset[str] = frozenset()


class Job(NamedTuple):
    """A run to be played, by a ucrlopt whose `source_digest` is ``source``.

    Attributes:
        watch_files: Whether to note the files that the run opens, unless its agent is built in.
    """

    key: Key
    settings: Settings
    source: str
    watch_files: bool = False

    def play(self, model: MDP | bytes, parcel: Parcel, progress: Callable[[int], object] | bool) -> Outcome:
        if source_digest() != self.source:
            return self.failed(
                "its worker has another version of ucrlopt than the process that began the study"
            )
        if callable(progress):
            progress = unwatched(progress)
        files = OpenedFiles(ignored=parcel.identity.files)
        is_watched = self.watch_files and not parcel.identity.is_builtin
        try:
            mdp = model if isinstance(model, MDP) else _unpack_model(model)
            with files.watching() if is_watched else nullcontext(), parcel.opened() as agent:
                result = run(mdp, agent, **self.settings.of_run(self.key.run), progress=progress)
        except (Exception, SystemExit) as error:
            return self.failed(describe(error), trace(error))
        result = dataclasses.replace(result, agent=self.key.agent)
        return Outcome(self.key, result, self.source, files.read(), frozenset(files.written))

    def failed(self, error: str, traceback: str = "") -> Outcome:
        failure = Failure(*self.key, self.settings.of_run(self.key.run)["seed"], error, traceback)
        return Outcome(self.key, failure, self.source)
