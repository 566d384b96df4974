import numpy as np
import pytest
from scipy import stats

import ucrlopt as uo
from tests.simulation.support import schedule_of
from ucrlopt.simulation.simulator import Simulator


def test_successors_rewards_and_starts_have_the_models_laws():
    row = np.array([0.5, 0.25, 0.12, 0.12, 0.009, 0.001, 0])
    mdp = uo.MDP(
        np.tile(row, (7, 1, 1)),
        np.full((7, 1), 3.0),
        start=row,
        reward_range=(0, 10),
        reward_distribution="bernoulli",
    )
    run = uo.run(mdp, "ucrl2", horizon=2e6, record=True)
    seen = run.records[-1].counts.sum(axis=0)
    assert seen[-1] == 0 and stats.chisquare(seen[:-1], seen.sum() * row[:-1]).pvalue > 1e-4
    assert 0 < abs(run.regret) < 4 * 10 * np.sqrt(0.21 * 2e6)
    starts = [uo.run(mdp, "ucrl2", horizon=1, seed=seed, record=True).records[0].state for seed in range(300)]
    assert stats.binomtest(starts.count(0), 300, 0.5).pvalue > 1e-4


def test_reward_moments_are_those_of_the_counts():
    transition_rewards = np.array([0.5, 0.5 + 1e-9, 0.5 + 3e-9])
    simulator = Simulator(uo.MDP(np.full((3, 1, 3), 1 / 3), np.tile(transition_rewards, (3, 1, 1))), 1000, 0)
    simulator.play(schedule_of(np.ones((3, 1)), np.full(3, np.inf)))
    history = simulator.history()
    rewards = np.repeat(transition_rewards, history.counts[:3].astype(int))
    assert history.reward_means[0] == pytest.approx(rewards.mean(), abs=1e-15)
    assert history.reward_variances[0] == pytest.approx(rewards.var(), rel=1e-6, abs=0)


@pytest.mark.slow
@pytest.mark.parametrize("horizon", [4e8, 1e13])
def test_a_constant_reward_stays_covered_with_no_regret(horizon):
    def refuse_a_day_of_steps(steps, calls=iter(range(10**5))):  # noqa: B008
        next(calls)

    run = uo.run(uo.MDP([[[1.0]]], [[0.98]]), "mix-ucrl", horizon=horizon, progress=refuse_a_day_of_steps)
    assert run.covered and not run.regret_curve.any()
