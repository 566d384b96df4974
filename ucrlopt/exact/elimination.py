"""Elimination without subtraction (Grassmann, Taksar and Heyman, 1985), on a sparse chain of decimals."""

import heapq
from collections.abc import Callable
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from .._util.arrays import Bools
from ..mdp.graph import Moves, Numbers

_BOOKKEEPING = 30
"""What a state costs besides its arithmetic, in multiplications."""


class _Pivot(NamedTuple):
    """A state at the moment of its removal."""

    state: int
    rate: Decimal
    """Its chance to move or stop."""
    successors: dict[int, Decimal]
    """Its chance to move to each remaining state."""
    predecessors: dict[int, Decimal]
    """Each remaining state's chance to move to it, divided by ``rate``."""


class Elimination:
    """A `System` that removes one state at a time, and sends whatever entered it on to its successors.

    A pivot is the sum of the chances to leave, never 1 less the chance to stay. So no digit is lost, however
    deep a well is. The state with the fewest paths through it goes first, which keeps the chain sparse.

    Args:
        moves: The chain.
        stops: A mask of the states at which it stops.
        spend: Is told of multiplications before they are made, and may raise to end the work.
    """

    def __init__(self, moves: Moves, stops: Bools, spend: Callable[[float], None]) -> None:
        self._rows: list[dict[int, Decimal]] = [{} for _ in stops]
        self._entering: list[set[int]] = [set() for _ in stops]
        self._stopping = moves.by_state(moves.probability * stops[moves.target]).tolist()
        inner = moves.where(~stops[moves.source] & ~stops[moves.target])
        for source, target, chance in zip(
            inner.source.tolist(), inner.target.tolist(), inner.probability, strict=True
        ):
            self._rows[source][target] = self._rows[source].get(target, 0) + chance
            self._entering[target].add(source)
        self._pivots: list[_Pivot] = []
        queue = sorted((self._paths(state), state) for state in np.flatnonzero(~stops).tolist())
        while queue:
            listed, state = heapq.heappop(queue)
            if (paths := self._paths(state)) > listed:
                heapq.heappush(queue, (paths, state))
                continue
            spend(paths + _BOOKKEEPING)
            self._pivots.append(self._remove(state))

    def _paths(self, state: int) -> int:
        return len(self._entering[state]) * len(self._rows[state])

    def _remove(self, state: int) -> _Pivot:
        successors = self._rows[state]
        rate = sum(successors.values(), self._stopping[state])
        predecessors = {source: self._rows[source].pop(state) / rate for source in self._entering[state]}
        for source, share in predecessors.items():
            row = self._rows[source]
            self._stopping[source] += share * self._stopping[state]
            for target, chance in successors.items():
                row[target] = row.get(target, 0) + share * chance
            row.pop(source, None)
        for target in successors:
            self._entering[target].update(predecessors)
            self._entering[target] -= {state, target}
        return _Pivot(state, rate, successors, predecessors)

    def cost(self, each_step: Numbers) -> Numbers:
        carried = each_step.tolist()
        for state, _, _, predecessors in self._pivots:
            for source, share in predecessors.items():
                carried[source] += share * carried[state]
        total = [Decimal(0)] * len(carried)
        for state, rate, successors, _ in reversed(self._pivots):
            onward = sum(chance * total[target] for target, chance in successors.items())
            total[state] = (carried[state] + onward) / rate
        return np.array(total, object)

    def visits(self, start: Numbers) -> Numbers:
        carried = start.tolist()
        for state, rate, successors, _ in self._pivots:
            carried[state] /= rate
            for target, chance in successors.items():
                carried[target] += carried[state] * chance
        steps = [Decimal(0)] * len(carried)
        for state, _, _, predecessors in reversed(self._pivots):
            steps[state] = carried[state] + sum(
                share * steps[source] for source, share in predecessors.items()
            )
        return np.array(steps, object)
