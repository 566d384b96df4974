"""A model as a graph: which states reach which, and by what actions."""

from decimal import Decimal
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csgraph

from .._util.arrays import Bools, Floats, Ints
from .model import MDP, entry_rows, remembered

Numbers: TypeAlias = NDArray[Any]
"""An array of float64, or of `Decimal` objects where float64 has too few digits."""


def totals(groups: Ints, terms: Numbers, count: int) -> Numbers:
    """The sum of the terms in each of ``count`` groups."""
    if terms.dtype != object:
        return np.bincount(groups, terms, count).astype(np.float64, copy=False)
    sums = np.full(count, Decimal(0))
    np.add.at(sums, groups, terms)
    return sums


class Moves(NamedTuple):
    """Transitions between distinct states, in order of pair. What a pair lacks of 1 is its chance to stay.

    Never forming 1 − p(stay) keeps every digit of a small chance to leave.
    """

    n_states: int
    n_actions: int
    pair: Ints
    source: Ints
    target: Ints
    probability: Numbers

    def where(self, keep: Bools) -> "Moves":
        """Some of the moves."""
        columns = self.pair[keep], self.source[keep], self.target[keep], self.probability[keep]
        return Moves(self.n_states, self.n_actions, *columns)

    def among(self, inside: Bools) -> "Moves":
        """The moves of a closed set of states, renumbered from 0."""
        index, kept = np.cumsum(inside) - 1, self.where(inside[self.source])
        source = index[kept.source]
        pair = source * self.n_actions + kept.pair % self.n_actions
        return Moves(int(inside.sum()), self.n_actions, pair, source, index[kept.target], kept.probability)

    def by_pair(self, terms: Numbers) -> Numbers:
        """The (S, A) sums of a term for each move."""
        return totals(self.pair, terms, self.n_states * self.n_actions).reshape(self.n_states, self.n_actions)

    def by_state(self, terms: Numbers) -> Numbers:
        """The (S,) sums of a term for each move."""
        return totals(self.source, terms, self.n_states)

    def changes(self, values: Numbers) -> Numbers:
        """Each move's share of p(s, a)·v − v(s)."""
        return self.probability * (values[self.target] - values[self.source])

    def sizes(self, magnitudes: Numbers) -> Numbers:
        """What the rounding of each move's `changes` is in proportion to, for values of these magnitudes."""
        return self.probability * (magnitudes[self.target] + magnitudes[self.source])

    def graph(self, weights: Floats) -> Any:
        """A CSR array with an entry for each move, so with repeats where two actions share a successor."""
        starts = np.searchsorted(self.source, np.arange(self.n_states + 1)).astype(np.int32)
        return sparse.csr_array((weights, self.target.astype(np.int32), starts), shape=(self.n_states,) * 2)


def _moves(mdp: MDP) -> Moves:
    pair, target = entry_rows(mdp.transitions), mdp.transitions.indices.astype(np.intp)
    source = pair // mdp.n_actions
    return Moves(mdp.n_states, mdp.n_actions, pair, source, target, mdp.transitions.data).where(
        source != target
    )


def moves_of(mdp: MDP) -> Moves:
    """Every move of a model."""
    return remembered(mdp, _moves)


def components(moves: Moves) -> tuple[Ints, Bools]:
    """Each state's strongly connected component, and whether no move leaves that component."""
    graph = moves.graph(np.ones(len(moves.pair)))
    graph.sum_duplicates()
    count, label = csgraph.connected_components(graph, connection="strong")
    closed = np.ones(count, bool)
    tail = label[moves.source]
    closed[tail[tail != label[moves.target]]] = False
    return label, closed[label]


def _regions(mdp: MDP) -> tuple[Ints, Bools]:
    return components(moves_of(mdp))


def regions_of(mdp: MDP) -> tuple[Ints, Bools]:
    """The `components` of a model under all of its actions."""
    return remembered(mdp, _regions)


def reachable(moves: Moves, sources: Bools) -> Bools:
    """The states that some path from a source visits."""
    graph = moves.graph(np.ones(len(moves.pair)))
    return np.isfinite(csgraph.dijkstra(graph, indices=np.flatnonzero(sources), min_only=True))


def head_for(moves: Moves, goals: Ints, policy: Ints) -> Ints:
    """``policy``, changed to head for the goals from every other state that has a path to one.

    This is a cheap guess at the fastest way. Distances are shortest paths on which a move of probability p
    is 1/p long. Of the actions that can get closer, so that the policy cannot circle short of the goals,
    each state takes the one with the least expected distance.
    """
    length = 1 / np.maximum(moves.probability, 1e-9)  # Capped, so that no distance swallows a step of 1.
    distance = csgraph.dijkstra(moves.graph(length).T.tocsr(), indices=goals, min_only=True).clip(max=1e30)
    change = distance[moves.target] - distance[moves.source]
    closer = moves.by_pair(change < 0) > 0
    best = np.where(closer, moves.by_pair(moves.probability * change), np.inf).argmin(axis=1)
    return np.where(closer.any(axis=1), best, policy)


def best_in_group(values: Numbers, group: Ints) -> Ints:
    """For each of the groups 0, 1, 2, ..., none of them empty, the first place of its largest value."""
    if not group.any():
        return values.argmax(axis=0, keepdims=True)
    order = np.argsort(-values, kind="stable")
    return order[np.unique(group[order], return_index=True)[1]]
