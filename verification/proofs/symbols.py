"""`Symbol`: what a traced function gets in place of a float or an array of floats.

It has only the operations that are listed here, so NumPy's rules for arrays of objects never apply to a
user's code. Nothing but a float64 is ever symbolic. A comparison splits the run in two and returns an
ordinary boolean, so arithmetic on booleans, masks and integers is done by Python and NumPy themselves.
"""

import functools
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import Any, Literal, NoReturn, TypeAlias

import numpy as np

from ..core.inputs import Array
from . import nodes as n
from .branches import CannotFollowError, current_branch
from .values import COMPARISONS, OPERATIONS, Value, compare, step

Form: TypeAlias = Literal["float", "float64", "array"]
"""The type that the function would hold: Python's float, NumPy's, or an array."""

_SUM_TOLERANCE = Fraction(1, 10**6)
_NO_DISTRIBUTION = "it may give a divergence or an entropy something that is no distribution there"
_STORED_IN_CONSTANTS = "it stores a variable in an array of constants. Build the array from a list instead"
_as_values = np.frompyfunc(Value.of, 1, 1)


def _operator(name: str, *, reflected: bool = False) -> Callable[..., Any]:
    def method(self: "Symbol", *others: object) -> Any:
        if self._form != "array" and any(isinstance(other, list | tuple) for other in others):
            raise CannotFollowError("it combines a number with a list")
        operands = (*others, self) if reflected else (self, *others)
        return apply(name, *operands, in_numpy=any(map(_is_numpy, operands)))

    return method


def _in_place(name: str) -> Callable[..., Any]:
    def method(self: "Symbol", other: object) -> Any:
        result = _operator(name)(self, other)
        if self._form != "array":
            return result
        self[...] = result
        return self

    return method


def _refusal(what: str) -> Callable[..., NoReturn]:
    def method(*arguments: object, **options: object) -> NoReturn:
        raise CannotFollowError(what)

    return method


class Symbol:
    """A float, or an array of floats, that depends on the variables."""

    def __init__(self, values: Any, form: Form) -> None:
        self._values = values if isinstance(values, np.ndarray) else np.array(values, object)
        self._form = form

    __add__, __radd__ = _operator("add"), _operator("add", reflected=True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", reflected=True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", reflected=True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", reflected=True)
    __pow__, __rpow__ = _operator("power"), _operator("power", reflected=True)
    __neg__, __pos__, __abs__ = _operator("negative"), _operator("positive"), _operator("absolute")
    __lt__, __le__ = _operator("less"), _operator("less_equal")
    __gt__, __ge__ = _operator("greater"), _operator("greater_equal")
    __eq__, __ne__ = _operator("equal"), _operator("not_equal")
    __iadd__, __isub__, __imul__ = _in_place("add"), _in_place("subtract"), _in_place("multiply")
    __itruediv__, __ipow__ = _in_place("divide"), _in_place("power")

    __float__ = __int__ = __index__ = __round__ = _refusal("it needs a variable as a plain number")
    __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = _refusal("it uses // or % on a variable")
    __array__ = _refusal("it passes a variable to a method of an array, or uses it as an index")
    __hash__ = _refusal("it looks a variable up in a dict or a set")
    __repr__ = __format__ = _refusal("it turns a variable into text")
    __contains__ = __imatmul__ = _refusal("it uses `in` or @= on an array")

    def __matmul__(self, other: object) -> Any:
        return ARRAY_FUNCTIONS["matmul"](self, other)

    def __rmatmul__(self, other: object) -> Any:
        return ARRAY_FUNCTIONS["matmul"](other, self)

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __len__(self) -> int:
        return len(self._values)

    def __iter__(self) -> Iterator["Symbol"]:
        return (self[place] for place in range(len(self)))

    def __getitem__(self, index: Any) -> "Symbol":
        if self._form == "float":
            raise TypeError("a float has no entries")
        return _wrapped(self._values[index])

    def __setitem__(self, index: Any, value: object) -> None:
        if self._form != "array":
            raise TypeError("a float has no entries")
        self._values[index] = values_of(value)[()]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # NumPy looks for optional methods.
            raise AttributeError(name)
        if self._form != "float" and name in _PROPERTIES:
            return _PROPERTIES[name](self)
        if self._form != "float" and name in _METHODS:
            return functools.partial(_METHODS[name], self)
        raise CannotFollowError(f"it uses .{name} of a variable")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: object, **options: object) -> Any:
        """Serves the operators of NumPy's own numbers and arrays."""
        return _numpy_operator(ufunc, method, operands, options)

    def _claim_function_(self, name: str, arguments: tuple[object, ...]) -> "Symbol":
        if name not in _WORDS:
            raise CannotFollowError(f"it calls {name}")
        return _WORDS[name](*(_wrapped(values_of(argument)) for argument in arguments))


class Constants(np.ndarray[Any, Any]):
    """An array of plain numbers, whose operators and ``dot`` also take a list of symbols."""

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        if has_symbol(operands):
            return _numpy_operator(ufunc, method, operands, options)
        for name in options.keys() & {"out", "where"}:
            options[name] = _as_plain(options[name])
        return as_constants(getattr(ufunc, method)(*_as_plain(operands), **options))

    def __setitem__(self, index: Any, value: Any) -> None:
        if has_symbol(value):
            raise CannotFollowError(_STORED_IN_CONSTANTS)
        super().__setitem__(index, value)

    def dot(self, other: Any) -> Any:  # type: ignore[override]
        return ARRAY_FUNCTIONS["dot"](self, other) if has_symbol(other) else super().dot(other)


def as_constants(value: Any) -> Any:
    return value.view(Constants) if type(value) is np.ndarray else value


def _as_plain(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_as_plain, value))
    return np.asarray(value) if isinstance(value, Constants) else value


def _numpy_operator(ufunc: np.ufunc, method: str, operands: tuple[Any, ...], options: dict[str, Any]) -> Any:
    if method != "__call__" or options:
        raise CannotFollowError(_STORED_IN_CONSTANTS)
    return ARRAY_FUNCTIONS["matmul"](*operands) if ufunc is np.matmul else apply(ufunc.__name__, *operands)


def has_symbol(value: object) -> bool:
    if isinstance(value, list | tuple):
        return any(map(has_symbol, value))
    return isinstance(value, Symbol)


def _is_numpy(value: object) -> bool:
    return value._form != "float" if isinstance(value, Symbol) else isinstance(value, np.ndarray | np.generic)


def _entries(value: object) -> Array:
    """A number, an array or nested lists, as an array of `Value`s and of Python's numbers."""
    if isinstance(value, Symbol):
        return value._values
    if isinstance(value, list | tuple) and value:
        return np.stack([_entries(item) for item in value])
    array = np.asarray(value)
    if array.dtype.kind not in "biuO" and array.dtype != float:
        raise CannotFollowError(f"it computes with the type {array.dtype}")
    return array.astype(object)


def values_of(value: object) -> Array:
    """A number, an array or nested lists, as an array of `Value`s. That of a symbol is not a copy."""
    return value._values if isinstance(value, Symbol) else np.asarray(_as_values(_entries(value)), object)


def _wrapped(result: Any) -> Symbol:
    """What NumPy returned for an array of `Value`s. It may have put plain zeros among them."""
    if not isinstance(result, np.ndarray):
        return Symbol(Value.of(result), "float64")
    if not all(isinstance(entry, Value) for entry in result.flat):
        result = _as_values(result)
    return Symbol(result, "array")


def apply(name: str, *operands: object, in_numpy: bool = True) -> Any:
    """The ufunc of that name, entry by entry. Outside NumPy, the operands must be single numbers."""
    arrays = [_entries(operand) for operand in operands]
    if not in_numpy and any(array.ndim for array in arrays):
        raise TypeError(f"{name} takes numbers, not arrays")
    if name in COMPARISONS:
        truths = np.asarray(np.frompyfunc(functools.partial(compare, name), 2, 1)(*arrays), bool)
        return as_constants(truths[()]) if in_numpy else bool(truths)
    if name not in OPERATIONS:
        raise CannotFollowError(f"it calls {name}")
    result = np.frompyfunc(functools.partial(step, name, in_numpy=in_numpy), len(arrays), 1)(*arrays)
    return _wrapped(result) if in_numpy else Symbol(result, "float")


def _check_dtype(dtype: Any) -> None:
    if dtype is not None and np.dtype(dtype) != float:
        raise CannotFollowError(f"it converts a variable to {np.dtype(dtype)}")


def _through_numpy(function: Callable[..., Any], arrays: int = 1) -> Callable[..., Symbol]:
    """For a function that only moves, adds, multiplies or sorts the entries of its first arguments."""

    def call(*arguments: Any, **options: Any) -> Symbol:
        _check_dtype(options.pop("dtype", None))
        settings = [*arguments[arrays:], *options.values()]
        if len(arguments) > arrays + 1 or has_symbol(settings) or not options.keys() <= _SETTINGS:
            raise CannotFollowError(f"it calls {function.__name__} with options")
        return _wrapped(function(*map(values_of, arguments[:arrays]), *arguments[arrays:], **options))

    return call


_SETTINGS = {"axis", "keepdims", "shape", "shift", "k", "n"}


def _joining(function: Callable[..., Any]) -> Callable[..., Symbol]:
    return lambda parts, *axis, **named: _wrapped(
        function([values_of(part) for part in parts], *axis, **named)
    )


def _reduction(name: str) -> Callable[..., Symbol]:
    each = np.frompyfunc(functools.partial(step, name), 2, 1, identity=None)
    return lambda a, axis=None, *, keepdims=False: _wrapped(
        each.reduce(values_of(a), axis=axis, keepdims=keepdims)
    )


def _asarray(a: object, dtype: Any = None) -> Symbol:
    _check_dtype(dtype)
    is_array = isinstance(a, Symbol) and a._form == "array"
    return Symbol(values_of(a) if is_array else values_of(a).copy(), "array")


def _array(a: object, dtype: Any = None) -> Symbol:
    return Symbol(_asarray(a, dtype)._values.copy(order="K"), "array")


def _copy(a: Symbol, dtype: Any = None) -> Symbol:
    return Symbol(_array(a, dtype)._values, a._form)


def _where(mask: Any, a: object, b: object) -> Any:
    if has_symbol(mask):
        mask = apply("not_equal", mask, 0)
    if not has_symbol([a, b]):
        return np.where(mask, np.asarray(a), np.asarray(b))
    return _wrapped(np.where(mask, values_of(a), values_of(b)))


def _clip(
    a: Any, a_min: object = None, a_max: object = None, *, min: object = None, max: object = None
) -> Any:
    low = min if a_min is None else a_min
    high = max if a_max is None else a_max
    raised = apply("positive", a) if low is None else apply("maximum", a, low)
    return raised if high is None else apply("minimum", raised, high)


def _mean(a: object, axis: int | None = None, *, keepdims: bool = False) -> Symbol:
    total = _sum(a, axis=axis, keepdims=keepdims)
    return total / (values_of(a).size // total.size)


def _average(a: object, *, weights: object = None) -> Symbol:
    if weights is None:
        return _mean(a)
    if values_of(a).shape != values_of(weights).shape:
        raise TypeError("the weights must have the shape of the array")
    return _sum(apply("multiply", a, weights)) / _sum(weights)


def _linspace(start: object, stop: object, num: int = 50) -> Any:
    if values_of(start).ndim or values_of(stop).ndim:
        raise CannotFollowError("it calls linspace on arrays")
    return start + apply("subtract", stop, start) * np.arange(num) / max(num - 1, 1)


def _polyval(p: Any, x: object) -> Any:
    total = 0
    for coefficient in p:
        total = apply("add", apply("multiply", total, x), coefficient)
    return total


def _var(a: object, axis: int | None = None) -> Symbol:
    return _mean(apply("subtract", a, _mean(a, axis, keepdims=True)) ** 2, axis)


def _norm(x: object, ord: float | None = None) -> Any:
    sizes = apply("absolute", x)
    if sizes.ndim != 1 or ord not in (None, 1, 2, np.inf):
        raise CannotFollowError("it takes a norm other than the 1-, 2- or ∞-norm of a vector")
    if ord == np.inf:
        return _max(sizes)
    return _sum(sizes) if ord == 1 else apply("sqrt", _sum(sizes**2))


def _full_like(a: object, fill_value: object) -> Symbol:
    if not has_symbol(a):
        _check_dtype(np.asarray(a).dtype)
    return _wrapped(np.broadcast_to(values_of(fill_value), values_of(a).shape).copy())


_sum, _max, _min = _through_numpy(np.sum), _reduction("maximum"), _reduction("minimum")

ARRAY_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{
        name: _through_numpy(getattr(np, name))
        for name in ("sum", "prod", "cumsum", "cumprod", "diff", "sort", "trace", "diag", "triu", "tril")
    },
    **{
        name: _through_numpy(getattr(np, name))
        for name in ("reshape", "ravel", "transpose", "squeeze", "expand_dims", "flip", "roll", "take")
    },
    **{name: _through_numpy(getattr(np, name), 2) for name in ("dot", "matmul", "inner", "outer", "append")},
    **{name: _joining(getattr(np, name)) for name in ("stack", "concatenate", "hstack", "vstack")},
    "tile": _through_numpy(np.tile),
    "repeat": _through_numpy(np.repeat),
    "einsum": lambda subscripts, *arrays: _wrapped(np.einsum(str(subscripts), *map(values_of, arrays))),
    "full": lambda shape, fill_value: _full_like(np.zeros(shape), fill_value),
    "linspace": _linspace,
    "polyval": _polyval,
    "average": _average,
    "array": _array,
    "copy": _array,
    "asarray": _asarray,
    "atleast_1d": lambda a: _wrapped(np.atleast_1d(_asarray(a)._values)),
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
    "std": lambda a, axis=None: apply("sqrt", _var(a, axis)),
    "norm": _norm,
    "argmax": lambda a, axis=None: np.argmax(values_of(a), axis),
    "argmin": lambda a, axis=None: np.argmin(values_of(a), axis),
    "ndim": lambda a: values_of(a).ndim,
    "shape": lambda a: values_of(a).shape,
    "size": lambda a: values_of(a).size,
}
"""What stands for NumPy's function of each name, if an argument holds a symbol."""

_PROPERTIES = {name: ARRAY_FUNCTIONS[name] for name in ("ndim", "shape", "size")}
_PROPERTIES["T"] = ARRAY_FUNCTIONS["transpose"]
_METHODS: dict[str, Callable[..., Any]] = {
    **{name: ARRAY_FUNCTIONS[name] for name in ("sum", "prod", "cumsum", "cumprod", "dot", "ravel", "clip")},
    **{name: ARRAY_FUNCTIONS[name] for name in ("max", "min", "argmax", "argmin", "mean", "var", "std")},
    "reshape": lambda a, *shape: _wrapped(a._values.reshape(*shape)),
    "flatten": lambda a: _wrapped(a._values.flatten()),
    "copy": _copy,
    "astype": _copy,
    "item": lambda a: Symbol(a._values.item(), "float"),
    "tolist": lambda a: [row.tolist() for row in a] if a.ndim else a.item(),
}


def _distributions(*given: Symbol) -> list[Symbol]:
    """Along the last axis. If any is one number, all are Bernoulli means."""
    laws = list(given)
    if not all(law.ndim for law in laws):
        laws = [ARRAY_FUNCTIONS["stack"]([mean, 1 - mean], axis=-1) for mean in laws]
    branch = current_branch.get()
    for law in _of_one_length(*laws):
        for mass in law._values.flat:
            branch.require(mass.formula, _NO_DISTRIBUTION)
        for excess in (law.sum(axis=-1) - 1)._values.flat:
            for error in (excess.formula, n.scaled(excess.formula, -1)):
                branch.require(n.subtract(n.constant(_SUM_TOLERANCE), error), _NO_DISTRIBUTION)
    return laws


def _of_one_length(*vectors: Symbol) -> tuple[Symbol, ...]:
    if len({vector.shape[-1:] for vector in vectors}) > 1:
        raise ValueError("expected vectors of one length")
    return vectors


def _summed(term: Callable[..., Symbol]) -> Callable[..., Symbol]:
    """The sum over the points, which has its own value at 0/0 and is NaN only if an argument is."""

    def call(*given: Symbol) -> Symbol:
        laws = _distributions(*given)
        masses = [mass for law in laws for mass in law._values.flat]
        sources = frozenset[n.Node]().union(*(mass.nan_sources for mass in masses))
        divisors = frozenset[n.Node]().union(*(mass.divisors for mass in masses))
        totals = term(*laws).sum(axis=-1)._values
        as_one_step = np.frompyfunc(lambda total: Value(total.formula, sources, True, divisors), 1, 1)
        return _wrapped(as_one_step(totals))

    return call


def _expectation(P: Symbol, f: Symbol) -> Symbol:
    _of_one_length(P, f)
    return (P * f).sum(axis=-1)


def _variance(P: Symbol, f: Symbol) -> Symbol:
    _of_one_length(P, f)
    if all(n.where_defined(total.formula) is n.ONE for total in P.sum(axis=-1)._values.flat):
        gaps = f[..., :, None] - f[..., None, :]  # In ½ Σ P(x) P(y) (f(x) − f(y))², nothing cancels.
        return ARRAY_FUNCTIONS["triu"](P[..., :, None] * P[..., None, :] * gaps**2, 1).sum(axis=(-2, -1))
    if P.ndim > 1 or f.ndim > 1:
        raise CannotFollowError("it takes variances under several vectors that may not sum to 1")
    shifted = f - f[P.argmax()]  # As `variance` does. The shift matters unless P sums to 1.
    return _expectation(P, (shifted - _expectation(P, shifted)) ** 2)


def _span(f: Symbol) -> Symbol:
    if f.ndim > 1:
        raise CannotFollowError("it takes the span of a matrix")
    return f.max() - f.min()


_WORDS: dict[str, Callable[..., Symbol]] = {
    "sqrt": lambda x: apply("sqrt", x),
    "log": lambda x: apply("log", x),
    "exp": lambda x: apply("exp", x),
    "span": _span,
    "mean": _expectation,
    "variance": _variance,
    "kl": _summed(lambda P, Q: apply("kl_div", P, Q)),
    "total_variation": _summed(lambda P, Q: abs(P - Q) / 2),
    "chi_square": _summed(lambda P, Q: (P - Q) ** 2 / Q),
    "entropy": _summed(lambda P: apply("entr", P)),
    "hellinger": lambda *laws: apply(
        "sqrt", _summed(lambda P, Q: (apply("sqrt", P) - apply("sqrt", Q)) ** 2 / 2)(*laws)
    ),
}
"""What stands for each of this package's own functions."""
