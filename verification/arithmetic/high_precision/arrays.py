"""Arrays in high precision, and the application of NumPy's ufuncs to them.

An array of floats becomes an array of `MPReal` objects. An array of integers or booleans keeps its dtype, so
that it still serves as an index, but its arithmetic must not overflow or give floats. `MPArray` therefore
intercepts every ufunc, and computes it on `MPReal` numbers by the overloads in `ufuncs`.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import mpmath
import numpy as np
from numpy.typing import NDArray

from .precision import UnsupportedStepError
from .scalars import MPInt, MPReal, to_real, to_reals
from .ufuncs import PREDICATES, UFUNCS

_LOGICAL_PREFIXES = ("logical", "bitwise", "invert")
_MATRIX_PRODUCTS = ("matmul", "vecdot", "matvec", "vecmat")

# NumPy's own loops for objects serve for these ufuncs, since they only add and multiply.
_NATIVE_ON_OBJECTS = {"add", "multiply", *_MATRIX_PRODUCTS}
# On integers, these ufuncs give integers.
_INTEGER_VALUED = {
    *("add", "subtract", "multiply", "power", "floor_divide", "remainder", "negative", "positive"),
    *("absolute", "square", "sign", "maximum", "minimum", "clip", *_MATRIX_PRODUCTS),
}
# On booleans, these ufuncs are logical operations: True + True is True.
_LOGICAL_ON_BOOLEANS = {"add", "multiply", "maximum", "minimum", "absolute", "equal", "not_equal"}
_LOGICAL_ON_BOOLEANS.update(_MATRIX_PRODUCTS)


def _promoting_method(name: str) -> Callable[..., Any]:
    """Return the array method of this name, changed to promote the plain numbers that it returns."""
    return lambda self, *args, **options: promote(getattr(np.asarray(self), name)(*args, **options))


class MPArray(np.ndarray[Any, Any]):
    """An array in high precision.

    Invariant: its entries are `MPReal` objects, integers or booleans, and never floats. Every number that
    is read from it is an `MPReal` or an `MPInt`. That includes its shape, and the results of ufuncs.

    ``np.asarray(array)`` gives a plain view of the same entries, on which NumPy's own code runs.
    """

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: object, **options: object) -> object:
        return apply_ufunc(ufunc, method, *inputs, **options)

    def __getitem__(self, index: Any) -> Any:
        return promote(np.asarray(self)[index], is_view=True)

    argmax, argmin = _promoting_method("argmax"), _promoting_method("argmin")
    item, tolist = _promoting_method("item"), _promoting_method("tolist")
    nonzero, searchsorted = _promoting_method("nonzero"), _promoting_method("searchsorted")

    @property  # type: ignore[misc]
    def shape(self) -> tuple[MPInt, ...]:
        return promote(np.asarray(self).shape)

    @property
    def size(self) -> MPInt:
        return MPInt(np.asarray(self).size)

    # NumPy's own versions of the following methods would convert to float64 on the way.

    def astype(self, dtype: type | str, **options: Any) -> "MPArray":  # type: ignore[override]
        array = np.asarray(self)
        if np.dtype(dtype) in (object, np.float64):
            return promote(to_reals(array))
        if np.dtype(dtype) not in (bool, np.int64):
            raise UnsupportedStepError(f"a conversion to {np.dtype(dtype)}")
        return promote(array.astype(dtype, **options))

    def dot(self, other: Any) -> object:  # type: ignore[override]
        if self.dtype == object or np.ndim(other) > 2:
            return promote(np.asarray(self).dot(to_reals(other)))
        return self @ other if np.ndim(other) else self * other

    def mean(  # type: ignore[override]
        self, axis: int | None = None, dtype: object = None, out: None = None, keepdims: Any = False
    ) -> Any:
        total = self.sum(axis=axis, keepdims=keepdims)
        count = MPInt(self.size // np.size(total))
        return total / count

    def var(  # type: ignore[override]
        self,
        axis: int | None = None,
        dtype: object = None,
        out: None = None,
        ddof: int = 0,
        keepdims: bool = False,
    ) -> Any:
        squares = (self - self.mean(axis, keepdims=True)) ** 2
        total = squares.sum(axis=axis, keepdims=keepdims)
        count = MPInt(self.size // np.size(total))
        return total / (count - ddof)

    def std(self, *args: Any, **options: Any) -> object:  # type: ignore[override]
        return apply_ufunc(np.sqrt, "__call__", self.var(*args, **options))

    def round(self, decimals: int = 0, out: None = None) -> object:  # type: ignore[override]
        if self.dtype != object and decimals >= 0:
            return self
        scale = np.asarray(to_real(10) ** decimals)
        return np.rint(self * scale) / scale


def to_mp_array(value: object) -> Any:
    """Return a number, a sequence or an array as an `MPArray`. One number gives an array with no axes."""
    if isinstance(value, MPArray):
        return value
    array = np.asarray(value)
    if array.dtype.kind in "fu" and not isinstance(value, np.ndarray):
        array = np.asarray(value, dtype=object)  # NumPy may have rounded integers that are beyond int64.
    if array.dtype.kind in "fO":
        array = np.asarray(to_reals(array), dtype=object)
    return array.view(MPArray)


def promote(value: object, *, is_view: bool = False) -> Any:
    """Return ``value`` with an `MPInt`, an `MPReal` or an `MPArray` for each int, float or array in it.

    Args:
        value: Anything. Tuples and lists are promoted item by item, and other values are left as they are.
        is_view: Whether an array is part of an `MPArray`. Its entries are then not converted, so that it goes
            on sharing that array's memory.
    """
    if isinstance(value, bool | MPInt):
        return value
    if isinstance(value, int | np.integer):
        return MPInt(value)
    if isinstance(value, float | np.floating | mpmath.mpf):
        return to_real(value)
    if type(value) is np.ndarray and value.dtype.kind in "fOiub":
        return _promote_array(value, is_view=is_view)
    if type(value) is tuple or type(value) is list:
        return type(value)(map(promote, value))
    return value


def _promote_array(array: NDArray[Any], *, is_view: bool) -> object:
    needs_conversion = array.dtype.kind == "f"
    if array.dtype == object and not is_view:
        needs_conversion = not all(isinstance(entry, MPReal) for entry in array.flat)
    if needs_conversion:
        array = np.frompyfunc(_to_real_if_number, 1, 1)(array)
    return array.view(MPArray) if np.ndim(array) else promote(np.asarray(array).item())


def _to_real_if_number(entry: object) -> object:
    return to_real(entry) if isinstance(entry, int | float | np.number | mpmath.mpf) else entry


def apply_ufunc(ufunc: np.ufunc, method: str, *inputs: object, out: Any = None, **options: object) -> object:
    """Compute ``getattr(ufunc, method)(*inputs, out=out, **options)`` in high precision."""
    if method == "reduce" and len(inputs) == 2:  # The axis was given by position.
        options["axis"] = inputs[1]
        inputs = inputs[:1]
    arrays = [np.asarray(x) for x in inputs]
    target = out[0] if isinstance(out, tuple) else out
    mask = np.asarray(options.pop("where", True))
    if mask.ndim and method == "__call__" and target is not None:
        mask = np.broadcast_to(mask, target.shape)
        selected = [np.broadcast_to(array, target.shape)[mask] for array in arrays]
        np.asarray(target)[mask] = _compute_ufunc(ufunc, method, selected, options)
        return target
    if mask.ndim or not mask:
        raise UnsupportedStepError(f"the option where= of {ufunc.__name__}")
    result = _compute_ufunc(ufunc, method, arrays, options)
    if target is None:
        return promote(result)
    np.asarray(target)[...] = result
    return target


def _compute_ufunc(
    ufunc: np.ufunc, method: str, arrays: Sequence[NDArray[Any]], options: dict[str, Any]
) -> object:
    """Apply a ufunc to plain arrays. The result has the kind that NumPy's would: boolean, integer or real."""
    name = ufunc.__name__
    kinds = {array.dtype.kind for array in arrays}

    # Operations on booleans, bits and strings round nothing, so they are left to NumPy.
    is_count = name == "add" and method != "__call__"  # The sum of a mask is a number.
    is_on_booleans = kinds == {"b"} and name in _LOGICAL_ON_BOOLEANS and not is_count
    if name.startswith("logical"):
        arrays = [array.astype(bool) for array in arrays]
    if name.startswith(_LOGICAL_PREFIXES) or is_on_booleans or kinds <= set("SU"):
        return getattr(ufunc, method)(*arrays, **options)

    if (name not in UFUNCS and name not in _MATRIX_PRODUCTS) or method in ("at", "reduceat"):
        raise UnsupportedStepError(f"the function {name}")
    if name == "reciprocal" and kinds <= set("iub"):
        raise UnsupportedStepError("numpy.reciprocal of an integer, which truncates")
    dtype = options.pop("dtype", None)
    if dtype is not None and np.dtype(dtype).itemsize < np.dtype(np.float64).itemsize:
        raise UnsupportedStepError(f"arithmetic in {np.dtype(dtype)}")
    if "initial" in options:
        options["initial"] = to_real(options["initial"])

    overload = ufunc if name in _NATIVE_ON_OBJECTS else _overload_as_ufunc(name, ufunc.nin)
    operands = [np.asarray(to_reals(array), dtype=object) for array in arrays]
    result = getattr(overload, method)(*operands, **options)
    if name in PREDICATES:
        return np.asarray(result, dtype=bool)[()]
    if kinds <= set("iub") and name in _INTEGER_VALUED and (dtype is None or dtype is IntSubstitute):
        return _restore_integers(result)
    return result


@functools.cache
def _overload_as_ufunc(name: str, n_inputs: int) -> np.ufunc:
    return np.frompyfunc(UFUNCS[name], n_inputs, 1, identity=None)


def _restore_integers(result: object) -> object:
    """Convert the result of arithmetic on integers back to integers if it fits, to serve as an index."""
    if not isinstance(result, np.ndarray):
        fraction = to_real(result).fraction
        return MPInt(fraction) if fraction is not None and fraction.denominator == 1 else result
    fractions = [to_real(entry).fraction for entry in result.flat]
    if all(x is not None and x.denominator == 1 and abs(x) < 2**62 for x in fractions):
        return result.astype(np.int64)  # They fit, with a bit to spare.
    return result


# The names `float` and `int` are used in three ways: to convert, in `isinstance`, and as a dtype.


class _FloatMetaclass(type):
    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, float | MPReal)


class FloatSubstitute(metaclass=_FloatMetaclass):
    """The substitute of ``float``. As a dtype, NumPy reads it as ``object``, which loses nothing."""

    def __new__(cls, value: object = 0) -> MPReal:  # type: ignore[misc]
        return to_real(float(value) if isinstance(value, str) else np.asarray(value).item())


class _IntMetaclass(type):
    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, int)


class IntSubstitute(metaclass=_IntMetaclass):
    """The substitute of ``int``, and of NumPy's integer types, which would overflow."""

    dtype = np.dtype(np.int64)

    def __new__(cls, *args: Any) -> MPInt:  # type: ignore[misc]
        return MPInt(*args)
