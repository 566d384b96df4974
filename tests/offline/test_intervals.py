"""From a known model to a simulated log to an interval, which must hold the true gain."""

from functools import partial

import numpy as np
import pytest
from scipy import stats

import ucrlopt as uo
from tests.io.logs.support import corridor, episodic, simulate, trajectories

MODELS = ["riverswim:3", "garnet:4,2,3,1", "three-state:0.2"]
SEEN = {"states": "seen", "actions": "seen"}
gain_interval = partial(uo.gain_interval, reward_range=(0, 1))
safe_policy = partial(uo.safe_policy, reward_range=(0, 1))


def misses_too_often(mdp, rule, delta=0.1, **options):
    gain, misses = uo.solve(mdp).gain, 0
    for log in simulate(mdp, 1000, 100, seed=0):
        found = gain_interval(log, rule, delta=delta, available=mdp.available, **options)
        robust = uo.evaluate(mdp, found.pessimistic_policy).gain
        misses += not (found.low - 1e-12 <= robust and gain <= found.high + 1e-12)
    return stats.binomtest(misses, 100, delta, alternative="greater").pvalue < 0.01


@pytest.mark.slow
@pytest.mark.parametrize("rule", ["mix-ucrl", "ucrl3", "ucrl-l"])
@pytest.mark.parametrize("model", MODELS)
def test_the_interval_holds_the_gain_as_often_as_promised(model, rule):
    assert not misses_too_often(uo.load(model), rule)


def test_the_check_catches_intervals_that_are_too_narrow():
    assert misses_too_often(uo.load(MODELS[1]), "scal:shrink=1e-5")


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.slow
def test_the_interval_narrows_as_the_log_grows(model):
    mdp = uo.load(model)
    logs = [simulate(mdp, steps, 1, seed=0)[0] for steps in (200, 2000, 20_000)]
    widths = [(found := gain_interval(log, available=mdp.available)).high - found.low for log in logs]
    assert widths[2] < widths[1] < widths[0] and widths[2] < widths[0] / 4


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


def test_what_is_known_narrows_the_interval():
    mdp = uo.load("garnet:8,2,2,0")
    (log,) = simulate(mdp, 5000, 1, seed=0)
    knowledge = [{}, {"support": mdp.transitions}, {"support": mdp.transitions, "known_rewards": mdp.rewards}]
    found = [gain_interval(log, **known) for known in knowledge]
    assert all(one.low <= uo.solve(mdp).gain <= one.high for one in found)
    assert found[0].high - found[0].low > found[1].high - found[1].low > found[2].high - found[2].low


def test_a_policy_may_be_indices_probabilities_or_labels():
    mdp = corridor()
    (log,) = simulate(mdp, 5000, 1, seed=0)
    forms = [0, 1, 0], np.eye(2)[[0, 1, 0]], {"0": 0, 1: "1", 2: 0}
    ends = [(found.low, found.high) for form in forms for found in [gain_interval(log, policy=form)]]
    assert np.allclose(ends, ends[0], atol=1e-5)
    mixed = gain_interval(log, policy=np.full((3, 2), 0.5))
    assert mixed.low < 1 / (1 + 2 + 0.7 * 2) < mixed.high < uo.solve(mdp).gain
    with pytest.raises(uo.InputError, match="plays nothing in state 2"):
        gain_interval(log, policy={0: 0, 1: 0})


def test_a_transition_outside_the_support_is_named():
    log = uo.TransitionLog(["a", "b"], ["go", "go"], [0, 1], ["b", "b"])
    with pytest.raises(uo.InputError, match="state 'b', action 'go' led to state 'b', which is outside"):
        gain_interval(log, support=[[[0, 1]], [[1, 0]]])
    with pytest.raises(uo.InputError, match="unless they are declared"):
        gain_interval(log, support=np.ones((3, 1, 3)))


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


def test_an_untried_pair_is_the_first_bottleneck():
    (walk,) = trajectories(corridor(), 20_000, 1, seed=0)
    kept = (walk[0] != 1) | (walk[1] != 0)
    first = gain_interval(uo.TransitionLog(*(column[kept] for column in walk), **SEEN)).bottlenecks()[0]
    assert first[:3] == (1, 0, 0) and first.share > 0.9
