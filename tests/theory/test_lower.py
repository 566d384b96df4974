import cvxpy as cp
import numpy as np
import pytest

import ucrlopt as uo
from tests.exact.reference import dense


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
