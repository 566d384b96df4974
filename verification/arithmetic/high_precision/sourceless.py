"""Keeping Python's own float64 arithmetic out of a function that has no source.

The module `recompilation` describes the two sources of rounding, and removes them exactly. A function that
was made by ``eval``, or typed at a plain prompt, has only its bytecode. For such a function:

1. `enclose_folded_constants` replaces each float that the compiler may have computed by an interval. The
   bytecode records how many columns of source each constant took. This *source width* tells a folded
   expression from a literal, and limits how many digits the expression can have lost.
2. `patch_rounding_operators` patches the bytecode, so that the left operand of each division and power is
   promoted to high precision first.

The patch cannot be replaced by operator overloading. In ``(x > 0) / n``, Python asks the ``bool`` first,
which accepts any ``int`` and returns a float. And an `MPInt` must be an ``int``, to serve wherever one does.
Refusing every such function that divides would be safe, but few claims typed at a prompt could be refuted.

Bytecode changes with each version of Python. On a version that is not in `_CHECKED_VERSIONS`, a function
without source is refused, so its counterexamples stay unconfirmed. Functions with source are not affected.
"""

import dis
import itertools
import math
import sys
import types
from collections.abc import Iterable
from fractions import Fraction

from .precision import UnsupportedStepError
from .recompilation import promote_operand
from .scalars import (
    ROUNDING_TOLERANCE,
    MPReal,
    cancellation_error,
    intended_fraction,
    interval_between,
    to_real,
)

_CHECKED_VERSIONS = {(3, 11), (3, 12), (3, 13), (3, 14)}
"""The versions of Python on which this module's tests pass."""

_WIDTH_OF_TOTAL_CANCELLATION = 19  # "1-." and 16 digits is the shortest difference that loses every digit.
_WIDTH_OF_UNSTABLE_POWER = 15  # "(1+1e-15)**1e15" has no right digit either.

_ROUNDING_OPERATORS = "/", "**", "/=", "**="  # Only these can make a float of two integers.
_CODE_UNIT = 2  # The bytes of one instruction or cache entry. Jumps are counted in these units.
_INSTRUCTION_SIZE = 2 * _CODE_UNIT  # The bytes of what `_instruction` returns.
_SAME_LINE = bytes([0xE8, 0])  # An entry of a line table: one more code unit, on the same line.


def _check_python_version() -> None:
    if sys.version_info[:2] not in _CHECKED_VERSIONS:
        raise UnsupportedStepError("a function whose source cannot be found, on this version of Python")


# Folded constants.


def enclose_folded_constants(code: types.CodeType) -> types.CodeType:
    """Return the code with an interval in place of each float that the compiler may have computed."""
    _check_python_version()
    widths = [0] * len(code.co_consts)  # Equal constants share an entry, so take the widest occurrence.
    for instruction in dis.get_instructions(code):
        if instruction.opname in ("LOAD_CONST", "RETURN_CONST") and instruction.arg is not None:
            widths[instruction.arg] = max(widths[instruction.arg], _source_width(instruction))
    return code.replace(co_consts=tuple(map(_enclose_constant, code.co_consts, widths)))


def has_enclosed_constants(constants: Iterable[object]) -> bool:
    """Return whether `enclose_folded_constants` put an interval among these constants."""
    for constant in constants:
        if isinstance(constant, MPReal):
            return True
        if isinstance(constant, tuple | frozenset) and has_enclosed_constants(constant):
            return True
    return False


def _source_width(instruction: dis.Instruction) -> int:
    """Return how many columns of source the constant that an instruction loads took."""
    span = instruction.positions
    if span and span.lineno == span.end_lineno and span.col_offset is not None and span.end_col_offset:
        return span.end_col_offset - span.col_offset
    # The width is unknown. A tuple on several lines is taken for a table of literals. A number on several
    # lines was computed, and may have lost every digit.
    is_table = type(instruction.argval) is tuple
    return len(repr(instruction.argval)) + (0 if is_table else _WIDTH_OF_TOTAL_CANCELLATION)


def _enclose_constant(constant: object, width: int) -> object:
    if isinstance(constant, tuple | frozenset):
        # Any one item may account for all the columns that the printed items do not.
        spare = max(0, width - len(repr(tuple(constant))))
        return type(constant)(_enclose_constant(item, len(repr(item)) + spare) for item in constant)
    if type(constant) is float and not _is_literal(constant, width):
        return _enclose_folded_float(constant, width)
    return constant


def _is_literal(x: float, width: int) -> bool:
    """Return whether so few columns can only have spelled x itself, as ``0.50`` or ``2.0 / 3.0`` do."""
    if not math.isfinite(x):
        return True
    fraction = intended_fraction(x)
    if fraction is None:
        return False
    spellings = [f"{x!r}0"]
    if 0 < abs(x) < 1e-4:  # Here `repr` uses an exponent, but the user may have typed the zeros.
        spellings.append(f"{x:.20f}".rstrip("0"))
    if 1 < fraction.denominator <= 1000:
        spellings.append(f"{fraction.numerator}.0 / {fraction.denominator}.0")
    return width <= max(map(len, spellings))


def _enclose_folded_float(x: float, width: int) -> MPReal:
    """Return an interval for a float that the compiler computed from an expression of so many columns."""
    # Every digit may cancel at the width of total cancellation, and one digit fewer for each column less.
    relative_error = max(Fraction(ROUNDING_TOLERANCE), Fraction(10) ** (width - _WIDTH_OF_TOTAL_CANCELLATION))
    is_typed_in_full = width == len(repr(x))  # As 1.4142135623730951 is.
    if width >= _WIDTH_OF_UNSTABLE_POWER and intended_fraction(x) is None and not is_typed_in_full:
        relative_error = max(relative_error, Fraction(1))
    error = relative_error * abs(Fraction(x)) + Fraction(cancellation_error(x))
    if x.is_integer():  # Everything may have cancelled, or a floor may be off by one, as in 0.3 // 0.1.
        error += 1
    return interval_between(to_real(Fraction(x) - error), to_real(Fraction(x) + error))


# Divisions and powers.


def patch_rounding_operators(code: types.CodeType) -> types.CodeType:
    """Return the code with the left operand of each division and power passed through `promote_operand`.

    No instruction moves, so the existing jumps and the exception table stay valid. Each operator is
    overwritten by a jump to a new block at the end of the code. That block promotes the operand, applies the
    operator and jumps back. The function's own ``try`` statements do not cover it.
    """
    _check_python_version()
    locations = _find_operators(code, _ROUNDING_OPERATORS)
    if not locations:
        return code
    swap = _instruction("SWAP", 2)
    promote_left_operand = b"".join(
        [
            swap,  # The stack goes from (left, right) to (right, left),
            _instruction("LOAD_CONST", len(code.co_consts)),  # to (right, left, promoter),
            swap,  # to (right, promoter, left),
            _matmul_bytecode(),  # to (right, promoted left),
            swap,  # and to (promoted left, right).
        ]
    )
    patched = bytearray(code.co_code)
    for location in locations:
        operator = code.co_code[location]
        # A jump counts from its own end.
        distance = len(patched) - (location.start + _INSTRUCTION_SIZE)
        padding = bytes([dis.opmap["NOP"], 0]) * ((len(operator) - _INSTRUCTION_SIZE) // _CODE_UNIT)
        patched[location] = _instruction("JUMP_FORWARD", distance // _CODE_UNIT) + padding
        patched += promote_left_operand + operator
        distance = len(patched) + _INSTRUCTION_SIZE - location.stop
        patched += _instruction("JUMP_BACKWARD_NO_INTERRUPT", distance // _CODE_UNIT)
    added_units = (len(patched) - len(code.co_code)) // _CODE_UNIT
    return code.replace(
        co_code=bytes(patched),
        co_consts=(*code.co_consts, _Promoter()),
        co_stacksize=code.co_stacksize + 1,
        co_linetable=code.co_linetable + _SAME_LINE * added_units,
    )


class _Promoter:
    """``_Promoter() @ x`` is ``promote_operand(x)``. A call would need other bytecode in each version."""

    def __matmul__(self, operand: object) -> object:
        return promote_operand(operand)


def _find_operators(code: types.CodeType, symbols: tuple[str, ...]) -> list[slice]:
    """Return the bytes that each of these binary operators occupies, together with its inline cache."""
    return [
        slice(instruction.offset, following.offset)
        for instruction, following in itertools.pairwise(dis.get_instructions(code))
        if instruction.opname == "BINARY_OP" and instruction.argrepr in symbols
    ]


def _matmul_bytecode() -> bytes:
    """Return the operator ``@`` as this version of Python compiles it."""
    code = compile("a @ b", "", "eval")
    (location,) = _find_operators(code, ("@",))
    return code.co_code[location]


def _instruction(name: str, argument: int) -> bytes:
    """Return an instruction of fixed size. It raises a `ValueError` if the argument needs over two bytes."""
    high_byte, low_byte = divmod(argument, 256)
    return bytes([dis.EXTENDED_ARG, high_byte, dis.opmap[name], low_byte])
