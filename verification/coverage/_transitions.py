"""`check_coverage`: how often a rule's sets ever lose the true row."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

import ucrlopt as uo

from .._inputs import Array, count, generator
from ._extremes import Findings, find_misses
from ._inputs import MOST_RUNS, MOST_STEPS, Clock, check_room, distribution, time_at
from ._tally import CoverageReport, Tally

_PER_OBJECT, _PER_STATEMENT = 48, 8
"""How many count vectors to try at each n, if each costs a Python object, or a cvxpy statement."""


class MissedRow(NamedTuple):
    """Counts whose set does not hold p."""

    n: int
    counts: Array
    set: uo.ConvexSet

    def __str__(self) -> str:
        return f"at n = {self.n:,}, the set for the counts {self.counts.tolist()} does not hold p"


def check_coverage(
    rule: Callable[..., Any] | str,
    p: ArrayLike,
    *,
    delta: float = 0.05,
    horizon: int = 1000,
    runs: int = 2000,
    seed: int = 0,
    t: Clock = None,
    pair: tuple[int, int] = (0, 0),
    n_actions: int = 1,
    n_pairs: int = 1,
    n_reached: int | None = None,
    checks: int | None = None,
    confidence: float = 0.95,
) -> CoverageReport:
    """Estimate the probability that ``p`` leaves a rule's set at some n ≤ ``horizon``, and compare it with δ.

    Runs with equal counts share one call, so the set must depend on the rule's arguments alone.

    Args:
        rule: ``rule(counts, delta) -> ConvexSet``, a `batch_rule`, or a name.
        p: The true distribution of successors. One number stands for (1 − p, p).
        delta: δ, which the rule is given.
        horizon: The largest n.
        runs: How many sequences of successors to draw.
        seed: The same seed gives the same report.
        t: What a rule that declares ``t`` is given: a number, or a function of n. By default n. ``pair``,
            ``n_actions``, ``n_pairs`` and ``n_reached`` are passed on likewise.
        checks: How many distinct count vectors to try at each n: those furthest from p by many measures and
            some at random, then more for as long as any misses. By default all of them for a built-in or
            batch rule, 48 for a rule of one pair, and 8 if its set has only a cvxpy statement. With
            ``checks=runs`` the check is exhaustive.
        confidence: The level of the report's interval.

    Returns:
        A report whose witness has the fields ``n``, ``counts`` and ``set``.
    """
    sizer, truth, rng = uo.rule(rule), distribution(p, "p"), generator(seed)
    tally = Tally(delta, horizon, runs, confidence, MOST_STEPS)
    check_room(tally.runs, len(truth))
    told = functools.partial(sizer, pair=pair, n_actions=n_actions, n_pairs=n_pairs, n_reached=n_reached)

    def sets(counts: Array) -> uo.SetBatch:
        return told(counts, tally.delta, t=time_at(t, int(counts[0].sum())))

    def holds(counts: Array) -> Array:
        return sets(counts).contains(truth)

    # The draws do not depend on the rule or on `checks`, so that any two checks see the same runs.
    draws, spots = rng.spawn(2)
    labels = rng.integers(2**64, size=len(truth), dtype=np.uint64)
    counts, keys = np.zeros((tally.runs, len(truth)), np.int64), np.zeros(tally.runs, np.uint64)
    live, quota = np.arange(tally.runs), None if checks is None else count(checks, "checks", 2, MOST_RUNS)
    reached = tried = surprises = 0
    for n in range(1, tally.horizon + 1):
        successors = draws.choice(len(truth), tally.runs, p=truth)[live]
        counts[live, successors] += 1
        keys[live] += labels[successors]  # A 64-bit hash of the counts, far quicker to sort than they are.
        _, owners, vector_of = np.unique(keys[live], return_index=True, return_inverse=True)
        distinct = counts[live[owners]]
        quota = quota or _affordable(sizer, sets(distinct[:1]))
        if len(distinct) <= quota:
            found = Findings(~holds(distinct), len(distinct), False)
        else:
            found = find_misses(holds, distinct, truth, quota, spots.choice(vector_of, max(quota // 4, 1)))
        reached, tried, surprises = reached + len(distinct), tried + found.tried, surprises + found.surprised
        if tally.witness is None and found.missed.any():
            example = distinct[found.missed][:1]
            tally.witness = MissedRow(n, example[0], sets(example)[0])
        ended = found.missed[vector_of]
        tally.first_misses += [n] * int(ended.sum())
        if not len(live := live[~ended]):
            break

    which = f"all {reached:,}" if tried == reached else f"{tried:,} of the {reached:,}"
    checked = f"every n up to {tally.horizon:,}, and {which} distinct count vectors that the runs reached"
    doubt = None
    if tried < reached:
        checked += f":\nabout {quota} at each n, mostly the furthest from p, and more while any missed"
        if surprises:
            doubt = f"some misses were not at extreme counts, so more may be hidden: pass checks={tally.runs}"
    return tally.report(sizer.name, checked, sizer.caveat, exhaustive=tried == reached, doubt=doubt)


def _affordable(rule: uo.Rule, sample: uo.SetBatch) -> int:
    """The default for ``checks``. It rests on the kind of set and not on a timing, so that reports repeat."""
    if type(sample[0]).contains is uo.ConvexSet.contains:
        return _PER_STATEMENT
    return MOST_RUNS if rule.batched else _PER_OBJECT
