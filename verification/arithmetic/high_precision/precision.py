"""The working precision of a high-precision evaluation, and the errors that one can end with."""

from collections.abc import Iterator
from contextlib import contextmanager

import mpmath

DEFAULT_DIGITS = 100

context = mpmath.MPContext()
"""The mpmath context that holds the working precision. The user's own ``mpmath.mp`` is not affected."""
context.dps = DEFAULT_DIGITS


class HighPrecisionError(Exception):
    """A step could not be done rigorously, so the evaluation confirms nothing. The message names the step.

    Creating one records it for `working_precision`, so an ``except`` in the user's code cannot hide it.
    """

    def __init__(self, step: str) -> None:
        super().__init__(step)
        if _first_errors and _first_errors[-1] is None:
            _first_errors[-1] = self


class UndecidedError(HighPrecisionError):
    """The outcome of a comparison, a floor or the like lies within rounding. More digits may help."""


class NaNComparisonError(HighPrecisionError):
    """A number was compared with NaN. The outcome is a convention, and says nothing about the claim."""


class UnsupportedStepError(HighPrecisionError, TypeError):
    """A step is available only in float64."""


_first_errors: list[HighPrecisionError | None] = []
"""A stack with one entry for each evaluation in progress: its first error, if it has had one."""


@contextmanager
def working_precision(digits: int) -> Iterator[None]:
    """Work with so many decimal digits. On leaving, raise the first error, even if it was caught inside."""
    _first_errors.append(None)
    try:
        with context.workdps(digits):
            yield
    finally:
        first_error = _first_errors.pop()
        if first_error is not None:
            raise first_error
