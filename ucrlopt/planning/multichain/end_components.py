"""The maximal end components of a plausible model.

They are found in the usual way. Compute the strongly connected components, drop every choice that must leave
its component, and repeat until no choice is dropped. A choice stays if some row of its set stays, even if
others would leave. Where that cannot be decided, the choice is kept, so a component may come out too large.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from ..._util.arrays import Bools, Floats, Ints
from ..stopping.attractors import Attractor, Control
from ..stopping.game import Game
from ..successors import PossibleSuccessors


class EndComponents(NamedTuple):
    """A partition of the states into nodes: the maximal end components, and each other state alone.

    Attributes:
        node: (S,) index of each state's node.
        is_end_component: For each node, whether it is an end component.
        internal_pairs: (S·A,) mask of the pairs that are played by an internal choice.
    """

    node: Ints
    is_end_component: Bools
    internal_pairs: Bools

    @property
    def in_end_component(self) -> Bools:
        """(S,) mask of the states that lie in an end component."""
        return self.is_end_component[self.node]

    def min_by_node(self, values: Floats) -> Floats:
        """Return the least of some (S,) values in each node."""
        least = np.full(len(self.is_end_component), np.inf)
        np.minimum.at(least, self.node, values)
        return least

    def max_by_node(self, values: Floats) -> Floats:
        """Return the greatest of some (S,) values in each node."""
        return -self.min_by_node(-values)

    def are_closed(self, successors: PossibleSuccessors) -> bool:
        """Return whether no row of an internal pair can leave its end component."""
        return not (self.internal_pairs & _may_leave(successors, self.node)).any()

    def are_surely_connected(self, successors: PossibleSuccessors) -> bool:
        """Return whether the states of each end component reach each other, whichever rows the sets give."""
        sure_edges = successors.state_graph(successors.is_sure & self.internal_pairs[successors.pairs])
        n_parts, _ = csgraph.connected_components(sure_edges, connection="strong")
        return bool(n_parts == len(self.is_end_component))


def find_end_components(game: Game) -> EndComponents:
    """Return the maximal end components of a game's playable pairs. It does not matter who controls them."""
    successors = game.sets.successors
    internal = game.playable
    while True:
        node = _strong_components(successors, internal)
        exits = internal & successors.must_use(node[successors.states] != node[successors.origins])
        undecided = internal & ~successors.is_exact & _may_leave(successors, node)
        if not exits.any() and undecided.any():
            staying = game.sets.with_rewards_times(0).solve(
                np.zeros(game.n_states), undecided, maximise=True, region=node
            )
            exits = undecided & (staying.bound == -np.inf)
        if not exits.any():
            break
        internal = internal & ~game.pairs_of(game.any_by_choice(exits))

        # No play returns from a state that no internal pair leaves, so a pair that must lead there is an
        # exit. Without this shortcut, a long chain would lose only one state in each round.
        moving = internal & successors.may_move
        is_sink = ~successors.states_with(moving)
        control = Control(actions=game.players.is_randomised, rows=False)
        into_sinks = Attractor(game.sets, moving, control).add(is_sink).advancing_pairs
        internal &= ~game.pairs_of(game.any_by_choice(into_sinks))

    is_end_component = np.zeros(node.max() + 1, bool)
    is_end_component[node[successors.states_with(internal)]] = True
    return EndComponents(node=node, is_end_component=is_end_component, internal_pairs=internal)


def min_reachable(game: Game, values: Floats) -> Floats:
    """Return for each state the least of some (S,) values over the states that it may reach."""
    successors, n_states = game.sets.successors, game.n_states
    may_go_anywhere = successors.states_with(game.playable & successors.may_go_anywhere)
    values = np.where(may_go_anywhere, values.min(), values)
    # This is one shortest-path search, backwards from an added source. The source has an edge to each
    # state, of length 1 + the rank of its value. All other edges together are shorter than 1, so the
    # whole part of a distance tells the least rank that the state can reach.
    levels, ranks = np.unique(values, return_inverse=True)
    edges = successors.state_graph(game.playable[successors.pairs])
    reversed_edges = sparse.csr_array(edges.T != 0) * (0.5 / n_states)
    lengths = sparse.vstack([reversed_edges, sparse.csr_array(1.0 + ranks[None])], format="csr")
    lengths.resize(n_states + 1, n_states + 1)
    distances = csgraph.dijkstra(lengths, indices=n_states)[:n_states]
    return levels[distances.astype(int) - 1]


def _strong_components(successors: PossibleSuccessors, pairs: Bools) -> Ints:
    """Return the (S,) strongly connected component of each state, under an (S·A,) mask of pairs."""
    n_states = successors.n_states
    edges = successors.state_graph(pairs[successors.pairs])
    may_go_anywhere = successors.states_with(pairs & successors.may_go_anywhere)
    if may_go_anywhere.any():  # An added vertex has an edge from each such state, and one to every state.
        into_vertex, from_vertex = may_go_anywhere[:, None].astype(float), np.ones((1, n_states))
        edges = sparse.block_array([[edges, into_vertex], [from_vertex, None]], format="csr")
    return csgraph.connected_components(edges, connection="strong")[1][:n_states].astype(np.int64)


def _may_leave(successors: PossibleSuccessors, node: Ints) -> Bools:
    """Return the (S·A,) mask of the pairs that have a possible successor in another node."""
    lists_another_node = successors.pairs_with(node[successors.states] != node[successors.origins])
    return lists_another_node | (successors.may_go_anywhere & node.any())
