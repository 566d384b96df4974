"""One attempt to refute a claim, with a record of every point that it tried."""

import contextlib
import functools
import itertools
import math
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

import ucrlopt as uo

from ..arithmetic.high_precision.scalars import ROUNDING_TOLERANCE, intended_fraction
from .findings import STEADY, Finding, Shortlist, closeness, polished, simplest_tight
from .problem import Point, Problem
from .rounding import is_steady, jitter, judge, may_be_real
from .search import Goal, lane_sizes, maximise, maximise_at_extremes
from .sides import Sides

OUTCOMES = {
    "held": "held",
    "violated": "violated it",
    "rounding": "violated it within rounding",
    "excluded": "were outside the side condition",
    "infinite": "gave an infinite side",
    "nan": "gave NaN",
    "raised": "raised",
    "extreme": "were too large or too small for float64",
}

_FEW_ENTRIES = 12
_ALLOWANCE = 200  # In entries: how much high precision is spent on each kind of alarm, before it is rationed.
_INFORMATIVE = 0.01  # The least distance between two distributions at the tightest point.


class _Wave(NamedTuple):
    """A whole search, with a share of the evaluations. The cheap ones come first."""

    share: float
    small: bool  # Whether it keeps to the smallest alphabets.
    apart: float  # How far it holds distributions from each other, in total variation.
    quantile: float  # Without two distributions: how large it holds the sides, among those seen.


_WAVES = (
    _Wave(share=0.04, small=True, apart=0.3, quantile=0.8),
    _Wave(share=0.14, small=True, apart=0.2, quantile=0.7),
    _Wave(share=0.27, small=True, apart=0.1, quantile=0.55),
    _Wave(share=0.5, small=False, apart=0.02, quantile=0.4),
)


def _magnitude(x: float) -> int:
    """A coarse order of magnitude: 0, 1, 2 and 3 near 1, 10, 10³ and 10⁷, and near their reciprocals."""
    return round(math.log2(1 + abs(math.log10(x)))) if x < math.inf else -1


class _Found(Exception):
    """Ends the search at the first confirmed violation."""


class Refutation:
    """The state of the attempt. Create it, then call `run`.

    Attributes:
        witness: A confirmed violation.
        unconfirmed: A violation that could be neither confirmed nor explained.
        step: The step that could not be redone there.
        tightest: Without a witness, the informative point that came closest.
        closest: The same among all points, however trivial.
        samples: For each point with finite sides: their size, the relative gap, and the alphabet's size.
    """

    def __init__(self, problem: Problem, sizes: Sequence[int], rng: Generator, progress: uo.Progress) -> None:
        self.problem = problem
        self.sizes = sizes
        self.rng = rng
        self.counts = Counter(dict.fromkeys(OUTCOMES, 0))
        self.errors: Counter[str] = Counter()
        self.samples: list[tuple[float, float, int]] = []
        self.witness: Finding | None = None
        self.unconfirmed: Finding | None = None
        self.step: str | None = None
        self.tightest: Finding | None = None
        self.closest: Finding | None = None
        self._progress = progress
        self._closest = Shortlist()
        self._informative = Shortlist()
        self._false_alarms: Counter[Hashable] = Counter()  # Their entries in all, for each kind of alarm.
        self._is_at_extremes = False
        self._dismissed: set[int] = set()
        self._last: Point = ()  # Several scores ask about one point in a row.
        self._last_sides: Sides | None = None
        self._last_noise: float | None = None
        laws = [i for i, kind in enumerate(problem.kinds) if kind._sums_to_one]
        self._pairs = [
            (i, j) for i, j in itertools.combinations(laws, 2) if problem.kinds[i] == problem.kinds[j]
        ]

    def run(self, evaluations: int) -> None:
        """Try about so many points on each link of the claim, and stop at the first witness."""
        problem = self.problem
        with contextlib.suppress(_Found):
            for wave, link in itertools.product(_WAVES, range(problem.links)):
                problem.link = link
                with problem.cheaply():
                    self._search(wave, evaluations)
            for link in range(problem.links) if self.counts["held"] else ():
                problem.link = link
                self._search_extremes(evaluations)
        if self.witness:
            effort = evaluations // 10 if problem.cut else evaluations
            self.witness = polished(problem, self.witness, self.sizes, self.rng, effort)
        elif closest := self._closest.best(problem, self.rng):
            self.closest = closest
            tightest = self._informative.best(problem, self.rng) or closest
            problem.link = tightest.link
            self.tightest = simplest_tight(
                problem, tightest, self.sizes, self.rng, evaluations, self._is_apart
            )
        problem.link = None

    def _search(self, wave: _Wave, evaluations: int) -> None:
        goals = (
            Goal(self._relative, share=0.45, ceiling=-ROUNDING_TOLERANCE),
            Goal(
                functools.partial(self._anchored, self._floor(wave)), share=0.4, ceiling=-ROUNDING_TOLERANCE
            ),
            # The ratio is blind where a side is 0, as in (lhs − rhs, 0), so the plain gap has a turn too.
            Goal(self._absolute, share=0.15, ceiling=-1e-15),
        )
        is_broken = self.counts["raised"] == self.counts.total() > 300  # Raising may be slow, as numba's is.
        budget = math.ceil(wave.share * evaluations / (20 if is_broken else 1))
        maximise(self.problem, lane_sizes(self.sizes, small=wave.small), goals, self.rng, budget)

    def _search_extremes(self, evaluations: int) -> None:
        """This comes last. Overflow is expected here, and no point is reported as the tightest."""
        self._is_at_extremes = True
        goals = (
            Goal(self._relative, share=0.7, ceiling=-ROUNDING_TOLERANCE),
            Goal(self._absolute, share=0.3, ceiling=-1e-15),
        )
        maximise_at_extremes(self.problem, self.sizes, goals, self.rng, evaluations)

    def _is_violation(self, point: Point, sides: Sides) -> bool:
        """Whether high precision confirms an alarm, which is a point at which the claim fails in float64.

        A tight claim raises false alarms without end, and high precision is slow. So alarms are sorted into
        kinds, and one is examined less often the more of its kind have been false.
        """
        problem, rng = self.problem, self.rng
        if (key := hash((problem.link, *(state.tobytes() for state in point)))) in self._dismissed:
            return False
        self._dismissed.add(key)
        entries = sum(state.size for state in point)
        steady = is_steady(problem, point, sides.gap, rng, 3)
        is_round = entries <= _FEW_ENTRIES and all(  # Exact ties lie at such points, and are not steady.
            intended_fraction(x) is not None for state in point for x in state.ravel().tolist()
        )
        # A real violation differs from the false ones before it in its size, or in that of its point.
        sizes = _magnitude(sides.relative_gap), _magnitude(sides.gap), _magnitude(1 / entries)
        kind = (problem.link, is_round, sizes if steady else None)
        if rng.random() * self._false_alarms[kind] > _ALLOWANCE:
            return False
        self._false_alarms[kind] += entries + 3
        precision, step = judge(problem, point, sides, rng)
        if precision:
            self.witness = Finding(point, sides, problem.link, precision)
        elif step and steady and not self.unconfirmed and may_be_real(problem, point, sides, rng):
            self.unconfirmed, self.step = Finding(point, sides, problem.link), step
        return self.witness is not None

    def _outcome(self, point: Point, sides: Sides | None) -> str:
        if sides is None:
            return "excluded"
        fails = sides.relative_gap > ROUNDING_TOLERANCE
        if fails and self._is_violation(point, sides):
            return "violated"
        if math.isfinite(sides.gap):
            return "rounding" if fails else "held"
        if self._is_at_extremes:
            return "extreme"
        if sides.error is not None:
            self.errors[sides.error] += 1
            return "raised"
        return "nan" if math.isnan(sides.lhs) or math.isnan(sides.rhs) else "infinite"

    def _visit(self, point: Point) -> Sides | None:
        """Evaluate and record a point. Its sides are NaN if they cannot guide, and None if it is excluded."""
        if point is self._last:
            return self._last_sides
        sides = self.problem.admitted(point)
        outcome = self._outcome(point, sides)
        self.counts[outcome] += 1
        self._progress.advance()
        if outcome == "violated":
            raise _Found
        if sides and outcome == "held" and 0 < sides.size < math.inf:
            self.samples.append((sides.size, sides.relative_gap, self.problem.alphabet(point)))
        elif sides:
            sides = Sides(math.nan, math.nan)
        self._last, self._last_sides, self._last_noise = point, sides, None
        return sides

    def _discounted(self, point: Point, sides: Sides, score: float, bar: float, unit: float) -> float:
        """The score less a multiple of the gap's noise in ``unit``s, so that noise attracts no climb."""
        if not score > bar:
            return -math.inf
        if self._last_noise is None:
            self._last_noise = jitter(self.problem, point, sides.gap, self.rng, 1, math.inf)
        return score - 20 * self._last_noise / unit

    def _relative(self, point: Point, bar: float) -> float:
        if (sides := self._visit(point)) is None:
            return math.nan
        score = self._discounted(point, sides, closeness(sides), bar, sides.size)
        is_clear = self._last_noise is not None and self._last_noise <= STEADY * sides.size / 4
        if score > bar and is_clear and not self._is_at_extremes:
            finding = Finding(point, sides, self.problem.link)
            self._closest.add(score, finding)
            if self._is_apart(point):
                self._informative.add(score, finding)
        return score

    def _absolute(self, point: Point, bar: float) -> float:
        sides = self._visit(point)
        return math.nan if sides is None else self._discounted(point, sides, sides.gap, bar, 1)

    def _anchored(self, floor: float, point: Point, bar: float) -> float:
        """The relative score, kept from the trivial equality at P = Q, or at which both sides vanish."""
        if (sides := self._visit(point)) is None:
            return math.nan
        if not closeness(sides) > bar or (self._distance(point) if self._pairs else sides.size) < floor:
            return -math.inf
        return self._relative(point, bar)

    def _floor(self, wave: _Wave) -> float:
        if self._pairs:
            return wave.apart
        return float(np.quantile([size for size, _, _ in self.samples[:500]] or [0], wave.quantile))

    def _distance(self, point: Point) -> float:
        """The least total variation between two distributions, or two kernels' furthest rows."""
        distances = (abs(point[i] - point[j]).sum(axis=-1).max() / 2 for i, j in self._pairs)
        return min(distances, default=math.inf)

    def _is_apart(self, point: Point) -> bool:
        return self._distance(point) >= _INFORMATIVE * (1 - 1e-9)
