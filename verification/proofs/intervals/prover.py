"""The interval prover: from the trace of a claim to a verdict.

The verdict "proved" needs all of the following, for every case of the domain.

1. Branch and bound settles every inequality of the trace.
2. It also settles every proof obligation, so that the trace means the same as the function.
3. The side condition may hold somewhere. Otherwise the claim is empty, which is probably a mistake.

A *near tie* is a point at which float64 intervals cannot tell whether the claim holds. If high precision
shows that it fails there, that is a *tiny violation*.
"""

import dataclasses
import math
import time
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

import ucrlopt as uo
from ucrlopt._util.arrays import Floats
from ucrlopt._util.text import counted

from ...arithmetic import intervals
from ...arithmetic.high_precision.scalars import ROUNDING_TOLERANCE
from ...arithmetic.intervals import IntervalArray
from ...arithmetic.symbolic.expressions import ZERO
from ...arithmetic.symbolic.tracing import ClaimTrace
from ..cross_check import special_points
from ..report import CONVENTIONS, NOWHERE, ProofReport
from ..scalar_claim import Case, ScalarClaim
from ..writing.notation import say
from .bounds import IntervalInequality
from .branch_and_bound import SHORT_BUDGET, BranchAndBoundResult, branch_and_bound, volume_share

# The slack and the budget of the second search for a witness, which is made if the sides touch.
_WITNESS_SEARCH_SLACK = 1e-9
_WITNESS_SEARCH_BUDGET = 400_000

_OUT_OF_TIME = "the time limit was reached. Try a larger slack, a smaller range, or more seconds"

_MOST_NEAR_TIES = 60  # How many special points may be evaluated in high precision.


class _OpenRegion(NamedTuple):
    """Boxes of one case that were not settled."""

    reason: str
    boxes: IntervalArray  # (n_variables, n_boxes).
    case: IntervalArray  # (n_variables,).


class IntervalProver:
    """One attempt on one claim, whose ranges are finite.

    Args:
        claim: The claim.
        budget: About how many boxes may be examined, for each inequality in each case.
        deadline: The value of ``time.monotonic()`` after which no more boxes are cut.
        progress: Shows the number of boxes.
    """

    def __init__(self, claim: ScalarClaim, budget: int, deadline: float, progress: uo.Progress) -> None:
        self._claim = claim
        self._budget = budget
        self._deadline = deadline
        self._progress = progress
        self._near_ties_left = _MOST_NEAR_TIES

    def run(self, trace: ClaimTrace, blank: ProofReport) -> ProofReport:
        """Prove or refute the claim, and fill in a report."""
        examined = 0
        excess = 0.0
        condition_may_hold = False
        open_regions: list[_OpenRegion] = []
        for case in self._claim.cases:
            if examined and time.monotonic() > self._deadline:
                open_regions.append(_OpenRegion(_OUT_OF_TIME, case.box[:, None], case.box))
                continue
            for lhs, rhs in trace.inequalities:
                inequality = IntervalInequality(
                    lhs, rhs, trace.condition, self._claim.slack, case.box, case.constraints
                )
                result = self._prove_or_refute(inequality)
                examined += result.examined
                if result.witness is not None:
                    return self._claim.refutation(result.witness, dataclasses.replace(blank, boxes=examined))
                excess = max(excess, result.excess)
                condition_may_hold |= inequality.has_proved_a_box
                if result.open_boxes.low.size:
                    open_regions.append(_OpenRegion(self._explain(result), result.open_boxes, case.box))
            open_regions += self._unproved_obligations(trace, case)

        needed_slack = float(excess) if excess > ROUNDING_TOLERANCE else None
        report = dataclasses.replace(blank, boxes=examined, excess=needed_slack, left=None, share_left=0.0)
        if open_regions:
            return self._with_open_regions(report, open_regions)
        if not condition_may_hold:
            return dataclasses.replace(report, reason=NOWHERE)
        boxes = counted(examined, "box", "boxes")
        step = say(f"Interval arithmetic with outward rounding, on {boxes}, shows this on the whole range.")
        return dataclasses.replace(
            report, verdict="proved", caveats=(*blank.caveats, CONVENTIONS)
        )._with_steps([step])

    def _branch_and_bound(
        self, inequality: IntervalInequality, budget: int, confirm: Callable[[Floats], bool]
    ) -> BranchAndBoundResult:
        return branch_and_bound(inequality, budget, confirm, self._progress, self._deadline)

    def _prove_or_refute(self, inequality: IntervalInequality) -> BranchAndBoundResult:
        """Run branch and bound on one inequality. A witness that float64 shows is preferred to a tiny one."""
        tiny_violation = self._find_tiny_violation(inequality)
        budget = self._budget if tiny_violation is None else min(self._budget, SHORT_BUDGET)
        result = self._branch_and_bound(inequality, budget, self._claim.is_witness)
        if result.sides_touch and result.open_boxes.low.size:
            # The boxes where the sides touch can use up the budget before a narrow violation is found
            # elsewhere. A small slack settles them. This second search can only refute.
            relaxed = inequality.with_slack(_WITNESS_SEARCH_SLACK)
            second_budget = min(budget, _WITNESS_SEARCH_BUDGET)
            second = self._branch_and_bound(relaxed, second_budget, self._claim.is_witness)
            result = result._replace(witness=second.witness, examined=result.examined + second.examined)
        if result.witness is None:
            return result._replace(witness=tiny_violation)
        return result

    def _find_tiny_violation(self, inequality: IntervalInequality) -> Floats | None:
        """Return a special point where the claim fails by less than float64 intervals show, or None."""
        slack = self._claim.slack
        points = special_points(inequality.case)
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

    def _unproved_obligations(self, trace: ClaimTrace, case: Case) -> Iterator[_OpenRegion]:
        """Yield the regions of a case where the trace is not proved to mean the same as the function."""
        budget = min(self._budget, SHORT_BUDGET)
        for obligation in trace.obligations:
            inequality = IntervalInequality(
                ZERO, obligation.expression, obligation.condition, 0.0, case.box, case.constraints
            )
            # A point where an obligation fails is no witness against the claim.
            result = self._branch_and_bound(inequality, budget, lambda point: False)
            if result.open_boxes.low.size:
                yield _OpenRegion(obligation.reason, result.open_boxes, case.box)
                budget = 1  # There will be no proof, so a rough bound on the other regions will do.

    def _explain(self, result: BranchAndBoundResult) -> str:
        """Return the likeliest reason that branch and bound left some boxes open, with advice."""
        if result.may_be_undefined:
            return (
                "lhs or rhs may be undefined in the undecided region, for example because it takes the "
                "square root or logarithm of a negative number"
            )
        if time.monotonic() > self._deadline and not result.sides_touch:
            return _OUT_OF_TIME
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
