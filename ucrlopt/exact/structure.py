"""How a model's states communicate. Only which transitions are possible matters, and not their probabilities.

The closed classes are the strongly connected components that no action leaves. Two further questions ask what
every policy must do: whether it ends in a closed class, and whether it visits every state. Both are answered
with *attractors*. The attractor of some targets is the set of states from which every policy has a positive
probability of reaching a target.
"""

from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from .._util.arrays import Bools, Ints
from .._util.progress import Progress
from ..io.load import ModelLike, load
from ..mdp.graph import Moves, moves_of, reachable_states, strong_components_of
from ..mdp.model import MDP, cached_result
from .diameter import bound_diameter, confirm_diameter, diameter

_Kind: TypeAlias = Literal["communicating", "weakly communicating", "multichain"]


@dataclass(frozen=True, eq=False)
class Structure:
    """How a model's states communicate. Each set of states is a read-only array of indices.

    A closed class is a set of states that can all reach each other, and that no action leaves.

    Attributes:
        kind: ``"communicating"`` if all states form one closed class. ``"weakly communicating"`` if there is
            one closed class and every policy eventually enters it. Otherwise ``"multichain"``.
        kind_from_start: The ``kind`` of the model restricted to the states that are reachable from the start.
        n_classes: How many closed classes there are.
        communicating: The communicating part: the largest closed class that is reachable from the start.
        transient: The states in no closed class. In a multichain model a policy may be able to stay in them.
        unreachable: The states that are not reachable from the start.
        max_successors: Γ, the greatest number of next states of any state-action pair in the communicating
            part.

    Examples:
        >>> import ucrlopt as uo
        >>> found = uo.structure("three-state:0")
        >>> found.communicating.tolist(), found.transient.tolist(), round(found.diameter, 6)
        ([0, 2], [1], 1.0)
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
        """The diameter of the communicating part. It is costly, and so is computed on first use."""
        if self.kind == "communicating":
            return diameter(self._mdp)
        in_part = np.isin(np.arange(self._mdp.n_states), self.communicating)
        return confirm_diameter(bound_diameter(moves_of(self._mdp).restrict_to(in_part)))

    @cached_property
    def ergodic(self) -> bool:
        """Whether every policy visits every state. It is computed on first use."""
        mdp = self._mdp
        if self.kind != "communicating":
            return False
        if mdp.n_states == 1:
            return True
        search = _AttractorSearch(moves_of(mdp), mdp.available)
        unavoidable: set[int] = set()
        with Progress("Ergodicity", mdp.n_states) as progress:
            for state in range(mdp.n_states):
                # No policy can avoid a state whose attractor is everything, or holds an unavoidable state.
                attractor = search.attractor([state], stop_at=unavoidable)
                if len(attractor) < mdp.n_states and unavoidable.isdisjoint(attractor):
                    return False
                unavoidable.add(state)
                progress.advance()
        return True


def structure(mdp: ModelLike) -> Structure:
    """Find whether a model communicates, and which part of it does. The result is cached with the model.

    Args:
        mdp: A model, or anything that `load` takes.

    Returns:
        A `Structure`, which also gives the diameter of the communicating part.

    Examples:
        >>> import ucrlopt as uo
        >>> uo.structure("riverswim:6").kind, uo.structure("three-state:0").kind
        ('communicating', 'weakly communicating')
    """
    return cached_result(load(mdp), _compute_structure)


def _compute_structure(mdp: MDP) -> Structure:
    moves = moves_of(mdp)
    component, is_closed = strong_components_of(mdp)
    has_one_component = not component.any()
    is_reachable = (
        np.ones(mdp.n_states, bool) if has_one_component else reachable_states(moves, mdp.start > 0)
    )

    # These are the states from which every policy has a positive probability of entering a closed class.
    is_attracted = is_closed.copy()
    if not is_closed.all():
        search = _AttractorSearch(moves.select(~is_closed[moves.source]), mdp.available)
        is_attracted[list(search.attractor(np.flatnonzero(is_closed).tolist()))] = True

    def classify(states: Bools) -> _Kind:
        has_several_classes = np.ptp(component[states & is_closed]) > 0
        if has_several_classes or not is_attracted[states].all():
            return "multichain"
        return "communicating" if is_closed[states].all() else "weakly communicating"

    class_sizes = np.where(is_closed & is_reachable, np.bincount(component)[component], 0)
    in_part = component == component[class_sizes.argmax()]
    n_successors = np.diff(mdp.transitions.indptr).reshape(mdp.available.shape)
    return Structure(
        kind=classify(np.ones(mdp.n_states, bool)),
        kind_from_start=classify(is_reachable),
        n_classes=len(np.unique(component[is_closed])),
        communicating=_read_only_indices(in_part),
        transient=_read_only_indices(~is_closed),
        unreachable=_read_only_indices(~is_reachable),
        max_successors=int(n_successors[in_part].max()),
        _mdp=mdp,
    )


def _read_only_indices(mask: Bools) -> Ints:
    indices = np.flatnonzero(mask)
    indices.flags.writeable = False
    return indices


class _AttractorSearch:
    """Finds attractors in one graph, by searching backwards from the targets.

    It looks at each move once, in plain Python. A vectorised search would take a round for each state of a
    long chain.
    """

    def __init__(self, moves: Moves, available: Bools) -> None:
        by_target = np.argsort(moves.target, kind="stable")
        self._indptr = np.searchsorted(moves.target[by_target], np.arange(moves.n_states + 1)).tolist()
        self._entering_pairs = moves.pair[by_target].tolist()
        self._n_available = available.sum(axis=1).tolist()
        self._n_actions = moves.n_actions

    def attractor(self, targets: Iterable[int], stop_at: Container[int] = ()) -> set[int]:
        """Return the attractor of the targets. The search ends early if it adds a state of ``stop_at``.

        A state joins the attractor once each of its actions may lead into it.
        """
        indptr, entering_pairs, n_actions = self._indptr, self._entering_pairs, self._n_actions
        queue = list(targets)
        attractor = set(queue)
        counted_pairs: set[int] = set()
        n_escapes: dict[int, int] = {}  # The actions of each state that are not yet known to lead in.
        for state in queue:
            for pair in entering_pairs[indptr[state] : indptr[state + 1]]:
                source = pair // n_actions
                if pair in counted_pairs or source in attractor:
                    continue
                counted_pairs.add(pair)
                n_escapes[source] = n_escapes.get(source, self._n_available[source]) - 1
                if n_escapes[source] == 0:
                    attractor.add(source)
                    queue.append(source)
                    if source in stop_at:
                        return attractor
        return attractor
