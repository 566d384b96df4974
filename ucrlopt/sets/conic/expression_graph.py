"""A statement as a graph in which its structure is kept apart from its numbers.

cvxpy takes far longer to canonicalize a problem than Clarabel takes to solve it, and the sets of a model
usually differ only in their numbers. So an `ExpressionGraph` splits a statement, after the exact replacements
of `rewrite`, into three parts:

- The *constants*: the value of each largest subexpression that has no variable.
- The *selections*: the states that each occurrence of ``q`` or ``q[...]`` selects.
- The *structure*, which is all the rest: each node's class, shape, options and arguments, each variable's
  attributes, and each constant's shape and sign, on which cvxpy's rules of convexity depend.

Statements of one structure share one canonicalization. Statements that agree in all three parts describe the
same set, which is how a `StatementCache` knows that its work is still valid.
"""

import enum
import functools
import weakref
from collections.abc import Callable, Hashable
from fractions import Fraction
from typing import Generic, NamedTuple, TypeVar

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.index import index, special_index
from scipy import sparse

from ..._util.arrays import Floats, Ints
from ..._util.errors import InputError
from .atoms import CONSTRAINTS, Node, UnsupportedStatementError, is_constant
from .evaluate import constant_value
from .program import HasStatement
from .rewrite import rewrite_node
from .statement import Statement

_Cached = TypeVar("_Cached")
_HASHABLE_OPTIONS = type(None), bool, int, float, str, np.generic, type(...), Fraction, range


class RebuiltStatement(NamedTuple):
    """An expression graph as new cvxpy objects, which share no variable with the user's except ``q``.

    Attributes:
        constraints: The rewritten constraints, and those that rewriting has added.
        origins: For each constraint, the index of the user's constraint that it comes from. The constraints
            that `ExpressionGraph.with_parameters` adds for products are not counted.
        auxiliary_variables: A copy of each of the statement's auxiliary variables, in the same order.
        parameters: A parameter for each constant, or none if the constants were kept.
        selections: A variable for each selection, or ``q`` alone if the constants were kept.
    """

    constraints: list[cp.Constraint]
    origins: list[int]
    auxiliary_variables: list[cp.Variable]
    parameters: list[cp.Parameter]
    selections: list[cp.Variable]


class _Kind(enum.IntEnum):
    """What a vertex of the graph is."""

    CONSTANT = 0
    EMPTY = 1  # An expression that has no entries.
    SELECTION = 2
    VARIABLE = 3
    OPERATION = 4  # An atom or a constraint.


class _Vertex(NamedTuple):
    """One vertex of the graph.

    Attributes:
        kind: What it is.
        node: The cvxpy node that it stands for.
        arguments: The indices of an operation's arguments, which are earlier vertices.
        value: A constant's value when the graph was made.
        attributes: A variable's attributes at that time.
    """

    kind: _Kind
    node: Node
    arguments: tuple[int, ...] = ()
    value: Floats = np.empty(0)
    attributes: dict[str, object] | None = None


class ExpressionGraph:
    """A rewritten statement as a list of vertices, each after its arguments.

    Attributes:
        statement: The statement.
        structure: A key that two graphs share only if they differ in nothing but the next two.
        constants: The entries of each constant, in column-major order.
        selections: The states of each selection, in column-major order.
    """

    def __init__(self, statement: Statement) -> None:
        self.statement = statement
        self.constants: list[Floats] = []
        self.selections: list[Ints] = []
        self._vertices: list[_Vertex] = []
        self._vertex_keys: list[object] = []
        # The vertex of each node, by its id. The node is kept too, so that Python cannot reuse the id.
        self._visited: dict[int, tuple[int, Node]] = {}
        self._origins: dict[int, int] = {}  # The user's constraint behind each vertex that is a constraint.
        self._pending: list[cp.Constraint] = []  # Constraints yet to be visited. Rewriting may add some.
        with statement.name_in_errors():
            for origin, constraint in enumerate(statement.constraints):
                self._pending.append(constraint)
                while self._pending:
                    vertex = self._visit(self._pending.pop())
                    self._origins.setdefault(vertex, origin)
            self._auxiliary_vertices = [self._visit(variable) for variable in statement.auxiliary_variables]
        self.structure: Hashable = tuple(self._vertex_keys), tuple(self._auxiliary_vertices)

    @functools.cached_property
    def key(self) -> Hashable:
        """A key that two graphs share only if they describe the same set."""
        numbers = tuple([array.tobytes() for array in self.constants + self.selections])
        return self.statement.size, self.structure, numbers

    @property
    def is_real(self) -> bool:
        """Whether no constant is complex."""
        return not any(constant.dtype.kind == "c" for constant in self.constants)

    def with_constants(self) -> RebuiltStatement:
        """Return the rewritten statement with its own numbers, on the statement's own ``q``.

        Raises:
            InputError: It is not convex by cvxpy's rules.
        """
        with self.statement.name_in_errors():
            try:
                rebuilt = self._rebuild(parametric=False)
            except (ValueError, TypeError) as error:
                raise InputError(
                    f"cvxpy rejects an expression once its exact exponents and signs are used: {error}"
                ) from None
            for constraint, origin in zip(rebuilt.constraints, rebuilt.origins, strict=True):
                if not constraint.is_dcp():
                    original = self.statement.constraints[origin]
                    raise InputError(f"a constraint is not convex by cvxpy's rules: {original}")
        return rebuilt

    def with_parameters(self) -> RebuiltStatement:
        """Return the structure alone: a parameter for each constant, and a variable for each selection."""
        return self._rebuild(parametric=True)

    def _rebuild(self, *, parametric: bool) -> RebuiltStatement:
        rebuilt = RebuiltStatement(
            constraints=[],
            origins=[],
            auxiliary_variables=[],
            parameters=[],
            selections=[] if parametric else [self.statement.q],
        )
        nodes: list[Node] = []
        for position, vertex in enumerate(self._vertices):
            if vertex.kind is _Kind.CONSTANT and parametric:
                node = _parameter_like(vertex.value)
                rebuilt.parameters.append(node)
            elif vertex.kind is _Kind.CONSTANT:
                node = _exact_constant(vertex.value)
            elif vertex.kind is _Kind.EMPTY:
                node = cp.Constant(np.empty(vertex.node.shape))
            elif vertex.kind is _Kind.SELECTION and parametric:
                node = cp.Variable(vertex.node.shape)
                rebuilt.selections.append(node)
            elif vertex.kind is _Kind.SELECTION:
                node = vertex.node
            elif vertex.kind is _Kind.VARIABLE:
                node = cp.Variable(vertex.node.shape, **(vertex.attributes or {}))
            else:
                arguments = [nodes[argument] for argument in vertex.arguments]
                node = _copy_operation(vertex.node, arguments, rebuilt.constraints)
            if position in self._origins:
                rebuilt.constraints.append(node)
                rebuilt.origins.append(self._origins[position])
            nodes.append(node)
        rebuilt.auxiliary_variables.extend(nodes[position] for position in self._auxiliary_vertices)
        return rebuilt

    def _visit(self, node: Node) -> int:
        """Return the index of a node's vertex, after adding it and its arguments if they are new."""
        visited = self._visited.get(id(node))
        if visited is None:
            visited = self._visited[id(node)] = self._add_node(node), node
        return visited[0]

    def _add_node(self, node: Node) -> int:
        node_class, q = type(node), self.statement.q
        if node_class not in CONSTRAINTS:
            if 0 in node.shape:
                return self._add_vertex(_Vertex(_Kind.EMPTY, node), node.shape)
            if node is q or (node_class in (index, special_index) and node.args[0] is q):
                return self._add_selection(node)
            if node_class is cp.Variable:
                return self._add_variable(node)
            if is_constant(node):
                return self._add_constant(node)
        replacement = rewrite_node(node, self._pending)
        if type(replacement) is node_class:  # Rewriting it again would never end.
            return self._add_operation(replacement)
        return self._visit(replacement)

    def _add_selection(self, node: cp.Expression) -> int:
        states = np.arange(self.statement.size)
        if node is not self.statement.q:
            states = np.ravel(node.numeric([states]), order="F")
        self.selections.append(states)
        return self._add_vertex(_Vertex(_Kind.SELECTION, node), node.shape)

    def _add_variable(self, variable: cp.Variable) -> int:
        attributes = dict(variable.attributes)
        if attributes["bounds"] is not None:  # Copy the bounds, since the user may change them later.
            attributes["bounds"] = [
                constant_value(bound) if isinstance(bound, cp.Expression) else bound.copy()
                for bound in attributes["bounds"]
            ]
        details = variable.shape, _option_key(list(attributes.values()))
        return self._add_vertex(_Vertex(_Kind.VARIABLE, variable, attributes=attributes), details)

    def _add_constant(self, node: cp.Expression) -> int:
        value = constant_value(node).reshape(node.shape)
        entries = value.ravel(order="F")
        self.constants.append(entries)
        vertex = _Vertex(_Kind.CONSTANT, node, value=value)
        if value.dtype.kind == "c":
            return self._add_vertex(vertex, (node.shape, "complex"))
        if len(entries) == 1:  # This common case is much faster without NumPy's reductions.
            least = most = entries.item()
        else:
            least, most = entries.min(), entries.max()
        return self._add_vertex(vertex, (node.shape, least >= 0, most <= 0))

    def _add_operation(self, node: Node) -> int:
        options = node.get_data()
        if type(node) in CONSTRAINTS:
            options = options[:-1]  # The last is cvxpy's serial number for the constraint.
        arguments = tuple([self._visit(argument) for argument in node.args])
        return self._add_vertex(_Vertex(_Kind.OPERATION, node, arguments), (type(node), _option_key(options)))

    def _add_vertex(self, vertex: _Vertex, details: object) -> int:
        """Append a vertex, and return its index. ``details`` is what it adds to the structure."""
        self._vertices.append(vertex)
        self._vertex_keys.append((vertex.kind, details, vertex.arguments))
        return len(self._vertices) - 1


class StatementCache(Generic[_Cached]):
    """Keeps ``build(convex_set, graph)`` for each set, for as long as the set states the same constraints.

    ``constraints`` may read anything, such as a global variable. So the only way to see a change is to call
    it again and compare the graphs. The result is kept here and not on the set, because a set must stay
    picklable and a solver is not.
    """

    def __init__(self, build: Callable[[HasStatement, ExpressionGraph], _Cached]) -> None:
        self._build = build
        self._entries: dict[int, tuple[Hashable, _Cached]] = {}  # The graph's key and the result, by set id.

    def __call__(self, convex_set: HasStatement, statement: Statement | None = None) -> _Cached:
        """Return the result for a set. A caller that has just read the set's `Statement` may pass it."""
        graph = ExpressionGraph(statement or Statement(convex_set))
        entry = self._entries.get(id(convex_set))
        if entry is not None:
            key, result = entry
            if key == graph.key:
                return result
        result = self._build(convex_set, graph)
        if entry is None:
            weakref.finalize(convex_set, self._entries.pop, id(convex_set), None)
        self._entries[id(convex_set)] = graph.key, result
        return result


def _option_key(option: object) -> object:
    """Return a key for an option of a node, such as an axis, that is equal only for the same option."""
    if isinstance(option, _HASHABLE_OPTIONS):
        return type(option), option
    if isinstance(option, list | tuple):
        return type(option), *map(_option_key, option)
    if isinstance(option, slice):
        return slice, _option_key([option.start, option.stop, option.step])
    if isinstance(option, np.ndarray) and not option.dtype.hasobject:
        return option.dtype.str, option.shape, option.tobytes()
    if type(option) is cp.Constant:
        return cp.Constant, _option_key(constant_value(option))
    if sparse.issparse(option):
        return type(option), _option_key(sparse.coo_array(option).toarray())
    if hasattr(option, "__array__") and not np.asarray(option).dtype.hasobject:  # Such as a pandas index.
        return _option_key(np.asarray(option))
    raise UnsupportedStatementError(
        f"an atom has an option of type {type(option).__name__}, which is not supported"
    )


def _parameter_like(value: Floats) -> cp.Parameter:
    """Return a parameter with the shape and the sign of a constant."""
    nonneg, nonpos = bool(value.min() >= 0), bool(value.max() <= 0)
    parameter = cp.Parameter(value.shape, nonneg=nonneg, nonpos=nonpos and not nonneg)
    parameter.value = np.full(value.shape, 1.0 if nonneg else -1.0)
    return parameter


def _exact_constant(value: Floats) -> cp.Expression:
    """Return a constant. cvxpy drops a complex one's real part if it is under 1e-5, so that is added back."""
    constant = cp.Constant(value)
    if constant.is_imag() and value.real.any():
        return cp.Constant(value.real) + cp.Constant(1j * value.imag)
    return constant


def _copy_operation(node: Node, arguments: list[cp.Expression], constraints: list[cp.Constraint]) -> Node:
    """Return an atom or a constraint on other arguments. A product may append to ``constraints``."""
    if type(node) in CONSTRAINTS:
        # The copy gets a new serial number, since that of an unpickled constraint may already be in use.
        return type(node)(*arguments, *node.get_data()[:-1])
    if isinstance(node, cp.MulExpression):
        arguments = [_factor_without_parameters(factor, constraints) for factor in arguments]
    return node.copy(arguments)


def _factor_without_parameters(factor: cp.Expression, constraints: list[cp.Constraint]) -> cp.Expression:
    """Return a new variable in place of a factor that has both variables and parameters.

    cvxpy can reuse a canonicalization only if it is linear in the parameters (its DPP rules), which
    ``a * (q - b)`` is not. The constraint that ties the new variable to the factor joins ``constraints``.
    """
    if factor.is_constant() or not factor.parameters():
        return factor
    variable = cp.Variable(factor.shape)
    if factor.is_affine():
        constraints.append(variable == factor)
    elif factor.is_convex():
        constraints.append(variable >= factor)
    else:
        constraints.append(variable <= factor)
    return variable
