"""Formulas: quotients of polynomials in variables, logarithms, exponentials and their roots.

An *atom* is a variable, or a function of a formula, such as log(1 + x). A *generator* is an atom or a root of
one. A formula is a quotient of two polynomials in some generators, with rational coefficients, in lowest
terms. FLINT does the arithmetic and the factoring of those polynomials.

A formula has at most one generator for each atom. So x − 2√x + 1 is a polynomial in √x, and factors as
(√x − 1)². The root of anything else, such as √(1 + x), is a root of an atom of the kind "radicand", and its
square is replaced by 1 + x.

Invariant: at a point where the operands of an operation are defined, and no divisor is 0, the result is
defined and has the right value. The result may be defined at more points, as x/x = 1 is. Two formulas that
compare equal have the same value wherever they are defined. The converse may fail, which can only lose a
proof.
"""

import functools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Literal, NamedTuple, TypeAlias

import flint

AtomKind: TypeAlias = Literal["variable", "radicand", "log", "exp", "sin", "cos", "arctan", "erf"]
Polynomial: TypeAlias = Any
"""An ``fmpq_mpoly`` of FLINT's, whose variable number i stands for generator number i."""

# FLINT cannot be interrupted, so the size of what it is given is limited.
_MOST_TERMS = 600
_MOST_DEGREE = 120
_MOST_BITS_OF_A_POWER = 20_000

_CACHE_SIZE = 8192


class StepError(Exception):
    """A step of a proof could not be verified. The message says why."""


class TooLargeError(StepError):
    """A formula would be too large to work with."""


@dataclass(frozen=True, eq=False)
class Atom:
    """The variable ``name``, or the function ``kind`` of ``argument``. A radicand equals its argument."""

    kind: AtomKind
    argument: "Formula"
    name: str = ""

    @functools.cached_property
    def key(self) -> str:
        """A text that identifies the atom. Variables sort first, and each atom after those inside it."""
        if self.kind == "variable":
            return f"00{self.name!r}"
        return f"{self.argument.depth + 1:02}{self.kind}({self.argument.key})"

    @property
    def variables(self) -> frozenset[str]:
        return frozenset({self.name}) if self.kind == "variable" else self.argument.variables

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Atom) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)


class Generator(NamedTuple):
    """The root atom ** (1/order). For an order above 1, it is defined where the atom is at least 0."""

    atom: Atom
    order: int = 1

    @property
    def formula(self) -> "Formula":
        return _generator_as_formula(self)


class Factorisation(NamedTuple):
    """A formula as constant × Π factor ** exponent. Each factor is an irreducible polynomial."""

    constant: Fraction
    factors: tuple[tuple["Formula", int], ...]


class Formula:
    """A quotient of polynomials in generators. Build one from `number`, `variable` and the operators."""

    def __init__(self, generators: tuple[Generator, ...], numerator: Polynomial, denominator: Polynomial):
        self.generators = generators
        self._numerator = numerator
        self._denominator = denominator

    @functools.cached_property
    def key(self) -> str:
        """A text that identifies the formula."""
        generators = ",".join(f"{atom.key}^{order}" for atom, order in self.generators)
        return f"[{generators}]({self._numerator})/({self._denominator})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Formula) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    # What it consists of.

    @functools.cached_property
    def variables(self) -> frozenset[str]:
        return frozenset().union(*(atom.variables for atom, _ in self.generators))

    @functools.cached_property
    def depth(self) -> int:
        """How deeply functions are nested in it."""
        inner = [atom.argument.depth + 1 for atom, _ in self.generators if atom.kind != "variable"]
        return max(inner, default=0)

    @functools.cached_property
    def rational(self) -> Fraction | None:
        """Its value if it is a rational number, and otherwise None."""
        return None if self.generators else to_fraction(self._numerator.leading_coefficient())

    @property
    def is_zero(self) -> bool:
        return self._numerator.is_zero()

    @property
    def is_polynomial(self) -> bool:
        return self._denominator.is_one()

    @functools.cached_property
    def numerator(self) -> "Formula":
        return self if self.is_polynomial else self._with(self._numerator)

    @functools.cached_property
    def denominator(self) -> "Formula":
        return self._with(self._denominator)

    @functools.cached_property
    def terms(self) -> dict[tuple[int, ...], Fraction]:
        """The numerator's coefficient for each tuple of exponents of the generators."""
        terms = self._numerator.terms()
        return {tuple(map(int, exponents)): to_fraction(coefficient) for exponents, coefficient in terms}

    @functools.cached_property
    def summands(self) -> list["Formula"]:
        """The terms of the numerator, each divided by the denominator."""
        ring = _ring(len(self.generators))
        terms = [ring.from_dict({exponents: c}) for exponents, c in self._numerator.terms()]
        return [_normalise(self.generators, term, self._denominator) for term in terms]

    def all_generators(self) -> Iterator[Generator]:
        """Yield its generators, and those inside its atoms."""
        for generator in self.generators:
            yield generator
            yield from generator.atom.argument.all_generators()

    def coefficients(self, generator: Generator) -> Mapping[int, "Formula"]:
        """Return the nonzero coefficients of the numerator as a polynomial in one generator, by degree."""
        return _coefficients(self, generator)

    def divide_with_remainder(self) -> tuple["Formula", "Formula"]:
        """Return a polynomial and a formula whose sum is this formula, by long division."""
        whole = self._with(self._numerator // self._denominator)
        return whole, self - whole

    @functools.cached_property
    def factorisation(self) -> Factorisation:
        """Its factors, each with coprime integer coefficients of which the first is positive."""
        return _factorise(self)

    def _with(self, polynomial: Polynomial) -> "Formula":
        """Return another polynomial in the same generators."""
        return _normalise(self.generators, polynomial, _ring(len(self.generators)).constant(1))

    # Arithmetic.

    def __add__(self, other: "Operand") -> "Formula":
        return _add(self, _as_formula(other))

    def __mul__(self, other: "Operand") -> "Formula":
        return _multiply(self, _as_formula(other))

    def __truediv__(self, other: "Operand") -> "Formula":
        return _multiply(self, _reciprocal(_as_formula(other)))

    def __neg__(self) -> "Formula":
        return Formula(self.generators, -self._numerator, self._denominator)

    def __sub__(self, other: "Operand") -> "Formula":
        return self + -other

    def __rsub__(self, other: "Operand") -> "Formula":
        return -self + other

    def __rtruediv__(self, other: "Operand") -> "Formula":
        return _as_formula(other) / self

    __radd__ = __add__
    __rmul__ = __mul__

    def __pow__(self, exponent: int) -> "Formula":
        if exponent == 1:
            return self
        if exponent < 0:
            return _reciprocal(self) ** -exponent
        numerator, denominator = _power(self._numerator, exponent), _power(self._denominator, exponent)
        return _normalise(self.generators, numerator, denominator)

    def evaluate_numerator(self, values: Sequence["Formula"]) -> "Formula":
        """Return the numerator with a formula in place of each generator."""
        return _evaluate(self._numerator, values)

    def evaluate_denominator(self, values: Sequence["Formula"]) -> "Formula":
        """Return the denominator with a formula in place of each generator."""
        return ONE if self.is_polynomial else _evaluate(self._denominator, values)

    def derivative(self, name: str) -> "Formula":
        """Return the partial derivative. It is valid where this is defined and no root that varies is 0."""
        return _derivative(self, name) if name in self.variables else ZERO


Operand: TypeAlias = Formula | Fraction | int


@functools.lru_cache(_CACHE_SIZE)
def number(value: Fraction | int) -> Formula:
    """Return a rational number as a formula."""
    ring = _ring(0)
    return Formula((), ring.constant(to_flint(value)), ring.constant(1))


@functools.lru_cache(_CACHE_SIZE)
def variable(name: str) -> Formula:
    return Generator(Atom("variable", ZERO, name)).formula


@functools.lru_cache(_CACHE_SIZE)
def call(kind: AtomKind, argument: Formula, order: int = 1) -> Formula:
    """Return a function of a formula, or a root of that, with no simplification."""
    return Generator(Atom(kind, argument), order).formula


def product(factors: Sequence[tuple[Formula, int]]) -> Formula:
    """Return Π factor ** exponent."""
    return math.prod((factor**exponent for factor, exponent in factors), start=ONE)


# The polynomials.


@functools.cache
def _ring(n_generators: int) -> Any:
    return flint.fmpq_mpoly_ctx.get(("g", max(n_generators, 1)), "deglex")


def _as_formula(value: Operand) -> Formula:
    return value if isinstance(value, Formula) else number(value)


def to_flint(value: Fraction | int) -> Any:
    return flint.fmpq(value.numerator, value.denominator)


def to_fraction(value: Any) -> Fraction:
    return Fraction(int(value.p), int(value.q))


@functools.lru_cache(_CACHE_SIZE)
def _generator_as_formula(generator: Generator) -> Formula:
    return _normalise((generator,), _ring(1).gen(0), _ring(1).constant(1))


@functools.lru_cache(_CACHE_SIZE)
def _add(x: Formula, y: Formula) -> Formula:
    generators, [(a, b), (c, d)] = _in_one_ring([x, y])
    return _normalise(generators, a + c, b) if b == d else _normalise(generators, a * d + c * b, b * d)


@functools.lru_cache(_CACHE_SIZE)
def _multiply(x: Formula, y: Formula) -> Formula:
    generators, [(a, b), (c, d)] = _in_one_ring([x, y])
    return _normalise(generators, a * c, b * d)


@functools.lru_cache(_CACHE_SIZE)
def _reciprocal(x: Formula) -> Formula:
    return _normalise(x.generators, x._denominator, x._numerator)


def _check_size(polynomial: Polynomial) -> Polynomial:
    if len(polynomial) > _MOST_TERMS or polynomial.total_degree() > _MOST_DEGREE:
        raise TooLargeError(f"a polynomial has over {_MOST_TERMS} terms, or a degree above {_MOST_DEGREE}")
    return polynomial


def _power(polynomial: Polynomial, exponent: int) -> Polynomial:
    if exponent < 2:
        return polynomial**exponent
    bits = max((coefficient.height_bits() - 1 for coefficient in polynomial.coeffs()), default=0)
    if exponent * bits > _MOST_BITS_OF_A_POWER:
        raise TooLargeError("a number is too large")
    half = _power(polynomial, exponent // 2)
    return _check_size(half * half * polynomial if exponent % 2 else half * half)


@functools.lru_cache(_CACHE_SIZE)
def _coefficients(formula: Formula, generator: Generator) -> Mapping[int, Formula]:
    by_degree = _collect(formula._numerator, formula.generators.index(generator))
    return {degree: formula._with(coefficient) for degree, coefficient in by_degree.items()}


def _collect(polynomial: Polynomial, index: int) -> dict[int, Polynomial]:
    """Return the coefficient of each power of one generator."""
    groups: dict[int, dict[tuple[int, ...], Any]] = {}
    for exponents, coefficient in polynomial.terms():
        others = (*exponents[:index], 0, *exponents[index + 1 :])
        groups.setdefault(int(exponents[index]), {})[others] = coefficient
    return {degree: polynomial.context().from_dict(terms) for degree, terms in groups.items()}


def _in_one_ring(
    formulas: Sequence[Formula],
) -> tuple[tuple[Generator, ...], list[tuple[Polynomial, Polynomial]]]:
    """Return common generators, and each formula's numerator and denominator in terms of them."""
    orders: dict[Atom, int] = {}
    for formula in formulas:
        for atom, order in formula.generators:
            orders[atom] = math.lcm(order, orders.get(atom, 1))
    atoms = sorted(orders, key=lambda atom: atom.key)
    generators = tuple(Generator(atom, orders[atom]) for atom in atoms)
    ring = _ring(len(generators))

    def convert(formula: Formula) -> tuple[Polynomial, Polynomial]:
        numerator, denominator = formula._numerator, formula._denominator
        if formula.generators == generators:
            return numerator, denominator
        if not formula.generators:
            return ring.constant(numerator.leading_coefficient()), ring.constant(1)
        images = [
            ring.gen(atoms.index(atom)) ** (orders[atom] // order) for atom, order in formula.generators
        ]
        return numerator.compose(*images, ctx=ring), denominator.compose(*images, ctx=ring)

    return generators, [convert(formula) for formula in formulas]


def _normalise(generators: tuple[Generator, ...], numerator: Polynomial, denominator: Polynomial) -> Formula:
    """Return a quotient in lowest terms, with only the generators and the roots that it needs."""
    if denominator.is_zero():
        raise StepError("a divisor is 0")
    _check_size(numerator)
    if not _check_size(denominator).is_one():
        divisor = numerator.gcd(denominator) * denominator.leading_coefficient()
        numerator, denominator = numerator / divisor, denominator / divisor

    degrees = [int(degree) for degree in map(max, numerator.degrees(), denominator.degrees())]
    for i, (atom, order) in enumerate(generators):
        if atom.kind == "radicand" and degrees[i] >= order:
            return _reduce_root(generators, i, numerator) / _reduce_root(generators, i, denominator)

    if any(order > 1 for _, order in generators):  # A polynomial in (√x)² is a polynomial in x.
        columns = zip(*numerator.monoms(), *denominator.monoms(), strict=True)
        steps = [math.gcd(order, *column) for (_, order), column in zip(generators, columns, strict=True)]
        numerator, denominator = numerator.deflate(steps), denominator.deflate(steps)
        pairs = zip(generators, steps, strict=True)
        generators = tuple(Generator(atom, order // step) for (atom, order), step in pairs)

    used = [i for i in range(len(generators)) if degrees[i] > 0]
    if len(used) < len(generators):
        ring = _ring(len(used))
        images = [ring.gen(used.index(i)) if i in used else ring.constant(0) for i in range(len(generators))]
        numerator, denominator = numerator.compose(*images, ctx=ring), denominator.compose(*images, ctx=ring)
    return Formula(tuple(generators[i] for i in used), numerator, denominator)


def _reduce_root(generators: tuple[Generator, ...], index: int, polynomial: Polynomial) -> Formula:
    """Return a polynomial as a formula, with r ** k replaced by u for the generator r = u ** (1/k)."""
    atom, order = generators[index]
    ring = polynomial.context()
    total = ZERO
    for degree, coefficient in _collect(polynomial, index).items():
        whole, remainder = divmod(degree, order)
        term = _normalise(generators, coefficient * ring.gen(index) ** remainder, ring.constant(1))
        total += term * atom.argument**whole
    return total


def _evaluate(polynomial: Polynomial, values: Sequence[Formula]) -> Formula:
    """Return a polynomial at some formulas, over the common denominator of its terms."""
    generators, quotients = _in_one_ring(values)
    ring = _ring(len(generators))
    degrees = [max(int(degree), 0) for degree in polynomial.degrees()]

    @functools.cache
    def numerator_of_power(i: int, exponent: int) -> Polynomial:
        numerator, denominator = quotients[i]
        return _power(numerator, exponent) * _power(denominator, degrees[i] - exponent)

    def numerator_of_monomial(exponents: Sequence[int]) -> Polynomial:
        result = ring.constant(1)
        for i in range(len(values)):
            result = _check_size(result * numerator_of_power(i, int(exponents[i])))
        return result

    terms = (coefficient * numerator_of_monomial(exponents) for exponents, coefficient in polynomial.terms())
    return _normalise(generators, sum(terms, ring.constant(0)), numerator_of_monomial([0] * len(values)))


@functools.lru_cache(_CACHE_SIZE)
def _factorise(formula: Formula) -> Factorisation:
    above, upper_factors = formula._numerator.factor()
    below, lower_factors = formula._denominator.factor()
    factors = [(formula._with(factor), int(exponent)) for factor, exponent in upper_factors]
    factors += [(formula._with(factor), -int(exponent)) for factor, exponent in lower_factors]
    return Factorisation(to_fraction(above / below), tuple(factors))


# Derivatives.


@functools.lru_cache(_CACHE_SIZE)
def _derivative(formula: Formula, name: str) -> Formula:
    """Apply the quotient rule for each generator, and then the chain rule."""
    numerator, denominator = formula._numerator, formula._denominator
    total = ZERO
    for i, generator in enumerate(formula.generators):
        atom, order = generator
        if name in atom.variables:
            outer = numerator.derivative(i) * denominator - numerator * denominator.derivative(i)
            of_root = _atom_derivative(atom, name) / (order * generator.formula ** (order - 1))
            total += _normalise(formula.generators, outer, denominator * denominator) * of_root
    return total


def _atom_derivative(atom: Atom, name: str) -> Formula:
    u = atom.argument
    inner = u.derivative(name)
    match atom.kind:
        case "variable":
            return ONE
        case "radicand":
            return inner
        case "log":
            return inner / u
        case "exp":
            return inner * call("exp", u)
        case "sin":
            return inner * call("cos", u)
        case "cos":
            return -inner * call("sin", u)
        case "arctan":
            return inner / (1 + u**2)
        case "erf":  # 2/√π is 1/√(arctan 1).
            return inner / (call("exp", u**2) * call("arctan", ONE, order=2))


ZERO, ONE = number(0), number(1)
