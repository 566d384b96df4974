"""A model as a directed graph: which states reach which, and by what actions.

The vertices are the states. The edges are the *moves*, which are the possible transitions from a state to a
different state. A set of states is *closed* if no move leaves it. The searches are those of SciPy's
``csgraph``.
"""

from decimal import Decimal
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csgraph

from .._util.arrays import Bools, Floats, Ints
from .layouts import entry_rows
from .model import MDP, cached_result

Numbers: TypeAlias = NDArray[Any]
"""An array of float64, or of `Decimal` objects where float64 has too few digits."""

_LEAST_PROBABILITY = 1e-9
"""`policy_towards` takes a smaller probability to be this. That keeps distances small enough for a move of
length 1 not to be lost in rounding."""
_UNREACHABLE_DISTANCE = 1e30
"""A finite stand-in for an infinite distance, so that the difference of two distances is never NaN."""


class Moves(NamedTuple):
    """The M moves of a model or of a policy, in order of pair.

    The probability of staying put is 1 minus the sum over the pair's moves, and is not stored. Formulas are
    written in terms of the moves alone, because 1 − p(stay) would lose the digits of a small chance to leave.

    Attributes:
        pair: (M,) The pair of each move, as s·A + a.
        source: (M,) The state s that each move leaves.
        target: (M,) The state that each move enters.
        probability: (M,) The probability of each move.
    """

    n_states: int
    n_actions: int
    pair: Ints
    source: Ints
    target: Ints
    probability: Numbers

    def select(self, keep: Bools) -> "Moves":
        """Return the moves in the (M,) mask ``keep``."""
        return Moves(
            n_states=self.n_states,
            n_actions=self.n_actions,
            pair=self.pair[keep],
            source=self.source[keep],
            target=self.target[keep],
            probability=self.probability[keep],
        )

    def restrict_to(self, inside: Bools) -> "Moves":
        """Return the moves within a closed set, given as an (S,) mask. Its states are renumbered from 0."""
        new_index = np.cumsum(inside) - 1
        kept = self.select(inside[self.source])
        source = new_index[kept.source]
        return Moves(
            n_states=int(inside.sum()),
            n_actions=self.n_actions,
            pair=source * self.n_actions + kept.pair % self.n_actions,
            source=source,
            target=new_index[kept.target],
            probability=kept.probability,
        )

    def sum_by_pair(self, terms: Numbers) -> Numbers:
        """Return the (S, A) sums of (M,) terms over the moves of each pair."""
        sums = group_sums(self.pair, terms, self.n_states * self.n_actions)
        return sums.reshape(self.n_states, self.n_actions)

    def sum_by_state(self, terms: Numbers) -> Numbers:
        """Return the (S,) sums of (M,) terms over the moves that leave each state."""
        return group_sums(self.source, terms, self.n_states)

    def drift_terms(self, values: Numbers) -> Numbers:
        """Return p·(v(target) − v(source)) for each move. A pair's terms sum to E[v(s′) | s, a] − v(s)."""
        return self.probability * (values[self.target] - values[self.source])

    def rounding_scales(self, magnitudes: Numbers) -> Numbers:
        """Return the scale of the rounding error in each of the `drift_terms`, given (S,) bounds on |v|."""
        return self.probability * (magnitudes[self.target] + magnitudes[self.source])

    def adjacency_matrix(self, weights: Floats) -> sparse.csr_array:
        """Return the (S, S) adjacency matrix with (M,) weights. Parallel moves stay separate entries."""
        indptr = np.searchsorted(self.source, np.arange(self.n_states + 1)).astype(np.int32)
        indices = self.target.astype(np.int32)
        return sparse.csr_array((weights, indices, indptr), shape=(self.n_states, self.n_states))


def moves_of(mdp: MDP) -> Moves:
    """Return the moves of a model under all of its actions. The result is cached on the model."""
    return cached_result(mdp, _list_moves)


def _list_moves(mdp: MDP) -> Moves:
    pair = entry_rows(mdp.transitions)
    with_self_loops = Moves(
        n_states=mdp.n_states,
        n_actions=mdp.n_actions,
        pair=pair,
        source=pair // mdp.n_actions,
        target=mdp.transitions.indices.astype(np.intp),
        probability=mdp.transitions.data,
    )
    return with_self_loops.select(with_self_loops.source != with_self_loops.target)


class StrongComponents(NamedTuple):
    """The strongly connected components of a graph.

    Attributes:
        component: (S,) The component of each state, numbered from 0.
        is_closed: (S,) Whether each state's component is closed.
    """

    component: Ints
    is_closed: Bools


def strong_components_of(mdp: MDP) -> StrongComponents:
    """Return the components of a model under all of its actions. The result is cached on the model."""
    return cached_result(mdp, _find_components)


def _find_components(mdp: MDP) -> StrongComponents:
    return strong_components(moves_of(mdp))


def strong_components(moves: Moves) -> StrongComponents:
    """Return the strongly connected components of the graph with these moves."""
    graph = moves.adjacency_matrix(np.ones(len(moves.pair)))
    graph.sum_duplicates()
    n_components, component = csgraph.connected_components(graph, connection="strong")
    source_component = component[moves.source]
    leaves_component = source_component != component[moves.target]
    is_closed = np.ones(n_components, bool)
    is_closed[source_component[leaves_component]] = False
    return StrongComponents(component=component, is_closed=is_closed[component])


def reachable_states(moves: Moves, sources: Bools) -> Bools:
    """Return the (S,) mask of the states that can be reached from those in the mask ``sources``."""
    graph = moves.adjacency_matrix(np.ones(len(moves.pair)))
    return np.isfinite(csgraph.dijkstra(graph, indices=np.flatnonzero(sources), min_only=True))


def policy_towards(moves: Moves, goals: Ints, policy: Ints) -> Ints:
    """Return a policy that reaches the goals with positive probability from every state that can.

    This is a cheap guess at the fastest such policy. A move of probability p is given the length 1/p, and a
    state's distance is that of its shortest path to a goal. Each state takes the action with the least
    expected distance, among the actions that have a move to a closer state. Without that restriction, the
    policy could cycle for ever short of the goals.

    Args:
        moves: The moves of the model.
        goals: The indices of the goal states.
        policy: (S,) The actions to keep in the goals, and in the states that cannot reach one.
    """
    length = 1 / np.maximum(moves.probability, _LEAST_PROBABILITY)
    reversed_graph = moves.adjacency_matrix(length).T.tocsr()
    distance = csgraph.dijkstra(reversed_graph, indices=goals, min_only=True).clip(max=_UNREACHABLE_DISTANCE)
    change = distance[moves.target] - distance[moves.source]
    can_get_closer = moves.sum_by_pair(change < 0) > 0
    expected_change = moves.sum_by_pair(moves.probability * change)
    best = np.where(can_get_closer, expected_change, np.inf).argmin(axis=1)
    return np.where(can_get_closer.any(axis=1), best, policy)


def group_sums(group: Ints, terms: Numbers, count: int) -> Numbers:
    """Return the sum of the terms in each of ``count`` groups, where term i belongs to ``group[i]``."""
    if terms.dtype != object:
        return np.bincount(group, terms, count).astype(np.float64, copy=False)
    sums = np.full(count, Decimal(0))
    np.add.at(sums, group, terms)
    return sums


def argmax_by_group(values: Numbers, group: Ints) -> Ints:
    """Return the index of the first largest value in each group. Groups count from 0, and none is empty."""
    has_one_group = not group.any()
    if has_one_group:
        return values.argmax(axis=0, keepdims=True)
    descending = np.argsort(-values, kind="stable")
    _, first_of_group = np.unique(group[descending], return_index=True)
    return descending[first_of_group]
