"""How the package compiles.

numba keys its disk cache on the file of the cached function alone. After editing a compiled function
that another file calls, delete the ``__pycache__`` folders.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import numba
from numba.extending import intrinsic

_Function = TypeVar("_Function", bound=Callable[..., Any])


def _compile(function: _Function, **options: Any) -> _Function:
    compiled = numba.njit(nogil=True, error_model="numpy", **options)(function)
    with suppress(RuntimeError):  # Where no folder is writable, each process compiles for itself.
        compiled.enable_caching()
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
