"""`check_agent_coverage`: how often the true model ever leaves an agent's sets."""

import functools
from typing import Any, NamedTuple

import ucrlopt as uo

from ..core.search import seeded_generator
from .report import CoverageReport
from .tally import Evidence, Promise, counted


class MissedModel(NamedTuple):
    """A run's seed, and the step at which the first episode starts whose sets do not hold the true model."""

    seed: int
    t: int

    def __str__(self) -> str:
        return f"the run with seed={self.seed} has lost the true model by step {self.t:,}"


def check_agent_coverage(
    mdp: "uo.MDP | str",
    agent: Any,
    *,
    delta: float = 0.05,
    horizon: int = 10_000,
    runs: int | None = None,
    seed: int = 0,
    confidence: float = 0.95,
) -> CoverageReport:
    """Estimate the probability that the true model ever leaves an agent's sets, and compare it with δ.

    This tests the rules together with their split of δ. The sets are judged at the start of each episode,
    when the agent uses them, and before any restriction of support or span.

    Args:
        mdp: A model, or what `load` takes.
        agent: An `OptimisticAgent`, or the name of one.
        runs: By default 200, and more if a violation is likely but not yet confirmed.

    Returns:
        A report whose witness has the fields ``seed``, for `run`, and ``t``.
    """
    model = uo.load(mdp)
    promise = Promise(delta, horizon, runs, confidence, 10**13, usual_runs=200)
    play = functools.partial(uo.run, model, agent, horizon=promise.horizon, delta=promise.delta)
    rng = seeded_generator(seed)
    misses: list[MissedModel] = []
    caveats: dict[str, None] = {}
    name = ""

    def simulate() -> Evidence:
        nonlocal name
        misses.clear()
        with uo.Progress("coverage of an agent", promise.runs) as bar:
            for own_seed in rng.choice(2**40, promise.runs, replace=False).tolist():
                run = play(seed=own_seed)
                if run.covered is None:
                    raise uo.InputError(f"the agent {run.agent} has no confidence sets to check")
                if not run.covered:
                    records = play(seed=own_seed, record=True).records
                    first = next(record.t for record in records if not record.covered)
                    misses.append(MissedModel(own_seed, first))
                name = run.agent
                caveats.update(dict.fromkeys(run.caveats))
                bar.advance()
        return counted([miss.t for miss in misses], promise.runs, promise.risk)

    evidence = promise.gather(simulate)
    return promise.report(
        evidence,
        subject=f"{name} on {model.name}",
        truth=str(model.name),
        witness=min(misses, key=lambda miss: miss.t, default=None),
        checked=f"every pair's set and reward bounds, in every episode of {promise.horizon:,} steps",
        caveats=[*caveats, "sets are judged when an episode starts, which is a weaker test than every n"],
        clock="steps, t",
    )
