"""Compiling the ``maximizer`` and ``violation`` of a `CompiledSet`, which a user may have written.

numba builds into a function's machine code every outside value that it reads, such as a global radius. If
that value changes, the old code describes another set. So the code is cached under a key that holds those
values, and the function is compiled again whenever the key changes.
"""

import functools
import inspect
import pickle
from collections.abc import Callable, Hashable
from types import CodeType

import numpy as np
from numba.core.errors import NumbaError
from numba.extending import is_jitted

from .._util.errors import InputError
from .._util.jit import function_address
from .sweep.kernel import Address
from .sweep.row_by_row import MAXIMIZER_SIGNATURE, VIOLATION_SIGNATURE

_SIGNATURES = {"maximizer": MAXIMIZER_SIGNATURE, "violation": VIOLATION_SIGNATURE}
_REQUIRED_PARAMETERS = {
    "maximizer": ("vectors", "scalars", "u", "q"),
    "violation": ("vectors", "scalars", "q"),
}
_CONSTANT_TYPES = int, float, tuple, np.generic, np.ndarray
"""The types of the outside values that numba builds into a function's machine code."""
_addresses: dict[tuple[type, str, Hashable], Address] = {}


def maximizer_takes_states(maximizer: Callable[..., float]) -> bool:
    """Return whether the maximiser is told which states it is shown, and so can be shown only some."""
    return len(_parameter_names(maximizer)) > len(_REQUIRED_PARAMETERS["maximizer"])


def method_address(shape: type, name: str) -> Address:
    """Return the address of ``maximizer`` or ``violation``, which is compiled again only if it has changed.

    The key is the function's content and not its identity. `ucrlopt.experiments` gives each run its own
    copy of the function, and all the copies share one compilation.
    """
    function = getattr(shape, name)
    key = shape, name, _compilation_key(function)
    if key not in _addresses:
        _addresses[key] = _compile_method(shape, name, function)
    return _addresses[key]


def _compile_method(shape: type, name: str, function: Callable[..., float]) -> Address:
    signature, required = _SIGNATURES[name], _REQUIRED_PARAMETERS[name]
    parameters = _parameter_names(function)
    if not len(required) <= len(parameters) <= len(signature.args) or parameters[0] == "self":
        raise InputError(
            f"{shape.__name__}.{name} must be a static method that takes ({', '.join(required)}). It may "
            "also take states and shared, in that order, after those"
        )
    try:
        return function_address(function, signature.return_type(*signature.args[: len(parameters)]))
    except (NumbaError, TypeError) as error:
        raise InputError(f"numba cannot compile {shape.__name__}.{name}: {error}") from error


@functools.cache
def _parameter_names(function: Callable[..., float]) -> list[str]:
    return list(inspect.signature(function).parameters)


def _compilation_key(function: Callable[..., float]) -> Hashable:
    """Return everything on which the machine code of a function depends.

    For plain Python, that is its bytecode, and the numbers and compiled functions that it reads from its
    globals, its closure and modules. numba treats all of those as constants.
    """
    if not inspect.isfunction(function):  # It is compiled already, so its constants are fixed.
        return function
    names = _names_used(function.__code__)
    values = [function.__globals__.get(name) for name in names]
    values += [cell.cell_contents for cell in function.__closure__ or ()]
    modules = [value for value in values if inspect.ismodule(value)]
    for module in modules:
        values += [vars(module).get(name) for name in names]
    constants = tuple(pickle.dumps(value) for value in values if isinstance(value, _CONSTANT_TYPES))
    callees = tuple(value for value in values if is_jitted(value))
    return function.__code__, constants, callees


def _names_used(code: CodeType) -> list[str]:
    """Return the globals and attributes that the code names, including those of its inner functions."""
    names = list(code.co_names)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            names += _names_used(constant)
    return names
