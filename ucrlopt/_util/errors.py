"""The package's exceptions and warnings."""

import math
from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Bad input. The message names the cause."""


class PrecisionError(InputError):
    """A model mixes too slowly for float64, and is too large to be solved with more digits.

    Attributes:
        bounds: A lower and an upper bound that do hold: on the gain from the start, or on the diameter.
    """

    def __init__(self, message: str, bounds: tuple[float, float] = (-math.inf, math.inf)) -> None:
        super().__init__(message)
        self.bounds = bounds


class OracleError(RuntimeError):
    """No solver's answer to a set's cvxpy statement could be verified. The set may still be correct."""


class ConvergenceWarning(UserWarning):
    """A plan's bounds still hold but are wider than was asked, or the bias of an exact solution overflows."""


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
