"""Plans and runs over statements are certified, agree with the compiled shapes, and skip what they can."""

import pickle

import numpy as np
import pytest

import ucrlopt as uo
from ucrlopt.sets.conic.maximize import CertifiedMaximizer

pytestmark = pytest.mark.slow


class StatedKL(uo.Ball):
    constraints = uo.KLBall.constraints


def models(name="riverswim:4", radius=0.02, **options):
    return [uo.PlausibleMDP.around(name, shape, radius, **options) for shape in (StatedKL, uo.KLBall)]


@pytest.mark.parametrize("pessimistic", [False, True])
@pytest.mark.parametrize("keep_support", [False, True])
def test_plans_hold_the_compiled_ones(pessimistic, keep_support):
    both = models(keep_support=keep_support)
    stated, compiled = (uo.evi(model, pessimistic=pessimistic) for model in both)
    assert stated.certified and stated.converged and stated.duality_gap < 1e-7
    assert stated.gain_bounds == pytest.approx(compiled.gain_bounds, abs=2e-6)
    assert stated.policy.tolist() == compiled.policy.tolist()
    for solve, argument in ((uo.discounted, 0.9), (uo.finite_horizon, 4)):
        stated, compiled = (solve(model, argument, pessimistic=pessimistic) for model in both)
        assert stated.certified
        assert stated.bounds == pytest.approx(compiled.bounds, abs=3e-6)


def test_the_operator_is_tight_on_every_pair_even_after_a_plan():
    stated, compiled = models()
    uo.evi(stated)
    u = np.array([0.0, 3, 1, 2])
    mine, truth = stated.operator()(u), compiled.operator()(u)
    assert (mine.lower <= truth.upper).all() and (truth.lower <= mine.upper).all()
    assert (mine.upper - mine.lower).max() < 1e-6


@pytest.mark.parametrize("pessimistic", [False, True])
def test_pairs_that_cannot_be_best_are_not_solved_again(monkeypatch, pessimistic):
    solves, maximize = [], CertifiedMaximizer.maximize
    monkeypatch.setattr(CertifiedMaximizer, "maximize", lambda *given: solves.append(1) or maximize(*given))
    stated, compiled = models("garnet:5,6,3,0")
    plan = uo.evi(stated, pessimistic=pessimistic, accelerate=False)
    assert len(solves) < 0.4 * 30 * plan.sweeps
    assert plan.gain_bounds == pytest.approx(uo.evi(compiled, pessimistic=pessimistic).gain_bounds, abs=2e-6)


def test_a_wide_gap_ends_the_plan_with_true_bounds():
    stated, compiled = models("ergodic-riverswim:3", 1e-15)
    with pytest.warns(uo.ConvergenceWarning, match="gap"):
        plan = uo.evi(stated, tol=1e-10)
    assert plan.sweeps < 100
    assert plan.gain_bounds[0] <= np.mean(uo.evi(compiled, tol=1e-10).gain_bounds) <= plan.gain_bounds[1]


@pytest.mark.parametrize("known_support", [False, True])
def test_an_agent_is_certified(known_support):
    def rule(counts, delta):
        ball = uo.rule("jonsson")(counts, delta)
        return StatedKL(ball.center, ball.radius)

    agent = uo.OptimisticAgent(rule, known_support=known_support)
    first, again = (uo.run("riverswim:3", agent, horizon=2000, seed=0, record=True) for _ in range(2))
    assert first.covered and first.max_duality_gap < 1e-7
    assert (first.gap_regret, first.max_duality_gap) == (again.gap_regret, again.max_duality_gap)
    assert uo.evi(pickle.loads(pickle.dumps(first.records[-1].model))).certified
