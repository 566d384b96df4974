"""Compiling a function's source again, so that Python itself does none of its arithmetic in float64.

Substituting a function's names and constants leaves two sources of rounding.

- The compiler folds an expression of constants, such as ``1 - 0.999999``, into one rounded float.
- A comparison returns a plain ``bool``, and ``(x > 0) / n`` is a float whenever n is any kind of ``int``.

Both are removed by one change to the syntax tree: the left operand of each arithmetic operator is passed
through a function that *promotes* it, which means that it returns a value whose operators do not round. Each
arithmetic supplies its own. This needs the source. Without it, the module `sourceless` takes over.
"""

import ast
import functools
import linecache
import types
import warnings
from collections.abc import Callable
from typing import Any, TypeAlias

from .rebinding import walk_code

Hook: TypeAlias = Callable[[object], object]
"""A function that rewritten code applies to an operand."""

_ARITHMETIC_OPERATORS = ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.Pow
_NUMPY_BOOL_METHODS = "astype", "sum", "mean", "any", "all"


def recompile(code: types.CodeType) -> types.CodeType | None:
    """Return the rewritten code, or None unless the source is found and still compiles to this very code."""
    source = "".join(linecache.getlines(code.co_filename))
    return _recompile_file(source, code.co_filename).get(code)


@functools.lru_cache(16)
def _recompile_file(source: str, filename: str) -> dict[types.CodeType, types.CodeType]:
    """Map the code of each function in a file to its rewritten code. Nothing in the file is run."""
    try:
        with warnings.catch_warnings(action="ignore"):
            original = compile(source, filename, "exec", dont_inherit=True)
            tree = ast.fix_missing_locations(_OperandRewriter().visit(ast.parse(source)))
            rewritten = compile(tree, filename, "exec", dont_inherit=True)
        pairs = list(zip(walk_code(original), walk_code(rewritten), strict=True))
    except (SyntaxError, ValueError, RecursionError):
        return {}
    functions = dict(pairs[1:])  # The first pair is the module's own code.
    # The inner functions of rewritten code are looked up too, and need no second rewriting.
    return {code: code for code in functions.values()} | functions


class _OperandRewriter(ast.NodeTransformer):
    """Wraps operands in calls of the `hooks`."""

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        """Rewrite ``a / b`` as ``__promote_operand__(a) / b``, and likewise for the other operators."""
        self.generic_visit(node)
        if isinstance(node.op, _ARITHMETIC_OPERATORS):
            node.left = _call_hook("__promote_operand__", node.left)
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.AST | list[ast.AST]:
        """Rewrite ``/=`` and ``**=``, the two in-place operators that can make a float of two integers."""
        self.generic_visit(node)
        if not isinstance(node.op, ast.Div | ast.Pow):
            return node
        if isinstance(node.target, ast.Name):  # `a /= b` becomes `a = __promote_operand__(a); a /= b`.
            name = node.target.id
            promoted = _call_hook("__promote_operand__", ast.copy_location(ast.Name(name, ast.Load()), node))
            return [ast.copy_location(ast.Assign([ast.Name(name, ast.Store())], promoted), node), node]
        # `a[i] /= b` becomes `__promoting_view__(a)[i] /= b`, which evaluates a and i once.
        node.target.value = _call_hook("__promoting_view__", node.target.value)
        return node

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        """Rewrite ``~a`` as ``~__to_numpy_bool__(a)``."""
        self.generic_visit(node)
        if isinstance(node.op, ast.Invert):
            node.operand = _call_hook("__to_numpy_bool__", node.operand)
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        """Rewrite ``a.sum`` as ``__to_numpy_bool__(a).sum``, and so for each method of NumPy's bool."""
        self.generic_visit(node)
        if node.attr in _NUMPY_BOOL_METHODS:
            node.value = _call_hook("__to_numpy_bool__", node.value)
        return node

    def visit_MatchValue(self, node: ast.MatchValue) -> ast.AST:
        """Leave a pattern of a ``match`` statement as it is, since it may contain no call."""
        return node


def _call_hook(hook: str, operand: ast.expr) -> ast.expr:
    return ast.copy_location(ast.Call(ast.Name(hook, ast.Load()), [operand], []), operand)


def hooks(promote: Hook, to_numpy_bool: Hook = lambda value: value) -> dict[str, object]:
    """Return the built-in names that recompiled code calls.

    Args:
        promote: It is applied to the left operand of each arithmetic operator.
        to_numpy_bool: It is applied to a value that is used as only NumPy's bool can be, as in ``~a``. An
            arithmetic needs it if its comparisons return Python's bool where float64 gives NumPy's.
    """
    return {
        "__promote_operand__": promote,
        "__promoting_view__": functools.partial(_PromotingView, promote),
        "__to_numpy_bool__": to_numpy_bool,
    }


class _PromotingView:
    """A view of a container or an object, which promotes each item and attribute that is read."""

    def __init__(self, promote: Hook, target: Any) -> None:
        vars(self).update(__promote__=promote, __target__=target)  # An assignment would go to `__setattr__`.

    def __getitem__(self, key: object) -> object:
        return self.__promote__(self.__target__[key])

    def __setitem__(self, key: object, value: object) -> None:
        self.__target__[key] = value

    def __getattr__(self, name: str) -> Any:
        return self.__promote__(getattr(self.__target__, name))

    def __setattr__(self, name: str, value: object) -> None:
        setattr(self.__target__, name, value)
