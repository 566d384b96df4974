"""Running a rebound copy of a user's function in high precision.

In ordinary Python, ``math.exp`` rounds its result to a float, ``np.prod`` lets integers overflow, and
``1 / n`` is a float. `HighPrecisionEvaluator` prevents all three by these substitutions:

================================  ==================================================================
a float, an int, an array         an `MPReal`, an `MPInt`, an `MPArray`
a library's module or function    a `_LibraryProxy`, which calls the overload and checks its result
a user's class or instance        a `_UserObjectProxy`, whose methods and properties are rebound
anything of ucrlopt's             a `SolverProxy`, which turns error bounds into intervals
``range``, ``len``, ``max``, ...  the versions in `_BUILTINS`
the function's code               code whose operators cannot round: see `recompilation`
================================  ==================================================================

A library function that has no overload raises an `UnsupportedStepError`. It is never called in float64.
"""

import builtins
import dis
import functools
import inspect
import random
import types
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NoReturn, TypeVar

import numpy as np

import ucrlopt as uo

from ..rebinding import AttributeProxy, Rebinder, function_of_claim, is_scipy_distribution, library_of
from ..recompilation import hooks, recompile
from ..sourceless import (
    MOST_CONSTANTS,
    FoldedFloat,
    UnsupportedCodeError,
    patch_rounding_operators,
    replace_folded_constants,
)
from .arrays import FloatSubstitute, IntSubstitute, promote
from .distributions import MPFrozenDistribution, call_distribution_method
from .overloads import Overload, find_overload
from .precision import (
    DEFAULT_DIGITS,
    HighPrecisionError,
    UndecidedError,
    UnsupportedStepError,
    context,
    working_precision,
)
from .scalars import MPInt, MPReal, clear_step_cache, interval_around, maximum, minimum, to_real, to_reals
from .solvers import SolverProxy, exact_model

_Result = TypeVar("_Result")

_RETRY_DIGITS = 700  # Enough to keep x² in 1 + x², for the smallest float x.
_MOST_ENTRIES = 100_000  # A longer range or array would take too long.

# These libraries do no arithmetic of their own, so their functions need no overloads.
_NON_NUMERIC_LIBRARIES = {
    *("builtins", "bisect", "collections", "contextlib", "copy", "dataclasses", "fractions", "functools"),
    *("heapq", "itertools", "numbers", "operator", "typing", "warnings"),
}
_TYPE_SUBSTITUTES: dict[type, type] = {
    float: FloatSubstitute,
    np.float64: FloatSubstitute,
    int: IntSubstitute,
    np.int64: IntSubstitute,
    np.int32: IntSubstitute,
}


class HighPrecisionEvaluator(Rebinder):
    """Makes high-precision copies of functions, and runs them.

    Call `substitute` inside the task given to `run`, since a conversion depends on the working precision.

    Attributes:
        used_solver: Whether the last `run` called one of ucrlopt's solvers, and so rests on its error bound.

    Examples:
        >>> def is_one(n):
        ...     return 1 / n * n == 1
        >>> is_one(49)
        False
        >>> evaluator = HighPrecisionEvaluator()
        >>> evaluator.run(lambda: evaluator.substitute(is_one)(evaluator.substitute(49)))
        True
    """

    def __init__(self) -> None:
        super().__init__()
        self.used_solver = False
        self._has_folded_constants = False

    def run(self, task: Callable[[], _Result]) -> _Result:
        """Run a task that calls copies: with 100 digits, and again with 700 if those leave a step undecided.

        Raises:
            HighPrecisionError: If a step could not be done rigorously. Any other exception in the task
                becomes an `UnsupportedStepError`.
        """
        try:
            return self._run_with_digits(task, DEFAULT_DIGITS)
        except UndecidedError:
            if self.used_solver:  # More digits would not narrow a solver's error bound.
                raise
        try:
            return self._run_with_digits(task, _RETRY_DIGITS)
        except UndecidedError as error:
            if self._has_folded_constants:
                raise UndecidedError(
                    "arithmetic on constants, which Python has already rounded, in a function whose source "
                    "cannot be found"
                ) from error
            raise

    def _run_with_digits(self, task: Callable[[], _Result], digits: int) -> _Result:
        self.used_solver = False
        clear_step_cache()
        with working_precision(digits), np.errstate(all="ignore"):
            try:
                return task()
            except HighPrecisionError:
                raise
            except Exception as error:
                raise UnsupportedStepError(f"a step that raised {type(error).__name__}: {error}") from error

    def _record_solver_call(self) -> None:
        self.used_solver = True

    def substitute(self, value: Any) -> Any:
        """Return the high-precision substitute of a function, a number, a container or any other value."""
        if isinstance(value, MPReal | AttributeProxy | SolverProxy | MPFrozenDistribution | str | None):
            return value
        if isinstance(value, int | float | np.ndarray | np.number):
            _check_size(np.size(value))
            return promote(value)
        if type(value) in (list, tuple, set, frozenset):
            return type(value)(map(self.substitute, value))
        if isinstance(value, tuple) and hasattr(value, "_make"):  # A named tuple.
            return value._make(map(self.substitute, value))
        if type(value) is dict:
            return {self.substitute_constant(key): self.substitute(item) for key, item in value.items()}
        if isinstance(value, np.vectorize):
            return _vectorize(self.substitute(value.pyfunc))
        wraps_function = isinstance(value, functools.partial) or function_of_claim(value) is not None
        if library_of(value) and not wraps_function:
            return self._substitute_library_value(value)
        return super().substitute(value)

    def _substitute_library_value(self, value: Any) -> object:
        if isinstance(value, type) and issubclass(value, BaseException | np.bool_ | bool):
            return value
        if isinstance(value, type) and value in _TYPE_SUBSTITUTES:
            return _TYPE_SUBSTITUTES[value]
        if isinstance(value, np.random.Generator | np.random.RandomState | random.Random):
            raise UnsupportedStepError("a random number generator")
        if isinstance(value, uo.MDP):
            return exact_model(value, self._record_solver_call)
        if library_of(value) == "ucrlopt":
            return SolverProxy(value, self._record_solver_call)
        if _is_frozen_distribution(value):
            return MPFrozenDistribution(value.dist, self.substitute(value.args), self.substitute(value.kwds))
        if isinstance(value, types.SimpleNamespace):
            return AttributeProxy(value, self)
        if callable(value) or isinstance(value, types.ModuleType):
            return _LibraryProxy(value, self)
        return value

    def substitute_object(self, value: object) -> object:
        if isinstance(value, types.MethodType):
            return self.substitute_method(value)
        if hasattr(value, "__wrapped__"):  # A function that is cached, or compiled by numba.
            return self.substitute(value.__wrapped__)
        return _UserObjectProxy(value, self)

    def substitute_constant(self, value: object) -> object:
        if isinstance(value, frozenset):
            return frozenset(map(self.substitute_constant, value))
        return promote(value) if isinstance(value, int | float) else value

    def builtins(self) -> dict[str, object]:
        return super().builtins() | _BUILTINS | hooks(_promote_operand, _to_numpy_bool)

    def rewrite_code(self, code: types.CodeType) -> types.CodeType:
        if (recompiled := recompile(code)) is not None:
            return _move_small_integers_to_constants(recompiled)
        try:
            code = patch_rounding_operators(replace_folded_constants(code, self._enclose), _promote_operand)
        except UnsupportedCodeError as error:
            raise UnsupportedStepError(str(error)) from error
        return _move_small_integers_to_constants(code)

    def _enclose(self, folded: FoldedFloat) -> object:
        """Return an interval for a float that the compiler computed. One that looks literal is left alone."""
        if folded.looks_literal:
            return folded.value
        self._has_folded_constants = True
        return interval_around(folded.value, folded.error)

    def copy_function(self, function: types.FunctionType) -> types.FunctionType:
        copy = super().copy_function(function)
        assigns_items = any(step.opname == "STORE_SUBSCR" for step in dis.get_instructions(function))
        if assigns_items:
            _clear_memoised_results(copy)
        return copy


def _promote_operand(value: object) -> object:
    """Return a bool or a number of Python's or NumPy's in high precision, and anything else as it is."""
    if isinstance(value, bool):
        return MPInt(value)
    return promote(value) if isinstance(value, int | float | np.number) else value


def _to_numpy_bool(value: object) -> object:
    """Return Python's bool as NumPy's, which is what the same comparison gives on NumPy's floats."""
    return np.bool_(value) if isinstance(value, bool) else value


def _move_small_integers_to_constants(code: types.CodeType) -> types.CodeType:
    """Return code that loads every integer literal from its constants, where it can be substituted.

    Python 3.14 writes an integer from 0 to 255 into the instruction itself. It would stay a plain ``int``,
    with which ``pow(3, -1)`` is a rounded float.
    """
    constants, bytecode = list(code.co_consts), bytearray(code.co_code)
    indices: dict[int, int] = {}
    for instruction in dis.get_instructions(code):
        if instruction.opname != "LOAD_SMALL_INT":
            continue
        if instruction.argval not in indices:
            indices[instruction.argval] = len(constants)
            constants.append(instruction.argval)
        if len(constants) > MOST_CONSTANTS:
            raise UnsupportedStepError(f"a function with over {MOST_CONSTANTS} constants")
        bytecode[instruction.offset] = dis.opmap["LOAD_CONST"]
        bytecode[instruction.offset + 1] = indices[instruction.argval]
    return code.replace(co_code=bytes(bytecode), co_consts=tuple(constants)) if indices else code


def _clear_memoised_results(copy: types.FunctionType) -> None:
    """Remove the results that float64 calls may have memoised, from each dict that a copy refers to.

    These dicts are substitutes, so the user's own are not changed. An entry whose key is a string is taken
    to be a setting, and stays.
    """
    global_values = [copy.__globals__.get(name) for name in copy.__code__.co_names]
    closure_values = inspect.getclosurevars(copy).nonlocals.values()
    for value in (*global_values, *closure_values, *(copy.__defaults__ or ())):
        if type(value) is dict:
            for key, item in list(value.items()):
                if isinstance(item, MPReal | np.ndarray) and not isinstance(key, str):
                    del value[key]


def _check_size(entries: int) -> None:
    if entries > _MOST_ENTRIES:
        raise UnsupportedStepError(f"an array of over {_MOST_ENTRIES:,} entries")


def _is_frozen_distribution(value: object) -> bool:
    return is_scipy_distribution(getattr(value, "dist", None))


class _LibraryProxy(AttributeProxy):
    """The substitute of a library's module, class or function. A call goes to the function's overload."""

    def __init__(self, original: Any, evaluator: HighPrecisionEvaluator) -> None:
        super().__init__(original, evaluator)
        self.original = original
        self._evaluator = evaluator

    @property
    def dtype(self) -> NoReturn:
        """Refuse to serve as a dtype, as in ``dtype=np.float32``. NumPy reads this attribute to find one."""
        raise UnsupportedStepError(f"a conversion to {_public_name(self.original)}")

    def __call__(self, *args: object, **options: object) -> object:
        name = _public_name(self.original)
        overload = self._find_overload()
        if overload is None:
            raise UnsupportedStepError(name)
        try:
            result = overload(*args, **options)
        except HighPrecisionError:
            raise
        except (TypeError, AttributeError, NotImplementedError, context.NoConvergence) as error:
            raise UnsupportedStepError(f"{name}, as it is called here") from error
        # Some overloads are NumPy's own code. A fractional float in the result shows that it has rounded.
        if _holds_rounded_floats(result):
            raise UnsupportedStepError(name)
        if isinstance(result, np.ndarray):
            _check_size(result.size)
        return promote(result)

    def _find_overload(self) -> Overload | None:
        function = self.original
        library = library_of(function) or ""
        owner = getattr(function, "__self__", None)  # The instance, if the function is a bound method.
        if is_scipy_distribution(function):
            return lambda *args, **named: MPFrozenDistribution(function, args, named)
        if owner is not None and is_scipy_distribution(owner):
            return functools.partial(call_distribution_method, owner, function.__name__)
        if _is_frozen_distribution(owner):
            return getattr(self._evaluator.substitute(owner), function.__name__)
        if function is np.vectorize:
            return _vectorize
        if function is np.finfo:
            return self._finfo
        if library == "verification":  # Functions such as `kl` accept high-precision numbers themselves.
            return lambda *args, **named: function(*map(_to_reals_if_numeric, args), **named)
        if (overload := find_overload(function)) is not None:
            return overload
        # The part of a standard module that is written in C has a name such as "_operator".
        return function if library.lstrip("_") in _NON_NUMERIC_LIBRARIES else None

    def _finfo(self, dtype: type) -> AttributeProxy:
        return AttributeProxy(np.finfo(float if dtype is FloatSubstitute else dtype), self._evaluator)


def _public_name(function: object) -> str:
    """Return a name such as "scipy.integrate.quad", without the private modules in between."""
    module = getattr(function, "__module__", None) or type(function).__module__
    packages = [part for part in module.split(".") if not part.startswith("_")]
    return ".".join([*packages, getattr(function, "__name__", type(function).__name__)])


def _holds_rounded_floats(value: object) -> bool:
    """Return whether a result holds a finite float that is not an exactly represented integer."""
    if isinstance(value, list | tuple):
        return any(map(_holds_rounded_floats, value))
    if not isinstance(value, float | np.floating | np.ndarray):
        return False
    array = np.asarray(value)
    if array.dtype.kind != "f":
        return False
    finite = array[np.isfinite(array)]
    return bool(((finite != finite.round()) | (abs(finite) > 2**53)).any())


def _to_reals_if_numeric(value: object) -> object:
    """Convert an argument of a function such as `kl`, which would turn an array of integers into floats."""
    return to_reals(value) if isinstance(value, list | tuple | np.ndarray | int | float) else value


def _vectorize(function: Callable[..., object], otypes: object = None) -> Overload:
    """Return ``np.vectorize(function)``. The results stay objects, whatever ``otypes`` asks for."""
    vectorized = np.vectorize(lambda *entries: function(*promote(entries)), otypes=[object])
    return lambda *arrays: promote(vectorized(*map(np.asarray, arrays)))


class _UserObjectProxy(AttributeProxy):
    """The substitute of a user's module, class or instance. Its methods and properties run as copies."""

    def __init__(self, target: Any, evaluator: HighPrecisionEvaluator) -> None:
        super().__init__(target, evaluator)
        self.__target = target
        self.__evaluator = evaluator

    def __getattr__(self, name: str) -> Any:
        class_attribute = getattr(type(self.__target), name, None)
        if isinstance(class_attribute, property):
            return self.__evaluator.substitute(class_attribute.fget)(self)
        return super().__getattr__(name)

    def __call__(self, *args: object, **options: object) -> object:
        if not isinstance(self.__target, type):
            return self.__getattr__("__call__")(*args, **options)

        # A constructor is not rebound, so it could pass an integer to `math.sqrt` and store the rounded
        # result. It is given `MPReal` numbers instead, which refuse to become floats.
        def integer_to_real(value: object) -> object:
            return to_real(value) if isinstance(value, MPInt) else value

        named = {key: integer_to_real(value) for key, value in options.items()}
        instance = self.__target(*map(integer_to_real, args), **named)
        return self.__evaluator.substitute(instance)


# Substitutes of the built-in functions.


def _isinstance(value: object, classes: Any) -> bool:
    if isinstance(classes, tuple):
        return any(_isinstance(value, cls) for cls in classes)
    return isinstance(value, classes.original if isinstance(classes, _LibraryProxy) else classes)


def _range(*arguments: int) -> list[MPInt]:
    steps = range(*arguments)
    if steps[_MOST_ENTRIES:]:  # `len` would overflow on a huge range.
        raise UnsupportedStepError(f"a loop of over {_MOST_ENTRIES:,} steps")
    return list(map(MPInt, steps))


def _enumerate(items: Iterable[object], start: int = 0) -> Iterator[tuple[MPInt, object]]:
    return ((MPInt(index), item) for index, item in enumerate(items, start))


def _max_or_min(builtin: Overload, of_two: Callable[[MPReal, MPReal], MPReal]) -> Overload:
    """Return ``max`` or ``min`` in a form that need not decide which of two close numbers is larger."""

    def extreme(*args: Any, **options: object) -> object:
        items = list(args[0] if len(args) == 1 else args)
        are_numbers = all(isinstance(item, MPReal | int | float) for item in items)
        if "key" in options or not are_numbers or not any(isinstance(item, MPReal) for item in items):
            return builtin(items, **options)
        reals = [to_real(item) for item in items]
        best = functools.reduce(of_two, reals)
        # If one item is clearly the extreme, return that item, so that an integer stays an integer.
        return next((item for item, real in zip(items, reals, strict=True) if real is best), best)

    return extreme


_BUILTINS: dict[str, object] = {
    "float": FloatSubstitute,
    "int": IntSubstitute,
    "isinstance": _isinstance,
    "range": _range,
    "enumerate": _enumerate,
    "len": lambda items: MPInt(len(items)),
    "sum": lambda terms, start=0: promote(sum(terms, promote(start))),
    "round": lambda x, digits=None: promote(round(x, digits)),
    "max": _max_or_min(builtins.max, maximum),
    "min": _max_or_min(builtins.min, minimum),
}
