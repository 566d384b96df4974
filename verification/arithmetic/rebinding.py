"""Rebinding: copying a user's function so that its names refer to substitutes.

A Python function is a code object together with its environment: global variables, built-ins, closure cells
and default arguments. `Rebinder` builds a new function from the same code and a new environment, in which
each value is replaced by its substitute. The substitute of one of the user's own functions is its copy, so
helpers are rebound too. The user's functions and the libraries are never changed.

A subclass chooses the arithmetic, by overriding some of these methods:

- `substitute` gives the substitute of any value, such as a number, an array or ``np.log``.
- `substitute_variable` gives that of the value of a global variable or a closure cell.
- `substitute_object` gives that of a user's module, class, instance or bound method.
- `substitute_constant` gives that of a literal in the code.
- `builtins` gives the built-in names, such as ``range`` and ``float``.
- `rewrite_code` gives the code itself, which the subclass may inspect or replace.
"""

import builtins
import dataclasses
import enum
import functools
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any

_LIBRARIES = {"numpy", "scipy", "mpmath", "numba", "cvxpy", "ucrlopt", "verification"}
_LIBRARIES |= sys.stdlib_module_names


class Rebinder:
    """Makes rebound copies of a user's functions. This base class substitutes nothing else."""

    def __init__(self) -> None:
        self._copies: dict[types.FunctionType, types.FunctionType] = {}

    def substitute(self, value: Any) -> Any:
        """Return the substitute that a copy sees in place of ``value``. For a function, this is its copy."""
        if (function := function_of_claim(value)) is not None:
            return self.substitute(function)
        if isinstance(value, functools.partial):
            keywords = {name: self.substitute(item) for name, item in value.keywords.items()}
            return functools.partial(
                self.substitute(value.func), *map(self.substitute, value.args), **keywords
            )
        if type(value) is dict and any(map(callable, value.values())):
            return {key: self.substitute(item) for key, item in value.items()}
        if type(value) in (list, tuple) and any(map(callable, value)):
            return type(value)(map(self.substitute, value))
        if library_of(value) or _must_keep_identity(value):
            return value
        if isinstance(value, types.FunctionType):
            return self._copies.get(value) or self.copy_function(value)
        return self.substitute_object(value)

    def substitute_variable(self, owner: object, name: str, value: object) -> object:
        """Return the substitute of the value that a namespace, a cell or an object holds under a name."""
        return self.substitute(value)

    def substitute_object(self, value: object) -> object:
        """Return the substitute of anything of the user's that is not a plain function."""
        return value

    def substitute_method(self, method: types.MethodType) -> types.MethodType:
        """Return the copy of a method's function, bound to the substitute of its instance."""
        return types.MethodType(self.substitute(method.__func__), self.substitute(method.__self__))

    def substitute_constant(self, value: object) -> object:
        """Return the substitute of a literal in a function's code."""
        return value

    def builtins(self) -> dict[str, object]:
        """Return the built-in names that a copy sees. A module that the copy imports is substituted too."""

        def import_substitute(*args: Any, **options: Any) -> object:
            return self.substitute(builtins.__import__(*args, **options))

        return vars(builtins) | {"__import__": import_substitute}

    def rewrite_code(self, code: types.CodeType) -> types.CodeType:
        """Return the code that a copy runs. This is called for the code of each inner function too."""
        return code

    def copy_function(self, function: types.FunctionType) -> types.FunctionType:
        """Return a new copy of a function, with a substitute for everything that it refers to."""
        namespace = function.__globals__ | {"__builtins__": self.builtins()}
        original_cells = function.__closure__ or ()
        cells = tuple(types.CellType() for _ in original_cells)
        copy = types.FunctionType(self._copy_code(function.__code__), namespace, closure=cells)
        # Record the copy before filling its environment, which may lead back to the same function.
        self._copies[function] = copy

        used_names = {name for code in walk_code(function.__code__) for name in code.co_names}
        for name in used_names & function.__globals__.keys():
            namespace[name] = self.substitute_variable(function.__globals__, name, namespace[name])
        empty_cell = types.CellType()
        for cell, original in zip(cells, original_cells, strict=True):
            if original != empty_cell:  # A variable that is not yet assigned stays unassigned.
                cell.cell_contents = self.substitute_variable(
                    original, "cell_contents", original.cell_contents
                )
        copy.__defaults__ = tuple(map(self.substitute, function.__defaults__ or ()))
        keyword_defaults = function.__kwdefaults__ or {}
        copy.__kwdefaults__ = {name: self.substitute(item) for name, item in keyword_defaults.items()}
        return copy

    def _copy_code(self, code: types.CodeType) -> types.CodeType:
        code = self.rewrite_code(code)
        return code.replace(co_consts=tuple(map(self._copy_constant, code.co_consts)))

    def _copy_constant(self, constant: object) -> object:
        if type(constant) is tuple:
            return tuple(map(self._copy_constant, constant))
        if isinstance(constant, types.CodeType):
            return self._copy_code(constant)
        return self.substitute_constant(constant)


class AttributeProxy:
    """The substitute of a module or an object: reading an attribute gives that attribute's substitute."""

    def __init__(self, target: object, rebinder: Rebinder) -> None:
        # Python mangles these names, so they hide no attribute of the target.
        self.__target = target
        self.__rebinder = rebinder

    def __getattr__(self, name: str) -> Any:
        return self.__rebinder.substitute(getattr(self.__target, name))


def _must_keep_identity(value: object) -> bool:
    """Return whether a class or an instance is used by its type or identity, which a substitute lacks."""
    cls = value if isinstance(value, type) else type(value)
    return issubclass(cls, BaseException | enum.Enum | tuple | list | dict | AttributeProxy)


def walk_code(code: types.CodeType) -> Iterator[types.CodeType]:
    """Yield a code object, and then that of each function and comprehension inside it, depth first."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from walk_code(constant)


def library_of(value: object) -> str | None:
    """Return the library that defines a module, function, class or instance, or None if it is the user's."""
    if isinstance(value, types.ModuleType):
        module = value.__name__
    elif isinstance(value, types.FunctionType):
        if value.__code__.co_filename.startswith("<doctest"):
            return None  # A function in a docstring's example gets the name of the library's module.
        module = value.__module__ or ""  # A function made by `eval` may have no module.
    else:
        module = getattr(value, "__module__", None) or type(value).__module__
    return library_of_module(module)


def library_of_module(module: str) -> str | None:
    """Return the library that a module of this dotted name belongs to, or None if it is the user's.

    The claims of the catalogue count as the user's code, since they are checked in the same way.
    """
    package = module.partition(".")[0]
    return package if package in _LIBRARIES and "catalogue" not in module else None


def function_of_claim(value: Any) -> Callable[..., object] | None:
    """Return the user's function if ``value`` is a `verification.Claim`, and otherwise None.

    One claim may call another. This layer cannot import that class, so it recognises it as the callable
    dataclass of this package that has a field ``function``.
    """
    cls = type(value)
    if not (callable(value) and dataclasses.is_dataclass(cls)):
        return None
    has_function = any(field.name == "function" for field in dataclasses.fields(cls))
    is_ours = any(library_of(base) == "verification" for base in cls.__mro__)
    return value.function if has_function and is_ours else None


def is_scipy_distribution(value: object) -> bool:
    """Return whether ``value`` is a family such as ``scipy.stats.norm``, without importing that module."""
    return library_of(value) == "scipy" and hasattr(value, "freeze") and not isinstance(value, type)
