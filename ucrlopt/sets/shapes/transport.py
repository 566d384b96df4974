"""The least cost of moving one distribution onto another, by the method of successive shortest paths.

This is a minimum-cost flow problem. The *sources* are the states where the first distribution has mass, and
the *sinks* are those where the second has. Each source in turn sends its supply along shortest paths to sinks
that still have demand. A path goes from a source to a sink at the cost of that move. It may go on to another
source, by taking back flow which that source sent to the sink.

The costs are kept as *reduced costs*: after each path, the distances of the search are added to them as node
potentials. Reduced costs are never negative, so Dijkstra's algorithm finds the paths. They are 0 wherever
there is flow, so taking flow back is free.
"""

from typing import NamedTuple

import numpy as np

from ..._util.arrays import Bools, Floats, Ints
from ..._util.jit import jit, jit_no_alloc

_MASS_ROUNDING = 1e-15
"""The mass that rounding may misplace. It is not charged for, since its move could be very costly."""


class _PathTree(NamedTuple):
    """The shortest paths from one source, as Dijkstra's algorithm builds them.

    Attributes:
        source_distance: (sources,) The distance to each source, which is infinite until it is reached.
        sink_distance: (sinks,) The least distance found so far to each sink.
        is_settled: (sinks,) Whether that distance is final and the search has gone on from the sink.
        previous_sink: (sources,) The sink before each source on its path.
        previous_source: (sinks,) The source before each sink on its path.
    """

    source_distance: Floats
    sink_distance: Floats
    is_settled: Bools
    previous_sink: Ints
    previous_source: Ints


@jit
def least_transport_cost(p: Floats, q: Floats, states: Ints, costs: Floats) -> tuple[float, float]:
    """Solve the transport problem from p to q.

    Args:
        p: (n,) The distribution to move.
        q: (n,) The distribution to reach.
        states: (n,) The state at each position of p and q.
        costs: (S, S) The cost of moving a unit of mass between two states. Infinity forbids the move.

    Returns:
        The least cost, and the mass that no permitted moves can deliver. Both are lowered by an allowance for
        rounding.
    """
    sources = np.nonzero(p)[0]
    sinks = np.nonzero(q)[0]
    demand = np.empty(len(sinks))
    reduced_costs = np.empty((len(sources), len(sinks)))
    flow = np.zeros((len(sources), len(sinks)))
    for sink in range(len(sinks)):
        demand[sink] = q[sinks[sink]]
        for source in range(len(sources)):
            reduced_costs[source, sink] = costs[states[sources[source]], states[sinks[sink]]]
    tree = _PathTree(
        source_distance=np.empty(len(sources)),
        sink_distance=np.empty(len(sinks)),
        is_settled=np.empty(len(sinks), np.bool_),
        previous_sink=np.empty(len(sources), np.int64),
        previous_source=np.empty(len(sinks), np.int64),
    )

    unmoved_mass = 0.0
    for first_source in range(len(sources)):
        supply = p[sources[first_source]]
        while supply > 0:
            last_sink = _find_nearest_demand(reduced_costs, flow, demand, first_source, tree)
            if last_sink < 0:
                break
            _add_potentials(reduced_costs, tree.sink_distance[last_sink], tree)
            sent = _augment(flow, first_source, last_sink, min(supply, demand[last_sink]), tree)
            supply -= sent
            demand[last_sink] -= sent
        unmoved_mass += supply

    total_cost = 0.0
    for source in range(len(sources)):
        for sink in range(len(sinks)):
            if flow[source, sink] > _MASS_ROUNDING:
                unit_cost = costs[states[sources[source]], states[sinks[sink]]]
                total_cost += (flow[source, sink] - _MASS_ROUNDING) * unit_cost
    return total_cost, unmoved_mass - _MASS_ROUNDING


@jit_no_alloc
def _find_nearest_demand(
    reduced_costs: Floats, flow: Floats, demand: Floats, first_source: int, tree: _PathTree
) -> int:
    """Return the nearest sink that still has demand, or −1 if none can be reached.

    Args:
        reduced_costs: (sources, sinks) The length of each move.
        flow: (sources, sinks) The mass that has been sent so far.
        demand: (sinks,) The mass that each sink still needs.
        first_source: Where the paths begin.
        tree: Written with the paths that were found.
    """
    for source in range(len(flow)):
        tree.source_distance[source] = np.inf
    for sink in range(len(demand)):
        tree.sink_distance[sink] = np.inf
        tree.is_settled[sink] = False
    tree.source_distance[first_source] = 0.0
    _relax_moves(reduced_costs, first_source, tree)
    while True:
        nearest = -1
        distance = np.inf
        for sink in range(len(demand)):
            if tree.sink_distance[sink] < distance and not tree.is_settled[sink]:
                nearest = sink
                distance = tree.sink_distance[sink]
        if nearest < 0 or demand[nearest] > 0:
            return nearest
        tree.is_settled[nearest] = True
        for source in range(len(flow)):
            if flow[source, nearest] > 0 and tree.source_distance[source] == np.inf:
                tree.source_distance[source] = distance
                tree.previous_sink[source] = nearest
                _relax_moves(reduced_costs, source, tree)


@jit_no_alloc
def _relax_moves(reduced_costs: Floats, source: int, tree: _PathTree) -> None:
    """Update the tree wherever a move from this source gives a shorter path to a sink."""
    for sink in range(reduced_costs.shape[1]):
        distance = tree.source_distance[source] + reduced_costs[source, sink]
        if distance < tree.sink_distance[sink] and not tree.is_settled[sink]:
            tree.sink_distance[sink] = distance
            tree.previous_source[sink] = source


@jit_no_alloc
def _add_potentials(reduced_costs: Floats, path_length: float, tree: _PathTree) -> None:
    """Add the distances, capped at ``path_length``, to the reduced costs. That path then has length 0."""
    for source in range(reduced_costs.shape[0]):
        source_potential = min(tree.source_distance[source], path_length)
        for sink in range(reduced_costs.shape[1]):
            reduced_costs[source, sink] += source_potential - min(tree.sink_distance[sink], path_length)


@jit_no_alloc
def _augment(flow: Floats, first_source: int, last_sink: int, amount: float, tree: _PathTree) -> float:
    """Add up to ``amount`` to the flow along the path from a source to a sink, and return how much it was."""
    # No more can be taken back along a move than was sent along it.
    source = tree.previous_source[last_sink]
    while source != first_source:
        sink = tree.previous_sink[source]
        amount = min(amount, flow[source, sink])
        source = tree.previous_source[sink]

    source = tree.previous_source[last_sink]
    flow[source, last_sink] += amount
    while source != first_source:
        sink = tree.previous_sink[source]
        flow[source, sink] -= amount
        source = tree.previous_source[sink]
        flow[source, sink] += amount
    return amount
