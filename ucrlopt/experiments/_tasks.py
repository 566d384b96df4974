"""One run of a study, in a form that any process can play."""

import dataclasses
import functools
import pickle
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..mdp._model import MDP
from ..simulation._run import Run, run
from ._copies import unpack
from ._user_code import describe, trace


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


class Abandon(BaseException):
    """Raised by a progress callback, to drop a run without calling it a failure."""


def run_seed(study_seed: int, number: int) -> int:
    """Distinct within a study, and of 32 bits so that any library takes it. All agents share these seeds."""
    return (int(np.random.SeedSequence(study_seed).generate_state(1)[0]) + number) % 2**32


@functools.lru_cache(maxsize=2)
def _unpack_model(packed: bytes) -> MDP:
    """A worker keeps the model, and so solves it once."""
    return pickle.loads(packed)


class Task(NamedTuple):
    key: Key
    agent: bytes
    horizon: int
    seed: int
    delta: float

    def play(self, model: MDP | bytes, progress: Callable[[int], object] | None = None) -> "Outcome":
        try:
            result = run(
                model if isinstance(model, MDP) else _unpack_model(model),
                unpack(self.agent),
                horizon=self.horizon,
                seed=self.seed,
                delta=self.delta,
                progress=progress,
            )
        except (Exception, SystemExit) as error:
            return self.failed(describe(error), trace(error))
        return self.key, dataclasses.replace(result, agent=self.key.agent)

    def failed(self, error: str, traceback: str = "") -> "Outcome":
        return self.key, Failure(*self.key, self.seed, error, traceback)


Outcome = tuple[Key, Run | Failure]
