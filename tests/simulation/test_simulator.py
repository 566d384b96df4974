import numpy as np
import pytest
from scipy import stats

import ucrlopt as uo
from tests.simulation.support import ScriptedAgent


@pytest.mark.slow
@pytest.mark.parametrize("simulation", ["steps", "leaps"])
def test_the_uniform_number_that_ends_an_episode_starts_the_next(simulation):
    # The first episode ends on a number above 0.9, so the second starts with action 1, and else 2, evenly.
    agent = ScriptedAgent(
        uo.Episode([[0.9, 0.1, 0]], [[np.inf, 30, np.inf]]),
        uo.Episode([[0.5, 0.45, 0.05]], length=1),
        uo.Episode([0]),
    )
    mdp, played = uo.MDP(np.ones((1, 3, 1)), np.zeros((1, 3))), np.zeros(3, int)
    for seed in range(60):
        uo.run(mdp, agent, horizon=1e4, seed=seed, simulation=simulation)
        played += (agent.seen[2][1] - agent.seen[1][1])[0].astype(int)
    assert played[0] == 0 and stats.binomtest(played[1], 60).pvalue > 1e-4


@pytest.mark.slow
def test_progress_rises_through_leaps_and_can_stop_them():
    seen = []

    def watch(steps):
        seen.append(steps)
        if steps > 1e11:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        uo.run("riverswim:6", "ucrl2", horizon=1e13, progress=watch)
    assert seen == sorted(seen) and seen[-1] < 2e11


@pytest.mark.parametrize(("size", "horizon"), [(1e308, 10), (1e305, 1e4)])
def test_regret_that_could_overflow_is_refused(size, horizon):
    with pytest.raises(uo.InputError, match="Scale the rewards down"):
        uo.run(uo.MDP(np.ones((1, 2, 1)), [[size, -size]]), "ucrl2", horizon=horizon)
