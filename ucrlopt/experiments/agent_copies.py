"""Pickling an agent, so that each run loads its own copy and no state passes between runs.

A study holds each agent as a `StudyAgent`. The pickles made here are loaded, so they leave nothing out,
unlike the pickle that `fingerprints` hashes. A worker's pickle also holds the user's modules that
fingerprinting found. So the worker runs the code that was fingerprinted, and not whatever it could import.

A *reduce value* is the tuple by which pickle rebuilds an object, as ``__reduce__`` returns it: a function,
its arguments, and optionally the object's state, list items, dict items and a function that sets the state.
"""

import enum
import functools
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
from numba.core.dispatcher import Dispatcher

from .._util.errors import InputError
from ..sets.base import ConvexSet
from ..simulation.external_agents import SupportsSteps
from .fingerprints import AgentFingerprint, agent_fingerprint
from .user_code import describe_error, import_folders, importing_from, is_user_module

_CREATION_ATTRIBUTES = ("__dict__", "__weakref__", "__slots__", "_abc_impl")
"""The attributes that a class gets when it is created, and that cannot be assigned afterwards."""

_shared_set_classes: dict[str, type] = {}
"""The copies of users' subclasses of `ConvexSet` that this process has loaded.

Each pickle of such a class holds a random *sharing key*. Loading it again finds the class here, by that key.
"""

_CachedFunction = type(functools.cache(len))
"""The type of a function behind `functools.cache` or `functools.lru_cache`, which has no public name."""


class PickledAgent(NamedTuple):
    """An agent's pickle, with the folders from which its code may import modules while it plays."""

    content: bytes
    import_folders: tuple[Path, ...]
    fingerprint: AgentFingerprint

    @contextmanager
    def fresh_copy(self) -> Iterator[SupportsSteps]:
        """Yield a new copy of the agent, which can import from `import_folders` until the context ends."""
        agent = pickle.loads(self.content)
        with ExitStack() as stack:
            for folder in self.import_folders:
                stack.enter_context(importing_from(folder))
            yield agent


class StudyAgent:
    """An agent of a study, with its fingerprint and its pickles. The agent itself is never played.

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
                f"({describe_error(error)}). If the agent needs a resource such as an open file, "
                "create it on first use, for example in reset()"
            ) from error
        return PickledAgent(
            content=buffer.getvalue(),
            import_folders=import_folders(self.fingerprint.user_files),
            fingerprint=self.fingerprint,
        )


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
    """cloudpickle, but it writes ucrlopt's compiled functions by name, and the user's code in full."""

    def reducer_override(self, item: object) -> tuple[object, ...]:
        """Return the reduce value of ``item``, or NotImplemented for the usual one."""
        if isinstance(item, Dispatcher) and _is_importable_from_ucrlopt(item):
            # numba would copy it. But ucrlopt recognises these by identity, and caches them on disk.
            return pkgutil.resolve_name, (f"{item.__module__}:{item.__qualname__}",)
        if isinstance(item, types.ModuleType) and _is_copied_module(item):
            attributes = {name: value for name, value in vars(item).items() if not name.startswith("__")}
            return types.ModuleType, (item.__name__,), attributes
        if isinstance(item, _CachedFunction) and is_user_module(item.__module__):
            # pickle would write only its name, which another process may not be able to import.
            return _with_empty_cache, (item.__wrapped__, item.cache_parameters())

        reduced = super().reducer_override(item)
        if reduced is NotImplemented or not isinstance(item, type):
            return reduced
        if is_user_module(item.__module__) and not issubclass(item, enum.Enum):
            return _reduce_class(item)
        return reduced


def _is_importable_from_ucrlopt(function: Dispatcher) -> bool:
    is_nested = "<" in function.__qualname__
    return function.__module__.startswith("ucrlopt.") and not is_nested


def _is_copied_module(module: types.ModuleType) -> bool:
    """Return whether a module is the user's, and is either not importable or marked to be copied."""
    name = module.__name__
    if not is_user_module(name):
        return False
    return sys.modules.get(name) is not module or name in cloudpickle.list_registry_pickle_by_value()


def _with_empty_cache(function: Callable[..., object], options: dict[str, Any]) -> Callable[..., object]:
    return functools.lru_cache(**options)(function)


def _reduce_class(cls: type) -> tuple[object, ...]:
    """Return a reduce value that builds a new copy of a user's class each time that it is loaded.

    Loading cloudpickle's reduce value would find the user's live class and overwrite its attributes, so all
    runs would share that class and any state in it. The copy is created empty and then filled, because a
    method may refer to its own class.
    """
    attributes = vars(cls)
    # __slots__ has an effect only if the class is created with it.
    initial_attributes = {
        name: attributes[name] for name in ("__module__", "__slots__") if name in attributes
    }
    body = {
        name: value
        for name, value in attributes.items()
        if name not in _CREATION_ATTRIBUTES and not isinstance(value, types.MemberDescriptorType)
    }
    # A generic class has to be created from Generic[T], which __bases__ shortens to Generic.
    generic_bases = attributes.get("__orig_bases__", ()) if hasattr(cls, "__parameters__") else ()
    # Runs share one copy of a class of sets, so that its maximiser is compiled only once in a process.
    sharing_key = uuid.uuid4().hex if issubclass(cls, ConvexSet) else None
    arguments = (type(cls), cls.__name__, generic_bases or cls.__bases__, initial_attributes, sharing_key)
    list_items = dict_items = None
    return _create_class, arguments, body, list_items, dict_items, _fill_class


def _create_class(
    metaclass: type,
    name: str,
    bases: tuple[object, ...],
    attributes: dict[str, object],
    sharing_key: str | None,
) -> type:
    cls = types.new_class(
        name, bases, {"metaclass": metaclass}, lambda namespace: namespace.update(attributes)
    )
    return cls if sharing_key is None else _shared_set_classes.setdefault(sharing_key, cls)


def _fill_class(cls: type, body: dict[str, object]) -> None:
    # The metaclass of `ConvexSet` sees each assignment, and decides again how the class is to be solved.
    for name, value in body.items():
        setattr(cls, name, value)
