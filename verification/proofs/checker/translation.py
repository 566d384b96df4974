"""From the expression of a traced claim to a formula on a domain, and from a formula back to an expression.

An expression may have branches, maxima and floors, and may be infinite or 0/0. On a domain where the sign of
every divisor, every argument and the difference of the sides of every comparison is evident, it is either one
formula or an infinity. Where a sign is not evident, `Translator.value` raises an `UnknownSignError` that
names it, and a proof must then split the domain into cases.

The conventions are those of the interval prover: 0/0 and 0 × ∞ are 0, log 0 is −∞, and 1/0 is infinite with
the sign that the divisor has elsewhere on the claim's domain.
"""

from collections.abc import Mapping
from fractions import Fraction
from typing import TypeAlias

from ...arithmetic.symbolic import expressions as ex
from ...arithmetic.symbolic.expressions import Expression, SignTest
from . import functions
from .formulas import ZERO, Formula, StepError, number
from .limits import Infinity
from .regions import Region
from .signs import ANY, IS_ZERO, NONNEGATIVE, NONPOSITIVE, NONZERO, POSITIVE, Signs, direction

Value: TypeAlias = Formula | Infinity

PASSING_SIGNS: Mapping[SignTest, Signs] = {">": POSITIVE, ">=": NONNEGATIVE, "==": IS_ZERO}


class UndefinedError(StepError):
    """An expression has no value anywhere on the domain."""


class UnnamedFloorError(StepError):
    """No integer variable stands for the expression ``floor`` yet."""

    def __init__(self, floor: Expression) -> None:
        super().__init__("a floor has no name")
        self.floor = floor


class Translator:
    """Gives the value of expressions on one domain.

    Args:
        domain: The domain.
        whole: The claim's own domain, of which ``domain`` is a part.
        names: The formula that stands for each variable of the expression, and for each floor.

    Attributes:
        margins: The differences whose signs have decided a branch, a maximum or an absolute value so far.
        used_convention: Whether a value so far has rested on one of the conventions.
    """

    def __init__(self, domain: Region, whole: Region, names: Mapping[Expression, Formula]) -> None:
        self._domain = domain
        self._whole = whole
        self._names = names
        self.margins: list[Formula] = []
        self.used_convention = False
        self._values: dict[Expression, Value] = {}

    def value(self, x: Expression) -> Value:
        """Return a formula that is defined and equals the expression on the whole domain, or an infinity."""
        if x not in self._values:
            self._values[x] = self._domain.simplify(self._names[x]) if x in self._names else self._apply(x)
        return self._values[x]

    def finite(self, x: Expression) -> Formula:
        value = self.value(x)
        if isinstance(value, Infinity):
            raise UndefinedError("a function is applied to an infinite value")
        return value

    def _apply(self, x: Expression) -> Value:
        children, signs = x.children, self._domain.signs
        match x.op:
            case "infinity":
                return Infinity.PLUS
            case "sum":
                terms = [
                    self._times(number(w), self.value(c)) for w, c in zip(x.weights, children, strict=True)
                ]
                return add(number(x.offset), *terms)
            case "float_sum":
                return add(*map(self.value, children))
            case "product":
                return self._product(*children)
            case "float_product":
                return self._float_product(*map(self.value, children))
            case "power":
                return self._power(children[0], x.exponent)
            case "divisor":
                if self._is_zero(self.value(children[0])) and self._direction_on_whole(children[0]) <= 0:
                    raise UndefinedError("a divisor reaches 0 from below")
                return self.value(children[0])
            case "where":
                margin = self.value(children[0])
                self.margins += [margin] if isinstance(margin, Formula) else []
                return self.value(children[1] if self._decide(margin, PASSING_SIGNS[x.test]) else children[2])
            case "max":
                return self._maximum(*map(self.value, children))
            case "abs":
                return self._maximum(self.value(children[0]), self.value(ex.negate(children[0])))
            case "kl_term":
                return self._kl_term(*map(self.finite, children))
            case "log":
                return self._log(self.value(children[0]))
            case "exp":
                u = self.value(children[0])
                return functions.exp(u, signs) if isinstance(u, Formula) else u if u.value > 0 else ZERO
            case "tanh":
                return 1 - 2 / (functions.exp(2 * self.finite(children[0]), signs) + 1)
            case "sin" | "cos" | "arctan" | "erf":
                return functions.apply(x.op, self.finite(children[0]), signs)
            case "floor":
                return self._floor(x)
        raise UndefinedError("a value is NaN")

    # Signs.

    def _decide(self, value: Value, wanted: Signs) -> bool:
        """Return whether a value has one of these signs, if the answer is the same on the whole domain."""
        if isinstance(value, Infinity):
            return value.value in wanted
        if self._domain.signs(value) <= ANY - wanted:
            return False
        self._domain.require(value, wanted)
        return True

    def _is_zero(self, value: Value) -> bool:
        """Return whether a divisor, the argument of a logarithm or a multiplier of ∞ is 0."""
        is_zero = not self._decide(value, NONZERO)
        self.used_convention |= is_zero
        return is_zero

    def _require_nonnegative(self, value: Value) -> None:
        if not self._decide(value, NONNEGATIVE):
            raise UndefinedError("a root or a logarithm is taken of a negative number")

    def _direction_on_whole(self, x: Expression) -> int:
        """Return 1 or −1 if that is the expression's only sign but 0 on the claim's domain, or else 0."""
        if x.op == "abs":
            return 1
        if x.op == "max" and any(self._direction_on_whole(child) > 0 for child in x.children):
            return 1
        try:
            signs = self._whole.signs(Translator(self._whole, self._whole, self._names).finite(x))
        except StepError:
            return 0
        return 0 if signs <= IS_ZERO else direction(signs)

    # Operations whose result may be infinite.

    def _times(self, a: Value, b: Value) -> Value:
        if isinstance(a, Formula) and isinstance(b, Formula):
            return a * b
        if self._is_zero(a) or self._is_zero(b):
            return ZERO
        return Infinity.PLUS if self._decide(a, POSITIVE) == self._decide(b, POSITIVE) else Infinity.MINUS

    def _product(self, first: Expression, second: Expression) -> Value:
        # 0/0 is 0, even if the sign of 1/0 is not known.
        for a, b in ((first, second), (second, first)):
            is_pole = a.op == "power" and a.exponent < 0 and self._is_zero(self.value(a.children[0]))
            if is_pole and self._is_zero(self.value(b)):
                return ZERO
        return self._times(self.value(first), self.value(second))

    def _float_product(self, a: Value, b: Value) -> Value:
        if Infinity in (type(a), type(b)) and (self._is_zero(a) or self._is_zero(b)):
            raise UndefinedError("a value is 0/0 or 0 × ∞")
        return self._times(a, b)

    def _power(self, base: Expression, exponent: Fraction) -> Value:
        u = self.value(base)
        is_odd = exponent % 2 == 1
        if exponent.denominator > 1:
            self._require_nonnegative(u)
        if isinstance(u, Infinity):
            return ZERO if exponent < 0 else u if is_odd else Infinity.PLUS
        if exponent > 0 or not self._is_zero(u):
            return functions.power(u, exponent, self._domain.signs)
        sign = self._direction_on_whole(base) if is_odd else 1
        if not sign:
            raise UndefinedError("a number is divided by 0, and the sign of the result is not known")
        return Infinity(sign)

    def _log(self, u: Value) -> Value:
        self._require_nonnegative(u)
        if isinstance(u, Infinity):
            return u
        return Infinity.MINUS if self._is_zero(u) else functions.log(u, self._domain.signs)

    def _maximum(self, a: Value, b: Value) -> Value:
        if isinstance(a, Infinity) or isinstance(b, Infinity):
            return Infinity.PLUS if Infinity.PLUS in (a, b) else b if a is Infinity.MINUS else a
        self.margins.append(a - b)
        if self._domain.signs(a - b) <= NONPOSITIVE:
            return b
        self._domain.require(a - b, NONNEGATIVE)
        return a

    def _floor(self, x: Expression) -> Value:
        u = self.finite(*x.children)
        if self._domain.is_integer(u):
            return u
        for named in self._names:
            if named.op == "floor" and self.value(*named.children) == u:
                return self.value(named)
        raise UnnamedFloorError(x)

    def _kl_term(self, p: Formula, q: Formula) -> Value:
        """Return p log(p/q) − p + q."""
        self._require_nonnegative(p)
        self._require_nonnegative(q)
        if self._is_zero(q):
            return ZERO if self._is_zero(p) else Infinity.PLUS
        if self._is_zero(p):
            return q
        return p * (functions.log(p, self._domain.signs) - functions.log(q, self._domain.signs)) - p + q


def add(*terms: Value) -> Value:
    """Return a sum, or raise an `UndefinedError` for ∞ − ∞."""
    infinities = {term for term in terms if isinstance(term, Infinity)}
    if len(infinities) > 1:
        raise UndefinedError("a value is ∞ − ∞")
    return infinities.pop() if infinities else sum((t for t in terms if isinstance(t, Formula)), start=ZERO)


def to_expression(formula: Formula, names: list[str]) -> Expression:
    """Return a formula as an expression, in which variable number i is ``names[i]``."""
    if not formula.is_polynomial:
        return ex.divide(to_expression(formula.numerator, names), to_expression(formula.denominator, names))
    atoms = []
    for atom, _ in formula.generators:
        if atom.kind == "variable":
            atoms.append(ex.variable(names.index(atom.name)))
        elif atom.kind == "radicand":
            atoms.append(to_expression(atom.argument, names))
        else:
            atoms.append(ex.call(atom.kind, to_expression(atom.argument, names)))
    terms = []
    for exponents, coefficient in formula.terms.items():
        monomial = ex.ONE
        for base, (_, order), exponent in zip(atoms, formula.generators, exponents, strict=False):
            monomial = ex.multiply(monomial, ex.power(base, Fraction(exponent, order)))
        terms.append((coefficient, monomial))
    return ex.linear_combination(terms)
