"""`prove`, the entry point for proofs. It decides which method runs when, and for how long."""

import contextlib
import dataclasses
import functools
import math
import time
from collections.abc import Callable, Mapping

import numpy as np

import ucrlopt as uo
from ucrlopt._util.validation import check_finite, check_integer, check_positive

from ..arithmetic.symbolic.expressions import ZERO
from ..arithmetic.symbolic.paths import TracingError
from ..arithmetic.symbolic.tracing import ClaimTrace
from ..claims.check import check_claim
from ..claims.report import ClaimReport
from ..core.calling import suppress_warnings
from ..core.claim import Claim
from ..core.resolver import Specification, specify
from .checker.formulas import StepError, TooLargeError
from .checker.statement import FormalClaim
from .cross_check import cross_check
from .exact_prover import ExactProver
from .intervals.prover import IntervalProver
from .report import NOWHERE, ProofReport
from .scalar_claim import ScalarClaim
from .writing.lemma import write_outline, write_statement

_MOST_BOXES = 10**8
_SECONDS = 10.0
_SECONDS_FOR_INTERVALS_ALONE = 120.0

# The exact prover starts, and proves most claims at once. Looking for a counterexample comes before the rest
# of its search. Each method stops when this share of the time limit has passed.
_FIRST_STEPS = 600
_SHARE_AFTER_FIRST_STEPS, _SHARE_AFTER_INTERVALS, _SHARE_AFTER_SEARCH = 0.25, 0.5, 0.9
_EVALUATIONS = 3000

_INEXACT_END = "{!r} in over= is taken to be that very decimal. To give an end exactly, state it in assume="
_INEXACT_CONSTANT = (
    "{} stands for a constant that is known only approximately. A constant is exact if the function itself "
    "computes it from elementary functions, and the function's source can be found"
)


def prove(
    claim: Callable[..., object] | Claim,
    *,
    over: Mapping[str, object] | None = None,
    assume: Callable[..., object] | None = None,
    slack: float | None = None,
    seconds: float | None = None,
    boxes: float = 4_000_000,
) -> ProofReport:
    """Prove that lhs ≤ rhs on a whole range, including its boundary, or find a point where it fails.

    The claim is evaluated symbolically, with exact constants. A search then looks for a short proof by
    algebra and calculus, and a separate checker replays each step of it. The claim may use arithmetic,
    ``abs``, ``min``, ``max``, ``floor``, ``ceil``, branches, roots, logarithms, exponentials, a few other
    functions of ``math`` and NumPy, and functions such as `kl`. With anything else the result is
    inconclusive.

    Args:
        claim: A function of up to eight numbers that returns (lhs, rhs), or a longer chain. It may also be a
            `Claim`, whose own ranges, side condition and slack are then used too.
        over: Each variable's range, as in ``{"x": (0, np.inf), "n": vf.Integer(1, np.inf)}``, or a list of
            its values.
        assume: A side condition on the variables, such as ``lambda p, q: p <= q``.
        slack: Prove lhs ≤ rhs + slack instead. If there are at most three variables and their ranges are
            finite, this uses interval arithmetic alone, which settles more claims but gives no readable
            proof.
        seconds: About how long to try. The default is 10, or 120 for interval arithmetic alone.
        boxes: The most boxes that interval arithmetic examines, for each inequality of a chain.

    Returns:
        A `ProofReport`, whose verdict is ``"proved"``, ``"refuted"`` or ``"inconclusive"``.

    Examples:
        >>> import numpy as np
        >>> import verification as vf
        >>> vf.prove(lambda x: (np.log(1 + x), x), over={"x": (-1, np.inf)}).verdict
        'proved'
        >>> report = vf.prove(lambda p: (p * (1 - p), 0.2), over={"p": (0, 1)})
        >>> report.verdict, report.witness.p
        ('refuted', 0.5)
    """
    specification = specify(claim, over=over, assume=assume)
    if slack is None and isinstance(claim, Claim):
        slack = claim.slack
    slack = 0.0 if slack is None else check_finite(check_positive(slack, "slack", or_zero=True), "slack")
    seconds = None if seconds is None else check_positive(seconds, "seconds")
    boxes = check_integer(boxes, "boxes", most=_MOST_BOXES)
    with suppress_warnings(), uo.Progress(f"Proving {specification.name}") as progress:
        search = functools.partial(check_claim, claim, over=over, assume=assume, evaluations=_EVALUATIONS)
        return _Attempt(specification, slack, seconds, boxes, search, progress).run()


class _Attempt:
    """The methods for one claim, which share its time limit. Each fills in a blank report."""

    def __init__(
        self,
        specification: Specification,
        slack: float,
        seconds: float | None,
        boxes: int,
        search_for_witness: Callable[[], ClaimReport],
        progress: uo.Progress,
    ) -> None:
        self._specification = specification
        self._claim = ScalarClaim(
            function=specification.function,
            over=specification.over,
            conditions=specification.conditions,
            slack=slack,
        )
        self._intervals_alone = slack > 0 and self._claim.suits_intervals
        self._start = time.monotonic()
        self._seconds = seconds or (_SECONDS_FOR_INTERVALS_ALONE if self._intervals_alone else _SECONDS)
        self._boxes = boxes
        self._search_for_witness = search_for_witness
        self._progress = progress

    def run(self) -> ProofReport:
        blank = outline = self._blank_report()
        try:
            trace = self._claim.trace(self._deadline(share=1))
            if trace.condition is ZERO:
                return dataclasses.replace(outline, reason=NOWHERE, left=None, share_left=0.0)
            blank = self._with_statement(outline, trace)
            report = (
                self._by_intervals(trace, blank, share=1)
                if self._intervals_alone
                else self._by_each_method(trace, blank)
            )
            if report.verdict == "proved":
                cross_check(self._claim, trace)
            elif any(obligation.expression.op == "nan" for obligation in trace.obligations):
                # The formula leaves out a branch that raises, and which is not known to be unreachable.
                report = dataclasses.replace(
                    report, statement=outline.statement, _latex_statement=outline._latex_statement
                )
            return report
        except TracingError as error:
            cause = str(error)
        except (RecursionError, OverflowError, StepError):
            cause = "its formula or a constant is too large"
        return dataclasses.replace(
            blank, reason=f"the claim cannot be evaluated symbolically, because {cause}"
        )

    def _deadline(self, share: float) -> float:
        return self._start + share * self._seconds

    # The report before there is a verdict.

    def _blank_report(self) -> ProofReport:
        claim, is_conditional = self._claim, bool(self._specification.conditions)
        outline = write_outline(claim.variables, is_conditional, claim.exact_slack)
        return ProofReport(
            subject=self._specification.name,
            verdict="inconclusive",
            statement=outline.plain,
            _latex_statement=outline.latex,
            caveats=tuple(_INEXACT_END.format(end) for end in claim.inexact_ends),
            over=claim.ranges,
            conditional=is_conditional,
            slack=claim.slack,
            left={name: (given[0], given[-1]) for name, given in claim.ranges.items()},
            share_left=1.0,
        )

    def _with_statement(self, blank: ProofReport, trace: ClaimTrace) -> ProofReport:
        statement = FormalClaim(trace, self._claim.variables, self._claim.exact_slack)
        try:
            text = write_statement(statement)
        except TooLargeError:
            return blank
        constants = [name for name in statement.variables if name not in self._claim.variables]
        caveats = *blank.caveats, *map(_INEXACT_CONSTANT.format, constants)
        return dataclasses.replace(blank, statement=text.plain, _latex_statement=text.latex, caveats=caveats)

    # The methods.

    def _by_intervals(self, trace: ClaimTrace, blank: ProofReport, share: float) -> ProofReport:
        prover = IntervalProver(self._claim, self._boxes, self._deadline(share), self._progress)
        return prover.run(trace, blank)

    def _by_each_method(self, trace: ClaimTrace, blank: ProofReport) -> ProofReport:
        """Try the exact prover briefly, then intervals and a search for a witness, and then go on proving."""
        exact = ExactProver(self._claim, trace)
        if exact.search(self._deadline(_SHARE_AFTER_FIRST_STEPS), _FIRST_STEPS):
            report = exact.report(blank)
            if report.verdict == "proved" or report.reason == NOWHERE:
                return report

        if self._claim.suits_intervals:
            blank = self._by_intervals(trace, blank, _SHARE_AFTER_INTERVALS)
            if blank.verdict != "inconclusive" or blank.reason == NOWHERE:
                return blank
            blank = dataclasses.replace(blank, reason=None)

        with contextlib.suppress(uo.InputError):  # `check_claim` rejects the names that a tail bound uses.
            witness = self._search_for_witness().witness
            if witness is not None and self._claim.is_witness(point := np.array(list(witness), float)):
                return self._claim.refutation(point, blank)

        self._progress.show(note="searching for a proof")
        if not exact.search(self._deadline(_SHARE_AFTER_SEARCH), math.inf):
            exact.search_other_cases(self._deadline(share=1))
        report = exact.report(blank)
        if report.verdict == "inconclusive" and self._claim.unconfirmed_failure:
            return dataclasses.replace(report, reason=self._claim.unconfirmed_failure)
        return report
