"""Models whose rewards or probabilities span most of float64, and their exact solutions."""

from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import ucrlopt as uo


def chain(rows, rewards):
    return uo.MDP(np.array(rows, float)[:, None], np.array(rewards, float)[:, None])


@pytest.mark.parametrize("penalty", [1e12, 1e30, 1e300, np.finfo(float).max])
def test_an_action_barred_by_a_penalty(penalty):
    rows = [[[1, 0], [0, 1], [1, 0]], [[1, 0], [0, 1], [0, 1]]]
    solution = uo.solve(uo.MDP(rows, [[1, 0, -penalty], [0, 1.05, -penalty]]))
    assert solution.gain == 1.05
    assert solution.gaps[0, 0] == pytest.approx(0.05)


@pytest.mark.parametrize("penalty", [1e12, 1e300])
@pytest.mark.parametrize("spec", ["riverswim:2000", "garnet:1500,3,4"])
def test_penalties_change_nothing_in_a_large_model(spec, penalty):
    mdp = uo.load(spec)
    size, n_actions = mdp.rewards.shape
    leap = sparse.csr_array((np.ones(size), (np.arange(size), np.full(size, size - 1))))
    matrices = [*(mdp.transitions[action::n_actions] for action in range(n_actions)), leap]
    barred = uo.solve(uo.MDP.from_mdptoolbox(matrices, np.c_[mdp.rewards, np.full(size, -penalty)]))
    assert barred.gain == pytest.approx(uo.solve(mdp).gain, abs=1e-13)
    assert_allclose(barred.gaps[:, :-1], uo.solve(mdp).gaps, atol=1e-10)


def two_wells(last):
    state, rows = np.arange(last + 1), np.zeros((last + 1, last + 1))
    rows[state[1:], state[:-1]] = np.where(2 * state[1:] <= last, 0.5, 0.005)
    rows[state[:-1], state[1:]] = np.where(2 * state[:-1] >= last, 0.5, 0.005)
    return chain(rows + np.diag(1 - rows.sum(axis=1)), state / last)


@pytest.mark.parametrize("last", [40, 200])
def test_deep_wells(last):
    mdp = two_wells(last)
    for solution in (uo.solve(mdp), uo.evaluate(mdp, [0] * (last + 1))):
        assert_allclose(solution.gains, 0.5, rtol=1e-14)
        assert solution.occupancy[0] == pytest.approx(0.99 / 2)


@pytest.mark.parametrize("leak", [1e-17, 1e-300])
def test_tiny_leaks_from_a_cycle(leak):
    rows = [[0, 1, leak, 0], [1, 0, 0, 3 * leak], [0, 0, 1, 0], [0, 0, 0, 1]]
    solution = uo.solve(chain(rows, [0, 0, 1, 0]))
    assert solution.gain == pytest.approx(0.25, 1e-14)
    assert_allclose(solution.occupancy, [0, 0, 0.25, 0.75])


@pytest.mark.parametrize("leak", [1e-9, 1e-20])
def test_a_slow_way_to_the_same_gain_is_not_taken(leak):
    rows = [[[1 - leak, 0, leak], [1, 0, 0]], [[0, 1, 0], [0, 0, 1]], [[0, 0.5, 0.5]] * 2]
    solution = uo.solve(uo.MDP(rows, [[-0.75, -0.25], [-0.25, -0.75], [-0.5, -0.5]]))
    assert_allclose(solution.bias, [0, 0, -0.5], atol=1e-15)


def test_a_leak_that_only_a_loop_makes_certain():
    # State 0 may settle for 1/2, or go round through state 1 until that leaks to 1. The rest is padding.
    rows = np.tile(np.eye(300)[:, None], (1, 2, 1))
    rows[0], rows[1] = np.eye(300)[[2, 1]], np.eye(300)[0] + 1e-20 * np.eye(300)[3]
    rewards = np.zeros((300, 2))
    rewards[2], rewards[3], rewards[0, 0] = 0.5, 1, 5
    assert uo.solve(uo.MDP(rows, rewards)).gain == 1


@pytest.mark.parametrize("offset", [1e13, -1e13])
@pytest.mark.parametrize("spec", ["riverswim:6", "four-room", "garnet:800,3,4"])
def test_gaps_do_not_depend_on_an_offset(spec, offset):
    mdp = uo.load(spec)
    rewards = (mdp.rewards + offset) - offset
    plain, shifted = (uo.solve(uo.MDP(mdp.transitions, paid)) for paid in (rewards, rewards + offset))
    assert_allclose(shifted.gaps, plain.gaps, atol=1e-12)
    assert_allclose(shifted.bias, plain.bias, atol=1e-11)
    assert not shifted.gaps[np.arange(mdp.n_states), shifted.policy].any()


def test_a_mean_reward_keeps_its_digits_at_an_offset():
    rows = [[[0.5, 0.5], [0.5001, 0.4999]]] * 2
    assert_allclose(uo.solve(uo.MDP(rows, np.tile([1e13, 1e13 + 1], (2, 2, 1)))).gaps, [[0, 1e-4]] * 2)


def test_rewards_at_the_end_of_float64():
    solution = uo.solve(chain([[0, 1], [1, 0]], [1e308, -1e308]))
    assert (solution.gain, solution.bias.tolist()) == (0, [5e307, -5e307])
    with pytest.warns(uo.ConvergenceWarning, match="bias overflows"):
        assert uo.solve(chain([[0.75, 0.25], [0.25, 0.75]], [1e308, -1e308])).gain == 0


def test_a_diameter_against_the_current():
    step, total = Fraction(0), Fraction(0)
    for _ in range(39):
        step = (1 + Fraction(2, 5) * step) * 20
        total += step
    assert uo.diameter(uo.load("riverswim:40,right=0.05,left=0.4")) == pytest.approx(float(total), rel=1e-12)
