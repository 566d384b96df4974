"""Which real number a float in a traced function stands for.

A float is the rounded form of a number that the user wrote, and a proof must be about that number. So a float
has one of three meanings.

1. A float that has an `intended_fraction`, as 0.1, 1/3 and 1e-9 do, is that fraction.
2. The floats of e, π and 2π are those numbers.
3. Any other float, such as a global variable that holds √2, is an "approximate" expression: an unknown number
   within the `rounding_error` of the float, which is about 10⁻¹² of its size.

High precision reads a float in the same way. The modules `sourceless` and `constant_calls` give the errors of
a float that the compiler computed, and of one that a library function returned.
"""

import math
from fractions import Fraction

from ..high_precision.scalars import intended_fraction, rounding_error
from . import expressions as ex
from .expressions import ONE, Expression

_NAMED_CONSTANTS = {
    math.e: ex.exp(ONE),
    math.pi: ex.scale(ex.call("arctan", ONE), 4),
    math.tau: ex.scale(ex.call("arctan", ONE), 8),
}


def meaning_of_float(x: float) -> Expression:
    """Return the number that a user's float stands for. If it is unknown, each call gives a new one."""
    if not math.isfinite(x):
        return ex.constant(x)
    if (fraction := intended_fraction(x)) is not None:
        return ex.constant(fraction)
    return _NAMED_CONSTANTS.get(x) or ex.approximate(Fraction(x), rounding_error(x))


def meaning_of_result(x: float) -> Expression:
    """Return the number for a float that NumPy made from integers, as in ``np.ones(2)`` or ``astype(float)``.

    A whole number is exact. Any other has been rounded, so it is unknown even if it looks simple.
    """
    if not math.isfinite(x) or (x.is_integer() and abs(x) < 2**53):
        return ex.constant(x)
    return ex.approximate(Fraction(x), rounding_error(x))
