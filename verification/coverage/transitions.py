"""`check_coverage`: how often a rule's sets ever lose the true row."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

import ucrlopt as uo
from ucrlopt._util.validation import check_integer

from ..core.domain import check_sizes
from ..core.search import seeded_generator
from ..tails.domain import MOST_POINTS, move_distribution
from .inputs import MOST_RUNS, MOST_STEPS, Clock, distribution, row_text, tolerance, too_small_to_see
from .report import CoverageReport
from .sizer import Sizer
from .tally import USUAL_HORIZON, Promise
from .trial import Trial
from .worst import SIZES, Finding, candidate_rows, rounded_row, worst

_CHEAP_SIZE = 10


class MissedRow(NamedTuple):
    """Counts whose set does not hold p."""

    n: int
    counts: np.ndarray
    set: uo.ConvexSet

    def __str__(self) -> str:
        return f"at n = {self.n:,}, the set for the counts {self.counts.tolist()} does not hold p"


def check_coverage(
    rule: Callable[..., Any] | str,
    p: ArrayLike | None = None,
    *,
    delta: float = 0.05,
    horizon: int = USUAL_HORIZON,
    n: int | None = None,
    runs: int | None = None,
    seed: int = 0,
    sizes: int | Iterable[int] | None = None,
    support: ArrayLike | bool | None = None,
    t: Clock = None,
    pair: tuple[int, int] = (0, 0),
    n_actions: int = 1,
    n_pairs: int = 1,
    n_reached: int | None = None,
    checks: int | None = None,
    confidence: float = 0.95,
) -> CoverageReport:
    """Estimate the probability that ``p`` leaves a rule's set at some n ≤ ``horizon``, and compare it with δ.

    Runs with equal counts share one call, so a rule that is seen to be random or to keep state is refused.

    Args:
        rule: ``rule(counts, delta) -> ConvexSet``, a `batch_rule`, or a name, those of `BASELINES` included.
        p: The true distribution of successors. One number stands for (1 − p, p). By default a search picks
            the worst row that it finds, with rare successors and up to 256 states, and that row is checked.
        delta: δ, which the rule is given.
        horizon: The largest n.
        n: Check this one sample size instead, exactly if its outcomes are few enough.
        runs: How many sequences of successors to draw: by default 2,000, and more in a close call.
        seed: The same seed gives the same report.
        sizes: The numbers of states that the search tries.
        support: The successors that the rule is told are possible: a boolean mask, or True for those of p.
        t: What a rule that declares ``t`` is given: a number, or a function of n. By default n. ``pair``,
            ``n_actions``, ``n_pairs`` and ``n_reached`` are passed on likewise.
        checks: How many distinct count vectors to try at each n, those furthest from p first. Some runs are
            then judged in full, to bound what that hides. By default all are tried for a built-in or batch
            rule, or if they are at most 100,000 over all n, and otherwise a few dozen. With ``checks=runs``
            the check is exhaustive.
        confidence: The level of the report's interval.

    Returns:
        A report whose witness has the fields ``n``, ``counts`` and ``set``.
    """
    sizer = Sizer(rule, t, support, pair=pair, n_actions=n_actions, n_pairs=n_pairs, n_reached=n_reached)
    promise = Promise(delta, horizon, runs, confidence, MOST_STEPS, n)
    quota = None if checks is None else check_integer(checks, "checks", least=2, most=MOST_RUNS)
    rng = seeded_generator(seed)
    if p is not None and sizes is not None:
        raise uo.InputError("sizes is for the search, so give it without p")

    def trial_at(truth: np.ndarray) -> Trial:
        slack = tolerance(truth)
        effort = sizer.effort(truth, promise)
        return Trial(
            lambda counts: ~sizer(counts, promise.delta, truth).contains(truth, slack),
            truth,
            promise,
            effort._replace(total=0, whole=quota, screened=quota) if quota else effort,
        )

    with uo.Progress(f"coverage of {sizer.rule.name}") as bar:
        if p is None:
            (truth, estimate, searched), skipped = _worst_row(sizer, sizes, trial_at, promise, rng, bar)
            if np.count_nonzero(truth) <= _CHEAP_SIZE:
                promise.expect(estimate)
        else:
            truth = distribution(p, "p")
            searched = skipped = ""
        trial = trial_at(truth)
        evidence = promise.gather(lambda: trial.evidence(rng, bar))
    witness = None
    if (counts := trial.example) is not None:
        witness = MissedRow(int(counts.sum()), counts, sizer(counts[None], promise.delta, truth)[0])
    return promise.report(
        evidence,
        subject=sizer.rule.name,
        truth=row_text(truth),
        witness=witness,
        checked=trial.checked + sizer.told(truth),
        searched=searched,
        caveats=[sizer.rule.caveat, skipped],
        doubt=too_small_to_see(truth),
        p=truth,
    )


def _worst_row(
    sizer: Sizer,
    sizes: Any,
    trial_at: Callable[[np.ndarray], Trial],
    promise: Promise,
    rng: np.random.Generator,
    bar: uo.Progress,
) -> tuple[Finding[np.ndarray], str | None]:
    """The search's finding, and a caveat if it had to leave sizes out."""
    rows: list[np.ndarray] = []
    refusals: dict[int, Exception] = {}
    given = SIZES if sizes is None else sizes
    for size in check_sizes(given, MOST_POINTS) if sizer.mask is None else [int(sizer.mask.sum())]:
        fresh = [sizer.on_support(row) for row in candidate_rows(size, promise.horizon)]
        try:
            sizer.effort(fresh[0], promise)
        except Exception as error:  # A rule may be written for some numbers of states only.
            refusals[size] = error
        else:
            rows += fresh
    if refusals and (sizes is not None or not rows):
        size, refusal = next(iter(refusals.items()))
        refusal.add_note(f"The rule was tried on {size} states. If it is for another number, give sizes=.")
        raise refusal

    def estimate(row: np.ndarray, effort: int) -> float:
        return trial_at(row).estimate(effort * (1000 if promise.n else 300), rng)

    def neighbour(row: np.ndarray) -> np.ndarray:
        step = 10 ** rng.uniform(-1.5, 0) * rng.standard_normal(len(row))
        return rounded_row(move_distribution(row, step, rng.random()), 3)

    found = worst(rows, estimate, bar, neighbour, 100 if promise.n else 12)
    tried = ", ".join(map(str, sorted({len(row) for row in rows})))
    skipped = None
    if refusals:
        refusal = next(iter(refusals.values()))
        skipped = (
            f"the rule raised on {', '.join(map(str, refusals))} states, which were left out: {refusal!r}"
        )
    return found._replace(searched=f"{found.searched}\nrows of {tried} states"), skipped
