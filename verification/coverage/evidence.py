"""From the number of runs that missed to a verdict.

The runs are independent, so the number that miss is binomial. Two sets of Clopper–Pearson bounds are used:

- The *interval* has the user's level of confidence. A rule is "not refuted" if the upper end is at most δ.
- The *strict lower bound* has a far smaller risk. A rule is "refuted" if that bound exceeds δ.

A check may simulate up to three times, each time afresh and with more runs. The risks of the three strict
bounds sum to 1e-6, which therefore bounds the probability of refuting a rule that covers.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

import ucrlopt as uo
from ucrlopt._util.arrays import Ints
from ucrlopt._util.validation import check_delta, check_integer

from ..core.probability import clopper_pearson_lower, clopper_pearson_upper
from ..core.report import Verdict

DEFAULT_HORIZON = 1000
MOST_RUNS = 10**7
MOST_SAMPLES = 10**7
"""The most samples in a run, if they are drawn one at a time."""

_DEFAULT_RUNS = 2000
_LARGEST_SINGLE_N = 10**9
_MOST_SPARSE_SAMPLE_SIZES = 50

_FALSE_REFUTATION_RISK = 1e-6
_MOST_SIMULATIONS = 3
_MORE_RUNS_FACTOR = 4
_CLOSE_SHARE_OF_DELTA = 1 / 4  # A quick estimate above this share of δ may hide a probability near δ.

STRICT_RISK = _FALSE_REFUTATION_RISK / _MOST_SIMULATIONS
"""The risk of the strict lower bound of one simulation."""


class MissEvidence(NamedTuple):
    """What is known about the miss probability of a rule at one truth.

    Attributes:
        miss: The share of the runs that were found to miss, or the exact probability.
        interval: A confidence interval for the probability.
        strict_lower_bound: A lower bound whose risk is `STRICT_RISK`. It alone can refute a rule. For an
            exact probability it is ``miss``, less an allowance for rounding.
        first_misses: For each run that missed, the first n at which it was found to, in ascending order.
        runs: The number of runs, or 0 if ``miss`` is exact.
        fully_checked: How many of the runs were checked at every n.
        method: How the interval was computed, in words.
    """

    miss: float
    interval: tuple[float, float]
    strict_lower_bound: float
    first_misses: Ints
    runs: int
    fully_checked: int
    method: str

    @property
    def is_exact(self) -> bool:
        """Whether the outcomes were enumerated, and no runs were simulated."""
        return self.runs == 0


def binomial_evidence(
    first_misses: Sequence[int] | Ints,
    runs: int,
    risk: float,
    *,
    risk_share: float = 1,
    method: str = "Clopper-Pearson",
) -> MissEvidence:
    """Return the evidence from runs that were all checked at every n.

    Args:
        first_misses: For each run that missed, the first n at which it did.
        runs: The number of runs.
        risk: The risk of each end of the interval.
        risk_share: The share of each risk that may be used, if the same runs are tested several times.
        method: What the report calls the interval.
    """
    misses = len(first_misses)
    return MissEvidence(
        miss=misses / runs,
        interval=(
            float(clopper_pearson_lower(misses, runs, risk_share * risk)),
            float(clopper_pearson_upper(misses, runs, risk_share * risk)),
        ),
        strict_lower_bound=float(clopper_pearson_lower(misses, runs, risk_share * STRICT_RISK)),
        first_misses=np.sort(np.array(first_misses, np.int64)),
        runs=runs,
        fully_checked=runs,
        method=method,
    )


class CoverageSettings:
    """The validated settings of a coverage check: what the rule must achieve, and how many runs test it.

    The arguments are those of `check_coverage`, with the limit on its horizon and its default for ``runs``.

    Attributes:
        delta: The probability with which the rule may miss.
        n: The one sample size that is checked, or None if all up to ``horizon`` are.
        horizon: The largest sample size that is checked.
        confidence: The level of the interval.
        risk: The risk of each end of the interval.
        runs: The number of runs of the next simulation. It may grow, unless the user gave it.
    """

    def __init__(
        self,
        *,
        delta: float,
        horizon: int,
        n: int | None,
        runs: int | None,
        confidence: float,
        longest_horizon: int = MOST_SAMPLES,
        default_runs: int = _DEFAULT_RUNS,
    ) -> None:
        if n is not None and horizon not in (DEFAULT_HORIZON, n):
            raise uo.InputError(
                "give either n or horizon, not both. Use n to check one sample size, and horizon to check "
                "all sample sizes up to it"
            )
        self.delta = check_delta(delta)
        self.confidence = check_delta(confidence, "confidence")
        self.risk = (1 - self.confidence) / 2
        self.n = None if n is None else check_integer(n, "n", most=_LARGEST_SINGLE_N)
        self.horizon = self.n or check_integer(horizon, "horizon", most=longest_horizon)
        self.runs = default_runs if runs is None else check_integer(runs, "runs", most=MOST_RUNS)
        self._may_add_runs = runs is None

    def sample_sizes(self) -> Ints:
        """Return all the sample sizes that are checked, in ascending order."""
        return np.arange(self.n or 1, self.horizon + 1)

    def sparse_sample_sizes(self) -> Ints:
        """Return a few of the sample sizes, evenly spaced on a logarithmic scale, for a quick estimate."""
        if self.n:
            return self.sample_sizes()
        return np.unique(np.geomspace(1, self.horizon, _MOST_SPARSE_SAMPLE_SIZES).round().astype(np.int64))

    def add_runs_if_close(self, quick_estimate: float) -> None:
        """Plan more runs if a quick estimate suggests a miss probability near δ."""
        if self._may_add_runs and _CLOSE_SHARE_OF_DELTA * self.delta < quick_estimate < self.delta:
            self.runs *= _MORE_RUNS_FACTOR

    def gather_evidence(self, simulate: Callable[[], MissEvidence]) -> MissEvidence:
        """Call ``simulate``, and repeat it with more runs while a violation is likely but not confirmed.

        ``simulate`` must draw fresh runs on each call, as many as the attribute ``runs`` says at that time.
        """
        evidence = simulate()
        for _ in range(_MOST_SIMULATIONS - 1):
            is_unconfirmed = evidence.strict_lower_bound <= self.delta < evidence.interval[0]
            if evidence.is_exact or not (is_unconfirmed and self._may_add_runs):
                break
            self.runs *= _MORE_RUNS_FACTOR
            evidence = simulate()
        return evidence

    def verdict(self, strict_lower_bound: float, upper_bound: float) -> Verdict:
        """Return the verdict that these bounds on the miss probability support."""
        if strict_lower_bound > self.delta:
            return "refuted"
        return "not refuted" if upper_bound <= self.delta else "inconclusive"
