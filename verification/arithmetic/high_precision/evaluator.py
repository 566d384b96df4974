"""A copy of a user's function that runs in high precision, whichever library it calls.

``math.exp`` would round its result to a float, ``np.prod`` lets integers wrap round, and ``1 / n`` is a
float. So in the copy every number is a `MPReal` or a `MPInt`, and every library function is replaced by its
twin. A function that has no twin raises `Unsupported`: no step is redone in float64.
"""

import builtins
import dis
import functools
import inspect
import types
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import numpy as np

import ucrlopt as uo

from ...claims.claim import Claim
from ..rebinding import AttributeProxy, Rebinder, library_of
from .arrays import Float, Int, promote
from .distributions import Frozen, call_method
from .overloads import twin_of
from .recompilation import HOOKS, recompiled
from .scalars import (
    DIGITS,
    HighPrecisionError,
    MPInt,
    MPReal,
    UndecidedError,
    UnsupportedStepError,
    context,
    evaluation,
    maximum,
    minimum,
    to_real,
    to_reals,
)
from .solvers import Bounded, exact_model
from .sourceless import (
    IN_PLACE_OPERATORS,
    ROUNDING_OPERATORS,
    has_enclosed_constants,
    with_enclosed_constants,
    with_precise_operands,
)

Result = TypeVar("Result")

_MOST_DIGITS = 700  # Enough to keep x² in 1 + x², for the smallest float x.
_LONGEST = 100_000  # Of a range or an array.
_FOLDED = "arithmetic on constants, which Python has rounded in a function whose source cannot be found"

# These do no arithmetic of their own.
_PLAIN_LIBRARIES = {
    *("builtins", "bisect", "collections", "contextlib", "copy", "dataclasses", "fractions", "functools"),
    *("heapq", "itertools", "numbers", "operator", "typing", "warnings"),
}
_STAND_INS: dict[type, type] = {float: Float, np.float64: Float, int: Int, np.int64: Int, np.int32: Int}


def _is_instance(value: Any, kinds: Any) -> bool:
    if isinstance(kinds, tuple):
        return any(_is_instance(value, kind) for kind in kinds)
    return isinstance(value, kinds.function if isinstance(kinds, _Library) else kinds)


def _range(*ends: Any) -> list[MPInt]:
    steps = range(*ends)
    if steps[_LONGEST:]:
        raise UnsupportedStepError(f"a loop of over {_LONGEST:,} steps")
    return list(map(MPInt, steps))


def _enumerate(items: Iterable[Any], start: int = 0) -> Iterable[tuple[MPInt, Any]]:
    return ((MPInt(place), item) for place, item in enumerate(items, start))


def _extreme(builtin: Callable[..., Any], of_two: Callable[[MPReal, MPReal], MPReal]) -> Callable[..., Any]:
    """``max`` or ``min``. Their value does not depend on which of two close numbers is chosen."""

    def extreme(*args: Any, **options: Any) -> Any:
        items = list(args[0] if len(args) == 1 else args)
        are_numbers = all(isinstance(item, MPReal | int | float) for item in items)
        if "key" in options or not are_numbers or not any(isinstance(item, MPReal) for item in items):
            return builtin(items, **options)
        numbers = [to_real(item) for item in items]
        best = functools.reduce(of_two, numbers)
        return next((item for item, x in zip(items, numbers, strict=True) if x is best), best)

    return extreme


_BUILTINS = {
    "float": Float,
    "int": Int,
    "isinstance": _is_instance,
    "range": _range,
    "enumerate": _enumerate,
    "len": lambda items: MPInt(len(items)),
    "sum": lambda terms, start=0: promote(sum(terms, promote(start))),
    "round": lambda x, digits=None: promote(round(x, digits)),
    "max": _extreme(builtins.max, maximum),
    "min": _extreme(builtins.min, minimum),
}


def _public_name(function: Any) -> str:
    """As in "scipy.integrate.quad"."""
    module = getattr(function, "__module__", None) or type(function).__module__
    packages = [part for part in module.split(".") if not part.startswith("_")]
    return ".".join([*packages, getattr(function, "__name__", type(function).__name__)])


def _holds_rounded_floats(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_holds_rounded_floats, value))
    if not isinstance(value, float | np.floating | np.ndarray) or np.asarray(value).dtype.kind != "f":
        return False
    finite = np.asarray(value)[np.isfinite(np.asarray(value))]
    return bool(((finite != finite.round()) | (abs(finite) > 2**53)).any())


def _is_distribution(value: Any) -> bool:
    """Whether it is one of ``scipy.stats``'s, such as ``norm``."""
    return library_of(value) == "scipy" and hasattr(value, "freeze") and not isinstance(value, type)


class _Library(AttributeProxy):
    """A library's module, class or function. A call goes to the function's twin."""

    def __init__(self, function: Any, lifter: "HighPrecisionEvaluator") -> None:
        super().__init__(function, lifter)
        self.function = function
        self._lifter = lifter

    @property
    def dtype(self) -> Any:
        """NumPy asks for this when the object is given as a dtype."""
        raise UnsupportedStepError(f"a conversion to {_public_name(self.function)}")

    def _twin(self) -> Callable[..., Any] | None:
        function = self.function
        library = library_of(function) or ""
        owner = getattr(function, "__self__", None)
        if _is_distribution(function):
            return lambda *args, **named: Frozen(function, args, named)
        if _is_distribution(owner):
            return functools.partial(call_method, owner, function.__name__)
        if _is_distribution(getattr(owner, "dist", None)):
            return getattr(self._lifter.lift(owner), function.__name__)
        if function is np.vectorize:
            return _vectorized
        if function is np.finfo:
            return lambda kind: AttributeProxy(np.finfo(float if kind is Float else kind), self._lifter)
        if library == "verification":
            return lambda *args, **named: function(*map(_operand, args), **named)
        return twin_of(function) or (function if library.lstrip("_") in _PLAIN_LIBRARIES else None)

    def __call__(self, *args: Any, **options: Any) -> Any:
        name = _public_name(self.function)
        if (twin := self._twin()) is None:
            raise UnsupportedStepError(name)
        try:
            result = twin(*args, **options)
        except HighPrecisionError:
            raise
        except (TypeError, AttributeError, NotImplementedError, context.NoConvergence) as error:
            raise UnsupportedStepError(f"{name}, as it is called here") from error
        if _holds_rounded_floats(result):
            raise UnsupportedStepError(name)
        if isinstance(result, np.ndarray) and result.size > _LONGEST:
            raise UnsupportedStepError(f"an array of over {_LONGEST:,} entries")
        return promote(result)


def _operand(value: Any) -> Any:
    """An argument of one of the words, such as `kl`. They would turn an array of ints into floats."""
    is_numeric = isinstance(value, list | tuple | np.ndarray | int | float)
    return to_reals(value) if is_numeric else value


def _vectorized(function: Callable[..., Any], otypes: Any = None) -> Callable[..., Any]:
    each = np.vectorize(lambda *entries: function(*promote(entries)), otypes=[object])
    return lambda *arrays: promote(each(*map(np.asarray, arrays)))


def _forget_results(cache: dict[Any, Any]) -> None:
    """Drop what a function may have stored in float64, from the copy of a dict. Named entries stay."""
    for key, item in list(cache.items()):
        if isinstance(item, MPReal | np.ndarray) and not isinstance(key, str):
            del cache[key]


class _Own(AttributeProxy):
    """A user's class or instance. Its properties are lifted too.

    A constructor runs as it is, so it gets its ints as `MPReal` numbers, which refuse to become floats.
    """

    def __init__(self, target: Any, lifter: "HighPrecisionEvaluator") -> None:
        super().__init__(target, lifter)
        self.__target = target
        self.__lifter = lifter

    def __getattr__(self, name: str) -> Any:
        if isinstance(attribute := getattr(type(self.__target), name, None), property):
            return self.__lifter.lift(attribute.fget)(self)
        return super().__getattr__(name)

    def __call__(self, *args: Any, **options: Any) -> Any:
        def guard_quantiles(value: Any) -> Any:
            return to_real(value) if isinstance(value, MPInt) and isinstance(self.__target, type) else value

        return super().__call__(
            *map(guard_quantiles, args), **{key: guard_quantiles(value) for key, value in options.items()}
        )


class HighPrecisionEvaluator(Rebinder):
    """Makes such copies, and runs them.

    Attributes:
        used_solver: Whether the last `run` called one of ucrlopt's solvers, and so rests on its error bound.
    """

    def __init__(self) -> None:
        super().__init__()
        self.used_solver = False
        self._has_folded_constants = False

    def run(self, task: Callable[[], Result]) -> Result:
        """Run a task that calls copies: with 100 digits, and again with more if those do not decide.

        Raises:
            Unconfirmed: If a step could not be redone. Any other exception becomes an `Unsupported`.
        """
        try:
            return self._run(task, DIGITS)
        except UndecidedError:
            if self.used_solver:
                raise
        try:
            return self._run(task, _MOST_DIGITS)
        except UndecidedError as error:
            if self._has_folded_constants:
                raise UndecidedError(_FOLDED) from error
            raise

    def _run(self, task: Callable[[], Result], digits: int) -> Result:
        self.used_solver = False
        with evaluation(digits), np.errstate(all="ignore"):
            try:
                return task()
            except HighPrecisionError:
                raise
            except Exception as error:
                raise UnsupportedStepError(f"one that raised {type(error).__name__}: {error}") from error

    def _note_solver(self) -> None:
        self.used_solver = True

    def lift(self, value: Any) -> Any:
        if isinstance(value, MPReal | AttributeProxy | Bounded | Frozen | str | None):
            return value
        if isinstance(value, int | float | np.ndarray | np.number):
            if np.size(value) > _LONGEST:
                raise UnsupportedStepError(f"an array of over {_LONGEST:,} entries")
            return promote(value)
        if type(value) in (list, tuple, set, frozenset):
            return type(value)(map(self.lift, value))
        if isinstance(value, tuple) and hasattr(value, "_make"):
            return value._make(map(self.lift, value))
        if type(value) is dict:
            return {self.constant(key): self.lift(item) for key, item in value.items()}
        if isinstance(value, np.vectorize):
            return _vectorized(self.lift(value.pyfunc))
        if isinstance(value, functools.partial | Claim) or not library_of(value):
            lifted = super().lift(value)
            return _Own(value, self) if type(lifted) is AttributeProxy else lifted
        return self._lift_library(value)

    def _lift_library(self, value: Any) -> Any:
        if isinstance(value, type) and issubclass(value, BaseException | np.bool_ | bool):
            return value
        if isinstance(value, type) and value in _STAND_INS:
            return _STAND_INS[value]
        if isinstance(value, uo.MDP):
            return exact_model(value, self._note_solver)
        if library_of(value) == "ucrlopt":
            return Bounded(value, self._note_solver)
        if _is_distribution(getattr(value, "dist", None)):
            return Frozen(value.dist, self.lift(value.args), self.lift(value.kwds))
        if isinstance(value, types.SimpleNamespace):
            return AttributeProxy(value, self)
        return _Library(value, self) if callable(value) or isinstance(value, types.ModuleType) else value

    def builtins(self) -> dict[str, Any]:
        return super().builtins() | _BUILTINS | HOOKS

    def _code(self, code: types.CodeType) -> types.CodeType:
        if rewritten := recompiled(code):
            return super()._code(with_precise_operands(rewritten, IN_PLACE_OPERATORS))
        enclosed = with_enclosed_constants(code)
        self._has_folded_constants |= has_enclosed_constants(enclosed.co_consts)
        return super()._code(with_precise_operands(enclosed, ROUNDING_OPERATORS))

    def _copy(self, function: types.FunctionType) -> types.FunctionType:
        copy = super()._copy(function)
        if any(step.opname == "STORE_SUBSCR" for step in dis.get_instructions(function)):
            named = [copy.__globals__.get(name) for name in copy.__code__.co_names]
            enclosed = inspect.getclosurevars(copy).nonlocals.values()
            for value in (*named, *enclosed, *(copy.__defaults__ or ())):
                if type(value) is dict:
                    _forget_results(value)
        return copy

    def constant(self, value: Any) -> Any:
        if isinstance(value, frozenset):
            return frozenset(map(self.constant, value))
        return promote(value) if isinstance(value, int | float) else value
