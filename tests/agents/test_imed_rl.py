import numpy as np
import pytest
from scipy import optimize, special

import ucrlopt as uo
from tests.agents.support import RecordingAgent
from ucrlopt.agents.imed_rl import least_divergence

pytestmark = pytest.mark.slow


def test_the_printed_index_depends_on_an_offset_of_the_bias_and_the_divergence_does_not():
    masses = np.array([0.6, 0.4])
    for bias in (0.0, 10.0):
        divergence = least_divergence(bias + np.array([0.0, 1.0]), masses, bias + 0.5, bias + 1)[0]
        assert divergence == pytest.approx(special.rel_entr(masses, 0.5).sum(), rel=1e-12)
    printed = max(masses @ np.log(11 - x * np.array([-0.5, 0.5])) for x in np.linspace(0, 21, 2101))
    assert (divergence, printed) == pytest.approx((0.0201355, 2.418), rel=1e-4)
    assert uo.agent("imed-rl:printed=true").caveats and not uo.agent("imed-rl").caveats


def imed_indices(steps, state, shape, printed):
    """The definition, from scratch, with the bias from the exact solver."""
    size = shape[0]
    counts = np.zeros((*shape, size))
    rewards = {pair: [0.5] for pair in np.ndindex(shape)}
    for start, action, reward, end in steps:
        counts[start, action, end] += 1
        rewards[start, action].append(reward)
    visits = counts.sum(axis=2)
    rows = (counts + 1 / size) / (visits[..., None] + 1)
    means = np.reshape([np.mean(seen) for seen in rewards.values()], shape)
    kept = visits >= np.log(visits.max(axis=1, keepdims=True).clip(1)) ** 2
    bias = uo.solve(uo.MDP(rows, means, available=kept)).bias
    bias = bias - bias.min()
    q_values, top = means[state] + rows[state] @ bias, 1 + bias.max()
    indices = np.log(visits[state])
    for action in np.flatnonzero(q_values < q_values.max()):
        excess = np.add.outer(rewards[state, action], bias) - q_values.max()
        best = optimize.minimize_scalar(
            lambda x, excess=excess, row=rows[state, action]: -np.log1p(-x * excess).mean(axis=0) @ row,
            bounds=(0, 1 / (top - q_values.max())),
            options={"xatol": 1e-9},
        )
        indices[action] += visits[state, action] * (printed * np.log(top) - best.fun)
    return indices


@pytest.mark.parametrize("printed", [False, True])
def test_imed_plays_the_least_index(printed):
    watched = RecordingAgent(uo.agent(f"imed-rl:printed={printed}"))
    uo.run("garnet:4,3,4,2", watched, horizon=1500)
    for t in range(200, 1500, 20):
        state, action = watched.steps[t][:2]
        indices = imed_indices(watched.steps[:t], state, (4, 3), printed)
        assert indices[action] <= indices.min() + 0.01


def test_imed_takes_any_number_of_different_rewards():
    agent, rng, plays = uo.agent("imed-rl"), np.random.default_rng(0), [0, 0]
    agent.reset(1, 2)
    for _ in range(3000):
        action = agent.act(0)
        plays[action] += 1
        agent.observe(0, action, rng.beta(2, 3 - action), 0)
    assert 20 < plays[0] < 600


def test_imed_says_where_its_guarantee_fails_and_both_keep_to_available_actions():
    assert not uo.run("garnet:4,2,4", "imed-rl", horizon=100).caveats
    assert "ergodic" in uo.run("three-state:0.1", "imed-rl", horizon=1000).caveats[0]
    assert uo.run("three-state:0.1", "optimistic-q", horizon=1000).caveats
