"""The best constant in an inequality.

Each point has a threshold, the constant at which the claim is tight there. The best constant is the most
demanding threshold, so the search maximises that, and a fresh attempt at refutation checks the result.
"""

import decimal
import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

import ucrlopt as uo

from .check import Inquiry
from .claim_report import ConstantReport
from .climb import Lane, climb, draw
from .guesses import wrongly_read
from .problem import Inequality, Point, quietly
from .refute import Refutation
from .rounding import confirm, is_steady
from .search import Goal, lane_sizes, maximise, maximise_at_extremes
from .shrink import shrink
from .sides import Sides
from .variables import LARGEST, SMALLEST, Real, is_extreme, stretched, variable

_RESOLUTION = 1e-4  # A threshold counts if the claim is confirmed to fail this far short of it.
_MARGIN = 1e-3
_RESTARTS = 4
_COSTLY_ATTEMPTS = 4  # To simplify a point at which high precision may take seconds.
_DIGITS = 4
_MOST_RATIO_OF_RISES = 0.6
_MOST_EXTRAPOLATED = 0.01  # The share of the threshold that may be left to rise beyond float64.
_GROWTH = 1e-5  # The least relative rise of the threshold towards an extreme that counts as growth.


def _rounded(level: float, rounding: str) -> float:
    return float(decimal.Context(_DIGITS, rounding).create_decimal(repr(float(level))))


class _Thresholds:
    """Thresholds as a score. A *level* is the constant, negated if need be so that higher is safer."""

    def __init__(self, inquiry: Inquiry, name: str, low: float, high: float, progress: uo.Progress) -> None:
        self.inquiry = inquiry
        self.name = name
        self.progress = progress
        self.sign = 1
        self.fix(high)
        inquiry.sound_out()
        with inquiry.problem.cheaply():
            self.sign = self._safer(low + 1e-12 * (high - low), high)
        self.lowest, self.safest = sorted((self.sign * low, self.sign * high))
        self.level = self.lowest
        self.point: Point | None = None

    def fix(self, level: float) -> None:
        self.inquiry.problem.fixed = {self.name: self.sign * level}

    def _sides(self, point: Point, level: float) -> Sides:
        self.fix(level)
        return self.inquiry.problem.sides(point)

    def _short_of(self, level: float, share: float = _RESOLUTION) -> float:
        return max(self.lowest, level - share * abs(level) - 1e-12)

    def fails(self, point: Point, level: float) -> bool:
        """Whether the claim is confirmed to fail there."""
        problem = self.inquiry.problem
        return problem.admits(point) and bool(
            confirm(problem, point, self._sides(point, level), self.inquiry.rng)
        )

    def settle(self, point: Point) -> None:
        """Lower the level to one at which the claim is confirmed to fail, and simplify the point."""
        inquiry = self.inquiry
        levels = [self._short_of(self.level, share) for share in (1e-10, 1e-8, 1e-6, _RESOLUTION)]
        self.level = next((level for level in levels if self.fails(point, level)), levels[-1])
        short = self._short_of(self.level)
        attempts = _COSTLY_ATTEMPTS if inquiry.problem.cut else inquiry.evaluations // 20
        self.point = shrink(
            inquiry.problem.kinds, point, inquiry.sizes, lambda p: self.fails(p, short), attempts
        )

    def _safer(self, low: float, high: float) -> int:
        """1 if the claim is safer at ``high``, else −1. Points at which it fails have most of the say."""
        votes = 0.0
        inquiry = self.inquiry
        for size in np.resize(inquiry.sizes[:3], min(300, inquiry.evaluations // 10)).tolist():
            point = draw(inquiry.problem.kinds, size, inquiry.rng)
            if not inquiry.problem.admits(point):
                continue
            first, second = self._sides(point, low), self._sides(point, high)
            weight = 1 if first.relative_gap > 1e-6 or second.relative_gap > 1e-6 else 1e-3
            votes += weight * ((first.gap > second.gap) - (first.gap < second.gap))
        return 1 if votes >= 0 else -1

    def _threshold(self, point: Point, failing: float) -> float:
        """The level above ``failing`` at which the claim starts to hold, or NaN."""
        from scipy.optimize import brentq

        stride = abs(failing) / 8 or 1e-3
        while (sides := self._sides(point, holding := min(failing + stride, self.safest))).gap > 0:
            if holding == self.safest:
                return holding
            failing, stride = holding, 8 * stride
        try:
            return brentq(lambda x: self._sides(point, x).gap, failing, holding, xtol=1e-15, rtol=1e-9)
        except (ValueError, RuntimeError):  # The claim gave NaN on the way.
            return math.nan if sides.gap else holding

    def __call__(self, point: Point, bar: float, *, is_witness: bool = False) -> float:
        """The point's threshold. A witness may lie at an exact tie, so it need not be steady."""
        problem, rng = self.inquiry.problem, self.inquiry.rng
        self.progress.advance()
        if not problem.admits(point):
            return math.nan
        bar = max(bar, self.lowest)
        start = bar + 1e-7 * abs(bar) + 1e-12
        if self.level == self.safest or start >= self.safest or not self._sides(point, start).gap > 0:
            return -math.inf
        level = self._threshold(point, start)
        if math.isnan(level):
            return -math.inf
        sides = self._sides(point, self._short_of(level))
        if not sides.gap > 0 or not (is_witness or is_steady(problem, point, sides.gap, rng, 2)):
            return -math.inf
        if level > self.level:
            if not confirm(problem, point, sides, rng):
                return -math.inf
            self.level, self.point = level, point
        return level

    def _stretchings(self, point: Point, power: float) -> list[Point]:
        """The point with its extreme entries raised to a power: in each variable alone, then in all."""
        kinds = self.inquiry.problem.kinds
        extreme = [i for i, state in enumerate(point) if kinds[i]._extremes() and is_extreme(state).any()]
        groups = [[i] for i in extreme] + ([extreme] if len(extreme) > 1 else [])
        return [
            tuple(kinds[i]._project(stretched(s, power)) if i in group else s for i, s in enumerate(point))
            for group in groups
        ]

    def _follow_outwards(self) -> None:
        """Make the forcing point more extreme, for as long as that raises the level."""
        for power in (1.5, 1.05):
            level = -math.inf
            while self.point and self.level > level:
                level = self.level
                for point in self._stretchings(self.point, power):
                    self(point, self.level)

    def rise_beyond_float64(self) -> float:
        """How much more the threshold may rise where it cannot be computed. Infinite if that is unknown."""
        if self.point is None or self.level == self.safest:
            return 0.0
        point, lower = self.point, self._short_of(self.level, _GROWTH)
        moved = (self._stretchings(point, power) for power in (0.25, 0.5, 0.8, 1.1))
        rise = 0.0
        for quarter, half, inner, outer in zip(*moved, strict=True):
            is_at_end = np.isin(abs(np.concatenate(outer, axis=None)), (SMALLEST, LARGEST)).any()
            overflows = not math.isfinite(self._sides(outer, lower).gap)
            if (is_at_end or overflows) and self._sides(inner, lower).gap < 0 < self._sides(point, lower).gap:
                rise = max(rise, self._extrapolated_rise(quarter, half))
        return rise

    def _extrapolated_rise(self, quarter: Point, half: Point) -> float:
        """From the thresholds at a quarter and at half of the forcing point's exponent.

        One that nears its limit as 1/log T does rises by half as much each time that the exponent doubles.
        One that grows as log log T does rises by the same amount each time.
        """
        failing = self._short_of(self.level, 10 * _MOST_EXTRAPOLATED)
        if not all(self._sides(point, failing).gap > 0 for point in (quarter, half)):
            return math.inf
        first, second = (self._threshold(point, failing) for point in (quarter, half))
        earlier, later = second - first, self.level - second
        if not 0 < later <= _MOST_RATIO_OF_RISES * earlier:
            return math.inf
        rise = later * _MOST_RATIO_OF_RISES / (1 - _MOST_RATIO_OF_RISES)  # The rest of a geometric series.
        return rise if rise <= _MOST_EXTRAPOLATED * abs(self.level) else math.inf

    def _try_the_cuts(self) -> None:
        """Move the forcing point to the end of each range that was cut. A climb would confirm every step."""
        problem = self.inquiry.problem
        for i, name in enumerate(problem.names):
            if self.point and name in problem.cut:
                end = np.array([float(problem.cut[name])])
                self((*self.point[:i], end, *self.point[i + 1 :]), self.level)

    def grows_to_a_cut(self, point: Point) -> str | None:
        """The variable, if any, whose range was cut while the threshold still rises by over the margin."""
        problem = self.inquiry.problem
        lower = self._short_of(self.level, _MARGIN)
        for i, (name, kind) in enumerate(zip(problem.names, problem.kinds, strict=True)):
            if name in problem.cut and point[i][0] > kind.high / 2:
                inner = (*point[:i], kind._project(point[i] / 10), *point[i + 1 :])
                if not problem.admits(inner) or self._sides(inner, lower).gap < 0:
                    return name
        return None

    def needs_the_largest_alphabet(self, point: Point) -> bool:
        """Whether the point, though shrunk, is among the largest that the search tries by default."""
        sizes = self.inquiry.sizes
        return isinstance(sizes, range) and self.inquiry.problem.alphabet(point) > lane_sizes(sizes)[-1] / 2

    def search(self) -> tuple[Refutation, float]:
        """Raise the level until a fresh search fails just beyond it. Return that search, and its level."""
        inquiry, problem = self.inquiry, self.inquiry.problem
        for small in (True, False):
            sizes = lane_sizes(inquiry.sizes, small=small)
            with problem.cheaply():
                maximise(problem, sizes, [Goal(self)], inquiry.rng, inquiry.evaluations // 2)
        self._try_the_cuts()
        maximise_at_extremes(problem, inquiry.sizes, [Goal(self)], inquiry.rng, inquiry.evaluations)
        for _ in range(_RESTARTS):
            self._follow_outwards()
            beyond = self.level + _MARGIN * abs(self.level) + 1e-12
            if math.isfinite(rise := self.rise_beyond_float64()):
                beyond += rise
            self.fix(checked := min(_rounded(beyond, decimal.ROUND_CEILING), self.safest))
            attempt = inquiry.refute(max(100, inquiry.evaluations // 2), self.progress)
            if attempt.witness is None or checked == self.safest:
                break
            point = attempt.witness.point
            lane = Lane(
                problem.alphabet(point) or 2, self, point, max(checked, self(point, checked, is_witness=True))
            )
            climb(problem, lane, inquiry.rng, inquiry.evaluations // (200 if problem.cut else 5))
        self.fix(checked)
        return attempt, checked


def claim_constant(
    claim: Inequality | str,
    *,
    constant: str,
    between: tuple[float, float],
    over: Mapping[str, Any] | None,
    assume: Callable[..., Any] | None,
    sizes: int | Iterable[int] | None,
    evaluations: int | None,
    seed: int,
) -> ConstantReport:
    """`best_constant`, for a claim that is no tail bound."""
    ends = variable("between", tuple(between) if isinstance(between, list) else between)
    if type(ends) is not Real or not 0 < ends.high - ends.low < math.inf:
        raise uo.InputError(f"between must be a finite range (low, high), not {between!r}")
    inquiry = Inquiry(claim, over, assume, sizes, evaluations, seed, constant)
    problem = inquiry.problem
    with quietly(), uo.Progress(f"the constant of {inquiry.subject}", 1.5 * inquiry.evaluations) as progress:
        best = _Thresholds(inquiry, constant, float(ends.low), float(ends.high), progress)
        attempt, checked = best.search()
        fields = inquiry.fields(attempt)
        reason = fields["reason"]
        if best.point:
            is_in_range = best.level < best.safest
            change = "growing" if best.sign > 0 else "falling"
            if is_in_range and math.isinf(best.rise_beyond_float64()):
                reason = reason or f"the constant is still {change} where float64 ends"
            if is_in_range and (name := best.grows_to_a_cut(best.point)):
                end = f"{name} = {problem.cut[name]:,.0f}"
                reason = (
                    reason or f"the constant is still {change} at {end}, beyond which the claim is too costly"
                )
            best.settle(best.point)
            if is_in_range and best.needs_the_largest_alphabet(best.point):
                size = problem.alphabet(best.point)
                reason = (
                    reason or f"the constant is still {change} at {size:,} points; give sizes= to limit them"
                )
            reason = reason or wrongly_read(problem, best.point)

    level = best.level
    if attempt.witness and not reason and checked == best.safest:
        level = math.inf
    elif attempt.witness and not reason:
        reason = "each new search demanded a safer constant; try more evaluations"
    elif reason and best.point is None:
        level = math.nan
    if reason:
        fields |= {"verdict": "inconclusive", "witness": None, "precision": None, "reason": reason}
    forcing = best.point if math.isfinite(level) else None
    return ConstantReport(
        **fields,
        value=best.sign * level,
        direction="least" if best.sign > 0 else "greatest",
        side=("below" if best.sign > 0 else "above") if forcing else None,
        fails_at=best.sign * max(_rounded(level, decimal.ROUND_FLOOR), best.lowest) if forcing else math.nan,
        holds_at=best.sign * checked if fields["verdict"] == "not refuted" else math.nan,
        forced_by=problem.arguments(forcing) if forcing else None,
    )
