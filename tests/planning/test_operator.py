import pickle
import runpy
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ucrlopt as uo
import verification as vf
from tests.planning.reference import (
    SHAPES,
    observed,
    random_sets,
    truncated_model,
)

EXAMPLE = Path(__file__).parents[2] / "examples" / "own_planner.py"


@pytest.mark.parametrize("rule", ["ucrl-l", "ucrl3", "mix-ucrl"])
@settings(max_examples=10)
@given(st.integers(0, 10**6), st.integers(2, 12), st.booleans())
def test_a_warm_operator_matches_each_sets_own_maximiser(rule, seed, size, pessimistic):
    counts, rewards, _ = observed(seed, size, 300)
    model, sign = uo.PlausibleMDP.from_counts(counts, rewards, rule), -1 if pessimistic else 1
    operator, vectors = (
        model.operator(pessimistic=pessimistic),
        np.random.default_rng(seed).normal(size=(3, size)),
    )
    backups = [operator(u) for u in vectors]
    for u, backup in zip(vectors, backups, strict=True):
        q_values = rewards[:, 0] + [sign * model.set(s, 0).maximize(sign * u).value for s in range(size)]
        assert (backup.lower[:, 0] <= q_values).all() and (q_values <= backup.upper[:, 0]).all()
        assert (backup.upper - backup.lower).max() < 1e-11 and backup.certified
        assert backup.gain_bounds == pytest.approx(((q_values - u).min(), (q_values - u).max()), abs=1e-11)
        assert rewards[:, 0] + backup.rows @ u == pytest.approx(q_values, abs=1e-11)
        assert all(model.set(s, 0).contains(row) for s, row in enumerate(backup.rows.toarray()))


def test_large_models_and_unavailable_pairs():
    mdp = uo.load("garnet:400,2,3,0")
    rewards, u = mdp.rewards.copy(), np.random.default_rng(0).random(400)
    rewards[::2, 1] = -np.inf
    backup = uo.PlausibleMDP(uo.L1Ball.batch(mdp.transitions, 0), rewards).operator()(u)
    q_values = rewards + (mdp.transitions @ u).reshape(400, 2)
    assert backup.lower == pytest.approx(q_values) and backup.upper == pytest.approx(q_values)
    assert (backup.policy == q_values.argmax(axis=1)).all() and backup.rows[[1]].nnz == 0


def test_steps_make_new_operators_and_a_plan_carries_its_own():
    model = uo.PlausibleMDP.around("riverswim:3", uo.L1Ball, 0.2)
    plain = model.operator()
    pairs = np.array([[True, True], [True, False], [False, False]])
    stepped = plain.truncate(pairs, [0, 1]).limit_span(0.5)
    assert (plain.span, plain.model, stepped.given) == (None, model, model)
    assert np.ptp(stepped([0, 0, 9]).values) == pytest.approx(0.5) and np.ptp(plain([0, 0, 9]).values) > 5
    plan = uo.evi(stepped)
    assert plan.gain_bounds == uo.evi(truncated_model(model, pairs, [0, 1]), span=0.5).gain_bounds
    assert plan.operator is stepped and plan.span == 0.5 and len(plan.caveats) == 2
    assert not pickle.loads(pickle.dumps(plan)).operator.model.set(0, 0).contains([0.95, 0, 0.05])


def test_support_selection_is_taken_only_when_asked_for():
    counts, rewards, u = observed(0, 15, 2000)
    model = uo.PlausibleMDP.from_counts(counts, rewards, "ucrl3")
    whole, selected = model.operator()(u), model.operator().select_support()(u)
    assert whole.slack == 0 < (whole.values - selected.values).max() <= selected.slack + 1e-12
    plan, default = uo.evi(model.operator().select_support()), uo.evi(model)
    exact = uo.evi(model.operator(), tol=1e-9).gain_bounds[0]
    assert plan.gain_bounds[1] < exact <= plan.state_bounds[:, 1].min()
    assert exact <= default.gain_bounds[1] and not default.caveats


def test_from_counts_keeps_to_a_known_support():
    counts = np.array([[[5, 0, 0]], [[0, 0, 0]], [[0, 0, 5]]])
    support = np.array([[[1, 1, 0]], [[1, 1, 0]], [[0, 0, 1]]], bool)
    for rule in "ucrl-l", "ucrl3", "mix-ucrl":
        plan = uo.evi(uo.PlausibleMDP.from_counts(counts, [[0], [0.5], [1]], rule, support=support))
        assert plan.converged and plan.state_bounds == pytest.approx(
            np.repeat([[0.5], [0.5], [1]], 2, 1), abs=1e-6
        )


def test_bad_steps_name_their_cause():
    model = uo.PlausibleMDP(*random_sets("l1", 0))
    for call, cause in [
        (lambda: model.operator()([0, 1]), "4 finite numbers"),
        (lambda: model.operator()([0, 1, 2, np.nan]), "finite"),
        (lambda: model.operator(pessimistic=True).select_support(), "optimistic"),
        (lambda: model.operator().truncate([True], [0]), "mask"),
        (lambda: uo.evi(model.operator(), pessimistic=True), "its own"),
        (lambda: uo.discounted(model.operator().limit_span(1), 0.9), "use evi"),
    ]:
        with pytest.raises(uo.InputError, match=cause):
            call()


def test_the_example_planner_agrees_with_evi_until_its_projection_binds():
    projected = runpy.run_path(str(EXAMPLE))["projected"]
    model = uo.PlausibleMDP.around("garnet:500,4,5,0", uo.L1Ball, 0.1)
    assert projected(model).gain_bounds == pytest.approx(uo.evi(model).gain_bounds, abs=1e-6)
    model = uo.PlausibleMDP.around("riverswim:20", uo.L1Ball, 0.01, keep_support=True)
    plan, gain = projected(model), uo.evi(model).gain_bounds[0]
    assert plan.values.std() == pytest.approx(5) and not plan.converged
    assert plan.gain_bounds[0] <= gain <= plan.gain_bounds[1]
    assert len(EXAMPLE.read_text().splitlines()) < 60 and "._" not in EXAMPLE.read_text()


@pytest.mark.slow
def test_the_example_planner_learns_and_stands_an_audit():
    agent = uo.OptimisticAgent("ucrl-l", planner=runpy.run_path(str(EXAMPLE))["projected"])
    run = uo.run("riverswim:6", agent, horizon=100_000, record=True)
    assert run.gap_regret < 4000 and vf.audit(run, samples=5).verdict == "not refuted"


@pytest.mark.parametrize("planner", ["evi", "support-selection", "span:span=2,randomize=true", "truncated"])
def test_planners_pickle(planner):
    agent = uo.OptimisticAgent("ucrl-b", planner=planner)
    runs = [uo.run("riverswim:3", own, horizon=300) for own in (agent, pickle.loads(pickle.dumps(agent)))]
    assert runs[0].regret == runs[1].regret


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_the_span_limited_gain_is_a_plausible_models_and_no_sampled_one_beats_it(shape, seed):
    sets, rewards = random_sets(shape, seed, size=3)
    model = uo.PlausibleMDP(sets, rewards)
    free = uo.evi(model, tol=1e-10)
    span = 0.6 * np.ptp(free.values)
    plan = uo.evi(model, tol=1e-10, span=span)
    gain, u = plan.gain_bounds[1], plan.values
    assert plan.certified and gain < free.gain_bounds[0] - 1e-4

    rows = np.array([[member.maximize(u).argmax for member in own] for own in sets])
    lowered = np.minimum(rewards, gain + u[:, None] - rows @ u)
    witness = uo.solve(uo.MDP(rows, lowered))
    assert lowered.min() >= 0
    assert witness.gains == pytest.approx(gain, abs=1e-8) and witness.bias_span <= span + 1e-7

    rng, rivals = np.random.default_rng(seed), []
    for _ in range(150):
        others = [[member.maximize(rng.normal(size=3)).argmax for member in own] for own in sets]
        weight = rng.random() ** 2
        paid = np.clip(lowered + weight * rng.normal(0, 0.2, rewards.shape), 0, rewards)
        rival = uo.solve(uo.MDP((1 - weight) * rows + weight * np.array(others), paid))
        if np.ptp(rival.gains) < 1e-12 and rival.bias_span <= span:
            rivals.append(rival.gain)
    assert len(rivals) >= 10 and gain - 0.02 < max(rivals) <= gain + 1e-9


def test_a_span_limit_against_a_closed_form():
    # State 0 pays 0 and leaves with probability 0.1, so a bias span of H supports a gain of 0.1 H.
    model = uo.PlausibleMDP([[uo.L1Ball([0.9, 0.1], 0)], [uo.L1Ball([0, 1], 0)]], [[0], [1]])
    for span, gain in (0, 0), (3, 0.3), (10, 1), (50, 1):
        assert uo.evi(model, tol=1e-10, span=span).gain_bounds == pytest.approx((gain, gain), abs=1e-9)


def test_only_a_strict_truncation_refuses_to_add_rows():
    model = uo.PlausibleMDP.around(uo.MDP([[[0, 1]], [[0, 1]]], [[0], [1]]), uo.L1Ball, 2, keep_support=True)
    pairs = [[True], [False]]
    assert model.operator().truncate(pairs, [0]).model.set(0, 0).contains([1, 0])
    with pytest.raises(uo.InputError, match="no distribution"):
        uo.evi(model.operator().truncate(pairs, [0], strict=True))


def test_huge_values_are_not_blamed_on_the_sets():
    huge = [1e300, 0, 0]
    for plan in (
        lambda: uo.Operator("riverswim:3")(huge),
        lambda: uo.evi("riverswim:3", initial=huge),
        lambda: uo.finite_horizon("riverswim:3", 2, terminal=huge),
    ):
        with pytest.raises(uo.InputError, match="the values of some states exceed"):
            plan()


def test_truncate_refuses_pairs_that_are_no_mask():
    for pairs in ([[1], [1, 0]], [["no", "no"]] * 3):
        with pytest.raises(uo.InputError, match="pairs must be"):
            uo.Operator("riverswim:3").truncate(pairs, [0])
