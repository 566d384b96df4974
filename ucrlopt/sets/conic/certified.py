"""The maximiser of any set that has a statement: a solver proposes, and the checks decide.

The first solve asks for a little room on both sides, and usually passes as it is. Otherwise more careful
solves follow, and an answer that is just outside is pulled towards one that is well inside. The best point
and the best bound are kept, so a hard problem ends with a wide gap and not an error.

Those checks see the conic form. As a second check, the user's own constraints are evaluated at every point
that is returned.
"""

import functools
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from ..._util.arrays import Bools, Floats
from ..._util.errors import InputError, OracleError
from . import checks
from .atoms import Unsupported
from .bracket import Bracket, Certificate, at_first_sight, column_states
from .memory import Memory
from .program import Attempt, EmptySet, Program
from .statement import Statement
from .tape import Tape
from .zero_states import zero_states

_QUICK = Attempt(1e-10, primal_room=2e-10, dual_room=2e-10, refined=False, kept=True)
_CAREFUL = (
    Attempt(1e-12),
    Attempt(1e-12, step=0.8, balanced=True),
    Attempt(1e-12, primal_room=1e-11, dual_room=1e-11, step=0.9, balanced=True),
    Attempt(1e-12, step=0.6, equilibrated=False),
    Attempt(1e-10, primal_room=1e-8, dual_room=1e-8, step=0.9),
    Attempt(1e-8, primal_room=1e-5, dual_room=1e-5, step=0.7),
)
_RESCALED = (
    Attempt(1e-12, step=0.9, rescaled=True),
    Attempt(1e-11, primal_room=1e-9, dual_room=1e-9, step=0.9, rescaled=True),
    Attempt(1e-9, primal_room=1e-6, dual_room=1e-6, step=0.8, rescaled=True),
)
_FLOORS = (0.0, 1e-6, 1.0)
_SOLVER_ACCURACY = 1e-7


class Solver:
    """Maxima over one set, and membership of it."""

    def __init__(self, convex_set: Any, tape: Tape) -> None:
        self._tape = tape
        self._statement = tape.statement
        self._set = weakref.ref(convex_set)
        self.latest: tuple[bytes, Certificate] | None = None  # The last objective of a sweep, and its answer.

    @functools.cached_property
    def _program(self) -> Program:
        return Program(self._tape)

    @functools.cached_property
    def barred(self) -> Bools:
        """The mask of the states at which no member has any mass, as far as that can be proved."""
        return zero_states(self._program, self._statement.size)

    def contains(self, point: Floats, tol: float) -> bool:
        """Whether a distribution is in the set. With variables of its own, that takes a solve."""
        holds = bool((self._statement.excess(point) <= tol).all())
        if not (holds and self._statement.variables):
            return holds
        try:
            return bool(self._program.distance(point) <= max(tol, _SOLVER_ACCURACY))
        except EmptySet:
            return False

    def maximize(self, u: Floats) -> Certificate:
        """The certificate for an objective on [−1, 0]. It does not depend on earlier calls."""
        program = self._program
        chosen = column_states(program.states, program.pooled, u)
        x, z = program.solve(u[chosen], _QUICK)
        passed, point, ceiling = at_first_sight(program.arrays, chosen, program.pooled, u, x, z)
        if passed:
            self._confirm(point, x)
            return Certificate(point, ceiling)
        best = Bracket(program, u)
        best.offer_dual(z)
        if checks.is_member(program.arrays, x):
            best.offer_point(point, x)
        with np.errstate(all="ignore"):  # A failed solve may return anything.
            return self._with_care(best)

    def _with_care(self, best: Bracket) -> Certificate:
        nearest, x = [], None
        for attempt in _CAREFUL + _RESCALED:
            if best.tight or (attempt.rescaled and not self._program.is_badly_scaled):
                break
            x, z = self._program.solve(best.objective, attempt, x if attempt.balanced else None)
            self._mend_dual(best, z, power=2 if attempt.rescaled else 1)
            if best.proves_empty and best.point is None:
                raise EmptySet(self._statement.name)
            self._mend_point(best, x)
            nearest.append(best.distribution(x))
            if attempt is _CAREFUL[0] and not best.tight:  # A huge set nearly reaches the best state.
                self._pull_inside(
                    best, best.distribution(1.0 * (np.arange(len(x)) == best.objective.argmax()))
                )
        if best.point is None:
            return Certificate(self._nearly_inside(nearest), None)
        self._confirm(best.point, best.x)
        return best.certificate()

    def _confirm(self, point: Floats, x: Floats | None) -> None:
        """If the user's constraints reject a member of the conic form, that form is not their set."""
        own = {} if x is None else self._program.variable_values(x)
        if (constraint := self._statement.violated(point, own)) is not None:
            raise Unsupported(
                f"this {self._statement.name} is refused: cvxpy's conic form holds the point {point}, "
                f"which violates {constraint} or is outside the domain of one of its functions"
            )

    def _mend_dual(self, best: Bracket, z: Floats, power: int) -> None:
        for floor in _FLOORS:
            moved = z.copy()
            checks.settle_dual(self._program.arrays, moved, floor, power)
            if best.offer_dual(moved):
                return
            if floor == _FLOORS[0] and self._inner_dual is not None:
                _pull(best.offer_dual, moved, self._inner_dual)

    def _mend_point(self, best: Bracket, x: Floats) -> None:
        arrays = self._program.arrays
        settled, inside = self._settled(x)
        if inside:
            best.offer_point(best.distribution(settled), settled)
        elif self._inner_point is not None:
            pulled = _pull(functools.partial(checks.is_member, arrays), settled, self._inner_point)
            best.offer_point(best.distribution(pulled), pulled)
        if not best.tight:
            self._pull_inside(best, best.distribution(settled))

    def _pull_inside(self, best: Bracket, point: Floats) -> None:
        """The statement itself is the sharper judge, since it adds up no errors of auxiliary variables."""
        for anchor in self._anchors:
            best.offer_point(_pull(self._statement.surely_holds, point, anchor))

    def _settled(self, x: Floats) -> tuple[Floats, bool]:
        """``x`` moved onto the equations, and whether it is then a member."""
        tries = [(x.copy(), floor) for floor in _FLOORS]
        tries += [(np.where(abs(x) < dust, 0.0, x), 0.0) for dust in (1e-11, 1e-8)]  # Towards a vertex.
        for moved, floor in tries:
            if checks.settle_point(self._program.arrays, moved, floor):
                return moved, True
        return tries[0][0], False

    @functools.cached_property
    def _middle(self) -> tuple[Floats, bool]:
        """With no objective, an interior-point method ends far from every boundary that it can avoid."""
        return self._settled(self._program.solve(np.zeros(0), Attempt(1e-12))[0])

    @property
    def _inner_point(self) -> Floats | None:
        x, inside = self._middle
        return x if inside else None

    @functools.cached_property
    def _inner_dual(self) -> Floats | None:
        arrays = self._program.arrays
        z = self._program.solve(np.zeros(0), Attempt(1e-9, dual_room=1.0))[1]
        checks.settle_dual(arrays, z, _FLOORS[0], 1)
        return z if checks.ceiling_of(arrays, z, np.empty(self._program.conic.n_states)) else None

    @functools.cached_property
    def _anchors(self) -> list[Floats]:
        """Members by the statement's own word: the solver's middle, and the set's centre if that shows."""
        if self._statement.variables:
            return []
        middle = Bracket(self._program, np.zeros(self._statement.size)).distribution(self._middle[0])
        anchors = [middle] if self._statement.surely_holds(middle) else []
        centre = next(filter(self._statement.nearly_holds, self._likely_centres()), None)
        return anchors if centre is None else [*anchors, centre]

    def _likely_centres(self) -> Iterator[Floats]:
        """Guesses at a member. No solver can find the one point of a divergence ball of radius 0."""
        size = self._statement.size
        own = [getattr(self._set(), "center", None), *getattr(self._set(), "__dict__", {}).values()]
        arrays = [value for value in own if isinstance(value, np.ndarray) and value.dtype.kind in "fiu"]
        guesses: list[Any] = [(np.arange(size), array) for array in arrays if array.shape == (size,)]
        constants = self._tape.constants if self._tape.is_real else []
        guesses += [(pick, c) for c in constants for pick in self._tape.picks if len(pick) == len(c)]
        for power in (1, 2, 0.5):
            for states, masses in guesses[:20]:
                point = np.zeros(size)
                point[states] = np.abs(np.asarray(masses, float)) ** power
                if 0 < (total := point.sum()) < np.inf:
                    yield point if abs(total - 1) < 1e-15 else point / total

    def _nearly_inside(self, candidates: list[Floats]) -> Floats:
        """A point that passed no check, so that nothing is certified, but is within a solver's accuracy."""
        for point in candidates:
            is_near = self._statement.holds_within(point, _SOLVER_ACCURACY, _SOLVER_ACCURACY)
            if np.isfinite(point).all() and is_near and self.contains(point, _SOLVER_ACCURACY):
                return point
        raise OracleError(f"no solve found a member of this {self._statement.name}, which may be empty")


def _pull(holds: Callable[[Floats], bool], outside: Floats, inside: Floats) -> Floats:
    """A point between the two that passes a test, within a factor of 2 of the nearest to ``outside``."""
    best, passed, failed = inside, 0, 54
    while failed - passed > 1:
        halvings = (passed + failed) // 2
        if holds(point := outside + 0.5**halvings * (inside - outside)):
            best, passed = point, halvings
        else:
            failed = halvings
    return best


solver_of = Memory(Solver)


def solvers_of_pairs(convex_sets: Sequence[Any]) -> list[Solver]:
    """A solver for each of a model's sets, as they are stated at this moment.

    A set that several pairs share is read once, unless it has variables. Only a second reading shows whether
    each pair would get its own.
    """
    statements: dict[int, Statement] = {}
    seen: dict[int, Any] = {}  # Each variable is kept, so that its id is not reused.
    for convex_set in convex_sets:
        if id(convex_set) in statements and not statements[id(convex_set)].variables:
            continue
        statement = statements[id(convex_set)] = Statement(convex_set)
        for variable in statement.variables:
            if id(variable) in seen:
                raise InputError(
                    f"the sets of two pairs share the cvxpy variable {variable}, but each pair's row is "
                    f"chosen on its own. Create the variable inside {statement.name}.constraints"
                )
            seen[id(variable)] = variable
    distinct = {id(convex_set): convex_set for convex_set in convex_sets}
    solvers = {key: solver_of(convex_set, statements[key]) for key, convex_set in distinct.items()}
    return [solvers[id(convex_set)] for convex_set in convex_sets]
