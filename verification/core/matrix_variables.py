"""Variables with several axes: stochastic matrices, general matrices and small MDPs.

See `variables` for the methods, and for the role of ``style`` in the draws.
"""

import functools
import math
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass

import numpy as np
from numpy.random import Generator

import ucrlopt as uo
from ucrlopt._util.validation import check_integer

from ..arithmetic.high_precision.scalars import exact_distribution, to_exact, to_real
from .variables import OtherStates, State, Variable, clip, log_uniform, random_index
from .vector_variables import Distribution, Vector, random_direction

MOST_ROWS = 1000
"""The greatest length of an axis of a matrix."""

_DISTRIBUTION = Distribution()  # Its methods act on each row of a stochastic matrix.
_LARGEST_FACTOR_ENTRY = 1e152  # So that a factor times its transpose is finite.
_LEAST_TRANSITION = 1e-4  # Of a `SmallMDP`. Rarer transitions make its solvers slow and inaccurate.


@dataclass(frozen=True, kw_only=True)
class Kernel(Variable):
    """A stochastic matrix: row s is the distribution of the state that follows s.

    The chain may be periodic, slow to mix, or reducible.

    Args:
        size: The number of states. By default it is the alphabet's size, which is then at most 32.

    Examples:
        >>> import verification as vf
        >>> report = vf.check_claim(lambda K: (0.01, K.trace()), over={"K": vf.Kernel(size=2)})
        >>> report.witness
        K = [[0.0, 1.0], [1.0, 0.0]]
    """

    size: int | None = None
    low = 0.0
    high = 1.0
    _sums_to_one = True
    _is_matrix = True

    def __post_init__(self) -> None:
        if self.size is not None:
            object.__setattr__(self, "size", check_integer(self.size, "size", most=MOST_ROWS))

    @property
    def _is_on_alphabet(self) -> bool:
        return self.size is None

    def _draw(self, rng: Generator, size: int, others: OtherStates) -> State:
        size = self.size or size
        peers = [state for variable, state in others if isinstance(variable, Kernel) and len(state) == size]
        if peers and rng.random() < 0.65:
            return self._project(_perturb_rows(rng, peers[-1]))
        return self._project(_transition_weights(rng, (size, size)))

    def _project(self, state: State) -> State:
        return _DISTRIBUTION._project(state)

    def _move(self, state: State, step: State, style: float) -> State:
        return _DISTRIBUTION._move(state, step, style)

    def _move_smoothly(self, state: State, step: State) -> State:
        return _DISTRIBUTION._move_smoothly(state, step)

    def _complexity(self, state: State) -> float:
        return _DISTRIBUTION._complexity(state)

    def _drop_points(self, state: State, dropped: range, recipient: int | None) -> State:
        return np.delete(_DISTRIBUTION._drop_points(state, dropped, recipient), dropped, axis=0)

    def _project_round(self, state: State) -> State:
        return np.array([_DISTRIBUTION._project_round(row) for row in state])

    def _exact_value(self, state: State) -> object:
        return exact_distribution(state)


@dataclass(frozen=True)
class Matrix(Variable):
    """A matrix of floats.

    Args:
        rows: The number of rows. None means one for each point of the alphabet, which by default then has at
            most 32 points. So ``Matrix(None, 2)`` is a sequence of vectors in the plane.
        columns: The number of columns. None has the same meaning as for ``rows``.
        low: The least value of an entry.
        high: The greatest value of an entry.
        psd: Whether the matrix is symmetric and positive semidefinite.

    Examples:
        >>> import verification as vf
        >>> report = vf.check_claim(lambda A: (0, A[0, 1]), over={"A": vf.Matrix(2, 2, psd=True)})
        >>> bool(report.witness.A[0, 1] < 0)
        True
    """

    # With `psd`, the state is a factor B, and the matrix is BBᵀ + max(low, 0). So it is positive semidefinite
    # in high precision too, whatever rounding does to B.
    rows: int | None = None
    columns: int | None = None
    low: float = -math.inf
    high: float = math.inf
    _: KW_ONLY
    psd: bool = False
    _is_matrix = True

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, length in (("rows", self.rows), ("columns", self.columns)):
            if length is not None:
                object.__setattr__(self, name, check_integer(length, name, most=MOST_ROWS))
        if self.psd and self.rows != self.columns:
            raise uo.InputError(f"with psd=True the matrix must be square, not {self.rows} by {self.columns}")
        if self.psd and self.high < 0:
            raise uo.InputError(
                f"with psd=True the diagonal cannot be negative, so high must be at least 0, not {self.high}"
            )

    @functools.cached_property
    def _entries(self) -> Vector:
        """The range of the state's entries. With ``psd`` they are those of the factor B."""
        if not self.psd:
            return Vector(self.low, self.high)
        largest = math.sqrt(self.high - max(self.low, 0))
        return Vector(0 if self.low >= 0 else -largest, largest)

    @property
    def _is_on_alphabet(self) -> bool:
        return self.rows is None or self.columns is None

    def _alphabet_size(self, state: State) -> int:
        return state.shape[0 if self.rows is None else 1]

    def _draw(self, rng: Generator, size: int, others: OtherStates) -> State:
        shape = rows, columns = self.rows or size, self.columns or size
        peers = [state for variable, state in others if variable == self and state.shape == shape]
        style = rng.random()
        if peers and rng.random() < 0.25:
            return self._project(peers[-1] * (1 + rng.standard_normal(shape) * log_uniform(rng, -6, 0)))
        if style < 0.5:
            return self._project(self._entries._draw(rng, rows * columns, ()).reshape(shape))
        if style < 0.7:  # Of rank one.
            pattern = np.outer(random_direction(rng, rows), random_direction(rng, columns))
        elif style < 0.85:  # Each row lies along one axis. The rows' lengths differ, or are all equal.
            lengths = 1 + random_direction(rng, rows)[:, None]
            pattern = np.eye(columns)[np.arange(rows) % columns] * (lengths if style < 0.78 else 1)
        else:
            pattern = rng.standard_normal(shape)
        return self._project(pattern * self._entries._draw_number(rng))

    def _extremes(self) -> list[float]:
        extremes = self._entries._extremes()
        if self.psd:
            return [math.copysign(min(abs(x), _LARGEST_FACTOR_ENTRY), x) for x in extremes]
        return extremes

    def _project(self, state: State) -> State:
        state = self._entries._project(state)
        if not self.psd:
            return state
        if self.high < math.inf:  # The largest entry of BBᵀ is the squared length of the longest row of B.
            limit = self._entries.high
            lengths = np.sqrt((state * state).sum(axis=1, keepdims=True))
            state = state * np.divide(limit, lengths, out=np.ones_like(lengths), where=lengths > limit)
        if -math.inf < self.low < 0:
            least = state.dot(state.T).min()
            if least < self.low:
                state = state * math.sqrt(self.low / least)
        return state

    def _move(self, state: State, step: State, style: float) -> State:
        return self._project(self._entries._move(state, step, style))

    def _move_smoothly(self, state: State, step: State) -> State:
        return self._project(self._entries._move_smoothly(state, step))

    def _drop_points(self, state: State, dropped: range, recipient: int | None) -> State:
        for axis, length in enumerate((self.rows, self.columns)):
            if length is None:
                state = np.delete(state, dropped, axis=axis)
        return self._project(state)

    def _value(self, state: State) -> object:
        if not self.psd:
            return state.copy()
        product = state.dot(state.T) + max(self.low, 0)
        rounded = product.round(12)  # So that 0.2² is shown as 0.04.
        differs_in_last_bits = abs(rounded - product) <= 4e-16 * abs(product)
        return clip(np.where(differs_in_last_bits, rounded, product), self.low, self.high)

    def _exact_value(self, state: State) -> object:
        if not self.psd:
            return super()._exact_value(state)
        factor = to_exact(state)
        product = factor.dot(factor.T)
        offset = to_real(max(self.low, 0))
        # The factor was scaled into the range in float64, so the product can exceed it by a rounding error.
        room = self.high - offset
        if product.max() > room:
            product = product * (room / product.max())
        if self.low < 0 and product.min() < self.low:
            product = product * (self.low / product.min())
        return product + offset


@dataclass(frozen=True, kw_only=True)
class SmallMDP(Variable):
    """A `ucrlopt.MDP` with rewards in [0, 1].

    It may be deterministic, periodic, slow to mix, or not communicating. A transition has probability 0 or at
    least about 1e-4. All the MDPs in one call of a claim have the same numbers of states and actions, and are
    often close to each other.

    Args:
        states: The greatest number of states, from 2 to 50.
        actions: The greatest number of actions, from 1 to 50.

    Examples:
        >>> import verification as vf
        >>> report = vf.check_claim(lambda mdp: (mdp.n_actions, 1), over={"mdp": vf.SmallMDP(states=3)})
        >>> report.witness.mdp.n_states, report.witness.mdp.n_actions
        (2, 2)
    """

    # The state has shape (S, A, S + 1). For each pair it holds the row of transitions, then the reward.
    states: int = 5
    actions: int = 3
    low = 0.0
    high = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "states", check_integer(self.states, "states", least=2, most=50))
        object.__setattr__(self, "actions", check_integer(self.actions, "actions", most=50))

    def _draw(self, rng: Generator, size: int, others: OtherStates) -> State:
        peer = next((state for variable, state in others if isinstance(variable, SmallMDP)), None)
        if peer is None:
            states = 2 + (size - 2) % (self.states - 1)
            return self._draw_unrelated(rng, states, int(rng.integers(1, self.actions + 1)))
        if rng.random() < 0.35:
            return self._draw_unrelated(rng, *peer.shape[:2])
        rows, rewards = peer[..., :-1], peer[..., -1]
        style = rng.random()
        if style < 0.85:
            rows = _perturb_rows(rng, rows)
        if style > 0.6:
            rewards = rewards + log_uniform(rng, -4, 0) * rng.standard_normal(rewards.shape)
        return self._project(np.dstack([rows, rewards]))

    def _draw_unrelated(self, rng: Generator, states: int, actions: int) -> State:
        shape = states, actions, states
        rows = np.exp(rng.standard_normal(shape) * log_uniform(rng, -0.5, 0.6))
        rows *= rng.random(shape) < 1.3 * rng.random()  # Drop a random share of the transitions.
        if rng.random() < 0.8:  # Add a cycle through all states, so that most models communicate.
            rows[:, 0] += np.roll(np.eye(states), 1, axis=1) * log_uniform(rng, -2, 1)
        rows += np.eye(states)[:, None] * (rows.sum(axis=-1, keepdims=True) == 0)  # An empty row stays put.
        rewards = rng.random((states, actions, 1))
        return self._project(np.dstack([rows, rewards.round() if rng.random() < 0.5 else rewards]))

    def _extremes(self) -> list[float]:
        return []

    def _project(self, state: State) -> State:
        rows = _DISTRIBUTION._project(state[..., :-1])
        rows = _DISTRIBUTION._project(rows * (rows >= _LEAST_TRANSITION))
        return np.dstack([rows, state[..., -1].clip(0, 1)])

    def _move(self, state: State, step: State, style: float) -> State:
        return self._project(state * np.exp(step) if style < 0.7 else state + step / len(state))

    def _move_smoothly(self, state: State, step: State) -> State:
        return self._project(state * np.exp(step))

    def _simpler_states(self, state: State) -> Iterator[State]:
        """Yield the model without one of its states, and then without one of its actions."""
        states, actions, _ = state.shape
        if states > 2:
            for dropped in range(states):
                yield self._project(np.delete(np.delete(state, dropped, axis=0), dropped, axis=2))
        if actions > 1:
            for dropped in range(actions):
                yield np.delete(state, dropped, axis=1)

    def _project_round(self, state: State) -> State:
        rows = np.apply_along_axis(_DISTRIBUTION._project_round, -1, state[..., :-1])
        return np.dstack([rows, state[..., -1].clip(0, 1)])

    def _value(self, state: State) -> object:
        return uo.MDP(state[..., :-1], state[..., -1])

    def _exact_value(self, state: State) -> object:
        return self._value(state)  # The high-precision copy of an MDP makes its rows exact.


def _transition_weights(rng: Generator, shape: tuple[int, ...]) -> State:
    """Return unnormalised rows of shape (S, S) or (S, A, S): dense, sparse or almost deterministic."""
    states = shape[-1]
    style = rng.random()
    self_loops = np.eye(states) if len(shape) == 2 else np.eye(states)[:, None]
    rows = np.exp(rng.standard_normal(shape) * log_uniform(rng, -0.5, 0.8))
    if style < 0.3:  # Sparse.
        rows *= rng.random(shape) < 0.3 + rng.random()
    elif style < 0.45:  # Almost deterministic.
        rows = (rows == rows.max(axis=-1, keepdims=True)) + log_uniform(rng, -6, -0.5) * rng.random(shape)
    elif style < 0.55:  # One step forward or back on a cycle.
        rows = rows * (np.roll(self_loops, 1, axis=-1) + rng.random() * np.roll(self_loops, -1, axis=-1))
    elif style < 0.62:  # The next state does not depend on this one.
        rows = rows[:1] + np.zeros(shape)
    rows = _DISTRIBUTION._project(rows + self_loops * (rows.sum(axis=-1, keepdims=True) == 0))
    is_lazy = rng.random() < 0.3
    return rows + self_loops * log_uniform(rng, -1, 4) if is_lazy else rows


def _perturb_rows(rng: Generator, rows: State) -> State:
    """Return unnormalised rows near the given ones: tilted, or with a little mass sent elsewhere."""
    amount = log_uniform(rng, -6 if rng.random() < 0.3 else -2.5, 0)
    style = rng.random()
    if style < 0.4:
        return rows * np.exp(amount * rng.standard_normal(rows.shape))
    if style < 0.7:
        states = rows.shape[-1]
        return rows + amount * (np.arange(states) == random_index(rng, states))
    return rows + amount * _DISTRIBUTION._project(_transition_weights(rng, rows.shape))
