"""The miss probability of a rule that depends on counts alone, at one true distribution."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import ucrlopt as uo

from ..tails.outcomes import enumerate_outcomes, enumeration_error
from .audit import audited
from .extremes import screen
from .runs import Runs
from .tally import Evidence, Promise, counted

_FEW_MISSES = 15
"""Where δ allows no more misses than this, an audit would take most runs anyway."""
_MOST_COUNTS_AT_ONCE = 10**6
_ASKED_AGAIN = 12


class Effort(NamedTuple):
    """How many count vectors a rule can be asked about. It rests on no timing, so that reports repeat."""

    total: int  # Try them all if they are no more than this over all n.
    whole: int  # Beyond that, try them all at an n where they are no more than this,
    screened: int  # and else this many.
    enumerated: int  # At one n alone: the most outcomes to enumerate.


IN_BULK = Effort(total=0, whole=10**7, screened=32, enumerated=200_000)
BY_OBJECT = Effort(total=100_000, whole=128, screened=32, enumerated=30_000)
BY_STATEMENT = Effort(total=100_000, whole=128, screened=12, enumerated=5000)


class Trial:
    """``misses(counts)`` says which of several count vectors, all of one n, get a set without ``p``.

    Attributes:
        example: Counts that miss, once some are found.
        checked: What was checked, in words.
    """

    def __init__(
        self, misses: Callable[[np.ndarray], np.ndarray], p: np.ndarray, promise: Promise, effort: Effort
    ) -> None:
        self._judge = misses
        self._asked: list[tuple[np.ndarray, np.ndarray]] = []
        self._p = p
        self._promise = promise
        self._effort = effort
        self.example: np.ndarray | None = None
        self.checked = ""

    def estimate(self, runs: int, rng: np.random.Generator) -> float:
        """A quick estimate, from below."""
        if (exact := self._exact(self._effort.enumerated // 30)) is not None:
            return exact
        sample = Runs(self._p, runs, self._promise.some_steps(), rng)
        sample.play(
            np.arange(runs), lambda counts: screen(self._misses, counts, self._p, self._effort.screened // 2)
        )
        return len(sample.misses()) / runs

    def evidence(self, rng: np.random.Generator, bar: uo.Progress) -> Evidence:
        """Runs with equal counts share one call, so a rule must answer alike when it is asked again."""
        found = self._evidence(rng, bar)
        for counts, missed in self._asked:
            if (changed := self._judge(counts) != missed).any():
                raise uo.InputError(
                    f"at the counts {counts[changed][0].tolist()}, the rule held the truth on one call "
                    "and not on another. It must not be random, or keep state from one call to the next"
                )
        return found

    def _misses(self, counts: np.ndarray) -> np.ndarray:
        """It remembers the first answer, the first few that have a miss, and the last."""
        missed = self._judge(counts)
        if len(self._asked) == _ASKED_AGAIN or (len(self._asked) > 1 and not self._asked[-1][1].any()):
            self._asked.pop()
        self._asked.append((counts.copy(), missed.copy()))
        return missed

    def _evidence(self, rng: np.random.Generator, bar: uo.Progress) -> Evidence:
        promise = self._promise
        if (miss := self._exact(self._effort.enumerated)) is not None:
            self.checked = f"{promise.scope()}, and all its outcomes"
            # A probability that equals δ but for rounding keeps the promise.
            least = miss * (1 - 1e-6 - enumeration_error(promise.horizon))
            return Evidence(miss, (miss, miss), least, np.empty(0, np.int64), 0, 0, "exact")
        runs = Runs(self._p, promise.runs, promise.steps(), rng)
        everything = promise.n or promise.runs * promise.delta <= _FEW_MISSES
        everything = everything or runs.reach_at_most(self._effort.total)
        thinned: set[int] = set()

        def show(task: str, counts: np.ndarray) -> None:
            bar.show(note=f"{task}, at n = {counts[0].sum():,} of {promise.horizon:,}")

        def screened(counts: np.ndarray) -> np.ndarray:
            show(f"{promise.runs:,} runs", counts)
            if everything or len(counts) <= self._effort.whole:
                return self._misses(counts)
            thinned.add(counts[0].sum())
            return screen(self._misses, counts, self._p, self._effort.screened)

        def audit(chosen: np.ndarray) -> None:
            def in_full(counts: np.ndarray) -> np.ndarray:
                show(f"auditing runs {chosen[0] + 1:,} to {chosen[-1] + 1:,}", counts)
                return self._misses(counts) if counts[0].sum() in thinned else np.zeros(len(counts), bool)

            runs.play(chosen, in_full)

        runs.play(np.arange(promise.runs), screened)
        if thinned:
            evidence = audited(runs, audit, promise)
        else:
            evidence = counted(runs.misses(), promise.runs, promise.risk)
        self.checked = f"{promise.scope()}, in every run"
        if evidence.audited < evidence.runs:
            rest = "and in the rest, the counts furthest from p at each n"
            self.checked = f"{promise.scope()}, in {evidence.audited:,} runs;\n{rest}"
        self.example = runs.example
        return evidence

    def _exact(self, limit: int) -> float | None:
        """The miss probability at one n, if the outcomes that matter are within ``limit``."""
        n = self._promise.n
        limit = min(limit, _MOST_COUNTS_AT_ONCE // len(self._p))
        if n is None or not (outcomes := enumerate_outcomes(self._p, n, 1e-14 * self._promise.delta, limit)):
            return None
        counts = np.rint(outcomes.frequencies * n).astype(np.int64)
        missed = outcomes.weights * self._misses(counts)
        self.example = counts[missed.argmax()] if missed.any() else None
        return min(float(missed.sum()), 1)
