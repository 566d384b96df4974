"""Arrays whose arithmetic is exact, even that of their integers and of the counts of their masks."""

import functools
from collections.abc import Callable
from typing import Any

import mpmath
import numpy as np

from .scalars import MPInt, MPReal, UnsupportedStepError, to_real, to_reals
from .ufuncs import PREDICATES, UFUNCS

_LOGICAL = ("logical", "bitwise", "invert")
_PRODUCTS = ("matmul", "vecdot", "matvec", "vecmat")  # NumPy's loops for objects only add and multiply.
_WHOLE_OF_WHOLE = {
    *("add", "subtract", "multiply", "power", "floor_divide", "remainder", "negative", "positive"),
    *("absolute", "square", "sign", "maximum", "minimum", "clip", *_PRODUCTS),
}
_LOGICAL_ON_MASKS = ("add", "multiply", "maximum", "minimum", "absolute", "equal", "not_equal", *_PRODUCTS)
_NUMBERS = (int, float, np.number, mpmath.mpf)
_promoted_entries = np.frompyfunc(lambda x: to_real(x) if isinstance(x, _NUMBERS) else x, 1, 1)


class _FloatClass(type):
    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, float | MPReal)


class Float(metaclass=_FloatClass):
    """Stands for ``float``. As a dtype it means "object", so nothing is lost."""

    def __new__(cls, value: Any = 0) -> Any:
        return to_real(float(value) if isinstance(value, str) else np.asarray(value).item())


class _IntClass(type):
    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, int)


class Int(metaclass=_IntClass):
    """Stands for ``int``, and for NumPy's integers, which would wrap round."""

    dtype = np.dtype(np.int64)

    def __new__(cls, *args: Any) -> Any:
        return MPInt(*args)


@functools.cache
def _on_objects(name: str, arguments: int) -> np.ufunc:
    return np.frompyfunc(UFUNCS[name], arguments, 1, identity=None)


def _computed(ufunc: np.ufunc, method: str, arrays: list[Any], options: dict[str, Any]) -> Any:
    name, kinds = ufunc.__name__, {array.dtype.kind for array in arrays}
    is_on_masks = kinds == {"b"} and name in _LOGICAL_ON_MASKS and (method == "__call__" or name != "add")
    if name.startswith("logical"):
        arrays = [array.astype(bool) for array in arrays]
    if name.startswith(_LOGICAL) or is_on_masks or kinds <= set("SU"):
        return getattr(ufunc, method)(*arrays, **options)
    if (name not in UFUNCS and name not in _PRODUCTS) or method in ("at", "reduceat"):
        raise UnsupportedStepError(f"the function {name}")
    dtype = options.pop("dtype", None)
    if dtype is not None and np.dtype(dtype).itemsize < 8:
        raise UnsupportedStepError(f"arithmetic in {np.dtype(dtype)}")
    if "initial" in options:
        options["initial"] = to_real(options["initial"])
    loop = ufunc if name in ("add", "multiply", *_PRODUCTS) else _on_objects(name, ufunc.nin)
    result = getattr(loop, method)(
        *(np.asarray(to_reals(array), dtype=object) for array in arrays), **options
    )
    if name in PREDICATES:
        return np.asarray(result, dtype=bool)[()]
    stays_whole = kinds <= set("iub") and name in _WHOLE_OF_WHOLE and (dtype is None or dtype is Int)
    return _as_integers(result) if stays_whole else result


def apply_ufunc(ufunc: np.ufunc, method: str, *inputs: Any, out: Any = None, **options: Any) -> Any:
    """``getattr(ufunc, method)(*inputs, ...)`` in high precision."""
    if method == "reduce" and len(inputs) == 2:
        *inputs, options["axis"] = inputs  # type: ignore[assignment]
    arrays = [np.asarray(x) for x in inputs]
    target = out[0] if isinstance(out, tuple) else out
    where = np.asarray(options.pop("where", True))
    if where.ndim and method == "__call__" and target is not None:
        where, *arrays = (np.broadcast_to(array, target.shape) for array in (where, *arrays))
        np.asarray(target)[where] = _computed(ufunc, method, [array[where] for array in arrays], options)
        return target
    if where.ndim or not where:
        raise UnsupportedStepError(f"the option where= of {ufunc.__name__}")
    result = _computed(ufunc, method, arrays, options)
    if target is None:
        return promote(result)
    np.asarray(target)[...] = result
    return target


def _as_integers(result: Any) -> Any:
    """The result of arithmetic on integers, as integers if they fit, so that it can serve as an index."""
    if not isinstance(result, np.ndarray):
        ratio = to_real(result).fraction
        return MPInt(ratio) if ratio is not None and ratio.denominator == 1 else result
    ratios = [to_real(x).fraction for x in result.flat]
    if all(ratio is not None and ratio.denominator == 1 and abs(ratio) < 2**62 for ratio in ratios):
        return result.astype(np.int64)
    return result


def _promoting(name: str) -> Callable[..., Any]:
    """A method of arrays that would return one of NumPy's numbers."""
    return lambda self, *args, **options: promote(getattr(np.asarray(self), name)(*args, **options))


class MPArray(np.ndarray[Any, Any]):
    """An array of high-precision numbers, or of integers or booleans, which still serve as an index."""

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        return apply_ufunc(ufunc, method, *inputs, **options)

    def __getitem__(self, index: Any) -> Any:
        return promote(np.asarray(self)[index], view=True)

    argmax, argmin = _promoting("argmax"), _promoting("argmin")
    item, tolist = _promoting("item"), _promoting("tolist")
    nonzero, searchsorted = _promoting("nonzero"), _promoting("searchsorted")

    @property  # type: ignore[misc]
    def shape(self) -> Any:
        return promote(np.asarray(self).shape)

    @property
    def size(self) -> Any:
        return MPInt(np.asarray(self).size)

    def astype(self, dtype: Any, **options: Any) -> Any:  # type: ignore[override]
        array = np.asarray(self)
        if np.dtype(dtype) in (object, np.float64):
            return promote(to_reals(array))
        if np.dtype(dtype) not in (bool, np.int64):
            raise UnsupportedStepError(f"a conversion to {np.dtype(dtype)}")
        return promote(array.astype(dtype, **options))

    def dot(self, other: Any) -> Any:  # type: ignore[override]
        if self.dtype == object or np.ndim(other) > 2:
            return promote(np.asarray(self).dot(to_reals(other)))
        return self @ other if np.ndim(other) else self * other

    def mean(self, axis: Any = None, dtype: Any = None, out: None = None, keepdims: bool = False) -> Any:  # type: ignore[override]
        total = self.sum(axis=axis, keepdims=keepdims)
        return total / MPInt(self.size // np.size(total))

    def var(  # type: ignore[override]
        self, axis: Any = None, dtype: Any = None, out: None = None, ddof: Any = 0, keepdims: bool = False
    ) -> Any:
        total = ((self - self.mean(axis, keepdims=True)) ** 2).sum(axis=axis, keepdims=keepdims)
        return total / (MPInt(self.size // np.size(total)) - ddof)

    def std(self, *args: Any, **options: Any) -> Any:
        return apply_ufunc(np.sqrt, "__call__", self.var(*args, **options))

    def round(self, decimals: int = 0, out: None = None) -> Any:  # type: ignore[override]
        scale = to_real(10) ** decimals
        return np.rint(self * scale) / scale if self.dtype == object or decimals < 0 else self


def promote(value: Any, *, view: bool = False) -> Any:
    """``value`` with its numbers in high precision, and its arrays tracked.

    With ``view``, an array is taken to hold such numbers already, and goes on sharing its memory.
    """
    if isinstance(value, bool | MPInt):
        return value
    if isinstance(value, int | np.integer):
        return MPInt(value)
    if isinstance(value, float | np.floating | mpmath.mpf):
        return to_real(value)
    if type(value) is np.ndarray and value.dtype.kind in "fOiub":
        if value.dtype.kind == "f" or (value.dtype == object and not view and not _is_precise(value)):
            value = _promoted_entries(value)
        return value.view(MPArray) if np.ndim(value) else promote(np.asarray(value).item())
    return type(value)(map(promote, value)) if type(value) in (tuple, list) else value


def _is_precise(array: Any) -> bool:
    return all(isinstance(entry, MPReal) for entry in array.flat)


def to_mp_array(value: Any) -> Any:
    """A number, a sequence or an array, as a `MPArray` array."""
    if isinstance(value, MPArray):
        return value
    array = np.asarray(value)
    if array.dtype.kind in "fu" and not isinstance(value, np.ndarray):  # NumPy rounds ints beyond int64.
        array = np.asarray(value, dtype=object)
    if array.dtype.kind in "fO":
        array = np.asarray(to_reals(array), dtype=object)
    return array.view(MPArray)
