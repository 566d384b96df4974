"""`prove`, from the user's arguments to the report."""

import itertools
import math
import numbers
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

import ucrlopt as uo

from ..arithmetic.high_precision.scalars import ROUNDING_TOLERANCE
from ..claims.claim import Claim
from ..claims.problem import Problem, quietly
from ..claims.sides import Sides
from ..claims.variables import Real
from ..core.inputs import Array, count
from .bisection import SHORT_BUDGET, Outcome, bisect, joined, share
from .branches import CannotFollowError
from .confirmation import Confirmer
from .enclosures import Enclosures
from .intervals import Interval
from .judge import Judge
from .nodes import ZERO
from .proof_report import ProofReport, Ranges
from .tracing import Trace, Tracer

_MOST_VARIABLES = 3
_MOST_CASES = 1000
_SEARCH_SLACK = 1e-9
_SEARCH_BUDGET = 400_000
_TRIAL_POINTS = 200
_MOST_CLOSE_POINTS = 60
_CAVEATS = (
    "arithmetic on the variables is exact, and constants are the floats that Python makes of them",
    "0/0 and 0 log 0 count as 0, and other divisions by 0 as their infinite limits",
)
_HIDDEN = "float64 cannot show this violation, which was confirmed in high precision"


def prove(
    claim: Callable[..., Any] | Claim,
    *,
    over: Mapping[str, Any] | None = None,
    assume: Callable[..., Any] | None = None,
    slack: float | None = None,
    boxes: float = 4_000_000,
) -> ProofReport:
    """Prove that lhs ≤ rhs on a whole range, edges included, or find where it fails.

    The claim is run on symbols, and the formulas that result are bounded box by box in outward-rounded
    arithmetic. It may use arithmetic, ``abs``, ``min``, ``max``, branches, the elementary functions of
    ``math`` and NumPy, and functions such as `kl`. With anything else it is inconclusive.

    Args:
        claim: A function of up to three real variables that returns (lhs, rhs), or a longer chain.
        over: Each variable's finite range, as ``{"p": (0, 1)}``, or a list of its values.
        assume: A side condition on the variables, such as ``lambda p, q: p <= q``.
        slack: Prove lhs ≤ rhs + slack instead. Where the two sides touch, most proofs need one.
        boxes: The budget, for each inequality of a chain.
    """
    subject = getattr(getattr(claim, "func", claim), "__name__", "claim").replace("<lambda>", "claim")
    if not isinstance(over := {} if over is None else over, Mapping):
        raise uo.InputError(f"over must be a dict from names to ranges, not {over!r}")
    conditions = [assume]
    if isinstance(claim, Claim):
        subject, over = claim.name, {**claim.over, **over}
        conditions.append(claim.assume)
        slack = claim.slack if slack is None else slack
        claim = claim.function
    slack = 0.0 if slack is None else slack
    if not isinstance(slack, numbers.Real) or not 0 <= slack < math.inf:
        raise uo.InputError(f"slack must be a finite number of at least 0, not {slack!r}")
    attempt = _Attempt(claim, over, [c for c in conditions if c is not None], float(slack))
    budget = count(boxes, "boxes", 1, 10**8)
    with quietly(), uo.Progress(f"Proving {subject}") as bar:
        try:
            found = attempt.settle(budget, bar)
        except (CannotFollowError, RecursionError, OverflowError) as error:
            cause = (
                error if isinstance(error, CannotFollowError) else "its formula or a constant is too large"
            )
            found = attempt.unsettled(f"the claim cannot be followed: {cause}", attempt.whole[:, None], 1.0)
    return ProofReport(
        subject=subject, over=attempt.over, conditional=any(conditions), slack=attempt.slack, **found
    )


def _is_listed(given: object) -> bool:
    """Whether an entry of ``over`` is one number or several, as opposed to a range."""
    if isinstance(given, tuple) and len(given) == 2:
        return False
    items = given if isinstance(given, list | tuple | range | np.ndarray) else [given]
    return len(items) > 0 and all(isinstance(item, numbers.Real) for item in items[: _MOST_CASES + 1])


def _items(name: str, given: Any) -> list[float]:
    """The distinct numbers of a listed entry of ``over``, in ascending order."""
    items = [given] if isinstance(given, numbers.Real) else given
    if len(items) > _MOST_CASES:
        raise uo.InputError(
            f"over[{name!r}] has more than {_MOST_CASES:,} values. Give a range of reals, as in (1, 1e6)"
        )
    for item in items:
        if isinstance(item, numbers.Integral) and abs(int(item)) > 2**53:
            raise uo.InputError(f"over[{name!r}] holds {item}, and floats tell integers apart only to 2**53")
    return sorted(set(map(float, items)))


def _whole_range(problem: Problem) -> Interval:
    if len(problem.names) > _MOST_VARIABLES:
        raise uo.InputError(f"prove takes at most {_MOST_VARIABLES} variables, not {len(problem.names)}")
    for name, kind in zip(problem.names, problem.kinds, strict=True):
        if type(kind) is not Real or not math.isfinite(kind.high - kind.low):
            raise uo.InputError(
                f"prove needs a finite real range for {name}, as in over={{{name!r}: (0, 1)}}, "
                "or a list of numbers. check_claim searches infinite ranges, vectors and distributions"
            )
    ends = np.array([(kind.low, kind.high) for kind in problem.kinds], float)
    return Interval(ends[:, 0], ends[:, 1])


class _Attempt:
    """Its methods return fields of the report.

    Attributes:
        whole: The least box that holds every point of the range.
        over: Each variable's range, or the list of its values.
    """

    def __init__(self, claim: Any, over: Mapping[str, Any], conditions: list[Any], slack: float) -> None:
        listed = {name: _items(name, given) for name, given in over.items() if _is_listed(given)}
        hulls = {name: (items[0], items[-1]) for name, items in listed.items()}
        self._problem = Problem(claim, {**over, **hulls}, conditions)
        self._claim = claim
        self._conditions = conditions
        self.slack = slack
        self.whole = _whole_range(self._problem)
        self.over: Ranges = {**self._ranges(self.whole), **listed}
        self._confirmer = Confirmer(claim, conditions, self.over, slack)
        self._close_points_left = _MOST_CLOSE_POINTS
        self._why_unconfirmed: str | None = None
        if math.prod(map(len, listed.values())) > _MOST_CASES:
            raise uo.InputError(f"the lists in over make more than {_MOST_CASES:,} combinations")
        pieces = [
            [(item, item) for item in given] if isinstance(given, list) else [given]
            for given in self.over.values()
        ]
        self._cases = [Interval(*np.array(ends).T) for ends in itertools.product(*pieces)]

    def _ranges(self, box: Interval) -> dict[str, tuple[float, float]]:
        ends = zip(box.low.tolist(), box.high.tolist(), strict=True)
        return dict(zip(self._problem.names, ends, strict=True))

    def settle(self, budget: int, bar: uo.Progress) -> dict[str, Any]:
        trace = Tracer(self._problem.names, self.whole).trace(self._claim, self._conditions)
        examined = 0
        excess = 0.0
        is_vacuous = True
        doubts: list[_Doubt] = []
        for case in self._cases:
            for sides in trace.inequalities:
                judge = Judge(*sides, trace.condition, self.slack, case)
                outcome = self._search(judge, case, budget, bar)
                examined += outcome.examined
                if outcome.refuted:
                    assert outcome.worst is not None
                    return {"boxes": examined} | self._refutation(outcome.worst, case)
                excess = max(excess, outcome.excess)
                is_vacuous &= judge.is_vacuous
                if outcome.left.low.size:
                    doubts.append(_Doubt(_why_open(outcome, budget, self.slack), outcome.left, case))
            doubts += _unmet_requirements(trace, case, budget, bar)
        found: dict[str, Any] = {
            "boxes": examined,
            "excess": float(excess) if excess > ROUNDING_TOLERANCE else None,
        }
        if doubts:
            left = joined(*(doubt.left for doubt in doubts))
            volume = sum(share(doubt.left, doubt.case) for doubt in doubts) / len(self._cases)
            return found | self.unsettled(self._why_unconfirmed or doubts[0].reason, left, volume)
        if is_vacuous:
            reason = "the side condition holds nowhere in the range"
            return found | {"verdict": "inconclusive", "reason": reason}
        self._compare_with_claim(trace)
        self._check_poles()
        return found | {"verdict": "proved", "caveats": _CAVEATS}

    def _search(self, judge: Judge, case: Interval, budget: int, bar: uo.Progress) -> Outcome:
        """Prove or refute one inequality. A witness that intervals show is preferred to a close one."""
        close = self._close_witness(judge, case)
        budget = budget if close is None else min(budget, SHORT_BUDGET)
        outcome = bisect(judge, case, budget, self._is_witness, bar)
        if outcome.touches and outcome.left.low.size:
            # Boxes where the sides touch can use up the budget before a narrow violation is found.
            lenient = Judge(judge.lhs, judge.rhs, judge.condition, _SEARCH_SLACK, case)
            second = bisect(lenient, case, min(budget, _SEARCH_BUDGET), self._is_witness, bar)
            examined = outcome.examined + second.examined
            outcome = (second if second.refuted else outcome)._replace(examined=examined)
        if outcome.refuted or close is None:
            return outcome
        return outcome._replace(refuted=True, worst=close)

    def unsettled(self, reason: str, left: Interval, volume: float) -> dict[str, Any]:
        around = self._ranges(Interval(left.low.min(axis=1), left.high.max(axis=1)))
        return {"verdict": "inconclusive", "reason": reason, "left": around, "share_left": min(volume, 1.0)}

    def _compare_with_claim(self, trace: Trace) -> None:
        """A second check on the trace, which is to agree with the function at random points."""
        rng = np.random.default_rng(0)
        cases = [self._cases[place % len(self._cases)] for place in range(_TRIAL_POINTS)]
        points = np.array([rng.uniform(case.low, case.high) for case in cases]).T
        at = Enclosures(Interval.point(points))
        condition = at(trace.condition)
        enclosed = [(at(lhs), at(rhs)) for lhs, rhs in trace.inequalities]
        for place, point in enumerate(points.T):
            admitted = self._problem.admits(_as_point(point))
            agrees = not (condition.low[place] > admitted or condition.high[place] < admitted)
            if admitted and agrees:
                sides = self._problem.sides(_as_point(point))
                agrees = any(
                    _is_near(sides.lhs, lhs[place], sides.size)
                    and _is_near(sides.rhs, rhs[place], sides.size)
                    for lhs, rhs in enclosed
                )
            if not agrees:
                where = self._point_text(point)
                raise CannotFollowError(f"at {where} it gives another result on numbers than on symbols")

    def _check_poles(self) -> None:
        """The formula has one 0, whereas float64 also has −0, and makes 1/−0 into −∞."""
        for case in self._cases:
            for point in _round_points(case).T:
                sides = self._problem.admitted(_as_point(point))
                if sides is not None and self._is_clear_failure(sides):
                    where = self._point_text(point)
                    raise CannotFollowError(f"at {where} it fails on numbers, and not on symbols")

    def _is_clear_failure(self, sides: Sides) -> bool:
        """Whether the claim fails in float64 by far more than rounding usually explains."""
        return sides.gap > self.slack + 1e-6 and sides.relative_gap > 1e-6

    def _point_text(self, point: Array) -> str:
        return repr(self._problem.arguments(_as_point(point))).replace("\n", ", ")

    def _is_witness(self, point: Array) -> bool:
        """Whether the user's own function fails there, both in float64 and in high precision."""
        sides = self._problem.admitted(_as_point(point))
        if sides is None or not sides.gap > 0:
            return False
        if self._confirmer.excess(point) is not None:
            return True
        if self._is_clear_failure(sides):
            step = self._confirmer.step
            cause = (
                f"this step could not be redone in high precision: {step}"
                if step
                else "not in high precision"
            )
            self._why_unconfirmed = f"at {self._point_text(point)} it fails in float64, but {cause}"
        return False

    def _close_witness(self, judge: Judge, case: Interval) -> Array | None:
        """A round point at which the claim fails by less than intervals of floats can show."""
        points = _round_points(case)
        most = judge.most_excess(points)
        is_close = (judge.excess(points) <= self.slack) & (self.slack < most)
        for place in np.flatnonzero(is_close)[: self._close_points_left]:
            self._close_points_left -= 1
            sides = self._problem.admitted(_as_point(points[:, place]))
            if sides is not None and (
                sides.gap > 0 or math.isclose(sides.lhs, sides.rhs, rel_tol=ROUNDING_TOLERANCE)
            ):
                excess = self._confirmer.excess(points[:, place])
                if excess is not None and excess <= most[place]:
                    return points[:, place]
        return None

    def _refutation(self, found: Array, case: Interval) -> dict[str, Any]:
        roundings = (np.clip(found.round(digits), case.low, case.high) for digits in range(16))
        witness = next(filter(self._is_witness, roundings), found)
        return {
            "verdict": "refuted",
            "witness": self._problem.arguments(_as_point(witness)),
            "excess": self._confirmer.excess(witness),
            "caveats": () if self._is_witness(witness) else (_HIDDEN,),
        }


class _Doubt(NamedTuple):
    """Boxes that are not settled, within one combination of the listed values."""

    reason: str
    left: Interval
    case: Interval


def _unmet_requirements(trace: Trace, case: Interval, budget: int, bar: uo.Progress) -> Iterator[_Doubt]:
    """Where the trace is not proved to mean the same as the function."""
    for requirement, condition in trace.requirements:
        judge = Judge(ZERO, requirement.formula, condition, 0.0, case)
        outcome = bisect(judge, case, min(budget, SHORT_BUDGET), lambda point: False, bar)
        if outcome.left.low.size:
            yield _Doubt(requirement.reason, outcome.left, case)
            budget = 1  # There will be no proof, so a rough bound on what is left will do.


def _round_points(case: Interval) -> Array:
    """Those whose every coordinate is an end, the middle, 0 or 1, as (variables, points)."""
    marks = np.clip(np.broadcast_arrays(case.low, case.middle, case.high, 0, 1), case.low, case.high)
    return np.array(list(itertools.product(*map(np.unique, marks.T)))).T


def _as_point(values: Array) -> tuple[Array, ...]:
    return tuple(np.array([value]) for value in values)


def _is_near(value: float, enclosure: Interval, size: float) -> bool:
    """Within what float64 can have cost the user's own formula. An undefined enclosure proves nothing."""
    allowance = 1e-6 * np.nan_to_num(size, posinf=0) + 1e3 * np.fmax(enclosure.high - enclosure.low, 1e-16)
    return bool(np.isnan(enclosure.low) or enclosure.low - allowance <= value <= enclosure.high + allowance)


def _why_open(outcome: Outcome, budget: int, slack: float) -> str:
    if outcome.undefined:
        return "a side may be undefined there, as the root or logarithm of a negative number is"
    advice = "More slack" if slack else "A slack, such as slack=1e-9,"
    if outcome.examined >= budget:
        return f"the budget of {budget:,} boxes is spent. {advice} or a smaller range would need fewer"
    if outcome.touches:
        return (
            "the sides touch, or nearly so, and boxes cannot settle that exactly. "
            "A slack would help: with slack=1e-9, the claim is lhs <= rhs + 1e-9"
        )
    unsettled = "the smallest boxes there are still unsettled: the sides touch, jump, or are both infinite"
    return unsettled if slack else f"{unsettled}. If they touch, a slack would help"
