"""`Symbol`, which a traced function gets in place of a float or an array of floats, and NumPy's overloads.

A symbol holds an array of `TracedNumber` objects, but is not itself an array. It has only the operations that
are defined here, so NumPy's rules for arrays of objects, which differ from those for floats, never apply to a
user's code.

Every finite float is a symbol, even a constant, so no arithmetic is done in float64. Where Python or NumPy
would make a float of integers, `ConstantArray`, `call_library` or the module `plain_operands` makes a symbol.

A comparison is decided on the current path and returns ordinary booleans. So arithmetic on booleans, masks
and integers is done by Python and NumPy themselves, with all their conventions. The one integer that can be
symbolic is Python's, which ``math.floor`` returns. It is refused wherever NumPy would keep it as an integer.
"""

import functools
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from typing import Any, Literal, NoReturn, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import expressions as ex
from .constant_calls import call_on_constants, holds_floats
from .operations import (
    COMPARISONS,
    INTEGER_OPERATIONS,
    OPERATIONS,
    TracedNumber,
    check_size_of_array,
    trace_comparison,
    trace_operation,
)
from .paths import TracingError, current_path

SymbolKind: TypeAlias = Literal["int", "float", "float64", "array"]
"""The type that the function would hold if it ran on numbers: Python's int or float, NumPy's float, or an
array of floats. A power of integers has the kind "int", although it is a float if the exponent is negative.
"""

TracedEntries: TypeAlias = NDArray[Any]
"""An array of `TracedNumber` objects."""

_SUM_TOLERANCE = Fraction(1, 10**6)  # `kl` and its relatives raise if a sum is further than this from 1.
_MAY_NOT_BE_DISTRIBUTION = "the argument of a divergence or an entropy may not be a distribution"
_STORED_IN_INTEGERS = "it stores a float in an array of integers. Build the array from a list instead"
_INTEGER_IN_NUMPY = "it passes NumPy an integer that depends on a variable. Convert it with float() first"

_convert_entries = np.frompyfunc(TracedNumber.convert, 1, 1)


def _operator(name: str, *, reflected: bool = False) -> Callable[..., Any]:
    """Return the operator method that applies the ufunc of this name."""

    def method(self: "Symbol", *others: object) -> object:
        if self._kind != "array" and any(isinstance(other, str | None) for other in others):
            return NotImplemented  # As for a float, `c == "auto"` is then False.
        # Python's float and NumPy's treat a list differently, so neither is imitated.
        if self._kind != "array" and any(isinstance(other, list | tuple) for other in others):
            raise TracingError("it combines a number with a list")
        operands = (*others, self) if reflected else (self, *others)
        return trace_ufunc(name, *operands, in_numpy=any(map(_is_numpy_value, operands)))

    return method


def _in_place_operator(name: str) -> Callable[..., "Symbol"]:
    """Return an operator such as ``+=``, which changes an array but makes a new float."""

    def method(self: "Symbol", other: object) -> "Symbol":
        result = _operator(name)(self, other)
        if self._kind != "array":
            return result
        self[...] = result
        return self

    return method


def _rounding(name: str) -> Callable[["Symbol"], "int | Symbol"]:
    """Return a method such as ``__floor__``. It gives a plain ``int`` if the result is known."""

    def method(self: "Symbol") -> "int | Symbol":
        result = trace_ufunc(name, self, in_numpy=False)._entries.item()
        value = ex.constant_value(result.expression)
        return Symbol(result, "int") if value is None else int(value)

    return method


def _refusing_method(reason: str) -> Callable[..., NoReturn]:
    def method(*args: object, **options: object) -> NoReturn:
        raise TracingError(reason)

    return method


class Symbol:
    """A number, or an array of floats. It may depend on the variables, or be a constant.

    Invariant: each operation either acts as it would on a value of the type ``kind``, or raises a
    `TracingError`. In particular, two symbols share their entries exactly when two arrays would share memory.

    Args:
        entries: One `TracedNumber`, or an array of them, which is not copied.
        kind: The type that it stands for.
    """

    def __init__(self, entries: TracedNumber | TracedEntries, kind: SymbolKind) -> None:
        self._entries = entries if isinstance(entries, np.ndarray) else np.array(entries, object)
        self._kind = kind

    __add__, __radd__ = _operator("add"), _operator("add", reflected=True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", reflected=True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", reflected=True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", reflected=True)
    __pow__, __rpow__ = _operator("power"), _operator("power", reflected=True)
    __neg__, __pos__, __abs__ = _operator("negative"), _operator("positive"), _operator("absolute")
    __lt__, __le__ = _operator("less"), _operator("less_equal")
    __gt__, __ge__ = _operator("greater"), _operator("greater_equal")
    __eq__, __ne__ = _operator("equal"), _operator("not_equal")
    __iadd__, __isub__ = _in_place_operator("add"), _in_place_operator("subtract")
    __imul__, __itruediv__ = _in_place_operator("multiply"), _in_place_operator("divide")
    __ipow__ = _in_place_operator("power")

    __floordiv__, __rfloordiv__ = _operator("floor_divide"), _operator("floor_divide", reflected=True)
    __mod__, __rmod__ = _operator("remainder"), _operator("remainder", reflected=True)
    __ifloordiv__, __imod__ = _in_place_operator("floor_divide"), _in_place_operator("remainder")
    __floor__, __ceil__, __trunc__ = _rounding("floor"), _rounding("ceil"), _rounding("trunc")

    __float__ = __int__ = __index__ = _refusing_method("it converts a number to a Python float or int")
    __array__ = _refusing_method("it passes a float to a method of an array, or uses it as an index")
    __imatmul__ = _refusing_method("it uses @= on an array")

    def _constant(self, refusal: str) -> TracedNumber:
        """Return the one entry of a constant, or raise a `TracingError` with this message."""
        if self._kind == "array" or not is_constant(self):
            raise TracingError(refusal)
        return self._entries.item()

    def __round__(self, digits: int | None = None) -> "int | Symbol":
        low, high = (round(end, digits) for end in self._constant("it rounds a variable").bounds())
        if low != high:
            raise TracingError("it rounds a constant that is too close to a tie")
        return int(low) if digits is None else Symbol(TracedNumber.convert(low), self._kind)

    def __hash__(self) -> int:
        refusal = "it uses a variable, or a constant that is not rational, as a key of a dict or a set"
        value = ex.constant_value(self._constant(refusal).expression)
        if value is None:
            raise TracingError(refusal)
        return hash(value)

    def __format__(self, specification: str) -> str:
        return format(self._constant("it turns a variable or an array into text").estimate(), specification)

    def __repr__(self) -> str:
        return format(self)

    def __contains__(self, item: object) -> bool:
        if self._kind != "array":
            raise TypeError("a float has no entries")
        return bool(np.any(self == item))

    def __matmul__(self, other: object) -> "Symbol":
        return ARRAY_FUNCTIONS["matmul"](self, other)

    def __rmatmul__(self, other: object) -> "Symbol":
        return ARRAY_FUNCTIONS["matmul"](other, self)

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __len__(self) -> int:
        return len(self._entries)

    def __iter__(self) -> Iterator["Symbol"]:
        return (self[i] for i in range(len(self)))

    def __getitem__(self, index: Any) -> "Symbol":
        if not _is_numpy_value(self):
            raise TypeError("a float has no entries")
        return _to_symbol(self._entries[index])

    def __setitem__(self, index: Any, value: object) -> None:
        if self._kind != "array":
            raise TypeError("a float has no entries")
        self._entries[index] = float_entries(value)[()]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # NumPy probes for optional methods, and expects this error.
            raise AttributeError(name)
        if _is_numpy_value(self) and name in _PROPERTIES:
            return _PROPERTIES[name](self)
        if _is_numpy_value(self) and name in _METHODS:
            return functools.partial(_METHODS[name], self)
        if _is_numpy_value(self) and name in _METHODS_LIKE_FUNCTIONS:
            return functools.partial(_call_numpy, name, self)
        if self._kind in ("float", "float64") and name == "is_integer":
            return lambda: bool(self == math.floor(self))
        raise TracingError(f"it uses .{name} of a float or an array")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: object, **options: object) -> object:
        """Trace an operator whose left operand is one of NumPy's numbers or arrays."""
        return _trace_numpy_operator(ufunc, method, operands, options)

    def _claim_function_(self, name: str, arguments: tuple[object, ...]) -> "Symbol":
        """Trace a function such as `verification.kl`, which calls this method of any argument that has it."""
        if name not in _CLAIM_FUNCTIONS:
            raise TracingError(f"it calls {name}")
        return _CLAIM_FUNCTIONS[name](*(_to_symbol(traced_entries(argument)) for argument in arguments))


class ConstantArray(np.ndarray[Any, Any]):
    """An array of integers or booleans in a traced function. A step that makes floats gives a symbol."""

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: object, **options: object) -> object:
        if has_symbol(operands):
            return _trace_numpy_operator(ufunc, method, operands, options)
        for name in options.keys() & {"out", "where"}:
            options[name] = _to_plain_array(options[name])
        result = getattr(ufunc, method)(*map(_to_plain_array, operands), **options)
        if holds_floats(result) and method == "__call__":
            return _trace_numpy_operator(ufunc, method, operands, options)
        return wrap_result(result)

    def mean(self, *args: object, **options: object) -> Any:
        return _call_numpy("mean", self, *args, **options)

    def var(self, *args: object, **options: object) -> Any:
        return _call_numpy("var", self, *args, **options)

    def std(self, *args: object, **options: object) -> Any:
        return _call_numpy("std", self, *args, **options)

    def clip(self, *args: object, **options: object) -> Any:
        return _call_numpy("clip", self, *args, **options)

    def astype(self, dtype: DTypeLike) -> Any:  # type: ignore[override]
        return _call_numpy("array", self, dtype)

    def __setitem__(self, index: Any, value: Any) -> None:
        if has_symbol(value):
            raise TracingError(_STORED_IN_INTEGERS)
        super().__setitem__(index, value)

    def dot(self, other: Any) -> object:  # type: ignore[override]
        return ARRAY_FUNCTIONS["dot"](self, other) if has_symbol(other) else super().dot(other)


# Conversions.


def has_symbol(value: object) -> bool:
    """Return whether a value is a symbol, or is a nested list or tuple that contains one."""
    return any(True for _ in _symbols_in(value))


def _symbols_in(value: object) -> Iterator[Symbol]:
    if isinstance(value, Symbol):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _symbols_in(item)


def is_constant(value: object) -> bool:
    """Return whether no symbol in a value, or in nested lists or tuples, depends on a variable."""
    return all(
        entry.expression.is_constant for symbol in _symbols_in(value) for entry in symbol._entries.flat
    )


def float_entries(value: object) -> TracedEntries:
    """Convert a symbol, a number, an array or nested lists to floats. A symbol's entries are not copied."""
    if isinstance(value, Symbol):
        return value._entries
    return np.asarray(_convert_entries(_mixed_entries(value)), object)


def traced_entries(value: object) -> TracedEntries:
    """Return the `float_entries` of an argument of NumPy's, which would not convert a symbolic integer."""
    if any(symbol._kind == "int" for symbol in _symbols_in(value)):
        raise TracingError(_INTEGER_IN_NUMPY)
    return float_entries(value)


def wrap_result(value: object) -> Any:
    """Return what NumPy computed, with a symbol for floats and a `ConstantArray` for any other array."""
    if type(value) is tuple:
        return tuple(map(wrap_result, value))
    if isinstance(value, np.ndarray):
        return Symbol(float_entries(value), "array") if holds_floats(value) else value.view(ConstantArray)
    return Symbol(float_entries(value), "float64") if holds_floats(value) else value


def _to_plain_array(value: object) -> object:
    if isinstance(value, tuple):
        return tuple(map(_to_plain_array, value))
    return np.asarray(value) if isinstance(value, ConstantArray) else value


def _mixed_entries(value: object) -> NDArray[np.object_]:
    """Return the entries of a value, each either a `TracedNumber` or one of Python's numbers."""
    if isinstance(value, Symbol):
        return value._entries
    if isinstance(value, list | tuple) and value:
        return np.stack([_mixed_entries(item) for item in value])
    array = np.asarray(value)
    if array.dtype.kind not in "biuO" and array.dtype != float:
        raise TracingError(f"it computes with the type {array.dtype}")
    check_size_of_array(array)
    return array.astype(object)


def _to_symbol(result: object) -> Symbol:
    """Wrap what NumPy returned for traced entries. Some may be plain numbers, as after `triu`."""
    if not isinstance(result, np.ndarray):
        return Symbol(TracedNumber.convert(result), "float64")
    if all(isinstance(entry, TracedNumber) for entry in result.flat):
        return Symbol(result, "array")
    return Symbol(_convert_entries(result), "array")


def _is_numpy_value(value: object) -> bool:
    if isinstance(value, Symbol):
        return value._kind in ("float64", "array")
    return isinstance(value, np.ndarray | np.generic)


def _holds_only_integers(operands: Sequence[object]) -> bool:
    return not holds_floats(operands) and all(symbol._kind == "int" for symbol in _symbols_in(operands))


# Calls of library functions.


def call_library(
    function: Callable[..., object],
    overload: Callable[..., object] | None,
    args: Sequence[object],
    options: dict[str, object],
    *,
    in_numpy: bool = True,
) -> Any:
    """Call a pure function of a library, so that nothing is rounded.

    The function itself is used if it takes and returns no floats. Otherwise its overload is. If there is
    none, or it refuses the arguments, then they must be constants, and `call_on_constants` gives the result.

    Args:
        function: The original.
        overload: Its version for symbols, or None.
        args: The positional arguments.
        options: The keyword arguments.
        in_numpy: False for a function of ``math``, which returns Python's float.
    """
    arguments = [*args, *options.values()]
    if not has_symbol(arguments):
        with np.errstate(all="ignore"):
            result = function(*map(_to_plain_array, args), **options)
        if not holds_floats(result):
            return wrap_result(result)
    if overload is not None:
        try:
            return wrap_result(overload(*args, **options))
        except (TracingError, TypeError):
            if not is_constant(arguments):
                raise
    if not is_constant(arguments):
        raise TracingError(f"it calls {function.__name__} on a variable")

    def wrap(result: object) -> object:
        if isinstance(result, tuple):
            return tuple(map(wrap, result))
        if isinstance(result, TracedNumber):
            return Symbol(result, "float64" if in_numpy else "float")
        is_traced = isinstance(result, np.ndarray) and result.dtype == object
        return _to_symbol(result) if is_traced else wrap_result(result)

    named = {name: _unwrap(option) for name, option in options.items()}
    return wrap(call_on_constants(function, _unwrap(args), named))


def _unwrap(value: Any) -> Any:
    """Return an argument with the entries of each symbol in its place."""
    if isinstance(value, list | tuple):
        items = list(map(_unwrap, value))
        return items if isinstance(value, list) else tuple(items)
    if isinstance(value, Symbol):
        return value._entries if value._kind == "array" else traced_entries(value).item()
    return _to_plain_array(value)


def _call_numpy(name: str, *args: object, **options: object) -> Any:
    """Call NumPy's function of this name, which does the same as the method of an array."""
    return call_library(getattr(np, name), ARRAY_FUNCTIONS.get(name), args, options)


# Ufuncs.


def trace_ufunc(name: str, *operands: object, in_numpy: bool = True) -> Any:
    """Apply the ufunc of this name, entry by entry. A comparison gives booleans, and any other a symbol.

    Args:
        name: A key of `OPERATIONS` or `COMPARISONS`.
        operands: Symbols, numbers, arrays or nested lists.
        in_numpy: False for an operation of plain Python or ``math``, which takes only single numbers.
    """
    arrays = [_mixed_entries(operand) for operand in operands]
    if not in_numpy and any(array.ndim for array in arrays):
        raise TypeError(f"{name} takes numbers, not arrays")
    if name in COMPARISONS:
        compare = np.frompyfunc(functools.partial(trace_comparison, name), 2, 1)
        outcomes = np.asarray(compare(*arrays), bool)
        return wrap_result(outcomes[()]) if in_numpy else bool(outcomes)
    if name not in OPERATIONS:
        raise TracingError(f"it calls {name}")
    is_integer = name in INTEGER_OPERATIONS and has_symbol(operands) and _holds_only_integers(operands)
    if is_integer and in_numpy:
        raise TracingError(_INTEGER_IN_NUMPY)
    operation = np.frompyfunc(functools.partial(trace_operation, name, in_numpy=in_numpy), len(arrays), 1)
    result = operation(*arrays)
    return _to_symbol(result) if in_numpy else Symbol(result, "int" if is_integer else "float")


def _trace_numpy_operator(
    ufunc: np.ufunc, method: str, operands: Sequence[object], options: dict[str, object]
) -> object:
    if method != "__call__" or options:  # An operator such as += passes the option `out`.
        raise TracingError(_STORED_IN_INTEGERS)
    if ufunc is np.matmul:
        return ARRAY_FUNCTIONS["matmul"](*operands)
    return trace_ufunc(ufunc.__name__, *operands)


# Overloads of NumPy's array functions. Each has the parameter names of the original.

_SHAPE_OPTIONS = {"axis", "keepdims", "shape", "shift", "k", "n"}  # These do not affect the arithmetic.


def _run_on_entries(function: Callable[..., object], n_arrays: int = 1) -> Callable[..., Symbol]:
    """Overload a function that only moves, adds, multiplies or sorts the entries of its first arguments.

    NumPy's own code then runs on the traced entries. One more argument, such as an axis, may be positional.
    """

    def overload(*args: object, dtype: DTypeLike | None = None, **options: object) -> Symbol:
        _check_dtype(dtype)
        arrays, rest = args[:n_arrays], args[n_arrays:]
        if len(rest) > 1 or has_symbol([*rest, *options.values()]) or not options.keys() <= _SHAPE_OPTIONS:
            raise TracingError(f"it calls {function.__name__} with options")
        return _to_symbol(function(*map(traced_entries, arrays), *rest, **options))

    return overload


def _run_on_list_of_arrays(function: Callable[..., object]) -> Callable[..., Symbol]:
    """Overload a function that joins a list of arrays."""

    def overload(parts: Sequence[object], *args: object, **options: object) -> Symbol:
        return _to_symbol(function([traced_entries(part) for part in parts], *args, **options))

    return overload


def _extreme_of_entries(name: str) -> Callable[..., Symbol]:
    """Overload ``max`` or ``min`` of an array, as one expression and with no forks."""
    ufunc = np.frompyfunc(functools.partial(trace_operation, name), 2, 1, identity=None)

    def overload(a: object, axis: int | None = None, *, keepdims: bool = False) -> Symbol:
        return _to_symbol(ufunc.reduce(traced_entries(a), axis=axis, keepdims=keepdims))

    return overload


_sum, _max, _min = _run_on_entries(np.sum), _extreme_of_entries("maximum"), _extreme_of_entries("minimum")


def _check_dtype(dtype: DTypeLike | None) -> None:
    if dtype is not None and np.dtype(dtype) != float:
        raise TracingError(f"it converts a variable to {np.dtype(dtype)}")


def _asarray(a: object, dtype: DTypeLike | None = None) -> Symbol:
    """Share the entries of an array, but copy that of a float, which must not change with the result."""
    _check_dtype(dtype)
    is_array = isinstance(a, Symbol) and a._kind == "array"
    return Symbol(traced_entries(a) if is_array else traced_entries(a).copy(), "array")


def _array(a: object, dtype: DTypeLike | None = None) -> Symbol:
    return Symbol(_asarray(a, dtype)._entries.copy(order="K"), "array")


def _copy(a: Symbol) -> Symbol:
    return Symbol(_array(a)._entries, a._kind)


def _astype(a: Symbol, dtype: DTypeLike) -> object:
    return _copy(a) if np.dtype(dtype) == float else _call_numpy("array", a, dtype)[()]


def _sort_in_place(a: Symbol, axis: int = -1) -> None:
    a[...] = ARRAY_FUNCTIONS["sort"](a, axis)


def _on_truth_values(function: Callable[..., object]) -> Callable[..., object]:
    """Overload a function that asks only which entries are not 0."""

    def overload(a: object, axis: int | None = None) -> object:
        mask = np.asarray(trace_ufunc("not_equal", a, 0))
        return function(mask) if axis is None else function(mask, axis=axis)

    return overload


def _argsort(a: object, axis: int | None = -1, kind: Any = None) -> object:
    """Sort the ranks of the entries as floats, so that equal entries come in the order that NumPy gives."""
    entries = traced_entries(a)
    ranks = np.searchsorted(np.sort(entries, axis=None), entries)
    return np.argsort(ranks.astype(float), axis, kind)


def _full_like(a: object, fill_value: object) -> Symbol:
    if not has_symbol(a):  # An array of integers would truncate the value.
        _check_dtype(np.asarray(a).dtype)
    return _to_symbol(np.broadcast_to(traced_entries(fill_value), traced_entries(a).shape).copy())


def _where(condition: object, a: object, b: object) -> object:
    mask = trace_ufunc("not_equal", condition, 0) if has_symbol(condition) else np.asarray(condition)
    if not has_symbol([a, b]):  # Integers and booleans keep their own dtype.
        return np.where(mask, np.asarray(a), np.asarray(b))
    return _to_symbol(np.where(mask, traced_entries(a), traced_entries(b)))


def _clip(
    a: object, a_min: object = None, a_max: object = None, *, min: object = None, max: object = None
) -> Symbol:
    low = min if a_min is None else a_min
    high = max if a_max is None else a_max
    raised = trace_ufunc("positive", a) if low is None else trace_ufunc("maximum", a, low)
    return raised if high is None else trace_ufunc("minimum", raised, high)


def _mean(a: object, axis: int | None = None, *, keepdims: bool = False) -> Symbol:
    total = _sum(a, axis=axis, keepdims=keepdims)
    return total / (traced_entries(a).size // total.size)


def _average(a: object, *, weights: object = None) -> Symbol:
    if weights is None:
        return _mean(a)
    if traced_entries(a).shape != traced_entries(weights).shape:
        raise TypeError("the weights must have the shape of the array")
    return _sum(trace_ufunc("multiply", a, weights)) / _sum(weights)


def _var(a: object, axis: int | None = None) -> Symbol:
    deviations = trace_ufunc("subtract", a, _mean(a, axis, keepdims=True))
    return _mean(deviations**2, axis)


def _norm(x: object, ord: float | None = None) -> Symbol:
    sizes = trace_ufunc("absolute", x)
    if sizes.ndim != 1 or ord not in (None, 1, 2, np.inf):
        raise TracingError("it takes a norm other than the 1-, 2- or ∞-norm of a vector")
    if ord == np.inf:
        return _max(sizes)
    return _sum(sizes) if ord == 1 else trace_ufunc("sqrt", _sum(sizes**2))


def _linspace(start: object, stop: object, num: int = 50, endpoint: bool = True) -> Symbol:
    if traced_entries(start).ndim or traced_entries(stop).ndim:
        raise TracingError("it calls linspace on arrays")
    steps = trace_ufunc("divide", np.arange(operator.index(num)), max(num - 1 if endpoint else num, 1))
    return start + trace_ufunc("subtract", stop, start) * steps


def _arange(start: object, stop: object = None, step: object = 1, dtype: DTypeLike | None = None) -> Symbol:
    _check_dtype(dtype)
    if stop is None:
        start, stop = 0, start
    length = math.ceil(trace_ufunc("subtract", stop, start) / step)
    return start + trace_ufunc("multiply", np.arange(operator.index(length)), step)


def _polyval(p: Sequence[object], x: object) -> object:
    total: object = 0
    for coefficient in p:
        total = trace_ufunc("add", trace_ufunc("multiply", total, x), coefficient)
    return total


_OF_ONE_ARRAY = """
    sum prod cumsum cumprod diff sort trace diag triu tril reshape ravel transpose squeeze expand_dims flip
    roll take tile repeat
"""
_OF_TWO_ARRAYS = "dot matmul inner outer append"
_OF_TRUTH_VALUES = "any all count_nonzero flatnonzero nonzero"
_OF_A_LIST = "stack concatenate hstack vstack"

ARRAY_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: _run_on_entries(getattr(np, name)) for name in _OF_ONE_ARRAY.split()},
    **{name: _run_on_entries(getattr(np, name), n_arrays=2) for name in _OF_TWO_ARRAYS.split()},
    **{name: _run_on_list_of_arrays(getattr(np, name)) for name in _OF_A_LIST.split()},
    "einsum": lambda subscripts, *arrays: _to_symbol(
        np.einsum(str(subscripts), *map(traced_entries, arrays))
    ),
    "full": lambda shape, fill_value: _full_like(np.zeros(shape), fill_value),
    **{name: _on_truth_values(getattr(np, name)) for name in _OF_TRUTH_VALUES.split()},
    **{name: getattr(np, name) for name in ("zeros", "ones", "eye")},  # These never round.
    "linspace": _linspace,
    "arange": _arange,
    "argsort": _argsort,
    "polyval": _polyval,
    "average": _average,
    "array": _array,
    "copy": _array,
    "asarray": _asarray,
    "atleast_1d": lambda a: _to_symbol(np.atleast_1d(_asarray(a)._entries)),
    "full_like": _full_like,
    "zeros_like": lambda a: _full_like(a, 0),
    "ones_like": lambda a: _full_like(a, 1),
    "where": _where,
    "clip": _clip,
    "max": _max,
    "amax": _max,
    "min": _min,
    "amin": _min,
    "ptp": lambda a, axis=None: _max(a, axis) - _min(a, axis),
    "mean": _mean,
    "var": _var,
    "std": lambda a, axis=None: trace_ufunc("sqrt", _var(a, axis)),
    "norm": _norm,
    "argmax": lambda a, axis=None: np.argmax(traced_entries(a), axis),
    "argmin": lambda a, axis=None: np.argmin(traced_entries(a), axis),
    "ndim": lambda a: traced_entries(a).ndim,
    "shape": lambda a: traced_entries(a).shape,
    "size": lambda a: traced_entries(a).size,
}
"""The overload of NumPy's function of each name. It is called only if floats go in or come out."""

_PROPERTIES = {name: ARRAY_FUNCTIONS[name] for name in ("ndim", "shape", "size")}
_PROPERTIES |= {"T": ARRAY_FUNCTIONS["transpose"], "real": lambda a: a, "dtype": lambda a: np.dtype(float)}
_METHODS_LIKE_FUNCTIONS = {
    *("sum", "prod", "cumsum", "cumprod", "dot", "trace", "mean", "var", "std", "clip", "round"),
    *("max", "min", "argmax", "argmin", "argsort", "any", "all", "nonzero"),
    *("ravel", "squeeze", "take", "repeat"),
}
_METHODS: dict[str, Callable[..., object]] = {
    "transpose": lambda a, *axes: _to_symbol(a._entries.transpose(*axes)),
    "diagonal": lambda a, offset=0: _to_symbol(a._entries.diagonal(offset)),
    "sort": _sort_in_place,
    "fill": lambda a, value: a.__setitem__(..., value),
    "reshape": lambda a, *shape: _to_symbol(a._entries.reshape(*shape)),
    "flatten": lambda a: _to_symbol(a._entries.flatten()),
    "copy": _copy,
    "astype": _astype,
    "item": lambda a: Symbol(a._entries.item(), "float"),
    "tolist": lambda a: [row.tolist() for row in a] if a.ndim else a.item(),
}


# Overloads of the functions that `verification` offers for writing claims. P and Q are distributions along
# the last axis, and f is a function on the same points.


def _sum_over_points(term: Callable[..., Symbol]) -> Callable[..., Symbol]:
    """Overload a divergence or an entropy that is the sum of a term over the points.

    The original defines its own value at 0/0, and is NaN only if an argument is. So the checks of the steps
    inside the term are dropped, and the result keeps only those of the arguments.
    """

    def overload(*arguments: Symbol) -> Symbol:
        distributions = _require_distributions(*arguments)
        masses = [mass for distribution in distributions for mass in distribution._entries.flat]
        totals = term(*distributions).sum(axis=-1)._entries

        def as_one_step(total: TracedNumber) -> TracedNumber:
            return TracedNumber.from_operands(total.expression, masses)

        return _to_symbol(np.frompyfunc(as_one_step, 1, 1)(totals))

    return overload


def _require_distributions(*arguments: Symbol) -> list[Symbol]:
    """Return the arguments, with the obligation that they are distributions. The original raises if not.

    If any argument is a single number, all of them are the means of Bernoulli distributions.
    """
    distributions = list(arguments)
    if not all(argument.ndim for argument in arguments):
        distributions = [ARRAY_FUNCTIONS["stack"]([mean, 1 - mean], axis=-1) for mean in arguments]
    _check_same_length(*distributions)
    path = current_path.get()
    for distribution in distributions:
        for mass in distribution._entries.flat:
            path.require_nonnegative(mass.expression, _MAY_NOT_BE_DISTRIBUTION)
        for deviation in (distribution.sum(axis=-1) - 1)._entries.flat:
            for error in (deviation.expression, ex.negate(deviation.expression)):
                path.require_nonnegative(
                    ex.subtract(ex.constant(_SUM_TOLERANCE), error), _MAY_NOT_BE_DISTRIBUTION
                )
    return distributions


def _check_same_length(*vectors: Symbol) -> None:
    if len({vector.shape[-1:] for vector in vectors}) > 1:
        raise ValueError("the vectors must have the same length")


def _expectation(P: Symbol, f: Symbol) -> Symbol:
    _check_same_length(P, f)
    return (P * f).sum(axis=-1)


def _variance(P: Symbol, f: Symbol) -> Symbol:
    _check_same_length(P, f)
    totals = P.sum(axis=-1)._entries.flat
    if all(ex.drop_cancelled_terms(total.expression) is ex.ONE for total in totals):
        # The sum of P(x) P(y) (f(x) − f(y))² over x < y has no negative term, so its enclosure has none.
        differences = f[..., :, None] - f[..., None, :]
        terms = P[..., :, None] * P[..., None, :] * differences**2
        return ARRAY_FUNCTIONS["triu"](terms, 1).sum(axis=(-2, -1))
    if P.ndim > 1 or f.ndim > 1:
        raise TracingError("it takes variances under several vectors that may not sum to 1")
    # The original shifts f by its value at the mode, which changes the result unless P sums to 1.
    shifted = f - f[P.argmax()]
    return _expectation(P, (shifted - _expectation(P, shifted)) ** 2)


def _span(f: Symbol) -> Symbol:
    if f.ndim > 1:
        raise TracingError("it takes the span of a matrix")
    return f.max() - f.min()


_squared_hellinger = _sum_over_points(lambda P, Q: (trace_ufunc("sqrt", P) - trace_ufunc("sqrt", Q)) ** 2 / 2)

_CLAIM_FUNCTIONS: dict[str, Callable[..., Symbol]] = {
    "sqrt": functools.partial(trace_ufunc, "sqrt"),
    "log": functools.partial(trace_ufunc, "log"),
    "exp": functools.partial(trace_ufunc, "exp"),
    "span": _span,
    "mean": _expectation,
    "variance": _variance,
    "kl": _sum_over_points(functools.partial(trace_ufunc, "kl_div")),
    "total_variation": _sum_over_points(lambda P, Q: abs(P - Q) / 2),
    "chi_square": _sum_over_points(lambda P, Q: (P - Q) ** 2 / Q),
    "entropy": _sum_over_points(functools.partial(trace_ufunc, "entr")),
    "hellinger": lambda P, Q: trace_ufunc("sqrt", _squared_hellinger(P, Q)),
}
