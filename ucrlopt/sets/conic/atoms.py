"""The allow-list: which of cvxpy's atoms and constraint classes a statement may use.

An *atom* is one of cvxpy's functions, such as ``abs`` or ``kl_div``. A dual bound is checked against cvxpy's
conic form, so it is a bound for the user's set only if that form is exact. For some atoms cvxpy uses an
approximation. Those are either replaced exactly, in `rewrite`, or refused here.

Classes are listed by exact type, so a subclass, or a class that a later cvxpy adds, is refused. To allow a
new atom, add it to a list here, give it a formula in `evaluate` if cvxpy's own is not exact, and add a
statement for it to the tests, which fail on any class of cvxpy that has none.
"""

import math
from typing import TypeAlias

import cvxpy as cp
from cvxpy.atoms.affine import binary_operators, wraps
from cvxpy.atoms.affine.concatenate import Concatenate
from cvxpy.atoms.affine.diag import diag_mat, diag_vec
from cvxpy.atoms.affine.hstack import Hstack
from cvxpy.atoms.affine.index import index, special_index
from cvxpy.atoms.affine.promote import Promote
from cvxpy.atoms.affine.unary_operators import NegExpression
from cvxpy.atoms.affine.vstack import Vstack
from cvxpy.atoms.elementwise import hyperbolic, logic, trig
from cvxpy.atoms.elementwise.normcdf import normcdf
from cvxpy.atoms.perspective import PerspectiveAtom
from cvxpy.atoms.suppfunc import SuppFuncAtom
from cvxpy.constraints import Equality, Inequality
from cvxpy.constraints.psd import SvecPSD
from cvxpy.transforms.indicator import indicator
from cvxpy.transforms.partial_optimize import PartialProblem

from ..._util.errors import InputError

Node: TypeAlias = cp.Expression | cp.Constraint
"""A node of a statement's expression tree."""


class UnsupportedStatementError(InputError, NotImplementedError):
    """A statement that may well be convex, but that has no conic form which is known to be exact."""


CVXPY_FAILURES = ValueError, TypeError, LookupError, AssertionError, NotImplementedError
"""What cvxpy raises where it cannot put an expression in conic form."""


def no_conic_form_error(name: str, error: Exception) -> UnsupportedStatementError:
    """Return the error to raise for one of `CVXPY_FAILURES`."""
    return UnsupportedStatementError(
        f"cvxpy cannot put this {name} in conic form: {type(error).__name__}: {error}"
    )


CONSTANTS = frozenset({cp.Constant, cp.Parameter, cp.CallbackParam})
"""The leaves that have a value."""

WRAPS = frozenset(
    {
        wraps.nonneg_wrap,
        wraps.nonpos_wrap,
        wraps.psd_wrap,
        wraps.nsd_wrap,
        wraps.symmetric_wrap,
        wraps.hermitian_wrap,
        wraps.skew_symmetric_wrap,
    }
)
"""Each is the identity function, with a claim about its argument that cvxpy does not check."""

AFFINE = WRAPS | {
    cp.AddExpression,
    NegExpression,
    cp.MulExpression,
    cp.multiply,
    binary_operators.DivExpression,
    cp.kron,
    cp.conv,
    cp.convolve,
    cp.Sum,
    cp.cumsum,
    cp.Trace,
    index,
    special_index,
    Promote,
    cp.broadcast_to,
    cp.reshape,
    cp.transpose,
    Hstack,
    Vstack,
    Concatenate,
    diag_mat,
    diag_vec,
    cp.upper_tri,
    cp.real,
    cp.imag,
    cp.conj,
}
"""The affine atoms."""

NONLINEAR = frozenset(
    {
        cp.abs,
        cp.maximum,
        cp.minimum,
        cp.max,
        cp.min,
        cp.cummax,
        cp.sum_largest,
        cp.dotsort,
        cp.norm1,
        cp.norm_inf,
        cp.Pnorm,
        cp.PnormApprox,
        cp.Power,
        cp.PowerApprox,
        cp.GeoMean,
        cp.GeoMeanApprox,
        cp.QuadForm,
        cp.quad_over_lin,
        cp.HuberAtom,
        cp.HuberPerspectiveAtom,
        cp.exp,
        cp.xexp,
        cp.log,
        cp.log1p,
        cp.logistic,
        cp.log_sum_exp,
        cp.entr,
        cp.kl_div,
        cp.rel_entr,
        cp.sigma_max,
        cp.normNuc,
        cp.lambda_max,
        cp.lambda_sum_largest,
        cp.log_det,
        cp.tr_inv,
        cp.MatrixFrac,
        cp.von_neumann_entr,
    }
)
"""The convex and concave atoms whose conic form is exact, once `rewrite.rewrite_node` has been applied."""

SUBPROBLEMS = frozenset({indicator, PartialProblem})
"""Expressions that hold constraints of their own."""

CONSTRAINTS = frozenset(
    {
        Inequality,
        Equality,
        cp.NonNeg,
        cp.NonPos,
        cp.Zero,
        cp.SOC,
        cp.RSOC,
        cp.PSD,
        cp.ExpCone,
        cp.PowCone3D,
        cp.PowCone3DApprox,
        cp.PowConeND,
    }
)
"""The classes of constraints that are allowed."""

NOT_CONVEX = frozenset(
    {
        cp.FiniteSet,
        cp.ceil,
        cp.floor,
        cp.sign,
        cp.length,
        cp.Prod,
        cp.cumprod,
        cp.gmatmul,
        cp.one_minus_pos,
        cp.eye_minus_inv,
        cp.pf_eigenvalue,
        cp.gen_lambda_max,
        cp.condition_number,
        cp.dist_ratio,
        normcdf,
        trig.sin,
        trig.cos,
        trig.tan,
        trig.atan,
        trig.atan2,
        hyperbolic.sinh,
        hyperbolic.tanh,
        hyperbolic.asinh,
        hyperbolic.atanh,
        logic.And,
        logic.Or,
        logic.Not,
        logic.Xor,
    }
)
"""The atoms that are neither convex nor concave. They are allowed on constants, which are only evaluated."""

_BY_QUADRATURE = "cvxpy approximates it by quadrature"
REFUSED = {
    cp.quantum_rel_entr: ("quantum_rel_entr", _BY_QUADRATURE),
    cp.OpRelEntrConeQuad: ("OpRelEntrConeQuad", _BY_QUADRATURE),
    cp.RelEntrConeQuad: ("RelEntrConeQuad", f"{_BY_QUADRATURE}. Use rel_entr or ExpCone"),
    SvecPSD: ("SvecPSD", "its meaning depends on the solver. Use X >> 0"),
    SuppFuncAtom: (
        "suppfunc",
        "cvxpy replaces it by a dual problem, which may have a duality gap. Write the constraints of that "
        "dual problem yourself",
    ),
    PerspectiveAtom: (
        "perspective",
        "cvxpy converts its function to conic form in a way that ucrlopt cannot check. Use quad_over_lin, "
        "rel_entr, huber(x, M, t) or a cone",
    ),
}
"""The convex classes that are refused: the name by which users know each, and the reason."""

_ALLOW_COMPLEX = (AFFINE - {cp.Trace}) | {
    cp.abs,
    cp.norm1,
    cp.norm_inf,
    cp.Pnorm,
    cp.PnormApprox,
    cp.quad_over_lin,
    cp.sigma_max,
    cp.normNuc,
    Equality,
    cp.Zero,
    cp.PSD,
}
"""The classes that cvxpy is known to split exactly into real and imaginary parts."""

_COMPLEX_ATTRIBUTES = {"complex", "imag", "hermitian"}
_REAL_ATTRIBUTES = {"nonneg", "nonpos", "pos", "neg", "bounds", "symmetric", "diag", "PSD", "NSD", "sparsity"}

_ALWAYS_ALLOWED = (AFFINE | NONLINEAR | SUBPROBLEMS | CONSTRAINTS) - {
    cp.MulExpression,
    cp.maximum,
    cp.Power,
    cp.PowerApprox,
}
"""The classes that are allowed whatever their arguments. The four exceptions need a closer look."""

_LOG_NORMCDF_ENTRY = math.sqrt(0.02301291)
"""The first entry of the 7 × 7 diagonal matrix in cvxpy's approximation of ``log_normcdf``."""


def operands(node: Node) -> list[Node]:
    """Return a node's arguments, followed by any option that cvxpy keeps as an expression."""
    kind = type(node)
    if kind is cp.Power or kind is cp.PowerApprox:
        return [*node.args, node.p]
    if kind is cp.HuberAtom or kind is cp.HuberPerspectiveAtom:
        return [*node.args, node.M]
    if kind is cp.PowCone3D or kind is cp.PowCone3DApprox or kind is cp.PowConeND:
        return [*node.args, node.alpha]
    if kind is PartialProblem:
        (problem,) = node.args
        return [problem.objective.expr, *problem.constraints]
    return node.args


def is_constant(node: cp.Expression) -> bool:
    """Return whether no variable occurs in an expression. cvxpy's own test takes several times as long."""
    kind = type(node)
    if kind is cp.Variable or kind in SUBPROBLEMS:
        return False
    return kind in CONSTANTS or all(map(is_constant, node.args))


def is_power_of_two(exponent: float) -> bool:
    """Return whether an exponent is 2, 4, 8 and so on. For these alone cvxpy defines xᵖ at negative x."""
    return exponent > 1 and math.frexp(exponent)[0] == 0.5


def check_allowed(node: Node, q: cp.Variable) -> None:
    """Refuse, by name, an atom or constraint that has no exact conic form. Its operands are not checked."""
    kind = type(node)
    if kind in _ALWAYS_ALLOWED:
        return
    if kind is cp.MulExpression:
        _check_not_log_normcdf(node)
    elif kind is cp.maximum:
        _check_not_loggamma(node)
    elif kind is cp.Power or kind is cp.PowerApprox:
        _check_power(node, q)
    elif kind in NOT_CONVEX:
        if kind is cp.FiniteSet or node.variables():
            raise InputError(f"{kind.__name__} is not convex by cvxpy's rules")
    elif kind in REFUSED:
        name, reason = REFUSED[kind]
        raise UnsupportedStatementError(f"{name} is not supported, because {reason}")
    else:
        raise UnsupportedStatementError(
            f"{kind.__name__} is not supported, because its conic form is not known to be exact"
        )


def _check_not_loggamma(node: cp.Expression) -> None:
    """Refuse ``loggamma``. It has no class, but is a maximum of ten terms, the last with entr and log."""
    if len(node.args) == 10 and {cp.entr, cp.log} <= set(node.args[-1].atoms()):
        raise UnsupportedStatementError("loggamma is not supported, because cvxpy approximates it")


def _check_not_log_normcdf(node: cp.Expression) -> None:
    """Refuse ``log_normcdf``. It has no class either, but can be recognised by one fixed matrix."""
    matrix = node.args[0]
    if type(matrix) is not cp.Constant or matrix.shape != (7, 7):
        return
    if matrix.value.diagonal()[0] == _LOG_NORMCDF_ENTRY:
        raise UnsupportedStatementError("log_normcdf is not supported, because cvxpy approximates it")


def _check_power(node: cp.Expression, q: cp.Variable) -> None:
    """Refuse xᵖ for an even p that is no power of 2, such as 6, unless x is known to be at least 0.

    cvxpy reads x⁶ as |x|⁶ with ``approx=False``, and otherwise adds the constraint x ≥ 0.
    """
    exponent, base = node.p.value, node.args[0]
    if exponent is None or base.is_constant():
        return
    is_ambiguous = exponent >= 6 and exponent % 2 == 0 and not is_power_of_two(exponent)
    if not is_ambiguous:
        return
    base_on_simplex = base.tree_copy({id(q): cp.Variable(q.size, nonneg=True)})
    if not base_on_simplex.is_nonneg():
        raise UnsupportedStatementError(
            f"power(x, {float(exponent):g}) is ambiguous where x may be negative, since cvxpy can take it to "
            "mean x ≥ 0. Use abs(x) in place of x"
        )


def check_variable(variable: cp.Variable) -> None:
    """Refuse a variable whose attributes are not convex, or are not known to be imposed exactly."""
    given = {name for name, value in variable.attributes.items() if value is not False and value is not None}
    if given & {"boolean", "integer"}:
        raise InputError("it has an integer variable, so it is not convex")
    is_only_complex = len(given) == 1 and given <= _COMPLEX_ATTRIBUTES
    if not (given <= _REAL_ATTRIBUTES or is_only_complex):
        raise UnsupportedStatementError(f"a variable that is {' and '.join(sorted(given))} is not supported")


def check_complex_arguments(node: Node) -> None:
    """Refuse complex arguments of an atom that cvxpy is not known to split into real parts exactly."""
    if type(node) in _ALLOW_COMPLEX or type(node) in SUBPROBLEMS:
        return
    if any(argument.is_complex() for argument in node.args) and node.variables():
        raise UnsupportedStatementError(f"{type(node).__name__} is not supported with a complex argument")
