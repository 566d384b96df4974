"""One run of a study, as a job that any process can play, and the record of its result.

If the agent raises an error, the job returns it as a `RunFailure`, so that the other runs go on. A job is
unrelated to the ``jobs`` argument of `compare`, which follows joblib in meaning a number of processes.
"""

import dataclasses
import functools
import pickle
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..mdp.model import MDP
from ..simulation.run import Run, run
from .agent_copies import PickledAgent
from .file_tracking import FileTracker, InputFile, without_tracking
from .fingerprints import source_digest
from .user_code import describe_error, format_traceback


class StudySettings(NamedTuple):
    """What all the runs of a study share. The fields are the arguments of `compare` with the same names."""

    horizon: int
    seed: int
    delta: float
    simulation: str

    def run_seed(self, number: int) -> int:
        """Return the seed of the run with this number, which is the same for every model and agent.

        Run 0 has a hash of the study's seed, and the others count up from there, so all are distinct. A seed
        has 32 bits, so that any library accepts it.
        """
        first_seed = int(np.random.SeedSequence(self.seed).generate_state(1)[0])
        return (first_seed + number) % 2**32


class RunKey(NamedTuple):
    """The model, agent and number that identify a run within its study. `Study.missing` lists these.

    Attributes:
        model: The model's name.
        agent: The agent's name.
        run: The run's number among that agent's runs on that model, from 0.

    Examples:
        >>> import ucrlopt as uo
        >>> import pathlib, tempfile, warnings
        >>> with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        ...     _ = uo.compare("riverswim:4", "ucrl2", horizon=1000, runs=2, out=folder)
        ...     next(pathlib.Path(folder).glob("runs/*/*/000001.json")).unlink()  # As if interrupted.
        ...     study = uo.load_study(folder)
        >>> study.missing
        (RunKey(model='riverswim:4', agent='ucrl2', run=1),)
    """

    model: str
    agent: str
    run: int


@dataclass(frozen=True)
class RunFailure:
    """A run that raised an error, or whose process died. `Study.failures` lists these.

    Attributes:
        model: The model's name.
        agent: The agent's name.
        run: The run's number among that agent's runs on that model, from 0.
        seed: The run's seed. Passing it to `run` repeats the failure.
        error: The error's type, its message, and the line of the user's code that raised it. If no
            exception was raised, this describes what went wrong.
        traceback: The error's traceback, or "" if there is none.

    Examples:
        >>> import ucrlopt as uo
        >>> import warnings
        >>> def broken_rule(counts, delta):
        ...     return 1 / 0
        >>> agents = {"ucrl2": "ucrl2", "mine": uo.OptimisticAgent(broken_rule)}
        >>> with warnings.catch_warnings(action="ignore"):
        ...     study = uo.compare("riverswim:4", agents, horizon=1000, runs=1)
        >>> failure = study.failures[0]
        >>> failure.agent, failure.run, "division by zero" in failure.error
        ('mine', 0, True)
    """

    model: str
    agent: str
    run: int
    seed: int
    error: str
    traceback: str = field(repr=False)

    def __str__(self) -> str:
        return f"run {self.run} of {self.agent} on {self.model}, with seed {self.seed}, failed: {self.error}"


class RunRecord(NamedTuple):
    """The result of a job, and what that result depended on.

    Attributes:
        source_digest: The digest of the source of the ucrlopt that played it.
        input_files: The user's files that it read and did not write, if files were tracked.
        written_files: The paths of the files that it wrote, if files were tracked. They are not stored.
    """

    key: RunKey
    result: Run | RunFailure
    source_digest: str
    input_files: Sequence[InputFile] = ()
    written_files: frozenset[str] = frozenset()


class RunJob(NamedTuple):
    """A run that is yet to be played.

    Attributes:
        source_digest: The digest of ucrlopt's source in the process that began the study.
        track_files: Whether to record the files that the run opens.
    """

    key: RunKey
    settings: StudySettings
    source_digest: str
    track_files: bool = False

    def play(
        self, model: MDP | bytes, agent: PickledAgent, progress: Callable[[int], object] | None = None
    ) -> RunRecord:
        """Play a fresh copy of the agent, and return the record of the run or of its failure.

        On a worker, ``model`` is a pickle. ``progress`` is called now and then with the number of steps done.
        """
        if source_digest() != self.source_digest:
            return self.failure_record(
                "its worker process has another version of ucrlopt. Install the same version on every worker"
            )
        # The agent's own source files are not tracked. Its fingerprint already covers their code, and
        # tracking them would make an edited comment count as a change.
        tracker = FileTracker(ignored=agent.fingerprint.user_files)
        is_tracked = self.track_files and not agent.fingerprint.is_builtin  # A built-in agent reads no file.
        report_steps = False if progress is None else without_tracking(progress)
        try:
            mdp = model if isinstance(model, MDP) else _unpickle_model(model)
            with tracker.tracking() if is_tracked else nullcontext(), agent.fresh_copy() as copy:
                result = run(
                    mdp,
                    copy,
                    horizon=self.settings.horizon,
                    seed=self.settings.run_seed(self.key.run),
                    delta=self.settings.delta,
                    simulation=self.settings.simulation,
                    progress=report_steps,
                )
        except (Exception, SystemExit) as error:
            return self.failure_record(describe_error(error), format_traceback(error))
        return RunRecord(
            key=self.key,
            result=dataclasses.replace(result, agent=self.key.agent),
            source_digest=self.source_digest,
            input_files=tracker.inputs(),
            written_files=frozenset(tracker.written),
        )

    def failure_record(self, error: str, traceback: str = "") -> RunRecord:
        """Return the record which says that this job failed with ``error``."""
        failure = RunFailure(
            **self.key._asdict(),
            seed=self.settings.run_seed(self.key.run),
            error=error,
            traceback=traceback,
        )
        return RunRecord(key=self.key, result=failure, source_digest=self.source_digest)


@functools.lru_cache(maxsize=2)
def _unpickle_model(content: bytes) -> MDP:
    """Return the model. A worker's next jobs get the same object, and so reuse its cached solution."""
    return pickle.loads(content)
