"""A statement, rewritten exactly, and taken apart into its form, which many sets share, and its own numbers.

The form is the whole expression graph: each node's class, shape, options and arguments, each variable's
attributes, and each constant's shape and sign, on which cvxpy's rules of convexity depend. What is left is
the values of the constants, and which states each ``q[...]`` picks.
"""

import functools
from collections.abc import Hashable
from fractions import Fraction
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.index import index, special_index
from scipy import sparse

from ..._util.arrays import Floats, Ints
from ..._util.errors import InputError
from .atoms import CONSTRAINTS, Node, Unsupported, is_constant
from .rewrite import rewritten
from .statement import Statement
from .values import constant_value

_PLAIN = type(None), bool, int, float, str, np.generic, type(...), Fraction, range


class Step(NamedTuple):
    """One node of the graph."""

    kind: str  # "constant", "empty", "pick", "variable" or "operation".
    source: Any  # A constant's value, a variable's shape and attributes, or else the node.
    arguments: tuple[int, ...]  # Earlier steps.


class Graph(NamedTuple):
    """A tape as new cvxpy objects, which share no variable with the user's but ``q``."""

    constraints: list[Node]
    origins: list[int]  # For each constraint, the place of the user's constraint that it comes from.
    variables: list[cp.Variable]  # One for each of the statement's own.
    parameters: list[cp.Parameter]
    picks: list[cp.Variable]


class Tape:
    """A statement's nodes, each after its arguments.

    Attributes:
        form: Equal for two statements only if they differ in nothing but ``constants`` and ``picks``.
        constants: The value of each largest subexpression that has no variable, in column-major order.
        picks: The states of each ``q`` or ``q[...]``, in column-major order.
    """

    def __init__(self, statement: Statement) -> None:
        self.statement = statement
        self.constants: list[Floats] = []
        self.picks: list[Ints] = []
        self._steps: list[Step] = []
        self._tokens: list[object] = []
        self._places: dict[int, tuple[int, Node]] = {}  # The node is kept, so that its id is not reused.
        self._origins: dict[int, int] = {}  # By the step of each constraint.
        self._pending: list[Node] = []  # The constraints that rewriting has added.
        with statement.named_in_errors():
            for origin, constraint in enumerate(statement.constraints):
                self._pending.append(constraint)
                while self._pending:
                    self._origins.setdefault(self._visit(self._pending.pop()), origin)
            self._variables = [self._visit(variable) for variable in statement.variables]
        self.form = tuple(self._tokens), tuple(self._variables)

    @functools.cached_property
    def key(self) -> Hashable:
        """Equal for two tapes only if they describe the same set."""
        numbers = tuple([array.tobytes() for array in self.constants + self.picks])
        return self.statement.size, self.form, numbers

    @property
    def is_real(self) -> bool:
        return not any(constant.dtype.kind == "c" for constant in self.constants)

    def _record(self, kind: str, source: Any, details: object, arguments: tuple[int, ...] = ()) -> int:
        self._steps.append(Step(kind, source, arguments))
        self._tokens.append((kind, details, arguments))
        return len(self._steps) - 1

    def _visit(self, node: Node) -> int:
        if (known := self._places.get(id(node))) is None:
            known = self._places[id(node)] = self._first_visit(node), node
        return known[0]

    def _first_visit(self, node: Node) -> int:
        kind, q = type(node), self.statement.q
        if kind not in CONSTRAINTS:
            if 0 in node.shape:
                return self._record("empty", node, node.shape)
            if node is q or (kind in (index, special_index) and node.args[0] is q):
                states = np.arange(q.size)
                self.picks.append(states if node is q else np.ravel(node.numeric([states]), order="F"))
                return self._record("pick", node, node.shape)
            if kind is cp.Variable:
                return self._variable(node)
            if is_constant(node):
                return self._constant(node)
        replacement = rewritten(node, self._pending)
        return self._operation(replacement) if type(replacement) is kind else self._visit(replacement)

    def _variable(self, variable: cp.Variable) -> int:
        attributes = dict(variable.attributes)
        if attributes["bounds"] is not None:
            attributes["bounds"] = [
                constant_value(bound) if isinstance(bound, cp.Expression) else bound.copy()
                for bound in attributes["bounds"]
            ]
        details = variable.shape, _frozen(list(attributes.values()))
        return self._record("variable", (variable.shape, attributes), details)

    def _constant(self, node: Node) -> int:
        value = constant_value(node).reshape(node.shape)
        entries = value.ravel(order="F")
        self.constants.append(entries)
        if value.dtype.kind == "c":
            return self._record("constant", value, (node.shape, "complex"))
        least, most = (entries.item(),) * 2 if len(entries) == 1 else (entries.min(), entries.max())
        return self._record("constant", value, (node.shape, least >= 0, most <= 0))

    def _operation(self, node: Node) -> int:
        options = node.get_data()
        if type(node) in CONSTRAINTS:
            options = options[:-1]  # The last is its serial number.
        arguments = tuple([self._visit(argument) for argument in node.args])
        return self._record("operation", node, (type(node), _frozen(options)), arguments)

    def exact(self) -> Graph:
        """The rewritten statement, on the statement's own ``q``.

        Raises:
            InputError: It is not convex by cvxpy's rules.
        """
        with self.statement.named_in_errors():
            try:
                graph = self._graph(lifted=False)
            except (ValueError, TypeError) as error:
                raise InputError(f"with its exact exponents and signs, cvxpy finds that: {error}") from None
            for constraint, origin in zip(graph.constraints, graph.origins, strict=True):
                if not constraint.is_dcp():
                    stated = self.statement.constraints[origin]
                    raise InputError(f"a constraint is not convex by cvxpy's rules: {stated}")
        return graph

    def lifted(self) -> Graph:
        """The rewritten statement with a parameter for each constant, and a variable for each pick."""
        return self._graph(lifted=True)

    def _graph(self, *, lifted: bool) -> Graph:
        graph = Graph([], [], [], [], [] if lifted else [self.statement.q])
        built: list[Node] = []
        for place, (kind, source, arguments) in enumerate(self._steps):
            if kind == "constant" and lifted:
                node = _parameter_like(source)
                graph.parameters.append(node)
            elif kind == "constant":
                node = _exact_constant(source)
            elif kind == "empty":
                node = cp.Constant(np.empty(source.shape))
            elif kind == "pick" and lifted:
                node = cp.Variable(source.shape)
                graph.picks.append(node)
            elif kind == "pick":
                node = source
            elif kind == "variable":
                shape, attributes = source
                node = cp.Variable(shape, **attributes)
            else:
                node = _rebuilt(source, [built[argument] for argument in arguments], graph.constraints)
            if place in self._origins:
                graph.constraints.append(node)
                graph.origins.append(self._origins[place])
            built.append(node)
        graph.variables.extend(built[place] for place in self._variables)
        return graph


def _frozen(option: Any) -> object:
    """An option of a node as a key that is equal only for the same option."""
    if isinstance(option, _PLAIN):
        return type(option), option
    if isinstance(option, list | tuple):
        return type(option), *map(_frozen, option)
    if isinstance(option, slice):
        return slice, _frozen([option.start, option.stop, option.step])
    if isinstance(option, np.ndarray) and not option.dtype.hasobject:
        return option.dtype.str, option.shape, option.tobytes()
    if type(option) is cp.Constant:
        return cp.Constant, _frozen(constant_value(option))
    if sparse.issparse(option):
        return type(option), _frozen(option.toarray())
    if hasattr(option, "__array__") and not np.asarray(option).dtype.hasobject:  # Such as a pandas index.
        return _frozen(np.asarray(option))
    raise Unsupported(f"an atom has an option of type {type(option).__name__}, which is not supported")


def _parameter_like(value: Floats) -> cp.Parameter:
    """A parameter with the shape and the sign of a constant."""
    nonneg, nonpos = bool(value.min() >= 0), bool(value.max() <= 0)
    parameter = cp.Parameter(value.shape, nonneg=nonneg, nonpos=nonpos and not nonneg)
    parameter.value = np.full(value.shape, 1.0 if nonneg else -1.0)
    return parameter


def _exact_constant(value: Floats) -> Node:
    """cvxpy drops the real part of a complex constant if it is under 1e-5, so it is then added by itself."""
    constant = cp.Constant(value)
    if constant.is_imag() and value.real.any():
        return cp.Constant(value.real) + cp.Constant(1j * value.imag)
    return constant


def _rebuilt(node: Node, arguments: list[Node], constraints: list[Node]) -> Node:
    """``node`` on other arguments. A product stays linear in the parameters, as cvxpy's reuse needs."""
    if type(node) in CONSTRAINTS:  # With a new serial number, since an unpickled one may be in use.
        return type(node)(*arguments, *node.get_data()[:-1])
    if isinstance(node, cp.MulExpression):
        arguments = [_without_parameters(factor, constraints) for factor in arguments]
    return node.copy(arguments)


def _without_parameters(factor: Node, constraints: list[Node]) -> Node:
    """A new variable in place of a factor that has both variables and parameters."""
    if factor.is_constant() or not factor.parameters():
        return factor
    proxy = cp.Variable(factor.shape)
    if factor.is_affine():
        constraints.append(proxy == factor)
    else:
        constraints.append(proxy >= factor if factor.is_convex() else proxy <= factor)
    return proxy
