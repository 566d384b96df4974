"""The maximiser behind `ucrlopt.oracle`: a statement solved by cvxpy itself, and then checked.

It serves as a reference for the other maximisers. So it shares with `CertifiedMaximizer` only the reading and
the exact rewriting of a statement, and none of the parametric form, the presolve or the certificate.

Several solvers and settings are tried in turn. An answer is accepted if the solver calls it optimal, its
duality gap, recomputed from the problem's data, is small, and it meets the constraints as the user wrote
them. These tests have tolerances, so they are a check and not a proof.
"""

import functools
import threading
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from cvxpy.reductions.solution import Solution

from ..._util.arrays import Floats
from ..._util.errors import OracleError
from .atoms import CVXPY_FAILURES, no_conic_form_error
from .evaluate import to_dense
from .expression_graph import ExpressionGraph, StatementCache
from .solve import call_catching_panic

_ACCURACY = 1e-7
"""The most that an accepted answer may be off in value, for an objective on [0, 1]."""

_LEAST_MASSES = (0.0, 1e-14, 1e-12, 1e-10)
"""The floors that are put, in turn, under the masses of a solver's point until it meets the constraints."""

_SOLVER_NOISE = 1e-9
"""If no floor helps, the masses below this are set to 0."""


class _SolverCall(NamedTuple):
    """A solver, by cvxpy's name for it, and its options."""

    solver: str
    options: dict[str, float]


def _clarabel_call(tol: float, **options: float) -> _SolverCall:
    return _SolverCall("CLARABEL", {"tol_gap_abs": tol, "tol_gap_rel": tol, "tol_feas": tol, **options})


_SOLVER_CALLS = [
    _SolverCall("HIGHS", {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}),
    _clarabel_call(1e-10),
    _clarabel_call(1e-10, max_step_fraction=0.8),  # Shorter steps rescue most stalls in the exponential cone.
    _SolverCall("ECOS", {"abstol": 1e-9, "reltol": 1e-9, "feastol": 1e-9, "max_iters": 300}),
    _clarabel_call(1e-9, max_step_fraction=0.5),
    _clarabel_call(1e-8, max_step_fraction=0.9),
    _SolverCall("SCS", {"eps_abs": 1e-9, "eps_rel": 1e-9, "max_iters": 20_000}),
]


@functools.cache
def installed_solvers() -> tuple[str, ...]:
    """Return the names of the oracle's solvers that are installed, in the order in which they are tried."""
    installed = cp.installed_solvers()
    return tuple(dict.fromkeys(call.solver for call in _SOLVER_CALLS if call.solver in installed))


class CvxpyOracle:
    """One set's cvxpy problem. The objective is a parameter, so cvxpy compiles it once for each solver."""

    def __init__(self, graph: ExpressionGraph) -> None:
        self._statement = graph.statement
        self._q = graph.statement.q
        self._u = cp.Parameter(self._q.size)
        self._rebuilt = graph.with_constants()
        self._constraints = [self._q >= 0, cp.sum(self._q) == 1, *self._rebuilt.constraints]
        # Each solver has its own problem, since a problem forgets its compiled form when the solver changes.
        self._problems: dict[str, cp.Problem] = {}
        self._lock = threading.Lock()

    def argmax(self, u: Floats, solver: str | None) -> Floats:
        """Return the first solver's best point that passes the checks.

        Args:
            u: (S,) the objective, on [0, 1].
            solver: The only solver to try, or None for all.
        """
        usable = [name for name in installed_solvers() if self._is_linear or name != "HIGHS"]
        failures = []
        with self._lock, np.errstate(all="ignore"):
            self._u.value = u
            for call in _SOLVER_CALLS:
                if call.solver in usable and solver in (None, call.solver):
                    try:
                        return self._checked_point(self._solve(call))
                    except (cp.SolverError, OracleError) as failure:
                        failures.append(f"{call.solver}: {failure}")
        name = self._statement.name
        if failures and all("infeasible" in failure for failure in failures):
            raise OracleError(
                f"this {name} is infeasible: every solver that was tried reports that it contains no "
                "distribution"
            )
        reasons = "; ".join(failures) or f"{solver} takes only linear constraints"
        raise OracleError(f"no solver gave an answer that passed the checks for this {name} ({reasons})")

    @functools.cached_property
    def _is_linear(self) -> bool:
        return cp.Problem(cp.Minimize(0), self._constraints).is_lp()

    def _solve(self, call: _SolverCall) -> Solution:
        """Return a solver's solution, or raise an `OracleError` if its status or its gap is not good."""
        if call.solver not in self._problems:
            self._problems[call.solver] = cp.Problem(cp.Maximize(self._u @ self._q), self._constraints)
        problem = self._problems[call.solver]
        try:
            data, chain, inverse_data = problem.get_problem_data(call.solver, solver_opts={})
        except CVXPY_FAILURES as failure:
            raise no_conic_form_error(self._statement.name, failure) from None
        data = _without_infinite_bounds(data)
        try:
            raw_result = call_catching_panic(
                lambda: chain.solve_via_data(problem, data, warm_start=False, solver_opts=dict(call.options))
            )
        except ValueError as error:  # Some solvers refuse data that others can solve.
            raise OracleError(str(error)) from None

        # `unpack_results` would warn of an inaccurate answer, and give a value to the q that all sets share.
        solution = chain.invert(raw_result, inverse_data)
        if solution.status != cp.OPTIMAL:
            raise OracleError(f"status {solution.status}")
        gap = _optimality_error(call.solver, data, raw_result)
        if not gap <= _ACCURACY:
            raise OracleError(f"duality gap {gap:.1e}")
        return solution

    def _checked_point(self, solution: Solution) -> Floats:
        """Return the solution's q, or raise an `OracleError` if it violates the user's constraints."""
        solver_point = solution.primal_vars[self._q.id]
        auxiliary = {
            index: to_dense(solution.primal_vars[variable.id]).reshape(variable.shape, order="F")
            for index, variable in enumerate(self._rebuilt.auxiliary_variables)
            if variable.id in solution.primal_vars
        }
        sensitivities = self._sensitivities(solution)

        # A coordinate of 1e-20 is lost in a solver's noise, and a divergence is infinite at 0. So the point
        # may move, by far less than the accuracy, to meet its constraints.
        candidates = [np.maximum(solver_point, least) for least in _LEAST_MASSES]
        candidates.append(np.where(solver_point < _SOLVER_NOISE, 0.0, solver_point))
        for candidate in candidates:
            point = candidate / candidate.sum()
            violations = np.maximum(self._statement.violations(point, auxiliary), 0.0)
            error = violations @ sensitivities + np.abs(point - solver_point).max()
            if error <= _ACCURACY:
                return point
        raise OracleError(f"constraint violation that may change the maximum by {error:.1e}")

    def _sensitivities(self, solution: Solution) -> Floats:
        """Return, for each of the user's constraints, how much a unit of violation can add to the maximum.

        To first order that is the constraint's dual variable, which is 1e6 for a KL radius of 1e-12. This
        doubles it, which also covers a maximum that grows as the square root of the radius.
        """
        sensitivities = np.ones(len(self._statement.constraints))
        for constraint, origin in zip(self._rebuilt.constraints, self._rebuilt.origins, strict=True):
            dual = solution.dual_vars.get(constraint.id, 0.0)
            parts = dual if isinstance(dual, list) else [dual]  # A cone has a part for each argument.
            for part in parts:
                sensitivities[origin] = max(sensitivities[origin], 1 + 2 * np.abs(part).max(initial=0.0))
        return sensitivities


oracle_for = StatementCache(lambda convex_set, graph: CvxpyOracle(graph))
"""``oracle_for(convex_set)`` returns the set's `CvxpyOracle`, which is new only if its statement is."""


def _optimality_error(solver: str, data: dict[str, Any], raw_result: Any) -> float:
    """Return the duality gap plus the weighted dual residual, recomputed from the unscaled data.

    The problem is to minimise c·x subject to b − A x in a cone. ECOS has a second such constraint, h − G x.
    ``data`` is what cvxpy gave the solver, and the type of ``raw_result`` differs from solver to solver.
    """
    cost = data["c"]
    # Each block is a constraint's matrix, its right-hand side, and its dual vector.
    if solver == "HIGHS":
        solution = raw_result["solution"]
        x = solution.col_value
        blocks = [(data["A"], data["b"], np.negative(solution.row_dual))]
        cost = cost - solution.col_dual  # HiGHS keeps simple bounds out of A.
    elif solver == "CLARABEL":
        x = raw_result.x
        blocks = [(data["A"], data["b"], np.array(raw_result.z))]
    else:
        x = raw_result["x"]
        blocks = [(data["A"], data["b"], raw_result["y"])]
        if solver == "ECOS":
            blocks.append((data["G"], data["h"], raw_result["z"]))
    gap = cost @ x + sum(right_side @ dual for _, right_side, dual in blocks)
    residual = cost + sum(dual @ matrix for matrix, _, dual in blocks)
    return abs(gap) + np.abs(residual) @ np.abs(x) + np.abs(residual).max()


def _without_infinite_bounds(data: dict[str, Any]) -> dict[str, Any]:
    """Return cvxpy's data for a solver, with 0 ≤ 1 in place of each row that says a·x ≤ ∞."""
    cleaned = dict(data)
    for matrix_key, side_key in (("A", "b"), ("G", "h")):
        if data.get(side_key) is None:
            continue
        is_infinite = data[side_key] == np.inf
        if is_infinite.any():
            matrix = data[matrix_key]
            cleaned[matrix_key] = matrix.multiply(~is_infinite[:, None]).asformat(matrix.format)
            cleaned[side_key] = np.where(is_infinite, 1.0, data[side_key])
    return cleaned
