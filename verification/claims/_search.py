"""A maximiser for scores that are rough, unbounded, and best at the edge of their domain.

Independent lanes, each with its own alphabet size, keep the best of many adversarial draws. They then climb
by a (1+1) evolution strategy, in rounds that give ever more steps to ever fewer lanes.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.random import Generator

from ._problem import Point
from ._variables import State, Variable

Score: TypeAlias = Callable[[Point, float], float]
"""``score(point, bar)``. A value at or below the bar need not be exact, which spares most of the work."""

SIZES = range(2, 257)

# The lanes' alphabet sizes. Most inequalities are at their tightest on two or three points.
_LANES = (2, 2, 2, 2, 2, 2, 3, 3, 3, 3, 4, 4, 5, 6, 8, 12, 16, 32, 64, 128, 256)
_DRAWING = 0.45
_ROUNDS = ((1.0, 0.3), (0.3, 0.15), (0.1, 0.1))  # The share of lanes that climb, and of the evaluations.


@dataclass
class Lane:
    """The best point so far at one alphabet size."""

    size: int
    point: Point = ()
    score: float = -math.inf
    step: float = 0.3

    def offer(self, point: Point, score: Score) -> bool:
        value = score(point, self.score)
        if not value > self.score:
            return False
        self.point, self.score = point, value
        return True


def draw(kinds: Sequence[Variable], size: int, rng: Generator) -> Point:
    drawn: list[tuple[Variable, State]] = []
    for kind in kinds:
        drawn.append((kind, kind._draw(rng, size, drawn)))
    return tuple(state for _, state in drawn)


def _direction(point: Point, rng: Generator) -> list[State | None]:
    """A step for some of the variables. At times they share it, which keeps Q near P as both move."""
    chosen, together, sparse = rng.integers(len(point)), rng.random() < 0.3, rng.random() < 0.4
    by_shape: dict[tuple[int, ...], State] = {}
    steps: list[State | None] = []
    for i, state in enumerate(point):
        if i != chosen and rng.random() < (0.2 if together else 0.7):
            steps.append(None)
            continue
        if not (together and state.shape in by_shape):
            step = rng.standard_normal(state.shape)
            by_shape[state.shape] = step * (step == step.flat[rng.integers(step.size)]) if sparse else step
        steps.append(by_shape[state.shape])
    return steps


def climb(kinds: Sequence[Variable], lane: Lane, score: Score, rng: Generator, evaluations: int) -> None:
    """Improve the lane's point. A move that succeeds is tried again, twice as long."""
    succeeded, length = False, 0.0
    for _ in range(evaluations):
        if not lane.point:
            lane.offer(draw(kinds, lane.size, rng), score)
            continue
        if not succeeded and rng.random() < 0.1:  # One variable afresh: the way onto and off a face.
            pairs, i = list(zip(kinds, lane.point, strict=True)), int(rng.integers(len(kinds)))
            fresh = kinds[i]._draw(rng, lane.size, pairs[:i] + pairs[i + 1 :])
            lane.offer((*lane.point[:i], fresh, *lane.point[i + 1 :]), score)
            continue
        if not succeeded:
            direction, styles = _direction(lane.point, rng), rng.random(len(kinds))
            length = lane.step * math.exp(rng.normal()) if rng.random() < 0.7 else 10 ** rng.uniform(-3, 0.5)
        moves = zip(kinds, lane.point, direction, styles, strict=True)
        point = tuple(s if d is None else kind._move(s, length * d, style) for kind, s, d, style in moves)
        succeeded = lane.offer(point, score)
        lane.step = math.sqrt(lane.step * length) * 1.3 if succeeded else max(lane.step * 0.95, 1e-9)
        length = min(2 * length, 10)


def maximise(
    kinds: Sequence[Variable],
    sizes: Sequence[int],
    score: Score,
    rng: Generator,
    evaluations: int,
    ceiling: float = math.inf,
) -> Iterator[list[Lane]]:
    """Yield the lanes, best first, after each stage. A lane whose score is at ``ceiling`` climbs no more."""
    spread = np.linspace(0, len(sizes) - 1, len(_LANES)).round().astype(int)
    lanes = [Lane(size) for size in (_LANES if sizes == SIZES else [sizes[i] for i in spread])]
    for i in range(math.ceil(_DRAWING * evaluations)):
        lane = lanes[i % len(lanes)]
        lane.offer(draw(kinds, lane.size, rng), score)
    for lane_share, share in _ROUNDS:
        lanes.sort(key=lambda lane: -lane.score)
        yield lanes
        rising = [lane for lane in lanes if lane.score < ceiling] or lanes
        climbers = rising[: math.ceil(lane_share * len(lanes))]
        for lane in climbers:
            climb(kinds, lane, score, rng, int(share * evaluations / len(climbers)))
    yield sorted(lanes, key=lambda lane: -lane.score)
