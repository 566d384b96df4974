"""`audit`: a recorded run against the oracle and the true model."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

import ucrlopt as uo
from ucrlopt._util.validation import check_integer

from ..core.search import seeded_generator
from .audit_report import OUTCOMES, AuditReport, Fault
from .inner import disagreement
from .plans import Planned, contradiction, follows, forbids_truth, planned
from .terms import regret_terms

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
        raise uo.InputError(f"the agent {run.agent} plays step by step, so it has no plans to audit")
    if run.mdp is None:
        raise uo.InputError("this run was not recorded: make it with ucrlopt.run(..., record=True)")
    samples, rng = check_integer(samples, "samples", most=10**6), seeded_generator(seed)
    records = run.records
    auditor = _Auditor(records, run.mdp)
    with uo.Progress("Auditing", len(records) + samples) as bar:
        figures = np.array([auditor.check_episode(index, bar) for index in range(len(records))])
        by_episode = _Figures(*figures.T)
        error = auditor.check_inner_problems(by_episode.problems.astype(int), samples, rng, bar)
    faults = tuple(auditor.faults[check] for check in OUTCOMES if check in auditor.faults)
    left_at = next((record.t for record in records if record.covered not in (True, None)), None)
    doubts = tuple(auditor.doubts(left_at))
    return AuditReport(
        subject=f"{run.agent} on {run.mdp.name}",
        verdict="refuted" if faults else "inconclusive" if doubts else "not refuted",
        reason="; ".join(doubts) if doubts and not faults else None,
        witness=faults[0] if faults else None,
        counts={check: {key: auditor.counts[check, key] for key in keys} for check, keys in OUTCOMES.items()},
        faults=faults,
        oracle_error=error,
        left_at=left_at,
        horizon=run.horizon,
        times=np.array([record.t for record in records]),
        margins=by_episode.margin,
        slacks=by_episode.slack,
        t1=by_episode.t1,
        t2=by_episode.t2,
        correction=by_episode.correction,
        _doubts=doubts,
    )


class _Figures(NamedTuple):
    """What is measured of one episode, or as arrays of all."""

    problems: Any  # The inner problems that can go wrong: of visited pairs, at values that are not constant.
    margin: Any
    slack: Any
    t1: Any
    t2: Any
    correction: Any


class _Auditor:
    """The findings so far."""

    def __init__(self, records: "tuple[uo.EpisodeRecord, ...]", mdp: "uo.MDP") -> None:
        self._records = records
        self._mdp = mdp
        self._truth = uo.solve(mdp)
        sampled = min(len(records), max(2, _MOST_SOLVES // mdp.n_pairs))
        self._sampled = set(np.linspace(0, len(records) - 1, sampled).round().astype(int).tolist())
        self.counts: Counter[tuple[str, str]] = Counter()
        self.faults: dict[str, Fault] = {}

    def _note(self, check: str, outcome: str, index: int, fault: str | None = None, pair: Any = None) -> None:
        self.counts[check, "wrong" if fault else outcome] += 1
        if fault:
            self.faults.setdefault(check, Fault(check, index, self._records[index].t, pair, fault))

    def check_episode(self, index: int, bar: "uo.Progress") -> _Figures:
        record = self._records[index]
        episode = planned(record)
        self._check_bounds(index, episode)
        self._check_optimism(index, episode)
        bar.advance()
        plan = episode.plan
        problems = np.count_nonzero(episode.given.visits) * (np.ptp(plan.values) > 0)
        margin = plan.gain_bounds[1] - self._truth.gains[record.state]
        return _Figures(problems, margin, plan.slack, *regret_terms(record, episode, self._mdp))

    def _check_bounds(self, index: int, episode: Planned) -> None:
        if index not in self._sampled:
            self._note("gain bounds", "skipped", index)
        elif follows(episode):
            self._note("gain bounds", "derived" if episode.solved is episode.given else "truncated", index)
        else:
            self._note("gain bounds", "unconfirmed", index, contradiction(episode))

    def _check_optimism(self, index: int, episode: Planned) -> None:
        record, plan, truth = self._records[index], episode.plan, self._truth
        # A span bound admits only models of constant gain, so it need only reach the least true one.
        gain = truth.gains[record.state] if plan.span is None else truth.gains.min()
        shortfall = gain - plan.gain_bounds[1] - episode.allowed - truth.residual
        if not record.covered:
            self._note("optimism", "sampled" if record.covered is None else "uncovered", index)
        elif shortfall <= plan.slack:
            self._note("optimism", "held" if shortfall <= 0 else "slack", index)
        elif plan.span is not None and plan.span < truth.bias_span:
            self._note("optimism", "span", index)
        elif forbids_truth(episode, self._mdp):
            self._note("optimism", "truncated", index)
        else:
            bound = f"the plan's upper bound is {plan.gain_bounds[1] + plan.slack:.6g}"
            self._note(
                "optimism", "wrong", index, f"the truth is plausible and gains {gain:.6g}, but {bound}"
            )

    def check_inner_problems(
        self, problems: np.ndarray, samples: int, rng: np.random.Generator, bar: "uo.Progress"
    ) -> float:
        """Sample from each episode's ``problems``. Returns the worst difference from the oracle."""
        ends, worst = problems.cumsum(), np.nan
        for problem in np.sort(rng.choice(ends[-1], min(samples, ends[-1]), replace=False)):
            bar.advance()
            index = int(ends.searchsorted(problem, side="right"))
            episode = planned(self._records[index])
            pair = tuple(np.argwhere(episode.given.visits)[problem - ends[index]].tolist())
            convex_set = episode.solved.set(*pair)
            if type(convex_set).maximize is uo.ConvexSet.maximize:
                self._note("inner problems", "own", index)
                continue
            try:
                error, fault = disagreement(convex_set, episode.plan.values)
            except uo.OracleError:
                self._note("inner problems", "unanswered", index)
            else:
                worst = np.fmax(worst, error)
                self._note("inner problems", "agreed", index, fault, pair)
        return float(worst)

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
