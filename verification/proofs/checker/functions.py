"""Logarithms, exponentials and powers of formulas, and the substitution of formulas for variables.

These apply the laws of logarithms and of powers, so that equal functions are usually written alike. A law
such as log(ab) = log a + log b depends on signs. So each function takes ``signs``, which gives the signs
that a formula may have on some set of points, and its result is right on that set.

A function raises an `UnknownSignError` unless its result is evidently defined on the whole set. With
``check=False`` it does not, and its result is right at those points of the set where the true function is
defined.
"""

import functools
import math
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import TypeAlias

import flint

from .formulas import ONE, ZERO, AtomKind, Formula, Generator, StepError, call, number, product
from .signs import NONNEGATIVE, NONZERO, POSITIVE, Signs, direction, sign_of

SignsOf: TypeAlias = Callable[[Formula], Signs]

_LARGEST_FACTORED = 2**64
_LARGEST_POWER_OF_EXP = 12  # exp(3x/2) is a power of exp(x/2), but exp(100x) is an atom of its own.


class UnknownSignError(StepError):
    """A step needs ``formula`` to have one of the signs ``wanted``, and that is not evident."""

    def __init__(self, formula: Formula, wanted: Signs) -> None:
        super().__init__("a sign that the step needs is not evident")
        self.formula = formula
        self.wanted = wanted


def require(formula: Formula, wanted: Signs, signs: SignsOf) -> None:
    if not signs(formula) <= wanted:
        raise UnknownSignError(formula, wanted)


def log(u: Formula, signs: SignsOf, check: bool = True) -> Formula:
    """Return log u, with a term of its own for each factor whose sign is known."""
    if check:
        require(u, POSITIVE, signs)
    if u.is_zero:
        raise StepError("the logarithm of 0 is taken")
    constant, factors = u.factorisation
    total = sum((exponent * call("log", number(prime)) for prime, exponent in _primes(constant)), start=ZERO)
    rest = ONE if constant > 0 else -ONE
    for factor, exponent in factors:  # Since u > 0, no factor is 0.
        if sign := direction(signs(factor)):
            total += exponent * _log_of_factor(sign * factor, signs)
            rest *= sign if exponent % 2 else 1
        else:
            rest *= factor**exponent
    return total if rest == ONE else total + _log_of_factor(rest, signs)


def _log_of_factor(u: Formula, signs: SignsOf) -> Formula:
    if len(u.generators) != 1 or u != u.generators[0].formula:
        return call("log", u)
    atom, order = u.generators[0]
    if atom.kind == "exp":
        return atom.argument / order
    if atom.kind == "radicand":
        return log(atom.argument, signs, check=False) / order
    return call("log", Generator(atom).formula) / order


def exp(u: Formula, signs: SignsOf) -> Formula:
    """Return exp u, with a factor of its own for each term."""
    # The terms of the numerator are grouped by their factors outside the denominator, and each group is
    # divided out. So (x log a + log b)/(x − 1) gives the terms log a, (log a)/(x − 1) and (log b)/(x − 1).
    in_denominator = {atom for atom, _ in u.denominator.generators} if len(u.denominator.terms) > 1 else set()
    quotients: dict[Formula, Formula] = {}
    for term in u.numerator.summands:
        outside = product(
            [item for item in term.factorisation.factors if item[0].generators[0].atom not in in_denominator]
        )
        quotients[outside] = quotients.get(outside, ZERO) + term / outside / u.denominator
    result = ONE
    for outside, quotient in quotients.items():
        polynomial, rest = quotient.divide_with_remainder()
        for term in polynomial.summands if rest.is_zero else [*polynomial.summands, rest]:
            result *= _exp_of_term(outside * term, signs)
    return result


def _exp_of_term(term: Formula, signs: SignsOf) -> Formula:
    constant = term.factorisation.constant
    unit = term / constant
    if len(unit.generators) == 1:
        atom, _ = unit.generators[0]
        if atom.kind == "log" and unit == Generator(atom).formula:
            return power(atom.argument, constant, signs, check=False)
    if max(abs(constant.numerator), constant.denominator) > _LARGEST_POWER_OF_EXP:
        return call("exp", unit * abs(constant)) ** (1 if constant > 0 else -1)
    return call("exp", unit, order=constant.denominator) ** constant.numerator


def power(u: Formula, exponent: Fraction, signs: SignsOf, check: bool = True) -> Formula:
    """Return u to a rational power. Unless that is an integer, u must be at least 0."""
    if check and exponent.denominator > 1:
        require(u, NONNEGATIVE, signs)
    if check and exponent < 0:
        require(u, NONZERO, signs)
    if exponent.denominator == 1 or u.is_zero:
        return u**exponent.numerator

    constant, factors = u.factorisation
    signed = [(factor, k, direction(signs(factor))) for factor, k in factors]
    # Where one factor is 0, u ≥ 0 says nothing about the others. So such a factor gets a root of its own only
    # if the product of the others is known to be at least 0.
    overall_sign = sign_of(constant) * math.prod(sign for _, k, sign in signed if k % 2)
    result = math.prod((_root(number(prime), k * exponent) for prime, k in _primes(constant)), start=ONE)
    rest = number(sign_of(constant))
    for factor, k, sign in signed:
        if sign and (overall_sign > 0 or k < 0 or 0 not in signs(factor)):
            result *= _root(sign * factor, k * exponent)
            rest *= sign if k % 2 else 1
        else:
            rest *= factor**k
    return result * _root(rest, exponent)


def _root(u: Formula, exponent: Fraction) -> Formula:
    """Return a power of a formula that is at least 0, and is not to be factored any further."""
    if exponent.denominator == 1 or u == ONE:
        return u**exponent.numerator
    if len(u.generators) == 1 and u == u.generators[0].formula:
        atom, order = u.generators[0]
        exponent /= order
        return Generator(atom, exponent.denominator).formula ** exponent.numerator
    return call("radicand", u, order=exponent.denominator) ** exponent.numerator


@functools.lru_cache(1024)
def _primes(value: Fraction) -> list[tuple[int, int]]:
    """Return |value| as a product of powers of integers, which are primes unless they are large."""
    powers = []
    for part, sign in ((abs(value.numerator), 1), (value.denominator, -1)):
        factors = flint.fmpz(part).factor() if part < _LARGEST_FACTORED else [(part, 1)]
        powers += [(int(prime), sign * int(exponent)) for prime, exponent in factors]
    return powers


def apply(kind: AtomKind, u: Formula, signs: SignsOf, check: bool = True) -> Formula:
    """Return the function of this kind at u."""
    if kind == "log":
        return log(u, signs, check)
    if kind == "exp":
        return exp(u, signs)
    if kind == "radicand":
        return u
    if u.is_zero:
        return ONE if kind == "cos" else ZERO
    if u.factorisation.constant < 0:  # The cosine is even, and the other functions are odd.
        return call(kind, -u) if kind == "cos" else -call(kind, -u)
    return call(kind, u)


def substitute(
    formula: Formula, values: Mapping[str, Formula], signs: SignsOf, check: bool = True
) -> Formula:
    """Return a formula with some variables replaced at once, and with each of its functions applied anew."""
    images = []
    for generator in formula.generators:
        atom, order = generator
        if atom.kind == "variable":
            image = values.get(atom.name, Generator(atom).formula)
        else:
            image = apply(atom.kind, substitute(atom.argument, values, signs, check), signs, check)
        images.append(image if order == 1 else power(image, Fraction(1, order), signs, check))

    changed = [image != g.formula for image, g in zip(images, formula.generators, strict=True)]
    if not any(changed):
        if check:
            require(formula.denominator, NONZERO, signs)
        return formula
    denominator = formula.evaluate_denominator(images)
    if check:
        require(denominator, NONZERO, signs)
    return formula.evaluate_numerator(images) / denominator


def solve(formula: Formula, name: str, signs: SignsOf) -> Formula | None:
    """Return the value that a variable has wherever a formula is 0, or None if it is not found.

    The variable must occur in only one generator g, and the formula must be a·gⁿ + b with a ≠ 0.
    """
    polynomial = formula.numerator
    generators = [generator for generator in polynomial.generators if name in generator.atom.variables]
    if len(generators) != 1:
        return None
    coefficients = polynomial.coefficients(*generators)
    degree = max(coefficients)
    if not coefficients.keys() <= {0, degree} or 0 in signs(coefficients[degree]):
        return None
    value = -coefficients.get(0, ZERO) / coefficients[degree]
    if degree > 1 and not value.is_zero and not signs(generators[0].formula) <= NONNEGATIVE:
        return None
    atom, order = generators[0]
    try:
        value = power(value, Fraction(order, degree), signs, check=False)
        match atom.kind:
            case "variable":
                return value
            case "radicand":
                return solve(atom.argument - value, name, signs)
            case "log":
                return solve(atom.argument - exp(value, signs), name, signs)
            case "exp":
                return solve(atom.argument - log(value, signs, check=False), name, signs)
    except StepError:
        pass
    return None
