"""The conic form of a statement, which cvxpy works out once for all the sets that share it.

A set is {q in the simplex: M (q, w, 1) lies in K for some w}, where K is a product of cones. The entries of M
are linear in the statement's constants.
"""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from cvxpy.error import DCPError, DPPError
from cvxpy.reductions.cvx_attr2constr import recover_value_for_leaf
from scipy import sparse

from ..._util.arrays import Floats, Ints
from .atoms import CVXPY_FAILURES, no_conic_form
from .checks import EXPONENTIAL, POWER, SECOND_ORDER, SEMIDEFINITE
from .tape import Graph, Tape
from .values import dense

_MOST_FORMS = 512


class Cone(NamedTuple):
    """One curved cone."""

    kind: int
    rows: Sequence[int]
    exponents: tuple[float, ...] = ()  # Of a power cone, for all its rows but the last.


@dataclass(frozen=True, eq=False)
class Form:
    """M as a list of entries, and K.

    The columns are the picked entries of q, then w, and last the constant. The rows are the equations, then
    the inequalities, then those of ``cones``.
    """

    rows: Ints
    columns: Ints
    tensor: Any  # Sparse. The entries are ``tensor @ (constants, 1)``.
    n_columns: int
    n_equations: int
    n_linear: int
    cones: list[Cone]
    variables: dict[int, tuple[cp.Variable, Ints]]  # The statement's real variables by place, with columns.

    @property
    def n_rows(self) -> int:
        return self.n_linear + sum(len(cone.rows) for cone in self.cones)

    def variable_values(self, x: Floats) -> dict[int, Floats]:
        """The statement's own variables, by place, from a value for each column. NaN means unknown."""
        values = {}
        for place, (variable, columns) in self.variables.items():
            if not np.isnan(x[columns]).any():
                value = recover_value_for_leaf(variable, x[columns], project=False)
                values[place] = dense(value).reshape(variable.shape, order="F")
        return values


class Instance(NamedTuple):
    """One set as a form and its own numbers."""

    form: Form
    constants: Floats  # With a final 1.
    picks: Ints  # The state of each of the form's first columns.


_forms: dict[Any, Form | None] = {}
_lock = threading.Lock()  # cvxpy's rules for parameters are switched by a global flag.
_ONE = np.ones(1)


def instance_of(tape: Tape) -> Instance:
    """A statement whose form cannot be shared gets one of its own, which is as right and slower."""
    with _lock:
        if tape.form not in _forms:
            tape.exact()  # It refuses a statement that is not convex, which depends on the form alone.
            if len(_forms) >= _MOST_FORMS:
                del _forms[next(iter(_forms))]
            _forms[tape.form] = _shared(tape) if tape.is_real else None
        form = _forms[tape.form]
        if form is None:
            return _unshared(tape)
    picks = np.concatenate(tape.picks) if tape.picks else np.empty(0, np.int64)
    return Instance(form, np.concatenate([*tape.constants, _ONE]), picks)


def _shared(tape: Tape) -> Form | None:
    try:
        lifted = tape.lifted()
        data, chain = _canonical(lifted, enforce_dpp=True)
    except (DCPError, DPPError, *CVXPY_FAILURES):  # An atom wants real constants.
        return None
    expected = _form(data, chain, _constant_tensor(data), lifted)
    if not lifted.parameters:
        return expected
    problem = data["param_prob"]
    places = [problem.param_id_to_col.get(parameter.id) for parameter in lifted.parameters]
    if None in places or not hasattr(problem, "A"):
        return None
    order = [start + np.arange(p.size) for start, p in zip(places, lifted.parameters, strict=True)]
    tensor = sparse.csc_array(problem.A)[:, np.concatenate([*order, [problem.A.shape[1] - 1]])]
    form = _form(data, chain, tensor.tocoo(), lifted)
    # The tensor is not cvxpy's public interface, so it must first give the very data that cvxpy does.
    values = np.concatenate([*(np.ravel(p.value, order="F") for p in lifted.parameters), _ONE])
    difference = _matrix(form, values) - _matrix(expected, _ONE)
    return form if np.allclose(difference.data, 0, atol=1e-9) else None


def _unshared(tape: Tape) -> Instance:
    graph, statement = tape.exact(), tape.statement
    try:
        data, chain = _canonical(graph, ignore_dpp=True)
    except (cp.SolverError, *CVXPY_FAILURES) as error:
        raise no_conic_form(statement.name, error) from None
    return Instance(_form(data, chain, _constant_tensor(data), graph), _ONE, np.arange(statement.size))


def _canonical(graph: Graph, **options: bool) -> tuple[dict[str, Any], Any]:
    """cvxpy's data for Clarabel, and the chain of reductions that led to them."""
    spare = cp.Variable()  # cvxpy wants a variable and a constraint. The presolve drops both.
    objective = cp.Minimize(spare + sum(cp.sum(pick) for pick in graph.picks))
    problem = cp.Problem(objective, [*graph.constraints, spare >= 0])
    data, chain, _ = problem.get_problem_data(cp.CLARABEL, solver_opts={}, **options)
    return data, chain


def _constant_tensor(data: dict[str, Any]) -> Any:
    matrix = sparse.hstack([-data["A"], sparse.coo_array(data["b"][:, None])])
    return sparse.coo_array(matrix).reshape((-1, 1), order="F")


def _matrix(form: Form, constants: Floats) -> Any:
    entries = form.tensor @ constants, (form.rows, form.columns)
    return sparse.csr_array(entries, (form.n_rows, form.n_columns))


def _form(data: dict[str, Any], chain: Any, tensor: Any, graph: Graph) -> Form:
    """``tensor`` has a row for every entry of M, by columns, in cvxpy's order of the variables."""
    height, width = data["A"].shape
    starts = data["param_prob"].var_id_to_col
    picked = [starts[pick.id] + offset for pick in graph.picks for offset in range(pick.size)]
    order = np.r_[picked, np.setdiff1d(np.arange(width + 1), picked)]
    tensor.eliminate_zeros()
    positions, entries = np.unique(tensor.row, return_inverse=True)
    columns, rows = np.divmod(positions.astype(np.int64), height)
    dims, new_column = data["dims"], np.argsort(order)
    new_ids = chain.compose_var_id_map()
    variables: dict[int, tuple[cp.Variable, Ints]] = {}
    for place, variable in enumerate(graph.variables):
        new_id = new_ids.get(variable.id, [variable.id])[0]
        if variable.is_real() and new_id in starts:
            size = data["param_prob"].id_to_var[new_id].size
            variables[place] = variable, new_column[starts[new_id] : starts[new_id] + size]
    return Form(
        rows=rows,
        columns=new_column[columns],
        tensor=sparse.csr_array((tensor.data, (entries, tensor.col)), (len(positions), tensor.shape[1])),
        n_columns=width + 1,
        n_equations=dims.zero,
        n_linear=dims.zero + dims.nonneg,
        cones=_cones(dims),
        variables=variables,
    )


def _cones(dims: Any) -> list[Cone]:
    """The curved cones, in the order in which cvxpy hands them to Clarabel."""
    listed: list[tuple[int, int, tuple[float, ...]]] = [(SECOND_ORDER, size, ()) for size in dims.soc]
    listed += [(SEMIDEFINITE, side * (side + 1) // 2, ()) for side in dims.psd]
    listed += [(EXPONENTIAL, 3, ())] * dims.exp
    listed += [(POWER, 3, (float(alpha), 1 - float(alpha))) for alpha in dims.p3d]
    cones, start = [], dims.zero + dims.nonneg
    for kind, size, exponents in listed:
        cones.append(Cone(kind, range(start, start + size), exponents))
        start += size
    return cones
