"""The values in a DRN file: numbers, intervals, placeholders, and rational functions of parameters."""

import ast
import math
import operator
import re
from collections.abc import Mapping
from contextlib import suppress
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from .._util.errors import InputError

_DECIMAL = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?", re.ASCII)
_FRACTION = re.compile(r"[-+]?\d+/0*[1-9]\d*", re.ASCII)
_PARAMETER = re.compile(r"(?<![\w.])[A-Za-z_]\w*", re.ASCII)
_ARITHMETIC = re.compile(r"[-+*/^()\d.eE ]+", re.ASCII)
_OPERATIONS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}
_MOST_BITS = 1_000_000
"""In the exact value of a power."""


class Interval(NamedTuple):
    low: float
    high: float


class ValueParser:
    """Reads the values of one file.

    Args:
        parameters: The value of each parameter, as text. None if the file is not parametric: only a
            parametric file may have arithmetic in its values.
    """

    def __init__(self, parameters: Mapping[str, str] | None) -> None:
        self._parameters = parameters
        self._placeholders: dict[str, Interval] = {}
        self.interval = lru_cache(4096)(self._interval)

    def define(self, line: str) -> None:
        """Take a line of the section @placeholders."""
        match = re.fullmatch(r"(\$[^\s:]+)\s*:(.*)", line)
        if match is None:
            raise InputError(f"{line[:60]!r} is not a placeholder, such as $0 : 0.4")
        if match[1] in self._placeholders:
            raise InputError(f"the placeholder {match[1][:60]} is defined twice")
        self._placeholders[match[1]] = self.interval(match[2])

    def _interval(self, text: str) -> Interval:
        """A value as an interval, whose ends meet if it is a number."""
        text = text.strip()
        if text.startswith("$"):
            if text not in self._placeholders:
                raise InputError(f"{text[:60]!r} is not defined under @placeholders")
            return self._placeholders[text]
        if text.startswith("[") or (text.startswith("(") and "," in text):
            match = re.fullmatch(r"\[([^,]*),([^,]*)\]", text)
            if match is None:
                raise InputError(f"{text[:60]!r} is not an interval with closed ends, such as [0.38, 0.42]")
            return Interval(self._number(match[1]), self._number(match[2]))
        number = self._number(text)
        return Interval(number, number)

    def _number(self, text: str) -> float:
        text = text.strip()
        with suppress(ValueError, ArithmeticError, SyntaxError, RecursionError, MemoryError):
            if _DECIMAL.fullmatch(text) and math.isfinite(float(text)):
                return float(text)
            if _FRACTION.fullmatch(text):
                return float(Fraction(text))
            if self._parameters is not None:
                return float(_rational_function(text, self._parameters))
        raise InputError(f"{text[:60]!r} is not a finite number, such as 0.4 or 2/5")


def is_number(text: str) -> bool:
    """Whether some text is a finite decimal or fraction."""
    return math.isfinite(float(text)) if _DECIMAL.fullmatch(text) else bool(_FRACTION.fullmatch(text))


def _rational_function(text: str, parameters: Mapping[str, str]) -> Fraction:
    """The value in exact arithmetic, so that a probability that cancels is exactly 0."""
    text = _PARAMETER.sub(lambda name: f"({parameters.get(name[0], name[0])})", text)
    if not _ARITHMETIC.fullmatch(text):
        raise ValueError(text)
    return _evaluate(ast.parse(text.replace("^", "**"), mode="eval").body)


def _evaluate(node: ast.expr) -> Fraction:
    match node:
        case ast.Constant(int() | float() as number):
            return Fraction(repr(number))
        case ast.UnaryOp(ast.UAdd(), operand):
            return _evaluate(operand)
        case ast.UnaryOp(ast.USub(), operand):
            return -_evaluate(operand)
        case ast.BinOp(left, ast.Pow(), ast.Constant(int() as exponent)):
            base = _evaluate(left)
            if exponent * (base.numerator * base.denominator).bit_length() > _MOST_BITS:
                raise OverflowError
            return base**exponent
        case ast.BinOp(left, operation, right) if type(operation) in _OPERATIONS:
            return _OPERATIONS[type(operation)](_evaluate(left), _evaluate(right))
    raise ValueError(node)
