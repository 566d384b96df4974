"""Planning over one set of outcome distributions for each group, against brute force and the oracle."""

import itertools
import pickle
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ucrlopt as uo
from tests.planning.reference import (
    SEEDS,
    Stated,
    discounted_sum,
    long_run,
    some_policy,
    vertices,
    within,
)
from tests.sets.user_sets import Contaminated, Hellinger

QUEUE_P = np.array([0.5, 0.25, 0.25])
POLICY_KINDS = st.sampled_from(["best", "fixed", "random"])


def random_outcomes(rng, n_states, n_outcomes, n_groups, *, multichain=False):
    """Two actions in each state. In a multichain model, the first two states are absorbing."""
    shape = n_states, 2, n_outcomes
    next_state = rng.integers(n_states, size=shape)
    if multichain:
        next_state[:2] = np.arange(2)[:, None, None]
    else:
        next_state[:, :, 0] = 0
    groups = rng.permutation(np.arange(2 * n_states) % n_groups).reshape(n_states, 2)
    return uo.Outcomes(next_state, rng.normal(size=shape).round(1), groups)


def random_boxes(seed, *, multichain=False, zero_ends=False):
    """Return outcomes, a box for each group, and the vertices of each box."""
    rng = np.random.default_rng(seed)
    n_groups = rng.integers(1, 4)
    outcomes = random_outcomes(rng, 4 if multichain else 3, 3, n_groups, multichain=multichain)
    centers = rng.dirichlet(np.full(3, 2.0), n_groups)
    lower = centers * rng.uniform(0.3, 1, centers.shape)
    upper = np.minimum(centers + rng.uniform(0, 0.4, centers.shape), 1)
    if zero_ends:
        lower *= rng.random(centers.shape) < 0.5
        lower[0], upper[0] = [0, 0.3, 0], [0.7, 1, 0]  # The last outcome of group 0 is impossible.
    return outcomes, uo.Box.batch(lower, upper), [vertices(*ends) for ends in zip(lower, upper, strict=True)]


def brute_force(outcomes, corners, policy, pessimistic, value):
    """The extreme ``value`` from each state, if each pair picks its own vertex of its group's set."""
    n_states = outcomes.n_states
    if policy is None:
        policies = itertools.product(range(2), repeat=n_states)
        return np.max([brute_force(outcomes, corners, each, pessimistic, value) for each in policies], axis=0)
    chances = policy if np.ndim(policy) == 2 else np.eye(2)[list(policy)]
    rows = []  # Each is a distribution of the next state, followed by its mean reward.
    for state in range(n_states):
        weighted = []
        for action in np.flatnonzero(chances[state]):
            by_outcome = np.c_[
                np.eye(n_states)[outcomes.next_state[state, action]], outcomes.reward[state, action]
            ]
            weighted.append(chances[state, action] * corners[outcomes.groups[state, action]] @ by_outcome)
        rows.append(np.unique([sum(choice) for choice in itertools.product(*weighted)], axis=0))
    models = np.array(list(itertools.product(*rows)))
    values = value(models[..., :-1], models[..., -1:])[..., 0]
    return values.min(axis=0) if pessimistic else values.max(axis=0)


def q_values(outcomes, u, extreme):
    """The (S, A) Q-values, from a function that gives a group's extreme of one objective."""
    objectives = outcomes.reward + u[outcomes.next_state]
    shape = outcomes.groups.shape
    return np.reshape([extreme(outcomes.groups[pair], objectives[pair]) for pair in np.ndindex(shape)], shape)


@pytest.mark.parametrize(("pessimistic", "gain"), [(True, 0.338173918), (False, 0.363615657)])
def test_the_robust_gains_of_the_queue_match_their_reference_values(pessimistic, gain):
    model = uo.PlausibleMDP.from_outcomes(
        uo.load("queue:10,2").outcomes, [uo.Box(QUEUE_P - 0.02, QUEUE_P + 0.02)]
    )
    plan = uo.evi(model, pessimistic=pessimistic, tol=1e-9)
    assert plan.certified and plan.gain_bounds == pytest.approx((gain, gain), abs=1e-8)
    assert uo.evaluate(plan.extreme_model(), plan.policy).gain == pytest.approx(gain, abs=1e-8)


@pytest.mark.parametrize(
    "name", ["queue:20,2", "inventory:12,demand=20", "two-room", "ergodic-riverswim:200"]
)
def test_single_points_give_the_gain_of_the_model(name):
    mdp = uo.load(name)
    plan = uo.evi(uo.PlausibleMDP.from_outcomes(mdp, uo.KLBall.batch(mdp.outcome_probabilities, 0)), tol=1e-9)
    assert plan.converged and plan.gain_bounds[0] - 1e-12 <= uo.solve(mdp).gain <= plan.gain_bounds[1] + 1e-12


@settings(max_examples=30)
@given(SEEDS, st.booleans(), POLICY_KINDS, st.booleans())
def test_gains_match_brute_force_over_vertices(seed, pessimistic, kind, multichain):
    outcomes, boxes, corners = random_boxes(seed, multichain=multichain)
    policy = some_policy(kind, seed, outcomes.groups.shape)
    plan = uo.evi(
        uo.PlausibleMDP.from_outcomes(outcomes, boxes), pessimistic=pessimistic, policy=policy, tol=1e-9
    )
    assert plan.certified and plan.converged and np.ptp(plan.state_bounds, axis=1).max() <= 1e-9
    assert within(plan.state_bounds, brute_force(outcomes, corners, policy, pessimistic, long_run))
    assert (
        brute_force(outcomes, corners, plan.policy, pessimistic, long_run) >= plan.state_bounds[:, 0] - 1e-12
    ).all()
    assert within(plan.state_bounds, uo.evaluate(plan.extreme_model(), plan.policy).gains, slack=1e-7)


@settings(max_examples=30)
@given(SEEDS, st.booleans())
def test_bounds_hold_if_the_sets_can_make_an_outcome_impossible(seed, pessimistic):
    outcomes, boxes, corners = random_boxes(seed, multichain=True, zero_ends=True)
    with warnings.catch_warnings(action="ignore", category=uo.ConvergenceWarning):
        plan = uo.evi(
            uo.PlausibleMDP.from_outcomes(outcomes, boxes), pessimistic=pessimistic, max_sweeps=1000
        )
    assert within(plan.state_bounds, brute_force(outcomes, corners, None, pessimistic, long_run))


def test_the_worst_outcomes_can_split_a_connected_model():
    # The worst case sends every job to one line and never serves one. So the gain differs between states.
    model = uo.PlausibleMDP.from_outcomes("queue:12,2", [uo.KLBall([1, 0, 0], 0.5)])
    plan = uo.evi(model, pessimistic=True)
    nominal = uo.solve(plan.extreme_model()).gains
    assert plan.converged and plan.sweeps < 2000 and np.ptp(nominal) > 0.1
    assert plan.state_bounds == pytest.approx(np.c_[nominal, nominal], abs=1e-6)


@pytest.mark.parametrize("stated", [False, True])
@pytest.mark.parametrize(
    ("convex_set", "gain"),
    [(uo.L1Ball([1, 0], 0), 0), (uo.L1Ball([1, 0], 1e-3), 1), (uo.Box([0, 0], [1, 0]), 0)],
)
def test_an_absorbing_state_is_reached_only_by_an_outcome_that_can_have_mass(convex_set, gain, stated):
    outcomes = uo.Outcomes([[[0, 1]], [[1, 1]]], [[[0, 0]], [[1, 1]]])
    if stated and gain == 0:
        convex_set = convex_set.restrict([0])  # A solver cannot tell a tiny probability from 0.
    plan = uo.evi(uo.PlausibleMDP.from_outcomes(outcomes, [Stated(convex_set) if stated else convex_set]))
    assert plan.converged and plan.state_bounds[0] == pytest.approx([gain, gain], abs=1e-6)


@settings(max_examples=20)
@given(SEEDS, st.booleans(), POLICY_KINDS)
def test_discounted_values_match_brute_force_over_vertices(seed, pessimistic, kind):
    outcomes, boxes, corners = random_boxes(seed, zero_ends=True)
    policy = some_policy(kind, seed, outcomes.groups.shape)
    model = uo.PlausibleMDP.from_outcomes(outcomes, boxes)
    values = uo.discounted(model, 0.9, pessimistic=pessimistic, policy=policy, tol=1e-9)
    assert values.certified and np.ptp(values.bounds, axis=1).max() <= 1e-9
    assert within(values.bounds, brute_force(outcomes, corners, policy, pessimistic, discounted_sum(0.9)))


@settings(max_examples=20)
@given(SEEDS, st.booleans())
def test_finite_horizon_values_match_backward_induction_over_vertices(seed, pessimistic):
    outcomes, boxes, corners = random_boxes(seed, zero_ends=True)
    extreme = np.min if pessimistic else np.max
    u = np.zeros(outcomes.n_states)
    for _ in range(6):
        u = q_values(outcomes, u, lambda group, objective: extreme(corners[group] @ objective)).max(axis=1)
    values = uo.finite_horizon(uo.PlausibleMDP.from_outcomes(outcomes, boxes), 6, pessimistic=pessimistic)
    assert values.certified and within(values.bounds, u) and np.ptp(values.bounds, axis=1).max() < 1e-12


SETS = {
    "l1": lambda p: uo.L1Ball(p, 0.3),
    "kl": lambda p: uo.KLBall(p, 0.05),
    "reverse kl": lambda p: uo.ReverseKLBall(p, 0.05),
    "chi-square": lambda p: uo.ChiSquareBall(p, 0.1),
    "box": lambda p: uo.Box(p - 0.1, p + 0.1),
    "band": lambda p: uo.Band(p.cumsum() - 0.1, p.cumsum() + 0.1),
    "hull": lambda p: uo.Hull([p, p[::-1], np.roll(p, 1)]),
    "wasserstein": lambda p: uo.WassersteinBall(p, 0.3),
    "restricted": lambda p: uo.L1Ball(p, 0.3).restrict(p > 0),
    "a user's maximiser": lambda p: Contaminated(p, 0.2),
    "a user's statement": lambda p: Hellinger(p, 0.05),
    "mixed shapes": lambda p: uo.KLBall(p, 0.05) if p[0] else uo.L1Ball(p, 0.3),
}


@pytest.mark.parametrize("pessimistic", [False, True])
@pytest.mark.parametrize("shape", SETS)
def test_a_backup_matches_the_oracle(shape, pessimistic):
    rng = np.random.default_rng(0)
    outcomes = random_outcomes(rng, n_states=3, n_outcomes=5, n_groups=2)  # More outcomes than states.
    sets = [SETS[shape](np.array(p)) for p in ([0.4, 0, 0.3, 0.3, 0], [0, 0.1, 0.2, 0.3, 0.4])]
    operator = uo.PlausibleMDP.from_outcomes(outcomes, sets).operator(pessimistic=pessimistic)
    u, sign = rng.normal(size=3), -1 if pessimistic else 1
    expected = q_values(outcomes, u, lambda group, v: sign * uo.oracle.maximize(sets[group], sign * v).value)
    backup = operator(u)
    assert backup.certified
    np.testing.assert_allclose(backup.lower, expected, atol=1e-6)
    np.testing.assert_allclose(backup.upper, expected, atol=1e-6)

    # The extreme model has a member of its group's set at each pair, and those attain the Q-values.
    extreme = uo.finite_horizon(operator, 1, terminal=u).extreme_model()
    for group, distribution in zip(outcomes.groups.ravel(), extreme.outcome_probabilities, strict=True):
        assert sets[group].contains(distribution, 1e-6)
    np.testing.assert_allclose(extreme.rewards + (extreme.transitions @ u).reshape(3, 2), expected, atol=1e-6)
    np.testing.assert_allclose(backup.rows.sum(axis=1), 1)
    np.testing.assert_allclose(backup.rows @ u, extreme.transitions @ u, atol=1e-3)


@pytest.mark.parametrize("pessimistic", [False, True])
def test_a_statement_gives_the_gain_of_its_compiled_shape(pessimistic):
    ball = uo.KLBall(QUEUE_P, 0.01)
    compiled, stated = (
        uo.evi(uo.PlausibleMDP.from_outcomes("queue:3,2", [each]), pessimistic=pessimistic)
        for each in (ball, Stated(ball))
    )
    assert stated.certified and stated.converged
    assert stated.gain_bounds == pytest.approx(compiled.gain_bounds, abs=2e-6)


def test_bounds_hold_for_every_single_distribution_and_can_be_loose():
    # State 0 stays with outcome 0 and state 1 with outcome 1. The gain is p(1 − p) for one p, but the two
    # pairs may choose different ones.
    next_state, reward = [[[0, 1]], [[0, 1]]], [[[0, 1]], [[0, 0]]]
    model = uo.PlausibleMDP.from_outcomes(uo.Outcomes(next_state, reward), [uo.Box([0.4, 0.4], [0.6, 0.6])])
    assert uo.evi(model, tol=1e-12).gain_bounds == pytest.approx((0.3, 0.3))
    assert uo.evi(model, pessimistic=True, tol=1e-12).gain_bounds == pytest.approx((0.2, 0.2))
    assert uo.solve(uo.MDP.from_outcomes(next_state, reward, [0.5, 0.5])).gain == pytest.approx(0.25)


@pytest.mark.parametrize("convex_set", [uo.L1Ball([0.5, 0.5, 0], 0.2), Stated(uo.L1Ball([0.5, 0.5, 0], 0.2))])
def test_a_set_gives_no_mass_to_an_impossible_outcome(convex_set):
    outcomes = uo.Outcomes([[[0, 0, 0]]], [[[0, 1, 5]]], possible=[True, True, False])
    plan = uo.evi(uo.PlausibleMDP.from_outcomes(outcomes, [convex_set]))
    assert plan.gain_bounds == pytest.approx((0.6, 0.6), abs=1e-6)
    assert plan.extreme_model().outcome_probabilities[0] == pytest.approx([0.4, 0.6, 0], abs=1e-6)


def test_constant_rewards_and_a_large_offset_cost_no_digits():
    queue = uo.load("queue:5,2").outcomes
    sets = [uo.L1Ball(QUEUE_P, 0.1)]

    def gain_bounds(reward):
        outcomes = uo.Outcomes(queue.next_state, reward, available=queue.available)
        return uo.evi(uo.PlausibleMDP.from_outcomes(outcomes, sets), tol=1e-7).gain_bounds

    assert gain_bounds(0 * queue.reward) == (0, 0)
    assert np.subtract(gain_bounds(queue.reward + 1e8), 1e8) == pytest.approx(
        gain_bounds(queue.reward), abs=3e-7
    )


def test_the_model_describes_itself_by_outcomes():
    ball = uo.L1Ball(QUEUE_P, 0.2)
    model = pickle.loads(pickle.dumps(uo.PlausibleMDP.from_outcomes(uo.load("queue:3,2", start=4), [ball])))
    assert model.name == "queue:3,2" and model.start[4] == 1 and model.actions[0] == "reject"
    assert model.set(0, 1).center.tolist() == QUEUE_P.tolist()
    assert model.successor_rewards(0, 1).tolist() == [1, 0, 0]
    assert (model.lower_rewards[0, 1], model.rewards[0, 1]) == pytest.approx((0.4, 0.6))
    assert model.rewards[8, 1] == -np.inf


@pytest.mark.parametrize(
    ("outcomes", "sets", "message"),
    [
        ("garnet:3,2,2", [], "has no outcomes"),
        (None, [], "outcomes is None"),
        ("riverswim:3", [uo.L1Ball(QUEUE_P, 0.1)], "2 sets, one for each group, not 1 set"),
        ("queue:3,2", uo.L1Ball(QUEUE_P, 0.1), "list of 1 set"),
        ("queue:3", [uo.L1Ball(QUEUE_P, 0.1)], r"2 outcomes, so sets\[0\] must be a ConvexSet of size 2"),
        ("queue:3", uo.L1Ball.batch([QUEUE_P], 0.1), "of size 2"),
    ],
)
def test_sets_that_do_not_fit_are_refused(outcomes, sets, message):
    with pytest.raises(uo.InputError, match=message):
        uo.PlausibleMDP.from_outcomes(outcomes, sets)


def test_what_needs_sets_on_next_states_is_refused(tmp_path):
    model = uo.PlausibleMDP.from_outcomes("queue:3,2", [uo.Box(QUEUE_P - 0.1, QUEUE_P + 0.1)])
    for call in (
        model.intervals,
        model.operator().select_support,
        lambda: model.operator().truncate(model.available, [0]),
        lambda: uo.save(model, tmp_path / "model.csv"),
    ):
        with pytest.raises(uo.InputError, match="on outcomes"):
            call()
