"""Reading the arguments of the primitives, and handing a call over to another kind of number."""

import functools
import inspect
from collections.abc import Callable
from typing import ParamSpec, Protocol, TypeAlias, TypeVar, cast

import mpmath
import numpy as np
from numpy.typing import ArrayLike

import ucrlopt as uo
from ucrlopt._util.arrays import Floats

from ..arithmetic.high_precision.scalars import MPReal, to_reals

Numeric: TypeAlias = float | Floats
"""A number, or an array of them. While a witness is confirmed, high-precision numbers take their place."""

_Parameters = ParamSpec("_Parameters")
_Value = TypeVar("_Value")

_FLOAT64 = np.dtype(float)
_PLAIN_NUMBERS = frozenset({float, int, np.float64})
_SUM_TOLERANCE = 1e-6  # Enough for float32.


class OverridesPrimitives(Protocol):
    """A kind of number that computes the primitives itself, as the symbols of a proof do."""

    def _claim_function_(self, name: str, args: tuple[object, ...]) -> object:
        """Return the primitive ``name`` of ``args``, which are all but its keyword-only arguments.

        It may return NotImplemented, to let the primitive's own code run.
        """


def overridable(function: Callable[_Parameters, _Value]) -> Callable[_Parameters, _Value]:
    """Hand a call over to the first argument, or entry of an argument, that is an `OverridesPrimitives`."""
    signature = inspect.signature(function)

    @functools.wraps(function)
    def call(*args: _Parameters.args, **named: _Parameters.kwargs) -> _Value:
        operands = signature.bind(*args, **named).args if named else args
        for operand in operands:
            if (type(operand) is np.ndarray and operand.dtype is _FLOAT64) or type(operand) in _PLAIN_NUMBERS:
                continue
            overrider = _find_overrider(operand)
            if overrider is not None:
                answer = overrider._claim_function_(function.__name__, operands)
                if answer is not NotImplemented:
                    return cast(_Value, answer)  # A symbol stands for a value of that type.
        return function(*args, **named)

    return call


def _find_overrider(value: object) -> OverridesPrimitives | None:
    # This is what isinstance does for a protocol, which is too slow to run on every entry of an array.
    if hasattr(value, "_claim_function_"):
        return value
    if isinstance(value, np.ndarray) and value.dtype == object:
        value = value.ravel().tolist()
    if isinstance(value, list | tuple):
        for item in value:
            overrider = _find_overrider(item)
            if overrider is not None:
                return overrider
    return None


def as_numbers(values: ArrayLike) -> Floats:
    """Return an array of float64, or of high-precision numbers if any of the values is one."""
    array = np.asarray(values)
    if array.dtype is _FLOAT64:
        return array
    if array.dtype.kind in "SU":
        raise uo.InputError(f"expected numbers, not {values!r}")
    if array.dtype == object and any(isinstance(x, MPReal | mpmath.mpf) for x in array.flat):
        return np.asarray(to_reals(array))
    return array.astype(float)


def as_vector_pair(first: ArrayLike, second: ArrayLike) -> tuple[Floats, Floats]:
    """Return two arrays of one precision, whose last axes are equally long and whose others broadcast."""
    a, b = as_numbers(first), as_numbers(second)
    if a.shape != b.shape:
        batch_axes = zip(a.shape[-2::-1], b.shape[-2::-1], strict=False)
        if a.shape[-1:] != b.shape[-1:] or any(m != n and 1 not in (m, n) for m, n in batch_axes):
            raise uo.InputError(
                f"expected two vectors of the same length, not arrays of shapes {a.shape} and {b.shape}"
            )
    return in_common_precision(a, b)


def in_common_precision(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    """Return both arrays in high precision, if either is."""
    return (a, b) if a.dtype == b.dtype else (np.asarray(to_reals(a)), np.asarray(to_reals(b)))


def check_distributions(rows: Floats, primitive: str) -> None:
    """Refuse rows that are no distributions. NaN passes, and so gives NaN."""
    if rows.size == 0:
        return
    if rows.ndim == 1:
        entries = rows.tolist()
        least, worst_total = min(entries), sum(entries)
    else:
        totals = rows.sum(axis=-1).ravel()
        least, worst_total = rows.min(), totals[abs(totals - 1).argmax()]
    if least < 0:
        raise uo.InputError(f"{primitive} takes probabilities, which cannot be negative or above 1")
    if abs(worst_total - 1) > _SUM_TOLERANCE:
        raise uo.InputError(f"{primitive} takes distributions, which must sum to 1, not {worst_total:.12g}")
