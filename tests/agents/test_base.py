"""Agents that are played through ``reset``, ``act`` and ``observe``."""

import gymnasium
import numpy as np
import pytest

import ucrlopt as uo
from tests.agents.support import EPISODIC_AGENTS, ExternalAgent


@pytest.mark.parametrize("model", ["three-state:0.1", "garnet:4,3,2,0", "riverswim:4"])
@pytest.mark.parametrize("name", [*EPISODIC_AGENTS, "scal:span=0.3,shrink=0.01", "ucrl3:episodes=ouyang"])
@pytest.mark.slow
def test_act_and_observe_play_the_very_run_that_compiled_steps_do(model, name):
    compiled, stepwise = (
        uo.run(model, each, horizon=2000, seed=3) for each in (name, ExternalAgent(uo.agent(name)))
    )
    assert (stepwise.regret_curve == compiled.regret_curve).all()
    assert (stepwise.gap_regret_curve == compiled.gap_regret_curve).all()
    assert stepwise.covered is None and stepwise.max_duality_gap is None and stepwise.episodes is None


def test_a_subclass_that_overrides_act_is_obeyed():
    class Lazy(uo.OptimisticAgent):
        def act(self, state):
            return 0

    mdp = uo.load("riverswim:6")
    assert uo.run(mdp, Lazy("ucrl2"), horizon=100).regret == pytest.approx(100 * (uo.solve(mdp).gain - 0.005))


@pytest.mark.slow
def test_an_agent_learns_in_a_live_environment():
    env, agent = gymnasium.make("FrozenLake-v1", is_slippery=False), uo.agent("mix-ucrl:truncate=true")
    agent.reset(env.observation_space.n, env.action_space.n)
    state, rewards = env.reset(seed=0)[0], []
    for _ in range(20_000):
        action = agent.act(state)
        successor, reward, terminated, _, _ = env.unwrapped.step(action)
        successor = env.reset()[0] if terminated else successor
        agent.observe(state, action, reward, successor)
        state = successor
        rewards.append(reward)
    assert 0.1 < np.mean(rewards[10_000:]) <= 1 / 6 + 1e-3  # The goal is six steps away.


def test_misuse_names_its_cause():
    agent = uo.agent("ucrl3")
    with pytest.raises(ValueError, match="call reset"):
        agent.act(0)
    agent.reset(2, 2, available=[[True, False], [True, True]])
    for arguments, cause in [
        ((2, 0, 0, 0), "state"),
        ((0, 1, 0, 0), "unavailable"),
        ((0, 0, 5, 0), "reward_range"),
        ((0, 0, np.nan, 0), "reward_range"),
        ((0, 0, 0, -1), "next_state"),
    ]:
        with pytest.raises(ValueError, match=cause):
            agent.observe(*arguments)
    with pytest.raises(ValueError, match="known"):
        uo.agent("ucrl3:known_rewards=true").reset(2, 2)
    with pytest.raises(ValueError, match="horizon"):
        uo.agent("opt-psrl").reset(2, 2)


def test_a_bad_support_names_its_cause():
    agent, mask = uo.agent("ucrl2:known_support=true"), np.array([[[1, 0]], [[1, 1]]], bool)
    for support, cause in [
        (None, "pass the possible transitions"),
        (np.ones((3, 1, 3)), "for 2 states and 1 action,"),
        (mask * [[[0]], [[1]]], "allows no next state for state 0, action 0"),
        (-1.0 * mask, "negative"),
    ]:
        with pytest.raises(uo.InputError, match=cause):
            agent.reset(2, 1, support=support)
    agent.reset(2, 1, support=mask)
    agent.observe(1, 0, 0.5, 0)
    with pytest.raises(
        uo.InputError, match="state 0, action 0 led to state 1, which is outside its declared"
    ):
        agent.observe(0, 0, 0.5, 1)


def last_statistics(rewards, reward_range):
    """What an online agent's reward rule is shown after these rewards."""
    shown = []

    def spy(mean, variance, n, delta):
        shown.append((mean[0], variance[0], n[0]))
        return mean, mean

    agent = uo.OptimisticAgent("ucrl2", rewards=spy)
    agent.reset(1, 1, reward_range=reward_range)
    for reward in rewards:
        agent.observe(0, 0, reward, 0)
    agent.act(0)
    return shown[-1]


def test_a_constant_reward_does_not_drift_through_observe():
    assert last_statistics([0.98] * 5000, (0, 1)) == (0.98, 0, 5000)


def test_a_small_variance_does_not_cancel_through_observe():
    step = 2.0**-30
    mean, variance, _ = last_statistics([0.75 - step, 0.75 + step] * 1000, (0, 1))
    assert mean == pytest.approx(0.75, rel=1e-14)
    assert variance == pytest.approx(step**2, rel=1e-5, abs=0)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda agent: agent.reset(1, 1, reward_range=(-1e308, 1e308)), "finite width"),
        (lambda agent: (agent.reset(1, 1), agent.observe(0, 0, "1", 0)), "one number"),
        (lambda agent: (agent.reset(1, 1), agent.observe(0, 0, None, 0)), "one number"),
    ],
)
def test_an_online_agent_refuses_rewards_that_it_cannot_scale(call, cause):
    with pytest.raises(uo.InputError, match=cause):
        call(uo.agent("ucrl2"))
