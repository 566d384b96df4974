"""Gains that differ between states, against closed forms. `test_robust` has brute force."""

import functools
import itertools
import warnings

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import ucrlopt as uo
from tests.planning import reference as ref
from tests.planning.reference import (
    SEEDS,
    gain_bounds_met,
    loosened,
    nominal_gains,
    some_policy,
    truncated_model,
    truth,
    within,
)


def walk(size, rightwards, cost=0.0):
    """A trap at 0 and a goal at the far end. Each action steps right with its chance, and else left."""
    rows = sparse.lil_array((size * len(rightwards), size))
    for pair, (state, action) in enumerate(np.ndindex(size, len(rightwards))):
        if state in (0, size - 1):
            rows[pair, state] = 1
        else:
            rows[pair, [state - 1, state + 1]] = 1 - rightwards[action], rightwards[action]
    rewards = np.full((size, len(rightwards)), -cost)
    rewards[0], rewards[-1] = 0, 1
    return uo.MDP(rows.tocsr(), rewards)


def ruin(size, chance):
    """The gambler's chance to reach the goal."""
    odds = (1 - chance) / chance
    return (1 - odds ** np.arange(size)) / (1 - odds ** (size - 1))


def meets(plan, gains):
    return plan.converged and plan.certified and within(plan.state_bounds, gains, 1e-13)


@pytest.mark.parametrize("size", [5, 300, pytest.param(2500, marks=pytest.mark.slow)])
@pytest.mark.parametrize("pessimistic", [False, True])
def test_a_gambler_whose_odds_are_intervals(size, pessimistic):
    by = -0.02 if pessimistic else 0.02
    fair = uo.evi(loosened(walk(size, [0.5]), 0.02), pessimistic=pessimistic)
    assert meets(fair, ruin(size, 0.5 + by)) and np.ptp(fair.state_bounds, axis=1).max() <= 1e-6
    # Going to and fro could last for ever, at a cost that the gain must not see.
    steered = uo.evi(loosened(walk(size, [0.2, 0.8], cost=3), 0.02), pessimistic=pessimistic)
    assert meets(steered, ruin(size, 0.8 + by)) and steered.policy[1:4].all()


@pytest.mark.parametrize("pessimistic", [False, True])
def test_balls_that_keep_their_support_by_request_or_by_nature(pessimistic):
    mdp, sign = walk(6, [0.6]), -1 if pessimistic else 1
    for shape, keep in (uo.L1Ball, True), (uo.KLBall, True), (uo.ReverseKLBall, False):
        model = uo.PlausibleMDP.around(mdp, shape, 0.01, keep_support=keep)
        chance = sign * shape([0.4, 0.6], 0.01).maximize([0, sign]).value
        assert meets(uo.evi(model, pessimistic=pessimistic), ruin(6, chance))
    rows = mdp.transitions.toarray()
    free = 0.1 * ((rows > 0) & (rows < 1))
    hulls = [[uo.Hull([walk(6, [p]).transitions.toarray()[s] for p in (0.5, 0.7)])] for s in range(6)]
    for sets in hulls, uo.Box.batch(rows - free, rows + free):
        plan = uo.evi(uo.PlausibleMDP(sets, mdp.rewards), pessimistic=pessimistic)
        assert meets(plan, np.arange(6) / 5 if pessimistic else ruin(6, 0.7))


def test_a_restriction_can_close_a_class():
    sets = [[uo.L1Ball([0.5, 0.5, 0], 0.2)], [uo.L1Ball([0.5, 0.5, 0], 0.2)], [uo.L1Ball([0, 0, 1], 0.2)]]
    model = truncated_model(uo.PlausibleMDP(sets, [[0], [1], [2]]), [[True], [True], [False]], [0, 1])
    assert meets(uo.evi(model), [0.6, 0.6, 2])


def test_a_goal_beyond_a_deep_well_is_still_reached():
    # The way out takes some 4^60 steps, so no bias in floats could show it.
    rows = walk(62, [0.2]).transitions.toarray()
    rows[0, :2] = 0.5
    plan = uo.evi(loosened(uo.MDP(rows[:, None], np.eye(62)[-1][:, None]), 0.02), pessimistic=True)
    assert gain_bounds_met(plan) and plan.gain_bounds == pytest.approx((1, 1), abs=1e-12)


def test_a_leak_is_not_mistaken_for_a_closed_class():
    sets = [[uo.L1Ball([1, 0], 1e-17)], [uo.L1Ball([0, 1], 0)]]
    plan = uo.evi(uo.PlausibleMDP(sets, [[0], [1]]), max_sweeps=1000)
    assert within(plan.state_bounds, np.ones(2), 0) and plan.converged


def test_sets_that_can_hold_a_play_short_of_the_goal():
    # From 1 the goal has a chance of 0 to 1/2, and the rest stays. State 0 tosses a coin between 1 and 2.
    lower = np.array([[[0, 0.5, 0.5]], [[0, 0.5, 0]], [[0, 0, 1]]])
    upper = np.array([[[0, 0.5, 0.5]], [[0, 1, 0.5]], [[0, 0, 1]]])
    lower, upper = (np.pad(ends, [(0, 1), (0, 0), (0, 1)]) for ends in (lower, upper))
    lower[3, 0, 3] = upper[3, 0, 3] = 1
    model = uo.PlausibleMDP.from_intervals(lower, upper, [[0], [0], [1], [0]])
    assert meets(uo.evi(model, pessimistic=True), [0.5, 0, 1, 0]) and meets(uo.evi(model), [1, 1, 1, 0])


def test_a_slow_class_and_a_way_out_of_it_at_any_offset():
    river = uo.load("riverswim:6")
    rows = np.zeros((8, 3, 8))
    rows[:6, :2, :6] = river.transitions.toarray().reshape(6, 2, 6)
    rows[:6, 2, 6:] = 0.5
    rows[6, :, 6] = rows[7, :, 7] = 1
    rewards = np.zeros((8, 3))
    rewards[:6, :2], rewards[7] = river.rewards, 1.7
    model = loosened(uo.MDP(rows, rewards + 1e6), 0.02)
    best, worst = uo.evi(model), uo.evi(model, pessimistic=True)
    assert best.state_bounds[0] - 1e6 == pytest.approx(0.928571552, abs=1e-6) and 2 not in best.policy[:6]
    assert worst.state_bounds[0] - 1e6 == pytest.approx(0.48 * 1.7, abs=1e-6) and 2 in worst.policy[:6]
    assert best.converged and worst.converged


class Constrained(uo.ConvexSet):
    size = 3

    def __init__(self, constraints):
        self.make = constraints

    def constraints(self, q):
        return self.make(q)


@pytest.mark.parametrize(
    ("first", "gain"),
    [
        (Constrained(lambda q: [q[0] == 1]), 0),
        (Constrained(lambda q: [q[0] + q[1] == 1]), 0),
        (Constrained(lambda q: [q >= np.array([1, 0, 0])]), 0),
        (Constrained(lambda q: [q[2] <= 1e-15]), 1),
        (Constrained(lambda q: [q[2] <= 1e-20]), 1),
        (uo.L1Ball([1, 0, 0], 1e-20), 1),
    ],
)
@pytest.mark.parametrize("sign", [1, -1])
def test_rounding_neither_opens_nor_closes_the_way_to_an_absorbing_state(first, gain, sign):
    model = uo.PlausibleMDP([[first], [first], [uo.Box([0, 0, 1], [0, 0, 1])]], [[0], [0], [sign]])
    with warnings.catch_warnings(action="ignore", category=uo.ConvergenceWarning):
        low, high = uo.evi(model, pessimistic=sign < 0, max_sweeps=500).state_bounds[0]
    assert low <= sign * gain <= high


def goal_or_trap(absorbing):
    """From state 0, the goal is reached with a probability from 0.5 to 0.7."""
    goal, trap = (Constrained(functools.partial(absorbing, p=row)) for row in np.eye(3)[1:])
    return uo.PlausibleMDP(
        [[uo.Box([0.45, 0.25, 0.15], [0.55, 0.35, 0.25])], [goal], [trap]], [[0], [1], [0]]
    )


@pytest.mark.parametrize(
    "absorbing",
    [
        lambda q, p: [cp.norm1(q - p) <= 0],
        lambda q, p: [q >= p],
        lambda q, p: [q @ p >= 1],
        lambda q, p: [q[p.argmax()] == 1],
        lambda q, p: [cp.sum(cp.pos(p - q)) <= 0, cp.sum_squares(q) <= 2],
    ],
)
def test_linear_constraints_show_that_a_state_absorbs(absorbing):
    for pessimistic, chance in (True, 0.5), (False, 0.7):
        plan = uo.evi(goal_or_trap(absorbing), pessimistic=pessimistic)
        assert plan.certified and plan.converged and within(plan.state_bounds, np.array([chance, 1, 0]), 0)


@pytest.mark.parametrize(
    "leaking",
    [
        lambda q: [cp.norm1(q - np.array([1, 0, 0])) <= 1e-20],
        lambda q: [cp.norm1(q - np.array([1, 0, 1e-20])) <= 0],
        lambda q: [q >= np.array([1, 0, 1e-20])],
        lambda q: [q[0] >= 1 - 2**-53],
    ],
)
def test_linear_constraints_do_not_close_a_tiny_leak(leaking):
    first = Constrained(leaking)
    model = uo.PlausibleMDP([[first], [first], [uo.Box([0, 0, 1], [0, 0, 1])]], [[0], [0], [1]])
    with warnings.catch_warnings(action="ignore", category=uo.ConvergenceWarning):
        assert uo.evi(model, max_sweeps=200).state_bounds[0, 1] >= 1


@pytest.mark.parametrize("support", [[0, 1, 2], [0, 1]], ids=["one piece", "an end component that is two"])
def test_statements_that_hide_absorbing_states_do_not_spend_every_sweep(support):
    def point(state):
        return Constrained(lambda q: [cp.sum(cp.rel_entr(np.eye(3)[state], q)) <= 0])

    gains = np.array([0, 1, 0.5])
    sets = [[point(0).restrict(support)], [point(1).restrict(support)], [point(2)]]
    if len(support) == 2:
        sets[2] = [point(2).restrict([2])]
    with pytest.warns(uo.ConvergenceWarning, match=r"declare this with q\[j\] == 0"):
        plan = uo.evi(uo.PlausibleMDP(sets, gains[:, None]), max_sweeps=5000)
    assert plan.sweeps < 1000
    assert (plan.state_bounds[:, 0] <= gains).all() and (gains <= plan.state_bounds[:, 1]).all()

    stated = uo.PlausibleMDP([[point(state).restrict([state])] for state in range(3)], gains[:, None])
    assert uo.evi(stated).state_bounds == pytest.approx(np.c_[gains, gains], abs=1e-6)


def test_bounds_meet_though_a_solvers_gap_varies_between_sweeps():
    """Each model has two absorbing states, and one row of its own at the start."""
    for weights in itertools.product(range(1, 4), repeat=3):
        row = np.array(weights) / sum(weights)
        sets = [[Constrained(lambda q, p=p: [cp.norm1(q - p) <= 0])] for p in (row, *np.eye(3)[1:])]
        plan = uo.evi(uo.PlausibleMDP(sets, [[3], [4], [1]]), pessimistic=True)
        gain = (4 * row[1] + row[2]) / (row[1] + row[2])
        assert plan.converged and within(plan.state_bounds, np.array([gain, 4, 1]))


@pytest.mark.parametrize("kind", ["best", "fixed", "random"])
@pytest.mark.parametrize("multichain", [False, True])
@settings(max_examples=12)
@given(SEEDS, st.booleans())
def test_gains_match_every_choice_of_corners(kind, multichain, seed, pessimistic):
    arrays = ref.random_intervals(seed, 4 if multichain else 3, 2, multichain=multichain)
    policy = some_policy(kind, seed, arrays[2].shape)
    plan = uo.evi(uo.PlausibleMDP.from_intervals(*arrays), pessimistic=pessimistic, policy=policy, tol=1e-8)
    gains = truth(arrays, policy, pessimistic, ref.long_run)
    assert within(plan.state_bounds, gains) and np.ptp(plan.state_bounds, axis=1).max() <= 1e-8
    assert plan.converged and plan.certified and ref.gain_bounds_met(plan) == (np.ptp(gains) < 1e-8)
    assert (truth(arrays, plan.policy, pessimistic, ref.long_run) >= plan.state_bounds[:, 0] - 1e-12).all()
    extreme = plan.extreme_model()
    rows = extreme.transitions.toarray().reshape(arrays[0].shape)
    assert (arrays[0] - 1e-12 <= rows).all() and (rows <= arrays[1] + 1e-12).all()
    assert within(plan.state_bounds, nominal_gains(extreme, policy), 1e-11)


@pytest.mark.filterwarnings("ignore::ucrlopt.ConvergenceWarning")
@pytest.mark.parametrize("kind", ["best", "random"])
@settings(max_examples=12)
@given(SEEDS, st.booleans(), st.sampled_from([3, 230, 1000]))
@pytest.mark.slow
def test_state_bounds_hold_where_sets_can_drop_a_successor(kind, seed, pessimistic, sweeps):
    arrays = ref.random_intervals(seed, 4, 2, multichain=True, keep_support=False)
    policy = some_policy(kind, seed, (4, 2))
    model = uo.PlausibleMDP.from_intervals(*arrays)
    plan = uo.evi(model, pessimistic=pessimistic, policy=policy, max_sweeps=sweeps)
    assert within(plan.state_bounds, truth(arrays, policy, pessimistic, ref.long_run))
    assert (truth(arrays, plan.policy, pessimistic, ref.long_run) >= plan.state_bounds[:, 0] - 1e-12).all()


def test_the_best_model_stays_in_a_state_that_its_set_may_also_leave():
    model = uo.PlausibleMDP.from_intervals([[[0, 0]], [[0, 1]]], [[[1, 1]], [[0, 1]]], [[1], [0]])
    assert uo.solve(uo.evi(model).extreme_model()).gains.tolist() == [1, 0]


@pytest.mark.parametrize("pessimistic", [False, True])
def test_an_upper_end_that_leaves_no_room_does_not_open_an_absorbing_state(pessimistic):
    model = uo.PlausibleMDP.from_intervals([[[1, 0]], [[0, 1]]], [[[1, 0.1]], [[0, 1]]], [[1], [0]])
    plan = uo.evi(model, pessimistic=pessimistic)
    assert plan.converged and plan.state_bounds.tolist() == [[1, 1], [0, 0]]


@pytest.mark.parametrize("large", [1e7, 3e9])
def test_a_small_gain_beside_a_huge_one_lies_within_its_bounds(large):
    plan = uo.evi(uo.MDP([[[1, 0]], [[0, 1]]], [[0.1], [large]]))
    assert plan.certified and within(plan.state_bounds, np.array([0.1, large]), 0)
