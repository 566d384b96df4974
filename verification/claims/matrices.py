"""Variables with two axes: stochastic matrices, and matrices of any entries."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

import ucrlopt as uo

from ..arithmetic.high_precision.scalars import exact_distribution, to_exact, to_real
from ..core.inputs import count
from .arrays import Distribution, Vector, pattern
from .variables import Earlier, State, Variable, clipped, decades, pick

LAW = Distribution()
_MOST_ROWS = 1000
_LARGEST_FACTOR = 1e152


def stochastic_rows(rng: Generator, shape: tuple[int, ...]) -> State:
    """Weights for rows over the first axis' states: dense, sparse or deterministic, and often lazy."""
    states, style = shape[-1], rng.random()
    stay = np.eye(states).reshape(states, *[1] * (len(shape) - 2), states)
    rows = np.exp(rng.standard_normal(shape) * decades(rng, -0.5, 0.8))
    if style < 0.3:
        rows *= rng.random(shape) < 0.3 + rng.random()
    elif style < 0.45:
        rows = (rows == rows.max(axis=-1, keepdims=True)) + decades(rng, -6, -0.5) * rng.random(shape)
    elif style < 0.55:  # Round a cycle, or back.
        rows = rows * (np.roll(stay, 1, axis=-1) + rng.random() * np.roll(stay, -1, axis=-1))
    elif style < 0.62:  # The next state does not depend on this one.
        rows = rows[:1] + np.zeros(shape)
    rows = LAW._project(rows + stay * (rows.sum(axis=-1, keepdims=True) == 0))
    return rows + stay * decades(rng, -1, 4) if rng.random() < 0.3 else rows


def perturbed_rows(rng: Generator, rows: State) -> State:
    """Weights near some stochastic rows: tilted, or with a little mass sent elsewhere."""
    amount = decades(rng, -6 if rng.random() < 0.3 else -2.5, 0)
    style = rng.random()
    if style < 0.4:
        return rows * np.exp(amount * rng.standard_normal(rows.shape))
    if style < 0.7:
        return rows + amount * (np.arange(rows.shape[-1]) == pick(rng, rows.shape[-1]))
    return rows + amount * LAW._project(stochastic_rows(rng, rows.shape))


@dataclass(frozen=True, kw_only=True)
class Kernel(Variable):
    """A stochastic matrix on the alphabet, or on ``size`` states: row s is the law of the state after s.

    It may be periodic, slow to mix or reducible. By default the alphabet then has at most 32 points.
    """

    size: int | None = None
    low = 0.0
    high = 1.0
    _sums_to_one = True
    _most_points = 32

    def __post_init__(self) -> None:
        if self.size is not None:
            object.__setattr__(self, "size", count(self.size, "size", 1, _MOST_ROWS))

    @property
    def _on_alphabet(self) -> bool:
        return self.size is None

    def _without(self, state: State, dropped: range, heir: int | None) -> State:
        return np.delete(LAW._without(state, dropped, heir), dropped, axis=0)

    def _draw(self, rng: Generator, size: int, earlier: Earlier) -> State:
        size = self.size or size
        peers = [state for kind, state in earlier if isinstance(kind, Kernel) and len(state) == size]
        if peers and rng.random() < 0.65:
            return self._project(perturbed_rows(rng, peers[-1]))
        return self._project(stochastic_rows(rng, (size, size)))

    def _project(self, state: State) -> State:
        return LAW._project(state)

    def _tidy(self, state: State) -> State:
        return np.array([LAW._tidy(row) for row in state])

    def _move(self, state: State, step: State, style: float) -> State:
        return LAW._move(state, step, style)

    def _slide(self, state: State, step: State) -> State:
        return LAW._slide(state, step)

    def _written(self, state: State) -> list[float]:
        return np.sort(state)[:, :-1].ravel().tolist()

    def _precise(self, state: State) -> Any:
        return exact_distribution(state)


@dataclass(frozen=True)
class Matrix(Variable):
    """A matrix with entries from ``low`` to ``high``. With ``psd``, it is symmetric positive semidefinite.

    Where ``rows`` or ``columns`` is None, there is one for each point of the alphabet, which by default then
    has at most 32. So ``Matrix(None, 2)`` is a sequence of vectors in the plane.
    """

    # A positive semidefinite matrix is held as a factor B, and is BBᵀ + max(low, 0): so it is exactly what it
    # claims to be in high precision too.
    rows: int | None = None
    columns: int | None = None
    low: float = -math.inf
    high: float = math.inf
    _: KW_ONLY
    psd: bool = False
    _most_points = 32

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("rows", "columns"):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, count(getattr(self, name), name, 1, _MOST_ROWS))
        if self.psd and self.rows != self.columns:
            raise uo.InputError(f"a psd matrix is square, not {self.rows} by {self.columns}")
        if self.psd and self.high < 0:
            raise uo.InputError("a psd matrix has no negative entry on its diagonal, so high must be >= 0")
        ends = self.low, self.high
        if self.psd:
            reach = math.sqrt(self.high - max(self.low, 0))
            ends = 0 if self.low >= 0 else -reach, reach
        object.__setattr__(self, "_entries", Vector(*ends))

    @property
    def _held(self) -> Vector:
        """The range of the state's entries."""
        return vars(self)["_entries"]

    @property
    def _on_alphabet(self) -> bool:
        return None in (self.rows, self.columns)

    def _points(self, state: State) -> int:
        return state.shape[self.rows is not None]

    def _without(self, state: State, dropped: range, heir: int | None) -> State:
        for axis, length in enumerate((self.rows, self.columns)):
            state = state if length else np.delete(state, dropped, axis=axis)
        return self._project(state)

    def _draw(self, rng: Generator, size: int, earlier: Earlier) -> State:
        rows, columns = self.rows or size, self.columns or size
        peers = [state for kind, state in earlier if kind == self and state.shape == (rows, columns)]
        style = rng.random()
        if peers and rng.random() < 0.25:
            return self._project(peers[-1] * (1 + rng.standard_normal((rows, columns)) * decades(rng, -6, 0)))
        if style < 0.5:
            return self._project(self._held._draw(rng, rows * columns, ()).reshape(rows, columns))
        if style < 0.7:  # Of rank one.
            shape = np.outer(pattern(rng, rows), pattern(rng, columns))
        elif style < 0.85:  # Each row along one axis.
            shape = np.eye(columns)[np.arange(rows) % columns] * (
                1 + pattern(rng, rows)[:, None] * (style < 0.78)
            )
        else:
            shape = rng.standard_normal((rows, columns))
        return self._project(shape * self._held._number(rng))

    def _extremes(self) -> list[float]:
        extremes = self._held._extremes()
        # A factor is multiplied by itself, and the product must be finite.
        return [math.copysign(min(abs(x), _LARGEST_FACTOR), x) for x in extremes] if self.psd else extremes

    def _project(self, state: State) -> State:
        state = self._held._project(state)
        if not self.psd:
            return state
        if self.high < math.inf:  # No entry exceeds the largest on the diagonal.
            lengths = np.sqrt((state * state).sum(axis=1, keepdims=True))
            state = state * np.divide(
                self._held.high, lengths, out=lengths * 0 + 1, where=lengths > self._held.high
            )
        if -math.inf < self.low < 0 and (least := state.dot(state.T).min()) < self.low:
            state = state * math.sqrt(self.low / least)
        return state

    def _move(self, state: State, step: State, style: float) -> State:
        return self._project(self._held._move(state, step, style))

    def _slide(self, state: State, step: State) -> State:
        return self._project(self._held._slide(state, step))

    def _value(self, state: State) -> Any:
        if not self.psd:
            return state.copy()
        product = state.dot(state.T) + max(self.low, 0)
        tidy = product.round(12)  # So that 0.2² is 0.04.
        return clipped(
            np.where(abs(tidy - product) <= 4e-16 * abs(product), tidy, product), self.low, self.high
        )

    def _precise(self, state: State) -> Any:
        if not self.psd:
            return super()._precise(state)
        factor = to_exact(state)
        product, offset = factor.dot(factor.T), to_real(max(self.low, 0))
        # The factor was scaled into the range in float64, so the product can exceed it by a rounding error.
        if product.max() > (room := self.high - offset):
            product = product * (room / product.max())
        if self.low < 0 and product.min() < self.low:
            product = product * (self.low / product.min())
        return product + offset
