"""Exact replacements for the atoms and constraints whose conic form in cvxpy is not what the user wrote.

cvxpy rounds exponents to fractions, drops small eigenvalues, and trusts claims about signs. Each of those can
change a set by more than a certificate's gap. A few other rules here keep a set as it is, but give it a conic
form that sets can share or that has an interior.

Each rule takes a node and the list ``added``. It returns the node itself, or an equal one with the same
curvature, and may append constraints on new variables to the list. `expression_graph` applies the rules. It
rewrites a replacement in turn, unless that has the class of the node that it replaces.
"""

import decimal
from collections.abc import Callable

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.binary_operators import DivExpression
from cvxpy.transforms.indicator import indicator
from cvxpy.transforms.partial_optimize import PartialProblem

from ..._util.arrays import Floats, Ints
from ..._util.errors import InputError
from .atoms import WRAPS, Node, UnsupportedStatementError, is_power_of_two, operands
from .evaluate import PointEvaluator, constant_value, geo_mean_terms
from .program import EPS

_MAX_ASYMMETRY = 1e-9
"""The asymmetry, relative to its largest entry, that rounding may leave in a computed inverse."""

_MAX_REMAINDER = 1e-12
"""What Cholesky's method may leave of a semidefinite matrix, relative to the matrix's diagonal."""

_MAX_NOISE = 1e-10
"""The most that rounding is taken to leave in a row that should be 0. It is cvxpy's own tolerance."""

_MIN_EIGENVALUE_FOR_FLOATS = 1e-3
"""The least eigenvalue, on a unit diagonal, at which Cholesky's method is accurate enough in float64."""


def rewrite_node(node: Node, added: list[cp.Constraint]) -> Node:
    """Return the replacement for a node that has variables. Any constraints that it needs join ``added``."""
    rule = _RULES.get(type(node))
    return node if rule is None else rule(node, added)


def _power(node: Node, added: list[cp.Constraint]) -> Node:
    """Use a power cone, unless cvxpy's second-order cones are exact. Solvers do better on those."""
    base, exponent = node.args[0], _check_exponent(constant_value(node.p).item(), "power")
    if exponent == 0:
        return cp.Constant(np.ones(node.shape))
    if exponent == 1:
        return base
    if type(node) is cp.PowerApprox and type(node.p) is cp.Constant and node.approx_error == 0:
        return node
    if is_power_of_two(exponent):  # With approx=False, cvxpy takes x² to be increasing.
        return cp.PowerApprox(base, int(exponent), max_denom=int(exponent))
    return cp.Power(base, exponent)


def _pnorm(node: Node, added: list[cp.Constraint]) -> Node:
    """Use power cones, unless cvxpy's second-order cones are exact."""
    exponent = _check_exponent(float(node.original_p), "pnorm")
    if node.approx_error == 0:
        return node
    return cp.Pnorm(node.args[0], exponent, axis=node.axis, keepdims=node.keepdims)


def _check_exponent(exponent: float, atom: str) -> float:
    if not np.isfinite(exponent):
        raise InputError(f"the exponent of {atom} is {exponent}, but it must be finite")
    return float(exponent)


def _geo_mean(node: Node, added: list[cp.Constraint]) -> Node:
    """Use the weights that the user wrote, which cvxpy would round to fractions."""
    indices, weights = geo_mean_terms(node)
    means = _geometric_means(node.args[0], indices, weights[:, None], added)
    return cp.reshape(means, node.shape, order="F")


def _geometric_means(
    argument: cp.Expression, indices: Ints, weights: Floats, added: list[cp.Constraint]
) -> Node:
    """Return the geometric mean of each column of ``indices``, which index the column-major argument.

    For t ≥ 0, t ≤ Π xᵢ^wᵢ exactly when Σ wᵢ t log(t/xᵢ) ≤ 0. The weights are then coefficients, which nothing
    rounds, and sets with different weights share one conic form.
    """
    n_terms, n_means = indices.shape
    means = cp.Variable(n_means, nonneg=True)
    terms = cp.vec(argument, order="F")[indices.ravel(order="F")]
    entropies = cp.rel_entr(means[np.repeat(np.arange(n_means), n_terms)], terms)
    table = cp.reshape(entropies, indices.shape, order="F")
    added.append(cp.sum(cp.multiply(np.broadcast_to(weights, indices.shape), table), axis=0) <= 0)
    # The variable only bounds the mean from below. The minimum marks it as concave, so that cvxpy still
    # refuses a use that is not convex.
    return cp.minimum(means, means)


def _general_power_cone(node: Node, added: list[cp.Constraint]) -> Node:
    """Write Π xᵢ^αᵢ ≥ |z| with a geometric mean."""
    bases, z = node.args
    alpha = constant_value(node.alpha)
    if abs(alpha.sum(axis=node.axis) - 1).max() > 4 * alpha.shape[node.axis] * EPS:
        raise InputError("the exponents of PowConeND must sum to 1 within rounding. Divide them by their sum")
    indices = np.arange(bases.size).reshape(bases.shape, order="F")
    indices = np.moveaxis(indices, node.axis, 0).reshape(-1, z.size)
    weights = np.moveaxis(alpha, node.axis, 0).reshape(-1, z.size)
    return cp.abs(z) <= _geometric_means(bases, indices, weights, added)


def _power_cone(node: Node, added: list[cp.Constraint]) -> Node:
    """Use the exact power cone, on vectors, with the exponents fixed at their present values."""
    alpha = constant_value(node.alpha).ravel(order="F")
    return cp.PowCone3D(*(cp.vec(side, order="F") for side in node.args), alpha)


def _quad_form(node: Node, added: list[cp.Constraint]) -> Node:
    """Write xᵀ P x as ±‖R x‖², with a factor R of our own.

    cvxpy's factorisation drops every pivot that is under 2e-10 of the largest, which loses constraints.
    """
    x, matrix = node.args
    if matrix.variables():
        return node
    values = constant_value(matrix)
    if not np.isfinite(values).all():
        raise InputError("the matrix of quad_form contains NaN or an infinity")
    values = values / 2 + values.T / 2
    sign = 1.0 if values.trace() >= 0 else -1.0
    squares = cp.sum_squares(_square_root(sign * values) @ x)
    return cp.reshape(squares if sign > 0 else -squares, node.shape, order="F")


def _square_root(matrix: Floats) -> Floats:
    """Return an R for which RᵀR is the semidefinite ``matrix``, up to the rounding of R's own entries."""
    diagonal = matrix.diagonal()
    if diagonal.min() >= 0 and np.array_equal(matrix, np.diag(diagonal)):
        return np.sqrt(matrix)
    scales = np.outer(np.sqrt(abs(diagonal)), np.sqrt(abs(diagonal)))
    if diagonal.min() > 0 and np.linalg.eigvalsh(matrix / scales)[0] > _MIN_EIGENVALUE_FOR_FLOATS:
        return np.linalg.cholesky(matrix).T.astype(float)
    root, remainder = _pivoted_cholesky(matrix)
    noise = min(len(matrix) * EPS * abs(matrix).max(), _MAX_NOISE)
    if (abs(remainder) > _MAX_REMAINDER * scales + noise).any():
        raise InputError("quad_form is not convex, since its matrix is not semidefinite")
    return root


def _pivoted_cholesky(matrix: Floats) -> tuple[Floats, Floats]:
    """Return R and the remainder, matrix − RᵀR. It works to 50 digits, so small eigenvalues stay accurate."""
    root = np.zeros(matrix.shape)
    with decimal.localcontext(decimal.Context(prec=50)):
        remainder = np.array([[decimal.Decimal(entry) for entry in row] for row in matrix.tolist()])
        unused = list(range(len(matrix)))
        while unused:
            pivot = max(unused, key=lambda index: remainder[index, index])
            pivot_value = remainder[pivot, pivot]
            # A semidefinite matrix has its largest entry on the diagonal. A row that is far from that is
            # left in the remainder, where the caller decides whether it is only rounding error.
            if pivot_value > 0 and abs(remainder[pivot, unused]).max() <= 2 * pivot_value:
                row = remainder[pivot] / pivot_value.sqrt()
                root[pivot] = row
                remainder -= np.outer(row, row)
                remainder[pivot] = remainder[:, pivot] = decimal.Decimal(0)
            unused.remove(pivot)
        return root, remainder.astype(float)


def _symmetrize(matrix: cp.Expression, atom: str) -> cp.Expression:
    """Return the symmetric part of a matrix, which must be symmetric up to rounding.

    If cvxpy cannot see that a matrix is symmetric, it adds the constraint A = Aᵀ, and a rounding error in A
    then cuts the set down. Symmetry is tested at one random point, which is enough for an affine matrix.
    """
    if type(matrix) is cp.Variable and matrix.ndim == 2:
        return matrix
    if matrix.ndim != 2:
        raise UnsupportedStatementError(
            f"{atom} is not supported for a stack of matrices. Apply it to each of them"
        )
    rng = np.random.default_rng(0)
    point = {}
    for variable in matrix.variables():
        value = rng.uniform(1, 2, variable.shape)
        is_symmetric = variable.ndim > 1 and variable.is_symmetric()
        point[id(variable)] = value + value.swapaxes(-2, -1) if is_symmetric else value
    with np.errstate(all="ignore"):
        entries = PointEvaluator(point).value(matrix)
        if abs(entries - entries.T).max() > _MAX_ASYMMETRY * abs(entries).max():
            raise UnsupportedStatementError(
                f"the matrix in {atom} is not symmetric. Use (A + A.T) / 2, or variables with symmetric=True"
            )
    return cp.symmetric_wrap((matrix + matrix.T) * 0.5)


def _symmetrize_last_argument(node: Node, added: list[cp.Constraint]) -> Node:
    """Make an atom's last argument exactly symmetric. The atom's options, if it has any, are dropped."""
    *others, matrix = node.args
    return type(node)(*others, _symmetrize(matrix, type(node).__name__))


def _lambda_sum_largest(node: Node, added: list[cp.Constraint]) -> Node:
    """Use the trace if all the eigenvalues are summed. For a larger k, cvxpy's form is unbounded below."""
    matrix = _symmetrize(node.args[0], "lambda_sum_largest")
    return cp.lambda_sum_largest(matrix, node.k) if node.k < matrix.shape[0] else cp.Trace(matrix)


def _sum_largest(node: Node, added: list[cp.Constraint]) -> Node:
    """Use a plain sum if every entry is summed. The dual of cvxpy's form would then have no interior."""
    (x,) = node.args
    return node if node.k < x.size // node.size else cp.Sum(x, axis=node.axis, keepdims=node.keepdims)


def _complex_part(node: Node, added: list[cp.Constraint]) -> Node:
    """Remove real, imag or conj from a real argument. cvxpy has no form for them in a real problem."""
    (x,) = node.args
    if x.is_complex():
        return node
    return 0 * x if type(node) is cp.imag else x


def _quad_over_lin(node: Node, added: list[cp.Constraint]) -> Node:
    """Replace a complex numerator by its modulus."""
    x, y = node.args
    return node.copy([cp.abs(x), y]) if x.is_complex() else node


def _huber(node: Node, added: list[cp.Constraint]) -> Node:
    """Fix the threshold, which may be a parameter, at its present value."""
    return type(node)(*node.args, float(constant_value(node.M).item()))


def _division(node: Node, added: list[cp.Constraint]) -> Node:
    """Multiply by the reciprocal, since cvxpy can multiply by a parameter but cannot divide by one."""
    numerator, denominator = node.args
    if denominator.variables():
        return node
    with np.errstate(all="ignore"):
        return cp.multiply(1 / constant_value(denominator), numerator)


def _indicator(node: Node, added: list[cp.Constraint]) -> Node:
    """Impose an indicator's constraints, and replace it by a convex expression whose least value is 0."""
    added.extend(node.args)
    return cp.max(cp.Variable(nonneg=True))


def _partial_problem(node: Node, added: list[cp.Constraint]) -> Node:
    """Impose an inner problem's constraints, and replace the problem by its objective.

    The maximum or minimum of that one number changes nothing, but marks it as convex or concave.
    """
    objective, *constraints = operands(node)
    added.extend(constraints)
    return cp.max(objective) if type(node.args[0].objective) is cp.Minimize else cp.min(objective)


def _nonpositive(node: Node, added: list[cp.Constraint]) -> Node:
    """Write cvxpy's deprecated class as an ordinary inequality."""
    return node.args[0] <= 0


def _unwrap(node: Node, added: list[cp.Constraint]) -> Node:
    """Drop a claim about a sign or a matrix, since none is taken on trust."""
    return node.args[0]


_RULES: dict[type, Callable[[Node, list[cp.Constraint]], Node]] = {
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
    cp.lambda_max: _symmetrize_last_argument,
    cp.log_det: _symmetrize_last_argument,
    cp.tr_inv: _symmetrize_last_argument,
    cp.MatrixFrac: _symmetrize_last_argument,
    cp.von_neumann_entr: _symmetrize_last_argument,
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
    cp.NonPos: _nonpositive,
    # A claim of symmetry may stay. It matters only to the atoms above, whose rules test it.
    **dict.fromkeys(WRAPS - {cp.symmetric_wrap}, _unwrap),
}
