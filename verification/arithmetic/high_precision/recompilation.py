"""A function's code, compiled again so that Python itself does none of its arithmetic in float64.

The compiler folds ``1 - 0.999999`` into one rounded constant, and ``True / 49`` is a float whatever the type
of 49. So the left operand of each operator is passed through a function that makes it a high-precision
number. This needs the source. Without it, `_bytecode` takes over.
"""

import ast
import functools
import linecache
import types
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from .arrays import promote
from .scalars import MPInt

_ARITHMETIC = ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.Pow
_METHODS_OF_MASKS = "astype", "sum", "mean", "any", "all"


def as_number(value: Any) -> Any:
    """A number of Python's or NumPy's in high precision, and anything else as it is."""
    if isinstance(value, bool):
        return MPInt(value)
    return promote(value) if isinstance(value, int | float | np.number) else value


def _mask(value: Any) -> Any:
    """Comparing NumPy's numbers gives NumPy's bool, but comparing high-precision ones gives Python's."""
    return np.bool_(value) if isinstance(value, bool) else value


HOOKS = {"__number__": as_number, "__mask__": _mask}
"""The built-in names that recompiled code needs."""


def _hooked(hook: str, operand: ast.expr) -> ast.expr:
    return ast.copy_location(ast.Call(ast.Name(hook, ast.Load()), [operand], []), operand)


class _Rewriter(ast.NodeTransformer):
    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.op, _ARITHMETIC):
            node.left = _hooked("__number__", node.left)
        return node

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.op, ast.Invert):
            node.operand = _hooked("__mask__", node.operand)
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        self.generic_visit(node)
        if node.attr in _METHODS_OF_MASKS:
            node.value = _hooked("__mask__", node.value)
        return node

    def visit_MatchValue(self, node: ast.MatchValue) -> ast.AST:
        return node  # A pattern may hold no call.


def _nested(code: types.CodeType) -> Iterator[types.CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield constant
            yield from _nested(constant)


@functools.lru_cache(16)
def _rewritten(source: str, filename: str) -> dict[types.CodeType, types.CodeType]:
    """For each function in a file, its code as written and as rewritten."""
    try:
        with warnings.catch_warnings(action="ignore"):
            written = compile(source, filename, "exec", dont_inherit=True)
            tree = ast.fix_missing_locations(_Rewriter().visit(ast.parse(source)))
            rewritten = compile(tree, filename, "exec", dont_inherit=True)
        pairs = dict(zip(_nested(written), _nested(rewritten), strict=True))
        return {code: code for code in pairs.values()} | pairs  # Inner functions come already rewritten.
    except (SyntaxError, ValueError, RecursionError):
        return {}


def recompiled(code: types.CodeType) -> types.CodeType | None:
    """The rewritten code, or None unless the source is at hand and still compiles to this very code."""
    source = "".join(linecache.getlines(code.co_filename))
    return _rewritten(source, code.co_filename).get(code)
