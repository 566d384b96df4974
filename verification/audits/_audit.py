"""`audit`: a recorded run against the oracle and the true model."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

import ucrlopt as uo

from .._inputs import count, generator
from ._audit_report import OUTCOMES, AuditReport, Fault
from ._inner import disagreement
from ._plans import confined, contradiction, follows, reached, tolerance, truncated
from ._terms import regret_terms

_MOST_SOLVES = 100_000
"""Gain bounds are derived again for every episode, or for as many as this many inner problems allow."""


def audit(run: "uo.Run", *, samples: int = 100, seed: int = 0) -> AuditReport:
    """Check a run's inner problems, gain bounds and optimism, and measure the terms of its regret.

    The audit is refuted by a maximiser that disagrees with the oracle, by provably false gain bounds,
    or by a plan whose upper bound and slack fall short of g* while the truth is plausible. It is inconclusive
    if the truth left the sets, which a valid rule allows in a share δ of runs, if some gain bounds could be
    neither derived nor contradicted, or if the oracle seldom answered.

    Args:
        run: From ``run(..., record=True)``.
        samples: How many inner problems to solve again with the oracle.
        seed: Chooses them.
    """
    if not isinstance(run, uo.Run):
        raise uo.InputError(f"audit takes the result of ucrlopt.run, not {type(run).__name__}")
    if run.episodes is None:
        raise uo.InputError(f"the agent {run.agent} is not built from this package's parts: it has no plans")
    if run.mdp is None:
        raise uo.InputError("this run was not recorded: make it with ucrlopt.run(..., record=True)")
    samples, rng = count(samples, "samples", 1, 10**6), generator(seed)
    auditor = _Auditor(run.records, run.mdp)
    auditor.check_bounds()
    error = auditor.check_inner_problems(samples, rng)
    auditor.check_optimism()
    t1, t2, correction = np.transpose([regret_terms(r, auditor.planned(r), run.mdp) for r in run.records])
    faults = tuple(auditor.faults[check] for check in OUTCOMES if check in auditor.faults)
    left_at = next((record.t for record in run.records if record.covered not in (True, None)), None)
    doubts, gains = tuple(auditor.doubts(left_at)), uo.solve(run.mdp).gains
    return AuditReport(
        subject=f"{run.agent} on {run.mdp.name}",
        verdict="refuted" if faults else "inconclusive" if doubts else "not refuted",
        witness=faults[0] if faults else None,
        counts={check: {key: auditor.counts[check, key] for key in keys} for check, keys in OUTCOMES.items()},
        faults=faults,
        oracle_error=error,
        left_at=left_at,
        horizon=run.horizon,
        times=np.array([record.t for record in run.records]),
        margins=np.array([record.plan.gain_bounds[1] - gains[record.state] for record in run.records]),
        slacks=np.array([record.plan.slack for record in run.records]),
        t1=t1,
        t2=t2,
        correction=correction,
        _doubts=doubts,
    )


class _Auditor:
    """The findings so far. `check_bounds` comes first, because it learns whether the planner truncates."""

    def __init__(self, records: "tuple[uo.EpisodeRecord, ...]", mdp: "uo.MDP") -> None:
        self._records, self._mdp = records, mdp
        self.counts: Counter[tuple[str, str]] = Counter()
        self.faults: dict[str, Fault] = {}
        self._skipped = set(range(len(records)))

    def _note(self, check: str, outcome: str, episode: int, fault: str | None, pair: Any = None) -> None:
        self.counts[check, "wrong" if fault else outcome] += 1
        if fault:
            self.faults.setdefault(check, Fault(check, episode, self._records[episode].t, pair, fault))

    def planned(self, record: "uo.EpisodeRecord") -> "uo.PlausibleMDP":
        """The model in which the episode's plan was made."""
        truncates = self.counts["gain bounds", "truncated"]
        return truncated(record, confined(record)) if truncates else record.model

    def check_bounds(self) -> None:
        total = len(self._records)
        sampled = min(total, max(2, _MOST_SOLVES // self._mdp.n_pairs))
        for episode in np.linspace(0, total - 1, sampled).round().astype(int).tolist():
            self._derive(episode)

    def _derive(self, episode: int) -> None:
        record = self._records[episode]
        self._skipped.remove(episode)
        self.counts["gain bounds", "skipped"] = len(self._skipped)
        if follows(record.plan, record.model, tolerance(record)):
            self._note("gain bounds", "derived", episode, None)
        elif follows(record.plan, truncated(record, confined(record)), tolerance(record)):
            self._note("gain bounds", "truncated", episode, None)
        else:
            self._note("gain bounds", "unconfirmed", episode, contradiction(record))

    def check_inner_problems(self, samples: int, rng: np.random.Generator) -> float:
        """Sample the problems that can go wrong: a visited pair's set, and values that are not constant."""
        sizes = np.array(
            [np.count_nonzero(r.model.visits) * (np.ptp(r.plan.values) > 0) for r in self._records]
        )
        ends, worst = sizes.cumsum(), np.nan
        for problem in np.sort(rng.choice(ends[-1], min(samples, ends[-1]), replace=False)):
            episode = int(ends.searchsorted(problem, side="right"))
            record = self._records[episode]
            pair = tuple(np.argwhere(record.model.visits)[problem - ends[episode]].tolist())
            convex_set = self.planned(record).set(*pair)
            if type(convex_set).maximize is uo.ConvexSet.maximize:
                self._note("inner problems", "own", episode, None)
                continue
            try:
                error, fault = disagreement(convex_set, record.plan.values)
            except uo.OracleError:
                self._note("inner problems", "unanswered", episode, None)
            else:
                worst = np.fmax(worst, error)
                self._note("inner problems", "agreed", episode, fault, pair)
        return float(worst)

    def check_optimism(self) -> None:
        truth = uo.solve(self._mdp)
        for episode, record in enumerate(self._records):
            plan, fault = record.plan, None
            # A span bound admits only models of constant gain, so it owes no more than the least true one.
            owed = truth.gains[record.state] if plan.span is None else truth.gains.min()
            shortfall = owed - plan.gain_bounds[1] - tolerance(record) - truth.residual
            if not record.covered:
                outcome = "sampled" if record.covered is None else "uncovered"
            elif shortfall <= plan.slack:
                outcome = "held" if shortfall <= 0 else "slack"
            elif plan.span is not None and plan.span < truth.bias_span:
                outcome = "span"
            elif self._forbids_truth(episode):
                outcome = "truncated"
            else:
                bound = f"the plan's upper bound is {plan.gain_bounds[1] + plan.slack:.6g}"
                outcome, fault = "wrong", f"the truth is plausible and gains {owed:.6g}, but {bound}"
            self._note("optimism", outcome, episode, fault)

    def _forbids_truth(self, episode: int) -> bool:
        """Whether the planner may have cut a real transition from a reached state to an unreached one."""
        record = self._records[episode]
        if episode in self._skipped and not (self.faults or self.counts["gain bounds", "truncated"]):
            self._derive(episode)  # The sample may have passed over every episode that shows a truncation.
        inside = reached(record)
        leaves = (self._mdp.transitions @ ~inside > 0).reshape(len(inside), -1) & inside[:, None]
        if self.counts["gain bounds", "unconfirmed"]:  # Its restriction, if any, is unknown.
            return bool(leaves.any())
        return bool(self.counts["gain bounds", "truncated"] and (leaves & confined(record)).any())

    def doubts(self, left_at: int | None) -> Iterator[str]:
        if left_at is not None:
            yield (
                f"the truth had left the sets by step {left_at:,}. A valid rule allows that in a share δ of "
                "runs:\ncheck_agent_coverage tells bad luck from sets that are too narrow"
            )
        if self.counts["gain bounds", "unconfirmed"]:
            yield "some gain bounds do not follow from their plan's values, though they may be true"
        if self.counts["inner problems", "unanswered"] > 3 * self.counts["inner problems", "agreed"]:
            yield "the oracle answered under a quarter of the inner problems"
