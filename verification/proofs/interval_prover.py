"""The interval prover: from the trace of a claim to a verdict.

The verdict "proved" needs all of the following, for every case of the domain.

1. Branch and bound settles every inequality of the trace.
2. It also settles every proof obligation, so that the trace means the same as the function.
3. The side condition may hold somewhere. Otherwise the claim is empty, which is probably a mistake.
4. The function, run in float64, agrees with the trace at random points, and does not clearly fail at the
   special points. This is no part of the proof, but may catch a fault in tracing.

The *special points* of a case are those whose every coordinate is an end of its range, the middle, 0 or 1.
A *near tie* is a point at which float64 intervals cannot tell whether the claim holds. If high precision
shows that it fails there, that is a *tiny violation*.
"""

import dataclasses
import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

import ucrlopt as uo
from ucrlopt._util.arrays import Floats
from ucrlopt._util.text import counted

from ..arithmetic import intervals
from ..arithmetic.high_precision.scalars import ROUNDING_TOLERANCE
from ..arithmetic.intervals import IntervalArray
from ..arithmetic.symbolic.enclosures import IntervalEvaluator
from ..arithmetic.symbolic.expressions import ZERO
from ..arithmetic.symbolic.paths import TracingError
from ..arithmetic.symbolic.tracing import ClaimTrace
from .bounds import IntervalInequality
from .branch_and_bound import SHORT_BUDGET, BranchAndBoundResult, branch_and_bound, volume_share
from .report import ProofReport
from .scalar_claim import ScalarClaim

# The slack and the budget of the second search for a witness, which is made if the sides touch.
_WITNESS_SEARCH_SLACK = 1e-9
_WITNESS_SEARCH_BUDGET = 400_000

_RANDOM_POINTS = 200
_MOST_NEAR_TIES = 60  # How many special points may be evaluated in high precision.
_MOST_WITNESS_DECIMALS = 15

_CAVEATS_OF_A_PROOF = (
    "the proof treats the variables as exact real numbers, and each constant as its float64 value",
    "0/0 and 0 log 0 are taken to be 0, and any other division by 0 is taken to be infinite",
)
_CAVEAT_OF_A_TINY_VIOLATION = (
    "this violation is not visible in float64, but it was confirmed in high precision"
)


def prove_by_intervals(claim: ScalarClaim, budget: int, progress: uo.Progress) -> ProofReport:
    """Prove or refute a claim, examining at most about ``budget`` boxes for each inequality in each case."""
    prover = _IntervalProver(claim, budget, progress)
    try:
        return prover.run()
    except TracingError as error:
        return prover.report_untraceable(str(error))
    except (RecursionError, OverflowError):
        return prover.report_untraceable("its formula or a constant is too large")


class _OpenRegion(NamedTuple):
    """Boxes of one case that were not settled."""

    reason: str
    boxes: IntervalArray  # (n_variables, n_boxes).
    case: IntervalArray  # (n_variables,).


class _IntervalProver:
    """One attempt on one claim."""

    def __init__(self, claim: ScalarClaim, budget: int, progress: uo.Progress) -> None:
        self._claim = claim
        self._budget = budget
        self._progress = progress
        self._near_ties_left = _MOST_NEAR_TIES
        self._new_report = functools.partial(
            ProofReport,
            subject=claim.name,
            over=claim.ranges,
            conditional=claim.has_conditions,
            slack=claim.slack,
        )

    def run(self) -> ProofReport:
        """Return the report, or raise a `TracingError` if no faithful trace can be made."""
        trace = self._claim.trace()
        examined = 0
        excess = 0.0
        condition_may_hold = False
        open_regions: list[_OpenRegion] = []
        for case in self._claim.cases:
            for lhs, rhs in trace.inequalities:
                inequality = IntervalInequality(lhs, rhs, trace.condition, self._claim.slack, case)
                result = self._prove_or_refute(inequality)
                examined += result.examined
                if result.witness is not None:
                    return self._report_refutation(result.witness, case, examined)
                excess = max(excess, result.excess)
                condition_may_hold |= inequality.has_proved_a_box
                if result.open_boxes.low.size:
                    open_regions.append(_OpenRegion(self._explain(result), result.open_boxes, case))
            open_regions += self._unproved_obligations(trace, case)

        report = self._new_report(
            verdict="inconclusive",
            boxes=examined,
            excess=float(excess) if excess > ROUNDING_TOLERANCE else None,
        )
        if open_regions:
            return self._with_open_regions(report, open_regions)
        if not condition_may_hold:
            return dataclasses.replace(report, reason="the side condition holds nowhere in the range")
        _check_trace_at_random_points(self._claim, trace)
        _check_special_points(self._claim)
        return dataclasses.replace(report, verdict="proved", caveats=_CAVEATS_OF_A_PROOF)

    def _prove_or_refute(self, inequality: IntervalInequality) -> BranchAndBoundResult:
        """Run branch and bound on one inequality. A witness that float64 shows is preferred to a tiny one."""
        tiny_violation = self._find_tiny_violation(inequality)
        budget = self._budget if tiny_violation is None else min(self._budget, SHORT_BUDGET)
        result = branch_and_bound(inequality, budget, self._claim.is_witness, self._progress)
        if result.sides_touch and result.open_boxes.low.size:
            # The boxes where the sides touch can use up the budget before a narrow violation is found
            # elsewhere. A small slack settles them. This second search can only refute.
            relaxed = inequality.with_slack(_WITNESS_SEARCH_SLACK)
            second_budget = min(budget, _WITNESS_SEARCH_BUDGET)
            second = branch_and_bound(relaxed, second_budget, self._claim.is_witness, self._progress)
            result = result._replace(witness=second.witness, examined=result.examined + second.examined)
        if result.witness is None:
            return result._replace(witness=tiny_violation)
        return result

    def _find_tiny_violation(self, inequality: IntervalInequality) -> Floats | None:
        """Return a special point where the claim fails by less than float64 intervals show, or None."""
        slack = self._claim.slack
        points = _special_points(inequality.case)
        upper_bounds = inequality.excess_upper_bound(points)
        is_near_tie = (inequality.excess_lower_bound(points) <= slack) & (slack < upper_bounds)
        for i in np.flatnonzero(is_near_tie)[: self._near_ties_left]:
            self._near_ties_left -= 1
            sides = self._claim.sides_at(points[:, i])
            if sides is None:
                continue
            if sides.gap > 0 or math.isclose(sides.lhs, sides.rhs, rel_tol=ROUNDING_TOLERANCE):
                excess = self._claim.confirmed_excess(points[:, i])
                if excess is not None and excess <= upper_bounds[i]:  # It must agree with the trace.
                    return points[:, i]
        return None

    def _unproved_obligations(self, trace: ClaimTrace, case: IntervalArray) -> Iterator[_OpenRegion]:
        """Yield the regions of a case where the trace is not proved to mean the same as the function."""
        budget = min(self._budget, SHORT_BUDGET)
        for obligation in trace.obligations:
            inequality = IntervalInequality(ZERO, obligation.expression, obligation.condition, 0.0, case)
            # A point where an obligation fails is no witness against the claim.
            result = branch_and_bound(inequality, budget, lambda point: False, self._progress)
            if result.open_boxes.low.size:
                yield _OpenRegion(obligation.reason, result.open_boxes, case)
                budget = 1  # There will be no proof, so a rough bound on the other regions will do.

    def _explain(self, result: BranchAndBoundResult) -> str:
        """Return the likeliest reason that branch and bound left some boxes open, with advice."""
        if result.may_be_undefined:
            return (
                "lhs or rhs may be undefined in the undecided region, for example because it takes the "
                "square root or logarithm of a negative number"
            )
        if result.examined >= self._budget:
            advice = "a larger slack" if self._claim.slack else "a slack such as slack=1e-9"
            limit = counted(self._budget, "box", "boxes")
            return f"the limit of {limit} was reached. Try {advice}, a smaller range, or more boxes"
        if result.sides_touch:
            return (
                "lhs and rhs are equal or nearly equal somewhere, and interval arithmetic cannot decide "
                "the claim there. Pass slack=1e-9 to try to prove lhs <= rhs + 1e-9 instead"
            )
        reason = (
            "even the smallest boxes are undecided, so lhs and rhs may be equal, discontinuous or both "
            "infinite there"
        )
        return reason if self._claim.slack else f"{reason}. If they are equal, try a slack such as slack=1e-9"

    def _report_refutation(self, point: Floats, case: IntervalArray, examined: int) -> ProofReport:
        """Report the witness with the fewest decimals among the roundings of a confirmed one."""
        decimals = range(_MOST_WITNESS_DECIMALS + 1)
        roundings = (np.clip(point.round(digits), case.low, case.high) for digits in decimals)
        witness = next(filter(self._claim.is_witness, roundings), point)
        return self._new_report(
            verdict="refuted",
            boxes=examined,
            witness=self._claim.arguments_at(witness),
            excess=self._claim.confirmed_excess(witness),
            caveats=() if self._claim.is_witness(witness) else (_CAVEAT_OF_A_TINY_VIOLATION,),
        )

    def _with_open_regions(self, report: ProofReport, regions: Sequence[_OpenRegion]) -> ProofReport:
        boxes = intervals.hstack([region.boxes for region in regions])
        hull = IntervalArray(boxes.low.min(axis=1), boxes.high.max(axis=1))
        share = sum(volume_share(region.boxes, region.case) for region in regions) / len(self._claim.cases)
        return dataclasses.replace(
            report,
            reason=self._claim.unconfirmed_failure or regions[0].reason,
            left=self._claim.ranges_of(hull),
            share_left=min(share, 1.0),  # The regions may overlap.
        )

    def report_untraceable(self, cause: str) -> ProofReport:
        """Report that nothing is settled, because there is no faithful trace."""
        return self._new_report(
            verdict="inconclusive",
            reason=f"the claim cannot be evaluated symbolically, because {cause}",
            left=self._claim.ranges_of(self._claim.hull),
            share_left=1.0,
        )


def _special_points(case: IntervalArray) -> Floats:
    """Return the special points of a case, as (n_variables, n_points)."""
    candidates = np.clip(np.broadcast_arrays(case.low, case.middle, case.high, 0, 1), case.low, case.high)
    coordinates = [np.unique(column) for column in candidates.T]
    return np.array(list(itertools.product(*coordinates))).T


def _check_trace_at_random_points(claim: ScalarClaim, trace: ClaimTrace) -> None:
    """Raise a `TracingError` unless the trace and the function agree at some fixed random points."""
    rng = np.random.default_rng(0)
    cases = itertools.islice(itertools.cycle(claim.cases), _RANDOM_POINTS)
    points = np.array([rng.uniform(case.low, case.high) for case in cases]).T
    enclose = IntervalEvaluator(IntervalArray.point(points))
    condition = enclose(trace.condition)
    inequalities = [(enclose(lhs), enclose(rhs)) for lhs, rhs in trace.inequalities]

    def agrees_at(i: int) -> bool:
        indicator = int(claim.meets_conditions(points[:, i]))
        if condition.low[i] > indicator or condition.high[i] < indicator:
            return False
        sides = claim.sides_at(points[:, i]) if indicator else None
        # The function gives the sides of its worst inequality only, so one of the traced ones must match.
        return sides is None or any(
            _is_near(sides.lhs, lhs[i], sides.size) and _is_near(sides.rhs, rhs[i], sides.size)
            for lhs, rhs in inequalities
        )

    for i in range(_RANDOM_POINTS):
        if not agrees_at(i):
            point = claim.describe(points[:, i])
            raise TracingError(f"at {point} its numerical result differs from its symbolic result")


def _is_near(value: float, enclosure: IntervalArray, size: float) -> bool:
    """Return whether a float64 result is as close to an enclosure as its own rounding errors allow.

    The allowance is generous: a millionth of the size of the sides, plus a thousand widths of the enclosure.
    An undefined enclosure contradicts nothing.
    """
    allowance = 1e-6 * np.nan_to_num(size, posinf=0) + 1e3 * np.fmax(enclosure.high - enclosure.low, 1e-16)
    return bool(np.isnan(enclosure.low) or enclosure.low - allowance <= value <= enclosure.high + allowance)


def _check_special_points(claim: ScalarClaim) -> None:
    """Raise a `TracingError` if the function clearly fails at a special point, where poles tend to lie.

    An expression has one zero, whereas float64 also has −0, and makes 1/−0 into −∞.
    """
    for case in claim.cases:
        for point in _special_points(case).T:
            sides = claim.sides_at(point)
            if sides is not None and claim.is_clear_failure(sides):
                raise TracingError(f"at {claim.describe(point)} it fails numerically but not symbolically")
