"""The KL ball, on problems whose answers are known."""

import math

import pytest

import ucrlopt as uo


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
