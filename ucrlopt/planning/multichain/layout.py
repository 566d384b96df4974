"""A plausible model as a graph: its end components, and what lies ahead of each state."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csgraph

from ..._util.arrays import Bools, Floats
from ..model import PlausibleMDP
from ..sweeper import Sweeper
from ..work import Problem
from .components import Components, end_components, least_reachable, state_graph
from .successors import successors


@dataclass(frozen=True)
class Layout:
    """What the possible successors tell of a model, under the actions that may be played."""

    size: int
    graph: Any  # An edge from each state to its listed successors.
    roaming: Bools  # By state: whether it may also lead anywhere else.
    allowed: Bools  # (S, choices).
    parts: Components
    internal_pairs: Bools  # By pair: whether it is played, and surely stays within its end component.
    keeps_support: bool

    def least_ahead(self, values: Floats) -> Floats:
        """For each state, the least value of any that it may reach."""
        return least_reachable(self.graph, np.where(self.roaming, values.min(), values))

    def steps_to(self, goals: Bools) -> Floats:
        """The fewest steps from each state to a goal, or 0 where no path is listed."""
        steps = _distances(self.graph, goals)
        return np.where(steps < np.inf, steps, 0.0)

    def always_settles(self, problem: Problem, budget: int) -> bool:
        """Whether every play is sure to settle in an end component, whatever rows the sets give.

        A set that can drop a successor may close a circle that the graph does not show. So shrink the nodes
        that could lie on one: those with an exit that can keep all its mass among them.
        """
        if self.keeps_support:
            return True
        exits = ((problem.goal.rewards > -np.inf) & ~self.internal_pairs).reshape(self.size, -1)
        goal = problem.goal._replace(rewards=np.zeros(exits.size), shares=np.empty(0), sign=1.0)
        sweeper = Sweeper(problem.with_pair_rewards(goal), self.size, every_pair=True)
        suspects = self._in_nodes_with(exits)
        while suspects.any() and sweeper.sweeps < budget:
            sweeper(suspects.astype(np.float64))
            fewer = suspects & self._in_nodes_with(exits & (sweeper.worths()[1] > 1 - 1e-12))
            if (fewer == suspects).all():
                break
            suspects = fewer
        return not suspects.any()

    def _in_nodes_with(self, pairs: Bools) -> Bools:
        return self.parts.greatest(np.asarray(pairs.any(axis=1), np.float64))[self.parts.node] > 0


def layout_of(model: PlausibleMDP, problem: Problem) -> Layout | None:
    """None if the model is all one piece, so that its graph has nothing to tell."""
    size = model.n_states
    played = problem.goal.rewards > -np.inf
    lists, anywhere, keeps_support = successors(model._sets, model._support, problem)
    graph = state_graph(lists, played)
    roaming = np.asarray(anywhere.reshape(size, -1).any(axis=1))
    if roaming.any() and (_distances(graph, roaming) < np.inf).all():
        return None
    allowed = played
    if len(problem.goal.shares):  # A state then has one choice, which may lead wherever a played pair may.
        lists, anywhere, allowed = graph, roaming, np.ones(size, bool)
    parts = end_components(lists, allowed & ~anywhere)
    if len(parts.lasting) == 1:
        return None
    internal = played & np.repeat(parts.internal, len(played) // len(allowed))
    return Layout(size, graph, roaming, allowed.reshape(size, -1), parts, internal, keeps_support)


def _distances(graph: Any, goals: Bools) -> Floats:
    return csgraph.dijkstra(graph.T, indices=np.flatnonzero(goals), unweighted=True, min_only=True)
