"""A maximiser for scores that are rough, unbounded, and best at the edge of their domain.

Lanes, each with its own score and alphabet size, keep the best of many adversarial draws. They then climb, in
rounds that give ever more steps to ever fewer lanes.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from .arrays import Vector
from .climb import Lane, Score, climb, draw, draw_extreme, press
from .problem import Problem

# The lanes' alphabet sizes. Most inequalities are at their tightest on two or three points.
_SMALL_LANES = (2, 2, 2, 2, 3, 3)
_ALL_LANES = (2, 2, 2, 3, 3, 4, 5, 6, 8, 12, 16, 32, 64, 128, 256)
_LONG_LANES = (16, 64, 256, 512, 1024, 2048)
_DRAWING = 0.3
_DRAWING_EXTREMES = 0.6
_EXTREME_SHARE, _LONG_SHARE = 0.08, 0.02  # Of the evaluations, in `maximise_at_extremes`.
_COSTLY_SHARE = 0.005  # The same, for the far end of a range with which the work grows.
_ROUNDS = ((1.0, 0.3), (0.3, 0.2), (0.1, 0.2))  # The share of lanes that climb, and of the evaluations.


class Goal(NamedTuple):
    """A score, its share of the climbing, and the value from which a lane climbs no more."""

    score: Score
    share: float = 1.0
    ceiling: float = math.inf


def lane_sizes(sizes: Sequence[int], *, small: bool = False) -> list[int]:
    """A size for each lane, from all of ``sizes`` or from their low end. A range stands for the default."""
    usual = _SMALL_LANES if small else _ALL_LANES
    if isinstance(sizes, range):
        return [size for size in usual if size in sizes]
    if small:
        return [sizes[min(size - 2, len(sizes) - 1)] for size in usual]
    places = np.linspace(0, len(sizes) - 1, max(len(usual), min(len(sizes), 32))).round().astype(int)
    return [sizes[place] for place in places]


def maximise(
    problem: Problem,
    sizes: Sequence[int],
    goals: Sequence[Goal],
    rng: Generator,
    evaluations: int,
    *,
    extreme: bool = False,
) -> None:
    """Search with a lane for each of ``sizes`` and each goal. The scores keep what they want to keep."""
    lanes = [[Lane(size, goal.score) for size in sizes] for goal in goals]
    drawing = _DRAWING_EXTREMES if extreme else _DRAWING
    draws, excluded = math.ceil(drawing * evaluations), 0
    for turn in range(draws):
        point = (draw_extreme if extreme and rng.random() < 0.85 else draw)(
            problem.kinds, sizes[turn % len(sizes)], rng
        )
        for group in lanes:
            group[turn % len(sizes)].offer(point)
        excluded += lanes[0][turn % len(sizes)].was_excluded
    for lane in lanes[0] if excluded > draws / 5 else ():
        press(problem, lane, 1, to_extremes=extreme)
    climbing = evaluations * (1 - drawing) / (1 - _DRAWING)
    for lane_share, share in _ROUNDS:
        for goal, group in zip(goals, lanes, strict=True):
            group.sort(key=lambda lane: -lane.value)
            rising = [lane for lane in group if lane.value < goal.ceiling] or group
            climbers = rising[: math.ceil(lane_share * len(group))]
            for lane in climbers:
                climb(problem, lane, rng, round(goal.share * share * climbing / len(climbers)))


def maximise_at_extremes(
    problem: Problem, sizes: Sequence[int], goals: Sequence[Goal], rng: Generator, evaluations: int
) -> None:
    """Spend a tenth of ``evaluations`` on the largest and smallest floats, and on the longest sequences."""
    small = sorted(set(lane_sizes(sizes, small=True)))
    with problem.cheaply():
        if any(kind._extremes() for kind in problem.kinds):
            maximise(problem, small, goals, rng, math.ceil(_EXTREME_SHARE * evaluations), extreme=True)
        if any(isinstance(kind, Vector) and kind._on_alphabet for kind in problem.kinds):
            long = [size for size in _LONG_LANES if size in sizes] or [sizes[-1]]
            maximise(problem, long, goals, rng, math.ceil(_LONG_SHARE * evaluations), extreme=True)
    if problem.cut:
        maximise(problem, small[:1], goals, rng, math.ceil(_COSTLY_SHARE * evaluations))
