"""`compare`: every agent on every model, many times."""

import os
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, nullcontext
from typing import Any

from .._util.errors import InputError, PrecisionError
from .._util.progress import Progress
from .._util.validation import check_delta, check_integer
from ..agents.random_streams import check_seed
from ..simulation.run import MAX_HORIZON, Run, check_simulation
from .cluster import play_on_cluster
from .enrolment import enrol
from .identity import source_digest
from .jobs import Failure, Job, Key, Outcome, Settings
from .local import play_locally
from .members import Cast
from .store import MAX_RUNS, Store, versions
from .study import Study

MAX_JOBS = 1024
_BAD_INPUT = (InputError.__name__, PrecisionError.__name__)


def compare(
    mdp: Any,
    agents: Any,
    *,
    horizon: float = 100_000,
    runs: int = 10,
    seed: int = 0,
    delta: float = 0.05,
    simulation: str = "auto",
    jobs: int | None = None,
    scheduler: str | None = None,
    out: str | os.PathLike[str] | None = None,
    progress: Callable[[float, int], object] | bool | None = None,
) -> Study:
    """Run every agent on every model, ``runs`` times. The results do not depend on where they are computed.

    A run that raises is listed in `Study.failures`, and the others go on. An agent's first failure on a
    model also warns. If bad input fails every run, that is raised.

    Args:
        mdp: What `load` takes, or ``"FILE.py:NAME"``; a list of those; or a dict from names to them.
        agents: The same for what `run` takes. Each run plays a fresh copy. Names that clash are numbered.
        horizon: The steps in each run.
        runs: How many times each agent plays each model.
        seed: A run's seed depends on this and on the run's number, and on nothing else.
        delta: The probability with which the true model may leave an agent's sets.
        simulation: As for `run`.
        jobs: How many processes to use. By default all cores, once the study proves long enough to gain.
        scheduler: The address of a Dask scheduler, to use instead of this machine.
        out: A folder that stores each run, or its failure, as it ends. Only the runs that it lacks are added.
            Settings that conflict with it are refused, as is an agent that does not repeat a stored run.
        progress: Called now and then with the runs done, which may be fractional, and their total.
            By default a long study shows its progress, which False hides.
    """
    settings = Settings(
        horizon=check_integer(horizon, "horizon", most=MAX_HORIZON),
        seed=check_seed(seed),
        delta=check_delta(delta),
        simulation=check_simulation(simulation),
    )
    runs = check_integer(runs, "runs", most=MAX_RUNS)
    jobs = None if jobs is None else check_integer(jobs, "jobs", most=MAX_JOBS)
    if scheduler is not None and (not isinstance(scheduler, str) or not scheduler):
        raise InputError(f"scheduler must be an address such as 'tcp://host:8786', not {scheduler!r}")
    if scheduler and jobs:
        raise InputError(
            "give jobs or a scheduler, not both: a cluster's workers decide how many run at once"
        )
    if not (callable(progress) or progress in (None, True, False)):
        raise InputError(f"progress must be a function of (done, total), True or False, not {progress!r}")
    cast = Cast(mdp, agents)
    if (total := len(cast.models) * len(cast.parcels) * runs) > MAX_RUNS:
        raise InputError(f"a study has at most {MAX_RUNS:,} runs in all, not {total:,}")

    def play(
        keys: Sequence[Key], cast: Cast, partway: Callable[[float], object]
    ) -> Generator[Outcome, None, None]:
        waiting = [Job(key, settings, source_digest(), watch_files=out is not None) for key in keys]
        if scheduler and waiting:
            return play_on_cluster(waiting, cast, scheduler)
        return play_locally(waiting, cast, jobs, partway)

    def replay(keys: Sequence[Key], cast: Cast) -> list[Outcome]:
        bar = Progress(f"Checking {len(keys):,} of the stored runs")
        with (
            nullcontext() if progress is False else bar,
            closing(play(keys, cast, lambda _: None)) as outcomes,
        ):
            return list(outcomes)

    store = None if out is None else Store(out)
    stored = enrol(store, settings, cast, runs, replay) if store else {}
    # Agents take turns, so that an interrupted study has as many runs of each.
    keys = [Key(model, agent, k) for model in cast.models for k in range(runs) for agent in cast.parcels]
    done = {key: stored[key] for key in keys if key in stored}
    waiting = [key for key in keys if key not in done]
    failures: list[Failure] = []
    bar = Progress(f"{len(waiting):,} runs", len(waiting))

    def report(share: float = 0) -> None:
        finished = len(done) + len(failures) + share
        bar.show(done=finished - (total - len(waiting)))
        if callable(progress):
            progress(finished, total)

    report()
    with bar if progress in (None, True) else nullcontext():
        _collect(play(waiting, cast, report), settings, store, done, failures, report)

    failures.sort(key=lambda failure: (failure.model, failure.agent, failure.run))
    if not done and all(failure.error.startswith(_BAD_INPUT) for failure in failures):
        raise InputError(str(failures[0]))
    return Study(
        models=tuple(cast.models),
        agents=tuple(cast.parcels),
        **settings._asdict(),
        failures=tuple(failures),
        release=versions()["ucrlopt"],
        _runs=done,
        _sources=cast.models,
    )


def _collect(
    outcomes: Generator[Outcome, None, None],
    settings: Settings,
    store: Store | None,
    done: dict[Key, Run],
    failures: list[Failure],
    report: Callable[[], None],
) -> None:
    """Store each outcome as it comes, and add it to ``done`` or ``failures``."""
    warned = set()
    with closing(outcomes):
        for outcome in _with_the_same_files(outcomes, settings):
            if store:
                store.add(outcome)
            key, result = outcome.key, outcome.result
            if isinstance(result, Failure):
                failures.append(result)
                if key[:2] not in warned:  # At once, since the study may have hours to go.
                    warned.add(key[:2])
                    warnings.warn(f"{result}. The other runs go on", stacklevel=3)
            else:
                done[key] = result
            report()


def _with_the_same_files(outcomes: Iterator[Outcome], settings: Settings) -> Iterator[Outcome]:
    """A run fails if it read a file whose content was different when it was first read.

    A file that some run has written is a log or a cache, and is left out.
    """
    first_digests: dict[str, str] = {}
    written: set[str] = set()
    for outcome in outcomes:
        written |= outcome.written
        files = [(path, digest) for path, digest in outcome.files if path not in written]
        changed = [path for path, digest in files if first_digests.setdefault(path, digest) != digest]
        if changed:
            job = Job(outcome.key, settings, outcome.source)
            yield job.failed(f"it read {changed[0]}, which changed while the study was running")
        else:
            yield outcome._replace(files=files)
