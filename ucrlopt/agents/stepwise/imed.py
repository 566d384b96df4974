"""IMED-RL: play the action whose optimality the data have done least to refute.

Pesquerel and Maillard (2022).
"""

import math

import numpy as np

from ..._util.jit import inline, jit_no_alloc
from ..._util.validation import check_flag
from ...sets.batches.batch import check_dense
from ..agent import Agent
from ..protocol import Task
from .agent import StepwiseAgent, built_in
from .divergence import least_divergence
from .evidence import Evidence, learn, no_evidence, sweep, worth

_MOST_SWEEPS = 1000
"""At one step. The next carries on from there."""


@jit_no_alloc
def _weigh(seen: Evidence, state: int, action: int, level: float) -> None:
    """Work out a pair's divergence, for the law of its reward plus the bias of an independent successor."""
    pair, values, masses = seen.pairs[state, action], seen.scratch[0], seen.scratch[1]
    size, atoms = len(seen.bias), 0
    for kind in range(pair.n_rewards):
        share = seen.reward_counts[state, action, kind] / (pair.visits + 1) ** 2
        for successor in range(size):
            values[atoms + successor] = seen.rewards[state, action, kind] + seen.bias[successor]
            masses[atoms + successor] = share / size
        for place in range(pair.n_successors):
            masses[atoms + seen.successors[state, action, place]] += share * seen.counts[state, action, place]
        atoms += size
    pair.divergence, pair.slope = least_divergence(values[:atoms], masses[:atoms], level, seen.summary[0].top)
    pair.level = level


@built_in
def _choose(seen: Evidence, state: int) -> int:
    pairs, summary = seen.pairs[state], seen.summary[0]
    for action in range(len(pairs)):
        if pairs[action].available and not pairs[action].visits:
            return action
    tolerance = min(1e-3, 0.1 / math.sqrt(summary.t))
    for _ in range(_MOST_SWEEPS):
        if summary.most_gain - summary.least_gain <= tolerance:
            break
        sweep(seen)
    chosen, level = 0, -np.inf
    for action in range(len(pairs)):
        if pairs[action].available and worth(pairs[action], summary.mean_bias) > level:
            chosen, level = action, worth(pairs[action], summary.mean_bias)
    least = pairs[chosen].log_visits
    for action in range(len(pairs)):
        if pairs[action].available and pairs[action].log_visits < least:
            index = _index(seen, state, action, level, least)
            if index < least:
                chosen, least = action, index
    return chosen


@inline
def _index(seen: Evidence, state: int, action: int, level: float, to_beat: float) -> float:
    """n·K + log n, or a floor under it that is no less than ``to_beat``."""
    pair, summary = seen.pairs[state, action], seen.summary[0]
    if worth(pair, summary.mean_bias) >= level:
        return pair.log_visits
    base = pair.log_visits + (pair.visits * math.log(summary.top) if seen.printed else 0.0)
    floor = base + pair.visits * (pair.divergence + pair.slope * (level - pair.level))
    if floor >= to_beat:
        return floor
    _weigh(seen, state, action, level)
    return base + pair.visits * pair.divergence


class Imed(StepwiseAgent):
    """With ``printed``, K + log(1 + max b) stands in the index for the divergence K."""

    assumes = "ergodic"
    choose = staticmethod(_choose)
    learn = staticmethod(learn)

    def __init__(self, printed: bool) -> None:
        self._printed = printed
        if printed:
            self.caveats = (
                "the printed index adds n log(1 + max b), so a wrong action may never be retried",
            )

    def memory(self, task: Task) -> Evidence:
        check_dense(task.available.size * task.n_states, f"the counts that {self.name} keeps")
        return no_evidence(task.available, self._printed)


def imed_rl(*, printed: bool = False) -> Agent:
    """Minimum empirical divergence, at every step: asymptotically optimal, on ergodic models only."""
    return Imed(check_flag(printed, "printed"))
