"""Digests that tell whether a model or an agent is the one that a stored study ran.

An agent's digest is that of a pickle, so whatever a copy of it would hold counts. Only what a plain pickle
gets wrong is changed: it would name a user's code and not hold it, and would depend on paths, on the order
of sets, and on which equal constants are shared.
"""

import dis
import functools
import hashlib
import pickle
import sys
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle  # type: ignore[import-untyped]
import numpy as np
from numba.extending import is_jitted

from ..mdp.model import MDP
from .user_code import is_installed

_BOOKKEEPING = {"__module__", "__doc__", "__dict__", "__weakref__", "__firstlineno__", "__slotnames__"}
_BOOKKEEPING |= {"_abc_impl", "__annotations__", "__dataclass_fields__", "__dataclass_params__"}
_OUR_PACKAGES = {"ucrlopt", "numpy", "scipy", "numba", *sys.stdlib_module_names}
"""All that the built-in agents are made of."""
PACKAGE_FOLDER = Path(__file__).parents[1]


class Identity(NamedTuple):
    digest: str
    modules: frozenset[str]  # The user's modules that the agent's code comes from.
    files: frozenset[str]  # The files of its functions.
    is_builtin: bool  # Whether it has no code of the user's, or of any package that the user installed.


@functools.cache
def source_digest() -> str:
    """The digest of ucrlopt's own code, which an edit changes though the version stays the same."""
    files = sorted(PACKAGE_FOLDER.rglob("[!.]*.py"), key=Path.as_posix)
    return hashlib.sha256("".join(file.read_text("utf-8") for file in files).encode()).hexdigest()


def model_digest(mdp: MDP) -> str:
    rows, digest = mdp.transitions, hashlib.sha256(mdp.reward_distribution.encode())
    for array in rows.indptr, rows.indices, rows.data, mdp.transition_rewards, mdp.start, mdp.reward_range:
        digest.update(hashlib.sha256(np.asarray(array, "<f8").tobytes()).digest())
    return digest.hexdigest()


def identify(agent: Any) -> Identity:
    """Follows a user's code to all that it names, so comments and the rest of the file may change."""
    digest = hashlib.sha256()
    walker = _Walker(types.SimpleNamespace(write=digest.update), protocol=4)
    walker.dump(agent)
    while attributes := walker.new_attributes():
        walker.dump(attributes)
    is_builtin = walker.packages <= _OUR_PACKAGES
    return Identity(digest.hexdigest(), frozenset(walker.modules), frozenset(walker.files), is_builtin)


def _within(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _within(constant)


class _Walker(pickle.Pickler):
    """Writes a pickle that is never read."""

    def __init__(self, file: Any, protocol: int) -> None:
        super().__init__(file, protocol)
        self.modules: set[str] = set()
        self.files: set[str] = set()
        self.packages: set[str] = set()
        self._names: set[str] = set()
        self._written: dict[types.ModuleType, set[str]] = {}

    def new_attributes(self) -> list[tuple[str, Any]]:
        """Those of the user's modules that the code so far names, and that are not yet written."""
        found = []
        for module, written in self._written.items():
            names = sorted(self._names.intersection(vars(module)) - written)
            found += [(name, vars(module)[name]) for name in names if not name.startswith("__")]
            written.update(names)
        return found

    def persistent_id(self, item: Any) -> Any:
        """Constants as new objects, so that equal ones are written alike."""
        if type(item) in (str, bytes):
            return ascii(item).encode() if type(item) is str else hashlib.sha256(item).digest()
        if type(item) is tuple:
            return list(item)
        return sorted(item, key=repr) if type(item) in (set, frozenset) else None

    def reducer_override(self, item: Any) -> Any:
        # As a state, the parts come after the item is noted, so they may lead back to it.
        return NotImplemented if item is list else (list, (), self._parts(item))

    def _parts(self, item: Any) -> list[Any]:
        if isinstance(item, types.FunctionType):
            return self._function_parts(item)
        if isinstance(item, types.CodeType):
            self._names.update(item.co_names)
            return [item.co_code, item.co_consts, item.co_names, item.co_varnames, item.co_exceptiontable]
        if isinstance(item, types.ModuleType):
            if self._is_users(item.__name__):
                self._written[item] = set()
            return [item.__name__]
        if isinstance(item, type):
            if not self._is_users(item.__module__):
                return [item.__module__, item.__qualname__]
            return [item.__bases__, {key: v for key, v in vars(item).items() if key not in _BOOKKEEPING}]
        if is_jitted(item):  # numba's own pickle holds a random id.
            return [item.py_func, item.targetoptions]
        try:
            reduce = cloudpickle.Pickler.dispatch_table.get(type(item))
            reduced = reduce(item) if reduce else item.__reduce_ex__(4)
        except (TypeError, pickle.PicklingError):  # A lock or an open file, in a module that is not copied.
            return [type(item)]
        if isinstance(reduced, str):  # Known by name, as a ufunc is, or a function behind functools.cache.
            module = getattr(item, "__module__", None)
            self.packages.add((module or "builtins").partition(".")[0])
            return [reduced, getattr(item, "__wrapped__", None) or module]
        return [list(part) if isinstance(part, Iterator) else part for part in reduced]

    def _function_parts(self, function: types.FunctionType) -> list[Any]:
        code, scope = function.__code__, function.__globals__
        cells = [cell.cell_contents for cell in function.__closure__ or () if cell != types.CellType()]
        state = [function.__defaults__, function.__kwdefaults__, vars(function), cells]
        if not self._is_users(scope.get("__name__")):
            return [scope.get("__name__"), code.co_qualname, state if "<locals>" in code.co_qualname else ()]
        self.files.add(scope.get("__file__") or "")
        steps = (step for part in _within(code) for step in dis.get_instructions(part))
        names = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")} & scope.keys()
        return [code, state, [(name, scope[name]) for name in sorted(names) if not name.startswith("__")]]

    def _is_users(self, module: str | None) -> bool:
        self.packages.add(str(module).partition(".")[0])
        if is_installed(module):
            return False
        self.modules.add(str(module))
        return True
