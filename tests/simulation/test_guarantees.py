"""Coverage and caveats, also at the greatest horizon, where sets are as narrow as 1e-12."""

import dataclasses

import cvxpy as cp
import numpy as np
import pytest

import ucrlopt as uo
from tests.agents.support import AgentWithLearner


def narrow_once(counts, delta, *, t):
    """Too narrow in the episodes that start between steps 300 and 900, whether or not a pair was played."""
    return uo.L1Ball(counts / counts.sum(), 0 if 300 < t < 900 else 2)


@pytest.mark.parametrize(
    "agent",
    [
        uo.OptimisticAgent(lambda counts, delta: uo.KLBall(counts / counts.sum(), 0.1 / counts.sum())),
        uo.OptimisticAgent(lambda counts, delta: uo.Box(np.zeros(len(counts)), counts > 0)),
        uo.OptimisticAgent(narrow_once),
        uo.OptimisticAgent("ucrl2", rewards=lambda mean, variance, n, delta: (mean, mean + 1)),
        "tucrl:shrink=0.0001",
    ],
)
@pytest.mark.filterwarnings("ignore::ucrlopt.ConvergenceWarning")
def test_a_run_sees_the_truth_leave_a_set(agent):
    assert uo.run("garnet:4,2,3,0", agent, horizon=3000).covered is False


@pytest.mark.parametrize(("radius", "upper", "covered"), [(2, 1, True), (0.1, 1, False), (2, 0.5, False)])
def test_a_users_estimates_are_tested_against_the_truth(radius, upper, covered):
    estimates = uo.Estimates([5], uo.L1Ball.batch([[1, 0, 0]], radius), ([0], [upper]))
    agent = AgentWithLearner(lambda seen: uo.Episode([1, 1, 1], 10, estimates=estimates))
    assert uo.run("riverswim:3", agent, horizon=100).covered is covered


COIN = uo.MDP([[[0.5, 0.5]], [[0.5, 0.5]]], [[0.98], [0.3]])


@pytest.mark.parametrize(
    "name", ["ucrl2", "ucrl3", "kl-ucrl", "mix-ucrl", "mix-ucrl:known_support=true", "scal:span=9"]
)
def test_valid_sets_stay_covered_and_certified(name):
    run = uo.run("riverswim:3", name, horizon=1e13)
    assert run.covered and run.max_duality_gap < 1e-11
    assert not any("sweeps" in caveat for caveat in run.caveats)


def test_a_ball_that_is_too_small_only_late_is_seen():
    def rule(counts, delta):
        n = counts.sum()
        return uo.KLBall(counts / n, (50 if n < 1e11 else 1e-4) / n)

    assert uo.run(COIN, uo.OptimisticAgent(rule), horizon=1e11).covered is True
    assert uo.run(COIN, uo.OptimisticAgent(rule), horizon=1e13).covered is False


def test_a_reward_bound_that_is_too_low_by_one_over_n_is_seen():
    def rewards(mean, variance, n, delta):
        return 0 * mean, np.where(n < 1e11, mean, mean - 1 / n)

    assert uo.run(COIN, uo.OptimisticAgent("ucrl-l", rewards=rewards), horizon=1e11).covered is True
    assert uo.run(COIN, uo.OptimisticAgent("ucrl-l", rewards=rewards), horizon=1e13).covered is False


@pytest.mark.slow
def test_a_set_whose_membership_needs_a_solver_is_not_held_to_more_than_its_precision():
    class Lifted(uo.Ball):
        def constraints(self, q):
            slack = cp.Variable(self.size)
            return [q - self.center == slack, cp.norm(slack) <= self.radius]

    def rule(counts, delta):
        return Lifted(counts / counts.sum(), 5 / np.sqrt(counts.sum()))

    assert uo.run(COIN, uo.OptimisticAgent(rule), horizon=1e13).covered


@pytest.mark.parametrize("name", ["ucrl2", "ucrl3", "opt-psrl", "mix-ucrl", "ucrl-l:known_rewards=true"])
def test_a_model_that_does_not_communicate_is_a_caveat(name):
    (caveat,) = uo.run("three-state:0", name, horizon=10).caveats
    assert "is not communicating" in caveat
    assert uo.run("three-state:0.1", name, horizon=10).caveats == ()


@pytest.mark.parametrize("name", ["tucrl", "scal:span=2", "regal-c:span=2", "mix-ucrl:truncate=true", "psrl"])
def test_agents_that_cope_with_unreachable_states_do_not_cope_with_a_trap(name):
    trap = uo.MDP([[[1, 0], [0, 1]], [[0, 1], [0, 1]]], [[1, 0], [0, 0]])
    assert any("is not weakly communicating" in caveat for caveat in uo.run(trap, name, horizon=10).caveats)
    assert uo.run("three-state:0", name, horizon=10).caveats == ()


def test_a_plan_whose_duality_gap_is_nan_is_not_certified():
    def planner(model):
        return dataclasses.replace(uo.evi(model), duality_gap=np.nan)

    agent = uo.OptimisticAgent("ucrl2", planner=planner)
    assert uo.run("riverswim:3", agent, horizon=100).max_duality_gap is None
