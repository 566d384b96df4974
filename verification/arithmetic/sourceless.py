"""Keeping Python's own float64 arithmetic out of a function that has no source.

The module `recompilation` describes the two sources of rounding, and removes them exactly. A function that
was made by ``eval``, or typed at a plain prompt, has only its bytecode. For such a function:

1. `replace_folded_constants` replaces each float that the compiler may have computed by a number that is only
   known to be near it. The bytecode records how many columns of source each constant took. This *source
   width* tells a folded expression from a literal, and limits how many digits the expression can have lost.
2. `patch_rounding_operators` patches the bytecode, so that the left operand of each division and power is
   promoted first.

The patch cannot be replaced by operator overloading. In ``(x > 0) / n``, Python asks the ``bool`` first,
which accepts any ``int`` and returns a float. And n must be an ``int``, to serve wherever one does.
Refusing every such function that divides would be safe, but few claims typed at a prompt could be decided.

Bytecode changes with each version of Python. On a version that is not in `_CHECKED_VERSIONS`, a function
without source is refused, so it is neither refuted nor proved. Functions with source are not affected.
"""

import dis
import itertools
import math
import operator
import sys
import types
from collections import Counter, defaultdict
from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

from .high_precision.scalars import ROUNDING_TOLERANCE, cancellation_error, intended_fraction, rounding_error
from .recompilation import Hook

_CHECKED_VERSIONS = {(3, 11), (3, 12), (3, 13), (3, 14)}
"""The versions of Python on which this module's tests pass."""

_WIDTH_OF_TOTAL_CANCELLATION = 19  # "1-." and 16 digits is the shortest difference that loses every digit.
_WIDTH_OF_UNSTABLE_POWER = 15  # "(1+1e-15)**1e15" has no right digit either.
_WIDTH_OF_SHORTEST_POWER = 4  # "9**9" spells a number of nine digits.

MOST_CONSTANTS = 256
"""The index of a constant must fit in the one byte of an instruction's argument."""

_ROUNDING_OPERATORS = "/", "**", "/=", "**="  # Only these can make a float of two integers.
_CODE_UNIT = 2  # The bytes of one instruction or cache entry. Jumps are counted in these units.
_INSTRUCTION_SIZE = 2 * _CODE_UNIT  # The bytes of what `_instruction` returns.
_SAME_LINE = bytes([0xE8, 0])  # An entry of a line table: one more code unit, on the same line.


class UnsupportedCodeError(Exception):
    """The bytecode of a function cannot be patched. The message describes the function."""


def _check_python_version() -> None:
    if sys.version_info[:2] not in _CHECKED_VERSIONS:
        raise UnsupportedCodeError("a function whose source cannot be found, on this version of Python")


# Folded constants.


class FoldedFloat(NamedTuple):
    """A float in a function's code, which the compiler may have computed."""

    value: float
    error: Fraction  # How far it may be from the number that was written.
    looks_literal: (
        bool  # Whether it is as wide as a usual spelling of it, as "1.0 / 3.0" and "1/3+1e-20" are.
    )


def replace_folded_constants(
    code: types.CodeType, replace: Callable[[FoldedFloat], object]
) -> types.CodeType:
    """Return the code with a replacement for each float that the compiler may have computed.

    Equal constants share one entry of the code, although ``1 + 1e-20`` and ``1.0`` are different numbers. So
    each place in the source that needs a replacement is given an entry of its own.
    """
    _check_python_version()
    loads_by_place = defaultdict(list)
    for instruction in dis.get_instructions(code):
        if instruction.opname in ("LOAD_CONST", "RETURN_CONST"):
            has_columns = instruction.positions and instruction.positions.end_col_offset
            place = instruction.positions if has_columns else instruction.offset
            loads_by_place[instruction.arg, place].append(instruction)

    constants, bytecode = list(code.co_consts), bytearray(code.co_code)
    places_left = Counter(index for index, _ in loads_by_place)
    for (index, _), loads in loads_by_place.items():
        assert index is not None
        original = code.co_consts[index]
        replacement = _replace_constant(original, _source_width(loads[0]), replace)
        if replacement is original:
            continue
        places_left[index] -= 1
        if not places_left[index]:  # No other place reads this entry.
            constants[index] = replacement
            continue
        if len(constants) >= MOST_CONSTANTS:
            raise UnsupportedCodeError(f"a function with over {MOST_CONSTANTS} constants")
        for load in loads:
            bytecode[load.offset + 1] = len(constants)
        constants.append(replacement)
    return code.replace(co_code=bytes(bytecode), co_consts=tuple(constants))


def _source_width(instruction: dis.Instruction) -> int | None:
    """Return how many columns of source the constant that an instruction loads took, if that is known."""
    span = instruction.positions
    if span and span.lineno == span.end_lineno and span.col_offset is not None and span.end_col_offset:
        return span.end_col_offset - span.col_offset
    return None


def _replace_constant(
    constant: object, width: int | None, replace: Callable[[FoldedFloat], object]
) -> object:
    """Return a constant with its folded floats replaced, or the very same object if it has none."""
    # The columns beyond the shortest spelling, in which a lost term may have been written.
    extra_width = math.inf if width is None else width - _least_width(constant)
    if width is None:
        # A tuple on several lines is taken for a table of literals. A number on several lines was computed,
        # and may have lost every digit.
        width = len(repr(constant)) + (0 if type(constant) is tuple else _WIDTH_OF_TOTAL_CANCELLATION)

    def visit(value: object, width: int) -> object:
        if isinstance(value, tuple | frozenset):
            # Any one item may account for all the columns that the printed items do not.
            spare = max(0, width - len(repr(tuple(value))))
            items = [visit(item, len(repr(item)) + spare) for item in value]
            return value if all(map(operator.is_, items, value)) else type(value)(items)
        if type(value) is not float or not math.isfinite(value):
            return value
        if not _looks_literal(value, width):
            is_item = value is not constant
            is_typed_in_full = not is_item and width == len(repr(value))  # As 1.4142135623730951 is.
            if is_item and intended_fraction(value) is None:  # Its printed width says nothing of its source.
                width = int(min(_least_width(value) + extra_width, _WIDTH_OF_TOTAL_CANCELLATION))
            error = _folding_error(value, width, is_typed_in_full=is_typed_in_full)
            return replace(FoldedFloat(value, error, looks_literal=False))
        if extra_width >= _width_of_lost_term(value):
            return replace(FoldedFloat(value, rounding_error(value), looks_literal=True))
        return value

    return visit(constant, width)


def _least_width(constant: object) -> int:
    """Return a lower bound on the columns that any spelling of a constant takes, apart from its sign."""
    if isinstance(constant, tuple | frozenset):
        return sum(map(_least_width, constant)) + len(constant) - 1  # Commas separate the items.
    if not isinstance(constant, int | float) or not abs(constant) < 1e300:
        return 1
    size = abs(float(constant))
    decimal = repr(size).removeprefix("0").removesuffix(".0")
    scientific = f"{size:.0e}".replace("+0", "")
    spellings = [decimal or "0", str(intended_fraction(size) or decimal)]
    if float(scientific) == size:
        spellings.append(scientific)
    return min(_WIDTH_OF_SHORTEST_POWER, *map(len, spellings))


def _width_of_lost_term(x: float) -> int:
    """Return a lower bound on the columns of a term that is lost in rounding when it is added to x."""
    if abs(x) < 1e6:
        return len("+1e-20")
    return len("+1e-9") if abs(x) < 1e13 else len("+1")


def _looks_literal(x: float, width: int) -> bool:
    """Return whether x took no more columns than a usual spelling, such as ``0.50`` or ``2.0 / 3.0``."""
    fraction = intended_fraction(x)
    if fraction is None:
        return False
    spellings = [f"{x!r}0"]
    if 0 < abs(x) < 1e-4:  # Here `repr` uses an exponent, but the user may have typed the zeros.
        spellings.append(f"{x:.20f}".rstrip("0"))
    if 1 < fraction.denominator <= 1000:
        spellings.append(f"{fraction.numerator}.0 / {fraction.denominator}.0")
    return width <= max(map(len, spellings))


def _folding_error(x: float, width: int, *, is_typed_in_full: bool) -> Fraction:
    """Return the error allowed for in a float that was computed from an expression of so many columns."""
    # Every digit may cancel at the width of total cancellation, and one digit fewer for each column less.
    relative_error = max(Fraction(ROUNDING_TOLERANCE), Fraction(10) ** (width - _WIDTH_OF_TOTAL_CANCELLATION))
    if width >= _WIDTH_OF_UNSTABLE_POWER and intended_fraction(x) is None and not is_typed_in_full:
        relative_error = max(relative_error, Fraction(1))
    error = relative_error * abs(Fraction(x)) + Fraction(cancellation_error(x))
    if x.is_integer():  # Everything may have cancelled, or a floor may be off by one, as in 0.3 // 0.1.
        error += 1
    return error


# Divisions and powers.


def patch_rounding_operators(code: types.CodeType, promote: Hook) -> types.CodeType:
    """Return the code with the left operand of each division and power passed through ``promote``.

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
        original = code.co_code[location]
        # A jump counts from its own end.
        distance = len(patched) - (location.start + _INSTRUCTION_SIZE)
        padding = bytes([dis.opmap["NOP"], 0]) * ((len(original) - _INSTRUCTION_SIZE) // _CODE_UNIT)
        patched[location] = _instruction("JUMP_FORWARD", distance // _CODE_UNIT) + padding
        patched += promote_left_operand + original
        distance = len(patched) + _INSTRUCTION_SIZE - location.stop
        patched += _instruction("JUMP_BACKWARD_NO_INTERRUPT", distance // _CODE_UNIT)
    added_units = (len(patched) - len(code.co_code)) // _CODE_UNIT
    return code.replace(
        co_code=bytes(patched),
        co_consts=(*code.co_consts, _Promoter(promote)),
        co_stacksize=code.co_stacksize + 1,
        co_linetable=code.co_linetable + _SAME_LINE * added_units,
    )


class _Promoter:
    """``_Promoter(promote) @ x`` is ``promote(x)``. A call would need other bytecode in each version."""

    def __init__(self, promote: Hook) -> None:
        self._promote = promote

    def __matmul__(self, operand: object) -> object:
        return self._promote(operand)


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
