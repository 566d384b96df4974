"""An inequality as the core sees it: evaluated in float64, and confirmed in high precision."""

import math
import warnings
from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from ..arithmetic.high_precision.precision import HighPrecisionError, NaNComparisonError
from ..core.domain import Point
from ..core.evaluator import Confirmation, Evaluator, SearchLog, Stage
from ..core.search import extreme_plans, moderate_plans
from ..core.sides import Sides, TooFewDigits
from .inequality import InequalityClaim
from .tightness import TightnessTracker, extreme_objectives

# A claim may call a solver of ucrlopt, such as `solve`, which works in float64 and bounds its own error. That
# bound is not trusted for inputs beyond this size, or its reciprocal.
_LARGEST_SOLVER_INPUT = 1e10


class ClaimEvaluator(Evaluator[Sides]):
    """Evaluates one link of a chain or, by default, the worst.

    Attributes:
        claim: The inequality.
        tightness: The tightest points of the last attempt at refutation.
    """

    def __init__(
        self, claim: InequalityClaim, rng: Generator, constant: float = math.nan, link: int | None = None
    ) -> None:
        super().__init__(claim.domain, rng, constant)
        self.claim = claim
        self.tightness = TightnessTracker(claim.domain)
        self._link = link

    def admits(self, point: Point) -> bool:
        """Return whether the side conditions hold in float64."""
        return self.claim.admits(point)

    def evaluate(self, point: Point, effort: int = 1) -> Sides:
        """Return the sides in float64."""
        return self.claim.sides(point, self.constant, self._link)

    def evaluate_if_admitted(self, point: Point, effort: int = 1) -> Sides | None:
        """Return the sides, or None at an excluded point. If a side condition raises, they are NaN."""
        return self.claim.sides_if_admitted(point, self.constant, self._link)

    def confirm(self, point: Point, evaluation: Sides) -> Confirmation[Sides]:
        """Redo a violation in high precision."""
        dismissed = Confirmation("rounding", evaluation)
        if evaluation.outcome != "violated":
            return dismissed
        try:
            precision = self.claim.confirm_violation(point, evaluation, self.constant)
        except (NaNComparisonError, TooFewDigits):
            return dismissed
        except HighPrecisionError as error:
            return Confirmation("unconfirmed", evaluation, failed_step=str(error))
        # A solver gets its inputs in float64, so its bound counts only if their last bits do not matter.
        if precision == "float64" and not (_suits_solvers(point) and self.may_be_real(point, evaluation)):
            return dismissed
        return Confirmation("violated", evaluation, precision) if precision else dismissed

    def may_be_real(self, point: Point, evaluation: Sides) -> bool:
        """Return whether a violation passes every test that float64 allows."""
        return (
            self.is_stable(point, evaluation, trials=9)
            and not self._overflows_or_warns(point)
            and not self._is_integer_overflow(point, evaluation.gap)
            and self.noise_estimator().exceeds_nearby_noise(point, evaluation.gap)
        )

    def _overflows_or_warns(self, point: Point) -> bool:
        """Return whether the claim overflows or underflows at the point, or calls a solver that warns."""
        with np.errstate(over="raise", under="raise"), warnings.catch_warnings():
            warnings.simplefilter("error")
            warnings.simplefilter("ignore", DeprecationWarning)
            warnings.simplefilter("ignore", FutureWarning)
            return self.evaluate(point).error is not None

    def _is_integer_overflow(self, point: Point, gap: float) -> bool:
        """Return whether the violation vanishes when ints are given as floats, which do not wrap round."""
        values = self.domain.arguments(point)
        floats = {name: float(value) for name, value in values.items() if isinstance(value, int | np.integer)}
        return bool(floats) and self.claim.sides_at(values | floats, self.constant, self._link).gap < gap / 2

    def stages(self, evaluations: int, log: SearchLog[Sides]) -> Iterator[Stage[Sides]]:
        """Yield the usual searches, for each link. Else an equality in one link would hide the others."""
        self.tightness = TightnessTracker(self.domain)
        links = [
            ClaimEvaluator(self.claim, self.rng, self.constant, link) for link in range(self.claim.link_count)
        ]
        for number, plan in enumerate(moderate_plans(self.domain, evaluations, self.search_settings)):
            for link in links:
                yield Stage(link, plan, self.tightness.moderate_objectives(link, number, log))
        if log.counts["held"]:
            for link in links:
                for plan in extreme_plans(self.domain, evaluations, self.search_settings):
                    yield Stage(link, plan, extreme_objectives(link), is_extreme=True)


def _suits_solvers(point: Point) -> bool:
    """Return whether no entry is so large, or so near 0, that a solver's error bound is in doubt."""
    magnitudes = abs(np.concatenate(point, axis=None))
    nonzero = magnitudes[magnitudes != 0]
    return bool(((nonzero >= 1 / _LARGEST_SOLVER_INPUT) & (nonzero <= _LARGEST_SOLVER_INPUT)).all())
