"""The decorators with which the package compiles its loops, through numba.

=================  ==========================================================================
`jit`              Compile on first use, and cache the machine code on disk.
`jit_no_alloc`     The same without reference counting, for a loop that allocates nothing.
`inline`           A part of such a loop, compiled into each caller.
`inline_no_nan`    The same for code that never meets a NaN.
`jitable`          Interpreted when Python calls it, and compiled when compiled code calls it.
`compiled_as`      The same, but compiled code calls another function in its place.
=================  ==========================================================================

Every use of numba's private interface is in this file, so look here first if a new release of numba breaks
the tests. The subclasses below serve one purpose, which is to shorten the time spent compiling.
"""

import functools
import gc
import hashlib
import inspect
import math
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
from llvmlite.binding import parse_assembly
from numba.core import cgutils, event
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, Flags
from numba.core.registry import CPUDispatcher, cpu_target
from numba.extending import intrinsic, is_jitted
from numpy.typing import DTypeLike

_Function = TypeVar("_Function", bound=Callable[..., Any])

INTERPRETED = bool(numba.config.DISABLE_JIT)
"""Whether ``NUMBA_DISABLE_JIT=1`` asks for plain Python, as for a debugger."""

signed: Any = np.int64
unsigned: Any = np.uint64
"""Casts for compiled code.

An unsigned index is faster, because numba tests every signed index for wrap-around. Cast back before mixing
the two kinds, because numba adds a signed and an unsigned integer as floats.
"""

ieee_math: Any = np if INTERPRETED else math
"""The `math` module as compiled code sees it: ``log(0)`` gives an infinity, and does not raise."""

_RELATIVE_IMPORT = re.compile(r"^from (\.+)([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def _imported_files(module: Path, source: str) -> Iterator[Path]:
    """Yield the files of this package that a module imports at its top level."""
    for dots, dotted_name, names in _RELATIVE_IMPORT.findall(source):
        path = module.parents[len(dots) - 1].joinpath(*dotted_name.split("."))
        if path.is_dir():
            submodules = (path / f"{name}.py" for name in re.findall(r"\w+", names))
            yield from filter(Path.exists, submodules)
        else:
            yield path.with_suffix(".py")


@functools.cache
def _source_digest(module: Path) -> bytes:
    """Return a digest of a module and of all that it imports from this package, directly or not.

    No other source can affect its compiled code. The recursion ends because imports form no cycle.
    """
    source = module.read_bytes()
    imported = b"".join(map(_source_digest, _imported_files(module, source.decode())))
    return hashlib.sha256(source + imported).digest()


def _interpreted(function: Any) -> Any:
    """Wrap a function so that it divides by zero without a warning, as compiled code does."""
    quiet: Any = np.errstate(all="ignore")(function)
    quiet.py_func = quiet
    return quiet


class _SharedFlags(Flags):  # type: ignore[misc]
    """Compiler options that compare equal if they agree on the three that a callee inherits.

    numba compiles its own functions, such as ``min``, once for each distinct set of options, and compares the
    sets at every operator. Fewer distinct sets mean fewer compilations.
    """

    @functools.cached_property
    def _inherited(self) -> tuple[bool, bool, bool]:
        return self.nrt, self.forceinline, bool(self.fastmath)

    def __hash__(self) -> int:
        return hash(self._inherited)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _SharedFlags) and self._inherited == other._inherited


class _LinkOnlyLibrary(JITCodeLibrary):  # type: ignore[misc]
    """LLVM code that is only linked into its callers, which optimise it and generate its machine code."""

    counts_references = True

    def _optimize_functions(self, module: Any) -> None:
        # The caller can remove redundant reference counts only from code that has had this first pass.
        if self.counts_references:
            super()._optimize_functions(module)
        module.data_layout = self._final_module.data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        # numba next writes the address of the function's environment into a global, which must exist.
        self._finalize_dynamic_globals()
        environments = self._codegen._create_empty_module(self.name)
        for variable in self._final_module.global_variables:
            if variable.name.startswith("_ZN08NumbaEnv"):
                cpu_target.target_context.declare_env_global(environments, variable.name)
        self._codegen._add_module(parse_assembly(str(environments)))
        self._codegen._engine.finalize_object()
        self._finalized = True


class _Compiler(Compiler):  # type: ignore[misc]
    """numba's pipeline, with the two classes above and without garbage collection."""

    def compile_extra(self, function: Any) -> Any:
        self.state.flags = _SharedFlags(self.state.flags)
        if self.state.flags.no_cpython_wrapper:
            self.state.library = _LinkOnlyLibrary(self.state.targetctx.codegen(), function.__qualname__)
            self.state.library.counts_references = self.state.flags.nrt
        was_collecting = gc.isenabled()
        gc.disable()  # Compiling makes millions of objects, and frees few of them before it ends.
        try:
            return super().compile_extra(function)
        finally:
            if was_collecting:
                gc.enable()


class _Dispatcher(CPUDispatcher):  # type: ignore[misc]
    """A compiled function that has a second, link-only version for its compiled callers.

    numba would give every function a wrapper for Python, optimise it and generate its machine code. It would
    then repeat the last two steps in each caller, and in their callers.
    """

    @functools.cached_property
    def _link_only(self) -> Any:
        options = self.targetoptions | {"no_cpython_wrapper": True}
        return CPUDispatcher(self.py_func, targetoptions=options, pipeline_class=_Compiler)

    @property
    def _numba_type_(self) -> Any:
        return self._link_only._numba_type_


def _compile(
    function: _Function, *, count_references: bool, inlined: bool = False, fastmath: bool | set[str] = False
) -> _Function:
    if INTERPRETED:
        return _interpreted(function)
    options = {
        "nopython": True,
        "nogil": True,
        "error_model": "numpy",
        "no_cfunc_wrapper": True,
        # If one of these three were left out, it would be inherited from whichever caller came first.
        "_nrt": count_references,
        "forceinline": inlined,
        "fastmath": fastmath,
    }
    compiled: Any = _Dispatcher(function, targetoptions=options, pipeline_class=_Compiler)
    with suppress(RuntimeError):  # Where no folder is writable, each process compiles for itself.
        compiled.enable_caching()
        # numba invalidates its cache only when the function's own file changes, and would keep the old code
        # of a callee in another file. The digest also goes into the version, because numba compares that
        # first, before it unpickles types that may no longer exist.
        index = compiled._cache._cache_file
        index._source_stamp = _source_digest(Path(inspect.getfile(function)))
        index._version = numba.__version__, index._source_stamp
    return compiled


def jit(function: _Function) -> _Function:
    """Compile on first use, cache on disk, release the GIL, and divide by zero as NumPy does."""
    return _compile(function, count_references=True)


def jit_no_alloc(function: _Function) -> _Function:
    """Compile like `jit`, but without reference counting, which costs more than the work on a short row.

    The function cannot allocate arrays.
    """
    return _compile(function, count_references=False)


def inline(function: _Function) -> _Function:
    """Compile like `jit_no_alloc`, and inline the function into each compiled caller."""
    return _compile(function, count_references=False, inlined=True)


def inline_no_nan(function: _Function) -> _Function:
    """Compile like `inline`, assuming that no value is NaN, so that min and max are one instruction each."""
    return _compile(function, count_references=False, inlined=True, fastmath={"nnan", "nsz", "contract"})


def compiled_as(replacement: Any) -> Callable[[_Function], _Function]:
    """Mark a function that Python runs as written, and in whose place compiled code calls ``replacement``."""

    def mark(function: Any) -> Any:
        if not INTERPRETED:
            function._replacement = replacement  # This keeps it alive, since numba holds a weak reference.
            function._numba_type_ = replacement._numba_type_
        return function

    return mark


def jitable(function: _Function) -> _Function:
    """Mark a function that is interpreted when Python calls it, and compiled when compiled code does."""
    return compiled_as(jit(function))(function)


def _select_intrinsic(typing_context: Any, condition: Any, chosen: Any, other: Any) -> Any:
    """Return the signature and the code of `select`. The arguments are types, whose call is a signature."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        result = builder.select(*arguments)
        result.set_metadata("unpredictable", builder.module.add_metadata([]))
        return result

    return chosen(condition, chosen, chosen), lower


def _select_in_python(condition: Any, chosen: Any, other: Any) -> Any:
    return chosen if condition else other


select: Any = _select_in_python if INTERPRETED else intrinsic(_select_intrinsic)
"""``select(condition, chosen, other)`` is ``chosen if condition else other``, compiled without a branch.

It is faster where the processor cannot predict the condition.
"""

_kept_alive: list[object] = []
"""The functions whose addresses have been taken. Their machine code would be freed with them."""


def function_address(function: Any, signature: Any) -> Any:
    """Compile a function, and return the address of its machine code.

    One cached loop can then call the maximiser of any shape. numba could pass the function itself, but would
    spend 30 microseconds a call on looking up its address. The function may leave out the last of the
    arguments that its caller passes. If compilation is turned off, the result is a Python function.
    """
    if INTERPRETED:
        quiet = _interpreted(function)
        return lambda *arguments: quiet(*arguments[: len(signature.args)])
    if not is_jitted(function):
        function = numba.njit(function, error_model="numpy", no_cfunc_wrapper=True)
    result = function.get_compile_result(signature)
    _kept_alive.append(function)
    return result.library.get_pointer_to_function(result.fndesc.llvm_func_name)


def function_at_address(signature: Any) -> Any:
    """Return a cast with which compiled code turns a `function_address` into a function of this signature.

    An exception that the function raises reaches its caller.
    """
    if INTERPRETED:
        return lambda function: function
    function_type = numba.types.FunctionType(signature)

    def lower(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        function = cgutils.create_struct_proxy(function_type)(context, builder)
        function.jit_addr = builder.inttoptr(arguments[0], cgutils.voidptr_t)
        return function._getvalue()

    def cast(typing_context: Any, address: Any) -> Any:
        return function_type(numba.types.intp), lower

    return intrinsic(cast)


def record_dtype(**fields: DTypeLike) -> np.dtype[np.void]:
    """Return a structured type for named numbers that compiled code changes in place.

    An item of such an array has the fields as attributes, both in compiled code and in Python.
    """
    return np.dtype((np.record, np.dtype(list(fields.items()), align=True)))


COMPILE_EVENT = "numba:compile"
"""numba sends this event when it compiles a function, but not when it loads one from its disk cache."""


class CompileNotice(event.Listener):  # type: ignore[misc]
    """A listener for `COMPILE_EVENT` that prints one line when the first function of ucrlopt is compiled."""

    def __init__(self) -> None:
        self._has_printed = False

    def on_start(self, compilation: event.Event) -> None:
        module = str(compilation.data["dispatcher"].py_func.__module__)
        if module.startswith("ucrlopt") and not self._has_printed:
            self._has_printed = True
            print("Compiling, which takes some seconds. Later runs reuse the result.", file=sys.stderr)

    def on_end(self, compilation: event.Event) -> None:
        """Do nothing. numba requires this method."""
