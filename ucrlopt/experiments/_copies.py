"""Copies of an agent, with the user's code and all the state that it holds, for any process."""

import io
import pickle
import pkgutil
from typing import Any

import cloudpickle  # type: ignore[import-untyped]
from numba.extending import is_jitted

from .._errors import InputError
from ..sets._base import ConvexSet
from ._user_code import describe


class _Packer(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, item: Any) -> Any:
        # numba would copy the package's own kernels, which are known by identity and cached on disk.
        if is_jitted(item) and item.__module__.startswith("ucrlopt.") and "<" not in item.__qualname__:
            return pkgutil.resolve_name, (f"{item.__module__}:{item.__qualname__}",)
        return super().reducer_override(item)


class _Unpacker(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        if name != "_make_skeleton_class":
            return found

        def make_class(kind: type, name: str, bases: Any, options: Any, tracking: str, *rest: Any) -> Any:
            # Under its own tracking id, cloudpickle would rewrite the user's live class and share it among
            # runs. A set's class is shared, under another id, so that its maximiser is compiled once.
            is_set = any(issubclass(base, ConvexSet) for base in bases)
            return found(kind, name, bases, options, f"copy of {tracking}" if is_set else None, *rest)

        return make_class


def pack(name: str, agent: Any) -> bytes:
    try:
        _Packer(packed := io.BytesIO()).dump(agent)
    except Exception as error:
        raise InputError(
            f"each run gets its own copy of an agent, but {name} cannot be copied ({describe(error)}). "
            "Create such resources when they are first needed, as in reset"
        ) from error
    return packed.getvalue()


def unpack(packed: bytes) -> Any:
    return _Unpacker(io.BytesIO(packed)).load()
