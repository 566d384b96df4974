"""What all the balls have in common, and their closed forms."""

import math

import numpy as np
import pytest

import ucrlopt as uo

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


@pytest.mark.parametrize("ball", BALLS)
def test_an_infinite_radius_gives_max_u(ball):
    assert ball(P, math.inf).maximize(U).value == 4
    assert uo.oracle.maximize(ball(P, math.inf), U).value == pytest.approx(4, abs=1e-6)


@pytest.mark.parametrize("ball", BALLS)
@pytest.mark.parametrize(
    ("center", "radius", "u", "cause"),
    [
        ([0.5, NAN], 0.1, [0, 1], "center contains NaN"),
        ([0.5, 0.5], NAN, [0, 1], "radius is NaN"),
        ([0.5, 0.5], 0.1, [0, NAN], "u must be finite.*NaN"),
        ([0.5, 0.5], 0.1, [0, math.inf], "u must be finite"),
        ([0.5, 0.5], -0.1, [0, 1], "radius is negative"),
        ([0.5, 0.5], 0.1, [0, 1, 2], "u must have length 2"),
        ([0.5, 0.499], 0.1, [0, 1], "sum to 1"),
        ([1.5, -0.5], 0.1, [0, 1], "negative entry"),
        ([], 0.1, [], "one entry for each state"),
        ([[0.5, 0.5]], 0.1, [0, 1], "one entry for each state"),
        ([0.5, 0.5], [0.1, 0.2], [0, 1], "one radius"),
        ([0.5, 0.5], "wide", [0, 1], "radius must be"),
    ],
)
def test_a_bad_ball_names_the_cause(ball, center, radius, u, cause):
    with pytest.raises(ValueError, match=cause):
        ball(center, radius).maximize(u)


@pytest.mark.parametrize("ball", BALLS)
def test_a_set_keeps_its_own_copy_and_its_repr_rebuilds_it(ball):
    center = P.astype(np.float32)
    shape = ball(center, 0.1)
    value = shape.maximize(U).value
    assert (center == P.astype(np.float32)).all()
    center[:] = 0.25
    assert shape.maximize(U).value == value
    assert eval(f"uo.{shape!r}").maximize(U).value == near(value)
