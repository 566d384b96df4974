import pytest

import ucrlopt as uo
from tests.io.logs.simulated_logs import corridor, episodic, simulate, trajectories
from tests.offline.support import gain_interval, safe_policy


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["episodic", "support", "known rewards"])
def test_over_many_logs_intervals_hold_and_the_safe_policy_is_no_worse(kind):
    """A third of 1,002 logs each, of many lengths. The baseline is by turns a poor policy and the best."""
    mdp = corridor() if kind == "episodic" else uo.load("garnet:4,2,2,3")
    baselines = 1 - uo.solve(mdp).policy, uo.solve(mdp).policy
    options = {"support": {"support": mdp.transitions}, "known rewards": {"known_rewards": mdp.rewards}}
    options = options.get(kind, {}) | {"delta": 0.1}
    best, misses, moves = uo.solve(mdp).gain, 0, 0
    for number, walk in enumerate(trajectories(mdp, 4000, 334, seed=1)):
        baseline = baselines[number % 2]
        usual = uo.evaluate(mdp, baseline).gain
        walk = [column[: 12 * (number + 1)] for column in walk]
        if kind == "episodic":
            log = uo.load_log(episodic(walk), restart="next-row", states=3, actions=2)
        else:
            log = uo.TransitionLog(*walk, states=4, actions=2)
        found, safe = gain_interval(log, **options), safe_policy(log, baseline, **options)
        misses += not (found.low <= best <= found.high and safe.baseline.low <= usual <= safe.baseline.high)
        moves += safe.improved
        assert uo.evaluate(mdp, safe.policy).gain >= usual + safe.improvement
    assert misses <= 0.1 * 334 and 0 < moves <= 334 / 2


def test_a_safe_policy_from_sets_that_are_too_small_is_caught():
    mdp = uo.load("garnet:4,2,3,1")
    best = uo.solve(mdp)
    chosen = [safe_policy(log, best.policy, "scal:shrink=1e-9") for log in simulate(mdp, 60, 30, seed=0)]
    assert any(uo.evaluate(mdp, safe.policy).gain < best.gain - 1e-9 for safe in chosen)
