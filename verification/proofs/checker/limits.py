"""One-sided limits of formulas, by comparing orders of growth and by l'Hôpital's rule.

The variable is first replaced, so that the new variable t tends to 0 from above. Three *scales* may then
tend to 0 or to infinity: t itself, log t, and one exponential such as exp(1/t). Every other generator must
have a finite limit, or the limit is not found. A polynomial in the generators is dominated by its terms of
highest order in the scales.

The other variables are held fixed, and the result is right at each of their values separately.
"""

import enum
from fractions import Fraction
from typing import NamedTuple

from . import functions
from .formulas import ONE, ZERO, Formula, Generator, StepError, call, variable
from .regions import Region
from .signs import NEGATIVE, POSITIVE, sign_of

_T = "the distance from the limit"
_MOST_DERIVATIVES = 6


class Infinity(enum.Enum):
    """An infinite value, with its sign."""

    PLUS = 1
    MINUS = -1


def limit(
    formula: Formula, name: str, point: Formula | Infinity, side: int, domain: Region
) -> Formula | Infinity:
    """Return the limit of a formula as a variable tends to a point, or raise a `StepError`.

    Args:
        formula: It must be defined and differentiable near the point, on that side.
        name: The variable.
        point: A formula in the other variables, or an infinity.
        side: 1 if the variable is above the point, and −1 if it is below.
        domain: What is known about the other variables.
    """
    t = variable(_T)
    if _T in formula.variables | domain.variables or (isinstance(point, Formula) and _T in point.variables):
        raise StepError("a variable has a reserved name")
    near = domain.assuming(t, POSITIVE)
    path = point.value / t if isinstance(point, Infinity) else point + side * t
    in_t = functions.substitute(formula, {**domain.values, name: path}, near.signs, check=False)
    return _limit_at_zero(in_t, domain, _MOST_DERIVATIVES)


class _Growth(NamedTuple):
    """A function that, divided by a product of powers of the scales, tends to ``coefficient``."""

    # The powers of the exponential that tends to infinity, of 1/t, and of log(1/t). Each outgrows the next.
    order: tuple[Fraction, Fraction, Fraction]
    coefficient: Formula


_BOUNDED = Fraction(0), Fraction(0), Fraction(0)


def _limit_at_zero(formula: Formula, domain: Region, derivatives_left: int) -> Formula | Infinity:
    if _T not in formula.variables:
        return domain.simplify(formula)
    above, below = _growth_of_both_parts(formula, domain)
    if 0 not in domain.signs(below.coefficient):
        ratio = above.coefficient / below.coefficient
        if above.order <= below.order:
            return ratio if above.order == below.order else ZERO
        if domain.signs(ratio) in (POSITIVE, NEGATIVE):
            return Infinity(*domain.signs(ratio))
    if derivatives_left and _tends_to_zero(above) and _tends_to_zero(below):
        # L'Hôpital's rule needs the denominator's derivative not to be 0 near the limit. That holds because
        # the denominator is not constant, and no function that gets this far oscillates.
        quotient = formula.numerator.derivative(_T) / formula.denominator.derivative(_T)
        return _limit_at_zero(quotient, domain, derivatives_left - 1)
    raise StepError("a limit could not be found")


def _tends_to_zero(growth: _Growth) -> bool:
    return growth.order < _BOUNDED or (growth.order == _BOUNDED and growth.coefficient.is_zero)


def _growth_of_both_parts(formula: Formula, domain: Region) -> tuple[_Growth, _Growth]:
    """Return the growth of the numerator and of the denominator."""
    exponentials = [g.atom for g in formula.generators if _growth_of_generator(g, domain).order[0]]
    if len(exponentials) > 1:
        raise StepError("a limit compares two exponentials")
    return _growth_of_polynomial(formula.numerator, domain), _growth_of_polynomial(
        formula.denominator, domain
    )


def _growth_of_polynomial(polynomial: Formula, domain: Region) -> _Growth:
    growths = [_growth_of_generator(generator, domain) for generator in polynomial.generators]
    by_order: dict[tuple[Fraction, Fraction, Fraction], Formula] = {}
    for exponents, coefficient in polynomial.terms.items():
        (exponential, power, logarithm), term = _BOUNDED, coefficient * ONE
        for growth, n in zip(growths, exponents, strict=False):
            exponential += n * growth.order[0]
            power += n * growth.order[1]
            logarithm += n * growth.order[2]
            term *= growth.coefficient**n
        order = exponential, power, logarithm
        by_order[order] = by_order.get(order, ZERO) + term
    return _Growth(max(by_order), by_order[max(by_order)])


def _growth_of_generator(generator: Generator, domain: Region) -> _Growth:
    atom, order = generator
    zero, root = Fraction(0), Fraction(1, order)
    if _T not in atom.variables:
        return _Growth(_BOUNDED, domain.simplify(generator.formula))
    if atom.kind == "variable":
        return _Growth((zero, -root, zero), ONE)
    if generator.formula == call("log", variable(_T)):
        return _Growth((zero, zero, Fraction(1)), -ONE)

    inner = _limit_at_zero(atom.argument, domain, _MOST_DERIVATIVES)
    if isinstance(inner, Formula):  # The function is continuous wherever it is defined.
        value = functions.apply(atom.kind, inner, domain.signs)
        return _Growth(_BOUNDED, functions.power(value, root, domain.signs))
    if atom.kind == "erf" and order == 1:
        return _Growth(_BOUNDED, inner.value * ONE)
    if atom.kind == "exp" and _outgrows_a_power(atom.argument, domain):
        return _Growth((sign_of(inner.value) * root, zero, zero), ONE)
    raise StepError("a limit has a function of an infinite argument")


def _outgrows_a_power(exponent: Formula, domain: Region) -> bool:
    """Return whether |exponent| grows at least as a power of 1/t. Its exponential then outgrows all."""
    above, below = _growth_of_both_parts(exponent, domain)
    are_exact = all(0 not in domain.signs(growth.coefficient) for growth in (above, below))
    return are_exact and above.order[:2] > below.order[:2]
