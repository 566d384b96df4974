"""Telling a claim that fails from arithmetic that does.

A search for the largest lhs − rhs is also a search for the worst rounding error. Only high precision confirms
a violation. The tests in float64 that are here serve two other ends. They spare most of the high-precision
evaluations. And where a step cannot be redone, they tell plain noise from a failure that may be real.
"""

import math
import warnings
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator

from ..arithmetic.high_precision.precision import HighPrecisionError, NaNComparisonError
from ..arithmetic.high_precision.scalars import ROUNDING_TOLERANCE
from .problem import Imprecise, Point, Precision, Problem
from .sides import Sides
from .variables import LARGEST, Integer, State, Variable, clipped

_EXTREME = 1e10
_LAST_BITS = 2.0**-50
_PRIME = 1_000_003
_RAY = 16

# (step, whether it is relative). Absolute steps expose a small x that was lost in 1 + x or in cos x.
_STEPS = [(step, False) for step in (3e-9, 1e-12, 1e-15, 1e-10, 1e-7)]
_STEPS += [(step, True) for step in (1e-5, 1e-8, 1e-12, 1e-10, 3e-7)]


def _nudged(kind: Variable, state: State, step: float, relative: bool, phase: float) -> State:
    """``state`` moved in a direction that is a hash of each entry, so that ties and zeros survive."""
    if not kind._continuous:
        return state
    code = state.view(np.int64) % _PRIME
    if kind._sums_to_one:  # Two can share a large entry just because small ones were rounded away.
        code = code + (code @ np.arange(1, code.shape[-1] + 1) % _PRIME)[..., None]
    wave = np.sin(phase * (code + 1))
    moved = state + step * (wave + np.sign(wave)) / 2 * (state if relative else state != 0)
    if kind._sums_to_one and step == _LAST_BITS:
        return np.where(
            moved > 1, 2 * state - moved, moved
        )  # A sum that is not quite 1 is part of the noise.
    if kind.low > -math.inf or kind.high < math.inf:
        moved = np.where((moved < kind.low) | (moved > kind.high), 2 * state - moved, moved)
    return kind._project(clipped(moved, -LARGEST, LARGEST))


def _near(problem: Problem, point: Point, step: float, relative: bool, phase: float) -> Point:
    return tuple(
        _nudged(k, state, step, relative, phase) for k, state in zip(problem.kinds, point, strict=True)
    )


def jitter(problem: Problem, point: Point, gap: float, rng: Generator, trials: int, limit: float) -> float:
    """How far the gap moves with the inputs' last bits. It stops early once that is beyond ``limit``."""
    worst = 0.0
    for phase in math.tau * rng.random(trials):
        other = problem.sides(_near(problem, point, _LAST_BITS, True, phase)).gap
        if math.isnan(other):
            return math.inf
        worst = max(worst, 0 if other == gap else abs(other - gap))
        if worst > limit:
            break
    return worst


def _scatter(places: State, gaps: list[float]) -> State:
    """Fourth divided differences, scaled so that each is an estimate of the noise without the trend."""
    windows = sliding_window_view(places, 5)
    weights = 1 / (windows[:, :, None] - windows[:, None, :] + np.eye(5)).prod(axis=2)
    values = sliding_window_view(gaps, 5)
    scatter = abs(np.vecdot(weights, values - values[:, :1])) / np.linalg.norm(weights, axis=1)
    return np.nan_to_num(scatter, posinf=0)


def _noise_levels(problem: Problem, point: Point, rng: Generator) -> Iterator[float]:
    """The noise along short rays from the point. Its median is taken, so that one kink is not noise."""
    if any(kind._continuous for kind in problem.kinds):
        for step, relative in _STEPS:
            # Rounding errors at even spacings can line up, and pass for a trend.
            phase, places = math.tau * rng.random(), np.arange(_RAY) + 0.7 * rng.random(_RAY)
            gaps = [problem.sides(_near(problem, point, k * step, relative, phase)).gap for k in places]
            yield float(np.median(_scatter(places, gaps)))
    for i, (kind, state) in enumerate(zip(problem.kinds, point, strict=True)):
        for fraction in (1000, 700, 500, 300) if type(kind) is Integer else ():
            stride = max(1, abs(state[0]) // fraction)
            inward = stride if state[0] + _RAY * stride <= kind.high else -stride
            places = np.arange(float(_RAY))
            ray = [(*point[:i], kind._project(state + inward * k), *point[i + 1 :]) for k in places]
            gaps = [problem.sides(other).gap for other in ray]
            # A claim may truly jump from one n to the next: blame no more than terms like n log n can lose.
            yield min(_scatter(places, gaps).max(), 1e-14 * abs(state[0]))


def _is_strained(problem: Problem, point: Point) -> bool:
    """Whether the claim overflows or underflows at the point, or calls a solver that warns."""
    with np.errstate(over="raise", under="raise"), warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", DeprecationWarning)
        warnings.simplefilter("ignore", FutureWarning)
        return problem.sides(point).error is not None


def _wraps_round(problem: Problem, point: Point, gap: float) -> bool:
    """Whether the violation goes when ints are given as floats, which do not wrap round."""
    values = problem.values(point)
    floats = {name: float(value) for name, value in values.items() if isinstance(value, int | np.integer)}
    return bool(floats) and problem.sides_at(values | floats).gap < gap / 2


def _stands_in_float64(problem: Problem, point: Point, gap: float, rng: Generator) -> bool:
    """Whether no overflow, and no noise around the point, explains the violation."""
    numbers = abs(np.concatenate([state[state != 0] for state in point]))
    if gap < 1e-14 or _is_strained(problem, point) or _wraps_round(problem, point, gap):
        return False
    if math.isinf(gap):  # Believed only at numbers so moderate that none can have been rounded away.
        return bool(((numbers >= 1e-3) & (numbers <= 100)).all())
    if (numbers < 1e-13).any():  # 1 + x keeps too little of such an x for its noise to be measured.
        return False
    return all(gap > 300 * noise for noise in _noise_levels(problem, point, rng))


def _is_moderate(point: Point) -> bool:
    numbers = abs(np.concatenate(point, axis=None))
    return bool(((numbers == 0) | ((numbers >= 1 / _EXTREME) & (numbers <= _EXTREME))).all())


def is_steady(problem: Problem, point: Point, gap: float, rng: Generator, trials: int) -> bool:
    """Whether a violation outlasts changes in the inputs' last bits. One at an exact tie does not."""
    limit = 0 if math.isinf(gap) else gap / 30
    return jitter(problem, point, gap, rng, trials, limit) <= limit


class Judgement(NamedTuple):
    """What high precision makes of a violation. If both fields are None, rounding explains it."""

    precision: Precision | None = None  # The arithmetic that confirms it.
    step: str | None = None  # The step that could not be redone.


def judge(problem: Problem, point: Point, sides: Sides, rng: Generator) -> Judgement:
    """Redo a violation in high precision."""
    if not sides.relative_gap > ROUNDING_TOLERANCE:
        return Judgement()
    try:
        precision = problem.precisely_fails(point, sides)
    except (NaNComparisonError, Imprecise):
        return Judgement()
    except HighPrecisionError as error:
        return Judgement(step=str(error))
    # A solver gets the inputs in float64, so its error bound counts only if their last bits do not matter.
    if precision == "float64" and not (_is_moderate(point) and may_be_real(problem, point, sides, rng)):
        return Judgement()
    return Judgement(precision)


def may_be_real(problem: Problem, point: Point, sides: Sides, rng: Generator) -> bool:
    """Whether a violation stands up to every test that float64 allows."""
    return is_steady(problem, point, sides.gap, rng, 9) and _stands_in_float64(problem, point, sides.gap, rng)


def confirm(problem: Problem, point: Point, sides: Sides, rng: Generator) -> Precision | None:
    """The arithmetic in which the violation at ``point`` stands, or None."""
    return judge(problem, point, sides, rng).precision
