"""`compare`: every agent on every model, many times."""

import os
import warnings
from collections.abc import Callable
from contextlib import closing
from typing import Any

from .._arrays import failure_probability, whole
from .._errors import InputError
from ..agents._agent import checked_seed
from ..simulation._run import MAX_HORIZON
from ._cluster import play_on_cluster
from ._copies import pack
from ._local import play_locally
from ._members import find_agent, find_model, members
from ._store import Store
from ._study import Study
from ._tasks import Failure, Key, Task, run_seed

MAX_RUNS = 1_000_000
"""In a whole study. Each run's curves take 7 kB of memory."""
MAX_JOBS = 1024


def compare(
    mdp: Any,
    agents: Any,
    *,
    horizon: float = 100_000,
    runs: int = 10,
    seed: int = 0,
    delta: float = 0.05,
    jobs: int | None = None,
    scheduler: str | None = None,
    out: str | os.PathLike[str] | None = None,
    progress: Callable[[float, int], object] | None = None,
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
        jobs: How many processes to use. By default all cores, once the study proves long enough to gain.
        scheduler: The address of a Dask scheduler, to use instead of this machine.
        out: A folder that stores each run as it ends. Runs that it holds are not repeated, and settings that
            conflict with it are refused.
        progress: Called now and then with the runs done, which may be fractional, and their total.
    """
    settings: dict[str, Any] = {
        "horizon": whole(horizon, "horizon", most=MAX_HORIZON),
        "seed": checked_seed(seed),
        "delta": failure_probability(delta),
    }
    runs = whole(runs, "runs", most=MAX_RUNS)
    jobs = None if jobs is None else whole(jobs, "jobs", most=MAX_JOBS)
    if scheduler is not None and (not isinstance(scheduler, str) or not scheduler):
        raise InputError(f"scheduler must be an address such as 'tcp://host:8786', not {scheduler!r}")
    if scheduler and jobs:
        raise InputError(
            "give jobs or a scheduler, not both: a cluster's workers decide how many run at once"
        )
    players, models = members(agents, find_agent, "agent"), members(mdp, find_model, "model")
    if (total := len(models) * len(players) * runs) > MAX_RUNS:
        raise InputError(f"a study has at most {MAX_RUNS:,} runs in all, not {total:,}")
    packed = {name: pack(name, player) for name, player in players.items()}

    store, done, failures = None if out is None else Store(out), {}, list[Failure]()
    if store:
        store.enrol(settings, models, players)
        done = {key: run for key, run in store.runs(models, players).items() if key.run < runs}
    # Agents take turns, so that an interrupted study has as many runs of each.
    keys = (Key(model, agent, number) for model in models for number in range(runs) for agent in players)
    tasks = [
        Task(
            key,
            packed[key.agent],
            settings["horizon"],
            run_seed(settings["seed"], key.run),
            settings["delta"],
        )
        for key in keys
        if key not in done
    ]

    def report(share: float = 0) -> None:
        if progress:
            progress(len(done) + len(failures) + share, total)

    report()
    if scheduler and tasks:
        outcomes = play_on_cluster(tasks, models, scheduler)
    else:
        outcomes = play_locally(tasks, models, jobs, report if progress else None)
    warned = set()
    with closing(outcomes):
        for key, result in outcomes:
            if isinstance(result, Failure):
                failures.append(result)
                if key[:2] not in warned:  # At once, since the study may have hours to go.
                    warned.add(key[:2])
                    warnings.warn(f"{result}. The other runs go on", stacklevel=2)
            else:
                if store:
                    store.add(key, result)
                done[key] = result
            report()

    failures.sort(key=lambda failure: (failure.model, failure.agent, failure.run))
    if not done and all(failure.error.startswith(InputError.__name__) for failure in failures):
        raise InputError(str(failures[0]))
    return Study(
        tuple(models), tuple(players), **settings, failures=tuple(failures), _runs=done, _sources=models
    )
