"""Tests in float64 of whether rounding explains a violation.

A search for the largest gap lhs − rhs is also a search for the worst rounding error. Only high precision
confirms a violation, so nothing here can refute a claim. These tests have three other uses. They keep the
search away from noise. They spare most of the slow high-precision evaluations. And where a step cannot be
redone in high precision, they tell plain noise from a failure that may be real.

Each test perturbs the point a little, and watches the gap. A true violation barely moves.
"""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator

from ucrlopt._util.arrays import Bools, Floats

from .domain import Point, replace_state
from .variables import LARGEST_FLOAT, Integer, State, Variable, clip

_LAST_BITS = 2.0**-50
_STABLE_SHARE = 1 / 30  # The most that a change in the last bits may move a stable gap.
_CLEAR_OF_NOISE = 300  # How many times the noise along a ray a gap must be.
_LEAST_MEASURABLE_GAP = 1e-14  # A smaller gap may be the rounding error of terms near 1.
_LEAST_MEASURABLE_ENTRY = 1e-13  # 1 + x keeps too little of a smaller x for its noise to be measured.
_HASH_MODULUS = 1_000_003
_POINTS_ON_RAY = 16

# The spacings of the points on a ray. An absolute step exposes a small x that was lost in 1 + x or in cos x.
_ABSOLUTE_STEPS = (3e-9, 1e-12, 1e-15, 1e-10, 1e-7)
_RELATIVE_STEPS = (1e-5, 1e-8, 1e-12, 1e-10, 3e-7)
_INTEGER_STEP_DIVISORS = (1000, 700, 500, 300)


class NoiseEstimator:
    """Measures the rounding noise in a gap.

    Args:
        variables: The variables of the points.
        gap_at: The gap at a point. It may be an array, such as one gap for each outcome of a random draw.
            `noise` and `is_stable` then answer for each entry.
        rng: The source of the perturbations.
    """

    def __init__(
        self, variables: Sequence[Variable], gap_at: Callable[[Point], float | Floats], rng: Generator
    ) -> None:
        self._variables = variables
        self._gap_at = gap_at
        self._rng = rng

    def is_stable(self, point: Point, gap: float | Floats, trials: int) -> Bools:
        """Return whether a positive gap outlasts changes in the last bits. One at an exact tie does not."""
        limit = np.where(np.isinf(gap), 0, _STABLE_SHARE * gap)
        return self.noise(point, gap, trials, stop_above=limit) <= limit

    def noise(
        self,
        point: Point,
        gap: float | Floats,
        trials: int,
        *,
        step: float = _LAST_BITS,
        stop_above: float | Floats = math.inf,
    ) -> Floats:
        """Return the most that the gap moves when the point is perturbed. It is infinite if it becomes NaN.

        Args:
            point: The point.
            gap: The gap there.
            trials: The number of perturbations.
            step: Their size, relative to each entry. By default they change the last few bits.
            stop_above: The trials end early once the noise exceeds this.
        """
        noise = np.zeros(np.shape(gap))
        for phase in math.tau * self._rng.random(trials):
            other = self._gap_at(self._perturb(point, step, phase, is_relative=True))
            change = np.where(other == gap, 0, np.fmin(np.abs(other - gap), math.inf))
            noise = np.maximum(noise, change)
            if (noise > stop_above).all():
                break
        return noise

    def exceeds_nearby_noise(self, point: Point, gap: float) -> bool:
        """Return whether one gap is far above the noise along short rays from the point, at many scales.

        This sees errors that `is_stable` misses, such as the digits of x that are lost in 1 + x.
        """
        magnitudes = abs(np.concatenate([state[state != 0] for state in point]))
        if gap < _LEAST_MEASURABLE_GAP:
            return False
        if math.isinf(gap):  # It is believed only at numbers so moderate that none was rounded away.
            return bool(((magnitudes >= 1e-3) & (magnitudes <= 100)).all())
        if (magnitudes < _LEAST_MEASURABLE_ENTRY).any():
            return False
        return all(gap > _CLEAR_OF_NOISE * noise for noise in self._noise_along_rays(point))

    def _noise_along_rays(self, point: Point) -> Iterator[float]:
        if any(variable._is_continuous for variable in self._variables):
            for step in _ABSOLUTE_STEPS:
                yield self._noise_along_ray(point, step, is_relative=False)
            for step in _RELATIVE_STEPS:
                yield self._noise_along_ray(point, step, is_relative=True)
        for index, variable in enumerate(self._variables):
            if type(variable) is Integer:
                for divisor in _INTEGER_STEP_DIVISORS:
                    yield self._noise_along_integer(point, index, divisor)

    def _noise_along_ray(self, point: Point, step: float, *, is_relative: bool) -> float:
        phase = math.tau * self._rng.random()
        # The spacing is uneven, because rounding errors at even spacings can line up and pass for a trend.
        places = np.arange(_POINTS_ON_RAY) + 0.7 * self._rng.random(_POINTS_ON_RAY)
        ray = [self._perturb(point, place * step, phase, is_relative=is_relative) for place in places]
        # The median is taken so that one kink does not count as noise.
        return float(np.median(self._detrended_gaps(places, ray)))

    def _noise_along_integer(self, point: Point, index: int, divisor: int) -> float:
        variable, state = self._variables[index], point[index]
        step = max(1, abs(state[0]) // divisor)
        if state[0] + _POINTS_ON_RAY * step > variable.high:
            step = -step
        places = np.arange(_POINTS_ON_RAY, dtype=float)
        ray = [replace_state(point, index, variable._project(state + step * place)) for place in places]
        # A claim may truly jump from one n to the next. So the noise is capped at the rounding error of a
        # term such as log n!, which is about 1e-16 n log n.
        return min(self._detrended_gaps(places, ray).max(), 1e-14 * abs(state[0]))

    def _detrended_gaps(self, places: Floats, ray: list[Point]) -> Floats:
        """Return an estimate of the noise for each five neighbours on a ray, which lie at ``places``.

        It is the fourth divided difference of their gaps, which cancels any cubic trend. Its weights are
        scaled to unit norm, so that independent errors keep their size.
        """
        windows = sliding_window_view(places, 5)
        weights = 1 / (windows[:, :, None] - windows[:, None, :] + np.eye(5)).prod(axis=2)
        gaps = sliding_window_view(np.array([self._gap_at(point) for point in ray]), 5)
        differences = abs(np.vecdot(weights, gaps - gaps[:, :1])) / np.linalg.norm(weights, axis=1)
        return np.nan_to_num(differences, posinf=0)

    def _perturb(self, point: Point, step: float, phase: float, *, is_relative: bool) -> Point:
        pairs = zip(self._variables, point, strict=True)
        return tuple(_perturb_state(variable, state, step, phase, is_relative) for variable, state in pairs)


def _perturb_state(variable: Variable, state: State, step: float, phase: float, is_relative: bool) -> State:
    """Return the state with each entry moved by half a ``step`` to a whole one, either way.

    An entry's move is a hash of its value and of the random angle ``phase``. So equal entries stay equal.
    Zeros do not move.
    """
    if not variable._is_continuous:
        return state
    hashes = state.view(np.int64) % _HASH_MODULUS
    if variable._sums_to_one:
        # The whole row enters the hash. Two rows can share a large mass just because small ones rounded away.
        row_hashes = hashes @ np.arange(1, hashes.shape[-1] + 1) % _HASH_MODULUS
        hashes = hashes + row_hashes[..., None]
    wave = np.sin(phase * (hashes + 1))
    moved = state + step * (wave + np.sign(wave)) / 2 * (state if is_relative else state != 0)
    if variable._sums_to_one and step == _LAST_BITS:
        # The row is not normalised again, because a sum that is not quite 1 is part of the noise.
        return np.where(moved > 1, 2 * state - moved, moved)
    if variable.low > -math.inf or variable.high < math.inf:  # An entry that leaves its range is reflected.
        moved = np.where((moved < variable.low) | (moved > variable.high), 2 * state - moved, moved)
    return variable._project(clip(moved, -LARGEST_FLOAT, LARGEST_FLOAT))
