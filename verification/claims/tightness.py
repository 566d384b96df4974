"""The scores that lead a search towards a violation of an inequality, and the tightest point that it saw.

Three scores are maximised side by side:

- The ratio of the sides.
- The same ratio, away from the trivial equality. Most inequalities are tight as Q tends to P, or as both
  sides vanish, and the first score tends to end up there.
- The gap. The ratio has no slope where a side is 0, as in a claim that returns (lhs − rhs, 0).

Each score is lowered by a multiple of its rounding noise, so that the search is not drawn to noise.

A point is *informative* if its distributions differ by at least 0.01 in total variation. A report prefers
such a point as the tightest, since it says more than one at which Q is almost P.
"""

import bisect
import functools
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
        # Several scores ask for the noise of one record in a row.
        self._last_record: PointRecord[Sides] | None = None
        self._last_noise = 0.0

    # The scores.

    def moderate_objectives(
        self, evaluator: Evaluator[Sides], plan_number: int, log: SearchLog[Sides]
    ) -> list[Objective[PointRecord[Sides]]]:
        """Return the three scores, for one of the core's `moderate_plans`."""
        if self._comparable_pairs:
            least_distance = _LEAST_DISTANCES[plan_number]
        else:
            sizes = (sides.size for _, sides in log.held if has_ratio(sides))
            first_sizes = list(itertools.islice(sizes, _POINTS_FOR_QUANTILE))
            least_distance = float(np.quantile(first_sizes or [0], _SIZE_QUANTILES[plan_number]))
        return [
            Objective(
                functools.partial(self._tracked_ratio_score, evaluator),
                share=0.45,
                ceiling=-ROUNDING_TOLERANCE,
            ),
            Objective(
                functools.partial(self._nontrivial_score, evaluator, least_distance),
                share=0.4,
                ceiling=-ROUNDING_TOLERANCE,
            ),
            Objective(functools.partial(self._gap_score, evaluator), share=0.15, ceiling=-1e-15),
        ]

    def extreme_objectives(self, evaluator: Evaluator[Sides]) -> list[Objective[PointRecord[Sides]]]:
        """Return the scores for extreme numbers. No such point is reported as the tightest."""
        return [
            Objective(
                functools.partial(self._ratio_score, evaluator), share=0.7, ceiling=-ROUNDING_TOLERANCE
            ),
            Objective(functools.partial(self._gap_score, evaluator), share=0.3, ceiling=-1e-15),
        ]

    def _gap_score(self, evaluator: Evaluator[Sides], record: PointRecord[Sides], incumbent: float) -> float:
        if not (_held_with_ratio(record) and record.evaluation.gap > incumbent):
            return -math.inf
        return record.evaluation.gap - _NOISE_PENALTY * self._noise(evaluator, record)

    def _ratio_score(
        self, evaluator: Evaluator[Sides], record: PointRecord[Sides], incumbent: float
    ) -> float:
        sides = record.evaluation
        if not (_held_with_ratio(record) and sides.closeness > incumbent):
            return -math.inf
        return sides.closeness - _NOISE_PENALTY * self._noise(evaluator, record) / sides.size

    def _tracked_ratio_score(
        self, evaluator: Evaluator[Sides], record: PointRecord[Sides], incumbent: float
    ) -> float:
        """Return the ratio's score, and shortlist the point if it is an improvement with little noise."""
        score = self._ratio_score(evaluator, record, incumbent)
        most_noise = _MOST_RELATIVE_NOISE * record.evaluation.size / 4
        if score > incumbent and self._noise(evaluator, record) <= most_noise:
            entry = _Shortlisted(score, record, evaluator)
            _add_to_shortlist(self._closest, entry)
            if self._is_informative(record.point):
                _add_to_shortlist(self._closest_informative, entry)
        return score

    def _nontrivial_score(
        self, evaluator: Evaluator[Sides], least_distance: float, record: PointRecord[Sides], incumbent: float
    ) -> float:
        """Return the ratio's score, or −∞ within ``least_distance`` of the trivial equality."""
        if not (_held_with_ratio(record) and record.evaluation.closeness > incumbent):
            return -math.inf
        distance = self._least_distance(record.point) if self._comparable_pairs else record.evaluation.size
        if distance < least_distance:
            return -math.inf
        return self._tracked_ratio_score(evaluator, record, incumbent)

    def _noise(self, evaluator: Evaluator[Sides], record: PointRecord[Sides]) -> float:
        if record is not self._last_record:
            self._last_record = record
            self._last_noise = float(
                evaluator.rounding_filter().noise(record.point, record.evaluation.gap, 1)
            )
        return self._last_noise

    def _least_distance(self, point: Point) -> float:
        """Return the least total variation between two distributions, or two kernels' furthest rows."""
        distances = (abs(point[i] - point[j]).sum(axis=-1).max() / 2 for i, j in self._comparable_pairs)
        return min(distances, default=math.inf)

    def _is_informative(self, point: Point) -> bool:
        return self._least_distance(point) >= _INFORMATIVE_DISTANCE

    # The results.

    def closest(self) -> PointRecord[Sides] | None:
        """Return the point with the greatest ratio that is clear of rounding noise, however trivial it is."""
        entry = _first_without_noise(self._closest)
        return entry.record if entry else None

    def tightest(self, attempts: int) -> PointRecord[Sides] | None:
        """Return the closest informative point if there is one, shrunk while its ratio keeps five digits."""
        entry = _first_without_noise(self._closest_informative) or _first_without_noise(self._closest)
        if entry is None:
            return None
        _, record, evaluator = entry
        least_closeness = record.evaluation.closeness - 2e-6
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
    return bool(evaluator.rounding_filter().noise(point, sides.gap, trials=8, stop_above=limit) <= limit)
