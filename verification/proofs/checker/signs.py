"""Signs of constants and of polynomials on a box, decided exactly.

A set of *signs* contains every sign that a formula may have. A function here that cannot decide returns a
larger set, and in the worst case `ANY`.
"""

import functools
import itertools
import math
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import Any, NamedTuple, TypeAlias

import flint

from .formulas import Formula, Generator, TooLargeError, number, product, to_flint, to_fraction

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
        total += math.prod(powers, start=flint.arb(to_flint(coefficient)))
    return total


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


Box: TypeAlias = tuple[tuple[Generator, Range], ...]
"""A range for each of a polynomial's generators that has variables, in their order."""


def expand_about_ends(polynomial: Formula, box: Box) -> dict[tuple[int, ...], Formula]:
    """Return the constant coefficients of a polynomial in a basis that is at least 0 on the box.

    For a generator g of degree d, the basis function of index k is (g − a)ᵏ (b − g)ᵈ⁻ᵏ/(b − a)ᵈ if its range
    is [a, b], which gives the Bernstein form. It is (g − a)ᵏ or (b − g)ᵏ if there is only one end, and gᵏ if
    there is none. A key of the result has one such index for each generator of the box.
    """
    generators, degrees = polynomial.generators, _degrees(polynomial)
    positions = [generators.index(generator) for generator, _ in box]
    terms = polynomial.terms
    for i, (_, interval) in zip(positions, box, strict=True):
        terms = _change_basis(terms, i, _powers_in_basis(interval, degrees[i]))
        if len(terms) > _MOST_COEFFICIENTS:
            raise TooLargeError("an expansion is too large")

    coefficients: dict[tuple[int, ...], Formula] = {}
    for exponents, weight in terms.items():  # A coefficient may have constant generators, as e − 2 has.
        constants = [(g.formula, exponents[i]) for i, g in enumerate(generators) if i not in positions]
        key, term = tuple(exponents[i] for i in positions), number(weight)
        term = term * product(constants) if constants else term
        coefficients[key] = coefficients[key] + term if key in coefficients else term
    return coefficients


@functools.lru_cache(8192)
def signs_by_coefficients(polynomial: Formula, box: Box) -> Signs:
    """Return the signs of a polynomial on a box, if the coefficients of `expand_about_ends` have one sign."""
    coefficients = expand_about_ends(polynomial, box)
    unbounded = [j for j, (_, interval) in enumerate(box) if interval.low is None and interval.high is None]
    signs = IS_ZERO
    for key, coefficient in coefficients.items():
        has_odd_power = any(key[j] % 2 for j in unbounded)
        signs = plus(signs, constant_signs(coefficient))
        if has_odd_power or len(signs) > 1:
            return ANY
    degrees = dict(zip(polynomial.generators, _degrees(polynomial), strict=True))
    at_ends = [_nonzero_at_ends(interval, degrees[generator]) for generator, interval in box]
    return signs if _has_a_term_at_each_corner(coefficients, at_ends) else signs | IS_ZERO


def _nonzero_at_ends(interval: Range, degree: int) -> list[int]:
    """Return, for each point of a range where only one basis function is not 0, the index of that one."""
    a, b, low_is_open, high_is_open = interval
    if a is not None and b is not None and a < b:
        return [k for k, is_open in ((0, low_is_open), (degree, high_is_open)) if not is_open]
    is_open = low_is_open if a is not None else high_is_open if b is not None else False
    return [] if is_open else [0]


def _has_a_term_at_each_corner(keys: Iterable[tuple[int, ...]], at_ends: Sequence[list[int]]) -> bool:
    """Return whether some basis function with one of these keys is positive at each corner of the box."""
    with_ends = [j for j, indices in enumerate(at_ends) if indices]
    present = {tuple(key[j] for j in with_ends) for key in keys}
    return present.issuperset(itertools.product(*(at_ends[j] for j in with_ends)))


@functools.lru_cache(1024)
def _powers_in_basis(interval: Range, degree: int) -> list[list[Fraction]]:
    """Return the coefficients of 1, g, g², … in the basis of `expand_about_ends`, as one row for each."""
    a, b = interval.low, interval.high
    t = flint.fmpq_poly([0, 1])
    if a is not None and b is not None and a < b:  # With t = (g − a)/(b − g), g = (a + bt)/(1 + t).
        powers = [(to_flint(a) + to_flint(b) * t) ** n * (1 + t) ** (degree - n) for n in range(degree + 1)]
    else:
        g = to_flint(a) + t if a is not None else to_flint(b) - t if b is not None else t
        powers = [g**n for n in range(degree + 1)]
    return [[to_fraction(coefficient) for coefficient in power.coeffs()] for power in powers]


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


@functools.lru_cache(1024)
def signs_by_roots(polynomial: Formula, box: Range) -> Signs:
    """Return the sign of a polynomial in one generator, if Arb shows that it has no root in the range."""
    (degree,) = _degrees(polynomial)
    coefficients = [polynomial.terms.get((n,), Fraction(0)) for n in range(degree + 1)]
    bits = max(abs(coefficient.numerator).bit_length() for coefficient in coefficients)
    if degree**2 * bits > _MOST_WORK_ON_ROOTS:
        return ANY
    univariate = flint.fmpq_poly([to_flint(coefficient) for coefficient in coefficients])
    for root, _ in univariate.complex_roots():
        is_below = box.low is not None and root.real < flint.arb(to_flint(box.low))
        is_above = box.high is not None and root.real > flint.arb(to_flint(box.high))
        if not (root.imag > 0 or root.imag < 0 or is_below or is_above):
            return ANY
    point = next((end for end in (box.low, box.high) if end is not None), Fraction(0))
    return frozenset({sign_of(sum(coefficient * point**n for n, coefficient in enumerate(coefficients)))})
