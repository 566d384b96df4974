"""An interval for the miss probability when most runs were only screened.

A screen finds some of the misses, and so gives a lower bound. For an upper bound, the first runs are
*audited*: judged at every n. The runs are exchangeable, so the misses that the audit adds bound those hidden
in the rest. That bounds the misses among all runs, and Clopper and Pearson's bound applies to that count.

The audit may stop whenever it likes. Its risk is split among the numbers of misses that it might see, and
"the next miss is overdue" is one event for each number, whenever it is asked.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..core.probability import clopper_pearson_lower, clopper_pearson_upper
from .runs import Runs
from .tally import STRICT_RISK, Evidence, Promise

_LEAST_AUDIT = 50
_MOST_AT_ONCE = 150
_PATIENCE = 40
"""An audit is given up if it would take more runs than this number over δ."""


class _Standing(NamedTuple):
    """Counts of runs."""

    runs: int
    screened: int  # Those in which the screen found a miss.
    audited: int
    overlap: int  # Those of the audited in which the screen found a miss.
    hidden: int  # Those of the audited in which only the audit did.

    def interval(self, risk: float) -> tuple[float, float]:
        found = self.screened + self.hidden
        seen = self.overlap + self.hidden
        low = max(
            clopper_pearson_lower(found, self.runs, 0.9 * risk),
            clopper_pearson_lower(seen, self.audited, 0.1 * risk / max(seen * (seen + 1), 1)),
        )
        passed = self.runs - self.screened
        sampled = self.audited - self.overlap
        share = 0.25 / (self.hidden * (self.hidden + 1)) if self.hidden else 0.75
        # Sampling without replacement has the thinner tail, so the binomial bound serves.
        rate = clopper_pearson_upper(self.hidden, sampled, 0.8 * risk * share)
        most_hidden = min(int(passed * rate), self.hidden + passed - sampled)
        return float(low), float(clopper_pearson_upper(self.screened + most_hidden, self.runs, 0.2 * risk))

    def projected(self, audited: int) -> "_Standing":
        """What a longer audit would show, if misses went on hiding at the same rate."""
        hidden = round(self.hidden * audited / max(self.audited, 1))
        overlap = round(self.screened * audited / self.runs)
        return self._replace(audited=audited, overlap=overlap, hidden=min(hidden, audited - overlap))


def audited(runs: Runs, play: Callable[[np.ndarray], None], promise: Promise) -> Evidence:
    """Audit screened runs, by ``play(chosen)``, until the verdict is clear or out of reach."""
    screened = runs.first_miss > 0
    standing = _Standing(len(screened), int(screened.sum()), 0, 0, 0)
    while (goal := _next_goal(standing, promise)) > standing.audited:
        fresh = np.arange(standing.audited, goal)
        play(fresh[~screened[fresh]])
        overlap = int(screened[:goal].sum())
        hidden = np.count_nonzero(runs.first_miss[:goal]) - overlap
        standing = standing._replace(audited=goal, overlap=overlap, hidden=int(hidden))
    misses = runs.misses()
    return Evidence(
        miss=len(misses) / standing.runs,
        interval=standing.interval(promise.risk),
        least=standing.interval(STRICT_RISK)[0],
        first_misses=misses,
        runs=standing.runs,
        audited=standing.audited,
        method="allowing for misses that were not found",
    )


def _next_goal(standing: _Standing, promise: Promise) -> int:
    """How many runs to have audited next."""

    def decides(candidate: _Standing) -> bool:
        least, most = candidate.interval(STRICT_RISK)[0], candidate.interval(promise.risk)[1]
        return promise.verdict(least, most) != "inconclusive"

    least = min(_LEAST_AUDIT, standing.runs)
    if standing.audited >= least and decides(standing):
        return standing.audited
    most = min(standing.runs, round(_PATIENCE / promise.delta))
    first = max(least, standing.audited + 10)
    goals = np.unique(np.geomspace(first, max(most, first), 60).round().clip(max=standing.runs)).astype(int)
    goal = next((int(goal) for goal in goals if goal <= most and decides(standing.projected(goal))), least)
    return min(goal, standing.audited + max(_MOST_AT_ONCE, standing.audited // 2))
