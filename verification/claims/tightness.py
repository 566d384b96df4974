"""The scores that lead a search towards a violation of an inequality, and the tightest point that it saw.

Three scores are maximised side by side:

- The ratio of the sides.
- The same ratio, away from the trivial equality. Most inequalities are tight as Q tends to P, or as both
  sides vanish, and the first score tends to end up there.
- The gap. The ratio has no slope where a side is 0, as in a claim that returns (lhs − rhs, 0).

Each score is lowered by a multiple of its rounding noise, so that the search is not drawn to noise.

A point is *informative* if its distributions differ by at least 0.01 in total variation. The *tightest* point
is the informative one with the greatest ratio, since it says more than one at which Q is almost P.
"""

import bisect
import itertools
import math
from typing import NamedTuple

import numpy as np

from ..arithmetic.high_precision.scalars import ROUNDING_TOLERANCE
from ..core.domain import Domain, Point
from ..core.evaluator import Evaluator, PointRecord, SearchLog
from ..core.local_search import Objective
from ..core.shrinking import shrink
from ..core.sides import Sides

_NOISE_PENALTY = 20
_MOST_RELATIVE_NOISE = 1e-8  # At a point that is reported as the tightest.
_INFORMATIVE_DISTANCE = 0.01 * (1 - 1e-9)  # The least total variation between its distributions.
_SHORTLIST_LENGTH = 40
_GAP_CEILING = -1e-15  # A gap so near to 0 is an equality, which local search cannot improve.
_CLOSENESS_LOST_IN_SHRINKING = 2e-6  # The ratio then keeps five digits.

# How far the second score keeps from the trivial equality, in each of the four plans. It is the least total
# variation between two distributions or, if there are none, a quantile of the sides' size among the first
# points that held.
_LEAST_DISTANCES = (0.3, 0.2, 0.1, 0.02)
_SIZE_QUANTILES = (0.8, 0.7, 0.55, 0.4)
_POINTS_FOR_QUANTILE = 500


class _Shortlisted(NamedTuple):
    score: float
    record: PointRecord[Sides]
    evaluator: Evaluator[Sides]


class _LinkScores:
    """The gap and the ratio of one link, each lowered by a multiple of its noise. See `Objective.score`."""

    def __init__(self, evaluator: Evaluator[Sides]) -> None:
        self._estimator = evaluator.noise_estimator()
        # Several scores ask for the noise of one record in a row.
        self._last_record: PointRecord[Sides] | None = None
        self._last_noise = 0.0

    def gap(self, record: PointRecord[Sides], incumbent: float) -> float:
        if not (_held_with_ratio(record) and record.evaluation.gap > incumbent):
            return -math.inf
        return record.evaluation.gap - _NOISE_PENALTY * self.noise(record)

    def ratio(self, record: PointRecord[Sides], incumbent: float) -> float:
        sides = record.evaluation
        if not (_held_with_ratio(record) and sides.closeness > incumbent):
            return -math.inf
        return sides.closeness - _NOISE_PENALTY * self.noise(record) / sides.size

    def noise(self, record: PointRecord[Sides]) -> float:
        if record is not self._last_record:
            self._last_record = record
            self._last_noise = float(self._estimator.noise(record.point, record.evaluation.gap, trials=1))
        return self._last_noise


def extreme_objectives(evaluator: Evaluator[Sides]) -> list[Objective[PointRecord[Sides]]]:
    """Return the scores for extreme numbers. No such point is reported as the tightest."""
    scores = _LinkScores(evaluator)
    return [
        Objective(scores.ratio, share=0.7, ceiling=-ROUNDING_TOLERANCE),
        Objective(scores.gap, share=0.3, ceiling=_GAP_CEILING),
    ]


class TightnessTracker:
    """Supplies the scores for one attempt at refutation, and remembers the points that came closest."""

    def __init__(self, domain: Domain) -> None:
        self._domain = domain
        variables = domain.variables
        distributions = [i for i, variable in enumerate(variables) if variable._sums_to_one]
        self._comparable_pairs = [
            (i, j) for i, j in itertools.combinations(distributions, 2) if variables[i] == variables[j]
        ]
        self._closest: list[_Shortlisted] = []
        self._closest_informative: list[_Shortlisted] = []

    def moderate_objectives(
        self, evaluator: Evaluator[Sides], plan_number: int, log: SearchLog[Sides]
    ) -> list[Objective[PointRecord[Sides]]]:
        """Return the three scores, for one of the core's `moderate_plans`."""
        scores = _LinkScores(evaluator)
        first_held = itertools.islice((s for _, s in log.held if has_ratio(s)), _POINTS_FOR_QUANTILE)
        least_size = np.quantile([sides.size for sides in first_held] or [0], _SIZE_QUANTILES[plan_number])

        def ratio(record: PointRecord[Sides], incumbent: float) -> float:
            """Return the ratio's score, and shortlist the point if it is an improvement with little noise."""
            score = scores.ratio(record, incumbent)
            # One trial underestimates the noise, so it must stay well within the limit.
            if (
                score > incumbent
                and scores.noise(record) <= _MOST_RELATIVE_NOISE * record.evaluation.size / 4
            ):
                entry = _Shortlisted(score, record, evaluator)
                _add_to_shortlist(self._closest, entry)
                if self._is_informative(record.point):
                    _add_to_shortlist(self._closest_informative, entry)
            return score

        def nontrivial_ratio(record: PointRecord[Sides], incumbent: float) -> float:
            if not (_held_with_ratio(record) and record.evaluation.closeness > incumbent):
                return -math.inf
            if self._comparable_pairs:
                is_trivial = self._distance(record.point) < _LEAST_DISTANCES[plan_number]
            else:
                is_trivial = record.evaluation.size < least_size
            return -math.inf if is_trivial else ratio(record, incumbent)

        return [
            Objective(ratio, share=0.45, ceiling=-ROUNDING_TOLERANCE),
            Objective(nontrivial_ratio, share=0.4, ceiling=-ROUNDING_TOLERANCE),
            Objective(scores.gap, share=0.15, ceiling=_GAP_CEILING),
        ]

    def _distance(self, point: Point) -> float:
        """Return the least total variation between two distributions, or two kernels' furthest rows."""
        distances = (abs(point[i] - point[j]).sum(axis=-1).max() / 2 for i, j in self._comparable_pairs)
        return min(distances, default=math.inf)

    def _is_informative(self, point: Point) -> bool:
        return self._distance(point) >= _INFORMATIVE_DISTANCE

    def greatest_ratio(self) -> float:
        """Return the greatest ratio that is clear of rounding noise, informative or not, or else NaN."""
        entry = _first_without_noise(self._closest)
        return entry.record.evaluation.ratio if entry else math.nan

    def tightest(self, attempts: int) -> PointRecord[Sides] | None:
        """Return the tightest point, shrunk. If no point was informative, the closest of all stands in."""
        entry = _first_without_noise(self._closest_informative) or _first_without_noise(self._closest)
        if entry is None:
            return None
        _, record, evaluator = entry
        least_closeness = record.evaluation.closeness - _CLOSENESS_LOST_IN_SHRINKING
        must_be_informative = self._is_informative(record.point)

        def is_as_tight(point: Point) -> bool:
            sides = evaluator.evaluate_if_admitted(point)
            if (
                sides is None
                or not has_ratio(sides)
                or not least_closeness <= sides.closeness <= ROUNDING_TOLERANCE
            ):
                return False
            if must_be_informative and not self._is_informative(point):
                return False
            return _is_clear_of_noise(evaluator, point, sides)

        point = shrink(self._domain, record.point, is_as_tight, attempts)
        return PointRecord(point, evaluator.evaluate(point), "held")


def has_ratio(sides: Sides) -> bool:
    """Return whether the sides are finite, and not both 0."""
    return 0 < sides.size < math.inf


def _held_with_ratio(record: PointRecord[Sides]) -> bool:
    return record.outcome == "held" and has_ratio(record.evaluation)


def _add_to_shortlist(shortlist: list[_Shortlisted], entry: _Shortlisted) -> None:
    bisect.insort(shortlist, entry, key=lambda listed: -listed.score)
    del shortlist[_SHORTLIST_LENGTH:]


def _first_without_noise(shortlist: list[_Shortlisted]) -> _Shortlisted | None:
    for entry in shortlist:
        if _is_clear_of_noise(entry.evaluator, entry.record.point, entry.record.evaluation):
            return entry
    return None


def _is_clear_of_noise(evaluator: Evaluator[Sides], point: Point, sides: Sides) -> bool:
    limit = _MOST_RELATIVE_NOISE * sides.size
    return bool(evaluator.noise_estimator().noise(point, sides.gap, trials=8, stop_above=limit) <= limit)
