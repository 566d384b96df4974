import pickle

import numpy as np
import pytest
from scipy import special

import ucrlopt as uo
from tests.agents.support import (
    RecordingAgent,
)

pytestmark = pytest.mark.slow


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
    compiled, online = (uo.run(mdp, one, horizon=1500, seed=3) for one in (player, RecordingAgent(player)))
    assert (
        compiled.regret_curve == online.regret_curve
    ).all() and compiled.gap_regret == online.gap_regret > 0


@pytest.mark.parametrize(
    ("choose", "error", "cause"),
    [
        (staticmethod(lambda memory, state: 1), uo.InputError, "not an available action in state 0"),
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
