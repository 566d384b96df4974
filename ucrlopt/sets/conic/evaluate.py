"""The value of a user's own expressions at a point, computed without any conic form.

This module is deliberately independent of `rewrite` and `canonicalize`. A certificate is checked against the
conic form, so it cannot reveal a fault in that form, whether ours or cvxpy's. Evaluating the constraints as
they were written can, but only if the two share no formulas. So never compute a value here from a rewritten
atom. `rewrite` borrows from this module only to read constants and weights, and to test a matrix's symmetry.

cvxpy's own ``numeric`` serves for most atoms. `_FORMULAS` replaces it where it rounds exponents, ignores the
domain, or is undefined on the domain's boundary. A set is closed, so on that boundary a function takes its
limit: 0²/0 and 0 · log 0 are both 0.
"""

from collections.abc import Callable, Mapping
from typing import cast

import cvxpy as cp
import numpy as np
from cvxpy.constraints import Equality, Inequality
from cvxpy.transforms.indicator import indicator
from cvxpy.transforms.partial_optimize import PartialProblem
from numpy.typing import ArrayLike
from scipy import sparse, special

from ..._util.arrays import Floats, Ints
from ..._util.errors import InputError
from .atoms import CONSTANTS, CONSTRAINTS, Node, is_power_of_two, operands
from .program import EPS


class MissingValueError(Exception):
    """An expression has a variable that was given no value."""


class PointEvaluator:
    """Evaluates expressions and constraints, for one value of each variable.

    Args:
        known: The values of the variables, by the ``id`` of each. It may hold those of constants too.

    Attributes:
        domain_violation: The greatest distance so far by which an argument has been outside its function's
            domain. The function was then evaluated at the nearest point of the domain.
    """

    def __init__(self, known: Mapping[int, Floats]) -> None:
        self._values = dict(known)
        self.domain_violation = 0.0

    def value(self, node: Node) -> Floats:
        """Return the value of an expression, or for a constraint, by how much each of its entries fails."""
        value = self._values.get(id(node))
        if value is None:
            value = self._values[id(node)] = self._compute(node)
        return value

    def violation(self, constraint: cp.Constraint) -> float:
        """Return by how much a constraint fails at worst, or leaves a domain. It is at most 0 if it holds."""
        worst = float(self.value(constraint).max(initial=-np.inf))
        return max(worst, self.domain_violation) if self.domain_violation > 0 else worst

    def require_nonnegative(self, x: Floats) -> Floats:
        """Return ``x`` clipped to the domain x ≥ 0, and record by how much it was outside."""
        least = x.min(initial=0.0)
        if least >= 0:
            return x
        self.domain_violation = max(self.domain_violation, -least)
        return np.maximum(x, 0.0)

    def _compute(self, node: Node) -> Floats:
        kind = type(node)
        if kind in CONSTANTS:
            return leaf_value(node)
        if kind is cp.Variable:
            raise MissingValueError
        if kind not in CONSTRAINTS and 0 in node.shape:
            return np.empty(node.shape)
        arguments = [self.value(operand) for operand in operands(node)]
        formula = _FORMULAS.get(kind)
        return np.asarray(node.numeric(arguments) if formula is None else formula(self, node, *arguments))


def constant_value(node: cp.Expression) -> Floats:
    """Return the value of an expression that has no variables.

    Outside an atom's domain it has the value that cvxpy gives it. For example, (−2)³ is −8.
    """
    if type(node) in CONSTANTS:
        return leaf_value(node)
    with np.errstate(all="ignore"):
        evaluator = PointEvaluator({})
        value = evaluator.value(node)
        return to_dense(node.value) if evaluator.domain_violation > 0 else value


def leaf_value(leaf: cp.Constant | cp.Parameter) -> Floats:
    """Return the value of a constant or a parameter as a dense array. A parameter's is copied."""
    value = leaf.value
    if value is None:
        raise InputError(f"the cvxpy parameter {leaf} has no value")
    return to_dense(value) if type(leaf) is cp.Constant else to_dense(value).copy()


def to_dense(value: float | Floats | sparse.sparray) -> Floats:
    """Return one of cvxpy's values, which may be a number or a sparse matrix, as an array."""
    if type(value) is np.ndarray:  # This is the common case, and SciPy's test is slow.
        return value
    return cast(sparse.sparray, value).toarray() if sparse.issparse(value) else np.asarray(value)


def geo_mean_terms(node: cp.Expression) -> tuple[Ints, Floats]:
    """Return the terms of a ``geo_mean`` that have a positive weight, and the unrounded weights.

    Returns:
        The (terms, means) indices into the argument, flattened in column-major order, and the (terms,)
        weights, divided by their sum.
    """
    weights, _, axis, _ = node.get_data()
    argument = node.args[0]
    indices = np.arange(argument.size).reshape(argument.shape, order="F")
    if axis is not None:
        axes = np.atleast_1d(axis)
        indices = np.moveaxis(indices, axes, range(len(axes)))
    indices = indices.reshape((-1, node.size), order="F")
    weights = np.ones(len(indices)) if weights is None else np.asarray(weights, float)
    return indices[weights > 0], weights[weights > 0] / weights.sum()


# The formulas for atoms. Each takes the evaluator, the node, and the values of the node's `operands`, and
# returns the node's value.


def _product(evaluator: PointEvaluator, node: Node, left: Floats, right: Floats) -> Floats:
    """Return an elementwise or a matrix product in which 0 · ∞ is 0."""
    product = node.numeric([left, right])
    if not np.isnan(product).any() or np.iscomplexobj(product):
        return product
    # Multiply the finite entries, and separately add up the signs of the terms that are infinite.
    finite = node.numeric([np.where(np.isinf(factor), 0.0, factor) for factor in (left, right)])
    signs = node.numeric([np.sign(left) * np.isinf(left), np.sign(right)])
    signs = signs + node.numeric([np.sign(left), np.sign(right) * np.isinf(right)])
    return np.where(signs == 0, finite, signs * np.inf)


def _ratio(numerator: Floats, denominator: Floats) -> Floats:
    """Return the ratio of non-negative numbers, in which 0/0 is 0 and 1/(−0.0) is +∞."""
    return np.where(numerator == 0, 0.0, numerator / abs(denominator))


def _on_nonnegatives(evaluator: PointEvaluator, node: Node, *arguments: Floats) -> Floats:
    """Return cvxpy's own value, for an atom whose domain is x ≥ 0."""
    return node.numeric([evaluator.require_nonnegative(argument) for argument in arguments])


def _sum(evaluator: PointEvaluator, node: Node, x: Floats) -> Floats:
    """Return cvxpy's own value, but skip its slow test for a sparse matrix."""
    return x.sum(axis=node.axis, keepdims=node.keepdims)


def _entr(evaluator: PointEvaluator, node: Node, x: Floats) -> Floats:
    return special.entr(evaluator.require_nonnegative(x))


def _kl_div(evaluator: PointEvaluator, node: Node, x: Floats, y: Floats) -> Floats:
    return special.kl_div(evaluator.require_nonnegative(x), evaluator.require_nonnegative(y))


def _rel_entr(evaluator: PointEvaluator, node: Node, x: Floats, y: Floats) -> Floats:
    return special.rel_entr(evaluator.require_nonnegative(x), evaluator.require_nonnegative(y))


def _log1p(evaluator: PointEvaluator, node: Node, x: Floats) -> Floats:
    evaluator.require_nonnegative(1 + x)
    return np.log1p(np.maximum(x, -1.0))


def _power(evaluator: PointEvaluator, node: Node, x: Floats, exponent: Floats) -> Floats:
    """Return xᵖ with the exponent that the user wrote. The domain is x ≥ 0 unless p is 0, 1, 2, 4, 8…"""
    power = float(exponent.item())
    if power in (0, 1) or is_power_of_two(power):
        return x**power
    return abs(evaluator.require_nonnegative(x)) ** power  # The absolute value makes 1/(−0.0) positive.


def _pnorm(evaluator: PointEvaluator, node: Node, x: Floats) -> Floats:
    """Return the p-norm with the exponent that the user wrote. For p < 1 the domain is x ≥ 0."""
    power = float(node.original_p)
    if power == 2:
        return node.numeric([x])
    entries = abs(x if power > 1 else evaluator.require_nonnegative(x))
    scale = entries.max(initial=0.0) if power > 0 else entries.min()  # So that no power overflows.
    if not 0 < scale < np.inf:
        return np.reshape(scale, node.shape)
    norm = scale * np.sum((entries / scale) ** power) ** (1 / power)
    return np.reshape(norm, node.shape)


def _geo_mean(evaluator: PointEvaluator, node: Node, x: Floats) -> Floats:
    indices, weights = geo_mean_terms(node)
    terms = evaluator.require_nonnegative(x.ravel(order="F")[indices])
    return np.exp(weights @ np.log(terms)).reshape(node.shape, order="F")


def _quad_form(evaluator: PointEvaluator, node: Node, x: Floats, matrix: Floats) -> Floats:
    """Return xᵀ P x, in extended precision where the platform has it, since the terms may nearly cancel."""
    vector = x.ravel().astype(np.result_type(x, np.longdouble))
    return np.reshape(float((vector.conj() @ matrix @ vector).real), node.shape)


def _quad_over_lin(evaluator: PointEvaluator, node: Node, x: Floats, y: Floats) -> Floats:
    squares = np.sum(abs(x) ** 2, axis=node.axis, keepdims=node.keepdims)
    return _ratio(squares, evaluator.require_nonnegative(y).reshape(()))


def _huber(evaluator: PointEvaluator, node: Node, x: Floats, threshold: Floats) -> Floats:
    return 2 * special.huber(threshold.item(), x)  # cvxpy's Huber function is twice SciPy's.


def _huber_perspective(
    evaluator: PointEvaluator, node: Node, x: Floats, t: Floats, threshold: Floats
) -> Floats:
    """Return t · huber(x/t), or its limit at t = 0."""
    scale, slope = evaluator.require_nonnegative(t).reshape(()), threshold.item()
    return np.where(abs(x) < slope * scale, _ratio(x**2, scale), slope * (2 * abs(x) - slope * scale))


def _hermitian_part(matrix: Floats) -> Floats:
    return (matrix + matrix.conj().swapaxes(-2, -1)) / 2


def _eigenvalues(matrix: Floats) -> Floats:
    return np.linalg.eigvalsh(_hermitian_part(matrix)).astype(float)


def _eigenvalue_function(evaluator: PointEvaluator, node: Node, matrix: Floats) -> Floats:
    """Return cvxpy's own value, for a matrix that may be symmetric only up to rounding."""
    return node.numeric([_hermitian_part(matrix)])


def _von_neumann_entr(evaluator: PointEvaluator, node: Node, matrix: Floats) -> Floats:
    return special.entr(evaluator.require_nonnegative(_eigenvalues(matrix))).sum()


def _scaled_spectrum(evaluator: PointEvaluator, matrix: Floats) -> tuple[Floats, Floats, Floats]:
    """Return d, λ and V for which a semidefinite matrix is diag(d) V diag(λ) Vᵀ diag(d).

    d holds the square roots of the diagonal. Dividing them out first keeps the digits of small eigenvalues.
    """
    matrix = _hermitian_part(matrix)
    evaluator.require_nonnegative(_eigenvalues(matrix))
    roots = np.sqrt(np.maximum(matrix.diagonal().real, 0.0))
    divisors = np.where(roots > 0, roots, 1.0)
    eigenvalues, eigenvectors = np.linalg.eigh(matrix / np.outer(divisors, divisors))
    return roots, np.maximum(eigenvalues, 0.0), eigenvectors


def _log_det(evaluator: PointEvaluator, node: Node, matrix: Floats) -> Floats:
    roots, eigenvalues, _ = _scaled_spectrum(evaluator, matrix)
    return 2 * np.log(roots).sum() + np.log(eigenvalues).sum()


def _matrix_frac(evaluator: PointEvaluator, node: Node, x: Floats, matrix: Floats) -> Floats:
    """Return the trace of xᵀ P⁻¹ x. It is infinite if x is not 0 where the diagonal of P is."""
    roots, eigenvalues, eigenvectors = _scaled_spectrum(evaluator, matrix)
    columns = x.reshape(len(matrix), -1)
    if columns[roots == 0].any():
        return np.array(np.inf)
    components = eigenvectors.conj().T @ (columns / np.where(roots > 0, roots, 1.0)[:, None])
    return np.asarray(np.sum(abs(components) ** 2 / np.maximum(eigenvalues, EPS)[:, None]))


def _tr_inv(evaluator: PointEvaluator, node: Node, matrix: Floats) -> Floats:
    return _matrix_frac(evaluator, node, np.eye(len(matrix)), matrix)


def _indicator(evaluator: PointEvaluator, node: Node, *violations: Floats) -> Floats:
    """Return 0. The indicator's constraints are its domain, so their violations are recorded as such."""
    for violation in violations:
        evaluator.require_nonnegative(-violation)
    return np.zeros(())


def _partial_problem(evaluator: PointEvaluator, node: Node, objective: Floats, *violations: Floats) -> Floats:
    """Return the objective at the given values of the inner variables, which bounds its optimum."""
    return objective + _indicator(evaluator, node, *violations)


# The formulas for constraints. Each returns the violation of every entry, which is at most 0 if it holds.


def _inequality(evaluator: PointEvaluator, node: Node, left: Floats, right: Floats) -> Floats:
    return np.where(left == right, 0.0, left - right)  # Two equal infinities meet it.


def _second_order_cone(evaluator: PointEvaluator, node: Node, t: Floats, x: Floats) -> Floats:
    return np.linalg.norm(np.atleast_1d(x), axis=node.axis) - t


def _rotated_cone(evaluator: PointEvaluator, node: Node, t: Floats, u: Floats, x: Floats) -> Floats:
    """Return the violation of 2tu ≥ ‖x‖², written as a second-order cone."""
    squares = np.sum(x**2, axis=None if t.size == 1 else node.axis)
    return np.sqrt(2 * squares + (t - u) ** 2) - (t + u)


def _exponential_cone(evaluator: PointEvaluator, node: Node, x: Floats, y: Floats, z: Floats) -> Floats:
    """Return the lesser of the changes in x and in z that would meet y exp(x/y) ≤ z."""
    y, z = evaluator.require_nonnegative(y), evaluator.require_nonnegative(z)
    return np.fmin(x + special.rel_entr(y, z), np.where(y > 0, y * np.exp(x / y) - z, np.inf))


def _power_cone(
    evaluator: PointEvaluator, node: Node, x: Floats, y: Floats, z: Floats, alpha: Floats
) -> Floats:
    x, y = evaluator.require_nonnegative(x), evaluator.require_nonnegative(y)
    return abs(z) - x**alpha * y ** (1 - alpha)


def _general_power_cone(
    evaluator: PointEvaluator, node: Node, bases: Floats, z: Floats, alpha: Floats
) -> Floats:
    return abs(z) - np.prod(evaluator.require_nonnegative(bases) ** alpha, axis=node.axis)


_FORMULAS: dict[type, Callable[..., ArrayLike]] = {
    cp.MulExpression: _product,
    cp.multiply: _product,
    cp.Sum: _sum,
    cp.log: _on_nonnegatives,
    cp.xexp: _on_nonnegatives,
    cp.entr: _entr,
    cp.kl_div: _kl_div,
    cp.rel_entr: _rel_entr,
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
    Equality: lambda evaluator, node, left, right: abs(left - right),
    cp.NonNeg: lambda evaluator, node, x: -x,
    cp.NonPos: lambda evaluator, node, x: x,
    cp.Zero: lambda evaluator, node, x: abs(x),
    cp.PSD: lambda evaluator, node, matrix: -_eigenvalues(matrix),
    cp.SOC: _second_order_cone,
    cp.RSOC: _rotated_cone,
    cp.ExpCone: _exponential_cone,
    cp.PowCone3D: _power_cone,
    cp.PowCone3DApprox: _power_cone,
    cp.PowConeND: _general_power_cone,
}
