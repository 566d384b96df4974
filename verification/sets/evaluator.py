"""A set as the core sees it: the claim that all `properties` hold on every input.

A property either holds or fails, so a local search has nothing to improve, and the search consists of
draws alone. The properties allow for rounding themselves, so a violation needs no further confirmation.

An input has one of these outcomes:

- ``"violated"``: a property fails.
- ``"held"``: none fails, and a solver confirmed that the answer is optimal.
- ``"empty"``: the set holds no distribution.
- ``"unanswered"``: none fails, but no solver confirmed the answer.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.random import Generator

import ucrlopt as uo
from ucrlopt._util.text import counted

from ..core.calling import describe_error
from ..core.domain import Point
from ..core.evaluator import Confirmation, Evaluator, SearchLog, Stage
from ..core.local_search import SearchSettings
from ..core.refutation import Refutation
from ..core.search import SearchPlan
from .answers import SetUnderTest
from .errors import PropertyViolation, UncheckableSet
from .inputs import InputDomain
from .properties import PROPERTIES
from .report import SetReport

# If the set has no maximiser of its own, these violations are faults of the general maximiser.
_FAULTS_OF_MAXIMIZER = ("answer", "feasibility", "optimality", "bound")


@dataclass
class InputEvaluation:
    """How a set fares on one input. It is a `core.evaluator.Evaluation`.

    Attributes:
        passed: The properties that could be tested, and held.
        violation: The violation that ended the tests, or None.
        violated_test: The key in `PROPERTIES` of the test that found it. The violation may name another
            property, since any test can meet an exception or an inconsistent answer.
        is_empty: Whether the set holds no distribution.
        error: The toolkit's own failure that ended the tests, or None.
        lacks_bound: Whether the tests ran to the end, and the answer had no ``upper_bound``.
        duality_gap: ``upper_bound − value`` as a share of the span of u, or None if it was not measured.
    """

    passed: list[str] = field(default_factory=list)
    violation: PropertyViolation | None = None
    violated_test: str | None = None
    is_empty: bool = False
    error: str | None = None
    lacks_bound: bool = False
    duality_gap: float | None = None

    @property
    def outcome(self) -> str:
        """One of the outcomes that the module's docstring lists."""
        if self.violation is not None:
            return "violated"
        if self.is_empty:
            return "empty"
        return "held" if "optimality" in self.passed else "unanswered"

    @property
    def gap(self) -> float:
        """1 for a violation and −1 otherwise, since no violation counts as larger than another."""
        return -1.0 if self.violation is None else 1.0

    relative_gap = closeness = gap


class SetEvaluator(Evaluator[InputEvaluation]):
    """Tests all properties during the search, and only the one that failed while the witness is shrunk."""

    domain: InputDomain
    search_settings = SearchSettings(draw_share=1.0)
    # `is_costly` stays False, because with it the shrinker makes too few attempts to round a whole input.

    def __init__(self, domain: InputDomain, rng: Generator) -> None:
        super().__init__(domain, rng)
        self._searched: list[InputEvaluation] = []
        self._first_violation: InputEvaluation | None = None

    def stages(self, evaluations: int, log: SearchLog[InputEvaluation]) -> Iterator[Stage[InputEvaluation]]:
        # The domain draws the size of each input itself, so the plan needs only one.
        plan = SearchPlan(self.domain, self.domain.sizes[:1], evaluations, self.search_settings)
        yield Stage(self, plan, objectives=[])

    def admits(self, point: Point) -> bool:
        return self.domain.is_valid(point)

    def evaluate(self, point: Point, effort: int = 1) -> InputEvaluation:
        first = self._first_violation
        if first is None:
            self._searched.append(self._run_tests(point, PROPERTIES))
            return self._searched[-1]

        # A simpler input must fail in the same way. Otherwise the witness could drift to another fault.
        assert first.violation is not None and first.violated_test is not None
        evaluation = self._run_tests(point, [first.violated_test])
        if evaluation.violation is not None and evaluation.violation.name == first.violation.name:
            return evaluation
        return InputEvaluation()

    def is_stable(self, point: Point, evaluation: InputEvaluation, trials: int) -> bool:
        return True

    def confirm(self, point: Point, evaluation: InputEvaluation) -> Confirmation[InputEvaluation]:
        if self._first_violation is None and evaluation.violation is not None:
            self._first_violation = evaluation
        return Confirmation(evaluation.outcome, evaluation, precision="float64")

    def _run_tests(self, point: Point, names: Iterable[str]) -> InputEvaluation:
        """Test the named properties in turn, until one fails or an exception ends the tests."""
        evaluation = InputEvaluation()
        tested = None
        name = "answer"  # The test under way, for the handlers. Making the set is a part of the first.
        try:
            tested = SetUnderTest(self.domain.make_set, self.domain.to_input(point))
            for name in names:
                if PROPERTIES[name](tested):
                    evaluation.passed.append(name)
            _measure_duality_gap(tested, evaluation)
        except UncheckableSet as error:
            raise uo.InputError(f"{self.domain.subject} cannot be checked. {error}") from error.__cause__
        except PropertyViolation as violation:
            if tested is not None and not tested.has_own_maximizer and violation.name in _FAULTS_OF_MAXIMIZER:
                evaluation.error = f"ucrlopt's general maximiser failed a check: {violation.description}"
            else:
                # The traceback is dropped, since it would keep the set and its solvers alive.
                evaluation.violation = violation.with_traceback(None)
                evaluation.violated_test = name
        except uo.OracleError as error:
            # A solver has no answer. If it finds the set empty, its error is an InputError as well.
            evaluation.is_empty = isinstance(error, uo.InputError) and name == "answer"
        except Exception as error:  # What the user's code raises has become a PropertyViolation.
            evaluation.error = describe_error(error)
        return evaluation

    def why_inconclusive(self, log: SearchLog[InputEvaluation]) -> str | None:
        tried = log.counts.total()
        if log.commonest_error:
            return f"the check failed inside ucrlopt, not in the set's code: {log.commonest_error}"
        if log.counts["held"] >= tried / 4:
            return None
        if log.counts["empty"] > tried / 2:
            return "the set is empty on most inputs"
        return "the solvers could confirm fewer than a quarter of the answers"

    def report(self, refutation: Refutation[InputEvaluation]) -> SetReport:
        """Return the report on a finished search. Its counts leave out the inputs tried in shrinking."""
        witness, counts, searched = refutation.witness, refutation.log.counts, self._searched
        violation = witness.evaluation.violation if witness else None
        without_bound = sum(evaluation.lacks_bound for evaluation in searched)
        gaps = [evaluation.duality_gap for evaluation in searched if evaluation.duality_gap is not None]
        return SetReport(
            subject=self.domain.subject,
            verdict=refutation.verdict,
            reason=refutation.reason,
            caveats=() if witness else _caveats(counts["unanswered"], counts["empty"], without_bound),
            witness=self.domain.to_input(witness.point) if witness else None,
            failed=violation.name if violation else None,
            _description=violation.description if violation else None,
            trials=len(searched),
            passed={name: sum(name in evaluation.passed for evaluation in searched) for name in PROPERTIES},
            unanswered=counts["unanswered"] + counts["empty"],
            empty=counts["empty"],
            unbounded=without_bound,
            max_gap=max(gaps, default=None),
        )


def _measure_duality_gap(tested: SetUnderTest, evaluation: InputEvaluation) -> None:
    """Record in ``evaluation`` how far the set's dual bound lies above its value."""
    answer, span = tested.answer, np.ptp(tested.u)
    if answer.upper_bound is None:
        evaluation.lacks_bound = True
    elif span > 0:
        evaluation.duality_gap = max(float((answer.upper_bound - answer.value) / span), 0.0)


def _caveats(unanswered: int, empty: int, without_bound: int) -> tuple[str, ...]:
    """Return a sentence for each of these counts of inputs that is not 0."""
    caveats = []
    if unanswered:
        caveats.append(
            f"the solvers could not confirm optimality on {counted(unanswered, 'input')}, which does not "
            "mean that the set is wrong"
        )
    if empty:
        caveats.append(
            f"the set is empty on {counted(empty, 'input')}, and planning with an empty set raises an error"
        )
    if without_bound:
        caveats.append(
            f"upper_bound is None on {counted(without_bound, 'input')}, so plans that use this set will not "
            "be certified"
        )
    return tuple(caveats)
