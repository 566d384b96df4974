"""What a traced function may use: which built-ins, library functions, data and constructs of Python.

A function could tell a symbol from a float by asking for its type, or give different results on different
runs by drawing a random number. Its trace would then not mean the same as the function. Two allow-lists
prevent that.

- `SymbolicRebinder` substitutes a `_Forbidden` for every value that is not known to be harmless.
- `_find_forbidden_construct` reads the function's bytecode, which exists even when its source does not. An
  instruction that is not listed is refused. So one that a later Python adds makes a proof inconclusive, and
  never wrong.

The rebinder also keeps float64 arithmetic out of the copy. It substitutes a constant symbol for each finite
float, and rewrites the code as `recompilation` and `sourceless` describe.
"""

import builtins
import collections
import dis
import functools
import inspect
import itertools
import math
import operator
import re
import types
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any, NoReturn

import numpy as np
from numba.extending import is_jitted

from ..rebinding import Rebinder, function_of_claim, library_of, walk_code
from ..recompilation import hooks, recompile
from ..sourceless import FoldedFloat, UnsupportedCodeError, patch_rounding_operators, replace_folded_constants
from . import expressions as ex
from .constants import meaning_of_float
from .operations import TracedNumber, check_size_of_array
from .paths import TracingError
from .plain_operands import promote_operand
from .symbols import (
    ARRAY_FUNCTIONS,
    Symbol,
    call_library,
    float_entries,
    has_symbol,
    trace_ufunc,
    wrap_result,
)

# The error of a constant in a function without source is only estimated. A large estimate is not trusted.
_LARGEST_FOLDING_ERROR = 2e-9

_IMMUTABLE_TYPES = (types.NoneType, types.EllipsisType, bool, int, str, range, Fraction, Symbol)
_CACHED_FUNCTION_TYPE = type(functools.cache(abs))

# The members that the class of every named tuple has, on some version of Python.
_NAMED_TUPLE_MEMBERS = {*vars(collections.namedtuple("Empty", "")), "__annotations__", "__orig_bases__"}
_NAMED_TUPLE_MEMBERS |= {"__firstlineno__", "__static_attributes__"}
_NAMED_TUPLE_MEMBERS |= {"__annotate_func__", "__annotations_cache__", "__classdictcell__"}


class SymbolicRebinder(Rebinder):
    """Makes the copies that are traced. Its default is to forbid a value, and not to leave it as it is."""

    def __init__(self) -> None:
        super().__init__()
        self._snapshots: list[tuple[object, object]] = []  # Each mutable substitute, and a copy of it.
        self._variables: dict[tuple[int, str], tuple[object, object]] = {}  # Each owner, and the substitute.

    def check_unchanged(self) -> None:
        """Raise a `TracingError` if a copy has changed a list, set, dict or array that outlives its call."""
        if any(_fingerprint(container) != _fingerprint(snapshot) for container, snapshot in self._snapshots):
            raise TracingError("it keeps state from one call to the next")

    def builtins(self) -> dict[str, object]:
        substitutes = {
            name: _library_substitutes().get(id(value), _Forbidden(f"it uses {name}"))
            for name, value in vars(builtins).items()
        }
        return (
            substitutes
            | {"__import__": super().builtins()["__import__"]}
            | hooks(promote_operand, _refuse_bool)
        )

    def rewrite_code(self, code: types.CodeType) -> types.CodeType:
        if (recompiled := recompile(code)) is not None:
            return recompiled
        if any(instruction.opname == "UNARY_INVERT" for instruction in dis.get_instructions(code)):
            raise TracingError("it uses ~, and its source cannot be found. Use `not` or np.logical_not")
        try:
            return patch_rounding_operators(replace_folded_constants(code, _approximate), promote_operand)
        except UnsupportedCodeError as error:
            raise TracingError(f"it is {error}") from error

    def substitute_variable(self, owner: object, name: str, value: object) -> object:
        """Substitute each variable once, so that an approximate constant in it is one unknown number.

        The identity of the float would not do: Python may share it between ``2**0.5`` and ``2**0.5 + 1e-20``.
        """
        key = id(owner), name
        if key not in self._variables:
            self._variables[key] = owner, self.substitute(value)  # Keeping the owner keeps its id in use.
        return self._variables[key][1]

    def substitute_constant(self, value: object) -> object:
        return self.substitute(value) if isinstance(value, float | complex | frozenset | slice) else value

    def substitute(self, value: Any) -> Any:
        cls = type(value)
        if (
            cls in _IMMUTABLE_TYPES
            or isinstance(value, np.integer | np.bool_)
            or _is_plain_named_tuple(value)
        ):
            return value
        if cls in (float, np.float64, np.ndarray) and np.asarray(value).dtype == float:
            return self._substitute_floats(value)
        if cls is slice:
            return slice(*map(self.substitute, (value.start, value.stop, value.step)))
        if cls in (tuple, frozenset):
            return cls(map(self.substitute, value))
        if _is_plain_named_tuple(cls):
            return cls(*map(self.substitute, value))
        if cls in (list, set):
            return self._take_snapshot(cls(map(self.substitute, value)))
        if cls is dict:
            return self._take_snapshot(
                {self.substitute(key): self.substitute(item) for key, item in value.items()}
            )
        if cls is np.ndarray and value.dtype.kind in "biuSU":
            return self._take_snapshot(wrap_result(value.copy()))
        if cls is np.ndarray or isinstance(value, complex | np.number):
            return _Forbidden(f"it computes with the type {np.asarray(value).dtype}")
        if isinstance(value, types.ModuleType):
            return _AttributesOnly(
                value.__name__, lambda name: self.substitute_variable(vars(value), name, getattr(value, name))
            )
        if isinstance(value, functools.partial) or function_of_claim(value) is not None:
            return super().substitute(value)
        if (substitute := _find_library_substitute(value)) is not None:
            return substitute
        return self._substitute_unlisted(value)

    def _substitute_floats(self, value: Any) -> object:
        """Return the symbol for a float or an array of floats. An infinity or a NaN is left as it is."""
        if isinstance(value, float) and not math.isfinite(value):
            return value
        check_size_of_array(value)
        numbers = [TracedNumber.from_constant(meaning_of_float(x)) for x in np.ravel(value).tolist()]
        if not isinstance(value, np.ndarray):
            return Symbol(numbers[0], "float" if type(value) is float else "float64")
        return self._take_snapshot(Symbol(np.array(numbers, object).reshape(value.shape), "array"))

    def _substitute_unlisted(self, value: Any) -> object:
        """Forbid a library's function or object that has no substitute, and rebind one of the user's."""
        name = getattr(value, "__name__", type(value).__name__)
        if isinstance(value, np.vectorize):  # It takes the name and the module of the function that it wraps.
            return _Forbidden("it uses vectorize")
        if library_of(value) and not isinstance(value, types.SimpleNamespace):
            return _Forbidden(f"it uses {name}")
        if isinstance(value, types.FunctionType):
            if construct := _find_forbidden_construct(value.__code__):
                return _Forbidden(f"{'it' if name == '<lambda>' else name} {construct}")
            return super().substitute(value)
        if isinstance(value, types.MethodType):
            return self.substitute_method(value)
        if is_jitted(value) or isinstance(value, _CACHED_FUNCTION_TYPE):
            return self.substitute(value.__wrapped__)
        return _AttributesOnly(name, functools.partial(self._substitute_attribute, value))

    def _substitute_attribute(self, owner: object, name: str) -> object:
        """Substitute an attribute of a user's object, without running any of the user's original code."""
        is_class = isinstance(owner, type)
        if name == "__call__" and is_class:
            return _Forbidden("it makes an instance of a class")
        attribute = inspect.getattr_static(owner, name)
        if isinstance(attribute, property) and not is_class:
            return self.substitute(attribute.fget)(self.substitute(owner))
        if isinstance(
            attribute, types.FunctionType | staticmethod | classmethod | types.MemberDescriptorType
        ):
            return self.substitute_variable(owner, name, getattr(owner, name))
        if hasattr(type(attribute), "__get__") and not callable(attribute):
            return _Forbidden(f"it uses .{name}, which is computed by a descriptor")
        return self.substitute_variable(owner, name, attribute)

    def _take_snapshot(self, container: Any) -> object:
        self._snapshots.append((container, container.copy()))
        return container


def _refuse_bool(value: object) -> object:
    """Refuse Python's bool where NumPy's is meant. ``~True`` is −2, which counts as true."""
    if isinstance(value, bool):
        raise TracingError("it applies ~, or a method of an array, to a comparison of floats. Use `not`")
    return value


def _approximate(folded: FoldedFloat) -> Symbol:
    """Return a new unknown number for a float that the compiler may have computed."""
    if not folded.looks_literal and folded.error > _LARGEST_FOLDING_ERROR * abs(folded.value):
        raise TracingError(
            "its source cannot be found, and Python has already rounded an expression in it to "
            f"{folded.value!r}. Put the function in a file"
        )
    return Symbol(TracedNumber(ex.approximate(Fraction(folded.value), folded.error)), "float")


def _is_plain_named_tuple(cls: object) -> bool:
    """Return whether this is the class of a named tuple, to which the user has added no methods."""
    if not (isinstance(cls, type) and cls.__bases__ == (tuple,) and hasattr(cls, "_fields")):
        return False
    return vars(cls).keys() <= _NAMED_TUPLE_MEMBERS.union(cls._fields)


def _fingerprint(container: Any) -> object:
    """Return a value that is equal for two containers only if they hold the very same items."""
    if isinstance(container, Symbol):
        return [id(entry) for entry in float_entries(container).flat]
    if isinstance(container, np.ndarray):
        return container.shape, container.tobytes()
    items = itertools.chain(*container.items()) if isinstance(container, dict) else container
    return [id(item) for item in items]


class _Forbidden:
    """The substitute of what is not allowed. It raises when it is used, so an unused name does no harm."""

    def __init__(self, reason: str) -> None:
        self.__reason = reason

    def __call__(self, *args: object, **options: object) -> NoReturn:
        raise TracingError(self.__reason)

    __getattr__ = __getitem__ = __iter__ = __bool__ = __eq__ = __hash__ = __repr__ = __call__


class _AttributesOnly(_Forbidden):
    """The substitute of a module or an object. It allows only reading an attribute, and calling."""

    def __init__(self, name: str, read_attribute: Callable[[str], object]) -> None:
        super().__init__(f"it uses {name} as a value")
        self.__read_attribute = read_attribute

    def __getattr__(self, name: str) -> Any:  # type: ignore[override]
        return self.__read_attribute(name)

    def __call__(self, *args: object, **options: object) -> Any:
        return self.__getattr__("__call__")(*args, **options)


# Built-ins and library functions.

_ALLOWED_BUILTINS = """
    abs all any bool dict enumerate filter len list map max min next range reversed round set sorted
    str sum tuple zip ArithmeticError AssertionError Exception NotImplementedError RuntimeError TypeError
    ValueError ZeroDivisionError
"""
_ALLOWED_UNCHANGED = (
    *(getattr(builtins, name) for name in _ALLOWED_BUILTINS.split()),
    *(getattr(operator, name) for name in ("add", "sub", "mul", "floordiv", "mod", "neg")),
    *(getattr(itertools, name) for name in ("accumulate", "chain", "combinations", "pairwise", "product")),
    functools.partial,
    functools.reduce,
    math.prod,
)
"""These touch their arguments only through operators, which a symbol either defines or refuses."""

_NUMPY_ON_CONSTANTS_ONLY = "allclose geomspace isclose logspace round"
_REDUCTIONS_OF_UFUNCS = {"add": "sum", "multiply": "prod", "maximum": "max", "minimum": "min"}
# The other names are the same in both. NumPy has nothing like `math.remainder`, which rounds to nearest.
_UFUNCS_OF_MATH_FUNCTIONS = {"pow": "power", "atan": "arctan", "remainder": "math.remainder"}
_DISTRIBUTION_METHODS = ("pdf", "pmf", "cdf", "sf", "ppf", "isf", "logpdf", "logpmf", "logcdf", "logsf")


def _find_library_substitute(value: Any) -> object | None:
    """Return the substitute of a library's function or object, or None if it is not on the allow-list."""
    import scipy.special

    name = getattr(value, "__name__", "")
    if id(value) in _library_substitutes():
        return _library_substitutes()[id(value)]
    if inspect.isbuiltin(value) and vars(math).get(name) == value:
        return _math_substitute(value)
    if isinstance(value, np.ufunc) and value in (getattr(np, name, None), getattr(scipy.special, name, None)):
        return _ufunc_substitute(value)
    if inspect.isfunction(value) and vars(scipy.special).get(name) == value:
        return _pure_substitute(value)
    if inspect.isfunction(value) and library_of(value) == "verification" and hasattr(value, "__wrapped__"):
        return _claim_function_substitute(value)
    if library_of(value) == "scipy" and hasattr(value, "ppf"):  # A family, or a frozen distribution.
        return _AttributesOnly("a distribution", functools.partial(_distribution_method, value))
    return None


@functools.cache
def _library_substitutes() -> dict[int, object]:
    """Return the substitutes that are listed one by one, keyed by the identity of the original."""
    substitutes: dict[int, object] = {id(function): function for function in _ALLOWED_UNCHANGED}
    for name in _NUMPY_ON_CONSTANTS_ONLY.split():
        function = getattr(np, name)
        substitutes[id(function)] = _pure_substitute(function)
    for name, overload in ARRAY_FUNCTIONS.items():
        function = getattr(np.linalg if name == "norm" else np, name)
        substitutes[id(function)] = _pure_substitute(function, overload)
    return substitutes | {
        id(pow): _power,
        id(operator.pow): _power,
        id(operator.truediv): lambda a, b: promote_operand(a) / b,
        id(Fraction): _fraction,
        id(int): _IntConversion(),
        id(np.finfo): _finfo,
        id(float): _FloatConversion(float),
        id(np.float64): _FloatConversion(np.float64),
        id(np.r_): _Concatenation(),
        id(np.errstate): _errstate,
        id(print): lambda *args, **options: None,
    }


def _pure_substitute(
    function: Callable[..., object], overload: Callable[..., object] | None = None, *, in_numpy: bool = True
) -> Callable[..., object]:
    """Return the substitute of a pure function, which passes each call to `call_library`."""
    return lambda *args, **options: call_library(function, overload, args, options, in_numpy=in_numpy)


def _claim_function_substitute(function: Callable[..., object]) -> Callable[..., object]:
    """Return the substitute of one of the functions that `verification` offers, such as `kl`."""

    def overload(*args: object, **options: object) -> object:
        # The function hands a call with a symbol to `Symbol._claim_function_`.
        bound = inspect.signature(function).bind(*args, **options)
        return function(*(Symbol(float_entries(arg), "array") for arg in bound.args), **bound.kwargs)

    return _pure_substitute(function, overload)


def _ufunc_substitute(ufunc: np.ufunc) -> _AttributesOnly:
    name = ufunc.__name__

    def on_symbols(*operands: object, **options: object) -> object:
        if options or len(operands) != ufunc.nin:
            raise TracingError(f"it calls {name} with options")
        return trace_ufunc(name, *operands)

    def call(*operands: object, **options: Any) -> object:
        if "where" in options and "out" not in options:
            raise TracingError(f"it calls {name} with `where`, which leaves entries unset")
        if not isinstance(options.get("out"), Symbol):
            return call_library(ufunc, on_symbols, operands, options)
        out, mask = options.pop("out"), options.pop("where", True)
        out[...] = ARRAY_FUNCTIONS["where"](mask, call_library(ufunc, on_symbols, operands, options), out)
        return out

    def reduce_symbols(array: object, axis: int = 0) -> object:
        return ARRAY_FUNCTIONS[_REDUCTIONS_OF_UFUNCS[name]](array, axis=axis)

    methods: dict[str, Callable[..., object]] = {"__call__": call}
    if name in _REDUCTIONS_OF_UFUNCS:
        methods["reduce"] = _pure_substitute(ufunc.reduce, reduce_symbols)
    return _AttributesOnly(name, lambda method: methods.get(method, _Forbidden(f"it uses {name}.{method}")))


def _math_substitute(function: Callable[..., object]) -> Callable[..., object]:
    if function is math.fsum:
        return lambda terms: _FloatConversion(float)(sum(terms))
    if function in (math.floor, math.ceil, math.trunc):  # These call a method of their argument.
        return function
    ufunc_name = _UFUNCS_OF_MATH_FUNCTIONS.get(function.__name__, function.__name__)

    def on_symbols(*operands: object) -> Symbol:
        floats = list(map(_FloatConversion(float), operands))
        if function is math.log and len(floats) == 2:  # The second is the base.
            return trace_ufunc("log_to_base", *floats, in_numpy=False)
        return trace_ufunc(ufunc_name, *floats, in_numpy=False)

    return _pure_substitute(function, on_symbols, in_numpy=False)


def _power(base: Any, exp: Any, mod: int | None = None) -> object:
    return promote_operand(base) ** exp if mod is None else pow(base, exp, mod)


def _fraction(*args: Any, **options: Any) -> object:
    """Substitute ``Fraction``. A constant that is not rational stays a symbol."""
    if options or len(args) != 1 or not isinstance(args[0], Symbol):
        return Fraction(*args, **options)
    number = float_entries(args[0]).item()
    if not number.expression.is_constant:
        raise TracingError("it calls Fraction on a variable")
    return args[0] if number.fraction is None else number.fraction


def _finfo(dtype: Any) -> _AttributesOnly:
    """Substitute ``np.finfo``. Its floats, such as 2⁻⁵², mean their exact binary values."""

    def read_attribute(name: str) -> object:
        value = getattr(np.finfo(dtype), name)
        if isinstance(value, np.floating):
            return Symbol(TracedNumber(ex.constant(float(value))), "float64")
        return value if isinstance(value, int) else _Forbidden(f"it uses .{name} of finfo")

    return _AttributesOnly("finfo", read_attribute)


def _distribution_method(distribution: object, name: str) -> object:
    if name not in _DISTRIBUTION_METHODS:
        return _Forbidden(f"it calls {name} of a distribution")
    return _pure_substitute(getattr(distribution, name))


def _errstate(**settings: Any) -> np.errstate:
    if not set(settings.values()) <= {"ignore", "warn"}:
        raise TracingError("it makes NumPy raise, which symbols never do")
    return np.errstate(**settings)


class _FloatConversion:
    """The substitute of ``float`` or ``np.float64``. Its attribute ``dtype`` lets it serve as a dtype too."""

    dtype = np.dtype(float)

    def __init__(self, cls: type) -> None:
        self._cls = cls

    def __call__(self, value: object = 0.0) -> object:
        if isinstance(value, str | float) and not math.isfinite(float(value)):
            return self._cls(value)
        if isinstance(value, str):
            value = TracedNumber(meaning_of_float(float(value)))
        entries = float_entries(value)
        if not entries.ndim:
            return Symbol(entries.item(), "float" if self._cls is float else "float64")
        if self._cls is float:
            raise TracingError("it converts an array to a float")
        return ARRAY_FUNCTIONS["asarray"](value)


class _IntConversion:
    """The substitute of ``int``. Its attribute ``dtype`` lets it serve as a dtype too."""

    dtype = np.dtype(int)

    def __call__(self, value: Any = 0, *args: Any, **options: Any) -> object:
        return math.trunc(value) if isinstance(value, Symbol) else int(value, *args, **options)


class _Concatenation:
    """The substitute of ``np.r_``."""

    def __getitem__(self, key: Any) -> object:
        arange = _pure_substitute(np.arange, ARRAY_FUNCTIONS["arange"])
        parts = [
            arange(part.start or 0, part.stop, part.step or 1) if isinstance(part, slice) else part
            for part in (key if isinstance(key, tuple) else [key])
        ]
        if not has_symbol(parts):
            return wrap_result(np.r_[tuple(parts)])
        return ARRAY_FUNCTIONS["concatenate"]([ARRAY_FUNCTIONS["atleast_1d"](part) for part in parts])


# Python's own constructs.

_ALLOWED_INSTRUCTIONS = re.compile(
    r"""
    # The stack, variables and inner functions.
    NOP | NOT_TAKEN | RESUME | EXTENDED_ARG | POP_TOP | COPY | SWAP | PUSH_NULL
    | LOAD_(CONST|SMALL_INT|GLOBAL|DEREF|CLOSURE|ASSERTION_ERROR) | (LOAD|STORE|DELETE)_FAST\w*
    | MAKE_CELL | COPY_FREE_VARS | MAKE_FUNCTION | SET_FUNCTION_ATTRIBUTE
    # Operators, containers and strings.
    | BINARY_OP | UNARY_\w+ | COMPARE_OP | CONTAINS_OP | TO_BOOL
    | (BINARY|STORE)_(SUBSCR|SLICE) | DELETE_SUBSCR | UNPACK_(SEQUENCE|EX)
    | BUILD_(TUPLE|LIST|SET|MAP|CONST_KEY_MAP|SLICE|STRING)
    | LIST_(APPEND|EXTEND|TO_TUPLE) | SET_(ADD|UPDATE) | MAP_ADD | DICT_(MERGE|UPDATE)
    | FORMAT_(VALUE|SIMPLE|WITH_SPEC) | CONVERT_VALUE
    # Branches, loops and calls, and the statements `import`, `raise` and `with`.
    | (POP_)?JUMP\w* | GET_ITER | FOR_ITER | END_FOR | POP_ITER
    | PRECALL | KW_NAMES | CALL(_KW|_FUNCTION_EX|_INTRINSIC_1)?
    | RETURN_(VALUE|CONST|GENERATOR) | YIELD_VALUE
    | IMPORT_(NAME|FROM) | RAISE_VARARGS | RERAISE
    | BEFORE_WITH | LOAD_SPECIAL | WITH_EXCEPT_START | POP_EXCEPT
    """,
    re.VERBOSE,
)
_COMMON_CONSTANTS = {"AssertionError", "NotImplementedError", "tuple", repr(all), repr(any)}
"""What Python 3.14's compiler loads for code of its own, as `dis` prints them. A user's code cannot."""

_EXPLANATIONS = {
    "PUSH_EXC_INFO": "has a try statement, and symbols do not raise where numbers do. Test with `if` instead",
    "IS_OP": "uses `is` on something other than None",
    "STORE_GLOBAL": "changes a global variable",
    "STORE_DEREF": "changes a nonlocal variable",
    "STORE_ATTR": "changes an attribute",
    "MATCH_CLASS": "matches on a type",
}


def _find_forbidden_construct(code: types.CodeType) -> str | None:
    """Describe the first construct that may act differently on symbols, or return None if there is none."""
    for block in walk_code(code):
        instructions = list(dis.get_instructions(block))
        for position, instruction in enumerate(instructions):
            if not _is_allowed(instructions, position, block):
                name = instruction.opname
                return _EXPLANATIONS.get(name, f"uses the instruction {name} {instruction.argrepr}".strip())
    return None


def _is_allowed(instructions: Sequence[dis.Instruction], position: int, code: types.CodeType) -> bool:
    instruction = instructions[position]
    match instruction.opname:
        case "PUSH_EXC_INFO":  # It starts a handler. That of `with np.errstate(...)` catches nothing.
            return instructions[position + 1].opname == "WITH_EXCEPT_START"
        case "LOAD_COMMON_CONSTANT":
            return instruction.argrepr in _COMMON_CONSTANTS
        case "IS_OP":
            # The user may write only `is None`. The compiler adds its own test, of whether a name such as
            # `all` is still the built-in. After a jump, the operand may have been loaded elsewhere.
            previous = instructions[position - 1]
            follows_none = previous.opname == "LOAD_CONST" and previous.argval is None
            is_from_compiler = previous.opname == "LOAD_COMMON_CONSTANT"
            return (follows_none or is_from_compiler) and not instruction.is_jump_target
        case "STORE_DEREF":  # A function may assign its own variables, but not an enclosing function's.
            return instruction.argval in code.co_cellvars
        case "LOAD_ATTR" | "LOAD_METHOD":  # An attribute such as __class__ would reveal a symbol.
            return not instruction.argval.startswith("__")
    return _ALLOWED_INSTRUCTIONS.fullmatch(instruction.opname) is not None
