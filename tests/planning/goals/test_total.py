"""The expected sum of rewards until a goal, against closed forms."""

import gymnasium
import numpy as np
import pytest

import ucrlopt as uo
from tests.planning.goals.models import haddad_monmege, meets, one_try, walk


def test_the_steps_of_a_chain_on_which_value_iteration_stalls():
    found = uo.total(haddad_monmege(20, 0.7), [0, 40])
    low, high = found.bounds[20]
    assert found.converged and low <= 3 * 2**19 - 2 <= high and high - low <= 1e-6 * low


@pytest.mark.parametrize("minimize", [False, True])
def test_the_duration_of_a_fair_game(minimize):
    coins = np.arange(1001)
    assert meets(uo.total(walk(1001, 0.5), [0, 1000], minimize=minimize), coins * (1000 - coins))


@pytest.mark.parametrize(("reward", "missed"), [(1, np.inf), (0, np.inf), (-1, -np.inf)])
@pytest.mark.parametrize("minimize", [False, True])
def test_missing_the_goal_is_infinite_with_the_sign_of_the_rewards(reward, missed, minimize):
    mdp = uo.MDP(walk(4, 0.5).transitions, np.full((4, 1), reward))
    found = uo.total(mdp, [3], minimize=minimize)
    assert found.converged and found.bounds.tolist() == [[missed] * 2] * 3 + [[0, 0]]
    assert str(missed) in str(found)


def test_a_cycle_that_costs_nothing_is_no_way_to_the_goal():
    rows = np.eye(3)[[[1, 2], [0, 2], [2, 2]]]
    found = uo.total(uo.MDP(rows, [[0, 5], [0, 3], [0, 0]]), [2], minimize=True)
    assert meets(found, np.array([3, 3, 0])) and found.policy[:2].tolist() == [0, 1]


@pytest.mark.parametrize(
    ("first", "best"),
    [
        (uo.Box([0, 0.1, 0], [1, 0.5, 0.3]), 2),
        (uo.L1Ball([0.6, 0.3, 0.1], 0.4), 2),
        (uo.Hull([[0.75, 0.25, 0], [0, 0.9, 0.1]]), 4),
    ],
)
def test_the_best_case_must_avoid_a_trap_altogether(first, best):
    model = one_try(first)
    found = uo.total(model, [1], minimize=True)
    assert found.certified and found.converged and found.bounds[0] == pytest.approx([best] * 2, rel=1e-6)
    assert uo.total(model, [1], minimize=True, pessimistic=True).bounds[0, 0] == np.inf


def test_a_hull_that_cannot_advance_without_risk_has_an_infinite_cost():
    found = uo.total(one_try(uo.Hull([[1, 0, 0], [0, 0.9, 0.1]])), [1], minimize=True)
    assert found.bounds[0].tolist() == [np.inf, np.inf]


def test_a_ball_that_spends_its_radius_on_avoiding_a_trap():
    nominal = uo.MDP([[[0.6, 0.3, 0.1]], [[0, 1, 0]], [[0, 0, 1]]], np.ones((3, 1)))
    model = uo.PlausibleMDP.around(nominal, uo.L1Ball, 0.4, keep_support=True)
    found = uo.total(model, [1], minimize=True)
    assert found.converged and found.bounds[0] == pytest.approx([2, 2], rel=1e-6)
    assert found.extreme_model().transitions.toarray()[0] == pytest.approx([0.5, 0.5, 0])


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(("back", "is_defined"), [(-3, True), (-2, False), (-1, False)])
def test_rewards_of_both_signs_need_every_cycle_to_lose(sign, back, is_defined):
    rows = np.eye(3)[[[1, 2], [0, 2], [2, 2]]]
    mdp = uo.MDP(rows, sign * np.array([[2, 1], [back, 4], [0, 0]]))
    if is_defined:
        assert meets(uo.total(mdp, [2], minimize=sign < 0), sign * np.array([6, 4, 0]))
    else:
        with pytest.raises(uo.InputError, match=r"undefined.*both signs.*from state 0"):
            uo.total(mdp, [2], minimize=sign < 0)
        assert meets(uo.total(mdp, [2], minimize=sign < 0, policy=[0, 1, 0]), sign * np.array([6, 4, 0]))


def test_taxi_earns_its_fare_less_its_moves():
    name = max(name for name in gymnasium.registry if name.startswith("Taxi"))
    taxi = uo.load(f"gym:{name}")
    found = uo.total(taxi, "terminated")
    assert found.converged and taxi.start @ found.bounds == pytest.approx([7.93, 7.93], rel=1e-6)
    with pytest.raises(uo.InputError, match="undefined"):
        uo.total(taxi, "terminated", minimize=True)


def test_a_table_of_costs_is_minimised_as_given(tmp_path):
    (tmp_path / "m.csv").write_text(
        "state,action,next_state,probability,cost\nhome,walk,work,1,5\nhome,bus,work,0.5,2\nhome,bus,home,0.5,2\n"
        "work,walk,work,1,0\n"
    )
    assert meets(uo.total(tmp_path / "m.csv", "work", minimize=True), np.array([4, 0]))
    assert not uo.reach(tmp_path / "m.csv", "work").caveats


def test_a_state_that_may_wait_for_free_does_not_head_for_a_trap():
    upper = np.array([[1, 0, 0, 0], [1, 0, 0, 0], [0, 1, 1, 1], [0, 0, 0, 1]])[:, None]
    found = uo.total(
        uo.PlausibleMDP.from_intervals(0 * upper, upper, [[0], [1], [0], [0]]), [0], minimize=True
    )
    assert found.converged and found.bounds[2] == pytest.approx([1, 1], rel=1e-6)


def test_a_set_that_may_go_anywhere_or_stay_for_free():
    size = 400
    rows, rewards, radii = np.zeros((size, 1, size)), np.zeros((size, 1, size)), np.full((size, 1), 0.1)
    rows[:, 0, 0], rewards[1, 0], rewards[1, 0, 1], radii[1] = 1, -1, 0, 2
    found = uo.total(uo.PlausibleMDP.around(uo.MDP(rows, rewards), uo.L1Ball, radii), [0])
    assert found.converged and found.bounds[1] == pytest.approx([-1, -1], rel=1e-6)
