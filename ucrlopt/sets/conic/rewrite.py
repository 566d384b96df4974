"""Exact replacements for the atoms and constraints whose conic form in cvxpy is not what the user wrote.

Each rule takes a node, and returns the node itself or an equal one with the same curvature. It may add
constraints on new variables. A replacement is rewritten in turn, unless it has the class of the node that it
replaces.
"""

import decimal
from collections.abc import Callable

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.binary_operators import DivExpression
from cvxpy.transforms.indicator import indicator
from cvxpy.transforms.partial_optimize import PartialProblem

from ..._util.arrays import Floats
from ..._util.errors import InputError
from .atoms import WRAPS, Node, Unsupported, is_power_of_two, operands
from .values import Evaluation, constant_value, geo_mean_terms

_EPS = float(np.finfo(float).eps)
_ASYMMETRY = 1e-9
"""The asymmetry, relative to its largest entry, that rounding may leave in a computed inverse."""
_INDEFINITENESS = 1e-12
"""The same for what is left of a semidefinite matrix, relative to its diagonal, after Cholesky's method."""
_MOST_NOISE = 1e-10
"""The most that rounding is taken to leave in a row that should be 0. It is cvxpy's own tolerance."""
_WELL_CONDITIONED = 1e-3
"""The least eigenvalue, on a unit diagonal, at which Cholesky's method is accurate enough in float64."""


def rewritten(node: Node, added: list[Node]) -> Node:
    """The replacement for a node that has variables. The constraints that it needs go into ``added``."""
    rule = _RULES.get(type(node))
    return node if rule is None else rule(node, added)


def _power(node: Node, added: list[Node]) -> Node:
    """cvxpy's second-order cones are kept where they are exact, since solvers do better on them."""
    base, exponent = node.args[0], _finite(constant_value(node.p).item(), "power")
    if exponent == 0:
        return cp.Constant(np.ones(node.shape))
    if exponent == 1:
        return base
    if type(node) is cp.PowerApprox and type(node.p) is cp.Constant and node.approx_error == 0:
        return node
    if is_power_of_two(exponent):  # With approx=False, cvxpy takes x² to be increasing.
        return cp.PowerApprox(base, int(exponent), max_denom=int(exponent))
    return cp.Power(base, exponent)


def _pnorm(node: Node, added: list[Node]) -> Node:
    exponent = _finite(float(node.original_p), "pnorm")
    if node.approx_error == 0:
        return node
    return cp.Pnorm(node.args[0], exponent, axis=node.axis, keepdims=node.keepdims)


def _finite(exponent: float, atom: str) -> float:
    if not np.isfinite(exponent):
        raise InputError(f"the exponent of {atom} is {exponent}")
    return float(exponent)


def _geo_mean(node: Node, added: list[Node]) -> Node:
    places, weights = geo_mean_terms(node)
    means = _weighted_means(node.args[0], places, weights[:, None], added)
    return cp.reshape(means, node.shape, order="F")


def _weighted_means(argument: Node, places: Node, weights: Floats, added: list[Node]) -> Node:
    """The geometric mean of each column of ``places``, which index the argument flattened by columns.

    For t ≥ 0, t ≤ Π xᵢ^wᵢ exactly when Σ wᵢ t log(t/xᵢ) ≤ 0. The weights are then coefficients, which nothing
    rounds, and sets with different weights share one conic form.
    """
    n_terms, n_means = places.shape
    means = cp.Variable(n_means, nonneg=True)
    terms = cp.vec(argument, order="F")[places.ravel(order="F")]
    entropies = cp.rel_entr(means[np.repeat(np.arange(n_means), n_terms)], terms)
    table = cp.reshape(entropies, places.shape, order="F")
    added.append(cp.sum(cp.multiply(np.broadcast_to(weights, places.shape), table), axis=0) <= 0)
    return cp.minimum(means, means)  # It is concave to cvxpy, so a use that is not convex is still refused.


def _general_power_cone(node: Node, added: list[Node]) -> Node:
    bases, z = node.args
    alpha = constant_value(node.alpha)
    if abs(alpha.sum(axis=node.axis) - 1).max() > 4 * alpha.shape[node.axis] * _EPS:
        raise InputError("the exponents of PowConeND must sum to 1 within rounding. Divide them by their sum")
    places = np.arange(bases.size).reshape(bases.shape, order="F")
    places, weights = (np.moveaxis(table, node.axis, 0).reshape(-1, z.size) for table in (places, alpha))
    return cp.abs(z) <= _weighted_means(bases, places, weights, added)


def _power_cone(node: Node, added: list[Node]) -> Node:
    alpha = constant_value(node.alpha).ravel(order="F")
    return cp.PowCone3D(*(cp.vec(side, order="F") for side in node.args), alpha)


def _quad_form(node: Node, added: list[Node]) -> Node:
    """cvxpy drops every pivot that is under 2e-10 of the largest, which loses constraints."""
    x, matrix = node.args
    if matrix.variables():
        return node
    values = constant_value(matrix)
    if not np.isfinite(values).all():
        raise InputError("the matrix of quad_form holds NaN or an infinity")
    values = values / 2 + values.T / 2
    sign = 1.0 if values.trace() >= 0 else -1.0
    squares = cp.sum_squares(_square_root(sign * values) @ x)
    return cp.reshape(squares if sign > 0 else -squares, node.shape, order="F")


def _square_root(matrix: Floats) -> Floats:
    """A matrix R with RᵀR equal to a positive semidefinite one, up to the rounding of R's own entries."""
    diagonal = matrix.diagonal()
    if diagonal.min() >= 0 and np.array_equal(matrix, np.diag(diagonal)):
        return np.sqrt(matrix)
    scales = np.outer(np.sqrt(abs(diagonal)), np.sqrt(abs(diagonal)))
    if diagonal.min() > 0 and np.linalg.eigvalsh(matrix / scales)[0] > _WELL_CONDITIONED:
        return np.linalg.cholesky(matrix).T.astype(float)
    root, remainder = _pivoted_cholesky(matrix)
    noise = min(len(matrix) * _EPS * abs(matrix).max(), _MOST_NOISE)
    if (abs(remainder) > _INDEFINITENESS * scales + noise).any():
        raise InputError("quad_form is not convex, since its matrix is not semidefinite")
    return root


def _pivoted_cholesky(matrix: Floats) -> tuple[Floats, Floats]:
    """R and the remainder, matrix − RᵀR. Fifty digits are used, so that a small eigenvalue keeps its own."""
    root = np.zeros(matrix.shape)
    with decimal.localcontext(decimal.Context(prec=50)):
        remainder = np.array([[decimal.Decimal(entry) for entry in row] for row in matrix.tolist()])
        unused = list(range(len(matrix)))
        while unused:
            pivot = max(unused, key=remainder.diagonal().__getitem__)
            size = remainder[pivot, pivot]
            # In a semidefinite matrix the largest entry is on the diagonal. Any other row is rounding error.
            if size > 0 and abs(remainder[pivot, unused]).max() <= 2 * size:
                row = remainder[pivot] / size.sqrt()
                root[pivot] = row
                remainder -= np.outer(row, row)
                remainder[pivot] = remainder[:, pivot] = decimal.Decimal(0)
            unused.remove(pivot)
        return root, remainder.astype(float)


def _symmetric(matrix: Node, atom: str) -> Node:
    """A matrix that is symmetric up to rounding, made exactly so.

    Of one that it cannot see to be symmetric, cvxpy demands A = Aᵀ, and a rounding error in A then cuts the
    set down. An affine matrix that is symmetric at a random point is symmetric everywhere.
    """
    if type(matrix) is cp.Variable and matrix.ndim == 2:
        return matrix
    if matrix.ndim != 2:
        raise Unsupported(f"{atom} is not supported for a stack of matrices. Apply it to each of them")
    generator = np.random.default_rng(0)
    point = {}
    for variable in matrix.variables():
        value = generator.uniform(1, 2, variable.shape)
        is_symmetric = variable.ndim > 1 and variable.is_symmetric()
        point[id(variable)] = value + value.swapaxes(-2, -1) if is_symmetric else value
    with np.errstate(all="ignore"):
        entries = Evaluation(point).value(matrix)
        if abs(entries - entries.T).max() > _ASYMMETRY * abs(entries).max():
            raise Unsupported(
                f"the matrix in {atom} is not symmetric. Use (A + A.T) / 2, or variables with symmetric=True"
            )
    return cp.symmetric_wrap((matrix + matrix.T) * 0.5)


def _of_symmetric_matrix(node: Node, added: list[Node]) -> Node:
    """An atom whose last argument is a symmetric matrix, and that has no options worth keeping."""
    *others, matrix = node.args
    return type(node)(*others, _symmetric(matrix, type(node).__name__))


def _lambda_sum_largest(node: Node, added: list[Node]) -> Node:
    """With k above the number of eigenvalues, cvxpy's form is unbounded below."""
    matrix = _symmetric(node.args[0], "lambda_sum_largest")
    return cp.lambda_sum_largest(matrix, node.k) if node.k < matrix.shape[0] else cp.Trace(matrix)


def _sum_largest(node: Node, added: list[Node]) -> Node:
    """Where every entry is summed, the dual of cvxpy's form has no interior, and the bound would be loose."""
    (x,) = node.args
    return node if node.k < x.size // node.size else cp.Sum(x, axis=node.axis, keepdims=node.keepdims)


def _complex_part(node: Node, added: list[Node]) -> Node:
    """cvxpy has no form for real, imag and conj in a problem that is all real."""
    (x,) = node.args
    if x.is_complex():
        return node
    return 0 * x if type(node) is cp.imag else x


def _quad_over_lin(node: Node, added: list[Node]) -> Node:
    x, y = node.args
    return node.copy([cp.abs(x), y]) if x.is_complex() else node


def _huber(node: Node, added: list[Node]) -> Node:
    """The threshold is fixed at its present value."""
    return type(node)(*node.args, float(constant_value(node.M).item()))


def _division(node: Node, added: list[Node]) -> Node:
    """A product, since cvxpy can share the form of a product between sets."""
    numerator, denominator = node.args
    if denominator.variables():
        return node
    with np.errstate(all="ignore"):
        return cp.multiply(1 / constant_value(denominator), numerator)


def _indicator(node: Node, added: list[Node]) -> Node:
    added.extend(node.args)
    return cp.max(cp.Variable(nonneg=True))  # It is convex to cvxpy, and its least value is 0.


def _partial_problem(node: Node, added: list[Node]) -> Node:
    """The maximum or minimum of the one value of the objective is convex or concave as the problem is."""
    objective, *constraints = operands(node)
    added.extend(constraints)
    return cp.max(objective) if type(node.args[0].objective) is cp.Minimize else cp.min(objective)


_RULES: dict[type, Callable[[Node, list[Node]], Node]] = {
    cp.Power: _power,
    cp.PowerApprox: _power,
    cp.Pnorm: _pnorm,
    cp.PnormApprox: _pnorm,
    cp.GeoMean: _geo_mean,
    cp.GeoMeanApprox: _geo_mean,
    cp.PowConeND: _general_power_cone,
    cp.PowCone3D: _power_cone,
    cp.PowCone3DApprox: _power_cone,
    cp.QuadForm: _quad_form,
    cp.lambda_max: _of_symmetric_matrix,
    cp.log_det: _of_symmetric_matrix,
    cp.tr_inv: _of_symmetric_matrix,
    cp.MatrixFrac: _of_symmetric_matrix,
    cp.von_neumann_entr: _of_symmetric_matrix,
    cp.lambda_sum_largest: _lambda_sum_largest,
    cp.sum_largest: _sum_largest,
    cp.real: _complex_part,
    cp.imag: _complex_part,
    cp.conj: _complex_part,
    cp.quad_over_lin: _quad_over_lin,
    cp.HuberAtom: _huber,
    cp.HuberPerspectiveAtom: _huber,
    DivExpression: _division,
    indicator: _indicator,
    PartialProblem: _partial_problem,
    cp.NonPos: lambda node, added: node.args[0] <= 0,
    # No claim is taken on trust. Only the rules above read a claim of symmetry, and they test it.
    **dict.fromkeys(WRAPS - {cp.symmetric_wrap}, lambda node, added: node.args[0]),
}
