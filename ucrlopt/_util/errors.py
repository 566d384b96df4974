"""The package's exceptions and warnings."""

import math
from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """An argument or a file is invalid. The message says why."""


class PrecisionError(InputError):
    """A model mixes too slowly for float64, and is too large to be solved in higher precision.

    Attributes:
        bounds: A valid lower and upper bound on the quantity that was asked for, which is the gain from the
            start or the diameter.
    """

    def __init__(self, message: str, bounds: tuple[float, float] = (-math.inf, math.inf)) -> None:
        super().__init__(message)
        self.bounds = bounds


class OracleError(RuntimeError):
    """No solver gave a verifiable maximum over a set's cvxpy constraints. The set may still be correct."""


class ConvergenceWarning(UserWarning):
    """A plan's bounds are valid but wider than the tolerance, or an exact solution's bias overflows."""


@contextmanager
def interruptible() -> Iterator[None]:
    """Raise Ctrl-C as a KeyboardInterrupt.

    If it arrives while compiled code is returning, numba wraps it in a SystemError.
    """
    try:
        yield
    except SystemError as error:
        cause = error.__cause__
        while isinstance(cause, SystemError):
            cause = cause.__cause__
        if isinstance(cause, KeyboardInterrupt):
            raise cause from None
        raise
