"""The few ways in which the package fails."""


class InputError(ValueError):
    """Bad input. The message names the cause."""


class OracleError(RuntimeError):
    """No solver gave an answer that passed the oracle's checks. This says nothing about the set."""


class ConvergenceWarning(UserWarning):
    """A plan ran out of sweeps. Its gain bounds still hold, but are wider than was asked."""
