"""The three objectives, both ways, against published figures, every corner, and the oracle."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ucrlopt as uo
from tests.planning import reference as ref
from tests.planning.reference import SEEDS, nominal_gains, some_policy, truth, within


@pytest.mark.parametrize(
    ("case", "gain", "ten_steps", "discounted"),
    [
        ("pessimistic", 0.815821351, 0.402390971370, 8.070032514),
        ("nominal", 32768 / 37449, 0.510699599375, 9.091917529),
        ("optimistic", 0.928571552, 0.641157070041, 10.084018771),
    ],
)
def test_riverswim_within_two_hundredths(case, gain, ten_steps, discounted):
    # The figures are from a dense interval value iteration. Storm gives the same for ten steps.
    worst = case == "pessimistic"
    model = ref.loosened(uo.load("riverswim:6"), 0 if case == "nominal" else 0.02)
    assert uo.evi(model, pessimistic=worst, tol=1e-10).gain_bounds == pytest.approx((gain, gain), abs=1e-9)
    model = "riverswim:6" if case == "nominal" else model
    assert uo.finite_horizon(model, 10, pessimistic=worst).bounds[0] == pytest.approx(ten_steps, abs=1e-12)
    found = uo.discounted(model, 0.95, pessimistic=worst, tol=1e-10)
    assert found.bounds[0] == pytest.approx(discounted, abs=1e-9) and found.certified


SHAPES = [uo.L1Ball, uo.KLBall, uo.ReverseKLBall, uo.ChiSquareBall]


@pytest.mark.slow
@pytest.mark.parametrize("shape", SHAPES)
@settings(max_examples=4)
@given(SEEDS, st.booleans(), st.booleans())
def test_every_objective_satisfies_the_oracles_equations(shape, seed, pessimistic, keep_support):
    mdp, sign = uo.load(f"garnet:4,2,3,{seed}"), -1 if pessimistic else 1
    model = uo.PlausibleMDP.around(mdp, shape, 0.05, keep_support=keep_support)
    rows = mdp.transitions.toarray().reshape(4, 2, 4)

    def extreme(state, action, u):
        ball = shape(rows[state, action], 0.05)
        ball = ball.restrict(rows[state, action] > 0) if keep_support else ball
        return sign * uo.oracle.maximize(ball, sign * u).value

    plan = uo.evi(model, pessimistic=pessimistic, tol=1e-9)
    rise = ref.backwards(extreme, mdp.rewards, 1, plan.values) - plan.values
    assert rise == pytest.approx(plan.gain_bounds[0], abs=1e-6)
    value = uo.discounted(model, 0.9, pessimistic=pessimistic, tol=1e-9).bounds[:, 0]
    assert ref.backwards(extreme, mdp.rewards, 1, 0.9 * value) == pytest.approx(value, abs=1e-6)
    bounds = uo.finite_horizon(model, 3, pessimistic=pessimistic).bounds
    assert within(bounds, ref.backwards(extreme, mdp.rewards, 3, np.zeros(4)), 1e-6)
    assert np.ptp(bounds, axis=1).max() < 1e-9


@pytest.mark.slow
def test_a_set_with_only_a_statement_plans_all_three_ways():
    class Stated(uo.Ball):
        constraints = uo.L1Ball.constraints

    own, known = (
        uo.PlausibleMDP.around("riverswim:3", s, 0.1, keep_support=True) for s in (Stated, uo.L1Ball)
    )
    for solve in (
        lambda model: uo.evi(model, pessimistic=True).state_bounds,
        lambda model: uo.discounted(model, 0.9, pessimistic=True).bounds,
        lambda model: uo.finite_horizon(model, 4, pessimistic=True).bounds,
    ):
        assert solve(own) == pytest.approx(solve(known), abs=2e-6)


def test_loose_dual_bounds_widen_the_side_that_rests_on_them():
    class Loose(uo.L1Ball):
        def maximize(self, u):
            best = uo.L1Ball(self.center, self.radius).maximize(u)
            return uo.Maximum(best.value, best.argmax, best.value + 0.01 * np.ptp(u))

    loose, tight = (uo.PlausibleMDP.around("garnet:3,2,3,0", shape, 0.1) for shape in (Loose, uo.L1Ball))
    for pessimistic in False, True:
        value = uo.finite_horizon(tight, 5, pessimistic=pessimistic).bounds[:, 0]
        bounds = uo.finite_horizon(loose, 5, pessimistic=pessimistic).bounds
        assert within(bounds, value) and (abs(bounds[:, int(not pessimistic)] - value) > 1e-3).all()
        with pytest.warns(uo.ConvergenceWarning, match="duality gap"):
            found = uo.discounted(loose, 0.9, pessimistic=pessimistic)
        assert within(
            found.bounds, uo.discounted(tight, 0.9, pessimistic=pessimistic, tol=1e-12).bounds[:, 0]
        )
        assert found.sweeps < 100 and "duality gap" in found.caveats[0]


@pytest.mark.parametrize("kind", ["best", "random"])
@settings(max_examples=10)
@given(SEEDS, st.booleans(), st.booleans())
@pytest.mark.slow
def test_rewards_by_transition_follow_the_row_that_is_taken(kind, seed, pessimistic, multichain):
    lower, upper, _ = ref.random_intervals(seed, 3, 2, multichain=multichain)
    paid, policy = np.random.default_rng(seed).normal(size=(3, 2, 3)), some_policy(kind, seed, (3, 2))
    model = uo.PlausibleMDP.from_intervals(lower, upper, paid)
    options, arrays = {"pessimistic": pessimistic, "policy": policy}, (lower, upper, paid)
    plan, found = uo.evi(model, **options), uo.discounted(model, 0.9, **options)
    assert plan.converged and within(plan.state_bounds, truth(arrays, policy, pessimistic, ref.long_run))
    assert within(plan.state_bounds, nominal_gains(plan.extreme_model(), policy), 1e-11)
    assert found.converged and within(
        found.bounds, truth(arrays, policy, pessimistic, ref.discounted_sum(0.9))
    )

    def extreme(state, action, u):
        corners = ref.vertices(lower[state, action], upper[state, action])
        return (min if pessimistic else max)(corners @ (paid[state, action] + u))

    value = ref.backwards(extreme, np.zeros((3, 2)), 4, np.zeros(3), None if policy is None else [policy] * 4)
    assert pytest.approx(np.array([value] * 2), abs=1e-12) == uo.finite_horizon(model, 4, **options).bounds.T


HALF = np.full((2, 1, 2), 0.5)
ZEROS = np.zeros((2, 1))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (
            lambda: uo.PlausibleMDP.from_intervals(HALF + 0.1, HALF, ZEROS),
            r"state 0, action 0 .*\[0.6, 0.5\]",
        ),
        (lambda: uo.PlausibleMDP.from_intervals(HALF + 0.1, HALF + 0.2, ZEROS), "lower ends .* sum to 1.2"),
        (lambda: uo.PlausibleMDP.from_intervals(0 * HALF, HALF / 2, ZEROS), "upper ends .* sum to 0.5"),
        (lambda: uo.PlausibleMDP.from_intervals(HALF * np.nan, HALF, ZEROS), "nan"),
        (lambda: uo.PlausibleMDP.from_intervals(HALF, np.ones((3, 1, 3)), ZEROS), "differ in shape"),
        (lambda: uo.PlausibleMDP.from_intervals(HALF, HALF, [0, 0]), "rewards must have shape"),
        (lambda: uo.PlausibleMDP.from_intervals(HALF, HALF, ZEROS, lower_rewards=ZEROS + 1), "from 1 to 0"),
        (lambda: uo.PlausibleMDP.around("riverswim:3", uo.Box, 0.1), "from_intervals"),
        (lambda: uo.PlausibleMDP.around("riverswim:3", "l1", 0.1), "Ball class"),
        (lambda: uo.PlausibleMDP.around("riverswim:3", uo.L1Ball, [0.1]), "shape"),
        (lambda: uo.PlausibleMDP.around("riverswim:3", uo.L1Ball, -1), "negative"),
        (lambda: uo.PlausibleMDP.around("riverswim:3", uo.L1Ball, 1).intervals(), "boxes"),
        (lambda: uo.discounted("riverswim:3", 1), "use evi"),
        (lambda: uo.discounted("riverswim:3", 0.9, policy=[0, 2, 0]), "gives 2 for state 1"),
        (lambda: uo.discounted("riverswim:3", 0.9, policy=np.ones((3, 2))), "not a distribution"),
        (lambda: uo.discounted("three-state:0", 0.9, policy=[1, 0, 0]), "unavailable"),
        (lambda: uo.discounted("riverswim:3", 0.9, pessimistic="no"), "true or false"),
        (lambda: uo.finite_horizon("riverswim:3", 2.5), "whole number"),
        (lambda: uo.finite_horizon("riverswim:3", 2, terminal=[0]), "terminal"),
        (lambda: uo.finite_horizon("riverswim:3000", 10**6), "entries"),
        (lambda: uo.finite_horizon(uo.MDP([[[1]]], [[1e308]]), 3), "too large"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(uo.InputError, match=cause):
        call()


def operator_bounds(model, **options):
    return uo.Operator(model, **options)(np.arange(3.0)).values


PLANNERS = {
    "evi": lambda model, **options: uo.evi(model, **options).state_bounds,
    "discounted": lambda model, **options: uo.discounted(model, 0.9, **options).bounds,
    "finite_horizon": lambda model, **options: uo.finite_horizon(model, 5, **options).bounds,
    "Operator": operator_bounds,
    "operator": lambda model, **options: uo.load_plausible(model).operator(**options)(np.arange(3.0)).values,
}
POLICY_FORMS = [
    [1, 1, 0],
    np.array([[0.0, 1], [0, 1], [1, 0]]),
    {0: "right", 1: "right", 2: "left"},
    {"2": "left", "1": "right", "0": "right"},
]


@pytest.mark.parametrize("planner", PLANNERS)
def test_every_planner_takes_a_plain_model_or_its_name_or_path(planner, tmp_path):
    mdp = uo.load("riverswim:3")
    expected = PLANNERS[planner](uo.PlausibleMDP.around(mdp, uo.L1Ball, 0))
    paths = [tmp_path / f"river{suffix}" for suffix in (".npz", ".drn", ".csv")]
    for path in paths:
        uo.save(mdp, path, table_only=True)
    for model in (mdp, "riverswim:3", *paths, str(paths[0]), uo.load_plausible(mdp)):
        for pessimistic in False, True:
            assert PLANNERS[planner](model, pessimistic=pessimistic) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("name", ["riverswim:6", "three-state:0", "queue:4,2", "gym:FrozenLake-v1"])
def test_evi_on_a_plain_model_bounds_its_exact_gains(name):
    plan = uo.evi(name)
    assert plan.converged and plan.certified and within(plan.state_bounds, uo.solve(name).gains, 1e-12)


@pytest.mark.parametrize("planner", [*PLANNERS, "evaluate"])
def test_every_planner_takes_the_same_forms_of_policy(planner):
    plan = PLANNERS.get(planner, lambda model, policy: uo.evaluate(model, policy).gains)
    first, *others = (plan("riverswim:3", policy=policy) for policy in POLICY_FORMS)
    assert first != pytest.approx(plan("riverswim:3", policy=[1, 1, 1]), abs=1e-3)
    for other in others:
        assert other == pytest.approx(first, abs=1e-6)
    for policy, cause in [
        ({0: "left", 1: "left"}, "no action for state 2"),
        ({0: "left", 1: "left", 2: "up"}, "'up' for state 2, but there is no such action"),
        ([0, 2, 0], "gives 2 for state 1"),
        (np.ones((3, 2)), "not a distribution"),
    ]:
        with pytest.raises(uo.InputError, match=cause):
            plan("riverswim:3", policy=policy)
