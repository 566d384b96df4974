"""The set that is certified is the one that the user wrote, where cvxpy's conic form is another."""

import pickle

import cvxpy as cp
import numpy as np
import pytest
from cvxpy.atoms.affine.wraps import nonneg_wrap
from cvxpy.reductions.dcp2cone.canonicalizers import CANON_METHODS
from scipy import special

import ucrlopt as uo
import verification as vf
from tests.sets import reference
from tests.sets.conic.statements import Stated
from ucrlopt.sets.conic import canonicalize

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

P = np.array([0.5, 0.3, 0.2])


def assert_maximum(constraints, u, truth):
    stated = Stated(constraints, len(u))
    best = stated.maximize(u)
    assert truth - 1e-6 <= best.value <= truth + 1e-12
    assert truth - 1e-14 <= best.upper_bound <= truth + 1e-6
    assert stated.contains(best.argmax)
    assert uo.oracle.maximize(stated, u).value == pytest.approx(truth, abs=1e-6)


@pytest.mark.parametrize(
    ("p", "radius", "u", "rounded"),
    [([0.9996, 0.0004], 1e-4, [0, 1], 0.000752953), ([0.6137, 0.3004, 0.0859], 1e-3, [2, 1, 0], 1.556365)],
)
def test_a_kl_ball_written_with_geo_mean(p, radius, u, rounded):
    truth = float(reference.maximum(uo.KLBall(p, radius), np.array(u, float)))
    assert truth == pytest.approx(rounded, rel=1e-6)
    assert_maximum(lambda q: [cp.geo_mean(q / p, p) >= np.exp(-radius)], u, truth)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_term_of_geo_mean_with_no_weight_does_not_count():
    p, u = np.array([0.6137, 0.3863, 0]), np.array([0.0, 1, 2])
    truth = float(reference.maximum(uo.KLBall(p, 0.01), u))
    assert_maximum(lambda q: [cp.geo_mean(q / p, p) >= np.exp(-0.01)], u, truth)


@pytest.mark.parametrize("approx", [True, False])
def test_weights_that_do_not_sum_to_one(approx):
    """With q = (s, s, 1 − 2s), the product s²(1 − 2s) is 0.3³ at the maximum."""
    s = min(root for root in np.roots([-2, 1, 0, -(0.3**3)]) if root > 0)
    assert_maximum(lambda q: [cp.geo_mean(q, [0.3333333] * 3, approx=approx) >= 0.3], [0, 0, 1], 1 - 2 * s)


@pytest.mark.parametrize("route", [uo.ConvexSet.maximize, uo.oracle.maximize])
def test_a_power_cone_whose_exponents_do_not_sum_to_one_is_named(route):
    stated = Stated(lambda q: [cp.PowConeND(q, cp.Constant(0.3), np.full(3, 0.3333333))], 3)
    with pytest.raises(uo.InputError, match="PowConeND must sum to 1"):
        route(stated, P)


@pytest.mark.parametrize("exponent", [1 / np.e, 0.9993, 0.9999, 1.0004, -0.0004, -np.pi])
def test_an_exponent_of_power(exponent):
    level = 0.3**exponent
    if exponent > 1:
        assert_maximum(lambda q: [cp.power(q[1], exponent) <= level], [0, 1], 0.3)
    elif exponent > 0:
        assert_maximum(lambda q: [cp.power(q[0], exponent) >= level], [0, 1], 0.7)
    else:
        assert_maximum(lambda q: [cp.power(q[0], exponent) <= level], [0, 1], 0.7)


def test_a_rounded_exponent_does_not_empty_a_set():
    """Σ q^0.9996 exceeds 1 inside the simplex. With the exponent rounded to 1, it never does."""
    level = 0.3**0.9996 + 0.7**0.9996
    assert_maximum(lambda q: [cp.sum(cp.power(q, 0.9996)) >= level], [0, 1], 0.7)


@pytest.mark.parametrize(("exponent", "approx"), [(1.0007, True), (1.0004, True), (3000, False)])
def test_an_exponent_of_pnorm(exponent, approx):
    truth = 0.5 + 0.2 / 2 ** (1 / exponent)
    assert_maximum(lambda q: [cp.pnorm(q - 0.5, exponent, approx=approx) <= 0.2], [0, 1], truth)


@pytest.mark.parametrize(
    ("expression", "atom"),
    [
        (lambda q: cp.pnorm(q, 3000), "pnorm"),
        (lambda q: cp.power(q, 3000), "power"),
        (lambda q: -cp.geo_mean(q, [1, 2, 3000]), "geo_mean"),
    ],
)
def test_an_atom_that_cvxpy_fails_to_round_is_named(expression, atom):
    with pytest.raises(uo.InputError, match=f"{atom}.*approx=False"):
        Stated(lambda q: [expression(q) <= 1], 3).maximize(P)


def test_a_constant_is_not_rounded_either():
    weights = [0.9996, 0.0004]
    assert_maximum(
        lambda q: [q[1] <= cp.geo_mean(np.array([0.5, 1e-9]), weights)], [0, 1], 0.5 * 2e-9**0.0004
    )


def test_a_constant_has_the_value_that_cvxpy_gives_it():
    assert_maximum(lambda q: [q[1] <= -cp.power(-0.5, 3)], [0, 1], 0.125)


def test_quad_form_keeps_its_small_eigenvalues():
    p = np.array([0.6, 0.4, 0])
    matrix = np.diag(1 / np.maximum(p, 1e-12))
    # The third state takes a mass of order 1e-13, which adds less than that to the maximum.
    truth = 0.4 + np.sqrt(0.01 * 0.24)
    assert truth == pytest.approx(0.44899, abs=1e-6)
    assert_maximum(lambda q: [cp.quad_form(q - p, matrix) <= 0.01], [0, 1, 0], truth)


@pytest.mark.parametrize("penalty", [1e6, 1e11])
def test_quad_form_with_a_small_eigenvalue_that_no_scaling_reveals(penalty):
    """The penalty is on the sum of q − p, which is 0. That leaves a Euclidean ball."""
    p, matrix = np.array([0.5, 0.25, 0.25]), penalty * np.ones((3, 3)) + np.eye(3)
    truth = 0.25 + 0.1 * np.sqrt(2 / 3)
    best = Stated(lambda q: [cp.quad_form(q - p, matrix) <= 0.01], 3).maximize([0, 0, 1])
    assert truth - 1e-6 <= best.value <= truth + 1e-9
    assert truth <= best.upper_bound <= truth + 1e-6


def test_quad_form_of_a_pseudo_inverse():
    """On the states that p visits, this is the chi-square ball."""
    p, u = np.array([0.5, 0, 0.3, 0.2]), np.array([0.0, 0, 1, 2])
    matrix = np.linalg.pinv(np.diag(p) - np.outer(p, p), hermitian=True, rcond=1e-10)
    truth = float(reference.maximum(uo.ChiSquareBall(p, 0.01), u))
    assert_maximum(lambda q: [cp.quad_form(q - p, matrix) <= 0.01, q[1] == 0], u, truth)


@pytest.mark.parametrize(
    "constraint",
    [
        lambda q, m: cp.lambda_max(q[0] * np.eye(2) + q[1] * m) <= 1.2,
        lambda q, m: cp.lambda_min(q[0] * np.eye(2) + q[1] * m) >= 0.8,
        lambda q, m: cp.lambda_sum_largest(q[0] * np.eye(2) + q[1] * m, 1.5) <= 1.6,
        lambda q, m: cp.matrix_frac(np.array([1, -1]), q[0] * np.eye(2) + q[1] * m) <= 2.5,
    ],
)
def test_a_matrix_that_is_symmetric_up_to_rounding(constraint):
    """The eigenvalues are 1 ± 0.3 q₁."""
    assert_maximum(lambda q: [constraint(q, np.array([[1, 0.1 + 0.2], [0.3, 1]]))], [0, 1], 2 / 3)


def test_the_sum_of_more_eigenvalues_than_there_are():
    assert_maximum(lambda q: [cp.lambda_sum_largest(cp.diag(cp.multiply([0, 1], q)), 3) <= 0.3], [0, 1], 0.3)


def test_a_small_real_part_is_kept():
    assert_maximum(lambda q: [1e6 * cp.real((1e-6 + 1j) * q[1]) <= 0.3], [0, 1], 0.3)


class Doubled(cp.abs):
    def numeric(self, values):
        return 2 * np.abs(values[0])


class Slack(cp.constraints.Inequality):
    pass


@pytest.mark.parametrize(
    ("constraint", "cause"),
    [
        (lambda q: cp.FiniteSet(q[1], [0, 0.25]), "not convex"),
        (lambda q: Doubled(q[1]) <= 0.5, "Doubled is not supported"),
        (lambda q: Slack(q[1], cp.Constant(0.5)), "Slack is not supported"),
        (lambda q: q[1] <= cp.loggamma(2.5), "loggamma"),
        (lambda q: cp.transforms.indicator([cp.log_normcdf(q[1]) >= -1]) <= 0, "log_normcdf"),
        (lambda q: cp.power(q[1], 1.0004) >= 0.5, "not convex"),
        (lambda q: cp.geo_mean(q) <= 0.3, "not convex"),
        (lambda q: cp.power(cp.abs(q[1]) - 0.5, 2, approx=False) <= 0.01, "not convex"),
        (lambda q: cp.square(nonneg_wrap(cp.abs(q[1]) - 0.5)) <= 0.01, "not convex"),
        (lambda q: cp.quad_form(q, np.diag([1e-11, -1e-11])) <= 0, "not semidefinite"),
        (lambda q: cp.quad_form(q, np.array([[1, 2], [2, 1]]), assume_PSD=True) <= 1.2, "not semidefinite"),
        (lambda q: cp.lambda_max(q[1] * np.array([[1, 0.3001], [0.3, 1]])) <= 1, "not symmetric"),
        (lambda q: cp.sum((q - 0.5) ** 6) <= 0.01, "ambiguous"),
    ],
)
def test_what_cannot_be_stated_exactly_is_refused(constraint, cause):
    for route in (uo.ConvexSet.maximize, uo.oracle.maximize):
        with pytest.raises(uo.InputError, match=cause):
            route(Stated(lambda q: [constraint(q)], 2), [0, 1])


def test_membership_of_a_support_function_names_the_atom():
    x = cp.Variable(3)
    with pytest.raises(uo.InputError, match="suppfunc"):
        Stated(lambda q: [cp.suppfunc(x, [cp.norm2(x) <= 1])(q - P) <= 0.1], 3).contains(P)


def _through_a_variable(q):
    w = cp.Variable((2, 2), symmetric=True)
    return [w[0, 1] == q[1], cp.abs(w) <= 1, cp.exp(w[1, 0]) <= 1.5]


@pytest.mark.parametrize("constraints", [lambda q: [cp.exp(q[1]) <= 1.5], _through_a_variable])
def test_a_fault_in_cvxpys_conic_form_is_caught_by_the_users_own_constraints(monkeypatch, constraints):
    exact = CANON_METHODS[cp.exp]
    monkeypatch.setattr(canonicalize, "_programs", {})
    monkeypatch.setitem(
        CANON_METHODS, cp.exp, lambda atom, args, **more: exact(atom, [args[0] - 1e-5], **more)
    )
    with pytest.raises(uo.InputError, match=r"violates exp"):
        Stated(constraints, 2).maximize([0, 1])
    with pytest.raises(uo.OracleError, match="violation"):
        uo.oracle.maximize(Stated(constraints, 2), [0, 1])


EDGE = np.array([0.5, 0.5, 0])


@pytest.mark.parametrize(
    "constraint",
    [
        lambda q: sum(cp.quad_over_lin(q[i] - EDGE[i], q[i]) for i in range(3)) <= 1,
        lambda q: EDGE @ cp.log(q) >= -1,
        lambda q: cp.sum(cp.multiply(EDGE**2, cp.inv_pos(q))) <= 1.5,
        lambda q: cp.matrix_frac(q - EDGE, cp.diag(q)) <= 1,
        lambda q: sum(cp.huber(q[i] - EDGE[i], 1, q[i]) for i in range(3)) <= 0.5,
        lambda q: cp.sum((q - EDGE - 0.01) ** 2.0) <= 0.1,
        lambda q: cp.sqrt(q[0] - (1.1 - 0.6)) >= 0,
        lambda q: cp.ExpCone(q[2], q[2], q[2] + q[0] - 0.5),
    ],
)
def test_membership_is_that_of_the_closed_set(constraint):
    stated = Stated(lambda q: [constraint(q)], 3)
    assert stated.contains(EDGE)
    assert not stated.contains([0, 0.5, 0.5])


def test_a_valid_rule_is_not_refuted_by_a_state_that_is_never_seen():
    """The set holds the true row, (½, ½, 0), at every sample size: its divergence is at most 1."""

    def rule(counts, delta):
        p = counts / counts.sum()
        return Stated(lambda q: [sum(cp.quad_over_lin(q[i] - p[i], q[i]) for i in range(3)) <= 1.1], 3)

    assert vf.check_coverage(rule, EDGE, horizon=10, runs=30, seed=0).verdict != "refuted"


def test_membership_uses_the_weights_that_were_written():
    p = np.array([0.9996, 0.0004])
    stated = Stated(lambda q: [cp.geo_mean(q / p, p) >= np.exp(-1e-4)], 2)
    for mass in (0.0001, 0.0002, 0.0007, 0.0008):
        point = [1 - mass, mass]
        assert stated.contains(point) == (special.rel_entr(p, point).sum() <= 1e-4)


class Epigraph(uo.ConvexSet):
    size = 2

    def __init__(self):
        self.t = cp.Variable()

    def constraints(self, q):
        return [2 * q[1] <= self.t, cp.exp(self.t) <= 2, cp.real(1j * q[0]) <= 1]


def test_an_unpickled_variable_may_have_the_serial_number_of_another():
    stated = Epigraph()
    Stated(lambda q: setattr(stated.t, "id", q.id) or [], 2).contains([0.5, 0.5])
    assert pickle.loads(pickle.dumps(stated)).maximize([0, 1]).upper_bound == pytest.approx(np.log(2) / 2)
