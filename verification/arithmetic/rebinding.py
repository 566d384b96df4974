"""Copies of a user's functions that have the same code, but see other things under its global names.

The user's functions and the libraries are left as they are.
"""

import builtins
import enum
import functools
import sys
import types
from collections.abc import Iterator
from typing import Any

from ..claims.claim import Claim

_LIBRARIES = {
    "numpy",
    "scipy",
    "mpmath",
    "numba",
    "cvxpy",
    "ucrlopt",
    "verification",
    *sys.stdlib_module_names,
}


def library_of(value: Any) -> str | None:
    """The library that a module or function is part of, or None for a user's, and for the catalogue's."""
    if isinstance(value, types.ModuleType):
        module = value.__name__
    elif isinstance(value, types.FunctionType):
        module = value.__module__ or ""  # One made by `eval` may have no module.
    else:
        module = getattr(value, "__module__", None) or type(value).__module__
    return library_of_module(module)


def library_of_module(module: str) -> str | None:
    """The same, from the name of a module."""
    package = module.partition(".")[0]
    return package if package in _LIBRARIES and "catalogue" not in module else None


def _names(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            yield from _names(inner)


def _is_plain_data(value: Any) -> bool:
    """Whether it, or a class's instance, serves by what it is, so that no `Namespace` can stand for it."""
    cls = value if isinstance(value, type) else type(value)
    return issubclass(cls, BaseException | enum.Enum | tuple | list | dict | AttributeProxy)


class AttributeProxy:
    """A module, a class or an instance, whose attributes are lifted as they are read."""

    def __init__(self, target: Any, copier: "Rebinder") -> None:
        self.__target = target
        self.__copier = copier

    def __getattr__(self, name: str) -> Any:
        return self.__copier.lift(getattr(self.__target, name))

    def __call__(self, *args: Any, **options: Any) -> Any:
        if isinstance(self.__target, type):
            return self.__copier.lift(self.__target(*args, **options))
        return self.__copier.lift(self.__target.__call__)(*args, **options)


class Rebinder:
    """Makes the copies. A subclass says what stands in for libraries and data, in `lift` and `builtins`."""

    def __init__(self) -> None:
        self._copies: dict[types.FunctionType, types.FunctionType] = {}

    def lift(self, value: Any) -> Any:
        """What a copy sees in place of ``value``: a copy of a user's function, and anything else as it is."""
        if isinstance(value, Claim):
            return self.lift(value.function)
        if isinstance(value, functools.partial):
            options = {key: self.lift(item) for key, item in value.keywords.items()}
            return functools.partial(self.lift(value.func), *map(self.lift, value.args), **options)
        if type(value) is dict and any(map(callable, value.values())):
            return {key: self.lift(item) for key, item in value.items()}
        if type(value) in (list, tuple) and any(map(callable, value)):
            return type(value)(map(self.lift, value))
        if library_of(value) or _is_plain_data(value):
            return value
        return self._lift_own(value)

    def constant(self, value: Any) -> Any:
        """What a copy has in place of a constant in its code."""
        return value

    def builtins(self) -> dict[str, Any]:
        """The built-in names that a copy sees. What it imports is lifted."""

        def importing(*args: Any, **options: Any) -> Any:
            return self.lift(builtins.__import__(*args, **options))

        return vars(builtins) | {"__import__": importing}

    def _lift_own(self, value: Any) -> Any:
        if isinstance(value, types.FunctionType):
            return self._copies.get(value) or self._copy(value)
        if isinstance(value, types.MethodType):
            return types.MethodType(self.lift(value.__func__), self.lift(value.__self__))
        if hasattr(value, "__wrapped__"):  # Cached, or compiled by numba.
            return self.lift(value.__wrapped__)
        return AttributeProxy(value, self)

    def _code(self, code: types.CodeType) -> types.CodeType:
        def copied(constant: Any) -> Any:
            if type(constant) is tuple:
                return tuple(map(copied, constant))
            return self._code(constant) if isinstance(constant, types.CodeType) else self.constant(constant)

        return code.replace(co_consts=copied(code.co_consts))

    def _copy(self, function: types.FunctionType) -> types.FunctionType:
        names = function.__globals__ | {"__builtins__": self.builtins()}
        originals = function.__closure__ or ()
        cells = tuple(types.CellType() for _ in originals)
        # It is listed before its globals are lifted, since they may lead back to it.
        copy = self._copies[function] = types.FunctionType(
            self._code(function.__code__), names, closure=cells
        )
        for name in set(_names(function.__code__)) & function.__globals__.keys():
            names[name] = self.lift(names[name])
        for cell, original in zip(cells, originals, strict=True):
            if original != types.CellType():  # A variable that is not yet assigned stays so.
                cell.cell_contents = self.lift(original.cell_contents)
        copy.__defaults__ = tuple(map(self.lift, function.__defaults__ or ()))
        copy.__kwdefaults__ = {key: self.lift(item) for key, item in (function.__kwdefaults__ or {}).items()}
        return copy
