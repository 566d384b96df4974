"""The linear system of a Markov chain that is stopped at some states, in float64 and in decimals.

Let P be the chain's transitions among the states at which it does not stop. If every state can reach a stop,
then I − P is invertible. Solving with it gives the expected cost until stopping, and solving with its
transpose gives the expected visits to each state. Gains, biases and travel times all follow from these two.
"""

import heapq
from collections.abc import Callable
from decimal import Decimal
from typing import NamedTuple, Protocol

import numpy as np

from .._util.arrays import Bools, Floats
from .._util.linalg import AccurateSolver
from ..mdp.graph import Moves, Numbers

_WORK_PER_STATE = 30
"""What eliminating a state costs besides its arithmetic, in multiplications."""


class StoppedChain(Protocol):
    """The factorisation of I − P for a stopped chain. Both results are 0 at the stops."""

    def expected_cost(self, step_costs: Numbers) -> Numbers:
        """Return the (S,) expected totals of an (S,) cost for each step, from each state until stopping."""

    def expected_visits(self, start: Numbers) -> Numbers:
        """Return the (S,) expected steps in each state before stopping, from the (S,) masses ``start``."""


class FloatStoppedChain:
    """A `StoppedChain` in float64.

    Each row is divided by its state's probability of moving. That leaves I − Q, where Q is the *jump chain*,
    which skips the steps that stay in place. So a state that is seldom left costs no digits.

    Args:
        moves: The chain.
        stops: (S,) mask of the states at which it stops.
        width: The `elimination_width` of the chain, or of a graph that contains it.
    """

    def __init__(self, moves: Moves, stops: Bools, width: int) -> None:
        self._continues = ~stops
        self._move_probability = np.where(stops, 1, moves.sum_by_state(moves.probability))
        inner = moves.select(self._continues[moves.source] & self._continues[moves.target])
        jump_chain = inner.source, inner.target, inner.probability / self._move_probability[inner.source]
        self._solver = AccurateSolver(jump_chain, moves.n_states, moves.source[stops[moves.target]], width)

    def expected_cost(self, step_costs: Floats) -> Floats:
        return self._solver.solve(np.where(self._continues, step_costs / self._move_probability, 0))

    def expected_visits(self, start: Floats) -> Floats:
        arrivals = self._solver.solve(np.where(self._continues, start, 0), transposed=True)
        return arrivals / self._move_probability


class _EliminatedState(NamedTuple):
    """A state as it was when it was eliminated.

    Attributes:
        state: Its index.
        pivot: Its probability of moving or stopping.
        successors: Its probability of moving to each remaining state.
        predecessors: Each remaining state's probability of moving to it, divided by ``pivot``.
    """

    state: int
    pivot: Decimal
    successors: dict[int, Decimal]
    predecessors: dict[int, Decimal]


class DecimalStoppedChain:
    """A `StoppedChain` in decimals, by elimination without subtraction (Grassmann, Taksar and Heyman, 1985).

    It removes one state at a time, and sends whatever entered that state on to its successors. A pivot is the
    sum of the probabilities of leaving, and never 1 less that of staying. So no digit is lost, however slowly
    the chain mixes. The state with the fewest paths through it goes first, which keeps the chain sparse.

    Args:
        moves: The chain.
        stops: (S,) mask of the states at which it stops.
        spend: Is called with the number of multiplications before they are made. It may raise to end the
            work.
    """

    def __init__(self, moves: Moves, stops: Bools, spend: Callable[[float], None]) -> None:
        self._successors: list[dict[int, Decimal]] = [{} for _ in stops]
        self._predecessors: list[set[int]] = [set() for _ in stops]
        self._stop_probability = moves.sum_by_state(moves.probability * stops[moves.target]).tolist()
        inner = moves.select(~stops[moves.source] & ~stops[moves.target])
        for source, target, probability in zip(
            inner.source.tolist(), inner.target.tolist(), inner.probability, strict=True
        ):
            self._successors[source][target] = self._successors[source].get(target, 0) + probability
            self._predecessors[target].add(source)

        self._eliminated: list[_EliminatedState] = []
        queue = sorted((self._count_paths(state), state) for state in np.flatnonzero(~stops).tolist())
        while queue:
            queued_paths, state = heapq.heappop(queue)
            n_paths = self._count_paths(state)
            if n_paths > queued_paths:  # The state has gained paths since it was queued.
                heapq.heappush(queue, (n_paths, state))
                continue
            spend(n_paths + _WORK_PER_STATE)
            self._eliminated.append(self._eliminate(state))

    def expected_cost(self, step_costs: Numbers) -> Numbers:
        # Each state hands its cost to its predecessors. Then the totals follow in reverse order.
        costs = step_costs.tolist()
        for state, _, _, predecessors in self._eliminated:
            for source, share in predecessors.items():
                costs[source] += share * costs[state]
        totals = [Decimal(0)] * len(costs)
        for state, pivot, successors, _ in reversed(self._eliminated):
            onward = sum(probability * totals[target] for target, probability in successors.items())
            totals[state] = (costs[state] + onward) / pivot
        return np.array(totals, object)

    def expected_visits(self, start: Numbers) -> Numbers:
        # Each state hands its mass to its successors. Then the visits follow in reverse order.
        masses = start.tolist()
        for state, pivot, successors, _ in self._eliminated:
            masses[state] /= pivot
            for target, probability in successors.items():
                masses[target] += masses[state] * probability
        visits = [Decimal(0)] * len(masses)
        for state, _, _, predecessors in reversed(self._eliminated):
            visits[state] = masses[state] + sum(
                share * visits[source] for source, share in predecessors.items()
            )
        return np.array(visits, object)

    def _count_paths(self, state: int) -> int:
        """Return the number of two-step paths through a state, which is the work of eliminating it."""
        return len(self._predecessors[state]) * len(self._successors[state])

    def _eliminate(self, state: int) -> _EliminatedState:
        """Remove a state, and connect each of its predecessors to each of its successors."""
        successors = self._successors[state]
        pivot = sum(successors.values(), self._stop_probability[state])
        predecessors = {
            source: self._successors[source].pop(state) / pivot for source in self._predecessors[state]
        }
        for source, share in predecessors.items():
            row = self._successors[source]
            self._stop_probability[source] += share * self._stop_probability[state]
            for target, probability in successors.items():
                row[target] = row.get(target, 0) + share * probability
            row.pop(source, None)  # A return to the same state is no move.
        for target in successors:
            self._predecessors[target].update(predecessors)
            self._predecessors[target] -= {state, target}
        return _EliminatedState(state=state, pivot=pivot, successors=successors, predecessors=predecessors)
