"""Keeps Python's own float64 arithmetic out of a function whose source cannot be found, as after ``exec``.

With the source, `_recompile` does this exactly. Without it, two things are done to the bytecode.

- The compiler has already folded ``1 - 0.999999`` into one rounded constant. The code still records how many
  columns the expression took. That tells it from a literal, and limits the digits that it can have lost.
- ``(x > 0) / 49`` is a float whatever the type of 49. So the left operand of each division and power is
  made a high-precision number first. This serves with the source too, for ``/=`` and ``**=``.
"""

import dis
import itertools
import math
import types
from fractions import Fraction
from typing import Any

from .recompilation import as_number
from .scalars import (
    ROUNDING_TOLERANCE,
    MPReal,
    cancellation_error,
    intended_fraction,
    interval_between,
    to_real,
)

IN_PLACE_OPERATORS = "/=", "**="
ROUNDING_OPERATORS = "/", "**", *IN_PLACE_OPERATORS
"""Those that can make a float of two integers."""
_WIDTH_OF_TOTAL_LOSS = 19  # In columns: "1-." and 16 digits can cancel all the digits of a float.
_WIDTH_OF_A_POWER = 15  # That of "(1+1e-15)**1e15", which has no right digit either.
_SAME_LINE = bytes([0xE8, 0])  # In a line table: one more code unit, on the line of the last.


def _is_written_out(x: float, width: int) -> bool:
    """Whether so few columns hold no more than a round number itself, as in ``0.50`` or ``2.0 / 3.0``."""
    if not math.isfinite(x):
        return True
    if (ratio := intended_fraction(x)) is None:
        return False
    spellings = [f"{x!r}0"]
    if 0 < abs(x) < 1e-4:
        spellings.append(f"{x:.20f}".rstrip("0"))
    if 1 < ratio.denominator <= 1000:
        spellings.append(f"{ratio.numerator}.0 / {ratio.denominator}.0")
    return width <= max(map(len, spellings))


def _enclosure(x: float, width: int) -> MPReal:
    """An interval for a constant that the compiler computed from an expression of so many columns."""
    lost = max(Fraction(ROUNDING_TOLERANCE), Fraction(10) ** (width - _WIDTH_OF_TOTAL_LOSS))
    if width >= _WIDTH_OF_A_POWER and intended_fraction(x) is None and width != len(repr(x)):
        lost = max(lost, Fraction(1))
    error = lost * abs(Fraction(x)) + Fraction(cancellation_error(x))
    if x.is_integer():  # Everything may have cancelled, or a floor be off by one, as in 0.3 // 0.1.
        error += 1
    return interval_between(to_real(Fraction(x) - error), to_real(Fraction(x) + error))


def _enclosed(constant: Any, width: int) -> Any:
    """The constant, with each float in it that the compiler may have computed as an interval."""
    if type(constant) in (tuple, frozenset):
        excess = max(0, width - len(repr(tuple(constant))))
        return type(constant)(_enclosed(item, len(repr(item)) + excess) for item in constant)
    if type(constant) is float and not _is_written_out(constant, width):
        return _enclosure(constant, width)
    return constant


def _width(step: dis.Instruction) -> int:
    """How many columns a constant took. One that took several lines is given the width of its value."""
    place = step.positions
    if not place or place.lineno != place.end_lineno or None in (place.col_offset, place.end_col_offset):
        is_literal = type(step.argval) is tuple
        return len(repr(step.argval)) + (0 if is_literal else _WIDTH_OF_TOTAL_LOSS)
    return place.end_col_offset - place.col_offset  # type: ignore[operator]


def with_enclosed_constants(code: types.CodeType) -> types.CodeType:
    """The code, with an interval for each float that the compiler may have computed."""
    widths = [0] * len(code.co_consts)
    for step in dis.get_instructions(code):
        if step.opname in ("LOAD_CONST", "RETURN_CONST") and step.arg is not None:
            widths[step.arg] = max(widths[step.arg], _width(step))
    return code.replace(co_consts=tuple(map(_enclosed, code.co_consts, widths)))


def has_enclosed_constants(constants: Any) -> bool:
    """Whether `with_enclosed_constants` put an interval among these."""
    return any(
        has_enclosed_constants(item) if type(item) in (tuple, frozenset) else isinstance(item, MPReal)
        for item in constants
    )


class _AsNumber:
    """``_AsNumber() @ x`` is ``as_number(x)``. The bytecode of a call differs with each Python version."""

    def __matmul__(self, operand: Any) -> Any:
        return as_number(operand)


def _instruction(name: str, argument: int) -> bytes:
    """Always two code units, for an argument below 65,536."""
    return bytes([dis.EXTENDED_ARG, argument >> 8, dis.opmap[name], argument & 255])


def _operators(code: types.CodeType, symbols: tuple[str, ...]) -> list[slice]:
    """Where each of these binary operators lies in the bytecode, together with its cache."""
    return [
        slice(step.offset, following.offset)
        for step, following in itertools.pairwise(dis.get_instructions(code))
        if step.opname == "BINARY_OP" and step.argrepr in symbols
    ]


_PRODUCT = compile("a @ b", "", "eval")
_MATMUL = _PRODUCT.co_code[_operators(_PRODUCT, ("@",))[0]]


def with_precise_operands(code: types.CodeType, symbols: tuple[str, ...]) -> types.CodeType:
    """The code, with the left operand of each of these operators passed through `as_number`.

    No instruction moves, so the jumps and the exception table stay valid. Each operator is replaced by a jump
    to the end of the code, where its operand is converted, the operator is applied, and a jump leads back.
    """
    places = _operators(code, symbols)
    if not places:
        return code
    swap = _instruction("SWAP", 2)
    convert_left = swap + _instruction("LOAD_CONST", len(code.co_consts)) + swap + _MATMUL + swap
    patched = bytearray(code.co_code)
    for place in places:
        operator = code.co_code[place]
        # A jump is 4 bytes long, and counts code units of 2 bytes from its own end.
        jump = _instruction("JUMP_FORWARD", (len(patched) - place.start - 4) // 2)
        patched[place] = jump + bytes([dis.opmap["NOP"], 0]) * (len(operator) // 2 - 2)
        patched += convert_left + operator
        patched += _instruction("JUMP_BACKWARD_NO_INTERRUPT", (len(patched) + 4 - place.stop) // 2)
    return code.replace(
        co_code=bytes(patched),
        co_consts=(*code.co_consts, _AsNumber()),
        co_stacksize=code.co_stacksize + 1,
        co_linetable=code.co_linetable + _SAME_LINE * ((len(patched) - len(code.co_code)) // 2),
    )
