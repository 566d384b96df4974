"""`check_set`: try a set on many awkward inputs, and shrink the first on which it fails."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

import ucrlopt as uo

from .._inputs import count, generator
from .._report import Report, Verdict
from ._inputs import Family, family_of, simpler

_MAX_SIZE = 1000
_MAX_SHRINKS = 300


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class SetReport(Report):
    """The outcome of `check_set`.

    The ``witness`` is a named tuple: ``(center, radius, u)`` for a shape, ``(counts, delta, u)`` for a rule,
    and ``(set, u)`` for examples.

    Attributes:
        failed: What fails on the witness, or None: ``"answer"``, ``"inputs"``, ``"feasibility"``,
            ``"optimality"``, ``"bound"``, ``"invariance"``, ``"permutation"``, ``"growth"``,
            ``"membership"`` or ``"exception"``.
        detail: How it fails, or why the check is inconclusive, or None.
        trials: How many inputs were tried.
        passed: On how many of them each property could be judged, and held. Optimality counts only where
            the oracle confirmed it.
        unanswered: On how many the oracle had no answer, which is no fault of the set.
        unbounded: On how many ``upper_bound`` was None.
        max_gap: The largest ``upper_bound − value`` as a share of u's span, or None if no bound was given.
    """

    failed: str | None
    detail: str | None
    trials: int
    passed: Mapping[str, int]
    unanswered: int
    unbounded: int
    max_gap: float | None

    def _rows(self) -> Iterator[tuple[str, str]]:
        if self.detail:
            yield self.failed or "why", self.detail
        if self.refuted:
            fields = self.witness._asdict().items()
            shown = ((name, item.tolist() if isinstance(item, np.ndarray) else item) for name, item in fields)
            yield "witness", "\n".join(f"{name} = {item!r}" for name, item in shown)
        yield "tried", f"{self.trials:,} input{'s' * (self.trials != 1)}"
        if self.refuted:
            return
        yield "passed", ", ".join(f"{name} {n:,}" for name, n in self.passed.items() if n)
        if self.unanswered:
            yield "oracle", f"had no answer on {self.unanswered:,}, which is no fault of the set"
        if self.max_gap is not None:
            yield "dual bound", f"at most {self.max_gap:.1e} of u's span above the value"
        if self.unbounded:
            yield "no bound", f"upper_bound is None on {self.unbounded:,}, so plans will not be certified"


def check_set(
    make: Any, *, seed: int = 0, trials: int = 140, sizes: Iterable[int] = (2, 3, 4, 5, 8, 12)
) -> SetReport:
    """Try to catch a set's fast maximiser at odds with the set's own cvxpy statement.

    The inputs have ties, unseen states and rare ones, and radii from 0 to 100. On each, the answer must be
    feasible and optimal, with a sound bound. It must follow a shift, scaling or permutation of u, grow with
    the radius, and leave its inputs alone. ``contains`` must agree with the statement. An exception or a NaN
    is a failure too. Errors under about 1e-8 of u pass, and some up to 3e-7.

    Args:
        make: ``make(center, radius) -> ConvexSet``, such as a class. Or a rule: a name, a `Rule`, or a
            function of ``(counts, delta)``, known by those names. Or a set, or a list of sets.
        seed: The same seed gives the same report.
        trials: How many inputs to try. Each example set is tried at least once.
        sizes: The numbers of states to try, up to 1,000.

    Returns:
        A `SetReport`, with a shrunk failing input if it is refuted. It is inconclusive if the set has no
        fast maximiser, or if the oracle confirmed fewer than a quarter of the answers.
    """
    from ._trial import CHECKS, Trial

    allowed = sorted(count(size, "each size", 1, _MAX_SIZE) for size in _listed(sizes))
    if not allowed:
        raise uo.InputError("sizes is empty")
    family, rng = family_of(make, allowed), generator(seed)
    trials = max(count(trials, "trials", 1, 10**9), family.least_trials)
    passed = dict.fromkeys((check.__name__ for check in CHECKS), 0)
    failed, detail, witness, gaps = None, None, None, []
    tried = fast = unanswered = unbounded = 0
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")  # What matters of a division by zero shows in the answer.
        while tried < trials and not failed:
            trial, tried = Trial(family, family.draw(rng, tried)), tried + 1
            for check in CHECKS:
                outcome = _outcome(check, trial)
                if isinstance(outcome, tuple):
                    witness, (failed, detail) = _shrink(family, check, trial.case, outcome, allowed[0])
                    break
                if outcome is None:
                    unanswered += 1
                    break
                passed[check.__name__] += outcome
                unanswered += check is Trial.optimality and trial.fast and not outcome
            else:
                fast += trial.fast
                if trial.best.upper_bound is None:
                    unbounded += 1
                elif (span := np.ptp(trial.case.u)) > 0:
                    gaps.append(max(float((trial.best.upper_bound - trial.best.value) / span), 0.0))
    verdict: Verdict = "refuted" if failed else "not refuted"
    if not failed and 4 * passed["optimality"] < tried:
        verdict, detail = "inconclusive", "the oracle confirmed too few of the answers"
        if not fast and passed["answer"]:
            detail = "the set has no fast maximiser: `maximize` is the oracle, which cannot check itself"
    return SetReport(
        subject=family.name,
        verdict=verdict,
        witness=witness,
        failed=failed,
        detail=detail,
        trials=tried,
        passed=passed,
        unanswered=unanswered,
        unbounded=unbounded,
        max_gap=max(gaps, default=None),
    )


def _listed(sizes: Any) -> list[Any]:
    return list(sizes) if np.iterable(sizes) else [sizes]


def _outcome(check: Callable[[Any], bool], trial: Any) -> tuple[str, str] | bool | None:
    """What failed and how, or else whether the check could judge. None if the set's own oracle failed."""
    from ._trial import Fault

    try:
        return check(trial)
    except Fault as fault:
        return fault.check, fault.detail
    except uo.OracleError:
        return None
    except Exception as error:
        return "exception", f"{type(error).__name__}: {error} (in the check of {check.__name__})"


def _shrink(
    family: Family, check: Callable[[Any], bool], case: Any, fault: tuple[str, str], least_size: int
) -> tuple[Any, tuple[str, str]]:
    """Simplify an input for as long as the same check fails in the same way."""
    from ._trial import Trial

    candidates = simpler(case, least_size)
    for _ in range(_MAX_SHRINKS):
        if (other := next(candidates, None)) is None:
            break
        outcome = _outcome(check, Trial(family, other))
        if isinstance(outcome, tuple) and outcome[0] == fault[0]:
            case, fault, candidates = other, outcome, simpler(other, least_size)
    return case, fault
