"""Numbers and tables as LaTeX that needs no package. Text goes through `ucrlopt.latex_text`."""

import math
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

import ucrlopt as uo

_LARGEST_DENOMINATOR = 100_000
_SIMPLE_DENOMINATOR = 1000


def fraction(value: float) -> Fraction | None:
    """The round fraction that ``value`` is the nearest float to, such as 1/3 or 1001/10000, or None."""
    if not abs(value) < 1e15:
        return None
    for exact in (Fraction(value).limit_denominator(_SIMPLE_DENOMINATOR), Fraction(repr(float(value)))):
        if float(exact) == value and exact.denominator <= _LARGEST_DENOMINATOR and abs(exact.numerator) < 1e7:
            return exact
    return None


def decimal(value: float, digits: int | None = None) -> str:
    """For maths mode: so many significant digits, or by default enough to give the same float back."""
    if not math.isfinite(value):
        return r"\mathrm{NaN}" if math.isnan(value) else r"\infty" if value > 0 else r"-\infty"
    text = repr(float(value)) if digits is None else f"{value:.{digits}g}"
    mantissa, _, exponent = text.partition("e")
    mantissa = mantissa.removesuffix(".0")
    if not exponent:
        return mantissa
    power = f"10^{{{int(exponent)}}}"
    return mantissa[:-1] + power if mantissa in ("1", "-1") else rf"{mantissa} \times {power}"


def exact(value: Any, digits: int | None = None) -> str:
    """For maths mode: a number, vector or matrix in fractions where it is round, and else as a `decimal`."""
    if np.ndim(value) == 1:
        return r"\left(" + r",\ ".join(exact(x, digits) for x in value) + r"\right)"
    if np.ndim(value) == 2:
        rows = r" \\[3pt] ".join(" & ".join(exact(x, digits) for x in row) for row in value)
        return rf"\left(\begin{{array}}{{{'c' * len(value[0])}}} {rows} \end{{array}}\right)"
    if isinstance(value, int | np.integer):
        return str(int(value))
    if (ratio := fraction(float(value))) is None:
        return decimal(float(value), digits)
    if ratio.denominator == 1:
        return str(ratio.numerator)
    return rf"{'-' * (ratio < 0)}\frac{{{abs(ratio.numerator)}}}{{{ratio.denominator}}}"


def table(rows: Iterable[Sequence[str]], columns: str, headings: Sequence[str] = ()) -> str:
    """A ruled tabular. Cells and headings are LaTeX already, and ``columns`` is as in ``"lrr"``."""

    def line(cells: Sequence[str]) -> str:
        # Without the braces, a cell that starts with [ or * would be an option of the row above.
        return "{}" * cells[0].startswith(("[", "*")) + " & ".join(cells) + r" \\"

    head = [line(headings), r"\hline"] if headings else []
    body = [line(row) for row in rows]
    return "\n".join(
        [rf"\begin{{tabular}}{{{columns}}}", r"\hline", *head, *body, r"\hline", r"\end{tabular}"]
    )


def labelled(rows: Iterable[tuple[str, str]]) -> str:
    """A table of plain (label, text) rows. Long text wraps, and its own lines are kept."""
    cells = [
        (uo.latex_text(label), r" \newline ".join(map(uo.latex_text, filter(None, text.splitlines()))))
        for label, text in rows
    ]
    return table(cells, r"lp{0.72\linewidth}")
