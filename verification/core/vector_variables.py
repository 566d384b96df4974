"""Variables with one axis: vectors, sequences and distributions.

Each has an entry for every point of the alphabet, unless it is given a ``size`` of its own. See `variables`
for the methods, and for the role of ``style`` in the draws.
"""

import math
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar, Literal

import numpy as np
from numpy.random import Generator

import ucrlopt as uo
from ucrlopt._util.arrays import Floats
from ucrlopt._util.validation import as_floats, check_integer, row_divisors

from ..arithmetic.high_precision.scalars import exact_distribution
from .variables import (
    Choice,
    OtherStates,
    State,
    Variable,
    entry_span,
    log_uniform,
    random_index,
    random_sign,
    reading_effort,
)

MOST_POINTS = 100_000
"""The greatest length of a vector."""

_LEAST_MASS = 1e-40  # Outside the search for extremes, a smaller share of the largest mass becomes 0.


class _OneAxis(Variable):
    """A variable whose length is ``size``, or the alphabet's size if that is None."""

    size: int | None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.size is not None:
            object.__setattr__(self, "size", check_integer(self.size, "size", most=MOST_POINTS))

    @property
    def _is_on_alphabet(self) -> bool:
        return self.size is None


@dataclass(frozen=True)
class Vector(_OneAxis):
    """An array of floats, such as a function on the alphabet.

    Args:
        low: The least value of an entry.
        high: The greatest value of an entry.
        size: The length. By default there is one entry for each point of the alphabet.

    Examples:
        >>> import verification as vf
        >>> report = vf.check_claim(lambda u: (u.sum(), 2.5), over={"u": vf.Vector(0, 1, size=3)})
        >>> report.witness
        u = [1.0, 1.0, 1.0]
    """

    low: float = -math.inf
    high: float = math.inf
    _: KW_ONLY
    size: int | None = None
    _monotone_share: ClassVar[float] = 0.08  # The share of the draws that are monotone.

    def _draw(self, rng: Generator, size: int, others: OtherStates) -> State:
        size = self.size or size
        nearest_to_zero = min(max(0, self.low), self.high)
        if rng.random() < self._monotone_share:
            height = self._draw_number(rng) - nearest_to_zero
            return self._project(nearest_to_zero + height * _monotone_profile(rng, size))

        peers = _states_of(Vector, size, others)
        style = rng.random()
        if peers and style < 0.25:  # Near another vector, or near a multiple of it.
            noise = random_direction(rng, size) * log_uniform(rng, -9, 0)
            return self._project(peers[-1] * (1 + noise) * (1 if style < 0.12 else rng.standard_normal()))

        profile = _unit_profile(rng, size, _states_of(Distribution, size, others), style)
        start, end, style = self._draw_number(rng), self._draw_number(rng), rng.random()
        if style < 0.25 and self.high - self.low < math.inf:
            start, end = self.low, self.high
        elif style < 0.6:
            start = nearest_to_zero
        elif style < 0.7:
            start = -end
        return self._project(start + (end - start) * profile)

    def _draw_extreme(self, rng: Generator, size: int, others: OtherStates, depth: float) -> State:
        size = self.size or size
        if size < 8 or rng.random() < 0.4:
            return super()._draw_extreme(rng, size, others, depth)
        series = _geometric_series(rng, size)
        if self.high - self.low < math.inf or rng.random() < 0.2:
            series = series / series.max()
        if self.high <= 0:
            series = -series
        return self._project(series if rng.random() < 0.8 else series[::-1].copy())


@dataclass(frozen=True)
class Sequence(Vector):
    """An array whose order matters, such as the lengths of episodes.

    It differs from a `Vector` in that the search tries more monotone arrays, and lengths up to 2,048.

    Args:
        low: The least value of an entry.
        high: The greatest value of an entry.
        size: The length. By default the search chooses it, as it chooses the alphabet's size.
        order: ``"increasing"`` or ``"decreasing"``, with ties allowed, or None.
        whole: Whether the entries are whole numbers. They are still stored as floats.

    Examples:
        >>> import verification as vf
        >>> lengths = vf.Sequence(1, 9, size=2, order="increasing", whole=True)
        >>> vf.check_claim(lambda z: (z[1] / z[0], 8.5), over={"z": lengths}).witness
        z = [1.0, 9.0]
    """

    _: KW_ONLY
    order: Literal["increasing", "decreasing"] | None = None
    whole: bool = False
    _monotone_share = 0.4

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.order not in (None, "increasing", "decreasing"):
            raise uo.InputError(f"order must be 'increasing', 'decreasing' or None, not {self.order!r}")
        if self.whole:
            self._check_whole_ends("a Sequence with whole=True")
        object.__setattr__(self, "_is_continuous", not self.whole)

    def _project(self, state: State) -> State:
        state = super()._project(state.round() if self.whole else state)
        if self.order is None:
            return state
        return np.sort(state) if self.order == "increasing" else np.sort(state)[::-1].copy()


@dataclass(frozen=True, kw_only=True)
class Distribution(_OneAxis):
    """A probability vector. Entries may be exactly 0. Parameters named ``P`` and ``Q`` are this by default.

    Args:
        size: The number of points. By default it is the alphabet's size.

    Examples:
        >>> import verification as vf
        >>> report = vf.check_claim(lambda mu: (mu.min(), 0.499), over={"mu": vf.Distribution()})
        >>> report.witness
        mu = [0.5, 0.5]
    """

    # The methods that project and move also take a matrix whose rows are distributions.
    size: int | None = None
    low = 0.0
    high = 1.0
    _sums_to_one = True

    def _draw(self, rng: Generator, size: int, others: OtherStates) -> State:
        size = self.size or size
        peers = _states_of(Distribution, size, others)
        style = rng.random()
        if peers and rng.random() < 0.5:
            weights = self._weights_near(peers[-1], rng, style)
        elif style < 0.4:  # Uniform on the simplex.
            weights = rng.standard_exponential(size)
        elif style < 0.5:
            weights = np.ones(size)
        else:  # Masses of very different magnitudes.
            weights = np.exp(random_direction(rng, size) * log_uniform(rng, -1 if style < 0.7 else 0.3, 1.4))
        if rng.random() < 0.12:  # On a face of the simplex.
            weights = weights * (rng.permutation(size) >= 1 + random_index(rng, size - 1))
        return self._project(weights)

    def _weights_near(self, peer: State, rng: Generator, style: float) -> State:
        """Return an exponential tilt of ``peer``, a mixture with it, a permutation of it, or itself."""
        size = len(peer)
        if style < 0.75:
            tilt = random_direction(rng, size) * log_uniform(rng, -9 if style < 0.2 else -2.5, 0.7)
            return peer * np.exp(tilt)
        if style < 0.9:
            return peer + log_uniform(rng, -9, 0) * self._draw(rng, size, ())
        return rng.permutation(peer) if style < 0.97 else peer

    def _draw_extreme(self, rng: Generator, size: int, others: OtherStates, depth: float) -> State:
        state = self._draw(rng, size, others)
        is_tiny = rng.random(len(state)) < 0.7
        is_tiny[state.argmax()] = False
        return self._project(np.where(is_tiny, self._draw_extreme_number(rng, depth), state))

    def _project(self, state: State) -> State:
        if state.ndim == 1 and state[state.argmin()] > 0:  # The usual case, in its fastest form.
            return state / np.add.reduce(state)
        state = np.maximum(state, 0)
        totals = state.sum(axis=-1, keepdims=True)
        if totals.all():
            return state / totals
        return self._project(state + (totals == 0))  # A row of zeros becomes uniform.

    def _move(self, state: State, step: State, style: float) -> State:
        if style < 0.85:
            return self._move_smoothly(state, step)
        return self._keep_moderate(state + step / state.shape[-1], state)  # This can enter or leave a face.

    def _move_smoothly(self, state: State, step: State) -> State:
        return self._keep_moderate(state * np.exp(step), state)

    def _keep_moderate(self, moved: State, origin: State) -> State:
        if moved.min() < _LEAST_MASS and not ((origin > 0) & (origin < _LEAST_MASS)).any():
            moved = np.where(moved > _LEAST_MASS * moved.max(axis=-1, keepdims=True), moved, 0)
        return self._project(moved)

    def _complexity(self, state: State) -> float:
        # The largest mass of a row is not counted, since the others imply it.
        return reading_effort(np.sort(state)[..., :-1].ravel().tolist())

    def _drop_points(self, state: State, dropped: range, recipient: int | None) -> State:
        if recipient is not None:
            state = state.copy()
            state[..., recipient] += state[..., dropped].sum(axis=-1)
        return self._project(np.delete(state, dropped, axis=-1))

    def _project_round(self, state: State) -> State:
        # The largest mass takes up the rest, so that the others stay as they are.
        largest = state.argmax()
        state = state.clip(0)
        state[largest] = 0
        state[largest] = round(1 - state.sum(), 15)
        is_valid = state[largest] >= 0 and abs(state.sum() - 1) < 3e-16
        return state if is_valid else self._project(state)

    def _exact_value(self, state: State) -> object:
        return exact_distribution(state)


class ListedDistributions(Choice):
    """One of the distributions that ``over`` lists for P or Q.

    Attributes:
        sizes: Their lengths, which fix the size of the alphabet.
    """

    def __init__(self, distributions: list[Floats]) -> None:
        super().__init__(distributions)
        self._distributions = distributions
        self.sizes = {len(distribution) for distribution in distributions}

    def length(self, state: State) -> int:
        """Return the number of points of the chosen distribution."""
        return len(self._distributions[int(state[0])])

    def _exact_value(self, state: State) -> object:
        return exact_distribution(self._value(state))


def as_distribution(values: object, name: str) -> Floats:
    """Return a normalised copy of a probability vector, or raise an error that calls it ``name``."""
    masses = as_floats(values, name)
    if masses.ndim != 1 or not masses.size:
        raise uo.InputError(f"{name} must be a vector of probabilities, not of shape {masses.shape}")
    if not np.isfinite(masses).all():
        raise uo.InputError(f"{name} contains NaN or infinity")
    if (masses < 0).any():
        raise uo.InputError(f"{name} contains a negative probability")
    divisor = row_divisors(np.asarray(masses.sum()), len(masses))
    if np.isnan(divisor):
        raise uo.InputError(f"{name} must sum to 1, not {masses.sum():g}")
    return masses / divisor


def _states_of(variable_type: type[Variable], size: int, others: OtherStates) -> list[State]:
    """Return the states of the other variables that have this type and this length."""
    return [state for variable, state in others if isinstance(variable, variable_type) and len(state) == size]


def random_direction(rng: Generator, size: int) -> State:
    """Return a vector with entries of order 1: Gaussian, two-valued, zero but for one entry, or with ties."""
    style = rng.random()
    if style < 0.45:
        return rng.standard_normal(size)
    if style < 0.7:
        indicator = np.where(rng.permutation(size) < size // 2, 1.0, 0.0)
        return indicator - 0.5 if style < 0.6 else indicator
    if style < 0.9:
        return random_sign(rng) * (np.arange(size) == random_index(rng, size)).astype(float)
    return np.round(rng.standard_normal(size))


def _unit_profile(rng: Generator, size: int, distributions: list[State], style: float) -> State:
    """Return entries from 0 to 1, which the caller stretches between two numbers."""
    if len(distributions) > 1 and style > 0.7:
        # The log-likelihood ratio and its sign are the functions that best tell two distributions apart.
        log_ratio = np.log((distributions[-1] + 1e-30) / (distributions[-2] + 1e-30))
        profile = random_sign(rng) * (log_ratio if style > 0.8 else np.sign(log_ratio))
    elif 0.25 < style < 0.35:
        profile = np.exp(random_direction(rng, size) * log_uniform(rng, 0, 1))
    else:
        profile = random_direction(rng, size)
    return (profile - profile[profile.argmin()]) / (entry_span(profile) or 1)


def _monotone_profile(rng: Generator, size: int) -> State:
    """Return entries from 0 to 1 that are constant, geometric, or a power of the index."""
    index = np.arange(1.0, size + 1)
    style = rng.random()
    if style < 0.15:
        return np.ones(size)
    if style < 0.55:
        rate = math.log(2) if style < 0.3 else log_uniform(rng, -2, 0.5)
        profile = np.exp(min(rate, 60 / size) * (index - size))
    else:
        power = rng.choice([0.5, 1, 2]) if style < 0.8 else log_uniform(rng, -1, 1)
        profile = (index / size) ** power
    return profile if rng.random() < 0.7 else profile[::-1]


def _geometric_series(rng: Generator, size: int) -> State:
    """Return entries from 1 up that grow by a constant factor, or whose running sums do: 1, 1, 2, 4, …."""
    largest_ratio = 2 ** min(1023 / size, 64)  # So that the last entry is finite.
    ratio = min(largest_ratio, 2 if rng.random() < 0.6 else 1 + log_uniform(rng, -1.5, 1.5))
    powers = ratio ** np.arange(size, dtype=float)
    return powers if rng.random() < 0.3 else np.diff(powers, prepend=0)
