"""A statement alone gives a member of the set and a bound that is never below the truth."""

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings

import ucrlopt as uo
from tests.sets.conic.statements import EXAMPLES, Stated, check_against_truth
from tests.sets.user_sets import Hellinger, Transport
from verification.strategies import inner_problems

P, U = np.array([0.2, 0.5, 0.3, 0.0]), np.array([3.0, -1.0, 2.0, 4.0])


@pytest.mark.slow
@pytest.mark.parametrize("name", EXAMPLES)
@settings(max_examples=settings().max_examples // 8)
@given(inner_problems(max_size=5, least_mass=1e-9))
def test_the_truth_lies_between_the_value_and_the_bound(name, problem):
    check_against_truth(EXAMPLES[name], *problem)


@pytest.mark.parametrize("name", EXAMPLES)
@pytest.mark.parametrize("radius", [1e-6, 0.05])
def test_the_gap_is_small(name, radius):
    assert check_against_truth(EXAMPLES[name], P, radius, U) < 1e-6


@pytest.mark.parametrize("name", ["kl-with-zeros", "hellinger", "wasserstein"])
@pytest.mark.parametrize("radius", [0, 1e-14])
def test_a_hard_radius_gives_a_wider_gap_and_no_error(name, radius):
    assert check_against_truth(EXAMPLES[name], P, radius, U) < 1e-4


def _symmetric(q):
    return cp.bmat([[q[0], q[3]], [q[3], q[1]]])


@pytest.mark.parametrize(
    "constraints",
    [
        lambda q: [cp.lambda_max(_symmetric(q)) <= 0.5],
        lambda q: [cp.log_det(_symmetric(q)) >= -4],
        lambda q: [_symmetric(q) >> 0],
        lambda q: [cp.geo_mean(q) >= 0.2],
        lambda q: [cp.PowCone3D(q[0], q[1], q[3], 0.3)],
        lambda q: [cp.SOC(cp.Constant(0.2), q - P)],
        lambda q: [cp.pnorm(q - P, 3) <= 0.1],
        lambda q: [cp.sum(cp.huber(q - P, 0.05)) <= 0.02],
        lambda q: [cp.sum(cp.entr(q)) >= 1.2, cp.sum_largest(q, 2) <= 0.7],
        lambda q: [cp.log_sum_exp(5 * q) <= 3],
        lambda q: [P**2 @ cp.inv_pos(q) <= 1.3],
        lambda q: [P @ cp.log(q) >= -1.2],
        lambda q: [cp.abs(cp.cumsum(q - P)) <= 0.1],
        lambda q: [2 * cp.sum(3 * cp.square(2 * (q - P))) <= 1],
        lambda q: [q - P == cp.Variable(4, bounds=[-0.1, 0.1])],
        lambda q: [cp.abs(np.exp(1j * np.arange(4)) @ (q - P)) <= 0.1],
        lambda q: [cp.matrix_frac(q - P, np.eye(4) + 1) <= 0.1],
        lambda q: [],
    ],
)
def test_any_cone_and_atom_agrees_with_the_oracle(constraints):
    best, other = Stated(constraints).maximize(U), uo.oracle.maximize(Stated(constraints), U)
    assert best.value <= best.upper_bound <= best.value + 1e-6
    assert best.value == pytest.approx(other.value, abs=2e-6)
    assert Stated(constraints).contains(best.argmax)


def test_an_exponent_is_not_rounded():
    exponent = 1 + np.pi / 1e4
    best = Stated(lambda q: [cp.power(q[3], exponent) <= 0.5]).maximize([0, 0, 0, 1])
    assert best.value <= 0.5 ** (1 / exponent) <= best.upper_bound <= best.value + 1e-7


@pytest.mark.parametrize(
    "empty",
    [
        uo.L1Ball([1, 0, 0, 0], 0.1) & uo.L1Ball(P, 0.1),
        uo.KLBall([0.7, 0.1, 0.1, 0.1], 0.01) & Hellinger(P, 0.01),
        Hellinger(P, 0.01).restrict([0, 3]),
        uo.KLBall(P, 0.1).restrict([0, 1]),
        Transport(P, -1),
        Stated(lambda q: [q == 0]),
        Stated(lambda q: [q >= 0.25 + 1e-7]),
    ],
)
def test_an_empty_set_is_named(empty):
    with pytest.raises(uo.InputError, match="empty"):
        empty.maximize(U)
    assert not empty.contains([0.7, 0.1, 0.1, 0.1])


@pytest.mark.parametrize(
    ("constraints", "cause"),
    [
        (lambda q: [cp.norm2(q) >= 0.9], "not convex"),
        (lambda q: [q == cp.Variable(4, boolean=True)], "integer"),
        (lambda q: [q <= np.nan], "NaN"),
        (lambda q: [cp.norm2((q - P) / P) <= 1], "infinity"),
        (lambda q: [q <= cp.Parameter()], "no value"),
        (lambda q: q <= 0.9, "list of cvxpy constraints"),
    ],
)
def test_a_bad_statement_is_refused(constraints, cause):
    with pytest.raises(uo.InputError, match=cause):
        Stated(constraints).maximize(U)


def test_membership_knows_the_domains_of_functions():
    assert not Stated(lambda q: [cp.inv_pos(q[0] - 0.5) <= 10]).contains(P)
    assert Stated(lambda q: [cp.inv_pos(q[1] - 0.3) <= 10]).contains(P)


@pytest.mark.parametrize(("moved", "inside"), [(0.0499, True), (0.0501, False)])
def test_membership_with_variables_of_its_own(moved, inside):
    assert Transport(P, 0.1).contains(P + moved * np.array([-1, 0, 0, 1])) == inside


def test_an_answer_does_not_depend_on_earlier_ones():
    used = Hellinger(P, 0.01)
    used.maximize(-U)
    assert used.maximize(U).argmax.tolist() == Hellinger(P, 0.01).maximize(U).argmax.tolist()


@pytest.mark.parametrize("radius", [100, 1e4, 1e6, 1e12, 1e300])
def test_a_cone_whose_sides_are_far_apart(radius):
    """On two states, Σ p²/q ≤ 1 + ε is a quadratic in q."""
    best = Stated(lambda q: [0.25 * cp.sum(cp.inv_pos(q)) <= 1 + radius], 2).maximize([0, -1])
    truth = -0.5 / (1 + radius) / (1 + np.sqrt(radius / (1 + radius)))
    assert truth - 1e-7 <= best.value <= truth <= best.upper_bound <= truth + 1e-7
