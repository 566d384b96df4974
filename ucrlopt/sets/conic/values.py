"""The value of a user's own expressions at a point, with no use of any conic form.

cvxpy's ``numeric`` serves for most atoms. It does not where it uses rounded exponents, ignores the domain, or
is undefined on the domain's boundary. A set is closed, so on that boundary a function takes its limit: 0²/0
and 0 · log 0 are both 0.
"""

from collections.abc import Callable, Mapping
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.constraints import Equality, Inequality
from cvxpy.transforms.indicator import indicator
from cvxpy.transforms.partial_optimize import PartialProblem
from scipy import sparse, special

from ..._util.arrays import Floats, Ints
from ..._util.errors import InputError
from .atoms import CONSTANTS, CONSTRAINTS, Node, is_power_of_two, operands

_EPS = float(np.finfo(float).eps)


class UnknownVariable(Exception):
    """An expression has a variable that was given no value."""


class Evaluation:
    """Expressions and constraints, for one value of each variable.

    Args:
        known: The values of variables, by their ``id``. It may hold those of constants too.

    Attributes:
        outside: The greatest distance by which an argument has been outside its function's domain. The
            function was then evaluated at the nearest point of the domain.
    """

    def __init__(self, known: Mapping[int, Floats]) -> None:
        self._known = dict(known)
        self.outside = 0.0

    def value(self, node: Node) -> Floats:
        """The value of an expression. For a constraint, by how much each of its entries fails."""
        found = self._known.get(id(node))
        if found is None:
            found = self._known[id(node)] = self._computed(node)
        return found

    def excess(self, constraint: Node) -> float:
        """By how much a constraint fails at its worst, or leaves a domain. At most 0 if it holds."""
        worst = float(self.value(constraint).max(initial=-np.inf))
        return max(worst, self.outside) if self.outside > 0 else worst

    def nonnegative(self, argument: Floats) -> Floats:
        """The nearest point of the domain x ≥ 0."""
        least = argument.min(initial=0.0)
        if least >= 0:
            return argument
        self.outside = max(self.outside, -least)
        return np.maximum(argument, 0.0)

    def _computed(self, node: Node) -> Floats:
        kind = type(node)
        if kind in CONSTANTS:
            return leaf_value(node)
        if kind is cp.Variable:
            raise UnknownVariable
        if kind not in CONSTRAINTS and 0 in node.shape:
            return np.empty(node.shape)
        arguments = [self.value(operand) for operand in operands(node)]
        formula = _FORMULAS.get(kind)
        return np.asarray(node.numeric(arguments) if formula is None else formula(self, node, *arguments))


def leaf_value(leaf: Node) -> Floats:
    """The value of a constant or a parameter, as a dense array that no later change can reach."""
    value = leaf.value
    if value is None:
        raise InputError(f"the cvxpy parameter {leaf} has no value")
    return dense(value) if type(leaf) is cp.Constant else dense(value).copy()


def dense(value: Any) -> Floats:
    """One of cvxpy's values, which may be a number or a sparse matrix, as an array."""
    if type(value) is np.ndarray:  # SciPy's test is slow.
        return value
    return value.toarray() if sparse.issparse(value) else np.asarray(value)


def constant_value(node: Node) -> Floats:
    """The value of an expression without variables. Outside a domain it is cvxpy's, as (−2)³ is −8."""
    if type(node) in CONSTANTS:
        return leaf_value(node)
    with np.errstate(all="ignore"):
        evaluation = Evaluation({})
        value = evaluation.value(node)
        return dense(node.value) if evaluation.outside > 0 else value


def geo_mean_terms(node: Node) -> tuple[Ints, Floats]:
    """The terms of a ``geo_mean`` that have a weight, with the weights as the user wrote them.

    Returns:
        Places in the argument, flattened by columns, with one row a term and one column a mean. And the
        weight of each row, divided by their sum.
    """
    weights, _, axis, _ = node.get_data()
    argument = node.args[0]
    places = np.arange(argument.size).reshape(argument.shape, order="F")
    if axis is not None:
        axes = np.atleast_1d(axis)
        places = np.moveaxis(places, axes, range(len(axes)))
    places = places.reshape((-1, node.size), order="F")
    weights = np.ones(len(places)) if weights is None else np.asarray(weights, float)
    return places[weights > 0], weights[weights > 0] / weights.sum()


def _product(at: Evaluation, node: Node, left: Floats, right: Floats) -> Floats:
    """A product in which 0 · ∞ is 0."""
    product = node.numeric([left, right])
    if not np.isnan(product).any() or np.iscomplexobj(product):
        return product
    finite = node.numeric([np.where(np.isinf(factor), 0.0, factor) for factor in (left, right)])
    signs = node.numeric([np.sign(left) * np.isinf(left), np.sign(right)])
    signs = signs + node.numeric([np.sign(left), np.sign(right) * np.isinf(right)])
    return np.where(signs == 0, finite, signs * np.inf)


def _ratio(numerator: Floats, denominator: Floats) -> Floats:
    """The ratio of two numbers that are not negative, in which 0/0 is 0."""
    return np.where(numerator == 0, 0.0, numerator / abs(denominator))


def _on_nonnegatives(at: Evaluation, node: Node, *arguments: Floats) -> Floats:
    return node.numeric([at.nonnegative(argument) for argument in arguments])


def _log1p(at: Evaluation, node: Node, x: Floats) -> Floats:
    at.nonnegative(1 + x)
    return np.log1p(np.maximum(x, -1.0))


def _power(at: Evaluation, node: Node, x: Floats, exponent: Floats) -> Floats:
    power = float(exponent.item())
    if power in (0, 1) or is_power_of_two(power):
        return x**power
    return abs(at.nonnegative(x)) ** power  # The absolute value makes 1/(−0.0) positive.


def _pnorm(at: Evaluation, node: Node, x: Floats) -> Floats:
    power = float(node.original_p)
    if power == 2:
        return node.numeric([x])
    entries = abs(x if power > 1 else at.nonnegative(x))
    scale = entries.max(initial=0.0) if power > 0 else entries.min()  # So that no power overflows.
    norm = scale * np.sum((entries / scale) ** power) ** (1 / power) if 0 < scale < np.inf else scale
    return np.reshape(norm, node.shape)


def _geo_mean(at: Evaluation, node: Node, x: Floats) -> Floats:
    places, weights = geo_mean_terms(node)
    terms = at.nonnegative(x.ravel(order="F")[places])
    return np.exp(weights @ np.log(terms)).reshape(node.shape, order="F")


def _quad_form(at: Evaluation, node: Node, x: Floats, matrix: Floats) -> Floats:
    """In extended precision, where the platform has it, since the terms may nearly cancel."""
    vector = x.ravel().astype(np.result_type(x, np.longdouble))
    return np.reshape(float((vector.conj() @ matrix @ vector).real), node.shape)


def _quad_over_lin(at: Evaluation, node: Node, x: Floats, y: Floats) -> Floats:
    squares = np.sum(abs(x) ** 2, axis=node.axis, keepdims=node.keepdims)
    return _ratio(squares, at.nonnegative(y).reshape(()))


def _huber(at: Evaluation, node: Node, x: Floats, threshold: Floats) -> Floats:
    return 2 * special.huber(threshold.item(), x)


def _huber_perspective(at: Evaluation, node: Node, x: Floats, t: Floats, threshold: Floats) -> Floats:
    scale, slope = at.nonnegative(t).reshape(()), threshold.item()
    return np.where(abs(x) < slope * scale, _ratio(x**2, scale), slope * (2 * abs(x) - slope * scale))


def _hermitian_part(matrix: Floats) -> Floats:
    return (matrix + matrix.conj().swapaxes(-2, -1)) / 2


def _eigenvalues(matrix: Floats) -> Floats:
    return np.linalg.eigvalsh(_hermitian_part(matrix)).astype(float)


def _eigenvalue_function(at: Evaluation, node: Node, matrix: Floats) -> Floats:
    return node.numeric([_hermitian_part(matrix)])


def _von_neumann_entr(at: Evaluation, node: Node, matrix: Floats) -> Floats:
    return special.entr(at.nonnegative(_eigenvalues(matrix))).sum()


def _scaled_spectrum(at: Evaluation, matrix: Floats) -> tuple[Floats, Floats, Floats]:
    """The roots of a semidefinite matrix's diagonal, and its eigenpairs once that diagonal is scaled to 1.

    The scaling keeps the digits of small eigenvalues.
    """
    matrix = _hermitian_part(matrix)
    at.nonnegative(_eigenvalues(matrix))
    roots = np.sqrt(np.maximum(matrix.diagonal().real, 0.0))
    divisors = np.where(roots > 0, roots, 1.0)
    eigenvalues, eigenvectors = np.linalg.eigh(matrix / np.outer(divisors, divisors))
    return roots, np.maximum(eigenvalues, 0.0), eigenvectors


def _log_det(at: Evaluation, node: Node, matrix: Floats) -> Floats:
    roots, eigenvalues, _ = _scaled_spectrum(at, matrix)
    return 2 * np.log(roots).sum() + np.log(eigenvalues).sum()


def _matrix_frac(at: Evaluation, node: Node, x: Floats, matrix: Floats) -> Floats:
    roots, eigenvalues, eigenvectors = _scaled_spectrum(at, matrix)
    columns = x.reshape(len(matrix), -1)
    if columns[roots == 0].any():
        return np.array(np.inf)
    components = eigenvectors.conj().T @ (columns / np.where(roots > 0, roots, 1.0)[:, None])
    return np.asarray(np.sum(abs(components) ** 2 / np.maximum(eigenvalues, _EPS)[:, None]))


def _tr_inv(at: Evaluation, node: Node, matrix: Floats) -> Floats:
    return _matrix_frac(at, node, np.eye(len(matrix)), matrix)


def _indicator(at: Evaluation, node: Node, *excesses: Floats) -> Floats:
    for excess in excesses:
        at.nonnegative(-excess)
    return np.zeros(())


def _partial_problem(at: Evaluation, node: Node, objective: Floats, *excesses: Floats) -> Floats:
    """The objective at the given values of the inner variables, which bounds its optimum."""
    return objective + _indicator(at, node, *excesses)


def _inequality(at: Evaluation, node: Node, left: Floats, right: Floats) -> Floats:
    return np.where(left == right, 0.0, left - right)  # Two equal infinities meet it.


def _second_order_cone(at: Evaluation, node: Node, t: Floats, x: Floats) -> Floats:
    return np.linalg.norm(np.atleast_1d(x), axis=node.axis) - t


def _rotated_cone(at: Evaluation, node: Node, t: Floats, u: Floats, x: Floats) -> Floats:
    squares = np.sum(x**2, axis=None if t.size == 1 else node.axis)
    return np.sqrt(2 * squares + (t - u) ** 2) - (t + u)


def _exponential_cone(at: Evaluation, node: Node, x: Floats, y: Floats, z: Floats) -> Floats:
    """The lesser of the changes in x and in z that would meet y exp(x/y) ≤ z."""
    y, z = at.nonnegative(y), at.nonnegative(z)
    return np.fmin(x + special.rel_entr(y, z), np.where(y > 0, y * np.exp(x / y) - z, np.inf))


def _power_cone(at: Evaluation, node: Node, x: Floats, y: Floats, z: Floats, alpha: Floats) -> Floats:
    return abs(z) - at.nonnegative(x) ** alpha * at.nonnegative(y) ** (1 - alpha)


def _general_power_cone(at: Evaluation, node: Node, bases: Floats, z: Floats, alpha: Floats) -> Floats:
    return abs(z) - np.prod(at.nonnegative(bases) ** alpha, axis=node.axis)


_FORMULAS: dict[type, Callable[..., Any]] = {
    cp.MulExpression: _product,
    cp.multiply: _product,
    cp.Sum: lambda at, node, x: x.sum(axis=node.axis, keepdims=node.keepdims),
    cp.log: _on_nonnegatives,
    cp.entr: lambda at, node, x: special.entr(at.nonnegative(x)),
    cp.xexp: _on_nonnegatives,
    cp.kl_div: lambda at, node, x, y: special.kl_div(at.nonnegative(x), at.nonnegative(y)),
    cp.rel_entr: lambda at, node, x, y: special.rel_entr(at.nonnegative(x), at.nonnegative(y)),
    cp.log1p: _log1p,
    cp.Power: _power,
    cp.PowerApprox: _power,
    cp.Pnorm: _pnorm,
    cp.PnormApprox: _pnorm,
    cp.GeoMean: _geo_mean,
    cp.GeoMeanApprox: _geo_mean,
    cp.QuadForm: _quad_form,
    cp.quad_over_lin: _quad_over_lin,
    cp.HuberAtom: _huber,
    cp.HuberPerspectiveAtom: _huber_perspective,
    cp.lambda_max: _eigenvalue_function,
    cp.lambda_sum_largest: _eigenvalue_function,
    cp.von_neumann_entr: _von_neumann_entr,
    cp.log_det: _log_det,
    cp.MatrixFrac: _matrix_frac,
    cp.tr_inv: _tr_inv,
    indicator: _indicator,
    PartialProblem: _partial_problem,
    Inequality: _inequality,
    Equality: lambda at, node, left, right: abs(left - right),
    cp.NonNeg: lambda at, node, x: -x,
    cp.NonPos: lambda at, node, x: x,
    cp.Zero: lambda at, node, x: abs(x),
    cp.PSD: lambda at, node, matrix: -_eigenvalues(matrix),
    cp.SOC: _second_order_cone,
    cp.RSOC: _rotated_cone,
    cp.ExpCone: _exponential_cone,
    cp.PowCone3D: _power_cone,
    cp.PowCone3DApprox: _power_cone,
    cp.PowConeND: _general_power_cone,
}
