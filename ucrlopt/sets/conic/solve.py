"""Calling Clarabel on a presolved program, for a candidate primal point x and dual vector z.

Nothing that is returned here is trusted: `feasibility` checks it. Two devices make it likelier to pass.

- *Margins.* The solver is asked for M x and z a little inside their cones, so that its own errors leave them
  inside.
- *Scaling.* The solver may be given the program in other coordinates, from `scaling`.

Clarabel minimises c·x subject to b − A x ∈ K. So without scaling, M is (−A, b) and c is −u.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import clarabel
import numpy as np
from scipy import sparse

from ..._util.arrays import Floats, Ints
from ..._util.errors import OracleError
from .presolve import PresolvedProgram, PresolvedStructure
from .program import (
    EXPONENTIAL,
    POWER,
    SECOND_ORDER,
    SEMIDEFINITE,
    ConeProgram,
    constraint_matrix,
    matrix_order,
)
from .scaling import Scaling, balancing_scaling, curtis_reid_scaling, unrotating_scaling

_Result = TypeVar("_Result")

_MAX_ENTRY_RATIO = 1e4
"""The greatest ratio between entries of M that Clarabel's own equilibration makes up for."""


class SolveOptions(NamedTuple):
    """One way of calling the solver.

    Attributes:
        tolerance: Clarabel's tolerance for feasibility and for the duality gap.
        primal_margin: How far inside K to ask for M x.
        dual_margin: How far inside K* to ask for z.
        max_step: The fraction of the way to the boundary that a step may go. Shorter steps rescue most stalls
            in the exponential cone.
        refine: Use iterative refinement, which adds half to the time.
        equilibrate: Let Clarabel apply its own scaling.
        balance_cones: Use `balancing_scaling`, at the previous answer.
        scale_entries: Use `curtis_reid_scaling`, which brings the entries of M near 1.
        reuse_solver: Keep Clarabel's solver for the next objective.
    """

    tolerance: float
    primal_margin: float = 0.0
    dual_margin: float = 0.0
    max_step: float = 0.99
    refine: bool = True
    equilibrate: bool = True
    balance_cones: bool = False
    scale_entries: bool = False
    reuse_solver: bool = False


_DISTANCE_ATTEMPTS = SolveOptions(1e-9), SolveOptions(1e-9, max_step=0.8), SolveOptions(1e-8, max_step=0.5)


class _PreparedSolver(NamedTuple):
    """A solver that lacks only the objective.

    Attributes:
        solver: Clarabel's solver.
        base_cost: The part of c that imposes the dual margin.
        dual_shift: The margin itself, which is added to the solver's z.
        scaling: The solver's coordinates, or None if they are the program's.
    """

    solver: clarabel.DefaultSolver
    base_cost: Floats
    dual_shift: Floats
    scaling: Scaling | None


class ConicSolver:
    """Solves one set's program, for any objective and options."""

    def __init__(self, presolved: PresolvedProgram) -> None:
        self._presolved = presolved
        self._program = presolved.program
        self._structure = _clarabel_structure(presolved.structure)
        # A thread removes a solver from here while it uses it, so no two threads share one.
        self._idle_solvers: dict[SolveOptions, _PreparedSolver] = {}

    def solve(
        self, u: Floats, options: SolveOptions, previous_x: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """Return the solver's x and z, whatever status it reports. They are NaN if it has crashed.

        Args:
            u: The objective, on the columns of q.
            previous_x: An earlier answer, which ``options.balance_cones`` needs.
        """
        prepared = self._idle_solvers.pop(options, None) or self._prepare(options, previous_x)
        cost = prepared.base_cost.copy()
        cost[: len(u)] -= u
        prepared.solver.update(q=cost.tolist())
        try:
            solution = call_catching_panic(prepared.solver.solve)
        except OracleError:  # NaN passes no check, so the caller goes on to its next attempt.
            return np.full(len(cost) + 1, np.nan), np.full(len(prepared.dual_shift), np.nan)
        if options.reuse_solver:
            self._idle_solvers[options] = prepared
        x = np.array([*solution.x, 1.0])
        z = prepared.dual_shift + solution.z
        if prepared.scaling is None:
            return x, z
        return x * prepared.scaling.columns, z @ prepared.scaling.rows

    @property
    def is_badly_scaled(self) -> bool:
        """Whether the entries of M differ by more than Clarabel's own scaling can make up for."""
        magnitudes = abs(self._program.values[self._program.values != 0])
        return bool(magnitudes.max() > _MAX_ENTRY_RATIO * magnitudes.min())

    def distance(self, point: Floats) -> float:
        """Return the distance of a distribution from the set, in the maximum norm, to a solver's accuracy."""
        n_q_columns = self._program.n_q_columns
        pooled_mass = point[self._presolved.pooled_states].sum()
        # The slice drops the pooled mass if no state is pooled, since it then has no column.
        target = np.append(point[self._presolved.states], pooled_mass)[:n_q_columns]
        cost, matrix, b = self._distance_problem(target)
        cones = [*self._structure.cones, clarabel.NonnegativeConeT(2 * n_q_columns)]
        for options in _DISTANCE_ATTEMPTS:
            solution = call_catching_panic(_new_solver(cost, matrix, b, cones, options).solve)
            if solution.status == clarabel.SolverStatus.PrimalInfeasible:
                return np.inf
            if solution.status == clarabel.SolverStatus.Solved:
                break
        if solution.status not in (clarabel.SolverStatus.Solved, clarabel.SolverStatus.AlmostSolved):
            raise OracleError(f"cannot decide whether the set contains q: Clarabel reports {solution.status}")
        mass_on_zero_states = 1 - target.sum()
        return max(solution.x[-1], mass_on_zero_states)

    def _distance_problem(self, target: Floats) -> tuple[Floats, sparse.csc_array, Floats]:
        """Return c, A and b for minimising a new last variable t, with the new rows t ≥ ±(q − target)."""
        matrix, b = _scaled_constraints(self._program, unrotating_scaling(self._program))
        n_rows, n_variables = matrix.shape
        n_q_columns, old = len(target), matrix.tocoo()
        new_rows = n_rows + np.arange(2 * n_q_columns)
        rows = np.concatenate([old.row, new_rows, new_rows])
        columns = np.concatenate(
            [old.col, np.tile(np.arange(n_q_columns), 2), np.full(2 * n_q_columns, n_variables)]
        )
        values = np.concatenate(
            [old.data, np.repeat([1.0, -1.0], n_q_columns), np.full(2 * n_q_columns, -1.0)]
        )
        cost = np.append(np.zeros(n_variables), 1.0)
        return cost, sparse.csc_array((values, (rows, columns))), np.concatenate([b, target, -target])

    def _prepare(self, options: SolveOptions, previous_x: Floats | None) -> _PreparedSolver:
        """Return a solver for the program with its margins.

        The primal margin shifts b. For the dual margin, write z as ``dual_shift`` plus the solver's own dual
        vector, which adds Aᵀ ``dual_shift`` to c.
        """
        program, structure = self._program, self._structure
        dual_shift = options.dual_margin * structure.dual_interior
        scaling = self._choose_scaling(options, previous_x)
        if scaling is None:
            # The entries are sorted by column, so those of A come first and those of b last.
            b_start, n_rows = len(structure.indices), len(dual_shift)
            matrix = _ListMatrix(
                data=(-program.values[:b_start]).tolist(),
                indices=structure.indices,
                indptr=structure.indptr,
                shape=(n_rows, program.n_columns - 1),
            )
            b = _sum_by_index(program.rows[b_start:], program.values[b_start:], n_rows)
            base_cost = -_sum_by_index(
                program.columns, program.values * dual_shift[program.rows], program.n_columns
            )[:-1]
        else:
            matrix, b = _scaled_constraints(program, scaling)
            base_cost = dual_shift @ matrix
        b -= options.primal_margin * structure.primal_interior
        # Clarabel scales itself by its first objective. A fixed one keeps each answer independent of those
        # before it.
        solver = _new_solver(np.ones(len(base_cost)), matrix, b, structure.cones, options)
        return _PreparedSolver(solver=solver, base_cost=base_cost, dual_shift=dual_shift, scaling=scaling)

    def _choose_scaling(self, options: SolveOptions, previous_x: Floats | None) -> Scaling | None:
        """Return the solver's coordinates, or None if M will do as it is, which saves SciPy's overhead."""
        if options.scale_entries:
            return self._entry_scaling
        if options.balance_cones and previous_x is not None:
            return balancing_scaling(self._program, previous_x)
        return unrotating_scaling(self._program) if self._structure.has_second_order_cone else None

    @functools.cached_property
    def _entry_scaling(self) -> Scaling:
        return curtis_reid_scaling(self._program)


def _scaled_constraints(program: ConeProgram, scaling: Scaling) -> tuple[sparse.csc_array, Floats]:
    """Return Clarabel's A and b in the given coordinates.

    The last column is split off by hand, which is faster than SciPy's slicing.
    """
    scaled = sparse.csc_array(scaling.rows @ constraint_matrix(program))
    scaled.sort_indices()
    n_rows, n_columns = scaled.shape
    indptr, b_start = scaled.indptr[:-1], scaled.indptr[-2]
    values = -scaled.data[:b_start] * np.repeat(scaling.columns[:-1], np.diff(indptr))
    matrix = sparse.csc_array((values, scaled.indices[:b_start], indptr), (n_rows, n_columns - 1))
    return matrix, _sum_by_index(scaled.indices[b_start:], scaled.data[b_start:], n_rows)


def _sum_by_index(indices: Ints, terms: Floats, length: int) -> Floats:
    """Return the sum of the terms at each index."""
    return np.asarray(np.bincount(indices, weights=terms, minlength=length), float)


# Clarabel's interface


def call_catching_panic(solve: Callable[[], _Result]) -> _Result:
    """Return ``solve()``, and raise an `OracleError` in place of a panic in Clarabel's Rust code.

    A panic is not an `Exception`, and its class cannot be imported.
    """
    try:
        return solve()
    except BaseException as error:
        if type(error).__name__ == "PanicException":
            raise OracleError(f"Clarabel failed: {error}") from None
        raise


class _ListMatrix(NamedTuple):
    """A CSC matrix with the attributes that Clarabel reads. It reads lists twice as fast as arrays."""

    data: list[float]
    indices: list[int]
    indptr: list[int]
    shape: tuple[int, int]
    has_canonical_format: bool = True


def _new_solver(
    cost: Floats,
    matrix: _ListMatrix | sparse.csc_array,
    b: Floats,
    cones: list[object],
    options: SolveOptions,
) -> clarabel.DefaultSolver:
    """Return a solver that minimises cost·x subject to b − matrix x ∈ cones."""
    n = len(cost)
    no_quadratic_term = _ListMatrix(data=[], indices=[], indptr=[0] * (n + 1), shape=(n, n))
    settings = _clarabel_settings(options)
    return clarabel.DefaultSolver(no_quadratic_term, cost.tolist(), matrix, b.tolist(), cones, settings)


@functools.cache
def _clarabel_settings(options: SolveOptions) -> clarabel.DefaultSettings:
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    # With either of these, Clarabel may refuse to update the objective.
    settings.presolve_enable = False
    settings.chordal_decomposition_enable = False
    settings.direct_solve_method = "qdldl"
    settings.tol_feas = settings.tol_gap_abs = settings.tol_gap_rel = options.tolerance
    settings.max_step_fraction = options.max_step
    settings.iterative_refinement_enable = options.refine
    settings.equilibrate_enable = options.equilibrate
    return settings


class _ClarabelStructure(NamedTuple):
    """A presolved structure in Clarabel's terms, in which second-order cones are not rotated.

    Attributes:
        cones: K, as Clarabel's objects.
        indices: The row of each entry of A.
        indptr: Where each column of A starts.
        primal_interior: (rows,) the direction of the primal margin. It is 0 on the rows of the simplex, and
            on constant rows, which no x could move.
        dual_interior: (rows,) the direction of the dual margin, which is a point well inside K*.
        has_second_order_cone: Whether M must be unrotated for Clarabel.
    """

    cones: list[object]
    indices: list[int]
    indptr: list[int]
    primal_interior: Floats
    dual_interior: Floats
    has_second_order_cone: bool


@functools.lru_cache(maxsize=4096)
def _clarabel_structure(structure: PresolvedStructure) -> _ClarabelStructure:
    program = structure.template
    starts = program.cone_starts.tolist()
    n_linear, n_rows = starts[0], starts[-1]
    cones = [
        clarabel.ZeroConeT(program.n_equations),
        clarabel.NonnegativeConeT(n_linear - program.n_equations),
    ]
    dual_interior = np.zeros(n_rows)
    dual_interior[program.n_equations + program.n_q_columns : n_linear] = 1
    for kind, start, end in zip(program.cone_kinds.tolist(), starts[:-1], starts[1:], strict=True):
        cones.append(_clarabel_cone(kind, end - start, float(program.exponents[start])))
        dual_interior[start:end] = _interior_point(kind, end - start)

    # Unrotating mixes a cone's first two rows, so its first row counts as having a variable.
    rows_of_a = program.rows[program.columns < program.n_columns - 1]
    second_order_starts = program.cone_starts[:-1][program.cone_kinds == SECOND_ORDER]
    has_variable = np.isin(np.arange(n_rows), np.r_[rows_of_a, second_order_starts])
    return _ClarabelStructure(
        cones=cones,
        indices=rows_of_a.tolist(),
        indptr=program.columns.searchsorted(np.arange(program.n_columns)).tolist(),
        primal_interior=np.where(has_variable, dual_interior, 0.0),
        dual_interior=dual_interior,
        has_second_order_cone=len(second_order_starts) > 0,
    )


def _clarabel_cone(kind: int, size: int, alpha: float) -> object:
    if kind == SECOND_ORDER:
        return clarabel.SecondOrderConeT(size)
    if kind == SEMIDEFINITE:
        return clarabel.PSDTriangleConeT(matrix_order(size))
    if kind == EXPONENTIAL:
        return clarabel.ExponentialConeT()
    return clarabel.PowerConeT(alpha)


def _interior_point(kind: int, size: int) -> Floats:
    """Return a point of one of Clarabel's cones that lies well inside the dual cone."""
    if kind == EXPONENTIAL:
        return np.array([-1.0, 0.0, 1.0])
    if kind == POWER:
        return np.array([1.0, 1.0, 0.0])
    if kind == SEMIDEFINITE:  # The identity matrix, packed.
        columns, rows = np.tril_indices(matrix_order(size))
        return (rows == columns).astype(float)
    return (np.arange(size) == 0).astype(float)
