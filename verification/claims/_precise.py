"""High-precision numbers that pass through NumPy code, and cannot lose their digits unnoticed."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import mpmath
import numpy as np
from numpy.typing import ArrayLike

_DIGITS = 100

# A context has a number class of its own, so nothing below touches the user's mpmath.
_context = mpmath.MPContext()
_context.dps = _DIGITS
_context.trap_complex = True


@contextmanager
def digits_for(numbers: ArrayLike) -> Iterator[None]:
    """Work with 100 digits, and enough more that 1 + x⁴ keeps as many of x⁴ for each x among ``numbers``."""
    sizes = np.abs(numbers)
    decades = np.abs(np.log10(sizes[(sizes > 0) & (sizes < np.inf)])).max(initial=0)
    digits = _DIGITS * (1 + math.ceil(4 * decades / _DIGITS))  # mpmath builds tables for each precision.
    with _context.workdps(digits), mpmath.workdps(digits):
        yield


def _refuse_float(number: Any) -> float:
    raise TypeError("this step of the claim works in float64 only")


def _exp(number: Any) -> Any:
    if number != -np.inf and abs(number) > 1e18:  # mpmath would fill the memory with the exponent.
        raise OverflowError("exp of a huge number")
    return _context.exp(number)


def _index(number: Any) -> int:
    if not _context.isint(number):
        raise TypeError("not a whole number")
    return int(number)


# On an array of objects, np.log calls each element's method `log`, and so on.
_METHODS = {
    **{name: getattr(_context, name) for name in ("log", "log10", "sin", "cos", "sinh", "cosh", "tanh")},
    "log2": lambda number: _context.log(number, 2),
    "log1p": lambda number: _context.log(_context.fadd(1, number, exact=True)),
    "exp": _exp,
    "expm1": lambda number: _exp(number) - 1 if abs(number) > 1 else _context.expm1(number),
    "__index__": _index,
    "__float__": _refuse_float,
}
for _name, _function in _METHODS.items():
    setattr(_context.mpf, _name, lambda number, function=_function: function(number))

precise = np.frompyfunc(_context.convert, 1, 1)
"""A number or an array, exactly, as high-precision numbers."""

rounded = np.vectorize(lambda number: float(mpmath.mpmathify(number)), otypes=[float])
"""A number or an array of any precision, as a float64 array."""
