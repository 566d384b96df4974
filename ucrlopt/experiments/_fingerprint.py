"""Digests that tell whether a model or an agent is the one that a stored study ran.

A pickle would not do: its bytes depend on paths, line numbers and which equal objects are shared, and it
holds an imported function's name but not its code.
"""

import dis
import functools
import hashlib
import types
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..mdp._model import MDP
from ._user_code import is_installed

_BOOKKEEPING = {"__module__", "__doc__", "__dict__", "__weakref__", "__firstlineno__", "__slotnames__"}
_BOOKKEEPING |= {"_abc_impl", "__annotations__", "__dataclass_fields__", "__dataclass_params__"}


def fingerprint(member: Any) -> str:
    """Follows a user's code to all the functions and values that it names, but not into installed packages.

    So comments, layout and the rest of the user's file can change freely.
    """
    digest, seen = hashlib.sha256(), dict[int, Any]()

    def add(item: Any) -> None:
        if item is None or isinstance(item, int | float | complex | str | types.EllipsisType):
            digest.update(f"{item!r},".encode())
        elif isinstance(item, bytes):
            digest.update(hashlib.sha256(item).digest())
        elif id(item) in seen:
            digest.update(b"again")
        else:
            seen[id(item)] = item
            digest.update(b"(")
            for part in _parts(item):
                add(part)
            digest.update(b")")
            # Code is read once. Data is read wherever it appears, so that sharing makes no difference.
            if not isinstance(item, type | types.FunctionType):
                del seen[id(item)]

    add(member)
    return digest.hexdigest()


def _names(code: types.CodeType, operations: tuple[str, ...]) -> list[str]:
    found = {step.argval for step in dis.get_instructions(code) if step.opname in operations}
    inner = (_names(item, operations) for item in code.co_consts if isinstance(item, types.CodeType))
    return sorted(name for name in found.union(*inner) if not name.startswith("__"))


def _function_parts(function: types.FunctionType) -> Iterator[Any]:
    yield from (function.__defaults__, function.__kwdefaults__)
    yield [cell.cell_contents for cell in function.__closure__ or () if cell != types.CellType()]
    if is_installed(function.__globals__.get("__name__")):
        yield function.__module__, function.__qualname__
        return
    yield function.__code__
    code, modules = function.__code__, []
    scope, attributes = function.__globals__, _names(code, ("LOAD_ATTR", "LOAD_METHOD"))
    values = [scope[name] for name in _names(code, ("LOAD_GLOBAL", "LOAD_NAME")) if name in scope]
    for value in values:
        yield value
        if isinstance(value, types.ModuleType) and not is_installed(value.__name__) and value not in modules:
            modules.append(value)
            values += [vars(value)[name] for name in attributes if name in vars(value)]


def _parts(item: Any) -> Any:
    match item:
        case tuple() | list():
            return item
        case dict() | types.MappingProxyType():
            return item.items()
        case set() | frozenset():
            return sorted(map(fingerprint, item))
        case np.ndarray() if item.dtype != object:
            return item.dtype.str, item.shape, item.tobytes()
        case MDP():
            rows = item.transitions
            arrays = (
                rows.indptr,
                rows.indices,
                rows.data,
                item.transition_rewards,
                item.start,
                item.reward_range,
            )
            return item.reward_distribution, *(np.asarray(array, "<f8") for array in arrays)
        case types.ModuleType():
            return [item.__name__]
        case types.CodeType():
            return item.co_code, item.co_consts, item.co_names, item.co_varnames
        case types.FunctionType():
            return _function_parts(item)
        case type() if is_installed(item.__module__):
            return item.__module__, item.__qualname__
        case type():
            return item.__bases__, {
                key: value for key, value in vars(item).items() if key not in _BOOKKEEPING
            }
        case property():
            return item.fget, item.fset
        case functools.cached_property():
            return [item.func]
    if (wrapped := getattr(item, "__wrapped__", None)) is not None:  # Such as numba's and functools.cache's.
        return [wrapped]
    try:
        return item.__reduce_ex__(4)
    except TypeError:
        return [type(item)]
