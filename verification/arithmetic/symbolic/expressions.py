"""Expression graphs, in which equal subexpressions are one node.

Interval arithmetic overestimates when a variable occurs more than once: on [0, 1] it encloses x − x by
[−1, 1]. So the functions that build expressions simplify them, in ways that reduce such repetition.

- A sum is an exact linear combination, so (1 − p) − (1 − q) becomes q − p.
- Constant factors are moved out of products and powers, so that multiples of one expression can cancel.
- x log(x/y) is recognised, and becomes the single operation "kl_term", which is bounded near x = 0.
- A choice between two expressions is moved down to where they differ, and often becomes a maximum.

Every simplification is an identity wherever the original is defined. A term that cancels in a sum stays
there with the weight 0, so that √x − √x is still undefined for x < 0.
"""

import dataclasses
import functools
import itertools
import math
import weakref
from collections import defaultdict
from collections.abc import Hashable, Iterable
from fractions import Fraction
from typing import Literal, TypeAlias

from ..high_precision.scalars import bit_size, exact_root

SignTest: TypeAlias = Literal[">", ">=", "=="]
"""A comparison of a margin with 0. The other three comparisons are the negations of these."""

Operation: TypeAlias = Literal[
    "variable",  # The variable of number `index`.
    "approximate",  # An unknown constant within `radius` of `offset`. Each `index` is a different one.
    "infinity",
    "nan",
    "sum",  # `offset` + Σ `weights[i]` × child i. With no children it is a rational constant.
    "product",  # Child 0 × child 1.
    "power",  # The child to the constant `exponent`.
    "where",  # Child 1 where child 0 passes `test`, and child 2 elsewhere.
    "where_derivative",  # The same, but undefined on a box that meets both cases, where a jump may be.
    "kl_term",  # p log(p/q) − p + q, for the children p and q.
    "max",
    "abs",
    "floor",
    "exp",
    "log",
    "sin",
    "cos",
    "tanh",
    "arctan",
    "erf",
    # The last three occur only in proof obligations, where all that matters is whether they are defined.
    "float_sum",  # A sum that is undefined where it may be ∞ − ∞.
    "float_product",  # A product that is undefined where it may be 0 × ∞.
    "divisor",  # The child, but undefined where it may reach 0 from below.
]

MOST_BITS = 2**17
"""The most bits that an exact constant may take. Arithmetic on a longer one would be too slow."""

_LARGEST_FACTORED_EXPONENT = 1000  # Beyond this, the power of a factor is seldom within the range of float64.

_serials = itertools.count()
_approximate_indices = itertools.count()


@dataclasses.dataclass(frozen=True, eq=False)
class Expression:
    """A node of the graph: an operation on its children. Build one with the functions of this module.

    Invariant: two live expressions with the same operation, parameters and children are the same object. So
    ``a is b`` tests whether two expressions are written alike, and a dict keyed by them shares work.

    Attributes:
        op: The operation. `Operation` says which of the following parameters it uses.
        children: The operands.
        index: The number of a variable, or of an approximate constant.
        offset: The constant term of a sum, or the centre of an approximate constant.
        radius: The furthest that an approximate constant may be from its centre.
        weights: The coefficient of each child of a sum. No child of a sum is itself a sum.
        exponent: The exponent of a power.
        test: The sign test of a "where" or a "where_derivative".
        origin: For a "where_derivative", the serial of the expression that it is the derivative of.
        serial: A number that grows with the time of creation. The children of a sum are sorted by it.
    """

    op: Operation
    children: tuple["Expression", ...] = ()
    index: int = 0
    offset: Fraction = Fraction(0)
    radius: Fraction = Fraction(0)
    weights: tuple[Fraction, ...] = ()
    exponent: Fraction = Fraction(1)
    test: SignTest = ">"
    origin: int = 0
    serial: int = dataclasses.field(init=False, default_factory=lambda: next(_serials))

    @property
    def op_and_parameters(self) -> Hashable:
        """Everything but the children."""
        return (
            self.op,
            self.index,
            self.offset,
            self.radius,
            self.weights,
            self.exponent,
            self.test,
            self.origin,
        )

    @functools.cached_property
    def is_constant(self) -> bool:
        """Whether no variable occurs in it. Such a constant need not be rational, or even known."""
        return self.op != "variable" and all(child.is_constant for child in self.children)

    @functools.cached_property
    def is_always_finite(self) -> bool:
        """Whether its form shows that it is finite wherever it is defined, since the variables are."""
        has_pole = self.op in ("infinity", "nan", "log", "kl_term") or self.exponent < 0
        return not has_pole and all(child.is_always_finite for child in self.children)


_live_expressions: weakref.WeakValueDictionary[Hashable, Expression] = weakref.WeakValueDictionary()


def _intern(candidate: Expression) -> Expression:
    """Return the live expression that is written like the candidate, or else register the candidate."""
    return _live_expressions.setdefault((candidate.op_and_parameters, candidate.children), candidate)


# Constructors that do not simplify.


def call(op: Operation, *children: Expression) -> Expression:
    """Return an operation that has no parameters, such as "exp", applied to its children."""
    return _intern(Expression(op, children))


def with_children(x: Expression, children: Iterable[Expression]) -> Expression:
    """Return the operation of x, with the same parameters, applied to other children."""
    return _intern(dataclasses.replace(x, children=tuple(children)))


def variable(index: int) -> Expression:
    """Return the variable of this number, counted from 0."""
    return _intern(Expression("variable", index=index))


def constant(value: Fraction | float) -> Expression:
    """Return a constant. A float means its exact binary value."""
    if isinstance(value, float) and not math.isfinite(value):
        return scale(call("nan" if math.isnan(value) else "infinity"), -1 if value < 0 else 1)
    return _intern(Expression("sum", offset=Fraction(value)))


def approximate(centre: Fraction, radius: Fraction) -> Expression:
    """Return a new unknown constant within a radius of a centre. It does not cancel against any other."""
    return _intern(Expression("approximate", index=next(_approximate_indices), offset=centre, radius=radius))


def raw_power(x: Expression, exponent: Fraction) -> Expression:
    """Return a "power" node as it is. `power` simplifies."""
    return _intern(Expression("power", (x,), exponent=exponent))


def raw_where(test: SignTest, margin: Expression, a: Expression, b: Expression) -> Expression:
    """Return a "where" node as it is. `where` simplifies."""
    return _intern(Expression("where", (margin, a, b), test=test))


def where_derivative(original: Expression, a: Expression, b: Expression) -> Expression:
    """Return the derivative of a choice, from the derivatives a and b of its two cases.

    The result records which choice it came from. Otherwise the derivatives of two jumps at one place could
    cancel in a sum, although the heights of the jumps differ.
    """
    margin = original.children[0]
    return _intern(Expression("where_derivative", (margin, a, b), test=original.test, origin=original.serial))


ZERO, ONE = constant(0), constant(1)


# Linear combinations.


def linear_terms(x: Expression) -> tuple[Fraction, dict[Expression, Fraction]]:
    """Return x as a constant term, and a weight for each of some expressions that are not sums."""
    if x.op == "sum":
        return x.offset, dict(zip(x.children, x.weights, strict=True))
    return Fraction(0), {x: Fraction(1)}


def linear_combination(terms: Iterable[tuple[Fraction | int, Expression]]) -> Expression:
    """Return Σ weight × expression. A term that cancels is kept with weight 0, unless it is a variable."""
    offset = Fraction(0)
    weights: dict[Expression, Fraction] = defaultdict(Fraction)
    for factor, term in terms:
        term_offset, term_weights = linear_terms(term)
        offset += factor * term_offset
        for child, weight in term_weights.items():
            weights[child] += factor * weight
    children = _in_order(child for child in weights if weights[child] or child.op != "variable")
    if not offset and len(children) == 1 and weights[children[0]] == 1:
        return children[0]
    return _intern(Expression("sum", children, offset=offset, weights=tuple(weights[c] for c in children)))


def _in_order(expressions: Iterable[Expression]) -> tuple[Expression, ...]:
    return tuple(sorted(expressions, key=lambda x: x.serial))


def add(*terms: Expression) -> Expression:
    return linear_combination((1, term) for term in terms)


def subtract(a: Expression, b: Expression) -> Expression:
    return linear_combination([(1, a), (-1, b)])


def scale(x: Expression, factor: Fraction | int) -> Expression:
    return linear_combination([(factor, x)])


def negate(x: Expression) -> Expression:
    return scale(x, -1)


def drop_cancelled_terms(x: Expression) -> Expression:
    """Return a sum without its terms of weight 0. It equals x wherever x is defined."""
    offset, weights = linear_terms(x)
    remaining = [(weight, child) for child, weight in weights.items() if weight]
    return linear_combination([(offset, ONE), *remaining])


def constant_value(x: Expression) -> Fraction | None:
    """Return the value of a rational constant, or None if x is not one."""
    return x.offset if x.op == "sum" and not x.children else None


def split_factor(x: Expression) -> tuple[Fraction, Expression]:
    """Return a factor c and a *unit* u with x = c·u.

    The unit's first nonzero weight is 1, so all nonzero multiples of x have the same unit.
    """
    offset, weights = linear_terms(x)
    leading = next((weight for weight in (*weights.values(), offset) if weight), Fraction(1))
    return leading, scale(x, 1 / leading)


def constant_ratio(a: Expression, b: Expression) -> Fraction:
    """Return the c ≠ 0 such that a = c·b wherever both are defined, or 0 if they are not written so."""
    a_factor, a_unit = split_factor(drop_cancelled_terms(a))
    b_factor, b_unit = split_factor(drop_cancelled_terms(b))
    return a_factor / b_factor if a_unit is b_unit and a_unit is not ZERO else Fraction(0)


# Products, powers and other functions.


def multiply(a: Expression, b: Expression) -> Expression:
    """Return a·b."""
    if (value := constant_value(a)) is not None:
        return scale(b, value)
    if (value := constant_value(b)) is not None:
        return scale(a, value)
    a_factor, a = split_factor(a)
    b_factor, b = split_factor(b)
    product = _as_kl_term(a, b) or _as_kl_term(b, a)
    if product is None:
        product = power(a, 2) if a is b else call("product", *_in_order([a, b]))
    return scale(product, a_factor * b_factor)


def _as_kl_term(weight: Expression, logarithm: Expression) -> Expression | None:
    """Return the product as c·(kl_term(x, y) + x − y) if it is c·x·log(x/y), and otherwise None."""
    if logarithm.op != "log":
        return None
    for x, y in _as_quotients(logarithm.children[0]):
        if ratio := constant_ratio(weight, x):
            return scale(add(call("kl_term", x, y), subtract(x, y)), ratio)
    return None


def _as_quotients(argument: Expression) -> list[tuple[Expression, Expression]]:
    """Return some pairs (x, y) with x/y equal to the argument."""
    pairs = [(argument, ONE)]
    factor, unit = split_factor(argument)
    if unit.op == "product":
        for numerator, inverse in itertools.permutations(unit.children):
            if inverse.op == "power" and inverse.exponent == -1:
                # "kl_term" needs x, y ≥ 0, but `split_factor` may have turned 1 − p into p − 1. So guess the
                # sign from the constant term. A wrong guess only makes the term undefined.
                offset, _ = linear_terms(numerator)
                sign = -1 if offset < 0 else 1
                pairs.append((scale(numerator, sign), scale(inverse.children[0], sign / factor)))
    return pairs


def power(x: Expression, exponent: Fraction | float) -> Expression:
    """Return x to a constant power."""
    exponent = Fraction(exponent)
    if exponent == 0:
        return ONE
    if exponent == 1:
        return x
    if (value := constant_value(x)) is not None:
        exact = _rational_power(value, exponent)
        return raw_power(x, exponent) if exact is None else constant(exact)
    factor, unit = split_factor(x)
    is_too_long = abs(exponent) > _LARGEST_FACTORED_EXPONENT or bit_size(factor) * abs(exponent) > MOST_BITS
    if exponent.denominator > 1 or is_too_long:
        return raw_power(x, exponent)
    if unit.op == "abs" and exponent % 2 == 0:
        unit = unit.children[0]
    return scale(raw_power(unit, exponent), factor**exponent.numerator)


def _rational_power(base: Fraction, exponent: Fraction) -> Fraction | None:
    """Return a power if it is a fraction of at most `MOST_BITS` bits, and otherwise None."""
    root = base if exponent.denominator == 1 else exact_root(base, exponent.denominator)
    if root is None or (root == 0 and exponent < 0):
        return None
    if abs(root) not in (0, 1) and bit_size(root) * abs(exponent.numerator) > MOST_BITS:
        return None
    return root**exponent.numerator


def divide(a: Expression, b: Expression) -> Expression:
    return multiply(a, power(b, -1))


def absolute(x: Expression) -> Expression:
    factor, unit = split_factor(x)
    return scale(unit if unit in (ZERO, ONE) else call("abs", unit), abs(factor))


def exp(x: Expression) -> Expression:
    return ONE if x is ZERO else call("exp", x)


def log(x: Expression) -> Expression:
    """Return log x. It writes log(c/u) as −log(u/c), so that p log(1/p) is recognised as an entropy."""
    if x is ONE:
        return ZERO
    if x.op == "exp":
        return x.children[0]
    factor, unit = split_factor(x)
    if unit.op == "power" and unit.exponent == -1:
        return negate(call("log", scale(unit.children[0], 1 / factor)))
    return call("log", x)


def floor(x: Expression) -> Expression:
    value = constant_value(x)
    return call("floor", x) if value is None else constant(math.floor(value))


def floor_derivative(original: Expression) -> Expression:
    """Return the derivative of ⌊x⌋, which is 0 on a box with no jump, and is undefined on any other.

    The enclosure of the margin ⌊x⌋ + 1 − x is positive only if x stays below the next integer on the whole
    box. As in `where_derivative`, the result records its origin, so that two jumps cannot cancel.
    """
    margin = subtract(add(original, ONE), original.children[0])
    return _intern(Expression("where_derivative", (margin, ZERO, ZERO), test=">", origin=original.serial))


def maximum(a: Expression, b: Expression) -> Expression:
    a_value, b_value = constant_value(a), constant_value(b)
    if a_value is not None and b_value is not None:
        return a if a_value >= b_value else b
    return a if a is b else call("max", a, b)


def minimum(a: Expression, b: Expression) -> Expression:
    return negate(maximum(negate(a), negate(b)))


# Choices.


def passes(test: SignTest, margin: Fraction) -> bool:
    """Return whether a number passes a test against 0."""
    return {">": margin > 0, ">=": margin >= 0, "==": margin == 0}[test]


def where(test: SignTest, margin: Expression, a: Expression, b: Expression) -> Expression:
    """Return a where the margin passes the test against 0, and b elsewhere."""
    # Within one case of this choice, the outcome of the same choice is known.
    if a.op == "where" and a.test == test and a.children[0] is margin:
        a = a.children[1]
    if b.op == "where" and b.test == test and b.children[0] is margin:
        b = b.children[2]
    if a is b:
        return a
    if (value := constant_value(margin)) is not None:
        return a if passes(test, value) else b
    if test != "==" and (ratio := constant_ratio(subtract(a, b), margin)):
        return maximum(a, b) if ratio > 0 else minimum(a, b)  # The margin has the sign of a − b, or of b − a.

    have_one_form = a.op_and_parameters == b.op_and_parameters and len(a.children) == len(b.children)
    are_overlapping_sums = a.op == "sum" and not set(a.children).isdisjoint(b.children)
    if not have_one_form or a.op in ("where", "variable") or are_overlapping_sums:
        return _where_after_shared_terms(test, margin, a, b)

    # A choice between f(a₁, a₂) and f(b₁, b₂) is f of the choices between a₁ and b₁, and a₂ and b₂.
    b_children = b.children
    if a.op == "product" and (a.children[0] is b.children[1] or a.children[1] is b.children[0]):
        b_children = b_children[::-1]  # Line up the shared factor.
    children = [where(test, margin, x, y) for x, y in zip(a.children, b_children, strict=True)]
    if a.op == "sum":
        return linear_combination([(a.offset, ONE), *zip(a.weights, children, strict=True)])
    return with_children(a, children)


def _where_after_shared_terms(test: SignTest, margin: Expression, a: Expression, b: Expression) -> Expression:
    """Return the terms that a and b have in common, plus the choice between what remains of each."""
    (_, a_weights), (_, b_weights) = linear_terms(a), linear_terms(b)
    shared = {child: weight for child, weight in a_weights.items() if b_weights.get(child) == weight}
    if not shared:
        return raw_where(test, margin, a, b)

    def without_shared(x: Expression) -> Expression:
        offset, weights = linear_terms(x)
        own_terms = [(weight, child) for child, weight in weights.items() if child not in shared]
        return linear_combination([(offset, ONE), *own_terms])

    choice = where(test, margin, without_shared(a), without_shared(b))
    return linear_combination([*((weight, child) for child, weight in shared.items()), (1, choice)])
