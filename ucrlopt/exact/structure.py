"""How a model's states communicate."""

from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from .._util.arrays import Bools, Ints
from .._util.progress import Progress
from ..io.load import ModelLike, load
from ..mdp.graph import Moves, moves_of, reachable_states, strong_components_of
from ..mdp.model import MDP, cached_result
from .diameter import diameter, longest_trip, reported

_Kind: TypeAlias = Literal["communicating", "weakly communicating", "multichain"]


@dataclass(frozen=True, eq=False)
class Structure:
    """How a model's states communicate. Sets of states are read-only arrays of indices.

    A closed class is a set of states that can all reach each other, and that no action leaves.

    Attributes:
        kind: ``"communicating"`` if all states form one closed class; ``"weakly communicating"`` if there is
            one closed class and every policy ends in it; else ``"multichain"``.
        kind_from_start: The same for just the states that the start can reach.
        n_classes: How many closed classes there are.
        communicating: The communicating part: the closed class that the start can reach, or the largest such.
        transient: The states in no closed class. In a multichain model a policy may be able to stay in them.
        unreachable: The states that the start cannot reach.
        max_successors: Γ, the most successors of any pair of the communicating part.
    """

    kind: _Kind
    kind_from_start: _Kind
    n_classes: int
    communicating: Ints = field(repr=False)
    transient: Ints = field(repr=False)
    unreachable: Ints = field(repr=False)
    max_successors: int
    _mdp: MDP = field(repr=False)

    @cached_property
    def diameter(self) -> float:
        """The diameter of the communicating part. It is costly, so computed on first use."""
        if self.kind == "communicating":
            return diameter(self._mdp)
        inside = np.isin(np.arange(self._mdp.n_states), self.communicating)
        return reported(longest_trip(moves_of(self._mdp).among(inside)))

    @cached_property
    def ergodic(self) -> bool:
        """Whether every policy visits every state. It is computed on first use."""
        mdp = self._mdp
        if self.kind != "communicating" or mdp.n_states == 1:
            return self.kind == "communicating"
        drawn_to = _attractor(moves_of(mdp), mdp.available)
        visited: set[int] = set()
        with Progress("Ergodicity", mdp.n_states) as progress:
            for state in range(mdp.n_states):
                # Every policy visits a state that cannot be avoided from one that every policy visits.
                drawn = drawn_to([state], visited)
                if len(drawn) < mdp.n_states and visited.isdisjoint(drawn):
                    return False
                visited.add(state)
                progress.advance()
        return True


def structure(mdp: ModelLike) -> Structure:
    """Whether a model communicates, which part of it does, and that part's diameter."""
    return cached_result(load(mdp), _structure)


def _structure(mdp: MDP) -> Structure:
    moves, (region, closed) = moves_of(mdp), strong_components_of(mdp)
    reached = reachable_states(moves, mdp.start > 0) if region.any() else closed
    absorbed = closed.copy()
    if not closed.all():
        drawn_to = _attractor(moves.where(~closed[moves.source]), mdp.available)
        absorbed[list(drawn_to(np.flatnonzero(closed).tolist(), ()))] = True

    def kind(states: Bools) -> _Kind:
        if np.ptp(region[states & closed]) or not absorbed[states].all():
            return "multichain"
        return "communicating" if closed[states].all() else "weakly communicating"

    sizes = np.bincount(region)[region] * (closed & reached)
    part = region == region[sizes.argmax()]
    successors = np.diff(mdp.transitions.indptr).reshape(mdp.available.shape)
    communicating, transient, unreachable = sets = [
        np.flatnonzero(mask) for mask in (part, ~closed, ~reached)
    ]
    for states in sets:
        states.flags.writeable = False
    return Structure(
        kind(np.ones_like(closed)),
        kind(reached),
        len(np.unique(region[closed])),
        communicating,
        transient,
        unreachable,
        int(successors[part].max()),
        mdp,
    )


def _attractor(moves: Moves, available: Bools) -> Callable[[Iterable[int], Container[int]], set[int]]:
    """A function from goals to the states from which every policy has some chance to reach one.

    It stops early on finding a state that is ``enough``. It looks at each move once, in plain Python, since a
    vectorised search would take a round for each state of a long chain.
    """
    order = np.argsort(moves.target, kind="stable")
    starts = np.searchsorted(moves.target[order], np.arange(moves.n_states + 1)).tolist()
    entering, n_choices = moves.pair[order].tolist(), available.sum(axis=1).tolist()

    def drawn_to(goals: Iterable[int], enough: Container[int]) -> set[int]:
        queue = list(goals)
        drawn, risky = set(queue), set()
        safe_choices: dict[int, int] = {}
        for state in queue:
            for pair in entering[starts[state] : starts[state + 1]]:
                source = pair // moves.n_actions
                if pair in risky or source in drawn:
                    continue
                risky.add(pair)
                safe_choices[source] = safe_choices.get(source, n_choices[source]) - 1
                if not safe_choices[source]:
                    drawn.add(source)
                    queue.append(source)
                    if source in enough:
                        return drawn
        return drawn

    return drawn_to
