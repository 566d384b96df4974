"""What the user states beside a log."""

import numpy as np
import pytest

import ucrlopt as uo
from tests.io.logs.simulated_logs import corridor, simulate
from tests.offline.support import SEEN, gain_interval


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
    with pytest.raises(uo.InputError, match="gives no action for state 2"):
        gain_interval(log, policy={0: 0, 1: 0})


def test_a_transition_outside_the_support_is_named():
    log = uo.TransitionLog(["a", "b"], ["go", "go"], [0, 1], ["b", "b"])
    with pytest.raises(uo.InputError, match="state 'b', action 'go' led to state 'b', which is outside"):
        gain_interval(log, support=[[[0, 1]], [[1, 0]]])
    with pytest.raises(uo.InputError, match="Unless you declare the states and actions"):
        gain_interval(log, support=np.ones((3, 1, 3)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reward_range": (0, 0.5)}, "rewards run from 0.0 to 1.0, so some are outside reward_range"),
        ({"reward_range": (0, np.inf)}, "reward_range must be"),
        ({"policy": {"a": "go", "b": "fly"}}, "gives 'fly' for state b, but there is no such action"),
        ({"policy": {"a": "stay", "b": "stay"}, "available": [[1, 0], [1, 1]]}, "'stay' in state 'a'"),
        ({"known_rewards": np.zeros((2, 2)), "rewards": "ucrl2"}, "not both"),
        ({"known_rewards": np.full((2, 2), np.nan)}, "known_rewards must"),
    ],
)
def test_a_bad_statement_is_named_in_the_logs_own_labels(options, message):
    log = uo.TransitionLog(["a", "b"], ["go", "stay"], [0, 1], ["b", "b"], **SEEN)
    with pytest.raises(uo.InputError, match=message):
        gain_interval(log, **options)


@pytest.mark.parametrize("reward", [-2.0, 0.0, 3.0])
def test_a_constant_known_reward_is_the_gain(reward):
    log = uo.TransitionLog([0, 1], [0, 0], [0, 1], [1, 0], **SEEN)
    found = uo.gain_interval(log, known_rewards=np.full((2, 1), reward))
    assert found.low <= reward <= found.high and found.high - found.low < 1e-5
