"""Variables with many entries: vectors, sequences and distributions."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.random import Generator

import ucrlopt as uo

from ..arithmetic.high_precision.scalars import exact_distribution
from ..core.inputs import count
from .functions import span
from .variables import Choice, Earlier, State, Variable, decades, pick, sign

MOST_POINTS = 100_000
LONGEST_SEQUENCE = 2048  # By default. Doubling takes about this many steps to cross all of float64.
_LEAST_MASS = 1e-40  # Relative to the largest, in the usual search.


def pattern(rng: Generator, size: int) -> State:
    """A direction with entries of order 1: generic, two-valued, a spike, or with ties."""
    style = rng.random()
    if style < 0.45:
        return rng.standard_normal(size)
    if style < 0.7:
        return np.where(rng.permutation(size) < size // 2, 1.0, 0.0) - 0.5 * (style < 0.6)
    if style < 0.9:
        return sign(rng) * (np.arange(size) == pick(rng, size)).astype(float)
    return np.round(rng.standard_normal(size))


def _trend(rng: Generator, size: int) -> State:
    """Entries from 0 to 1 in which order matters: constant, geometric, or a power of the index."""
    steps, style = np.arange(1.0, size + 1), rng.random()
    if style < 0.15:
        return np.ones(size)
    if style < 0.55:
        rate = math.log(2) if style < 0.3 else decades(rng, -2, 0.5)
        trend = np.exp(min(rate, 60 / size) * (steps - size))
    else:
        trend = (steps / size) ** (rng.choice([0.5, 1, 2]) if style < 0.8 else decades(rng, -1, 1))
    return trend if rng.random() < 0.7 else trend[::-1]


def _geometric(rng: Generator, size: int) -> State:
    """Entries from 1 up that grow by a constant factor, or whose running sums do, such as 1, 1, 2, 4, …."""
    steepest = 2 ** min(1023 / size, 64)
    ratio = min(steepest, 2 if rng.random() < 0.6 else 1 + decades(rng, -1.5, 1.5))
    powers = ratio ** np.arange(size, dtype=float)
    return powers if rng.random() < 0.3 else np.diff(powers, prepend=0)


class _Array(Variable):
    size: int | None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.size is not None:
            object.__setattr__(self, "size", count(self.size, "size", 1, MOST_POINTS))

    @property
    def _on_alphabet(self) -> bool:
        return self.size is None


@dataclass(frozen=True)
class Vector(_Array):
    """An array with entries from ``low`` to ``high``: one for each point of the alphabet, or ``size``."""

    low: float = -math.inf
    high: float = math.inf
    _: KW_ONLY
    size: int | None = None
    _trending: ClassVar[float] = 0.08  # The share of draws that follow a `_trend`.

    def _draw(self, rng: Generator, size: int, earlier: Earlier) -> State:
        size = self.size or size
        if rng.random() < self._trending:
            origin = min(max(0, self.low), self.high)
            return self._project(origin + (self._number(rng) - origin) * _trend(rng, size))
        laws = [state for kind, state in earlier if isinstance(kind, Distribution) and len(state) == size]
        peers = [state for kind, state in earlier if isinstance(kind, Vector) and len(state) == size]
        style = rng.random()
        if peers and style < 0.25:
            noise = pattern(rng, size) * decades(rng, -9, 0)
            return self._project(peers[-1] * (1 + noise) * (1 if style < 0.12 else rng.standard_normal()))
        if len(laws) > 1 and style > 0.7:  # The functions that best tell two distributions apart.
            log_ratio = np.log((laws[-1] + 1e-30) / (laws[-2] + 1e-30))
            shape = sign(rng) * (log_ratio if style > 0.8 else np.sign(log_ratio))
        elif 0.25 < style < 0.35:
            shape = np.exp(pattern(rng, size) * decades(rng, 0, 1))
        else:
            shape = pattern(rng, size)
        shape = (shape - shape[shape.argmin()]) / (span(shape) or 1)
        start, end, style = self._number(rng), self._number(rng), rng.random()
        if style < 0.25 and self.high - self.low < math.inf:
            start, end = self.low, self.high
        elif style < 0.6:
            start = min(max(0, self.low), self.high)
        elif style < 0.7:
            start = -end
        return self._project(start + (end - start) * shape)

    def _draw_extreme(self, rng: Generator, size: int, earlier: Earlier, depth: float) -> State:
        size = self.size or size
        if size < 8 or rng.random() < 0.4:
            return super()._draw_extreme(rng, size, earlier, depth)
        series = _geometric(rng, size) * (1 if self.high > 0 else -1)
        if self.high - self.low < math.inf or rng.random() < 0.2:
            series = series / series.max() if self.high > 0 else -series / series.min()
        return self._project(series if rng.random() < 0.8 else series[::-1].copy())


@dataclass(frozen=True)
class Sequence(Vector):
    """An array whose order matters, with entries from ``low`` to ``high``.

    Its length is ``size``, or else each of the sizes searched, as for a `Vector`. With ``order`` it is
    ``"increasing"`` or ``"decreasing"``, ties allowed, and with ``whole`` its entries are whole numbers,
    held as floats.
    """

    _: KW_ONLY
    order: Literal["increasing", "decreasing"] | None = None
    whole: bool = False
    _trending = 0.4

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.order not in (None, "increasing", "decreasing"):
            raise uo.InputError(f"order must be 'increasing', 'decreasing' or None, not {self.order!r}")
        for end in filter(math.isfinite, (self.low, self.high) if self.whole else ()):
            count(end, "an end of a whole Sequence", -(2**53), 2**53)
        object.__setattr__(self, "_continuous", not self.whole)

    def _project(self, state: State) -> State:
        state = super()._project(state.round() if self.whole else state)
        if self.order is None:
            return state
        return np.sort(state) if self.order == "increasing" else np.sort(state)[::-1].copy()


@dataclass(frozen=True, kw_only=True)
class Distribution(_Array):
    """A probability vector on the alphabet, or on ``size`` points. Entries may be exactly 0."""

    size: int | None = None
    low = 0.0
    high = 1.0
    _sums_to_one = True

    def _without(self, state: State, dropped: range, heir: int | None) -> State:
        if heir is not None:
            state = state + state[..., dropped].sum(axis=-1, keepdims=True) * (
                np.arange(len(state.T)) == heir
            )
        return self._project(np.delete(state, dropped, axis=-1))

    def _draw(self, rng: Generator, size: int, earlier: Earlier) -> State:
        size = self.size or size
        peers = [state for kind, state in earlier if isinstance(kind, Distribution) and len(state) == size]
        style = rng.random()
        if peers and rng.random() < 0.5:
            if style < 0.75:
                tilt = pattern(rng, size) * decades(rng, -9 if style < 0.2 else -2.5, 0.7)
                weights = peers[-1] * np.exp(tilt)
            elif style < 0.9:
                weights = peers[-1] + decades(rng, -9, 0) * self._draw(rng, size, ())
            else:
                weights = rng.permutation(peers[-1]) if style < 0.97 else peers[-1]
        elif style < 0.4:
            weights = rng.standard_exponential(size)
        elif style < 0.5:
            weights = np.ones(size)
        else:
            weights = np.exp(pattern(rng, size) * decades(rng, -1 if style < 0.7 else 0.3, 1.4))
        if rng.random() < 0.12:
            weights = weights * (rng.permutation(size) >= 1 + pick(rng, size - 1))
        return self._project(weights)

    def _project(self, state: State) -> State:
        if state.ndim == 1 and state[state.argmin()] > 0:
            return state / np.add.reduce(state)
        state = np.maximum(state, 0)
        total = state.sum(axis=-1, keepdims=True)
        return state / total if total.all() else self._project(state + (total == 0))

    def _bounded(self, moved: State, origin: State) -> State:
        """Masses that a move makes tiny become 0, unless its ``origin`` has such masses already."""
        if moved.min() < _LEAST_MASS and not ((origin > 0) & (origin < _LEAST_MASS)).any():
            moved = np.where(moved > _LEAST_MASS * moved.max(axis=-1, keepdims=True), moved, 0)
        return self._project(moved)

    def _draw_extreme(self, rng: Generator, size: int, earlier: Earlier, depth: float) -> State:
        state = self._draw(rng, size, earlier)
        is_small = rng.random(len(state)) < 0.7
        is_small[state.argmax()] = False
        return self._project(np.where(is_small, self._extreme_number(rng, depth), state))

    def _tidy(self, state: State) -> State:
        state, largest = state.clip(0), state.argmax()
        state[largest] = 0
        state[largest] = round(1 - state.sum(), 15)
        return state if state[largest] >= 0 and abs(state.sum() - 1) < 3e-16 else self._project(state)

    def _move(self, state: State, step: State, style: float) -> State:
        return self._bounded(state * np.exp(step) if style < 0.85 else state + step / state.shape[-1], state)

    def _slide(self, state: State, step: State) -> State:
        return self._bounded(state * np.exp(step), state)

    def _written(self, state: State) -> list[float]:
        return sorted(state.tolist())[:-1]  # The others imply the largest.

    def _precise(self, state: State) -> Any:
        return exact_distribution(state)


class ListedLaws(Choice):
    """One of the distributions that are listed for P or Q. A list of numbers is a single distribution."""

    def __init__(self, name: str, given: Any) -> None:
        try:
            laws = [np.array(law, dtype=float) for law in (given if np.ndim(given[0]) else [given])]
        except (TypeError, ValueError):
            laws = []
        if not laws or not all(
            law.ndim == 1 and (law >= 0).all() and abs(law.sum() - 1) < 1e-6 for law in laws
        ):
            raise uo.InputError(
                f"{name} is a distribution, so over[{name!r}] must list probabilities that sum to 1, or "
                f"several such lists, not {given!r}. For a list of numbers to try, use another name"
            )
        super().__init__([law if abs(law.sum() - 1) < 1e-15 else law / law.sum() for law in laws])
        self.sizes = {len(law) for law in laws}

    def _precise(self, state: State) -> Any:
        return exact_distribution(self._value(state))
