import pickle

import numpy as np
import pytest

import ucrlopt as uo
from tests.io.logs.simulated_logs import corridor, simulate, trajectories
from tests.offline.support import SEEN, gain_interval


@pytest.mark.parametrize("model", ["riverswim:4", "garnet:5,2,3,1"])
def test_the_visits_that_are_forecast_do_about_halve_the_interval(model):
    mdp, rng = uo.load(model), np.random.default_rng(0)
    (walk,) = trajectories(mdp, 20_000, 1, seed=0)
    before = gain_interval(uo.TransitionLog(*walk, **SEEN))
    rows, pairs = mdp.transitions.toarray(), before.bottlenecks()
    for pair in pairs:
        count, mean = pair.more_visits, mdp.rewards[pair.state, pair.action]
        paid = rng.random(count) < mean if mdp.reward_distribution == "bernoulli" else np.full(count, mean)
        successors = rng.choice(mdp.n_states, count, p=rows[pair.state * 2 + pair.action])
        more = np.full(count, pair.state), np.full(count, pair.action), paid, successors
        walk = [np.r_[old, new] for old, new in zip(walk, more, strict=True)]
    after = gain_interval(uo.TransitionLog(*walk, **SEEN))
    assert 0.3 < (after.high - after.low) / (before.high - before.low) < 0.65
    assert sum(pair.more_visits for pair in pairs) < 4 * 20_000


def test_a_forecast_whose_rounds_stall_still_halves_the_interval(monkeypatch):
    monkeypatch.setattr("ucrlopt.offline.bottlenecks._MAX_ROUNDS", 2)  # As if the model were large.
    mdp, rng = uo.load("garnet:10,2,3,0"), np.random.default_rng(0)
    (walk,) = trajectories(mdp, 500, 1, seed=0)
    before = gain_interval(uo.TransitionLog(*walk, **SEEN), "ucrl2")
    rows = mdp.transitions.toarray()
    for state, action, _, _, count in before.bottlenecks():
        rewards = rng.random(count) < mdp.rewards[state, action]
        successors = rng.choice(10, count, p=rows[state * 2 + action])
        more = np.full(count, state), np.full(count, action), rewards, successors
        walk = [np.r_[old, new] for old, new in zip(walk, more, strict=True)]
    after = gain_interval(uo.TransitionLog(*walk, **SEEN), "ucrl2")
    assert 0.3 < (after.high - after.low) / (before.high - before.low) < 0.65


def test_there_is_no_forecast_if_visits_cannot_halve_the_interval():
    """Two states that cannot reach each other have the gains 0 and 1, however often they are visited."""
    states = [0, 1] * 50
    log = uo.TransitionLog(states, [0] * 100, states, states, states=2, actions=1)
    assert gain_interval(log, support=np.eye(2, dtype=bool)).bottlenecks() == ()


def test_an_untried_pair_is_the_first_bottleneck():
    (walk,) = trajectories(corridor(), 20_000, 1, seed=0)
    kept = (walk[0] != 1) | (walk[1] != 0)
    first = gain_interval(uo.TransitionLog(*(column[kept] for column in walk), **SEEN)).bottlenecks()[0]
    assert first[:3] == (1, 0, 0) and first.share > 0.9


def test_a_pickled_interval_keeps_its_ends_but_not_its_log():
    (log,) = simulate(corridor(), 200, 1, seed=0)
    found = gain_interval(log, lambda counts, delta: uo.L1Ball(counts / counts.sum(), 0.5))
    copy = pickle.loads(pickle.dumps(found))
    assert (copy.low, copy.high) == (found.low, found.high)
    with pytest.raises(uo.InputError, match="no longer has its log"):
        copy.bottlenecks()
