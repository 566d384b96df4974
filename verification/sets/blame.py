"""Whose fault an exception is. Only the user's own code can refute a set."""

from __future__ import annotations

import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import ucrlopt as uo

_TOOLKIT = {"ucrlopt", "verification"}
_LIBRARIES = {"cvxpy", "numba", "numpy", "scipy", *sys.stdlib_module_names}


class Fault(Exception):
    """A property that fails, and how."""

    def __init__(self, check: str, detail: str) -> None:
        self.check = check
        self.detail = detail


class Uncheckable(Exception):
    """numba cannot compile the set's code, or its statement is not supported. There is nothing to check."""


def blamed(refusal: uo.InputError) -> Exception:
    """What the toolkit's refusal of a statement shows. An atom that it does not support is no fault."""
    if isinstance(refusal, NotImplementedError):
        return Uncheckable(str(refusal))
    return Fault("exception", str(refusal))


@contextmanager
def users_code(what: str, *, again: Callable[[], None] = lambda: None) -> Iterator[None]:
    """Make a `Fault` of what the set's own code raises. Anything else passes through.

    Args:
        again: Runs that code in the interpreter. Compiled, it leaves no frame of its own in a traceback.
    """
    try:
        yield
    except (uo.OracleError, MemoryError, Warning):
        raise
    except Exception as error:
        if _from_numba(error):
            raise Uncheckable(str(error)) from error
        if isinstance(error, uo.InputError) and isinstance(error, NotImplementedError):
            raise blamed(error) from None
        if isinstance(error, uo.InputError) or not _raised_by_toolkit(error) or _recurs(error, again):
            raise Fault("exception", f"{what} raised {type(error).__name__}: {error}") from None
        raise


def _from_numba(error: BaseException | None) -> bool:
    if error is None:
        return False
    named = type(error).__module__.startswith("numba") or str(error).startswith("numba cannot compile")
    return named or _from_numba(error.__cause__)


def _raised_by_toolkit(error: Exception) -> bool:
    """Whether the innermost code in the traceback, libraries aside, is this toolkit's."""
    modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(error.__traceback__))
    packages = [package for module in modules if (package := module.partition(".")[0]) not in _LIBRARIES]
    return packages[-1] in _TOOLKIT


def _recurs(error: Exception, again: Callable[[], None]) -> bool:
    try:
        again()
    except Exception as other:
        return type(other) is type(error) and not _raised_by_toolkit(other)
    return False
