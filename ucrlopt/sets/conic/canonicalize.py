"""Canonicalization: from a statement's expression graph to the cone program M x ∈ K, by cvxpy.

The entries of M are linear in the statement's constants. So cvxpy is given the graph's structure once, with a
parameter for each constant, and returns the linear map from the constants to the entries, which cvxpy calls
a *tensor*. Every other set of that structure then needs only a sparse product.

Where that fails, as it does for complex constants, the set is canonicalized by itself with its own numbers.
The result is as correct, and slower.
"""

import threading
from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

import cvxpy as cp
import numpy as np
from cvxpy.error import DCPError, DPPError
from cvxpy.reductions.cvx_attr2constr import recover_value_for_leaf
from cvxpy.reductions.dcp2cone.cone_matrix_stuffing import ConeDims, ParamConeProg
from cvxpy.reductions.solvers.solving_chain import SolvingChain
from scipy import sparse

from ..._util.arrays import Floats, Ints
from .atoms import CVXPY_FAILURES, no_conic_form_error
from .evaluate import to_dense
from .expression_graph import ExpressionGraph, RebuiltStatement
from .program import EXPONENTIAL, POWER, SECOND_ORDER, SEMIDEFINITE, Cone


@dataclass(frozen=True, eq=False)
class ParametricProgram:
    """M and K for all the statements of one structure.

    The columns of M are the selected entries of q, then w, and last the constant 1. A state that is selected
    twice has two columns. Second-order cones are in cvxpy's form, and the simplex is not yet imposed.

    Attributes:
        rows: (entries,) the row of each entry of M that can be non-zero.
        columns: (entries,) its column.
        tensor: (entries, constants + 1) the map from a set's constants, followed by 1, to the entries.
        n_columns: The number of columns.
        n_equations: The number of equations.
        n_linear: The number of equations and inequalities.
        cones: The curved cones.
        auxiliary_columns: For each real auxiliary variable of the statement, by its index, a copy of the
            variable and its columns.
    """

    rows: Ints
    columns: Ints
    tensor: sparse.csr_array
    n_columns: int
    n_equations: int
    n_linear: int
    cones: list[Cone]
    auxiliary_columns: dict[int, tuple[cp.Variable, Ints]]

    @property
    def n_rows(self) -> int:
        return self.n_linear + sum(len(cone.rows) for cone in self.cones)

    def matrix(self, constants: Floats) -> sparse.csr_array:
        """Return M for the given constants, which end with 1."""
        entries = self.tensor @ constants
        return sparse.csr_array((entries, (self.rows, self.columns)), (self.n_rows, self.n_columns))

    def auxiliary_values(self, x: Floats) -> dict[int, Floats]:
        """Return the statement's auxiliary variables at ``x``, by index, except any that have a NaN."""
        values = {}
        for index, (variable, columns) in self.auxiliary_columns.items():
            if not np.isnan(x[columns]).any():
                value = recover_value_for_leaf(variable, x[columns], project=False)
                values[index] = to_dense(value).reshape(variable.shape, order="F")
        return values


class CanonicalForm(NamedTuple):
    """One set, as a parametric program and its own numbers.

    Attributes:
        program: M and K, which other sets may share.
        constants: The input of the program's tensor: the set's constants, followed by 1.
        selected_states: The state of each of the program's first columns.
    """

    program: ParametricProgram
    constants: Floats
    selected_states: Ints


_MAX_CACHED_PROGRAMS = 512
_ONE = np.ones(1)

_programs: dict[Hashable, ParametricProgram | None] = {}
"""The program of each structure, or None if that structure cannot have a shared one."""

_lock = threading.Lock()
"""cvxpy switches its rules for parameters by a global flag, so only one thread may canonicalize."""


def canonicalize(graph: ExpressionGraph) -> CanonicalForm:
    """Return the conic form of a statement.

    Raises:
        InputError: The statement is not convex by cvxpy's rules, or cvxpy cannot put it in conic form.
    """
    with _lock:
        if graph.structure not in _programs:
            graph.with_constants()  # This checks convexity, which depends on the structure alone.
            if len(_programs) >= _MAX_CACHED_PROGRAMS:
                oldest = next(iter(_programs))
                del _programs[oldest]
            _programs[graph.structure] = _canonicalize_structure(graph) if graph.is_real else None
        program = _programs[graph.structure]
        if program is None:
            return _canonicalize_one_set(graph)
    return CanonicalForm(
        program=program,
        constants=np.concatenate([*graph.constants, _ONE]),
        selected_states=np.concatenate(graph.selections) if graph.selections else np.empty(0, np.int64),
    )


def _canonicalize_structure(graph: ExpressionGraph) -> ParametricProgram | None:
    """Return the program for every statement of this structure, or None if cvxpy cannot give one."""
    try:
        rebuilt = graph.with_parameters()
        data = _problem_data(rebuilt, enforce_dpp=True)
    except (DCPError, DPPError, *CVXPY_FAILURES):  # Some atoms accept a constant but not a parameter.
        return None
    at_present_values = _assemble(data, _constant_tensor(data), rebuilt)
    if not rebuilt.parameters:
        return at_present_values
    tensor = _parameter_tensor(data.problem, rebuilt.parameters)
    if tensor is None:
        return None
    program = _assemble(data, tensor, rebuilt)

    # The tensor is not part of cvxpy's public interface, so it must first reproduce the data that are.
    values = [np.ravel(parameter.value, order="F") for parameter in rebuilt.parameters]
    difference = program.matrix(np.concatenate([*values, _ONE])) - at_present_values.matrix(_ONE)
    return program if np.allclose(difference.data, 0, atol=1e-9) else None


def _canonicalize_one_set(graph: ExpressionGraph) -> CanonicalForm:
    """Return a conic form that has the set's numbers built in, and a column for every state."""
    rebuilt = graph.with_constants()
    try:
        data = _problem_data(rebuilt, ignore_dpp=True)
    except (cp.SolverError, *CVXPY_FAILURES) as error:
        raise no_conic_form_error(graph.statement.name, error) from None
    program = _assemble(data, _constant_tensor(data), rebuilt)
    return CanonicalForm(program=program, constants=_ONE, selected_states=np.arange(graph.statement.size))


class _ProblemData(NamedTuple):
    """What cvxpy would give to Clarabel, whose constraint is b − A x ∈ K. So M is (−A, b).

    Attributes:
        A: The matrix, at the present values of any parameters.
        b: The vector.
        dims: The sizes of the cones.
        problem: cvxpy's parametric form, which says which columns each variable and parameter has.
        chain: The reductions that led to it, which may have replaced some variables.
    """

    A: sparse.csc_array
    b: Floats
    dims: ConeDims
    problem: ParamConeProg
    chain: SolvingChain


def _problem_data(rebuilt: RebuiltStatement, **options: bool) -> _ProblemData:
    # cvxpy needs at least one variable and one constraint, and the presolve drops these dummies. The
    # objective serves only to give every selection its columns.
    dummy = cp.Variable()
    objective = cp.Minimize(dummy + sum(cp.sum(selection) for selection in rebuilt.selections))
    problem = cp.Problem(objective, [*rebuilt.constraints, dummy >= 0])
    data, chain, _ = problem.get_problem_data(cp.CLARABEL, solver_opts={}, **options)
    return _ProblemData(A=data["A"], b=data["b"], dims=data["dims"], problem=data["param_prob"], chain=chain)


def _constant_tensor(data: _ProblemData) -> sparse.coo_array:
    """Return M, flattened into one column. That is the tensor of a program that has no parameters."""
    matrix = sparse.hstack([-data.A, sparse.coo_array(data.b[:, None])])
    return sparse.coo_array(matrix).reshape((-1, 1), order="F")


def _parameter_tensor(problem: ParamConeProg, parameters: list[cp.Parameter]) -> sparse.coo_array | None:
    """Return cvxpy's tensor with its columns in the order of ``parameters``, or None if it lacks one."""
    starts = [problem.param_id_to_col.get(parameter.id) for parameter in parameters]
    if None in starts or not hasattr(problem, "A"):  # The attribute is private to cvxpy, and may go.
        return None
    columns = [start + np.arange(parameter.size) for start, parameter in zip(starts, parameters, strict=True)]
    constant_column = problem.A.shape[1] - 1
    return sparse.csc_array(problem.A)[:, np.concatenate([*columns, [constant_column]])].tocoo()


def _assemble(data: _ProblemData, tensor: sparse.coo_array, rebuilt: RebuiltStatement) -> ParametricProgram:
    """Return the program of a tensor that has a row for every position in M, in column-major order.

    Only the positions that can be non-zero are kept, and the columns of the selections are moved first.
    """
    n_rows, n_variables = data.A.shape
    first_column = data.problem.var_id_to_col
    selected_columns: list[int] = []
    for selection in rebuilt.selections:
        start = first_column[selection.id]
        selected_columns.extend(range(start, start + selection.size))
    other_columns = np.setdiff1d(np.arange(n_variables + 1), selected_columns)
    new_column = np.argsort(np.r_[selected_columns, other_columns])

    tensor.eliminate_zeros()
    positions, entries = np.unique(tensor.row, return_inverse=True)
    columns, rows = np.divmod(positions.astype(np.int64), n_rows)

    new_ids = data.chain.compose_var_id_map()
    auxiliary_columns: dict[int, tuple[cp.Variable, Ints]] = {}
    for index, variable in enumerate(rebuilt.auxiliary_variables):
        new_id = new_ids.get(variable.id, [variable.id])[0]
        if variable.is_real() and new_id in first_column:
            start, size = first_column[new_id], data.problem.id_to_var[new_id].size
            auxiliary_columns[index] = variable, new_column[start : start + size]

    return ParametricProgram(
        rows=rows,
        columns=new_column[columns],
        tensor=sparse.csr_array((tensor.data, (entries, tensor.col)), (len(positions), tensor.shape[1])),
        n_columns=n_variables + 1,
        n_equations=data.dims.zero,
        n_linear=data.dims.zero + data.dims.nonneg,
        cones=_curved_cones(data.dims),
        auxiliary_columns=auxiliary_columns,
    )


def _curved_cones(dims: ConeDims) -> list[Cone]:
    """Return the curved cones, in the order in which cvxpy hands them to Clarabel."""
    specifications: list[tuple[int, int, tuple[float, ...]]] = []  # The kind, size and exponents of each.
    specifications += [(SECOND_ORDER, size, ()) for size in dims.soc]
    specifications += [(SEMIDEFINITE, order * (order + 1) // 2, ()) for order in dims.psd]
    specifications += [(EXPONENTIAL, 3, ())] * dims.exp
    specifications += [(POWER, 3, (float(alpha), 1 - float(alpha))) for alpha in dims.p3d]
    cones = []
    start = dims.zero + dims.nonneg
    for kind, size, exponents in specifications:
        cones.append(Cone(kind=kind, rows=range(start, start + size), exponents=exponents))
        start += size
    return cones
