"""Backward induction, against every choice of the corners of the intervals."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ucrlopt as uo
from tests.exact.rational_reference import fractions
from tests.planning import reference as ref
from tests.planning.reference import SEEDS, some_policy, within


@pytest.mark.parametrize("kind", ["best", "fixed", "random"])
@settings(max_examples=15)
@given(SEEDS, st.booleans(), st.integers(0, 6))
def test_finite_horizons_match_every_choice_of_corners(kind, seed, pessimistic, steps):
    lower, upper, rewards = ref.random_intervals(seed, 4, 2, multichain=seed % 3 == 0, keep_support=seed % 2)
    policy, terminal = some_policy(kind, seed, (4, 2)), np.random.default_rng(seed).normal(size=4)
    model = uo.PlausibleMDP.from_intervals(lower, upper, rewards)
    found = uo.finite_horizon(model, steps, pessimistic=pessimistic, policy=policy, terminal=terminal)

    def extreme(state, action, u):
        return (min if pessimistic else max)(ref.vertices(lower[state, action], upper[state, action]) @ u)

    played = np.eye(2)[found.policy] if kind != "random" else found.policy
    played = np.broadcast_to(played, (steps, 4, 2))
    value = ref.backwards(extreme, rewards, steps, terminal, None if policy is None else played)
    assert within(found.bounds, value, 1e-14) and np.ptp(found.bounds, axis=1).max() < 1e-12
    assert ref.backwards(extreme, rewards, steps, terminal, played) == pytest.approx(value, abs=1e-12)
    u = terminal
    for step in reversed(range(steps)):
        u = (played[step] * (rewards + (found.extreme_model(step).transitions @ u).reshape(4, 2))).sum(axis=1)
    assert u == pytest.approx(value, abs=1e-12)


def test_a_long_horizon_does_not_drift():
    found = uo.finite_horizon(uo.MDP([[[0, 1]], [[1, 0]]], [[1e6 + 0.25], [1e6 + 0.5]]), 5000)
    assert within(found.bounds, 5000 * (1e6 + 0.375), 0) and np.ptp(found.bounds) < 1e-5


@pytest.mark.parametrize("steps", [2, 6, 12])
def test_a_finite_horizons_policy_can_be_given_back(steps):
    model = ref.loosened(uo.load("riverswim:2" if steps == 2 else "riverswim:6"), 0.02)
    found = uo.finite_horizon(model, steps, pessimistic=True)
    for policy in found.policy, np.eye(2)[found.policy]:
        again = uo.finite_horizon(model, steps, pessimistic=True, policy=policy)
        assert again.bounds == pytest.approx(found.bounds, abs=1e-12)
    assert uo.finite_horizon(model, steps, policy=0 * found.policy).bounds[0] == pytest.approx(0.005 * steps)


def test_each_step_may_have_a_mapping_of_labels():
    right, left = dict.fromkeys(range(3), "right"), dict.fromkeys(range(3), "left")
    by_labels = uo.finite_horizon("riverswim:3", 2, policy=[right, left])
    by_indices = uo.finite_horizon("riverswim:3", 2, policy=[[1, 1, 1], [0, 0, 0]])
    assert (by_labels.bounds == by_indices.bounds).all() and (by_labels.policy == by_indices.policy).all()
    with pytest.raises(uo.InputError, match="2 mappings, but the horizon is 3 steps"):
        uo.finite_horizon("riverswim:3", 3, policy=[right, left])


def test_a_policy_for_each_step_replaces_that_of_the_operator():
    left = uo.Operator("riverswim:3", policy=[0, 0, 0])
    for policy in (np.ones((2, 3), int), np.full((2, 3, 2), 0.5)):
        expected = uo.finite_horizon("riverswim:3", 2, policy=policy)
        assert (uo.finite_horizon(left, 2, policy=policy).bounds == expected.bounds).all()


@pytest.mark.parametrize("policy", [["1", "0"], [["1", "0"]] * 3])
def test_a_policy_of_text_is_rejected(policy):
    with pytest.raises(uo.InputError, match="and not text"):
        uo.finite_horizon("riverswim:2", 3, policy=policy)


@pytest.mark.parametrize("kind", ["best", "random"])
@settings(max_examples=15)
@given(SEEDS, st.booleans(), st.integers(0, 6), st.sampled_from([0, 0.3, 0.999]))
def test_discounted_horizons_match_every_choice_of_corners(kind, seed, pessimistic, steps, discount):
    lower, upper, rewards = ref.random_intervals(seed, 4, 2, keep_support=seed % 2)
    policy, terminal = some_policy(kind, seed, (4, 2)), np.random.default_rng(seed).normal(size=4)
    model = uo.PlausibleMDP.from_intervals(lower, upper, rewards)
    options = {"pessimistic": pessimistic, "policy": policy, "terminal": terminal}
    found = uo.finite_horizon(model, steps, discount=discount, **options)

    def extreme(state, action, u):
        corners = ref.vertices(lower[state, action], upper[state, action])
        return discount * (min if pessimistic else max)(corners @ u)

    value = ref.backwards(extreme, rewards, steps, terminal, None if policy is None else [policy] * steps)
    assert within(found.bounds, value, 1e-14) and np.ptp(found.bounds, axis=1).max() < 1e-12


@given(
    st.floats(0, 1) | st.sampled_from([1 - 2**-53, 1e-200]),
    st.integers(0, 300),
    st.lists(st.floats(-1e3, 1e3).map(lambda x: round(x, 9)), min_size=4, max_size=4),
    st.sampled_from([0, 1e9]),
)
def test_discounted_bounds_hold_in_exact_arithmetic(discount, steps, numbers, offset):
    rewards, terminal = np.array(numbers[:2]) + offset, numbers[2:]
    swapping = uo.MDP([[[0, 1]], [[1, 0]]], rewards[:, None])
    steps = min(steps, 5) if discount < 1e-20 else steps  # The fractions would grow too long.
    found = uo.finite_horizon(swapping, steps, discount=discount, terminal=terminal)
    values = fractions(terminal)
    for _ in range(steps):
        values = fractions(rewards) + Fraction(discount) * values[::-1]
    assert within(fractions(found.bounds), values, 0)
    assert np.ptp(found.bounds, axis=1).max() <= 1e-12 * (steps + 1) * (1e3 + offset)


def test_a_terminal_value_outlasts_a_discount_that_underflows():
    found = uo.finite_horizon(uo.MDP([[[1]]], [[0]]), 1200, discount=0.5, terminal=[2.0**800])
    assert within(found.bounds, 2.0**-400, 0)


@pytest.mark.parametrize("discount", [-0.1, 1.1, np.nan, True, "0.9", None])
def test_a_discount_outside_0_to_1_is_refused(discount):
    with pytest.raises(uo.InputError, match="discount must be a number from 0 to 1"):
        uo.finite_horizon("riverswim:3", 2, discount=discount)
