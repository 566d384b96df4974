"""How the package compiles."""

import functools
import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
from numba.extending import intrinsic

_Function = TypeVar("_Function", bound=Callable[..., Any])

signed: Any = np.int64
unsigned: Any = np.uint64
"""Casts for compiled code. numba tests each signed index for its sign, and adds the two kinds as floats."""


@functools.cache
def _stamp() -> bytes:
    """A digest of every module that has compiled code."""
    sources = (path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    return hashlib.sha256(b"".join(text for text in sources if b"_jit import" in text)).digest()


def _compile(function: _Function, **options: Any) -> _Function:
    compiled = numba.njit(nogil=True, error_model="numpy", **options)(function)
    with suppress(RuntimeError):  # Where no folder is writable, each process compiles for itself.
        compiled.enable_caching()
        # numba stamps a cached function with its own file alone. After an upgrade, it would run on with the
        # old code of whatever it calls in another file.
        compiled._cache._cache_file._source_stamp = _stamp()
    return compiled


def jit(function: _Function) -> _Function:
    """Compile on first use, cache on disk, release the GIL, and divide by zero as NumPy does."""
    return _compile(function)


def hot(function: _Function) -> _Function:
    """`jit` without reference counts, which outweigh a short row's work. The function cannot allocate."""
    return _compile(function, _nrt=False)


def inline(function: _Function) -> _Function:
    """A piece of a `hot` loop, compiled into its caller."""
    return _compile(function, _nrt=False, forceinline=True)


def lean(function: _Function) -> _Function:
    """`inline` for code that meets no NaN, so that min and max are one instruction each."""
    return _compile(function, _nrt=False, forceinline=True, fastmath={"nnan", "nsz", "contract"})


@intrinsic  # type: ignore[untyped-decorator]
def pick(typing_context: Any, condition: Any, chosen: Any, other: Any) -> Any:
    """``chosen if condition else other`` with no branch, for a condition that a processor cannot predict."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        result = builder.select(*arguments)
        result.set_metadata("unpredictable", builder.module.add_metadata([]))
        return result

    return chosen(condition, chosen, chosen), lower
