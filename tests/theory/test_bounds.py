from math import e, log, sqrt

import numpy as np
import pytest

import ucrlopt as uo
from tests.exact.reference import dense

COMMUNICATING = {"ucrl2", "ucrl3", "tucrl", "scal", "regal-c", "minimax"}


def test_terms_on_a_model_solved_by_hand():
    # Either state is left with probability 1/4: D = 4, sp(h) = 2, and each V is 4 · 3/16.
    t, delta = 1e6, 0.1
    bounds = uo.regret_bounds(uo.MDP([[[0.75, 0.25]], [[0.25, 0.75]]], [[0], [1]]), t, delta=delta)
    assert {name: bound.value for name, bound in bounds.items()} == pytest.approx(
        {
            "ucrl2": 34 * 4 * 2 * sqrt(t * log(t / delta)),
            "ucrl3": 24 * 4 * sqrt(2 * 2 * t * log(6 * 4 * sqrt(t + 1) / delta)),
            "kl-ucrl": (31 * sqrt(2 * 1.5) + 35 * 2 + sqrt(2) * 4 + 1)
            * sqrt(t * log(2 * e * 4 * log(t) / delta)),
            "tucrl": 8000,
            "scal": 4000,
            "regal-c": 4000,
            "minimax": sqrt(8e6),
        }
    )
    assert {name for name, bound in bounds.items() if not bound.order_only} == {"ucrl2", "ucrl3", "kl-ucrl"}
    assert (bounds["ucrl3"].remainder, bounds["tucrl"].remainder) == pytest.approx((400 * 2 ** (2 / 3), 128))


def test_two_bounds_have_their_papers_logarithms_and_probabilities():
    bounds = uo.regret_bounds("garnet:5,2,5,0", 1e6)
    assert round(bounds["kl-ucrl"].value) == 1_031_050
    assert any("1 - 6 delta" in caveat for caveat in bounds["kl-ucrl"].caveats)
    assert any("1 - 4 delta" in caveat for caveat in bounds["ucrl3"].caveats)


@pytest.mark.parametrize(
    ("spec", "names"),
    [
        ("garnet:4,2,4", COMMUNICATING | {"kl-ucrl"}),
        ("ergodic-riverswim:6", COMMUNICATING),
        ("three-state:0", {"tucrl", "scal", "regal-c"}),
        ("gym:Taxi-v4", {"tucrl"}),
    ],
)
def test_only_bounds_that_apply_are_given(spec, names):
    assert uo.regret_bounds(uo.load(spec), 1e5).keys() == names


def test_no_bound_survives_an_irreversible_choice():
    assert uo.regret_bounds(uo.MDP([[[1, 0], [0, 1]], [[0, 1], [0, 1]]], [[1, 0], [0, 0]]), 100) == {}


def test_bounds_are_in_reward_units():
    mdp = uo.load("garnet:4,2,4")
    scaled = uo.MDP(dense(mdp), 50 * mdp.rewards - 7, reward_range=(-7, 43))
    one, other = ([bound.value for bound in uo.regret_bounds(m, 1e5).values()] for m in (mdp, scaled))
    np.testing.assert_allclose(other, 50 * np.array(one))
