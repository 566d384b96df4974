"""Awkward inputs with known answers, and bad ones."""

import math

import numpy as np
import pytest

import ucrlopt as uo
import verification as vf

NAN = math.nan
BALLS = [
    uo.L1Ball,
    uo.KLBall,
    uo.ChiSquareBall,
    uo.ReverseKLBall,
    lambda center, radius: uo.WeightedL1Ball(center, radius, np.arange(1, np.size(center) + 1)),
]
P, U = np.array([0.2, 0.5, 0.3, 0.0]), np.array([3.0, -1.0, 2.0, 4.0])


def near(value):
    return pytest.approx(value, rel=0, abs=1e-12)


@pytest.mark.parametrize("radius", [0, 1e-300, 1e-20, 1e-12, 1e-6, 0.1, 1, 20, 100, 1e6, math.inf])
def test_kl_ball_around_a_fair_coin(radius):
    best = uo.KLBall([0.5, 0.5], radius).maximize([0, 1])
    assert (best.value, best.upper_bound) == near((0.5 + 0.5 * math.sqrt(-math.expm1(-2 * radius)),) * 2)


def test_kl_ball_gives_mass_to_an_unseen_state():
    assert uo.KLBall([1, 0], math.log(2)).maximize([0, 1]).argmax == near([0.5, 0.5])
    point = uo.KLBall([0.5, 0.5, 0], 0.1).maximize([0, 1, 2]).argmax
    assert point == pytest.approx([0.319908, 0.639817, 0.040275], abs=1e-6)


@pytest.mark.parametrize("radius", [1e-9, 0.01, 1, 50])
def test_an_unseen_state_that_ties_for_best_changes_nothing(radius):
    value = uo.KLBall([0.9, 0.1], radius).maximize([0, 1]).value
    assert uo.KLBall([0.9, 0.1, 0], radius).maximize([0, 1, 1]).value == near(value)


def test_closed_forms_of_the_other_balls():
    variance = P @ U**2 - (P @ U) ** 2
    assert uo.ChiSquareBall(P, 0.1).maximize(U).value == near(P @ U + math.sqrt(0.1 * variance))
    tilted = P * np.exp(U) / (P @ np.exp(U))
    radius = tilted[:3] @ np.log(tilted[:3] / P[:3])
    assert uo.ReverseKLBall(P, radius).maximize(U).argmax == near(tilted)
    assert uo.L1Ball(P, 0.2).maximize(U).argmax == near([0.2, 0.4, 0.3, 0.1])
    # The best state costs 10 a unit, so the mass goes to the second best.
    assert uo.WeightedL1Ball(P, 0.2, [1, 1, 1, 9]).maximize(U).argmax == near([0.3, 0.4, 0.3, 0])


@pytest.mark.parametrize("ball", [uo.ChiSquareBall, uo.ReverseKLBall])
def test_two_balls_stay_on_the_support(ball):
    assert ball(P, 1e300).maximize(U).argmax == near([1, 0, 0, 0])
    assert not ball(P, 100).contains([0.2, 0.5, 0.299, 0.001])


@pytest.mark.parametrize("name", vf.SHAPES)
def test_constant_u_and_radius_zero_and_one_state(name):
    make = vf.SHAPES[name]
    for shape, u, expected in [
        (make(P, 0.3), np.full(4, -7.25), -7.25),
        (make(P, 0.0), U, P @ U),
        (make(np.ones(1), 0.3), [2.5], 2.5),
    ]:
        best = shape.maximize(u)
        assert (best.value, best.upper_bound) == near((expected, expected))
        assert shape.contains(best.argmax)


@pytest.mark.parametrize("ball", BALLS)
def test_an_infinite_radius_gives_max_u(ball):
    assert ball(P, math.inf).maximize(U).value == 4
    assert uo.oracle.maximize(ball(P, math.inf), U).value == pytest.approx(4, abs=1e-6)


@pytest.mark.parametrize("ball", BALLS)
@pytest.mark.parametrize(
    ("center", "radius", "u", "cause"),
    [
        ([0.5, NAN], 0.1, [0, 1], "center holds NaN"),
        ([0.5, 0.5], NAN, [0, 1], "radius is NaN"),
        ([0.5, 0.5], 0.1, [0, NAN], "u must be finite.*NaN"),
        ([0.5, 0.5], 0.1, [0, math.inf], "u must be finite"),
        ([0.5, 0.5], -0.1, [0, 1], "radius is negative"),
        ([0.5, 0.5], 0.1, [0, 1, 2], "u must have length 2"),
        ([0.5, 0.499], 0.1, [0, 1], "sum to 1"),
        ([1.5, -0.5], 0.1, [0, 1], "negative entry"),
        ([], 0.1, [], "one entry a state"),
        ([[0.5, 0.5]], 0.1, [0, 1], "one entry a state"),
        ([0.5, 0.5], [0.1, 0.2], [0, 1], "one radius"),
        ([0.5, 0.5], "wide", [0, 1], "radius must be"),
    ],
)
def test_a_bad_ball_names_the_cause(ball, center, radius, u, cause):
    with pytest.raises(ValueError, match=cause):
        ball(center, radius).maximize(u)


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: uo.Box([0, NAN], [1, 1]), "NaN"),
        (lambda: uo.Box([0, 0], [1, NAN]), "NaN"),
        (lambda: uo.Box([0, 0], [1, 1, 1]), "unequal lengths"),
        (lambda: uo.Box([0.6, 0.6], [1, 1]), "no distribution.*lower ends"),
        (lambda: uo.Box([0, 0], [0.4, 0.4]), "no distribution.*upper ends"),
        (lambda: uo.Box([0.5, 0], [0.4, 1]), "no distribution.*below"),
        (lambda: uo.Hull([0.5, 0.5]), "one distribution a row"),
        (lambda: uo.Hull([[0.5, 0.5], [0.5, 0.6]]), "vertex 1 must sum to 1"),
        (lambda: uo.WeightedL1Ball([0.5, 0.5], 1, [1]), "weights must have length 2"),
        (lambda: uo.WeightedL1Ball([0.5, 0.5], 1, [1, -1]), "weights.*-1"),
        (lambda: uo.WeightedL1Ball([0.5, 0.5], 1, [1, NAN]), "weights.*nan"),
        (lambda: uo.WeightedL1Ball([0.5, 0.5], 1, [1, math.inf]), "weights.*inf"),
        (lambda: uo.L1Ball(P, 1).contains([0.5, NAN, 0.5, 0]), "NaN"),
        (lambda: uo.L1Ball(P, 1).contains([1.0]), "length 4"),
        (lambda: uo.L1Ball(P, 1).restrict([]), "empty"),
        (lambda: uo.L1Ball(P, 1).restrict([4]), "states from 0 to 3"),
        (lambda: uo.L1Ball(P, 1) & uo.L1Ball([1], 1), "unequal lengths"),
    ],
)
def test_other_bad_input_names_the_cause(build, cause):
    with pytest.raises(uo.InputError, match=cause):
        build()


@pytest.mark.parametrize("ball", BALLS)
def test_a_set_keeps_its_own_copy_and_its_repr_rebuilds_it(ball):
    center = P.astype(np.float32)
    shape = ball(center, 0.1)
    value = shape.maximize(U).value
    assert (center == P.astype(np.float32)).all()
    center[:] = 0.25
    assert shape.maximize(U).value == value
    assert eval(f"uo.{shape!r}").maximize(U).value == near(value)


@pytest.mark.parametrize("name", vf.SHAPES)
def test_what_is_no_distribution_is_in_no_set(name):
    shape = vf.SHAPES[name](P, 100.0)
    assert shape.contains(P)
    assert not shape.contains(P * 1.001)
    assert not shape.contains([0.21, 0.5, 0.3, -0.01])
