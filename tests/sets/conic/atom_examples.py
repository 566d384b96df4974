"""A statement for each of cvxpy's atoms, functions and constraint classes, with a formula for its value.

Each is a function of z, an array that is affine in q, and of r, which holds exponents and other options that
are drawn at random. Where no formula is given, cvxpy's value of the expression serves. That involves no
canonicalisation either.
"""

from collections.abc import Callable
from types import SimpleNamespace
from typing import NamedTuple

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine import wraps
from cvxpy.atoms.elementwise import hyperbolic, logic, trig
from cvxpy.atoms.elementwise.normcdf import normcdf
from cvxpy.constraints.psd import SvecPSD
from cvxpy.transforms import indicator
from cvxpy.transforms.partial_optimize import partial_optimize
from scipy import special


class Atom(NamedTuple):
    """The set on which a weighted sum of an expression is at most, or if concave at least, a level."""

    expression: Callable  # (z, r)
    formula: Callable | None = None  # (z, r)
    argument: str = "vector"  # Or "matrix", or "symmetric", which is so only up to rounding.
    positive: bool = False  # Whether the domain is z ≥ 0, or for a symmetric matrix z ≽ 0.


class Constraints(NamedTuple):
    """Constraints that say that a convex formula is at most a level."""

    constraints: Callable  # (z, r, level)
    formula: Callable  # (z, r)
    argument: str = "vector"
    positive: bool = False


SHAPES = {"vector": (4,), "matrix": (2, 3), "symmetric": (3, 3)}


def options(rng):
    """Half of the exponents lie so near 1 that cvxpy would round them to it."""
    step = rng.choice([rng.uniform(1e-4, 4e-4), rng.uniform(0.1, 0.9)])
    basis = rng.normal(size=(4, 4))
    weights = rng.dirichlet(np.ones(4))
    return SimpleNamespace(
        low=1 - step,
        high=1 + step * rng.choice([1, 5]),
        negative=-rng.uniform(0.1, 3),
        approx=bool(rng.random() < 0.7),
        weights=weights,
        some_weights=weights * [1, 0, 1e-4, 1],
        axis=int(rng.choice([0, 1, -1])),
        keepdims=bool(rng.integers(2)),
        k=rng.choice([1, 2, 1.5, 5]),
        threshold=rng.uniform(0.2, 1),
        signed=rng.normal(size=4),
        complex=rng.normal(size=4) + 1j * rng.normal(size=4),
        definite=np.linalg.inv(basis @ basis.T + np.eye(4)),
        singular=np.diag(weights) - np.outer(weights, weights),
        matrix=rng.normal(size=(3, 2)),
    )


def _along(atom, formula=None):
    return Atom(lambda z, r: atom(z, axis=r.axis, keepdims=r.keepdims), formula, "matrix")


def _plain(atom, argument="vector", formula=None, positive=False):
    return Atom(lambda z, r: atom(z), formula and (lambda z, r: formula(z)), argument, positive)


def _power(name):
    return Atom(
        lambda z, r: cp.power(z, getattr(r, name), approx=r.approx),
        lambda z, r: z ** getattr(r, name),
        positive=True,
    )


def _pnorm(name):
    return Atom(
        lambda z, r: cp.pnorm(z, getattr(r, name), approx=r.approx),
        lambda z, r: np.sum(abs(z) ** getattr(r, name)) ** (1 / getattr(r, name)),
        positive=name != "high",
    )


def _column_weights(r):
    return r.weights[: 2 if r.axis == 0 else 3]


def _mean_along(z, r):
    return np.exp(np.average(np.log(z), axis=r.axis, weights=_column_weights(r)))


def _distance_to_orthant(z, r):
    """The least of Σ |z − w|^p over w ≤ 0."""
    w = cp.Variable(4)
    cost = cp.sum(cp.power(cp.abs(z - w), r.high))
    return partial_optimize(cp.Problem(cp.Minimize(cost), [w <= 0]), opt_vars=[w])


def _capped_mean(z, r):
    """The greatest weighted geometric mean of a w ≤ z."""
    w = cp.Variable(4)
    return partial_optimize(cp.Problem(cp.Maximize(cp.geo_mean(w, r.weights)), [w <= z]), opt_vars=[w])


def _through(argument, **attributes):
    """A linear function of z, stated through a variable with these attributes."""

    def constraints(z, r, level):
        w = cp.Variable(z.shape, **attributes)
        return [w == (z + z.T) / 2, cp.sum(cp.real(w)[0]) <= level]

    positive = bool(attributes.keys() & {"nonneg", "pos", "PSD", "bounds"})
    return Constraints(constraints, lambda z, r: np.sum(z[0]), argument, positive)


def _negative_variable(argument, **attributes):
    def constraints(z, r, level):
        w = cp.Variable(z.shape, **attributes)
        return [w == -(z + z.T) / 2, -cp.sum(w[0]) <= level]

    return Constraints(constraints, lambda z, r: np.sum(z[0]), argument, True)


def _diagonal_variable(**attributes):
    def constraints(z, r, level):
        w = cp.Variable((4, 4), **attributes)
        return [cp.sum(w, axis=0) == z, cp.norm(w, "fro") <= level]

    return Constraints(constraints, lambda z, r: np.linalg.norm(z))


def _epigraph(*, equation):
    def constraints(z, r, level):
        t = cp.Variable()
        return [equation(t, z[0]), t <= level]

    return Constraints(constraints, lambda z, r: z[0])


def _eigenvalues(z):
    return np.linalg.eigvalsh(z)


def _square(z):
    return cp.reshape(z, (2, 2), order="F")


def _blocks(z):
    return cp.kron(np.array([[1.0, 2], [3, 4]]), _square(z))


def _cube(z):
    return cp.reshape(z, (2, 1, 2), order="F")


ANSWERED = {
    # Affine.
    "add": Atom(lambda z, r: r.signed - z + z[0]),
    "matmul": Atom(lambda z, r: cp.matmul(r.matrix, z) @ r.matrix, None, "matrix"),
    "multiply": Atom(lambda z, r: cp.multiply(r.signed, z) / r.weights),
    "vdot": Atom(lambda z, r: cp.vdot(r.signed, z)),
    "scalar_product": Atom(lambda z, r: cp.scalar_product(r.signed, z)),
    "outer": Atom(lambda z, r: cp.outer(r.signed, z)),
    "einsum": Atom(lambda z, r: cp.einsum("ij,jk->ik", z, r.matrix), None, "matrix"),
    "kron": Atom(lambda z, r: cp.kron(r.matrix, z) + cp.kron(z, r.matrix), None, "matrix"),
    "conv": Atom(lambda z, r: cp.conv(r.signed, z)),
    "convolve": Atom(lambda z, r: cp.convolve(r.signed, z)),
    "sum": _along(cp.sum),
    "mean": _along(cp.mean),
    "cumsum": Atom(lambda z, r: cp.cumsum(z, axis=r.axis), None, "matrix"),
    "diff": Atom(lambda z, r: cp.diff(z, axis=r.axis % 2), None, "matrix"),
    "trace": _plain(lambda z: cp.trace(_square(z))),
    "partial_trace": _plain(lambda z: cp.partial_trace(_blocks(z), (2, 2), 1)),
    "partial_transpose": _plain(lambda z: cp.partial_transpose(_blocks(z), (2, 2), 1)),
    "index": _plain(lambda z: z[::-1, 1:] + z[[1, 0]][:, [2, 2]], "matrix"),
    "promote": _plain(lambda z: cp.promote(z[0], (2, 2))),
    "broadcast_to": _plain(lambda z: cp.broadcast_to(z, (2, 4))),
    "reshape": _plain(lambda z: cp.reshape(z, (3, 2), order="C"), "matrix"),
    "vec": _plain(lambda z: cp.vec(z, order="C"), "matrix"),
    "deep_flatten": _plain(lambda z: cp.deep_flatten([z, z[0]]), "matrix"),
    "squeeze": _plain(lambda z: cp.squeeze(_cube(z))),
    "transpose": _plain(cp.transpose, "matrix"),
    "permute_dims": _plain(lambda z: cp.permute_dims(_cube(z), (2, 0, 1))),
    "swapaxes": _plain(lambda z: cp.swapaxes(_cube(z), 0, 2)),
    "moveaxis": _plain(lambda z: cp.moveaxis(_cube(z), [0], [2])),
    "hstack": _plain(lambda z: cp.hstack([z, 2 * z]), "matrix"),
    "vstack": _plain(lambda z: cp.vstack([z, 2 * z]), "matrix"),
    "stack": _plain(lambda z: cp.stack([z, 2 * z], axis=1)),
    "concatenate": _plain(lambda z: cp.concatenate([z, 2 * z], axis=1), "matrix"),
    "bmat": _plain(lambda z: cp.bmat([[z[0], z[1]], [z[2], 1]])),
    "block": _plain(lambda z: cp.block([[z, 2 * z], [z, z]]), "matrix"),
    "diag": _plain(lambda z: cp.diag(cp.diag(_square(z)), 1)),
    "upper_tri": _plain(cp.upper_tri, "symmetric"),
    "vec_to_upper_tri": _plain(lambda z: cp.vec_to_upper_tri(z[:3])),
    "complex": Atom(lambda z, r: cp.real(r.complex @ z) + cp.imag(cp.conj(r.complex[::-1] @ z))),
    "sign claims": _plain(lambda z: wraps.nonneg_wrap(z) + 2 * wraps.nonpos_wrap(z)),
    "matrix claims": _plain(
        lambda z: wraps.nsd_wrap(wraps.skew_symmetric_wrap(cp.hermitian_wrap(cp.symmetric_wrap(_square(z)))))
    ),
    # Piecewise linear.
    "abs": _plain(cp.abs),
    "pos": _plain(cp.pos),
    "neg": _plain(lambda z: cp.neg(z - 1)),
    "scalene": _plain(lambda z: cp.scalene(z, 2, 3)),
    "maximum": _plain(lambda z: cp.maximum(z, z[0], 0.1)),
    "minimum": _plain(lambda z: cp.minimum(z, z[0], 2)),
    "max": _along(cp.max),
    "min": _along(cp.min),
    "ptp": _along(cp.ptp),
    "cummax": Atom(lambda z, r: cp.cummax(z, axis=r.axis), None, "matrix"),
    "sum_largest": Atom(lambda z, r: cp.sum_largest(z, r.k, axis=r.axis), None, "matrix"),
    "sum_smallest": Atom(lambda z, r: cp.sum_smallest(z, r.k)),
    "cvar": Atom(lambda z, r: cp.cvar(z, r.threshold / 2)),
    "dotsort": Atom(lambda z, r: cp.dotsort(z, r.signed[:3])),
    "norm1": _along(cp.norm1),
    "norm_inf": _along(cp.norm_inf),
    "tv": _plain(cp.tv, "matrix"),
    # Powers.
    "power": _power("high"),
    "root": _power("low"),
    "negative power": _power("negative"),
    "even power": Atom(lambda z, r: cp.power(z, 4.0, approx=r.approx) + cp.abs(z) ** 6 + z**1 + z**0),
    "exponent from a parameter": Atom(
        lambda z, r: cp.power(z, cp.Parameter(value=r.low)), lambda z, r: z**r.low, positive=True
    ),
    "cube": _plain(lambda z: z**3, positive=True),
    "sqrt": _plain(cp.sqrt, positive=True),
    "square": _plain(cp.square),
    "inv_pos": _plain(cp.inv_pos, positive=True),
    "pnorm": _pnorm("high"),
    "concave pnorm": _pnorm("low"),
    "negative pnorm": _pnorm("negative"),
    "norm": Atom(lambda z, r: cp.norm(z, 2, axis=r.axis, keepdims=r.keepdims), None, "matrix"),
    "norm2": _plain(cp.norm2),
    "mixed_norm": Atom(
        lambda z, r: cp.mixed_norm(z, 2, r.high),
        lambda z, r: np.linalg.norm(np.linalg.norm(z, axis=1), r.high),
        "matrix",
    ),
    "complex norms": Atom(
        lambda z, r: sum(atom(cp.multiply(r.complex, z) - 1) for atom in (cp.norm1, cp.norm2, cp.sum_squares))
    ),
    "harmonic_mean": _plain(cp.harmonic_mean, formula=lambda z: 4 / np.sum(1 / z), positive=True),
    "geo_mean": Atom(
        lambda z, r: cp.geo_mean(z, r.weights, approx=r.approx),
        lambda z, r: np.prod(z**r.weights),
        positive=True,
    ),
    "geo_mean with small weights": Atom(
        lambda z, r: cp.geo_mean(cp.hstack([z[0], -z[1], z[2], z[3]]), r.some_weights, approx=False),
        lambda z, r: np.prod(abs(z) ** (r.some_weights / r.some_weights.sum())) / (min(z[[0, 2, 3]]) >= 0),
    ),
    "geo_mean along an axis": Atom(
        lambda z, r: cp.geo_mean(z, _column_weights(r), axis=r.axis), _mean_along, "matrix", True
    ),
    "geo_mean of roots": Atom(
        lambda z, r: cp.geo_mean(z**r.low, r.weights),
        lambda z, r: np.prod(z**r.weights) ** r.low,
        positive=True,
    ),
    "inv_prod": _plain(cp.inv_prod, formula=lambda z: 1 / np.prod(z), positive=True),
    # Quadratic.
    "sum_squares": _along(cp.sum_squares),
    "var": _along(cp.var),
    "std": _along(cp.std),
    "quad_form": Atom(lambda z, r: cp.quad_form(z, r.definite)),
    "singular quad_form": Atom(lambda z, r: cp.quad_form(z, r.singular, assume_PSD=True)),
    "concave quad_form": Atom(lambda z, r: cp.quad_form(z, -r.definite)),
    "quad_over_lin": _plain(lambda z: cp.quad_over_lin(z[1:], z[0] + 5)),
    "huber": Atom(lambda z, r: cp.huber(z, cp.Parameter(nonneg=True, value=r.threshold))),
    "huber perspective": Atom(lambda z, r: cp.huber(z[1:], r.threshold, z[0] + 5)),
    # Exponential.
    "exp": _plain(cp.exp),
    "xexp": _plain(lambda z: cp.xexp(cp.abs(z))),
    "log": _plain(cp.log, positive=True),
    "log1p": _plain(lambda z: cp.log1p(z - 1), positive=True),
    "logistic": _plain(cp.logistic),
    "log_sum_exp": _along(cp.log_sum_exp),
    "entr": _plain(cp.entr, positive=True),
    "kl_div": _plain(lambda z: cp.kl_div(z[:2], z[2:]), positive=True),
    "rel_entr": _plain(lambda z: cp.rel_entr(z[:2], z[2:]), positive=True),
    # Semidefinite.
    "sigma_max": _plain(cp.sigma_max, "matrix"),
    "normNuc": _plain(cp.normNuc, "matrix"),
    "complex singular values": _plain(lambda z: cp.sigma_max(z + 1j) + cp.normNuc(1j * z + 1), "matrix"),
    "lambda_max": _plain(cp.lambda_max, "symmetric"),
    "lambda_min": _plain(cp.lambda_min, "symmetric"),
    "lambda_sum_largest": Atom(lambda z, r: cp.lambda_sum_largest(z, r.k), None, "symmetric"),
    "lambda_sum_smallest": Atom(lambda z, r: cp.lambda_sum_smallest(z, r.k), None, "symmetric"),
    "log_det": _plain(cp.log_det, "symmetric", lambda z: np.log(_eigenvalues(z)).sum(), True),
    "tr_inv": _plain(cp.tr_inv, "symmetric", lambda z: np.sum(1 / _eigenvalues(z)), True),
    "matrix_frac": Atom(lambda z, r: cp.matrix_frac(r.matrix, z), None, "symmetric", True),
    "von_neumann_entr": _plain(
        lambda z: cp.von_neumann_entr(cp.symmetric_wrap(z), (2, 2)),
        "symmetric",
        lambda z: special.entr(_eigenvalues(z)).sum(),
        True,
    ),
    # Problems within the problem.
    "partial minimum": Atom(_distance_to_orthant, lambda z, r: np.sum(np.maximum(z, 0) ** r.high)),
    "partial maximum": Atom(_capped_mean, lambda z, r: np.prod(z**r.weights), positive=True),
    "indicator": Constraints(
        lambda z, r, level: [indicator([cp.pnorm(z, r.high) <= level]) <= 1],
        lambda z, r: np.linalg.norm(z, r.high),
    ),
    # Constraint classes.
    "Equality": _epigraph(equation=lambda t, x: t == x),
    "Zero": _epigraph(equation=lambda t, x: cp.Zero(t - x)),
    "NonNeg": Constraints(lambda z, r, level: [cp.NonNeg(level - z)], lambda z, r: z.max()),
    "NonPos": Constraints(lambda z, r, level: [cp.NonPos(z - level)], lambda z, r: z.max()),
    "SOC": Constraints(
        lambda z, r, level: [cp.SOC(level - z[:, 0], z[:, 1:], axis=1)],
        lambda z, r: np.max(z[:, 0] + np.linalg.norm(z[:, 1:], axis=1)),
        "matrix",
    ),
    "RSOC": Constraints(
        lambda z, r, level: [cp.RSOC(level - z[0], z[1] + 5, z[2:])],
        lambda z, r: z[0] + z[2:] @ z[2:] / (2 * (z[1] + 5)),
    ),
    "PSD": Constraints(
        lambda z, r, level: [level * np.eye(2) - cp.symmetric_wrap(z[:, :2]) >> 0],
        lambda z, r: _eigenvalues(z[:, :2] + z[:, :2].T)[-1] / 2,
        "matrix",
    ),
    "complex PSD": Constraints(
        lambda z, r, level: [level * np.eye(2) - z[:, :2] - 1j * z[:, 1:] >> 0],
        lambda z, r: _eigenvalues(z[:, :2] + z[:, :2].T + 1j * (z[:, 1:] - z[:, 1:].T))[-1] / 2,
        "matrix",
    ),
    "ExpCone": Constraints(
        lambda z, r, level: [cp.ExpCone(z[0], z[1] + 5, level - z[2])],
        lambda z, r: z[2] + (z[1] + 5) * np.exp(z[0] / (z[1] + 5)),
    ),
    **{
        cone.__name__: Constraints(
            lambda z, r, level, cone=cone: [cone(z[:2] + 5, level - z[2:], z[2:], r.weights[:2] / 2)],
            lambda z, r: np.max(
                z[2:] + (abs(z[2:]) / (z[:2] + 5) ** (r.weights[:2] / 2)) ** (1 / (1 - r.weights[:2] / 2))
            ),
        )
        for cone in (cp.PowCone3D, cp.PowCone3DApprox)
    },
    "PowConeND": Constraints(
        lambda z, r, level: [cp.PowConeND(z, cp.Constant(max(-level, 0)), r.weights)],
        lambda z, r: -np.prod(z**r.weights),
        positive=True,
    ),
    "PowConeND by rows": Constraints(
        lambda z, r, level: [
            cp.PowConeND(z, np.full(2, max(-level, 0)), np.array([[0.2, 0.3, 0.5], [0.7, 0.2, 0.1]]), axis=1)
        ],
        lambda z, r: -np.prod(z ** [[0.2, 0.3, 0.5], [0.7, 0.2, 0.1]], axis=1).min(),
        "matrix",
        True,
    ),
    # Attributes of variables.
    "variable nonneg": _through("vector", nonneg=True),
    "variable pos": _through("vector", pos=True),
    "variable nonpos": _negative_variable("vector", nonpos=True),
    "variable neg": _negative_variable("vector", neg=True),
    "variable bounds": _through("vector", bounds=[cp.CallbackParam(lambda: 0.0), 100]),
    "variable symmetric": _through("symmetric", symmetric=True),
    "variable PSD": _through("symmetric", PSD=True),
    "variable NSD": _negative_variable("symmetric", NSD=True),
    "variable diag": _diagonal_variable(diag=True),
    "variable sparsity": _diagonal_variable(sparsity=([0, 2, 1, 1], [0, 1, 2, 3])),
    "variable complex": _through("vector", complex=True),
    "variable hermitian": _through("symmetric", hermitian=True),
    "parameters": Atom(lambda z, r: cp.Parameter(value=2.0) * z + cp.CallbackParam(lambda: r.threshold)),
    "variable imag": _epigraph(equation=lambda t, x: t == x + cp.real(cp.Variable(imag=True))),
}


def _perspective(z):
    return cp.perspective(cp.sum_squares(z), cp.Variable(nonneg=True))


def _support_function(z):
    x = cp.Variable(4)
    return cp.suppfunc(x, [cp.norm2(x) <= 1])(z)


def _bit():
    return cp.Variable(boolean=True)


def _symmetric(z):
    return cp.symmetric_wrap(_square(z) + _square(z).T)


REFUSED = {
    "loggamma": (cp.loggamma, "loggamma"),
    "log_normcdf": (cp.log_normcdf, "log_normcdf"),
    "quantum_rel_entr": (lambda z: cp.quantum_rel_entr(_symmetric(z), np.eye(2)), "quantum_rel_entr"),
    "quantum_cond_entr": (lambda z: -cp.quantum_cond_entr(_symmetric(z), (1, 2)), "quantum_rel_entr"),
    "RelEntrConeQuad": (lambda z: cp.RelEntrConeQuad(z[0], z[1], z[2], 3, 3), "RelEntrConeQuad"),
    "OpRelEntrConeQuad": (lambda z: cp.OpRelEntrConeQuad(*[_symmetric(z)] * 3, 3, 3), "OpRelEntrConeQuad"),
    "SvecPSD": (lambda z: SvecPSD(z[:3], 2), "SvecPSD"),
    "perspective": (_perspective, "perspective"),
    "suppfunc": (_support_function, "suppfunc"),
    "FiniteSet": (lambda z: cp.FiniteSet(z[0], [0, 0.25]), "FiniteSet is not convex"),
    "variable boolean": (lambda z: z[0] + _bit(), "integer"),
    "variable integer": (lambda z: z + cp.Variable(4, integer=[(1,)]), "integer"),
    "prod": (cp.prod, "Prod"),
    "diff_pos": (lambda z: cp.diff_pos(z[0], z[1]), "one_minus_pos"),
    "resolvent": (lambda z: cp.resolvent(_square(z), 2), "eye_minus_inv"),
    "gmatmul": (lambda z: cp.gmatmul(np.eye(4), cp.Variable(4, pos=True)), "gmatmul"),
    "gen_lambda_max": (lambda z: cp.gen_lambda_max(_square(z), np.eye(2)), "gen_lambda_max"),
    "dist_ratio": (lambda z: cp.dist_ratio(z, np.ones(4), np.zeros(4)), "dist_ratio"),
    "atan2": (lambda z: trig.atan2(z[0], z[1]), "atan2"),
    "Not": (lambda z: logic.Not(_bit()), "Not"),
    **{
        atom.__name__: (lambda z, atom=atom: atom(_bit(), _bit()), atom.__name__)
        for atom in (logic.And, logic.Or, logic.Xor)
    },
    **{
        atom.__name__: (lambda z, atom=atom: atom(_square(z)), atom.__name__)
        for atom in (cp.pf_eigenvalue, cp.condition_number)
    },
    **{
        atom.__name__: (atom, f"{atom.__name__} is not convex")
        for atom in (
            *(cp.ceil, cp.floor, cp.sign, cp.length, cp.cumprod, normcdf),
            *(trig.sin, trig.cos, trig.tan, trig.atan),
            *(hyperbolic.sinh, hyperbolic.tanh, hyperbolic.asinh, hyperbolic.atanh),
        )
    },
}
"""A function of z that gives an expression or a constraint, and what the error must say."""
