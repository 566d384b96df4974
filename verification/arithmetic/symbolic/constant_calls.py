"""Calling a library function that has no expression, such as ``stats.norm.ppf``, on constants.

The function is first called in float64, which shows whether it raises and what type it returns. Floats in its
result are then replaced, in one of two ways.

1. If high precision has an overload of the function, that gives an exact fraction or a rigorous enclosure. An
   enclosure becomes an "approximate" expression, whose radius is a few floats.
2. Otherwise the function is called in float64 at the ends of its arguments' enclosures. The "approximate"
   expression covers those results, and trusts the library to a relative error of `_LIBRARY_TOLERANCE`.

Any other result, such as a bool, must be the same at all those ends.

An argument here holds a `TracedNumber`, or an array of them, wherever the user's code holds a symbol.
"""

import itertools
import math
import sys
from collections.abc import Callable, Hashable, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from ..high_precision.evaluator import HighPrecisionEvaluator
from ..high_precision.precision import HighPrecisionError
from ..high_precision.scalars import MPReal, interval_between, rounding_error, to_real, to_reals
from . import expressions as ex
from .expressions import Expression
from .operations import TOO_LARGE, TracedNumber, check_size_of_array
from .paths import TracingError, current_path

_LIBRARY_TOLERANCE = 1e-9


def call_on_constants(
    function: Callable[..., object], args: Sequence[object], options: dict[str, object]
) -> object:
    """Return the result of a call, with a `TracedNumber` in place of each float."""
    call = _Call(function, args, options)
    result = call.in_float64(_convert_numbers(call.arguments, _nearest_float))
    if isinstance(result, np.ndarray) and not result.flags.writeable:
        raise TracingError(f"{call.name} returns a view of an array")  # It would be a view of a copy.
    if not holds_floats(result):
        if not all(np.array_equal(result, other) for other in call.results_at_ends()):
            raise TracingError(f"the result of {call.name} depends on how its arguments are rounded")
        return result
    parts = result if isinstance(result, tuple) else [result]
    if any(np.asarray(part).dtype != float for part in parts):
        raise TracingError(f"{call.name} returns something other than float64")
    check_size_of_array(result)

    # The same call must give the same unknown number, wherever it is made.
    known_results = current_path.get().library_results
    key = function, tuple(options), _as_key(call.arguments)
    if key not in known_results:
        known_results[key] = _enclose_in_high_precision(call, np.size(result)) or _enclose_in_float64(call)
    entries = np.array(list(map(TracedNumber.from_constant, known_results[key]))).reshape(np.shape(result))
    return tuple(entries) if isinstance(result, tuple) else entries[()]


def holds_floats(value: object) -> bool:
    """Return whether a value is a real or complex float, or is a container of one."""
    if isinstance(value, np.ndarray):
        return any(map(holds_floats, value.flat)) if value.dtype == object else value.dtype.kind in "fc"
    if isinstance(value, list | tuple):
        return any(map(holds_floats, value))
    return isinstance(value, float | complex | np.inexact)


class _Call:
    """A function and its arguments. The values of its options are the last of the ``arguments``."""

    def __init__(
        self, function: Callable[..., object], args: Sequence[object], options: dict[str, object]
    ) -> None:
        self.function = function
        self.name = function.__name__
        self.arguments = [*args, *options.values()]
        self._n_args = len(args)
        self._option_names = list(options)

    def apply(self, function: Callable[..., object], arguments: Sequence[object]) -> Any:
        """Call a substitute of the function on substitutes of the arguments."""
        options = dict(zip(self._option_names, arguments[self._n_args :], strict=True))
        return function(*arguments[: self._n_args], **options)

    def in_float64(self, arguments: Sequence[object]) -> Any:
        with np.errstate(all="ignore"):
            return self.apply(self.function, arguments)

    def results_at_ends(self) -> list[Any]:
        """Return the results in float64 for each choice of the lower or the upper ends of each argument."""
        lows = _convert_numbers(self.arguments, lambda number: _narrow_ends(number)[0])
        highs = _convert_numbers(self.arguments, lambda number: _narrow_ends(number)[1])
        choices = [
            [low] if _as_key(low) == _as_key(high) else [low, high]
            for low, high in zip(lows, highs, strict=True)
        ]
        return [self.in_float64(arguments) for arguments in itertools.product(*choices)]


def _enclose_in_high_precision(call: _Call, size: int) -> list[Expression] | None:
    """Return an expression for each of so many entries of a result, or None if high precision refuses."""
    evaluator = HighPrecisionEvaluator()

    def task() -> list[Expression]:
        arguments = evaluator.substitute(_convert_numbers(call.arguments, _to_high_precision))
        result = call.apply(evaluator.substitute(call.function), arguments)
        return list(map(_from_high_precision, np.ravel(to_reals(result))))

    try:
        expressions = evaluator.run(task)
    except HighPrecisionError:
        return None
    return expressions if len(expressions) == size else None


def _to_high_precision(number: TracedNumber) -> MPReal:
    low, high = number.bounds()
    if low == high:
        return to_real(low)
    return interval_between(to_real(low), to_real(high))


def _from_high_precision(number: MPReal) -> Expression:
    if isinstance(number.value, Fraction | float):
        return ex.constant(number.value)
    low, high = number.nearest_ends()
    return _unknown_between(math.nextafter(low, -math.inf), math.nextafter(high, math.inf))


def _enclose_in_float64(call: _Call) -> list[Expression]:
    """Return an expression for each entry of a result, from its values at the ends of the arguments."""
    results = np.array([np.ravel(result) for result in call.results_at_ends()])
    if not np.isfinite(results).all():  # An infinity may be exact, or may be an overflow.
        raise TracingError(f"{call.name} has no finite value in float64")
    expressions = []
    for low, high in zip(results.min(axis=0).tolist(), results.max(axis=0).tolist(), strict=True):
        size = max(-low, high)
        error = _LIBRARY_TOLERANCE * size + float(rounding_error(size))
        expressions.append(_unknown_between(low - error, high + error))
    return expressions


def _unknown_between(low: float, high: float) -> Expression:
    if math.isinf(low) or math.isinf(high):
        raise TracingError(TOO_LARGE)
    radius = (Fraction(high) - Fraction(low)) / 2
    return ex.approximate(Fraction(low) + radius, radius)


def _nearest_float(number: TracedNumber) -> float:
    number.enclosure()  # This requires the number to be defined.
    return number.estimate()


def _narrow_ends(number: TracedNumber) -> tuple[float, float]:
    """Return floats on either side of a constant, between which a function is taken to be monotone."""
    low, high = number.enclosure()
    if low < 0 < high or not math.isclose(low, high, rel_tol=_LIBRARY_TOLERANCE, abs_tol=sys.float_info.min):
        raise TracingError("it passes a library function a constant that is not known accurately enough")
    return low, high


def _convert_numbers(value: Any, convert: Callable[[TracedNumber], object]) -> Any:
    """Convert each traced number in nested lists, tuples and arrays."""
    if isinstance(value, TracedNumber):
        return convert(value)
    if isinstance(value, list | tuple):
        items = [_convert_numbers(item, convert) for item in value]
        return items if isinstance(value, list) else tuple(items)
    if isinstance(value, np.ndarray) and value.dtype == object:
        array = np.array(_convert_numbers(list(value.flat), convert)).reshape(value.shape)
        array.flags.writeable = False  # A function that wrote to this copy would leave the original as it is.
        return array
    return value


def _as_key(value: object) -> Hashable:
    """Return a value that is equal for two arguments only if they are the same numbers."""
    if isinstance(value, TracedNumber):
        return value.expression
    if isinstance(value, list | tuple):
        return tuple(map(_as_key, value))
    if isinstance(value, np.ndarray):
        return value.shape, value.dtype, tuple(map(_as_key, value.flat))
    return type(value), value
