"""Identifying what a study plays, and giving each run its own copy of the agent that was identified.

A study holds each agent as a `StudyAgent`. An agent is taken to be everything that pickle can reach from it.
Library code is represented by its name. The user's code (see `user_code.is_user_module`) is represented by
its content: bytecode, defaults, closures, class attributes and the globals that it uses.

An agent is pickled twice, because one pickle cannot serve both purposes:

- The *fingerprint* is the digest of a pickle that is never loaded. It has to be the same in every process and
  for every copy of the project. So it leaves out paths, line numbers, the order of sets, and which equal
  constants are the same object. This pass also finds which of the user's modules the agent uses.
- The *copy* is a pickle that each run loads, so it has to keep all of those. For a worker, it also holds
  the user's modules that the first pass found. So the worker runs the code that was fingerprinted, and not
  whatever it could import.

A fingerprint cannot see what an agent reads or imports while it plays. `file_tracking` records that, and
`resume` plays stored runs again to catch whatever else may have changed.
"""

import dis
import enum
import functools
import hashlib
import io
import pickle
import pkgutil
import sys
import types
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle  # type: ignore[import-untyped]
import numpy as np
from numba.core.dispatcher import Dispatcher

from .._util.errors import InputError
from ..mdp.model import MDP
from ..sets.base import ConvexSet
from ..simulation.external_agents import SupportsSteps
from .user_code import PACKAGE_FOLDER, describe_error, import_folders, importing_from, is_user_module


class AgentFingerprint(NamedTuple):
    """An agent's digest, and where its code comes from.

    Attributes:
        digest: The SHA-256 digest, in hexadecimal.
        user_modules: The names of the user's modules that hold its code.
        user_files: The paths of the files that define the user's functions among its code.
        is_builtin: Whether all of its code belongs to ucrlopt or to the libraries that ucrlopt's agents use.
    """

    digest: str
    user_modules: frozenset[str]
    user_files: frozenset[str]
    is_builtin: bool


class PickledAgent(NamedTuple):
    """An agent in the form in which a job receives it.

    Attributes:
        content: The pickle.
        import_folders: The folders from which its code may import modules while it plays.
        fingerprint: The agent's fingerprint.
    """

    content: bytes
    import_folders: tuple[Path, ...]
    fingerprint: AgentFingerprint

    @contextmanager
    def fresh_copy(self) -> Iterator[SupportsSteps]:
        """Yield a new copy of the agent, which can import its neighbouring modules until the context ends."""
        agent = pickle.loads(self.content)
        with ExitStack() as stack:
            for folder in self.import_folders:
                stack.enter_context(importing_from(folder))
            yield agent


class StudyAgent:
    """An agent of a study, with its fingerprint and its pickles. The agent itself is never played.

    Args:
        name: The agent's name in the study.
        agent: The agent, which may be built in or the user's.

    Attributes:
        fingerprint: What a stored study compares, to tell whether this is the agent that it ran.
        pickled: The agent, for runs in this process. A module that the user imported in the ordinary way is
            pickled by name, so those runs share it.
    """

    def __init__(self, name: str, agent: SupportsSteps) -> None:
        self._name = name
        self._agent = agent
        self.fingerprint = agent_fingerprint(agent)
        self.pickled = self._pickle()

    def pickle_for_workers(self) -> PickledAgent:
        """Return the agent together with the user's modules, as they are loaded in this process.

        A worker that imported those modules itself could find other code, or none.
        """
        try:
            with _pickling_by_value(self.fingerprint.user_modules):
                return self._pickle()
        except InputError:
            # Some module holds an object that cannot be pickled, such as a lock. Workers must import it.
            return self._pickle()

    def _pickle(self) -> PickledAgent:
        buffer = io.BytesIO()
        try:
            _CopyPickler(buffer).dump(self._agent)
        except Exception as error:
            raise InputError(
                f"each run gets its own copy of an agent, but {self._name} cannot be copied "
                f"({describe_error(error)}). Create such resources when they are first needed, as in reset"
            ) from error
        return PickledAgent(
            content=buffer.getvalue(),
            import_folders=import_folders(self.fingerprint.user_files),
            fingerprint=self.fingerprint,
        )


# Fingerprints

_FINGERPRINT_PROTOCOL = 4
"""The version of pickle's protocol. It is fixed, because the digest depends on it."""

_BUILTIN_AGENT_PACKAGES = {"ucrlopt", "numpy", "scipy", "numba", *sys.stdlib_module_names}

_CLASS_METADATA = {
    "__annotations__",
    "__dataclass_fields__",
    "__dataclass_params__",
    "__dict__",
    "__doc__",
    "__firstlineno__",
    "__module__",
    "__slotnames__",
    "__weakref__",
    "_abc_impl",
}
"""The attributes of a class that Python adds, and that do not affect how an agent plays."""


@functools.cache
def source_digest() -> str:
    """Return the digest of ucrlopt's own source. An edit changes it, though the version stays the same."""
    files = sorted(PACKAGE_FOLDER.rglob("[!.]*.py"), key=Path.as_posix)
    source = "".join(file.read_text("utf-8") for file in files)
    return hashlib.sha256(source.encode()).hexdigest()


def model_fingerprint(mdp: MDP) -> str:
    """Return the digest of a model's numbers. Its name, its labels and the file it came from do not count."""
    digest = hashlib.sha256(mdp.reward_distribution.encode())
    rows = mdp.transitions
    for array in rows.indptr, rows.indices, rows.data, mdp.transition_rewards, mdp.start, mdp.reward_range:
        # Little-endian float64 gives the same bytes on every machine, whatever the type of the indices.
        digest.update(hashlib.sha256(np.asarray(array, "<f8").tobytes()).digest())
    return digest.hexdigest()


def agent_fingerprint(agent: object) -> AgentFingerprint:
    """Return the fingerprint of an agent.

    Only the code that the agent can reach counts. So comments, and the rest of the user's file, may change.
    """
    pickler = _FingerprintPickler()
    pickler.dump(agent)
    # Each attribute of a module may be code that uses further attributes, so repeat until none is new.
    while attributes := pickler.take_new_module_attributes():
        pickler.dump(attributes)
    return AgentFingerprint(
        digest=pickler.digest.hexdigest(),
        user_modules=frozenset(pickler.user_modules),
        user_files=frozenset(pickler.user_files),
        is_builtin=pickler.packages <= _BUILTIN_AGENT_PACKAGES,
    )


class _FingerprintPickler(pickle.Pickler):
    """A pickler that writes into a digest, and replaces each object by a list of the parts that identify it.

    Attributes:
        digest: The SHA-256 digest of all that has been pickled.
        user_modules: The names of the user's modules that were met.
        user_files: The files of the user's functions that were met.
        packages: The top-level package of all the code that was met, whether or not it is the user's.
    """

    def __init__(self) -> None:
        self.digest = hashlib.sha256()
        super().__init__(types.SimpleNamespace(write=self.digest.update), _FINGERPRINT_PROTOCOL)
        self.user_modules: set[str] = set()
        self.user_files: set[str] = set()
        self.packages: set[str] = set()
        self._names_in_code: set[str] = set()
        self._attributes_taken: dict[types.ModuleType, set[str]] = {}

    def take_new_module_attributes(self) -> list[tuple[str, object]]:
        """Return the attributes of the user's modules that the code may use, and that were not taken before.

        If code says ``params.radius``, then ``radius`` must count, but not the rest of ``params``. Bytecode
        does not show whose attribute a name is. So an attribute counts if any of the code has its name.
        """
        attributes = []
        for module, taken in self._attributes_taken.items():
            names = sorted(self._names_in_code.intersection(vars(module)) - taken)
            attributes += [(name, vars(module)[name]) for name in names if not name.startswith("__")]
            taken.update(names)
        return attributes

    def persistent_id(self, item: object) -> object:
        """Return a canonical form of a string, bytes, tuple or set, and None for any other object.

        pickle writes a back-reference when it meets the same object twice, and whether two equal constants
        are the same object is an accident. A canonical form is a new object each time, so it is written out.
        """
        if type(item) is str:
            return ascii(item).encode()
        if type(item) is bytes:
            return hashlib.sha256(item).digest()
        if type(item) is tuple:
            return list(item)
        if type(item) is set or type(item) is frozenset:
            return sorted(item, key=repr)
        return None

    def reducer_override(self, item: object) -> tuple[Callable[..., object], tuple[()], list[object]]:
        """Return the recipe (constructor, arguments, state) that pickle writes in place of ``item``."""
        if item is list:  # The constructor of every recipe has to be written by name.
            return NotImplemented
        # pickle writes a state after it has recorded the object. So the parts may refer back to the object.
        return list, (), self._parts(item)

    def _parts(self, item: object) -> list[object]:
        if isinstance(item, types.FunctionType):
            return self._function_parts(item)
        if isinstance(item, types.CodeType):
            self._names_in_code.update(item.co_names)
            return [item.co_code, item.co_consts, item.co_names, item.co_varnames, item.co_exceptiontable]
        if isinstance(item, types.ModuleType):
            self._record_module(item.__name__)
            if is_user_module(item.__name__):
                self._attributes_taken[item] = set()
            return [item.__name__]
        if isinstance(item, type):
            return self._class_parts(item)
        if isinstance(item, Dispatcher):  # numba's own pickle of a compiled function holds a random id.
            return [item.py_func, item.targetoptions]
        return self._instance_parts(item)

    def _function_parts(self, function: types.FunctionType) -> list[object]:
        code = function.__code__
        namespace = function.__globals__
        module = namespace.get("__name__")
        empty_cell = types.CellType()
        closure = [cell.cell_contents for cell in function.__closure__ or () if cell != empty_cell]
        state = [function.__defaults__, function.__kwdefaults__, vars(function), closure]

        self._record_module(module)
        if not is_user_module(module):
            # A library's function is known by its name. A nested one also holds the options that built it.
            is_nested = "<locals>" in code.co_qualname
            return [module, code.co_qualname, state if is_nested else ()]
        self.user_files.add(namespace.get("__file__") or "")
        names = sorted(_global_names(code) & namespace.keys())
        return [code, state, [(name, namespace[name]) for name in names if not name.startswith("__")]]

    def _class_parts(self, cls: type) -> list[object]:
        self._record_module(cls.__module__)
        if not is_user_module(cls.__module__):
            return [cls.__module__, cls.__qualname__]
        attributes = {name: value for name, value in vars(cls).items() if name not in _CLASS_METADATA}
        return [cls.__bases__, attributes]

    def _instance_parts(self, item: object) -> list[object]:
        """Return the recipe by which pickle would rebuild any other object."""
        try:
            reducer = cloudpickle.Pickler.dispatch_table.get(type(item))
            recipe = reducer(item) if reducer else item.__reduce_ex__(_FINGERPRINT_PROTOCOL)
        except (TypeError, pickle.PicklingError):
            # This is a lock or an open file, say. An agent may use one through a module that is not copied.
            return [type(item)]
        if isinstance(recipe, str):
            # The object is pickled by name, as a ufunc is. A function behind functools.cache is too, and
            # for that the function itself must count.
            module = getattr(item, "__module__", None)
            self.packages.add((module or "builtins").partition(".")[0])
            return [recipe, getattr(item, "__wrapped__", None) or module]
        return [list(part) if isinstance(part, Iterator) else part for part in recipe]

    def _record_module(self, name: str | None) -> None:
        self.packages.add(str(name).partition(".")[0])
        if is_user_module(name):
            self.user_modules.add(str(name))


def _global_names(code: types.CodeType) -> set[str]:
    """Return the global names that ``code`` reads, with those of the functions and classes nested in it."""
    instructions = dis.get_instructions(code)
    names = {step.argval for step in instructions if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            names |= _global_names(constant)
    return names


# Copies

_MADE_WITH_THE_CLASS = ("__dict__", "__weakref__", "__slots__", "_abc_impl")
"""The attributes that a class gets when it is created, and that cannot be assigned afterwards."""

_shared_set_classes: dict[str, type] = {}
"""The copies of users' subclasses of `ConvexSet` that this process has loaded, by their sharing keys."""

_CachedFunction = type(functools.cache(len))
"""The type of a function behind `functools.cache` or `functools.lru_cache`, which has no public name."""


@contextmanager
def _pickling_by_value(module_names: Iterable[str]) -> Iterator[None]:
    """Make cloudpickle write the content of these modules' functions and classes, not just their names."""
    names = (set(module_names) & sys.modules.keys()) - cloudpickle.list_registry_pickle_by_value()
    with ExitStack() as stack:
        for name in names:
            cloudpickle.register_pickle_by_value(sys.modules[name])
            stack.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])
        yield


class _CopyPickler(cloudpickle.Pickler):  # type: ignore[misc]
    """cloudpickle, but with ucrlopt's kernels written by name, and the user's code copied in full."""

    def reducer_override(self, item: object) -> tuple[object, ...]:
        """Return the recipe by which pickle rebuilds ``item``, or NotImplemented for the usual one."""
        if isinstance(item, Dispatcher) and _is_importable_kernel(item):
            # numba would copy it. But ucrlopt tells its kernels apart by identity, and caches them on disk.
            return pkgutil.resolve_name, (f"{item.__module__}:{item.__qualname__}",)
        if isinstance(item, types.ModuleType) and _is_copied_module(item):
            attributes = {name: value for name, value in vars(item).items() if not name.startswith("__")}
            return types.ModuleType, (item.__name__,), attributes
        if isinstance(item, _CachedFunction) and is_user_module(item.__module__):
            # pickle would write only its name, which another process may not be able to import.
            return _with_empty_cache, (item.__wrapped__, item.cache_parameters())

        recipe = super().reducer_override(item)
        if recipe is NotImplemented or not isinstance(item, type):
            return recipe
        if is_user_module(item.__module__) and not issubclass(item, enum.Enum):
            return _class_recipe(item)
        return recipe


def _is_importable_kernel(function: Dispatcher) -> bool:
    is_nested = "<" in function.__qualname__
    return function.__module__.startswith("ucrlopt.") and not is_nested


def _is_copied_module(module: types.ModuleType) -> bool:
    """Return whether a module is the user's, and either cannot be imported by name or is not meant to be."""
    name = module.__name__
    if not is_user_module(name):
        return False
    return sys.modules.get(name) is not module or name in cloudpickle.list_registry_pickle_by_value()


def _with_empty_cache(function: Callable[..., object], options: dict[str, Any]) -> Callable[..., object]:
    return functools.lru_cache(**options)(function)


def _class_recipe(cls: type) -> tuple[object, ...]:
    """Return a recipe that builds a new class, equal to a class of the user's, each time that it is loaded.

    cloudpickle's own recipe finds the user's live class and overwrites its attributes, so all runs would
    share that class and any state in it. This one creates an empty class and then fills it, because a method
    may refer to its own class.
    """
    attributes = vars(cls)
    header = {name: attributes[name] for name in ("__module__", "__slots__") if name in attributes}
    body = {
        name: value
        for name, value in attributes.items()
        if name not in _MADE_WITH_THE_CLASS and not isinstance(value, types.MemberDescriptorType)
    }
    # A generic class has to be created from Generic[T], which __bases__ shortens to Generic.
    generic_bases = attributes.get("__orig_bases__", ()) if hasattr(cls, "__parameters__") else ()
    # Runs share one copy of a class of sets, so that its maximiser is compiled only once in a process.
    sharing_key = uuid.uuid4().hex if issubclass(cls, ConvexSet) else None
    arguments = (type(cls), cls.__name__, generic_bases or cls.__bases__, header, sharing_key)
    list_items = dict_items = None
    return _create_class, arguments, body, list_items, dict_items, _fill_class


def _create_class(
    metaclass: type, name: str, bases: tuple[object, ...], header: dict[str, object], sharing_key: str | None
) -> type:
    cls = types.new_class(name, bases, {"metaclass": metaclass}, lambda namespace: namespace.update(header))
    return cls if sharing_key is None else _shared_set_classes.setdefault(sharing_key, cls)


def _fill_class(cls: type, body: dict[str, object]) -> None:
    # The metaclass of `ConvexSet` sees each assignment, and decides again how the class is to be solved.
    for name, value in body.items():
        setattr(cls, name, value)
