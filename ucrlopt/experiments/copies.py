"""Copies of an agent, with the user's code and all the state that it holds, for any process."""

import enum
import functools
import io
import pickle
import pkgutil
import sys
import types
import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle  # type: ignore[import-untyped]
from numba.extending import is_jitted

from .._util.errors import InputError
from ..sets.base import ConvexSet
from .identity import Identity
from .user_code import beside, describe, folders_of, is_installed

_REBUILT = ("__dict__", "__weakref__", "__slots__", "_abc_impl")
_shapes: dict[str, type] = {}


class Parcel(NamedTuple):
    """A packed agent, the folders from which its code imports, and its identity."""

    content: bytes
    folders: tuple[Path, ...]
    identity: Identity

    @contextmanager
    def opened(self) -> Iterator[Any]:
        """A fresh copy of the agent."""
        agent = pickle.loads(self.content)
        with ExitStack() as stack:
            for folder in self.folders:
                stack.enter_context(beside(folder))
            yield agent


def pack(name: str, agent: Any, identity: Identity) -> Parcel:
    """For this process, where a module that was imported in the ordinary way is shared."""
    try:
        _Packer(packed := io.BytesIO()).dump(agent)
    except Exception as error:
        raise InputError(
            f"each run gets its own copy of an agent, but {name} cannot be copied ({describe(error)}). "
            "Create such resources when they are first needed, as in reset"
        ) from error
    return Parcel(packed.getvalue(), folders_of(identity.files), identity)


def pack_for_workers(name: str, agent: Any, identity: Identity) -> Parcel:
    """With the user's modules as they are loaded here: a worker's import could find other code."""
    with suppress(InputError), _by_value(identity.modules):
        return pack(name, agent, identity)
    return pack(name, agent, identity)  # Some module holds a lock, say, and so must be imported there.


@contextmanager
def _by_value(names: Iterable[str]) -> Iterator[None]:
    with ExitStack() as stack:
        for name in (set(names) & sys.modules.keys()) - cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(sys.modules[name])
            stack.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])
        yield


class _Packer(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, item: Any) -> Any:
        # numba would copy the package's own kernels, which are known by identity and cached on disk.
        if is_jitted(item) and item.__module__.startswith("ucrlopt.") and "<" not in item.__qualname__:
            return pkgutil.resolve_name, (f"{item.__module__}:{item.__qualname__}",)
        if isinstance(item, types.ModuleType) and not is_installed(item.__name__) and not _is_shared(item):
            names = {key: value for key, value in vars(item).items() if not key.startswith("__")}
            return types.ModuleType, (item.__name__,), names
        if hasattr(type(item), "cache_info") and not is_installed(item.__module__):  # Else pickled by name.
            return _cached, (item.__wrapped__, item.cache_parameters())
        reduced = super().reducer_override(item)
        is_copied_class = isinstance(item, type) and reduced is not NotImplemented
        if is_copied_class and not is_installed(item.__module__) and not issubclass(item, enum.Enum):
            return _reduce_class(item)
        return reduced


def _cached(function: Any, options: dict[str, Any]) -> Any:
    return functools.lru_cache(**options)(function)


def _is_shared(module: types.ModuleType) -> bool:
    name = module.__name__
    return sys.modules.get(name) is module and name not in cloudpickle.list_registry_pickle_by_value()


def _reduce_class(cls: type) -> tuple[Any, ...]:
    """cloudpickle's own way would rewrite the user's live class, and share it among runs."""
    header = {key: vars(cls)[key] for key in ("__module__", "__slots__") if key in vars(cls)}
    body = {
        key: value
        for key, value in vars(cls).items()
        if key not in _REBUILT and not isinstance(value, types.MemberDescriptorType)
    }
    token = uuid.uuid4().hex if issubclass(cls, ConvexSet) else None
    bases = vars(cls).get("__orig_bases__", ()) if hasattr(cls, "__parameters__") else ()
    return (
        _new_class,
        (type(cls), cls.__name__, bases or cls.__bases__, header, token),
        body,
        None,
        None,
        _fill,
    )


def _new_class(kind: type, name: str, bases: Any, header: dict[str, Any], token: str | None) -> type:
    """A set's class has a ``token``, under which runs share it, so that its maximiser is compiled once."""
    cls = types.new_class(name, bases, {"metaclass": kind}, lambda space: space.update(header))
    return cls if token is None else _shapes.setdefault(token, cls)


def _fill(cls: type, body: dict[str, Any]) -> None:
    for key, value in body.items():
        setattr(cls, key, value)
