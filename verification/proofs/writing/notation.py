"""Mathematics and sentences, each written once as plain text and once as LaTeX that needs no package."""

import enum
import re
from collections.abc import Collection, Iterable, Sequence
from fractions import Fraction
from typing import NamedTuple

from ...core.latex import latex_decimal, latex_symbol
from ..checker.formulas import TooLargeError

_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
_RELATIONS = {"≤": r"\le", "≥": r"\ge", "≠": r"\ne", "→": r"\to", "≈": r"\approx"}
_BRACKETS = {
    "||": ("|", "|"),
    "⌊⌋": (r"\lfloor ", r"\rfloor "),
    "⌈⌉": (r"\lceil ", r"\rceil "),
    "()": ("(", ")"),
}
_LATEX_FUNCTIONS = {"log", "exp", "sin", "cos", "tanh", "arctan", "max", "min"}
_LONGEST_DISPLAYED = 85  # A longer formula stays in the paragraph, where LaTeX can break it.
_EULER = "ℯ"  # Plain text has this for Euler's number until `Text.for_variables` replaces it.
_LONGEST_IN_SMALL_TYPE = 24
_MOST_BITS_WRITTEN = 2200  # Every float has fewer.
_LONGEST_DENOMINATOR = 99  # A fraction with a larger one is written as a decimal, if it is one.


class Binding(enum.IntEnum):
    """How tightly a piece of mathematics holds together. A looser piece needs brackets inside a tighter."""

    SUM = 0
    QUOTIENT = 1
    PRODUCT = 2
    POWER = 3
    ATOM = 4


class Maths(NamedTuple):
    """A formula or a relation. Its LaTeX is for maths mode."""

    plain: str
    latex: str
    binding: Binding = Binding.ATOM

    def at_least(self, binding: Binding) -> "Maths":
        return self if self.binding >= binding else bracketed(self)


class Text(NamedTuple):
    """Some words, which may contain mathematics."""

    plain: str
    latex: str

    def for_variables(self, names: Collection[str]) -> "Text":
        """Return the finished text. Euler's number is written e, unless a variable has that name."""
        return self._replace(plain=self.plain.replace(_EULER, "exp(1)" if "e" in names else "e"))


NOTHING = Text("", "")
ZERO, INFINITY, PI = Maths("0", "0"), Maths("∞", r"\infty"), Maths("π", r"\pi")
LHS, RHS = Maths("lhs", r"\mathrm{lhs}"), Maths("rhs", r"\mathrm{rhs}")


# Mathematics.


def symbol(name: str) -> Maths:
    return Maths(name, latex_symbol(name))


def subscripted(letter: str, index: int) -> Maths:
    return Maths(letter + str(index).translate(_SUBSCRIPTS), f"{letter}_{{{index}}}")


def number(value: Fraction | int) -> Maths:
    """Return a number exactly: as an integer, a decimal, a multiple of a power of ten, or a fraction."""
    if max(value.numerator.bit_length(), value.denominator.bit_length()) > _MOST_BITS_WRITTEN:
        raise TooLargeError("a number is too long to write")
    if value < 0:
        return total([(-1, number(-value))])
    if value.denominator > 1 and not is_decimal(value):
        return quotient([number(value.numerator)], [number(value.denominator)])
    places = next(k for k in range(value.denominator.bit_length()) if 10**k % value.denominator == 0)
    digits = str(int(value * 10**places))
    significant = digits.rstrip("0")
    exponent = len(digits) - 1 - places
    if significant and (exponent <= -5 or len(digits) - len(significant) >= 6):
        mantissa = f"{significant[0]}.{significant[1:]}".rstrip(".")
        prefix = "" if mantissa == "1" else mantissa + "×"
        latex = f"{prefix}10^{{{exponent}}}".replace("×", r" \times ")
        return Maths(f"{prefix}10{str(exponent).translate(_SUPERSCRIPTS)}", latex, Binding.PRODUCT)
    digits = digits.rjust(places + 1, "0")
    text = f"{digits[:-places]}.{digits[-places:]}" if places else digits
    return Maths(text, text)


def approximately(value: float) -> Maths:
    return Maths(f"{value:.3g}", latex_decimal(value, digits=3))


def is_decimal(value: Fraction | int) -> bool:
    """Return whether a fraction is better written as a decimal."""
    denominator = value.denominator
    is_long = denominator > _LONGEST_DENOMINATOR or (denominator >= 10 and value.numerator > denominator)
    return is_long and denominator % 5 == 0 and 10 ** denominator.bit_length() % denominator == 0


def bracketed(inner: Maths, brackets: str = "()") -> Maths:
    left, right = _BRACKETS[brackets]
    if r"\frac" in inner.latex or r"\begin" in inner.latex:
        left, right = rf"\left{left}", rf"\right{right}"
    return Maths(brackets[0] + inner.plain + brackets[1], left + inner.latex + right)


def total(terms: Sequence[tuple[int, Maths]]) -> Maths:
    """Return a sum of terms, each of which has the sign 1 or −1. It begins with a positive one if it can."""
    if not terms:
        return number(0)
    if len(terms) == 1 and terms[0][0] > 0:
        return terms[0][1]
    first = next((i for i, (sign, _) in enumerate(terms) if sign > 0), 0)
    plain = latex = ""
    for sign, term in [terms[first], *terms[:first], *terms[first + 1 :]]:
        term = term.at_least(Binding.QUOTIENT)
        if plain:
            plain += (" + " if sign > 0 else " − ") + term.plain
            latex += (" + " if sign > 0 else " - ") + term.latex
        else:
            plain, latex = (term.plain, term.latex) if sign > 0 else (f"−{term.plain}", f"-{term.latex}")
    return Maths(plain, latex, Binding.SUM)


def product(factors: Sequence[Maths]) -> Maths:
    if len(factors) < 2:
        return factors[0] if factors else number(1)
    first, *others = (factor.at_least(Binding.PRODUCT) for factor in factors)
    plain, latex = first.plain, first.latex
    for factor in others:
        if factor.plain[0].isdigit():
            plain, latex = f"{plain}·{factor.plain}", rf"{latex} \cdot {factor.latex}"
            continue
        is_clear = factor.plain[0] == "(" and not re.search(r"(\w\w|√\w|\^\w)$", plain)
        is_clear |= bool(re.fullmatch(r"[\d.]+", plain)) and not re.match(
            f"[a-zA-Z]{{2}}|e|{_EULER}", factor.plain
        )
        plain += factor.plain if is_clear else f" {factor.plain}"
        latex += (
            rf"\,{factor.latex}" if latex.endswith("}") or "mathit" in factor.latex else f" {factor.latex}"
        )
    return Maths(plain, latex, Binding.PRODUCT)


def quotient(above: Sequence[Maths], below: Sequence[Maths]) -> Maths:
    numerator, denominator = product(above), product(below)
    if not below:
        return numerator
    plain = f"{numerator.at_least(Binding.PRODUCT).plain}/{denominator.at_least(Binding.POWER).plain}"
    return Maths(plain, rf"\frac{{{numerator.latex}}}{{{denominator.latex}}}", Binding.QUOTIENT)


def multiple(coefficient: Fraction, above: Sequence[Maths], below: Sequence[Maths]) -> tuple[int, Maths]:
    """Return the sign and the absolute value of a number times a quotient of products."""
    size = abs(coefficient)
    upper, lower = (size, 1) if is_decimal(size) else (size.numerator, size.denominator)
    above = [number(upper), *above] if upper != 1 else above
    below = [number(lower), *below] if lower != 1 else below
    return -1 if coefficient < 0 else 1, quotient(above, below)


def power(base: Maths, exponent: Fraction | int | Maths) -> Maths:
    if exponent == 1:
        return base
    if exponent == Fraction(1, 2):
        radicand = (
            base if re.fullmatch(r"\w+", base.plain) and base.binding == Binding.ATOM else bracketed(base)
        )
        return Maths(f"√{radicand.plain}", rf"\sqrt{{{base.latex}}}", Binding.POWER)
    if re.fullmatch(r"[a-z]+\(.*\)", base.plain):  # log(x)² could be misread as log(x²).
        base = bracketed(base)
    base = base.at_least(Binding.ATOM)
    if not isinstance(exponent, Maths):
        text = str(exponent)
        exponent = Maths(text, text, Binding.ATOM if text.isdigit() else Binding.QUOTIENT)
    is_whole = exponent.plain.isascii() and exponent.plain.isdigit()
    raised = (
        exponent.plain.translate(_SUPERSCRIPTS) if is_whole else f"^{exponent.at_least(Binding.ATOM).plain}"
    )
    return Maths(base.plain + raised, f"{base.latex}^{{{exponent.latex}}}", Binding.POWER)


def function(name: str, *arguments: Maths) -> Maths:
    listed = Maths(", ".join(a.plain for a in arguments), ", ".join(a.latex for a in arguments))
    command = f"\\{name}" if name in _LATEX_FUNCTIONS else rf"\mathrm{{{name}}}"
    return Maths(name + bracketed(listed).plain, command + bracketed(listed).latex)


def exponential(exponent: Maths) -> Maths:
    if exponent.plain == "1":
        return Maths(_EULER, r"\mathrm{e}")
    written = function("exp", exponent)
    is_short = len(exponent.plain) <= 8 and r"\frac" not in exponent.latex
    return Maths(written.plain, rf"\mathrm{{e}}^{{{exponent.latex}}}", Binding.POWER) if is_short else written


def derivative(of: Maths, name: str, order: int, is_partial: bool) -> Maths:
    if not is_partial and order <= 3:
        return Maths(of.plain + "′″‴"[order - 1], of.latex + "'" * order)
    above, below = power(Maths("∂", r"\partial"), order), power(symbol(name), order)
    latex = rf"{above.latex} {of.latex}/\partial {below.latex}"
    return Maths(f"{above.plain}{of.plain}/∂{below.plain}", latex, Binding.QUOTIENT)


def relation(*parts: Maths | str) -> Maths:
    """Return formulas that are joined by relations such as "≤", which are given as strings."""
    plain = " ".join(part if isinstance(part, str) else part.plain for part in parts)
    latex = " ".join(_RELATIONS.get(part, part) if isinstance(part, str) else part.latex for part in parts)
    return Maths(plain, latex, Binding.SUM)


# Sentences.


def say(template: str, *parts: Maths | Text) -> Text:
    """Return the template with a part in place of each {}. The template must need no escaping in LaTeX."""
    plain = template.format(*(part.plain for part in parts))
    latex = template.format(*(part.latex if isinstance(part, Text) else _inline(part) for part in parts))
    return Text(plain, latex)


def _inline(maths: Maths) -> str:
    has_long_fraction = r"\frac" in maths.latex and len(maths.plain) > _LONGEST_IN_SMALL_TYPE
    return rf"$\displaystyle {maths.latex}$" if has_long_fraction else f"${maths.latex}$"


def ending(maths: Maths, shortest_displayed: int = 40) -> Text:
    """Return a formula that ends a sentence, with its full stop. It has a line of its own if it fills one."""
    if shortest_displayed <= len(maths.plain) <= _LONGEST_DISPLAYED:
        return Text(f"{maths.plain}.", f"\\[ {maths.latex}. \\]")
    return say("{}.", maths)


def joined(parts: Iterable[Text], separator: str = " ") -> Text:
    kept = [part for part in parts if part.plain]
    return Text(separator.join(part.plain for part in kept), separator.join(part.latex for part in kept))


def listed(items: Sequence[Maths | Text], conjunction: str = "and") -> Text:
    """Return "a", "a and b", or "a, b and c"."""
    *first, last = ["{}"] * len(items) or [""]
    return say(f"{', '.join(first)} {conjunction} {last}" if first else last, *items)
