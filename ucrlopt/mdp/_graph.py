"""A model as a graph: which states reach which, and by what actions."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from .._arrays import Bools, Floats, Ints
from ._model import MDP, entry_rows


class Moves(NamedTuple):
    """Transitions between distinct states, in order of pair. What a pair lacks of 1 is its chance to stay.

    Never forming 1 − p(stay) keeps every digit of a small chance to leave.
    """

    n_states: int
    pair: Ints
    source: Ints
    target: Ints
    probability: Floats

    def where(self, keep: Bools) -> "Moves":
        """Some of the moves."""
        return Moves(
            self.n_states, self.pair[keep], self.source[keep], self.target[keep], self.probability[keep]
        )

    def graph(self, weights: Floats) -> Any:
        """A CSR array with an entry for each move, so with repeats where two actions share a successor."""
        starts = np.searchsorted(self.source, np.arange(self.n_states + 1)).astype(np.int32)
        return sparse.csr_array((weights, self.target.astype(np.int32), starts), shape=(self.n_states,) * 2)


def _moves(mdp: MDP) -> Moves:
    pair, target = entry_rows(mdp.transitions), mdp.transitions.indices.astype(np.intp)
    source = pair // mdp.n_actions
    return Moves(mdp.n_states, pair, source, target, mdp.transitions.data).where(source != target)


def moves_of(mdp: MDP) -> Moves:
    """Every move of a model."""
    return mdp._once(_moves)


def components(moves: Moves) -> tuple[Ints, Bools]:
    """Each state's strongly connected component, and whether no move leaves that component."""
    graph = moves.graph(np.ones(len(moves.pair)))
    graph.sum_duplicates()
    count, label = csgraph.connected_components(graph, connection="strong")
    closed = np.ones(count, bool)
    tail = label[moves.source]
    closed[tail[tail != label[moves.target]]] = False
    return label, closed[label]


def reachable(moves: Moves, sources: Bools) -> Bools:
    """The states that some path from a source visits."""
    graph = moves.graph(moves.probability)
    return np.isfinite(csgraph.dijkstra(graph, indices=np.flatnonzero(sources), min_only=True))


def head_for(moves: Moves, goals: Ints, pairs: Ints) -> Ints:
    """The policy ``pairs``, changed to head for the goals from every other state that has a path to one.

    It follows shortest paths on which a move of probability p is 1/p long: a cheap guess at the fastest way.
    Each state gets a move to a closer one, so the policy cannot circle short of the goals.
    """
    length = 1 / np.maximum(moves.probability, 1e-9)  # Capped, so that no distance swallows a step of 1.
    distance = csgraph.dijkstra(moves.graph(length).T.tocsr(), indices=goals, min_only=True)
    closer = distance[moves.target] < distance[moves.source]
    total = np.where(closer, length + distance[moves.target], np.inf)
    least = np.full(moves.n_states, np.inf)
    np.minimum.at(least, moves.source, total)
    best = closer & (total == least[moves.source])
    headed = pairs.copy()
    headed[moves.source[best]] = moves.pair[best]
    return headed
