"""Agents and helpers that several test modules use."""

import numpy as np

import ucrlopt as uo

OPTIMISTS = ["ucrl2", "ucrl-l", "ucrl-b", "ucrl2b", "kl-ucrl", "ucrl3", "mix-ucrl", "tucrl"]
OPTIMISTS += ["scal:span=2", "regal-c:span=2"]


SAMPLERS = ["psrl", "tsde", "opt-psrl"]


EPISODIC_AGENTS = OPTIMISTS + SAMPLERS


def gap_regrets(model, agent, horizon, runs):
    mdp = uo.load(model)
    return np.array([uo.run(mdp, agent, horizon=horizon, seed=seed).gap_regret for seed in range(runs)])


class ExternalAgent:
    """Has another agent's three methods, so that `run` plays it as an external agent."""

    def __init__(self, inner):
        self.reset, self.act, self.observe = inner.reset, inner.act, inner.observe


class AgentWithLearner(uo.Agent):
    """An agent whose learner is the given function."""

    def __init__(self, answer):
        self.answer = answer

    def learner(self, task):
        return self.answer


class RecordingAgent:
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
