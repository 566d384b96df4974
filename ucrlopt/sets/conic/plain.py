"""The oracle's route: a set's statement solved by cvxpy itself, and the checks that an answer must pass.

cvxpy is given the statement after its exact rewriting. The answer is checked against the statement as
the user wrote it.
"""

import functools
import threading
from typing import Any

import cvxpy as cp
import numpy as np

from ..._util.arrays import Floats
from ..._util.errors import OracleError
from .atoms import CVXPY_FAILURES, no_conic_form
from .memory import Memory
from .program import without_panic
from .tape import Tape
from .values import dense

ACCURACY = 1e-7
"""The most that an accepted answer violates a constraint or misses its dual, with u scaled to [0, 1]."""


def _clarabel(tol: float, **options: float) -> tuple[str, dict[str, float]]:
    return "CLARABEL", {"tol_gap_abs": tol, "tol_gap_rel": tol, "tol_feas": tol, **options}


_ATTEMPTS: list[tuple[str, dict[str, float]]] = [
    ("HIGHS", {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}),
    _clarabel(1e-10),
    _clarabel(1e-10, max_step_fraction=0.8),  # Shorter steps rescue most stalls in the exponential cone.
    ("ECOS", {"abstol": 1e-9, "reltol": 1e-9, "feastol": 1e-9, "max_iters": 300}),
    _clarabel(1e-9, max_step_fraction=0.5),
    _clarabel(1e-8, max_step_fraction=0.9),
    ("SCS", {"eps_abs": 1e-9, "eps_rel": 1e-9, "max_iters": 20_000}),
]


@functools.cache
def installed() -> tuple[str, ...]:
    present = cp.installed_solvers()
    return tuple(dict.fromkeys(name for name, _ in _ATTEMPTS if name in present))


def optimality_error(solver: str, data: dict[str, Any], raw: Any) -> float:
    """Duality gap plus weighted dual residual of min cᵀx, Ax + s = b, s in a cone, on the unscaled data."""
    cost = data["c"]
    if solver == "HIGHS":
        x, blocks = raw["solution"].col_value, [("A", "b", np.negative(raw["solution"].row_dual))]
        cost = cost - raw["solution"].col_dual  # HiGHS keeps simple bounds out of A.
    elif solver == "CLARABEL":
        x, blocks = raw.x, [("A", "b", np.array(raw.z))]
    elif solver == "ECOS":
        x, blocks = raw["x"], [("A", "b", raw["y"]), ("G", "h", raw["z"])]
    else:
        x, blocks = raw["x"], [("A", "b", raw["y"])]
    gap = cost @ x + sum(data[side] @ dual for _, side, dual in blocks)
    residual = cost + sum(dual @ data[matrix] for matrix, _, dual in blocks)
    return abs(gap) + np.abs(residual) @ np.abs(x) + np.abs(residual).max()


def _without_infinities(data: dict[str, Any]) -> dict[str, Any]:
    """The data with 0 ≤ 1 in place of each row that says a·x ≤ ∞."""
    cleaned = dict(data)
    for matrix, side in (("A", "b"), ("G", "h")):
        if data.get(side) is not None and (void := data[side] == np.inf).any():
            cleaned[matrix] = data[matrix].multiply(~void[:, None]).asformat(data[matrix].format)
            cleaned[side] = np.where(void, 1.0, data[side])
    return cleaned


class PlainProblem:
    """One set's constraints, with the objective as a parameter so that cvxpy compiles them once."""

    def __init__(self, convex_set: Any, tape: Tape) -> None:
        self._statement = tape.statement
        self._name = tape.statement.name
        self._q = tape.statement.q
        self._u = cp.Parameter(self._q.size)
        self._graph = tape.exact()
        self._constraints = [self._q >= 0, cp.sum(self._q) == 1, *self._graph.constraints]
        # One problem a solver: a problem forgets its compiled form when the solver changes.
        self._problems: dict[str, Any] = {}
        self._lock = threading.Lock()

    @functools.cached_property
    def _linear(self) -> bool:
        return cp.Problem(cp.Minimize(0), self._constraints).is_lp()

    def argmax(self, u: Floats, solver: str | None) -> Floats:
        """The first answer that passes the checks."""
        usable = [name for name in installed() if self._linear or name != "HIGHS"]
        failures = []
        with self._lock, np.errstate(all="ignore"):
            self._u.value = u
            for name, options in _ATTEMPTS:
                if name in usable and solver in (None, name):
                    try:
                        return self._attempt(name, options)
                    except (cp.SolverError, OracleError) as failure:
                        failures.append(f"{name}: {failure}")
        if failures and all("infeasible" in failure for failure in failures):
            raise OracleError(
                f"this {self._name} is infeasible: every solver finds that it holds no distribution"
            )
        reasons = "; ".join(failures) or f"{solver} takes only linear constraints"
        raise OracleError(f"no checked answer for this {self._name} ({reasons})")

    def _attempt(self, solver: str, options: dict[str, float]) -> Floats:
        if solver not in self._problems:
            self._problems[solver] = cp.Problem(cp.Maximize(self._u @ self._q), self._constraints)
        problem = self._problems[solver]
        try:
            data, chain, inverse = problem.get_problem_data(solver, solver_opts={})
        except CVXPY_FAILURES as failure:
            raise no_conic_form(self._name, failure) from None
        data = _without_infinities(data)
        try:
            raw = without_panic(
                lambda: chain.solve_via_data(problem, data, warm_start=False, solver_opts=dict(options))
            )
        except ValueError as refusal:  # Some solvers refuse data that others can solve.
            raise OracleError(str(refusal)) from None
        # Not `unpack_results`: it warns of an inaccurate answer, and gives a value to the q that all share.
        solution = chain.invert(raw, inverse)
        if solution.status != cp.OPTIMAL:
            raise OracleError(f"status {solution.status}")
        if not (error := optimality_error(solver, data, raw)) <= ACCURACY:
            raise OracleError(f"duality gap {error:.1e}")
        raw_point = solution.primal_vars[self._q.id]
        own = {
            place: dense(solution.primal_vars[variable.id]).reshape(variable.shape, order="F")
            for place, variable in enumerate(self._graph.variables)
            if variable.id in solution.primal_vars
        }
        # A violation is worth its dual variable, which is 1e6 for a KL radius of 1e-12, and up to twice that
        # where the maximum grows as the root of the radius.
        prices = np.ones(len(self._statement.constraints))
        for constraint, origin in zip(self._graph.constraints, self._graph.origins, strict=True):
            dual = solution.dual_vars.get(constraint.id, 0.0)
            for part in dual if isinstance(dual, list) else [dual]:
                prices[origin] = max(prices[origin], 1 + 2 * np.abs(part).max(initial=0.0))
        # A coordinate of 1e-20 is lost in a solver's noise, and a divergence is infinite at 0.
        # So the point may move, by far less than the accuracy, to meet its constraints.
        raised = [np.maximum(raw_point, floor) for floor in (0.0, 1e-14, 1e-12, 1e-10)]
        for moved in (*raised, np.where(raw_point < 1e-9, 0.0, raw_point)):
            point = moved / moved.sum()
            violations = np.maximum(self._statement.excess(point, own), 0.0)
            error = violations @ prices + np.abs(point - raw_point).max()
            if error <= ACCURACY:
                return point
        raise OracleError(f"constraint violation worth {error:.1e}")


plain_problem = Memory(PlainProblem)
