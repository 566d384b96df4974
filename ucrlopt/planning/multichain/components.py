"""End components: the sets of states in which a play can be kept for ever, whatever rows the sets give.

A *choice* is a pair, or under a random policy a whole state. Choices are listed state by state, with the same
number for each.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from ..._util.arrays import Bools, Floats, Ints
from ..._util.jit import jit
from ...mdp.layouts import entry_rows


class Components(NamedTuple):
    """A partition of the states into *nodes*: the maximal end components, and each other state alone."""

    node: Ints  # (S,): each state's node.
    lasting: Bools  # By node: whether it is an end component.
    internal: Bools  # By choice: whether it surely stays within its end component.

    def least(self, by_state: Floats) -> Floats:
        """Each node's least value."""
        found = np.full(len(self.lasting), np.inf)
        np.minimum.at(found, self.node, by_state)
        return found

    def greatest(self, by_state: Floats) -> Floats:
        """Each node's greatest value."""
        return -self.least(-by_state)


def state_graph(lists: Any, chosen: Bools) -> Any:
    """An edge from each state to the successors of its ``chosen`` choices."""
    size = lists.shape[1]
    choices = np.flatnonzero(chosen)
    owners = sparse.csr_array(
        (np.ones(len(choices)), (choices // (len(chosen) // size), choices)), lists.shape[::-1]
    )
    return sparse.csr_array(owners @ lists)


def end_components(lists: Any, candidates: Bools) -> Components:
    """Drop the choices that may leave their strongly connected component, until none does.

    Args:
        lists: Each choice's possible successors, as the positive entries of a CSR array.
        candidates: The choices that can be played and lead nowhere else.
    """
    lists = lists.copy()
    lists.eliminate_zeros()
    size = lists.shape[1]
    choice = entry_rows(lists)
    origin = choice // (len(candidates) // size)
    moves = np.bincount(choice, lists.indices != origin, len(candidates)) > 0
    into = lists.tocsc()
    internal = candidates.copy()
    while True:
        _peel(internal, moves, into.indptr.astype(np.int64), into.indices.astype(np.int64))
        count, node = csgraph.connected_components(state_graph(lists, internal), connection="strong")
        leaving = choice[internal[choice] & (node[origin] != node[lists.indices])]
        if not len(leaving):
            break
        internal[leaving] = False
    lasting = np.zeros(count, bool)
    lasting[node[internal.reshape(size, -1).any(axis=1)]] = True
    return Components(node, lasting, internal)


@jit
def _peel(internal: Bools, moves: Bools, starts: Ints, arrivals: Ints) -> None:
    """Drop every choice that may lead to another state from which no choice moves on, however indirectly.

    Without this, a chain would lose only one state to each search for components.

    Args:
        moves: By choice: whether it may lead to another state.
        arrivals: The choices that may lead to each state, which begin at ``starts[state]``.
    """
    size = len(starts) - 1
    width = len(internal) // size
    ways_on = np.zeros(size, np.int64)
    for choice in range(len(internal)):
        ways_on[choice // width] += internal[choice] and moves[choice]
    stranded, count = np.empty(size, np.int64), 0
    for state in range(size):
        if ways_on[state] == 0:
            stranded[count] = state
            count += 1
    while count:
        count -= 1
        state = stranded[count]
        for arrival in range(starts[state], starts[state + 1]):
            choice = arrivals[arrival]
            origin = choice // width
            if internal[choice] and origin != state:
                internal[choice] = False
                ways_on[origin] -= 1
                if ways_on[origin] == 0:
                    stranded[count] = origin
                    count += 1


def least_reachable(graph: Any, values: Floats) -> Floats:
    """For each state, the least value of any that it can reach, itself included.

    It is a shortest path, backwards, from a new source whose edges are as long as the values' ranks. All
    other edges together are shorter than 1.
    """
    size = len(values)
    levels, ranks = np.unique(values, return_inverse=True)
    backwards = sparse.csr_array(graph.T != 0) * (0.5 / size)
    edges = sparse.vstack([backwards, sparse.csr_array(1.0 + ranks[None])], format="csr")
    edges.resize(size + 1, size + 1)
    return levels[csgraph.dijkstra(edges, indices=size)[:size].astype(int) - 1]
