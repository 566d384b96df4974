"""`audit`: a recorded run against the oracle and the true model."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

import ucrlopt as uo

from .._report import Report
from ..claims._variables import count
from ..coverage._inputs import Array, generator
from ._inner import disagreement
from ._plans import confined, contradiction, follows, reached, tolerance, truncated
from ._terms import regret_terms

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_SOLVES = 100_000
"""Gain bounds are derived again for every episode, or for as many as this many inner problems allow."""

_OUTCOMES = {
    "inner problems": {
        "agreed": "agreed with the oracle",
        "unanswered": "had no answer from the oracle",
        "wrong": "were wrong",
    },
    "gain bounds": {
        "derived": "derived again",
        "truncated": "derived again with TUCRL's truncation",
        "unconfirmed": "neither derived nor contradicted",
        "skipped": "not sampled",
        "wrong": "were false",
    },
    "optimism": {
        "held": "held",
        "slack": "held only with support selection's slack",
        "span": "excused by a span bound below the true bias span",
        "truncated": "excused by a truncation that forbids real transitions",
        "uncovered": "not owed, since the truth had left the sets",
        "sampled": "not owed by a sampler",
        "wrong": "failed",
    },
}


class Fault(NamedTuple):
    """A failed check, in ``run.records[episode]``. ``pair`` is (state, action) for an inner problem."""

    check: str
    episode: int
    t: int
    pair: tuple[int, int] | None
    reason: str

    def __str__(self) -> str:
        pair = "" if self.pair is None else ", state {}, action {}".format(*self.pair)
        return f"episode {self.episode} (t = {self.t:,}){pair}: {self.reason}"


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class AuditReport(Report):
    """The outcome of `audit`. Its arrays have one entry an episode, in the model's reward units.

    With p̃ the optimistic row, h̃ the plan's values, p̂ the frequencies and h the optimal bias, the three terms
    add up to (p̃ − p)·h̃, summed over the episode's steps.

    Attributes:
        counts: For ``"inner problems"``, ``"gain bounds"`` and ``"optimism"``, how many had each outcome.
        faults: The first failure of each check, with the fields ``check``, ``episode``, ``t``, ``pair`` and
            ``reason``. The ``witness`` is the first of them.
        oracle_error: The largest difference from the oracle, as a share of sp(u). NaN if it never answered.
        left_at: The step by which the true model had left the sets, or None.
        horizon: The run's length.
        times: The step at which each episode starts.
        margins: The plan's upper bound less g*. Optimism asks that this be at least −slack.
        slacks: Support selection's slack.
        t1: (p̃ − p̂)·h.
        t2: (p̂ − p)·h.
        correction: (p̃ − p)·(h̃ − h).
    """

    counts: Mapping[str, Mapping[str, int]]
    faults: tuple[Fault, ...]
    oracle_error: float
    left_at: int | None
    horizon: int
    times: Array
    margins: Array
    slacks: Array
    t1: Array
    t2: Array
    correction: Array
    _doubts: tuple[str, ...]

    def plot(self) -> "Figure":
        """The running totals of the three terms, and each plan's margin of optimism."""
        from ._plot import audit_figure

        return audit_figure(self)

    def _rows(self) -> Iterator[tuple[str, str]]:
        yield from (("witness", f"{fault.check}, {fault}") for fault in self.faults)
        yield from (("why", doubt) for doubt in self._doubts if not self.faults)
        for check, outcomes in self.counts.items():
            words = [f"{n:,} {_OUTCOMES[check][outcome]}" for outcome, n in outcomes.items() if n]
            yield check, ", ".join(words) or "none, since every plan's values were constant"
        if np.isfinite(self.oracle_error):
            yield "oracle error", f"at most {self.oracle_error:.1e} of sp(u)"
        if self.slacks.any():
            yield "slack", f"at most {self.slacks.max():.3g}, and {self.slacks[-1]:.3g} in the last episode"
        totals = self.t1.sum(), self.t2.sum(), self.correction.sum()
        yield "regret terms", "T1 {:,.6g}, T2 {:,.6g}, correction {:,.6g}".format(*totals)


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
    faults = tuple(auditor.faults[check] for check in _OUTCOMES if check in auditor.faults)
    left_at = next((record.t for record in run.records if record.covered not in (True, None)), None)
    doubts, gains = tuple(auditor.doubts(left_at)), uo.solve(run.mdp).gains
    return AuditReport(
        subject=f"{run.agent} on {run.mdp.name}",
        verdict="refuted" if faults else "inconclusive" if doubts else "not refuted",
        witness=faults[0] if faults else None,
        counts={
            check: {key: auditor.counts[check, key] for key in keys} for check, keys in _OUTCOMES.items()
        },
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
        self.counts["gain bounds", "skipped"] = total - sampled
        for episode in np.linspace(0, total - 1, sampled).round().astype(int).tolist():
            record = self._records[episode]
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
            try:
                error, fault = disagreement(self.planned(record).set(*pair), record.plan.values)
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
            elif self._forbids_truth(record):
                outcome = "truncated"
            else:
                bound = f"the plan's upper bound is {plan.gain_bounds[1] + plan.slack:.6g}"
                outcome, fault = "wrong", f"the truth is plausible and gains {owed:.6g}, but {bound}"
            self._note("optimism", outcome, episode, fault)

    def _forbids_truth(self, record: "uo.EpisodeRecord") -> bool:
        """Whether the planner may have cut a real transition from a reached state to an unreached one."""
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
