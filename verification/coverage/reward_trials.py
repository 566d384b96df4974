"""The miss probability of a reward rule at one law, for each of the two kinds of rule."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import ucrlopt as uo

from .inputs import Clock, time_at
from .laws import Law
from .streams import StreamRule
from .tally import Evidence, Promise, counted
from .trial import IN_BULK, Trial

_LOOKS = ((16, 0.25), (4, 0.25), (1, 0.5))
"""A stream rule is judged after one part in so many of the runs, with this share of the risk."""


class MissedMean(NamedTuple):
    """A sample's statistics, and its bounds, which do not hold the true mean."""

    n: int
    mean: float
    variance: float
    lower: float
    upper: float

    def __str__(self) -> str:
        sample = f"mean {self.mean:.6g} and variance {self.variance:.6g}"
        return f"at n = {self.n:,}, {sample} give the bounds {self.lower:.6g} and {self.upper:.6g}"


class MomentTrial:
    """A rule of the sample's mean and variance."""

    def __init__(self, rule: uo.RewardRule, promise: Promise, t: Clock, told: dict[str, Any]) -> None:
        self._rule: Callable[..., Any] = functools.partial(rule, **told)
        self._promise = promise
        self._t = t
        self.witness: MissedMean | None = None

    def _misses(self, law: Law, n: int, means: np.ndarray, variances: np.ndarray) -> np.ndarray:
        means = means.clip(0, 1)
        variances = np.minimum(variances, means * (1 - means))
        lower, upper = self._rule(means, variances, n, self._promise.delta, t=time_at(self._t, n))
        missed = law.is_outside(lower, upper)
        if self.witness is None and missed.any():
            self.witness = MissedMean(n, *(float(x[missed][0]) for x in (means, variances, lower, upper)))
        return missed

    def _counts_miss(self, law: Law, counts: np.ndarray) -> np.ndarray:
        n = int(counts[0].sum())
        means = counts @ law.rewards / n
        return self._misses(law, n, means, np.vecdot(counts, (law.rewards - means[:, None]) ** 2) / n)

    def _trial(self, law: Law) -> Trial:
        effort = IN_BULK._replace(screened=IN_BULK.whole)
        return Trial(functools.partial(self._counts_miss, law), law.chances, self._promise, effort)

    def estimate(self, law: Law, effort: int, rng: np.random.Generator) -> float:
        return self._trial(law).estimate(1000 * effort, rng)

    def evidence(self, law: Law, rng: np.random.Generator, bar: uo.Progress) -> Evidence:
        if law.rewards is None:
            self.witness = None
            return self._by_stepping(law, rng, bar)
        trial = self._trial(law)
        evidence = trial.evidence(rng, bar)
        self.witness = None
        if trial.example is not None:
            self._counts_miss(law, trial.example[None])
        return evidence

    def _by_stepping(self, law: Law, rng: np.random.Generator, bar: uo.Progress) -> Evidence:
        """Welford's recursion, in which nothing cancels."""
        promise = self._promise
        means = np.zeros(promise.runs)
        squares = np.zeros(promise.runs)
        first_miss = np.zeros(promise.runs, np.int64)
        for n in range(1, promise.horizon + 1):
            surprises = law.draw(promise.runs, rng) - means
            means += surprises / n
            squares += surprises**2 * (1 - 1 / n)
            if not len(live := np.flatnonzero(first_miss == 0)):
                break
            if n >= (promise.n or 1):
                first_miss[live] = n * self._misses(law, n, means[live], squares[live] / n)
            bar.show(done=n, total=promise.horizon)
        return counted(first_miss[first_miss > 0], promise.runs, promise.risk)


class StreamTrial:
    """A rule of the whole stream. Each run costs a call or more, so runs stop once the verdict is clear."""

    def __init__(self, rule: StreamRule, promise: Promise) -> None:
        self._rule = rule
        self._promise = promise
        self.witness: MissedMean | None = None

    def _first_miss(self, law: Law, steps: np.ndarray, rng: np.random.Generator) -> int:
        rewards = law.draw(self._promise.horizon, rng)
        bounds = self._rule.bounds(rewards, steps, self._promise.delta)
        if not len(missed := np.flatnonzero(law.is_outside(*bounds))):
            return 0
        n = int(steps[missed[0]])
        if self.witness is None or n < self.witness.n:
            figures = rewards[:n].mean(), rewards[:n].var(), *bounds[:, missed[0]]
            self.witness = MissedMean(n, *map(float, figures))
        return n

    def estimate(self, law: Law, effort: int, rng: np.random.Generator) -> float:
        steps = self._promise.some_steps()
        return float(np.mean([self._first_miss(law, steps, rng) > 0 for _ in range(30 * effort)]))

    def evidence(self, law: Law, rng: np.random.Generator, bar: uo.Progress) -> Evidence:
        promise = self._promise
        steps = promise.steps()
        self.witness = None
        firsts: list[int] = []
        for parts, share in _LOOKS:
            while len(firsts) * parts < promise.runs:
                firsts.append(self._first_miss(law, steps, rng))
                bar.show(note=f"run {len(firsts):,} of at most {promise.runs:,}")
            method = "Clopper-Pearson, allowing for an early stop"
            evidence = counted([n for n in firsts if n], len(firsts), promise.risk, method, share)
            if promise.verdict(evidence.least, evidence.interval[1]) != "inconclusive":
                break
        return evidence
