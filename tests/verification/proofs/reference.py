"""Helpers for the tests of the checker: formulas from text, and their values in mpmath."""

from fractions import Fraction

import mpmath as mp
from hypothesis import strategies as st

from verification.proofs.checker import functions, signs
from verification.proofs.checker.formulas import number, variable
from verification.proofs.checker.regions import Region

RELATIONS = {
    ">=": signs.NONNEGATIVE,
    "<=": signs.NONPOSITIVE,
    "!=": signs.NONZERO,
    "==": signs.IS_ZERO,
    ">": signs.POSITIVE,
    "<": signs.NEGATIVE,
}


def formula(text, domain=None, check=False):
    """Return the formula of a text in x, y, z, n and t. A fraction is written q(1, 3)."""
    known = (domain or Region()).signs
    names = {name: variable(name) for name in "xyznt"} | {
        "q": lambda a, b: number(Fraction(a, b)),
        "log": lambda u: functions.log(u * number(1), known, check),
        "exp": lambda u: functions.exp(u * number(1), known),
        "sqrt": lambda u: functions.power(u * number(1), Fraction(1, 2), known, check),
        "cbrt": lambda u: functions.power(u * number(1), Fraction(1, 3), known, check),
        "erf": lambda u: functions.apply("erf", u, known),
        "sin": lambda u: functions.apply("sin", u, known),
        "arctan": lambda u: functions.apply("arctan", u, known),
    }
    return eval(text, names) * number(1)


def domain_of(*hypotheses):
    """Return the domain of some texts such as "x > 0". The variable n is an integer."""
    domain = Region(frozenset("n"))
    for text in hypotheses:
        relation = next(relation for relation in RELATIONS if relation in text)
        left, right = text.split(relation)
        domain = domain.assuming(formula(f"({left}) - ({right})", domain), RELATIONS[relation])
    return domain


def _real(function, is_defined=lambda u: True):
    def checked(u):
        if not is_defined(u):
            raise ZeroDivisionError
        return function(u)

    return checked


IN_MPMATH = {
    "q": lambda a, b: mp.mpf(a) / b,
    "log": _real(mp.log, lambda u: u > 1e-40),
    "exp": _real(mp.exp, lambda u: abs(u) < 50),
    "sqrt": _real(mp.sqrt, lambda u: u >= 0),
    "cbrt": _real(mp.cbrt, lambda u: u >= 0),
    "erf": mp.erf,
    "sin": mp.sin,
    "cos": mp.cos,
    "arctan": mp.atan,
}


def value_of_text(text, point):
    """Return the value of a text in mpmath, or None where it is undefined or is near a pole."""
    try:
        value = eval(text, IN_MPMATH | point)
    except ZeroDivisionError:
        return None
    return value if abs(value) < 1e30 else None


def value_of_formula(f, point):
    """Return the value of a formula in mpmath. It raises a ZeroDivisionError where it is undefined."""
    if not f.is_polynomial:
        return value_of_formula(f.numerator, point) / value_of_formula(f.denominator, point)
    values = []
    for atom, order in f.generators:
        u = point[atom.name] if atom.kind == "variable" else value_of_formula(atom.argument, point)
        u = (
            u
            if atom.kind in ("variable", "radicand")
            else mp.exp(u)
            if atom.kind == "exp"
            else IN_MPMATH[atom.kind](u)
        )
        if order > 1 and u < -1e-60:
            raise ZeroDivisionError
        values.append(u if order == 1 else mp.root(abs(u), order))
    return mp.fsum(
        mp.mpf(c.numerator) / c.denominator * mp.fprod(v**e for v, e in zip(values, exponents, strict=False))
        for exponents, c in f.terms.items()
    )


_LEAVES = st.sampled_from(["x", "y", "x", "y", "n", "q(1, 1)", "q(2, 1)", "q(1, 2)", "(1 - x)", "(x - y)"])
_UNARY = st.sampled_from(["log({})", "exp({})", "sqrt({})", "cbrt({})", "({} ** 2)", "(-{})", "log(1 + {})"])
_BINARY = st.sampled_from(["({} + {})", "({} - {})", "({} * {})", "({} / {})"])
TEXTS = st.recursive(
    _LEAVES,
    lambda inner: st.builds(str.format, _UNARY, inner) | st.builds(str.format, _BINARY, inner, inner),
    max_leaves=6,
)
_BOUNDS = ["x >= 0", "x > 0", "x <= 1", "x < 1", "x < 0", "y >= 0", "y > 1", "y <= 2", "n >= 1", "n < 2"]
_OTHERS = [
    "x <= y",
    "x > y",
    "x * y >= 1",
    "x + y <= 1",
    "n > x",
    "x == y",
    "x != 1",
    "exp(x) <= 2",
    "x**2 <= y",
]
HYPOTHESES = st.lists(st.sampled_from(_BOUNDS + _OTHERS), max_size=4)
# These are exact in binary, so that a point on a boundary lies exactly on it.
GRID = [
    {"x": mp.mpf(x), "y": mp.mpf(y), "n": mp.mpf(n)}
    for x in (-3, -0.5, 0, 0.25, 0.5, 1, 2)
    for y, n in ((-1, 1), (0, 0), (0.25, 1), (0.5, 3), (1, -2), (2, 1), (9, 2))
]


def points_of(hypotheses):
    return [point for point in GRID if all(eval(text, IN_MPMATH | point) for text in hypotheses)]
