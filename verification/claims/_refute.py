"""One attempt to refute a claim, with a record of every point that it tried."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from numpy.random import Generator

from ._problem import Point, Problem, Sides
from ._rounding import TIE, Precision, confirm, jitter
from ._search import Lane, climb, maximise
from ._shrink import shrink

OUTCOMES = {
    "held": "held",
    "violated": "violated it",
    "rounding": "violated it within rounding",
    "excluded": "were outside the side condition",
    "infinite": "gave an infinite side",
    "nan": "gave NaN",
    "raised": "raised",
}

_VISIBLE = 1e-3  # A relative gap that a reader can check with a calculator.
_FAINT, _MANY_POINTS, _FALSE_ALARMS = 1e-6, 16, 5


class Finding(NamedTuple):
    """A point worth reporting. ``precision`` is the arithmetic that confirmed a violation there."""

    point: Point
    sides: Sides
    precision: Precision | None = None


def _closeness(sides: Sides) -> float:
    """The relative gap near a tie. Far from one it is half the log of the ratio, which never levels off."""
    if sides.relative_gap > -0.5:
        return math.atanh(min(sides.relative_gap, 0.99))
    if sides.lhs <= 0 <= sides.rhs:
        return -1000
    return -abs(math.log(abs(sides.lhs)) - math.log(abs(sides.rhs))) / 2


class Refutation:
    """The state of the attempt. Create it, then call `run`."""

    def __init__(self, problem: Problem, sizes: Sequence[int], rng: Generator) -> None:
        self.problem, self.sizes, self.rng = problem, sizes, rng
        self.counts = Counter(dict.fromkeys(OUTCOMES, 0))
        self.errors: Counter[str] = Counter()
        self.samples: list[tuple[float, float, int]] = []  # Size of the sides, relative gap, alphabet.
        self.witness: Finding | None = None
        self.tightest: Finding | None = None
        self._false_alarms = 0

    def run(self, evaluations: int) -> None:
        # The ratio is blind where a side is 0, as in (lhs − rhs, 0), so the plain gap gets a turn too.
        for score, share, ceiling in ((self._relative, 0.75, -TIE), (self._absolute, 0.25, -1e-15)):
            budget = math.ceil(share * evaluations)
            for _ in maximise(self.problem.kinds, self.sizes, score, self.rng, budget, ceiling):
                if self.witness:
                    self.witness = self._polished(self.witness, evaluations)
                    return
        if self.tightest:
            self.tightest = self._rounded_off(self.tightest, evaluations)

    def _rank(self, point: Point, sides: Sides) -> tuple[bool, int, float]:
        """Among witnesses, prefer finite sides, then few points, then a clear violation."""
        return math.isfinite(sides.gap), -sum(state.size for state in point), min(sides.relative_gap, 0.05)

    def _outcome(self, point: Point, sides: Sides) -> str:
        if sides.error is not None:
            self.errors[sides.error] += 1
            return "raised"
        if math.isnan(sides.lhs) or math.isnan(sides.rhs):
            return "nan"
        if sides.relative_gap > TIE:
            if self.witness and self._rank(point, sides) <= self._rank(*self.witness[:2]):
                return "violated"
            # High precision is slow on many points, and a tight claim raises such alarms without end.
            costly = sides.relative_gap < _FAINT and self.problem.alphabet(point) > _MANY_POINTS
            if not (costly and self._false_alarms >= _FALSE_ALARMS):
                if precision := confirm(self.problem, point, sides, self.rng):
                    self.witness = Finding(point, sides, precision)
                    return "violated"
                self._false_alarms += costly
        if not math.isfinite(sides.gap):
            return "infinite"
        return "rounding" if sides.relative_gap > TIE else "held"

    def _visit(self, point: Point) -> Sides | None:
        """Evaluate and record a point. Return its sides if they can guide the search."""
        sides = self.problem.admitted(point)
        outcome = "excluded" if sides is None else self._outcome(point, sides)
        self.counts[outcome] += 1
        if sides is None or outcome not in ("held", "violated") or not 0 < sides.size < math.inf:
            return None
        self.samples.append((sides.size, sides.relative_gap, self.problem.alphabet(point)))
        return sides

    def _discounted(self, point: Point, sides: Sides, score: float, bar: float, unit: float) -> float:
        """The score less a multiple of the gap's noise in ``unit``s, so that noise attracts no climb."""
        if not score > bar:
            return -math.inf
        return (
            score - 10 * jitter(self.problem, point, sides.gap, self.rng, 2, (score - bar) * unit / 10) / unit
        )

    def _relative(self, point: Point, bar: float) -> float:
        if (sides := self._visit(point)) is None:
            return -math.inf
        score = self._discounted(point, sides, _closeness(sides), bar, sides.size)
        record = _closeness(self.tightest.sides) if self.tightest else -math.inf
        if score > max(bar, record + 1e-9) and self._is_steady(point, sides):
            self.tightest = Finding(point, sides)
        return score

    def _is_steady(self, point: Point, sides: Sides) -> bool:
        limit = 1e-8 * sides.size
        return jitter(self.problem, point, sides.gap, self.rng, 8, limit) <= limit

    def _absolute(self, point: Point, bar: float) -> float:
        sides = self._visit(point)
        return -math.inf if sides is None else self._discounted(point, sides, sides.gap, bar, 1)

    def _rounded_off(self, tightest: Finding, evaluations: int) -> Finding:
        """A simpler point whose ratio is the same to six digits."""
        least = _closeness(tightest.sides) - 2e-7

        def as_tight(point: Point) -> bool:
            sides = self.problem.admitted(point)
            if sides is None or not 0 < sides.size < math.inf:
                return False
            return least <= _closeness(sides) <= TIE and self._is_steady(point, sides)

        point = shrink(self.problem.kinds, tightest.point, self.sizes, as_tight, attempts=evaluations // 20)
        return Finding(point, self.problem.sides(point))

    def _polished(self, witness: Finding, evaluations: int) -> Finding:
        """The witness with a faint violation made clearer, then shrunk."""
        problem = self.problem
        if witness.sides.relative_gap < _VISIBLE:
            lane = Lane(problem.alphabet(witness.point) or 2, witness.point, witness.sides.relative_gap)
            climb(problem.kinds, lane, self._relative, self.rng, evaluations // 30)
            witness = self.witness or witness
        least = min(witness.sides.relative_gap / 4, _VISIBLE)

        def fails(point: Point) -> bool:
            nonlocal witness
            sides = problem.admitted(point)
            if sides is None or not sides.relative_gap >= least:
                return False
            if math.isinf(sides.gap) and math.isfinite(witness.sides.gap):
                return False
            precision = confirm(problem, point, sides, self.rng)
            if precision not in ("mpmath", witness.precision):
                return False
            witness = Finding(point, sides, precision)
            return True

        shrink(problem.kinds, witness.point, self.sizes, fails, attempts=max(500, evaluations // 5))
        return witness
