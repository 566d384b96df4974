"""The certified maximiser of a statement, which runs the pipeline and retries while the gap is wide.

The first solve asks for small margins, and its answer usually passes the checks as it is. Otherwise slower
solves follow, with other settings. An answer that is just infeasible is repaired: it is projected onto the
equations, or moved towards a point that is well inside. The best member and the best bound are kept, so a
hard problem ends with a wide gap and not with an error.

Those checks see only the conic form. As an independent check of that form, the user's own constraints are
evaluated at every point that is returned.
"""

import functools
import weakref
from collections.abc import Callable, Iterator, Sequence

import cvxpy as cp
import numpy as np

from ..._util.arrays import Bools, Floats, Ints
from ..._util.errors import InputError, OracleError
from .atoms import UnsupportedStatementError
from .canonicalize import canonicalize
from .certify import BestBounds, ConicCertificate, check_answer, choose_column_states, distribution_in
from .expression_graph import ExpressionGraph, StatementCache
from .feasibility import compute_dual_offsets, is_primal_feasible
from .presolve import PresolvedProgram, presolve
from .program import EmptySetError, HasStatement
from .projection import project_dual, project_primal
from .solve import ConicSolver, SolveOptions
from .statement import Statement
from .zero_states import find_zero_states

_FIRST_ATTEMPT = SolveOptions(1e-10, primal_margin=2e-10, dual_margin=2e-10, refine=False, reuse_solver=True)
"""The quickest call that usually passes the checks. `_RETRIES` are slower, and are tried in order."""

_RETRIES = (
    SolveOptions(1e-12),
    SolveOptions(1e-12, max_step=0.8, balance_cones=True),
    SolveOptions(1e-12, primal_margin=1e-11, dual_margin=1e-11, max_step=0.9, balance_cones=True),
    SolveOptions(1e-12, max_step=0.6, equilibrate=False),
    SolveOptions(1e-10, primal_margin=1e-8, dual_margin=1e-8, max_step=0.9),
    SolveOptions(1e-8, primal_margin=1e-5, dual_margin=1e-5, max_step=0.7),
    # The last three are tried only on a program that is badly scaled.
    SolveOptions(1e-12, max_step=0.9, scale_entries=True),
    SolveOptions(1e-11, primal_margin=1e-9, dual_margin=1e-9, max_step=0.9, scale_entries=True),
    SolveOptions(1e-9, primal_margin=1e-6, dual_margin=1e-6, max_step=0.8, scale_entries=True),
)

_LEAST_WEIGHTS = (0.0, 1e-6, 1.0)
"""The ``least_weight`` of each projection to try. With 0, small entries stay small. With 1, all can move."""

_ZERO_THRESHOLDS = (1e-11, 1e-8)
"""If every projection fails, entries below each of these are set to 0, in case the optimum is a vertex."""

_SOLVER_ACCURACY = 1e-7
"""The error that is accepted from a solver where nothing is certified."""

_MAX_CENTER_GUESSES = 20
"""The most arrays of a set that are tried as its centre."""

_FLOAT_BITS = 53
"""The bits of a float's significand. A relative step below 2⁻⁵³ is lost to rounding."""


class CertifiedMaximizer:
    """Maxima over one set, and membership of it. Get one from `maximizer_for`, which caches them.

    Attributes:
        last_result: The bytes of the last objective that a sweep asked for, and its certificate. Action
            elimination keeps it here, so that the next plan on the same set can start from it.
    """

    def __init__(self, convex_set: HasStatement, graph: ExpressionGraph) -> None:
        self._graph = graph
        self._statement = graph.statement
        self._set = weakref.ref(convex_set)  # The cache holds this object, and must not keep the set alive.
        self.last_result: tuple[bytes, ConicCertificate] | None = None

    @functools.cached_property
    def presolved(self) -> PresolvedProgram:
        """The set's cone program, after the presolve."""
        return presolve(canonicalize(self._graph), self._statement.size, self._statement.name)

    @functools.cached_property
    def solver(self) -> ConicSolver:
        """The solver of that program."""
        return ConicSolver(self.presolved)

    @functools.cached_property
    def zero_states(self) -> Bools:
        """(S,) mask of the states at which no member has any mass, as far as that can be proved."""
        return find_zero_states(self.presolved, self._statement.size)

    def maximize(self, u: Floats) -> ConicCertificate:
        """Return the certificate for an (S,) objective on [−1, 0]. It does not depend on earlier calls.

        Raises:
            InputError: The set is empty, or its conic form holds a point that its constraints reject.
            OracleError: No solve found a member.
        """
        presolved = self.presolved
        column_states = choose_column_states(presolved.states, presolved.pooled_states, u)
        x, z = self.solver.solve(u[column_states], _FIRST_ATTEMPT)
        passed, point, offsets = check_answer(
            presolved.arrays, column_states, presolved.pooled_states, u, x, z
        )
        if passed:
            self._check_against_statement(point, x)
            return ConicCertificate(point=point, dual_offsets=offsets)

        best = BestBounds(presolved, u)
        best.try_dual(z)
        if is_primal_feasible(presolved.arrays, x):
            best.add_member(point, x)
        with np.errstate(all="ignore"):  # A failed solve may return anything.
            return self._retry(best)

    def contains(self, point: Floats, tol: float) -> bool:
        """Return whether a distribution is in the set. With auxiliary variables, that takes a solve."""
        if not (self._statement.violations(point) <= tol).all():
            return False
        if not self._statement.auxiliary_variables:
            return True
        try:
            return bool(self.solver.distance(point) <= max(tol, _SOLVER_ACCURACY))
        except EmptySetError:
            return False

    def _check_against_statement(self, point: Floats, x: Floats | None) -> None:
        """Refuse the set if its own constraints reject a member of its conic form, which is then wrong."""
        auxiliary = {} if x is None else self.presolved.auxiliary_values(x)
        constraint = self._statement.find_violated_constraint(point, auxiliary)
        if constraint is not None:
            raise UnsupportedStatementError(
                f"this {self._statement.name} is refused: cvxpy's conic form of it contains the point "
                f"{point}, which violates {constraint} or is outside the domain of one of its functions"
            )

    def _retry(self, best: BestBounds) -> ConicCertificate:
        """Solve with each of `_RETRIES` in turn, until the gap is small."""
        unchecked_points = []
        x = None
        for options in _RETRIES:
            if best.is_tight or (options.scale_entries and not self.solver.is_badly_scaled):
                break
            x, z = self.solver.solve(best.objective, options, x)
            self._repair_dual(best, z, weight_exponent=2 if options.scale_entries else 1)
            if best.proves_empty and best.point is None:
                raise EmptySetError(self._statement.name)
            self._repair_primal(best, x)
            unchecked_points.append(best.distribution(x))
            if options is _RETRIES[0] and not best.is_tight:
                # A very large set nearly reaches the vertex at the best state, so try a point near that.
                vertex = np.zeros(len(x))
                vertex[best.objective.argmax()] = 1.0
                self._add_members_near(best, best.distribution(vertex))

        if best.point is None:
            return ConicCertificate(point=self._first_approximate_member(unchecked_points), dual_offsets=None)
        self._check_against_statement(best.point, best.x)
        return best.certificate()

    def _repair_dual(self, best: BestBounds, z: Floats, weight_exponent: int) -> None:
        """Try projections of ``z`` until one is feasible, and also points towards an interior dual vector."""
        for least_weight in _LEAST_WEIGHTS:
            projected = z.copy()
            project_dual(self.presolved.arrays, projected, least_weight, weight_exponent)
            if best.try_dual(projected):
                return
            if least_weight == 0 and self._interior_dual is not None:
                # The result is not needed, since `try_dual` keeps the bound of each vector that passes.
                _move_inside(best.try_dual, projected, self._interior_dual)

    def _repair_primal(self, best: BestBounds, x: Floats) -> None:
        """Make members out of ``x``, by projecting it and by moving it towards points that are inside."""
        projected, is_feasible = self._project_primal(x)
        if is_feasible:
            best.add_member(best.distribution(projected), projected)
        else:
            central_x, central_is_feasible = self._central_solution
            if central_is_feasible:
                test = functools.partial(is_primal_feasible, self.presolved.arrays)
                moved = _move_inside(test, projected, central_x)
                best.add_member(best.distribution(moved), moved)
        if not best.is_tight:
            self._add_members_near(best, best.distribution(projected))

    def _add_members_near(self, best: BestBounds, point: Floats) -> None:
        """Move a distribution towards each known member, until the user's own constraints accept it.

        That test is sharper than the conic one, since it adds up no errors of cvxpy's auxiliary variables.
        """
        for member in self._known_members:
            best.add_member(_move_inside(self._statement.holds_with_margin, point, member))

    def _project_primal(self, x: Floats) -> tuple[Floats, bool]:
        """Return a feasible projection of ``x`` and True, or else the first projection and False."""
        candidates = [(x.copy(), least_weight) for least_weight in _LEAST_WEIGHTS]
        candidates += [(np.where(abs(x) < threshold, 0.0, x), 0.0) for threshold in _ZERO_THRESHOLDS]
        for candidate, least_weight in candidates:
            if project_primal(self.presolved.arrays, candidate, least_weight):
                return candidate, True
        first_projection, _ = candidates[0]
        return first_projection, False

    @functools.cached_property
    def _central_solution(self) -> tuple[Floats, bool]:
        """The solution for the objective 0, and whether it is feasible.

        With no objective, an interior-point method ends far from every boundary that it can avoid.
        """
        x, _ = self.solver.solve(np.zeros(self.presolved.program.n_q_columns), SolveOptions(1e-12))
        return self._project_primal(x)

    @functools.cached_property
    def _interior_dual(self) -> Floats | None:
        """A feasible dual vector that lies well inside K*, or None if none is found."""
        n_q_columns = self.presolved.program.n_q_columns
        _, z = self.solver.solve(np.zeros(n_q_columns), SolveOptions(1e-9, dual_margin=1.0))
        project_dual(self.presolved.arrays, z, least_weight=0.0, weight_exponent=1)
        is_feasible = compute_dual_offsets(self.presolved.arrays, z, np.empty(n_q_columns))
        return z if is_feasible else None

    @functools.cached_property
    def _known_members(self) -> list[Floats]:
        """Distributions that the user's constraints accept: the central solution, and the set's centre."""
        statement = self._statement
        if statement.auxiliary_variables:
            return []
        members = []
        central_x, _ = self._central_solution
        presolved = self.presolved
        column_states = choose_column_states(
            presolved.states, presolved.pooled_states, np.zeros(statement.size)
        )
        central_point = distribution_in(central_x, column_states, statement.size)
        if statement.holds_with_margin(central_point):
            members.append(central_point)
        for guess in self._guess_centers():
            if statement.holds_up_to_rounding(guess):
                members.append(guess)
                break
        return members

    def _guess_centers(self) -> Iterator[Floats]:
        """Yield guesses at the set's centre, from its attributes and from the constants of its statement.

        No solver can find the one point of a divergence ball of radius 0, but the set usually stores it, or
        its square root or square. The caller tests each guess.
        """
        size, convex_set = self._statement.size, self._set()
        guesses: list[tuple[Ints, Floats]] = []  # Some states, and a number for each.
        for value in [getattr(convex_set, "center", None), *getattr(convex_set, "__dict__", {}).values()]:
            if isinstance(value, np.ndarray) and value.dtype.kind in "fiu" and value.shape == (size,):
                guesses.append((np.arange(size), value))
        if self._graph.is_real:
            for constant in self._graph.constants:
                guesses += [
                    (states, constant) for states in self._graph.selections if len(states) == len(constant)
                ]

        for power in (1, 2, 0.5):  # The numbers may be p, √p or p².
            for states, numbers in guesses[:_MAX_CENTER_GUESSES]:
                point = np.zeros(size)
                point[states] = np.abs(np.asarray(numbers, float)) ** power
                total = point.sum()
                if 0 < total < np.inf:
                    # Normalising would move a centre that already sums to 1 within rounding.
                    yield point if abs(total - 1) < 1e-15 else point / total

    def _first_approximate_member(self, points: list[Floats]) -> Floats:
        """Return a point that is in the set to a solver's accuracy, for when none has passed the checks."""
        for point in points:
            nearly_holds = self._statement.holds_within(point, _SOLVER_ACCURACY, _SOLVER_ACCURACY)
            if np.isfinite(point).all() and nearly_holds and self.contains(point, _SOLVER_ACCURACY):
                return point
        raise OracleError(f"the solver found no member of this {self._statement.name}, which may be empty")


def _move_inside(is_inside: Callable[[Floats], bool], outside: Floats, inside: Floats) -> Floats:
    """Return a point between the two that passes the test, at most twice as far from ``outside`` as need be.

    It bisects on k in the step 2⁻ᵏ, down to a float's precision. If no step passes, it returns ``inside``.
    """
    best = inside
    passing_k, failing_k = 0, _FLOAT_BITS + 1
    while failing_k - passing_k > 1:
        k = (passing_k + failing_k) // 2
        point = outside + 0.5**k * (inside - outside)
        if is_inside(point):
            best, passing_k = point, k
        else:
            failing_k = k
    return best


maximizer_for = StatementCache(CertifiedMaximizer)
"""``maximizer_for(convex_set)`` returns the set's maximiser, which is new only if its statement is."""


def maximizers_for_pairs(convex_sets: Sequence[HasStatement]) -> list[CertifiedMaximizer]:
    """Return a maximiser for each of a model's sets, as they are stated at this moment.

    A set that several pairs share is read once, unless it has auxiliary variables. Then only a second reading
    shows whether each pair would get variables of its own.

    Raises:
        InputError: The sets of two pairs share a variable, which would tie their rows together.
    """
    statements: dict[int, Statement] = {}  # By the id of the set.
    variables: dict[int, cp.Variable] = {}  # By their id. They are kept so that Python cannot reuse an id.
    for convex_set in convex_sets:
        earlier = statements.get(id(convex_set))
        if earlier is not None and not earlier.auxiliary_variables:
            continue
        statement = statements[id(convex_set)] = Statement(convex_set)
        for variable in statement.auxiliary_variables:
            if id(variable) in variables:
                raise InputError(
                    f"the sets of two pairs share the cvxpy variable {variable}, but the transition "
                    "distribution of each pair is chosen independently. Create the variable inside "
                    f"{statement.name}.constraints"
                )
            variables[id(variable)] = variable
    distinct_sets = {id(convex_set): convex_set for convex_set in convex_sets}
    maximizers = {
        key: maximizer_for(convex_set, statements[key]) for key, convex_set in distinct_sets.items()
    }
    return [maximizers[id(convex_set)] for convex_set in convex_sets]
