"""Deciding whether an exception comes from the user's code or from the toolkit.

Only an exception from the user's code refutes a set. The traceback tells which it is: the exception belongs
to the innermost frame that is not in a library such as NumPy.
"""

import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import ucrlopt as uo

from ..core.calling import describe_error

_TOOLKIT = {"ucrlopt", "verification"}
_LIBRARIES = {"cvxpy", "numba", "numpy", "scipy", *sys.stdlib_module_names}


class PropertyViolation(Exception):
    """Raised when a set violates a property.

    Attributes:
        name: What failed, which becomes `SetReport.failed`.
        description: How it failed, which becomes `SetReport.detail`.
    """

    def __init__(self, name: str, description: str) -> None:
        self.name = name
        self.description = description


class UncheckableSet(Exception):
    """Raised when numba cannot compile the set's code, or its statement has an atom that is not supported."""


def error_for_refused_statement(refusal: uo.InputError) -> PropertyViolation | UncheckableSet:
    """Return what to raise when the toolkit refuses a statement.

    A statement that is not convex is the user's fault. One with an unsupported atom may well be right. Its
    refusal is a `NotImplementedError` as well as an `InputError`.
    """
    if isinstance(refusal, NotImplementedError):
        return UncheckableSet(str(refusal))
    return PropertyViolation("exception", str(refusal))


@contextmanager
def calling_user_code(action: str, *, run_interpreted: Callable[[], None] | None = None) -> Iterator[None]:
    """Turn an exception from the user's code into a `PropertyViolation`, and let any other pass through.

    Args:
        action: What the message calls the code, such as "maximize".
        run_interpreted: Runs the same code without numba. Compiled code leaves no frame in a traceback, so
            its exceptions would otherwise seem to come from the toolkit.
    """
    try:
        yield
    except (uo.OracleError, MemoryError, Warning):
        raise
    except Exception as error:
        if _is_compilation_error(error):
            raise UncheckableSet(str(error)) from error
        if isinstance(error, uo.InputError) and isinstance(error, NotImplementedError):
            raise error_for_refused_statement(error) from None
        # An InputError means that the user's code gave the toolkit a bad argument.
        is_from_user = isinstance(error, uo.InputError) or not _is_raised_by_toolkit(error)
        if is_from_user or (run_interpreted is not None and _user_code_raises(type(error), run_interpreted)):
            raise PropertyViolation("exception", f"{action} raised {describe_error(error)}") from None
        raise


def _is_compilation_error(error: BaseException | None) -> bool:
    """Return whether the exception, or any of its causes, is numba's."""
    if error is None:
        return False
    is_from_numba = type(error).__module__.startswith("numba")
    reports_numba = str(error).startswith("numba cannot compile")
    return is_from_numba or reports_numba or _is_compilation_error(error.__cause__)


def _is_raised_by_toolkit(error: Exception) -> bool:
    """Return whether the innermost frame of the traceback, other than a library's, is the toolkit's."""
    modules = [frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(error.__traceback__)]
    packages = [module.partition(".")[0] for module in modules]
    return [package for package in packages if package not in _LIBRARIES][-1] in _TOOLKIT


def _user_code_raises(error_type: type[Exception], function: Callable[[], None]) -> bool:
    """Return whether calling ``function`` raises an exception of this type from the user's code."""
    try:
        function()
    except Exception as error:
        return type(error) is error_type and not _is_raised_by_toolkit(error)
    return False
