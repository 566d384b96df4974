"""From a compiled shape to its machine code, with errors that name the shape when that code fails."""

import functools
import inspect
import pickle
from collections.abc import Hashable
from types import CodeType
from typing import Any

import numpy as np
from numba.core.errors import NumbaError
from numba.extending import is_jitted

from .._util.arrays import Bools, Floats, Ints
from .._util.errors import InputError
from .._util.jit import function_address
from .abilities import abilities
from .sweep.each_row import each_penalised_row, each_row
from .sweep.membership import Points, satisfied
from .sweep.rows import KERNEL, MAXIMIZER, VIOLATION, Rows
from .sweep.sweep import Code, Restriction, maximize_rows

_FORMS = {
    "maximizer": (MAXIMIZER, "vectors, scalars, u, q"),
    "violation": (VIOLATION, "vectors, scalars, q"),
}
"""Each static method's full signature, and the arguments that it must take. Two more are optional."""
_NUMERIC = int, float, tuple, np.generic, np.ndarray
_addresses: dict[tuple[type, str, Hashable], int] = {}


@functools.cache
def _parameters(function: Any) -> list[str]:
    return list(inspect.signature(getattr(function, "py_func", function)).parameters)


def sees_states(shape: Any) -> bool:
    """Whether the shape's maximiser is told which states it is shown, and so can be shown only some."""
    return len(_parameters(shape.maximizer)) > 4


def _method(shape: type, name: str) -> int:
    """The address of a static method. It is compiled again only if its `_definition` changes.

    Each run of a study has its own copy of the function, and all of them share one compilation.
    """
    function = getattr(shape, name)
    key = shape, name, _definition(function)
    if key not in _addresses:
        _addresses[key] = _compile(shape, name, function)
    return _addresses[key]


def _definition(function: Any) -> Hashable:
    """What the machine code of a function depends on.

    For plain Python that is its code, and the numbers and compiled functions that it reads from globals, from
    its closure and from modules. numba takes those as constants.
    """
    if not inspect.isfunction(function):
        return function
    names = _names(function.__code__)
    values = [function.__globals__.get(name) for name in names]
    values += [cell.cell_contents for cell in function.__closure__ or ()]
    for module in list(filter(inspect.ismodule, values)):
        values += [vars(module).get(name) for name in names]
    numbers = tuple(pickle.dumps(value) for value in values if isinstance(value, _NUMERIC))
    callees = tuple(value for value in values if is_jitted(value))
    return function.__code__, numbers, callees


def _names(code: CodeType) -> list[str]:
    """The globals and attributes that code names, in its inner functions and comprehensions too."""
    inner = [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    return [*code.co_names, *(name for part in inner for name in _names(part))]


def _compile(shape: type, name: str, function: Any) -> int:
    signature, required = _FORMS[name]
    parameters = _parameters(function)
    count = len(parameters)
    if not 0 <= len(signature.args) - count <= 2 or parameters[0] == "self":
        raise InputError(
            f"{shape.__name__}.{name} must be a static method that takes ({required}), "
            "and after them, if it wishes, states and shared"
        )
    try:
        return function_address(function, signature.return_type(*signature.args[:count]))
    except (NumbaError, TypeError) as error:
        raise InputError(f"numba cannot compile {shape.__name__}.{name}: {error}") from error


@functools.cache
def _kernel(function: Any) -> int:
    return function_address(function, KERNEL)


def code_for(shape: Any, rows: Rows) -> Code:
    """What a sweep of these rows must run."""
    if not len(rows.states):
        return 0, 0, False
    able = abilities(shape)
    if "maximize" not in able.coded:
        raise InputError(
            f"{shape.__name__} has no maximiser for its present constraints, which were assigned after this "
            "set, batch or model was made. Make it again"
        )
    if kernel := able.kernel:
        function, sorts = kernel.choose(rows)
        return _kernel(function), 0, sorts
    lists_too_much = len(rows.support_indptr) and not shape.sparse
    return _kernel(each_penalised_row if lists_too_much else each_row), _method(shape, "maximizer"), False


def _blame(shape: type, name: str, error: Exception) -> Exception:
    """The error to raise for one that came out of a shape's static method."""
    if isinstance(
        error, SystemError | NumbaError | InputError
    ):  # Ctrl-C, or a fault that is not the method's.
        return error
    blamed = InputError(f"{shape.__name__}.{name} failed with {type(error).__name__}: {error}")
    blamed.__cause__ = error
    return blamed


def maximized(shape: type, rows: Rows, masks: Restriction, objectives: Floats, argmax: Floats) -> Floats:
    """Each row's value and bound, by `maximize_rows`."""
    code = code_for(shape, rows)
    try:
        return maximize_rows(code, rows[:], masks[0], masks[1], objectives, argmax)
    except Exception as error:
        raise _blame(shape, "maximizer", error)  # noqa: B904


def unviolated(shape: type, rows: Rows, points: Points, chosen: Ints, tol: float) -> Bools:
    """Whether each row's set holds its point ``chosen[row]``, by the shape's ``violation``."""
    violation = _method(shape, "violation") if len(rows.states) else 0
    try:
        return satisfied(violation, rows[:], points, chosen, float(tol))
    except Exception as error:
        raise _blame(shape, "violation", error)  # noqa: B904


def no_distribution(shape: type) -> InputError:
    """The error for a maximiser whose value came out as NaN."""
    return InputError(
        f"the maximiser of {shape.__name__} failed, or gave a point that is not a distribution on its support"
    )
