"""Numbers, names and tables as LaTeX that needs no package. Text goes through `ucrlopt.latex_text`."""

import math
import re
from collections.abc import Iterable, Sequence

import numpy as np

import ucrlopt as uo

from ..arithmetic.high_precision.scalars import simple_fraction

_GREEK = """
    alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau phi chi psi
    omega Gamma Delta Theta Lambda Sigma Phi Psi Omega
"""
_SYMBOLS = {name: f"\\{name}" for name in _GREEK.split()} | {"lam": r"\lambda", "eps": r"\varepsilon"}
_GREEK_LETTERS = dict(zip("αβγδεζηθικλμνξπρστφχψωΓΔΘΛΣΦΨΩ", _GREEK.split(), strict=True))


def latex_value(value: object, digits: int | None = None) -> str:
    """Return a number, vector or matrix for maths mode: round numbers as fractions, others as decimals."""
    if isinstance(value, int | np.integer):
        return str(int(value))
    array = np.asarray(value)
    if array.ndim == 1:
        return r"\left(" + r",\ ".join(latex_value(x, digits) for x in array) + r"\right)"
    if array.ndim == 2:
        rows = [" & ".join(latex_value(x, digits) for x in row) for row in array]
        body = r" \\[3pt] ".join(rows)
        return rf"\left(\begin{{array}}{{{'c' * array.shape[1]}}} {body} \end{{array}}\right)"
    ratio = simple_fraction(float(array))
    if ratio is None:
        return latex_decimal(float(array), digits)
    if ratio.denominator == 1:
        return str(ratio.numerator)
    sign = "-" if ratio < 0 else ""
    return rf"{sign}\frac{{{abs(ratio.numerator)}}}{{{ratio.denominator}}}"


def latex_decimal(value: float, digits: int | None = None) -> str:
    """Return a float for maths mode, in so many significant digits. By default no digit is lost."""
    if math.isnan(value):
        return r"\mathrm{NaN}"
    if math.isinf(value):
        return r"\infty" if value > 0 else r"-\infty"
    text = repr(float(value)) if digits is None else f"{value:.{digits}g}"
    mantissa, _, exponent = text.partition("e")
    mantissa = mantissa.removesuffix(".0")
    if not exponent:
        return mantissa
    power = f"10^{{{int(exponent)}}}"
    return mantissa.removesuffix("1") + power if mantissa in ("1", "-1") else rf"{mantissa} \times {power}"


def latex_symbol(name: str) -> str:
    """Return a parameter's name for maths mode. ``P_hat``, ``K2`` and ``gamma`` are set as they are read."""
    if name in _SYMBOLS or re.fullmatch("[A-Za-z]", name):
        return _SYMBOLS.get(name, name)
    if len(name) == 1 and (letter := _GREEK_LETTERS.get(name)):
        return _SYMBOLS[letter]
    if match := re.fullmatch(r"([^\W\d_]+)_(hat|bar|tilde)", name):
        return rf"\{match[2]}{{{latex_symbol(match[1])}}}"
    if match := re.fullmatch(r"([^\W\d_]+)_?([0-9]+)", name):
        return f"{latex_symbol(match[1])}_{{{match[2]}}}"
    if name.endswith("_") and name[:-1] in _SYMBOLS:  # As in lambda_, since lambda is a keyword.
        return _SYMBOLS[name[:-1]]
    base, _, subscript = name.partition("_")
    if (base in _SYMBOLS or len(base) == 1) and re.fullmatch("[A-Za-z]+", subscript):
        written = r"\star" if subscript == "star" else latex_symbol(subscript)
        return f"{latex_symbol(base)}_{{{written}}}"
    return rf"\mathit{{{name}}}" if re.fullmatch("[A-Za-z]+", name) else rf"\mbox{{{uo.latex_text(name)}}}"


def labelled_table(rows: Iterable[tuple[str, str]]) -> str:
    """Return a table of plain (label, text) rows. Long text wraps, and its own line breaks are kept."""
    cells = []
    for label, text in rows:
        lines = [uo.latex_text(line) for line in text.splitlines() if line]
        cells.append((uo.latex_text(label), r" \newline ".join(lines)))
    return latex_table(cells, r"lp{0.72\linewidth}")


def latex_table(rows: Iterable[Sequence[str]], columns: str, headings: Sequence[str] = ()) -> str:
    """Return a ruled tabular. Cells and headings are LaTeX already, and ``columns`` is as in ``"lrr"``."""
    head = [_table_row(headings), r"\hline"] if headings else []
    body = [_table_row(row) for row in rows]
    lines = [rf"\begin{{tabular}}{{{columns}}}", r"\hline", *head, *body, r"\hline", r"\end{tabular}"]
    return "\n".join(lines)


def _table_row(cells: Sequence[str]) -> str:
    # Without the braces, a cell that starts with [ or * would be read as an option of the row above.
    guard = "{}" if cells[0].startswith(("[", "*")) else ""
    return guard + " & ".join(cells) + r" \\"
