"""The cheapest way to move one distribution onto another, by successive shortest paths.

Each state is both a *source* and a *sink*. A path runs from a source to a sink at the cost of that move, and
may go on to another source by taking back mass that was sent there. Potentials keep every length at 0 or
more, so Dijkstra's search finds the shortest.
"""

from typing import NamedTuple

import numpy as np

from ..._util.arrays import Bools, Floats, Ints
from ..._util.jit import jit, jit_no_alloc

_DUST = 1e-15
"""The mass that rounding may misplace."""


class _Search(NamedTuple):
    """The tree of shortest paths from one source."""

    to_source: Floats  # Each source's distance, infinite until it is reached.
    to_sink: Floats
    settled: Bools  # By sink.
    sink_before: Ints  # By source.
    source_before: Ints  # By sink.


@jit_no_alloc
def _relax(lengths: Floats, source: int, search: _Search) -> None:
    for sink in range(lengths.shape[1]):
        distance = search.to_source[source] + lengths[source, sink]
        if distance < search.to_sink[sink] and not search.settled[sink]:
            search.to_sink[sink] = distance
            search.source_before[sink] = source


@jit_no_alloc
def _nearest_demand(lengths: Floats, flow: Floats, demand: Floats, start: int, search: _Search) -> int:
    """Search from ``start`` for the nearest sink that wants more. −1 if none can be reached."""
    for source in range(len(flow)):
        search.to_source[source] = np.inf
    for sink in range(len(demand)):
        search.to_sink[sink] = np.inf
        search.settled[sink] = False
    search.to_source[start] = 0.0
    _relax(lengths, start, search)
    while True:
        nearest = -1
        least = np.inf
        for sink in range(len(demand)):
            if search.to_sink[sink] < least and not search.settled[sink]:
                nearest = sink
                least = search.to_sink[sink]
        if nearest < 0 or demand[nearest] > 0:
            return nearest
        search.settled[nearest] = True
        for source in range(len(flow)):
            if flow[source, nearest] > 0 and search.to_source[source] == np.inf:
                search.to_source[source] = least
                search.sink_before[source] = nearest
                _relax(lengths, source, search)


@jit_no_alloc
def _reprice(lengths: Floats, reach: float, search: _Search) -> None:
    """Fold the distances, cut at ``reach``, into the lengths. The path just found then has length 0."""
    for source in range(lengths.shape[0]):
        for sink in range(lengths.shape[1]):
            lengths[source, sink] += min(search.to_source[source], reach) - min(search.to_sink[sink], reach)


@jit_no_alloc
def _send(flow: Floats, start: int, end: int, most: float, search: _Search) -> float:
    """Send up to ``most`` along the path from ``start`` to ``end``, and return how much went."""
    source = search.source_before[end]
    while source != start:
        most = min(most, flow[source, search.sink_before[source]])
        source = search.source_before[search.sink_before[source]]
    source = search.source_before[end]
    flow[source, end] += most
    while source != start:
        sink = search.sink_before[source]
        flow[source, sink] -= most
        source = search.source_before[sink]
        flow[source, sink] += most
    return most


@jit
def cheapest_transport(p: Floats, q: Floats, states: Ints, costs: Floats) -> tuple[float, float]:
    """The least cost of moving ``p`` onto ``q``, and the mass that has no permitted way, both less rounding.

    ``p[i]`` and ``q[i]`` lie on ``states[i]``, which indexes ``costs``.
    """
    sources = np.nonzero(p)[0]
    sinks = np.nonzero(q)[0]
    demand = np.empty(len(sinks))
    lengths = np.empty((len(sources), len(sinks)))
    flow = np.zeros((len(sources), len(sinks)))
    for sink in range(len(sinks)):
        demand[sink] = q[sinks[sink]]
        for source in range(len(sources)):
            lengths[source, sink] = costs[states[sources[source]], states[sinks[sink]]]
    search = _Search(
        np.empty(len(sources)),
        np.empty(len(sinks)),
        np.empty(len(sinks), np.bool_),
        np.empty(len(sources), np.int64),
        np.empty(len(sinks), np.int64),
    )
    stranded = 0.0
    for start in range(len(sources)):
        supply = p[sources[start]]
        while supply > 0:
            end = _nearest_demand(lengths, flow, demand, start, search)
            if end < 0:
                break
            _reprice(lengths, search.to_sink[end], search)
            sent = _send(flow, start, end, min(supply, demand[end]), search)
            supply -= sent
            demand[end] -= sent
        stranded += supply
    total = 0.0
    for source in range(len(sources)):
        for sink in range(len(sinks)):
            if flow[source, sink] > _DUST:
                total += (flow[source, sink] - _DUST) * costs[states[sources[source]], states[sinks[sink]]]
    return total, stranded - _DUST
