"""The brute-force reference against closed forms, and the comparison with it against planted faults."""

import math
from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings

import ucrlopt as uo
from tests.planning import reference as float_reference
from tests.planning.goals import reference as ref
from tests.planning.goals.cases import Case, compare, random_case
from tests.planning.reference import SEEDS

INF = math.inf


def problem_of(states, **direction):
    """``states[s][a]`` is (reward, {successor: probability or (lower, upper)}), in tenths of probability."""
    shape = len(states), max(map(len, states))
    lower, upper, rewards = np.zeros((3, *shape, len(states)), object)
    available = np.zeros(shape, bool)
    for state, actions in enumerate(states):
        for action, (reward, moves) in enumerate(actions):
            available[state, action] = True
            rewards[state, action] = reward
            for successor, tenths in moves.items():
                low, high = tenths if isinstance(tenths, tuple) else (tenths, tenths)
                lower[state, action, successor] = Fraction(low, 10)
                upper[state, action, successor] = Fraction(high, 10)
    return ref.Problem(lower, upper, rewards, available, **direction)


def mask(n_states, *states):
    return np.isin(np.arange(n_states), states)


def go(state, reward=0):
    return reward, {state: 10}


def test_a_box_has_its_vertices():
    tenths = np.array([[0, 0, 0], [6, 6, 6]], object) * Fraction(1, 10)
    found = {tuple(10 * row) for row in ref.vertices(*tenths)}
    assert found == {(6, 4, 0), (6, 0, 4), (4, 6, 0), (0, 6, 4), (4, 0, 6), (0, 4, 6)}


@pytest.mark.parametrize(
    ("minimize", "pessimistic", "tenths"),
    [(False, False, 7), (False, True, 6), (True, False, 2), (True, True, 4)],
)
def test_a_gambler_with_two_uncertain_bets(minimize, pessimistic, tenths):
    bets = [[(0, {state + 1: ends, state - 1: (0, 10)}) for ends in ((2, 4), (6, 7))] for state in (1, 2, 3)]
    problem = problem_of([[go(1)], *bets, [go(0)]], minimize=minimize, pessimistic=pessimistic)
    odds = Fraction(10 - tenths, tenths)
    expected = [(1 - odds**state) / (1 - odds**4) for state in range(5)]
    assert ref.reach(problem, mask(5, 4), mask(5, 0)).tolist() == expected


def test_a_lower_end_of_0_lets_the_rows_withhold_the_goal():
    states, goal, nothing = [[(1, {0: (5, 10), 1: (0, 5)})], [go(0)]], mask(2, 1), mask(2)
    best, worst = problem_of(states), problem_of(states, pessimistic=True)
    assert ref.reach(best, goal, nothing).tolist() == [1, 1]
    assert ref.reach(worst, goal, nothing).tolist() == [0, 1]
    assert ref.reach_within([best] * 3, goal, nothing).tolist() == [Fraction(7, 8), 1]
    assert ref.total(best, goal).tolist() == [INF, 0]
    assert ref.total(worst, goal).tolist() == [2, 0]


def test_the_best_action_depends_on_the_steps_that_are_left():
    # The short way succeeds with probability 0.6. The long way is sure, but takes two steps.
    problem = problem_of([[(0, {2: 6, 3: 4}), go(1)], [go(2)], [go(2)], [go(2)]])
    goal, avoid = mask(4, 2), mask(4, 3)
    by_steps = [ref.reach_within([problem] * steps, goal, avoid)[0] for steps in range(3)]
    assert by_steps == [0, Fraction(3, 5), 1]
    assert ref.reach_within([problem] * 2, goal, avoid, [[0, 0, 0, 0], [1, 0, 0, 0]])[0] == Fraction(3, 5)
    either = np.array([[0.5, 0.5], [1, 0], [1, 0], [1, 0]])
    assert ref.reach(problem, goal, avoid, either).tolist() == [Fraction(4, 5), 1, 1, 0]


def test_a_total_includes_the_step_into_the_goal():
    problem = problem_of([[([1, 5], {0: (5, 8), 1: (2, 5)})], [go(0, reward=-9)]], minimize=True)
    assert ref.total(problem, mask(2, 1)).tolist() == [1 + 5, 0]
    assert ref.total(problem._replace(pessimistic=True), mask(2, 1)).tolist() == [4 + 5, 0]


@pytest.mark.parametrize(
    ("reward", "minimize", "expected"),
    [(3, True, 3), (3, False, INF), (0, True, 0), (0, False, INF), (-3, True, -INF), (-3, False, -3)],
)
def test_waiting_for_ever_at_no_cost_has_an_infinite_total(reward, minimize, expected):
    problem = problem_of([[go(0), go(1, reward)], [go(1)]], minimize=minimize)
    assert ref.total(problem, mask(2, 1)).tolist() == [expected, 0]
    assert ref.total(problem, mask(2, 1), [0, 0])[0] == (-INF if reward < 0 else INF)


def test_rewards_of_both_signs_need_every_cycle_to_be_bad():
    def cycle(back, **direction):
        return problem_of([[go(1, 1)], [go(0, back), go(2, 4)], [go(2)]], **direction)

    goal = mask(3, 2)
    assert ref.total(cycle(-2), goal).tolist() == [5, 4, 0]
    assert ref.total(cycle(-2), goal, [0, 0, 0]).tolist() == [-INF, -INF, 0]
    assert ref.total(cycle(-1), goal, [0, 1, 0]).tolist() == [5, 4, 0]
    for undefined in cycle(-1), cycle(-2, minimize=True):
        with pytest.raises(ref.UndefinedTotal):
            ref.total(undefined, goal)


def test_a_state_that_may_be_absorbing_has_either_gain():
    states = [[(1, {0: (9, 10), 1: (0, 1)})], [go(1)]]
    assert ref.gains(problem_of(states)).tolist() == [1, 0]
    assert ref.gains(problem_of(states, pessimistic=True)).tolist() == [0, 0]


@settings(max_examples=10)
@given(SEEDS)
def test_gains_agree_with_the_reference_in_floats(seed):
    case = random_case("evi", seed, max_states=3)
    problem, policy = case.problem, case.problem.available.argmax(axis=1)
    arrays = [array.astype(float) for array in problem[:3]]
    takes_least = problem.minimize != problem.pessimistic
    expected = float_reference.policy_value(*arrays, policy, takes_least, float_reference.long_run)
    assert ref.gains(problem, policy).astype(float) == pytest.approx(expected, abs=1e-12)


def result(*, bounds=((2, 2 + 1e-7), (0, 0)), policy=(0, 0), success=0.5, converged=True):
    """By default, the right result for the least expected number of tries."""
    extreme = uo.MDP([[[1 - success, success], [1, 0]], [[0, 1], [0, 1]]], [[1, 0], [0, 0]])
    return SimpleNamespace(
        bounds=np.array(bounds),
        policy=np.array(policy),
        certified=True,
        converged=converged,
        extreme_model=lambda: extreme,
    )


@pytest.mark.parametrize(
    ("fault", "kinds"),
    [
        ({}, []),
        ({"bounds": [[2 + 1e-15, 2 + 1e-7], [0, 0]]}, ["false bounds"]),
        ({"bounds": [[2 - 1e-5, 2], [0, 0]]}, ["wide bounds"]),
        ({"bounds": [[2, INF], [0, 0]]}, ["wide bounds"]),
        ({"bounds": [[2, 2], [0, 1e-300]]}, ["inexact bounds"]),
        ({"bounds": [[2, np.nan], [0, 0]]}, ["malformed bounds"]),
        ({"converged": False}, ["not converged"]),
        ({"policy": [2, 0]}, ["malformed policy"]),
        ({"policy": [1, 0]}, ["poor policy", "poor extreme model"]),
        ({"success": 0.25}, ["poor extreme model"]),
        ({"success": 0.75}, ["implausible extreme model"]),
    ],
)
def test_the_comparison_finds_a_planted_fault(fault, kinds):
    problem = problem_of([[(1, {0: (5, 10), 1: (0, 5)}), go(0)], [go(1), go(1)]], minimize=True)
    case = Case("total", problem, None, 8, mask(2, 1), mask(2), steps=None, policy=None, state_form="mask")
    assert [failure.kind for failure in compare(case, result(**fault))] == kinds
