"""One run of a study, in a form that any process can play."""

import dataclasses
import functools
import io
import pickle
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import cloudpickle  # type: ignore[import-untyped]
import numpy as np

from .._errors import InputError
from ..mdp._model import MDP
from ..simulation._run import Run, run
from ._user_code import describe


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


def pack_agent(name: str, agent: Any) -> bytes:
    try:
        return cloudpickle.dumps(agent)
    except Exception as error:
        raise InputError(
            f"each run gets its own copy of an agent, but {name} cannot be copied ({describe(error)}). "
            "Create such resources when they are first needed, as in reset"
        ) from error


class _FreshCopy(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        # Given its tracking id, cloudpickle would rewrite the user's live class, and share it among runs.
        if name == "_make_skeleton_class":
            return lambda *arguments: found(*arguments[:4], None, *arguments[5:])
        return found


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
                _FreshCopy(io.BytesIO(self.agent)).load(),
                horizon=self.horizon,
                seed=self.seed,
                delta=self.delta,
                progress=progress,
            )
        except (Exception, SystemExit) as error:
            return self.failed(describe(error), traceback.format_exc())
        return self.key, dataclasses.replace(result, agent=self.key.agent)

    def failed(self, error: str, trace: str = "") -> "Outcome":
        return self.key, Failure(*self.key, self.seed, error, trace)


Outcome = tuple[Key, Run | Failure]
