"""`ListKernel`, through which a planner sweeps sets that are Python objects and not compiled rows."""

from collections.abc import Sequence

import numpy as np

from .._util.arrays import Bools, Floats, Ints
from .._util.errors import InputError
from .base import ConvexSet
from .compiled import CompiledSet, RestrictedCompiledSet, maximizer_failure
from .conic.action_elimination import ActionEliminator, QValueTerms
from .dispatch import Implementation, abilities_of
from .maximum import Maximum
from .sweep.kernel import Address, InnerSolutions, StateRanking
from .sweep.row_by_row import DISTRIBUTION_TOLERANCE
from .sweep.rows import SetRows

NO_MASS_BOUND = 1e-14
"""A state can have no mass if a maximiser puts none there, and bounds the most mass by less than this."""


class ListKernel:
    """The kernel of a `ListBatch`, a `KernelFunction` that runs in the interpreter.

    A set that has its own ``maximize`` is asked in every sweep. The sets that have only a statement need a
    conic solver, which is slow. They go to `conic`, which can skip those that cannot affect the plan.
    """

    def __init__(self, sets: Sequence[ConvexSet | None], size: int) -> None:
        with_statement_only: dict[int, ConvexSet] = {}
        self._with_maximizer: dict[int, ConvexSet] = {}
        for row, member in enumerate(sets):
            if member is None:
                continue
            if abilities_of(type(member)).maximize is Implementation.STATEMENT:
                with_statement_only[row] = member
            else:
                self._with_maximizer[row] = member
        self._eliminator = ActionEliminator(with_statement_only, size) if with_statement_only else None
        self._q_value_terms: QValueTerms | None = None

    @property
    def has_statements(self) -> bool:
        """Whether some set is solved from its statement alone."""
        return self._eliminator is not None

    def allow_elimination(self, rewards: Floats, scale: float) -> None:
        """Allow action elimination in the next sweep: only each state's best action needs tight bounds.

        Args:
            rewards: (S, A) The reward of each pair, or −∞ where it is unavailable.
            scale: A pair's Q-value is its reward plus ``scale`` times the maximum over its set.
        """
        self._q_value_terms = QValueTerms(rewards=rewards, scale=scale)

    def possible_successors(self, size: int, *, probe: bool) -> dict[int, Bools]:
        """Return, for each row that has a set, the (size,) mask of the states at which it may have mass.

        A statement rules out a state only by an exact proof, since no solver can tell a tiny probability from
        0. Any other set is asked for its most mass at each state, or without ``probe`` rules out nothing.
        """
        masks = {
            row: _possible_states(member) if probe else np.ones(size, bool)
            for row, member in self._with_maximizer.items()
        }
        if self._eliminator is not None:
            masks.update(zip(self._eliminator.rows.tolist(), ~self._eliminator.zero_states, strict=True))
        return masks

    def __call__(
        self,
        rows: SetRows,
        chosen: Ints,
        ranking: StateRanking,
        n_ranked: int,
        solutions: InnerSolutions,
        maximizer: Address,
    ) -> None:
        """Solve every set, whatever ``chosen`` is. ``ranking.u`` may be (rows, S), an objective each."""
        q_value_terms = self._q_value_terms
        self._q_value_terms = None
        objectives = np.atleast_2d(ranking.u)
        for row, member in self._with_maximizer.items():
            objective = objectives[row % len(objectives)]
            maximum = checked_maximum(member, objective)
            solutions.mass[rows.indptr[row] : rows.indptr[row + 1]] = maximum.argmax
            solutions.value[row] = objective @ maximum.argmax
            solutions.bound[row] = np.nan if maximum.upper_bound is None else maximum.upper_bound
        if self._eliminator is not None:
            statement_rows = self._eliminator.rows
            own_objectives = objectives[statement_rows % len(objectives)]
            self._eliminator.bound_maxima(own_objectives, solutions.value, solutions.bound, q_value_terms)
            # Each row lists all the states or none, so the masses form a matrix.
            size = objectives.shape[1]
            solutions.mass.reshape(-1, size)[rows.indptr[statement_rows] // size] = self._eliminator.points


def _possible_states(convex_set: ConvexSet) -> Bools:
    """Return the mask of the states at which a set that has a maximiser may have mass."""
    whole = convex_set._whole if isinstance(convex_set, RestrictedCompiledSet) else convex_set
    # A compiled maximiser shifts its objective, which hides a mass below 1e-16. The set's own numbers show
    # it.
    is_possible = np.zeros(convex_set.size, bool)
    if isinstance(whole, CompiledSet):
        is_possible |= whole.vectors.any(axis=0)
    for state in np.flatnonzero(~is_possible):
        maximum = checked_maximum(convex_set, (np.arange(convex_set.size) == state).astype(float))
        is_ruled_out = maximum.upper_bound is not None and maximum.upper_bound < NO_MASS_BOUND
        is_possible[state] = maximum.argmax[state] > 0 or not is_ruled_out
    return is_possible


def checked_maximum(convex_set: ConvexSet, u: Floats) -> Maximum:
    """Call a set's ``maximize``, which a user may have written, and check that it gave a distribution."""
    maximum = convex_set.maximize(u.copy())
    if not isinstance(maximum, Maximum):
        name = type(convex_set).__name__
        raise InputError(f"{name}.maximize must return a Maximum, not {type(maximum).__name__}")
    q = np.asarray(maximum.argmax)
    tol = DISTRIBUTION_TOLERANCE
    if not (q.shape == u.shape and abs(q.sum() - 1) <= tol and q.min() >= -tol):
        raise maximizer_failure(type(convex_set))
    return maximum
