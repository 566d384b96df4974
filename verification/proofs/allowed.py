"""What a traced function may reach by name: the built-ins, library functions and data that are allowed.

The function is run as a copy in which every other name holds a `_Refused`. So it cannot ask for a type, draw
a random number, read a clock, or call a library function whose meaning on symbols is not known.
"""

import builtins
import collections
import functools
import inspect
import itertools
import math
import operator
import types
from collections.abc import Callable
from fractions import Fraction
from typing import Any, NoReturn

import numpy as np
from numba.extending import is_jitted

from ..arithmetic.rebinding import Rebinder, library_of
from ..claims.claim import Claim
from .branches import CannotFollowError
from .bytecode import objection
from .symbols import ARRAY_FUNCTIONS, Symbol, apply, as_constants, has_symbol, values_of

_BUILTINS = """
    abs all any bool dict enumerate filter int len list map max min next pow range reversed round set sorted
    str sum tuple zip ArithmeticError AssertionError Exception NotImplementedError RuntimeError TypeError
    ValueError ZeroDivisionError
"""
_ON_OPERATORS = (
    *(getattr(builtins, name) for name in _BUILTINS.split()),
    *(getattr(operator, name) for name in ("add", "sub", "mul", "truediv", "neg", "pow")),
    *(getattr(itertools, name) for name in ("accumulate", "chain", "combinations", "pairwise", "product")),
    functools.partial,
    functools.reduce,
    math.prod,
)
"""These touch their arguments only through operators, which a symbol either defines or refuses."""

_ON_CONSTANTS = """
    all allclose any arange argsort count_nonzero eye finfo flatnonzero geomspace isclose logspace ones
    round zeros
"""
_REDUCTIONS = {"add": "sum", "multiply": "prod", "maximum": "max", "minimum": "min"}
_MATH_NAMES = {"pow": "power", "atan": "arctan"}
_DISTRIBUTION_METHODS = ("pdf", "pmf", "cdf", "sf", "ppf", "isf", "logpdf", "logpmf", "logcdf", "logsf")
_IMMUTABLE = (types.NoneType, types.EllipsisType, bool, int, float, str, range, slice, Fraction)
_CachedFunction = type(functools.cache(abs))
_RECORD_MEMBERS = {*vars(collections.namedtuple("Record", "")), "__annotations__", "__orig_bases__"}
_RECORD_MEMBERS |= {"__firstlineno__", "__static_attributes__"}


class _Refused:
    """Stands for what is not allowed. A name that the function never uses does no harm."""

    def __init__(self, reason: str) -> None:
        self.__reason = reason

    def __call__(self, *arguments: object, **options: object) -> NoReturn:
        raise CannotFollowError(self.__reason)

    __getattr__ = __getitem__ = __iter__ = __bool__ = __eq__ = __hash__ = __repr__ = __call__


class _Attributes(_Refused):
    """A module or an object, whose attributes can be read, and which can be called if it has ``__call__``."""

    def __init__(self, read: Callable[[str], object], name: str) -> None:
        super().__init__(f"it uses {name} as a value")
        self.__read = read

    def __getattr__(self, name: str) -> Any:  # type: ignore[override]
        return self.__read(name)

    def __call__(self, *arguments: object, **options: object) -> Any:
        return self.__getattr__("__call__")(*arguments, **options)


class _Float:
    """Stands for ``float`` or ``np.float64``, also as a dtype."""

    dtype = np.dtype(float)

    def __init__(self, kind: type) -> None:
        self._kind = kind

    def __call__(self, value: Any = 0.0) -> Any:
        if not has_symbol(value):
            return self._kind(value)
        if values_of(value).ndim:
            raise CannotFollowError("it converts an array to a float")
        return Symbol(values_of(value).item(), "float" if self._kind is float else "float64")


class _Concatenation:
    """Stands for ``np.r_``."""

    def __getitem__(self, key: Any) -> Any:
        if not has_symbol(key):
            return as_constants(np.r_[key])
        parts = key if isinstance(key, tuple) else [key]
        return ARRAY_FUNCTIONS["concatenate"]([ARRAY_FUNCTIONS["atleast_1d"](part) for part in parts])


def _library_function(function: Callable[..., Any], on_symbols: Callable[..., Any] | None) -> Any:
    """For a function that has no state. On plain numbers it is called as it is."""

    def call(*arguments: Any, **options: Any) -> Any:
        if not has_symbol([*arguments, *options.values()]):
            return as_constants(function(*arguments, **options))
        if on_symbols is None:
            raise CannotFollowError(f"it calls {function.__name__} on a variable")
        return on_symbols(*arguments, **options)

    return call


def _ufunc(ufunc: np.ufunc) -> Any:
    def on_symbols(*operands: object, **options: object) -> Any:
        if options or len(operands) != ufunc.nin:
            raise CannotFollowError(f"it calls {ufunc.__name__} with options")
        return apply(ufunc.__name__, *operands)

    def on_constants(*operands: object, **options: Any) -> Any:
        if "where" in options and "out" not in options:
            raise CannotFollowError(f"it calls {ufunc.__name__} with `where`, which leaves entries unset")
        return ufunc(*operands, **options)

    methods = {"__call__": _library_function(on_constants, on_symbols)}
    if reduction := _REDUCTIONS.get(ufunc.__name__):
        methods["reduce"] = _library_function(
            ufunc.reduce, lambda array, axis=0: ARRAY_FUNCTIONS[reduction](array, axis=axis)
        )
    return _Attributes(
        lambda name: methods.get(name, _Refused(f"it uses {ufunc.__name__}.{name}")), ufunc.__name__
    )


def _math_function(function: Callable[..., Any]) -> Any:
    def on_symbols(*operands: object) -> Any:
        if function is math.log and len(operands) == 2:
            return on_symbols(operands[0]) / on_symbols(operands[1])
        return apply(_MATH_NAMES.get(function.__name__, function.__name__), *operands, in_numpy=False)

    if function is math.fsum:
        return lambda terms: _library_function(function, lambda listed: _Float(float)(sum(listed)))([*terms])
    return _library_function(function, on_symbols)


def _errstate(**settings: str) -> np.errstate:
    if not set(settings.values()) <= {"ignore", "warn"}:
        raise CannotFollowError("it makes NumPy raise, which symbols never do")
    return np.errstate(**settings)  # type: ignore[arg-type]


@functools.cache
def _stand_ins() -> dict[int, object]:
    """By the identity of the object that each stands for."""
    found: dict[int, object] = {id(function): function for function in _ON_OPERATORS}
    for name in _ON_CONSTANTS.split():
        found[id(getattr(np, name))] = _library_function(getattr(np, name), None)
    for name, on_symbols in ARRAY_FUNCTIONS.items():
        function = getattr(np.linalg if name == "norm" else np, name)
        found[id(function)] = _library_function(function, on_symbols)
    found[id(Fraction)] = _library_function(Fraction, None)
    found[id(float)] = _Float(float)
    found[id(np.float64)] = _Float(np.float64)
    found[id(np.r_)] = _Concatenation()
    found[id(np.errstate)] = _errstate
    found[id(print)] = lambda *arguments, **options: None
    return found


def _from_library(value: Any) -> object | None:
    """What stands for a library's function, or None if it is not allowed."""
    import scipy.special

    name = getattr(value, "__name__", "")
    if id(value) in _stand_ins():
        return _stand_ins()[id(value)]
    if inspect.isbuiltin(value) and vars(math).get(name) == value:
        return _math_function(value)
    if isinstance(value, np.ufunc) and any(
        value is getattr(home, name, None) for home in (np, scipy.special)
    ):
        return _ufunc(value)
    if inspect.isfunction(value) and vars(scipy.special).get(name) == value:
        return _library_function(value, None)
    if inspect.isfunction(value) and library_of(value) == "verification" and hasattr(value, "__wrapped__"):
        return value  # One such as `kl`, which hands over to `Symbol._claim_function_`.
    if library_of(value) == "scipy" and hasattr(value, "ppf"):
        return _Attributes(functools.partial(_distribution_method, value), "a distribution")
    return None


def _distribution_method(distribution: object, name: str) -> object:
    if name not in _DISTRIBUTION_METHODS:
        return _Refused(f"it calls {name} of a distribution")
    return _library_function(getattr(distribution, name), None)


def _is_record_class(value: object) -> bool:
    """Whether it is a named tuple's class with no methods of the user's."""
    if not (isinstance(value, type) and value.__bases__ == (tuple,) and hasattr(value, "_fields")):
        return False
    return vars(value).keys() <= _RECORD_MEMBERS.union(value._fields)


def _contents(container: Any) -> object:
    """Two results are equal if nothing in the container was changed in between."""
    if isinstance(container, np.ndarray):
        return container.shape, container.tobytes()
    items = itertools.chain(*container.items()) if isinstance(container, dict) else container
    return [id(item) for item in items]


class SymbolicCopier(Rebinder):
    def __init__(self) -> None:
        super().__init__()
        self._mutable: list[tuple[Any, Any]] = []

    def check_unchanged(self) -> None:
        """Refuse a function that has changed a list, a dict or an array that outlives its call."""
        if any(_contents(container) != _contents(original) for container, original in self._mutable):
            raise CannotFollowError("it keeps state from one call to the next")

    def builtins(self) -> dict[str, Any]:
        importing = super().builtins()["__import__"]
        allowed = {
            name: _stand_ins().get(id(value), _Refused(f"it uses {name}"))
            for name, value in vars(builtins).items()
        }
        return allowed | {"__import__": importing}

    def lift(self, value: Any) -> Any:
        kind = type(value)
        if kind in _IMMUTABLE or isinstance(value, np.number | np.bool_) or _is_record_class(value):
            return value
        if kind in (tuple, frozenset):
            return kind(map(self.lift, value))
        if _is_record_class(kind):
            return kind(*map(self.lift, value))
        if kind in (list, set):
            return self._watched(kind(map(self.lift, value)))
        if kind is dict:
            return self._watched({self.lift(key): self.lift(item) for key, item in value.items()})
        if kind is np.ndarray and value.dtype != object:
            return self._watched(as_constants(value.copy()))
        if isinstance(value, types.ModuleType):
            return _Attributes(lambda name: self.lift(getattr(value, name)), value.__name__)
        return self._lift_code(value)

    def _watched(self, container: Any) -> Any:
        self._mutable.append((container, container.copy()))
        return container

    def _lift_code(self, value: Any) -> Any:
        """For a function or an object."""
        name = getattr(value, "__name__", type(value).__name__)
        if isinstance(value, Claim | functools.partial):
            return super().lift(value)
        if (stand_in := _from_library(value)) is not None:
            return stand_in
        if isinstance(value, np.vectorize):
            return _Refused("it uses vectorize")
        if library_of(value) and not isinstance(value, types.SimpleNamespace):
            return _Refused(f"it uses {name}")
        if isinstance(value, types.FunctionType) and (reason := objection(value.__code__)):
            return _Refused(f"{'it' if name == '<lambda>' else name} {reason}")
        if isinstance(value, types.FunctionType | types.MethodType):
            return super().lift(value)
        if is_jitted(value) or isinstance(value, _CachedFunction):
            return self.lift(value.__wrapped__)
        return _Attributes(functools.partial(self._attribute, value), name)

    def _attribute(self, owner: object, name: str) -> Any:
        """Of a user's object or class. None of the user's code runs but through a copy."""
        is_class = isinstance(owner, type)
        if name == "__call__" and is_class:
            return _Refused("it makes an instance of a class")
        found = inspect.getattr_static(owner, name)
        if isinstance(found, property) and not is_class:
            return self.lift(found.fget)(self.lift(owner))
        if isinstance(found, types.FunctionType | staticmethod | classmethod | types.MemberDescriptorType):
            return self.lift(getattr(owner, name))
        if hasattr(type(found), "__get__") and not callable(found):
            return _Refused(f"it uses .{name}, which is computed by a descriptor")
        return self.lift(found)
