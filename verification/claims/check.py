"""`check_claim`, from the user's arguments to the report."""

import difflib
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

import ucrlopt as uo

from ..catalogue import CLAIMS
from ..core.inputs import count, generator
from ..core.kinds import is_tail
from .arrays import LONGEST_SEQUENCE, MOST_POINTS, ListedLaws
from .arrays import Sequence as SequenceVariable
from .claim import Claim
from .claim_report import ClaimReport
from .climb import draw
from .guesses import guess_note, wrongly_read
from .models import SmallMDP
from .problem import Inequality, Problem, quietly
from .refute import Refutation
from .sides import Sides

_EVALUATIONS = 10_000
_MDP_EVALUATIONS = 500
_PROBES = 60
_FEWEST_HELD = 30
_MOST_ENTRIES = 10**6  # Of a matrix on the alphabet.


def named_claim(name: str) -> Claim:
    """The entry of `CLAIMS`, or its twin."""
    entries = {**CLAIMS, **{entry.twin.name: entry.twin for entry in CLAIMS.values() if entry.twin}}
    if name not in entries:
        nearest = difflib.get_close_matches(name.lower(), entries, n=1, cutoff=0)[0]
        raise uo.InputError(f"unknown claim {name!r}. The nearest in CLAIMS is {nearest!r}")
    return entries[name]


def _evaluations_for(kinds: Iterable[Any]) -> int:
    return _MDP_EVALUATIONS if any(isinstance(kind, SmallMDP) for kind in kinds) else _EVALUATIONS


def usual_evaluations(claim: Claim) -> int:
    """How many points `check_claim` tries by default."""
    return claim._evaluations or _evaluations_for(claim.over.values())


def _listed_sizes(problem: Problem) -> set[int] | None:
    """The lengths of the distributions that ``over`` lists for P and Q, which fix the alphabet."""
    return {size for kind in problem.kinds if isinstance(kind, ListedLaws) for size in kind.sizes} or None


def _sizes(given: int | Iterable[int] | None, problem: Problem) -> Sequence[int]:
    """A sorted list, or a range for the default."""
    usual = min(kind._most_points if kind._on_alphabet else 256 for kind in problem.kinds)
    if given is None:
        has_sequence = any(isinstance(kind, SequenceVariable) and kind._on_alphabet for kind in problem.kinds)
        return range(2, 1 + (LONGEST_SEQUENCE if has_sequence and usual == 256 else usual))
    most = MOST_POINTS if usual == 256 else math.isqrt(_MOST_ENTRIES)
    sizes = sorted(
        {count(size, "a size", 1, most) for size in (given if isinstance(given, Iterable) else [given])}
    )
    if not sizes:
        raise uo.InputError("sizes holds no alphabet size")
    return sizes


class Inquiry:
    """The checked arguments of a search."""

    def __init__(
        self,
        claim: Inequality | str,
        over: Mapping[str, Any] | None,
        assume: Callable[..., Any] | None,
        sizes: int | Iterable[int] | None,
        evaluations: int | None,
        seed: int,
        constant: str | None = None,
    ) -> None:
        if isinstance(claim, str):
            claim = named_claim(claim)
        if not isinstance(over := {} if over is None else over, Mapping):
            raise uo.InputError(f"over must be a dict from names to ranges, not {over!r}")
        name = getattr(getattr(claim, "func", claim), "__name__", "claim")
        self.subject = name.replace("<lambda>", "claim")
        self.statement = None
        conditions = [assume]
        if isinstance(claim, Claim):
            self.subject = claim.name
            self.statement = claim.statement
            conditions.insert(0, claim.assume)
            evaluations = claim._evaluations if evaluations is None else evaluations
            sizes = claim.sizes if sizes is None else sizes
            over = {**claim.over, **over}
            claim = claim.function
        if is_tail(claim, over):
            raise uo.InputError(
                f"{self.subject} reads as a tail bound, which check_tail checks. "
                "To search over its empirical distribution instead, give that a range in over"
            )
        self.problem = Problem(claim, over, [c for c in conditions if c is not None], constant)
        self.sizes = _sizes(_listed_sizes(self.problem) if sizes is None else sizes, self.problem)
        if evaluations is None:
            evaluations = _evaluations_for(self.problem.kinds)
        self.evaluations = count(evaluations, "evaluations", 100, 10**7)
        self.rng = generator(seed)

    def sound_out(self) -> None:
        """Call the claim on a few sizes, to count its links and to refuse a result of the wrong form."""
        problem = self.problem
        rng = generator(0)  # The seed has no say in where a range is cut.
        problem.cut_costly_ranges([draw(problem.kinds, self.sizes[0], rng) for _ in range(_PROBES)])
        with problem.cheaply():
            for size in [*self.sizes[:3]] * 10:
                problem.admitted(draw(problem.kinds, size, self.rng))

    def refute(self, evaluations: int, progress: uo.Progress) -> Refutation:
        attempt = Refutation(self.problem, self.sizes, self.rng, progress)
        attempt.run(evaluations)
        return attempt

    def fields(self, attempt: Refutation) -> dict[str, Any]:
        """The fields of a `ClaimReport` on ``attempt``."""
        problem = self.problem
        doubt = _doubt(attempt)
        witness = None if doubt else attempt.witness
        best = attempt.witness or attempt.unconfirmed or attempt.tightest
        closest = attempt.closest if best is attempt.tightest else best
        lhs, rhs, _ = best.sides if best else Sides(math.nan, math.nan)
        is_catalogued = self.subject.removesuffix("-twin") in CLAIMS and self.statement
        return {
            "subject": self.subject,
            "statement": self.statement,
            "verdict": "refuted" if witness else "inconclusive" if doubt else "not refuted",
            "reason": doubt,
            "witness": problem.arguments(witness.point) if witness else None,
            "tightest": problem.arguments(best.point) if best else None,
            "link": best.link if best and problem.links > 1 else None,
            "lhs": lhs,
            "rhs": rhs,
            "ratio": _ratio(lhs, rhs),
            "greatest_ratio": _ratio(*closest.sides[:2]) if closest else math.nan,
            "precision": witness.precision if witness else None,
            "counts": dict(attempt.counts),
            "sizes": tuple(sorted({size for _, _, size in attempt.samples} - {0})),
            "error": max(attempt.errors, key=attempt.errors.__getitem__, default=None),
            "caveats": () if doubt else tuple(_caveats(attempt)),
            "_is_unconfirmed": best is not None and best is attempt.unconfirmed,
            "_reading": "" if is_catalogued else problem.reading(),
            "_samples": np.reshape(attempt.samples, (-1, 3)),
        }


def _ratio(lhs: float, rhs: float) -> float:
    if lhs < 0:
        return rhs / lhs + 0.0
    return lhs / rhs if not rhs <= 0 else math.inf


def _caveats(attempt: Refutation) -> Iterable[str]:
    if attempt.problem.guessed:
        yield guess_note(attempt.problem.guessed)
    if not attempt.witness:
        for name, end in attempt.problem.cut.items():
            yield f"{name} was searched only up to {end:,.0f}, because the claim's work grows with it"


def _doubt(attempt: Refutation) -> str | None:
    """Why a witness is none, or why a search that found none is no evidence for the claim."""
    counts, guessed = attempt.counts, attempt.problem.guessed
    if attempt.witness:
        return wrongly_read(attempt.problem, attempt.witness.point)
    if attempt.unconfirmed:
        return f"it fails in float64, but this step could not be redone in high precision: {attempt.step}"
    if counts["nan"] + counts["raised"] > counts["held"] + counts["rounding"]:
        return "the claim raised or gave NaN at most points" + f", and {guess_note(guessed)}" * bool(guessed)
    if counts["held"] >= _FEWEST_HELD:
        return None
    reasons = {
        "excluded": "the side condition was met too seldom",
        "infinite": "a side was infinite at nearly every point",
        "rounding": "the claim failed nearly everywhere, but only by rounding or overflow",
    }
    return reasons[max(reasons, key=counts.__getitem__)]


def check_claim(
    claim: Inequality | str,
    *,
    over: Mapping[str, Any] | None = None,
    assume: Callable[..., Any] | None = None,
    sizes: int | Iterable[int] | None = None,
    evaluations: int | None = None,
    seed: int = 0,
) -> ClaimReport:
    """Search for a counterexample to an inequality, and shrink it to few points and round numbers.

    Args:
        claim: A function that returns ``(lhs, rhs)``, to mean lhs ≤ rhs, or ``(a, b, c)`` for a chain; a
            `Claim`; or a name in `CLAIMS`. Arrays are compared entry by entry. Parameters named ``P`` and
            ``Q`` are distributions on one alphabet, and ``f`` is a real function on it. Without ``over``, any
            three parameters are guessed to be these, and ``p`` and ``q`` to be distributions.
        over: What other parameters range over, by name: a `Real`, `Integer`, `Vector`, `Sequence`, `Matrix`,
            `Distribution`, `Kernel` or `SmallMDP`, a ``(low, high)`` tuple of reals, a ``range``, or a list
            of the values to try. For ``P`` or ``Q``, a list of numbers is one distribution.
        assume: A side condition, as a function of any of the variables. Points where it is false are skipped.
        sizes: The alphabet sizes to try. By default, from 2 to 256, to 2,048 for a `Sequence`, or to
            32 with a matrix on the alphabet.
        evaluations: How many points to try on each link: by default 10,000, or 500 over MDPs. Telling a
            violation from rounding, and shrinking it, call the claim further.
        seed: The same seed gives the same report.

    Returns:
        A report. If it is inconclusive, its ``reason`` says why.
    """
    inquiry = Inquiry(claim, over, assume, sizes, evaluations, seed)
    with quietly(), uo.Progress(inquiry.subject) as progress:
        inquiry.sound_out()
        progress.show(total=inquiry.evaluations * inquiry.problem.links)
        return ClaimReport(**inquiry.fields(inquiry.refute(inquiry.evaluations, progress)))
