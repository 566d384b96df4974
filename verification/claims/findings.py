"""From the point that a search stopped at to one that is worth printing."""

import bisect
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from numpy.random import Generator

from ..arithmetic.high_precision.scalars import ROUNDING_TOLERANCE
from .climb import Lane, climb, draw
from .problem import Point, Precision, Problem
from .rounding import confirm, is_steady, jitter
from .shrink import shrink
from .sides import Sides

STEADY = 1e-8
"""The most that rounding may move the ratio at a point that is reported as the tightest."""

_SHORTLISTED = 40
_VISIBLE = 1e-3  # A relative gap that a reader can check with a calculator.
_LEGIBLE = 1e-5  # One that shows in six digits.
_PATIENCE = 4  # Rounds of climbing, within which a violation must grow.


class Finding(NamedTuple):
    """A point worth reporting, on one ``link`` of a chain. ``precision`` confirmed a violation there."""

    point: Point
    sides: Sides
    link: int | None = None
    precision: Precision | None = None

    def is_steady(self, problem: Problem, rng: Generator) -> bool:
        """Whether the ratio of the sides is clear of rounding noise."""
        limit = STEADY * self.sides.size
        return jitter(problem, self.point, self.sides.gap, rng, 8, limit) <= limit


class Shortlist:
    """The findings with the highest scores."""

    def __init__(self) -> None:
        self._entries: list[tuple[float, Finding]] = []

    def add(self, score: float, finding: Finding) -> None:
        bisect.insort(self._entries, (score, finding), key=lambda entry: -entry[0])
        del self._entries[_SHORTLISTED:]

    def best(self, problem: Problem, rng: Generator) -> Finding | None:
        """The first that is clear of rounding noise."""
        for _, finding in self._entries:
            problem.link = finding.link
            if finding.is_steady(problem, rng):
                return finding
        return None


def closeness(sides: Sides) -> float:
    """The relative gap near a tie. Far from one it is half the log of the ratio, which never levels off."""
    if (gap := sides.relative_gap) > -0.5:
        return math.atanh(min(gap, 0.99))
    if sides.lhs <= 0 <= sides.rhs:
        return -2000 - math.log(-sides.gap)  # There is no ratio, so the gap must guide.
    return -abs(math.log(abs(sides.lhs)) - math.log(abs(sides.rhs))) / 2


def simplest_tight(
    problem: Problem,
    tightest: Finding,
    sizes: Sequence[int],
    rng: Generator,
    evaluations: int,
    is_apart: Callable[[Point], bool],
) -> Finding:
    """A simpler point whose ratio is the same to five digits, and which is no more trivial."""
    least = closeness(tightest.sides) - 2e-6
    must_be_apart = is_apart(tightest.point)

    def as_tight(point: Point) -> bool:
        sides = problem.admitted(point)
        if (
            sides is None
            or not 0 < sides.size < math.inf
            or not least <= closeness(sides) <= ROUNDING_TOLERANCE
        ):
            return False
        return (is_apart(point) or not must_be_apart) and Finding(point, sides).is_steady(problem, rng)

    point = shrink(problem.kinds, tightest.point, sizes, as_tight, attempts=evaluations // 30)
    return Finding(point, problem.sides(point), tightest.link)


def _clearer(
    problem: Problem, witness: Finding, sizes: Sequence[int], rng: Generator, evaluations: int
) -> Finding:
    """A witness with finite sides that differ visibly, if a short search finds one."""
    # On many points a wide margin pays for dropping some.
    enough = _VISIBLE if problem.alphabet(witness.point) <= 3 else 1

    def visibility(point: Point, bar: float) -> float:
        nonlocal witness
        if (sides := problem.admitted(point)) is None:
            return math.nan
        score = min(sides.relative_gap, 10 * enough) if math.isfinite(sides.gap) else -math.inf
        if not score > max(bar, ROUNDING_TOLERANCE):
            return score if score <= ROUNDING_TOLERANCE else -math.inf
        if math.isinf(witness.sides.gap) or score > 1.5 * witness.sides.relative_gap:
            if not (precision := confirm(problem, point, sides, rng)):
                return -math.inf
            witness = Finding(point, sides, witness.link, precision)
        return score

    lane = Lane(problem.alphabet(witness.point) or sizes[0], visibility)
    if math.isinf(witness.sides.gap):
        for _ in range(evaluations):
            lane.offer(draw(problem.kinds, lane.size, rng))
    else:
        lane.point, lane.value = witness.point, witness.sides.relative_gap
    history = [-math.inf] * _PATIENCE
    while history[-_PATIENCE] * 1.5 < lane.value < enough and len(history) < 8 * _PATIENCE:
        history.append(lane.value)
        climb(problem, lane, rng, evaluations // 4)
    return witness


def polished(
    problem: Problem, witness: Finding, sizes: Sequence[int], rng: Generator, evaluations: int
) -> Finding:
    """The witness made clearer, then shrunk. Only the result needs confirming, so that is tried first."""
    witness = _clearer(problem, witness, sizes, rng, evaluations // 25)
    least = min(witness.sides.relative_gap / 4, _VISIBLE if witness.sides.relative_gap > 0.01 else _LEGIBLE)

    def fails_visibly(point: Point) -> Sides | None:
        sides = problem.admitted(point)
        if sides is None or not sides.relative_gap >= least:
            return None
        return sides if math.isfinite(sides.gap) or math.isinf(witness.sides.gap) else None

    def seems_to_fail(point: Point) -> bool:
        sides = fails_visibly(point)
        return sides is not None and is_steady(problem, point, sides.gap, rng, 1)

    def confirmed(point: Point) -> Finding | None:
        sides = fails_visibly(point)
        precision = confirm(problem, point, sides, rng) if sides else None
        if sides and precision in ("mpmath", witness.precision):
            return Finding(point, sides, witness.link, precision)
        return None

    def shrunk(keeps: Callable[[Point], object]) -> Finding | None:
        attempts = max(200, evaluations // 5)
        return confirmed(shrink(problem.kinds, witness.point, sizes, lambda p: bool(keeps(p)), attempts))

    quickly = shrunk(seems_to_fail) if seems_to_fail(witness.point) else None
    return quickly or shrunk(confirmed) or witness
