from math import e, log, sqrt

import cvxpy as cp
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


def test_regal_c_grows_with_the_states_and_scal_with_the_successors():
    mdp = uo.load("riverswim:12")
    bounds, span = uo.regret_bounds(mdp, 1e6), uo.solve(mdp).bias_span
    assert bounds["regal-c"].value == pytest.approx(span * 12 * sqrt(2e6))
    assert bounds["scal"].value == pytest.approx(span * sqrt(3 * 24e6))


def test_a_bandit_has_regret_though_its_diameter_and_span_are_zero():
    bounds = uo.regret_bounds(uo.MDP(np.ones((1, 2, 1)), [[0.2, 0.8]]), 1e4)
    assert bounds["ucrl2"].value == pytest.approx(34 * sqrt(2e4 * log(1e4 / 0.05)))
    assert min(bound.value for bound in bounds.values()) == pytest.approx(sqrt(2e4))


def test_the_least_delta_gives_finite_bounds():
    bounds = uo.regret_bounds(uo.load("garnet:4,2,4"), 1e6, delta=5e-324)
    assert np.isfinite([bound.value for bound in bounds.values()]).all()


def through_cvxpy(mdp):
    solution, total = uo.solve(mdp), 0
    bias = solution.bias
    for state, action in np.argwhere(solution.gaps > 1e-9):
        p, level = dense(mdp)[state, action], solution.gain + bias[state] - mdp.rewards[state, action]
        if level < bias.max():
            q = cp.Variable(len(p), nonneg=True)
            divergence = cp.sum(cp.rel_entr(p[p > 0], q[p > 0]))
            problem = cp.Problem(cp.Minimize(divergence), [cp.sum(q) == 1, q @ bias >= level])
            problem.solve(solver="CLARABEL", tol_gap_abs=1e-10, tol_gap_rel=1e-10, tol_feas=1e-10)
            assert problem.status == "optimal"
            total += (level - p @ bias) / problem.value
    return total


@pytest.mark.parametrize("spec", ["garnet:4,3,4,0", "garnet:6,2,6,1", "garnet:8,3,7,2", "garnet:10,2,8,3"])
def test_against_cvxpy(spec):
    mdp = uo.load(spec)
    expected = through_cvxpy(mdp)
    assert expected > 0
    assert uo.burnetas_katehakis(mdp) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("worse", [1e-6, 0.1, 0.499])
def test_a_bandit_gives_lai_and_robbins(worse):
    # The next state is the arm's outcome, and state 1 pays. The worse arm is state 0's second action.
    mdp = uo.MDP([[[0.5, 0.5], [1 - worse, worse]], [[0.5, 0.5], [0.5, 0.5]]], [[0, 0], [1, 1]])
    divergence = worse * np.log(2 * worse) + (1 - worse) * np.log(2 * (1 - worse))
    assert uo.burnetas_katehakis(mdp) == pytest.approx((0.5 - worse) / divergence, rel=1e-8)


def test_an_unseen_successor_can_make_an_action_look_optimal():
    # State 1's second action never stays; staying half the time would match the first, at KL = log 2.
    mdp = uo.MDP([[[0.5, 0.5], [0.5, 0.5]], [[0.5, 0.5], [1, 0]]], [[0, 0], [1, 1]])
    assert uo.burnetas_katehakis(mdp) == pytest.approx(0.5 / np.log(2))


@pytest.mark.parametrize("reward", [-0.5, -3])
def test_an_action_that_no_row_could_redeem_costs_nothing(reward):
    assert uo.burnetas_katehakis(uo.MDP(np.full((2, 2, 2), 0.5), [[0, reward], [1, 1]])) == 0


def test_a_model_that_is_only_unichain_is_refused():
    with pytest.raises(uo.InputError, match="needs an ergodic model"):
        uo.burnetas_katehakis(uo.load("ergodic-riverswim:6"))


def test_names_serve_as_models():
    mdp = uo.load("garnet:4,2,4")
    assert uo.regret_bounds("garnet:4,2,4", 100) == uo.regret_bounds(mdp, 100)
    assert uo.burnetas_katehakis("garnet:4,2,4") == uo.burnetas_katehakis(mdp)
