"""Minimising costs with each planner, against closed forms and every choice of the corners of intervals."""

import functools
import itertools
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ucrlopt as uo
from tests.planning import reference as ref
from tests.planning.reference import SEEDS, some_policy, within

KINDS = st.sampled_from(["best", "fixed", "random"])
PLANNERS = {
    "evi": uo.evi,
    "discounted": functools.partial(uo.discounted, discount=0.5),
    "finite_horizon": functools.partial(uo.finite_horizon, horizon=3, discount=0.5),
}
each_planner = pytest.mark.parametrize("planner", PLANNERS.values(), ids=PLANNERS)


def bounds_of(result):
    return result.state_bounds if isinstance(result, uo.Plan) else result.bounds


def random_costs(seed, pessimistic, *, multichain=False):
    """A model with intervals of costs, on pairs or transitions, and its arrays with the ends that count."""
    lower, upper, _ = ref.random_intervals(seed, 3, 2, multichain=multichain)
    rng = np.random.default_rng(seed)
    least = rng.normal(size=(3, 2, 3) if seed % 2 else (3, 2)).round(1)
    most = least + rng.integers(3, size=least.shape) / 2
    if seed % 3:
        model = uo.PlausibleMDP.from_intervals(lower, upper, most, lower_rewards=least)
    else:
        model = uo.PlausibleMDP.from_intervals(lower, upper, -least, lower_rewards=-most, has_costs=True)
    return model, (lower, upper, most if pessimistic else least)


def least_cost(arrays, policy, pessimistic, value):
    """The reference takes the least value over the corners if it is told to be pessimistic."""
    policies = itertools.product(range(2), repeat=3) if policy is None else [policy]
    return np.min([ref.policy_value(*arrays, own, not pessimistic, value) for own in policies], axis=0)


@settings(max_examples=40)
@given(SEEDS, KINDS, st.booleans(), st.booleans())
def test_average_costs_match_every_choice_of_corners(seed, kind, pessimistic, multichain):
    model, arrays = random_costs(seed, pessimistic, multichain=multichain)
    policy = some_policy(kind, seed, (3, 2))
    plan = uo.evi(model, minimize=True, pessimistic=pessimistic, policy=policy)
    costs = least_cost(arrays, policy, pessimistic, ref.long_run)
    assert plan.converged and plan.certified and not any("negated" in caveat for caveat in plan.caveats)
    assert within(plan.state_bounds, costs) and np.ptp(plan.state_bounds, axis=1).max() <= 1e-6
    assert within(np.array([plan.gain_bounds]), costs)
    assert within(plan.state_bounds, least_cost(arrays, plan.policy, pessimistic, ref.long_run))
    attained = uo.evaluate(plan.extreme_model(), plan.policy, minimize=True).gains
    assert attained == pytest.approx(costs, abs=2e-6)


@settings(max_examples=40)
@given(SEEDS, KINDS, st.booleans(), st.sampled_from([0, 0.5, 0.9]))
def test_discounted_costs_match_every_choice_of_corners(seed, kind, pessimistic, discount):
    model, arrays = random_costs(seed, pessimistic)
    policy, value = some_policy(kind, seed, (3, 2)), ref.discounted_sum(discount)
    found = uo.discounted(model, discount, minimize=True, pessimistic=pessimistic, policy=policy)
    costs = least_cost(arrays, policy, pessimistic, value)
    assert within(found.bounds, costs) and np.ptp(found.bounds, axis=1).max() <= 1e-6
    assert within(found.bounds, least_cost(arrays, found.policy, pessimistic, value))
    again = uo.discounted(found.extreme_model(), discount, minimize=True, policy=found.policy)
    assert again.bounds == pytest.approx(found.bounds, abs=2e-6)


def q_values(arrays, u, pessimistic):
    lower, upper, costs = arrays
    extreme = max if pessimistic else min
    by_pair = [
        extreme(ref.vertices(lower[pair], upper[pair]) @ (costs[pair] + u)) for pair in np.ndindex(3, 2)
    ]
    return np.reshape(by_pair, (3, 2))


@settings(max_examples=40)
@given(SEEDS, st.booleans(), st.integers(0, 4), st.sampled_from([0, 0.9, 1]))
def test_costs_over_a_finite_horizon_match_every_choice_of_corners(seed, pessimistic, steps, discount):
    model, arrays = random_costs(seed, pessimistic)
    terminal = np.random.default_rng(seed).normal(size=3)
    options = {"minimize": True, "pessimistic": pessimistic, "terminal": terminal, "discount": discount}
    found = uo.finite_horizon(model, steps, **options)
    best = attained = terminal
    for step in reversed(range(steps)):
        best = q_values(arrays, discount * best, pessimistic).min(axis=1)
        extreme = found.extreme_model(step)
        costs = -extreme.rewards if model.has_costs else extreme.rewards
        by_pair = costs + discount * (extreme.transitions @ attained).reshape(3, 2)
        attained = by_pair[range(3), found.policy[step]]
    assert within(found.bounds, best, 1e-14) and np.ptp(found.bounds, axis=1).max() < 1e-12
    assert attained == pytest.approx(best, abs=1e-12)
    again = uo.finite_horizon(model, steps, policy=found.policy, **options)
    assert again.bounds == pytest.approx(found.bounds, abs=1e-12)


@settings(max_examples=30)
@given(SEEDS, st.booleans())
def test_a_backup_of_costs_matches_every_choice_of_corners(seed, pessimistic):
    model, arrays = random_costs(seed, pessimistic)
    u = np.random.default_rng(seed).normal(size=3)
    operator = model.operator(minimize=True, pessimistic=pessimistic)
    backup = operator(u)
    operator(-u)  # A later call must not change the backup.
    expected = q_values(arrays, u, pessimistic)
    least = expected.min(axis=1)
    assert backup.values == pytest.approx(least, abs=1e-12)
    assert backup.gain_bounds == pytest.approx(((least - u).min(), (least - u).max()), abs=1e-12)
    assert (backup.lower < backup.upper).all()
    assert np.array([backup.lower, backup.upper]) == pytest.approx(np.array([expected] * 2), abs=1e-12)
    assert expected[range(3), backup.policy] == pytest.approx(least, abs=1e-12)
    objectives = np.broadcast_to(arrays[2].reshape(6, -1), (6, 3)) + u
    assert (backup.rows.toarray() * objectives).sum(axis=1) == pytest.approx(expected.ravel(), abs=1e-12)


def machine(sign=1, **options):
    """A new machine costs 1 and wears out with probability 1/4. A worn one costs 6, or 11 to replace."""
    rows = [[[0.75, 0.25], [0, 0]], [[0, 1], [1, 0]]]
    costs = np.array([[1, 0], [6, 11]])
    return uo.MDP(rows, sign * costs, available=[[True, False], [True, True]], **options)


def test_an_unavailable_action_has_an_infinite_cost():
    backup = uo.Operator(machine(), minimize=True)([0, 0])
    assert backup.lower[0, 1] == backup.upper[0, 1] == np.inf
    assert backup.values.tolist() == [1, 6] and backup.policy.tolist() == [0, 0]


def test_the_relative_values_are_costs_and_can_start_the_next_plan():
    # Replacing costs (4·1 + 11)/5 = 3 a step, so a worn machine costs 11 − 3 more than a new one.
    plan = uo.evi(machine(), minimize=True, tol=1e-10)
    assert ref.holds(plan, 3) and plan.policy.tolist() == [0, 1]
    assert plan.values == pytest.approx([0, 8], abs=1e-8)
    assert uo.evi(machine(), minimize=True, initial=[5, 13]).sweeps == 1


def test_a_span_limit_raises_the_costs():
    # With a span of 4, a worn machine costs min(6, 11 − 4) = 6 a step, and a new one's 2 is raised to that.
    plan = uo.evi(machine(), minimize=True, span=4)
    assert plan.converged and ref.holds(plan, 6) and np.ptp(plan.values) <= 4
    assert "costs may be raised" in plan.caveats[0]
    assert uo.Operator(machine(), minimize=True).limit_span(1)([0, 4]).values.tolist() == [9, 10]


def test_the_slack_of_support_selection_widens_the_lower_bound():
    counts = 40 * np.roll(np.eye(6), 1, axis=1)[:, None]
    model = uo.PlausibleMDP.from_counts(counts, np.arange(6.0)[:, None], "ucrl3")
    plan = uo.evi(model.operator(minimize=True).select_support())
    whole = uo.evi(model, minimize=True)
    assert plan.state_bounds[0].tolist() == [plan.gain_bounds[0] - plan.slack, plan.gain_bounds[1]]
    assert plan.state_bounds[0, 0] <= whole.gain_bounds[1] and whole.gain_bounds[0] <= plan.gain_bounds[1]
    assert "below the lower bound" in plan.caveats[-1]


def test_a_large_offset_is_a_cost_too():
    plan = uo.evi(uo.MDP([[[1, 0]], [[0, 1]]], [[1e9], [1e9 + 1]]), minimize=True)
    assert plan.converged and within(plan.state_bounds, np.array([1e9, 1e9 + 1]), 0)
    assert plan.gain_bounds == pytest.approx((1e9, 1e9 + 1), abs=1e-5)


@pytest.mark.parametrize(("pessimistic", "expected"), [(False, 2.0), (True, 2.5)])
def test_costs_on_outcomes(pessimistic, expected):
    # One action costs 0 or 10, the second with a probability from 0.2 to 0.4. The other always costs 2.5.
    outcomes = uo.Outcomes([[[0, 0], [0, 0]]], [[[0, 10], [2.5, 2.5]]])
    model = uo.PlausibleMDP.from_outcomes(outcomes, [uo.Box([0.6, 0.2], [0.8, 0.4])])
    plan = uo.evi(model, minimize=True, pessimistic=pessimistic)
    assert ref.holds(plan, expected, 1e-12) and plan.policy.tolist() == [int(pessimistic)]
    assert plan.extreme_model().rewards[0] == pytest.approx([4 if pessimistic else 2, 2.5])


def test_costs_end_with_the_episode():
    # Paying for the goal of the lake, one avoids it. Next to the goal, moving right would cost 1/3 at once.
    assert uo.discounted("gym:FrozenLake-v1", 0.9, minimize=True).bounds == pytest.approx(0, abs=1e-6)
    right = uo.finite_horizon("gym:FrozenLake-v1", 1, minimize=True, policy=np.full(16, 2), terminal=[3] * 16)
    assert right.bounds[14] == pytest.approx(1 / 3 + 2 / 3 * 3) and right.bounds[15] == pytest.approx(0)


@each_planner
def test_a_model_with_costs_is_not_negated_again(planner):
    model = machine(-1, has_costs=True, labels={"worn": [1]})
    costs, rewards = planner(model, minimize=True), planner(model)
    assert (bounds_of(costs) == bounds_of(planner(machine(), minimize=True))).all()
    assert (bounds_of(costs) > 0).all() and (bounds_of(rewards) == -bounds_of(costs)[:, ::-1]).all()
    assert not costs.caveats and "negated costs" in rewards.caveats[0]
    extreme = costs.extreme_model()
    assert extreme.has_costs and extreme.labels["worn"].tolist() == [False, True]
    assert (extreme.rewards == model.rewards).all()


@each_planner
def test_a_result_prints_and_pickles_as_costs(planner):
    found = planner(machine(), minimize=True)
    copy = pickle.loads(pickle.dumps(found))
    assert "cost" in str(found) and "value" not in str(found) and "gain" not in str(found)
    assert str(copy) == str(found) and copy.operator.minimize is True
    assert (copy.extreme_model().rewards == machine().rewards).all()


def test_costs_that_differ_between_states_print_as_costs():
    plan = uo.evi(uo.MDP([[[1, 0]], [[0, 1]]], [[0], [2]]), minimize=True)
    *_, headings, free, costly = str(plan).splitlines()
    assert "cost at least" in headings and "average cost differs" in plan.caveats[0]
    assert [float(bound) for bound in free.split()[2:] + costly.split()[2:]] == pytest.approx(
        [0, 0, 2, 2], abs=1e-6
    )


def test_the_warning_of_an_unconverged_plan_gives_costs():
    with pytest.warns(uo.ConvergenceWarning, match=r"the average cost is between 0\.9+ and 6\.0+1"):
        uo.evi(machine(), minimize=True, max_sweeps=1)


@each_planner
def test_an_operator_keeps_its_own_direction(planner):
    operator = uo.Operator(machine(), minimize=True)
    assert (bounds_of(planner(operator)) == bounds_of(planner(machine(), minimize=True))).all()
    assert "minimising costs" in repr(operator)
    with pytest.raises(uo.InputError, match="its own `minimize`"):
        planner(operator, minimize=True)
    with pytest.raises(uo.InputError, match="minimize must be true or false"):
        planner(machine(), minimize="no")
