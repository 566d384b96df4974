"""Signs of constants and of polynomials on a box, decided exactly.

A set of *signs* contains every sign that a formula may have. A function here that cannot decide returns a
larger set, and in the worst case `ANY`.
"""

import functools
import itertools
import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NamedTuple, TypeAlias

import flint

from .formulas import ZERO, Formula, Generator

Signs: TypeAlias = frozenset[int]
"""A subset of {−1, 0, 1}."""

POSITIVE, NEGATIVE, IS_ZERO = frozenset({1}), frozenset({-1}), frozenset({0})
NONNEGATIVE, NONPOSITIVE, NONZERO = POSITIVE | IS_ZERO, NEGATIVE | IS_ZERO, POSITIVE | NEGATIVE
ANY = NONZERO | IS_ZERO

_PRECISIONS = 64, 256, 2048  # In bits.
_MOST_COEFFICIENTS = 4000
_MOST_WORK_ON_ROOTS = 60_000  # Arb cannot be interrupted, and takes long to separate roots that are close.
_ARB_FUNCTIONS = {"log": "log", "exp": "exp", "sin": "sin", "cos": "cos", "arctan": "atan", "erf": "erf"}


def sign_of(value: Fraction | int) -> int:
    return (value > 0) - (value < 0)


@functools.cache
def times(a: Signs, b: Signs) -> Signs:
    """Return the signs of a product."""
    return frozenset(x * y for x in a for y in b)


@functools.cache
def plus(a: Signs, b: Signs) -> Signs:
    """Return the signs of a sum."""
    if -1 in times(a, b):
        return ANY
    return frozenset(x or y for x in a for y in b)


def negated(signs: Signs) -> Signs:
    return times(signs, NEGATIVE)


def direction(signs: Signs) -> int:
    """Return 1 if no sign is negative, −1 if none is positive, and 0 if both may occur."""
    return 1 if signs <= NONNEGATIVE else -1 if signs <= NONPOSITIVE else 0


# Constants.


@functools.lru_cache(4096)
def constant_signs(constant: Formula) -> Signs:
    """Return the sign of a formula that has no variables, from Arb's ball arithmetic."""
    if constant.rational is not None:
        return frozenset({sign_of(constant.rational)})
    for bits in _PRECISIONS:
        with flint.ctx.workprec(bits):
            ball = _ball(constant)
            if ball > 0 or ball < 0:  # A comparison of balls is true only if it is certain.
                return POSITIVE if ball > 0 else NEGATIVE
    return ANY


def estimate(constant: Formula) -> float:
    """Return a float near a formula that has no variables. Nothing may rest on its accuracy."""
    with flint.ctx.workprec(_PRECISIONS[1]):
        return float(_ball(constant))


def _ball(constant: Formula) -> Any:
    """Enclose a constant. The ball is NaN if the constant may be undefined."""
    if not constant.is_polynomial:
        return _ball(constant.numerator) / _ball(constant.denominator)
    values = []
    for atom, order in constant.generators:
        value = _ball(atom.argument)
        if atom.kind != "radicand":
            value = getattr(value, _ARB_FUNCTIONS[atom.kind])()
        values.append(value if order == 1 else (value.log() / order).exp())
    total = flint.arb(0)
    for exponents, coefficient in constant.terms.items():
        powers = (value**exponent for value, exponent in zip(values, exponents, strict=False) if exponent)
        total += math.prod(powers, start=flint.arb(_to_flint(coefficient)))
    return total


def _to_flint(value: Fraction) -> Any:
    return flint.fmpq(value.numerator, value.denominator)


# Polynomials on a box.


class Range(NamedTuple):
    """An interval with rational ends. An end of None is infinite, and an open end is not in the interval."""

    low: Fraction | None = None
    high: Fraction | None = None
    low_is_open: bool = False
    high_is_open: bool = False

    @classmethod
    def relative_to(cls, point: Fraction, signs: Signs) -> "Range":
        """Return the smallest range that contains each x for which x − point has one of these signs."""
        is_open = 0 not in signs
        return cls(None if -1 in signs else point, None if 1 in signs else point, is_open, is_open)

    def intersect(self, other: "Range") -> "Range":
        lows = [(r.low, r.low_is_open) for r in (self, other) if r.low is not None]
        highs = [(r.high, not r.high_is_open) for r in (self, other) if r.high is not None]
        low, low_is_open = max(lows) if lows else (None, False)
        high, high_is_closed = min(highs) if highs else (None, True)
        return Range(low, high, low_is_open, not high_is_closed)


@functools.lru_cache(8192)
def signs_by_coefficients(polynomial: Formula, box: tuple[tuple[Generator, Range], ...]) -> Signs:
    """Return the signs of a polynomial, given a range for each generator that has variables.

    A generator g in [a, b] is written in terms of u = g − a and v = b − g, which are at least 0. The
    polynomial is then a sum of multiples of products of powers of those, which is its Bernstein form. If all
    the coefficients have one sign, so has the polynomial. A generator with no bounds may have even powers.
    """
    ranges = dict(box)
    expansions = [
        _expand_powers(ranges[generator], degree) if generator in ranges else None
        for generator, degree in zip(polynomial.generators, _degrees(polynomial), strict=True)
    ]
    terms = polynomial.terms
    for i, expansion in enumerate(expansions):
        if expansion is not None:
            terms = _change_basis(terms, i, expansion.rows)
        if len(terms) > _MOST_COEFFICIENTS:
            return ANY

    varying = [(i, expansion) for i, expansion in enumerate(expansions) if expansion is not None]
    coefficients: dict[tuple[int, ...], dict[tuple[int, ...], Fraction]] = {}
    for exponents, coefficient in terms.items():
        if any(exponents[i] % 2 and expansion.is_unbounded for i, expansion in varying):
            return ANY
        coefficients.setdefault(tuple(exponents[i] for i, _ in varying), {})[exponents] = coefficient
    signs = IS_ZERO
    for parts in coefficients.values():
        signs = plus(signs, _coefficient_signs(polynomial.generators, ranges, parts))
        if len(signs) > 1:
            return ANY

    # The polynomial is not 0 if, at each corner that belongs to the box, one of its terms is not 0.
    with_ends = [j for j, (_, expansion) in enumerate(varying) if expansion.terms_at_ends]
    present = {tuple(key[j] for j in with_ends) for key in coefficients}
    for corner in itertools.product(*(varying[j][1].terms_at_ends for j in with_ends)):
        if corner not in present:
            return signs | IS_ZERO
    return signs


class _Expansion(NamedTuple):
    """The powers of a generator in a basis of functions that are at least 0 on its range."""

    rows: Sequence[Sequence[Fraction]]  # Row n has the coefficients of the power n.
    terms_at_ends: list[int]  # For each point at which some of the functions are 0, the one that is not.
    is_unbounded: bool = False  # The basis is then that of the powers, and only the even ones may be used.


@functools.lru_cache(1024)
def _expand_powers(box: Range, degree: int) -> _Expansion:
    a, b = box.low, box.high
    t = flint.fmpq_poly([0, 1])
    if a is not None and b is not None and a < b:  # With t = u/v, g = (a + bt)/(1 + t).
        powers = [(_to_flint(a) + _to_flint(b) * t) ** n * (1 + t) ** (degree - n) for n in range(degree + 1)]
        ends = [k for k, is_open in ((0, box.low_is_open), (degree, box.high_is_open)) if not is_open]
    elif a is not None:
        powers = [(_to_flint(a) + t) ** n for n in range(degree + 1)]
        ends = [] if box.low_is_open else [0]
    elif b is not None:
        powers = [(_to_flint(b) - t) ** n for n in range(degree + 1)]
        ends = [] if box.high_is_open else [0]
    else:
        powers, ends = [t**n for n in range(degree + 1)], [0]
    rows = [[Fraction(int(c.p), int(c.q)) for c in power.coeffs()] for power in powers]
    return _Expansion(rows, ends, is_unbounded=a is None and b is None)


def _degrees(polynomial: Formula) -> list[int]:
    return [max(column) for column in zip(*polynomial.terms, strict=True)]


def _change_basis(
    terms: dict[tuple[int, ...], Fraction], index: int, rows: Sequence[Sequence[Fraction]]
) -> dict[tuple[int, ...], Fraction]:
    changed: dict[tuple[int, ...], Fraction] = {}
    for exponents, coefficient in terms.items():
        for k, weight in enumerate(rows[exponents[index]]):
            if weight:
                key = (*exponents[:index], k, *exponents[index + 1 :])
                changed[key] = changed.get(key, 0) + coefficient * weight
    return {key: coefficient for key, coefficient in changed.items() if coefficient}


def _coefficient_signs(
    generators: Sequence[Generator], ranges: dict[Generator, Range], parts: dict[tuple[int, ...], Fraction]
) -> Signs:
    """Return the sign of a coefficient, which is a polynomial in the constant generators, such as e − 2."""
    if len(ranges) == len(generators):
        return frozenset(map(sign_of, parts.values()))
    total = ZERO
    for exponents, coefficient in parts.items():
        powers = [g.formula**e for g, e in zip(generators, exponents, strict=True) if g not in ranges]
        total += coefficient * math.prod(powers)
    return constant_signs(total)


@functools.lru_cache(1024)
def signs_by_roots(polynomial: Formula, box: Range) -> Signs:
    """Return the sign of a polynomial in one generator, if Arb shows that it has no root in the range."""
    (degree,) = _degrees(polynomial)
    coefficients = [polynomial.terms.get((n,), Fraction(0)) for n in range(degree + 1)]
    bits = max(abs(coefficient.numerator).bit_length() for coefficient in coefficients)
    if degree**2 * bits > _MOST_WORK_ON_ROOTS:
        return ANY
    univariate = flint.fmpq_poly([_to_flint(coefficient) for coefficient in coefficients])
    for root, _ in univariate.complex_roots():
        is_below = box.low is not None and root.real < flint.arb(_to_flint(box.low))
        is_above = box.high is not None and root.real > flint.arb(_to_flint(box.high))
        if not (root.imag > 0 or root.imag < 0 or is_below or is_above):
            return ANY
    point = next((end for end in (box.low, box.high) if end is not None), Fraction(0))
    return frozenset({sign_of(sum(coefficient * point**n for n, coefficient in enumerate(coefficients)))})
