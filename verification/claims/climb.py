"""Ways to improve one point: rough moves, moves along a ridge, and moves onto a side condition's boundary."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.random import Generator

from .problem import Point, Problem
from .variables import LARGEST, MODERATE, State, Variable, clipped, pick

Score: TypeAlias = Callable[[Point, float], float]
"""``score(point, bar)``, or NaN outside the side condition. At or below the bar it need not be exact."""

_FEW_ENTRIES = 40  # Beyond this, a covariance takes too long to learn.
_MOST_PRESSED = 70
_MOST_PRESSED_TO_EXTREMES = 256


@dataclass
class Lane:
    """The best point so far, for one score and one alphabet size."""

    size: int
    score: Score
    point: Point = ()
    value: float = -math.inf
    step: float = 0.3
    was_excluded: bool = False
    ridge: "_Ridge | None" = None

    def offer(self, point: Point) -> bool:
        """Whether the point is better, in which case the lane moves there."""
        value = self.score(point, self.value)
        self.was_excluded = math.isnan(value)
        if not value > self.value:
            return False
        self.point, self.value = point, value
        return True


def draw(kinds: Sequence[Variable], size: int, rng: Generator) -> Point:
    drawn: list[tuple[Variable, State]] = []
    for kind in kinds:
        drawn.append((kind, kind._draw(rng, size, drawn)))
    return tuple(state for _, state in drawn)


def draw_extreme(kinds: Sequence[Variable], size: int, rng: Generator) -> Point:
    """A point at which at least one variable is extreme, if any can be. Often they are equally so."""
    able = [i for i, kind in enumerate(kinds) if kind._extremes()]
    chosen = able[pick(rng, len(able))] if able else None
    depths = 1.15 * rng.random(len(kinds))  # A depth of 1 or more is the very end of the range.
    if rng.random() < 0.4:
        depths[:] = depths[0]
    drawn: list[tuple[Variable, State]] = []
    for i, kind in enumerate(kinds):
        if i == chosen or (i in able and rng.random() < 0.4):
            drawn.append((kind, kind._draw_extreme(rng, size, drawn, float(depths[i]))))
        else:
            drawn.append((kind, kind._draw(rng, size, drawn)))
    return tuple(state for _, state in drawn)


def _direction(point: Point, rng: Generator) -> list[State | None]:
    """A step for some of the variables. At times they share it, which keeps Q near P as both move."""
    chosen = pick(rng, len(point))
    together = rng.random() < 0.3
    sparse = rng.random() < 0.4
    by_shape: dict[tuple[int, ...], State] = {}
    steps: list[State | None] = []
    for i, state in enumerate(point):
        if i != chosen and rng.random() < (0.2 if together else 0.7):
            steps.append(None)
            continue
        if not (together and state.shape in by_shape):
            step = rng.standard_normal(state.shape)
            by_shape[state.shape] = step * (step == step.flat[pick(rng, step.size)]) if sparse else step
        steps.append(by_shape[state.shape])
    return steps


def _last_admitted(problem: Problem, along: Callable[[float], Point], out: float, halvings: int) -> float:
    """By bisection, how far the side condition holds on a path that it holds on at 0, and not at ``out``."""
    inside = 0.0
    for _ in range(halvings):
        middle = (inside + out) / 2
        inside, out = (middle, out) if problem.admits(along(middle)) else (inside, middle)
    return inside


def _wander(problem: Problem, lane: Lane, rng: Generator, evaluations: int) -> int:
    """A (1+1) evolution strategy of many scales. It returns how often it left the side condition."""
    kinds, succeeded, length, blocked = problem.kinds, False, 0.0, 0

    def moved(distance: float) -> Point:
        moves = zip(kinds, lane.point, direction, styles, strict=True)
        return tuple(s if d is None else kind._move(s, distance * d, style) for kind, s, d, style in moves)

    for _ in range(evaluations):
        if not lane.point:
            lane.offer(draw(kinds, lane.size, rng))
            continue
        if not succeeded and rng.random() < 0.1:  # One variable afresh: the way onto and off a face.
            pairs, i = list(zip(kinds, lane.point, strict=True)), pick(rng, len(kinds))
            fresh = kinds[i]._draw(rng, lane.size, pairs[:i] + pairs[i + 1 :])
            lane.offer((*lane.point[:i], fresh, *lane.point[i + 1 :]))
            continue
        if not succeeded:  # A move that succeeds is tried again, twice as long.
            direction, styles = _direction(lane.point, rng), rng.random(len(kinds)).tolist()
            length = (
                lane.step * math.exp(rng.normal()) if rng.random() < 0.6 else 10 ** (3.5 * rng.random() - 3)
            )
        succeeded = lane.offer(moved(length))
        blocked += lane.was_excluded
        lane.step = math.sqrt(lane.step * length) * 1.3 if succeeded else max(lane.step * 0.95, 1e-9)
        length = min(2 * length, 10)
    return blocked


class _Ridge:
    """The (1+1)-CMA-ES of Arnold and Hansen (2012), which learns the directions of ridges and boundaries.

    Attributes:
        factor: (n, n), for n entries in all. A step is ``scale * factor @ z``, for a standard normal z.
        path: (n,), the faded sum of the steps that succeeded.
        normal: (n,), the faded mean of the steps that left the side condition.
    """

    def __init__(self, kinds: Sequence[Variable], point: Point) -> None:
        ends = np.cumsum([0, *(state.size for state in point)]).tolist()
        self.shapes = [state.shape for state in point]
        self.parts = [slice(start, end) for start, end in itertools.pairwise(ends)]
        self.factor = np.eye(ends[-1])
        self.path = np.zeros(ends[-1])
        self.normal = np.zeros(ends[-1])
        self.scale = 0.1
        self.success_rate = 2 / 11
        for i in range(1, len(point)):  # A variable that is close to the one before moves with it.
            if kinds[i] == kinds[i - 1] and point[i].shape == point[i - 1].shape:
                apart = abs(point[i] - point[i - 1]) / (abs(point[i]) + abs(point[i - 1]) + 1e-300)
                if (largest := float(apart.max())) < 0.1:
                    self.factor[self.parts[i]] *= max(3 * largest, 1e-7)
                    self.factor[self.parts[i]] += self.factor[self.parts[i - 1]]

    def advance(self, kinds: Sequence[Variable], lane: Lane, rng: Generator) -> None:
        entries = len(self.path)
        shape = self.factor.dot(rng.standard_normal(entries))
        step = self.scale * shape
        moves = zip(kinds, lane.point, self.parts, strict=True)
        succeeded = lane.offer(tuple(kind._slide(s, step[part].reshape(s.shape)) for kind, s, part in moves))
        if lane.was_excluded:
            self.normal += (shape - self.normal) / (entries + 2)
            self._stretch(self.normal, lambda _: -0.3 / (entries + 2))
            return
        self.success_rate += (succeeded - self.success_rate) / 12
        self.scale = min(self.scale * math.exp((11 * self.success_rate - 2) / (9 + 4.5 * entries)), 2)
        if succeeded:
            fading, rate = 2 / (entries + 2), 3 / (entries**2 + 6)
            self.path = (1 - fading) * self.path + math.sqrt(fading * (2 - fading)) * shape
            self._stretch(self.path, lambda square: math.sqrt(1 + rate * square / (1 - rate)) - 1)
            self.factor *= math.sqrt(1 - rate)

    def _stretch(self, direction: State, growth: Callable[[float], float]) -> None:
        """Lengthen the steps along a direction, by a function of its squared length in the steps' units."""
        try:
            whitened = np.linalg.solve(self.factor, direction)
        except np.linalg.LinAlgError:
            self.scale = 0
            return
        if 0 < (square := float(whitened.dot(whitened))) < math.inf:
            self.factor += growth(square) / square * direction[:, None] * whitened


def _press_entry(problem: Problem, point: Point, i: int, entry: int, sign: int, limit: float) -> Point:
    """The point with one entry moved as far as the side condition lets it go, if it stops it at all."""
    kind, state = problem.kinds[i], point[i]

    def along(distance: float) -> Point:
        moved = state.copy()
        moved.flat[entry] += sign * distance
        return (*point[:i], kind._project(clipped(moved, -LARGEST, LARGEST)), *point[i + 1 :])

    room = min(kind.high - state.flat[entry] if sign > 0 else state.flat[entry] - kind.low, limit)
    if problem.admits(end := along(room)):
        return end if room < limit else point
    reach = min(room, float(abs(state.flat[: entry + 1]).max()) or 1)
    while reach < room and problem.admits(along(reach)):
        reach = min(8 * reach, room)
    return along(_last_admitted(problem, along, reach, 20))


def press(problem: Problem, lane: Lane, sign: int, *, to_extremes: bool = False) -> None:
    """Move each entry in turn to the boundary. This reaches corners at which many conditions bind at once."""
    most, limit = (_MOST_PRESSED_TO_EXTREMES, LARGEST) if to_extremes else (_MOST_PRESSED, MODERATE)
    for i, start in enumerate(point := lane.point):
        for entry in range(start.size if start.size <= most else 0):
            lane.offer(point := _press_entry(problem, point, i, entry, sign, limit))
        point = lane.point


def climb(problem: Problem, lane: Lane, rng: Generator, evaluations: int) -> None:
    """Improve the lane's point, by each way that suits it."""
    is_small = bool(lane.point) and sum(state.size for state in lane.point) <= _FEW_ENTRIES
    rough = evaluations // 2 if is_small else evaluations
    if _wander(problem, lane, rng, rough) > rough / 10:
        press(problem, lane, 1 if rng.random() < 0.6 else -1)
    if lane.ridge and lane.ridge.shapes != [state.shape for state in lane.point]:
        lane.ridge = None  # A fresh draw of a model has changed its number of actions.
    for _ in range(evaluations - rough):
        if lane.ridge is None or lane.ridge.scale < 1e-9:
            lane.ridge = _Ridge(problem.kinds, lane.point)
        lane.ridge.advance(problem.kinds, lane, rng)
