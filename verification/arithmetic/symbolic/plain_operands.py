"""Operators on numbers that are not symbols, such as ``1 / 3``, ``2 ** -k`` and ``(x > 0) / n``.

The rewritten code of a traced function passes the left operand of such an operator through `promote_operand`.
Python still applies the operator, so an integer result stays an integer. A float result is discarded, and the
operation is traced instead.
"""

import math
import operator
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np

from .constant_calls import holds_floats
from .operations import check_size_of_power
from .symbols import trace_ufunc, wrap_result

_PLAIN_NUMBERS = (int, float, Fraction, np.number, np.bool_)


def promote_operand(value: object) -> Any:
    """Return the left operand of an operator in a form whose results are not rounded."""
    return _PlainOperand(value) if isinstance(value, _PLAIN_NUMBERS) else _wrap_plain_array(value)


def _wrap_plain_array(value: object) -> object:
    """Wrap an array that a method such as ``nonzero`` has returned, and leave anything else as it is."""
    return wrap_result(value) if type(value) is np.ndarray else value


def _operator(name: str, function: Callable[[Any, Any], object]) -> Callable[..., object]:
    """Return the method that applies an operator, or traces the ufunc of this name if that would round."""

    def method(self: "_PlainOperand", right: object) -> object:
        left = self.value
        if name == "power" and isinstance(left, int | Fraction) and isinstance(right, int | Fraction):
            _check_exact_power(left, Fraction(right))
        result = function(left, _wrap_plain_array(right))
        if holds_floats(result) and _is_finite_number(left) and _is_finite_number(right):
            return trace_ufunc(name, left, right, in_numpy=isinstance(result, np.generic))
        return result

    return method


def _check_exact_power(base: int | Fraction, exponent: Fraction) -> None:
    """Raise a `TracingError` if Python would take too long over the numerator or the denominator."""
    longer_part = Fraction(max(abs(base.numerator), base.denominator))
    # A negative power of an int is a float, which Python computes at once.
    check_size_of_power(longer_part, exponent if isinstance(base, int) else abs(exponent))


def _is_finite_number(value: object) -> bool:
    return math.isfinite(value) if isinstance(value, float) else isinstance(value, _PLAIN_NUMBERS)


class _PlainOperand:
    """A number on the left of an operator. It exists only until the operator is applied."""

    def __init__(self, value: Any) -> None:
        self.value = value

    __add__ = _operator("add", operator.add)
    __sub__ = _operator("subtract", operator.sub)
    __mul__ = _operator("multiply", operator.mul)
    __truediv__ = _operator("divide", operator.truediv)
    __floordiv__ = _operator("floor_divide", operator.floordiv)
    __mod__ = _operator("remainder", operator.mod)
    __pow__ = _operator("power", operator.pow)
