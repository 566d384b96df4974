"""The probability of reaching a goal, against closed forms."""

import math
import pickle

import cvxpy as cp
import numpy as np
import pytest
from scipy import stats

import ucrlopt as uo
from tests.planning.goals.models import grid, haddad_monmege, meets, one_try, ruin, walk
from ucrlopt.planning import successors


class StatedL1(uo.Ball):
    def constraints(self, q):
        return [cp.norm1(q - self.center) <= self.radius]


def test_a_chain_on_which_value_iteration_stalls():
    found = uo.reach(haddad_monmege(20, 0.7), [0])
    low, high = found.bounds[20]
    assert found.certified and found.converged and low <= 0.7 <= high and high - low <= 0.7e-6


def test_a_chain_that_is_too_slow_gets_true_bounds_and_a_warning():
    with pytest.warns(uo.ConvergenceWarning, match="so many steps"):
        found = uo.reach(haddad_monmege(100, 0.7), [0])
    assert found.certified and not found.converged and found.bounds[100, 0] <= 0.7 <= found.bounds[100, 1]


@pytest.mark.parametrize("minimize", [False, True])
def test_tiny_probabilities_keep_their_digits(minimize):
    expected = ruin(300, 0.2)
    assert expected[1] < 1e-170
    assert meets(uo.reach(walk(300, 0.2), [299], minimize=minimize), expected)


def test_a_probability_below_the_least_float_converges():
    found = uo.reach(walk(1000, 0.2), [999])
    assert found.converged and found.bounds[1, 0] == 0 < found.bounds[1, 1] < 1e-280


@pytest.mark.parametrize("rare", [1e-9, 1e-15, 1e-200])
def test_a_state_that_almost_always_stays(rare):
    mdp = uo.MDP([[[1 - 4 * rare, rare, 3 * rare]], [[0, 1, 0]], [[0, 0, 1]]], np.zeros((3, 1)))
    assert meets(uo.reach(mdp, [1]), np.array([0.25, 1, 0]))


def test_waiting_neither_helps_the_best_policy_nor_slows_the_search():
    size = 20_000
    model = walk(size, 0.5, can_wait=True)
    best = uo.reach(model, [size - 1], tol=1e-4)
    assert meets(best, np.arange(size) / (size - 1), tol=1e-4) and not best.policy[1:-1].any()
    least = uo.reach(model, [size - 1], minimize=True)
    assert not least.bounds[:-1].any() and least.policy[-2] == 1


@pytest.mark.parametrize("shape", [uo.L1Ball, uo.KLBall, uo.ReverseKLBall, uo.ChiSquareBall, StatedL1])
@pytest.mark.parametrize("minimize", [False, True])
@pytest.mark.parametrize("pessimistic", [False, True])
def test_a_gambler_whose_odds_lie_in_a_ball(shape, minimize, pessimistic):
    sign = 1 if minimize == pessimistic else -1
    right = sign * uo.oracle.maximize(shape([0.4, 0.6], 0.02), [0, sign]).value
    model = uo.PlausibleMDP.around(walk(6, 0.6), shape, 0.02, keep_support=True)
    assert meets(uo.reach(model, [5], minimize=minimize, pessimistic=pessimistic), ruin(6, right), slack=1e-6)


@pytest.mark.parametrize(
    ("shape", "radius"),
    [(uo.L1Ball, 0.2), (uo.ReverseKLBall, -math.log(0.9)), (uo.ChiSquareBall, 1 / 9)],
)
def test_the_radius_at_which_the_worst_case_blocks_the_goal(shape, radius):
    for factor, probability in (1 - 1e-9, 1), (1, 0), (1 + 1e-9, 0):
        model = uo.PlausibleMDP.around(uo.MDP([[[0.9, 0.1]], [[0, 1]]], [[0], [0]]), shape, factor * radius)
        found = uo.reach(model, [1], pessimistic=True)
        assert found.certified and found.bounds[0].tolist() == [probability] * 2


def test_a_kl_ball_never_blocks_the_goal():
    # The least probability of the goal is about exp(−10,000), which no solver can tell from 0.
    model = uo.PlausibleMDP.around(uo.MDP([[[0.999, 0.001]], [[0, 1]]], [[0], [0]]), uo.KLBall, 10)
    found = uo.reach(model, [1], pessimistic=True)
    assert found.certified and found.bounds[0].tolist() == [1, 1]


def test_a_set_that_cannot_advance_without_risk_is_not_taken_to_arrive_for_sure():
    model = one_try(uo.Hull([[1, 0, 0], [0, 0.25, 0.75]]))
    with pytest.warns(uo.ConvergenceWarning, match="keeping a play in a cycle"):
        found = uo.reach(model, [1])
    assert found.certified and found.bounds[0].tolist() == [pytest.approx(0.25), 1]
    assert meets(uo.reach(model, [1], pessimistic=True), np.array([0, 1, 0]))


def test_a_zero_that_a_solver_cannot_prove_is_not_certified():
    found = uo.reach(one_try(StatedL1([0.9, 0.1], 0.4)), [1], pessimistic=True)
    assert not found.certified and "could not tell some probability from 0" in found.caveats[-1]


@pytest.mark.parametrize("shape", [uo.L1Ball, uo.KLBall])
@pytest.mark.parametrize("pessimistic", [False, True])
def test_sets_that_may_go_anywhere_need_not_be_listed(shape, pessimistic, monkeypatch):
    model = uo.PlausibleMDP.around(walk(8, 0.6), shape, 0.05)
    # Almost every play has ended after 400 steps.
    limit = uo.reach(model, [7], avoid=[0], steps=400, pessimistic=pessimistic).bounds[:, 0]
    monkeypatch.setattr(successors, "_MAX_DENSE_ENTRIES", 0)
    assert meets(uo.reach(model, [7], avoid=[0], pessimistic=pessimistic), limit, slack=1e-9)


def test_sets_on_outcomes():
    next_state = np.clip(np.arange(7)[:, None, None] + np.array([-1, 1]), 0, 6)
    outcomes = uo.Outcomes(next_state, np.zeros(next_state.shape))
    model = uo.PlausibleMDP.from_outcomes(outcomes, [uo.L1Ball([0.4, 0.6], 0.1)])
    assert meets(uo.reach(model, [6], avoid=[0], pessimistic=True), ruin(7, 0.55))


@pytest.mark.parametrize("least_slip", [0.03, 0])
@pytest.mark.parametrize("pessimistic", [False, True])
def test_a_robot_that_could_hide_for_ever_in_a_far_corner(least_slip, pessimistic):
    # Far from the wall, a policy can stay for some 10³⁰ steps, although that is no end component.
    wall = np.zeros((40, 40), bool)
    wall[30] = np.abs(np.arange(40) - 20.5) > 1
    model = grid(40, least_slip, 0.07)
    found = uo.reach(model, [1599], avoid=wall.ravel(), pessimistic=pessimistic)
    limit = uo.reach(model, [1599], avoid=wall.ravel(), pessimistic=pessimistic, steps=600).bounds[:, 0]
    assert meets(found, limit, slack=1e-9)
    followed = uo.reach(found.extreme_model(), [1599], avoid=wall.ravel(), policy=found.policy)
    assert meets(followed, limit, slack=1e-6)


def test_a_limit_on_the_steps_gives_a_binomial_tail():
    size = 41
    rows = np.zeros((size, 1, size))
    rows[np.arange(size - 1), 0, np.arange(size - 1)] = 0.9
    rows[np.arange(size - 1), 0, np.arange(1, size)] = 0.1
    rows[-1, 0, 0] = 1  # The goal need not absorb.
    found = uo.reach(uo.MDP(rows, np.zeros((size, 1))), [size - 1], steps=45)
    assert meets(found, stats.binom.sf(size - 2 - np.arange(size), 45, 0.1), tol=1e-12)
    assert found.policy.shape == (45, size) and "within 45 steps" in str(found)


def test_the_goal_must_be_reached_within_a_gymnasium_episode():
    assert uo.reach("gym:FrozenLake-v1", [15]).bounds[0] == pytest.approx([14 / 17] * 2, rel=1e-6)


def test_a_file_with_several_reward_models_needs_no_choice(tmp_path):
    (tmp_path / "two.drn").write_text(
        "@type: DTMC\n@parameters\n\n@reward_models\ntime energy\n@nr_states\n3\n@nr_choices\n3\n@model\n"
        "state 0 [1, 2] init\n\taction 0 [0, 0]\n\t\t1 : 0.25\n\t\t2 : 0.75\n"
        "state 1 [0, 0] failed\n\taction 0 [0, 0]\n\t\t0 : 1\n"
        "state 2 [0, 0]\n\taction 0 [0, 0]\n\t\t2 : 1\n"
    )
    assert meets(uo.reach(tmp_path / "two.drn", "failed"), np.array([0.25, 1, 0]))


@pytest.mark.parametrize("steps", [None, 3])
def test_a_result_can_be_pickled(steps):
    found = pickle.loads(
        pickle.dumps(uo.reach(grid(3, 0, 0.1), [8], avoid=[4], steps=steps, pessimistic=True))
    )
    assert "probability from the start" in str(found) and found.extreme_model().n_states == 9


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"goal": "gaol"}, "'gaol'.*'goal'"),
        ({"goal": "goal", "avoid": [0, 4]}, "state 4 is both in the goal and among the states to avoid"),
        ({"goal": [5]}, "goal"),
        ({"goal": "goal", "steps": -1}, "steps"),
        ({"goal": "goal", "tol": -1}, "tol"),
    ],
)
def test_bad_arguments_name_their_cause(arguments, message):
    mdp = uo.MDP(walk(5, 0.5).transitions, np.zeros((5, 1)), labels={"goal": [4]})
    with pytest.raises(uo.InputError, match=message):
        uo.reach(mdp, **arguments)


def test_the_greatest_risk_is_not_held_up_by_a_cycle_of_the_sets():
    lower = np.zeros((5, 1, 5))
    lower[2, 0, 1] = 0.9
    upper = np.array(
        [[1, 0, 0, 0, 0], [0, 1, 0, 0, 0], [0.1, 1, 0.1, 0, 0], [0, 0, 1, 0, 1], [0, 1, 0.89, 1, 0]]
    )
    model = uo.PlausibleMDP.from_intervals(lower, upper[:, None], np.zeros((5, 1)))
    assert meets(uo.reach(model, [0], minimize=True, pessimistic=True), np.array([1, 0, 0.1, 0.1, 0.1]))


@pytest.mark.parametrize("other_vertices", [1, 2], ids=["a list of sets", "a compiled batch"])
def test_a_mass_that_a_maximiser_cannot_see_is_not_certified_to_be_zero(other_vertices):
    sets = [[uo.Hull([[1, 0], [1, 1e-20]])], [uo.Hull([[0, 1]] * other_vertices)]]
    found = uo.reach(uo.PlausibleMDP(sets, [[0], [0]]), [1])
    assert found.bounds[0, 1] == 1 or not found.certified


def test_the_extreme_model_of_a_kl_ball_takes_the_way_that_only_the_ball_adds():
    rows = np.eye(4)[[0, 2, 0, 3]]
    rows[0, :2] = 0.5
    model = uo.PlausibleMDP.around(uo.MDP(rows[:, None], np.ones((4, 1))), uo.KLBall, [[0.01], [0], [0], [0]])
    assert (uo.reach(uo.reach(model, [3]).extreme_model(), [3]).bounds == 1).all()


def test_a_randomised_policy_for_each_step_prints():
    mdp = uo.MDP([[[0.5, 0.5]] * 2, [[0, 1]] * 2], np.zeros((2, 2)))
    found = uo.reach(mdp, [1], steps=3, policy=np.full((3, 2, 2), 0.5))
    assert meets(found, np.array([0.875, 1])) and "first action" in str(found)


@pytest.mark.parametrize(("shape", "radius"), [(uo.ReverseKLBall, 40), (uo.ChiSquareBall, 1e18)])
def test_a_huge_ball_that_cannot_keep_to_a_state_of_tiny_mass(shape, radius):
    # To stay for sure needs the radius log(1e20) = 46, or for chi-square 1e20.
    model = uo.PlausibleMDP.around(uo.MDP([[[1e-20, 1]], [[0, 1]]], [[0], [0]]), shape, radius)
    found = uo.reach(model, [1], pessimistic=True)
    assert found.certified and found.bounds[0].tolist() == [1, 1]
