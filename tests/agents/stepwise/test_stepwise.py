import pickle

import numpy as np
import pytest
from scipy import optimize, special

import ucrlopt as uo
from ucrlopt.agents.stepwise.divergence import least_divergence

pytestmark = pytest.mark.slow


class Watched:
    """Plays an agent through its methods, and keeps what it saw."""

    def __init__(self, agent):
        self.agent, self.steps = agent, []

    def reset(self, n_states, n_actions, available, reward_range, seed):
        self.agent.reset(n_states, n_actions, available=available, reward_range=reward_range, seed=seed)

    def act(self, state):
        return self.agent.act(state)

    def observe(self, *step):
        self.steps.append(step)
        self.agent.observe(*step)


class Dithering(uo.StepwiseAgent):
    def memory(self, task):
        return np.zeros(task.available.shape), np.random.default_rng(task.seed)

    @staticmethod
    def choose(memory, state):
        totals, rng = memory
        return rng.integers(0, 2) if rng.random() < 0.3 else totals[state].argmax()

    @staticmethod
    def learn(memory, state, action, reward, next_state):
        memory[0][state, action] += reward - 0.5


@pytest.mark.parametrize("agent", ["imed-rl", "optimistic-q", Dithering()])
def test_a_compiled_run_is_the_run_of_act_and_observe(agent):
    player = pickle.loads(pickle.dumps(uo.agent(agent) if isinstance(agent, str) else agent))
    garnet = uo.load("garnet:4,2,3,1")
    mdp = uo.MDP(
        garnet.transitions, 8 * garnet.rewards - 4, reward_range=(-4, 4), reward_distribution="bernoulli"
    )
    compiled, live = (uo.run(mdp, one, horizon=1500, seed=3) for one in (player, Watched(player)))
    assert (compiled.regret_curve == live.regret_curve).all() and compiled.gap_regret == live.gap_regret > 0


@pytest.mark.parametrize(
    ("choose", "error", "cause"),
    [
        (staticmethod(lambda memory, state: 1), uo.InputError, "no available action in state 0"),
        (staticmethod(lambda memory, state: -1), uo.InputError, "chose -1"),
        (staticmethod(lambda memory, state: 0.5), uo.InputError, "whole number"),
        (staticmethod(lambda memory, state: special.comb(1, 2)), uo.InputError, "numba cannot compile"),
        (staticmethod(lambda memory, state: int(memory[0][99, 0])), IndexError, "out of bounds"),
        (lambda self, memory, state: 0, uo.InputError, "staticmethod"),
    ],
)
def test_a_faulty_agent_is_told_its_fault(choose, error, cause):
    with pytest.raises(error, match=cause):
        uo.run("three-state:0", type("Faulty", (Dithering,), {"choose": choose})(), horizon=10)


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
    worths, top = means[state] + rows[state] @ bias, 1 + bias.max()
    indices = np.log(visits[state])
    for action in np.flatnonzero(worths < worths.max()):
        excess = np.add.outer(rewards[state, action], bias) - worths.max()
        best = optimize.minimize_scalar(
            lambda x, excess=excess, row=rows[state, action]: -np.log1p(-x * excess).mean(axis=0) @ row,
            bounds=(0, 1 / (top - worths.max())),
            options={"xatol": 1e-9},
        )
        indices[action] += visits[state, action] * (printed * np.log(top) - best.fun)
    return indices


@pytest.mark.parametrize("printed", [False, True])
def test_imed_plays_the_least_index(printed):
    watched = Watched(uo.agent(f"imed-rl:printed={printed}"))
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


def test_optimistic_q_follows_its_recursion():
    watched = Watched(uo.agent("optimistic-q:discount=0.9,bonus=0.5"))
    uo.run("riverswim:4", watched, horizon=2000)
    reach = 0.9 / (1 - 0.9)
    (values, lowest), visits = np.full((2, 4, 2), reach), np.zeros((4, 2))
    for state, action, reward, successor in watched.steps:
        assert action == lowest[state].argmax()
        visits[state, action] += 1
        n = visits[state, action]
        target = reward + 0.9 * lowest[successor].max() + 0.5 * np.sqrt(reach / n)
        values[state, action] += (reach + 1) / (reach + n) * (target - values[state, action])
        lowest = np.minimum(lowest, values)
    assert visits.min() > 0


def test_imed_says_where_its_guarantee_fails_and_both_keep_to_available_actions():
    assert not uo.run("garnet:4,2,4", "imed-rl", horizon=100).caveats
    assert "ergodic" in uo.run("three-state:0.1", "imed-rl", horizon=1000).caveats[0]
    assert uo.run("three-state:0.1", "optimistic-q", horizon=1000).caveats
