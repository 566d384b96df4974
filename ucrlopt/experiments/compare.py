"""`compare`, which plays every agent on every model many times."""

import functools
import itertools
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, nullcontext
from typing import TypeAlias

from .._util.errors import InputError, PrecisionError
from .._util.progress import Progress
from .._util.text import counted
from .._util.validation import check_delta, check_integer
from ..agents.random_streams import check_seed
from ..io.load import ModelLike
from ..mdp.model import MDP
from ..simulation.run import MAX_HORIZON, Run, check_simulation
from .agent_copies import StudyAgent
from .inputs import AgentLike, resolve_agent, resolve_all, resolve_model
from .jobs import RunFailure, RunKey, RunRecord, StudySettings
from .resume import start_or_resume, study_fingerprints
from .scheduling import StudyExecutor
from .store import MAX_RUNS, StudyStore, library_versions
from .study import Study

MAX_PROCESSES = 1024

_ProgressOption: TypeAlias = Callable[[float, int], object] | bool | None


def compare(
    mdp: ModelLike | Iterable[ModelLike] | Mapping[str, ModelLike],
    agents: AgentLike | Iterable[AgentLike] | Mapping[str, AgentLike],
    *,
    horizon: float = 100_000,
    runs: int = 10,
    seed: int = 0,
    delta: float = 0.05,
    simulation: str = "auto",
    jobs: int | None = None,
    scheduler: str | None = None,
    out: str | os.PathLike[str] | None = None,
    progress: _ProgressOption = None,
) -> Study:
    """Run every agent on every model, ``runs`` times.

    The results do not depend on which process or machine simulates a run. A run that raises an error is
    listed in `Study.failures`, and the other runs continue. An agent's first failure on each model also
    issues a warning. If every run fails because of invalid input, that error is raised.

    Args:
        mdp: One model, a list of models, or a dict from names to models. A model is anything that `load`
            takes, or ``"FILE.py:NAME"``.
        agents: One agent, a list of agents, or a dict from names to agents. An agent is anything that `run`
            takes, or ``"FILE.py:NAME"``. Each run uses its own copy of the agent. If two agents have the same
            name, " (2)" is appended to the second name.
        horizon: The number of steps in each run.
        runs: The number of runs of each agent on each model.
        seed: The study's seed. A run's seed depends on this and on the run's number, and on nothing else.
        delta: The failure probability that is allowed for each agent's confidence sets.
        simulation: ``"steps"``, ``"leaps"`` or ``"auto"``, as for `run`.
        jobs: How many processes to use. By default a short study uses one, and a long one uses all cores.
        scheduler: The address of a Dask scheduler, to use instead of this machine.
        out: A folder in which to store each run, or its failure, as it ends. Runs that are already in the
            folder are kept, and only the others are simulated. An `InputError` is raised if the settings,
            models or agents differ from the stored ones, or if an agent does not reproduce a stored run.
        progress: A function that is called periodically with the number of runs done, which may be
            fractional, and the total number. By default a long study shows a progress line, and False hides
            that line.

    Returns:
        A `Study`, which contains the runs and makes tables and plots of them.

    Examples:
        >>> import ucrlopt as uo
        >>> study = uo.compare("riverswim:4", ["ucrl2", "psrl"], horizon=1000, runs=3)
        >>> study.summary()["runs"]
        [3, 3]
        >>> [run.covered for run in study.runs("ucrl2")]
        [True, True, True]
    """
    settings = StudySettings(
        horizon=check_integer(horizon, "horizon", most=MAX_HORIZON),
        seed=check_seed(seed),
        delta=check_delta(delta),
        simulation=check_simulation(simulation),
    )
    n_runs = check_integer(runs, "runs", most=MAX_RUNS)
    processes = None if jobs is None else check_integer(jobs, "jobs", most=MAX_PROCESSES)
    _check_scheduler(scheduler, processes)
    if not (callable(progress) or progress in (None, True, False)):
        raise InputError(f"progress must be a function of (done, total), True or False, not {progress!r}")

    given_agents = resolve_all(agents, resolve_agent, "agent")
    models = resolve_all(mdp, resolve_model, "model")
    study_agents = {name: StudyAgent(name, agent) for name, agent in given_agents.items()}
    keys = _run_keys(list(models), list(study_agents), n_runs)
    executor = StudyExecutor(
        settings=settings,
        agents=study_agents,
        processes=processes,
        dask_address=scheduler,
        track_files=out is not None,
    )

    finished: dict[RunKey, Run] = {}
    store_record = None
    if out is not None:
        store = StudyStore(out)
        fingerprints = study_fingerprints(models, study_agents)
        stored_runs = start_or_resume(
            store, executor, models, fingerprints, n_runs=n_runs, show_progress=progress is not False
        )
        finished = {key: stored_runs[key] for key in keys if key in stored_runs}
        store_record = functools.partial(store.add_record, fingerprints=fingerprints)

    unplayed = [key for key in keys if key not in finished]
    study_progress = _StudyProgress(progress, n_stored=len(finished), n_unplayed=len(unplayed))
    new_runs, failures = _play(executor, unplayed, models, store_record, study_progress)
    finished |= new_runs

    # Raise if bad input failed every run. A failure holds its error as text, which starts with the type.
    input_errors = (InputError.__name__, PrecisionError.__name__)
    if not finished and all(failure.error.startswith(input_errors) for failure in failures):
        raise InputError(str(failures[0]))
    return Study(
        models=tuple(models),
        agents=tuple(study_agents),
        **settings._asdict(),
        failures=tuple(failures),
        release=library_versions()["ucrlopt"],
        _finished_runs=finished,
        _model_sources=models,
    )


def _check_scheduler(scheduler: object, processes: int | None) -> None:
    if scheduler is None:
        return
    if not isinstance(scheduler, str) or not scheduler:
        raise InputError(f"scheduler must be an address such as 'tcp://host:8786', not {scheduler!r}")
    if processes is not None:
        raise InputError(
            "give jobs or a scheduler, not both. On a cluster, the workers set the number of parallel runs"
        )


def _run_keys(models: Sequence[str], agents: Sequence[str], n_runs: int) -> list[RunKey]:
    """Return the key of every run, in the order in which to play them.

    The agents take turns, so that an interrupted study has about as many runs of each.
    """
    total = len(models) * len(agents) * n_runs
    if total > MAX_RUNS:
        raise InputError(f"a study can have at most {MAX_RUNS:,} runs in all, but this one has {total:,}")
    order = itertools.product(models, range(n_runs), agents)
    return [RunKey(model=model, agent=agent, run=number) for model, number, agent in order]


class _StudyProgress:
    """Reports how many runs have ended, in the way that the ``progress`` argument of `compare` asks.

    The progress line counts only the runs that this call plays. A callback counts the stored runs too.
    """

    def __init__(self, option: _ProgressOption, *, n_stored: int, n_unplayed: int) -> None:
        self._callback = option if callable(option) else None
        self.shows_line = option in (None, True)
        self.line = Progress(counted(n_unplayed, "run"), n_unplayed)
        self._n_stored = n_stored
        self._n_total = n_stored + n_unplayed
        self._n_played = 0

    def report(self, fraction: float = 0) -> None:
        """Report the runs that have ended, plus this fraction of the run that is under way."""
        self.line.show(done=self._n_played + fraction)
        if self._callback is not None:
            self._callback(self._n_stored + self._n_played + fraction, self._n_total)

    def count_run(self) -> None:
        """Report that one more run has finished or failed."""
        self._n_played += 1
        self.report()


def _play(
    executor: StudyExecutor,
    keys: Sequence[RunKey],
    models: Mapping[str, MDP],
    store_record: Callable[[RunRecord], None] | None,
    progress: _StudyProgress,
) -> tuple[dict[RunKey, Run], list[RunFailure]]:
    """Play the runs, store each as it ends, and return the finished runs and the sorted failures."""
    finished: dict[RunKey, Run] = {}
    failures: dict[RunKey, RunFailure] = {}
    already_warned: set[tuple[str, str]] = set()
    progress.report()
    line = progress.line if progress.shows_line else nullcontext()
    with line, closing(executor.play(keys, models, progress.report)) as records:
        for record in _with_changed_files_as_failures(records, executor):
            if store_record is not None:
                store_record(record)
            key, result = record.key, record.result
            if isinstance(result, RunFailure):
                failures[key] = result
                if (key.model, key.agent) not in already_warned:
                    # Warn at once, because the study may have hours still to go.
                    already_warned.add((key.model, key.agent))
                    warnings.warn(f"{result}. The other runs continue", stacklevel=3)
            else:
                finished[key] = result
            progress.count_run()
    return finished, [failures[key] for key in sorted(failures)]


def _with_changed_files_as_failures(
    records: Iterable[RunRecord], executor: StudyExecutor
) -> Iterator[RunRecord]:
    """Yield the records, with a failure in place of any run that read a file after it had changed.

    A file has changed if its content differs from what the first run to read it saw. A file that some run has
    written is taken to be a log or a cache, and is dropped from the ``input_files`` of later records.
    """
    first_digests: dict[str, str] = {}
    written: set[str] = set()
    for record in records:
        written |= record.written_files
        input_files = [file for file in record.input_files if file.path not in written]
        for file in input_files:
            first_digests.setdefault(file.path, file.digest)
        changed = [file.path for file in input_files if file.digest != first_digests[file.path]]
        if changed:
            error = f"it read {changed[0]}, which changed while the study was running"
            yield executor.job(record.key).failure_record(error)
        else:
            yield record._replace(input_files=input_files)
